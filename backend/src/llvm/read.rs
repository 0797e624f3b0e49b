//! Reads LLVM IR text into a verified module.
//!
//! A skim finds where each top-level entity stands, so that every name is known before anything is parsed. Named
//! types are then laid out once, symbols and initialisers are read in order, and the bodies in parallel:
//! all of them into a module, or each as it is about to be compiled.

mod address;
mod attributes;
mod body;
mod call;
mod constant;
mod cursor;
mod debug;
mod environment;
mod initializer;
mod instruction;
mod intrinsic;
mod library;
mod literal;
mod masked;
mod metadata;
mod names;
mod outline;
mod symbol;
mod target;
#[cfg(test)]
mod tests;
mod types;

use rustc_hash::FxHashMap;

use self::attributes::FunctionAttributes;
use self::body::Body;
use self::cursor::Cursor;
use self::initializer::TakenLabels;
use self::outline::Outline;
use self::symbol::BodyText;
use self::target::Layout;
use self::types::TypeTable;
use crate::ir::{Arch, Definition, Function, Module, Position, Signature, SourceFile, Symbol, Type};
use crate::verify_ir::Verifier;
use crate::{Error, share};

/// The most bytes of text: positions and value numbers must fit in 31 bits.
const MAX_TEXT: usize = (1 << 31) - 1;
/// The deepest nesting of types and constants.
const MAX_NESTING: u32 = 200;
/// Below this many bytes, starting threads costs more than it saves.
const PARALLEL_TEXT: usize = 128 << 10;

/// The error is boxed so that results fit in registers.
type Parse<T> = Result<T, Box<Error>>;

#[cold]
fn fail<T>(offset: usize, message: impl Into<String>) -> Parse<T> {
    Err(Box::new(Error::input(Position::at(offset), message)))
}

/// Reads and verifies a module. `arch` is the machine for text that has no triple, and must agree with one that has.
pub fn read(text: &str, arch: Option<Arch>) -> Result<Module, Error> {
    let text = Text::open(text, arch)?;
    let functions = text.read_bodies()?;
    let mut module = text.context.module;
    define(&mut module, functions);
    Ok(module)
}

/// The machine that the text's triple names, without reading the rest. None if there is no supported one.
pub fn declared_arch(text: &str) -> Option<Arch> {
    target::arch_of_triple(&outline::find_triple(text)?).ok()
}

/// A file's bytes as text, or an error that says what the file is instead.
pub fn decode(bytes: &[u8]) -> Result<&str, Error> {
    refuse_binary(bytes)?;
    str::from_utf8(bytes)
        .map_err(|error| Error::input(Position::at(error.valid_up_to()), "the input is not UTF-8 text"))
}

fn refuse_binary(bytes: &[u8]) -> Result<(), Error> {
    let message = match bytes {
        [b'B', b'C', 0x80..=0xff, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
            "the input is LLVM bitcode; turn it into text with `llvm-dis`, or pass `-S -emit-llvm` to clang"
        }
        [0x7f, b'E', b'L', b'F', ..] => "the input is an ELF file, not LLVM IR; pass `-S -emit-llvm` to clang",
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "the input is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`",
        _ if bytes.len() > MAX_TEXT => "the input is past the limit of 2 GiB",
        _ => return Ok(()),
    };
    Err(Error::input(Position::NONE, message))
}

/// What is known of the whole text. Each phase of reading adds to it, and the bodies share it.
struct Context<'t> {
    outline: Outline<'t>,
    layout: Layout,
    types: TypeTable<'t>,
    attribute_groups: FxHashMap<u32, FunctionAttributes>,
    labels: TakenLabels<'t>,
    /// The source file that each `DIFile` is; none if the module has no debug information.
    files: FxHashMap<u32, SourceFile>,
    module: Module,
}

/// Reads one entity at a time, reusing its buffers.
struct Parser<'c, 't> {
    context: &'c Context<'t>,
    input: Cursor<'t>,
    /// The types spelled out in the current entity, numbered after the context's.
    types: TypeTable<'t>,
    nesting: u32,
    /// Where values are built: the current function, or a scratch one for the constants of an initialiser.
    function: Function,
    body: Body<'t>,
    /// The labels that the initialisers read so far refer to.
    labels: TakenLabels<'t>,
}

impl<'c, 't> Parser<'c, 't> {
    fn new(context: &'c Context<'t>) -> Self {
        Parser {
            context,
            input: context.outline.start,
            types: TypeTable::default(),
            nesting: 0,
            function: Function::new(Signature::new([], Type::Void)),
            body: Body::default(),
            labels: TakenLabels::default(),
        }
    }

