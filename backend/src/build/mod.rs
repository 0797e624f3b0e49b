//! Builds a module in Rust, with variables in place of phis.
//!
//! ```
//! use affirm_backend::build::ModuleBuilder;
//! use affirm_backend::ir::{Arch, BinaryOp, IntCond, Linkage, Signature, Type};
//! use affirm_backend::{Compiler, Options};
//!
//! let mut module = ModuleBuilder::new(Arch::Mips);
//! let gcd = module.function("gcd", Signature::new([Type::I32; 2], Type::I32), Linkage::External)?;
//!
//! let mut f = module.define(gcd)?;
//! let [a, b] = [0, 1].map(|index| {
//!     let (variable, argument) = (f.variable(Type::I32), f.param(index));
//!     f.set(variable, argument);
//!     variable
//! });
//! let [test, step, done] = [f.block(), f.block(), f.block()];
//! f.jump(test);
//!
//! f.switch_to(test);
//! let (x, y, zero) = (f.get(a), f.get(b), f.int(Type::I32, 0));
//! let is_done = f.compare(IntCond::Eq, y, zero);
//! f.branch(is_done, done, step);
//!
//! f.switch_to(step);
//! let rest = f.binary(BinaryOp::URem, x, y);
//! f.set(a, y);
//! f.set(b, rest);
//! f.jump(test);
//!
//! f.switch_to(done);
//! f.ret(Some(x));
//! f.finish()?;
//!
//! let object = Compiler::new(Arch::Mips, &Options::default())?.object(&module.finish()?)?;
//! assert!(object.bytes.starts_with(b"\x7fELF"));
//! # Ok::<(), affirm_backend::Error>(())
//! ```

mod function;
mod instructions;
mod variables;

use rustc_hash::FxHashSet;

pub use function::FunctionBuilder;
pub use variables::Variable;

use crate::Error;
use crate::ir::{self, AddressWord, Align, Arch, Definition, Extent, Function, Initializer, Linkage, Module, Place};
use crate::ir::{Position, Signature, SourceFile, Symbol, SymbolData, Type};

/// Collects the functions and data of a module.
#[derive(Debug)]
pub struct ModuleBuilder {
    module: Module,
    names: FxHashSet<String>,
}

/// The first content of a global variable.
#[derive(Clone, Debug)]
pub struct Data {
    extent: Extent,
    is_constant: bool,
    bytes: Vec<u8>,
    addresses: Vec<AddressWord>,
}

impl Data {
    /// Zeros, which take no room in the object.
    pub fn zeros(extent: Extent) -> Data {
        Data { extent, is_constant: false, bytes: Vec::new(), addresses: Vec::new() }
    }

    /// These bytes, which are in the target's [order](Arch::is_big_endian) already.
    pub fn bytes(bytes: impl Into<Vec<u8>>, align: Align) -> Data {
        let bytes = bytes.into();
        let extent = Extent { size: bytes.len() as u32, align };
        Data { bytes, ..Data::zeros(extent) }
    }

    /// Promises that the program never writes it.
    pub fn constant(self) -> Data {
        Data { is_constant: true, ..self }
    }

    /// Makes the four bytes at `offset` the address of `symbol` plus `addend`.
    pub fn with_address(mut self, offset: u32, symbol: Symbol, addend: i32) -> Data {
        self.addresses.push(AddressWord { offset, target: Place::Symbol(symbol), base: None, addend });
        self
    }
}

fn refusal(message: String) -> Error {
    Error::input(Position::NONE, message)
}

/// Refuses the types that the reader would: those past its limits, and aggregates, which only a function can hold.
fn require_plain(ty: Type) -> Result<(), String> {
    let has_width = !matches!(ty.scalar(), Type::Int(bits) if !(1..=Type::MAX_INTEGER_BITS).contains(&bits));
    let has_lanes = ty.lanes().is_none_or(|count| (1..=Type::MAX_LANES).contains(&count));
    let is_plain = has_width && has_lanes && ty.bits() > 0;
    if is_plain { Ok(()) } else { Err(format!("{ty:?} is not a scalar or vector within the limits")) }
}

fn require_plain_signature(signature: &Signature) -> Result<(), String> {
    let result = Some(&signature.result).filter(|result| result.ty != Type::Void);
    signature.params.iter().chain(result).try_for_each(|param| require_plain(param.ty))
}

