//! A module made ready to run: its objects in memory, and its instructions as steps whose operands are cell indices.

use affirm_backend::ir::{
    Align, Block, Definition, Function, Label, Linkage, Module, Op, Place, Span, Symbol, SymbolData, Type, Value,
};
use cranelift_entity::EntityRef;

use super::memory::{Kind, Memory};
use crate::host::Routine;
use crate::invocation::{ARENA_SIZE, ARENA_START, arena_content};
use crate::value::cell::{Cell, cell_count, cell_widths, low_bits, scalar_types, unknown_cells};

/// The addresses that are known before a run, because a loader has chosen them.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    pub arena: Option<u32>,
    /// By symbol; may be shorter than the module's list.
    pub symbols: Vec<Option<u32>>,
}

impl Placement {
    /// Addresses that a loader might choose, for two runs of the interpreter to share.
    pub fn invented(module: &Module) -> Placement {
        let mut next = Some(1u32 << 28);
        let mut take = |size: u32, align: u32| {
            let start = next.and_then(|next| next.checked_next_multiple_of(align));
            next = start.and_then(|start| start.checked_add(size)?.checked_add(16)).filter(|&end| end < 1 << 30);
            next.and(start)
        };
        let address = |data: &SymbolData| take(data.variable().map_or(0, |variable| variable.size), data.align.bytes());
        Placement { arena: Some(ARENA_START), symbols: module.symbols.values().map(address).collect() }
    }
}

/// Where a value's cells start: among the constants, or in its function's frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slot(u32);

impl Slot {
    const IN_FRAME: u32 = 1 << 31;

    /// The index of the first cell, for a frame that starts at `base`.
    #[inline(always)]
    pub fn at(self, base: usize) -> usize {
        (self.0 & !Slot::IN_FRAME) as usize + if self.0 & Slot::IN_FRAME != 0 { base } else { 0 }
    }

    fn plus(self, cells: usize) -> Slot {
        Slot(self.0 + cells as u32)
    }
}

/// Which code runs a step. All but the last are shortcuts for scalars that fit in one cell.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    Integer,
    Float,
    PtrAdd,
    Load(Align),
    Store(Align),
    Select,
    Jump,
    Branch,
    General,
}

/// An instruction other than a phi.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub form: Form,
    pub op: Op,
    pub value: Value,
    pub result: Slot,
    /// The first three operands; a missing one is zero.
    pub operands: [Slot; 3],
    /// The types of the result and of the first operand, and their widths.
    pub ty: Type,
    pub from: Type,
    pub width: u32,
    pub from_width: u32,
    /// Its block's edges, in [`Program::edges`].
    pub edges: Span,
}

/// The way to one successor of a block.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The successor's first step.
    pub target: u32,
    /// What its phis receive, in [`Program::moves`].
    pub moves: Span,
}

/// A defined function.
pub struct Body<'m> {
    pub symbol: Symbol,
    pub function: &'m Function,
    /// By value.
    pub slots: Vec<Slot>,
    pub frame_cells: usize,
    /// The first step of each block.
    pub starts: Vec<u32>,
}

/// What calling a symbol does.
pub enum Callee<'m> {
    Body(Body<'m>),
    Host(Routine),
    Recorded,
}

pub struct Program<'m> {
    pub module: &'m Module,
    pub arena: Cell,
    /// By symbol.
    pub addresses: Vec<Cell>,
    pub callees: Vec<Callee<'m>>,
    pub steps: Vec<Step>,
    pub edges: Vec<Edge>,
    /// Copies of one cell each: destination, then source.
    pub moves: Vec<(Slot, Slot)>,
    /// The cells of all constants. The first is zero.
    pub constants: Vec<Cell>,
    /// By symbol and label.
    labels: Vec<Vec<Cell>>,
}

/// The symbol that an alias stands for, and the offset into it.
pub fn resolve_alias(module: &Module, mut symbol: Symbol) -> (Symbol, i32) {
    let mut offset = 0i32;
    for _ in 0..module.symbols.len() {
        let Definition::Alias(target, more) = module.symbols[symbol].definition else { break };
        (symbol, offset) = (target, offset.wrapping_add(more));
    }
    (symbol, offset)
}