    /// Runs one level of a recursive rule, so that the stack stays bounded.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parse<T>) -> Parse<T> {
        if self.nesting == MAX_NESTING {
            return too_deep(self.input.offset);
        }
        self.nesting += 1;
        let result = rule(self);
        self.nesting -= 1;
        result
    }

    /// Reads comma-separated items up to and including `close`.
    #[inline]
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Parse<()>) -> Parse<()> {
        if self.input.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.input.eat_comma() {
                return self.input.expect(close);
            }
        }
    }
}

fn too_deep<T>(offset: usize) -> Parse<T> {
    fail(offset, format!("types and constants nest past the limit of {MAX_NESTING} levels"))
}

/// LLVM IR text of which all but the bodies of functions is read.
pub struct Text<'t> {
    context: Context<'t>,
    /// By ascending symbol.
    bodies: Vec<BodyText<'t>>,
    is_large: bool,
}

impl<'t> Text<'t> {
    /// Reads all but the bodies. `arch` is as for [`read`].
    pub fn open(text: &'t str, arch: Option<Arch>) -> Result<Text<'t>, Error> {
        let (context, bodies) = read_heads(text, arch).map_err(|error| *error)?;
        Ok(Text { context, bodies, is_large: text.len() >= PARALLEL_TEXT })
    }

    /// The module, with one empty block in place of each body.
    pub fn heads(&self) -> &Module {
        &self.context.module
    }

    pub(crate) fn is_large(&self) -> bool {
        self.is_large
    }

    pub(crate) fn reader(&self) -> Reader<'_, 't> {
        Reader { parser: Parser::new(&self.context), bodies: &self.bodies }
    }

    /// Completes a copy of [`Text::heads`].
    pub(crate) fn read_bodies_into(&self, module: &mut Module) -> Result<(), Error> {
        self.read_bodies().map(|functions| define(module, functions))
    }

    /// Reads and verifies each body. Reports the first error in the text, whatever the number of threads.
    fn read_bodies(&self) -> Result<Vec<(Symbol, Box<Function>)>, Error> {
        let (module, tools) = (self.heads(), || (self.reader(), Verifier::default()));
        let functions =
            share::map(&self.bodies, self.is_large, tools, |(reader, verifier), &BodyText { symbol, .. }| {
                let function = reader.body(symbol)?;
                verifier.run(function, module).map_err(|flaw| flaw.refusal(function, &module.symbols[symbol]))?;
                Ok((symbol, Box::new(function.clone())))
            });
        functions.into_iter().collect()
    }
}

/// Reads bodies into one buffer.
pub(crate) struct Reader<'c, 't> {
    parser: Parser<'c, 't>,
    bodies: &'c [BodyText<'t>],
}

impl Reader<'_, '_> {
    /// The function that a symbol defines, which is not verified yet.
    pub(crate) fn body(&mut self, symbol: Symbol) -> Result<&Function, Error> {
        let text = &self.bodies[self.bodies.partition_point(|body| body.symbol < symbol)];
        self.parser.body(text).map_err(|error| *error)?;
        Ok(&self.parser.function)
    }
}

fn define(module: &mut Module, functions: Vec<(Symbol, Box<Function>)>) {
    for (symbol, function) in functions {
        module.symbols[symbol].definition = Definition::Function(function);
    }
}

fn read_heads(text: &str, arch: Option<Arch>) -> Parse<(Context<'_>, Vec<BodyText<'_>>)> {
    refuse_binary(text.as_bytes())?;
    let outline = Outline::skim(text)?;
    let layout = Layout::new(&outline, arch)?;
    let (sources, files) = debug::read_sources(&outline);
    let mut context = Context {
        files,
        attribute_groups: attributes::read_groups(&outline, layout.arch)?,
        types: TypeTable::default(),
        labels: TakenLabels::default(),
        module: Module::new(layout.arch),
        outline,
        layout,
    };
    context.types = Parser::new(&context).named_types()?;
    let mut parser = Parser::new(&context);
    let (module, bodies) = parser.symbols()?;
    (context.labels, context.module) = ({ parser }.labels, Module { sources, ..module });
    for body in &bodies {
        if let Definition::Function(head) = &mut context.module.symbols[body.symbol].definition {
            head.add_block();
        }
    }
    Ok((context, bodies))
}
