//! Turns the stores of a call's arguments into pushes, which are shorter and can read memory.
//!
//! The frame has room for the arguments, so the stack pointer first rises past that room, and the pushes bring it back:
//!
//! ```text
//! movl $1, 4(%esp)          addl $8, %esp
//! movl 8(%ebx), %eax   =>   pushl $1
//! movl %eax, (%esp)         pushl 8(%ebx)
//! ```

use smallvec::SmallVec;

use super::super::address::join;
use super::super::format::Width;
use super::super::insts::*;
use super::super::regs::{EFLAGS, ESP};
use super::{Polisher, WINDOW};
use crate::machine::Operand::{Imm, OnStack};
use crate::machine::{Effects, InstId, Operand, Slot};

/// The bytes that pushes must save to be worth one more instruction, in a block that runs once in a call.
const BYTES_PER_INSTRUCTION: f32 = 3.0;

/// The store of one word of the arguments, by its place in the new list.
#[derive(Clone, Copy)]
struct Argument {
    store: usize,
    /// The load whose work the push does too.
    load: Option<usize>,
}

impl Polisher<'_> {
    /// Where an instruction stores, if that is among the arguments of a call.
    pub(super) fn argument_offset(&self, inst: InstId) -> Option<i32> {
        let function = &*self.code.function;
        let (STORE | MOVSS_STORE | MOVSD_STORE, &[base, Imm(offset), _]) =
            (function[inst].opcode, function.operands(inst))
        else {
            return None;
        };
        (base.reg() == Some(ESP) && (offset as u32) < function.slots[Slot::OUTGOING].extent.size).then_some(offset)
    }

    /// Pushes the lowest arguments of the call that ends the new list, if that pays.
    pub(super) fn push_arguments(&mut self) {
        let (mut arguments, lowering) = self.find_arguments();
        let mut saved = 0;
        for index in 0..arguments.len() {
            let (store, earlier) = (arguments[index].store, &arguments[..index]);
            arguments[index].load = self.only_load(store, 2, |at| earlier.iter().any(|it| it.load == Some(at)));
            saved += if matches!(self.code.function.operands(self.code.out[store])[2], Imm(-128..128)) { 6 } else { 3 };
        }
        let Some(&Argument { store: first, .. }) = arguments.first() else { return };
        let is_free = lowering.is_some() || arguments.iter().any(|it| it.load.is_some());
        let pays = is_free || (saved - 4) as f32 >= BYTES_PER_INSTRUCTION * self.code.function.frequency(self.block);
        if !pays || lowering.is_none() && !self.is_dead(EFLAGS, first) {
            return;
        }
        let (start, room) = (lowering.map_or(first, |(at, _)| at + 1), 4 * arguments.len() as i32);
        self.rewrite(start, &arguments);
        let rise = room - lowering.map_or(0, |(_, bytes)| bytes);
        if rise != 0 {
            let operands = [Operand::def_reg(ESP), Operand::read_reg(ESP), Imm(rise.abs())];
            self.code.emit(if rise > 0 { ADD } else { SUB }, &operands);
            self.code.out[start..].rotate_right(1);
        }
        let mut gone: SmallVec<[usize; 8]> = arguments.iter().filter_map(|it| it.load).collect();
        gone.iter_mut().for_each(|at| *at += usize::from(rise != 0 && *at >= start));
        gone.extend(lowering.map(|(at, _)| at));
        gone.sort_unstable();
        gone.into_iter().rev().for_each(|at| _ = self.code.out.remove(at));
    }

    /// The stores of words to falling offsets that end at zero. If only what can do without their room stands between
    /// them and an instruction that lowers the stack pointer, also its place and amount.
    fn find_arguments(&self) -> (SmallVec<[Argument; 8]>, Option<(usize, i32)>) {
        let (function, mut arguments, mut lowering) = (&*self.code.function, SmallVec::new(), None);
        for (at, &inst) in self.code.out.iter().enumerate().rev().skip(1).take(2 * WINDOW) {
            let (opcode, operands) = (function[inst].opcode, function.operands(inst));
            if let Some(offset) = self.argument_offset(inst) {
                if (opcode, function[inst].variant, offset) != (STORE, Width::Word as u8, 4 * arguments.len() as i32) {
                    break;
                }
                arguments.insert(0, Argument { store: at, load: None });
            } else if let (SUB, &[def, _, Imm(bytes)]) = (opcode, operands)
                && def.reg() == Some(ESP)
            {
                lowering = Some((at, bytes));
                break;
            } else if self.effects(inst).any(Effects::CALL.or(Effects::SIDE)) || self.uses_stack_pointer(inst) {
                break;
            }
        }
        (arguments, lowering)
    }

    /// Whether an instruction names the stack pointer otherwise than as the base of an address.
    fn uses_stack_pointer(&self, inst: InstId) -> bool {
        let operands = self.code.function.operands(inst);
        let is_bare = |index: usize| !matches!(operands.get(index + 1), Some(Imm(_)));
        operands.iter().enumerate().any(|(index, operand)| operand.reg() == Some(ESP) && is_bare(index))
    }

    /// Makes the pushes, and corrects every offset from the stack pointer from `start` on, where it has risen.
    fn rewrite(&mut self, start: usize, arguments: &[Argument]) {
        let mut pending = arguments;
        let is_delayed = |at| arguments.iter().any(|it| it.load == Some(at));
        for at in (start..self.code.out.len()).filter(|&at| !is_delayed(at)) {
            let (inst, function, risen) = (self.code.out[at], &mut *self.code.function, 4 * pending.len() as i32);
            let Some(&Argument { store, load }) = pending.first() else { break };
            if store == at {
                let source =
                    load.map_or(&function.operands(inst)[2..], |load| &function.operands(self.code.out[load])[1..]);
                let source = join([source]);
                function[inst].opcode = if source.len() > 1 { PUSH_LOAD } else { PUSH };
                function.set_operands(inst, &source);
                pending = &pending[1..];
            }
            let mut follows_base = false;
            for operand in function.operands_mut(inst) {
                match operand {
                    OnStack(ESP, offset) => *offset -= risen,
                    Imm(offset) if follows_base => *offset = offset.wrapping_sub(risen),
                    _ => {}
                }
                follows_base = operand.reg() == Some(ESP);
            }
        }
    }
}
