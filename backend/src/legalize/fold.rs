//! Builds operations on words and truth values in canonical form, folding what it can.

use super::draft::{Draft, Role};
use super::known::{Known, low_mask};
use crate::ir::BinaryOp::{self, *};
use crate::ir::{CastOp, Extension, Flags, IntCond, Narrow, Op, Type, Value};

const WIDEN: Op = Op::Cast(CastOp::ZExt, Flags::NONE);

impl Draft {
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        if ty == Type::I32 { self.word(bits as u32) } else { self.pure(Op::Const(bits), ty, &[], Known::NOTHING) }
    }

    pub fn truth(&mut self, holds: bool) -> Value {
        self.constant(Type::I1, holds.into())
    }

    /// The bits of a constant word or truth value.
    #[inline]
    pub fn constant_of(&self, value: Value) -> Option<u32> {
        if let Op::Const(bits) = self[value].op { Some(bits as u32) } else { None }
    }

    /// The operands of `value`, if it is that operation.
    #[inline]
    pub fn operands_of(&self, value: Value, op: BinaryOp) -> Option<(Value, Value)> {
        let is_match = matches!(self[value].op, Op::Binary(found, _) if found == op);
        is_match.then(|| (self.args(value)[0], self.args(value)[1]))
    }

    /// `x` and `c`, if `value` is `x op c` and may be folded through.
    #[inline]
    pub fn with_constant(&self, value: Value, op: BinaryOp) -> Option<(Value, u32)> {
        let (left, right) = self.operands_of(value, op).filter(|_| self[value].role != Role::Step)?;
        Some((left, self.constant_of(right)?))
    }

    /// `x` and `c`, if `value` is `x + c` and an argument of a phi.
    pub fn carried_sum(&self, value: Value) -> Option<(Value, u32)> {
        let (left, right) = self.operands_of(value, Add).filter(|_| self[value].role != Role::Plain)?;
        Some((left, self.constant_of(right)?))
    }

    /// Whether two operands stand in the wrong order: numbers go rightmost, then addresses.
    pub fn is_misordered(&self, a: Value, b: Value) -> bool {
        let rank = |value| u8::from(self[value].op.is_constant()) + u8::from(self.constant_of(value).is_some());
        rank(a) > rank(b)
    }

    /// `a op b` for an operation that is legal on words.
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let (a, b) = if matches!(op, Add | Mul | And | Or | Xor) && self.is_misordered(a, b) { (b, a) } else { (a, b) };
        let folded = match self.constant_of(b) {
            Some(constant) => self.fold_immediate(op, a, constant),
            None => self.fold_variables(op, a, b),
        };
        folded.unwrap_or_else(|| self.unfolded(op, a, b))
    }

    /// `a op constant`.
    pub fn immediate(&mut self, op: BinaryOp, a: Value, constant: u32) -> Value {
        self.fold_immediate(op, a, constant).unwrap_or_else(|| {
            let b = self.word(constant);
            self.unfolded(op, a, b)
        })
    }

    pub fn negate(&mut self, a: Value) -> Value {
        let zero = self.word(0);
        self.binary(Sub, zero, a)
    }

    fn unfolded(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let known = Known::binary(op, self.known(a), self.known(b), self.constant_of(b));
        if known.max() == 0 {
            return self.word(0);
        }
        let is_disjoint = op == Or && self.known(a).max() & self.known(b).max() == 0;
        self.pure(Op::Binary(op, if is_disjoint { Flags::DISJOINT } else { Flags::NONE }), Type::I32, &[a, b], known)
    }

    fn fold_variables(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        Some(match op {
            Sub | Xor if a == b => self.word(0),
            And | Or if a == b => a,
            Or if let Some(loaded) = self.join_loads(a, b) => loaded,
            And | Or | Xor if matches!(self[a].op, WIDEN) && matches!(self[b].op, WIDEN) => {
                let both = self.logic(op, self.args(a)[0], self.args(b)[0]);
                self.widen(both)
            }
            AShr if self.known(a).signs == 32 => a,
            Add | Sub => {
                let (_, negated) = self.operands_of(b, Sub).filter(|&(zero, _)| self.constant_of(zero) == Some(0))?;
                self.binary(if op == Add { Sub } else { Add }, a, negated)
            }
            _ => return None,
        })
    }

    fn fold_immediate(&mut self, op: BinaryOp, a: Value, c: u32) -> Option<Value> {
        if let Some(left) = self.constant_of(a) {
            return Some(self.word(evaluate(op, left, c)));
        }
        let known = self.known(a);
        Some(match op {
            Add | Or | Xor | Shl | LShr | AShr if c == 0 => a,
            Shl | LShr | AShr => return self.fold_shift(op, a, c),
            Sub => self.immediate(Add, a, c.wrapping_neg()),
            Mul if c.is_power_of_two() => self.immediate(Shl, a, c.trailing_zeros()),
            Mul if c == u32::MAX => self.negate(a),
            And if known.max() & !c == 0 => a,
            Or if known.max() & !c == 0 => self.word(c),
            And if self.demand(a, c) != a => self.immediate(And, self.demand(a, c), c),
            Xor if c == 1 && matches!(self[a].op, WIDEN) => {
                let inverse = self.not(self.args(a)[0]);
                self.widen(inverse)
            }
            Add if let Op::Address(symbol, offset) = self[a].op => {
                let known = Known::binary(Add, known, Known::constant(c), None);
                self.pure(Op::Address(symbol, offset.wrapping_add(c as i32)), Type::I32, &[], known)
            }
            Add | Mul | And | Or | Xor => {
                let (inner, first) = self.with_constant(a, op)?;
                self.immediate(op, inner, evaluate(op, first, c))
            }
            _ => return None,
        })
    }

    fn fold_shift(&mut self, op: BinaryOp, a: Value, by: u32) -> Option<Value> {
        let undone = |first| self.with_constant(a, first).filter(|inner| inner.1 == by).map(|inner| inner.0);
        Some(match op {
            _ if by >= 32 => self.word(0),
            AShr if self.known(a).signs == 32 => a,
            AShr if self.known(a).is_non_negative() => self.immediate(LShr, a, by),
            AShr if let Some(inner) = undone(Shl).filter(|_| by == 16 || by == 24) => {
                self.extend(inner, 32 - by, Extension::Sign)
            }
            LShr if let Some(inner) = undone(Shl) => self.immediate(And, inner, u32::MAX >> by),
            Shl if let Some(inner) = undone(LShr).or(undone(AShr)) => self.immediate(And, inner, u32::MAX << by),
            Shl if self.demand(a, u32::MAX >> by) != a => self.immediate(Shl, self.demand(a, u32::MAX >> by), by),
            _ => {
                let (inner, first) = self.with_constant(a, op).filter(|inner| inner.1 + by < 32)?;
                self.immediate(op, inner, first + by)
            }
        })
    }

    /// A word that agrees with `value` in the bits of `mask` and may be cheaper.
    pub fn demand(&self, value: Value, mask: u32) -> Value {
        match self[value].op {
            Op::SignExtend(narrow) if mask <= low_mask(narrow as u32) => self.args(value)[0],
            _ => self.with_constant(value, And).filter(|inner| mask & !inner.1 == 0).map_or(value, |inner| inner.0),
        }
    }

    /// The low `bits` bits of a word, extended.
    pub fn extend(&mut self, value: Value, bits: u32, extension: Extension) -> Value {
        if self.known(value).is_extended(bits, extension) {
            return value;
        }
        if extension == Extension::Zero {
            return self.immediate(And, value, low_mask(bits));
        }
        let value = self.demand(value, low_mask(bits));
        match bits {
            _ if self.known(value).is_extended(bits, extension) => value,
            _ if let Some(word) = self.constant_of(value) => {
                self.word(((word << (32 - bits)) as i32 >> (32 - bits)) as u32)
            }
            1 if self.known(value).max() == 1 => self.negate(value),
            8 | 16 => {
                let narrow = if bits == 8 { Narrow::Byte } else { Narrow::Half };
                self.pure(Op::SignExtend(narrow), Type::I32, &[value], Known::extended(bits, extension))
            }
            _ => {
                let raised = self.immediate(Shl, value, 32 - bits);
                self.immediate(AShr, raised, 32 - bits)
            }
        }
    }

    /// A truth value as a word.
    pub fn widen(&mut self, condition: Value) -> Value {
        match self.constant_of(condition) {
            Some(bit) => self.word(bit),
            None => self.pure(WIDEN, Type::I32, &[condition], Known::extended(1, Extension::Zero)),
        }
    }

    /// Whether a word has any bit of `mask` set.
    pub fn test(&mut self, value: Value, mask: u32) -> Value {
        let masked = self.immediate(And, value, mask);
        self.compare_with(IntCond::Ne, masked, 0)
    }

    pub fn compare_with(&mut self, cond: IntCond, a: Value, constant: u32) -> Value {
        let b = self.word(constant);
        self.compare(cond, a, b)
    }

    pub fn compare(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        let (cond, a, b) = if self.is_misordered(a, b) { (cond.swapped(), b, a) } else { (cond, a, b) };
        let folded = match self.constant_of(b) {
            Some(constant) => self.fold_compare(cond, a, constant),
            None => (a == b).then(|| self.truth(holds(cond, 0, 0))),
        };
        folded.unwrap_or_else(|| self.pure(Op::ICmp(cond), Type::I1, &[a, b], Known::NOTHING))
    }

    fn fold_compare(&mut self, cond: IntCond, a: Value, c: u32) -> Option<Value> {
        let known = self.known(a);
        let (least, greatest) = match self.constant_of(a) {
            Some(word) => return Some(self.truth(holds(cond, word, c))),
            None if cond.is_signed() => (known.signed_range().0 as u32, known.signed_range().1 as u32),
            None => (0, known.max()),
        };
        let at_least = holds(cond, least, c);
        if at_least == holds(cond, greatest, c) && (!cond.is_equality() || c & known.zeros != 0) {
            return Some(self.truth(at_least));
        }
        Some(match (cond, c) {
            _ if matches!(self[a].op, WIDEN) && at_least => self.not(self.args(a)[0]),
            _ if matches!(self[a].op, WIDEN) => self.args(a)[0],
            (IntCond::Ult, 1) | (IntCond::Ule, 0) => self.compare_with(IntCond::Eq, a, 0),
            (IntCond::Uge, 1) | (IntCond::Ugt, 0) => self.compare_with(IntCond::Ne, a, 0),
            (IntCond::Eq | IntCond::Ne, 0) => {
                let (left, right) = self.operands_of(a, Xor).filter(|_| self[a].role == Role::Plain)?;
                self.compare(cond, left, right)
            }
            _ => return None,
        })
    }

    pub fn not(&mut self, condition: Value) -> Value {
        let inverse = match self[condition].op {
            Op::Const(bit) => return self.truth(bit == 0),
            Op::ICmp(cond) => Op::ICmp(cond.inverse()),
            Op::FCmp(cond) => Op::FCmp(cond.inverse()),
            _ if let Some(inner) = self.negated(condition) => return inner,
            _ => {
                let one = self.truth(true);
                return self.pure(Op::Binary(Xor, Flags::NONE), Type::I1, &[condition, one], Known::NOTHING);
            }
        };
        let operands = [self.args(condition)[0], self.args(condition)[1]];
        self.pure(inverse, Type::I1, &operands, Known::NOTHING)
    }

    /// The truth value that `condition` is the complement of, if it is spelled so.
    pub fn negated(&self, condition: Value) -> Option<Value> {
        self.operands_of(condition, Xor).filter(|&(_, one)| self.constant_of(one).is_some()).map(|inner| inner.0)
    }

    /// `And`, `Or` or `Xor` of truth values.
    pub fn logic(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let (a, b) = if self.is_misordered(a, b) { (b, a) } else { (a, b) };
        match (op, self.constant_of(b)) {
            (And, Some(0)) | (Or, Some(1)) => b,
            (Xor, Some(1)) => self.not(a),
            (_, Some(_)) => a,
            (Xor, None) if a == b => self.truth(false),
            _ if a == b => a,
            _ => self.pure(Op::Binary(op, Flags::NONE), Type::I1, &[a, b], Known::NOTHING),
        }
    }

    /// One of two values of any legal type.
    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        if let Some(bit) = self.constant_of(condition) {
            return if bit == 1 { yes } else { no };
        }
        if let Some(inverse) = self.negated(condition) {
            return self.select(inverse, no, yes);
        }
        let ty = self[yes].ty;
        let (condition, yes, no) = match (ty, self.constant_of(yes), self.constant_of(no)) {
            (Type::I1, Some(0), _) | (Type::I1, None, Some(1)) | (Type::I32, Some(0), Some(1 | u32::MAX)) => {
                (self.not(condition), no, yes)
            }
            _ => (condition, yes, no),
        };
        match (ty, self.constant_of(yes), self.constant_of(no)) {
            _ if yes == no => yes,
            (Type::I1, Some(1), _) => self.logic(Or, condition, no),
            (Type::I1, _, Some(0)) => self.logic(And, condition, yes),
            (Type::I32, Some(1), Some(0)) => self.widen(condition),
            (Type::I32, Some(u32::MAX), Some(0)) => {
                let bit = self.widen(condition);
                self.negate(bit)
            }
            _ => self.pure(Op::Select, ty, &[condition, yes, no], self.known(yes).either(self.known(no))),
        }
    }
}

