//! Where each C ABI puts arguments and results.
//!
//! This is a reading of the four ABIs that owes nothing to the back end's. An aggregate that a C compiler has not
//! already broken up travels as its scalars in order, except where AAPCS keeps it in consecutive registers.

use std::ops::Range;

use affirm_backend::ir::{AggregateKind, Arch, Convention, Extent, Function, Param, Signature, Type};
use smallvec::SmallVec;
use unicorn_engine::RegisterX86::{EAX, ECX, EDX};

use super::registers::{ARM_R0, MIPS_R0, PPC_R0};
use crate::value::cell::{members, scalar_types};
use crate::verdict::{Outcome, Reason};

const fn consecutive<const N: usize>(first: i32) -> [i32; N] {
    let (mut registers, mut index) = ([0; N], 0);
    while index < N {
        registers[index] = first + index as i32;
        index += 1;
    }
    registers
}

const IA32_RESULTS: [i32; 3] = [EAX as i32, EDX as i32, ECX as i32];
const ARM_WORDS: [i32; 4] = consecutive(ARM_R0);
const PPC_WORDS: [i32; 8] = consecutive(PPC_R0 + 3);
const MIPS_ARGUMENTS: [i32; 4] = consecutive(MIPS_R0 + 4);
const MIPS_RESULTS: [i32; 4] = consecutive(MIPS_R0 + 2);

/// Where one scalar, or the content of a `byval` argument, travels.
#[derive(Clone, Copy, Debug)]
pub enum Home {
    /// Words in the order that they have in memory: the first in these registers, the rest from this address on.
    Words(&'static [i32], u32),
    /// The float register of that number. On ARM it counts single registers.
    Float(u32),
    /// The top of the x87 stack.
    X87,
}

/// Hands out the homes of a call's arguments, or of its results, in order.
#[derive(Clone, Debug)]
pub struct Cursor {
    arch: Arch,
    pub is_result: bool,
    /// Whether floats travel as integers do.
    is_soft: bool,
    /// The integer registers, and how many of them are taken.
    registers: &'static [i32],
    taken: usize,
    /// The float registers that are taken: a mask on ARM, a count elsewhere.
    floats: u32,
    /// ARM: the single registers set aside for the rest of an aggregate of floats.
    block: Range<u32>,
    /// The stack pointer before the call, and the bytes above it that are taken.
    base: u32,
    stack: u32,
}

impl Cursor {
    /// The arguments of a call made with the stack pointer at `base`.
    pub fn arguments(arch: Arch, base: u32, is_variadic: bool, soft_float: bool) -> Cursor {
        let (registers, stack): (&[i32], _) = match arch {
            Arch::Ia32 => (&[], 0),
            Arch::Arm => (&ARM_WORDS, 0),
            Arch::Ppc32 => (&PPC_WORDS, 8),
            Arch::Mips | Arch::Mipsel => (&MIPS_ARGUMENTS, 16),
        };
        let is_soft = match arch {
            Arch::Ia32 => true,
            Arch::Arm => is_variadic || soft_float,
            Arch::Ppc32 => false,
            Arch::Mips | Arch::Mipsel => is_variadic,
        };
        Cursor { arch, is_result: false, is_soft, registers, taken: 0, floats: 0, block: 0..0, base, stack }
    }

    pub fn for_signature(arch: Arch, base: u32, signature: &Signature) -> Outcome<Cursor> {
        if signature.convention == Convention::Fast {
            return Err(Reason::Unsupported.because("fastcc between modules, which has no ABI"));
        }
        Ok(Cursor::arguments(
            arch,
            base,
            signature.fixed_params.is_some(),
            signature.convention == Convention::SoftFloat,
        ))
    }

    /// The results of the same call.
    pub fn results(&self) -> Cursor {
        let registers: &[i32] = match self.arch {
            Arch::Ia32 => &IA32_RESULTS,
            Arch::Mips | Arch::Mipsel => &MIPS_RESULTS,
            Arch::Arm | Arch::Ppc32 => self.registers,
        };
        Cursor {
            is_result: true,
            is_soft: self.is_soft && self.arch == Arch::Arm,
            registers,
            taken: 0,
            floats: 0,
            block: 0..0,
            ..*self
        }
    }

    /// The part of the caller's frame that the callee may write, given the arguments so far.
    pub fn callee_area(&self) -> Range<u32> {
        // The first word of a PowerPC frame is the back chain; the second is for the callee's return address.
        self.base + if self.arch == Arch::Ppc32 { 4 } else { 0 }..self.base + self.stack
    }

    /// How many float registers are taken, on machines other than ARM.
    pub fn float_count(&self) -> u32 {
        self.floats
    }

    /// Prepares for the scalars of one parameter of `function`, and returns their types.
    pub fn begin(&mut self, function: &Function, param: &Param) -> Outcome<SmallVec<[Type; 4]>> {
        if !matches!(param.ty, Type::Void | Type::Vector(..) | Type::Aggregate(_)) && !param.in_register {
            return Ok(SmallVec::from_buf_and_len([param.ty; 4], 1));
        }
        let has_vector = members(function, param.ty).iter().any(|member| matches!(member.0, Type::Vector(..)));
        if has_vector || param.in_register && self.arch == Arch::Ia32 {
            return Err(Reason::Unsupported.because("a vector or an ia32 `inreg` argument between modules"));
        }
        let types: SmallVec<[Type; 4]> = scalar_types(function, param.ty).collect();
        if let (Type::Aggregate(id), Some(&first), Arch::Arm, false) =
            (param.ty, types.first(), self.arch, self.is_result)
        {
            let count = types.len() as u32;
            let is_uniform = types.iter().all(|&ty| ty == first);
            if first.is_float() && is_uniform && count <= 4 && !self.is_soft {
                self.reserve_float_block(first.bits() / 32, count);
            } else if matches!(function.aggregates[id].kind, AggregateKind::Array(Type::Int(_))) {
                self.forbid_late_split(count * first.bits().div_ceil(32));
            }
        }
        Ok(types)
    }

