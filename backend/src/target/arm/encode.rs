//! Instructions as bytes.

use cranelift_entity::EntityRef;

use super::insts::{self, Addressing, Field, JUMP_24, Place};
use super::operands::modifier::{self, BY_REGISTER, LSL, POST_INDEX, PRE_INDEX, SUBTRACT};
use super::operands::{Cond, Cursor, rotated_byte};
use super::regs::Numbered;
use crate::emit::Code;
use crate::machine::{Effects, Opcode, Operand, Site, Unencodable};
use crate::select::bit_field;

/// How far the program counter is ahead of the instruction that reads it.
const PC_AHEAD: i32 = 8;
/// The bits of a modifier that shift by a constant.
const SHIFT_BITS: i32 = modifier::shift(modifier::ROR, 31);

type Bits = Result<u32, Unencodable>;

fn require(holds: bool) -> Result<(), Unencodable> {
    holds.then_some(()).ok_or(Unencodable)
}

pub(super) fn encode(site: Site<'_>, code: &mut Code) -> Result<(), Unencodable> {
    require(site.inst.opcode.0 >= Opcode::FIRST_OWN)?;
    let (row, cond) = (insts::row(site.inst.opcode), Cond(site.inst.variant));
    let has_own_condition = row.bits >> 28 != 0;
    require(!row.info.effects.any(Effects::PSEUDO) && cond.suffix().is_some())?;
    require(!has_own_condition || cond == Cond::ALWAYS)?;
    if let [_, Field::Sequence(linked)] = row.format {
        let &[to, Operand::Address(referent, addend, 0)] = site.operands else { return Err(Unencodable) };
        return linked.encode(core(to)?, site.function.referents[referent], addend, code).ok_or(Unencodable);
    }
    let mut encoder = Encoder { site, code, operands: Cursor(site.operands), bits: row.bits };
    for &field in row.format {
        let bits = encoder.field(field)?;
        encoder.bits |= bits;
    }
    let bits = encoder.bits | cond.code() << 28;
    code.u32_le(bits);
    Ok(())
}

struct Encoder<'a> {
    site: Site<'a>,
    code: &'a mut Code,
    operands: Cursor<'a>,
    bits: u32,
}

fn numbered(operand: Operand) -> Numbered {
    operand.reg().map_or(Numbered::Other, Numbered::of)
}

fn core(operand: Operand) -> Bits {
    if let Numbered::Core(number) = numbered(operand) { Ok(number) } else { Err(Unencodable) }
}

/// The bits that name a double.
fn placed(number: u32, Place(four, fifth): Place) -> u32 {
    (number & 15) << four | (number >> 4) << fifth
}

/// A shift by a constant. An amount of zero would mean something else for all kinds but one.
fn constant_shift(modifier: i32) -> Bits {
    let (kind, amount) = modifier::shift_of(modifier);
    require(modifier & !SHIFT_BITS == 0 && (kind == LSL || amount != 0))?;
    Ok(modifier as u32)
}

