//! Atomic operations, from selection to their loops of `lwarx` and `stwcx.`.

use super::format::Cond;
use super::insts::*;
use super::regs::{CR0, r};
use crate::ir::{Op, Value};
use crate::machine::Operand::{self, Absent, Imm};
use crate::machine::{Opcode, Rewriter};
use crate::select::{Selection, by_update};

pub(super) fn select(cx: &mut Selection<'_>, value: Value) {
    let regs = [3, 4, 5, 6].map(r);
    match cx.op(value) {
        Op::AtomicRmw(op, _) => {
            cx.emit_reserving(UPDATE, value, &regs, &[Imm(by_update(op, [MR, ADD, AND, OR, XOR]).0.into())]);
        }
        _ => cx.emit_reserving(COMPARE_SWAP, value, &regs, &[]),
    }
}

/// Lowers one of the two pseudo-instructions, if its operands are well formed.
pub(super) fn lower(opcode: Opcode, operands: &[Operand], out: &mut Rewriter<'_>) -> Option<()> {
    let (start, differs) = (out.out.len(), Cond::EQUAL.inverse().0);
    let stored = match (opcode, operands) {
        (UPDATE, &[address, operand, old, new, Imm(row)]) => {
            out.emit(LWARX, &[old, Absent, address]);
            match Opcode(row as u16) {
                MR => operand,
                row => {
                    out.emit(row, &[new, old.reread(), operand]);
                    new.reread()
                }
            }
        }
        (COMPARE_SWAP, &[address, expected, new, old]) => {
            out.emit(LWARX, &[old, Absent, address]);
            out.emit(CMPW, &[Operand::def_reg(CR0), old.reread(), expected]);
            out.emit(BC_BY, &[Imm(12)]).variant = differs;
            new
        }
        _ => return None,
    };
    out.emit(STWCX, &[stored, Absent, operands[0]]);
    out.emit(BC_BY, &[Imm(-4 * (out.out.len() - start) as i32)]).variant = differs;
    Some(())
}
