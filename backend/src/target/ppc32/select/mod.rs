//! Selection rules: what the driver asks for, calls, and the stack.

mod boolean;
mod compare;
mod integer;
mod linking;
mod memory;
mod rotate;

use smallvec::SmallVec;

use super::abi::{self, REGISTER_COUNT};
use super::format::piece;
use super::insts::*;
use super::lower::{load_of, store_of};
use super::regs::{BASE, DOUBLE, FP, GPR, HAS_FLOATS, SP, TABLE_POINTER, TAIL_TARGET};
use super::{Ppc32, STACK_ALIGN, atomic};
use crate::Error;
use crate::ir::{self, Align, BinaryOp, Block, CastOp, Features, Intrinsic, Op, Signature, Type, UnaryOp, Value};
use crate::legalize::{Indexing, Native, Stepping};
use crate::machine::{Alias, Constant, Inst, Memory, Opcode, Operand, Slot, VReg};
use crate::regs::{Class, Reg};
use crate::select::{Assignment, Base, CallSite, Callee, Condition, Rules, Selection};

const ALIGNED: Memory = Memory { align: Align::WORD, alias: Alias::Any };

/// A variadic function saves the general argument registers and then the float ones, just below its caller's frame.
const SAVE_AREA_SIZE: u32 = (4 + 8) * REGISTER_COUNT;

impl Rules for Ppc32 {
    fn native(&self, _features: Features) -> Native {
        Native {
            indexing: Indexing {
                word_shifts: 1,
                half_shifts: 1,
                float_shifts: 1,
                with_offset: false,
                stepping: Stepping::Before,
            },
            big_endian: true,
            stack_align: STACK_ALIGN,
            va_list_size: 12,
            divide: true,
            pair_add: true,
            pair_compare: true,
            byte_swap: true,
            multiply_add: true,
            unaligned_word: true,
            unaligned_half: true,
            f32_align: Align::WORD,
            f64_align: Align::WORD,
            copy_through_f64: true,
            fences_lead: true,
            ..Native::default()
        }
    }

    fn assign(&self, function: &ir::Function, signature: &Signature, out: &mut Assignment) -> Result<(), String> {
        abi::assign(function, signature, out);
        Ok(())
    }

    fn select(&self, cx: &mut Selection<'_>, value: Value) -> Result<(), Error> {
        match cx.op(value) {
            Op::Load(_) | Op::LoadNarrow(..) => memory::select_load(cx, value),
            Op::Store(_) | Op::StoreNarrow(..) => memory::select_store(cx, value),
            Op::ICmp(_) | Op::FCmp(_) => {
                let (result, condition) = (cx.result(value), cx.comparison(value));
                boolean::define_boolean(cx, result, condition);
            }
            Op::Select => boolean::select(cx, value),
            Op::Cast(CastOp::FpToSi, _) => {
                let (float, converted) = (cx.read(cx.args::<1>(value)[0]), cx.temporary(DOUBLE));
                let (result, slot) = (cx.result(value), Base::Slot(cx.transfer_slot()));
                define(cx, converted, FCTIWZ, &[float]);
                self.store(cx, converted, slot, 0);
                self.load(cx, result, slot, 4);
            }
            Op::AtomicRmw(..) | Op::CompareSwap(_) => atomic::select(cx, value),
            Op::Fence(ordering) => _ = cx.emit(if ordering == ir::Ordering::SeqCst { SYNC } else { LWSYNC }, &[]),
            Op::Intrinsic(intrinsic) => select_intrinsic(cx, value, intrinsic)?,
            Op::DynamicAlloca(_) => select_dynamic_alloca(cx, value),
            Op::JumpTable(table) => {
                let target = memory::table_entry(cx, table, cx.args::<1>(value)[0]);
                jump_to(cx, target);
            }
            Op::IndirectJump => {
                let target = cx.read(cx.args::<1>(value)[0]);
                jump_to(cx, target);
            }
            _ if cx.ty(value) == Type::I64 => integer::select_pair(cx, value),
            _ if cx.ty(value).is_float() => select_float(cx, value),
            _ => integer::select(cx, value),
        }
        Ok(())
    }

    fn branch(&self, cx: &mut Selection<'_>, condition: Condition, target: Block) {
        let cond = compare::test(cx, condition);
        cx.emit(BC, &[Operand::Block(target)]).variant = cond.0;
    }

