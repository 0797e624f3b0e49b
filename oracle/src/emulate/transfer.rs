//! Moves arguments and results into and out of their homes.

use affirm_backend::ir::{Arch, CastOp, Extension, Flags, Op, Param, Type};
use unicorn_engine::{RegisterARM, RegisterMIPS, RegisterPPC};

use super::abi::{Cursor, Home};
use super::cpu::Cpu;
use crate::observation::Scalar;
use crate::value::arithmetic;
use crate::value::bytes::{read_number, write_number};
use crate::value::cell::{Cell, known_cells, low_bits, wide_bits};
use crate::verdict::Outcome;

/// How a scalar fills its words.
struct Padding {
    width: u32,
    /// The width to which it is extended as `extension` says; junk stands above that.
    promised: u32,
    extension: Extension,
    /// How far it is moved up.
    shift: u32,
    words: u32,
}

impl Padding {
    fn of(arch: Arch, cursor: &Cursor, param: &Param) -> Padding {
        let (width, words) = (param.ty.bits(), param.ty.bits().div_ceil(32));
        // The last bytes of a struct stand where a load of the whole word puts them.
        let shift = if arch == Arch::Mips && param.in_register && width < 32 { 32 - width } else { 0 };
        let promised = match param.extension {
            Extension::Any => width,
            _ if shift != 0 => width,
            // An ia32 function sets only as much of `eax` as its result needs.
            _ if arch == Arch::Ia32 && cursor.is_result && width <= 16 => width.next_multiple_of(8),
            _ => 32 * words,
        };
        Padding { width, promised, extension: param.extension, shift, words }
    }

    fn pad(&self, value: u128, junk: u128) -> u128 {
        let spare = 128 - self.width;
        let extended = if self.extension == Extension::Sign {
            ((value << spare) as i128 >> spare) as u128
        } else {
            value << spare >> spare
        };
        let kept = (u128::MAX >> (128 - self.promised)) << self.shift;
        extended << self.shift & kept | junk & !kept
    }
}

/// A `float` as a PowerPC register holds it. Unlike a conversion, this keeps a signalling NaN.
fn single_to_double(bits: u32) -> u64 {
    let value = f32::from_bits(bits);
    let nan = u64::from(bits >> 31) << 63 | f64::INFINITY.to_bits() | u64::from(bits & 0x7f_ffff) << 29;
    if value.is_nan() { nan } else { f64::from(value).to_bits() }
}

fn double_to_single(bits: u64) -> u32 {
    let value = f64::from_bits(bits);
    let nan = ((bits >> 63) as u32) << 31 | f32::INFINITY.to_bits() | (bits >> 29) as u32 & 0x7f_ffff;
    if value.is_nan() { nan } else { (value as f32).to_bits() }
}

impl Cpu {
    /// Puts the next scalar in its home, with `junk` wherever the ABI promises nothing.
    pub fn put(&mut self, cursor: &mut Cursor, param: &Param, cells: &[Cell], junk: u64) -> Outcome<()> {
        if param.ty == Type::DoubleDouble {
            cursor.begin_double_double();
            return cells.iter().try_for_each(|&half| self.put(cursor, &Param::new(Type::F64), &[half], junk));
        }
        match cursor.scalar(param.ty)? {
            Home::Float(number) => self.set_float(param.ty, number, cells[0].bits),
            Home::X87 if param.ty == Type::F80 => self.set_x87_top(wide_bits(cells)),
            Home::X87 => {
                let extended =
                    arithmetic::evaluate(Op::Cast(CastOp::FpExt, Flags::NONE), Type::F80, param.ty, &[cells])?;
                self.set_x87_top(wide_bits(&extended));
            }
            Home::Words(registers, stack) => {
                let padding = Padding::of(self.arch, cursor, param);
                let bits = padding.pad(wide_bits(cells), u128::from(junk) << 64 | u128::from(junk));
                for index in 0..padding.words {
                    self.set_word(registers, stack, index, (bits >> self.word_shift(index, padding.words)) as u32)?;
                }
            }
        }
        Ok(())
    }

