//! `affirmc cc`, given the command lines that build systems give a C compiler.

use std::fs;
use std::process::Command;

use affirm_backend::ir::Arch;
use affirm_tests::toolchain::{Toolchain, affirmc, output};
use tempfile::TempDir;

const FILES: [(&str, &str); 6] = [
    ("src/main.c", "#include <stdio.h>\n#include \"part.h\"\nint main(void) { printf(\"%d %s\\n\", part(), WORD); }\n"),
    ("src/part.h", "int part(void);\n#ifndef WORD\n#define WORD \"plain\"\n#endif\n"),
    ("src/part.c", "#include \"part.h\"\nint part(void) { return 42; }\n"),
    ("other/main.c", "int part(void) { return 7; }\n"),
    ("macro.S", "#include \"src/seven.h\"\n.globl part\n.type part, %function\npart: mov r0, #SEVEN\nbx lr\n"),
    ("src/seven.h", "#define SEVEN 7\n"),
];

/// A project's directory, with a directory for temporary files that every command must leave empty.
struct Project(TempDir);

impl Project {
    fn new() -> Project {
        let project = Project(TempDir::new().unwrap());
        ["src", "other", "out", "tmp"].iter().for_each(|name| fs::create_dir(project.0.path().join(name)).unwrap());
        FILES.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.0.path().join(name)).expect(name)).into_owned()
    }

    /// Runs a script in which `cc` is ours. Requires its exit status, and gives all that it printed.
    #[track_caller]
    fn shell(&self, script: &str, status: i32) -> String {
        let script = format!("set -e; cc() {{ \"$AFFIRMC\" cc --target arm \"$@\"; }}; {script}");
        let temporary = self.0.path().join("tmp");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).current_dir(&self.0).env("AFFIRMC", affirmc().unwrap()).env("TMPDIR", &temporary);
        let done = shell.output().unwrap();
        let printed = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
        assert_eq!(done.status.code(), Some(status), "{script}\n{printed}");
        assert_eq!(fs::read_dir(temporary).unwrap().count(), 0, "{script} leaves temporary files");
        printed
    }

    #[track_caller]
    fn says(&self, script: &str, status: i32, words: &str) {
        let printed = self.shell(script, status);
        assert!(printed.contains(words), "{script}\n{printed}");
    }

    /// Requires that the script silently makes an `a.out` that prints this line.
    #[track_caller]
    fn builds(&self, script: &str, line: &str) {
        assert_eq!(self.shell(&format!("rm -f a.out; {script}"), 0), "");
        assert_eq!(
            output(Toolchain::of(Arch::Arm).dynamic_emulator().arg("a.out").current_dir(&self.0)).unwrap().trim_end(),
            line
        );
    }
}

#[test]
#[ignore = "needs clang, the cross toolchain and qemu-user"]
fn every_kind_of_input_links() {
    let project = Project::new();
    project.builds("cc -static -Wall -Werror src/main.c other/main.c", "7 plain");
    project.builds("cc -c -O2 src/main.c src/part.c; cc -static main.o part.o", "42 plain");
    project.builds("cc -S src/part.c; cc -static -Werror -Wa,--noexecstack main.o part.s", "42 plain");
    project.builds("cc -static -std=c99 -Werror -Wa,--noexecstack main.o macro.S", "7 plain");
    project.builds("cc -E src/part.c -opart.i; cc -static main.o part.i", "42 plain");
    project.builds("cc -S -emit-llvm src/part.c; cc -static main.o part.ll", "42 plain");
    project.builds("cc -static -x c - -x none main.o <other/main.c", "7 plain");
    project.builds("cc -static -flto -O2 --reg-exclude r4,r5 --sched=heur -j 1 main.o src/part.c", "42 plain");
}

#[test]
#[ignore = "needs clang, the cross toolchain and qemu-user"]
fn libraries_keep_their_place_among_the_inputs() {
    let project = Project::new();
    project.shell("cc -c src/part.c other/main.c; ar rcs out/liba.a part.o; ar rcs out/libb.a main.o", 0);
    project.builds("cc -static -L out src/main.c -la -l b", "42 plain");
    project.builds("cc -static -Lout src/main.c out/libb.a -la", "7 plain");
    project.says("cc -static -Lout -la src/main.c", 2, "undefined reference to `part'");
}

