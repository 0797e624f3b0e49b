//! The interpreter's main loop, and the instructions that touch memory or choose a successor.

use affirm_backend::ir::{Access, Align, BinaryOp, Flags, IntCond, Intrinsic, Op, RmwOp, Type, Value};
use cranelift_entity::EntityRef;
use smallvec::{SmallVec, smallvec};

use super::address;
use super::calls::{Frame, JumpBuffer};
use super::composite::{self, Context, Operand};
use super::memory::{Kind, Memory, Object};
use super::program::{Body, Form, Program, Slot, Step};
use crate::observation::{Ending, RecordedCall};
use crate::value::arithmetic;
use crate::value::bytes::stored_size;
use crate::value::cell::{Cell, Cells, cell_count, cell_widths, lane_cells, lane_count, low_bits, members};
use crate::verdict::{Outcome, Reason};

/// The state of one invocation.
pub struct Run<'a> {
    pub program: &'a Program<'a>,
    pub memory: &'a mut Memory,
    pub cells: &'a mut Vec<Cell>,
    /// The calls in progress, innermost last.
    pub frames: Vec<Frame<'a>>,
    /// The innermost frame's first cell, and its next step.
    pub base: usize,
    pub next: usize,
    /// The live stack objects, oldest first, each with the stack depth before it.
    pub stack: Vec<(Cell, u32)>,
    /// A bound on the bytes of stack that compiled code uses now, and the greatest so far.
    pub depth: u32,
    pub deepest: u32,
    pub jump_buffers: Vec<JumpBuffer>,
    pub fuel: u64,
    /// The recorded calls of another run, whose answers this one gets.
    pub expected: &'a [RecordedCall],
    pub calls: Vec<RecordedCall>,
    pub output: Vec<u8>,
    /// How often the block that starts at each step has been entered; empty if nobody asks.
    pub visits: &'a mut [u64],
    /// What phis receive, on its way.
    moved: Vec<Cell>,
}

