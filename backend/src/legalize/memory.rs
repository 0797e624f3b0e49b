//! Memory: accesses in pieces that the machine has, block copies and fills, and stack memory.

use smallvec::{SmallVec, smallvec};

use super::draft::{Draft, Words};
use super::integer::{Scalar, word_count};
use super::known::{Known, low_mask};
use crate::ir::BinaryOp::*;
use crate::ir::Extension::{self, Zero};
use crate::ir::{Access, Align, Extent, Narrow, Op, Transfer, Type, Value};

/// The most pieces in which a block is copied or filled without a call.
const INLINE_PIECES: usize = 8;
/// The same for a move, which holds all of its pieces in registers at once.
const INLINE_MOVE_PIECES: usize = 4;

fn narrow(bytes: u32) -> Narrow {
    if bytes == 1 { Narrow::Byte } else { Narrow::Half }
}

impl Draft {
    /// The address and access for what lies `offset` bytes further on.
    pub fn displace(&mut self, address: Value, access: Access, offset: u32) -> (Value, Access) {
        (self.immediate(Add, address, offset), Access { align: access.align.at_offset(offset), ..access })
    }

    /// The better of a stated alignment and what the address's bits show.
    pub fn alignment(&self, address: Value, stated: Align) -> Align {
        stated.max(Align::of(self.known(address).max() | 16))
    }

    /// Whether one instruction moves an integer of that many bytes.
    pub fn is_whole(&self, bytes: u32, align: Align) -> bool {
        match bytes {
            1 => true,
            2 => self.native.unaligned_half || align.bytes() >= 2,
            4 => self.native.unaligned_word || align.bytes() >= 4,
            _ => false,
        }
    }

    fn is_whole_float(&self, ty: Type, align: Align) -> bool {
        align >= if ty == Type::F32 { self.native.f32_align } else { self.native.f64_align }
    }

    /// Where the `len` bytes from the `start`th least significant one lie in an integer of `size` bytes.
    pub fn byte_offset(&self, size: u32, start: u32, len: u32) -> u32 {
        if self.native.big_endian { size - start - len } else { start }
    }

    /// The size of the low part of a word that moves in two, chosen so that the first in memory is the larger.
    fn low_bytes(&self, bytes: u32) -> u32 {
        if self.native.big_endian { bytes / 2 } else { bytes.div_ceil(2) }
    }

    /// Loads one to four bytes and extends them.
    pub fn load_word(&mut self, address: Value, access: Access, bytes: u32, extension: Extension) -> Value {
        if !self.is_whole(bytes, access.align) {
            let split = self.low_bytes(bytes);
            let [low, high] = [(0, split, Zero), (split, bytes - split, extension)].map(|(start, len, extension)| {
                let (address, access) = self.displace(address, access, self.byte_offset(bytes, start, len));
                self.load_word(address, access, len, extension)
            });
            let high = self.immediate(Shl, high, 8 * split);
            return self.binary(Or, high, low);
        }
        if bytes == 4 {
            return self.emit(Op::Load(access), Type::I32, &[address]);
        }
        let extension = if extension == Extension::Any { Zero } else { extension };
        let value = self.emit(Op::LoadNarrow(access, narrow(bytes), extension), Type::I32, &[address]);
        self[value].known = Known::extended(8 * bytes, extension);
        value
    }

    /// Stores the low one to four bytes of a word.
    pub fn store_word(&mut self, address: Value, access: Access, bytes: u32, word: Value) {
        let word = if bytes < 4 { self.demand(word, low_mask(8 * bytes)) } else { word };
        if self.is_whole(bytes, access.align) {
            let op = if bytes == 4 { Op::Store(access) } else { Op::StoreNarrow(access, narrow(bytes)) };
            self.emit(op, Type::Void, &[word, address]);
            return self.join_stores();
        }
        let split = self.low_bytes(bytes);
        for (start, len) in [(0, split), (split, bytes - split)] {
            let piece = self.immediate(LShr, word, 8 * start);
            let (address, access) = self.displace(address, access, self.byte_offset(bytes, start, len));
            self.store_word(address, access, len, piece);
        }
    }

