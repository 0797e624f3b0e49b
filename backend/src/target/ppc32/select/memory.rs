//! Loads and stores, and their addresses.

use super::super::format::{is_short, piece, signed_halves};
use super::super::insts::*;
use super::super::lower::{load_of, store_of};
use super::super::regs::{BASE, GPR};
use super::rotate::Rotated;
use super::{ALIGNED, compute, define, is_hot};
use crate::ir::{BinaryOp, Extension, Narrow, Op, TableId, UnaryOp, Value};
use crate::machine::Operand::{Absent, Address, Imm};
use crate::machine::{Constant, Memory, Opcode, Operand, ReferentId};
use crate::select::{Base, Selection};

/// An address as a form of access takes it.
type Mode = (Addressing, [Operand; 2]);

fn displaced(base: Operand, displacement: Operand) -> Mode {
    (Addressing::Displaced, [base.within(BASE), displacement])
}

fn indexed(base: Operand, index: Operand) -> Mode {
    (Addressing::Indexed, [base.within(BASE), index])
}

/// An element of something that the linker places.
fn element(cx: &mut Selection<'_>, referent: ReferentId, addend: i32, index: Operand) -> Mode {
    if is_hot(cx) || cx.is_position_independent() {
        return indexed(Operand::read(cx.constant(GPR, Constant::Address(referent, addend, 0))), index);
    }
    let near = compute(cx, ADDIS, &[index.within(BASE), Address(referent, addend, piece::ADJUSTED)]);
    displaced(near, Address(referent, addend, piece::LOW))
}

fn at_offset(cx: &mut Selection<'_>, (base, offset): (Base, i32)) -> Mode {
    let (high, low) = signed_halves(offset);
    let base = match base {
        Base::Slot(slot) => return (Addressing::Displaced, cx.frame_operands(slot, offset)),
        Base::Referent(referent) => {
            let high = cx.constant(GPR, Constant::Address(referent, offset, piece::ADJUSTED));
            let low = if cx.is_position_independent() { piece::DISTANCE_LOW } else { piece::LOW };
            return displaced(Operand::read(high), Address(referent, offset, low));
        }
        Base::Value(base)
            if high != 0
                && let Some(near) = cx.rebased(base, high << 16) =>
        {
            return displaced(Operand::read(near), Imm(low));
        }
        _ => Operand::read(cx.base_reg(base)),
    };
    match high {
        0 => displaced(base, Imm(low)),
        _ if is_hot(cx) => indexed(base, Operand::read(cx.word(offset))),
        _ => displaced(compute(cx, ADDIS, &[base.within(BASE), Imm(high)]), Imm(low)),
    }
}

/// The terms of an address, if the access had better add them itself.
fn terms(cx: &Selection<'_>, address: Value) -> Option<(Value, Value)> {
    cx.indexed(address, |_| false)
        .filter(|_| cx.is_only_address(address) && !cx.is_asked_for(address))
        .map(|(base, index, _)| (base, index))
}

fn mode(cx: &mut Selection<'_>, address: Value) -> Mode {
    let disappears = cx.is_only_address(address) && cx.is_near(address);
    let (base, offset) = cx.address(address, |offset| is_short(offset) || disappears);
    let sum = if let Base::Value(sum) = base { terms(cx, sum).map(|terms| (sum, terms)) } else { None };
    let Some((sum, (record, index))) = sum else { return at_offset(cx, (base, offset)) };
    // Other accesses at offsets from the sum would rather share it.
    let is_alone = offset == 0 || cx.has_one_use(sum);
    match cx.address(record, |_| false) {
        (Base::Referent(referent), addend) if is_alone => {
            let index = cx.read(index);
            element(cx, referent, addend.wrapping_add(offset), index)
        }
        _ if offset == 0 => indexed(cx.read(record), cx.read(index)),
        // A rare access repeats the addition, so that the frequent ones need not make it.
        _ if cx.is_hotter(sum) => {
            let terms = [cx.read(record), cx.read(index)];
            let sum = cx.temporary(GPR);
            define(cx, sum, ADD, &terms);
            at_offset(cx, (Base::Reg(sum), offset))
        }
        _ if is_alone
            && !cx.is_near(record)
            && let Some(array) = cx.rebased(record, offset) =>
        {
            indexed(Operand::read(array), cx.read(index))
        }
        _ => at_offset(cx, (base, offset)),
    }
}

fn emit(cx: &mut Selection<'_>, opcode: Opcode, value: Operand, (form, [base, offset]): Mode, memory: Memory) {
    cx.emit(form.form(opcode), &[value, base, offset]).memory = memory;
}

