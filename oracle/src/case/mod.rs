//! A case: one program for one target, with its inputs and compile options.
//!
//! Its file is LLVM IR that any tool reads, with the rest in comments:
//!
//! ```text
//! ; affirm: 1
//! ; options: --sched=heur
//! ; options arm: --reg-exclude=r4,r5
//! ; run: f(1, -2.5, arena+16) == 42
//! ```

mod flags;
pub mod literal;

use std::fmt::Write;

use affirm_backend::ir::{Arch, Function, Module, Position, Symbol, Type};
use affirm_backend::{Error, llvm};
use clap::ValueEnum;

use crate::inputs;
use crate::invocation::{Argument, Invocation, Limits, member_types};
use crate::observation::{Ending, Observation, Scalar};
pub use flags::Flags;

/// The version of the comments' format.
const FORMAT: u32 = 1;

/// One program for one target.
#[derive(Clone, Debug)]
pub struct Case {
    /// The program.
    pub module: Module,
    /// Its inputs.
    pub runs: Vec<Run>,
    /// Whether its file states the runs; if not, they are made up.
    pub states_runs: bool,
    /// How to compile it.
    pub flags: Flags,
}

/// One call of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// The function and its arguments.
    pub invocation: Invocation,
    /// What it must return, if that is stated.
    pub expected: Option<Argument>,
}

impl From<Invocation> for Run {
    fn from(invocation: Invocation) -> Run {
        Run { invocation, expected: None }
    }
}

/// The targets that a file is for: that of its triple, or else those asked for, or else all.
pub fn targets(text: &str, asked: &[Arch]) -> Result<Vec<Arch>, Error> {
    let is_triple = |line: &str| {
        line.trim_start().strip_prefix("target").is_some_and(|rest| rest.trim_start().starts_with("triple"))
    };
    if !text.trim_start_matches('\u{feff}').lines().any(is_triple) {
        return Ok(if asked.is_empty() { Arch::ALL.into() } else { asked.into() });
    }
    let arch = llvm::read(text, None)?.arch;
    match asked.first() {
        // The reader words the clash, and shows where the triple stands.
        Some(&other) if !asked.contains(&arch) => Ok(vec![llvm::read(text, Some(other))?.arch]),
        _ => Ok(vec![arch]),
    }
}

/// How many IR instructions a module has.
pub fn size(module: &Module) -> usize {
    module.defined_functions().flat_map(|(_, function)| function.blocks.values()).map(|block| block.insts.len()).sum()
}

/// The types of a function's parameters.
pub fn param_types(function: &Function) -> Vec<Type> {
    function.signature.params.iter().map(|param| param.ty).collect()
}

impl Case {
    /// A case that has no program.
    pub(crate) fn without_runs(arch: Arch) -> Case {
        Case { module: Module::new(arch), runs: Vec::new(), states_runs: true, flags: Flags::default() }
    }

    /// Reads a file. If it has no `run` comment, the runs are of `main`, or else of each visible function.
    pub fn read(text: &str, arch: Arch) -> Result<Case, Error> {
        let mut case = Case {
            module: llvm::read(text, Some(arch))?,
            runs: Vec::new(),
            states_runs: true,
            flags: Flags::default(),
        };
        let mut offset = 0;
        for line in text.split_inclusive('\n') {
            let comment = line.trim_start_matches('\u{feff}').trim().strip_prefix(';');
            if let Some((key, value)) = comment.and_then(|comment| comment.split_once(':')) {
                let key = key.to_ascii_lowercase();
                let key: Vec<_> = key.split_whitespace().collect();
                case.read_comment(&key, value.trim()).map_err(|message| Error::input(Position::at(offset), message))?;
            }
            offset += line.len();
        }
        if case.runs.is_empty() {
            (case.runs, case.states_runs) = (inputs::runs(&case.module).into_iter().map(Run::from).collect(), false);
        }
        Ok(case)
    }

    fn read_comment(&mut self, key: &[&str], value: &str) -> Result<(), String> {
        match key {
            ["affirm"] if value.parse() != Ok(FORMAT) => {
                return Err(format!("this case is in format `{value}`, but this version reads format {FORMAT}"));
            }
            ["options", targets @ ..] => {
                let arch = |name: &&str| Arch::from_str(name, true).map_err(|_| format!("unknown target `{name}`"));
                let (targets, flags) = (targets.iter().map(arch).collect::<Result<Vec<_>, _>>()?, Flags::read(value)?);
                if targets.is_empty() || targets.contains(&self.module.arch) {
                    self.flags.overrule(&flags);
                }
            }
            // LLVM's own tests have `RUN:` lines, which hold shell commands.
            ["run"] if !value.contains('%') => self.runs.push(self.read_run(value)?),
            _ => {}
        }
        Ok(())
    }

