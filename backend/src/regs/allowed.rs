//! The registers that allocation may use.
//!
//! A class whose members all belong to a wider allocatable class is a constraint on that class's values, so it never
//! allows a register that the wider class does not.

use super::{Bank, Class, Reg, RegSet, Units, lists};
use crate::Error;

/// The registers that allocation may use in one function, by class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allowed {
    classes: Vec<AllowedMembers>,
    all_units: Units,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct AllowedMembers {
    order: Vec<Reg>,
    set: RegSet,
    units: Units,
}

impl Allowed {
    /// Applies the lists of `--reg-use` and `--reg-exclude`.
    pub fn new(bank: &Bank, reg_use: &[String], reg_exclude: &[String]) -> Result<Allowed, Error> {
        let mut complaints = Vec::new();
        let used = lists::read(bank, "--reg-use", reg_use, &mut complaints);
        let excluded = lists::read(bank, "--reg-exclude", reg_exclude, &mut complaints);
        if !complaints.is_empty() {
            return Err(Error::Usage(complaints.join("\n")));
        }
        let excluded: Units = excluded.iter().map(|item| bank.units(item.reg)).collect();
        Ok(Allowed::from_orders(bank, |class| {
            let is_for_class = |item: &&lists::Item| item.class.map_or(bank.contains(class, item.reg), |c| c == class);
            let named: RegSet = used.iter().filter(is_for_class).map(|item| item.reg).collect();
            let stays_whole = named == RegSet::default();
            let is_allowed = |&reg: &Reg| (stays_whole || named.contains(reg)) && !bank.units(reg).overlaps(excluded);
            bank.class(class).members.iter().copied().filter(is_allowed).collect()
        }))
    }

    /// Cuts each class to its alternative order of that number, if it has one. Number 0 cuts nothing.
    pub fn in_order(&self, bank: &Bank, alternative: usize) -> Allowed {
        Allowed::from_orders(bank, |class| {
            let order = alternative.checked_sub(1).and_then(|index| bank.class(class).alternative_orders.get(index));
            let order = order.map_or(self.order(class), Vec::as_slice);
            order.iter().copied().filter(|&reg| self.contains(class, reg)).collect()
        })
    }

    /// Removes every register that has one of the units.
    pub fn without(&self, bank: &Bank, units: Units) -> Allowed {
        Allowed::from_orders(bank, |class| {
            self.order(class).iter().copied().filter(|&reg| !bank.units(reg).overlaps(units)).collect()
        })
    }

    fn from_orders(bank: &Bank, order_of: impl FnMut(Class) -> Vec<Reg>) -> Allowed {
        let orders: Vec<Vec<Reg>> = bank.classes().map(order_of).collect();
        let sets: Vec<RegSet> = orders.iter().map(|order| order.iter().copied().collect()).collect();
        let mut allowed = Allowed { classes: Vec::with_capacity(orders.len()), all_units: Units::EMPTY };
        for (class, mut order) in bank.classes().zip(orders) {
            for wide in bank.classes().filter(|&wide| bank.class(wide).allocatable && bank.is_subclass(class, wide)) {
                order.retain(|&reg| sets[wide.index()].contains(reg));
            }
            let units = bank.units_of(&order);
            if bank.class(class).allocatable {
                allowed.all_units |= units;
            }
            allowed.classes.push(AllowedMembers { set: order.iter().copied().collect(), order, units });
        }
        allowed
    }

    /// A class's allowed members, in allocation order.
    #[inline]
    pub fn order(&self, class: Class) -> &[Reg] {
        &self.classes[class.index()].order
    }

    /// Whether a register is an allowed member of a class.
    #[inline]
    pub fn contains(&self, class: Class, reg: Reg) -> bool {
        self.classes[class.index()].set.contains(reg)
    }

    /// The units of a class's allowed members.
    #[inline]
    pub fn units(&self, class: Class) -> Units {
        self.classes[class.index()].units
    }

    /// The units of the allowed members of all allocatable classes.
    #[inline]
    pub fn all_units(&self) -> Units {
        self.all_units
    }

    /// Refuses lists that leave a class fewer members than its minimum.
    pub fn require(&self, bank: &Bank, minimum: &[(Class, usize)]) -> Result<(), Error> {
        let too_small = minimum.iter().filter(|&&(class, least)| self.order(class).len() < least);
        let complaints: Vec<String> = too_small
            .map(|&(class, least)| {
                let data = bank.class(class);
                format!(
                    "too few registers: class `{}` needs at least {least} of {}, but is left with {}",
                    data.name,
                    spell(bank, &data.members),
                    spell(bank, self.order(class))
                )
            })
            .collect();
        if complaints.is_empty() { Ok(()) } else { Err(Error::Usage(complaints.join("\n"))) }
    }

    /// The tables that `--print-regs` prints.
    pub fn describe(&self, bank: &Bank) -> String {
        let mut registers = vec![["register", "units", "sub-registers"].map(String::from)];
        registers.extend(bank.regs().map(|reg| {
            [
                join(bank.names(reg).map(String::from)),
                join(bank.units(reg).iter().map(|unit| unit.0.to_string())),
                join(bank.indexed_sub_registers(reg).map(|(index, sub)| format!("{index}={}", bank.name(sub)))),
            ]
        }));
        let mut classes = vec![["class", "spill bytes", "allowed, in allocation order"].map(String::from)];
        classes.extend(bank.classes().map(|class| {
            let data = bank.class(class);
            let (allowed, barred): (Vec<Reg>, Vec<Reg>) =
                data.members.iter().partition(|&&reg| data.allocatable && self.contains(class, reg));
            let mut members = spell(bank, if allowed.is_empty() { &[] } else { self.order(class) });
            if !barred.is_empty() {
                members += &format!(" (not {})", spell(bank, &barred));
            }
            [data.name.to_owned(), data.spill_size.to_string(), members]
        }));
        table(&registers) + "\n" + &table(&classes)
    }
}

fn join(words: impl Iterator<Item = String>) -> String {
    words.collect::<Vec<_>>().join(" ")
}

fn spell(bank: &Bank, regs: &[Reg]) -> String {
    if regs.is_empty() { "none".to_owned() } else { join(regs.iter().map(|&reg| bank.name(reg).to_owned())) }
}

fn table(rows: &[[String; 3]]) -> String {
    let [first, second] = [0, 1].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    rows.iter().map(|[a, b, c]| format!("{a:first$}  {b:second$}  {c}").trim_end().to_owned() + "\n").collect()
}
