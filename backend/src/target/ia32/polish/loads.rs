//! Moves loads and reloads into the instructions that use them.

use super::super::address::join;
use super::super::format::{Field, Width, is_same_place};
use super::super::insts::*;
use super::{ISA, Polisher, WINDOW};
use crate::machine::Operand::OnStack;
use crate::machine::{Alias, Effects, InstId, Opcode, Operand};
use crate::regs::{Reg, Units};

impl Polisher<'_> {
    /// Turns a reload, an operation and a spill to the same slot into the operation on that slot.
    pub(super) fn update_in_slot(&mut self, slot: Operand, reg: Reg) -> bool {
        let &[.., reload, operation] = &self.code.out[..] else { return false };
        let (function, register) = (&*self.code.function, Operand::read_reg(reg));
        let is_reload = function[reload].opcode == MOV
            && matches!(function.operands(reload), &[to, from] if to.reg() == Some(reg) && from == slot);
        let (opcode, operands) = (function[operation].opcode, function.operands(operation));
        let can_update = || {
            opcode.0 >= Opcode::FIRST_OWN
                && row(opcode).format.fields.starts_with(&[Field::Place(Width::Word), Field::Tied])
                && operands[0].reg() == Some(reg)
                && operands[2..].iter().all(|&other| !is_same_place(other, register) && !matches!(other, OnStack(..)))
        };
        if !(is_reload && can_update() && self.is_dead(reg, self.code.out.len())) {
            return false;
        }
        self.code.function.operands_mut(operation)[..2].fill(slot);
        self.code.out.swap_remove(self.code.out.len() - 2);
        true
    }

    /// Makes the last instruction read an operand from where it was loaded, if it can and nothing else wants that load.
    pub(super) fn fold_load(&mut self, index: usize) -> bool {
        let at = self.code.out.len() - 1;
        let (inst, function) = (self.code.out[at], &*self.code.function);
        let operands = function.operands(inst);
        if operands.iter().any(|operand| matches!(operand, OnStack(..))) {
            return false;
        }
        let Some(from) = self.only_load(at, index, |_| false) else { return false };
        let function = &mut *self.code.function;
        let (source, operands) = (&function.operands(self.code.out[from])[1..], function.operands(inst));
        let (is_address, operands) = (source.len() > 1, join([&operands[..index], source, &operands[index + 1..]]));
        match twin(function[inst].opcode) {
            _ if !is_address => {}
            Some(twin) if index == 0 => function[inst].opcode = twin,
            _ => return false,
        }
        function.set_operands(inst, &operands);
        self.code.out.remove(from);
        true
    }

    /// The place of a load that serves only one operand of the instruction at `at`, and can be delayed until then.
    /// The places that are `gone` hold loads that are already to be delayed.
    pub(super) fn only_load(&mut self, at: usize, index: usize, gone: impl Fn(usize) -> bool) -> Option<usize> {
        let (function, user) = (&*self.code.function, self.code.out[at]);
        let reg = function.operands(user)[index].reg()?;
        let reads_it = |operand: &&Operand| matches!(operand, Operand::Reg(it) if it.reg == reg && !it.is_def());
        if function.operands(user).iter().filter(reads_it).count() != 1 {
            return None;
        }
        let (units, mut written) = (ISA.bank.units(reg), Units::EMPTY);
        for from in (at.saturating_sub(WINDOW)..at).rev() {
            let inst = self.code.out[from];
            let (reads, writes) = self.units(inst);
            if writes.overlaps(units) {
                let is_load =
                    matches!((function[inst].opcode, function.operands(inst)), (MOV, [_, OnStack(..)]) | (MOV_LOAD, _));
                let can_wait = is_load && function[inst].memory.alias != Alias::Ordered && !reads.overlaps(written);
                let is_spent = || self.units(user).1.contains(units);
                return (can_wait && !gone(from) && (is_spent() || self.is_dead(reg, at + 1))).then_some(from);
            }
            if reads.overlaps(units) || self.may_overwrite(inst, user) {
                return None;
            }
            written |= if gone(from) { Units::EMPTY } else { writes };
        }
        None
    }

    /// Whether an instruction may write what a load for `user` reads. Nothing loads the arguments of a call before it
    /// is made; but away from a call there may be no frame, and the same offsets are then the function's own arguments.
    fn may_overwrite(&self, inst: InstId, user: InstId) -> bool {
        let stores = self.effects(inst).any(Effects::STORE.or(Effects::SIDE).or(Effects::CALL));
        let is_argument = || self.code.function[user].opcode != CMP && self.argument_offset(inst).is_some();
        stores && !is_argument() || matches!(self.code.function.operands(inst), [OnStack(..), ..])
    }
}
