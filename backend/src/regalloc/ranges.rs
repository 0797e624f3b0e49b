//! The spiller's answer: when each value is in a register.
//!
//! Instructions are numbered through the whole function, with one unused number before each block. Instruction `n`
//! reads at *point* `2n` and writes at `2n + 1`. Copies happen in the gap between a write point and the next read
//! point, all at once. A use in a fixed or tied register is served by such a copy, so it only needs its value up to the
//! point before the gap, and can as well take it from memory.

use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use super::palette::Kind;
use super::refill;
use crate::analysis::Lists;
use crate::ir::{Block, Span, entity};
use crate::machine::{Constant, Constraint, Function, Slot, VReg};
use crate::regs::{Class, Reg, Units};

/// A range. They are numbered by block, and within a block by instruction. An optional one takes no more room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RangeId(NonZeroU32);
entity_impl!(RangeId, "range", it, RangeId(NonZeroU32::MIN.saturating_add(it)), it.0.get() - 1);

/// A stretch of one block during which a value is in a register.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    /// The value.
    pub vreg: VReg,
    /// The block.
    pub block: Block,
    /// Its first point.
    pub first: u32,
    /// Its last point.
    pub last: u32,
    /// How the value gets into the register.
    pub start: Start,
    /// Whether anything reads it. The others take no register.
    pub is_needed: bool,
    /// Whether the value is stored to its slot as the range starts.
    pub stores: bool,
    /// Whether the value can be had without a register as the range starts.
    pub in_memory: bool,
    /// The narrowest class that one of its operands asks for.
    pub(super) class: Class,
    pub(super) kind: Kind,
    /// The register that the plan has for it, if any.
    pub(super) planned: Reg,
    /// Its register at the point that colouring has reached.
    pub(super) reg: Reg,
}

impl Range {
    /// A range of one point, which nothing has read or planned for.
    #[inline]
    pub(super) fn new(vreg: VReg, (class, kind): (Class, Kind), block: Block, first: u32, start: Start) -> Range {
        let (is_needed, planned, reg) = (!matches!(start, Start::Entry | Start::Phi), Reg::UNASSIGNED, Reg::UNASSIGNED);
        let (stores, in_memory) = (false, false);
        Range { vreg, block, first, last: first, start, is_needed, stores, in_memory, class, kind, planned, reg }
    }
}

/// How a value gets into a range's register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// An instruction defines it.
    Def,
    /// An instruction defines it in a fixed register, where it stays at least until the next gap.
    FixedDef,
    /// It is loaded or made for the instruction at the first point.
    Reload,
    /// It arrives over the edges into the block.
    Entry,
    /// It is a phi, whose arguments arrive over the edges into the block.
    Phi,
}

/// A wish that two ranges, or a range and a fixed operand, have one register.
#[derive(Clone, Copy, Debug)]
pub(super) enum Affinity {
    Range(RangeId, RangeId),
    Reg(RangeId, Reg),
}

/// When each value of a function is in a register.
#[derive(Clone, Debug, Default)]
pub struct Ranges {
    /// Every range.
    pub all: PrimaryMap<RangeId, Range>,
    /// For each entry of [`Function::operands`], the range that it defines or reads; none if it is read from memory.
    pub of_operand: Vec<Option<RangeId>>,
    /// For each block, the ranges that start with it.
    pub entries: Vec<Span>,
    /// For each edge, the range that feeds each of its target's entries; none if memory does. See [`Ranges::sources`].
    pub(super) edges: Lists<Edge, Option<RangeId>>,
    /// For each block, the number before that of its first instruction; and one for the end of the function.
    pub numbers: Vec<u32>,
    /// For each value, the slot that it is spilled to or arrives in.
    pub slots: Vec<Option<Slot>>,
    /// The phis that take their arguments in their slot, whether or not in a register too.
    pub memory_phis: Vec<VReg>,
    /// The ranges that [store](Range::stores), once it is known which are needed.
    pub(super) stored: Vec<RangeId>,
    /// The points at which fixed operands and clobbers take registers.
    pub(super) blocked: Vec<(u32, Units)>,
    pub(super) affinities: Vec<Affinity>,
    /// For each block, whether it calls, or holds more words than the caller-saved registers do.
    pub(super) is_demanding: Vec<bool>,
}

