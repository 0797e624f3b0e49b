//! Many generated cases, shared among worker processes.
//!
//! A case depends only on the campaign's seed and its own number, so neither the number of workers nor sharding
//! changes which cases run.

mod findings;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use affirm_backend::ir::Arch;
use indicatif::{ProgressBar, ProgressStyle};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde::Serialize;

use crate::generate::Mix;
use crate::judge::{FaultKind, Outcome};
use crate::worker::{Setup, Worker};
pub use findings::{Finding, replay_command, save};
use findings::{Findings, Sighting};

/// How many cases a worker is given at once.
const BATCH: u64 = 32;

/// What to run.
pub struct Campaign {
    /// Decides every case.
    pub seed: u64,
    /// How many cases there are, over all shards.
    pub cases: Option<u64>,
    /// When to stop, if cases are left.
    pub duration: Option<Duration>,
    /// Stop once this many cases have failed.
    pub max_failures: Option<u64>,
    /// Cases take these in turn.
    pub targets: Vec<Arch>,
    /// What cases are drawn from.
    pub mix: Mix,
    /// How they are compiled and run.
    pub setup: Setup,
    /// How many workers there are.
    pub jobs: usize,
    /// Only the cases whose number is the first modulo the second.
    pub shard: (u64, u64),
    /// Where failing cases are saved.
    pub out: PathBuf,
}

/// Counts of cases.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    /// All that ran.
    pub cases: u64,
    /// Those in which nothing differed and something was compared.
    pub agreed: u64,
    /// Those in which nothing could be compared.
    pub inconclusive: u64,
    /// Those that failed.
    pub failed: u64,
    /// The sum of their sizes.
    pub ir_instructions: u64,
}

/// What a campaign found.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The campaign's seed.
    pub seed: u64,
    /// The counts over all targets.
    #[serde(flatten)]
    pub total: Tally,
    /// The processor time of this process and all that it started.
    pub cpu_seconds: f64,
    /// The time that passed.
    pub wall_seconds: f64,
    /// Whether a signal cut it short.
    pub interrupted: bool,
    /// The counts by target.
    pub targets: BTreeMap<Arch, Tally>,
    /// The inconclusive cases by reason, with the seed and target of one.
    pub inconclusive_reasons: BTreeMap<String, Obstacle>,
    /// The distinct failures.
    pub findings: Vec<Finding>,
}

/// Cases that are inconclusive for one reason.
#[derive(Clone, Debug, Serialize)]
pub struct Obstacle {
    /// How many there are.
    pub cases: u64,
    /// The seed of one of them.
    pub seed: u64,
    /// Its target.
    pub target: Arch,
    /// What stopped it.
    pub detail: String,
}

impl Tally {
    fn count(&mut self, outcome: &Outcome, size: usize) {
        self.cases += 1;
        self.ir_instructions += size as u64;
        *match outcome {
            Outcome::Agreed => &mut self.agreed,
            Outcome::Inconclusive { .. } => &mut self.inconclusive,
            Outcome::Failed(_) => &mut self.failed,
        } += 1;
    }
}

/// What the workers' threads share.
struct Progress<'c> {
    campaign: &'c Campaign,
    interrupted: &'c AtomicBool,
    start: Instant,
    /// How many of this shard's cases are given out.
    taken: AtomicU64,
    report: Mutex<Report>,
    findings: Findings<'c>,
    /// What makes it pointless to go on.
    error: Mutex<Option<String>>,
    bar: ProgressBar,
}

/// Nothing that a lock guards here is left half changed by a panic.
fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

impl Campaign {
    /// The seed and target of a case. The first has the campaign's own seed, so a campaign of one repeats any case.
    fn case(&self, number: u64) -> (u64, Arch) {
        let seed = self.seed.wrapping_add(number.wrapping_mul(0xd1b5_4a32_d192_ed03));
        (seed, self.targets[(number % self.targets.len() as u64) as usize])
    }

