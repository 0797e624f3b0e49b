//! Operands: local values, constants and constant expressions.
//!
//! An expression that does not fold to a constant becomes instructions at the head of the entry block, where they
//! serve any use, a phi's too.

use super::cursor::excerpt;
use super::outline::Global;
use super::{Parse, Parser, fail};
use crate::ir::{AggregateKind, BinaryOp, CastOp, Intrinsic, Op, Position, Symbol, Type, Value};

impl Parser<'_, '_> {
    #[inline]
    pub(super) fn typed_value(&mut self) -> Parse<Value> {
        let ty = self.value_type()?;
        self.value(ty)
    }

    /// `ptr` and a value.
    #[inline]
    pub(super) fn pointer(&mut self) -> Parse<Value> {
        let start = self.input;
        if self.value_type()? == Type::Ptr { self.value(Type::Ptr) } else { start.expected("a pointer") }
    }

    #[inline]
    pub(super) fn value(&mut self, ty: Type) -> Parse<Value> {
        match (self.input.peek(), ty) {
            (b'%', _) => self.local_value(ty),
            (b'0'..=b'9' | b'-', Type::Int(_)) => self.integer_literal(ty),
            _ => self.other_constant(ty),
        }
    }

    fn other_constant(&mut self, ty: Type) -> Parse<Value> {
        let start = self.input;
        let value = match start.peek() {
            b'@' => {
                let symbol = self.symbol_name()?;
                self.symbol_address(symbol)
            }
            b'0'..=b'9' | b'-' | b'+' if ty.is_float() => self.float_literal(ty)?,
            b'u' if start.ahead(1) == b'0' && matches!(ty, Type::Int(_)) => self.integer_literal(ty)?,
            b'[' | b'{' | b'<' => self.hoisted(|parser| parser.composite_constant(ty))?,
            b'c' if start.ahead(1) == b'"' => self.composite_constant(ty)?,
            _ => match self.input.word() {
                b"null" => self.scalar(Type::Ptr, 0),
                b"true" => self.scalar(Type::I1, 1),
                b"false" => self.scalar(Type::I1, 0),
                b"undef" => self.leaf(Op::Undef, ty),
                b"poison" => self.leaf(Op::Poison, ty),
                b"zeroinitializer" => self.zero(ty),
                b"dso_local_equivalent" | b"no_cfi" => self.nested(|parser| parser.value(ty))?,
                b"blockaddress" => self.block_address()?,
                b"splat" => self.hoisted(|parser| {
                    parser.input.expect(b'(')?;
                    let lane = parser.typed_value()?;
                    parser.input.expect(b')')?;
                    Ok(parser.splat(lane, ty.lanes()))
                })?,
                b"addrspacecast" | b"ptrauth" => return start.unsupported("constant expression"),
                word => match self.hoisted(|parser| parser.expression(word))? {
                    Some(value) => value,
                    None => return start.expected(&format!("a value of type `{}`", self.function.type_name(ty))),
                },
            },
        };
        self.check_type(self.type_of(value), ty, start.offset).map(|()| value)
    }

    #[inline]
    pub(super) fn check_type(&self, found: Type, expected: Type, offset: usize) -> Parse<()> {
        if found == expected { Ok(()) } else { self.wrong_type(found, expected, offset) }
    }

    #[cold]
    fn wrong_type(&self, found: Type, expected: Type, offset: usize) -> Parse<()> {
        let [found, expected] = [found, expected].map(|ty| excerpt(self.function.type_name(ty).as_bytes()));
        fail(offset, format!("this value has type `{found}`, not `{expected}`"))
    }

