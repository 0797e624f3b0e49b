//! Position-independent executables, shared libraries, thread-local variables and the stack protector, from C through
//! clang, the back end and the cross gcc's linker to qemu-user.

use std::fs;
use std::path::{Path, PathBuf};

use affirm_backend::ir::Arch;
use affirm_backend::{Compiler, Options, llvm};
use affirm_oracle::compare::Oracle;
use affirm_oracle::invocation::Invocation;
use affirm_oracle::verdict::Verdict;
use affirm_tests::toolchain::{Toolchain, output};
use anyhow::{Context, Result, ensure};
use object::read::elf::{ElfFile32, ProgramHeader};
use object::{Endianness, Object, ObjectSection, elf};
use tempfile::TempDir;

const EXPECTED: &str = "24 1 20 20 two 24 16 24 17 32 25 -1 18 -5.40 1099511627 4 -7 3131 3149 3167 7 100\n";

struct Build {
    arch: Arch,
    tools: Toolchain,
    directory: TempDir,
}

impl Build {
    fn for_each_target(test: impl Fn(&Build) -> Result<()>) -> Result<()> {
        Arch::ALL.into_iter().try_for_each(|arch| {
            test(&Build { arch, tools: Toolchain::of(arch), directory: tempfile::tempdir()? }).context(arch)
        })
    }

    fn source(name: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("linking").join(name).with_extension("c")
    }

    /// Our object of a C file, and the one that GNU as makes of our assembly.
    fn compile(&self, name: &str, flags: &[&str], options: &Options) -> Result<[PathBuf; 2]> {
        let mut clang = self.tools.clang();
        let text =
            output(clang.args(["-O2", "-Wall", "-Wextra", "-Werror", "-o-"]).args(flags).arg(Build::source(name)))?;
        let (module, compiler) = (llvm::read(&text, None)?, Compiler::new(self.arch, options)?);
        let [object, assembly] = [".o", "-text.s"].map(|suffix| self.directory.path().join([name, suffix].concat()));
        fs::write(&object, compiler.object(&module)?.bytes)?;
        fs::write(&assembly, compiler.assembly(&module)?.bytes)?;
        Ok([object, self.tools.assemble(&assembly)?])
    }

    /// Links a file that has no relocation of its code, and no memory that is both writable and executable.
    fn link(&self, name: &str, flags: &[&str], inputs: &[&Path]) -> Result<PathBuf> {
        let (path, mut gcc) = (self.directory.path().join(name), self.tools.tool("gcc"));
        output(gcc.arg("-Wl,-z,text,--fatal-warnings,--build-id=none").args(flags).args(inputs).arg("-o").arg(&path))?;
        let bytes = fs::read(&path)?;
        let file = ElfFile32::<Endianness>::parse(&*bytes)?;
        let mut loaded =
            file.elf_program_headers().iter().filter(|header| header.p_type(file.endian()) == elf::PT_LOAD);
        ensure!(!loaded.any(|header| header.p_flags(file.endian()).contains(elf::PF_W | elf::PF_X)), "{name} is RWX");
        Ok(path)
    }

    fn run(&self, executable: &Path, arguments: &[&str]) -> Result<String> {
        output(self.tools.dynamic_emulator().arg(executable).args(arguments))
    }

    fn expect(&self, executable: &Path) -> Result<()> {
        let printed = self.run(executable, &[])?;
        ensure!(printed == EXPECTED, "{} prints {printed}", executable.display());
        Ok(())
    }
}

#[test]
#[ignore = "needs clang, the cross compilers and qemu-user"]
fn a_shared_library_serves_our_executables_and_those_of_gcc() -> Result<()> {
    Build::for_each_target(|build| {
        let libraries = build.compile("library", &["-fPIC"], &Options::default())?;
        let library = build.link("library.so", &["-shared"], &[&libraries[0]])?;
        build.expect(&build.link("theirs", &["-O2"], &[&Build::source("main"), &library])?)?;
        for (code, kind) in [("-fPIE", "-pie"), ("-fPIC", "-pie"), ("-fno-pic", "-no-pie")] {
            for (main, library) in build.compile("main", &[code], &Options::default())?.iter().zip(&libraries) {
                let library = build.link("library.so", &["-shared"], &[library])?;
                build.expect(&build.link(&code[1..], &[kind], &[main, &library])?)?;
            }
        }
        Ok(())
    })
}

