//! Rules for floats, and for moving their bits.

use super::{Operation, integer, memory, source, zero};
use crate::ir::{BinaryOp, CastOp, Op, TernaryOp, Type, UnaryOp, Value};
use crate::machine::{Operand, VReg};
use crate::select::Selection;
use crate::target::mips::insts::*;
use crate::target::mips::regs::{DOUBLE, SINGLE};

pub(super) fn select(cx: &mut Selection<'_>, value: Value) {
    let mut operation = match (cx.op(value), cx.ir.args(value)) {
        (Op::Binary(BinaryOp::FAdd, _), &[a, b]) => Operation::of(cx, ADD_S, [a, b]),
        (Op::Binary(BinaryOp::FSub, _), &[a, b]) => Operation::of(cx, SUB_S, [a, b]),
        (Op::Binary(BinaryOp::FMul, _), &[a, b]) => Operation::of(cx, MUL_S, [a, b]),
        (Op::Binary(BinaryOp::FDiv, _), &[a, b]) => Operation::of(cx, DIV_S, [a, b]),
        (Op::Unary(UnaryOp::Sqrt, _), &[a]) => Operation::of(cx, SQRT_S, [a]),
        (Op::Unary(UnaryOp::FNeg, _), &[a]) => Operation::of(cx, NEG_S, [a]),
        (Op::Unary(UnaryOp::FAbs, _), &[a]) => return select_magnitude(cx, value, a),
        (Op::Ternary(TernaryOp::MulAdd), &[a, b, c]) => return select_multiply_add(cx, value, [a, b, c]),
        (op, _) => unreachable!("{op:?} is not legal"),
    };
    let result = cx.result(value);
    operation.opcode = for_float(operation.opcode, cx.function.vregs[result].class);
    operation.define(cx, result);
}

fn negated(cx: &Selection<'_>, value: Value) -> Option<Value> {
    (matches!(cx.op(value), Op::Unary(UnaryOp::FNeg, _)) && cx.is_near(value)).then(|| cx.ir.args(value)[0])
}

/// The factors of the negative of a product, if one of its own is a negation.
fn negated_product(cx: &Selection<'_>, [a, b]: [Value; 2]) -> Option<[Value; 2]> {
    negated(cx, a).map(|a| [a, b]).or(negated(cx, b).map(|b| [a, b]))
}

/// Some processors round `madd` once and some twice, so it serves only where the program allows both.
fn select_multiply_add(cx: &mut Selection<'_>, value: Value, [a, b, c]: [Value; 3]) {
    let (result, class) = (cx.result(value), cx.isa.classes.of(cx.ty(value)));
    let product = |cx: &mut Selection<'_>, factors| Operation::of(cx, for_float(MUL_S, class), factors).temporary(cx);
    let subtrahend = match cx.fold(c, BinaryOp::FMul).and_then(|factors| negated_product(cx, factors)) {
        Some(factors) => Some(product(cx, factors)),
        None => negated(cx, c).map(|c| cx.read(c)),
    };
    let operation = match (subtrahend, negated_product(cx, [a, b])) {
        (Some(c), _) => Operation::new(for_float(MSUB_S, class), &[c, cx.read(a), cx.read(b)]),
        (_, Some(factors)) => Operation::new(for_float(SUB_S, class), &[cx.read(c), product(cx, factors)]),
        _ => Operation::of(cx, for_float(MADD_S, class), [c, a, b]),
    };
    operation.define(cx, result);
}

/// `abs` counts as arithmetic and may leave the sign of a NaN alone, so the bit is cleared in a general register.
fn select_magnitude(cx: &mut Selection<'_>, value: Value, a: Value) {
    let (result, float, is_double) = (cx.result(value), cx.read(a), cx.ty(value) == Type::F64);
    let top = Operation::new(if is_double { MFHC1 } else { MFC1_S }, &[float]).temporary(cx);
    let cleared = integer::insert(top, zero(), (31, 1)).temporary(cx);
    let operation =
        if is_double { Operation::new(MTHC1, &[cleared, float]) } else { Operation::new(MTC1_S, &[cleared]) };
    operation.define(cx, result);
}

pub(super) fn select_cast(cx: &mut Selection<'_>, value: Value, cast: CastOp) {
    let ([a], result) = (cx.args(value), cx.result(value));
    let operation = match (cast, cx.ty(value)) {
        (CastOp::FpExt, _) => Operation::of(cx, CVT_D_S, [a]),
        (CastOp::FpTrunc, _) => Operation::of(cx, CVT_S_D, [a]),
        (CastOp::FpToSi, _) => Operation::new(MFC1_S, &[truncate(cx, a)]),
        (CastOp::SiToFp, ty) => {
            let word = cx.temporary(SINGLE);
            word_to_single(cx, word, a);
            Operation::new(for_float(CVT_S_W, cx.isa.classes.of(ty)), &[Operand::read(word)])
        }
        (_, Type::F32) => return word_to_single(cx, result, a),
        (_, Type::F64) => {
            let words = cx.args::<2>(a).map(|word| source(cx, word));
            return from_words(cx, result, &words);
        }
        (_, Type::I64) => {
            for (word, opcode) in cx.result_pair(value).into_iter().zip([MFC1_D, MFHC1]) {
                if cx.is_needed(word) {
                    Operation::of(cx, opcode, [a]).define(cx, word);
                }
            }
            return;
        }
        _ => Operation::of(cx, MFC1_S, [a]),
    };
    operation.define(cx, result);
}

/// A float as an integer, in a float register.
pub(super) fn truncate(cx: &mut Selection<'_>, float: Value) -> Operand {
    Operation::of(cx, for_float(TRUNC_W_S, cx.isa.classes.of(cx.ty(float))), [float]).temporary(cx)
}

fn word_to_single(cx: &mut Selection<'_>, single: VReg, word: Value) {
    if !memory::load_as_single(cx, single, word) {
        Operation::of(cx, MTC1_S, [word]).define(cx, single);
    }
}

pub(super) fn to_words(cx: &mut Selection<'_>, words: &[VReg], float: VReg) {
    let low = for_float(MFC1_S, cx.function.vregs[float].class);
    for (&word, opcode) in words.iter().zip([low, MFHC1]) {
        cx.emit(opcode, &[Operand::def(word), Operand::read(float)]);
    }
}

pub(super) fn from_words(cx: &mut Selection<'_>, float: VReg, words: &[Operand]) {
    let operation = match cx.function.vregs[float].class {
        DOUBLE => Operation::new(MTHC1, &[words[1], Operation::new(MTC1_D, &words[..1]).temporary(cx)]),
        _ => Operation::new(MTC1_S, words),
    };
    operation.define(cx, float);
}
