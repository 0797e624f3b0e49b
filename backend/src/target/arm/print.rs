//! Instructions in the unified syntax of GNU as.

use std::fmt::{Error, Result, Write};

use super::insts::{self, Field, LOWER_16};
use super::operands::modifier::{self, BY_REGISTER, POST_INDEX, PRE_INDEX, SUBTRACT};
use super::operands::{Cond, Cursor, expand_float};
use super::{ISA, regs};
use crate::emit::Names;
use crate::machine::{Operand, Site};
use crate::regs::Reg;

pub(super) fn print(site: Site<'_>, names: &Names<'_>, text: &mut String) -> Result {
    let row = insts::row(site.inst.opcode);
    if let ([_, Field::Sequence(linked)], &[Operand::Reg(to), Operand::Address(referent, addend, _)]) =
        (row.format, site.operands)
    {
        return linked.print(ISA.bank.name(to.reg), names.address(site.function.referents[referent], addend), text);
    }
    let (stem, types) = row.mnemonic.split_at(row.mnemonic.find('.').unwrap_or(row.mnemonic.len()));
    write!(text, "\t{stem}{}{types}", Cond(site.inst.variant).suffix().ok_or(Error)?)?;
    let mut printer = Printer { site, names, text, operands: Cursor(site.operands) };
    for (index, &field) in row.format.iter().enumerate() {
        if !matches!(field, Field::Tied(_)) {
            printer.text.push_str(if index == 0 { "\t" } else { ", " });
        }
        printer.field(field)?;
    }
    text.write_char('\n')
}

struct Printer<'a> {
    site: Site<'a>,
    names: &'a Names<'a>,
    text: &'a mut String,
    operands: Cursor<'a>,
}

impl Printer<'_> {
    fn field(&mut self, field: Field) -> Result {
        match field {
            Field::Core(_) | Field::Single(_) | Field::Double(_) | Field::Target | Field::Symbol(_) => self.next(),
            Field::Quad(_) | Field::LeftBy(_) | Field::RightBy(_) => self.next(),
            Field::QuadList | Field::Base => {
                let [open, close] = if field == Field::QuadList { ['{', '}'] } else { ['[', ']'] };
                self.text.push(open);
                self.next()?;
                self.text.write_char(close)
            }
            Field::Lane(..) => {
                self.next()?;
                write!(self.text, "[{}]", self.operands.next().imm().ok_or(Error)?)
            }
            Field::Distance => write!(self.text, ".{:+}", self.operands.next().imm().ok_or(Error)?),
            Field::CorePair(_) | Field::Extracted | Field::Inserted => {
                self.next()?;
                self.text.push_str(", ");
                self.next()
            }
            Field::Tied(_) => self.operands.next().reg().map(drop).ok_or(Error),
            Field::Flexible => {
                self.next()?;
                let modifier = self.operands.modifier();
                self.shift(modifier)
            }
            Field::Address(_) => self.address(),
            Field::Half(relocation) => {
                if let Some(Operand::Address(..)) = self.operands.0.first() {
                    self.text.push_str(if relocation == LOWER_16 { "#:lower16:" } else { "#:upper16:" });
                }
                self.next()
            }
            Field::FloatByte => {
                write!(self.text, "#{:?}", expand_float(self.operands.next().imm().ok_or(Error)? as u8))
            }
            Field::List | Field::Stacked(_) => self.list(regs::r),
            Field::DoubleList => self.list(regs::d),
            Field::Text(text) => self.text.write_str(text),
            Field::Sequence(_) => Err(Error),
        }
    }

    fn next(&mut self) -> Result {
        let operand = self.operands.next();
        self.operand(operand)
    }

    fn operand(&mut self, operand: Operand) -> Result {
        match operand {
            Operand::Reg(operand) => self.text.write_str(ISA.bank.name(operand.reg)),
            Operand::Imm(value) => write!(self.text, "#{value}"),
            Operand::Block(block) => write!(self.text, "{}", self.names.block(block)),
            Operand::Address(referent, addend, _) => {
                write!(self.text, "{}", self.names.address(self.site.function.referents[referent], addend))
            }
            _ => Err(Error),
        }
    }

    fn shift(&mut self, modifier: i32) -> Result {
        let (kind, amount) = modifier::shift_of(modifier);
        let name = ["lsl", "lsr", "asr", "ror"][(kind / modifier::LSR) as usize];
        if modifier & BY_REGISTER != 0 {
            write!(self.text, ", {name} ")?;
            self.next()
        } else if amount != 0 {
            write!(self.text, ", {name} #{amount}")
        } else {
            Ok(())
        }
    }

    fn address(&mut self) -> Result {
        self.text.push('[');
        self.next()?;
        let (offset, modifier) = (self.operands.next(), self.operands.modifier());
        if offset != Operand::Imm(0) || modifier != 0 {
            self.text.push_str(if modifier & POST_INDEX == 0 { ", " } else { "], " });
            self.text.push_str(if modifier & SUBTRACT == 0 { "" } else { "-" });
            self.operand(offset)?;
            self.shift(modifier)?;
        }
        self.text.write_str(match modifier & (PRE_INDEX | POST_INDEX) {
            PRE_INDEX => "]!",
            POST_INDEX => "",
            _ => "]",
        })
    }

    fn list(&mut self, register: fn(u8) -> Reg) -> Result {
        let (mask, mut separator) = (self.operands.next().imm().ok_or(Error)?, "{");
        for number in (0..32).filter(|number| mask >> number & 1 != 0) {
            write!(self.text, "{separator}{}", ISA.bank.name(register(number)))?;
            separator = ", ";
        }
        self.text.write_char('}')
    }
}
