//! Counting, reversing and rotating bits.

use super::draft::{Draft, Words};
use super::integer::Scalar;
use super::known::Known;
use crate::ir::BinaryOp::*;
use crate::ir::Extension::Zero;
use crate::ir::TernaryOp::{self, FunnelLeft};
use crate::ir::{Flags, IntCond, Op, Type, UnaryOp, Value};

impl Draft {
    pub fn integer_unary(&mut self, op: UnaryOp, flags: Flags, a: &Scalar) -> Words {
        let count = match op {
            UnaryOp::Abs => return self.absolute(a),
            UnaryOp::ByteSwap | UnaryOp::BitReverse => {
                let reversed: Words = a.words.iter().rev().map(|&word| self.reverse(op, word)).collect();
                return self.shift_by(LShr, &reversed, 32 - a.top_bits());
            }
            UnaryOp::Ctpop => {
                let words = self.extended(a, Zero);
                let zero = self.word(0);
                words.iter().fold(zero, |total, &word| {
                    let count = self.count_ones(word);
                    self.binary(Add, total, count)
                })
            }
            UnaryOp::Ctlz => {
                let words = self.extended(a, Zero);
                let count = self.count_zeros(op, flags, &words);
                self.immediate(Sub, count, 32 - a.top_bits())
            }
            _ => {
                // Ones above the integer stop the count at its width.
                let mut words: Words = a.words.iter().rev().copied().collect();
                let needs_stop = a.top_bits() < 32 && !flags.contains(Flags::NO_EDGE_CASE);
                if needs_stop {
                    words[0] = self.immediate(Or, words[0], u32::MAX << a.top_bits());
                }
                self.count_zeros(op, if needs_stop { Flags::NO_EDGE_CASE } else { flags }, &words)
            }
        };
        let mut words = self.words(0, a.words.len());
        words[0] = count;
        words
    }

    /// `Ctlz` or `Cttz` of words that are given with the one counted last first.
    fn count_zeros(&mut self, op: UnaryOp, flags: Flags, words: &[Value]) -> Value {
        let last = self.count_word_zeros(op, flags, words[0]);
        words[1..].iter().fold(last, |rest, &word| {
            let (here, beyond) = (self.count_word_zeros(op, Flags::NO_EDGE_CASE, word), self.immediate(Add, rest, 32));
            let is_empty = self.compare_with(IntCond::Eq, word, 0);
            self.select(is_empty, beyond, here)
        })
    }

    fn count_word_zeros(&mut self, op: UnaryOp, flags: Flags, word: Value) -> Value {
        if let Some(bits) = self.constant_of(word) {
            return self.word(if op == UnaryOp::Ctlz { bits.leading_zeros() } else { bits.trailing_zeros() });
        }
        if op == UnaryOp::Ctlz || self.native.count_trailing_zeros {
            let known = if flags.contains(Flags::NO_EDGE_CASE) { Known::NOTHING } else { Known::extended(6, Zero) };
            return self.pure(Op::Unary(op, flags), Type::I32, &[word], known);
        }
        if self.native.bit_reverse {
            let reversed = self.reverse(UnaryOp::BitReverse, word);
            return self.count_word_zeros(UnaryOp::Ctlz, Flags::NONE, reversed);
        }
        if flags.contains(Flags::NO_EDGE_CASE) {
            let zero = self.word(0);
            let negated = self.binary(Sub, zero, word);
            let lowest = self.binary(And, word, negated);
            let above = self.count_word_zeros(UnaryOp::Ctlz, flags, lowest);
            return self.immediate(Xor, above, 31);
        }
        let (inverse, less) = (self.immediate(Xor, word, u32::MAX), self.immediate(Sub, word, 1));
        let trailing = self.binary(And, less, inverse);
        let (others, all) = (self.count_word_zeros(UnaryOp::Ctlz, Flags::NONE, trailing), self.word(32));
        self.binary(Sub, all, others)
    }

    /// `(word >> by) & mask`.
    fn field(&mut self, word: Value, by: u32, mask: u32) -> Value {
        let shifted = self.immediate(LShr, word, by);
        self.immediate(And, shifted, mask)
    }

