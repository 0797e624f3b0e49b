//! Real programs, compiled by Affirm, linked by gcc and run under qemu-user.

use std::fs;
use std::path::{Path, PathBuf};

use affirm_backend::ir::Arch;
use affirm_backend::{Compiler, Options, llvm};
use affirm_tests::corpus::{Program, stem_of};
use affirm_tests::image::ensure_same_image;
use affirm_tests::toolchain::Toolchain;
use anyhow::{Context, Result};

const PROGRAMS: [&str; 3] = ["zlib", "bzip2", "lz4"];

/// Who turns instructions into bytes.
#[derive(Clone, Copy)]
enum Encoder {
    Affirm,
    GnuAs,
}

fn compile(arch: Arch, source: &Path, options: &Options, encoder: Encoder, into: &Path) -> Result<PathBuf> {
    let module = llvm::read(&fs::read_to_string(source)?, Some(arch))?;
    let compiler = Compiler::new(arch, options)?;
    let path = |extension| into.join(format!("{}.{extension}", stem_of(source)));
    match encoder {
        Encoder::Affirm => {
            fs::write(path("o"), compiler.object(&module)?.bytes)?;
            Ok(path("o"))
        }
        Encoder::GnuAs => {
            fs::write(path("s"), compiler.assembly(&module)?.bytes)?;
            Toolchain::of(arch).assemble(&path("s"))
        }
    }
}

/// Compiles and links a program, and gives its executable.
fn build(arch: Arch, program: &Program, options: &Options, encoder: Encoder) -> Result<tempfile::TempPath> {
    let work = tempfile::tempdir()?;
    let compile =
        |source: &PathBuf| compile(arch, source, options, encoder, work.path()).context(source.display().to_string());
    let objects = program.ir(arch)?.iter().map(compile).collect::<Result<Vec<_>>>()?;
    let executable = tempfile::NamedTempFile::new()?.into_temp_path();
    Toolchain::of(arch).link(&objects, &executable)?;
    Ok(executable)
}

fn check_output(arch: Arch, program: &Program) -> Result<()> {
    check_output_with(arch, program, &Options::default())
}

pub fn check_output_with(arch: Arch, program: &Program, options: &Options) -> Result<()> {
    program.check_output(&Toolchain::of(arch).run(&build(arch, program, options, Encoder::Affirm)?)?)
}

fn check_assembly(arch: Arch, program: &Program) -> Result<()> {
    let build = |encoder| build(arch, program, &Options::default(), encoder);
    ensure_same_image(&build(Encoder::Affirm)?, &build(Encoder::GnuAs)?)
}

fn for_each_program(arch: Arch, check: fn(Arch, &Program) -> Result<()>) -> Result<()> {
    PROGRAMS.into_iter().try_for_each(|name| check(arch, &Program::named(name)?).context(name))
}

macro_rules! target_tests {
    ($($module:ident: $arch:ident),*) => {$(
        mod $module {
            use super::*;

            #[test]
            #[ignore = "needs clang, the cross toolchain, qemu-user and the corpus's crates"]
            fn real_programs_print_the_expected_output() -> Result<()> {
                for_each_program(Arch::$arch, check_output)
            }

            #[test]
            #[ignore = "needs clang, the cross toolchain and the corpus's crates"]
            fn gnu_as_makes_from_the_assembly_what_the_object_holds() -> Result<()> {
                for_each_program(Arch::$arch, check_assembly)
            }
        }
    )*};
}

target_tests!(ia32: Ia32, arm: Arm, ppc32: Ppc32, mips: Mips, mipsel: Mipsel);

#[test]
#[ignore = "needs the cross toolchains"]
fn the_comparison_of_images_sees_one_changed_instruction_or_datum() -> Result<()> {
    for arch in Arch::ALL {
        let work = tempfile::tempdir()?;
        let link = |name: &str, datum: u32, result: &str| {
            let (source, executable) = (work.path().join("main.c"), work.path().join(name));
            fs::write(&source, format!("int datum = {datum}; int main(void) {{ return {result}; }}"))?;
            Toolchain::of(arch).link(&[source], &executable).map(|()| executable)
        };
        let original = link("original", 1, "1")?;
        ensure_same_image(&original, &link("same", 1, "1")?)?;
        for (datum, result, report) in [(1, "2", "in `main`"), (2, "1", "in `datum`"), (1, "datum", "`main` takes")] {
            let difference = ensure_same_image(&original, &link("changed", datum, result)?).unwrap_err().to_string();
            assert!(difference.contains(report), "{arch}: {difference}");
        }
    }
    Ok(())
}
