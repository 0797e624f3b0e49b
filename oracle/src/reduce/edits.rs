//! The reducer's edits. One may leave the case invalid or undefined: the reducer checks that afterwards.

use affirm_backend::ir::{
    Block, Convention, Definition, Function, Initializer, Inst, Linkage, Op, Param, Position, Signature, Span, Symbol,
    Type, Value,
};
use cranelift_entity::EntityRef;

use super::tidy::{function_mut, instructions, replace_uses, set_params};
use crate::case::{Case, literal};
use crate::interpret::interpret;
use crate::invocation::{Argument, Invocation, Limits};

/// One change to a case.
#[derive(Clone, Copy)]
pub(super) enum Edit {
    /// Removes the compile option of that index.
    DropFlag(usize),
    /// Empties a function, which then goes unless something names it.
    Gut(Symbol),
    /// Runs that function directly, on the arguments of one of the entry's calls.
    Enter(Value, Symbol),
    /// Makes the entry return this value as soon as it has it.
    Return(Value),
    /// Makes an instruction of the entry a parameter, with the value that it had as the argument.
    Hoist(Value),
    /// Removes an instruction; its users get a constant.
    Remove(Symbol, Value, u64),
    /// Gives a value's users another.
    Forward(Symbol, Value, Value),
    /// Ends a block with a jump to one of its successors.
    Jump(Symbol, Block, Block),
    /// Removes a case of the switch that ends a block.
    DropCase(Symbol, Block, usize),
    /// Makes an indirect call a direct one.
    Direct(Symbol, Value, Symbol),
    /// Removes a parameter, and the argument of each call.
    DropParam(Symbol, usize),
    /// Makes a function return nothing.
    DropResult(Symbol),
    /// Sets an argument of the run to a small number.
    Argument(usize, u128),
    /// Fills a variable with zeros.
    Clear(Symbol),
}

/// A way to list edits. Where they combine, applying a run of them in order leaves the later ones valid.
pub(super) struct Pass {
    pub list: fn(&Case) -> Vec<Edit>,
    pub combines: bool,
}

/// The coarsest first.
pub(super) const PASSES: [Pass; 15] = [
    Pass {
        list: |case| case.module.defined_functions().map(|(symbol, _)| Edit::Gut(symbol)).collect(),
        combines: false,
    },
    Pass { list: |case| (0..case.flags.0.len()).rev().map(Edit::DropFlag).collect(), combines: true },
    Pass { list: |case| removals(case, |ty| ty == Type::Void, 0), combines: true },
    Pass { list: jumps, combines: false },
    Pass { list: callees, combines: false },
    Pass { list: |case| removals(case, |ty| ty != Type::Void, 0), combines: true },
    Pass { list: |case| entry_values(case).map(Edit::Return).collect(), combines: false },
    Pass { list: |case| entry_values(case).rev().map(Edit::Hoist).collect(), combines: false },
    Pass { list: forwards, combines: false },
    Pass { list: |case| removals(case, |ty| matches!(ty, Type::Int(_)), 1), combines: false },
    Pass { list: switch_cases, combines: true },
    Pass { list: params, combines: true },
    Pass { list: |case| case.module.symbols.keys().map(Edit::DropResult).collect(), combines: false },
    Pass { list: |case| case.module.symbols.keys().map(Edit::Clear).collect(), combines: false },
    Pass { list: arguments, combines: false },
];

/// The function that the only run enters.
fn entry(case: &Case) -> Option<Symbol> {
    if let [run] = &case.runs[..] { Some(run.invocation.function) } else { None }
}

fn all_instructions(case: &Case) -> impl Iterator<Item = (Symbol, &Function, Value)> {
    let functions = case.module.defined_functions();
    functions.flat_map(|(symbol, function)| instructions(function).map(move |inst| (symbol, function, inst)))
}

fn all_blocks(case: &Case) -> impl Iterator<Item = (Symbol, &Function, Block)> {
    let functions = case.module.defined_functions();
    functions.flat_map(|(symbol, function)| function.blocks.keys().map(move |block| (symbol, function, block)))
}

fn removals(case: &Case, fits: fn(Type) -> bool, bits: u64) -> Vec<Edit> {
    // A call counts with the statements too, since it stays when its result is unused.
    let insts = all_instructions(case).filter(|&(_, function, inst)| {
        let (op, ty) = (function[inst].op, function[inst].ty);
        !op.is_terminator() && (fits(ty) || matches!(op, Op::Call(..)))
    });
    insts.map(|(symbol, _, inst)| Edit::Remove(symbol, inst, bits)).collect()
}

