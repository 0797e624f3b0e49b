//! The rule `ir/types`: the operands and result of each operation.

use super::{Check, DANGLING, Flaw, flaw};
use crate::ir::{
    BinaryOp, CastOp, Extension, Field, Function, Inst, Intrinsic, Lane, Op, Passing, RmwOp, TernaryOp, Type, UnaryOp,
    Value,
};

/// Checks an instruction whose operands, `args`, are known to exist.
#[inline(always)]
pub(super) fn check(function: &Function, value: Value, inst: &Inst, args: &[Value]) -> Check {
    let type_of = |arg: Value| function[arg].ty;
    let fits = match (&inst.op, args) {
        (&Op::Call(signature, _), _) if !function.signatures.is_valid(signature) => {
            return Err(flaw("ir/reference", value, DANGLING));
        }
        (Op::Call(..) | Op::Join | Op::Switch, _) => return check_list(function, value),
        (op, []) => fits_nullary(function, op, inst.ty),
        (op, &[a]) => fits_unary(function, op, inst.ty, type_of(a)),
        (op, &[a, b]) => fits_binary(function, op, inst.ty, type_of(a), type_of(b)),
        (&op, &[a, b, c]) => {
            fits_ternary(function, op, inst.ty, [a, b, c].map(type_of))
                && (op != Op::Shuffle || is_mask(function, c, type_of(a)))
        }
        _ => false,
    };
    if fits { Ok(()) } else { Err(mismatch(function, value)) }
}

/// The same for an operation that takes any number of operands.
pub(super) fn check_list(function: &Function, value: Value) -> Check {
    let fits = fits_list(function, function[value].op, function[value].ty, function.args(value));
    if fits { Ok(()) } else { Err(mismatch(function, value)) }
}

/// The same for a value that stands in no block.
#[inline]
pub(super) fn check_constant(function: &Function, value: Value, &Inst { op, ty, args }: &Inst) -> Check {
    let bits = if ty.lanes().is_none() { ty.bits() } else { 0 };
    let fits = match op {
        Op::ConstList => return check_list(function, value),
        Op::Const(number) => (1..=64).contains(&bits) && number.unbounded_shr(bits) == 0,
        Op::WideConst(words) => bits > 64 && words.len == bits.div_ceil(32),
        Op::Zero => matches!(ty, Type::Vector(..) | Type::Aggregate(_)),
        Op::Address(..) | Op::LabelAddress(_) | Op::Routine(_) => is_address(ty),
        Op::Param(index) => ty == function.signature.params[index as usize].ty,
        _ => ty != Type::Void,
    };
    if fits && args.len == 0 { Ok(()) } else { Err(mismatch(function, value)) }
}

#[cold]
fn mismatch(function: &Function, value: Value) -> Box<Flaw> {
    let name = |ty| function.type_name(ty);
    let operands: Vec<_> = function.args(value).iter().map(|&arg| name(function[arg].ty)).collect();
    let result = name(function[value].ty);
    flaw("ir/types", value, format!("this operation cannot take ({}) and give {result}", operands.join(", ")))
}

fn is_address(ty: Type) -> bool {
    ty == Type::Ptr || ty == Type::I32
}

fn is_integral(ty: Type) -> bool {
    matches!(ty, Type::Int(_) | Type::Vector(Lane::Int(_), _))
}

fn is_floating(ty: Type) -> bool {
    ty.scalar().is_float()
}

fn is_pointers(ty: Type) -> bool {
    ty.scalar() == Type::Ptr
}

fn fields(function: &Function, ty: Type) -> &[Field] {
    match ty {
        Type::Aggregate(id) => function.aggregates.get(id).map_or(&[], |aggregate| &aggregate.fields),
        _ => &[],
    }
}

fn field_is(function: &Function, aggregate: Type, index: u32, ty: Type) -> bool {
    fields(function, aggregate).get(index as usize).is_some_and(|field| field.ty == ty)
}

/// Whether `result` is a struct of `value` and a flag.
fn is_flagged(function: &Function, result: Type, value: Type) -> bool {
    fields(function, result).iter().map(|field| field.ty).eq([value, value.with_lane(Lane::Int(1))])
}

fn suits(op: BinaryOp, ty: Type) -> bool {
    if op.is_float() { is_floating(ty) } else { is_integral(ty) }
}

fn is_mask(function: &Function, mask: Value, source: Type) -> bool {
    let limit = 2 * u64::from(source.lanes().unwrap_or(0));
    let is_lane = |lane: &Value| match function.values.get(*lane).map(|inst| inst.op) {
        Some(Op::Const(index)) => index < limit,
        op => matches!(op, Some(Op::Undef | Op::Poison)),
    };
    function[mask].op.is_constant() && function.args(mask).iter().all(is_lane)
}

