//! The control-flow graph: predecessors and a reverse postorder.

use cranelift_entity::EntityRef;

use super::Lists;
use crate::ir::{Block, Function};

const UNREACHED: u32 = u32::MAX;

/// The edges between the blocks that the entry reaches.
#[derive(Clone, Debug, Default)]
pub struct Cfg {
    successors: Lists<Block, Block>,
    predecessors: Lists<Block, Block>,
    order: Vec<Block>,
    rank: Vec<u32>,
    /// The depth-first search tree: each reached block with its parent, in preorder.
    pub(super) preorder: Vec<(Block, Block)>,
    stack: Vec<(Block, u32)>,
}

impl Cfg {
    /// Analyses a function that has a body.
    pub fn compute_ir(&mut self, function: &Function) {
        self.compute(function.blocks.len(), |block| &function[block].successors);
    }

    /// Analyses `blocks` blocks, of which there is at least the entry.
    pub fn compute<'a>(&mut self, blocks: usize, successors: impl Fn(Block) -> &'a [Block]) {
        // `rank` first serves to remember which block last listed each successor.
        self.rank.clear();
        self.rank.resize(blocks, UNREACHED);
        self.successors.reset(blocks);
        for block in (0..blocks).map(Block::new) {
            let mark = block.as_u32();
            let is_new = |next: &Block| std::mem::replace(&mut self.rank[next.index()], mark) != mark;
            self.successors.set(block, successors(block).iter().copied().filter(is_new));
        }
        self.search();
        let edges = self.order.iter().flat_map(|&from| self.successors[from].iter().map(move |&to| (to, from)));
        self.predecessors.group(blocks, edges);
    }

    /// Whether this is the analysis of these distinct successors, listed block by block.
    pub fn has_edges(&self, successors: &Lists<Block, Block>) -> bool {
        self.successors.is_copy_of(successors)
    }

    /// Becomes a copy of `other`, keeping the buffers.
    pub fn copy_from(&mut self, other: &Cfg) {
        self.successors.copy_from(&other.successors);
        self.predecessors.copy_from(&other.predecessors);
        self.order.clone_from(&other.order);
        self.rank.clone_from(&other.rank);
        self.preorder.clone_from(&other.preorder);
    }

    /// Visits later successors first, so that the reverse postorder keeps successors in their order.
    fn search(&mut self) {
        self.rank.fill(UNREACHED);
        self.order.clear();
        self.preorder.clear();
        let mut next = Some((Block::ENTRY, Block::ENTRY));
        loop {
            if let Some((block, parent)) = next.take().filter(|(block, _)| self.rank[block.index()] == UNREACHED) {
                self.rank[block.index()] = 0;
                self.preorder.push((block, parent));
                self.stack.push((block, self.successors[block].len() as u32));
            }
            let Some((block, left)) = self.stack.last_mut() else { break };
            if *left == 0 {
                self.order.push(*block);
                self.stack.pop();
            } else {
                *left -= 1;
                next = Some((self.successors[*block][*left as usize], *block));
            }
        }
        self.order.reverse();
        for (rank, block) in self.order.iter().enumerate() {
            self.rank[block.index()] = rank as u32;
        }
    }

    /// How many blocks there are, reached or not.
    pub fn block_count(&self) -> usize {
        self.rank.len()
    }

    /// A block's distinct successors.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        &self.successors[block]
    }

    /// A block's distinct reached predecessors, in reverse postorder.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block]
    }

    /// The reached blocks in reverse postorder.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// A reached block's index in [`Cfg::order`].
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.rank[block.index()]
    }

    /// Whether a path leads from the entry to the block.
    #[inline]
    pub fn is_reached(&self, block: Block) -> bool {
        self.rank[block.index()] != UNREACHED
    }
}
