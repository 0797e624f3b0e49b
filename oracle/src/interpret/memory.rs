//! The interpreter's memory: separate objects, each reached only through addresses that stem from it.

use std::ops::Range;

use affirm_backend::ir::{Align, Label, Symbol};

use crate::value::bytes::Bytes;
use crate::value::cell::{Cell, FIRST_OBJECT, Origin, PLAIN, low_bits};
use crate::verdict::{Inconclusive, Outcome, Reason};

/// An origin holds an object's index in its low bits. The bits above count how often the index has been reused, so
/// that a dangling address is recognised.
const INDEX_BITS: u32 = 20;
const ORIGIN_BITS: u32 = 29;

/// What an object is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Free,
    Variable,
    Constant,
    Stack,
    Heap,
    Function(Symbol),
    Label(Symbol, Label),
    /// A label of the entry block, which legal IR compares. No other has its address.
    Tag,
    Routine(&'static str),
    /// Not an object, but the distance between two: added to an address in `base`, it gives one like `target`.
    Difference {
        target: Cell,
        base: Origin,
    },
}

#[derive(Clone, Debug)]
pub struct Object {
    pub kind: Kind,
    /// The address of its first byte.
    pub address: Cell,
    pub bytes: Bytes,
    /// Covers the bytes that this run has written.
    pub written: Range<usize>,
    /// Whether it may share its address with another object of the same content.
    pub is_mergeable: bool,
}

impl Object {
    pub fn size(&self) -> u32 {
        self.bytes.data.len() as u32
    }

    #[inline(always)]
    pub fn offset_of(&self, address: Cell) -> u32 {
        address.bits.wrapping_sub(self.address.bits) as u32
    }
}

#[derive(Debug)]
pub struct Memory {
    objects: Vec<Object>,
    /// The first content of the objects that outlive a run, which come first in `objects`.
    initial: Vec<Bytes>,
    free: Vec<usize>,
    /// Holds the bytes of a copy on their way.
    buffer: Bytes,
    /// The bytes that stack and heap may still grow by.
    available: u64,
    big_endian: bool,
}

#[inline(always)]
fn index_of(origin: Origin) -> usize {
    origin as usize & low_bits(INDEX_BITS) as usize
}

fn undefined(what: &str) -> Box<Inconclusive> {
    Reason::UndefinedBehaviour.because(what)
}

impl Memory {
    pub fn new(big_endian: bool) -> Memory {
        let buffer = Bytes::new(big_endian);
        let mut memory =
            Memory { objects: Vec::new(), initial: Vec::new(), free: Vec::new(), buffer, available: 0, big_endian };
        (0..FIRST_OBJECT).for_each(|_| _ = memory.push(Kind::Free));
        memory
    }

    fn push(&mut self, kind: Kind) -> usize {
        let index = self.objects.len();
        let address = Cell { origins: [index as Origin, PLAIN], ..Cell::unknown(32) };
        self.objects.push(Object {
            kind,
            address,
            bytes: Bytes::new(self.big_endian),
            written: 0..0,
            is_mergeable: false,
        });
        index
    }

    /// Adds a zeroed object that outlives every run, at `address` if that is known.
    pub fn define(&mut self, kind: Kind, size: u32, align: Align, address: Option<u32>) -> &mut Object {
        let index = self.push(kind);
        let object = &mut self.objects[index];
        object.bytes.reset(size as usize, 0);
        object.address.bits = address.unwrap_or(0).into();
        object.address.unknown = if address.is_some() { 0 } else { align.bytes().wrapping_neg().into() };
        object
    }

    /// Makes the present content the one that every run starts from.
    pub fn seal(&mut self) {
        let content =
            |object: &Object| if object.kind == Kind::Variable { object.bytes.clone() } else { Bytes::default() };
        self.initial = self.objects.iter().map(content).collect();
    }

    /// Undoes the last run, and allows the next one `limit` bytes of stack and heap.
    pub fn restart(&mut self, limit: u32) {
        for (object, initial) in
            self.objects.iter_mut().zip(&self.initial).filter(|(object, _)| !object.written.is_empty())
        {
            let written = std::mem::take(&mut object.written);
            object.bytes.copy_from(written.start, initial, written);
        }
        self.free.clear();
        self.free.extend((self.initial.len()..self.objects.len()).rev());
        self.objects[self.initial.len()..].iter_mut().for_each(|object| object.kind = Kind::Free);
        self.available = limit.into();
    }

    /// Counts bytes against the limit.
    pub fn reserve(&mut self, size: u32) -> Outcome<()> {
        let left = self.available.checked_sub(size.into());
        self.available = left.ok_or_else(|| Reason::OutOfMemory.because("stack and heap outgrow the limit"))?;
        Ok(())
    }

    pub fn unreserve(&mut self, size: u32) {
        self.available += u64::from(size);
    }

    /// Makes an uninitialised object and returns its address.
    pub fn allocate(&mut self, kind: Kind, size: u32, align: Align) -> Outcome<Cell> {
        self.reserve(size)?;
        let index = self.free.pop().unwrap_or_else(|| self.push(kind));
        if index >> INDEX_BITS != 0 {
            return Err(Reason::OutOfMemory.because("too many objects are live at once"));
        }
        let object = &mut self.objects[index];
        let origin = (object.address.origins[0] + (1 << INDEX_BITS)) & low_bits(ORIGIN_BITS) as Origin;
        object.kind = kind;
        object.address = Cell { bits: 0, unknown: align.bytes().wrapping_neg().into(), origins: [origin, PLAIN] };
        object.bytes.reset(size as usize, u8::MAX);
        Ok(object.address)
    }

