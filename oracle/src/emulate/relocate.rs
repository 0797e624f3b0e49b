//! Applies the relocations of static and position-independent code, and of the four models of thread-local data.
//!
//! The object's block of thread-local data counts as starting at the thread pointer. An entry for `__tls_get_addr`
//! holds the complement of an address, so that it serves no other relocation by chance.

use std::ops::Range;

use affirm_backend::ir::Arch;
use object::read::elf::ElfFile32;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SymbolIndex, elf};
use rustc_hash::FxHashMap;

use super::Stop;
use super::load::{Section, malformed};
use super::ram::{PLT_OFFSET, Ram, STUBS, THREAD_POINTER};
use crate::verdict::Reason;

/// `R_MIPS_PC32`, a GNU extension.
const MIPS_PC32: elf::RelocationType = elf::RelocationType(248);

#[derive(Clone, Copy)]
struct Relocation {
    kind: elf::RelocationType,
    place: u32,
    symbol: SymbolIndex,
    /// The explicit addend, on machines that have one.
    addend: u32,
}

/// What to write at a relocation's place.
enum Patch {
    Nothing,
    /// The bits of the word under this mask.
    Word(u32, u32),
    Half(u32),
}

const WHOLE: u32 = u32::MAX;

fn signed(bits: u32, width: u32) -> u32 {
    ((bits << (32 - width)) as i32 >> (32 - width)) as u32
}

fn fitting(value: u32, width: u32) -> Result<u32, Stop> {
    if signed(value, width) == value { Ok(value) } else { Err(malformed("a relocation is out of range")) }
}

/// The upper half that goes with a sign-extended lower half.
fn high_adjusted(value: u32) -> u32 {
    value.wrapping_add(0x8000) >> 16
}

fn unsupported(relocation: Relocation) -> Stop {
    Reason::Unsupported.because(format!("relocation type {}", relocation.kind.0)).into()
}

pub struct Linker<'a> {
    arch: Arch,
    file: &'a ElfFile32<'a, Endianness>,
    /// By symbol index.
    addresses: &'a [u32],
    /// The global offset table, and the address of its entry for each value.
    table: Range<u32>,
    entries: FxHashMap<u32, u32>,
    global_pointer: u32,
}

