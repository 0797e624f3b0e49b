//! Vectors in SSE registers, across calls. No value is wider than a double, so until registers are allocated the upper
//! half of `xmm0` to `xmm3` stands in the register four further on, which carries no argument or result of its own.

use smallvec::SmallVec;

use super::ISA;
use super::insts::{PSHUFD, PUNPCKLQDQ};
use super::regs::XMM;
use crate::ir::Type;
use crate::machine::{Constraint, Effects, Function, InstId, Opcode, Operand, Rewriter};
use crate::regs::Reg;
use crate::select::{Assignment, Home, Lane, Placement};

/// How many registers carry vectors, and so how far on each has its upper half.
const CARRIERS: u8 = 4;
/// The `pshufd` that brings the upper half down.
const UPPER_HALF: i32 = 0x0e;

/// The places of the halves of each sixteen bytes: the next of `registers`, or else the stack.
fn doubles(ty: Type, registers: &mut &[Reg], out: &mut Assignment) -> Vec<Placement> {
    out.has_vectors = true;
    let halves = |_| match registers.split_off_first() {
        Some(&reg) => [reg, Reg(reg.0 + CARRIERS)].map(Home::Reg),
        None => {
            let offset = out.take_stack(16, 16);
            [offset, offset.saturating_add(8)].map(Home::Stack)
        }
    };
    (0..ty.bits().div_ceil(128)).flat_map(halves).map(Placement::Whole).collect()
}

pub fn assign_argument(ty: Type, registers: &mut &[Reg], out: &mut Assignment) {
    let doubles = doubles(ty, registers, out);
    Lane::place_all(ty, ty.scalar().bits() / 8, &doubles, &mut out.arguments);
}

/// Places a result in registers, or else in memory, and tells which.
pub fn assign_result(ty: Type, out: &mut Assignment) -> bool {
    let fits = ty.bits() <= 128 * u32::from(CARRIERS);
    let doubles = doubles(ty, &mut &XMM[..if fits { CARRIERS.into() } else { 0 }], out);
    Lane::place_all(ty, ty.scalar().bits() / 8, &doubles, &mut out.results);
    out.stack_size = 0;
    fits
}

/// Joins the halves before each call and return, and parts them after each call and the entry.
pub fn join_halves(function: &mut Function, buffer: &mut Vec<InstId>) {
    for index in 0..function.layout.len() {
        let mut out = Rewriter::new(function, function.layout[index], buffer);
        while let Some(inst) = out.take() {
            let [uses, defs] = [false, true].map(|is_def| halves(out.function, inst, is_def));
            for (whole, upper) in uses {
                out.emit(PUNPCKLQDQ, &[Operand::def_reg(whole), Operand::read_reg(whole), Operand::read_reg(upper)]);
            }
            out.keep(inst);
            for (whole, upper) in defs {
                out.emit(PSHUFD, &[Operand::def_reg(upper), Operand::read_reg(whole), Operand::Imm(UPPER_HALF)]);
            }
        }
        out.finish();
    }
}

/// The registers in which an instruction passes or receives a vector, each with the one for its upper half.
fn halves(function: &Function, inst: InstId, is_def: bool) -> SmallVec<[(Reg, Reg); 4]> {
    let opcode = function[inst].opcode;
    let passes = opcode == Opcode::ENTRY || ISA.row(opcode).info.effects.any(Effects::CALL.or(Effects::RETURN));
    let upper = |operand: &Operand| match operand.value().filter(|it| passes && it.is_def() == is_def)?.constraint {
        Constraint::Fixed(reg) if XMM[CARRIERS.into()..].contains(&reg) => Some((Reg(reg.0 - CARRIERS), reg)),
        _ => None,
    };
    function.operands(inst).iter().filter_map(upper).collect()
}
