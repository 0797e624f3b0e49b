//! Operations on `float` and `double`, computed on the host.
//!
//! A `float` operation is done in double precision and rounded again, which gives the same result for everything
//! but a fused multiply-add and a conversion from an integer.

use std::cmp::Ordering;

use affirm_backend::ir::{BinaryOp, CastOp, Flags, FloatCond, Op, TernaryOp, Type, UnaryOp};

use super::cell::{Cell, NAN, PLAIN, low_bits};
use super::integer::sign_extended;

/// The bits of infinity: the whole exponent.
fn exponent_bits(ty: Type) -> u64 {
    if ty == Type::F32 { f32::INFINITY.to_bits().into() } else { f64::INFINITY.to_bits() }
}

fn quiet_bit(ty: Type) -> u64 {
    if ty == Type::F32 { 1 << 22 } else { 1 << 51 }
}

fn sign_bit(ty: Type) -> u64 {
    1 << (ty.bits() - 1)
}

/// A NaN whose sign and payload the machine chooses.
pub fn any_nan(ty: Type) -> Cell {
    let origins = [NAN, if ty == Type::F32 { PLAIN } else { NAN }];
    Cell { bits: exponent_bits(ty) | quiet_bit(ty), unknown: low_bits(ty.bits()) & !exponent_bits(ty), origins }
}

/// Whether a scalar is sure to be a NaN.
pub fn is_nan(ty: Type, cells: &[Cell]) -> bool {
    match ty {
        Type::F32 | Type::F64 => decode(ty, cells[0]).is_some_and(f64::is_nan),
        Type::DoubleDouble => is_nan(Type::F64, cells),
        Type::F80 => {
            let has_payload = cells[0].origins == [NAN; 2] || (cells[0].bits & !cells[0].unknown) << 1 != 0;
            has_payload && cells[1].bits & !cells[1].unknown & 0x7fff == 0x7fff
        }
        _ => false,
    }
}

/// The number that a cell holds, if it is known.
#[inline]
pub fn decode(ty: Type, cell: Cell) -> Option<f64> {
    if cell.unknown != 0 {
        let exponent = exponent_bits(ty);
        return (cell.origins == any_nan(ty).origins && cell.bits & !cell.unknown & exponent == exponent)
            .then_some(f64::NAN);
    }
    Some(if ty == Type::F32 { f32::from_bits(cell.bits as u32).into() } else { f64::from_bits(cell.bits) })
}

/// The cell of a computed number, rounded to `ty`.
#[inline]
pub fn encode(ty: Type, value: f64) -> Cell {
    match ty {
        _ if value.is_nan() => any_nan(ty),
        Type::F32 => Cell::known((value as f32).to_bits().into()),
        _ => Cell::known(value.to_bits()),
    }
}

/// Computes `op`, whose result has type `ty` and whose first operand has type `from`. No operand is poison.
pub fn evaluate(op: Op, ty: Type, from: Type, [a, b, c]: [Cell; 3]) -> Cell {
    let number = |cell| decode(from, cell);
    let computed = || {
        Some(match op {
            Op::Unary(UnaryOp::FNeg, _) => Cell { bits: a.bits ^ sign_bit(ty), ..only_nan_origin(a) },
            Op::Unary(UnaryOp::FAbs, _) => with_sign(ty, a, Cell::ZERO),
            Op::Binary(BinaryOp::CopySign, _) => with_sign(ty, a, b),
            Op::Unary(op, _) => encode(ty, unary(op, number(a)?)?),
            Op::Binary(op @ (BinaryOp::MinNum | BinaryOp::MaxNum), _) => extreme_number(op, ty, a, b)?,
            Op::Binary(op, _) => encode(ty, binary(op, number(a)?, number(b)?)?),
            Op::Ternary(op) => multiply_add(op, ty, number(a)?, number(b)?, number(c)?)?,
            Op::FCmp(condition) => Cell::known(holds(condition, number(a)?.partial_cmp(&number(b)?)).into()),
            Op::Cast(op @ (CastOp::UiToFp | CastOp::SiToFp), flags) => from_integer(op, flags, ty, from.bits(), a)?,
            Op::Cast(CastOp::FpTrunc, _) if loses_its_payload(a) => return None,
            Op::Cast(CastOp::FpExt | CastOp::FpTrunc, _) => encode(ty, number(a)?),
            Op::Cast(op, _) => to_integer(op, ty.bits(), number(a)),
            _ => return None,
        })
    };
    computed().unwrap_or_else(|| Cell::unknown(ty.bits()))
}

/// Whether a double is a NaN with no payload in the bits that a float has. On MIPS, Unicorn narrows it to an infinity.
fn loses_its_payload(double: Cell) -> bool {
    let payload = (double.bits & !sign_bit(Type::F64)) ^ exponent_bits(Type::F64);
    (1..1 << 29).contains(&payload)
}

