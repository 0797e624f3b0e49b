//! Loads a relocatable ELF object, as a static linker and a program loader would between them.
//!
//! Each section gets no more alignment than it asks for. A function that the object lacks becomes a stub, and a
//! variable that it lacks becomes zeroed memory.

use std::ops::Range;

use affirm_backend::ir::{Arch, Linkage, Module, Symbol, SymbolData};
use object::read::elf::{ElfFile32, ElfSection32, ElfSymbol32, FileHeader, SectionHeader, Sym};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SymbolSection, elf};
use rustc_hash::FxHashMap;

use super::Stop;
use super::ram::{ARENA, CODE, DATA, Ram, STACK_GUARD, STUB_SIZE, STUBS};
use super::relocate::Linker;
use crate::host::Routine;
use crate::interpret::Placement;
use crate::verdict::FailureKind::BadObject;
use crate::verdict::{Outcome, Reason};

/// Sections start this far into their area, so that even small objects cross a carry between the halves of an address.
const FIRST_OFFSET: u32 = 0x7f80;
/// The stub that an entered function returns to.
pub const EXIT: u32 = STUBS.start;
/// The room for the global offset table, whose middle is where MIPS code points `$gp`.
const TABLE_SIZE: u32 = 0x1_0000;
const GLOBAL_POINTER_OFFSET: u32 = 0x7ff0;
const GLUE_SIZE: u32 = 20;

pub type Section<'a> = ElfSection32<'a, 'a, Endianness>;

/// What a stub stands for.
#[derive(Clone, Copy)]
pub enum Stub<'a> {
    Host(Routine),
    Recorded(Symbol),
    /// A function that neither the module nor the host model knows.
    Unknown(&'a [u8]),
}

/// An object in memory.
pub struct Image<'a> {
    pub placement: Placement,
    /// The stubs after [`EXIT`].
    stubs: Vec<Stub<'a>>,
    /// The addresses of the object's symbols, and of those that it lacks.
    names: FxHashMap<&'a [u8], u32>,
    pub code: Range<u32>,
    /// The address of each loaded section, by its index.
    pub sections: Vec<Option<u32>>,
    /// What the PLT expects in its register.
    pub table_pointer: u32,
    /// The first content of the variables, from [`Image::DATA_START`] on.
    pub data: Vec<u8>,
}

impl<'a> Image<'a> {
    pub const DATA_START: u32 = DATA.start + FIRST_OFFSET;

    pub fn stub(&self, address: u32) -> Option<Stub<'a>> {
        let index = ((address - EXIT) / STUB_SIZE).checked_sub(1)?;
        self.stubs.get(index as usize).copied().filter(|_| address.is_multiple_of(STUB_SIZE))
    }

    /// An address in the code, as an offset from the nearest symbol.
    pub fn describe(&self, address: u32) -> String {
        let before = self
            .names
            .iter()
            .filter(|&(_, &start)| self.code.contains(&address) && (self.code.start..=address).contains(&start));
        match before.max_by_key(|&(name, &start)| (start, name)) {
            Some((name, start)) => format!("{}+{:#x}", name.escape_ascii(), address - start),
            None => format!("{address:#x}"),
        }
    }
}

/// Hands out the addresses of one area.
struct Allocator {
    next: u32,
    end: u32,
}

impl Allocator {
    fn take(&mut self, size: u64, align: u64) -> Outcome<u32> {
        let align = align.max(1);
        let start = u64::from(self.next).next_multiple_of(align);
        let start = if start.is_multiple_of(2 * align) { start + align } else { start };
        let end = u32::try_from(start + size).ok().filter(|&end| end <= self.end);
        self.next = end.ok_or_else(|| Reason::OutOfMemory.because("the object is too large to load"))?;
        Ok(start as u32)
    }
}

struct Loader<'a, 'r> {
    module: &'a Module,
    /// The module's symbols, by their names in the object.
    symbols: FxHashMap<&'a [u8], Symbol>,
    ram: &'r mut Ram,
    code: Allocator,
    data: Allocator,
    /// By section index.
    sections: Vec<Option<u32>>,
    table: u32,
    stubs: Vec<Stub<'a>>,
}

pub fn malformed(error: impl ToString) -> Stop {
    Stop::Fault(BadObject, error.to_string())
}

fn object_name(data: &SymbolData) -> &[u8] {
    data.name.strip_prefix('\x01').unwrap_or(&data.name).as_bytes()
}

