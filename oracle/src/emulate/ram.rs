//! The emulated address space. The oracle owns the bytes and Unicorn maps them, so reaching them costs no call.
//!
//! Everything lies below 2 GiB, where MIPS does not translate, and far from both ends of that range. Pages that are
//! never touched are never committed.

use std::ops::Range;
use std::sync::LazyLock;

use unicorn_engine::{Prot, Unicorn, uc_error};

use crate::invocation::{ARENA_SIZE, ARENA_START};
use crate::scatter::mix;
use crate::value::bytes::{read_number, write_number};
use crate::verdict::{Outcome, Reason};

/// One trap for each function outside the object, each [`STUB_SIZE`] bytes.
pub const STUBS: Range<u32> = 0x0100_0000..0x0101_0000;
pub const STUB_SIZE: u32 = 8;
/// Where in a stub a call through the PLT arrives, which must have the table's address in the register for it.
pub const PLT_OFFSET: u32 = 4;
/// Code and constants.
pub const CODE: Range<u32> = STUBS.end..0x0280_0000;
pub const ARENA: Range<u32> = ARENA_START..ARENA_START + ARENA_SIZE;
/// The thread control block, around [`THREAD_POINTER`].
const THREAD: Range<u32> = 0x0900_0000..0x0901_0000;
pub const THREAD_POINTER: u32 = 0x0900_8000;
/// The word that canaries hold, where glibc has it on ia32.
pub const STACK_GUARD: u32 = THREAD_POINTER + 20;
/// Variables, and after them the heap.
pub const DATA: Range<u32> = 0x1000_0000..0x2000_0000;
pub const STACK: Range<u32> = 0x6800_0000..0x7000_0000;

const JUNK_PERIOD: usize = 4096;

static JUNK: LazyLock<Vec<u8>> =
    LazyLock::new(|| (0..JUNK_PERIOD as u64 / 8).flat_map(|index| mix(0x57ac4, index).to_le_bytes()).collect());

/// The junk that belongs at a range of addresses, in pieces.
fn junk(range: Range<u32>) -> impl Iterator<Item = &'static [u8]> {
    let (mut start, end) = (range.start as usize, range.end as usize);
    std::iter::from_fn(move || {
        let piece = &JUNK[start % JUNK_PERIOD..];
        let piece = &piece[..piece.len().min(end.saturating_sub(start))];
        start += piece.len();
        (!piece.is_empty()).then_some(piece)
    })
}

struct Area {
    start: u32,
    bytes: Vec<u8>,
    protection: Prot,
}

pub struct Ram {
    areas: [Area; 5],
    big_endian: bool,
    /// The stack holds junk from here up, except where the last run has been.
    junk_start: u32,
    /// The lowest address that the last run was expected to reach.
    used_start: u32,
}

impl Ram {
    pub fn new(big_endian: bool) -> Ram {
        let area = |range: Range<u32>, more| Area {
            start: range.start,
            bytes: vec![0; range.len()],
            protection: Prot::READ | more,
        };
        let [stack, data, arena, thread] = [STACK, DATA, ARENA, THREAD].map(|range| area(range, Prot::WRITE));
        let areas = [stack, data, arena, area(STUBS.start..CODE.end, Prot::EXEC), thread];
        Ram { areas, big_endian, junk_start: STACK.end, used_start: STACK.end }
    }

    /// Makes this the memory of an engine.
    ///
    /// # Safety
    ///
    /// The engine must not run after `self` is dropped, or while a slice of `self` is in use.
    pub unsafe fn map<D>(&mut self, engine: &mut Unicorn<D>) -> Result<(), uc_error> {
        self.areas.iter_mut().try_for_each(|area| {
            let (size, bytes) = (area.bytes.len() as u64, area.bytes.as_mut_ptr());
            // SAFETY: an area is never resized, and the caller keeps it alive.
            unsafe { engine.mem_map_ptr(area.start.into(), size, area.protection, bytes.cast()) }
        })
    }