    /// The address, access and size of one word of an integer in memory.
    fn word_place(&mut self, address: Value, access: Access, bits: u32, index: usize) -> (Value, Access, u32) {
        let (size, start) = (bits.div_ceil(8), 4 * index as u32);
        let len = (size - start).min(4);
        let (address, access) = self.displace(address, access, self.byte_offset(size, start, len));
        (address, access, len)
    }

    pub fn load_integer(&mut self, address: Value, access: Access, bits: u32, extension: Extension) -> Words {
        let word = |index| {
            let (address, access, len) = self.word_place(address, access, bits, index);
            self.load_word(address, access, len, extension)
        };
        (0..word_count(bits)).map(word).collect()
    }

    pub fn store_integer(&mut self, address: Value, access: Access, a: &Scalar) {
        let words = self.extended(a, if a.bits.is_multiple_of(8) { Extension::Any } else { Zero });
        for (index, &word) in words.iter().enumerate() {
            let (address, access, len) = self.word_place(address, access, a.bits, index);
            self.store_word(address, access, len, word);
        }
    }

    pub fn load_scalar(&mut self, address: Value, access: Access, ty: Type, extension: Extension) -> Words {
        match ty {
            Type::DoubleDouble => (0..2)
                .map(|index| {
                    let (address, access) = self.displace(address, access, 8 * index);
                    self.load_scalar(address, access, Type::F64, extension)[0]
                })
                .collect(),
            Type::F32 | Type::F64 if self.is_whole_float(ty, access.align) => {
                smallvec![self.emit(Op::Load(access), ty, &[address])]
            }
            Type::F32 | Type::F64 => {
                let words = self.load_integer(address, access, ty.bits(), extension);
                smallvec![self.float_from_bits(&words)]
            }
            _ => self.load_integer(address, access, ty.bits(), extension),
        }
    }

    pub fn store_scalar(&mut self, address: Value, access: Access, a: &Scalar) {
        let ty = self[a.low()].ty;
        if !ty.is_float() {
            return self.store_integer(address, access, a);
        }
        for (offset, &float) in (0..).step_by(8).zip(&a.words) {
            let (address, access) = self.displace(address, access, offset);
            // The words of a constant are immediates, which are cheaper to come by than the float.
            let is_immediate = self.constant_of(float).is_some() && access.is_plain() && access.align >= Align::WORD;
            if self.is_whole_float(ty, access.align) && !is_immediate {
                self.emit(Op::Store(access), Type::Void, &[float, address]);
            } else {
                let words = self.bits_of_float(float);
                self.store_integer(address, access, &Scalar::new(words, ty.bits()));
            }
        }
    }

    /// The offsets and sizes of at most `limit` pieces that cover a block, if there are such.
    fn pieces(&self, size: u32, align: Align, transfer: Transfer, limit: usize, doubles: bool) -> Option<Pieces> {
        let is_whole = |bytes, offset| match bytes {
            8 => doubles && self.native.copy_through_f64 && self.is_whole_float(Type::F64, align.at_offset(offset)),
            _ => self.is_whole(bytes, align.at_offset(offset)),
        };
        let mut pieces = Pieces::new();
        let mut offset = 0;
        while offset < size {
            let left = size - offset;
            // One piece that overlaps the last is better than two or three small ones.
            let whole = left.min(8).next_power_of_two();
            let overlaps = !transfer.volatile && left < whole && whole <= size && is_whole(whole, size - whole);
            let piece = match overlaps {
                true => (size - whole, whole),
                false => (offset, [8, 4, 2, 1].into_iter().find(|&bytes| bytes <= left && is_whole(bytes, offset))?),
            };
            if pieces.len() == limit {
                return None;
            }
            pieces.push(piece);
            offset = piece.0 + piece.1;
        }
        Some(pieces)
    }

