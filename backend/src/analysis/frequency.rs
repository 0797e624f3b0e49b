//! Static block frequencies: how often each block runs for one call of its function.
//!
//! Branch probabilities come from measured weights where there are any. Elsewhere a guess is sharpened by the shape
//! of the graph: cold paths are avoided and loops make about ten trips. Frequencies then follow by the method of Wu
//! and Larus, so what flows into a block of a reducible graph flows out again.

use cranelift_entity::EntityRef;

use super::{Cfg, Lists, Loops};
use crate::ir::Block;

/// The probability that one trip of a loop is its last.
const EXIT: f32 = 0.1;
/// That probability is shared among at most this many exits, since the further ones tend to lie on rare paths.
const SHARING_EXITS: u32 = 3;
/// How much less often a cold successor is taken than its guess says.
const COLD: f32 = 1.0 / 2048.0;
/// The least probability of an edge, and of leaving a loop.
const LEAST: f32 = 1.0 / 4096.0;
/// Loops nested deeper than this count as straight code, which keeps the analysis linear.
const DEEPEST: u32 = 10;
/// The range at which frequencies saturate.
const RANGE: (f32, f32) = (1e-12, 1e12);

/// What is known of a block before the graph is considered.
#[derive(Clone, Copy, Debug)]
pub struct Odds<'a> {
    /// How often each of [`Cfg::successors`] is taken, relative to the others.
    pub weights: &'a [f32],
    /// Whether the weights are facts and not a guess.
    pub measured: bool,
    /// Whether the block does something that programs rarely do.
    pub cold: bool,
}

/// The frequency of each block.
#[derive(Clone, Debug, Default)]
pub struct Frequencies {
    frequency: Vec<f32>,
    probabilities: Lists<Block, f32>,
    cold: Vec<bool>,
    /// For each loop, how many of its own blocks can leave it for a block that is not cold.
    exits: Vec<u32>,
    /// For each loop header, the probability that control comes back to it.
    cyclic: Vec<f32>,
}

impl Frequencies {
    /// Analyses a graph.
    pub fn compute<'a>(&mut self, cfg: &Cfg, loops: &Loops, odds: impl Fn(Block) -> Odds<'a>) {
        refill(&mut self.cold, cfg.block_count(), false);
        refill(&mut self.exits, loops.all().len(), 0);
        let mut deepest = 0;
        for &block in cfg.order().iter().rev() {
            let successors = cfg.successors(block);
            let doomed = !successors.is_empty() && successors.iter().all(|next| self.cold[next.index()]);
            self.cold[block.index()] = doomed || odds(block).cold;
            if let Some(id) = loops.innermost(block) {
                deepest = deepest.max(loops.depth(block));
                let is_exit = |&next: &Block| !self.cold[next.index()] && leaves_loop(cfg, loops, block, next);
                self.exits[id.index()] += u32::from(successors.iter().any(is_exit));
            }
        }
        self.probabilities.reset(cfg.block_count());
        for &block in cfg.order().iter().filter(|&&block| cfg.successors(block).len() > 1) {
            self.weigh(cfg, loops, block, odds(block));
        }
        refill(&mut self.cyclic, cfg.block_count(), 0.0);
        for depth in (0..=deepest.min(DEEPEST)).rev() {
            self.propagate(cfg, loops, depth);
        }
    }

    /// A reached block's frequency; the entry's is 1.
    #[inline]
    pub fn of(&self, block: Block) -> f32 {
        self.frequency[block.index()]
    }

    /// Finds the probabilities of the edges from a block that has several.
    fn weigh(&mut self, cfg: &Cfg, loops: &Loops, block: Block, odds: Odds) {
        let successors = cfg.successors(block);
        self.probabilities.set(block, odds.weights.iter().copied());
        let probabilities = &mut self.probabilities[block];
        if !odds.measured {
            let (mut staying, mut leaving) = (0.0, 0.0);
            for (weight, &next) in probabilities.iter_mut().zip(successors) {
                match (self.cold[next.index()], leaves_loop(cfg, loops, block, next)) {
                    (true, _) => *weight *= COLD,
                    (false, true) => leaving += *weight,
                    (false, false) => staying += *weight,
                }
            }
            if let Some(id) = loops.innermost(block).filter(|_| staying > 0.0 && leaving > 0.0) {
                let exit = EXIT / self.exits[id.index()].clamp(1, SHARING_EXITS) as f32;
                let scale = (exit / (1.0 - exit) * staying / leaving).min(1.0);
                let edges = probabilities.iter_mut().zip(successors);
                edges.filter(|edge| leaves_loop(cfg, loops, block, *edge.1)).for_each(|edge| *edge.0 *= scale);
            }
        }
        let floor = (probabilities.iter().sum::<f32>() * LEAST / successors.len() as f32).max(f32::MIN_POSITIVE);
        probabilities.iter_mut().for_each(|weight| *weight = weight.max(floor));
        let total: f32 = probabilities.iter().sum();
        probabilities.iter_mut().for_each(|weight| *weight /= total);
    }

    /// Sends one unit of flow into each loop of that depth, or at depth 0 into the function. Deeper loops are solved.
    fn propagate(&mut self, cfg: &Cfg, loops: &Loops, depth: u32) {
        refill(&mut self.frequency, cfg.block_count(), 0.0);
        for &block in cfg.order().iter().filter(|&&block| loops.depth(block) >= depth) {
            let is_source = block == Block::ENTRY || loops.depth(block) == depth && loops.headed_by(block).is_some();
            let repeated = self.frequency[block.index()] / (1.0 - self.cyclic[block.index()]).max(LEAST);
            let flow = if is_source { 1.0 } else { repeated.clamp(RANGE.0, RANGE.1) };
            self.frequency[block.index()] = flow;
            for (index, &next) in cfg.successors(block).iter().enumerate() {
                let share = flow * self.probabilities[block].get(index).unwrap_or(&1.0);
                if cfg.rank(next) > cfg.rank(block) {
                    self.frequency[next.index()] += share;
                } else if loops.depth(next) == depth {
                    self.cyclic[next.index()] += share;
                }
            }
        }
    }
}

fn leaves_loop(cfg: &Cfg, loops: &Loops, from: Block, to: Block) -> bool {
    let enters = cfg.rank(to) > cfg.rank(from) && loops.headed_by(to).is_some();
    loops.depth(to) - u32::from(enters) < loops.depth(from)
}

/// Makes a reused buffer `len` copies of `value`.
pub(crate) fn refill<T: Clone>(buffer: &mut Vec<T>, len: usize, value: T) {
    buffer.clear();
    buffer.resize(len, value);
}
