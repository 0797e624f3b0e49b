//! Selection rules for comparisons, and for what reads their flags.

use smallvec::SmallVec;

use super::address::{
    self, Address, Source, immediate, immediate_or_register, is_in_memory, loaded_bits, narrow_operand, narrow_place,
    place, truncate, width_variant,
};
use super::insts::code::*;
use super::insts::*;
use super::regs::{BYTE, WORD};
use super::select::{two_address, unmasked};
use super::{float, x87};
use crate::ir::{BinaryOp, Block, Extension, FloatCond, IntCond, Narrow, Op, Type, Value};
use crate::machine::{Operand, VReg};
use crate::select::{Condition, Selection};

/// How many phis, of how many arguments, are searched for the loads that reach them.
const MAX_PHIS: usize = 8;

/// Which flags mean that a condition holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Code(u8),
    /// Equal and ordered.
    FloatEqual,
    /// Unequal or unordered.
    FloatUnequal,
}

pub fn code_of(cond: IntCond) -> u8 {
    [EQUAL, NOT_EQUAL, BELOW, ABOVE_OR_EQUAL, ABOVE, BELOW_OR_EQUAL, LESS, GREATER_OR_EQUAL, GREATER, LESS_OR_EQUAL]
        [cond as usize]
}

/// Emits what sets the flags for a condition.
pub fn test(cx: &mut Selection<'_>, condition: Condition) -> Verdict {
    Verdict::Code(match condition {
        Condition::Int(cond, a, b) => match cx.int(b) {
            Some(number) => test_constant(cx, cond, a, number),
            None => code_of(compare(cx, cond, a, b)),
        },
        Condition::Pair(cond, a, b) => code_of(compare_pairs(cx, cond, a, b)),
        Condition::Float(cond, a, b) => return compare_floats(cx, cond, a, b),
        Condition::True(value) => code_of(compare_constant(cx, IntCond::Ne, value, 0)),
    })
}

/// Tests a word against a number, and against zero where that can be: earlier arithmetic may have set those flags.
fn test_constant(cx: &mut Selection<'_>, cond: IntCond, a: Value, number: i32) -> u8 {
    let (cond, number) = match (cond, number) {
        (IntCond::Slt, 1) => (IntCond::Sle, 0),
        (IntCond::Sgt, -1) => (IntCond::Sge, 0),
        (IntCond::Ult, 1) => (IntCond::Eq, 0),
        (IntCond::Ugt, 0) => (IntCond::Ne, 0),
        other => other,
    };
    if number == 0
        && cond.is_equality()
        && let Some(operands) = cx.binary(a, BinaryOp::And)
        && (cx.can_fold(a) || cx.int(operands[1]).is_some() && cx.is_near(a) && !cx.is_asked_for(a))
    {
        return test_bits(cx, operands) ^ u8::from(cond == IntCond::Eq);
    }
    match (compare_constant(cx, cond, a, number), number) {
        (IntCond::Slt, 0) => SIGN,
        (IntCond::Sge, 0) => NO_SIGN,
        (cond, _) => code_of(cond),
    }
}

/// Tests whether two words have a bit in common, and gives the code that says so.
fn test_bits(cx: &mut Selection<'_>, [a, b]: [Value; 2]) -> u8 {
    let is_one = |cx: &Selection<'_>, value| cx.int(value) == Some(1);
    let variable =
        |shift: Value, op| cx.binary(shift, op).filter(|&[_, count]| cx.can_fold(shift) && cx.int(count).is_none());
    let selected = |word, bit| variable(bit, BinaryOp::Shl).filter(|&[one, _]| is_one(cx, one)).map(|it| [word, it[1]]);
    let lowest = || variable(a, BinaryOp::LShr).filter(|_| is_one(cx, b));
    if let Some([word, position]) = selected(a, b).or_else(|| selected(b, a)).or_else(lowest) {
        let operands = [cx.read(word), cx.read(unmasked(cx, position))];
        cx.emit(BT, &operands);
        return BELOW;
    }
    match cx.int(b) {
        Some(mask) => match cx.with_constant(a, BinaryOp::LShr).filter(|_| cx.can_fold(a)) {
            Some((word, shift)) => test_mask(cx, word, (mask as u32) << shift),
            None => test_mask(cx, a, mask as u32),
        },
        None => {
            let [a, b] = if is_in_memory(cx, b) { [b, a] } else { [a, b] };
            let b = cx.read(b);
            place(cx, a).emit(cx, TEST, &[], &[b]);
        }
    }
    NOT_EQUAL
}

