//! Conditions as words, and selects. The carry gives most of them without a branch.

use super::super::format::is_short;
use super::super::insts::*;
use super::super::regs::GPR;
use super::rotate::{immediates, rotate};
use super::{compare, compute, define, integer};
use crate::ir::IntCond::{self, *};
use crate::ir::Value;
use crate::machine::Operand::Imm;
use crate::machine::{Opcode, Operand, VReg};
use crate::select::{Condition, Selection};

/// A word that tells of a condition, by itself or by the carry that its instruction leaves.
#[derive(Clone, Copy)]
struct Witness {
    word: Operand,
    /// Whether it is set when the condition holds, and not when it fails.
    is_direct: bool,
}

/// A word that is zero exactly when two are equal.
fn difference(cx: &mut Selection<'_>, a: Value, b: Value) -> Operand {
    let a = cx.read(a);
    let (opcode, b) = match cx.int(b) {
        Some(0) => return a,
        Some(number @ 0..=0xffff) => (XORI, Imm(number)),
        Some(number) if is_short(number) => (SUBFIC, Imm(number)),
        _ => (XOR, cx.read(b)),
    };
    compute(cx, opcode, &[a, b])
}

/// Emits what makes the carry tell of an unsigned comparison or an equality: directly if `direct`, where it can.
fn carry(cx: &mut Selection<'_>, condition: Condition, direct: bool) -> Option<Witness> {
    let at_least = |cond: IntCond| matches!(cond, Uge | Ule);
    Some(match condition {
        Condition::Int(cond @ (Eq | Ne), a, b) => {
            let difference = difference(cx, a, b);
            let (opcode, number) = if (cond == Eq) == direct { (SUBFIC, 0) } else { (ADDIC, -1) };
            Witness { word: compute(cx, opcode, &[difference, Imm(number)]), is_direct: direct }
        }
        Condition::Int(cond @ (Ult | Ugt), a, b) if let Some(number @ 1..0x7fff) = cx.int(b) => {
            let (a, bound) = (cx.read(a), number + i32::from(cond == Ugt));
            let (opcode, number) = if (cond == Ult) == direct { (SUBFIC, bound - 1) } else { (ADDIC, -bound) };
            Witness { word: compute(cx, opcode, &[a, Imm(number)]), is_direct: direct }
        }
        Condition::Int(cond, a, b) if !cond.is_signed() => {
            let sources = if matches!(cond, Ult | Uge) { [b, a] } else { [a, b] }.map(|side| cx.read(side));
            Witness { word: compute(cx, SUBFC, &sources), is_direct: at_least(cond) }
        }
        Condition::Pair(cond, a, b) if !cond.is_signed() => {
            let sides = if matches!(cond, Ult | Uge) { [b, a] } else { [a, b] };
            let [low, high] = [0, 1].map(|half| sides.map(|side| cx.read(side[half])));
            compute(cx, SUBFC, &low);
            Witness { word: compute(cx, SUBFE, &high), is_direct: at_least(cond) }
        }
        _ => return None,
    })
}

/// The word whose sign a condition tests, and whether it holds when that is negative.
fn sign_test(cx: &Selection<'_>, condition: Condition) -> Option<(Value, bool)> {
    let Condition::Int(cond, a, b) = condition else { return None };
    match (cond, cx.int(b)?) {
        (Slt, 0) | (Sle, -1) => Some((a, true)),
        (Sge, 0) | (Sgt, -1) => Some((a, false)),
        _ => None,
    }
}

/// The last instruction of a word of all ones or all zeros that tells of a condition, and whether directly.
fn mask(cx: &mut Selection<'_>, condition: Condition) -> Option<(Opcode, [Operand; 2], bool)> {
    if let Some((word, is_direct)) = sign_test(cx, condition) {
        return Some((SRAWI, [cx.read(word), Imm(31)], is_direct));
    }
    carry(cx, condition, false).map(|Witness { word, is_direct }| (SUBFE, [word, word], !is_direct))
}

/// Defines `result` as 1 if a condition holds, and else 0.
pub(super) fn define_boolean(cx: &mut Selection<'_>, result: VReg, condition: Condition) {
    let extract = |cx: &mut Selection<'_>, word, by| {
        let [by, first, last] = immediates(by, 1);
        define(cx, result, RLWINM, &[word, by, first, last]);
    };
    match condition {
        _ if let Some((word, is_negative)) = sign_test(cx, condition) => {
            let word = cx.read(word);
            let word = if is_negative { word } else { compute(cx, NOR, &[word, word]) };
            extract(cx, word, 1);
        }
        Condition::Int(Eq, a, b) => {
            let difference = difference(cx, a, b);
            let zeros = compute(cx, CNTLZW, &[difference]);
            extract(cx, zeros, 27);
        }
        Condition::Int(Ne, a, b) => {
            let difference = difference(cx, a, b);
            let less = compute(cx, ADDIC, &[difference, Imm(-1)]);
            define(cx, result, SUBFE, &[less, difference]);
        }
        Condition::Int(Sgt, a, b) if cx.int(b) == Some(0) => {
            let a = cx.read(a);
            let negated = compute(cx, NEG, &[a]);
            let word = compute(cx, ANDC, &[negated, a]);
            extract(cx, word, 1);
        }
        _ if let Some(witness) = carry(cx, condition, true) => {
            let zero = Operand::read(cx.word(0));
            add_carry(cx, result, zero, witness);
        }
        _ => {
            let cond = compare::test(cx, condition);
            let (bits, by) = (compute(cx, MFCR, &[]), u32::from(cond.bit()) + 1);
            if cond.is_set() {
                return extract(cx, bits, by);
            }
            let inverse = rotate(cx, bits, by, 1);
            define(cx, result, XORI, &[inverse, Imm(1)]);
        }
    }
}

