//! Random register banks, against a model that knows only which bits each register has.

use std::collections::BTreeSet;

use affirm_backend::ir::Type;
use affirm_backend::regs::{Allowed, Bank, Reg};

use crate::dice::Dice;

/// Declares a bank with overlaps, tuples and small classes, and requires all that is derived from it to be as the model
/// has it. Tells whether any two of its registers overlap.
pub fn register_banks(bytes: &[u8]) -> bool {
    let model = Model::draw(&mut Dice::new(bytes));
    let bank = model.bank();
    for reg in bank.regs() {
        bank.regs().for_each(|other| assert_eq!(bank.overlap(reg, other), model.overlap(reg, other), "{model:?}"));
        model.check_parts(&bank, reg);
    }
    model.check_covered(&bank);
    model.check_lists(&bank);
    bank.regs().any(|reg| bank.regs().any(|other| reg != other && bank.overlap(reg, other)))
}

/// A declaration. Each register is made of registers with greater numbers, so parts are declared last.
#[derive(Debug)]
struct Model {
    parts: Vec<Vec<Reg>>,
    covered: Vec<bool>,
    aliases: Vec<(Reg, Reg)>,
    classes: Vec<Vec<Reg>>,
    chosen: Vec<Reg>,
    excluded: Vec<Reg>,
}

impl Model {
    fn draw(dice: &mut Dice) -> Model {
        let (tuples, width) = (dice.below(5) as u8, dice.within(2..=3) as u8);
        let count = 2 * tuples + width + dice.below(10) as u8;
        let some = |dice: &mut Dice, from: u8, one_in: u32| -> Vec<Reg> {
            (from..count).filter(|_| dice.one_in(one_in)).map(Reg).collect()
        };
        // The tuples slide over the last registers, so that neighbours overlap and the others do not.
        let parts = (0..count).map(|reg| match reg < tuples {
            true => (count - reg - width..count - reg).map(Reg).collect(),
            false => some(dice, reg + 1, 5).into_iter().take(3).collect(),
        });
        let parts: Vec<Vec<Reg>> = parts.collect();
        let whole = [(0..tuples).map(Reg).collect(), (0..count).map(Reg).collect()];
        Model {
            covered: parts.iter().map(|parts| !parts.is_empty() && dice.one_in(2)).collect(),
            parts,
            aliases: some(dice, 0, 6).into_iter().map(|reg| (reg, Reg(dice.below(count.into()) as u8))).collect(),
            classes: [2, 4, 8].map(|one_in| some(dice, 0, one_in)).into_iter().chain(whole).collect(),
            chosen: some(dice, 0, 3),
            excluded: some(dice, 0, 8),
        }
    }

    fn bank(&self) -> Bank {
        let mut bank = Bank::builder();
        for reg in bank.numbered("r", 0..self.parts.len() as u8) {
            let parts: Vec<_> = ["a", "b", "c"].into_iter().zip(self.parts[reg.index()].iter().copied()).collect();
            if self.covered[reg.index()] { bank.made_of(reg, &parts) } else { bank.extends(reg, &parts) }
        }
        self.aliases.iter().for_each(|&(a, b)| bank.alias(a, b));
        for (name, members) in ["v", "w", "x", "y", "z"].into_iter().zip(&self.classes) {
            bank.class(name, &[Type::I32], members.clone());
        }
        bank.build().expect("the declaration has no flaw")
    }

    /// The register and all that is inside it, in pre-order.
    fn tree(&self, reg: Reg) -> Vec<Reg> {
        let (mut tree, mut stack) = (Vec::new(), vec![reg]);
        while let Some(next) = stack.pop() {
            if !tree.contains(&next) {
                tree.push(next);
                stack.extend(self.parts[next.index()].iter().rev());
            }
        }
        tree
    }

    /// The registers inside `reg` that have bits of their own.
    fn bits(&self, reg: Reg) -> BTreeSet<Reg> {
        self.tree(reg).into_iter().filter(|reg| !self.covered[reg.index()]).collect()
    }

    fn overlap(&self, a: Reg, b: Reg) -> bool {
        let touches = |reg, &(x, y): &(Reg, Reg)| self.tree(reg).iter().any(|&inside| inside == x || inside == y);
        !self.bits(a).is_disjoint(&self.bits(b)) || self.aliases.iter().any(|pair| touches(a, pair) && touches(b, pair))
    }

    /// Sub-registers come in pre-order, and each has an index.
    fn check_parts(&self, bank: &Bank, reg: Reg) {
        let inside = &self.tree(reg)[1..];
        assert_eq!(bank.sub_registers(reg), inside, "{self:?}");
        let indexed = bank.indexed_sub_registers(reg).filter_map(|(index, _)| bank.sub_register(reg, index));
        assert_eq!(indexed.collect::<BTreeSet<Reg>>(), inside.iter().copied().collect(), "{self:?}");
        let outside: Vec<Reg> = bank.regs().filter(|&outer| self.tree(outer)[1..].contains(&reg)).collect();
        assert_eq!(bank.super_registers(reg), outside, "{self:?}");
    }

    /// A register is preserved exactly when all of its bits are.
    fn check_covered(&self, bank: &Bank) {
        let kept: BTreeSet<Reg> = self.chosen.iter().flat_map(|&reg| self.bits(reg)).collect();
        for reg in bank.regs() {
            let is_kept = bank.covered(&self.chosen).contains(bank.units(reg));
            assert_eq!(is_kept, self.bits(reg).is_subset(&kept), "{self:?}");
        }
    }

    /// The lists allow what is named and overlaps nothing that is excluded.
    fn check_lists(&self, bank: &Bank) {
        let names = |regs: &[Reg]| regs.iter().map(|&reg| bank.name(reg).to_owned()).collect::<Vec<_>>();
        let allowed = Allowed::new(bank, &names(&self.chosen), &names(&self.excluded)).expect("the names are known");
        for (class, members) in bank.classes().zip(&self.classes) {
            let shrinks = |wide: &Vec<Reg>| {
                members.iter().all(|reg| wide.contains(reg)) && self.chosen.iter().any(|reg| wide.contains(reg))
            };
            let is_named = |reg: &Reg| self.chosen.contains(reg) || !self.classes.iter().any(shrinks);
            let is_free = |&reg: &Reg| self.excluded.iter().all(|&excluded| !self.overlap(reg, excluded));
            let expected: Vec<Reg> = members.iter().copied().filter(is_named).filter(is_free).collect();
            assert_eq!(allowed.order(class), expected, "{self:?}");
            assert_eq!(allowed.units(class), bank.units_of(&expected), "{self:?}");
            assert!(bank.regs().all(|reg| allowed.contains(class, reg) == expected.contains(&reg)), "{self:?}");
        }
    }
}
