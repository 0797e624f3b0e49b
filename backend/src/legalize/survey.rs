//! What the walk needs to know of the input before it meets it: how values are used, and what edges carry.

use cranelift_entity::EntityRef;

use crate::analysis::{Cfg, Lists, refill};
use crate::ir::{BinaryOp, Block, CastOp, Extension, Flags, Function, Op, Type, Value};

/// How one value is used.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// How many uses there are; saturates.
    pub count: u8,
    pub feeds_phi: bool,
    /// Whether some use minds the bits above a narrow integer.
    minds_top: bool,
    /// How many more uses want it extended with its sign than with zeros.
    sign_votes: i8,
}

impl Usage {
    /// The extension that saves most uses of a narrow integer their own.
    pub fn extension(self) -> Extension {
        match (self.minds_top, self.sign_votes) {
            (false, _) => Extension::Any,
            (true, 1..) => Extension::Sign,
            (true, _) => Extension::Zero,
        }
    }
}

/// A value that an edge gives a phi.
#[derive(Clone, Copy)]
pub struct Handover {
    pub to: Block,
    pub phi: Value,
    pub value: Value,
}

#[derive(Default)]
pub struct Survey {
    /// The input's graph, less the edges known never to be taken.
    pub cfg: Cfg,
    /// For each block, what it gives the phis of its successors: block by block, in the order of the phis.
    pub handovers: Lists<Block, Handover>,
    /// Whether there are several indirect jumps, all with the same targets.
    pub shares_dispatch: bool,
    usage: Vec<Usage>,
    ungrouped: Vec<(Block, Handover)>,
    indirect_jumps: Vec<Block>,
}

impl Survey {
    /// Surveys the blocks of [`Survey::cfg`].
    pub fn compute(&mut self, input: &Function) {
        refill(&mut self.usage, input.values.len(), Usage::default());
        self.ungrouped.clear();
        self.indirect_jumps.clear();
        // Backwards, so that a phi has heard most of its uses before it votes on its arguments.
        for &block in self.cfg.order().iter().rev() {
            for &value in input[block].insts.iter().rev() {
                note_uses(&mut self.usage, input, value);
            }
            for &phi in input.phis(block) {
                self.ungrouped
                    .extend(input.incoming(phi).map(|(from, value)| (from, Handover { to: block, phi, value })));
            }
            if input[block].insts.last().is_some_and(|&last| matches!(input[last].op, Op::IndirectJump)) {
                self.indirect_jumps.push(block);
            }
        }
        self.handovers.group(input.blocks.len(), self.ungrouped.iter().copied());
        let sorted_targets = |&block: &Block| {
            let mut targets = self.cfg.successors(block).to_vec();
            targets.sort_unstable();
            targets
        };
        let agree = |pair: &[Block]| sorted_targets(&pair[0]) == sorted_targets(&pair[1]);
        self.shares_dispatch = self.indirect_jumps.len() > 1 && self.indirect_jumps.windows(2).all(agree);
    }

    /// Whether there are several indirect jumps that differ in their targets.
    pub fn compares_labels(&self) -> bool {
        self.indirect_jumps.len() > 1 && !self.shares_dispatch
    }

    #[inline]
    pub fn usage(&self, value: Value) -> Usage {
        self.usage[value.index()]
    }

    /// Reduces the graph to the given edges, and those of jumps that share their dispatch.
    pub fn keep_edges(&mut self, input: &Function, mut edges: Vec<(Block, Block)>) {
        for &block in self.indirect_jumps.iter().filter(|_| self.shares_dispatch) {
            edges.extend(self.cfg.successors(block).iter().map(|&to| (block, to)));
        }
        let mut successors = Lists::default();
        successors.group(input.blocks.len(), edges.into_iter());
        self.cfg.compute(input.blocks.len(), |block| &successors[block]);
    }
}

fn note_uses(usage: &mut [Usage], input: &Function, user: Value) {
    let feeds_phi = matches!(input[user].op, Op::Phi(_));
    for (index, &arg) in input.args(user).iter().enumerate() {
        let own = &mut usage[arg.index()];
        (own.count, own.feeds_phi) = (own.count.saturating_add(1), own.feeds_phi | feeds_phi);
        if matches!(input[arg].ty, Type::Int(bits) if (bits % 32 != 0) & (bits > 1))
            && let Some(vote) = vote(input, user, index, usage[user.index()])
        {
            let own = &mut usage[arg.index()];
            (own.minds_top, own.sign_votes) = (true, own.sign_votes.saturating_add(vote));
        }
    }
}

/// Whether a use of a narrow integer wants its sign (1), zeros (-1) or either (0) above it; none if junk will do.
#[inline(never)]
fn vote(input: &Function, user: Value, index: usize, usage: Usage) -> Option<i8> {
    use BinaryOp::*;
    let extension = match input[user].op {
        Op::Cast(CastOp::ZExt, flags) if flags.contains(Flags::NON_NEGATIVE) => return Some(0),
        Op::ICmp(cond) => return Some(cond.is_signed().into()),
        Op::Switch | Op::Binary(UMin | UMax, _) => return Some(0),
        Op::Cast(CastOp::SExt | CastOp::SiToFp, _) | Op::Binary(AShr | SDiv | SRem | SMin | SMax, _) => Extension::Sign,
        Op::Cast(CastOp::ZExt | CastOp::UiToFp, _) | Op::Binary(LShr | UDiv | URem, _) => Extension::Zero,
        Op::Phi(_) | Op::Select | Op::Freeze | Op::Binary(Or | Xor, _) => {
            return usage.minds_top.then_some(usage.sign_votes.signum());
        }
        Op::Call(signature, _) if index > 0 => input.signatures[signature].params[index - 1].extension,
        Op::Return => input.signature.result.extension,
        _ => Extension::Any,
    };
    (extension != Extension::Any).then_some(if extension == Extension::Sign { 1 } else { -1 })
}
