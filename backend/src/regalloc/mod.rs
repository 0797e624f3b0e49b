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

mod colour;
mod intervals;
mod next_use;
mod palette;
mod parallel_copy;
mod placement;
mod prefer;
mod ranges;
mod slots;
mod spill;
mod stores;

pub use palette::Palette;
pub use ranges::{Range, RangeId, Ranges, Start};

use crate::analysis::{Cfg, Loops};
use crate::machine::{Function, Target};
use crate::statistics::Statistics;
use crate::timing::Clock;

/// Allocates functions, one after another.
#[derive(Debug, Default)]
pub struct Allocator {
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
    /// Decides when each value is in a register, and where it is otherwise.
    pub fn spill(&mut self, target: &dyn Target, palette: &Palette, function: &mut Function, clock: &mut Clock) {
        let Allocator { cfg, loops, next_uses, ranges, .. } = self;
        let isa = target.isa();
        cfg.compute(function.blocks().len(), |block| &function.successors[block]);
        loops.compute(cfg);
        next_uses.compute(isa, palette, function, cfg, loops);
        clock.lap("spill/next-use");
        self.spiller.run(isa, palette, function, cfg, loops, next_uses, ranges);
        clock.lap("spill/belady");
        self.stores.run(function, cfg, ranges);
        clock.lap("spill/stores");
        if self.slots.run(isa, function, next_uses, ranges) {
            self.stores.store_phis_on_edges(function, ranges);
        }
        clock.lap("spill/slots");
    }

    /// What [`Allocator::spill`] has decided.
    pub fn ranges(&self) -> &Ranges {
        &self.ranges
    }

    /// Gives every range a register, and inserts the copies, spills and reloads.
    pub fn colour(
        &mut self,
        target: &dyn Target,
        palette: &Palette,
        function: &mut Function,
        statistics: &mut Statistics,
        clock: &mut Clock,
    ) {
        self.plan.compute(target.isa(), palette, function, &mut self.ranges);
        clock.lap("regalloc/plan");
        let context = colour::Context { target, palette, cfg: &self.cfg, next_uses: &self.next_uses, plan: &self.plan };
        self.colourer.run(context, function, &mut self.ranges, statistics);
        clock.lap("regalloc/colour");
    }
}

/// Empties a buffer and fills it with `len` copies of `value`.
fn refill<T: Clone>(buffer: &mut Vec<T>, len: usize, value: T) {
    buffer.clear();
    buffer.resize(len, value);
}
