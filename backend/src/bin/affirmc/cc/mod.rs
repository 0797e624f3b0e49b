//! `affirmc cc`, which stands in for a C compiler: clang writes IR into a pipe, Affirm compiles it, and the cross gcc
//! assembles and links.

mod flags;
mod request;
mod scratch;
mod tools;

use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use affirm_backend::command::{complain, with_config};
use affirm_backend::ir::Arch;
use affirm_backend::llvm;
use clap::{CommandFactory, Parser, ValueEnum};

use self::request::{Goal, Input, Kind, Request};
use self::scratch::Scratch;
use self::tools::Tool;
use crate::failure::Failure;
use crate::files;
use crate::settings::{Product, Settings};

const VERSION: &str = concat!("affirmc ", env!("CARGO_PKG_VERSION"), "\n");

/// Stands in for a C compiler: clang writes IR, Affirm compiles it, and the cross gcc links.
#[derive(Parser)]
#[command(name = "affirmc cc", no_binary_name = true, args_override_self = true)]
#[command(override_usage = "affirmc cc --target <TARGET> [OPTIONS] [C COMPILER ARGUMENTS]")]
struct Arguments {
    /// The machine to compile for: ia32, arm, ppc32, mips or mipsel, or its triple
    #[arg(long, value_parser = parse_target)]
    target: Arch,

    #[command(flatten)]
    settings: Settings,
}

fn parse_target(name: &str) -> Result<Arch, String> {
    let of_triple = || llvm::declared_arch(&format!("target triple = {name:?}"));
    let names = || format!("the targets are {}", Arch::ALL.map(Arch::name).join(", "));
    Arch::from_str(name.trim(), true).ok().or_else(of_triple).ok_or_else(names)
}

/// Runs the command line that follows `affirmc cc`.
pub fn run(words: Vec<OsString>) -> Result<(), Failure> {
    let request = Request::parse(words, &with_config(Arguments::command()))?;
    if request.has("--version") && request.own.is_empty() {
        return print(VERSION);
    }
    let help = request.find("--help -h").map(OsString::from);
    let Arguments { target: arch, mut settings } = crate::parse(request.own.iter().cloned().chain(help).collect());
    let unwinding = request
        .find_last("-funwind-tables -fasynchronous-unwind-tables -fno-unwind-tables -fno-asynchronous-unwind-tables");
    settings.options.no_unwind_tables |= unwinding.is_some_and(|flag| flag.starts_with("-fno-"));
    let driver = Driver { arch, settings, request, scratch: OnceCell::new() };
    driver.answer_probe().unwrap_or_else(|| driver.build())
}

fn print(text: &str) -> Result<(), Failure> {
    files::write(Path::new(files::STANDARD), text.as_bytes())
}

struct Driver {
    arch: Arch,
    settings: Settings,
    request: Request,
    scratch: OnceCell<Scratch>,
}

impl Driver {
    /// Answers the questions that build systems put to a compiler, if this is one.
    fn answer_probe(&self) -> Option<Result<(), Failure>> {
        let request = &self.request;
        let ask = |mut tool: Tool, question: &str| {
            tool.command.arg(question);
            tool.run(Stdio::inherit(), false).map(drop)
        };
        let clang_answers = "-dumpversion -print-resource-dir --print-resource-dir -print-target-triple";
        Some(if request.has("--version") {
            print(VERSION).and_then(|()| ask(Tool::clang(self.arch), "--version"))
        } else if request.has("-dumpmachine") {
            print(&format!("{}\n", tools::triple(self.arch)))
        } else if let Some(question) = request.find(clang_answers) {
            ask(Tool::clang(self.arch), question)
        } else if let Some(question) = request.find("-print-* --print-*") {
            let mut gcc = Tool::gcc(self.arch);
            gcc.command.args(&request.linker);
            ask(gcc, question)
        } else if request.has("-v") && request.inputs.is_empty() && !request.has("-l* -Wl,*") {
            complain(VERSION);
            ask(Tool::clang(self.arch), "-v")
        } else {
            return None;
        })
    }

    fn build(&self) -> Result<(), Failure> {
        let request = &self.request;
        if request.inputs.is_empty() && !(request.goal == Goal::Linked && request.has("-l* -Wl,* -Xlinker")) {
            return Err(Failure::usage("no input files"));
        }
        if let Some(output) = &request.output {
            request.inputs.iter().try_for_each(|input| files::require_distinct(&input.path, output))?;
        }
        let only_headers =
            !request.inputs.is_empty() && request.inputs.iter().all(|input| input.kind() == Kind::Header);
        if request.goal == Goal::FrontEnd || only_headers {
            let mut clang = self.clang(&request.inputs);
            clang.command.args(request.find("-S").or(request.find("-c")));
            clang.command.args(request.output.iter().flat_map(|output| [Path::new("-o"), output]));
            return self.finish(clang);
        }
        if request.inputs.iter().any(|input| input.path == Path::new(files::STANDARD) && input.language.is_none()) {
            return Err(Failure::usage("name the language of standard input, as in `-x c -`"));
        }
        if let Some(flag) = request.find(flags::REFUSED) {
            return Err(Failure::usage(format!("`{flag}` is not supported")));
        }
        if let Some(flag) = request.find(flags::UNHEEDED).filter(|_| !request.has("-w")) {
            eprintln!("warning: `{flag}` has no effect on the code that affirmc makes");
        }
        self.settings.start_threads()?;
        match request.goal {
            Goal::Assembly => self.compile_each(Product::Assembly),
            Goal::Object => self.compile_each(Product::Object),
            _ => self.link(),
        }
    }

