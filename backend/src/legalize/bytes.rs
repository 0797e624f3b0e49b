//! Joins the narrow accesses by which portable code reads and writes a word byte by byte.

use smallvec::SmallVec;

use super::draft::Draft;
use crate::ir::BinaryOp::*;
use crate::ir::{Access, Extension, Flags, Op, UnaryOp, Value};

/// A narrow access, and which bytes of a word it moves.
#[derive(Clone, Copy)]
pub struct Piece {
    node: Value,
    access: Access,
    address: Value,
    /// The terms of its address other than the constant, and that constant.
    base: [Value; 2],
    offset: u32,
    /// Its least significant byte's index in the word, and how many bytes it has.
    byte: u32,
    len: u32,
}

type Pieces = SmallVec<[Piece; 4]>;

/// Pieces that lie side by side, as one access.
struct Whole {
    first: Piece,
    len: u32,
    /// The index in the word of its least significant byte.
    byte: u32,
    is_swapped: bool,
}

impl Draft {
    /// `x` and `c` such that `value` is `x + c`.
    fn without_offset(&self, value: Value) -> (Value, u32) {
        let is_sum = matches!(self[value].op, Op::Binary(Or, flags) if flags.contains(Flags::DISJOINT));
        let parts = self.operands_of(value, if is_sum { Or } else { Add });
        parts.and_then(|(left, right)| Some((left, self.constant_of(right)?))).unwrap_or((value, 0))
    }

    fn piece(&self, node: Value, byte: u32) -> Option<Piece> {
        let (Op::LoadNarrow(access, narrow, Extension::Zero) | Op::StoreNarrow(access, narrow)) = self[node].op else {
            return None;
        };
        let address = *self.args(node).last()?;
        let (sum, offset) = self.without_offset(address);
        let (base, offset) = match self.operands_of(sum, Add).map(|(a, b)| [a, b].map(|term| self.without_offset(term)))
        {
            Some([a, b]) => ([a.0, b.0], offset.wrapping_add(a.1).wrapping_add(b.1)),
            None => ([sum; 2], offset),
        };
        (access.is_plain() && self[node].home == self.current).then_some(Piece {
            node,
            access,
            address,
            base,
            offset,
            byte,
            len: narrow as u32 / 8,
        })
    }

    /// The pieces as one access, if they are neighbours in memory and, in either byte order, in the word.
    fn whole(&self, mut pieces: Pieces) -> Option<Whole> {
        let origin = pieces[0].offset;
        pieces.sort_unstable_by_key(|piece| piece.offset.wrapping_sub(origin) as i32);
        let (first, last, len) = (pieces[0], pieces[pieces.len() - 1], pieces.iter().map(|piece| piece.len).sum());
        let all = |holds: fn(&Piece, &Piece) -> bool| pieces.windows(2).all(|pair| holds(&pair[0], &pair[1]));
        let (ascends, descends) = (all(|a, b| a.byte + a.len == b.byte), all(|a, b| b.byte + b.len == a.byte));
        let is_swapped = descends != self.native.big_endian;
        let is_possible = all(|a, b| a.base == b.base && a.offset.wrapping_add(a.len) == b.offset)
            && (ascends || descends)
            && (!is_swapped || pieces.len() == 4 && self.native.byte_swap)
            && self.is_whole(len, first.access.align);
        is_possible.then_some(Whole { first, len, byte: first.byte.min(last.byte), is_swapped })
    }

    /// Lists the shifted narrow loads that `value` is the union of, if it is nothing else and no store follows them.
    fn loaded_pieces(&self, value: Value, pieces: &mut Pieces, depth: u32) -> Option<()> {
        if let Some((a, b)) = self.operands_of(value, Or).filter(|_| depth < 2) {
            return self.loaded_pieces(a, pieces, depth + 1).and_then(|()| self.loaded_pieces(b, pieces, depth + 1));
        }
        let (load, shift) = self.with_constant(value, Shl).unwrap_or((value, 0));
        pieces.push(
            self.piece(load, shift / 8)
                .filter(|piece| shift % 8 == 0 && piece.byte + piece.len <= 4 && load >= self.after_effects)?,
        );
        Some(())
    }

    /// One load for `a | b`, if those are put together from neighbouring bytes.
    pub fn join_loads(&mut self, a: Value, b: Value) -> Option<Value> {
        let mut pieces = Pieces::new();
        self.loaded_pieces(a, &mut pieces, 0)?;
        self.loaded_pieces(b, &mut pieces, 0)?;
        let Whole { first, len, byte, is_swapped } = self.whole(pieces)?;
        let loaded = self.load_word(first.address, first.access, len, Extension::Zero);
        let word = if is_swapped { self.reverse(UnaryOp::ByteSwap, loaded) } else { loaded };
        Some(self.immediate(Shl, word, 8 * byte))
    }

    /// The word that a narrow store takes its bytes from, and the index of the first.
    fn stored_bytes(&self, store: Value) -> (Value, u32) {
        let value = self.args(store)[0];
        let shifted = self.with_constant(value, LShr).filter(|shifted| shifted.1 % 8 == 0);
        shifted.map_or((value, 0), |(word, shift)| (word, shift / 8))
    }

    /// Replaces the narrow store just made and those directly before it with one, if they write neighbouring bytes
    /// of one word, or constants.
    pub fn join_stores(&mut self) {
        for count in (2..=self.narrow_stores.len().min(4)).rev() {
            let stores = &self.narrow_stores[self.narrow_stores.len() - count..];
            let Some(mut pieces) =
                stores.iter().map(|&store| self.piece(store, self.stored_bytes(store).1)).collect::<Option<Pieces>>()
            else {
                continue;
            };
            let (source, bits) = (self.stored_bytes(stores[0]).0, self.constant_bytes(&mut pieces));
            let is_one_word =
                pieces.iter().all(|piece| self.stored_bytes(piece.node).0 == source && piece.byte + piece.len <= 4);
            let Some(Whole { first, len, byte, is_swapped }) =
                self.whole(pieces).filter(|_| bits.is_some() || is_one_word)
            else {
                continue;
            };
            for store in self.narrow_stores.drain(self.narrow_stores.len() - count..) {
                self.nodes[store].op = Op::Poison;
            }
            let word = match bits {
                Some(bits) => self.word(bits),
                None if is_swapped => self.reverse(UnaryOp::ByteSwap, source),
                None => self.immediate(LShr, source, 8 * byte),
            };
            return self.store_word(first.address, first.access, len, word);
        }
    }

    /// If the pieces store constants within four bytes: places them in a word as they lie in memory, and gives it.
    fn constant_bytes(&self, pieces: &mut Pieces) -> Option<u32> {
        let values: SmallVec<[u32; 4]> =
            pieces.iter().map(|piece| self.constant_of(self.args(piece.node)[0])).collect::<Option<_>>()?;
        let (start, len) = (
            pieces.iter().map(|piece| piece.offset as i32).min()? as u32,
            pieces.iter().map(|piece| piece.len).sum::<u32>(),
        );
        if len > 4 || pieces.iter().any(|piece| piece.offset.wrapping_sub(start) > len - piece.len) {
            return None;
        }
        let place = |(piece, value): (&mut Piece, u32)| {
            piece.byte = self.byte_offset(len, piece.offset.wrapping_sub(start), piece.len);
            (value & super::known::low_mask(8 * piece.len)) << (8 * piece.byte)
        };
        Some(pieces.iter_mut().zip(values).map(place).fold(0, |bits, piece| bits | piece))
    }
}
