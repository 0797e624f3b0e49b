//! `affirm fuzz`

use std::hash::{BuildHasher, RandomState};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use affirm_backend::ir::Arch;
use affirm_oracle::campaign::{Campaign, Report, Tally, save};
use affirm_oracle::case::Flags;
use affirm_oracle::generate::{Mix, Profile};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::{Status, Subject, distinct, say};

/// How many cases run when neither a count nor a time is given.
const DEFAULT_CASES: u64 = 10_000;

#[derive(clap::Args)]
pub struct Fuzz {
    /// The same seed gives the same cases [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// How many cases to run, over all targets and shards [default: 10000]
    #[arg(long, value_name = "N", conflicts_with = "seconds")]
    cases: Option<u64>,

    /// Run for this long
    #[arg(long, value_name = "S", value_parser = duration)]
    seconds: Option<Duration>,

    /// Stop once this many cases have failed
    #[arg(long, value_name = "N")]
    max_failures: Option<NonZero<u64>>,

    /// The targets, which cases take in turn [default: all]
    #[arg(long = "target", value_name = "T", ignore_case = true, value_delimiter = ',')]
    targets: Vec<Arch>,

    /// Generate only these kinds of program [default: all]
    #[arg(long = "profile", value_name = "P", ignore_case = true, value_delimiter = ',')]
    profiles: Vec<Profile>,

    /// How many worker processes to use [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,

    /// Run only every Nth case, from the Ith; count I from 0 or from 1
    #[arg(long, value_name = "I/N", default_value = "0/1", value_parser = shard)]
    shard: (u64, u64),

    /// Where to save failing cases
    #[arg(long, value_name = "DIR", default_value = "affirm-findings")]
    out: PathBuf,

    /// Write the counts and findings to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,

    #[command(flatten)]
    subject: Subject,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|seconds| !seconds.is_zero()).ok_or("expected a number of seconds above zero")
}

fn shard(text: &str) -> Result<(u64, u64), &'static str> {
    match text.split_once('/').map(|(index, count)| (index.trim().parse::<u64>(), count.trim().parse())) {
        Some((Ok(index), Ok(count @ 1..))) if index <= count => Ok((index % count, count)),
        _ => Err("expected I/N, where N is at least 1 and I is at most N"),
    }
}

/// A flag that the first Ctrl-C sets. The second ends the process.
fn interruption() -> std::io::Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_default(SIGINT, flag.clone())?;
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(flag)
}

impl Fuzz {
    pub fn run(self, flags: &Flags) -> Result<Status, String> {
        let campaign = Campaign {
            seed: self.seed.unwrap_or_else(|| RandomState::new().hash_one(()) >> 32),
            cases: self.cases.or(self.seconds.is_none().then_some(DEFAULT_CASES)),
            duration: self.seconds,
            max_failures: self.max_failures.map(NonZero::get),
            targets: if self.targets.is_empty() { Arch::ALL.into() } else { distinct(&self.targets) },
            mix: Mix { profiles: self.profiles, flags: self.subject.compiler.is_none().then(|| flags.clone()) },
            setup: self.subject.setup(flags, false)?,
            jobs: self.jobs.map_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get), usize::from),
            shard: self.shard,
            out: self.out,
        };
        let write_json = |report: &Report| {
            let json = serde_json::to_string_pretty(report).map_err(|error| error.to_string())?;
            self.json.as_ref().map_or(Ok(()), |path| save(path, &(json + "\n")))
        };
        // A path that cannot be written should not come to light only after hours.
        if let Some(path) = self.json.as_ref().filter(|path| !path.exists()) {
            save(path, "")?;
            _ = std::fs::remove_file(path);
        }
        let interrupted = interruption().map_err(|error| format!("cannot handle signals: {error}"))?;
        say(format_args!("seed {}", campaign.seed));
        let report = campaign.run(&interrupted)?;
        summarize(&report);
        write_json(&report)?;
        Ok(match report.total {
            Tally { failed: 1.., .. } => Status::Fault,
            Tally { agreed: 0, .. } => Status::NothingCompared,
            _ => Status::Fine,
        })
    }
}

fn summarize(report: &Report) {
    say(format_args!("{:8}{:>10}{:>10}{:>14}{:>10}", "target", "cases", "agreed", "inconclusive", "failed"));
    let targets = report.targets.iter().map(|(arch, tally)| (arch.name(), tally));
    for (name, Tally { cases, agreed, inconclusive, failed, .. }) in targets.chain([("all", &report.total)]) {
        say(format_args!("{name:8}{cases:>10}{agreed:>10}{inconclusive:>14}{failed:>10}"));
    }
    for (reason, obstacle) in &report.inconclusive_reasons {
        let (cases, seed, target) = (obstacle.cases, obstacle.seed, obstacle.target);
        say(format_args!("inconclusive: {cases} x {reason}, as seed {seed} on {target}: {}", obstacle.detail));
    }
    for finding in &report.findings {
        let (cases, target, title) = (finding.cases, finding.target, &finding.fault.title);
        say(format_args!("failed: {cases} x {title}, as {} on {target}", finding.file.display()));
    }
    say(format_args!(
        "{} IR instructions a case, {:.0} cases per CPU second{}",
        report.total.ir_instructions / report.total.cases.max(1),
        report.total.cases as f64 / report.cpu_seconds.max(1e-3),
        if report.interrupted { "; interrupted" } else { "" },
    ));
}
