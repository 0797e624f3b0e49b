//! The solver's colouring of tiny functions, against a search through all colourings.

use std::fmt::Write;
use std::sync::Mutex;

use quickcheck::{Arbitrary, Gen};

use super::*;
use crate::ir::{Arch, Features};
use crate::machine::{Function, Isa};
use crate::regalloc::{Allocator, Context};
use crate::timing::Clock;
use crate::{Coalesce, Compiler, Observer, Options, Statistics, llvm};

#[derive(Default)]
struct Scheduled(Mutex<Function>);

impl Observer for Scheduled {
    fn observe(&self, stage: &'static str, _: &str, _: &Isa, function: &mut Function) {
        if stage == "sched" {
            self.0.lock().unwrap().clone_from(function);
        }
    }
}

/// A loop whose phis and operations take values at random.
fn program(source: &mut Gen, ty: &str, operation: &str) -> String {
    let mut pick = |names: &[&'static str]| names[usize::from(u8::arbitrary(source)) % names.len()];
    let (parameters, values) = (["a", "b"], ["x", "y", "z", "s", "t"]);
    let mut text = format!("define {ty} @f(ptr %p, {ty} %a, {ty} %b) {{\nentry:\nbr label %loop\nloop:\n");
    for phi in &values[..3] {
        writeln!(text, "%{phi} = phi {ty} [ %{}, %entry ], [ %{}, %loop ]", pick(&parameters), pick(&values)).unwrap();
    }
    for known in 3..5 {
        let [left, right] = [(); 2].map(|()| pick(&values[..known]));
        writeln!(text, "%{} = {operation} {ty} %{left}, %{right}", values[known]).unwrap();
    }
    writeln!(text, "store volatile {ty} %{}, ptr %p\n%go = load volatile i1, ptr %p", pick(&values)).unwrap();
    text + &format!("br i1 %go, label %loop, label %exit\nexit:\nret {ty} %{}\n}}", pick(&values))
}

/// Lowers `best` to the least cost of a colouring that starts with `chosen`.
fn search(bank: &Bank, graph: &Graph, pairs: &[[usize; 2]], chosen: &mut Vec<Reg>, best: &mut i64) {
    let is_decided = |wish: &&Wish| pair(wish).map_or(wish.node, |pair| pair[1]) < chosen.len();
    let so_far = graph.wishes.iter().filter(is_decided).filter(|it| !is_met(it, chosen)).map(|it| it.weight).sum();
    match graph.nodes.get(chosen.len()) {
        _ if so_far >= *best => {}
        None => *best = so_far,
        Some(node) => {
            for &reg in &node.allowed {
                if !pairs.iter().any(|&[a, b]| b == chosen.len() && bank.overlap(chosen[a], reg)) {
                    chosen.push(reg);
                    search(bank, graph, pairs, chosen, best);
                    chosen.pop();
                }
            }
        }
    }
}

/// What the solver makes of a function, and the least cost that there is.
fn solve(arch: Arch, registers: &str, text: &str) -> (Outcome, i64) {
    let (scheduled, mut passes) = (Scheduled::default(), Allocator::default());
    let options = Options { reg_use: vec![registers.into()], ilp_work_limit: Some(1 << 30), ..Options::default() };
    let compiler = Compiler::new(arch, &options).unwrap().with_observer(&scheduled);
    compiler.object(&llvm::read(text, Some(arch)).unwrap()).unwrap();
    let (function, isa) = (&mut *scheduled.0.lock().unwrap(), compiler.isa());
    let (target, strategy, palette) =
        (compiler.target, &compiler.strategy, compiler.palette(Features::default(), false));
    let (statistics, clock) = (&mut Statistics::default(), &mut Clock::default());
    passes
        .spill(Context { target, palette, strategy, statistics, clock, known: &Default::default() }, function)
        .unwrap();
    let (subject, ranges, _, plan) = passes.parts(isa, palette, function);
    plan.compute(isa, palette, function, ranges, Coalesce::Heuristic);

    let (graph, mut best) = (graph(subject, plan, &blank_plan(subject, ranges), ranges).0, i64::MAX);
    search(&isa.bank, &graph, &graph.interferences(usize::MAX).unwrap(), &mut Vec::new(), &mut best);
    (improve(&Solver::new(&options).unwrap(), subject, plan, ranges).unwrap(), best)
}

#[test]
fn the_solver_finds_the_cheapest_colouring_of_tiny_functions() {
    let (source, mut improved) = (&mut Gen::from_size_and_seed(100, 1), 0);
    for _ in 0..100 {
        for (arch, registers, ty, operation) in [
            (Arch::Ia32, "eax,ecx,edx,ebx", "i32", "sub"),
            (Arch::Mips, "v0,a0,a1,a2", "i32", "sub"),
            (Arch::Arm, "r0,r1,r2,r3,d0,d1,d2,d3", "double", "fsub"),
        ] {
            let text = program(source, ty, operation);
            let (outcome, best) = solve(arch, registers, &text);
            assert_eq!((outcome.ending, outcome.cost), (Ending::Optimal, best), "{arch}:\n{text}");
            improved += u32::from(best < outcome.heuristic_cost);
        }
    }
    assert!(improved >= 3, "the heuristic is beaten in only {improved} functions");
}
