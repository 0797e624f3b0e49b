//! The registers. Operands name whole registers; a row says which part of one it means.

use crate::ir::{Lane, Type};
use crate::regs::{Bank, Class, Reg};

pub const EAX: Reg = Reg(0);
pub const ECX: Reg = Reg(1);
pub const EDX: Reg = Reg(2);
pub const EBX: Reg = Reg(3);
pub const ESP: Reg = Reg(4);
pub const EBP: Reg = Reg(5);
pub const ESI: Reg = Reg(6);
pub const EDI: Reg = Reg(7);
pub const XMM: [Reg; 8] = [Reg(8), Reg(9), Reg(10), Reg(11), Reg(12), Reg(13), Reg(14), Reg(15)];
pub const EFLAGS: Reg = Reg(16);
/// The x87 stack, which holds nothing from one operation to the next.
pub const ST0: Reg = Reg(17);

pub const WORD: Class = Class(0);
pub const SINGLE: Class = Class(1);
pub const DOUBLE: Class = Class(2);
pub const VECTOR: Class = Class(3);
/// The word registers whose two low bytes have names.
pub const BYTE: Class = Class(4);

pub const WORD_NAMES: [&str; 8] = ["eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"];
pub const HALF_NAMES: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
pub const BYTE_NAMES: [&str; 8] = ["al", "cl", "dl", "bl", "ah", "ch", "dh", "bh"];
pub const XMM_NAMES: [&str; 8] = ["xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7"];

/// Whether a register is in [`BYTE`].
pub fn has_bytes(reg: Reg) -> bool {
    reg <= EBX
}

pub fn bank() -> Bank {
    let mut bank = Bank::builder();
    let words = bank.registers(WORD_NAMES);
    bank.registers(XMM_NAMES);
    bank.registers(["eflags", "st0"]);
    let (halves, bytes) = (bank.registers(HALF_NAMES), bank.registers(BYTE_NAMES));
    for (number, (&word, &half)) in words.iter().zip(&halves).enumerate() {
        bank.extends(word, &[("lo16", half)]);
        if has_bytes(word) {
            bank.made_of(half, &[("lo8", bytes[number]), ("hi8", bytes[number + 4])]);
        }
    }
    // `ecx` is the last of the caller-saved ones since shifts want it, and `ebp` as a base needs a displacement.
    bank.class("word", &[Type::I32], [EAX, EDX, ECX, EBX, ESI, EDI, EBP]);
    bank.class("single", &[Type::F32], XMM);
    bank.class("double", &[Type::F64], XMM);
    bank.class("vector", &[Type::Vector(Lane::Int(32), 4)], XMM);
    bank.class("byte", &[Type::I32], [EAX, EDX, ECX, EBX]);
    bank.build().expect("the bank is well formed")
}
