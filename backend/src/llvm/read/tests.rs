use super::*;
use crate::llvm::{print, print_without_target};

const SAMPLE: &str = include_str!("sample.ll");

fn printed(text: &str, arch: Arch) -> String {
    print_without_target(&read(text, Some(arch)).unwrap_or_else(|error| panic!("{}", error.render("text", text))))
}

#[track_caller]
fn assert_prints(text: &str, arch: Arch, expected: &[&str]) {
    let printed = printed(text, arch);
    expected.iter().for_each(|part| assert!(printed.contains(part), "no `{part}` in\n{printed}"));
}

/// Checks that the text is refused with `message`, at the place that `^` marks in it.
#[track_caller]
fn assert_refused(marked: &str, message: &str) {
    let text = marked.replacen('^', "", 1);
    let Err(Error::Input { message: found, position }) = read(&text, declared_arch(&text).or(Some(Arch::Ia32))) else {
        panic!("accepted: {text}");
    };
    assert!(found.contains(message), "`{found}` does not say `{message}`");
    assert!(!marked.contains('^') || position.offset() == marked.find('^'), "`{found}` is at {position:?} in {text}");
}

fn function(body: &str) -> String {
    format!("define void @f(i32 %x, ptr %p) {{\n{body}\nret void\n}}")
}

#[test]
fn reads_variables_and_aliases() {
    let expected = [
        r#"[16 x i8] c"\01\02\FD\FF\FF\FF\FF\FF\FF\FF\00\00\00\00\00\00", ptr @list }>, align 4"#,
        r#"@"odd\22name" = private unnamed_addr constant [4 x i8] c"a\5C{\00", section ".text.odd""#,
        r#"@shared = weak hidden global [1 x i8] c"\0D", comdat($shared)"#,
        r#"\FF\0F\00\00\00\00\00\00\00\00\00\00\80\FF?\00\00\00\00\A0\7F", align 16"#,
        "@missing = extern_weak global [0 x i8]",
        "@outer = weak alias i8, ptr getelementptr (i8, ptr @list, i32 1)",
        "sub (i32 ptrtoint (ptr blockaddress(@jump, %b2) to i32), i32 ptrtoint (ptr blockaddress(@jump, %b1) to i32))",
        "{ i32 300, ptr @start, ptr null }",
        "PIE Level",
    ];
    assert_prints(SAMPLE, Arch::Ia32, &expected);
}

#[test]
fn reads_functions() {
    let expected = [
        "sspreq \"frame-pointer\"=\"all\"",
        "define fastcc signext i8 @jump(ptr byval([20 x i8]) align 8 %v0, i32 %v1, i64 %v2)",
        "b0:\n  %v3 = xor i32 ptrtoint (ptr @list to i32), 5\n  %v4 = call ptr @llvm.threadlocal.address.p0(ptr @local)",
        "%v11 = getelementptr i8, ptr %v10, i32 10",
        "!{!\"branch_weights\", i32 1, i32 20, i32 4294967295}",
        "i8 0, i8 1 acq_rel acquire, align 1",
        "declare float @sinf(float)",
    ];
    assert_prints(SAMPLE, Arch::Ia32, &expected);
    assert!(!printed(SAMPLE, Arch::Ia32).contains("lifetime"));
}

#[test]
fn a_call_takes_its_callees_attributes() {
    let module = read(SAMPLE, None).unwrap();
    let (_, start) = module.defined_functions().next().unwrap();
    let is_final = |op| matches!(op, crate::ir::Op::Call(_, flags) if flags.no_return && flags.cold);
    assert!(start.values.values().any(|inst| is_final(inst.op)));
}

#[test]
fn printed_text_reads_back_to_itself() {
    let text = print(&read(SAMPLE, None).unwrap());
    assert_eq!(print(&read(&text, None).unwrap()), text);
}

#[test]
fn spacing_and_comments_change_nothing() {
    let (_, code) = SAMPLE.split_once('\n').unwrap();
    let spread = code.replace(", ", "\t, ; } \" comment\n ").replace(" = ", "\n=\n");
    for text in [format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")), code.replace('\n', " "), spread] {
        assert_eq!(printed(&text, Arch::Ia32), printed(SAMPLE, Arch::Ia32));
    }
}

#[test]
fn a_text_that_is_cut_inside_a_body_is_refused() {
    let mut in_body = false;
    for (length, _) in SAMPLE.char_indices() {
        let text = &SAMPLE[..length];
        in_body = in_body && !text.ends_with("\n}") || text.ends_with("\ndefine");
        let error = read(text, Some(Arch::Ia32)).err().map(|error| error.render("text", text));
        assert!(error.is_some() || !in_body, "{text}");
    }
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let text: String = (0..4000).map(|n| format!("define i32 @f{n}(i32) {{ add i32 %0, {n} ret i32 %2 }}\n")).collect();
    assert!(text.len() > PARALLEL_TEXT);
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| format!("{:?}", [&text, &text.replace("9 ret", "9 rat")].map(|t| read(t, Some(Arch::Arm)))))
    });
    assert!(one == three && one.contains("found `rat`"));
}

