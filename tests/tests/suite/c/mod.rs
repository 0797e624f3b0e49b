//! C programs and other people's generators, through the `affirmc` command.
//!
//! Each campaign runs a short slice, and a variable of its own sets a larger count for each target. `AFFIRM_SEED` is
//! the first seed, and `AFFIRM_TARGETS` a comma-separated list of targets. A failure's files are kept.

mod bad_input;
mod builds;
mod csmith;
mod driver;
mod flavours;
mod language;
mod signatures;
mod stress;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use affirm_backend::ir::Arch;
use affirm_tests::corpus::stem_of;
use affirm_tests::toolchain::{self, Toolchain, affirmc, output};
use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;

const LEVELS: [&str; 5] = ["-O0", "-O1", "-O2", "-O3", "-Os"];

/// How a case ended that did not fail.
enum Verdict {
    Passed,
    /// There is nothing to compare with, so another seed takes this one's place.
    Unusable,
}

fn number(variable: &str, default: usize) -> Result<usize> {
    env::var(variable).map_or(Ok(default), |text| text.trim().parse().context(format!("{variable} is not a number")))
}

fn targets() -> Result<Vec<Arch>> {
    let parse = |name: &str| Arch::from_str(name.trim(), true).map_err(|error| anyhow!("AFFIRM_TARGETS: {error}"));
    env::var("AFFIRM_TARGETS").map_or(Ok(Arch::ALL.into()), |list| list.split(',').map(parse).collect())
}

/// Checks seed after seed on every target until `count` were usable. A seed's targets share one directory.
fn campaign(count: usize, check: impl Fn(usize, Arch, &Path) -> Result<Verdict>) -> Result<()> {
    let (targets, first) = (targets()?, number("AFFIRM_SEED", 0)?);
    let (mut used, mut failures) = (0, Vec::new());
    for seed in first..first + 4 * count + 20 {
        if used == count {
            break;
        }
        let mut work = tempfile::tempdir()?;
        let is_usable = targets.iter().all(|&arch| match check(seed, arch, work.path()) {
            Ok(verdict) => matches!(verdict, Verdict::Passed),
            Err(error) => {
                work.disable_cleanup(true);
                eprintln!("seed {seed} fails on {arch}, in {}: {error:#}", work.path().display());
                failures.push(format!("{seed} on {arch}"));
                true
            }
        });
        used += usize::from(is_usable);
        eprintln!("seed {seed}: {used} of {count} done, {} failures", failures.len());
    }
    ensure!(failures.is_empty(), "these seeds fail: {}", failures.join(", "));
    ensure!(used == count, "only {used} of {count} seeds were usable");
    Ok(())
}

/// One of `choices`, so that every target meets each in turn, and the targets differ for one seed.
fn rotate<T: Copy>(choices: &[T], seed: usize, arch: Arch) -> T {
    choices[(seed + arch as usize) % choices.len()]
}

/// `affirmc cc` for a machine.
fn cc(arch: Arch) -> Result<Command> {
    let mut cc = Command::new(affirmc()?);
    cc.args(["cc", "--target", arch.name()]);
    Ok(cc)
}

/// Links with the cross gcc. Code that the dynamic linker would have to patch is a failure.
fn link(arch: Arch, flags: &[&str], inputs: &[PathBuf], product: &Path) -> Result<()> {
    let mut gcc = Toolchain::of(arch).tool("gcc");
    output(gcc.args(flags).args(inputs).args(["-Wl,-z,text", "-lm", "-o"]).arg(product)).map(drop)
}

/// Compiles IR with Affirm, to an object in `work`.
fn by_affirm(ir: &Path, arch: Arch, work: &Path) -> Result<PathBuf> {
    let object = work.join(format!("{}.affirm.o", stem_of(ir)));
    output(Command::new(affirmc()?).args(["-j1", "--target", arch.name()]).arg(ir).arg("-o").arg(&object))?;
    Ok(object)
}

/// Compiles IR with llc, to an object beside it.
fn by_llc(ir: &Path, level: &str) -> Result<PathBuf> {
    let object = ir.with_extension("llc.o");
    output(toolchain::llc(level).arg(ir).arg("-o").arg(&object))?;
    Ok(object)
}
