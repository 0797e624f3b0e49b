//! Improves the code in its final order.
//!
//! Requires: real instructions, with the flags dead between blocks.
//! Ensures: the same behaviour in fewer instructions. The flags may be live into a block with one predecessor.

mod flags;
mod indexing;
mod multiple;
mod predicate;
mod stack;

use cranelift_entity::EntityRef;

use super::ISA;
use super::insts::*;
use crate::ir::Block;
use crate::machine::{Function, InstId, Operand, Rewriter};
use crate::regs::Units;

/// How many instructions a rewrite looks back for its partner.
const WINDOW: usize = 8;

pub(super) fn polish(function: &mut Function, buffer: &mut Vec<InstId>) {
    let mut predecessors = vec![0; function.blocks().len()];
    let edges = function.layout.iter().flat_map(|&block| &function.successors[block]);
    for block in edges.chain(&function.data.labels).chain([&Block::ENTRY]) {
        predecessors[block.index()] += 1;
    }
    // The only predecessor of a block, once it is polished itself.
    let mut before: Vec<Option<Block>> = vec![None; predecessors.len()];
    for position in 0..function.layout.len() {
        let block = function.layout[position];
        combine(Rewriter::new(function, block, buffer), before[block.index()]);
        multiple::merge(function, block, buffer);
        for next in function.successors[block].iter().filter(|next| predecessors[next.index()] == 1) {
            before[next.index()] = Some(block);
        }
    }
    predicate::convert(function, predecessors, buffer);
}

/// Lets each instruction of a block join one before it.
fn combine(mut out: Rewriter<'_>, predecessor: Option<Block>) {
    while let Some(inst) = out.take() {
        let opcode = out.function[inst].opcode;
        let is_absorbed = match opcode {
            SBCS | RSCS | CMP_IF | VMRS => flags::absorb_long_test(&mut out, inst, predecessor),
            _ if out.function[inst].variant != 0 => false,
            CMP | CMN | TST => flags::is_redundant(&out, &[inst], predecessor) || flags::absorb_compare(&mut out, inst),
            ADD | SUB => stack::absorb_allocation(&mut out, inst) || indexing::absorb_step(&mut out, inst),
            LDR | LDRB | LDRH | LDRSB | LDRSH | STR | STRB | STRH => indexing::absorb_access(&mut out, inst),
            RETURN | TAIL_B | TAIL_BX => stack::absorb_return(&mut out, inst),
            _ => false,
        };
        if !is_absorbed {
            if opcode == SUB && out.function[inst].variant == 0 {
                flags::absorb_earlier_compare(&mut out, inst);
            }
            out.keep(inst);
        }
    }
    out.finish();
}

/// The last instructions of the new list with their places in it, the latest first.
fn recent<'a>(out: &'a Rewriter<'_>) -> impl Iterator<Item = (usize, InstId)> + 'a {
    out.out.iter().copied().enumerate().rev().take(WINDOW)
}

/// The units that an instruction reads, and those that it writes.
#[inline]
fn units(function: &Function, inst: InstId) -> (Units, Units) {
    function.units(&ISA, inst)
}

/// Whether two lists name the same registers and numbers.
fn is_same(a: &[Operand], b: &[Operand]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b || a.reg().is_some() && a.reg() == b.reg())
}
