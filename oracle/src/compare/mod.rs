//! Holds compiled or rewritten code to what the interpreter says of the module that it came from.

mod difference;

use std::fmt;

use affirm_backend::ir::{Arch, Module};

use self::difference::judge;
use crate::emulate::{Emulator, Stop};
use crate::interpret::{Interpreter, Placement};
use crate::invocation::{Invocation, Limits};
use crate::observation::{Inconclusive, Reason};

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

/// The first failure; else agreement, if anything was compared; else the first reason why nothing was.
fn summarize(verdicts: impl Iterator<Item = Verdict>) -> Verdict {
    let mut summary = None;
    for verdict in verdicts {
        match verdict {
            Verdict::Failed(_) => return verdict,
            Verdict::Agreed => summary = Some(verdict),
            Verdict::Inconclusive(_) => summary = summary.or(Some(verdict)),
        }
    }
    summary.unwrap_or_else(|| Verdict::Inconclusive(*Reason::Unsupported.because("there is nothing to invoke")))
}

/// Compares objects with their modules. It keeps an emulator for each machine that it has met.
#[derive(Default)]
pub struct Oracle {
    emulators: [Option<Emulator>; Arch::ALL.len()],
    limits: Limits,
}

impl Oracle {
    /// An oracle that gives up on an invocation at these limits.
    pub fn with_limits(limits: Limits) -> Oracle {
        Oracle { limits, ..Oracle::default() }
    }

    /// The emulator for a machine.
    pub fn emulator(&mut self, arch: Arch) -> &mut Emulator {
        self.emulators[arch as usize].get_or_insert_with(|| Emulator::new(arch))
    }

    /// Checks that `object` does what `module` says, up to the first invocation in which it does not. It has agreed
    /// if none fails and at least one is conclusive.
    pub fn check(&mut self, module: &Module, object: &[u8], invocations: &[Invocation]) -> Verdict {
        self.verdicts(module, object, invocations).map_or_else(|stop| stop.verdict(0), summarize)
    }

    /// The verdict on each invocation.
    pub fn check_each(&mut self, module: &Module, object: &[u8], invocations: &[Invocation]) -> Vec<Verdict> {
        match self.verdicts(module, object, invocations) {
            Ok(verdicts) => verdicts.collect(),
            Err(stop) => vec![stop.verdict(0); invocations.len()],
        }
    }

    fn verdicts<'a>(
        &'a mut self,
        module: &'a Module,
        object: &'a [u8],
        invocations: &'a [Invocation],
    ) -> Result<impl Iterator<Item = Verdict> + 'a, Stop> {
        let (limits, emulator) = (self.limits, self.emulator(module.arch));
        let image = emulator.load(module, object)?;
        let mut interpreter = Interpreter::placed(module, &image.placement, limits);
        Ok(invocations.iter().enumerate().map(move |(index, invocation)| {
            let symbol = &module.symbols[invocation.function];
            if symbol.linkage.is_local() {
                return Verdict::Inconclusive(
                    *Reason::Unsupported.because(format!("@{} is not externally visible", symbol.name)),
                );
            }
            match interpreter.run(invocation) {
                Ok(expected) => match emulator.follow(module, &image, invocation, &expected) {
                    Ok(actual) => judge(&expected, actual, index, "emulated"),
                    Err(stop) => stop.verdict(index),
                },
                Err(inconclusive) => Verdict::Inconclusive(inconclusive),
            }
        }))
    }
}

/// Checks, by interpreting both, that `after` does what `before` does. They number their symbols alike.
pub fn check_rewrite(before: &Module, after: &Module, invocations: &[Invocation], limits: Limits) -> Verdict {
    /// How many instructions one may become.
    const GROWTH: u32 = 256;
    let placement = Placement::invented(before);
    let wider = Limits { fuel: limits.fuel.saturating_mul(GROWTH.into()), memory: limits.memory.saturating_mul(4) };
    let (mut before, mut after) =
        (Interpreter::placed(before, &placement, limits), Interpreter::placed(after, &placement, wider));
    summarize(invocations.iter().enumerate().map(|(index, invocation)| match before.run(invocation) {
        Ok(expected) => match after.follow(invocation, &expected.calls) {
            Ok(actual) => judge(&expected, actual, index, "rewritten"),
            Err(inconclusive) => Stop::from(inconclusive).verdict(index),
        },
        Err(inconclusive) => Verdict::Inconclusive(inconclusive),
    }))
}
