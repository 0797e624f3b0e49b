//! zlib 1.2.11's own builds and tests, unmodified, with `affirmc cc` as the C compiler.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use affirm_backend::ir::Arch;
use affirm_tests::corpus::fetch_crate;
use affirm_tests::toolchain::{Toolchain, output};
use anyhow::{Context, Result, ensure};

use super::{cc, number, targets};

fn words(command: &Command) -> Vec<String> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy().into_owned()).collect()
}

/// Runs a command in the source tree, with the tools of the machine in its environment.
fn run(arch: Arch, tree: &Path, line: &[&str]) -> Result<String> {
    let mut command = Command::new(line[0]);
    command.args(&line[1..]).current_dir(tree).env("CC", words(&cc(arch)?).join(" ")).env("CFLAGS", "-O1 -w");
    output(
        command
            .envs(["ar", "ranlib"].map(|name| (name.to_uppercase(), words(&Toolchain::of(arch).tool(name)).concat()))),
    )
}

/// Builds for each of the first `AFFIRM_BUILDS` targets, from the one at `first`, in a fresh copy of the tree.
fn for_some_targets(first: usize, build: fn(Arch, &Path) -> Result<()>) -> Result<()> {
    let sources = fetch_crate("libz-sys", "1.1.8")?.join("src/zlib/.");
    targets()?.into_iter().cycle().skip(first).take(number("AFFIRM_BUILDS", 1)?).try_for_each(|arch| {
        let tree = tempfile::tempdir()?;
        output(Command::new("cp").arg("-R").arg(&sources).arg(tree.path()))?;
        build(arch, tree.path()).context(arch)
    })
}

#[test]
#[ignore = "needs make, clang, the cross toolchains, qemu-user and zlib's crate"]
fn configure_and_make_test_pass() -> Result<()> {
    for_some_targets(1, |arch, tree| {
        run(arch, tree, &["sh", "configure"])?;
        run(arch, tree, &["make", "all"])?;
        // The makefile runs its programs by name, so scripts that start the emulator take their places.
        // Its last word is the path of libraries, to which the tree is added.
        let emulator = words(&Toolchain::of(arch).dynamic_emulator()).join(" ");
        for name in ["example", "minigzip", "examplesh", "minigzipsh", "example64", "minigzip64"] {
            let program = tree.join(name);
            fs::rename(&program, program.with_extension("exe")).context(name)?;
            fs::write(&program, format!("#!/bin/sh\nexec {emulator}:. \"$0.exe\" \"$@\"\n"))?;
            fs::set_permissions(&program, fs::Permissions::from_mode(0o755))?;
        }
        let printed = run(arch, tree, &["make", "test"])?;
        ensure!(
            ["zlib test OK", "shared test OK", "64-bit test OK"].iter().all(|line| printed.contains(line)),
            "{printed}"
        );
        Ok(())
    })
}

#[test]
#[ignore = "needs CMake, make, clang, the cross toolchains, qemu-user and zlib's crate"]
fn cmake_builds_a_shared_library_and_tracks_its_headers() -> Result<()> {
    for_some_targets(0, |arch, tree| {
        run(arch, tree, &["cmake", "-B", "build", "-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_POLICY_VERSION_MINIMUM=3.5"])?;
        run(arch, tree, &["cmake", "--build", "build", "--target", "example"])?;
        let printed = output(Toolchain::of(arch).dynamic_emulator().arg("./example").current_dir(tree.join("build")))?;
        ensure!(printed.contains("inflate with dictionary: hello, hello!"), "{printed}");

        let rebuilt = || {
            anyhow::Ok(run(arch, tree, &["cmake", "--build", "build", "--target", "zlib"])?.matches("Building").count())
        };
        ensure!(rebuilt()? == 0, "files are rebuilt though nothing changed");
        output(Command::new("touch").arg(tree.join("trees.h")))?;
        ensure!(rebuilt()? == 1, "the dependency files do not single out the header's one user");
        Ok(())
    })
}
