//! Gives the branches that do not reach their targets the long form, instructions their sizes and blocks their offsets.

use cranelift_entity::EntityRef;

use crate::ir::Block;
use crate::machine::{Form, Function, InstId, Target};
use crate::statistics::Statistics;

/// After this many rounds every branch that is left grows too, so that a cascade of them stays linear.
const MAX_ROUNDS: u32 = 32;

/// The buffers of relaxation, and its result.
#[derive(Debug, Default)]
pub struct Relaxer {
    /// Where each block starts.
    pub block_offsets: Vec<u32>,
    /// The blocks and short branches in order, each with its offset.
    marks: Vec<(u32, Mark)>,
}

#[derive(Clone, Copy, Debug)]
enum Mark {
    Block(Block),
    Branch(InstId, Block),
    Grown,
}

impl Relaxer {
    /// Relaxes a function's branches.
    pub fn run(&mut self, target: &dyn Target, function: &mut Function, statistics: &mut Statistics) {
        self.block_offsets.clear();
        self.block_offsets.resize(function.blocks().len(), 0);
        self.marks.clear();
        let (isa, is_variable, mut offset) = (target.isa(), target.has_variable_sizes(), 0);
        for index in 0..function.layout.len() {
            let block = function.layout[index];
            self.block_offsets[block.index()] = offset;
            self.marks.push((offset, Mark::Block(block)));
            // A branch starts before the instruction in its delay slot.
            let mut start = offset;
            for at in function.code.span(block).range() {
                let inst = function.code.items()[at];
                let info = &isa.row(function[inst].opcode).info;
                let size = if is_variable { target.size(function, inst) } else { info.size.into() };
                if info.long_size > 0
                    && let Some(to) = function.operands(inst).last().and_then(|operand| operand.block())
                {
                    self.marks.push((start, Mark::Branch(inst, to)));
                }
                (function[inst].size, offset) = (size as u8, offset + size);
                start = if function[inst].form.is_in_slot() { start } else { offset };
            }
        }
        for round in 0.. {
            let mut growth = 0;
            for (offset, mark) in &mut self.marks {
                let start = std::mem::replace(offset, *offset + growth);
                let Mark::Branch(inst, to) = *mark else { continue };
                let distance = self.block_offsets[to.index()].wrapping_sub(start) as i32;
                if round == MAX_ROUNDS || !isa.row(function[inst].opcode).info.offsets.contains(distance) {
                    (function[inst].form, *mark) = (Form::Long, Mark::Grown);
                    let long = target.size(function, inst);
                    growth += long - u32::from(std::mem::replace(&mut function[inst].size, long as u8));
                    statistics.long_branches += 1;
                }
            }
            if growth == 0 {
                break;
            }
            for &(offset, mark) in &self.marks {
                if let Mark::Block(block) = mark {
                    self.block_offsets[block.index()] = offset;
                }
            }
        }
    }
}
