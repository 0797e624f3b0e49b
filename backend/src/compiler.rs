//! The library's entry point: a module in, an object or assembly out.

use std::sync::OnceLock;

use rayon::prelude::*;

use crate::emit::{self, EncodedFunction, Names, PrintedFunction};
use crate::ir::{Arch, Definition, Features, Linkage, Module, Position, Symbol};
use crate::machine::{Function, Isa};
use crate::pipeline::Job;
use crate::regalloc::Palette;
use crate::regs::Allowed;
use crate::select::Rules;
use crate::{Error, Options, Statistics, Violation, finish, target};

/// A module with fewer values is compiled on the calling thread.
const PARALLEL_VALUES: usize = 4000;

/// Sees each function's machine code after each stage, before that stage's verifiers do.
pub trait Observer: Sync {
    /// `stage` is the stage's dump name and `name` the function's. Changing the code tests the verifiers.
    fn observe(&self, stage: &'static str, name: &str, isa: &Isa, function: &mut Function);
}

/// What a compilation gives.
#[derive(Clone, Debug)]
pub struct Output {
    /// The ELF object, or the text of the assembly.
    pub bytes: Vec<u8>,
    /// What the compiler did, summed over the functions.
    pub statistics: Statistics,
    /// What the verifiers found under [`Verify::Warn`](crate::Verify::Warn).
    pub warnings: Vec<Violation>,
}

/// Compiles modules for one machine with one set of options.
pub struct Compiler<'a> {
    arch: Arch,
    pub(crate) target: &'static dyn Rules,
    pub(crate) options: Options,
    pub(crate) observer: Option<&'a dyn Observer>,
    pub(crate) input_is_verified: bool,
    allowed: Allowed,
    /// By register order, without and with a frame pointer.
    palettes: [[OnceLock<Palette>; 2]; 4],
}

impl<'a> Compiler<'a> {
    /// Refuses register lists that name something unknown, or leave too few registers for some function.
    pub fn new(arch: Arch, options: &Options) -> Result<Compiler<'a>, Error> {
        let target = target::for_arch(arch)?;
        let isa = target.isa();
        let allowed = Allowed::new(&isa.bank, &options.reg_use, &options.reg_exclude)?;
        let palettes = Default::default();
        let compiler = Compiler {
            arch,
            target,
            options: options.clone(),
            observer: None,
            input_is_verified: false,
            allowed,
            palettes,
        };
        compiler.allowed_with(Features::default(), true).require(&isa.bank, isa.minimum)?;
        Ok(compiler)
    }

    /// Shows every stage's result to `observer`.
    pub fn with_observer(self, observer: &'a dyn Observer) -> Compiler<'a> {
        Compiler { observer: Some(observer), ..self }
    }

    /// Skips the check of the input, for modules that come straight from [`llvm::read`](crate::llvm::read).
    pub fn with_verified_input(self) -> Compiler<'a> {
        Compiler { input_is_verified: true, ..self }
    }

    /// The machine's registers and classes as a table, with what the options leave to allocation.
    pub fn describe_registers(&self) -> String {
        self.allowed.describe(&self.isa().bank)
    }

    pub(crate) fn isa(&self) -> &'static Isa {
        self.target.isa()
    }

    fn allowed_with(&self, features: Features, frame_pointer: bool) -> Allowed {
        let isa = self.isa();
        let allowed = self.allowed.in_order(&isa.bank, self.target.register_order(features));
        if frame_pointer { allowed.without(&isa.bank, isa.bank.units(isa.frame.frame_pointer)) } else { allowed }
    }

    pub(crate) fn palette(&self, features: Features, frame_pointer: bool) -> &Palette {
        let palette = &self.palettes[self.target.register_order(features)][usize::from(frame_pointer)];
        palette.get_or_init(|| Palette::new(self.isa(), self.allowed_with(features, frame_pointer)))
    }

    /// Compiles a module to an ELF object.
    pub fn object(&self, module: &Module) -> Result<Output, Error> {
        let (functions, output) = self.each_function(module, |job, symbol| {
            job.compile()?;
            let block_offsets = job.tools.finisher.block_offsets().to_vec();
            let code = finish::encode(self.target, &job.tools.function, &block_offsets)
                .map_err(|inst| job.unencodable(inst))?;
            Ok(EncodedFunction { symbol, code, block_offsets, data: std::mem::take(&mut job.tools.function.data) })
        })?;
        Ok(Output { bytes: emit::object(module, &self.isa().format, functions)?, ..output })
    }

    /// Compiles a module to GNU assembly.
    pub fn assembly(&self, module: &Module) -> Result<Output, Error> {
        let (functions, output) = self.each_function(module, |job, symbol| {
            job.compile()?;
            let (function, offsets) = (&job.tools.function, job.tools.finisher.block_offsets());
            let text = finish::encode(self.target, function, offsets)
                .and_then(|_| finish::print(self.target, function, offsets, &Names::new(module, symbol)));
            Ok(PrintedFunction {
                symbol,
                text: text.map_err(|inst| job.unencodable(inst))?,
                data: std::mem::take(&mut job.tools.function.data),
            })
        })?;
        Ok(Output { bytes: emit::assembly(module, &self.isa().format, functions)?.into_bytes(), ..output })
    }

    /// The module as instruction selection sees it.
    pub fn legalized(&self, module: &Module) -> Result<Module, Error> {
        let (functions, _) = self.each_function(module, |job, symbol| {
            job.legalize().map(|()| (symbol, job.tools.legalizer.function().clone()))
        })?;
        let mut legal = module.clone();
        for (symbol, function) in functions {
            legal.symbols[symbol].definition = Definition::Function(Box::new(function));
        }
        Ok(legal)
    }

    /// Runs a job for each function that the object defines. The results and the error do not depend on the threads.
    fn each_function<T: Send>(
        &self,
        module: &Module,
        work: impl Fn(&mut Job<'_>, Symbol) -> Result<T, Error> + Sync,
    ) -> Result<(Vec<T>, Output), Error> {
        if module.arch != self.arch {
            return Err(Error::input(
                Position::NONE,
                format!("the module is laid out for {}, not for {}", module.arch, self.arch),
            ));
        }
        let functions = || {
            module
                .defined_functions()
                .filter(|&(symbol, _)| module.symbols[symbol].linkage != Linkage::AvailableExternally)
        };
        let symbols: Vec<_> = functions().map(|function| function.0).collect();
        let run = |&symbol: &Symbol| {
            Job::with(self, module, symbol, |job| {
                Ok((work(job, symbol)?, job.statistics, std::mem::take(&mut job.warnings)))
            })
        };
        let is_large = functions().map(|function| function.1.values.len()).sum::<usize>() >= PARALLEL_VALUES;
        let results: Vec<_> = if is_large && rayon::current_num_threads() > 1 {
            symbols.par_iter().with_max_len(4).map(run).collect()
        } else {
            symbols.iter().map(run).collect()
        };
        let mut output = Output { bytes: Vec::new(), statistics: Statistics::default(), warnings: Vec::new() };
        let values = results.into_iter().map(|result| {
            let (value, statistics, warnings) = result?;
            output.statistics += statistics;
            output.warnings.extend(warnings);
            Ok(value)
        });
        Ok((values.collect::<Result<_, Error>>()?, output))
    }
}
