//! Which values a block expects in registers.

use cranelift_entity::EntityRef;

use super::{Buffers, Resident, ValueState, Walk};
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
    /// Known once they are sorted.
    remoteness: u32,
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
                let headed = self.loops.headed_by(self.block);
                self.list_candidates(headed.is_some());
                match headed {
                    Some(id) => {
                        self.mark_loop(id);
                        self.choose_for_loop(id);
                    }
                    None => self.choose_for_merge(),
                }
                self.admit_chosen();
            }
        }
    }

    /// A block with one predecessor goes on with what that has in registers.
    fn inherit(&mut self, from: Block) {
        let (block, first) = (self.block, self.ranges.first_point(self.block));
        let (values, Buffers { resident, exits, .. }) = (&mut *self.values, &mut *self.state);
        for &(vreg, distance) in self.next_uses.live_in(block) {
            let value = &mut values[vreg.index()];
            (value.next_use, value.live_into) = (distance, block);
        }
        let (Ranges { all, edges, .. }, counts) = (&mut *self.ranges, &mut self.counts);
        let sources = exits[from].iter().filter_map(|&Resident { vreg, range: source, in_memory }| {
            let value = Some(&mut values[vreg.index()]).filter(|value| value.live_into == block)?;
            let range = all
                .push(Range { in_memory, ..Range::new(vreg, (value.class, value.kind), block, first, Start::Entry) });
            (value.range, value.place) = (Some(range), resident.len() as u16);
            resident.push(Resident { vreg, range, in_memory });
            counts[value.kind] += 1;
            Some(Some(source))
        });
        edges.set(Edge::between(self.function, from, block), sources);
    }

    /// Lists the values that arrive in a register; for a loop's header, all.
    fn list_candidates(&mut self, is_header: bool) {
        let (function, ranges, values) = (&*self.function, &*self.ranges, &mut *self.values);
        let (Buffers { exits, candidates, .. }, predecessors) = (&mut *self.state, self.cfg.predecessors(self.block));
        let earlier = &predecessors[..predecessors.partition_point(|&from| from < self.block)];
        let frequency = |&from: &Block| function.frequency(from).max(f32::MIN_POSITIVE);
        let total: f32 = earlier.iter().map(frequency).sum();
        let candidate = |vreg,
                         &ValueState { kind, is_constant, .. }: &ValueState,
                         phi,
                         distance,
                         arrivals: f32,
                         in_memory| {
            let (share, remoteness, is_admitted, is_chosen) = (arrivals / total, 0, true, false);
            Candidate { vreg, phi, distance, remoteness, share, in_memory, is_constant, kind, is_admitted, is_chosen }
        };
        candidates.clear();
        let phis = function.phis(self.block).map_or(0..0, |phis| function[phis].operands.range());
        for (index, at) in phis.enumerate() {
            let arrives = |&&from: &&Block| {
                let jump = function.code[from][function.code[from].len() - 1];
                is_at_hand(function, ranges, function[jump].operands.start as usize + 1 + index)
            };
            let distance = self.next_uses.after_operand[at];
            if let Some(phi) = function.operands[at].value().filter(|_| distance != DEAD) {
                let (value, arrivals) =
                    (&mut values[phi.vreg.index()], earlier.iter().filter(arrives).map(frequency).sum());
                value.frequency = self.frequency;
                candidates.push(candidate(phi.vreg, value, Some(at as u32), distance, arrivals, false));
            }
        }
        let live_in = self.next_uses.live_in(self.block);
        for &(vreg, _) in live_in {
            let value = &mut values[vreg.index()];
            (value.arrivals, value.arrives_unstored) = (0.0, false);
        }
        for from in earlier {
            let frequency = frequency(from);
            for exit in &exits[*from] {
                let value = &mut values[exit.vreg.index()];
                value.arrivals += frequency;
                value.arrives_unstored |= !exit.in_memory;
            }
        }
        for &(vreg, distance) in live_in {
            let value = &values[vreg.index()];
            if value.arrivals > 0.0 || is_header {
                candidates.push(candidate(vreg, value, None, distance, value.arrivals, !value.arrives_unstored));
            }
        }
    }

    fn sort_candidates(&mut self) {
        let mut candidates = std::mem::take(&mut self.state.candidates);
        candidates
            .iter_mut()
            .for_each(|it| it.remoteness = self.remoteness(&self.values[it.vreg.index()], it.distance, it.in_memory));
        candidates.sort_unstable_by_key(|it| u64::from(it.remoteness) << 32 | u64::from(it.vreg.as_u32()));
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
        let (wanted, mut all) = (|candidate: &Candidate| candidate.share >= MOST, Counts::default());
        for candidate in &mut self.state.candidates {
            candidate.is_chosen = wanted(candidate);
            all[candidate.kind] += u32::from(candidate.is_chosen);
        }
        if !self.palette.full.excess(all).is_empty() {
            self.state.candidates.iter_mut().for_each(|candidate| candidate.is_chosen = false);
            self.sort_candidates();
            let mut chosen = Counts::default();
            self.choose(&mut chosen, |candidate| candidate.share > 0.9 && !candidate.is_constant);
            self.choose(&mut chosen, wanted);
        }
    }

    /// Takes what the loop uses. Its constants, and then what only passes through it, get the registers that it
    /// never needs.
    fn choose_for_loop(&mut self, id: Loop) {
        let is_used = |candidate: &Candidate| candidate.distance < LOOP_EXIT;
        let Buffers { candidates, reviews, .. } = self.state;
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
        let (mut candidates, first) = (std::mem::take(&mut self.state.candidates), self.ranges.first_point(self.block));
        candidates.sort_by_key(|candidate| candidate.phi.unwrap_or(u32::MAX));
        for &Candidate { vreg, phi, distance, in_memory, is_chosen, .. } in &candidates {
            match (phi, is_chosen) {
                (None, false) => {}
                (None, true) => _ = self.admit(vreg, Start::Entry, first, distance, in_memory),
                (Some(_), false) => self.ranges.memory_phis.push(vreg),
                (Some(at), true) => {
                    self.ranges.of_operand[at as usize] = Some(self.admit(vreg, Start::Phi, first, distance, false));
                    self.value(vreg).is_carried = true;
                }
            }
        }
        self.state.candidates = candidates;
    }
}
