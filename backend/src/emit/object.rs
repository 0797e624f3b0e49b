//! Writes a relocatable ELF object.
//!
//! Code is copied as it is. An addend inside an instruction could not be adjusted without knowing the instruction,
//! so everything that code refers to has a symbol of its own.

use std::fmt::Display;

use cranelift_entity::EntityRef;
use object::Endianness;
use object::elf::{self, SectionFlags, SectionType};
use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, Rel, SectionHeader};
use rustc_hash::FxHashMap;

use super::layout::{Body, Content, Layout, Piece, STACK_NOTE, Section, Word};
use super::names::link_name;
use super::symbols::{Entry, SymbolTable};
use super::tables::{Anchor, Table};
use super::{EncodedFunction, Format, Names, Referent, Relocation};
use crate::Error;
use crate::ir::{Initializer, Label, Module, Place, Symbol, SymbolData};

/// Makes the object of a module from the code of its functions.
pub fn object(module: &Module, format: &Format, mut functions: Vec<EncodedFunction>) -> Result<Vec<u8>, Error> {
    for function in &mut functions {
        pair_relocations(&mut function.code.relocations, format.paired_relocations);
    }
    let bodies: Vec<Body> =
        functions.iter().map(|f| Body { symbol: f.symbol, size: f.code.bytes.len(), data: &f.data }).collect();
    let layout = Layout::new(module, format, &bodies)?;
    let mut writer = Writer::new(module, format, &layout, &functions);
    writer.define_symbols()?;
    writer.write_file()?;
    Ok(writer.file)
}

/// Moves each high relocation directly before a low one of the same referent, with the same addend or else the next
/// greater, as GNU as does.
fn pair_relocations(relocations: &mut Vec<Relocation>, pairs: &[(u32, u32)]) {
    let is_low = |relocation: &Relocation| pairs.iter().any(|&(_, low)| low == relocation.kind);
    let numbered = || relocations.iter().zip(0u32..);
    let mut lows: Vec<_> =
        numbered().filter(|(r, _)| is_low(r)).map(|(r, i)| (r.kind, r.referent, r.addend, i)).collect();
    if lows.is_empty() {
        return;
    }
    lows.sort_unstable();
    let partner = |high: &Relocation| {
        let &(_, kind) = pairs.iter().find(|&&(kind, _)| kind == high.kind)?;
        let low = lows.get(lows.partition_point(|&low| low < (kind, high.referent, high.addend, 0)))?;
        ((low.0, low.1) == (kind, high.referent)).then_some(low.3)
    };
    let mut ranked: Vec<_> = numbered().map(|(r, i)| ((partner(r).unwrap_or(i), is_low(r)), *r)).collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    *relocations = ranked.into_iter().map(|(_, relocation)| relocation).collect();
}

/// Where a function is, and the first of the consecutive local symbols for each kind of its referents.
#[derive(Clone, Copy, Default)]
struct Anchors {
    section: usize,
    offset: u32,
    start: u32,
    labels: u32,
    pool: u32,
    tables: u32,
}

/// Section headers come in this order: the null one, the groups, the layout's sections, and then the rest.
struct Writer<'a> {
    module: &'a Module,
    format: &'a Format,
    layout: &'a Layout<'a>,
    functions: &'a [EncodedFunction],
    encoder: Encoder<Endianness>,
    symbols: SymbolTable<'a>,
    anchors: Vec<Anchors>,
    section_symbols: Vec<Entry>,
    file: Vec<u8>,
    /// Where the section that is being written starts in the file.
    start: usize,
    /// The relocations of that section, encoded.
    relocations: Vec<u8>,
    headers: Vec<SectionHeader>,
}

