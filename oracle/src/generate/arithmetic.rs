//! Arithmetic, comparisons and conversions, each guarded so that it is defined on every operand.

use affirm_backend::ir::{
    BinaryOp, CastOp, Flags, FloatCond, IntCond, Op, OverflowOp, TernaryOp, Type, UnaryOp, Value,
};

use super::body::{Body, is_numeric, with_scalar};
use crate::dice::ones;

/// The operations that lose the least of their operands, and that machines have the most forms of.
pub(super) const PLAIN: [BinaryOp; 7] = {
    use BinaryOp::*;
    [Add, Sub, Xor, And, Or, Add, Mul]
};
pub(super) const SHIFTS: [BinaryOp; 3] = [BinaryOp::Shl, BinaryOp::LShr, BinaryOp::AShr];
pub(super) const PLAIN_FLOAT: [BinaryOp; 4] = [BinaryOp::FAdd, BinaryOp::FSub, BinaryOp::FMul, BinaryOp::FDiv];

impl Body<'_, '_> {
    pub fn arithmetic(&mut self) {
        let ty = self.type_where(is_numeric);
        let value = if ty.scalar().is_float() { self.float_operation(ty) } else { self.integer_operation(ty) };
        self.offer(value);
    }

    fn integer_operation(&mut self, ty: Type) -> Value {
        use BinaryOp::*;
        let bits = ty.scalar().bits();
        let a = if self.dice.one_in(12) { self.any_constant(ty) } else { self.value(ty) };
        let op = match self.dice.below(20) {
            0..=8 => self.dice.pick(&PLAIN),
            9..=12 => {
                let (op, count) = (self.dice.pick(&SHIFTS), self.shift_count(ty));
                return self.binary(op, a, count);
            }
            13 | 14 if bits > 1 => return self.division(a),
            15 => return self.integer_unary(a),
            16 => return self.funnel_shift(a),
            17 if matches!(ty, Type::Int(2..)) => return self.overflow(a),
            18 if bits > 1 => self.dice.pick(&[UAddSat, SAddSat, USubSat, SSubSat, UShlSat, SShlSat]),
            _ => self.dice.pick(&[UMin, UMax, SMin, SMax]),
        };
        let b = if matches!(op, UShlSat | SShlSat) { self.shift_count(ty) } else { self.operand(ty) };
        self.binary(op, a, b)
    }

    /// A constant or variable count below the type's width.
    pub fn shift_count(&mut self, ty: Type) -> Value {
        let bits = ty.scalar().bits();
        if !self.dice.one_in(3) {
            let count = self.dice.shift_count(bits);
            return self.constant(ty, count.into());
        }
        let count = self.value(ty);
        self.immediate(BinaryOp::And, count, ones(bits.ilog2()))
    }

    fn division(&mut self, mut dividend: Value) -> Value {
        use BinaryOp::*;
        let ty = self.ty(dividend);
        let bits = ty.scalar().bits();
        let (quotient, remainder) = self.dice.pick(&[(UDiv, URem), (SDiv, SRem)]);
        let divisor = if self.dice.one_in(2) {
            let divisor = self.value(ty);
            self.safe_divisor(divisor, quotient == SDiv)
        } else {
            let divisor = self.dice.integer(bits).max(1);
            if quotient == SDiv && divisor == ones(bits) {
                dividend = self.immediate(Or, dividend, 1u32);
            }
            self.constant(ty, divisor)
        };
        let (op, twin) = self.dice.pick(&[(quotient, remainder), (remainder, quotient)]);
        if self.dice.one_in(4) {
            let twin = self.binary(twin, dividend, divisor);
            self.offer(twin);
        }
        self.binary(op, dividend, divisor)
    }

    /// Something like `divisor` that is not zero, nor -1 if it is read as signed.
    fn safe_divisor(&mut self, divisor: Value, signed: bool) -> Value {
        if !signed {
            let op = self.dice.pick(&[BinaryOp::Or, BinaryOp::UMax]);
            return self.immediate(op, divisor, 1u32);
        }
        let next = self.immediate(BinaryOp::Add, divisor, 1u32);
        let safe = self.compare_with(IntCond::Ugt, next, 1);
        let one = self.constant(self.ty(divisor), 1);
        self.select(safe, divisor, one)
    }

    fn integer_unary(&mut self, a: Value) -> Value {
        use UnaryOp::*;
        let ty = self.ty(a);
        let bits = ty.scalar().bits();
        match self.dice.pick(&[Abs, Ctlz, Cttz, Ctpop, ByteSwap, BitReverse]) {
            ByteSwap if !bits.is_multiple_of(16) => self.emit(Op::Freeze, ty, &[a]),
            op @ (Abs | Ctlz | Cttz) if bits > 1 && self.dice.one_in(3) => {
                let bit = self.dice.below(bits - 1);
                let ordinary = self.immediate(BinaryOp::Or, a, 1u128 << bit);
                self.emit(Op::Unary(op, Flags::NO_EDGE_CASE), ty, &[ordinary])
            }
            op => self.unary(op, a),
        }
    }

