//! Allocators and solvers in other processes, those that misbehave among them.

use std::time::Duration;

use affirm_backend::ir::Arch;
use affirm_backend::{Coalesce, Compiler, Error, Options, Output, Regalloc, Spill, Statistics, Verify, llvm};
use affirm_oracle::case::Case;
use affirm_oracle::compare::Oracle;

use super::{both_by_ilp, cases, crowded, example_command, external, run};
use crate::reach::fewest_registers;

/// On MIPS its graph has the values `%a`, `%b` and `%c`, of which the first two interfere.
const SUM: &str = "define i32 @f(i32 %a, i32 %b) {
    %c = add i32 %a, %b
    ret i32 %c
}";

fn script(text: &str) -> String {
    shlex::try_join(["sh", "-c", text]).unwrap()
}

fn compile(options: &Options, text: &str) -> Result<Output, Error> {
    Compiler::new(Arch::Mips, options)?.object(&llvm::read(text, Some(Arch::Mips))?)
}

/// A `*` in `wanted` stands for any text.
#[track_caller]
fn assert_fails(options: &Options, text: &str, status: u8, wanted: &str) {
    let Err(error) = compile(options, text) else { panic!("{options:?} is accepted") };
    let matches = wanted.split('*').all(|part| error.to_string().contains(part));
    assert!(matches && error.exit_status() == status, "wanted `{wanted}`, found: {error}");
}

#[test]
fn the_example_allocator_makes_right_code_with_all_registers_and_with_the_fewest() {
    let oracle = &mut Oracle::default();
    for arch in Arch::ALL {
        let [with_all, with_fewest] = [Options::default(), fewest_registers(arch)].map(|registers| {
            let options = external(&example_command(), registers);
            let all = cases(arch, 10).flat_map(|case| run(oracle, Compiler::new(arch, &options).unwrap(), &case));
            all.map(|it| it.spills).sum::<u64>()
        });
        assert!(with_fewest > with_all, "{arch}");
    }
}

