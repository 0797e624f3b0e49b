//! Intrinsics: each becomes an operation, a short sequence, a library call or nothing.

use super::call::Arguments;
use super::cursor::{Cursor, excerpt};
use super::library::Routine;
use super::masked::Spread;
use super::{Parse, Parser, fail};
use crate::ir::{
    Access, Align, Arch, BinaryOp, CastOp, Flags, IntCond, Intrinsic, Lane, Op, Symbol, Transfer, Type, UnaryOp, Value,
};
use crate::llvm::spelling::{INTRINSICS, OPCODES};

/// The most callers up that a frame or return address is looked for.
const DEEPEST_FRAME: u64 = 255;

/// What becomes of a call of an intrinsic.
#[derive(Clone, Copy)]
pub(super) enum Builtin {
    /// This operation on the same arguments.
    Op(Op),
    Transfer(fn(Transfer) -> Op),
    Library(Routine, Symbol),
    /// A hint, which has no effect.
    Dropped,
    FirstArgument,
    Zero,
    ObjectSize,
    /// `scmp` or `ucmp`, with its "less than".
    ThreeWay(IntCond),
    FloatClass,
    LoadRelative,
    /// `fcmp`, whose condition is metadata.
    Compare,
    Canonicalize,
    MaskedLoad(Spread),
    MaskedStore(Spread),
    Unsupported,
}

/// What starts the name of an operation that depends on the floating-point environment.
const CONSTRAINED: &[u8] = b"llvm.experimental.constrained.";

/// Splits an intrinsic's name into what it is, without its prefix, and its type suffixes.
pub(super) fn split_name(name: &[u8]) -> (&[u8], &[u8]) {
    let name = name.strip_prefix(CONSTRAINED).or(name.strip_prefix(b"llvm.")).unwrap_or(name);
    let words = name.split(|&byte| byte == b'.').enumerate();
    let stem = words.take_while(|(index, word)| *index == 0 || !word.iter().any(u8::is_ascii_digit));
    name.split_at(stem.map(|(_, word)| word.len() + 1).sum::<usize>() - 1)
}

impl Builtin {
    pub(super) fn named(name: &[u8]) -> Builtin {
        match split_name(name).0 {
            b"memcpy" | b"memcpy.inline" => Builtin::Transfer(Op::MemCopy),
            b"memmove" => Builtin::Transfer(Op::MemMove),
            b"memset" | b"memset.inline" => Builtin::Transfer(Op::MemSet),
            b"lifetime.start" | b"lifetime.end" | b"invariant.start" | b"invariant.end" | b"assume" | b"prefetch" => {
                Builtin::Dropped
            }
            b"dbg.value" | b"dbg.declare" | b"dbg.label" | b"dbg.assign" | b"dbg.addr" | b"va_end" => Builtin::Dropped,
            b"experimental.noalias.scope.decl" | b"donothing" | b"sideeffect" | b"var.annotation" | b"fake.use" => {
                Builtin::Dropped
            }
            b"pseudoprobe" => Builtin::Dropped,
            b"masked.load" | b"masked.gather" => Builtin::MaskedLoad(Spread::Every),
            b"masked.store" | b"masked.scatter" => Builtin::MaskedStore(Spread::Every),
            b"masked.expandload" => Builtin::MaskedLoad(Spread::Packed),
            b"masked.compressstore" => Builtin::MaskedStore(Spread::Packed),
            b"canonicalize" => Builtin::Canonicalize,
            b"fcmp" | b"fcmps" => Builtin::Compare,
            b"expect" | b"expect.with.probability" | b"annotation" | b"ptr.annotation" | b"ssa.copy" => {
                Builtin::FirstArgument
            }
            b"launder.invariant.group" | b"strip.invariant.group" | b"arithmetic.fence" => Builtin::FirstArgument,
            b"is.constant" => Builtin::Zero,
            b"objectsize" => Builtin::ObjectSize,
            b"scmp" => Builtin::ThreeWay(IntCond::Slt),
            b"ucmp" => Builtin::ThreeWay(IntCond::Ult),
            b"is.fpclass" => Builtin::FloatClass,
            b"load.relative" => Builtin::LoadRelative,
            b"debugtrap" | b"ubsantrap" => Builtin::Op(Op::Intrinsic(Intrinsic::Trap)),
            b"minimumnum" => Builtin::Op(Op::Binary(BinaryOp::MinNum, Flags::NONE)),
            b"maximumnum" => Builtin::Op(Op::Binary(BinaryOp::MaxNum, Flags::NONE)),
            stem => {
                let instruction = || OPCODES.meaning(stem).filter(|_| name.starts_with(CONSTRAINED));
                INTRINSICS.meaning(stem).or_else(instruction).map_or(Builtin::Unsupported, Builtin::Op)
            }
        }
    }
}

