//! Turns allocated code with its frame into the instructions that are emitted.
//!
//! Requires: code that names only registers and offsets from them.
//! Ensures: the blocks in their final order, real instructions only, delay slots filled, and every branch in reach.

mod delay;
mod layout;
mod lower;
mod merge;
mod output;
mod relax;
mod thread;

pub use output::{encode, print};

use crate::machine::{Function, InstId, Target};
use crate::regs::Allowed;
use crate::statistics::Statistics;
use crate::timing::Clock;

/// Finishes functions, one after another.
#[derive(Debug, Default)]
pub struct Finisher {
    threader: thread::Threader,
    chains: layout::Chains,
    filler: delay::Filler,
    relaxer: relax::Relaxer,
    code: Vec<InstId>,
}

impl Finisher {
    /// Finishes a function.
    pub fn run(
        &mut self,
        target: &dyn Target,
        allowed: &Allowed,
        function: &mut Function,
        polishes: bool,
        statistics: &mut Statistics,
        clock: &mut Clock,
    ) {
        self.threader.run(target.isa(), function, &mut self.code);
        self.chains.lay_out(function, &self.threader);
        clock.lap("final/layout");
        let has_sealed = lower::run(target, function, &self.threader, &mut self.code);
        clock.lap("final/lower");
        if polishes {
            target.polish(function, &mut self.code);
            clock.lap("final/polish");
            self.filler.run(target, allowed, function, &self.threader, &mut self.code);
        } else {
            delay::fill_with_no_ops(target.isa(), function, &mut self.code);
        }
        clock.lap("final/delay-slots");
        if has_sealed {
            lower::unseal(target, function, &mut self.code);
        }
        self.relaxer.run(target, function, statistics);
        clock.lap("final/relax");
    }

    /// Where each block of the last function starts.
    pub fn block_offsets(&self) -> &[u32] {
        &self.relaxer.block_offsets
    }
}
