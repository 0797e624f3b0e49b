//! Instructions. A constant expression is the same syntax with its operands in parentheses.

use smallvec::SmallVec;

use super::attributes::alignment;
use super::cursor::excerpt;
use super::{Parse, Parser, fail};
use crate::ir::{Access, Align, CastOp, Extent, Flags, IntCond, Lane, Op, Ordering, Tail, Type, Value};
use crate::llvm::spelling::{FLAGS, FLOAT_CONDITIONS, INT_CONDITIONS, OPCODES, ORDERINGS, RMW_OPS};

impl Parser<'_, '_> {
    /// Reads an instruction and returns what it gives, or the instruction itself. None if it is dropped.
    pub(super) fn instruction(&mut self) -> Parse<Option<Value>> {
        let value = match self.input.peek() {
            b'g' if self.input.eat_word(b"getelementptr") => self.element_address(),
            b'b' if self.input.eat_word(b"br") => self.branch(),
            b'l' if self.input.eat_word(b"load") => self.load(),
            b'i' if self.input.eat_word(b"icmp") => self.comparison(),
            b's' if self.input.eat_word(b"store") => self.store(),
            b'p' if self.input.eat_word(b"phi") => {
                self.flags();
                self.phi()
            }
            b'c' if self.input.eat_word(b"call") => return self.call(Tail::No),
            b't' if self.input.eat_word(b"tail") => return self.marked_call(Tail::May),
            _ => return self.other_instruction(),
        };
        value.map(Some)
    }

    fn marked_call(&mut self, tail: Tail) -> Parse<Option<Value>> {
        self.input.expect_word(b"call")?;
        self.call(tail)
    }

    fn comparison(&mut self) -> Parse<Value> {
        self.input.eat_word(b"samesign");
        if self.input.eat_word(b"eq") {
            return self.operation(Op::ICmp(IntCond::Eq));
        }
        let condition = self.input.expect_any(&INT_CONDITIONS, "a comparison such as `eq`")?;
        self.operation(Op::ICmp(condition))
    }

    /// Reads an instruction that is not one of the commonest.
    fn other_instruction(&mut self) -> Parse<Option<Value>> {
        let start = self.input;
        let word = self.input.word();
        let value = match word {
            b"musttail" => return self.marked_call(Tail::Must),
            b"notail" => return self.marked_call(Tail::No),
            b"ret" => match self.result_type()? {
                Type::Void => Ok(self.emit(Op::Return, Type::Void, &[])),
                ty => self.value(ty).map(|value| self.emit(Op::Return, Type::Void, &[value])),
            },
            b"alloca" => self.alloca(),
            b"switch" => self.switch(),
            b"indirectbr" => self.indirect_branch(),
            b"unreachable" => Ok(self.emit(Op::Unreachable, Type::Void, &[])),
            b"atomicrmw" => self.atomic_update(),
            b"cmpxchg" => self.compare_exchange(),
            b"fence" => self.fence(start.offset),
            b"invoke" | b"landingpad" | b"resume" | b"catchswitch" | b"catchpad" | b"cleanuppad" => {
                let word = excerpt(word);
                fail(start.offset, format!("exceptions (`{word}`) are not supported; compile with `-fno-exceptions`"))
            }
            b"callbr" => return self.call_and_branch(),
            b"va_arg" | b"addrspacecast" => start.unsupported("instruction"),
            _ => match self.expression(word)? {
                Some(value) => Ok(value),
                None if start.peek() == b'}' || self.input.peek() == b':' => {
                    fail(start.offset, "the block before this has no terminator")
                }
                None => start.expected("an instruction"),
            },
        };
        value.map(Some)
    }

