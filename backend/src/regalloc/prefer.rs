//! Plans a register for each range, so that colouring needs few copies.
//!
//! Requires: ranges that fit the palette.
//! Ensures: ranges that share a planned register do not overlap for as long as the plan holds for them.
//!
//! Ranges that carry one value across edges form a bundle, and bundles merge along phis and ties, the hottest first,
//! unless they overlap. Bundles then take registers in order of weight, and those within one block in the order of
//! the code. One mask of taken units for each point stands in for an interference graph. A bundle that no register
//! is free for is planned range by range, and a range that none is free for only as far as one is.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::intervals::IntervalSets;
use super::palette::{Colour, Kind, Palette};
use super::ranges::{Affinity, Range, RangeId, Ranges, Start};
use super::refill;
use crate::Coalesce;
use crate::analysis::Lists;
use crate::machine::{FrameRegion, Function, Isa};
use crate::regs::{Reg, Units};

/// How much longer a range seems when it asks for a scarce class, so that it is planned while that class has room.
const NARROW_LENGTH: u32 = 200;

/// The plan for one function.
#[derive(Debug, Default)]
pub struct Plan {
    /// For each point, the units that are blocked or planned for.
    taken: Vec<Units>,
    /// For each range, the last point to which its planned register is its own.
    holds_until: Vec<u32>,
    region: FrameRegion,
    bundles: IntervalSets,
    merges: Vec<(f32, RangeId, RangeId)>,
    /// For each bundle, the registers that fixed operands ask for, with how often.
    hints: Lists<RangeId, (Reg, f32)>,
    hint_list: Vec<(RangeId, (Reg, f32))>,
    queue: Vec<(f32, RangeId)>,
    /// The registers of each kind in the order in which a bundle with no hint tries them.
    orders: [Vec<Colour>; 4],
    /// The ranges of the bundle at hand that have no register yet, with the units that each cannot have.
    pieces: Vec<(RangeId, Units)>,
}

/// The points at which a range needs a register of its own choice.
#[inline]
pub fn points(range: &Range) -> std::ops::Range<usize> {
    (range.first + u32::from(range.start == Start::FixedDef)) as usize..range.last as usize + 1
}

impl Plan {
    /// Starts a plan in which nothing is taken but what is blocked.
    pub fn clear(&mut self, ranges: &Ranges) {
        refill(&mut self.taken, 2 * ranges.numbers[ranges.numbers.len() - 1] as usize, Units::EMPTY);
        ranges.blocked.iter().for_each(|&(point, units)| self.taken[point as usize] = units);
        refill(&mut self.holds_until, ranges.all.len(), 0);
    }

    /// Sets [`Range::planned`] throughout a function.
    pub fn compute(&mut self, isa: &Isa, palette: &Palette, function: &Function, ranges: &mut Ranges, how: Coalesce) {
        self.clear(ranges);
        self.spare_frameless_blocks(isa, function, ranges);
        self.form_bundles(function, ranges);
        match how {
            Coalesce::None => ranges.affinities.clear(),
            _ => self.merge_bundles(),
        }
        self.gather_hints(isa, palette, function, ranges);

        self.queue.clear();
        for bundle in ranges.all.keys() {
            let Some((_, last)) = self.bundles.hull(bundle.index()) else { continue };
            let members = || self.bundles.iter(bundle.index()).map(|interval| &ranges[RangeId::from_u32(interval.tag)]);
            let is_narrow = |range: &Range| range.class != isa.classes.word && palette.is_scarce(range.class);
            if last > ranges.last_point(ranges[bundle].block)
                || !self.hints[bundle].is_empty()
                || members().any(is_narrow)
            {
                let length =
                    |range: &Range| range.last - range.first + if is_narrow(range) { NARROW_LENGTH } else { 1 };
                let weight: f32 = members().map(|range| function.frequency(range.block) * length(range) as f32).sum();
                self.queue.push((weight, bundle));
            }
        }
        self.queue.sort_unstable_by_key(|&(weight, bundle)| (!weight.to_bits(), bundle));
        for index in 0..self.queue.len() {
            self.plan(palette, function, ranges, self.queue[index].1);
        }
        for bundle in ranges.all.keys() {
            if self.holds_until[bundle.index()] == 0 && self.bundles.hull(bundle.index()).is_some() {
                self.plan(palette, function, ranges, bundle);
            }
        }
    }

