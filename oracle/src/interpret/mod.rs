//! The reference interpreter: what a module means, by LLVM's rules.
//!
//! It shares only the IR's data types with the back end, and runs IR as read and as legalised. Beside each value it
//! keeps which bits a right compilation is free to change: poison, undefined and uninitialised bits, NaN payloads,
//! results that depend on fusing, and addresses that the compiler chooses. A run whose course depends on such bits,
//! or that has undefined behaviour, is inconclusive.
//!
//! Requires: the module passes the IR verifier.

mod address;
mod calls;
mod composite;
mod execute;
mod memory;
mod program;
mod variadic;

use affirm_backend::ir::{Module, Symbol};
use cranelift_entity::EntityRef;

use self::execute::Run;
use self::memory::Memory;
use self::program::Program;
pub(crate) use self::program::{Placement, resolve_alias};
use crate::invocation::{Argument, Invocation, Limits};
use crate::observation::{Ending, Observation, RecordedCall, Region};
use crate::value::cell::{Cell, argument_values};
use crate::verdict::{Inconclusive, Outcome, Reason};

/// Runs one invocation of any function that the module defines.
pub fn interpret(module: &Module, invocation: &Invocation, limits: Limits) -> Result<Observation, Inconclusive> {
    Interpreter::new(module, limits).run(invocation)
}

/// A module that is ready for any number of invocations.
pub struct Interpreter<'m> {
    program: Program<'m>,
    memory: Memory,
    /// The constants, and after them the frames.
    cells: Vec<Cell>,
    limits: Limits,
    /// By the first step of a block, once blocks are counted.
    visits: Vec<u64>,
}

impl<'m> Interpreter<'m> {
    /// Prepares a module whose addresses are not known.
    pub fn new(module: &'m Module, limits: Limits) -> Interpreter<'m> {
        Interpreter::placed(module, &Placement::default(), limits)
    }

    /// Prepares a module at addresses that a loader might choose, so that a program may test their low bits.
    pub fn loaded(module: &'m Module, limits: Limits) -> Interpreter<'m> {
        Interpreter::placed(module, &Placement::invented(module), limits)
    }

    /// Prepares a module for comparison with a run at those addresses.
    pub(crate) fn placed(module: &'m Module, placement: &Placement, limits: Limits) -> Interpreter<'m> {
        let mut memory = Memory::new(module.arch.is_big_endian());
        let program = Program::new(module, placement, &mut memory);
        Interpreter { cells: program.constants.clone(), program, memory, limits, visits: Vec::new() }
    }

    /// Counts from zero how often each block is entered in the runs that follow.
    pub fn count_blocks(&mut self) {
        self.visits = vec![0; self.program.steps.len()];
    }

    /// How often each block of a defined function has been entered since [`Interpreter::count_blocks`].
    pub fn block_counts(&self, function: Symbol) -> Option<Vec<u64>> {
        self.program.body(function).ok()?.starts.iter().map(|&start| self.visits.get(start as usize).copied()).collect()
    }

    /// Runs the constructors and then the invocation, from the module's initial state.
    pub fn run(&mut self, invocation: &Invocation) -> Result<Observation, Inconclusive> {
        self.follow(invocation, &[]).map_err(|inconclusive| *inconclusive)
    }

    /// Runs an invocation, giving recorded calls the answers that they got in another run.
    pub(crate) fn follow(&mut self, invocation: &Invocation, expected: &[RecordedCall]) -> Outcome<Observation> {
        let program = &self.program;
        self.memory.restart(self.limits.memory);
        let mut run = Run::new(program, &mut self.memory, &mut self.cells, self.limits.fuel, expected);
        run.visits = &mut self.visits;
        let mut ending = Ending::Aborted;
        for (function, arguments) in entries(program.module, invocation) {
            let body = program.body(resolve_alias(program.module, function).0)?;
            ending = run.enter(body, &argument_values(body.function, arguments, program.arena)?)?;
            if !matches!(ending, Ending::Returned(_)) {
                break;
            }
        }
        let (steps, stack_bound) = (self.limits.fuel - run.fuel, run.deepest);
        let (calls, output) = (run.calls, run.output);
        Ok(Observation { ending, calls, output, steps, memory: self.regions(), stack_bound })
    }

    fn regions(&self) -> Vec<Region> {
        let program = &self.program;
        let variables = program.module.symbols.iter();
        let variables =
            variables.filter_map(|(symbol, data)| Some((Region::name_of(data)?, program.addresses[symbol.index()])));
        let region = |(name, address)| {
            let object = self.memory.object(address)?;
            let (data, unknown) = (object.bytes.data.clone(), object.bytes.unknown.clone());
            Some(Region { name, data, unknown, changed: object.written.clone() })
        };
        variables.chain([(Region::ARENA.into(), program.arena)]).filter_map(region).collect()
    }
}

/// The functions that an invocation enters, with their arguments: the constructors by priority, then its own.
pub(crate) fn entries<'a>(
    module: &Module,
    invocation: &'a Invocation,
) -> impl Iterator<Item = (Symbol, &'a [Argument])> + use<'a> {
    let mut constructors = module.constructors.clone();
    constructors.sort_by_key(|&(priority, _)| priority);
    constructors
        .into_iter()
        .map(|(_, symbol)| (symbol, &[][..]))
        .chain([(invocation.function, &invocation.arguments[..])])
}

impl<'m> Program<'m> {
    fn body(&self, symbol: Symbol) -> Outcome<&program::Body<'m>> {
        match &self.callees[symbol.index()] {
            program::Callee::Body(body) => Ok(body),
            _ => {
                Err(Reason::Unsupported
                    .because(format!("@{} is not a defined function", self.module.symbols[symbol].name)))
            }
        }
    }
}
