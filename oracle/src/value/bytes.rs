//! The content of a piece of memory, with all that a [`Cell`] knows of each byte.

use std::ops::Range;

use affirm_backend::ir::Type;

use super::arithmetic::check_width;
use super::cell::{Cell, Cells, Origin, PLAIN, POISON, cell_widths, lane_cells, lane_count, low_bits, poison_cells};
use super::integer::{Int, Wide};
use crate::verdict::Outcome;

/// The origin of the word that a byte was stored from, times four, plus the byte's place in that word.
type Tag = i32;

/// The unsigned number that up to eight bytes hold.
#[inline(always)]
pub fn read_number(bytes: &[u8], big_endian: bool) -> u64 {
    let little = match *bytes {
        [a] => return a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)),
    };
    if big_endian { little.swap_bytes() >> (64 - 8 * bytes.len()) } else { little }
}

/// Fills up to eight bytes with the low bytes of a number.
#[inline(always)]
pub fn write_number(bytes: &mut [u8], big_endian: bool, number: u64) {
    let little = if big_endian { number.swap_bytes() >> (64 - 8 * bytes.len()) } else { number }.to_le_bytes();
    match bytes.len() {
        1 => bytes[0] = little[0],
        2 => bytes.copy_from_slice(&little[..2]),
        4 => bytes.copy_from_slice(&little[..4]),
        size => bytes.copy_from_slice(&little[..size]),
    }
}

/// Bytes in one byte order.
#[derive(Clone, Debug, Default)]
pub struct Bytes {
    pub data: Vec<u8>,
    pub unknown: Vec<u8>,
    /// Reaches only as far as the last byte that ever had a tag, so plain data pays nothing.
    tags: Vec<Tag>,
    big_endian: bool,
}

impl Bytes {
    pub fn new(big_endian: bool) -> Bytes {
        Bytes { big_endian, ..Bytes::default() }
    }

    /// Becomes `size` bytes that are zero but for the `unknown` bits of each.
    pub fn reset(&mut self, size: usize, unknown: u8) {
        self.tags.clear();
        for (bytes, value) in [(&mut self.data, 0), (&mut self.unknown, unknown)] {
            bytes.clear();
            bytes.resize(size, value);
        }
    }

    /// Reads up to eight bytes.
    #[inline(always)]
    pub fn read(&self, offset: usize, size: usize) -> Cell {
        let range = offset..offset + size;
        let bits = read_number(&self.data[range.clone()], self.big_endian);
        let cell = Cell::partial(bits, read_number(&self.unknown[range], self.big_endian));
        if offset < self.tags.len() { self.with_origins(cell, offset, size) } else { cell }
    }

    #[inline]
    fn with_origins(&self, cell: Cell, offset: usize, size: usize) -> Cell {
        let tags = &self.tags[offset..self.tags.len().min(offset + size)];
        if cell.unknown != 0 && tags.iter().any(|tag| tag >> 2 == POISON) {
            return Cell::POISON;
        }
        let origin = |start: usize| match tags.get(start..start + 4) {
            Some(&[a, b, c, d]) if a & 3 == 0 && [b, c, d] == [a + 1, a + 2, a + 3] => a >> 2,
            _ => PLAIN,
        };
        let origins = match size {
            4 => [origin(0), PLAIN],
            8 if self.big_endian => [origin(4), origin(0)],
            8 => [origin(0), origin(4)],
            _ => [PLAIN; 2],
        };
        Cell { origins, ..cell }
    }

    /// Writes up to eight bytes.
    #[inline(always)]
    pub fn write(&mut self, offset: usize, size: usize, cell: Cell) {
        let range = offset..offset + size;
        write_number(&mut self.data[range.clone()], self.big_endian, cell.bits);
        write_number(&mut self.unknown[range.clone()], self.big_endian, cell.unknown);
        if !cell.is_plain() || offset < self.tags.len() {
            self.write_origins(range, cell.origins);
        }
    }

    fn write_origins(&mut self, range: Range<usize>, [low, high]: [Origin; 2]) {
        let origins = match range.len() {
            8 if self.big_endian => [high, low],
            4 | 8 => [low, high],
            _ if low == POISON => [POISON; 2],
            _ => [PLAIN; 2],
        };
        for (place, tag) in self.tags_mut(range).iter_mut().enumerate() {
            *tag = origins[place / 4] << 2 | (place % 4) as Tag;
        }
    }

    fn tags_mut(&mut self, range: Range<usize>) -> &mut [Tag] {
        if self.tags.len() < range.end {
            self.tags.resize(range.end, PLAIN);
        }
        &mut self.tags[range]
    }

    fn tags_within(&self, range: Range<usize>) -> Range<usize> {
        range.start.min(self.tags.len())..range.end.min(self.tags.len())
    }

