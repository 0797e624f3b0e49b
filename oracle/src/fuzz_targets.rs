//! The bodies of the cargo-fuzz targets. Each panics on a failure.

mod banks;

use std::cell::RefCell;

use affirm_backend::ir::Arch;
use affirm_backend::verify_ir;
use affirm_backend::{Compiler, Error, Options, llvm};

use crate::case::{Case, Flags};
use crate::generate::{self, Mix};
use crate::invocation::Limits;
use crate::judge::{Judge, Outcome};
use crate::reduce::reduce;
pub use banks::register_banks;

thread_local! {
    /// Setting up an emulator takes as long as several cases.
    static JUDGE: RefCell<Judge> = RefCell::default();
}

/// The target that an input's first byte picks, and the rest of the input.
fn split_target(bytes: &[u8]) -> (Arch, &[u8]) {
    let (first, rest) = bytes.split_first().unwrap_or((&0, bytes));
    (Arch::ALL[usize::from(*first) % Arch::ALL.len()], rest)
}

/// The case that an input of `ra_roundtrip` stands for.
pub fn roundtrip_case(bytes: &[u8]) -> Case {
    let (arch, bytes) = split_target(bytes);
    generate::case(bytes, arch, &Mix { flags: Some(Flags::default()), ..Mix::default() })
}

/// Generates a program and register restrictions, then compiles, verifies, runs and compares. Tells whether anything
/// was compared; the message of the panic holds the reduced case.
pub fn ra_roundtrip(bytes: &[u8]) -> bool {
    require_agreement(roundtrip_case(bytes))
}

/// As [`ra_roundtrip`], in an order that the input's first two bytes choose among all that the dependences allow.
pub fn schedule(bytes: &[u8]) -> bool {
    let (seed, bytes) = bytes.split_first_chunk().unwrap_or((&[0; 2], bytes));
    let (seed, (arch, bytes)) = (u16::from_le_bytes(*seed), split_target(bytes));
    let mut flags = vec!["--sched=random".into(), format!("--sched-seed={seed}")];
    flags.extend((seed % 2 == 1).then(|| "--mris".into()));
    require_agreement(generate::case(bytes, arch, &Mix { flags: Some(Flags(flags)), ..Mix::default() }))
}

fn require_agreement(case: Case) -> bool {
    JUDGE.with_borrow_mut(|judge| match judge.verdict(&case) {
        Outcome::Failed(fault) => {
            let (case, fault) = reduce(case, fault, Limits::default(), |case| judge.verdict(case).fault(), || true);
            let traced = judge.examine(&case).into_iter().flatten().find_map(Outcome::fault).unwrap_or(fault);
            panic!("{traced}\n\n{}{}", traced.heading(), case.write())
        }
        outcome => outcome == Outcome::Agreed,
    })
}

/// Reads any text as IR, and tells whether it is accepted. What is accepted and valid must print as text that is
/// accepted too, and must compile or be refused; nothing may panic.
pub fn read_ir(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let read = llvm::read(&text, None).or_else(|_| llvm::read(&text, Some(Arch::ALL[bytes.len() % Arch::ALL.len()])));
    let module = match read {
        Ok(module) if module.defined_functions().all(|(_, function)| verify_ir::verify(function, &module).is_ok()) => {
            module
        }
        Ok(_) => return false,
        Err(error) => {
            assert!(error.render("input.ll", &text).starts_with("error"));
            return false;
        }
    };
    let printed = llvm::print(&module);
    if let Err(error) = llvm::read(&printed, None) {
        panic!("{}", error.render("printed.ll", &printed));
    }
    let compiled = Compiler::new(module.arch, &Options::default()).and_then(|compiler| compiler.object(&module));
    if let Err(error @ Error::Violation(_)) = compiled {
        panic!("{error}");
    }
    true
}
