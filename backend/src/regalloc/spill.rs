//! Belady's rule on global next-use distances: when registers run short, the value used farthest away leaves.
//!
//! Requires: next uses.
//! Ensures: ranges that fit the palette at every point, beside fixed operands and clobbers, and that cover every use
//! which needs a register. A value that leaves its register while it is live is in memory or marked to be stored.

mod entry;
mod review;

use cranelift_entity::EntityRef;

use super::next_use::{Copied, DEAD, NextUses};
use super::palette::{Counts, Kind, Palette};
use super::ranges::{Affinity, Edge, Range, RangeId, Ranges, Start};
use super::refill;
use crate::analysis::{Cfg, Lists, Loops};
use crate::ir::{Block, Span};
use crate::machine::{Constraint, Effects, Function, InstId, Isa, Opcode, Operand, Origin, RegOperand, Role, VReg};
use crate::regs::{Reg, Units};

/// The buffers of the spiller.
#[derive(Debug, Default)]
pub struct Spiller {
    values: Vec<ValueState>,
    /// The values that are in registers.
    resident: Vec<VReg>,
    /// The ranges that reach each block's end and go on into a successor as the same value.
    exits: Lists<Block, RangeId>,
    /// The values that the instruction at hand reads for the last time.
    dying: Vec<VReg>,
    sources: Vec<Option<RangeId>>,
    candidates: Vec<entry::Candidate>,
    reviews: review::Reviews,
}

#[derive(Clone, Copy, Debug, Default)]
struct ValueState {
    /// Its range, while it is in a register.
    range: Option<RangeId>,
    /// The distance from the block's start to its next use.
    next_use: u32,
    /// The last read point at which it had to be in a register.
    pinned_at: u32,
    /// While a block's entries are chosen: how often it arrives in a register, and whether ever without being stored.
    arrivals: f32,
    arrives_unstored: bool,
    /// How often it is defined.
    frequency: f32,
    /// Whether it is a phi or is computed in place from one.
    is_carried: bool,
}

/// The walk over one function.
struct Walk<'a> {
    isa: &'a Isa,
    palette: &'a Palette,
    function: &'a mut Function,
    cfg: &'a Cfg,
    loops: &'a Loops,
    next_uses: &'a mut NextUses,
    ranges: &'a mut Ranges,
    state: &'a mut Spiller,
    block: Block,
    /// The index of the instruction at hand in its block.
    position: u32,
    /// How many values are in registers.
    counts: Counts,
}

/// The registers that an instruction takes besides those of the values that it reads.
#[derive(Clone, Copy, Default)]
struct Demand {
    blocked_at_read: Units,
    blocked_at_write: Units,
    /// The definitions that take a register at the read point already, and all that take one.
    early: Counts,
    defined: Counts,
    /// Whether anything may be in the way at the read point.
    is_tight: bool,
    /// The places of its first and last definition in [`Function::operands`].
    defs: (usize, usize),
}

impl Spiller {
    /// Fills `ranges` for a function, and exchanges commutative operands where that saves a copy or a reload.
    #[expect(clippy::too_many_arguments, reason = "each is a separate analysis")]
    pub fn run(
        &mut self,
        isa: &Isa,
        palette: &Palette,
        function: &mut Function,
        cfg: &Cfg,
        loops: &Loops,
        next_uses: &mut NextUses,
        ranges: &mut Ranges,
    ) {
        ranges.reset(function);
        refill(&mut self.values, function.vregs.len(), ValueState::default());
        self.exits.reset(function.blocks().len());
        self.reviews.reset(loops, ranges);
        let (block, position, counts) = (Block::ENTRY, 0, Counts::default());
        let mut walk =
            Walk { isa, palette, function, cfg, loops, next_uses, ranges, state: self, block, position, counts };
        let mut next = 0;
        while next < walk.function.blocks().len() {
            let block = Block::new(next);
            walk.mark_loop(block);
            walk.block(block);
            next = walk.review_loop().map_or(next + 1, Block::index);
        }
        walk.function.blocks().for_each(|block| walk.connect(block));
    }
}

