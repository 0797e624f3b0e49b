//! What an encoder or a printer makes of one function.

use super::Annotations;
use crate::ir::{Align, Block, Label, Symbol, TableId};

/// Something whose address an instruction needs. Labels, pool entries and tables are those of the function at hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Referent {
    /// A function, variable or alias of the module.
    Symbol(Symbol),
    /// A support routine: the module's symbol of that name if it has one, else an undefined symbol.
    Routine(&'static str),
    /// A block whose address is taken.
    Label(Label),
    /// A constant, by its index in [`FunctionData::pool`].
    Pool(u32),
    /// A jump table.
    Table(TableId),
    /// The function's own first byte, which no other definition can replace. Assembly names a block instead.
    Start,
}

/// A field of an instruction that the linker fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Bytes from the start of the function.
    pub offset: u32,
    /// The `r_type`.
    pub kind: u32,
    /// Whose address it takes.
    pub referent: Referent,
    /// What is added to the address. Without explicit addends, the encoder also puts it in the instruction.
    pub addend: i32,
}

/// Machine code with its relocations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code {
    /// The instructions. They reach the object unchanged.
    pub bytes: Vec<u8>,
    /// The relocations.
    pub relocations: Vec<Relocation>,
    /// The offsets of the words that are data.
    pub literals: Vec<u32>,
    /// The offset of the [anchor](super::Names::anchor), once the encoder has passed it.
    pub anchor: Option<u32>,
}

impl Code {
    /// Where the next byte goes.
    #[inline]
    pub fn offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// Appends a byte.
    #[inline]
    pub fn u8(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    /// Appends a little-endian halfword.
    #[inline]
    pub fn u16_le(&mut self, half: u16) {
        self.bytes.extend_from_slice(&half.to_le_bytes());
    }

    /// Appends a little-endian word.
    #[inline]
    pub fn u32_le(&mut self, word: u32) {
        self.bytes.extend_from_slice(&word.to_le_bytes());
    }

    /// Appends a big-endian word.
    #[inline]
    pub fn u32_be(&mut self, word: u32) {
        self.u32_le(word.swap_bytes());
    }

    /// Records a relocation of the field that is appended next.
    #[inline]
    pub fn relocate(&mut self, kind: u32, referent: Referent, addend: i32) {
        self.relocate_at(self.offset(), kind, referent, addend);
    }

    /// Records a relocation of the field at `offset`.
    #[inline]
    pub fn relocate_at(&mut self, offset: u32, kind: u32, referent: Referent, addend: i32) {
        self.relocations.push(Relocation { offset, kind, referent, addend });
    }
}

/// A constant that a function loads from memory, aligned to its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PoolEntry {
    bytes: [u8; 16],
    align: Align,
}

impl PoolEntry {
    /// Up to 16 bytes in memory order, padded with zeros to a power of two.
    pub fn new(content: &[u8]) -> PoolEntry {
        let mut bytes = [0; 16];
        bytes[..content.len()].copy_from_slice(content);
        PoolEntry { bytes, align: Align::of(content.len().next_power_of_two() as u32) }
    }

    /// The low `size` bytes of a number, in the given byte order.
    pub fn from_bits(bits: u128, size: usize, big_endian: bool) -> PoolEntry {
        if big_endian {
            PoolEntry::new(&bits.to_be_bytes()[16 - size..])
        } else {
            PoolEntry::new(&bits.to_le_bytes()[..size])
        }
    }

    /// Its bytes in memory order.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.align.bytes() as usize]
    }

    /// Its alignment, which is also its size.
    pub fn align(&self) -> Align {
        self.align
    }
}

/// What a function's [referents](Referent) stand for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionData {
    /// Its constants.
    pub pool: Vec<PoolEntry>,
    /// The targets of each jump table.
    pub tables: Vec<Vec<Block>>,
    /// The block of each label.
    pub labels: Vec<Block>,
    /// Its entries in the unwind and line tables.
    pub annotations: Annotations,
}

impl FunctionData {
    /// A label's address, as a block and the bytes from there. The entry's labels differ by their numbers.
    pub fn place(&self, label: Label) -> (Block, u32) {
        let block = self.labels[label.as_u32() as usize];
        (block, if block == Block::ENTRY { label.as_u32() } else { 0 })
    }
}

/// A function as bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodedFunction {
    /// Which function it is.
    pub symbol: Symbol,
    /// Its instructions.
    pub code: Code,
    /// Where each block starts, by block number.
    pub block_offsets: Vec<u32>,
    /// Its constants, tables and labels.
    pub data: FunctionData,
}

/// A function as text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PrintedFunction {
    /// Which function it is.
    pub symbol: Symbol,
    /// Whole lines: its instructions, and a [label](super::Names::block) for each block that is referred to.
    pub text: String,
    /// The symbols that its instructions name.
    pub symbols: Vec<Symbol>,
    /// Its constants, tables and labels.
    pub data: FunctionData,
}
