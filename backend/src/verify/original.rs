//! The symbolic walk's rules for an instruction of the selected code.
//!
//! Roles, constraints and values are taken from the snapshot. Only the registers and places are the allocated code's.

use cranelift_entity::EntityRef;

use super::fault::{Check, Decoded, ensure, fail, name, name_within};
use super::places::{Address, Content, Token};
use super::stack::entry_offset;
use super::walk::{Stage, Walk};
use crate::machine::{Constraint, Effects, InstId, Opcode, Operand, RegOperand, Role, Slot, SlotKind, VReg};
use crate::regs::{Reg, Units};

/// An instruction as it was selected and as it is now.
#[derive(Clone, Copy)]
struct Pair<'a> {
    old: &'a [Operand],
    new: Decoded<'a>,
    /// Whether the values of operands 1 and 2 have traded places.
    is_commuted: bool,
}

impl Walk<'_> {
    #[inline]
    pub(super) fn original(&mut self, id: InstId, new: Decoded<'_>) -> Check {
        let (inst, mut old) = (self.snapshot.inst(id), self.snapshot.operands(id));
        let is_same = (inst.opcode, inst.variant, inst.form) == (new.inst.opcode, new.inst.variant, new.inst.form);
        ensure!(is_same, CHANGED, "it was selected as {}.{}", self.isa.row(inst.opcode).name, inst.variant);
        match inst.opcode {
            Opcode::PHIS => old = &[],
            Opcode::JUMP => old = &old[..1],
            _ => {}
        }
        ensure!(old.len() == new.operands.len(), CHANGED, "it should have {} operands", old.len());
        let effects = new.row.info.effects;
        let pair = Pair { old, new, is_commuted: effects.any(Effects::COMMUTES) && is_commuted(old, new.operands) };
        if !self.strays.is_empty() {
            self.check_strays(id)?;
        }
        self.last_original = Some(id);

        let (reads, clobbers, defs) = self.read_operands(pair)?;
        let lost = reads & self.lost_state;
        ensure!(lost.is_empty(), LIVE_STATE, "moving the stack pointer has destroyed {}", name_within(self.isa, lost));
        self.lost_state -= new.row.writes;
        if effects.any(Effects::CALL.or(Effects::RETURN).or(Effects::MOVES_STACK)) && self.stage == Stage::Framed {
            self.stack_effect(effects)?;
        }
        self.tables.registers.destroy(new.row.writes | clobbers);
        self.tables.registers.forget(self.excluded);
        if defs == 0 { Ok(()) } else { self.write_operands(pair, reads, defs) }
    }

    /// Checks all but the definitions. Returns the units that are read, those that a call destroys, and how many
    /// operands there are up to the last definition.
    #[inline]
    fn read_operands(&self, pair: Pair<'_>) -> Check<(Units, Units, usize)> {
        let (isa, is_framed) = (self.isa, self.stage == Stage::Framed);
        let (mut reads, mut clobbers, mut defs) = (pair.new.row.reads, Units::EMPTY, 0);
        for (index, (old, new)) in pair.old.iter().zip(pair.new.operands).enumerate() {
            match (old, new) {
                (Operand::Reg(old), Operand::Reg(new)) if old.is_def() && new.is_def() => defs = index + 1,
                (Operand::Reg(old), Operand::Reg(new)) if !old.is_def() && !new.is_def() => {
                    reads |= isa.bank.units(new.reg);
                    if old.vreg == VReg::NONE {
                        self.read_named(pair, index, old, new.reg)?;
                        continue;
                    }
                    let (vreg, reg) = (pair.value(index, old), new.reg);
                    if !self.fits(old, reg) && !pair.is_tied(index) {
                        return self.misfit(old, reg);
                    }
                    let holds = self.register_holds(reg, vreg);
                    ensure!(holds, WRONG_VALUE, "{} holds {}, not {vreg}", name(isa, reg), self.content(reg));
                }
                (Operand::Reg(old), Operand::InSlot(_) | Operand::OnStack(..)) if old.vreg != VReg::NONE => {
                    ensure!(old.constraint == Constraint::OrSlot, CONSTRAINT, "operand {index} needs a register");
                    let vreg = pair.value(index, old);
                    let size = self.size(self.snapshot.vregs[vreg.index()].class);
                    let found = self.load(self.memory(*new, size, pair.new.row.info.offsets)?, size);
                    ensure!(self.is(found, vreg), WRONG_VALUE, "operand {index} holds {found}, not {vreg}");
                    if let Operand::OnStack(base, _) = *new {
                        reads |= isa.bank.units(base);
                    }
                }
                (Operand::Imm(old), Operand::Imm(new)) if old == new => {}
                (Operand::Block(old), Operand::Block(new)) if old == new => {}
                (&Operand::Frame(slot, offset), _) if is_framed => self.frame_operand(pair, index, slot, offset)?,
                (Operand::Clobbers(id), _) if old == new => clobbers |= self.snapshot.clobbers[id.index()],
                _ => ensure!(old == new, CHANGED, "operand {index} was {old:?}"),
            }
        }
        Ok((reads, clobbers, defs))
    }

    /// Checks a use of a register outside allocation.
    #[inline]
    fn read_named(&self, pair: Pair<'_>, index: usize, old: &RegOperand, reg: Reg) -> Check {
        let (isa, rules) = (self.isa, &self.isa.frame);
        if self.stage == Stage::Framed && matches!(pair.old.get(index + 1), Some(Operand::Frame(..))) {
            if reg != rules.stack_pointer && !(reg == rules.frame_pointer && self.function.frame.has_frame_pointer) {
                let class = if let Constraint::Class(class) = old.constraint { class } else { isa.classes.word };
                let is_member = class.index() < isa.bank.classes().len() && isa.bank.contains(class, reg);
                ensure!(is_member, CONSTRAINT, "{} cannot be the base", name(isa, reg));
                ensure!(self.allowed.contains(class, reg), EXCLUDED, "{} is excluded", name(isa, reg));
            }
            return Ok(());
        }
        ensure!(reg == old.reg, CHANGED, "operand {index} was {}", name(isa, old.reg));
        if reg == rules.frame_pointer && self.stage == Stage::Framed {
            self.base(reg)?;
        }
        Ok(())
    }

    /// Checks that the base and displacement at `index` lead to `offset` in `slot`.
    fn frame_operand(&self, pair: Pair<'_>, index: usize, slot: Slot, offset: i32) -> Check {
        let [Operand::Reg(base), Operand::Imm(displacement)] = pair.new.operands[index - 1..=index] else {
            fail!(ADDRESS, "{slot}{offset:+} has not become a base and a displacement")
        };
        let (start, found) = (self.address_of(slot), self.base(base.reg)?.plus(displacement));
        let wanted = start.plus(offset);
        ensure!(found == wanted, ADDRESS, "it addresses {found}, but {slot}{offset:+} is at {wanted}");
        let is_in_range = pair.new.row.info.offsets.contains(displacement);
        ensure!(is_in_range, OFFSET_RANGE, "it cannot hold the displacement {displacement}");
        let (data, prefix) = (&self.function.slots[slot], self.function.frame.argument_prefix);
        // The program may step outside a slot on a path that never runs, so only the slot itself counts.
        match data.kind {
            SlotKind::Incoming => self.above_stack(wanted.offset.max(0i32.saturating_sub_unsigned(prefix))),
            _ if data.extent.size == 0 => Ok(()),
            _ => self.above_stack(start.offset),
        }
    }

    #[inline]
    fn write_operands(&mut self, pair: Pair<'_>, reads: Units, defs: usize) -> Check {
        let (isa, mut written) = (self.isa, Units::EMPTY);
        for (old, new) in pair.old[..defs].iter().zip(pair.new.operands) {
            let (Operand::Reg(old), &Operand::Reg(RegOperand { reg, .. })) = (old, new) else { continue };
            if !old.is_def() {
                continue;
            }
            let units = isa.bank.units(reg);
            if old.vreg == VReg::NONE {
                self.write_named(pair, old, reg)?;
                continue;
            }
            if !self.fits(old, reg) {
                return self.misfit(old, reg);
            }
            let mut taken = written;
            if !matches!(old.constraint, Constraint::Fixed(_)) {
                taken |= pair.new.row.writes;
            }
            match old.role {
                Role::EarlyDef => taken |= reads,
                Role::TiedDef(to) => {
                    let is_tied = pair.new.operands[usize::from(to)].reg() == Some(reg);
                    ensure!(is_tied, CONSTRAINT, "{} is not in the register of operand {to}", old.vreg);
                }
                _ => {}
            }
            ensure!(!units.overlaps(taken), OVERLAP, "{} shares {} with another operand", old.vreg, name(isa, reg));
            written |= units;
            let size = self.size(self.snapshot.vregs[old.vreg.index()].class);
            self.assume(reg, Content::of(Token::Value(old.vreg), size));
        }
        // The entry only names what is there already.
        if pair.new.inst.opcode != Opcode::ENTRY {
            self.tables.registers.pristine -= written;
        }
        Ok(())
    }

    fn write_named(&mut self, pair: Pair<'_>, old: &RegOperand, reg: Reg) -> Check {
        ensure!(reg == old.reg, CHANGED, "it wrote {}", name(self.isa, old.reg));
        let is_declared = reg != self.isa.frame.stack_pointer || pair.new.row.info.effects.any(Effects::MOVES_STACK);
        ensure!(is_declared, STACK_BALANCE, "it writes the stack pointer, but its row does not say so");
        let units = self.isa.bank.units(reg);
        self.tables.registers.destroy(units);
        self.lost_state -= units;
        Ok(())
    }

    /// Whether an operand may be in a register.
    #[inline]
    fn fits(&self, operand: &RegOperand, reg: Reg) -> bool {
        match operand.constraint {
            Constraint::Fixed(fixed) => reg == fixed,
            Constraint::Class(class) => self.allowed.contains(class, reg),
            _ => self.allowed.contains(self.snapshot.vregs[operand.vreg.index()].class, reg),
        }
    }

    #[cold]
    fn misfit<T>(&self, operand: &RegOperand, reg: Reg) -> Check<T> {
        let (isa, vreg) = (self.isa, operand.vreg);
        let class = match operand.constraint {
            Constraint::Fixed(fixed) => fail!(CONSTRAINT, "{vreg} is in {}, not {}", name(isa, reg), name(isa, fixed)),
            Constraint::Class(class) => class,
            _ => self.snapshot.vregs[vreg.index()].class,
        };
        let class_name = isa.bank.class(class).name;
        ensure!(isa.bank.contains(class, reg), CONSTRAINT, "{vreg} is in {}, outside `{class_name}`", name(isa, reg));
        fail!(EXCLUDED, "{vreg} is in {}, which is excluded", name(isa, reg))
    }

    /// Checks that the excluded registers written since the last original instruction are fixed by it or by `next`.
    fn check_strays(&mut self, next: InstId) -> Check {
        let operands = self.last_original.into_iter().chain([next]).flat_map(|inst| self.snapshot.operands(inst));
        let fixed = operands.filter_map(|operand| match operand.value()?.constraint {
            Constraint::Fixed(reg) => Some(self.isa.bank.units(reg)),
            _ => None,
        });
        let strays = self.strays - fixed.collect();
        ensure!(strays.is_empty(), EXCLUDED, "{} is written before it, but is excluded", name_within(self.isa, strays));
        self.strays = Units::EMPTY;
        Ok(())
    }

    /// Checks the stack at a call, a return or a run-time move of the stack pointer.
    fn stack_effect(&mut self, effects: Effects) -> Check {
        let (isa, at) = (self.isa, self.stack_pointer);
        if effects.any(Effects::RETURN) {
            ensure!(at == Address::fixed(entry_offset(isa)), STACK_BALANCE, "it leaves the stack pointer at {at}");
            let lost = isa.preserved - self.tables.registers.pristine;
            ensure!(lost.is_empty(), PRESERVED, "{} does not hold its entry value", name_within(isa, lost));
            return Ok(());
        }
        let size = self.function.frame.size;
        let is_bottom = i64::from(at.offset) == -i64::from(size);
        ensure!(is_bottom, STACK_AT_CALL, "the stack pointer is at {at}, but the frame has {size} bytes");
        ensure!(size.is_multiple_of(isa.frame.stack_align.bytes()), STACK_AT_CALL, "the stack is misaligned at {at}");
        if effects.any(Effects::MOVES_STACK) {
            self.new_anchor();
        }
        Ok(())
    }
}

impl Pair<'_> {
    /// The value that the use `old`, at `index`, must find.
    #[inline]
    fn value(&self, index: usize, old: &RegOperand) -> VReg {
        let other = (self.is_commuted && matches!(index, 1 | 2)).then(|| self.old[3 - index].value());
        other.flatten().unwrap_or(old).vreg
    }

    /// Whether a definition's constraint counts for the use at `index`.
    fn is_tied(&self, index: usize) -> bool {
        self.old
            .iter()
            .filter_map(Operand::value)
            .any(|it| matches!(it.role, Role::TiedDef(to) if index == usize::from(to)))
    }
}

/// Whether the names in the new operands say that two uses have traded places. Either reading is right code, so the
/// names need no trust.
#[inline]
fn is_commuted(old: &[Operand], new: &[Operand]) -> bool {
    let used = |operands: &[Operand], index: usize| Some(operands.get(index)?.value().filter(|it| !it.is_def())?.vreg);
    let (first, second) = (used(old, 1), used(old, 2));
    first.is_some() && second.is_some() && (used(new, 1) == second || used(new, 2) == first)
}
