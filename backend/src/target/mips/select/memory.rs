//! Rules for loads and stores. The only address mode is a register plus a signed halfword.

use super::{Operation, float, source, zero};
use crate::emit::Referent;
use crate::ir::{Align, BinaryOp, CastOp, Extension, Narrow, Op, TableId, Type, Value};
use crate::machine::{Alias, Constant, Memory, Opcode, Operand, ReferentId, VReg};
use crate::select::{Base, Reach, Selection};
use crate::target::mips::insts::*;
use crate::target::mips::regs::{DOUBLE, GPR};

/// A base and any offset from it.
type Address = (Base, i32);

pub(super) fn select_load(cx: &mut Selection<'_>, value: Value) {
    let (address, result) = (address(cx, cx.ir.args(value)[0]), cx.result(value));
    let (opcode, memory) = match cx.op(value) {
        Op::LoadNarrow(access, Narrow::Byte, Extension::Sign) => (LB, access.into()),
        Op::LoadNarrow(access, Narrow::Byte, _) => (LBU, access.into()),
        Op::LoadNarrow(access, Narrow::Half, Extension::Sign) => (LH, access.into()),
        Op::LoadNarrow(access, Narrow::Half, _) => (LHU, access.into()),
        Op::Load(access) if access.align < Align::WORD => {
            let ([left, right], part) = (ends_of_word(cx, address), cx.temporary(GPR));
            cx.emit(LWL, &[Operand::def(part), left[0], left[1]]).memory = access.into();
            cx.emit(LWR, &[Operand::tied(result, 3), right[0], right[1], Operand::read(part)]).memory = access.into();
            return;
        }
        Op::Load(access) => (for_class(LW, cx.function.vregs[result].class), access.into()),
        op => unreachable!("{op:?} is no load"),
    };
    access(cx, opcode, Operand::def(result), address, memory);
}

pub(super) fn select_store(cx: &mut Selection<'_>, value: Value) {
    let [stored, place] = cx.args(value);
    let address = address(cx, place);
    let (opcode, word, memory) = match cx.op(value) {
        Op::StoreNarrow(access, Narrow::Byte) => (SB, source(cx, stored), access.into()),
        Op::StoreNarrow(access, Narrow::Half) => (SH, source(cx, stored), access.into()),
        Op::Store(access) if access.align < Align::WORD => {
            let word = source(cx, stored);
            for (opcode, [base, offset]) in [SWL, SWR].into_iter().zip(ends_of_word(cx, address)) {
                cx.emit(opcode, &[word, base, offset]).memory = access.into();
            }
            return;
        }
        Op::Store(access) if matches!(cx.op(stored), Op::Cast(CastOp::FpToSi, _)) && cx.can_fold(stored) => {
            (SWC1, float::truncate(cx, cx.ir.args(stored)[0]), access.into())
        }
        Op::Store(access) => {
            let stored = cx.reg(stored);
            return store(cx, stored, address, access.into());
        }
        op => unreachable!("{op:?} is no store"),
    };
    access(cx, opcode, word, address, memory);
}

/// Emits an aligned store of a value of any class. A float constant would pass through a general register anyway.
pub(super) fn store(cx: &mut Selection<'_>, value: VReg, (base, offset): Address, memory: Memory) {
    let class = cx.function.vregs[value].class;
    let (opcode, value) = match cx.function.constant(value) {
        Some(Constant::Bits(0)) if class != DOUBLE => (SW, zero()),
        Some(Constant::Bits(bits)) if class != DOUBLE => (SW, Operand::read(cx.word(bits as i32))),
        Some(Constant::Bits(0)) if memory.alias == Alias::Any && matches!(base, Base::Slot(_)) => {
            access(cx, SW, zero(), (base, offset.wrapping_add(4)), memory);
            (SW, zero())
        }
        _ => (for_class(SW, class), Operand::read(value)),
    };
    access(cx, opcode, value, (base, offset), memory);
}

/// Loads a word straight into a single, if it comes from a load that can be folded.
pub(super) fn load_as_single(cx: &mut Selection<'_>, single: VReg, word: Value) -> bool {
    let Op::Load(load) = cx.op(word) else { return false };
    let folds = cx.ty(word) == Type::I32 && load.align >= Align::WORD && cx.can_fold_load(word);
    if folds {
        let address = address(cx, cx.ir.args(word)[0]);
        access(cx, LWC1, Operand::def(single), address, load.into());
    }
    folds
}

