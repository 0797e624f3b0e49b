//! The options that `affirmc` and `affirmc cc` share, and the compilation that they steer.

use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use affirm_backend::command::complain;
use affirm_backend::ir::Arch;
use affirm_backend::{Compiler, Error, Options, Times, llvm};

use crate::dumps::{Dumps, Writer};
use crate::failure::Failure;
use crate::files;
use crate::report::{Format, Report};

/// What a module is compiled to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    Object,
    Assembly,
}

impl Product {
    pub fn extension(self) -> &'static str {
        if self == Product::Assembly { "s" } else { "o" }
    }
}

#[derive(clap::Args)]
pub struct Settings {
    /// How many threads to use [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,

    #[command(flatten)]
    pub options: Options,

    #[command(flatten)]
    dumps: Dumps,

    /// Print the time of each stage, for each function and in total; without -j, one thread does all
    #[arg(long, help_heading = "Looking inside")]
    time: bool,

    /// Print what the compiler did, for each function and in total
    #[arg(long, value_name = "FORMAT", ignore_case = true, help_heading = "Looking inside")]
    stats: Option<Format>,
}

impl Settings {
    /// To be called once, before anything is compiled.
    pub fn start_threads(&self) -> Result<(), Failure> {
        // Only on one thread do the stages add up to the time on the wall.
        let count = self.jobs.unwrap_or(if self.time { 1 } else { 0 });
        let threads = rayon::ThreadPoolBuilder::new().num_threads(count.into()).use_current_thread();
        threads.build_global().map_err(|error| Failure::usage(format!("cannot start threads: {error}")))
    }

    /// Compiles the IR text that comes from `input`, and that messages call `name`, to the file `path`.
    pub fn compile(
        &self,
        input: &Path,
        name: &str,
        bytes: &[u8],
        arch: Option<Arch>,
        product: Product,
        path: &Path,
    ) -> Result<(), Failure> {
        let (start, mut times) = (Instant::now(), Times::default());
        let text =
            llvm::decode(bytes).map_err(|error| Failure::in_text(&error, name, &String::from_utf8_lossy(bytes)))?;
        let in_text = |error| Failure::in_text(&error, name, text);
        // The process ends soon after, so what is read is not worth taking apart.
        let read = std::mem::ManuallyDrop::new(llvm::Text::open(text, arch).map_err(in_text)?);
        let module = read.heads();
        times.add("read", start.elapsed());

        let dumps = self.dumps.writer(input, text, module);
        let compiler = self.compiler(module.arch, dumps.as_ref())?;
        times.add("set-up", start.elapsed() - times.total());
        let output =
            if product == Product::Assembly { compiler.assembly_from(&read) } else { compiler.object_from(&read) };
        dumps.iter().try_for_each(Writer::finish)?;
        let output = output.map_err(in_text)?;
        output.warnings.iter().for_each(|warning| complain(format_args!("warning: {warning}")));
        output.unprofiled.iter().for_each(|why| complain(format_args!("warning: {name}: {why}")));
        times += &output.times;

        let compiled = Instant::now();
        files::write(path, &output.bytes)?;
        times.add("write", compiled.elapsed());
        let times = self.time.then(|| (times, start.elapsed()));
        print_beside(path, &Report { file: name, arch: module.arch, output: &output, times }.render(self.stats))
    }

    fn compiler<'a>(&self, arch: Arch, dumps: Option<&'a Writer<'_>>) -> Result<Compiler<'a>, Error> {
        let mut compiler = Compiler::new(arch, &self.options)?;
        if let Some(dumps) = dumps {
            compiler = compiler.with_dumper(dumps);
        }
        if self.time {
            compiler = compiler.with_timing();
        }
        if self.stats.is_some() {
            compiler = compiler.with_statistics();
        }
        Ok(compiler)
    }
}

/// Prints to standard output, or to standard error if the code goes there.
fn print_beside(code: &Path, text: &str) -> Result<(), Failure> {
    if code != files::STANDARD {
        return files::write(Path::new(files::STANDARD), text.as_bytes());
    }
    _ = io::stderr().write_all(text.as_bytes());
    Ok(())
}
