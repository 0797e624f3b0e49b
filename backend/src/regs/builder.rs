//! Declaring a bank, and deriving its sub-registers, indices and units.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::bank::RegData;
use super::{Bank, Class, ClassData, Reg, RegSet, Unit, Units};
use crate::ir::{Align, Type};

/// The declaration of a bank. Registers and classes are numbered in the order in which they are added.
///
/// ```
/// use affirm_backend::{ir::Type, regs::Bank};
///
/// let mut bank = Bank::builder();
/// let s = bank.numbered("s", 0..4);
/// let d = bank.numbered("d", 0..2);
/// bank.made_of(d[0], &[("ssub_0", s[0]), ("ssub_1", s[1])]);
/// bank.made_of(d[1], &[("ssub_0", s[2]), ("ssub_1", s[3])]);
/// bank.class("single", &[Type::F32], s.clone());
/// bank.class("double", &[Type::F64], d.clone()).alternative_order([d[1]]);
/// let bank = bank.build().unwrap();
///
/// assert!(bank.overlap(d[1], s[2]) && !bank.overlap(d[0], s[2]));
/// ```
#[derive(Clone, Debug, Default)]
pub struct BankBuilder {
    registers: Vec<RegData>,
    compositions: Vec<Composition>,
    aliases: Vec<(Reg, Reg)>,
    classes: Vec<ClassData>,
    /// A register that was described before it was added.
    undeclared: Option<Reg>,
}

#[derive(Clone, Copy, Debug)]
struct Composition {
    outer: &'static str,
    inner: &'static str,
    result: &'static str,
}

