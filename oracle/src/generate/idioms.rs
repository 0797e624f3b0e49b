//! Short sequences that instruction selectors match as a whole, and their near misses.

use affirm_backend::ir::{BinaryOp, CastOp, Flags, IntCond, Op, Type, UnaryOp, Value};

use super::arithmetic::{PLAIN, PLAIN_FLOAT, SHIFTS};
use super::body::Body;
use crate::dice::ones;

impl Body<'_, '_> {
    pub fn idiom(&mut self) {
        match self.dice.below(36) {
            31..34 => return self.piecewise(),
            34 => return self.neighbours(),
            35 => return self.return_address(),
            _ => {}
        }
        let ty = self.type_where(|ty| matches!(ty, Type::Int(8..) | Type::F32 | Type::F64));
        let a = self.value(ty);
        let value = match self.dice.below(12) {
            _ if ty.is_float() => self.float_product(a),
            0..=2 => self.modified_operand(a),
            3 | 4 => self.field_extract(a),
            5 => self.field_insert(a),
            6 => self.wide_product(a),
            7 => self.rotation(a),
            8 => self.promise(a),
            9 => self.with_condition(a),
            10 => self.complement(a),
            _ => self.halves(a),
        };
        self.offer(value);
    }

    /// Gives the inner value of a pattern a second use now and then, which must keep it from being folded away.
    pub fn inner(&mut self, value: Value) -> Value {
        if self.dice.one_in(6) {
            self.offer(value);
        }
        value
    }

    /// Combines `value`, on either side, with another of its type.
    pub fn combine(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let op = if ty.scalar().is_float() { self.dice.pick(&PLAIN_FLOAT) } else { self.dice.pick(&PLAIN) };
        let other = self.operand(ty);
        self.inner(value);
        if self.dice.one_in(3) { self.binary(op, value, other) } else { self.binary(op, other, value) }
    }

    fn float_product(&mut self, a: Value) -> Value {
        let b = self.value(self.ty(a));
        let mut product = self.binary(BinaryOp::FMul, a, b);
        if self.dice.one_in(3) {
            product = self.unary(UnaryOp::FNeg, product);
        }
        self.combine(product)
    }

    /// An operation on a shifted, multiplied, extended or inverted operand.
    fn modified_operand(&mut self, a: Value) -> Value {
        let ty = self.ty(a);
        let modified = match self.dice.below(8) {
            0..=2 => {
                let (op, count) = (self.dice.pick(&SHIFTS), self.shift_count(ty));
                self.binary(op, a, count)
            }
            3 => {
                let b = self.value(ty);
                self.binary(BinaryOp::Mul, a, b)
            }
            4 => {
                let factor = self.dice.pick(&[3, 5, 9, 2, 4, 8, 7, 10, 15, 17, 24, 255, u128::MAX, u128::MAX - 2]);
                self.immediate(BinaryOp::Mul, a, factor)
            }
            5 => self.narrowed(a),
            6 => self.immediate(BinaryOp::Xor, a, u128::MAX),
            _ => {
                let zero = self.constant(ty, 0);
                self.binary(BinaryOp::Sub, zero, a)
            }
        };
        if !self.dice.one_in(6) {
            return self.combine(modified);
        }
        let other = self.value(ty);
        self.any_compare(other, modified)
    }

    /// A byte, half or word of `a`, extended again.
    fn narrowed(&mut self, mut a: Value) -> Value {
        let ty = self.ty(a);
        if self.dice.one_in(3) {
            let count = 8 * self.dice.below(ty.bits() / 8);
            a = self.immediate(BinaryOp::LShr, a, count);
        }
        let narrow = self.dice.pick(&[Type::I8, Type::I16, Type::I32]);
        let narrow = self.convert(a, narrow);
        self.convert(narrow, ty)
    }

    /// The position and width of a bit field.
    fn field(&mut self, bits: u32) -> (u32, u32) {
        let position = self.dice.shift_count(bits);
        let width = if self.dice.one_in(2) { self.dice.pick(&[8, 16, 1, bits]) } else { self.dice.within(1..=bits) };
        (position, width.min(bits - position))
    }

    fn field_extract(&mut self, a: Value) -> Value {
        let bits = self.ty(a).bits();
        let (position, width) = self.field(bits);
        let (shift, right) = (self.dice.pick(&SHIFTS), self.dice.pick(&SHIFTS[1..]));
        let other_count = self.dice.shift_count(bits).into();
        let (first, second) = match self.dice.below(6) {
            0 | 1 => ((shift, position.into()), (BinaryOp::And, ones(width))),
            2 => ((shift, other_count), (BinaryOp::And, (ones(width) << position) ^ self.dice.pick(&[0, u128::MAX]))),
            3 => ((BinaryOp::And, ones(width) << position), (shift, self.dice.pick(&[position.into(), other_count]))),
            4 => ((BinaryOp::Shl, (bits - position - width).into()), (right, (bits - width).into())),
            _ => ((shift, position.into()), (self.dice.pick(&SHIFTS), other_count)),
        };
        let partial = self.immediate(first.0, a, first.1);
        self.inner(partial);
        self.immediate(second.0, partial, second.1)
    }

