//! Builds the stack frame.
//!
//! Requires: allocated code that names slots.
//! Ensures: each slot has an offset, each access a base register and a displacement that its row takes, and the
//! function saves and restores what it must.

mod layout;
mod prologue;
mod scavenger;

use cranelift_entity::EntityRef;

use crate::ir::{Align, Block, Extent};
use crate::machine::{
    Constant, FrameRegion, Function, Inst, InstId, Isa, Location, Offsets, Opcode, Operand, Slot, SlotKind, VReg,
};
use crate::regs::{Allowed, Class, Reg, Units};
use crate::statistics::Statistics;
use layout::Layout;

/// Builds frames, one after another.
#[derive(Debug, Default)]
pub struct Framer {
    layout: Layout,
    references: Vec<Reference>,
    needs_frame: Vec<bool>,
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
        self.layout.region.cover_all();
        let is_near = |layout: &Layout, function: &Function, reference: &Reference| {
            reference.reach.contains(layout.address(isa, function, reference.block, reference.slot, reference.offset).1)
        };
        // No instruction has two far operands, so one emergency slot is enough.
        let is_large = !self.references.iter().all(|reference| is_near(&self.layout, function, reference));
        let emergency =
            is_large.then(|| function.add_slot(SlotKind::Emergency, Extent { size: 4, align: Align::WORD }));
        if is_large {
            self.layout.place(isa, function);
        } else {
            self.shrink_wrap(isa, function);
        }
        statistics.frame_bytes += u64::from(function.frame.size);
        prologue::insert(isa, &self.layout, function, &mut self.code);
        self.references.retain(|reference| {
            let (base, displacement) =
                self.layout.address(isa, function, reference.block, reference.slot, reference.offset);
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

    /// Narrows the frame's region to the blocks that need it, if nothing is live in what a prologue may destroy there.
    fn shrink_wrap(&mut self, isa: &Isa, function: &Function) {
        let (region, scratch) = (&mut self.layout.region, FrameRegion::scratch(isa));
        region.compute(function, |block| self.needs_frame[block.index()]);
        let is_in_scratch =
            |claim: &(Location, VReg)| matches!(claim.0, Location::Reg(reg) if isa.bank.units(reg).overlaps(scratch));
        let crosses = |from: Block, to: Block| {
            region.contains(from) != region.contains(to) && function.claims[to].iter().any(is_in_scratch)
        };
        if !region.is_all()
            && function.blocks().any(|from| function.successors[from].iter().any(|&to| crosses(from, to)))
        {
            region.cover_all();
        }
    }

    /// Lists the references to slots and the blocks that need the frame, and gives the units that the function writes.
    fn survey(&mut self, isa: &Isa, function: &Function) -> Units {
        let mut all_written = Units::EMPTY;
        self.references.clear();
        self.needs_frame.clear();
        for block in function.blocks() {
            let (mut written, mut named, mut needs_frame) = (Units::EMPTY, Units::EMPTY, false);
            for &id in &function.code[block][usize::from(block == Block::ENTRY)..] {
                let inst = &function[id];
                written |= isa.row(inst.opcode).writes;
                for (index, operand) in function.operands(id).iter().enumerate() {
                    match operand {
                        Operand::Reg(operand) if operand.is_def() => written |= isa.bank.units(operand.reg),
                        Operand::Reg(operand) if operand.vreg != VReg::NONE => named |= isa.bank.units(operand.reg),
                        Operand::Reg(_) | Operand::Imm(_) | Operand::Block(_) => {}
                        &Operand::Clobbers(id) => (written, needs_frame) = (written | function.clobbers[id], true),
                        _ => needs_frame |= self.note_reference(isa, function, (block, id, index)),
                    }
                }
            }
            self.needs_frame.push(needs_frame || (written | named).overlaps(isa.preserved));
            all_written |= written;
        }
        all_written
    }

    /// Lists an operand if it names a slot, and tells whether that is one of the function's own.
    #[inline(never)]
    fn note_reference(&mut self, isa: &Isa, function: &Function, (block, inst, index): (Block, InstId, usize)) -> bool {
        let Inst { opcode, variant, .. } = function[inst];
        let (slot, offset, reach) = match function.operands(inst)[index] {
            Operand::InSlot(slot) if opcode == Opcode::COPY => (slot, 0, isa.spill_offsets(Class(variant))),
            Operand::InSlot(slot) => (slot, 0, isa.row(opcode).info.offsets),
            Operand::Frame(slot, offset) => (slot, offset, isa.row(opcode).info.offsets),
            Operand::Constant(vreg) if let Some(Constant::Frame(slot, offset)) = function.constant(vreg) => {
                (slot, offset, Offsets::ANY)
            }
            _ => return false,
        };
        self.references.push(Reference { block, inst, index, slot, offset, reach });
        function.slots[slot].kind != SlotKind::Incoming
    }
}
