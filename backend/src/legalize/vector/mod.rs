//! Vectors in vector registers.
//!
//! Every vector is made twice: as its lanes, like any value, and *packed* in registers of 128 bits. An operation that
//! the machine has works on the packed form and extracts the lanes; any other works on the lanes and packs them. Each
//! user takes the form that suits it, and placement drops whatever is left unused. So no operation needs a packed form
//! in order to be right, and a chain of operations stays on one side without an analysis to say which.
//!
//! A short vector leaves junk in the rest of its register. A vector of truth values is a mask of all ones or zeros in
//! each lane, at the width of the comparison that made it. Only little-endian machines have such registers.

mod movement;
mod operations;
mod registers;

use smallvec::SmallVec;

use self::registers::{Source, WORDS};
use super::draft::Words;
use super::walk::Walk;
use crate::ir::BinaryOp::*;
use crate::ir::{Extension, Lane, Op, Type, Value};

/// The most bits of a vector that is packed.
const MOST_BITS: u32 = 1024;

type Sources = SmallVec<[Source; 16]>;

/// A vector in registers.
#[derive(Clone)]
pub struct Packed {
    registers: Words,
    /// The width of a lane.
    bits: u32,
    /// Whether the registers are at least as cheap to come by as the lanes.
    is_native: bool,
}

fn lane_count(ty: Type) -> u32 {
    ty.lanes().map_or(1, u32::from)
}

fn register_count(lanes: u32, bits: u32) -> usize {
    (lanes * bits).div_ceil(128) as usize
}

