//! Holds the instructions that a small fixed program executes under a ceiling.

use affirm_backend::ir::Arch;
use affirm_backend::{Coalesce, Compiler, Options, llvm};
use affirm_tests::counter::Counter;
use affirm_tests::toolchain::Toolchain;
use anyhow::{Result, ensure};

/// A change that lowers a count lowers its ceiling.
const CEILINGS: [(Arch, u64); 4] =
    [(Arch::Ia32, 156_699), (Arch::Arm, 138_435), (Arch::Ppc32, 160_748), (Arch::Mips, 182_801)];

/// What `kernels.c` prints when gcc compiles it.
const PRINTED: &str = "4190086629 399 1072896951 246372 -2766\n";

/// Counts only the program's own functions, so that the version of the C library plays no part.
fn executed(arch: Arch, options: &Options) -> Result<u64> {
    let (work, tools) = (tempfile::tempdir()?, Toolchain::of(arch));
    let module = llvm::read(include_str!("../../kernels/kernels.ll"), Some(arch))?;
    let [object, executable] = ["kernels.o", "kernels"].map(|name| work.path().join(name));
    std::fs::write(&object, Compiler::new(arch, options)?.object(&module)?.bytes)?;
    tools.link(&[object], &executable)?;
    let (printed, counts) = Counter::build(work.path())?.run(tools, &executable)?;
    ensure!(printed == PRINTED, "{arch} prints {printed}");
    Ok(module.defined_functions().map(|(symbol, _)| counts[&module.symbols[symbol].name]).sum())
}

#[test]
#[ignore = "needs the cross toolchains and qemu-user"]
fn executed_instructions_have_not_grown() -> Result<()> {
    let mut report = String::new();
    for (arch, ceiling) in CEILINGS {
        let count = executed(arch, &Options::default())?;
        if count > ceiling {
            report += &format!("{arch} executes {count} instructions, above its ceiling of {ceiling}\n");
        }
    }
    ensure!(report.is_empty(), report);
    Ok(())
}

#[test]
#[ignore = "needs the cross toolchains and qemu-user"]
fn worse_code_passes_the_ceiling() -> Result<()> {
    let (arch, ceiling) = CEILINGS[0];
    ensure!(executed(arch, &Options { coalesce: Coalesce::None, ..Options::default() })? > ceiling);
    Ok(())
}
