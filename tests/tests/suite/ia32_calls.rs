//! The corners of the ia32 convention that the oracle does not model, against llc's code on the other side of the call.

use std::fs;
use std::path::{Path, PathBuf};

use affirm_backend::ir::Arch;
use affirm_backend::{Compiler, Error, Options, llvm};
use affirm_tests::toolchain::{Toolchain, llc, output};
use anyhow::Result;

const CALLEES: &str = "
define i64 @split(i32 inreg %a, i32 inreg %b, i64 inreg %c, i32 inreg %d) {
  %low = sub i32 %a, %b
  %sum = add i32 %low, %d
  %wide = zext i32 %sum to i64
  %r = add i64 %wide, %c
  ret i64 %r
}
define inreg double @in_xmm(double inreg %a, i32 %skipped, double inreg %b) {
  %r = fsub double %a, %b
  ret double %r
}
define { float, i32, double } @two_floats(float %a, double %b) {
  %x = insertvalue { float, i32, double } { float 0.0, i32 5, double 0.0 }, float %a, 0
  %r = insertvalue { float, i32, double } %x, double %b, 2
  ret { float, i32, double } %r
}
define { i32, i64, i32 } @in_memory(i64 %a) {
  %r = insertvalue { i32, i64, i32 } { i32 1, i64 0, i32 3 }, i64 %a, 1
  ret { i32, i64, i32 } %r
}
define x86_fp80 @extended(i32 %skipped, x86_fp80 %a) {
  ret x86_fp80 %a
}
define i32 @after_aligned(i32 %skipped, ptr byval([5 x i8]) align 16 %bytes, i32 %a) {
  ret i32 %a
}
";

const CALLER: &str = r#"
@format = constant [37 x i8] c"%llx %g %g %d %g %d %llx %d %Lg %d \0A\00"
declare i32 @printf(ptr, ...)
declare i64 @split(i32 inreg, i32 inreg, i64 inreg, i32 inreg)
declare inreg double @in_xmm(double inreg, i32, double inreg)
declare { float, i32, double } @two_floats(float, double)
declare { i32, i64, i32 } @in_memory(i64)
declare x86_fp80 @extended(i32, x86_fp80)
declare i32 @after_aligned(i32, ptr byval([5 x i8]) align 16, i32)
define i32 @main() {
  %bytes = alloca [5 x i8], align 16
  %split = call i64 @split(i32 inreg 9, i32 inreg 2, i64 inreg 12884901904, i32 inreg 256)
  %xmm = call inreg double @in_xmm(double inreg 4.0, i32 0, double inreg 1.5)
  %floats = call { float, i32, double } @two_floats(float 0.25, double 8.0)
  %single = extractvalue { float, i32, double } %floats, 0
  %f0 = fpext float %single to double
  %f1 = extractvalue { float, i32, double } %floats, 1
  %f2 = extractvalue { float, i32, double } %floats, 2
  %memory = call { i32, i64, i32 } @in_memory(i64 4294967298)
  %m0 = extractvalue { i32, i64, i32 } %memory, 0
  %m1 = extractvalue { i32, i64, i32 } %memory, 1
  %m2 = extractvalue { i32, i64, i32 } %memory, 2
  %long = call x86_fp80 @extended(i32 0, x86_fp80 0xK3FFFC000000000000000)
  %after = call i32 @after_aligned(i32 0, ptr byval([5 x i8]) align 16 %bytes, i32 77)
  call i32 (ptr, ...) @printf(ptr @format, i64 %split, double %xmm, double %f0, i32 %f1, double %f2,
                              i32 %m0, i64 %m1, i32 %m2, x86_fp80 %long, i32 %after)
  ret i32 0
}
"#;

fn by_affirm(text: &str) -> Result<Vec<u8>, Error> {
    let module = llvm::read(text, Some(Arch::Ia32))?;
    Ok(Compiler::new(Arch::Ia32, &Options::default())?.object(&module)?.bytes)
}

fn by_llc(text: &str, directory: &Path) -> Result<PathBuf> {
    let (source, object) = (directory.join("theirs.ll"), directory.join("theirs.o"));
    fs::write(&source, text)?;
    output(llc("-O2").args(["-mtriple=i686-linux-gnu", "-mattr=+sse2"]).arg(&source).arg("-o").arg(&object))?;
    Ok(object)
}

#[test]
#[ignore = "needs llc, the ia32 cross gcc and qemu-user"]
fn calls_to_and_from_the_code_of_llc_keep_their_values() -> Result<()> {
    let (toolchain, directory) = (Toolchain::of(Arch::Ia32), tempfile::tempdir()?);
    let (object, executable) = (directory.path().join("ours.o"), directory.path().join("program"));
    for (ours, theirs) in [(CALLER, CALLEES), (CALLEES, CALLER)] {
        fs::write(&object, by_affirm(ours)?)?;
        toolchain.link(&[object.clone(), by_llc(theirs, directory.path())?], &executable)?;
        assert_eq!(toolchain.run(&executable)?.trim_end(), "300000117 2.5 0.25 5 8 1 100000002 3 1.5 77");
    }
    Ok(())
}

#[test]
fn a_vector_of_odd_lanes_is_refused_in_the_c_convention_and_passed_in_fastcc() {
    let function = |convention| format!("define {convention} <4 x i3> @same(<4 x i3> %a) {{ ret <4 x i3> %a }}");
    let refusal = by_affirm(&function("ccc")).unwrap_err();
    assert_eq!(refusal.to_string(), "passing `<4 x i3>` in vector registers is not supported");
    assert!(by_affirm(&function("fastcc")).is_ok());
}
