//! Selection rules for floats.

use super::address::{is_in_memory, place, pooled};
use super::insts::*;
use super::regs::DOUBLE;
use crate::ir::{BinaryOp, CastOp, Type, UnaryOp, Value};
use crate::machine::{Opcode, Operand, VReg};
use crate::select::Selection;

/// The first row for a single and the second for a double.
pub fn by_precision(cx: &Selection<'_>, value: Value, [single, double]: [Opcode; 2]) -> Opcode {
    if cx.ty(value) == Type::F32 { single } else { double }
}

pub fn two_address(cx: &mut Selection<'_>, value: Value, opcodes: [Opcode; 2], [a, b]: [Value; 2]) {
    let (opcode, before) = (by_precision(cx, value, opcodes), [Operand::tied(cx.result(value), 1), cx.read(a)]);
    place(cx, b).emit(cx, opcode, &before, &[]);
}

pub fn binary(cx: &mut Selection<'_>, value: Value, op: BinaryOp) {
    let [a, b] = cx.args(value);
    let commuted = if is_in_memory(cx, a) && !is_in_memory(cx, b) { [b, a] } else { [a, b] };
    match op {
        BinaryOp::FAdd => two_address(cx, value, [ADDSS, ADDSD], commuted),
        BinaryOp::FMul => two_address(cx, value, [MULSS, MULSD], commuted),
        BinaryOp::FSub => two_address(cx, value, [SUBSS, SUBSD], [a, b]),
        BinaryOp::FDiv => two_address(cx, value, [DIVSS, DIVSD], [a, b]),
        _ => unreachable!("{op:?} is not legal"),
    }
}

pub fn unary(cx: &mut Selection<'_>, value: Value, op: UnaryOp) {
    let (result, [operand], sign) = (cx.result(value), cx.args(value), 1u128 << (cx.ty(value).bits() - 1));
    let (opcode, mask) = match op {
        UnaryOp::Sqrt => return convert(cx, by_precision(cx, value, [SQRTSS, SQRTSD]), result, operand),
        UnaryOp::FNeg => (XORPS_LOAD, sign),
        UnaryOp::FAbs => (ANDPS_LOAD, sign - 1),
        _ => unreachable!("{op:?} is not legal"),
    };
    let before = [Operand::tied(result, 1), cx.read(operand)];
    pooled(cx, &mask.to_le_bytes()).emit(cx, opcode, &before, &[]);
}

fn convert(cx: &mut Selection<'_>, opcode: Opcode, result: VReg, operand: Value) {
    place(cx, operand).emit(cx, opcode, &[Operand::def(result)], &[]);
}

pub fn cast(cx: &mut Selection<'_>, value: Value, op: CastOp) {
    let (result, [operand]) = (cx.result(value), cx.args(value));
    match (op, cx.ty(value)) {
        (CastOp::FpExt, _) => convert(cx, CVTSS2SD, result, operand),
        (CastOp::FpTrunc, _) => convert(cx, CVTSD2SS, result, operand),
        (CastOp::FpToSi, _) => convert(cx, by_precision(cx, operand, [CVTTSS2SI, CVTTSD2SI]), result, operand),
        (CastOp::SiToFp, _) => convert(cx, by_precision(cx, value, [CVTSI2SS, CVTSI2SD]), result, operand),
        (CastOp::Bitcast, Type::F32) => convert(cx, MOVD_IN, result, operand),
        (CastOp::Bitcast, Type::F64) => {
            let [low, high] = cx.args(operand).map(|word| {
                let half = cx.temporary(DOUBLE);
                convert(cx, MOVD_IN, half, word);
                Operand::read(half)
            });
            cx.emit(PUNPCKLDQ, &[Operand::tied(result, 1), low, high]);
        }
        (CastOp::Bitcast, ty) => {
            let float = cx.read(operand);
            if cx.is_needed(result) {
                cx.emit(MOVD_OUT, &[Operand::def(result), float]);
            }
            if ty == Type::I64
                && let [_, high] = cx.result_pair(value)
                && cx.is_needed(high)
            {
                let lowered = cx.temporary(DOUBLE);
                cx.emit(PSHUFD, &[Operand::def(lowered), float, Operand::Imm(1)]);
                cx.emit(MOVD_OUT, &[Operand::def(high), Operand::read(lowered)]);
            }
        }
        _ => unreachable!("{op:?} is not legal"),
    }
}
