//! A graph together with its dominators.

use super::{Cfg, Dominators};
use crate::ir::{Block, Function};

/// What verifiers find out about a function's control flow, and hand on to the pass that comes next.
#[derive(Clone, Debug, Default)]
pub struct Flow {
    /// The graph.
    pub cfg: Cfg,
    /// Its dominators.
    pub dominators: Dominators,
}

impl Flow {
    /// Analyses a function that has a body.
    pub fn compute_ir(&mut self, function: &Function) {
        self.compute(function.blocks.len(), |block| &function[block].successors);
    }

    /// Analyses `blocks` blocks, of which there is at least the entry.
    pub fn compute<'a>(&mut self, blocks: usize, successors: impl Fn(Block) -> &'a [Block]) {
        self.cfg.compute(blocks, successors);
        self.dominators.compute(&self.cfg);
    }
}
