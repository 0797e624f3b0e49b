//! Register allocation: spill first, then colour.
//!
//! Requires: machine SSA whose blocks are in reverse postorder, with no critical edge.
//! Ensures: every operand has a register or slot, phis are gone, and [`Function::claims`] says what each block expects.
//!
//! 1. [`next_use`] finds how far away each live value's next use is, across the whole function.
//! 2. [`spill`] walks the code with Belady's rule and decides *when* each value is in a register. Its answer is a
//!    table of [`Ranges`], each within one block; it inserts no code. [`stores`] places the stores and drops the
//!    ranges that nothing reads, and [`slots`] shares the stack among the spilled values.
//! 3. [`prefer`] joins the ranges that want one register and plans a register for each, the hottest first.
//! 4. [`colour`] walks the code in dominance order and follows the plan. Where the plan has a hole or a constraint is
//!    in the way, [`placement`] shuffles the live values, which always succeeds since pressure is low enough. All
//!    that must happen between two instructions becomes one [`parallel_copy`].
//!
//! On request, [`ilp`] improves on steps 2 and 3 with a solver, or an allocator from outside replaces all four.
//!
//! With two registers, this block needs one spill. At `c` the value used farthest away is `a`, so its range ends:
//!
//! ```text
//! selected            ranges          allocated
//! a = load            a               r0 = load;  [slot] = r0
//! b = load              b             r1 = load
//! c = load              b c           r0 = load
//! d = b + c             b c d         r0 = r1 + r0
//! e = d + a           a     d e       r1 = [slot];  r0 = r0 + r1
//! ```

mod child;
mod colour;
mod demand;
mod external;
mod graph;
mod ilp;
mod infer;
mod intervals;
mod next_use;
mod occupancy;
mod palette;
mod parallel_copy;
mod placement;
mod plugin;
mod prefer;
mod ranges;
mod residence;
mod slots;
mod spill;
mod stores;
mod strategy;

pub use palette::Palette;
pub use plugin::{Allocate, Allocation, Move, Place, Task};
pub use ranges::{Range, RangeId, Ranges, Start};
pub(crate) use strategy::Strategy;

use crate::analysis::{Cfg, Loops, refill};
use crate::machine::{Function, Isa, Target};
use crate::statistics::Statistics;
use crate::timing::Clock;
use crate::{Coalesce, Spill};

/// What allocation reads and reports to.
pub(crate) struct Context<'a> {
    pub target: &'a dyn Target,
    pub palette: &'a Palette,
    pub strategy: &'a Strategy,
    /// The graph that was analysed last, which is likely to be the function's.
    pub known: &'a Cfg,
    pub statistics: &'a mut Statistics,
    pub clock: &'a mut Clock,
}

/// Allocates functions, one after another.
#[derive(Debug, Default)]
pub(crate) struct Allocator {
    cfg: Cfg,
    loops: Loops,
    next_uses: next_use::NextUses,
    ranges: Ranges,
    spiller: spill::Spiller,
    stores: stores::Stores,
    slots: slots::Slots,
    plan: prefer::Plan,
    colourer: colour::Colourer,
}

impl Allocator {
    fn analyse(&mut self, isa: &Isa, palette: &Palette, function: &Function, known: &Cfg) {
        if known.has_edges(&function.successors) {
            self.cfg.copy_from(known);
        } else {
            self.cfg.compute(function.blocks().len(), |block| &function.successors[block]);
        }
        self.loops.compute(&self.cfg);
        self.next_uses.compute(isa, palette, function, &self.cfg, &self.loops);
    }

    /// Decides when each value is in a register, and where it is otherwise. Only a solver's command can fail.
    pub fn spill(&mut self, mut cx: Context<'_>, function: &mut Function) -> Result<(), String> {
        let isa = cx.target.isa();
        self.analyse(isa, cx.palette, function, cx.known);
        cx.clock.lap("spill/next-use");
        self.spiller.run(isa, cx.palette, function, &self.cfg, &self.loops, &mut self.next_uses, &mut self.ranges);
        cx.clock.lap("spill/belady");
        self.stores.run(function, &self.cfg, &mut self.ranges);
        cx.clock.lap("spill/stores");
        if cx.strategy.spill == Spill::Ilp {
            self.spill_optimally(&mut cx, function)?;
        }
        if self.slots.run(isa, function, &self.next_uses, &mut self.ranges) {
            self.stores.store_phis_on_edges(function, &mut self.ranges);
        }
        cx.clock.lap("spill/slots");
        Ok(())
    }

    /// What [`Allocator::spill`] has decided.
    pub fn ranges(&self) -> &Ranges {
        &self.ranges
    }

    /// Gives every range a register, and inserts the copies, spills and reloads.
    pub fn colour(&mut self, mut cx: Context<'_>, function: &mut Function) -> Result<(), String> {
        let Context { target, palette, strategy, .. } = cx;
        self.plan.compute(target.isa(), palette, function, &mut self.ranges, strategy.coalesce);
        cx.clock.lap("regalloc/plan");
        if strategy.coalesce == Coalesce::Ilp {
            self.coalesce_optimally(&mut cx, function)?;
        }
        let context = colour::Context { target, palette, cfg: &self.cfg, next_uses: &self.next_uses, plan: &self.plan };
        self.colourer.run(context, function, &mut self.ranges, cx.statistics);
        cx.clock.lap("regalloc/colour");
        Ok(())
    }
}
