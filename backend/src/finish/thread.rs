//! Removes jumps that need not run: leads edges past the blocks that only jump, and copies short exits and indirect
//! jumps into the blocks that jump to them.
//!
//! Ensures: [`Function::layout`] lists the blocks that are still reached, and each edge has its frequency.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::merge::Merger;
use crate::analysis::Lists;
use crate::ir::Block;
use crate::machine::{Effects, Function, InstId, Isa, Opcode, Operand, Rewriter};

/// The most instructions of a block that ends in a computed jump that are copied. Each copy also has its own history
/// in the branch predictor.
const DISPATCH_COPY: usize = 16;
/// The most instructions of a returning block that are copied for an edge that a good part of all calls takes.
const HOT_EXIT_COPY: usize = 6;

/// The buffers of the pass, and its edges.
#[derive(Debug, Default)]
pub struct Threader {
    /// For each block, the first that does something from there on.
    destination: Vec<Block>,
    is_header: Vec<bool>,
    merger: Merger,
    /// For each block, its successors with how often each edge is taken.
    pub edges: Lists<Block, (Block, f32)>,
    /// For each block, how many edges and labels lead to it.
    entrances: Vec<u32>,
}

/// The block that a block jumps to, if it does nothing else.
#[inline]
fn only_jump(function: &Function, block: Block) -> Option<Block> {
    match function.code[block][usize::from(function.phis(block).is_some())..] {
        [jump] if function[jump].opcode == Opcode::JUMP => function.operands(jump)[0].block(),
        _ => None,
    }
}

impl Threader {
    /// Threads a function's jumps.
    pub fn run(&mut self, isa: &Isa, function: &mut Function, buffer: &mut Vec<InstId>) {
        let numbered = function.blocks().len();
        self.find_destinations(function, numbered);
        if self.merger.run(isa, function, &self.destination, buffer) {
            self.find_destinations(function, numbered);
        }
        self.edges.reset(function.blocks().len());
        self.entrances.clear();
        self.entrances.resize(function.blocks().len(), 0);
        self.entrances[Block::ENTRY.index()] = 1;
        let data = &mut function.data;
        for block in data.tables.iter_mut().flatten().chain(&mut data.labels) {
            *block = self.destination[block.index()];
        }
        data.labels.iter().for_each(|block| self.entrances[block.index()] += 1);
        function.layout.retain(|&block| self.destination[block.index()] == block);
        for index in 0..function.layout.len() {
            self.retarget(isa, function, function.layout[index]);
        }
        for index in 0..function.layout.len() {
            self.duplicate(isa, function, function.layout[index], buffer);
        }
        for block in function.blocks().filter(|block| self.entrances[block.index()] == 0) {
            function.successors.set(block, []);
        }
        function.layout.retain(|block| self.entrances[block.index()] > 0);
    }

    /// Only the first `numbered` blocks are in reverse postorder; the others are shared tails, and none is empty.
    fn find_destinations(&mut self, function: &Function, numbered: usize) {
        self.destination.clear();
        self.destination.extend(function.blocks());
        // A jump back ends at a loop's header, which stays even if it is empty; so no chain is a cycle.
        self.is_header.clear();
        self.is_header.resize(function.blocks().len(), false);
        for block in function.blocks().take(numbered).rev() {
            if let Some(to) = only_jump(function, block).filter(|_| !self.is_header[block.index()]) {
                self.destination[block.index()] = if to > block { self.destination[to.index()] } else { to };
            }
            for &to in function.successors[block].iter().filter(|&&to| to <= block) {
                self.is_header[to.index()] = true;
            }
        }
    }

    fn retarget(&mut self, isa: &Isa, function: &mut Function, block: Block) {
        let destination = |to: Block| self.destination[to.index()];
        let Function { code, insts, operands, .. } = function;
        let is_terminator = |inst: &&InstId| isa.row(insts[**inst].opcode).info.effects.any(Effects::TERMINATOR);
        for &inst in code[block].iter().rev().take_while(is_terminator) {
            for operand in &mut operands[insts[inst].operands.range()] {
                if let Operand::Block(to) = operand {
                    *to = destination(*to);
                }
            }
        }
        let edge = |to| (destination(to), function.frequency(to));
        match function.successors[block] {
            [only] => self.set_edges(function, block, &[(destination(only), function.frequency(block))]),
            [a, b] if destination(a) != destination(b) => {
                let [a, b] = [edge(a), edge(b)];
                self.set_edges(function, block, &if a.0 < b.0 { [a, b] } else { [b, a] });
            }
            ref others => {
                let mut edges: SmallVec<[_; 8]> = others.iter().copied().map(edge).collect();
                edges.sort_by_key(|edge| edge.0);
                edges.dedup_by(|edge, kept| {
                    kept.1 += if edge.0 == kept.0 { edge.1 } else { 0.0 };
                    edge.0 == kept.0
                });
                self.set_edges(function, block, &edges);
            }
        }
    }

    #[inline(always)]
    fn set_edges(&mut self, function: &mut Function, block: Block, edges: &[(Block, f32)]) {
        edges.iter().for_each(|edge| self.entrances[edge.0.index()] += 1);
        self.edges.set(block, edges.iter().copied());
        function.successors.set(block, edges.iter().map(|edge| edge.0));
    }

    /// Replaces a block's jump with the code that it leads to, if that is short and has no jump to a fixed place.
    fn duplicate(&mut self, isa: &Isa, function: &mut Function, block: Block, buffer: &mut Vec<InstId>) {
        let (&[(to, frequency)], [.., before, jump] | [before @ jump]) = (&self.edges[block], &function.code[block])
        else {
            return;
        };
        let effects = |inst: InstId| isa.row(function[inst].opcode).info.effects;
        let Some(&last) = function.code[to]
            .last()
            .filter(|_| function[*jump].opcode == Opcode::JUMP && !effects(*before).any(Effects::BRANCH))
        else {
            return;
        };
        let limit = match function[last].opcode {
            Opcode::JUMP => 0,
            _ if self.edges[to].is_empty() => {
                if frequency >= 0.3 {
                    HOT_EXIT_COPY
                } else {
                    1
                }
            }
            _ if function.data.tables.is_empty() && self.edges[to].len() <= 1024 => DISPATCH_COPY,
            _ => 0,
        };
        let first = usize::from(function.phis(to).is_some());
        if function.code[to].len() - first > limit
            || function.code[to].iter().any(|&it| effects(it).any(Effects::ANCHOR))
        {
            return;
        }
        let mut out = Rewriter::new(function, block, buffer);
        while let Some(inst) = out.take().filter(|_| !out.rest().is_empty()) {
            out.keep(inst);
        }
        for position in first..out.function.code[to].len() {
            let copy = out.function.duplicate(out.function.code[to][position]);
            out.keep(copy);
        }
        out.finish();
        let share = frequency / function.frequency(to).max(f32::MIN_POSITIVE);
        let edges: Vec<_> = self.edges[to].iter().map(|&(next, frequency)| (next, frequency * share)).collect();
        self.set_edges(function, block, &edges);
        self.entrances[to.index()] -= 1;
    }
}
