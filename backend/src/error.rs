//! What can go wrong, as values.

use crate::ir::Position;

/// Why a module was not compiled.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The input is ill-formed, past a limit, or uses something unsupported, which the message names.
    #[error("{message}")]
    Input {
        /// What is wrong, and how to mend it where that is known.
        message: String,
        /// Where in the text.
        position: Position,
    },
    /// The options cannot be followed.
    #[error("{0}")]
    Usage(String),
    /// A verifier found the compiler at fault.
    #[error(transparent)]
    Violation(Box<Violation>),
    /// An allocator from outside has failed, or its answer makes no code.
    #[error("{0}")]
    Allocator(String),
}

impl Error {
    /// An error in the input.
    #[cold]
    pub fn input(position: Position, message: impl Into<String>) -> Error {
        Error::Input { message: message.into(), position }
    }

    /// The status that a command exits with: 1 if the compiler is at fault, else 2.
    pub fn exit_status(&self) -> u8 {
        if matches!(self, Error::Violation(_) | Error::Allocator(_)) { 1 } else { 2 }
    }
}

/// A broken rule of a verifier.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("in function `{function}`, after stage `{stage}`: rule `{rule}` is broken: {detail}\n  at {instruction}")]
pub struct Violation {
    /// The function's name.
    pub function: String,
    /// The dump name of the stage that ran last.
    pub stage: &'static str,
    /// The rule's name, such as `allocation/wrong-value`.
    pub rule: &'static str,
    /// The instruction or block, as a dump prints it.
    pub instruction: String,
    /// What was found and what was expected.
    pub detail: String,
}

/// The known name that a mistyped one is a slip or two away from, if there is one.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let (edits, known) =
        known.into_iter().map(|known| (strsim::osa_distance(name, known), known)).min_by_key(|it| it.0)?;
    (edits <= 2 && edits < known.len()).then_some(known)
}
