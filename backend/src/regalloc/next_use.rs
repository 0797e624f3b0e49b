//! Liveness with distances: how many instructions lie before each live value's next use (Braun and Hack, 2009).
//!
//! An edge that is seldom taken counts as long, and a loop's exit as very long. A phi's argument is next used where
//! the phi is. A constant is never needed in a register, so it counts as live only close to its uses.

use cranelift_entity::EntityRef;

use super::palette::{Counts, Kind, Palette};
use super::refill;
use crate::analysis::{Cfg, Lists, Loop, Loops};
use crate::ir::Block;
use crate::machine::{Constraint, Effects, Function, InstId, Isa, Opcode, Operand, RegOperand, Role, VReg};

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

/// The analysis of one function.
#[derive(Debug, Default)]
pub struct NextUses {
    /// The values that are live into each block, without its phis, with their distances from its start.
    pub live_in: Lists<Block, (VReg, u32)>,
    /// For each entry of [`Function::operands`], the distance from its block's start to its value's next use after it.
    pub after_operand: Vec<u32>,
    /// The most registers that the often-run parts of each loop could fill; a call counts as filling those it destroys.
    loop_pressure: Vec<Counts>,
    values: Vec<ValueData>,
    /// Each block's first uses of the values that it does not define, and of its phis.
    exposed: Lists<Block, (VReg, u32)>,
    blocks: Vec<BlockData>,
    /// The values whose `distance` is set.
    touched: Vec<VReg>,
}

#[derive(Clone, Copy, Debug)]
struct ValueData {
    /// The distance at the place being worked on.
    distance: u32,
    /// For a phi, the distance from its block's start.
    phi_distance: u32,
    /// The block that defines it, if any does.
    block: Option<Block>,
    kind: Kind,
    is_constant: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct BlockData {
    /// How many of the values that are live into it are not constants.
    live: u32,
    is_stale: bool,
    drops_constants: bool,
}

/// Whether the use at `index` is served by a copy in the gap before its instruction, because it is fixed or tied.
#[inline]
pub fn is_copied(operands: &[Operand], index: usize, operand: &RegOperand) -> bool {
    let is_tied = |def: &Operand| matches!(def, Operand::Reg(def) if def.role == Role::TiedDef(index as u8));
    matches!(operand.constraint, Constraint::Fixed(_)) || operands.iter().take(2).any(is_tied)
}

impl NextUses {
    /// Analyses a function.
    pub fn compute(&mut self, isa: &Isa, palette: &Palette, function: &Function, cfg: &Cfg, loops: &Loops) {
        self.values.clear();
        self.values.extend(function.vregs.iter().map(|(vreg, data)| ValueData {
            distance: DEAD,
            phi_distance: FARTHEST,
            block: None,
            kind: palette.kind(data.class),
            is_constant: function.constant(vreg).is_some(),
        }));
        let count = function.blocks().len();
        self.live_in.reset(count);
        self.exposed.reset(count);
        refill(&mut self.blocks, count, BlockData::default());
        function.blocks().for_each(|block| self.summarise(isa, function, block));

        function.blocks().rev().for_each(|block| self.flow(function, cfg, loops, block));
        for block in function.blocks() {
            self.blocks[block.index()].is_stale = loops.innermost(block).is_some();
        }
        while self.blocks.iter().any(|block| block.is_stale) {
            for block in function.blocks().rev() {
                if self.blocks[block.index()].is_stale {
                    self.flow(function, cfg, loops, block);
                }
            }
        }

        refill(&mut self.after_operand, function.operands.len(), DEAD);
        refill(&mut self.loop_pressure, loops.all().len(), Counts::default());
        for block in function.blocks() {
            let pressure = self.annotate(isa, palette, function, loops, block);
            self.raise_pressure(function, loops, loops.innermost(block), block, pressure);
        }
        for id in loops.all() {
            self.raise_pressure(function, loops, loops.parent(id), loops.header(id), self.loop_pressure[id.index()]);
        }
    }