/// Here the linker rewrites the general sequences for thread-local variables into cheaper ones.
#[test]
#[ignore = "needs clang, the cross compilers and qemu-user"]
fn position_independent_objects_link_into_any_executable() -> Result<()> {
    Build::for_each_target(|build| {
        let [main, _] = build.compile("main", &["-fPIE"], &Options::default())?;
        for (flags, kind) in [(["-fPIE", "-O0"], "-pie"), (["-fPIC", "-O2"], "-pie"), (["-fPIC", "-O2"], "-static")] {
            let [library, _] = build.compile("library", &flags, &Options::default())?;
            build.expect(&build.link("whole", &[kind], &[&main, &library])?)?;
        }
        Ok(())
    })
}

#[test]
#[ignore = "needs clang, the cross compilers and qemu-user"]
fn the_options_overrule_the_flags_of_the_module() -> Result<()> {
    Build::for_each_target(|build| {
        let [fixed, _] = build.compile("library", &["-fPIC"], &Options { no_pic: true, ..Options::default() })?;
        ensure!(build.link("library.so", &["-shared"], &[&fixed]).is_err(), "`--no-pic` has no effect");
        let [movable, _] = build.compile("library", &[], &Options { pic: true, ..Options::default() })?;
        let library = build.link("library.so", &["-shared"], &[&movable])?;
        build.expect(&build.link("main", &[], &[&Build::source("main"), &library])?)
    })
}

#[test]
#[ignore = "needs clang, the cross compilers and qemu-user"]
fn an_overrun_of_one_byte_aborts_a_protected_function() -> Result<()> {
    // Each level, with the locals that it protects.
    let levels = [
        (["-fstack-protector", "-fPIE"], "-pie", &["characters", "tail"][..]),
        (["-fstack-protector-strong", "-fno-pic"], "-no-pie", &["characters", "words", "tail"]),
        (["-fstack-protector-all", "-fPIC"], "-pie", &["words"]),
    ];
    Build::for_each_target(|build| {
        for (flags, kind, locals) in levels {
            let [object, _] = build.compile("overrun", &flags, &Options::default())?;
            let executable = build.link("overrun", &[kind], &[&object])?;
            for local in locals {
                let outcomes = [build.run(&executable, &[local, "8"])?, build.run(&executable, &[local, "9"])?];
                ensure!(outcomes == ["returned 1", "aborted"], "{flags:?} on {local}: {outcomes:?}");
            }
        }
        Ok(())
    })
}

/// Makes code put the table's address in a caller-saved register, in place of the one that the PLT reads.
fn misplace_table_pointer(arch: Arch, code: &mut [u8]) {
    if arch == Arch::Ia32 {
        let at = code.windows(3).position(|bytes| bytes == [0x5b, 0x81, 0xc3]).expect("`pop` and `add` of `ebx`");
        return code[at..at + 3].copy_from_slice(&[0x59, 0x81, 0xc1]);
    }
    for bytes in code.as_chunks_mut().0 {
        let word = u32::from_be_bytes(*bytes);
        let changed = match (arch, word >> 26, word >> 21 & 31) {
            // `addi r30`, and on MIPS an `addu` to `$gp` and a `lw` from it.
            (Arch::Ppc32, 14, 30) => word ^ (30 ^ 11) << 21,
            (Arch::Mips, 0, _) if word & 0xffff == 28 << 11 | 0x21 => word ^ (28 ^ 24) << 11,
            (Arch::Mips, 0x23, 28) => word ^ (28 ^ 24) << 21,
            _ => word,
        };
        *bytes = changed.to_be_bytes();
    }
}

#[test]
fn the_oracle_requires_the_register_that_the_plt_reads() -> Result<()> {
    for arch in [Arch::Ia32, Arch::Ppc32, Arch::Mips] {
        let module = llvm::read("declare void @g() define void @f() { call void @g() ret void }", Some(arch))?;
        let mut object = Compiler::new(arch, &Options { pic: true, ..Options::default() })?.object(&module)?.bytes;
        let invocations = [Invocation { function: module.find("f").context("f")?, arguments: Vec::new() }];
        let check = |object: &[u8]| Oracle::default().check_each(&module, object, &invocations).remove(0);
        ensure!(matches!(check(&object), Verdict::Agreed), "{arch}");
        let text = object::File::parse(&*object)?.section_by_name(".text").and_then(|text| text.file_range());
        let (start, size) = text.context(".text")?;
        misplace_table_pointer(arch, &mut object[start as usize..][..size as usize]);
        let verdict = check(&object).to_string();
        ensure!(verdict.contains("PLT"), "{arch}: {verdict}");
    }
    Ok(())
}
