//! Runs `tests/cases/*.ll` and `examples/*.ll`, which hold their inputs and results in comments.

use std::path::Path;

use affirm_backend::ir::Arch;
use affirm_oracle::case::{self, Case};
use affirm_oracle::invocation::Limits;
use affirm_oracle::judge::{Judge, Outcome, check_expectations};
use affirm_tests::toolchain::files_in;

/// Requires that `problems` finds none in any file that is for one of `targets`.
fn check_all(targets: &[Arch], mut problems: impl FnMut(&Case) -> Vec<String>) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (mut checked, mut report) = (0, String::new());
    for path in ["cases", "../examples"].iter().flat_map(|directory| files_in(&root.join(directory), "ll").unwrap()) {
        let (name, text) = (path.to_string_lossy(), std::fs::read_to_string(&path).unwrap());
        let own = case::targets(&text, &[]).unwrap_or_else(|error| panic!("{}", error.render(&name, &text)));
        for &arch in targets.iter().filter(|arch| own.contains(arch)) {
            let case = Case::read(&text, arch).unwrap_or_else(|error| panic!("{}", error.render(&name, &text)));
            report.extend(problems(&case).iter().map(|problem| format!("{name} on {arch}: {problem}\n")));
            checked += 1;
        }
    }
    assert!(checked > 0 && report.is_empty(), "{checked} cases checked\n{report}");
}

fn check_compiled(arch: Arch) {
    let mut judge = Judge::default();
    check_all(&[arch], |case| {
        let outcomes = judge.examine(case).unwrap_or_else(|fault| vec![Outcome::Failed(fault)]);
        let problem = |outcome| match outcome {
            Outcome::Agreed => None,
            Outcome::Inconclusive { reason, detail } => Some(format!("inconclusive: {reason}: {detail}")),
            Outcome::Failed(fault) => Some(fault.to_string()),
        };
        let is_idle = outcomes.is_empty().then(|| "it has nothing to run".to_owned());
        outcomes.into_iter().filter_map(problem).chain(is_idle).collect()
    });
}

#[test]
fn the_interpreter_returns_the_stated_results() {
    check_all(&Arch::ALL, |case| {
        check_expectations(case, Limits::default()).err().iter().map(ToString::to_string).collect()
    });
}

#[test]
fn ia32_code_agrees() {
    check_compiled(Arch::Ia32);
}

#[test]
fn arm_code_agrees() {
    check_compiled(Arch::Arm);
}

#[test]
fn ppc32_code_agrees() {
    check_compiled(Arch::Ppc32);
}

#[test]
fn mips_code_agrees() {
    check_compiled(Arch::Mips);
}

#[test]
fn mipsel_code_agrees() {
    check_compiled(Arch::Mipsel);
}
