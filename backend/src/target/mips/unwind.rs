//! What an unwinder must know of instructions and registers.

use gimli::MIPS;
use gimli::write::CallFrameInstruction as Step;
use smallvec::{SmallVec, smallvec};

use super::insts::*;
use super::regs::{DOUBLE, ZERO, numbered};
use crate::emit::FrameFormat;
use crate::machine::Operand::{Imm, Reg};
use crate::machine::{Function, InstId, Sum};
use crate::regs;

pub(super) const FRAMES: FrameFormat = FrameFormat {
    return_address: MIPS::RA,
    code_factor: 1,
    is_absolute: true,
    at_entry: &[Step::CfaRegister(MIPS::SP)],
};

#[inline]
pub(super) fn sum(function: &Function, inst: InstId) -> Option<Sum> {
    let (to, terms, number) = match (function[inst].opcode, function.operands(inst)) {
        (ADDIU | ORI, &[Reg(to), Reg(from), Imm(number)]) => (to, [from.reg, ZERO], number),
        (ADDU, &[Reg(to), Reg(a), Reg(b)]) => (to, [a.reg, b.reg], 0),
        (LUI, &[Reg(to), Imm(number)]) => (to, [ZERO; 2], number << 16),
        _ => return None,
    };
    Some(Sum { to: to.reg, terms: terms.map(|term| (term != ZERO).then_some(term)), number })
}

/// Under FPXX a double is described as two singles, of which the even one holds its less significant word.
pub(super) fn dwarf_numbers(reg: regs::Reg, big_endian: bool) -> SmallVec<[u16; 2]> {
    const FIRST_SINGLE: u16 = 32;
    let Some((DOUBLE, even)) = numbered(reg) else { return smallvec![reg.0.into()] };
    [big_endian, !big_endian].map(|is_odd| FIRST_SINGLE + even as u16 + u16::from(is_odd)).into()
}
