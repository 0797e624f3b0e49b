//! Rebuilding a block's instruction list.

use std::ops::Range;

use super::{Function, Inst, InstId, Isa, Opcode, Operand, ReferentId};
use crate::emit::{PoolEntry, Referent};
use crate::ir::{Block, Position};
use crate::regs::{Class, Reg};

/// How many instructions [`Rewriter::is_state_dead`] looks at before it gives up.
const STATE_LOOKAHEAD: usize = 16;

/// Walks one block and builds the list that replaces its instructions.
#[derive(Debug)]
pub struct Rewriter<'a> {
    /// The function that holds the block.
    pub function: &'a mut Function,
    /// The new list so far.
    pub out: &'a mut Vec<InstId>,
    block: Block,
    /// Where the rest of the old list is among the items of [`Function::code`].
    rest: Range<usize>,
    position: Position,
}

impl<'a> Rewriter<'a> {
    /// Starts at the top of `block`, with `buffer` for the new list.
    pub fn new(function: &'a mut Function, block: Block, buffer: &'a mut Vec<InstId>) -> Rewriter<'a> {
        buffer.clear();
        Rewriter { rest: function.code.span(block).range(), function, out: buffer, block, position: Position::NONE }
    }

    /// The block being rebuilt.
    pub fn block(&self) -> Block {
        self.block
    }

    /// Takes the next instruction of the old list. What is emitted from now on has its position.
    #[inline]
    pub fn take(&mut self) -> Option<InstId> {
        let inst = self.function.code.items()[self.rest.next()?];
        self.position = self.function[inst].position;
        Some(inst)
    }

    /// The instructions of the old list that are not taken yet.
    #[inline]
    pub fn rest(&self) -> &[InstId] {
        &self.function.code.items()[self.rest.clone()]
    }

    /// Adds an existing instruction to the new list.
    #[inline]
    pub fn keep(&mut self, inst: InstId) {
        self.out.push(inst);
    }

    /// Adds a new instruction to the new list.
    #[inline]
    pub fn emit(&mut self, opcode: Opcode, operands: &[Operand]) -> &mut Inst {
        let inst = self.function.make(opcode, operands, self.position);
        self.out.push(inst);
        &mut self.function[inst]
    }

    /// Adds a `COPY` of a value of `class`.
    #[inline]
    pub fn copy(&mut self, class: Class, to: Operand, from: Operand) {
        self.emit(Opcode::COPY, &[to, from]).variant = class.0;
    }

    /// Whether nothing that is still to be taken reads what the state register `reg` holds now.
    pub fn is_state_dead(&self, isa: &Isa, reg: Reg) -> bool {
        let units = isa.bank.units(reg);
        for &inst in self.rest().iter().take(STATE_LOOKAHEAD) {
            let (reads, writes) = self.function.units(isa, inst);
            if reads.overlaps(units) || writes.contains(units) {
                return !reads.overlaps(units);
            }
        }
        self.rest().len() <= STATE_LOOKAHEAD
    }

    /// Makes the new list the block's.
    #[inline]
    pub fn finish(self) {
        self.function.code.replace(self.block, self.out);
    }
}

impl Function {
    /// Adds bytes to the constant pool, unless one of its last entries has them.
    pub fn pool(&mut self, bytes: &[u8]) -> ReferentId {
        let (entry, pool) = (PoolEntry::new(bytes), &mut self.data.pool);
        let index = (0..pool.len()).rev().take(64).find(|&index| pool[index] == entry).unwrap_or_else(|| {
            pool.push(entry);
            pool.len() - 1
        });
        self.referents.push(Referent::Pool(index as u32))
    }
}
