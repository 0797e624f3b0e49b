//! List scheduling within each block, before allocation.
//!
//! Requires: machine SSA.
//! Ensures: each block holds the same instructions, in an order that keeps their dependences.
//!
//! A writer of state, its readers and whatever stands between them move as one *bundle*. No other instruction can come
//! between them, so a write that nothing reads needs no dependence at all. Calls and the like stay where they are, and
//! cut a block into regions. A region also ends at [`REGION_SIZE`] bundles: that bounds the ready list, and makes a set
//! of bundles one machine word, so that there are no lists of edges.

mod lineage;
mod region;
mod selectors;
mod stalls;

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::machine::{Effects, Function, InstId, Isa, Opcode, Operand, VReg};
use crate::regs::Units;
use crate::{Options, Selector};
use lineage::Lineage;
use region::{REGION_SIZE, Region};
pub use selectors::{Candidate, Rank};
pub use stalls::stall_cycles;

/// Schedules functions, one after another.
#[derive(Debug, Default)]
pub struct Scheduler {
    region: Region,
    bundles: Vec<Bundle>,
    /// How many operands read each value, in the whole function.
    uses: Vec<u32>,
    lineages: Vec<Lineage>,
    order: Vec<InstId>,
}

/// Neighbouring instructions of a block that move as one.
#[derive(Clone, Debug)]
struct Bundle {
    range: Range<usize>,
    /// Whether nothing may move across it.
    is_pinned: bool,
}

impl Scheduler {
    /// Reorders each block as `custom` prefers, or else the selector that the options name.
    pub fn run(&mut self, isa: &Isa, function: &mut Function, options: &Options, custom: Option<&dyn Rank>) {
        let selector: &dyn Rank = match (custom, options.sched) {
            (Some(custom), _) => custom,
            // The first ready instruction in source order is always the next one.
            (_, Selector::Trivial) if !options.mris => return,
            (_, Selector::Trivial) => &selectors::Trivial,
            (_, Selector::Regpress) => &selectors::RegisterPressure,
            (_, Selector::Muchnik) => &selectors::Muchnik,
            (_, Selector::Heur) => &selectors::Heuristic,
            (_, Selector::Hmuchnik) => &selectors::HeuristicMuchnik,
            (_, Selector::Random) => &selectors::Random(options.sched_seed),
        };
        self.count_uses(function);
        self.region.start_function(function);
        for block in function.blocks() {
            let code = &function.code[block];
            self.find_bundles(isa, function, code);
            self.order.clear();
            for run in self.bundles.chunk_by(|later, earlier| later.is_pinned == earlier.is_pinned).rev() {
                for bundles in run.rchunks(REGION_SIZE) {
                    let insts = bundles.iter().rev().map(|bundle| &code[bundle.range.clone()]);
                    if bundles[0].is_pinned || bundles.len() == 1 {
                        self.order.extend(insts.flatten());
                        continue;
                    }
                    self.region.build(isa, function, &self.uses, insts);
                    if options.mris {
                        lineage::prepare(&mut self.region, &mut self.lineages);
                    }
                    let insts = |index: usize| &code[bundles[bundles.len() - 1 - index].range.clone()];
                    while let Some(next) = pick(&self.region, |region, index| {
                        selector.rank(Candidate { isa, function, insts: insts(index), index, region })
                    }) {
                        self.region.place(next);
                        self.order.extend(insts(next));
                    }
                }
            }
            function.code[block].copy_from_slice(&self.order);
        }
    }

    fn count_uses(&mut self, function: &Function) {
        self.uses.clear();
        self.uses.resize(function.vregs.len(), 0);
        for operand in function.operands.iter().filter_map(Operand::value).filter(|operand| !operand.is_def()) {
            self.uses[operand.vreg.index()] += 1;
        }
    }

    /// Cuts a block into bundles, from last to first, wherever no state is live.
    fn find_bundles(&mut self, isa: &Isa, function: &Function, code: &[InstId]) {
        const PINNED: Effects = Effects::TERMINATOR.or(Effects::CALL).or(Effects::SIDE).or(Effects::MOVES_STACK);
        self.bundles.clear();
        let (mut live, mut end, mut is_pinned) = (Units::EMPTY, code.len(), false);
        for (index, &inst) in code.iter().enumerate().rev() {
            let row = isa.row(function[inst].opcode);
            let (mut reads, mut writes) = (row.reads, row.writes);
            for operand in function.operands(inst) {
                if let Operand::Reg(operand) = operand
                    && operand.vreg == VReg::NONE
                {
                    *(if operand.is_def() { &mut writes } else { &mut reads }) |= isa.bank.units(operand.reg);
                }
            }
            // These registers outlive the block, so their writes are never dead.
            let writes_lasting = writes.overlaps(isa.reserved_units | (isa.state & isa.preserved));
            is_pinned |= writes_lasting || row.info.effects.any(PINNED) || function[inst].opcode == Opcode::PHIS;
            live = (live - writes) | (reads & (isa.state - isa.preserved));
            if live.is_empty() || index == 0 {
                self.bundles.push(Bundle { range: index..end, is_pinned });
                (end, is_pinned) = (index, false);
            }
        }
    }
}

/// The ready node of the highest rank. Ties go to source order.
fn pick(region: &Region, rank: impl Fn(&Region, usize) -> i64) -> Option<usize> {
    match region.ready.count() {
        0 | 1 => region.ready.iter().next(),
        _ => region.ready.iter().min_by_key(|&node| Reverse(rank(region, node))),
    }
}
