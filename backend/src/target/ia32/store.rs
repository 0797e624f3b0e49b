//! Selection rules for stores, and for operations that update memory in place.

use super::address::{self, Address, immediate_of, immediate_or_register, narrow_operand, width_variant};
use super::insts::*;
use super::regs::{BYTE, DOUBLE};
use super::{compare, select, vector};
use crate::ir::{BinaryOp, Narrow, Op, Type, Value};
use crate::machine::{Operand, VReg};
use crate::select::Selection;

pub fn store(cx: &mut Selection<'_>, store: Value, narrow: Option<Narrow>) {
    let [value, _] = cx.args(store);
    if update(cx, store, narrow) {
        return;
    }
    let to = address::accessed(cx, store);
    match narrow {
        Some(Narrow::Byte) if compare::store_truth(cx, value, &to) => {}
        Some(Narrow::Byte) if let Some(word) = second_byte_of(cx, value) => {
            let word = cx.read(word).within(BYTE);
            to.emit(cx, STORE_HIGH, &[], &[word]);
        }
        Some(narrow) => {
            let source = narrow_operand(cx, value, narrow);
            to.emit(cx, STORE, &[], &[source]).variant = width_variant(Some(narrow));
        }
        None if let Some((opcode, register)) = vector::stored_lane(cx, value) => {
            let register = cx.read(register);
            to.emit(cx, opcode, &[], &[register]);
        }
        None => {
            let value = cx.reg(value);
            store_whole(cx, value, &to);
        }
    }
}

/// The word in a register whose second byte is the low byte of `value`.
fn second_byte_of(cx: &Selection<'_>, value: Value) -> Option<Value> {
    let (word, 8) = cx.with_constant(value, BinaryOp::LShr)? else { return None };
    (cx.can_fold(value) && !matches!(cx.op(word), Op::LoadNarrow(..))).then_some(word)
}

/// Stores a value of any class.
pub fn store_whole(cx: &mut Selection<'_>, value: VReg, to: &Address) {
    let class = cx.function.vregs[value].class;
    match immediate_of(cx, value).filter(|_| class != DOUBLE) {
        Some(immediate) => to.emit(cx, STORE, &[], &[immediate]),
        None => to.emit(cx, store_of(class), &[], &[Operand::read(value)]),
    };
}

/// Selects a store of an operation on what it overwrites as one instruction, if it is one.
fn update(cx: &mut Selection<'_>, store: Value, narrow: Option<Narrow>) -> bool {
    let [value, pointer] = cx.args(store);
    let (Op::Binary(op, _), Type::I32) = (cx.op(value), cx.ty(value)) else { return false };
    let (Op::Store(access) | Op::StoreNarrow(access, _)) = cx.op(store) else { return false };
    let bits = narrow.map_or(32, |narrow| narrow as u32);
    let is_old = |term| address::loaded_bits(cx, term) == bits && cx.ir.args(term) == [pointer];
    let other = match cx.args(value) {
        _ if !cx.has_one_use(value) || !access.is_plain() => return false,
        [a, b] if is_old(a) => b,
        [a, b] if is_old(b) && matches!(op, BinaryOp::Add | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) => a,
        _ => return false,
    };
    let opcode = match (op, cx.int(other)) {
        (BinaryOp::Add, Some(1)) => INC_AT,
        (BinaryOp::Add, Some(-1)) => DEC_AT,
        (BinaryOp::Add, _) => ADD_TO,
        (BinaryOp::Sub, _) => SUB_TO,
        (BinaryOp::And, _) => AND_TO,
        (BinaryOp::Or, _) => OR_TO,
        (BinaryOp::Xor, _) => XOR_TO,
        (BinaryOp::Shl, _) => SHL_AT,
        (BinaryOp::LShr, _) if narrow.is_none() => SHR_AT,
        (BinaryOp::AShr, _) if narrow.is_none() => SAR_AT,
        _ => return false,
    };
    let source = match (opcode, narrow) {
        (INC_AT | DEC_AT, _) => None,
        (SHL_AT | SHR_AT | SAR_AT, _) => Some(select::count(cx, other)),
        (_, Some(narrow)) => Some(narrow_operand(cx, other, narrow)),
        (_, None) => Some(immediate_or_register(cx, other)),
    };
    address::accessed(cx, store).emit(cx, opcode, &[], source.as_slice()).variant = width_variant(narrow);
    true
}
