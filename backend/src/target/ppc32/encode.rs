//! Instructions as bytes.

use cranelift_entity::EntityRef;
use object::elf;

use super::format::{Cond, Field, File, RECORD, Variant, piece};
use super::insts::{B, BC, FIND_ANCHOR, row};
use crate::emit::{Code, Referent};
use crate::machine::{Effects, Form, Offsets, Opcode, Operand, Site, Unencodable};
use crate::select::THREAD_RESOLVER;

/// `bcl 20, 31, .+4`, which processors know not to be a call.
const LINK_TO_NEXT: u32 = 0x429f_0005;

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
    if opcode == FIND_ANCHOR {
        set_anchor(code)?;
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
        (Field::Distance, Operand::Imm(distance)) => reach.contains(distance).then_some(distance as u32 & 0xfffc),
        (Field::Target, Operand::Block(block)) => {
            let distance = site.block_offsets.get(block.index())?.wrapping_sub(code.offset());
            reach.contains(distance as i32).then_some(distance & (reach.max - reach.min) as u32)
        }
        (_, Operand::Address(referent, addend, piece)) => {
            let is_absolute = matches!(piece, piece::LOW | piece::HIGH | piece::ADJUSTED);
            let referent = *site.function.referents.get(referent)?;
            relocate(field, referent, addend, piece, code)?;
            (!(is_absolute && site.function.is_position_independent())).then_some(0)
        }
        _ => None,
    }
}

fn relocate(field: Field, referent: Referent, mut addend: i32, piece: u8, code: &mut Code) -> Option<()> {
    let (kind, offset) = match (field, piece) {
        (Field::Callee, 0) => (elf::R_PPC_REL24, 0),
        (Field::Displacement | Field::Signed | Field::Unsigned, piece::LOW) => (elf::R_PPC_ADDR16_LO, 2),
        (Field::Signed, piece::HIGH) => (elf::R_PPC_ADDR16_HI, 2),
        (Field::Signed, piece::ADJUSTED) => (elf::R_PPC_ADDR16_HA, 2),
        (Field::Displacement | Field::Signed, piece::DISTANCE_LOW) => (elf::R_PPC_REL16_LO, 2),
        (Field::Signed, piece::DISTANCE_ADJUSTED) => (elf::R_PPC_REL16_HA, 2),
        _ if addend != 0 => return None,
        (Field::Displacement, piece::ENTRY) => (elf::R_PPC_GOT16, 2),
        (Field::Callee, piece::STUB) => (elf::R_PPC_PLTREL24, 0),
        (Field::Signed, piece::THREAD_LOW) => (elf::R_PPC_TPREL16_LO, 2),
        (Field::Signed, piece::THREAD_ADJUSTED) => (elf::R_PPC_TPREL16_HA, 2),
        (Field::Displacement, piece::THREAD_ENTRY) => (elf::R_PPC_GOT_TPREL16, 2),
        (Field::Thread, piece::THREAD_MARK) => (elf::R_PPC_TLS, 0),
        (Field::Signed, piece::RESOLVER_ARGUMENT) => (elf::R_PPC_GOT_TLSGD16, 2),
        (Field::Callee, piece::RESOLVER) => (elf::R_PPC_TLSGD, 0),
        _ => return None,
    };
    let place = code.offset() + offset;
    if counts_from_anchor(kind.0) {
        addend = addend.wrapping_add_unsigned(place).wrapping_sub_unsigned(code.anchor.unwrap_or(0));
    }
    code.relocate_at(place, kind.0, referent, addend);
    if piece == piece::RESOLVER {
        code.relocate(elf::R_PPC_PLTREL24.0, Referent::Routine(THREAD_RESOLVER), 0);
    }
    Some(())
}

fn counts_from_anchor(kind: u32) -> bool {
    kind == elf::R_PPC_REL16_LO.0 || kind == elf::R_PPC_REL16_HA.0
}

/// Appends the `bcl` that the anchor follows, and completes the distances that are laid out before it.
fn set_anchor(code: &mut Code) -> Option<()> {
    if code.anchor.is_some() {
        return None;
    }
    code.u32_be(LINK_TO_NEXT);
    let anchor = code.offset();
    for relocation in code.relocations.iter_mut().filter(|relocation| counts_from_anchor(relocation.kind)) {
        relocation.addend = relocation.addend.wrapping_sub_unsigned(anchor);
    }
    code.anchor = Some(anchor);
    Some(())
}
