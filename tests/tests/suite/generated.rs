//! Properties of generated cases, and of the compiler on them.

use std::collections::BTreeSet;

use affirm_backend::analysis::{Cfg, Dominators};
use affirm_backend::ir::{self, Arch, Function, Op};
use affirm_backend::verify_ir;
use affirm_backend::{Compiler, llvm};
use affirm_oracle::case::{Case, Flags};
use affirm_oracle::compare::{Oracle, check_rewrite};
use affirm_oracle::fault::{Fault, FaultKind};
use affirm_oracle::fuzz_targets::{ra_roundtrip, read_ir, roundtrip_case, schedule};
use affirm_oracle::generate::{self, Mix, Profile};
use affirm_oracle::interpret::interpret;
use affirm_oracle::invocation::Limits;
use affirm_oracle::reduce::reduce;
use affirm_oracle::scatter::seeded_bytes;
use affirm_oracle::verdict::Verdict;
use quickcheck::{Arbitrary, Gen, QuickCheck, TestResult, Testable};

/// The first bytes of a seed's stream. Fewer bytes make a smaller case, which is how it shrinks.
#[derive(Clone, Copy, Debug)]
struct Input {
    seed: u64,
    length: usize,
}

impl Arbitrary for Input {
    fn arbitrary(source: &mut Gen) -> Input {
        Input {
            seed: u64::arbitrary(source) ^ u64::from(u32::arbitrary(source)),
            length: u16::arbitrary(source).into(),
        }
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Input>> {
        let seed = self.seed;
        Box::new(self.length.shrink().map(move |length| Input { seed, length }))
    }
}

impl Input {
    fn bytes(self) -> Vec<u8> {
        seeded_bytes(self.seed).into_iter().take(self.length).collect()
    }

