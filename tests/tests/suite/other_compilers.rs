//! The oracle's reading of each ABI and of its relocations agrees with LLVM's and with GCC's.

use std::fs;
use std::path::Path;
use std::process::Command;

use affirm_backend::ir::{Arch, Function, Module, Type};
use affirm_oracle::compare::Oracle;
use affirm_oracle::invocation::{Argument, Invocation};
use affirm_oracle::scatter::permute;
use affirm_oracle::verdict::Verdict;
use affirm_tests::toolchain::{Toolchain, llc, output};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/oracle/boundary.c");
const INPUTS: usize = 16;

fn argument(function: &Function, ty: Type, state: &mut u64) -> Argument {
    *state = permute(*state + 1);
    let number = f32::from(*state as i16) / 8.0;
    match ty {
        Type::Aggregate(id) => Argument::Members(
            function.aggregates[id].fields.iter().map(|field| argument(function, field.ty, state)).collect(),
        ),
        Type::Ptr => Argument::Arena(*state as u32 % 16 * 128),
        Type::F32 => Argument::Bits(number.to_bits().into()),
        Type::F64 => Argument::Bits(f64::from(number).to_bits().into()),
        _ => Argument::Bits((*state).into()),
    }
}

/// The source as IR, which is left in `path`.
fn module(arch: Arch, flags: &[&str], path: &Path) -> Module {
    let mut clang = Toolchain::of(arch).clang();
    output(clang.args(flags).args(["-ffp-contract=off", "-fno-discard-value-names", SOURCE, "-o"]).arg(path)).unwrap();
    affirm_backend::llvm::read(&fs::read_to_string(path).unwrap(), None).unwrap()
}

/// On each machine, has `compiler` make an object, given the path of the IR, and requires every run to agree.
fn all_agree(clang_flags: &[&str], compiler: impl Fn(Arch, &Path) -> Command) {
    let directory = tempfile::tempdir().unwrap();
    let (ir, object) = (directory.path().join("boundary.ll"), directory.path().join("boundary.o"));
    let (mut oracle, mut state, mut problems) = (Oracle::default(), 0, String::new());
    for arch in Arch::ALL {
        let module = module(arch, clang_flags, &ir);
        output(compiler(arch, &ir).arg("-o").arg(&object)).unwrap();
        for (symbol, function) in
            module.defined_functions().filter(|&(symbol, _)| !module.symbols[symbol].linkage.is_local())
        {
            let mut arguments =
                || function.signature.params.iter().map(|param| argument(function, param.ty, &mut state)).collect();
            let invocations = [(); INPUTS].map(|()| Invocation { function: symbol, arguments: arguments() });
            let verdicts = oracle.check_each(&module, &fs::read(&object).unwrap(), &invocations);
            if let Some(verdict) = verdicts.iter().find(|&verdict| *verdict != Verdict::Agreed) {
                problems += &format!("{arch}, {}: {verdict}\n", module.symbols[symbol].name);
            }
        }
    }
    assert!(problems.is_empty(), "{problems}");
}

fn llc_on(level: &str, ir: &Path) -> Command {
    let mut llc = llc(level);
    llc.arg(ir);
    llc
}

fn gcc(arch: Arch, flags: &[&str]) -> Command {
    let machine: &[&str] = match arch {
        Arch::Ia32 => &["-msse2", "-mfpmath=sse"],
        Arch::Arm => &["-marm"],
        _ => &[],
    };
    let mut gcc = Toolchain::of(arch).tool("gcc");
    gcc.args(machine).args(flags).args(["-O2", "-ffp-contract=off", "-c", SOURCE]);
    gcc
}

#[test]
#[ignore = "needs clang and llc"]
fn objects_from_llc_agree() {
    for level in ["-O0", "-O2"] {
        all_agree(&[level], |_, ir| llc_on(level, ir));
    }
}

#[test]
#[ignore = "needs clang and llc"]
fn position_independent_objects_from_llc_agree() {
    all_agree(&["-O2", "-fpie", "-fstack-protector-all"], |_, ir| {
        let mut llc = llc_on("-O2", ir);
        llc.arg("-relocation-model=pic");
        llc
    });
}

#[test]
#[ignore = "needs clang and the cross compilers"]
fn objects_from_gcc_agree() {
    for relocation in ["-fno-pic", "-fpie"] {
        all_agree(&["-O1"], |arch, _| gcc(arch, &[relocation]));
    }
}