entity!(
    /// An edge. Since none is critical, each is the only one out of its source or the only one into its target.
    Edge,
    "edge"
);

impl Edge {
    /// The edge from one block to another.
    #[inline]
    pub fn between(function: &Function, from: Block, to: Block) -> Edge {
        Edge::new(if function.successors[from].len() == 1 { 2 * from.index() } else { 2 * to.index() + 1 })
    }
}

impl Ranges {
    pub(super) fn reset(&mut self, function: &Function) {
        self.all.clear();
        refill(&mut self.of_operand, function.operands.len(), None);
        self.entries.clear();
        self.edges.reset(2 * function.blocks().len());
        self.numbers.clear();
        self.numbers.push(0);
        for block in function.blocks() {
            self.numbers.push(self.numbers[block.index()] + 1 + function.code[block].len() as u32);
        }
        self.memory_phis.clear();
        self.blocked.clear();
        self.affinities.clear();
        refill(&mut self.is_demanding, function.blocks().len(), false);
    }

    /// The ranges that start with a block: first its phis, in order, then the others.
    #[inline]
    pub fn entries(&self, block: Block) -> impl ExactSizeIterator<Item = RangeId> + Clone + use<> {
        self.entries[block.index()].range().map(RangeId::new)
    }

    /// The numbers of all ranges of a block.
    #[inline]
    pub(super) fn within(&self, block: Block) -> std::ops::Range<usize> {
        let end = self.entries.get(block.index() + 1).map_or(self.all.len(), |next| next.start as usize);
        self.entries[block.index()].start as usize..end
    }

    /// The range of `from` that feeds each of the entries of `to`; none where memory does.
    #[inline]
    pub fn sources(&self, function: &Function, from: Block, to: Block) -> &[Option<RangeId>] {
        &self.edges[Edge::between(function, from, to)]
    }

    /// Makes a range serve the operand at `at` in [`Function::operands`] up to a point.
    #[inline]
    pub(super) fn serve(&mut self, id: RangeId, at: usize, constraint: Constraint, point: u32) {
        self.of_operand[at] = Some(id);
        let range = &mut self.all[id];
        (range.last, range.is_needed) = (range.last.max(point), true);
        match constraint {
            Constraint::Class(class) => range.class = class,
            Constraint::Fixed(reg) => self.affinities.push(Affinity::Reg(id, reg)),
            _ => {}
        }
    }

    /// Whether a phi's slot needs no copy of its argument, which stands at `at` in [`Function::operands`].
    pub(super) fn is_in_slot_of(&self, function: &Function, phi: VReg, argument: VReg, at: usize) -> bool {
        let is_stored = self.of_operand[at].is_none_or(|id| self[id].in_memory || self[id].stores);
        is_stored && self.slots[argument.index()] == self.slots[phi.index()]
            || function.constant(argument) == Some(Constant::Undefined)
    }

    /// The point at which a block's entries start.
    #[inline]
    pub fn first_point(&self, block: Block) -> u32 {
        2 * self.numbers[block.index()] + 1
    }

    /// The point at which a block's last instruction writes.
    #[inline]
    pub fn last_point(&self, block: Block) -> u32 {
        2 * self.numbers[block.index() + 1] - 1
    }

    /// The point at which the instruction at `index` of a block reads.
    #[inline]
    pub fn read_point(&self, block: Block, index: usize) -> u32 {
        2 * (self.numbers[block.index()] + 1 + index as u32)
    }
}

impl Index<RangeId> for Ranges {
    type Output = Range;

    #[inline]
    fn index(&self, range: RangeId) -> &Range {
        &self.all[range]
    }
}

impl IndexMut<RangeId> for Ranges {
    #[inline]
    fn index_mut(&mut self, range: RangeId) -> &mut Range {
        &mut self.all[range]
    }
}