/// Emits a load or store, given by its displaced form, at any offset from a base.
pub(super) fn access(cx: &mut Selection<'_>, opcode: Opcode, value: Operand, at: (Base, i32), memory: Memory) {
    let mode = at_offset(cx, at);
    emit(cx, opcode, value, mode, memory);
}

/// Emits an access that reverses its bytes. These have no displaced form.
fn access_reversed(cx: &mut Selection<'_>, opcode: Opcode, value: Operand, address: Value, memory: Memory) {
    let with_offset = || cx.fold(address, BinaryOp::Add).filter(|_| is_hot(cx)).map(<(_, _)>::from);
    let (base, index) = match terms(cx, address).or_else(with_offset) {
        Some((base, index)) => (cx.read(base).within(BASE), index),
        None => (Absent, address),
    };
    let index = cx.read(index);
    cx.emit(opcode, &[value, base, index]).memory = memory;
}

/// The word whose low half or whole has its bytes reversed in `value`, if nothing else needs the steps between.
fn reversed(cx: &Selection<'_>, value: Value) -> Option<(Value, Option<Narrow>)> {
    let (swapped, width) = match cx.with_constant(value, BinaryOp::LShr) {
        Some((swapped, 16)) if cx.can_fold(swapped) => (swapped, Some(Narrow::Half)),
        _ => (value, None),
    };
    matches!(cx.op(swapped), Op::Unary(UnaryOp::ByteSwap, _)).then(|| (cx.args::<1>(swapped)[0], width))
}

/// Selects `value` as a load, if it only reverses the bytes of one.
pub(super) fn select_reversed_load(cx: &mut Selection<'_>, value: Value) -> bool {
    let Some((load, width)) = reversed(cx, value).filter(|&(load, _)| cx.can_fold_load(load)) else { return false };
    let (opcode, access) = match (cx.op(load), width) {
        (Op::Load(access), None) => (LWBRX, access),
        (Op::LoadNarrow(access, Narrow::Half, _), Some(Narrow::Half)) => (LHBRX, access),
        _ => return false,
    };
    let (def, [address]) = (cx.def(value), cx.args(load));
    access_reversed(cx, opcode, def, address, access.into());
    true
}

pub(super) fn select_load(cx: &mut Selection<'_>, value: Value) {
    let (result, mode) = (cx.result(value), mode(cx, cx.args::<1>(value)[0]));
    let (opcode, access) = match cx.op(value) {
        Op::LoadNarrow(access, Narrow::Byte, Extension::Sign) => {
            let byte = cx.temporary(GPR);
            emit(cx, LBZ, Operand::def(byte), mode, access.into());
            cx.emit(EXTSB, &[Operand::def(result), Operand::read(byte)]);
            return;
        }
        Op::LoadNarrow(access, Narrow::Byte, _) => (LBZ, access),
        Op::LoadNarrow(access, Narrow::Half, Extension::Sign) => (LHA, access),
        Op::LoadNarrow(access, Narrow::Half, _) => (LHZ, access),
        Op::Load(access) => (load_of(cx.function.vregs[result].class), access),
        op => unreachable!("{op:?} is no load"),
    };
    emit(cx, opcode, Operand::def(result), mode, access.into());
}

pub(super) fn select_store(cx: &mut Selection<'_>, store: Value) {
    let [value, address] = cx.args(store);
    let (opcode, access, width) = match cx.op(store) {
        Op::StoreNarrow(access, width) => (if width == Narrow::Byte { STB } else { STH }, access, Some(width)),
        Op::Store(access) => (store_of(cx.isa.classes.of(cx.ty(value))), access, None),
        op => unreachable!("{op:?} is no store"),
    };
    if let Some((word, _)) = reversed(cx, value).filter(|it| it.1 == width && cx.can_fold(value)) {
        let word = cx.read(word);
        return access_reversed(cx, if width.is_some() { STHBRX } else { STWBRX }, word, address, access.into());
    }
    let (value, mode) = (cx.read(value), mode(cx, address));
    emit(cx, opcode, value, mode, access.into());
}

/// Loads the target of a jump table, and gives a use of it.
pub(super) fn table_entry(cx: &mut Selection<'_>, table: TableId, index: Value) -> Operand {
    let (table, offset, target) = (cx.jump_table(table), cx.temporary(GPR), cx.temporary(GPR));
    let scaled = Rotated::shifted(index, 2);
    scaled.deepest(cx).unwrap_or(scaled).define(cx, offset);
    let mode = element(cx, table, 0, Operand::read(offset));
    emit(cx, LWZ, Operand::def(target), mode, ALIGNED);
    if !cx.is_position_independent() {
        return Operand::read(target);
    }
    let start = cx.base_reg(Base::Referent(table));
    compute(cx, ADD, &[start, target].map(Operand::read))
}
