//! Finds and runs clang and the cross gcc.

use std::env;
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use affirm_backend::ir::Arch;

use crate::failure::Failure;

/// The versions of clang whose IR the reader knows.
const CLANG_VERSIONS: RangeInclusive<u32> = 14..=22;

/// Debian's triple for a machine.
pub fn triple(arch: Arch) -> &'static str {
    description(arch).0
}

/// The triple, Debian's name for the architecture, and the flags that select the machine in clang.
fn description(arch: Arch) -> (&'static str, &'static str, &'static [&'static str]) {
    match arch {
        // Without these macros, projects choose their portable code over SSE intrinsics, many of which are refused.
        Arch::Ia32 => {
            ("i686-linux-gnu", "i386", &["-march=pentium4", "-msse2", "-U__MMX__", "-U__SSE__", "-U__SSE2__"])
        }
        Arch::Arm => ("arm-linux-gnueabihf", "armhf", &["-march=armv7-a", "-marm", "-mfpu=vfpv3-d16"]),
        Arch::Ppc32 => ("powerpc-linux-gnu", "powerpc", &[]),
        Arch::Mips => ("mips-linux-gnu", "mips", &["-march=mips32r2"]),
        Arch::Mipsel => ("mipsel-linux-gnu", "mipsel", &["-march=mips32r2"]),
    }
}

/// Another program, with its arguments so far.
pub struct Tool {
    pub command: Command,
    /// What to do if it is missing.
    remedy: String,
}

impl Tool {
    /// clang, set to compile for the machine.
    pub fn clang(arch: Arch) -> Tool {
        let (triple, _, machine_flags) = description(arch);
        let mut command = Command::new(named_by("AFFIRM_CLANG").unwrap_or_else(newest_clang));
        command.arg(format!("--target={triple}")).args(machine_flags);
        let (oldest, newest) = CLANG_VERSIONS.into_inner();
        let remedy = format!("install clang {oldest} to {newest} (`apt install clang`), or name one in AFFIRM_CLANG");
        Tool { command, remedy }
    }

    /// The gcc that assembles and links for the machine.
    pub fn gcc(arch: Arch) -> Tool {
        let (triple, debian, _) = description(arch);
        let command = Command::new(named_by("AFFIRM_GCC").unwrap_or_else(|| format!("{triple}-gcc").into()));
        let packages = format!("gcc-{triple} libc6-dev-{debian}-cross");
        Tool {
            command,
            remedy: format!("install the cross linker (`apt install {packages}`), or name a gcc in AFFIRM_GCC"),
        }
    }

    /// Runs the program to its end, and gives its output if `stdout` is a pipe.
    pub fn run(mut self, stdout: Stdio, is_verbose: bool) -> Result<Vec<u8>, Failure> {
        if is_verbose {
            _ = writeln!(io::stderr(), "affirmc runs {:?}", self.command);
        }
        let done = self.command.stdin(Stdio::inherit()).stdout(stdout).stderr(Stdio::inherit()).output();
        let program = self.command.get_program().display();
        match done {
            Ok(done) if done.status.success() => Ok(done.stdout),
            Ok(done) if done.status.code().is_some() => Err(Failure::reported(2)),
            Ok(done) => Err(Failure::usage(format!("{program} ended with {}", done.status))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(Failure::usage(format!("cannot find {program}; {}", self.remedy)))
            }
            Err(error) => Err(Failure::usage(format!("cannot run {program}: {error}"))),
        }
    }
}

fn named_by(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|directory| directory.join(name)).find(|file| file.is_file())
}

/// The newest known version among `clang-NN` and `clang`, and failing that `clang`.
fn newest_clang() -> PathBuf {
    let numbered = |version| Some((version, on_path(&format!("clang-{version}"))?));
    let Some((version, path)) = CLANG_VERSIONS.rev().find_map(numbered) else { return "clang".into() };
    // Asking costs a process, which is spared where `clang` is only another name for a numbered one.
    let plain_is_newer = |plain: &PathBuf| {
        let is_alias = |(_, other): (u32, PathBuf)| other.canonicalize().ok() == plain.canonicalize().ok();
        !CLANG_VERSIONS.filter_map(numbered).any(is_alias)
            && major_version(plain).is_some_and(|major| major > version && CLANG_VERSIONS.contains(&major))
    };
    on_path("clang").filter(plain_is_newer).unwrap_or(path)
}

fn major_version(clang: &PathBuf) -> Option<u32> {
    let printed = Command::new(clang).arg("-dumpversion").output().ok()?.stdout;
    str::from_utf8(&printed).ok()?.trim().split('.').next()?.parse().ok()
}
