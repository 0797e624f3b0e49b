//! Lets `push` and `pop` also move the stack pointer over a small frame, and `pop` return.

use super::units;
use crate::machine::{Function, InstId, Opcode, Operand, Rewriter};
use crate::target::arm::ISA;
use crate::target::arm::insts::*;
use crate::target::arm::lower::Operands;
use crate::target::arm::regs::{LR, PC, SP, r};

/// The most words of a frame that are worth a transfer each: two take one cycle, as the addition does.
const MOST_PADDING: u32 = 2;

/// The number of words, if the instruction is `opcode sp, sp, #n` for a small frame.
fn small_frame(function: &Function, inst: InstId, opcode: Opcode) -> Option<u32> {
    let &[to, from, Operand::Imm(bytes)] = function.operands(inst) else { return None };
    let words = bytes as u32 / 4;
    let moves_stack = function[inst].opcode == opcode && to.reg() == Some(SP) && from.reg() == Some(SP);
    (moves_stack && words <= MOST_PADDING).then_some(words)
}

/// The last instruction of the new list and its mask, if it is that row.
fn last_transfer(out: &Rewriter<'_>, opcode: Opcode) -> Option<(InstId, i32)> {
    let inst = *out.out.last().filter(|&&inst| out.function[inst].opcode == opcode)?;
    Some((inst, out.function.operands(inst)[0].imm()?))
}

/// A mask of the highest argument registers, which lie below every saved one.
fn padding(words: u32) -> i32 {
    0xf0 >> words & 0xf
}

/// Pushes registers whose content does not matter in place of a subtraction from the stack pointer.
pub(super) fn absorb_allocation(out: &mut Rewriter<'_>, inst: InstId) -> bool {
    let Some(words) = small_frame(out.function, inst, SUB) else { return false };
    let Some((push, mask)) = last_transfer(out, PUSH).filter(|(_, mask)| mask & 0xf == 0) else { return false };
    out.function.operands_mut(push)[0] = Operand::Imm(mask | padding(words));
    true
}

/// Pops a small frame into registers that `exit` does not read, and if it is a return, the return address into `pc`.
pub(super) fn absorb_return(out: &mut Rewriter<'_>, exit: InstId) -> bool {
    let Some((pop, mut mask)) = last_transfer(out, POP) else { return false };
    let mut operands = Operands::from_slice(out.function.operands(pop));
    if let [.., release, _] = out.out[..]
        && let Some(words) = small_frame(out.function, release, ADD)
        && let junk = (4 - words..4).map(|number| r(number as u8))
        && junk.clone().all(|reg| !units(out.function, exit).0.overlaps(ISA.bank.units(reg)))
    {
        mask |= padding(words);
        operands.extend(junk.map(Operand::def_reg));
        out.out.remove(out.out.len() - 2);
    }
    let returns = out.function[exit].opcode == RETURN && mask & 1 << LR.0 != 0;
    if returns {
        mask ^= 1 << LR.0 | 1 << PC.0;
        operands.extend_from_slice(out.function.operands(exit));
        out.function[pop].opcode = POP_RETURN;
    }
    operands[0] = Operand::Imm(mask);
    out.function.set_operands(pop, &operands);
    returns
}