    /// Reads what follows an opcode that computes from its operands alone. None if `opcode` is no such thing.
    pub(super) fn expression(&mut self, opcode: &[u8]) -> Parse<Option<Value>> {
        let value = match opcode {
            b"getelementptr" => self.element_address()?,
            b"icmp" => self.comparison()?,
            b"fcmp" => {
                self.flags();
                let condition = self.input.expect_any(&FLOAT_CONDITIONS, "a comparison such as `oeq`")?;
                self.operation(Op::FCmp(condition))?
            }
            b"extractvalue" | b"insertvalue" => self.member_access(opcode == b"insertvalue")?,
            _ => {
                let Some(op) = OPCODES.meaning(opcode) else { return Ok(None) };
                let flags = self.flags();
                self.operation(op.with_flags(flags))?
            }
        };
        Ok(Some(value))
    }

    /// Reads promises. Fast-math flags and `samesign` only allow what is never done, so they are dropped.
    #[inline]
    pub(super) fn flags(&mut self) -> Flags {
        let mut flags = Flags::NONE;
        while matches!(self.input.peek(), b'a'..=b'f' | b'n' | b'r') {
            let word = self.input.peek_word();
            match FLAGS.meaning(word) {
                Some(flag) => flags = flags | flag,
                None if matches!(word, b"fast" | b"nnan" | b"ninf" | b"nsz" | b"arcp" | b"contract") => {}
                None if matches!(word, b"afn" | b"reassoc") => {}
                None => break,
            }
            self.input.advance(word.len());
        }
        flags
    }

    /// Expects the parenthesis that a constant expression has here.
    #[inline]
    pub(super) fn parenthesis(&mut self, byte: u8) -> Parse<()> {
        if self.body.is_in_constant { self.input.expect(byte) } else { Ok(()) }
    }

    #[inline]
    fn next_operand(&mut self) -> Parse<Value> {
        self.input.expect(b',')?;
        self.typed_value()
    }

    fn operation(&mut self, op: Op) -> Parse<Value> {
        self.parenthesis(b'(')?;
        let first = self.value_type()?;
        let a = self.value(first)?;
        let (ty, args, count) = match op {
            Op::Binary(..) | Op::ICmp(_) | Op::FCmp(_) => {
                self.input.expect(b',')?;
                let offset = self.input.offset;
                if self.body.is_in_constant {
                    self.value_type().and_then(|second| self.check_type(second, first, offset))?;
                }
                let ty = if matches!(op, Op::Binary(..)) { first } else { first.with_lane(Lane::Int(1)) };
                (ty, [a, self.value(first)?, a], 2)
            }
            Op::Cast(cast, _) => {
                self.input.expect_word(b"to")?;
                let ty = self.value_type()?;
                let is_needless = self.body.has_typed_pointers || self.body.is_in_constant;
                if cast == CastOp::Bitcast && ty == first && is_needless {
                    return self.parenthesis(b')').map(|()| a);
                }
                (ty, [a; 3], 1)
            }
            Op::ExtractLane => (first.scalar(), [a, self.next_operand()?, a], 2),
            Op::Select | Op::InsertLane | Op::Shuffle => {
                let (b, c) = (self.next_operand()?, self.next_operand()?);
                let ty = match (op, first) {
                    (Op::Select, _) => self.type_of(b),
                    (Op::Shuffle, Type::Vector(lane, _)) => self.type_of(c).with_lane(lane),
                    _ => first,
                };
                (ty, [a, b, c], 3)
            }
            _ => (first, [a; 3], 1),
        };
        self.parenthesis(b')')?;
        Ok(if count == 2 { self.compute(op, ty, &args[..2]) } else { self.compute(op, ty, &args[..count]) })
    }

    /// `extractvalue` and `insertvalue`, one level at a time.
    fn member_access(&mut self, inserts: bool) -> Parse<Value> {
        self.parenthesis(b'(')?;
        let mut value = self.typed_value()?;
        let inserted = inserts.then(|| self.next_operand()).transpose()?;
        let mut path = SmallVec::<[(Value, u32); 4]>::new();
        self.input.expect(b',')?;
        loop {
            let (offset, index) = (self.input.offset, self.input.number()?);
            let field = match self.type_of(value) {
                Type::Aggregate(id) => self.function.aggregates[id].fields.get(index as usize),
                _ => None,
            };
            let Some(&field) = field else { return fail(offset, "there is no member with this index") };
            path.push((value, index));
            let has_more = self.input.eat_operand_comma();
            if has_more || !inserts {
                value = self.emit(Op::ExtractField(index), field.ty, &[value]);
            }
            if !has_more {
                break self.parenthesis(b')')?;
            }
        }
        let insert = |member, &(whole, index)| self.emit(Op::InsertField(index), self.type_of(whole), &[whole, member]);
        Ok(inserted.map_or(value, |member| path.iter().rev().fold(member, insert)))
    }

