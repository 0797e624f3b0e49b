//! Checks that a block's new order keeps every dependence of its old one.
//!
//! No dependence graph is built. The old order is walked with each instruction's new place in hand, and a running
//! maximum stands for all the earlier instructions that it must follow.

use cranelift_entity::EntityRef;

use super::fault::{Check, Locate, block_count, ensure, name_within};
use super::snapshot::Snapshot;
use crate::machine::{Alias, Effects, Function, InstId, Isa, Opcode, Operand, VReg};
use crate::regs::Units;

#[derive(Debug, Default)]
pub(super) struct Tables {
    /// Each instruction's new place. Places count from 1 through all the blocks that have changed.
    places: Vec<u32>,
    /// The place of each value's definition; 0 in a block that has not changed.
    defined_at: Vec<u32>,
    /// The last place of the blocks before this one.
    base: u32,
    /// By place in the block: what the instruction reads and writes outside allocation.
    named: Vec<(Units, Units)>,
    /// By place in the block: the place of the writer that the instruction followed in the old order.
    writers: Vec<Option<usize>>,
}

impl Tables {
    pub fn check(&mut self, isa: &Isa, snapshot: &mut Snapshot, function: &Function) -> Check {
        ensure!(block_count(function)? == snapshot.code.key_count(), PERMUTATION, "the number of blocks has changed");
        if snapshot.code.is_copy_of(&function.code) {
            return Ok(());
        }
        self.base = 0;
        for block in function.blocks() {
            let (old, new) = (&snapshot.code[block], &function.code[block]);
            if old != new {
                self.block(isa, snapshot, old, new).in_block(block)?;
                snapshot.code[block].copy_from_slice(new);
            }
        }
        Ok(())
    }

    fn block(&mut self, isa: &Isa, snapshot: &Snapshot, old: &[InstId], new: &[InstId]) -> Check {
        if self.base == 0 {
            self.places.clear();
            self.places.resize(snapshot.insts.len(), 0);
            self.defined_at.clear();
            self.defined_at.resize(snapshot.vregs.len(), 0);
        }
        ensure!(old.len() == new.len(), PERMUTATION, "{} instructions have become {}", old.len(), new.len());
        for (place, inst) in (self.base + 1..).zip(new) {
            self.places.get_mut(inst.index()).into_iter().for_each(|known| *known = place);
        }
        self.named.clear();
        self.named.resize(old.len(), (Units::EMPTY, Units::EMPTY));
        let mut memory = MemoryOrder::default();
        for (place, &inst) in (self.base + 1..).zip(old) {
            self.instruction(isa, snapshot, inst, place, &mut memory).at(inst)?;
        }
        let read: Units = self.named.iter().map(|named| named.0).collect();
        let written: Units = self.named.iter().map(|named| named.1).collect();
        for unit in (read & written).iter() {
            self.same_writers(isa, Units::of(unit), old, new)?;
        }
        self.base += old.len() as u32;
        Ok(())
    }

    fn instruction(&mut self, isa: &Isa, snapshot: &Snapshot, id: InstId, was: u32, memory: &mut MemoryOrder) -> Check {
        let (inst, place) = (snapshot.inst(id), self.places[id.index()]);
        let row = isa.row(inst.opcode);
        ensure!(place > self.base, PERMUTATION, "it is no longer in its block");
        let is_pinned =
            row.info.effects.any(Effects::TERMINATOR) || matches!(inst.opcode, Opcode::ENTRY | Opcode::PHIS);
        ensure!(!is_pinned || place == was, BOUNDARY, "it has left the edge of its block");
        let (mut reads, mut writes) = (row.reads, row.writes);
        for operand in snapshot.operands(id) {
            match *operand {
                Operand::Reg(it) if it.vreg == VReg::NONE && it.is_def() => writes |= isa.bank.units(it.reg),
                Operand::Reg(it) if it.vreg == VReg::NONE => reads |= isa.bank.units(it.reg),
                Operand::Reg(it) if it.is_def() => self.defined_at[it.vreg.index()] = place,
                Operand::Reg(it) => {
                    let follows = self.defined_at[it.vreg.index()] < place;
                    ensure!(follows, DATA_ORDER, "it now comes before the definition of {}", it.vreg);
                }
                Operand::Clobbers(id) => writes |= snapshot.clobbers[id.index()],
                _ => {}
            }
        }
        self.named[(place - self.base - 1) as usize] = (reads, writes);
        let keeps_order = memory.admit(row.info.effects, inst.memory.alias, place);
        ensure!(keeps_order, MEMORY_ORDER, "it now comes before an access or effect that it followed");
        Ok(())
    }

    /// Checks that each reader of a unit follows the same writer in both orders.
    fn same_writers(&mut self, isa: &Isa, unit: Units, old: &[InstId], new: &[InstId]) -> Check {
        self.writers.resize(old.len(), None);
        let mut writer = None;
        for index in old.iter().map(|inst| (self.places[inst.index()] - self.base - 1) as usize) {
            self.writers[index] = writer;
            writer = if self.named[index].1.overlaps(unit) { Some(index) } else { writer };
        }
        writer = None;
        for (index, &(reads, writes)) in self.named.iter().enumerate() {
            let same_writer = || {
                let is_same = !reads.overlaps(unit) || self.writers[index] == writer;
                ensure!(is_same, STATE_ORDER, "it now reads {} from another instruction", name_within(isa, unit));
                Ok(())
            };
            same_writer().at(new[index])?;
            writer = if writes.overlaps(unit) { Some(index) } else { writer };
        }
        Ok(())
    }
}

/// The latest new places among the accesses so far in the old order.
#[derive(Default)]
struct MemoryOrder {
    last_access: u32,
    /// Of those that no access may pass.
    last_write: u32,
}

impl MemoryOrder {
    /// Adds an instruction, and tells whether it comes after all that it must.
    fn admit(&mut self, effects: Effects, alias: Alias, place: u32) -> bool {
        let writes = Effects::STORE.or(Effects::SIDE).or(Effects::CALL).or(Effects::MOVES_STACK);
        let loads = effects.any(Effects::LOAD);
        let follows = if effects.any(writes) || loads && alias == Alias::Ordered {
            self.last_write = place;
            self.last_access < place
        } else if loads && alias == Alias::Any {
            self.last_write < place
        } else {
            return true;
        };
        self.last_access = self.last_access.max(place);
        follows
    }
}
