//! Liveness with distances: how many instructions lie before each live value's next use (Braun and Hack, 2009).
//!
//! An edge that is seldom taken counts as long, and a loop's exit as very long. A phi's argument is next used where
//! the phi is. A constant is never needed in a register, so it counts as live only close to its uses.
//!
//! One walk backwards does for a block outside loops. Those in loops are walked again until no more values are live.

use cranelift_entity::EntityRef;

use super::demand::Ties;
use super::palette::{Counts, Kind, Palette};
use super::refill;
use crate::analysis::{Cfg, Lists, Loop, Loops};
use crate::ir::Block;
use crate::machine::{Constraint, Effects, Function, Inst, Isa, Opcode, Operand, Origin, VReg};

/// The distance of a value that is not used again.
pub const DEAD: u32 = u32::MAX;
/// The length of an edge that leaves a loop.
pub const LOOP_EXIT: u32 = 1 << 20;
/// No live value is farther away.
const FARTHEST: u32 = 1 << 30;
/// How far ahead of its use a constant may be kept in a register.
const CONSTANT_HORIZON: u32 = 256;
/// How often a call must run before a constant is worth a callee-saved register across it.
const HOT_CALL: f32 = 2.0;

/// A live value, and the distance to its next use from the start of a block.
type NextUse = (VReg, u32);

/// The analysis of one function.
#[derive(Debug, Default)]
pub struct NextUses {
    /// For each block, the variables and then the constants.
    live_in: Lists<Block, NextUse>,
    /// For each entry of [`Function::operands`], the distance from its block's start to its value's next use after it.
    pub after_operand: Vec<u32>,
    /// The most registers that the often-run parts of each loop could fill; a call counts as filling those it destroys.
    loop_pressure: Vec<Counts>,
    values: Vec<ValueData>,
    blocks: Vec<BlockData>,
    lists: [Vec<NextUse>; 2],
}

#[derive(Clone, Copy, Debug)]
struct ValueData {
    /// Its place in its list of [`Live`]. It is live only if it stands there.
    place: u32,
    /// For a phi, the distance from its block's start.
    phi_distance: u32,
    /// The place in [`Function::operands`] where the walk has last met it.
    met_at: u32,
    kind: Kind,
    is_constant: bool,
}

#[derive(Clone, Copy, Debug)]
struct BlockData {
    /// The block that has its list: itself, or the next if it does nothing but jump.
    listed_as: Block,
    /// How many of the values that are live into it are not constants.
    live: u32,
    is_stale: bool,
}

/// Whether the blocks that run as often as `block` count towards the pressure of a loop.
fn is_often_run(function: &Function, loops: &Loops, id: Loop, block: Block) -> bool {
    function.frequency(block) * 10.0 > function.frequency(loops.header(id))
}

impl NextUses {
    /// Analyses a function.
    pub fn compute(&mut self, isa: &Isa, palette: &Palette, function: &Function, cfg: &Cfg, loops: &Loops) {
        self.values.clear();
        self.values.extend(function.vregs.values().map(|data| ValueData {
            place: u32::MAX,
            phi_distance: FARTHEST,
            met_at: u32::MAX,
            kind: palette.kind(data.class),
            is_constant: matches!(data.origin, Origin::Constant(_)),
        }));
        self.live_in.reset(function.blocks().len());
        self.blocks.clear();
        self.blocks.extend(function.blocks().map(|block| BlockData { listed_as: block, live: 0, is_stale: true }));
        refill(&mut self.after_operand, function.operands.len(), DEAD);
        refill(&mut self.loop_pressure, loops.all().len(), Counts::default());

        let destroyed = palette.full.registers.zip(palette.across_calls.registers, |all, kept| all - kept);
        for round in 0.. {
            for block in function.blocks().rev() {
                if !self.blocks[block.index()].is_stale {
                    continue;
                }
                let own_loop = loops.innermost(block);
                let live = match function.code[block] {
                    [only] if function[only].opcode == Opcode::JUMP && function[only].operands.len == 1 => {
                        self.pass_on(function, cfg, block)
                    }
                    _ => None,
                };
                let live =
                    live.unwrap_or_else(|| match own_loop.filter(|&id| is_often_run(function, loops, id, block)) {
                        Some(id) if round > 0 => {
                            let (live, pressure) = self.walk::<true>(isa, function, loops, block, destroyed);
                            self.raise_pressure(id, pressure);
                            live
                        }
                        _ => self.walk::<false>(isa, function, loops, block, destroyed).0,
                    });
                let data = &mut self.blocks[block.index()];
                data.is_stale = round == 0 && own_loop.is_some();
                if std::mem::replace(&mut data.live, live) != live && round > 0 {
                    cfg.predecessors(block).iter().for_each(|before| self.blocks[before.index()].is_stale = true);
                }
            }
            if !self.blocks.iter().any(|block| block.is_stale) {
                break;
            }
        }
        for id in loops.all() {
            if let Some(outer) = loops.parent(id).filter(|&it| is_often_run(function, loops, it, loops.header(id))) {
                self.raise_pressure(outer, self.pressure(id));
            }
        }
    }

