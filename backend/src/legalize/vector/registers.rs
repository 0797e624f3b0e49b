//! Builds operations on vector registers out of the few that [`Vectors`](crate::legalize::Vectors) promises.
//!
//! A register is passed around under any of its types, and each operation views it as the type that it needs.

use smallvec::SmallVec;

use crate::ir::BinaryOp::{self, *};
use crate::ir::{CastOp, Flags, FloatCond, IntCond, Lane, Op, Type, UnaryOp, Value};
use crate::legalize::draft::{Draft, Words};
use crate::legalize::known::Known;

pub const WORDS: Type = Type::Vector(Lane::Int(32), 4);
const BITCAST: Op = Op::Cast(CastOp::Bitcast, Flags::NONE);

/// The type of a register full of such lanes.
pub fn full_of(lane: Lane) -> Type {
    Type::Vector(lane, (128 / Type::from(lane).bits()) as u16)
}

pub fn integers(bits: u32) -> Type {
    full_of(Lane::Int(bits as u16))
}

/// Where a word of a register comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// Nothing reads it.
    Any,
    Bits(u32),
    /// That word of another register.
    Word(Value, u32),
}

impl Draft {
    fn has(&self, op: Op, bits: u32) -> bool {
        self.native.vectors.is_some_and(|vectors| (vectors.has)(op, bits))
    }

    fn plain(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.pure(op, ty, args, Known::NOTHING)
    }

    /// An operation whose operands and result all have the type `ty`.
    pub fn on_registers(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let args: Words = args.iter().map(|&arg| self.view(arg, ty)).collect();
        self.plain(op, ty, &args)
    }

    /// The same register as another type.
    pub fn view(&mut self, register: Value, ty: Type) -> Value {
        let inner = if self[register].op == BITCAST { self.args(register)[0] } else { register };
        match () {
            _ if self[register].ty == ty => register,
            _ if self[inner].ty == ty && !self[inner].op.is_constant() => inner,
            _ => self.plain(BITCAST, ty, &[inner]),
        }
    }

    pub fn register_constant(&mut self, bits: u128) -> Value {
        let halves = [bits as u64, (bits >> 64) as u64].map(|half| self.constant(Type::I64, half));
        let list = self.plain(Op::ConstList, integers(64), &halves);
        self.plain(BITCAST, WORDS, &[list])
    }

    fn register_bits(&self, register: Value) -> Option<u128> {
        let list = *self.args(register).first().filter(|_| self[register].op == BITCAST)?;
        let (Op::ConstList, &[low, high]) = (self[list].op, self.args(list)) else { return None };
        let (Op::Const(low), Op::Const(high)) = (self[low].op, self[high].op) else { return None };
        Some(u128::from(high) << 64 | u128::from(low))
    }

    /// A constant with the low `bits` of a number in every lane.
    pub fn every_lane(&mut self, bits: u32, number: u64) -> Value {
        let ones = u128::MAX >> (128 - bits);
        self.register_constant((u128::from(number) & ones) * (u128::MAX / ones))
    }

    /// A register with a word or float in its first lane.
    pub fn lift(&mut self, scalar: Value) -> Value {
        let ty = full_of(self[scalar].ty.as_lane().expect("a part is a scalar"));
        let operands = [self.plain(Op::Undef, ty, &[]), scalar, self.word(0)];
        self.plain(Op::InsertLane, ty, &operands)
    }

    /// A word or float of a register.
    pub fn extract(&mut self, register: Value, lane: Lane, index: u32) -> Value {
        let operands = [self.view(register, full_of(lane)), self.word(index)];
        self.plain(Op::ExtractLane, lane.into(), &operands)
    }

    pub fn words_of(&mut self, register: Value) -> [Source; 4] {
        let (bits, register) = (self.register_bits(register), self.view(register, WORDS));
        [0, 1, 2, 3]
            .map(|index| bits.map_or(Source::Word(register, index), |it| Source::Bits((it >> (32 * index)) as u32)))
    }

