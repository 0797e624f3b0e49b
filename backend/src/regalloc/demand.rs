//! What an instruction asks of the registers, besides that its values be in some.

use super::palette::{Counts, Palette};
use crate::machine::{Constraint, Function, InstId, Isa, Operand, RegOperand, Role};
use crate::regs::Units;

/// The registers that an instruction takes besides those of the values that it reads.
#[derive(Clone, Copy, Default)]
pub struct Demand {
    pub blocked_at_read: Units,
    pub blocked_at_write: Units,
    /// The definitions that take a register at the read point already, and all that take one.
    pub early: Counts,
    pub defined: Counts,
}

impl Demand {
    #[inline]
    pub fn of(isa: &Isa, palette: &Palette, function: &Function, inst: InstId) -> Demand {
        let blocked_at_write = isa.row(function[inst].opcode).writes - isa.state;
        let mut demand = Demand { blocked_at_write, ..Demand::default() };
        for operand in function.operands(inst) {
            if let Operand::Clobbers(id) = *operand {
                demand.blocked_at_write |= function.clobbers[id];
            }
            let Some(&operand) = operand.value() else { continue };
            if let Constraint::Fixed(reg) = operand.constraint {
                let units = isa.bank.units(reg);
                demand.blocked_at_read |= if is_early(operand) || !operand.is_def() { units } else { Units::EMPTY };
                demand.blocked_at_write |= if operand.is_def() { units } else { Units::EMPTY };
            } else if operand.is_def() {
                let kind = palette.kind(function.vregs[operand.vreg].class);
                demand.defined[kind] += 1;
                demand.early[kind] += u32::from(is_early(operand));
            }
        }
        demand
    }
}

/// Whether an operand is a definition that takes its register while the instruction still reads.
#[inline]
pub fn is_early(operand: RegOperand) -> bool {
    matches!(operand.role, Role::EarlyDef | Role::TiedDef(_))
}

/// Whether the use at `index` is served by a copy in the gap before its instruction: it is fixed or tied.
#[inline]
pub fn is_copied(operands: &[Operand], index: usize, operand: &RegOperand) -> bool {
    let mut ties = Ties::default();
    operands[..index].iter().filter_map(Operand::value).for_each(|def| ties.note(def));
    ties.is_copied(index, operand)
}

/// The uses that the definitions met so far are tied to. A tied use stands after its definition.
#[derive(Clone, Copy, Default)]
pub struct Ties(u64);

impl Ties {
    #[inline]
    pub fn note(&mut self, def: &RegOperand) {
        if let Role::TiedDef(index) = def.role {
            self.0 |= 1 << index;
        }
    }

    /// Whether the use at `index` [`is_copied`].
    #[inline]
    pub fn is_copied(self, index: usize, operand: &RegOperand) -> bool {
        matches!(operand.constraint, Constraint::Fixed(_)) || self.0 != 0 && self.0.unbounded_shr(index as u32) & 1 != 0
    }
}
