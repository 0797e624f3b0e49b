//! Division and remainder: by shifts or multiplication where the divisor is constant (Granlund and Montgomery), else
//! by the machine, by a support routine, or beyond 64 bits by a loop.

use smallvec::smallvec;

use super::draft::{Draft, Words};
use super::integer::signedness;
use crate::ir::BinaryOp::{self, *};
use crate::ir::Extension::Sign;
use crate::ir::{IntCond, Type, Value};

impl Draft {
    /// `UDiv`, `SDiv`, `URem` or `SRem` of integers that fill their words.
    pub fn divide(&mut self, op: BinaryOp, is_exact: bool, a: &[Value], b: &[Value]) -> Words {
        let is_non_negative = |words: &[Value]| self.known(words[words.len() - 1]).is_non_negative();
        let is_signed = matches!(op, SDiv | SRem) && !(is_non_negative(a) && is_non_negative(b));
        let is_remainder = matches!(op, URem | SRem);
        let extension = signedness(is_signed);
        let mut len = self.significant(a, extension).max(self.significant(b, extension));
        // The least integer divided by -1 overflows in fewer words, but not in all.
        if is_signed && len < a.len() && self.known(a[len - 1]).signs == 1 {
            len += usize::from(self.constant_of(b[0]).is_none_or(|low| low == u32::MAX));
        }
        let (x, y) = (&a[..len], &b[..len]);
        let mut result = match self.constant_words(y) {
            Some(0) => self.words(0, len),
            Some(divisor) if is_remainder && !is_signed && divisor.is_power_of_two() => {
                let mask = self.words(divisor - 1, len);
                self.bitwise(And, x, &mask)
            }
            Some(divisor) if len <= 2 => {
                let quotient = self.quotient_by_constant(is_signed, is_exact, x, divisor as u64);
                if is_remainder { self.remainder(x, y, &quotient) } else { quotient }
            }
            _ if len <= 2 => self.divide_variable(is_signed, is_remainder, x, y),
            _ => self.divide_long(is_signed, is_remainder, x, y),
        };
        let filler = self.filler(result[len - 1], extension);
        result.resize(a.len(), filler);
        result
    }

    fn remainder(&mut self, a: &[Value], b: &[Value], quotient: &[Value]) -> Words {
        let product = self.multiply(quotient, b, a.len());
        self.sum(Sub, a, &product)
    }

    fn divide_variable(&mut self, is_signed: bool, is_remainder: bool, a: &[Value], b: &[Value]) -> Words {
        let choice = usize::from(is_signed) + 2 * usize::from(is_remainder);
        let native = self.native;
        if a.len() == 2 {
            let name = ["__udivdi3", "__divdi3", "__umoddi3", "__moddi3"][choice];
            return self.call_routine(name, &[(Type::I64, a), (Type::I64, b)], Type::I64);
        }
        if if is_remainder { native.remainder } else { native.divide } {
            return smallvec![self.binary([UDiv, SDiv, URem, SRem][choice], a[0], b[0])];
        }
        if is_remainder && native.divide {
            let quotient = self.divide_variable(is_signed, false, a, b);
            return self.remainder(a, b, &quotient);
        }
        let names = match native.aeabi_routines {
            true => ["__aeabi_uidiv", "__aeabi_idiv", "__aeabi_uidivmod", "__aeabi_idivmod"],
            false => ["__udivsi3", "__divsi3", "__umodsi3", "__modsi3"],
        };
        // The `divmod` routines return the quotient and then the remainder, as the words of an `i64`.
        let result = if native.aeabi_routines && is_remainder { Type::I64 } else { Type::I32 };
        let words = self.call_routine(names[choice], &[(Type::I32, a), (Type::I32, b)], result);
        smallvec![words[words.len() - 1]]
    }

