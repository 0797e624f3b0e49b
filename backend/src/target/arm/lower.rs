//! Replaces the shared pseudo-instructions, and `PREDICATED`, with real ones. None of them touches the flags.

use smallvec::SmallVec;

use super::insts::*;
use super::operands::{Cond, chunks, float_byte};
use super::regs::{APSR, Numbered, QPR, SP};
use super::vector;
use crate::ir::Align;
use crate::machine::{Constant, Inst, InstId, Opcode, Operand, ReferentId, Rewriter};
use crate::regs::Reg;

pub(super) type Operands = SmallVec<[Operand; 12]>;

pub(super) fn lower(inst: InstId, out: &mut Rewriter<'_>) {
    let operands = Operands::from_slice(out.function.operands(inst));
    let Inst { opcode, variant, .. } = out.function[inst];
    match (opcode, &operands[..]) {
        (UPDATE | COMPARE_SWAP | LOAD_PAIR, _) => {
            super::atomic::lower(opcode, &operands, out).unwrap_or_else(|| out.keep(inst))
        }
        (Opcode::COPY, _) if variant == QPR.0 && vector::lower(opcode, &operands, out) => {}
        (WORD_OF | WIDEN | NARROW | ZIP | PERMUTE, _) if vector::lower(opcode, &operands, out) => {}
        (Opcode::COPY, &[Operand::Reg(to), Operand::Reg(from), ..]) => {
            out.emit(move_between(to.reg, from.reg), &operands[..2]);
        }
        (Opcode::COPY, &[Operand::Reg(to), Operand::OnStack(base, offset), ..]) => {
            access(out, [LDR, VLDR_S], Operand::def_reg(to.reg), base, offset)
        }
        (Opcode::COPY, &[Operand::OnStack(base, offset), Operand::Reg(from), ..]) => {
            access(out, [STR, VSTR_S], Operand::read_reg(from.reg), base, offset)
        }
        (Opcode::COPY, &[Operand::Reg(to), Operand::Constant(value), ref temporary @ ..]) => {
            let constant = out.function.constant(value).expect("the source is a constant");
            match temporary.first().and_then(|operand| operand.reg()) {
                _ if matches!(Numbered::of(to.reg), Numbered::Core(_)) => word_constant(out, to.reg, constant),
                temporary => float_constant(out, to.reg, constant, temporary),
            }
        }
        (Opcode::OFFSET, &[Operand::Reg(to), Operand::Reg(base), Operand::Imm(offset)]) => {
            add(out, to.reg, base.reg, offset)
        }
        (Opcode::PUSH, _) => transfer(out, [PUSH, VPUSH], &operands),
        (Opcode::POP, _) => transfer(out, [POP, VPOP], &operands),
        (PREDICATED, &[Operand::Reg(to), otherwise, Operand::Imm(opcode), ref sources @ ..]) => {
            predicated(out, Cond(variant), to.reg, (Opcode(opcode as u16), sources), otherwise)
        }
        // The final verifier reports what is left.
        _ => out.keep(inst),
    }
}

fn is_double(reg: Reg) -> bool {
    matches!(Numbered::of(reg), Numbered::Double(_))
}

fn move_between(to: Reg, from: Reg) -> Opcode {
    match (Numbered::of(to), Numbered::of(from)) {
        (Numbered::Core(_), Numbered::Core(_)) => MOV,
        (Numbered::Core(_), _) => VMOV_FROM_S,
        (_, Numbered::Core(_)) => VMOV_TO_S,
        _ => sized(VMOV_S, is_double(to)),
    }
}

pub(super) fn access(out: &mut Rewriter<'_>, [word, single]: [Opcode; 2], value: Operand, base: Reg, offset: i32) {
    let opcode = match value.reg().map(Numbered::of) {
        Some(Numbered::Core(_)) => word,
        kind => sized(single, matches!(kind, Some(Numbered::Double(_)))),
    };
    out.emit(opcode, &[value, Operand::read_reg(base), Operand::Imm(offset)]).memory.align = Align::WORD;
}

/// Adds any number by immediates alone.
fn add(out: &mut Rewriter<'_>, to: Reg, mut from: Reg, value: i32) {
    // The stack pointer moves one way only, so that a signal handler finds it below all that is live.
    let (up, down) = (chunks(value), chunks(value.wrapping_neg()));
    let subtracts = if to == SP { value < 0 } else { down.clone().count() < up.clone().count() };
    let (opcode, chunks) = if subtracts { (SUB, down) } else { (ADD, up) };
    for chunk in chunks {
        out.emit(opcode, &[Operand::def_reg(to), Operand::read_reg(from), Operand::Imm(chunk)]);
        from = to;
    }
    if from != to {
        out.emit(MOV, &[Operand::def_reg(to), Operand::read_reg(from)]);
    }
}

fn halves(out: &mut Rewriter<'_>, to: Reg, low: Operand, high: Operand) {
    out.emit(MOVW, &[Operand::def_reg(to), low]);
    out.emit(MOVT, &[Operand::def_reg(to), Operand::read_reg(to), high]);
}

