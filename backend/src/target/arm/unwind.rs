//! What an unwinder must know of instructions, registers and frames.

use gimli::Arm;
use gimli::write::CallFrameInstruction as Step;
use smallvec::{SmallVec, smallvec};

use super::insts::*;
use super::regs::{FP, GPR, LR, Numbered, SP};
use crate::emit::FrameFormat;
use crate::machine::Operand::{Imm, Reg};
use crate::machine::{Function, InstId, Save, Sum};
use crate::regs;

// The instructions of the Exception Handling ABI, section 10.3. They work on a virtual stack pointer.
const ADD_WORDS: u8 = 0x00;
const SUBTRACT_WORDS: u8 = 0x40;
const POP_MASK: u16 = 0x8000;
const COPY_FROM: u8 = 0x90;
const POP_FROM_R4: u8 = 0xa0;
const AND_LINK: u8 = 0x08;
const ADD_MANY_WORDS: u8 = 0xb2;
const POP_DOUBLES: u8 = 0xc9;
const POP_FROM_D8: u8 = 0xd0;
/// The most words that one byte adds or subtracts.
const MOST_WORDS: u32 = 64;

type Instructions = SmallVec<[u8; 16]>;

pub(super) const FRAMES: FrameFormat =
    FrameFormat { return_address: Arm::LR, code_factor: 2, is_absolute: false, at_entry: &[Step::Cfa(Arm::SP, 0)] };

#[inline]
pub(super) fn sum(function: &Function, inst: InstId) -> Option<Sum> {
    let transfer = |mask: i32, size: i32| Sum::of(SP, SP, size * mask.count_ones() as i32);
    Some(match (function[inst].opcode, function.operands(inst)) {
        (PUSH, &[Imm(mask), ..]) => transfer(mask, -4),
        (VPUSH, &[Imm(mask), ..]) => transfer(mask, -8),
        (POP | POP_RETURN, &[Imm(mask), ..]) => transfer(mask, 4),
        (VPOP, &[Imm(mask), ..]) => transfer(mask, 8),
        (ADD, &[Reg(to), Reg(from), Imm(number)]) => Sum::of(to.reg, from.reg, number),
        (SUB, &[Reg(to), Reg(from), Imm(number)]) => Sum::of(to.reg, from.reg, number.wrapping_neg()),
        (MOV, &[Reg(to), Reg(from)]) => Sum::of(to.reg, from.reg, 0),
        _ => return None,
    })
}

pub(super) fn dwarf_numbers(reg: regs::Reg) -> SmallVec<[u16; 2]> {
    const FIRST_DOUBLE: u16 = 256;
    smallvec![if let Numbered::Double(number) = Numbered::of(reg) {
        FIRST_DOUBLE + number as u16
    } else {
        reg.0.into()
    }]
}

/// The instructions that undo the prologue.
pub(super) fn compact(function: &Function) -> Instructions {
    let (mut out, mut stack) = (Instructions::new(), -(function.frame.size as i32));
    if let Some(record) = function.saves.iter().find(|save| save.reg == FP && function.frame.is_dynamic) {
        out.push(COPY_FROM | FP.0);
        stack = record.offset;
    }
    for group in function.saves.chunk_by(|a, b| a.class == b.class).rev() {
        let (highest, lowest) = (group[0], group[group.len() - 1]);
        move_stack(&mut out, lowest.offset - stack);
        match (Numbered::of(lowest.reg), group.len() as u8 - 1) {
            (Numbered::Double(8), more) => out.push(POP_FROM_D8 | more),
            (Numbered::Double(first), more) => out.extend([POP_DOUBLES, (first as u8) << 4 | more]),
            _ => pop_words(&mut out, group),
        }
        stack = highest.offset + if highest.class == GPR { 4 } else { 8 };
    }
    move_stack(&mut out, -stack);
    out
}

fn pop_words(out: &mut Instructions, saves: &[Save]) {
    let mask = saves.iter().fold(0u16, |mask, save| mask | 1 << (save.reg.0 - 4));
    let below_link = mask & !(1 << (LR.0 - 4));
    if below_link != 0 && (below_link + 1).is_power_of_two() {
        out.push(POP_FROM_R4 | if mask == below_link { 0 } else { AND_LINK } | below_link.ilog2() as u8);
    } else {
        out.extend((POP_MASK | mask).to_be_bytes());
    }
}

fn move_stack(out: &mut Instructions, bytes: i32) {
    let mut words = bytes.unsigned_abs() / 4;
    if bytes > 0 && words > 2 * MOST_WORDS {
        out.push(ADD_MANY_WORDS);
        return out
            .extend_from_slice(gimli::leb128::write::Leb128::unsigned((words - 2 * MOST_WORDS - 1).into()).bytes());
    }
    while words > 0 {
        let step = words.min(MOST_WORDS);
        out.push(if bytes > 0 { ADD_WORDS } else { SUBTRACT_WORDS } | (step - 1) as u8);
        words -= step;
    }
}