impl Encoder<'_> {
    fn core(&mut self) -> Bits {
        core(self.operands.next())
    }

    /// The next operand, if it is a number from 0 to `max`.
    fn number(&mut self, max: u32) -> Bits {
        self.operands.next().imm().map(|value| value as u32).filter(|&value| value <= max).ok_or(Unencodable)
    }

    #[inline]
    fn field(&mut self, field: Field) -> Bits {
        match field {
            Field::Core(at) => Ok(self.core()? << at),
            Field::Base => Ok(self.core()? << 16),
            Field::Distance => displacement(self.operands.next().imm().ok_or(Unencodable)?),
            Field::CorePair(at) => {
                let even = self.core()?;
                require(even % 2 == 0 && self.core()? == even + 1).map(|()| even << at)
            }
            Field::Single(Place(four, fifth)) => match numbered(self.operands.next()) {
                Numbered::Single(number) => Ok((number >> 1) << four | (number & 1) << fifth),
                _ => Err(Unencodable),
            },
            Field::Double(place) => self.double(place),
            Field::Quad(place) => self.quad(place),
            Field::QuadList => self.quad(Place(12, 22)),
            Field::Lane(place, at) => Ok(self.double(place)? | self.number(1)? << at),
            Field::LeftBy(bits) | Field::RightBy(bits) => {
                let (bits, count) = (u32::from(bits), self.number(u32::from(bits) - 1)?);
                let code = if let Field::LeftBy(_) = field { bits + count } else { 2 * bits - count };
                require(count != 0).map(|()| (code >> 6) << 7 | (code & 63) << 16)
            }
            Field::Tied(def) => {
                require(self.operands.next().reg() == self.site.operands[usize::from(def)].reg()).map(|()| 0)
            }
            Field::Flexible => self.flexible(),
            Field::Address(addressing) => self.address(addressing),
            Field::Half(relocation) => self.half(relocation),
            Field::Extracted | Field::Inserted => {
                let low = self.number(31)?;
                let last = self.number(32 - low)?.checked_sub(1).ok_or(Unencodable)?;
                Ok(low << 7 | (if field == Field::Inserted { low + last } else { last }) << 16)
            }
            Field::FloatByte => self.number(0xff).map(|byte| (byte >> 4) << 16 | byte & 15),
            Field::Target => {
                let block = self.operands.next().block().ok_or(Unencodable)?;
                let target = self.site.block_offsets.get(block.index()).ok_or(Unencodable)?;
                displacement(target.wrapping_sub(self.code.offset()) as i32)
            }
            Field::Symbol(relocation) => {
                let Operand::Address(referent, 0, 0) = self.operands.next() else { return Err(Unencodable) };
                let relocation = if self.site.inst.variant == 0 { relocation } else { JUMP_24 };
                self.code.relocate(relocation, self.site.function.referents[referent], -PC_AHEAD);
                displacement(0)
            }
            Field::List => self.list(),
            Field::Stacked(single) => match self.list()? {
                mask if mask.is_power_of_two() => {
                    self.bits = single;
                    Ok(mask.trailing_zeros() << 12)
                }
                mask => Ok(mask),
            },
            Field::DoubleList => {
                let (first, count) = self.operands.next().imm().and_then(bit_field).ok_or(Unencodable)?;
                require(count <= 16).map(|()| (first & 15) << 12 | (first >> 4) << 22 | (2 * count))
            }
            Field::Text(_) => Ok(0),
            Field::Sequence(_) => Err(Unencodable),
        }
    }

    fn double(&mut self, place: Place) -> Bits {
        let Numbered::Double(number) = numbered(self.operands.next()) else { return Err(Unencodable) };
        Ok(placed(number, place))
    }

    fn quad(&mut self, place: Place) -> Bits {
        let Numbered::Quad(number) = numbered(self.operands.next()) else { return Err(Unencodable) };
        Ok(placed(2 * number, place))
    }

    fn flexible(&mut self) -> Bits {
        let value = match self.operands.next() {
            Operand::Imm(value) => return rotated_byte(value).map(|bits| 1 << 25 | bits).ok_or(Unencodable),
            operand => core(operand)?,
        };
        match self.operands.modifier() {
            modifier if modifier & !modifier::ROR == BY_REGISTER => Ok(value | modifier as u32 | self.core()? << 8),
            modifier => Ok(value | constant_shift(modifier)?),
        }
    }

    fn address(&mut self, addressing: Addressing) -> Bits {
        let (base, offset, mut modifier) = (self.core()?, self.operands.next(), self.operands.modifier());
        let indexing = modifier & (PRE_INDEX | POST_INDEX);
        let shift = modifier & !(indexing | SUBTRACT);
        if indexing != 0 {
            require(indexing.count_ones() == 1 && addressing != Addressing::Float && self.core()? == base)?;
            require(base != self.bits >> 12 & 15)?;
        }
        let offset = if let Operand::Imm(offset) = offset {
            require(modifier == indexing && addressing.offsets().contains(offset))?;
            modifier |= if offset < 0 { SUBTRACT } else { 0 };
            match (addressing, offset.unsigned_abs()) {
                (Addressing::Word, distance) => distance,
                (Addressing::Half, distance) => 1 << 22 | (distance >> 4) << 8 | distance & 15,
                (Addressing::Float, distance) => distance / 4,
            }
        } else {
            match addressing {
                Addressing::Word => 1 << 25 | constant_shift(shift)? | core(offset)?,
                Addressing::Half if shift == 0 => core(offset)?,
                _ => return Err(Unencodable),
            }
        };
        // The encoding has its bits set for "add" and "before".
        Ok(base << 16 | offset | (modifier ^ shift ^ SUBTRACT ^ POST_INDEX) as u32)
    }

    fn half(&mut self, relocation: u32) -> Bits {
        let half = match self.operands.next() {
            Operand::Imm(value) => u16::try_from(value).map_err(|_| Unencodable)?,
            Operand::Address(referent, addend, 0) if !self.site.function.is_position_independent() => {
                let field = i16::try_from(addend).map_err(|_| Unencodable)?;
                self.code.relocate(relocation, self.site.function.referents[referent], addend);
                field as u16
            }
            _ => return Err(Unencodable),
        };
        Ok(u32::from(half >> 12) << 16 | u32::from(half & 0xfff))
    }

    fn list(&mut self) -> Bits {
        let mask = self.number(0xffff)?;
        require(mask != 0 && mask & 1 << super::regs::SP.0 == 0).map(|()| mask)
    }
}

/// The field of a branch to `distance` bytes from its own start.
fn displacement(distance: i32) -> Bits {
    require(insts::row(insts::B).info.offsets.contains(distance))?;
    Ok(((distance - PC_AHEAD) >> 2) as u32 & 0xff_ffff)
}
