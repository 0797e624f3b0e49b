//! The part of a function that runs with its frame set up (shrink-wrapping).
//!
//! The region holds every block on a path from one block that needs the frame to another. It then grows wherever that
//! costs nothing, so that a prologue always starts a block with one predecessor, and an epilogue ends a block that
//! returns or has one successor.

use cranelift_entity::EntityRef;

use super::{Function, Isa, ReturnAddress};
use crate::ir::Block;
use crate::regs::Units;

/// The greatest share of calls that may set up the frame, and the most places that may do it or undo it.
const MAX_SHARE: f32 = 0.8;
const MAX_BORDERS: usize = 5;

/// The blocks of a function that run with its frame set up.
#[derive(Clone, Debug, Default)]
pub struct FrameRegion {
    marks: Vec<Marks>,
    work: Vec<Block>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Marks {
    follows_need: bool,
    is_inside: bool,
    /// Whether a block outside leads to it.
    is_entered: bool,
}

impl FrameRegion {
    /// The units that a prologue or epilogue may destroy.
    pub fn scratch(isa: &Isa) -> Units {
        let via = if let ReturnAddress::Special { via, .. } = isa.frame.return_address { Some(via) } else { None };
        via.into_iter().chain(isa.frame.scratch).fold(Units::EMPTY, |units, reg| units | isa.bank.units(reg))
    }

    /// Makes it the whole function.
    pub fn cover_all(&mut self) {
        self.marks.clear();
    }

    /// Finds the region around the blocks that need the frame, or the whole function if that gains too little.
    pub fn compute(&mut self, function: &Function, needs_frame: impl Fn(Block) -> bool) {
        let frame = function.frame;
        self.cover_all();
        if frame.has_frame_pointer || frame.argument_prefix > 0 || frame.returns_twice || needs_frame(Block::ENTRY) {
            return;
        }
        self.marks.resize(function.blocks().len(), Marks::default());
        // Only what a back edge leads to can be missed in the order of the blocks.
        for block in function.blocks() {
            let marks = &mut self.marks[block.index()];
            marks.is_inside = needs_frame(block);
            marks.follows_need |= marks.is_inside;
            if marks.follows_need {
                for &next in &function.successors[block] {
                    if next > block { self.marks[next.index()].follows_need = true } else { self.work.push(next) }
                }
            }
        }
        while let Some(block) = self.work.pop() {
            if !std::mem::replace(&mut self.marks[block.index()].follows_need, true) {
                self.work.extend(&function.successors[block]);
            }
        }
        self.close(function);
        self.grow(function);
        let (mut share, mut borders) = (0.0, 0);
        for block in function.blocks().filter(|&block| self.contains(block)) {
            share += if self.starts_at(block) { function.frequency(block) } else { 0.0 };
            borders += usize::from(self.starts_at(block) || self.ends_in(function, block));
            if share > MAX_SHARE || borders > MAX_BORDERS {
                return self.marks.clear();
            }
        }
    }

    /// Adds the blocks after a need that lead to another. A loop after a need counts as one, which spares a fixpoint.
    fn close(&mut self, function: &Function) {
        for block in function.blocks().rev() {
            let leads_in =
                function.successors[block].iter().any(|&next| next <= block || self.marks[next.index()].is_inside);
            let marks = &mut self.marks[block.index()];
            marks.is_inside |= marks.follows_need && leads_in;
        }
    }

    fn grow(&mut self, function: &Function) {
        for block in function.blocks() {
            let marks = &mut self.marks[block.index()];
            marks.is_inside |= marks.follows_need && !marks.is_entered;
            if !marks.is_inside {
                function.successors[block].iter().for_each(|next| self.marks[next.index()].is_entered = true);
            }
        }
        for block in function.blocks().rev() {
            let successors = &function.successors[block];
            self.marks[block.index()].is_inside |=
                !successors.is_empty() && successors.iter().all(|&next| self.contains(next));
        }
        self.marks.iter_mut().for_each(|marks| marks.is_entered = false);
        for block in function.blocks() {
            if !self.contains(block) {
                function.successors[block].iter().for_each(|next| self.marks[next.index()].is_entered = true);
            }
        }
    }

    /// Whether it is the whole function.
    pub fn is_all(&self) -> bool {
        self.marks.is_empty()
    }

    /// Whether a block runs with the frame set up.
    #[inline]
    pub fn contains(&self, block: Block) -> bool {
        self.marks.get(block.index()).is_none_or(|marks| marks.is_inside)
    }

    /// The blocks that run without it.
    pub fn outside(&self) -> impl Iterator<Item = Block> {
        (0..).map(Block::new).zip(&self.marks).filter(|(_, marks)| !marks.is_inside).map(|(block, _)| block)
    }

    /// Whether a block starts with the prologue.
    pub fn starts_at(&self, block: Block) -> bool {
        self.contains(block)
            && (block == Block::ENTRY || self.marks.get(block.index()).is_some_and(|marks| marks.is_entered))
    }

    /// Whether a block jumps out of the region.
    #[inline]
    pub fn ends_in(&self, function: &Function, block: Block) -> bool {
        !self.is_all() && self.contains(block) && function.successors[block].iter().any(|&next| !self.contains(next))
    }
}
