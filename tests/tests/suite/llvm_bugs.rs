//! The wrong code that campaigns have found in llc is wrong without the oracle too: called by gcc's code under
//! qemu-user, where the built-in compiler's is right.

use std::fs;
use std::path::Path;

use affirm_backend::ir::Arch;
use affirm_backend::llvm;
use affirm_oracle::case::Case;
use affirm_oracle::compare::Oracle;
use affirm_oracle::judge::Judge;
use affirm_oracle::verdict::Verdict;
use affirm_tests::toolchain::{Toolchain, llc_release, output};

/// Each case in `tests/llvm-bugs`, with C's declaration of its function and what holds if the code is right.
/// A name ends in 22 if llc 19 is right.
const BUGS: [(&str, &str, &str); 15] = [
    ("arm-byval-size", "struct s { int a, b; }; short f(struct s, short)", "f((struct s){1, 2}, 7) == 7"),
    ("arm-neon-denormal", "int f(int)", "f(1) == 2"),
    ("ia32-musttail-byval", "struct s { int a[8]; } s; int f(struct s, struct s *)", "f(s, &s) == 7"),
    ("ia32-musttail-i1", "int first(int a, int b) { return a; } int f(int, int)", "f(-1, 0) == 0"),
    ("mips-wide-shift", "int f(long long)", "f(0) == 0"),
    ("mipsel-atomic-max", "int f(int)", "f(0xc2e802d6) == 726"),
    ("ppc32-add-carry", "int f(int)", "f(0) == 0x1f46f4"),
    ("ppc32-atomic-umax", "int f(int)", "f(252) == 252"),
    (
        "ppc32-byval-alloca",
        "struct s { long long a; } s = {77}, seen; void before() {} void take(struct s s) { seen = s; } void f(void *, int)",
        "(f(&s, 80), seen.a == 77)",
    ),
    ("ppc32-copysign-22", "int f(int)", "f(1) == -1"),
    ("ppc32-i1-on-stack", "typedef long long l; int f(l, l, l, l, int)", "f(0, 0, 0, 0, -1) == 1"),
    ("ppc32-i1-to-float", "float f(_Bool)", "f(1) == -1"),
    (
        "ppc32-large-frame-setjmp",
        "int word = 7; int f(int *); __attribute__((optimize(\"O2\"))) int g(int kept) { return f(&word) + kept; }",
        "g(1) == 8",
    ),
    ("ppc32-minimum", "double f(double)", "f(-1) == -1"),
    ("ppc32-shift-compare", "int f(int)", "f(-11) == 0"),
];

#[test]
#[ignore = "needs llc, the cross compilers and qemu-user"]
fn qemu_confirms_each_bug() {
    let directory = tempfile::tempdir().unwrap();
    let [main, object, executable] = ["main.c", "f.o", "main"].map(|name| directory.path().join(name));
    for (name, declaration, condition) in BUGS {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("llvm-bugs/{name}.ll"));
        let text = fs::read_to_string(&path).unwrap();
        let arch = llvm::read(&text, None).unwrap().arch;
        let (case, toolchain) = (Case::read(&text, arch).unwrap(), Toolchain::of(arch));
        fs::write(&main, format!("{declaration};\nint main(void) {{ return !({condition}); }}\n")).unwrap();
        let is_right = || {
            toolchain.link(&[main.clone(), object.clone()], &executable).unwrap();
            let verdict = Oracle::default().check(&case.module, &fs::read(&object).unwrap(), &case.invocations());
            (verdict == Verdict::Agreed, toolchain.run(&executable).is_ok())
        };
        fs::write(&object, Judge::default().compile(&case).unwrap()).unwrap();
        assert_eq!(is_right(), (true, true), "{name}, by the built-in compiler");
        let mut llc = llc_release(if name.ends_with("-22") { 22 } else { 19 }, "-O2");
        output(llc.arg("-o").args([&object, &path])).unwrap();
        assert_eq!(is_right(), (false, false), "{name}, by llc");
    }
}

#[test]
#[ignore = "needs llc-22"]
fn right_code_that_affirm_would_not_write_agrees() {
    let directory = tempfile::tempdir().unwrap();
    let [source, object] = ["f.ll", "f.o"].map(|name| directory.path().join(name));
    for name in ["fma-rounds-once", "wide-sums-keep-their-carry", "ppc-fp128-divided-by-one"] {
        let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("cases/{name}.ll"))).unwrap();
        let case = Case::read(&text, Arch::Ppc32).unwrap();
        fs::write(&source, llvm::print(&case.module)).unwrap();
        output(llc_release(22, "-O2").arg("-o").args([&object, &source])).unwrap();
        let verdict = Oracle::default().check(&case.module, &fs::read(&object).unwrap(), &case.invocations());
        assert_eq!(verdict, Verdict::Agreed, "{name}");
    }
}