fn fits_list(function: &Function, op: Op, ty: Type, args: &[Value]) -> bool {
    let mut types = args.iter().map(|&arg| function[arg].ty);
    match op {
        Op::ConstList => {
            args.iter().all(|&member| function[member].op.is_constant())
                && match ty {
                    Type::Vector(lane, count) => types.eq(std::iter::repeat_n(lane.into(), count.into())),
                    Type::Aggregate(_) => types.eq(fields(function, ty).iter().map(|field| field.ty)),
                    _ => false,
                }
        }
        Op::Call(signature, _) => {
            let signature = &function.signatures[signature];
            let params = &signature.params;
            types.next().is_some_and(is_address)
                && types.eq(params.iter().map(|param| param.ty))
                && params
                    .iter()
                    .all(|p| if p.passing == Passing::Value { p.ty != Type::Void } else { is_address(p.ty) })
                && signature.fixed_params.is_none_or(|fixed| fixed as usize <= params.len())
                && ty == signature.result.ty
        }
        Op::Join => {
            let mut fits = ty != Type::Void;
            function.for_each_part(ty, &mut |part| fits &= types.next() == Some(part));
            fits && types.next().is_none()
        }
        Op::Switch => {
            let tested = types.next();
            ty == Type::Void && matches!(tested, Some(Type::Int(_))) && types.all(|case| Some(case) == tested)
        }
        _ => ty != Type::Void && types.all(|incoming| incoming == ty),
    }
}

#[inline(always)]
fn fits_nullary(function: &Function, op: &Op, ty: Type) -> bool {
    match *op {
        Op::Alloca(_) => is_address(ty),
        Op::Intrinsic(
            Intrinsic::StackSave | Intrinsic::StackGuard | Intrinsic::FrameAddress | Intrinsic::ReturnAddress,
        ) => is_address(ty),
        Op::Intrinsic(Intrinsic::Trap | Intrinsic::Barrier) | Op::Fence(_) | Op::Jump | Op::Unreachable => {
            ty == Type::Void
        }
        Op::Return => ty == Type::Void && function.signature.result.ty == Type::Void,
        _ => false,
    }
}

#[inline(always)]
fn fits_unary(function: &Function, op: &Op, ty: Type, a: Type) -> bool {
    match *op {
        Op::Load(_) => is_address(a) && ty != Type::Void,
        Op::Branch => a == Type::I1 && ty == Type::Void,
        Op::Cast(cast, _) => fits_cast(cast, a, ty),
        Op::Unary(UnaryOp::ByteSwap, _) => a == ty && is_integral(a) && a.scalar().bits().is_multiple_of(16),
        Op::Unary(op, _) => a == ty && if op.is_float() { is_floating(a) } else { is_integral(a) },
        Op::Freeze | Op::Intrinsic(Intrinsic::Barrier) => a == ty && a != Type::Void,
        Op::Reduce(BinaryOp::FAdd | BinaryOp::FMul) => false,
        Op::Reduce(op) => a.lanes().is_some() && a.scalar() == ty && suits(op, ty),
        Op::ExtractField(index) => field_is(function, a, index, ty),
        Op::DynamicAlloca(_) => a == Type::I32 && is_address(ty),
        Op::Intrinsic(Intrinsic::ThreadLocalAddress) => is_address(a) && is_address(ty),
        Op::Intrinsic(Intrinsic::VaStart | Intrinsic::StackRestore) | Op::IndirectJump => {
            is_address(a) && ty == Type::Void
        }
        Op::Part(index, _) => {
            let (mut next, mut fits) = (0, false);
            function.for_each_part(a, &mut |part| {
                fits |= next == index && part == ty;
                next += 1;
            });
            fits
        }
        Op::LoadNarrow(..) => is_address(a) && ty == Type::I32,
        Op::SignExtend(_) => a == Type::I32 && ty == Type::I32,
        Op::JumpTable(_) => a == Type::I32 && ty == Type::Void,
        Op::Return => ty == Type::Void && a != Type::Void && a == function.signature.result.ty,
        _ => false,
    }
}

