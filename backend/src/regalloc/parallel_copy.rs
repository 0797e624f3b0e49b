//! Turns copies that happen all at once into a sequence.
//!
//! A copy runs once nothing that is still to be read lies in its destination. What remains then are cycles: one value
//! of each steps aside, by a swap, into a free register, or into a temporary slot. Loads wait as long as they can, so
//! that their registers serve as temporaries. With no register free, one is borrowed: saved, used and restored.

use cranelift_entity::EntityRef;

use super::palette::Palette;
use crate::ir::Extent;
use crate::machine::{Isa, Location, Opcode, Operand, RegOperand, Rewriter, Slot, SlotKind, Target, VReg};
use crate::regs::{Class, Reg, Units};
use crate::statistics::Statistics;

/// What a copy reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Reg(Reg),
    Slot(Slot),
    Constant(VReg),
}

/// Lists the registers that keep their values across the copy, with those values.
pub type Holders<'a> = &'a dyn Fn(&mut Vec<(Reg, VReg)>);

/// A value that some copies still have to read.
#[derive(Clone, Copy, Debug)]
struct Cell {
    vreg: VReg,
    at: Source,
    readers: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct SlotState {
    /// The cell that lies in it, and the cell that is to be copied into it.
    cell: Option<u32>,
    incoming: Option<u32>,
}

/// A set of copies with distinct destinations.
#[derive(Debug, Default)]
pub struct ParallelCopy {
    copies: Vec<(VReg, Location, Source)>,
    /// The registers whose copy is done, or has nothing to do.
    settled: Vec<(Reg, VReg)>,
    cells: Vec<Cell>,
    /// The cells that lie in registers.
    register_cells: Vec<u32>,
    into_registers: Vec<(Reg, u32)>,
    into_slots: Vec<Slot>,
    /// The slots that are to be written and that nothing reads any more.
    ready: Vec<Slot>,
    slots: Vec<SlotState>,
    /// The function's temporary slots, and whether each is taken.
    temporaries: Vec<(Slot, bool)>,
}

/// Emits one `COPY` of a value.
#[inline]
pub fn emit(
    out: &mut Rewriter<'_>,
    statistics: &mut Statistics,
    vreg: VReg,
    to: Location,
    from: Source,
    temporary: Option<Reg>,
) {
    let named = |operand| {
        if let Operand::Reg(operand) = operand { Operand::Reg(RegOperand { vreg, ..operand }) } else { operand }
    };
    let (from, count) = match (from, to) {
        (Source::Reg(reg), Location::Reg(_)) => (named(Operand::read_reg(reg)), &mut statistics.copies),
        (Source::Reg(reg), Location::Slot(_)) => (named(Operand::read_reg(reg)), &mut statistics.spills),
        (Source::Slot(slot), _) => (Operand::InSlot(slot), &mut statistics.reloads),
        (Source::Constant(constant), _) => (Operand::Constant(constant), &mut statistics.rematerialisations),
    };
    *count += 1;
    let to = match to {
        Location::Reg(reg) => named(Operand::def_reg(reg)),
        Location::Slot(slot) => Operand::InSlot(slot),
    };
    let class = out.function.vregs[vreg].class;
    match temporary {
        Some(reg) => out.emit(Opcode::COPY, &[to, from, Operand::def_reg(reg)]).variant = class.0,
        None => out.copy(class, to, from),
    }
}

impl ParallelCopy {
    /// Starts a function.
    pub fn reset(&mut self) {
        self.temporaries.clear();
    }

    /// Adds a copy of a value.
    #[inline]
    pub fn add(&mut self, vreg: VReg, to: Location, from: Source) {
        match (to, from) {
            (Location::Reg(to), Source::Reg(from)) if to == from => self.settled.push((to, vreg)),
            (Location::Slot(to), Source::Slot(from)) if to == from => {}
            _ => self.copies.push((vreg, to, from)),
        }
    }

    /// Whether nothing has to move; if so, it is ready for the next copies.
    #[inline]
    pub fn is_empty(&mut self) -> bool {
        if self.copies.is_empty() {
            self.settled.clear();
        }
        self.copies.is_empty()
    }