    /// Whether a range's planned register is still its own at a point.
    #[inline]
    pub fn holds(&self, range: RangeId, point: u32) -> bool {
        point <= self.holds_until[range.index()]
    }

    /// The units that are blocked or planned for at a point.
    pub fn taken_at(&self, point: usize) -> Units {
        self.taken[point]
    }

    /// For how many of the `limit` points from `point` on the plan leaves these units free.
    pub fn free_for(&self, units: Units, point: u32, limit: u32) -> u32 {
        self.taken[point as usize..].iter().take(limit as usize).take_while(|taken| !taken.overlaps(units)).count()
            as u32
    }

    /// Keeps the plan off the callee-saved registers in the blocks that can then run before the prologue.
    pub fn spare_frameless_blocks(&mut self, isa: &Isa, function: &Function, ranges: &mut Ranges) {
        let stored = ranges.all.values().filter(|range| range.stores);
        stored.for_each(|range| ranges.is_demanding[range.block.index()] = true);
        self.region.compute(function, |block| ranges.is_demanding[block.index()]);
        let spared = isa.preserved | FrameRegion::scratch(isa);
        for block in function.blocks().filter(|&block| !self.region.contains(block)) {
            let points = ranges.first_point(block) as usize..=ranges.last_point(block) as usize;
            self.taken[points].iter_mut().for_each(|taken| *taken |= spared);
        }
    }

    fn form_bundles(&mut self, function: &Function, ranges: &Ranges) {
        self.bundles.reset(ranges.all.len());
        self.merges.clear();
        for from in function.blocks() {
            for &to in
                function.successors[from].iter().filter(|&&to| self.region.contains(from) == self.region.contains(to))
            {
                for (entry, source) in ranges.entries(to).zip(ranges.sources(function, from, to)) {
                    match source.filter(|_| ranges[entry].is_needed) {
                        Some(source) if ranges[entry].start == Start::Phi => {
                            self.merges.push((function.frequency(from), source, entry))
                        }
                        Some(source) => self.bundles.unite_empty(source.index(), entry.index()),
                        None => {}
                    }
                }
            }
        }
        for (id, range) in ranges.all.iter().filter(|(_, range)| range.is_needed) {
            let bundle = self.bundles.find(id.index());
            self.bundles.push(bundle, range.first, range.last, id.as_u32());
        }
        for &affinity in &ranges.affinities {
            if let Affinity::Range(source, result) = affinity
                && ranges[source].last < ranges[result].first
            {
                self.merges.push((function.frequency(ranges[result].block), source, result));
            }
        }
    }

    fn merge_bundles(&mut self) {
        self.merges.sort_by_key(|merge| !merge.0.to_bits());
        self.merges.iter().for_each(|&(_, a, b)| self.bundles.try_merge(a.index(), b.index()));
    }

    /// Groups the hints by bundle, and orders the caller-saved registers so that the least wanted are taken first.
    fn gather_hints(&mut self, isa: &Isa, palette: &Palette, function: &Function, ranges: &Ranges) {
        let mut wanted = [0.0_f32; 256];
        self.hint_list.clear();
        for &affinity in &ranges.affinities {
            if let Affinity::Reg(range, reg) = affinity {
                let weight = function.frequency(ranges[range].block);
                self.hint_list.push((RangeId::new(self.bundles.find(range.index())), (reg, weight)));
                wanted[reg.index()] += weight;
            }
        }
        self.hints.group(ranges.all.len(), self.hint_list.iter().copied());
        for kind in Kind::ALL {
            let order = &mut self.orders[kind as usize];
            order.clear();
            order.extend_from_slice(palette.colours(kind));
            if self.hint_list.iter().any(|&(bundle, _)| ranges[bundle].kind == kind) {
                order.sort_by_key(
                    |&(reg, units)| {
                        if units.overlaps(isa.preserved) { u32::MAX } else { wanted[reg.index()].to_bits() }
                    },
                );
            }
        }
    }

