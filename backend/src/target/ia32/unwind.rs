//! What an unwinder must know of instructions.

use gimli::X86;
use gimli::write::CallFrameInstruction as Step;

use super::insts::*;
use super::regs::ESP;
use crate::emit::FrameFormat;
use crate::machine::Operand::{Imm, Reg};
use crate::machine::{Function, InstId, Sum};

pub(super) const FRAMES: FrameFormat = FrameFormat {
    return_address: X86::RA,
    code_factor: 1,
    is_absolute: false,
    at_entry: &[Step::Cfa(X86::ESP, 4), Step::Offset(X86::RA, -4)],
};

#[inline]
pub fn sum(function: &Function, inst: InstId) -> Option<Sum> {
    match (function[inst].opcode, function.operands(inst)) {
        (PUSH | PUSH_LOAD | CALL_NEXT, _) => Some(Sum::of(ESP, ESP, -4)),
        (POP, _) => Some(Sum::of(ESP, ESP, 4)),
        // Its callee pops a word.
        (CALL | CALL_VIA | CALL_VIA_LOAD, [.., Reg(last)]) if last.reg == ESP => Some(Sum::of(ESP, ESP, 4)),
        (ADD | LEA, &[Reg(to), Reg(from), Imm(number)]) => Some(Sum::of(to.reg, from.reg, number)),
        (SUB, &[Reg(to), Reg(from), Imm(number)]) => Some(Sum::of(to.reg, from.reg, number.wrapping_neg())),
        (MOV, &[Reg(to), Reg(from)]) => Some(Sum::of(to.reg, from.reg, 0)),
        _ => None,
    }
}
