//! The dominator tree, by the semi-NCA algorithm of Georgiadis, with constant-time queries.

use cranelift_entity::EntityRef;

use super::{Cfg, refill};
use crate::ir::Block;

/// Which blocks lie on every path from the entry to which others.
#[derive(Clone, Debug, Default)]
pub struct Dominators {
    /// For each reached block, its closest strict dominator and its scope.
    tree: Vec<(Block, Scope)>,
    /// For each reached block, its index in the search's preorder, which also indexes `nodes`.
    number: Vec<u32>,
    nodes: Vec<Node>,
    path: Vec<u32>,
}

/// The blocks that one block dominates, as a run of positions in a preorder of the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    first: u32,
    len: u32,
}

impl Scope {
    /// All blocks.
    pub const EVERYWHERE: Scope = Scope { first: 0, len: u32::MAX };
    /// No block.
    pub const NOWHERE: Scope = Scope { first: u32::MAX, len: 0 };
    /// The scope of a block that is not reached. It covers no block, and only [`Scope::EVERYWHERE`] covers it.
    pub const UNREACHED: Scope = Scope { first: u32::MAX - 1, len: 0 };

    /// Whether it has the block whose scope is `inner`.
    #[inline]
    pub fn covers(self, inner: Scope) -> bool {
        inner.first.wrapping_sub(self.first) < self.len
    }
}

#[derive(Clone, Copy, Debug)]
struct Node {
    block: Block,
    dominator: u32,
    semidominator: u32,
    /// A search-tree ancestor, and the least semidominator on the path below it down to this node.
    ancestor: u32,
    least: u32,
    /// The subtree of the dominator tree is `size` positions from `position`.
    position: u32,
    size: u32,
}

impl Dominators {
    /// Analyses a graph.
    pub fn compute(&mut self, cfg: &Cfg) {
        refill(&mut self.number, cfg.block_count(), u32::MAX);
        self.nodes.clear();
        let numbers = &mut self.number[..];
        self.nodes.extend(cfg.preorder.iter().enumerate().map(|(number, &(block, parent))| {
            numbers[block.index()] = number as u32;
            let (parent, least) = (numbers[parent.index()], number as u32);
            Node { block, dominator: parent, semidominator: least, ancestor: parent, least, position: 0, size: 1 }
        }));
        for node in (1..self.nodes.len()).rev() {
            let mut least = node as u32;
            for predecessor in cfg.predecessors(self.nodes[node].block) {
                least = least.min(self.least_above(self.number[predecessor.index()], node as u32));
            }
            (self.nodes[node].semidominator, self.nodes[node].least) = (least, least);
        }
        for node in 1..self.nodes.len() {
            let Node { mut dominator, semidominator, .. } = self.nodes[node];
            while dominator > semidominator {
                dominator = self.nodes[dominator as usize].dominator;
            }
            self.nodes[node].dominator = dominator;
        }
        self.number_subtrees();
    }

    /// Becomes a copy of `other`, keeping the buffers.
    pub fn copy_from(&mut self, other: &Dominators) {
        self.tree.clone_from(&other.tree);
    }

    /// The least semidominator among `start` and its ancestors numbered above `limit`, compressing the path.
    fn least_above(&mut self, start: u32, limit: u32) -> u32 {
        if start <= limit {
            return start;
        }
        let mut top = start;
        while self.nodes[top as usize].ancestor > limit {
            self.path.push(top);
            top = self.nodes[top as usize].ancestor;
        }
        let Node { ancestor, mut least, .. } = self.nodes[top as usize];
        while let Some(below) = self.path.pop() {
            let below = &mut self.nodes[below as usize];
            least = least.min(below.least);
            (below.ancestor, below.least) = (ancestor, least);
        }
        least
    }

    fn number_subtrees(&mut self) {
        // A child first takes its offset within its dominator's subtree, then its absolute position.
        for node in (1..self.nodes.len()).rev() {
            let Node { dominator, size, .. } = self.nodes[node];
            self.nodes[node].position = self.nodes[dominator as usize].size;
            self.nodes[dominator as usize].size += size;
        }
        refill(&mut self.tree, self.number.len(), (Block::ENTRY, Scope::UNREACHED));
        for node in 0..self.nodes.len() {
            let Node { block: dominator, position: base, .. } = self.nodes[self.nodes[node].dominator as usize];
            let node = &mut self.nodes[node];
            node.position += base;
            self.tree[node.block.index()] = (dominator, Scope { first: node.position, len: node.size });
        }
    }

    /// A reached block's closest strict dominator; none for the entry.
    pub fn immediate(&self, block: Block) -> Option<Block> {
        (block != Block::ENTRY).then(|| self.tree[block.index()].0)
    }

    /// The blocks that a block dominates.
    #[inline]
    pub fn scope(&self, block: Block) -> Scope {
        self.tree[block.index()].1
    }

    /// Whether every path to `block` passes `dominator`. Both are reached, and a block dominates itself.
    #[inline]
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        self.scope(dominator).covers(self.scope(block))
    }
}
