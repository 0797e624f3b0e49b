//! Rules for arithmetic on words.

use super::{Operation, source, zero};
use crate::ir::{BinaryOp, CastOp, Extension, Narrow, Op, TernaryOp, UnaryOp, Value};
use crate::machine::{Opcode, Operand};
use crate::select::{BitField, Selection, bit_field};
use crate::target::mips::insts::*;

/// The last instruction of the computation of a word.
pub(super) fn operation(cx: &mut Selection<'_>, value: Value) -> Operation {
    match (cx.op(value), cx.ir.args(value)) {
        (Op::Binary(op, _), &[a, b]) => binary(cx, op, a, b),
        (Op::Unary(UnaryOp::Ctlz, _), &[a]) => Operation::of(cx, CLZ, [a]),
        (Op::Unary(UnaryOp::ByteSwap, _), &[a]) => {
            Operation::new(ROTR, &[Operation::of(cx, WSBH, [a]).temporary(cx), Operand::Imm(16)])
        }
        (Op::SignExtend(narrow), &[a]) => Operation::of(cx, if narrow == Narrow::Byte { SEB } else { SEH }, [a]),
        (Op::Ternary(TernaryOp::FunnelLeft), &[a, _, amount]) => match cx.int(amount) {
            Some(left) => Operation::new(ROTR, &[source(cx, a), Operand::Imm(left.wrapping_neg() & 31)]),
            None => {
                let right = Operation::new(SUBU, &[zero(), shift_amount(cx, amount)]).temporary(cx);
                Operation::new(ROTRV, &[source(cx, a), right])
            }
        },
        (Op::Ternary(TernaryOp::FunnelRight), &[a, _, amount]) => shift(cx, [ROTR, ROTRV], a, amount),
        (op, _) => unreachable!("{op:?} is not legal"),
    }
}

fn binary(cx: &mut Selection<'_>, op: BinaryOp, a: Value, b: Value) -> Operation {
    match op {
        BinaryOp::Add => plain(cx, ADDU, a, b),
        BinaryOp::Sub => plain(cx, SUBU, a, b),
        BinaryOp::Mul => multiply(cx, a, b),
        BinaryOp::SDiv => divide(cx, [DIV, MFLO], a, b),
        BinaryOp::UDiv => divide(cx, [DIVU, MFLO], a, b),
        BinaryOp::SRem => divide(cx, [DIV, MFHI], a, b),
        BinaryOp::URem => divide(cx, [DIVU, MFHI], a, b),
        BinaryOp::And => and(cx, a, b),
        BinaryOp::Or => match cx.inserted_field(a, b).or_else(|| cx.inserted_field(b, a)) {
            Some(([target, bits], field)) => insert(source(cx, target), source(cx, bits), field),
            None => stack(cx, a, b).or_else(|| stack(cx, b, a)).unwrap_or_else(|| plain(cx, OR, a, b)),
        },
        BinaryOp::Xor if cx.int(b) == Some(-1) => match cx.fold(a, BinaryOp::Or) {
            Some(terms) => Operation::of(cx, NOR, terms),
            None => Operation::new(NOR, &[cx.read(a), zero()]),
        },
        BinaryOp::Xor => plain(cx, XOR, a, b),
        BinaryOp::Shl => shift(cx, [SLL, SLLV], a, b),
        BinaryOp::AShr => shift(cx, [SRA, SRAV], a, b),
        BinaryOp::LShr
            if cx.int(b) == Some(16) && matches!(cx.op(a), Op::Unary(UnaryOp::ByteSwap, _)) && cx.can_fold(a) =>
        {
            let swapped = Operation::of(cx, WSBH, cx.args::<1>(a)).temporary(cx);
            Operation::new(ANDI, &[swapped, Operand::Imm(0xffff)])
        }
        BinaryOp::LShr => match cx.extracted_field(op, a, b) {
            Some((whole, field)) => extract(source(cx, whole), field),
            None => shift(cx, [SRL, SRLV], a, b),
        },
        _ => unreachable!("{op:?} is not legal"),
    }
}

#[inline]
pub(super) fn plain(cx: &mut Selection<'_>, opcode: Opcode, a: Value, b: Value) -> Operation {
    let first = source(cx, a);
    Operation::binary(cx, opcode, first, b)
}

fn shift(cx: &mut Selection<'_>, [by_number, by_register]: [Opcode; 2], a: Value, amount: Value) -> Operation {
    match cx.int(amount) {
        Some(amount) => Operation::new(by_number, &[source(cx, a), Operand::Imm(amount & 31)]),
        None => Operation::new(by_register, &[source(cx, a), shift_amount(cx, amount)]),
    }
}

