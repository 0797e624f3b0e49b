//! What `affirmc` says and does when a file is not the IR that it wants.

use std::fs;
use std::process::Command;

use affirm_tests::toolchain::affirmc;
use tempfile::TempDir;

const MODULE: &str = "target triple = \"arm-linux-gnueabihf\"\n@text = constant [4 x i8] c\"a; b\"\n\n\
                      define i32 @twice(i32 %x) {\nentry:\n  %sum = add i32 %x, %x\n  ret i32 %sum\n}\n";
const OLD: &[u8] = b"an earlier output";

/// Compiles over an existing output, with 300 MB of address space and 2 MB of stack.
fn compile(input: &[u8]) -> (Option<i32>, String, Vec<u8>) {
    let work = TempDir::new().unwrap();
    fs::write(work.path().join("a.ll"), input).unwrap();
    fs::write(work.path().join("a.o"), OLD).unwrap();
    let mut command = Command::new("prlimit");
    command.args(["--as=300000000", "--stack=2000000"]).arg(affirmc().unwrap()).args(["-j1", "a.ll"]);
    let done = command.current_dir(&work).output().unwrap();
    assert_eq!(fs::read_dir(&work).unwrap().count(), 2, "a temporary file is left");
    (done.status.code(), String::from_utf8(done.stderr).unwrap(), fs::read(work.path().join("a.o")).unwrap())
}

#[track_caller]
fn assert_refused(input: impl AsRef<[u8]>, phrases: &[&str]) {
    let (status, message, output) = compile(input.as_ref());
    assert!(status == Some(2) && output == OLD && message.len() < 1000, "{status:?}: {message}");
    phrases.iter().for_each(|phrase| assert!(message.contains(phrase), "no `{phrase}` in\n{message}"));
}

#[track_caller]
fn object(input: &str) -> Vec<u8> {
    let (status, message, output) = compile(input.as_bytes());
    assert!(status == Some(0) && message.is_empty() && output.starts_with(b"\x7fELF"), "{status:?}: {message}");
    output
}

#[test]
fn a_damaged_module_is_refused_with_its_source_line() {
    assert_refused(&MODULE[..MODULE.len() - 9], &["cut short", "a.ll:4:27", "define i32 @twice"]);
    assert_refused(MODULE.replace("add", "sdd"), &["`sdd`", "a.ll:6:10", "%sum = sdd i32"]);
    assert_refused(MODULE.replace("ret i32", "ret i64"), &["`i32`, not `i64`", "a.ll:7:11", "ret i64 %sum"]);
    assert_refused(MODULE.replace("%x, %x", "%x, %sum"), &["ir/dominance", "a.ll:6:3", "add i32 %x, %sum"]);
    assert_refused(MODULE.replace("a; b", "a; b\\00"), &["5 bytes", "a.ll:2:27"]);
}

#[test]
fn a_module_that_is_cut_between_two_lines_is_refused() {
    let body = MODULE.replace("%x) {", "%x) #0 {").replace("%x, %x", "%x, %x, !note !1");
    let tail = "attributes #0 = { nounwind }\n!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"a\", i32 2}\n!1 = !{}\n";
    let text = |kept| {
        format!("source_filename = \"a.c\"\n{body}{}", tail.split_inclusive('\n').take(kept).collect::<String>())
    };
    (0..4).for_each(|kept| assert_refused(text(kept), &["not defined", "cut short"]));
    object(&text(4));
    assert!(object(&body) == object(MODULE));
}

#[test]
fn another_kind_of_file_is_named_with_the_command_that_mends_it() {
    assert_refused(b"BC\xc0\xde\x35\x14", &["bitcode", "llvm-dis", "a.ll"]);
    assert_refused("/* C */\nint main(void) { return 0; }\n", &["C source", "clang -S -emit-llvm", "a.ll:1:1"]);
    assert_refused(object(MODULE), &["ELF", "-S -emit-llvm"]);
    assert_refused(b"\xff\xfet\0a\0", &["UTF-16", "iconv"]);
    assert_refused("", &["target triple", "--target"]);
}

#[test]
fn another_machine_is_named_with_the_command_that_mends_it() {
    for (triple, cause) in [("x86_64-pc-linux-gnu", "64-bit"), ("arm-linux-gnueabi", "soft-float")] {
        assert_refused(MODULE.replace("arm-linux-gnueabihf", triple), &[triple, cause, "clang --target=", "a.ll:1:17"]);
    }
}

#[test]
fn huge_arrays_and_deep_brackets_cost_neither_memory_nor_stack() {
    assert!(object(&format!("{MODULE}@huge = global [4000000000 x i8] zeroinitializer")).len() < 2000);
    for (open, close) in [("[1 x ", "]"), ("{", "}"), ("<{", "}>")] {
        let ty = [&open.repeat(100_000), "i8", &close.repeat(100_000)].concat();
        assert_refused(format!("{MODULE}@deep = global {ty} zeroinitializer"), &["limit of 200", "a.ll:9:"]);
    }
    assert_refused(format!("{MODULE}@open = global {}", "[".repeat(100_000)), &["never closed"]);
}

#[test]
fn huge_zeros_that_the_object_would_have_to_hold_are_refused() {
    let constant = format!("{MODULE}@huge = constant [4000000000 x i8] zeroinitializer");
    assert_refused(constant, &["limit", "a.ll:9:1"]);
}

#[test]
fn line_ends_spacing_and_comments_change_no_byte() {
    let clean = object(MODULE);
    for text in [
        MODULE.replace('\n', "\r\n"),
        MODULE.replace('\n', " "),
        format!("; {{\r{}", MODULE.replace('\n', " ; }\r")),
        MODULE.replace('\n', " ; } \"note\n\n\t"),
        MODULE.replace(" = ", "=").replace(", ", " ,\t"),
        format!("\u{feff}\n{}", MODULE.trim_end()),
    ] {
        assert!(object(&text) == clean, "{text}");
    }
    assert!(object(&MODULE.replace("add", "mul")) != clean);
}
