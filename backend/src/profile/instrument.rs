//! Adds counters to a module, and the destructor that writes them out.

use cranelift_entity::EntityRef;

use super::counters::{Counter, Counters};
use super::{counted_functions, format, name_in_profile};
use crate::analysis::Lists;
use crate::ir::{
    Access, Align, BinaryOp, Block, Definition, Flags, Function, Initializer, Module, Op, Position, Symbol, Type,
};
use crate::{Error, llvm};

/// The name of the function that appends an instrumented module's record to the profile.
pub const WRITER: &str = "__affirm_profile_write";
/// The symbols that the writer's text starts with.
const HEAD: usize = 0;
const COUNTS: usize = 1;
/// Destructors of a lower priority run later, and a program's own start at 101. So all of those are counted too.
const PRIORITY: u32 = 1;
const COUNTER_BYTES: u32 = 8;

/// Makes a module count its blocks and edges, and append the counts to a file at exit.
pub fn instrument(module: &mut Module) -> Result<(), Error> {
    if module.find(WRITER).is_some() {
        return Err(Error::input(Position::NONE, "the module already has profile counters"));
    }
    let symbols = counted_functions(module);
    let describe =
        |&symbol: &Symbol| Some((name_in_profile(module, symbol), Counters::of(module.symbols[symbol].function()?)));
    let functions: Vec<_> = symbols.iter().filter_map(describe).collect();
    if functions.is_empty() {
        return Ok(());
    }
    let writer = writer(module, &functions)?;
    let (array, mut first) = (import(module, writer)[COUNTS], 0);
    for (symbol, (_, counters)) in symbols.into_iter().zip(&functions) {
        if let Definition::Function(function) = &mut module.symbols[symbol].definition {
            split_edges(function, counters);
            function.blocks.keys().for_each(|block| count(function, block, array, first + block.as_u32()));
        }
        first += counters.count;
    }
    Ok(())
}

/// The module that holds the counters and writes them.
fn writer(module: &Module, functions: &[(String, Counters)]) -> Result<Module, Error> {
    let head = format::head(functions);
    let total: u64 = functions.iter().map(|(_, counters)| u64::from(counters.count)).sum();
    let text = include_str!("writer.ll")
        .replace("HEAD_BYTES", &head.len().to_string())
        .replace("COUNTERS", &total.to_string())
        .replace("RECORD_BYTES", &(head.len() as u64 + u64::from(COUNTER_BYTES) * (total + 1)).to_string())
        .replace("HEAD_HASH", &format::hash_of_head(&head).cast_signed().to_string())
        .replace("HASH_FACTOR", &format::HASH_FACTOR.to_string())
        .replace("IS_BIG_ENDIAN", &module.arch.is_big_endian().to_string());
    let mut writer = llvm::read(&text, Some(module.arch))?;
    if let Definition::Variable(variable) = &mut writer.symbols[Symbol::new(HEAD)].definition {
        variable.initializer = Some(Initializer { runs: vec![(0, head)], addresses: Vec::new() });
    }
    Ok(writer)
}

/// Moves the writer's symbols into the module, and gives their new numbers.
fn import(module: &mut Module, writer: Module) -> Vec<Symbol> {
    let (mut numbers, first_new) = (Vec::new(), module.symbols.len());
    for (_, mut data) in writer.symbols {
        let mut known = module.find(&data.name);
        // A local symbol must not stand in for the C library's.
        if let Some(local) = known.take_if(|&mut known| module.symbols[known].linkage.is_local()) {
            module.symbols[local].name += ".local";
        }
        data.position = Position::NONE;
        numbers.push(known.unwrap_or_else(|| module.symbols.push(data)));
    }
    for (symbol, data) in module.symbols.iter_mut().skip(first_new) {
        let Definition::Function(function) = &mut data.definition else { continue };
        function.positions.fill(Position::NONE);
        for inst in function.values.values_mut() {
            if let Op::Address(symbol, _) = &mut inst.op {
                *symbol = numbers[symbol.index()];
            }
        }
        module.destructors.extend(function.is_defined().then_some((PRIORITY, symbol)));
    }
    numbers
}

/// Gives each edge that has a counter of its own a block, whose number is that of the counter.
fn split_edges(function: &mut Function, counters: &Counters) {
    let (count, mut splits) = (function.blocks.len(), Vec::new());
    for from in function.blocks.keys() {
        let is_own = |&(_, counter): &(usize, &Counter)| counter.index() >= count;
        for (index, _) in counters.edges[from].iter().enumerate().filter(is_own) {
            let between = function.add_block();
            let to = std::mem::replace(&mut function[from].successors[index], between);
            function.terminate(between, Op::Jump, &[], &[to]);
            splits.push((to, (from, between)));
        }
    }
    let mut arriving = Lists::default();
    arriving.group(count, splits.into_iter());
    for to in (0..count).map(Block::new).filter(|&to| !arriving[to].is_empty()) {
        for phi in function.phis(to).to_vec() {
            let mut incoming = Vec::new();
            for (from, value) in function.incoming(phi) {
                let later = &arriving[to][arriving[to].partition_point(|split| split.0 < from)..];
                let between = &later[..later.partition_point(|split| split.0 == from)];
                incoming.extend(between.iter().map(|split| (split.1, value)));
                incoming.extend(between.is_empty().then_some((from, value)));
            }
            function.set_incoming(phi, &incoming);
        }
    }
}

/// Makes a block add one to the counter at that index of the array.
fn count(function: &mut Function, block: Block, array: Symbol, index: u32) {
    let (access, one) = (Access::plain(Align::WORD), function.constant(Type::I64, 1));
    let mut make = |op, ty, args: &[_]| function.make(op, ty, args, Position::NONE);
    let address = make(Op::Address(array, (COUNTER_BYTES * index) as i32), Type::Ptr, &[]);
    let old = make(Op::Load(access), Type::I64, &[address]);
    let new = make(Op::Binary(BinaryOp::Add, Flags::default()), Type::I64, &[old, one]);
    let store = make(Op::Store(access), Type::Void, &[new, address]);
    let start = function.phis(block).len();
    function[block].insts.splice(start..start, [old, new, store]);
}
