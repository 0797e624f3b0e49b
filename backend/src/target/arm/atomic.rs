//! Atomic operations, from selection to their loops of exclusive accesses.

use super::insts::*;
use super::operands::Cond;
use super::regs::r;
use crate::ir::{Op, Type, Value};
use crate::machine::Operand::{self, Imm};
use crate::machine::{Opcode, Rewriter};
use crate::select::{Selection, by_update};

pub(super) fn select(cx: &mut Selection<'_>, value: Value) {
    let size = Imm(cx.ty(value).bits().ilog2() as i32 - 3);
    match (cx.op(value), cx.ty(value)) {
        (Op::AtomicRmw(op, _), _) => {
            let row = Imm(by_update(op, [MOV, ADD, AND, ORR, EOR]).0.into());
            cx.emit_reserving(UPDATE, value, &[0, 1, 2, 3, 12].map(r), &[size, row]);
        }
        (Op::Load(_), _) => cx.emit_reserving(LOAD_PAIR, value, &[2, 0, 1].map(r), &[]),
        (_, Type::I64) => cx.emit_reserving(COMPARE_SWAP, value, &[12, 4, 5, 2, 3, 0, 1, 6].map(r), &[size]),
        _ => cx.emit_reserving(COMPARE_SWAP, value, &[0, 1, 2, 3, 12].map(r), &[size]),
    }
}

/// Lowers one of the three pseudo-instructions, if its operands are well formed.
pub(super) fn lower(opcode: Opcode, operands: &[Operand], out: &mut Rewriter<'_>) -> Option<()> {
    match (opcode, operands) {
        (LOAD_PAIR, &[address, low, high]) => load(out, 3, &[low, high], address),
        (UPDATE, &[address, operand, old, new, status, Imm(size), Imm(row)]) => {
            let start = out.out.len();
            load(out, size, &[old], address);
            let stored = match Opcode(row as u16) {
                MOV => operand,
                row => {
                    out.emit(row, &[new, old.reread(), operand]);
                    new.reread()
                }
            };
            store(out, size, &[stored], [address, status], start);
        }
        (COMPARE_SWAP, &[address, ref values @ .., status, Imm(size)]) => {
            let (start, words) = (out.out.len(), values.len() / 3);
            let (expected, new, old) = (&values[..words], &values[words..2 * words], &values[2 * words..]);
            load(out, size, old, address);
            for ((old, &expected), (row, cond)) in
                old.iter().zip(expected).zip([(CMP, Cond::ALWAYS), (CMP_IF, Cond::EQ)])
            {
                out.emit(row, &[old.reread(), expected]).variant = cond.0;
            }
            out.emit(B_BY, &[Imm(16)]).variant = Cond::NE.0;
            store(out, size, new, [address, status], start);
        }
        _ => return None,
    }
    Some(())
}

/// `size` is the logarithm of the number of bytes.
fn load(out: &mut Rewriter<'_>, size: i32, to: &[Operand], address: Operand) {
    out.emit(Opcode(LDREXB.0 + size as u16), &[to, &[address]].concat());
}

/// Three instructions that store, and go back to the one at `start` if that fails.
fn store(out: &mut Rewriter<'_>, size: i32, from: &[Operand], [address, status]: [Operand; 2], start: usize) {
    out.emit(Opcode(STREXB.0 + size as u16), &[&[status], from, &[address]].concat());
    out.emit(CMP, &[status.reread(), Imm(0)]);
    out.emit(B_BY, &[Imm(-4 * (out.out.len() - start) as i32)]).variant = Cond::NE.0;
}
