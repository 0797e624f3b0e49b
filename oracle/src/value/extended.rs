//! Operations on `x86_fp80` and `ppc_fp128`, and conversions between floats and integers wider than 64 bits,
//! computed in software.

use affirm_backend::ir::{BinaryOp, CastOp, Flags, Op, Type, UnaryOp};
use rustc_apfloat::ieee::{Double, Single, X87DoubleExtended};
use rustc_apfloat::ppc::DoubleDouble;
use rustc_apfloat::{Float, FloatConvert, Round, Status};
use smallvec::smallvec;

use super::cell::{Cell, Cells, NAN, known_cells, poison_cells, unknown_cells, wide_bits};
use super::float;
use crate::verdict::{Outcome, Reason};

/// Computes `op`, whose result has type `ty` and whose first operand has type `from`. No operand is poison.
pub fn evaluate(op: Op, ty: Type, from: Type, operands: &[&[Cell]]) -> Outcome<Cells> {
    let a = operands[0];
    let result = match (op, if from.is_float() { from } else { ty }) {
        _ if ty.bits().max(from.bits()) > 128 => None,
        (Op::Cast(CastOp::FpExt | CastOp::FpTrunc, _), _) => Some(resize(ty, from, a)),
        (Op::Unary(UnaryOp::FNeg, _), _) => Some(negated_if(ty, a, Cell::known(1))),
        (Op::Unary(UnaryOp::FAbs, _), _) => Some(negated_if(ty, a, sign(ty, a))),
        (Op::Binary(BinaryOp::CopySign, _), _) => {
            let (own, wanted) = (sign(ty, a), sign(ty, operands[1]));
            Some(negated_if(ty, a, Cell::partial(own.bits ^ wanted.bits, own.unknown | wanted.unknown)))
        }
        (Op::Unary(UnaryOp::Sqrt, _), Type::F80) => Some(encode(ty, decode(ty, a).map(square_root))),
        (_, Type::F32) => compute::<Single>(op, ty, from, operands),
        (_, Type::F64) => compute::<Double>(op, ty, from, operands),
        (_, Type::F80) => compute::<X87DoubleExtended>(op, ty, from, operands),
        (Op::Cast(..), _) if from.is_float() => compute::<DoubleDouble>(op, ty, from, &[&with_visible_minor(a)]),
        _ => compute::<DoubleDouble>(op, ty, from, operands),
    };
    result.ok_or_else(|| Reason::Unsupported.because(format!("{op:?} from {from:?} to {ty:?}")))
}

/// The sign bit of an `x86_fp80` or a `ppc_fp128`.
fn sign(ty: Type, cells: &[Cell]) -> Cell {
    let (cell, position) = if ty == Type::F80 { (cells[1], 15) } else { (cells[0], 63) };
    Cell::partial(cell.bits >> position, cell.unknown >> position)
}

fn negated_if(ty: Type, cells: &[Cell], negate: Cell) -> Cells {
    let flip = |cell: Cell, position: u32| Cell {
        bits: cell.bits ^ negate.bits << position,
        unknown: cell.unknown | negate.unknown << position,
        ..cell
    };
    if ty == Type::F80 {
        smallvec![cells[0], flip(cells[1], 15)]
    } else {
        smallvec![flip(cells[0], 63), flip(cells[1], 63)]
    }
}

/// Whether the lesser double of a `ppc_fp128` is zero. Its sign then means nothing, and libraries differ on it.
fn has_zero_minor(ty: Type, cells: &[Cell]) -> bool {
    ty == Type::DoubleDouble && (cells[1].bits | cells[1].unknown) << 1 == 0
}

/// A `ppc_fp128` with the same whole part, whose lesser double is not lost when the sum is rounded to 106 bits.
fn with_visible_minor(cells: &[Cell]) -> [Cell; 2] {
    let [major, minor] = [0, 1].map(|index| f64::from_bits(cells[index].bits));
    let least = major.abs() / (1_u128 << 100) as f64;
    let is_lost = minor != 0.0 && minor.abs() < least && least < 1.0;
    [cells[0], if is_lost { Cell { bits: least.copysign(minor).to_bits(), ..cells[1] } } else { cells[1] }]
}

