//! Writes GNU assembly.

use std::fmt::{self, Display, Write};

use cranelift_entity::EntityRef;
use gimli::SectionId;
use object::elf;
use rustc_hash::FxHashSet;

use super::layout::{Body, Content, Layout, Piece, STACK_NOTE, Section, Word, refuse};
use super::names::{Spelling, link_name, plus, spell};
use super::symbols::binding;
use super::tables::{self, Anchor, Table};
use super::{Format, Names, PrintedFunction, Referent};
use crate::Error;
use crate::ir::{Align, Initializer, Label, Module, Place, Symbol, SymbolData, Visibility};

/// How many bytes of data one line holds.
const LINE_BYTES: usize = 64;

/// Makes the assembly of a module from the text of its functions.
pub fn assembly(module: &Module, format: &Format, functions: Vec<PrintedFunction>) -> Result<String, Error> {
    let bodies: Vec<Body> = functions.iter().map(|f| Body { symbol: f.symbol, size: 0, data: &f.data }).collect();
    let layout = Layout::new(module, format, &bodies)?;
    let imports = imports(module, &functions);
    check_names(module, &layout, &imports)?;
    let text = String::with_capacity(functions.iter().map(|function| function.text.len() + 128).sum());
    let mut printer = Printer { module, format, layout: &layout, functions: &functions, text };
    printer.file(&imports)?;
    Ok(printer.text)
}

/// The undefined symbols that the module mentions. A directive on any other would make the linker look for it.
fn imports(module: &Module, functions: &[PrintedFunction]) -> Vec<Symbol> {
    let mut mentioned = vec![false; module.symbols.len()];
    let mut mention = |symbol: Symbol| mentioned[symbol.index()] = true;
    module.constructors.iter().chain(&module.destructors).for_each(|&(_, function)| mention(function));
    functions.iter().flat_map(|function| &function.symbols).for_each(|&symbol| mention(symbol));
    for data in module.symbols.values().filter(|data| data.is_defined()) {
        let initializer = data.variable().and_then(|variable| variable.initializer.as_ref());
        for word in initializer.into_iter().flat_map(|initializer| &initializer.addresses) {
            let (Place::Symbol(symbol) | Place::Label(symbol, _)) = word.target;
            mention(symbol);
        }
    }
    module.symbols.keys().filter(|&symbol| mentioned[symbol.index()] && !module.symbols[symbol].is_defined()).collect()
}

fn check_names(module: &Module, layout: &Layout, imports: &[Symbol]) -> Result<(), Error> {
    let sections: FxHashSet<&str> = layout.sections.iter().map(|section| &*section.name).collect();
    let defined = module.symbols.values().filter(|data| data.is_defined());
    for data in defined.chain(imports.iter().map(|&symbol| &module.symbols[symbol])) {
        let name = link_name(data);
        let problem = match Spelling::of(name) {
            Spelling::Impossible if binding(data) == elf::STB_LOCAL => continue,
            Spelling::Impossible => "cannot be spelled in GNU assembly",
            _ if sections.contains(name) => "is also the name of a section, which GNU assembly cannot tell from it",
            _ => continue,
        };
        return Err(refuse(data, &format!("{problem}; rename it, or write an object instead")));
    }
    Ok(())
}

struct Printer<'a> {
    module: &'a Module,
    format: &'a Format,
    layout: &'a Layout<'a>,
    functions: &'a [PrintedFunction],
    text: String,
}

macro_rules! line {
    ($printer:ident, $($format:tt)*) => {
        writeln!($printer.text, $($format)*).expect("a string accepts every write")
    };
}

