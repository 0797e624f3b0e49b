//! Rules for floats.

use super::memory;
use super::operation::Operation;
use crate::ir::{BinaryOp, CastOp, Op, Type, UnaryOp, Value};
use crate::machine::{Opcode, Operand};
use crate::select::{Rules, Selection};
use crate::target::arm::Arm;
use crate::target::arm::insts::*;
use crate::target::arm::regs::SPR;

pub(super) fn operation(cx: &mut Selection<'_>, value: Value) -> Operation {
    let is_double = cx.ty(value) == Type::F64;
    let of = |cx: &mut Selection<'_>, single, values: &[Value]| Operation::of(cx, sized(single, is_double), values);
    if let Some((single, values)) = accumulation(cx, value) {
        return of(cx, single, &values);
    }
    let args = cx.ir.args(value);
    let single = match cx.op(value) {
        Op::Binary(BinaryOp::FAdd, _) => VADD_S,
        Op::Binary(BinaryOp::FSub, _) => VSUB_S,
        Op::Binary(BinaryOp::FMul, _) => VMUL_S,
        Op::Binary(BinaryOp::FDiv, _) => VDIV_S,
        Op::Unary(UnaryOp::FNeg, _) => match cx.fold(args[0], BinaryOp::FMul) {
            Some(factors) => return of(cx, VNMUL_S, &factors),
            None => VNEG_S,
        },
        Op::Unary(UnaryOp::FAbs, _) => VABS_S,
        Op::Unary(UnaryOp::Sqrt, _) => VSQRT_S,
        op => unreachable!("{op:?} is not legal"),
    };
    of(cx, single, args)
}

/// A sum or difference with a product. `vmla` rounds twice, just as the two instructions do, and takes as long; it
/// pays only if it may overwrite the other term, which would else be copied.
fn accumulation(cx: &Selection<'_>, value: Value) -> Option<(Opcode, [Value; 3])> {
    let (rows, [a, b]) = match cx.op(value) {
        Op::Binary(BinaryOp::FAdd, _) => ([VMLA_S, VMLA_S], cx.args(value)),
        Op::Binary(BinaryOp::FSub, _) => ([VMLS_S, VNMLS_S], cx.args(value)),
        _ => return None,
    };
    rows.into_iter().zip([(a, b), (b, a)]).find_map(|(single, (term, product))| {
        let [x, y] = cx.fold(product, BinaryOp::FMul)?;
        (cx.can_fold(term) && !cx.op(term).is_constant()).then_some((single, [term, x, y]))
    })
}

pub(super) fn select_cast(cx: &mut Selection<'_>, value: Value, cast: CastOp) {
    let ([source], to) = (cx.args(value), cx.ty(value));
    let (from, result) = (cx.ty(source), cx.result(value));
    match (cast, to) {
        (CastOp::FpExt | CastOp::FpTrunc, _) => {
            Operation::of(cx, sized(VCVT_TO_S, to == Type::F64), &[source]).define(cx, result)
        }
        (CastOp::SiToFp | CastOp::UiToFp, _) => {
            let integer = cx.temporary(SPR);
            if !memory::load_as_single(cx, integer, source) {
                Operation::of(cx, VMOV_TO_S, &[source]).define(cx, integer);
            }
            let single = if cast == CastOp::SiToFp { VCVT_SIGNED_TO_S } else { VCVT_UNSIGNED_TO_S };
            Operation::new(sized(single, to == Type::F64), &[Operand::read(integer)]).define(cx, result);
        }
        (CastOp::FpToSi | CastOp::FpToUi, _) => {
            let integer = cx.temporary(SPR);
            let single = if cast == CastOp::FpToSi { VCVT_SIGNED_FROM_S } else { VCVT_UNSIGNED_FROM_S };
            Operation::of(cx, sized(single, from == Type::F64), &[source]).define(cx, integer);
            Arm.float_to_words(cx, &[result], integer);
        }
        (_, Type::F32) => Operation::of(cx, VMOV_TO_S, &[source]).define(cx, result),
        (_, Type::F64) => Operation::of(cx, VMOV_TO_D, cx.ir.args(source)).define(cx, result),
        (_, Type::I32) => Operation::of(cx, VMOV_FROM_S, &[source]).define(cx, result),
        _ => {
            let (words, double) = (cx.result_pair(value), cx.reg(source));
            Arm.float_to_words(cx, &words, double);
        }
    }
}
