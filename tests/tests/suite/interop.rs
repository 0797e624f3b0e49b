//! The C programs of `tests/interop`, each compiled in two halves, one by us and the other by gcc or llc.

use std::fs;
use std::path::{Path, PathBuf};

use affirm_backend::ir::Arch;
use affirm_backend::{Compiler, Options, llvm};
use affirm_tests::toolchain::{Toolchain, llc, output};
use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Maker {
    Affirm,
    Gcc,
    Llc,
}

struct Program<'a> {
    name: &'a str,
    arch: Arch,
    flags: &'a [&'a str],
}

impl Program<'_> {
    fn compile(&self, maker: Maker, other: Maker, side: usize, directory: &Path) -> Result<PathBuf> {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("interop/{}.c", self.name));
        let (toolchain, object) = (Toolchain::of(self.arch), directory.join(format!("{maker:?}{side}.o")));
        let ir = object.with_extension("ll");
        let mut front = if maker == Maker::Gcc { toolchain.tool("gcc") } else { toolchain.clang() };
        front
            .args(["-O2", "-w", &format!("-DSIDE={side}"), &format!("-DBESIDE_{other:?}")])
            .args(self.flags)
            .arg(source);
        if maker == Maker::Gcc {
            return output(front.args(["-c", "-o"]).arg(&object)).map(|_| object);
        }
        output(front.arg("-o").arg(&ir))?;
        if maker == Maker::Llc {
            return output(llc("-O2").arg(&ir).arg("-o").arg(&object)).map(|_| object);
        }
        let module = llvm::read(&fs::read_to_string(&ir)?, Some(self.arch))?;
        fs::write(&object, Compiler::new(self.arch, &Options::default())?.object(&module)?.bytes)?;
        Ok(object)
    }

    /// Requires that the program prints what it prints when `other` makes both halves, whichever half we make.
    fn agrees_with(&self, other: Maker) -> Result<()> {
        let (toolchain, directory) = (Toolchain::of(self.arch), tempfile::tempdir()?);
        let halves =
            |maker| [0, 1].map(|side| self.compile(maker, other, side, directory.path())).into_iter().collect();
        let [ours, theirs]: [Result<Vec<_>>; 2] = [Maker::Affirm, other].map(halves);
        let (ours, theirs) = (ours?, theirs?);
        let run = |first: &PathBuf, second: &PathBuf| {
            let executable = directory.path().join("program");
            toolchain.link(&[first.clone(), second.clone(), "-latomic".into()], &executable)?;
            toolchain.run(&executable)
        };
        let expected = run(&theirs[0], &theirs[1])?;
        ensure!(!expected.is_empty(), "{} prints nothing", self.name);
        for (side, first, second) in [(0, &ours[0], &theirs[1]), (1, &theirs[0], &ours[1])] {
            let context = format!("half {side} of {} on {}, beside {other:?}", self.name, self.arch);
            let printed = run(first, second).with_context(|| context.clone())?;
            let difference =
                printed.lines().zip(expected.lines()).enumerate().find(|(_, (ours, theirs))| ours != theirs);
            ensure!(printed == expected, "{context}: the first lines to differ are {difference:#?}");
        }
        Ok(())
    }
}

#[test]
#[ignore = "needs clang, the cross gccs and qemu-user"]
fn threads_lose_no_atomic_update_beside_the_code_of_gcc() -> Result<()> {
    Arch::ALL.into_iter().try_for_each(|arch| Program { name: "atomics", arch, flags: &[] }.agrees_with(Maker::Gcc))
}

#[test]
#[ignore = "needs clang, llc, the cross gccs and qemu-user"]
fn long_double_gives_what_it_gives_in_the_code_of_gcc_and_llc() -> Result<()> {
    for arch in [Arch::Ia32, Arch::Ppc32] {
        let program = Program { name: "long-double", arch, flags: &["-ffp-contract=off"] };
        [Maker::Llc, Maker::Gcc].into_iter().try_for_each(|other| program.agrees_with(other))?;
    }
    Ok(())
}

#[test]
#[ignore = "needs clang, llc, the cross gccs and qemu-user"]
fn vectors_pass_to_and_from_the_code_of_gcc_and_llc() -> Result<()> {
    for (arch, flag) in [(Arch::Ia32, "-msse2"), (Arch::Arm, "-mfpu=neon")] {
        let program = Program { name: "vectors", arch, flags: &[flag, "-O1"] };
        [Maker::Llc, Maker::Gcc].into_iter().try_for_each(|other| program.agrees_with(other))?;
    }
    Ok(())
}

#[test]
#[ignore = "needs clang, llc, the cross gccs and qemu-user"]
fn the_frames_of_callers_are_found_through_the_code_of_llc() -> Result<()> {
    let program = |arch| Program { name: "callers", arch, flags: &["-fno-omit-frame-pointer"] };
    [Arch::Ia32, Arch::Arm, Arch::Ppc32].into_iter().try_for_each(|arch| program(arch).agrees_with(Maker::Llc))
}

/// Passes on its unnamed arguments, after a call that destroys the registers which they have come in.
const THUNK: &str = r#"
@format = constant [31 x i8] c"%d %g %lld %d %d %g %d %d %d \0A\00"
declare i32 @printf(ptr, ...)
declare i32 @puts(ptr)
define i32 @thunk(ptr %ignored, ...) {
  call i32 @puts(ptr @format)
  %r = musttail call i32 (ptr, ...) @printf(ptr @format, ...)
  ret i32 %r
}
define i32 @main() {
  call i32 (ptr, ...) @thunk(ptr null, i32 1, double 2.5, i64 3, i32 4, i32 5, double 6.5, i32 7, i32 8, i32 9)
  ret i32 0
}
"#;

#[test]
#[ignore = "needs the cross gccs and qemu-user"]
fn a_variadic_tail_call_passes_unnamed_arguments_on_to_the_c_library() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let (object, executable) = (directory.path().join("thunk.o"), directory.path().join("thunk"));
    for arch in Arch::ALL {
        fs::write(&object, Compiler::new(arch, &Options::default())?.object(&llvm::read(THUNK, Some(arch))?)?.bytes)?;
        Toolchain::of(arch).link(std::slice::from_ref(&object), &executable)?;
        assert_eq!(Toolchain::of(arch).run(&executable)?.lines().last(), Some("1 2.5 3 4 5 6.5 7 8 9 "), "on {arch}");
    }
    Ok(())
}
