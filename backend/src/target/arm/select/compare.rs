//! Rules that set the flags, and those that turn them into values.

use super::operation::{Operation, prefers_reversed};
use crate::ir::{BinaryOp, FloatCond, IntCond, Op, Type, UnaryOp, Value};
use crate::machine::Operand;
use crate::select::{Condition, Selection};
use crate::target::arm::insts::*;
use crate::target::arm::operands::modifier::{LSR, shift};
use crate::target::arm::operands::{Cond, is_immediate};
use crate::target::arm::regs::SP;

/// Sets the flags, and says for which of them `condition` holds.
pub(super) fn test(cx: &mut Selection<'_>, condition: Condition) -> Cond {
    match condition {
        Condition::Int(cond, a, b) => test_words(cx, cond, a, b),
        Condition::Pair(cond, a, b) => test_pairs(cx, cond, a, b),
        Condition::Float(cond, a, b) => test_floats(cx, cond, a, b),
        Condition::True(value) => {
            test_zero(cx, value);
            Cond::NE
        }
    }
}

fn test_words(cx: &mut Selection<'_>, cond: IntCond, a: Value, b: Value) -> Cond {
    let Some(number) = cx.int(b) else {
        let swaps = prefers_reversed(cx, a, b);
        Operation::either_way(cx, [CMP, CMP], a, b).emit(cx, &[]);
        return Cond::of_int(if swaps { cond.swapped() } else { cond });
    };
    let by_result = match (cond, number) {
        (IntCond::Eq | IntCond::Ne, 0) => Some(Cond::of_int(cond)),
        (IntCond::Slt, 0) | (IntCond::Sle, -1) => Some(Cond::MI),
        (IntCond::Sge, 0) | (IntCond::Sgt, -1) => Some(Cond::PL),
        _ => None,
    };
    if let Some(by_result) = by_result {
        if !(cond.is_equality() && test_equal_pairs(cx, a)) {
            test_zero(cx, a);
        }
        return by_result;
    }
    let fits = |&(_, number): &(IntCond, i32)| with_immediate(CMP, number).is_some();
    let given = (cond, number);
    let (cond, number) = if fits(&given) { given } else { neighbour(cond, number).filter(fits).unwrap_or(given) };
    let first = cx.read(a);
    Operation::with_number(cx, CMP, first, number).emit(cx, &[]);
    Cond::of_int(cond)
}

/// The same comparison with a constant that differs by one. The ends of both ranges are immediates or next to one.
fn neighbour(cond: IntCond, number: i32) -> Option<(IntCond, i32)> {
    use IntCond::*;
    let (cond, step) = match cond {
        Eq | Ne => return None,
        Ult => (Ule, -1),
        Uge => (Ugt, -1),
        Ugt => (Uge, 1),
        Ule => (Ult, 1),
        Slt => (Sle, -1),
        Sge => (Sgt, -1),
        Sgt => (Sge, 1),
        Sle => (Slt, 1),
    };
    let number = match cond.is_signed() {
        true => number.checked_add(step)?,
        false => (number as u32).checked_add_signed(step)? as i32,
    };
    Some((cond, number))
}

/// Sets the sign and zero flags by a value.
fn test_zero(cx: &mut Selection<'_>, value: Value) {
    let opcode = match cx.op(value) {
        _ if !cx.can_fold(value) || cx.ty(value) != Type::I32 => None,
        Op::Binary(BinaryOp::And, _) => cx.int(cx.ir.args(value)[1]).is_none_or(is_immediate).then_some(TST),
        Op::Binary(BinaryOp::Xor, _) => Some(TEQ),
        _ => None,
    };
    let operation = match (opcode, cx.ir.args(value)) {
        (Some(opcode), &[a, b]) => Operation::either_way(cx, [opcode, opcode], a, b),
        _ => Operation::new(CMP, &[cx.read(value), Operand::Imm(0)]),
    };
    operation.emit(cx, &[]);
}

