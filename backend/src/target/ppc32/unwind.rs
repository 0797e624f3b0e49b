//! What an unwinder must know of instructions.

use gimli::Register;
use gimli::write::CallFrameInstruction as Step;

use super::insts::*;
use crate::emit::FrameFormat;
use crate::machine::Operand::{Imm, Reg};
use crate::machine::{Function, InstId, Sum};

pub(super) const FRAMES: FrameFormat = FrameFormat {
    return_address: Register(65),
    code_factor: 4,
    is_absolute: false,
    at_entry: &[Step::Cfa(Register(1), 0)],
};

#[inline]
pub(super) fn sum(function: &Function, inst: InstId) -> Option<Sum> {
    Some(match (function[inst].opcode, function.operands(inst)) {
        (ADDI | ORI, &[Reg(to), Reg(from), Imm(number)]) => Sum::of(to.reg, from.reg, number),
        (ADDIS, &[Reg(to), Reg(from), Imm(number)]) => Sum::of(to.reg, from.reg, number << 16),
        (MR, &[Reg(to), Reg(from)]) => Sum::of(to.reg, from.reg, 0),
        (LIS, &[Reg(to), Imm(number)]) => Sum { to: to.reg, terms: [None; 2], number: number << 16 },
        (STWU, &[_, Reg(base), Imm(number), _]) => Sum::of(base.reg, base.reg, number),
        (ADD, &[Reg(to), Reg(a), Reg(b)]) | (STWUX, &[_, Reg(a), Reg(b), Reg(to)]) => {
            Sum { to: to.reg, terms: [Some(a.reg), Some(b.reg)], number: 0 }
        }
        _ => return None,
    })
}