    fn case(self) -> Case {
        roundtrip_case(&self.bytes())
    }
}

/// Requires `tests` passes, with at most a tenth as many discarded.
fn holds(tests: u64, property: impl Testable) {
    let mut check = QuickCheck::new().rng(Gen::from_size_and_seed(100, 1));
    check = check.tests(tests).min_tests_passed(tests).max_tests(tests + tests / 10);
    check.quickcheck(property);
}

fn cases(count: u64, profiles: &[Profile]) -> impl Iterator<Item = Case> {
    let mix = Mix { profiles: profiles.into(), flags: Some(Flags::default()), ..Mix::default() };
    (0..count)
        .zip(Arch::ALL.into_iter().cycle())
        .map(move |(seed, arch)| generate::case(&seeded_bytes(seed), arch, &mix))
}

fn ops(case: &Case) -> Vec<Op> {
    let functions = case.module.defined_functions();
    functions.flat_map(|(_, f)| f.blocks.values().flat_map(|block| &block.insts).map(|&inst| f[inst].op)).collect()
}

#[test]
fn programs_are_valid_and_defined_on_every_input() {
    fn property(input: Input) -> bool {
        let Case { module, runs, .. } = input.case();
        module.defined_functions().for_each(|(_, function)| verify_ir::verify(function, &module).unwrap());
        runs.iter().all(|run| interpret(&module, &run.invocation, Limits::default()).is_ok())
    }
    holds(1000, property as fn(_) -> _);
}

#[test]
fn every_short_input_makes_a_case() {
    for byte in [0, 1, 0x7f, 0xff] {
        assert!((0..200).all(|length| roundtrip_case(&vec![byte; length]).runs.len() == 8));
    }
}

#[test]
fn a_printed_case_reads_back_as_one_that_behaves_and_prints_the_same() {
    fn property(input: Input) -> bool {
        let mut case = input.case();
        case.expect_interpreted(Limits::default());
        let reread = |case: &Case| Case::read(&case.write(), case.module.arch).unwrap();
        let (once, runs) =
            (reread(&case), |case: &Case| case.runs.iter().map(|run| case.describe(run)).collect::<Vec<_>>());
        let behaviour = |case: &Case| {
            let observe = |run| interpret(&case.module, run, Limits::default()).unwrap().to_string();
            case.invocations().iter().map(observe).collect::<Vec<_>>()
        };
        assert_eq!(
            (runs(&once), once.flags.options(), behaviour(&once)),
            (runs(&case), case.flags.options(), behaviour(&case))
        );
        llvm::print(&reread(&once).module) == llvm::print(&once.module)
    }
    holds(200, property as fn(_) -> _);
}

#[test]
fn legalisation_keeps_behaviour() {
    fn property(input: Input) -> TestResult {
        let case = input.case();
        let compiler = Compiler::new(case.module.arch, &case.flags.options().unwrap()).unwrap();
        let legal = compiler.legalized(&case.module).unwrap();
        match check_rewrite(&case.module, &legal, &case.invocations(), Limits::default()) {
            Verdict::Agreed => TestResult::passed(),
            Verdict::Inconclusive(_) => TestResult::discard(),
            Verdict::Failed(failure) => TestResult::error(failure.report),
        }
    }
    holds(300, property as fn(_) -> _);
}

#[test]
fn compiled_code_agrees_with_the_interpreter() {
    fn property(input: Input) -> TestResult {
        if ra_roundtrip(&input.bytes()) { TestResult::passed() } else { TestResult::discard() }
    }
    holds(500, property as fn(_) -> _);
}

#[test]
fn code_in_any_order_that_the_scheduler_allows_agrees_with_the_interpreter() {
    fn property(input: Input) -> TestResult {
        if schedule(&input.bytes()) { TestResult::passed() } else { TestResult::discard() }
    }
    holds(200, property as fn(_) -> _);
}

#[test]
fn code_without_polish_is_other_code_and_agrees_too() {
    let (mut oracle, mut changed) = (Oracle::default(), 0);
    for case in cases(50, &[Profile::Mixed]) {
        let compiler = || Compiler::new(case.module.arch, &case.flags.options().unwrap()).unwrap();
        let [usual, plain] = [compiler(), compiler().without_polish()].map(|it| it.object(&case.module).unwrap().bytes);
        assert_eq!(oracle.check(&case.module, &plain, &case.invocations()), Verdict::Agreed);
        changed += usize::from(plain != usual);
    }
    assert!(changed > 40, "{changed}");
}

#[test]
fn damaged_text_is_read_or_refused_without_a_panic() {
    fn property(input: Input, place: usize, gap: u8, byte: u8) -> bool {
        let mut text = Input { length: input.length % 400, ..input }.case().write().into_bytes();
        let is_read = read_ir(&text);
        let start = place % text.len();
        text.splice(start..text.len().min(start + usize::from(gap % 12)), [byte % 128]);
        read_ir(&text);
        is_read
    }
    holds(300, property as fn(_, _, _, _) -> _);
}

#[test]
fn programs_are_large_and_reach_every_operation() {
    let all: Vec<Op> = cases(1500, &[]).flat_map(|case| ops(&case)).collect();
    assert!(all.len() >= 100 * 1500);
    let count = |name: fn(Op) -> Option<u8>| all.iter().copied().filter_map(name).collect::<BTreeSet<_>>().len();
    assert_eq!(count(|op| if let Op::Binary(op, _) = op { Some(op as u8) } else { None }), 33);
    assert_eq!(count(|op| if let Op::Unary(op, _) = op { Some(op as u8) } else { None }), 16);
    assert_eq!(count(|op| if let Op::Ternary(op) = op { Some(op as u8) } else { None }), 4);
    assert_eq!(count(|op| if let Op::Overflow(op) = op { Some(op as u8) } else { None }), 6);
    assert_eq!(count(|op| if let Op::Cast(op, _) = op { Some(op as u8) } else { None }), 14);
    assert_eq!(count(|op| if let Op::ICmp(op) = op { Some(op as u8) } else { None }), 10);
    assert_eq!(count(|op| if let Op::FCmp(op) = op { Some(op as u8) } else { None }), 16);
}

fn is_irreducible(function: &Function) -> bool {
    let (mut cfg, mut dominators) = (Cfg::default(), Dominators::default());
    cfg.compute_ir(function);
    dominators.compute(&cfg);
    let retreats = |from, to| cfg.rank(to) <= cfg.rank(from) && !dominators.dominates(to, from);
    cfg.order().iter().any(|&from| cfg.successors(from).iter().any(|&to| retreats(from, to)))
}

#[test]
fn control_flow_is_often_irreducible() {
    let has_one = |case: &Case| case.module.defined_functions().any(|(_, function)| is_irreducible(function));
    assert!(cases(200, &[Profile::Control]).filter(has_one).count() >= 20);
}

#[test]
fn drawn_restrictions_are_accepted_and_often_tight() {
    let mut tight = 0;
    for case in cases(200, &[Profile::Words]) {
        let (arch, mut options) = (case.module.arch, case.flags.options().unwrap());
        Compiler::new(arch, &options).unwrap();
        let bank = &affirm_backend::target::for_arch(arch).isa().bank;
        tight += usize::from(bank.regs().any(|reg| {
            options.reg_exclude.push(bank.name(reg).into());
            let is_refused = Compiler::new(arch, &options).is_err();
            options.reg_exclude.pop();
            is_refused
        }));
    }
    assert!((50..190).contains(&tight), "{tight} of 200 are at a minimum");
}

#[test]
fn reduction_keeps_the_failure_and_little_else() {
    let is_culprit = |op: &Op| matches!(op, Op::Binary(ir::BinaryOp::SRem, _));
    let test = |case: &Case| ops(case).iter().any(is_culprit).then(|| Fault::new(FaultKind::Crash, "no srem", ""));
    let mut sizes = Vec::new();
    for (fault, case) in cases(150, &[Profile::Mixed]).filter_map(|case| Some((test(&case)?, case))) {
        let (reduced, _) = reduce(case, fault, Limits::default(), test, || true);
        assert!(test(&reduced).is_some() && reduced.flags.0.is_empty());
        assert!(interpret(&reduced.module, &reduced.runs[0].invocation, Limits::default()).is_ok());
        sizes.push(reduced.size());
    }
    assert!(sizes.len() >= 10 && sizes.iter().all(|&size| size <= 8), "{sizes:?}");
}

#[test]
fn any_program_can_be_dumped_and_measured_without_changing_its_object() {
    for case in cases(100, &[]) {
        let stages = std::sync::Mutex::new(Vec::new());
        let render = |dump: affirm_backend::dump::Dump| {
            let is_drawn =
                dump.listings().iter().all(|listing| listing.dot().contains("b0")) && !dump.page("").is_empty();
            stages.lock().unwrap().push((dump.listings().len(), is_drawn));
        };
        let compiler = || affirm_backend::Compiler::new(case.module.arch, &case.flags.options().unwrap()).unwrap();
        let watched = compiler().with_dumper(&render).with_statistics().with_timing().object(&case.module).unwrap();
        assert_eq!(watched.bytes, compiler().object(&case.module).unwrap().bytes, "{}", case.write());
        assert_eq!(stages.into_inner().unwrap(), vec![(10, true); watched.functions.len()], "{}", case.write());
    }
}
