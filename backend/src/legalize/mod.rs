//! Rewrites a function into the types and operations that its target has.
//!
//! Requires: a function that passes the IR verifier.
//! Ensures: legal IR, as [`Native`] describes it, and a frequency for each block.
//!
//! A [`survey`] of the input counts uses. One [`walk`] in reverse postorder then rebuilds the function as a [`draft`],
//! through a builder that folds as it goes. The draft's graph is [tidied](tidy), its live operations are
//! [placed](place) in blocks, and the result is [written out](output) in order. Last, the addresses in
//! innermost loops are [reduced](induction).

mod atomic;
mod bits;
mod boundary;
mod bytes;
mod control;
mod convert;
mod divide;
mod draft;
mod extended;
mod float;
mod fold;
mod induction;
mod integer;
mod known;
mod lanes;
mod memory;
mod native;
mod output;
mod place;
mod protect;
mod survey;
mod switch;
mod tidy;
mod vector;
mod walk;
mod wide;

pub use native::{Atomics, Indexing, Native, Stepping, Vectors};

use crate::analysis::Flow;
use crate::ir::{Function, Module, Value};

/// The pass, with buffers that it reuses from one function to the next.
#[derive(Default)]
pub struct Legalizer {
    survey: survey::Survey,
    tables: walk::Tables,
    draft: draft::Draft,
    graph: tidy::Graph,
    placement: place::Placement,
    output: output::Output,
    induction: induction::Induction,
}

impl Legalizer {
    /// The legal form of one of the module's defined functions, whose control flow is `flow`.
    pub fn run(&mut self, module: &Module, function: &Function, flow: &Flow, native: &Native) -> &Function {
        self.survey.cfg.copy_from(&flow.cfg);
        self.draft.dominators.copy_from(&flow.dominators);
        loop {
            self.survey.compute(function);
            self.draft.reset(function, native);
            walk::Walk::new(module, function, &self.survey, &mut self.tables, &mut self.draft).run();
            if self.graph.tidy(&mut self.draft) {
                break;
            }
            // A loop turns out to run once, so its phis are constants that the walk has not folded. Or it has
            // lost the entrance that the walk came by.
            self.survey.keep_edges(function, self.graph.input_edges(&self.draft));
            self.draft.dominators.compute(&self.survey.cfg);
        }
        self.placement.compute(&mut self.draft, &self.graph);
        self.output.write(function, &mut self.draft, &self.graph, &self.placement);
        self.induction.run(&mut self.output.function, &self.output.frequencies, &self.graph, native);
        &self.output.function
    }

    /// The last result.
    pub fn function(&self) -> &Function {
        &self.output.function
    }

    /// The values of the last result that hold a value of its input, for dumps.
    pub(crate) fn parts(&self, value: Value) -> impl Iterator<Item = Value> {
        let parts = self.tables.parts(value).iter().filter_map(|&node| self.output.written(node));
        parts.filter(|&part| self.output.function.values.get(part).is_some_and(|it| !it.op.is_constant()))
    }

    /// For each block of the last result, how often it runs in one call of the function.
    pub fn frequencies(&self) -> &[f32] {
        &self.output.frequencies
    }
}