fn decode<F: Float>(ty: Type, cells: &[Cell]) -> Option<F> {
    if float::is_nan(ty, cells) {
        return Some(F::NAN);
    }
    // Machines disagree on an x87 number whose integer bit contradicts its exponent.
    let is_canonical = ty != Type::F80 || (cells[0].bits >> 63 != 0) == (cells[1].bits & 0x7fff != 0);
    let is_known = cells.iter().all(|cell| cell.unknown == 0) || cells[0].unknown == 0 && has_zero_minor(ty, cells);
    (is_canonical && is_known).then(|| F::from_bits(wide_bits(cells)))
}

fn encode<F: Float>(ty: Type, value: Option<F>) -> Cells {
    let Some(value) = value else { return unknown_cells(ty) };
    match ty {
        _ if !value.is_nan() => {
            let mut cells = known_cells(ty, value.to_bits());
            if has_zero_minor(ty, &cells) {
                cells[1].unknown = 1 << 63;
            }
            cells
        }
        Type::F80 => {
            smallvec![Cell { bits: 3 << 62, unknown: u64::MAX, origins: [NAN; 2] }, Cell::partial(0x7fff, 0x8000)]
        }
        Type::DoubleDouble => smallvec![float::any_nan(Type::F64), Cell::unknown(64)],
        _ => smallvec![float::any_nan(ty)],
    }
}

fn resize(ty: Type, from: Type, a: &[Cell]) -> Cells {
    fn converted<F: FloatConvert<T>, T: Float>(ty: Type, from: Type, a: &[Cell]) -> Cells {
        encode(ty, decode::<F>(from, a).map(|value| value.convert(&mut false).value))
    }
    let rounded =
        |ty, from| float::decode(from, a[0]).map_or(Cell::unknown(Type::bits(ty)), |value| float::encode(ty, value));
    match (from, ty) {
        (Type::DoubleDouble, _) => smallvec![rounded(ty, Type::F64)],
        (_, Type::DoubleDouble) => smallvec![rounded(Type::F64, from), Cell::ZERO],
        (Type::F32, _) => converted::<Single, X87DoubleExtended>(ty, from, a),
        (Type::F64, _) => converted::<Double, X87DoubleExtended>(ty, from, a),
        (_, Type::F32) => converted::<X87DoubleExtended, Single>(ty, from, a),
        _ => converted::<X87DoubleExtended, Double>(ty, from, a),
    }
}

fn square_root(a: X87DoubleExtended) -> X87DoubleExtended {
    if a.is_negative() && !a.is_zero() {
        return X87DoubleExtended::NAN;
    }
    if !a.is_finite_non_zero() {
        return a;
    }
    // Scaled by an even power of two to 127 or 128 bits, the number is an integer whose root has 64.
    let half = a.ilogb().div_euclid(2) - 63;
    let square = a.scalbn(-2 * half).to_u128(128).value;
    let root = square.isqrt();
    X87DoubleExtended::from_u128(root + u128::from(square - root * root > root)).value.scalbn(half)
}

/// The library's `ppc_fp128` sum of two zeros takes the sign of one alone.
fn sum<F: Float>(a: F, b: F) -> F {
    let sum = (a + b).value;
    if sum.is_zero() && a.is_negative() != b.is_negative() { F::ZERO } else { sum }
}

/// The library's `ppc_fp128` product of a zero or an infinity takes the sign of that factor alone.
fn product<F: Float>(a: F, b: F) -> F {
    let product = (a * b).value;
    if product.is_negative() == (a.is_negative() != b.is_negative()) { product } else { -product }
}

