//! Selection rules: what the driver asks for, calls, and the stack.

mod compare;
mod float;
mod integer;
mod linking;
mod memory;
mod pair;

use smallvec::SmallVec;

use super::insts::*;
use super::regs::{FP, GPR, RA, SP, T9, ZERO};
use super::{Mips, abi, atomic};
use crate::Error;
use crate::ir::{self, Align, BinaryOp, Block, Features, Intrinsic, Op, Signature, Type, Value};
use crate::legalize::Native;
use crate::machine::{Alias, Constant, Memory, Opcode, Operand, RegOperand, Slot, VReg};
use crate::regs::{Class, Reg};
use crate::select::{Assignment, Base, CallSite, Callee, Condition, Rules, Selection};

const ALIGNED: Memory = Memory { align: Align::WORD, alias: Alias::Any };

impl Rules for Mips {
    fn native(&self, _features: Features) -> Native {
        Native {
            big_endian: self.big_endian,
            stack_align: Align::of(8),
            va_list_size: 4,
            divide: true,
            remainder: true,
            pair_add: true,
            pair_compare: true,
            byte_swap: true,
            square_root: true,
            multiply_add: true,
            int_to_float: true,
            float_bits: true,
            unaligned_word: true,
            f32_align: Align::WORD,
            f64_align: Align::of(8),
            copy_through_f64: true,
            ..Native::default()
        }
    }

    fn assign(&self, function: &ir::Function, signature: &Signature, out: &mut Assignment) -> Result<(), String> {
        abi::assign(function, signature, self.big_endian, out)
    }

    fn select(&self, cx: &mut Selection<'_>, value: Value) -> Result<(), Error> {
        match cx.op(value) {
            Op::Load(_) | Op::LoadNarrow(..) => memory::select_load(cx, value),
            Op::Store(_) | Op::StoreNarrow(..) => memory::select_store(cx, value),
            Op::Cast(cast, _) => float::select_cast(cx, value, cast),
            Op::Select => compare::select(cx, value),
            Op::ICmp(_) | Op::FCmp(_) => compare::select_boolean(cx, value),
            Op::Binary(BinaryOp::And | BinaryOp::Or, _) if cx.ty(value) == Type::I1 => {
                compare::select_boolean(cx, value)
            }
            Op::Binary(..) | Op::MulWide(_) if cx.ty(value) == Type::I64 => pair::select(cx, value),
            Op::AtomicRmw(..) | Op::CompareSwap(_) => atomic::select(cx, value),
            Op::Fence(_) => _ = cx.emit(SYNC, &[]),
            Op::Intrinsic(intrinsic) => select_intrinsic(cx, value, intrinsic)?,
            Op::DynamicAlloca(_) => {
                let size = source(cx, cx.ir.args(value)[0]);
                cx.emit(LOWER_SP, &[Operand::def_reg(SP), Operand::read_reg(SP), size]);
                let (def, [base, offset]) = (cx.def(value), cx.frame_operands(Slot::DYNAMIC, 0));
                cx.emit(Opcode::OFFSET, &[def, base, offset]);
            }
            Op::JumpTable(table) => memory::select_jump_table(cx, value, table),
            Op::IndirectJump => {
                let target = cx.read(cx.ir.args(value)[0]);
                cx.emit(JR, &[target]);
            }
            _ if cx.ty(value).is_float() => float::select(cx, value),
            _ => {
                let (operation, result) = (integer::operation(cx, value), cx.result(value));
                operation.define(cx, result);
            }
        }
        Ok(())
    }

    fn branch(&self, cx: &mut Selection<'_>, condition: Condition, target: Block) {
        compare::branch(cx, condition, target);
    }

    fn call(&self, cx: &mut Selection<'_>, call: &CallSite<'_>) {
        let (mut callee, mut operands) = (call.callee, call.operands.clone());
        if let (Callee::Direct(function), true) = (callee, cx.is_position_independent()) {
            let (address, global_pointer) = linking::callee(cx, function);
            callee = Callee::Indirect(address);
            operands.extend(global_pointer);
        }
        let (opcode, callee) = match callee {
            Callee::Direct(referent) => (if call.is_tail { TAIL_J } else { JAL }, Operand::Address(referent, 0, 0)),
            Callee::Indirect(address) => (if call.is_tail { TAIL_JR } else { JALR }, Operand::read(address).fixed(T9)),
        };
        emit_leading(cx, opcode, callee, &operands);
    }

    fn ret(&self, cx: &mut Selection<'_>, uses: &[Operand], _special: &[VReg]) {
        emit_leading(cx, RETURN, Operand::Absent, uses);
    }

    fn unnamed_registers(&self, own: &Assignment) -> Vec<(Reg, Class)> {
        abi::ARGUMENTS[own.registers_taken[0] as usize..].iter().map(|&reg| (reg, GPR)).collect()
    }

    fn enter(&self, cx: &mut Selection<'_>) {
        if cx.ir.signature.fixed_params.is_some() {
            let own = cx.own_assignment();
            for (index, (reg, class)) in (own.registers_taken[0] as i32..).zip(self.unnamed_registers(own)) {
                let word = cx.incoming(reg, class);
                self.store(cx, word, Base::Slot(Slot::INCOMING), 4 * index);
            }
        }
    }

    fn load(&self, cx: &mut Selection<'_>, to: VReg, base: Base, offset: i32) {
        let opcode = for_class(LW, cx.function.vregs[to].class);
        memory::access(cx, opcode, Operand::def(to), (base, offset), ALIGNED);
    }