/// The number of the byte that holds all the bits of a mask, if one does, and the mask within it.
pub fn byte_of(mask: u32) -> Option<(i32, Operand)> {
    let index = mask.trailing_zeros() % 32 / 8;
    u8::try_from(mask >> (8 * index)).ok().map(|byte| (index as i32, Operand::Imm(byte.cast_signed().into())))
}

fn test_mask(cx: &mut Selection<'_>, word: Value, mask: u32) {
    match byte_of(mask) {
        Some((index, mask)) if loaded_bits(cx, word) > 8 * index as u32 => {
            address::accessed(cx, word).plus(index).emit(cx, TEST_LOAD, &[], &[mask]).variant =
                width_variant(Some(Narrow::Byte));
        }
        _ => match place(cx, word) {
            Source::Operand(word) => _ = cx.emit(TEST_BITS, &[word, Operand::Imm(mask as i32)]),
            memory => _ = memory.emit(cx, TEST, &[], &[Operand::Imm(mask as i32)]),
        },
    }
}

/// A word that is the extension of a byte or halfword.
#[derive(Clone, Copy)]
struct Extended {
    narrow: Narrow,
    extension: Extension,
    /// A word with the same low bits.
    low: Value,
    /// Whether comparing those bits saves an instruction.
    folds: bool,
}

impl Extended {
    fn of(cx: &Selection<'_>, value: Value) -> Option<Extended> {
        let (narrow, extension, inner) = match (cx.op(value), cx.with_constant(value, BinaryOp::And)) {
            (Op::LoadNarrow(_, narrow, extension), _) => {
                return Some(Extended { narrow, extension, low: value, folds: cx.can_fold_load(value) });
            }
            (Op::Phi(_), _) => return Extended::of_phi(cx, value),
            (Op::SignExtend(narrow), _) => (narrow, Extension::Sign, cx.ir.args(value)[0]),
            (_, Some((inner, 0xff))) => (Narrow::Byte, Extension::Zero, inner),
            (_, Some((inner, 0xffff))) => (Narrow::Half, Extension::Zero, inner),
            _ => return None,
        };
        let folds = cx.can_fold(value);
        Some(Extended { narrow, extension, low: if folds { inner } else { value }, folds })
    }

    /// Looks at what reaches a phi through a few others.
    fn of_phi(cx: &Selection<'_>, phi: Value) -> Option<Extended> {
        let (mut phis, mut next, mut found) = (SmallVec::<[Value; MAX_PHIS]>::from_slice(&[phi]), 0, None);
        while let Some(&phi) = phis.get(next) {
            let incoming = Some(cx.ir.args(phi)).filter(|incoming| incoming.len() <= MAX_PHIS)?;
            for &value in incoming {
                match cx.op(value) {
                    Op::Phi(_) if phis.contains(&value) => {}
                    Op::Phi(_) if phis.len() < MAX_PHIS => phis.push(value),
                    Op::LoadNarrow(_, narrow, extension)
                        if *found.get_or_insert((narrow, extension)) == (narrow, extension) => {}
                    _ => return None,
                }
            }
            next += 1;
        }
        found.map(|(narrow, extension)| Extended { narrow, extension, low: phi, folds: false })
    }

    /// Whether the word can be that number. A 16-bit immediate stalls the decoder, so it must also be a short one.
    fn reaches(self, number: i32) -> bool {
        let short = truncate(number, self.narrow);
        let is_in_range =
            if self.extension == Extension::Sign { short == number } else { number >> self.narrow as u32 == 0 };
        is_in_range && i8::try_from(short).is_ok()
    }

    /// Compares the low bits with `other`, and gives the comparison that then means `cond`.
    fn compare(self, cx: &mut Selection<'_>, cond: IntCond, other: Operand) -> IntCond {
        narrow_place(cx, self.low, self.narrow).emit(cx, CMP, &[], &[other]).variant = width_variant(Some(self.narrow));
        if cond.is_signed() && self.extension != Extension::Sign { IntCond::ALL[cond as usize - 4] } else { cond }
    }
}

