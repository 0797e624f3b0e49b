//! Shifts, masks and insertions as `rlwinm` and `rlwimi`, which rotate a word and keep one run of its bits.

use super::super::insts::*;
use super::{compute, define};
use crate::ir::{BinaryOp, CastOp, Extension, Op, TernaryOp, Value};
use crate::machine::Operand::Imm;
use crate::machine::{Operand, VReg};
use crate::select::Selection;

/// How many operations deep a pattern looks.
const DEPTH: u32 = 4;

/// `source` rotated left, and then masked.
#[derive(Clone, Copy)]
pub(super) struct Rotated {
    source: Value,
    by: u32,
    mask: u32,
}

/// Whether the set bits are one run, which may wrap around.
fn is_run(mask: u32) -> bool {
    mask != 0 && (mask ^ mask.rotate_left(1)).count_ones() <= 2
}

/// The immediates of a rotation under a run: the amount, and the run's first and last bits from the top.
pub(super) fn immediates(by: u32, run: u32) -> [Operand; 3] {
    let (first, last) = (run & !run.rotate_right(1), run & !run.rotate_left(1));
    [by % 32, first.leading_zeros() % 32, last.leading_zeros().min(31)].map(|number| Imm(number as i32))
}

/// The bits of a word that may be set.
fn possible_bits(cx: &Selection<'_>, value: Value, depth: u32) -> u32 {
    match cx.op(value) {
        Op::Const(bits) => bits as u32,
        Op::LoadNarrow(_, width, Extension::Zero) => (1 << width as u32) - 1,
        Op::Cast(CastOp::ZExt, _) => 1,
        Op::Binary(op, _) if depth > 0 => {
            let [a, b] = cx.args(value);
            let bits = |value| possible_bits(cx, value, depth - 1);
            match (op, cx.int(b)) {
                (BinaryOp::And, _) => bits(a) & bits(b),
                (BinaryOp::Or | BinaryOp::Xor, _) => bits(a) | bits(b),
                (BinaryOp::Shl, Some(by)) => bits(a) << by,
                (BinaryOp::LShr, Some(by)) => bits(a) >> by,
                _ => !0,
            }
        }
        _ => !0,
    }
}

impl Rotated {
    /// A value shifted left by a constant.
    pub fn shifted(source: Value, by: u32) -> Rotated {
        Rotated { source, by, mask: !0 << by }
    }

    /// The same bits from the operand of `source`, if that is a shift, rotation or mask by a constant.
    fn peel(self, cx: &Selection<'_>) -> Option<Rotated> {
        let (op @ (Op::Binary(..) | Op::Ternary(_)), &[source, .., last]) =
            (cx.op(self.source), cx.ir.args(self.source))
        else {
            return None;
        };
        let number = cx.int(last)? as u32;
        let (by, kept) = match op {
            Op::Binary(BinaryOp::And, _) => (0, number),
            Op::Binary(BinaryOp::Shl, _) => (number, !0 << number),
            Op::Binary(BinaryOp::LShr, _) => (32 - number, !0 >> number),
            Op::Binary(BinaryOp::AShr, _) if self.mask.rotate_right(self.by).leading_zeros() >= number => {
                (32 - number, !0)
            }
            Op::Ternary(TernaryOp::FunnelLeft) => (number % 32, !0),
            Op::Ternary(TernaryOp::FunnelRight) => (32 - number % 32, !0),
            _ => return None,
        };
        Some(Rotated { source, by: (self.by + by) % 32, mask: self.mask & kept.rotate_left(self.by) })
    }

    /// The same bits from as far back as one instruction can take them, if it can.
    pub fn deepest(self, cx: &Selection<'_>) -> Option<Rotated> {
        let steps = std::iter::successors(Some(self), |it| it.peel(cx).filter(|_| cx.is_near(it.source)));
        steps.take(DEPTH as usize).filter(|it| is_run(it.mask)).last()
    }

    /// What `value` is, if it is a shift, rotation or mask that one instruction can do.
    pub fn of(cx: &Selection<'_>, value: Value) -> Option<Rotated> {
        Rotated::shifted(value, 0).peel(cx)?.deepest(cx)
    }

    /// Emits it.
    pub fn define(self, cx: &mut Selection<'_>, result: VReg) {
        let (source, [by, first, last]) = (cx.read(self.source), immediates(self.by, self.mask));
        define(cx, result, RLWINM, &[source, by, first, last]);
    }
}

/// Emits the rotation of a word under a run, and gives a use of the result.
pub(super) fn rotate(cx: &mut Selection<'_>, source: Operand, by: u32, run: u32) -> Operand {
    let [by, first, last] = immediates(by, run);
    compute(cx, RLWINM, &[source, by, first, last])
}

/// Defines `result` as `into`, but for a run of bits that it takes from a rotated word.
pub(super) fn insert(cx: &mut Selection<'_>, result: VReg, into: Operand, source: Operand, by: u32, run: u32) {
    let [by, first, last] = immediates(by, run);
    cx.emit(RLWIMI, &[Operand::tied(result, 5), source, by, first, last, into]);
}

/// The word that `field` goes into, and the rotation that makes it, if `rlwimi` can do their union and saves work.
fn insertion(cx: &Selection<'_>, rest: Value, field: Value) -> Option<(Value, Rotated)> {
    let hole = cx.with_constant(rest, BinaryOp::And).filter(|_| cx.can_fold(rest));
    let rotated = Rotated::of(cx, field).filter(|_| cx.can_fold(field));
    let rotated = rotated.or(hole.map(|_| Rotated::shifted(field, 0)))?;
    let bits = rotated.mask & possible_bits(cx, rotated.source, DEPTH).rotate_left(rotated.by);
    if let Some((whole, kept)) = hole
        && let run = !kept as u32
        && is_run(run)
        && bits & !run == 0
        && run & !rotated.mask == 0
    {
        return Some((whole, Rotated { mask: run, ..rotated }));
    }
    let fits = rotated.source != field && is_run(bits) && possible_bits(cx, rest, DEPTH) & bits == 0;
    fits.then_some((rest, Rotated { mask: bits, ..rotated }))
}

/// Selects the union of two words as an insertion, if it is one.
pub(super) fn select_insertion(cx: &mut Selection<'_>, result: VReg, [a, b]: [Value; 2]) -> bool {
    let choices = [(a, b), (b, a)].map(|(rest, field)| Some((rest, insertion(cx, rest, field)?)));
    // It is best to drop a mask too, and next best to overwrite a word that is not needed again.
    let merit = |&(rest, (into, _)): &(Value, (Value, Rotated))| (into != rest, cx.has_one_use(into));
    let Some((_, (into, field))) = choices.into_iter().flatten().max_by_key(merit) else { return false };
    let (into, source) = (cx.read(into), cx.read(field.source));
    insert(cx, result, into, source, field.by, field.mask);
    true
}
