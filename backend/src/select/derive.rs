//! Gives the constants that position-independent code computes from a base their instructions, and defines the bases.
//!
//! Requires: machine SSA in which every address is still a constant, and no base is defined.
//! Ensures: every constant that is still used can be made by a `COPY`.
//!
//! A constant that is used in a loop is computed before the loop, unless it would have to be copied to a fixed register
//! anyway. Any other is computed at its use, and serves further uses that follow closely with no call between them.

use std::collections::BTreeMap;

use cranelift_entity::EntityRef;

use super::{Reach, Selection};
use crate::analysis::{Cfg, Dominators, refill};
use crate::ir::Block;
use crate::machine::{Constant, Constraint, Effects, Opcode, Operand, Origin, RegOperand, VReg};

/// How many instructions apart two uses still share one computation.
const SHARING_DISTANCE: u32 = 16;
/// How many times less often a dominator must run to take a computation over.
const HOISTING_GAIN: f32 = 2.0;
/// Frequencies that differ by less than this factor are the same but for rounding.
const ROUNDING: f32 = 1.01;

/// The buffers of the pass.
#[derive(Debug, Default)]
pub(super) struct Deriver {
    cfg: Cfg,
    dominators: Dominators,
    /// For each block, the one that computes its constants.
    homes: Vec<Block>,
    /// For each constant that needs a base, its latest computation and when that was last used.
    latest: Vec<Option<(VReg, u32)>>,
    /// The computations that blocks have promised to those below them, by constant.
    hoisted: BTreeMap<(Block, VReg), VReg>,
    /// Counts instructions, and leaps wherever sharing ends.
    clock: u32,
}

impl Deriver {
    pub fn run(&mut self, cx: &mut Selection<'_>) {
        let derives = cx.is_position_independent() && self.survey(cx);
        if !derives && cx.tables.base_users.is_empty() {
            return;
        }
        self.cfg.compute_ir(cx.ir);
        self.dominators.compute(&self.cfg);
        if derives {
            self.choose_homes(cx);
            // A dominator comes first in reverse postorder, so it learns of every promise in time.
            cx.function.blocks().rev().for_each(|block| self.rewrite(cx, block));
        }
        if let Some(&user) = cx.tables.base_users.first() {
            define_bases(cx, self.home_of_bases(cx, user));
        }
    }

    /// Marks the addresses that lie in the global offset table, and tells whether any constant needs a base.
    fn survey(&mut self, cx: &mut Selection<'_>) -> bool {
        refill(&mut self.latest, cx.function.vregs.len(), None);
        for vreg in cx.function.vregs.keys() {
            let Some(mut constant) = cx.function.constant(vreg) else { continue };
            if let Constant::Address(referent, _, piece @ 0) = &mut constant
                && cx.reach(*referent) == Reach::Table
            {
                *piece = Constant::IN_TABLE;
                cx.function.vregs[vreg].origin = Origin::Constant(constant);
            }
            self.latest[vreg.index()] =
                cx.rules.needs_base(cx.function.vregs[vreg].class, constant).then_some((vreg, 0));
        }
        self.clock = 0;
        self.latest.iter().any(Option::is_some)
    }

    fn choose_homes(&mut self, cx: &Selection<'_>) {
        self.homes.clear();
        for block in cx.function.blocks() {
            let above = self.dominators.immediate(block).and_then(|above| self.homes.get(above.index()).copied());
            let gains = |&home: &Block| cx.function.frequency(home) * HOISTING_GAIN < cx.function.frequency(block);
            self.homes.push(above.filter(gains).unwrap_or(block));
        }
    }

    fn rewrite(&mut self, cx: &mut Selection<'_>, block: Block) {
        cx.block = block;
        cx.tables.emitted.clear();
        self.clock += SHARING_DISTANCE;
        for index in 0..cx.function.code[block].len() {
            let inst = cx.function.code[block][index];
            let effects = cx.isa.row(cx.function[inst].opcode).info.effects;
            (cx.position, self.clock) = (cx.function[inst].position, self.clock + 1);
            while effects.any(Effects::TERMINATOR)
                && let Some(promise) = self.hoisted.last_entry().filter(|promise| promise.key().0 == block)
            {
                let ((_, constant), result) = promise.remove_entry();
                self.compute(cx, constant, result);
            }
            for at in cx.function[inst].operands.range() {
                if let Operand::Reg(mut operand) = cx.function.operands[at]
                    && let Some(&Some(latest)) = self.latest.get(operand.vreg.index())
                {
                    operand.vreg = self.value_of(cx, operand, latest);
                    cx.function.operands[at] = Operand::Reg(operand);
                }
            }
            self.clock += if effects.any(Effects::CALL) { SHARING_DISTANCE } else { 0 };
            cx.tables.emitted.push(inst);
        }
        cx.function.code.replace(block, &cx.tables.emitted);
    }

    /// The value that stands for a constant here.
    fn value_of(&mut self, cx: &mut Selection<'_>, operand: RegOperand, (mut value, used): (VReg, u32)) -> VReg {
        let constant = operand.vreg;
        let (class, home) = (cx.function.vregs[constant].class, self.homes[cx.block.index()]);
        if home != cx.block && !matches!(operand.constraint, Constraint::Fixed(_)) {
            return *self.hoisted.entry((home, constant)).or_insert_with(|| cx.temporary(class));
        }
        if self.clock - used > SHARING_DISTANCE {
            value = cx.temporary(class);
            self.compute(cx, constant, value);
        }
        self.latest[constant.index()] = Some((value, self.clock));
        value
    }

    fn compute(&self, cx: &mut Selection<'_>, constant: VReg, result: VReg) {
        let (rules, constant) = (cx.rules, cx.function.constant(constant).expect("only constants need a base"));
        rules.derive(cx, result, constant);
    }

    /// The coldest block that dominates every use of a base, so that a path with none does not pay for it.
    fn home_of_bases(&self, cx: &Selection<'_>, first_user: Block) -> Block {
        let chain = |block| std::iter::successors(Some(block), |&block| self.dominators.immediate(block));
        let join = |common, &user| chain(common).find(|&above| self.dominators.dominates(above, user));
        let common = cx.tables.base_users.iter().try_fold(first_user, join).unwrap_or(Block::ENTRY);
        let is_colder = |above, best| cx.function.frequency(above) * ROUNDING < cx.function.frequency(best);
        chain(common).fold(common, |best, above| if is_colder(above, best) { above } else { best })
    }
}

fn define_bases(cx: &mut Selection<'_>, block: Block) {
    let (rules, bases, first) = (cx.rules, cx.tables.bases, cx.function.code[block][0]);
    let head = usize::from(matches!(cx.function[first].opcode, Opcode::ENTRY | Opcode::PHIS));
    (cx.block, cx.position) = (block, cx.function[first].position);
    cx.tables.emitted.clear();
    cx.tables.emitted.extend(&cx.function.code[block][..head]);
    let arrivals = cx.tables.entry.len();
    rules.define_bases(cx, bases);
    cx.tables.emitted.extend(&cx.function.code[block][head..]);
    cx.function.code.replace(block, &cx.tables.emitted);
    if cx.tables.entry.len() != arrivals {
        cx.function.set_operands(cx.function.code[Block::ENTRY][0], &cx.tables.entry);
    }
}
