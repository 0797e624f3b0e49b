//! What the interpreter knows, what it leaves open, and when it gives up.

use affirm_backend::ir::{Arch, Module};
use affirm_oracle::compare::check_rewrite;
use affirm_oracle::interpret::{Interpreter, interpret};
use affirm_oracle::invocation::{Invocation, Limits};
use affirm_oracle::observation::Observation;
use affirm_oracle::verdict::{FailureKind, Inconclusive, Reason, Verdict};

const PRELUDE: &str = r#"
@g = internal global [4 x i32] [i32 1, i32 2, i32 3, i32 4], align 8
@k = internal constant i32 7
declare i32 @printf(ptr, ...)
declare ptr @malloc(i32)
declare void @free(ptr)
declare i32 @outside(i32)
"#;

/// A module whose `@f` runs these statements and returns `%r`, of type `ty`.
fn module(arch: Arch, ty: &str, statements: &str, more: &str) -> (Module, Invocation) {
    let text =
        format!("{PRELUDE}\ndefine {ty} @f() {{\nentry:\n{}\nret {ty} %r\n}}\n{more}", statements.replace("; ", "\n"));
    let module = affirm_backend::llvm::read(&text, Some(arch)).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let function = module.find("f").unwrap();
    (module, Invocation { function, arguments: Vec::new() })
}

fn run(arch: Arch, ty: &str, statements: &str, more: &str) -> Result<Observation, Inconclusive> {
    let (module, invocation) = module(arch, ty, statements, more);
    interpret(&module, &invocation, Limits::default())
}

/// Each row is statements, and how their result is shown, up to its bits in brackets.
fn results_are(arch: Arch, declarations: &str, rows: &[(&str, &str)]) {
    for (statements, expected) in rows {
        let ty = expected.split(' ').next().unwrap();
        let ending = run(arch, ty, statements, declarations)
            .unwrap_or_else(|why| panic!("{statements}: {why}"))
            .ending
            .to_string();
        assert_eq!(ending.split(" (").next().unwrap(), format!("returns {expected}"), "{statements}");
    }
}

#[test]
fn a_broken_promise_makes_poison_and_a_kept_one_does_not() {
    results_are(
        Arch::Arm,
        "",
        &[
            ("%r = add nsw i8 127, 1", "i8 poison"),
            ("%r = add nuw i8 127, 1", "i8 -128"),
            ("%r = mul nsw i64 4294967296, -2147483648", "i64 -9223372036854775808"),
            ("%r = mul nsw i64 4294967296, 2147483648", "i64 poison"),
            ("%r = shl i33 1, 33", "i33 poison"),
            ("%r = shl nsw i8 -64, 1", "i8 -128"),
            ("%r = ashr exact i8 -3, 1", "i8 poison"),
            ("%r = or disjoint i8 3, 1", "i8 poison"),
            ("%r = trunc nsw i32 128 to i8", "i8 poison"),
            ("%r = fptoui double -0.5 to i8", "i8 0"),
            ("%r = fptoui double 256.0 to i8", "i8 poison"),
            ("%r = and i8 poison, 0", "i8 poison"),
            ("%r = select i1 true, i8 1, i8 poison", "i8 1"),
            ("%p = alloca i16; store i16 0, ptr %p; store i8 poison, ptr %p; %r = load i16, ptr %p", "i16 poison"),
        ],
    );
}

#[test]
fn unknown_bits_spread_only_as_far_as_they_can_matter() {
    results_are(
        Arch::Arm,
        "",
        &[
            ("%p = alloca i16; %a = load i16, ptr %p; %b = and i16 %a, -241; %r = or i16 %b, 80", "i16 0x??5?"),
            ("%a = freeze i16 poison; %b = and i16 %a, 7; %r = add i16 %b, 4096", "i16 0x100?"),
            ("%a = zext i8 undef to i16; %r = icmp ult i16 %a, 256", "i1 true"),
            ("%a = zext i8 undef to i16; %r = icmp ult i16 %a, 255", "i1 0x?"),
            ("%r = select i1 undef, i8 16, i8 17", "i8 0x1?"),
            (
                "%p = alloca i72; store i8 -1, ptr %p; %a = load i72, ptr %p; %b = shl i72 %a, 64; %r = ashr i72 %b, 64",
                "i72 -1",
            ),
        ],
    );
}

