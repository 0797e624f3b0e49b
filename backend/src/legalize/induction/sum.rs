//! Words as sums of scaled terms: taking one apart, and building one in canonical form.

use smallvec::SmallVec;

use crate::ir::BinaryOp::{self, *};
use crate::ir::{Block, Flags, Function, Op, Position, Type, Value};

/// How many operations deep a value is taken apart.
const MAX_DEPTH: u32 = 6;

/// `value * scale`, and times `factor` if there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term {
    pub value: Value,
    pub factor: Option<Value>,
    pub scale: i32,
}

impl Term {
    pub fn plain(value: Value) -> Term {
        Term { value, factor: None, scale: 1 }
    }

    pub fn is_plain(self) -> bool {
        self == Term::plain(self.value)
    }
}

/// Distinct terms in order, plus a constant.
#[derive(Default)]
pub struct Sum {
    pub terms: SmallVec<[Term; 4]>,
    pub constant: i32,
}

fn number(function: &Function, value: Value) -> Option<i32> {
    if let Op::Const(bits) = function[value].op { Some(bits as i32) } else { None }
}

impl Sum {
    /// Takes a word apart, through the operations that are `inside` the loop. A factor is never inside.
    pub fn of(function: &Function, value: Value, is_inside: &impl Fn(Value) -> bool) -> Sum {
        let mut sum = Sum::default();
        sum.add(function, Term::plain(value), is_inside, 0);
        sum.terms.retain(|term| term.scale != 0);
        sum.terms.sort_unstable();
        sum
    }

    fn add(&mut self, function: &Function, term: Term, is_inside: &impl Fn(Value) -> bool, depth: u32) {
        let scaled = |value, by: i32| Term { value, scale: term.scale.wrapping_mul(by), ..term };
        let parts: SmallVec<[Term; 2]> = match (function[term.value].op, function.args(term.value)) {
            (Op::Const(bits), _) => match term.factor {
                Some(factor) => [Term { factor: None, ..scaled(factor, bits as i32) }].into_iter().collect(),
                None => return self.constant = self.constant.wrapping_add(term.scale.wrapping_mul(bits as i32)),
            },
            (Op::Binary(op, flags), &[a, b]) if depth < MAX_DEPTH && is_inside(term.value) => {
                match (op, number(function, b)) {
                    (Add, _) => [scaled(a, 1), scaled(b, 1)].into(),
                    (Or, _) if flags.contains(Flags::DISJOINT) => [scaled(a, 1), scaled(b, 1)].into(),
                    (Sub, _) => [scaled(a, 1), scaled(b, -1)].into(),
                    (Shl, Some(by)) => [scaled(a, 1 << by)].into_iter().collect(),
                    (Mul, Some(by)) => [scaled(a, by)].into_iter().collect(),
                    (Mul, None) if term.factor.is_none() && is_inside(a) != is_inside(b) => {
                        let (value, factor) = if is_inside(a) { (a, b) } else { (b, a) };
                        [Term { value, factor: Some(factor), ..term }].into_iter().collect()
                    }
                    _ => SmallVec::new(),
                }
            }
            _ => SmallVec::new(),
        };
        parts.iter().for_each(|&part| self.add(function, part, is_inside, depth + 1));
        if parts.is_empty() {
            match self.terms.iter_mut().find(|known| (known.value, known.factor) == (term.value, term.factor)) {
                Some(known) => known.scale = known.scale.wrapping_add(term.scale),
                None => self.terms.push(term),
            }
        }
    }
}

/// A place in a block at which operations on words are inserted.
pub struct Inserter<'a> {
    function: &'a mut Function,
    block: Block,
    index: usize,
}

