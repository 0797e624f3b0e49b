//! Calls and returns: frames, and the calls that leave the module.

use std::slice;

use affirm_backend::ir::{
    Align, Extension, Function, Op, Param, Passing, Signature, SignatureId, Symbol, Tail, Type, Value,
};
use cranelift_entity::EntityRef;

use super::execute::Run;
use super::memory::Kind;
use super::program::{Body, Callee};
use crate::host::{self, Guest, HEAP_ALIGN, Reply, Routine};
use crate::observation::{Ending, RecordedCall, Scalar};
use crate::value::cell::{Cell, Cells, cell_count, scalar_types, scalars};
use crate::verdict::{Outcome, Reason};

/// A call in progress.
pub struct Frame<'a> {
    pub body: &'a Body<'a>,
    /// Its first cell.
    base: usize,
    /// The caller's step after the call.
    return_to: usize,
    /// How many stack objects, and how many bytes of stack, belong to its callers.
    pub stack_objects: usize,
    depth: u32,
    /// The fuel that was left at its start, which tells it from every other call.
    started: u64,
    /// The address of its variadic arguments.
    pub variadic_arguments: Cell,
}

/// What `setjmp` saves.
#[derive(Clone, Copy)]
pub struct JumpBuffer {
    frames: usize,
    started: u64,
    next: usize,
    stack_objects: usize,
}

/// More stack than any compiler needs for a function's spills, saves and outgoing arguments.
fn frame_bytes(body: &Body) -> u32 {
    256 + 16 * body.frame_cells as u32
}

impl<'a> Run<'a> {
    /// Calls a function from outside and runs it to the end.
    pub fn enter(&mut self, body: &'a Body<'a>, arguments: &[Cells]) -> Outcome<Ending> {
        let frame = self.new_frame(body, self.program.constants.len())?;
        for (index, cells) in arguments.iter().enumerate() {
            self.cells[body.slot(Value::new(index)).at(frame.base)..][..cells.len()].copy_from_slice(cells);
        }
        let frame = Frame { variadic_arguments: self.lay_out_variadic(&[], &[])?, ..frame };
        self.start(frame)?;
        self.execute().map_err(|mut inconclusive| {
            if let Some(frame) = self.frames.last() {
                inconclusive.detail += &format!(", in @{}", self.program.module.symbols[frame.body.symbol].name);
            }
            inconclusive
        })
    }

