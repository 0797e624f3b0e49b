//! Which values a block expects in registers.

use cranelift_entity::EntityRef;

use super::{Spiller, Walk};
use crate::analysis::Loop;
use crate::ir::Block;
use crate::machine::{Function, VReg};
use crate::regalloc::next_use::{DEAD, LOOP_EXIT};
use crate::regalloc::palette::{Counts, Kind};
use crate::regalloc::ranges::{Edge, Range, Ranges, Start};

/// The share of the flow into a block that must bring a value in a register for the block to expect it there.
const MOST: f32 = 0.7;
/// How soon a long loop must use a constant for its header to expect it.
const NEAR_CONSTANT: u32 = 32;

/// A value that could be in a register at the start of a block with several predecessors.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    vreg: VReg,
    /// For a phi, its place in [`Function::operands`].
    phi: Option<u32>,
    distance: u32,
    /// How much of the flow into the block has it in a register, back edges left out.
    share: f32,
    in_memory: bool,
    is_constant: bool,
    kind: Kind,
    /// Whether it may be chosen at all, and whether it is.
    is_admitted: bool,
    is_chosen: bool,
}

/// Whether a jump's argument at this place in [`Function::operands`] is in a register or is a constant.
pub(super) fn is_at_hand(function: &Function, ranges: &Ranges, at: usize) -> bool {
    ranges.of_operand[at].is_some()
        || function.operands[at].value().is_some_and(|it| function.constant(it.vreg).is_some())
}

