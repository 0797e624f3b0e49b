//! `getelementptr`, as arithmetic in bytes: a `PtrAdd` for each variable index, then one for all the constants.

use super::types::{Members, MemoryType};
use super::{Parse, Parser, fail};
use crate::ir::{BinaryOp, CastOp, Flags, Lane, Op, Type, Value};

enum Index {
    Constant(i64),
    Variable(Value),
}

impl Parser<'_, '_> {
    pub(super) fn element_address(&mut self) -> Parse<Value> {
        let start = self.input.offset;
        while self.input.eat_word(b"inbounds") || self.input.eat_word(b"nuw") || self.input.eat_word(b"nusw") {}
        if self.input.eat_word(b"inrange") {
            self.input.skip_group()?;
        }
        self.parenthesis(b'(')?;
        let offset = self.input.offset;
        let mut ty = self.memory_type()?;
        // The form in which a `PtrAdd` is printed reads back as one, whatever its operands.
        let is_literal = offset == start && ty == MemoryType::Simple(Type::I8);
        self.input.expect(b',')?;
        let (base_start, mut address) = (self.input, self.typed_value()?);
        if self.type_of(address).scalar() != Type::Ptr {
            return base_start.expected("a pointer");
        }
        let (mut displacement, mut is_first) = (0u32, true);
        while self.input.eat_operand_comma() {
            self.input.eat_word(b"inrange");
            let offset = self.input.offset;
            let (index, lanes) = self.index(is_literal)?;
            address = self.splat(address, lanes);
            let stride = match (ty, &index) {
                _ if is_first => ty,
                (MemoryType::Simple(Type::Vector(lane, _)), _) => MemoryType::Simple(lane.into()),
                (MemoryType::Composite(id), _) if let Members::Array { element, .. } = self.members(id) => element,
                (MemoryType::Composite(id), &Index::Constant(index))
                    if let Some((field, within)) = self.member(id, index as u64) =>
                {
                    (ty, displacement) = (field, displacement.wrapping_add(within));
                    continue;
                }
                _ => return fail(offset, "this index selects no member"),
            };
            (ty, is_first) = (stride, false);
            let stride = self.measure(stride, offset)?.size;
            match index {
                Index::Constant(index) => displacement = displacement.wrapping_add(stride.wrapping_mul(index as u32)),
                Index::Variable(index) => address = self.indexed(address, index, stride),
            }
        }
        self.parenthesis(b')')?;
        if displacement == 0 {
            return Ok(address);
        }
        let (ty, displacement) = (self.type_of(address), self.scalar(Type::I32, displacement.into()));
        let displacement = self.splat(displacement, ty.lanes());
        let args = [address, displacement];
        Ok(if self.op(address).is_constant() {
            self.fold_or_emit(Op::PtrAdd, ty, &args)
        } else {
            self.emit(Op::PtrAdd, ty, &args)
        })
    }

    /// An index, with its number of lanes if it is a vector.
    #[inline]
    fn index(&mut self, keeps_constant: bool) -> Parse<(Index, Option<u16>)> {
        let (start, ty) = (self.input, self.value_type()?);
        let Type::Int(bits) = ty.scalar() else { return start.expected("an integer index") };
        let signed = |value: u64| Index::Constant((value << (64 - bits)) as i64 >> (64 - bits));
        if let (Some((value, length)), Type::Int(..=64), false) = (self.input.digits(0), ty, keeps_constant) {
            self.input.advance(length);
            return Ok((signed(value), None));
        }
        let value = self.value(ty)?;
        let index = match self.op(value) {
            _ if keeps_constant => Index::Variable(value),
            Op::Const(constant) => signed(constant),
            Op::Zero => Index::Constant(0),
            Op::ConstList => {
                let lanes = self.function.args(value);
                match self.op(lanes[0]) {
                    first @ Op::Const(constant) if lanes.iter().all(|&lane| self.op(lane) == first) => signed(constant),
                    _ => Index::Variable(value),
                }
            }
            _ => Index::Variable(value),
        };
        Ok((index, ty.lanes()))
    }

    fn indexed(&mut self, address: Value, index: Value, stride: u32) -> Value {
        let ty = self.type_of(address);
        let index = self.resized(index, self.type_of(index).with_lane(Lane::Int(32)), CastOp::SExt);
        let bytes = self.scaled(index, stride);
        let bytes = self.splat(bytes, ty.lanes());
        self.emit(Op::PtrAdd, ty, &[address, bytes])
    }

    /// An integer, truncated or widened by `extension` to `ty`.
    pub(super) fn resized(&mut self, value: Value, ty: Type, extension: CastOp) -> Value {
        let from = self.type_of(value);
        let cast = if from.bits() > ty.bits() { CastOp::Trunc } else { extension };
        if from == ty { value } else { self.emit(Op::Cast(cast, Flags::NONE), ty, &[value]) }
    }

    pub(super) fn scaled(&mut self, value: Value, factor: u32) -> Value {
        if factor == 1 {
            return value;
        }
        let ty = self.type_of(value);
        let factor = self.uniform(ty, factor.into());
        self.emit(Op::Binary(BinaryOp::Mul, Flags::NONE), ty, &[value, factor])
    }
}
