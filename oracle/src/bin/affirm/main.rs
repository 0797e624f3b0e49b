//! `affirm`: checks a compiler's code against an interpreter of its input.

mod check;
mod compare;
mod fuzz;
mod report;
mod single;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use affirm_backend::command::{self, complain};
use affirm_backend::ir::Arch;
use affirm_backend::{Error, Options};
use affirm_oracle::case::Flags;
use affirm_oracle::generate::{Mix, Pattern, Profile};
use affirm_oracle::worker::{self, Setup};
use clap::{Args, CommandFactory, FromArgMatches, Parser};

/// A case makes some thousands of small allocations among large ones, which this serves faster than glibc does.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Checks compiled code against an interpreter of its LLVM IR.
#[derive(Parser)]
#[command(name = "affirm", version, after_help = EXAMPLES)]
enum Command {
    /// Compile files, run them on each target and compare with the interpreter
    Check(check::Check),
    /// Run one function, interpreted or compiled, and print what it does
    Run(single::Run),
    /// Check generated programs, and reduce those that fail
    Fuzz(fuzz::Fuzz),
    /// Merge the JSON reports of campaigns, such as the shards of one
    Report(report::Merge),
    /// Print the generated case of a seed
    Gen(single::Gen),
    /// Shrink a failing case while it fails in the same way
    Reduce(single::Reduce),
    /// Tabulate what sets of compile options do to the same files
    Compare(compare::Compare),
    #[command(hide = true)]
    Worker,
}

const EXAMPLES: &str = "\
Examples:
  affirm check gcd.ll                           compare on every target
  affirm run gcd.ll --target arm 12 18          run it under emulation
  affirm fuzz --seconds 60 --target mips        look for bugs, and save each with its page
  affirm fuzz --compiler 'llc -filetype=obj {in} -o {out}'
                                                look for bugs in another compiler

Exit status: 0 fine; 1 the compiler is at fault; 2 bad usage or input; 3 nothing could be compared.";

/// How a command ends, as its exit status.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Fine = 0,
    Fault = 1,
    Usage = 2,
    NothingCompared = 3,
}

/// Which programs are generated.
#[derive(Args)]
struct Programs {
    /// Generate only these kinds of program [default: all]
    #[arg(long = "profile", value_name = "P", ignore_case = true, value_delimiter = ',')]
    profiles: Vec<Profile>,

    /// Generate no program whose IR matches this regular expression, to get past a known bug; may be repeated
    #[arg(long = "avoid", value_name = "REGEX")]
    avoided: Vec<Pattern>,
}

impl Programs {
    fn mix(self, flags: Option<Flags>, sweep: bool) -> Mix {
        Mix { profiles: self.profiles, avoided: self.avoided, flags, sweep }
    }
}

/// What is tested, and within which limits.
#[derive(Args)]
struct Subject {
    /// Test this compiler in place of the built-in one: a shell command that makes the object {out} from the IR {in}
    #[arg(long, value_name = "CMD", value_parser = compiler_command)]
    compiler: Option<String>,

    /// Count a compilation that takes longer as a failure
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,

    /// Count a run of more IR instructions as inconclusive [default: 1000000, or 2000000000 for `main`]
    #[arg(long, value_name = "N")]
    fuel: Option<u64>,

    #[command(flatten)]
    options: Options,
}

fn compiler_command(command: &str) -> Result<String, &'static str> {
    let is_complete = command.contains("{in}") && command.contains("{out}");
    is_complete.then(|| command.into()).ok_or("it needs {in} and {out}, as in 'llc -filetype=obj {in} -o {out}'")
}

/// The fuel of a run, unless the user says otherwise.
fn default_fuel(is_main: bool) -> u64 {
    if is_main { 2_000_000_000 } else { 1_000_000 }
}

impl Subject {
    fn setup(&self, flags: &Flags, is_main: bool) -> Result<Setup, String> {
        if self.compiler.is_some() && !flags.0.is_empty() {
            return Err(format!(
                "`{flags}` is for the built-in compiler; put another compiler's options in its command"
            ));
        }
        let fuel = self.fuel.unwrap_or(default_fuel(is_main));
        Ok(Setup { compiler: self.compiler.clone(), flags: flags.clone(), timeout: self.timeout, fuel })
    }
}

/// The content of a file, or for `-` of standard input.
fn read_bytes(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read =
        if path == Path::new("-") { io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { std::fs::read(path) };
    read.map_err(|error| format!("cannot read {}: {error}", path.display()))
}

/// A file of LLVM IR.
struct Source {
    path: PathBuf,
    text: String,
}

impl Source {
    fn read(path: &Path) -> Result<Source, String> {
        let not_text = |_| format!("{} is not text; bitcode becomes text with `llvm-dis`", path.display());
        Ok(Source { path: path.into(), text: String::from_utf8(read_bytes(path)?).map_err(not_text)? })
    }

    /// An error, with the place in the file where it has one.
    fn explain(&self, error: Error) -> String {
        let rendered = error.render(&self.path.to_string_lossy(), &self.text);
        rendered.strip_prefix("error: ").unwrap_or(&rendered).into()
    }
}

/// The targets without repeats, in their usual order.
fn distinct(targets: &[Arch]) -> Vec<Arch> {
    Arch::ALL.into_iter().filter(|arch| targets.contains(arch)).collect()
}

/// Prints a line. A reader that has gone away is no reason to stop.
fn say(line: impl std::fmt::Display) {
    _ = writeln!(io::stdout(), "{line}");
}

fn main() -> ExitCode {
    let matches = command::parse(Command::command(), std::env::args_os().collect());
    let flags = matches.subcommand().map(|(_, matches)| Flags::given(matches)).unwrap_or_default();
    let status = match Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Command::Check(command) => command.run(&flags),
        Command::Run(command) => command.run(&flags),
        Command::Fuzz(command) => command.run(&flags),
        Command::Report(command) => command.run(),
        Command::Gen(command) => command.run(&flags),
        Command::Reduce(command) => command.run(&flags),
        Command::Compare(command) => command.run(&flags),
        Command::Worker => worker::serve().map(|()| Status::Fine).map_err(|error| error.to_string()),
    };
    let status = status.unwrap_or_else(|message| {
        complain(format_args!("error: {message}"));
        Status::Usage
    });
    ExitCode::from(status as u8)
}