/// Sets the zero flag by `(a ^ b) | (c ^ d)`, which is how pairs are tested for equality, if `value` is that.
fn test_equal_pairs(cx: &mut Selection<'_>, value: Value) -> bool {
    let Some(halves) = cx.fold(value, BinaryOp::Or) else { return false };
    let differences = halves.map(|half| cx.fold(half, BinaryOp::Xor));
    if differences == [None, None] {
        return false;
    }
    for (index, (opcode, cond)) in [(CMP, Cond::ALWAYS), (CMP_IF, Cond::EQ)].into_iter().enumerate() {
        let operation = match differences[index] {
            Some([a, b]) => Operation::either_way(cx, [opcode, opcode], a, b),
            None => Operation::new(opcode, &[cx.read(halves[index]), Operand::Imm(0)]),
        };
        Operation { cond, ..operation }.emit(cx, &[]);
    }
    true
}

/// Subtracts one pair from the other. The zero flag is then of no use, so the lesser side must come first.
fn test_pairs(cx: &mut Selection<'_>, cond: IntCond, a: [Value; 2], b: [Value; 2]) -> Cond {
    let swaps = matches!(cond, IntCond::Ugt | IntCond::Ule | IntCond::Sgt | IntCond::Sle);
    let (cond, a, b) = if swaps { (cond.swapped(), b, a) } else { (cond, a, b) };
    if prefers_reversed(cx, a[0], b[0]) {
        Operation::either_way(cx, [SUBS, RSBS], a[0], b[0]).temporary(cx);
    } else {
        Operation::either_way(cx, [CMP, CMP], a[0], b[0]).emit(cx, &[]);
    }
    Operation::either_way(cx, [SBCS, RSCS], a[1], b[1]).temporary(cx);
    Cond::of_int(cond)
}

fn test_floats(cx: &mut Selection<'_>, cond: FloatCond, a: Value, b: Value) -> Cond {
    let is_double = cx.ty(a) == Type::F64;
    let compare = match cx.op(b) {
        Op::Const(0) => Operation::of(cx, sized(VCMP_ZERO_S, is_double), &[a]),
        _ => Operation::of(cx, sized(VCMP_S, is_double), &[a, b]),
    };
    compare.emit(cx, &[]);
    cx.emit(VMRS, &[]);
    if matches!(cond, FloatCond::One | FloatCond::Ueq) {
        cx.emit(TST_IF, &[Operand::read_reg(SP), Operand::Imm(0)]).variant = Cond::VS.0;
    }
    Cond::of_float(cond)
}

fn set(number: i32) -> Operation {
    Operation::new(MOV, &[Operand::Imm(number)])
}

/// A comparison as 0 or 1.
pub(super) fn boolean(cx: &mut Selection<'_>, value: Value) -> Operation {
    match cx.comparison(value) {
        Condition::Int(IntCond::Eq, a, b) if cx.int(b) == Some(0) && !is_tested_directly(cx, a) => {
            let zeros = Operation::of(cx, CLZ, &[a]).temporary(cx);
            Operation::new(MOV, &[zeros, Operand::Imm(shift(LSR, 5))])
        }
        Condition::Int(IntCond::Ne, a, b) => {
            let difference = Operation::either_way(cx, [SUBS, RSBS], a, b).temporary(cx);
            set(1).only_if(Cond::NE, difference)
        }
        Condition::Int(IntCond::Slt, a, b) if cx.int(b) == Some(0) => {
            Operation::new(MOV, &[cx.read(a), Operand::Imm(shift(LSR, 31))])
        }
        condition => set(1).only_if(test(cx, condition), Operand::Imm(0)),
    }
}

/// Whether a value is the difference of two pairs, which two comparisons test without computing it.
fn is_tested_directly(cx: &Selection<'_>, value: Value) -> bool {
    cx.fold(value, BinaryOp::Or).is_some_and(|halves| halves.iter().all(|&half| cx.fold(half, BinaryOp::Xor).is_some()))
}

