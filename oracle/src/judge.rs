//! Compiles a case, with the built-in compiler or another, and compares the object with the interpreter.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use affirm_backend::ir::Arch;
use affirm_backend::{Compiler, Error, Output};
use nix::unistd::alarm;
use serde::{Deserialize, Serialize};

use crate::case::{Case, literal};
use crate::compare::Oracle;
use crate::fault::{COMPLAINT_LINES, Fault, FaultKind};
use crate::interpret::Interpreter;
use crate::invocation::Limits;
use crate::reach::{Counters, Listing, Reach};
use crate::verdict::{Failure, FailureKind, Verdict};
use crate::{blame, external};

/// What came of a case, or of one of its runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// The compiled code did what the interpreter did.
    Agreed,
    /// Nothing could be compared.
    Inconclusive {
        /// The kind of obstacle.
        reason: String,
        /// The obstacle itself.
        detail: String,
    },
    /// Something is wrong.
    Failed(Fault),
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Outcome {
        match verdict {
            Verdict::Agreed => Outcome::Agreed,
            Verdict::Inconclusive(why) => Outcome::Inconclusive { reason: why.reason.to_string(), detail: why.detail },
            Verdict::Failed(Failure { kind, invocation, report }) => {
                use FailureKind::*;
                // A wrong value is the same bug wherever it comes to light.
                let is_value = matches!(kind, Result | Calls | Output | Memory);
                let title = if is_value { "wrong value".into() } else { format!("wrong code: {kind}") };
                Outcome::Failed(Fault { kind: FaultKind::WrongCode, title, report, run: Some(invocation), stage: None })
            }
        }
    }
}

impl Outcome {
    /// The failure, if it is one.
    pub fn fault(self) -> Option<Fault> {
        if let Outcome::Failed(fault) = self { Some(fault) } else { None }
    }
}

/// Compiles and runs cases in this process. It keeps its emulators, so reuse it.
#[derive(Default)]
pub struct Judge {
    /// Another compiler's command line, with `{in}` and `{out}`.
    command: Option<String>,
    limits: Limits,
    oracle: Oracle,
    counters: Counters,
    timeout: Option<u32>,
}

impl Judge {
    /// A judge of the compiler that `command` runs, or else of the built-in one.
    pub fn new(command: Option<String>, limits: Limits) -> Judge {
        Judge { command, limits, oracle: Oracle::with_limits(limits), ..Judge::default() }
    }

    /// Has an alarm end the process if a compilation takes longer than `seconds`.
    pub(crate) fn with_alarm(self, seconds: u32) -> Judge {
        Judge { timeout: Some(seconds), ..self }
    }

    /// Compiles under the alarm, and allows for the runs that follow.
    fn timed<T>(&self, runs: usize, compile: impl FnOnce() -> T) -> T {
        self.timeout.into_iter().for_each(|seconds| _ = alarm::set(seconds));
        let compiled = compile();
        self.allow_for(runs);
        compiled
    }

    /// Fuel bounds a run, and a slow one is not the compiler's fault, so runs get far more time than their fuel takes.
    fn allow_for(&self, runs: usize) {
        const STEPS_PER_SECOND: u64 = 500_000;
        let Some(seconds) = self.timeout else { return };
        let allowance = (self.limits.fuel / STEPS_PER_SECOND + 1).saturating_mul(runs as u64);
        alarm::set(allowance.saturating_add(seconds.into()).min(i32::MAX as u64) as u32);
    }

    /// The case's object file.
    pub fn compile(&self, case: &Case) -> Result<Vec<u8>, Fault> {
        self.timed(case.runs.len(), || match &self.command {
            Some(command) => external::compile(command, &case.module),
            None => guarded(|| Ok(built_in(case)?.0.bytes)),
        })
    }

    /// The outcome of the case as a whole.
    pub fn verdict(&mut self, case: &Case) -> Outcome {
        if self.command.is_none() {
            let compiled = self.compile_listed(case);
            return self.count_verdict(case, compiled);
        }
        let check = || {
            let object = self.compile(case)?;
            Ok(self.oracle.check(&case.module, &object, &case.invocations()).into())
        };
        guarded(check).unwrap_or_else(Outcome::Failed)
    }

    fn compile_listed(&self, case: &Case) -> Result<(Output, Listing), Fault> {
        guarded(|| Ok(self.timed(case.runs.len(), || built_in(case))?))
    }

    /// Runs what the built-in compiler has made of a case, and counts what that exercises.
    fn count_verdict(&mut self, case: &Case, compiled: Result<(Output, Listing), Fault>) -> Outcome {
        let check = || {
            let (module, (output, listing)) = (&case.module, compiled?);
            self.allow_for(case.runs.len());
            let verdict = self.oracle.check(module, &output.bytes, &case.invocations());
            if verdict == Verdict::Agreed {
                let executed = listing.executed(module, self.oracle.emulator(module.arch));
                self.counters.count(module.arch, executed, &output.statistics);
            }
            Ok(verdict.into())
        };
        guarded(check).unwrap_or_else(Outcome::Failed)
    }

