//! `affirm check`

use std::collections::BTreeSet;
use std::path::PathBuf;

use affirm_backend::command::complain;
use affirm_backend::ir::Arch;
use affirm_oracle::case::{self, Case, Flags};
use affirm_oracle::fault::Fault;
use affirm_oracle::judge::Outcome;
use affirm_oracle::worker::Worker;

use crate::{Source, Status, Subject, distinct, say};

#[derive(clap::Args)]
pub struct Check {
    /// LLVM IR; `; run: f(1, 2) == 3` comments give inputs, else `main` or each visible function runs
    #[arg(required = true, value_name = "FILE.ll")]
    files: Vec<PathBuf>,

    /// The targets of files without a triple [default: all]
    #[arg(long = "target", value_name = "T", ignore_case = true, value_delimiter = ',')]
    targets: Vec<Arch>,

    #[command(flatten)]
    subject: Subject,
}

/// Counts of functions on targets, and of files that could not be used.
#[derive(Default)]
struct Tally {
    agreed: usize,
    inconclusive: usize,
    failed: usize,
    unusable: usize,
}

impl Check {
    pub fn run(self, flags: &Flags) -> Result<Status, String> {
        let setups = [self.subject.setup(flags, false)?, self.subject.setup(flags, true)?];
        let mut workers = setups.map(Worker::new);
        let mut tally = Tally::default();
        for path in &self.files {
            if let Err(message) = Source::read(path).and_then(|source| self.check(&source, &mut workers, &mut tally)) {
                complain(format_args!("error: {message}"));
                tally.unusable += 1;
            }
        }
        let Tally { agreed, inconclusive, failed, unusable } = tally;
        if agreed + inconclusive + failed > 0 {
            say(format_args!("{agreed} agreed, {inconclusive} inconclusive, {failed} failed"));
        }
        Ok(match () {
            () if failed > 0 => Status::Fault,
            () if unusable > 0 => Status::Usage,
            () if agreed == 0 => Status::NothingCompared,
            () => Status::Fine,
        })
    }

    fn check(&self, source: &Source, workers: &mut [Worker; 2], tally: &mut Tally) -> Result<(), String> {
        for arch in case::targets(&source.text, &distinct(&self.targets)).map_err(|error| source.explain(error))? {
            let case = Case::read(&source.text, arch).map_err(|error| source.explain(error))?;
            let place = format!("{} {arch:6}", source.path.display());
            match workers[usize::from(case.runs_main())].examine(&source.text, arch) {
                Ok(outcomes) if outcomes.is_empty() => {
                    say(format_args!("{place} inconclusive: it compiles, but has no visible function to run"));
                    tally.inconclusive += 1;
                }
                Ok(outcomes) => report_functions(&place, &case, &outcomes, tally),
                Err(fault) if fault.is_users() => {
                    complain(format_args!("error: {} on {arch}: {fault}", source.path.display()));
                    tally.unusable += 1;
                }
                Err(fault) => report_fault(&place, &fault, tally),
            }
        }
        Ok(())
    }
}

fn report_fault(place: &str, fault: &Fault, tally: &mut Tally) {
    say(format_args!("{place} FAILED: {}", fault.title));
    fault.to_string().lines().for_each(|line| say(format_args!("    {line}")));
    tally.failed += 1;
}

fn report_functions(place: &str, case: &Case, outcomes: &[Outcome], tally: &mut Tally) {
    for function in case.runs.iter().map(|run| run.invocation.function).collect::<BTreeSet<_>>() {
        let place = format!("{place} {}:", case.module.symbols[function].name);
        let runs = case.runs.iter().zip(outcomes).filter(|(run, _)| run.invocation.function == function);
        let (mut agreed, mut total, mut obstacle, mut failure) = (0, 0, None, None);
        for (_, outcome) in runs {
            total += 1;
            match outcome {
                Outcome::Agreed => agreed += 1,
                Outcome::Inconclusive { reason, detail } => _ = obstacle.get_or_insert(format!("{reason}: {detail}")),
                Outcome::Failed(fault) => _ = failure.get_or_insert(fault),
            }
        }
        match (failure, obstacle) {
            (Some(fault), _) => report_fault(&place, fault, tally),
            (None, Some(obstacle)) if agreed == 0 => {
                say(format_args!("{place} inconclusive: {obstacle}"));
                tally.inconclusive += 1;
            }
            (None, obstacle) => {
                let rest = obstacle.map(|obstacle| format!("; the rest inconclusive: {obstacle}")).unwrap_or_default();
                say(format_args!("{place} agreed on {agreed} of {total} inputs{rest}"));
                tally.agreed += 1;
            }
        }
    }
}
