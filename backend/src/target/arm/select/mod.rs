//! Selection rules: what the driver asks for, calls, and the stack.

mod compare;
mod float;
mod integer;
mod memory;
mod operation;

use smallvec::SmallVec;

use self::operation::Operation;
use super::insts::*;
use super::operands::modifier::{LSL, shift};
use super::regs::{FP, GPR, IP, LR, SP};
use super::{Arm, abi, atomic, vector};
use crate::Error;
use crate::ir::{self, Align, BinaryOp, Block, CastOp, Extension, Features, Intrinsic, Op, Signature, Type, Value};
use crate::legalize::{Atomics, Indexing, Native, Stepping, Vectors};
use crate::machine::{Alias, Constant, Memory, Opcode, Operand, Slot, VReg};
use crate::regs::{Class, Reg};
use crate::select::{Assignment, Base, CallSite, Callee, Condition, Rules, Selection};

const ALIGNED: Memory = Memory { align: Align::WORD, alias: Alias::Any };

impl Rules for Arm {
    fn native(&self, features: Features) -> Native {
        Native {
            indexing: Indexing {
                word_shifts: u32::MAX,
                half_shifts: 1,
                stepping: Stepping::After,
                ..Indexing::default()
            },
            big_endian: false,
            stack_align: Align::of(8),
            va_list_size: 4,
            divide: features.hardware_divide,
            remainder: false,
            pair_add: true,
            pair_compare: true,
            funnel_shift: false,
            count_trailing_zeros: true,
            byte_swap: true,
            bit_reverse: true,
            square_root: true,
            multiply_add: false,
            int_to_float: true,
            unsigned_float: true,
            float_bits: true,
            unaligned_word: true,
            unaligned_half: true,
            f32_align: Align::WORD,
            f64_align: Align::WORD,
            copy_through_f64: true,
            aeabi_routines: true,
            atomics: Atomics::Reserving,
            fences_lead: false,
            vectors: features.neon.then_some(Vectors { has: vector::has, has_floats: false }),
        }
    }

    fn assign(&self, function: &ir::Function, signature: &Signature, out: &mut Assignment) -> Result<(), String> {
        abi::assign(function, signature, out)
    }

    fn select(&self, cx: &mut Selection<'_>, value: Value) -> Result<(), Error> {
        match cx.op(value) {
            Op::AtomicRmw(..) | Op::CompareSwap(_) => atomic::select(cx, value),
            Op::Load(_) if cx.ty(value) == Type::I64 => atomic::select(cx, value),
            Op::Load(_) | Op::LoadNarrow(..) => memory::select_load(cx, value),
            Op::Store(_) | Op::StoreNarrow(..) => memory::select_store(cx, value),
            Op::Cast(cast, _) if cast != CastOp::ZExt => float::select_cast(cx, value, cast),
            Op::Binary(op, _) if cx.ty(value) == Type::I64 => integer::select_pair(cx, value, op == BinaryOp::Sub),
            Op::MulWide(extension) => integer::select_wide_product(cx, value, extension == Extension::Sign),
            Op::Fence(_) => _ = cx.emit(DMB, &[]),
            Op::Intrinsic(intrinsic) => select_intrinsic(cx, value, intrinsic)?,
            Op::DynamicAlloca(_) => {
                let [size] = cx.args(value);
                let lowered = Operation::binary(cx, SUB, Operand::read_reg(SP), size);
                Operation { opcode: LOWER_SP, ..lowered }.emit(cx, &[Operand::def_reg(SP)]);
                let (def, [base, offset]) = (cx.def(value), cx.frame_operands(Slot::DYNAMIC, 0));
                cx.emit(Opcode::OFFSET, &[def, base, offset]);
            }
            Op::JumpTable(table) => {
                let ([index], table) = (cx.args(value), cx.jump_table(table));
                let table = Operand::read(cx.constant(GPR, Constant::Address(table, 0, 0)));
                let operands = [table, cx.read(index), Operand::Imm(shift(LSL, 2))];
                if cx.is_position_independent() {
                    let distance = Operation::new(LDR, &operands).temporary(cx);
                    cx.emit(ADD_PC, &[table, distance]);
                } else {
                    cx.emit(LDR_PC, &operands);
                }
            }
            Op::IndirectJump => memory::select_indirect_jump(cx, value),
            _ => {
                let (operation, result) = (operation(cx, value), cx.result(value));
                operation.define(cx, result);
            }
        }
        Ok(())
    }

    fn select_vector(&self, cx: &mut Selection<'_>, value: Value) {
        vector::select(cx, value);
    }

    fn branch(&self, cx: &mut Selection<'_>, condition: Condition, target: Block) {
        let cond = compare::test(cx, condition);
        cx.emit(B_IF, &[Operand::Block(target)]).variant = cond.0;
    }

