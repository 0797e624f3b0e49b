//! Arithmetic on integers that fill a whole number of words.

use smallvec::smallvec;

use super::draft::{Draft, Words};
use super::known::Known;
use crate::ir::BinaryOp::{self, *};
use crate::ir::{Extension, Flags, IntCond, Op, TernaryOp, Type, Value};

impl Draft {
    /// A constant of `len` words.
    pub fn words(&mut self, bits: u128, len: usize) -> Words {
        (0..len as u32).map(|index| self.word(bits.checked_shr(32 * index).unwrap_or(0) as u32)).collect()
    }

    /// The bits of a constant of at most four words.
    pub fn constant_words(&self, words: &[Value]) -> Option<u128> {
        let start = (words.len() <= 4).then_some(0)?;
        words.iter().rev().try_fold(start, |high, &word| Some(high << 32 | u128::from(self.constant_of(word)?)))
    }

    /// The word that continues `top` under an extension.
    pub fn filler(&mut self, top: Value, extension: Extension) -> Value {
        if extension == Extension::Sign { self.immediate(AShr, top, 31) } else { self.word(0) }
    }

    /// How many of the low words determine the rest under an extension.
    pub fn significant(&self, words: &[Value], extension: Extension) -> usize {
        let mut len = words.len();
        while len > 1 && self.continues(words[len - 2], words[len - 1], extension) {
            len -= 1;
        }
        len
    }

    fn continues(&self, low: Value, high: Value, extension: Extension) -> bool {
        if extension != Extension::Sign {
            return self.constant_of(high) == Some(0);
        }
        match self.constant_of(high) {
            Some(0) => self.known(low).is_non_negative(),
            Some(word) => word == u32::MAX && self.constant_of(low).is_some_and(|low| low >> 31 == 1),
            None if low == high => self.known(low).signs == 32,
            None => self.with_constant(high, AShr).is_some_and(|(source, by)| {
                by == 31 && (source == low || self.operands_of(low, AShr).is_some_and(|shift| shift.0 == source))
            }),
        }
    }

    /// `And`, `Or` or `Xor`.
    pub fn bitwise(&mut self, op: BinaryOp, a: &[Value], b: &[Value]) -> Words {
        a.iter().zip(b).map(|(&a, &b)| self.binary(op, a, b)).collect()
    }

    pub fn select_words(&mut self, condition: Value, yes: &[Value], no: &[Value]) -> Words {
        yes.iter().zip(no).map(|(&yes, &no)| self.select(condition, yes, no)).collect()
    }

    pub fn part(&mut self, whole: Value, index: u32) -> Value {
        self.emit(Op::Part(index, Extension::Any), Type::I32, &[whole])
    }

    /// The words of a pair operation. The low one is an ordinary operation as long as the high one is unused.
    fn halves(&mut self, pair: Value, op: BinaryOp, a: Value, b: Value) -> [Value; 2] {
        let low = self.binary(op, a, b);
        if low > pair && self[low].op.is_instruction() {
            self[low].pair = pair.into();
        }
        [low, self.part(pair, 1)]
    }

    /// `Add` or `Sub`.
    pub fn sum(&mut self, op: BinaryOp, a: &[Value], b: &[Value]) -> Words {
        let (a, b) = if op == Add && self.constant_words(a).is_some() { (b, a) } else { (a, b) };
        if let (Sub, 2.., Some(constant)) = (op, a.len(), self.constant_words(b)) {
            let negated = self.words(constant.wrapping_neg(), a.len());
            return self.sum(Add, a, &negated);
        }
        if a.len() == 2 && self.native.pair_add && self.may_carry(op, a[0], b[0]) {
            let operands = [a, b].map(|words| self.emit(Op::Join, Type::I64, words));
            let pair = self.emit(Op::Binary(op, Flags::NONE), Type::I64, &operands);
            return self.halves(pair, op, a[0], b[0])[..].into();
        }
        let mut result = Words::new();
        let mut carry = self.word(0);
        for (index, (&a_word, &b_word)) in a.iter().zip(b).enumerate() {
            let partial = self.binary(op, a_word, b_word);
            let total = self.binary(op, partial, carry);
            result.push(total);
            if index + 1 < a.len() {
                let (first, second) = (self.carry(op, a_word, b_word, partial), self.carry(op, partial, carry, total));
                carry = self.binary(Or, first, second);
            }
        }
        result
    }

