//! Checks that a function is legal IR, as [`Native`] describes it.

use affirm_backend::analysis::Cfg;
use affirm_backend::ir::{
    BinaryOp, CastOp, FloatCond, Function, Intrinsic, Narrow, Op, RmwOp, Tail, TernaryOp, Type, UnaryOp, Value,
};
use affirm_backend::legalize::{Atomics, Native};
use anyhow::{Context, Result, ensure};

/// Fails with the first promise of legal IR that a verified function breaks.
pub fn ensure_legal(function: &Function, native: &Native) -> Result<()> {
    let mut cfg = Cfg::default();
    cfg.compute_ir(function);
    ensure!(cfg.order().iter().copied().eq(function.blocks.keys()), "blocks are not in reverse postorder");
    let insts = || function.blocks.values().flat_map(|block| block.insts.iter().copied());
    let mut is_used = vec![false; function.values.len()];
    insts().flat_map(|value| function.args(value)).for_each(|arg| is_used[arg.as_u32() as usize] = true);
    for value in insts() {
        let check = || {
            ensure!(is_used[value.as_u32() as usize] || function[value].op.has_effect(), "it is dead");
            ensure!(is_selectable(function, native, value), "the machine lacks it");
            ensure_canonical(function, value)
        };
        check().with_context(|| format!("{value}: {:?}", function[value]))?;
    }
    for (block, data) in function.blocks.iter() {
        let predecessors = cfg.predecessors(block);
        let jumps = |&from: &affirm_backend::ir::Block| {
            function[function[from].insts[function[from].insts.len() - 1]].op == Op::Jump
        };
        ensure!(cfg.successors(block).len() == data.successors.len(), "{block} lists a successor twice");
        match predecessors.len() {
            0 | 1 => ensure!(function.phis(block).is_empty(), "{block} has needless phis"),
            _ => ensure!(predecessors.iter().all(jumps), "an edge to {block} is not split"),
        }
    }
    Ok(())
}

fn is_register(ty: Type) -> bool {
    matches!(ty, Type::I1 | Type::I32 | Type::F32 | Type::F64)
}