impl Walk<'_> {
    /// The lanes as which registers hold a vector, if they do.
    fn packed_lane(&self, ty: Type) -> Option<Lane> {
        let (Type::Vector(lane, count @ 2..=64), Some(vectors)) = (ty, self.draft.native.vectors) else { return None };
        match lane {
            _ if ty.bits() > MOST_BITS => None,
            Lane::Int(1) => Some(Lane::Int((128 / count.next_power_of_two()).max(8))),
            Lane::Int(8 | 16 | 32 | 64) => Some(lane),
            Lane::Int(_) => None,
            Lane::Ptr => Some(Lane::Int(32)),
            Lane::F32 | Lane::F64 => vectors.has_floats.then_some(lane),
        }
    }

    fn packed_bits(&self, ty: Type) -> Option<u32> {
        self.packed_lane(ty).map(|lane| Type::from(lane).bits())
    }

    /// Whether an instruction gives or takes a vector, on a machine that has registers for them.
    #[inline]
    pub fn may_pack(&self, value: Value) -> bool {
        let is_vector = |value: &Value| matches!(self.input[*value].ty, Type::Vector(..));
        self.draft.native.vectors.is_some()
            && (is_vector(&value) || self.input.args(value).first().is_some_and(is_vector))
    }

    /// Makes both forms of an instruction's result.
    pub fn expand_packed(&mut self, value: Value) {
        if self.operate(value).is_none() {
            self.expand(value);
            match self.moved(value) {
                Some(packed) => _ = self.packed.insert(value, packed),
                None => self.pack_lanes(value),
            }
        }
    }

    /// Packs a value where it is defined, which may be outside the loop that uses it. A mask waits for its width.
    pub fn pack_lanes(&mut self, value: Value) {
        let ty = self.input[value].ty;
        if let Some(bits) = self.packed_bits(ty).filter(|_| ty.scalar() != Type::I1) {
            let packed = self.built(value, lane_count(ty), bits);
            self.packed.insert(value, packed);
        }
    }

    /// The registers that a phi takes besides its lanes.
    pub fn phi_registers(&self, phi: Value) -> impl ExactSizeIterator<Item = Type> + use<> {
        let ty = self.input[phi].ty;
        std::iter::repeat_n(WORDS, self.packed_bits(ty).map_or(0, |bits| register_count(lane_count(ty), bits)))
    }

    pub fn define_phi_registers(&mut self, phi: Value, registers: Words) {
        if let Some(bits) = self.packed_bits(self.input[phi].ty) {
            self.packed.insert(phi, Packed { registers, bits, is_native: true });
        }
    }

    /// What an argument of a phi gives those registers.
    pub fn phi_argument_registers(&mut self, argument: Value) -> Words {
        let ty = self.input[argument].ty;
        let registers = self.packed_bits(ty).map(|bits| self.in_registers(argument, lane_count(ty), bits));
        registers.into_iter().flatten().map(|register| self.draft.view(register, WORDS)).collect()
    }

    /// Whether a value is worth using in its packed form, and is no constant.
    fn is_native(&self, value: Value) -> bool {
        self.packed.get(&value).is_some_and(|packed| packed.is_native)
    }

    /// The registers of a vector, or of a scalar that stands in every lane. `bits` is any width for a mask, else the
    /// lanes' own.
    fn in_registers(&mut self, value: Value, lanes: u32, bits: u32) -> Words {
        match self.packed.get(&value).cloned() {
            Some(packed) => self.resized(packed, lanes, bits, true),
            None => self.built(value, lanes, bits).registers,
        }
    }

    /// Extends or truncates each lane.
    fn resized(
        &mut self,
        Packed { mut registers, mut bits, .. }: Packed,
        lanes: u32,
        to: u32,
        is_signed: bool,
    ) -> Words {
        while bits < to {
            let halves = 0..register_count(lanes, 2 * bits);
            registers =
                halves.map(|it| self.draft.widen_lanes(bits, registers[it / 2], it as u32 % 2, is_signed)).collect();
            bits *= 2;
        }
        while bits > to {
            bits /= 2;
            registers =
                registers.chunks(2).map(|pair| self.draft.even(bits, [pair[0], pair[pair.len() - 1]])).collect();
        }
        registers
    }

    /// Packs the lanes of a value.
    fn built(&mut self, value: Value, lanes: u32, bits: u32) -> Packed {
        let (sources, is_native) = self.words_of_lanes(value, lanes, bits);
        Packed { registers: self.gathered(&sources), bits, is_native }
    }

    fn gathered(&mut self, sources: &[Source]) -> Words {
        let padded = |words: &[Source]| std::array::from_fn(|index| words.get(index).copied().unwrap_or(Source::Any));
        sources.chunks(4).map(|words| self.draft.gather(padded(words))).collect()
    }

    /// The words that the lanes of a value make, and whether all lanes are the same.
    fn words_of_lanes(&mut self, value: Value, lanes: u32, bits: u32) -> (Sources, bool) {
        let mut parts = Words::new();
        for lane in 0..lanes as usize {
            let scalar = self.lane(value, lane);
            match scalar.bits {
                1 => parts.extend(std::iter::repeat_n(self.draft.negate(scalar.low()), bits.div_ceil(32) as usize)),
                _ => parts.extend(scalar.words),
            }
        }
        let width = parts.len() / lanes as usize;
        let is_splat = parts[width..] == parts[..parts.len() - width];
        if bits < 32 {
            parts = parts.chunks(32 / bits as usize).map(|lanes| self.word_of_lanes(lanes, bits)).collect();
        }
        (parts.into_iter().flat_map(|part| self.draft.sources(part)).collect(), is_splat)
    }

    fn word_of_lanes(&mut self, lanes: &[Value], bits: u32) -> Value {
        let draft = &mut *self.draft;
        let lanes: Words = lanes.iter().map(|&lane| draft.extend(lane, bits, Extension::Zero)).collect();
        if lanes.iter().all(|&lane| lane == lanes[0]) {
            return draft.immediate(Mul, lanes[0], u32::MAX / (u32::MAX >> (32 - bits)));
        }
        lanes.iter().zip(0..).skip(1).fold(lanes[0], |word, (&lane, index)| {
            let placed = draft.immediate(Shl, lane, index * bits);
            draft.binary(Or, word, placed)
        })
    }

    /// Defines a vector by its registers, and its lanes as what is in them.
    fn define_packed(&mut self, value: Value, registers: Words, bits: u32) {
        let (ty, mut parts) = (self.input[value].ty, Words::new());
        for start in (0..lane_count(ty)).map(|lane| lane * bits) {
            self.unpack_lane(ty.scalar(), registers[start as usize / 128], start % 128, &mut parts);
        }
        self.define(value, &parts);
        self.packed.insert(value, Packed { registers, bits, is_native: true });
    }

    /// Appends the parts of the lane that starts at a bit of a register.
    fn unpack_lane(&mut self, ty: Type, register: Value, start: u32, parts: &mut Words) {
        let draft = &mut *self.draft;
        if let Some(lane @ (Lane::F32 | Lane::F64)) = ty.as_lane() {
            return parts.push(draft.extract(register, lane, start / ty.bits()));
        }
        for index in 0..ty.bits().div_ceil(32) {
            let word = draft.extract(register, Lane::Int(32), start / 32 + index);
            let lane = draft.immediate(LShr, word, start % 32);
            parts.push(if ty == Type::I1 { draft.test(lane, 1) } else { lane });
        }
    }

    /// The word that stands in every lane of a vector of words or less.
    fn splat_word(&mut self, vector: Value) -> Option<Value> {
        let (width, parts) = (self.input[vector].ty.scalar().bits().div_ceil(32) as usize, self.parts(vector));
        (parts[width..] == parts[..parts.len() - width]).then_some(parts[0])
    }

    fn is_plain_access(op: Op) -> bool {
        matches!(op, Op::Load(access) | Op::Store(access) if access.is_plain())
    }
}
