//! Patterns that the rules of several targets match, and when folding one pays.

use super::Selection;
use crate::emit::Referent;
use crate::ir::{BinaryOp, CastOp, Flags, FloatCond, IntCond, Op, Passing, Type, Value};
use crate::machine::{Constant, ReferentId, Slot, VReg};

/// How many instructions apart a quotient and a remainder still share a division.
const PARTNER_DISTANCE: usize = 16;

/// What a constant offset is added to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// A value that is not asked for yet, so that a rule can take it apart further.
    Value(Value),
    /// A value in a register.
    Reg(VReg),
    /// A slot; see [`Selection::frame_operands`].
    Slot(Slot),
    /// Something that the linker places, and whose address need not be loaded from the global offset table.
    Referent(ReferentId),
}

/// What a branch, a select or a comparison tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Two words compare so.
    Int(IntCond, Value, Value),
    /// Two pairs, each low word first, compare so. It is never an equality.
    Pair(IntCond, [Value; 2], [Value; 2]),
    /// Two floats compare so.
    Float(FloatCond, Value, Value),
    /// An `i1` is 1.
    True(Value),
}

impl<'a> Selection<'a> {
    /// The value as a number, if it is an integer constant.
    #[inline]
    pub fn int(&self, value: Value) -> Option<i32> {
        match self.ir[value].op {
            Op::Const(bits) if !self.ty(value).is_float() => Some(bits as i32),
            _ => None,
        }
    }

    /// Whether exactly one operand names the value.
    #[inline]
    pub fn has_one_use(&self, value: Value) -> bool {
        self.facts(value).uses == 1
    }

    /// Whether a phi names the value, so that it is computed whatever else folds it.
    #[inline]
    pub fn feeds_phi(&self, value: Value) -> bool {
        self.facts(value).feeds_phi
    }

    /// Whether a value only serves addresses, so that it disappears if they all do its work.
    #[inline]
    pub fn is_only_address(&self, value: Value) -> bool {
        !self.facts(value).escapes
    }

    /// Whether a value is defined in the block at hand or in one that runs about as often, so that repeating its work
    /// here does not pull it into a loop.
    #[inline]
    pub fn is_near(&self, value: Value) -> bool {
        let block = self.facts(value).block;
        block == self.block || self.function.frequency(block) >= self.function.frequency(self.block) * 0.9
    }

    /// Whether a value is defined in a block that runs much more often than the one at hand.
    #[inline]
    pub fn is_hotter(&self, value: Value) -> bool {
        self.function.frequency(self.facts(value).block) >= self.function.frequency(self.block) * 1.9
    }

    /// Whether a value is known to be computed in any case: a phi takes it, or a rule has asked for it already.
    #[inline]
    pub fn is_asked_for(&self, value: Value) -> bool {
        let facts = self.facts(value);
        facts.feeds_phi || facts.vreg != VReg::NONE && self.is_needed(facts.vreg)
    }

    /// Whether doing an instruction's work inside the one at hand makes it disappear, at no greater frequency.
    #[inline]
    pub fn can_fold(&self, value: Value) -> bool {
        self.has_one_use(value) && self.is_near(value)
    }

    /// The operands of `value`, if it is that operation. An `Or` of disjoint bits counts as an `Add`.
    #[inline]
    pub fn binary(&self, value: Value, op: BinaryOp) -> Option<[Value; 2]> {
        let Op::Binary(found, flags) = self.op(value) else { return None };
        let adds = op == BinaryOp::Add && found == BinaryOp::Or && flags.contains(Flags::DISJOINT);
        (found == op || adds).then(|| self.args(value))
    }

    /// The operands of `value`, if it is that operation and [can be folded](Selection::can_fold).
    #[inline]
    pub fn fold(&self, value: Value, op: BinaryOp) -> Option<[Value; 2]> {
        self.binary(value, op).filter(|_| self.can_fold(value))
    }

