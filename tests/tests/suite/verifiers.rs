//! The verifiers catch corrupted machine code, and the oracle catches what gets past them.

mod code;
mod noise;
mod rules;

use affirm_backend::ir::Arch;
use affirm_backend::{Compiler, Options, Verify, llvm};
use affirm_oracle::compare::Oracle;
use affirm_oracle::invocation::{Argument, Invocation};
use affirm_oracle::verdict::{FailureKind, Verdict};

use code::{Corruption, compile, program};

#[test]
fn a_violation_names_the_function_the_stage_the_rule_and_the_instruction() {
    for arch in Arch::ALL {
        let error = compile(&program(arch), Verify::Assert, "frame", rules::spoil_callee_saved).unwrap().unwrap_err();
        let message = error.to_string();
        let opening = "in function `f`, after stage `frame`: rule `frame/preserved-register` is broken: ";
        assert!(message.starts_with(opening) && message.contains("\n  at i"), "{message}");
        assert_eq!(error.exit_status(), 1);
    }
}

#[test]
fn warn_reports_the_violation_and_gives_the_same_output_as_off() {
    for arch in Arch::ALL {
        let with = |verify| compile(&program(arch), verify, "frame", rules::spoil_callee_saved).unwrap().unwrap();
        let (warn, off) = (with(Verify::Warn), with(Verify::Off));
        assert_eq!(warn.warnings.iter().map(|it| it.rule).collect::<Vec<_>>(), ["frame/preserved-register"]);
        assert_eq!(off.warnings, []);
        assert_eq!(warn.bytes, off.bytes);
    }
}

#[test]
fn an_instruction_of_another_size_than_was_laid_out_is_refused_whatever_the_setting() {
    let lengthen_last: Corruption = |code| {
        let last = code.function.emitted(*code.function.layout.last()?).last()?;
        code.function[last].size += 4;
        Some(())
    };
    for (arch, verify) in Arch::ALL.into_iter().flat_map(|arch| [(arch, Verify::Assert), (arch, Verify::Off)]) {
        let module = llvm::read("define void @f() { ret void }", Some(arch)).unwrap();
        let error = compile(&module, verify, "final", lengthen_last).unwrap().unwrap_err().to_string();
        assert!(error.contains("rule `final/"), "{arch}: {error}");
    }
}

/// What the oracle finds wrong with a small function that is corrupted while the verifiers are off.
fn oracle_finds(arch: Arch, stage: &'static str, corruption: Corruption) -> Option<FailureKind> {
    let text = "define i32 @f(i32 %a, i32 %b, i32 %c) {
        %both = and i32 %a, %b
        %one = xor i32 %both, %c
        ret i32 %one
    }";
    let module = llvm::read(text, Some(arch)).unwrap();
    let object = compile(&module, Verify::Off, stage, corruption).expect("the corruption has a place").unwrap().bytes;
    let function = module.defined_functions().next().unwrap().0;
    let invocation = Invocation { function, arguments: [12, 10, 1].map(Argument::Bits).into() };
    match Oracle::default().check(&module, &object, &[invocation]) {
        Verdict::Agreed => None,
        Verdict::Failed(failure) => Some(failure.kind),
        Verdict::Inconclusive(reason) => panic!("{arch}: {reason:?}"),
    }
}

#[test]
fn the_oracle_catches_a_wrong_opcode() {
    let xor_for_and: Corruption = |code| {
        let site =
            code.pair(|first, second| first != code.sites().next().unwrap().inst && code.feeds(first, second))?;
        code.function[site.inst].opcode = code.function[code.function.code[site.block][site.index + 1]].opcode;
        Some(())
    };
    for arch in Arch::ALL {
        assert_eq!(oracle_finds(arch, "prepared", |_| Some(())), None, "{arch}");
        assert_eq!(oracle_finds(arch, "prepared", xor_for_and), Some(FailureKind::Result), "{arch}");
    }
}

#[test]
fn the_oracle_catches_an_unrestored_callee_saved_register() {
    for arch in Arch::ALL {
        assert_eq!(oracle_finds(arch, "frame", rules::spoil_callee_saved), Some(FailureKind::CalleeSaved), "{arch}");
    }
}

#[test]
fn the_oracle_catches_a_store_to_code_or_constants_and_a_jump_into_data() {
    let module = |arch, body: &str| {
        let text = format!(
            "@variable = global [2 x i32] zeroinitializer\n@constant = constant ptr @variable
            define void @f() {{\n%data = load volatile ptr, ptr @constant\n{body}\nret void\n}}"
        );
        llvm::read(&text, Some(arch)).unwrap()
    };
    let wrong = ["store i32 7, ptr @constant", "store i32 0, ptr @f", "store i32 0, ptr null", "call void %data()"];
    let mut oracle = Oracle::default();
    for arch in Arch::ALL {
        let (right, compiler) = (module(arch, ""), Compiler::new(arch, &Options::default()).unwrap());
        let calls = [Invocation { function: right.find("f").unwrap(), arguments: Vec::new() }];
        let mut check = |body| oracle.check(&right, &compiler.object(&module(arch, body)).unwrap().bytes, &calls);
        for body in wrong {
            assert_eq!(check(""), Verdict::Agreed, "{arch}");
            let verdict = check(body);
            assert!(
                matches!(&verdict, Verdict::Failed(it) if it.kind == FailureKind::Crash),
                "{arch}: {body}: {verdict}"
            );
        }
    }
}