#[test]
fn what_machines_choose_about_floats_is_left_open() {
    let declarations =
        "declare float @llvm.fmuladd.f32(float, float, float)\ndeclare float @llvm.minnum.f32(float, float)";
    results_are(
        Arch::Arm,
        declarations,
        &[
            ("%a = fdiv float 0.0, 0.0; %r = bitcast float %a to i32", "i32 0x?f??????"),
            (
                "%p = alloca double; %a = fdiv double 0.0, 0.0; store double %a, ptr %p; %b = load double, ptr %p; %r = fcmp uno double %b, 0.0",
                "i1 true",
            ),
            ("%r = call float @llvm.fmuladd.f32(float 2.0, float 3.0, float 1.0)", "float 7.0"),
            ("%r = call float @llvm.fmuladd.f32(float 4097.0, float 4097.0, float -16785408.0)", "float 0x????????"),
            ("%r = call float @llvm.minnum.f32(float 0.0, float -0.0)", "float 0x?0000000"),
            ("%r = uitofp i64 9007199791611905 to float", "float 9007200000000000.0"),
        ],
    );
}

#[test]
fn an_address_is_known_only_within_its_alignment_and_relative_to_its_object() {
    results_are(
        Arch::Arm,
        "",
        &[
            ("%r = getelementptr i32, ptr @g, i32 3", "ptr @g+12"),
            ("%p = getelementptr i8, ptr @g, i32 5; %a = ptrtoint ptr %p to i32; %r = and i32 %a, 7", "i32 5"),
            ("%a = ptrtoint ptr @g to i32; %r = and i32 %a, 15", "i32 0x0000000?"),
            (
                "%a = ptrtoint ptr @g to i32; %b = add i32 %a, 13; %c = and i32 %b, -8; %p = inttoptr i32 %c to ptr; %r = load i32, ptr %p",
                "i32 3",
            ),
            ("%a = ptrtoint ptr @g to i32; %b = add i32 %a, 9; %n = xor i32 %a, -1; %r = add i32 %n, %b", "i32 8"),
            ("%p = alloca ptr; store ptr @k, ptr %p; %q = load ptr, ptr %p; %r = load i32, ptr %q", "i32 7"),
            ("%p = alloca i32; %r = icmp eq ptr %p, @g", "i1 false"),
            ("%p = alloca i32; %r = icmp ult ptr %p, @g", "i1 0x?"),
            ("%p = alloca i32; %end = getelementptr i32, ptr %p, i32 1; %r = icmp eq ptr %end, @g", "i1 0x?"),
        ],
    );
}

#[test]
fn two_labels_may_have_one_address() {
    let labels = "indirectbr ptr blockaddress(@f, %one), [label %one, label %two]; one:; br label %two; two:";
    let words = "%a = ptrtoint ptr blockaddress(@f, %one) to i32; %b = ptrtoint ptr blockaddress(@f, %two) to i32";
    let as_words = format!("{labels}; {words}; %r = icmp ne i32 %a, %b");
    let as_pointers = format!("{labels}; %r = icmp ne ptr blockaddress(@f, %one), blockaddress(@f, %two)");
    results_are(Arch::Arm, "", &[(&as_words, "i1 0x?"), (&as_pointers, "i1 0x?")]);
}

#[test]
fn memory_and_bit_casts_follow_the_byte_order() {
    let bytes = "%r = bitcast <2 x i8> <i8 1, i8 2> to i16";
    let bits = "%r = bitcast <4 x i1> <i1 1, i1 0, i1 0, i1 0> to i4";
    let wide = "%p = alloca i136; store i136 1, ptr %p; %r = load i8, ptr %p";
    results_are(Arch::Mipsel, "", &[(bytes, "i16 513"), (bits, "i4 1"), (wide, "i8 1")]);
    results_are(Arch::Mips, "", &[(bytes, "i16 258"), (bits, "i4 -8"), (wide, "i8 0")]);
}

