//! Checks the final code: its layout, its branches and their delay slots, and that nothing is read undefined.
//!
//! One walk sums up each block as the units that it needs and what it does to them on the way to each exit. The
//! undefined units then flow along the exits, which touches no instruction again.

use std::collections::VecDeque;
use std::ops::Range;

use cranelift_entity::EntityRef;

use super::fault::{Check, Decoded, Locate, block_count, decode, ensure, fail, name_within};
use crate::ir::Block;
use crate::machine::{Constraint, Effects, Form, Function, InstId, Isa, Opcode, Operand, Target};
use crate::regs::Units;

#[derive(Debug, Default)]
pub(super) struct Tables {
    blocks: Vec<Summary>,
    exits: Vec<(Block, Transfer)>,
    queue: VecDeque<Block>,
}

#[derive(Clone, Debug, Default)]
struct Summary {
    /// The units that it reads before it writes them.
    needs: Units,
    /// The units that hold nothing on some path to it.
    undefined: Units,
    exits: Range<u32>,
    /// The block whose list of successors has it, until one of that block's exits leads here.
    awaited_by: Option<Block>,
    is_laid_out: bool,
    is_queued: bool,
}

/// What a run of instructions does to the set of undefined units.
#[derive(Clone, Copy, Debug, Default)]
struct Transfer {
    defined: Units,
    destroyed: Units,
}

/// The units that one instruction touches.
#[derive(Clone, Copy)]
struct Touched {
    reads: Units,
    writes: Units,
    clobbers: Units,
}

impl Touched {
    #[inline(always)]
    fn by(isa: &Isa, function: &Function, it: Decoded<'_>) -> Check<Touched> {
        let mut touched = Touched { reads: it.row.reads, writes: it.row.writes, clobbers: Units::EMPTY };
        for operand in it.operands {
            match *operand {
                Operand::Reg(operand) => {
                    let units = isa.bank.units(operand.reg);
                    ensure!(!units.is_empty(), MALFORMED, "an operand has no register");
                    if operand.is_def() { touched.writes |= units } else { touched.reads |= units }
                }
                Operand::OnStack(base, _) => touched.reads |= isa.bank.units(base),
                Operand::Clobbers(id) => {
                    let Some(&units) = function.clobbers.get(id) else { fail!(MALFORMED, "there are no {id}") };
                    touched.clobbers |= units;
                }
                Operand::Frame(..) | Operand::InSlot(_) | Operand::Constant(_) => {
                    fail!(PSEUDO, "{operand:?} has no encoding")
                }
                Operand::Imm(_) | Operand::Block(_) | Operand::Address(..) | Operand::Absent => {}
            }
        }
        Ok(touched)
    }
}

impl Tables {
    pub fn check(&mut self, target: &dyn Target, function: &Function, offsets: &[u32]) -> Check {
        let (isa, count) = (target.isa(), block_count(function)?);
        ensure!(offsets.len() >= count, LAYOUT, "a block has no offset");
        ensure!(function.layout.first() == Some(&Block::ENTRY), LAYOUT, "the entry block is not first");
        self.exits.clear();
        self.blocks.clear();
        self.blocks.resize(count, Summary::default());
        for block in &function.layout {
            let summary = self.blocks.get_mut(block.index()).filter(|summary| !summary.is_laid_out);
            let Some(summary) = summary else { fail!(LAYOUT, "{block} is laid out twice, or does not exist") };
            (summary.is_laid_out, summary.is_queued) = (true, true);
        }
        for &block in function.data.tables.iter().flatten().chain(&function.data.labels) {
            self.summary(block)?;
        }
        let (block, transfer) = (Block::ENTRY, Transfer::default());
        let mut walk = Walk { target, isa, function, offsets, tables: self, block, transfer, offset: 0, awaited: 0 };
        for (index, &block) in function.layout.iter().enumerate() {
            walk.block(block, function.layout.get(index + 1).copied()).in_block(block)?;
        }
        self.blocks[0].undefined = !(isa.preserved | isa.reserved_units);
        self.spread(function);
        let is_wrong = |block: &&Block| self.blocks[block.index()].needs.overlaps(self.blocks[block.index()].undefined);
        let Some(&block) = function.layout.iter().find(is_wrong) else { return Ok(()) };
        find_undefined_read(isa, function, block, self.blocks[block.index()].undefined).in_block(block)
    }

    /// The summary of a block that control may reach.
    #[inline]
    fn summary(&mut self, block: Block) -> Check<&mut Summary> {
        let summary = self.blocks.get_mut(block.index()).filter(|summary| summary.is_laid_out);
        let Some(summary) = summary else { fail!(LAYOUT, "{block} is a target, but is not laid out") };
        Ok(summary)
    }