impl<'a> Writer<'a> {
    fn new(module: &'a Module, format: &'a Format, layout: &'a Layout, functions: &'a [EncodedFunction]) -> Self {
        let endian = if format.big_endian { Endianness::Big } else { Endianness::Little };
        let content: u64 = layout.sections.iter().filter(|s| s.kind != elf::SHT_NOBITS).map(Section::size).sum();
        let relocations: usize = functions.iter().map(|function| function.code.relocations.len()).sum();
        Writer {
            module,
            format,
            layout,
            functions,
            encoder: Encoder::new(endian, false, elf::Machine(format.e_machine)),
            symbols: SymbolTable::new(module),
            anchors: vec![Anchors::default(); functions.len()],
            section_symbols: Vec::with_capacity(layout.sections.len()),
            file: Vec::with_capacity(content as usize + 24 * relocations + 64 * module.symbols.len() + 1024),
            start: 0,
            relocations: Vec::with_capacity(12 * relocations),
            headers: vec![SectionHeader::default(); 1 + layout.groups.len() + layout.sections.len()],
        }
    }

    /// The header index of one of the layout's sections.
    fn section_index(&self, section: usize) -> u32 {
        (1 + self.layout.groups.len() + section) as u32
    }

    fn define_symbols(&mut self) -> Result<(), Error> {
        for (number, section) in self.layout.sections.iter().enumerate() {
            let index = self.section_index(number);
            self.section_symbols.push(self.symbols.mark("", elf::STT_SECTION, index, 0));
            let mut in_code = false;
            for piece in &section.pieces {
                let follows_code = std::mem::replace(&mut in_code, matches!(piece.content, Content::Function(_)));
                if let Some(name) = self.format.mapping_symbol.filter(|_| in_code && !follows_code) {
                    self.symbols.mark(name, elf::STT_NOTYPE, index, piece.offset);
                }
                self.define_piece(number, piece)?;
            }
        }
        for &(symbol, size) in &self.layout.commons {
            self.symbols.define_common(symbol, size)?;
        }
        for alias in &self.layout.aliases {
            self.symbols.define_alias(alias.symbol, alias.target, alias.offset)?;
        }
        Ok(())
    }

    fn define_piece(&mut self, section: usize, piece: &Piece) -> Result<(), Error> {
        let index = self.section_index(section);
        let next = self.symbols.local_count();
        match piece.content {
            Content::Function(position) => {
                let function = &self.functions[position];
                let anchors = &mut self.anchors[position];
                (anchors.section, anchors.offset, anchors.labels) = (section, piece.offset, next);
                for label in (0..function.data.labels.len()).map(Label::new) {
                    self.mark(position, Referent::Label(label), index, self.label_offset(position, label));
                }
                if function.code.relocations.iter().any(|relocation| relocation.referent == Referent::Start) {
                    self.anchors[position].start = self.symbols.local_count();
                    self.mark(position, Referent::Start, index, piece.offset);
                }
                for &literal in &function.code.literals {
                    for (name, offset) in self.format.mapping_symbol.iter().flat_map(|&code| [("$d", 0), (code, 4)]) {
                        self.symbols.mark(name, elf::STT_NOTYPE, index, piece.offset + literal + offset);
                    }
                }
                self.symbols.define(function.symbol, index, piece.offset, piece.size)?;
            }
            Content::Pool(position, entry) => {
                self.anchors[position].pool = next - entry;
                self.mark(position, Referent::Pool(entry), index, piece.offset);
            }
            Content::Table(position, table) => {
                self.anchors[position].tables = next - table.as_u32();
                self.mark(position, Referent::Table(table), index, piece.offset);
            }
            Content::Variable(symbol, _) => {
                let size = self.module.symbols[symbol].variable().map_or(0, |variable| variable.size);
                self.symbols.define(symbol, index, piece.offset, size)?;
            }
            Content::Pointer(_) | Content::Description(_) => {}
        }
        Ok(())
    }

    fn mark(&mut self, position: usize, referent: Referent, section_index: u32, offset: u32) {
        let name = Names::new(self.module, self.functions[position].symbol).referent(referent);
        self.symbols.mark(name, elf::STT_NOTYPE, section_index, offset);
    }

    /// A label's offset in its section.
    fn label_offset(&self, position: usize, label: Label) -> u32 {
        let function = &self.functions[position];
        let (block, beyond) = function.data.place(label);
        self.anchors[position].offset + function.block_offsets[block.index()] + beyond
    }