impl Parser<'_, '_> {
    pub(super) fn intrinsic(
        &mut self,
        builtin: Builtin,
        name: Cursor,
        ty: Type,
        arguments: &mut Arguments,
    ) -> Parse<Option<Value>> {
        if !name.rest()[1..].starts_with(CONSTRAINED) {
            return self.expand(builtin, name, ty, arguments);
        }
        arguments.values.iter_mut().for_each(|value| *value = self.pinned(*value));
        Ok(self.expand(builtin, name, ty, arguments)?.map(|result| self.pinned(result)))
    }

    fn expand(&mut self, builtin: Builtin, mut name: Cursor, ty: Type, arguments: &Arguments) -> Parse<Option<Value>> {
        let (offset, args) = (name.offset, &arguments.values[..]);
        let is_integral = matches!(ty.scalar(), Type::Int(_));
        let value = match (builtin, args) {
            (Builtin::Dropped, _) if ty == Type::Void => return Ok(None),
            (Builtin::Dropped | Builtin::Zero, _) if ty != Type::Void => Some(self.zero(ty)),
            (Builtin::Op(op), _) => self.intrinsic_op(op, ty, args),
            (Builtin::Transfer(op), &[destination, source, size, volatile]) => {
                let align = |index: usize| arguments.params[index].align.unwrap_or(Align::BYTE);
                let volatile = self.op(volatile) != Op::Const(0);
                let size = match self.op(size) {
                    Op::Const(bytes) => self.scalar(Type::I32, bytes),
                    _ => self.resized(size, Type::I32, CastOp::ZExt),
                };
                let op = op(Transfer { destination: align(0), source: align(1), volatile });
                Some(self.emit(op, ty, &[destination, source, size]))
            }
            (Builtin::Library(routine, symbol), _) => self.library_call(routine, symbol, ty, args),
            (Builtin::FirstArgument, &[first, ..]) => Some(first),
            (Builtin::ObjectSize, &[_, wants_least, ..]) if is_integral => {
                Some(self.uniform(ty, if self.op(wants_least) == Op::Const(0) { u128::MAX } else { 0 }))
            }
            (Builtin::ThreeWay(less), &[a, b]) if is_integral => {
                let [above, below] = [less.swapped(), less].map(|condition| {
                    let holds = self.emit(Op::ICmp(condition), ty.with_lane(Lane::Int(1)), &[a, b]);
                    self.resized(holds, ty, CastOp::ZExt)
                });
                Some(self.binary(BinaryOp::Sub, above, below))
            }
            (Builtin::FloatClass, &[value, mask]) if let Op::Const(mask) = self.op(mask) => {
                self.float_class(value, mask)
            }
            (Builtin::LoadRelative, &[base, index]) => {
                let entry = self.emit(Op::PtrAdd, Type::Ptr, &[base, index]);
                let distance = self.emit(Op::Load(Access::plain(Align::WORD)), Type::I32, &[entry]);
                Some(self.emit(Op::PtrAdd, Type::Ptr, &[base, distance]))
            }
            (Builtin::Compare, _) => arguments.condition.map(|condition| self.emit(Op::FCmp(condition), ty, args)),
            (Builtin::Canonicalize, &[value]) if ty.scalar().is_float() => {
                let integer = self.uniform(ty.with_lane(Lane::Int(32)), 1);
                let one = self.emit(Op::Cast(CastOp::SiToFp, Flags::NONE), ty, &[integer]);
                let one = self.pinned(one);
                Some(self.binary(BinaryOp::FMul, value, one))
            }
            (Builtin::MaskedLoad(spread), _) => self.masked_load(spread, ty, args),
            (Builtin::MaskedStore(spread), _) => self.masked_store(spread, args),
            (Builtin::Unsupported, _) => {
                let name = name.name(b'@')?;
                let problem = if Routine::for_intrinsic(&name).is_some() { "declared" } else { "supported" };
                return fail(offset, format!("the intrinsic `{}` is not {problem}", excerpt(&name)));
            }
            _ => None,
        };
        match value {
            Some(value) if self.type_of(value) == ty => Ok(Some(value)),
            _ => fail(offset, "this intrinsic does not take these arguments or give this result"),
        }
    }