    /// Spreads the undefined units to a fixpoint. A block is queued again only when it gains a unit.
    fn spread(&mut self, function: &Function) {
        self.queue.clear();
        self.queue.extend(&function.layout);
        while let Some(block) = self.queue.pop_front() {
            let summary = &mut self.blocks[block.index()];
            summary.is_queued = false;
            let undefined = summary.undefined;
            for &(to, transfer) in &self.exits[summary.exits.start as usize..summary.exits.end as usize] {
                let (next, arriving) =
                    (&mut self.blocks[to.index()], (undefined - transfer.defined) | transfer.destroyed);
                if !next.undefined.contains(arriving) {
                    next.undefined |= arriving;
                    if !std::mem::replace(&mut next.is_queued, true) {
                        self.queue.push_back(to);
                    }
                }
            }
        }
    }
}

#[cold]
fn find_undefined_read(isa: &Isa, function: &Function, block: Block, mut undefined: Units) -> Check {
    function.code[block].iter().try_for_each(|&inst| {
        let touched = Touched::by(isa, function, decode(isa, function, inst)?)?;
        check_defined(isa, touched.reads & undefined).at(inst)?;
        undefined = (undefined | touched.clobbers) - touched.writes;
        Ok(())
    })
}

#[inline]
fn check_defined(isa: &Isa, wrong: Units) -> Check {
    ensure!(wrong.is_empty(), UNDEFINED, "on some path, {} holds nothing here", name_within(isa, wrong));
    Ok(())
}

/// Checks an instruction that is brought forward into a delay slot.
fn advanced_slot(branch: Decoded<'_>, slot: Decoded<'_>) -> Check {
    let (effects, own) = (branch.row.info.effects, slot.row.info.effects);
    ensure!(effects.any(Effects::BRANCH.or(Effects::JUMP)), DELAY_SLOT, "it has no successor to fill its slot from");
    let leaves_trace = own.any(Effects::STORE.or(Effects::SIDE));
    ensure!(!(leaves_trace && effects.any(Effects::BRANCH)), DELAY_SLOT, "its slot has an effect on the wrong path");
    Ok(())
}

struct Walk<'a> {
    target: &'a dyn Target,
    isa: &'a Isa,
    function: &'a Function,
    offsets: &'a [u32],
    tables: &'a mut Tables,
    block: Block,
    /// From the start of the block to this point.
    transfer: Transfer,
    /// Bytes from the start of the function to this point.
    offset: u32,
    /// How many of the block's successors no exit leads to yet.
    awaited: usize,
}

