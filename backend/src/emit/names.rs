//! How symbols are named in an object and spelled in assembly.
//!
//! GNU as has no spelling for some names: it reads `"%eax"` and `"$2"` as registers even in quotes, and its operand
//! parsers disagree on escapes. A local symbol with such a name gets a numbered one; any other is refused.

use std::fmt::{self, Display};

use crate::ir::{Block, Module, Symbol, SymbolData};

use super::Referent;

/// The name that the linker sees.
pub(super) fn link_name(data: &SymbolData) -> &str {
    data.name.strip_prefix('\x01').unwrap_or(&data.name)
}

/// How GNU as can be given a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spelling {
    Plain,
    Quoted,
    Impossible,
}

impl Spelling {
    pub fn of(name: &str) -> Spelling {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.$".contains(c);
        let is_quotable = |c: char| is_plain(c) || !c.is_ascii() || " !&*+-/:<=>?[]^`{|}~".contains(c);
        if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || !c.is_ascii()) {
            Spelling::Impossible
        } else if name.chars().all(is_plain) {
            Spelling::Plain
        } else if name.chars().all(is_quotable) {
            Spelling::Quoted
        } else {
            Spelling::Impossible
        }
    }
}

/// Spells what the instructions of one function refer to.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    module: &'a Module,
    function: Symbol,
}

impl<'a> Names<'a> {
    /// The names as seen from `function`.
    pub fn new(module: &'a Module, function: Symbol) -> Names<'a> {
        Names { module, function }
    }

    /// The label of a block.
    pub fn block(self, block: Block) -> impl Display + use<> {
        let function = self.function.as_u32();
        fmt::from_fn(move |f| write!(f, ".L{function}_{}", block.as_u32()))
    }

    /// The label of the one place whose address the function learns at run time, and counts others from.
    pub fn anchor(self) -> impl Display + use<> {
        let function = self.function.as_u32();
        fmt::from_fn(move |f| write!(f, ".Lanchor{function}"))
    }

    /// The name of a referent.
    pub fn referent(self, referent: Referent) -> impl Display + use<'a> {
        let function = self.function.as_u32();
        fmt::from_fn(move |f| match referent {
            Referent::Symbol(symbol) => spell(self.module, symbol).fmt(f),
            Referent::Routine(name) => f.write_str(name),
            Referent::Label(label) => write!(f, ".Llabel{function}_{}", label.as_u32()),
            Referent::Pool(index) => write!(f, ".Lpool{function}_{index}"),
            Referent::Table(table) => write!(f, ".Ltable{function}_{}", table.as_u32()),
            Referent::Start => write!(f, ".Lstart{function}"),
        })
    }

    /// A referent plus an addend: `name`, `name+4` or `name-4`.
    pub fn address(self, referent: Referent, addend: i32) -> impl Display + use<'a> {
        fmt::from_fn(move |f| write!(f, "{}{}", self.referent(referent), plus(addend)))
    }
}

/// A symbol's name in assembly.
pub(super) fn spell(module: &Module, symbol: Symbol) -> impl Display {
    let name = link_name(&module.symbols[symbol]);
    fmt::from_fn(move |f| match Spelling::of(name) {
        Spelling::Plain => f.write_str(name),
        Spelling::Quoted => write!(f, "\"{name}\""),
        Spelling::Impossible => write!(f, ".Lsymbol{}", symbol.as_u32()),
    })
}

/// A term to append to an expression; nothing for zero.
pub(super) fn plus(addend: i32) -> impl Display {
    fmt::from_fn(move |f| if addend == 0 { Ok(()) } else { write!(f, "{addend:+}") })
}
