//! Compiles a case, with the built-in compiler or another, and compares the object with the interpreter.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::process::{Command, Stdio};
use std::sync::Once;
use std::{fmt, fs, io};

use affirm_backend::{Compiler, Error, llvm};
use serde::{Deserialize, Serialize};

use crate::case::{Case, literal};
use crate::compare::{Failure, FailureKind, Oracle, Verdict, check_rewrite};
use crate::interpret::Interpreter;
use crate::invocation::Limits;

/// How much of a backtrace, or of another compiler's complaint, is kept.
const COMPLAINT_LINES: usize = 12;

/// What came of a case, or of one of its runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// The compiled code did what the interpreter did.
    Agreed,
    /// Nothing could be compared.
    Inconclusive {
        /// The kind of obstacle.
        reason: String,
        /// The obstacle itself.
        detail: String,
    },
    /// Something is wrong.
    Failed(Fault),
}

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
        Fault { kind, title: words.join(" "), report: report.into(), run: None }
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
                Fault::new(FaultKind::Verifier, &title, report)
            }
            Error::Usage(message) => Fault::new(FaultKind::Usage, &message, report),
            Error::Input { message, .. } => Fault::new(FaultKind::Refused, &format!("refused: {message}"), report),
        }
    }
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Outcome {
        match verdict {
            Verdict::Agreed => Outcome::Agreed,
            Verdict::Inconclusive(why) => Outcome::Inconclusive { reason: why.reason.to_string(), detail: why.detail },
            Verdict::Failed(Failure { kind, invocation, report }) => {
                use FailureKind::*;
                // A wrong value is the same bug wherever it comes to light.
                let is_value = matches!(kind, Result | Calls | Output | Memory);
                let title = if is_value { "wrong value".into() } else { format!("wrong code: {kind}") };
                Outcome::Failed(Fault { kind: FaultKind::WrongCode, title, report, run: Some(invocation) })
            }
        }
    }
}

impl Outcome {
    /// The failure, if it is one.
    pub fn fault(self) -> Option<Fault> {
        if let Outcome::Failed(fault) = self { Some(fault) } else { None }
    }
}

/// Compiles and runs cases in this process. It keeps its emulators, so reuse it.
#[derive(Default)]
pub struct Judge {
    /// Another compiler's command line, with `{in}` and `{out}`.
    command: Option<String>,
    limits: Limits,
    oracle: Oracle,
}

impl Judge {
    /// A judge of the compiler that `command` runs, or else of the built-in one.
    pub fn new(command: Option<String>, limits: Limits) -> Judge {
        Judge { command, limits, oracle: Oracle::with_limits(limits) }
    }

    /// The case's object file.
    pub fn compile(&self, case: &Case) -> Result<Vec<u8>, Fault> {
        match &self.command {
            Some(command) => compile_by(command, case).unwrap_or_else(|error| {
                Err(Fault::new(
                    FaultKind::Usage,
                    "the compiler cannot be run",
                    format!("cannot run `{command}`: {error}"),
                ))
            }),
            None => guarded(|| Ok(built_in(case, |compiler| compiler.object(&case.module))?.bytes)),
        }
    }

    /// The outcome of the case as a whole.
    pub fn verdict(&mut self, case: &Case) -> Outcome {
        let check = || {
            let object = self.compile(case)?;
            Ok(self.oracle.check(&case.module, &object, &case.invocations()).into())
        };
        guarded(check).unwrap_or_else(Outcome::Failed)
    }

    /// The outcome of each run, with its stated result checked and each failure traced as far as can be.
    pub fn examine(&mut self, case: &Case) -> Result<Vec<Outcome>, Fault> {
        guarded(|| {
            check_expectations(case, self.limits)?;
            let object = self.compile(case)?;
            let verdicts = self.oracle.check_each(&case.module, &object, &case.invocations());
            let mut outcomes: Vec<Outcome> = verdicts.into_iter().map(Outcome::from).collect();
            for (index, outcome) in outcomes.iter_mut().enumerate() {
                if let Outcome::Failed(fault) = outcome {
                    let blame = self.blame(case, index).unwrap_or_default();
                    fault.report =
                        format!("{}\n{}\n{blame}", case.describe(&case.runs[index]), fault.report.trim_end());
                    fault.run = Some(index);
                }
            }
            Ok(outcomes)
        })
    }