#[test]
fn the_code_has_the_registers_that_the_allocator_assigns() {
    let answer = script(r#"read -r request; printf '\r\n{ "assign": [8, 9, 10], "version": 1 }\r\n'"#);
    let compiler = Compiler::new(Arch::Mips, &external(&answer, Options::default())).unwrap();
    let assembly = compiler.assembly(&llvm::read(SUM, Some(Arch::Mips)).unwrap()).unwrap().bytes;
    let assembly = String::from_utf8(assembly).unwrap();
    assert!(assembly.lines().any(|line| ["t0", "t1", "t2"].iter().all(|name| line.contains(name))), "{assembly}");
}

#[test]
fn a_wrong_answer_is_refused_by_value_and_register_even_without_verifiers() {
    for (answer, wanted) in [
        (r#""assign": [8, 8, 9]"#, "put value 0 (v*) in t0 and value 1 (v*) in t0, but they interfere"),
        (r#""assign": [8, 29, 9]"#, "put value 1 (v*) in sp, but it is only allowed in [at, v1,"),
        (r#""assign": [8, 300, 9]"#, "put value 1 (v*) in register 300, but there are only 83"),
        (r#""assign": [8]"#, "assigned 1 registers to 3 values"),
        (r#""assign": [8, 9, -1]"#, "which is no answer"),
        (r#""spill": [7]"#, "spilled value 7, but there are only 3"),
        (r#""spill": []"#, "named no value"),
        (r#""spill": [0]"#, "which is unspillable"),
        (r#""error": "too hard""#, "in function `f`, the allocator `sh` gave up: too hard"),
    ] {
        let command = script(&format!(r#"while read -r request; do echo '{{"version": 1, {answer}}}'; done"#));
        assert_fails(&external(&command, Options { verify: Verify::Off, ..Options::default() }), SUM, 1, wanted);
    }
}

#[test]
fn an_allocator_that_crashes_hangs_or_talks_nonsense_is_named_with_what_it_did() {
    for (command, wanted) in [
        ("exit 3", "ended with exit status: 3 and gave no answer"),
        ("read -r request; kill -KILL $$", "ended with signal: 9"),
        ("echo hello", r#"answered "hello", which is no answer"#),
        (r#"echo '{"version": 2, "paint": []}'"#, "speaks version 2 of the protocol"),
        (r#"echo '{"assign": [8, 9, 10]}'"#, "has no `version`"),
    ] {
        assert_fails(&external(&script(command), Options::default()), SUM, 1, wanted);
    }
    // The request does not fit in a pipe, and is never read.
    let impatient = Options { regalloc_time_limit: Some(Duration::from_millis(50)), ..Options::default() };
    assert_fails(&external("sleep 1000", impatient), &crowded(300, 1), 1, "gave no answer in 50ms");
}

#[test]
fn options_that_cannot_be_followed_are_refused() {
    let default = Options::default;
    for (options, wanted) in [
        (Options { regalloc: Regalloc::External, ..default() }, "needs --regalloc-command"),
        (Options { regalloc: Regalloc::Chordal, ..external("cat", default()) }, "needs --regalloc external"),
        (both_by_ilp(external("cat", default())), "are parts of --regalloc chordal"),
        (external("./no-such-allocator", default()), "cannot start `./no-such-allocator`"),
        (external("'cat", default()), "a quote is not closed"),
        (Options { ilp_solver: Some(" ".into()), ..default() }, "--ilp-solver: the command is empty"),
    ] {
        assert_fails(&options, SUM, 2, wanted);
    }
}

#[test]
fn a_case_file_cannot_run_a_command() {
    for option in ["--ilp-solver=cbc", "--regalloc-command cat"] {
        let error = Case::read(&format!("; options: {option}\n{SUM}"), Arch::Mips).unwrap_err();
        assert!(error.to_string().contains("only taken from the command line"), "{error}");
    }
}

fn spill_by(solver: &str) -> Options {
    let ilp_time_limit = Some(Duration::from_secs(60));
    Options { spill: Spill::Ilp, ilp_solver: Some(solver.into()), ilp_time_limit, ..fewest_registers(Arch::Mips) }
}

#[test]
fn a_solvers_answer_is_checked() {
    for (command, wanted) in [
        ("./no-such-solver".into(), "the ILP solver `./no-such-solver` cannot be run"),
        (script("exit 4"), "ended with exit status: 4"),
        (script("echo hello"), r#"gave no values for the variables: "hello""#),
        (script("echo Optimal; echo x0 1"), "gave an answer that breaks row c"),
    ] {
        assert_fails(&spill_by(&command), &crowded(6, 1), 2, wanted);
    }
}

#[test]
fn a_solver_that_overruns_leaves_the_heuristics_code() {
    let (text, default) = (crowded(6, 1), fewest_registers(Arch::Mips));
    for (solver, limit) in [("sleep 1000", Duration::from_millis(100)), ("builtin", Duration::from_nanos(1))] {
        let output = compile(&Options { ilp_time_limit: Some(limit), ..spill_by(solver) }, &text).unwrap();
        assert_eq!((output.statistics.ilp_spill_stopped, output.statistics.ilp_spill_optimal), (1, 0));
        assert!(output.bytes == compile(&default, &text).unwrap().bytes);
    }
}

#[test]
#[ignore = "needs cbc, or the solver that AFFIRM_SOLVER names"]
fn a_real_solver_finds_the_optima_that_the_built_in_one_finds() {
    let (arch, oracle, mut gains) = (Arch::Ia32, &mut Oracle::default(), [0; 2]);
    let other = std::env::var("AFFIRM_SOLVER").unwrap_or("cbc".into());
    for case in cases(arch, 100).filter(|case| case.size() < 60) {
        for (index, (spill, coalesce)) in
            [(Spill::Ilp, Coalesce::Heuristic), (Spill::Belady, Coalesce::Ilp)].into_iter().enumerate()
        {
            let [builtin, other] = ["builtin", &other].map(|solver| {
                let options = Options { spill, coalesce, reg_exclude: Vec::new(), ..spill_by(solver) };
                let outcome = |it: &Statistics| match spill {
                    Spill::Ilp => [it.ilp_spill_optimal, it.ilp_spill_cost, it.ilp_spill_heuristic_cost],
                    Spill::Belady => [it.ilp_coalesce_optimal, it.ilp_coalesce_cost, it.ilp_coalesce_heuristic_cost],
                };
                run(oracle, Compiler::new(arch, &options).unwrap(), &case).iter().map(outcome).collect::<Vec<_>>()
            });
            assert_eq!(builtin, other, "{}", case.write());
            gains[index] += other.iter().filter(|it| it[1] < it[2]).count();
        }
    }
    assert!(gains.iter().all(|&count| count > 0), "{gains:?}");
}
