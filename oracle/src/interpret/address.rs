//! Arithmetic that keeps track of which object a word points into.
//!
//! Pointers and integers are treated alike, since legal IR computes addresses in `i32`. Whatever no rule here covers
//! is plain arithmetic on the bits that are known.

use affirm_backend::ir::{BinaryOp, CastOp, IntCond, Op, Type};

use super::memory::{Kind, Memory};
use crate::value::arithmetic;
use crate::value::cell::{Cell, FIRST_OBJECT, PLAIN, low_bits};
use crate::value::integer::{self, Int};
use crate::verdict::Outcome;

/// No object lies this close to either end of the positive addresses, so nearby offsets do not wrap.
const MARGIN: i64 = 1 << 23;
/// A mask that changes only these bits aligns or tags an address; any other takes it apart.
const ALIGNMENT_BITS: u64 = 0xffff;

/// Computes an operation whose result and operands fit in a cell each.
pub fn evaluate(memory: &Memory, op: Op, ty: Type, from: Type, operands: [Cell; 3]) -> Outcome<Cell> {
    let [a, b, _] = operands;
    let is_tag = |word| memory.object(word).is_some_and(|object| object.kind == Kind::Tag && object.address == word);
    let tracked = match (op, from.bits()) {
        _ if a.is_poison() || b.is_poison() || from.is_float() || ty.is_float() => None,
        (Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr, _), _) => Some(a.truncated(ty.bits())),
        (Op::Cast(CastOp::ZExt | CastOp::Trunc, flags), _) if flags == Default::default() => {
            Some(a.truncated(ty.bits()))
        }
        (Op::PtrAdd | Op::Binary(BinaryOp::Add, _), 32) => sum(memory, a, b),
        (Op::Binary(BinaryOp::Sub, _), 32) => sum(memory, a, negated(b)),
        (Op::Binary(BinaryOp::Xor, _), 32) if a.is_address() && b == Cell::known(low_bits(32)) => {
            Some(negated(a).offset(u32::MAX))
        }
        (Op::PtrMask, 32) => masked(BinaryOp::And, a, b),
        (Op::Binary(op @ (BinaryOp::And | BinaryOp::Or), _), 32) => masked(op, a, b).or_else(|| masked(op, b, a)),
        (Op::Binary(op @ (BinaryOp::UMin | BinaryOp::UMax), _), 32) => {
            compare(memory, IntCond::Ult, a, b).map(|is_less| if is_less == (op == BinaryOp::UMin) { a } else { b })
        }
        (Op::ICmp(condition), _) if from == Type::I32 && condition.is_equality() && is_tag(a) && is_tag(b) => {
            Some(Cell::known(((a == b) == (condition == IntCond::Eq)).into()))
        }
        (Op::ICmp(condition), 32) => compare(memory, condition, a, b).map(|holds| Cell::known(holds.into())),
        (Op::Binary(op, _), 64) => moved_words(op, a, b),
        _ => None,
    };
    let tracked = tracked.filter(|_| !breaks_promise(op, ty, from, operands));
    tracked.map_or_else(|| arithmetic::narrow(op, ty, from, operands), Ok)
}

/// Whether operands that are wholly known make the result poison.
fn breaks_promise(op: Op, ty: Type, from: Type, operands: [Cell; 3]) -> bool {
    matches!(op, Op::Binary(_, flags) if flags != Default::default())
        && operands.iter().all(|operand| operand.unknown == 0)
        && arithmetic::narrow(op, ty, from, operands).is_ok_and(Cell::is_poison)
}

fn negated(word: Cell) -> Cell {
    let origin = if word.is_address() { -word.origins[0] } else { PLAIN };
    Cell { bits: word.bits.wrapping_neg() & low_bits(32), unknown: word.unknown, origins: [origin, PLAIN] }
}

fn sum(memory: &Memory, a: Cell, b: Cell) -> Option<Cell> {
    let bits = (a.bits + b.bits) & low_bits(32);
    match (a.is_address(), b.is_address()) {
        (true, false) if b.unknown == 0 => Some(Cell { bits, ..a }),
        (false, true) if a.unknown == 0 => Some(Cell { bits, ..b }),
        (true, true) if a.origins[0] == -b.origins[0] => Some(Cell::known(bits)),
        (true, true) => {
            [(a, b), (b, a)].into_iter().find_map(|(difference, base)| match memory.object(difference)?.kind {
                Kind::Difference { target, base: origin } if origin == base.origins[0] => Some(Cell { bits, ..target }),
                _ => None,
            })
        }
        _ => None,
    }
}

fn masked(op: BinaryOp, address: Cell, mask: Cell) -> Option<Cell> {
    let (bits, changed) = match op {
        BinaryOp::And => (address.bits & mask.bits, !mask.bits & low_bits(32)),
        _ => (address.bits | mask.bits, mask.bits),
    };
    let keeps_object = mask.unknown == 0 && changed & (address.unknown | !ALIGNMENT_BITS) == 0;
    (address.is_address() && keeps_object).then_some(Cell { bits, ..address })
}

/// Packing two words into an `i64`, and taking them out again.
fn moved_words(op: BinaryOp, a: Cell, b: Cell) -> Option<Cell> {
    let merged = |index| match (a.word(index), b.word(index)) {
        (word, Cell::ZERO) | (Cell::ZERO, word) => Some(word),
        _ => None,
    };
    match op {
        BinaryOp::Shl if b == Cell::known(32) => Some(Cell::pair(Cell::ZERO, a.word(0))),
        BinaryOp::LShr if b == Cell::known(32) => Some(a.word(1)),
        BinaryOp::Or => Some(Cell::pair(merged(0)?, merged(1)?)),
        _ => None,
    }
}

/// The outcome of a comparison with an address that is not known, if it is the same wherever the objects lie.
fn compare(memory: &Memory, condition: IntCond, a: Cell, b: Cell) -> Option<bool> {
    let ordered = |a: i64, b: i64| {
        integer::compare(condition, 64, Int::known((a + 2 * MARGIN) as u64), Int::known((b + 2 * MARGIN) as u64))
    };
    let nearby_offset = |address: Cell| {
        let object = memory.object(address)?;
        let offset = i64::from(object.offset_of(address) as i32);
        let is_nearby = offset > -MARGIN && offset < MARGIN + i64::from(object.size());
        (is_nearby && !matches!(object.kind, Kind::Difference { .. })).then_some(offset)
    };
    let is_small = |word: Cell| word.unknown == 0 && word.bits < 4096;
    if a.unknown | b.unknown == 0 {
        None
    } else if a.origins[0] >= FIRST_OBJECT && a.origins[0] == b.origins[0] {
        if condition.is_equality() {
            ordered(a.bits as i64, b.bits as i64)
        } else {
            ordered(nearby_offset(a)?, nearby_offset(b)?)
        }
    } else if is_small(b) {
        nearby_offset(a).and(ordered(1, 0))
    } else if is_small(a) {
        nearby_offset(b).and(ordered(0, 1))
    } else if condition.is_equality() && memory.are_distinct(a, b) {
        ordered(0, 1)
    } else {
        None
    }
}