    fn funnel_shift(&mut self, a: Value) -> Value {
        let ty = self.ty(a);
        let op = self.dice.pick(&[TernaryOp::FunnelLeft, TernaryOp::FunnelRight]);
        let b = if self.dice.one_in(2) { a } else { self.value(ty) };
        let count = if self.dice.one_in(2) { self.value(ty) } else { self.shift_count(ty) };
        self.emit(Op::Ternary(op), ty, &[a, b, count])
    }

    fn overflow(&mut self, a: Value) -> Value {
        use OverflowOp::*;
        let ty = self.ty(a);
        let (op, b) = (self.dice.pick(&[UAdd, SAdd, USub, SSub, UMul, SMul]), self.operand(ty));
        let pair_type = self.program.structure(&mut self.function, &[ty, Type::I1]);
        let pair = self.emit(Op::Overflow(op), pair_type, &[a, b]);
        let overflowed = self.emit(Op::ExtractField(1), Type::I1, &[pair]);
        self.offer(overflowed);
        self.emit(Op::ExtractField(0), ty, &[pair])
    }

    fn float_operation(&mut self, ty: Type) -> Value {
        use {BinaryOp::*, UnaryOp::*};
        let (a, b) = (self.value(ty), self.operand(ty));
        let (a, b) = self.dice.pick(&[(a, b), (a, b), (b, a)]);
        let first = match self.dice.below(20) {
            12..=15 => {
                let op = self.dice.pick(&[FNeg, FAbs, if ty == Type::DoubleDouble { FNeg } else { Sqrt }, FNeg, FAbs]);
                let rounding = self.dice.pick(&[Floor, Ceil, Trunc, Round, RoundEven, Rint, NearbyInt]);
                let op = self.dice.pick(&[op, op, rounding]);
                self.unary(op, a)
            }
            16 => {
                let (op, sign) = (self.dice.pick(&[CopySign, CopySign, Minimum, Maximum, FRem]), self.without_nan(b));
                return self.binary(op, a, if op == CopySign { sign } else { b });
            }
            17 => {
                // The sign of a zero result is open, so nothing may depend on it.
                let op = self.dice.pick(&[MinNum, MaxNum]);
                let open = self.binary(op, a, b);
                self.observe(open);
                a
            }
            18 => return self.multiply_add(a, b),
            _ => a,
        };
        let op = self.dice.pick(&PLAIN_FLOAT);
        self.binary(op, first, b)
    }

    fn multiply_add(&mut self, a: Value, b: Value) -> Value {
        let (ty, c) = (self.ty(a), self.operand(self.ty(a)));
        if self.dice.one_in(3) {
            return self.emit(Op::Ternary(TernaryOp::Fma), ty, &[a, b, c]);
        }
        // The product of two bytes is exact, so fusing changes nothing.
        let [a, b] = [a, b].map(|factor| {
            let byte = self.convert(factor, with_scalar(ty, Type::I8));
            let factor = self.cast(CastOp::SiToFp, byte, ty);
            if self.dice.one_in(4) { self.unary(UnaryOp::FNeg, factor) } else { factor }
        });
        let c = if self.dice.one_in(3) { self.unary(UnaryOp::FNeg, c) } else { c };
        self.emit(Op::Ternary(TernaryOp::MulAdd), ty, &[a, b, c])
    }

    /// The value with any NaN replaced, so that its bits are known.
    pub fn without_nan(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        if !ty.scalar().is_float() {
            return value;
        }
        let ordered = self.compare(Op::FCmp(FloatCond::Ord), value, value);
        let substitute = self.float(ty, -7.25);
        self.select(ordered, value, substitute)
    }

    pub fn compare(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.emit(op, with_scalar(self.ty(a), Type::I1), &[a, b])
    }

