//! Compiler support routines and the maths library. Nearly all are one IR operation under another name.

use affirm_backend::ir::{Arch, BinaryOp, CastOp, Flags, Op, TernaryOp, Type, UnaryOp};
use smallvec::{SmallVec, smallvec};

use super::{Guest, Reply};
use crate::value::cell::{Cell, Cells, unknown_cells};
use crate::value::{arithmetic, float};
use crate::verdict::Outcome;

#[derive(Clone, Copy, Debug)]
pub enum Support {
    /// An operation whose operands and result have one type.
    Operation(Op, Type),
    /// A shift of an `i64` by an `int`.
    Shift(BinaryOp),
    /// A count of the bits of that type, returned as an `int`.
    Count(UnaryOp, Type),
    /// A conversion from the first type to the second.
    Convert(CastOp, Type, Type),
    /// A quotient and a remainder, both returned.
    Divide(BinaryOp, BinaryOp, Type),
    /// A function of one or two floats that the host's maths library computes.
    Function(fn(f64) -> f64, Type),
    Function2(fn(f64, f64) -> f64, Type),
    /// `ldexp`
    Scale(Type),
}

fn binary(op: BinaryOp, ty: Type) -> Support {
    Support::Operation(Op::Binary(op, Flags::NONE), ty)
}

fn unary(op: UnaryOp, ty: Type) -> Support {
    Support::Operation(Op::Unary(op, Flags::NONE), ty)
}

/// The type of C's `long double`.
pub fn long_double(arch: Arch) -> Type {
    match arch {
        Arch::Ia32 => Type::F80,
        Arch::Ppc32 => Type::DoubleDouble,
        _ => Type::F64,
    }
}

/// A number as an `x86_fp80` or a `ppc_fp128`.
pub fn widen(ty: Type, number: f64) -> Cells {
    let extend = Op::Cast(CastOp::FpExt, Flags::NONE);
    arithmetic::evaluate(extend, ty, Type::F64, &[&[float::encode(Type::F64, number)]])
        .unwrap_or_else(|_| unknown_cells(ty))
}

impl Support {
    /// A routine of libgcc or libm.
    pub fn named(name: &str, arch: Arch) -> Option<Support> {
        match name.strip_prefix("__") {
            Some(name) => Support::libgcc(name).or_else(|| Support::conversion(name)),
            None => Support::libm(name, Type::F64)
                .or_else(|| Support::libm(name.strip_suffix('f')?, Type::F32))
                .or_else(|| Support::libm(name.strip_suffix('l')?, long_double(arch))),
        }
    }

    fn libgcc(name: &str) -> Option<Support> {
        use BinaryOp::*;
        let (operation, ty) = match name.split_at_checked(name.len().checked_sub(3)?)? {
            (operation, "si2" | "si3") => (operation, Type::I32),
            (operation, "di2" | "di3") => (operation, Type::I64),
            ("gcc_q", "add") => return Some(binary(FAdd, Type::DoubleDouble)),
            ("gcc_q", "sub") => return Some(binary(FSub, Type::DoubleDouble)),
            ("gcc_q", "mul") => return Some(binary(FMul, Type::DoubleDouble)),
            ("gcc_q", "div") => return Some(binary(FDiv, Type::DoubleDouble)),
            _ => return None,
        };
        Some(match (operation, ty) {
            ("mul", _) => binary(Mul, ty),
            ("div", _) => binary(SDiv, ty),
            ("udiv", _) => binary(UDiv, ty),
            ("mod", _) => binary(SRem, ty),
            ("umod", _) => binary(URem, ty),
            ("ashl", Type::I64) => Support::Shift(Shl),
            ("lshr", Type::I64) => Support::Shift(LShr),
            ("ashr", Type::I64) => Support::Shift(AShr),
            ("clz", _) => Support::Count(UnaryOp::Ctlz, ty),
            ("ctz", _) => Support::Count(UnaryOp::Cttz, ty),
            ("popcount", _) => Support::Count(UnaryOp::Ctpop, ty),
            ("bswap", _) => unary(UnaryOp::ByteSwap, ty),
            _ => return None,
        })
    }

