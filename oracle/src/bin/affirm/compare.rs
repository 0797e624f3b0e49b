//! `affirm compare`: what each of several sets of options does to the same files.

use std::path::PathBuf;
use std::time::Duration;

use affirm_backend::command::complain;
use affirm_backend::ir::{Arch, Module};
use affirm_backend::{Compiler, Error, Options, Statistics, llvm};
use affirm_oracle::case::Flags;

use crate::{Source, Status, distinct, say};

/// What is compared when the user names nothing.
const USUAL_SETS: [&str; 10] = [
    "--sched trivial",
    "--sched regpress",
    "--sched muchnik",
    "--sched heur",
    "--sched hmuchnik",
    "--sched trivial --mris",
    "--sched regpress --mris",
    "--sched muchnik --mris",
    "--sched heur --mris",
    "--sched hmuchnik --mris",
];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  affirm compare *.ll --set '' --set '--sched heur' --set '--sched heur --mris'")]
pub struct Compare {
    /// LLVM IR text
    #[arg(required = true)]
    files: Vec<PathBuf>,

    /// The machines to compile for [default: each file's triple, or else all]
    #[arg(long = "target", value_name = "T", value_enum, ignore_case = true, value_delimiter = ',')]
    targets: Vec<Arch>,

    /// The options of one row, on top of those for all [default: each selector, without and with MRIS]
    #[arg(long = "set", value_name = "OPTIONS", allow_hyphen_values = true)]
    sets: Vec<String>,

    #[command(flatten)]
    options: Options,
}

/// One set's sums over the files.
#[derive(Clone, Default)]
struct Row {
    time: Duration,
    statistics: Statistics,
    functions: u64,
    /// The sum of each function's peaks.
    peaks: u64,
}

impl Row {
    const HEADS: [&str; 8] = ["ms", "spills", "reloads", "copies", "mean peak", "frame bytes", "stalls", "code bytes"];

    fn add(&mut self, module: &Module, options: &Options) -> Result<(), Error> {
        let compiler = || Compiler::new(module.arch, options);
        let measured = compiler()?.with_statistics().object(module)?;
        self.time += compiler()?.with_timing().object(module)?.times.total();
        self.statistics += measured.statistics;
        for Statistics { peak_words, peak_singles, peak_doubles, .. } in measured.functions.iter().map(|f| f.statistics)
        {
            self.functions += 1;
            self.peaks += peak_words + peak_singles + peak_doubles;
        }
        Ok(())
    }

    fn cells(&self) -> [String; 8] {
        let Statistics { spills, reloads, copies, swaps, frame_bytes, stall_cycles, code_bytes, .. } = self.statistics;
        [
            format!("{:.1}", self.time.as_secs_f64() * 1e3),
            spills.to_string(),
            reloads.to_string(),
            (copies + swaps).to_string(),
            format!("{:.2}", self.peaks as f64 / self.functions.max(1) as f64),
            frame_bytes.to_string(),
            stall_cycles.to_string(),
            code_bytes.to_string(),
        ]
    }
}

impl Compare {
    pub fn run(&self, flags: &Flags) -> Result<Status, String> {
        let sets = if self.sets.is_empty() { USUAL_SETS.map(String::from).to_vec() } else { self.sets.clone() };
        let with_set = |set: &String| {
            let mut flags = flags.clone();
            flags.overrule(&Flags::read(set).map_err(|error| format!("in `--set '{set}'`: {error}"))?);
            flags.options()
        };
        let options = sets.iter().map(with_set).collect::<Result<Vec<_>, String>>()?;
        let mut rows = vec![Row::default(); sets.len()];
        for path in &self.files {
            let source = Source::read(path)?;
            for arch in self.targets_of(&source) {
                let module = llvm::read(&source.text, Some(arch)).map_err(|error| source.explain(error))?;
                match rows.iter_mut().zip(&options).try_for_each(|(row, options)| row.add(&module, options)) {
                    Err(error @ Error::Violation(_)) => {
                        complain(format_args!("error: {}", source.explain(error)));
                        return Ok(Status::Fault);
                    }
                    outcome => outcome.map_err(|error| source.explain(error))?,
                }
            }
        }
        print(&sets, &rows);
        Ok(Status::Fine)
    }

    fn targets_of(&self, source: &Source) -> Vec<Arch> {
        match llvm::declared_arch(&source.text) {
            _ if !self.targets.is_empty() => distinct(&self.targets),
            Some(arch) => vec![arch],
            None => Arch::ALL.to_vec(),
        }
    }
}

fn print(sets: &[String], rows: &[Row]) {
    let name = |set: &String| if set.trim().is_empty() { "(defaults)".into() } else { set.trim().to_owned() };
    let body = sets.iter().zip(rows).map(|(set, row)| (name(set), row.cells()));
    let lines: Vec<_> = [("options".into(), Row::HEADS.map(String::from))].into_iter().chain(body).collect();
    let first = lines.iter().map(|line| line.0.len()).max().unwrap_or(0);
    let widths: [usize; 8] = std::array::from_fn(|column| lines.iter().map(|it| it.1[column].len()).max().unwrap_or(0));
    for (name, cells) in &lines {
        let line =
            cells.iter().zip(widths).fold(format!("{name:first$}"), |line, (cell, n)| format!("{line}  {cell:>n$}"));
        say(line);
    }
}