    /// Whether `a op b` takes an instruction to tell if it carries.
    fn may_carry(&self, op: BinaryOp, a: Value, b: Value) -> bool {
        let overflows = self.known(a).max().checked_add(self.known(b).max()).is_none();
        self.constant_words(&[a, b]).is_none() && if op == Add { overflows } else { self.known(b).max() != 0 }
    }

    /// The carry or borrow out of `result = a op b`, as a word.
    fn carry(&mut self, op: BinaryOp, a: Value, b: Value, result: Value) -> Value {
        let carries = match op {
            Sub => self.compare(IntCond::Ult, a, b),
            _ if self.known(a).max().checked_add(self.known(b).max()).is_some() => self.truth(false),
            _ if self.constant_of(b) == Some(u32::MAX) => self.compare_with(IntCond::Ne, a, 0),
            _ => self.compare(IntCond::Ult, result, b),
        };
        self.widen(carries)
    }

    /// `-a` where `sign` is all ones, `a` where it is zero.
    pub fn apply_sign(&mut self, a: &[Value], sign: Value) -> Words {
        let signs: Words = smallvec![sign; a.len()];
        let flipped = self.bitwise(Xor, a, &signs);
        self.sum(Sub, &flipped, &signs)
    }

    /// The absolute value of a signed integer, and a word of copies of its sign.
    pub fn magnitude(&mut self, a: &[Value]) -> (Words, Value) {
        let sign = self.filler(a[a.len() - 1], Extension::Sign);
        (self.apply_sign(a, sign), sign)
    }

    /// The two words of the product of two extended words.
    pub fn multiply_wide(&mut self, a: Value, b: Value, extension: Extension) -> [Value; 2] {
        let (a, b) = if self.is_misordered(a, b) { (b, a) } else { (a, b) };
        let (known_a, known_b) = (self.known(a), self.known(b));
        let is_signed = extension == Extension::Sign;
        let widen = |word: u32| if is_signed { i64::from(word as i32) } else { i64::from(word) };
        let fits = if is_signed {
            known_a.signs + known_b.signs > 33
        } else {
            known_a.max().checked_mul(known_b.max()).is_some()
        };
        let high = match (self.constant_of(a).map(widen), self.constant_of(b).map(widen)) {
            (Some(a), Some(b)) => self.word((a.wrapping_mul(b) >> 32) as u32),
            _ if fits => {
                let low = self.binary(Mul, a, b);
                return [low, self.filler(low, extension)];
            }
            (_, Some(0 | 1)) => {
                let low = self.binary(Mul, a, b);
                self.filler(low, extension)
            }
            (_, Some(b)) if b.count_ones() == 1 => {
                self.immediate(if is_signed { AShr } else { LShr }, a, 32 - b.trailing_zeros())
            }
            _ => {
                let pair = self.emit(Op::MulWide(extension), Type::I64, &[a, b]);
                let halves = self.halves(pair, Mul, a, b);
                if !is_signed {
                    let greatest = (u64::from(known_a.max()) * u64::from(known_b.max())) >> 32;
                    self[halves[1]].known = Known::extended(64 - greatest.leading_zeros(), Extension::Zero);
                }
                return halves;
            }
        };
        [self.binary(Mul, a, b), high]
    }

    /// The low `len` words of the product of two unsigned integers.
    pub fn multiply(&mut self, a: &[Value], b: &[Value], len: usize) -> Words {
        let fits = |words: &[Value], extension| words.len() == 2 && self.significant(words, extension) == 1;
        let both_fit = |extension| fits(a, extension) && fits(b, extension);
        if len == 2 && both_fit(Extension::Sign) && !both_fit(Extension::Zero) {
            return self.multiply_wide(a[0], b[0], Extension::Sign)[..].into();
        }
        let zero = self.word(0);
        let mut result: Words = smallvec![zero; len];
        for (row, &factor) in b.iter().enumerate() {
            let mut carry = zero;
            for (column, &word) in (row..len).zip(a) {
                if column + 1 == len {
                    let product = self.binary(Mul, word, factor);
                    let product = self.binary(Add, product, carry);
                    result[column] = self.binary(Add, result[column], product);
                } else {
                    let product = self.multiply_wide(word, factor, Extension::Zero);
                    let product = self.sum(Add, &product, &[result[column], zero]);
                    let product = self.sum(Add, &product, &[carry, zero]);
                    (result[column], carry) = (product[0], product[1]);
                }
            }
            if let Some(top) = result.get_mut(row + a.len()) {
                *top = carry;
            }
        }
        result
    }

