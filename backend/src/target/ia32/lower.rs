//! Turns the shared pseudo-instructions and the target's own into real ones, now that registers are known.

use super::ISA;
use super::address::{constant_operand, join};
use super::compare::byte_of;
use super::format::{Width, is_same_place};
use super::insts::*;
use super::regs::{EAX, EDX, EFLAGS, ESP, SINGLE, VECTOR, WORD, XMM, has_bytes};
use crate::machine::Operand::{Absent, Address, Imm, OnStack};
use crate::machine::{Constant, Inst, InstId, Opcode, Operand, Rewriter};
use crate::regs::{Class, Reg};

pub fn lower(inst: InstId, out: &mut Rewriter<'_>) {
    let Inst { opcode, variant, .. } = out.function[inst];
    let operands = join([out.function.operands(inst)]);
    match (opcode, &operands[..]) {
        (Opcode::COPY, &[to, from, ..]) => copy(out, Class(variant), to, from),
        (Opcode::SWAP, _) => _ = out.emit(XCHG, &operands),
        (Opcode::OFFSET, &[def, base, Imm(displacement)]) => offset(out, def, base, displacement),
        (Opcode::PUSH, _) => operands.iter().for_each(|&operand| _ = out.emit(PUSH, &[operand])),
        (Opcode::POP, _) => operands.iter().rev().for_each(|&operand| _ = out.emit(POP, &[operand])),
        (SUM, &[def, a, b]) => sum(out, def, a, b),
        (SHIFTED, &[def, a, Imm(1)]) => sum(out, def, a, a),
        (SHIFTED, &[def, a, count]) if is_same_place(def, a) => _ = out.emit(SHL, &[def, a, count]),
        (SHIFTED, &[def, a, Imm(count)]) => _ = out.emit(LEA, &[def, Absent, Imm(0), a, Imm(1 << count)]),
        (EXTRACT, &[def, word]) => extract(out, def, word, variant.into()),
        (TEST_BITS, &[word, Imm(mask)]) => test_bits(out, word, mask),
        (SELECT, &[def, kept, moved]) => select(out, def, [kept, moved], variant),
        (RETYPE, &[to, from]) => copy(out, VECTOR, to, from),
        (DIVIDE, _) => {
            let (is_signed, high) = (variant != 0, Operand::def_reg(EDX));
            if is_signed {
                out.emit(CLTD, &[high, Operand::read_reg(EAX)])
            } else {
                out.emit(ZERO, &[high])
            };
            out.emit(if is_signed { IDIV } else { DIV }, &join([&operands[..3], &[high, Operand::read_reg(EDX)]]));
        }
        (FIND_TABLE, &[def]) => {
            out.emit(CALL_NEXT, &[]);
            out.emit(POP, &[def]);
            out.emit(ADD_TABLE, &[def, def.reread()]);
        }
        (CALL_POPPING, [target, ..]) => {
            out.emit(
                if let Address(..) = target { CALL } else { CALL_VIA },
                &join([&operands, &[Operand::def_reg(ESP)]]),
            );
            offset(out, Operand::def_reg(ESP), Operand::read_reg(ESP), -4);
        }
        // What is malformed stays as it is, for the final verifier to name.
        _ => out.keep(inst),
    }
}

fn is_byte_register(operand: Operand) -> bool {
    operand.reg().is_some_and(has_bytes)
}

fn copy(out: &mut Rewriter<'_>, class: Class, to: Operand, from: Operand) {
    match (to, from) {
        (_, Operand::Constant(vreg)) => match out.function.constant(vreg) {
            Some(constant) => make(out, class, to, constant),
            None => _ = out.emit(MOV, &[to, from]),
        },
        _ if is_same_place(to, from) => {}
        _ if class == WORD => _ = out.emit(MOV, &[to, from]),
        (OnStack(..), _) => _ = out.emit(store_of(class), &[to, from]),
        (_, OnStack(..)) => _ = out.emit(load_of(class), &[to, from]),
        _ => _ = out.emit(MOVAPS, &[to, from]),
    }
}