impl Printer<'_> {
    fn file(&mut self, imports: &[Symbol]) -> Result<(), Error> {
        let module = self.module;
        self.lines(&self.format.preamble);
        if !module.source_name.is_empty() {
            line!(self, "\t.file {}", quote(module.source_name.replace('\0', "").as_bytes()));
        }
        self.debug_preamble();
        for (number, section) in self.layout.sections.iter().enumerate() {
            self.section(number, section)?;
        }
        for &(symbol, size) in &self.layout.commons {
            self.linkage(symbol);
            line!(self, "\t.comm {}, {size}, {}", spell(module, symbol), module.symbols[symbol].align.bytes());
        }
        for alias in &self.layout.aliases {
            let (name, target) = (spell(module, alias.symbol), &module.symbols[alias.target]);
            self.declare(alias.symbol, target);
            line!(self, "\t.set {name}, {}{}", spell(module, alias.target), plus(alias.offset));
            if let Some(variable) = target.variable() {
                line!(self, "\t.size {name}, {}", variable.size.saturating_sub(alias.offset as u32));
            }
        }
        for &symbol in imports {
            if binding(&module.symbols[symbol]) == elf::STB_WEAK {
                line!(self, "\t.weak {}", spell(module, symbol));
            }
            self.visibility(symbol);
        }
        line!(self, "\n\t.section {STACK_NOTE}, \"\", {}progbits", self.format.type_sigil);
        Ok(())
    }

    /// Appends text and ends its last line.
    fn lines(&mut self, text: &str) {
        self.text += text;
        if !text.is_empty() && !text.ends_with('\n') {
            self.text.push('\n');
        }
    }

    /// Names the source files, and the section that the call frame directives fill.
    fn debug_preamble(&mut self) {
        let all = || self.functions.iter().map(|function| &function.data.annotations);
        if all().any(|it| it.frames.as_ref().is_some_and(|frames| frames.section == SectionId::DebugFrame)) {
            line!(self, "\t.cfi_sections .debug_frame");
        }
        if all().any(|annotations| !annotations.lines.is_empty()) {
            for (file, path) in &self.module.sources.files {
                line!(self, "\t.file {} {}", file.index() + 1, quote(&tables::path(path)));
            }
        }
    }

    /// The label that tables know a function or another table by.
    fn anchor(&self, anchor: Anchor) -> String {
        match anchor {
            Anchor::Function(position) => format!(".Lbegin{}", self.functions[position].symbol.as_u32()),
            Anchor::Section(number) => format!(".Lsection{number}"),
        }
    }

    fn description(&mut self, table: &Table) {
        let (runs, mut done) = ([(0, table.bytes.clone())], 0);
        for word in &table.words {
            self.bytes(&runs, done, word.offset);
            let (anchor, addend) = (self.anchor(word.anchor), plus(word.addend));
            if word.kind == self.format.absolute_word {
                line!(self, "\t.4byte {anchor}{addend}");
            } else {
                line!(self, "\t.reloc ., R_ARM_PREL31, {anchor}\n\t.4byte 0{addend}");
            }
            done = word.offset + 4;
        }
        self.bytes(&runs, done, table.bytes.len() as u32);
    }

    fn section(&mut self, number: usize, section: &Section) -> Result<(), Error> {
        let table = section.pieces.first().and_then(|piece| match piece.content {
            Content::Description(table) => Some(&self.layout.tables[table]),
            _ => None,
        });
        if section.name == SectionId::EhFrame.name() || section.name == SectionId::DebugFrame.name() {
            return Ok(());
        }
        let letters = [(elf::SHF_ALLOC, 'a'), (elf::SHF_WRITE, 'w'), (elf::SHF_EXECINSTR, 'x'), (elf::SHF_TLS, 'T')];
        let flags: String = letters.iter().filter(|&&(flag, _)| section.has(flag)).map(|&(_, letter)| letter).collect();
        let kind = match section.kind {
            elf::SHT_NOBITS => "nobits",
            elf::SHT_INIT_ARRAY => "init_array",
            elf::SHT_FINI_ARRAY => "fini_array",
            elf::SHT_PREINIT_ARRAY => "preinit_array",
            elf::SHT_NOTE => "note",
            elf::SHT_ARM_EXIDX => "exidx",
            _ => "progbits",
        };
        let (name, sigil) = (quote(section.name.as_bytes()), self.format.type_sigil);
        let first_function = |link: usize| {
            self.layout.sections[link].pieces.iter().find_map(|piece| match piece.content {
                Content::Function(position) => Some(self.anchor(Anchor::Function(position))),
                _ => None,
            })
        };
        let (flags, kind) = match section.link.and_then(first_function) {
            Some(link) => (flags + "o", format!("{kind}, {link}")),
            None => (flags, kind.to_owned()),
        };
        match section.group.map(|group| quote(self.layout.groups[group].as_bytes())) {
            Some(group) => line!(self, "\n\t.section {name}, \"{flags}G\", {sigil}{kind}, {group}, comdat"),
            None => line!(self, "\n\t.section {name}, \"{flags}\", {sigil}{kind}"),
        }
        if let Some(table) = table {
            line!(self, "{}:", self.anchor(Anchor::Section(number)));
            if table.has_directives {
                return Ok(());
            }
        }
        for piece in &section.pieces {
            self.align(section, piece.align);
            self.piece(piece)?;
        }
        self.align(section, section.end_align());
        Ok(())
    }

    fn align(&mut self, section: &Section, align: Align) {
        if section.has(elf::SHF_EXECINSTR) {
            line!(self, "\t.balign {}, {:#x}", align.bytes(), section.padding(self.format));
        } else if align != Align::BYTE {
            line!(self, "\t.balign {}", align.bytes());
        }
    }

    fn piece(&mut self, piece: &Piece) -> Result<(), Error> {
        let (module, functions) = (self.module, self.functions);
        let names = |position: usize| Names::new(module, functions[position].symbol);
        match piece.content {
            Content::Function(position) => self.function(position),
            Content::Pool(position, entry) => {
                line!(self, "{}:", names(position).referent(Referent::Pool(entry)));
                let bytes = functions[position].data.pool[entry as usize].bytes();
                let bytes: Vec<String> = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
                line!(self, "\t.byte {}", bytes.join(", "));
            }
            Content::Table(position, table) => {
                let name = names(position).referent(Referent::Table(table));
                let base = if self.format.position_independent { format!("-{name}") } else { String::new() };
                line!(self, "{name}:");
                for &block in &functions[position].data.tables[table.index()] {
                    line!(self, "\t.4byte {}{base}", names(position).block(block));
                }
            }
            Content::Variable(symbol, initializer) => self.variable(symbol, initializer, piece.size)?,
            Content::Pointer(function) => line!(self, "\t.4byte {}", spell(module, function)),
            Content::Description(table) => self.description(&self.layout.tables[table]),
        }
        Ok(())
    }

    fn visibility(&mut self, symbol: Symbol) {
        match self.module.symbols[symbol].visibility {
            Visibility::Default => {}
            Visibility::Hidden => line!(self, "\t.hidden {}", spell(self.module, symbol)),
            Visibility::Protected => line!(self, "\t.protected {}", spell(self.module, symbol)),
        }
    }

    fn linkage(&mut self, symbol: Symbol) {
        match binding(&self.module.symbols[symbol]) {
            elf::STB_LOCAL => {}
            elf::STB_WEAK => line!(self, "\t.weak {}", spell(self.module, symbol)),
            _ => line!(self, "\t.globl {}", spell(self.module, symbol)),
        }
        self.visibility(symbol);
    }

    /// States the linkage of a defined symbol, and the type that `like` has.
    fn declare(&mut self, symbol: Symbol, like: &SymbolData) {
        self.linkage(symbol);
        let kind = match like.variable() {
            Some(variable) if variable.thread_local => "tls_object",
            Some(_) => "object",
            None => "function",
        };
        line!(self, "\t.type {}, {}{kind}", spell(self.module, symbol), self.format.type_sigil);
    }

    fn function(&mut self, position: usize) {
        let function = &self.functions[position];
        let annotations = &function.data.annotations;
        let names = Names::new(self.module, function.symbol);
        let name = spell(self.module, function.symbol).to_string();
        self.declare(function.symbol, &self.module.symbols[function.symbol]);
        self.lines(&self.format.function_prefix.replace("{name}", &name));
        line!(self, "{name}:");
        if annotations.compact.is_some() || !annotations.lines.is_empty() {
            line!(self, "{}:", self.anchor(Anchor::Function(position)));
        }
        let [start, end] =
            ["\t.cfi_startproc", "\t.cfi_endproc"].map(|it| annotations.frames.as_ref().map_or("", |_| it));
        [start, &function.text, end].into_iter().for_each(|text| self.lines(text));
        self.lines(&self.format.function_suffix.replace("{name}", &name));
        line!(self, "\t.size {name}, .-{name}");
        for label in (0..function.data.labels.len()).map(Label::new) {
            let (block, beyond) = function.data.place(label);
            let beyond = if beyond == 0 { String::new() } else { format!("+{beyond}") };
            line!(self, "\t.set {}, {}{beyond}", names.referent(Referent::Label(label)), names.block(block));
        }
    }

    /// Prints a variable that takes `space` bytes.
    fn variable(&mut self, symbol: Symbol, initializer: &Initializer, space: u32) -> Result<(), Error> {
        let (module, data) = (self.module, &self.module.symbols[symbol]);
        let name = spell(module, symbol);
        self.declare(symbol, data);
        line!(self, "\t.size {name}, {}\n{name}:", data.variable().map_or(0, |variable| variable.size));
        let place = |place| match place {
            Place::Symbol(symbol) => Names::new(module, symbol).referent(Referent::Symbol(symbol)),
            Place::Label(function, label) => Names::new(module, function).referent(Referent::Label(label)),
        };
        let mut done = 0;
        for word in &initializer.addresses {
            self.bytes(&initializer.runs, done, word.offset);
            // Unlike `.long`, `.4byte` aligns on no target.
            match self.layout.word(symbol, word)? {
                Word::Absolute(target, addend) => line!(self, "\t.4byte {}{}", place(target), plus(addend)),
                Word::Relative(target, addend) => line!(self, "\t.4byte {}-.{}", place(target), plus(addend)),
                Word::Difference(function, label, base, addend) => {
                    let [label, base] = [label, base].map(|label| place(Place::Label(function, label)));
                    line!(self, "\t.4byte {label}-{base}{}", plus(addend));
                }
            }
            done = word.offset + 4;
        }
        self.bytes(&initializer.runs, done, space);
        Ok(())
    }

    /// Prints the bytes of an initialiser from `done` up to `end`.
    fn bytes(&mut self, runs: &[(u32, Vec<u8>)], mut done: u32, end: u32) {
        let first = runs.partition_point(|(start, run)| start + run.len() as u32 <= done);
        for (start, run) in runs[first..].iter().take_while(|&&(start, _)| start < end) {
            let from = done.max(*start);
            let part = &run[(from - start) as usize..run.len().min((end - start) as usize)];
            if part.iter().any(|&byte| byte != 0) {
                self.zeros(from - done);
                part.chunks(LINE_BYTES).for_each(|chunk| line!(self, "\t.ascii {}", quote(chunk)));
                done = from + part.len() as u32;
            }
        }
        self.zeros(end - done);
    }

    fn zeros(&mut self, count: u32) {
        if count > 0 {
            line!(self, "\t.zero {count}");
        }
    }
}

/// A string literal that holds exactly these bytes.
fn quote(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        for &byte in bytes {
            match byte {
                b'"' | b'\\' => write!(f, "\\{}", char::from(byte))?,
                b' '..=b'~' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:03o}")?,
            }
        }
        f.write_char('"')
    })
}