    /// `fixdfdi`, `floatundisf` and their kin, which name the operand's mode and then the result's.
    fn conversion(name: &str) -> Option<Support> {
        let mode = |mode: &str| {
            let modes = [("si", Type::I32), ("di", Type::I64), ("sf", Type::F32), ("df", Type::F64), ("xf", Type::F80)];
            modes.into_iter().chain([("tf", Type::DoubleDouble)]).find_map(|(name, ty)| (name == mode).then_some(ty))
        };
        let (operation, modes) = name.split_at_checked(name.len().checked_sub(4)?)?;
        let op = match operation {
            "fix" => CastOp::FpToSi,
            "fixuns" => CastOp::FpToUi,
            "float" => CastOp::SiToFp,
            "floatun" => CastOp::UiToFp,
            _ => return None,
        };
        let (from, to) = (mode(modes.get(..2)?)?, mode(modes.get(2..)?)?);
        let to_float = matches!(op, CastOp::SiToFp | CastOp::UiToFp);
        (to.is_float() == to_float && from.is_float() != to_float).then_some(Support::Convert(op, from, to))
    }

    fn libm(name: &str, ty: Type) -> Option<Support> {
        let function = |function| (ty.bits() <= 64).then_some(Support::Function(function, ty));
        let function2 = |function| (ty.bits() <= 64).then_some(Support::Function2(function, ty));
        Some(match name {
            "fabs" => unary(UnaryOp::FAbs, ty),
            "sqrt" => unary(UnaryOp::Sqrt, ty),
            "floor" => unary(UnaryOp::Floor, ty),
            "ceil" => unary(UnaryOp::Ceil, ty),
            "trunc" => unary(UnaryOp::Trunc, ty),
            "round" => unary(UnaryOp::Round, ty),
            "roundeven" | "rint" | "nearbyint" => unary(UnaryOp::RoundEven, ty),
            "fmod" => binary(BinaryOp::FRem, ty),
            "copysign" => binary(BinaryOp::CopySign, ty),
            "fmin" => binary(BinaryOp::MinNum, ty),
            "fmax" => binary(BinaryOp::MaxNum, ty),
            "fminimum" => binary(BinaryOp::Minimum, ty),
            "fmaximum" => binary(BinaryOp::Maximum, ty),
            "fma" => Support::Operation(Op::Ternary(TernaryOp::Fma), ty),
            "sin" => function(f64::sin)?,
            "cos" => function(f64::cos)?,
            "tan" => function(f64::tan)?,
            "asin" => function(f64::asin)?,
            "acos" => function(f64::acos)?,
            "atan" => function(f64::atan)?,
            "sinh" => function(f64::sinh)?,
            "cosh" => function(f64::cosh)?,
            "tanh" => function(f64::tanh)?,
            "exp" => function(f64::exp)?,
            "exp2" => function(f64::exp2)?,
            "log" => function(f64::ln)?,
            "log2" => function(f64::log2)?,
            "log10" => function(f64::log10)?,
            "cbrt" => function(f64::cbrt)?,
            "pow" => function2(f64::powf)?,
            "atan2" => function2(f64::atan2)?,
            "hypot" => function2(f64::hypot)?,
            "ldexp" | "scalbn" if ty.bits() <= 64 => Support::Scale(ty),
            _ => return None,
        })
    }

