//! The symbolic walk's rules for what allocation and frame layout insert: these only move tokens about.

use cranelift_entity::EntityRef;

use super::fault::{Check, Decoded, ensure, fail, name};
use super::places::{Address, Content, Token};
use super::stack::Memory;
use super::walk::{Save, Stage, Walk};
use crate::machine::{Offsets, Opcode, Operand, Origin, ReturnAddress};
use crate::regs::{Class, Reg, Units};

impl Walk<'_> {
    #[inline]
    pub(super) fn inserted(&mut self, it: Decoded<'_>) -> Check {
        use Operand::{Imm, Reg};
        let is_framed = self.stage == Stage::Framed;
        match (it.inst.opcode, it.operands) {
            (Opcode::COPY, &[to, from] | &[to, from, Operand::Absent]) => self.copy(self.class(it)?, to, from),
            (Opcode::COPY, &[to, from @ Operand::Constant(_), Reg(temporary)]) => {
                self.member(self.isa.classes.word, temporary.reg)?;
                let is_apart = to.reg().is_none_or(|to| !self.isa.bank.overlap(to, temporary.reg));
                ensure!(is_apart, OVERLAP, "the temporary is also the destination");
                self.write(temporary.reg, Content::NOTHING)?;
                self.copy(self.class(it)?, to, from)
            }
            (Opcode::SWAP, &[Reg(a), Reg(b), Reg(c), Reg(d)]) if (a.reg, b.reg) == (c.reg, d.reg) => {
                self.swap(self.class(it)?, a.reg, b.reg)
            }
            (Opcode::OFFSET, &[Reg(to), Reg(base), Imm(displacement)]) if is_framed => {
                self.member(self.isa.classes.word, to.reg)?;
                self.write(to.reg, Content::address(self.base(base.reg)?.plus(displacement)))?;
                if to.reg == self.isa.frame.stack_pointer {
                    self.tables.registers.destroy(self.isa.bank.units_of(self.isa.frame.scratch.as_slice()));
                    self.lost_state = self.isa.state - self.isa.preserved;
                }
                Ok(())
            }
            (Opcode::PUSH, operands) if is_framed => operands.iter().try_for_each(|&operand| self.push(operand)),
            (Opcode::POP, operands) if is_framed => operands.iter().rev().try_for_each(|&operand| self.pop(operand)),
            _ => fail!(INSERTED, "this stage may not insert such an instruction"),
        }
    }

    #[inline]
    fn class(&self, it: Decoded<'_>) -> Check<Class> {
        let class = Class(it.inst.variant);
        ensure!(class.index() < self.isa.bank.classes().len(), MALFORMED, "there is no class {}", class.0);
        Ok(class)
    }

    #[inline]
    fn copy(&mut self, class: Class, to: Operand, from: Operand) -> Check {
        let size = self.size(class);
        let content = match from {
            Operand::Reg(from) => {
                self.member(class, from.reg)?;
                self.read(from.reg, size)
            }
            Operand::Constant(vreg) => {
                let data = self.snapshot.vregs.get(vreg.index());
                let Some(data) = data.filter(|data| matches!(data.origin, Origin::Constant(_))) else {
                    fail!(INSERTED, "{vreg} is not a constant")
                };
                ensure!(data.class == class, COPY_CLASS, "{vreg} is not of the copy's class");
                self.content_of(vreg)
            }
            _ => {
                ensure!(to.reg().is_some(), INSERTED, "neither side is a register");
                self.load(self.memory(from, size, self.isa.spill_offsets(class))?, size)
            }
        };
        if let Operand::Reg(to) = to {
            self.member(class, to.reg)?;
            return self.write(to.reg, content);
        }
        self.store(self.memory(to, size, self.isa.spill_offsets(class))?, size, content)
    }

    fn swap(&mut self, class: Class, a: Reg, b: Reg) -> Check {
        let bank = &self.isa.bank;
        let can_swap = self.isa.swap_class == Some(class) && bank.contains(class, a) && bank.contains(class, b);
        ensure!(can_swap, COPY_CLASS, "the target cannot exchange these registers");
        ensure!(!bank.overlap(a, b), OVERLAP, "a register is exchanged with itself");
        let [first, second] = [a, b].map(|reg| self.read(reg, self.size(class)));
        self.write(a, second)?;
        self.write(b, first)
    }

    /// The register of a `PUSH` or `POP`, and the bytes that it takes.
    fn stacked(&self, operand: Operand) -> Check<(Reg, u8)> {
        let Some(reg) = operand.reg() else { fail!(INSERTED, "only registers are pushed and popped") };
        let classes = self.isa.classes;
        let class = if self.isa.bank.contains(classes.double, reg) { classes.double } else { classes.word };
        self.member(class, reg)?;
        ensure!(self.stack_pointer.anchor == Address::FIXED, STACK_BALANCE, "the stack pointer is not known here");
        Ok((reg, self.size(class)))
    }

    fn push(&mut self, operand: Operand) -> Check {
        let (reg, size) = self.stacked(operand)?;
        self.stack_pointer = self.stack_pointer.plus(-i32::from(size));
        self.store(self.tables.map.at(self.stack_pointer.offset, size)?, size, self.read(reg, size))
    }

    fn pop(&mut self, operand: Operand) -> Check {
        let (reg, size) = self.stacked(operand)?;
        let memory = self.tables.map.at(self.stack_pointer.offset, size);
        self.write(reg, memory.map_or(Content::NOTHING, |memory| self.load(memory, size)))?;
        self.set_stack_pointer(self.stack_pointer.plus(size.into()));
        Ok(())
    }

    /// Checks that a copy of a class can name a register.
    #[inline]
    fn member(&self, class: Class, reg: Reg) -> Check {
        let (isa, rules) = (self.isa, &self.isa.frame);
        let takes_words = || {
            rules.refuge.is_some_and(|refuge| isa.bank.contains(refuge, reg))
                || reg == rules.stack_pointer
                || self.is_for_prologue(reg)
        };
        let is_member = isa.bank.contains(class, reg) || class == isa.classes.word && takes_words();
        ensure!(is_member, COPY_CLASS, "{} is not in `{}`", name(isa, reg), isa.bank.class(class).name);
        Ok(())
    }

    /// Whether the frame rules give a register to prologues and epilogues.
    fn is_for_prologue(&self, reg: Reg) -> bool {
        let rules = &self.isa.frame;
        self.stage == Stage::Framed
            && match rules.return_address {
                _ if rules.scratch == Some(reg) || rules.frame_pointer == reg => true,
                ReturnAddress::Pushed => false,
                ReturnAddress::Register(link) => reg == link,
                ReturnAddress::Special { reg: link, via, .. } => reg == link || reg == via,
            }
    }

    /// What a copy of `size` bytes takes from a register.
    #[inline]
    fn read(&self, reg: Reg, size: u8) -> Content {
        if reg == self.isa.frame.stack_pointer {
            return Content::address(self.stack_pointer);
        }
        let (mut content, units) = (self.content(reg), self.isa.bank.units(reg));
        if content.size > size {
            content = Content::NOTHING;
        }
        let pristine = self.tables.registers.pristine;
        if pristine.overlaps(units) && pristine.contains(units & self.isa.preserved) {
            let listed = self.isa.frame.callee_saved.iter().find(|saved| saved.0 == reg);
            if listed.is_none_or(|&(_, class)| self.size(class) <= size) {
                (content.entry_of, content.size) = (Some(reg), size);
            }
        }
        content
    }

    #[inline]
    fn write(&mut self, reg: Reg, content: Content) -> Check {
        let (isa, units) = (self.isa, self.isa.bank.units(reg));
        if reg == isa.frame.stack_pointer {
            let Token::Address(address) = content.token else {
                fail!(STACK_BALANCE, "the stack pointer is set to {content}")
            };
            self.set_stack_pointer(address);
            return Ok(());
        }
        self.assume(reg, content);
        if content.entry_of == Some(reg) {
            self.tables.registers.pristine |= units & isa.preserved;
            return Ok(());
        }
        self.tables.registers.pristine -= units;
        if units.overlaps(self.excluded | isa.reserved_units) && !self.is_for_prologue(reg) {
            self.strays |= units;
        }
        Ok(())
    }

    /// Whatever the stack pointer rises above is lost, since a signal handler may overwrite it.
    fn set_stack_pointer(&mut self, to: Address) {
        if to.offset > self.stack_pointer.offset {
            self.tables.words.forget_all();
            self.saved -= self.saved_within(i32::MIN, to.offset);
        }
        self.stack_pointer = to;
    }

    /// The registers whose places overlap a range of offsets.
    fn saved_within(&self, start: i32, end: i32) -> Units {
        let overlaps = |save: &&Save| save.offset < end && start < save.offset + i32::from(save.size);
        self.tables.saves.iter().filter(overlaps).map(|save| self.isa.bank.units(save.reg)).collect()
    }

    #[inline]
    fn store(&mut self, memory: Memory, size: u8, content: Content) -> Check {
        match memory {
            Memory::Spill(first) => self.tables.words.store(first, size, content),
            Memory::Argument(offset) => fail!(SPILL_PLACE, "it overwrites the caller's frame at {offset}"),
            Memory::Save(offset) => {
                self.saved -= self.saved_within(offset, offset + i32::from(size));
                let Some(reg) = content.entry_of else { return Ok(()) };
                let saves = &mut self.tables.saves;
                let save = saves.iter().find(|save| save.reg == reg).copied();
                let save = save.unwrap_or_else(|| *saves.push_mut(Save { reg, offset, size }));
                if (save.offset, save.size) == (offset, size) {
                    self.saved |= self.isa.bank.units(reg);
                }
            }
        }
        Ok(())
    }

    /// The `size` bytes that an operand names, in an instruction that holds these displacements.
    #[inline]
    pub(super) fn memory(&self, operand: Operand, size: u8, offsets: Offsets) -> Check<Memory> {
        match (operand, self.stage) {
            (Operand::InSlot(slot), Stage::Allocated) => self.tables.map.slot(self.function, slot, size),
            (Operand::OnStack(base, displacement), Stage::Framed) => {
                let address = self.base(base)?.plus(displacement);
                ensure!(address.anchor == Address::FIXED, ADDRESS, "the stack pointer has moved by an unknown amount");
                ensure!(offsets.contains(displacement), OFFSET_RANGE, "it cannot hold the displacement {displacement}");
                self.above_stack(address.offset)?;
                self.tables.map.at(address.offset, size)
            }
            _ => fail!(INSERTED, "{operand:?} is no place for a value at this stage"),
        }
    }

    /// The stack address in a register.
    #[inline]
    pub(super) fn base(&self, reg: Reg) -> Check<Address> {
        if reg == self.isa.frame.stack_pointer {
            return Ok(self.stack_pointer);
        }
        let content = self.content(reg);
        let Token::Address(address) = content.token else {
            fail!(ADDRESS, "{} holds {content}, not an address on the stack", name(self.isa, reg))
        };
        Ok(address)
    }

    #[inline]
    pub(super) fn above_stack(&self, offset: i32) -> Check {
        let top = self.stack_pointer;
        ensure!(offset >= top.offset, BELOW_STACK, "it touches offset {offset} while the stack pointer is at {top}");
        Ok(())
    }
}
