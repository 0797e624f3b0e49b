//! The verifiers answer for any code at all, however it is damaged.

use std::sync::Mutex;

use affirm_backend::ir::{Arch, Block};
use affirm_backend::machine::{
    ClobberId, Constraint, Function, InstId, Isa, Location, Opcode, Operand, ReferentId, Role, Slot, Target, VReg,
};
use affirm_backend::regs::{Allowed, Class, Reg};
use affirm_backend::verify::{Fault, Verifier};
use affirm_backend::{Compiler, Observer, Options, target};
use quickcheck::{Arbitrary, Gen};

use super::code::program;

const ROUNDS: usize = 400;

/// Keeps the code after each stage.
#[derive(Default)]
struct Recorder(Mutex<Vec<(&'static str, Function)>>);

impl Observer for Recorder {
    fn observe(&self, stage: &'static str, _: &str, _: &Isa, function: &mut Function) {
        self.0.lock().unwrap().push((stage, function.clone()));
    }
}

/// A number that is as often near the bounds of a table as far outside them.
fn number(dice: &mut Gen) -> u32 {
    let limit = *dice.choose(&[4, 40, 400, u32::MAX - 1]).unwrap();
    u32::arbitrary(dice) % limit
}

fn operand(dice: &mut Gen, old: Operand) -> Operand {
    let (n, m) = (number(dice), number(dice) as i32);
    let mut choices = vec![
        Operand::Imm(m),
        Operand::Block(Block::from_u32(n)),
        Operand::Address(ReferentId::from_u32(n), m, 0),
        Operand::Frame(Slot::from_u32(n), m),
        Operand::InSlot(Slot::from_u32(n)),
        Operand::OnStack(Reg(n as u8), m),
        Operand::Constant(VReg::from_u32(n)),
        Operand::Clobbers(ClobberId::from_u32(n)),
        Operand::def_reg(Reg(n as u8)),
    ];
    if let Operand::Reg(old) = old {
        let mut changed = [old; 5];
        changed[0].vreg = VReg::from_u32(n);
        changed[1].reg = Reg(n as u8);
        changed[2].role = Role::TiedDef(n as u8);
        changed[3].constraint = Constraint::Class(Class(n as u8));
        changed[4].constraint = Constraint::Fixed(Reg(n as u8));
        choices.extend(changed.map(Operand::Reg));
    }
    *dice.choose(&choices).unwrap()
}

fn damage(dice: &mut Gen, function: &mut Function) {
    let blocks: Vec<Block> =
        function.layout.iter().copied().filter(|&block| !function.code[block].is_empty()).collect();
    let block = *dice.choose(&blocks).unwrap();
    let index = usize::arbitrary(dice) % function.code[block].len();
    let (inst, n) = (function.code[block][index], number(dice));
    let slot = Slot::from_u32(u32::arbitrary(dice) % function.slots.len() as u32);
    match u8::arbitrary(dice) % 16 {
        0 => function.code[block][index] = InstId::from_u32(n),
        1 => function[inst].opcode = Opcode(n as u16),
        2 => function[inst].variant = n as u8,
        3 => function[inst].operands.start = n,
        4 => function[inst].operands.len = n,
        5 => function.successors.set(block, [Block::from_u32(n)]),
        6 => function.claims.set(block, [(Location::Slot(Slot::from_u32(n)), VReg::from_u32(number(dice)))]),
        7 => function.slots[slot].offset = i32::arbitrary(dice),
        8 => function.slots[slot].extent.size = n,
        9 => function.frame.size = n,
        _ => {
            function.operands_mut(inst).iter_mut().skip(n as usize % 2).take(1).for_each(|it| *it = operand(dice, *it))
        }
    }
}

fn block_offsets(target: &dyn Target, function: &Function) -> Vec<u32> {
    let (mut offsets, mut offset) = (vec![0; function.blocks().len()], 0);
    for &block in &function.layout {
        offsets[block.as_u32() as usize] = offset;
        offset += function.emitted(block).map(|inst| target.size(function, inst)).sum::<u32>();
    }
    offsets
}

#[test]
fn damaged_code_gives_a_fault_that_can_be_shown_and_never_a_panic() {
    let mut dice = Gen::from_size_and_seed(100, 1);
    for arch in Arch::ALL {
        let target = target::for_arch(arch);
        let (recorder, isa) = (Recorder::default(), target.isa());
        Compiler::new(arch, &Options::default()).unwrap().with_observer(&recorder).object(&program(arch)).unwrap();
        let (stages, allowed) = (recorder.0.into_inner().unwrap(), Allowed::new(&isa.bank, &[], &[]).unwrap());
        let (mut verifier, offsets) = (Verifier::default(), block_offsets(target, &stages[stages.len() - 1].1));
        let mut verify = |stage, function: &Function| -> Result<(), Fault> {
            verifier.ssa(isa, &stages[0].1, &Default::default()).expect("the selected code is right");
            verifier.remember(&stages[0].1);
            match stage {
                "prepared" => verifier.ssa(isa, function, &Default::default()),
                "regalloc" => verifier.allocation(isa, &allowed, function),
                "frame" => verifier.frame(isa, &allowed, function),
                _ => verifier.finished(target, function, &offsets),
            }
        };
        for (stage, right) in stages.iter().filter(|stage| !["sched", "spill"].contains(&stage.0)) {
            assert_eq!(verify(stage, right), Ok(()), "{arch} after `{stage}`");
            let mut caught = 0;
            for _ in 0..ROUNDS {
                let mut function = right.clone();
                damage(&mut dice, &mut function);
                let Err(fault) = verify(stage, &function) else { continue };
                caught += 1;
                assert!(fault.inst.is_none_or(|inst| function.display_inst(isa, inst).to_string().contains(':')));
            }
            assert!(caught > ROUNDS / 8, "{arch} after `{stage}`: only {caught} of {ROUNDS} are caught");
        }
    }
}