/// Places `object`, which is compiled from `module`, in `ram`.
pub fn load<'a>(module: &'a Module, object: &'a [u8], ram: &mut Ram) -> Result<Image<'a>, Stop> {
    let file = ElfFile32::<Endianness>::parse(object)
        .map_err(|error| malformed(format!("not a 32-bit ELF object: {error}")))?;
    check_header(module.arch, &file)?;
    let named = module.symbols.iter().filter(|(_, data)| data.linkage != Linkage::Private);
    let mut loader = Loader {
        module,
        symbols: named.map(|(symbol, data)| (object_name(data), symbol)).collect(),
        ram,
        code: Allocator { next: CODE.start + FIRST_OFFSET, end: CODE.end },
        data: Allocator { next: Image::DATA_START, end: DATA.end },
        sections: vec![None; file.elf_section_table().len()],
        table: 0,
        stubs: Vec::new(),
    };
    for section in file.sections() {
        loader.sections[section.index().0] = loader.place(&section)?;
    }
    loader.table = loader.code.take((GLUE_SIZE + TABLE_SIZE).into(), 4)? + GLUE_SIZE;
    let code = CODE.start + FIRST_OFFSET..loader.table;
    for (word, address) in glue(module.arch).into_iter().zip((loader.table - GLUE_SIZE..).step_by(4)) {
        loader.ram.patch(address, 4, word)?;
    }

    let (mut addresses, mut names) = (vec![0; file.elf_symbol_table().len()], FxHashMap::default());
    for symbol in file.symbols() {
        let name = symbol.name_bytes().map_err(malformed)?;
        if let Some(address) = loader.resolve(&symbol, name)? {
            addresses[symbol.index().0] = address;
            if !name.is_empty() && !name.starts_with(b"$") || loader.symbols.contains_key(name) {
                names.insert(name, address);
            }
        }
    }
    let global_pointer = loader.table + GLOBAL_POINTER_OFFSET;
    let mut linker =
        Linker::new(module.arch, &file, &addresses, loader.table..loader.table + TABLE_SIZE, global_pointer);
    for section in file.sections() {
        if let Some(start) = loader.sections[section.index().0] {
            linker.relocate(loader.ram, &section, start)?;
        }
    }
    let data = loader.ram.bytes(Image::DATA_START, loader.data.next - Image::DATA_START)?.to_vec();
    Ok(Image {
        table_pointer: if matches!(module.arch, Arch::Mips | Arch::Mipsel) { global_pointer } else { loader.table },
        placement: placement(module, &names)?,
        stubs: loader.stubs,
        names,
        code,
        sections: loader.sections,
        data,
    })
}

/// The code that a linker supplies just below the global offset table.
///
/// The first three words are `__tls_get_addr`. Its argument points at the complement of the address to return.
fn glue(arch: Arch) -> [u32; 5] {
    match arch {
        Arch::Ia32 => [0xd0f7_008b, 0xc3, 0, 0, 0],
        // Then `__aeabi_read_tp`, which preserves more registers than a stub does: `mrc p15, 0, r0, c13, c0, 3; bx lr`.
        Arch::Arm => [0xe590_0000, 0xe1e0_0000, 0xe12f_ff1e, 0xee1d_0f70, 0xe12f_ff1e],
        // Then the `blrl` that code may call to learn the table's address.
        Arch::Ppc32 => [0x8063_0000, 0x7c63_18f8, 0x4e80_0020, 0, 0x4e80_0021],
        Arch::Mips | Arch::Mipsel => [0x8c82_0000, 0x03e0_0008, 0x0040_1027, 0, 0],
    }
}

fn check_header(arch: Arch, file: &ElfFile32<Endianness>) -> Result<(), Stop> {
    let machine = match arch {
        Arch::Ia32 => elf::EM_386,
        Arch::Arm => elf::EM_ARM,
        Arch::Ppc32 => elf::EM_PPC,
        Arch::Mips | Arch::Mipsel => elf::EM_MIPS,
    };
    let (header, endian) = (file.elf_header(), file.endian());
    let is_right = header.e_machine(endian) == machine
        && header.is_big_endian() == arch.is_big_endian()
        && header.e_type(endian) == elf::ET_REL;
    if is_right { Ok(()) } else { Err(malformed(format!("not a relocatable object for {arch}"))) }
}

