//! Decides the sections, and the order and alignment of what they hold, for both writers.
//!
//! Where GNU as aligns or pads a section unasked on some target, the layout asks for as much on all, so that the
//! assembler has nothing left to decide.

use std::borrow::Cow;

use cranelift_entity::EntityRef;
use object::elf::{self, SectionFlags, SectionType};
use rustc_hash::FxHashMap;

use super::names::link_name;
use super::tables::{self, Table};
use super::{Format, FunctionData};
use crate::Error;
use crate::ir::{
    AddressWord, Align, Definition, Initializer, Label, Linkage, Module, Place, Symbol, SymbolData, TableId, Variable,
};

/// The most bytes of code and initialised data in one object.
const CONTENT_LIMIT: u64 = 1 << 30;
/// What GNU as for MIPS aligns `.text`, `.data` and `.bss` to, and the most that it pads a data section to.
const ASSEMBLER_ALIGN: Align = Align::of(16);
const DEFAULT_PRIORITY: u32 = 65535;
pub(super) const STACK_NOTE: &str = ".note.GNU-stack";

/// A section with its usual name, type and flags, which the names that extend it after a dot share.
#[derive(Clone, Copy)]
struct Family(&'static str, SectionType, SectionFlags);

const READ: SectionFlags = elf::SHF_ALLOC;
const WRITE: SectionFlags = SectionFlags(READ.0 | elf::SHF_WRITE.0);
const THREAD: SectionFlags = SectionFlags(WRITE.0 | elf::SHF_TLS.0);
const TEXT: Family = Family(".text", elf::SHT_PROGBITS, SectionFlags(READ.0 | elf::SHF_EXECINSTR.0));
const DATA: Family = Family(".data", elf::SHT_PROGBITS, WRITE);
const BSS: Family = Family(".bss", elf::SHT_NOBITS, WRITE);
const RODATA: Family = Family(".rodata", elf::SHT_PROGBITS, READ);
const RELRO: Family = Family(".data.rel.ro", elf::SHT_PROGBITS, WRITE);
const TDATA: Family = Family(".tdata", elf::SHT_PROGBITS, THREAD);
const TBSS: Family = Family(".tbss", elf::SHT_NOBITS, THREAD);
const INIT: Family = Family(".init_array", elf::SHT_INIT_ARRAY, WRITE);
const FINI: Family = Family(".fini_array", elf::SHT_FINI_ARRAY, WRITE);
const PREINIT: Family = Family(".preinit_array", elf::SHT_PREINIT_ARRAY, WRITE);
const NOTE: Family = Family(".note", elf::SHT_NOTE, READ);
const FAMILIES: [Family; 10] = [TEXT, DATA, BSS, RODATA, TDATA, TBSS, INIT, FINI, PREINIT, NOTE];

/// A finished function, as far as the layout cares.
#[derive(Clone, Copy)]
pub(super) struct Body<'a> {
    pub symbol: Symbol,
    /// Bytes of code; zero if only the assembler will know.
    pub size: usize,
    pub data: &'a FunctionData,
}

/// What stands at one place in a section. A function is known by its position in the writer's list.
#[derive(Clone, Copy)]
pub(super) enum Content<'a> {
    Function(usize),
    Pool(usize, u32),
    Table(usize, TableId),
    Variable(Symbol, &'a Initializer),
    /// The address of a constructor or destructor.
    Pointer(Symbol),
    /// One of [`Layout::tables`].
    Description(usize),
}

pub(super) struct Piece<'a> {
    pub content: Content<'a>,
    pub align: Align,
    pub offset: u32,
    pub size: u32,
}

pub(super) struct Section<'a> {
    pub name: Cow<'a, str>,
    pub kind: SectionType,
    pub flags: SectionFlags,
    pub align: Align,
    /// Its comdat group, in [`Layout::groups`].
    pub group: Option<usize>,
    /// The section whose order in the output it follows.
    pub link: Option<usize>,
    pub pieces: Vec<Piece<'a>>,
    /// Where the last piece ends.
    end: u64,
}

