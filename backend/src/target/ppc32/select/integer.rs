//! Arithmetic and logic on words and pairs.

use super::super::format::{is_short, signed_halves};
use super::super::insts::*;
use super::super::regs::{BASE, GPR};
use super::rotate::{self, Rotated};
use super::{boolean, compute, define, is_hot, memory};
use crate::ir::BinaryOp::{self, *};
use crate::ir::{Extension, Narrow, Op, TernaryOp, UnaryOp, Value};
use crate::machine::Operand::Imm;
use crate::machine::{Opcode, Operand, VReg};
use crate::select::Selection;

pub(super) fn select(cx: &mut Selection<'_>, value: Value) {
    let (result, [a]) = (cx.result(value), cx.args(value));
    if memory::select_reversed_load(cx, value) {
        return;
    }
    if let Some(rotated) = Rotated::of(cx, value) {
        return rotated.define(cx, result);
    }
    match cx.op(value) {
        Op::Binary(op, _) => binary(cx, result, op, cx.args(value)),
        Op::SignExtend(Narrow::Byte) => simple(cx, result, EXTSB, [a]),
        Op::SignExtend(Narrow::Half) => simple(cx, result, EXTSH, [a]),
        Op::Unary(UnaryOp::Ctlz, _) => simple(cx, result, CNTLZW, [a]),
        Op::Unary(UnaryOp::ByteSwap, _) => {
            let (word, partial) = (cx.read(a), cx.temporary(GPR));
            let rotated = rotate::rotate(cx, word, 8, !0);
            rotate::insert(cx, partial, rotated, word, 24, 0xff00_0000);
            rotate::insert(cx, result, Operand::read(partial), word, 24, 0xff00);
        }
        Op::Ternary(op) => {
            let (word, amount) = (cx.read(a), cx.read(cx.args::<3>(value)[2]));
            let amount = if op == TernaryOp::FunnelLeft { amount } else { compute(cx, NEG, &[amount]) };
            define(cx, result, ROTLW, &[word, amount]);
        }
        op => unreachable!("{op:?} of words is not legal"),
    }
}

/// Emits an instruction on registers alone.
fn simple<const N: usize>(cx: &mut Selection<'_>, result: VReg, opcode: Opcode, sources: [Value; N]) {
    let sources = sources.map(|source| cx.read(source));
    define(cx, result, opcode, &sources);
}

fn with_immediate(cx: &mut Selection<'_>, result: VReg, opcode: Opcode, source: Value, number: i32) {
    let source = cx.read(source);
    define(cx, result, opcode, &[source, Imm(number)]);
}

fn binary(cx: &mut Selection<'_>, result: VReg, op: BinaryOp, [a, b]: [Value; 2]) {
    match (op, cx.int(b)) {
        (Add, Some(number)) => {
            let a = cx.read(a);
            add_number(cx, result, a, number);
        }
        (Add, None) if boolean::select_increment(cx, result, [a, b]) => {}
        (Add, None) => simple(cx, result, ADD, [a, b]),
        (Sub, _) => match cx.int(a) {
            Some(0) if boolean::select_mask(cx, result, b) => {}
            Some(0) => simple(cx, result, NEG, [b]),
            Some(number) if is_short(number) => with_immediate(cx, result, SUBFIC, b, number),
            _ => simple(cx, result, SUBF, [b, a]),
        },
        (Mul, Some(factor)) if multiply_by_number(cx, result, a, factor) => {}
        (Mul, _) => simple(cx, result, MULLW, [a, b]),
        (SDiv, _) => simple(cx, result, DIVW, [a, b]),
        (UDiv, _) => simple(cx, result, DIVWU, [a, b]),
        (Shl, _) => simple(cx, result, SLW, [a, b]),
        (LShr, _) => simple(cx, result, SRW, [a, b]),
        (AShr, Some(by)) => with_immediate(cx, result, SRAWI, a, by),
        (AShr, None) => simple(cx, result, SRAW, [a, b]),
        (Xor, Some(-1)) => complement(cx, result, a),
        (And | Or | Xor, Some(number)) if logic_with_number(cx, result, op, a, number as u32) => {}
        (Or, None) if rotate::select_insertion(cx, result, [a, b]) => {}
        (And, _) => logic(cx, result, [AND, ANDC], [a, b]),
        (Or, _) => logic(cx, result, [OR, ORC], [a, b]),
        (Xor, _) => logic(cx, result, [XOR, EQV], [a, b]),
        _ => unreachable!("{op:?} of words is not legal"),
    }
}