    /// Ends the life of the object of that kind that starts at `address`, and returns its size.
    pub fn release(&mut self, kind: Kind, address: Cell) -> Outcome<u32> {
        let object = self.object(address).filter(|object| object.kind == kind && object.address == address);
        let size = object.ok_or_else(|| undefined("freeing what is not allocated"))?.size();
        let index = index_of(address.origins[0]);
        self.objects[index].kind = Kind::Free;
        self.free.push(index);
        self.unreserve(size);
        Ok(size)
    }

    #[inline(always)]
    fn index(&self, address: Cell) -> Option<usize> {
        let index = index_of(address.origins[0]);
        let object = self.objects.get(index)?;
        (object.address.origins[0] == address.origins[0] && !matches!(object.kind, Kind::Free)).then_some(index)
    }

    /// The live object that an address stems from.
    #[inline]
    pub fn object(&self, address: Cell) -> Option<&Object> {
        self.index(address).map(|index| &self.objects[index])
    }

    /// The content of an object, to initialise it.
    pub fn content_mut(&mut self, address: Cell) -> &mut Bytes {
        &mut self.objects[index_of(address.origins[0])].bytes
    }

    /// The object that an address in use points into: the one that it stems from, else the one known to lie there.
    #[inline(always)]
    pub fn target(&self, address: Cell) -> Outcome<&Object> {
        Ok(&self.objects[self.target_index(address)?])
    }

    #[inline(always)]
    fn target_index(&self, address: Cell) -> Outcome<usize> {
        match self.index(address) {
            Some(index) => Ok(index),
            None => self.search(address),
        }
    }

    #[cold]
    fn search(&self, address: Cell) -> Outcome<usize> {
        if address.origins[0] >= FIRST_OBJECT {
            return Err(undefined("use of memory whose life has ended"));
        }
        address.require("an address")?;
        let holds = |object: &Object| object.address.unknown == 0 && object.offset_of(address) < object.size().max(1);
        self.objects.iter().position(holds).ok_or_else(|| undefined("use of an address that points at no object"))
    }

    /// Whether two addresses are sure to differ because they lie within different objects.
    pub fn are_distinct(&self, a: Cell, b: Cell) -> bool {
        let within = |address| {
            self.object(address).filter(|object| match object.kind {
                Kind::Function(_) => object.offset_of(address) == 0,
                _ => object.offset_of(address) < object.size(),
            })
        };
        within(a).zip(within(b)).is_some_and(|(a, b)| a.address != b.address && !(a.is_mergeable && b.is_mergeable))
    }

    #[inline(always)]
    fn locate(&self, address: Cell, size: u32, align: Align) -> Outcome<(usize, usize)> {
        let index = self.target_index(address)?;
        let object = &self.objects[index];
        let offset = object.offset_of(address) as usize;
        if offset + size as usize > object.bytes.data.len() {
            return Err(undefined("access out of bounds"));
        }
        if (address.bits | address.unknown) & u64::from(align.bytes() - 1) != 0 {
            return Err(undefined("access that claims more alignment than its address has"));
        }
        Ok((index, offset))
    }

    /// The bytes that hold `size` readable ones at `address`, and the offset of those.
    #[inline(always)]
    pub fn readable(&self, address: Cell, size: u32, align: Align) -> Outcome<(&Bytes, usize)> {
        let (index, offset) = self.locate(address, size, align)?;
        Ok((&self.objects[index].bytes, offset))
    }

    /// The bytes that hold `size` writable ones at `address`, and the offset of those.
    #[inline(always)]
    pub fn writable(&mut self, address: Cell, size: u32, align: Align) -> Outcome<(&mut Bytes, usize)> {
        let (index, offset) = self.locate(address, size, align)?;
        let object = &mut self.objects[index];
        match object.kind {
            Kind::Stack | Kind::Heap => {}
            Kind::Variable => {
                let start = if object.written.end == 0 { offset } else { object.written.start.min(offset) };
                object.written = start..object.written.end.max(offset + size as usize);
            }
            _ => return Err(undefined("store to a constant")),
        }
        Ok((&mut object.bytes, offset))
    }

    /// Loads up to eight bytes.
    #[inline(always)]
    pub fn load(&self, address: Cell, size: u32, align: Align) -> Outcome<Cell> {
        let (bytes, offset) = self.readable(address, size, align)?;
        Ok(bytes.read(offset, size as usize))
    }

    /// Stores up to eight bytes.
    #[inline(always)]
    pub fn store(&mut self, address: Cell, size: u32, align: Align, value: Cell) -> Outcome<()> {
        let (bytes, offset) = self.writable(address, size, align)?;
        bytes.write(offset, size as usize, value);
        Ok(())
    }

    /// Copies bytes as `memmove` does. Each address comes with the alignment that is claimed for it.
    pub fn copy(&mut self, destination: (Cell, Align), source: (Cell, Align), size: u32) -> Outcome<()> {
        if size == 0 {
            return Ok(());
        }
        let (index, from) = self.locate(source.0, size, source.1)?;
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.reset(size as usize, 0);
        buffer.copy_from(0, &self.objects[index].bytes, from..from + size as usize);
        let (bytes, offset) = self.writable(destination.0, size, destination.1)?;
        bytes.copy_from(offset, &buffer, 0..size as usize);
        self.buffer = buffer;
        Ok(())
    }

    pub fn fill(&mut self, address: Cell, align: Align, byte: Cell, size: u32) -> Outcome<()> {
        if size != 0 {
            let (bytes, offset) = self.writable(address, size, align)?;
            bytes.fill(offset..offset + size as usize, byte);
        }
        Ok(())
    }
}
