//! Finds the caller's frame and registers at every instruction, by following the stack pointer through finished code.
//!
//! No earlier pass says what it does to the frame, so none can say it wrongly. The target only tells which
//! instructions are [sums](Sum). Each saved register has one place, which holds it from the instruction that stores it
//! until the stack pointer rises above it; so reloads do not matter, wherever they have been moved.
//!
//! All paths must agree where they meet, and leave with the stack pointer that they came with.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::Placed;
use crate::analysis::refill;
use crate::ir::Block;
use crate::machine::{Effects, InstId, Isa, Operand, ReturnAddress, Save, Saving, Sum, Target};
use crate::regs::Reg;

/// How to get to the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    /// The caller's stack pointer, DWARF's *canonical frame address*, is this register plus this offset.
    pub base: Reg,
    pub offset: i32,
    /// A bit for each of [`Function::saves`](crate::machine::Function) that is in its place.
    pub saved: u64,
}

/// A place where the stack pointer is not what it must be.
#[derive(Clone, Copy, Debug)]
pub struct Imbalance {
    /// The block.
    pub block: Block,
    /// What is wrong there.
    pub detail: &'static str,
}

/// What a register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Content {
    Unknown,
    Number(i32),
    /// An offset from the caller's stack pointer.
    Stack(i32),
}

#[derive(Clone, Copy, Debug)]
struct State {
    stack: Content,
    /// Followed only where the stack pointer moves by unknown amounts.
    frame: Content,
    /// Meaningful only within a prologue or epilogue.
    scratch: Content,
    row: Row,
}

#[derive(Clone, Debug, Default)]
struct Visit {
    entry: Option<State>,
    /// The last block that a branch has led here from.
    branched_from: Option<Block>,
    changes: Range<u32>,
}

#[derive(Debug, Default)]
pub struct Tracer {
    /// The rows with their offsets, ascending from the one at entry. Each differs from the one before.
    pub rows: Vec<(u32, Row)>,
    visits: Vec<Visit>,
    /// The rows that start within blocks.
    changes: Vec<(u32, Row)>,
    pending: Vec<Block>,
    imbalance: Option<Imbalance>,
}

impl Tracer {
    pub fn run(&mut self, target: &dyn Target, code: Placed<'_>) -> Option<Imbalance> {
        let (isa, function) = (target.isa(), code.function);
        let entry = if isa.frame.return_address == ReturnAddress::Pushed { -4 } else { 0 };
        let row = Row { base: isa.frame.stack_pointer, offset: -entry, saved: 0 };
        refill(&mut self.rows, 1, (0, row));
        // Without a frame, only code that looks for its own address moves the stack pointer.
        if function.frame.size as i32 == -entry && !function.is_position_independent() {
            return None;
        }
        refill(&mut self.visits, function.blocks().len(), Visit::default());
        self.changes.clear();
        let state = State { stack: Content::Stack(entry), frame: Content::Unknown, scratch: Content::Unknown, row };
        self.enter(Block::ENTRY, state);
        let rules = Rules { target, isa, code, entry, all_saves: (1 << function.saves.len()) - 1 };
        while let Some(block) = self.pending.pop() {
            self.follow(&rules, block);
        }
        self.join_blocks(code);
        self.imbalance.take()
    }

    fn require(&mut self, holds: bool, block: Block, detail: &'static str) {
        if !holds {
            self.imbalance.get_or_insert(Imbalance { block, detail });
        }
    }

    #[inline]
    fn enter(&mut self, block: Block, state: State) {
        let Some(visit) = self.visits.get_mut(block.index()) else { return };
        match visit.entry {
            Some(known) => self.require(known.row == state.row, block, "paths meet with different frames"),
            None => {
                visit.entry = Some(state);
                self.pending.push(block);
            }
        }
    }

    /// An instruction in a delay slot is listed before its branch, so its effect reaches both ways.
    fn follow(&mut self, rules: &Rules<'_>, block: Block) {
        let (function, first) = (rules.code.function, self.changes.len() as u32);
        let Some(mut state) = self.visits[block.index()].entry else { return };
        for &inst in &function.code[block] {
            let effects = rules.isa.row(function[inst].opcode).info.effects;
            if rules.step(&mut state, inst, effects) {
                let row = rules.row(&state);
                self.require(row.is_some(), block, "the stack pointer gets a value that cannot be followed");
                state.row = row.unwrap_or(state.row);
                self.changes.push((rules.code.ends[inst.index()], state.row));
            }
            if effects.any(Effects::RETURN) {
                let is_balanced = state.stack == Content::Stack(rules.entry);
                self.require(is_balanced, block, "the function is left with another stack pointer than it came with");
            } else if effects.any(Effects::BRANCH)
                && let Some(&Operand::Block(to)) = function.operands(inst).last()
            {
                self.enter(to, state);
                self.visits.get_mut(to.index()).into_iter().for_each(|visit| visit.branched_from = Some(block));
            }
        }
        for &next in &function.successors[block] {
            if self.visits.get(next.index()).is_some_and(|visit| visit.branched_from != Some(block)) {
                self.enter(next, state);
            }
        }
        self.visits[block.index()].changes = first..self.changes.len() as u32;
    }