impl Walk<'_> {
    fn value(&mut self, vreg: VReg) -> &mut ValueState {
        &mut self.state.values[vreg.index()]
    }

    fn block(&mut self, block: Block) {
        self.block = block;
        let start = self.ranges.all.len() as u32;
        self.choose_entries();
        self.ranges.entries.push(Span { start, len: self.ranges.all.len() as u32 - start });
        // Fixed results may arrive in registers that are not allowed, and then the next instruction must make room.
        let (mut read, mut may_be_overfull) = (self.ranges.read_point(block, 0), false);
        for (position, at) in (0..).zip(self.function.code.span(block).range()) {
            self.position = position;
            let inst = self.function.code.items()[at];
            match self.function[inst].opcode {
                Opcode::PHIS => {}
                Opcode::JUMP if self.function[inst].operands.len > 1 => self.pass_arguments(inst),
                Opcode::JUMP if !may_be_overfull => self.note_demand(),
                _ => may_be_overfull = self.instruction(inst, read, may_be_overfull),
            }
            read += 2;
        }
        let Spiller { values, resident, exits, .. } = self.state;
        exits.set(block, resident.drain(..).filter_map(|vreg| values[vreg.index()].range.take()));
        self.counts = Counts::default();
    }

    /// Starts a range.
    #[inline]
    fn admit(&mut self, vreg: VReg, start: Start, first: u32, next_use: u32, in_memory: bool) -> RangeId {
        let class = self.function.vregs[vreg].class;
        let kind = self.palette.kind(class);
        let is_needed = !matches!(start, Start::Entry | Start::Phi);
        let (block, planned, reg) = (self.block, Reg::UNASSIGNED, Reg::UNASSIGNED);
        let range = Range {
            vreg,
            block,
            first,
            last: first,
            start,
            is_needed,
            stores: false,
            in_memory,
            class,
            kind,
            planned,
            reg,
        };
        let range = self.ranges.all.push(range);
        (self.value(vreg).range, self.value(vreg).next_use) = (Some(range), next_use);
        if matches!(start, Start::Def | Start::FixedDef) {
            self.value(vreg).frequency = self.function.frequency(block);
        }
        self.state.resident.push(vreg);
        self.counts[kind] += 1;
        range
    }

    /// Ends a value's range, if it has one.
    #[inline]
    fn release(&mut self, vreg: VReg) {
        let Some(range) = self.value(vreg).range.take() else { return };
        self.counts[self.ranges[range].kind] -= 1;
        let resident = &mut self.state.resident;
        let index = resident.iter().rposition(|&other| other == vreg).expect("a value with a range is resident");
        resident.swap_remove(index);
    }

    /// Evicts values until the rest fit beside `extra` values and the `blocked` units. One that is pinned at the
    /// point `keep` stays.
    #[inline]
    fn make_room(&mut self, extra: Counts, blocked: Units, keep: u32) {
        loop {
            let kinds = self.palette.excess(self.counts + extra, blocked);
            if kinds.is_empty() {
                return;
            }
            let candidates = self.state.resident.iter().filter_map(|&vreg| {
                let value = &self.state.values[vreg.index()];
                let range = &self.ranges[value.range?];
                (value.pinned_at != keep && kinds.contains(&range.kind)).then(|| {
                    (self.remoteness(vreg, value.next_use.saturating_sub(self.position), range.in_memory), value.range)
                })
            });
            let range = candidates.max().and_then(|victim| victim.1).expect("a target's minimum fits each instruction");
            self.ranges[range].stores = !self.ranges[range].in_memory;
            self.release(self.ranges[range].vreg);
        }
    }

    /// How far away a use at `distance` seems: farther if losing the register costs less. A constant needs no memory,
    /// and a store is cheap if it is done already or can be done at a colder definition.
    fn remoteness(&self, vreg: VReg, distance: u32, in_memory: bool) -> u32 {
        let cost = match self.function.vregs[vreg].origin {
            Origin::Constant(_) => 0.5,
            _ if in_memory => 1.0,
            _ => 1.0 + 1.5 * (self.state.values[vreg.index()].frequency / self.function.frequency(self.block)).min(1.0),
        };
        ((distance as f32 + 1.0) / cost).to_bits()
    }

    /// Walks over an instruction, and tells whether it writes registers of its own choice.
    fn instruction(&mut self, inst: InstId, read: u32, may_be_overfull: bool) -> bool {
        let row = self.isa.row(self.function[inst].opcode);
        if row.info.effects.any(Effects::COMMUTES) {
            self.commute(inst);
        }
        let span = self.function[inst].operands;
        let demand = self.read_operands(span, row.writes - self.isa.state, read);
        if demand.is_tight || may_be_overfull {
            self.release_dying(|value| value.pinned_at != read);
            self.make_room(demand.early, demand.blocked_at_read, read);
        }
        self.release_dying(|_| true);
        self.state.dying.clear();
        if !demand.blocked_at_read.is_empty() {
            self.ranges.blocked.push((read, demand.blocked_at_read));
            self.make_room(demand.early, demand.blocked_at_read | demand.blocked_at_write, DEAD);
        }
        if !demand.blocked_at_write.is_empty() {
            self.ranges.blocked.push((read + 1, demand.blocked_at_write));
            self.ranges.is_demanding[self.block.index()] |= demand.blocked_at_write.contains(self.isa.caller_saved);
        }
        if demand.defs.0 <= demand.defs.1 || !demand.blocked_at_write.is_empty() {
            self.make_room(demand.defined, demand.blocked_at_write, DEAD);
        }
        (demand.defs.0..demand.defs.1 + 1).for_each(|at| self.define(span, at, read));
        self.note_demand();
        !demand.blocked_at_write.is_empty()
    }

    /// Notes if the block holds more words than the caller-saved registers do.
    #[inline]
    fn note_demand(&mut self) {
        let [all, kept] = [&self.palette.full, &self.palette.across_calls].map(|it| it.registers[Kind::Word]);
        self.ranges.is_demanding[self.block.index()] |= self.counts[Kind::Word] > all - kept;
    }

    /// Brings the values that must be read from a register into one, and finds what else the instruction takes.
    #[inline]
    fn read_operands(&mut self, span: Span, writes: Units, read: u32) -> Demand {
        let mut demand = Demand { blocked_at_write: writes, defs: (usize::MAX, 0), ..Demand::default() };
        let (copied, known) = (Copied::among(&self.function.operands[span.range()]), self.ranges.all.len());
        for (index, at) in span.range().enumerate() {
            let operand = match self.function.operands[at] {
                Operand::Reg(operand) if operand.vreg != VReg::NONE => operand,
                Operand::Clobbers(id) => {
                    demand.blocked_at_write |= self.function.clobbers[id];
                    continue;
                }
                _ => continue,
            };
            let is_early = matches!(operand.role, Role::EarlyDef | Role::TiedDef(_));
            if let Constraint::Fixed(reg) = operand.constraint {
                let units = self.isa.bank.units(reg);
                demand.blocked_at_read |= if is_early || !operand.is_def() { units } else { Units::EMPTY };
                demand.blocked_at_write |= if operand.is_def() { units } else { Units::EMPTY };
                demand.is_tight = true;
            } else if operand.is_def() {
                let kind = self.palette.kind(self.function.vregs[operand.vreg].class);
                demand.defined[kind] += 1;
                demand.early[kind] += u32::from(is_early);
                demand.is_tight |= is_early;
            }
            if operand.is_def() {
                demand.defs = (demand.defs.0.min(at), at);
            } else {
                self.read_operand(at, operand, read - u32::from(copied.has(index, &operand)));
            }
        }
        demand.is_tight |= self.ranges.all.len() > known;
        demand
    }

    /// Reads a value at a read point, or at the point before it for a copy.
    #[inline]
    fn read_operand(&mut self, at: usize, operand: RegOperand, point: u32) {
        let (vreg, next_use, is_copied) = (operand.vreg, self.next_uses.after_operand[at], point % 2 == 1);
        let is_constant = || self.function.constant(vreg).is_some();
        let id = match self.state.values[vreg.index()].range {
            Some(id) if !is_copied || self.ranges[id].first <= point && !is_constant() => id,
            None if !is_copied && (operand.constraint != Constraint::OrSlot || is_constant()) => {
                self.admit(vreg, Start::Reload, point, next_use, true)
            }
            _ => return,
        };
        self.ranges.of_operand[at] = Some(id);
        let range = &mut self.ranges.all[id];
        (range.last, range.is_needed) = (range.last.max(point), true);
        match operand.constraint {
            Constraint::Class(class) => range.class = class,
            Constraint::Fixed(reg) => self.ranges.affinities.push(Affinity::Reg(id, reg)),
            _ => {}
        }
        let value = self.value(vreg);
        value.next_use = next_use;
        if !is_copied {
            value.pinned_at = point;
        }
        if next_use == DEAD {
            self.state.dying.push(vreg);
        }
    }

    #[inline]
    fn release_dying(&mut self, may_go: impl Fn(&ValueState) -> bool) {
        for index in 0..self.state.dying.len() {
            let vreg = self.state.dying[index];
            if may_go(&self.state.values[vreg.index()]) {
                self.release(vreg);
            }
        }
    }

    /// Starts the range of the operand at `at`, if that is a definition.
    #[inline]
    fn define(&mut self, span: Span, at: usize, read: u32) {
        let Some(&operand) = self.function.operands[at].value().filter(|operand| operand.is_def()) else { return };
        let is_fixed = matches!(operand.constraint, Constraint::Fixed(_));
        let is_early = matches!(operand.role, Role::EarlyDef | Role::TiedDef(_)) && !is_fixed;
        let (start, next_use) = (if is_fixed { Start::FixedDef } else { Start::Def }, self.next_uses.after_operand[at]);
        let id = self.admit(operand.vreg, start, read + u32::from(!is_early), next_use, false);
        (self.ranges.of_operand[at], self.ranges[id].last) = (Some(id), read + 1);
        match operand.constraint {
            Constraint::Class(class) => self.ranges[id].class = class,
            Constraint::Fixed(reg) => self.ranges.affinities.push(Affinity::Reg(id, reg)),
            _ => {}
        }
        if let Role::TiedDef(index) | Role::HintedDef(index) = operand.role
            && let Some(source) = self.ranges.of_operand[span.start as usize + usize::from(index)]
        {
            self.ranges.affinities.push(Affinity::Range(source, id));
            self.value(operand.vreg).is_carried = self.value(self.ranges[source].vreg).is_carried;
        }
        if next_use == DEAD {
            self.release(operand.vreg);
        }
    }

    /// Orders two commutative operands so that the first is overwritten without a copy and the second needs no reload.
    fn commute(&mut self, inst: InstId) {
        let at = self.function[inst].operands.start as usize;
        let [def, Operand::Reg(a), Operand::Reg(b), ..] = *self.function.operands(inst) else { return };
        let copy = match def.value().map(|def| def.role) {
            Some(Role::TiedDef(1)) => 4,
            Some(Role::HintedDef(1)) => 2,
            _ => 0,
        };
        if a.vreg == VReg::NONE || b.vreg == VReg::NONE {
            return;
        }
        let cost = |first: VReg, first_at: usize, second: VReg| {
            let first = &self.state.values[first.index()];
            let is_folded = b.constraint == Constraint::OrSlot && self.function.constant(second).is_none();
            let first_cost = match first.range {
                None => 4,
                Some(_) if self.next_uses.after_operand[first_at] != DEAD => copy,
                Some(_) => u32::from(copy > 0 && !first.is_carried),
            };
            first_cost + if is_folded || self.state.values[second.index()].range.is_some() { 0 } else { 4 }
        };
        if cost(b.vreg, at + 2, a.vreg) < cost(a.vreg, at + 1, b.vreg) {
            self.function.operands[at + 1] = Operand::Reg(RegOperand { vreg: b.vreg, ..a });
            self.function.operands[at + 2] = Operand::Reg(RegOperand { vreg: a.vreg, ..b });
            self.next_uses.after_operand.swap(at + 1, at + 2);
        }
    }

    /// Notes which arguments of a jump are in registers. Whether they are needed there depends on the phis.
    fn pass_arguments(&mut self, jump: InstId) {
        for at in self.function[jump].operands.range() {
            let Some(&RegOperand { vreg, .. }) = self.function.operands[at].value() else { continue };
            if self.function.constant(vreg).is_none() {
                self.ranges.of_operand[at] = self.value(vreg).range;
                self.state.dying.extend((self.next_uses.after_operand[at] == DEAD).then_some(vreg));
            }
        }
        self.release_dying(|_| true);
        self.state.dying.clear();
    }

    /// Finds what feeds the entries of the block that `from` merges into, and stores what is expected in memory there.
    fn connect(&mut self, from: Block) {
        let &[to] = &self.function.successors[from] else { return };
        if self.cfg.predecessors(to).len() == 1 {
            return;
        }
        let entries = self.ranges.entries(to);
        let (Spiller { values, exits, .. }, Ranges { all, edges, of_operand, .. }) =
            (&mut *self.state, &mut *self.ranges);
        exits[from].iter().for_each(|&id| values[all[id].vreg.index()].range = Some(id));
        let code = &self.function.code[from];
        let arguments = &of_operand[self.function[code[code.len() - 1]].operands.range()][1..];
        let phis = self.function.phis(to).map_or(&[][..], |phis| &of_operand[self.function[phis].operands.range()]);
        let arguments = phis.iter().zip(arguments).filter_map(|(phi, &argument)| phi.map(|_| argument));
        let others = entries.filter(|&entry| all[entry].start == Start::Entry).map(|entry| {
            let source = &mut values[all[entry].vreg.index()].range;
            if all[entry].in_memory { *source } else { source.take() }
        });
        edges.set(Edge::between(self.function, from, to), arguments.chain(others));
        for &id in &exits[from] {
            if values[all[id].vreg.index()].range.take().is_some() {
                all[id].stores = !all[id].in_memory;
            }
        }
    }
}