/// Whether a comparison is true of that outcome.
pub fn holds(condition: FloatCond, outcome: Option<Ordering>) -> bool {
    use FloatCond::*;
    match outcome {
        Some(Ordering::Less) => matches!(condition, Olt | Ole | One | Ord | Ult | Ule | Une | True),
        Some(Ordering::Equal) => matches!(condition, Oeq | Oge | Ole | Ord | Ueq | Uge | Ule | True),
        Some(Ordering::Greater) => matches!(condition, Ogt | Oge | One | Ord | Ugt | Uge | Une | True),
        None => matches!(condition, Uno | Ueq | Ugt | Uge | Ult | Ule | Une | True),
    }
}

fn only_nan_origin(cell: Cell) -> Cell {
    Cell { origins: cell.origins.map(|origin| if origin == NAN { NAN } else { PLAIN }), ..cell }
}

fn with_sign(ty: Type, magnitude: Cell, sign: Cell) -> Cell {
    let merge = |magnitude: u64, sign: u64| magnitude & !sign_bit(ty) | sign & sign_bit(ty);
    let origins = only_nan_origin(magnitude).origins;
    Cell { bits: merge(magnitude.bits, sign.bits), unknown: merge(magnitude.unknown, sign.unknown), origins }
}

fn unary(op: UnaryOp, a: f64) -> Option<f64> {
    Some(match op {
        UnaryOp::Sqrt => a.sqrt(),
        UnaryOp::Floor => a.floor(),
        UnaryOp::Ceil => a.ceil(),
        UnaryOp::Trunc => a.trunc(),
        UnaryOp::Round => a.round(),
        UnaryOp::RoundEven | UnaryOp::Rint | UnaryOp::NearbyInt => a.round_ties_even(),
        _ => return None,
    })
}

fn binary(op: BinaryOp, a: f64, b: f64) -> Option<f64> {
    Some(match op {
        BinaryOp::FAdd => a + b,
        BinaryOp::FSub => a - b,
        BinaryOp::FMul => a * b,
        BinaryOp::FDiv => a / b,
        BinaryOp::FRem => a % b,
        BinaryOp::Minimum | BinaryOp::Maximum if a.is_nan() || b.is_nan() => f64::NAN,
        BinaryOp::Minimum => std::cmp::min_by(a, b, f64::total_cmp),
        BinaryOp::Maximum => std::cmp::max_by(a, b, f64::total_cmp),
        _ => return None,
    })
}

/// `minnum` and `maxnum`, which leave open the order of the zeros and what a signalling NaN gives.
fn extreme_number(op: BinaryOp, ty: Type, a: Cell, b: Cell) -> Option<Cell> {
    let (x, y) = (decode(ty, a)?, decode(ty, b)?);
    let result = encode(ty, if op == BinaryOp::MinNum { x.min(y) } else { x.max(y) });
    let signals = |cell: Cell, value: f64| value.is_nan() && cell.bits & quiet_bit(ty) == 0;
    Some(match () {
        _ if signals(a, x) || signals(b, y) => Cell::partial(result.bits, low_bits(ty.bits())),
        _ if x == y => a.either(b),
        _ => result,
    })
}

fn multiply_add(op: TernaryOp, ty: Type, a: f64, b: f64, c: f64) -> Option<Cell> {
    let (fused, separate) = if ty == Type::F32 {
        let (a, b, c) = (a as f32, b as f32, c as f32);
        (a.mul_add(b, c).into(), (a * b + c).into())
    } else {
        (a.mul_add(b, c), a * b + c)
    };
    let fused = encode(ty, fused);
    (op == TernaryOp::Fma || fused == encode(ty, separate)).then_some(fused)
}

fn from_integer(op: CastOp, flags: Flags, ty: Type, width: u32, a: Cell) -> Option<Cell> {
    if flags.contains(Flags::NON_NEGATIVE) && (a.bits | a.unknown) >> (width - 1) != 0 {
        return Some(Cell::POISON);
    }
    let value = if op == CastOp::SiToFp { i128::from(sign_extended(width, 64, a.bits) as i64) } else { a.bits.into() };
    (a.unknown == 0).then(|| encode(ty, if ty == Type::F32 { (value as f32).into() } else { value as f64 }))
}

fn to_integer(op: CastOp, width: u32, number: Option<f64>) -> Cell {
    let saturates = matches!(op, CastOp::FpToSiSat | CastOp::FpToUiSat);
    let Some(number) = number else { return if saturates { Cell::unknown(width) } else { Cell::POISON } };
    let (least, greatest) = match op {
        CastOp::FpToSi | CastOp::FpToSiSat => (-1i128 << (width - 1), (1i128 << (width - 1)) - 1),
        _ => (0, (1i128 << width) - 1),
    };
    let value = number as i128;
    if !saturates && (number.is_nan() || value < least || value > greatest) {
        return Cell::POISON;
    }
    Cell::known(value.clamp(least, greatest) as u64 & low_bits(width))
}
