//! Patterns of bit fields and wide products, for the machines that have instructions for them.

use super::Selection;
use crate::ir::{BinaryOp, Extension, Op, Value};

/// The lowest bit and the width of a field.
pub type BitField = (u32, u32);

/// The field of a mask that is one run of ones.
pub fn bit_field(mask: i32) -> Option<BitField> {
    let (low, width) = (mask.trailing_zeros(), mask.count_ones());
    (mask != 0 && low + width + mask.leading_zeros() == 32).then_some((low, width))
}

impl Selection<'_> {
    /// The operand and the constant of an operation that can be folded.
    pub fn fold_constant(&self, value: Value, op: BinaryOp) -> Option<(Value, i32)> {
        self.with_constant(value, op).filter(|_| self.can_fold(value))
    }

    /// The source and the amount of a right shift whose low `width` bits all come from its source.
    pub fn shifted_right(&self, value: Value, width: u32) -> Option<(Value, u32)> {
        let (source, low) =
            self.with_constant(value, BinaryOp::LShr).or_else(|| self.with_constant(value, BinaryOp::AShr))?;
        (low as u32 + width <= 32 && self.is_near(value) && !self.is_asked_for(value)).then_some((source, low as u32))
    }

    /// The source and the field that a right shift of a left shift or of a mask extracts.
    pub fn extracted_field(&self, op: BinaryOp, a: Value, amount: Value) -> Option<(Value, BitField)> {
        let right = self.int(amount)? as u32;
        if let Some((source, left)) = self.fold_constant(a, BinaryOp::Shl) {
            return Some((source, (right.checked_sub(left as u32)?, 32 - right)));
        }
        let (source, mask) = self.fold_constant(a, BinaryOp::And).filter(|_| op == BinaryOp::LShr)?;
        let (0, width) = bit_field((mask as u32 >> right) as i32)? else { return None };
        Some((source, (right, width)))
    }

    /// Where `outer` clears a field of one value and `inner` has the low bits of another there: both, and the field.
    pub fn inserted_field(&self, outer: Value, inner: Value) -> Option<([Value; 2], BitField)> {
        let (target, kept) = self.fold_constant(outer, BinaryOp::And)?;
        let (low, width) = bit_field(!kept)?;
        let unshifted = |value| match self.fold_constant(value, BinaryOp::Shl) {
            _ if low == 0 => Some(value),
            Some((source, amount)) if amount as u32 == low => Some(source),
            _ => None,
        };
        let masked =
            |value, mask: u32| Some(self.fold_constant(value, BinaryOp::And).filter(|it| it.1 as u32 == mask)?.0);
        let source = masked(inner, !kept as u32)
            .and_then(unshifted)
            .or_else(|| masked(unshifted(inner)?, !kept as u32 >> low))
            .or_else(|| unshifted(inner).filter(|_| low + width == 32))?;
        Some(([target, source], (low, width)))
    }

    /// The pair operation whose two words these are, if nothing else uses them.
    pub fn fold_pair(&self, [low, high]: [Value; 2]) -> Option<Value> {
        let (Op::Part(0, _), Op::Part(1, _)) = (self.op(low), self.op(high)) else { return None };
        let [pair] = self.args(low);
        (self.args(high) == [pair] && self.can_fold(low) && self.can_fold(high) && self.is_near(pair)).then_some(pair)
    }

    /// The wide product that a pair is, if nothing else uses it.
    pub fn wide_product(&self, words: [Value; 2]) -> Option<(Value, Extension)> {
        let product = self.fold_pair(words)?;
        if let Op::MulWide(extension) = self.op(product) { Some((product, extension)) } else { None }
    }
}
