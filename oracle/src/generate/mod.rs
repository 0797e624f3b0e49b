//! Random programs, with their inputs.
//!
//! Requires nothing of the bytes that it draws from: too few make a small program.
//! Ensures: the module is valid; each invocation is defined and terminates; what it computes reaches a result, a
//! visible variable, the arena or a recorded call.

mod arithmetic;
mod arrays;
mod atomics;
mod body;
mod calls;
mod control;
mod gotos;
mod idioms;
mod kernels;
mod linking;
mod members;
mod memory;
mod options;
mod pattern;
mod profile;
mod setjmp;
pub mod sweep;
mod variadic;

use affirm_backend::ir::{
    Aggregate, AggregateId, Align, Arch, Attributes, Definition, Features, Function, Initializer, Linkage, Module,
    Symbol, SymbolData, Type, Variable,
};
use affirm_backend::llvm;
use cranelift_entity::PrimaryMap;
use serde::{Deserialize, Serialize};

use crate::case::{Case, Flags};
use crate::dice::Dice;
use crate::inputs;
use crate::scatter::{permute, seeded_bytes};
use body::Body;
use calls::Callee;
use memory::Region;
pub use pattern::Pattern;
pub use profile::Profile;
use profile::Recipe;

/// How many programs a seed stands for, of which the first that is not avoided is taken.
const MOST_DRAWS: usize = 100;

/// What cases are drawn from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mix {
    /// The profiles to take in equal shares; if none, all in their usual shares.
    pub profiles: Vec<Profile>,
    /// The compile options that are not drawn, or `None` if the compiler takes no options at all.
    pub flags: Option<Flags>,
    /// Whether a seed is the number of a case of the [`sweep`], and nothing is drawn.
    pub sweep: bool,
    /// No program has IR that matches one of these.
    pub avoided: Vec<Pattern>,
}

impl Mix {
    /// The case that a seed stands for. If all that it could be are avoided, it has nothing to run.
    pub fn case(&self, seed: u64, arch: Arch) -> Case {
        if self.sweep {
            let case = Case { flags: self.flags.clone().unwrap_or_default(), ..sweep::case(seed, arch) };
            if self.admits(&case) { case } else { Case::without_runs(arch) }
        } else {
            let seeds = std::iter::successors(Some(seed), |&seed| Some(permute(!seed))).take(MOST_DRAWS);
            let mut cases = seeds.map(|seed| case(&seeded_bytes(seed), arch, self));
            cases.find(|case| self.admits(case)).unwrap_or_else(|| Case::without_runs(arch))
        }
    }

    fn admits(&self, case: &Case) -> bool {
        self.avoided.is_empty() || !pattern::is_any_in(&self.avoided, &llvm::print(&case.module))
    }
}

/// Splits off the seed of a case's inputs and options, so that a program that spends all the bytes leaves them varied.
fn split_seed(bytes: &[u8]) -> (u64, &[u8]) {
    bytes.split_first_chunk().map_or((0, bytes), |(seed, rest)| (u64::from_le_bytes(*seed), rest))
}

/// A program with its inputs and compile options.
pub fn case(bytes: &[u8], arch: Arch, mix: &Mix) -> Case {
    let module = program(bytes, arch, &mix.profiles);
    let bytes = seeded_bytes(split_seed(bytes).0);
    let dice = &mut Dice::new(&bytes);
    let runs = inputs::for_program(dice, &module).into_iter().map(Into::into).collect();
    let flags = mix.flags.as_ref().map(|fixed| options::draw(dice, arch, fixed)).unwrap_or_default();
    Case { module, runs, states_runs: true, flags }
}

/// A program of one of `profiles`, or with none given of any.
pub fn program(bytes: &[u8], arch: Arch, profiles: &[Profile]) -> Module {
    let dice = &mut Dice::new(split_seed(bytes).1);
    let profile = if profiles.is_empty() { Profile::draw(dice) } else { dice.pick(profiles) };
    let mut program = Program::new(dice, arch, profile);
    // Linking has bytes of its own, since the functions may spend all others.
    let linking = seeded_bytes(!split_seed(bytes).0);
    let linking = &mut Dice::new(&linking);
    program.draw_thread_locals(linking);
    program.add_functions(dice);
    program.draw_linking(linking);
    program.finish()
}

