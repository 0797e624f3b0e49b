//! The library's entry point: a module in, an object or assembly out.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::dump::Dumper;
use crate::emit::{self, EncodedFunction, Format, Names, PrintedFunction, Referent};
use crate::ir::{Arch, Definition, Features, Linkage, Module, Position, RelocationModel, Symbol};
use crate::llvm::Text;
use crate::machine::{Function, Isa};
use crate::pipeline::Job;
use crate::profile::{self, Profile, Unprofiled};
use crate::regalloc::{Allocate, Palette, Strategy};
use crate::regs::Allowed;
use crate::schedule::Rank;
use crate::select::Rules;
use crate::timing::Clock;
use crate::verify_ir;
use crate::{Error, Options, Statistics, Times, Verify, Violation, finish, share, target};

/// A module with fewer values is compiled on the calling thread.
const PARALLEL_VALUES: usize = 4000;

/// Sees each function's machine code after each stage, before that stage's verifiers do.
pub trait Observer: Sync {
    /// `stage` is the stage's dump name and `name` the function's. Changing the code tests the verifiers.
    fn observe(&self, stage: &'static str, name: &str, isa: &Isa, function: &mut Function);

    /// Whether it is to see the code after a stage.
    fn observes(&self, _stage: &str) -> bool {
        true
    }
}

/// What a compilation gives.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// The ELF object, or the text of the assembly.
    pub bytes: Vec<u8>,
    /// What the compiler did, summed over the functions.
    pub statistics: Statistics,
    /// What the verifiers found under [`Verify::Warn`].
    pub warnings: Vec<Violation>,
    /// What the profile of [`Options::profile_use`] does not cover.
    pub unprofiled: Vec<Unprofiled>,
    /// The time of each phase, summed over the functions and threads; empty without [`Compiler::with_timing`].
    pub times: Times,
    /// Each function's share; empty without [`Compiler::with_statistics`] or [`Compiler::with_timing`].
    pub functions: Vec<FunctionReport>,
}

/// What the compiler did with one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FunctionReport {
    /// The function's name.
    pub name: String,
    /// Its counts.
    pub statistics: Statistics,
    /// The time of each phase.
    pub times: Times,
}

/// A module, and the text that its functions' bodies are still to be read from, if they are.
#[derive(Clone, Copy)]
struct Input<'a> {
    module: &'a Module,
    text: Option<&'a Text<'a>>,
}

/// Compiles modules for one machine with one set of options.
pub struct Compiler<'a> {
    arch: Arch,
    pub(crate) target: &'static dyn Rules,
    pub(crate) options: Options,
    pub(crate) observer: Option<&'a dyn Observer>,
    pub(crate) selector: Option<&'a dyn Rank>,
    pub(crate) dumper: Option<&'a dyn Dumper>,
    pub(crate) is_measured: bool,
    pub(crate) is_timed: bool,
    pub(crate) polishes: bool,
    pub(crate) strategy: Strategy,
    allowed: Allowed,
    profile: Option<Profile>,
    /// By register order, without and with a frame pointer.
    palettes: [[OnceLock<Palette>; 2]; 4],
}

