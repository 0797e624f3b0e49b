//! Clears away what an edit leaves behind: dead values, unreachable blocks, needless jumps and unused symbols.

use affirm_backend::analysis::Cfg;
use affirm_backend::ir::{
    Block, BlockData, Definition, Function, Inst, Op, Position, Span, Symbol, SymbolData, Type, Value,
};
use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};

use crate::case::Case;
use crate::invocation::Argument;
use crate::mentions::mentions;

pub(super) fn function_mut(case: &mut Case, symbol: Symbol) -> &mut Function {
    match &mut case.module.symbols[symbol].definition {
        Definition::Function(function) => function,
        _ => unreachable!("edits name functions"),
    }
}

pub(super) fn instructions(function: &Function) -> impl DoubleEndedIterator<Item = Value> {
    function.blocks.values().flat_map(|block| block.insts.iter().copied())
}

pub(super) fn replace_uses(function: &mut Function, old: Value, new: Value) {
    function.operands.iter_mut().filter(|operand| **operand == old).for_each(|operand| *operand = new);
}

/// Renumbers the values so that `params` are the parameters. The signature says so already.
pub(super) fn set_params(function: &mut Function, params: &[Value]) {
    let mut values = Function::new(function.signature.clone()).values;
    let mut numbers = Vec::with_capacity(function.values.len());
    for (value, &inst) in &function.values {
        let inst = if matches!(inst.op, Op::Param(_)) { Inst { op: Op::Undef, ..inst } } else { inst };
        numbers.push(params.iter().position(|&param| param == value).map_or_else(|| values.push(inst), Value::new));
    }
    let insts = function.blocks.values_mut().flat_map(|block| &mut block.insts);
    insts.chain(&mut function.operands).for_each(|value| *value = numbers[value.index()]);
    function.positions = vec![Position::NONE; values.len()];
    function.values = values;
}

/// What every accepted edit lowers, so that reduction ends.
pub(super) fn complexity(case: &Case) -> [usize; 6] {
    let functions = || case.module.symbols.values().filter_map(SymbolData::function);
    let operands = functions().flat_map(|function| instructions(function).map(|inst| function.args(inst).len()));
    let signatures = functions().map(|f| f.signature.params.len() + usize::from(f.signature.result.ty != Type::Void));
    let initializers = case.module.symbols.values().filter_map(|data| data.variable()?.initializer.as_ref());
    let arguments = case.runs.iter().flat_map(|run| &run.invocation.arguments);
    let arguments =
        arguments.map(|argument| if let Argument::Bits(bits) = argument { (*bits).min(3) as usize } else { 0 });
    let data = initializers.map(|initializer| initializer.runs.len()).sum::<usize>() + case.flags.0.len();
    [case.size(), case.module.symbols.len(), operands.sum(), signatures.sum(), data, arguments.sum()]
}

/// What stays although nothing uses it, since the failure needs it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spared {
    Nothing,
    Values,
    ValuesAndSymbols,
}

pub(super) fn tidy(case: &mut Case, spared: Spared) {
    for data in case.module.symbols.values_mut() {
        if let Definition::Function(function) = &mut data.definition
            && function.is_defined()
        {
            if spared == Spared::Nothing {
                tidy_function(function)
            } else {
                tidy_blocks(function)
            }
            forget_dead_addresses(function);
        }
    }
    if spared != Spared::ValuesAndSymbols {
        drop_unused_symbols(case);
    }
}

fn tidy_blocks(function: &mut Function) {
    // An edit turns an instruction into a constant where it stands.
    for block in function.blocks.values_mut() {
        block.insts.retain(|&inst| function.values[inst].op.is_instruction());
    }
    drop_unreachable_blocks(function);
    merge_blocks(function);
    drop_unreachable_blocks(function);
}

pub(super) fn tidy_function(function: &mut Function) {
    tidy_blocks(function);
    let live = live_values(function);
    function.blocks.values_mut().for_each(|block| block.insts.retain(|&inst| live.contains(inst)));
}

fn live_values(function: &Function) -> EntitySet<Value> {
    let mut live = EntitySet::new();
    let mut pending: Vec<_> = instructions(function).filter(|&inst| function[inst].op.has_effect()).collect();
    while let Some(value) = pending.pop() {
        if live.insert(value) {
            pending.extend(function.args(value));
        }
    }
    live
}

