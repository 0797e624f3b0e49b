//! The options of register allocation each do their job, and none can make wrong code.

mod brute_force;
mod commands;
mod plugin;

use affirm_backend::ir::Arch;
use affirm_backend::{Coalesce, Compiler, Options, Regalloc, Spill, Statistics, llvm};
use affirm_oracle::case::Case;
use affirm_oracle::compare::Oracle;
use affirm_oracle::fuzz_targets::register_banks;
use affirm_oracle::generate::Mix;
use affirm_oracle::scatter::seeded_bytes;
use affirm_oracle::verdict::Verdict;
use affirm_tests::corpus::Program;
use anyhow::{Context, Result};

use crate::corpus::check_output_with;
use crate::reach::fewest_registers;

/// Generated programs with no options of their own.
fn cases(arch: Arch, count: u64) -> impl Iterator<Item = Case> {
    (0..count).map(move |seed| Mix::default().case(seed, arch))
}

/// Compiles a case, requires that it does what the interpreter does, and gives each function's statistics.
fn run(oracle: &mut Oracle, compiler: Compiler, case: &Case) -> Vec<Statistics> {
    let output = compiler.with_statistics().object(&case.module).unwrap_or_else(|it| panic!("{it}\n{}", case.write()));
    let verdict = oracle.check(&case.module, &output.bytes, &case.invocations());
    assert!(matches!(verdict, Verdict::Agreed), "{verdict}\n{}", case.write());
    output.functions.iter().map(|function| function.statistics).collect()
}

fn statistics(arch: Arch, options: &Options, text: &str) -> Statistics {
    let module = llvm::read(text, Some(arch)).unwrap();
    Compiler::new(arch, options).unwrap().with_statistics().object(&module).unwrap().statistics
}

fn both_by_ilp(options: Options) -> Options {
    Options { spill: Spill::Ilp, coalesce: Coalesce::Ilp, ..options }
}

fn external(command: &str, options: Options) -> Options {
    Options { regalloc: Regalloc::External, regalloc_command: Some(command.into()), ..options }
}

fn example_command() -> String {
    shlex::try_quote(env!("CARGO_BIN_EXE_example_allocator")).unwrap().into()
}

/// A function that loads `count` words and then stores them, `rounds` times over.
fn crowded(count: usize, rounds: usize) -> String {
    let round = |round: usize| {
        let loads = (0..count).map(move |index| format!("%v{round}.{index} = load volatile i32, ptr %p\n"));
        loads.chain((0..count).map(move |index| format!("store volatile i32 %v{round}.{index}, ptr %p\n")))
    };
    format!("define void @f(ptr %p) {{\n{}ret void\n}}", (0..rounds).flat_map(round).collect::<String>())
}

#[test]
fn values_that_are_never_live_together_share_their_slots() {
    for arch in Arch::ALL {
        let [once, often] = [1, 8].map(|rounds| statistics(arch, &fewest_registers(arch), &crowded(12, rounds)));
        assert!(once.spills >= 8 && often.spills >= 7 * once.spills, "{arch}: {once:?} {often:?}");
        assert!(often.slots <= once.slots + 1 && often.frame_bytes < 4 * often.spills / 2, "{arch}: {often:?}");
    }
}

#[test]
fn coalescing_removes_copies_and_the_solver_removes_more() {
    let (oracle, mut saved) = (&mut Oracle::default(), 0);
    for arch in Arch::ALL {
        let [none, heuristic, ilp] = [Coalesce::None, Coalesce::Heuristic, Coalesce::Ilp].map(|coalesce| {
            let options = Options { coalesce, ilp_work_limit: Some(200_000), ..Options::default() };
            let all = cases(arch, 15).flat_map(|case| run(oracle, Compiler::new(arch, &options).unwrap(), &case));
            all.map(|it| it.copies + it.swaps).sum::<u64>()
        });
        assert!(10 * heuristic < 9 * none, "{arch}: {none} and {heuristic} copies");
        saved += heuristic as i64 - ilp as i64;
    }
    assert!(saved > 0, "the solver saves {saved} copies");
}

/// An answer of the solver's that is worse than the heuristic's would count as stopped.
#[test]
fn the_optimal_spilling_never_loses_to_the_heuristic_and_saves_memory_accesses() {
    let oracle = &mut Oracle::default();
    for arch in Arch::ALL {
        let [belady, ilp] = [Spill::Belady, Spill::Ilp].map(|spill| {
            let options = Options { spill, ilp_work_limit: Some(1 << 40), ..fewest_registers(arch) };
            let small = cases(arch, 25).filter(|case| case.size() < 100);
            let mut sum = Statistics::default();
            small.flat_map(|case| run(oracle, Compiler::new(arch, &options).unwrap(), &case)).for_each(|it| sum += it);
            sum
        });
        assert!(ilp.ilp_spill_optimal > 10 && ilp.ilp_spill_stopped + ilp.ilp_spill_too_large == 0, "{arch}: {ilp:?}");
        assert!(ilp.ilp_spill_cost < ilp.ilp_spill_heuristic_cost, "{arch}: {ilp:?}");
        assert!(ilp.spills + ilp.reloads < belady.spills + belady.reloads, "{arch}: {ilp:?} {belady:?}");
    }
}

#[test]
fn a_function_that_is_too_large_for_the_solver_keeps_the_heuristics_code() {
    let (arch, text) = (Arch::Ia32, crowded(400, 1));
    let module = llvm::read(&text, Some(arch)).unwrap();
    let [default, ilp] = [Options::default(), Options { spill: Spill::Ilp, ..Options::default() }]
        .map(|options| Compiler::new(arch, &options).unwrap().object(&module).unwrap());
    assert_eq!((ilp.statistics.ilp_spill_too_large, ilp.statistics.ilp_spill_optimal), (1, 0));
    assert!(ilp.bytes == default.bytes);
}

#[test]
fn random_register_banks_agree_with_the_model() {
    let overlapping = (0..300).filter(|&seed| register_banks(&seeded_bytes(seed))).count();
    assert!(overlapping > 200 && !register_banks(&[]), "{overlapping}");
}

/// Each option set runs with all registers or with the fewest, by turns; with `AFFIRM_LONG` set, with both.
#[test]
#[ignore = "needs clang, the cross toolchains, qemu-user and the corpus's crates"]
fn zlib_prints_the_expected_output_with_each_coalescer_and_spiller_and_the_example_allocator() -> Result<()> {
    let (zlib, is_long) = (Program::named("zlib")?, std::env::var_os("AFFIRM_LONG").is_some());
    let variants: [fn(Options) -> Options; 3] = [
        |options| Options { coalesce: Coalesce::None, ..options },
        |options| both_by_ilp(Options { ilp_work_limit: Some(200_000), ..options }),
        |options| external(&example_command(), options),
    ];
    for (turn, (arch, variant)) in Arch::ALL.into_iter().flat_map(|arch| variants.map(|it| (arch, it))).enumerate() {
        for (index, registers) in [Options::default(), fewest_registers(arch)].into_iter().enumerate() {
            let options = variant(registers);
            if is_long || turn % 2 == index {
                check_output_with(arch, &zlib, &options).with_context(|| format!("{arch}: {options:?}"))?;
            }
        }
    }
    Ok(())
}
