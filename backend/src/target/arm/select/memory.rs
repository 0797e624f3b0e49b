//! Rules for loads and stores, and their address modes.

use smallvec::SmallVec;

use super::operation::{Operation, Shifted};
use crate::ir::{Align, BinaryOp, Extension, Narrow, Op, Type, Value};
use crate::machine::{Constant, Memory, Opcode, Operand, VReg};
use crate::select::{Base, Selection};
use crate::target::arm::insts::*;
use crate::target::arm::operands::modifier::SUBTRACT;
use crate::target::arm::regs::{DPR, GPR};

type Operands = SmallVec<[Operand; 6]>;

/// The row for the class of a value.
pub(super) fn by_class(cx: &Selection<'_>, value: VReg, word: Opcode, single: Opcode) -> Opcode {
    let class = cx.function.vregs[value].class;
    if class == GPR { word } else { sized(single, class == DPR) }
}

pub(super) fn select_load(cx: &mut Selection<'_>, value: Value) {
    let ([address], result) = (cx.args(value), cx.result(value));
    let (opcode, access) = match cx.op(value) {
        Op::LoadNarrow(access, Narrow::Byte, Extension::Sign) => (LDRSB, access),
        Op::LoadNarrow(access, Narrow::Byte, _) => (LDRB, access),
        Op::LoadNarrow(access, Narrow::Half, Extension::Sign) => (LDRSH, access),
        Op::LoadNarrow(access, Narrow::Half, _) => (LDRH, access),
        Op::Load(access) => (by_class(cx, result, LDR, VLDR_S), access),
        op => unreachable!("{op:?} is no load"),
    };
    access_at(cx, opcode, Operand::def(result), address, access.into());
}

pub(super) fn select_store(cx: &mut Selection<'_>, value: Value) {
    let [stored, address] = cx.args(value);
    let source = match (cx.op(stored), cx.ty(stored)) {
        // A single constant would pass through a core register anyway.
        (Op::Const(bits), Type::F32) => cx.word(bits as i32),
        _ => cx.reg(stored),
    };
    let (opcode, access) = match cx.op(value) {
        Op::StoreNarrow(access, Narrow::Byte) => (STRB, access),
        Op::StoreNarrow(access, Narrow::Half) => (STRH, access),
        Op::Store(access) => (by_class(cx, source, STR, VSTR_S), access),
        op => unreachable!("{op:?} is no store"),
    };
    access_at(cx, opcode, Operand::read(source), address, access.into());
}

/// Loads a word straight into a single, if it comes from a load that can be folded.
pub(super) fn load_as_single(cx: &mut Selection<'_>, single: VReg, word: Value) -> bool {
    match cx.op(word) {
        Op::Load(access) if access.align >= Align::WORD && cx.can_fold_load(word) => {
            access_at(cx, VLDR_S, Operand::def(single), cx.ir.args(word)[0], access.into());
            true
        }
        _ => false,
    }
}

pub(super) fn select_indirect_jump(cx: &mut Selection<'_>, value: Value) {
    let [target] = cx.args(value);
    match cx.op(target) {
        Op::Load(access) if access.align >= Align::WORD && cx.can_fold_load(target) => {
            let (address, mut operands) = (cx.address(cx.ir.args(target)[0], |_| true), Operands::new());
            append_address(cx, Addressing::Word, address, &mut operands);
            cx.emit(LDR_PC, &operands);
        }
        _ => Operation::of(cx, BX, &[target]).emit(cx, &[]),
    }
}

fn addressing(opcode: Opcode) -> Addressing {
    Addressing::of(row(opcode).format).expect("the row accesses memory")
}

fn access_at(cx: &mut Selection<'_>, opcode: Opcode, value: Operand, address: Value, memory: Memory) {
    // A sum that the offset cannot hold is better computed once, if it is used again or stands outside a loop.
    let folds_any = cx.can_fold(address) || addressing(opcode) != Addressing::Float && !cx.is_asked_for(address);
    let address = cx.address(address, |offset| folds_any || row(opcode).info.offsets.contains(offset));
    access(cx, opcode, value, address, memory);
}

/// Emits a load or store at any offset from a base.
pub(super) fn access(cx: &mut Selection<'_>, opcode: Opcode, value: Operand, address: (Base, i32), memory: Memory) {
    let mut operands = Operands::from_slice(&[value]);
    append_address(cx, addressing(opcode), address, &mut operands);
    cx.emit(opcode, &operands).memory = memory;
}

fn append_address(cx: &mut Selection<'_>, addressing: Addressing, (base, offset): (Base, i32), out: &mut Operands) {
    let offsets = addressing.offsets();
    let (round, rest) = if offsets.contains(offset) { (0, offset) } else { offsets.split(offset) };
    let base = match base {
        Base::Slot(slot) => return out.extend(cx.frame_operands(slot, offset)),
        Base::Referent(referent) => cx.constant(GPR, Constant::Address(referent, round, 0)),
        Base::Value(sum) if offset == 0 && append_indexed(cx, addressing, sum, out) => return,
        _ if round == 0 => cx.base_reg(base),
        Base::Value(base) if let Some(sum) = cx.rebased(base, round) => sum,
        // As an index, the offset is one constant that all its users share.
        _ if addressing != Addressing::Float && offset.unsigned_abs() <= 0xffff => {
            out.extend([cx.base_reg(base), cx.word(offset.abs())].map(Operand::read));
            return out.extend((offset < 0).then_some(Operand::Imm(SUBTRACT)));
        }
        _ => {
            let (base, sum) = (Operand::read(cx.base_reg(base)), cx.temporary(GPR));
            Operation::with_number(cx, ADD, base, round).define(cx, sum);
            sum
        }
    };
    out.extend([Operand::read(base), Operand::Imm(rest)]);
}

/// Appends a base and an index, if `sum` is best taken apart into those.
fn append_indexed(cx: &mut Selection<'_>, addressing: Addressing, sum: Value, out: &mut Operands) -> bool {
    if addressing == Addressing::Float || cx.is_asked_for(sum) {
        return false;
    }
    let shifted = |cx: &Selection<'_>, index| {
        Shifted::folded(cx, index).filter(|it| addressing == Addressing::Word && !matches!(it, Shifted::ByRegister(..)))
    };
    let Some((a, b, _)) = cx.indexed(sum, |_| false) else { return false };
    let (base, index) = if shifted(cx, a).is_some() && shifted(cx, b).is_none() { (b, a) } else { (a, b) };
    if let Some([zero, negated]) = cx.fold(index, BinaryOp::Sub)
        && cx.int(zero) == Some(0)
    {
        out.extend([cx.read(base), cx.read(negated), Operand::Imm(SUBTRACT)]);
        return true;
    }
    match shifted(cx, index) {
        Some(shifted) => {
            out.push(cx.read(base));
            shifted.append(cx, out);
        }
        // One addition does the shift too, and leaves one register live in place of two.
        None if Shifted::folded(cx, index).or(Shifted::folded(cx, base)).is_some() => return false,
        None => out.extend([cx.read(base), cx.read(index)]),
    }
    true
}
