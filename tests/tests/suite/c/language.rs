//! The programs of `tests/c`, which check for themselves the corners of C that neither the corpus nor Csmith reaches.

use std::path::Path;

use affirm_tests::toolchain::{Toolchain, files_in, output};
use anyhow::{Result, ensure};

use super::{LEVELS, Verdict, campaign, cc, number, rotate};

const CLANGS: [&str; 3] = ["clang-14", "clang-19", "clang-22"];
const MODELS: [&[&str]; 4] = [&["-fno-pic", "-no-pie"], &["-g"], &["-fPIC"], &["-fstack-protector-all"]];

/// The numbers of choices share no factor, so 60 seeds give each target every combination.
#[test]
#[ignore = "needs clang 14, 19 and 22, the cross toolchains and qemu-user"]
fn every_check_holds_with_any_clang_level_and_relocation_model() -> Result<()> {
    let sources = files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("c"), "c")?;
    campaign(number("AFFIRM_LANGUAGE", 1)?, |seed, arch, work| {
        for source in &sources {
            let (mut cc, executable) = (cc(arch)?, work.join(arch.name()));
            cc.env("AFFIRM_CLANG", rotate(&CLANGS, seed, arch)).args(rotate(&MODELS, seed, arch));
            cc.args([rotate(&LEVELS, seed, arch), "-j1", "-fvectorize", "-Wall", "-Werror", "-Wno-atomic-alignment"]);
            output(cc.arg(source).args(["-pthread", "-lm", "-latomic", "-o"]).arg(&executable))?;
            let printed = output(Toolchain::of(arch).dynamic_emulator().arg(executable))?;
            ensure!(printed == "done\n", "{cc:?} makes a program that prints\n{printed}");
        }
        Ok(Verdict::Passed)
    })
}
