//! Conditions as bits of the condition register.

use super::super::format::{Cond, is_short};
use super::super::insts::*;
use super::super::regs::{CR0, cr, cr_bit};
use super::{compute, is_hot};
use crate::ir::{BinaryOp, FloatCond, IntCond, Value};
use crate::machine::Operand::Imm;
use crate::machine::{Opcode, Operand};
use crate::select::{Condition, Selection};

/// The most comparisons that are combined within the condition register.
const MAX_TERMS: u32 = 4;

/// Emits a test, and gives the condition on `cr0` that holds exactly when `condition` does.
pub(super) fn test(cx: &mut Selection<'_>, condition: Condition) -> Cond {
    test_into(cx, condition, 0, MAX_TERMS)
}

/// Only words and floats can be compared into another field than 0.
fn test_into(cx: &mut Selection<'_>, condition: Condition, field: u8, terms: u32) -> Cond {
    match condition {
        Condition::Int(cond, a, b) => compare_words(cx, cond, a, b, field).on(field),
        Condition::Float(cond, a, b) => compare_floats(cx, cond, a, b, field),
        Condition::Pair(cond, [a_low, a_high], [b_low, b_high]) => {
            compare(cx, cond.is_signed(), a_high, b_high, 0);
            let operands = [Operand::def_reg(CR0), cx.read(a_low), cx.read(b_low)];
            cx.emit(CMPLW_IF, &operands).variant = Cond::EQUAL.0;
            outcome(cond)
        }
        Condition::True(value) => combination(cx, value, terms).unwrap_or_else(|| {
            let operands = [Operand::def_reg(CR0), cx.read(value), Imm(0)];
            cx.emit(CMPWI, &operands);
            Cond::EQUAL.inverse()
        }),
    }
}

/// The condition on `cr0` after a comparison of the right signedness.
fn outcome(cond: IntCond) -> Cond {
    use IntCond::*;
    match cond {
        Eq | Ne => Cond::EQUAL.is(cond == Eq),
        Ult | Slt => Cond::LESS,
        Uge | Sge => Cond::LESS.inverse(),
        Ugt | Sgt => Cond::GREATER,
        Ule | Sle => Cond::GREATER.inverse(),
    }
}

fn compare(cx: &mut Selection<'_>, is_signed: bool, a: Value, b: Value, field: u8) {
    let (opcode, right) = match cx.int(b) {
        Some(number) if is_signed && is_short(number) => (CMPWI, Imm(number)),
        Some(number @ 0..=0xffff) if !is_signed => (CMPLWI, Imm(number)),
        _ => (if is_signed { CMPW } else { CMPLW }, cx.read(b)),
    };
    let left = cx.read(a);
    cx.emit(opcode, &[Operand::def_reg(cr(field)), left, right]);
}

fn compare_words(cx: &mut Selection<'_>, cond: IntCond, a: Value, b: Value, field: u8) -> Cond {
    let def = Operand::def_reg(cr(field));
    match (cond, cx.int(b)) {
        // A record form can stand for a comparison with zero.
        (IntCond::Sgt, Some(-1)) | (IntCond::Slt, Some(1)) => {
            let a = cx.read(a);
            cx.emit(CMPWI, &[def, a, Imm(0)]);
            return outcome(cond.swapped().inverse());
        }
        (IntCond::Eq | IntCond::Ne, Some(number @ (..-0x8000 | 0x10000..))) if !is_hot(cx) => {
            let a = cx.read(a);
            let rest = compute(cx, XORIS, &[a, Imm(number >> 16 & 0xffff)]);
            cx.emit(CMPLWI, &[def, rest, Imm(number & 0xffff)]);
        }
        (IntCond::Eq | IntCond::Ne, number) => compare(cx, number.is_some_and(is_short), a, b, field),
        _ => compare(cx, cond.is_signed(), a, b, field),
    }
    outcome(cond)
}

fn compare_floats(cx: &mut Selection<'_>, cond: FloatCond, a: Value, b: Value, field: u8) -> Cond {
    let operands = [Operand::def_reg(cr(field)), cx.read(a), cx.read(b)];
    cx.emit(FCMPU, &operands);
    // Exactly one outcome's bit is set, so three outcomes are the absence of the fourth.
    let is_inverted = (cond as u8).count_ones() == 3;
    let outcomes = if is_inverted { cond.inverse() } else { cond } as u32;
    let bit = |index: u32| [Cond::EQUAL, Cond::GREATER, Cond::LESS, Cond::UNORDERED][index as usize].on(field);
    let (first, last) = (bit(outcomes.trailing_zeros()), bit(outcomes.ilog2()));
    if first != last {
        combine(cx, CROR, first, [first, last]);
    }
    first.is(!is_inverted)
}

fn combine(cx: &mut Selection<'_>, opcode: Opcode, into: Cond, sources: [Cond; 2]) {
    let [a, b] = sources.map(|source| Operand::read_reg(cr_bit(source.bit())));
    cx.emit(opcode, &[Operand::def_reg(cr_bit(into.bit())), a, b]);
}

/// Tests a conjunction or disjunction without making a word of either side.
fn combination(cx: &mut Selection<'_>, value: Value, terms: u32) -> Option<Cond> {
    let conjunction = cx.fold(value, BinaryOp::And);
    let [a, b] = conjunction.or(cx.fold(value, BinaryOp::Or)).filter(|_| terms > 1)?.map(|side| cx.condition(side));
    let is_simple = |condition| matches!(condition, Condition::Int(..) | Condition::Float(..));
    let (first, second) = [(a, b), (b, a)].into_iter().find(|&(_, second)| is_simple(second))?;
    // A disjunction fails when both sides do.
    let holds = conjunction.is_some();
    let (first, second) = (test_into(cx, first, 0, terms - 1).is(holds), test_into(cx, second, 1, 1).is(holds));
    let (opcode, sources) = match (first.is_set(), second.is_set()) {
        (true, true) => (CRAND, [first, second]),
        (true, false) => (CRANDC, [first, second]),
        (false, true) => (CRANDC, [second, first]),
        (false, false) => (CROR, [first, second]),
    };
    combine(cx, opcode, Cond::EQUAL, sources);
    Some(Cond::EQUAL.is(opcode != CROR).is(holds))
}
