//! The constants and instructions that front ends commonly need.

use super::{FunctionBuilder, require_plain, require_plain_signature};
use crate::ir::{Access, Aggregate, AggregateKind, Align, BinaryOp, Block, CallFlags, CastOp, Extent, Field, Flags};
use crate::ir::{FloatCond, IntCond, Lane, Op, OverflowOp, Param, Signature, Span, Symbol, Type, UnaryOp, Value};

/// Constants, which any block may use.
impl FunctionBuilder<'_> {
    /// An integer: the low bits of `value`, or `value` extended with its sign.
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        match ty {
            Type::Int(_) => self.scalar(ty, value),
            _ => self.mistake(format!("{} is not an integer type", self.function.type_name(ty))),
        }
    }

    /// A single float.
    pub fn f32(&mut self, value: f32) -> Value {
        self.function.constant(Type::F32, value.to_bits().into())
    }

    /// A double float.
    pub fn f64(&mut self, value: f64) -> Value {
        self.function.constant(Type::F64, value.to_bits())
    }

    /// Zero, or the null pointer.
    pub fn zero(&mut self, ty: Type) -> Value {
        if ty.lanes().is_some() { self.instruction(Op::Zero, ty, &[]) } else { self.scalar(ty, 0) }
    }

    fn scalar(&mut self, ty: Type, value: i64) -> Value {
        if let Err(cause) = require_plain(ty) {
            return self.mistake(cause);
        } else if ty.bits() <= 64 {
            return self.function.constant(ty, value as u64);
        }
        let word = |bit: u32| (value >> bit.min(63)) as u32 & u32::MAX >> (bit + 32).saturating_sub(ty.bits());
        let words = Span::push(&mut self.function.words, (0..ty.bits()).step_by(32).map(word));
        self.add(Op::WideConst(words), ty, &[])
    }

    /// The address of a function or global variable.
    pub fn address(&mut self, symbol: Symbol) -> Value {
        self.add(Op::Address(symbol, 0), Type::Ptr, &[])
    }
}

/// Arithmetic, with LLVM's meaning: integers wrap, and division by zero is undefined.
impl FunctionBuilder<'_> {
    /// An operation on two values of one type.
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.add(Op::Binary(op, Flags::NONE), self.type_of(a), &[a, b])
    }

    /// An operation on one value.
    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        self.add(Op::Unary(op, Flags::NONE), self.type_of(a), &[a])
    }

    /// The wrapped result of an operation on two integers, and an `i1` that says whether it has overflowed.
    pub fn overflowing(&mut self, op: OverflowOp, a: Value, b: Value) -> (Value, Value) {
        let (arch, types) = (self.module.arch, [self.type_of(a), self.truth_of(a)]);
        let extents = types.into_iter().filter_map(|ty| arch.extent(ty));
        let Some((extent, offsets)) = Extent::of_struct(extents).filter(|layout| layout.1.len() == 2) else {
            return (self.mistake(format!("{a} is not an integer")), b);
        };
        let fields = types.into_iter().zip(offsets).map(|(ty, offset)| Field { ty, offset }).collect();
        let pair = Aggregate { kind: AggregateKind::Struct, fields, size: extent.size, align: extent.align.bytes() };
        let known = self.function.aggregates.iter().find_map(|(id, known)| (*known == pair).then_some(id));
        let pair = known.unwrap_or_else(|| self.function.aggregates.push(pair));
        let both = self.add(Op::Overflow(op), Type::Aggregate(pair), &[a, b]);
        (self.add(Op::ExtractField(0), types[0], &[both]), self.add(Op::ExtractField(1), types[1], &[both]))
    }

    /// Compares two integers or pointers, giving an `i1`.
    pub fn compare(&mut self, condition: IntCond, a: Value, b: Value) -> Value {
        self.add(Op::ICmp(condition), self.truth_of(a), &[a, b])
    }

    /// Compares two floats, giving an `i1`.
    pub fn compare_floats(&mut self, condition: FloatCond, a: Value, b: Value) -> Value {
        self.add(Op::FCmp(condition), self.truth_of(a), &[a, b])
    }

    fn truth_of(&self, value: Value) -> Type {
        self.type_of(value).with_lane(Lane::Int(1))
    }

    /// Converts a value to another type.
    pub fn cast(&mut self, op: CastOp, value: Value, to: Type) -> Value {
        self.instruction(Op::Cast(op, Flags::NONE), to, &[value])
    }

    /// One of two values, by an `i1`.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.add(Op::Select, self.type_of(if_true), &[condition, if_true, if_false])
    }
}