/// Renumbers the reachable blocks in reverse postorder, and leaves each phi its remaining predecessors.
fn drop_unreachable_blocks(function: &mut Function) {
    let mut cfg = Cfg::default();
    cfg.compute_ir(function);
    let number = |block: Block| Block::new(cfg.rank(block) as usize);
    for &block in cfg.order() {
        for phi in function.phis(block).to_vec() {
            let edges = function
                .incoming(phi)
                .filter(|&(from, _)| cfg.is_reached(from) && function[from].successors.contains(&block));
            let edges: Vec<_> = edges.map(|(from, value)| (number(from), value)).collect();
            function.set_incoming(phi, &edges);
        }
    }
    let mut blocks: PrimaryMap<Block, BlockData> =
        cfg.order().iter().map(|&block| std::mem::take(&mut function[block])).collect();
    blocks.values_mut().flat_map(|block| &mut block.successors).for_each(|successor| *successor = number(*successor));
    function.blocks = blocks;
    // Labels keep their numbers, so those whose block is gone share one that nothing reaches.
    let mut nowhere = None;
    for label in function.labels.keys() {
        let block = function.labels[label];
        function.labels[label] =
            if cfg.is_reached(block) { number(block) } else { *nowhere.get_or_insert_with(|| function.add_block()) };
    }
    nowhere.into_iter().for_each(|block| _ = function.terminate(block, Op::Unreachable, &[], &[]));
}

/// Appends each block to its only predecessor, if that jumps to it.
fn merge_blocks(function: &mut Function) {
    let mut entries = SecondaryMap::<Block, u32>::new();
    let edges = function.blocks.values().flat_map(|block| &block.successors);
    edges.chain(function.labels.values()).for_each(|&block| entries[block] += 1);
    for block in function.blocks.keys() {
        while let [next] = function[block].successors[..]
            && entries[next] == 1
            && next != block
        {
            for phi in function.phis(next).to_vec() {
                replace_uses(function, phi, function.args(phi)[0]);
            }
            let phis = function.phis(next).len();
            let BlockData { insts, successors, weights } = std::mem::take(&mut function[next]);
            function[block].insts.pop();
            function[block].insts.extend(&insts[phis..]);
            (function[block].successors, function[block].weights) = (successors, weights);
            function.phi_blocks.iter_mut().filter(|from| **from == next).for_each(|from| *from = block);
        }
    }
}

/// Makes the addresses that nothing uses mention nothing.
fn forget_dead_addresses(function: &mut Function) {
    let live = live_values(function);
    for (_, inst) in function.values.iter_mut().filter(|(value, _)| !live.contains(*value)) {
        if matches!(inst.op, Op::Address(..) | Op::LabelAddress(_)) {
            *inst = Inst { op: Op::Undef, ty: inst.ty, args: Span::default() };
        }
    }
}

/// The symbols that an alias or a variable's initialiser names.
pub(super) fn listed_symbols(data: &SymbolData) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    if data.function().is_none() {
        mentions(&mut data.clone(), |symbol| symbols.push(*symbol));
    }
    symbols
}

/// Keeps what the runs can reach. A function that they cannot may be what the compiler fails on, so each keeps its place
/// for as long as it does anything.
fn drop_unused_symbols(case: &mut Case) {
    let module = &mut case.module;
    let busy = module.defined_functions().filter(|(_, function)| instructions(function).nth(1).is_some());
    let mut pending: Vec<_> = busy.map(|(symbol, _)| symbol).collect();
    pending.extend(case.runs.iter().map(|run| run.invocation.function));
    pending.extend(module.constructors.iter().chain(&module.destructors).map(|entry| entry.1));
    let mut used = EntitySet::new();
    while let Some(symbol) = pending.pop() {
        if used.insert(symbol) {
            mentions(&mut module.symbols[symbol], |symbol| pending.push(*symbol));
        }
    }
    let mut numbers = SecondaryMap::with_default(Symbol::new(0));
    for (symbol, data) in std::mem::take(&mut module.symbols).into_iter().filter(|(symbol, _)| used.contains(*symbol)) {
        numbers[symbol] = module.symbols.push(data);
    }
    let renumber = |symbol: &mut Symbol| *symbol = numbers[*symbol];
    module.symbols.values_mut().for_each(|data| mentions(data, renumber));
    module.constructors.iter_mut().chain(&mut module.destructors).for_each(|entry| renumber(&mut entry.1));
    case.runs.iter_mut().for_each(|run| renumber(&mut run.invocation.function));
}
