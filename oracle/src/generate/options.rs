//! The compile options of a case.

use affirm_backend::ir::{Arch, Features};
use affirm_backend::regs::{Allowed, Units};
use affirm_backend::select::Rules;
use affirm_backend::{Regalloc, Selector, target};
use clap::ValueEnum;

use crate::case::Flags;
use crate::dice::Dice;

/// Draws the options that `fixed` leaves open.
pub(super) fn draw(dice: &mut Dice, arch: Arch, fixed: &Flags) -> Flags {
    let mut flags = schedule(dice);
    flags.0.extend(dice.one_in(4).then(|| "--frame-pointer".into()));
    flags.0.extend(dice.one_in(12).then(|| dice.pick(&["--pic", "--no-pic"]).into()));
    let restricts = dice.below(5) < 3 && !fixed.has("--reg-use") && !fixed.has("--reg-exclude");
    if restricts {
        flags.0.extend(restriction(dice, target::for_arch(arch)));
    }
    flags.0.extend(allocation(dice, fixed).into_iter().map(String::from));
    flags.overrule(fixed);
    flags
}

/// Half of the cases keep the default schedule, so that the patterns that users' code meets are met.
fn schedule(dice: &mut Dice) -> Flags {
    let mut flags = Vec::new();
    if dice.one_in(2) {
        let selector = dice.pick(Selector::value_variants());
        flags.push(format!("--sched={}", selector.to_possible_value().expect("every selector has a name").get_name()));
        flags.extend((selector == Selector::Random).then(|| format!("--sched-seed={}", dice.below(1 << 16))));
        flags.extend(dice.one_in(3).then(|| "--mris".into()));
    }
    Flags(flags)
}

/// Draws an allocator and its parts. The slow ones come seldom, and the solver is bounded so that a case replays.
fn allocation(dice: &mut Dice, fixed: &Flags) -> Vec<&'static str> {
    let has_parts = ["--regalloc", "--spill", "--coalesce"].iter().any(|name| fixed.has(name));
    let mut flags = match dice.below(64) {
        _ if has_parts && fixed.options().is_ok_and(|options| options.regalloc != Regalloc::Chordal) => {
            return Vec::new();
        }
        0..=52 => vec![],
        53..=57 => vec!["--coalesce=none"],
        58..=60 if !has_parts => vec!["--regalloc=random"],
        58..=61 => vec!["--spill=ilp"],
        62 => vec!["--coalesce=ilp"],
        _ => vec!["--spill=ilp", "--coalesce=ilp"],
    };
    let may_solve = has_parts || flags.iter().any(|flag| flag.ends_with("=ilp"));
    flags.extend((may_solve && !fixed.has("--ilp-time-limit")).then_some("--ilp-work-limit=60000"));
    flags
}

/// Takes registers out of the classes, often until the compiler accepts no fewer.
fn restriction(dice: &mut Dice, target: &dyn Rules) -> Vec<String> {
    let isa = target.isa();
    let bank = &isa.bank;
    let whole = Allowed::new(bank, &[], &[]).expect("empty lists name nothing unknown");
    // A restriction must do for any function: one with no optional feature and a frame pointer, too.
    let usable = whole.in_order(bank, target.register_order(Features::default()));
    let leaves_enough = |gone: Units| {
        let gone = gone | bank.units(isa.frame.frame_pointer);
        let left = |class| usable.order(class).iter().filter(|&&reg| !bank.units(reg).overlaps(gone)).count();
        isa.minimum.iter().all(|&(class, least)| left(class) >= least)
    };

    let mut classes: Vec<_> = bank.classes().map(|class| bank.class(class)).filter(|class| class.allocatable).collect();
    dice.shuffle(&mut classes);
    let (mut seen, mut gone, mut flags) = (Units::EMPTY, Units::EMPTY, Vec::new());
    let names_survivors = dice.one_in(4);
    for class in classes {
        let mut candidates = class.members.clone();
        candidates.retain(|&reg| !bank.units(reg).overlaps(seen));
        seen |= bank.units_of(&class.members);
        dice.shuffle(&mut candidates);
        let some = dice.index(candidates.len() + 1);
        candidates.truncate(dice.pick(&[candidates.len(), candidates.len(), some, 0]));
        candidates.retain(|&reg| leaves_enough(gone | bank.units(reg)).then(|| gone |= bank.units(reg)).is_some());
        candidates.sort_unstable();
        if names_survivors && !candidates.is_empty() {
            let survivors = class.members.iter().filter(|reg| !candidates.contains(reg));
            flags.extend(survivors.map(|&reg| ["--reg-use=", class.name, ":", bank.name(reg)].concat()));
        } else {
            flags.extend(candidates.iter().map(|&reg| ["--reg-exclude=", bank.name(reg)].concat()));
        }
    }
    flags
}
