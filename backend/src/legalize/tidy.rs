//! Gives the draft's graph its final shape.
//!
//! Ensures: unreached blocks and trivial phis are gone, straight lines are one block, and a block with several
//! predecessors is reached only by jumps. Loops and frequencies are those of that graph.

use cranelift_entity::EntityRef;

use super::draft::{Draft, Target};
use crate::analysis::{Cfg, Frequencies, Loops, Odds, refill};
use crate::ir::{Block, Op, Span, Value};

#[derive(Default)]
pub struct Graph {
    pub cfg: Cfg,
    pub loops: Loops,
    pub frequencies: Frequencies,
    /// The reached blocks, each after one of its predecessors.
    reached: Vec<Block>,
    /// For each block of the walk, how many edges from reached blocks lead to it.
    edge_counts: Vec<u32>,
    /// For each block of the walk that is reached, the block that it has become part of.
    owners: Vec<Option<Block>>,
    replacements: Vec<Value>,
}

impl Graph {
    /// Returns false, with the graph unchanged, if a phi has become a constant: its uses would not be canonical.
    /// Likewise if it has become a later node: every operand must come before its users.
    pub fn tidy(&mut self, draft: &mut Draft) -> bool {
        self.search(draft);
        if !self.remove_trivial_phis(draft) {
            return false;
        }
        for index in 0..self.reached.len() {
            let block = self.reached[index];
            if self.owners[block.index()] == Some(block) {
                self.absorb_successors(draft, block);
                self.split_edges(draft, block);
            }
        }
        let draft = &*draft;
        self.cfg.compute(draft.blocks.len(), |block| draft.successors(block));
        self.loops.compute(&self.cfg);
        self.frequencies.compute(&self.cfg, &self.loops, |block| {
            let section = &draft.blocks[block];
            Odds {
                weights: &draft.edges.weights[section.edges.range()],
                measured: section.measured,
                cold: section.cold,
            }
        });
        true
    }

    /// The block that holds what the walk put in `block`, if anything reaches it.
    #[inline]
    pub fn owner(&self, block: Block) -> Option<Block> {
        self.owners.get(block.index()).copied().flatten()
    }

    /// Whether the block was made to split an edge.
    pub fn is_edge(&self, block: Block) -> bool {
        block.index() >= self.owners.len()
    }

    /// The edges of the input that the draft still has.
    pub fn input_edges(&self, draft: &Draft) -> Vec<(Block, Block)> {
        let edges = self.reached.iter().flat_map(|&from| draft.successors(from).iter().map(move |&to| (from, to)));
        edges
            .filter(|&(_, to)| draft.blocks[to].source == to)
            .map(|(from, to)| (draft.blocks[from].source, to))
            .collect()
    }

    /// Finds the reached blocks, and leaves only the edges from those in the lists of incoming edges.
    fn search(&mut self, draft: &mut Draft) {
        refill(&mut self.edge_counts, draft.blocks.len(), 0);
        refill(&mut self.owners, draft.blocks.len(), None);
        refill(&mut self.reached, 1, Block::ENTRY);
        let mut next = 0;
        while let Some(&block) = self.reached.get(next) {
            next += 1;
            self.owners[block.index()] = Some(block);
            for edge in draft.blocks[block].edges.range() {
                let to = draft.edges.to[edge];
                if self.edge_counts[to.index()] == 0 {
                    self.reached.push(to);
                    draft.unlink(to);
                }
                self.edge_counts[to.index()] += 1;
                draft.link(edge);
            }
        }
    }

    fn remove_trivial_phis(&mut self, draft: &mut Draft) -> bool {
        self.replacements.clear();
        for &block in &self.reached {
            for phi in draft.blocks[block].phis.range().map(Value::new) {
                let Some(only) = self.only_argument(draft, phi) else { continue };
                if !draft[only].op.is_constant() {
                    if only > phi {
                        return false;
                    }
                    self.replacements.extend((self.replacements.len()..draft.nodes.len()).map(Value::new));
                    self.replacements[phi.index()] = only;
                    draft[phi].op = Op::Poison;
                } else if self.edge_counts[block.index()] == 1 {
                    return false;
                }
            }
        }
        if !self.replacements.is_empty() {
            draft.operands.iter_mut().for_each(|operand| *operand = self.replacement(*operand));
        }
        true
    }

    /// The one value other than itself that a phi takes.
    fn only_argument(&self, draft: &Draft, phi: Value) -> Option<Value> {
        let mut others = draft.arguments(phi).map(|value| self.replacement(value)).filter(|&value| value != phi);
        let first = others.next().filter(|_| draft[phi].op != Op::Poison)?;
        others.all(|value| value == first).then_some(first)
    }

    fn replacement(&self, mut value: Value) -> Value {
        while let Some(&next) = self.replacements.get(value.index()).filter(|&&next| next != value) {
            value = next;
        }
        value
    }

    fn ends_in_jump(draft: &Draft, block: Block) -> bool {
        draft.blocks[block].terminator.expand().is_some_and(|terminator| matches!(draft[terminator].op, Op::Jump))
    }

    fn absorb_successors(&mut self, draft: &mut Draft, block: Block) {
        while Graph::ends_in_jump(draft, block) && self.edge_counts[draft.successors(block)[0].index()] == 1 {
            let next = draft.successors(block)[0];
            self.owners[next.index()] = Some(block);
            let absorbed = draft.blocks[next];
            draft.blocks[next].edges = Span::default();
            let section = &mut draft.blocks[block];
            (section.terminator, section.edges) = (absorbed.terminator, absorbed.edges);
            (section.measured, section.cold) = (absorbed.measured, section.cold || absorbed.cold);
        }
    }

    /// The old edge keeps its place in the list of its old target, where it stands for the same arguments.
    fn split_edges(&mut self, draft: &mut Draft, block: Block) {
        if Graph::ends_in_jump(draft, block) {
            return;
        }
        for edge in draft.blocks[block].edges.range() {
            let target = Target { block: draft.edges.to[edge], arguments: draft.edges.arguments[edge] };
            if self.edge_counts[target.block.index()] > 1 {
                draft.position = draft[draft.blocks[block].terminator.unwrap()].position;
                draft.current = draft.side_block();
                draft.edges.to[edge] = draft.current;
                draft.jump(target);
            }
        }
    }
}