    fn branch(&mut self) -> Parse<Value> {
        if self.input.peek() == b'l' {
            self.successor()?;
            return Ok(self.emit(Op::Jump, Type::Void, &[]));
        }
        let condition = self.typed_value()?;
        for _ in 0..2 {
            self.input.expect(b',')?;
            self.successor()?;
        }
        Ok(self.emit(Op::Branch, Type::Void, &[condition]))
    }

    fn switch(&mut self) -> Parse<Value> {
        let mut args = SmallVec::<[Value; 32]>::from_slice(&[self.typed_value()?]);
        self.input.expect(b',')?;
        self.successor()?;
        self.input.expect(b'[')?;
        while !self.input.eat(b']') {
            args.push(self.typed_value()?);
            self.input.expect(b',')?;
            self.successor()?;
        }
        Ok(self.emit(Op::Switch, Type::Void, &args))
    }

    fn indirect_branch(&mut self) -> Parse<Value> {
        let address = self.pointer()?;
        self.input.expect(b',')?;
        self.input.expect(b'[')?;
        self.list(b']', Self::successor)?;
        Ok(self.emit(Op::IndirectJump, Type::Void, &[address]))
    }

    /// A narrower scope is served by the widest.
    fn ordering(&mut self) -> Parse<Ordering> {
        if self.input.eat_word(b"syncscope") {
            self.input.skip_group()?;
        }
        self.input.expect_any(&ORDERINGS, "an ordering such as `seq_cst`")
    }

    fn fence(&mut self, offset: usize) -> Parse<Value> {
        let mut scope = self.input;
        let is_within_thread =
            scope.eat_word(b"syncscope") && scope.eat(b'(') && scope.string().is_ok_and(|it| it == "singlethread");
        let op = match self.ordering()? {
            Ordering::Relaxed => return fail(offset, "a fence must acquire or release"),
            _ if is_within_thread => Op::Intrinsic(crate::ir::Intrinsic::Barrier),
            ordering => Op::Fence(ordering),
        };
        Ok(self.emit(op, Type::Void, &[]))
    }

    /// Reads `, align N` if it is next.
    #[inline]
    fn stated_align(&mut self) -> Parse<Option<Align>> {
        if !self.input.eat_operand_comma() {
            return Ok(None);
        }
        self.input.expect_word(b"align")?;
        alignment(&mut self.input).map(Some)
    }

    /// Reads what ends a load or store of `ty`.
    #[inline]
    fn access(&mut self, ty: Type, atomic: bool, volatile: bool) -> Parse<Access> {
        let ordering = if atomic { Some(self.ordering()?) } else { None };
        if atomic && matches!(ty, Type::Aggregate(_) | Type::Vector(..)) {
            return fail(self.body.offset, "an atomic access must be to a scalar");
        }
        if atomic && (ty.bits() < 8 || !ty.bits().is_power_of_two()) {
            return fail(self.body.offset, "an atomic access must be of a power of two of bytes");
        }
        Ok(Access { align: self.stated_align()?.unwrap_or_else(|| self.natural_align(ty)), volatile, ordering })
    }

    fn load(&mut self) -> Parse<Value> {
        let (atomic, volatile) = (self.input.eat_word(b"atomic"), self.input.eat_word(b"volatile"));
        let ty = self.value_type()?;
        self.input.expect(b',')?;
        let address = self.pointer()?;
        let access = self.access(ty, atomic, volatile)?;
        Ok(self.emit(Op::Load(access), ty, &[address]))
    }

