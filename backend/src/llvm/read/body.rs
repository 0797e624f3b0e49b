//! A function's body: its names, its blocks and the references that run ahead of their definitions.
//!
//! A value that is used before it is defined has a number from [`FORWARD`] up, and a block is numbered by its first
//! mention. One pass at the end replaces both, so the function holds no placeholder.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::attributes::Protection;
use super::call::Arguments;
use super::cursor::{Local, excerpt};
use super::debug::SourceReader;
use super::names::LocalMap;
use super::symbol::BodyText;
use super::{Parse, Parser, fail};
use crate::ir::{
    Aggregate, AggregateId, Align, Block, BlockData, Extent, Function, Label, Op, Position, Span, Symbol, Type, Value,
};

const FORWARD: u32 = 1 << 31;
/// The value of `"stack-protector-buffer-size"` where it is not given.
const DEFAULT_BUFFER_SIZE: u32 = 8;

/// What a local name stands for.
#[derive(Clone, Copy, Default)]
enum Slot {
    #[default]
    Free,
    Value(Value),
    /// An index in [`Body::forwards`].
    Forward(u32),
    /// An index in [`Body::mentions`].
    Block(Block),
}

struct Forward {
    ty: Type,
    offset: usize,
    value: Option<Value>,
}

struct Mention {
    offset: usize,
    block: Option<Block>,
    label: Option<Label>,
    /// Where the last phi that named the block starts in the text, and the value that it takes from there.
    last_phi: Option<(Position, Value)>,
}

/// Recent constants, by hash.
pub(super) struct ConstantCache(pub(super) [Value; 256]);

impl Default for ConstantCache {
    fn default() -> Self {
        ConstantCache([Value::from_u32(FORWARD); 256])
    }
}

/// The state of the function that is being read.
#[derive(Default)]
pub(super) struct Body<'t> {
    /// None while an initialiser is read.
    pub(super) symbol: Option<Symbol>,
    numbered: Vec<Slot>,
    named: LocalMap<'t, Slot>,
    /// Numbers from here up count as names, so that a huge one costs no memory.
    dense_numbers: usize,
    next_number: u32,
    forwards: Vec<Forward>,
    mentions: Vec<Mention>,
    /// Empty lists of instructions, kept for their memory.
    spare: Vec<Vec<Value>>,
    /// The instructions that go before all others.
    prelude: Vec<Value>,
    insts: Vec<Value>,
    pub(super) successors: SmallVec<[Block; 4]>,
    pub(super) weights: SmallVec<[u32; 4]>,
    /// The instructions that have a `!dbg` attachment, with its node.
    pub(super) locations: Vec<(Position, u32)>,
    /// Where the current instruction starts.
    pub(super) offset: usize,
    pub(super) constants: ConstantCache,
    pub(super) aggregates: FxHashMap<Aggregate, AggregateId>,
    pub(super) is_in_constant: bool,
    pub(super) has_typed_pointers: bool,
    pub(super) wants_thread_local_symbol: bool,
    /// Whether a local holds an array, and the longest array of bytes in one.
    pub(super) has_array: bool,
    pub(super) longest_buffer: u32,
    /// The largest memory that [`Parser::scratch`] has made, and its size.
    scratch: Option<(Value, u32)>,
    pub(super) arguments: Arguments,
    pub(super) operands: Vec<Value>,
}

impl<'t> Body<'t> {
    #[inline(always)]
    fn slot(&mut self, name: Local<'t>) -> &mut Slot {
        match name {
            Local::Number(number) if (number as usize) < self.numbered.len() => &mut self.numbered[number as usize],
            _ => self.rare_slot(name),
        }
    }

    #[inline(never)]
    fn rare_slot(&mut self, name: Local<'t>) -> &mut Slot {
        match name {
            Local::Number(number) if (number as usize) < self.dense_numbers => {
                self.numbered.resize(self.dense_numbers.min(number as usize + 64), Slot::Free);
                &mut self.numbered[number as usize]
            }
            _ => self.named.entry(name).or_default(),
        }
    }

