//! Replaces the shared pseudo-instructions with real ones.

use smallvec::SmallVec;

use super::insts::*;
use super::regs::{AT, DOUBLE, GPR, SP, ZERO};
use crate::machine::{Alias, Constant, ConstantCost, InstId, Opcode, Operand, Rewriter};
use crate::regs::{Class, Reg};

pub(super) fn lower(inst: InstId, big_endian: bool, out: &mut Rewriter<'_>) {
    let operands = SmallVec::<[Operand; 4]>::from_slice(out.function.operands(inst));
    let class = Class(out.function[inst].variant);
    match (out.function[inst].opcode, &operands[..]) {
        (opcode @ (UPDATE | COMPARE_SWAP), _) => {
            super::atomic::lower(opcode, &operands, out).unwrap_or_else(|| out.keep(inst))
        }
        (Opcode::COPY, &[Operand::Reg(_), Operand::Reg(_), ..]) => {
            out.emit(if class == GPR { MOVE } else { for_float(MOV_S, class) }, &operands[..2]);
        }
        (Opcode::COPY, &[Operand::Reg(to), Operand::OnStack(base, offset), ..]) => {
            access(out, for_class(LW, class), Operand::def_reg(to.reg), base, offset)
        }
        (Opcode::COPY, &[Operand::OnStack(base, offset), from, ..]) => {
            // The only constant that is stored directly is a word of zeros.
            let (opcode, from) = from.reg().map_or((SW, ZERO), |reg| (for_class(SW, class), reg));
            access(out, opcode, Operand::read_reg(from), base, offset);
        }
        (Opcode::COPY, &[Operand::Reg(to), Operand::Constant(value), ref temporary @ ..]) => {
            let constant = out.function.constant(value).expect("the source is a constant");
            let temporary = temporary.first().and_then(|operand| operand.reg());
            match class {
                GPR => word_constant(out, to.reg, constant),
                DOUBLE => double_constant(out, to.reg, constant.bits(), temporary, big_endian),
                _ => {
                    temporary.inspect(|&word| word_constant(out, word, constant));
                    out.emit(MTC1_S, &[operands[0], Operand::read_reg(temporary.unwrap_or(ZERO))]);
                }
            }
        }
        (Opcode::OFFSET, &[Operand::Reg(to), Operand::Reg(base), Operand::Imm(offset)]) => {
            add(out, to.reg, base.reg, offset)
        }
        // The final verifier reports what is left.
        _ => out.keep(inst),
    }
}

pub(super) fn constant_cost(class: Class, constant: Constant) -> ConstantCost {
    let is_zero = matches!(constant, Constant::Bits(0) | Constant::Undefined);
    ConstantCost { needs_temporary: class != GPR && !is_zero, stores_directly: class != DOUBLE && is_zero }
}

fn define(out: &mut Rewriter<'_>, opcode: Opcode, to: Reg, first: Reg, second: Operand) {
    out.emit(opcode, &[Operand::def_reg(to), Operand::read_reg(first), second]);
}

fn access(out: &mut Rewriter<'_>, opcode: Opcode, value: Operand, base: Reg, offset: i32) {
    out.emit(opcode, &[value, Operand::read_reg(base), Operand::Imm(offset)]).memory.alias = Alias::Spill;
}

/// The stack pointer moves in one step, so that a signal handler finds it below all that is live.
fn add(out: &mut Rewriter<'_>, to: Reg, base: Reg, offset: i32) {
    if is_signed_half(offset) {
        return define(out, ADDIU, to, base, Operand::Imm(offset));
    }
    let temporary = if to == SP { AT } else { to };
    number(out, temporary, offset);
    define(out, ADDU, to, base, Operand::read_reg(temporary));
}

fn number(out: &mut Rewriter<'_>, to: Reg, value: i32) {
    let (high, low) = (value >> 16 & 0xffff, value & 0xffff);
    if is_signed_half(value) {
        return define(out, ADDIU, to, ZERO, Operand::Imm(value));
    }
    if high != 0 {
        out.emit(LUI, &[Operand::def_reg(to), Operand::Imm(high)]);
    }
    if low != 0 {
        define(out, ORI, to, if high == 0 { ZERO } else { to }, Operand::Imm(low));
    }
}

fn word_constant(out: &mut Rewriter<'_>, to: Reg, constant: Constant) {
    let Constant::Address(referent, addend, piece) = constant else { return number(out, to, constant.bits() as i32) };
    out.emit(LUI, &[Operand::def_reg(to), Operand::Address(referent, addend, HIGH)]);
    if piece != HIGH {
        define(out, ADDIU, to, to, Operand::Address(referent, addend, LOW));
    }
}

fn double_constant(out: &mut Rewriter<'_>, to: Reg, bits: u64, temporary: Option<Reg>, big_endian: bool) {
    // Position-independent code has already loaded each double whose low word is not zero.
    let Some(base) = temporary.filter(|_| !out.function.is_position_independent()) else {
        temporary.inspect(|&high| number(out, high, (bits >> 32) as i32));
        out.emit(MTC1_D, &[Operand::def_reg(to), Operand::read_reg(ZERO)]);
        return define(out, MTHC1, to, temporary.unwrap_or(ZERO), Operand::read_reg(to));
    };
    let entry = out.function.pool(&if big_endian { bits.to_be_bytes() } else { bits.to_le_bytes() });
    word_constant(out, base, Constant::Address(entry, 0, HIGH));
    define(out, LDC1, to, base, Operand::Address(entry, 0, LOW));
}