pub(super) fn select_jump_table(cx: &mut Selection<'_>, value: Value, table: TableId) {
    let (index, table) = (source(cx, cx.ir.args(value)[0]), cx.jump_table(table));
    let scaled = Operation::new(SLL, &[index, Operand::Imm(2)]).temporary(cx);
    let target = if cx.is_position_independent() {
        let start = Operand::read(cx.base_reg(Base::Referent(table)));
        let entry = Operation::new(ADDU, &[start, scaled]).temporary(cx);
        let distance = Operation::new(LW, &[entry, Operand::Imm(0)]).temporary(cx);
        Operation::new(ADDU, &[start, distance]).temporary(cx)
    } else {
        let entry = indexed(cx, table, 0, scaled);
        Operation::new(LW, &entry).temporary(cx)
    };
    cx.emit(JR, &[target]);
}

/// An offset beyond a halfword is split only for a sum that nothing else needs.
fn address(cx: &mut Selection<'_>, address: Value) -> Address {
    let folds_any = cx.can_fold(address);
    cx.address(address, |offset| folds_any || is_signed_half(offset))
}

/// Emits a load or store at any offset from a base.
#[inline]
pub(super) fn access(cx: &mut Selection<'_>, opcode: Opcode, value: Operand, address: Address, memory: Memory) {
    let [base, offset] = operands(cx, address);
    cx.emit(opcode, &[value, base, offset]).memory = memory;
}

#[inline]
fn operands(cx: &mut Selection<'_>, (base, offset): Address) -> [Operand; 2] {
    match base {
        Base::Slot(slot) => return cx.frame_operands(slot, offset),
        Base::Referent(referent) => return [high_piece(cx, referent, offset), Operand::Address(referent, offset, LOW)],
        Base::Value(sum) if let Some((index, referent, addend)) = element(cx, sum) => {
            let index = cx.read(index);
            return indexed(cx, referent, addend.wrapping_add(offset), index);
        }
        _ => {}
    }
    let ((round, rest), mut base) = (split(offset), Operand::read(cx.base_reg(base)));
    if round != 0 {
        base = Operation::with_number(cx, ADDU, base, round).temporary(cx);
    }
    [base, Operand::Imm(rest)]
}

/// The index and the constant address of a sum that only one access needs.
fn element(cx: &mut Selection<'_>, sum: Value) -> Option<(Value, ReferentId, i32)> {
    let [a, b] = cx.fold(sum, BinaryOp::Add)?;
    let (index, Op::Address(symbol, addend)) =
        [(a, cx.op(b)), (b, cx.op(a))].into_iter().find(|it| it.1.is_constant())?
    else {
        return None;
    };
    let referent = cx.referent(Referent::Symbol(symbol));
    (cx.reach(referent) != Reach::Table).then_some((index, referent, addend))
}

fn indexed(cx: &mut Selection<'_>, referent: ReferentId, addend: i32, index: Operand) -> [Operand; 2] {
    let base = Operation::new(ADDU, &[high_piece(cx, referent, addend), index]).temporary(cx);
    [base, Operand::Address(referent, addend, LOW)]
}

/// `%hi` of an address. It is the same throughout an aligned piece of the symbol, whose accesses so share one constant.
fn high_piece(cx: &mut Selection<'_>, referent: ReferentId, addend: i32) -> Operand {
    let align = match cx.function.referents[referent] {
        Referent::Symbol(symbol) => cx.module.symbols[symbol].align.min(Align::of(0x8000)),
        _ => Align::BYTE,
    };
    Operand::read(cx.constant(GPR, Constant::Address(referent, addend & -(align.bytes() as i32), HIGH)))
}

/// The addresses of the most and the least significant byte of a word.
fn ends_of_word(cx: &mut Selection<'_>, (base, offset): Address) -> [[Operand; 2]; 2] {
    let [first, last] = match base {
        Base::Slot(slot) => [0, 3].map(|byte| cx.frame_operands(slot, offset.wrapping_add(byte))),
        _ => {
            let (mut base, mut offset) = (Operand::read(cx.base_reg(base)), offset);
            if !is_signed_half(offset) || !is_signed_half(offset + 3) {
                (base, offset) = (Operation::with_number(cx, ADDU, base, offset).temporary(cx), 0);
            }
            [0, 3].map(|byte| [base, Operand::Imm(offset + byte)])
        }
    };
    if cx.module.arch.is_big_endian() { [first, last] } else { [last, first] }
}