    /// PowerPC: the two doubles of a `long double` are never split between the last register and the stack.
    pub fn begin_double_double(&mut self) {
        self.floats += u32::from(self.floats == 7);
    }

    /// The home of the next scalar.
    pub fn scalar(&mut self, ty: Type) -> Outcome<Home> {
        let words = ty.bits().div_ceil(32);
        if words > 2 && ty != Type::F80 {
            return Err(Reason::Unsupported.because(format!("an i{} between modules", ty.bits())));
        }
        let before = self.stack;
        let home = if ty.is_float() && !self.is_soft { self.float(words) } else { self.integer(words) };
        if self.is_result && self.stack != before {
            return Err(Reason::Unsupported.because("a result too large for registers"));
        }
        Ok(home)
    }

    /// The home of the content of a `byval` argument. On PowerPC it has none, and the address of a copy travels.
    pub fn content(&mut self, extent: Extent) -> Option<Home> {
        let (words, align) = (extent.size.div_ceil(4), extent.align.bytes().max(4));
        match self.arch {
            Arch::Ppc32 => None,
            Arch::Ia32 => Some(self.on_stack(words, align)),
            Arch::Arm => {
                self.taken = self.taken.next_multiple_of(align.min(8) as usize / 4);
                self.forbid_late_split(words);
                Some(self.words(words, align.min(8)))
            }
            Arch::Mips | Arch::Mipsel => {
                self.is_soft = true;
                Some(self.words(words, align.min(8)))
            }
        }
    }

    fn integer(&mut self, words: u32) -> Home {
        match self.arch {
            Arch::Ia32 => return self.words(words, 4),
            // Floats use their own registers only while no integer precedes them.
            Arch::Mips | Arch::Mipsel if !self.is_result => self.is_soft = true,
            _ if self.is_result => return self.words(words, 4),
            _ => {}
        }
        self.words(words, 4 * words)
    }

    fn float(&mut self, words: u32) -> Home {
        if self.arch == Arch::Arm {
            return match self.block.clone().next().or_else(|| self.free_floats(words, words)) {
                Some(first) => {
                    self.block.start += words;
                    self.floats |= ((1 << words) - 1) << first;
                    Home::Float(first)
                }
                None => {
                    self.floats = u32::MAX;
                    self.on_stack(words, 4 * words)
                }
            };
        }
        let home = match (self.arch, self.floats) {
            (Arch::Ia32, 0) => Home::X87,
            (Arch::Ppc32, 0..8) => Home::Float(1 + self.floats),
            (Arch::Mips | Arch::Mipsel, 0..2) if self.is_result => Home::Float(2 * self.floats),
            (Arch::Mips | Arch::Mipsel, 0..2) => {
                self.words(words, 4 * words);
                Home::Float(12 + 2 * self.floats)
            }
            (Arch::Mips | Arch::Mipsel, _) if !self.is_result => return self.integer(words),
            _ => return self.on_stack(words, 4 * words),
        };
        self.floats += 1;
        home
    }

    /// ARM: the first of `count` free single registers in a row, aligned to `step`. An earlier gap is filled.
    fn free_floats(&self, step: u32, count: u32) -> Option<u32> {
        (0..=16 - count).step_by(step as usize).find(|first| self.floats >> first & ((1 << count) - 1) == 0)
    }

    /// ARM: steers the next `count` floats of `words` each to consecutive registers, or all of them to the stack.
    fn reserve_float_block(&mut self, words: u32, count: u32) {
        match self.free_floats(words, words * count) {
            Some(first) => self.block = first..first + words * count,
            None => self.floats = u32::MAX,
        }
    }

    /// ARM: an argument is split between registers and stack only while the stack holds no other.
    fn forbid_late_split(&mut self, words: u32) {
        if self.stack != 0 && self.taken + words as usize > self.registers.len() {
            self.taken = self.registers.len();
        }
    }

    /// Takes integer registers while they last, and then the stack. Both are aligned.
    fn words(&mut self, words: u32, align: u32) -> Home {
        let first = self.taken.next_multiple_of(align as usize / 4).min(self.registers.len());
        self.taken = self.registers.len().min(first + words as usize);
        let registers = &self.registers[first..self.taken];
        match words - registers.len() as u32 {
            0 => Home::Words(registers, 0),
            rest => Home::Words(registers, self.take_stack(rest, align)),
        }
    }

    fn on_stack(&mut self, words: u32, align: u32) -> Home {
        Home::Words(&[], self.take_stack(words, align))
    }

    fn take_stack(&mut self, words: u32, align: u32) -> u32 {
        let offset = self.stack.next_multiple_of(align);
        self.stack = offset + 4 * words;
        self.base.wrapping_add(offset)
    }
}