#[test]
fn a_run_that_proves_nothing_says_why() {
    let branch = |condition: &str| format!("br i1 {condition}, label %on, label %on; on:; %r = add i32 0, 0");
    let rows = [
        ("%r = sdiv i32 -2147483648, -1", Reason::UndefinedBehaviour),
        ("%r = urem i32 1, poison", Reason::Indeterminate),
        ("%p = getelementptr i32, ptr @g, i32 4; %r = load i32, ptr %p", Reason::UndefinedBehaviour),
        ("%p = getelementptr i8, ptr @g, i32 2; %r = load i32, ptr %p, align 4", Reason::UndefinedBehaviour),
        ("store i32 0, ptr @k; %r = add i32 0, 0", Reason::UndefinedBehaviour),
        ("%r = load i32, ptr null", Reason::UndefinedBehaviour),
        (
            "%p = call ptr @malloc(i32 4); call void @free(ptr %p); %q = call ptr @malloc(i32 4); %r = load i32, ptr %p",
            Reason::UndefinedBehaviour,
        ),
        ("%r = call i32 @f(i32 1)", Reason::UndefinedBehaviour),
        (&branch("poison"), Reason::UndefinedBehaviour),
        (&branch("undef"), Reason::Indeterminate),
        ("br label %again; again:; br i1 true, label %again, label %out; out:; %r = add i32 0, 0", Reason::OutOfFuel),
        ("%r = call i32 @f()", Reason::OutOfMemory),
    ];
    for (statements, reason) in rows {
        assert_eq!(run(Arch::Ia32, "i32", statements, "").err().map(|why| why.reason), Some(reason), "{statements}");
    }
}

#[test]
fn deep_recursion_needs_no_stack_of_the_host() {
    let count = "define i32 @count(i32 %n) {
        %done = icmp eq i32 %n, 0
        br i1 %done, label %out, label %on
        on: %less = sub i32 %n, 1
        %below = call i32 @count(i32 %less)
        %sum = add i32 %below, 1
        ret i32 %sum
        out: ret i32 0 }";
    results_are(Arch::Arm, count, &[("%r = call i32 @count(i32 100000)", "i32 100000")]);
}

#[test]
fn each_invocation_starts_from_the_initial_state() {
    let (module, invocation) = module(Arch::Arm, "i32", "%r = atomicrmw add ptr @g, i32 5 seq_cst", "");
    let mut interpreter = Interpreter::new(&module, Limits::default());
    for _ in 0..2 {
        assert_eq!(interpreter.run(&invocation).unwrap().to_string(), "returns i32 1 (0x00000001)\n");
    }
}

#[test]
fn printf_formats_as_the_c_library_does() {
    let format = "%5d|%-5u|%05d|%#x|%llX|%hhd|%.3d|%+.2f|%e|%g|%g|%8.3g|%c|%.2s|%*d|%%";
    let arguments = "i32 -42, i32 42, i32 -42, i32 255, i64 -1, i32 255, i32 7, double 2.5, double 1234.5, double 1.0e-5, \
        double 100000.0, double 0.5, i32 65, ptr @format, i32 3, i32 0";
    let text = format!("@format = private constant [{} x i8] c\"{format}\\00\"", format.len() + 1);
    let output = run(Arch::Arm, "i32", &format!("%r = call i32 (ptr, ...) @printf(ptr @format, {arguments})"), &text)
        .unwrap()
        .output;
    let expected = "  -42|42   |-0042|0xff|FFFFFFFFFFFFFFFF|-1|007|+2.50|1.234500e+03|1e-05|100000|     0.5|A|%5|  0|%";
    assert_eq!(String::from_utf8(output).unwrap(), expected);
}

#[test]
fn a_rewrite_must_keep_what_is_known_and_may_settle_what_is_not() {
    let verdict = |before: &str, after: &str| {
        let ((before, invocation), (after, _)) =
            (module(Arch::Arm, "i32", before, ""), module(Arch::Arm, "i32", after, ""));
        check_rewrite(&before, &after, &[invocation], Limits::default())
    };
    let (open, settled) = ("%r = call i32 @outside(i32 undef)", "%r = call i32 @outside(i32 1)");
    assert_eq!(verdict(open, settled), Verdict::Agreed);
    assert!(matches!(verdict(settled, open), Verdict::Inconclusive(why) if why.reason == Reason::Indeterminate));
    assert!(
        matches!(verdict("%r = add i32 1, 2", "%r = sub i32 1, 2"), Verdict::Failed(failure) if failure.kind == FailureKind::Result)
    );
    assert!(
        matches!(verdict("%r = add i32 1, 2", "%r = udiv i32 1, 0"), Verdict::Failed(failure) if failure.kind == FailureKind::Crash)
    );
}