    /// The most registers that the often-run parts of a loop could fill.
    pub fn pressure(&self, id: Loop) -> Counts {
        self.loop_pressure[id.index()]
    }

    fn raise_pressure(&mut self, function: &Function, loops: &Loops, id: Option<Loop>, block: Block, pressure: Counts) {
        if let Some(id) = id.filter(|&id| function.frequency(block) * 10.0 > function.frequency(loops.header(id))) {
            self.loop_pressure[id.index()] = self.loop_pressure[id.index()].zip(pressure, u32::max);
        }
    }

    /// How much farther than it is a use seems, since it can read memory at no cost in instructions.
    #[inline]
    fn slack(operands: &[Operand], index: usize, operand: &RegOperand) -> u32 {
        match operand.constraint {
            Constraint::OrSlot => 32,
            _ if is_copied(operands, index, operand) => 4,
            _ => 0,
        }
    }

    /// Whether a use makes its value live. Making a constant in place is no dearer than copying it there.
    #[inline]
    fn counts(&self, operands: &[Operand], index: usize, operand: &RegOperand) -> bool {
        !self.values[operand.vreg.index()].is_constant || !is_copied(operands, index, operand)
    }

    #[inline]
    fn relax(&mut self, vreg: VReg, distance: u32) {
        let known = &mut self.values[vreg.index()].distance;
        if *known == DEAD {
            self.touched.push(vreg);
        }
        *known = distance.min(*known);
    }

    fn drops_constants(isa: &Isa, function: &Function, block: Block, inst: InstId) -> bool {
        isa.row(function[inst].opcode).info.effects.any(Effects::CALL) && function.frequency(block) < HOT_CALL
    }

    fn summarise(&mut self, isa: &Isa, function: &Function, block: Block) {
        let mut drops_constants = false;
        for (position, &inst) in (0..).zip(&function.code[block]) {
            let (opcode, operands) = (function[inst].opcode, function.operands(inst));
            for (index, operand) in operands.iter().enumerate().filter(|_| opcode != Opcode::JUMP) {
                let Some(operand) = operand.value() else { continue };
                let value = &mut self.values[operand.vreg.index()];
                if operand.is_def() {
                    value.block = Some(block);
                    value.phi_distance = if opcode == Opcode::PHIS { FARTHEST } else { DEAD };
                } else if (value.block != Some(block) || value.phi_distance != DEAD)
                    && !(value.is_constant && drops_constants)
                    && self.counts(operands, index, operand)
                {
                    self.relax(operand.vreg, position + NextUses::slack(operands, index, operand));
                }
            }
            drops_constants |= NextUses::drops_constants(isa, function, block, inst);
        }
        self.blocks[block.index()].drops_constants = drops_constants;
        let values = &mut self.values;
        let take = |vreg: VReg| (vreg, std::mem::replace(&mut values[vreg.index()].distance, DEAD));
        self.exposed.set(block, self.touched.drain(..).map(take));
    }

    /// Sets the distances, from the block's start, of the values that are live into its successors.
    fn enter_successors(&mut self, function: &Function, loops: &Loops, block: Block) {
        let live_in = std::mem::take(&mut self.live_in);
        for &next in &function.successors[block] {
            let length = function.code[block].len() as u32 + edge_length(function, loops, block, next);
            for &(vreg, distance) in &live_in[next] {
                self.relax(vreg, (distance + length).min(FARTHEST));
            }
        }
        self.live_in = live_in;
    }

    /// Lowers the distances of the arguments of the block's jump to those of their phis.
    fn enter_phis(&mut self, function: &Function, block: Block) {
        for (phi, argument) in function.phi_arguments(block) {
            if !self.values[argument.index()].is_constant {
                let distance = self.values[phi.index()].phi_distance + function.code[block].len() as u32;
                self.relax(argument, distance.min(FARTHEST));
            }
        }
    }