    fn entry(&mut self, position: usize, referent: Referent) -> Result<Entry, Error> {
        let anchors = &self.anchors[position];
        match referent {
            Referent::Symbol(symbol) => self.symbols.symbol(symbol),
            Referent::Routine(name) => self.symbols.routine(name),
            Referent::Label(label) => Ok(Entry::Local(anchors.labels + label.as_u32())),
            Referent::Pool(entry) => Ok(Entry::Local(anchors.pool + entry)),
            Referent::Table(table) => Ok(Entry::Local(anchors.tables + table.as_u32())),
            Referent::Start => Ok(Entry::Local(anchors.start)),
        }
    }

    /// The symbol that names each group: the module's own if it defines one of that name.
    fn define_signatures(&mut self) -> Result<Vec<Entry>, Error> {
        if self.layout.groups.is_empty() {
            return Ok(Vec::new());
        }
        let is_exported = |&(_, data): &(Symbol, &SymbolData)| data.is_defined() && !data.linkage.is_local();
        let by_name: FxHashMap<&str, Symbol> =
            self.module.symbols.iter().filter(is_exported).map(|(symbol, data)| (link_name(data), symbol)).collect();
        let signature = |(&name, index)| match by_name.get(name) {
            Some(&symbol) => self.symbols.symbol(symbol),
            None => Ok(self.symbols.mark(name, elf::STT_NOTYPE, index, 0)),
        };
        self.layout.groups.iter().zip(1..).map(signature).collect()
    }

    fn write_file(&mut self) -> Result<(), Error> {
        let signatures = self.define_signatures()?;
        self.file.resize(self.encoder.file_header_size() as usize, 0);
        let mut members = vec![vec![elf::GRP_COMDAT.0]; signatures.len()];
        for (number, section) in self.layout.sections.iter().enumerate() {
            let index = self.section_index(number);
            self.headers[index as usize] = self.write_section(section)?;
            let relocations = self.write_relocations(section, index);
            if let Some(group) = section.group {
                members[group].extend(std::iter::once(index).chain(relocations));
            }
        }
        for (group, (members, signature)) in members.iter().zip(signatures).enumerate() {
            let header =
                SectionHeader { sh_info: self.symbols.index(signature), ..self.encoder.comdat_section_header() };
            let words: Vec<u8> = members.iter().flat_map(|&word| self.word_bytes(word)).collect();
            self.headers[1 + group] = self.write_bytes(".group", header, &words);
        }
        for extra in &self.format.extra_sections {
            let header = SectionHeader {
                sh_type: SectionType(extra.kind),
                sh_flags: SectionFlags(extra.flags.into()),
                sh_addralign: extra.align.bytes().into(),
                sh_entsize: extra.entry_size.into(),
                ..SectionHeader::default()
            };
            self.add_section(extra.name, header, &extra.bytes);
        }
        let note = SectionHeader { sh_type: elf::SHT_PROGBITS, sh_addralign: 1, ..SectionHeader::default() };
        self.add_section(STACK_NOTE, note, &[]);
        self.write_tables();
        self.write_headers();
        Ok(())
    }

    /// Starts a section at an offset that suits every table in the file.
    fn begin_section(&mut self) {
        self.start = self.file.len().next_multiple_of(16);
        self.file.resize(self.start, 0);
    }

    fn write_bytes(&mut self, name: impl Display, header: SectionHeader, bytes: &[u8]) -> SectionHeader {
        self.begin_section();
        self.file.extend_from_slice(bytes);
        let sh_name = self.symbols.string(name);
        SectionHeader { sh_name, sh_offset: self.start as u64, sh_size: bytes.len() as u64, ..header }
    }

    /// Writes a section that is not the layout's, and gives its index.
    fn add_section(&mut self, name: impl Display, header: SectionHeader, bytes: &[u8]) -> u32 {
        let header = self.write_bytes(name, header, bytes);
        self.headers.push(header);
        self.headers.len() as u32 - 1
    }

