//! What the page draws beside the code: ranges of values in lanes, and pressure.
//!
//! Line `n` of a listing has the points `2n` and `2n + 1`, at which its instruction reads and writes.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use cranelift_entity::EntityRef;
use serde::Serialize;

use crate::machine::pressure::{self, LiveRange, Pressure};
use crate::machine::{Function, Isa, Location, VReg};
use crate::regs::{Allowed, Reg};

#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Chart {
    bars: Vec<Bar>,
    /// What each lane stands for; empty names for lanes that any value may take.
    lanes: Vec<String>,
    /// The higher pressure of each line's two points.
    pressure: Vec<Pressure>,
    /// How many registers there are for each kind of value.
    room: Pressure,
}

/// A value's number, its first and last point, and its lane.
type Bar = [u32; 4];

impl Chart {
    /// Ranges in whichever lane is free, with their pressure.
    pub fn of_ranges(isa: &Isa, allowed: &Allowed, function: &Function, mut ranges: Vec<LiveRange>) -> Chart {
        let points = pressure::at_each_point(isa, function, &ranges);
        let classes = [isa.classes.word, isa.classes.single, isa.classes.double];
        ranges.sort_unstable_by_key(|range| (range.vreg, range.first));
        ranges.dedup_by(|next, range| join(range, next));
        ranges.sort_by_key(|range| range.first);

        let (mut free, mut taken) = (BTreeSet::new(), BinaryHeap::new());
        let mut last_lanes = vec![u32::MAX; function.vregs.len()];
        let mut bars = Vec::new();
        for LiveRange { vreg, first, last } in ranges {
            while let Some(&Reverse((_, lane))) = taken.peek().filter(|Reverse((end, _))| *end < first) {
                taken.pop();
                free.insert(lane);
            }
            let Some(lane) = last_lanes.get_mut(vreg.index()) else { continue };
            *lane = free.take(lane).or_else(|| free.pop_first()).unwrap_or(taken.len() as u32);
            taken.push(Reverse((last, *lane)));
            bars.push([vreg.as_u32(), first, last, *lane]);
        }
        Chart {
            bars,
            lanes: vec![String::new(); free.len() + taken.len()],
            pressure: points.chunks(2).map(pressure::peak).collect(),
            room: classes.map(|class| allowed.order(class).len() as u32),
        }
    }

    /// The values of allocated code, in a lane for each register.
    pub fn of_registers(isa: &Isa, function: &Function) -> Chart {
        let mut held = holdings(isa, function);
        held.sort_unstable_by_key(|(reg, range)| (reg.index(), range.first));
        held.dedup_by(|next, known| known.0 == next.0 && join(&mut known.1, &next.1));
        let mut chart = Chart::default();
        for (lane, held) in (0..).zip(held.chunk_by(|a, b| a.0 == b.0)) {
            chart.lanes.push(isa.bank.name(held[0].0).into());
            chart.bars.extend(held.iter().map(|(_, range)| [range.vreg.as_u32(), range.first, range.last, lane]));
        }
        chart
    }
}

/// Extends a range by the next, if that is the same value's and only a label stands between them.
fn join(range: &mut LiveRange, next: &LiveRange) -> bool {
    let is_adjacent = range.vreg == next.vreg && next.first <= range.last + 2;
    if is_adjacent {
        range.last = range.last.max(next.last);
    }
    is_adjacent
}

/// From where each register gets a value to where that is last read from it, or handed to a successor.
fn holdings(isa: &Isa, function: &Function) -> Vec<(Reg, LiveRange)> {
    let claims = |block| {
        function.claims[block].iter().filter_map(|claim| match *claim {
            (Location::Reg(reg), vreg) => Some((reg, vreg)),
            (Location::Slot(_), _) => None,
        })
    };
    let (mut held, mut line): (Vec<(Reg, LiveRange)>, u32) = (Vec::new(), 0);
    for &block in &function.layout {
        let mut latest: Vec<Option<usize>> = vec![None; isa.bank.regs().len()];
        let mut touch = |reg: Reg, vreg: Option<VReg>, point: u32| match (latest.get_mut(reg.index()), vreg) {
            (Some(latest), Some(vreg)) => {
                *latest = Some(held.len());
                held.push((reg, LiveRange { vreg, first: point, last: point }));
            }
            (Some(&mut Some(index)), None) => held[index].1.last = point,
            _ => {}
        };
        claims(block).for_each(|(reg, vreg)| touch(reg, Some(vreg), 2 * line + 1));
        for &inst in &function.code[block] {
            line += 1;
            let operands = || function.operands(inst).iter().filter_map(|operand| operand.value());
            operands().filter(|it| !it.is_def()).for_each(|it| touch(it.reg, None, 2 * line));
            operands().filter(|it| it.is_def()).for_each(|it| touch(it.reg, Some(it.vreg), 2 * line + 1));
        }
        function.successors[block].iter().flat_map(|&next| claims(next)).for_each(|it| touch(it.0, None, 2 * line + 1));
        line += 1;
    }
    held
}
