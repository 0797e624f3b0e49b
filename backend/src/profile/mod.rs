//! Profiles: counts how often each block and edge runs, and turns the counts into branch weights.
//!
//! Both directions work on the IR as it is read, so a profile depends on the program alone, and not on the options or
//! on anything that a later version of the compiler does better.

mod counters;
mod format;
mod instrument;

use std::fmt;
use std::path::Path;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use self::counters::Counters;
pub use self::instrument::{WRITER, instrument};
use crate::Error;
use crate::ir::{Definition, Function, Linkage, Module, Symbol};

/// The counts of any number of runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    /// By a function's name, and then by the checksum of its graph.
    functions: FxHashMap<String, FxHashMap<u64, Vec<u64>>>,
}

/// Why code keeps its static estimate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unprofiled {
    /// The function of that name has changed since the profile was taken.
    Stale(String),
    /// The profile knows none of the module's functions.
    Module,
}

impl fmt::Display for Unprofiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Unprofiled::Stale(name) => write!(f, "`{}` has changed since the profile was taken", name.escape_debug()),
            Unprofiled::Module => write!(f, "the profile has none of this file's functions"),
        }?;
        f.write_str(", so frequencies are estimated")
    }
}

impl Profile {
    /// Reads a profile's file.
    pub fn load(path: &Path) -> Result<Profile, Error> {
        let profile = std::fs::read(path).map_err(|error| error.to_string()).and_then(|bytes| format::read(&bytes));
        profile.map_err(|why| Error::Usage(format!("cannot read the profile {}: {why}", path.display())))
    }

    /// Reads a profile's bytes.
    pub fn read(bytes: &[u8]) -> Result<Profile, Error> {
        format::read(bytes).map_err(|why| Error::Usage(format!("cannot read the profile: {why}")))
    }

    /// How often each block of a function has run, unless the profile lacks the function as it is now.
    pub fn block_counts(&self, module: &Module, symbol: Symbol) -> Option<&[u64]> {
        let function = module.symbols[symbol].function()?;
        let counts = self.counts(&name_in_profile(module, symbol), &Counters::of(function))?;
        Some(&counts[..function.blocks.len()])
    }

    fn counts(&self, name: &str, counters: &Counters) -> Option<&[u64]> {
        let counts = self.functions.get(name)?.get(&counters.checksum)?;
        (counts.len() == counters.count as usize).then_some(counts)
    }

    /// Gives each branch that has run its counts as weights, and tells what the profile does not cover.
    pub fn apply(&self, module: &mut Module) -> Vec<Unprofiled> {
        let (symbols, mut unprofiled, mut is_known) = (counted_functions(module), Vec::new(), false);
        for &symbol in &symbols {
            let (name, data) = (name_in_profile(module, symbol), &mut module.symbols[symbol]);
            let Definition::Function(function) = &mut data.definition else { continue };
            if !self.functions.contains_key(&name) {
                continue;
            }
            is_known = true;
            let counters = Counters::of(function);
            match self.counts(&name, &counters) {
                Some(counts) => weigh(function, &counters, counts),
                None => unprofiled.push(Unprofiled::Stale(data.name.clone())),
            }
        }
        unprofiled.extend((!is_known && !symbols.is_empty()).then_some(Unprofiled::Module));
        unprofiled
    }
}

/// Gives a module the weights of `profile`, and counters if it `generates` one.
pub(crate) fn prepare(
    module: &mut Module,
    profile: Option<&Profile>,
    generates: bool,
) -> Result<Vec<Unprofiled>, Error> {
    let unprofiled = profile.map_or_else(Vec::new, |profile| profile.apply(module));
    if generates {
        instrument(module)?;
    }
    Ok(unprofiled)
}

fn weigh(function: &mut Function, counters: &Counters, counts: &[u64]) {
    for (block, data) in function.blocks.iter_mut().filter(|(_, data)| data.successors.len() > 1) {
        let taken = || counters.edges[block].iter().map(|counter| counts[counter.index()]);
        if let Some(most) = taken().max().filter(|&most| most > 0) {
            let excess = most.ilog2().saturating_sub(u32::BITS - 1);
            data.weights = taken().map(|count| (count >> excess) as u32).collect();
        }
    }
}

/// The functions that the module's object holds.
fn counted_functions(module: &Module) -> Vec<Symbol> {
    let symbols = module.defined_functions().map(|(symbol, _)| symbol);
    symbols.filter(|&symbol| module.symbols[symbol].linkage != Linkage::AvailableExternally).collect()
}

/// A local function goes by its file's name too, but not by the directory, which differs from one build to the next.
fn name_in_profile(module: &Module, symbol: Symbol) -> String {
    let data = &module.symbols[symbol];
    let file = module.source_name.rsplit('/').next().unwrap_or_default();
    if data.linkage.is_local() { format!("{file}:{}", data.name) } else { data.name.clone() }
}
