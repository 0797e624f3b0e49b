//! The list scheduler's order, which the schedule verifier checks in each of these compilations.

use std::collections::BTreeSet;
use std::sync::Mutex;

use affirm_backend::ir::{Arch, Block};
use affirm_backend::machine::{Effects, Function, Isa};
use affirm_backend::schedule::{Candidate, Rank};
use affirm_backend::{Compiler, Observer, Options, Selector, Statistics, llvm};
use affirm_tests::corpus::Program;
use anyhow::{Context, Result};

use crate::corpus::check_output_with;
use crate::reach::fewest_registers;

/// Spells the entry block after scheduling: `L` for a load, `S` for a store, `C` for a call and `.` for the rest.
#[derive(Default)]
struct Shape(Mutex<String>);

impl Observer for Shape {
    fn observe(&self, stage: &'static str, _: &str, isa: &Isa, function: &mut Function) {
        let letter = |&inst| {
            let letters = [(Effects::CALL, 'C'), (Effects::STORE, 'S'), (Effects::LOAD, 'L')];
            let effects = isa.row(function[inst].opcode).info.effects;
            letters.into_iter().find(|letter| effects.any(letter.0)).map_or('.', |letter| letter.1)
        };
        if stage == "sched" {
            *self.0.lock().unwrap() = function.code[Block::ENTRY].iter().map(letter).collect();
        }
    }
}

/// The shape of two loads, each directly before its users, with `between` between them.
fn shape(arch: Arch, sched: Selector, between: &str) -> String {
    let text = format!(
        "declare void @other()
        define i32 @f(ptr %p, ptr %q, i32 %n) {{
          %a = load i32, ptr %p
          %b = xor i32 %a, %n
          %c = and i32 %b, %a
          {between}
          %d = load i32, ptr %q
          %e = xor i32 %d, %c
          %f = and i32 %e, %d
          ret i32 %f
        }}"
    );
    let (shape, compiler) = (Shape::default(), Compiler::new(arch, &Options { sched, ..Options::default() }).unwrap());
    compiler.with_observer(&shape).object(&llvm::read(&text, Some(arch)).unwrap()).unwrap();
    shape.0.into_inner().unwrap()
}

/// On ia32 each of the operations that the load passes also writes the flags.
#[test]
fn heur_fills_the_latency_of_a_load_with_another_and_trivial_does_not() {
    for arch in [Arch::Ia32, Arch::Arm] {
        assert_eq!(shape(arch, Selector::Trivial, ""), ".L..L...", "{arch}");
        assert_eq!(shape(arch, Selector::Heur, ""), ".LL.....", "{arch}");
    }
}

#[test]
fn a_load_passes_neither_a_store_nor_a_call() {
    for arch in [Arch::Ia32, Arch::Arm] {
        for (between, order) in [("store i32 %c, ptr %p", "LSL"), ("call void @other()", "LCL")] {
            assert_eq!(shape(arch, Selector::Heur, between).replace('.', ""), order, "{arch}");
        }
    }
}

/// Sums the products of pairs of loads. With `is_grouped` all the loads come first; without, each pair is used at once.
fn products(is_grouped: bool) -> String {
    let load = |index: u32| {
        format!("%p{index} = getelementptr i32, ptr %p, i32 {index}\n%v{index} = load i32, ptr %p{index}\n")
    };
    let loads = |term: u32| load(2 * term) + &load(2 * term + 1);
    let sum = |term: u32| {
        format!("%m{term} = mul i32 %v{}, %v{}\n%s{} = xor i32 %s{term}, %m{term}\n", 2 * term, 2 * term + 1, term + 1)
    };
    let body: String = match is_grouped {
        true => (0..8).map(loads).chain((0..8).map(sum)).collect(),
        false => (0..8).flat_map(|term| [loads(term), sum(term)]).collect(),
    };
    format!("define i32 @f(ptr %p, i32 %s0) {{\n{body}ret i32 %s8\n}}")
}

fn measure(arch: Arch, text: &str, sched: Selector, mris: bool) -> Statistics {
    let compiler = Compiler::new(arch, &Options { sched, mris, ..Options::default() }).unwrap();
    compiler.with_statistics().object(&llvm::read(text, Some(arch)).unwrap()).unwrap().statistics
}