/// Emits a `cmp`, and gives the comparison that then means `cond`. An unsigned one stays as it is.
fn compare_constant(cx: &mut Selection<'_>, cond: IntCond, a: Value, number: i32) -> IntCond {
    if let Some(a) = Extended::of(cx, a).filter(|a| a.folds && a.reaches(number)) {
        return a.compare(cx, cond, Operand::Imm(truncate(number, a.narrow)));
    }
    place(cx, a).emit(cx, CMP, &[], &[Operand::Imm(number)]);
    cond
}

/// Emits a `cmp` either way round, and gives the comparison that then means `cond`.
fn compare(cx: &mut Selection<'_>, cond: IntCond, a: Value, b: Value) -> IntCond {
    if let (Some(left), Some(right)) = (Extended::of(cx, a), Extended::of(cx, b))
        && (left.narrow, left.extension) == (right.narrow, right.extension)
        && (left.folds || right.folds)
    {
        let swaps = loaded_bits(cx, left.low) == 0 && loaded_bits(cx, right.low) > 0;
        let (left, right, cond) = if swaps { (right, left, cond.swapped()) } else { (left, right, cond) };
        let right = narrow_operand(cx, right.low, right.narrow);
        return left.compare(cx, cond, right);
    }
    // Of two values in registers, the one defined first is the likelier to be spilled.
    let rank = |value| (!cx.op(value).is_constant(), is_in_memory(cx, value), std::cmp::Reverse(value));
    let (a, b, cond) = if rank(b) > rank(a) { (b, a, cond.swapped()) } else { (a, b, cond) };
    let b = immediate_or_register(cx, b);
    place(cx, a).emit(cx, CMP, &[], &[b]);
    cond
}

/// Sets the flags as `cmp` of the two words in that order does.
fn subtract(cx: &mut Selection<'_>, a: Value, b: Value) {
    match immediate(cx, b) {
        Some(b) => _ = place(cx, a).emit(cx, CMP, &[], &[b]),
        None if is_in_memory(cx, a) => {
            let b = cx.read(b);
            place(cx, a).emit(cx, CMP, &[], &[b]);
        }
        None => {
            let operands = [cx.read(a), cx.read(b).or_slot()];
            cx.emit(CMP, &operands);
        }
    }
}

/// Subtracts two pairs. The zero flag then says nothing of the low words, so only four comparisons can be read.
fn compare_pairs(cx: &mut Selection<'_>, cond: IntCond, a: [Value; 2], b: [Value; 2]) -> IntCond {
    let (discarded, is_readable) = (cx.temporary(WORD), code_of(cond) & 6 != 6);
    if !is_readable && let (Some(low), Some(high)) = (cx.int(b[0]), cx.int(b[1])) {
        let (bound, greatest) =
            (i64::from(high) << 32 | i64::from(low as u32), if cond.is_signed() { i64::MAX } else { -1 });
        if bound != greatest {
            let next = bound.wrapping_add(1);
            place(cx, a[0]).emit(cx, CMP, &[], &[Operand::Imm(next as i32)]);
            let operands = [Operand::tied(discarded, 1), cx.read(a[1]), Operand::Imm((next >> 32) as i32)];
            cx.emit(SBB, &operands);
            return cond.swapped().inverse();
        }
    }
    let (a, b, cond) = if is_readable { (a, b, cond) } else { (b, a, cond.swapped()) };
    subtract(cx, a[0], b[0]);
    two_address(cx, SBB, discarded, [a[1], b[1]]);
    cond
}

/// `ucomis` sets the flags of an unsigned comparison; unordered is below, equal and parity at once.
fn compare_floats(cx: &mut Selection<'_>, cond: FloatCond, a: Value, b: Value) -> Verdict {
    use FloatCond::*;
    let swaps = matches!(cond, Olt | Ole | Ugt | Uge) || cond.swapped() == cond && is_in_memory(cx, a);
    let (a, b, cond) = if swaps { (b, a, cond.swapped()) } else { (a, b, cond) };
    if cx.ty(a) == Type::F80 {
        x87::compare(cx, a, b);
    } else {
        let (opcode, a) = (float::by_precision(cx, a, [UCOMISS, UCOMISD]), cx.read(a));
        place(cx, b).emit(cx, opcode, &[a], &[]);
    }
    Verdict::Code(match cond {
        Oeq => return Verdict::FloatEqual,
        Une => return Verdict::FloatUnequal,
        Ogt => ABOVE,
        Oge => ABOVE_OR_EQUAL,
        Ult => BELOW,
        Ule => BELOW_OR_EQUAL,
        One => NOT_EQUAL,
        Ueq => EQUAL,
        Ord => NO_PARITY,
        Uno => PARITY,
        _ => unreachable!("{cond:?} is swapped or folded"),
    })
}

