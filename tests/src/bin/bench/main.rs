//! Measures a compiler against llc on the corpus, in the same run.

mod measure;
mod paths;
mod shapes;
mod training;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use affirm_backend::ir::Arch;
use affirm_tests::corpus::Program;
use affirm_tests::counter::Counter;
use affirm_tests::toolchain::{Toolchain, llc};
use anyhow::{Context, Result};
use clap::Parser;

use measure::{Build, Cost};

/// How many pairs of runs the native time is the median of.
const NATIVE_RUNS: usize = 15;

/// Measures a compiler against llc on real programs
///
/// Each program is compiled, linked by the cross gcc, run under qemu-user and held against its expected output. Compile
/// time is user and system CPU time, one process per file. Executed instructions are exact and include libc. Size is
/// .text, plus any .rodata beyond llc's. The exit status is 1 if a program fails.
#[derive(Parser)]
struct Arguments {
    /// What to measure [default: all, or with an option that is about programs, the corpus]
    #[arg(value_enum, ignore_case = true)]
    parts: Vec<Part>,
    /// The command that `FILE.ll -o FILE.o` is appended to [default: the affirmc beside this program, with -j1]
    #[arg(long, value_name = "CMD")]
    compiler: Option<String>,
    /// The targets to measure [default: all]
    #[arg(long, value_enum, ignore_case = true, num_args = 1.., value_delimiter = ',')]
    targets: Vec<Arch>,
    /// The programs to measure [default: all]
    #[arg(long, value_parser = Program::named, num_args = 1.., value_delimiter = ',')]
    programs: Vec<Program>,
    /// Compile each file this often, and count the quickest
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// List the N functions that execute the most instructions beyond llc's
    #[arg(long, default_value_t = 0, value_name = "N")]
    functions: usize,
    /// Also time ia32 programs on this processor
    #[arg(long)]
    native: bool,
    /// Let clang vectorise the programs
    #[arg(long)]
    vectorize: bool,
    /// Check the output and skip llc
    #[arg(long, conflicts_with_all = ["functions", "native", "json"])]
    check_only: bool,
    /// Skip llc, and compare with and without a profile that is taken on other input; it fails unless that gains
    #[arg(long, conflicts_with_all = ["functions", "native", "json", "check_only"])]
    profile: bool,
    /// Write each target's totals here
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    /// Compile time, memory, size and executed instructions, against llc
    Corpus,
    /// The verifiers' share, threads, other options, the library on a small function, and a campaign
    Paths,
    /// How time and memory grow on extreme input
    Shapes,
}

impl Arguments {
    fn wants(&self, part: Part) -> bool {
        let is_about_programs =
            self.check_only || self.profile || self.vectorize || self.functions > 0 || !self.programs.is_empty();
        self.parts.contains(&part) || self.parts.is_empty() && (part == Part::Corpus || !is_about_programs)
    }
}

/// The figures of a program or a target. Ratios are to llc -O2.
#[derive(serde::Serialize)]
struct Row {
    ours: Cost,
    llc_o0: Cost,
    llc_o2: Cost,
    size: f64,
    executed: f64,
    native: Option<f64>,
    /// Functions with their executed instructions, ours and llc's.
    #[serde(skip)]
    worst: Vec<(String, u64, u64)>,
}

impl Row {
    /// Times add up, memory is the peak, and ratios take the geometric mean.
    fn total(rows: &[Row]) -> Row {
        let cost = |of: fn(&Row) -> Cost| rows.iter().map(of).fold(Cost::default(), Cost::then);
        let mean = |of: fn(&Row) -> f64| rows.iter().map(of).product::<f64>().powf(1.0 / rows.len() as f64);
        Row {
            ours: cost(|row| row.ours),
            llc_o0: cost(|row| row.llc_o0),
            llc_o2: cost(|row| row.llc_o2),
            size: mean(|row| row.size),
            executed: mean(|row| row.executed),
            native: rows[0].native.map(|_| mean(|row| row.native.unwrap_or(1.0))),
            worst: Vec::new(),
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Row { ours, size, executed, .. } = self;
        let [o2, o0] = [self.llc_o2, self.llc_o0].map(|llc| llc.seconds / ours.seconds);
        write!(f, "{:6.3} s, {o2:5.1}x as fast as -O2, {o0:4.1}x as -O0", ours.seconds)?;
        write!(f, " | of -O2's: memory {:.2}  size {size:.2}  executed {executed:.3}", ours.mib / self.llc_o2.mib)?;
        if let Some(native) = self.native {
            write!(f, "  native time {native:.2}")?;
        }
        for (function, ours, llc) in &self.worst {
            write!(f, "\n{:18}{:+12} on llc's {llc:11}  {function}", "", ours - llc)?;
        }
        Ok(())
    }
}

struct Bench {
    arguments: Arguments,
    /// The compiler and its arguments.
    compiler: Vec<String>,
    counter: Counter,
}

impl Bench {
    fn compiler(&self) -> Command {
        let mut command = Command::new(&self.compiler[0]);
        command.args(&self.compiler[1..]);
        command
    }

