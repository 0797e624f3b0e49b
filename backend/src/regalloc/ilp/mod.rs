//! Optimal spilling and coalescing, as integer linear programs.
//!
//! Both start from the heuristic's answer, and replace it only by one that is valid and costs less. So a solver that
//! runs out of time, or is given nothing because the model is too large, does no harm.

pub mod coalesce;
mod command;
mod model;
pub mod spill;

use std::time::{Duration, Instant};

use microlp::{ComparisonOp, OptimizationDirection, Problem, SolveOptions};

use crate::{Error, Options};
pub use model::Bit;
use model::Model;

/// How long the solver works on one problem, unless the options say otherwise.
const TIME_LIMIT: Duration = Duration::from_secs(2);
/// The most terms of a model for the built-in solver, and for a command.
const MAX_BUILTIN_SIZE: usize = 100_000;
const MAX_COMMAND_SIZE: usize = 2_000_000;
/// As how many nodes of the search the first linear relaxation counts in a work limit.
const ROOT_WORK: u64 = 20;

/// How the work on a problem ended, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Optimal,
    Stopped,
    TooLarge,
}

/// What came of one function's problem.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub ending: Ending,
    pub heuristic_cost: i64,
    /// The cost of the answer that stands.
    pub cost: i64,
}

impl Outcome {
    /// A count for each way of ending, in their order.
    pub fn endings(self) -> [u64; 3] {
        [Ending::Optimal, Ending::Stopped, Ending::TooLarge].map(|ending| u64::from(ending == self.ending))
    }
}

/// A solver with its limits.
#[derive(Debug)]
pub struct Solver {
    command: Option<command::Command>,
    time_limit: Option<Duration>,
    work_limit: Option<u64>,
}

impl Solver {
    pub fn new(options: &Options) -> Result<Solver, Error> {
        let line = options.ilp_solver.as_deref().filter(|line| !line.trim().eq_ignore_ascii_case("builtin"));
        let command = line.map(command::Command::new).transpose()?;
        let is_bounded_by_work = options.ilp_work_limit.is_some() && command.is_none();
        let time_limit = options.ilp_time_limit.or((!is_bounded_by_work).then_some(TIME_LIMIT));
        Ok(Solver { command, time_limit, work_limit: options.ilp_work_limit })
    }

    /// The most terms of a model that it takes.
    fn max_size(&self) -> usize {
        let size = if self.command.is_some() { MAX_COMMAND_SIZE } else { MAX_BUILTIN_SIZE };
        self.work_limit.map_or(size, |work| (work / ROOT_WORK).min(size as u64) as usize)
    }

    /// The best valid answer that it finds in what is left of the time since `started`. `hint` is a valid one.
    fn solve(&self, model: &Model, hint: Option<&[bool]>, started: Instant) -> Result<Answer, String> {
        let time = self.time_limit.map(|limit| limit.saturating_sub(started.elapsed()));
        if model.size > self.max_size() {
            return Ok(Answer::none(Ending::TooLarge));
        } else if model.rows.is_empty() {
            let values = Some(model.costs.iter().map(|&cost| cost < 0).collect());
            return Ok(Answer { ending: Ending::Optimal, values });
        } else if time == Some(Duration::ZERO) {
            return Ok(Answer::none(Ending::Stopped));
        }
        match &self.command {
            Some(command) => command.solve(model, time.unwrap_or(TIME_LIMIT)),
            None => Ok(solve_builtin(model, hint, time, self.work_limit)),
        }
    }
}

/// What a solver gives. The values break no row.
struct Answer {
    ending: Ending,
    values: Option<Vec<bool>>,
}

impl Answer {
    fn none(ending: Ending) -> Answer {
        Answer { ending, values: None }
    }
}

fn solve_builtin(model: &Model, hint: Option<&[bool]>, time: Option<Duration>, work: Option<u64>) -> Answer {
    let mut problem = Problem::new(OptimizationDirection::Minimize);
    let variables: Vec<_> = model.costs.iter().map(|&cost| problem.add_binary_var(cost as f64)).collect();
    for row in &model.rows {
        let terms = row.terms.iter().map(|&(index, coefficient)| (variables[index], f64::from(coefficient)));
        let comparison = if row.is_equation { ComparisonOp::Eq } else { ComparisonOp::Le };
        problem.add_constraint(terms, comparison, row.bound.into());
    }
    let mut options = SolveOptions::default();
    options.time_limit = time;
    options.node_limit = work.map(|work| work / model.size.max(1) as u64);
    options.warm_start = hint.map(|hint| variables.iter().zip(hint).map(|(&it, &value)| (it, value.into())).collect());
    // The only failure on a model that has an answer is numerical, and counts as giving up.
    let Ok(outcome) = problem.solve_with(options) else { return Answer::none(Ending::Stopped) };
    let values = outcome.solution().map(|found| variables.iter().map(|&it| found[it] > 0.5).collect::<Vec<_>>());
    let values = values.filter(|values| model.broken_row(values).is_none());
    Answer { ending: if outcome.is_optimal() && values.is_some() { Ending::Optimal } else { Ending::Stopped }, values }
}

/// What an instruction costs that runs this often in one call: thousandths, even and positive so that half is too.
/// It is rounded up, so that one instruction never costs more than the same on each edge into its block.
pub fn weight(frequency: f32) -> i64 {
    2 * (f64::from(frequency) * 500.0 - 0.01).ceil().clamp(1.0, 5e8) as i64
}