#[test]
fn reads_typed_pointers() {
    let text = "%s = type { i32, %s*, %s (%s*)* }
        @g = global %s zeroinitializer
        define i8* @f(%s* %p) {
          %q = getelementptr %s, %s* %p, i32 0, i32 2
          %r = bitcast %s (%s*)** %q to i8**
          store i8* bitcast (%s** getelementptr (%s, %s* @g, i32 1, i32 1) to i8*), i8** %r
          ret i8* null
        }";
    let expected = "%v1 = getelementptr i8, ptr %v0, i32 8\n  store ptr getelementptr (i8, ptr @g, i32 16), ptr %v1";
    assert_prints(text, Arch::Mips, &[expected]);
}

#[test]
fn a_link_time_summary_and_a_comdat_that_keeps_every_copy_leave_no_trace() {
    let text = "$g = comdat nodeduplicate @g = global i8 1, comdat ^0 = module: (path: \"\") ^1 = blockcount: 0";
    assert_eq!(printed(text, Arch::Arm), printed("@g = global i8 1", Arch::Arm));
}

#[test]
fn layout_and_byte_order_follow_the_machine() {
    let text = "@g = global { i16, i64 } { i16 258, i64 3 }";
    assert_prints(text, Arch::Ia32, &[r#"[12 x i8] c"\02\01\00\00\03\00"#]);
    assert_prints(text, Arch::Ppc32, &[r#"[16 x i8] c"\01\02\00"#, r#"\00\03", align 8"#]);
    assert_prints("@g = global <4 x i32> zeroinitializer", Arch::Arm, &["align 8"]);
    let pair = "@g = global ppc_fp128 0xM3FF00000000000003C30000000000000";
    assert_prints(pair, Arch::Ppc32, &[r#"c"?\F0\00\00\00\00\00\00<0\00"#]);
}

#[test]
fn the_triple_names_the_machine() {
    for arch in Arch::ALL {
        assert_eq!(declared_arch(&print(&Module::new(arch))), Some(arch));
    }
    assert_eq!(declared_arch("target triple = \"thumbv7a-unknown-linux-musleabihf\""), Some(Arch::Arm));
    assert_eq!(declared_arch("; target triple = \"i686-linux-gnu\""), None);
    assert!(read("", None).unwrap_err().to_string().contains("--target"));
    assert!(read(SAMPLE, Some(Arch::Arm)).unwrap_err().to_string().contains("is for ia32, but the target is arm"));
}

#[test]
fn other_machines_are_refused() {
    assert_refused("target triple = ^\"x86_64-pc-linux-gnu\"", "64-bit");
    assert_refused("target triple = ^\"armv7-unknown-linux-gnueabi\"", "soft-float");
    assert_refused("target triple = ^\"thumbv7em-none-eabihf\"", "M-profile");
    assert_refused("target triple = ^\"i686-pc-windows-msvc\"", "System V");
    assert_refused("target datalayout = ^\"E-p:32:32\"", "not that of ia32");
    assert_refused("attributes #0 = { ^\"target-features\"=\"+x87,-sse2\" }", "-msse2");
    assert_refused("attributes #0 = { ^\"use-soft-float\"=\"true\" }", "soft-float");
}

#[test]
fn other_kinds_of_file_are_named() {
    assert_refused("^#include <stdio.h>\nint main() {}", "clang -S -emit-llvm");
    assert!(decode(b"BC\xc0\xde").unwrap_err().to_string().contains("llvm-dis"));
    assert!(decode(b"; \xff").unwrap_err().to_string().contains("UTF-8"));
}

#[test]
fn unsupported_features_are_refused_by_name() {
    for (body, message) in [
        ("^invoke void @f() to label %a unwind label %b", "-fno-exceptions"),
        ("call void ^asm \"nop\", \"\"()", "inline assembly"),
        ("load ^half, ptr %p", "`half`"),
        ("load ^fp128, ptr %p", "`fp128`"),
        ("load ^<vscale x 4 x i32>, ptr %p", "scalable"),
        ("load i32, ptr ^addrspace(256) null", "address spaces"),
        ("call ^x86_stdcallcc void @f()", "calling convention `x86_stdcallcc`"),
        ("call void ^@llvm.x86.sse2.pause()", "`llvm.x86.sse2.pause`"),
        ("^va_arg ptr %p, i32", "`va_arg`"),
    ] {
        assert_refused(&function(body), message);
    }
    assert_refused(r#"attributes #0 = { ^"instrument-function-entry-inlined"="mcount" }"#, "`-pg`");
    assert_refused(r#"@g = global i8 0 ^"bss-section"="fast""#, "#pragma clang section");
    let guard = "!llvm.module.flags = !{^!0}\n!0 = !{i32 1, !\"stack-protector-guard\", !\"global\"}";
    assert_refused(guard, "`-mstack-protector-guard`");
    assert_refused("^module asm \"nop\"", "inline assembly");
    assert_refused("@f = ^ifunc void (), ptr @g", "`ifunc`");
}

#[test]
fn ill_formed_bodies_are_refused_where_they_go_wrong() {
    for (body, message) in [
        ("add i32 %x, ^%y", "`%y` is not defined"),
        ("br label ^%y", "`%y` is not defined"),
        ("add i64 ^%x, 1", "type `i32`, not `i64`"),
        ("add i64 ^%y, 1 %y = add i32 1, 1", "type `i32`, not `i64`"),
        ("^%x = add i32 1, 1", "defined twice"),
        ("^%y = add i32 %y, 1", "ir/dominance"),
        ("^fadd i32 %x, %x", "ir/types"),
        ("br label %b b: ^phi i32 [ 1, %b ]", "ir/phi"),
        ("br i1 true, label %b, label %b b: phi i32 [ 1, %0 ], [ ^2, %0 ]", "two different values"),
        ("add i32 1, 1 ^b:", "no terminator"),
        ("load i32, ^i32 %x", "a pointer"),
        ("load i32, ptr %p, align ^3", "power of two"),
        ("^%y = store i32 %x, ptr %p", "no result"),
        ("getelementptr { i8 }, ptr %p, i32 0, ^i32 1", "no member"),
        ("fneg float ^0.1", "0x3FB99999A0000000"),
        ("call void ^@g()", "not declared"),
    ] {
        assert_refused(&function(body), message);
    }
}

#[test]
fn ill_formed_symbols_are_refused_where_they_go_wrong() {
    assert_refused("@g = global i8 0 ^@g = global i8 0", "defined twice");
    assert_refused("@g = global [2 x i8] ^[i8 0]", "2 members");
    assert_refused("@g = global [2 x i8] ^c\"abc\"", "3 bytes");
    assert_refused("@g = global { i8 } { ^i16 0 }", "member's type");
    assert_refused("@g = global i8 0 ^1", "end of the declaration");
    assert_refused("@g = global i32 ^mul (i32 ptrtoint (ptr @g to i32), i32 2)", "linker");
    assert_refused("%t = type { %t } @g = global ^%t zeroinitializer", "no size");
    assert_refused("^@a = alias i8, ptr @b @b = alias i8, ptr @a", "alias");
}

#[test]
fn limits_are_reported() {
    assert_refused("@g = global ^i8193 0", "8192 bits");
    assert_refused("@g = global ^<4097 x i8> zeroinitializer", "4096 lanes");
    assert_refused("@g = global ^[4000000000 x i16] zeroinitializer", "4 GiB");
    assert_refused(&function("load ^[4000000000 x {}], ptr %p"), "4096 members");
}

#[test]
fn deep_nesting_costs_no_stack() {
    let nest = |open: &str, core: &str, close: &str| [&open.repeat(100_000), core, &close.repeat(100_000)].concat();
    assert_refused(&format!("@g = external global {}", nest("[1 x ", "i8", "]")), "200 levels");
    assert_refused(&function(&format!("add i32 1, {}", nest("add (i32 1, i32 ", "1", ")"))), "200 levels");
    assert_refused(&"@g = global [".repeat(100_000), "never closed");
    for (step, last) in [(1, 10_000), (-1, -1)] {
        let chain: String = (0..10_000).map(|n| format!("%t{n} = type {{ %t{} }}\n", n + step)).collect();
        assert_refused(&format!("{chain}%t{last} = type {{}}"), "200 levels");
    }
    assert_prints(&format!("!0 = {} @g = global i8 0", nest("!{", "", "}")), Arch::Arm, &["@g"]);
}

#[test]
fn large_things_cost_only_what_is_written() {
    let text = "@g = global { [4000000000 x i8], i8 } { [4000000000 x i8] zeroinitializer, i8 1 }";
    assert_prints(text, Arch::Arm, &["[4000000000 x i8] zeroinitializer, [1 x i8] c\"\\01\""]);
    assert_prints(&function("%4000000000 = add i32 %x, 1"), Arch::Arm, &["%v2 = add"]);
    let text = format!("define i32 @f({}i32) {{ ret i32 %30000 }}", "i32, ".repeat(30_000));
    assert_prints(&text, Arch::Mips, &["ret i32 %v30000"]);
}