    /// Lists the rows in the order of the code, without those that cover no byte or change nothing.
    fn join_blocks(&mut self, code: Placed<'_>) {
        for &block in &code.function.layout {
            let Visit { entry: Some(state), changes, .. } = &self.visits[block.index()] else { continue };
            let start = (code.block_offsets[block.index()], state.row);
            for &(offset, row) in [start].iter().chain(&self.changes[changes.start as usize..changes.end as usize]) {
                self.rows.pop_if(|last| last.0 == offset && offset > 0);
                if offset < code.size && self.rows.last().is_none_or(|last| last.1 != row) {
                    self.rows.push((offset, row));
                }
            }
        }
    }
}

/// What instructions do to a [`State`].
struct Rules<'a> {
    target: &'a dyn Target,
    isa: &'a Isa,
    code: Placed<'a>,
    /// Where the stack pointer is at entry.
    entry: i32,
    /// A bit for each saved register.
    all_saves: u64,
}

impl Rules<'_> {
    /// Applies an instruction, and tells whether the row may have changed.
    #[inline]
    fn step(&self, state: &mut State, inst: InstId, effects: Effects) -> bool {
        let (function, rules) = (self.code.function, &self.isa.frame);
        let (sum, mut has_changed) = (self.target.sum(function, inst), false);
        if function.frame.is_dynamic {
            let defines = |it: &Operand| matches!(it, Operand::Reg(it) if it.is_def() && it.reg == rules.frame_pointer);
            if function.operands(inst).iter().any(defines) {
                let own = sum.filter(|sum| sum.to == rules.frame_pointer);
                (state.frame, has_changed) = (own.map_or(Content::Unknown, |sum| self.evaluate(state, sum)), true);
            }
            if effects.any(Effects::MOVES_STACK) {
                state.stack = Content::Unknown;
                return true;
            }
        }
        match sum {
            Some(sum) if sum.to == rules.stack_pointer => {
                self.move_stack(state, inst, self.evaluate(state, sum));
                return true;
            }
            Some(sum) if Some(sum.to) == rules.scratch => state.scratch = self.evaluate(state, sum),
            _ => {}
        }
        let is_saving = || state.row.saved != self.all_saves && state.row.offset != -self.entry;
        if rules.saving == Saving::Store && effects.any(Effects::STORE) && is_saving() {
            // Nothing writes a register before it is saved, so the first store that names it is the prologue's.
            let stored = function.operands(inst).first().and_then(|operand| operand.reg());
            state.row.saved |= self.saves_where(|save| Some(save.reg) == stored);
            return true;
        }
        has_changed
    }

    fn evaluate(&self, state: &State, sum: Sum) -> Content {
        let rules = &self.isa.frame;
        let content = |reg: Reg| match reg {
            _ if reg == rules.stack_pointer => state.stack,
            _ if reg == rules.frame_pointer => state.frame,
            _ if Some(reg) == rules.scratch => state.scratch,
            _ => Content::Unknown,
        };
        sum.terms.into_iter().flatten().map(content).fold(Content::Number(sum.number), |a, b| match (a, b) {
            (Content::Number(a), Content::Number(b)) => Content::Number(a.wrapping_add(b)),
            (Content::Number(a), Content::Stack(b)) | (Content::Stack(a), Content::Number(b)) => {
                Content::Stack(a.wrapping_add(b))
            }
            _ => Content::Unknown,
        })
    }

    fn move_stack(&self, state: &mut State, inst: InstId, to: Content) {
        state.stack = to;
        let (Content::Stack(to), rules) = (to, &self.isa.frame) else { return };
        state.row.saved = match (rules.saving, rules.return_address) {
            (Saving::Push, _) => {
                let operands = self.code.function.operands(inst);
                let is_pushed = |save: &Save| operands.iter().any(|operand| operand.reg() == Some(save.reg));
                (state.row.saved | self.saves_where(is_pushed)) & self.saves_where(|save| save.offset >= to)
            }
            _ if to == self.entry => 0,
            // The return address has gone to the caller's frame before the stack pointer moves.
            (_, ReturnAddress::Special { reg, .. }) => state.row.saved | self.saves_where(|save| save.reg == reg),
            _ => state.row.saved,
        };
    }

    fn saves_where(&self, holds: impl Fn(&Save) -> bool) -> u64 {
        self.code.function.saves.iter().rev().fold(0, |mask, save| mask << 1 | u64::from(holds(save)))
    }

    fn row(&self, state: &State) -> Option<Row> {
        let (base, at) = match (state.frame, state.stack) {
            (Content::Stack(at), _) => (self.isa.frame.frame_pointer, at),
            (_, Content::Stack(at)) => (self.isa.frame.stack_pointer, at),
            _ => return None,
        };
        Some(Row { base, offset: at.wrapping_neg(), saved: state.row.saved })
    }
}
