//! The dominator tree, by the semi-NCA algorithm of Georgiadis, with constant-time queries.

use cranelift_entity::EntityRef;

use super::Cfg;
use crate::ir::Block;

/// Which blocks lie on every path from the entry to which others.
#[derive(Clone, Debug, Default)]
pub struct Dominators {
    /// For each reached block, its index in the search's preorder, which also indexes `nodes`.
    number: Vec<u32>,
    nodes: Vec<Node>,
    path: Vec<u32>,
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
        self.number.clear();
        self.number.resize(cfg.block_count(), u32::MAX);
        self.nodes.clear();
        for (number, &(block, parent)) in (0..).zip(&cfg.preorder) {
            self.number[block.index()] = number;
            let parent = self.number[parent.index()];
            let (semidominator, least) = (number, number);
            self.nodes.push(Node {
                block,
                dominator: parent,
                semidominator,
                ancestor: parent,
                least,
                position: 0,
                size: 1,
            });
        }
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
        self.number.clone_from(&other.number);
        self.nodes.clone_from(&other.nodes);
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
        for node in 1..self.nodes.len() {
            self.nodes[node].position += self.nodes[self.nodes[node].dominator as usize].position;
        }
    }

    fn node(&self, block: Block) -> &Node {
        &self.nodes[self.number[block.index()] as usize]
    }

    /// A reached block's closest strict dominator; none for the entry.
    pub fn immediate(&self, block: Block) -> Option<Block> {
        (block != Block::ENTRY).then(|| self.nodes[self.node(block).dominator as usize].block)
    }

    /// Whether every path to `block` passes `dominator`. Both are reached, and a block dominates itself.
    #[inline]
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let outer = self.node(dominator);
        self.node(block).position.wrapping_sub(outer.position) < outer.size
    }
}