    /// The values that are live into a block, without its phis, with their distances from its start.
    #[inline]
    pub fn live_in(&self, block: Block) -> &[NextUse] {
        &self.live_in[self.blocks[block.index()].listed_as]
    }

    /// Those of them that are not constants.
    #[inline]
    pub fn variables_in(&self, block: Block) -> &[NextUse] {
        &self.live_in(block)[..self.blocks[block.index()].live as usize]
    }

    /// The most registers that the often-run parts of a loop could fill.
    pub fn pressure(&self, id: Loop) -> Counts {
        self.loop_pressure[id.index()]
    }

    fn raise_pressure(&mut self, id: Loop, pressure: Counts) {
        self.loop_pressure[id.index()] = self.loop_pressure[id.index()].zip(pressure, u32::max);
    }

    /// Lets a block that only splits an edge share the list of the block that it leads to, and gives its `live`.
    fn pass_on(&mut self, function: &Function, cfg: &Cfg, block: Block) -> Option<u32> {
        let next = function.successors[block][0];
        let splits_edge = cfg.predecessors(block).len() == 1 && cfg.predecessors(next).len() > 1;
        splits_edge.then(|| {
            self.blocks[block.index()].listed_as = next;
            self.blocks[next.index()].live
        })
    }

    /// Finds the distances in and into a block. Gives its `live`, and its peak pressure if it `MEASURES` that.
    fn walk<const MEASURES: bool>(
        &mut self,
        isa: &Isa,
        function: &Function,
        loops: &Loops,
        block: Block,
        destroyed: Counts,
    ) -> (u32, Counts) {
        let (code, after_operand) = (&function.code[block], &mut self.after_operand[..]);
        self.lists.iter_mut().for_each(Vec::clear);
        let mut live = Live::<MEASURES> { values: &mut self.values, lists: &mut self.lists, counts: Counts::default() };
        let successors = &function.successors[block];
        for &next in successors {
            let listed_as = self.blocks[next.index()].listed_as;
            let edge = if successors.len() == 1 { 0 } else { edge_length(function, loops, block, next) };
            let (variables, constants) = self.live_in[listed_as].split_at(self.blocks[listed_as.index()].live as usize);
            live.join([variables, constants], code.len() as u32 + edge + u32::from(listed_as != next));
        }
        // No constant is kept across the call at the `barrier`.
        let (mut peak, mut barrier, is_cold) = (Counts::default(), DEAD, function.frequency(block) < HOT_CALL);
        for (position, &inst) in code.iter().enumerate().rev() {
            let (position, &Inst { opcode, operands: span, .. }) = (position as u32, &function[inst]);
            let is_call = isa.row(opcode).info.effects.any(Effects::CALL);
            barrier = if is_call && is_cold { position } else { barrier };
            let (operands, after) = (&function.operands[span.range()], &mut after_operand[span.range()]);
            let before = live.counts;
            let through = live.step(opcode, operands, after, span.start, [position, barrier]);
            if opcode == Opcode::JUMP && operands.len() > 1 {
                for (phi, argument) in function.phi_arguments(block) {
                    if !live.values[argument.index()].is_constant {
                        let distance = (live.values[phi.index()].phi_distance + position + 1).min(FARTHEST);
                        live.relax(argument, distance);
                    }
                }
            }
            if MEASURES {
                peak = peak.zip(if is_call { before.zip(through + destroyed, u32::max) } else { before }, u32::max);
            }
        }
        let (count, horizon) = (live.counts, barrier.min(CONSTANT_HORIZON - 1));
        let [variables, constants] = &mut self.lists;
        let live = variables.len() as u32;
        variables.extend(constants.iter().filter(|constant| constant.1 <= horizon));
        self.live_in.replace(block, variables);
        (live, peak.zip(count, u32::max))
    }
}

/// The live values at a place in a block, and how many variables there are of each kind if it `COUNTS`.
struct Live<'a, const COUNTS: bool> {
    values: &'a mut [ValueData],
    /// The variables, and the constants.
    lists: &'a mut [Vec<NextUse>; 2],
    counts: Counts,
}