impl Walk<'_> {
    fn block(&mut self, block: Block, next: Option<Block>) -> Check {
        let (isa, function) = (self.isa, self.function);
        let (claimed, offset) = (self.offsets[block.index()], self.offset);
        ensure!(claimed == offset, LAYOUT, "the block starts at {offset}, not at {claimed}");
        let (successors, first_exit) = (&function.successors[block], self.tables.exits.len() as u32);
        (self.block, self.transfer, self.awaited) = (block, Transfer::default(), 0);
        for &successor in successors {
            self.awaited += usize::from(self.tables.summary(successor)?.awaited_by.replace(block) != Some(block));
        }
        let (mut needs, mut delayed, mut goes_on) = (Units::EMPTY, None::<(Decoded<'_>, Touched)>, true);
        for &id in &function.code[block] {
            let mut step = || {
                let it = decode(isa, function, id)?;
                ensure!(goes_on, CONTROL_FLOW, "control never reaches it");
                let touched = Touched::by(isa, function, it)?;
                check_defined(isa, touched.reads & self.transfer.destroyed)?;
                needs |= touched.reads - self.transfer.defined;
                // An advanced instruction writes only once its branch has read.
                let writes = match delayed {
                    _ if it.inst.form == Form::Advanced => Units::EMPTY,
                    Some((slot, Touched { writes, .. })) if slot.inst.form == Form::Advanced => writes | touched.writes,
                    _ => touched.writes,
                };
                self.transfer.defined |= writes;
                self.transfer.destroyed = (self.transfer.destroyed | touched.clobbers) - writes;
                goes_on = self.instruction(id, it, delayed)?;
                delayed = it.inst.form.is_in_slot().then_some((it, touched));
                Ok(())
            };
            step().at(id)?;
        }
        ensure!(delayed.is_none(), DELAY_SLOT, "the block ends in a delayed instruction");
        if goes_on {
            let Some(next) = next else { fail!(CONTROL_FLOW, "control runs off the end of the function") };
            self.exit(next)?;
        }
        ensure!(self.awaited == 0, CONTROL_FLOW, "control does not lead to each of {successors:?}");
        let summary = &mut self.tables.blocks[block.index()];
        (summary.needs, summary.exits) = (needs, first_exit..self.tables.exits.len() as u32);
        Ok(())
    }

    /// Checks an instruction that follows `delayed`, and tells whether control may go on after it.
    #[inline]
    fn instruction(&mut self, id: InstId, it: Decoded<'_>, delayed: Option<(Decoded<'_>, Touched)>) -> Check<bool> {
        let (effects, opcode) = (it.row.info.effects, it.inst.opcode);
        if effects.any(Effects::PSEUDO) {
            let stays = matches!(opcode, Opcode::ENTRY | Opcode::BARRIER | Opcode::UNREACHABLE);
            ensure!(stays, PSEUDO, "it has not been lowered");
            ensure!(delayed.is_none() && it.inst.form == Form::Plain, DELAY_SLOT, "it takes no part in a delay slot");
            return Ok(opcode != Opcode::UNREACHABLE);
        }
        // The encoder checks a stated size.
        let (mut start, size) =
            (self.offset, if it.inst.size > 0 { it.inst.size.into() } else { self.target.size(self.function, id) });
        self.offset = start.saturating_add(size);
        if it.inst.form.is_in_slot() {
            let is_control = effects.any(Effects::TERMINATOR.or(Effects::CALL).or(Effects::DELAY_SLOT));
            ensure!(size == 4 && !is_control, DELAY_SLOT, "it cannot stand in a delay slot");
        }
        match (delayed, effects.any(Effects::DELAY_SLOT)) {
            (None, false) => {}
            (None, true) => fail!(DELAY_SLOT, "its delay slot is empty"),
            (Some(_), false) => fail!(DELAY_SLOT, "it has no delay slot for the instruction before it"),
            (Some((slot, touched)), true) => {
                if slot.inst.form == Form::Advanced {
                    advanced_slot(it, slot)?
                } else {
                    self.delay_slot(it, touched)?
                }
                start -= 4;
            }
        }
        if effects.any(Effects::TERMINATOR) {
            self.terminator(it, start)?;
        }
        Ok(effects.any(Effects::BRANCH) || !effects.any(Effects::TERMINATOR))
    }

    /// Checks that it does not matter that the machine runs the branch's own reads and writes before the slot.
    fn delay_slot(&self, branch: Decoded<'_>, slot: Touched) -> Check {
        let (isa, leaves) = (self.isa, branch.row.info.effects.any(Effects::CALL.or(Effects::RETURN)));
        let (mut reads, mut writes) = (branch.row.reads, branch.row.writes);
        for (index, operand) in branch.operands.iter().enumerate() {
            let Operand::Reg(operand) = operand else { continue };
            let is_passed = matches!(operand.constraint, Constraint::Fixed(_)) && (index > 0 || operand.is_def());
            if !(leaves && is_passed) {
                *(if operand.is_def() { &mut writes } else { &mut reads }) |= isa.bank.units(operand.reg);
            }
        }
        let shared = (slot.writes & reads) | ((slot.reads | slot.writes) & writes);
        ensure!(shared.is_empty(), DELAY_SLOT, "it and its delay slot conflict on {}", name_within(isa, shared));
        Ok(())
    }

    fn terminator(&mut self, it: Decoded<'_>, start: u32) -> Check {
        let (info, mut is_direct) = (&it.row.info, false);
        for target in it.operands.iter().filter_map(|operand| operand.block()) {
            self.exit(target)?;
            if let (Form::Long, Some((_, transfer))) = (it.inst.form, self.tables.exits.last_mut()) {
                transfer.destroyed |= self.target.long_form_clobbers(self.function);
            }
            let distance = self.offsets[target.index()].wrapping_sub(start) as i32;
            let reaches = if it.inst.form == Form::Long { info.long_size > 0 } else { info.offsets.contains(distance) };
            ensure!(reaches, REACH, "it does not reach {target}, {distance} bytes away");
            is_direct = true;
        }
        if !is_direct && !info.effects.any(Effects::RETURN) {
            ensure!(info.effects.any(Effects::JUMP), CONTROL_FLOW, "it has no target");
            self.function.successors[self.block].iter().try_for_each(|&target| self.exit(target))?;
        }
        Ok(())
    }

    #[inline]
    fn exit(&mut self, to: Block) -> Check {
        let block = self.block;
        let is_new = self.tables.summary(to)?.awaited_by.take_if(|by| *by == block).is_some();
        ensure!(is_new || self.function.successors[block].contains(&to), CONTROL_FLOW, "{to} is not a successor");
        self.awaited -= usize::from(is_new);
        self.tables.exits.push((to, self.transfer));
        Ok(())
    }
}
