//! An allocator whose answers are valid and otherwise arbitrary, so that the fuzzer reaches all that a command can.

use std::hash::BuildHasher;

use cranelift_entity::EntityRef;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::Colour;
use super::protocol::{Answer, Register, Request};
use crate::analysis::Lists;
use crate::machine::VReg;
use crate::regs::{Unit, Units};

/// Its choices follow from the request alone, so a case replays.
pub struct Random;

impl Colour for Random {
    fn name(&self) -> &str {
        "random"
    }

    fn answer(&self, request: &Request<'_>) -> Result<Answer, String> {
        let (values, salt) = (&request.values, request.interferences.len());
        let draw = |value: usize, purpose: usize| FxBuildHasher.hash_one((salt, value, purpose)) as usize >> 8;
        let units_of = |register: &Register<'_>| register.units.iter().map(|&it| Units::of(Unit(it))).collect();
        let all_units: Vec<Units> = request.registers.iter().map(units_of).collect();
        let units = |reg: u8| all_units[usize::from(reg)];
        let mut lists = Lists::default();
        let edges = request.interferences.iter().flat_map(|&[a, b]| [(VReg::new(a), b), (VReg::new(b), a)]);
        lists.group(values.len(), edges);
        let neighbours = |value: usize| &lists[VReg::new(value)];
        // Those that cannot be spilled are packed, the most constrained first.
        let mut order: Vec<usize> = (0..values.len()).collect();
        order.sort_by_cached_key(|&value| match values[value].spill_cost {
            None => (false, values[value].allowed.len(), usize::MAX - neighbours(value).len()),
            Some(_) => (true, 0, draw(value, 0)),
        });
        let (mut held, mut assignment, mut spills) = (vec![Units::EMPTY; values.len()], vec![0; values.len()], vec![]);
        for value in order {
            let taken: Units = neighbours(value).iter().map(|&other| held[other]).collect();
            let free: SmallVec<[u8; 32]> =
                values[value].allowed.iter().copied().filter(|&reg| !taken.overlaps(units(reg))).collect();
            let is_spillable = values[value].spill_cost.is_some();
            if free.is_empty() || is_spillable && request.round == 0 && draw(value, 1) % 16 < salt % 4 {
                spills.push(value);
            } else {
                let reg = free[if is_spillable { draw(value, 2) % free.len() } else { 0 }];
                (held[value], assignment[value]) = (units(reg), reg.into());
            }
        }
        Ok(if spills.is_empty() { Answer::Assign(assignment) } else { Answer::Spill(spills) })
    }
}
