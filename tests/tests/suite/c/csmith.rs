//! Csmith's programs print a checksum of their state, which must be the one that llc's build of the same IR prints.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use affirm_backend::ir::Arch;
use affirm_tests::toolchain::{Toolchain, output};
use anyhow::{Result, ensure};

use super::{LEVELS, Verdict, by_affirm, by_llc, campaign, link, number, rotate};

/// A shorter program does little more than set its variables.
const LEAST_BYTES: u64 = 15_000;
const SHAPE: [&str; 7] = ["--max-funcs", "5", "--max-array-len-per-dim", "5", "--max-block-depth", "4", "--concise"];
/// CPU seconds after which llc's build is taken never to end.
const REFERENCE_SECONDS: u32 = 1;

fn run(arch: Arch, object: PathBuf, seconds: u32) -> Result<Result<String>> {
    let (emulator, executable) = (Toolchain::of(arch).dynamic_emulator(), object.with_extension("exe"));
    link(arch, &["-no-pie"], &[object], &executable)?;
    let mut limited = Command::new("prlimit");
    limited.args([&format!("--cpu={seconds}"), "--core=0"]).arg(emulator.get_program()).args(emulator.get_args());
    Ok(output(limited.arg(executable)))
}

fn check(seed: usize, arch: Arch, work: &Path) -> Result<Verdict> {
    let (source, ir) = (work.join("program.c"), work.join(format!("{arch}.ll")));
    if !source.exists() {
        let mut csmith = Command::new("csmith");
        output(csmith.args(SHAPE).args(["--seed", &(seed + 1).to_string(), "-o"]).arg(&source).current_dir(work))?;
    }
    if fs::metadata(&source)?.len() < LEAST_BYTES {
        return Ok(Verdict::Unusable);
    }
    let flags = [rotate(&LEVELS, seed, arch), "-w", "-I/usr/include/csmith"];
    output(Toolchain::of(arch).clang().args(flags).arg(&source).arg("-o").arg(&ir))?;
    let ours = by_affirm(&ir, arch, work)?;
    // clang may take an endless loop for unreachable, and then the program does anything but print.
    let reference = run(arch, by_llc(&ir, "-O0")?, REFERENCE_SECONDS)?.ok();
    let Some(expected) = reference.filter(|line| line.starts_with("checksum")) else { return Ok(Verdict::Unusable) };
    let printed = run(arch, ours, 10 * REFERENCE_SECONDS)??;
    ensure!(printed == expected, "it prints {printed:?}, and llc's {expected:?}");
    Ok(Verdict::Passed)
}

#[test]
#[ignore = "needs Csmith, clang, llc, the cross toolchains and qemu-user"]
fn programs_print_what_llcs_build_prints() -> Result<()> {
    campaign(number("AFFIRM_CSMITH", 2)?, check)
}
