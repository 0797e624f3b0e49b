//! Rules for arithmetic on words and pairs.

use super::compare;
use super::operation::{Operation, Shifted, quick_product};
use crate::ir::{BinaryOp, Extension, Narrow, Op, TernaryOp, UnaryOp, Value};
use crate::machine::{Opcode, Operand};
use crate::select::{Selection, bit_field};
use crate::target::arm::insts::*;
use crate::target::arm::operands::modifier::{BY_REGISTER, ROR};

pub(super) fn operation(cx: &mut Selection<'_>, value: Value) -> Operation {
    match (cx.op(value), cx.ir.args(value)) {
        (Op::Binary(op, _), &[a, b]) => binary(cx, value, op, a, b),
        (Op::Unary(UnaryOp::Ctlz, _), args) => Operation::of(cx, CLZ, args),
        (Op::Unary(UnaryOp::Cttz, _), args) => Operation::new(CLZ, &[Operation::of(cx, RBIT, args).temporary(cx)]),
        (Op::Unary(UnaryOp::ByteSwap, _), args) => Operation::of(cx, REV, args),
        (Op::Unary(UnaryOp::BitReverse, _), args) => Operation::of(cx, RBIT, args),
        (Op::SignExtend(narrow), &[a]) => match cx.shifted_right(a, narrow as u32) {
            Some((source, low)) => field(cx, SBFX, &[source], (low, narrow as u32)),
            None => Operation::of(cx, if narrow == Narrow::Byte { SXTB } else { SXTH }, &[a]),
        },
        (Op::Ternary(TernaryOp::FunnelLeft), &[a, _, amount]) if cx.int(amount).is_none() => {
            let right = Operation::new(RSB, &[cx.read(amount), Operand::Imm(0)]).temporary(cx);
            Operation::new(MOV, &[cx.read(a), Operand::Imm(ROR | BY_REGISTER), right])
        }
        _ => shift(cx, value),
    }
}

fn binary(cx: &mut Selection<'_>, value: Value, op: BinaryOp, a: Value, b: Value) -> Operation {
    if let Some(operation) = compare::with_boolean(cx, op, a, b).or_else(|| with_two_shifts(cx, op, a, b)) {
        return operation;
    }
    match op {
        BinaryOp::Add => accumulate(cx, a, b)
            .or_else(|| accumulate(cx, b, a))
            .unwrap_or_else(|| Operation::either_way(cx, [ADD, ADD], a, b)),
        BinaryOp::Sub => match slow_product(cx, b) {
            Some([x, y]) => Operation::of(cx, MLS, &[x, y, a]),
            None => Operation::either_way(cx, [SUB, RSB], a, b),
        },
        BinaryOp::Mul => multiply(cx, value, a, b),
        BinaryOp::SDiv => Operation::of(cx, SDIV, &[a, b]),
        BinaryOp::UDiv => Operation::of(cx, UDIV, &[a, b]),
        BinaryOp::And => and(cx, a, b),
        BinaryOp::Or => insert(cx, a, b)
            .or_else(|| insert(cx, b, a))
            .or_else(|| {
                cx.binary(value, BinaryOp::Add).and_then(|_| accumulate(cx, a, b).or_else(|| accumulate(cx, b, a)))
            })
            .unwrap_or_else(|| Operation::either_way(cx, [ORR, ORR], a, b)),
        BinaryOp::Xor if cx.int(b) == Some(-1) => Operation::new(MVN, &[]).and_flexible(cx, a),
        BinaryOp::Xor => Operation::either_way(cx, [EOR, EOR], a, b),
        BinaryOp::LShr | BinaryOp::AShr => extract(cx, op, a, b).unwrap_or_else(|| shift(cx, value)),
        _ => shift(cx, value),
    }
}

/// `a op (x op y)` as `(a op x) op y`, where `x` and `y` are shifts, as in a word of a rotated pair: each step then
/// does one of them.
fn with_two_shifts(cx: &mut Selection<'_>, op: BinaryOp, a: Value, b: Value) -> Option<Operation> {
    let opcode = match op {
        BinaryOp::Add => ADD,
        BinaryOp::Or => ORR,
        BinaryOp::Xor => EOR,
        _ => return None,
    };
    let (other, [x, y]) = [(a, b), (b, a)].into_iter().find_map(|(other, term)| {
        let is_disjoint = || cx.fold(term, BinaryOp::Or).filter(|_| cx.binary(term, BinaryOp::Add).is_some());
        let parts = cx.fold(term, op).or_else(is_disjoint).filter(|_| cx.int(other).is_none())?;
        parts.iter().all(|&part| Shifted::folded(cx, part).is_some()).then_some((other, parts))
    })?;
    let half = Operation::of(cx, opcode, &[other]).and_flexible(cx, x).temporary(cx);
    Some(Operation::new(opcode, &[half]).and_flexible(cx, y))
}

fn shift(cx: &mut Selection<'_>, value: Value) -> Operation {
    let mut operation = Operation::new(MOV, &[]);
    Shifted::of(cx, value).expect("every other legal operation is a shift").append(cx, &mut operation.sources);
    operation
}

/// The factors of a product that can be folded, unless shifts make it more quickly.
fn slow_product(cx: &Selection<'_>, value: Value) -> Option<[Value; 2]> {
    let factors = cx.fold(value, BinaryOp::Mul)?;
    let is_quick = cx.int(factors[1]).and_then(quick_product).is_some() || Shifted::of(cx, value).is_some();
    (!is_quick).then_some(factors)
}

