//! The ways in which a case can fail.

use std::fmt;

use affirm_backend::Error;
use serde::{Deserialize, Serialize};

/// How much of a backtrace, or of another compiler's complaint, is kept.
pub(crate) const COMPLAINT_LINES: usize = 12;

/// A failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    /// What kind it is.
    pub kind: FaultKind,
    /// A few words that are the same for every occurrence of the failure.
    pub title: String,
    /// All that is known of this occurrence.
    pub report: String,
    /// The index of the run that shows it, if it takes one.
    pub run: Option<usize>,
    /// The first stage of the built-in compiler that is at fault, if that is known.
    pub stage: Option<String>,
}

/// The kinds of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    /// The options or the compiler's command cannot be used, whatever the program.
    Usage,
    /// The program was refused as ill-formed or unsupported.
    Refused,
    /// A verifier found a rule broken.
    Verifier,
    /// The compiler panicked, was killed or gave up.
    Crash,
    /// The case took longer than allowed.
    Timeout,
    /// The compiled code misbehaves.
    WrongCode,
    /// The interpreter does not return what the case states.
    Expectation,
}

impl Fault {
    /// A failure that needs no run to show. Numbers in the title are blanked, as they differ from case to case.
    pub fn new(kind: FaultKind, title: &str, report: impl Into<String>) -> Fault {
        let words = title.lines().next().unwrap_or_default().split_whitespace();
        let is_numbered = |word: &str| !word.contains(".rs:") && word.contains(|letter: char| letter.is_ascii_digit());
        let words: Vec<_> = words.map(|word| if is_numbered(word) { "_" } else { word }).take(16).collect();
        Fault { kind, title: words.join(" "), report: report.into(), run: None, stage: None }
    }

    /// The comment that a saved case starts with.
    pub fn heading(&self) -> String {
        let stage = self.stage.as_ref().filter(|_| self.kind == FaultKind::WrongCode);
        format!("; {}{}\n", self.title, stage.map(|stage| format!(", from stage {stage} on")).unwrap_or_default())
    }

    /// Whether both look like the same bug.
    pub fn is_like(&self, other: &Fault) -> bool {
        (self.kind, &self.title) == (other.kind, &other.title)
    }

    /// Whether it lies with the program or the options, where a user gives those.
    pub fn is_users(&self) -> bool {
        matches!(self.kind, FaultKind::Usage | FaultKind::Refused)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.report.trim_end())
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        let report = error.to_string();
        match error {
            Error::Violation(violation) => {
                let title = format!("rule {} is broken after stage {}", violation.rule, violation.stage);
                Fault { stage: Some(violation.stage.into()), ..Fault::new(FaultKind::Verifier, &title, report) }
            }
            Error::Allocator(message) => {
                Fault::new(FaultKind::Crash, message.split_once("`, ").map_or(&*message, |parts| parts.1), report)
            }
            Error::Usage(message) => Fault::new(FaultKind::Usage, &message, report),
            Error::Input { message, .. } => Fault::new(FaultKind::Refused, &format!("refused: {message}"), report),
        }
    }
}
