//! One function's code after each stage, as text, as Graphviz or as a page of HTML.
//!
//! ```
//! use std::sync::Mutex;
//! use affirm_backend::dump::Dump;
//! use affirm_backend::ir::Arch;
//! use affirm_backend::{Compiler, Options, llvm};
//!
//! let text = "define i32 @next(i32 %a) {\n  %b = add i32 %a, 1\n  ret i32 %b\n}";
//! let module = llvm::read(text, Some(Arch::Arm))?;
//! let dumps = Mutex::new(Vec::new());
//! let keep = |dump: Dump| dumps.lock().unwrap().push(dump);
//! Compiler::new(Arch::Arm, &Options::default())?.with_dumper(&keep).object(&module)?;
//!
//! let dump = &dumps.lock().unwrap()[0];
//! assert!(dump.listings().last().unwrap().to_string().contains("add r0, r0, #1"));
//! assert!(dump.page(text).starts_with("<!DOCTYPE html>"));
//! # Ok::<(), affirm_backend::Error>(())
//! ```

mod chart;
mod listing;
mod machine;
mod page;
mod recorder;

pub use listing::Listing;
pub(crate) use machine::Code;
pub(crate) use recorder::Recorder;

use crate::ir::{Arch, Position, Symbol};

/// The name of each stage that can be dumped, in order, and what its dump shows.
pub const STAGES: [(&str, &str); 10] = [
    ("initial", "The IR as it was read or built"),
    ("legal", "The IR in the target's types and operations"),
    ("abi", "Where arguments, results and calls meet the calling convention"),
    ("prepared", "Selected instructions, in SSA form"),
    ("sched", "Scheduled instructions, with live ranges and pressure"),
    ("constraints", "The operands that restrict allocation"),
    ("spill", "When each value is in a register"),
    ("regalloc", "Registers in the operands, with copies, spills and reloads"),
    ("frame", "Slots placed, with prologue and epilogues"),
    ("final", "The instructions that are emitted"),
];

/// Asks for dumps and takes them. A closure that takes a [`Dump`] asks for all.
pub trait Dumper: Sync {
    /// Whether to keep a function's code after a stage.
    fn wants(&self, _function: &str, _stage: &str) -> bool {
        true
    }

    /// Takes a function's dump when its compilation ends, even by an error or a panic. Functions come in any order,
    /// from any thread.
    fn receive(&self, dump: Dump);
}

impl<F: Fn(Dump) + Sync> Dumper for F {
    fn receive(&self, dump: Dump) {
        self(dump)
    }
}

/// One function's code after each stage that was asked for and reached.
#[derive(Clone, Debug)]
pub struct Dump {
    symbol: Symbol,
    name: String,
    arch: Arch,
    listings: Vec<Listing>,
    links: Links,
    /// Where the function starts in its text.
    start: Position,
    /// The positions of its instructions, ascending. A line's origin is an index into these.
    positions: Vec<Position>,
    /// What is wrong with the function as a whole.
    remarks: Vec<String>,
}

/// What each value becomes in the next form of the code, by their numbers.
#[derive(Clone, Debug, Default, serde::Serialize)]
struct Links {
    /// From the initial IR to the legal IR.
    initial: Vec<[u32; 2]>,
    /// From the legal IR to machine values.
    legal: Vec<[u32; 2]>,
    /// From machine values to slots.
    machine: Vec<[u32; 2]>,
}

impl Dump {
    /// The function.
    pub fn symbol(&self) -> Symbol {
        self.symbol
    }

    /// The function's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A name for its files, which is safe in any directory and differs from those of the module's other functions.
    pub fn file_stem(&self) -> String {
        let tame = |letter: char| if letter.is_ascii_alphanumeric() || letter == '.' { letter } else { '_' };
        let stem: String = self.name.trim_start_matches('.').chars().map(tame).take(100).collect();
        if stem == self.name && !stem.is_empty() { stem } else { format!("{stem}-{}", self.symbol.as_u32()) }
    }

    /// The code after each stage.
    pub fn listings(&self) -> &[Listing] {
        &self.listings
    }

    /// Whether a verifier has complained of the function, or its compilation has panicked.
    pub fn is_faulty(&self) -> bool {
        !self.remarks.is_empty()
    }

    /// Adds a text, such as how the code has failed, to the top of the page.
    pub fn remark(&mut self, text: impl Into<String>) {
        self.remarks.push(text.into());
    }
}
