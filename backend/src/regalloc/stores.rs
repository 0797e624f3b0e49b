//! Places each spilled value's stores, and finds the ranges that are needed at all.
//!
//! Requires: the spiller's ranges, with a store on each that ends while its value is live and not in memory.
//! Ensures: a value is stored once at its definition unless its evictions are colder; a range is needed exactly if
//! something reads it, and then reaches as far as that; a phi that would only be stored is a memory phi.

use cranelift_entity::EntityRef;

use super::ranges::{Edge, RangeId, Ranges, Start};
use super::refill;
use crate::analysis::Cfg;
use crate::ir::Block;
use crate::machine::{Function, InstId};

/// The buffers of the pass.
#[derive(Debug, Default)]
pub struct Stores {
    /// For each value, how often the stores at its evictions would run; negative once it is stored at its definition.
    costs: Vec<f32>,
    is_memory_phi: Vec<bool>,
    work: Vec<RangeId>,
}

impl Stores {
    /// Completes the ranges of a function.
    pub fn run(&mut self, function: &Function, cfg: &Cfg, ranges: &mut Ranges) {
        self.place_stores(function, ranges);
        self.prune(function, cfg, ranges);
    }

    /// Finds the needed ranges among those whose stores are placed.
    pub fn prune(&mut self, function: &Function, cfg: &Cfg, ranges: &mut Ranges) {
        refill(&mut self.is_memory_phi, function.vregs.len(), false);
        ranges.memory_phis.iter().for_each(|phi| self.is_memory_phi[phi.index()] = true);
        // A sweep backwards meets all ranges in time but those that a back edge reads.
        self.work.clear();
        for block in function.blocks().rev() {
            let predecessors = cfg.predecessors(block);
            if let Some(phis) = function.phis(block) {
                self.feed_stored_phis(function, ranges, phis, predecessors);
            }
            predecessors.iter().for_each(|&from| self.feed_entries(function, ranges, from, block));
        }
        self.propagate(function, cfg, ranges);
        ranges.stored.clear();
        for (id, range) in ranges.all.iter_mut().filter(|(_, range)| range.stores) {
            if range.is_needed {
                ranges.stored.push(id);
            } else {
                (range.stores, range.in_memory) = (false, true);
                ranges.memory_phis.push(range.vreg);
            }
        }
    }

    /// Once the slots are known: a phi that is stored takes its arguments in its slot as well, if they are mostly there.
    pub fn store_phis_on_edges(&mut self, function: &Function, ranges: &mut Ranges) {
        if ranges.stored.iter().all(|&id| ranges[id].start != Start::Phi) {
            return;
        }
        self.costs.fill(0.0);
        for from in function.blocks() {
            let Some((_, jump)) = function.phi_edge(from) else { continue };
            for ((phi, argument), at) in function.phi_arguments(from).zip(function[jump].operands.range().skip(1)) {
                let instructions = match ranges.of_operand[at] {
                    _ if ranges.is_in_slot_of(function, phi, argument, at) => 0.0,
                    Some(_) => 1.0,
                    None => 2.0,
                };
                self.costs[phi.index()] += instructions * function.frequency(from);
            }
        }
        ranges.stored.retain(|&id| {
            let range = &mut ranges.all[id];
            if range.start == Start::Phi && self.costs[range.vreg.index()] < 0.9 * function.frequency(range.block) {
                (range.stores, range.in_memory) = (false, true);
                ranges.memory_phis.push(range.vreg);
            }
            range.stores
        });
    }

    fn place_stores(&mut self, function: &Function, ranges: &mut Ranges) {
        refill(&mut self.costs, function.vregs.len(), 0.0);
        let (costs, mut has_stores) = (&mut self.costs[..], false);
        for range in ranges.all.values().filter(|range| range.stores) {
            costs[range.vreg.index()] += function.frequency(range.block).max(f32::MIN_POSITIVE);
            has_stores = true;
        }
        if !has_stores {
            return;
        }
        // A value's definition comes before its other ranges.
        for range in ranges.all.values_mut() {
            let cost = &mut costs[range.vreg.index()];
            if *cost < 0.0 {
                (range.stores, range.in_memory) = (false, true);
            } else if *cost > 0.0
                && !matches!(range.start, Start::Entry | Start::Reload)
                && *cost * 1.1 >= function.frequency(range.block)
            {
                (range.stores, *cost) = (true, -1.0);
            }
        }
    }

    /// Extends a range to the end of its block, where an edge reads it.
    fn carry_out(&mut self, ranges: &mut Ranges, id: RangeId) {
        ranges[id].last = ranges.last_point(ranges[id].block);
        if !std::mem::replace(&mut ranges[id].is_needed, true) {
            self.work.push(id);
        }
    }

    /// A phi that is stored needs its arguments, whether it passes through a register or not.
    fn feed_stored_phis(&mut self, function: &Function, ranges: &mut Ranges, phis: InstId, predecessors: &[Block]) {
        for (index, phi) in function[phis].operands.range().enumerate() {
            let is_stored = ranges.of_operand[phi].is_some_and(|range| ranges[range].stores)
                || function.operands[phi].value().is_some_and(|phi| self.is_memory_phi[phi.vreg.index()]);
            for &from in predecessors.iter().take_while(|_| is_stored) {
                let jump = function.code[from][function.code[from].len() - 1];
                if let Some(source) = ranges.of_operand[function[jump].operands.start as usize + 1 + index] {
                    self.carry_out(ranges, source);
                }
            }
        }
    }

    /// What feeds a needed entry is needed, and so is an entry that is stored.
    #[inline]
    fn feed_entries(&mut self, function: &Function, ranges: &mut Ranges, from: Block, to: Block) {
        let (last, first) = (ranges.last_point(from), ranges.entries[to.index()].start as usize);
        let (all, sources) = (ranges.all.values_mut().into_slice(), &ranges.edges[Edge::between(function, from, to)]);
        for (entry, source) in (first..).zip(sources) {
            let entry = &mut all[entry];
            entry.is_needed |= entry.stores & (entry.start == Start::Entry);
            if let Some(id) = source.filter(|_| entry.is_needed) {
                let source = &mut all[id.index()];
                if from >= to && !source.is_needed {
                    self.work.push(id);
                }
                (source.last, source.is_needed) = (last, true);
            }
        }
    }

    /// Goes on from the ranges that have come to be needed behind the sweep.
    fn propagate(&mut self, function: &Function, cfg: &Cfg, ranges: &mut Ranges) {
        while let Some(id) = self.work.pop() {
            let block = ranges[id].block;
            let index = id.index() - ranges.entries[block.index()].start as usize;
            for &from in cfg.predecessors(block) {
                if let Some(source) = ranges.sources(function, from, block)[index] {
                    self.carry_out(ranges, source);
                }
            }
        }
    }
}
