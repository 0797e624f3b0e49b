//! Instructions in the syntax of GNU as, which is told to neither reorder nor expand them.

use std::fmt::{self, Display, Error, Result, Write};

use super::encode::long_distance;
use super::far;
use super::insts::{self, B, Field, GP_DISP, GP_DISTANCE, PREDICATES};
use super::regs::{GPR, NAMES, numbered};
use crate::emit::Names;
use crate::machine::{Form, Opcode, Operand, Site};

pub(super) fn print(site: Site<'_>, names: &Names<'_>, text: &mut String) -> Result {
    let (printer, opcode) = (Printer { site, names }, site.inst.opcode);
    if opcode == GP_DISTANCE {
        let reg = printer.operand(site.operands.first());
        return writeln!(text, "\tlui\t{reg}, %hi({GP_DISP}+(.-1b))\n\taddiu\t{reg}, {reg}, %lo({GP_DISP}+(.-4-1b))");
    }
    if site.inst.form != Form::Long {
        return printer.instruction(opcode, text);
    }
    if site.function.is_position_independent() {
        far::print(printer.operand(site.operands.last()), text)?;
        return printer.instruction(opcode, text);
    }
    if opcode != B {
        printer.instruction(insts::inverse(opcode), text)?;
        text.push_str("\tnop\n");
    }
    writeln!(text, "\tj\t{}", printer.operand(site.operands.last()))
}

#[derive(Clone, Copy)]
struct Printer<'a> {
    site: Site<'a>,
    names: &'a Names<'a>,
}

impl Printer<'_> {
    fn instruction(self, opcode: Opcode, text: &mut String) -> Result {
        let row = insts::row(opcode);
        match row.mnemonic.split_once('.').filter(|_| row.format.contains(&Field::Predicate)) {
            Some((stem, ty)) => {
                write!(text, "\t{stem}.{}.{ty}", PREDICATES.get(usize::from(self.site.inst.variant)).ok_or(Error)?)?
            }
            None => write!(text, "\t{}", row.mnemonic)?,
        }
        let (mut operands, mut separator) = (self.site.operands.iter(), "\t");
        let mut next = || self.operand(operands.next());
        // A move to a float register has its result first among its operands, but last in its text.
        if let [Field::Register(class, 11), Field::Register(GPR, 16), ..] = row.format
            && *class != GPR
        {
            let (to, from) = (next(), next());
            return writeln!(text, "\t{from}, {to}");
        }
        for field in row.format.iter().filter(|field| !matches!(field, Field::Tied | Field::Predicate)) {
            text.push_str(std::mem::replace(&mut separator, ", "));
            match field {
                Field::Address => write!(text, "{1}({0})", next(), next()),
                Field::Extracted | Field::Inserted => write!(text, "{}, {}", next(), next()),
                Field::Target if self.site.inst.form == Form::Long => write!(text, ".{:+}", long_distance(self.site)),
                Field::Distance => write!(text, ".+{}", next()),
                Field::Link => text.write_str("$ra"),
                Field::Text(fixed) => text.write_str(fixed),
                _ => write!(text, "{}", next()),
            }?;
        }
        text.write_char('\n')
    }

    fn operand(self, operand: Option<&Operand>) -> impl Display {
        fmt::from_fn(move |f| match *operand.ok_or(Error)? {
            Operand::Reg(operand) => match numbered(operand.reg).ok_or(Error)? {
                (GPR, number) => write!(f, "${}", NAMES[number as usize]),
                (_, number) => write!(f, "$f{number}"),
            },
            Operand::Imm(value) => value.fmt(f),
            Operand::Block(block) => self.names.block(block).fmt(f),
            Operand::Address(referent, addend, piece) => {
                let address = self.names.address(self.site.function.referents[referent], addend);
                match insts::spelling(piece) {
                    Some((operator, _)) => write!(f, "%{operator}({address})"),
                    None => address.fmt(f),
                }
            }
            _ => Err(Error),
        })
    }
}
