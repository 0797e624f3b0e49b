//! Allocators that implement the trait: regalloc2 as it is, and with its answers spoilt.

#[path = "../../../examples/allocators/outside.rs"]
mod outside;

use std::sync::atomic::Ordering;

use affirm_backend::ir::Arch;
use affirm_backend::regalloc::{Allocate, Allocation, Move, Place, Task};
use affirm_backend::regs::Reg;
use affirm_backend::{Compiler, Error, Options, Verify, llvm};
use affirm_oracle::compare::Oracle;
use affirm_oracle::scatter::seeded_bytes;
use affirm_oracle::verdict::Verdict;

use super::{cases, run};
use outside::Regalloc2;

/// regalloc2 keeps a value in the register that an operand fixes, so all such registers are among these.
fn few_registers() -> Options {
    Options { reg_use: vec!["r3,r4,r5,r6,r7,r8,r9,r10,r11,r12,r14,r30".into()], ..Options::default() }
}

#[test]
fn regalloc2_passes_the_verifiers_and_the_oracle() {
    let (oracle, outside) = (&mut Oracle::default(), Regalloc2::default());
    let count = if std::env::var_os("AFFIRM_LONG").is_some() { 1500 } else { 75 };
    for options in [Options::default(), few_registers()] {
        let compiler = || Compiler::new(Arch::Ppc32, &options).unwrap().with_allocator(outside.clone());
        let all = cases(Arch::Ppc32, count).flat_map(|case| run(oracle, compiler(), &case));
        assert!(all.map(|it| it.spills).sum::<u64>() > 0 && outside.nanoseconds.load(Ordering::Relaxed) > 0);
    }
}

struct Spoilt<F>(F);

impl<F: Fn(&mut Allocation) + Send + Sync> Allocate for Spoilt<F> {
    fn allocate(&self, task: Task<'_>) -> Result<Allocation, String> {
        let mut answer = Regalloc2::default().allocate(task)?;
        self.0(&mut answer);
        Ok(answer)
    }
}

fn spoilt(spoil: impl Fn(&mut Allocation) + Send + Sync + 'static) -> Compiler<'static> {
    let options = Options { verify: Verify::Off, ..few_registers() };
    Compiler::new(Arch::Ppc32, &options).unwrap().with_allocator(Spoilt(spoil))
}

#[test]
fn a_move_that_is_missing_on_a_back_edge_is_found_by_value_and_register() {
    let text = "define i32 @f(i32 %a, i32 %b, ptr %p) {
    entry:
      br label %loop
    loop:
      %x = phi i32 [ %a, %entry ], [ %y, %loop ]
      %y = phi i32 [ %b, %entry ], [ %x, %loop ]
      store volatile i32 %x, ptr %p
      %go = load volatile i1, ptr %p
      br i1 %go, label %loop, label %exit
    exit:
      ret i32 %x
    }";
    let module = llvm::read(text, Some(Arch::Ppc32)).unwrap();
    spoilt(|_| {}).object(&module).unwrap();
    let Err(Error::Violation(violation)) = spoilt(|answer| answer.moves.clear()).object(&module) else { panic!() };
    assert_eq!((violation.stage, violation.rule), ("regalloc", "allocation/claim"));
    assert!(violation.detail.contains(" expects v") && violation.detail.contains(" in r"), "{violation}");
}

/// Changes one place, or drops or misplaces one move.
fn damage(answer: &mut Allocation, draws: &[u8]) {
    let index = usize::from(draws[0]) << 8 | usize::from(draws[1]);
    let place = match draws[2] % 8 {
        0 => Place::Slot((draws[3] % 4).into()),
        1 => Place::Reg(Reg(draws[3])),
        2 => Place::Origin(affirm_backend::machine::VReg::from_u32(draws[3].into())),
        _ => Place::Reg(Reg(draws[3] % 15)),
    };
    let moves = answer.moves.len();
    match (draws[4] % 6, answer.moves.get_mut(index % moves.max(1))) {
        (0, Some((_, Move::Copy { to, .. }))) => *to = place,
        (1, Some((_, Move::Copy { from, .. }))) => *from = place,
        (2, Some((before, _))) => *before = affirm_backend::machine::InstId::from_u32(draws[3].into()),
        (3, Some(_)) => _ = answer.moves.remove(index % moves),
        (kind, _) => {
            let mut placed: Vec<_> = answer.operands.iter_mut().filter(|it| it.is_some()).collect();
            let count = placed.len().max(1);
            placed
                .get_mut(index % count)
                .into_iter()
                .for_each(|it| **it = (kind != 5 || draws[5] > 32).then_some(place));
        }
    }
}

#[test]
fn a_damaged_answer_is_refused_or_still_right() {
    let (oracle, mut refused) = (&mut Oracle::default(), 0);
    for (seed, case) in (0..).zip(cases(Arch::Ppc32, 200)) {
        let draws = seeded_bytes(seed + 1000);
        match spoilt(move |answer| damage(answer, &draws)).object(&case.module) {
            Ok(output) => {
                let verdict = oracle.check(&case.module, &output.bytes, &case.invocations());
                assert!(matches!(verdict, Verdict::Agreed), "seed {seed}: {verdict}");
            }
            Err(error) => refused += u32::from(error.exit_status() == 1),
        }
    }
    assert!(refused > 150, "{refused}");
}
