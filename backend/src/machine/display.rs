//! Machine code as text, for dumps and for the verifiers' messages.

use std::fmt::{self, Display, Formatter};

use super::{Constant, Constraint, Form, Function, InstId, Isa, Operand, Origin, RegOperand, Role, VReg};
use crate::emit::Names;
use crate::regs::Reg;

impl Function {
    /// The whole function as text.
    pub fn display<'a>(&'a self, isa: &'a Isa) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            for (slot, data) in self.slots.iter().filter(|(_, data)| data.extent.size > 0) {
                writeln!(f, "{slot}: {:?}, {} bytes at {}", data.kind, data.extent.size, data.offset)?;
            }
            for &block in &self.layout {
                writeln!(f, "{block}:  ; frequency {:.3}", self.frequency(block))?;
                self.code[block].iter().try_for_each(|&inst| writeln!(f, "    {}", self.display_inst(isa, inst)))?;
            }
            Ok(())
        })
    }

    /// One instruction as text.
    pub fn display_inst<'a>(&'a self, isa: &'a Isa, inst: InstId) -> impl Display + 'a {
        self.display_named(isa, None, inst)
    }

    /// One instruction as text, with symbols by name if their names are given.
    pub(crate) fn display_named<'a>(
        &'a self,
        isa: &'a Isa,
        names: Option<Names<'a>>,
        inst: InstId,
    ) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            write!(f, "{inst}: {}", isa.row(self[inst].opcode).name)?;
            if self[inst].variant != 0 {
                write!(f, ".{}", self[inst].variant)?;
            }
            for (index, &operand) in self.operands(inst).iter().enumerate() {
                f.write_str(if index == 0 { " " } else { ", " })?;
                self.write_operand(isa, names, operand, f)?;
            }
            match self[inst].form {
                Form::Plain => Ok(()),
                Form::Long => f.write_str("  ; long"),
                Form::Delayed => f.write_str("  ; in the next delay slot"),
                Form::Advanced => f.write_str("  ; in the next delay slot, from a successor"),
            }
        })
    }

    fn write_operand(
        &self,
        isa: &Isa,
        names: Option<Names<'_>>,
        operand: Operand,
        f: &mut Formatter<'_>,
    ) -> fmt::Result {
        match operand {
            Operand::Reg(operand) => self.write_register(isa, names, operand, f),
            Operand::Imm(value) => write!(f, "{value}"),
            Operand::Block(block) => write!(f, "{block}"),
            Operand::Address(id, addend, piece) => self.write_constant(names, Constant::Address(id, addend, piece), f),
            Operand::Frame(slot, offset) => write!(f, "{slot}{offset:+}"),
            Operand::InSlot(slot) => write!(f, "[{slot}]"),
            Operand::OnStack(base, offset) => write!(f, "[{}{offset:+}]", isa.bank.name(base)),
            Operand::Constant(vreg) => self.write_value(names, vreg, f),
            Operand::Clobbers(id) => write!(f, "{id}"),
            Operand::Absent => f.write_str("_"),
        }
    }

    fn write_register(
        &self,
        isa: &Isa,
        names: Option<Names<'_>>,
        operand: RegOperand,
        f: &mut Formatter<'_>,
    ) -> fmt::Result {
        match operand.role {
            Role::Use => {}
            Role::Def | Role::HintedDef(_) => f.write_str("def ")?,
            Role::EarlyDef => f.write_str("early ")?,
            Role::TiedDef(index) => write!(f, "tied({index}) ")?,
        }
        if operand.vreg != VReg::NONE {
            self.write_value(names, operand.vreg, f)?;
        }
        match operand.constraint {
            _ if operand.reg != Reg::UNASSIGNED => write!(f, "%{}", isa.bank.name(operand.reg)),
            Constraint::Any => Ok(()),
            Constraint::Class(class) => write!(f, ":{}", isa.bank.class(class).name),
            Constraint::Fixed(reg) => write!(f, ":{}", isa.bank.name(reg)),
            Constraint::OrSlot => f.write_str(":or-slot"),
        }
    }

    fn write_value(&self, names: Option<Names<'_>>, vreg: VReg, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{vreg}")?;
        match self.vregs.get(vreg).map(|data| data.origin) {
            Some(Origin::Constant(constant)) => {
                write!(f, "({})", fmt::from_fn(|f| self.write_constant(names, constant, f)))
            }
            Some(Origin::Slot(slot)) => write!(f, "({slot})"),
            _ => Ok(()),
        }
    }

    fn write_constant(&self, names: Option<Names<'_>>, constant: Constant, f: &mut Formatter<'_>) -> fmt::Result {
        match constant {
            Constant::Bits(bits) => write!(f, "{bits:#x}"),
            Constant::Address(id, addend, piece) => {
                match names {
                    Some(names) => write!(f, "@{}", names.address(self.referents[id], addend))?,
                    None => write!(f, "{:?}{addend:+}", self.referents[id])?,
                }
                if piece == 0 { Ok(()) } else { write!(f, "/{piece}") }
            }
            Constant::Frame(slot, offset) => write!(f, "&{slot}{offset:+}"),
            Constant::Undefined => f.write_str("undefined"),
        }
    }
}
