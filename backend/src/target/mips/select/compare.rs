//! Rules for comparisons, and for the branches and selects that test them.
//!
//! There are no flags. A branch or a conditional move tests whether a word is zero, and has a form for either answer,
//! so a condition is computed in whichever sense is cheaper and never has to be just 0 or 1.

use super::integer::plain;
use super::{Operation, source, zero};
use crate::ir::{BinaryOp, Block, FloatCond, IntCond, Op, Type, Value};
use crate::machine::{Opcode, Operand};
use crate::select::{Condition, Selection};
use crate::target::mips::insts::*;

/// How many levels of `and` and `or` one test takes apart.
const MAX_DEPTH: u32 = 4;

/// A word that tells whether a condition holds.
#[derive(Clone, Copy)]
struct Test {
    word: Word,
    /// Whether the condition holds when the word is zero, rather than when it is not.
    if_zero: bool,
    /// Whether the word is 0 or 1.
    is_boolean: bool,
}

/// The last instruction of a test is held back, since it may be the one that defines an `i1`.
#[derive(Clone, Copy)]
enum Word {
    Ready(Operand),
    Pending(Operation),
}

impl Test {
    fn boolean(operation: Operation, if_zero: bool) -> Test {
        Test { word: Word::Pending(operation), if_zero, is_boolean: true }
    }

    fn negated_if(self, negate: bool) -> Test {
        Test { if_zero: self.if_zero != negate, ..self }
    }

    fn read(self, cx: &mut Selection<'_>) -> Operand {
        match self.word {
            Word::Ready(word) => word,
            Word::Pending(operation) => operation.temporary(cx),
        }
    }

    /// The instruction that gives 1 if the condition holds, and else 0.
    fn truth(self, cx: &mut Selection<'_>) -> Operation {
        match self.word {
            Word::Pending(operation) if self.is_boolean && !self.if_zero => operation,
            _ if self.if_zero => Operation::new(SLTIU, &[self.read(cx), Operand::Imm(1)]),
            _ => Operation::new(SLTU, &[zero(), self.read(cx)]),
        }
    }

    fn read_truth(self, cx: &mut Selection<'_>) -> Operand {
        if self.is_boolean && !self.if_zero { self.read(cx) } else { self.truth(cx).temporary(cx) }
    }
}

/// How to test an `i1` as a word: by its own computation, unless another user makes it anyway.
fn test_value(cx: &mut Selection<'_>, value: Value, depth: u32) -> Test {
    let is_free =
        matches!(cx.comparison(value), Condition::Int(cond, _, b) if cond.is_equality() && cx.int(b) == Some(0));
    if (is_free || cx.can_fold(value) && depth < MAX_DEPTH)
        && let Some(test) = compute(cx, value, depth)
    {
        return test;
    }
    Test { word: Word::Ready(cx.read(value)), if_zero: false, is_boolean: true }
}

/// Emits all but the last instruction of a comparison, or of a logical operation on `i1`s.
fn compute(cx: &mut Selection<'_>, value: Value, depth: u32) -> Option<Test> {
    Some(match (cx.comparison(value), cx.op(value), cx.ir.args(value)) {
        (Condition::Int(cond, a, b), ..) if cond.is_equality() => differ(cx, a, b).negated_if(cond == IntCond::Eq),
        (Condition::Int(cond, a, b), ..) => order(cx, cond, a, b),
        (Condition::Pair(cond, a, b), ..) => order_pairs(cx, cond, a, b),
        (Condition::Float(cond, a, b), ..) => {
            let clears = if compare_floats(cx, cond, a, b) { MOVF } else { MOVT };
            Test::boolean(Operation::new(clears, &[zero(), Operand::read(cx.word(1))]), false)
        }
        (_, Op::Binary(BinaryOp::Xor, _), &[a, b]) if cx.int(b) == Some(1) => {
            test_value(cx, a, depth + 1).negated_if(true)
        }
        (_, Op::Binary(op @ (BinaryOp::And | BinaryOp::Or), _), &[a, b]) => {
            let is_or = op == BinaryOp::Or;
            let tests = [a, b].map(|term| {
                let test = test_value(cx, term, depth + 1).negated_if(is_or);
                Test { word: Word::Ready(test.read(cx)), ..test }
            });
            both(cx, tests).negated_if(is_or)
        }
        _ => return None,
    })
}