pub(super) fn number(out: &mut Rewriter<'_>, to: Reg, value: i32) {
    match with_immediate(MOV, value) {
        Some((opcode, value)) => _ = out.emit(opcode, &[Operand::def_reg(to), Operand::Imm(value)]),
        None => halves(out, to, Operand::Imm(value & 0xffff), Operand::Imm(value >> 16 & 0xffff)),
    }
}

fn address(out: &mut Rewriter<'_>, to: Reg, referent: ReferentId, addend: i32, piece: u8) {
    // The relocations of the halves hold a signed halfword, which a distance lessens by up to 16. The others hold none.
    let near = match addend {
        _ if piece != 0 => 0,
        -0x7ff0..0x8000 => addend,
        _ => addend & 0x7fff,
    };
    let address = Operand::Address(referent, near, 0);
    match piece {
        0 if !out.function.is_position_independent() => halves(out, to, address, address),
        Constant::IN_TABLE => _ = out.emit(TABLE_ENTRY, &[Operand::def_reg(to), address]),
        _ => _ = out.emit(Opcode(ADDRESS.0 + u16::from(piece)), &[Operand::def_reg(to), address]),
    }
    add(out, to, to, addend - near);
}

fn word_constant(out: &mut Rewriter<'_>, to: Reg, constant: Constant) {
    match constant {
        Constant::Address(referent, addend, piece) => address(out, to, referent, addend, piece),
        _ => number(out, to, constant.bits() as i32),
    }
}

/// The byte with which `vmov` makes a float constant, if it does.
pub(super) fn float_immediate(is_double: bool, constant: Constant) -> Option<u8> {
    let bits = constant.bits();
    float_byte(if is_double { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() })
}

fn float_constant(out: &mut Rewriter<'_>, to: Reg, constant: Constant, temporary: Option<Reg>) {
    let (def, bits, is_double) = (Operand::def_reg(to), constant.bits(), is_double(to));
    if let Some(byte) = float_immediate(is_double, constant) {
        out.emit(sized(VMOV_BYTE_S, is_double), &[def, Operand::Imm(byte.into())]);
        return;
    }
    let temporary = temporary.expect("the constant's cost asks for a temporary");
    let word = Operand::read_reg(temporary);
    if !is_double {
        number(out, temporary, bits as i32);
        out.emit(VMOV_TO_S, &[def, word]);
    } else if bits == bits.rotate_left(32) {
        number(out, temporary, bits as i32);
        out.emit(VMOV_TO_D, &[def, word, word]);
    } else {
        let entry = out.function.pool(&bits.to_le_bytes());
        address(out, temporary, entry, 0, 0);
        out.emit(VLDR_D, &[def, word, Operand::Imm(0)]);
    }
}

/// The mask of a register list.
pub(super) fn mask_of(members: &[Operand]) -> i32 {
    members.iter().filter_map(|member| member.reg()).fold(0, |mask, reg| match Numbered::of(reg) {
        Numbered::Core(number) | Numbered::Double(number) => mask | 1 << number,
        _ => mask,
    })
}

fn transfer(out: &mut Rewriter<'_>, [words, doubles]: [Opcode; 2], members: &[Operand]) {
    let mut operands = Operands::from_slice(&[Operand::Imm(mask_of(members))]);
    operands.extend_from_slice(members);
    operands.extend_from_slice(&[Operand::read_reg(SP), Operand::def_reg(SP)]);
    out.emit(if members[0].reg().is_some_and(is_double) { doubles } else { words }, &operands);
}

/// Any assignment of registers will do, at the price of one more instruction.
fn predicated(out: &mut Rewriter<'_>, cond: Cond, to: Reg, operation: (Opcode, &[Operand]), otherwise: Operand) {
    let (opcode, source) = match otherwise {
        Operand::Reg(from) => (move_between(to, from.reg), otherwise),
        _ => {
            let made = otherwise.imm().and_then(|value| with_immediate(MOV, value));
            made.map(|(opcode, value)| (opcode, Operand::Imm(value))).expect("one instruction makes the number")
        }
    };
    let fallback = (opcode, &[source][..]);
    let mut emit = |(opcode, sources): (Opcode, &[Operand]), cond: Cond| {
        let mut operands = Operands::from_slice(&[Operand::def_reg(to)]);
        operands.extend_from_slice(sources);
        if cond != Cond::ALWAYS {
            operands.extend_from_slice(&[Operand::read_reg(APSR), Operand::read_reg(to)]);
        }
        out.emit(opcode, &operands).variant = cond.0;
    };
    let is_in_place = |(opcode, sources): (Opcode, &[Operand])| matches!((opcode, sources), (MOV | VMOV_S | VMOV_D, [source]) if source.reg() == Some(to));
    // The first of the two runs in any case, so it must not overwrite a source of the second.
    let reads_result = operation.1.iter().any(|source| source.reg() == Some(to));
    let (first, second, cond) = match reads_result && !is_in_place(fallback) {
        true => (operation, fallback, cond.inverse()),
        false => (fallback, operation, cond),
    };
    if !is_in_place(first) {
        emit(first, Cond::ALWAYS);
    }
    if !is_in_place(second) {
        emit(second, cond);
    }
}
