//! Many generated cases, shared among worker processes.
//!
//! A case depends only on the campaign's seed and its own number, so neither the number of workers nor sharding
//! changes which cases run.

mod findings;
mod report;

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use affirm_backend::ir::Arch;
use indicatif::{ProgressBar, ProgressStyle};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::fault::FaultKind;
use crate::generate::Mix;
use crate::judge::Outcome;
use crate::worker::{Harvest, Setup, Worker, peak_memory};
pub use findings::{Finding, replay_command};
use findings::{Findings, Sighting};
pub use report::{Obstacle, Report, Shard, Tally};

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
    /// How many cases of each target a worker is given at once, and so one run of another compiler.
    pub batch: u64,
    /// How long to spend on reducing one failure.
    pub reduction_time: Duration,
    /// Only the cases whose number is the first modulo the second.
    pub shard: (u64, u64),
    /// Where failing cases are saved.
    pub out: PathBuf,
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
        let targets = self.targets.len() as u64;
        let drawn = self.seed.wrapping_add(number.wrapping_mul(0xd1b5_4a32_d192_ed03));
        (if self.mix.sweep { number / targets } else { drawn }, self.targets[(number % targets) as usize])
    }

    /// Runs until the cases or the time run out or `interrupted` is set, and prints each finding as it is made.
    pub fn run(&self, interrupted: &AtomicBool) -> Result<Report, String> {
        let bar = self.progress_bar();
        let progress = Progress {
            campaign: self,
            interrupted,
            start: Instant::now(),
            taken: AtomicU64::new(0),
            report: Mutex::new(Report::of(Shard { seed: self.seed, index: self.shard.0, count: self.shard.1 })),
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
            && !self.has_failed_enough()
            && lock(&self.error).is_none()
    }

    fn has_failed_enough(&self) -> bool {
        self.campaign.max_failures.is_some_and(|most| lock(&self.report).total.failed >= most)
    }

    fn work(&self) {
        let Campaign { setup, cases, targets, jobs, batch, shard: (shard, shards), .. } = self.campaign;
        let mut workers = [(); 2].map(|()| Worker::new(setup.clone()));
        // A short campaign must still keep every worker busy.
        let share = cases.map_or(u64::MAX, |cases| cases.div_ceil(*shards).div_ceil(*jobs as u64));
        let batch = share.min(batch * targets.len() as u64).max(1);
        while self.goes_on() {
            let first = self.taken.fetch_add(batch, Relaxed);
            let numbers = (first..first + batch).filter_map(|index| index.checked_mul(*shards)?.checked_add(*shard));
            let numbers = numbers.filter(|&number| cases.is_none_or(|cases| number < cases));
            let mut seeds: Vec<_> = numbers.map(|number| self.campaign.case(number)).collect();
            if seeds.is_empty() {
                break;
            }
            // One target's tables and emulator stay in the processor's caches from one case to the next.
            seeds.sort_by_key(|&(_, target)| target);
            for seeds in seeds.chunk_by(|a, b| a.1 == b.1).take_while(|_| self.goes_on()) {
                if let Err(error) = self.judge(seeds, &mut workers) {
                    lock(&self.error).get_or_insert(error);
                }
            }
        }
    }

    /// Judges and records some cases. If the worker dies, each is tried alone to learn which of them it died of.
    fn judge(&self, seeds: &[(u64, Arch)], [worker, reducer]: &mut [Worker; 2]) -> Result<(), String> {
        let mix = &self.campaign.mix;
        let lost = |(seed, target), fault| Harvest {
            cases: vec![(Outcome::Failed(fault), mix.case(seed, target).size())],
            ..Harvest::default()
        };
        let mut unexplained = match worker.generate(mix, seeds) {
            Ok(harvest) => return self.gather(seeds, harvest, reducer),
            Err(fault) if seeds.len() == 1 => return self.gather(seeds, lost(seeds[0], fault), reducer),
            // Together, cases may take another compiler longer than any one of them is allowed.
            Err(fault) => Some(fault).filter(|fault| fault.kind == FaultKind::Crash),
        };
        for (index, &seed) in seeds.iter().enumerate().take_while(|_| self.goes_on()) {
            let mut answer = worker.generate(mix, &[seed]).inspect_err(|_| unexplained = None);
            if let Some(mut fault) = unexplained.take_if(|_| index + 1 == seeds.len()) {
                fault.report += &format!(", in a batch of {} cases that pass one at a time", seeds.len());
                answer = Err(fault);
            }
            self.gather(&[seed], answer.unwrap_or_else(|fault| lost(seed, fault)), reducer)?;
        }
        Ok(())
    }

    fn gather(&self, seeds: &[(u64, Arch)], harvest: Harvest, reducer: &mut Worker) -> Result<(), String> {
        for (&(seed, target), (outcome, size)) in seeds.iter().zip(harvest.cases) {
            if self.has_failed_enough() {
                break;
            }
            lock(&self.report).count((seed, target), &outcome, size);
            match outcome {
                Outcome::Failed(fault) if fault.kind == FaultKind::Usage => return Err(format!("{target}: {fault}")),
                Outcome::Failed(fault) => {
                    self.bar.set_message(format!("({} failed)", lock(&self.report).total.failed));
                    self.findings.add(Sighting { seed, target, fault }, reducer)?;
                }
                Outcome::Agreed | Outcome::Inconclusive { .. } => {}
            }
        }
        self.bar.inc(seeds.len() as u64);
        let mut report = lock(&self.report);
        report.add_reach(harvest.reach);
        report.note_memory(harvest.memory.max(peak_memory()));
        Ok(())
    }
}