    /// Whether a run that fails does so after legalisation already.
    fn blame(&self, case: &Case, run: usize) -> Option<String> {
        let legal =
            self.command.is_none().then(|| built_in(case, |compiler| compiler.legalized(&case.module)))?.ok()?;
        Some(match check_rewrite(&case.module, &legal, &[case.runs[run].invocation.clone()], self.limits) {
            Verdict::Agreed => "The legalised IR is right: the fault lies in a later stage.".into(),
            Verdict::Failed(_) => "The legalised IR is wrong already: the fault lies in stage `legal`.".into(),
            Verdict::Inconclusive(why) => format!("The legalised IR cannot be compared: {why}"),
        })
    }
}

/// Requires the interpreter to return the results that the case states.
pub fn check_expectations(case: &Case, limits: Limits) -> Result<(), Fault> {
    let mut interpreter = Interpreter::new(&case.module, limits);
    for (index, run) in case.runs.iter().enumerate().filter(|(_, run)| run.expected.is_some()) {
        let function = case.function(run.invocation.function);
        let found = match interpreter.run(&run.invocation).map(|seen| (case.result(run, &seen), seen)) {
            Ok((result, _)) if result == run.expected => continue,
            Ok((Some(result), _)) => {
                format!("returns {}", literal::write(&result, function.signature.result.ty, function))
            }
            Ok((None, seen)) => format!("observes\n{seen}"),
            Err(why) => format!("stops: {why}"),
        };
        let report = format!("the case states {}, but the interpreter {found}", case.describe(run));
        return Err(Fault { run: Some(index), ..Fault::new(FaultKind::Expectation, "unexpected result", report) });
    }
    Ok(())
}

fn built_in<T>(case: &Case, work: impl FnOnce(&mut Compiler) -> Result<T, Error>) -> Result<T, Error> {
    work(&mut Compiler::new(case.module.arch, &case.flags.options().map_err(Error::Usage)?)?)
}

fn compile_by(command: &str, case: &Case) -> io::Result<Result<Vec<u8>, Fault>> {
    let directory = tempfile::tempdir()?;
    let (input, output) = (directory.path().join("case.ll"), directory.path().join("case.o"));
    fs::write(&input, llvm::print(&case.module))?;
    // The paths reach the shell as variables, so nothing in them is read as syntax.
    let placeholders = [("in", "\"$AFFIRM_IN\""), ("out", "\"$AFFIRM_OUT\"")];
    let script = placeholders.iter().fold(command.to_owned(), |script, (name, variable)| {
        script.replace(&format!("'{{{name}}}'"), variable).replace(&format!("{{{name}}}"), variable)
    });
    let mut shell = Command::new("sh");
    let run = shell
        .args(["-c", &script])
        .env("AFFIRM_IN", &input)
        .env("AFFIRM_OUT", &output)
        .stdin(Stdio::null())
        .output()?;
    let complaint = String::from_utf8_lossy(&run.stderr).replace(&format!("{}/", directory.path().display()), "");
    let complaint = complaint.lines().take(COMPLAINT_LINES).collect::<Vec<_>>().join("\n");
    let failure = |what: String| {
        let title = complaint.lines().find(|line| !line.starts_with("PLEASE")).unwrap_or(&what);
        Fault::new(FaultKind::Crash, title, format!("{what}\n{complaint}"))
    };
    Ok(match run.status.code() {
        Some(0) => fs::read(output).map_err(|_| failure("the compiler wrote no object".into())),
        // The shell's statuses for a command that is not executable or not found.
        Some(126 | 127) => return Err(io::Error::other(complaint)),
        _ => Err(failure(format!("the compiler ended with {}", run.status))),
    })
}

thread_local! {
    static GUARDS: Cell<u32> = const { Cell::new(0) };
    static PANIC: Cell<Option<Fault>> = const { Cell::new(None) };
}

/// Turns a panic into a failure that names its place.
fn guarded<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location() {
            Some(place) if GUARDS.get() > 0 => {
                // `RUST_BACKTRACE` decides whether there are any frames.
                let trace = std::backtrace::Backtrace::capture().to_string();
                let frames = trace.lines().filter(|frame| frame.contains("affirm_") && !frame.contains("::judge::"));
                let report = frames.take(COMPLAINT_LINES).fold(info.to_string(), |report, frame| report + "\n" + frame);
                PANIC.set(Some(Fault::new(FaultKind::Crash, &format!("panic at {place}"), report)));
            }
            _ => usual(info),
        }));
    });
    GUARDS.set(GUARDS.get() + 1);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    GUARDS.set(GUARDS.get() - 1);
    result.unwrap_or_else(|_| {
        Err(PANIC.take().unwrap_or_else(|| Fault::new(FaultKind::Crash, "panic", "a thread panicked")))
    })
}
