//! `affirm fuzz`

use std::hash::{BuildHasher, RandomState};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use affirm_backend::ir::Arch;
use affirm_oracle::campaign::Campaign;
use affirm_oracle::case::Flags;
use affirm_oracle::generate::sweep;
use affirm_oracle::save::save;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::report::conclude;
use crate::{Programs, Status, Subject, distinct, say};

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

    #[command(flatten)]
    programs: Programs,

    /// In place of random programs, run every operation at every width on boundary operands
    #[arg(long, conflicts_with_all = ["seed", "profiles"])]
    sweep: bool,

    /// How many programs of a target go to a worker at once, and into one run of --compiler
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=200))]
    batch: u16,

    /// How long to spend on reducing one failure
    #[arg(long, value_name = "SECONDS", default_value_t = 20)]
    reduce_seconds: u32,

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
        let targets = if self.targets.is_empty() { Arch::ALL.into() } else { distinct(&self.targets) };
        let (seed, cases) = if self.sweep {
            (0, Some(self.cases.unwrap_or(u64::MAX).min(sweep::count() * targets.len() as u64)))
        } else {
            let seed = self.seed.unwrap_or_else(|| RandomState::new().hash_one(()) >> 32);
            (seed, self.cases.or(self.seconds.is_none().then_some(DEFAULT_CASES)))
        };
        let own_flags = self.subject.compiler.is_none().then(|| flags.clone());
        let campaign = Campaign {
            seed,
            cases,
            duration: self.seconds,
            max_failures: self.max_failures.map(NonZero::get),
            targets,
            mix: self.programs.mix(own_flags, self.sweep),
            batch: self.batch.into(),
            reduction_time: Duration::from_secs(self.reduce_seconds.into()),
            setup: self.subject.setup(flags, false)?,
            jobs: self.jobs.map_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get), usize::from),
            shard: self.shard,
            out: self.out,
        };
        // A path that cannot be written should not come to light only after hours.
        if let Some(path) = self.json.as_ref().filter(|path| !path.exists()) {
            save(path, "")?;
            _ = std::fs::remove_file(path);
        }
        let interrupted = interruption().map_err(|error| format!("cannot handle signals: {error}"))?;
        if !self.sweep {
            say(format_args!("seed {seed}"));
        }
        let report = campaign.run(&interrupted)?;
        conclude(&report, self.json.as_deref())
    }
}
