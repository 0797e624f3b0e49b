//! Replaces the shared pseudo-instructions and the target's own with real ones. No copy touches `cr0` or the carry.

use smallvec::SmallVec;

use super::format::{Cond, is_short, piece, signed_halves};
use super::insts::*;
use super::regs::{DOUBLE, FP, HAS_FLOATS, LR, R0, SCRATCH, SINGLE, SP, is_float};
use crate::machine::Operand::{Absent, Address, Imm, OnStack};
use crate::machine::{Constant, Function, Inst, InstId, Opcode, Operand, ReferentId, Rewriter};
use crate::regs::{Class, Reg};

pub(super) fn lower(inst: InstId, out: &mut Rewriter<'_>) {
    let Inst { opcode, variant, .. } = out.function[inst];
    let operands = SmallVec::<[Operand; 12]>::from_slice(out.function.operands(inst));
    let class = Class(variant);
    match (opcode, &operands[..]) {
        (opcode @ (UPDATE | COMPARE_SWAP), _) => {
            super::atomic::lower(opcode, &operands, out).unwrap_or_else(|| out.keep(inst))
        }
        (Opcode::COPY | WIDEN, &[Operand::Reg(to), Operand::Reg(from), ..]) => copy(out, to.reg, from.reg),
        (Opcode::COPY, &[to @ Operand::Reg(_), OnStack(base, offset), ..]) => {
            out.emit(load_of(class), &[to, Operand::read_reg(base), Imm(offset)]);
        }
        (Opcode::COPY, &[OnStack(base, offset), from @ Operand::Reg(_), ..]) => {
            out.emit(store_of(class), &[from, Operand::read_reg(base), Imm(offset)]);
        }
        (Opcode::COPY, &[Operand::Reg(to), Operand::Constant(value), ref rest @ ..]) => {
            let constant = out.function.constant(value).expect("the source is a constant");
            match rest.first().and_then(|temporary| temporary.reg()) {
                Some(temporary) => float_constant(out, to.reg, class, constant.bits(), temporary),
                None => word_constant(out, to.reg, constant),
            }
        }
        (Opcode::OFFSET, &[Operand::Reg(to), Operand::Reg(base), Imm(offset)]) => match to.reg {
            SP => move_stack(out, base.reg, offset),
            to => add(out, to, base.reg, offset),
        },
        (SELECT, &[Operand::Reg(to), if_true, if_false]) => select(out, to.reg, Cond(variant), [if_true, if_false]),
        (TAIL_CALL, &[callee, flag, ref uses @ ..]) => tail_call(out, callee, flag, uses),
        // The final verifier reports what is left.
        _ => out.keep(inst),
    }
}

/// The load of a value of a class.
pub(super) fn load_of(class: Class) -> Opcode {
    match class {
        SINGLE => LFS,
        DOUBLE => LFD,
        _ => LWZ,
    }
}

/// The store of a value of a class.
pub(super) fn store_of(class: Class) -> Opcode {
    match class {
        SINGLE => STFS,
        DOUBLE => STFD,
        _ => STW,
    }
}

fn copy(out: &mut Rewriter<'_>, to: Reg, from: Reg) {
    let (def, source) = (Operand::def_reg(to), Operand::read_reg(from));
    match (to, from) {
        _ if to == from => {}
        (LR, _) => _ = out.emit(MTLR, &[source]),
        (_, LR) => _ = out.emit(MFLR, &[def]),
        _ => _ = out.emit(if is_float(to) { FMR } else { MR }, &[def, source]),
    }
}

/// Makes a word of its halves. Unlike `addi`, `ori` works on `r0` too.
fn halves(out: &mut Rewriter<'_>, to: Reg, high: Operand, low: Operand) {
    out.emit(LIS, &[Operand::def_reg(to), high]);
    if low != Imm(0) {
        out.emit(ORI, &[Operand::def_reg(to), Operand::read_reg(to), low]);
    }
}

fn number(out: &mut Rewriter<'_>, to: Reg, value: i32) {
    if is_short(value) {
        out.emit(LI, &[Operand::def_reg(to), Imm(value)]);
    } else {
        halves(out, to, Imm(value >> 16), Imm(value & 0xffff));
    }
}

fn word_constant(out: &mut Rewriter<'_>, to: Reg, constant: Constant) {
    match constant {
        Constant::Address(referent, addend, 0) => {
            halves(out, to, Address(referent, addend, piece::HIGH), Address(referent, addend, piece::LOW))
        }
        Constant::Address(referent, addend, piece) => halves(out, to, Address(referent, addend, piece), Imm(0)),
        _ => number(out, to, constant.bits() as i32),
    }
}

