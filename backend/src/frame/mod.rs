//! Builds the stack frame.
//!
//! Requires: allocated code that names slots.
//! Ensures: each slot has an offset, each access a base register and a displacement that its row takes, and the
//! function saves and restores what it must.

mod layout;
mod prologue;
mod scavenger;

use crate::ir::{Align, Block, Extent};
use crate::machine::{Constant, Function, InstId, Isa, Offsets, Opcode, Operand, Slot, SlotKind};
use crate::regs::{Allowed, Class, Reg, Units};
use crate::statistics::Statistics;
use layout::Layout;

/// Builds frames, one after another.
#[derive(Debug, Default)]
pub struct Framer {
    layout: Layout,
    references: Vec<Reference>,
    scavenger: scavenger::Scavenger,
    code: Vec<InstId>,
}

/// An operand that names a slot.
#[derive(Clone, Copy, Debug)]
struct Reference {
    block: Block,
    inst: InstId,
    /// The operand's index.
    index: usize,
    slot: Slot,
    offset: i32,
    /// The displacements that the instruction takes.
    reach: Offsets,
}

impl Reference {
    /// Makes the operand `base + displacement`.
    fn resolve(self, function: &mut Function, base: Reg, displacement: i32) {
        let operands = function.operands_mut(self.inst);
        match operands[self.index] {
            Operand::InSlot(_) => operands[self.index] = Operand::OnStack(base, displacement),
            Operand::Constant(_) => {
                let operands = [operands[0], Operand::read_reg(base), Operand::Imm(displacement)];
                function.set_operands(self.inst, &operands);
                (function[self.inst].opcode, function[self.inst].variant) = (Opcode::OFFSET, 0);
            }
            _ => operands[self.index - 1..=self.index]
                .copy_from_slice(&[Operand::read_reg(base), Operand::Imm(displacement)]),
        }
    }
}

impl Framer {
    /// Builds a function's frame.
    pub fn run(&mut self, isa: &Isa, allowed: &Allowed, function: &mut Function, statistics: &mut Statistics) {
        let written = self.survey(isa, function);
        self.layout.choose_saves(isa, function, written);
        self.layout.place(isa, function);
        let is_near = |layout: &Layout, function: &Function, reference: &Reference| {
            reference.reach.contains(layout.address(isa, function, reference.slot, reference.offset).1)
        };
        // No instruction has two far operands, so one emergency slot is enough.
        let is_large = !self.references.iter().all(|reference| is_near(&self.layout, function, reference));
        let emergency =
            is_large.then(|| function.add_slot(SlotKind::Emergency, Extent { size: 4, align: Align::WORD }));
        if is_large {
            self.layout.place(isa, function);
        }
        statistics.frame_bytes += u64::from(function.frame.size);
        prologue::insert(isa, &self.layout, function, &mut self.code);
        self.references.retain(|reference| {
            let (base, displacement) = self.layout.address(isa, function, reference.slot, reference.offset);
            let is_near = reference.reach.contains(displacement);
            if is_near {
                reference.resolve(function, base, displacement);
            }
            !is_near
        });
        if let Some(emergency) = emergency {
            let cx = scavenger::Context { isa, allowed, layout: &self.layout, emergency };
            self.scavenger.run(cx, function, &self.references, &mut self.code, statistics);
        }
    }

    /// Lists the references to slots, and gives the units that the function writes.
    fn survey(&mut self, isa: &Isa, function: &Function) -> Units {
        let mut written = Units::EMPTY;
        self.references.clear();
        for block in function.blocks() {
            for &inst in &function.code[block] {
                let (opcode, row) = (function[inst].opcode, isa.row(function[inst].opcode));
                if opcode == Opcode::ENTRY {
                    continue;
                }
                written |= row.writes;
                for (index, &operand) in function.operands(inst).iter().enumerate() {
                    let (slot, offset, reach) = match operand {
                        Operand::Reg(operand) => {
                            written |= if operand.is_def() { isa.bank.units(operand.reg) } else { Units::EMPTY };
                            continue;
                        }
                        Operand::Clobbers(id) => {
                            written |= function.clobbers[id];
                            continue;
                        }
                        Operand::InSlot(slot) if opcode == Opcode::COPY => {
                            (slot, 0, isa.spill_offsets(Class(function[inst].variant)))
                        }
                        Operand::InSlot(slot) => (slot, 0, row.info.offsets),
                        Operand::Frame(slot, offset) => (slot, offset, row.info.offsets),
                        Operand::Constant(vreg)
                            if let Some(Constant::Frame(slot, offset)) = function.constant(vreg) =>
                        {
                            (slot, offset, Offsets::ANY)
                        }
                        _ => continue,
                    };
                    self.references.push(Reference { block, inst, index, slot, offset, reach });
                }
            }
        }
        written
    }
}
