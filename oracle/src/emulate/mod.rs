//! Runs compiled code under Unicorn.
//!
//! The real ELF object is loaded and relocated, so any compiler's output will do. Arguments are placed by this
//! module's own reading of each ABI, and calls that leave the object go to the same host model as the interpreter's.

mod abi;
mod cpu;
mod errata;
mod load;
mod ram;
mod registers;
mod relocate;
mod serve;
mod session;
mod transfer;
mod unwind;

use std::cell::RefCell;
use std::rc::Rc;

use affirm_backend::ir::{Arch, Module, Symbol};
use cranelift_entity::EntityRef;

use self::cpu::Cpu;
pub(crate) use self::load::Image;
use self::serve::Heap;
use self::session::Session;
use self::unwind::Unwinder;
use crate::invocation::{Invocation, Limits};
use crate::observation::{Observation, RecordedCall};
use crate::verdict::{Failure, FailureKind, Inconclusive, Reason, Verdict};

/// The bytes of code that may run for each IR instruction, and beyond those, before the code counts as hung.
const BYTES_PER_STEP: u64 = 1024;
const SPARE_BYTES: u64 = 4 << 20;
/// The stack that is filled with junk when no interpreter has said how much the run needs.
const USUAL_STACK: u32 = 8 << 20;

/// Why compiled code shows nothing.
pub(crate) enum Stop {
    Fault(FailureKind, String),
    Inconclusive(Box<Inconclusive>),
}

impl From<Box<Inconclusive>> for Stop {
    /// Compiled code that makes the host do something undefined has crashed.
    fn from(inconclusive: Box<Inconclusive>) -> Stop {
        match inconclusive.reason {
            Reason::UndefinedBehaviour => Stop::Fault(FailureKind::Crash, inconclusive.detail),
            _ => Stop::Inconclusive(inconclusive),
        }
    }
}

impl Stop {
    pub(crate) fn verdict(self, invocation: usize) -> Verdict {
        match self {
            Stop::Fault(kind, report) => Verdict::Failed(Failure { kind, invocation, report: report + "\n" }),
            Stop::Inconclusive(inconclusive) => Verdict::Inconclusive(*inconclusive),
        }
    }
}

/// One machine. Making it takes a millisecond or two, so it is meant to run one object after another.
pub struct Emulator {
    cpu: Cpu,
    /// Where the symbols of the object loaded last are.
    addresses: Vec<Option<u32>>,
    unwinder: Option<Rc<RefCell<Unwinder>>>,
}

impl Emulator {
    /// Sets up a machine.
    ///
    /// # Panics
    ///
    /// If Unicorn lacks the machine or the memory for it.
    pub fn new(arch: Arch) -> Emulator {
        let cpu = Cpu::new(arch).unwrap_or_else(|error| panic!("Unicorn cannot emulate {arch}: {error}"));
        Emulator { cpu, addresses: Vec::new(), unwinder: None }
    }

    /// For each byte from the start of a function on, whether it has run since its object was loaded.
    pub(crate) fn executed(&self, function: Symbol) -> &[bool] {
        self.addresses.get(function.index()).copied().flatten().map_or(&[], |address| self.cpu.executed(address))
    }

    /// From now on a comparison also fails if the object's unwind tables are wrong at any instruction that runs. This
    /// makes runs many times slower.
    pub fn check_unwind_tables(&mut self) {
        let unwinder = self.unwinder.insert(Rc::new(RefCell::new(Unwinder::new(self.cpu.arch))));
        self.cpu.watch(unwinder.clone()).expect("the code is mapped");
    }

    /// How often an unwind table has been checked.
    pub fn unwind_checks(&self) -> u64 {
        self.unwinder.as_ref().map_or(0, |unwinder| unwinder.borrow().checks)
    }

    /// Runs one invocation of `object`, which is compiled from `module`, with nothing to compare it to.
    pub fn run(
        &mut self,
        module: &Module,
        object: &[u8],
        invocation: &Invocation,
        limits: Limits,
    ) -> Result<Observation, Verdict> {
        let image = self.load(module, object).map_err(|stop| stop.verdict(0))?;
        let budget = limits.fuel.saturating_mul(64).min(i64::MAX as u64) as i64;
        self.session(module, &image, &[]).run(invocation, budget, USUAL_STACK).map_err(|stop| match stop {
            Stop::Fault(FailureKind::Hang, report) => Stop::from(Reason::OutOfFuel.because(report)).verdict(0),
            stop => stop.verdict(0),
        })
    }

    pub(crate) fn load<'a>(&mut self, module: &'a Module, object: &'a [u8]) -> Result<Image<'a>, Stop> {
        if module.arch != self.cpu.arch {
            return Err(Reason::Unsupported
                .because(format!("a module for {} on {}", module.arch, self.cpu.arch))
                .into());
        }
        let image = load::load(module, object, &mut self.cpu.ram)?;
        self.cpu.replace_code(image.code.clone()).expect("the code is mapped");
        self.addresses.clone_from(&image.placement.symbols);
        if let Some(unwinder) = &self.unwinder {
            unwinder.borrow_mut().load(object, &image.sections).map_err(load::malformed)?;
        }
        Ok(image)
    }

    /// Runs an invocation of the image loaded last, along the course that the interpreter has taken.
    pub(crate) fn follow(
        &mut self,
        module: &Module,
        image: &Image,
        invocation: &Invocation,
        expected: &Observation,
    ) -> Result<Observation, Stop> {
        let budget = (BYTES_PER_STEP * expected.steps + SPARE_BYTES) as i64;
        let outcome = self.session(module, image, &expected.calls).run(invocation, budget, expected.stack_bound);
        match self.unwinder.as_ref().and_then(|unwinder| unwinder.borrow_mut().fault.take()) {
            Some((at, what)) => Err(Stop::Fault(FailureKind::Unwind, format!("{what}, at {}", image.describe(at)))),
            None => outcome,
        }
    }

    fn session<'a>(&'a mut self, module: &'a Module, image: &'a Image, expected: &'a [RecordedCall]) -> Session<'a> {
        let heap = Heap::starting_at(Image::DATA_START + image.data.len() as u32);
        Session {
            cpu: &mut self.cpu,
            module,
            image,
            expected,
            calls: Vec::new(),
            output: Vec::new(),
            heap,
            contexts: Vec::new(),
            bound: Vec::new(),
            seed: 0,
        }
    }
}
