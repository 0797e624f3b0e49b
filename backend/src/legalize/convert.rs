//! Conversions between integers and floats, by value and by bits. Each rounds once.

use smallvec::smallvec;

use super::draft::{Draft, Words};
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
    pub fn convert_float(&mut self, a: Value, ty: Type) -> Words {
        match ty {
            Type::DoubleDouble => smallvec![self.convert_float(a, Type::F64)[0], self.float(Type::F64, 0.0)],
            _ if self[a].ty == ty => smallvec![a],
            _ if let Some(number) = self.float_of(a) => smallvec![self.float(ty, number)],
            _ => smallvec![self.cast(if ty == Type::F64 { CastOp::FpExt } else { CastOp::FpTrunc }, ty, a)],
        }
    }

    /// Calls a conversion routine by its name in libgcc or in the ARM run-time ABI.
    fn call_conversion(&mut self, names: [&'static str; 2], argument: (Type, &[Value]), result: Type) -> Words {
        self.call_routine(names[usize::from(self.native.aeabi_routines)], &[argument], result)
    }

    /// The nearest float to an integer, which has at most 64 bits if the float is a `ppc_fp128`.
    pub fn integer_to_float(&mut self, a: &Scalar, extension: Extension, ty: Type) -> Words {
        let words = self.extended(a, extension);
        let fits_unsigned = self.significant(&words, Zero) < self.significant(&words, extension);
        let extension = if fits_unsigned { Zero } else { extension };
        let words = &words[..self.significant(&words, extension)];
        let is_signed = extension == Sign;
        match (words, ty) {
            (&[word], _) => self.word_to_float(word, is_signed, ty),
            (&[low, high], Type::F64) => {
                let (high, low) = (self.word_to_float(high, is_signed, ty)[0], self.word_to_float(low, false, ty)[0]);
                let scale = self.float(ty, power_of_two(32));
                let high = self.arithmetic(FMul, high, scale);
                smallvec![self.arithmetic(FAdd, high, low)]
            }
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
        self.convert_float(float, ty)
    }

    /// Converts the leading 64 bits, the last of which also stands for all that follow, and scales the result.
    fn long_to_float(&mut self, words: &[Value], is_signed: bool, ty: Type) -> Words {
        let len = words.len();
        let (magnitude, sign) = if is_signed { self.magnitude(words) } else { (words.into(), self.word(0)) };
        let magnitude = Scalar::new(magnitude, 32 * len as u32);
        let leading = self.integer_unary(UnaryOp::Ctlz, Flags::NONE, &magnitude)[0];
        let normal = self.shift(Shl, &magnitude.words, leading);
        let zeros = self.words(0, len - 2);
        let is_inexact = self.compare_words(IntCond::Ne, &normal[..len - 2], &zeros);
        let sticky = self.widen(is_inexact);
        let head = Scalar::new(smallvec![self.binary(Or, normal[len - 2], sticky), normal[len - 1]], 64);
        let rounded = self.integer_to_float(&head, Zero, ty)[0];
        let rounded = self.convert_float(rounded, Type::F64)[0];

        let (unshifted, greatest) = (self.word(magnitude.bits - 64 + 1023), self.word(2046));
        let exponent = self.binary(Sub, unshifted, leading);
        let is_finite = self.compare(IntCond::Ult, exponent, greatest);
        let exponent = self.select(is_finite, exponent, greatest);
        let (exponent, sign) = (self.immediate(Shl, exponent, 20), self.immediate(Shl, sign, 31));
        let bits = [self.word(0), self.binary(Or, exponent, sign)];
        let scale = self.float_from_bits(&bits);
        let scaled = self.arithmetic(FMul, rounded, scale);
        self.convert_float(scaled, ty)
    }

    /// A float rounded toward zero, as an integer of `bits` bits; at most 64 if the float is a `ppc_fp128`.
    pub fn float_to_integer(&mut self, a: &[Value], extension: Extension, bits: u32) -> Words {
        let is_signed = extension == Sign || bits < 32;
        let ty = if a.len() == 2 { Type::DoubleDouble } else { self[a[0]].ty };
        let names = match (ty, is_signed) {
            _ if bits > 64 => return self.float_to_long(a[0], bits),
            (Type::F32 | Type::F64, _) if bits <= 32 => return smallvec![self.float_to_word(a[0], is_signed)],
            (Type::F32, true) => ["__fixsfdi", "__aeabi_f2lz"],
            (Type::F32, false) => ["__fixunssfdi", "__aeabi_f2ulz"],
            (Type::F64, true) => ["__fixdfdi", "__aeabi_d2lz"],
            (Type::F64, false) => ["__fixunsdfdi", "__aeabi_d2ulz"],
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
    fn float_to_long(&mut self, a: Value, bits: u32) -> Words {
        let double = self.convert_float(a, Type::F64)[0];
        let words = self.bits_of_float(double);
        let exponent = self.immediate(LShr, words[1], 20);
        let exponent = self.immediate(And, exponent, 0x7ff);
        let mut significand = self.words(0, word_count(bits) + 2);
        let high = self.immediate(And, words[1], 0xf_ffff);
        (significand[0], significand[1]) = (words[0], self.immediate(Or, high, 0x10_0000));
        let amount = self.immediate(Sub, exponent, 1023 + 52 - 64);
        let shifted = self.shift(Shl, &significand, amount);
        let (is_fraction, zeros) = (self.compare_with(IntCond::Ult, exponent, 1023), self.words(0, word_count(bits)));
        let magnitude = self.select_words(is_fraction, &zeros, &shifted[2..]);
        let sign = self.filler(words[1], Sign);
        self.apply_sign(&magnitude, sign)
    }

    /// The same conversion of an `f32` or `f64`, but with the nearest integer for what is out of range and 0 for NaN.
    pub fn float_to_saturated(&mut self, a: Value, extension: Extension, bits: u32) -> Words {
        let ty = self[a].ty;
        let bound = power_of_two(bits - u32::from(extension == Sign));
        let (greatest, zeros) = (self.greatest(bits, extension), self.words(0, word_count(bits)));
        let (least, floor) =
            if extension == Sign { (self.complement(&greatest), -bound) } else { (zeros.clone(), 0.0) };
        let [floor, bound, zero] = [floor, bound, 0.0].map(|number| self.float(ty, number));
        let is_low = self.compare_float(FloatCond::Ole, a, floor);
        let is_high = self.compare_float(FloatCond::Oge, a, bound);
        let is_nan = self.compare_float(FloatCond::Uno, a, a);
        let is_outside = self.logic(Or, is_low, is_high);
        let is_outside = self.logic(Or, is_outside, is_nan);
        let inside = self.select(is_outside, zero, a);
        let result = self.float_to_integer(&[inside], extension, bits);
        let result = self.select_words(is_low, &least, &result);
        self.select_words(is_high, &greatest, &result)
    }
}