impl<'a> Inserter<'a> {
    pub fn before(function: &'a mut Function, block: Block, inst: Value) -> Inserter<'a> {
        let index =
            function[block].insts.iter().rposition(|&other| other == inst).expect("the block holds the instruction");
        Inserter { function, block, index }
    }

    pub fn after(function: &'a mut Function, block: Block, inst: Value) -> Inserter<'a> {
        let before = Inserter::before(function, block, inst);
        Inserter { index: before.index + 1, ..before }
    }

    pub fn at_end(function: &'a mut Function, block: Block) -> Inserter<'a> {
        Inserter { index: function[block].insts.len() - 1, function, block }
    }

    /// At the end of a block, but before the comparison that its branch tests.
    pub fn before_test(function: &'a mut Function, block: Block) -> Inserter<'a> {
        let is_test = matches!(function[block].insts[..], [.., test, _] if matches!(function[test].op, Op::ICmp(_) | Op::FCmp(_)));
        let end = Inserter::at_end(function, block);
        Inserter { index: end.index - usize::from(is_test), ..end }
    }

    fn word(&mut self, number: i32) -> Value {
        self.function.constant(Type::I32, number as u64)
    }

    fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let operands = if op != Sub && self.function[a].op.is_constant() && number(self.function, b).is_none() {
            [b, a]
        } else {
            [a, b]
        };
        let position = self.function.position(self.function[self.block].insts[self.index]);
        let value = self.function.make(Op::Binary(op, Flags::NONE), Type::I32, &operands, position);
        self.function[self.block].insts.insert(self.index, value);
        self.index += 1;
        value
    }

    /// `a + b`, where `a` is not a number.
    pub fn add(&mut self, a: Value, b: Value) -> Value {
        match (self.function[a].op, number(self.function, b)) {
            (_, Some(0)) => a,
            (Op::Address(symbol, offset), Some(more)) => {
                self.function.make(Op::Address(symbol, offset.wrapping_add(more)), Type::I32, &[], Position::NONE)
            }
            _ => self.binary(Add, a, b),
        }
    }

    /// The sum of terms and a constant.
    pub fn sum(&mut self, terms: &[Term], mut constant: i32) -> Value {
        let mut parts = SmallVec::<[(bool, Value); 4]>::new();
        for &Term { mut value, mut factor, mut scale } in terms {
            if let Some(known) = number(self.function, value) {
                scale = scale.wrapping_mul(known);
                let Some(only) = factor.take() else {
                    constant = constant.wrapping_add(scale);
                    continue;
                };
                value = only;
            }
            if scale != 0 {
                let product = factor.map_or(value, |factor| self.binary(Mul, value, factor));
                parts.push((scale < 0, self.scale(product, scale.unsigned_abs())));
            }
        }
        // A constant address comes first and takes the constant in, and what is subtracted comes last.
        parts.sort_by_key(|&(is_negative, value)| (is_negative, !self.function[value].op.is_constant()));
        let mut total = match parts.first().copied() {
            Some((false, first)) if matches!(self.function[first].op, Op::Address(..)) => {
                let offset = self.word(std::mem::take(&mut constant));
                self.add(parts.remove(0).1, offset)
            }
            Some((false, _)) => parts.remove(0).1,
            _ => self.word(std::mem::take(&mut constant)),
        };
        for (is_negative, part) in parts {
            total = self.binary(if is_negative { Sub } else { Add }, total, part);
        }
        let constant = self.word(constant);
        self.add(total, constant)
    }

    fn scale(&mut self, value: Value, by: u32) -> Value {
        let (op, by) = if by.is_power_of_two() { (Shl, by.trailing_zeros()) } else { (Mul, by) };
        let constant = self.word(by as i32);
        if by == 0 { value } else { self.binary(op, value, constant) }
    }

    /// Makes an access, which stands here, go to `base + offset`.
    pub fn set_address(&mut self, access: Value, base: Value, offset: i32) {
        let offset = self.word(offset);
        let address = self.add(base, offset);
        *self.function.args_mut(access).last_mut().expect("an access has an address") = address;
    }
}
