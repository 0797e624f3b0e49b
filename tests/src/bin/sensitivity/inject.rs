//! Plants faults in the code of generated cases, and counts who notices.

use std::collections::BTreeMap;
use std::env;
use std::panic::{self, AssertUnwindSafe};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use affirm_backend::ir::Arch;
use affirm_backend::{Compiler, Error, Options, Verify};
use affirm_oracle::case::{Case, Flags};
use affirm_oracle::compare::Oracle;
use affirm_oracle::fault::Fault;
use affirm_oracle::generate::Mix;
use affirm_oracle::invocation::Limits;
use affirm_oracle::judge::Outcome;
use affirm_oracle::reduce::reduce;
use affirm_oracle::scatter::permute;
use affirm_oracle::verdict::Verdict;
use anyhow::{Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::unistd::alarm;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::fault::{Aim, FAULTS, Kind, Saboteur, Strike};
use crate::{Dice, print_header, print_row};

const MOST_INSTRUCTIONS: usize = 12;
const MOST_TIME: Duration = Duration::from_secs(5);

/// How long one trial may take.
const TRIAL_SECONDS: u32 = 120;

/// Which trials to run.
#[derive(clap::Args)]
struct Series {
    /// Decides the cases and the faults
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Be the process that runs the trials from this one on
    #[arg(long, hide = true)]
    from: Option<usize>,
}

#[derive(clap::Args)]
pub struct Faults {
    /// How many faults to plant
    #[arg(long, default_value_t = 10_000)]
    count: usize,
    #[command(flatten)]
    series: Series,
}

#[derive(clap::Args)]
pub struct Reductions {
    /// How many faults to plant; those that change behaviour are reduced
    #[arg(long, default_value_t = 400)]
    count: usize,
    #[command(flatten)]
    series: Series,
}

impl Series {
    /// The record of each of `count` trials. Wild code can crash Unicorn, so they run in a child process, which is
    /// started again when it dies. A trial that ends even a fresh process gets the record that `fallback` gives.
    fn run<Record: Serialize + DeserializeOwned>(
        &self,
        count: usize,
        fallback: impl Fn(&Trial) -> Record,
        work: impl Fn(&Trial, &mut Oracle) -> Record,
    ) -> Result<Vec<Record>> {
        if let Some(first) = self.from {
            let mut oracle = Oracle::default();
            for number in first..count {
                alarm::set(TRIAL_SECONDS);
                let trial = trial(self.seed, number);
                println!("{}", serde_json::to_string(&(number, fallback(&trial)))?);
                println!("{}", serde_json::to_string(&(number, work(&trial, &mut oracle)))?);
            }
            std::process::exit(0);
        }
        let mut records = Vec::new();
        while records.len() < count {
            let (first, mut child) = (records.len(), Command::new(env::current_exe()?));
            child.args(env::args_os().skip(1)).arg(format!("--from={first}")).stderr(Stdio::inherit());
            let done = child.output()?;
            for line in String::from_utf8(done.stdout)?.lines() {
                let (number, record) = serde_json::from_str(line)?;
                records.truncate(number);
                records.push(record);
            }
            ensure!(records.len() > first, "the compiler does not survive trial {first}, with the verifiers on");
            if !done.status.success() && records.len() > first + 1 {
                records.pop();
            }
        }
        Ok(records)
    }
}

/// A generated case with a fault that has a place in it.
struct Trial {
    case: Case,
    seed: u64,
    stage: &'static str,
    kind: Kind,
    victim: String,
    strike: Strike,
    /// Whether the verifiers object to it.
    is_caught: bool,
}

/// The object, unless the compiler gives up on the corrupt code, and what the fault did.
fn compile(case: &Case, verify: Verify, saboteur: Saboteur<'_>) -> (Option<Result<Vec<u8>, Error>>, Option<Strike>) {
    let options = Options { verify, ..case.flags.options().expect("drawn options are valid") };
    let object = || Compiler::new(case.module.arch, &options)?.with_observer(&saboteur).object(&case.module);
    let usual = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let output = panic::catch_unwind(AssertUnwindSafe(object)).ok();
    panic::set_hook(usual);
    (output.map(|output| output.map(|output| output.bytes)), saboteur.strike.into_inner().ok().flatten())
}

/// The kinds of fault take turns. Each draws cases, on the targets in turn, until one has a place for it.
fn trial(seed: u64, number: usize) -> Trial {
    let mut dice = Dice(permute(seed) ^ number as u64);
    let mix = Mix { flags: Some(Flags::default()), ..Mix::default() };
    let (stage, kind) = FAULTS[number % FAULTS.len()];
    let arch = Arch::ALL[number / FAULTS.len() % Arch::ALL.len()];
    loop {
        let seed = dice.next();
        let case = mix.case(seed, arch);
        let functions: Vec<_> = case.module.defined_functions().map(|function| function.0).collect();
        let victim = case.module.symbols[*dice.pick(&functions).expect("a program has a function")].name.clone();
        let saboteur = Saboteur { stage, kind, aim: Aim::Once(&victim), seed, strike: Mutex::default() };
        if let (output, Some(strike)) = compile(&case, Verify::Assert, saboteur) {
            // The encoder's refusal is no verifier's doing.
            let is_caught = matches!(output, Some(Err(Error::Violation(it))) if it.rule != "final/encoding");
            return Trial { case, seed, stage, kind, victim, strike, is_caught };
        }
    }
}

impl Trial {
    /// What the oracle says of a case with the fault and without the verifiers, if there is any code.
    fn verdict(&self, oracle: &mut Oracle, case: &Case, aim: Aim<'_>) -> Option<Verdict> {
        let saboteur = Saboteur { stage: self.stage, kind: self.kind, aim, seed: self.seed, strike: Mutex::default() };
        let object = compile(case, Verify::Off, saboteur).0?.ok()?;
        Some(oracle.check(&case.module, &object, &case.invocations()))
    }
}

/// What came of one fault.
#[derive(Serialize, Deserialize)]
struct Record {
    is_caught: bool,
    has_code: bool,
    /// The fault and what it does, if it changes behaviour.
    misbehaviour: Option<String>,
}

impl Trial {
    fn record(&self, has_code: bool, misbehaviour: Option<String>) -> Record {
        let Trial { case, seed, stage, kind, strike, .. } = self;
        let (arch, what, place) = (case.module.arch, kind.name(), &strike.description);
        let misbehaviour =
            misbehaviour.map(|it| format!("seed {seed} on {arch}, after `{stage}`: {what} {place}\n{it}"));
        Record { is_caught: self.is_caught, has_code, misbehaviour }
    }
}

impl Faults {
    /// Tells whether the verifiers catch every fault that changes behaviour.
    pub fn run(self) -> Result<bool> {
        let records = self.series.run(
            self.count,
            |trial| trial.record(true, Some("the process dies".into())),
            |trial, oracle| match trial.verdict(oracle, &trial.case, Aim::Once(&trial.victim)) {
                Some(verdict @ Verdict::Failed(_)) => trial.record(true, Some(verdict.to_string())),
                verdict => trial.record(verdict.is_some(), None),
            },
        )?;
        let is_missed = |record: &Record| record.misbehaviour.is_some() && !record.is_caught;
        let print = |stage: &str, name: &str, first: usize, step: usize| {
            let count = |counts: &dyn Fn(&Record) -> bool| {
                records.iter().skip(first).step_by(step).filter(|it| counts(it)).count()
            };
            let (caught, without_code) = (count(&|it| it.is_caught), count(&|it| !it.has_code));
            let (misbehave, missed) = (count(&|it| it.misbehaviour.is_some()), count(&is_missed));
            print_row(&[&stage, &name, &count(&|_| true), &caught, &without_code, &misbehave, &missed]);
        };
        print_header(&["After", "Fault", "Planted", "Verifiers object", "No code", "Misbehaves", "Missed"]);
        for (index, (stage, kind)) in FAULTS.into_iter().enumerate() {
            print(&format!("`{stage}`"), kind.name(), index, FAULTS.len());
        }
        print("", "**all**", 0, 1);
        let missed: Vec<_> = records.iter().filter(|it| is_missed(it)).flat_map(|it| &it.misbehaviour).collect();
        missed.iter().for_each(|it| eprintln!("\nmissed: {it}"));
        Ok(missed.is_empty())
    }
}

fn cpu_time() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_SELF).expect("a process knows its own usage");
    Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64)
}

