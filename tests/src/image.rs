//! Compares what two linked executables load.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use object::read::elf::{ElfFile32, ElfSection32, SectionHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SymbolKind, elf};

/// Fails at the first difference in code or data, and names the symbol that it lies in.
pub fn ensure_same_image(first: &Path, second: &Path) -> Result<()> {
    let (first, second) = (fs::read(first)?, fs::read(second)?);
    let (first, second) = (ElfFile32::<Endianness>::parse(&*first)?, ElfFile32::<Endianness>::parse(&*second)?);
    ensure_same_sizes(&first, &second)?;
    let (ours, theirs) = (loaded_sections(&first), loaded_sections(&second));
    ensure!(ours.len() == theirs.len(), "one loads {} sections and the other {}", ours.len(), theirs.len());
    for (a, b) in ours.iter().zip(&theirs) {
        let [place, other] = [a, b].map(|section| (section.name().ok(), section.address(), section.size()));
        ensure!(place == other, "the name, address and size {place:x?} in one are {other:x?} in the other");
    }
    for (a, b) in ours.iter().zip(&theirs) {
        let (left, right) = (a.data()?, b.data()?);
        if let Some(offset) = left.iter().zip(right).position(|(left, right)| left != right) {
            let address = a.address() + offset as u64;
            let symbols = first.symbol_map();
            let symbol = symbols.before(address).map_or("no symbol", |symbol| symbol.name());
            let [left, right] = [left, right].map(|bytes| &bytes[offset & !3..bytes.len().min(offset + 8)]);
            bail!("{} differs at {address:#x}, in `{symbol}`: {left:02x?} against {right:02x?}", a.name()?);
        }
    }
    Ok(())
}

/// A function that changes size moves addresses all over the image, so it is reported in their place.
fn ensure_same_sizes(first: &ElfFile32, second: &ElfFile32) -> Result<()> {
    let [ours, theirs] = [first, second].map(|file| {
        let functions = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
        functions
            .map(|symbol| ((symbol.address(), symbol.name().unwrap_or("")), symbol.size()))
            .collect::<BTreeMap<_, _>>()
    });
    for (start @ (_, name), size) in &ours {
        let other = theirs.get(start).unwrap_or(size);
        ensure!(size == other, "`{name}` takes {size} bytes in one and {other} in the other");
    }
    Ok(())
}

/// The sections of code and data. A processor's own kinds, such as MIPS's masks of used registers, only describe them.
fn loaded_sections<'a>(file: &'a ElfFile32<'a>) -> Vec<ElfSection32<'a, 'a>> {
    let is_loaded = |section: &ElfSection32| {
        let header = section.elf_section_header();
        header.sh_flags(file.endian()).contains(elf::SHF_ALLOC) && header.sh_type(file.endian()).0 < elf::SHT_LOPROC
    };
    file.sections().filter(is_loaded).collect()
}
