//! Colours the ranges in dominance order, and writes the result into the code.
//!
//! Requires: ranges with a plan, and slots for the spilled values.
//! Ensures: registers in the operands, copies in the gaps and on the edges, and each block's claims.

mod edges;

use cranelift_entity::EntityRef;

use super::demand::{Ties, is_copied};
use super::next_use::NextUses;
use super::palette::Palette;
use super::parallel_copy::{ParallelCopy, Source};
use super::placement::{Item, Phase, Placer, Taken};
use super::prefer::Plan;
use super::ranges::{Range, RangeId, Ranges, Start};
use super::refill;
use crate::analysis::Cfg;
use crate::ir::Block;
use crate::machine::{
    Constraint, Function, Inst, InstId, Isa, Location, Operand, RegOperand, Rewriter, Role, SlotKind, Target, VReg,
};
use crate::regs::{Reg, Units};
use crate::statistics::Statistics;

/// What colouring reads.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub target: &'a dyn Target,
    pub palette: &'a Palette,
    pub cfg: &'a Cfg,
    pub next_uses: &'a NextUses,
    pub plan: &'a Plan,
}

/// The buffers of colouring.
#[derive(Debug, Default)]
pub struct Colourer {
    copy: ParallelCopy,
    code: Vec<InstId>,
    /// The ranges of the block that were live at its last repair.
    repaired: Vec<RangeId>,
    /// The live ranges that are not in their planned register and move at the next gap.
    displaced: Vec<RangeId>,
    items: Vec<Item>,
    /// The operands of the instruction at hand that a copy serves, with where their values were before the gap.
    copied: Vec<(usize, Source)>,
    /// For each range that starts a block with several predecessors, its register there.
    entry_regs: Vec<Reg>,
    is_memory_phi: Vec<bool>,
    has_spills: bool,
    /// For each value, the last block at whose start it was in a register and not in memory.
    unstored_in: Vec<Option<Block>>,
    claims: Vec<(Location, VReg)>,
    /// Every `PHIS`. They keep their operands until the last edge is done.
    phis: Vec<InstId>,
}

/// The walk over one block.
struct Walk<'a, 'b> {
    cx: Context<'a>,
    isa: &'a Isa,
    state: &'a mut Colourer,
    ranges: &'a mut Ranges,
    statistics: &'a mut Statistics,
    out: Rewriter<'b>,
    block: Block,
    /// The units of the live ranges.
    taken: Units,
    /// The ranges of the block that had not started at its last repair.
    unseen: std::ops::Range<usize>,
}

impl Colourer {
    /// Colours a function.
    pub fn run(&mut self, cx: Context<'_>, function: &mut Function, ranges: &mut Ranges, statistics: &mut Statistics) {
        refill(&mut self.entry_regs, ranges.all.len(), Reg::UNASSIGNED);
        refill(&mut self.unstored_in, function.vregs.len(), None);
        refill(&mut self.is_memory_phi, function.vregs.len(), false);
        ranges.memory_phis.iter().for_each(|phi| self.is_memory_phi[phi.index()] = true);
        statistics.memory_phis += ranges.memory_phis.len() as u64;
        self.has_spills = function.slots.values().any(|slot| slot.kind == SlotKind::Spill);
        self.copy.reset();
        let (isa, mut code) = (cx.target.isa(), std::mem::take(&mut self.code));
        for block in function.blocks() {
            let out = Rewriter::new(function, block, &mut code);
            let (taken, unseen) = (Units::EMPTY, ranges.within(block));
            Walk { cx, isa, state: self, ranges, statistics, out, block, taken, unseen }.run();
        }
        self.code = code;
        self.phis.drain(..).for_each(|phis| function[phis].operands.len = 0);
    }
}

/// Whether a range that has got its register needs no store and no move.
#[inline]
fn is_settled(range: &Range) -> bool {
    (range.reg == range.planned) & !range.stores
}

/// The ranges that hold a value across the gap before `read`, among the `repaired` and the `unseen`.
fn live<'a>(
    ranges: &'a Ranges,
    repaired: &'a [RangeId],
    unseen: std::ops::Range<usize>,
    read: u32,
) -> impl Iterator<Item = RangeId> + Clone + 'a {
    let started = unseen.map(RangeId::new).take_while(move |&id| ranges[id].first < read);
    repaired.iter().copied().chain(started).filter(move |&id| ranges[id].is_needed && ranges[id].last >= read)
}