impl<'a> Linker<'a> {
    pub fn new(
        arch: Arch,
        file: &'a ElfFile32<'a, Endianness>,
        addresses: &'a [u32],
        table: Range<u32>,
        global_pointer: u32,
    ) -> Linker<'a> {
        Linker { arch, file, addresses, table, entries: FxHashMap::default(), global_pointer }
    }

    /// Relocates a section that lies at `start`.
    pub fn relocate(&mut self, ram: &mut Ram, section: &Section, start: u32) -> Result<(), Stop> {
        let read = |(offset, relocation): (u64, object::Relocation)| {
            let symbol = if let RelocationTarget::Symbol(index) = relocation.target() { index } else { SymbolIndex(0) };
            match relocation.flags() {
                RelocationFlags::Elf { r_type: kind } if offset < section.size() && symbol.0 < self.addresses.len() => {
                    Ok(Relocation { kind, place: start + offset as u32, symbol, addend: relocation.addend() as u32 })
                }
                _ => Err(malformed("a relocation lies outside its section or names no symbol")),
            }
        };
        let relocations = section.relocations().map(read).collect::<Result<Vec<_>, _>>()?;
        let finds_table = relocations.iter().any(|&relocation| self.finds_table(relocation));
        for (index, &relocation) in relocations.iter().enumerate() {
            let (mut symbol, word) = (self.addresses[relocation.symbol.0], ram.load(relocation.place, 4)? as u32);
            if finds_table && STUBS.contains(&symbol) && self.uses_plt(relocation) {
                symbol += PLT_OFFSET;
            }
            let patch = match self.arch {
                Arch::Ia32 => self.ia32(ram, relocation, symbol, word)?,
                Arch::Arm => self.arm(ram, relocation, symbol, word)?,
                Arch::Ppc32 => self.ppc32(ram, relocation, symbol)?,
                Arch::Mips | Arch::Mipsel => self.mips(ram, &relocations[index..], symbol, word)?,
            };
            match patch {
                Patch::Nothing => {}
                Patch::Word(bits, mask) => ram.patch(relocation.place, 4, word & !mask | bits & mask)?,
                Patch::Half(bits) => ram.patch(relocation.place, 2, bits)?,
            }
        }
        Ok(())
    }

    /// Whether it shows the code to be position-independent. Other code may name the PLT too, and get one that needs no
    /// register.
    fn finds_table(&self, relocation: Relocation) -> bool {
        match self.arch {
            Arch::Ia32 => relocation.kind == elf::R_386_GOTPC,
            Arch::Ppc32 => {
                relocation.kind == elf::R_PPC_REL16_HA && self.addresses[relocation.symbol.0] == self.table.start
            }
            _ => true,
        }
    }

    /// Whether it leads to code that expects the table's address in a register.
    fn uses_plt(&self, relocation: Relocation) -> bool {
        match self.arch {
            Arch::Ia32 => relocation.kind == elf::R_386_PLT32,
            Arch::Arm => false,
            Arch::Ppc32 => relocation.kind == elf::R_PPC_PLTREL24 && relocation.addend == 0,
            Arch::Mips | Arch::Mipsel => relocation.kind == elf::R_MIPS_CALL16,
        }
    }

    /// The address of an entry of the global offset table that holds `value`.
    fn entry(&mut self, ram: &mut Ram, value: u32) -> Result<u32, Stop> {
        let next = self.table.start + 4 * self.entries.len() as u32;
        let entry = *self.entries.entry(value).or_insert(next);
        if !self.table.contains(&entry) {
            return Err(Reason::Unsupported.because("so large a global offset table").into());
        }
        ram.patch(entry, 4, value)?;
        Ok(entry)
    }

    fn ia32(&mut self, ram: &mut Ram, relocation: Relocation, symbol: u32, addend: u32) -> Result<Patch, Stop> {
        let (table, in_thread) = (self.table.start, symbol.wrapping_sub(THREAD_POINTER));
        let (value, base) = match relocation.kind {
            elf::R_386_NONE => return Ok(Patch::Nothing),
            elf::R_386_32 => (symbol, 0),
            elf::R_386_PC32 | elf::R_386_PLT32 => (symbol, relocation.place),
            elf::R_386_GOTPC => (table, relocation.place),
            elf::R_386_GOTOFF => (symbol, table),
            elf::R_386_GOT32 | elf::R_386_GOT32X => {
                let has_no_base_register = ram.load(relocation.place - 1, 1)? & 0xc7 == 0x05;
                (self.entry(ram, symbol)?, if has_no_base_register { 0 } else { table })
            }
            elf::R_386_TLS_GD => (self.entry(ram, !symbol)?, table),
            elf::R_386_TLS_LDM => (self.entry(ram, !THREAD_POINTER)?, table),
            elf::R_386_TLS_LE | elf::R_386_TLS_LDO_32 => (in_thread, 0),
            elf::R_386_TLS_IE => (self.entry(ram, in_thread)?, 0),
            elf::R_386_TLS_GOTIE => (self.entry(ram, in_thread)?, table),
            _ => return Err(unsupported(relocation)),
        };
        Ok(Patch::Word(value.wrapping_add(addend).wrapping_sub(base), WHOLE))
    }

    fn arm(&mut self, ram: &mut Ram, relocation: Relocation, symbol: u32, word: u32) -> Result<Patch, Stop> {
        let (place, table, in_thread) = (relocation.place, self.table.start, symbol.wrapping_sub(THREAD_POINTER));
        let data = |value: u32, base: u32| Patch::Word(value.wrapping_add(word).wrapping_sub(base), WHOLE);
        let moved = |base: u32, shift: u32| {
            let half = symbol.wrapping_add(signed(word >> 4 & 0xf000 | word & 0xfff, 16)).wrapping_sub(base) >> shift;
            Patch::Word(half << 4 & 0xf_0000 | half & 0xfff, 0xf_0fff)
        };
        Ok(match relocation.kind {
            elf::R_ARM_NONE | elf::R_ARM_V4BX => Patch::Nothing,
            elf::R_ARM_ABS32 | elf::R_ARM_TARGET1 => data(symbol, 0),
            elf::R_ARM_REL32 => data(symbol, place),
            elf::R_ARM_PREL31 => Patch::Word(symbol.wrapping_add(word).wrapping_sub(place), WHOLE >> 1),
            elf::R_ARM_CALL | elf::R_ARM_JUMP24 | elf::R_ARM_PC24 | elf::R_ARM_PLT32 if symbol & 1 == 0 => Patch::Word(
                fitting(symbol.wrapping_add(signed(word << 2, 26)).wrapping_sub(place), 26)? >> 2,
                0xff_ffff,
            ),
            elf::R_ARM_MOVW_ABS_NC => moved(0, 0),
            elf::R_ARM_MOVT_ABS => moved(0, 16),
            elf::R_ARM_MOVW_PREL_NC => moved(place, 0),
            elf::R_ARM_MOVT_PREL => moved(place, 16),
            elf::R_ARM_GOTPC => data(table, place),
            elf::R_ARM_GOTOFF => data(symbol, table),
            elf::R_ARM_GOT32 => data(self.entry(ram, symbol)?, table),
            elf::R_ARM_GOT_PREL => data(self.entry(ram, symbol)?, place),
            elf::R_ARM_TLS_GD32 => data(self.entry(ram, !symbol)?, place),
            elf::R_ARM_TLS_LDM32 => data(self.entry(ram, !THREAD_POINTER)?, place),
            elf::R_ARM_TLS_LE32 | elf::R_ARM_TLS_LDO32 => data(in_thread, 0),
            elf::R_ARM_TLS_IE32 => data(self.entry(ram, in_thread)?, place),
            _ => return Err(unsupported(relocation)),
        })
    }

    fn ppc32(&mut self, ram: &mut Ram, relocation: Relocation, symbol: u32) -> Result<Patch, Stop> {
        let value = symbol.wrapping_add(relocation.addend);
        let (relative, in_thread) = (value.wrapping_sub(relocation.place), value.wrapping_sub(THREAD_POINTER));
        let branch = |distance, width: u32| Ok::<_, Stop>(Patch::Word(fitting(distance, width)?, (1 << width) - 4));
        let mut through_table = |value| fitting(self.entry(ram, value)? - self.table.start, 16).map(Patch::Half);
        Ok(match relocation.kind {
            elf::R_PPC_NONE | elf::R_PPC_TLS | elf::R_PPC_TLSGD | elf::R_PPC_TLSLD => Patch::Nothing,
            elf::R_PPC_ADDR32 | elf::R_PPC_UADDR32 => Patch::Word(value, WHOLE),
            elf::R_PPC_ADDR16_LO => Patch::Half(value),
            elf::R_PPC_ADDR16_HI => Patch::Half(value >> 16),
            elf::R_PPC_ADDR16_HA => Patch::Half(high_adjusted(value)),
            elf::R_PPC_REL24 | elf::R_PPC_LOCAL24PC => branch(relative, 26)?,
            // The addend says where `r30` points, which only a PLT entry needs to know.
            elf::R_PPC_PLTREL24 => branch(symbol.wrapping_sub(relocation.place), 26)?,
            elf::R_PPC_REL14 => branch(relative, 16)?,
            elf::R_PPC_REL32 => Patch::Word(relative, WHOLE),
            elf::R_PPC_REL16_LO => Patch::Half(relative),
            elf::R_PPC_REL16_HI => Patch::Half(relative >> 16),
            elf::R_PPC_REL16_HA => Patch::Half(high_adjusted(relative)),
            elf::R_PPC_GOT16 => through_table(value)?,
            elf::R_PPC_TPREL16_LO | elf::R_PPC_DTPREL16_LO => Patch::Half(in_thread),
            elf::R_PPC_TPREL16_HA | elf::R_PPC_DTPREL16_HA => Patch::Half(high_adjusted(in_thread)),
            elf::R_PPC_GOT_TPREL16 => through_table(in_thread)?,
            elf::R_PPC_GOT_TLSGD16 => through_table(!value)?,
            elf::R_PPC_GOT_TLSLD16 => through_table(!THREAD_POINTER)?,
            _ => return Err(unsupported(relocation)),
        })
    }

    /// Applies the first of `relocations`. An upper half takes the rest of its addend from a later lower half.
    fn mips(&mut self, ram: &mut Ram, relocations: &[Relocation], symbol: u32, word: u32) -> Result<Patch, Stop> {
        let (relocation, global_pointer) = (relocations[0], self.global_pointer);
        let (place, low, in_thread) = (relocation.place, signed(word, 16), symbol.wrapping_sub(THREAD_POINTER));
        let entry = self.file.symbol_by_index(relocation.symbol).ok();
        let is_local = entry.as_ref().is_some_and(|entry| entry.is_local());
        // `_gp_disp` is the distance to `$gp` from the `lui`, which the instruction with the lower half follows.
        let is_distance = symbol == global_pointer && entry.is_some_and(|entry| entry.name_bytes() == Ok(b"_gp_disp"));
        let paired = |ram: &Ram| {
            let partner =
                relocations.iter().find(|other| other.kind == elf::R_MIPS_LO16 && other.symbol == relocation.symbol);
            let partner = partner.ok_or_else(|| malformed("an upper half has no R_MIPS_LO16 after it"))?;
            Ok::<_, Stop>(symbol.wrapping_add(word << 16).wrapping_add(signed(ram.load(partner.place, 4)? as u32, 16)))
        };
        let half = |value| Patch::Word(value, 0xffff);
        let mut through_table =
            |ram: &mut Ram, value| fitting(self.entry(ram, value)?.wrapping_sub(global_pointer), 16).map(half);
        Ok(match relocation.kind {
            elf::R_MIPS_NONE | elf::R_MIPS_JALR => Patch::Nothing,
            elf::R_MIPS_32 => Patch::Word(symbol.wrapping_add(word), WHOLE),
            MIPS_PC32 => Patch::Word(symbol.wrapping_add(word).wrapping_sub(place), WHOLE),
            elf::R_MIPS_26 => Patch::Word(symbol.wrapping_add(word << 2) >> 2, 0x3ff_ffff),
            elf::R_MIPS_PC16 => half(fitting(symbol.wrapping_add(low << 2).wrapping_sub(place), 18)? >> 2),
            elf::R_MIPS_HI16 => half(high_adjusted(paired(ram)?.wrapping_sub(if is_distance { place } else { 0 }))),
            elf::R_MIPS_LO16 => half(symbol.wrapping_add(low).wrapping_sub(if is_distance { place - 4 } else { 0 })),
            elf::R_MIPS_GPREL32 => Patch::Word(symbol.wrapping_add(word).wrapping_sub(global_pointer), WHOLE),
            elf::R_MIPS_GOT16 if is_local => through_table(ram, high_adjusted(paired(ram)?) << 16)?,
            elf::R_MIPS_GOT16 | elf::R_MIPS_CALL16 => through_table(ram, symbol)?,
            elf::R_MIPS_TLS_TPREL_HI16 | elf::R_MIPS_TLS_DTPREL_HI16 => {
                half(high_adjusted(in_thread.wrapping_add(low)))
            }
            elf::R_MIPS_TLS_TPREL_LO16 | elf::R_MIPS_TLS_DTPREL_LO16 => half(in_thread.wrapping_add(low)),
            elf::R_MIPS_TLS_GD => through_table(ram, !symbol)?,
            elf::R_MIPS_TLS_LDM => through_table(ram, !THREAD_POINTER)?,
            elf::R_MIPS_TLS_GOTTPREL => through_table(ram, in_thread)?,
            _ => return Err(unsupported(relocation)),
        })
    }
}