/// The sum of `a` and a product or an extension.
fn accumulate(cx: &mut Selection<'_>, a: Value, term: Value) -> Option<Operation> {
    // An immediate costs nothing where it is, and would need a register here.
    if !cx.can_fold(term) || cx.int(a).is_some() {
        return None;
    }
    if let Some([x, y]) = slow_product(cx, term) {
        return Some(Operation::of(cx, MLA, &[x, y, a]));
    }
    let opcode = match (cx.op(term), cx.with_constant(term, BinaryOp::And)) {
        (Op::SignExtend(Narrow::Byte), _) => SXTAB,
        (Op::SignExtend(Narrow::Half), _) => SXTAH,
        (_, Some((_, 0xff))) => UXTAB,
        (_, Some((_, 0xffff))) => UXTAH,
        _ => return None,
    };
    let narrow = cx.ir.args(term)[0];
    cx.shifted_right(narrow, 8).is_none().then(|| Operation::of(cx, opcode, &[a, narrow]))
}

fn multiply(cx: &mut Selection<'_>, value: Value, a: Value, b: Value) -> Operation {
    if Shifted::of(cx, value).is_some() {
        return shift(cx, value);
    }
    let source = cx.read(a);
    let quick = cx.int(b).and_then(|factor| Operation::quick_product(source, factor));
    quick.unwrap_or_else(|| Operation::of(cx, MUL, &[a, b]))
}

fn field(cx: &mut Selection<'_>, opcode: Opcode, values: &[Value], (low, width): (u32, u32)) -> Operation {
    let mut operation = Operation::of(cx, opcode, values);
    operation.sources.extend([low, width].map(|number| Operand::Imm(number as i32)));
    operation
}

fn and(cx: &mut Selection<'_>, a: Value, b: Value) -> Operation {
    let Some(mask) = cx.int(b) else {
        for (kept, cleared) in [(a, b), (b, a)] {
            if let Some((cleared, -1)) = cx.with_constant(cleared, BinaryOp::Xor).filter(|_| cx.is_near(cleared)) {
                return Operation::of(cx, BIC, &[kept]).and_flexible(cx, cleared);
            }
        }
        return Operation::either_way(cx, [AND, AND], a, b);
    };
    let low_bits = bit_field(mask).filter(|field| field.0 == 0).map(|field| field.1);
    if let Some(width) = low_bits
        && let Some((source, low)) = cx.shifted_right(a, width)
    {
        return field(cx, UBFX, &[source], (low, width));
    }
    match (low_bits, bit_field(!mask)) {
        _ if with_immediate(AND, mask).is_some() => Operation::either_way(cx, [AND, AND], a, b),
        (Some(16), _) => Operation::of(cx, UXTH, &[a]),
        (Some(width), _) => field(cx, UBFX, &[a], (0, width)),
        (_, Some(cleared)) => field(cx, BFC, &[a], cleared),
        _ => Operation::either_way(cx, [AND, AND], a, b),
    }
}

/// A right shift of a left shift or of a mask, as the extraction of a field.
fn extract(cx: &mut Selection<'_>, op: BinaryOp, a: Value, amount: Value) -> Option<Operation> {
    let (source, bits) = cx.extracted_field(op, a, amount)?;
    Some(field(cx, if op == BinaryOp::AShr { SBFX } else { UBFX }, &[source], bits))
}

/// `outer` with a field cleared, joined with the low bits of another value in that field.
fn insert(cx: &mut Selection<'_>, outer: Value, inner: Value) -> Option<Operation> {
    let (values, bits) = cx.inserted_field(outer, inner)?;
    Some(field(cx, BFI, &values, bits))
}

pub(super) fn select_pair(cx: &mut Selection<'_>, value: Value, subtracts: bool) {
    let ([a, b], [low, high]) = (cx.args(value).map(|pair| cx.args::<2>(pair)), cx.result_pair(value));
    let [plain, first, second] = match subtracts {
        true => [[SUB, RSB], [SUBS, RSBS], [SBC, RSC]],
        false => [[ADD, ADD], [ADDS, ADDS], [ADC, ADC]],
    };
    if !cx.is_needed(high) {
        if cx.is_needed(low) {
            Operation::either_way(cx, plain, a[0], b[0]).define(cx, low);
        }
        return;
    }
    for (sum, term) in [(a, b), (b, a)] {
        if let Some((product, extension)) = cx.wide_product(term).filter(|_| !subtracts) {
            let [x, y] = cx.args(product);
            let opcode = if extension == Extension::Sign { SMLAL } else { UMLAL };
            let defs = [Operand::tied(low, 4), Operand::tied(high, 5)];
            return Operation::of(cx, opcode, &[x, y, sum[0], sum[1]]).emit(cx, &defs);
        }
    }
    Operation::either_way(cx, first, a[0], b[0]).define(cx, low);
    Operation::either_way(cx, second, a[1], b[1]).define(cx, high);
}

pub(super) fn select_wide_product(cx: &mut Selection<'_>, value: Value, is_signed: bool) {
    let (factors, [low, high]) = (cx.args::<2>(value), cx.result_pair(value));
    match (cx.is_needed(low), cx.is_needed(high)) {
        (false, false) => {}
        (true, false) => Operation::of(cx, MUL, &factors).define(cx, low),
        (false, true) if is_signed => Operation::of(cx, SMMUL, &factors).define(cx, high),
        _ => {
            Operation::of(cx, if is_signed { SMULL } else { UMULL }, &factors).emit(cx, &[low, high].map(Operand::def))
        }
    }
}
