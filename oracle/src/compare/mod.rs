//! Holds compiled or rewritten code to what the interpreter says of the module that it came from.

mod difference;

use affirm_backend::ir::{Arch, Module};

use self::difference::judge;
use crate::emulate::{Emulator, Stop};
use crate::interpret::{Interpreter, Placement};
use crate::invocation::{Invocation, Limits};
use crate::verdict::{Reason, Verdict};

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
