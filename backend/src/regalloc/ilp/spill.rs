//! Optimal spilling: which segments of each value's life are spent in a register, and in which blocks it is stored.
//!
//! Requires: the heuristic's ranges, with stores placed and no slots yet.
//! Ensures: ranges in the same state, whose [`cost`] is no higher.
//!
//! The model has a variable for each decision of a [`Residence`], and rows that keep the pressure at each point within
//! the palette. A value that is never live where registers could run short gets no variables, unless a phi joins it
//! to one that is. A first walk finds those.

use std::time::Instant;

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::model::Model;
use super::{Bit, Ending, Outcome, Solver, weight};
use crate::ir::Block;
use crate::machine::{InstId, Origin, VReg};
use crate::regalloc::intervals::IntervalSets;
use crate::regalloc::palette::{Counts, Kind};
use crate::regalloc::ranges::{Ranges, Start};
use crate::regalloc::residence::{Arrival, Need, Residence, Segment, Subject};
use crate::regalloc::stores::Stores;
use crate::regs::Units;

/// How many values the walks may look at for each term that the solver takes.
const STEPS_PER_TERM: usize = 50;

/// Replaces the ranges by the solver's, if those cost less.
pub fn improve(
    solver: &Solver,
    subject: Subject<'_>,
    stores: &mut Stores,
    ranges: &mut Ranges,
) -> Result<Outcome, String> {
    let (started, heuristic_cost) = (Instant::now(), cost(subject, ranges));
    let unchanged = |ending| Ok(Outcome { ending, heuristic_cost, cost: heuristic_cost });
    if heuristic_cost == 0 {
        return unchanged(Ending::Optimal);
    }
    let Some((model, residence)) = formulate(subject, solver.max_size()) else { return unchanged(Ending::TooLarge) };
    let answer = solver.solve(&model, None, started)?;
    let Some(values) = answer.values else { return unchanged(answer.ending) };
    let mut solved = Ranges::default();
    residence.fill(subject, &values, &mut solved);
    stores.prune(subject.function, subject.cfg, &mut solved);
    match cost(subject, &solved) {
        cost if cost < heuristic_cost => {
            *ranges = solved;
            Ok(Outcome { ending: answer.ending, heuristic_cost, cost })
        }
        cost if cost == heuristic_cost => unchanged(answer.ending),
        // The heuristic's answer disproves the claim of an optimum.
        _ => unchanged(Ending::Stopped),
    }
}

/// What it costs to get a value that is in no register: making a constant counts as half a load.
fn load_cost(subject: Subject<'_>, vreg: VReg, block: Block) -> i64 {
    weight(subject.function.frequency(block)) / if subject.function.constant(vreg).is_some() { 2 } else { 1 }
}

/// Tells which arguments can lie in the slots of a block's phis: those that have a slot to choose and die on the edge.
fn can_share_slot(subject: Subject<'_>, block: Block) -> impl Fn(VReg) -> bool {
    let live: FxHashSet<VReg> = subject.next_uses.live_in(block).iter().map(|live| live.0).collect();
    move |vreg| subject.function.vregs[vreg].origin == Origin::Defined && !live.contains(&vreg)
}

/// The objective, read from a table: each load and store costs its frequency, and an operand in a slot half of it.
fn cost(subject: Subject<'_>, ranges: &Ranges) -> i64 {
    let (function, mut total) = (subject.function, 0);
    let weight = |block| weight(function.frequency(block));
    for range in ranges.all.values() {
        total += if range.start == Start::Reload { load_cost(subject, range.vreg, range.block) } else { 0 };
        total += if range.stores { weight(range.block) } else { 0 };
    }
    let memory_phis: FxHashSet<VReg> = ranges.memory_phis.iter().copied().collect();
    for block in function.blocks() {
        for (at, _, need) in subject.body(block).flat_map(|(_, inst)| subject.uses(inst)) {
            let divisor = if need == Need::RegisterOrSlot { 2 } else { 1 };
            total += if ranges.of_operand[at].is_none() { weight(block) / divisor } else { 0 };
        }
        let can_share = can_share_slot(subject, block);
        for &from in subject.cfg.predecessors(block) {
            for (entry, source) in ranges.entries(block).zip(ranges.sources(function, from, block)) {
                let is_loaded = ranges[entry].is_needed && ranges[entry].start == Start::Entry && source.is_none();
                total += if is_loaded { load_cost(subject, ranges[entry].vreg, from) } else { 0 };
            }
            for (at, phi) in function.phis(block).into_iter().flat_map(|phis| subject.defs(phis)) {
                let (argument_at, argument) = subject.argument(from, at);
                let source = ranges.of_operand[argument_at].map(|id| &ranges[id]);
                let load = if source.is_none() { load_cost(subject, argument, from) } else { 0 };
                total += if ranges.of_operand[at].is_some_and(|id| ranges[id].is_needed) { load } else { 0 };
                let is_there = can_share(argument) && source.is_none_or(|range| range.in_memory || range.stores);
                total += if memory_phis.contains(&phi.vreg) && !is_there { load + weight(from) } else { 0 };
            }
        }
    }
    total
}

