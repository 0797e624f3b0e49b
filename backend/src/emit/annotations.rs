//! What unwinders and debuggers are told of one function, and the directives that tell an assembler the same.

use std::fmt::{self, Write};

use gimli::SectionId;
use gimli::write::CallFrameInstruction as Step;
use smallvec::SmallVec;

use crate::ir::SourceLocation;

/// A finished function's entries in the unwind and line tables. Offsets are from its start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Annotations {
    /// The bytes of its code.
    pub size: u32,
    /// How to find its caller from any instruction.
    pub frames: Option<CallFrames>,
    /// How to find its caller from a call, as the instructions of ARM's exception index.
    pub compact: Option<SmallVec<[u8; 16]>>,
    /// Its line table; empty without debug information.
    pub lines: Vec<LineRow>,
    /// What the lines are of.
    pub source: Option<Box<crate::ir::Source>>,
}

/// DWARF's call frame information for one function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallFrames {
    /// `.eh_frame` or `.debug_frame`, the same for all of a module's functions.
    pub section: SectionId,
    /// The instructions, each with the offset from which it holds.
    pub steps: Vec<(u32, Step)>,
}

/// The start of a stretch of code that comes from one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineRow {
    /// Where it starts.
    pub offset: u32,
    /// Where it comes from.
    pub location: SourceLocation,
    /// Whether a breakpoint on the line belongs here.
    pub is_statement: bool,
    /// Whether a breakpoint on the function belongs here.
    pub ends_prologue: bool,
}

/// The directives that are still to be printed among a function's instructions.
pub struct Directives<'a> {
    steps: &'a [(u32, Step)],
    lines: &'a [LineRow],
}

impl Annotations {
    /// All of its directives.
    pub fn directives(&self) -> Directives<'_> {
        Directives { steps: self.frames.as_ref().map_or(&[], |frames| &frames.steps), lines: &self.lines }
    }
}

impl Directives<'_> {
    /// Prints those that go before the instruction at `offset`.
    pub fn print_up_to(&mut self, offset: u32, text: &mut String) -> fmt::Result {
        while let [(start, step), rest @ ..] = self.steps
            && *start <= offset
        {
            match step {
                Step::Cfa(base, offset) => writeln!(text, "\t.cfi_def_cfa {}, {offset}", base.0),
                Step::CfaRegister(base) => writeln!(text, "\t.cfi_def_cfa_register {}", base.0),
                Step::CfaOffset(offset) => writeln!(text, "\t.cfi_def_cfa_offset {offset}"),
                Step::Offset(saved, offset) => writeln!(text, "\t.cfi_offset {}, {offset}", saved.0),
                Step::Restore(saved) => writeln!(text, "\t.cfi_restore {}", saved.0),
                Step::RememberState => writeln!(text, "\t.cfi_remember_state"),
                Step::RestoreState => writeln!(text, "\t.cfi_restore_state"),
                _ => Err(fmt::Error),
            }?;
            self.steps = rest;
        }
        while let [row, rest @ ..] = self.lines
            && row.offset <= offset
        {
            let SourceLocation { file, line, column, .. } = row.location;
            let (file, end) = (file.as_u32() + 1, if row.ends_prologue { " prologue_end" } else { "" });
            writeln!(text, "\t.loc {file} {line} {column}{end} is_stmt {}", u8::from(row.is_statement))?;
            self.lines = rest;
        }
        Ok(())
    }
}