/// Emits the sum of a word and any number.
pub(super) fn add_number(cx: &mut Selection<'_>, result: VReg, word: Operand, number: i32) {
    let (opcode, sources) = match signed_halves(number) {
        (0, low) => (ADDI, [word.within(BASE), Imm(low)]),
        (high, 0) => (ADDIS, [word.within(BASE), Imm(high)]),
        _ if is_hot(cx) => (ADD, [word, Operand::read(cx.word(number))]),
        (high, low) => (ADDI, [compute(cx, ADDIS, &[word.within(BASE), Imm(high)]).within(BASE), Imm(low)]),
    };
    define(cx, result, opcode, &sources);
}

fn multiply_by_number(cx: &mut Selection<'_>, result: VReg, word: Value, factor: i32) -> bool {
    if is_short(factor) {
        with_immediate(cx, result, MULLI, word, factor);
        return true;
    }
    let choices = [(ADD, factor.wrapping_sub(1) as u32), (SUBF, factor.wrapping_add(1) as u32)];
    let Some((opcode, power)) = choices.into_iter().find(|choice| choice.1.is_power_of_two()) else { return false };
    let word = cx.read(word);
    let shifted = rotate::rotate(cx, word, power.ilog2(), power.wrapping_neg());
    define(cx, result, opcode, &[word, shifted]);
    true
}

fn logic_with_number(cx: &mut Selection<'_>, result: VReg, op: BinaryOp, word: Value, number: u32) -> bool {
    let [lower, upper] = match op {
        And => [ANDI, ANDIS],
        Or => [ORI, ORIS],
        _ => [XORI, XORIS],
    };
    match ((number >> 16) as i32, (number & 0xffff) as i32) {
        (0, low) => with_immediate(cx, result, lower, word, low),
        (high, 0) => with_immediate(cx, result, upper, word, high),
        _ if op == And || is_hot(cx) => return false,
        (high, low) => {
            let word = cx.read(word);
            let partial = compute(cx, upper, &[word, Imm(high)]);
            define(cx, result, lower, &[partial, Imm(low)]);
        }
    }
    true
}

fn complement(cx: &mut Selection<'_>, result: VReg, word: Value) {
    let folded = [(And, NAND), (Or, NOR), (Xor, EQV)].into_iter().find_map(|(op, opcode)| {
        cx.fold(word, op).filter(|&[_, b]| cx.int(b).is_none()).map(|sources| (opcode, sources))
    });
    let (opcode, sources) = folded.unwrap_or((NOR, [word, word]));
    simple(cx, result, opcode, sources);
}

/// The second opcode complements its second source.
fn logic(cx: &mut Selection<'_>, result: VReg, [plain, complementing]: [Opcode; 2], [a, b]: [Value; 2]) {
    let complemented = |value| cx.with_constant(value, Xor).filter(|&(_, mask)| mask == -1 && cx.is_near(value));
    match (complemented(a), complemented(b)) {
        (_, Some((b, _))) => simple(cx, result, complementing, [a, b]),
        (Some((a, _)), None) => simple(cx, result, complementing, [b, a]),
        (None, None) => simple(cx, result, plain, [a, b]),
    }
}

/// Selects a wide product, or a sum or difference through the carry.
pub(super) fn select_pair(cx: &mut Selection<'_>, value: Value) {
    let ([low, high], [a, b]) = (cx.result_pair(value), cx.args(value));
    let op = match cx.op(value) {
        Op::Binary(op, _) => op,
        product => {
            let upper = if product == Op::MulWide(Extension::Sign) { MULHW } else { MULHWU };
            for (result, opcode) in [(high, upper), (low, MULLW)] {
                if cx.is_needed(result) {
                    simple(cx, result, opcode, [a, b]);
                }
            }
            return;
        }
    };
    let ([a_low, a_high], [b_low, b_high]) = (cx.args(a), cx.args(b));
    if !cx.is_needed(high) {
        return if cx.is_needed(low) {
            binary(cx, low, op, [a_low, b_low])
        };
    }
    let short = |value| cx.int(value).filter(|&number| is_short(number));
    match (op, short(a_low), short(b_low)) {
        (Add, _, Some(number)) => with_immediate(cx, low, ADDIC, a_low, number),
        (Add, ..) => simple(cx, low, ADDC, [a_low, b_low]),
        (_, Some(number), _) => with_immediate(cx, low, SUBFIC, b_low, number),
        _ => simple(cx, low, SUBFC, [b_low, a_low]),
    }
    match (op, cx.int(a_high), cx.int(b_high)) {
        (Add, _, Some(0)) => simple(cx, high, ADDZE, [a_high]),
        (Add, Some(0), _) => simple(cx, high, ADDZE, [b_high]),
        (Add, _, Some(-1)) | (Sub, _, Some(0)) => simple(cx, high, ADDME, [a_high]),
        (Add, ..) => simple(cx, high, ADDE, [a_high, b_high]),
        (_, Some(0), _) => simple(cx, high, SUBFZE, [b_high]),
        _ => simple(cx, high, SUBFE, [b_high, a_high]),
    }
}