    fn write_section(&mut self, section: &Section) -> Result<SectionHeader, Error> {
        let header = SectionHeader {
            sh_type: section.kind,
            sh_flags: in_group(section, section.flags),
            sh_addralign: section.align.bytes().into(),
            sh_link: section.link.map_or(0, |link| self.section_index(link)),
            ..SectionHeader::default()
        };
        let header = SectionHeader { sh_size: section.size(), ..self.write_bytes(&section.name, header, &[]) };
        if section.kind != elf::SHT_NOBITS {
            let padding = section.padding(self.format);
            for piece in &section.pieces {
                self.file.resize(self.start + piece.offset as usize, padding);
                self.write_piece(piece)?;
            }
            self.file.resize(self.start + section.size() as usize, padding);
        }
        Ok(header)
    }

    fn write_piece(&mut self, piece: &Piece) -> Result<(), Error> {
        let functions = self.functions;
        if !matches!(piece.content, Content::Function(_) | Content::Pool(..)) {
            self.file.resize(self.file.len() + piece.size as usize, 0);
        }
        match piece.content {
            Content::Function(position) => {
                let code = &functions[position].code;
                self.file.extend_from_slice(&code.bytes);
                for relocation in &code.relocations {
                    let entry = self.entry(position, relocation.referent)?;
                    self.relocate(piece.offset + relocation.offset, relocation.kind, entry, relocation.addend);
                }
            }
            Content::Pool(position, entry) => self.file.extend(functions[position].data.pool[entry as usize].bytes()),
            Content::Table(position, table) => {
                let (function, anchors) = (&functions[position], self.anchors[position]);
                for (block, offset) in function.data.tables[table.index()].iter().zip((piece.offset..).step_by(4)) {
                    let target = anchors.offset + function.block_offsets[block.index()];
                    let section = self.section_symbols[anchors.section];
                    let (kind, addend) = match self.format.position_independent {
                        true => (self.format.relative_word, target + (offset - piece.offset)),
                        false => (self.format.absolute_word, target),
                    };
                    self.relocate_word(offset, kind, section, addend as i32);
                }
            }
            Content::Variable(symbol, initializer) => self.write_variable(symbol, initializer, piece.offset)?,
            Content::Pointer(function) => {
                self.write_address(piece.offset, self.format.absolute_word, Place::Symbol(function), 0)?;
            }
            Content::Description(table) => self.write_description(&self.layout.tables[table]),
        }
        Ok(())
    }

    fn write_description(&mut self, table: &Table) {
        self.patch(0, &table.bytes);
        for word in &table.words {
            let (section, start) = match word.anchor {
                Anchor::Function(position) => (self.anchors[position].section, self.anchors[position].offset),
                Anchor::Section(section) => (section, 0),
            };
            self.relocate_word(word.offset, word.kind, self.section_symbols[section], start as i32 + word.addend);
        }
    }

    fn write_variable(&mut self, symbol: Symbol, initializer: &Initializer, start: u32) -> Result<(), Error> {
        for (offset, run) in &initializer.runs {
            self.patch(start + offset, run);
        }
        for word in &initializer.addresses {
            let offset = start + word.offset;
            match self.layout.word(symbol, word)? {
                Word::Absolute(place, addend) => {
                    self.write_address(offset, self.format.absolute_word, place, addend)?
                }
                Word::Relative(place, addend) => {
                    self.write_address(offset, self.format.relative_word, place, addend)?
                }
                Word::Difference(function, label, base, addend) => {
                    let position = self.layout.position(function)?;
                    let distance = self.label_offset(position, label).wrapping_sub(self.label_offset(position, base));
                    self.patch(offset, &self.word_bytes(distance.wrapping_add_signed(addend)));
                }
            }
        }
        Ok(())
    }

    fn write_address(&mut self, offset: u32, kind: u32, place: Place, addend: i32) -> Result<(), Error> {
        let entry = match place {
            Place::Symbol(symbol) => self.symbols.symbol(symbol)?,
            Place::Label(function, label) => self.entry(self.layout.position(function)?, Referent::Label(label))?,
        };
        self.relocate_word(offset, kind, entry, addend);
        Ok(())
    }

