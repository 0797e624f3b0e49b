//! Turns allocated code with its frame into the instructions that are emitted.
//!
//! Requires: code that names only registers and offsets from them.
//! Ensures: the blocks in their final order, real instructions only, delay slots filled, and every branch in reach.

mod delay;
mod layout;
mod lower;
mod output;
mod relax;
mod thread;

pub use output::{encode, print};

use crate::machine::{Function, InstId, Target};
use crate::statistics::Statistics;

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
    pub fn run(&mut self, target: &dyn Target, function: &mut Function, statistics: &mut Statistics) {
        self.threader.run(target.isa(), function, &mut self.code);
        self.chains.lay_out(function, &self.threader);
        lower::run(target, function, &self.threader, &mut self.code);
        target.polish(function, &mut self.code);
        self.filler.run(target.isa(), function, &self.threader, &mut self.code);
        self.relaxer.run(target, function, statistics);
    }

    /// Where each block of the last function starts.
    pub fn block_offsets(&self) -> &[u32] {
        &self.relaxer.block_offsets
    }
}
