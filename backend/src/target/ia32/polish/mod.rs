//! Peepholes on real code.

mod flags;
mod loads;
mod pushes;

use cranelift_entity::EntityRef;

use super::ISA;
use super::insts::*;
use crate::ir::Block;
use crate::machine::{Effects, Function, InstId, Operand, Rewriter, UnitLiveness};
use crate::regs::{Reg, Units};

/// How many instructions a rule looks at, backwards or forwards.
const WINDOW: usize = 32;

pub fn polish(function: &mut Function, buffer: &mut Vec<InstId>) {
    let (mut liveness, mut entrances) = (None, vec![Entrance::None; function.blocks().len()]);
    for (index, &block) in function.layout.iter().enumerate() {
        for next in &function.successors[block] {
            let entrance = &mut entrances[next.index()];
            *entrance = if *entrance == Entrance::None { Entrance::One(index) } else { Entrance::Several };
        }
    }
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        let predecessor = match entrances[block.index()] {
            Entrance::One(from) if from < index => Some(function.layout[from]),
            _ => None,
        };
        let code = Rewriter::new(function, block, buffer);
        let mut polisher = Polisher { code, block, predecessor, liveness: &mut liveness };
        while let Some(inst) = polisher.code.take() {
            polisher.improve(inst);
        }
        polisher.code.finish();
    }
}

/// How a block is entered.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Entrance {
    None,
    /// Only from the block at this place in the layout.
    One(usize),
    Several,
}

struct Polisher<'a> {
    code: Rewriter<'a>,
    block: Block,
    /// The only block that leads here, if it is already polished.
    predecessor: Option<Block>,
    /// Computed when a rule first looks past the end of a block. No rule makes a word live in more blocks.
    liveness: &'a mut Option<UnitLiveness>,
}

impl Polisher<'_> {
    /// Keeps the instruction just taken, and improves it along with those before it.
    fn improve(&mut self, inst: InstId) {
        let opcode = self.code.function[inst].opcode;
        let is_absorbed = match (opcode, self.code.function.operands(inst)) {
            (CMP | TEST | TEST_HIGH | UCOMISS | UCOMISD, _) => self.has_flags_for(inst),
            (MOV, &[slot @ Operand::OnStack(..), Operand::Reg(from)]) => self.update_in_slot(slot, from.reg),
            _ => false,
        };
        if is_absorbed {
            return;
        }
        self.code.keep(inst);
        match opcode {
            CALL => self.push_arguments(),
            CALL_VIA => {
                self.fold_load(0);
                self.push_arguments();
            }
            CMP if !self.fold_load(0) => _ = self.fold_load(1),
            _ => {}
        }
    }

    fn units(&self, inst: InstId) -> (Units, Units) {
        self.code.function.units(&ISA, inst)
    }

    fn effects(&self, inst: InstId) -> Effects {
        ISA.row(self.code.function[inst].opcode).info.effects
    }

    /// Whether nothing from that place in the new list on reads what a register holds there.
    fn is_dead(&mut self, reg: Reg, from: usize) -> bool {
        let (function, units) = (&*self.code.function, ISA.bank.units(reg));
        let mut later = self.code.out[from..].iter().chain(self.code.rest());
        for &inst in later.by_ref().take(WINDOW) {
            let (reads, writes) = UnitLiveness::effect(&ISA, function, inst);
            if (reads | writes).overlaps(units) {
                return !reads.overlaps(units);
            }
        }
        later.next().is_none() && {
            let liveness = self.liveness.get_or_insert_with(|| {
                let mut liveness = UnitLiveness::default();
                liveness.compute(&ISA, function);
                liveness
            });
            !liveness.live_out(function, self.block).overlaps(units)
        }
    }
}
