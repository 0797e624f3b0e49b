//! What is known of the bits of a word.
//!
//! These facts hold of the bits in the machine even where the source value is poison. They never rest on a flag such
//! as `nuw`, so `freeze` costs nothing and equal operations can be shared whatever their flags were.

use crate::ir::{BinaryOp, Extension};

/// Facts about one word.
#[derive(Clone, Copy, Debug)]
pub struct Known {
    /// The bits that are zero.
    pub zeros: u32,
    /// How many of the top bits are equal: at least 1.
    pub signs: u32,
}

/// A word with its low `bits` bits set.
pub fn low_mask(bits: u32) -> u32 {
    ((1u64 << bits.min(32)) - 1) as u32
}

impl Known {
    pub const NOTHING: Known = Known { zeros: 0, signs: 1 };

    fn new(zeros: u32, signs: u32) -> Known {
        Known { zeros, signs: signs.max(zeros.leading_ones()).clamp(1, 32) }
    }

    pub fn constant(word: u32) -> Known {
        Known::new(!word, word.leading_ones())
    }

    /// A word that is an integer of `bits` bits, extended.
    pub fn extended(bits: u32, extension: Extension) -> Known {
        match extension {
            Extension::Any => Known::NOTHING,
            Extension::Zero => Known::new(!low_mask(bits), 1),
            Extension::Sign => Known::new(0, 33 - bits),
        }
    }

    /// A multiple of a power of two.
    pub fn aligned(bytes: u32) -> Known {
        Known::new(bytes - 1, 1)
    }

    /// A word of at most `limit`, with `trailing` zeros at its low end.
    fn bounded(limit: u64, trailing: u32, signs: u32) -> Known {
        Known::new(!low_mask(64 - limit.leading_zeros()) | low_mask(trailing), signs)
    }

    /// The greatest unsigned value that the word can have.
    pub fn max(self) -> u32 {
        !self.zeros
    }

    /// The least and greatest signed values that the word can have.
    pub fn signed_range(self) -> (i32, i32) {
        let least = i32::MIN >> (self.signs - 1);
        if self.is_non_negative() { (0, self.max() as i32) } else { (least, !least) }
    }

    pub fn is_non_negative(self) -> bool {
        self.zeros >> 31 == 1
    }

    /// Whether the word is its low `bits` bits, extended.
    pub fn is_extended(self, bits: u32, extension: Extension) -> bool {
        match extension {
            Extension::Any => true,
            Extension::Zero => self.max() <= low_mask(bits),
            Extension::Sign => self.signs + bits > 32,
        }
    }

    /// What holds of a word that is one of two.
    pub fn either(self, other: Known) -> Known {
        Known { zeros: self.zeros & other.zeros, signs: self.signs.min(other.signs) }
    }

    /// What holds of `a op b`. `amount` is `b` if that is a constant.
    pub fn binary(op: BinaryOp, a: Known, b: Known, amount: Option<u32>) -> Known {
        use BinaryOp::*;
        let (max_a, max_b) = (u64::from(a.max()), u64::from(b.max()));
        let (low_a, low_b) = (a.zeros.trailing_ones(), b.zeros.trailing_ones());
        let signs = a.signs.min(b.signs);
        match (op, amount) {
            (Add, _) => Known::bounded(max_a + max_b, low_a.min(low_b), signs - 1),
            (Sub, _) => Known::bounded(u64::MAX, low_a.min(low_b), signs - 1),
            (Mul, _) => Known::bounded(max_a * max_b, low_a + low_b, (a.signs + b.signs).saturating_sub(33)),
            (And, _) => Known::new(a.zeros | b.zeros, signs),
            (Or | Xor, _) => a.either(b),
            (Shl, Some(by)) => Known::new(a.zeros << by | low_mask(by), a.signs.saturating_sub(by)),
            (LShr, Some(by)) => Known::new(!(a.max() >> by), 1),
            (AShr, Some(by)) => Known::new((a.zeros as i32 >> by) as u32, a.signs + by),
            (Shl, None) => Known::bounded(max_a << max_b.min(32), low_a, 1),
            (LShr | UDiv, _) => Known::bounded(max_a, 0, 1),
            (AShr, None) => Known::bounded(max_a, 0, a.signs),
            (URem, _) => Known::bounded(max_a.min(max_b), 0, 1),
            _ => Known::NOTHING,
        }
    }
}