/// An operation with the outcome of a comparison, as one with 1 that only runs if it holds.
pub(super) fn with_boolean(cx: &mut Selection<'_>, op: BinaryOp, a: Value, b: Value) -> Option<Operation> {
    let opcode = match op {
        BinaryOp::Add => ADD,
        BinaryOp::Sub => SUB,
        BinaryOp::Or => ORR,
        BinaryOp::Xor => EOR,
        BinaryOp::And => AND,
        _ => return None,
    };
    let comparison = |value| {
        let bit = cx.boolean(value).unwrap_or(value);
        let folds = matches!(cx.op(bit), Op::ICmp(_) | Op::FCmp(_)) && cx.can_fold(value) && cx.can_fold(bit);
        folds.then(|| cx.comparison(bit))
    };
    let (other, condition) = match comparison(b) {
        Some(condition) => (a, condition),
        None => (b, comparison(a).filter(|_| opcode != SUB)?),
    };
    let cond = test(cx, condition);
    if let Some(number) = cx.int(other).filter(|number| (0..0xff).contains(number)) {
        let changed = match opcode {
            ADD => number + 1,
            SUB => number - 1,
            ORR => number | 1,
            EOR => number ^ 1,
            _ => return Some(set(number & 1).only_if(cond, Operand::Imm(0))),
        };
        return Some(set(number).only_if(cond.inverse(), Operand::Imm(changed)));
    }
    let source = cx.read(other);
    Some(match opcode {
        AND if cx.ty(other) == Type::I1 => set(0).only_if(cond.inverse(), source),
        AND => Operation::new(AND, &[source, Operand::Imm(1)]).only_if(cond, Operand::Imm(0)),
        _ => Operation::new(opcode, &[source, Operand::Imm(1)]).only_if(cond, source),
    })
}

/// The row and immediate that make a value, if it is such a constant.
fn short_constant(cx: &Selection<'_>, value: Value) -> Option<Operation> {
    let (opcode, number) = with_immediate(MOV, cx.int(value)?)?;
    Some(Operation::new(opcode, &[Operand::Imm(number)]))
}

/// Whether a select had better compute one of its arms itself, under its condition.
fn is_computed_in_place(cx: &Selection<'_>, arm: Value) -> bool {
    use BinaryOp::*;
    cx.can_fold(arm)
        && match cx.op(arm) {
            Op::Binary(Add, _) if cx.with_constant(arm, Add).is_some() => {
                !matches!(cx.op(cx.ir.args(arm)[0]), Op::Alloca(_))
            }
            Op::Binary(Add | Sub | And | Or | Xor | Shl | LShr | AShr, _) | Op::Unary(UnaryOp::FNeg, _) => true,
            _ => false,
        }
}

/// A select, as an instruction with a condition that overwrites the other arm.
pub(super) fn select(cx: &mut Selection<'_>, value: Value) -> Operation {
    let [condition, if_true, if_false] = cx.args(value);
    // The arm that is overwritten should be one whose register is free afterwards.
    let merit = |arm| match cx.int(arm) {
        _ if is_computed_in_place(cx, arm) => 4,
        Some(number) if with_immediate(MOV, number).is_some() => 3,
        _ if cx.op(arm).is_constant() => 2,
        _ if matches!(cx.op(arm), Op::Phi(_)) => 0,
        _ => u8::from(!cx.has_one_use(arm)),
    };
    let inverts = merit(if_false) > merit(if_true);
    let (written, kept) = if inverts { (if_false, if_true) } else { (if_true, if_false) };
    let ty = cx.ty(value);
    let operation = if is_computed_in_place(cx, written) {
        let operation = super::operation(cx, written);
        if operation.takes_condition() { operation } else { Operation::new(MOV, &[operation.temporary(cx)]) }
    } else {
        let opcode = if ty.is_float() { sized(VMOV_S, ty == Type::F64) } else { MOV };
        short_constant(cx, written).unwrap_or_else(|| Operation::of(cx, opcode, &[written]))
    };
    let otherwise = match cx.int(kept) {
        Some(number) if with_immediate(MOV, number).is_some() => Operand::Imm(number),
        _ => cx.read(kept),
    };
    let cond = test(cx, cx.condition(condition));
    operation.only_if(if inverts { cond.inverse() } else { cond }, otherwise)
}
