//! The options of a compilation: one type for both commands and the library.

/// How to compile.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, clap::Args)]
pub struct Options {
    /// What to do when a verifier finds a fault
    #[arg(long, value_enum, ignore_case = true, default_value_t, help_heading = "Checking")]
    pub verify: Verify,

    /// Keep a frame pointer in every function
    #[arg(long, help_heading = "Code generation")]
    pub frame_pointer: bool,

    /// How the list scheduler picks among ready instructions
    #[arg(long, value_enum, ignore_case = true, default_value_t, help_heading = "Code generation")]
    pub sched: Selector,

    /// The seed of the random selector
    #[arg(long, value_name = "N", default_value_t, hide = true)]
    pub sched_seed: u64,

    /// Before scheduling, order chains of values so that they can share registers
    #[arg(long, help_heading = "Code generation")]
    pub mris: bool,

    /// Allocate only these, in the classes that they belong to: comma-separated `reg` or `class:reg`
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = "Registers")]
    pub reg_use: Vec<String>,

    /// Allocate neither these nor anything that overlaps them
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = "Registers")]
    pub reg_exclude: Vec<String>,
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