    fn store(&self, cx: &mut Selection<'_>, from: VReg, base: Base, offset: i32) {
        memory::store(cx, from, (base, offset), ALIGNED);
    }

    fn add_offset(&self, cx: &mut Selection<'_>, sum: VReg, base: VReg, offset: i32) {
        Operation::with_number(cx, ADDU, Operand::read(base), offset).define(cx, sum);
    }

    fn float_to_words(&self, cx: &mut Selection<'_>, words: &[VReg], float: VReg) {
        float::to_words(cx, words, float);
    }

    fn words_to_float(&self, cx: &mut Selection<'_>, float: VReg, words: &[VReg]) {
        let words: SmallVec<[Operand; 2]> = words.iter().map(|&word| Operand::read(word)).collect();
        float::from_words(cx, float, &words);
    }
}

fn emit_leading(cx: &mut Selection<'_>, opcode: Opcode, first: Operand, rest: &[Operand]) {
    let mut operands = SmallVec::<[Operand; 16]>::from_slice(&[first]);
    operands.extend_from_slice(rest);
    cx.emit(opcode, &operands);
}

fn select_intrinsic(cx: &mut Selection<'_>, value: Value, intrinsic: Intrinsic) -> Result<(), Error> {
    match intrinsic {
        Intrinsic::VaStart => {
            let own = cx.own_assignment();
            let unnamed = 4 * (abi::ARGUMENTS.len() as u32 - own.registers_taken[0]);
            let first = cx.constant(GPR, Constant::Frame(Slot::INCOMING, (own.stack_size - unnamed) as i32));
            let list = cx.address(cx.ir.args(value)[0], is_signed_half);
            memory::store(cx, first, list, ALIGNED);
        }
        Intrinsic::StackSave | Intrinsic::FrameAddress => {
            let (from, result) = (if intrinsic == Intrinsic::StackSave { SP } else { FP }, cx.result(value));
            Operation::new(READ_SP, &[Operand::read_reg(from)]).define(cx, result);
        }
        Intrinsic::StackRestore => {
            let saved = cx.read(cx.ir.args(value)[0]);
            cx.emit(WRITE_SP, &[Operand::def_reg(SP), saved]);
        }
        Intrinsic::ReturnAddress => {
            let (result, link) = (cx.result(value), cx.incoming(RA, GPR));
            cx.alias(result, link);
        }
        Intrinsic::Trap => _ = cx.emit(BREAK, &[]),
        _ => unreachable!("{intrinsic:?} does not reach a target"),
    }
    Ok(())
}

fn zero() -> Operand {
    Operand::read_reg(ZERO)
}

/// Asks for a value as an operand; the word 0 needs no register.
#[inline]
fn source(cx: &mut Selection<'_>, value: Value) -> Operand {
    if cx.int(value) == Some(0) { zero() } else { cx.read(value) }
}

/// An instruction that waits to be told which value it defines.
#[derive(Clone, Copy)]
struct Operation {
    opcode: Opcode,
    /// The place for the result, and the sources.
    operands: [Operand; 5],
    count: usize,
}

impl Operation {
    #[inline]
    fn new(opcode: Opcode, sources: &[Operand]) -> Operation {
        let mut operands = [Operand::Absent; 5];
        operands[1..=sources.len()].copy_from_slice(sources);
        Operation { opcode, operands, count: 1 + sources.len() }
    }

    /// A row whose sources are all registers.
    #[inline]
    fn of<const N: usize>(cx: &mut Selection<'_>, opcode: Opcode, values: [Value; N]) -> Operation {
        Operation::new(opcode, &values.map(|value| source(cx, value)))
    }

    /// A row with two sources, or its sibling with an immediate if that holds `number`.
    #[inline]
    fn with_number(cx: &mut Selection<'_>, opcode: Opcode, first: Operand, number: i32) -> Operation {
        let (signed, unsigned) = (is_signed_half(number), u16::try_from(number).is_ok());
        let sibling = match opcode {
            ADDU if signed => ADDIU,
            SLT if signed => SLTI,
            SLTU if signed => SLTIU,
            AND if unsigned => ANDI,
            OR if unsigned => ORI,
            XOR if unsigned => XORI,
            _ => {
                return Operation::new(
                    opcode,
                    &[first, if number == 0 { zero() } else { Operand::read(cx.word(number)) }],
                );
            }
        };
        Operation::new(sibling, &[first, Operand::Imm(number)])
    }

    /// A row with two sources, the second of which may be a constant.
    #[inline]
    fn binary(cx: &mut Selection<'_>, opcode: Opcode, first: Operand, second: Value) -> Operation {
        match cx.int(second) {
            Some(number) => Operation::with_number(cx, opcode, first, number),
            None => Operation::new(opcode, &[first, cx.read(second)]),
        }
    }

    #[inline]
    fn define(mut self, cx: &mut Selection<'_>, result: VReg) {
        let last = self.count - 1;
        let is_tied = row(self.opcode).format.last() == Some(&Field::Tied);
        if is_tied && let Operand::Reg(RegOperand { vreg: VReg::NONE, .. }) = self.operands[last] {
            self.operands[last] = Operand::read(cx.word(0));
        }
        self.operands[0] = if is_tied { Operand::tied(result, last as u8) } else { Operand::def(result) };
        cx.emit(self.opcode, &self.operands[..self.count]);
    }

    /// Emits it with a new value as its result, and reads that.
    #[inline]
    fn temporary(self, cx: &mut Selection<'_>) -> Operand {
        let class = if let Field::Register(class, _) = row(self.opcode).format[0] { class } else { GPR };
        let result = cx.temporary(class);
        self.define(cx, result);
        Operand::read(result)
    }
}
