//! A `musttail` call with its caller's own signature. Each argument takes the place of the parameter of its number.
//!
//! A parameter that is passed on as it came stays where it is. One whose place is overwritten is loaded at the entry,
//! since the allocator counts on a stack argument's slot to hold it throughout.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::boundary::Operands;
use super::{Base, CallSite, Callee, Home, Placement, Selection};
use crate::Error;
use crate::ir::{Extension, Extent, Param, Passing, Signature};
use crate::machine::{Operand, Slot, VReg};

impl Selection<'_> {
    /// Whether a signature has every argument and result where the function's own has it.
    pub(super) fn is_own_signature(&self, signature: &Signature) -> bool {
        let (own, plain) = (&self.ir.signature, |param: &Param| Param { extension: Extension::Any, ..*param });
        (signature.convention, signature.fixed_params) == (own.convention, own.fixed_params)
            && plain(&signature.result) == plain(&own.result)
            && signature.params.iter().map(plain).eq(own.params.iter().map(plain))
    }

    pub(super) fn hand_over(&mut self, callee: Callee, signature: &Signature, parts: &[VReg]) -> Result<(), Error> {
        let (ir, rules, assignment) = (self.ir, self.rules, self.tables.own.clone());
        // The function's own parameters, part by part.
        let mut own = SmallVec::<[(VReg, Passing); 12]>::new();
        for (index, param) in ir.signature.params.iter().enumerate() {
            let (first, starts) = (self.result(ir.param(index)).index(), &self.tables.first_parts);
            own.extend((0..starts[index + 1] - starts[index]).map(|part| (VReg::new(first + part), param.passing)));
        }
        self.replace_copies(&own, parts)?;

        let mut operands = Operands::new();
        for (index, (&part, &(own, _))) in parts.iter().zip(&own).enumerate() {
            let (part, placement) = match assignment.arguments[index] {
                Placement::Bytes { regs, .. } => {
                    for (offset, &reg) in (0..).step_by(4).zip(regs) {
                        operands.push(Operand::read(self.load_word(Base::Reg(own), offset)).fixed(reg));
                    }
                    continue;
                }
                Placement::Reference(home) => (own, Placement::Whole(home)),
                placement => (part, placement),
            };
            if part != own || !matches!(placement, Placement::Whole(Home::Stack(_))) {
                self.tables.needed[part.index()] = true;
                self.tables.replaced.resize(parts.len(), false);
                self.tables.replaced[index] = true;
                self.place(part, placement, Base::Slot(Slot::INCOMING), &mut operands);
            }
        }
        if let Some(Home::Reg(reg)) = assignment.result_address {
            operands.push(Operand::read(self.incoming(reg, self.isa.classes.word)).fixed(reg));
        }
        for (reg, class) in signature.fixed_params.map(|_| rules.unnamed_registers(&assignment)).unwrap_or_default() {
            operands.push(Operand::read(self.incoming(reg, class)).fixed(reg));
        }
        let special = SmallVec::new();
        rules.call(self, &CallSite { callee, signature, assignment: &assignment, operands, special, is_tail: true });
        Ok(())
    }

    /// Gives each `byval` parameter the content of its argument. All are read before any is written.
    fn replace_copies(&mut self, own: &[(VReg, Passing)], parts: &[VReg]) -> Result<(), Error> {
        let mut pending = SmallVec::<[(VReg, Slot, Extent); 2]>::new();
        for (&(own, passing), &part) in own.iter().zip(parts) {
            let Passing::Copy(extent) = passing else { continue };
            self.tables.needed[own.index()] = true;
            if part != own {
                pending.push((own, self.local_copy(Base::Reg(part), extent)?, extent));
            }
        }
        let restore = |(own, slot, extent)| self.copy_memory((Base::Reg(own), 0), (Base::Slot(slot), 0), extent);
        pending.into_iter().try_for_each(restore)
    }

    /// Says that `part` is what the function finds at a place on entry, which it may overwrite later.
    pub(super) fn receive_at_once(&mut self, home: Home, part: VReg) {
        let rules = self.rules;
        match home {
            Home::Stack(offset) => rules.load(self, part, Base::Slot(Slot::INCOMING), offset as i32),
            Home::Reg(_) => self.receive(home, part),
        }
    }
}