fn jumps(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (symbol, function, block) in
        all_blocks(case).filter(|&(_, function, block)| function[block].successors.len() > 1)
    {
        let mut targets = function[block].successors.clone();
        targets.sort_unstable();
        targets.dedup();
        edits.extend(targets.into_iter().map(|target| Edit::Jump(symbol, block, target)));
    }
    edits
}

fn switch_cases(case: &Case) -> Vec<Edit> {
    let switches = all_blocks(case).filter(|&(_, function, block)| {
        function[block].insts.last().is_some_and(|&last| function[last].op == Op::Switch)
    });
    let cases = switches.flat_map(|(symbol, function, block)| {
        (1..function[block].successors.len()).rev().map(move |index| Edit::DropCase(symbol, block, index))
    });
    cases.collect()
}

fn callees(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (symbol, function, call) in all_instructions(case) {
        let Op::Call(signature, _) = function[call].op else { continue };
        if let Op::Address(callee, 0) = function[function.args(call)[0]].op {
            let may_enter = Some(symbol) == entry(case) && case.module.symbols[callee].is_defined();
            edits.extend(may_enter.then_some(Edit::Enter(call, callee)));
            continue;
        }
        let called = &function.signatures[signature];
        let alike = case.module.symbols.iter().filter(|(_, data)| {
            data.function().is_some_and(|other| {
                called.params.starts_with(&other.signature.params) && called.result == other.signature.result
            })
        });
        edits.extend(alike.map(|(callee, _)| Edit::Direct(symbol, call, callee)));
    }
    edits
}

/// Whether a value of the type can be written in a `run` comment and passed by every ABI.
fn is_plain(ty: Type) -> bool {
    matches!(ty, Type::Int(1 | 8 | 16 | 32 | 64) | Type::F32 | Type::F64)
}

fn entry_values(case: &Case) -> impl DoubleEndedIterator<Item = Value> {
    let function = entry(case).map(|entry| case.function(entry));
    function.into_iter().flat_map(|function| instructions(function).filter(|&inst| is_plain(function[inst].ty)))
}

/// Each instruction may give way to an operand of its type, or of one of its operands, or to a parameter.
fn forwards(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (symbol, function, inst) in
        all_instructions(case).filter(|&(_, function, inst)| function[inst].ty != Type::Void)
    {
        let fits = |&other: &Value| other != inst && function[other].ty == function[inst].ty;
        let near =
            function.args(inst).iter().flat_map(|&arg| [arg].into_iter().chain(function.args(arg).iter().copied()));
        let param = (0..function.signature.params.len()).map(Value::new).find(fits);
        edits.extend(near.filter(fits).take(4).chain(param).map(|other| Edit::Forward(symbol, inst, other)));
    }
    edits
}

fn params(case: &Case) -> Vec<Edit> {
    let functions = case.module.symbols.iter().filter_map(|(symbol, data)| Some((symbol, data.function()?)));
    let params = functions.flat_map(|(symbol, function)| {
        let calls = all_instructions(case).filter(|&(_, caller, inst)| calls(caller, inst, symbol));
        let count = calls
            .map(|(_, caller, call)| caller.args(call).len() - 1)
            .fold(function.signature.params.len(), usize::max);
        (0..count).rev().map(move |index| Edit::DropParam(symbol, index))
    });
    params.collect()
}

fn arguments(case: &Case) -> Vec<Edit> {
    let count = case.runs.first().map_or(0, |run| run.invocation.arguments.len());
    (0..count).flat_map(|index| [0, 1, 2].map(|bits| Edit::Argument(index, bits))).collect()
}

fn calls(function: &Function, inst: Value, callee: Symbol) -> bool {
    matches!(function[inst].op, Op::Call(..)) && function[function.args(inst)[0]].op == Op::Address(callee, 0)
}

/// A constant of any type: `bits` if it is a small integer, else zero.
fn constant(function: &mut Function, ty: Type, bits: u64) -> Value {
    let op = match ty {
        Type::Vector(..) | Type::Aggregate(_) => Op::Zero,
        _ if ty.bits() <= 64 => Op::Const(bits),
        _ => Op::WideConst(Span::push(&mut function.words, (0..ty.bits().div_ceil(32)).map(|_| 0))),
    };
    function.make(op, ty, &[], Position::NONE)
}

fn set_args(function: &mut Function, inst: Value, args: Vec<Value>) {
    function[inst].args = Span::push(&mut function.operands, args);
}

