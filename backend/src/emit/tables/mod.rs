//! The sections that describe code to unwinders and debuggers, as bytes and the words that the linker fills in.

mod dwarf;
mod frames;
mod index;

use gimli::write::{EndianVec, RelocateWriter, Relocation, RelocationTarget};
use gimli::{RunTimeEndian, SectionId};
use object::elf;

pub(super) use self::dwarf::path;
use super::Format;
use super::layout::{Body, Layout};
use crate::Error;
use crate::ir::{Align, Module};

/// The names of these sections, which no symbol may ask for.
pub(super) const NAMES: [&str; 9] = [
    ".eh_frame",
    ".ARM.exidx",
    ".ARM.extab",
    ".debug_frame",
    ".debug_info",
    ".debug_abbrev",
    ".debug_line",
    ".debug_ranges",
    ".debug_str",
];

/// The content of one section.
#[derive(Default)]
pub(super) struct Table {
    pub bytes: Vec<u8>,
    /// By ascending offset. The bytes under them are zero.
    pub words: Vec<TableWord>,
    /// Whether an assembler makes it from directives instead.
    pub has_directives: bool,
}

/// A word that holds an address, or an offset into a section that is not loaded.
#[derive(Clone, Copy)]
pub(super) struct TableWord {
    pub offset: u32,
    /// The `r_type`.
    pub kind: u32,
    pub anchor: Anchor,
    pub addend: i32,
}

#[derive(Clone, Copy)]
pub(super) enum Anchor {
    /// The first byte of the function at that position, whichever definition of its symbol wins.
    Function(usize),
    /// The first byte of that section of the layout.
    Section(usize),
}

/// Adds the sections that the functions' annotations call for.
pub(super) fn add(layout: &mut Layout<'_>, module: &Module, format: &Format, bodies: &[Body<'_>]) -> Result<(), Error> {
    index::add(layout, bodies);
    let endian = if format.big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little };
    let empty = Recorder { bytes: EndianVec::new(endian), relocations: Vec::new() };
    let refuse = |error| Error::Usage(format!("the debug information cannot be written: {error}"));
    let mut sections = dwarf::write(module, bodies, &empty).map_err(refuse)?;
    sections.extend(frames::write(&format.frames, bodies, &empty).map_err(refuse)?);

    let first = layout.sections.len();
    let ids: Vec<SectionId> = sections.iter().map(|section| section.0).collect();
    for (id, Recorder { bytes, mut relocations }) in sections {
        relocations.sort_by_key(|relocation| relocation.offset);
        let word = |relocation: &Relocation| TableWord {
            offset: relocation.offset as u32,
            kind: match relocation.eh_pe.map(|encoding| encoding.application()) {
                Some(gimli::DW_EH_PE_pcrel) => format.relative_word,
                _ => format.absolute_word,
            },
            anchor: match relocation.target {
                RelocationTarget::Symbol(position) => Anchor::Function(position),
                RelocationTarget::Section(id) => {
                    Anchor::Section(first + ids.iter().take_while(|&&it| it != id).count())
                }
            },
            addend: relocation.addend as i32,
        };
        let is_frames = matches!(id, SectionId::EhFrame | SectionId::DebugFrame);
        let has_directives = is_frames || id == SectionId::DebugLine;
        let table = Table { bytes: bytes.into_vec(), words: relocations.iter().map(word).collect(), has_directives };
        let section = layout.add_table(id.name().into(), table, if is_frames { Align::WORD } else { Align::BYTE });
        section.flags = if id == SectionId::EhFrame { elf::SHF_ALLOC } else { section.flags };
    }
    Ok(())
}

/// What gimli writes to. Its symbols are the positions of functions.
#[derive(Clone)]
struct Recorder {
    bytes: EndianVec<RunTimeEndian>,
    relocations: Vec<Relocation>,
}

impl RelocateWriter for Recorder {
    type Writer = EndianVec<RunTimeEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}
