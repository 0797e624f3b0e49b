//! The register bank: everything that is derived from a target's declarations, ready to be looked up.

use super::{BankBuilder, Class, Reg, RegSet, Units};
use crate::ir::{Align, Type};

/// The registers and register classes of a target.
#[derive(Clone, Debug)]
pub struct Bank {
    pub(super) units: [Units; 256],
    pub(super) registers: Vec<RegData>,
    pub(super) classes: Vec<ClassData>,
    pub(super) member_sets: Vec<RegSet>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct RegData {
    pub name: String,
    pub other_names: Vec<String>,
    /// Whether it has no bits beyond those of its sub-registers.
    pub covered: bool,
    /// The sub-registers that were declared for it.
    pub direct: Vec<Reg>,
    /// Every index that leads somewhere from it: declared, inherited, composed or inferred.
    pub indices: Vec<(String, Reg)>,
    pub sub_registers: Vec<Reg>,
    pub super_registers: Vec<Reg>,
}

/// Registers that can stand in for each other as an operand.
#[derive(Clone, Debug)]
pub struct ClassData {
    /// The name in register lists and dumps.
    pub name: &'static str,
    /// The types of the values that it holds.
    pub types: Vec<Type>,
    /// Its registers, in allocation order.
    pub members: Vec<Reg>,
    /// Subsets of the members that a function may choose instead, numbered from 1.
    pub alternative_orders: Vec<Vec<Reg>>,
    /// The bytes of a spill slot.
    pub spill_size: u32,
    /// The alignment of a spill slot.
    pub spill_align: Align,
    /// The cost of a copy, where a plain move costs 1.
    pub copy_cost: u32,
    /// Whether the allocator hands out its members.
    pub allocatable: bool,
    /// For a sub-register index, the class that holds that part of every member.
    pub sub_register_classes: Vec<(&'static str, Class)>,
}

impl ClassData {
    /// Sets the size and alignment of a spill slot, which are otherwise those of the widest type.
    pub fn spill(&mut self, size: u32, align: Align) -> &mut ClassData {
        (self.spill_size, self.spill_align) = (size, align);
        self
    }

    /// Sets the cost of a copy.
    pub fn copy_cost(&mut self, cost: u32) -> &mut ClassData {
        self.copy_cost = cost;
        self
    }

    /// Keeps the allocator from handing out the members.
    pub fn not_allocatable(&mut self) -> &mut ClassData {
        self.allocatable = false;
        self
    }

    /// Adds the next alternative order.
    pub fn alternative_order(&mut self, order: impl IntoIterator<Item = Reg>) -> &mut ClassData {
        self.alternative_orders.push(order.into_iter().collect());
        self
    }

    /// States the class of the members' sub-registers at an index.
    pub fn sub_register_class(&mut self, index: &'static str, class: Class) -> &mut ClassData {
        self.sub_register_classes.push((index, class));
        self
    }
}

impl Bank {
    /// Starts a declaration.
    pub fn builder() -> BankBuilder {
        BankBuilder::default()
    }

    /// The units that a register occupies.
    #[inline]
    pub fn units(&self, reg: Reg) -> Units {
        self.units[reg.index()]
    }

    /// The units that any of the registers occupies.
    pub fn units_of(&self, regs: &[Reg]) -> Units {
        regs.iter().map(|&reg| self.units(reg)).collect()
    }

    /// Whether writing one register changes the other.
    #[inline]
    pub fn overlap(&self, a: Reg, b: Reg) -> bool {
        self.units(a).overlaps(self.units(b))
    }

    /// A register's name.
    #[inline]
    pub fn name(&self, reg: Reg) -> &str {
        &self.registers[reg.index()].name
    }

    /// Every name that a register goes by, the main one first.
    pub fn names(&self, reg: Reg) -> impl Iterator<Item = &str> {
        let data = &self.registers[reg.index()];
        std::iter::once(&data.name).chain(&data.other_names).map(String::as_str)
    }

    /// Every register.
    pub fn regs(&self) -> impl ExactSizeIterator<Item = Reg> + Clone + use<> {
        (0..self.registers.len()).map(|index| Reg(index as u8))
    }

    /// The register of that name, in any letter case.
    pub fn find(&self, name: &str) -> Option<Reg> {
        self.regs().find(|&reg| self.names(reg).any(|known| known.eq_ignore_ascii_case(name)))
    }

    /// All the registers inside one, in pre-order.
    pub fn sub_registers(&self, reg: Reg) -> &[Reg] {
        &self.registers[reg.index()].sub_registers
    }

    /// The registers that one was declared to be made of.
    pub fn direct_sub_registers(&self, reg: Reg) -> &[Reg] {
        &self.registers[reg.index()].direct
    }

    /// All the registers that one is inside of, in order of declaration.
    pub fn super_registers(&self, reg: Reg) -> &[Reg] {
        &self.registers[reg.index()].super_registers
    }

    /// Every sub-register with its index. An inferred index reads `outer.inner`.
    pub fn indexed_sub_registers(&self, reg: Reg) -> impl Iterator<Item = (&str, Reg)> {
        self.registers[reg.index()].indices.iter().map(|(index, sub)| (index.as_str(), *sub))
    }

    /// The sub-register at an index.
    pub fn sub_register(&self, reg: Reg, index: &str) -> Option<Reg> {
        self.indexed_sub_registers(reg).find_map(|(known, sub)| (known == index).then_some(sub))
    }

    /// The registers whose whole content is kept by keeping `regs`.
    pub fn covered_registers(&self, regs: &[Reg]) -> RegSet {
        let with_parts = |&reg| std::iter::once(reg).chain(self.sub_registers(reg).iter().copied());
        let mut set: RegSet = regs.iter().flat_map(with_parts).collect();
        let mut grew = true;
        while grew {
            grew = false;
            for (reg, data) in self.regs().zip(&self.registers) {
                grew |= data.covered && data.direct.iter().all(|&sub| set.contains(sub)) && set.insert(reg);
            }
        }
        set
    }

    /// The mask that a list of callee-saved registers preserves.
    pub fn covered(&self, regs: &[Reg]) -> Units {
        let set = self.covered_registers(regs);
        self.regs().filter(|&reg| set.contains(reg)).map(|reg| self.units(reg)).collect()
    }

    /// A class's description.
    #[inline]
    pub fn class(&self, class: Class) -> &ClassData {
        &self.classes[class.index()]
    }

    /// Every class.
    pub fn classes(&self) -> impl ExactSizeIterator<Item = Class> + Clone + use<> {
        (0..self.classes.len()).map(|index| Class(index as u8))
    }

    /// The class of that name, in any letter case.
    pub fn find_class(&self, name: &str) -> Option<Class> {
        self.classes().find(|&class| self.class(class).name.eq_ignore_ascii_case(name))
    }

    /// Whether a register is a member of a class.
    #[inline]
    pub fn contains(&self, class: Class, reg: Reg) -> bool {
        self.member_sets[class.index()].contains(reg)
    }

    /// Whether every member of `narrow` is a member of `wide`.
    #[inline]
    pub fn is_subclass(&self, narrow: Class, wide: Class) -> bool {
        self.member_sets[narrow.index()].is_subset(&self.member_sets[wide.index()])
    }

    /// The class that was stated for the members' sub-registers at an index.
    pub fn sub_register_class(&self, class: Class, index: &str) -> Option<Class> {
        self.class(class).sub_register_classes.iter().find_map(|&(known, sub)| (known == index).then_some(sub))
    }
}