    fn intrinsic_op(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let (op, args) = match (op, args) {
            (Op::Unary(UnaryOp::Abs | UnaryOp::Ctlz | UnaryOp::Cttz, _), [_, promise]) => {
                let flags = if self.op(*promise) == Op::Const(1) { Flags::NO_EDGE_CASE } else { Flags::NONE };
                (op.with_flags(flags), &args[..1])
            }
            (Op::Intrinsic(Intrinsic::FrameAddress | Intrinsic::ReturnAddress), [depth]) => match self.op(*depth) {
                Op::Const(0) => (op, &[][..]),
                Op::Const(depth) => return Some(self.caller_address(op, depth)),
                _ => return None,
            },
            (Op::Intrinsic(Intrinsic::Trap), _) => (op, &[][..]),
            // The verifier lets an `i32` stand for an address, which the text may not.
            (Op::Intrinsic(_), _) if ty == Type::I32 || args.iter().any(|&arg| self.type_of(arg) != Type::Ptr) => {
                return None;
            }
            _ => (op, args),
        };
        Some(self.emit(op, ty, args))
    }

    /// Follows the chain of frames. Each starts with the address of the one before, and then a return address: its own
    /// function's, or on PowerPC its callee's.
    fn caller_address(&mut self, op: Op, depth: u64) -> Value {
        const LOAD: Op = Op::Load(Access { align: Align::WORD, volatile: true, ordering: None });
        let (arch, wants_return) = (self.context.module.arch, op == Op::Intrinsic(Intrinsic::ReturnAddress));
        // MIPS keeps no chain, and LLVM defines null as the answer for a frame that cannot be found.
        if matches!(arch, Arch::Mips | Arch::Mipsel) || depth > DEEPEST_FRAME {
            return self.zero(Type::Ptr);
        }
        let mut frame = self.emit(Op::Intrinsic(Intrinsic::FrameAddress), Type::Ptr, &[]);
        if arch == Arch::Ppc32 {
            // The frame pointer, for which there is now a frame, need not point at the back chain.
            frame = self.emit(Op::Intrinsic(Intrinsic::StackSave), Type::Ptr, &[]);
        }
        for _ in 0..depth + u64::from(wants_return && arch == Arch::Ppc32) {
            frame = self.emit(LOAD, Type::Ptr, &[frame]);
        }
        if !wants_return {
            return frame;
        }
        let word = self.scalar(Type::I32, 4);
        let place = self.emit(Op::PtrAdd, Type::Ptr, &[frame, word]);
        self.emit(LOAD, Type::Ptr, &[place])
    }

    pub(super) fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op, Flags::NONE), self.type_of(a), &[a, b])
    }

    pub(super) fn binary_with(&mut self, op: BinaryOp, a: Value, bits: u128) -> Value {
        let constant = self.uniform(self.type_of(a), bits);
        self.binary(op, a, constant)
    }

    /// `llvm.is.fpclass`. Read as an integer, each class of floats is one range of bits.
    fn float_class(&mut self, mut value: Value, mask: u64) -> Option<Value> {
        if self.type_of(value) == Type::DoubleDouble {
            value = self.emit(Op::Cast(CastOp::FpTrunc, Flags::NONE), Type::F64, &[value]);
        }
        let float = self.type_of(value);
        let (normal, infinity, quiet): (u128, u128, u128) = match float.scalar() {
            Type::F32 => (1 << 23, 0xff << 23, 1 << 22),
            Type::F64 => (1 << 52, 0x7ff << 52, 1 << 51),
            Type::F80 => (3 << 63, 0xffff << 63, 1 << 62),
            _ => return None,
        };
        let width = float.scalar().bits();
        let (sign, ty, flag) =
            (1 << (width - 1), float.with_lane(Lane::Int(width as u16)), float.with_lane(Lane::Int(1)));
        // Zero, subnormal, normal, infinite, signalling and quiet: where each starts, and its bits in the mask.
        let starts = [0, 1, normal, infinity, infinity + 1, infinity + quiet, sign];
        let [positive, negative] =
            [[6, 7, 8, 9, 0, 1], [5, 4, 3, 2, 0, 1]].map(|bits| bits.map(|bit| mask >> bit & 1 == 1));
        let mut bits = self.emit(Op::Cast(CastOp::Bitcast, Flags::NONE), ty, &[value]);
        let mut halves = vec![(positive, 0), (negative, sign)];
        if positive == negative {
            bits = self.binary_with(BinaryOp::And, bits, sign - 1);
            halves.pop();
        }
        let mut result = None;
        for (wanted, base) in halves {
            let mut class = 0;
            for run in wanted.chunk_by(|a, b| a == b) {
                let (start, end) = (starts[class], starts[class + run.len()]);
                class += run.len();
                if run[0] {
                    let (distance, length) =
                        (self.binary_with(BinaryOp::Sub, bits, base + start), self.uniform(ty, end - start));
                    let is_within = self.emit(Op::ICmp(IntCond::Ult), flag, &[distance, length]);
                    result = Some(result.map_or(is_within, |earlier| self.binary(BinaryOp::Or, earlier, is_within)));
                }
            }
        }
        Some(result.unwrap_or_else(|| self.zero(flag)))
    }
}