    fn plan(&mut self, palette: &Palette, function: &Function, ranges: &mut Ranges, bundle: RangeId) {
        let (kind, mut forbidden) = (ranges[bundle].kind, Units::EMPTY);
        self.pieces.clear();
        for interval in self.bundles.iter(bundle.index()) {
            let range = &ranges[RangeId::from_u32(interval.tag)];
            let outside = !palette.allowed().units(range.class);
            let units = self.taken[points(range)].iter().fold(outside, |all, &taken| all | taken);
            self.pieces.push((RangeId::from_u32(interval.tag), units));
            forbidden |= units;
        }
        match self.choose(palette, kind, bundle, forbidden) {
            Some(colour) => {
                (0..self.pieces.len()).for_each(|index| self.assign(ranges, self.pieces[index].0, colour, u32::MAX))
            }
            None => self.plan_pieces(function, ranges, kind),
        }
    }

    /// The free register that the bundle's fixed operands ask for most, or else the first.
    fn choose(&self, palette: &Palette, kind: Kind, bundle: RangeId, forbidden: Units) -> Option<Colour> {
        let mut totals = SmallVec::<[(Reg, f32); 8]>::new();
        for &(reg, weight) in &self.hints[bundle] {
            match totals.iter_mut().find(|total| total.0 == reg) {
                Some(total) => total.1 += weight,
                None => totals.push((reg, weight)),
            }
        }
        let is_free = |colour: &&Colour| !colour.1.overlaps(forbidden);
        let hinted = totals.iter().filter_map(|&(reg, weight)| {
            Some((weight.to_bits(), palette.colours(kind).iter().find(|colour| colour.0 == reg).filter(is_free)?))
        });
        let hinted = hinted.max_by_key(|hint| hint.0).map(|hint| hint.1);
        hinted.or_else(|| self.orders[kind as usize].iter().find(is_free)).copied()
    }

    /// Plans a register for at most `limit` of a range's points.
    #[inline]
    pub fn assign(&mut self, ranges: &mut Ranges, id: RangeId, (reg, units): Colour, limit: u32) {
        let points = points(&ranges[id]);
        let end = points.end.min(points.start.saturating_add(limit as usize));
        self.taken[points.start..end].iter_mut().for_each(|taken| *taken |= units);
        (ranges[id].planned, self.holds_until[id.index()]) = (reg, end as u32 - 1);
    }

    /// Gives the register that suits most of the bundle to the ranges that it suits, and goes on with the rest.
    fn plan_pieces(&mut self, function: &Function, ranges: &mut Ranges, kind: Kind) {
        let mut pieces = std::mem::take(&mut self.pieces);
        loop {
            let suits = |colour: &Colour| {
                let free = pieces.iter().filter(|piece| !piece.1.overlaps(colour.1));
                free.map(|piece| function.frequency(ranges[piece.0].block).max(f32::MIN_POSITIVE)).sum::<f32>().max(0.0)
            };
            let best = self.orders[kind as usize]
                .iter()
                .rev()
                .map(|colour| (suits(colour), *colour))
                .max_by(|a, b| a.0.total_cmp(&b.0));
            let Some((_, colour)) = best.filter(|best| best.0 > 0.0) else { break };
            pieces.retain(|&(id, forbidden)| {
                if !forbidden.overlaps(colour.1) {
                    self.assign(ranges, id, colour, u32::MAX);
                }
                forbidden.overlaps(colour.1)
            });
        }
        for &(id, _) in &pieces {
            let points = points(&ranges[id]);
            let free_for =
                |colour: &Colour| (self.free_for(colour.1, points.start as u32, points.len() as u32), *colour);
            match self.orders[kind as usize].iter().rev().map(free_for).max_by_key(|free| free.0) {
                Some((length @ 1.., colour)) => self.assign(ranges, id, colour, length),
                _ => self.holds_until[id.index()] = 1,
            }
        }
        self.pieces = pieces;
    }
}
