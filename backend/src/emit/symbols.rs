//! An object's symbol table and string table.

use std::fmt::Display;
use std::io::Write;

use cranelift_entity::EntityRef;
use object::elf::{self, SymbolBind, SymbolInfo, SymbolOther, SymbolType};
use object::write::elf::Sym;

use super::layout::{is_common, refuse};
use super::names::link_name;
use crate::Error;
use crate::ir::{Linkage, Module, Symbol, SymbolData, Visibility};

/// An entry of the table. ELF puts locals first, so a global's index is known only when all locals are.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    Local(u32),
    Global(u32),
}

pub(super) struct SymbolTable<'a> {
    module: &'a Module,
    locals: Vec<Sym>,
    globals: Vec<Sym>,
    of_symbol: Vec<Option<Entry>>,
    routines: Vec<(&'static str, Entry)>,
    /// The names of both symbols and sections.
    pub strings: Vec<u8>,
}

const NULL: Sym = Sym {
    section: None,
    st_name: 0,
    st_info: SymbolInfo(0),
    st_other: SymbolOther(0),
    st_shndx: elf::SHN_UNDEF,
    st_value: 0,
    st_size: 0,
};

impl<'a> SymbolTable<'a> {
    pub fn new(module: &'a Module) -> SymbolTable<'a> {
        let count = module.symbols.len();
        let mut table = SymbolTable {
            module,
            locals: Vec::with_capacity(count + 16),
            globals: Vec::with_capacity(count),
            of_symbol: vec![None; count],
            routines: Vec::new(),
            strings: Vec::with_capacity(16 * count + 128),
        };
        table.strings.push(0);
        table.locals.push(NULL);
        if !module.source_name.is_empty() {
            table.add(&module.source_name, elf::STB_LOCAL, elf::STT_FILE, Sym { st_shndx: elf::SHN_ABS, ..NULL });
        }
        table
    }

    /// Adds a string and gives its offset.
    pub fn string(&mut self, text: impl Display) -> u32 {
        let offset = self.strings.len() as u32;
        write!(self.strings, "{text}\0").expect("a vector accepts every write");
        offset
    }

    fn add(&mut self, name: impl Display, bind: SymbolBind, kind: SymbolType, sym: Sym) -> Entry {
        let sym = Sym { st_name: self.string(name), st_info: SymbolInfo::new(bind, kind), ..sym };
        if bind == elf::STB_LOCAL {
            self.locals.push(sym);
            Entry::Local(self.local_count() - 1)
        } else {
            self.globals.push(sym);
            Entry::Global(self.globals.len() as u32 - 1)
        }
    }

    /// Adds a local symbol that is not one of the module's.
    pub fn mark(&mut self, name: impl Display, kind: SymbolType, section: u32, offset: u32) -> Entry {
        self.add(name, elf::STB_LOCAL, kind, Sym { section: Some(section), st_value: offset.into(), ..NULL })
    }

    /// Adds a symbol of the module; `like` gives its type.
    fn declare(&mut self, symbol: Symbol, like: &SymbolData, sym: Sym) -> Result<Entry, Error> {
        let data = &self.module.symbols[symbol];
        let name = link_name(data);
        let bind = binding(data);
        if bind != elf::STB_LOCAL && (name.is_empty() || name.contains('\0')) {
            return Err(refuse(data, "cannot name a symbol: it is empty or has a zero byte"));
        }
        let kind = match like.variable() {
            Some(variable) if variable.thread_local => elf::STT_TLS,
            _ if !data.is_defined() => elf::STT_NOTYPE,
            Some(_) => elf::STT_OBJECT,
            None => elf::STT_FUNC,
        };
        let visibility = match data.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        let prefix = if data.linkage == Linkage::Private { ".L" } else { "" };
        let sym = Sym { st_other: sym.st_other.with_visibility(visibility), ..sym };
        let entry = self.add(format_args!("{prefix}{name}"), bind, kind, sym);
        self.of_symbol[symbol.index()] = Some(entry);
        Ok(entry)
    }

    pub fn define(&mut self, symbol: Symbol, section: u32, offset: u32, size: u32) -> Result<Entry, Error> {
        let sym = Sym { section: Some(section), st_value: offset.into(), st_size: size.into(), ..NULL };
        self.declare(symbol, &self.module.symbols[symbol], sym)
    }

    pub fn define_common(&mut self, symbol: Symbol, size: u32) -> Result<Entry, Error> {
        let data = &self.module.symbols[symbol];
        let sym = Sym { st_shndx: elf::SHN_COMMON, st_value: data.align.bytes().into(), st_size: size.into(), ..NULL };
        self.declare(symbol, data, sym)
    }

    /// Defines `symbol` as the rest of `target`, from `offset` on.
    pub fn define_alias(&mut self, symbol: Symbol, target: Symbol, offset: i32) -> Result<Entry, Error> {
        let mut sym = match self.symbol(target)? {
            Entry::Local(index) => self.locals[index as usize].clone(),
            Entry::Global(index) => self.globals[index as usize].clone(),
        };
        sym.st_value = (sym.st_value as u32).wrapping_add_signed(offset).into();
        sym.st_size = sym.st_size.saturating_sub(offset as u64);
        self.declare(symbol, &self.module.symbols[target], sym)
    }

    /// The entry of a symbol, which is added as undefined at its first mention if it was not defined.
    #[inline]
    pub fn symbol(&mut self, symbol: Symbol) -> Result<Entry, Error> {
        match self.of_symbol[symbol.index()] {
            Some(entry) => Ok(entry),
            None => self.declare(symbol, &self.module.symbols[symbol], NULL),
        }
    }

    pub fn routine(&mut self, name: &'static str) -> Result<Entry, Error> {
        if let Some(&(_, entry)) = self.routines.iter().find(|&&(known, _)| known == name) {
            return Ok(entry);
        }
        let entry = match self.module.symbols.iter().find(|(_, data)| link_name(data) == name) {
            Some((symbol, _)) => self.symbol(symbol)?,
            None => self.add(name, elf::STB_GLOBAL, elf::STT_NOTYPE, NULL),
        };
        self.routines.push((name, entry));
        Ok(entry)
    }

    pub fn local_count(&self) -> u32 {
        self.locals.len() as u32
    }

    /// An entry's index, once every local is added.
    pub fn index(&self, entry: Entry) -> u32 {
        match entry {
            Entry::Local(index) => index,
            Entry::Global(index) => self.local_count() + index,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Sym> {
        self.locals.iter().chain(&self.globals)
    }
}

pub(super) fn binding(data: &SymbolData) -> SymbolBind {
    match data.linkage {
        Linkage::Internal | Linkage::Private if data.is_defined() => elf::STB_LOCAL,
        Linkage::Weak => elf::STB_WEAK,
        Linkage::Common if !is_common(data) => elf::STB_WEAK,
        _ => elf::STB_GLOBAL,
    }
}
