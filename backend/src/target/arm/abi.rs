//! The procedure call standard, AAPCS-VFP, and its base variant, which variadic and run-time functions follow.
//!
//! Clang passes a struct as an array of integers, as itself if its members are floats of one type, or `byval`. Any
//! other aggregate or vector goes member by member, as llc passes it. With NEON, a vector fills doubles or quads.

use super::regs::{d, r, s};
use crate::ir::{AggregateKind, Convention, Extent, Function, Passing, Signature, Type};
use crate::regs::Reg;
use crate::select::{Assignment, Home, Lane, Placement};

/// The core registers that carry arguments and results.
pub(super) static CORE: [Reg; 4] = [r(0), r(1), r(2), r(3)];
const CORE_COUNT: u32 = CORE.len() as u32;

pub(super) fn assign(function: &Function, signature: &Signature, out: &mut Assignment) -> Result<(), String> {
    let uses_vfp = signature.fixed_params.is_none() && signature.convention != Convention::SoftFloat;
    let has_neon = function.attributes.features.neon && signature.convention != Convention::Fast;
    for param in signature.params.iter().chain([&signature.result]).filter(|_| has_neon) {
        Lane::is_packed(function, param.ty)?;
    }
    let start = Cursor { function, uses_vfp, has_neon, is_result: true, core: 0, free_singles: u16::MAX };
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
    has_neon: bool,
    is_result: bool,
    /// The next core register.
    core: u32,
    /// A bit for each of `s0` to `s15`. A single fills a gap that a double has left.
    free_singles: u16,
}

impl Cursor<'_> {
    fn placements<'o>(&self, out: &'o mut Assignment) -> &'o mut Vec<Placement> {
        if self.is_result { &mut out.results } else { &mut out.arguments }
    }

    fn push(&self, placement: Placement, out: &mut Assignment) {
        self.placements(out).push(placement);
    }

    /// Places an argument or result.
    fn value(&mut self, ty: Type, out: &mut Assignment) {
        if let Type::Aggregate(id) = ty
            && !self.is_result
        {
            let aggregate = &self.function.aggregates[id];
            if let Some(vectors) = self.homogeneous_vectors(ty) {
                return self.vectors(&vectors, true, out);
            }
            if let Some((member, count)) = self.homogeneous(ty).filter(|_| self.uses_vfp) {
                return self.float_run(member, count, 1, out);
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

    fn is_packed(&self, ty: Type) -> bool {
        let is_one_doubleword = ty.lanes() == Some(1) && ty.scalar() == Type::I64;
        self.has_neon && (is_one_doubleword || Lane::is_packed(self.function, ty) == Ok(true))
    }

    /// The members of an aggregate, if they are one to four vectors that each fill a double, or each a quad.
    fn homogeneous_vectors(&self, ty: Type) -> Option<Vec<Type>> {
        let members = match ty {
            _ if !self.has_neon || !self.uses_vfp => return None,
            Type::Aggregate(id) => {
                let fields = self.function.aggregates[id].fields.iter();
                fields.map(|field| self.homogeneous_vectors(field.ty)).collect::<Option<Vec<_>>>()?.concat()
            }
            _ => vec![Some(ty).filter(|&ty| self.is_packed(ty) && matches!(ty.bits(), 64 | 128))?],
        };
        ((1..=4).contains(&members.len()) && members.iter().all(|it| it.bits() == members[0].bits())).then_some(members)
    }

    /// Places vectors of one size: all in a row if they are a `block`, or else each double or quad on its own.
    fn vectors(&mut self, vectors: &[Type], is_block: bool, out: &mut Assignment) {
        let each = vectors[0].bits().next_power_of_two().div_ceil(64);
        let (total, unit) = (each * vectors.len() as u32, each.min(2));
        let run = if is_block { total } else { unit };
        let start = self.placements(out).len();
        out.has_vectors = true;
        for _ in 0..total / run {
            match self.uses_vfp {
                true => self.float_run(Type::F64, run, unit, out),
                false => (0..run).for_each(|_| self.members(Type::F64, out)),
            }
        }
        let doubles = self.placements(out).split_off(start);
        for (&ty, doubles) in vectors.iter().zip(doubles.chunks(each as usize)) {
            // The lanes of a short vector are spread over a double.
            let count = u32::from(ty.lanes().unwrap_or(1)).next_power_of_two();
            Lane::place_all(ty, (ty.scalar().bits() / 8).max(8 / count), doubles, self.placements(out));
        }
    }

    fn members(&mut self, ty: Type, out: &mut Assignment) {
        match ty {
            Type::Aggregate(id) => {
                self.function.aggregates[id].fields.iter().for_each(|field| self.members(field.ty, out))
            }
            Type::Vector(..) if self.is_packed(ty) => self.vectors(&[ty], false, out),
            Type::Vector(lane, count) => {
                if !ty.scalar().is_float() && ty.bits() >= 64 {
                    self.align_doubleword(out);
                }
                (0..count).for_each(|_| self.members(lane.into(), out))
            }
            Type::F32 | Type::F64 if self.uses_vfp => self.float_run(ty, 1, 1, out),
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

    /// Places floats in the lowest run of free registers that starts at a multiple of `step`. Once any go to the stack,
    /// all later ones do.
    fn float_run(&mut self, ty: Type, count: u32, step: u32, out: &mut Assignment) {
        let width = ty.bits() / 32;
        let run = |first: u32| ((1 << (width * count)) - 1) << (width * first);
        let first =
            (0..16 / width).step_by(step as usize).find(|&first| run(first) & !u32::from(self.free_singles) == 0);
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
