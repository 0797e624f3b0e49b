//! Atomic operations, from selection to their loops of `ll` and `sc`, which fill their own delay slots.

use super::insts::*;
use super::regs::{ZERO, r};
use crate::ir::{Op, Value};
use crate::machine::Operand::{self, Imm};
use crate::machine::{Opcode, Rewriter};
use crate::select::{Selection, by_update};

pub(super) fn select(cx: &mut Selection<'_>, value: Value) {
    match cx.op(value) {
        Op::AtomicRmw(op, _) => {
            let row = Imm(by_update(op, [MOVE, ADDU, AND, OR, XOR]).0.into());
            cx.emit_reserving(UPDATE, value, &[4, 5, 2, 3].map(r), &[row]);
        }
        _ => cx.emit_reserving(COMPARE_SWAP, value, &[4, 5, 6, 2, 3].map(r), &[]),
    }
}

/// Lowers one of the two pseudo-instructions, if its operands are well formed.
pub(super) fn lower(opcode: Opcode, operands: &[Operand], out: &mut Rewriter<'_>) -> Option<()> {
    let start = out.out.len();
    let stored = match (opcode, operands) {
        (UPDATE, &[address, operand, old, stored, Imm(row)]) => {
            out.emit(LL, &[old, address, Imm(0)]);
            match Opcode(row as u16) {
                MOVE => out.emit(MOVE, &[stored, operand]),
                row => out.emit(row, &[stored, old.reread(), operand]),
            };
            stored
        }
        (COMPARE_SWAP, &[address, expected, new, old, stored]) => {
            out.emit(LL, &[old, address, Imm(0)]);
            out.emit(BNE_BY, &[old.reread(), expected, Imm(20)]);
            out.emit(MOVE, &[stored, new]);
            stored
        }
        _ => return None,
    };
    out.emit(SC, &[stored, operands[0], Imm(0), stored.reread()]);
    out.emit(BEQ_BY, &[stored.reread(), Operand::read_reg(ZERO), Imm(-4 * (out.out.len() - start) as i32)]);
    out.emit(NOP, &[]);
    Some(())
}
