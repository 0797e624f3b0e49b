//! The compile options of a case.

use affirm_backend::ir::Arch;
use affirm_backend::regs::{Bank, Reg, Units};
use affirm_backend::{Compiler, Options, Selector, target};
use clap::ValueEnum;

use super::dice::Dice;
use crate::case::Flags;

/// Draws the options that `fixed` leaves open.
pub(super) fn draw(dice: &mut Dice, arch: Arch, fixed: &Flags) -> Flags {
    let selector = dice.pick(Selector::value_variants()).to_possible_value().expect("every selector has a name");
    let mut flags = Flags(vec![format!("--sched={}", selector.get_name())]);
    flags.0.extend(dice.one_in(4).then(|| "--frame-pointer".into()));
    let restricts = dice.below(5) < 3 && !fixed.has("--reg-use") && !fixed.has("--reg-exclude");
    if let Some(target) = target::for_arch(arch).ok().filter(|_| restricts) {
        flags.0.extend(restriction(dice, arch, &target.isa().bank));
    }
    flags.overrule(fixed);
    flags
}

/// Takes registers out of the classes, often until the compiler accepts no fewer.
fn restriction(dice: &mut Dice, arch: Arch, bank: &Bank) -> Vec<String> {
    let mut options = Options::default();
    let mut classes: Vec<_> = bank.classes().map(|class| bank.class(class)).filter(|class| class.allocatable).collect();
    dice.shuffle(&mut classes);
    let (mut seen, mut excluded) = (Units::default(), Vec::new());
    for class in &classes {
        let mut members: Vec<Reg> =
            class.members.iter().copied().filter(|&reg| (bank.units(reg) & seen).is_empty()).collect();
        seen |= bank.units_of(&class.members);
        dice.shuffle(&mut members);
        let some = dice.index(members.len() + 1);
        members.truncate(dice.pick(&[members.len(), members.len(), some, 0]));
        let before = options.reg_exclude.len();
        let counts: Vec<_> = (1..=members.len()).collect();
        let mut exclude = |count: usize| {
            options.reg_exclude.truncate(before);
            options.reg_exclude.extend(members[..count].iter().map(|&reg| bank.name(reg).into()));
            Compiler::new(arch, &options).is_ok()
        };
        let count = counts.partition_point(|&count| exclude(count));
        exclude(count);
        excluded.extend(&members[..count]);
    }
    excluded.sort_unstable();
    let gone = bank.units_of(&excluded);
    if dice.one_in(4) {
        let kept = classes.iter().flat_map(|class| {
            let members = class.members.iter().filter(|&&reg| (bank.units(reg) & gone).is_empty());
            members.map(|&reg| format!("{}:{}", class.name, bank.name(reg)))
        });
        options = Options { reg_use: kept.collect(), reg_exclude: Vec::new(), ..options };
        if Compiler::new(arch, &options).is_ok() {
            return options.reg_use.iter().map(|item| format!("--reg-use={item}")).collect();
        }
    }
    excluded.iter().map(|&reg| format!("--reg-exclude={}", bank.name(reg))).collect()
}