fn both(cx: &mut Selection<'_>, [a, b]: [Test; 2]) -> Test {
    if a.if_zero && b.if_zero {
        let either = Word::Pending(Operation::new(OR, &[a.read(cx), b.read(cx)]));
        return Test { word: either, if_zero: true, is_boolean: a.is_boolean && b.is_boolean };
    }
    let (a, b) = if a.if_zero { (b, a) } else { (a, b) };
    let truth = a.read_truth(cx);
    // Only zero is below a truth value, and only below 1.
    let (opcode, other) = if b.if_zero { (SLTU, b.read(cx)) } else { (AND, b.read_truth(cx)) };
    Test::boolean(Operation::new(opcode, &[other, truth]), false)
}

fn differ(cx: &mut Selection<'_>, a: Value, b: Value) -> Test {
    let word = match cx.int(b) {
        Some(0) => Word::Ready(source(cx, a)),
        Some(number @ -0x7fff..0) => Word::Pending(Operation::new(ADDIU, &[source(cx, a), Operand::Imm(-number)])),
        _ => Word::Pending(plain(cx, XOR, a, b)),
    };
    Test { word, if_zero: false, is_boolean: false }
}

/// An ordering as `a < b`: whether its operands trade places, and whether it is the negation.
fn as_less(cond: IntCond) -> (bool, bool) {
    use IntCond::*;
    (matches!(cond, Ugt | Ule | Sgt | Sle), matches!(cond, Uge | Ule | Sge | Sle))
}

fn order(cx: &mut Selection<'_>, cond: IntCond, a: Value, b: Value) -> Test {
    let ((swaps, negates), (opcode, greatest)) =
        (as_less(cond), if cond.is_signed() { (SLT, i32::MAX) } else { (SLTU, -1) });
    match cx.int(b).filter(|&bound| bound != greatest && bound != 0) {
        _ if !swaps => Test::boolean(plain(cx, opcode, a, b), negates),
        Some(bound) if is_signed_half(bound.wrapping_add(1)) => {
            let a = source(cx, a);
            Test::boolean(Operation::with_number(cx, opcode, a, bound + 1), !negates)
        }
        _ => Test::boolean(plain(cx, opcode, b, a), negates),
    }
}

fn order_pairs(cx: &mut Selection<'_>, cond: IntCond, a: [Value; 2], b: [Value; 2]) -> Test {
    let (swaps, negates) = as_less(cond);
    let (x, y) = if swaps { (b, a) } else { (a, b) };
    let low = plain(cx, SLTU, x[0], y[0]).temporary(cx);
    let high = plain(cx, if cond.is_signed() { SLT } else { SLTU }, x[1], y[1]).temporary(cx);
    let difference = differ(cx, a[1], b[1]).read(cx);
    Test::boolean(Operation::new(MOVZ, &[low, difference, high]), negates)
}

/// Emits a comparison of floats, and tells whether the condition holds when the machine's flag is set or when it is
/// clear. No predicate is true for "greater", so those conditions are inverted.
fn compare_floats(cx: &mut Selection<'_>, cond: FloatCond, a: Value, b: Value) -> bool {
    let if_set = cond as u8 & FloatCond::Ogt as u8 == 0;
    let outcomes = (if if_set { cond } else { cond.inverse() }) as u8;
    let operands = [cx.read(a), cx.read(b)];
    cx.emit(for_float(C_S, cx.isa.classes.of(cx.ty(a))), &operands).variant =
        outcomes >> 3 | (outcomes & 1) << 1 | outcomes & 4;
    if_set
}

pub(super) fn select_boolean(cx: &mut Selection<'_>, value: Value) {
    let operation = match cx.comparison(value) {
        Condition::Int(IntCond::Slt, a, b) if cx.int(b) == Some(0) => {
            Operation::new(SRL, &[cx.read(a), Operand::Imm(31)])
        }
        _ => compute(cx, value, 0).expect("the value is a comparison or a logical operation").truth(cx),
    };
    let result = cx.result(value);
    operation.define(cx, result);
}

