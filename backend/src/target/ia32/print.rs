//! The printer, in AT&T syntax.

use std::fmt::{self, Write};

use super::encode::GUARDED_SIZE;
use super::format::{Argument, Family, Location, Number, THREAD_RESOLVER, Variant, Width};
use super::insts::{code, row};
use super::regs::{BYTE_NAMES, HALF_NAMES, WORD_NAMES, XMM_NAMES};
use crate::emit::Names;
use crate::machine::{Effects, Form, Site};
use crate::select::OFFSET_TABLE;

pub fn print(site: Site<'_>, names: &Names<'_>, text: &mut String) -> fmt::Result {
    let (row, variant) = (row(site.inst.opcode), site.inst.variant);
    let (family, effects) = (row.format.family, row.info.effects);
    let arguments = row.format.arguments(variant, site.operands).map_err(|_| fmt::Error)?;
    match (family, arguments) {
        (Family::AddTable, [Argument::Register(number, _), ..]) => {
            let reg = WORD_NAMES[usize::from(number)];
            return writeln!(text, "\taddl ${OFFSET_TABLE}+1, %{reg}");
        }
        (Family::Thread, [Argument::Register(number, _), Argument::Immediate(offset), _]) => {
            return writeln!(text, "\tmovl %gs:{}, %{}", offset.value, WORD_NAMES[usize::from(number)]);
        }
        (Family::Resolve, [Argument::Immediate(Number { referent: Some((variable, _)), .. }), ..]) => {
            let variable = names.referent(site.function.referents[variable]);
            return writeln!(text, "\tleal {variable}@tlsgd(,%ebx,1), %eax\n\tcall {THREAD_RESOLVER}@PLT");
        }
        _ => {}
    }
    let suffix = match row.format.variant {
        Variant::Condition if family == Family::Guarded => {
            writeln!(text, "\tj{} .+{}", code::NAMES[usize::from(variant ^ 1)], 2 + GUARDED_SIZE)?;
            ""
        }
        Variant::Condition => code::NAMES[usize::from(variant)],
        Variant::Width => ["l", "w", "b"][usize::from(variant)],
        Variant::None => "",
    };
    // Left to itself, the assembler shortens every jump that it can, those to nearby functions too.
    let is_long = site.inst.form == Form::Long || family == Family::Relative && effects.any(Effects::RETURN);
    write!(text, "\t{}{}{suffix}", if is_long { "{disp32} " } else { "" }, row.mnemonic)?;

    let is_indirect = family == Family::PlaceFirst && effects.any(Effects::TERMINATOR.or(Effects::CALL));
    let (mut printer, mut separator) = (Printer { site, names, text }, if is_indirect { " *" } else { " " });
    for argument in arguments.into_iter().rev().filter(|&argument| !matches!(argument, Argument::None)) {
        printer.text.push_str(std::mem::replace(&mut separator, ", "));
        match argument {
            Argument::Immediate(target) if family == Family::Relative => printer.number(target)?,
            _ => printer.argument(argument)?,
        }
    }
    writeln!(text)
}

struct Printer<'a> {
    site: Site<'a>,
    names: &'a Names<'a>,
    text: &'a mut String,
}

impl Printer<'_> {
    fn argument(&mut self, argument: Argument) -> fmt::Result {
        match argument {
            Argument::Register(number, width) => self.register(number, width),
            Argument::Memory(location) => self.location(location),
            Argument::Immediate(number) => {
                self.text.push('$');
                self.number(number)
            }
            Argument::Block(block) => write!(self.text, "{}", self.names.block(block)),
            Argument::None => Ok(()),
        }
    }

    fn register(&mut self, number: u8, width: Width) -> fmt::Result {
        let names = match width {
            Width::Byte | Width::High => &BYTE_NAMES,
            Width::Half => &HALF_NAMES,
            Width::Xmm => &XMM_NAMES,
            Width::Word | Width::Variable => &WORD_NAMES,
        };
        write!(self.text, "%{}", names[usize::from(number)])
    }

    fn number(&mut self, Number { value, referent }: Number) -> fmt::Result {
        match referent {
            Some((referent, piece)) => {
                let address = self.names.address(self.site.function.referents[referent], value);
                write!(self.text, "{address}{}", piece.suffix())
            }
            None => write!(self.text, "{value}"),
        }
    }

    fn location(&mut self, Location { base, index, displacement }: Location) -> fmt::Result {
        if base.is_none() || displacement.short() != Some(0) {
            self.number(displacement)?;
        }
        if base.is_none() && index.is_none() {
            return Ok(());
        }
        self.text.push('(');
        if let Some(base) = base {
            self.register(base, Width::Word)?;
        }
        if let Some((index, shift)) = index {
            self.text.push(',');
            self.register(index, Width::Word)?;
            write!(self.text, ",{}", 1 << shift)?;
        }
        self.text.write_char(')')
    }
}
