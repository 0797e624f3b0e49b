//! The failures of a campaign: each is reduced, saved and printed once.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use affirm_backend::ir::{Arch, Op};
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};

use super::{Campaign, lock};
use crate::case::Case;
use crate::fault::{Fault, FaultKind};
use crate::save::save;
use crate::worker::{Setup, Worker};

/// Wrong code looks alike whatever its cause, so this many cases of it are reduced, to be told apart by what is left.
const WRONG_CODE_SAMPLES: u64 = 16;

/// A case that failed.
pub(super) struct Sighting {
    pub seed: u64,
    pub target: Arch,
    pub fault: Fault,
}

/// A distinct failure.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// The target of the case.
    pub target: Arch,
    /// The seed that `affirm gen` makes the case from.
    pub seed: u64,
    /// How the reduced case fails.
    #[serde(flatten)]
    pub fault: Fault,
    /// How many cases failed with the same title: on that target, if the code is wrong or a verifier found it so.
    pub cases: u64,
    /// The reduced case.
    pub file: PathBuf,
    /// The page that shows its stages, if the built-in compiler has any to show.
    #[serde(default)]
    pub page: Option<PathBuf>,
    /// Its size.
    pub ir_instructions: usize,
    /// The command that shows the failure again.
    pub replay: String,
    /// The operations that are left in the reduced case.
    operations: BTreeSet<String>,
}

pub(super) struct Findings<'c> {
    campaign: &'c Campaign,
    interrupted: &'c AtomicBool,
    bar: ProgressBar,
    sightings: Mutex<BTreeMap<(Option<Arch>, String), u64>>,
    distinct: Mutex<Vec<Finding>>,
}

/// The command that checks a saved case.
pub fn replay_command(path: &Path, setup: &Setup, fault: &Fault) -> String {
    let (program, path) = (std::env::args().next().unwrap_or_default(), path.to_string_lossy());
    let (timeout, commands) = (setup.timeout.to_string(), setup.flags.clone().take_commands());
    let compiler = setup.compiler.iter().flat_map(|command| ["--compiler", command]);
    let timeout = (fault.kind == FaultKind::Timeout).then_some(["--timeout", &timeout]).into_iter().flatten();
    let words = [&program, "check", &path].into_iter().chain(compiler).chain(timeout);
    shlex::try_join(words.chain(commands.0.iter().map(String::as_str)))
        .expect("arguments of a process hold no null byte")
}

/// What failures are counted under. A panic or a refusal names its cause, so it is the same on every target.
fn identity(target: Arch, fault: &Fault) -> (Option<Arch>, String) {
    (matches!(fault.kind, FaultKind::WrongCode | FaultKind::Verifier).then_some(target), fault.title.clone())
}

/// The kinds of operation in a program, without their operands' details.
fn operations(case: &Case) -> BTreeSet<String> {
    let functions = case.module.defined_functions();
    let ops = functions.flat_map(|(_, f)| f.blocks.values().flat_map(|block| &block.insts).map(|&inst| f[inst].op));
    let name = |op: Op| match op {
        Op::Binary(op, _) => format!("{op:?}"),
        Op::Unary(op, _) => format!("{op:?}"),
        Op::Cast(op, _) => format!("{op:?}"),
        other => format!("{other:?}").chars().take_while(char::is_ascii_alphanumeric).collect(),
    };
    ops.map(name).collect()
}

impl<'c> Findings<'c> {
    pub fn new(campaign: &'c Campaign, interrupted: &'c AtomicBool, bar: ProgressBar) -> Findings<'c> {
        Findings { campaign, interrupted, bar, sightings: Mutex::default(), distinct: Mutex::default() }
    }

    /// The distinct failures so far, with their counts.
    pub fn all(&self) -> Vec<Finding> {
        let sightings = lock(&self.sightings);
        let count = |finding: &Finding| sightings.get(&identity(finding.target, &finding.fault)).copied();
        lock(&self.distinct)
            .iter()
            .map(|finding| Finding { cases: count(finding).unwrap_or(1), ..finding.clone() })
            .collect()
    }

    /// Counts a failure and, unless it is known, reduces, saves and prints it.
    pub fn add(&self, Sighting { seed, target, fault }: Sighting, reducer: &mut Worker) -> Result<(), String> {
        let count = *lock(&self.sightings).entry(identity(target, &fault)).and_modify(|count| *count += 1).or_insert(1);
        if count > if fault.kind == FaultKind::WrongCode { WRONG_CODE_SAMPLES } else { 1 } {
            return Ok(());
        }
        let Campaign { mix, out, setup, reduction_time, .. } = self.campaign;
        let original = mix.case(seed, target);
        let file = out.join(format!("{target}-{seed}.ll"));
        save(&file, &original.write())?;

        let start = Instant::now();
        // Each step of a reduction that hangs would take the whole timeout.
        let goes_on =
            || fault.kind != FaultKind::Timeout && start.elapsed() < *reduction_time && !self.interrupted.load(Relaxed);
        let (case, fault) = reducer.reduce(original, fault.clone(), goes_on);
        let mut finding = Finding {
            target,
            seed,
            cases: 1,
            ir_instructions: case.size(),
            replay: replay_command(&file, setup, &fault),
            operations: operations(&case),
            page: None,
            fault,
            file,
        };
        let mut distinct = lock(&self.distinct);
        if distinct.iter().any(|known| known.is_like(&finding)) {
            _ = std::fs::remove_file(&finding.file);
            return Ok(());
        }
        let text = finding.fault.heading() + &case.write();
        save(&finding.file, &text)?;
        finding.page = reducer.save_pages(&finding.file, &text, target, &finding.fault)?;
        self.bar.suspend(|| _ = writeln!(std::io::stdout(), "{finding}"));
        distinct.push(finding);
        Ok(())
    }
}

impl Finding {
    /// Whether both look like the same bug.
    pub(super) fn is_like(&self, other: &Finding) -> bool {
        self.counts_with(other) && (self.fault.kind != FaultKind::WrongCode || self.operations == other.operations)
    }

    /// Whether [`Finding::cases`] counts the same cases for both.
    pub fn counts_with(&self, other: &Finding) -> bool {
        identity(self.target, &self.fault) == identity(other.target, &other.fault)
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "FAILED on {}, seed {}: {}", self.target, self.seed, self.fault.title)?;
        self.fault.to_string().lines().try_for_each(|line| writeln!(f, "    {line}"))?;
        writeln!(f, "  saved:  {} ({} instructions)", self.file.display(), self.ir_instructions)?;
        self.page.iter().try_for_each(|page| writeln!(f, "  page:   {}", page.display()))?;
        writeln!(f, "  replay: {}", self.replay)
    }
}
