//! An allocator whose answers are valid and otherwise arbitrary, so that the fuzzer reaches all that a command can.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::Colour;
use super::protocol::{Answer, Request};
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
        let units = |reg: u8| request.registers[usize::from(reg)].units.iter().map(|&it| Units::of(Unit(it))).collect();
        let mut neighbours = vec![Vec::new(); values.len()];
        for &[a, b] in &request.interferences {
            neighbours[a].push(b);
            neighbours[b].push(a);
        }
        // Those that cannot be spilled are packed, the most constrained first.
        let mut order: Vec<usize> = (0..values.len()).collect();
        order.sort_by_key(|&value| match values[value].spill_cost {
            None => (false, values[value].allowed.len(), usize::MAX - neighbours[value].len()),
            Some(_) => (true, 0, draw(value, 0)),
        });
        let (mut held, mut assignment, mut spills) = (vec![Units::EMPTY; values.len()], vec![0; values.len()], vec![]);
        for value in order {
            let taken: Units = neighbours[value].iter().map(|&other| held[other]).collect();
            let free: Vec<u8> =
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