impl<'a> Run<'a> {
    pub fn new(
        program: &'a Program<'a>,
        memory: &'a mut Memory,
        cells: &'a mut Vec<Cell>,
        fuel: u64,
        expected: &'a [RecordedCall],
    ) -> Run<'a> {
        Run {
            program,
            memory,
            cells,
            frames: Vec::new(),
            base: 0,
            next: 0,
            stack: Vec::new(),
            depth: 0,
            deepest: 0,
            jump_buffers: Vec::new(),
            fuel,
            expected,
            calls: Vec::new(),
            output: Vec::new(),
            visits: &mut [],
            moved: Vec::new(),
        }
    }

    /// Runs until the outermost frame returns or the program ends.
    pub fn execute(&mut self) -> Outcome<Ending> {
        loop {
            if let Some(ending) = self.run_shortcuts().and_then(|step| self.run_general(step))? {
                return Ok(ending);
            }
        }
    }

    /// Runs steps until it meets one that has no shortcut, which it returns.
    fn run_shortcuts(&mut self) -> Outcome<&'a Step> {
        let (steps, base) = (&self.program.steps[..], self.base);
        loop {
            let step = &steps[self.next];
            self.next += 1;
            self.spend(1)?;
            let operand = |index: usize| self.cells[step.operands[index].at(base)];
            let result = match step.form {
                Form::Integer => match [operand(0), operand(1), operand(2)] {
                    [a, b, c] if a.is_plain() && b.is_plain() && c.is_plain() => {
                        arithmetic::narrow_integer(step.op, step.width, step.from_width, [a, b, c])?
                    }
                    operands => address::evaluate(self.memory, step.op, step.ty, step.from, operands)?,
                },
                Form::Float => arithmetic::narrow(step.op, step.ty, step.from, [operand(0), operand(1), operand(2)])?,
                Form::PtrAdd => match (operand(0), operand(1)) {
                    (a, b) if a.is_address() && b.is_plain() && b.unknown == 0 => a.offset(b.bits as u32),
                    (a, b) => address::evaluate(self.memory, step.op, step.ty, step.from, [a, b, Cell::ZERO])?,
                },
                Form::Load(align) => self.memory.load(operand(0), step.width / 8, align)?,
                Form::Select => composite::select(operand(0), operand(1), operand(2)),
                Form::Store(align) => {
                    self.memory.store(operand(1), step.from_width / 8, align, operand(0))?;
                    continue;
                }
                Form::Jump | Form::Branch => {
                    let is_false =
                        matches!(step.form, Form::Branch) && operand(0).require("a branch's condition")? == 0;
                    self.take_edge(step, is_false.into());
                    continue;
                }
                Form::General => return Ok(step),
            };
            self.cells[step.result.at(base)] = result;
        }
    }

    #[inline(always)]
    pub fn spend(&mut self, fuel: u64) -> Outcome<()> {
        self.fuel =
            self.fuel.checked_sub(fuel).ok_or_else(|| Reason::OutOfFuel.because("the run does not end in time"))?;
        Ok(())
    }

    #[inline(always)]
    fn take_edge(&mut self, step: &Step, successor: usize) {
        let (edge, base) = (self.program.edges[step.edges.start as usize + successor], self.base);
        self.enter_block(edge.target);
        match self.program.moves[edge.moves.range()] {
            [] => {}
            [(to, from)] => self.cells[to.at(base)] = self.cells[from.at(base)],
            ref moves => {
                self.moved.clear();
                self.moved.extend(moves.iter().map(|(_, from)| self.cells[from.at(base)]));
                moves.iter().zip(&self.moved).for_each(|((to, _), &cell)| self.cells[to.at(base)] = cell);
            }
        }
    }

    #[inline(always)]
    pub fn enter_block(&mut self, start: u32) {
        self.next = start as usize;
        if let Some(visits) = self.visits.get_mut(self.next) {
            *visits += 1;
        }
    }

    /// The function that is running.
    pub fn body(&self) -> &'a Body<'a> {
        self.frames[self.frames.len() - 1].body
    }

    /// A value of the running function.
    pub fn operand(&self, value: Value) -> Operand<'_> {
        let body = self.body();
        let ty = body.function[value].ty;
        Operand { ty, cells: &self.cells[body.slot(value).at(self.base)..][..cell_count(body.function, ty)] }
    }

    pub fn set(&mut self, slot: Slot, cells: &[Cell]) {
        self.cells[slot.at(self.base)..][..cells.len()].copy_from_slice(cells);
    }

    fn context(&self) -> Context<'_> {
        Context {
            function: self.body().function,
            memory: self.memory,
            big_endian: self.program.module.arch.is_big_endian(),
        }
    }

    fn run_general(&mut self, step: &'a Step) -> Outcome<Option<Ending>> {
        let args = self.body().function.args(step.value);
        match step.op {
            Op::Call(signature, _) => return self.call(signature, args),
            Op::Return => return self.leave(args.first().copied()),
            Op::Intrinsic(Intrinsic::Trap) => return Ok(Some(Ending::Aborted)),
            Op::Unreachable => return Err(Reason::UndefinedBehaviour.because("`unreachable` is reached")),
            Op::Switch | Op::JumpTable(_) | Op::IndirectJump => self.take_edge(step, self.successor(step, args)?),
            _ => {
                self.spend(self.surcharge(step, step.ty).max(self.surcharge(step, step.from)))?;
                let cells = self.compute(step, args)?;
                self.set(step.result, &cells);
            }
        }
        Ok(None)
    }

    /// The further fuel for working on a large value, in step with the machine code that this takes.
    fn surcharge(&self, step: &Step, ty: Type) -> u64 {
        use BinaryOp::{SDiv, SRem, UDiv, URem};
        let cells = cell_count(self.body().function, ty) as u64;
        match (ty, step.op) {
            (Type::Int(65..), Op::Binary(UDiv | SDiv | URem | SRem, _)) => 32 * cells * cells,
            (Type::Int(65..), _) => cells * cells / 4,
            _ => cells / 4,
        }
    }

    /// The position among its block's successors of the one that a terminator chooses.
    fn successor(&self, step: &Step, args: &[Value]) -> Outcome<usize> {
        let (body, value) = (self.body(), self.operand(args[0]).cells);
        let found = match step.op {
            Op::Switch => {
                value.iter().try_for_each(|cell| cell.require("a switch's value").map(drop))?;
                let is_equal = |&case: &Value| {
                    let case = &self.cells[body.slot(case).at(self.base)..];
                    value.iter().zip(case).all(|(a, b)| a.bits == b.bits)
                };
                Some(args[1..].iter().position(is_equal).map_or(0, |case| case + 1))
            }
            Op::JumpTable(table) => body.function.tables[table]
                .get(value[0].require("a jump table's index")? as usize)
                .map(|&at| at as usize),
            _ => match self.memory.target(value[0])? {
                &Object { kind: Kind::Label(symbol, label), address, .. }
                    if symbol == body.symbol && address == value[0] =>
                {
                    let start = body.starts[body.function.labels[label].index()];
                    let edges = &self.program.edges[step.edges.range()];
                    edges.iter().position(|edge| edge.target == start)
                }
                _ => None,
            },
        };
        found.ok_or_else(|| Reason::UndefinedBehaviour.because("jump to a target that is not listed"))
    }

    /// Runs an instruction that goes on to the next, and returns its result.
    fn compute(&mut self, step: &Step, args: &[Value]) -> Outcome<Cells> {
        let [a, b, c] = step.operands.map(|slot| self.cells.get(slot.at(self.base)).copied().unwrap_or_default());
        let none = |()| Cells::new();
        match step.op {
            Op::Alloca(extent) => Ok(smallvec![self.alloca(step.ty, extent.size, extent.align)?]),
            Op::DynamicAlloca(align) => {
                Ok(smallvec![self.alloca(step.ty, a.require("an alloca's size")? as u32, align)?])
            }
            Op::Load(access) => self.load(step.ty, a, access.align),
            Op::Store(access) => self.store(step.from, b, access.align, &self.owned(args[0])).map(none),
            Op::LoadNarrow(access, narrow, extension) => Ok(smallvec![composite::extended(
                self.memory.load(a, narrow as u32 / 8, access.align)?,
                narrow as u32,
                extension
            )]),
            Op::StoreNarrow(access, narrow) => self.memory.store(b, narrow as u32 / 8, access.align, a).map(none),
            Op::MemCopy(transfer) | Op::MemMove(transfer) => {
                let size = self.transfer_size(c)?;
                let distance = (a.bits as u32).wrapping_sub(b.bits as u32).cast_signed().unsigned_abs();
                if matches!(step.op, Op::MemCopy(_)) && a.origins == b.origins && distance != 0 && distance < size {
                    return Err(Reason::UndefinedBehaviour.because("memcpy between overlapping ranges"));
                }
                self.memory.copy((a, transfer.destination), (b, transfer.source), size).map(none)
            }
            Op::MemSet(transfer) => {
                let size = self.transfer_size(c)?;
                self.memory.fill(a, transfer.destination, b, size).map(none)
            }
            Op::AtomicRmw(op, access) => self.read_modify_write(op, access, a, args[1]),
            Op::CmpXchg(access) => self.compare_exchange(access, a, args[1], args[2]),
            Op::CompareSwap(access) => {
                self.compare_exchange(access, a, args[1], args[2]).map(|cells| cells[..cells.len() - 1].into())
            }
            Op::Fence(_) => Ok(Cells::new()),
            Op::Intrinsic(intrinsic) => self.intrinsic(intrinsic, step, args, [a, b]),
            op => {
                let operands: SmallVec<[_; 4]> = args.iter().map(|&arg| self.operand(arg)).collect();
                self.context().evaluate(op, step.ty, &operands)
            }
        }
    }

    fn owned(&self, value: Value) -> Cells {
        self.operand(value).cells.into()
    }

    /// The size of a block of memory to work on, which costs fuel as a loop over it would.
    pub fn transfer_size(&mut self, size: Cell) -> Outcome<u32> {
        let size = size.require("the size of a block of memory")?;
        self.spend(size / 64)?;
        Ok(size as u32)
    }

    fn alloca(&mut self, ty: Type, size: u32, align: Align) -> Outcome<Cell> {
        // Legal IR, whose addresses are `i32`, aligns a larger block by masking. Any placement is a possible one, so
        // it gets one in which the mask has a known effect.
        let known_align = if ty == Type::I32 { align.max(Align::of(1 << 16)) } else { align };
        self.push_stack_object(size, align, known_align)
    }

    /// Makes an object on the stack. Compiled code pads it to `align`; the run may rely on `known_align`.
    pub fn push_stack_object(&mut self, size: u32, align: Align, known_align: Align) -> Outcome<Cell> {
        let address = self.memory.allocate(Kind::Stack, size, known_align)?;
        self.stack.push((address, self.depth));
        self.deepen(size.saturating_add(align.bytes().max(16)));
        Ok(address)
    }

    pub fn deepen(&mut self, bytes: u32) {
        self.depth = self.depth.saturating_add(bytes);
        self.deepest = self.deepest.max(self.depth);
    }

    /// Ends the lives of all but the oldest `count` stack objects.
    pub fn pop_stack_objects(&mut self, count: usize) -> Outcome<()> {
        for (address, depth) in self.stack.drain(count.min(self.stack.len())..).rev() {
            self.memory.release(Kind::Stack, address)?;
            self.depth = depth;
        }
        Ok(())
    }

    fn load(&self, ty: Type, address: Cell, align: Align) -> Outcome<Cells> {
        let mut cells = Cells::new();
        for (member, at) in members(self.body().function, ty) {
            let (bytes, offset) = self.memory.readable(address.offset(at), stored_size(member), align.at_offset(at))?;
            cells.extend(bytes.read_value(offset, member)?);
        }
        Ok(cells)
    }

    fn store(&mut self, ty: Type, address: Cell, align: Align, mut cells: &[Cell]) -> Outcome<()> {
        let function = self.body().function;
        if let Type::Aggregate(id) = ty {
            self.memory.fill(address, align, Cell::unknown(8), function.aggregates[id].size)?;
        }
        for (member, at) in members(function, ty) {
            let (bytes, offset) = self.memory.writable(address.offset(at), stored_size(member), align.at_offset(at))?;
            let (own, rest) = cells.split_at(lane_count(member) * lane_cells(member));
            bytes.write_value(offset, member, own)?;
            cells = rest;
        }
        Ok(())
    }

    fn read_modify_write(&mut self, op: RmwOp, access: Access, address: Cell, value: Value) -> Outcome<Cells> {
        let operand = self.operand(value);
        let (ty, old) = (operand.ty, self.load(operand.ty, address, access.align)?);
        let combine =
            |op| self.context().evaluate(Op::Binary(op, Flags::NONE), ty, &[Operand { ty, cells: &old }, operand]);
        let new = match op {
            RmwOp::Exchange => operand.cells.into(),
            RmwOp::Binary(op) => combine(op)?,
            RmwOp::Nand => {
                let complement = |(cell, width): (Cell, u32)| match cell.is_poison() {
                    true => cell,
                    false => Cell::partial(cell.bits ^ low_bits(width), cell.unknown),
                };
                combine(BinaryOp::And)?.into_iter().zip(cell_widths(ty)).map(complement).collect()
            }
        };
        self.store(ty, address, access.align, &new)?;
        Ok(old)
    }

    fn compare_exchange(&mut self, access: Access, address: Cell, expected: Value, new: Value) -> Outcome<Cells> {
        let expected = self.operand(expected);
        let (ty, mut result) = (expected.ty, self.load(expected.ty, address, access.align)?);
        let is_equal =
            self.context().evaluate(Op::ICmp(IntCond::Eq), Type::I1, &[Operand { ty, cells: &result }, expected])?[0];
        if is_equal.require("a cmpxchg's comparison")? != 0 {
            self.store(ty, address, access.align, &self.owned(new))?;
        }
        result.push(is_equal);
        Ok(result)
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, step: &Step, args: &[Value], [a, b]: [Cell; 2]) -> Outcome<Cells> {
        match intrinsic {
            Intrinsic::VaStart => self.va_start(a)?,
            Intrinsic::VaCopy => self.va_copy(a, b)?,
            Intrinsic::StackSave => return Ok(smallvec![self.push_stack_object(0, Align::BYTE, Align::BYTE)?]),
            Intrinsic::StackRestore => {
                let saved = self.stack.iter().rposition(|&(address, _)| address == a);
                let saved = saved.filter(|&at| at >= self.frames[self.frames.len() - 1].stack_objects);
                self.pop_stack_objects(
                    1 + saved
                        .ok_or_else(|| Reason::UndefinedBehaviour.because("restoring a stack that was not saved"))?,
                )?;
            }
            // Any value will do, since no defined program overwrites a canary.
            Intrinsic::StackGuard => return Ok(smallvec![Cell::known(0)]),
            Intrinsic::StackProtector => self.store(Type::I32, b, Align::WORD, &[a])?,
            Intrinsic::FrameAddress | Intrinsic::ReturnAddress => return Ok(smallvec![Cell::unknown(32)]),
            Intrinsic::ThreadLocalAddress | Intrinsic::Barrier if step.ty != Type::Void => {
                return Ok(self.owned(args[0]));
            }
            Intrinsic::ThreadLocalAddress | Intrinsic::Barrier | Intrinsic::Trap => {}
        }
        Ok(Cells::new())
    }
}
