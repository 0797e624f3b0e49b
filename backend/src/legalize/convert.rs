//! Conversions between integers and floats, by value and by bits. Each rounds once.

use smallvec::smallvec;

use super::draft::{Draft, Words};
use super::extended::{BIAS, SIGN};
use super::integer::{Scalar, word_count};
use super::known::Known;
use crate::ir::BinaryOp::*;
use crate::ir::Extension::{self, Any, Sign, Zero};
use crate::ir::{Access, Align, Block, CastOp, Extent, Flags, FloatCond, IntCond, Op, Type, UnaryOp, Value};

const BITCAST: Op = Op::Cast(CastOp::Bitcast, Flags::NONE);
const SCRATCH: Extent = Extent { size: 8, align: Align::of(8) };

/// Two to that power, or infinity.
fn power_of_two(exponent: u32) -> f64 {
    f64::from_bits(u64::from(exponent.min(1024) + 1023) << 52)
}

impl Draft {
    fn cast(&mut self, op: CastOp, ty: Type, a: Value) -> Value {
        self.pure(Op::Cast(op, Flags::NONE), ty, &[a], Known::NOTHING)
    }

    fn scratch(&mut self) -> (Value, Access) {
        let align = SCRATCH.align.min(self.native.stack_align);
        let slot = self.scratch.unwrap_or_else(|| self.emit(Op::Alloca(Extent { align, ..SCRATCH }), Type::I32, &[]));
        self[slot].home = Block::ENTRY;
        self.scratch = Some(slot);
        (slot, Access::plain(align))
    }

    /// The words of an `f32` or `f64`.
    pub fn bits_of_float(&mut self, value: Value) -> Words {
        let ty = self[value].ty;
        match self[value].op {
            Op::Const(bits) => self.words(bits.into(), word_count(ty.bits())),
            BITCAST if ty == Type::F32 => self.args(value).into(),
            BITCAST => self.args(self.args(value)[0]).into(),
            _ if !self.native.float_bits => {
                let (slot, access) = self.scratch();
                self.emit(Op::Store(access), Type::Void, &[value, slot]);
                self.load_integer(slot, access, ty.bits(), Any)
            }
            _ if ty == Type::F32 => smallvec![self.cast(CastOp::Bitcast, Type::I32, value)],
            _ => {
                let pair = self.emit(BITCAST, Type::I64, &[value]);
                smallvec![self.part(pair, 0), self.part(pair, 1)]
            }
        }
    }

    /// The `f32` with one word as its bits, or the `f64` with two.
    pub fn float_from_bits(&mut self, words: &[Value]) -> Value {
        let ty = if words.len() == 1 { Type::F32 } else { Type::F64 };
        if let Some(bits) = self.constant_words(words) {
            return self.constant(ty, bits as u64);
        }
        if self.native.float_bits {
            let whole = if let [word] = *words { word } else { self.emit(Op::Join, Type::I64, words) };
            return self.cast(CastOp::Bitcast, ty, whole);
        }
        let (slot, access) = self.scratch();
        self.store_integer(slot, access, &Scalar::new(words.into(), ty.bits()));
        self.emit(Op::Load(access), ty, &[slot])
    }

    /// A float as one of another type.
    pub fn convert_float(&mut self, parts: &[Value], ty: Type) -> Words {
        let a = parts[0];
        match ty {
            _ if parts.len() == 3 => self.extended_operation(Op::Cast(CastOp::FpTrunc, Flags::NONE), ty, &[parts]),
            Type::F80 => self.extend_float(a),
            Type::DoubleDouble => smallvec![self.convert_float(&[a], Type::F64)[0], self.float(Type::F64, 0.0)],
            _ if self[a].ty == ty => smallvec![a],
            _ if let Some(number) = self.float_of(a) => smallvec![self.float(ty, number)],
            _ => smallvec![self.cast(if ty == Type::F64 { CastOp::FpExt } else { CastOp::FpTrunc }, ty, a)],
        }
    }

    /// Two to that power as a float of any type, or infinity.
    fn power(&mut self, ty: Type, exponent: u32) -> Words {
        if ty == Type::F80 {
            let top = self.word(BIAS + exponent);
            return self.extended_power(top);
        }
        let double = self.float(Type::F64, power_of_two(exponent));
        self.convert_float(&[double], ty)
    }

    /// Converts the two halves of an unsigned or signed integer, each of them exactly, and adds them.
    fn halves_to_float(&mut self, words: &[Value], extension: Extension, ty: Type) -> Words {
        let ((low, high), bits) = (words.split_at(words.len() / 2), 16 * words.len() as u32);
        let high = self.integer_to_float(&Scalar::new(high.into(), bits), extension, ty);
        let (low, scale) = (self.integer_to_float(&Scalar::new(low.into(), bits), Zero, ty), self.power(ty, bits));
        let high = self.float_binary(FMul, &high, &scale);
        self.float_binary(FAdd, &high, &low)
    }

