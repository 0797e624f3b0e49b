//! The function under construction.
//!
//! Operations stand in one array in the order in which they were made, each naming its block, and edges carry the
//! arguments of their target's phis. So operations move and edges split in constant time. The input's blocks keep
//! their numbers, and new blocks follow them.

use std::hash::{Hash, Hasher};
use std::ops::{Index, IndexMut};

use cranelift_entity::{EntityRef, PrimaryMap, packed_option::PackedOption};
use smallvec::SmallVec;

use super::Native;
use super::known::Known;
use crate::analysis::Dominators;
use crate::ir::{Block, Function, Label, Op, Position, Signature, SignatureId, Span, TableId, Type, Value};

/// The parts of a value. An integer's least significant word comes first.
pub type Words = SmallVec<[Value; 4]>;

const NO_EDGE: u32 = u32::MAX;
const RECENT: usize = 1024;

/// An operation or a constant.
#[derive(Clone, Copy)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub args: Span,
    pub home: Block,
    pub position: Position,
    pub known: Known,
    pub role: Role,
    /// A pair operation whose low word this equals, and becomes if the high word is needed too.
    pub pair: PackedOption<Value>,
}

/// What an operation is to phis.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    /// It is an argument of a phi.
    Carried,
    /// It is that, and derives from a phi, whose register it is likely to take over. Folding through it would keep
    /// both alive, at the cost of a copy.
    Step,
}

/// A block.
#[derive(Clone, Copy)]
pub struct Section {
    /// A run of nodes. Those found to be needless are `Poison`.
    pub phis: Span,
    pub terminator: PackedOption<Value>,
    pub edges: Span,
    /// The head of the list of edges that lead here.
    last_incoming: u32,
    /// The input block that it was made for.
    pub source: Block,
    /// Whether every path through `source` passes it.
    pub unavoidable: bool,
    /// Whether the weights of its edges are facts and not a guess.
    pub measured: bool,
    pub cold: bool,
}

/// Where an edge leads, and the values of the phis there.
#[derive(Clone, Copy)]
pub struct Target {
    pub block: Block,
    pub arguments: Span,
}

impl From<Block> for Target {
    fn from(block: Block) -> Target {
        Target { block, arguments: Span::default() }
    }
}

/// The edges of all blocks, in parallel arrays.
#[derive(Default)]
pub struct Edges {
    pub to: Vec<Block>,
    pub arguments: Vec<Span>,
    pub weights: Vec<f32>,
    /// The previous edge into the same block.
    previous: Vec<u32>,
}

/// A function under construction, and the place where its next operation goes.
pub struct Draft {
    pub native: Native,
    pub nodes: PrimaryMap<Value, Node>,
    pub operands: Vec<Value>,
    pub blocks: PrimaryMap<Block, Section>,
    pub edges: Edges,
    pub labels: PrimaryMap<Label, Block>,
    pub tables: PrimaryMap<TableId, Vec<u32>>,
    pub signatures: PrimaryMap<SignatureId, Signature>,
    pub routines: Vec<(&'static str, SignatureId)>,
    /// The stack slot through which bits move between integers and floats.
    pub scratch: Option<Value>,
    pub current: Block,
    pub position: Position,
    /// The dominators of the input.
    pub dominators: Dominators,
    /// Pure operations by their hash. An entry is only a hint, so the table is never cleared.
    recent: Box<[Value; RECENT]>,
    /// Nothing older is shared, since making it again is cheaper than keeping it across a call.
    pub last_call: Value,
    /// The first node after the last with an effect.
    pub after_effects: Value,
    /// The latest narrow stores, as long as nothing else has touched memory since the first of them.
    pub narrow_stores: Vec<Value>,
}

impl Default for Draft {
    fn default() -> Draft {
        Draft {
            native: Native::default(),
            nodes: PrimaryMap::new(),
            operands: Vec::new(),
            blocks: PrimaryMap::new(),
            edges: Edges::default(),
            labels: PrimaryMap::new(),
            tables: PrimaryMap::new(),
            signatures: PrimaryMap::new(),
            routines: Vec::new(),
            scratch: None,
            current: Block::ENTRY,
            position: Position::NONE,
            dominators: Dominators::default(),
            recent: Box::new([Value::new(0); RECENT]),
            last_call: Value::new(0),
            after_effects: Value::new(0),
            narrow_stores: Vec::new(),
        }
    }
}

impl Draft {
    /// Starts again with an empty block for each of the input's.
    pub fn reset(&mut self, input: &Function, native: &Native) {
        self.native = *native;
        self.nodes.clear();
        self.operands.clear();
        self.blocks.clear();
        self.edges.to.clear();
        self.edges.arguments.clear();
        self.edges.weights.clear();
        self.edges.previous.clear();
        self.labels.clone_from(&input.labels);
        self.tables.clear();
        self.signatures.clear();
        self.routines.clear();
        (self.scratch, self.last_call, self.after_effects) = (None, Value::new(0), Value::new(0));
        self.narrow_stores.clear();
        (self.current, self.position) = (Block::ENTRY, Position::NONE);
        for block in input.blocks.keys() {
            self.add_section(block, true);
        }
    }

