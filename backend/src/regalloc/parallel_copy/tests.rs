//! Random parallel copies on every target, run on a model that knows which value each unit and slot holds.

use std::collections::HashMap;

use quickcheck::{Gen, QuickCheck};

use super::*;
use crate::ir::{Arch, Block};
use crate::machine::{Constant, Function, Isa, Origin, VRegData};
use crate::regs::{Allowed, Unit};

struct Model<'a> {
    isa: &'a Isa,
    units: HashMap<Unit, VReg>,
    slots: HashMap<Slot, VReg>,
}

impl Model<'_> {
    fn write(&mut self, to: Operand, value: Option<VReg>) {
        let value = value.unwrap_or(VReg::NONE);
        match to {
            Operand::InSlot(slot) => _ = self.slots.insert(slot, value),
            _ => self.units.extend(self.isa.bank.units(to.reg().unwrap()).iter().map(|unit| (unit, value))),
        }
    }

    fn read(&self, from: Operand) -> Option<VReg> {
        match from {
            Operand::InSlot(slot) => self.slots.get(&slot).copied(),
            Operand::Constant(vreg) => Some(vreg),
            _ => {
                let values = self.isa.bank.units(from.reg().unwrap()).iter().map(|unit| self.units.get(&unit).copied());
                values.reduce(|a, b| a.filter(|_| a == b)).flatten()
            }
        }
    }

    fn run(&mut self, function: &Function) {
        for &inst in &function.code[Block::ENTRY] {
            match (function[inst].opcode, function.operands(inst)) {
                (Opcode::SWAP, &[a, b, ..]) => {
                    let (from_a, from_b) = (self.read(a), self.read(b));
                    self.write(a, from_b);
                    self.write(b, from_a);
                }
                (_, &[to, from, ref temporary @ ..]) => {
                    assert!(
                        !matches!((to, from), (Operand::InSlot(_), Operand::InSlot(_))),
                        "no machine copies memory"
                    );
                    temporary.iter().for_each(|&temporary| self.write(temporary, None));
                    self.write(to, self.read(from));
                }
                _ => panic!("{}", function.display_inst(self.isa, inst)),
            }
        }
    }
}

fn operand(location: Location) -> Operand {
    match location {
        Location::Reg(reg) => Operand::read_reg(reg),
        Location::Slot(slot) => Operand::InSlot(slot),
    }
}

/// Each step draws a value's class, where it is, and where it goes. Few places make cycles and full files common.
fn delivers(arch: Arch, steps: &[(u8, u8, u8)]) {
    let target = crate::target::for_arch(arch);
    let (isa, mut function) = (target.isa(), Function::default());
    let classes = [isa.classes.word, isa.classes.single, isa.classes.double];
    let whole = Allowed::new(&isa.bank, &[], &[]).unwrap();
    let few = |class, count| isa.bank.units_of(&whole.order(class)[..count]);
    let palette =
        Palette::new(isa, whole.without(&isa.bank, !(few(classes[0], 4) | few(classes[1], 3) | few(classes[2], 3))));
    function.reset(&[1.0]);
    let slots = classes.map(|class| {
        let extent = Extent { size: isa.bank.class(class).spill_size, align: isa.bank.class(class).spill_align };
        [(); 3].map(|()| Location::Slot(function.add_slot(SlotKind::Spill, extent)))
    });
    let overlap = |a: Location, b: Location| match (a, b) {
        (Location::Reg(a), Location::Reg(b)) => isa.bank.overlap(a, b),
        _ => a == b,
    };
    let mut model = Model { isa, units: HashMap::new(), slots: HashMap::new() };
    let (mut copy, mut before, mut after) = (ParallelCopy::default(), Vec::<(Location, VReg)>::new(), Vec::new());
    for &(class, from, to) in steps {
        let (slots, class) = (slots[usize::from(class % 3)], classes[usize::from(class % 3)]);
        let places: Vec<_> =
            palette.allowed().order(class).iter().map(|&reg| Location::Reg(reg)).chain(slots).collect();
        let (from, to) =
            (places.get(usize::from(from) % (places.len() + 1)).copied(), places[usize::from(to) % places.len()]);
        if after.iter().any(|&(other, _)| overlap(other, to)) {
            continue;
        }
        let origin = if from.is_some() { Origin::Defined } else { Origin::Constant(Constant::Bits(0x1234_5677)) };
        let vreg = match before.iter().find(|held| from.is_some_and(|from| overlap(held.0, from))) {
            Some(&(at, vreg)) if Some(at) == from && function.vregs[vreg].class == class => vreg,
            Some(_) => continue,
            None => function.vregs.push(VRegData { class, origin }),
        };
        before.extend(from.map(|from| (from, vreg)));
        after.push((to, vreg));
        let source = match from {
            Some(Location::Reg(reg)) => Source::Reg(reg),
            Some(Location::Slot(slot)) => Source::Slot(slot),
            None => Source::Constant(vreg),
        };
        copy.add(vreg, to, source);
    }
    before.iter().for_each(|&(at, vreg)| model.write(operand(at), Some(vreg)));
    let mut buffer = Vec::new();
    let mut out = Rewriter::new(&mut function, Block::ENTRY, &mut buffer);
    copy.emit(target, &palette, Units::EMPTY, &|_| {}, &mut out, &mut Statistics::default());
    out.finish();
    model.run(&function);
    for (at, vreg) in after {
        assert_eq!(model.read(operand(at)), Some(vreg), "{arch}, {at:?}:\n{}", function.display(isa));
    }
}

#[test]
fn every_destination_gets_what_its_source_held_before() {
    fn law(steps: Vec<(u8, u8, u8)>) {
        Arch::ALL.into_iter().for_each(|arch| delivers(arch, &steps));
    }
    QuickCheck::new().rng(Gen::from_size_and_seed(120, 1)).tests(1000).quickcheck(law as fn(_));
}