    /// `MemCopy`, or if the blocks may overlap `MemMove`.
    pub fn copy(&mut self, transfer: Transfer, may_overlap: bool, [to, from, size]: [Value; 3]) {
        let access = |align| Access { align, volatile: transfer.volatile, ordering: None };
        let (write, read) =
            (access(self.alignment(to, transfer.destination)), access(self.alignment(from, transfer.source)));
        let limit = if may_overlap { INLINE_MOVE_PIECES } else { INLINE_PIECES };
        let align = write.align.min(read.align);
        let Some(pieces) = self.constant_of(size).and_then(|size| self.pieces(size, align, transfer, limit, true))
        else {
            return self.call_block_routine(if may_overlap { "memmove" } else { "memcpy" }, [to, from, size]);
        };
        for group in pieces.chunks(if may_overlap { limit } else { 1 }) {
            let load = |&(offset, bytes): &(u32, u32)| {
                let (address, access) = self.displace(from, read, offset);
                self.load_scalar(
                    address,
                    access,
                    if bytes == 8 { Type::F64 } else { Type::Int(8 * bytes as u16) },
                    Zero,
                )
            };
            let loaded: SmallVec<[Words; INLINE_MOVE_PIECES]> = group.iter().map(load).collect();
            for (&(offset, bytes), words) in group.iter().zip(loaded) {
                let (address, access) = self.displace(to, write, offset);
                self.store_scalar(address, access, &Scalar::new(words, 8 * bytes));
            }
        }
    }

    pub fn fill(&mut self, transfer: Transfer, [to, byte, size]: [Value; 3]) {
        let align = self.alignment(to, transfer.destination);
        let is_zero = self.constant_of(byte) == Some(0);
        let pieces = self.constant_of(size).and_then(|size| self.pieces(size, align, transfer, INLINE_PIECES, is_zero));
        let Some(pieces) = pieces else { return self.call_block_routine("memset", [to, byte, size]) };
        let byte = self.extend(byte, 8, Zero);
        let word = self.immediate(Mul, byte, 0x0101_0101);
        for (offset, bytes) in pieces {
            let (address, access) =
                self.displace(to, Access { align, volatile: transfer.volatile, ordering: None }, offset);
            if bytes == 8 {
                let zero = self.float(Type::F64, 0.0);
                self.emit(Op::Store(access), Type::Void, &[zero, address]);
            } else {
                self.store_word(address, access, bytes, if bytes == 1 { byte } else { word });
            }
        }
    }

    fn call_block_routine(&mut self, name: &'static str, operands: [Value; 3]) {
        self.call_routine(name, &operands.each_ref().map(|word| (Type::I32, std::slice::from_ref(word))), Type::Void);
    }

    /// How many bytes more stack memory needs so that an address with this alignment lies in it.
    fn slack(&self, align: Align) -> u32 {
        align.bytes().saturating_sub(self.native.stack_align.bytes())
    }

    /// The first address with that alignment in fresh stack memory. The frame itself is never realigned.
    fn align_stack_memory(&mut self, memory: Value, align: Align) -> Value {
        self[memory].known = Known::aligned(align.min(self.native.stack_align).bytes());
        let raised = self.immediate(Add, memory, self.slack(align));
        self.immediate(And, raised, align.bytes().wrapping_neg())
    }

    pub fn allocate(&mut self, Extent { size, align }: Extent) -> Value {
        let extent = Extent { size: size.saturating_add(self.slack(align)), align: align.min(self.native.stack_align) };
        let memory = self.emit(Op::Alloca(extent), Type::I32, &[]);
        self.align_stack_memory(memory, align)
    }

    pub fn allocate_dynamic(&mut self, size: Value, align: Align) -> Value {
        let unit = self.native.stack_align;
        let padded = self.immediate(Add, size, self.slack(align) + unit.bytes() - 1);
        let size = self.immediate(And, padded, unit.bytes().wrapping_neg());
        let memory = self.emit(Op::DynamicAlloca(align.min(unit)), Type::I32, &[size]);
        self.align_stack_memory(memory, align)
    }
}

/// The offset and size of each piece of a block.
type Pieces = SmallVec<[(u32, u32); INLINE_PIECES]>;