/// Defines `result` as `word`, plus 1 if the condition that the carry tells of holds.
fn add_carry(cx: &mut Selection<'_>, result: VReg, word: Operand, witness: Witness) {
    if witness.is_direct {
        define(cx, result, ADDZE, &[word]);
        return;
    }
    let mask = compute(cx, SUBFE, &[witness.word, witness.word]);
    if word == Operand::read(cx.word(0)) {
        define(cx, result, NEG, &[mask]);
    } else {
        define(cx, result, SUBF, &[mask, word]);
    }
}

/// The comparison that a word is the extension of, if nothing else needs it.
fn folded_comparison(cx: &Selection<'_>, word: Value) -> Option<Condition> {
    cx.boolean(word).filter(|&flag| cx.can_fold(word) && cx.can_fold(flag)).map(|flag| cx.comparison(flag))
}

/// Selects a sum through the carry, if one term is a comparison that it can tell of.
pub(super) fn select_increment(cx: &mut Selection<'_>, result: VReg, [a, b]: [Value; 2]) -> bool {
    let found = [(a, b), (b, a)].into_iter().find_map(|(word, term)| Some((word, folded_comparison(cx, term)?)));
    let Some((word, condition)) = found else { return false };
    let Some(witness) = carry(cx, condition, true) else { return false };
    let word = cx.read(word);
    add_carry(cx, result, word, witness);
    true
}

/// Selects the negation of a word as a mask, if it is a comparison that has one.
pub(super) fn select_mask(cx: &mut Selection<'_>, result: VReg, word: Value) -> bool {
    let Some((opcode, sources, is_direct)) = folded_comparison(cx, word).and_then(|it| mask(cx, it)) else {
        return false;
    };
    if is_direct {
        define(cx, result, opcode, &sources);
    } else {
        let inverse = compute(cx, opcode, &sources);
        define(cx, result, NOR, &[inverse, inverse]);
    }
    true
}

pub(super) fn select(cx: &mut Selection<'_>, value: Value) {
    let (result, [flag, if_true, if_false]) = (cx.result(value), cx.args(value));
    let condition = cx.condition(flag);
    if select_without_branch(cx, result, condition, [if_true, if_false]) {
        return;
    }
    let sources = [if_true, if_false].map(|side| match cx.int(side) {
        Some(number) if is_short(number) => Imm(number),
        _ => cx.read(side),
    });
    // The result is cheapest where a source is, and best where that source dies.
    let dying = |index: &usize| (sources[*index].reg().is_some(), cx.has_one_use([if_true, if_false][*index]));
    let def = match (0..2).max_by_key(dying).filter(|&index| sources[index].reg().is_some()) {
        Some(index) => Operand::hinted(result, 1 + index as u8),
        None => Operand::def(result),
    };
    let cond = compare::test(cx, condition);
    cx.emit(SELECT, &[def, sources[0], sources[1]]).variant = cond.0;
}

/// Selects between words in at most three instructions, if a side is a constant that allows it.
fn select_without_branch(cx: &mut Selection<'_>, result: VReg, condition: Condition, sides: [Value; 2]) -> bool {
    let Condition::Int(cond, _, right) = condition else { return false };
    if cond.is_equality() && cx.int(right) != Some(0) {
        return false;
    }
    // The word to mask, the rows that apply the mask and its complement, and whether the plain mask is a direct one.
    let (word, [plain, complementing], wants_direct) = match sides.map(|side| cx.int(side)) {
        [Some(one), Some(other)] if cond.is_equality() && one == other.wrapping_add(1) && other != 0 => {
            let flag = cx.temporary(GPR);
            define_boolean(cx, flag, condition);
            integer::add_number(cx, result, Operand::read(flag), other);
            return true;
        }
        [Some(_), Some(_)] => return false,
        [_, Some(0)] => (sides[0], [AND, ANDC], true),
        [Some(0), _] => (sides[1], [AND, ANDC], false),
        [_, Some(-1)] => (sides[0], [OR, ORC], false),
        [Some(-1), _] => (sides[1], [OR, ORC], true),
        _ => return false,
    };
    let Some((opcode, sources, is_direct)) = mask(cx, condition) else { return false };
    let sources = [cx.read(word), compute(cx, opcode, &sources)];
    define(cx, result, if is_direct == wants_direct { plain } else { complementing }, &sources);
    true
}
