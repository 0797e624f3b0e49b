//! Plans a register for each range, so that colouring needs few copies.
//!
//! Requires: ranges that fit the palette.
//! Ensures: ranges that share a planned register do not overlap for as long as the plan holds for them.
//!
//! Ranges that carry one value across edges form a bundle, and bundles merge along phis and ties, the hottest first,
//! unless they overlap. Bundles then take registers in order of weight, and those within one block in the order of
//! the code. A bundle that no register is free for is planned range by range, and a range that none is free for only
//! as far as one is.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap};
use smallvec::SmallVec;

use super::intervals::{Interval, IntervalSets};
use super::occupancy::Occupancy;
use super::palette::{Colour, Kind, Palette};
use super::ranges::{Affinity, Range, RangeId, Ranges, Start};
use super::refill;
use crate::Coalesce;
use crate::analysis::Lists;
use crate::ir::{Block, entity};
use crate::machine::{FrameRegion, Function, Isa};
use crate::regs::{Reg, Units};

/// How much longer a range seems when it asks for a scarce class, so that it is planned while that class has room.
const NARROW_LENGTH: u32 = 200;

entity!(
    /// Ranges that are to have one register. They are numbered in the order of their first ranges.
    Bundle,
    "bundle"
);

#[derive(Clone, Copy, Debug)]
struct BundleData {
    /// The units that the classes of all its ranges have.
    allowed: Units,
    weight: f32,
    /// The last point of the block that it starts in.
    block_end: u32,
    kind: Kind,
    is_narrow: bool,
    is_planned: bool,
    /// Its register, if all of it has one.
    reg: Reg,
}

/// The plan for one function.
#[derive(Debug, Default)]
pub struct Plan {
    /// The units that are blocked or planned for.
    pub occupancy: Occupancy,
    /// For each range, the last point to which its planned register is its own.
    holds_until: Vec<u32>,
    region: FrameRegion,
    bundles: PrimaryMap<Bundle, BundleData>,
    /// The points of each bundle. Ranges in neighbouring blocks make one interval, which is tagged with the first.
    intervals: IntervalSets,
    /// For each range, its bundle or one that has been merged into that; none if it is not needed.
    members: Vec<PackedOption<Bundle>>,
    /// For each class, its units and what it adds to the length of a range.
    classes: Vec<(Units, u32)>,
    merges: Vec<(f32, RangeId, RangeId)>,
    /// For each bundle, the registers that fixed operands ask for, with how often.
    hints: Lists<Bundle, (Reg, f32)>,
    hint_list: Vec<(Bundle, (Reg, f32))>,
    /// The bundles that go first: the complement of the bits of each one's weight, and below that its number.
    queue: Vec<u64>,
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

impl BundleData {
    fn new(kind: Kind, block_end: u32) -> BundleData {
        let (allowed, reg) = (!Units::EMPTY, Reg::UNASSIGNED);
        BundleData { allowed, weight: 0.0, block_end, kind, is_narrow: false, is_planned: false, reg }
    }
}

impl Plan {
    /// Starts a plan in which nothing is taken but what is blocked.
    pub fn clear(&mut self, ranges: &Ranges) {
        self.occupancy.reset(2 * ranges.numbers[ranges.numbers.len() - 1] as usize);
        ranges
            .blocked
            .iter()
            .for_each(|&(point, units)| self.occupancy.take(point as usize..point as usize + 1, units));
        refill(&mut self.holds_until, ranges.all.len(), 0);
    }

    /// Sets [`Range::planned`] throughout a function.
    pub fn compute(&mut self, isa: &Isa, palette: &Palette, function: &Function, ranges: &mut Ranges, how: Coalesce) {
        self.clear(ranges);
        self.spare_frameless_blocks(isa, function, ranges);
        self.form_bundles(function, ranges);
        self.measure_bundles(isa, palette, function, ranges);
        match how {
            Coalesce::None => ranges.affinities.clear(),
            _ => self.merge_bundles(function, ranges),
        }
        self.gather_hints(isa, palette, function, ranges);
        self.queue.clear();
        for (bundle, data) in &self.bundles {
            let Some((_, last)) = self.intervals.hull(bundle.index()) else { continue };
            if last > data.block_end || data.is_narrow || !self.hints[bundle].is_empty() {
                self.queue.push(u64::from(!data.weight.to_bits()) << 32 | u64::from(bundle.as_u32()));
            }
        }
        self.queue.sort_unstable();
        for index in 0..self.queue.len() {
            self.plan(palette, function, ranges, Bundle::from_u32(self.queue[index] as u32));
        }
        for bundle in self.bundles.keys() {
            let root = Bundle::new(self.intervals.find(bundle.index()));
            if !self.bundles[root].is_planned {
                self.plan(palette, function, ranges, root);
            }
            self.bundles[bundle].reg = self.bundles[root].reg;
        }
        let (all, bundles) = (ranges.all.values_mut().into_slice(), self.bundles.as_values_slice());
        for ((range, member), holds_until) in all.iter_mut().zip(&self.members).zip(&mut self.holds_until) {
            let reg = member.expand().map_or(Reg::UNASSIGNED, |bundle| bundles[bundle.index()].reg);
            if reg != Reg::UNASSIGNED {
                (range.planned, *holds_until) = (reg, range.last);
            }
        }
    }