/// The model and what its variables decide, unless it is too large.
fn formulate(subject: Subject<'_>, max_size: usize) -> Option<(Model, Residence)> {
    let function = subject.function;
    let has_home: Vec<bool> = function.vregs.values().map(|data| data.origin != Origin::Defined).collect();
    let mut survey = Walk::new(subject, has_home, Some(vec![false; function.vregs.len()]));
    survey.run(max_size)?;
    let mut is_crowded = survey.is_crowded?;

    let mut webs = IntervalSets::default();
    webs.reset(function.vregs.len());
    for (phi, argument) in function.blocks().flat_map(|from| function.phi_arguments(from)) {
        if !survey.is_open[argument.index()] {
            webs.unite_empty(phi.index(), argument.index());
        }
    }
    for value in 0..is_crowded.len() {
        is_crowded[webs.find(value)] |= is_crowded[value];
    }
    let is_open = (0..is_crowded.len()).map(|value| survey.is_open[value] || is_crowded[webs.find(value)]).collect();
    let mut walk = Walk::new(subject, is_open, None);
    walk.run(max_size)?;
    function.blocks().for_each(|block| walk.edges(block));
    Some((walk.model, walk.residence))
}

struct Walk<'a> {
    subject: Subject<'a>,
    model: Model,
    residence: Residence,
    /// For each value, whether there is anything to decide.
    is_open: Vec<bool>,
    /// In the first walk: for each value, whether it is live where registers could run short.
    is_crowded: Option<Vec<bool>>,
    live: Vec<(VReg, Segment)>,
    exits: FxHashMap<(Block, VReg), Segment>,
    steps: usize,
}

impl<'a> Walk<'a> {
    fn new(subject: Subject<'a>, is_open: Vec<bool>, is_crowded: Option<Vec<bool>>) -> Walk<'a> {
        let after_operand = vec![Segment::DEAD; subject.function.operands.len()];
        let (residence, model) = (Residence { arrivals: Vec::new(), after_operand }, Model::default());
        Walk { subject, model, residence, is_open, is_crowded, live: Vec::new(), exits: FxHashMap::default(), steps: 0 }
    }

    fn run(&mut self, max_size: usize) -> Option<()> {
        let subject = self.subject;
        for block in subject.function.blocks() {
            let arrivals: Vec<_> = subject.arrivals(block).map(|(vreg, phi)| self.arrive(block, vreg, phi)).collect();
            let held: Vec<_> = arrivals.iter().map(|it| (it.vreg, it.in_register)).collect();
            self.limit(&held, Counts::default(), Units::EMPTY);
            self.residence.arrivals.push(arrivals);
            let is_within = |walk: &Walk| walk.model.size <= max_size && walk.steps <= STEPS_PER_TERM * max_size;
            for (_, inst) in subject.body(block) {
                is_within(self).then(|| self.instruction(block, inst))?;
            }
            is_within(self).then_some(())?;
            self.exits.extend(self.live.drain(..).map(|(vreg, segment)| ((block, vreg), segment)));
        }
        Some(())
    }

    fn exit(&self, block: Block, vreg: VReg) -> Segment {
        self.exits.get(&(block, vreg)).copied().unwrap_or(Segment::AWAY)
    }

    /// Whether a value is in a register, which it must be if there is nothing to decide.
    fn in_register(&mut self, vreg: VReg) -> Bit {
        if self.is_open[vreg.index()] { self.model.bit() } else { Bit::YES }
    }

    fn in_memory(&mut self, vreg: VReg) -> Bit {
        match self.subject.function.vregs[vreg].origin {
            Origin::Defined if self.is_open[vreg.index()] => self.model.bit(),
            Origin::Defined => Bit::NO,
            _ => Bit::YES,
        }
    }

    /// Starts a segment.
    fn go_on(&mut self, vreg: VReg, is_stored: Bit) -> Segment {
        let segment = Segment { stays: self.in_register(vreg), is_stored };
        self.model.any([segment.stays, is_stored]);
        self.live.push((vreg, segment));
        segment
    }

    fn arrive(&mut self, block: Block, vreg: VReg, phi: Option<usize>) -> Arrival {
        let Segment { stays: in_register, is_stored: in_memory } = match *self.subject.cfg.predecessors(block) {
            [] => Segment::AWAY,
            [only] => self.exit(only, vreg),
            _ => Segment { stays: self.in_register(vreg), is_stored: self.in_memory(vreg) },
        };
        if in_register == Bit::NO {
            return Arrival { vreg, phi, in_register, in_memory, then: Segment::AWAY };
        }
        let (is_stored, weight) = (self.in_memory(vreg), weight(self.subject.function.frequency(block)));
        let then = self.go_on(vreg, is_stored);
        self.model.any([in_register, in_memory]);
        self.model.implies(then.stays, in_register);
        self.model.implies(in_memory, is_stored);
        self.model.pay(is_stored, weight);
        self.model.pay(in_memory, -weight);
        Arrival { vreg, phi, in_register, in_memory, then }
    }

    fn instruction(&mut self, block: Block, inst: InstId) {
        let subject = self.subject;
        let mut uses: SmallVec<[_; 8]> =
            subject.uses(inst).map(|(at, operand, need)| (operand.vreg, at, need)).collect();
        uses.sort_by_key(|it| it.0);
        let is_passing = |live: &&(VReg, Segment)| uses.binary_search_by_key(&live.0, |it| it.0).is_err();
        let mut at_read: Vec<_> = self.live.iter().filter(is_passing).map(|live| (live.0, live.1.stays)).collect();
        at_read.extend(uses.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, self.read(block, same))));