    /// Runs a rule for a constant, whose instructions go to the head of the entry block.
    pub(super) fn hoisted<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parse<T>) -> Parse<T> {
        let outer = std::mem::replace(&mut self.body.is_in_constant, true);
        let result = self.nested(rule);
        self.body.is_in_constant = outer;
        result
    }

    /// A constant with no operands, shared with an equal one if the cache still has that.
    #[inline(always)]
    pub(super) fn leaf(&mut self, op: Op, ty: Type) -> Value {
        let key = match op {
            Op::Const(bits) => bits as u32,
            Op::Address(symbol, offset) => !symbol.as_u32() ^ (offset as u32) << 12,
            _ => 1 << 20,
        };
        let slot = &mut self.body.constants.0[((key ^ ty.bits() << 16).wrapping_mul(0x9e37_79b1) >> 24) as usize];
        if !self.function.values.get(*slot).is_some_and(|known| known.ty == ty && known.op == op) {
            *slot = self.function.make(op, ty, &[], Position::NONE);
        }
        *slot
    }

    /// A scalar of at most 64 bits, from the low bits of `bits`.
    pub(super) fn scalar(&mut self, ty: Type, bits: u64) -> Value {
        self.leaf(Op::Const(bits & u64::MAX >> (64 - ty.bits())), ty)
    }

    /// A scalar with these bits, or a vector of them.
    pub(super) fn uniform(&mut self, ty: Type, bits: u128) -> Value {
        let lane = self.constant_of_words(ty.scalar(), &[0, 32, 64, 96].map(|shift| (bits >> shift) as u32));
        self.splat(lane, ty.lanes())
    }

    pub(super) fn zero(&mut self, ty: Type) -> Value {
        if matches!(ty, Type::Vector(..) | Type::Aggregate(_)) { self.leaf(Op::Zero, ty) } else { self.uniform(ty, 0) }
    }

    /// Repeats a scalar in that many lanes, if any. Any other value stays as it is.
    #[inline(always)]
    pub(super) fn splat(&mut self, value: Value, lanes: Option<u16>) -> Value {
        lanes.map_or(value, |count| self.repeated(value, count))
    }

    fn repeated(&mut self, value: Value, count: u16) -> Value {
        let Some(lane) = self.type_of(value).as_lane() else { return value };
        self.assemble(Type::Vector(lane, count), &vec![value; count.into()])
    }

    /// One lane of a vector. Any other value stays as it is.
    pub(super) fn lane(&mut self, value: Value, index: u16) -> Value {
        let Type::Vector(lane, _) = self.type_of(value) else { return value };
        let index = self.scalar(Type::I32, index.into());
        self.emit(Op::ExtractLane, lane.into(), &[value, index])
    }

    /// A vector or aggregate from its members.
    pub(super) fn assemble(&mut self, ty: Type, members: &[Value]) -> Value {
        if members.iter().all(|&member| self.op(member).is_constant()) {
            return self.function.make(Op::ConstList, ty, members, Position::NONE);
        }
        let mut whole = self.leaf(Op::Undef, ty);
        for (index, &member) in (0..).zip(members) {
            whole = if ty.lanes().is_some() {
                let index = self.scalar(Type::I32, index.into());
                self.emit(Op::InsertLane, ty, &[whole, member, index])
            } else {
                self.emit(Op::InsertField(index), ty, &[whole, member])
            };
        }
        whole
    }

    /// Reads exactly `count` members between `brackets`, of which the first half opens and the second closes.
    pub(super) fn constant_members(
        &mut self,
        brackets: &[u8],
        count: usize,
        offset: usize,
        mut member: impl FnMut(&mut Self, usize) -> Parse<()>,
    ) -> Parse<()> {
        let (open, close) = brackets.split_at(brackets.len() / 2);
        let wrong_count = || fail(offset, format!("this constant must have {count} members, as its type has"));
        open.iter().try_for_each(|&bracket| self.input.expect(bracket))?;
        let mut read = 0;
        self.list(close[0], |parser| {
            read += 1;
            if read > count { wrong_count() } else { member(parser, read - 1) }
        })?;
        close[1..].iter().try_for_each(|&bracket| self.input.expect(bracket))?;
        if read == count { Ok(()) } else { wrong_count() }
    }

    fn composite_constant(&mut self, ty: Type) -> Parse<Value> {
        let offset = self.input.offset;
        let (brackets, types): (&[u8], Vec<_>) = match ty {
            Type::Vector(lane, count) => (b"<>", vec![lane.into(); count.into()]),
            Type::Aggregate(id) => {
                let aggregate = &self.function.aggregates[id];
                let brackets: &[u8] = match aggregate.kind {
                    AggregateKind::Struct => b"{}",
                    AggregateKind::Packed => b"<{}>",
                    AggregateKind::Array(Type::I8) if self.input.peek() == b'c' => {
                        let bytes = self.byte_string(aggregate.fields.len())?;
                        let members: Vec<_> = bytes.iter().map(|&byte| self.scalar(Type::I8, byte.into())).collect();
                        return Ok(self.assemble(ty, &members));
                    }
                    AggregateKind::Array(_) => b"[]",
                };
                (brackets, aggregate.fields.iter().map(|field| field.ty).collect())
            }
            _ => return self.input.expected("a scalar"),
        };
        let mut members = Vec::with_capacity(types.len());
        self.constant_members(brackets, types.len(), offset, |parser, index| {
            let offset = parser.input.offset;
            members.push(parser.typed_value()?);
            parser.check_type(parser.type_of(members[index]), types[index], offset)
        })?;
        Ok(self.assemble(ty, &members))
    }

    fn symbol_name(&mut self) -> Parse<Symbol> {
        let offset = self.input.offset;
        let name = self.input.name(b'@')?;
        match self.context.outline.globals.get(&*name) {
            Some(&Global::Symbol(symbol)) => Ok(symbol),
            Some(Global::Intrinsic(_)) => fail(offset, "an intrinsic has no address"),
            None => fail(offset, format!("`@{}` is not declared", excerpt(&name))),
        }
    }

    /// Before LLVM 16, a thread-local variable's name stands for its address in this thread.
    fn symbol_address(&mut self, symbol: Symbol) -> Value {
        let address = self.leaf(Op::Address(symbol, 0), Type::Ptr);
        if self.body.wants_thread_local_symbol || !self.context.module.is_thread_local(symbol) {
            return address;
        }
        self.emit_at_entry(Op::Intrinsic(Intrinsic::ThreadLocalAddress), Type::Ptr, &[address])
    }

    fn block_address(&mut self) -> Parse<Value> {
        self.input.expect(b'(')?;
        let (function_offset, function) = (self.input.offset, self.symbol_name()?);
        self.input.expect(b',')?;
        let (offset, block) = (self.input.offset, self.input.local()?);
        self.input.expect(b')')?;
        let label = match self.body.symbol {
            None => self.labels.take(function, block, offset),
            Some(own) if own == function => self.label(block, offset)?,
            Some(_) => return fail(function_offset, "a `blockaddress` of another function is not supported in code"),
        };
        Ok(self.leaf(Op::LabelAddress(label), Type::Ptr))
    }

    /// Emits an operation, unless it is part of a constant expression and folds.
    #[inline(always)]
    pub(super) fn compute(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if self.body.is_in_constant { self.fold_or_emit(op, ty, args) } else { self.emit(op, ty, args) }
    }

    /// Folds address arithmetic and casts between addresses and integers.
    pub(super) fn fold_or_emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let (from, first, second) = (self.type_of(args[0]), self.op(args[0]), args.get(1).map(|&arg| self.op(arg)));
        let step = match (op, second, from, ty) {
            (Op::PtrAdd | Op::Binary(BinaryOp::Add, _), Some(Op::Const(step)), _, Type::Ptr | Type::I32) => step,
            (Op::Binary(BinaryOp::Sub, _), Some(Op::Const(step)), _, Type::I32) => step.wrapping_neg(),
            (Op::Cast(CastOp::PtrToInt, _), _, Type::Ptr, Type::Int(..=64)) => 0,
            (Op::Cast(CastOp::IntToPtr, _), _, Type::Int(_), Type::Ptr) => 0,
            _ => return self.emit(op, ty, args),
        };
        match first {
            Op::Const(bits) => self.scalar(ty, bits.wrapping_add(step)),
            Op::Address(symbol, offset) if ty.bits() == 32 => {
                self.leaf(Op::Address(symbol, offset.wrapping_add(step as i32)), ty)
            }
            Op::LabelAddress(_) if ty.bits() == 32 && step == 0 => self.leaf(first, ty),
            _ => self.emit(op, ty, args),
        }
    }
}
