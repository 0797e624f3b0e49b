//! The control-flow graph: predecessors and a reverse postorder.

use cranelift_entity::EntityRef;

use super::{Lists, refill};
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
        refill(&mut self.rank, blocks, UNREACHED);
        self.successors.reset(blocks);
        for block in (0..blocks).map(Block::new) {
            let mark = block.as_u32();
            let is_new = |next: &Block| std::mem::replace(&mut self.rank[next.index()], mark) != mark;
            match *successors(block) {
                [only] => self.successors.set(block, [only]),
                [first, second] if first != second => self.successors.set(block, [first, second]),
                ref several => self.successors.set(block, several.iter().copied().filter(is_new)),
            }
        }
        self.predecessors.reset(blocks);
        self.search();
        self.order.reverse();
        self.predecessors.make_room(Block::ENTRY);
        for (rank, &from) in self.order.iter().enumerate() {
            self.rank[from.index()] = rank as u32;
            self.successors[from].iter().for_each(|&to| self.predecessors.add(to, from));
        }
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

    /// Lists the blocks in postorder, and counts their predecessors. It visits later successors first, so that the
    /// reverse postorder keeps successors in their order.
    fn search(&mut self) {
        let (rank, successors) = (&mut self.rank[..], &self.successors);
        rank.fill(UNREACHED);
        rank[0] = 0;
        self.order.clear();
        refill(&mut self.preorder, 1, (Block::ENTRY, Block::ENTRY));
        let (mut block, mut left) = (Block::ENTRY, &successors[Block::ENTRY]);
        loop {
            if let Some(&next) = left.split_off_last() {
                self.predecessors.expect(next);
                if std::mem::replace(&mut rank[next.index()], 0) == UNREACHED {
                    self.preorder.push((next, block));
                    self.stack.push((block, left.len() as u32));
                    (block, left) = (next, &successors[next]);
                }
            } else {
                self.order.push(block);
                let Some((parent, count)) = self.stack.pop() else { return };
                (block, left) = (parent, &successors[parent][..count as usize]);
            }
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
