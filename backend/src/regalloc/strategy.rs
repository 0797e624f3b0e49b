//! The allocation that the options ask for, where it is not the default.

use super::external::{ByGraph, Process, Random};
use super::ilp::{self, Solver};
use super::plugin::Allocate;
use super::prefer::Plan;
use super::residence::Subject;
use super::stores::Stores;
use super::{Allocator, Palette, Ranges};
use crate::machine::{Function, Isa};
use crate::{Coalesce, Error, Options, Regalloc, Spill};

/// How the functions of a compilation are allocated.
pub struct Strategy {
    pub(super) spill: Spill,
    pub(super) coalesce: Coalesce,
    solver: Solver,
    /// What takes the place of the built-in allocator.
    pub(crate) outside: Option<Box<dyn Allocate>>,
}

impl Strategy {
    /// Starts the allocator's command, if there is one.
    pub fn new(options: &Options) -> Result<Strategy, Error> {
        let (solver, spill, coalesce) = (Solver::new(options)?, options.spill, options.coalesce);
        let refuse = |message: &str| Err(Error::Usage(message.into()));
        let outside: Option<Box<dyn Allocate>> = match (options.regalloc, &options.regalloc_command) {
            (Regalloc::Chordal, None) => None,
            (Regalloc::External, None) => return refuse("--regalloc external needs --regalloc-command"),
            (Regalloc::Chordal | Regalloc::Random, Some(_)) => {
                return refuse("--regalloc-command needs --regalloc external");
            }
            _ if (spill, coalesce) != Default::default() => {
                return refuse("--spill and --coalesce are parts of --regalloc chordal, which this allocator replaces");
            }
            (Regalloc::Random, None) => Some(Box::new(ByGraph(Random))),
            (Regalloc::External, Some(line)) => {
                Some(Box::new(ByGraph(Process::start(line, options.regalloc_time_limit)?)))
            }
        };
        Ok(Strategy { spill, coalesce, solver, outside })
    }

    /// The outside allocator of a function. No verifier sees the second return from `setjmp`, after which a shared
    /// slot holds the wrong value, so such a function is left to the built-in one.
    pub(crate) fn outside(&self, function: &Function) -> Option<&dyn Allocate> {
        self.outside.as_deref().filter(|_| !function.frame.returns_twice)
    }
}

impl Allocator {
    /// The analysed function, and what is still to be changed.
    pub(super) fn parts<'a>(
        &'a mut self,
        isa: &'a Isa,
        palette: &'a Palette,
        function: &'a Function,
    ) -> (Subject<'a>, &'a mut Ranges, &'a mut Stores, &'a mut Plan) {
        let subject = Subject { isa, palette, function, cfg: &self.cfg, next_uses: &self.next_uses };
        (subject, &mut self.ranges, &mut self.stores, &mut self.plan)
    }

    #[cold]
    pub(super) fn spill_optimally(&mut self, cx: &mut super::Context<'_>, function: &Function) -> Result<(), String> {
        let (subject, ranges, stores, _) = self.parts(cx.target.isa(), cx.palette, function);
        let outcome = ilp::spill::improve(&cx.strategy.solver, subject, stores, ranges)?;
        let it = &mut *cx.statistics;
        [it.ilp_spill_optimal, it.ilp_spill_stopped, it.ilp_spill_too_large] = outcome.endings();
        (it.ilp_spill_heuristic_cost, it.ilp_spill_cost) = (outcome.heuristic_cost as u64, outcome.cost as u64);
        cx.clock.lap("spill/ilp");
        Ok(())
    }

    #[cold]
    pub(super) fn coalesce_optimally(
        &mut self,
        cx: &mut super::Context<'_>,
        function: &Function,
    ) -> Result<(), String> {
        let (subject, ranges, _, plan) = self.parts(cx.target.isa(), cx.palette, function);
        let outcome = ilp::coalesce::improve(&cx.strategy.solver, subject, plan, ranges)?;
        let it = &mut *cx.statistics;
        [it.ilp_coalesce_optimal, it.ilp_coalesce_stopped, it.ilp_coalesce_too_large] = outcome.endings();
        (it.ilp_coalesce_heuristic_cost, it.ilp_coalesce_cost) = (outcome.heuristic_cost as u64, outcome.cost as u64);
        cx.clock.lap("regalloc/ilp");
        Ok(())
    }
}
