//! Integer, floating-point and string literals.

use std::borrow::Cow;

use super::cursor::unescape;
use super::{Parse, Parser, fail};
use crate::ir::{Op, Position, Span, Type, Value};

/// The digits' value in that many words, least significant first; higher bits are dropped, as LLVM drops them.
fn words_of(digits: &[u8], radix: u32, count: u32) -> Option<Vec<u32>> {
    let mut words = vec![0; count as usize];
    for &digit in digits {
        let mut carry = u64::from(char::from(digit).to_digit(radix)?);
        for word in &mut words {
            carry += u64::from(*word) * u64::from(radix);
            (*word, carry) = (carry as u32, carry >> 32);
        }
    }
    (!digits.is_empty()).then_some(words)
}

/// The `float` that a `double` equals, NaN payload included.
fn narrowed(bits: u64) -> Option<u64> {
    let double = f64::from_bits(bits);
    if double.is_nan() {
        return (bits << 35 == 0).then_some(bits >> 63 << 31 | 0xff << 23 | bits >> 29 & 0x7f_ffff);
    }
    (f64::from(double as f32) == double).then(|| (double as f32).to_bits().into())
}

impl<'t> Parser<'_, 't> {
    /// A scalar constant from its words, least significant first, with zeros above them.
    pub(super) fn constant_of_words(&mut self, ty: Type, words: &[u32]) -> Value {
        let word = |index: u32| words.get(index as usize).copied().unwrap_or(0);
        if ty.bits() <= 64 {
            return self.scalar(ty, u64::from(word(1)) << 32 | u64::from(word(0)));
        }
        let masked = |index| word(index) & u32::MAX >> (32 * (index + 1)).saturating_sub(ty.bits());
        let words = Span::push(&mut self.function.words, (0..ty.bits().div_ceil(32)).map(masked));
        self.function.make(Op::WideConst(words), ty, &[], Position::NONE)
    }

    #[inline]
    pub(super) fn integer_literal(&mut self, ty: Type) -> Parse<Value> {
        let sign = usize::from(self.input.peek() == b'-');
        match self.input.digits(sign) {
            Some((magnitude, length)) if ty.bits() <= 64 => {
                self.input.advance(sign + length);
                Ok(self.scalar(ty, if sign == 1 { magnitude.wrapping_neg() } else { magnitude }))
            }
            _ => self.long_integer_literal(ty),
        }
    }

    fn long_integer_literal(&mut self, ty: Type) -> Parse<Value> {
        let (start, count) = (self.input, ty.bits().div_ceil(32));
        let words = match self.input.word() {
            [b'u', b'0', b'x', digits @ ..] => words_of(digits, 16, count),
            [b'-', digits @ ..] => words_of(digits, 10, count).map(|mut words| {
                let mut carry = true;
                words.iter_mut().for_each(|word| (*word, carry) = (!*word).overflowing_add(carry.into()));
                words
            }),
            digits => words_of(digits, 10, count),
        };
        words.map_or_else(|| start.expected("an integer"), |words| Ok(self.constant_of_words(ty, &words)))
    }

    pub(super) fn float_literal(&mut self, ty: Type) -> Parse<Value> {
        let start = self.input;
        let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'+' | b'-');
        let literal = &start.rest()[..start.rest().iter().take_while(is_part).count()];
        self.input.advance(literal.len());
        let words = match (ty, literal) {
            (Type::F80, [b'0', b'x', b'K', digits @ ..]) if digits.len() == 20 => words_of(digits, 16, 3),
            (Type::DoubleDouble, [b'0', b'x', b'M', digits @ ..]) if digits.len() == 32 => {
                words_of(digits, 16, 4).map(|words| vec![words[2], words[3], words[0], words[1]])
            }
            (Type::F32 | Type::F64, _) => {
                let literal = str::from_utf8(literal).unwrap_or_default();
                let bits = match literal.strip_prefix("0x") {
                    Some(digits) => u64::from_str_radix(digits, 16).ok(),
                    None => literal.parse().ok().filter(|_| literal.contains('.')).map(f64::to_bits),
                };
                let Some(bits) = bits else { return start.expected("a floating-point literal such as `1.0`") };
                let Some(bits) = (if ty == Type::F32 { narrowed(bits) } else { Some(bits) }) else {
                    let nearest = f64::from(f64::from_bits(bits) as f32).to_bits();
                    return fail(start.offset, format!("no `float` has this value; the nearest is 0x{nearest:016X}"));
                };
                return Ok(self.scalar(ty, bits));
            }
            _ => None,
        };
        let expected = || start.expected("`0xK` and 20 digits for `x86_fp80`, or `0xM` and 32 for `ppc_fp128`");
        words.map_or_else(expected, |words| Ok(self.constant_of_words(ty, &words)))
    }

    /// `c"..."` of exactly `length` bytes.
    pub(super) fn byte_string(&mut self, length: usize) -> Parse<Cow<'t, [u8]>> {
        let offset = self.input.offset;
        self.input.expect_word(b"c")?;
        let bytes = unescape(self.input.raw_string()?);
        if bytes.len() != length {
            return fail(offset, format!("this string has {} bytes, but its type has {length}", bytes.len()));
        }
        Ok(bytes)
    }
}
