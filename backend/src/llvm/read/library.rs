//! The intrinsics that become calls to the C library or libgcc.

use super::Parser;
use super::intrinsic::split_name;
use crate::ir::{Access, Align, CallFlags, CastOp, Extent, Op, Signature, Symbol, Type, Value};

/// A parameter or result of a library function.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Nothing,
    Float,
    Int,
    LongLong,
    Pointer,
    /// A pointer through which a further result is returned.
    FloatOut,
    IntOut,
}

/// Names that share a result and parameters.
const FAMILIES: &[(&[&str], Role, &[Role])] = {
    use Role::*;
    &[
        (&["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"], Float, &[Float]),
        (&["exp", "exp2", "exp10", "log", "log2", "log10"], Float, &[Float]),
        (&["pow", "atan2"], Float, &[Float, Float]),
        (&["powi", "ldexp"], Float, &[Float, Int]),
        (&["lround", "lrint"], Int, &[Float]),
        (&["llround", "llrint"], LongLong, &[Float]),
        (&["frexp"], Float, &[Float, IntOut]),
        (&["modf"], Float, &[Float, FloatOut]),
        (&["sincos"], Nothing, &[Float, FloatOut, FloatOut]),
    ]
};

const GET_ROUNDING: &str = "fegetround";

/// A library function at one precision.
#[derive(Clone, Copy)]
pub(super) struct Routine {
    stem: &'static str,
    float: Type,
    result: Role,
    params: &'static [Role],
}

impl Routine {
    pub(super) fn for_intrinsic(name: &[u8]) -> Option<Routine> {
        let (stem, suffixes) = split_name(name);
        let plain = |stem, result, params| Some(Routine { stem, float: Type::F64, result, params });
        match stem {
            b"clear_cache" => return plain("__clear_cache", Role::Nothing, &[Role::Pointer; 2]),
            b"get.rounding" | b"flt.rounds" => return plain(GET_ROUNDING, Role::Int, &[]),
            _ => {}
        }
        let precisions = [("f32", Type::F32), ("f64", Type::F64), ("f80", Type::F80), ("ppcf128", Type::DoubleDouble)];
        let suffixes = str::from_utf8(suffixes).ok()?;
        let (_, float) = precisions.into_iter().find(|(suffix, _)| suffixes.contains(suffix))?;
        FAMILIES.iter().find_map(|&(stems, result, params)| {
            Some(Routine { stem: stems.iter().find(|known| known.as_bytes() == stem)?, float, result, params })
        })
    }

    pub(super) fn name(self) -> String {
        let (suffix, mode) = match self.float {
            Type::F32 => ("f", "sf"),
            Type::F64 => ("", "df"),
            Type::F80 => ("l", "xf"),
            _ => ("l", "tf"),
        };
        if self.stem == "powi" { format!("__powi{mode}2") } else { format!("{}{suffix}", self.stem) }
    }

    fn ty(self, role: Role) -> Type {
        match role {
            Role::Nothing => Type::Void,
            Role::Float => self.float,
            Role::Int => Type::I32,
            Role::LongLong => Type::I64,
            Role::Pointer | Role::FloatOut | Role::IntOut => Type::Ptr,
        }
    }

    pub(super) fn signature(self) -> Signature {
        Signature::new(self.params.iter().map(|&role| self.ty(role)), self.ty(self.result))
    }
}

impl Parser<'_, '_> {
    /// Calls `routine`, once for each lane of a vector. None if the arguments do not suit it.
    pub(super) fn library_call(&mut self, routine: Routine, symbol: Symbol, ty: Type, args: &[Value]) -> Option<Value> {
        let Some(count) = ty.lanes() else { return self.scalar_library_call(routine, symbol, ty, args) };
        let lanes = (0..count).map(|lane| {
            let args: Vec<_> = args.iter().map(|&arg| self.lane(arg, lane)).collect();
            self.scalar_library_call(routine, symbol, ty.scalar(), &args)
        });
        let lanes: Vec<_> = lanes.collect::<Option<_>>()?;
        Some(self.assemble(ty, &lanes))
    }

    fn scalar_library_call(&mut self, routine: Routine, symbol: Symbol, ty: Type, args: &[Value]) -> Option<Value> {
        let (mut operands, mut outputs) = (vec![self.leaf(Op::Address(symbol, 0), Type::Ptr)], Vec::new());
        let mut args = args.iter().copied();
        for &role in routine.params {
            operands.push(match role {
                Role::FloatOut | Role::IntOut => {
                    let ty = if role == Role::IntOut { Type::I32 } else { routine.float };
                    let (size, align) = self.context.layout.measure(ty);
                    let slot = self.emit_at_entry(Op::Alloca(Extent { size, align: Align::of(align) }), Type::Ptr, &[]);
                    outputs.push((slot, ty, Align::of(align)));
                    slot
                }
                _ => self.resized(args.next()?, routine.ty(role), CastOp::SExt),
            });
        }
        let call = self.emit_call(routine.signature(), CallFlags::default(), &operands);
        if routine.stem == GET_ROUNDING {
            return Some(self.portable_rounding(call));
        }
        if outputs.is_empty() {
            return Some(self.resized(call, ty, CastOp::SExt));
        }
        let mut results = Vec::from_iter((routine.result != Role::Nothing).then_some(call));
        results.extend(
            outputs.into_iter().map(|(slot, ty, align)| self.emit(Op::Load(Access::plain(align)), ty, &[slot])),
        );
        Some(self.assemble(ty, &results))
    }
}
