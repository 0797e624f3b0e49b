//! The compiler's command line.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use affirm_backend::ir::Arch;
use affirm_backend::machine::{Function, Isa};
use affirm_backend::{Compiler, Error, Observer, Options, llvm};
use clap::Parser;

/// Compiles LLVM IR text to an ELF object or GNU assembly, and verifies its own work.
#[derive(Parser)]
#[command(name = "affirmc", version)]
struct Arguments {
    /// The LLVM IR text to compile; `-` is standard input
    #[arg(required_unless_present = "print_regs")]
    input: Option<PathBuf>,

    /// Where to write; `-` is standard output [default: the input's name with .o or .s, in this directory]
    #[arg(short, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Write GNU assembly, not an object
    #[arg(short = 'S')]
    assembly: bool,

    /// The machine to compile for [default: the module's triple]
    #[arg(long, value_enum, ignore_case = true)]
    target: Option<Arch>,

    /// How many threads to use [default: one for each core]
    #[arg(short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,

    /// Print the target's registers and classes, with those that allocation may use
    #[arg(long, requires = "target", help_heading = "Registers")]
    print_regs: bool,

    /// Print the machine code after these stages to standard error
    #[arg(long, value_name = "STAGES", value_delimiter = ',', ignore_case = true, help_heading = "Checking")]
    #[arg(value_parser = ["prepared", "sched", "spill", "regalloc", "frame", "final", "all"])]
    dump: Vec<String>,

    #[command(flatten)]
    options: Options,
}

/// A message for standard error, and the status to exit with.
struct Failure(String, u8);

impl Failure {
    fn io(action: &str, path: &Path, error: io::Error) -> Failure {
        Failure(format!("error: cannot {action} {}: {error}", path.display()), 2)
    }
}

impl Observer for Arguments {
    fn observe(&self, stage: &'static str, name: &str, isa: &Isa, function: &mut Function) {
        if self.dump.iter().any(|wanted| wanted.eq_ignore_ascii_case(stage) || wanted.eq_ignore_ascii_case("all")) {
            _ = io::stderr().write_all(format!("; {name}, {stage}\n{}\n", function.display(isa)).as_bytes());
        }
    }
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure(message, status)) => {
            _ = writeln!(io::stderr(), "{}", message.trim_end());
            ExitCode::from(status)
        }
    }
}

fn run(arguments: &Arguments) -> Result<(), Failure> {
    let standard = Path::new("-");
    let input = arguments.input.as_deref().unwrap_or(standard);
    let name = if input == standard { "<stdin>".into() } else { input.to_string_lossy() };
    let explain = |error: Error, text: &str| Failure(error.render(&name, text), error.exit_status());
    if let Some(arch) = arguments.target.filter(|_| arguments.print_regs) {
        let compiler = Compiler::new(arch, &arguments.options).map_err(|error| explain(error, ""))?;
        return write(standard, compiler.describe_registers().as_bytes())
            .map_err(|error| Failure::io("write", standard, error));
    }
    let threads = rayon::ThreadPoolBuilder::new().num_threads(arguments.jobs.unwrap_or(0).into()).use_current_thread();
    threads.build_global().map_err(|error| Failure(format!("error: cannot start threads: {error}"), 2))?;

    let bytes = read(input).map_err(|error| Failure::io("read", input, error))?;
    let text = llvm::decode(&bytes).map_err(|error| explain(error, &String::from_utf8_lossy(&bytes)))?;
    let compiled = compile(arguments, text).map_err(|error| explain(error, text))?;
    let output = arguments.output.clone().unwrap_or_else(|| match input.file_name() {
        Some(file) if input != standard => Path::new(file).with_extension(if arguments.assembly { "s" } else { "o" }),
        _ => standard.into(),
    });
    if input != standard
        && output.canonicalize().is_ok_and(|output| input.canonicalize().is_ok_and(|input| input == output))
    {
        return Err(Failure(format!("error: the output {} is the input; name another with -o", output.display()), 2));
    }
    write(&output, &compiled).map_err(|error| Failure::io("write", &output, error))
}

fn compile(arguments: &Arguments, text: &str) -> Result<Vec<u8>, Error> {
    // The process ends soon after, so the module is not worth taking apart.
    let module = std::mem::ManuallyDrop::new(llvm::read(text, arguments.target)?);
    let mut compiler = Compiler::new(module.arch, &arguments.options)?.with_verified_input();
    if !arguments.dump.is_empty() {
        compiler = compiler.with_observer(arguments);
    }
    let output = if arguments.assembly { compiler.assembly(&module) } else { compiler.object(&module) }?;
    output.warnings.iter().for_each(|warning| _ = writeln!(io::stderr(), "warning: {warning}"));
    Ok(output.bytes)
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    if path != Path::new("-") {
        return std::fs::read(path);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map(|_| bytes)
}

/// Replaces a regular file in one step, so that none is ever left half written.
fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if path == Path::new("-") {
        return io::stdout()
            .write_all(bytes)
            .or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) });
    }
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return std::fs::write(path, bytes);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let create = |temporary: &Path| std::fs::File::create_new(temporary);
    let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
    file.write_all(bytes)?;
    file.persist(&path).map(drop).map_err(|error| error.error)
}
