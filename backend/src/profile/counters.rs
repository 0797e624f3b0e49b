//! Which counters a function has. Stored profiles depend on this, so a change here is a new version of the format.

use cranelift_entity::EntityRef;

use super::format::{HASH_START, mix};
use crate::analysis::Lists;
use crate::ir::{Block, Function, Op, entity};

entity!(
    /// One of a function's counters. The first are those of its blocks, in their order.
    Counter,
    "counter"
);

pub struct Counters {
    /// For each block with several successors, the counter that tells how often each is taken.
    pub edges: Lists<Block, Counter>,
    pub count: u32,
    /// Of the control-flow graph.
    pub checksum: u64,
}

impl Counters {
    /// An edge has a counter of its own if others lead to its target too. That of an indirect jump cannot have one,
    /// so its target's count stands in.
    pub fn of(function: &Function) -> Counters {
        let (mut entrances, mut checksum) = (vec![0u32; function.blocks.len()], HASH_START);
        for data in function.blocks.values() {
            checksum = mix(checksum, data.successors.len() as u64);
            for next in &data.successors {
                entrances[next.index()] += 1;
                checksum = mix(checksum, next.as_u32().into());
            }
        }
        let (mut edges, mut count) = (Lists::default(), function.blocks.len() as u32);
        edges.reset(function.blocks.len());
        for (block, data) in function.blocks.iter().filter(|(_, data)| data.successors.len() > 1) {
            let is_indirect = data.insts.last().is_some_and(|&last| function[last].op == Op::IndirectJump);
            let counter = |next: &Block| {
                if is_indirect || entrances[next.index()] == 1 {
                    return Counter(next.as_u32());
                }
                count += 1;
                Counter(count - 1)
            };
            edges.set(block, data.successors.iter().map(counter));
        }
        Counters { edges, count, checksum }
    }
}
