//! Orders the blocks so that few jumps run (Pettis and Hansen, 1990).
//!
//! Edges join blocks into chains, the most valuable edge first. Falling through in place of a jump saves an
//! instruction. A conditional branch needs a jump only if neither successor follows it, and then on its colder side;
//! so a loop that tests at its top is rotated. Chains follow the order of their first blocks, the cold ones last.

use cranelift_entity::EntityRef;

use super::thread::Threader;
use crate::ir::Block;
use crate::machine::{Function, Opcode};

/// What a branch that is not taken saves over one that is, in instructions.
const TAKEN_BRANCH: f32 = 0.25;
/// The frequency below which a chain goes to the end.
const COLD: f32 = 0.002;

/// The buffers of block layout.
#[derive(Debug, Default)]
pub struct Chains {
    candidates: Vec<(f32, Block, Block)>,
    links: Vec<Link>,
    /// Each chain's coldness and lowest block, and its head.
    order: Vec<(bool, Block, Block)>,
}

#[derive(Clone, Copy, Debug)]
struct Link {
    next: Option<Block>,
    is_head: bool,
    /// For the head or tail of a chain, its other end.
    other_end: Block,
}

impl Chains {
    /// Reorders [`Function::layout`].
    pub fn lay_out(&mut self, function: &mut Function, threader: &Threader) {
        self.candidates.clear();
        for &block in &function.layout {
            let edges = &threader.edges[block];
            if function.code[block].last().is_some_and(|&last| function[last].opcode == Opcode::JUMP) {
                let jump = edges.iter().map(|edge| edge.1).fold(f32::INFINITY, f32::min);
                let worth = |&(to, frequency): &(Block, f32)| (jump + TAKEN_BRANCH * frequency, block, to);
                self.candidates.extend(edges.iter().map(worth));
            }
        }
        // Among equals a forward edge wins, so that a loop keeps its header first.
        self.candidates.sort_unstable_by_key(|&(worth, from, to)| (!worth.to_bits() >> 12, to <= from, from, to));
        self.links.clear();
        self.links.extend(function.blocks().map(|block| Link { next: None, is_head: true, other_end: block }));
        for &(_, from, to) in &self.candidates {
            let (tail, head) = (self.links[from.index()], self.links[to.index()]);
            if tail.next.is_none() && head.is_head && tail.other_end != to {
                (self.links[from.index()].next, self.links[to.index()].is_head) = (Some(to), false);
                self.links[tail.other_end.index()].other_end = head.other_end;
                self.links[head.other_end.index()].other_end = tail.other_end;
            }
        }

        let chain = |head| std::iter::successors(Some(head), |block: &Block| self.links[block.index()].next);
        self.order.clear();
        self.order.extend(function.layout.iter().filter(|block| self.links[block.index()].is_head).map(|&head| {
            let is_cold = head != Block::ENTRY && chain(head).all(|block| function.frequency(block) < COLD);
            (is_cold, chain(head).min().unwrap_or(head), head)
        }));
        self.order.sort_unstable();
        function.layout.clear();
        function.layout.extend(self.order.iter().flat_map(|chain_of| chain(chain_of.2)));
    }
}
