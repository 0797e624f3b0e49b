//! The list scheduler's order, which the schedule verifier checks in each of these compilations.

use std::sync::Mutex;

use affirm_backend::ir::{Arch, Block};
use affirm_backend::machine::{Effects, Function, Isa};
use affirm_backend::{Compiler, Observer, Options, Selector, llvm};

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
