//! Describes finished code to unwinders and debuggers.
//!
//! Requires: a function in its final form, and where each of its instructions ends.
//! Ensures: the code is only read, so asking for a description cannot change it.

mod lines;
mod rows;
mod trace;

use gimli::SectionId;

pub use self::trace::Imbalance;
use crate::emit::{Annotations, CallFrames};
use crate::ir::Source;
use crate::machine::{Function, Target};

/// A finished function with its addresses, in bytes from its start.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    /// The code.
    pub function: &'a Function,
    /// Where each block starts.
    pub block_offsets: &'a [u32],
    /// Where each instruction ends.
    pub ends: &'a [u32],
    /// Where the function ends.
    pub size: u32,
}

/// Describes functions, one after another.
#[derive(Debug, Default)]
pub struct Annotator {
    tracer: trace::Tracer,
}

impl Annotator {
    /// Describes a function for a debugger if it has a `source`, and for the program's own unwinder if it `unwinds`.
    /// Also gives the first place where the stack pointer cannot be followed, from which on the description is wrong.
    pub fn run(
        &mut self,
        target: &dyn Target,
        code: Placed<'_>,
        source: Option<&Source>,
        unwinds: bool,
    ) -> (Annotations, Option<Imbalance>) {
        let compact = unwinds.then(|| target.compact_unwinding(code.function)).flatten();
        let section = if unwinds && compact.is_none() { SectionId::EhFrame } else { SectionId::DebugFrame };
        let (mut frames, mut imbalance) = (None, None);
        if section == SectionId::EhFrame || source.is_some() {
            imbalance = self.tracer.run(target, code);
            frames = Some(CallFrames { section, steps: rows::steps(target, code.function, &self.tracer.rows) });
        }
        let lines = source.map_or_else(Vec::new, |source| lines::rows(code, source));
        (Annotations { size: code.size, frames, compact, lines, source: source.cloned().map(Box::new) }, imbalance)
    }
}
