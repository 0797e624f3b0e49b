//! What the table says of a row's operands and variant, and the numbers that stand in them.

use super::regs::{cr, cr_bit, f, r};
use crate::regs::Reg;

/// A row's operands, in the order of their assembly, and what its variant means. Operands after these only tell the
/// shared passes what else is read or written.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// One for each operand.
    pub fields: &'static [Field],
    /// What [`Inst::variant`](crate::machine::Inst) holds.
    pub variant: Variant,
}

/// What a row's variant holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    /// Zero.
    None,
    /// [`RECORD`] or zero.
    Record,
    /// The [`Cond`] under which it branches.
    Branch,
    /// The [`Cond`] under which it runs. Otherwise a branch skips it.
    Guard,
}

/// The variant that also compares the result with zero, into `cr0`. It is the last bit of the encoding too.
pub const RECORD: u8 = 1;

/// A run of registers that are numbered from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    /// The general registers.
    General,
    /// The float registers.
    Float,
    /// The bits of the condition register.
    Bit,
    /// Its fields.
    Condition,
}

impl File {
    /// Its first register, its length, and what stands before a number in assembly.
    pub const fn layout(self) -> (Reg, u8, &'static str) {
        match self {
            File::General => (r(0), 32, "%r"),
            File::Float => (f(0), 32, "%f"),
            File::Bit => (cr_bit(0), 32, ""),
            File::Condition => (cr(0), 8, "%cr"),
        }
    }

    /// The number of a register, if it is in this file.
    #[inline]
    pub fn number(self, reg: Reg) -> Option<u32> {
        let (first, count, _) = self.layout();
        Some(reg.0.wrapping_sub(first.0)).filter(|&number| number < count).map(u32::from)
    }
}

/// One operand of an encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// A register. Its number stands at each bit that is set in the mask.
    Register(File, u32),
    /// A general register other than `r0`.
    Base,
    /// A [`Field::Base`], or `Absent` for zero.
    BaseOrZero,
    /// A signed halfword, or the low piece of an address. It follows its base, and assembly has it first.
    Displacement,
    /// A signed halfword, or a piece of an address.
    Signed,
    /// An unsigned halfword, or a piece of an address.
    Unsigned,
    /// A number below 32 that starts at this bit.
    Five(u8),
    /// The same register as the operand at this index. It takes no room.
    Same(u8),
    /// A block within the row's reach.
    Target,
    /// A branch's distance in bytes from its own start.
    Distance,
    /// A symbol to branch to.
    Callee,
    /// The thread pointer as a second source, with the mark by which the linker finds the instruction.
    Thread,
}

/// The pieces of an address.
pub mod piece {
    /// `@l`: the low half.
    pub const LOW: u8 = 1;
    /// `@h`: the high half.
    pub const HIGH: u8 = 2;
    /// `@ha`: the high half that goes with a low half read as signed.
    pub const ADJUSTED: u8 = 3;
    /// The low half of its distance from the function's anchor.
    pub const DISTANCE_LOW: u8 = 4;
    /// The high half that goes with that.
    pub const DISTANCE_ADJUSTED: u8 = 5;
    /// `@got`: the offset of its entry in the global offset table.
    pub const ENTRY: u8 = 6;
    /// `@plt`: its stub.
    pub const STUB: u8 = 7;
    /// `@tprel@l`: the low half of its distance from the thread pointer.
    pub const THREAD_LOW: u8 = 8;
    /// `@tprel@ha`: the high half that goes with that.
    pub const THREAD_ADJUSTED: u8 = 9;
    /// `@got@tprel`: the offset of the entry that holds that distance.
    pub const THREAD_ENTRY: u8 = 10;
    /// `@tls`: marks the addition of that distance.
    pub const THREAD_MARK: u8 = 11;
    /// `@got@tlsgd`: the offset of the entry by which the dynamic linker finds it.
    pub const RESOLVER_ARGUMENT: u8 = 12;
    /// The stub of the function that takes that entry.
    pub const RESOLVER: u8 = 13;
}

/// That a bit of the condition register is set or clear: twice the bit's number, plus one for clear. A variant only
/// names the bits of `cr0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cond(pub u8);

impl Cond {
    /// Less.
    pub const LESS: Cond = Cond(0);
    /// Greater.
    pub const GREATER: Cond = Cond(2);
    /// Equal.
    pub const EQUAL: Cond = Cond(4);
    /// Unordered.
    pub const UNORDERED: Cond = Cond(6);
    /// How mnemonics spell the conditions on `cr0`.
    pub const NAMES: [&str; 8] = ["lt", "ge", "gt", "le", "eq", "ne", "un", "nu"];

    /// The condition that holds when this one does not.
    pub fn inverse(self) -> Cond {
        Cond(self.0 ^ 1)
    }

    /// The condition itself if `holds`, and else its inverse.
    pub fn is(self, holds: bool) -> Cond {
        Cond(self.0 ^ u8::from(!holds))
    }

    /// The same condition on another field than `cr0`.
    pub fn on(self, field: u8) -> Cond {
        Cond(self.0 + 8 * field)
    }

    /// Whether it holds when its bit is set.
    pub fn is_set(self) -> bool {
        self.0 & 1 == 0
    }

    /// The number of its bit.
    pub fn bit(self) -> u8 {
        self.0 >> 1
    }
}

/// Whether a number is a signed halfword.
#[inline]
pub(super) fn is_short(value: i32) -> bool {
    i16::try_from(value).is_ok()
}

/// The operands of an `addis` and an `addi` that together add `value`.
pub(super) fn signed_halves(value: i32) -> (i32, i32) {
    (value.wrapping_add(0x8000) >> 16, (value as i16).into())
}
