//! What `--time` and `--stats` print.

use std::fmt::{self, Formatter};
use std::time::Duration;

use affirm_backend::ir::Arch;
use affirm_backend::{FunctionReport, Output, Statistics, Times};
use serde_json::{Value, json};

/// The version of the JSON's format.
const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A line for each function, then the totals
    Text,
    /// One object on one line, with the times of `--time`
    Json,
}

/// One compilation.
pub struct Report<'a> {
    pub file: &'a str,
    pub arch: Arch,
    pub output: &'a Output,
    /// With `--time`: every phase, and the time on the wall.
    pub times: Option<(Times, Duration)>,
}

impl Report<'_> {
    pub fn render(&self, statistics: Option<Format>) -> String {
        if statistics == Some(Format::Json) {
            return format!("{}\n", self.json());
        }
        let counts = statistics.map(|_| fmt::from_fn(|f| self.write_counts(f)).to_string());
        let times = self.times.as_ref().map(|times| fmt::from_fn(|f| self.write_times(times, f)).to_string());
        counts.into_iter().chain(times).collect::<Vec<_>>().join("\n")
    }

    fn json(&self) -> Value {
        let entry = |mut entry: Value, statistics: &Statistics, times: &Times| {
            entry["statistics"] = json!(statistics);
            if self.times.is_some() {
                entry["seconds"] = times.phases().map(|(phase, time)| (phase, time.as_secs_f64())).collect();
            }
            entry
        };
        let function = |it: &FunctionReport| entry(json!({ "name": it.name }), &it.statistics, &it.times);
        let times = self.times.as_ref().map_or(&self.output.times, |times| &times.0);
        json!({
            "version": VERSION,
            "file": self.file,
            "target": self.arch,
            "functions": self.output.functions.iter().map(function).collect::<Value>(),
            "total": entry(json!({}), &self.output.statistics, times),
        })
    }

    fn write_counts(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for FunctionReport { name, statistics, .. } in &self.output.functions {
            write!(f, "{}:", name.escape_debug())?;
            statistics
                .counts()
                .filter(|count| count.1 > 0)
                .try_for_each(|(name, count)| write!(f, " {name}={count}"))?;
            writeln!(f)?;
        }
        writeln!(f, "\nTotals of {} on {}:", self.file, self.arch)?;
        self.output.statistics.counts().try_for_each(|(name, count)| writeln!(f, "{count:>12}  {name}"))
    }

    fn write_times(&self, (times, elapsed): &(Times, Duration), f: &mut Formatter<'_>) -> fmt::Result {
        self.write_function_times(f)?;
        let total = times.total();
        let mut row = |name: &str, time: Duration| {
            writeln!(f, "{:>10.3} {:>6.1}%  {name}", milliseconds(time), 100.0 * time.div_duration_f64(total))
        };
        for stage in stages(times) {
            row(stage, time_of(times, stage))?;
            for (phase, time) in times.phases().filter(|(phase, _)| *phase != stage && stage_of(phase) == stage) {
                row(&format!("    {phase}"), time)?;
            }
        }
        row("total", total)?;
        writeln!(f, "{:>10.3}          elapsed", milliseconds(*elapsed))
    }

    /// A row for each function, with the slowest last, where a terminal still shows it.
    fn write_function_times(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut functions: Vec<_> = self.output.functions.iter().collect();
        functions.sort_by_cached_key(|function| function.times.total());
        let stages = functions.last().map(|function| stages(&function.times)).unwrap_or_default();
        stages.iter().try_for_each(|stage| write!(f, "{stage:>10} "))?;
        writeln!(f, "{:>10}  function", "total")?;
        for FunctionReport { name, times, .. } in functions {
            stages.iter().try_for_each(|stage| write!(f, "{:>10.3} ", milliseconds(time_of(times, stage))))?;
            writeln!(f, "{:>10.3}  {}", milliseconds(times.total()), name.escape_debug())?;
        }
        writeln!(f, "\nMilliseconds for {} on {}:", self.file, self.arch)
    }
}

fn milliseconds(time: Duration) -> f64 {
    1e3 * time.as_secs_f64()
}

fn stage_of(phase: &str) -> &str {
    phase.split_once('/').map_or(phase, |(stage, _)| stage)
}

/// The stages in their order, then what goes on between them.
fn stages(times: &Times) -> Vec<&'static str> {
    let mut stages = Vec::new();
    for stage in times.phases().map(|(phase, _)| stage_of(phase)) {
        if !stages.contains(&stage) {
            stages.push(stage);
        }
    }
    stages.sort_by_key(|stage| matches!(*stage, "verify" | "inspect"));
    stages
}

fn time_of(times: &Times, stage: &str) -> Duration {
    times.phases().filter(|(phase, _)| stage_of(phase) == stage).map(|phase| phase.1).sum()
}
