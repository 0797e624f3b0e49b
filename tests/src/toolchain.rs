//! Compiles, assembles, links and runs programs with clang, Debian's cross tools and qemu-user.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use affirm_backend::ir::Arch;
use anyhow::{Context, Result, bail};

/// How long any one command may run, so that a miscompiled loop fails instead of hanging.
const TIME_LIMIT_SECONDS: &str = "300";
/// The status with which `timeout` reports that the limit has passed.
const TIMED_OUT: i32 = 124;

/// Runs a command to its end and gives what it printed. A failure carries the command and its error output.
pub fn output(command: &mut Command) -> Result<String> {
    let mut limited = Command::new("timeout");
    limited.args(["--foreground", "--kill-after=5", TIME_LIMIT_SECONDS]);
    limited.arg(command.get_program()).args(command.get_args());
    limited.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    if let Some(directory) = command.get_current_dir() {
        limited.current_dir(directory);
    }
    let done = limited.output().with_context(|| format!("cannot start {command:?}"))?;
    match done.status.code() {
        Some(0) => Ok(String::from_utf8_lossy(&done.stdout).into_owned()),
        Some(TIMED_OUT) => bail!("{command:?} ran past {TIME_LIMIT_SECONDS} s"),
        _ => {
            let errors = String::from_utf8_lossy(&done.stderr);
            let first_lines: Vec<&str> = errors.lines().take(20).collect();
            bail!("{command:?} ended with {}\n{}", done.status, first_lines.join("\n"))
        }
    }
}

/// The files of a directory that have an extension, sorted.
pub fn files_in(directory: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory).with_context(|| format!("cannot list {}", directory.display()))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension() == Some(OsStr::new(extension)));
    files.sort();
    Ok(files)
}

/// The program that an environment variable names, or else the usual one.
fn program(variable: &str, usual: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or_else(|| usual.into()))
}

/// `$LLC` or `llc-19`, set to write a position-dependent object.
pub fn llc(level: &str) -> Command {
    writing_object(program("LLC", "llc-19"), level)
}

/// One release of `llc`, for what holds of that release alone, set like [`llc`].
pub fn llc_release(major: u32, level: &str) -> Command {
    writing_object(Command::new(format!("llc-{major}")), level)
}

fn writing_object(mut llc: Command, level: &str) -> Command {
    llc.args([level, "-filetype=obj", "-relocation-model=static"]);
    llc
}

/// `$LLVM_LINK` or `llvm-link-19`.
pub fn llvm_link() -> Command {
    program("LLVM_LINK", "llvm-link-19")
}

/// `$AFFIRMC`, or the `affirmc` that cargo builds with the workspace's tests.
pub fn affirmc() -> Result<PathBuf> {
    let built = || Some(env::current_exe().ok()?.parent()?.with_file_name("affirmc"));
    let path = env::var_os("AFFIRMC").map(PathBuf::from).or_else(built).filter(|path| path.exists());
    Ok(path.context("there is no affirmc; run `cargo build`")?.canonicalize()?)
}

/// The outside tools for one machine.
#[derive(Clone, Copy, Debug)]
pub struct Toolchain {
    triple: &'static str,
    emulator: &'static str,
    machine_flags: &'static [&'static str],
}

impl Toolchain {
    /// The tools for a machine.
    pub fn of(arch: Arch) -> Toolchain {
        let (triple, emulator, machine_flags): (_, _, &[&str]) = match arch {
            Arch::Ia32 => ("i686-linux-gnu", "qemu-i386", &["-march=pentium4", "-msse2"]),
            Arch::Arm => ("arm-linux-gnueabihf", "qemu-arm", &["-march=armv7-a", "-marm", "-mfpu=vfpv3-d16"]),
            Arch::Ppc32 => ("powerpc-linux-gnu", "qemu-ppc", &[]),
            Arch::Mips => ("mips-linux-gnu", "qemu-mips", &["-march=mips32r2"]),
            Arch::Mipsel => ("mipsel-linux-gnu", "qemu-mipsel", &["-march=mips32r2"]),
        };
        Toolchain { triple, emulator, machine_flags }
    }

    /// A GNU cross tool, such as `gcc`, `as` or `readelf`.
    pub fn tool(self, name: &str) -> Command {
        Command::new(format!("{}-{name}", self.triple))
    }

    /// `$CLANG` or `clang-19`, set to write position-dependent IR for the machine.
    pub fn clang(self) -> Command {
        let mut clang = self.plain_clang(program("CLANG", "clang-19"));
        clang.args(self.machine_flags).arg("-fno-pic");
        clang
    }

    /// Sets a clang to write IR for the machine's triple, with every other choice left to its defaults.
    pub fn plain_clang(self, mut clang: Command) -> Command {
        clang.arg(format!("--target={}", self.triple)).args(["-S", "-emit-llvm"]);
        clang
    }

    /// qemu-user for the machine.
    pub fn emulator(self) -> Command {
        Command::new(self.emulator)
    }

    /// qemu-user, set to find the machine's dynamic linker and C library.
    pub fn dynamic_emulator(self) -> Command {
        let (mut emulator, root) = (self.emulator(), format!("/usr/{}", self.triple));
        emulator.args(["-L", &root, "-E", &format!("LD_LIBRARY_PATH={root}/lib")]);
        emulator
    }

    /// Assembles a file into an object beside it. A warning is a failure.
    pub fn assemble(self, source: &Path) -> Result<PathBuf> {
        let object = source.with_extension("o");
        let mut assembler = self.tool("as");
        // Debian's would put a `sync` before each `ll`.
        assembler.args(self.triple.starts_with("mips").then_some("-mno-fix-loongson3-llsc"));
        output(assembler.arg("--fatal-warnings").arg(source).arg("-o").arg(&object))?;
        Ok(object)
    }

    /// Links objects, and C files if any, into a static executable.
    pub fn link(self, inputs: &[PathBuf], executable: &Path) -> Result<()> {
        let mut gcc = self.tool("gcc");
        output(gcc.args(["-static", "-Wl,--build-id=none"]).args(inputs).args(["-lm", "-o"]).arg(executable)).map(drop)
    }

    /// Runs an executable, which must succeed, and gives what it printed.
    pub fn run(self, executable: &Path) -> Result<String> {
        output(self.emulator().arg(executable))
    }
}