    /// Whether a range's planned register is still its own at a point.
    #[inline]
    pub fn holds(&self, range: RangeId, point: u32) -> bool {
        point <= self.holds_until[range.index()]
    }

    /// Keeps the plan off the callee-saved registers in the blocks that can then run before the prologue.
    pub fn spare_frameless_blocks(&mut self, isa: &Isa, function: &Function, ranges: &mut Ranges) {
        ranges.stored.iter().for_each(|&id| ranges.is_demanding[ranges.all[id].block.index()] = true);
        self.region.compute(function, |block| ranges.is_demanding[block.index()]);
        let spared = isa.preserved | FrameRegion::scratch(isa);
        for block in self.region.outside() {
            self.occupancy.take(ranges.first_point(block) as usize..ranges.last_point(block) as usize + 1, spared);
        }
    }

    /// Gives each needed range a bundle, which those that carry its value across an edge share.
    fn form_bundles(&mut self, function: &Function, ranges: &Ranges) {
        self.bundles.clear();
        self.intervals.reset(0);
        self.merges.clear();
        refill(&mut self.members, ranges.all.len(), None.into());
        let (all, members) = (ranges.all.as_values_slice(), &mut self.members[..]);
        for from in function.blocks() {
            let (own, block_end) = (ranges.within(from), ranges.last_point(from));
            for (range, member) in all[own.clone()].iter().zip(&mut members[own]) {
                if member.is_none() && range.is_needed {
                    self.intervals.add();
                    *member = self.bundles.push(BundleData::new(range.kind, block_end)).into();
                }
            }
            let is_framed = self.region.contains(from);
            for &to in function.successors[from].iter().filter(|&&to| self.region.contains(to) == is_framed) {
                let entries = ranges.entries[to.index()].range();
                for ((entry, range), source) in
                    entries.clone().zip(&all[entries]).zip(ranges.sources(function, from, to))
                {
                    let Some(source) = source.filter(|_| range.is_needed) else { continue };
                    let (own, arriving) = (members[entry], members[source.index()]);
                    if range.start == Start::Phi {
                        self.merges.push((function.frequency(from), source, RangeId::new(entry)));
                    } else if own.is_none() {
                        members[entry] = arriving;
                    } else if own != arriving {
                        self.intervals.unite_empty(own.unwrap().index(), arriving.unwrap().index());
                    }
                }
            }
        }
    }

    /// Finds each bundle's intervals, weight and class.
    fn measure_bundles(&mut self, isa: &Isa, palette: &Palette, function: &Function, ranges: &Ranges) {
        self.classes.clear();
        self.classes.extend(isa.bank.classes().map(|class| {
            let is_narrow = class != isa.classes.word && palette.is_scarce(class);
            (palette.allowed().units(class), if is_narrow { NARROW_LENGTH } else { 1 })
        }));
        let (bundles, classes, intervals) =
            (self.bundles.values_mut().into_slice(), &self.classes[..], &mut self.intervals);
        for (id, (range, member)) in ranges.all.as_values_slice().iter().zip(&self.members).enumerate() {
            let Some(bundle) = member.expand() else { continue };
            let set = intervals.find(bundle.index());
            if range.start != Start::Entry || !intervals.extend_from(set, range.first - 2, range.last) {
                intervals.push(set, points(range).start as u32, range.last, id as u32);
            }
            let (data, (allowed, added)) = (&mut bundles[set], classes[range.class.index()]);
            data.allowed &= allowed;
            data.is_narrow |= added > 1;
            data.weight += function.frequency(range.block) * (range.last - range.first + added) as f32;
        }
    }

    fn bundle_of(&mut self, range: RangeId) -> Bundle {
        Bundle::new(self.intervals.find(self.members[range.index()].unwrap().index()))
    }

    fn merge_bundles(&mut self, function: &Function, ranges: &Ranges) {
        for &affinity in &ranges.affinities {
            if let Affinity::Range(source, result) = affinity
                && ranges[source].last < ranges[result].first
            {
                self.merges.push((function.frequency(ranges[result].block), source, result));
            }
        }
        self.merges.sort_by_key(|merge| !merge.0.to_bits());
        for index in 0..self.merges.len() {
            let [a, b] = [self.merges[index].1, self.merges[index].2].map(|range| self.bundle_of(range));
            if let Some((kept, absorbed)) = self.intervals.try_merge(a.index(), b.index()) {
                let BundleData { allowed, weight, is_narrow, .. } = self.bundles[Bundle::new(absorbed)];
                let kept = &mut self.bundles[Bundle::new(kept)];
                kept.allowed &= allowed;
                kept.weight += weight;
                kept.is_narrow |= is_narrow;
            }
        }
    }