    fn new_frame(&mut self, body: &'a Body<'a>, base: usize) -> Outcome<Frame<'a>> {
        self.memory.reserve(frame_bytes(body))?;
        if self.cells.len() < base + body.frame_cells {
            self.cells.resize(base + body.frame_cells, Cell::POISON);
        }
        let (return_to, stack_objects, depth, started) = (self.next, self.stack.len(), self.depth, self.fuel);
        self.deepen(frame_bytes(body));
        Ok(Frame { body, base, return_to, stack_objects, depth, started, variadic_arguments: Cell::POISON })
    }

    /// Starts a frame whose parameters are set, giving it its own copy of each `byval` argument.
    fn start(&mut self, frame: Frame<'a>) -> Outcome<()> {
        let body = frame.body;
        self.base = frame.base;
        self.enter_block(body.starts[0]);
        self.frames.push(frame);
        for (index, param) in body.function.signature.params.iter().enumerate() {
            if let Passing::Copy(extent) = param.passing {
                let at = body.slot(Value::new(index)).at(self.base);
                let copy = self.push_stack_object(extent.size, extent.align, extent.align)?;
                self.copy(copy, self.cells[at], extent.size)?;
                self.cells[at] = copy;
            }
        }
        Ok(())
    }

    fn pop_frame(&mut self) -> Outcome<()> {
        let Some(frame) = self.frames.pop() else { return Ok(()) };
        self.pop_stack_objects(frame.stack_objects)?;
        self.memory.unreserve(frame_bytes(frame.body));
        (self.depth, self.next) = (frame.depth, frame.return_to);
        self.base = self.frames.last().map_or(0, |caller| caller.base);
        Ok(())
    }

    /// Returns from the running function. The outermost return ends the run.
    pub fn leave(&mut self, result: Option<Value>) -> Outcome<Option<Ending>> {
        let ending = (self.frames.len() == 1)
            .then(|| Ending::Returned(result.map_or_else(Vec::new, |value| self.observed(value).collect())));
        let cells: Cells = result.map(|value| self.operand(value).cells.into()).unwrap_or_default();
        self.pop_frame()?;
        if ending.is_none() {
            self.deliver(&cells);
        }
        Ok(ending)
    }

    /// Gives a result to the call that ran last in this frame, unless that call ignores it.
    fn deliver(&mut self, cells: &[Cell]) {
        let step = &self.program.steps[self.next - 1];
        if step.ty != Type::Void {
            self.set(step.result, cells);
        }
    }

    fn observed(&self, value: Value) -> impl Iterator<Item = Scalar> {
        let operand = self.operand(value);
        let scalar =
            |(ty, cells): (Type, &[Cell])| Scalar { target: self.describe(cells[0]), ..Scalar::new(ty, cells) };
        scalars(self.body().function, operand.ty, operand.cells).map(scalar)
    }

    /// What an address points at, if that has a name.
    fn describe(&self, address: Cell) -> Option<String> {
        let (program, object) = (self.program, self.memory.object(address)?);
        let offset = object.offset_of(address) as i32;
        if object.address == program.arena {
            return Some(format!("arena{offset:+}"));
        }
        let symbol = Symbol::new(program.addresses.iter().position(|&start| start == object.address)?);
        Some(format!("@{}{offset:+}", program.module.symbols[symbol].name))
    }

    pub fn call(&mut self, signature: SignatureId, operands: &'a [Value]) -> Outcome<Option<Ending>> {
        let (program, arguments) = (self.program, &operands[1..]);
        let address = self.operand(operands[0]).cells[0];
        let object = self.memory.target(address)?;
        match object.kind {
            Kind::Function(symbol) if object.offset_of(address) == 0 => match &program.callees[symbol.index()] {
                Callee::Body(body) => self.call_body(body, signature, arguments).map(|()| None),
                Callee::Host(routine) => self.call_host(*routine, arguments),
                Callee::Recorded => self.record(symbol, signature, arguments).map(|()| None),
            },
            Kind::Routine(name) => match (
                program.module.find(name).and_then(|own| program.body(own).ok()),
                Routine::named(name, program.module.arch),
            ) {
                (Some(body), _) => self.call_body(body, signature, arguments).map(|()| None),
                (None, Some(routine)) => self.call_host(routine, arguments),
                (None, None) => Err(Reason::Unsupported.because(format!("the support routine {name}"))),
            },
            _ => Err(Reason::UndefinedBehaviour.because("call of what is not a function")),
        }
    }

    fn call_body(&mut self, callee: &'a Body<'a>, signature: SignatureId, arguments: &[Value]) -> Outcome<()> {
        let caller = self.body();
        let signature = &caller.function.signatures[signature];
        if !is_compatible(caller.function, signature, callee.function) {
            return Err(Reason::UndefinedBehaviour.because("call through a signature that is not the callee's"));
        }
        let mut frame = self.new_frame(callee, self.base + caller.frame_cells)?;
        let fixed = callee.function.signature.params.len();
        for (index, &argument) in arguments[..fixed].iter().enumerate() {
            let (from, size) =
                (caller.slot(argument).at(self.base), cell_count(caller.function, signature.params[index].ty));
            self.cells.copy_within(from..from + size, callee.slot(Value::new(index)).at(frame.base));
        }
        // Constant arguments take no cells of the caller's frame, but they do take stack.
        self.deepen(16 * arguments.len() as u32);
        if matches!(self.program.steps[self.next - 1].op, Op::Call(_, flags) if flags.tail == Tail::Must) {
            frame.variadic_arguments = self.frames[self.frames.len() - 1].variadic_arguments;
        } else if signature.fixed_params.is_some() {
            frame.variadic_arguments = self.lay_out_variadic(&signature.params[fixed..], &arguments[fixed..])?;
        }
        self.start(frame)
    }

    fn call_host(&mut self, routine: Routine, arguments: &'a [Value]) -> Outcome<Option<Ending>> {
        let values = match routine.serve(&mut HostCall { run: self, arguments: arguments.iter() })? {
            Reply::Values(values) => values,
            Reply::End(ending) => return Ok(Some(ending)),
        };
        let (function, ty) = (self.body().function, self.program.steps[self.next - 1].ty);
        let mut replied = values.iter();
        let mut cells = Cells::new();
        for wanted in scalar_types(function, ty) {
            match (replied.next(), replied.as_slice()) {
                (Some((ty, value)), _) if is_alike(*ty, wanted) => cells.extend_from_slice(value),
                // A quotient and a remainder come back in the registers of one `i64`.
                (Some((Type::I32, low)), [(Type::I32, high)]) if wanted == Type::I64 => {
                    cells.push(Cell::pair(low[0], high[0]))
                }
                _ => {
                    return Err(
                        Reason::UndefinedBehaviour.because("call of a library function with the wrong result type")
                    );
                }
            }
        }
        self.deliver(&cells);
        Ok(None)
    }

    fn record(&mut self, callee: Symbol, id: SignatureId, arguments: &'a [Value]) -> Outcome<()> {
        let (caller, callee) = (self.body(), self.program.module.symbols[callee].name.clone());
        let signature = &caller.function.signatures[id];
        let (mut observed, mut result_memory) = (Vec::with_capacity(arguments.len()), None);
        for (param, &argument) in signature.params.iter().zip(arguments) {
            let address = self.operand(argument).cells.first().copied().unwrap_or_default();
            match param.passing {
                Passing::Value => observed.extend(self.observed(argument)),
                Passing::Copy(extent) => observed.extend(host::content(&mut self.as_guest(), address, extent.size)?),
                Passing::Result(extent) => result_memory = Some((address, extent.size)),
            }
        }
        let seed =
            self.expected.get(self.calls.len()).map_or_else(|| host::digest(&callee, &observed), |call| call.seed);
        self.deepest = self.deepest.max(self.depth.saturating_add(16 * observed.len() as u32));
        self.spend(observed.len() as u64)?;
        if let Some((address, size)) = result_memory {
            host::answer_in_memory(&mut self.as_guest(), seed, address, size)?;
        }
        let answer: Cells = host::answer(seed, scalar_types(caller.function, signature.result.ty))
            .flat_map(|(_, cells)| cells)
            .collect();
        self.deliver(&answer);
        self.calls.push(RecordedCall { callee, arguments: observed, site: Some((caller.symbol, id)), seed });
        Ok(())
    }

    fn as_guest(&mut self) -> HostCall<'_, 'a> {
        HostCall { run: self, arguments: [].iter() }
    }

    pub fn copy(&mut self, destination: Cell, source: Cell, size: u32) -> Outcome<()> {
        self.spend((size / 64).into())?;
        self.memory.copy((destination, Align::BYTE), (source, Align::BYTE), size)
    }
}