    fn call(&self, cx: &mut Selection<'_>, call: &CallSite<'_>) {
        // A tail call may pass on floats that its function has been given.
        let has_floats = call.assignment.registers_taken[1] != 0 || call.is_tail;
        let flag = call.signature.fixed_params.map(|_| if has_floats { CRSET } else { CRCLR });
        let mut operands = SmallVec::<[Operand; 16]>::new();
        match call.callee {
            Callee::Direct(referent) if cx.needs_stub(referent) => {
                operands.extend([
                    Operand::Address(referent, 0, piece::STUB),
                    Operand::read(cx.table_base()).fixed(TABLE_POINTER),
                ]);
            }
            Callee::Direct(referent) => operands.push(Operand::Address(referent, 0, 0)),
            Callee::Indirect(address) if call.is_tail => operands.push(Operand::read(address).fixed(TAIL_TARGET)),
            Callee::Indirect(address) => _ = cx.emit(MTCTR, &[Operand::read(address)]),
        }
        let opcode = if operands.is_empty() { BCTRL } else { BL };
        if call.is_tail {
            operands.push(flag.map_or(Operand::Absent, |flag| Operand::Imm(flag.0.into())));
        } else if let Some(flag) = flag {
            cx.emit(flag, &[Operand::def_reg(HAS_FLOATS)]);
            operands.push(Operand::read_reg(HAS_FLOATS));
        }
        operands.extend_from_slice(&call.operands);
        cx.emit(if call.is_tail { TAIL_CALL } else { opcode }, &operands);
    }

    fn ret(&self, cx: &mut Selection<'_>, uses: &[Operand], _special: &[VReg]) {
        cx.emit(BLR, uses);
    }

    fn unnamed_registers(&self, own: &Assignment) -> Vec<(Reg, Class)> {
        let [words, floats] = own.registers_taken.map(|taken| taken..REGISTER_COUNT);
        let floats = floats.map(|index| (abi::float_register(index), DOUBLE));
        words.map(|index| (abi::word_register(index), GPR)).chain(floats).collect()
    }

    fn enter(&self, cx: &mut Selection<'_>) {
        // Only `va_start` asks for a prefix.
        if cx.function.frame.argument_prefix == 0 {
            return;
        }
        for (reg, class) in self.unnamed_registers(cx.own_assignment()) {
            let offset = match class {
                GPR => 4 * u32::from(reg.0 - abi::word_register(0).0),
                _ => 4 * REGISTER_COUNT + 8 * u32::from(reg.0 - abi::float_register(0).0),
            };
            let unnamed = cx.incoming(reg, class);
            self.store(cx, unnamed, Base::Slot(Slot::INCOMING), offset as i32 - SAVE_AREA_SIZE as i32);
        }
    }

    fn load(&self, cx: &mut Selection<'_>, to: VReg, base: Base, offset: i32) {
        memory::access(cx, load_of(cx.function.vregs[to].class), Operand::def(to), (base, offset), ALIGNED);
    }

    fn store(&self, cx: &mut Selection<'_>, from: VReg, base: Base, offset: i32) {
        memory::access(cx, store_of(cx.function.vregs[from].class), Operand::read(from), (base, offset), ALIGNED);
    }

    fn add_offset(&self, cx: &mut Selection<'_>, sum: VReg, base: VReg, offset: i32) {
        integer::add_number(cx, sum, Operand::read(base), offset);
    }
}

/// Emits an instruction whose first operand defines `result`.
#[inline]
fn define<'a>(cx: &'a mut Selection<'_>, result: VReg, opcode: Opcode, sources: &[Operand]) -> &'a mut Inst {
    let mut operands = [Operand::def(result); 6];
    operands[1..=sources.len()].copy_from_slice(sources);
    cx.emit(opcode, &operands[..=sources.len()])
}

/// Emits an instruction that defines a new word, and gives a use of that.
fn compute(cx: &mut Selection<'_>, opcode: Opcode, sources: &[Operand]) -> Operand {
    let result = cx.temporary(GPR);
    define(cx, result, opcode, sources);
    Operand::read(result)
}

/// Whether the block at hand runs so often that a constant is better kept in a register than made in passing.
fn is_hot(cx: &Selection<'_>) -> bool {
    cx.function.frequency(cx.block()) > 1.5
}

fn jump_to(cx: &mut Selection<'_>, target: Operand) {
    cx.emit(MTCTR, &[target]);
    cx.emit(BCTR, &[]);
}