    /// The one or two words of a word or float, as those of a register.
    pub fn sources(&mut self, scalar: Value) -> SmallVec<[Source; 2]> {
        let count = self[scalar].ty.bits() / 32;
        let (register, first) = match (self[scalar].op, self.args(scalar)) {
            (Op::Const(bits), _) => {
                return (0..count).map(|index| Source::Bits((bits >> (32 * index)) as u32)).collect();
            }
            (Op::ExtractLane, &[register, lane]) if let Some(lane) = self.constant_of(lane) => (register, lane * count),
            _ => (self.lift(scalar), 0),
        };
        self.words_of(register)[first as usize..][..count as usize].into()
    }

    fn permute(&mut self, ty: Type, [a, b]: [Value; 2], picks: impl IntoIterator<Item = u32>) -> Value {
        let picks: SmallVec<[Value; 16]> = picks.into_iter().map(|pick| self.word(pick)).collect();
        let (count, lane) = (picks.len() as u16, ty.scalar().as_lane().expect("a vector has lanes"));
        let mask = self.plain(Op::ConstList, Type::Vector(Lane::Int(32), count), &picks);
        let operands = [self.view(a, ty), self.view(b, ty), mask];
        self.plain(Op::Shuffle, Type::Vector(lane, count), &operands)
    }

    /// Two words of `a`, and then two of `b`.
    pub fn pick_words(&mut self, [a, b]: [Value; 2], [i, j, k, l]: [u32; 4]) -> Value {
        if a == b && [i, j, k, l] == [0, 1, 2, 3] { a } else { self.permute(WORDS, [a, b], [i, j, 4 + k, 4 + l]) }
    }

    /// The lanes of the low or high halves of two registers, by turns.
    pub fn zip(&mut self, bits: u32, registers: [Value; 2], half: u32) -> Value {
        let count = 128 / bits;
        self.permute(integers(bits), registers, (0..count).map(|lane| (half * count + lane) / 2 + lane % 2 * count))
    }

    /// The even lanes of two registers.
    pub fn even(&mut self, bits: u32, registers: [Value; 2]) -> Value {
        self.permute(integers(bits), registers, (0..128 / bits).map(|lane| 2 * lane))
    }

    /// The register with these words.
    pub fn gather(&mut self, mut sources: [Source; 4]) -> Value {
        let bits_of = |source: &Source| if let Source::Bits(bits) = *source { Some(bits) } else { None };
        // A word that nothing reads repeats another, which keeps a splat a splat.
        let filler = |index: usize| bits_of(&sources[index % 2]).or(sources.iter().find_map(bits_of)).unwrap_or(0);
        let word = |index: usize| u128::from(bits_of(&sources[index]).unwrap_or(filler(index))) << (32 * index);
        let constant = self.register_constant((0..4).map(word).sum());
        for (source, index) in sources.iter_mut().zip(0..).filter(|(source, _)| bits_of(source).is_some()) {
            *source = Source::Word(constant, index);
        }
        if let [Source::Word(a, first @ (0 | 2)), Source::Word(b, _), ..] = sources
            && sources == [(a, 0), (b, 0), (a, 1), (b, 1)].map(|(from, index)| Source::Word(from, first + index))
        {
            return self.zip(32, [a, b], first / 2);
        }
        match [0, 2].map(|index| self.gather_half(sources[index], sources[index + 1])) {
            [Some((a, [i, j])), Some((b, [k, l]))] => self.pick_words([a, b], [i, j, k, l]),
            [Some((a, [i, j])), None] => self.pick_words([a, a], [i, j, 2, 3]),
            [None, Some((b, [k, l]))] => self.pick_words([b, b], [0, 1, k, l]),
            [None, None] => constant,
        }
    }

    /// A register that has both words, and where.
    fn gather_half(&mut self, first: Source, second: Source) -> Option<(Value, [u32; 2])> {
        Some(match (first, second) {
            (Source::Word(a, i), Source::Word(b, j)) if a == b => (a, [i, j]),
            (Source::Word(a, 0), Source::Word(b, 0)) => (self.zip(32, [a, b], 0), [0, 1]),
            (Source::Word(a, i), Source::Word(b, j)) => (self.pick_words([a, b], [i, i, j, j]), [0, 2]),
            (Source::Word(a, i), _) => (a, [i, i ^ 1]),
            (_, Source::Word(b, j)) => (b, [j ^ 1, j]),
            _ => return None,
        })
    }

