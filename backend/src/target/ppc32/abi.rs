//! The System V calling convention.
//!
//! Clang passes a struct `byval`, which here means the address of a copy. Any other aggregate or vector goes member by
//! member, as llc passes it.

use super::regs::{f, r};
use crate::ir::{Function, Passing, Signature, Type};
use crate::regs::Reg;
use crate::select::{Assignment, Home, Placement};

/// The bottom of every frame: the back chain, and a word for the callee's return address.
pub(super) const LINKAGE_SIZE: u32 = 8;
/// Where a function saves its return address, from the stack pointer at entry.
pub(super) const LINK_OFFSET: i32 = 4;
/// How many general registers carry arguments or results, and how many float registers.
pub(super) const REGISTER_COUNT: u32 = 8;

/// The general register for arguments of that index.
pub(super) fn word_register(index: u32) -> Reg {
    r(3 + index as u8)
}

/// The float register for arguments of that index.
pub(super) fn float_register(index: u32) -> Reg {
    f(1 + index as u8)
}

pub(super) fn assign(function: &Function, signature: &Signature, out: &mut Assignment) {
    let start = Cursor { function, is_result: true, words: 0, floats: 0 };
    { start }.value(signature.result.ty, out);
    if out.stack_size != 0 {
        (out.stack_size, out.result_address) = (0, Some(Home::Reg(word_register(0))));
        out.results.clear();
        Cursor { words: REGISTER_COUNT, floats: REGISTER_COUNT, ..start }.value(signature.result.ty, out);
    }
    (out.stack_size, out.reserved_size) = (LINKAGE_SIZE, LINKAGE_SIZE);
    let mut cursor = Cursor { is_result: false, words: out.result_address.is_some().into(), ..start };
    for param in &signature.params {
        if let Passing::Copy(_) = param.passing {
            let address = cursor.word(out);
            out.arguments.push(Placement::Reference(address));
        } else {
            cursor.value(param.ty, out);
        }
    }
    out.registers_taken = [cursor.words, cursor.floats];
}

/// How many registers of each kind are taken.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    function: &'a Function,
    is_result: bool,
    words: u32,
    floats: u32,
}

impl Cursor<'_> {
    fn placements<'o>(&self, out: &'o mut Assignment) -> &'o mut Vec<Placement> {
        if self.is_result { &mut out.results } else { &mut out.arguments }
    }

    fn value(&mut self, ty: Type, out: &mut Assignment) {
        match ty {
            Type::Aggregate(id) => self.function.aggregates[id].fields.iter().for_each(|it| self.value(it.ty, out)),
            Type::Vector(lane, count) => {
                if count > 1 {
                    self.start_several(lane.into(), out);
                }
                (0..count).for_each(|_| self.value(lane.into(), out));
            }
            Type::DoubleDouble => {
                self.start_several(Type::F64, out);
                (0..2).for_each(|_| self.value(Type::F64, out));
            }
            Type::F32 | Type::F64 => {
                let home = Cursor::take(&mut self.floats, float_register, ty.bits() / 8, out);
                self.placements(out).push(Placement::Whole(home));
            }
            _ => {
                let (first, count) = (self.placements(out).len(), ty.bits().div_ceil(32));
                if count > 1 {
                    self.start_several(ty, out);
                }
                for _ in 0..count {
                    let home = self.word(out);
                    self.placements(out).push(Placement::Whole(home));
                }
                // The parts start with the least significant word, and the places with the most significant.
                self.placements(out)[first..].reverse();
            }
        }
    }

    /// Prepares for a value of several parts. As an argument, its words start at an odd register and its doubles do
    /// not start at the last one.
    fn start_several(&mut self, part: Type, out: &mut Assignment) {
        if part == Type::F64 && !self.is_result && self.floats == REGISTER_COUNT - 1 {
            self.floats = REGISTER_COUNT;
        } else if !part.is_float() {
            if !self.is_result {
                self.words = self.words.next_multiple_of(2);
            }
            if self.words == REGISTER_COUNT {
                out.take_stack(0, 8);
            }
        }
    }

    fn word(&mut self, out: &mut Assignment) -> Home {
        Cursor::take(&mut self.words, word_register, 4, out)
    }

    fn take(taken: &mut u32, register: fn(u32) -> Reg, size: u32, out: &mut Assignment) -> Home {
        if *taken == REGISTER_COUNT {
            return Home::Stack(out.take_stack(size, size));
        }
        *taken += 1;
        Home::Reg(register(*taken - 1))
    }
}