        let demand = subject.demand(inst);
        let through: Vec<_> = self.live.iter().map(|live| (live.0, live.1.stays)).collect();
        self.limit(&at_read, demand.early, demand.blocked_at_read);
        if !demand.blocked_at_read.is_empty() {
            self.limit(&through, demand.early, demand.blocked_at_read | demand.blocked_at_write);
        }
        self.limit(&through, demand.defined, demand.blocked_at_write);
        for (at, operand) in subject.defs(inst).filter(|def| !subject.dies_at(def.0)) {
            let is_stored = self.in_memory(operand.vreg);
            self.model.pay(is_stored, weight(subject.function.frequency(block)));
            self.residence.after_operand[at] = self.go_on(operand.vreg, is_stored);
        }
    }

    /// Pays for one value's uses by an instruction, and gives whether it takes a register while that reads.
    fn read(&mut self, block: Block, uses: &[(VReg, usize, Need)]) -> Bit {
        let (vreg, at, _) = uses[0];
        let index = self.live.iter().position(|live| live.0 == vreg);
        let before = index.map_or(Segment::AWAY, |index| self.live.swap_remove(index).1);
        let after = if self.subject.dies_at(at) { Segment::DEAD } else { self.go_on(vreg, before.is_stored) };
        uses.iter().for_each(|it| self.residence.after_operand[it.1] = after);

        let count = |need| uses.iter().filter(|it| it.2 == need).count() as i64;
        let load = load_cost(self.subject, vreg, block);
        self.model.pay(before.stays, -load * count(Need::Copy));
        if count(Need::Register) > 0 {
            self.model.pay(before.stays, -load);
            Bit::YES
        } else if count(Need::RegisterOrSlot) > 0 {
            let is_held = self.in_register(vreg);
            self.model.implies(before.stays, is_held);
            self.model.implies(after.stays, is_held);
            self.model.pay(before.stays, -load);
            self.model.pay(is_held, load - load / 2);
            is_held
        } else {
            self.model.implies(after.stays, before.stays);
            after.stays
        }
    }

    /// Requires the values that are held to fit beside `extra` others and the `blocked` units.
    fn limit(&mut self, held: &[(VReg, Bit)], extra: Counts, blocked: Units) {
        let subject = self.subject;
        self.steps += held.len();
        for (shares, room) in subject.palette.limits(blocked) {
            let share = |vreg: VReg| shares[subject.kind(vreg)] as i32;
            let room = room as i32 - Kind::ALL.iter().map(|&kind| shares[kind] * extra[kind]).sum::<u32>() as i32;
            if held.iter().filter(|it| it.1 != Bit::NO).map(|it| share(it.0)).sum::<i32>() <= room {
                continue;
            }
            match &mut self.is_crowded {
                Some(is_crowded) => held.iter().for_each(|it| is_crowded[it.0.index()] |= share(it.0) > 0),
                None => self.model.at_most(held.iter().map(|it| (it.1, share(it.0))), room),
            }
        }
    }

    /// Pays for what the edges into a block with several predecessors must load and store.
    fn edges(&mut self, block: Block) {
        let (subject, can_share) = (self.subject, can_share_slot(self.subject, block));
        let predecessors @ [_, _, ..] = subject.cfg.predecessors(block) else { return };
        for &from in predecessors {
            let store = weight(subject.function.frequency(from));
            for &Arrival { vreg, phi, in_register, in_memory, .. } in &self.residence.arrivals[block.index()] {
                let source = phi.map_or(vreg, |phi| subject.argument(from, phi).1);
                let is_made = phi.is_some() && subject.function.constant(source).is_some();
                let exit = if is_made { Segment::AWAY } else { self.exit(from, source) };
                let load = load_cost(subject, source, from);
                self.model.pay_unless(in_register, exit.stays, load);
                match phi {
                    None => self.model.implies(in_memory, exit.is_stored),
                    Some(_) if can_share(source) => self.model.pay_unless(in_memory, exit.is_stored, store),
                    Some(_) => {
                        self.model.pay(in_memory, store);
                        self.model.pay_unless(in_memory, exit.stays, load);
                    }
                }
            }
        }
    }
}
