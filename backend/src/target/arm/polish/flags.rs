//! Removes comparisons whose flags an earlier instruction sets, or can set.

use super::{WINDOW, is_same, recent, units};
use crate::ir::Block;
use crate::machine::{InstId, Operand, Rewriter};
use crate::target::arm::ISA;
use crate::target::arm::insts::*;
use crate::target::arm::operands::Cond;
use crate::target::arm::regs::APSR;

/// Whether the flags still hold the outcome of the same comparison, in this block or its only predecessor.
pub(super) fn is_redundant(out: &Rewriter<'_>, compare: InstId, predecessor: Option<Block>) -> bool {
    let function = &*out.function;
    let (sources, flags) = units(function, compare);
    let before = predecessor.map_or(&[][..], |block| &function.code[block]);
    let mut earlier = out.out.iter().rev().chain(before.iter().rev()).take(WINDOW);
    earlier.find(|&&inst| units(function, inst).1.overlaps(sources | flags)).is_some_and(|&inst| {
        (function[inst].opcode, function[inst].variant) == (function[compare].opcode, 0)
            && is_same(function.operands(inst), function.operands(compare))
    })
}

/// Makes an earlier instruction set the flags in place of a `cmp`: one that subtracts the same operands, or one that
/// computes or copies what is compared with zero.
pub(super) fn absorb_compare(out: &mut Rewriter<'_>, compare: InstId) -> bool {
    let function = &*out.function;
    if function[compare].opcode != CMP {
        return false;
    }
    let (compared, (sources, flags)) = (function.operands(compare), units(function, compare));
    let by_result = compared[1] == Operand::Imm(0) && readers_test_result(out);
    let mut flags_are_read = false;
    let mut found = None;
    for (_, inst) in recent(out) {
        let (opcode, operands, (reads, writes)) =
            (function[inst].opcode, function.operands(inst), units(function, inst));
        let subtracts = matches!(opcode, SUB | SUBS) && is_same(&operands[1..], compared) && !writes.overlaps(sources);
        let copies = matches!(opcode, MOV | MOVS) && is_same(&operands[1..], &compared[..1]);
        if (subtracts || by_result && (copies || writes.overlaps(sources))) && function[inst].variant == 0 {
            found = flag_setting(opcode).filter(|&row| row == opcode || !flags_are_read).map(|row| (inst, row));
            break;
        }
        if writes.overlaps(sources | flags) {
            break;
        }
        flags_are_read |= reads.overlaps(flags);
    }
    found.map(|(inst, opcode)| out.function[inst].opcode = opcode).is_some()
}

/// Whether all that read the flags of the instruction just taken need only their sign and zero.
fn readers_test_result(out: &Rewriter<'_>) -> bool {
    let flags = ISA.bank.units(APSR);
    for &inst in out.rest().iter().take(4 * WINDOW) {
        let (reads, writes) = units(out.function, inst);
        // A comparison with a condition may pass the flags on.
        if reads.overlaps(flags) && (writes.overlaps(flags) || !Cond(out.function[inst].variant).tests_result()) {
            return false;
        }
        if writes.overlaps(flags) {
            return true;
        }
    }
    out.rest().len() <= 4 * WINDOW
}
