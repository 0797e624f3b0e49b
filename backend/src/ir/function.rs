//! Functions: their values, blocks and side tables.

use std::ops::{Index, IndexMut, Range};

use cranelift_entity::{EntityRef, PrimaryMap};
use smallvec::SmallVec;

use super::{Aggregate, AggregateId, AggregateKind, Features, Op, Signature, SignatureId, Source, Type, entity};

entity!(
    /// A constant, a parameter, or an instruction and its result.
    Value,
    "v"
);
entity!(
    /// A basic block, of IR or of machine code.
    Block,
    "b"
);
entity!(
    /// A block whose address is taken. The number stays the same through every pass.
    Label,
    "label"
);
entity!(
    /// A jump table.
    TableId,
    "table"
);

impl Block {
    /// The block where a function starts. No edge leads to it.
    pub const ENTRY: Block = Block(0);
}

/// A run of entries in one of a function's pools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first entry.
    pub start: u32,
    /// How many there are.
    pub len: u32,
}

impl Span {
    /// Appends `items` to `pool`.
    pub fn push<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Span {
        let start = pool.len();
        pool.extend(items);
        Span { start: start as u32, len: (pool.len() - start) as u32 }
    }

    /// The indices that it covers.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// Where something stands in the text that it was read from: a byte offset. A function's [`Source`] also hands out
/// positions, which lie past the end of any text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(u32);

impl Position {
    /// The position of what was built, not read.
    pub const NONE: Position = Position(u32::MAX);
    const FIRST_BUILT: u32 = 1 << 31;

    pub(super) fn built(index: usize) -> Position {
        Position(Position::FIRST_BUILT + index as u32)
    }

    /// The position `offset` bytes into the text.
    pub fn at(offset: usize) -> Position {
        Position(offset as u32)
    }

    /// The byte offset, if there is one.
    pub fn offset(self) -> Option<usize> {
        (self.0 < Position::FIRST_BUILT).then_some(self.0 as usize)
    }
}

/// The definition of a [`Value`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    /// What it is or does.
    pub op: Op,
    /// The type of its result.
    pub ty: Type,
    /// Its operands, in [`Function::operands`].
    pub args: Span,
}

/// A basic block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockData {
    /// Phis first, one terminator last.
    pub insts: Vec<Value>,
    /// The terminator's targets; a block may stand here more than once.
    pub successors: SmallVec<[Block; 4]>,
    /// How often each successor is taken, relative to the others; empty if unknown.
    pub weights: SmallVec<[u32; 4]>,
}

/// What a function asks of the code generator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    /// The instructions and registers that it may use.
    pub features: Features,
    /// Whether it keeps a frame pointer.
    pub frame_pointer: bool,
    /// `noreturn`
    pub no_return: bool,
    /// `cold`
    pub cold: bool,
    /// `returns_twice`
    pub returns_twice: bool,
    /// Whether it checks a canary before it returns: `sspreq`, or `ssp` and `sspstrong` with locals that call for it.
    pub stack_protector: bool,
}

/// A function, or with no blocks its declaration.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its type. Parameter `i` is the value [`Function::param`]`(i)`.
    pub signature: Signature,
    /// What it asks of the code generator.
    pub attributes: Attributes,
    /// Every value, whether or not a block still holds it.
    pub values: PrimaryMap<Value, Inst>,
    /// Where each value was read from.
    pub positions: Vec<Position>,
    /// What those positions stand for in the user's source, if it has debug information.
    pub source: Option<Box<Source>>,
    /// The blocks, in source order.
    pub blocks: PrimaryMap<Block, BlockData>,
    /// The pool of operands.
    pub operands: Vec<Value>,
    /// The pool of phis' predecessors.
    pub phi_blocks: Vec<Block>,
    /// The pool of wide constants' words.
    pub words: Vec<u32>,
    /// The struct and array types of its values.
    pub aggregates: PrimaryMap<AggregateId, Aggregate>,
    /// The signatures of its calls.
    pub signatures: PrimaryMap<SignatureId, Signature>,
    /// The blocks whose address is taken. Only legal IR has labels of the entry: nothing jumps to those, and each has an
    /// address of its own.
    pub labels: PrimaryMap<Label, Block>,
    /// For each jump table and index, a position in the jumping block's successors.
    pub tables: PrimaryMap<TableId, Vec<u32>>,
    /// The names of the support routines that legalisation calls.
    pub routines: Vec<&'static str>,
}

impl Function {
    /// A declaration; adding blocks makes it a definition.
    pub fn new(signature: Signature) -> Function {
        let params = signature.params.iter().enumerate();
        let values: PrimaryMap<_, _> = params
            .map(|(index, param)| Inst { op: Op::Param(index as u32), ty: param.ty, args: Span::default() })
            .collect();
        Function {
            signature,
            attributes: Attributes::default(),
            positions: vec![Position::NONE; values.len()],
            source: None,
            values,
            blocks: PrimaryMap::new(),
            operands: Vec::new(),
            phi_blocks: Vec::new(),
            words: Vec::new(),
            aggregates: PrimaryMap::new(),
            signatures: PrimaryMap::new(),
            labels: PrimaryMap::new(),
            tables: PrimaryMap::new(),
            routines: Vec::new(),
        }
    }