    /// Calls a conversion routine by its name in libgcc or in the ARM run-time ABI.
    fn call_conversion(&mut self, names: [&'static str; 2], argument: (Type, &[Value]), result: Type) -> Words {
        self.call_routine(names[usize::from(self.native.aeabi_routines)], &[argument], result)
    }

    /// The nearest float to an integer.
    pub fn integer_to_float(&mut self, a: &Scalar, extension: Extension, ty: Type) -> Words {
        let words = self.extended(a, extension);
        let fits_unsigned = self.significant(&words, Zero) < self.significant(&words, extension);
        let extension = if fits_unsigned { Zero } else { extension };
        let words = &words[..self.significant(&words, extension)];
        let is_signed = extension == Sign;
        match (words, ty) {
            (&[word], _) => self.word_to_float(word, is_signed, ty),
            (&[_, _], Type::F64 | Type::F80) => self.halves_to_float(words, extension, ty),
            (&[_, _], _) => {
                let names = match (ty, is_signed) {
                    (Type::F32, true) => ["__floatdisf", "__aeabi_l2f"],
                    (Type::F32, false) => ["__floatundisf", "__aeabi_ul2f"],
                    (_, true) => ["__floatditf"; 2],
                    (_, false) => ["__floatunditf"; 2],
                };
                self.call_conversion(names, (Type::I64, words), ty)
            }
            _ => self.long_to_float(words, is_signed, ty),
        }
    }

    fn word_to_float(&mut self, word: Value, is_signed: bool, ty: Type) -> Words {
        let either = self.known(word).is_non_negative();
        let direct = if ty == Type::F32 { ty } else { Type::F64 };
        let float = if let Some(bits) = self.constant_of(word) {
            self.float(Type::F64, if is_signed { (bits as i32).into() } else { bits.into() })
        } else if self.native.int_to_float && (is_signed || either) {
            self.cast(CastOp::SiToFp, direct, word)
        } else if self.native.unsigned_float && !is_signed {
            self.cast(CastOp::UiToFp, direct, word)
        } else {
            // Under the exponent of 2^52, the low word of a double counts in ones.
            let bias = if is_signed && !either { 1 << 31 } else { 0 };
            let bits = [self.immediate(Xor, word, bias), self.word(0x4330_0000)];
            let (raised, excess) =
                (self.float_from_bits(&bits), self.float(Type::F64, power_of_two(52) + f64::from(bias)));
            self.arithmetic(FSub, raised, excess)
        };
        self.convert_float(&[float], ty)
    }

    /// Converts the leading 64 or 128 bits, the last of which also stands for all that follow, and scales the result.
    fn long_to_float(&mut self, words: &[Value], is_signed: bool, ty: Type) -> Words {
        let kept = if ty.bits() > 64 { 4 } else { 2 };
        let (mut magnitude, sign) = if is_signed { self.magnitude(words) } else { (words.into(), self.word(0)) };
        let len = words.len().max(kept);
        magnitude.resize(len, self.word(0));
        let magnitude = Scalar::new(magnitude, 32 * len as u32);
        let leading = self.integer_unary(UnaryOp::Ctlz, Flags::NONE, &magnitude)[0];
        let normal = self.shift(Shl, &magnitude.words, leading);
        let (rest, mut head) = (&normal[..len - kept], Words::from(&normal[len - kept..]));
        if !rest.is_empty() {
            let zeros = self.words(0, rest.len());
            let is_inexact = self.compare_words(IntCond::Ne, rest, &zeros);
            let sticky = self.widen(is_inexact);
            head[0] = self.binary(Or, head[0], sticky);
        }
        let bias = if ty == Type::F80 { BIAS } else { 1023 };
        let unshifted = self.word(32 * (len - kept) as u32 + bias);
        let exponent = self.binary(Sub, unshifted, leading);
        if kept == 4 {
            let (rounded, scale) = (self.halves_to_float(&head, Zero, ty), self.scale(ty, sign, exponent));
            return self.float_binary(FMul, &rounded, &scale);
        }
        let rounded = self.integer_to_float(&Scalar::new(head, 64), Zero, ty);
        let (rounded, scale) = (self.convert_float(&rounded, Type::F64), self.scale(Type::F64, sign, exponent));
        let scaled = self.float_binary(FMul, &rounded, &scale);
        self.convert_float(&scaled, ty)
    }

    /// The power of two with that biased exponent, or the greatest, negated if `sign` is all ones.
    fn scale(&mut self, ty: Type, sign: Value, exponent: Value) -> Words {
        if ty == Type::F80 {
            let sign = self.immediate(And, sign, SIGN);
            let top = self.binary(Or, exponent, sign);
            return self.extended_power(top);
        }
        let greatest = self.word(2046);
        let is_finite = self.compare(IntCond::Ult, exponent, greatest);
        let exponent = self.select(is_finite, exponent, greatest);
        let (exponent, sign) = (self.immediate(Shl, exponent, 20), self.immediate(Shl, sign, 31));
        let bits = [self.word(0), self.binary(Or, exponent, sign)];
        let double = self.float_from_bits(&bits);
        self.convert_float(&[double], ty)
    }

    /// A float rounded toward zero, as an integer of `bits` bits.
    pub fn float_to_integer(&mut self, a: &[Value], extension: Extension, bits: u32) -> Words {
        let is_signed = extension == Sign || bits < 32;
        let ty = self.float_type(a);
        let names = match (ty, is_signed) {
            (Type::DoubleDouble, _) if bits > 64 => {
                let whole = self.float_unary(UnaryOp::Trunc, a);
                let [major, minor] = [0, 1].map(|index| self.float_to_long(&[whole[index]], bits));
                return self.sum(Add, &major, &minor);
            }
            _ if bits > 64 => return self.float_to_long(a, bits),
            (Type::F32 | Type::F64, _) if bits <= 32 => return smallvec![self.float_to_word(a[0], is_signed)],
            (Type::F32, true) => ["__fixsfdi", "__aeabi_f2lz"],
            (Type::F32, false) => ["__fixunssfdi", "__aeabi_f2ulz"],
            (Type::F64, true) => ["__fixdfdi", "__aeabi_d2lz"],
            (Type::F64, false) => ["__fixunsdfdi", "__aeabi_d2ulz"],
            (Type::F80, true) => ["__fixxfdi"; 2],
            (Type::F80, false) => ["__fixunsxfdi"; 2],
            (_, true) => ["__fixtfdi"; 2],
            (_, false) => ["__fixunstfdi"; 2],
        };
        self.call_conversion(names, (ty, a), Type::I64)[..word_count(bits)].into()
    }

    fn float_to_word(&mut self, a: Value, is_signed: bool) -> Value {
        if let Some(number) = self.float_of(a) {
            return self.word(number as i64 as u32);
        }
        if is_signed || self.native.unsigned_float {
            return self.cast(if is_signed { CastOp::FpToSi } else { CastOp::FpToUi }, Type::I32, a);
        }
        let half = self.float(self[a].ty, power_of_two(31));
        let lowered = self.arithmetic(FSub, a, half);
        let (small, large) = (self.float_to_word(a, true), self.float_to_word(lowered, true));
        let (is_large, large) = (self.compare_float(FloatCond::Oge, a, half), self.immediate(Xor, large, 1 << 31));
        self.select(is_large, large, small)
    }

    /// Shifts the significand to where the exponent puts it, above two words that take the fraction.
    fn float_to_long(&mut self, a: &[Value], bits: u32) -> Words {
        let mut significand = self.words(0, word_count(bits) + 2);
        let (top, exponent, bias, point) = if let &[low, high, top] = a {
            (significand[0], significand[1]) = (low, high);
            (self.immediate(Shl, top, 16), self.immediate(And, top, SIGN - 1), BIAS, 63)
        } else {
            let double = self.convert_float(a, Type::F64)[0];
            let words = self.bits_of_float(double);
            let (exponent, high) = (self.immediate(LShr, words[1], 20), self.immediate(And, words[1], 0xf_ffff));
            (significand[0], significand[1]) = (words[0], self.immediate(Or, high, 0x10_0000));
            (words[1], self.immediate(And, exponent, 0x7ff), 1023, 52)
        };
        let amount = self.immediate(Sub, exponent, bias + point - 64);
        let shifted = self.shift(Shl, &significand, amount);
        let (is_fraction, zeros) = (self.compare_with(IntCond::Ult, exponent, bias), self.words(0, word_count(bits)));
        let magnitude = self.select_words(is_fraction, &zeros, &shifted[2..]);
        let sign = self.filler(top, Sign);
        self.apply_sign(&magnitude, sign)
    }

    /// The same conversion, but with the nearest integer for what is out of range and 0 for NaN.
    pub fn float_to_saturated(&mut self, a: &[Value], extension: Extension, bits: u32) -> Words {
        let (ty, zero) = (self.float_type(a), self.float(Type::F64, 0.0));
        let (bound, zero) = (self.power(ty, bits - u32::from(extension == Sign)), self.convert_float(&[zero], ty));
        let (greatest, zeros) = (self.greatest(bits, extension), self.words(0, word_count(bits)));
        let (least, floor) = match extension {
            Sign => (self.complement(&greatest), self.float_unary(UnaryOp::FNeg, &bound)),
            _ => (zeros, zero.clone()),
        };
        let is_low = self.compare_floats(FloatCond::Ole, a, &floor);
        let is_high = self.compare_floats(FloatCond::Oge, a, &bound);
        let is_nan = self.compare_floats(FloatCond::Uno, a, a);
        let is_outside = self.logic(Or, is_low, is_high);
        let is_outside = self.logic(Or, is_outside, is_nan);
        let inside = self.select_words(is_outside, &zero, a);
        let result = self.float_to_integer(&inside, extension, bits);
        let result = self.select_words(is_low, &least, &result);
        self.select_words(is_high, &greatest, &result)
    }
}
