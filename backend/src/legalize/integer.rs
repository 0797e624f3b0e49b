//! Integer operations at any width.
//!
//! An integer is words whose bits above its width are junk. An operation that minds them asks for an extension, which
//! costs nothing where the bits are already known.

use super::draft::{Draft, Words};
use super::known::low_mask;
use crate::ir::BinaryOp::{self, *};
use crate::ir::Extension::{self, Any, Sign, Zero};
use crate::ir::{Flags, IntCond, OverflowOp, Value};

/// An integer, or a float as its parts.
#[derive(Clone)]
pub struct Scalar {
    pub words: Words,
    pub bits: u32,
    /// The extension that the top word has unless the value is poison.
    pub promised: Extension,
}

impl Scalar {
    pub fn new(words: Words, bits: u32) -> Scalar {
        Scalar { words, bits, promised: Any }
    }

    pub fn low(&self) -> Value {
        self.words[0]
    }

    pub fn top(&self) -> Value {
        self.words[self.words.len() - 1]
    }

    /// How many bits of the top word count.
    pub fn top_bits(&self) -> u32 {
        top_bits(self.bits)
    }
}

/// How many bits of its top word an integer of that width uses.
pub fn top_bits(bits: u32) -> u32 {
    (bits - 1) % 32 + 1
}

pub fn word_count(bits: u32) -> usize {
    bits.div_ceil(32) as usize
}

pub fn signedness(is_signed: bool) -> Extension {
    if is_signed { Sign } else { Zero }
}

impl Draft {
    pub fn integer(&mut self, value: u128, bits: u32) -> Scalar {
        Scalar::new(self.words(value, word_count(bits)), bits)
    }

    /// The greatest integer of a width and signedness.
    pub fn greatest(&mut self, bits: u32, extension: Extension) -> Words {
        let ones = bits - u32::from(extension == Sign);
        (0..word_count(bits) as u32).map(|index| self.word(low_mask(ones.saturating_sub(32 * index)))).collect()
    }

    pub fn complement(&mut self, words: &[Value]) -> Words {
        words.iter().map(|&word| self.immediate(Xor, word, u32::MAX)).collect()
    }

    pub fn is_extended(&self, a: &Scalar, extension: Extension) -> bool {
        a.promised == extension || self.known(a.top()).is_extended(a.top_bits(), extension)
    }

    /// The words of an integer, with the top one extended.
    pub fn extended(&mut self, a: &Scalar, extension: Extension) -> Words {
        let mut words = Words::from_slice(&a.words);
        if !self.is_extended(a, extension) {
            words[a.words.len() - 1] = self.extend(a.top(), a.top_bits(), extension);
        }
        words
    }

    /// An integer truncated or extended to another width.
    pub fn resize(&mut self, a: &Scalar, bits: u32, extension: Extension) -> Scalar {
        if bits <= a.bits {
            return Scalar::new(Words::from_slice(&a.words[..word_count(bits)]), bits);
        }
        let mut words = self.extended(a, extension);
        if words.len() < word_count(bits) {
            let filler = self.filler(words[words.len() - 1], extension);
            words.resize(word_count(bits), filler);
        }
        Scalar::new(words, bits)
    }

    /// The extension under which two integers compare most cheaply.
    fn comparable(&self, cond: IntCond, a: &Scalar, b: &Scalar) -> Extension {
        let is_free = |x: &Scalar, extension| self.is_extended(x, extension) || self.constant_of(x.top()).is_some();
        let free = |extension| u8::from(is_free(a, extension)) + u8::from(is_free(b, extension));
        signedness(cond.is_signed() || free(Sign) > free(Zero))
    }

    pub fn compare_integers(&mut self, cond: IntCond, a: &Scalar, b: &Scalar) -> Value {
        let extension = self.comparable(cond, a, b);
        let (a, b) = (self.extended(a, extension), self.extended(b, extension));
        if a.len() == 1 { self.compare(cond, a[0], b[0]) } else { self.compare_words(cond, &a, &b) }
    }

    fn is_negative(&mut self, a: &Scalar) -> Value {
        let top = self.extend(a.top(), a.top_bits(), Sign);
        self.compare_with(IntCond::Slt, top, 0)
    }

    pub fn integer_binary(&mut self, op: BinaryOp, flags: Flags, a: &Scalar, b: &Scalar) -> Scalar {
        let words = match op {
            Add | Sub | Mul | Shl => return self.wrapping(op, flags, a, b),
            And | Or | Xor => {
                // A constant follows the other operand's extension, so that the result keeps it.
                let follows = self.constant_of(b.top()).is_some() && op != And && !self.is_extended(a, Zero);
                let b = self.extended(b, if follows { Sign } else { Any });
                self.bitwise(op, &a.words, &b)
            }
            LShr | AShr => {
                let (a, amount) = (self.extended(a, signedness(op == AShr)), self.extended(b, Zero)[0]);
                self.shift(op, &a, amount)
            }
            UDiv | SDiv | URem | SRem => {
                let extension = signedness(matches!(op, SDiv | SRem));
                let (a, b) = (self.extended(a, extension), self.extended(b, extension));
                self.divide(op, flags.contains(Flags::EXACT), &a, &b)
            }
            UMin => self.extreme(IntCond::Ult, a, b),
            UMax => self.extreme(IntCond::Ugt, a, b),
            SMin => self.extreme(IntCond::Slt, a, b),
            SMax => self.extreme(IntCond::Sgt, a, b),
            _ => self.saturating(op, a, b),
        };
        Scalar::new(words, a.bits)
    }