impl Section<'_> {
    pub fn has(&self, flag: SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }

    /// What its size is rounded up to.
    pub fn end_align(&self) -> Align {
        if self.has(elf::SHF_EXECINSTR) { self.align } else { self.align.min(ASSEMBLER_ALIGN) }
    }

    pub fn size(&self) -> u64 {
        self.end.next_multiple_of(self.end_align().bytes().into())
    }

    /// The byte between its pieces.
    pub fn padding(&self, format: &Format) -> u8 {
        if self.has(elf::SHF_EXECINSTR) { format.code_padding } else { 0 }
    }
}

/// An alias, followed to the function or variable that it points into.
pub(super) struct Alias {
    pub symbol: Symbol,
    pub target: Symbol,
    pub offset: i32,
}

/// A word of an initialiser, in one of the forms that an object can hold.
pub(super) enum Word {
    Absolute(Place, i32),
    /// An address minus that of the word itself.
    Relative(Place, i32),
    /// The first label minus the second, both of one function.
    Difference(Symbol, Label, Label, i32),
}

pub(super) struct Layout<'a> {
    module: &'a Module,
    format: &'a Format,
    pub sections: Vec<Section<'a>>,
    /// The signatures of the comdat groups.
    pub groups: Vec<&'a str>,
    /// The tentative definitions, which the linker places, with their sizes.
    pub commons: Vec<(Symbol, u32)>,
    pub aliases: Vec<Alias>,
    /// The unwind tables and debug information.
    pub tables: Vec<Table>,
    /// For each symbol, its position in the list of functions.
    positions: Vec<Option<u32>>,
    section_numbers: FxHashMap<(Cow<'a, str>, Option<usize>), usize>,
    group_numbers: FxHashMap<&'a str, usize>,
    content_size: u64,
}