#[test]
fn regpress_lowers_peak_pressure() {
    for arch in [Arch::Arm, Arch::Ppc32, Arch::Mips] {
        let peak = |sched| measure(arch, &products(true), sched, false).peak_words;
        assert!(peak(Selector::Trivial) >= 16 && peak(Selector::Regpress) <= 5, "{arch}: {}", peak(Selector::Regpress));
    }
}

#[test]
fn mris_lowers_peak_pressure_under_selectors_that_ignore_it() {
    for arch in [Arch::Arm, Arch::Ppc32, Arch::Mips] {
        for sched in [Selector::Trivial, Selector::Muchnik, Selector::Hmuchnik] {
            let [without, with] = [false, true].map(|mris| measure(arch, &products(true), sched, mris).peak_words);
            assert!(with < without, "{arch}, {sched:?}: {without} became {with}");
        }
    }
}

#[test]
fn the_selectors_that_know_latencies_lower_stall_cycles() {
    for arch in [Arch::Arm, Arch::Ppc32, Arch::Mips] {
        let stalls = |sched| measure(arch, &products(false), sched, false).stall_cycles;
        for sched in [Selector::Muchnik, Selector::Heur, Selector::Hmuchnik] {
            let (before, after) = (stalls(Selector::Trivial), stalls(sched));
            assert!(2 * after <= before && before >= 8, "{arch}, {sched:?}: {before} became {after}");
        }
    }
}

#[test]
fn each_seed_of_the_random_selector_has_an_order_of_its_own() {
    let module = llvm::read(&products(false), Some(Arch::Mips)).unwrap();
    let compile = |sched_seed| {
        let options = Options { sched: Selector::Random, sched_seed, ..Options::default() };
        Compiler::new(Arch::Mips, &options).unwrap().object(&module).unwrap().bytes
    };
    assert_eq!((0..20).chain(0..20).map(compile).collect::<BTreeSet<_>>().len(), 20);
}

#[test]
fn a_selector_from_outside_decides_the_order() {
    struct LoadsFirst;

    impl Rank for LoadsFirst {
        fn rank(&self, Candidate { isa, function, insts, .. }: Candidate<'_>) -> i64 {
            isa.row(function[insts[0]].opcode).info.effects.any(Effects::LOAD).into()
        }
    }

    let (shape, compiler) = (Shape::default(), Compiler::new(Arch::Mips, &Options::default()).unwrap());
    let module = llvm::read(&products(false), Some(Arch::Mips)).unwrap();
    compiler.with_selector(&LoadsFirst).with_observer(&shape).object(&module).unwrap();
    assert_eq!(shape.0.into_inner().unwrap().trim_matches('.'), "L".repeat(16));
}

/// Each target takes one selector by turns; with `AFFIRM_LONG` set, every combination runs on three programs.
#[test]
#[ignore = "needs clang, the cross toolchains, qemu-user and the corpus's crates"]
fn real_programs_print_the_expected_output_with_each_selector_and_the_fewest_registers() -> Result<()> {
    use Selector::*;
    let is_long = std::env::var_os("AFFIRM_LONG").is_some();
    for name in &["zlib", "bzip2", "lz4"][..if is_long { 3 } else { 1 }] {
        let program = Program::named(name)?;
        for (turn, arch) in Arch::ALL.into_iter().enumerate() {
            let selectors = [Muchnik, Regpress, Heur, Hmuchnik, Trivial].into_iter().enumerate();
            for (_, sched) in selectors.filter(|&(index, _)| is_long || index == turn) {
                for (mris, is_restricted) in [(false, true), (true, false), (false, false), (true, true)] {
                    let registers = if is_restricted { fewest_registers(arch) } else { Options::default() };
                    let options = Options { sched, mris, ..registers };
                    if is_long || mris != is_restricted {
                        check_output_with(arch, &program, &options)
                            .with_context(|| format!("{name}, {arch}: {options:?}"))?;
                    }
                }
            }
        }
    }
    Ok(())
}
