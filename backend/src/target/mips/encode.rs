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

use super::far;
use super::insts::{self, ADDIU, B, ENTRY, Field, GP_DISP, GP_DISTANCE, HIGH, LOW, PREDICATES, TAIL_J, THREAD_HIGH};
use super::regs::{GPR, numbered};
use crate::emit::{Code, Referent};
use crate::machine::{Effects, Form, Opcode, Operand, Site, Unencodable};
use crate::regs::Class;

/// The size of the region within which `j` and `jal` go.
const REGION: i32 = 1 << 28;

pub(super) fn encode(site: Site<'_>, big_endian: bool, code: &mut Code) -> Result<(), Unencodable> {
    let mut encoder = Encoder { site, big_endian, operands: site.operands.iter(), code };
    let opcode = site.inst.opcode;
    if site.inst.form != Form::Long {
        return if opcode == GP_DISTANCE { encoder.gp_distance() } else { encoder.instruction(opcode) };
    }
    let Some(&Operand::Block(_)) = site.operands.last().filter(|_| insts::row(opcode).info.long_size > 0) else {
        return Err(Unencodable);
    };
    let target = encoder.block_offset(site.operands[site.operands.len() - 1])?;
    if site.function.is_position_independent() {
        far::words(target.wrapping_sub(encoder.code.offset()) as i32).into_iter().for_each(|word| encoder.word(word));
        return encoder.instruction(opcode);
    }
    if opcode != B {
        encoder.instruction(insts::inverse(opcode))?;
        encoder.word(0);
    }
    let field = encoder.jump(Referent::Start, target as i32)?;
    encoder.word(insts::row(TAIL_J).bits | field);
    Ok(())
}

/// How far the branch within a long form goes, from its own start.
pub(super) fn long_distance(site: Site<'_>) -> i32 {
    if site.function.is_position_independent() { far::BACK } else { 12 }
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

/// The field of a branch to `distance` bytes from its own start.
fn displacement(distance: i32) -> Result<u32, Unencodable> {
    ensure(insts::row(B).info.offsets.contains(distance), (distance.wrapping_sub(4) >> 2) as u32 & 0xffff)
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
                displacement(match self.site.inst.form {
                    Form::Long => long_distance(self.site),
                    _ => target.wrapping_sub(self.code.offset()) as i32,
                })
            }
            Field::Distance => displacement(self.next()?.imm().ok_or(Unencodable)?),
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
            Operand::Address(referent, addend, found) if matches!(found, HIGH | THREAD_HIGH) == (piece == HIGH) => {
                let ((high, low), (_, kind)) = (insts::split(addend), insts::spelling(found).ok_or(Unencodable)?);
                let bits = match found {
                    HIGH if self.site.function.is_position_independent() => return Err(Unencodable),
                    HIGH | ENTRY => high >> 16,
                    LOW => low,
                    _ => ensure(addend == 0, 0)? as i32,
                };
                self.code.relocate(kind.0, *self.site.function.referents.get(referent).ok_or(Unencodable)?, addend);
                Ok(bits as u32 & 0xffff)
            }
            _ => Err(Unencodable),
        }
    }

    /// The addend moves the distance back from the `lui` to the function's start.
    fn gp_distance(&mut self) -> Result<(), Unencodable> {
        let (number, addend) = (self.register(GPR)?, self.code.offset() as i32);
        let (high, low) = insts::split(addend);
        self.code.relocate(R_MIPS_HI16.0, Referent::Routine(GP_DISP), addend);
        self.word(insts::row(GP_DISTANCE).bits | number << 16 | high as u32 >> 16);
        self.code.relocate(R_MIPS_LO16.0, Referent::Routine(GP_DISP), addend);
        self.word(insts::row(ADDIU).bits | number << 21 | number << 16 | low as u32 & 0xffff);
        Ok(())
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
        ensure(!self.site.function.is_position_independent(), 0)?;
        ensure((0..REGION).contains(&addend) && addend % 4 == 0, addend as u32 >> 2)
    }
}