    pub fn compare_with(&mut self, condition: IntCond, a: Value, bits: u128) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.compare(Op::ICmp(condition), a, b)
    }

    /// Any comparison of two values of one type.
    pub fn any_compare(&mut self, a: Value, b: Value) -> Value {
        let is_float = self.ty(a).scalar().is_float();
        let op =
            if is_float { Op::FCmp(self.dice.pick(&FloatCond::ALL)) } else { Op::ICmp(self.dice.pick(&IntCond::ALL)) };
        self.compare(op, a, b)
    }

    /// A comparison of values of that type.
    fn comparison(&mut self, ty: Type) -> Value {
        let mut a = self.value(ty);
        let is_integer = !ty.scalar().is_float();
        let b = match self.dice.below(8) {
            0 => self.constant(ty, 0),
            1 if is_integer => {
                let op = self.dice.pick(&[BinaryOp::And, BinaryOp::Sub, BinaryOp::Add, BinaryOp::Xor, BinaryOp::Or]);
                let inverts = op == BinaryOp::Xor && self.dice.one_in(2);
                let other = if inverts { self.constant(ty, u128::MAX) } else { self.operand(ty) };
                a = self.binary(op, a, other);
                self.share(a);
                self.constant(ty, 0)
            }
            // Operands that differ in one bit or not at all tell `<` from `<=`, and one word's order from the other's.
            2 | 3 if is_integer => {
                let (op, bit) = (self.dice.pick(&[BinaryOp::Or, BinaryOp::Xor]), self.dice.below(ty.scalar().bits()));
                self.immediate(op, a, 1u128 << bit)
            }
            2 => self.unary(UnaryOp::FAbs, a),
            _ => self.operand(ty),
        };
        let (a, b) = self.dice.pick(&[(a, b), (a, b), (a, b), (b, a)]);
        self.any_compare(a, b)
    }

    /// An `i1` to branch or select on.
    pub fn condition(&mut self) -> Value {
        let ty = self.type_where(|ty| matches!(ty, Type::Int(_)) || ty.is_float());
        let condition = match self.dice.below(12) {
            7 | 8 => return self.value(Type::I1),
            9 => {
                let (op, a, b) = (self.dice.pick(&PLAIN[2..5]), self.condition(), self.comparison(ty));
                self.binary(op, a, b)
            }
            10 => {
                let (a, b, decided) = (self.comparison(ty), self.condition(), self.any_constant(Type::I1));
                if self.dice.one_in(2) { self.select(a, b, decided) } else { self.select(a, decided, b) }
            }
            11 => {
                let a = self.condition();
                self.immediate(BinaryOp::Xor, a, 1u32)
            }
            _ => self.comparison(ty),
        };
        if self.dice.one_in(4) {
            self.share(condition);
        }
        condition
    }

    pub fn selection(&mut self) {
        let ty = self.any_type();
        let (a, b) = (self.operand(ty), self.operand(ty));
        let condition = match self.dice.below(5) {
            3 if is_numeric(ty) => self.any_compare(a, b),
            4 if is_numeric(ty) => self.comparison(ty),
            _ => self.condition(),
        };
        let value = self.select(condition, a, b);
        self.offer(value);
    }

    pub fn conversion(&mut self) {
        let from = self.type_where(is_numeric);
        let mut to = self.type_where(is_numeric).scalar();
        if to == from.scalar() {
            to = self.dice.pick(&[Type::I32, Type::I8, Type::I16, Type::I64]);
        }
        let source = if self.dice.one_in(5) { self.comparison(from) } else { self.value(from) };
        let value = self.convert(source, with_scalar(from, to));
        self.offer(value);
    }

    /// Converts between any two numeric types with as many lanes.
    pub fn convert(&mut self, value: Value, to: Type) -> Value {
        use CastOp::*;
        let from = self.ty(value);
        let widens = to.bits() > from.bits();
        let op = match (from.scalar().is_float(), to.scalar().is_float()) {
            _ if from == to => return value,
            _ if from.bits() == to.bits() && to != Type::DoubleDouble && self.dice.one_in(4) => {
                let known = self.without_nan(value);
                return self.cast(Bitcast, known, to);
            }
            (false, false) if widens => self.dice.pick(&[ZExt, SExt]),
            (false, false) => Trunc,
            (true, true) if widens => FpExt,
            (true, true) => FpTrunc,
            (false, true) => self.dice.pick(&[SiToFp, UiToFp]),
            (true, false) if self.dice.one_in(4) => self.dice.pick(&[FpToSiSat, FpToUiSat]),
            (true, false) => return self.float_to_integer(value, to),
        };
        self.cast(op, value, to)
    }

    fn float_to_integer(&mut self, value: Value, to: Type) -> Value {
        let signed = self.dice.one_in(2);
        let fitting = self.fitting_float(value, to.scalar(), signed);
        self.cast(if signed { CastOp::FpToSi } else { CastOp::FpToUi }, fitting, to)
    }

    /// Something like `value` that lies in the range of an integer type.
    pub fn fitting_float(&mut self, value: Value, integer: Type, signed: bool) -> Value {
        let ty = self.ty(value);
        let limit = self.float(ty, 2f64.powi((integer.bits() - u32::from(signed)).min(127) as i32));
        let magnitude = self.unary(UnaryOp::FAbs, value);
        let fits = self.compare(Op::FCmp(FloatCond::Olt), magnitude, limit);
        let substitute = self.float(ty, 0.75);
        self.select(fits, if signed { value } else { magnitude }, substitute)
    }
}