    /// Emits the copies and forgets them. The `staying` units, which `holders` lists, keep their content.
    pub fn emit(
        &mut self,
        target: &dyn Target,
        palette: &Palette,
        staying: Units,
        holders: Holders<'_>,
        out: &mut Rewriter<'_>,
        statistics: &mut Statistics,
    ) {
        let isa = target.isa();
        if self.emit_independent(isa, out, statistics) {
            return;
        }
        let bank = &isa.bank;
        let kept = self.settled.iter().fold(staying, |kept, settled| kept | bank.units(settled.0));
        let mut sequencer =
            Sequencer { copy: self, target, isa, palette, holders, out, statistics, kept, unread: Units::EMPTY };
        sequencer.index();
        while sequencer.step() {}
        self.cells.clear();
        self.register_cells.clear();
        self.settled.clear();
        self.temporaries.iter_mut().for_each(|temporary| temporary.1 = false);
    }

    /// Emits the copies if all bring words into registers that none reads, as most do.
    #[inline]
    fn emit_independent(&mut self, isa: &Isa, out: &mut Rewriter<'_>, statistics: &mut Statistics) -> bool {
        let (mut read, mut written) = (Units::EMPTY, Units::EMPTY);
        for &(vreg, to, from) in &self.copies {
            let (Location::Reg(to), true) = (to, out.function.vregs[vreg].class == isa.classes.word) else {
                return false;
            };
            written |= isa.bank.units(to);
            read |= if let Source::Reg(from) = from { isa.bank.units(from) } else { Units::EMPTY };
        }
        if read.overlaps(written) {
            return false;
        }
        for moves in [true, false] {
            for &(vreg, to, from) in self.copies.iter().filter(|copy| matches!(copy.2, Source::Reg(_)) == moves) {
                emit(out, statistics, vreg, to, from, None);
            }
        }
        self.copies.clear();
        self.settled.clear();
        true
    }

    fn slot(&mut self, slot: Slot) -> &mut SlotState {
        if self.slots.len() <= slot.index() {
            self.slots.resize(slot.index() + 1, SlotState::default());
        }
        &mut self.slots[slot.index()]
    }
}

struct Sequencer<'a, 'b> {
    copy: &'a mut ParallelCopy,
    target: &'a dyn Target,
    isa: &'a Isa,
    palette: &'a Palette,
    holders: Holders<'a>,
    out: &'a mut Rewriter<'b>,
    statistics: &'a mut Statistics,
    /// The units that hold their final values, and those that hold cells.
    kept: Units,
    unread: Units,
}

impl Sequencer<'_, '_> {
    fn units(&self, reg: Reg) -> Units {
        self.isa.bank.units(reg)
    }

    fn class(&self, vreg: VReg) -> Class {
        self.out.function.vregs[vreg].class
    }

    fn cell(&self, cell: u32) -> Cell {
        self.copy.cells[cell as usize]
    }

    /// Finds the distinct sources, and who waits for whom.
    fn index(&mut self) {
        for index in 0..self.copy.copies.len() {
            let (vreg, to, at) = self.copy.copies[index];
            let known = match at {
                Source::Reg(_) => self.copy.register_cells.iter().copied().find(|&cell| self.cell(cell).at == at),
                Source::Slot(slot) => self.copy.slot(slot).cell,
                Source::Constant(_) => None,
            };
            let cell = known.unwrap_or_else(|| {
                self.copy.cells.push(Cell { vreg, at, readers: 0 });
                let cell = self.copy.cells.len() as u32 - 1;
                self.occupy(cell, at);
                cell
            });
            self.copy.cells[cell as usize].readers += 1;
            match to {
                Location::Reg(reg) => self.copy.into_registers.push((reg, cell)),
                Location::Slot(slot) => {
                    self.copy.slot(slot).incoming = Some(cell);
                    self.copy.into_slots.push(slot);
                }
            }
        }
        self.copy.copies.clear();
        let ParallelCopy { ready, into_slots, slots, .. } = self.copy;
        ready.extend(into_slots.iter().filter(|slot| slots[slot.index()].cell.is_none()));
        // Stores of registers go first, since each may free one for the copies between slots.
        let cells = &self.copy.cells;
        ready.sort_by_key(|slot| {
            slots[slot.index()].incoming.is_some_and(|cell| matches!(cells[cell as usize].at, Source::Reg(_)))
        });
    }

    fn occupy(&mut self, cell: u32, at: Source) {
        self.copy.cells[cell as usize].at = at;
        match at {
            Source::Reg(reg) => {
                self.unread |= self.units(reg);
                self.copy.register_cells.push(cell);
            }
            Source::Slot(slot) => self.copy.slot(slot).cell = Some(cell),
            Source::Constant(_) => {}
        }
    }

