//! Moves packed vectors and their lanes: loads, stores, insertions and shuffles.

use smallvec::SmallVec;

use super::registers::{Source, WORDS};
use super::{Packed, Sources, lane_count};
use crate::ir::BinaryOp::{LShr, Or, Shl};
use crate::ir::{Access, Extension, Lane, Op, Type, Value};
use crate::legalize::draft::Words;
use crate::legalize::walk::Walk;

/// For each lane of a shuffle's result, the lane of its operands that it takes, unless it is undefined.
type Picks = SmallVec<[Option<u32>; 16]>;

/// Whether the picks are those that a rule gives.
fn follow(picks: &[Option<u32>], rule: impl Fn(u32) -> u32) -> bool {
    picks.iter().zip(0..).all(|(pick, lane)| pick.is_none_or(|pick| pick == rule(lane)))
}

impl Walk<'_> {
    /// The packed form of a value whose lanes only come from elsewhere, if there is a better one than packing them.
    pub(super) fn moved(&mut self, value: Value) -> Option<Packed> {
        let (op, ty, args) = (self.input[value].op, self.input[value].ty, self.input.args(value));
        let bits = self.packed_bits(ty).filter(|_| ty.scalar() != Type::I1)?;
        let registers = match op {
            Op::Load(access) if Walk::is_plain_access(op) => self.load_packed(args[0], access, ty.bits() / 8),
            Op::InsertLane if bits >= 32 && self.is_native(args[0]) => {
                let Op::Const(lane) = self.input[args[2]].op else { return None };
                let (mut words, (new, _)) = (self.words_in(args[0]), self.words_of_lanes(args[1], 1, bits));
                words.chunks_mut(new.len()).nth(lane as usize)?.copy_from_slice(&new);
                self.gathered(&words)
            }
            Op::Shuffle if self.is_native(args[0]) || self.is_native(args[1]) => self.shuffle_packed(args, bits)?,
            _ => return None,
        };
        Some(Packed { registers, bits, is_native: true })
    }

    /// The size of the piece in which the rest of a vector moves next.
    fn piece(&self, left: u32) -> u32 {
        match left {
            16.. => 16,
            8 if self.packed_lane(Type::Vector(Lane::F64, 2)).is_some() => 8,
            _ => left.min(4),
        }
    }

    fn load_packed(&mut self, address: Value, access: Access, size: u32) -> Words {
        let ((address, access), mut words) = (self.place(address, access), Sources::new());
        while let left @ 1.. = size.saturating_sub(4 * words.len() as u32) {
            let (address, access) = self.draft.displace(address, access, size - left);
            let loaded = match self.piece(left) {
                16 => self.draft.emit(Op::Load(access), WORDS, &[address]),
                8 => self.draft.emit(Op::Load(access), Type::F64, &[address]),
                bytes => self.draft.load_word(address, access, bytes, Extension::Any),
            };
            if left >= 16 {
                words.extend(self.draft.words_of(loaded))
            } else {
                words.extend(self.draft.sources(loaded))
            }
        }
        self.gathered(&words)
    }

    pub(super) fn store_packed(&mut self, store: Value) -> Option<()> {
        let (op, &[vector, address]) = (self.input[store].op, self.input.args(store)) else { return None };
        let (Op::Store(access), ty) = (op, self.input[vector].ty) else { return None };
        let is_at_hand = self.is_native(vector) || self.input[vector].op.is_constant() && ty.bits() >= 128;
        let bits =
            self.packed_bits(ty).filter(|_| is_at_hand && ty.scalar() != Type::I1 && Walk::is_plain_access(op))?;
        let (registers, (address, access)) =
            (self.in_registers(vector, lane_count(ty), bits), self.place(address, access));
        let (size, mut offset) = (ty.bits() / 8, 0);
        while offset < size {
            let (register, bytes) = (registers[offset as usize / 16], self.piece(size - offset));
            let (address, access) = self.draft.displace(address, access, offset);
            let piece = match bytes {
                16 => register,
                8 if offset % 8 == 0 => self.draft.extract(register, Lane::F64, offset % 16 / 8),
                _ => self.draft.extract(register, Lane::Int(32), offset % 16 / 4),
            };
            if self.draft[piece].ty == Type::I32 {
                self.draft.store_word(address, access, bytes.min(4), piece);
            } else {
                self.draft.emit(Op::Store(access), Type::Void, &[piece, address]);
            }
            offset += self.draft[piece].ty.bits() / 8;
        }
        Some(())
    }

    /// The words of a vector, from whichever form is at hand.
    fn words_in(&mut self, vector: Value) -> Sources {
        let ty = self.input[vector].ty;
        let mut words: Sources = match self.packed.get(&vector).filter(|packed| packed.is_native) {
            Some(packed) => packed.registers.iter().flat_map(|&register| self.draft.words_of(register)).collect(),
            None => self.words_of_lanes(vector, lane_count(ty), ty.scalar().bits()).0,
        };
        words.truncate(ty.bits().div_ceil(32) as usize);
        words
    }

    fn picks(&self, mask: Value) -> Picks {
        let pick = |&lane: &Value| if let Op::Const(pick) = self.input[lane].op { Some(pick as u32) } else { None };
        match (self.input[mask].op, lane_count(self.input[mask].ty) as usize) {
            (Op::ConstList, _) => self.input.args(mask).iter().map(pick).collect(),
            (op, lanes) => SmallVec::from_elem((op == Op::Zero).then_some(0), lanes),
        }
    }

    fn shuffle_packed(&mut self, args: &[Value], bits: u32) -> Option<Words> {
        let ty = self.input[args[0]].ty;
        self.packed_lane(ty).filter(|_| ty.bits().is_multiple_of(32))?;
        let (picks, mut words) = (self.picks(args[2]), self.words_in(args[0]));
        words.extend(self.words_in(args[1]));
        if let Some(words) = whole_words(&picks, bits, &words) {
            return Some(self.gathered(&words));
        }
        let (count, per_word) = (picks.len() as u32, 32 / bits);
        if let Some(odd) = (0..2).find(|odd| follow(&picks, |lane| 2 * lane + odd)) {
            let mut registers = self.gathered(&words);
            registers.iter_mut().for_each(|it| *it = self.draft.shift_lanes(LShr, 2 * bits, *it, odd * bits));
            let mut registers = self.resized(Packed { registers, bits: 2 * bits, is_native: true }, count, bits, false);
            registers.resize(super::register_count(count, bits), registers[0]);
            return Some(registers);
        }
        // Lanes of two vectors in turn, from the start of any half of a register.
        let start = picks[0].filter(|start| start.is_multiple_of(2 * per_word)).unwrap_or(0);
        let gap =
            (*picks.get(1)?).and_then(|second| second.checked_sub(start)).filter(|it| it.is_multiple_of(per_word));
        if let Some(gap) = gap.filter(|gap| follow(&picks, |lane| start + lane / 2 + lane % 2 * gap)) {
            let [a, b] = [0, gap / per_word].map(|first| self.gathered(&words[first as usize..]));
            let zip = |at: usize| Some(self.draft.zip(bits, [*a.get(at / 2)?, *b.get(at / 2)?], at as u32 % 2));
            return ((start / (2 * per_word)) as usize..).take(super::register_count(count, bits)).map(zip).collect();
        }
        // The words in reverse are the lanes in reverse, once each word is turned round.
        let turned: Picks = picks.iter().map(|pick| pick.map(|pick| pick ^ (per_word - 1))).collect();
        let registers = self.gathered(&whole_words(&turned, bits, &words)?);
        let turn = |register| {
            [16, 8].into_iter().filter(|&half| half >= bits).fold(register, |register, half| {
                let [low, high] = [LShr, Shl].map(|op| self.draft.shift_lanes(op, 2 * half, register, half));
                self.draft.register_logic(Or, low, high)
            })
        };
        Some(registers.into_iter().map(turn).collect())
    }
}

/// The words of a shuffle's result, if each is one of `words`.
fn whole_words(picks: &[Option<u32>], bits: u32, words: &[Source]) -> Option<Sources> {
    let word = |index: Option<u32>| index.map_or(Source::Any, |index| words[index as usize]);
    if bits == 64 {
        return Some(picks.iter().flat_map(|pick| [0, 1].map(|half| word(pick.map(|it| 2 * it + half)))).collect());
    }
    let per_word = 32 / bits;
    let of_lanes = |picks: &[Option<u32>]| {
        let index = picks.iter().flatten().next().map(|pick| pick / per_word);
        follow(picks, |lane| index.unwrap_or(0) * per_word + lane).then(|| word(index))
    };
    picks.chunks(per_word as usize).map(of_lanes).collect()
}