/// Memory and calls.
impl FunctionBuilder<'_> {
    /// The address of stack memory that lasts until the function returns.
    pub fn local(&mut self, extent: Extent) -> Value {
        let address = self.make(Op::Alloca(extent), Type::Ptr, &[]);
        self.locals.push(address);
        address
    }

    /// A pointer plus an `i32` number of bytes.
    pub fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        self.add(Op::PtrAdd, Type::Ptr, &[pointer, bytes])
    }

    /// Reads from an address that has the type's alignment.
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        self.instruction(Op::Load(self.access(ty)), ty, &[address])
    }

    /// Writes to an address that has the value's alignment.
    pub fn store(&mut self, value: Value, address: Value) {
        self.add(Op::Store(self.access(self.type_of(value))), Type::Void, &[value, address]);
    }

    fn access(&self, ty: Type) -> Access {
        Access::plain(self.module.arch.extent(ty).map_or(Align::BYTE, |extent| extent.align))
    }

    /// Calls a function of the module. As in C, the caller widens a variadic argument to `i32` or `double`.
    pub fn call(&mut self, callee: Symbol, arguments: &[Value]) -> Value {
        let Some(function) = self.module.symbols.get(callee).and_then(|data| data.function()) else {
            return self.mistake(format!("{callee} is not a function of this module"));
        };
        let (signature, address) = (function.signature.clone(), self.address(callee));
        self.call_indirect(address, signature, arguments)
    }

    /// Calls the function at an address.
    pub fn call_indirect(&mut self, callee: Value, mut signature: Signature, arguments: &[Value]) -> Value {
        if signature.fixed_params.is_some() {
            let further = arguments.iter().skip(signature.params.len());
            signature.params.extend(further.map(|&argument| Param::new(self.type_of(argument))));
        }
        if let Err(cause) = require_plain_signature(&signature) {
            return self.mistake(cause);
        }
        let (result, signature) = (signature.result.ty, self.function.signatures.push(signature));
        self.add(Op::Call(signature, CallFlags::default()), result, &[&[callee], arguments].concat())
    }
}

/// Terminators.
impl FunctionBuilder<'_> {
    /// Goes to a block.
    pub fn jump(&mut self, to: Block) {
        self.terminate(Op::Jump, &[], &[to]);
    }

    /// Goes to one of two blocks, by an `i1`.
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        self.terminate(Op::Branch, &[condition], &[if_true, if_false]);
    }

    /// Goes to the block of the case that equals an integer, or else to `default`.
    pub fn switch(&mut self, value: Value, cases: &[(i64, Block)], default: Block) {
        let (ty, mut operands, mut successors) = (self.type_of(value), vec![value], vec![default]);
        operands.extend(cases.iter().map(|case| self.int(ty, case.0)));
        successors.extend(cases.iter().map(|case| case.1));
        self.terminate(Op::Switch, &operands, &successors);
    }

    /// Returns, with a value unless the result is `Void`.
    pub fn ret(&mut self, value: Option<Value>) {
        self.terminate(Op::Return, value.as_slice(), &[]);
    }

    /// Promises that control never gets here.
    pub fn unreachable(&mut self) {
        self.terminate(Op::Unreachable, &[], &[]);
    }

    fn terminate(&mut self, op: Op, operands: &[Value], successors: &[Block]) {
        if let Some(block) = successors.iter().find(|&&it| it == Block::ENTRY || !self.function.blocks.is_valid(it)) {
            self.mistake(format!("{block} is the entry or not of this function, so nothing can go to it"));
        }
        self.add(op, Type::Void, operands);
        self.function[self.block].successors = successors.into();
    }
}
