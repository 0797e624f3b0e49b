//! Which register units hold something that is still needed, after allocation.

use cranelift_entity::EntityRef;

use super::{Effects, Function, InstId, Isa, Operand};
use crate::ir::Block;
use crate::regs::Units;

impl Function {
    /// The units that an allocated instruction reads, and those that it writes or destroys.
    #[inline]
    pub fn units(&self, isa: &Isa, inst: InstId) -> (Units, Units) {
        let row = isa.row(self[inst].opcode);
        let (mut reads, mut writes) = (row.reads, row.writes);
        for operand in self.operands(inst) {
            if let Operand::Reg(operand) = operand {
                if operand.is_def() {
                    writes |= isa.bank.units(operand.reg)
                } else {
                    reads |= isa.bank.units(operand.reg)
                }
            } else if let Operand::OnStack(base, _) = *operand {
                reads |= isa.bank.units(base);
            } else if let Operand::Clobbers(id) = *operand {
                writes |= self.clobbers[id];
            }
        }
        (reads, writes)
    }
}

/// The units that are live at the start of each block. A return reads what the function must preserve.
#[derive(Clone, Debug, Default)]
pub struct UnitLiveness {
    live_in: Vec<Units>,
    written: Vec<Units>,
}

impl UnitLiveness {
    /// Analyses the blocks of [`Function::layout`].
    pub fn compute(&mut self, isa: &Isa, function: &Function) {
        for sets in [&mut self.live_in, &mut self.written] {
            sets.clear();
            sets.resize(function.blocks().len(), Units::EMPTY);
        }
        for &block in &function.layout {
            let (mut live, mut written) = (Units::EMPTY, Units::EMPTY);
            for &inst in function.code[block].iter().rev() {
                let (reads, writes) = UnitLiveness::effect(isa, function, inst);
                live = (live - writes) | reads;
                written |= writes;
            }
            (self.live_in[block.index()], self.written[block.index()]) = (live, written);
        }
        // Blocks are numbered in reverse postorder, so a sweep is only repeated for what crosses a back edge.
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in function.blocks().rev() {
                let through = self.live_out(function, block) - self.written[block.index()];
                changed |= !self.live_in[block.index()].contains(through);
                self.live_in[block.index()] |= through;
            }
        }
    }

    /// What an instruction reads and writes, where a return also reads what its caller relies on.
    #[inline]
    pub fn effect(isa: &Isa, function: &Function, inst: InstId) -> (Units, Units) {
        let (reads, writes) = function.units(isa, inst);
        let returns = isa.row(function[inst].opcode).info.effects.any(Effects::RETURN);
        (if returns { reads | (isa.preserved - writes) } else { reads }, writes)
    }

    /// The units that are live at the start of a block.
    #[inline]
    pub fn live_in(&self, block: Block) -> Units {
        self.live_in[block.index()]
    }

    /// The units that are live at the start of any successor.
    #[inline]
    pub fn live_out(&self, function: &Function, block: Block) -> Units {
        function.successors[block].iter().fold(Units::EMPTY, |live, &next| live | self.live_in(next))
    }
}
