//! Unwind tables, held against running code at every instruction.
//!
//! `AFFIRM_UNWIND_CASES` sets how many generated programs each target gets.

use std::path::Path;

use affirm_backend::ir::{Arch, Definition};
use affirm_backend::machine::{Function, Isa};
use affirm_backend::{Compiler, Error, Observer, Options, llvm};
use affirm_oracle::case::Case;
use affirm_oracle::compare::Oracle;
use affirm_oracle::generate::{self, Mix};
use affirm_oracle::scatter::seeded_bytes;
use affirm_oracle::verdict::{FailureKind, Verdict};
use affirm_tests::toolchain::files_in;
use object::{Object, ObjectSection};

fn watching(arch: Arch) -> Oracle {
    let mut oracle = Oracle::default();
    oracle.emulator(arch).check_unwind_tables();
    oracle
}

/// With debug information, so that ARM has DWARF's tables too.
fn check(oracle: &mut Oracle, mut case: Case, observer: Option<&dyn Observer>) -> Verdict {
    let file = case.module.source_file("case.c");
    for data in case.module.symbols.values_mut() {
        if let Definition::Function(function) = &mut data.definition {
            function.describe(&data.name, file, 1);
        }
    }
    let options = Options { no_unwind_tables: false, ..case.flags.options().unwrap() };
    let compiler = Compiler::new(case.module.arch, &options).unwrap();
    let compiler = observer.into_iter().fold(compiler, Compiler::with_observer);
    let invocations: Vec<_> = case.runs.iter().take(3).map(|run| run.invocation.clone()).collect();
    oracle.check(&case.module, &compiler.object(&case.module).unwrap().bytes, &invocations)
}

fn generated(arch: Arch, seed: u64) -> Case {
    generate::case(&seeded_bytes(seed), arch, &Mix::default())
}

#[test]
fn tables_lead_to_the_caller_from_every_instruction_of_generated_programs() {
    let count = std::env::var("AFFIRM_UNWIND_CASES").map_or(60, |count| count.parse().unwrap());
    for arch in Arch::ALL {
        let mut oracle = watching(arch);
        for seed in 0..count {
            let verdict = check(&mut oracle, generated(arch, seed), None);
            assert!(!matches!(verdict, Verdict::Failed(_)), "{arch}, seed {seed}: {verdict}");
        }
        let checks = oracle.emulator(arch).unwind_checks();
        println!("{arch}: {checks} checks");
        assert!(checks > 100 * count, "{arch}: only {checks} checks");
    }
}

fn frames(arch: Arch, options: &str) -> Case {
    let text = include_str!("../../cases/frames.ll");
    Case::read(&format!("{text}\n; options: {options}\n"), arch).unwrap()
}

#[test]
fn tables_lead_to_the_caller_from_every_kind_of_frame() {
    for arch in Arch::ALL {
        let mut oracle = watching(arch);
        for options in ["--verify=assert", "--frame-pointer", "--pic"] {
            let case = frames(arch, options);
            for run in &case.runs {
                let verdict = check(&mut oracle, Case { runs: vec![run.clone()], ..case.clone() }, None);
                assert_eq!(verdict, Verdict::Agreed, "{arch} {options}: {run:?}");
            }
        }
    }
}

/// Changes finished code, or what is known of it.
struct Sabotage(fn(&Isa, &mut Function));

impl Observer for Sabotage {
    fn observe(&self, stage: &'static str, _: &str, isa: &Isa, function: &mut Function) {
        if stage == "final" {
            self.0(isa, function);
        }
    }
}

#[test]
fn a_table_that_forgets_a_saved_register_is_caught() {
    let forget = Sabotage(|_, function| _ = function.saves.pop());
    for arch in Arch::ALL {
        let verdict = check(&mut watching(arch), frames(arch, "--verify=assert"), Some(&forget));
        assert!(matches!(&verdict, Verdict::Failed(it) if it.kind == FailureKind::Unwind), "{arch}: {verdict}");
    }
}

#[test]
fn finished_code_that_unbalances_the_stack_is_refused() {
    let shift = Sabotage(|isa, function| {
        let moves_stack = |&inst: &_| function.units(isa, inst).1.overlaps(isa.bank.units(isa.frame.stack_pointer));
        let Some(inst) = function.code[function.layout[0]].iter().copied().rfind(moves_stack) else { return };
        for operand in function.operands_mut(inst) {
            *operand = operand.imm().map_or(*operand, |it| affirm_backend::machine::Operand::Imm(it + 16));
        }
    });
    let text = "declare void @g(ptr)\ndefine void @f() {\n%a = alloca [64 x i8]\ncall void @g(ptr %a)\nret void\n}";
    for arch in [Arch::Ppc32, Arch::Mips] {
        let compiler = Compiler::new(arch, &Options::default()).unwrap().with_observer(&shift);
        let error = compiler.object(&llvm::read(text, Some(arch)).unwrap()).unwrap_err();
        assert!(matches!(&error, Error::Violation(it) if it.rule == "final/stack-pointer"), "{arch}: {error}");
    }
}

#[test]
fn objects_have_their_platforms_table_unless_it_is_turned_off() {
    let snapshots = files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../snapshots"), "ll").unwrap();
    for arch in Arch::ALL {
        let module = llvm::read(&std::fs::read_to_string(&snapshots[0]).unwrap(), Some(arch)).unwrap();
        let tables = |no_unwind_tables| {
            let options = Options { no_unwind_tables, ..Options::default() };
            let bytes = Compiler::new(arch, &options).unwrap().object(&module).unwrap().bytes;
            let file = object::File::parse(&*bytes).unwrap();
            let names = file.sections().map(|section| section.name().unwrap().to_owned());
            names.filter(|name| [".eh_frame", ".debug_frame", ".ARM.exidx"].contains(&&**name)).collect::<Vec<_>>()
        };
        assert_eq!(tables(false), [if arch == Arch::Arm { ".ARM.exidx" } else { ".eh_frame" }]);
        assert!(tables(true).is_empty());
    }
}