    /// An operation whose low bits do not depend on higher ones.
    fn wrapping(&mut self, op: BinaryOp, flags: Flags, a: &Scalar, b: &Scalar) -> Scalar {
        let adapts = op == Shl || self.constant_of(b.top()).is_some();
        let keeps = |flag, extension| {
            flags.contains(flag) && self.is_extended(a, extension) && (adapts || self.is_extended(b, extension))
        };
        let promised = match () {
            () if keeps(Flags::NO_UNSIGNED_WRAP, Zero) => Zero,
            () if keeps(Flags::NO_SIGNED_WRAP, Sign) => Sign,
            () => Any,
        };
        // A small negative constant is the cheaper immediate.
        let extension = if op == Shl || promised == Zero { Zero } else { Sign };
        let right = self.extended(b, if adapts { extension } else { Any });
        let words = match (op, self.constant_words(&right)) {
            (Shl, _) => self.shift(Shl, &a.words, right[0]),
            (Mul, Some(factor)) if factor.is_power_of_two() => self.shift_by(Shl, &a.words, factor.ilog2()),
            (Mul, _) => self.multiply(&a.words, &right, right.len()),
            _ => self.sum(op, &a.words, &right),
        };
        Scalar { words, bits: a.bits, promised }
    }

    /// `a` if `a cond b`, else `b`.
    fn extreme(&mut self, cond: IntCond, a: &Scalar, b: &Scalar) -> Words {
        let extension = self.comparable(cond, a, b);
        let (a, b) = (self.extended(a, extension), self.extended(b, extension));
        let wins = self.compare_words(cond, &a, &b);
        self.select_words(wins, &a, &b)
    }

    pub fn absolute(&mut self, a: &Scalar) -> Words {
        let a = self.extended(a, Sign);
        self.magnitude(&a).0
    }

    /// The wrapped result, and whether it differs from the true one.
    pub fn overflowing(&mut self, op: OverflowOp, a: &Scalar, b: &Scalar) -> (Scalar, Value) {
        use OverflowOp::*;
        if matches!(op, UMul | SMul) {
            let (extension, bits) = (signedness(op == SMul), (2 * a.bits).next_multiple_of(32));
            let (wide_a, wide_b) = (self.resize(a, bits, extension), self.resize(b, bits, extension));
            let product = self.wrapping(Mul, Flags::NONE, &wide_a, &wide_b);
            let result = self.resize(&product, a.bits, Any);
            let restored = self.resize(&result, bits, extension);
            return (result, self.compare_integers(IntCond::Ne, &product, &restored));
        }
        let result = self.wrapping(if matches!(op, UAdd | SAdd) { Add } else { Sub }, Flags::NONE, a, b);
        let overflows = match op {
            UAdd => self.compare_integers(IntCond::Ult, &result, b),
            USub => self.compare_integers(IntCond::Ult, a, b),
            _ => {
                let changed = self.binary(Xor, result.top(), a.top());
                let opposed = self.binary(Xor, if op == SAdd { result.top() } else { a.top() }, b.top());
                let both = self.binary(And, changed, opposed);
                self.is_negative(&Scalar::new(Words::from_slice(&[both]), a.top_bits()))
            }
        };
        (result, overflows)
    }

    fn saturating(&mut self, op: BinaryOp, a: &Scalar, b: &Scalar) -> Words {
        let extension = signedness(matches!(op, SAddSat | SSubSat | SShlSat));
        let (result, overflows) = match op {
            UAddSat => self.overflowing(OverflowOp::UAdd, a, b),
            SAddSat => self.overflowing(OverflowOp::SAdd, a, b),
            USubSat => self.overflowing(OverflowOp::USub, a, b),
            SSubSat => self.overflowing(OverflowOp::SSub, a, b),
            _ => {
                let shifted = self.wrapping(Shl, Flags::NONE, a, b);
                let back = self.integer_binary(if op == SShlSat { AShr } else { LShr }, Flags::NONE, &shifted, b);
                (shifted, self.compare_integers(IntCond::Ne, &back, a))
            }
        };
        let mut limit = if op == USubSat { self.words(0, a.words.len()) } else { self.greatest(a.bits, extension) };
        if extension == Sign {
            // A signed result overflows on the side of zero where its first operand lies.
            let top = self.extend(a.top(), a.top_bits(), Sign);
            let sign = self.filler(top, Sign);
            limit.iter_mut().for_each(|word| *word = self.binary(Xor, *word, sign));
        }
        self.select_words(overflows, &limit, &result.words)
    }
}