impl<'a> Walk<'a, '_> {
    fn run(mut self) {
        let phis = self.out.function.phis(self.block);
        if let Some(phis) = phis.and_then(|_| self.out.take()) {
            self.out.keep(phis);
            self.state.phis.push(phis);
        }
        self.enter();
        let merge = match self.out.function.successors[self.block] {
            [next] if self.cx.cfg.predecessors(next).len() > 1 => Some(next),
            _ => None,
        };
        let mut read = self.ranges.read_point(self.block, usize::from(phis.is_some()));
        while let Some(inst) = self.out.take() {
            match merge {
                Some(next) if self.out.rest().is_empty() => self.leave(inst, next, read),
                _ if self.state.displaced.is_empty() && self.follows_plan(inst, read) => {}
                _ => self.instruction(inst, read),
            }
            read += 2;
        }
        self.state_claims(phis, merge);
        self.out.finish();
    }

    fn units(&self, range: RangeId) -> Units {
        self.isa.bank.units(self.ranges[range].reg)
    }

    fn placer(&self, point: u32) -> Placer<'a> {
        Placer { bank: &self.isa.bank, palette: self.cx.palette, plan: self.cx.plan, point }
    }

    /// Where a value is that no range holds.
    fn home(&self, vreg: VReg) -> Source {
        self.ranges.slots[vreg.index()].map_or(Source::Constant(vreg), Source::Slot)
    }

    fn source(&self, range: Option<RangeId>, vreg: VReg) -> Source {
        range.map_or_else(|| self.home(vreg), |range| Source::Reg(self.ranges[range].reg))
    }

    /// A range holds its value from the write point `point` on.
    #[inline(always)]
    fn begin(&mut self, id: RangeId, point: u32) {
        let range = &self.ranges[id];
        self.taken |= if range.last > point { self.isa.bank.units(range.reg) } else { Units::EMPTY };
        if !is_settled(range) {
            self.settle(id, point);
        }
    }

    /// Stores the value of a range that has just begun, and notes if it must move.
    fn settle(&mut self, id: RangeId, point: u32) {
        let range = self.ranges[id];
        if range.stores {
            let slot = self.ranges.slots[range.vreg.index()].expect("a stored value has a slot");
            let (to, from) = (Location::Slot(slot), Source::Reg(range.reg));
            super::parallel_copy::emit(&mut self.out, self.statistics, range.vreg, to, from, None);
        }
        let is_off_plan = range.reg != range.planned && self.cx.plan.holds(id, point + 1);
        let is_barred =
            || range.start == Start::FixedDef && !self.cx.palette.allowed().contains(self.class(id), range.reg);
        if range.last > point && (is_off_plan || is_barred()) {
            self.state.displaced.push(id);
        }
    }

    fn class(&self, id: RangeId) -> crate::regs::Class {
        self.out.function.vregs[self.ranges[id].vreg].class
    }

    #[inline]
    fn item(&self, id: RangeId, read: u32) -> Item {
        let range = &self.ranges[id];
        let phase = match () {
            _ if range.first > read => Phase::Write,
            _ if range.last > read => Phase::Both,
            _ => Phase::Read,
        };
        let holds = self.cx.plan.holds(id, read + u32::from(phase != Phase::Read));
        Item {
            range: id,
            phase,
            kind: range.kind,
            class: self.class(id),
            is_narrow: false,
            planned: if holds { range.planned } else { Reg::UNASSIGNED },
            current: range.reg,
            chosen: Reg::UNASSIGNED,
            length: range.last + 1 - read.max(range.first),
        }
    }

    /// Lists the values that get a register at this instruction. Gives the units that it blocks, and those of the
    /// values that it reads for the last time.
    fn survey(&mut self, inst: InstId, read: u32) -> (Taken, Units) {
        let span = self.out.function[inst].operands.range();
        let mut blocked = Taken { read: Units::EMPTY, write: self.isa.row(self.out.function[inst].opcode).writes };
        let mut dying = Units::EMPTY;
        self.state.items.clear();
        self.state.copied.clear();
        let operands = &self.out.function.operands[span.clone()];
        let mut ties = Ties::default();
        for at in span.clone() {
            if let Operand::Clobbers(id) = operands[at - span.start] {
                blocked.write |= self.out.function.clobbers[id];
            }
            let (Some(operand), range) = (operands[at - span.start].value(), self.ranges.of_operand[at]) else {
                continue;
            };
            if let Constraint::Fixed(reg) = operand.constraint {
                let units = self.isa.bank.units(reg);
                blocked.read |=
                    if matches!(operand.role, Role::Def | Role::HintedDef(_)) { Units::EMPTY } else { units };
                blocked.write |= if operand.is_def() { units } else { Units::EMPTY };
            }
            ties.note(operand);
            if !operand.is_def() && ties.is_copied(at - span.start, operand) {
                self.state.copied.push((at, self.source(range, operand.vreg)));
                continue;
            }
            let Some(id) = range.filter(|&id| self.ranges[id].start != Start::FixedDef || !operand.is_def()) else {
                continue;
            };
            if self.ranges[id].reg != Reg::UNASSIGNED {
                dying |= if self.ranges[id].last == read { self.units(id) } else { Units::EMPTY };
            } else if self.state.items.iter().all(|item| item.range != id) {
                let item = self.item(id, read);
                self.state.items.push(item);
            }
        }
        (blocked, dying)
    }

    /// Narrows the items to the classes that the operands ask for. Says whether the other operands are in theirs.
    fn apply_classes(&mut self, inst: InstId) -> bool {
        let mut are_right = true;
        for at in self.out.function[inst].operands.range() {
            if let Operand::Reg(operand) = self.out.function.operands[at]
                && let (Constraint::Class(class), Some(id)) = (operand.constraint, self.ranges.of_operand[at])
            {
                match self.state.items.iter_mut().find(|item| item.range == id) {
                    Some(item) => (item.class, item.is_narrow) = (class, true),
                    None => are_right &= self.cx.palette.allowed().contains(class, self.ranges[id].reg),
                }
            }
        }
        are_right
    }

    /// Colours an instruction that needs no copy, and tells whether it is one: most have no constraint, find their
    /// uses in registers, and define at most one value, whose planned register is free.
    #[inline]
    fn follows_plan(&mut self, inst: InstId, read: u32) -> bool {
        let Inst { opcode, operands: span, .. } = self.out.function[inst];
        let (operands, bank) = (&mut self.out.function.operands[span.range()], &self.isa.bank);
        let (mut through, mut def) = (self.taken, None);
        for (operand, &id) in operands.iter_mut().zip(&self.ranges.of_operand[span.range()]) {
            let (operand, id) = match (operand, id) {
                (Operand::Reg(operand), Some(id)) => (operand, id),
                (Operand::Reg(RegOperand { vreg: VReg::NONE, .. }), _) => continue,
                (Operand::Reg(_) | Operand::Clobbers(_), _) => return false,
                _ => continue,
            };
            let range = &self.ranges.all[id];
            match (operand.role, operand.constraint) {
                (Role::Use, Constraint::Any | Constraint::OrSlot) if range.reg != Reg::UNASSIGNED => {
                    through -= if range.last == read { bank.units(range.reg) } else { Units::EMPTY };
                    operand.reg = range.reg;
                }
                (Role::Def | Role::HintedDef(_), Constraint::Any) if def.is_none() => {
                    (def, operand.reg) = (Some(id), range.planned);
                }
                _ => return false,
            }
        }
        let writes = self.isa.row(opcode).writes;
        let is_free = |id: RangeId| {
            self.cx.plan.holds(id, read + 1) && !bank.units(self.ranges[id].planned).overlaps(through | writes)
        };
        if through.overlaps(writes) || !def.is_none_or(is_free) {
            return false;
        }
        self.taken = through;
        self.out.keep(inst);
        if let Some(id) = def {
            self.ranges[id].reg = self.ranges[id].planned;
            self.begin(id, read + 1);
        }
        true
    }

    fn instruction(&mut self, inst: InstId, read: u32) {
        let (blocked, dying) = self.survey(inst, read);
        let new = self.state.items.len();
        let mut staying = self.taken;
        for index in 0..self.state.displaced.len() {
            let id = self.state.displaced[index];
            staying -= self.units(id);
            let item = self.item(id, read);
            self.state.items.push(item);
        }
        let through = staying - dying;
        let beside = Taken { read: staying | blocked.read, write: through | blocked.write };
        let is_clear = self.apply_classes(inst) && !staying.overlaps(blocked.read) && !through.overlaps(blocked.write);
        if is_clear && self.placer(read).follow_plan(&mut self.state.items, beside) {
            self.commit(inst, read, staying, through);
        } else {
            self.repair(inst, read, blocked, new);
            self.commit(inst, read, Units::EMPTY, Units::EMPTY);
        }
    }

    /// Places every live value anew, beside the first `new` items.
    #[cold]
    fn repair(&mut self, inst: InstId, read: u32, blocked: Taken, new: usize) {
        self.state.items.truncate(new);
        for id in live(self.ranges, &self.state.repaired, self.unseen.clone(), read) {
            let item = self.item(id, read);
            self.state.items.push(item);
        }
        self.state.repaired.clear();
        self.state.repaired.extend(self.state.items[new..].iter().map(|item| item.range));
        self.unseen.start += self.unseen.clone().take_while(|&id| self.ranges[RangeId::new(id)].first < read).count();
        self.apply_classes(inst);
        self.placer(read).place(&mut self.state.items, blocked);
        let moves = |item: &Item| item.current != Reg::UNASSIGNED && item.current != item.chosen;
        self.statistics.repairs += u64::from(self.state.items.iter().any(moves));
    }

    /// Moves the items to their registers and emits the instruction. `staying` are the units of the other live values,
    /// and `through` of those among them that outlive it.
    fn commit(&mut self, inst: InstId, read: u32, mut staying: Units, through: Units) {
        self.state.displaced.clear();
        self.taken = through;
        for index in 0..self.state.items.len() {
            let Item { range: id, phase, current, chosen, .. } = self.state.items[index];
            let (range, units) = (&mut self.ranges[id], self.isa.bank.units(chosen));
            range.reg = chosen;
            let vreg = range.vreg;
            if current == Reg::UNASSIGNED && range.start == Start::Def {
                continue;
            }
            self.taken |= if phase == Phase::Both { units } else { Units::EMPTY };
            match current {
                _ if current == chosen => staying |= units,
                Reg::UNASSIGNED => self.state.copy.add(vreg, Location::Reg(chosen), self.home(vreg)),
                _ => self.state.copy.add(vreg, Location::Reg(chosen), Source::Reg(current)),
            }
        }
        self.write_operands(inst);
        self.flush(staying, read);
        self.out.keep(inst);
        for at in self.out.function[inst].operands.range() {
            if let (Operand::Reg(operand), Some(id)) = (self.out.function.operands[at], self.ranges.of_operand[at])
                && operand.is_def()
            {
                self.begin(id, read + 1);
            }
        }
    }

    fn write_operands(&mut self, inst: InstId) {
        let span = self.out.function[inst].operands.range();
        let operands = &mut self.out.function.operands[span.clone()];
        for (index, &range) in self.ranges.of_operand[span.clone()].iter().enumerate() {
            let Operand::Reg(operand) = &mut operands[index] else { continue };
            match (operand.constraint, range) {
                (Constraint::Fixed(reg), _) => operand.reg = reg,
                (_, Some(id)) => operand.reg = self.ranges[id].reg,
                _ => {}
            }
            if let Some(id) = range.filter(|_| operand.is_def()) {
                self.ranges.all[id].reg = operand.reg;
            }
        }
        for index in 0..operands.len() {
            match operands[index] {
                Operand::Reg(def) if let Role::TiedDef(tied) = def.role => {
                    if let Operand::Reg(operand) = &mut operands[usize::from(tied)] {
                        operand.reg = def.reg;
                    }
                }
                Operand::Reg(operand) if operand.reg == Reg::UNASSIGNED && !is_copied(operands, index, &operand) => {
                    operands[index] =
                        Operand::InSlot(self.ranges.slots[operand.vreg.index()].expect("an evicted value has a slot"));
                }
                _ => {}
            }
        }
        for &(at, source) in &self.state.copied {
            if let Operand::Reg(operand) = operands[at - span.start] {
                self.state.copy.add(operand.vreg, Location::Reg(operand.reg), source);
            }
        }
    }

    /// Emits the copies of the gap before `read`, which leave the `staying` units alone.
    #[inline]
    fn flush(&mut self, staying: Units, read: u32) {
        if self.state.copy.is_empty() {
            return;
        }
        let live = live(self.ranges, &self.state.repaired, self.unseen.clone(), read).map(|id| &self.ranges[id]);
        let holders =
            live.map(|range| (range.reg, range.vreg)).filter(|holder| self.isa.bank.units(holder.0).overlaps(staying));
        let holders = &|list: &mut Vec<(Reg, VReg)>| list.extend(holders.clone());
        self.state.copy.emit(self.cx.target, self.cx.palette, staying, holders, &mut self.out, self.statistics);
    }
}
