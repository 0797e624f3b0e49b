//! Keeps one copy of the instructions that several blocks end with before they go to the same place (cross-jumping).
//!
//! Requires: allocated code, in which each block still ends in its jump or return.
//! Ensures: a shared tail is a new block at the end of the layout. A block that keeps instructions of its own gives up
//! its tail only if it is cold, since it may then run one jump more.

use std::hash::{BuildHasher, Hash, Hasher};

use cranelift_entity::EntityRef;
use rustc_hash::FxBuildHasher;

use crate::ir::Block;
use crate::machine::{Effects, Function, InstId, Isa, Opcode, Operand, Rewriter};
use crate::regs::Units;

/// The frequency below which a block may run one jump more to save space.
const COLD: f32 = 0.1;
/// The most instructions that are compared.
const MAX_TAIL: usize = 32;

/// The buffers of the pass.
#[derive(Debug, Default)]
pub struct Merger {
    /// The blocks that may share a tail, by where they go and how they end.
    endings: Vec<(u64, Block)>,
    /// The blocks of one group, each with the length of the tail that it shares with the leader.
    followers: Vec<(usize, Block)>,
}

/// An operand without what only names its value.
fn essence(operand: Operand) -> Operand {
    match operand {
        Operand::Reg(named) if named.is_def() => Operand::def_reg(named.reg),
        Operand::Reg(named) => Operand::read_reg(named.reg),
        other => other,
    }
}

fn are_alike(function: &Function, a: InstId, b: InstId) -> bool {
    let (x, y) = (function[a], function[b]);
    (x.opcode, x.variant, x.memory) == (y.opcode, y.variant, y.memory)
        && function.operands(a).iter().copied().map(essence).eq(function.operands(b).iter().copied().map(essence))
}

/// A block's instructions without its phis and its jump.
#[inline]
fn body(function: &Function, block: Block) -> &[InstId] {
    let code = &function.code[block];
    let is_jump = code.last().is_some_and(|&last| function[last].opcode == Opcode::JUMP);
    &code[usize::from(function.phis(block).is_some())..code.len() - usize::from(is_jump)]
}

/// How many instructions two blocks end with alike, such that no state is live into them.
fn shared_tail(isa: &Isa, function: &Function, a: Block, b: Block) -> usize {
    let pairs = body(function, a).iter().rev().zip(body(function, b).iter().rev()).take(MAX_TAIL);
    let (mut live, mut length) = (Units::EMPTY, 0);
    for (index, (&inst, _)) in
        pairs.take_while(|&(&a, &b)| function[a].opcode != Opcode::ENTRY && are_alike(function, a, b)).enumerate()
    {
        let (reads, writes) = function.units(isa, inst);
        live = (live - writes) | reads;
        if !live.overlaps(isa.state - isa.preserved) {
            length = index + 1;
        }
    }
    length
}

impl Merger {
    /// Merges tails, given the block that each jump ends up at. Says whether it has found any.
    pub fn run(&mut self, isa: &Isa, function: &mut Function, destination: &[Block], buffer: &mut Vec<InstId>) -> bool {
        self.endings.clear();
        for block in function.blocks() {
            let (body, to) = match function.successors[block] {
                [] => (body(function, block), None),
                [to] => (body(function, block), Some(destination[to.index()])),
                _ => continue,
            };
            // Those that leave the function all end alike, so what comes before tells them apart.
            let ending = &body[body.len().saturating_sub(if to.is_some() { 1 } else { 2 })..];
            let has = |effects| ending.iter().any(|&inst| isa.row(function[inst].opcode).info.effects.any(effects));
            // Blocks that go nowhere may lie inside and outside the frame. Those that return or call agree on it.
            let may_share =
                if to.is_some() { !has(Effects::TERMINATOR) } else { has(Effects::RETURN.or(Effects::CALL)) };
            if may_share && !ending.is_empty() {
                let mut hasher = FxBuildHasher.build_hasher();
                to.hash(&mut hasher);
                for &inst in ending {
                    function[inst].opcode.hash(&mut hasher);
                    function.operands(inst).iter().for_each(|&operand| essence(operand).hash(&mut hasher));
                }
                self.endings.push((hasher.finish(), block));
            }
        }
        self.endings.sort_unstable();
        let count = function.blocks().len();
        let endings = std::mem::take(&mut self.endings);
        for group in endings.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1) {
            self.merge(isa, function, destination, group, buffer);
        }
        self.endings = endings;
        function.blocks().len() > count
    }

    /// Lets the blocks of a group follow the hottest, whose tail is cut off at each length that one of them shares.
    fn merge(
        &mut self,
        isa: &Isa,
        function: &mut Function,
        destination: &[Block],
        group: &[(u64, Block)],
        buffer: &mut Vec<InstId>,
    ) {
        let blocks = || group.iter().map(|ending| ending.1);
        let Some(leader) = blocks().max_by(|&a, &b| function.frequency(a).total_cmp(&function.frequency(b))) else {
            return;
        };
        let goes_to = |block| function.successors[block].first().map(|to| destination[to.index()]);
        self.followers.clear();
        self.followers.extend(
            blocks().filter(|&block| block != leader && goes_to(block) == goes_to(leader)).filter_map(|block| {
                let length = shared_tail(isa, function, block, leader);
                let saves = length.saturating_sub(usize::from(goes_to(block).is_none()));
                (length == body(function, block).len() || saves > 0 && function.frequency(block) < COLD)
                    .then_some((length, block))
            }),
        );
        self.followers.sort_unstable();
        let mut cut = 0;
        for followers in self.followers.chunk_by(|a, b| a.0 == b.0) {
            let length = followers[0].0;
            let is_later = |follower: &&(usize, Block)| follower.0 >= length;
            let frequency: f32 =
                self.followers.iter().filter(is_later).map(|follower| function.frequency(follower.1)).sum();
            let tail = function.add_block(frequency + function.frequency(leader));
            function.layout.push(tail);
            let kept = function.code[leader].len() - ending_length(function, leader, length - cut);
            buffer.clear();
            buffer.extend_from_slice(&function.code[leader][kept..]);
            function.code.set(tail, buffer.iter().copied());
            function.successors.set(tail, function.successors[leader].first().copied());
            redirect(function, leader, length - cut, tail, buffer);
            followers.iter().for_each(|follower| redirect(function, follower.1, length, tail, buffer));
            cut = length;
        }
    }
}

/// How many of a block's last instructions are a tail of that length, with the jump after it.
fn ending_length(function: &Function, block: Block, length: usize) -> usize {
    length + usize::from(function.code[block].last().is_some_and(|&last| function[last].opcode == Opcode::JUMP))
}

/// Replaces a block's tail of that length with a jump.
fn redirect(function: &mut Function, block: Block, length: usize, to: Block, buffer: &mut Vec<InstId>) {
    let dropped = ending_length(function, block, length);
    let mut out = Rewriter::new(function, block, buffer);
    while let Some(inst) = out.take().filter(|_| out.rest().len() >= dropped) {
        out.keep(inst);
    }
    out.emit(Opcode::JUMP, &[Operand::Block(to)]);
    out.finish();
    function.successors.set(block, [to]);
}