    /// Runs until the cases or the time run out or `interrupted` is set, and prints each finding as it is made.
    pub fn run(&self, interrupted: &AtomicBool) -> Result<Report, String> {
        let bar = self.progress_bar();
        let progress = Progress {
            campaign: self,
            interrupted,
            start: Instant::now(),
            taken: AtomicU64::new(0),
            report: Mutex::new(Report { seed: self.seed, ..Report::default() }),
            findings: Findings::new(self, interrupted, bar.clone()),
            error: Mutex::new(None),
            bar,
        };
        std::thread::scope(|scope| (0..self.jobs).for_each(|_| _ = scope.spawn(|| progress.work())));
        progress.bar.finish_and_clear();
        if let Some(error) = lock(&progress.error).take() {
            return Err(error);
        }
        let usage =
            [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_CHILDREN].into_iter().filter_map(|who| getrusage(who).ok());
        Ok(Report {
            cpu_seconds: usage
                .map(|usage| (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
                .sum(),
            wall_seconds: progress.start.elapsed().as_secs_f64(),
            interrupted: interrupted.load(Relaxed),
            findings: progress.findings.all(),
            ..lock(&progress.report).clone()
        })
    }

    fn progress_bar(&self) -> ProgressBar {
        let (bar, template) = match self.cases {
            Some(cases) => {
                (ProgressBar::new(cases.div_ceil(self.shard.1)), "{wide_bar} {pos}/{len} cases, {eta} left {msg}")
            }
            None => (ProgressBar::no_length(), "{spinner} {pos} cases in {elapsed} {msg}"),
        };
        bar.with_style(ProgressStyle::with_template(template).expect("the templates are well-formed"))
    }
}

impl Progress<'_> {
    fn goes_on(&self) -> bool {
        !self.interrupted.load(Relaxed)
            && self.campaign.duration.is_none_or(|duration| self.start.elapsed() < duration)
            && self.campaign.max_failures.is_none_or(|most| lock(&self.report).total.failed < most)
            && lock(&self.error).is_none()
    }

    fn work(&self) {
        let Campaign { setup, mix, cases, shard: (shard, shards), .. } = self.campaign;
        let (mut worker, mut reducer) = (Worker::new(setup.clone()), Worker::new(setup.clone()));
        // Another compiler takes so long that balance matters more than the cost of a request.
        let batch = if setup.compiler.is_some() { 1 } else { BATCH };
        while self.goes_on() {
            let first = self.taken.fetch_add(batch, Relaxed);
            let numbers = (first..first + batch).filter_map(|index| index.checked_mul(*shards)?.checked_add(*shard));
            let numbers = numbers.filter(|&number| cases.is_none_or(|cases| number < cases));
            let seeds: Vec<_> = numbers.map(|number| self.campaign.case(number)).collect();
            if seeds.is_empty() {
                break;
            }
            worker.generate(mix, &seeds, |index, (outcome, size)| {
                if let Err(error) = self.record(seeds[index], outcome, size, &mut reducer) {
                    lock(&self.error).get_or_insert(error);
                }
                self.goes_on()
            });
        }
    }

    fn record(
        &self,
        (seed, target): (u64, Arch),
        outcome: Outcome,
        size: usize,
        reducer: &mut Worker,
    ) -> Result<(), String> {
        self.bar.inc(1);
        let mut report = lock(&self.report);
        report.total.count(&outcome, size);
        report.targets.entry(target).or_default().count(&outcome, size);
        match outcome {
            Outcome::Agreed => {}
            Outcome::Inconclusive { reason, detail } => {
                report
                    .inconclusive_reasons
                    .entry(reason)
                    .or_insert(Obstacle { cases: 0, seed, target, detail })
                    .cases += 1;
            }
            Outcome::Failed(fault) if fault.kind == FaultKind::Usage => return Err(format!("{target}: {fault}")),
            Outcome::Failed(fault) => {
                self.bar.set_message(format!("({} failed)", report.total.failed));
                drop(report);
                self.findings.add(Sighting { seed, target, fault }, reducer)?;
            }
        }
        Ok(())
    }
}