    fn call(&self, cx: &mut Selection<'_>, call: &CallSite<'_>) {
        let (opcode, callee) = match call.callee {
            Callee::Direct(referent) => (if call.is_tail { TAIL_B } else { BL }, Operand::Address(referent, 0, 0)),
            Callee::Indirect(address) if call.is_tail => (TAIL_BX, Operand::read(address).fixed(IP)),
            // The arguments may take every register that is allocated.
            Callee::Indirect(address) if call.assignment.registers_taken[0] == 4 => {
                (BLX, Operand::read(address).fixed(IP))
            }
            Callee::Indirect(address) => (BLX, Operand::read(address)),
        };
        let mut operands = SmallVec::<[Operand; 16]>::from_slice(&[callee]);
        operands.extend_from_slice(&call.operands);
        cx.emit(opcode, &operands);
    }

    fn ret(&self, cx: &mut Selection<'_>, uses: &[Operand], _special: &[VReg]) {
        cx.emit(RETURN, uses);
    }

    fn unnamed_registers(&self, own: &Assignment) -> Vec<(Reg, Class)> {
        abi::CORE[own.registers_taken[0] as usize..].iter().map(|&reg| (reg, GPR)).collect()
    }

    fn enter(&self, cx: &mut Selection<'_>) {
        // Only `va_start` asks for a prefix while argument registers are left.
        if cx.function.frame.argument_prefix != 0 {
            let unnamed = self.unnamed_registers(cx.own_assignment());
            for (&(reg, class), offset) in unnamed.iter().zip((-4 * unnamed.len() as i32..).step_by(4)) {
                let word = cx.incoming(reg, class);
                self.store(cx, word, Base::Slot(Slot::INCOMING), offset);
            }
        }
    }

    fn load(&self, cx: &mut Selection<'_>, to: VReg, base: Base, offset: i32) {
        let opcode = memory::by_class(cx, to, LDR, VLDR_S);
        memory::access(cx, opcode, Operand::def(to), (base, offset), ALIGNED);
    }

    fn store(&self, cx: &mut Selection<'_>, from: VReg, base: Base, offset: i32) {
        let opcode = memory::by_class(cx, from, STR, VSTR_S);
        memory::access(cx, opcode, Operand::read(from), (base, offset), ALIGNED);
    }

    fn add_offset(&self, cx: &mut Selection<'_>, sum: VReg, base: VReg, offset: i32) {
        Operation::with_number(cx, ADD, Operand::read(base), offset).define(cx, sum);
    }

    fn float_to_words(&self, cx: &mut Selection<'_>, words: &[VReg], float: VReg) {
        let defs: SmallVec<[Operand; 2]> = words.iter().map(|&word| Operand::def(word)).collect();
        Operation::new(sized(VMOV_FROM_S, words.len() == 2), &[Operand::read(float)]).emit(cx, &defs);
    }

    fn words_to_float(&self, cx: &mut Selection<'_>, float: VReg, words: &[VReg]) {
        let uses: SmallVec<[Operand; 2]> = words.iter().map(|&word| Operand::read(word)).collect();
        Operation::new(sized(VMOV_TO_S, words.len() == 2), &uses).define(cx, float);
    }
}

/// The last instruction of a pure computation of one value.
fn operation(cx: &mut Selection<'_>, value: Value) -> Operation {
    match cx.op(value) {
        Op::Select => compare::select(cx, value),
        Op::ICmp(_) | Op::FCmp(_) => compare::boolean(cx, value),
        _ if cx.ty(value).is_float() => float::operation(cx, value),
        _ => integer::operation(cx, value),
    }
}

fn select_intrinsic(cx: &mut Selection<'_>, value: Value, intrinsic: Intrinsic) -> Result<(), Error> {
    match intrinsic {
        Intrinsic::VaStart => {
            let own = cx.own_assignment();
            let unnamed = 4 * (abi::CORE.len() as u32 - own.registers_taken[0]);
            let first = Constant::Frame(Slot::INCOMING, own.stack_size as i32 - unnamed as i32);
            cx.reserve_argument_prefix(unnamed);
            let (first, [list]) = (cx.constant(GPR, first), cx.args(value));
            let address = cx.address(list, |_| true);
            memory::access(cx, STR, Operand::read(first), address, ALIGNED);
        }
        Intrinsic::StackSave | Intrinsic::FrameAddress => {
            let from = if intrinsic == Intrinsic::StackSave { SP } else { FP };
            let operands = [cx.def(value), Operand::read_reg(from)];
            cx.emit(READ_SP, &operands);
        }
        Intrinsic::StackRestore => {
            let operands = [Operand::def_reg(SP), cx.read(cx.ir.args(value)[0])];
            cx.emit(WRITE_SP, &operands);
        }
        Intrinsic::ReturnAddress => {
            let (result, link) = (cx.result(value), cx.incoming(LR, GPR));
            cx.alias(result, link);
        }
        Intrinsic::Trap => _ = cx.emit(UDF, &[]),
        _ => unreachable!("{intrinsic:?} does not reach a target"),
    }
    Ok(())
}