impl<const COUNTS: bool> Live<'_, COUNTS> {
    /// A value's distance, and what else is known of it. One that is not live is added, as dead.
    #[inline(always)]
    fn entry(&mut self, vreg: VReg) -> (&mut u32, &mut ValueData) {
        let value = &mut self.values[vreg.index()];
        let list = &mut self.lists[usize::from(value.is_constant)];
        if list.get(value.place as usize).is_none_or(|live| live.0 != vreg) {
            value.place = list.len() as u32;
            if COUNTS {
                self.counts[value.kind] += u32::from(!value.is_constant);
            }
            return (&mut list.push_mut((vreg, DEAD)).1, value);
        }
        (&mut list[value.place as usize].1, value)
    }

    #[inline(always)]
    fn relax(&mut self, vreg: VReg, distance: u32) {
        let known = self.entry(vreg).0;
        *known = distance.min(*known);
    }

    /// Adds the values that are live into a successor, which lies `length` ahead.
    #[inline]
    fn join(&mut self, [variables, constants]: [&[NextUse]; 2], length: u32) {
        let farther = |distance: u32| (distance + length).min(FARTHEST);
        if self.lists[0].is_empty() {
            let (values, counts) = (&mut *self.values, &mut self.counts);
            self.lists[0].extend(variables.iter().enumerate().map(|(place, &(vreg, distance))| {
                let value = &mut values[vreg.index()];
                value.place = place as u32;
                if COUNTS {
                    counts[value.kind] += 1;
                }
                (vreg, farther(distance))
            }));
        } else {
            variables.iter().for_each(|&(vreg, distance)| self.relax(vreg, farther(distance)));
        }
        constants.iter().for_each(|&(vreg, distance)| self.relax(vreg, farther(distance)));
    }

    /// Removes a variable at its definition, and gives its distance.
    #[inline(always)]
    fn define(&mut self, vreg: VReg) -> u32 {
        let (place, list) = (self.values[vreg.index()].place, &mut self.lists[0]);
        if list.get(place as usize).is_none_or(|live| live.0 != vreg) {
            return DEAD;
        }
        self.values[list[list.len() - 1].0.index()].place = place;
        list.swap_remove(place as usize).1
    }

    /// Steps back over an instruction whose operands start at `first`, and notes the distances `after` them. Gives
    /// the counts of the values that live through it.
    #[inline(always)]
    fn step(
        &mut self,
        opcode: Opcode,
        operands: &[Operand],
        after: &mut [u32],
        first: u32,
        [position, barrier]: [u32; 2],
    ) -> Counts {
        let (mut ties, mut through) = (Ties::default(), self.counts);
        for (index, operand) in operands.iter().enumerate() {
            let Some(operand) = operand.value() else { continue };
            if operand.is_def() {
                ties.note(operand);
                after[index] = self.define(operand.vreg);
                let value = &mut self.values[operand.vreg.index()];
                if COUNTS && after[index] != DEAD {
                    self.counts[value.kind] -= 1;
                    through[value.kind] -= 1;
                }
                if opcode == Opcode::PHIS {
                    value.phi_distance = after[index].min(FARTHEST);
                }
                continue;
            }
            let (distance, value) = self.entry(operand.vreg);
            let earlier = std::mem::replace(&mut value.met_at, first + index as u32).wrapping_sub(first) as usize;
            after[index] = match *distance {
                _ if earlier < index => after[earlier],
                distance if value.is_constant && distance > barrier.min(position + CONSTANT_HORIZON) => DEAD,
                distance => distance,
            };
            // A use that can read memory at no cost in instructions seems farther than it is. Making a constant in
            // place is no dearer than copying it there, so that does not make it live.
            let slack = match (ties.is_copied(index, operand), value.is_constant) {
                _ if opcode == Opcode::JUMP => continue,
                (true, true) => continue,
                (false, true) => 0,
                _ if operand.constraint == Constraint::OrSlot => 32,
                (is_copied, false) => 4 * u32::from(is_copied),
            };
            *distance = (*distance).min(position + slack);
        }
        through
    }
}

/// How many instructions an edge counts as that is one of several out of its block.
#[inline]
fn edge_length(function: &Function, loops: &Loops, from: Block, to: Block) -> u32 {
    if loops.depth(to) < loops.depth(from) {
        LOOP_EXIT
    } else {
        ((function.frequency(from) / function.frequency(to) - 1.0) * 10.0).min(2048.0) as u32
    }
}
