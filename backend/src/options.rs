//! The options of a compilation: one type for both commands and the library.

use crate::ir::{Module, RelocationModel};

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