    /// `And`, `Or` or `Xor`.
    pub fn register_logic(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        match (op, self.register_bits(a), self.register_bits(b)) {
            (Xor, Some(a), Some(b)) => self.register_constant(a ^ b),
            (_, Some(_), None) => self.register_logic(op, b, a),
            (Xor | Or, _, Some(0)) | (And, _, Some(u128::MAX)) => a,
            _ => self.on_registers(Op::Binary(op, Flags::NONE), WORDS, &[a, b]),
        }
    }

    /// The register that this is the complement of.
    fn complemented(&self, register: Value) -> Option<Value> {
        self.operands_of(register, Xor).filter(|it| self.register_bits(it.1) == Some(u128::MAX)).map(|it| it.0)
    }

    fn complement_register(&mut self, register: Value) -> Value {
        let ones = self.register_constant(u128::MAX);
        self.complemented(register).unwrap_or_else(|| self.register_logic(Xor, register, ones))
    }

    /// The bits of `yes` where `mask` is set, and else those of `no`.
    pub fn blend(&mut self, mask: Value, yes: Value, no: Value) -> Value {
        if let Some(inverse) = self.complemented(mask) {
            return self.blend(inverse, no, yes);
        }
        let difference = self.register_logic(Xor, yes, no);
        let flips = self.register_logic(And, mask, difference);
        self.register_logic(Xor, flips, no)
    }

    /// All ones in the lanes for which the machine's own comparison holds.
    fn mask_of(&mut self, comparison: Op, ty: Type, operands: [Value; 2]) -> Value {
        let operands = operands.map(|operand| self.view(operand, ty));
        let truths = self.plain(comparison, ty.with_lane(Lane::Int(1)), &operands);
        self.plain(Op::Cast(CastOp::SExt, Flags::NONE), integers(ty.scalar().bits()), &[truths])
    }

    pub fn compare_lanes(&mut self, cond: IntCond, bits: u32, [a, b]: [Value; 2]) -> Option<Value> {
        use IntCond::*;
        Some(match cond {
            Ult | Slt => self.compare_lanes(cond.swapped(), bits, [b, a])?,
            Ne | Uge | Ule | Sge | Sle => {
                let inverse = self.compare_lanes(cond.inverse(), bits, [a, b])?;
                self.complement_register(inverse)
            }
            _ if self.has(Op::ICmp(cond), bits) => self.mask_of(Op::ICmp(cond), integers(bits), [a, b]),
            Ugt => {
                let sign = self.every_lane(bits, 1 << (bits - 1));
                let biased = [a, b].map(|operand| self.register_logic(Xor, operand, sign));
                self.compare_lanes(Sgt, bits, biased)?
            }
            Eq if bits == 64 => {
                let halves = self.compare_lanes(Eq, 32, [a, b])?;
                let others = self.pick_words([halves; 2], [1, 0, 3, 2]);
                self.register_logic(And, halves, others)
            }
            Eq | Sgt => return None,
        })
    }

    pub fn compare_float_lanes(&mut self, cond: FloatCond, lane: Lane, operands: [Value; 2]) -> Value {
        use FloatCond::*;
        let (op, parts) = match cond {
            False | True => return self.register_constant(if cond == True { u128::MAX } else { 0 }),
            One => (And, [Une, Ord]),
            Ueq => (Or, [Oeq, Uno]),
            _ => return self.mask_of(Op::FCmp(cond), full_of(lane), operands),
        };
        let [a, b] = parts.map(|cond| self.compare_float_lanes(cond, lane, operands));
        self.register_logic(op, a, b)
    }