impl<'m> Program<'m> {
    /// Decodes a module, and defines its objects in `memory`.
    pub fn new(module: &'m Module, placement: &Placement, memory: &mut Memory) -> Program<'m> {
        let arena = memory.define(Kind::Variable, ARENA_SIZE, Align::of(ARENA_SIZE), placement.arena);
        arena.bytes.data.copy_from_slice(arena_content(module.arch));
        let mut program = Program {
            module,
            arena: arena.address,
            addresses: Vec::new(),
            callees: Vec::new(),
            steps: Vec::new(),
            edges: Vec::new(),
            moves: Vec::new(),
            constants: vec![Cell::ZERO],
            labels: Vec::new(),
        };
        for (symbol, data) in &module.symbols {
            program.define(memory, symbol, data, placement.symbols.get(symbol.index()).copied().flatten());
        }
        for symbol in module.symbols.keys() {
            let (target, offset) = resolve_alias(module, symbol);
            program.addresses[symbol.index()] = program.addresses[target.index()].offset(offset as u32);
        }
        for (symbol, data) in &module.symbols {
            program.initialize(memory, symbol, data);
            let callee = match data.function() {
                Some(function) if data.is_defined() => Callee::Body(program.decode(memory, symbol, function)),
                _ => Routine::named(&data.name, module.arch).map_or(Callee::Recorded, Callee::Host),
            };
            program.callees.push(callee);
        }
        memory.seal();
        program
    }

    fn define(&mut self, memory: &mut Memory, symbol: Symbol, data: &SymbolData, address: Option<u32>) {
        let object = match data.variable() {
            Some(variable) => {
                let kind = if variable.constant { Kind::Constant } else { Kind::Variable };
                memory.define(kind, variable.size, data.align, address)
            }
            None => memory.define(Kind::Function(symbol), 0, Align::BYTE, address),
        };
        object.is_mergeable = data.mergeable && object.kind == Kind::Constant;
        self.addresses.push(object.address);
        let labels = data.function().into_iter().flat_map(|function| &function.labels);
        let kinds =
            labels.map(|(label, &block)| if block == Block::ENTRY { Kind::Tag } else { Kind::Label(symbol, label) });
        self.labels.push(kinds.map(|kind| memory.define(kind, 0, Align::BYTE, None).address).collect());
    }

    fn label_address(&self, symbol: Symbol, label: Label) -> Cell {
        self.labels[symbol.index()].get(label.index()).copied().unwrap_or(Cell::POISON)
    }

    fn initialize(&self, memory: &mut Memory, symbol: Symbol, data: &SymbolData) {
        let Some(initializer) = data.variable().and_then(|variable| variable.initializer.as_ref()) else { return };
        let address = self.addresses[symbol.index()];
        let bytes = memory.content_mut(address);
        if data.linkage == Linkage::AvailableExternally {
            return bytes.unknown.fill(u8::MAX);
        }
        for (offset, run) in &initializer.runs {
            bytes.data[*offset as usize..][..run.len()].copy_from_slice(run);
        }
        let address_of = |place| match place {
            Place::Symbol(symbol) => self.addresses[symbol.index()],
            Place::Label(symbol, label) => self.label_address(symbol, label),
        };
        for word in &initializer.addresses {
            let mut value = address_of(word.target).offset(word.addend as u32);
            if let Some(base) = word.base.map(address_of) {
                let kind = Kind::Difference { target: value, base: base.origins[0] };
                let origins = memory.define(kind, 0, Align::BYTE, None).address.origins;
                let bits = value.bits.wrapping_sub(base.bits) & low_bits(32);
                value = Cell { bits, unknown: value.unknown | base.unknown, origins };
            }
            memory.content_mut(address).write(word.offset as usize, 4, value);
        }
    }

    fn push_constant(&mut self, memory: &mut Memory, symbol: Symbol, function: &Function, value: Value) {
        let ty = function[value].ty;
        match function[value].op {
            Op::Const(bits) => self.constants.push(Cell::known(bits)),
            Op::WideConst(words) => {
                let word = |index| u64::from(function.words[words.range()].get(index).copied().unwrap_or(0));
                let limb =
                    |(index, width)| Cell::known((word(2 * index) | word(2 * index + 1) << 32) & low_bits(width));
                self.constants.extend(cell_widths(ty).enumerate().map(limb));
            }
            Op::ConstList => {
                function.args(value).iter().for_each(|&member| self.push_constant(memory, symbol, function, member))
            }
            Op::Address(target, offset) => self.constants.push(self.addresses[target.index()].offset(offset as u32)),
            Op::LabelAddress(label) => self.constants.push(self.label_address(symbol, label)),
            Op::Routine(index) => {
                let kind = Kind::Routine(function.routines[index as usize]);
                self.constants.push(memory.define(kind, 0, Align::BYTE, None).address);
            }
            Op::Undef => self.constants.extend(scalar_types(function, ty).flat_map(unknown_cells)),
            Op::Poison => self.constants.extend(std::iter::repeat_n(Cell::POISON, cell_count(function, ty))),
            _ => self.constants.extend(std::iter::repeat_n(Cell::ZERO, cell_count(function, ty))),
        }
    }

    fn decode(&mut self, memory: &mut Memory, symbol: Symbol, function: &'m Function) -> Body<'m> {
        let (mut slots, mut frame_cells) = (Vec::with_capacity(function.values.len()), 0);
        for (value, inst) in &function.values {
            if inst.op.is_constant() {
                slots.push(Slot(self.constants.len() as u32));
                self.push_constant(memory, symbol, function, value);
            } else {
                slots.push(Slot(Slot::IN_FRAME).plus(frame_cells));
                frame_cells += cell_count(function, inst.ty);
            }
        }
        let mut body = Body { symbol, function, slots, frame_cells, starts: Vec::with_capacity(function.blocks.len()) };
        let mut edges = Span { start: self.edges.len() as u32, len: 0 };
        self.steps.reserve(function.values.len());
        for (block, data) in &function.blocks {
            let start = self.steps.len();
            body.starts.push(start as u32);
            edges = Span { start: edges.start + edges.len, len: data.successors.len() as u32 };
            let insts = &data.insts[function.phis(block).len()..];
            self.steps.extend(insts.iter().map(|&value| body.step(value, edges)));
            if block == Block::ENTRY {
                // An `Alloca` lasts for the whole call, even if it stands after a `StackSave`.
                self.steps[start..].sort_by_key(|step| !matches!(step.op, Op::Alloca(_)));
            }
        }
        self.decode_edges(&body);
        body
    }

    fn decode_edges(&mut self, body: &Body) {
        let function = body.function;
        let mut moves = Vec::new();
        for block in function.blocks.keys() {
            for &phi in function.phis(block) {
                for (predecessor, value) in function.incoming(phi) {
                    let copy = |cell| ((predecessor, block), (body.slot(phi).plus(cell), body.slot(value).plus(cell)));
                    moves.extend((0..cell_count(function, function[phi].ty)).map(copy));
                }
            }
        }
        moves.sort_unstable_by_key(|&(edge, _)| edge);
        for (block, data) in &function.blocks {
            for &successor in &data.successors {
                let first = moves.partition_point(|&(edge, _)| edge < (block, successor));
                let copies = moves[first..].iter().take_while(|&&(edge, _)| edge == (block, successor));
                let moves = Span::push(&mut self.moves, copies.map(|&(_, copy)| copy));
                self.edges.push(Edge { target: body.starts[successor.index()], moves });
            }
        }
    }
}

impl Body<'_> {
    #[inline]
    pub fn slot(&self, value: Value) -> Slot {
        self.slots[value.index()]
    }

    fn step(&self, value: Value, edges: Span) -> Step {
        let function = self.function;
        let (op, ty, args) = (function[value].op, function[value].ty, function.args(value));
        let from = args.first().map_or(Type::Void, |&first| function[first].ty);
        let operand = |index: usize| args.get(index).map_or(Slot::default(), |&arg| self.slot(arg));
        let (form, operands) = (form(op, ty, from), [operand(0), operand(1), operand(2)]);
        Step {
            form,
            op,
            value,
            result: self.slot(value),
            operands,
            ty,
            from,
            width: ty.bits(),
            from_width: from.bits(),
            edges,
        }
    }
}

fn form(op: Op, ty: Type, from: Type) -> Form {
    let is_narrow = |ty| matches!(ty, Type::Int(..=64) | Type::Ptr | Type::F32 | Type::F64);
    let is_whole_bytes = |ty: Type| is_narrow(ty) && ty.bits().is_multiple_of(8);
    match op {
        Op::Jump => Form::Jump,
        Op::Branch => Form::Branch,
        Op::Load(access) if is_whole_bytes(ty) => Form::Load(access.align),
        Op::Store(access) if is_whole_bytes(from) => Form::Store(access.align),
        _ if !is_narrow(ty) || !is_narrow(from) => Form::General,
        Op::Select => Form::Select,
        Op::PtrAdd => Form::PtrAdd,
        _ if !is_lanewise(op) => Form::General,
        _ if ty.is_float() || from.is_float() => Form::Float,
        _ => Form::Integer,
    }
}

/// Whether each lane of the result is computed from the same lane of each operand.
pub fn is_lanewise(op: Op) -> bool {
    match op {
        Op::Cast(cast, _) => cast != affirm_backend::ir::CastOp::Bitcast,
        Op::Binary(..) | Op::Unary(..) | Op::Ternary(_) | Op::ICmp(_) | Op::FCmp(_) => true,
        Op::PtrAdd | Op::PtrMask | Op::SignExtend(_) | Op::MulWide(_) => true,
        _ => false,
    }
}