    /// Compiles every input to a file of its own.
    fn compile_each(&self, product: Product) -> Result<(), Failure> {
        let Request { inputs, output, .. } = &self.request;
        if output.is_some() && inputs.iter().filter(|input| input.kind() != Kind::Linkable).count() > 1 {
            return Err(Failure::usage("-o names one file, but -c or -S makes one for each of several inputs"));
        }
        self.for_each_input(|input| {
            if input.kind() == Kind::Linkable {
                files::read(&input.path)?;
                complain(format_args!("warning: {} is unused, because nothing is linked", input.path.display()));
                return Ok(());
            }
            let output = output.clone().unwrap_or_else(|| files::named_after(&input.path, product.extension()));
            files::require_distinct(&input.path, &output)?;
            self.compile(input, product, &output)
        })
    }

    fn link(&self) -> Result<(), Failure> {
        let mut words = self.request.linker.clone();
        self.for_each_input(|input| {
            if input.kind() != Kind::Linkable {
                let object = self.temporary(input, "o")?;
                self.compile(input, Product::Object, &object)?;
                words[input.place] = object.into();
            }
            Ok(())
        })?;
        let mut gcc = Tool::gcc(self.arch);
        gcc.command.args(words).arg("-o").arg(self.request.output.as_deref().unwrap_or(Path::new("a.out")));
        self.finish(gcc)
    }

    /// Goes on after a failure, so that one run shows the errors of every file.
    fn for_each_input(&self, mut work: impl FnMut(&Input) -> Result<(), Failure>) -> Result<(), Failure> {
        let statuses = self.request.inputs.iter().filter_map(|input| {
            let result = work(input);
            self.scratch.get().inspect(|scratch| scratch.obey_signal());
            result.err().map(Failure::report)
        });
        statuses.min().map_or(Ok(()), |status| Err(Failure::reported(status)))
    }

    fn compile(&self, input: &Input, product: Product, output: &Path) -> Result<(), Failure> {
        let name = files::name(&input.path);
        let (name, ir) = match (input.kind(), product) {
            (Kind::Source, _) => self.ir_of(input, product)?,
            (Kind::Ir, _) => (name, files::read(&input.path)?),
            (Kind::Assembly, Product::Object) => return self.assemble(&input.path, output),
            (Kind::AssemblyWithMacros, _) => {
                let text = self.through_clang(input, product, &["-E", "-Qunused-arguments"])?;
                if product == Product::Assembly {
                    return files::write(output, &text);
                }
                let source = self.temporary(input, "s")?;
                return files::write(&source, &text).and_then(|()| self.assemble(&source, output));
            }
            _ => return Err(Failure::usage(format!("there is nothing to compile in {name}"))),
        };
        self.settings.compile(&input.path, &name, &ir, Some(self.arch), product, output)
    }

    /// A source's IR, and what messages call it.
    fn ir_of(&self, input: &Input, product: Product) -> Result<(String, Vec<u8>), Failure> {
        // Of the default machines only ia32 has vector registers. These follow the user's `-O`, which would undo them.
        let mut flags = vec!["-S", "-emit-llvm"];
        if self.arch != Arch::Ia32
            && !self.request.has("-fvectorize -ftree-vectorize -fslp-vectorize -ftree-slp-vectorize")
        {
            flags.extend(["-fno-vectorize", "-fno-slp-vectorize"]);
        }
        let ir = self.through_clang(input, product, &flags)?;
        if !self.request.has("-save-temps* --save-temps*") {
            return Ok((format!("<IR of {}>", files::name(&input.path)), ir));
        }
        let kept = files::named_after(&input.path, "ll");
        files::write(&kept, &ir).map(|()| (kept.display().to_string(), ir))
    }

    /// What clang writes for one input, with its dependency file as a side effect.
    fn through_clang(&self, input: &Input, product: Product, flags: &[&str]) -> Result<Vec<u8>, Failure> {
        let request = &self.request;
        let mut clang = self.clang(std::slice::from_ref(input));
        clang.command.args(flags).args(["-o", "-"]);
        // clang would name the file and its rule after the pipe.
        if request.has("-MD -MMD -Wp,-MD* -Wp,-MMD*") {
            let made = request.output.clone().unwrap_or_else(|| files::named_after(&input.path, product.extension()));
            if !request.has("-MF* -Wp,-MD,* -Wp,-MMD,*") {
                clang.command.arg("-MF").arg(made.with_extension("d"));
            }
            if !request.has("-MT* -MQ*") {
                clang.command.arg("-MQ").arg(made);
            }
        }
        clang.run(Stdio::piped(), request.has("-v"))
    }

    fn clang(&self, inputs: &[Input]) -> Tool {
        let mut clang = Tool::clang(self.arch);
        clang.command.args(&self.request.clang);
        for input in inputs {
            clang.command.arg("-x").arg(input.language.as_deref().unwrap_or("none".as_ref())).arg(&input.path);
        }
        clang
    }

    fn assemble(&self, source: &Path, object: &Path) -> Result<(), Failure> {
        let mut gcc = Tool::gcc(self.arch);
        gcc.command.args(&self.request.assembler).args(["-c", "-x", "assembler"]).arg(source).arg("-o").arg(object);
        self.finish(gcc)
    }

    fn finish(&self, tool: Tool) -> Result<(), Failure> {
        tool.run(Stdio::inherit(), self.request.has("-v")).map(drop)
    }

    /// A path that is this input's alone, and whose name the linker's messages make sense with.
    fn temporary(&self, input: &Input, extension: &str) -> Result<PathBuf, Failure> {
        let scratch = match self.scratch.get() {
            Some(scratch) => scratch,
            None => Scratch::new().map(|scratch| self.scratch.get_or_init(|| scratch))?,
        };
        let name = files::named_after(&input.path, extension);
        Ok(scratch.path().join(format!("{}-{}", input.place, name.display())))
    }
}
