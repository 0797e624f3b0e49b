//! Replaces pseudo-instructions with real ones, and fits each block's branches to the block that follows it.

use super::thread::Threader;
use crate::ir::Block;
use crate::machine::{Effects, Function, InstId, Opcode, Operand, Rewriter, Target};

/// Lowers the blocks of [`Function::layout`].
pub fn run(target: &dyn Target, function: &mut Function, threader: &Threader, buffer: &mut Vec<InstId>) {
    let isa = target.isa();
    for index in 0..function.layout.len() {
        let (block, next) = (function.layout[index], function.layout.get(index + 1).copied());
        let mut out = Rewriter::new(function, block, buffer);
        while let Some(inst) = out.take() {
            match out.function[inst].opcode {
                Opcode::PHIS => {}
                Opcode::ENTRY | Opcode::BARRIER | Opcode::UNREACHABLE => out.keep(inst),
                Opcode::JUMP => end_block(target, &mut out, inst, next, &threader.edges[block]),
                opcode if isa.row(opcode).info.effects.any(Effects::PSEUDO) => target.lower(inst, &mut out),
                _ => out.keep(inst),
            }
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