impl<'a> Layout<'a> {
    pub fn new(module: &'a Module, format: &'a Format, bodies: &[Body<'a>]) -> Result<Layout<'a>, Error> {
        let mut layout = Layout {
            module,
            format,
            sections: Vec::with_capacity(4),
            groups: Vec::new(),
            commons: Vec::new(),
            aliases: Vec::new(),
            tables: Vec::new(),
            positions: vec![None; module.symbols.len()],
            section_numbers: FxHashMap::default(),
            group_numbers: FxHashMap::default(),
            content_size: 0,
        };
        for (position, body) in bodies.iter().enumerate() {
            layout.positions[body.symbol.index()] = Some(position as u32);
        }
        for family in [TEXT, DATA, BSS] {
            let section = layout.section(family.0.into(), family, None);
            layout.sections[section].align = ASSEMBLER_ALIGN;
        }
        for (symbol, data) in module.symbols.iter().filter(|(_, data)| data.is_defined()) {
            match &data.definition {
                Definition::Function(_) => layout.place_function(symbol, bodies)?,
                Definition::Variable(variable) => layout.place_variable(symbol, variable)?,
                Definition::Alias(..) => layout.aliases.push(resolve_alias(module, symbol)?),
            }
        }
        layout.place_array(INIT, &module.constructors)?;
        layout.place_array(FINI, &module.destructors)?;
        tables::add(&mut layout, module, format, bodies)?;
        Ok(layout)
    }

    /// Adds a section that holds one table, and is not loaded unless the caller says so.
    pub fn add_table(&mut self, name: Cow<'a, str>, table: Table, align: Align) -> &mut Section<'a> {
        let (content, size) = (Content::Description(self.tables.len()), table.bytes.len() as u32);
        let (kind, flags, pieces) =
            (elf::SHT_PROGBITS, SectionFlags(0), vec![Piece { content, align, offset: 0, size }]);
        self.tables.push(table);
        self.sections.push_mut(Section { name, kind, flags, align, group: None, link: None, pieces, end: size.into() })
    }

    /// A defined function's position in the writer's list.
    pub fn position(&self, function: Symbol) -> Result<usize, Error> {
        let data = &self.module.symbols[function];
        let position = self.positions[function.index()].filter(|_| data.is_defined());
        position.map(|position| position as usize).ok_or_else(|| refuse(data, "has no code in this object"))
    }

    /// Classifies a word of the initialiser of `variable`.
    pub fn word(&self, variable: Symbol, word: &AddressWord) -> Result<Word, Error> {
        if let Place::Label(function, _) = word.target {
            self.position(function)?;
        }
        match (word.target, word.base) {
            (target, None) => Ok(Word::Absolute(target, word.addend)),
            (target, Some(Place::Symbol(base))) if base == variable => {
                Ok(Word::Relative(target, word.addend.wrapping_add_unsigned(word.offset)))
            }
            (Place::Label(function, label), Some(Place::Label(other, base))) if function == other => {
                Ok(Word::Difference(function, label, base, word.addend))
            }
            _ => Err(refuse(&self.module.symbols[variable], "holds a difference of addresses that ELF cannot express")),
        }
    }

    /// Where constants that hold addresses go: the dynamic linker must be able to write them.
    fn relocated_constants(&self) -> Family {
        if self.format.position_independent { RELRO } else { RODATA }
    }

    fn place_function(&mut self, symbol: Symbol, bodies: &[Body<'a>]) -> Result<(), Error> {
        let data = &self.module.symbols[symbol];
        let position = self.position(symbol)?;
        let body = bodies[position];
        let section = self.section_of(data, TEXT)?;
        self.append(section, data, Content::Function(position), data.align.max(self.format.code_align), body.size)?;
        for (index, entry) in body.data.pool.iter().enumerate() {
            let section = self.usual_section(data, RODATA);
            self.append(section, data, Content::Pool(position, index as u32), entry.align(), entry.bytes().len())?;
        }
        for (index, table) in body.data.tables.iter().enumerate() {
            let section = self.usual_section(data, RODATA);
            self.append(section, data, Content::Table(position, TableId::new(index)), Align::WORD, 4 * table.len())?;
        }
        Ok(())
    }

    fn place_variable(&mut self, symbol: Symbol, variable: &'a Variable) -> Result<(), Error> {
        let data = &self.module.symbols[symbol];
        let Some(initializer) = &variable.initializer else { return Ok(()) };
        if is_common(data) {
            self.commons.push((symbol, variable.size.max(1)));
            return Ok(());
        }
        let family = match (variable.thread_local, variable.constant, is_zero(initializer)) {
            (true, _, true) => TBSS,
            (true, _, false) => TDATA,
            (false, true, _) if initializer.addresses.iter().all(|word| word.base.is_some()) => RODATA,
            (false, true, _) => self.relocated_constants(),
            (false, false, true) => BSS,
            (false, false, false) => DATA,
        };
        let section = self.section_of(data, family)?;
        // An empty variable takes a byte to have an address of its own, except where it may mark a section's end.
        let size = variable.size.max(data.section.is_none().into());
        self.append(section, data, Content::Variable(symbol, initializer), data.align, size as usize)
    }

    fn place_array(&mut self, family: Family, entries: &[(u32, Symbol)]) -> Result<(), Error> {
        for &(priority, function) in entries {
            let name = match priority {
                DEFAULT_PRIORITY => family.0.into(),
                _ => format!("{}.{priority:05}", family.0).into(),
            };
            let section = self.section(name, family, None);
            self.append(section, &self.module.symbols[function], Content::Pointer(function), Align::WORD, 4)?;
        }
        Ok(())
    }

    /// The section that a symbol asks for, or else the usual one for its `family`.
    fn section_of(&mut self, data: &'a SymbolData, family: Family) -> Result<usize, Error> {
        let Some(name) = data.section.as_deref().filter(|name| !name.is_empty()) else {
            return Ok(self.usual_section(data, family));
        };
        let cannot = |why: &str| Err(refuse(data, &format!("cannot go in section `{}`, {why}", name.escape_debug())));
        let extends = |base: &str| name.strip_prefix(base).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        if [".symtab", ".symtab_shndx", ".strtab", ".shstrtab", ".group", ".rel", ".rela", STACK_NOTE]
            .into_iter()
            .chain(self.format.extra_sections.iter().map(|extra| extra.name))
            .chain(tables::NAMES)
            .any(extends)
            || name.contains('\0')
        {
            return cannot("whose name is reserved");
        }
        let named = FAMILIES.into_iter().find(|family| extends(family.0));
        let number = self.section(name.into(), named.unwrap_or(Family("", elf::SHT_PROGBITS, family.2)), Some(data));
        let section = &mut self.sections[number];
        if section.has(elf::SHF_TLS) != (family.2 == THREAD) {
            return cannot("which would mix thread-local and other data");
        }
        let initializer = data.variable().and_then(|variable| variable.initializer.as_ref());
        if section.kind == elf::SHT_NOBITS && !initializer.is_some_and(is_zero) {
            return cannot("which holds only zeros");
        }
        section.flags.0 |= family.2.0;
        Ok(number)
    }

    fn usual_section(&mut self, owner: &'a SymbolData, family: Family) -> usize {
        let name = owner.comdat.as_ref().map_or(family.0.into(), |comdat| format!("{}.{comdat}", family.0).into());
        self.section(name, family, Some(owner))
    }

    /// Finds or adds the section of that name in the group of `owner`.
    fn section(&mut self, name: Cow<'a, str>, family: Family, owner: Option<&'a SymbolData>) -> usize {
        let group = owner.and_then(|owner| owner.comdat.as_deref()).map(|signature| {
            *self.group_numbers.entry(signature).or_insert_with(|| {
                self.groups.push(signature.strip_prefix('\x01').unwrap_or(signature));
                self.groups.len() - 1
            })
        });
        *self.section_numbers.entry((name, group)).or_insert_with_key(|(name, _)| {
            let Family(_, kind, flags) = family;
            let pieces = Vec::new();
            self.sections.push(Section {
                name: name.clone(),
                kind,
                flags,
                align: Align::BYTE,
                group,
                link: None,
                pieces,
                end: 0,
            });
            self.sections.len() - 1
        })
    }

    fn append(
        &mut self,
        section: usize,
        owner: &SymbolData,
        content: Content<'a>,
        align: Align,
        size: usize,
    ) -> Result<(), Error> {
        let section = &mut self.sections[section];
        let size_before = section.size();
        let offset = section.end.next_multiple_of(align.bytes().into());
        section.end = offset + size as u64;
        section.align = section.align.max(align);
        section.pieces.push(Piece { content, align, offset: offset as u32, size: size as u32 });
        if section.kind != elf::SHT_NOBITS {
            self.content_size += section.size() - size_before;
        }
        if self.content_size > CONTENT_LIMIT {
            Err(refuse(owner, "takes the object past its limit of 1 GiB of code and initialised data"))
        } else if section.size() > u32::MAX.into() {
            Err(refuse(owner, &format!("takes section `{}` past its limit of 4 GiB", section.name.escape_debug())))
        } else if owner.comdat.as_ref().is_some_and(|signature| signature.contains('\0')) {
            Err(refuse(owner, "is in a comdat group with a zero byte in its name"))
        } else {
            Ok(())
        }
    }
}

/// An error that names a symbol.
#[cold]
pub(super) fn refuse(data: &SymbolData, predicate: &str) -> Error {
    Error::input(data.position, format!("`{}` {predicate}", link_name(data).escape_debug()))
}

fn is_zero(initializer: &Initializer) -> bool {
    initializer.addresses.is_empty() && initializer.runs.iter().flat_map(|(_, run)| run).all(|&byte| byte == 0)
}

/// Whether a symbol is left for the linker to place. A tentative definition that needs a section is weak instead.
pub(super) fn is_common(data: &SymbolData) -> bool {
    let is_plain = |variable: &Variable| !variable.thread_local && variable.initializer.as_ref().is_some_and(is_zero);
    data.linkage == Linkage::Common
        && data.section.is_none()
        && data.comdat.is_none()
        && data.variable().is_some_and(is_plain)
}

fn resolve_alias(module: &Module, symbol: Symbol) -> Result<Alias, Error> {
    let mut alias = Alias { symbol, target: symbol, offset: 0 };
    // A chain that is longer than the module is a cycle.
    for _ in 0..module.symbols.len() {
        let data = &module.symbols[alias.target];
        match data.definition {
            Definition::Alias(next, offset) => (alias.target, alias.offset) = (next, alias.offset.wrapping_add(offset)),
            _ if data.is_defined() && !is_common(data) => return Ok(alias),
            _ => break,
        }
    }
    Err(refuse(&module.symbols[symbol], "is an alias of something that this module does not define"))
}
