//! Fills the table of ranges from decisions that are made elsewhere: by a solver, or by an outside allocator.
//!
//! A value's life is cut into segments at the borders of blocks and at the instructions that name it. It stays in a
//! register through a segment or not at all, and is loaded where a use or an edge wants it and it has not stayed.
//!
//! Requires: decisions by which a value that does not stay is in memory.
//! Ensures: ranges with their stores, of which [`Stores::prune`](super::stores::Stores::prune) has yet to find the needed.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::demand::{Demand, is_copied, is_early};
use super::ilp::Bit;
use super::next_use::{DEAD, NextUses};
use super::palette::{Counts, Kind, Palette};
use super::ranges::{Affinity, Edge, Range, RangeId, Ranges, Start};
use crate::analysis::Cfg;
use crate::ir::{Block, Span};
use crate::machine::{Constraint, Function, InstId, Isa, Opcode, RegOperand, Role, VReg};

/// A function with its analyses.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub isa: &'a Isa,
    pub palette: &'a Palette,
    pub function: &'a Function,
    pub cfg: &'a Cfg,
    pub next_uses: &'a NextUses,
}

/// What a use asks of its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// To be in a register of its own while the instruction reads.
    Register,
    /// That, or to be in its slot.
    RegisterOrSlot,
    /// To be copied from wherever it is, in the gap before the instruction.
    Copy,
}

impl Subject<'_> {
    pub fn kind(&self, vreg: VReg) -> Kind {
        self.palette.kind(self.function.vregs[vreg].class)
    }

    /// The values that are live at the start of a block; first its phis, with their places in [`Function::operands`].
    pub fn arrivals(&self, block: Block) -> impl Iterator<Item = (VReg, Option<usize>)> {
        let phis = self.function.phis(block).into_iter().flat_map(|phis| self.defs(phis));
        let phis = phis.filter(|phi| !self.dies_at(phi.0)).map(|(at, phi)| (phi.vreg, Some(at)));
        phis.chain(self.next_uses.live_in(block).iter().map(|live| (live.0, None)))
    }

    /// Whether the value of the operand at that place is not used again.
    pub fn dies_at(&self, at: usize) -> bool {
        self.next_uses.after_operand[at] == DEAD
    }

    /// A block's instructions with their indices, without the phis and a jump that passes arguments to phis.
    pub fn body(&self, block: Block) -> impl Iterator<Item = (usize, InstId)> {
        let is_on_edge = |inst: InstId| match self.function[inst].opcode {
            Opcode::JUMP => self.function[inst].operands.len > 1,
            opcode => opcode == Opcode::PHIS,
        };
        self.function.code[block].iter().copied().enumerate().filter(move |it| !is_on_edge(it.1))
    }

    /// The place in [`Function::operands`] of what `from` passes to the phi at `phi`, and that value.
    pub fn argument(&self, from: Block, phi: usize) -> (usize, VReg) {
        let (phis, jump) = self.function.phi_edge(from).expect("each predecessor of a phi jumps to it");
        let at = self.function[jump].operands.start as usize + 1 + phi - self.function[phis].operands.start as usize;
        (at, self.function.operands[at].value().expect("a phi's argument is a value").vreg)
    }

    fn values(&self, inst: InstId) -> impl Iterator<Item = (usize, RegOperand)> {
        self.function[inst].operands.range().filter_map(|at| Some((at, *self.function.operands[at].value()?)))
    }

    /// An instruction's definitions, with their places in [`Function::operands`].
    pub fn defs(&self, inst: InstId) -> impl Iterator<Item = (usize, RegOperand)> {
        self.values(inst).filter(|it| it.1.is_def())
    }

    /// Its uses likewise, without the constants that are made in place whatever is in the registers.
    pub fn uses(&self, inst: InstId) -> impl Iterator<Item = (usize, RegOperand, Need)> {
        self.values(inst).filter(|it| !it.1.is_def()).filter_map(move |(at, operand)| {
            let (index, is_constant) =
                (at - self.function[inst].operands.start as usize, self.function.constant(operand.vreg).is_some());
            let need = match operand.constraint {
                _ if is_copied(self.function.operands(inst), index, &operand) => Need::Copy,
                Constraint::OrSlot if !is_constant => Need::RegisterOrSlot,
                _ => Need::Register,
            };
            (need != Need::Copy || !is_constant).then_some((at, operand, need))
        })
    }

    pub fn demand(&self, inst: InstId) -> Demand {
        Demand::of(self.isa, self.palette, self.function, inst)
    }
}