impl ModuleBuilder {
    /// An empty module. Its code is for an executable at a fixed address, unless the options say
    /// [`pic`](crate::Options::pic).
    pub fn new(arch: Arch) -> ModuleBuilder {
        ModuleBuilder { module: Module::new(arch), names: FxHashSet::default() }
    }

    /// The machine, which knows sizes, alignments and byte order.
    pub fn arch(&self) -> Arch {
        self.module.arch
    }

    /// Declares a function. Unless it is [defined](ModuleBuilder::define), the linker must find it elsewhere.
    pub fn function(&mut self, name: &str, signature: Signature, linkage: Linkage) -> Result<Symbol, Error> {
        require_plain_signature(&signature)
            .map_err(|cause| refusal(format!("in the signature of `{name}`, {cause}")))?;
        self.add(name, linkage, Definition::Function(Box::new(Function::new(signature))))
    }

    /// Declares a global variable. Unless it is [initialised](ModuleBuilder::initialize), the linker must find it
    /// elsewhere.
    pub fn global(&mut self, name: &str, linkage: Linkage) -> Result<Symbol, Error> {
        self.add(name, linkage, Definition::Variable(ir::Variable::default()))
    }

    fn add(&mut self, name: &str, linkage: Linkage, definition: Definition) -> Result<Symbol, Error> {
        if name.is_empty() || name.contains('\0') {
            return Err(refusal(format!("{name:?} cannot be the name of a symbol")));
        } else if !self.names.insert(name.into()) {
            return Err(refusal(format!("`{name}` is declared twice")));
        }
        let data = SymbolData { linkage, dso_local: linkage.is_local(), ..SymbolData::new(name, definition) };
        Ok(self.module.symbols.push(data))
    }

    /// Starts the body of a declared function.
    pub fn define(&mut self, function: Symbol) -> Result<FunctionBuilder<'_>, Error> {
        match self.undefined(function)?.function() {
            Some(declaration) => Ok(FunctionBuilder::new(declaration.clone(), &mut self.module, function)),
            None => Err(refusal(format!("`{}` is not a function", self.module.symbols[function].name))),
        }
    }

    /// Gives a declared global variable its size and first content.
    pub fn initialize(&mut self, global: Symbol, data: Data) -> Result<(), Error> {
        let Data { extent, is_constant, mut bytes, mut addresses } = data;
        let declared = self.undefined(global)?;
        let refuse = |cause: &str| Err(refusal(format!("`{}` {cause}", declared.name)));
        if declared.variable().is_none() {
            return refuse("is not a variable");
        } else if bytes.len() > extent.size as usize {
            return refuse("does not fit in the 4 GiB address space");
        }
        addresses.sort_by_key(|word| word.offset);
        let mut end = 0;
        for &AddressWord { offset, target: Place::Symbol(target) | Place::Label(target, _), .. } in &addresses {
            if offset < end || offset.checked_add(4).is_none_or(|end| end > extent.size) {
                return refuse(&format!("has no room for an address at offset {offset}"));
            } else if !self.module.symbols.is_valid(target) {
                return refuse(&format!("holds the address of {target}, which is not of this module"));
            }
            end = offset + 4;
            bytes.iter_mut().skip(offset as usize).take(4).for_each(|byte| *byte = 0);
        }
        let runs = Vec::from_iter((!bytes.is_empty()).then_some((0, bytes)));
        let initializer = Some(Initializer { runs, addresses });
        let variable = ir::Variable { size: extent.size, constant: is_constant, initializer, ..Default::default() };
        let data = &mut self.module.symbols[global];
        (data.align, data.definition) = (extent.align, Definition::Variable(variable));
        Ok(())
    }

    fn undefined(&self, symbol: Symbol) -> Result<&SymbolData, Error> {
        match self.module.symbols.get(symbol) {
            None => Err(refusal(format!("{symbol} is not of this module"))),
            Some(data) if data.is_defined() => Err(refusal(format!("`{}` is defined twice", data.name))),
            Some(data) => Ok(data),
        }
    }

    /// The source file of that path, for [`FunctionBuilder::locate`].
    pub fn source_file(&mut self, path: &str) -> SourceFile {
        self.module.source_file(path)
    }

    /// The module, unless a local symbol has no definition.
    pub fn finish(self) -> Result<Module, Error> {
        match self.module.symbols.values().find(|data| data.linkage.is_local() && !data.is_defined()) {
            Some(data) => Err(refusal(format!("`{}` is local to the module, but is not defined", data.name))),
            None => Ok(self.module),
        }
    }
}