    /// A helper of the ARM run-time ABI, by its name after `__aeabi_`.
    pub fn arm_helper(name: &str) -> Option<Support> {
        use BinaryOp::*;
        use CastOp::*;
        Some(match name {
            "idiv" => binary(SDiv, Type::I32),
            "uidiv" => binary(UDiv, Type::I32),
            "idivmod" => Support::Divide(SDiv, SRem, Type::I32),
            "uidivmod" => Support::Divide(UDiv, URem, Type::I32),
            "ldivmod" => Support::Divide(SDiv, SRem, Type::I64),
            "uldivmod" => Support::Divide(UDiv, URem, Type::I64),
            "lmul" => binary(Mul, Type::I64),
            "llsl" => Support::Shift(Shl),
            "llsr" => Support::Shift(LShr),
            "lasr" => Support::Shift(AShr),
            "f2lz" => Support::Convert(FpToSi, Type::F32, Type::I64),
            "f2ulz" => Support::Convert(FpToUi, Type::F32, Type::I64),
            "d2lz" => Support::Convert(FpToSi, Type::F64, Type::I64),
            "d2ulz" => Support::Convert(FpToUi, Type::F64, Type::I64),
            "l2f" => Support::Convert(SiToFp, Type::I64, Type::F32),
            "ul2f" => Support::Convert(UiToFp, Type::I64, Type::F32),
            "l2d" => Support::Convert(SiToFp, Type::I64, Type::F64),
            "ul2d" => Support::Convert(UiToFp, Type::I64, Type::F64),
            _ => return None,
        })
    }

    pub fn serve(self, guest: &mut dyn Guest) -> Outcome<Reply> {
        let apply = |op, ty, a: &[Cell], b: &[Cell]| arithmetic::evaluate(Op::Binary(op, Flags::NONE), ty, ty, &[a, b]);
        let number = |guest: &mut dyn Guest, ty| Outcome::Ok(float::decode(ty, guest.cell(ty)?));
        let computed = |ty, result: Option<f64>| {
            Reply::value(ty, &result.map_or_else(|| unknown_cells(ty), |result| smallvec![float::encode(ty, result)]))
        };
        Ok(match self {
            Support::Operation(op, ty) => {
                let count = 1 + usize::from(!matches!(op, Op::Unary(..))) + usize::from(matches!(op, Op::Ternary(_)));
                let operands = (0..count).map(|_| guest.argument(ty)).collect::<Outcome<SmallVec<[_; 3]>>>()?;
                let operands: SmallVec<[_; 3]> = operands.iter().map(|cells| &cells[..]).collect();
                Reply::value(ty, &arithmetic::evaluate(op, ty, ty, &operands)?)
            }
            Support::Shift(op) => Reply::value(
                Type::I64,
                &apply(op, Type::I64, &guest.argument(Type::I64)?, &guest.argument(Type::I32)?)?,
            ),
            Support::Count(op, ty) => {
                let flags = if op == UnaryOp::Ctpop { Flags::NONE } else { Flags::NO_EDGE_CASE };
                Reply::value(
                    Type::I32,
                    &[arithmetic::evaluate(Op::Unary(op, flags), ty, ty, &[&guest.argument(ty)?])?[0].truncated(32)],
                )
            }
            Support::Convert(op, from, to) => {
                Reply::value(to, &arithmetic::evaluate(Op::Cast(op, Flags::NONE), to, from, &[&guest.argument(from)?])?)
            }
            Support::Divide(quotient, remainder, ty) => {
                let (a, b) = (guest.argument(ty)?, guest.argument(ty)?);
                Reply::Values(smallvec![(ty, apply(quotient, ty, &a, &b)?), (ty, apply(remainder, ty, &a, &b)?)])
            }
            Support::Function(function, ty) => computed(ty, number(guest, ty)?.map(function)),
            Support::Function2(function, ty) => {
                computed(ty, number(guest, ty)?.zip(number(guest, ty)?).map(|(a, b)| function(a, b)))
            }
            Support::Scale(ty) => {
                let (value, exponent) = (number(guest, ty)?, guest.word()? as i32);
                computed(ty, value.map(|value| scaled(value, exponent)))
            }
        })
    }
}

fn scaled(value: f64, exponent: i32) -> f64 {
    use rustc_apfloat::Float;
    f64::from_bits(rustc_apfloat::ieee::Double::from_bits(value.to_bits().into()).scalbn(exponent).to_bits() as u64)
}
