//! Improvements of allocated code.

use super::insts::{self, ADDIU, DIV, DIVU, Field, LWL, LWR, SWL, SWR, is_signed_half};
use super::regs::SP;
use crate::ir::Block;
use crate::machine::{Bytes, Effects, Function, InstId, Isa, Opcode, Operand};

/// How many instructions back a division looks for its twin.
const DIVISION_WINDOW: usize = 16;

pub(super) fn polish(isa: &Isa, function: &mut Function) {
    let divisions = function.insts.values().filter(|inst| matches!(inst.opcode, DIV | DIVU)).count();
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        if divisions > 1 {
            share_divisions(isa, function, block);
        }
        step_before_access(isa, function, block);
    }
}

/// The bytes that a load or store may touch.
pub(super) fn bytes(function: &Function, inst: InstId) -> Option<Bytes> {
    let opcode = function[inst].opcode;
    let &[_, Operand::Reg(base), Operand::Imm(offset), ..] = function.operands(inst) else { return None };
    if opcode.0 < Opcode::FIRST_OWN || insts::row(opcode).format.get(1) != Some(&Field::Address) {
        return None;
    }
    let (before, size) = match opcode {
        insts::LB | insts::LBU | insts::SB => (0, 1),
        insts::LH | insts::LHU | insts::SH => (0, 2),
        insts::LDC1 | insts::SDC1 => (0, 8),
        LWL | LWR | SWL | SWR => (3, 4),
        _ => (0, 4),
    };
    Some(Bytes { base: base.reg, start: offset - before, end: offset + size })
}

/// Drops a division whose quotient and remainder are still in LO and HI.
fn share_divisions(isa: &Isa, function: &mut Function, block: Block) {
    let mut place = 0;
    while let Some(&inst) = function.code[block].get(place) {
        let is_repeated = matches!(function[inst].opcode, DIV | DIVU) && {
            let (reads, writes) = function.units(isa, inst);
            let sources = |inst| function.operands(inst).iter().map(|operand| operand.reg());
            let mut earlier = function.code[block][..place].iter().rev().take(DIVISION_WINDOW);
            earlier.find(|&&other| function.units(isa, other).1.overlaps(reads | writes)).is_some_and(|&other| {
                function[other].opcode == function[inst].opcode && sources(other).eq(sources(inst))
            })
        };
        if is_repeated { function.code.retain(block, |&other| other != inst) } else { place += 1 }
    }
}

/// Where a branch tests a pointer that is stepped after its last access, steps it first. That frees the access for the
/// delay slot.
fn step_before_access(isa: &Isa, function: &mut Function, block: Block) {
    let code = &function.code[block];
    let Some(branch) =
        code.iter().rev().take(2).position(|&inst| isa.row(function[inst].opcode).info.effects.any(Effects::BRANCH))
    else {
        return;
    };
    // The step is tested directly, or by one comparison.
    for place in (1..code.len() - branch - 1).rev().take(2) {
        let (access, step) = (code[place - 1], code[place]);
        if let (ADDIU, &[Operand::Reg(to), Operand::Reg(from), Operand::Imm(amount)]) =
            (function[step].opcode, function.operands(step))
            && to.reg == from.reg
            && to.reg != SP
            && bytes(function, access).is_some_and(|bytes| bytes.base == to.reg)
            && let &[value, _, Operand::Imm(offset), ..] = function.operands(access)
            && value.reg() != Some(to.reg)
            && is_signed_half(offset - amount)
        {
            function.operands_mut(access)[2] = Operand::Imm(offset - amount);
            return function.code[block].swap(place - 1, place);
        }
    }
}
