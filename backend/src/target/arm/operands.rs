//! What an operand can hold: conditions, shifts, address modes and immediates.

use crate::ir::{FloatCond, IntCond};
use crate::machine::Operand;

/// When an instruction runs. It is kept in [`Inst::variant`](crate::machine::Inst), as its code xor that of "always".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cond(pub u8);

impl Cond {
    pub(super) const ALWAYS: Cond = Cond(0);
    pub(super) const GT: Cond = Cond(2);
    pub(super) const LE: Cond = Cond(3);
    pub(super) const GE: Cond = Cond(4);
    pub(super) const LT: Cond = Cond(5);
    pub(super) const HI: Cond = Cond(6);
    pub(super) const LS: Cond = Cond(7);
    pub(super) const VS: Cond = Cond(8);
    pub(super) const VC: Cond = Cond(9);
    pub(super) const MI: Cond = Cond(10);
    pub(super) const PL: Cond = Cond(11);
    pub(super) const HS: Cond = Cond(12);
    pub(super) const LO: Cond = Cond(13);
    pub(super) const EQ: Cond = Cond(14);
    pub(super) const NE: Cond = Cond(15);

    /// The condition that holds when this one does not.
    pub(super) fn inverse(self) -> Cond {
        Cond(self.0 ^ 1)
    }

    /// Its suffix in assembly, if it is a condition at all.
    pub(super) fn suffix(self) -> Option<&'static str> {
        let suffixes = ["", "", "gt", "le", "ge", "lt", "hi", "ls", "vs", "vc", "mi", "pl", "hs", "lo", "eq", "ne"];
        suffixes.get(usize::from(self.0)).copied().filter(|_| self.0 != 1)
    }

    /// Its four bits in an encoding.
    pub(super) fn code(self) -> u32 {
        u32::from(self.0 ^ 14)
    }

    /// Whether `other` holds for all flags for which this one does.
    pub(super) fn implies(self, other: Cond) -> bool {
        let is_stricter = |a, b| matches!((a, b), (Cond::HI, Cond::HS | Cond::NE) | (Cond::GT, Cond::GE | Cond::NE));
        self == other || is_stricter(self, other) || is_stricter(other.inverse(), self.inverse())
    }

    /// Whether it reads only the sign and zero flags, which every flag-setting instruction takes from its result.
    pub(super) fn tests_result(self) -> bool {
        matches!(self, Cond::EQ | Cond::NE | Cond::MI | Cond::PL)
    }

    /// The condition after `cmp`.
    pub(super) fn of_int(cond: IntCond) -> Cond {
        [Cond::EQ, Cond::NE, Cond::LO, Cond::HS, Cond::HI, Cond::LS, Cond::LT, Cond::GE, Cond::GT, Cond::LE]
            [cond as usize]
    }

    /// The condition after `vcmp`; for `One` and `Ueq`, once an unordered outcome has set the zero flag.
    pub(super) fn of_float(cond: FloatCond) -> Cond {
        match cond {
            FloatCond::Oeq | FloatCond::Ueq => Cond::EQ,
            FloatCond::One | FloatCond::Une => Cond::NE,
            FloatCond::Ogt => Cond::GT,
            FloatCond::Oge => Cond::GE,
            FloatCond::Olt => Cond::MI,
            FloatCond::Ole => Cond::LS,
            FloatCond::Ord => Cond::VC,
            FloatCond::Uno => Cond::VS,
            FloatCond::Ugt => Cond::HI,
            FloatCond::Uge => Cond::PL,
            FloatCond::Ult => Cond::LT,
            FloatCond::Ule => Cond::LE,
            FloatCond::False | FloatCond::True => unreachable!("legalisation folds constant comparisons"),
        }
    }
}

/// The bits of a *modifier*: the `Imm` that may follow a shifted register or the offset of an address. Each stands
/// where the encoding has it.
pub mod modifier {
    /// Shift left.
    pub const LSL: i32 = 0;
    /// Shift right, filling with zeros.
    pub const LSR: i32 = 1 << 5;
    /// Shift right, filling with the sign.
    pub const ASR: i32 = 2 << 5;
    /// Rotate right.
    pub const ROR: i32 = 3 << 5;
    /// The amount is the register in the next operand.
    pub const BY_REGISTER: i32 = 1 << 4;
    /// The index is subtracted.
    pub const SUBTRACT: i32 = 1 << 23;
    /// The address is also written to the base, which the next operand defines.
    pub const PRE_INDEX: i32 = 1 << 21;
    /// The access is at the base itself, which the next operand then defines as base plus offset.
    pub const POST_INDEX: i32 = 1 << 24;

    /// A shift of that kind by a constant.
    pub const fn shift(kind: i32, amount: u32) -> i32 {
        kind | (amount as i32) << 7
    }

    /// The kind and the constant amount of a modifier's shift.
    pub const fn shift_of(modifier: i32) -> (i32, u32) {
        (modifier & ROR, (modifier >> 7) as u32 & 31)
    }
}

/// The twelve bits that stand for a byte rotated right by an even amount. Like GNU as, it rotates as little as it can.
#[inline]
pub(super) fn rotated_byte(value: i32) -> Option<u32> {
    let value = value as u32;
    if value <= 0xff {
        return Some(value);
    }
    let rotations = [32 - (value.trailing_zeros() & !1), 2, 4, 6];
    rotations.into_iter().find(|&by| value.rotate_left(by) <= 0xff).map(|by| by << 7 | value.rotate_left(by))
}

/// Whether a data-processing instruction takes the number as it is.
#[inline]
pub(super) fn is_immediate(value: i32) -> bool {
    rotated_byte(value).is_some()
}

/// Immediates with no bit in common that add up to `value`: at most four, and none for zero.
pub(super) fn chunks(mut value: i32) -> impl Iterator<Item = i32> + Clone {
    std::iter::from_fn(move || {
        (value != 0).then(|| {
            let chunk = if is_immediate(value) { value } else { value & 0xff << (value.trailing_zeros() & !1) };
            value ^= chunk;
            chunk
        })
    })
}

/// The number that the byte of a `vmov` immediate stands for: a sign, three bits of exponent and four of fraction.
pub(super) fn expand_float(byte: u8) -> f64 {
    let exponent = i32::from(byte >> 4 & 7 ^ 4) - 3;
    let magnitude = f64::from(16 + (byte & 15)) / 16.0 * 2f64.powi(exponent);
    if byte & 0x80 == 0 { magnitude } else { -magnitude }
}

/// The byte with which `vmov` makes a number.
pub(super) fn float_byte(value: f64) -> Option<u8> {
    let bits = value.to_bits();
    let byte = (bits >> 56) as u8 & 0x80 | (bits >> 48) as u8 & 0x7f;
    (expand_float(byte) == value).then_some(byte)
}

/// Reads a list of operands from the front.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a [Operand]);

impl Cursor<'_> {
    /// Takes the next operand; past the end it is `Absent`.
    #[inline]
    pub fn next(&mut self) -> Operand {
        self.0.split_off_first().copied().unwrap_or(Operand::Absent)
    }

    /// Takes a modifier if one is next.
    #[inline]
    pub fn modifier(&mut self) -> i32 {
        let Some(&Operand::Imm(modifier)) = self.0.first() else { return 0 };
        self.next();
        modifier
    }
}
