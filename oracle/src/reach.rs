//! What cases exercise in the built-in compiler: the rows of its instruction tables that run, and the rarer things
//! that its allocator and frames do.
//!
//! Only cases that agree count, so a row that is reported has run and been compared.

use std::collections::BTreeMap;
use std::sync::Mutex;

use affirm_backend::ir::{Arch, Module};
use affirm_backend::machine::{Effects, Function, Isa, Opcode, Target};
use affirm_backend::{Observer, Statistics, target};
use serde::{Deserialize, Serialize};

use crate::emulate::Emulator;

type Event = (&'static str, fn(&Statistics) -> u64);

/// What is counted beside the rows.
pub const EVENTS: [Event; 9] = [
    ("spills", |statistics| statistics.spills),
    ("rematerialisations", |statistics| statistics.rematerialisations),
    ("memory phis", |statistics| statistics.memory_phis),
    ("swaps", |statistics| statistics.swaps),
    ("repairs", |statistics| statistics.repairs),
    ("scavenges", |statistics| statistics.scavenges),
    ("survivors", |statistics| statistics.survivors),
    ("emergency spills", |statistics| statistics.emergency_spills),
    ("long branches", |statistics| statistics.long_branches),
];

/// For one target, how many cases reached each thing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    /// For each row that has an encoding, the cases that executed it.
    pub rows: BTreeMap<String, u64>,
    /// For each of [`EVENTS`], the cases whose code has one.
    pub events: BTreeMap<String, u64>,
}

impl Reach {
    /// Adds the counts of other cases.
    pub fn add(&mut self, other: Reach) {
        for (sums, counts) in [(&mut self.rows, other.rows), (&mut self.events, other.events)] {
            counts.into_iter().for_each(|(name, count)| *sums.entry(name).or_default() += count);
        }
    }

    /// The rows that no case executed.
    pub fn missed_rows(&self) -> impl Iterator<Item = &str> {
        self.rows.iter().filter(|(_, count)| **count == 0).map(|(name, _)| name.as_str())
    }
}

/// Notes where the compiler puts each instruction of a module.
pub(crate) struct Listing {
    target: &'static dyn Target,
    functions: Mutex<Vec<Listed>>,
}

/// A function's name, and its instructions with their offsets.
type Listed = (String, Vec<(u32, Opcode)>);

impl Observer for Listing {
    fn observe(&self, _: &'static str, name: &str, _: &Isa, function: &mut Function) {
        let (mut insts, mut offset) = (Vec::with_capacity(function.insts.len()), 0);
        for inst in function.layout.iter().flat_map(|&block| function.emitted(block)) {
            insts.push((offset, function[inst].opcode));
            offset += u32::from(function[inst].size);
        }
        self.functions.lock().expect("nothing panics that holds it").push((name.into(), insts));
    }

    fn observes(&self, stage: &str) -> bool {
        stage == "final"
    }
}

impl Listing {
    pub fn new(arch: Arch) -> Listing {
        Listing { target: target::for_arch(arch), functions: Mutex::default() }
    }

    /// The rows that have run since the emulator loaded the listed module's object.
    pub fn executed(&self, module: &Module, emulator: &Emulator) -> impl Iterator<Item = Opcode> + use<> {
        let isa = self.target.isa();
        let mut has_run = vec![false; isa.opcodes().len()];
        for (name, insts) in self.functions.lock().expect("nothing panics that holds it").iter() {
            let executed = module.find(name).map_or(&[][..], |symbol| emulator.executed(symbol));
            for &(offset, opcode) in insts {
                has_run[usize::from(opcode.0)] |= executed.get(offset as usize) == Some(&true);
            }
        }
        isa.opcodes().filter(move |opcode| has_run[usize::from(opcode.0)])
    }
}

/// A [`Reach`] for each target while it grows, by numbers in place of names.
#[derive(Default)]
pub(crate) struct Counters(BTreeMap<Arch, (Vec<u64>, [u64; EVENTS.len()])>);

impl Counters {
    /// Counts one case.
    pub fn count(&mut self, arch: Arch, executed: impl Iterator<Item = Opcode>, statistics: &Statistics) {
        let none = || (vec![0; target::for_arch(arch).isa().opcodes().len()], [0; EVENTS.len()]);
        let (rows, events) = self.0.entry(arch).or_insert_with(none);
        executed.for_each(|opcode| rows[usize::from(opcode.0)] += 1);
        events.iter_mut().zip(EVENTS).for_each(|(cases, (_, count))| *cases += u64::from(count(statistics) > 0));
    }

    /// The counts since the last call.
    pub fn take(&mut self) -> BTreeMap<Arch, Reach> {
        let named = |(arch, (rows, events)): (Arch, (Vec<u64>, [u64; EVENTS.len()]))| {
            let isa = target::for_arch(arch).isa();
            let rows = isa.opcodes().map(|opcode| isa.row(opcode)).zip(rows);
            let real = rows.filter(|(row, _)| !row.info.effects.any(Effects::PSEUDO));
            let events = EVENTS.iter().map(|event| event.0.into()).zip(events).collect();
            (arch, Reach { rows: real.map(|(row, count)| (row.name.into(), count)).collect(), events })
        };
        std::mem::take(&mut self.0).into_iter().map(named).collect()
    }
}