fn gut(function: &mut Function) {
    let ty = function.signature.result.ty;
    let result = (ty != Type::Void).then(|| constant(function, ty, 0));
    function[Block::ENTRY] = Default::default();
    function.terminate(Block::ENTRY, Op::Return, result.as_slice(), &[]);
}

/// Makes a function return `value` after the instruction `after`, and a constant wherever else it returns.
fn return_early(function: &mut Function, after: Value, value: Value) {
    let ty = function[value].ty;
    function.signature.result = Param::new(ty);
    let otherwise = constant(function, ty, 0);
    for block in function.blocks.keys() {
        let last = function[block].insts.last().copied().filter(|&last| function[last].op == Op::Return);
        last.into_iter().for_each(|last| set_args(function, last, vec![otherwise]));
        if let Some(index) = function[block].insts.iter().position(|&inst| inst == after) {
            let length = function.phis(block).len().max(index + 1);
            function[block].insts.truncate(length);
            function[block].weights.clear();
            function.terminate(block, Op::Return, &[value], &[]);
        }
    }
}

/// What a value of the entry is when `after` has first run.
fn probe(case: &Case, after: Value, value: Value, limits: Limits) -> Option<Argument> {
    let mut probe = case.clone();
    let run = &case.runs[0];
    return_early(function_mut(&mut probe, run.invocation.function), after, value);
    super::tidy::tidy_function(function_mut(&mut probe, run.invocation.function));
    probe.result(run, &interpret(&probe.module, &run.invocation, limits).ok()?)
}

/// Changes the signature of every direct call of `callee`, and the call with it.
fn edit_calls(case: &mut Case, callee: Symbol, edit: impl Fn(&mut Function, Value, &mut Signature)) {
    let sites = all_instructions(case).filter(|&(_, function, inst)| calls(function, inst, callee));
    for (symbol, call) in sites.map(|(symbol, _, call)| (symbol, call)).collect::<Vec<_>>() {
        let function = function_mut(case, symbol);
        let Op::Call(id, flags) = function[call].op else { continue };
        let mut signature = function.signatures[id].clone();
        edit(function, call, &mut signature);
        function[call].op = Op::Call(function.signatures.push(signature), flags);
    }
}

/// Whether only direct calls name the function, so that its signature may change.
fn is_called_directly(case: &Case, symbol: Symbol) -> bool {
    let is_address =
        |function: &Function, arg: &Value| matches!(function[*arg].op, Op::Address(other, _) if other == symbol);
    let escapes = |(_, function, inst): (Symbol, &Function, Value)| {
        function.args(inst).iter().skip(calls(function, inst, symbol).into()).any(|arg| is_address(function, arg))
    };
    let is_listed = case.module.symbols.values().any(|data| super::tidy::listed_symbols(data).contains(&symbol));
    case.module.symbols[symbol].function().is_some() && !is_listed && !all_instructions(case).any(escapes)
}

fn drop_param(case: &mut Case, symbol: Symbol, index: usize) {
    let shorten = |signature: &mut Signature| {
        signature.params.remove(index);
        signature.fixed_params = signature.fixed_params.map(|fixed| fixed - u32::from(index < fixed as usize));
    };
    edit_calls(case, symbol, |function, call, signature| {
        if index < signature.params.len() {
            shorten(signature);
            let mut args = function.args(call).to_vec();
            args.remove(index + 1);
            set_args(function, call, args);
        }
    });
    let function = function_mut(case, symbol);
    if index < function.signature.params.len() {
        let zero = constant(function, function.signature.params[index].ty, 0);
        replace_uses(function, Value::new(index), zero);
        let kept: Vec<_> =
            (0..function.signature.params.len()).filter(|&other| other != index).map(Value::new).collect();
        shorten(&mut function.signature);
        set_params(function, &kept);
        let runs = case.runs.iter_mut().filter(|run| run.invocation.function == symbol);
        runs.for_each(|run| _ = run.invocation.arguments.remove(index));
    }
}

fn drop_result(case: &mut Case, symbol: Symbol) {
    edit_calls(case, symbol, |function, call, signature| {
        if signature.result.ty != Type::Void {
            let zero = constant(function, signature.result.ty, 0);
            replace_uses(function, call, zero);
            (function[call].ty, signature.result) = (Type::Void, Param::new(Type::Void));
        }
    });
    let function = function_mut(case, symbol);
    function.signature.result = Param::new(Type::Void);
    let returns: Vec<_> = instructions(function).filter(|&inst| function[inst].op == Op::Return).collect();
    returns.into_iter().for_each(|inst| set_args(function, inst, Vec::new()));
}