    /// Groups the hints by bundle, and orders the caller-saved registers so that the least wanted are taken first.
    fn gather_hints(&mut self, isa: &Isa, palette: &Palette, function: &Function, ranges: &Ranges) {
        let mut wanted = [0.0_f32; 256];
        self.hint_list.clear();
        for &affinity in &ranges.affinities {
            if let Affinity::Reg(range, reg) = affinity {
                let weight = function.frequency(ranges[range].block);
                let bundle = self.bundle_of(range);
                self.hint_list.push((bundle, (reg, weight)));
                wanted[reg.index()] += weight;
            }
        }
        self.hints.group(self.bundles.len(), self.hint_list.iter().copied());
        for kind in Kind::ALL {
            let order = &mut self.orders[kind as usize];
            order.clear();
            order.extend_from_slice(palette.colours(kind));
            if self.hint_list.iter().any(|&(bundle, _)| self.bundles[bundle].kind == kind) {
                order.sort_by_key(
                    |&(reg, units)| {
                        if units.overlaps(isa.preserved) { u32::MAX } else { wanted[reg.index()].to_bits() }
                    },
                );
            }
        }
    }

    fn plan(&mut self, palette: &Palette, function: &Function, ranges: &mut Ranges, bundle: Bundle) {
        self.bundles[bundle].is_planned = true;
        let BundleData { kind, allowed, .. } = self.bundles[bundle];
        let intervals = || self.intervals.iter(bundle.index());
        let stretch = |it: &Interval| it.first as usize..it.last as usize + 1;
        let forbidden = intervals().fold(!allowed, |all, it| all | self.occupancy.taken(stretch(it), allowed));
        if let Some((reg, units)) = self.choose(palette, kind, bundle, forbidden) {
            self.intervals.iter(bundle.index()).for_each(|it| self.occupancy.take(stretch(it), units));
            self.bundles[bundle].reg = reg;
        } else {
            self.plan_pieces(palette, function, ranges, bundle);
        }
    }

    /// Lists the ranges of a bundle, each with the units that it cannot have.
    fn list_pieces(&self, palette: &Palette, ranges: &Ranges, bundle: Bundle, pieces: &mut Vec<(RangeId, Units)>) {
        let members = |it: &Interval| {
            let end = it.last;
            std::iter::successors(Some(RangeId::from_u32(it.tag)), move |&id| {
                let Range { vreg, block, last, .. } = ranges[id];
                let mut entries = (last < end).then(|| ranges.entries(Block::new(block.index() + 1)))?;
                entries.find(|&entry| ranges[entry].vreg == vreg)
            })
        };
        let piece = |id: RangeId| {
            let allowed = palette.allowed().units(ranges[id].class);
            (id, !allowed | self.occupancy.taken(points(&ranges[id]), allowed))
        };
        pieces.clear();
        pieces.extend(self.intervals.iter(bundle.index()).flat_map(members).map(piece));
    }

    /// The free register that the bundle's fixed operands ask for most, or else the first.
    fn choose(&self, palette: &Palette, kind: Kind, bundle: Bundle, forbidden: Units) -> Option<Colour> {
        let is_free = |colour: &&Colour| !colour.1.overlaps(forbidden);
        let first_free = || self.orders[kind as usize].iter().find(is_free);
        if self.hints[bundle].is_empty() {
            return first_free().copied();
        }
        let mut totals = SmallVec::<[(Reg, f32); 8]>::new();
        for &(reg, weight) in &self.hints[bundle] {
            match totals.iter_mut().find(|total| total.0 == reg) {
                Some(total) => total.1 += weight,
                None => totals.push((reg, weight)),
            }
        }
        let hinted = totals.iter().filter_map(|&(reg, weight)| {
            Some((weight.to_bits(), palette.colours(kind).iter().find(|colour| colour.0 == reg).filter(is_free)?))
        });
        let hinted = hinted.max_by_key(|hint| hint.0).map(|hint| hint.1);
        hinted.or_else(first_free).copied()
    }

    /// Plans a register for at most `limit` of a range's points.
    #[inline]
    pub fn assign(&mut self, ranges: &mut Ranges, id: RangeId, (reg, units): Colour, limit: u32) {
        let points = points(&ranges[id]);
        let end = points.end.min(points.start.saturating_add(limit as usize));
        self.occupancy.take(points.start..end, units);
        (ranges[id].planned, self.holds_until[id.index()]) = (reg, end as u32 - 1);
    }

    /// Gives the register that suits most of the bundle to the ranges that it suits, and goes on with the rest.
    #[inline(never)]
    fn plan_pieces(&mut self, palette: &Palette, function: &Function, ranges: &mut Ranges, bundle: Bundle) {
        let (mut pieces, kind) = (std::mem::take(&mut self.pieces), self.bundles[bundle].kind);
        self.list_pieces(palette, ranges, bundle, &mut pieces);
        while !pieces.is_empty() {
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
            let free_for = |colour: &Colour| {
                (self.occupancy.free_for(colour.1, points.start as u32, points.len() as u32), *colour)
            };
            match self.orders[kind as usize].iter().rev().map(free_for).max_by_key(|free| free.0) {
                Some((length @ 1.., colour)) => self.assign(ranges, id, colour, length),
                _ => self.holds_until[id.index()] = 1,
            }
        }
        self.pieces = pieces;
    }
}
