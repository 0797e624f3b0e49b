//! Instructions as GNU assembly.

use std::fmt::{self, Display, Write};

use super::format::{Cond, Field, File, RECORD, Variant, piece};
use super::insts::{FIND_ANCHOR, row};
use crate::emit::Names;
use crate::machine::{Form, Operand, Site};
use crate::select::THREAD_RESOLVER;

pub(super) fn print(site: Site<'_>, names: &Names<'_>, text: &mut String) -> fmt::Result {
    let (row, cond) = (row(site.inst.opcode), Cond(site.inst.variant));
    let name = |cond: Cond| Cond::NAMES.get(usize::from(cond.0)).ok_or(fmt::Error);
    if site.inst.opcode == FIND_ANCHOR {
        writeln!(text, "\tbcl 20, 31, .+4\n{}:", names.anchor())?;
    }
    match row.format.variant {
        Variant::Branch if site.inst.form == Form::Long => write!(text, "\tb{} .+8\n\tb", name(cond.inverse())?),
        Variant::Branch => write!(text, "\tb{}{}", name(cond)?, row.mnemonic),
        Variant::Guard => write!(text, "\tb{} .+8\n\t{}", name(cond.inverse())?, row.mnemonic),
        Variant::Record if site.inst.variant == RECORD => write!(text, "\t{}.", row.mnemonic),
        Variant::Record | Variant::None => write!(text, "\t{}", row.mnemonic),
    }?;
    let shown = row.format.fields.iter().zip(site.operands).filter(|(field, _)| !matches!(field, Field::Same(_)));
    let (mut shown, mut separator) = (shown.peekable(), " ");
    while let Some((&field, &operand)) = shown.next() {
        text.push_str(std::mem::replace(&mut separator, ", "));
        let spelled = spell(site, *names, field, operand);
        match shown.next_if(|(next, _)| **next == Field::Displacement) {
            Some((&field, &displacement)) => write!(text, "{}({spelled})", spell(site, *names, field, displacement)),
            None => write!(text, "{spelled}"),
        }?;
    }
    text.write_char('\n')
}

fn spell(site: Site<'_>, names: Names<'_>, field: Field, operand: Operand) -> impl Display {
    fmt::from_fn(move |f| match operand {
        Operand::Reg(it) => {
            let file = if let Field::Register(file, _) = field { file } else { File::General };
            write!(f, "{}{}", file.layout().2, file.number(it.reg).ok_or(fmt::Error)?)
        }
        Operand::Imm(distance) if field == Field::Distance => write!(f, ".{distance:+}"),
        Operand::Imm(value) => value.fmt(f),
        Operand::Absent => f.write_char('0'),
        Operand::Block(block) => names.block(block).fmt(f),
        Operand::Address(referent, addend, piece) => {
            let address = names.address(site.function.referents[referent], addend);
            let suffix = match piece {
                piece::LOW => "@l",
                piece::HIGH => "@h",
                piece::ADJUSTED => "@ha",
                piece::DISTANCE_LOW => return write!(f, "{address}-{}@l", names.anchor()),
                piece::DISTANCE_ADJUSTED => return write!(f, "{address}-{}@ha", names.anchor()),
                piece::ENTRY => "@got",
                piece::STUB => "@plt",
                piece::THREAD_LOW => "@tprel@l",
                piece::THREAD_ADJUSTED => "@tprel@ha",
                piece::THREAD_ENTRY => "@got@tprel",
                piece::THREAD_MARK => "@tls",
                piece::RESOLVER_ARGUMENT => "@got@tlsgd",
                piece::RESOLVER => return write!(f, "{THREAD_RESOLVER}({address}@tlsgd)@plt"),
                _ => "",
            };
            write!(f, "{address}{suffix}")
        }
        _ => Err(fmt::Error),
    })
}
