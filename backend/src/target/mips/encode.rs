//! Instructions as bytes.
//!
//! The long form of a conditional branch is its inverse, which leads over a `j` to the delay slot that both share:
//!
//! ```text
//! beq a, b, far        bne a, b, 1f
//!                      nop
//!                      j far
//! slot              1: slot
//! ```

use object::elf::{R_MIPS_26, R_MIPS_HI16, R_MIPS_LO16};

use super::insts::{self, B, Field, HIGH, LOW, PREDICATES, TAIL_J};
use super::regs::{GPR, numbered};
use crate::emit::{Code, Referent};
use crate::machine::{Effects, Form, Opcode, Operand, Site, Unencodable};
use crate::regs::Class;

/// How far the inverse branch of a long form goes, from its own start.
pub(super) const OVER_THE_JUMP: i32 = 12;
/// The size of the region within which `j` and `jal` go.
const REGION: i32 = 1 << 28;

pub(super) fn encode(site: Site<'_>, big_endian: bool, code: &mut Code) -> Result<(), Unencodable> {
    let mut encoder = Encoder { site, big_endian, operands: site.operands.iter(), code };
    let opcode = site.inst.opcode;
    if site.inst.form != Form::Long {
        return encoder.instruction(opcode);
    }
    let Some(&Operand::Block(_)) = site.operands.last().filter(|_| insts::row(opcode).info.long_size > 0) else {
        return Err(Unencodable);
    };
    if opcode != B {
        encoder.instruction(insts::inverse(opcode))?;
        encoder.word(0);
    }
    let target = encoder.block_offset(site.operands[site.operands.len() - 1])?;
    let field = encoder.jump(Referent::Start, target as i32)?;
    encoder.word(insts::row(TAIL_J).bits | field);
    Ok(())
}

struct Encoder<'a> {
    site: Site<'a>,
    big_endian: bool,
    operands: std::slice::Iter<'a, Operand>,
    code: &'a mut Code,
}

#[inline]
fn ensure(holds: bool, bits: u32) -> Result<u32, Unencodable> {
    if holds { Ok(bits) } else { Err(Unencodable) }
}

impl Encoder<'_> {
    #[inline]
    fn word(&mut self, word: u32) {
        if self.big_endian { self.code.u32_be(word) } else { self.code.u32_le(word) }
    }

    #[inline]
    fn instruction(&mut self, opcode: Opcode) -> Result<(), Unencodable> {
        let row = insts::row(opcode);
        let mut word = row.bits;
        for &field in row.format {
            word |= self.field(field)?;
        }
        ensure(self.operands.len() == 0 || row.info.effects.any(Effects::CALL.or(Effects::RETURN)), 0)?;
        self.word(word);
        Ok(())
    }

    #[inline]
    fn field(&mut self, field: Field) -> Result<u32, Unencodable> {
        match field {
            Field::Register(class, bit) => Ok(self.register(class)? << bit),
            Field::Twice => self.register(GPR).map(|number| number << 11 | number << 16),
            Field::Tied => ensure(self.next()?.reg().is_some_and(|reg| self.site.operands[0].reg() == Some(reg)), 0),
            Field::Signed => self.half(LOW),
            Field::Unsigned => self.number(0..=0xffff),
            Field::Upper => self.half(HIGH),
            Field::Amount => Ok(self.number(0..=31)? << 6),
            Field::Address => Ok(self.register(GPR)? << 21 | self.half(LOW)?),
            Field::Extracted | Field::Inserted => {
                let low = self.number(0..=31)?;
                let last = self.number(1..=32 - low as i32)? - 1 + if field == Field::Inserted { low } else { 0 };
                Ok(last << 11 | low << 6)
            }
            Field::Target => {
                let target = self.next().and_then(|operand| self.block_offset(operand))?;
                let is_long = self.site.inst.form == Form::Long;
                let distance = if is_long { OVER_THE_JUMP } else { target.wrapping_sub(self.code.offset()) as i32 };
                ensure(insts::row(B).info.offsets.contains(distance), (distance.wrapping_sub(4) >> 2) as u32 & 0xffff)
            }
            Field::Symbol => match self.next()? {
                Operand::Address(referent, addend, 0) => {
                    self.jump(*self.site.function.referents.get(referent).ok_or(Unencodable)?, addend)
                }
                _ => Err(Unencodable),
            },
            Field::Link => ensure(self.next()? == Operand::Absent, 0),
            Field::Predicate => {
                ensure(usize::from(self.site.inst.variant) < PREDICATES.len(), self.site.inst.variant.into())
            }
            Field::Text(_) => Ok(0),
        }
    }

    #[inline]
    fn next(&mut self) -> Result<Operand, Unencodable> {
        self.operands.next().copied().ok_or(Unencodable)
    }

    #[inline]
    fn register(&mut self, class: Class) -> Result<u32, Unencodable> {
        let (found, number) = self.next()?.reg().and_then(numbered).ok_or(Unencodable)?;
        ensure(found == class, number)
    }

    #[inline]
    fn number(&mut self, range: std::ops::RangeInclusive<i32>) -> Result<u32, Unencodable> {
        let value = self.next()?.imm().ok_or(Unencodable)?;
        ensure(range.contains(&value), value as u32 & 0xffff)
    }

    /// A halfword that may be that piece of an address.
    #[inline]
    fn half(&mut self, piece: u8) -> Result<u32, Unencodable> {
        match self.next()? {
            Operand::Imm(value) if piece == LOW => ensure(insts::is_signed_half(value), value as u32 & 0xffff),
            Operand::Imm(value) => ensure(u16::try_from(value).is_ok(), value as u32),
            Operand::Address(referent, addend, found) if found == piece => {
                let (high, low) = insts::split(addend);
                let (kind, bits) = if piece == LOW { (R_MIPS_LO16, low) } else { (R_MIPS_HI16, high >> 16) };
                self.code.relocate(kind.0, *self.site.function.referents.get(referent).ok_or(Unencodable)?, addend);
                Ok(bits as u32 & 0xffff)
            }
            _ => Err(Unencodable),
        }
    }

    fn block_offset(&self, operand: Operand) -> Result<u32, Unencodable> {
        operand
            .block()
            .and_then(|block| self.site.block_offsets.get(block.as_u32() as usize).copied())
            .ok_or(Unencodable)
    }

    /// The field of a `j` or `jal`.
    fn jump(&mut self, referent: Referent, addend: i32) -> Result<u32, Unencodable> {
        self.code.relocate(R_MIPS_26.0, referent, addend);
        ensure((0..REGION).contains(&addend) && addend % 4 == 0, addend as u32 >> 2)
    }
}