    /// Whether the function has a body.
    pub fn is_defined(&self) -> bool {
        !self.blocks.is_empty()
    }

    /// The parameter of that index.
    pub fn param(&self, index: usize) -> Value {
        Value::new(index)
    }

    /// A value's operands.
    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        &self.operands[self.values[value].args.range()]
    }

    /// A value's operands, to replace them.
    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        &mut self.operands[self.values[value].args.range()]
    }

    /// Where a value was read from.
    pub fn position(&self, value: Value) -> Position {
        self.positions[value.index()]
    }

    /// A phi's predecessors, each with the value that it brings; nothing for any other value.
    pub fn incoming(&self, phi: Value) -> impl Iterator<Item = (Block, Value)> + '_ {
        let blocks = if let Op::Phi(blocks) = self.values[phi].op { blocks } else { Span::default() };
        self.phi_blocks[blocks.range()].iter().copied().zip(self.args(phi).iter().copied())
    }

    /// The phis that open a block.
    pub fn phis(&self, block: Block) -> &[Value] {
        let insts = &self.blocks[block].insts;
        &insts[..insts.iter().take_while(|&&inst| matches!(self.values[inst].op, Op::Phi(_))).count()]
    }

    /// Adds an empty block. The first is the entry.
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// Makes a value that stands in no block yet.
    #[inline]
    pub fn make(&mut self, op: Op, ty: Type, args: &[Value], position: Position) -> Value {
        let args = Span::push(&mut self.operands, args.iter().copied());
        self.positions.push(position);
        self.values.push(Inst { op, ty, args })
    }

    /// Makes a scalar constant of at most 64 bits from the low bits of `bits`.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.make(Op::Const(bits & (u64::MAX >> (64 - ty.bits()))), ty, &[], Position::NONE)
    }

    /// Adds an instruction to the end of a block.
    pub fn append(&mut self, block: Block, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.make(op, ty, args, Position::NONE);
        self.blocks[block].insts.push(value);
        value
    }

    /// Ends a block.
    pub fn terminate(&mut self, block: Block, op: Op, args: &[Value], successors: &[Block]) -> Value {
        self.blocks[block].successors = successors.into();
        self.append(block, op, Type::Void, args)
    }

    /// Makes `phi` a phi of these predecessors and values, whatever it was before.
    pub fn set_incoming(&mut self, phi: Value, incoming: &[(Block, Value)]) {
        self.values[phi].op = Op::Phi(Span::push(&mut self.phi_blocks, incoming.iter().map(|edge| edge.0)));
        self.values[phi].args = Span::push(&mut self.operands, incoming.iter().map(|edge| edge.1));
    }

    /// A type as LLVM spells it.
    pub fn type_name(&self, ty: Type) -> String {
        match ty {
            Type::Void => "void".into(),
            Type::Int(bits) => format!("i{bits}"),
            Type::Ptr => "ptr".into(),
            Type::F32 => "float".into(),
            Type::F64 => "double".into(),
            Type::F80 => "x86_fp80".into(),
            Type::DoubleDouble => "ppc_fp128".into(),
            Type::Vector(lane, count) => format!("<{count} x {}>", self.type_name(lane.into())),
            Type::Aggregate(id) => {
                let Some(Aggregate { kind, fields, .. }) = self.aggregates.get(id) else { return id.to_string() };
                let members = || fields.iter().map(|field| self.type_name(field.ty)).collect::<Vec<_>>().join(", ");
                match *kind {
                    AggregateKind::Struct => format!("{{ {} }}", members()),
                    AggregateKind::Packed => format!("<{{ {} }}>", members()),
                    AggregateKind::Array(element) => format!("[{} x {}]", fields.len(), self.type_name(element)),
                }
            }
        }
    }

    /// Visits the types of the register-sized parts of a value of type `ty`: `i32`, `f32` or `f64`.
    ///
    /// An integer, a pointer or an `x86_fp80` is words, the least significant first. A `ppc_fp128` is its major and
    /// its minor double. A vector or aggregate is the parts of its members in order.
    pub fn for_each_part(&self, ty: Type, visit: &mut impl FnMut(Type)) {
        match ty {
            Type::Void => {}
            Type::F32 | Type::F64 => visit(ty),
            Type::DoubleDouble => [Type::F64; 2].into_iter().for_each(visit),
            Type::Int(_) | Type::Ptr | Type::F80 => (0..ty.bits().div_ceil(32)).for_each(|_| visit(Type::I32)),
            Type::Vector(lane, count) => (0..count).for_each(|_| self.for_each_part(lane.into(), visit)),
            Type::Aggregate(id) => {
                self.aggregates[id].fields.iter().for_each(|field| self.for_each_part(field.ty, visit))
            }
        }
    }
}

impl Index<Value> for Function {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.values[value]
    }
}

impl IndexMut<Value> for Function {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.values[value]
    }
}

impl Index<Block> for Function {
    type Output = BlockData;

    #[inline]
    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl IndexMut<Block> for Function {
    #[inline]
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}
