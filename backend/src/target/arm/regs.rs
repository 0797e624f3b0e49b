//! The registers. `d0` to `d15` are pairs of singles, each quad is a pair of doubles, and `d16` to `d31` have no halves.

use crate::ir::{Align, Lane, Type};
use crate::regs::{Bank, Class, Reg};

/// A core register.
pub const fn r(number: u8) -> Reg {
    Reg(number)
}

/// A single-precision register.
pub const fn s(number: u8) -> Reg {
    Reg(16 + number)
}

/// A double-precision register.
pub const fn d(number: u8) -> Reg {
    Reg(48 + number)
}

/// A quad register.
pub const fn q(number: u8) -> Reg {
    Reg(82 + number)
}

/// The frame pointer.
pub const FP: Reg = r(11);
/// The register that a linker's veneer may destroy between a call and its callee.
pub const IP: Reg = r(12);
/// The stack pointer.
pub const SP: Reg = r(13);
/// The link register.
pub const LR: Reg = r(14);
/// The program counter.
pub const PC: Reg = r(15);
/// The condition flags.
pub const APSR: Reg = Reg(80);
/// The flags of a float comparison.
pub const FPSCR: Reg = Reg(81);

/// Words.
pub const GPR: Class = Class(0);
/// Singles.
pub const SPR: Class = Class(1);
/// Doubles.
pub const DPR: Class = Class(2);
/// Vectors.
pub const QPR: Class = Class(3);

/// The alternative order for a machine without `d16` to `d31`.
pub const WITHOUT_D32: usize = 1;
/// The alternative order that leaves those to vectors.
pub const WITH_VECTORS: usize = 2;

/// A register's kind and its number in an encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Numbered {
    Core(u32),
    Single(u32),
    Double(u32),
    Quad(u32),
    Other,
}

impl Numbered {
    #[inline]
    pub fn of(reg: Reg) -> Numbered {
        match u32::from(reg.0) {
            number @ 0..=14 => Numbered::Core(number),
            number @ 16..48 => Numbered::Single(number - 16),
            number @ 48..80 => Numbered::Double(number - 48),
            number @ 82..98 => Numbered::Quad(number - 82),
            _ => Numbered::Other,
        }
    }
}

pub(super) fn bank() -> Bank {
    let mut bank = Bank::builder();
    bank.numbered("r", 0..13);
    bank.registers(["sp", "lr", "pc"]);
    for (reg, name) in [(r(9), "sb"), (r(10), "sl"), (FP, "fp"), (IP, "ip"), (SP, "r13"), (LR, "r14"), (PC, "r15")] {
        bank.other_name(reg, name);
    }
    let singles = bank.numbered("s", 0..32);
    let doubles = bank.numbered("d", 0..32);
    bank.registers(["apsr", "fpscr"]);
    let quads = bank.numbered("q", 0..16);
    let pairs = bank.registers((0..12).step_by(2).map(|even| format!("r{even}_r{}", even + 1)));
    let words: Vec<Reg> = (0..12).map(r).collect();
    for (wholes, halves, [low, high]) in [
        (&doubles, &singles, ["ssub_0", "ssub_1"]),
        (&quads, &doubles, ["dsub_0", "dsub_1"]),
        (&pairs, &words, ["gsub_0", "gsub_1"]),
    ] {
        for (&whole, halves) in wholes.iter().zip(halves.chunks(2)) {
            bank.made_of(whole, &[(low, halves[0]), (high, halves[1])]);
        }
    }
    bank.compose("dsub_1", "ssub_0", "ssub_2");
    bank.compose("dsub_1", "ssub_1", "ssub_3");

    bank.class("gpr", &[Type::I32], [0, 1, 2, 3, 12, 14].into_iter().chain(4..12).map(r));
    bank.class("spr", &[Type::F32], singles);
    // The doubles that block no single come first.
    bank.class("dpr", &[Type::F64], (16..32).chain(0..16).map(d))
        .alternative_order((0..16).map(d))
        .alternative_order((0..16).map(d))
        .spill(8, Align::WORD);
    bank.class("qpr", &[Type::Vector(Lane::Int(32), 4)], (8..16).map(q))
        .alternative_order([])
        .sub_register_class("dsub_0", DPR)
        .sub_register_class("dsub_1", DPR)
        .spill(16, Align::WORD);
    bank.class("gprpair", &[Type::I64], pairs)
        .sub_register_class("gsub_0", GPR)
        .sub_register_class("gsub_1", GPR)
        .not_allocatable();
    bank.build().expect("the declaration is consistent")
}