/// Puts a float in the pool, and gives the row that loads it from there.
pub(super) fn pooled(function: &mut Function, class: Class, bits: u64) -> (Opcode, ReferentId) {
    // `lfs` widens exactly, so many doubles take only four bytes of the pool.
    let (double, narrowed) = (f64::from_bits(bits), f64::from_bits(bits) as f32);
    match class {
        SINGLE => (LFS, function.pool(&(bits as u32).to_be_bytes())),
        _ if f64::from(narrowed) == double => (LFS, function.pool(&narrowed.to_be_bytes())),
        _ => (LFD, function.pool(&bits.to_be_bytes())),
    }
}

fn float_constant(out: &mut Rewriter<'_>, to: Reg, class: Class, bits: u64, temporary: Reg) {
    let (load, entry) = pooled(out.function, class, bits);
    let (def, base) = (Operand::def_reg(to), Operand::read_reg(temporary));
    if temporary == R0 {
        word_constant(out, R0, Constant::Address(entry, 0, 0));
        out.emit(Addressing::Indexed.form(load), &[def, Absent, base]);
    } else {
        word_constant(out, temporary, Constant::Address(entry, 0, piece::ADJUSTED));
        out.emit(load, &[def, base, Address(entry, 0, piece::LOW)]);
    }
}

/// Adds any number to the stack or frame pointer.
fn add(out: &mut Rewriter<'_>, to: Reg, base: Reg, value: i32) {
    let (def, from) = (Operand::def_reg(to), Operand::read_reg(base));
    match signed_halves(value) {
        (0, 0) => copy(out, to, base),
        (0, low) => _ = out.emit(ADDI, &[def, from, Imm(low)]),
        (high, 0) => _ = out.emit(ADDIS, &[def, from, Imm(high)]),
        // `r0` cannot be added to, and the stack pointer must not overshoot for a moment.
        _ if to == R0 || to == SP => {
            let holder = if to == SP { SCRATCH } else { to };
            number(out, holder, value);
            out.emit(ADD, &[def, from, Operand::read_reg(holder)]);
        }
        (high, low) => {
            out.emit(ADDIS, &[def, from, Imm(high)]);
            out.emit(ADDI, &[def, Operand::read_reg(to), Imm(low)]);
        }
    }
}

/// Sets the stack pointer, and keeps the word that it points at pointing at the caller's frame.
fn move_stack(out: &mut Rewriter<'_>, base: Reg, offset: i32) {
    let (stack, moved, scratch) = (Operand::read_reg(SP), Operand::def_reg(SP), Operand::read_reg(SCRATCH));
    if base == FP {
        // Variable-size memory has taken the place of the frame's first back chain.
        add(out, SP, FP, offset);
        add(out, SCRATCH, SP, out.function.frame.size as i32);
        out.emit(STW, &[scratch, stack, Imm(0)]);
    } else if offset >= 0 {
        add(out, SP, base, offset);
    } else if is_short(offset) {
        out.emit(STWU, &[stack, stack, Imm(offset), moved]);
    } else {
        number(out, SCRATCH, offset);
        out.emit(STWUX, &[stack, stack, scratch, moved]);
    }
}

/// Any assignment of registers will do, at the price of one more instruction.
fn select(out: &mut Rewriter<'_>, to: Reg, cond: Cond, [if_true, if_false]: [Operand; 2]) {
    let (kept, moved, cond) =
        if if_true.reg() == Some(to) { (if_true, if_false, cond.inverse()) } else { (if_false, if_true, cond) };
    match kept.reg() {
        Some(from) => copy(out, to, from),
        None => _ = out.emit(LI, &[Operand::def_reg(to), kept]),
    }
    let opcode = moved.reg().map_or(LI_IF, |from| if is_float(from) { FMR_IF } else { MR_IF });
    out.emit(opcode, &[Operand::def_reg(to), moved, Operand::read_reg(to)]).variant = cond.0;
}

fn tail_call(out: &mut Rewriter<'_>, callee: Operand, flag: Operand, uses: &[Operand]) {
    let mut operands = SmallVec::<[Operand; 12]>::from_slice(uses);
    if let Imm(opcode) = flag {
        out.emit(Opcode(opcode as u16), &[Operand::def_reg(HAS_FLOATS)]);
        operands.push(Operand::read_reg(HAS_FLOATS));
    }
    if callee.reg().is_some() {
        out.emit(MTCTR, &[callee]);
        out.emit(TAIL_BCTR, &operands);
    } else {
        operands.insert(0, callee);
        out.emit(TAIL_B, &operands);
    }
}