fn median<T: Copy + Ord>(values: impl Iterator<Item = T>) -> T {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values[values.len() / 2]
}

/// The sizes before and after a reduction, and its time.
type Reduction = (usize, usize, Duration);

impl Reductions {
    /// Tells whether the median reduction is small and quick enough.
    pub fn run(self) -> Result<bool> {
        let reduction = |trial: &Trial, oracle: &mut Oracle| -> Option<Reduction> {
            let aim = Aim::Always(trial.strike.opcode, trial.strike.operand);
            let mut test = |case: &Case| -> Option<Fault> { Outcome::from(trial.verdict(oracle, case, aim)?).fault() };
            let (fault, start) = (test(&trial.case)?, cpu_time());
            let (reduced, _) = reduce(trial.case.clone(), fault, Limits::default(), test, || true);
            Some((trial.case.size(), reduced.size(), cpu_time() - start))
        };
        let records = self.series.run(self.count, |_| Err(()), |trial, oracle| Ok(reduction(trial, oracle)))?;
        let mut by_kind = BTreeMap::<Kind, Vec<Reduction>>::new();
        for (record, (_, kind)) in records.iter().zip(FAULTS.into_iter().cycle()) {
            record.iter().flatten().for_each(|&reduction| by_kind.entry(kind).or_default().push(reduction));
        }
        let all: Vec<_> = by_kind.values().flatten().copied().collect();
        ensure!(!all.is_empty(), "none of the faults changes behaviour");
        print_header(&["Fault", "Reduced", "Median size before", "After", "Largest", "Median CPU seconds", "Longest"]);
        for (name, some) in by_kind.iter().map(|(kind, some)| (kind.name(), some)).chain([("**all**", &all)]) {
            let (sizes, times) = (some.iter().map(|it| it.1), some.iter().map(|it| it.2));
            let seconds = |time: Duration| format!("{:.2}", time.as_secs_f64());
            let (before, largest) = (median(some.iter().map(|it| it.0)), sizes.clone().max().unwrap_or(0));
            let (usual, longest) = (seconds(median(times.clone())), seconds(times.max().unwrap_or_default()));
            print_row(&[&name, &some.len(), &before, &median(sizes), &largest, &usual, &longest]);
        }
        println!("\nTrials that end the process: {}", records.iter().filter(|record| record.is_err()).count());
        Ok(median(all.iter().map(|it| it.1)) <= MOST_INSTRUCTIONS && median(all.iter().map(|it| it.2)) <= MOST_TIME)
    }
}