/// What becomes of a value after the start of a block, or after an instruction that names it.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    /// Whether it stays in its register.
    pub stays: Bit,
    /// Whether it is in memory. That is the same throughout a block, since a store is the first thing a range does.
    pub is_stored: Bit,
}

impl Segment {
    /// That of a value which is in no register.
    pub const AWAY: Segment = Segment { stays: Bit::NO, is_stored: Bit::YES };
    /// That of a value which is never spilled.
    pub const HELD: Segment = Segment { stays: Bit::YES, is_stored: Bit::NO };
    /// That of a value which is not used again.
    pub const DEAD: Segment = Segment { stays: Bit::NO, is_stored: Bit::NO };
}

/// A value that is live at the start of a block.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub vreg: VReg,
    /// For a phi, its place in [`Function::operands`].
    pub phi: Option<usize>,
    /// Where the edges deliver it.
    pub in_register: Bit,
    pub in_memory: Bit,
    pub then: Segment,
}

/// Where each value resides.
#[derive(Debug)]
pub struct Residence {
    /// For each block, in the order of [`Subject::arrivals`].
    pub arrivals: Vec<Vec<Arrival>>,
    /// For each entry of [`Function::operands`].
    pub after_operand: Vec<Segment>,
}

impl Residence {
    /// Keeps the spilled values in memory throughout, and the others in registers.
    pub fn everywhere(subject: Subject<'_>, is_spilled: &[bool]) -> Residence {
        let segment = |vreg: VReg| if is_spilled[vreg.index()] { Segment::AWAY } else { Segment::HELD };
        let arrival = |(vreg, phi)| {
            let then = segment(vreg);
            Arrival { vreg, phi, in_register: then.stays, in_memory: then.is_stored, then }
        };
        let mut after_operand = vec![Segment::DEAD; subject.function.operands.len()];
        for block in subject.function.blocks() {
            let values = subject.body(block).flat_map(|(_, inst)| subject.values(inst));
            values.filter(|it| !subject.dies_at(it.0)).for_each(|(at, it)| after_operand[at] = segment(it.vreg));
        }
        let arrivals = subject.function.blocks().map(|block| subject.arrivals(block).map(arrival).collect()).collect();
        Residence { arrivals, after_operand }
    }

    /// Fills the table, with the variables among the decisions as `values` has them.
    pub fn fill(&self, subject: Subject<'_>, values: &[bool], ranges: &mut Ranges) {
        let function = subject.function;
        ranges.reset(function);
        let (open, counts) = (FxHashMap::default(), Counts::default());
        let mut filler = Filler { subject, residence: self, values, ranges, block: Block::ENTRY, open, counts };
        function.blocks().for_each(|block| filler.block(block));
        function.blocks().for_each(|block| filler.connect(block));
    }
}

struct Filler<'a> {
    subject: Subject<'a>,
    residence: &'a Residence,
    values: &'a [bool],
    ranges: &'a mut Ranges,
    block: Block,
    /// The ranges that go on: from the point at hand in this block, and beyond the end of the earlier ones.
    open: FxHashMap<(Block, VReg), RangeId>,
    /// How many of those this block has.
    counts: Counts,
}

