//! Fills delay slots.
//!
//! Requires: real instructions, in blocks in their final order.
//! Ensures: directly before each instruction with a delay slot stands the one that runs in that slot.
//!
//! A slot takes, in this order of preference:
//! 1. an earlier instruction of its block, which is useful whichever way a branch goes; for a call, also a later one;
//! 2. an instruction from the start of the likelier successor, or else of the other, if it does no harm on the way that
//!    it was not meant for, if need be with a free register for its result. If other edges lead there too, it is
//!    copied, and the branch enters the block behind it;
//! 3. a no-op.
//!
//! ```text
//! loop: sll  t, i, 2        loop: sll  t, i, 2
//!       ...                 rest: ...
//!       bne  i, end, loop         bne  i, end, rest
//!                                 sll  t, i, 2        if nothing reads `t` after the loop
//! ```

mod motion;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use self::motion::{Footprint, Machine, WINDOW};
use super::thread::Threader;
use crate::ir::Block;
use crate::machine::{Effects, Form, Function, Inst, InstId, Isa, Opcode, Operand, Target, UnitLiveness};
use crate::regs::{Allowed, Units};

/// The buffers of the pass.
#[derive(Debug, Default)]
pub struct Filler {
    liveness: UnitLiveness,
    blocks: Vec<Entrance>,
    /// The branches and jumps to blocks whose slots hold a no-op so far, with their places in the layout and no-ops.
    open: Vec<(usize, InstId, InstId)>,
    /// Those of them that are filled last, while they are set apart.
    awaiting: Vec<(usize, InstId, InstId)>,
    layout: Vec<Block>,
}

/// The start of a block.
#[derive(Clone, Copy, Debug, Default)]
struct Entrance {
    /// How many edges and labels lead here, or more.
    count: u32,
    live: Units,
    /// The block that is to hold all but the first instruction, once a branch enters there.
    rest: Option<Block>,
    /// Whether its slot has been filled from a successor, or it has been split.
    has_new_edges: bool,
}

#[inline]
fn destination(function: &Function, inst: InstId) -> Option<Block> {
    function.operands(inst).last().and_then(|operand| operand.block())
}

/// Puts a no-op in every delay slot.
pub fn fill_with_no_ops(isa: &Isa, function: &mut Function, out: &mut Vec<InstId>) {
    let Some(nop) = isa.nop else { return };
    for block in function.layout.clone() {
        out.clear();
        for index in 0..function.code[block].len() {
            let inst = function.code[block][index];
            if isa.row(function[inst].opcode).info.effects.any(Effects::DELAY_SLOT) {
                let slot = function.make(nop, &[], function[inst].position);
                function[slot].form = Form::Delayed;
                out.push(slot);
            }
            out.push(inst);
        }
        function.code.replace(block, out);
    }
}

impl Filler {
    /// Fills a function's delay slots, if its machine has any.
    pub fn run(
        &mut self,
        target: &dyn Target,
        allowed: &Allowed,
        function: &mut Function,
        threader: &Threader,
        buffer: &mut Vec<InstId>,
    ) {
        let machine = Machine { target, isa: target.isa(), allowed };
        let Some(nop) = machine.isa.nop else { return };
        self.open.clear();
        self.liveness.compute(machine.isa, function);
        for place in 0..function.layout.len() {
            self.fill_within(machine, function, place, nop, buffer);
        }
        if self.open.is_empty() {
            return;
        }
        self.count_entrances(machine, function);
        // A block can give its first instruction to the one that runs into it once all other edges have their copies.
        let awaits_others = |&(place, branch, _): &(usize, InstId, InstId)| {
            let is_last = function.code[function.layout[place]].last() == Some(&branch);
            is_last
                && Filler::follower(machine, function, place).is_some_and(|next| self.blocks[next.index()].count > 1)
        };
        self.awaiting.clear();
        self.awaiting.extend(self.open.extract_if(.., |slot| awaits_others(slot)));
        self.open.append(&mut self.awaiting);
        for index in 0..self.open.len() {
            self.fill_from_successor(machine, function, threader, self.open[index]);
        }
        self.split_blocks(function, buffer);
        self.connect_blocks(machine, function);
    }

