//! Arguments for the functions of any module.

use affirm_backend::ir::{Function, Module, Passing, Symbol, Type};

use crate::dice::Dice;
use crate::invocation::{ARENA_LINKED, ARENA_SIZE, Argument, Invocation, member_types};
use crate::scatter::seeded_bytes;

/// How many inputs a generated program is run on.
const INPUTS: usize = 8;
/// A user's function gets more, since it is undefined on many.
const USERS_INPUTS: usize = 24;

fn visible_functions(module: &Module) -> Vec<Symbol> {
    let symbols = module.defined_functions().map(|(symbol, _)| symbol);
    symbols
        .filter(|&symbol| module.symbols[symbol].is_defined() && !module.symbols[symbol].linkage.is_local())
        .collect()
}

/// The runs of a generated program. The last function calls the others, so it gets most of them.
pub fn for_program(dice: &mut Dice, module: &Module) -> Vec<Invocation> {
    let entries = visible_functions(module);
    let from_last = |input: usize| if input % 3 == 1 { (input / 3 + 1) % entries.len() } else { 0 };
    (0..INPUTS).map(|input| run(dice, module, entries[entries.len() - 1 - from_last(input)])).collect()
}

/// The runs of a file that states none: `main` with no command line, or else each visible function.
pub fn runs(module: &Module) -> Vec<Invocation> {
    let entries = visible_functions(module);
    if let Some(&main) = entries.iter().find(|&&symbol| module.symbols[symbol].name == "main") {
        let params = module.symbols[main].function().map_or(0, |function| function.signature.params.len());
        return vec![Invocation { function: main, arguments: vec![Argument::Bits(0); params] }];
    }
    let bytes = seeded_bytes(0);
    let mut runs = Vec::new();
    for symbol in entries {
        let dice = &mut Dice::new(&bytes);
        for input in 0..USERS_INPUTS {
            let mut run = run(dice, module, symbol);
            if input % 4 != 0 {
                shrink_integers(&mut run, module, if input % 2 == 0 { 61 } else { 4 });
            }
            if input >= INPUTS {
                point_at_structures(&mut run, dice);
            }
            runs.push(run);
        }
    }
    runs.dedup();
    runs
}

/// Real functions take lengths and indices, with which they stay in bounds only if those are small.
fn shrink_integers(run: &mut Invocation, module: &Module, limit: u128) {
    let params = module.symbols[run.function].function().into_iter().flat_map(|f| &f.signature.params);
    for (argument, param) in run.arguments.iter_mut().zip(params) {
        if let (Argument::Bits(bits), Type::Int(_)) = (argument, param.ty) {
            *bits %= limit;
        }
    }
}

fn point_at_structures(run: &mut Invocation, dice: &mut Dice) {
    for argument in &mut run.arguments {
        if let Argument::Arena(offset) = argument {
            *offset = ARENA_LINKED + 16 * dice.below(64);
        }
    }
}

fn run(dice: &mut Dice, module: &Module, symbol: Symbol) -> Invocation {
    let function = module.symbols[symbol].function().expect("only functions are entered");
    let params = &function.signature.params;
    let mut arguments: Vec<Argument> = Vec::with_capacity(params.len());
    for param in params {
        // Equal arguments tell `<` from `<=`, and make pointers alias.
        let twin = params[..arguments.len()].iter().rposition(|other| other == param);
        arguments.push(match (twin, param.passing) {
            (Some(twin), _) if dice.one_in(8) => arguments[twin].clone(),
            (_, Passing::Result(_)) => Argument::Arena(0),
            _ => argument(dice, function, param.ty),
        });
    }
    Invocation { function: symbol, arguments }
}

fn argument(dice: &mut Dice, function: &Function, ty: Type) -> Argument {
    if let Some(members) = member_types(function, ty) {
        return Argument::Members(members.into_iter().map(|member| argument(dice, function, member)).collect());
    }
    match ty {
        Type::Ptr => Argument::Arena(ARENA_SIZE / 4 + 16 * dice.below(16)),
        _ if ty.is_float() => Argument::Bits(dice.float(ty)),
        Type::Int(bits) => Argument::Bits(dice.integer(u32::from(bits).min(128))),
        _ => Argument::Bits(0),
    }
}
