//! The corpus, built in the ways that users build programs.

use std::path::{Path, PathBuf};
use std::process::Command;

use affirm_backend::ir::Arch;
use affirm_tests::corpus::{Part, Program, stem_of};
use affirm_tests::toolchain::{Toolchain, output};
use anyhow::{Context, Result};

use super::{Verdict, by_affirm, campaign, link, number, rotate};

/// The quickest to build first. Each takes one seed for each flavour.
const PROGRAMS: [&str; 5] = ["zlib", "bzip2", "lz4", "lua", "sqlite"];

#[derive(Clone, Copy, Debug)]
enum Flavour {
    /// As the benchmarks build it.
    Corpus,
    /// This clang with these flags and no others. Debian's makes position-independent executables, and vectorises.
    Plain(&'static str, &'static [&'static str]),
    /// All but the driver is a shared object.
    Shared,
}

const FLAVOURS: [Flavour; 6] = [
    Flavour::Plain("clang-19", &["-O0"]),
    Flavour::Plain("clang-19", &["-O3", "-g"]),
    Flavour::Plain("clang-14", &["-O2"]),
    Flavour::Plain("clang-22", &["-O2"]),
    Flavour::Shared,
    Flavour::Corpus,
];

fn ir(program: &Program, flavour: Flavour, arch: Arch) -> Result<Vec<PathBuf>> {
    let clang = |name: &str, flags: &[&str]| {
        let mut clang = Toolchain::of(arch).plain_clang(Command::new(name));
        clang.args(flags);
        clang
    };
    let model = |part| if part == Part::Library { "-fPIC" } else { "-fPIE" };
    match flavour {
        Flavour::Corpus => program.ir(arch),
        Flavour::Plain(name, flags) => program.ir_by(arch, |_| clang(name, flags)),
        Flavour::Shared => program.ir_by(arch, |part| clang("clang-19", &["-O1", model(part)])),
    }
}

fn check(program: &Program, flavour: Flavour, arch: Arch, work: &Path) -> Result<()> {
    let compile = |ir: &PathBuf| by_affirm(ir, arch, work);
    let objects = ir(program, flavour, arch)?.iter().map(compile).collect::<Result<Vec<_>>>()?;
    let executable = work.join(arch.name());
    match flavour {
        Flavour::Corpus => link(arch, &["-static"], &objects, &executable)?,
        Flavour::Plain(..) => link(arch, &[], &objects, &executable)?,
        Flavour::Shared => {
            let (mut inputs, library): (Vec<_>, _) =
                objects.into_iter().partition(|object| stem_of(object).starts_with("driver."));
            inputs.push(work.join(format!("lib{arch}.so")));
            link(arch, &["-shared"], &library, &inputs[1])?;
            link(arch, &["-pie"], &inputs, &executable)?;
        }
    }
    program.check_output(&output(Toolchain::of(arch).dynamic_emulator().arg(&executable))?)
}

#[test]
#[ignore = "needs clang 14, 19 and 22, the cross toolchains, qemu-user and the corpus's crates"]
fn real_programs_print_the_expected_output_however_they_are_built() -> Result<()> {
    campaign(number("AFFIRM_FLAVOURS", 1)?, |seed, arch, work| {
        let program = Program::named(PROGRAMS[seed / FLAVOURS.len() % PROGRAMS.len()])?;
        let flavour = rotate(&FLAVOURS, seed, arch);
        check(&program, flavour, arch, work).context(format!("{} as {flavour:?}", program.name))?;
        Ok(Verdict::Passed)
    })
}
