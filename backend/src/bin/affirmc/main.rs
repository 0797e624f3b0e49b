//! The compiler's command line.

#![forbid(unsafe_code)]

mod cc;
mod dumps;
mod failure;
mod files;
mod report;
mod settings;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use affirm_backend::ir::Arch;
use affirm_backend::{Compiler, command};
use clap::{CommandFactory, FromArgMatches, Parser};

use self::failure::Failure;
use self::settings::{Product, Settings};

const EXAMPLES: &str = "\
Examples:
  affirmc gcd.ll --target arm -S -o -           print the assembly
  affirmc gcd.ll --target ia32 --time           write gcd.o, and say where the time went
  affirmc gcd.ll --target mips --dump-format html
                                                write a page that shows every stage
  affirmc cc --target ppc32 -O2 main.c -o main  stand in for a C compiler

Exit status: 0 fine; 1 the compiler is at fault; 2 bad usage or input.";

/// Compiles LLVM IR text to an ELF object or GNU assembly, and verifies its own work.
#[derive(Parser)]
#[command(name = "affirmc", version, after_help = EXAMPLES)]
#[command(
    override_usage = "affirmc [OPTIONS] <INPUT>\n       affirmc cc --target <TARGET> [OPTIONS] [C COMPILER ARGUMENTS]"
)]
struct Arguments {
    /// The LLVM IR text to compile; `-` is standard input
    #[arg(required_unless_present = "print_regs")]
    input: Option<PathBuf>,

    /// Where to write; `-` is standard output [default: the input's name with .o or .s, in this directory]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Write GNU assembly, not an object
    #[arg(short = 'S', long)]
    assembly: bool,

    /// The machine to compile for [default: the module's triple]
    #[arg(long, value_enum, ignore_case = true)]
    target: Option<Arch>,

    /// Print the target's registers and classes, with those that allocation may use
    #[arg(long, requires = "target", help_heading = "Registers")]
    print_regs: bool,

    #[command(flatten)]
    settings: Settings,
}

fn main() -> ExitCode {
    let mut words = std::env::args_os().skip(1);
    let is_cc = words.next().is_some_and(|word| word == "cc");
    let work = || if is_cc { cc::run(words.collect()) } else { run(&parse(std::env::args_os().collect())) };
    // A panic has printed its message, and is the compiler's fault.
    let result = std::panic::catch_unwind(work).unwrap_or(Err(Failure::reported(1)));
    result.map_or_else(|failure| ExitCode::from(failure.report()), |()| ExitCode::SUCCESS)
}

/// Reads a command line and its configuration file, or ends the process.
fn parse<T: CommandFactory + FromArgMatches>(words: Vec<OsString>) -> T {
    T::from_arg_matches(&command::parse(T::command(), words)).unwrap_or_else(|error| error.exit())
}

fn run(arguments: &Arguments) -> Result<(), Failure> {
    let standard = Path::new(files::STANDARD);
    let settings = &arguments.settings;
    if let Some(arch) = arguments.target.filter(|_| arguments.print_regs) {
        return files::write(standard, Compiler::new(arch, &settings.options)?.describe_registers().as_bytes());
    }
    let input = arguments.input.as_deref().unwrap_or(standard);
    let product = if arguments.assembly { Product::Assembly } else { Product::Object };
    let output = match &arguments.output {
        Some(output) => output.clone(),
        None if input == standard => standard.into(),
        None => files::named_after(input, product.extension()),
    };
    files::require_distinct(input, &output)?;
    settings.start_threads()?;
    settings.compile(input, &files::name(input), &files::read(input)?, arguments.target, product, &output)
}