    fn store(&mut self) -> Parse<Value> {
        let (atomic, volatile) = (self.input.eat_word(b"atomic"), self.input.eat_word(b"volatile"));
        let ty = self.value_type()?;
        let value = self.value(ty)?;
        self.input.expect(b',')?;
        let address = self.pointer()?;
        let access = self.access(ty, atomic, volatile)?;
        Ok(self.emit(Op::Store(access), Type::Void, &[value, address]))
    }

    /// Without `align`, an atomic update is aligned to its size.
    fn update_access(&mut self, ty: Type, ordering: Ordering, volatile: bool) -> Parse<Access> {
        if ty.bits() < 8 || !ty.bits().is_power_of_two() {
            return fail(self.body.offset, "an atomic update must be of a power of two of bytes");
        }
        let align = self.stated_align()?.unwrap_or(Align::of(ty.bits() / 8));
        Ok(Access { align, volatile, ordering: Some(ordering) })
    }

    fn atomic_update(&mut self) -> Parse<Value> {
        let volatile = self.input.eat_word(b"volatile");
        let Some(op) = self.input.eat_any(&RMW_OPS) else { return self.input.unsupported("atomic operation") };
        let (address, value, ordering) = (self.pointer()?, self.next_operand()?, self.ordering()?);
        let access = self.update_access(self.type_of(value), ordering, volatile)?;
        Ok(self.emit(Op::AtomicRmw(op, access), self.type_of(value), &[address, value]))
    }

    fn compare_exchange(&mut self) -> Parse<Value> {
        self.input.eat_word(b"weak");
        let volatile = self.input.eat_word(b"volatile");
        let args = [self.pointer()?, self.next_operand()?, self.next_operand()?];
        let ordering = match (self.ordering()?, self.ordering()?) {
            (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
            (Ordering::Relaxed, failure) | (_, failure @ Ordering::SeqCst) => failure,
            (success, _) => success,
        };
        let access = self.update_access(self.type_of(args[1]), ordering, volatile)?;
        let ty = self.flagged_type(self.type_of(args[1]));
        Ok(self.emit(Op::CmpXchg(access), ty, &args))
    }

    fn alloca(&mut self) -> Parse<Value> {
        if self.input.is_at(b"inalloca") || self.input.is_at(b"swifterror") {
            return self.input.unsupported("attribute");
        }
        let (offset, ty) = (self.input.offset, self.memory_type()?);
        let (measure, mut after) = (self.measure(ty, offset)?, self.input);
        let has_count = after.eat_operand_comma() && !after.is_at(b"align");
        let count = if has_count { Some(self.next_operand()?) } else { None };
        let align = self.stated_align()?.unwrap_or(measure.extent().align);
        let size = match count.map(|count| (count, self.type_of(count), self.op(count))) {
            None => measure.size,
            Some((_, Type::Int(_), Op::Const(count))) => u32::try_from(count.saturating_mul(measure.size.into()))
                .or_else(|_| fail(offset, "this `alloca` does not fit in the 4 GiB address space"))?,
            Some((count, Type::Int(_), _)) => {
                (self.body.has_array, self.body.longest_buffer) = (true, u32::MAX);
                let count = self.resized(count, Type::I32, CastOp::ZExt);
                let bytes = self.scaled(count, measure.size);
                return Ok(self.emit(Op::DynamicAlloca(align), Type::Ptr, &[bytes]));
            }
            Some(_) => return fail(offset, "the count of an `alloca` must be an integer"),
        };
        self.body.has_array |= measure.has_array || has_count;
        self.body.longest_buffer = self.body.longest_buffer.max(if has_count { size } else { measure.longest_buffer });
        if self.function.blocks.is_empty() {
            return Ok(self.emit(Op::Alloca(Extent { size, align }), Type::Ptr, &[]));
        }
        let bytes = self.scalar(Type::I32, size.into());
        Ok(self.emit(Op::DynamicAlloca(align), Type::Ptr, &[bytes]))
    }
}