/// Whether two scalar types travel alike; pointers and `i32` do.
fn is_alike(a: Type, b: Type) -> bool {
    a == b || matches!((a, b), (Type::Ptr, Type::I32) | (Type::I32, Type::Ptr))
}

/// Whether a call through `signature`, one of `caller`'s, passes what `callee` expects.
fn is_compatible(caller: &Function, signature: &Signature, callee: &Function) -> bool {
    let own = &callee.signature;
    let same_type = |a: Type, b: Type| match (a, b) {
        (Type::Aggregate(_), Type::Aggregate(_)) => scalar_types(caller, a).eq(scalar_types(callee, b)),
        _ => is_alike(a, b),
    };
    let keeps_promise = |giver: &Param, taker: &Param| {
        taker.extension == Extension::Any || giver.extension == taker.extension || taker.ty.bits().is_multiple_of(32)
    };
    let same_param = |(given, taken): (&Param, &Param)| {
        same_type(given.ty, taken.ty)
            && keeps_promise(given, taken)
            && std::mem::discriminant(&given.passing) == std::mem::discriminant(&taken.passing)
    };
    let same_result = same_type(signature.result.ty, own.result.ty) && keeps_promise(&own.result, &signature.result);
    signature.convention == own.convention
        && signature.fixed_params == own.fixed_params
        && (signature.fixed_params.is_some() || signature.params.len() == own.params.len())
        && signature.params.iter().zip(&own.params).all(same_param)
        && same_result
}

