//! The forms that legal operations on vector registers take, for the rules of the machines that have them.

use super::Selection;
use crate::ir::{CastOp, Op, Type, Value};

/// What a legal shuffle does with its two registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    /// Takes these two words of the first and these two of the second.
    Words([u8; 4]),
    /// Takes the lanes of their low (0) or high (1) halves by turns.
    Zip(u8),
    /// Takes their even lanes, which are bytes or halfwords.
    Even,
}

impl Selection<'_> {
    /// Whether an instruction other than a call gives a vector register or takes one.
    #[inline]
    pub(super) fn is_on_vectors(&self, value: Value) -> bool {
        match self.op(value) {
            Op::ExtractLane => true,
            Op::Store(_) => matches!(self.ty(self.ir.args(value)[0]), Type::Vector(..)),
            _ => matches!(self.ty(value), Type::Vector(..)),
        }
    }

    /// The register that an instruction only gives another type.
    pub fn viewed(&self, value: Value) -> Option<Value> {
        let is_view = match (self.op(value), self.ty(value)) {
            (Op::Cast(CastOp::Bitcast, _), Type::Vector(..)) => self.vector_bits(value).is_none(),
            (op, ty) => op == Op::Shuffle && ty.bits() == 64,
        };
        is_view.then(|| self.ir.args(value)[0])
    }

    /// The bits of a constant register.
    pub fn vector_bits(&self, value: Value) -> Option<u128> {
        let (Op::Cast(CastOp::Bitcast, _), &[list]) = (self.op(value), self.ir.args(value)) else { return None };
        let (Op::ConstList, &[low, high]) = (self.op(list), self.ir.args(list)) else { return None };
        let (Op::Const(low), Op::Const(high)) = (self.op(low), self.op(high)) else { return None };
        Some(u128::from(high) << 64 | u128::from(low))
    }

    /// The width of a vector's lanes, as 0 for bytes to 3 for doublewords.
    pub fn lane_size(&self, value: Value) -> usize {
        self.ty(value).scalar().bits().ilog2() as usize - 3
    }

    /// The count of a shift of lanes, if it is a constant.
    pub fn lane_shift(&self, counts: Value) -> Option<i32> {
        self.vector_bits(counts).map(|bits| i32::from(bits as u8))
    }

    /// What a shuffle does.
    pub fn shuffle(&self, value: Value) -> Shuffle {
        let [first, _, mask] = self.args(value);
        let lanes = self.ty(first).lanes().map_or(1, i32::from);
        let pick = |index: usize| self.int(self.ir.args(mask)[index]).expect("a legal mask is all numbers");
        match self.lane_size(value) {
            _ if pick(1) >= lanes => Shuffle::Zip((pick(0) != 0).into()),
            2 => Shuffle::Words([0, 1, 2, 3].map(|index| (pick(index) % lanes) as u8)),
            _ => Shuffle::Even,
        }
    }
}