    fn flow(&mut self, function: &Function, cfg: &Cfg, loops: &Loops, block: Block) {
        self.enter_successors(function, loops, block);
        self.enter_phis(function, block);
        if self.blocks[block.index()].drops_constants {
            for vreg in &self.touched {
                let value = &mut self.values[vreg.index()];
                value.distance = if value.is_constant { FARTHEST } else { value.distance };
            }
        }
        for index in 0..self.exposed[block].len() {
            let (vreg, distance) = self.exposed[block][index];
            self.relax(vreg, distance);
        }
        let (values, mut live) = (&mut self.values, 0);
        let take = |vreg: VReg| {
            let value = &mut values[vreg.index()];
            let distance = std::mem::replace(&mut value.distance, DEAD);
            if value.block == Some(block) {
                value.phi_distance = distance;
                return None;
            }
            live += u32::from(!value.is_constant);
            (!value.is_constant || distance < CONSTANT_HORIZON).then_some((vreg, distance))
        };
        self.live_in.replace(block, self.touched.drain(..).filter_map(take));
        let data = &mut self.blocks[block.index()];
        data.is_stale = false;
        if std::mem::replace(&mut data.live, live) != live {
            cfg.predecessors(block).iter().for_each(|before| self.blocks[before.index()].is_stale = true);
        }
    }

    /// Fills in `after_operand` for a block, and gives its peak pressure.
    fn annotate(&mut self, isa: &Isa, palette: &Palette, function: &Function, loops: &Loops, block: Block) -> Counts {
        self.enter_successors(function, loops, block);
        let (mut live, mut peak, mut barrier) = (Counts::default(), Counts::default(), DEAD);
        let destroyed = palette.full.registers.zip(palette.across_calls.registers, |all, kept| all - kept);
        for value in self.touched.iter().map(|vreg| &self.values[vreg.index()]) {
            live[value.kind] += u32::from(!value.is_constant);
        }
        for (position, &inst) in function.code[block].iter().enumerate().rev() {
            let (position, first, operands) =
                (position as u32, function[inst].operands.start as usize, function.operands(inst));
            if NextUses::drops_constants(isa, function, block, inst) {
                barrier = position;
            }
            peak = peak.zip(live, u32::max);
            for (index, operand) in operands.iter().enumerate() {
                let Some(operand) = operand.value() else { continue };
                let value = &mut self.values[operand.vreg.index()];
                let expires = value.is_constant && value.distance > barrier.min(position + CONSTANT_HORIZON);
                self.after_operand[first + index] = if expires { DEAD } else { value.distance };
                if operand.is_def() && value.distance != DEAD {
                    live[value.kind] -= 1;
                }
            }
            if isa.row(function[inst].opcode).info.effects.any(Effects::CALL) {
                peak = peak.zip(live + destroyed, u32::max);
            }
            let known = self.touched.len();
            if function[inst].opcode == Opcode::JUMP {
                self.enter_phis(function, block);
            } else {
                for (index, operand) in operands.iter().enumerate() {
                    if let Some(operand) = operand.value().filter(|it| !it.is_def() && self.counts(operands, index, it))
                    {
                        self.relax(operand.vreg, position + NextUses::slack(operands, index, operand));
                    }
                }
            }
            for value in self.touched[known..].iter().map(|vreg| &self.values[vreg.index()]) {
                live[value.kind] += u32::from(!value.is_constant);
            }
        }
        self.touched.drain(..).for_each(|vreg| self.values[vreg.index()].distance = DEAD);
        peak.zip(live, u32::max)
    }
}

/// How many instructions an edge counts as.
fn edge_length(function: &Function, loops: &Loops, from: Block, to: Block) -> u32 {
    if function.successors[from].len() == 1 {
        0
    } else if loops.depth(to) < loops.depth(from) {
        LOOP_EXIT
    } else {
        ((function.frequency(from) / function.frequency(to) - 1.0) * 10.0).min(2048.0) as u32
    }
}