    /// Sums neighbouring fields of 1, 2 and 4 bits, then all bytes by a product.
    fn count_ones(&mut self, word: Value) -> Value {
        let odd = self.field(word, 1, 0x5555_5555);
        let pairs = self.binary(Sub, word, odd);
        let (low, high) = (self.field(pairs, 0, 0x3333_3333), self.field(pairs, 2, 0x3333_3333));
        let nibbles = self.binary(Add, low, high);
        let high = self.immediate(LShr, nibbles, 4);
        let bytes = self.binary(Add, nibbles, high);
        let bytes = self.immediate(And, bytes, 0x0f0f_0f0f);
        let total = self.immediate(Mul, bytes, 0x0101_0101);
        self.immediate(LShr, total, 24)
    }

    /// `ByteSwap` or `BitReverse` of a word.
    pub fn reverse(&mut self, op: UnaryOp, word: Value) -> Value {
        let is_native = if op == UnaryOp::ByteSwap { self.native.byte_swap } else { self.native.bit_reverse };
        if is_native && self.constant_of(word).is_none() {
            return self.pure(Op::Unary(op, Flags::NONE), Type::I32, &[word], Known::NOTHING);
        }
        if op == UnaryOp::ByteSwap {
            let [even, odd] = [(8, 0x00ff_00ff), (24, 0xff00_ff00)].map(|(by, mask)| {
                let amount = self.word(by);
                let rotated = self.funnel(FunnelLeft, word, word, amount);
                self.immediate(And, rotated, mask)
            });
            return self.binary(Or, even, odd);
        }
        let bytes = self.reverse(UnaryOp::ByteSwap, word);
        [(4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)].into_iter().fold(bytes, |word, (by, mask)| {
            let (high, low) = (self.field(word, by, mask), self.field(word, 0, mask));
            let raised = self.immediate(Shl, low, by);
            self.binary(Or, high, raised)
        })
    }

    /// A funnel shift of two words.
    pub fn funnel(&mut self, op: TernaryOp, high: Value, low: Value, amount: Value) -> Value {
        let (kept, other, toward, away) =
            if op == FunnelLeft { (high, low, Shl, LShr) } else { (low, high, LShr, Shl) };
        let is_native = high == low || self.native.funnel_shift;
        let constants = [high, low].iter().filter(|&&word| self.constant_of(word).is_some()).count();
        let within = self.immediate(And, amount, 31);
        let entering = match self.constant_of(within) {
            Some(0) => return kept,
            Some(_) if is_native && constants == 0 => {
                return self.pure(Op::Ternary(op), Type::I32, &[high, low, within], Known::NOTHING);
            }
            Some(by) => self.immediate(away, other, 32 - by),
            None if is_native && self.constant_of(other) != Some(0) => {
                return self.pure(Op::Ternary(op), Type::I32, &[high, low, self.demand(amount, 31)], Known::NOTHING);
            }
            None => {
                // Two steps, since a shift by 32 is poison.
                let (first, rest) = (self.immediate(away, other, 1), self.immediate(Xor, within, 31));
                self.binary(away, first, rest)
            }
        };
        let staying = self.binary(toward, kept, within);
        self.binary(Or, staying, entering)
    }

    /// A funnel shift at any width.
    pub fn integer_funnel(&mut self, op: TernaryOp, high: &Scalar, low: &Scalar, amount: &Scalar) -> Words {
        let bits = high.bits;
        if bits == 32 || bits == 64 {
            let all: Words = low.words.iter().chain(&high.words).copied().collect();
            let window = if bits == 32 {
                all
            } else {
                let is_far = self.test(amount.low(), 32);
                let (near, far) = if op == FunnelLeft { (&all[1..], &all[..3]) } else { (&all[..3], &all[1..]) };
                self.select_words(is_far, far, near)
            };
            return window.windows(2).map(|pair| self.funnel(op, pair[1], pair[0], amount.low())).collect();
        }
        let width = self.integer(bits.into(), bits);
        let by = self.integer_binary(URem, Flags::NONE, amount, &width).low();
        let last = self.word(bits - 1);
        let rest = self.binary(Sub, last, by);
        let low = self.extended(low, Zero);
        let (left, right) = if op == FunnelLeft {
            let first = self.shift_by(LShr, &low, 1);
            (self.shift(Shl, &high.words, by), self.shift(LShr, &first, rest))
        } else {
            let first = self.shift_by(Shl, &high.words, 1);
            (self.shift(Shl, &first, rest), self.shift(LShr, &low, by))
        };
        self.bitwise(Or, &left, &right)
    }
}
