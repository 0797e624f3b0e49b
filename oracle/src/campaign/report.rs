//! What a campaign found, in the form that is stored as JSON and merged over shards.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use affirm_backend::ir::Arch;
use serde::{Deserialize, Serialize};

use super::Finding;
use crate::judge::Outcome;
use crate::reach::Reach;

/// The version of the JSON.
const FORMAT: u64 = 1;

/// Memory is noted after this many cases, and whenever their number has doubled.
const FIRST_MEMORY_SAMPLE: u64 = 1000;

/// Counts of cases.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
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

/// A part of a campaign: the cases whose number is `index` modulo `count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// The campaign's seed.
    pub seed: u64,
    /// Which part it is, from 0.
    pub index: u64,
    /// How many parts there are.
    pub count: u64,
}

/// What a campaign found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// The version of this format.
    pub version: u64,
    /// The seed of the first shard.
    pub seed: u64,
    /// The shards that it covers.
    pub shards: Vec<Shard>,
    /// The counts over all targets.
    #[serde(flatten)]
    pub total: Tally,
    /// The processor time of this process and all that it started.
    pub cpu_seconds: f64,
    /// The time that passed, in the slowest shard.
    pub wall_seconds: f64,
    /// Whether a signal cut it short.
    pub interrupted: bool,
    /// The most that the campaign's process or any one worker had resident.
    pub peak_memory_kib: u64,
    /// By a number of cases, that peak as it stood when one shard had run so many.
    pub peak_memory_kib_after: BTreeMap<u64, u64>,
    /// The counts by target.
    pub targets: BTreeMap<Arch, Tally>,
    /// What the cases exercised in the built-in compiler.
    pub reach: BTreeMap<Arch, Reach>,
    /// The inconclusive cases by reason, with the seed and target of one.
    pub inconclusive_reasons: BTreeMap<String, Obstacle>,
    /// The distinct failures.
    pub findings: Vec<Finding>,
}

/// Cases that are inconclusive for one reason.
#[derive(Clone, Debug, Serialize, Deserialize)]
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

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        self.cases = self.cases.saturating_add(other.cases);
        self.agreed = self.agreed.saturating_add(other.agreed);
        self.inconclusive = self.inconclusive.saturating_add(other.inconclusive);
        self.failed = self.failed.saturating_add(other.failed);
        self.ir_instructions = self.ir_instructions.saturating_add(other.ir_instructions);
    }
}

impl Report {
    /// The report of a shard that has run nothing yet.
    pub(super) fn of(shard: Shard) -> Report {
        Report { version: FORMAT, seed: shard.seed, shards: vec![shard], ..Report::default() }
    }

    /// Reads the JSON that a campaign has written.
    pub fn read(json: &[u8]) -> Result<Report, String> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let malformed = |error| format!("not a campaign's report: {error}");
        let value: serde_json::Value = serde_json::from_slice(json).map_err(malformed)?;
        match value.get("version").filter(|&version| *version != FORMAT) {
            Some(version) => Err(format!("this report is in format {version}, but this version reads format {FORMAT}")),
            None => serde_json::from_slice(json).map_err(malformed),
        }
    }

    pub(super) fn count(&mut self, (seed, target): (u64, Arch), outcome: &Outcome, size: usize) {
        let mut one = Tally { cases: 1, ir_instructions: size as u64, ..Tally::default() };
        match outcome {
            Outcome::Agreed => one.agreed = 1,
            Outcome::Failed(_) => one.failed = 1,
            Outcome::Inconclusive { reason, detail } => {
                one.inconclusive = 1;
                self.add_obstacle(reason.clone(), Obstacle { cases: 1, seed, target, detail: detail.clone() });
            }
        }
        self.total += one;
        *self.targets.entry(target).or_default() += one;
    }

    fn add_obstacle(&mut self, reason: String, obstacle: Obstacle) {
        let cases = obstacle.cases;
        self.inconclusive_reasons.entry(reason).or_insert(Obstacle { cases: 0, ..obstacle }).cases += cases;
    }

    pub(super) fn add_reach(&mut self, reach: BTreeMap<Arch, Reach>) {
        reach.into_iter().for_each(|(target, reach)| self.reach.entry(target).or_default().add(reach));
    }

    pub(super) fn note_memory(&mut self, kib: u64) {
        self.peak_memory_kib = self.peak_memory_kib.max(kib);
        let due = self.peak_memory_kib_after.last_key_value().map_or(FIRST_MEMORY_SAMPLE, |(cases, _)| 2 * cases);
        if self.total.cases >= due {
            self.peak_memory_kib_after.insert(due, self.peak_memory_kib);
        }
    }

    /// Adds another report, unless that would count a shard twice.
    pub fn merge(&mut self, other: Report) -> Result<(), String> {
        let shares_targets = other.targets.keys().any(|target| self.targets.contains_key(target));
        let repeated = other.shards.iter().find(|shard| shares_targets && self.shards.contains(shard));
        if let Some(Shard { seed, index, count }) = repeated {
            return Err(format!("shard {index}/{count} of seed {seed} is in an earlier report too"));
        }
        self.shards.extend(other.shards);
        self.total += other.total;
        self.cpu_seconds += other.cpu_seconds;
        self.wall_seconds = self.wall_seconds.max(other.wall_seconds);
        self.interrupted |= other.interrupted;
        self.peak_memory_kib = self.peak_memory_kib.max(other.peak_memory_kib);
        for (cases, kib) in other.peak_memory_kib_after {
            self.peak_memory_kib_after.entry(cases).and_modify(|most| *most = kib.max(*most)).or_insert(kib);
        }
        other.targets.into_iter().for_each(|(target, tally)| *self.targets.entry(target).or_default() += tally);
        self.add_reach(other.reach);
        other.inconclusive_reasons.into_iter().for_each(|(reason, obstacle)| self.add_obstacle(reason, obstacle));
        self.merge_findings(other.findings);
        Ok(())
    }

    /// Keeps the smallest case of each distinct failure.
    fn merge_findings(&mut self, others: Vec<Finding>) {
        let mut all: Vec<_> = self.findings.iter().chain(&others).cloned().collect();
        for finding in &mut all {
            let count = |side: &[Finding]| side.iter().find(|it| it.counts_with(finding)).map_or(0, |it| it.cases);
            finding.cases = count(&self.findings) + count(&others);
        }
        all.sort_by_key(|finding| finding.ir_instructions);
        self.findings.clear();
        for finding in all {
            if !self.findings.iter().any(|known| known.is_like(&finding)) {
                self.findings.push(finding);
            }
        }
    }

    /// For each campaign that it has some but not all shards of: its seed, how many it has and how many there are.
    pub fn incomplete_campaigns(&self) -> impl Iterator<Item = (u64, u64, u64)> {
        let mut present = BTreeMap::<_, u64>::new();
        self.shards.iter().for_each(|shard| *present.entry((shard.seed, shard.count)).or_default() += 1);
        present.into_iter().map(|((seed, count), has)| (seed, has, count)).filter(|(_, has, count)| has < count)
    }
}