fn fits_cast(cast: CastOp, from: Type, to: Type) -> bool {
    use CastOp::*;
    let (narrows, widens) = (from.bits() > to.bits(), from.bits() < to.bits());
    let kinds_fit = match cast {
        Trunc => is_integral(from) && is_integral(to) && narrows,
        ZExt | SExt => is_integral(from) && is_integral(to) && widens,
        FpTrunc => is_floating(from) && is_floating(to) && narrows,
        FpExt => is_floating(from) && is_floating(to) && widens,
        FpToUi | FpToSi | FpToUiSat | FpToSiSat => is_floating(from) && is_integral(to),
        UiToFp | SiToFp => is_integral(from) && is_floating(to),
        PtrToInt => is_pointers(from) && is_integral(to),
        IntToPtr => is_integral(from) && is_pointers(to),
        Bitcast => return from.bits() == to.bits() && from.bits() > 0 && is_pointers(from) == is_pointers(to),
    };
    kinds_fit && from.lanes() == to.lanes()
}

#[inline(always)]
fn fits_binary(function: &Function, op: &Op, ty: Type, a: Type, b: Type) -> bool {
    match *op {
        Op::Binary(op, _) if ty == Type::I32 => a == Type::I32 && b == Type::I32 && !op.is_float(),
        Op::Binary(op, _) => a == ty && b == ty && suits(op, ty),
        Op::ICmp(_) if is_address(a) => a == b && ty == Type::I1,
        Op::ICmp(_) => a == b && (is_integral(a) || is_pointers(a)) && ty == a.with_lane(Lane::Int(1)),
        Op::FCmp(_) => a == b && is_floating(a) && ty == a.with_lane(Lane::Int(1)),
        Op::PtrAdd if ty == Type::Ptr => a == Type::Ptr && b == Type::I32,
        Op::PtrAdd | Op::PtrMask => a == ty && is_pointers(a) && b == a.with_lane(Lane::Int(32)),
        Op::Store(_) => a != Type::Void && is_address(b) && ty == Type::Void,
        Op::StoreNarrow(..) => a == Type::I32 && is_address(b) && ty == Type::Void,
        Op::Overflow(_) => a == b && is_integral(a) && is_flagged(function, ty, a),
        Op::ExtractLane => a.lanes().is_some() && a.scalar() == ty && matches!(b, Type::Int(_)),
        Op::Reduce(BinaryOp::FAdd | BinaryOp::FMul) => {
            a == ty && ty.is_float() && b.lanes().is_some() && b.scalar() == ty
        }
        Op::InsertField(index) => a == ty && field_is(function, a, index, b),
        Op::AtomicRmw(op, access) => {
            let kind_fits = match op {
                RmwOp::Exchange => ty.bits() > 0,
                RmwOp::Nand => is_integral(ty),
                RmwOp::Binary(op) => suits(op, ty),
            };
            kind_fits && ty.lanes().is_none() && is_address(a) && b == ty && access.ordering.is_some()
        }
        Op::Intrinsic(Intrinsic::VaCopy | Intrinsic::StackProtector) => {
            is_address(a) && is_address(b) && ty == Type::Void
        }
        Op::MulWide(extension) => extension != Extension::Any && a == Type::I32 && b == Type::I32 && ty == Type::I64,
        _ => false,
    }
}

fn fits_ternary(function: &Function, op: Op, ty: Type, [a, b, c]: [Type; 3]) -> bool {
    match op {
        Op::Select => b == ty && c == ty && ty != Type::Void && (a == Type::I1 || a == ty.with_lane(Lane::Int(1))),
        Op::Ternary(TernaryOp::FunnelLeft | TernaryOp::FunnelRight) => [a, b, c] == [ty; 3] && is_integral(ty),
        Op::Ternary(TernaryOp::Fma | TernaryOp::MulAdd) => [a, b, c] == [ty; 3] && is_floating(ty),
        Op::InsertLane => a == ty && a.lanes().is_some() && a.scalar() == b && matches!(c, Type::Int(_)),
        Op::Shuffle => {
            let are_vectors = a.lanes().is_some() && ty.lanes().is_some();
            are_vectors && a == b && a.scalar() == ty.scalar() && c == ty.with_lane(Lane::Int(32))
        }
        Op::MemCopy(_) | Op::MemMove(_) => is_address(a) && is_address(b) && c == Type::I32 && ty == Type::Void,
        Op::MemSet(_) => is_address(a) && b == Type::I8 && c == Type::I32 && ty == Type::Void,
        Op::CompareSwap(access) => {
            is_address(a) && [b, c] == [ty; 2] && matches!(ty, Type::Int(_)) && access.ordering.is_some()
        }
        Op::CmpXchg(access) => {
            let is_exchangeable = matches!(b, Type::Int(_) | Type::Ptr) && access.ordering.is_some();
            is_exchangeable && is_address(a) && b == c && is_flagged(function, ty, b)
        }
        _ => false,
    }
}
