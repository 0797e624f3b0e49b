//! Selection rules for `select`.

use super::address::{Source, is_in_memory, place};
use super::compare::{Verdict, code_of, test, test_carry};
use super::float;
use super::float::by_precision;
use super::insts::code::{ABOVE_OR_EQUAL, NOT_EQUAL, PARITY};
use super::insts::*;
use super::regs::WORD;
use super::select::two_address;
use crate::ir::{BinaryOp, FloatCond, IntCond, Op, Value};
use crate::machine::{Constant, Opcode, Operand, VReg};
use crate::select::{Condition, Selection};

/// Selects a choice. Of a run of choices on one condition, the first tests it and makes them all.
pub fn select(cx: &mut Selection<'_>, value: Value) {
    let (ir, [truth]) = (cx.ir, cx.args(value));
    let (condition, (before, after)) = (cx.condition(truth), cx.neighbours(value));
    let is_float = cx.ty(value).is_float();
    if is_float && (extremum(cx, value, condition) || blend(cx, value, condition)) {
        return;
    }
    let joins = |&&other: &&Value| {
        !is_float && ir[other].op == Op::Select && !ir[other].ty.is_float() && ir.args(other)[0] == truth
    };
    if let Some(&first) = before.last().filter(joins) {
        cx.reg(first);
        return;
    }
    let followers = &after[..after.iter().take_while(joins).count()];
    if followers.is_empty() && select_difference(cx, value, condition) {
        return;
    }
    let is_mask = followers.is_empty() && cx.args(value).map(|it| cx.int(it)) == [None, Some(-1), Some(0)];
    let verdict = match is_mask.then(|| test_carry(cx, condition)).flatten() {
        Some(true) => {
            let def = cx.def(value);
            cx.emit(BORROW, &[def]);
            return;
        }
        Some(false) => Verdict::Code(ABOVE_OR_EQUAL),
        None => test(cx, condition),
    };
    std::iter::once(&value).chain(followers).for_each(|&value| choose(cx, value, verdict));
}

/// Makes a choice by the flags.
fn choose(cx: &mut Selection<'_>, value: Value, verdict: Verdict) {
    let (result, [_, chosen, other]) = (cx.result(value), cx.args(value));
    let class = cx.function.vregs[result].class;
    let Verdict::Code(code) = verdict else {
        let [unequal, equal] = if verdict == Verdict::FloatUnequal { [chosen, other] } else { [other, chosen] };
        let (ordered, unequal, equal) = (cx.temporary(class), cx.read(unequal), cx.read(equal));
        cx.emit(SELECT, &[Operand::hinted(ordered, 1), equal, unequal]).variant = NOT_EQUAL;
        cx.emit(SELECT, &[Operand::hinted(result, 1), Operand::read(ordered), unequal]).variant = PARITY;
        return;
    };
    // The result takes over the register of `kept`, which had best be free to go.
    let rank = |value| {
        let (is_constant, is_carried) = (cx.op(value).is_constant(), matches!(cx.op(value), Op::Phi(_)));
        let dies = cx.can_fold(value) && !is_constant;
        (class != WORD || !is_in_memory(cx, value), dies, is_constant, is_carried, value)
    };
    let (kept, moved, code) =
        if rank(chosen) > rank(other) { (chosen, other, code ^ 1) } else { (other, chosen, code) };
    let kept = cx.read(kept);
    let moved = if class == WORD { place(cx, moved) } else { Source::Operand(cx.read(moved)) };
    match moved {
        Source::Operand(moved) => cx.emit(SELECT, &[Operand::hinted(result, 1), kept, moved]),
        memory => memory.emit(cx, CMOV, &[Operand::tied(result, 1), kept], &[]),
    }
    .variant = code;
}