/// What is wrong with the declaration of a bank.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BankError {
    /// There are more registers, classes or units than their types can number.
    #[error("a bank has at most {1} {0}")]
    TooMany(&'static str, usize),
    /// A number stands for no register.
    #[error("register number {} is not declared", .0.0)]
    UndeclaredRegister(Reg),
    /// Two registers, or two classes, share a name.
    #[error("the name `{0}` is declared twice")]
    RepeatedName(String),
    /// A register is inside itself.
    #[error("the sub-registers of `{0}` form a cycle")]
    Cycle(String),
    /// A register has two sub-registers at one index.
    #[error("register `{0}` uses the index `{1}` twice")]
    RepeatedIndex(String, String),
    /// A composition goes through an index that nothing defines.
    #[error("the composition `{0}` goes through the index `{1}`, which no register has")]
    MissingIndex(&'static str, &'static str),
    /// A class holds no value.
    #[error("class `{0}` has no type")]
    NoType(&'static str),
    /// An allocation order lists a register twice.
    #[error("an order of class `{0}` lists `{1}` twice")]
    RepeatedMember(&'static str, String),
    /// An alternative order is not a subset of its class.
    #[error("an alternative order of class `{0}` lists `{1}`, which is not a member")]
    NotAMember(&'static str, String),
    /// A class has two sub-register classes at one index.
    #[error("class `{0}` states the class of its index `{1}` twice")]
    RepeatedSubRegisterClass(&'static str, &'static str),
    /// A member's sub-register is missing, or outside the class stated for it.
    #[error("in class `{0}`, the `{1}` of `{2}` is not in the class stated for that index")]
    WrongSubRegisterClass(&'static str, &'static str, String),
}

impl BankBuilder {
    /// Adds a register.
    pub fn register(&mut self, name: impl Into<String>) -> Reg {
        self.registers.push(RegData { name: name.into(), ..RegData::default() });
        Reg((self.registers.len() - 1) as u8)
    }

    /// Adds a register for each name.
    pub fn registers(&mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Vec<Reg> {
        names.into_iter().map(|name| self.register(name)).collect()
    }

    /// Adds a register for each number, named by the prefix and the number.
    pub fn numbered(&mut self, prefix: &str, numbers: Range<u8>) -> Vec<Reg> {
        self.registers(numbers.map(|number| format!("{prefix}{number}")))
    }

    /// Gives a register a further name for register lists, as `r13` is to `sp`.
    pub fn other_name(&mut self, reg: Reg, name: impl Into<String>) {
        self.describe(reg, |data| data.other_names.push(name.into()));
    }

    /// States the sub-registers that cover a register, as `s0` and `s1` cover `d0`.
    pub fn made_of(&mut self, reg: Reg, parts: &[(&str, Reg)]) {
        self.extends(reg, parts);
        self.describe(reg, |data| data.covered = !parts.is_empty());
    }

    /// States the sub-registers of a register that also has bits of its own, as `eax` has beyond `ax`.
    pub fn extends(&mut self, reg: Reg, parts: &[(&str, Reg)]) {
        self.describe(reg, |data| {
            data.direct.extend(parts.iter().map(|&(_, sub)| sub));
            data.indices.extend(parts.iter().map(|&(index, sub)| (index.to_owned(), sub)));
        });
    }

    /// Names the `inner` sub-register of the `outer` sub-register `result`.
    pub fn compose(&mut self, outer: &'static str, inner: &'static str, result: &'static str) {
        self.compositions.push(Composition { outer, inner, result });
    }

    /// Makes two registers overlap though neither is inside the other.
    pub fn alias(&mut self, a: Reg, b: Reg) {
        self.aliases.push((a, b));
    }

    /// Adds an allocatable class with its members in allocation order. The result takes further settings.
    pub fn class(
        &mut self,
        name: &'static str,
        types: &[Type],
        members: impl IntoIterator<Item = Reg>,
    ) -> &mut ClassData {
        let spill_size = types.iter().map(|ty| ty.bits().div_ceil(8)).max().unwrap_or(0).next_power_of_two();
        self.classes.push_mut(ClassData {
            name,
            types: types.to_vec(),
            members: members.into_iter().collect(),
            alternative_orders: Vec::new(),
            spill_size,
            spill_align: Align::of(spill_size),
            copy_cost: 1,
            allocatable: true,
            sub_register_classes: Vec::new(),
        })
    }

    /// Checks the declaration and derives the rest.
    pub fn build(mut self) -> Result<Bank, BankError> {
        self.check_numbers()?;
        self.check_names()?;
        self.check_indices()?;
        let inside_out = self.inside_out()?;
        for &reg in &inside_out {
            self.inherit(reg);
        }
        for index in 0..self.registers.len() {
            for sub in self.registers[index].sub_registers.clone() {
                self.registers[sub.index()].super_registers.push(Reg(index as u8));
            }
        }
        let units = self.assign_units(&inside_out)?;
        let member_sets = self.classes.iter().map(|class| class.members.iter().copied().collect()).collect();
        let bank = Bank { units, registers: self.registers, classes: self.classes, member_sets };
        bank.classes().try_for_each(|class| check_class(&bank, class))?;
        Ok(bank)
    }

    fn describe(&mut self, reg: Reg, change: impl FnOnce(&mut RegData)) {
        match self.registers.get_mut(reg.index()) {
            Some(data) => change(data),
            None => self.undeclared = Some(reg),
        }
    }

    fn check_numbers(&self) -> Result<(), BankError> {
        for (what, count) in [("registers", self.registers.len()), ("classes", self.classes.len())] {
            if count > 256 {
                return Err(BankError::TooMany(what, 256));
            }
        }
        let parts = self.registers.iter().flat_map(|data| &data.direct);
        let aliases = self.aliases.iter().flat_map(|(a, b)| [a, b]);
        let members = self.classes.iter().flat_map(|class| orders(class).flatten());
        let unknown = parts.chain(aliases).chain(members).copied().find(|reg| reg.index() >= self.registers.len());
        self.undeclared.or(unknown).map_or(Ok(()), |reg| Err(BankError::UndeclaredRegister(reg)))
    }

    fn check_names(&self) -> Result<(), BankError> {
        let registers = self.registers.iter().flat_map(|data| std::iter::once(&data.name).chain(&data.other_names));
        first_repeat(registers.map(|name| name.to_ascii_lowercase()))
            .or_else(|| first_repeat(self.classes.iter().map(|class| class.name.to_ascii_lowercase())))
            .map_or(Ok(()), |name| Err(BankError::RepeatedName(name)))
    }

    fn check_indices(&self) -> Result<(), BankError> {
        let mut known: FxHashSet<&str> = self.compositions.iter().map(|composition| composition.result).collect();
        for data in &self.registers {
            let indices = data.indices.iter().map(|(index, _)| index.as_str());
            if let Some(index) = first_repeat(indices.clone()) {
                return Err(BankError::RepeatedIndex(data.name.clone(), index.to_owned()));
            }
            known.extend(indices);
        }
        for &Composition { outer, inner, result } in &self.compositions {
            if let Some(missing) = [outer, inner].into_iter().find(|index| !known.contains(index)) {
                return Err(BankError::MissingIndex(result, missing));
            }
        }
        Ok(())
    }

    /// The registers, each after its sub-registers.
    fn inside_out(&self) -> Result<Vec<Reg>, BankError> {
        let mut order = Vec::new();
        let mut placed = RegSet::default();
        let mut waiting: Vec<Reg> = (0..self.registers.len()).map(|index| Reg(index as u8)).collect();
        while let Some(&first) = waiting.first() {
            let before = order.len();
            let is_ready = |reg: &mut Reg| {
                self.registers[reg.index()].direct.iter().all(|&sub| placed.contains(sub)) && placed.insert(*reg)
            };
            order.extend(waiting.extract_if(.., is_ready));
            if order.len() == before {
                return Err(BankError::Cycle(self.registers[first.index()].name.clone()));
            }
        }
        Ok(order)
    }

    /// Gives a register the sub-registers of its sub-registers, and an index for each.
    fn inherit(&mut self, reg: Reg) {
        let data = &self.registers[reg.index()];
        let mut seen = RegSet::default();
        let with_parts = |sub: &Reg| std::iter::once(*sub).chain(self.registers[sub.index()].sub_registers.clone());
        let sub_registers = data.direct.iter().flat_map(with_parts).filter(|&sub| seen.insert(sub)).collect();

        let mut paths = Vec::new();
        for (outer, part) in &data.indices {
            paths.extend(self.registers[part.index()].indices.iter().map(|(inner, sub)| (outer, inner, *sub)));
        }
        // A sub-register keeps its index unless an earlier one has it: `al` is the `lo8` of `eax` as it is of `ax`.
        // An inferred index is a path from its own register, so it is not passed on.
        let inherited =
            paths.iter().filter(|(_, inner, _)| !inner.contains('.')).map(|&(_, inner, sub)| (inner.clone(), sub));
        let composed = paths.iter().filter_map(|&(outer, inner, sub)| {
            let composition = self.compositions.iter().find(|c| c.outer == outer && c.inner == inner)?;
            Some((composition.result.to_owned(), sub))
        });
        let mut indices = data.indices.clone();
        for (index, sub) in inherited.chain(composed) {
            if indices.iter().all(|(taken, _)| *taken != index) {
                indices.push((index, sub));
            }
        }
        for (outer, inner, sub) in paths {
            if indices.iter().all(|&(_, named)| named != sub) {
                indices.push((format!("{outer}.{inner}"), sub));
            }
        }
        let data = &mut self.registers[reg.index()];
        (data.sub_registers, data.indices) = (sub_registers, indices);
    }

    fn assign_units(&self, inside_out: &[Reg]) -> Result<[Units; 256], BankError> {
        let mut fresh = (0..Units::CAPACITY).map(|number| Units::of(Unit(number as u8)));
        let mut next = || fresh.next().ok_or(BankError::TooMany("units", Units::CAPACITY));
        let mut units = [Units::EMPTY; 256];
        for (own, _) in units.iter_mut().zip(&self.registers).filter(|(_, data)| !data.covered) {
            *own = next()?;
        }
        for &(a, b) in &self.aliases {
            let shared = next()?;
            units[a.index()] |= shared;
            units[b.index()] |= shared;
        }
        for reg in inside_out {
            for sub in &self.registers[reg.index()].direct {
                units[reg.index()] |= units[sub.index()];
            }
        }
        Ok(units)
    }
}

fn orders(class: &ClassData) -> impl Iterator<Item = &Vec<Reg>> {
    std::iter::once(&class.members).chain(&class.alternative_orders)
}

fn first_repeat<T: Clone + Eq + std::hash::Hash>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let mut seen = FxHashSet::default();
    items.find(|item| !seen.insert(item.clone()))
}

fn check_class(bank: &Bank, class: Class) -> Result<(), BankError> {
    let data = bank.class(class);
    let name = |reg: &Reg| bank.name(*reg).to_owned();
    if data.types.is_empty() {
        return Err(BankError::NoType(data.name));
    }
    if let Some(reg) = orders(data).find_map(|order| first_repeat(order.iter())) {
        return Err(BankError::RepeatedMember(data.name, name(reg)));
    }
    if let Some(reg) = orders(data).flatten().find(|&&reg| !bank.contains(class, reg)) {
        return Err(BankError::NotAMember(data.name, name(reg)));
    }
    if let Some(index) = first_repeat(data.sub_register_classes.iter().map(|&(index, _)| index)) {
        return Err(BankError::RepeatedSubRegisterClass(data.name, index));
    }
    for &(index, stated) in &data.sub_register_classes {
        let holds = |sub| bank.member_sets.get(stated.index()).is_some_and(|members| members.contains(sub));
        if let Some(reg) = data.members.iter().find(|&&reg| !bank.sub_register(reg, index).is_some_and(holds)) {
            return Err(BankError::WrongSubRegisterClass(data.name, index, name(reg)));
        }
    }
    Ok(())
}
