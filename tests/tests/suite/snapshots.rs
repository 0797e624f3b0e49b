//! The assembly of `snapshots/*.ll` on every target, so that a change of code quality shows in review.
//!
//! `INSTA_UPDATE=always cargo test snapshots` rewrites the files in `snapshots/<target>/`.

use std::path::Path;

use affirm_backend::ir::Arch;
use affirm_backend::{Compiler, Options, llvm};
use affirm_tests::toolchain::files_in;

/// The labels, instructions and words of data, without the directives that every function has.
fn essentials(assembly: &str) -> String {
    let is_essential = |line: &&str| match line.trim_start().strip_prefix('.') {
        Some(rest) => line.ends_with(':') || ["long", "word", "4byte", "byte"].iter().any(|it| rest.starts_with(it)),
        None => !line.is_empty(),
    };
    assembly.lines().filter(is_essential).flat_map(|line| [line, "\n"]).collect()
}

fn check(arch: Arch) {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../snapshots");
    let (compiler, inputs) = (
        Compiler::new(arch, &Options { no_unwind_tables: true, ..Options::default() }).unwrap(),
        files_in(&directory, "ll").unwrap(),
    );
    assert!(!inputs.is_empty());
    for path in inputs {
        let module = llvm::read(&std::fs::read_to_string(&path).unwrap(), Some(arch)).unwrap();
        let assembly = String::from_utf8(compiler.assembly(&module).unwrap().bytes).unwrap();
        insta::with_settings!({
            snapshot_path => directory.join(arch.name()),
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, {
            insta::assert_snapshot!(path.file_stem().unwrap().to_str().unwrap(), essentials(&assembly));
        });
    }
}

#[test]
fn ia32_assembly_is_as_reviewed() {
    check(Arch::Ia32);
}

#[test]
fn arm_assembly_is_as_reviewed() {
    check(Arch::Arm);
}

#[test]
fn ppc32_assembly_is_as_reviewed() {
    check(Arch::Ppc32);
}

#[test]
fn mips_assembly_is_as_reviewed() {
    check(Arch::Mips);
}

#[test]
fn mipsel_assembly_is_as_reviewed() {
    check(Arch::Mipsel);
}
