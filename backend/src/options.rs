//! The options of a compilation: one type for both commands and the library.

use crate::ir::{Module, RelocationModel};

use std::time::Duration;

/// How to compile.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, clap::Args)]
pub struct Options {
    /// What to do when a verifier finds a fault
    #[arg(long, value_enum, ignore_case = true, default_value_t, help_heading = "Checking")]
    pub verify: Verify,

    /// Keep a frame pointer in every function
    #[arg(long, help_heading = "Code generation")]
    pub frame_pointer: bool,

    /// Write code for a shared library or any executable, whatever the module's flags say
    #[arg(long, overrides_with = "no_pic", help_heading = "Code generation")]
    pub pic: bool,

    /// Write code for an executable at a fixed address, whatever the module's flags say
    #[arg(long, overrides_with = "pic", help_heading = "Code generation")]
    pub no_pic: bool,

    /// Leave out the tables with which a running program walks its own stack
    #[arg(long, help_heading = "Code generation")]
    pub no_unwind_tables: bool,

    /// Count how often each block runs; at exit the program appends the counts to $AFFIRM_PROFILE, or affirm.profile
    #[arg(long, help_heading = "Profiles")]
    pub profile_generate: bool,

    /// Optimise for the counts in this profile
    #[arg(long, value_name = "FILE", help_heading = "Profiles")]
    pub profile_use: Option<std::path::PathBuf>,

    /// How the list scheduler picks among ready instructions
    #[arg(long, value_enum, ignore_case = true, default_value_t, help_heading = "Code generation")]
    pub sched: Selector,

    /// The seed of the random selector
    #[arg(long, value_name = "N", default_value_t, hide = true)]
    pub sched_seed: u64,

    /// Before scheduling, order chains of values so that they can share registers
    #[arg(long, help_heading = "Code generation")]
    pub mris: bool,

    /// Which register allocator to use
    #[arg(long, value_enum, ignore_case = true, default_value_t, help_heading = "Allocation")]
    pub regalloc: Regalloc,

    /// The external allocator's command line, which is run without a shell
    #[arg(long, value_name = "CMD", help_heading = "Allocation")]
    pub regalloc_command: Option<String>,

    /// How long the external allocator may take for one answer [default: 20]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Allocation")]
    pub regalloc_time_limit: Option<Duration>,

    /// How to choose the values that leave their registers
    #[arg(long, value_enum, ignore_case = true, default_value_t, help_heading = "Allocation")]
    pub spill: Spill,

    /// How to avoid copies
    #[arg(long, value_enum, ignore_case = true, default_value_t, help_heading = "Allocation")]
    pub coalesce: Coalesce,

    /// `builtin`, `cbc`, `highs`, or a command that solves the LP file {in} into {out} within {seconds} [default: builtin]
    #[arg(long, value_name = "CMD", help_heading = "Allocation")]
    pub ilp_solver: Option<String>,

    /// How long the solver may take for one function's spilling, and again for its coalescing [default: 2]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Allocation")]
    pub ilp_time_limit: Option<Duration>,

    /// Bound the built-in solver by a model's size times the nodes searched, so that the output is reproducible
    #[arg(long, value_name = "N", help_heading = "Allocation")]
    pub ilp_work_limit: Option<u64>,

    /// Allocate only these, in the classes that they belong to: comma-separated `reg` or `class:reg`
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = "Registers")]
    pub reg_use: Vec<String>,

    /// Allocate neither these nor anything that overlaps them
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = "Registers")]
    pub reg_exclude: Vec<String>,
}

impl Options {
    /// Where the code of a module may be loaded. `pic` wins over `no_pic`, since its code works in both places.
    pub fn relocation(&self, module: &Module) -> RelocationModel {
        match (self.pic, self.no_pic) {
            (true, _) => RelocationModel::Pic,
            (_, true) => RelocationModel::Static,
            _ => module.relocation,
        }
    }
}

/// What to do when a verifier finds a fault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Verify {
    /// Run no verifier
    Off,
    /// Report the fault and write the output all the same
    Warn,
    /// Fail and write nothing
    #[default]
    Assert,
}

/// How the list scheduler picks among ready instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Selector {
    /// The first in source order
    #[default]
    Trivial,
    /// The one that least lengthens live ranges
    Regpress,
    /// The one that starts the longest path of latencies
    Muchnik,
    /// The highest weighted sum of path length, users, readiness and register pressure
    Heur,
    /// As muchnik, with heur to break ties
    Hmuchnik,
    /// Any, for testing
    #[value(hide = true)]
    Random,
}

/// Which register allocator to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Regalloc {
    /// The built-in one: spill first, then colour in dominance order
    #[default]
    Chordal,
    /// The program that --regalloc-command names
    External,
    /// Valid but arbitrary answers in place of such a program's, for the fuzzer
    #[value(hide = true)]
    Random,
}

/// How to choose the values that leave their registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Spill {
    /// The one whose next use is farthest away
    #[default]
    Belady,
    /// Those whose loads and stores run least often, found by a solver
    Ilp,
}

/// How to avoid copies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Coalesce {
    /// Not at all
    None,
    /// Give one register to the values of the hottest copies first
    #[default]
    Heuristic,
    /// Leave the copies that run least often, found by a solver
    Ilp,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.trim().parse().ok().filter(|&seconds: &f64| seconds > 0.0 && seconds <= 1e6);
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "expected a number of seconds above 0, up to 1000000".into())
}