    /// The operands of `value`, if it is that operation with a constant.
    #[inline]
    pub fn with_constant(&self, value: Value, op: BinaryOp) -> Option<(Value, i32)> {
        let [a, b] = self.binary(value, op)?;
        Some((a, self.int(b)?))
    }

    /// Whether `load` is a plain load whose only use may perform it instead, here: no effect lies between them.
    #[inline]
    pub fn can_fold_load(&self, load: Value) -> bool {
        let facts = self.facts(load);
        matches!(self.op(load), Op::Load(access) | Op::LoadNarrow(access, ..) if access.is_plain())
            && facts.uses == 1
            && facts.block == self.block
            && facts.epoch == self.facts(self.current).epoch
    }

    /// The constant that a value is, if it is the address of a symbol or lies in a slot.
    pub(super) fn constant_address(&mut self, value: Value) -> Option<Constant> {
        let (referent, addend) = match self.op(value) {
            Op::Address(symbol, addend) => (Referent::Symbol(symbol), addend),
            Op::LabelAddress(label) => (Referent::Label(label), 0),
            Op::Routine(index) => (Referent::Routine(self.ir.routines[index as usize]), 0),
            _ => {
                let (base, offset) = self.with_constant(value, BinaryOp::Add).unwrap_or((value, 0));
                let vreg = match self.op(base) {
                    Op::Alloca(_) => self.result(base),
                    Op::Param(index)
                        if matches!(self.ir.signature.params[index as usize].passing, Passing::Copy(_)) =>
                    {
                        self.result(base)
                    }
                    _ => return None,
                };
                let Some(Constant::Frame(slot, start)) = self.function.constant(vreg) else { return None };
                return Some(Constant::Frame(slot, start.wrapping_add(offset)));
            }
        };
        Some(Constant::Address(self.referent(referent), addend, 0))
    }

    /// Takes an address apart into a base and a constant offset. With a `Base::Value`, the offset is 0 or one that
    /// `fits`; any offset goes with the other bases.
    pub fn address(&mut self, address: Value, fits: impl Fn(i32) -> bool) -> (Base, i32) {
        match self.constant_address(address) {
            Some(Constant::Address(referent, addend, _)) => return (self.referent_base(referent), addend),
            Some(Constant::Frame(slot, offset)) => return (Base::Slot(slot), offset),
            _ => {}
        }
        match self.with_constant(address, BinaryOp::Add) {
            // A stepped pointer is computed anyway, and using its old value would keep both alive.
            Some((base, offset)) if fits(offset) && !self.facts(address).feeds_phi => (Base::Value(base), offset),
            _ => (Base::Value(address), 0),
        }
    }

    /// Takes a sum apart into `base + (index << shift)`, where an address mode had better do the addition. The
    /// shift is 0 or one that `scales`. If one term is a constant address, it is the base.
    pub fn indexed(&self, sum: Value, scales: impl Fn(u32) -> bool) -> Option<(Value, Value, u32)> {
        let [a, b] = self.binary(sum, BinaryOp::Add)?;
        if self.int(b).is_some() || !self.is_near(sum) || self.facts(sum).feeds_phi {
            return None;
        }
        let scaled = |term| self.with_constant(term, BinaryOp::Shl).filter(|&(_, shift)| scales(shift as u32));
        Some(match (scaled(a), scaled(b)) {
            (_, Some((index, shift))) => (a, index, shift as u32),
            (Some((index, shift)), None) => (b, index, shift as u32),
            _ if self.op(b).is_constant() || matches!(self.op(b), Op::Alloca(_)) => (b, a, 0),
            _ => (a, b, 0),
        })
    }