    /// `Shl`, `LShr` or `AShr` by a constant.
    pub fn shift_by(&mut self, op: BinaryOp, a: &[Value], by: u32) -> Words {
        let (words, bits, last) = ((by / 32) as usize, by % 32, a.len() - 1);
        let extension = if op == AShr { Extension::Sign } else { Extension::Zero };
        let amount = self.word(bits);
        let word = |index: usize| match (op, if op == Shl { index.wrapping_sub(words) } else { index + words }) {
            (_, from) if from > last => self.filler(a[last], extension),
            (_, from) => self.shift_word(op, a, from, amount),
        };
        (0..a.len()).map(word).collect()
    }

    /// One word of `a` shifted by less than 32.
    fn shift_word(&mut self, op: BinaryOp, a: &[Value], index: usize, amount: Value) -> Value {
        match op {
            Shl if index > 0 => self.funnel(TernaryOp::FunnelLeft, a[index], a[index - 1], amount),
            LShr | AShr if index + 1 < a.len() => self.funnel(TernaryOp::FunnelRight, a[index + 1], a[index], amount),
            _ => self.binary(op, a[index], amount),
        }
    }

    /// `Shl`, `LShr` or `AShr` by a word: first within words, then by one word, by two, by four and so on.
    pub fn shift(&mut self, op: BinaryOp, a: &[Value], amount: Value) -> Words {
        if let [word] = *a {
            return smallvec![self.binary(op, word, amount)];
        }
        if let Some(by) = self.constant_of(amount) {
            return self.shift_by(op, a, by);
        }
        let within = self.immediate(And, amount, 31);
        let mut result: Words = (0..a.len()).map(|index| self.shift_word(op, a, index, within)).collect();
        for step in (0..a.len().next_power_of_two().ilog2()).map(|power| 32 << power) {
            let moved = self.shift_by(op, &result, step);
            let moves = self.test(amount, step);
            result = self.select_words(moves, &moved, &result);
        }
        result
    }

    pub fn compare_words(&mut self, cond: IntCond, a: &[Value], b: &[Value]) -> Value {
        use IntCond::*;
        let (cond, a, b) = if self.constant_words(a).is_some() { (cond.swapped(), b, a) } else { (cond, a, b) };
        let needed = |extension| self.significant(a, extension).max(self.significant(b, extension));
        let unsigned = if cond.is_signed() { IntCond::ALL[cond as usize - 4] } else { cond };
        let (cond, len) = match (needed(Extension::Zero), needed(Extension::Sign)) {
            (zero, sign) if zero < sign => (unsigned, zero),
            (_, sign) => (cond, sign),
        };
        let (mut a, mut b) = (&a[..len], &b[..len]);
        if cond.is_equality() && len > 1 {
            return self.equal_words(cond, a, b);
        }
        // No low word is below zero or above all ones, so against those the high words decide.
        let neutral = if matches!(unsigned, Ult | Uge) { 0 } else { u32::MAX };
        while a.len() > 1 && self.constant_of(b[0]) == Some(neutral) {
            (a, b) = (&a[1..], &b[1..]);
        }
        let is_variable = |index: usize| self.constant_words(&[a[index], b[index]]).is_none();
        if a.len() == 2 && self.native.pair_compare && is_variable(0) && is_variable(1) {
            let operands = [a, b].map(|words| self.emit(Op::Join, Type::I64, words));
            return self.pure(Op::ICmp(cond), Type::I1, &operands, Known::NOTHING);
        }
        let cond_at = |index: usize| if index + 1 == a.len() { cond } else { unsigned };
        let lowest = self.compare(cond_at(0), a[0], b[0]);
        (1..a.len()).fold(lowest, |below, index| {
            let (tied, here) = (self.compare(Eq, a[index], b[index]), self.compare(cond_at(index), a[index], b[index]));
            self.select(tied, below, here)
        })
    }

    fn equal_words(&mut self, cond: IntCond, a: &[Value], b: &[Value]) -> Value {
        let (words, op, expected) = match b.iter().all(|&word| self.constant_of(word) == Some(u32::MAX)) {
            true => (a.into(), And, u32::MAX),
            false => (self.bitwise(Xor, a, b), Or, 0),
        };
        let all = words[1..].iter().fold(words[0], |all, &word| self.binary(op, all, word));
        self.compare_with(cond, all, expected)
    }
}
