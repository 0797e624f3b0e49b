//! What the targets' rules for atomic operations share.

use smallvec::SmallVec;

use super::Selection;
use crate::ir::{BinaryOp, Op, RmwOp, Value};
use crate::machine::{Opcode, Operand};
use crate::regs::Reg;

/// The one of five rows, for `Exchange`, `Add`, `And`, `Or` and `Xor`, that does a legal update.
pub fn by_update(op: RmwOp, [exchange, add, and, or, xor]: [Opcode; 5]) -> Opcode {
    match op {
        RmwOp::Exchange => exchange,
        RmwOp::Binary(BinaryOp::Add) => add,
        RmwOp::Binary(BinaryOp::And) => and,
        RmwOp::Binary(BinaryOp::Or) => or,
        RmwOp::Binary(BinaryOp::Xor) => xor,
        _ => unreachable!("{op:?} is not legal"),
    }
}

impl Selection<'_> {
    /// Emits a pseudo-instruction whose operands are, in `regs`, the parts of an atomic operation's operands, those of
    /// its result, and as many temporaries as are left; and then `rest`. With each in a register of its own, it needs
    /// none of those that the allocator is allowed.
    pub fn emit_reserving(&mut self, opcode: Opcode, value: Value, regs: &[Reg], rest: &[Operand]) {
        let mut parts = SmallVec::new();
        self.ir.args(value).iter().for_each(|&arg| self.parts(arg, &mut parts));
        let mut operands: SmallVec<[Operand; 12]> = parts.into_iter().map(Operand::read).collect();
        let words = self.ty(value).bits().div_ceil(32) as usize;
        operands.extend((0..words).map(|index| Operand::early(self.result_part(value, index))));
        operands.resize_with(regs.len(), || Operand::early(self.temporary(self.isa.classes.word)));
        operands.iter_mut().zip(regs).for_each(|(operand, &reg)| *operand = operand.fixed(reg));
        operands.extend_from_slice(rest);
        self.emit(opcode, &operands);
    }

    /// The word that a narrow operand is made of; any other operand itself.
    pub fn unjoined(&self, value: Value) -> Value {
        if self.op(value) == Op::Join { self.ir.args(value)[0] } else { value }
    }
}