/// A module under construction.
struct Program {
    module: Module,
    recipe: Recipe,
    features: Features,
    /// Every function gets the same table, so that a signature means the same in caller and callee.
    aggregates: PrimaryMap<AggregateId, Aggregate>,
    variables: Vec<Region<Symbol>>,
    callees: Vec<Callee>,
    /// The variadic functions that are defined, with the types of the unnamed arguments that they read.
    unnamed: Vec<(Symbol, Vec<Type>)>,
    /// Local functions that nothing calls yet.
    uncalled: Vec<Callee>,
    /// The variable that values are written to in order to be compared.
    results: Symbol,
    results_size: u32,
    /// How many instructions are still to be put between a branch and its target.
    filler: u32,
}

impl Program {
    fn new(dice: &mut Dice, arch: Arch, profile: Profile) -> Program {
        let mut module = Module::new(arch);
        let results = module.symbols.push(SymbolData::new("results", Definition::Variable(Variable::default())));
        let (hardware_divide, d32, neon) = (dice.one_in(2), dice.one_in(2), dice.one_in(2));
        let features = Features { hardware_divide, d32, neon: neon && d32 };
        let features = if profile == Profile::Vectors && (neon || d32) {
            Features { d32: true, neon: true, ..features }
        } else {
            features
        };
        // At three machine instructions each, these straddle the reach of PowerPC's and of MIPS's branches.
        let filler = if matches!(arch, Arch::Mips | Arch::Mipsel) { 10_800..=12_000 } else { 2_600..=4_400 };
        let mut program = Program {
            module,
            recipe: profile.recipe(dice, arch),
            features: if arch == Arch::Arm { features } else { Features::default() },
            aggregates: PrimaryMap::new(),
            variables: Vec::new(),
            callees: Vec::new(),
            unnamed: Vec::new(),
            uncalled: Vec::new(),
            results,
            results_size: 0,
            filler: if profile == Profile::FarBranches { dice.within(filler) } else { 0 },
        };
        program.add_variables(dice);
        if profile == Profile::Aggregates {
            program.add_aggregates(dice);
        }
        program
    }

    fn add_symbol(&mut self, name: String, linkage: Linkage, definition: Definition) -> Symbol {
        self.module.symbols.push(SymbolData { linkage, dso_local: true, ..SymbolData::new(name, definition) })
    }

    /// Adds the functions, callees first. The last is visible and calls every local one that no other calls.
    fn add_functions(&mut self, dice: &mut Dice) {
        let count = dice.within(self.recipe.functions.clone());
        let size = dice.pick(&[12, 26, 40, 56, 72, 92, 140]);
        // A kernel has no inputs to assemble and nothing to digest, so it takes more of them to make a program.
        let size = if self.recipe.profile == Profile::Kernels { 160 } else { size };
        for index in 0..count {
            let is_last = index + 1 == count;
            let linkage = if is_last || dice.one_in(3) { Linkage::External } else { Linkage::Internal };
            let budget = if is_last { size * 2 / (count + 1) } else { size / (count + 1) };
            self.add_function(dice, format!("f{index}"), linkage, budget, is_last);
        }
    }

    fn add_function(&mut self, dice: &mut Dice, name: String, linkage: Linkage, budget: u32, is_last: bool) {
        let mut signature = self.signature(dice, linkage);
        let unnamed = (linkage.is_local() && dice.one_in(5)).then(|| self.make_variadic(dice, &mut signature));
        let mut function = Function::new(signature);
        function.aggregates.clone_from(&self.aggregates);
        function.attributes = Attributes { features: self.features, ..Attributes::default() };
        let symbol = self.add_symbol(name, linkage, Definition::Function(Box::new(function.clone())));
        self.unnamed.extend(unnamed.clone().map(|types| (symbol, types)));
        let mut body = Body::new(dice, self, symbol, function, budget);
        let scope = body.scope();
        body.receive();
        unnamed.inspect(|types| body.receive_unnamed(types));
        body.statements(budget / 2);
        while let Some(&callee) = body.program.uncalled.last().filter(|_| is_last) {
            body.call_and_offer(callee);
        }
        body.statements(budget);
        body.finish(scope, true);
        let (callee, function) = (Callee { symbol, cost: body.cost }, body.function);
        self.module.symbols[symbol].definition = Definition::Function(Box::new(function));
        self.callees.push(callee);
        self.uncalled.extend(linkage.is_local().then_some(callee));
    }

    fn finish(mut self) -> Module {
        let initializer = Some(Initializer::default());
        let results = &mut self.module.symbols[self.results];
        results.definition =
            Definition::Variable(Variable { size: self.results_size.max(1), initializer, ..Variable::default() });
        results.align = Align::of(8);
        self.module
    }
}