fn compute<F: Float>(op: Op, ty: Type, from: Type, operands: &[&[Cell]]) -> Option<Cells> {
    let number = |index: usize| decode::<F>(from, operands[index]);
    let binary = |operation: fn(F, F) -> F| encode(ty, number(0).zip(number(1)).map(|(a, b)| operation(a, b)));
    let rounded = |mode| encode(ty, number(0).map(|a| a.round_to_integral(mode).value));
    Some(match op {
        Op::Binary(BinaryOp::FAdd, _) => binary(sum),
        Op::Binary(BinaryOp::FSub, _) => binary(|a, b| sum(a, -b)),
        Op::Binary(BinaryOp::FMul, _) => binary(product),
        Op::Binary(BinaryOp::FDiv, _) => {
            // A compiler may multiply by an exact inverse, and a `ppc_fp128` product keeps bits that a quotient drops.
            let quotient = binary(|a, b| (a / b).value);
            let scaled = binary(|a, b| b.get_exact_inverse().map_or((a / b).value, |inverse| product(a, inverse)));
            quotient.iter().zip(scaled).map(|(quotient, scaled)| quotient.either(scaled)).collect()
        }
        Op::Binary(BinaryOp::FRem, _) => binary(|a, b| a.c_fmod(b).value),
        Op::Binary(BinaryOp::Minimum, _) => binary(F::minimum),
        Op::Binary(BinaryOp::Maximum, _) => binary(F::maximum),
        Op::Binary(op @ (BinaryOp::MinNum | BinaryOp::MaxNum), _) => match number(0).zip(number(1)) {
            Some((a, b)) if a == b => operands[0].iter().zip(operands[1]).map(|(a, &b)| a.either(b)).collect(),
            _ => binary(if op == BinaryOp::MinNum { F::min } else { F::max }),
        },
        Op::Unary(UnaryOp::Floor, _) => rounded(Round::TowardNegative),
        Op::Unary(UnaryOp::Ceil, _) => rounded(Round::TowardPositive),
        Op::Unary(UnaryOp::Trunc, _) => rounded(Round::TowardZero),
        Op::Unary(UnaryOp::Round, _) => rounded(Round::NearestTiesToAway),
        Op::Unary(UnaryOp::RoundEven | UnaryOp::Rint | UnaryOp::NearbyInt, _) => rounded(Round::NearestTiesToEven),
        Op::Ternary(op) => {
            let numbers = number(0).zip(number(1)).zip(number(2));
            let fused = encode(ty, numbers.map(|((a, b), c)| a.mul_add(b, c).value));
            let separate = encode(ty, numbers.map(|((a, b), c)| sum(product(a, b), c)));
            if op == affirm_backend::ir::TernaryOp::Fma || fused == separate { fused } else { unknown_cells(ty) }
        }
        Op::FCmp(condition) => match number(0).zip(number(1)) {
            Some((a, b)) => known_cells(ty, float::holds(condition, a.partial_cmp(&b)).into()),
            None => unknown_cells(ty),
        },
        Op::Cast(op @ (CastOp::SiToFp | CastOp::UiToFp), flags) => from_integer::<F>(op, flags, ty, from, operands[0]),
        Op::Cast(op, _) => number(0).map_or_else(|| poison_cells(ty), |a| to_integer(op, ty, a)),
        _ => return None,
    })
}

fn from_integer<F: Float>(op: CastOp, flags: Flags, ty: Type, from: Type, a: &[Cell]) -> Cells {
    let (bits, spare) = (wide_bits(a), 128 - from.bits());
    let (signed, is_known) = ((bits << spare) as i128 >> spare, a.iter().all(|cell| cell.unknown == 0));
    if flags.contains(Flags::NON_NEGATIVE) && (signed < 0 || !is_known) {
        return poison_cells(ty);
    }
    encode(
        ty,
        is_known.then(|| if op == CastOp::SiToFp { F::from_i128(signed).value } else { F::from_u128(bits).value }),
    )
}

fn to_integer<F: Float>(op: CastOp, ty: Type, a: F) -> Cells {
    let width = ty.bits() as usize;
    let result = match op {
        CastOp::FpToSi | CastOp::FpToSiSat => a.to_i128(width).map(|value| value as u128),
        _ => a.to_u128(width),
    };
    let is_poison = result.status.contains(Status::INVALID_OP) && matches!(op, CastOp::FpToSi | CastOp::FpToUi);
    if is_poison { poison_cells(ty) } else { known_cells(ty, result.value) }
}