impl Filler<'_> {
    fn block(&mut self, block: Block) {
        (self.block, self.counts) = (block, Counts::default());
        let (subject, start, first) = (self.subject, self.ranges.all.len() as u32, self.ranges.first_point(block));
        for &Arrival { vreg, phi, in_register, in_memory, then } in &self.residence.arrivals[block.index()] {
            let in_memory = in_memory.is_set(self.values);
            self.ranges.memory_phis.extend(phi.filter(|_| in_memory).map(|_| vreg));
            if in_register.is_set(self.values) {
                let id = self.start(vreg, if phi.is_some() { Start::Phi } else { Start::Entry }, first, in_memory);
                self.ranges[id].stores = !in_memory && then.is_stored.is_set(self.values);
                phi.into_iter().for_each(|at| self.ranges.of_operand[at] = Some(id));
                self.go_on(vreg, then);
            }
        }
        self.ranges.entries.push(Span { start, len: self.ranges.all.len() as u32 - start });
        for (index, inst) in subject.body(block) {
            self.instruction(inst, self.ranges.read_point(block, index));
        }
        if let Some((_, jump)) = subject.function.phi_edge(block) {
            for (at, argument) in subject.values(jump).filter(|it| subject.function.constant(it.1.vreg).is_none()) {
                self.ranges.of_operand[at] = self.range(block, argument.vreg);
            }
        }
    }

    fn range(&self, block: Block, vreg: VReg) -> Option<RangeId> {
        self.open.get(&(block, vreg)).copied()
    }

    fn start(&mut self, vreg: VReg, start: Start, first: u32, in_memory: bool) -> RangeId {
        let (class, kind) = (self.subject.function.vregs[vreg].class, self.subject.kind(vreg));
        let id = self.ranges.all.push(Range { in_memory, ..Range::new(vreg, (class, kind), self.block, first, start) });
        self.open.insert((self.block, vreg), id);
        self.counts[kind] += 1;
        id
    }

    fn go_on(&mut self, vreg: VReg, segment: Segment) {
        if !segment.stays.is_set(self.values) && self.open.remove(&(self.block, vreg)).is_some() {
            self.counts[self.subject.kind(vreg)] -= 1;
        }
    }

    fn instruction(&mut self, inst: InstId, read: u32) {
        let (subject, after) = (self.subject, &self.residence.after_operand);
        for (at, operand, need) in subject.uses(inst) {
            let is_loaded =
                need == Need::Register || need == Need::RegisterOrSlot && after[at].stays.is_set(self.values);
            if is_loaded && self.range(self.block, operand.vreg).is_none() {
                self.start(operand.vreg, Start::Reload, read, true);
            }
        }
        for (at, operand, need) in subject.uses(inst) {
            let point = read - u32::from(need == Need::Copy);
            if let Some(id) = self.range(self.block, operand.vreg).filter(|&id| self.ranges[id].first <= point) {
                self.ranges.serve(id, at, operand.constraint, point);
            }
        }
        subject.uses(inst).for_each(|(at, operand, _)| self.go_on(operand.vreg, after[at]));
        subject.defs(inst).for_each(|(at, operand)| self.define(inst, at, operand, read));

        let Demand { blocked_at_read, blocked_at_write, .. } = subject.demand(inst);
        let blocked = [(read, blocked_at_read), (read + 1, blocked_at_write)];
        self.ranges.blocked.extend(blocked.into_iter().filter(|it| !it.1.is_empty()));
        let [all, kept] = [subject.palette.full, subject.palette.across_calls].map(|it| it.registers[Kind::Word]);
        self.ranges.is_demanding[self.block.index()] |=
            self.counts[Kind::Word] > all - kept || blocked_at_write.contains(subject.isa.caller_saved);
    }

    fn define(&mut self, inst: InstId, at: usize, operand: RegOperand, read: u32) {
        let (is_fixed, then) = (matches!(operand.constraint, Constraint::Fixed(_)), self.residence.after_operand[at]);
        let first = read + u32::from(is_fixed || !is_early(operand));
        let id = self.start(operand.vreg, if is_fixed { Start::FixedDef } else { Start::Def }, first, false);
        self.ranges[id].stores = then.is_stored.is_set(self.values);
        self.ranges.serve(id, at, operand.constraint, read + 1);
        let operands = self.subject.function[inst].operands.start as usize;
        if let Role::TiedDef(index) | Role::HintedDef(index) = operand.role
            && let Some(source) = self.ranges.of_operand[operands + usize::from(index)]
        {
            self.ranges.affinities.push(Affinity::Range(source, id));
        }
        self.go_on(operand.vreg, then);
    }

    /// Finds what feeds a block's entries over each edge.
    fn connect(&mut self, to: Block) {
        let entries = self.residence.arrivals[to.index()].iter().filter(|it| it.in_register.is_set(self.values));
        for &from in self.subject.cfg.predecessors(to) {
            let source = |entry: &Arrival| match entry.phi {
                Some(phi) => self.ranges.of_operand[self.subject.argument(from, phi).0],
                None => self.range(from, entry.vreg),
            };
            let sources: Vec<_> = entries.clone().map(source).collect();
            self.ranges.edges.set(Edge::between(self.subject.function, from, to), sources);
        }
    }
}
