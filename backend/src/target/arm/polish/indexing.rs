//! Lets a load or store step its own base register, in place of an addition beside it.

use smallvec::SmallVec;

use super::{recent, units};
use crate::machine::{Function, InstId, Operand, Rewriter};
use crate::regs::Reg;
use crate::target::arm::ISA;
use crate::target::arm::insts::*;
use crate::target::arm::operands::modifier::{POST_INDEX, PRE_INDEX};
use crate::target::arm::regs::SP;

/// The register that an instruction adds a number to in place, and that number.
fn step(function: &Function, inst: InstId) -> Option<(Reg, i32)> {
    let &[Operand::Reg(to), Operand::Reg(from), Operand::Imm(number)] = function.operands(inst) else { return None };
    let number = match function[inst].opcode {
        ADD => number,
        SUB => number.wrapping_neg(),
        _ => return None,
    };
    (to.reg == from.reg && to.reg != SP).then_some((to.reg, number))
}

/// The address modes and the offset of an access at a constant distance from `base`, which it neither loads nor stores.
fn access_from(function: &Function, inst: InstId, base: Reg) -> Option<(Addressing, i32)> {
    let &[Operand::Reg(value), Operand::Reg(from), Operand::Imm(offset)] = function.operands(inst) else { return None };
    let addressing = Addressing::of(row(function[inst].opcode).format)?;
    (from.reg == base && value.reg != base).then_some((addressing, offset))
}

fn write_back(function: &mut Function, access: InstId, base: Reg, step: i32, indexing: i32) {
    let (value, offset) = (function.operands(access)[0], Operand::Imm(step));
    let operands = [value, Operand::read_reg(base), offset, Operand::Imm(indexing), Operand::def_reg(base)];
    function.set_operands(access, &operands);
}

/// Moves a step into an earlier access. The accesses in between are adjusted to the base's new value.
pub(super) fn absorb_step(out: &mut Rewriter<'_>, inst: InstId) -> bool {
    let Some((base, step)) = step(out.function, inst) else { return false };
    let (mut passed, mut found) = (SmallVec::<[(InstId, i32); 8]>::new(), None);
    for (_, earlier) in recent(out) {
        let (reads, writes) = units(out.function, earlier);
        if !(reads | writes).overlaps(ISA.bank.units(base)) {
            continue;
        }
        let Some((addressing, offset)) = access_from(out.function, earlier, base) else { break };
        if addressing != Addressing::Float && (offset == 0 || offset == step) && addressing.offsets().contains(step) {
            found = Some((earlier, if offset == 0 { POST_INDEX } else { PRE_INDEX }));
            break;
        }
        if !addressing.offsets().contains(offset.wrapping_sub(step)) {
            break;
        }
        passed.push((earlier, offset.wrapping_sub(step)));
    }
    let Some((access, indexing)) = found else { return false };
    write_back(out.function, access, base, step, indexing);
    for (access, offset) in passed {
        out.function.operands_mut(access)[2] = Operand::Imm(offset);
    }
    true
}

/// Moves an earlier step into an access, which then takes its place in the list.
pub(super) fn absorb_access(out: &mut Rewriter<'_>, access: InstId) -> bool {
    let Some(base) = out.function.operands(access)[1].reg().filter(|&base| base != SP) else { return false };
    let Some((addressing, offset)) = access_from(out.function, access, base) else { return false };
    // Most accesses have no step near them, and this is the quicker test.
    let Some((place, (_, step))) =
        recent(out).find_map(|(place, inst)| Some((place, step(out.function, inst).filter(|step| step.0 == base)?)))
    else {
        return false;
    };
    let touches_base = |&inst: &InstId| {
        let (reads, writes) = units(out.function, inst);
        (reads | writes).overlaps(ISA.bank.units(base))
    };
    let fits = (offset == 0 || offset == step.wrapping_neg()) && addressing.offsets().contains(step);
    if !fits || out.out[place + 1..].iter().any(touches_base) {
        return false;
    }
    out.out.remove(place);
    write_back(out.function, access, base, step, if offset == 0 { PRE_INDEX } else { POST_INDEX });
    out.keep(access);
    true
}
