//! Modules: functions, variables and how the linker sees them.

use cranelift_entity::PrimaryMap;

use super::{Align, Arch, Function, Label, Position, Sources, entity};

entity!(
    /// A function, variable or alias of a module.
    Symbol,
    "symbol"
);

/// One translation unit.
#[derive(Clone, Debug)]
pub struct Module {
    /// The machine that it is laid out for.
    pub arch: Arch,
    /// The name of its source file; may be empty.
    pub source_name: String,
    /// The files that its functions' debug information names.
    pub sources: Sources,
    /// How its code may be linked, by its own flags.
    pub relocation: RelocationModel,
    /// Everything that it defines or refers to.
    pub symbols: PrimaryMap<Symbol, SymbolData>,
    /// Functions that run before `main`, with their priorities.
    pub constructors: Vec<(u32, Symbol)>,
    /// Functions that run at exit, with their priorities.
    pub destructors: Vec<(u32, Symbol)>,
}

impl Module {
    /// An empty module for a position-dependent executable.
    pub fn new(arch: Arch) -> Module {
        Module {
            arch,
            source_name: String::new(),
            sources: Sources::default(),
            relocation: RelocationModel::Static,
            symbols: PrimaryMap::new(),
            constructors: Vec::new(),
            destructors: Vec::new(),
        }
    }

    /// The functions that have a body.
    pub fn defined_functions(&self) -> impl Iterator<Item = (Symbol, &Function)> {
        self.symbols.iter().filter_map(|(symbol, data)| Some((symbol, data.function().filter(|f| f.is_defined())?)))
    }

    /// Whether a symbol is a thread-local variable, or an alias of one.
    pub fn is_thread_local(&self, symbol: Symbol) -> bool {
        let target = |&symbol: &Symbol| match self.symbols.get(symbol)?.definition {
            Definition::Alias(target, _) => Some(target),
            _ => None,
        };
        let last = std::iter::successors(Some(symbol), target).take(self.symbols.len()).last();
        last.and_then(|last| self.symbols.get(last)?.variable()).is_some_and(|variable| variable.thread_local)
    }

    /// The symbol of that name, by a linear search.
    pub fn find(&self, name: &str) -> Option<Symbol> {
        self.symbols.iter().find_map(|(symbol, data)| (data.name == name).then_some(symbol))
    }
}

/// Where code may be loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RelocationModel {
    /// At an address fixed at link time.
    #[default]
    Static,
    /// Anywhere, as part of an executable.
    Pie,
    /// Anywhere, as part of a shared library.
    Pic,
}

/// How code finds a thread-local variable, from the most general way to the cheapest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ThreadModel {
    /// By a call to the dynamic linker.
    #[default]
    GeneralDynamic,
    /// At an offset from the thread pointer that is fixed when the program starts.
    InitialExec,
    /// At an offset from the thread pointer that is fixed when the executable is linked.
    LocalExec,
}

/// A symbol's name, linkage and definition.
#[derive(Clone, Debug)]
pub struct SymbolData {
    /// The name in the IR, without `@` and quotes. A leading `\x01` is not part of the name in the object file.
    pub name: String,
    /// How it joins symbols of the same name.
    pub linkage: Linkage,
    /// Which other components see it.
    pub visibility: Visibility,
    /// `dso_local`: it is known to end up in the same executable or library.
    pub dso_local: bool,
    /// The most general model that it needs, if it is thread-local.
    pub thread_model: ThreadModel,
    /// `unnamed_addr`: only its content matters.
    pub mergeable: bool,
    /// Its alignment.
    pub align: Align,
    /// The section that it asks for.
    pub section: Option<String>,
    /// The comdat group that it belongs to.
    pub comdat: Option<String>,
    /// Where it was read from.
    pub position: Position,
    /// What it is.
    pub definition: Definition,
}

impl SymbolData {
    /// An externally visible symbol with no attributes.
    pub fn new(name: impl Into<String>, definition: Definition) -> SymbolData {
        SymbolData {
            name: name.into(),
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dso_local: false,
            thread_model: ThreadModel::default(),
            mergeable: false,
            align: Align::BYTE,
            section: None,
            comdat: None,
            position: Position::NONE,
            definition,
        }
    }

    /// The function, if it is one.
    pub fn function(&self) -> Option<&Function> {
        if let Definition::Function(function) = &self.definition { Some(function) } else { None }
    }

    /// The variable, if it is one.
    pub fn variable(&self) -> Option<&Variable> {
        if let Definition::Variable(variable) = &self.definition { Some(variable) } else { None }
    }

    /// Whether this module's object file defines it.
    pub fn is_defined(&self) -> bool {
        self.linkage != Linkage::AvailableExternally
            && match &self.definition {
                Definition::Function(function) => function.is_defined(),
                Definition::Variable(variable) => variable.initializer.is_some(),
                Definition::Alias(..) => true,
            }
    }
}

/// How a symbol joins others of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// One definition in the program.
    External,
    /// Local to the module.
    Internal,
    /// Local to the module and absent from its symbol table.
    Private,
    /// `weak`, `weak_odr`, `linkonce`, `linkonce_odr`, and on a declaration `extern_weak`.
    Weak,
    /// A tentative definition.
    Common,
    /// Defined elsewhere; the body is only for inspection.
    AvailableExternally,
}

impl Linkage {
    /// Whether other modules cannot name the symbol.
    pub fn is_local(self) -> bool {
        matches!(self, Linkage::Internal | Linkage::Private)
    }
}

/// ELF visibility.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// Other components see it and may replace it.
    Default,
    /// Other components do not see it.
    Hidden,
    /// Other components see it but cannot replace it.
    Protected,
}

/// What a symbol is.
#[derive(Clone, Debug)]
pub enum Definition {
    /// Code.
    Function(Box<Function>),
    /// Data.
    Variable(Variable),
    /// Another name for an offset into a function or variable of this module.
    Alias(Symbol, i32),
}

/// A global variable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    /// Bytes.
    pub size: u32,
    /// Whether the program never writes it.
    pub constant: bool,
    /// Whether each thread has its own.
    pub thread_local: bool,
    /// Its first content; none for a declaration.
    pub initializer: Option<Initializer>,
}

/// A variable's first content. Whatever it does not list is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Initializer {
    /// Runs of bytes with their offsets, ascending and disjoint.
    pub runs: Vec<(u32, Vec<u8>)>,
    /// Words that the linker fills in, by ascending offset. The bytes under them are zero.
    pub addresses: Vec<AddressWord>,
}

/// A 32-bit word of an initialiser that holds `target - base + addend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AddressWord {
    /// Where it stands in the variable.
    pub offset: u32,
    /// The address that it holds.
    pub target: Place,
    /// An address to subtract: a label of the target's function, or the variable itself.
    pub base: Option<Place>,
    /// A constant to add.
    pub addend: i32,
}

/// Something with an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A function, variable or alias.
    Symbol(Symbol),
    /// A label in a function.
    Label(Symbol, Label),
}
