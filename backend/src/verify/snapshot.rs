//! A copy of the selected code, which later stages are compared with.

use cranelift_entity::EntityRef;

use super::fault::{Check, Locate, block_count, ensure};
use crate::analysis::Lists;
use crate::ir::Block;
use crate::machine::{Function, Inst, InstId, Opcode, Operand, SlotData, VRegData};
use crate::regs::Units;

/// The parts of a [`Function`] that give it its meaning. The SSA verifier has checked every index in them.
#[derive(Debug, Default)]
pub(super) struct Snapshot {
    pub insts: Vec<Inst>,
    operands: Vec<Operand>,
    pub code: Lists<Block, InstId>,
    pub successors: Lists<Block, Block>,
    pub vregs: Vec<VRegData>,
    pub slots: Vec<SlotData>,
    pub clobbers: Vec<Units>,
}

impl Snapshot {
    pub fn take(&mut self, function: &Function) {
        function.insts.values().as_slice().clone_into(&mut self.insts);
        function.operands.clone_into(&mut self.operands);
        self.code.copy_from(&function.code);
        self.successors.copy_from(&function.successors);
        function.vregs.values().as_slice().clone_into(&mut self.vregs);
        function.slots.values().as_slice().clone_into(&mut self.slots);
        function.clobbers.values().as_slice().clone_into(&mut self.clobbers);
    }

    #[inline]
    pub fn inst(&self, inst: InstId) -> &Inst {
        &self.insts[inst.index()]
    }

    #[inline]
    pub fn operands(&self, inst: InstId) -> &[Operand] {
        &self.operands[self.inst(inst).operands.range()]
    }

    /// The definitions of a block's phis.
    #[inline]
    pub fn phis(&self, block: Block) -> &[Operand] {
        let first = self.code[block][0];
        if self.inst(first).opcode == Opcode::PHIS { self.operands(first) } else { &[] }
    }

    /// Checks that `function` still has these blocks, edges, values and clobbers.
    pub fn check_outline(&self, function: &Function) -> Check {
        ensure!(block_count(function)? == self.code.key_count(), CHANGED, "the number of blocks has changed");
        let has_values = function.vregs.values().as_slice().starts_with(&self.vregs);
        ensure!(has_values, CHANGED, "a value's class or origin has changed");
        let has_clobbers = function.clobbers.values().as_slice().starts_with(&self.clobbers);
        ensure!(has_clobbers, CHANGED, "a call's clobbers have changed");
        if self.successors.is_copy_of(&function.successors) {
            return Ok(());
        }
        function.blocks().try_for_each(|block| self.check_successors(function, block).in_block(block))
    }

    #[inline]
    fn check_successors(&self, function: &Function, block: Block) -> Check {
        let (old, new) = (&self.successors[block], &function.successors[block]);
        ensure!(old == new, CHANGED, "the successors were {old:?} and are {new:?}");
        Ok(())
    }
}
