//! Belady's rule on global next-use distances: when registers run short, the value used farthest away leaves.
//!
//! Requires: next uses.
//! Ensures: ranges that fit the palette at every point, beside fixed operands and clobbers, and that cover every use
//! which needs a register. A value that leaves its register while it is live is in memory or marked to be stored.

mod entry;
mod review;

use cranelift_entity::EntityRef;

use super::demand::{Demand, Ties, is_early};
use super::next_use::{DEAD, NextUses};
use super::palette::{Counts, Kind, Palette};
use super::ranges::{Affinity, Edge, Range, RangeId, Ranges, Start};
use crate::analysis::{Cfg, Lists, Loops};
use crate::ir::{Block, Span};
use crate::machine::{Constraint, Effects, Function, InstId, Isa, Opcode, Operand, Origin, RegOperand, Role, VReg};
use crate::regs::{Class, Units};

/// The buffers of the spiller.
#[derive(Debug, Default)]
pub struct Spiller {
    values: Vec<ValueState>,
    buffers: Buffers,
}

#[derive(Debug, Default)]
struct Buffers {
    resident: Vec<Resident>,
    /// The ranges that reach each block's end and go on into a successor as the same value.
    exits: Lists<Block, Resident>,
    /// The values that the instruction at hand reads for the last time.
    dying: Vec<VReg>,
    candidates: Vec<entry::Candidate>,
    reviews: review::Reviews,
}

/// A value that is in a register.
#[derive(Clone, Copy, Debug)]
struct Resident {
    vreg: VReg,
    range: RangeId,
    in_memory: bool,
}

#[derive(Clone, Copy, Debug)]
struct ValueState {
    /// Its range while it is in a register, and then its place among the residents.
    range: Option<RangeId>,
    place: u16,
    /// The distance from the block's start to its next use.
    next_use: u32,
    /// The last block with one predecessor that it has been found to be live into.
    live_into: Block,
    /// The last read point at which it had to be in a register.
    pinned_at: u32,
    /// While a block's entries are chosen: how often it arrives in a register, and whether ever without being stored.
    arrivals: f32,
    arrives_unstored: bool,
    /// How often it is defined.
    frequency: f32,
    /// Whether it is a phi or is computed in place from one.
    is_carried: bool,
    is_constant: bool,
    class: Class,
    kind: Kind,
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
    values: &'a mut [ValueState],
    state: &'a mut Buffers,
    block: Block,
    frequency: f32,
    /// The index of the instruction at hand in its block.
    position: u32,
    /// How many values are in registers, and the most words that have been in this block.
    counts: Counts,
    most_words: u32,
}

/// What the walk over an instruction's uses finds out about the rest of it.
#[derive(Clone, Copy, Default)]
struct Shape {
    /// Whether it has a fixed operand, clobbers, an early definition or several.
    is_demanding: bool,
    /// Whether a value has been loaded for it.
    reloads: bool,
    /// Its last definition, and where that is in [`Function::operands`].
    def: Option<(usize, RegOperand)>,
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
        self.values.clear();
        self.values.extend(function.vregs.values().map(|data| ValueState {
            range: None,
            place: 0,
            next_use: 0,
            live_into: Block::ENTRY,
            pinned_at: 0,
            arrivals: 0.0,
            arrives_unstored: false,
            frequency: 0.0,
            is_carried: false,
            is_constant: matches!(data.origin, Origin::Constant(_)),
            class: data.class,
            kind: palette.kind(data.class),
        }));
        let (values, state) = (&mut self.values[..], &mut self.buffers);
        state.exits.reset(function.blocks().len());
        state.reviews.reset(loops, ranges);
        let mut walk = Walk {
            isa,
            palette,
            function,
            cfg,
            loops,
            next_uses,
            ranges,
            values,
            state,
            block: Block::ENTRY,
            frequency: 1.0,
            position: 0,
            counts: Counts::default(),
            most_words: 0,
        };
        let mut next = 0;
        while next < walk.function.blocks().len() {
            let block = Block::new(next);
            walk.block(block);
            next = walk.review_loop().map_or(next + 1, Block::index);
        }
        walk.function.blocks().for_each(|block| walk.connect(block));
    }
}