    fn field_insert(&mut self, a: Value) -> Value {
        let ty = self.ty(a);
        let (position, width) = self.field(ty.bits());
        let (mask, b) = (ones(width) << position, self.value(ty));
        let field = match self.dice.below(3) {
            0 => {
                let low = self.immediate(BinaryOp::And, b, ones(width));
                self.immediate(BinaryOp::Shl, low, position)
            }
            1 => {
                let shifted = self.immediate(BinaryOp::Shl, b, position);
                self.immediate(BinaryOp::And, shifted, mask)
            }
            _ => self.immediate(BinaryOp::And, b, mask),
        };
        let cleared = if self.dice.one_in(6) { self.dice.pick(&[mask << 1, mask >> 1]) } else { mask };
        let rest = self.immediate(BinaryOp::And, a, !cleared);
        let flags = if cleared == mask && self.dice.one_in(2) { Flags::DISJOINT } else { Flags::NONE };
        let (left, right) = self.dice.pick(&[(rest, field), (field, rest)]);
        self.flagged(BinaryOp::Or, flags, left, right)
    }

    /// A product of two extended values: whole, accumulated, or its upper half.
    fn wide_product(&mut self, a: Value) -> Value {
        let (narrow, wide) = self.dice.pick(&[(Type::I32, Type::I64), (Type::I32, Type::I64), (Type::I16, Type::I32)]);
        let (a, b) = (self.convert(a, narrow), self.operand(narrow));
        let extension = self.dice.pick(&[CastOp::ZExt, CastOp::SExt]);
        let a = self.cast(extension, a, wide);
        let b = if self.dice.one_in(4) { self.convert(b, wide) } else { self.cast(extension, b, wide) };
        let product = self.binary(BinaryOp::Mul, a, b);
        match self.dice.below(3) {
            0 => product,
            1 => self.combine(product),
            _ => {
                let (op, count) = (self.dice.pick(&SHIFTS[1..]), narrow.bits() + self.dice.pick(&[0, 0, 1, 5]));
                let upper = self.immediate(op, product, count);
                self.cast(CastOp::Trunc, upper, narrow)
            }
        }
    }

    fn rotation(&mut self, a: Value) -> Value {
        let ty = self.ty(a);
        let count = self.dice.within(2..=ty.bits() - 1);
        let b = if self.dice.one_in(3) { self.value(ty) } else { a };
        let opposite = ty.bits() - count + u32::from(self.dice.one_in(6));
        let (upper, lower) = (self.immediate(BinaryOp::Shl, a, count), self.immediate(BinaryOp::LShr, b, opposite));
        let rotated = self.binary(BinaryOp::Or, upper, lower);
        if self.dice.one_in(2) { self.combine(rotated) } else { rotated }
    }

    /// An operation whose `nuw`, `nsw`, `exact` or `nneg` holds by construction.
    fn promise(&mut self, a: Value) -> Value {
        use BinaryOp::*;
        let ty = self.ty(a);
        let spare = ty.bits() / 2 + 1;
        let (shift, no_wrap, divide) =
            self.dice.pick(&[(LShr, Flags::NO_UNSIGNED_WRAP, UDiv), (AShr, Flags::NO_SIGNED_WRAP, SDiv)]);
        let small = self.immediate(shift, a, spare);
        let amount = self.dice.within(1..=spare.min(24));
        let amount = self.constant(ty, amount.into());
        let (grow, shrink) = match self.dice.below(4) {
            0 => return self.flagged(Add, no_wrap, small, amount),
            1 if shift == LShr && ty.bits() < 64 => {
                return self.emit(Op::Cast(CastOp::ZExt, Flags::NON_NEGATIVE), Type::I64, &[small]);
            }
            2 => (Shl, shift),
            _ => (Mul, divide),
        };
        let multiple = self.flagged(grow, no_wrap, small, amount);
        self.inner(multiple);
        self.flagged(shrink, Flags::EXACT, multiple, amount)
    }

    /// Arithmetic with a carry, a mask or a step that a comparison gives.
    fn with_condition(&mut self, a: Value) -> Value {
        let ty = self.ty(a);
        let changed = self.combine(a);
        let condition = if self.dice.one_in(2) { self.any_compare(changed, a) } else { self.condition() };
        if self.dice.one_in(2) {
            return self.select(condition, changed, a);
        }
        let (op, extended) = (self.dice.pick(&PLAIN), self.convert(condition, ty));
        self.binary(op, changed, extended)
    }

    /// `nand`, `nor` and `eqv`; the lowest set bit; the sign as a mask.
    fn complement(&mut self, a: Value) -> Value {
        match self.dice.below(4) {
            0 | 1 => {
                let combined = self.combine(a);
                self.immediate(BinaryOp::Xor, combined, u128::MAX)
            }
            2 => {
                let (op, less) = (self.dice.pick(&PLAIN), self.immediate(BinaryOp::Add, a, u128::MAX));
                self.binary(op, a, less)
            }
            _ => {
                let (condition, bound) =
                    self.dice.pick(&[(IntCond::Slt, 0), (IntCond::Sgt, u128::MAX), (IntCond::Eq, 0)]);
                let test = self.compare_with(condition, a, bound);
                self.convert(test, self.ty(a))
            }
        }
    }

    /// A value put together from two of half its width.
    fn halves(&mut self, a: Value) -> Value {
        let (half, whole) = self.dice.pick(&[(Type::I32, Type::I64), (Type::I16, Type::I32), (Type::I8, Type::I16)]);
        let [high, low] = [self.convert(a, half), self.value(half)].map(|part| self.cast(CastOp::ZExt, part, whole));
        let high = self.immediate(BinaryOp::Shl, high, half.bits());
        self.flagged(BinaryOp::Or, Flags::DISJOINT, high, low)
    }
}
