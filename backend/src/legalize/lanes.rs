//! Values without effects, taken apart: aggregates into members, vectors into lanes, and each lane to its expansion.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::draft::Words;
use super::integer::{Scalar, signedness, word_count};
use super::walk::Walk;
use crate::ir::BinaryOp::{self, *};
use crate::ir::Extension::{self, Any, Sign, Zero};
use crate::ir::{Access, AggregateKind, CastOp, Flags, IntCond, Op, TernaryOp, Type, Value};

fn lane_count(ty: Type) -> usize {
    if let Type::Vector(_, lanes) = ty { lanes.into() } else { 1 }
}

impl Walk<'_> {
    /// Expands an instruction that only computes.
    pub fn compute(&mut self, value: Value) {
        let (op, ty, args) = (self.input[value].op, self.input[value].ty, self.input.args(value));
        let first = self.input[args[0]].ty;
        let parts = match op {
            Op::Freeze => self.parts(args[0]).into(),
            Op::Select if first == Type::I1 => {
                let (condition, yes) = (self.single(args[0]), Words::from(self.parts(args[1])));
                let no = Words::from(self.parts(args[2]));
                self.draft.select_words(condition, &yes, &no)
            }
            Op::ExtractField(index) => {
                let range = self.field_parts(first, index as usize);
                self.parts(args[0])[range].into()
            }
            Op::InsertField(index) => {
                return self.define_updated(value, args[0], self.field_parts(ty, index as usize).start, args[1]);
            }
            Op::ExtractLane if let Some(range) = self.lane_parts(args[0], args[1]) => self.parts(args[0])[range].into(),
            Op::InsertLane if let Some(range) = self.lane_parts(args[0], args[2]) => {
                return self.define_updated(value, args[0], range.start, args[1]);
            }
            Op::ExtractLane => self.extract_lane(args[0], args[1]),
            Op::InsertLane => self.insert_lane(args[0], args[1], args[2]),
            Op::Shuffle => self.shuffle(args[0], args[1], args[2]),
            Op::Reduce(op) => self.reduce(op, ty, args),
            Op::Cast(CastOp::Bitcast, _) => {
                let registers = self.registers(args[0]);
                let bits = self.pack(first, &registers);
                self.unpack(ty, &bits)
            }
            _ => return self.lane_by_lane(value),
        };
        self.define(value, &parts);
    }

    fn lane_by_lane(&mut self, value: Value) {
        let (op, ty, args) = (self.input[value].op, self.input[value].ty, self.input.args(value));
        let first = self.input[args[0]].ty;
        let (mut parts, mut overflows, mut promised) = (Words::new(), Words::new(), Any);
        for lane in 0..lane_count(ty).max(lane_count(first)) {
            let operands: SmallVec<[Scalar; 3]> = args.iter().map(|&arg| self.lane(arg, lane)).collect();
            let result = match op {
                Op::ICmp(cond) => {
                    parts.push(self.draft.compare_integers(cond, &operands[0], &operands[1]));
                    continue;
                }
                Op::FCmp(cond) => {
                    parts.push(self.draft.compare_floats(cond, &operands[0].words, &operands[1].words));
                    continue;
                }
                Op::Overflow(op) => {
                    let (result, overflow) = self.draft.overflowing(op, &operands[0], &operands[1]);
                    overflows.push(overflow);
                    result
                }
                Op::Cast(op, flags) => self.cast(op, flags, &operands[0], ty.scalar()),
                _ => self.arithmetic(op, ty.scalar(), &operands),
            };
            promised = if result.bits > 1 { result.promised } else { Any };
            self.push_lane(&mut parts, result);
        }
        parts.extend(overflows);
        self.define_promised(value, &parts, promised);
    }

    fn push_lane(&mut self, parts: &mut Words, lane: Scalar) {
        if lane.bits == 1 { parts.push(self.draft.test(lane.low(), 1)) } else { parts.extend_from_slice(&lane.words) }
    }

    pub fn arithmetic(&mut self, op: Op, ty: Type, operands: &[Scalar]) -> Scalar {
        let draft = &mut *self.draft;
        let words = match (op, operands) {
            (Op::Binary(op, _), [a, b]) if ty.is_float() => draft.float_binary(op, &a.words, &b.words),
            (Op::Binary(op, flags), [a, b]) => return draft.integer_binary(op, flags, a, b),
            (Op::Unary(op, _), [a]) if ty.is_float() => draft.float_unary(op, &a.words),
            (Op::Unary(op, flags), [a]) => draft.integer_unary(op, flags, a),
            (Op::Ternary(op @ (TernaryOp::Fma | TernaryOp::MulAdd)), [a, b, c]) => {
                draft.multiply_add(op, &a.words, &b.words, &c.words)
            }
            (Op::Ternary(op), [a, b, c]) => draft.integer_funnel(op, a, b, c),
            (Op::PtrAdd, [a, b]) => draft.sum(Add, &a.words, &b.words),
            (Op::PtrMask, [a, b]) => draft.bitwise(And, &a.words, &b.words),
            (Op::Select, [condition, yes, no]) => {
                let condition = draft.test(condition.low(), 1);
                draft.select_words(condition, &yes.words, &no.words)
            }
            _ => unreachable!("{op:?} is not input to legalisation"),
        };
        Scalar::new(words, ty.bits())
    }

    fn cast(&mut self, op: CastOp, flags: Flags, a: &Scalar, ty: Type) -> Scalar {
        use CastOp::*;
        let bits = ty.bits();
        let is_either = flags.contains(Flags::NON_NEGATIVE) && !self.draft.is_extended(a, Zero);
        let is_signed = matches!(op, SExt | SiToFp | FpToSi | FpToSiSat);
        let extension = signedness(is_signed || is_either && self.draft.is_extended(a, Sign));
        let words = match op {
            Trunc => return self.truncate(flags, a, bits),
            ZExt | SExt | PtrToInt | IntToPtr | Bitcast => return self.draft.resize(a, bits, extension),
            FpTrunc | FpExt => self.draft.convert_float(&a.words, ty),
            UiToFp | SiToFp => self.draft.integer_to_float(a, extension, ty),
            FpToUi | FpToSi => self.draft.float_to_integer(&a.words, extension, bits),
            FpToUiSat | FpToSiSat => self.draft.float_to_saturated(&a.words, extension, bits),
        };
        Scalar::new(words, bits)
    }

    fn truncate(&mut self, flags: Flags, a: &Scalar, bits: u32) -> Scalar {
        let keeps = |&(flag, extension): &(Flags, Extension)| {
            flags.contains(flag) && (a.words.len() > word_count(bits) || self.draft.is_extended(a, extension))
        };
        let kept = [(Flags::NO_UNSIGNED_WRAP, Zero), (Flags::NO_SIGNED_WRAP, Sign)].into_iter().find(keeps);
        Scalar { promised: kept.map_or(Any, |kept| kept.1), ..self.draft.resize(a, bits, Any) }
    }

    /// Which of an aggregate's parts belong to one member.
    fn field_parts(&self, ty: Type, index: usize) -> Range<usize> {
        let Type::Aggregate(id) = ty else { unreachable!("only an aggregate has fields") };
        let aggregate = &self.input.aggregates[id];
        let len = self.part_types(aggregate.fields[index].ty).len();
        let start = match aggregate.kind {
            AggregateKind::Array(_) => index * len,
            _ => aggregate.fields[..index].iter().map(|field| self.part_types(field.ty).len()).sum(),
        };
        start..start + len
    }

    /// Which of a vector's parts belong to the lane that an index names, if that is a constant within range.
    fn lane_parts(&mut self, vector: Value, index: Value) -> Option<Range<usize>> {
        let (Op::Const(lane), lanes) = (self.input[index].op, lane_count(self.input[vector].ty)) else { return None };
        let len = self.parts(vector).len() / lanes;
        (lane < lanes as u64).then(|| lane as usize * len..(lane as usize + 1) * len)
    }

    /// Whether an index names that lane.
    fn is_lane(&mut self, index: Value, lane: usize) -> Value {
        let index = self.lane(index, 0);
        let index = self.draft.resize(&index, 32, Zero).low();
        self.draft.compare_with(IntCond::Eq, index, lane as u32)
    }

    /// The parts of a vector, and how many make a lane.
    fn vector(&mut self, vector: Value) -> (Words, usize) {
        let parts = Words::from(self.parts(vector));
        let len = parts.len() / lane_count(self.input[vector].ty);
        (parts, len)
    }

    fn extract_lane(&mut self, vector: Value, index: Value) -> Words {
        let (parts, len) = self.vector(vector);
        parts.chunks(len).enumerate().skip(1).fold(parts[..len].into(), |found, (lane, candidate)| {
            let is_named = self.is_lane(index, lane);
            self.draft.select_words(is_named, candidate, &found)
        })
    }

    fn insert_lane(&mut self, vector: Value, new: Value, index: Value) -> Words {
        let ((parts, len), new) = (self.vector(vector), Words::from(self.parts(new)));
        let choose = |(lane, old)| {
            let is_named = self.is_lane(index, lane);
            self.draft.select_words(is_named, &new, old)
        };
        parts.chunks(len).enumerate().flat_map(choose).collect()
    }

    fn shuffle(&mut self, a: Value, b: Value, mask: Value) -> Words {
        let (mut parts, len) = self.vector(a);
        parts.extend_from_slice(self.parts(b));
        let mask = Words::from(self.parts(mask));
        let lane = |&index: &Value| self.draft.constant_of(index).and_then(|lane| parts.chunks(len).nth(lane as usize));
        mask.iter().flat_map(|index| lane(index).unwrap_or(&parts[..len])).copied().collect()
    }

    fn reduce(&mut self, op: BinaryOp, ty: Type, args: &[Value]) -> Words {
        let vector = args[args.len() - 1];
        let mut total = self.lane(args[0], 0);
        for lane in 2 - args.len()..lane_count(self.input[vector].ty) {
            let operands = [total, self.lane(vector, lane)];
            total = self.arithmetic(Op::Binary(op, Flags::NONE), ty, &operands);
        }
        let mut parts = Words::new();
        self.push_lane(&mut parts, total);
        parts
    }

    /// The type and count of the pieces that a value's bits are made of, and whether the first is the most significant.
    fn bit_layout(&self, ty: Type) -> (Type, usize, bool) {
        match ty {
            Type::DoubleDouble => (Type::F64, 2, self.draft.native.big_endian),
            _ => (ty.scalar(), lane_count(ty), self.draft.native.big_endian),
        }
    }

    /// The bits of a scalar or vector, given as registers, as one integer.
    pub fn pack(&mut self, ty: Type, registers: &[Value]) -> Scalar {
        let (piece, count, is_reversed) = self.bit_layout(ty);
        let mut words = self.draft.words(0, word_count(ty.bits()));
        for (index, lane) in registers.chunks(registers.len() / count).enumerate() {
            let bits =
                if matches!(piece, Type::F32 | Type::F64) { self.draft.bits_of_float(lane[0]) } else { lane.into() };
            let mut bits = self.draft.extended(&Scalar::new(bits, piece.bits()), if count > 1 { Zero } else { Any });
            bits.push(self.draft.word(0));
            let start = if is_reversed { count - 1 - index } else { index } as u32 * piece.bits();
            let shifted = self.draft.shift_by(Shl, &bits, start % 32);
            for (word, new) in words[start as usize / 32..].iter_mut().zip(shifted) {
                *word = self.draft.binary(Or, *word, new);
            }
        }
        Scalar::new(words, ty.bits())
    }

    /// The parts of the scalar or vector with these bits.
    pub fn unpack(&mut self, ty: Type, bits: &Scalar) -> Words {
        let (piece, count, is_reversed) = self.bit_layout(ty);
        let mut parts = Words::new();
        for index in 0..count {
            let start = if is_reversed { count - 1 - index } else { index } as u32 * piece.bits();
            let covering = &bits.words[start as usize / 32..word_count(start + piece.bits())];
            let mut words = self.draft.shift_by(LShr, covering, start % 32);
            words.truncate(word_count(piece.bits()));
            if matches!(piece, Type::F32 | Type::F64) {
                words = smallvec![self.draft.float_from_bits(&words)];
            }
            self.push_lane(&mut parts, Scalar::new(words, piece.bits()));
        }
        parts
    }

    /// The type and offset of each member, for a value that lies in memory member by member.
    fn members(&self, ty: Type) -> Option<SmallVec<[(Type, u32); 8]>> {
        match ty {
            Type::Aggregate(id) => {
                Some(self.input.aggregates[id].fields.iter().map(|field| (field.ty, field.offset)).collect())
            }
            Type::Vector(_, lanes) if ty.scalar().bits().is_multiple_of(8) => {
                Some((0..lanes.into()).map(|lane: u32| (ty.scalar(), lane * ty.scalar().bits() / 8)).collect())
            }
            _ => None,
        }
    }

    /// Loads a value of any type and appends its parts.
    pub fn load(&mut self, address: Value, access: Access, ty: Type, extension: Extension, parts: &mut Words) {
        if let Some(members) = self.members(ty) {
            for (ty, offset) in members {
                let (address, access) = self.draft.displace(address, access, offset);
                self.load(address, access, ty, extension, parts);
            }
            return;
        }
        let loaded = Scalar::new(self.draft.load_scalar(address, access, ty, extension), ty.bits());
        if ty == ty.scalar() { self.push_lane(parts, loaded) } else { parts.extend(self.unpack(ty, &loaded)) }
    }

    /// Stores a value of any type, whose registers it takes from the front of `registers`.
    pub fn store(&mut self, address: Value, access: Access, ty: Type, registers: &mut &[Value]) {
        if let Some(members) = self.members(ty) {
            for (ty, offset) in members {
                let (address, access) = self.draft.displace(address, access, offset);
                self.store(address, access, ty, registers);
            }
            return;
        }
        let own;
        (own, *registers) = registers.split_at(self.part_types(ty).len());
        let scalar = if ty == ty.scalar() { Scalar::new(own.into(), ty.bits()) } else { self.pack(ty, own) };
        self.draft.store_scalar(address, access, &scalar);
    }
}