/// Where the module's symbols have ended up. Each that other modules can name must be there, and aligned.
fn placement(module: &Module, names: &FxHashMap<&[u8], u32>) -> Result<Placement, Stop> {
    let address = |data: &SymbolData| match names.get(object_name(data)).filter(|_| data.linkage != Linkage::Private) {
        Some(address) if data.variable().is_some() && !address.is_multiple_of(data.align.bytes()) => {
            Err(malformed(format!("@{} is not aligned to {} bytes", data.name, data.align.bytes())))
        }
        None if data.is_defined() && !data.linkage.is_local() => {
            Err(malformed(format!("the object does not define @{}", data.name)))
        }
        address => Ok(address.copied()),
    };
    Ok(Placement { arena: Some(ARENA.start), symbols: module.symbols.values().map(address).collect::<Result<_, _>>()? })
}

impl<'a> Loader<'a, '_> {
    fn place(&mut self, section: &Section) -> Result<Option<u32>, Stop> {
        let (header, endian) = (section.elf_section_header(), section.elf_file().endian());
        let flags = header.sh_flags(endian);
        let is_unwind_table =
            section.name_bytes().is_ok_and(|name| name == b".eh_frame" || name.starts_with(b".ARM.ex"));
        if !flags.contains(elf::SHF_ALLOC) || is_unwind_table {
            return Ok(None);
        }
        let area = if flags.contains(elf::SHF_WRITE) { &mut self.data } else { &mut self.code };
        let start = Loader::zeroed(self.ram, area, section.size(), section.align())?;
        let content = section.data().map_err(malformed)?;
        self.ram.image_mut(start, content.len() as u32)?.copy_from_slice(content);
        Ok(Some(start))
    }

    /// Takes memory, and clears it together with the gap before it.
    fn zeroed(ram: &mut Ram, area: &mut Allocator, size: u64, align: u64) -> Outcome<u32> {
        let (gap, start) = (area.next, area.take(size, align)?);
        ram.image_mut(gap, area.next - gap)?.fill(0);
        Ok(start)
    }

    fn resolve(&mut self, symbol: &ElfSymbol32<'a, '_, Endianness>, name: &'a [u8]) -> Result<Option<u32>, Stop> {
        let value = symbol.elf_symbol().st_value(symbol.endian());
        let own = self.symbols.get(name).map(|&own| &self.module.symbols[own]).filter(|data| data.is_defined());
        if own.is_some_and(|data| symbol.is_undefined() || symbol.is_local() && !data.linkage.is_local()) {
            return Err(malformed(format!("the object does not define @{} for others to use", name.escape_ascii())));
        }
        match symbol.section() {
            SymbolSection::Undefined => Ok(Some(self.supply(name)?)),
            SymbolSection::Common => Ok(Some(Loader::zeroed(self.ram, &mut self.data, symbol.size(), value.into())?)),
            SymbolSection::Absolute => Ok(Some(value)),
            SymbolSection::Section(index) => {
                Ok(self.sections.get(index.0).copied().flatten().map(|start| start.wrapping_add(value)))
            }
            _ => Ok(None),
        }
    }

    /// The address of something that the object lacks.
    fn supply(&mut self, name: &'a [u8]) -> Outcome<u32> {
        let own = self.symbols.get(name).map(|&symbol| (symbol, &self.module.symbols[symbol]));
        if let Some((variable, align)) = own.and_then(|(_, data)| Some((data.variable()?, data.align))) {
            return Loader::zeroed(self.ram, &mut self.data, variable.size.into(), align.bytes().into());
        }
        let routine = str::from_utf8(name).ok().and_then(|name| Routine::named(name, self.module.arch));
        self.stubs.push(match (name, routine, own) {
            (b"_GLOBAL_OFFSET_TABLE_", ..) => return Ok(self.table),
            (b"_gp" | b"_gp_disp" | b"__gnu_local_gp", ..) => return Ok(self.table + GLOBAL_POINTER_OFFSET),
            (b"__tls_get_addr" | b"___tls_get_addr", ..) => return Ok(self.table - GLUE_SIZE),
            (b"__aeabi_read_tp", ..) => return Ok(self.table - 8),
            (b"__stack_chk_guard", ..) => return Ok(STACK_GUARD),
            (_, Some(routine), _) => Stub::Host(routine),
            (_, _, Some((symbol, _))) => Stub::Recorded(symbol),
            _ => Stub::Unknown(name),
        });
        let address = Some(EXIT + STUB_SIZE * self.stubs.len() as u32).filter(|address| STUBS.contains(address));
        address.ok_or_else(|| Reason::Unsupported.because("the object calls too many functions that it lacks"))
    }
}