    /// Any operation on integer lanes but a shift, if a few instructions do it.
    pub fn combine_lanes(&mut self, op: BinaryOp, bits: u32, [a, b]: [Value; 2]) -> Option<Value> {
        let own = Op::Binary(op, Flags::NONE);
        Some(match op {
            And | Or | Xor => self.register_logic(op, a, b),
            Shl | LShr | AShr => return None,
            _ if matches!(op, Add | Sub) || self.has(own, bits) => self.on_registers(own, integers(bits), &[a, b]),
            SMin | SMax | UMin | UMax => {
                let cond = if matches!(op, SMin | SMax) { IntCond::Sgt } else { IntCond::Ugt };
                let is_greater = self.compare_lanes(cond, bits, [a, b])?;
                if matches!(op, SMax | UMax) { self.blend(is_greater, a, b) } else { self.blend(is_greater, b, a) }
            }
            USubSat => {
                let (is_greater, difference) =
                    (self.compare_lanes(IntCond::Ugt, bits, [a, b])?, self.combine_lanes(Sub, bits, [a, b])?);
                self.register_logic(And, difference, is_greater)
            }
            UAddSat => {
                let sum = self.combine_lanes(Add, bits, [a, b])?;
                let wraps = self.compare_lanes(IntCond::Ugt, bits, [a, sum])?;
                self.register_logic(Or, sum, wraps)
            }
            Mul if bits == 8 => {
                let (low, high) = (self.every_lane(16, 0x00ff), self.every_lane(16, 0xff00));
                let factors = [self.shift_lanes(LShr, 16, a, 8), self.register_logic(And, b, high)];
                let (even, odd) = (self.combine_lanes(Mul, 16, [a, b])?, self.combine_lanes(Mul, 16, factors)?);
                let even = self.register_logic(And, even, low);
                self.register_logic(Or, even, odd)
            }
            _ => return None,
        })
    }

    pub fn shift_lanes(&mut self, op: BinaryOp, bits: u32, register: Value, by: u32) -> Value {
        let own = Op::Binary(op, Flags::NONE);
        match op {
            _ if by == 0 => register,
            _ if by >= bits => self.register_constant(0),
            _ if self.has(own, bits) => {
                let count = self.every_lane(bits, by.into());
                self.on_registers(own, integers(bits), &[register, count])
            }
            AShr => {
                let (shifted, sign) =
                    (self.shift_lanes(LShr, bits, register, by), self.every_lane(bits, 1 << (bits - 1 - by)));
                let flipped = self.register_logic(Xor, shifted, sign);
                self.on_registers(Op::Binary(Sub, Flags::NONE), integers(bits), &[flipped, sign])
            }
            _ => {
                let shifted = self.shift_lanes(op, 16, register, by);
                let kept = self.every_lane(8, if op == Shl { 0xff << by } else { 0xff >> by });
                self.register_logic(And, shifted, kept)
            }
        }
    }

    pub fn magnitude_of_lanes(&mut self, bits: u32, register: Value) -> Option<Value> {
        let own = Op::Unary(UnaryOp::Abs, Flags::NONE);
        if self.has(own, bits) {
            return Some(self.on_registers(own, integers(bits), &[register]));
        }
        let signs = self.shift_lanes(AShr, bits, register, bits - 1);
        let flipped = self.register_logic(Xor, register, signs);
        self.combine_lanes(Sub, bits, [flipped, signs])
    }

    /// The lanes of the low or high half of a register, at twice their width.
    pub fn widen_lanes(&mut self, bits: u32, register: Value, half: u32, is_signed: bool) -> Value {
        if is_signed && bits < 32 {
            let doubled = self.zip(bits, [register; 2], half);
            return self.shift_lanes(AShr, 2 * bits, doubled, bits);
        }
        let upper = if is_signed { self.shift_lanes(AShr, 32, register, 31) } else { self.register_constant(0) };
        self.zip(bits, [register, upper], half)
    }

    /// Converts the low or high two of four lanes to doubles.
    pub fn convert_to_doubles(&mut self, op: CastOp, lane: Lane, register: Value, half: u32) -> Value {
        let register = self.pick_words([register; 2], [2 * half, 2 * half + 1, 2, 3]);
        let two = self.permute(full_of(lane), [register; 2], [0, 1]);
        self.plain(Op::Cast(op, Flags::NONE), full_of(Lane::F64), &[two])
    }

    /// Converts the doubles of two registers to four lanes.
    pub fn convert_doubles(&mut self, op: CastOp, lane: Lane, registers: [Value; 2]) -> Value {
        let halves = registers.map(|register| {
            let doubles = self.view(register, full_of(Lane::F64));
            self.plain(Op::Cast(op, Flags::NONE), Type::Vector(lane, 2), &[doubles])
        });
        self.permute(Type::Vector(lane, 2), halves, 0..4)
    }

    /// Converts between four words and four singles.
    pub fn convert_lanes(&mut self, op: CastOp, [from, to]: [Lane; 2], register: Value) -> Value {
        let register = self.view(register, full_of(from));
        self.plain(Op::Cast(op, Flags::NONE), full_of(to), &[register])
    }
}