    /// Checks one program and, unless that is all that is asked, measures it.
    fn measure(&self, arch: Arch, program: &Program, work: &Path) -> Result<Option<Row>> {
        let (tools, runs) = (Toolchain::of(arch), self.arguments.runs);
        let sources = if self.arguments.vectorize { program.vectorized_ir(arch) } else { program.ir(arch) }?;
        let compiler = || self.compiler();
        let ours = Build::new(compiler, &sources, &work.join("ours"), runs)?;
        let executed = ours.execute(program, tools, &self.counter)?;
        if self.arguments.profile {
            let trained = training::build(compiler, arch, program, &sources, work)?;
            let with_profile = trained.execute(program, tools, &self.counter)?;
            let [before, after] = [&executed, &with_profile].map(|counts| counts.values().sum::<u64>());
            let size = trained.size(".text")? as f64 / ours.size(".text")? as f64;
            println!("{:16} with a profile: size {size:.3}  executed {:.4}", "", after as f64 / before as f64);
            anyhow::ensure!(after < before, "{after} instructions run with a profile, and {before} without");
        }
        if self.arguments.check_only || self.arguments.profile {
            return Ok(None);
        }
        let o0 = Build::new(|| llc("-O0"), &sources, &work.join("O0"), runs)?;
        let o2 = Build::new(|| llc("-O2"), &sources, &work.join("O2"), runs)?;
        let llc_executed = o2.execute(program, tools, &self.counter)?;
        let size = ours.size(".text")? + ours.size(".rodata")?.saturating_sub(o2.size(".rodata")?);
        Ok(Some(Row {
            ours: ours.cost,
            llc_o0: o0.cost,
            llc_o2: o2.cost,
            size: size as f64 / o2.size(".text")? as f64,
            executed: executed.values().sum::<u64>() as f64 / llc_executed.values().sum::<u64>() as f64,
            native: (self.arguments.native && arch == Arch::Ia32).then(|| native_ratio(&ours, &o2)).transpose()?,
            worst: worst_functions(executed, &llc_executed, self.arguments.functions),
        }))
    }
}

fn native_ratio(ours: &Build, llc: &Build) -> Result<f64> {
    let seconds = |build: &Build| Cost::of(&mut Command::new(&build.executable)).map(|cost| cost.seconds);
    let mut ratios = (0..NATIVE_RUNS).map(|_| Ok(seconds(ours)? / seconds(llc)?)).collect::<Result<Vec<f64>>>()?;
    ratios.sort_by(f64::total_cmp);
    Ok(ratios[NATIVE_RUNS / 2])
}

fn worst_functions(ours: BTreeMap<String, u64>, llc: &BTreeMap<String, u64>, count: usize) -> Vec<(String, u64, u64)> {
    let both = ours.into_iter().map(|(name, ours)| (llc.get(&name).copied().unwrap_or(0), name, ours));
    let mut worst: Vec<_> =
        both.filter(|(llc, _, ours)| ours > llc).map(|(llc, name, ours)| (name, ours, llc)).collect();
    worst.sort_by_key(|(_, ours, llc)| Reverse(ours - llc));
    worst.truncate(count);
    worst
}

/// Measures everything asked for, and tells how many programs failed.
fn run(arguments: Arguments) -> Result<usize> {
    let affirmc = std::env::current_exe()?.with_file_name("affirmc");
    let compiler = match &arguments.compiler {
        Some(line) => shlex::split(line).filter(|words| !words.is_empty()).context("--compiler is not a command")?,
        None => vec![affirmc.to_string_lossy().into_owned(), "-j1".into()],
    };
    let targets = if arguments.targets.is_empty() { Arch::ALL.to_vec() } else { arguments.targets.clone() };
    let work = tempfile::tempdir()?;
    let bench = Bench { arguments, compiler, counter: Counter::build(work.path())? };
    let (arguments, work) = (&bench.arguments, work.path());
    let failures = if arguments.wants(Part::Corpus) { corpus(&bench, &targets, work)? } else { 0 };
    if arguments.wants(Part::Paths) {
        paths::measure(&affirmc, &targets, arguments.runs, work)?;
    }
    if arguments.wants(Part::Shapes) {
        shapes::measure(|| bench.compiler(), &targets, arguments.runs, work)?;
    }
    Ok(failures)
}

fn corpus(bench: &Bench, targets: &[Arch], work: &Path) -> Result<usize> {
    let programs = &bench.arguments.programs;
    let programs = if programs.is_empty() { Program::all()? } else { programs.clone() };
    let (mut totals, mut failures) = (BTreeMap::new(), 0);
    for &arch in targets {
        let (mut rows, failures_before) = (Vec::new(), failures);
        for program in &programs {
            let name = format!("{arch}/{}", program.name);
            match bench.measure(arch, program, &work.join(&name)) {
                Ok(Some(row)) => println!("{name:16} {}", rows.push_mut(row)),
                Ok(None) => println!("{name:16} ok"),
                Err(error) => {
                    failures += 1;
                    println!("{name:16} FAILED: {error:#}");
                }
            }
        }
        // A total over fewer programs than were asked for would pass for the whole.
        if !rows.is_empty() && failures == failures_before {
            println!("{:16} {}", format!("{arch} total"), totals.entry(arch).or_insert(Row::total(&rows)));
        }
    }
    if let Some(path) = &bench.arguments.json {
        let json = serde_json::to_string_pretty(&totals)?;
        std::fs::write(path, json).with_context(|| format!("cannot write {}", path.display()))?;
    }
    println!("{failures} programs failed");
    Ok(failures)
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(failures) => ExitCode::from(u8::from(failures > 0)),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