/// The machine reads only the low five bits of an amount.
fn shift_amount(cx: &mut Selection<'_>, amount: Value) -> Operand {
    let is_modular = |&(_, constant): &(Value, i32)| constant & 31 == 31;
    if let Some((whole, _)) = cx.with_constant(amount, BinaryOp::And).filter(is_modular) {
        return cx.read(whole);
    }
    if let Some((complement, _)) = cx.fold_constant(amount, BinaryOp::Xor).filter(is_modular) {
        let whole = cx.with_constant(complement, BinaryOp::And).filter(is_modular).map_or(complement, |it| it.0);
        return Operation::new(NOR, &[cx.read(whole), zero()]).temporary(cx);
    }
    match cx.fold(amount, BinaryOp::Sub) {
        Some([whole, part]) if cx.int(whole).is_some_and(|whole| whole & 31 == 0) => {
            Operation::new(SUBU, &[zero(), cx.read(part)]).temporary(cx)
        }
        _ => cx.read(amount),
    }
}

fn multiply(cx: &mut Selection<'_>, a: Value, b: Value) -> Operation {
    let (value, Some(factor)) = (source(cx, a), cx.int(b)) else { return Operation::of(cx, MUL, [a, b]) };
    let mut shifted = |power: i32| {
        let amount = Operand::Imm(power.trailing_zeros() as i32);
        (power.count_ones() == 1).then(|| Operation::new(SLL, &[value, amount]).temporary(cx))
    };
    let quick = (shifted(factor.wrapping_sub(1)).map(|shifted| (ADDU, [shifted, value])))
        .or_else(|| Some((SUBU, [shifted(factor.wrapping_add(1))?, value])))
        .or_else(|| Some((SUBU, [value, shifted(1i32.wrapping_sub(factor))?])))
        .or_else(|| Some((SUBU, [zero(), shifted(factor.wrapping_neg())?])));
    quick.map_or_else(|| Operation::of(cx, MUL, [a, b]), |(opcode, sources)| Operation::new(opcode, &sources))
}

fn divide(cx: &mut Selection<'_>, [division, part]: [Opcode; 2], a: Value, b: Value) -> Operation {
    let operands = [source(cx, a), source(cx, b)];
    cx.emit(division, &operands);
    Operation::new(part, &[])
}

fn extract(whole: Operand, (low, width): BitField) -> Operation {
    Operation::new(EXT, &[whole, Operand::Imm(low as i32), Operand::Imm(width as i32)])
}

pub(super) fn insert(target: Operand, bits: Operand, (low, width): BitField) -> Operation {
    Operation::new(INS, &[bits, Operand::Imm(low as i32), Operand::Imm(width as i32), target])
}

/// How many of a word's low bits can be set, judging by `depth` levels of its operands.
fn width(cx: &Selection<'_>, value: Value, depth: u32) -> u32 {
    match (cx.op(value), cx.ir.args(value)) {
        (Op::LoadNarrow(_, narrow, Extension::Zero | Extension::Any), _) => narrow as u32,
        (Op::Cast(CastOp::ZExt, _), _) => 1,
        (Op::Binary(op, _), &[a, b]) => match (op, cx.int(b).map(|constant| constant as u32)) {
            (BinaryOp::LShr, Some(amount)) => 32 - amount,
            (BinaryOp::And, Some(mask)) => 32 - mask.leading_zeros(),
            (BinaryOp::Shl, Some(amount)) if depth > 0 => (width(cx, a, depth - 1) + amount).min(32),
            (BinaryOp::Or, None) if depth > 0 => width(cx, a, depth - 1).max(width(cx, b, depth - 1)),
            _ => 32,
        },
        _ => 32,
    }
}

/// A left shift joined with a value that fits below it, as in a shift of a pair: the shifted bits are inserted.
fn stack(cx: &mut Selection<'_>, upper: Value, lower: Value) -> Option<Operation> {
    let (bits, low) = cx.fold_constant(upper, BinaryOp::Shl).map(|(bits, low)| (bits, low as u32))?;
    // Whatever a mask clears is replaced anyway.
    let unmasked = cx.fold_constant(lower, BinaryOp::And).filter(|&(_, mask)| bit_field(mask) == Some((0, low)));
    let target = unmasked.map_or(lower, |(whole, _)| whole);
    (width(cx, lower, 3) <= low && cx.can_fold(lower))
        .then(|| insert(cx.read(target), source(cx, bits), (low, 32 - low)))
}

fn and(cx: &mut Selection<'_>, a: Value, b: Value) -> Operation {
    let Some(mask) = cx.int(b) else {
        return match [a, b].map(|term| cx.fold_constant(term, BinaryOp::Xor)) {
            [Some((a, -1)), Some((b, -1))] => Operation::of(cx, NOR, [a, b]),
            _ => plain(cx, AND, a, b),
        };
    };
    let is_immediate = u16::try_from(mask).is_ok();
    match (bit_field(mask), bit_field(!mask)) {
        (Some((0, width)), _) if let Some((whole, low)) = cx.shifted_right(a, width) => {
            extract(source(cx, whole), (low, width))
        }
        (Some((0, width)), _) if !is_immediate => extract(cx.read(a), (0, width)),
        // Clearing a field works in place, so it only pays on a value that ends here.
        (_, Some(cleared)) if !is_immediate && cx.can_fold(a) => insert(cx.read(a), zero(), cleared),
        _ => plain(cx, AND, a, b),
    }
}
