//! The verifiers of machine code. Each recomputes what it needs and trusts nothing that the stage before it says.
//!
//! A [`Verifier`] follows one function through the pipeline. It keeps a snapshot of the selected code, and that is
//! the reference for every later stage up to frame layout. All checks are linear, and none panics on corrupt code.

mod fault;
mod finished;
mod inserted;
mod original;
mod places;
mod pressure;
mod schedule;
mod snapshot;
mod ssa;
mod stack;
mod walk;

pub use fault::{Fault, RULES};

use crate::analysis::Flow;
use crate::machine::{Function, Isa, Target};
use crate::regalloc::Ranges;
use crate::regs::Allowed;
use fault::Check;
use snapshot::Snapshot;
use walk::Stage;

/// Verifies functions, one after another.
#[derive(Debug, Default)]
pub struct Verifier {
    snapshot: Snapshot,
    /// Whether the selected code was at fault, so that nothing can be compared with it.
    lacks_reference: bool,
    ssa: ssa::Tables,
    schedule: schedule::Tables,
    pressure: pressure::Tables,
    walk: walk::Tables,
    finished: finished::Tables,
}

impl Verifier {
    /// Checks that selected code is well-formed machine SSA. The IR verifier's analysis serves again if the
    /// edges are those that it has `known`.
    pub fn ssa(&mut self, isa: &Isa, function: &Function, known: &Flow) -> Result<(), Fault> {
        let outcome = self.ssa.check(isa, function, known);
        self.lacks_reference = outcome.is_err();
        report(isa, function, outcome)
    }

    /// Takes the code that [`Verifier::ssa`] has just seen as the reference for the later stages.
    pub fn remember(&mut self, function: &Function) {
        if !self.lacks_reference {
            self.snapshot.take(function);
        }
    }

    /// Checks that the new order keeps every dependence of the old one, and makes it the reference's.
    pub fn schedule(&mut self, isa: &Isa, function: &Function) -> Result<(), Fault> {
        if self.lacks_reference {
            return Ok(());
        }
        let outcome = self.schedule.check(isa, &mut self.snapshot, function);
        self.lacks_reference = outcome.is_err();
        report(isa, function, outcome)
    }

    /// Checks that the spiller's ranges cover the operands and fit in the allowed registers.
    pub fn pressure(
        &mut self,
        isa: &Isa,
        allowed: &Allowed,
        function: &Function,
        ranges: &Ranges,
    ) -> Result<(), Fault> {
        report(isa, function, self.pressure.check(isa, allowed, function, ranges))
    }

    /// Checks that in allocated code, whose slots have no places yet, every use finds its value.
    pub fn allocation(&mut self, isa: &Isa, allowed: &Allowed, function: &Function) -> Result<(), Fault> {
        self.follow(Stage::Allocated, isa, allowed, function)
    }

    /// Checks the same once the frame is laid out, and that the function keeps the stack and its caller's registers.
    pub fn frame(&mut self, isa: &Isa, allowed: &Allowed, function: &Function) -> Result<(), Fault> {
        self.follow(Stage::Framed, isa, allowed, function)
    }

    /// Checks the final code, whose blocks start at `block_offsets`.
    pub fn finished(&mut self, target: &dyn Target, function: &Function, block_offsets: &[u32]) -> Result<(), Fault> {
        report(target.isa(), function, self.finished.check(target, function, block_offsets))
    }

    fn follow(&mut self, stage: Stage, isa: &Isa, allowed: &Allowed, function: &Function) -> Result<(), Fault> {
        if self.lacks_reference {
            return Ok(());
        }
        report(isa, function, self.walk.check(stage, isa, allowed, &self.snapshot, function))
    }
}

#[inline]
fn report(isa: &Isa, function: &Function, outcome: Check) -> Result<(), Fault> {
    outcome.map_err(|fault| fault.printable(isa, function))
}