fn enter(case: &mut Case, call: Value, callee: Symbol, limits: Limits) -> Option<()> {
    let (caller, function) = (case.function(entry(case)?), case.module.symbols[callee].function()?);
    let mut probed = case.clone();
    function_mut(&mut probed, entry(case)?)[call] = Inst { op: Op::Freeze, ..caller[caller.args(call)[0]] };
    set_args(function_mut(&mut probed, entry(case)?), call, vec![caller.args(call)[0]]);
    let argument = |(&arg, param): (&Value, &Param)| match param.ty {
        Type::Ptr => Some(Argument::Arena(0)),
        ty => probe(&probed, call, arg, limits).or_else(|| literal::read("0", ty, function).ok()),
    };
    let arguments =
        caller.args(call)[1..].iter().zip(&function.signature.params).map(argument).collect::<Option<_>>()?;
    gut(function_mut(case, entry(case)?));
    case.runs[0].invocation = Invocation { function: callee, arguments };
    case.module.symbols[callee].linkage = Linkage::External;
    function_mut(case, callee).signature.convention = Convention::C;
    Some(())
}

fn hoist(case: &mut Case, inst: Value, limits: Limits) -> Option<()> {
    let symbol = entry(case).filter(|&entry| is_uncalled(case, entry))?;
    let argument = probe(case, inst, inst, limits)?;
    case.runs[0].invocation.arguments.push(argument);
    let function = function_mut(case, symbol);
    let ty = function[inst].ty;
    let params: Vec<_> = (0..function.signature.params.len()).map(Value::new).chain([inst]).collect();
    function.blocks.values_mut().for_each(|block| block.insts.retain(|&other| other != inst));
    function.signature.params.push(Param::new(ty));
    set_params(function, &params);
    Some(())
}

fn is_uncalled(case: &Case, symbol: Symbol) -> bool {
    is_called_directly(case, symbol) && !all_instructions(case).any(|(_, function, inst)| calls(function, inst, symbol))
}

impl Edit {
    pub fn apply(self, case: &mut Case, limits: Limits) {
        match self {
            Edit::DropFlag(index) => _ = case.flags.0.remove(index),
            Edit::Gut(symbol) => gut(function_mut(case, symbol)),
            Edit::Enter(call, callee) => _ = enter(case, call, callee, limits),
            Edit::Return(value) => {
                if let Some(entry) = entry(case).filter(|&entry| is_uncalled(case, entry)) {
                    return_early(function_mut(case, entry), value, value);
                }
            }
            Edit::Hoist(inst) => _ = hoist(case, inst, limits),
            Edit::Remove(symbol, inst, bits) => {
                let function = function_mut(case, symbol);
                if function[inst].ty == Type::Void {
                    function[inst].op = Op::Undef;
                } else {
                    let constant = constant(function, function[inst].ty, bits);
                    function[inst] = function[constant];
                }
            }
            Edit::Forward(symbol, inst, other) => replace_uses(function_mut(case, symbol), inst, other),
            Edit::Jump(symbol, block, target) => {
                let function = function_mut(case, symbol);
                function[block].insts.pop();
                function[block].weights.clear();
                function.terminate(block, Op::Jump, &[], &[target]);
            }
            Edit::DropCase(symbol, block, index) => {
                let function = function_mut(case, symbol);
                let switch = function[block].insts[function[block].insts.len() - 1];
                let mut args = function.args(switch).to_vec();
                args.remove(index);
                set_args(function, switch, args);
                function[block].successors.remove(index);
                function[block].weights.clear();
            }
            Edit::Direct(symbol, call, callee) => {
                let function = function_mut(case, symbol);
                function.args_mut(call)[0] = function.make(Op::Address(callee, 0), Type::Ptr, &[], Position::NONE);
            }
            Edit::DropParam(symbol, index) if is_called_directly(case, symbol) => drop_param(case, symbol, index),
            Edit::DropResult(symbol) if is_called_directly(case, symbol) => drop_result(case, symbol),
            Edit::DropParam(..) | Edit::DropResult(_) => {}
            Edit::Argument(index, bits) => {
                if let Argument::Bits(argument) = &mut case.runs[0].invocation.arguments[index] {
                    *argument = bits;
                }
            }
            Edit::Clear(symbol) => {
                if let Definition::Variable(variable) = &mut case.module.symbols[symbol].definition {
                    variable.initializer = variable.initializer.as_ref().map(|_| Initializer::default());
                }
            }
        }
    }
}