    /// The outcomes of generated cases for one machine and relocation model. Another compiler gets them as one module.
    pub fn verdicts(&mut self, cases: &[Case]) -> Vec<Outcome> {
        let command = match (&self.command, cases) {
            (None, _) => {
                // The compiler and then the emulator stay in the processor's caches, where both together do not fit.
                let compiled: Vec<_> = cases.iter().map(|case| self.compile_listed(case)).collect();
                return cases.iter().zip(compiled).map(|(case, compiled)| self.count_verdict(case, compiled)).collect();
            }
            (Some(_), [] | [_]) => return cases.iter().map(|case| self.verdict(case)).collect(),
            (Some(command), _) => command,
        };
        let mut modules: Vec<_> = cases.iter().map(|case| case.module.clone()).collect();
        let runs = cases.iter().map(|case| case.runs.len()).sum();
        let Ok(object) = self.timed(runs, || external::compile(command, &external::join(&mut modules))) else {
            return cases.chunks(cases.len().div_ceil(4)).flat_map(|part| self.verdicts(part)).collect();
        };
        let mut check = |module, case: &Case| guarded(|| Ok(self.oracle.check(module, &object, &case.invocations())));
        let verdicts = modules.iter().zip(cases).map(|(module, case)| check(module, case));
        verdicts.map(|verdict| verdict.map_or_else(Outcome::Failed, Outcome::from)).collect()
    }

    /// What the cases given to [`Judge::verdict`] since the last call have exercised.
    pub fn take_reach(&mut self) -> BTreeMap<Arch, Reach> {
        self.counters.take()
    }

    /// The outcome of each run, with its stated result checked. The first failure is traced to a stage.
    pub fn examine(&mut self, case: &Case) -> Result<Vec<Outcome>, Fault> {
        guarded(|| {
            let object = self.compile(case)?;
            check_expectations(case, self.limits)?;
            let verdicts = self.oracle.check_each(&case.module, &object, &case.invocations());
            let mut outcomes: Vec<Outcome> = verdicts.into_iter().map(Outcome::from).collect();
            let mut is_to_trace = self.command.is_none();
            for (index, (outcome, run)) in outcomes.iter_mut().zip(&case.runs).enumerate() {
                let Outcome::Failed(fault) = outcome else { continue };
                fault.report = format!("{}\n{}", case.describe(run), fault.report.trim_end());
                fault.run = Some(index);
                if std::mem::take(&mut is_to_trace)
                    && let Some((stage, evidence)) =
                        blame::first_wrong_stage(&mut self.oracle, case, &run.invocation, self.limits)
                {
                    fault.report += &format!("\nThe first stage at fault is `{stage}`: {evidence}.");
                    fault.stage = Some(stage.into());
                }
            }
            Ok(outcomes)
        })
    }
}

/// Requires the interpreter to return the results that the case states.
pub fn check_expectations(case: &Case, limits: Limits) -> Result<(), Fault> {
    let mut interpreter = Interpreter::new(&case.module, limits);
    for (index, run) in case.runs.iter().enumerate().filter(|(_, run)| run.expected.is_some()) {
        let function = case.function(run.invocation.function);
        let found = match interpreter.run(&run.invocation).map(|seen| (case.result(run, &seen), seen)) {
            Ok((result, _)) if result == run.expected => continue,
            Ok((Some(result), _)) => {
                format!("returns {}", literal::write(&result, function.signature.result.ty, function))
            }
            Ok((None, seen)) => format!("observes\n{seen}"),
            Err(why) => format!("stops: {why}"),
        };
        let report = format!("the case states {}, but the interpreter {found}", case.describe(run));
        return Err(Fault { run: Some(index), ..Fault::new(FaultKind::Expectation, "unexpected result", report) });
    }
    Ok(())
}

fn built_in(case: &Case) -> Result<(Output, Listing), Error> {
    let (options, listing) = (case.flags.options().map_err(Error::Usage)?, Listing::new(case.module.arch));
    let output = Compiler::new(case.module.arch, &options)?.with_observer(&listing).object(&case.module)?;
    Ok((output, listing))
}

thread_local! {
    static GUARDS: Cell<u32> = const { Cell::new(0) };
    static PANIC: Cell<Option<Fault>> = const { Cell::new(None) };
}

/// Turns a panic into a failure that names its place.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location() {
            Some(place) if GUARDS.get() > 0 => {
                // `RUST_BACKTRACE` decides whether there are any frames.
                let trace = std::backtrace::Backtrace::capture().to_string();
                let frames = trace.lines().filter(|frame| frame.contains("affirm_") && !frame.contains("::judge::"));
                let report = frames.take(COMPLAINT_LINES).fold(info.to_string(), |report, frame| report + "\n" + frame);
                PANIC.set(Some(Fault::new(FaultKind::Crash, &format!("panic at {place}"), report)));
            }
            _ => usual(info),
        }));
    });
    GUARDS.set(GUARDS.get() + 1);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    GUARDS.set(GUARDS.get() - 1);
    result.unwrap_or_else(|_| {
        Err(PANIC.take().unwrap_or_else(|| Fault::new(FaultKind::Crash, "panic", "a thread panicked")))
    })
}