impl<'a> Compiler<'a> {
    /// Refuses register lists that name something unknown, or leave too few registers for some function.
    pub fn new(arch: Arch, options: &Options) -> Result<Compiler<'a>, Error> {
        let target = target::for_arch(arch);
        let isa = target.isa();
        let allowed = Allowed::new(&isa.bank, &options.reg_use, &options.reg_exclude)?;
        let palettes = Default::default();
        let compiler = Compiler {
            arch,
            target,
            options: options.clone(),
            observer: None,
            selector: None,
            dumper: None,
            is_measured: false,
            is_timed: false,
            polishes: true,
            strategy: Strategy::new(options)?,
            allowed,
            profile: options.profile_use.as_deref().map(Profile::load).transpose()?,
            palettes,
        };
        compiler.allowed_with(Features::default(), true).require(&isa.bank, isa.minimum)?;
        Ok(compiler)
    }

    /// Shows every stage's result to `observer`.
    pub fn with_observer(self, observer: &'a dyn Observer) -> Compiler<'a> {
        Compiler { observer: Some(observer), ..self }
    }

    /// Schedules by `selector`, in place of the one that the options name.
    pub fn with_selector(self, selector: &'a dyn Rank) -> Compiler<'a> {
        Compiler { selector: Some(selector), ..self }
    }

    /// Allocates registers with `allocator`. Its answers are verified whatever [`Options::verify`] says.
    pub fn with_allocator(mut self, allocator: impl Allocate + 'static) -> Compiler<'a> {
        self.strategy.outside = Some(Box::new(allocator));
        self
    }

    /// What is done about faults. Nothing from an outside allocator is let through.
    pub(crate) fn verify(&self) -> Verify {
        if self.strategy.outside.is_some() { Verify::Assert } else { self.options.verify }
    }

    /// Gives `dumper` the code of each function after each stage, as far as it asks for that.
    pub fn with_dumper(self, dumper: &'a dyn Dumper) -> Compiler<'a> {
        Compiler { dumper: Some(dumper), ..self }
    }

    /// Fills in all of [`Statistics`], and [`Output::functions`].
    pub fn with_statistics(self) -> Compiler<'a> {
        Compiler { is_measured: true, ..self }
    }

    /// Fills in [`Output::times`] and [`Output::functions`].
    pub fn with_timing(self) -> Compiler<'a> {
        Compiler { is_timed: true, ..self }
    }

    /// Runs no peepholes and leaves no-ops in delay slots. No verifier proves those rewrites, so code that is right
    /// only without them shows them to be at fault.
    #[doc(hidden)]
    pub fn without_polish(self) -> Compiler<'a> {
        Compiler { polishes: false, ..self }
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

    fn format(&self, module: &Module) -> Cow<'static, Format> {
        let mut format = Cow::Borrowed(&self.isa().format);
        if self.options.relocation(module) != RelocationModel::Static {
            format.to_mut().position_independent = true;
            self.target.mark_position_independent(format.to_mut());
        }
        format
    }

    /// Compiles a module to an ELF object.
    pub fn object(&self, module: &Module) -> Result<Output, Error> {
        self.with_profile(Input { module, text: None }, Compiler::encode)
    }

    /// Compiles a module to GNU assembly.
    pub fn assembly(&self, module: &Module) -> Result<Output, Error> {
        self.with_profile(Input { module, text: None }, Compiler::print)
    }

    /// Compiles text to an ELF object. Each function is compiled as soon as it is read, which is faster than to read
    /// the whole module first, and takes less memory.
    pub fn object_from(&self, text: &Text<'_>) -> Result<Output, Error> {
        self.with_profile(Input { module: text.heads(), text: Some(text) }, Compiler::encode)
    }

    /// Compiles text to GNU assembly in the same way.
    pub fn assembly_from(&self, text: &Text<'_>) -> Result<Output, Error> {
        self.with_profile(Input { module: text.heads(), text: Some(text) }, Compiler::print)
    }

    /// Applies a profile or adds its counters, both of which take the whole module, and then compiles.
    fn with_profile(
        &self,
        input: Input<'_>,
        compile: impl FnOnce(&Self, Input<'_>) -> Result<Output, Error>,
    ) -> Result<Output, Error> {
        if self.profile.is_none() && !self.options.profile_generate {
            return compile(self, input);
        }
        let mut module = input.module.clone();
        input.text.iter().try_for_each(|text| text.read_bodies_into(&mut module))?;
        let unprofiled = profile::prepare(&mut module, self.profile.as_ref(), self.options.profile_generate)?;
        Ok(Output { unprofiled, ..compile(self, Input { module: &module, text: None })? })
    }

    fn encode(&self, input: Input<'_>) -> Result<Output, Error> {
        let (functions, output) = self.each_function(input, |job, symbol| {
            job.compile()?;
            let (code, block_offsets) = (job.encode()?, job.tools.finisher.block_offsets().to_vec());
            Ok(EncodedFunction { symbol, code, block_offsets, data: std::mem::take(&mut job.tools.function.data) })
        })?;
        self.assemble(output, || emit::object(input.module, &self.format(input.module), functions))
    }

    fn print(&self, input: Input<'_>) -> Result<Output, Error> {
        let module = input.module;
        let (functions, output) = self.each_function(input, |job, symbol| {
            job.compile()?;
            let named = |referent| if let Referent::Symbol(symbol) = referent { Some(symbol) } else { None };
            let symbols = job.encode()?.relocations.iter().filter_map(|it| named(it.referent)).collect();
            let (function, offsets) = (&job.tools.function, job.tools.finisher.block_offsets());
            let text = finish::print(self.target, function, offsets, &job.tools.ends, &Names::new(module, symbol));
            let text = text.map_err(|inst| job.unencodable(inst))?;
            Ok(PrintedFunction { symbol, text, symbols, data: std::mem::take(&mut job.tools.function.data) })
        })?;
        self.assemble(output, || emit::assembly(module, &self.format(module), functions).map(String::into_bytes))
    }

    /// Completes the output with the file that holds the functions.
    fn assemble(&self, mut output: Output, file: impl FnOnce() -> Result<Vec<u8>, Error>) -> Result<Output, Error> {
        let mut clock = Clock::new(self.is_timed);
        output.bytes = file()?;
        clock.lap("emit/file");
        output.times += &clock.times;
        Ok(output)
    }

    /// The module as instruction selection sees it.
    pub fn legalized(&self, module: &Module) -> Result<Module, Error> {
        let (functions, _) = self.each_function(Input { module, text: None }, |job, symbol| {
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
        Input { module, text }: Input<'_>,
        work: impl Fn(&mut Job<'_>, Symbol) -> Result<T, Error> + Sync,
    ) -> Result<(Vec<T>, Output), Error> {
        if module.arch != self.arch {
            return Err(Error::input(
                Position::NONE,
                format!("the module is laid out for {}, not for {}", module.arch, self.arch),
            ));
        }
        let symbols: Vec<_> = module.defined_functions().map(|(symbol, _)| symbol).collect();
        let values = || module.defined_functions().map(|(_, function)| function.values.len()).sum::<usize>();
        let is_large = text.map_or_else(|| values() >= PARALLEL_VALUES, Text::is_large);
        let results = share::map(
            &symbols,
            is_large,
            || text.map(Text::reader),
            |reader, &symbol| {
                let (data, clock) = (&module.symbols[symbol], Clock::new(self.is_timed));
                let function = match reader {
                    Some(reader) => reader.body(symbol)?,
                    None => data.function().expect("the symbol is that of a function"),
                };
                if data.linkage == Linkage::AvailableExternally {
                    return verify_ir::verify(function, module)
                        .map(|()| None)
                        .map_err(|flaw| flaw.refusal(function, data));
                }
                Job::with(self, module, (symbol, function), clock, |job| {
                    let value = work(job, symbol)?;
                    job.clock.lap("emit/functions");
                    let (times, warnings) = (std::mem::take(&mut job.clock.times), std::mem::take(&mut job.warnings));
                    Ok(Some((value, job.statistics, times, warnings)))
                })
            },
        );
        let (mut values, mut output) = (Vec::with_capacity(results.len()), Output::default());
        for (result, symbol) in results.into_iter().zip(symbols) {
            let Some((value, statistics, times, warnings)) = result? else { continue };
            values.push(value);
            output.statistics += statistics;
            output.warnings.extend(warnings);
            if self.is_measured || self.is_timed {
                output.times += &times;
                output.functions.push(FunctionReport { name: module.symbols[symbol].name.clone(), statistics, times });
            }
        }
        Ok((values, output))
    }
}