    pub fn fill(&mut self, range: Range<usize>, byte: Cell) {
        self.data[range.clone()].fill(byte.bits as u8);
        self.unknown[range.clone()].fill(byte.unknown as u8);
        if byte.is_poison() {
            self.tags_mut(range).fill(POISON << 2);
        } else {
            let tagged = self.tags_within(range);
            self.tags[tagged].fill(PLAIN);
        }
    }

    /// Copies a range of `source` to `offset`.
    pub fn copy_from(&mut self, offset: usize, source: &Bytes, from: Range<usize>) {
        let range = offset..offset + from.len();
        self.data[range.clone()].copy_from_slice(&source.data[from.clone()]);
        self.unknown[range.clone()].copy_from_slice(&source.unknown[from.clone()]);
        let stale = self.tags_within(range);
        self.tags[stale].fill(PLAIN);
        let tags = &source.tags[source.tags_within(from)];
        if !tags.is_empty() {
            self.tags_mut(offset..offset + tags.len()).copy_from_slice(tags);
        }
    }

    /// The offset and size of each cell of a scalar at `offset`, with the cell's width.
    fn places(&self, offset: usize, ty: Type) -> impl Iterator<Item = (usize, usize, u32)> + use<> {
        // The major double of a `ppc_fp128` is its first cell, and comes first in memory.
        let is_reversed = self.big_endian && ty != Type::DoubleDouble;
        cell_widths(ty).enumerate().map(move |(index, width)| {
            let size = width.div_ceil(8) as usize;
            let start = if is_reversed { stored_size(ty) as usize - 8 * index - size } else { 8 * index };
            (offset + start, size, width)
        })
    }

    /// Reads a scalar or vector.
    pub fn read_value(&self, offset: usize, ty: Type) -> Outcome<Cells> {
        let (lane, count) = (ty.scalar(), lane_count(ty));
        if count == 1 || lane.bits().is_multiple_of(8) {
            let size = stored_size(lane) as usize;
            return Ok((0..count).flat_map(|index| self.read_scalar(offset + index * size, lane)).collect());
        }
        check_width(ty.bits())?;
        let packed = self.read_scalar(offset, Type::Int(ty.bits() as u16));
        let unpack = |index| match packed[0].is_poison() {
            true => poison_cells(lane),
            false => Int::from_cells(&packed).moved(|bits| bits >> self.lane_shift(ty, index)).to_cells(lane.bits()),
        };
        Ok((0..count).flat_map(unpack).collect())
    }

    fn read_scalar(&self, offset: usize, ty: Type) -> Cells {
        let read = |(offset, size, width)| without_padding(self.read(offset, size), width);
        let cells: Cells = self.places(offset, ty).map(read).collect();
        if cells.iter().any(|cell| cell.is_poison()) { poison_cells(ty) } else { cells }
    }

    /// Writes a scalar or vector.
    pub fn write_value(&mut self, offset: usize, ty: Type, cells: &[Cell]) -> Outcome<()> {
        let lane = ty.scalar();
        let lanes = cells.chunks(lane_cells(ty)).enumerate();
        if lane_count(ty) == 1 || lane.bits().is_multiple_of(8) {
            lanes
                .for_each(|(index, cells)| self.write_scalar(offset + index * stored_size(lane) as usize, lane, cells));
            return Ok(());
        }
        check_width(ty.bits())?;
        let packed = lanes.fold(Int::known(Wide::ZERO), |packed, (index, cells)| {
            let lane = Int::from_cells(cells).moved(|bits| bits << self.lane_shift(ty, index));
            Int { bits: packed.bits | lane.bits, unknown: packed.unknown | lane.unknown }
        });
        let whole = Type::Int(ty.bits() as u16);
        let is_poison = cells.iter().any(|cell| cell.is_poison());
        self.write_scalar(offset, whole, &if is_poison { poison_cells(whole) } else { packed.to_cells(ty.bits()) });
        Ok(())
    }

    fn write_scalar(&mut self, offset: usize, ty: Type, cells: &[Cell]) {
        for ((offset, size, width), &cell) in self.places(offset, ty).zip(cells) {
            self.write(offset, size, Cell { unknown: cell.unknown | !low_bits(width), ..cell });
        }
    }

    /// Where a lane stands in the integer that a vector of lanes other than whole bytes is stored as.
    fn lane_shift(&self, ty: Type, index: usize) -> u32 {
        ty.scalar().bits() * if self.big_endian { lane_count(ty) - 1 - index } else { index } as u32
    }
}

/// The bytes that a scalar or vector takes in memory.
pub fn stored_size(ty: Type) -> u32 {
    ty.bits().div_ceil(8)
}

/// An integer that ends within a byte is defined only if a store of the same type wrote it, and compilers rely on
/// such a store to pad with zeros.
fn without_padding(cell: Cell, width: u32) -> Cell {
    if cell.bits & !cell.unknown & !low_bits(width) == 0 { cell.truncated(width) } else { Cell::POISON }
}