    /// Takes the next scalar from its home.
    pub fn take(&self, cursor: &mut Cursor, param: &Param) -> Outcome<Scalar> {
        let ty = param.ty;
        if ty == Type::DoubleDouble {
            cursor.begin_double_double();
            let mut half = || self.take(cursor, &Param::new(Type::F64)).map(|half| half.cells[0]);
            return Ok(Scalar::new(ty, &[half()?, half()?]));
        }
        let scalar = |bits, malformed| Scalar { ty, cells: known_cells(ty, bits), target: None, malformed };
        Ok(match cursor.scalar(ty)? {
            Home::Float(number) if self.arch == Arch::Ppc32 && ty == Type::F32 => {
                let double = self.float(Type::F64, number);
                let single = double_to_single(double);
                scalar(single.into(), Some(double).filter(|&double| double != single_to_double(single)))
            }
            Home::Float(number) => scalar(self.float(ty, number).into(), None),
            Home::X87 if ty == Type::F80 => scalar(self.x87_top(), None),
            Home::X87 => {
                let top = known_cells(Type::F80, self.x87_top());
                scalar(
                    wide_bits(&arithmetic::evaluate(Op::Cast(CastOp::FpTrunc, Flags::NONE), ty, Type::F80, &[&top])?),
                    None,
                )
            }
            Home::Words(registers, stack) => {
                let (padding, mut bits) = (Padding::of(self.arch, cursor, param), 0);
                for index in 0..padding.words {
                    bits |= u128::from(self.word(registers, stack, index)?) << self.word_shift(index, padding.words);
                }
                let value = bits >> padding.shift;
                scalar(value, (padding.pad(value, bits) != bits).then_some((bits >> (32 * (padding.words - 1))) as u64))
            }
        })
    }

    /// Puts the content of a `byval` argument in its words.
    pub fn put_content(&mut self, registers: &[i32], stack: u32, content: &[u8]) -> Outcome<()> {
        content.chunks(4).zip(0..).try_for_each(|(bytes, index)| {
            let mut word = [0xa5; 4];
            word[..bytes.len()].copy_from_slice(bytes);
            self.set_word(registers, stack, index, read_number(&word, self.arch.is_big_endian()) as u32)
        })
    }

    /// Takes the content of a `byval` argument from its words, in the form of [`crate::host::content`].
    pub fn take_content(&self, registers: &[i32], stack: u32, size: u32) -> Outcome<Vec<Scalar>> {
        let word = |index: u32| {
            let (mut bytes, count) = ([0; 4], (size - 4 * index).min(4) as usize);
            write_number(&mut bytes, self.arch.is_big_endian(), self.word(registers, stack, index)?.into());
            Ok(Scalar::new(
                Type::Int(8 * count as u16),
                &[Cell::known(read_number(&bytes[..count], self.arch.is_big_endian()))],
            ))
        };
        (0..size.div_ceil(4)).map(word).collect()
    }

    /// Where the word that comes at `index` in memory stands in a number of `words`.
    fn word_shift(&self, index: u32, words: u32) -> u32 {
        32 * if self.arch.is_big_endian() { words - 1 - index } else { index }
    }

    fn word(&self, registers: &[i32], stack: u32, index: u32) -> Outcome<u32> {
        Ok(match registers.get(index as usize) {
            Some(&register) => self.get(register),
            None => self.ram.load(stack.wrapping_add(4 * (index - registers.len() as u32)), 4)?,
        } as u32)
    }

    fn set_word(&mut self, registers: &[i32], stack: u32, index: u32, word: u32) -> Outcome<()> {
        match registers.get(index as usize) {
            Some(&register) => self.set(register, word.into()),
            None => self.ram.store(stack + 4 * (index - registers.len() as u32), 4, word.into())?,
        }
        Ok(())
    }

    /// Unicorn's number of a float register: a whole one on PowerPC, 32 bits elsewhere.
    fn float_register(&self, number: u32) -> i32 {
        number as i32
            + match self.arch {
                Arch::Arm => RegisterARM::S0 as i32,
                Arch::Ppc32 => RegisterPPC::FPR0 as i32,
                _ => RegisterMIPS::F0 as i32,
            }
    }

    fn float(&self, ty: Type, number: u32) -> u64 {
        let register = self.float_register(number);
        match (self.arch, ty) {
            (Arch::Ppc32, _) | (_, Type::F32) => self.get(register),
            _ => self.get(register) & low_bits(32) | self.get(register + 1) << 32,
        }
    }

    fn set_float(&mut self, ty: Type, number: u32, bits: u64) {
        let register = self.float_register(number);
        match (self.arch, ty) {
            (Arch::Ppc32, Type::F32) => self.set(register, single_to_double(bits as u32)),
            (Arch::Ppc32, _) | (_, Type::F32) => self.set(register, bits),
            _ => [bits & low_bits(32), bits >> 32]
                .into_iter()
                .zip(register..)
                .for_each(|(half, register)| self.set(register, half)),
        }
    }
}
