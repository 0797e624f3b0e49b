//! The registers. FPXX code runs whether or not a double covers the odd single beside it, so it names no odd single.

use crate::ir::Type;
use crate::regs::{Bank, Class, Reg};

/// A general register.
pub const fn r(number: u8) -> Reg {
    Reg(number)
}

/// A single-precision register.
pub const fn f(number: u8) -> Reg {
    Reg(32 + number)
}

/// The double-precision register that starts at the even single of that number.
pub const fn d(number: u8) -> Reg {
    Reg(64 + number / 2)
}

/// The constant zero.
pub const ZERO: Reg = r(0);
/// The register that assemblers keep for their macros, of which we use none.
pub const AT: Reg = r(1);
/// The first result register.
pub const V0: Reg = r(2);
/// The register in which position-independent code expects its own address.
pub const T9: Reg = r(25);
/// The global pointer.
pub const GP: Reg = r(28);
/// The stack pointer.
pub const SP: Reg = r(29);
/// The frame pointer.
pub const FP: Reg = r(30);
/// The return address.
pub const RA: Reg = r(31);
/// The high word of a product, or a remainder.
pub const HI: Reg = Reg(80);
/// The low word of a product, or a quotient.
pub const LO: Reg = Reg(81);
/// The outcome of a float comparison.
pub const FCC: Reg = Reg(82);

/// Words.
pub const GPR: Class = Class(0);
/// Singles.
pub const SINGLE: Class = Class(1);
/// Doubles.
pub const DOUBLE: Class = Class(2);

#[rustfmt::skip]
pub(super) const NAMES: [&str; 32] = [
    "zero", "at", "v0", "v1", "a0", "a1", "a2", "a3", "t0", "t1", "t2", "t3", "t4", "t5", "t6", "t7",
    "s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7", "t8", "t9", "k0", "k1", "gp", "sp", "fp", "ra",
];

/// The class of a register that an instruction can name, and its number there.
#[inline]
pub(super) fn numbered(reg: Reg) -> Option<(Class, u32)> {
    match u32::from(reg.0) {
        number @ 0..32 => Some((GPR, number)),
        number @ 32..64 if number % 2 == 0 => Some((SINGLE, number - 32)),
        number @ 64..80 => Some((DOUBLE, 2 * (number - 64))),
        _ => None,
    }
}

pub(super) fn bank() -> Bank {
    let mut bank = Bank::builder();
    for (reg, name) in bank.registers(NAMES).into_iter().zip(NAMES) {
        for other in [format!("${name}"), format!("${}", reg.0), format!("r{}", reg.0)] {
            bank.other_name(reg, other);
        }
    }
    bank.other_name(FP, "s8");
    let singles = bank.numbered("f", 0..32);
    let doubles = bank.numbered("d", 0..16);
    bank.registers(["hi", "lo", "fcc0"]);
    for (&double, halves) in doubles.iter().zip(singles.chunks(2)) {
        bank.made_of(double, &[("sub_lo", halves[0]), ("sub_hi", halves[1])]);
    }
    // Under o32 any callee may destroy `gp`, and only some calls expect a value in it. `ra` costs a save.
    let words = [1, 3, 2].into_iter().chain(8..16).chain([24, 28, 25, 7, 6, 5, 4, 31]).chain(16..24).chain([30]);
    bank.class("gpr", &[Type::I32], words.map(r));
    bank.class("single", &[Type::F32], (0..32).step_by(2).map(f));
    bank.class("double", &[Type::F64], doubles);
    bank.build().expect("the declaration is consistent")
}