fn is_selectable(function: &Function, native: &Native, value: Value) -> bool {
    use {BinaryOp::*, Type::*, UnaryOp::*};
    let (ty, args) = (function[value].ty, function.args(value));
    let from = args.first().map_or(Void, |&arg| function[arg].ty);
    let is_joined = |&arg: &Value| matches!(function[arg].ty, Type::I32 | F32 | F64) || function[arg].op == Op::Join;
    let is_aligned = |ty, align: affirm_backend::ir::Align| match ty {
        Type::I32 => native.unaligned_word || align.bytes() >= 4,
        F32 => align >= native.f32_align,
        F64 => align >= native.f64_align,
        _ => false,
    };
    let is_plain = args.iter().all(|&arg| is_register(function[arg].ty));
    match (function[value].op, ty) {
        (Op::Return, _)
            if args.iter().any(|&arg| matches!(function[arg].op, Op::Call(_, it) if it.tail == Tail::Must)) =>
        {
            true
        }
        (Op::Call(..) | Op::Return, _) => ty != Ptr && args.iter().all(is_joined),
        (Op::Load(access), Type::I64) => native.atomics == Atomics::Reserving && access.ordering.is_some(),
        (Op::AtomicRmw(op, _), _) if !matches!(op, RmwOp::Exchange | RmwOp::Binary(Add | And | Or | Xor)) => false,
        (Op::AtomicRmw(..), Type::I64) => false,
        (Op::AtomicRmw(_, access) | Op::CompareSwap(access), _) => {
            let has_size = ty == Type::I32 || native.atomics != Atomics::ReservingWords;
            has_size && access.align.bytes() >= ty.bits() / 8 && args.iter().all(is_joined)
        }
        (Op::Part(..), _) => is_register(ty),
        (Op::Binary(Add | Sub, _), Type::I64) => native.pair_add && args.iter().all(is_joined),
        (Op::ICmp(cond), _) if from == Type::I64 => {
            native.pair_compare && !cond.is_equality() && args.iter().all(is_joined)
        }
        (Op::Binary(FAdd | FSub | FMul | FDiv, _) | Op::Unary(Sqrt, _) | Op::Cast(CastOp::FpExt, _), F80) => true,
        (Op::FCmp(_) | Op::Cast(CastOp::FpTrunc, _), _) if from == F80 => true,
        (Op::Cast(CastOp::Bitcast, _), _) => native.float_bits && args.iter().all(is_joined),
        _ if !is_plain => false,
        (Op::Join | Op::MulWide(_), _) => true,
        _ if ty != Void && !is_register(ty) => false,
        (Op::Binary(And | Or | Xor, _), _) | (Op::Binary(FAdd | FSub | FMul | FDiv, _), _) => true,
        (Op::Binary(Add | Sub | Mul | Shl | LShr | AShr, _) | Op::Unary(Ctlz, _), Type::I32) => true,
        (Op::Binary(UDiv | SDiv, _), Type::I32) => native.divide,
        (Op::Binary(URem | SRem, _), Type::I32) => native.remainder,
        (Op::Unary(Cttz, _), Type::I32) => native.count_trailing_zeros,
        (Op::Unary(ByteSwap, _), Type::I32) => native.byte_swap,
        (Op::Unary(BitReverse, _), Type::I32) => native.bit_reverse,
        (Op::Unary(op, _), F32 | F64) => matches!(op, FNeg | FAbs) || op == Sqrt && native.square_root,
        (Op::Ternary(op), F32 | F64) => op == TernaryOp::MulAdd && native.multiply_add,
        (Op::Ternary(_), Type::I32) => native.funnel_shift || args[0] == args[1],
        (Op::ICmp(_), _) => from == Type::I32,
        (Op::FCmp(cond), _) => !matches!(cond, FloatCond::False | FloatCond::True),
        (Op::Cast(CastOp::ZExt | CastOp::FpExt | CastOp::FpTrunc, _), _) | (Op::Cast(CastOp::FpToSi, _), Type::I32) => {
            true
        }
        (Op::Cast(CastOp::SiToFp, _), _) => native.int_to_float && from == Type::I32,
        (Op::Cast(CastOp::UiToFp | CastOp::FpToUi, _), _) => {
            native.unsigned_float && ty != Type::I1 && from != Type::I1
        }
        (Op::Load(access), _) => is_aligned(ty, access.align),
        (Op::Store(access), _) => is_aligned(from, access.align),
        (Op::LoadNarrow(access, narrow, _) | Op::StoreNarrow(access, narrow), _) => {
            narrow == Narrow::Byte || native.unaligned_half || access.align.bytes() >= 2
        }
        (Op::Alloca(extent), _) => extent.align <= native.stack_align,
        (Op::Intrinsic(intrinsic), _) => intrinsic != Intrinsic::VaCopy,
        (Op::SignExtend(_) | Op::Select | Op::Phi(_) | Op::DynamicAlloca(_) | Op::Fence(_), _) => true,
        (op, _) => op.is_terminator() && op != Op::Switch,
    }
}

fn ensure_canonical(function: &Function, value: Value) -> Result<()> {
    use BinaryOp::*;
    let (op, args) = (function[value].op, function.args(value));
    let constant = |arg: &Value| if let Op::Const(bits) = function[*arg].op { Some(bits) } else { None };
    let may_be_constant = matches!(op, Op::Phi(_) | Op::Join | Op::Load(_) | Op::LoadNarrow(..) | Op::Alloca(_))
        || op.has_effect() && !matches!(op, Op::Branch | Op::JumpTable(_));
    ensure!(may_be_constant || !args.iter().all(|arg| constant(arg).is_some()), "all its operands are constant");
    let is_canonical = match (op, args.first().and_then(constant), args.get(1).and_then(constant)) {
        (Op::Binary(Add | Mul | And | Or | Xor, _) | Op::ICmp(_) | Op::FCmp(_) | Op::Select, Some(_), _) => false,
        (Op::Binary(Sub, _), _, Some(_)) => false,
        (Op::Binary(Mul, _), _, Some(factor)) => !factor.is_power_of_two(),
        (Op::Binary(Shl | LShr | AShr, _), _, Some(by)) => (1..32).contains(&by),
        (Op::Ternary(_), ..) if function[value].ty == Type::I32 => {
            constant(&args[2]).is_none_or(|by| (1..32).contains(&by))
        }
        _ => true,
    };
    ensure!(is_canonical, "it is not in canonical form");
    Ok(())
}