    /// Fills the slots of one block with its own instructions, or else with no-ops.
    fn fill_within(
        &mut self,
        machine: Machine<'_>,
        function: &mut Function,
        place: usize,
        nop: Opcode,
        out: &mut Vec<InstId>,
    ) {
        let block = function.layout[place];
        out.clear();
        let mut next = 0;
        while let Some(&inst) = function.code[block].get(next) {
            next += 1;
            let effects = machine.effects(function, inst);
            if !effects.any(Effects::DELAY_SLOT) {
                out.push(inst);
                continue;
            }
            let own = machine.before_slot(function, inst);
            let slot = if let Some(index) = machine.find_movable(function, out.iter().rev(), own, |_, _| true) {
                out.remove(out.len() - 1 - index)
            } else if effects.any(Effects::CALL)
                && !function.frame.returns_twice
                && let (later, call) = (&function.code[block][next..], machine.footprint(function, inst))
                && let Some(index) = machine.find_movable(function, later.iter(), call, |_, _| true)
            {
                function.code[block][next..=next + index].rotate_right(1);
                next += 1;
                function.code[block][next - 1]
            } else {
                let slot = function.make(nop, &[], function[inst].position);
                self.open.extend(destination(function, inst).map(|_| (place, inst, slot)));
                slot
            };
            function[slot].form = Form::Delayed;
            out.extend([slot, inst]);
        }
        function.code.replace(block, out);
    }

    /// The block that the one at `place` runs into, if it does.
    #[inline]
    fn follower(machine: Machine<'_>, function: &Function, place: usize) -> Option<Block> {
        let ends = |&last: &InstId| machine.effects(function, last).any(Effects::JUMP.or(Effects::RETURN));
        function
            .layout
            .get(place + 1)
            .copied()
            .filter(|_| !function.code[function.layout[place]].last().is_some_and(ends))
    }

    fn count_entrances(&mut self, machine: Machine<'_>, function: &Function) {
        self.blocks.clear();
        self.blocks.extend(
            function.blocks().map(|block| Entrance { live: self.liveness.live_in(block), ..Entrance::default() }),
        );
        let mut enter = |block: Block| self.blocks[block.index()].count += 1;
        for (place, &block) in function.layout.iter().enumerate() {
            Filler::targets(machine, function, block)
                .chain(Filler::follower(machine, function, place))
                .for_each(&mut enter);
            let is_computed = |&last: &InstId| {
                machine.effects(function, last).any(Effects::JUMP) && destination(function, last).is_none()
            };
            if function.code[block].last().is_some_and(is_computed) {
                function.successors[block].iter().copied().for_each(&mut enter);
            }
        }
        let labels = function.data.tables.iter().flatten().chain(&function.data.labels);
        labels.copied().chain([Block::ENTRY]).for_each(enter);
    }

    /// The blocks that a block's branches and jump name, from the last back.
    fn targets<'a>(machine: Machine<'a>, function: &'a Function, block: Block) -> impl Iterator<Item = Block> + 'a {
        let is_last = move |inst: &&InstId| {
            function[**inst].form != Form::Plain || machine.effects(function, **inst).any(Effects::TERMINATOR)
        };
        function.code[block].iter().rev().take_while(is_last).filter_map(|&inst| destination(function, inst))
    }

    fn fill_from_successor(
        &mut self,
        machine: Machine<'_>,
        function: &mut Function,
        threader: &Threader,
        (place, branch, slot): (usize, InstId, InstId),
    ) {
        let (block, Some(taken)) = (function.layout[place], destination(function, branch)) else { return };
        let is_last = function.code[block].last() == Some(&branch);
        let follower = Filler::follower(machine, function, place).filter(|_| is_last);
        // A jump after the branch leads to another successor, whose slot is still to be filled.
        let otherwise = match follower {
            Some(follower) => Some(self.blocks[follower.index()].live),
            None if is_last => None,
            None => Some(self.liveness.live_out(function, block)),
        };
        let frequency = |to| threader.edges[block].iter().find(|edge| edge.0 == to).map_or(0.0, |edge| edge.1);
        let prefers_follower = follower.is_some_and(|follower| frequency(follower) > frequency(taken));
        for from_follower in [prefers_follower, !prefers_follower] {
            let found = match follower.filter(|follower| self.blocks[follower.index()].count == 1) {
                Some(follower) if from_follower => {
                    self.take(machine, function, follower, Some(self.blocks[taken.index()].live))
                }
                _ if from_follower => None,
                _ => self
                    .take_with_jump(machine, function, taken, otherwise)
                    .or_else(|| self.take(machine, function, taken, otherwise)),
            };
            if let Some((inst, rest)) = found {
                function[slot] = Inst { form: Form::Advanced, ..function[inst] };
                if let Some(operand) = function.operands_mut(branch).last_mut().filter(|_| !from_follower) {
                    *operand = Operand::Block(rest);
                }
                self.blocks[block.index()].has_new_edges = true;
                return;
            }
        }
    }