/// Puts a condition in the carry flag, if one `cmp` can, and tells whether the carry is set when it holds.
pub fn test_carry(cx: &mut Selection<'_>, condition: Condition) -> Option<bool> {
    use IntCond::*;
    let cond = match condition {
        Condition::Int(cond, a, b) => match (cond, cx.int(b)) {
            (Eq, Some(0)) => compare_constant(cx, Ult, a, 1),
            (Ne, Some(0)) => compare_constant(cx, Uge, a, 1),
            (Ult | Uge, Some(number)) => compare_constant(cx, cond, a, number),
            (Ugt | Ule, Some(number)) if number != -1 => {
                compare_constant(cx, cond.swapped().inverse(), a, number.wrapping_add(1))
            }
            (Ult | Uge | Ugt | Ule, None) => {
                let (a, b, cond) = if matches!(cond, Ult | Uge) { (a, b, cond) } else { (b, a, cond.swapped()) };
                subtract(cx, a, b);
                cond
            }
            _ => return None,
        },
        Condition::Pair(cond, a, b) if !cond.is_signed() => compare_pairs(cx, cond, a, b),
        _ => return None,
    };
    Some(cond == Ult)
}

/// Defines `word + sign * truth` through the carry flag, if `truth` is an extended comparison that can be put there.
pub fn add_truth(cx: &mut Selection<'_>, result: VReg, word: Value, truth: Value, sign: i32) -> bool {
    let Some(truth) = cx.boolean(truth).filter(|&inner| cx.can_fold(truth) && cx.can_fold(inner)) else { return false };
    let Some(is_carry) = test_carry(cx, cx.comparison(truth)) else { return false };
    if (cx.int(word), sign, is_carry) == (Some(0), -1, true) {
        cx.emit(BORROW, &[Operand::def(result)]);
    } else {
        let operands = [Operand::tied(result, 1), cx.read(word), Operand::Imm(if is_carry { 0 } else { -1 })];
        cx.emit(if is_carry == (sign > 0) { ADC } else { SBB }, &operands);
    }
    true
}

/// Stores a byte that is an extended comparison straight from the flags, if it is one.
pub fn store_truth(cx: &mut Selection<'_>, byte: Value, to: &Address) -> bool {
    let Some(truth) = cx.boolean(byte).filter(|&inner| cx.can_fold(byte) && cx.can_fold(inner)) else { return false };
    let condition = cx.comparison(truth);
    if matches!(condition, Condition::Int(..) | Condition::Pair(..))
        && let Verdict::Code(code) = test(cx, condition)
    {
        to.emit(cx, SET_AT, &[], &[]).variant = code;
        return true;
    }
    false
}

pub fn branch(cx: &mut Selection<'_>, condition: Condition, target: Block) {
    let jumps: &[_] = match test(cx, condition) {
        Verdict::Code(code) => &[(code, target)],
        Verdict::FloatUnequal => &[(NOT_EQUAL, target), (PARITY, target)],
        Verdict::FloatEqual => &[(NOT_EQUAL, cx.ir[cx.block()].successors[1]), (NO_PARITY, target)],
    };
    for &(code, block) in jumps {
        cx.emit(JCC, &[Operand::Block(block)]).variant = code;
    }
}

/// Defines a comparison as 0 or 1.
pub fn materialize(cx: &mut Selection<'_>, value: Value) {
    let set = |cx: &mut Selection<'_>, code| {
        let byte = cx.temporary(WORD);
        cx.emit(SET, &[Operand::def(byte).within(BYTE)]).variant = code;
        Operand::read(byte)
    };
    let byte = match test(cx, cx.comparison(value)) {
        Verdict::Code(code) => set(cx, code),
        verdict => {
            let (opcode, flip) = if verdict == Verdict::FloatEqual { (AND, 0) } else { (OR, 1) };
            let (both, [equal, ordered]) = (cx.temporary(WORD), [EQUAL, NO_PARITY].map(|code| set(cx, code ^ flip)));
            cx.emit(opcode, &[Operand::tied(both, 1), equal, ordered]);
            Operand::read(both)
        }
    };
    let def = cx.def(value);
    cx.emit(MOVZB, &[def, byte.within(BYTE)]);
}
