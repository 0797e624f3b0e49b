//! Prologues and epilogues, from the shared opcodes.

use smallvec::SmallVec;

use super::layout::Layout;
use crate::ir::{Block, Position};
use crate::machine::{Effects, Function, InstId, Isa, Opcode, Operand, ReturnAddress, Rewriter, Save, Saving};
use crate::regs::Reg;

/// Sets up the frame where its region starts, and takes it down before each jump or return that leaves the region.
pub fn insert(isa: &Isa, layout: &Layout, function: &mut Function, buffer: &mut Vec<InstId>) {
    let bottom = -(function.frame.size as i32);
    if bottom == layout.entry {
        return;
    }
    // The prologue takes its position from `ENTRY`, and belongs to no line of the body.
    let entry = function.code[Block::ENTRY][0];
    function[entry].position = Position::NONE;
    let returns = |function: &Function, inst: InstId| isa.row(function[inst].opcode).info.effects.any(Effects::RETURN);
    for block in function.blocks().filter(|&block| layout.region.contains(block)) {
        let starts = layout.region.starts_at(block);
        let ends = layout.region.ends_in(function, block)
            || function.code[block].last().is_some_and(|&last| returns(function, last));
        if !starts && !ends {
            continue;
        }
        let mut writer = Writer { isa, layout, bottom, out: Rewriter::new(function, block, buffer) };
        if let Some(entry) = (block == Block::ENTRY).then(|| writer.out.take()).flatten() {
            writer.out.keep(entry);
        }
        if starts {
            writer.prologue();
        }
        while let Some(inst) = writer.out.take() {
            if ends && writer.out.rest().is_empty() {
                writer.epilogue();
            }
            writer.out.keep(inst);
        }
        writer.out.finish();
    }
}

struct Writer<'a, 'b> {
    isa: &'a Isa,
    layout: &'a Layout,
    /// Where the stack pointer is in the body.
    bottom: i32,
    out: Rewriter<'b>,
}

impl<'a> Writer<'a, '_> {
    fn offset(&mut self, to: Reg, base: Reg, displacement: i32) {
        if to != base || displacement != 0 {
            self.out.emit(Opcode::OFFSET, &[Operand::def_reg(to), Operand::read_reg(base), Operand::Imm(displacement)]);
        }
    }

    fn move_stack(&mut self, from: i32, to: i32) {
        self.offset(self.isa.frame.stack_pointer, self.isa.frame.stack_pointer, to - from);
    }

    /// Sets the frame pointer, if there is one, while the stack pointer is at `stack`.
    fn set_frame_pointer(&mut self, stack: i32) {
        if let Some(at) = self.layout.frame_pointer {
            self.offset(self.isa.frame.frame_pointer, self.isa.frame.stack_pointer, at - stack);
        }
    }

    /// Brings the stack pointer from wherever the body has it to `to`.
    fn reset_stack(&mut self, to: i32) {
        match self.layout.frame_pointer.filter(|_| self.out.function.frame.is_dynamic) {
            Some(at) => self.offset(self.isa.frame.stack_pointer, self.isa.frame.frame_pointer, to - at),
            None => self.move_stack(self.bottom, to),
        }
    }

    fn groups(&self) -> impl DoubleEndedIterator<Item = &'a [Save]> + use<'a> {
        self.layout.saves.chunk_by(|a, b| a.class == b.class)
    }

    fn list(&mut self, opcode: Opcode, group: &[Save], operand: fn(Reg) -> Operand) {
        let operands: SmallVec<[Operand; 16]> = group.iter().map(|save| operand(save.reg)).collect();
        self.out.emit(opcode, &operands).variant = group[0].class.0;
    }

    /// A register through which the saved registers are in reach, and where it points.
    fn reach_saves(&mut self) -> (Reg, i32) {
        let rules = &self.isa.frame;
        let highest = if let ReturnAddress::Special { offset, .. } = rules.return_address { offset } else { 0 };
        match rules
            .scratch
            .filter(|_| !rules.spill_offsets.iter().all(|offsets| offsets.contains(highest - self.bottom)))
        {
            Some(scratch) => {
                self.offset(scratch, rules.stack_pointer, -self.bottom);
                (scratch, 0)
            }
            None => (rules.stack_pointer, self.bottom),
        }
    }

    /// The special register that holds the return address, the register that it is saved through, and its place.
    fn link(&self) -> Option<(Reg, Reg, i32)> {
        let ReturnAddress::Special { reg, via, offset } = self.isa.frame.return_address else { return None };
        self.layout.saves_link.then_some((reg, via, offset))
    }

    fn prologue(&mut self) {
        let (layout, word) = (self.layout, self.isa.classes.word);
        if self.isa.frame.saving == Saving::Push {
            self.move_stack(layout.entry, layout.saves_top);
            self.groups().for_each(|group| self.list(Opcode::PUSH, group, Operand::read_reg));
            self.set_frame_pointer(layout.saves_bottom);
            return self.move_stack(layout.saves_bottom, self.bottom);
        }
        if let Some((link, via, offset)) = self.link() {
            self.out.copy(word, Operand::def_reg(via), Operand::read_reg(link));
            self.out.copy(word, Operand::OnStack(self.isa.frame.stack_pointer, offset), Operand::read_reg(via));
        }
        self.move_stack(layout.entry, self.bottom);
        let (base, at) = self.reach_saves();
        for save in &layout.saves {
            self.out.copy(save.class, Operand::OnStack(base, save.offset - at), Operand::read_reg(save.reg));
        }
        self.set_frame_pointer(self.bottom);
    }

    fn epilogue(&mut self) {
        let (layout, word) = (self.layout, self.isa.classes.word);
        if self.isa.frame.saving == Saving::Push {
            self.reset_stack(layout.saves_bottom);
            self.groups().rev().for_each(|group| self.list(Opcode::POP, group, Operand::def_reg));
            return self.move_stack(layout.saves_top, layout.entry);
        }
        self.reset_stack(self.bottom);
        let (base, at) = self.reach_saves();
        if let Some((link, via, offset)) = self.link() {
            self.out.copy(word, Operand::def_reg(via), Operand::OnStack(base, offset - at));
            self.out.copy(word, Operand::def_reg(link), Operand::read_reg(via));
        }
        for save in &layout.saves {
            self.out.copy(save.class, Operand::def_reg(save.reg), Operand::OnStack(base, save.offset - at));
        }
        self.move_stack(self.bottom, layout.entry);
    }
}
