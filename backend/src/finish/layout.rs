//! Orders the blocks so that few jumps run (Pettis and Hansen, 1990).
//!
//! Edges join blocks into chains, the most valuable edge first. Falling through in place of a jump saves an
//! instruction. A conditional branch needs a jump only if neither successor follows it, and then on its colder side;
//! so a loop that tests at its top is rotated. Chains follow the order of their first blocks, the cold ones last.

use cranelift_entity::EntityRef;

use super::thread::Threader;
use crate::analysis::refill;
use crate::ir::Block;
use crate::machine::{Function, Opcode};

/// What a branch that is not taken saves over one that is, in instructions.
const TAKEN_BRANCH: f32 = 0.25;
/// The frequency below which a chain goes to the end.
const COLD: f32 = 0.002;

/// The buffers of block layout.
#[derive(Debug, Default)]
pub struct Chains {
    edges: Vec<(Block, Block)>,
    /// The rank of each of those, and below that its index.
    candidates: Vec<u64>,
    links: Vec<Link>,
    /// For the lowest block of each chain, whether the chain is cold, and its head.
    chains: Vec<Option<(bool, Block)>>,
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
        self.edges.clear();
        for &block in &function.layout {
            if function.code[block].last().is_some_and(|&last| function[last].opcode == Opcode::JUMP) {
                let edges = &threader.edges[block];
                let jump = edges.iter().fold(f32::INFINITY, |least, edge| if edge.1 < least { edge.1 } else { least });
                for &(to, frequency) in edges {
                    // Among equals a forward edge wins, so that a loop keeps its header first.
                    let rank = (!(jump + TAKEN_BRANCH * frequency).to_bits() >> 12) << 1 | u32::from(to <= block);
                    self.candidates.push(u64::from(rank) << 32 | self.edges.len() as u64);
                    self.edges.push((block, to));
                }
            }
        }
        self.candidates.sort_unstable();
        self.links.clear();
        self.links.extend(function.blocks().map(|block| Link { next: None, is_head: true, other_end: block }));
        for &candidate in &self.candidates {
            let (from, to) = self.edges[candidate as u32 as usize];
            let (tail, head) = (self.links[from.index()], self.links[to.index()]);
            if tail.next.is_none() && head.is_head && tail.other_end != to {
                (self.links[from.index()].next, self.links[to.index()].is_head) = (Some(to), false);
                self.links[tail.other_end.index()].other_end = head.other_end;
                self.links[head.other_end.index()].other_end = tail.other_end;
            }
        }

        let chain = |head| std::iter::successors(Some(head), |block: &Block| self.links[block.index()].next);
        refill(&mut self.chains, self.links.len(), None);
        for &head in function.layout.iter().filter(|block| self.links[block.index()].is_head) {
            let is_cold = head != Block::ENTRY && chain(head).all(|block| function.frequency(block) < COLD);
            self.chains[chain(head).fold(head, Block::min).index()] = Some((is_cold, head));
        }
        function.layout.clear();
        for is_cold in [false, true] {
            self.chains
                .iter()
                .flatten()
                .filter(|it| it.0 == is_cold)
                .for_each(|it| function.layout.extend(chain(it.1)));
        }
    }
}
