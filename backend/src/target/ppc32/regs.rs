//! The registers. A float register holds a single or a double, and each condition field is made of four bits.

use crate::ir::Type;
use crate::regs::{Bank, Class, Reg};

/// A general register.
pub const fn r(number: u8) -> Reg {
    Reg(number)
}

/// A float register.
pub const fn f(number: u8) -> Reg {
    Reg(32 + number)
}

/// A bit of the condition register, counted from the most significant.
pub const fn cr_bit(number: u8) -> Reg {
    Reg(64 + number)
}

/// A field of the condition register.
pub const fn cr(number: u8) -> Reg {
    Reg(96 + number)
}

/// The register that reads as zero where it is a base.
pub const R0: Reg = r(0);
/// The stack pointer.
pub const SP: Reg = r(1);
/// The thread pointer.
pub const THREAD_POINTER: Reg = r(2);
/// Where the PLT expects the address of the global offset table.
pub const TABLE_POINTER: Reg = r(30);
/// What a prologue or epilogue uses for a far offset.
pub const SCRATCH: Reg = r(11);
/// What holds the target of an indirect tail call while the epilogue runs.
pub const TAIL_TARGET: Reg = r(12);
/// The frame pointer.
pub const FP: Reg = r(31);
/// The field that branches test and record forms set.
pub const CR0: Reg = cr(0);
/// The bit that tells a variadic function whether any argument is in a float register.
pub const HAS_FLOATS: Reg = cr_bit(6);
/// The carry.
pub const CA: Reg = Reg(104);
/// The link register.
pub const LR: Reg = Reg(105);
/// The count register.
pub const CTR: Reg = Reg(106);

/// Words.
pub const GPR: Class = Class(0);
/// The words that can be a base: all but `r0`.
pub const BASE: Class = Class(1);
/// Singles.
pub const SINGLE: Class = Class(2);
/// Doubles.
pub const DOUBLE: Class = Class(3);

/// Whether it is a float register.
pub(super) fn is_float(reg: Reg) -> bool {
    (f(0)..=f(31)).contains(&reg)
}

pub(super) fn bank() -> Bank {
    let mut bank = Bank::builder();
    bank.numbered("r", 0..32);
    bank.other_name(SP, "sp");
    bank.numbered("f", 0..32);
    let parts = ["lt", "gt", "eq", "un"];
    let bits = bank.registers((0..8).flat_map(|field| parts.map(|part| format!("cr{field}{part}"))));
    for (field, bits) in bank.numbered("cr", 0..8).into_iter().zip(bits.chunks(4)) {
        bank.made_of(field, &parts.into_iter().zip(bits.iter().copied()).collect::<Vec<_>>());
    }
    bank.registers(["ca", "lr", "ctr"]);

    let words = (3..13).chain([0]).chain((14..32).rev()).map(r);
    bank.class("gpr", &[Type::I32], words.clone());
    bank.class("base", &[Type::I32], words.filter(|&reg| reg != R0));
    let floats = (0..14).chain((14..32).rev()).map(f);
    bank.class("single", &[Type::F32], floats.clone());
    bank.class("double", &[Type::F64], floats);
    bank.build().expect("the declaration is consistent")
}
