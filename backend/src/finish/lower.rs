//! Replaces pseudo-instructions with real ones, and fits each block's branches to the block that follows it.

use super::thread::Threader;
use crate::ir::Block;
use crate::machine::{Effects, Function, InstId, Opcode, Operand, Rewriter, Target};

/// Lowers the blocks of [`Function::layout`], and tells whether any instruction is left for [`unseal`].
pub fn run(target: &dyn Target, function: &mut Function, threader: &Threader, buffer: &mut Vec<InstId>) -> bool {
    let (isa, mut has_sealed) = (target.isa(), false);
    for index in 0..function.layout.len() {
        let (block, next) = (function.layout[index], function.layout.get(index + 1).copied());
        let mut out = Rewriter::new(function, block, buffer);
        while let Some(inst) = out.take() {
            match out.function[inst].opcode {
                Opcode::PHIS => {}
                Opcode::ENTRY | Opcode::BARRIER | Opcode::UNREACHABLE => out.keep(inst),
                Opcode::JUMP => end_block(target, &mut out, inst, next, &threader.edges[block]),
                opcode if !isa.row(opcode).info.effects.any(Effects::PSEUDO) => out.keep(inst),
                opcode if isa.row(opcode).info.effects.any(Effects::SEALED) => {
                    has_sealed = true;
                    out.keep(inst);
                }
                _ => target.lower(inst, &mut out),
            }
        }
        out.finish();
    }
    has_sealed
}

/// Lowers the sealed instructions, once nothing moves any more.
pub fn unseal(target: &dyn Target, function: &mut Function, buffer: &mut Vec<InstId>) {
    for index in 0..function.layout.len() {
        let mut out = Rewriter::new(function, function.layout[index], buffer);
        while let Some(inst) = out.take() {
            let is_sealed = target.isa().row(out.function[inst].opcode).info.effects.any(Effects::SEALED);
            if is_sealed { target.lower(inst, &mut out) } else { out.keep(inst) }
        }
        out.finish();
    }
}

/// Drops the jump if it can. Otherwise the conditional branch before it takes the more frequent edge.
fn end_block(target: &dyn Target, out: &mut Rewriter<'_>, jump: InstId, next: Option<Block>, edges: &[(Block, f32)]) {
    let destination = |function: &Function, inst| function.operands(inst).last().and_then(|operand| operand.block());
    let is_branch =
        |function: &Function, inst: InstId| target.isa().row(function[inst].opcode).info.effects.any(Effects::BRANCH);
    let mut to = destination(out.function, jump);
    while out.out.pop_if(|&mut inst| is_branch(out.function, inst) && destination(out.function, inst) == to).is_some() {
    }
    if let Some(&branch) = out.out.last().filter(|&&inst| is_branch(out.function, inst) && to != next) {
        let taken = destination(out.function, branch);
        let frequency = |block| edges.iter().find(|edge| Some(edge.0) == block).map(|edge| edge.1);
        if taken == next || frequency(to) > frequency(taken) {
            target.invert_branch(out.function, branch);
            if let (Some(operand), Some(to)) = (out.function.operands_mut(branch).last_mut(), to) {
                *operand = Operand::Block(to);
            }
            to = taken;
        }
    }
    if let Some(to) = to.filter(|_| to != next) {
        out.emit(target.isa().jump, &[Operand::Block(to)]);
    }
}
