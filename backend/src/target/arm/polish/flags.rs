//! Removes comparisons whose flags an earlier instruction sets, or can set.

use super::{WINDOW, is_same, recent, units};
use crate::ir::Block;
use crate::machine::{InstId, Operand, Rewriter};
use crate::regs::Units;
use crate::target::arm::ISA;
use crate::target::arm::insts::*;
use crate::target::arm::operands::Cond;
use crate::target::arm::regs::{APSR, FPSCR};

/// Whether the flags still hold the outcome of the same test, from this block or its only predecessor.
pub(super) fn is_redundant(out: &Rewriter<'_>, test: &[InstId], predecessor: Option<Block>) -> bool {
    let function = &*out.function;
    let flags = ISA.bank.units_of(&[APSR, FPSCR]);
    let sources = test.iter().map(|&inst| units(function, inst).0).collect::<Units>() - flags;
    let before = predecessor.map_or(&[][..], |block| &function.code[block]);
    let kept = &out.out[..out.out.len() + 1 - test.len()];
    let earlier = kept.iter().rev().chain(before.iter().rev()).take(WINDOW);
    let mut earlier = earlier.skip_while(|&&inst| !units(function, inst).1.overlaps(sources | flags));
    // The result of a subtraction that only compares is never read.
    let inputs = |inst| &function.operands(inst)[usize::from(matches!(function[inst].opcode, SBCS | RSCS))..];
    test.iter().rev().all(|&ours| {
        earlier.next().is_some_and(|&theirs| {
            (function[ours].opcode, function[ours].variant) == (function[theirs].opcode, function[theirs].variant)
                && is_same(inputs(ours), inputs(theirs))
                && !units(function, theirs).1.overlaps(sources)
        })
    })
}

/// Removes a redundant test of pairs or floats, whose first instruction is kept already and whose second is `last`.
pub(super) fn absorb_long_test(out: &mut Rewriter<'_>, last: InstId, predecessor: Option<Block>) -> bool {
    let Some(&first) = out.out.last() else { return false };
    let starts_test = matches!(out.function[first].opcode, CMP | CMN | VCMP_S | VCMP_D | VCMP_ZERO_S | VCMP_ZERO_D);
    starts_test && is_redundant(out, &[first, last], predecessor) && out.out.pop().is_some()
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

/// Makes a subtraction set the flags in place of an earlier `cmp` of the same operands, which it removes.
pub(super) fn absorb_earlier_compare(out: &mut Rewriter<'_>, subtraction: InstId) {
    let function = &*out.function;
    let sources = &function.operands(subtraction)[1..];
    let is_twin =
        |&(_, inst): &(usize, InstId)| function[inst].opcode == CMP && is_same(function.operands(inst), sources);
    let Some((place, compare)) = recent(out).find(is_twin) else { return };
    let (sources, flags) = units(function, compare);
    let interferes = |&inst: &InstId| {
        let (reads, writes) = units(function, inst);
        reads.overlaps(flags) || writes.overlaps(sources | flags)
    };
    if !out.out[place + 1..].iter().any(interferes) {
        out.out.remove(place);
        out.function[subtraction].opcode = SUBS;
    }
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