fn select_float(cx: &mut Selection<'_>, value: Value) {
    let is_single = cx.ty(value) == Type::F32;
    let sized = |double: Opcode, single: Opcode| if is_single { single } else { double };
    let mut args = SmallVec::<[Value; 3]>::from_slice(cx.ir.args(value));
    let opcode = match cx.op(value) {
        Op::Binary(BinaryOp::FAdd, _) => sized(FADD, FADDS),
        Op::Binary(BinaryOp::FSub, _) => sized(FSUB, FSUBS),
        Op::Binary(BinaryOp::FMul, _) => sized(FMUL, FMULS),
        Op::Binary(BinaryOp::FDiv, _) => sized(FDIV, FDIVS),
        Op::Unary(UnaryOp::FNeg, _) => FNEG,
        Op::Unary(UnaryOp::FAbs, _) => FABS,
        Op::Cast(CastOp::FpTrunc, _) => FRSP,
        Op::Cast(CastOp::FpExt, _) => {
            let operands = [Operand::hinted(cx.result(value), 1), cx.read(args[0])];
            cx.emit(WIDEN, &operands);
            return;
        }
        Op::Ternary(_) if matches!(cx.op(args[2]), Op::Unary(UnaryOp::FNeg, _)) => {
            [args[2]] = cx.args(args[2]);
            sized(FMSUB, FMSUBS)
        }
        Op::Ternary(_) => sized(FMADD, FMADDS),
        op => unreachable!("{op:?} of floats is not legal"),
    };
    let (result, sources) = (cx.result(value), args.iter().map(|&arg| cx.read(arg)).collect::<SmallVec<[_; 3]>>());
    define(cx, result, opcode, &sources);
}

/// Loads the word at the stack pointer, which must go wherever the stack pointer does.
fn back_chain(cx: &mut Selection<'_>) -> Operand {
    let address = cx.frame_operands(Slot::OUTGOING, 0);
    compute(cx, LWZ, &address)
}

fn select_dynamic_alloca(cx: &mut Selection<'_>, value: Value) {
    let [size] = cx.args(value);
    let step = match cx.int(size) {
        Some(size) => Operand::read(cx.word(size.wrapping_neg())),
        None => {
            let size = cx.read(size);
            compute(cx, NEG, &[size])
        }
    };
    let chain = back_chain(cx);
    cx.emit(LOWER_SP, &[chain, Operand::read_reg(SP), step, Operand::def_reg(SP)]);
    let (result, address) = (cx.result(value), cx.frame_operands(Slot::DYNAMIC, 0));
    define(cx, result, Opcode::OFFSET, &address);
}

/// A `va_list` is a byte each for the general and float registers taken, and the addresses of the next stack argument
/// and of the save area.
fn select_va_start(cx: &mut Selection<'_>, list: Value) {
    let Assignment { registers_taken: [words, floats], stack_size, .. } = *cx.own_assignment();
    cx.reserve_argument_prefix(SAVE_AREA_SIZE);
    let fields = [
        Constant::Bits((words << 24 | floats << 16).into()),
        Constant::Frame(Slot::INCOMING, stack_size as i32),
        Constant::Frame(Slot::INCOMING, -(SAVE_AREA_SIZE as i32)),
    ];
    let (base, start) = cx.address(list, |_| true);
    for (field, offset) in fields.into_iter().zip([0, 4, 8]) {
        let field = cx.constant(GPR, field);
        Ppc32.store(cx, field, base, start.wrapping_add(offset));
    }
}

fn select_intrinsic(cx: &mut Selection<'_>, value: Value, intrinsic: Intrinsic) -> Result<(), Error> {
    match intrinsic {
        Intrinsic::VaStart => select_va_start(cx, cx.args::<1>(value)[0]),
        Intrinsic::StackSave | Intrinsic::FrameAddress => {
            let (result, from) = (cx.result(value), if intrinsic == Intrinsic::StackSave { SP } else { FP });
            define(cx, result, READ_SP, &[Operand::read_reg(from)]);
        }
        Intrinsic::StackRestore => {
            let (saved, chain) = (cx.read(cx.args::<1>(value)[0]), back_chain(cx));
            cx.emit(STW, &[chain, saved.within(BASE), Operand::Imm(0)]);
            cx.emit(WRITE_SP, &[Operand::def_reg(SP), saved]);
        }
        Intrinsic::ReturnAddress => {
            let (result, address) = (cx.result(value), cx.frame_operands(Slot::INCOMING, abi::LINK_OFFSET));
            define(cx, result, LOAD_LINK, &address);
        }
        Intrinsic::Trap => _ = cx.emit(TRAP, &[]),
        _ => unreachable!("{intrinsic:?} does not reach a target"),
    }
    Ok(())
}
