//! Shrinks a failing case.
//!
//! Requires: a case that fails.
//! Ensures: the result is valid, fails in the same way, and is defined on its input if the original was.
//!
//! Each pass lists the places where its edit could apply. It tries them all at once, then in halves and so on down to
//! one at a time, and keeps what still fails. The passes repeat until none gets anywhere.

mod edits;
mod tidy;

use affirm_backend::verify_ir;

use crate::case::Case;
use crate::fault::Fault;
use crate::interpret::interpret;
use crate::invocation::Limits;
use edits::Edit;
use tidy::Spared;

struct Reducer<Test, GoesOn> {
    case: Case,
    fault: Fault,
    limits: Limits,
    /// Whether candidates must be defined. A program that crashes the compiler need not have been.
    is_defined: bool,
    spared: Spared,
    test: Test,
    goes_on: GoesOn,
}

/// The smallest case found that `test` says fails like `fault`, with its results stated, and how it fails.
pub fn reduce(
    mut case: Case,
    fault: Fault,
    limits: Limits,
    test: impl FnMut(&Case) -> Option<Fault>,
    goes_on: impl Fn() -> bool,
) -> (Case, Fault) {
    case.runs.iter_mut().for_each(|run| run.expected = None);
    let mut reducer =
        Reducer { case, fault, limits, is_defined: false, spared: Spared::ValuesAndSymbols, test, goes_on };
    reducer.keep_one_run();
    for spared in [Spared::Nothing, Spared::Values] {
        let mut tidied = reducer.case.clone();
        tidy::tidy(&mut tidied, spared);
        if reducer.attempt(tidied) {
            reducer.spared = spared;
            break;
        }
    }
    while edits::PASSES.iter().fold(false, |shrank, pass| reducer.pass(pass) | shrank) {}
    reducer.case.expect_interpreted(limits);
    (reducer.case, reducer.fault)
}

impl<Test: FnMut(&Case) -> Option<Fault>, GoesOn: Fn() -> bool> Reducer<Test, GoesOn> {
    /// How many instructions the case executes, if it is defined.
    fn steps(&self, case: &Case) -> Option<u64> {
        case.runs.iter().map(|run| Some(interpret(&case.module, &run.invocation, self.limits).ok()?.steps)).sum()
    }

    /// Keeps the run that fails. If none is needed, keeps a defined one for the regression test to run.
    fn keep_one_run(&mut self) {
        let with_run = |index: usize| Case { runs: vec![self.case.runs[index].clone()], ..self.case.clone() };
        let defined = || (0..self.case.runs.len()).map(with_run).find(|case| self.steps(case).is_some());
        let Some(candidate) = self.fault.run.map(with_run).or_else(defined) else {
            self.attempt(Case { runs: Vec::new(), ..self.case.clone() });
            return;
        };
        if let Some(steps) = self.steps(&candidate) {
            // An edit that makes a loop endless should not take long to be refused.
            self.limits.fuel = self.limits.fuel.min(2 * steps + 1000);
            self.is_defined = true;
        }
        self.attempt(candidate);
    }

    fn attempt(&mut self, candidate: Case) -> bool {
        let module = &candidate.module;
        let is_fit = (self.goes_on)()
            && module.defined_functions().all(|(_, function)| verify_ir::verify(function, module).is_ok())
            && (!self.is_defined || self.steps(&candidate).is_some());
        let fault = is_fit.then(|| (self.test)(&candidate)).flatten().filter(|fault| fault.is_like(&self.fault));
        fault.map(|fault| (self.case, self.fault) = (candidate, fault)).is_some()
    }

    /// Applies some edits together, and keeps the result if it is simpler and still fails.
    fn try_edits(&mut self, edits: &[Edit]) -> bool {
        let mut candidate = self.case.clone();
        edits.iter().for_each(|edit| edit.apply(&mut candidate, self.limits));
        tidy::tidy(&mut candidate, self.spared);
        tidy::complexity(&candidate) < tidy::complexity(&self.case) && self.attempt(candidate)
    }

    /// Tells whether the pass shrank the case.
    fn pass(&mut self, pass: &edits::Pass) -> bool {
        let mut edits = (pass.list)(&self.case);
        let mut shrank = false;
        let mut width = if pass.combines { edits.len() } else { 1 };
        while width > 0 {
            let mut start = 0;
            while start < edits.len() && (self.goes_on)() {
                if self.try_edits(&edits[start..edits.len().min(start + width)]) {
                    (edits, shrank) = ((pass.list)(&self.case), true);
                } else {
                    start += width;
                }
            }
            width = (width / 2).min(edits.len());
        }
        shrank
    }
}