    /// The name of a definition: its own, or else the next number.
    #[inline]
    fn defined_name(&mut self, name: Option<Local<'t>>) -> Local<'t> {
        let name = name.unwrap_or(Local::Number(self.next_number));
        if let Local::Number(number) = name {
            self.next_number = number.saturating_add(1);
        }
        name
    }
}

fn shown(name: Local) -> String {
    match name {
        Local::Number(number) => format!("`%{number}`"),
        Local::Name(name) => format!("`%{}`", excerpt(name)),
    }
}

impl<'t> Parser<'_, 't> {
    /// Starts on the entity at `offset`, with nothing left of the last one.
    pub(super) fn reset(&mut self, offset: usize) {
        self.input.offset = offset;
        self.types.cut((0, 0));
        self.clear_values();
        self.function.aggregates.clear();
        self.body.aggregates.clear();
        self.body.has_typed_pointers = false;
    }

    pub(super) fn clear_values(&mut self) {
        self.function.values.clear();
        self.function.positions.clear();
        self.function.operands.clear();
        self.function.words.clear();
        self.body.prelude.clear();
        self.body.scratch = None;
    }

    /// What a value is, or an opaque instruction if that is not known yet.
    #[inline]
    pub(super) fn op(&self, value: Value) -> Op {
        self.function.values.get(value).map_or(Op::Freeze, |inst| inst.op)
    }

    #[inline]
    pub(super) fn type_of(&self, value: Value) -> Type {
        match self.function.values.get(value) {
            Some(inst) => inst.ty,
            None => self.body.forwards[(value.as_u32() - FORWARD) as usize].ty,
        }
    }