    fn add_section(&mut self, source: Block, unavoidable: bool) -> Block {
        let (phis, edges, terminator) = Default::default();
        let last_incoming = NO_EDGE;
        self.blocks.push(Section {
            phis,
            terminator,
            edges,
            last_incoming,
            source,
            unavoidable,
            measured: false,
            cold: false,
        })
    }

    /// Adds a block that only some paths through the current input block pass.
    pub fn side_block(&mut self) -> Block {
        self.add_section(self.blocks[self.current].source, false)
    }

    /// Adds a block that every path through the current input block passes.
    pub fn main_block(&mut self) -> Block {
        self.add_section(self.blocks[self.current].source, true)
    }

    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        &self.operands[self[value].args.range()]
    }

    #[inline]
    pub fn known(&self, value: Value) -> Known {
        self[value].known
    }

    /// Appends an operation to the current block.
    #[inline(always)]
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if matches!(op, Op::Call(..)) {
            self.last_call = self.nodes.next_key();
        }
        if op.has_effect() {
            self.after_effects = Value::new(self.nodes.len() + 1);
        }
        match op {
            Op::StoreNarrow(..) => self.narrow_stores.push(self.nodes.next_key()),
            _ if op.has_effect() || matches!(op, Op::Load(_) | Op::LoadNarrow(..)) => self.narrow_stores.clear(),
            _ => {}
        }
        self.append(op, ty, args, Known::NOTHING)
    }

    #[inline]
    fn append(&mut self, op: Op, ty: Type, args: &[Value], known: Known) -> Value {
        let args = Span::push(&mut self.operands, args.iter().copied());
        let (home, position) = (self.current, self.position);
        self.nodes.push(Node { op, ty, args, home, position, known, role: Role::Plain, pair: None.into() })
    }

    /// Finds an equal constant or pure operation that is available here, or else appends it.
    #[inline(always)]
    pub fn pure(&mut self, op: Op, ty: Type, args: &[Value], known: Known) -> Value {
        let mut hasher = rustc_hash::FxHasher::default();
        op.hash(&mut hasher);
        (ty == Type::I1).hash(&mut hasher);
        args.iter().for_each(|arg| arg.hash(&mut hasher));
        let slot = hasher.finish() as usize % RECENT;
        let found = self.recent[slot];
        let has_args = |node: &Node| self.operands[node.args.range()].iter().eq(args);
        if self.nodes.get(found).is_some_and(has_args) && self.can_share(found, &op, ty) {
            return found;
        }
        self.recent[slot] = self.append(op, ty, args, known);
        self.recent[slot]
    }

    /// A constant word. These are so common that they have a shorter way into the table.
    #[inline]
    pub fn word(&mut self, bits: u32) -> Value {
        let slot = (bits.wrapping_mul(0x9e37_79b9) >> (32 - RECENT.ilog2())) as usize;
        let is_equal =
            |node: &Node| matches!((node.op, node.ty), (Op::Const(found), Type::I32) if found == u64::from(bits));
        if !self.nodes.get(self.recent[slot]).is_some_and(is_equal) {
            self.recent[slot] = self.append(Op::Const(bits.into()), Type::I32, &[], Known::constant(bits));
        }
        self.recent[slot]
    }

    /// Whether a node is this operation, and is available here.
    fn can_share(&self, value: Value, op: &Op, ty: Type) -> bool {
        let node = &self[value];
        let (there, here) = (&self.blocks[node.home], &self.blocks[self.current]);
        let dominates = || there.unavoidable && self.dominators.dominates(there.source, here.source);
        (node.op, node.ty) == (*op, ty)
            && (node.args.len == 0 || value > self.last_call && (node.home == self.current || dominates()))
    }

    /// Gives the current block its phis.
    pub fn add_phis(&mut self, types: &[Type]) -> impl Iterator<Item = Value> + use<> {
        let start = self.nodes.len() as u32;
        for &ty in types {
            self.emit(Op::Phi(Span::default()), ty, &[]);
        }
        self.blocks[self.current].phis = Span { start, len: self.nodes.len() as u32 - start };
        self.blocks[self.current].phis.range().map(Value::new)
    }

    pub fn target(&mut self, block: Block, arguments: &[Value]) -> Target {
        Target { block, arguments: Span::push(&mut self.operands, arguments.iter().copied()) }
    }

    /// Ends the current block. The targets are distinct, and each has a weight.
    #[inline(always)]
    pub fn terminate(&mut self, op: Op, args: &[Value], targets: &[(Target, f32)]) {
        let edges = Span { start: self.edges.to.len() as u32, len: targets.len() as u32 };
        for (edge, &(target, weight)) in edges.range().zip(targets) {
            self.edges.to.push(target.block);
            self.edges.arguments.push(target.arguments);
            self.edges.weights.push(weight);
            self.edges.previous.push(NO_EDGE);
            self.link(edge);
        }
        let terminator = self.emit(op, Type::Void, args);
        let section = &mut self.blocks[self.current];
        (section.terminator, section.edges) = (terminator.into(), edges);
        section.cold |= matches!(op, Op::Unreachable);
    }

    pub fn jump(&mut self, target: Target) {
        self.terminate(Op::Jump, &[], &[(target, 1.0)]);
    }

    /// Ends the current block with a branch that goes to `yes` with that probability.
    pub fn branch(&mut self, condition: Value, yes: Target, no: Target, probability: f32) {
        match self.constant_of(condition) {
            Some(0) => self.jump(no),
            None if yes.block != no.block => {
                self.terminate(Op::Branch, &[condition], &[(yes, probability), (no, 1.0 - probability)]);
            }
            _ => self.jump(yes),
        }
    }

    pub fn successors(&self, block: Block) -> &[Block] {
        &self.edges.to[self.blocks[block].edges.range()]
    }

    /// Adds an edge to the list of those that lead to its target.
    pub fn link(&mut self, edge: usize) {
        let head = &mut self.blocks[self.edges.to[edge]].last_incoming;
        self.edges.previous[edge] = std::mem::replace(head, edge as u32);
    }

    /// Empties the list of edges that lead to a block.
    pub fn unlink(&mut self, block: Block) {
        self.blocks[block].last_incoming = NO_EDGE;
    }

    /// The edges that lead to a block.
    pub fn incoming(&self, block: Block) -> impl Iterator<Item = usize> {
        let present = |edge: u32| (edge != NO_EDGE).then_some(edge as usize);
        std::iter::successors(present(self.blocks[block].last_incoming), move |&edge| {
            present(self.edges.previous[edge])
        })
    }

    /// The value that an edge gives a phi of its target.
    pub fn argument(&self, edge: usize, phi: Value) -> Value {
        let index = phi.as_u32() - self.blocks[self[phi].home].phis.start;
        self.operands[(self.edges.arguments[edge].start + index) as usize]
    }

    /// The values that a phi takes.
    pub fn arguments(&self, phi: Value) -> impl Iterator<Item = Value> {
        self.incoming(self[phi].home).map(move |edge| self.argument(edge, phi))
    }
}

impl Index<Value> for Draft {
    type Output = Node;

    #[inline]
    fn index(&self, value: Value) -> &Node {
        &self.nodes[value]
    }
}

impl IndexMut<Value> for Draft {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Node {
        &mut self.nodes[value]
    }
}
