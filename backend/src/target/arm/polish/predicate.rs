//! If-conversion: a short block that one branch leads to joins the block of that branch, under its condition.
//!
//! ```text
//!     cmp r0, #0                cmp r0, #0
//!     bne 1f                    moveq r0, #1
//!     mov r0, #1       =>       popeq {r4, pc}
//!     pop {r4, pc}
//! 1:
//! ```
//!
//! An instruction whose condition fails still takes its turn, so a block is only converted if the frequencies say that
//! no more instructions run than before.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::{is_same, units};
use crate::ir::{Block, Position};
use crate::machine::{Effects, Function, InstId, Operand, UnitLiveness};
use crate::regs::Units;
use crate::target::arm::ISA;
use crate::target::arm::insts::*;
use crate::target::arm::lower::Operands;
use crate::target::arm::operands::Cond;
use crate::target::arm::regs::{APSR, SP};

/// The most instructions of a block that get a condition.
const LONGEST: usize = 5;
/// What a branch costs beyond its own turn, in instructions: it takes room, and may be mispredicted.
const BRANCH_PENALTY: f32 = 0.1;

/// What is known of a block.
#[derive(Clone, Copy, Default)]
struct Links {
    predecessors: u32,
    /// Where it goes when no conditional branch is taken, by a jump or by running on.
    onward: Option<Block>,
    /// The block after it in the layout, which may since have been removed.
    next: Option<Block>,
}

/// One way out of a conditional branch, whose instructions can all take a condition.
#[derive(Clone, Copy)]
struct Side {
    block: Block,
    /// When it is entered.
    cond: Cond,
    /// How often it is entered, for each run of the branch.
    probability: f32,
    /// Its instructions, other than a last jump or branch.
    length: usize,
    end: End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    /// It leaves the function.
    Exit,
    /// It goes to that block.
    Jump(Block),
    /// It compares, and joins the other side under that condition or else goes to that block.
    Compare(Cond, Block),
}

struct Converter<'a> {
    function: &'a mut Function,
    buffer: &'a mut Vec<InstId>,
    liveness: UnitLiveness,
    links: Vec<Links>,
}

pub(super) fn convert(function: &mut Function, predecessors: Vec<u32>, buffer: &mut Vec<InstId>) {
    if function.layout.len() == 1 {
        return;
    }
    let mut links: Vec<_> =
        predecessors.into_iter().map(|predecessors| Links { predecessors, ..Links::default() }).collect();
    for (position, &block) in function.layout.iter().enumerate() {
        let next = function.layout.get(position + 1).copied();
        let onward = match function.code[block].last() {
            Some(&jump) if function[jump].opcode == B => function.operands(jump)[0].block(),
            Some(&last) if effects(function, last).any(Effects::JUMP.or(Effects::RETURN)) => None,
            _ => next.filter(|next| function.successors[block].contains(next)),
        };
        (links[block.index()].next, links[block.index()].onward) = (next, onward);
    }
    let mut liveness = UnitLiveness::default();
    liveness.compute(&ISA, function);
    let mut converter = Converter { function, buffer, liveness, links };
    for position in (0..converter.function.layout.len()).rev() {
        let block = converter.function.layout[position];
        if converter.links[block.index()].predecessors != 0 {
            converter.convert_branch(block);
        }
    }
    converter.restore_jumps();
}

fn effects(function: &Function, inst: InstId) -> Effects {
    ISA.row(function[inst].opcode).info.effects
}