    /// The quotient of one or two words by the bits of a constant that is not zero.
    fn quotient_by_constant(&mut self, is_signed: bool, is_exact: bool, a: &[Value], divisor: u64) -> Words {
        let unused = 64 - 32 * a.len() as u32;
        let signed = (divisor << unused) as i64 >> unused;
        if is_exact {
            let twos = divisor.trailing_zeros();
            let odd = if is_signed { (signed >> twos) as u64 } else { divisor >> twos };
            // Each of Newton's steps doubles the correct bits, of which an odd number is its own inverse in three.
            let inverse = (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))));
            let (shifted, inverse) =
                (self.shift_by(if is_signed { AShr } else { LShr }, a, twos), self.words(inverse.into(), a.len()));
            return self.multiply(&shifted, &inverse, a.len());
        }
        if !is_signed {
            return self.unsigned_quotient(a, divisor);
        }
        let quotient = self.signed_quotient(a, signed.unsigned_abs());
        let zero = self.words(0, a.len());
        if signed < 0 { self.sum(Sub, &zero, &quotient) } else { quotient }
    }

    fn signed_quotient(&mut self, a: &[Value], divisor: u64) -> Words {
        let width = 32 * a.len() as u32;
        if divisor.is_power_of_two() {
            // A negative dividend is raised by the divisor less one, so that the shift rounds toward zero.
            let sign = self.filler(a[a.len() - 1], Sign);
            let signs: Words = if divisor == 2 { a.into() } else { smallvec![sign; a.len()] };
            let bias = self.shift_by(LShr, &signs, width - divisor.ilog2());
            let raised = self.sum(Add, a, &bias);
            return self.shift_by(AShr, &raised, divisor.ilog2());
        }
        let [word] = *a else {
            let (magnitude, sign) = self.magnitude(a);
            let quotient = self.unsigned_quotient(&magnitude, divisor);
            return self.apply_sign(&quotient, sign);
        };
        let (factor, shift) = reciprocal(divisor, 31, 32).expect("31 bits leave room for the factor");
        let constant = self.word(factor as u32);
        let [_, mut high] = self.multiply_wide(word, constant, Sign);
        if factor >> 31 == 1 {
            high = self.binary(Add, high, word);
        }
        let (floor, is_negative) = (self.immediate(AShr, high, shift), self.immediate(LShr, word, 31));
        smallvec![self.binary(Add, floor, is_negative)]
    }

    fn unsigned_quotient(&mut self, a: &[Value], divisor: u64) -> Words {
        let width = 32 * a.len() as u32;
        let bits = width - self.known(a[a.len() - 1]).max().leading_zeros();
        if divisor.is_power_of_two() {
            return self.shift_by(LShr, a, divisor.ilog2());
        }
        if divisor.ilog2() + 1 >= bits {
            let (mut quotient, divisor) = (self.words(0, a.len()), self.words(divisor.into(), a.len()));
            let reaches = self.compare_words(IntCond::Uge, a, &divisor);
            quotient[0] = self.widen(reaches);
            return quotient;
        }
        if let Some((factor, shift)) = reciprocal(divisor, bits, bits + 1).filter(|_| bits < 16) {
            let product = self.immediate(Mul, a[0], factor as u32);
            return smallvec![self.immediate(LShr, product, bits + 1 + shift)];
        }
        if let Some((factor, shift)) = reciprocal(divisor, bits, width) {
            let high = self.multiply_high(a, factor);
            return self.shift_by(LShr, &high, shift);
        }
        if divisor.is_multiple_of(2) {
            let halved = self.shift_by(LShr, a, divisor.trailing_zeros());
            return self.unsigned_quotient(&halved, divisor >> divisor.trailing_zeros());
        }
        // The factor needs one bit more than there is, so the dividend is added in a way that cannot overflow.
        let excess = (2u128 << divisor.ilog2()) - u128::from(divisor);
        let high = self.multiply_high(a, (excess << width) / u128::from(divisor) + 1);
        let difference = self.sum(Sub, a, &high);
        let half = self.shift_by(LShr, &difference, 1);
        let mean = self.sum(Add, &half, &high);
        self.shift_by(LShr, &mean, divisor.ilog2())
    }

    fn multiply_high(&mut self, a: &[Value], factor: u128) -> Words {
        let factor = self.words(factor, a.len());
        self.multiply(a, &factor, 2 * a.len())[a.len()..].into()
    }

    /// Divides one bit at a time. The dividend shifts into the remainder as the quotient takes its place.
    fn divide_long(&mut self, is_signed: bool, is_remainder: bool, a: &[Value], b: &[Value]) -> Words {
        let (len, zero) = (a.len(), self.word(0));
        let [(mut state, a_sign), (mut divisor, b_sign)] =
            [a, b].map(|words| if is_signed { self.magnitude(words) } else { (words.into(), zero) });
        divisor.push(zero);
        state.resize(2 * len + 1, zero);
        state.push(self.word(32 * len as u32));
        let (body, exit) = (self.main_block(), self.main_block());
        let start = self.target(body, &state);
        self.jump(start);

        self.current = body;
        let phis: Words = self.add_phis(&vec![Type::I32; state.len()]).collect();
        let mut state = self.shift_by(Shl, &phis[..=2 * len], 1);
        let fits = self.compare_words(IntCond::Uge, &state[len..], &divisor);
        let reduced = self.sum(Sub, &state[len..], &divisor);
        let remainder = self.select_words(fits, &reduced, &state[len..]);
        state[len..].copy_from_slice(&remainder);
        let bit = self.widen(fits);
        state[0] = self.binary(Or, state[0], bit);
        let left = self.immediate(Sub, phis[2 * len + 1], 1);
        state.push(left);
        let (goes_on, again) = (self.compare_with(IntCond::Ne, left, 0), self.target(body, &state));
        self.branch(goes_on, again, exit.into(), 0.5);

        self.current = exit;
        let sign = if is_remainder { a_sign } else { self.binary(Xor, a_sign, b_sign) };
        self.apply_sign(if is_remainder { &remainder[..len] } else { &state[..len] }, sign)
    }
}

/// A factor of at most `width` bits and the least shift such that `x * factor >> (width + shift)` is `x / divisor` for
/// every `x` of `bits` bits. The divisor is not a power of two.
fn reciprocal(divisor: u64, bits: u32, width: u32) -> Option<(u128, u32)> {
    (0..=divisor.ilog2()).find_map(|shift| {
        let power = 1u128 << (width + shift);
        let factor = power / u128::from(divisor) + 1;
        (factor * u128::from(divisor) - power <= power >> bits).then_some((factor, shift))
    })
}
