//! Functions with random C signatures, called between Affirm's code and gcc's in both directions.
//!
//! One C file is compiled twice, as side `a` and side `b`. Each side defines every function and calls the other's.

mod generate;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use affirm_backend::ir::Arch;
use affirm_tests::toolchain::{Toolchain, output};
use anyhow::{Result, ensure};

use super::{LEVELS, Verdict, by_affirm, by_llc, campaign, number, rotate};

const PER_FILE: usize = 50;
const SIDE_A: [&str; 3] = ["-DSELF(name)=a_##name", "-DOTHER(name)=b_##name", "-w"];
const SIDE_B: [&str; 4] = ["-DSELF(name)=b_##name", "-DOTHER(name)=a_##name", "-DMAIN", "-w"];

/// The signatures with which a value arrives wrong, in either direction.
fn disagreements(arch: Arch, sides: [&PathBuf; 2]) -> Result<BTreeSet<usize>> {
    let (tools, executable) = (Toolchain::of(arch), sides[0].with_extension("exe"));
    tools.link(&sides.map(PathBuf::clone), &executable)?;
    let printed = tools.run(&executable)?;
    ensure!(printed.lines().count() == PER_FILE, "the program printed {printed:?}");
    Ok(printed.lines().enumerate().filter(|(_, line)| *line != "ok ok").map(|(index, _)| index).collect())
}

fn ir_of(source: &Path, arch: Arch, name: &str, flags: &[&str]) -> Result<PathBuf> {
    let ir = source.with_file_name(format!("{arch}-{name}.ll"));
    output(Toolchain::of(arch).clang().args(flags).arg(source).arg("-o").arg(&ir))?;
    Ok(ir)
}

fn by_gcc(source: &Path, arch: Arch, flags: &[&str]) -> Result<PathBuf> {
    let object = source.with_file_name(format!("{arch}-gcc.o"));
    let mut gcc = Toolchain::of(arch).tool("gcc");
    output(
        gcc.args(["-c", "-Wno-psabi", "-Wno-packed-bitfield-compat"]).args(flags).arg(source).arg("-o").arg(&object),
    )?;
    Ok(object)
}

fn check(seed: usize, arch: Arch, work: &Path) -> Result<Verdict> {
    let source = work.join(format!("{arch}.c"));
    fs::write(&source, generate::file(seed as u64, PER_FILE, arch))?;
    let ir = ir_of(&source, arch, "a", &[&SIDE_A[..], &[rotate(&LEVELS, seed, arch)]].concat())?;
    let gcc = by_gcc(&source, arch, &[&SIDE_B[..], &[rotate(&["-O0", "-O1"], seed, arch)]].concat())?;
    let ours = by_affirm(&ir, arch, work)?;
    let with_gcc = disagreements(arch, [&ours, &gcc])?;
    if !with_gcc.is_empty() {
        let llc_a = by_llc(&ir, "-O0")?;
        let llc_b = by_llc(&ir_of(&source, arch, "b", &SIDE_B)?, "-O0")?;
        let unexcused = &with_gcc - &disagreements(arch, [&llc_a, &gcc])?;
        ensure!(unexcused.is_empty(), "signatures {unexcused:?} fail with gcc");
        let with_both = &with_gcc & &disagreements(arch, [&ours, &llc_b])?;
        // For PowerPC, clang's `va_arg` looks in the wrong place for the address of a struct that is aligned past 4.
        let is_clangs_fault = with_both.is_empty() || with_both.is_subset(&disagreements(arch, [&llc_a, &llc_b])?);
        ensure!(is_clangs_fault, "signatures {with_both:?} fail with gcc and llc");
        let (differing, broken) = (with_gcc.len() - with_both.len(), with_both.len());
        eprintln!("on {arch}, {differing} match only llc, and in {broken} llc does not match itself");
    }
    Ok(Verdict::Passed)
}

#[test]
#[ignore = "needs clang, llc, the cross toolchains and qemu-user"]
fn values_pass_to_and_from_gccs_code() -> Result<()> {
    campaign(number("AFFIRM_SIGNATURES", PER_FILE)?.div_ceil(PER_FILE), check)
}

#[test]
#[ignore = "needs clang, the cross toolchain and qemu-user"]
fn another_way_to_return_structs_is_noticed() -> Result<()> {
    let work = tempfile::tempdir()?;
    let (arch, source) = (Arch::Ia32, work.path().join("signatures.c"));
    fs::write(&source, generate::file(0, PER_FILE, arch))?;
    let ours = by_affirm(&ir_of(&source, arch, "a", &SIDE_A)?, arch, work.path())?;
    let gcc = by_gcc(&source, arch, &[&SIDE_B[..], &["-freg-struct-return"]].concat())?;
    let found = disagreements(arch, [&ours, &gcc])?;
    ensure!(!found.is_empty() && found.len() < PER_FILE / 2, "{found:?}");
    Ok(())
}