/// The interpreter as the host model sees it during one call.
struct HostCall<'r, 'a> {
    run: &'r mut Run<'a>,
    arguments: slice::Iter<'a, Value>,
}

impl Guest for HostCall<'_, '_> {
    fn argument(&mut self, ty: Type) -> Outcome<Cells> {
        let operand =
            self.arguments.next().map(|&value| self.run.operand(value)).filter(|operand| is_alike(operand.ty, ty));
        Ok(operand
            .ok_or_else(|| Reason::UndefinedBehaviour.because("call of a library function with the wrong arguments"))?
            .cells
            .into())
    }

    fn load(&mut self, address: Cell, size: u32) -> Outcome<Cell> {
        self.run.spend(1)?;
        self.run.memory.load(address, size, Align::BYTE)
    }

    fn store(&mut self, address: Cell, size: u32, value: Cell) -> Outcome<()> {
        self.run.spend(1)?;
        self.run.memory.store(address, size, Align::BYTE, value)
    }

    fn copy(&mut self, destination: Cell, source: Cell, size: u32) -> Outcome<()> {
        self.run.copy(destination, source, size)
    }

    fn fill(&mut self, address: Cell, byte: Cell, size: u32) -> Outcome<()> {
        self.run.spend((size / 64).into())?;
        self.run.memory.fill(address, Align::BYTE, byte, size)
    }

    fn allocate(&mut self, size: u32) -> Outcome<Cell> {
        self.run.spend((size / 1024).into())?;
        self.run.memory.allocate(Kind::Heap, size, Align::of(HEAP_ALIGN))
    }

    fn allocated_size(&mut self, address: Cell) -> Outcome<u32> {
        Ok(self.run.memory.target(address)?.size())
    }

    fn release(&mut self, address: Cell) -> Outcome<()> {
        self.run.memory.release(Kind::Heap, address).map(drop)
    }

    fn print(&mut self, text: &[u8]) -> Outcome<()> {
        self.run.output.extend_from_slice(text);
        self.run.spend(text.len() as u64 / 8)
    }

    fn save_context(&mut self) -> u32 {
        let run = &mut *self.run;
        let (frames, next, stack_objects) = (run.frames.len(), run.next, run.stack.len());
        run.jump_buffers.push(JumpBuffer { frames, started: run.frames[frames - 1].started, next, stack_objects });
        run.jump_buffers.len() as u32 - 1
    }

    fn restore_context(&mut self, index: u32) -> Outcome<()> {
        let run = &mut *self.run;
        let is_live =
            |saved: &JumpBuffer| run.frames.get(saved.frames - 1).is_some_and(|frame| frame.started == saved.started);
        let saved = run.jump_buffers.get(index as usize).copied().filter(is_live);
        let saved = saved.ok_or_else(|| Reason::UndefinedBehaviour.because("longjmp into a call that has ended"))?;
        while run.frames.len() > saved.frames {
            run.pop_frame()?;
        }
        run.next = saved.next;
        run.pop_stack_objects(saved.stack_objects)
    }
}