/// Selects a choice between the difference of the two words that it compares and something else, if it is one: the
/// subtraction sets the flags.
fn select_difference(cx: &mut Selection<'_>, value: Value, condition: Condition) -> bool {
    let (Condition::Int(cond, a, b), [_, chosen, other]) = (condition, cx.args(value)) else { return false };
    let difference = |cond: IntCond, value, other| match cx.fold(value, BinaryOp::Sub)? {
        operands if operands == [a, b] => Some((cond, operands, other)),
        operands => (operands == [b, a]).then_some((cond.swapped(), operands, other)),
    };
    let found = difference(cond.inverse(), chosen, other).or_else(|| difference(cond, other, chosen));
    let Some((cond, operands, other)) = found else { return false };
    let difference = cx.temporary(WORD);
    two_address(cx, SUB, difference, operands);
    let operands = [Operand::hinted(cx.result(value), 1), Operand::read(difference), cx.read(other).or_slot()];
    cx.emit(SELECT, &operands).variant = code_of(cond);
    true
}

/// Selects a choice between the two floats that it compares as one instruction, if it is one. `min` and `max` give
/// their second operand when the two are equal or unordered.
fn extremum(cx: &mut Selection<'_>, value: Value, condition: Condition) -> bool {
    let (Condition::Float(mut cond, a, b), [_, mut chosen, mut other]) = (condition, cx.args(value)) else {
        return false;
    };
    if matches!(cond, FloatCond::Uge | FloatCond::Ule) {
        (cond, chosen, other) = (cond.inverse(), other, chosen);
    }
    let cond = if [chosen, other] == [b, a] { cond.swapped() } else { cond };
    match cond {
        _ if [chosen, other] != [a, b] && [chosen, other] != [b, a] => return false,
        FloatCond::Olt => float::two_address(cx, value, [MINSS, MINSD], [chosen, other]),
        FloatCond::Ogt => float::two_address(cx, value, [MAXSS, MAXSD], [chosen, other]),
        _ => return false,
    }
    true
}

/// The number by which `cmpss` and its kin know a comparison, if they do, with the operands in their order.
pub fn predicate(cond: FloatCond, a: Value, b: Value) -> Option<(i32, Value, Value)> {
    use FloatCond::*;
    let number = |cond| [Oeq, Olt, Ole, Uno, Une, Uge, Ugt, Ord].iter().position(|&it| it == cond).map(|it| it as i32);
    number(cond).map(|it| (it, a, b)).or_else(|| number(cond.swapped()).map(|it| (it, b, a)))
}

/// Selects a choice of floats by a comparison of their own type through a mask, if one `cmp` makes that mask. A jump
/// would be shorter, but such conditions are seldom predictable.
fn blend(cx: &mut Selection<'_>, value: Value, condition: Condition) -> bool {
    let (Condition::Float(cond, a, b), [_, chosen, other]) = (condition, cx.args(value)) else { return false };
    let Some((predicate, a, b)) = predicate(cond, a, b).filter(|_| cx.ty(a) == cx.ty(value)) else { return false };

    let (result, class) = (cx.result(value), cx.isa.classes.of(cx.ty(value)));
    let (opcode, mask) = (by_precision(cx, a, [CMPSS, CMPSD]), cx.temporary(class));
    let before = [Operand::tied(mask, 1), cx.read(a)];
    place(cx, b).emit(cx, opcode, &before, &[Operand::Imm(predicate)]);
    let combine = |cx: &mut Selection<'_>, opcode: Opcode, result: VReg, a: VReg, b: VReg| {
        cx.emit(opcode, &[Operand::tied(result, 1), Operand::read(a), Operand::read(b)]);
    };
    let halves = [(ANDPS, chosen), (ANDNPS, other)];
    match halves {
        _ if let (Op::Const(chosen), Op::Const(other @ 1..)) = (cx.op(chosen), cx.op(other)) => {
            let [flips, other] = [chosen ^ other, other].map(|bits| cx.constant(class, Constant::Bits(bits)));
            let flipped = cx.temporary(class);
            combine(cx, ANDPS, flipped, mask, flips);
            combine(cx, XORPS, result, flipped, other);
        }
        [(opcode, float), (_, zero)] | [(_, zero), (opcode, float)] if cx.op(zero) == Op::Const(0) => {
            let float = cx.reg(float);
            combine(cx, opcode, result, mask, float);
        }
        _ => {
            let [chosen, other] = halves.map(|(opcode, float)| {
                let (half, float) = (cx.temporary(class), cx.reg(float));
                combine(cx, opcode, half, mask, float);
                half
            });
            combine(cx, ORPS, result, chosen, other);
        }
    }
    true
}
