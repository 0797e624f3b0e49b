//! Floating-point arithmetic: by the machine, by a short sequence, or by the C library.

use smallvec::smallvec;

use super::draft::{Draft, Words};
use super::extended::SIGN;
use super::known::Known;
use crate::ir::BinaryOp::{self, *};
use crate::ir::{Flags, FloatCond, IntCond, Op, TernaryOp, Type, UnaryOp, Value};

impl Draft {
    /// The constant of type `f32` or `f64` that is nearest to a number.
    pub fn float(&mut self, ty: Type, number: f64) -> Value {
        // The sign of a computed NaN depends on the host, and the output must not.
        let number = if number.is_nan() { f64::from_bits(0x7ff8 << 48) } else { number };
        self.constant(ty, if ty == Type::F32 { (number as f32).to_bits().into() } else { number.to_bits() })
    }

    /// The number that a float constant stands for.
    pub fn float_of(&self, value: Value) -> Option<f64> {
        let Op::Const(bits) = self[value].op else { return None };
        Some(if self[value].ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) })
    }

    /// The type of the float with these parts.
    pub fn float_type(&self, parts: &[Value]) -> Type {
        [self[parts[0]].ty, Type::DoubleDouble, Type::F80][parts.len() - 1]
    }

    /// Calls the C library's function for the operands' type, given its names for `double`, `float` and `long double`.
    fn call_library(&mut self, names: [&'static str; 3], operands: &[&[Value]]) -> Words {
        let ty = self.float_type(operands[0]);
        let name = match ty {
            Type::F64 => names[0],
            Type::F32 => names[1],
            _ => names[2],
        };
        let arguments: smallvec::SmallVec<[_; 3]> = operands.iter().map(|&parts| (ty, parts)).collect();
        self.call_routine(name, &arguments, ty)
    }

    /// `FAdd`, `FSub`, `FMul` or `FDiv`.
    pub fn arithmetic(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let (a, b) = if matches!(op, FAdd | FMul) && self.is_misordered(a, b) { (b, a) } else { (a, b) };
        let ty = self[a].ty;
        // A double holds over twice the bits of a float, so rounding to it first does no harm.
        let number = match (op, self.float_of(a), self.float_of(b)) {
            (FAdd, Some(a), Some(b)) => a + b,
            (FSub, Some(a), Some(b)) => a - b,
            (FMul, Some(a), Some(b)) => a * b,
            (FDiv, Some(a), Some(b)) => a / b,
            _ => return self.pure(Op::Binary(op, Flags::NONE), ty, &[a, b], Known::NOTHING),
        };
        self.float(ty, number)
    }

    pub fn float_binary(&mut self, op: BinaryOp, a: &[Value], b: &[Value]) -> Words {
        match op {
            FRem => self.call_library(["fmod", "fmodf", "fmodl"], &[a, b]),
            CopySign => {
                let magnitude = self.float_unary(UnaryOp::FAbs, a);
                let (negated, is_negative) = (self.float_unary(UnaryOp::FNeg, &magnitude), self.sign_bit(b));
                self.select_words(is_negative, &negated, &magnitude)
            }
            MinNum | MaxNum | Minimum | Maximum => self.float_extreme(op, a, b),
            _ if a.len() == 1 => smallvec![self.arithmetic(op, a[0], b[0])],
            _ if a.len() == 3 => self.extended_operation(Op::Binary(op, Flags::NONE), Type::F80, &[a, b]),
            _ => {
                let name = ["__gcc_qadd", "__gcc_qsub", "__gcc_qmul", "__gcc_qdiv"][op as usize - FAdd as usize];
                self.call_library([name; 3], &[a, b])
            }
        }
    }

    fn sign_bit(&mut self, a: &[Value]) -> Value {
        if let &[_, _, top] = a {
            return self.test(top, SIGN);
        }
        let words = self.bits_of_float(a[0]);
        self.compare_with(IntCond::Slt, words[words.len() - 1], 0)
    }

    fn float_extreme(&mut self, op: BinaryOp, a: &[Value], b: &[Value]) -> Words {
        let is_least = matches!(op, MinNum | Minimum);
        let mut wins = self.compare_floats(if is_least { FloatCond::Olt } else { FloatCond::Ogt }, a, b);
        // `a` is also the result if `b` is a NaN to be ignored, or if it is itself a NaN to be passed on.
        let tested = if matches!(op, MinNum | MaxNum) { b } else { a };
        let is_nan = self.compare_floats(FloatCond::Uno, tested, tested);
        wins = self.logic(Or, wins, is_nan);
        if matches!(op, Minimum | Maximum) {
            let (is_tied, is_negative) = (self.compare_floats(FloatCond::Oeq, a, b), self.sign_bit(a));
            let breaks_tie = if is_least { is_negative } else { self.not(is_negative) };
            wins = self.select(is_tied, breaks_tie, wins);
        }
        self.select_words(wins, a, b)
    }

    /// `FNeg`, `FAbs` or `Sqrt`.
    fn simple_unary(&mut self, op: UnaryOp, a: Value) -> Value {
        let ty = self[a].ty;
        let sign = 1 << (ty.bits() - 1);
        match (op, self[a].op) {
            (UnaryOp::FNeg, Op::Const(bits)) => self.constant(ty, bits ^ sign),
            (UnaryOp::FAbs, Op::Const(bits)) => self.constant(ty, bits & !sign),
            _ if let Some(number) = self.float_of(a) => self.float(ty, number.sqrt()),
            _ => self.pure(Op::Unary(op, Flags::NONE), ty, &[a], Known::NOTHING),
        }
    }

    pub fn float_unary(&mut self, op: UnaryOp, a: &[Value]) -> Words {
        use UnaryOp::*;
        let names = match op {
            FNeg if a.len() == 3 => return self.with_sign_changed(a, Xor, SIGN),
            FAbs if a.len() == 3 => return self.with_sign_changed(a, And, SIGN - 1),
            Sqrt if a.len() == 3 => return self.extended_operation(Op::Unary(op, Flags::NONE), Type::F80, &[a]),
            FAbs if a.len() == 2 => {
                let (negated, is_negative) = (self.simple_unary(FNeg, a[1]), self.sign_bit(a));
                return smallvec![self.simple_unary(FAbs, a[0]), self.select(is_negative, negated, a[1])];
            }
            FNeg | FAbs => return a.iter().map(|&part| self.simple_unary(op, part)).collect(),
            Sqrt if self.native.square_root && a.len() == 1 => return smallvec![self.simple_unary(op, a[0])],
            Sqrt => ["sqrt", "sqrtf", "sqrtl"],
            Floor => ["floor", "floorf", "floorl"],
            Ceil => ["ceil", "ceilf", "ceill"],
            Trunc => ["trunc", "truncf", "truncl"],
            Round => ["round", "roundf", "roundl"],
            RoundEven => ["roundeven", "roundevenf", "roundevenl"],
            Rint => ["rint", "rintf", "rintl"],
            _ => ["nearbyint", "nearbyintf", "nearbyintl"],
        };
        self.call_library(names, &[a])
    }

    /// `Fma` or `MulAdd`.
    pub fn multiply_add(&mut self, op: TernaryOp, a: &[Value], b: &[Value], c: &[Value]) -> Words {
        if op == TernaryOp::Fma {
            return self.call_library(["fma", "fmaf", "fmal"], &[a, b, c]);
        }
        if self.native.multiply_add && a.len() == 1 && self.constant_words(&[a[0], b[0]]).is_none() {
            return smallvec![self.pure(Op::Ternary(op), self[a[0]].ty, &[a[0], b[0], c[0]], Known::NOTHING)];
        }
        let product = self.float_binary(FMul, a, b);
        self.float_binary(FAdd, &product, c)
    }

    pub fn compare_floats(&mut self, cond: FloatCond, a: &[Value], b: &[Value]) -> Value {
        if a.len() == 3 && !matches!(cond, FloatCond::False | FloatCond::True) {
            return self.extended_operation(Op::FCmp(cond), Type::I1, &[a, b])[0];
        }
        let major = self.compare_float(cond, a[0], b[0]);
        if a.len() != 2 {
            return major;
        }
        let (is_tied, minor) = (self.compare_float(FloatCond::Oeq, a[0], b[0]), self.compare_float(cond, a[1], b[1]));
        self.select(is_tied, minor, major)
    }

    pub fn compare_float(&mut self, cond: FloatCond, a: Value, b: Value) -> Value {
        if matches!(cond, FloatCond::False | FloatCond::True) {
            return self.truth(cond == FloatCond::True);
        }
        let (cond, a, b) = if self.is_misordered(a, b) { (cond.swapped(), b, a) } else { (cond, a, b) };
        match (cond, self.float_of(a), self.float_of(b)) {
            (_, Some(a), Some(b)) => {
                let outcome = a.partial_cmp(&b).map_or(8, |order| [4, 1, 2][(order as i8 + 1) as usize]);
                self.truth(cond as u8 & outcome != 0)
            }
            // Whether `a` is a NaN needs no constant.
            (FloatCond::Ord | FloatCond::Uno, _, Some(number)) if !number.is_nan() => self.compare_float(cond, a, a),
            _ => self.pure(Op::FCmp(cond), Type::I1, &[a, b], Known::NOTHING),
        }
    }
}