impl Walk<'_> {
    /// Starts the ranges of the values that the block expects in registers.
    pub(super) fn choose_entries(&mut self) {
        match *self.cfg.predecessors(self.block) {
            [] => {}
            [only] => self.inherit(only),
            _ => {
                self.list_candidates();
                match self.loops.headed_by(self.block) {
                    Some(id) => self.choose_for_loop(id),
                    None => self.choose_for_merge(),
                }
                self.admit_chosen();
            }
        }
    }

    /// A block with one predecessor goes on with what that has in registers.
    fn inherit(&mut self, from: Block) {
        let (block, first) = (self.block, self.ranges.first_point(self.block));
        let Spiller { values, resident, exits, sources, .. } = self.state;
        let (values, exits, all) = (&mut values[..], &exits[from], &mut self.ranges.all);
        exits.iter().for_each(|&id| values[all[id].vreg.index()].next_use = DEAD);
        self.next_uses.live_in(block).iter().for_each(|&(vreg, distance)| values[vreg.index()].next_use = distance);
        sources.clear();
        for &id in exits {
            let source = all[id];
            let value = &mut values[source.vreg.index()];
            if value.next_use != DEAD {
                let (class, start) = (self.function.vregs[source.vreg].class, Start::Entry);
                let range =
                    Range { block, first, last: first, start, is_needed: false, stores: false, class, ..source };
                value.range = Some(all.push(range));
                resident.push(source.vreg);
                sources.push(Some(id));
                self.counts[source.kind] += 1;
            }
        }
        self.ranges.edges.set(Edge::between(self.function, from, block), sources.iter().copied());
    }

    fn list_candidates(&mut self) {
        let (function, ranges, state) = (&*self.function, &*self.ranges, &mut *self.state);
        let earlier = || self.cfg.predecessors(self.block).iter().copied().filter(|&from| from < self.block);
        let frequency = |from: Block| function.frequency(from).max(f32::MIN_POSITIVE);
        let total: f32 = earlier().map(frequency).sum();
        let candidate = |vreg, phi, distance, arrivals: f32, in_memory| {
            let (kind, is_constant) =
                (self.palette.kind(function.vregs[vreg].class), function.constant(vreg).is_some());
            Candidate {
                vreg,
                phi,
                distance,
                share: arrivals / total,
                in_memory,
                is_constant,
                kind,
                is_admitted: true,
                is_chosen: false,
            }
        };
        let is_header = self.loops.headed_by(self.block).is_some();
        state.candidates.clear();
        let phis = function.phis(self.block).map_or(0..0, |phis| function[phis].operands.range());
        for (index, at) in phis.enumerate() {
            let arrives = |&from: &Block| {
                let jump = function.code[from][function.code[from].len() - 1];
                is_at_hand(function, ranges, function[jump].operands.start as usize + 1 + index)
            };
            let distance = self.next_uses.after_operand[at];
            if let Some(phi) = function.operands[at].value().filter(|_| distance != DEAD) {
                state.values[phi.vreg.index()].frequency = function.frequency(self.block);
                let arrivals = earlier().filter(arrives).map(frequency).sum();
                state.candidates.push(candidate(phi.vreg, Some(at as u32), distance, arrivals, false));
            }
        }
        let exits = || earlier().flat_map(|from| &state.exits[from]).map(|&id| &ranges[id]);
        for range in exits() {
            let value = &mut state.values[range.vreg.index()];
            value.arrivals += frequency(range.block);
            value.arrives_unstored |= !range.in_memory;
        }
        for &(vreg, distance) in self.next_uses.live_in(self.block) {
            let value = &state.values[vreg.index()];
            if value.arrivals > 0.0 || is_header {
                state.candidates.push(candidate(vreg, None, distance, value.arrivals, !value.arrives_unstored));
            }
        }
        for range in exits() {
            let value = &mut state.values[range.vreg.index()];
            (value.arrivals, value.arrives_unstored) = (0.0, false);
        }
    }

    fn sort_candidates(&mut self) {
        let mut candidates = std::mem::take(&mut self.state.candidates);
        candidates.sort_unstable_by_key(|it| (self.remoteness(it.vreg, it.distance, it.in_memory), it.vreg));
        self.state.candidates = candidates;
    }

    /// Chooses the candidates that `wants`, the nearest first, while the registers hold them.
    fn choose(&mut self, chosen: &mut Counts, mut wants: impl FnMut(&Candidate) -> bool) {
        for candidate in &mut self.state.candidates {
            if candidate.is_admitted
                && !candidate.is_chosen
                && self.palette.full.has_room(*chosen, candidate.kind)
                && wants(candidate)
            {
                candidate.is_chosen = true;
                chosen[candidate.kind] += 1;
            }
        }
    }

    /// Takes what most of the flow brings in a register: reloading it on the other edges is cheaper than later.
    fn choose_for_merge(&mut self) {
        let wanted = |candidate: &Candidate| candidate.share >= MOST;
        let all = self
            .state
            .candidates
            .iter()
            .filter(|it| wanted(it))
            .fold(Counts::default(), |all, it| all.and_one(it.kind));
        let mut chosen = Counts::default();
        if !self.palette.full.excess(all).is_empty() {
            self.sort_candidates();
            self.choose(&mut chosen, |candidate| candidate.share > 0.9 && !candidate.is_constant);
        }
        self.choose(&mut chosen, wanted);
    }

    /// Takes what the loop uses. Its constants, and then what only passes through it, get the registers that it
    /// never needs.
    fn choose_for_loop(&mut self, id: Loop) {
        let is_used = |candidate: &Candidate| candidate.distance < LOOP_EXIT;
        let Spiller { candidates, reviews, .. } = self.state;
        let passing =
            candidates.iter().filter(|it| !is_used(it)).fold(Counts::default(), |all, it| all.and_one(it.kind));
        candidates.iter_mut().for_each(|candidate| candidate.is_admitted = reviews.admits(id, candidate.vreg));
        self.sort_candidates();
        let mut chosen = Counts::default();
        self.choose(&mut chosen, |candidate| is_used(candidate) && !candidate.is_constant);

        // No second walk finds out if a long loop loses a constant on its way round, and makes it again in each trip.
        let horizon = if self.is_too_long_to_review(self.block) { NEAR_CONSTANT } else { DEAD };
        let (mut pressure, full) = (self.next_uses.pressure(id).zip(passing, u32::saturating_sub), self.palette.full);
        self.choose(&mut chosen, |candidate| {
            let is_passing = !is_used(candidate) && candidate.share >= MOST;
            let fits = if candidate.is_constant { candidate.distance <= horizon } else { is_passing }
                && full.has_room(pressure, candidate.kind);
            pressure[candidate.kind] += u32::from(fits);
            fits
        });
    }

    /// Starts the ranges of the chosen candidates, the phis first and in their order.
    fn admit_chosen(&mut self) {
        let mut candidates = std::mem::take(&mut self.state.candidates);
        candidates.retain(|candidate| {
            if candidate.phi.is_some() && !candidate.is_chosen {
                self.ranges.memory_phis.push(candidate.vreg);
            }
            candidate.is_chosen
        });
        candidates.sort_unstable_by_key(|candidate| candidate.phi.unwrap_or(u32::MAX));
        let first = self.ranges.first_point(self.block);
        for &Candidate { vreg, phi, distance, in_memory, .. } in &candidates {
            let range =
                self.admit(vreg, if phi.is_some() { Start::Phi } else { Start::Entry }, first, distance, in_memory);
            if let Some(at) = phi {
                self.ranges.of_operand[at as usize] = Some(range);
                self.value(vreg).is_carried = true;
            }
        }
        self.state.candidates = candidates;
    }
}