    fn locate(&self, address: u32, size: u32, protection: Prot) -> Outcome<(usize, Range<usize>)> {
        let within = |(index, area): (usize, &Area)| {
            let offset = address.checked_sub(area.start)? as usize;
            let range = offset..offset + size as usize;
            (range.end <= area.bytes.len() && area.protection & protection == protection).then_some((index, range))
        };
        let found = if size == 0 { Some((0, 0..0)) } else { self.areas.iter().enumerate().find_map(within) };
        found.ok_or_else(|| Reason::UndefinedBehaviour.because(format!("bad access to {size} bytes at {address:#x}")))
    }

    pub fn bytes(&self, address: u32, size: u32) -> Outcome<&[u8]> {
        self.locate(address, size, Prot::READ).map(|(area, range)| &self.areas[area].bytes[range])
    }

    /// Bytes that the program may write.
    pub fn bytes_mut(&mut self, address: u32, size: u32) -> Outcome<&mut [u8]> {
        self.locate(address, size, Prot::WRITE).map(|(area, range)| &mut self.areas[area].bytes[range])
    }

    /// Bytes for the loader to write, whatever their protection.
    pub fn image_mut(&mut self, address: u32, size: u32) -> Outcome<&mut [u8]> {
        self.locate(address, size, Prot::READ).map(|(area, range)| &mut self.areas[area].bytes[range])
    }

    pub fn load(&self, address: u32, size: u32) -> Outcome<u64> {
        Ok(read_number(self.bytes(address, size)?, self.big_endian))
    }

    pub fn store(&mut self, address: u32, size: u32, value: u64) -> Outcome<()> {
        let big_endian = self.big_endian;
        self.bytes_mut(address, size).map(|bytes| write_number(bytes, big_endian, value))
    }

    /// Stores a number for the loader.
    pub fn patch(&mut self, address: u32, size: u32, value: u32) -> Outcome<()> {
        let big_endian = self.big_endian;
        self.image_mut(address, size).map(|bytes| write_number(bytes, big_endian, value.into()))
    }

    pub fn copy(&mut self, destination: u32, source: u32, size: u32) -> Outcome<()> {
        let bytes = smallvec::SmallVec::<[u8; 256]>::from_slice(self.bytes(source, size)?);
        self.bytes_mut(destination, size).map(|to| to.copy_from_slice(&bytes))
    }

    pub fn fill_with_junk(&mut self, range: Range<u32>) -> Outcome<()> {
        let mut rest = self.bytes_mut(range.start, range.len() as u32)?;
        for piece in junk(range) {
            let (filled, after) = rest.split_at_mut(piece.len());
            filled.copy_from_slice(piece);
            rest = after;
        }
        Ok(())
    }

    /// The first address in a range that no longer holds its junk.
    pub fn first_change(&self, range: Range<u32>) -> Option<u32> {
        let mut address = range.start;
        for piece in junk(range) {
            let bytes = self.bytes(address, piece.len() as u32).ok()?;
            if bytes != piece {
                return bytes.iter().zip(piece).position(|(a, b)| a != b).map(|at| address + at as u32);
            }
            address += piece.len() as u32;
        }
        None
    }

    /// Fills the stack with junk for a run that needs `depth` bytes, at a cost that depends only on this run's depth
    /// and the last one's.
    pub fn refresh_stack(&mut self, depth: u32) -> Outcome<()> {
        const STRIDE: u32 = 1024;
        const SPARE: u32 = 64 << 10;
        let mut start = self.used_start;
        while start >= self.junk_start + STRIDE && self.first_change(start - STRIDE..start).is_some() {
            start -= STRIDE;
        }
        self.fill_with_junk(start..STACK.end)?;
        self.used_start = STACK.end - depth.min(STACK.len() as u32 - SPARE);
        let junk_start = self.junk_start.min(self.used_start - SPARE);
        self.fill_with_junk(junk_start..self.junk_start)?;
        self.junk_start = junk_start;
        Ok(())
    }
}
