//! Builds a program with a profile of other work than is measured.

use std::path::{Path, PathBuf};
use std::process::Command;

use affirm_backend::ir::Arch;
use affirm_tests::corpus::{Program, stem_of};
use affirm_tests::toolchain::{Toolchain, output};
use anyhow::Result;

use crate::measure::Build;

/// The measured driver takes no part in the training, so it keeps its estimates.
pub fn build(
    compiler: impl Fn() -> Command,
    arch: Arch,
    program: &Program,
    sources: &[PathBuf],
    work: &Path,
) -> Result<Build> {
    let [trainer, input, profile] = ["trainer.ll", "input", "profile"].map(|name| work.join(name));
    program.trainer(arch, &trainer, &input)?;
    let library = sources.iter().filter(|source| stem_of(source) != "driver").cloned();
    let with = |option: String| {
        let mut command = compiler();
        command.arg(option);
        command
    };
    let counting = || with("--profile-generate".into());
    let counted = Build::new(counting, &library.chain([trainer]).collect::<Vec<_>>(), &work.join("counted"), 1)?;
    let tools = Toolchain::of(arch);
    tools.link(&counted.objects, &counted.executable)?;
    output(tools.emulator().env("AFFIRM_PROFILE", &profile).arg(&counted.executable).arg(input))?;
    Build::new(|| with(format!("--profile-use={}", profile.display())), sources, &work.join("trained"), 1)
}