    /// Asks for `base + offset`, computed once where `base` is, for the far fields of a large record to share. Gives
    /// nothing if that place is hotter than this one, or the value has many such sums already.
    pub fn rebased(&mut self, base: Value, offset: i32) -> Option<VReg> {
        let facts = *self.facts(base);
        let known = std::iter::successors(facts.rebased, |&index| self.tables.rebased[index as usize].2)
            .map(|index| self.tables.rebased[index as usize]);
        if let Some(sum) = known.clone().find(|sum| sum.0 == offset) {
            return Some(sum.1);
        }
        let is_colder = self.function.frequency(facts.block) <= self.function.frequency(self.block) * 2.0;
        (is_colder && known.count() < 4 && !self.op(base).is_constant()).then(|| {
            let sum = self.temporary(self.isa.classes.word);
            self.tables.facts[base.as_u32() as usize].rebased = Some(self.tables.rebased.len() as u32);
            self.tables.rebased.push((offset, sum, facts.rebased));
            sum
        })
    }

    /// Asks for a base in a register.
    pub fn base_reg(&mut self, base: Base) -> VReg {
        match base {
            Base::Value(value) => self.reg(value),
            Base::Reg(vreg) => vreg,
            Base::Slot(slot) => self.constant(self.isa.classes.word, Constant::Frame(slot, 0)),
            Base::Referent(referent) => self.constant(self.isa.classes.word, Constant::Address(referent, 0, 0)),
        }
    }

    /// What a comparison tests; for any other `i1`, that it is 1.
    pub fn comparison(&self, value: Value) -> Condition {
        match (self.op(value), self.ir.args(value)) {
            (Op::ICmp(cond), &[a, b]) if self.ty(a) == Type::I64 => Condition::Pair(cond, self.args(a), self.args(b)),
            (Op::ICmp(cond), &[a, b]) => Condition::Int(cond, a, b),
            (Op::FCmp(cond), &[a, b]) => Condition::Float(cond, a, b),
            _ => Condition::True(value),
        }
    }

    /// How a branch or select best tests an `i1`: by repeating its comparison, unless that keeps two values alive in
    /// place of one that is needed anyway or was computed outside the loop.
    pub fn condition(&self, value: Value) -> Condition {
        let comparison = self.comparison(value);
        let is_cheap = matches!(comparison, Condition::Int(_, _, b) if self.int(b).is_some());
        if is_cheap || self.facts(value).block == self.block || self.can_fold(value) {
            comparison
        } else {
            Condition::True(value)
        }
    }

    /// The instructions before and after one of the block at hand.
    pub fn neighbours(&self, value: Value) -> (&'a [Value], &'a [Value]) {
        let (insts, at) = (&self.ir[self.block].insts, self.facts(value).index as usize);
        (&insts[..at], &insts[at + 1..])
    }

    /// Whether one instruction of a block comes before another.
    pub fn precedes(&self, a: Value, b: Value) -> bool {
        self.facts(a).index < self.facts(b).index
    }

    /// The remainder that goes with a quotient of the block at hand, or the reverse, if one stands close by. The two
    /// are each other's partner.
    pub fn division_partner(&self, value: Value) -> Option<Value> {
        use BinaryOp::{SDiv, SRem, UDiv, URem};
        let find = |value: Value| {
            let is_partner = |&&other: &&Value| {
                let (Op::Binary(a, _), Op::Binary(b, _)) = (self.op(value), self.op(other)) else { return false };
                matches!((a, b), (SDiv, SRem) | (SRem, SDiv) | (UDiv, URem) | (URem, UDiv))
                    && self.ir.args(value) == self.ir.args(other)
            };
            let (before, after) = self.neighbours(value);
            before
                .iter()
                .rev()
                .take(PARTNER_DISTANCE)
                .chain(after.iter().take(PARTNER_DISTANCE))
                .find(is_partner)
                .copied()
        };
        find(value).filter(|&partner| find(partner) == Some(value))
    }

    /// The `i1` that a word is the extension of.
    pub fn boolean(&self, value: Value) -> Option<Value> {
        matches!(self.op(value), Op::Cast(CastOp::ZExt, _)).then(|| self.ir.args(value)[0])
    }
}
