//! The procedure call standard, AAPCS-VFP, and its base variant, which variadic and run-time functions follow.
//!
//! Clang passes a struct as an array of integers, as itself if its members are floats of one type, or `byval`. Any
//! other aggregate or vector goes member by member, as llc passes it.

use super::regs::{d, r, s};
use crate::ir::{AggregateKind, Convention, Extent, Function, Passing, Signature, Type};
use crate::regs::Reg;
use crate::select::{Assignment, Home, Placement};

/// The core registers that carry arguments and results.
pub(super) static CORE: [Reg; 4] = [r(0), r(1), r(2), r(3)];
const CORE_COUNT: u32 = CORE.len() as u32;

pub(super) fn assign(function: &Function, signature: &Signature, out: &mut Assignment) -> Result<(), String> {
    let uses_vfp = signature.fixed_params.is_none() && signature.convention != Convention::SoftFloat;
    if function.attributes.features.neon
        && uses_vfp
        && signature.convention != Convention::Fast
        && let Some(vector) = signature.vector()
    {
        return Err(format!("passing `{}` in NEON registers is not supported", function.type_name(vector)));
    }
    let start = Cursor { function, uses_vfp, is_result: true, core: 0, free_singles: u16::MAX };
    let mut cursor = start;
    cursor.value(signature.result.ty, out);
    if out.stack_size != 0 {
        (out.stack_size, out.result_address) = (0, Some(Home::Reg(CORE[0])));
        out.results.clear();
        Cursor { uses_vfp: true, core: CORE_COUNT, free_singles: 0, ..start }.value(signature.result.ty, out);
        out.stack_size = 0;
    }
    cursor = Cursor { is_result: false, core: out.result_address.is_some().into(), ..start };
    for param in &signature.params {
        match param.passing {
            Passing::Copy(extent) => cursor.copy(extent, out),
            _ => cursor.value(param.ty, out),
        }
    }
    out.registers_taken = [cursor.core, cursor.free_singles.count_zeros()];
    Ok(())
}

/// The registers that are still free.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    function: &'a Function,
    uses_vfp: bool,
    is_result: bool,
    /// The next core register.
    core: u32,
    /// A bit for each of `s0` to `s15`. A single fills a gap that a double has left.
    free_singles: u16,
}

impl Cursor<'_> {
    fn push(&self, placement: Placement, out: &mut Assignment) {
        if self.is_result { out.results.push(placement) } else { out.arguments.push(placement) }
    }

    /// Places an argument or result.
    fn value(&mut self, ty: Type, out: &mut Assignment) {
        if let Type::Aggregate(id) = ty
            && !self.is_result
        {
            let aggregate = &self.function.aggregates[id];
            if let Some((member, count)) = self.homogeneous(ty).filter(|_| self.uses_vfp) {
                return self.floats(member, count, out);
            }
            if let AggregateKind::Array(element @ Type::Int(_)) = aggregate.kind {
                let words = aggregate.fields.len() as u32 * element.bits().div_ceil(32);
                self.start_block(words, aggregate.align, out);
            }
        }
        self.members(ty, out);
    }

    /// The type and the number of an aggregate's members, if they are one to four floats of one type.
    fn homogeneous(&self, ty: Type) -> Option<(Type, u32)> {
        let (mut member, mut count, mut is_mixed) = (Type::Void, 0, false);
        self.function.for_each_part(ty, &mut |part| {
            is_mixed |= count != 0 && part != member;
            (member, count) = (part, count + 1);
        });
        (!is_mixed && member.is_float() && count <= 4).then_some((member, count))
    }

    fn members(&mut self, ty: Type, out: &mut Assignment) {
        match ty {
            Type::Aggregate(id) => {
                self.function.aggregates[id].fields.iter().for_each(|field| self.members(field.ty, out))
            }
            Type::Vector(lane, count) => {
                if !ty.scalar().is_float() && ty.bits() >= 64 {
                    self.align_doubleword(out);
                }
                (0..count).for_each(|_| self.members(lane.into(), out))
            }
            Type::F32 | Type::F64 if self.uses_vfp => self.floats(ty, 1, out),
            Type::F32 => {
                let word = self.word(out);
                self.push(Placement::Words(word, None), out);
            }
            Type::F64 => {
                self.core = self.core.next_multiple_of(2);
                let placement = if self.core < CORE_COUNT {
                    Placement::Words(self.word(out), Some(self.word(out)))
                } else {
                    Placement::Whole(Home::Stack(out.take_stack(8, 8)))
                };
                self.push(placement, out);
            }
            _ => {
                if ty.bits() > 32 {
                    self.align_doubleword(out);
                }
                for _ in 0..ty.bits().div_ceil(32) {
                    let word = self.word(out);
                    self.push(Placement::Whole(word), out);
                }
            }
        }
    }

    /// Skips to an even register or an aligned place. The words of a result fill the registers with no gap.
    fn align_doubleword(&mut self, out: &mut Assignment) {
        if !self.is_result {
            self.core = self.core.next_multiple_of(2);
        }
        if self.core == CORE_COUNT {
            out.take_stack(0, 8);
        }
    }

    fn word(&mut self, out: &mut Assignment) -> Home {
        let Some(&reg) = CORE.get(self.core as usize) else { return Home::Stack(out.take_stack(4, 4)) };
        self.core += 1;
        Home::Reg(reg)
    }

    /// Prepares for a struct, which is only split between registers and stack if nothing is on the stack yet.
    fn start_block(&mut self, words: u32, align: u32, out: &mut Assignment) {
        if align >= 8 {
            self.core = self.core.next_multiple_of(2);
        }
        if out.stack_size != 0 && words > CORE_COUNT - self.core {
            self.core = CORE_COUNT;
        }
        if self.core == CORE_COUNT {
            out.take_stack(0, align.clamp(4, 8));
        }
    }

    fn copy(&mut self, extent: Extent, out: &mut Assignment) {
        let words = extent.size.div_ceil(4);
        self.start_block(words, extent.align.bytes(), out);
        let in_registers = words.min(CORE_COUNT - self.core);
        let regs = &CORE[self.core as usize..][..in_registers as usize];
        self.core += in_registers;
        let offset = out.take_stack((words - in_registers).saturating_mul(4), 4);
        self.push(Placement::Bytes { regs, offset }, out);
    }

    /// Places floats in the lowest run of free registers. Once any go to the stack, all later ones do.
    fn floats(&mut self, ty: Type, count: u32, out: &mut Assignment) {
        let width = ty.bits() / 32;
        let run = |first: u32| ((1 << (width * count)) - 1) << (width * first);
        let first = (0..16 / width).find(|&first| run(first) & !u32::from(self.free_singles) == 0);
        self.free_singles &= first.map_or(0, |first| !run(first) as u16);
        for index in 0..count {
            let home = match first {
                Some(first) => Home::Reg((if ty == Type::F64 { d } else { s })((first + index) as u8)),
                None => Home::Stack(out.take_stack(4 * width, 4 * width)),
            };
            self.push(Placement::Whole(home), out);
        }
    }
}