    fn word_bytes(&self, word: u32) -> [u8; 4] {
        if self.format.big_endian { word.to_be_bytes() } else { word.to_le_bytes() }
    }

    fn patch(&mut self, offset: u32, bytes: &[u8]) {
        self.file[self.start + offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn relocate_word(&mut self, offset: u32, kind: u32, entry: Entry, addend: i32) {
        if !self.format.explicit_addends {
            self.patch(offset, &self.word_bytes(addend as u32));
        }
        self.relocate(offset, kind, entry, addend);
    }

    fn relocate(&mut self, offset: u32, kind: u32, entry: Entry, addend: i32) {
        let r_sym = self.symbols.index(entry);
        let rel = Rel { r_offset: offset.into(), r_sym, r_type: elf::RelocationType(kind), r_addend: addend.into() };
        self.encoder.relocation(&mut self.relocations, self.format.explicit_addends, &rel);
    }

    /// Writes the relocations of the section just written, if it has any, and gives their index.
    fn write_relocations(&mut self, section: &Section, index: u32) -> Option<u32> {
        if self.relocations.is_empty() {
            return None;
        }
        let header = self.encoder.relocation_section_header(self.format.explicit_addends);
        let header = SectionHeader { sh_info: index, sh_flags: in_group(section, header.sh_flags), ..header };
        let prefix = if self.format.explicit_addends { ".rela" } else { ".rel" };
        let bytes = std::mem::take(&mut self.relocations);
        Some(self.add_section(format_args!("{prefix}{}", section.name), header, &bytes))
    }

    /// Writes the symbol table, and last the string table.
    fn write_tables(&mut self) {
        let symtab = self.headers.len() as u32;
        for header in &mut self.headers {
            if [elf::SHT_REL, elf::SHT_RELA, elf::SHT_GROUP].contains(&header.sh_type) {
                header.sh_link = symtab;
            }
        }
        let needs_wide_indices = self.section_index(self.layout.sections.len()) > elf::SHN_LORESERVE.into();
        let mut entries = Vec::with_capacity(self.encoder.sym_size() as usize * self.symbols.iter().count());
        let mut wide_indices = Vec::new();
        for sym in self.symbols.iter() {
            let wide_index = self.encoder.symbol(&mut entries, sym);
            if needs_wide_indices {
                wide_indices.extend(self.word_bytes(wide_index.unwrap_or(0)));
            }
        }
        let strtab = symtab + 1 + u32::from(needs_wide_indices);
        self.add_section(".symtab", self.encoder.symtab_section_header(strtab, self.symbols.local_count()), &entries);
        if needs_wide_indices {
            self.add_section(".symtab_shndx", self.encoder.symtab_shndx_section_header(symtab), &wide_indices);
        }
        self.add_section(".strtab", self.encoder.strtab_section_header(), &[]);
        self.file.extend_from_slice(&self.symbols.strings);
        self.headers[strtab as usize].sh_size = self.symbols.strings.len() as u64;
    }

    fn write_headers(&mut self) {
        self.begin_section();
        let section_num = self.headers.len() as u32;
        let placement = FileHeaderLayout {
            e_shoff: self.start as u64,
            section_num,
            shstrtab_index: section_num - 1,
            ..FileHeaderLayout::default()
        };
        self.encoder.null_section_header(&mut self.file, &placement);
        for header in &self.headers[1..] {
            self.encoder.section_header(&mut self.file, header);
        }
        let header = FileHeader {
            e_type: elf::ET_REL,
            e_machine: elf::Machine(self.format.e_machine),
            e_flags: elf::FileFlags(self.format.e_flags),
            ..FileHeader::default()
        };
        let mut bytes = Vec::new();
        self.encoder.file_header(&mut bytes, &header, &placement).expect("only program headers can overflow");
        self.file[..bytes.len()].copy_from_slice(&bytes);
    }
}

fn in_group(section: &Section, flags: SectionFlags) -> SectionFlags {
    if section.group.is_some() { flags | elf::SHF_GROUP } else { flags }
}