/// The branch that compares one register with a constant, if there is one.
fn sign_branch(cond: IntCond, bound: i32) -> Option<Opcode> {
    match (cond, bound) {
        (IntCond::Slt, 0) | (IntCond::Sle, -1) => Some(BLTZ),
        (IntCond::Sge, 0) | (IntCond::Sgt, -1) => Some(BGEZ),
        (IntCond::Sle, 0) | (IntCond::Slt, 1) => Some(BLEZ),
        (IntCond::Sgt, 0) | (IntCond::Sge, 1) => Some(BGTZ),
        _ => None,
    }
}

pub(super) fn branch(cx: &mut Selection<'_>, condition: Condition, target: Block) {
    let target = Operand::Block(target);
    match condition {
        Condition::Int(cond, a, b) if cond.is_equality() => {
            let operands = [source(cx, a), source(cx, b), target];
            cx.emit(if cond == IntCond::Eq { BEQ } else { BNE }, &operands)
        }
        Condition::Int(cond, a, b) if let Some(opcode) = cx.int(b).and_then(|bound| sign_branch(cond, bound)) => {
            let operands = [cx.read(a), target];
            cx.emit(opcode, &operands)
        }
        Condition::Float(cond, a, b) => {
            let opcode = if compare_floats(cx, cond, a, b) { BC1T } else { BC1F };
            cx.emit(opcode, &[target])
        }
        _ => {
            let terminator = *cx.ir[cx.block()].insts.last().expect("the block ends in a branch");
            let test = test_value(cx, cx.ir.args(terminator)[0], 0);
            let word = test.read(cx);
            cx.emit(if test.if_zero { BEQ } else { BNE }, &[word, zero(), target])
        }
    };
}

/// How well a value serves as the one that a conditional move overwrites.
fn expendability(cx: &Selection<'_>, value: Value) -> u8 {
    match cx.op(value) {
        // Zero is free as a source, and a float takes too long to make again.
        Op::Const(bits) if bits == 0 || cx.ty(value).is_float() => 0,
        op if op.is_constant() => 2,
        Op::Phi(_) => 4,
        _ if cx.can_fold(value) => 3,
        _ => 1,
    }
}

pub(super) fn select(cx: &mut Selection<'_>, value: Value) {
    let ([condition, yes, no], result) = (cx.args(value), cx.result(value));
    let (class, keeps_yes) = (cx.function.vregs[result].class, expendability(cx, yes) > expendability(cx, no));
    let (moved, kept) = if keeps_yes { (no, yes) } else { (yes, no) };
    if let Some(operation) = select_of_constants(cx, condition, yes, no) {
        return operation.define(cx, result);
    }
    let operation = if let Condition::Float(cond, a, b) = cx.condition(condition) {
        let opcode = if compare_floats(cx, cond, a, b) != keeps_yes { MOVT } else { MOVF };
        Operation::of(cx, for_class(opcode, class), [moved, kept])
    } else {
        let test = test_value(cx, condition, 0).negated_if(keeps_yes);
        let sources = [source(cx, moved), test.read(cx), cx.read(kept)];
        Operation::new(for_class(if test.if_zero { MOVZ } else { MOVN }, class), &sources)
    };
    operation.define(cx, result);
}

/// Two constants that are one apart, or zero and a power of two, take one instruction from the truth value.
fn select_of_constants(cx: &mut Selection<'_>, condition: Value, yes: Value, no: Value) -> Option<Operation> {
    let (yes, no) = cx.int(yes).zip(cx.int(no)).filter(|_| cx.ty(yes) == Type::I32)?;
    let (base, step, negates) = if yes == 0 || no.wrapping_sub(yes) == 1 { (yes, no, true) } else { (no, yes, false) };
    let (opcode, operand) = match step.wrapping_sub(base) {
        1 if is_signed_half(base) => (ADDIU, base),
        step if base == 0 && step.count_ones() == 1 => (SLL, step.trailing_zeros() as i32),
        _ => return None,
    };
    let truth = test_value(cx, condition, 0).negated_if(negates).read_truth(cx);
    Some(Operation::new(opcode, &[truth, Operand::Imm(operand)]))
}