impl Walk<'_> {
    #[inline(always)]
    fn value(&mut self, vreg: VReg) -> &mut ValueState {
        &mut self.values[vreg.index()]
    }

    fn block(&mut self, block: Block) {
        (self.block, self.frequency, self.most_words) = (block, self.function.frequency(block), 0);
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
                opcode => {
                    if opcode != Opcode::JUMP || may_be_overfull {
                        may_be_overfull = self.instruction(inst, read, may_be_overfull);
                    }
                    self.most_words = self.most_words.max(self.counts[Kind::Word]);
                }
            }
            read += 2;
        }
        let [all, kept] = [&self.palette.full, &self.palette.across_calls].map(|it| it.registers[Kind::Word]);
        self.ranges.is_demanding[block.index()] |= self.most_words > all - kept;
        let (values, Buffers { resident, exits, .. }) = (&mut *self.values, &mut *self.state);
        let leave = |exit: &Resident| {
            values[exit.vreg.index()].range = None;
            *exit
        };
        exits.set(block, resident.iter().map(leave));
        resident.clear();
        self.counts = Counts::default();
    }

    /// Starts a range.
    #[inline(always)]
    fn admit(&mut self, vreg: VReg, start: Start, first: u32, next_use: u32, in_memory: bool) -> RangeId {
        let (value, range) = (&mut self.values[vreg.index()], self.ranges.all.next_key());
        (value.range, value.place, value.next_use) = (Some(range), self.state.resident.len() as u16, next_use);
        self.counts[value.kind] += 1;
        let new = Range::new(vreg, (value.class, value.kind), self.block, first, start);
        self.state.resident.push(Resident { vreg, range, in_memory });
        self.ranges.all.push(Range { in_memory, ..new })
    }

    /// Ends a value's range, if it has one.
    #[inline(always)]
    fn release(&mut self, vreg: VReg) {
        let (value, resident) = (&mut self.values[vreg.index()], &mut self.state.resident);
        if value.range.take().is_some() {
            self.counts[value.kind] -= 1;
            let place = value.place;
            self.values[resident[resident.len() - 1].vreg.index()].place = place;
            resident.swap_remove(place.into());
        }
    }

    /// Evicts values until the rest fit beside `extra` values and the `blocked` units. One that is pinned at the
    /// point `keep` stays.
    #[inline(always)]
    fn make_room(&mut self, extra: Counts, blocked: Units, keep: u32) {
        let capacity = self.palette.beside(blocked, self.counts + extra);
        while let kinds @ [_, ..] = capacity.excess(self.counts + extra) {
            self.evict(kinds, keep);
        }
    }

    #[inline(never)]
    fn evict(&mut self, kinds: &[Kind], keep: u32) {
        let rank = |&Resident { vreg, range, in_memory }: &Resident| {
            let value = &self.values[vreg.index()];
            let remoteness = self.remoteness(value, value.next_use.saturating_sub(self.position), in_memory);
            let may_go = value.pinned_at != keep && (value.kind == kinds[0] || value.kind == kinds[kinds.len() - 1]);
            (u64::from(remoteness) << 32 | u64::from(range.as_u32())) * u64::from(may_go)
        };
        let victim = self.state.resident.iter().map(rank).fold(0, u64::max);
        assert!(victim > 0, "a target's minimum fits each instruction");
        let range = &mut self.ranges.all[RangeId::from_u32(victim as u32)];
        range.stores = !range.in_memory;
        let vreg = range.vreg;
        self.release(vreg);
    }

    /// How far away a use at `distance` seems: farther if losing the register costs less. A constant needs no memory,
    /// and a store is cheap if it is done already or can be done at a colder definition.
    #[inline]
    fn remoteness(&self, value: &ValueState, distance: u32, in_memory: bool) -> u32 {
        let cost = match () {
            _ if value.is_constant => 0.5,
            _ if in_memory => 1.0,
            _ => 1.0 + 1.5 * (value.frequency / self.frequency).min(1.0),
        };
        ((distance as f32 + 1.0) / cost).to_bits()
    }

    /// Walks over an instruction, and tells whether it writes registers of its own choice.
    #[inline(always)]
    fn instruction(&mut self, inst: InstId, read: u32, may_be_overfull: bool) -> bool {
        let (row, span) = (self.isa.row(self.function[inst].opcode), self.function[inst].operands);
        if row.info.effects.any(Effects::COMMUTES) {
            self.commute(inst);
        }
        let Shape { is_demanding, reloads, def } = self.read_operands(span, read);
        if is_demanding || !self.isa.state.contains(row.writes) {
            return self.meet_demand(inst, read, reloads || may_be_overfull);
        }
        if reloads || may_be_overfull {
            self.make_room(Counts::default(), Units::EMPTY, read);
        }
        self.release_dying();
        if let Some((at, def)) = def {
            let defined = Counts::default().and_one(self.value(def.vreg).kind);
            self.make_room(defined, Units::EMPTY, DEAD);
            self.define(span, at, def, read);
        }
        false
    }

    /// Does the rest of [`Walk::instruction`] in general. It `is_tight` if more values may be in registers than fit.
    #[inline(never)]
    fn meet_demand(&mut self, inst: InstId, read: u32, is_tight: bool) -> bool {
        let Demand { blocked_at_read, blocked_at_write, early, defined } =
            Demand::of(self.isa, self.palette, self.function, inst);
        if is_tight || early != Counts::default() || !blocked_at_read.is_empty() {
            for index in 0..self.state.dying.len() {
                let vreg = self.state.dying[index];
                if self.value(vreg).pinned_at != read {
                    self.release(vreg);
                }
            }
            self.make_room(early, blocked_at_read, read);
        }
        self.release_dying();
        if !blocked_at_read.is_empty() {
            self.ranges.blocked.push((read, blocked_at_read));
            self.make_room(early, blocked_at_read | blocked_at_write, DEAD);
        }
        if !blocked_at_write.is_empty() {
            self.ranges.blocked.push((read + 1, blocked_at_write));
            self.ranges.is_demanding[self.block.index()] |= blocked_at_write.contains(self.isa.caller_saved);
        }
        self.make_room(defined, blocked_at_write, DEAD);
        let span = self.function[inst].operands;
        for at in span.range() {
            if let Some(&def) = self.function.operands[at].value().filter(|operand| operand.is_def()) {
                self.define(span, at, def, read);
            }
        }
        !blocked_at_write.is_empty()
    }

    /// Brings the values that must be read from a register into one.
    #[inline(always)]
    fn read_operands(&mut self, span: Span, read: u32) -> Shape {
        let (mut shape, mut ties, known) = (Shape::default(), Ties::default(), self.ranges.all.len());
        for (index, at) in span.range().enumerate() {
            let operand = &self.function.operands[at];
            shape.is_demanding |= matches!(operand, Operand::Clobbers(_));
            let Some(&operand) = operand.value() else { continue };
            shape.is_demanding |= matches!(operand.constraint, Constraint::Fixed(_));
            if operand.is_def() {
                ties.note(&operand);
                shape.is_demanding |= shape.def.replace((at, operand)).is_some() | is_early(operand);
            } else {
                self.read_operand(at, operand, read, ties.is_copied(index, &operand));
            }
        }
        Shape { reloads: self.ranges.all.len() > known, ..shape }
    }

    /// Reads a value at a read point, or at the point before it for a copy.
    #[inline(always)]
    fn read_operand(&mut self, at: usize, operand: RegOperand, read: u32, is_copied: bool) {
        let (vreg, next_use, point) = (operand.vreg, self.next_uses.after_operand[at], read - u32::from(is_copied));
        let &mut ValueState { range, is_constant, .. } = self.value(vreg);
        let id = match range {
            Some(id) if !is_copied || !is_constant && self.ranges[id].first <= point => id,
            None if !is_copied && (operand.constraint != Constraint::OrSlot || is_constant) => {
                self.admit(vreg, Start::Reload, point, next_use, true)
            }
            _ => return,
        };
        let value = self.value(vreg);
        (value.next_use, value.pinned_at) = (next_use, if is_copied { value.pinned_at } else { point });
        self.ranges.serve(id, at, operand.constraint, point);
        if next_use == DEAD {
            self.state.dying.push(vreg);
        }
    }

    #[inline(always)]
    fn release_dying(&mut self) {
        for index in 0..self.state.dying.len() {
            self.release(self.state.dying[index]);
        }
        self.state.dying.clear();
    }

    /// Starts the range of the definition at `at`.
    #[inline(always)]
    fn define(&mut self, span: Span, at: usize, def: RegOperand, read: u32) {
        let is_fixed = matches!(def.constraint, Constraint::Fixed(_));
        let (start, next_use) = (if is_fixed { Start::FixedDef } else { Start::Def }, self.next_uses.after_operand[at]);
        let id = self.admit(def.vreg, start, read + u32::from(is_fixed || !is_early(def)), next_use, false);
        self.ranges.serve(id, at, def.constraint, read + 1);
        self.value(def.vreg).frequency = self.frequency;
        if let Role::TiedDef(index) | Role::HintedDef(index) = def.role
            && let Some(source) = self.ranges.of_operand[span.start as usize + usize::from(index)]
        {
            self.ranges.affinities.push(Affinity::Range(source, id));
            self.value(def.vreg).is_carried = self.value(self.ranges[source].vreg).is_carried;
        }
        if next_use == DEAD {
            self.release(def.vreg);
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
            let (first, second) = (&self.values[first.index()], &self.values[second.index()]);
            let is_folded = b.constraint == Constraint::OrSlot && !second.is_constant;
            let first_cost = match first.range {
                None => 4,
                Some(_) if self.next_uses.after_operand[first_at] != DEAD => copy,
                Some(_) => u32::from(copy > 0 && !first.is_carried),
            };
            first_cost + if is_folded || second.range.is_some() { 0 } else { 4 }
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
            if !self.value(vreg).is_constant {
                self.ranges.of_operand[at] = self.value(vreg).range;
                self.state.dying.extend((self.next_uses.after_operand[at] == DEAD).then_some(vreg));
            }
        }
        self.release_dying();
    }

    /// Finds what feeds the entries of the block that `from` merges into, and stores what is expected in memory there.
    fn connect(&mut self, from: Block) {
        let &[to] = &self.function.successors[from] else { return };
        if self.cfg.predecessors(to).len() == 1 {
            return;
        }
        let (values, exits) = (&mut *self.values, &self.state.exits[from]);
        let Ranges { all, entries, edges, of_operand, .. } = &mut *self.ranges;
        exits.iter().for_each(|exit| values[exit.vreg.index()].range = Some(exit.range));
        let operands = |inst: InstId| &of_operand[self.function[inst].operands.range()];
        let mut arguments = self.function.phi_edge(from).into_iter().flat_map(|(phis, jump)| {
            operands(phis).iter().zip(&operands(jump)[1..]).filter_map(|(phi, &argument)| phi.map(|_| argument))
        });
        let sources = all.values().as_slice()[entries[to.index()].range()].iter().map(|entry| {
            let source = &mut values[entry.vreg.index()].range;
            match entry.start {
                Start::Phi => arguments.next().flatten(),
                _ => std::mem::replace(source, source.filter(|_| entry.in_memory)),
            }
        });
        edges.set(Edge::between(self.function, from, to), sources);
        for exit in exits {
            if values[exit.vreg.index()].range.take().is_some() && !exit.in_memory {
                all[exit.range].stores = true;
            }
        }
    }
}