#[test]
#[ignore = "needs clang, the cross toolchain and qemu-user"]
fn response_files_nest_and_quote_and_no_shell_reads_a_word() {
    let project = Project::new();
    project.write("outer", "\u{feff}-static\r\n\r\n  @inner\r'a $b;.c'\r\n");
    project.write("inner", r#"src/main.c "-DWORD=\"`two` words\"""#);
    project.write("a $b;.c", FILES[3].1);
    project.builds("cc @outer", "7 `two` words");
    project.says("echo @loop >loop; cc @loop", 2, "the response file loop includes itself");
}

#[test]
#[ignore = "needs clang and the cross toolchain"]
fn dependency_files_name_the_real_output() {
    let project = Project::new();
    for (flags, file, target) in [
        ("-c -MMD", "part.d", "part.o"),
        ("-c -MD -o out/x.y.o", "out/x.y.d", "out/x.y.o"),
        ("-c -MMD -MP -MF out/rules -o 'a b.o'", "out/rules", "a\\ b.o"),
        ("-c -MMD -MT chosen -MFout/chosen", "out/chosen", "chosen"),
        ("-c -Wp,-MMD,out/wp -o out/w.o", "out/wp", "out/w.o"),
        ("-MM -o out/only", "out/only", "part.o"),
    ] {
        project.shell(&format!("cc {flags} src/part.c"), 0);
        let rules = project.read(file);
        assert!(rules.starts_with(&format!("{target}: src/part.c src/part.h")), "{flags}: {rules}");
    }
    project.says("cc -c -MMD macro.S; cat macro.d", 0, "macro.o: macro.S src/seven.h");
}

#[test]
#[ignore = "needs clang and the cross toolchain"]
fn probes_are_answered() {
    let project = Project::new();
    assert_eq!(project.shell("cc -dumpmachine", 0), "arm-linux-gnueabihf\n");
    assert_eq!(project.shell("cc --target=mipsel-unknown-linux-gnu -dumpmachine", 0), "mipsel-linux-gnu\n");
    project.says("cc --version", 0, "clang version");
    project.says("cc -v", 0, "affirmc 0.");
    project.says("cc -print-file-name=libc.a", 0, "arm-linux-gnueabihf/lib/");
    project.says("cc -dM -E - </dev/null", 0, "#define __ARM_PCS_VFP 1");
    project.says("cc --target ia32 -c -fcf-protection src/part.c", 0, "`-fcf-protection` has no effect");
    assert!(!project.shell("cc --target ia32 -dM -E - </dev/null", 0).contains("__SSE2__"));
    project.says("cc -Wl,--version", 0, "GNU ld");
    project.says("cc -c -x c /dev/null -o /dev/null -fno-such-flag", 2, "-fno-such-flag");
}

#[test]
#[ignore = "needs clang and the cross toolchain"]
fn a_failure_names_its_cause_and_keeps_the_old_output() {
    let project = Project::new();
    project.write("old.o", "old");
    project.write("bad.c", "int f(void) { return missing; }");
    project.write("asm.c", "void f(void) { __asm__(\"nop\"); }");
    for (script, words) in [
        ("cc -c bad.c -o old.o", "bad.c:1:22"),
        ("cc -c asm.c -o old.o", "<IR of asm.c>:"),
        ("cc -c -save-temps asm.c -o old.o", "asm.ll:"),
        ("cc src/main.c bad.c asm.c -o old.o", "inline assembly"),
        ("cc -c src/main.c src/part.c -o old.o", "several inputs"),
        ("cc old.o -o old.o", "is the input"),
        ("cc -c src/part.c -o", "`-o` needs a value"),
        ("cc -c -frwpi src/part.c -o old.o", "`-frwpi` is not supported"),
        ("cc -c -pg src/part.c -o old.o", "`-pg`"),
        ("cc -c -", "-x c -"),
        ("cc -O2", "no input files"),
        ("cc --target sparc -c bad.c", "the targets are ia32, arm"),
        ("PATH=/nowhere cc -c src/part.c -o old.o", "apt install clang"),
        ("AFFIRM_GCC=absent cc src/part.c -o old.o", "apt install gcc-arm-linux-gnueabihf libc6-dev-armhf-cross"),
    ] {
        project.says(script, 2, words);
        assert_eq!(project.read("old.o"), "old", "{script}");
    }
}

#[test]
fn the_newest_known_clang_is_chosen() {
    let project = Project::new();
    for (name, version) in [("clang-15", 15), ("clang-18", 18), ("clang-40", 40), ("clang", 17), ("newer", 20)] {
        project.write(&format!("out/{name}"), &format!("#!/bin/sh\necho {version}.0.1\n"));
    }
    assert_eq!(project.shell("chmod +x out/*; PATH=out cc -dumpversion", 0), "18.0.1\n");
    assert_eq!(project.shell("mv out/newer out/clang; PATH=out cc -dumpversion", 0), "20.0.1\n");
    assert_eq!(project.shell("PATH=out AFFIRM_CLANG=clang-15 cc -dumpversion", 0), "15.0.1\n");
}

#[test]
fn an_interrupt_leaves_no_temporary_files() {
    let project = Project::new();
    project.write("empty.ll", "");
    project.write("linker", "#!/bin/sh\nkill -TERM $PPID\n");
    project.shell("chmod +x linker; AFFIRM_GCC=./linker cc empty.ll", 128 + 15);
}