fn make(out: &mut Rewriter<'_>, class: Class, to: Operand, constant: Constant) {
    let (immediate, in_register) = (constant_operand(constant).unwrap_or(Absent), to.reg().is_some());
    match constant {
        Constant::Bits(1..) if class == VECTOR => out.emit(ONES_XMM, &[to]),
        Constant::Bits(bits @ 1..) if class != WORD && in_register => {
            let entry = out.function.pool(&bits.to_le_bytes()[..if class == SINGLE { 4 } else { 8 }]);
            out.emit(load_of(class), &[to, Absent, Address(entry, 0, 0)])
        }
        _ if class != WORD && in_register => out.emit(ZERO_XMM, &[to]),
        _ if immediate == Imm(0) && in_register && out.is_state_dead(&ISA, EFLAGS) => out.emit(ZERO, &[to]),
        _ => out.emit(MOV, &[to, immediate]),
    };
}

fn offset(out: &mut Rewriter<'_>, def: Operand, base: Operand, displacement: i32) {
    let moves_stack = def.reg() == Some(ESP) && base.reg() == Some(ESP);
    match displacement {
        0 => copy(out, WORD, def, base),
        ..0 if moves_stack => _ = out.emit(SUB, &[def, base, Imm(displacement.wrapping_neg())]),
        _ if moves_stack => _ = out.emit(ADD, &[def, base, Imm(displacement)]),
        _ => _ = out.emit(LEA, &[def, base, Imm(displacement)]),
    }
}

fn sum(out: &mut Rewriter<'_>, def: Operand, a: Operand, b: Operand) {
    let [a, b] = if is_same_place(def, b) { [b, a] } else { [a, b] };
    match (is_same_place(def, a), b) {
        (true, Imm(1)) => out.emit(INC, &[def, a]),
        (true, Imm(-1)) => out.emit(DEC, &[def, a]),
        (true, Imm(128)) => out.emit(SUB, &[def, a, Imm(-128)]),
        (true, _) => out.emit(ADD, &[def, a, b]),
        (false, OnStack(..)) => {
            out.emit(MOV, &[def, b]);
            out.emit(ADD, &[def, def.reread(), a])
        }
        (false, Operand::Reg(_)) => out.emit(LEA, &[def, a, Imm(0), b, Imm(1)]),
        (false, _) => out.emit(LEA, &[def, a, b]),
    };
}

fn extract(out: &mut Rewriter<'_>, def: Operand, mut word: Operand, mut index: i32) {
    if let OnStack(base, offset) = word {
        out.emit(MOVZB, &[def, OnStack(base, offset + index)]);
        return;
    }
    if index > 1 || !is_byte_register(word) {
        copy(out, WORD, def, word);
        word = def.reread();
    }
    if index > 1 || index == 1 && !is_byte_register(word) {
        out.emit(SHR, &[def, word, Imm(8 * index)]);
        if index == 3 {
            return;
        }
        index = 0;
    }
    if is_byte_register(word) {
        out.emit(if index == 1 { MOVZB_HIGH } else { MOVZB }, &[def, word]);
    } else {
        out.emit(AND, &[def, word, Imm(0xff)]);
    }
}

fn test_bits(out: &mut Rewriter<'_>, word: Operand, mask: i32) {
    match (word, byte_of(mask as u32)) {
        (OnStack(base, offset), Some((index, mask))) => {
            out.emit(TEST, &[OnStack(base, offset + index), mask]).variant = Width::Byte as u8;
        }
        (_, Some((0, Imm(-1)))) if is_byte_register(word) => out.emit(TEST, &[word, word]).variant = Width::Byte as u8,
        (_, Some((0, mask))) if is_byte_register(word) => out.emit(TEST, &[word, mask]).variant = Width::Byte as u8,
        (_, Some((1, mask))) if is_byte_register(word) => _ = out.emit(TEST_HIGH, &[word, mask]),
        (Operand::Reg(_), _) if mask == 0xffff => out.emit(TEST, &[word, word]).variant = Width::Half as u8,
        _ => _ = out.emit(TEST, &[word, Imm(mask)]),
    }
}

fn select(out: &mut Rewriter<'_>, def: Operand, [kept, moved]: [Operand; 2], code: u8) {
    let (kept, moved, code) = if is_same_place(def, moved) { (moved, kept, code ^ 1) } else { (kept, moved, code) };
    let is_float = def.reg().is_some_and(|reg: Reg| reg >= XMM[0]);
    copy(out, if is_float { SINGLE } else { WORD }, def, kept);
    out.emit(if is_float { MOVAPS_IF } else { CMOV }, &[def, def.reread(), moved]).variant = code;
}
