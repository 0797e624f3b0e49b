//! Instructions as bytes.

use cranelift_entity::EntityRef;
use object::elf;

use super::format::{Cond, Field, File, RECORD, Variant, piece};
use super::insts::{B, BC, row};
use crate::emit::Code;
use crate::machine::{Effects, Form, Offsets, Opcode, Operand, Site, Unencodable};

pub(super) fn encode(site: Site<'_>, code: &mut Code) -> Result<(), Unencodable> {
    let word = word(site, code).ok_or(Unencodable)?;
    code.u32_be(word);
    Ok(())
}

/// The fields of a branch that is taken under a condition on `cr0`.
fn branch_when(cond: Cond) -> Option<u32> {
    (cond.bit() < 4).then_some(if cond.is_set() { 12 << 21 } else { 4 << 21 } | u32::from(cond.bit()) << 16)
}

/// Appends a branch that skips the next word unless `cond` holds.
fn guard(cond: Cond, code: &mut Code) -> Option<()> {
    code.u32_be(row(BC).bits | branch_when(cond.inverse())? | 8);
    Some(())
}

/// The last word of an instruction. Any word before it, and its relocation, are appended.
fn word(site: Site<'_>, code: &mut Code) -> Option<u32> {
    let (opcode, variant) = (site.inst.opcode, site.inst.variant);
    let mut row = (opcode.0 >= Opcode::FIRST_OWN).then(|| row(opcode))?;
    let is_long = site.inst.form == Form::Long;
    if row.info.effects.any(Effects::PSEUDO) || is_long && row.info.long_size == 0 {
        return None;
    }
    let mut word = match row.format.variant {
        Variant::None => (variant == 0).then_some(0)?,
        Variant::Record => (variant <= RECORD).then_some(variant.into())?,
        Variant::Branch if !is_long => branch_when(Cond(variant))?,
        Variant::Branch | Variant::Guard => {
            guard(Cond(variant), code)?;
            row = if is_long { super::insts::row(B) } else { row };
            0
        }
    };
    let operands = site.operands.get(..row.format.fields.len())?;
    for (&field, &operand) in row.format.fields.iter().zip(operands) {
        word |= bits(field, operand, site, row.info.offsets, code)?;
    }
    // A load that updates its base cannot also load into it.
    let is_invalid =
        row.info.effects.any(Effects::LOAD) && operands.len() == 4 && operands[0].reg() == operands[1].reg();
    (!is_invalid).then_some(word | row.bits)
}

#[inline]
fn bits(field: Field, operand: Operand, site: Site<'_>, reach: Offsets, code: &mut Code) -> Option<u32> {
    match (field, operand) {
        (Field::Register(file, places), Operand::Reg(it)) => Some(file.number(it.reg)? * places),
        (Field::Base | Field::BaseOrZero, Operand::Reg(it)) => {
            File::General.number(it.reg).filter(|&number| number != 0).map(|number| number << 16)
        }
        (Field::BaseOrZero, Operand::Absent) => Some(0),
        (Field::Displacement | Field::Signed, Operand::Imm(value)) => Some((i16::try_from(value).ok()? as u16).into()),
        (Field::Unsigned, Operand::Imm(value)) => Some(u16::try_from(value).ok()?.into()),
        (Field::Five(shift), Operand::Imm(value @ 0..32)) => Some((value as u32) << shift),
        (Field::Same(index), Operand::Reg(it)) => {
            (site.operands[usize::from(index)].reg() == Some(it.reg)).then_some(0)
        }
        (Field::Target, Operand::Block(block)) => {
            let distance = site.block_offsets.get(block.index())?.wrapping_sub(code.offset());
            reach.contains(distance as i32).then_some(distance & (reach.max - reach.min) as u32)
        }
        (_, Operand::Address(referent, addend, piece)) => {
            let (kind, offset) = match (field, piece) {
                (Field::Callee, 0) => (elf::R_PPC_REL24, 0),
                (Field::Displacement | Field::Signed | Field::Unsigned, piece::LOW) => (elf::R_PPC_ADDR16_LO, 2),
                (Field::Signed, piece::HIGH) => (elf::R_PPC_ADDR16_HI, 2),
                (Field::Signed, piece::ADJUSTED) => (elf::R_PPC_ADDR16_HA, 2),
                _ => return None,
            };
            code.relocate_at(code.offset() + offset, kind.0, *site.function.referents.get(referent)?, addend);
            Some(0)
        }
        _ => None,
    }
}
