//! Live ranges and register pressure of machine SSA, for statistics and dumps. No pass depends on them.
//!
//! Instructions are numbered through the whole function, with one number before each block. Instruction `n` reads at
//! *point* `2n` and writes at `2n + 1`, as in the spiller's table.

use cranelift_entity::EntityRef;

use super::{Function, Isa, VReg};
use crate::analysis::Cfg;
use crate::ir::Block;

/// A stretch of one block in which a value is live.
#[derive(Clone, Copy, Debug)]
pub struct LiveRange {
    pub vreg: VReg,
    pub first: u32,
    pub last: u32,
}

/// Numbers of words, singles and doubles.
pub type Pressure = [u32; 3];

/// The number before each block's first instruction, and one for the end of the function.
fn block_numbers(function: &Function) -> Vec<u32> {
    let ends = function.blocks().scan(0, |number, block| {
        *number += 1 + function.code[block].len() as u32;
        Some(*number)
    });
    [0].into_iter().chain(ends).collect()
}

/// The live ranges of the values that instructions define, by value. Constants and stack arguments have none.
pub fn live_ranges(function: &Function) -> Vec<LiveRange> {
    let numbers = block_numbers(function);
    let mut definitions = vec![None; function.vregs.len()];
    let mut mentions = Vec::new();
    for block in function.blocks() {
        for (number, &inst) in (numbers[block.index()] + 1..).zip(&function.code[block]) {
            for operand in function.operands(inst).iter().filter_map(|operand| operand.value()) {
                let Some(definition) = definitions.get_mut(operand.vreg.index()) else { continue };
                let point = 2 * number + u32::from(operand.is_def());
                *definition = operand.is_def().then_some((block, point)).or(*definition);
                mentions.push((operand.vreg, block, point));
            }
        }
    }
    mentions.sort_unstable();

    let mut cfg = Cfg::default();
    cfg.compute(function.blocks().len(), |block| &function.successors[block]);
    let mut ranges: Vec<LiveRange> = Vec::new();
    let mut latest = vec![usize::MAX; function.blocks().len()];
    let mut pending: Vec<(Block, u32)> = Vec::new();
    // Each value is followed backwards from its uses to its definition.
    for mentions in mentions.chunk_by(|a, b| a.0 == b.0) {
        let vreg = mentions[0].0;
        let Some((home, defined)) = definitions[vreg.index()] else { continue };
        pending.extend(mentions.iter().map(|mention| (mention.1, mention.2)));
        while let Some((block, last)) = pending.pop() {
            if let Some(range) = ranges.get_mut(latest[block.index()]).filter(|range| range.vreg == vreg) {
                range.last = range.last.max(last);
                continue;
            }
            latest[block.index()] = ranges.len();
            let first = if block == home { defined } else { 2 * numbers[block.index()] + 1 };
            ranges.push(LiveRange { vreg, first, last: last.max(first) });
            if block != home {
                pending.extend(cfg.predecessors(block).iter().map(|&from| (from, 2 * numbers[from.index() + 1] - 1)));
            }
        }
    }
    ranges
}

/// Which of the three counts of a [`Pressure`] a value belongs to.
pub fn kind(isa: &Isa, function: &Function, vreg: VReg) -> usize {
    let class = function.vregs.get(vreg).map_or(isa.classes.word, |data| data.class);
    usize::from(class != isa.classes.word) + usize::from(class != isa.classes.word && class != isa.classes.single)
}

/// How many of the ranges cover each point, up to the last that any does.
pub fn at_each_point(isa: &Isa, function: &Function, ranges: &[LiveRange]) -> Vec<Pressure> {
    let mut changes = vec![[0; 3]; ranges.iter().map(|range| range.last as usize + 2).max().unwrap_or(0)];
    for range in ranges.iter().filter(|range| range.first <= range.last) {
        let kind = kind(isa, function, range.vreg);
        changes[range.first as usize][kind] += 1;
        changes[range.last as usize + 1][kind] -= 1;
    }
    let mut live: Pressure = [0; 3];
    let apply = |change: [i32; 3]| {
        live = std::array::from_fn(|kind| live[kind].strict_add_signed(change[kind]));
        live
    };
    changes.into_iter().map(apply).collect()
}

/// The most values of each kind at any of the points.
pub fn peak(points: &[Pressure]) -> Pressure {
    std::array::from_fn(|kind| points.iter().map(|point| point[kind]).max().unwrap_or(0))
}