    fn vacate(&mut self, cell: u32) {
        match self.cell(cell).at {
            Source::Reg(reg) => {
                self.unread -= self.units(reg);
                self.copy.register_cells.retain(|&other| other != cell);
            }
            Source::Slot(slot) => {
                let state = self.copy.slot(slot);
                state.cell = None;
                if state.incoming.is_some() {
                    self.copy.ready.push(slot);
                }
                self.free_temporary(slot);
            }
            Source::Constant(_) => {}
        }
    }

    /// Emits a copy of a cell to one of its destinations.
    fn deliver(&mut self, cell: u32, to: Location) {
        let Cell { vreg, at, .. } = self.cell(cell);
        self.transfer(vreg, to, at, Units::EMPTY);
        self.delivered(cell, to);
    }

    fn delivered(&mut self, cell: u32, to: Location) {
        if let Location::Reg(reg) = to {
            self.kept |= self.units(reg);
            self.copy.settled.push((reg, self.cell(cell).vreg));
        }
        self.copy.cells[cell as usize].readers -= 1;
        if self.cell(cell).readers == 0 {
            self.vacate(cell);
        }
    }

    /// Delivers the first copy into a register that nothing blocks and whose cell is `wanted`.
    fn deliver_register(&mut self, wanted: impl Fn(&Self, Cell) -> bool) -> bool {
        let is_next =
            |&(reg, cell): &(Reg, u32)| !self.units(reg).overlaps(self.unread) && wanted(self, self.cell(cell));
        let Some(index) = self.copy.into_registers.iter().position(is_next) else { return false };
        let (reg, cell) = self.copy.into_registers.remove(index);
        self.deliver(cell, Location::Reg(reg));
        true
    }

    /// Makes some progress, or says that all is done.
    fn step(&mut self) -> bool {
        if self.deliver_register(|_, cell| matches!(cell.at, Source::Reg(_))) {
            return true;
        }
        if let Some(slot) = self.copy.ready.pop() {
            let cell = self.copy.slot(slot).incoming.take().expect("a ready slot has its copy to come");
            self.deliver(cell, Location::Slot(slot));
            return true;
        }
        let ParallelCopy { into_slots, slots, .. } = self.copy;
        while into_slots.pop_if(|slot| slots[slot.index()].incoming.is_none()).is_some() {}
        let blocks_a_copy = |this: &Self, cell: Cell| matches!(cell.at, Source::Slot(slot) if this.copy.slots[slot.index()].incoming.is_some());
        if !into_slots.is_empty() && self.deliver_register(blocks_a_copy) {
            return true;
        }
        if let Some(index) = self.copy.into_registers.iter().position(|&(reg, _)| self.units(reg).overlaps(self.unread))
        {
            self.unblock_register(index);
            return true;
        }
        if let Some(&slot) = self.copy.into_slots.last() {
            let cell = self.copy.slot(slot).cell.expect("a slot that is not ready holds a cell");
            self.step_aside(cell);
            return true;
        }
        // A float may need a word register to be made in.
        let word = self.isa.classes.word;
        self.deliver_register(|this, cell| this.class(cell.vreg) != word) || self.deliver_register(|_, _| true)
    }

    /// Clears the way for a copy into a register.
    fn unblock_register(&mut self, index: usize) {
        let (to, cell) = self.copy.into_registers[index];
        let is_in_the_way =
            |&other: &u32| matches!(self.cell(other).at, Source::Reg(reg) if self.units(reg).overlaps(self.units(to)));
        let blocker =
            self.copy.register_cells.iter().copied().find(is_in_the_way).expect("unread units belong to a cell");
        let class = self.class(self.cell(cell).vreg);
        match self.cell(cell).at {
            Source::Reg(from) if self.isa.swap_class == Some(class) && !self.units(from).overlaps(self.kept) => {
                let operands =
                    [Operand::def_reg(to), Operand::def_reg(from), Operand::read_reg(to), Operand::read_reg(from)];
                self.out.emit(Opcode::SWAP, &operands).variant = class.0;
                self.statistics.swaps += 1;
                self.copy.cells[cell as usize].at = Source::Reg(to);
                self.copy.cells[blocker as usize].at = Source::Reg(from);
                self.copy.into_registers.remove(index);
                self.delivered(cell, Location::Reg(to));
                if let Some(index) = self.copy.into_registers.iter().position(|&copy| copy == (from, blocker)) {
                    self.copy.into_registers.remove(index);
                    self.delivered(blocker, Location::Reg(from));
                }
            }
            _ => self.step_aside(blocker),
        }
    }