/// `a op b`; zero where that is poison or undefined.
fn evaluate(op: BinaryOp, a: u32, b: u32) -> u32 {
    let result = match op {
        Add => Some(a.wrapping_add(b)),
        Sub => Some(a.wrapping_sub(b)),
        Mul => Some(a.wrapping_mul(b)),
        And => Some(a & b),
        Or => Some(a | b),
        Xor => Some(a ^ b),
        Shl => a.checked_shl(b),
        LShr => a.checked_shr(b),
        AShr => (a as i32).checked_shr(b).map(i32::cast_unsigned),
        UDiv => a.checked_div(b),
        URem => a.checked_rem(b),
        SDiv => (a as i32).checked_div(b as i32).map(i32::cast_unsigned),
        SRem => (a as i32).checked_rem(b as i32).map(i32::cast_unsigned),
        _ => unreachable!("{op:?} is not an operation on words"),
    };
    result.unwrap_or(0)
}

fn holds(cond: IntCond, a: u32, b: u32) -> bool {
    use IntCond::*;
    let order = if cond.is_signed() { (a as i32).cmp(&(b as i32)) } else { a.cmp(&b) };
    match cond {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Ult | Slt => order.is_lt(),
        Uge | Sge => order.is_ge(),
        Ugt | Sgt => order.is_gt(),
        Ule | Sle => order.is_le(),
    }
}
