//! Each machine's registers as its ABI divides them, under Unicorn's numbers.

use std::ops::RangeInclusive;

use affirm_backend::ir::Arch;
use unicorn_engine::{RegisterARM, RegisterMIPS, RegisterPPC, RegisterX86};

use super::ram::THREAD_POINTER;

pub const ARM_R0: i32 = RegisterARM::R0 as i32;
pub const PPC_R0: i32 = RegisterPPC::R0 as i32;
pub const MIPS_R0: i32 = RegisterMIPS::R0 as i32;
pub const MIPS_T9: i32 = MIPS_R0 + 25;

const WORD: u64 = u32::MAX as u64;

/// A register, or some bits of one.
pub struct Register {
    pub name: String,
    pub id: i32,
    /// The bits that are filled with junk, and the value of the others.
    pub junk: u64,
    pub fixed: u64,
    /// The bits that a function must preserve.
    pub preserved: u64,
}

pub struct Registers {
    pub stack_pointer: i32,
    pub program_counter: i32,
    /// Where a call leaves the return address, unless that is the stack.
    pub link: Option<i32>,
    /// Where the PLT expects the address of the global offset table, if it does.
    pub table_pointer: Option<i32>,
    /// The alignment of the stack pointer before a call.
    pub stack_align: u32,
    pub callee_saved: Vec<Register>,
    pub caller_saved: Vec<Register>,
}

fn plain(name: &str, id: impl Into<i32>, bits: u64) -> Register {
    Register { name: name.into(), id: id.into(), junk: bits, fixed: 0, preserved: bits }
}

/// A register whose value the ABI fixes.
fn control(name: &str, id: impl Into<i32>, fixed: u64, preserved: u64) -> Register {
    Register { name: name.into(), id: id.into(), junk: 0, fixed, preserved }
}

/// Numbered registers, given the id of number zero.
fn bank(prefix: &str, zero: impl Into<i32>, numbers: RangeInclusive<i32>, bits: u64) -> Vec<Register> {
    let zero = zero.into();
    numbers.map(|number| plain(&format!("{prefix}{number}"), zero + number, bits)).collect()
}

fn joined<const N: usize>(groups: [Vec<Register>; N]) -> Vec<Register> {
    groups.into_iter().flatten().collect()
}

impl Registers {
    pub fn of(arch: Arch) -> Registers {
        match arch {
            Arch::Ia32 => ia32(),
            Arch::Arm => arm(),
            Arch::Ppc32 => ppc32(),
            Arch::Mips | Arch::Mipsel => mips(),
        }
    }
}

/// The XMM registers, all caller-saved, are too wide for this table.
fn ia32() -> Registers {
    use RegisterX86::*;
    const ARITHMETIC_FLAGS: u64 = 0x8d5;
    const DIRECTION_FLAG: u64 = 0x400;
    Registers {
        stack_pointer: ESP.into(),
        program_counter: EIP.into(),
        link: None,
        table_pointer: Some(EBX.into()),
        stack_align: 16,
        callee_saved: vec![
            plain("ebx", EBX, WORD),
            plain("esi", ESI, WORD),
            plain("edi", EDI, WORD),
            plain("ebp", EBP, WORD),
            control("the x87 control word", FPCW, 0x37f, 0xf3f),
            control("mxcsr", MXCSR, 0x1f80, 0xffc0),
            control("the direction flag", EFLAGS, 0, DIRECTION_FLAG),
        ],
        caller_saved: vec![
            plain("eax", EAX, WORD),
            plain("ecx", ECX, WORD),
            plain("edx", EDX, WORD),
            plain("eflags", EFLAGS, ARITHMETIC_FLAGS),
        ],
    }
}

fn arm() -> Registers {
    use RegisterARM::*;
    Registers {
        stack_pointer: SP.into(),
        program_counter: PC.into(),
        link: Some(LR.into()),
        table_pointer: None,
        stack_align: 8,
        callee_saved: joined([
            bank("r", R0, 4..=11, WORD),
            bank("d", D0, 8..=15, u64::MAX),
            vec![control("fpscr", FPSCR, 0, 0x07f7_0000)],
        ]),
        caller_saved: joined([
            bank("r", R0, 0..=3, WORD),
            bank("d", D0, 0..=7, u64::MAX),
            bank("d", D0, 16..=31, u64::MAX),
            vec![plain("ip", R12, WORD), plain("lr", LR, WORD), plain("apsr", APSR_NZCV, 0xf000_0000)],
        ]),
    }
}

fn ppc32() -> Registers {
    use RegisterPPC::*;
    Registers {
        stack_pointer: R1.into(),
        program_counter: PC.into(),
        link: Some(LR.into()),
        table_pointer: Some(R30.into()),
        stack_align: 16,
        callee_saved: joined([
            bank("r", R0, 13..=31, WORD),
            bank("f", FPR0, 14..=31, u64::MAX),
            bank("cr", CR0, 2..=4, 15),
            vec![control("r2", R2, THREAD_POINTER.into(), WORD), control("fpscr", FPSCR, 0, 0xff)],
        ]),
        caller_saved: joined([
            bank("r", R0, 3..=12, WORD),
            bank("f", FPR0, 0..=13, u64::MAX),
            bank("cr", CR0, 0..=1, 15),
            bank("cr", CR0, 5..=7, 15),
            vec![plain("r0", R0, WORD), plain("lr", LR, WORD), plain("ctr", CTR, WORD)],
        ]),
    }
}

/// With FR=0, in which each float register has 32 bits.
fn mips() -> Registers {
    use RegisterMIPS::*;
    Registers {
        stack_pointer: R29.into(),
        program_counter: PC.into(),
        link: Some(R31.into()),
        table_pointer: Some(R28.into()),
        stack_align: 8,
        callee_saved: joined([
            bank("$", R0, 16..=23, WORD),
            bank("$f", F0, 20..=31, WORD),
            vec![plain("$30", R30, WORD), control("fcsr", FCSR, 0, 0x0100_0f83)],
        ]),
        caller_saved: joined([
            bank("$", R0, 1..=15, WORD),
            bank("$", R0, 24..=28, WORD),
            bank("$f", F0, 0..=19, WORD),
            vec![plain("$31", R31, WORD), plain("hi", HI, WORD), plain("lo", LO, WORD)],
        ]),
    }
}