    /// Moves a cell to where no copy has to write.
    fn step_aside(&mut self, cell: u32) {
        let Cell { vreg, at, .. } = self.cell(cell);
        let destinations = self.copy.into_registers.iter().fold(Units::EMPTY, |all, copy| all | self.units(copy.0));
        let (to, now) = match self.free_register(self.class(vreg), destinations) {
            Some(reg) => (Location::Reg(reg), Source::Reg(reg)),
            None => {
                let slot = self.temporary_slot(vreg);
                (Location::Slot(slot), Source::Slot(slot))
            }
        };
        self.transfer(vreg, to, at, Units::EMPTY);
        self.vacate(cell);
        self.occupy(cell, now);
    }

    fn free_register(&self, class: Class, avoid: Units) -> Option<Reg> {
        let taken = self.kept | self.unread | avoid;
        self.palette
            .colours(self.palette.kind(class))
            .iter()
            .find(|colour| !colour.1.overlaps(taken))
            .map(|colour| colour.0)
    }

    fn temporary_slot(&mut self, vreg: VReg) -> Slot {
        let class = self.isa.bank.class(self.class(vreg));
        let (extent, function) = (Extent { size: class.spill_size, align: class.spill_align }, &mut *self.out.function);
        let temporaries = &mut self.copy.temporaries;
        let index = temporaries
            .iter()
            .position(|&(slot, is_taken)| !is_taken && function.slots[slot].extent == extent)
            .unwrap_or_else(|| {
                temporaries.push((function.add_slot(SlotKind::Spill, extent), false));
                temporaries.len() - 1
            });
        temporaries[index].1 = true;
        temporaries[index].0
    }

    fn free_temporary(&mut self, slot: Slot) {
        self.copy
            .temporaries
            .iter_mut()
            .filter(|temporary| temporary.0 == slot)
            .for_each(|temporary| temporary.1 = false);
    }

    /// Emits what takes a value from one place to another, leaving the `busy` units alone.
    fn transfer(&mut self, vreg: VReg, to: Location, from: Source, busy: Units) {
        let class = self.class(vreg);
        let cost = match from {
            Source::Constant(vreg) => {
                self.out.function.constant(vreg).map(|constant| self.target.constant_cost(class, constant))
            }
            _ => None,
        };
        match to {
            Location::Slot(_) if !matches!(from, Source::Reg(_)) && !cost.is_some_and(|cost| cost.stores_directly) => {
                self.with_register(class, busy, |this, reg| {
                    this.transfer(vreg, Location::Reg(reg), from, busy);
                    this.transfer(vreg, to, Source::Reg(reg), busy);
                });
            }
            Location::Reg(reg) if cost.is_some_and(|cost| cost.needs_temporary) => {
                self.with_register(self.isa.classes.word, busy | self.units(reg), |this, temporary| {
                    emit(this.out, this.statistics, vreg, to, from, Some(temporary));
                });
            }
            _ => emit(self.out, self.statistics, vreg, to, from, None),
        }
    }

    /// Runs `work` with a register of a class that it may destroy.
    fn with_register(&mut self, class: Class, busy: Units, work: impl FnOnce(&mut Self, Reg)) {
        if let Some(reg) = self.free_register(class, busy) {
            return work(self, reg);
        }
        let mut colours = self.palette.colours(self.palette.kind(class)).iter();
        let &(borrowed, units) =
            colours.find(|colour| !colour.1.overlaps(busy)).expect("a class has registers to borrow");
        let mut holders = self.copy.settled.clone();
        (self.holders)(&mut holders);
        let cells = self.copy.register_cells.iter().map(|&cell| self.cell(cell));
        holders.extend(
            cells.filter_map(|cell| if let Source::Reg(reg) = cell.at { Some((reg, cell.vreg)) } else { None }),
        );
        holders.retain(|holder| self.units(holder.0).overlaps(units));
        holders.sort_by_key(|holder| holder.0);
        holders.dedup_by_key(|holder| holder.0);
        let saved: Vec<_> = holders.into_iter().map(|(reg, vreg)| (reg, vreg, self.temporary_slot(vreg))).collect();
        for &(reg, vreg, slot) in &saved {
            emit(self.out, self.statistics, vreg, Location::Slot(slot), Source::Reg(reg), None);
        }
        work(self, borrowed);
        for &(reg, vreg, slot) in &saved {
            emit(self.out, self.statistics, vreg, Location::Reg(reg), Source::Slot(slot), None);
            self.free_temporary(slot);
        }
    }
}

#[cfg(test)]
mod tests;
