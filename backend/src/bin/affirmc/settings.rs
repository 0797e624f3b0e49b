//! The options that `affirmc` and `affirmc cc` share, and the compilation that they steer.

use std::io::{self, Write};

use affirm_backend::ir::Arch;
use affirm_backend::machine::{Function, Isa};
use affirm_backend::{Compiler, Error, Observer, Options, llvm};

use crate::failure::Failure;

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
    #[arg(short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,

    /// Print the machine code after these stages to standard error
    #[arg(long, value_name = "STAGES", value_delimiter = ',', ignore_case = true, help_heading = "Checking")]
    #[arg(value_parser = ["prepared", "sched", "spill", "regalloc", "frame", "final", "all"])]
    dump: Vec<String>,

    #[command(flatten)]
    pub options: Options,
}

impl Settings {
    /// To be called once, before anything is compiled.
    pub fn start_threads(&self) -> Result<(), Failure> {
        let threads = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.unwrap_or(0).into()).use_current_thread();
        threads.build_global().map_err(|error| Failure::usage(format!("cannot start threads: {error}")))
    }

    /// Compiles the IR text that messages call `name`.
    pub fn compile(&self, name: &str, bytes: &[u8], arch: Option<Arch>, product: Product) -> Result<Vec<u8>, Failure> {
        let text =
            llvm::decode(bytes).map_err(|error| Failure::in_text(&error, name, &String::from_utf8_lossy(bytes)))?;
        self.compile_text(text, arch, product).map_err(|error| Failure::in_text(&error, name, text))
    }

    fn compile_text(&self, text: &str, arch: Option<Arch>, product: Product) -> Result<Vec<u8>, Error> {
        // The process ends soon after, so the module is not worth taking apart.
        let module = std::mem::ManuallyDrop::new(llvm::read(text, arch)?);
        let mut compiler = Compiler::new(module.arch, &self.options)?.with_verified_input();
        if !self.dump.is_empty() {
            compiler = compiler.with_observer(self);
        }
        let output = if product == Product::Assembly { compiler.assembly(&module) } else { compiler.object(&module) }?;
        output.warnings.iter().for_each(|warning| _ = writeln!(io::stderr(), "warning: {warning}"));
        Ok(output.bytes)
    }
}

impl Observer for Settings {
    fn observe(&self, stage: &'static str, name: &str, isa: &Isa, function: &mut Function) {
        if self.dump.iter().any(|wanted| wanted.eq_ignore_ascii_case(stage) || wanted.eq_ignore_ascii_case("all")) {
            _ = io::stderr().write_all(format!("; {name}, {stage}\n{}\n", function.display(isa)).as_bytes());
        }
    }
}