    /// Takes an instruction from the start of `from` for one of its edges, and gives the block that the edge then leads
    /// to. `otherwise` is what is live where the instruction is to run in vain.
    fn take(
        &mut self,
        machine: Machine<'_>,
        function: &mut Function,
        from: Block,
        otherwise: Option<Units>,
    ) -> Option<(InstId, Block)> {
        let Entrance { count, live, rest, .. } = self.blocks[from.index()];
        let code = &function.code[from];
        let fragile = machine.target.long_form_clobbers(function);
        let suits = |index: usize, footprint: &mut Footprint| {
            !footprint.writes.overlaps(fragile)
                && otherwise.is_none_or(|live| machine.is_harmless(function, code[index], footprint, live))
        };
        let candidates = code.iter().take(if rest.is_some() { 1 } else { WINDOW });
        let index = machine.find_movable(function, candidates, Footprint::default(), suits).or_else(|| {
            let live_out = self.liveness.live_out(function, from);
            machine.rename_one(function, from, live | otherwise.filter(|_| rest.is_none())?, live_out)
        })?;
        function.code[from][..=index].rotate_right(1);
        let inst = function.code[from][0];
        let live = live | function.units(machine.isa, inst).1;
        if count == 1 && rest.is_none() {
            function.code.retain(from, |&other| other != inst);
            self.blocks[from.index()].live = live;
            return Some((inst, from));
        }
        let rest = rest.unwrap_or_else(|| {
            self.blocks.push(Entrance { count: 1, live, rest: None, has_new_edges: true });
            function.add_block(function.frequency(from))
        });
        self.blocks[from.index()] =
            Entrance { count: count - 1, rest: Some(rest), has_new_edges: true, ..self.blocks[from.index()] };
        self.blocks[rest.index()].count += 1;
        Some((inst, rest))
    }

    /// Like [`Filler::take`], for a block that is only a jump with a filled slot: the edge then leads past it.
    fn take_with_jump(
        &mut self,
        machine: Machine<'_>,
        function: &Function,
        from: Block,
        otherwise: Option<Units>,
    ) -> Option<(InstId, Block)> {
        let &[inst, jump] = &function.code[from] else { return None };
        let to = destination(function, jump).filter(|_| machine.effects(function, jump).any(Effects::JUMP))?;
        let footprint = machine.footprint(function, inst);
        if Some(function[inst].opcode) == machine.isa.nop
            || otherwise.is_some_and(|live| !machine.is_harmless(function, inst, &footprint, live))
        {
            return None;
        }
        self.blocks[from.index()].count -= 1;
        self.blocks[to.index()].count += 1;
        Some((inst, to))
    }

    /// Moves the code that branches enter behind a first instruction to its own blocks, and drops what nothing enters.
    fn split_blocks(&mut self, function: &mut Function, buffer: &mut Vec<InstId>) {
        std::mem::swap(&mut self.layout, &mut function.layout);
        function.layout.clear();
        for &block in &self.layout {
            let Entrance { count, rest, .. } = self.blocks[block.index()];
            function.layout.extend((count > 0).then_some(block).into_iter().chain(rest));
            if let Some(rest) = rest {
                buffer.clear();
                buffer.extend_from_slice(&function.code[block]);
                function.code.replace(block, buffer.drain(..1).as_slice());
                function.code.set(rest, buffer.iter().copied());
                let successors: SmallVec<[Block; 4]> = SmallVec::from_slice(&function.successors[block]);
                function.successors.set(rest, successors);
            }
        }
    }

    /// Makes the lists of successors true again. Those of a computed jump have not changed.
    fn connect_blocks(&self, machine: Machine<'_>, function: &mut Function) {
        for place in 0..function.layout.len() {
            let block = function.layout[place];
            if !self.blocks[block.index()].has_new_edges {
                continue;
            }
            let mut successors: SmallVec<[Block; 4]> = Filler::targets(machine, function, block).collect();
            successors.extend(Filler::follower(machine, function, place));
            successors.sort_unstable();
            successors.dedup();
            if !successors.is_empty() {
                function.successors.replace(block, &successors);
            }
        }
    }
}
