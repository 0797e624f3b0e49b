//! What a comparison can come to.

use std::fmt;

/// What a comparison comes to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The code does what the module says.
    Agreed,
    /// Nothing could be compared.
    Inconclusive(Inconclusive),
    /// The code is wrong.
    Failed(Failure),
}

/// How code is wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The first thing found wrong.
    pub kind: FailureKind,
    /// The index of the invocation that shows it.
    pub invocation: usize,
    /// A diff of what was observed, or the rule that is broken. It ends with a newline.
    pub report: String,
}

/// The ways in which code can be wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    /// The object cannot be linked, or lacks a symbol.
    BadObject,
    /// The run returns another value, or ends in another way.
    Result,
    /// The recorded calls differ, or one breaks the calling convention.
    Calls,
    /// The printed text differs.
    Output,
    /// A visible variable or the arena ends up different.
    Memory,
    /// The code faults.
    Crash,
    /// The code runs far longer than the module does.
    Hang,
    /// A callee-saved register or a control setting is not preserved.
    CalleeSaved,
    /// The stack pointer is wrong on return.
    StackPointer,
    /// The stack is misaligned at a call.
    StackAlignment,
    /// The caller's frame is overwritten.
    CallerFrame,
    /// The x87 stack holds too much or too little at a call or on return.
    X87Stack,
    /// An argument or result is right, but not extended or rounded as the ABI promises.
    Extension,
    /// An unwind table does not lead to the caller.
    Unwind,
}

impl fmt::Display for FailureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::Agreed => f.write_str("agreed"),
            Verdict::Inconclusive(why) => write!(f, "inconclusive: {why}"),
            Verdict::Failed(failure) => write!(f, "failed: {}\n{}", failure.kind, failure.report.trim_end()),
        }
    }
}

/// Why a run proves nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// The program has undefined behaviour.
    UndefinedBehaviour,
    /// A branch, an address or a divisor depends on bits that cannot be known.
    Indeterminate,
    /// The run is longer than [`Limits::fuel`](crate::invocation::Limits::fuel).
    OutOfFuel,
    /// The run needs more than [`Limits::memory`](crate::invocation::Limits::memory).
    OutOfMemory,
    /// The oracle does not model something that the program or its object uses.
    Unsupported,
}

impl Reason {
    #[cold]
    pub(crate) fn because(self, detail: impl Into<String>) -> Box<Inconclusive> {
        Box::new(Inconclusive { reason: self, detail: detail.into() })
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Reason::UndefinedBehaviour => "undefined behaviour",
            Reason::Indeterminate => "indeterminate",
            Reason::OutOfFuel => "out of fuel",
            Reason::OutOfMemory => "out of memory",
            Reason::Unsupported => "unsupported",
        })
    }
}

/// A run that proves nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}: {detail}")]
pub struct Inconclusive {
    /// The kind of cause.
    pub reason: Reason,
    /// What happened, and where.
    pub detail: String,
}

/// The result of a step of a run. The error is boxed to keep the common case in registers.
pub(crate) type Outcome<T> = Result<T, Box<Inconclusive>>;