    #[inline(always)]
    pub(super) fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if self.body.is_in_constant {
            return self.emit_at_entry(op, ty, args);
        }
        let value = self.function.make(op, ty, args, Position::at(self.body.offset));
        self.body.insts.push(value);
        value
    }

    pub(super) fn emit_at_entry(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.function.make(op, ty, args, Position::at(self.body.offset));
        self.body.prelude.push(value);
        value
    }

    /// Memory for a scalar or vector that is needed only within one instruction, and its alignment.
    pub(super) fn scratch(&mut self, ty: Type) -> (Value, Align) {
        let (size, align) = (self.context.layout.measure(ty).0, Align::of(8));
        let known = self.body.scratch.filter(|known| known.1 >= size);
        let memory =
            known.unwrap_or_else(|| (self.emit_at_entry(Op::Alloca(Extent { size, align }), Type::Ptr, &[]), size));
        (self.body.scratch.insert(memory).0, align)
    }

    pub(super) fn local_value(&mut self, ty: Type) -> Parse<Value> {
        let offset = self.input.offset;
        if self.body.is_in_constant || self.body.symbol.is_none() {
            return self.input.expected("a constant");
        }
        let (name, next) = (self.input.local()?, self.body.forwards.len() as u32);
        let slot = self.body.slot(name);
        let value = match *slot {
            Slot::Value(value) => value,
            Slot::Forward(index) => Value::from_u32(FORWARD + index),
            Slot::Free => {
                *slot = Slot::Forward(next);
                self.body.forwards.push(Forward { ty, offset, value: None });
                Value::from_u32(FORWARD + next)
            }
            Slot::Block(_) => return fail(offset, format!("{} is a block, not a value", shown(name))),
        };
        self.check_type(self.type_of(value), ty, offset).map(|()| value)
    }

    #[inline(always)]
    fn define(&mut self, name: Option<Local<'t>>, mut value: Value, offset: usize) -> Parse<()> {
        // An instruction that folds to a later value would chain forward references.
        if value.as_u32() >= FORWARD {
            value = self.emit(Op::Freeze, self.type_of(value), &[value]);
        }
        let name = self.body.defined_name(name);
        match std::mem::replace(self.body.slot(name), Slot::Value(value)) {
            Slot::Free => Ok(()),
            Slot::Forward(index) => {
                self.body.forwards[index as usize].value = Some(value);
                let forward = &self.body.forwards[index as usize];
                self.check_type(self.function[value].ty, forward.ty, forward.offset)
            }
            Slot::Value(_) => fail(offset, format!("{} is defined twice", shown(name))),
            Slot::Block(_) => fail(offset, format!("{} is also the name of a block", shown(name))),
        }
    }

    #[inline(always)]
    fn mention(&mut self, name: Local<'t>, offset: usize) -> Parse<Block> {
        let next = Block::new(self.body.mentions.len());
        match self.body.slot(name) {
            Slot::Block(mention) => Ok(*mention),
            slot @ Slot::Free => {
                *slot = Slot::Block(next);
                self.body.mentions.push(Mention { offset, block: None, label: None, last_phi: None });
                Ok(next)
            }
            _ => fail(offset, format!("{} is a value, not a block", shown(name))),
        }
    }

    #[inline(always)]
    fn block_name(&mut self) -> Parse<Block> {
        let offset = self.input.offset;
        let name = self.input.local()?;
        self.mention(name, offset)
    }

    /// Reads `label %name` as the current block's next successor.
    pub(super) fn successor(&mut self) -> Parse<()> {
        self.input.expect_word(b"label")?;
        self.block_name().map(|block| self.body.successors.push(block))
    }

    pub(super) fn label(&mut self, name: Local<'t>, offset: usize) -> Parse<Label> {
        let mention = self.mention(name, offset)?;
        Ok(*self.body.mentions[mention.index()].label.get_or_insert_with(|| self.function.labels.push(mention)))
    }

    pub(super) fn phi(&mut self) -> Parse<Value> {
        let (ty, phi, start) = (self.value_type()?, Position::at(self.body.offset), self.function.phi_blocks.len());
        let mut values = std::mem::take(&mut self.body.operands);
        values.clear();
        let mut has_more = self.input.peek() == b'[';
        while has_more {
            self.input.expect(b'[')?;
            let (entry, value) = (self.input, self.value(ty)?);
            self.input.expect(b',')?;
            let from = self.block_name()?;
            self.input.expect(b']')?;
            match self.body.mentions[from.index()].last_phi.replace((phi, value)) {
                Some((last, earlier)) if last == phi => {
                    // Equal constants need not be one value.
                    let differs = match (self.op(earlier), self.op(value)) {
                        (Op::Const(a), Op::Const(b)) => a != b,
                        _ => entry.peek() == b'%' && earlier != value,
                    };
                    if differs {
                        return fail(entry.offset, "this phi takes two different values from one block");
                    }
                }
                _ => {
                    self.function.phi_blocks.push(from);
                    values.push(value);
                }
            }
            has_more = self.input.eat_operand_comma();
        }
        let phi = self.emit(Op::Phi(Span { start: start as u32, len: values.len() as u32 }), ty, &values);
        self.body.operands = values;
        Ok(phi)
    }

    /// Reads a body into [`Parser::function`].
    pub(super) fn body(&mut self, text: &BodyText<'t>) -> Parse<()> {
        let module = &self.context.module;
        let Some(head) = module.symbols[text.symbol].function() else { return self.input.expected("a function") };
        self.begin(text, head)?;
        self.input.expect(b'{')?;
        while {
            self.block()?;
            self.input.peek() != b'}'
        } {}
        self.finish(head)?;
        let function = &mut self.function;
        let reader = || SourceReader::new(&self.context.outline, &self.context.files);
        function.source = text.subprogram.and_then(|node| reader().read(node, &self.body.locations));
        function.attributes.stack_protector = match text.attributes.protection {
            Protection::Never => false,
            Protection::Buffers => {
                self.body.longest_buffer >= text.attributes.buffer_size.unwrap_or(DEFAULT_BUFFER_SIZE)
            }
            Protection::Strong => self.body.has_array || takes_local_address(function),
            Protection::Always => true,
        };
        Ok(())
    }

    fn begin(&mut self, text: &BodyText<'t>, head: &Function) -> Parse<()> {
        self.reset(text.start);
        let (body, function) = (&mut self.body, &mut self.function);
        (body.symbol, body.dense_numbers, body.next_number) = (Some(text.symbol), text.end - text.start, 0);
        (body.has_array, body.longest_buffer, body.constants) = (false, 0, ConstantCache::default());
        body.numbered.clear();
        // Clearing takes time in the capacity, which one large function would make every later one pay.
        body.named.clear();
        body.named.shrink_to(body.dense_numbers / 16);
        body.locations.clear();
        body.forwards.clear();
        body.mentions.clear();
        for block in function.blocks.values_mut() {
            block.insts.clear();
            body.spare.push(std::mem::take(&mut block.insts));
        }
        function.blocks.clear();
        body.insts.clear();
        body.successors.clear();
        body.weights.clear();
        function.phi_blocks.clear();
        function.signatures.clear();
        function.labels.clear();
        for aggregate in head.aggregates.values() {
            body.aggregates.insert(aggregate.clone(), function.aggregates.push(aggregate.clone()));
        }
        for (param, &(name, offset)) in head.values.values().zip(&text.params) {
            let value = self.function.make(param.op, param.ty, &[], Position::at(offset));
            self.define(name, value, offset)?;
        }
        self.context.labels.of(text.symbol).iter().try_for_each(|&(name, offset)| self.label(name, offset).map(drop))
    }

    fn block(&mut self) -> Parse<()> {
        let (offset, mut after) = (self.input.offset, self.input);
        let name = if matches!(after.peek(), b'%' | b'#' | b'}') { None } else { Some(after.bare_local()?) };
        let name = self.body.defined_name(name.filter(|_| after.eat(b':')).inspect(|_| self.input = after));
        let mention = self.mention(name, offset)?;
        if self.body.mentions[mention.index()].block.replace(self.function.blocks.next_key()).is_some() {
            return fail(offset, format!("the block {} is defined twice", shown(name)));
        }
        while !self.statement()? {}
        let Body { insts, successors, weights, spare, .. } = &mut self.body;
        let insts = std::mem::replace(insts, spare.pop().unwrap_or_default());
        let (successors, weights) = (std::mem::take(successors), std::mem::take(weights));
        self.function.blocks.push(BlockData { insts, successors, weights });
        Ok(())
    }

    /// Reads an instruction or a debug record, and tells whether it ends the block.
    fn statement(&mut self) -> Parse<bool> {
        let offset = self.input.offset;
        self.body.offset = offset;
        let name = match self.input.peek() {
            b'%' => Some(self.input.local().and_then(|name| self.input.expect(b'=').map(|()| name))?),
            b'#' if self.input.rest().starts_with(b"#dbg_") => {
                self.input.skip_token()?;
                return self.input.skip_group().map(|()| false);
            }
            _ => None,
        };
        let result = self.instruction()?;
        self.attachments()?;
        match result {
            Some(value) if !matches!(self.type_of(value), Type::Void) => self.define(name, value, offset)?,
            _ if name.is_some() => return fail(offset, "this instruction has no result to name"),
            _ => {}
        }
        Ok(self.body.insts.last().is_some_and(|&last| self.op(last).is_terminator()))
    }

    /// Resolves the forward references and gives the function its head.
    fn finish(&mut self, head: &Function) -> Parse<()> {
        let (body, function) = (&mut self.body, &mut self.function);
        let missing_values = body.forwards.iter().filter(|forward| forward.value.is_none()).map(|f| f.offset);
        let missing_blocks = body.mentions.iter().filter(|mention| mention.block.is_none()).map(|m| m.offset);
        if let Some(offset) = missing_values.chain(missing_blocks).min() {
            return fail(offset, format!("{} is not defined", shown(self.input.at(offset).local()?)));
        }
        let operands = if body.forwards.is_empty() { &mut [] } else { &mut function.operands[..] };
        for operand in operands.iter_mut().filter(|operand| operand.as_u32() >= FORWARD) {
            *operand = body.forwards[(operand.as_u32() - FORWARD) as usize].value.unwrap_or(*operand);
        }
        let resolve = |block: &mut Block| *block = body.mentions[block.index()].block.unwrap_or(Block::ENTRY);
        function.blocks.values_mut().for_each(|data| data.successors.iter_mut().for_each(resolve));
        function.phi_blocks.iter_mut().chain(function.labels.values_mut()).for_each(resolve);
        if function.labels.values().any(|&block| block == Block::ENTRY) {
            return fail(self.input.offset, "a `blockaddress` names the entry block of this function");
        }
        function.blocks[Block::ENTRY].insts.splice(..0, body.prelude.drain(..));
        (function.signature, function.attributes) = (head.signature.clone(), head.attributes);
        Ok(())
    }
}

/// Whether a local's address is used other than to load or store it.
fn takes_local_address(function: &Function) -> bool {
    function.values.iter().any(|(value, inst)| {
        let escaping = match inst.op {
            Op::Load(_) => &[],
            Op::Store(_) => &function.args(value)[..1],
            _ => function.args(value),
        };
        escaping.iter().any(|&arg| matches!(function[arg].op, Op::Alloca(_)))
    })
}