impl Converter<'_> {
    /// A block's instructions without its last jump.
    fn body(&self, block: Block) -> &[InstId] {
        match &self.function.code[block] {
            [body @ .., last] if self.function[*last].opcode == B => body,
            body => body,
        }
    }

    /// A block's only conditional branch, as its condition and target.
    fn branch(&self, block: Block) -> Option<(Cond, Block)> {
        let is_branch = |&inst: &InstId| self.function[inst].opcode == B_IF;
        let (branch, before) = self.body(block).split_last().filter(|(last, _)| is_branch(last))?;
        let target = self.function.operands(*branch)[0].block().filter(|_| !before.last().is_some_and(is_branch))?;
        Some((Cond(self.function[*branch].variant), target))
    }

    /// The block that follows `block` in the layout, were the blocks of `without` gone.
    fn follower(&mut self, block: Block, without: &[Block]) -> Option<Block> {
        while let Some(next) = self.links[block.index()].next.filter(|next| self.links[next.index()].predecessors == 0)
        {
            self.links[block.index()].next = self.links[next.index()].next;
        }
        match self.links[block.index()].next {
            Some(next) if without.contains(&next) && self.links[next.index()].predecessors == 1 => {
                self.follower(next, without)
            }
            next => next,
        }
    }

    /// What it costs to go on from `block` to `target`.
    fn jump_cost(&mut self, block: Block, target: Block, without: &[Block]) -> f32 {
        f32::from(self.follower(block, without) != Some(target))
    }

    /// Describes the way from `head` to `block`, if that can run under `cond`, while `other` is the other way.
    fn side(&self, head: Block, cond: Cond, block: Block, other: Block) -> Option<Side> {
        let (function, links, mut body) = (&*self.function, self.links[block.index()], self.body(block));
        if body.len() > LONGEST || block == head {
            return None;
        }
        let (flags, live) = (ISA.bank.units(APSR), self.liveness.live_in(other));
        let (end, length) = match (self.branch(block), links.onward) {
            (Some((taken, target)), Some(onward)) => {
                let (joins, away) = if target == other { (taken, onward) } else { (taken.inverse(), target) };
                let &[ref before @ .., compare, _] = body else { return None };
                let compares = matches!(function[compare].opcode, CMP | CMN | TST | TEQ) && !live.overlaps(flags);
                // Where the comparison is skipped, the old flags must lead to the other side too.
                let merges = (target == other) != (onward == other) && cond.inverse().implies(joins);
                body = before;
                (compares && merges && function[compare].variant == 0)
                    .then_some((End::Compare(joins, away), body.len() + 1))?
            }
            (_, Some(onward)) => (End::Jump(onward), body.len()),
            (_, None) => {
                (body.last().and_then(|&last| conditional_exit(function[last].opcode)).map(|_| End::Exit)?, body.len())
            }
        };
        let takes_condition = |&inst: &InstId| {
            let (reads, writes) = units(function, inst);
            let is_plain = !effects(function, inst).any(Effects::CALL.or(Effects::JUMP).or(Effects::PSEUDO));
            // No unwind table can describe a frame that depends on the flags.
            let keeps_frame = !writes.overlaps(ISA.bank.units(SP)) || function[inst].opcode == POP_RETURN;
            is_plain && keeps_frame && row(function[inst].opcode).bits >> 28 == 0 && !(reads | writes).overlaps(flags)
        };
        // A lone exit is no longer than the branch to it, so it is copied.
        let is_own = links.predecessors == 1 || (end, length) == (End::Exit, 1);
        let probability = (function.frequency(block) / function.frequency(head).max(f32::MIN_POSITIVE)).min(1.0);
        (is_own && body.iter().all(takes_condition)).then_some(Side { block, cond, probability, length, end })
    }

    /// The instructions that a side runs as it stands, for each run of the branch.
    fn cost_of(&mut self, side: Side) -> f32 {
        let jump = self.links[side.block.index()].onward.map_or(0.0, |onward| self.jump_cost(side.block, onward, &[]));
        side.probability * (side.length as f32 + jump + f32::from(matches!(side.end, End::Compare(..))))
    }

    /// How many instructions two blocks start with alike.
    fn common_start(&self, a: Block, b: Block) -> usize {
        let function = &*self.function;
        let is_alike = |&(&a, &b): &(&InstId, &InstId)| {
            function[a].opcode == function[b].opcode && is_same(function.operands(a), function.operands(b))
        };
        self.body(a).iter().zip(self.body(b)).take_while(is_alike).count()
    }

    fn convert_branch(&mut self, head: Block) {
        let (Some((cond, target)), Some(onward)) = (self.branch(head), self.links[head.index()].onward) else { return };
        let sides = [self.side(head, cond, target, onward), self.side(head, cond.inverse(), onward, target)];
        if target == onward || sides.iter().all(Option::is_none) {
            return;
        }
        let runs_on =
            sides[1].map_or_else(|| sides[0].map_or(0.0, |side| 1.0 - side.probability), |side| side.probability);
        let branch = 1.0 + BRANCH_PENALTY + runs_on * self.jump_cost(head, onward, &[]);
        if let [Some(first), Some(second)] = sides
            && let End::Jump(join) = first.end
            && first.end == second.end
        {
            let common = self.common_start(target, onward);
            let after = (first.length + second.length - common) as f32 + self.jump_cost(head, join, &[target, onward]);
            if after <= branch + self.cost_of(first) + self.cost_of(second) {
                return self.rewrite(head, common, &[(first, onward), (second, join)], None, join);
            }
        }
        let (mut best, mut best_gain) = (None, 0.0);
        for (side, other) in sides.into_iter().zip([onward, target]) {
            let Some(side) = side else { continue };
            let away = match side.end {
                End::Jump(away) if away != other => Some((side.cond, away)),
                End::Compare(joins, away) => Some((joins.inverse(), away)),
                _ => None,
            };
            let mut jump = self.jump_cost(head, other, &[side.block]);
            jump = away.map_or(jump, |(_, away)| 1.0 + jump.min(self.jump_cost(head, away, &[side.block])));
            let gain = branch + self.cost_of(side) - (side.length as f32 + jump);
            if gain >= best_gain {
                (best, best_gain) = (Some((side, other, away)), gain);
            }
        }
        if let Some((side, other, away)) = best {
            self.rewrite(head, 0, &[(side, other)], away, other);
        }
    }

    /// Replaces the branch of `head` with sides, each with the block whose live registers it must keep if it is
    /// skipped, and then a new branch. The `common` first instructions of the sides run once, with no condition.
    fn rewrite(
        &mut self,
        head: Block,
        common: usize,
        sides: &[(Side, Block)],
        branch: Option<(Cond, Block)>,
        onward: Block,
    ) {
        let mut code = std::mem::take(self.buffer);
        code.clear();
        code.extend_from_slice(self.body(head));
        let old_branch = code.pop().expect("the head ends in a branch");
        let shared = &self.function.code[sides[0].0.block][..common];
        let written: Units = shared.iter().map(|&inst| units(self.function, inst).1).collect();
        code.extend_from_slice(shared);
        for &(side, kept) in sides {
            for index in common..side.length {
                let inst = self.function.code[side.block][index];
                code.push(self.predicate(inst, side.cond, self.liveness.live_in(kept) | written));
            }
        }
        if let Some((cond, target)) = branch {
            self.function[old_branch].variant = cond.0;
            self.function.operands_mut(old_branch)[0] = Operand::Block(target);
            code.push(old_branch);
        }
        self.function.code.set(head, code.iter().copied());
        *self.buffer = code;

        let mut successors: SmallVec<[Block; 2]> = branch.iter().map(|branch| branch.1).chain([onward]).collect();
        successors.dedup();
        successors.iter().for_each(|next| self.links[next.index()].predecessors += 1);
        let removed = sides.iter().map(|(side, _)| side.block);
        for from in [head].into_iter().chain(removed) {
            self.function.successors[from].iter().for_each(|next| self.links[next.index()].predecessors -= 1);
        }
        self.function.successors.set(head, successors);
        self.links[head.index()].onward = Some(onward);
    }

    /// A copy of an instruction with a condition. It reads what it overwrites of `live`, since it may leave that be.
    fn predicate(&mut self, inst: InstId, cond: Cond, live: Units) -> InstId {
        let (original, mut operands) = (self.function[inst], Operands::from_slice(self.function.operands(inst)));
        let exit = conditional_exit(original.opcode);
        if exit.is_some() {
            operands.retain(|operand| !matches!(operand, Operand::Reg(operand) if operand.is_def()));
        }
        for index in 0..operands.len() {
            let Operand::Reg(def) = operands[index] else { continue };
            let parts =
                if live.contains(ISA.bank.units(def.reg)) { &[def.reg] } else { ISA.bank.sub_registers(def.reg) };
            let kept = parts.iter().filter(|&&part| def.is_def() && live.contains(ISA.bank.units(part)));
            operands.extend(kept.map(|&part| Operand::read_reg(part)));
        }
        operands.push(Operand::read_reg(APSR));
        let copy = self.function.make(exit.unwrap_or(original.opcode), &operands, original.position);
        (self.function[copy].variant, self.function[copy].memory) = (cond.0, original.memory);
        copy
    }

    /// Drops the removed blocks from the layout, and gives each other block a jump exactly if it needs one.
    fn restore_jumps(&mut self) {
        let links = &self.links;
        self.function.layout.retain(|block| links[block.index()].predecessors != 0);
        for position in 0..self.function.layout.len() {
            let (block, next) = (self.function.layout[position], self.function.layout.get(position + 1).copied());
            let Some(mut onward) = self.links[block.index()].onward else { continue };
            let length = self.body(block).len();
            if let Some((cond, target)) = self.branch(block).filter(|&(_, target)| Some(target) == next) {
                let branch = self.function.code[block][length - 1];
                self.function[branch].variant = cond.inverse().0;
                self.function.operands_mut(branch)[0] = Operand::Block(onward);
                onward = target;
            }
            let has_jump = length < self.function.code[block].len();
            if has_jump != (Some(onward) != next) {
                self.buffer.clear();
                self.buffer.extend_from_slice(&self.function.code[block][..length]);
                if !has_jump {
                    self.buffer.push(self.function.make(B, &[Operand::Block(onward)], Position::NONE));
                }
                self.function.code.set(block, self.buffer.iter().copied());
            }
        }
    }
}
