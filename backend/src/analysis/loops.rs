//! The loop forest.
//!
//! A loop's header is the target of an edge that goes back in reverse postorder, and its body is the blocks after
//! the header that reach such an edge. So an irreducible cycle is a loop too, with side entrances.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap};

use super::Cfg;
use crate::ir::{Block, entity};

entity!(
    /// A loop. An inner loop has a lower number than those around it.
    Loop,
    "loop"
);

#[derive(Clone, Copy, Debug)]
struct LoopData {
    header: Block,
    parent: Option<Loop>,
    depth: u32,
    /// A loop around this one, or itself if none is known yet; followed to find the outermost.
    outer: Loop,
}

/// The loops of a graph and their nesting.
#[derive(Clone, Debug, Default)]
pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    innermost: Vec<PackedOption<Loop>>,
    depths: Vec<u32>,
    work: Vec<Block>,
}

impl Loops {
    /// Analyses a graph.
    pub fn compute(&mut self, cfg: &Cfg) {
        self.loops.clear();
        self.innermost.clear();
        self.innermost.resize(cfg.block_count(), None.into());
        for &header in cfg.order().iter().rev() {
            let (predecessors, is_latch) =
                (cfg.predecessors(header), |&&from: &&Block| cfg.rank(from) >= cfg.rank(header));
            if predecessors.last().is_some_and(|last| is_latch(&last)) {
                self.work.extend(predecessors.iter().filter(is_latch));
                self.collect(cfg, header);
            }
        }
        for id in self.loops.keys().rev() {
            self.loops[id].depth = self.loops[id].parent.map_or(1, |parent| self.loops[parent].depth + 1);
        }
        self.depths.clear();
        self.depths.extend(self.innermost.iter().map(|id| id.expand().map_or(0, |id| self.loops[id].depth)));
    }

    /// Makes a loop of `header` and everything after it that reaches the blocks in `work`.
    fn collect(&mut self, cfg: &Cfg, header: Block) {
        let id = self.loops.push(LoopData { header, parent: None, depth: 0, outer: self.loops.next_key() });
        self.innermost[header.index()] = id.into();
        while let Some(mut block) = self.work.pop() {
            if let Some(inner) = self.innermost(block) {
                let inner = self.outermost(inner);
                if inner == id {
                    continue;
                }
                (self.loops[inner].parent, self.loops[inner].outer) = (Some(id), id);
                block = self.loops[inner].header;
            } else {
                self.innermost[block.index()] = id.into();
            }
            self.work.extend(cfg.predecessors(block).iter().filter(|&&from| cfg.rank(from) > cfg.rank(header)));
        }
    }

    fn outermost(&mut self, mut id: Loop) -> Loop {
        while self.loops[id].outer != id {
            self.loops[id].outer = self.loops[self.loops[id].outer].outer;
            id = self.loops[id].outer;
        }
        id
    }

    /// Every loop, inner ones first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + use<> {
        self.loops.keys()
    }

    /// The innermost loop that holds a block.
    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block.index()].expand()
    }

    /// The loop that a block is the header of.
    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&id| self.loops[id].header == block)
    }

    /// A loop's first block in reverse postorder.
    pub fn header(&self, id: Loop) -> Block {
        self.loops[id].header
    }

    /// The loop directly around a loop.
    pub fn parent(&self, id: Loop) -> Option<Loop> {
        self.loops[id].parent
    }

    /// How many loops hold a block.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.depths[block.index()]
    }
}