    fn read_run(&self, text: &str) -> Result<Run, String> {
        const FORM: &str = "expected `function(arguments)`, and then `== result` or nothing";
        let (name, rest) = text.split_once('(').ok_or(FORM)?;
        let (arguments, rest) = rest.split_once(')').ok_or(FORM)?;
        let invocation = self.invocation(name.trim(), &literal::split(arguments))?;
        let function = self.function(invocation.function);
        let expected = match rest.trim().strip_prefix("==") {
            Some(_) if function.signature.result.ty == Type::Void => return Err(format!("`{name}` returns nothing")),
            Some(result) => Some(literal::read(result, function.signature.result.ty, function)?),
            None if rest.trim().is_empty() => None,
            None => return Err(FORM.into()),
        };
        Ok(Run { invocation, expected })
    }

    /// A call of the function of that name.
    pub fn invocation(&self, name: &str, arguments: &[&str]) -> Result<Invocation, String> {
        let name = name.trim_start_matches('@');
        let mut functions = self.module.defined_functions();
        let found = functions.find(|&(symbol, _)| self.module.symbols[symbol].name == name);
        let (symbol, function) = found.ok_or_else(|| format!("no function `{name}` is defined"))?;
        let arguments = literal::read_all(arguments, &param_types(function), function);
        Ok(Invocation {
            function: symbol,
            arguments: arguments.map_err(|why| format!("in the arguments of `{name}`: {why}"))?,
        })
    }

    /// The function that a run enters.
    pub fn function(&self, symbol: Symbol) -> &Function {
        self.module.symbols[symbol].function().expect("runs enter functions")
    }

    /// Whether it runs as a whole program.
    pub fn runs_main(&self) -> bool {
        self.runs.iter().any(|run| self.module.symbols[run.invocation.function].name == "main")
    }

    /// The calls of all runs.
    pub fn invocations(&self) -> Vec<Invocation> {
        self.runs.iter().map(|run| run.invocation.clone()).collect()
    }

    /// How many IR instructions the program has.
    pub fn size(&self) -> usize {
        size(&self.module)
    }

    /// What a run returned, if all of it is known. Any NaN counts as the one that `nan` stands for, and a zero
    /// of either sign in the lesser half of a `ppc_fp128` as +0.
    pub fn result(&self, run: &Run, observation: &Observation) -> Option<Argument> {
        fn gather(function: &Function, ty: Type, scalars: &mut std::slice::Iter<Scalar>) -> Option<Argument> {
            if let Some(types) = member_types(function, ty) {
                return types
                    .into_iter()
                    .map(|ty| gather(function, ty, scalars))
                    .collect::<Option<_>>()
                    .map(Argument::Members);
            }
            let scalar = scalars.next()?;
            if let (Type::DoubleDouble, [major, minor]) = (ty, &scalar.cells[..])
                && (major.unknown, minor.unknown, minor.bits << 1) == (0, 1 << 63, 0)
            {
                return Some(Argument::Bits(major.bits.into()));
            }
            if scalar.is_nan() { literal::read("nan", ty, function).ok() } else { scalar.bits().map(Argument::Bits) }
        }
        let Ending::Returned(scalars) = &observation.ending else { return None };
        let function = self.function(run.invocation.function);
        gather(function, function.signature.result.ty, &mut scalars.iter())
    }

    /// States for each run what the interpreter returns.
    pub fn expect_interpreted(&mut self, limits: Limits) {
        for index in 0..self.runs.len() {
            let observation = crate::interpret::interpret(&self.module, &self.runs[index].invocation, limits);
            self.runs[index].expected = observation.ok().and_then(|seen| self.result(&self.runs[index], &seen));
        }
    }

    /// A run as its comment gives it.
    pub fn describe(&self, run: &Run) -> String {
        let Invocation { function: symbol, arguments } = &run.invocation;
        let function = self.function(*symbol);
        let arguments = literal::write_all(arguments, &param_types(function), function);
        let call = format!("{}({arguments})", self.module.symbols[*symbol].name);
        match &run.expected {
            Some(result) => format!("{call} == {}", literal::write(result, function.signature.result.ty, function)),
            None => call,
        }
    }

    /// The text of its file.
    pub fn write(&self) -> String {
        let mut text = format!("; affirm: {FORMAT}\n");
        let mut flags = self.flags.clone();
        flags.take_commands();
        if !flags.0.is_empty() {
            _ = writeln!(text, "; options {}: {flags}", self.module.arch);
        }
        self.runs.iter().for_each(|run| _ = writeln!(text, "; run: {}", self.describe(run)));
        text + "\n" + &llvm::print(&self.module)
    }
}
