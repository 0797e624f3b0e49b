//! Code and frames beyond what one instruction reaches run right, and really take the paths that exist for them.

use std::fmt::Write;

use affirm_backend::ir::Arch;
use affirm_backend::{Compiler, Options, Statistics, llvm, target};
use affirm_oracle::compare::Oracle;
use affirm_oracle::invocation::{Argument, Invocation};
use affirm_oracle::verdict::Verdict;

/// Compiles `text`, requires that its function `f` agrees with the interpreter under Unicorn, and says what it took.
fn run(arch: Arch, options: &Options, text: &str) -> Statistics {
    let module = llvm::read(text, Some(arch)).unwrap();
    let output = Compiler::new(arch, options).unwrap().object(&module).unwrap();
    let function = module.find("f").unwrap();
    let invocations = [0, 1, 3].map(|input| Invocation { function, arguments: vec![Argument::Bits(input)] });
    for verdict in Oracle::default().check_each(&module, &output.bytes, &invocations) {
        assert!(matches!(verdict, Verdict::Agreed), "{arch}: {verdict}");
    }
    output.statistics
}

/// Excludes registers until the compiler would refuse one more exclusion.
pub fn fewest_registers(arch: Arch) -> Options {
    let isa = target::for_arch(arch).isa();
    let mut options = Options { frame_pointer: true, ..Options::default() };
    for class in [isa.classes.word, isa.classes.double, isa.classes.single] {
        for &reg in isa.bank.class(class).members.iter().rev() {
            options.reg_exclude.push(isa.bank.name(reg).into());
            if Compiler::new(arch, &options).is_err() {
                options.reg_exclude.pop();
            }
        }
    }
    options
}

/// A loop of `length` stores, with a branch over it and one back to its start.
fn long_loop(length: u32) -> String {
    let mut text = String::from(
        "@cells = global [16 x i32] zeroinitializer
        define i32 @f(i32 %n) {
        entry:
          %skip = icmp eq i32 %n, 0
          br i1 %skip, label %exit, label %body
        body:
          %i = phi i32 [ %n, %entry ], [ %next, %body ]\n",
    );
    for index in 0..length {
        writeln!(text, "store volatile i32 %i, ptr getelementptr (i32, ptr @cells, i32 {})", index % 16).unwrap();
    }
    text + "%next = add i32 %i, -1
          %done = icmp eq i32 %next, 0
          br i1 %done, label %exit, label %body
        exit:
          store volatile i32 %n, ptr @cells
          ret i32 %n
        }"
}

/// Stores all over a 1 MiB local while more words are live than registers hold, and as many floats.
fn huge_frame(floats: u32) -> String {
    let mut text = String::from("define i32 @f(i32 %n) {\n%big = alloca [1048576 x i8], align 8\n%w = add i32 %n, 0\n");
    let mut line = |line: String| writeln!(text, "{line}").unwrap();
    for index in 0..floats {
        line(format!("%int{index} = add i32 %n, {index}\n%float{index} = sitofp i32 %int{index} to double"));
    }
    for index in 0..12 {
        line(format!("%word{index} = mul i32 %n, {}", 12_345 + 2 * index));
        line(format!("%at{index} = getelementptr i8, ptr %big, i32 {}", 70_000 + 80_000 * index));
    }
    for round in 0..24 {
        line(format!("store volatile i32 %word{}, ptr %at{}", round % 12, round % 12));
    }
    let mut sum = "%w".to_owned();
    for index in 0..12 {
        line(format!("%back{index} = load volatile i32, ptr %at{index}\n%sum{index} = xor i32 {sum}, %back{index}"));
        sum = format!("%sum{index}");
    }
    for index in 0..floats {
        line(format!("store volatile double %float{index}, ptr %at0\n%bits{index} = load volatile i32, ptr %at0"));
        line(format!("%total{index} = add i32 {sum}, %bits{index}"));
        sum = format!("%total{index}");
    }
    text + &format!("ret i32 {sum}\n}}")
}

#[test]
fn a_function_longer_than_a_conditional_branch_reaches_is_relaxed() {
    // ARM's branches reach 32 MiB and have no longer form.
    for (arch, length) in [(Arch::Ia32, 100), (Arch::Ppc32, 9000), (Arch::Mips, 34_000), (Arch::Mipsel, 34_000)] {
        assert!(run(arch, &Options::default(), &long_loop(length)).long_branches >= 2, "{arch}");
        assert!(
            run(arch, &Options { pic: true, ..Options::default() }, &long_loop(length)).long_branches > 0,
            "{arch}"
        );
        assert_eq!(run(arch, &Options::default(), &long_loop(4)).long_branches, 0, "{arch}");
    }
}

#[test]
fn a_huge_frame_with_no_register_free_uses_the_emergency_slot() {
    for arch in [Arch::Arm, Arch::Ppc32, Arch::Mips, Arch::Mipsel] {
        let statistics = run(arch, &fewest_registers(arch), &huge_frame(8));
        assert!(statistics.frame_bytes > 1 << 20, "{arch}: {statistics:?}");
        assert!(statistics.survivors > 0 && statistics.emergency_spills > 0, "{arch}: {statistics:?}");
    }
}

#[test]
fn a_survivor_waits_in_a_free_float_register_where_the_machine_can_move_it_there() {
    let statistics = run(Arch::Arm, &fewest_registers(Arch::Arm), &huge_frame(0));
    assert!(statistics.survivors > 0 && statistics.emergency_spills == 0, "{statistics:?}");
}

#[test]
fn ia32_reaches_a_huge_frame_without_a_temporary() {
    let statistics = run(Arch::Ia32, &fewest_registers(Arch::Ia32), &huge_frame(8));
    assert!(statistics.frame_bytes > 1 << 20 && statistics.scavenges == 0, "{statistics:?}");
}
