//! Serves the calls that leave the object, as the least obliging callee that the ABI allows: it checks what the caller
//! owes it, and destroys every register and every byte of stack that it may.

use std::ops::ControlFlow;

use affirm_backend::ir::{Arch, Extension, Extent, Function, Param, Passing, Signature, Symbol, Type};
use rustc_hash::FxHashMap;
use unicorn_engine::RegisterPPC;

use super::Stop;
use super::abi::{Cursor, Home};
use super::load::Stub;
use super::ram::DATA;
use super::ram::{PLT_OFFSET, STUB_SIZE};
use super::session::{PPC_FLOATS_IN_REGISTERS, Session, popped_bytes, returns_result_address};
use crate::host::{self, Guest, HEAP_ALIGN, Reply, Routine};
use crate::observation::{Ending, RecordedCall, Scalar};
use crate::value::cell::{Cell, Cells, scalar_types};
use crate::verdict::{FailureKind, Outcome, Reason};

/// The stack below the caller's that a callee overwrites.
const CALLEE_FRAME: u32 = 256;
/// What a call costs of the budget, as if it were so many bytes of code.
const CALL_COST: i64 = 256;

/// The allocator behind `malloc`.
pub struct Heap {
    next: u32,
    /// The sizes of live blocks, by address.
    sizes: FxHashMap<u32, u32>,
    /// Freed blocks, by size.
    free: FxHashMap<u32, Vec<u32>>,
}

impl Heap {
    pub fn starting_at(next: u32) -> Heap {
        Heap { next, sizes: FxHashMap::default(), free: FxHashMap::default() }
    }
}

/// What `setjmp` saves.
pub struct Context {
    resume: Resume,
    callee_saved: Vec<u64>,
}

/// Where a call returns to.
#[derive(Clone, Copy)]
struct Resume {
    address: u32,
    stack_pointer: u32,
}

/// A call that is being served.
struct Call<'s, 'a> {
    session: &'s mut Session<'a>,
    arguments: Cursor,
    resume: Resume,
}

impl<'a> Session<'a> {
    /// Serves the call that has reached a stub, and says where the run goes on or how it ends.
    pub fn serve(&mut self, stub: u32) -> Result<ControlFlow<Ending, u32>, Stop> {
        *self.cpu.budget() -= CALL_COST;
        let resume = self.check_call()?;
        let served = match self.image.stub(self.pass_plt(stub)?) {
            Some(Stub::Host(routine)) => self.serve_routine(routine, resume)?,
            Some(Stub::Recorded(callee)) => ControlFlow::Continue(self.record(callee, resume)?),
            Some(Stub::Unknown(name)) => {
                return Err(Reason::Unsupported.because(format!("the support routine {}", name.escape_ascii())).into());
            }
            None => return Err(self.fault(FailureKind::Crash, &format!("a jump to {stub:#x}"))),
        };
        Ok(served.map_continue(|resume| {
            self.cpu.set_stack_pointer(resume.stack_pointer);
            resume.address
        }))
    }

    /// The stub that an address leads to. On MIPS only the first call of a function needs the table's address.
    fn pass_plt(&mut self, address: u32) -> Result<u32, Stop> {
        let Some(register) = self.cpu.registers.table_pointer.filter(|_| address % STUB_SIZE == PLT_OFFSET) else {
            return Ok(address);
        };
        if !self.bound.contains(&address) {
            if self.cpu.get(register) as u32 != self.image.table_pointer {
                return Err(self.fault(FailureKind::Calls, "a call through the PLT lacks the offset table's address"));
            }
            self.bound.extend(matches!(self.cpu.arch, Arch::Mips | Arch::Mipsel).then_some(address));
        }
        Ok(address - PLT_OFFSET)
    }

    fn check_call(&self) -> Result<Resume, Stop> {
        let (cpu, top) = (&*self.cpu, self.cpu.stack_pointer());
        let resume = match cpu.registers.link {
            Some(link) => Resume { address: cpu.get(link) as u32, stack_pointer: top },
            None => Resume { address: cpu.ram.load(top, 4)? as u32, stack_pointer: top + 4 },
        };
        if !resume.stack_pointer.is_multiple_of(cpu.registers.stack_align) {
            let what = format!("the stack is not aligned to {} bytes at a call", cpu.registers.stack_align);
            return Err(self.fault(FailureKind::StackAlignment, &what));
        }
        if matches!(cpu.arch, Arch::Mips | Arch::Mipsel) {
            // The callee may be position-independent, and then finds its data from `$25`.
            let is_other_jump = |word: u64| word & 0xfc00_003e == 8 && word >> 21 != 25;
            if cpu.ram.load(cpu.last_block().end.wrapping_sub(8), 4).is_ok_and(is_other_jump) {
                return Err(self.fault(FailureKind::Calls, "an indirect call does not go through $25"));
            }
        }
        self.check_x87(0, "at a call")?;
        Ok(resume)
    }

    fn serve_routine(&mut self, routine: Routine, resume: Resume) -> Result<ControlFlow<Ending, Resume>, Stop> {
        let arguments =
            Cursor::arguments(self.cpu.arch, resume.stack_pointer, routine.is_variadic(), routine.soft_float);
        let mut call = Call { session: self, arguments, resume };
        let values = match routine.serve(&mut call)? {
            Reply::Values(values) => values,
            Reply::End(ending) => return Ok(ControlFlow::Break(ending)),
        };
        let Call { arguments, resume: target, .. } = call;
        self.clobber(&arguments, routine.is_variadic(), resume)?;
        let mut results = arguments.results();
        for (ty, cells) in values {
            let junk = self.junk();
            let extension = if ty == Type::I1 { Extension::Zero } else { Extension::Any };
            self.cpu.put(&mut results, &Param { extension, ..Param::new(ty) }, &cells, junk)?;
        }
        Ok(ControlFlow::Continue(target))
    }

    /// The signature of the call in progress, and the function whose types it uses. Only the interpreter can tell
    /// what a variadic call passes; without it the declaration serves.
    fn signature(&self, callee: Symbol, expected: Option<&RecordedCall>) -> Option<(&'a Function, &'a Signature)> {
        let site = expected.and_then(|call| call.site);
        let function = self.module.symbols[site.map_or(callee, |(caller, _)| caller)].function()?;
        Some((function, site.map_or(&function.signature, |(_, id)| &function.signatures[id])))
    }

    fn record(&mut self, callee: Symbol, mut resume: Resume) -> Result<Resume, Stop> {
        let (arch, name) = (self.cpu.arch, &self.module.symbols[callee].name);
        let expected = self.expected.get(self.calls.len()).filter(|call| call.callee == *name);
        let (function, signature) =
            self.signature(callee, expected).ok_or_else(|| self.fault(FailureKind::Crash, "a call of data"))?;
        let mut call =
            Call { arguments: Cursor::for_signature(arch, resume.stack_pointer, signature)?, session: self, resume };
        let (mut observed, mut result_memory) = (Vec::with_capacity(signature.params.len()), None);
        for param in &signature.params {
            match param.passing {
                Passing::Value => call.session.take_value(&mut call.arguments, function, param, &mut observed)?,
                Passing::Copy(extent) => observed.extend(call.content(extent)?),
                Passing::Result(extent) => result_memory = Some((call.cell(Type::Ptr)?, extent.size)),
            }
        }
        let seed = expected.map_or_else(|| host::digest(name, &observed), |call| call.seed);
        if let Some((address, size)) = result_memory {
            host::answer_in_memory(&mut call, seed, address, size)?;
        }
        let arguments = call.arguments;
        self.calls.push(RecordedCall { callee: name.clone(), arguments: observed, site: None, seed });
        self.clobber(&arguments, signature.fixed_params.is_some(), resume)?;

        let mut results = arguments.results();
        let answer: Cells =
            host::answer(seed, scalar_types(function, signature.result.ty)).flat_map(|(_, cells)| cells).collect();
        self.put_value(&mut results, function, &signature.result, &answer)?;
        if let Some((address, _)) = result_memory.filter(|_| returns_result_address(arch)) {
            self.cpu.put(&mut results, &Param::new(Type::Ptr), &[address], 0)?;
        }
        resume.stack_pointer += popped_bytes(arch, result_memory.map(|(address, _)| address.bits as u32));
        Ok(resume)
    }

    /// Destroys what belongs to a callee that has read these arguments.
    fn clobber(&mut self, arguments: &Cursor, is_variadic: bool, resume: Resume) -> Result<(), Stop> {
        let announces_floats = || self.cpu.get(RegisterPPC::CR1) & PPC_FLOATS_IN_REGISTERS != 0;
        if self.cpu.arch == Arch::Ppc32 && is_variadic && arguments.float_count() != 0 && !announces_floats() {
            return Err(
                self.fault(FailureKind::Calls, "a variadic call passes floats in registers with CR bit 6 clear")
            );
        }
        self.cpu.ram.fill_with_junk(resume.stack_pointer.saturating_sub(CALLEE_FRAME)..resume.stack_pointer)?;
        self.cpu.ram.fill_with_junk(arguments.callee_area())?;
        let seed = self.junk();
        self.cpu.scramble(seed);
        Ok(())
    }
}

impl Call<'_, '_> {
    /// The content of the next argument, which is `byval`.
    fn content(&mut self, extent: Extent) -> Outcome<Vec<Scalar>> {
        if let Some(Home::Words(registers, stack)) = self.arguments.content(extent) {
            return self.session.cpu.take_content(registers, stack, extent.size);
        }
        let copy = self.cell(Type::Ptr)?;
        let content = host::content(self, copy, extent.size)?;
        self.session.cpu.ram.fill_with_junk(copy.bits as u32..copy.bits as u32 + extent.size)?;
        Ok(content)
    }

    fn charge(&mut self, bytes: u32) {
        *self.session.cpu.budget() -= i64::from(bytes);
    }
}

impl Guest for Call<'_, '_> {
    fn argument(&mut self, ty: Type) -> Outcome<Cells> {
        Ok(self.session.cpu.take(&mut self.arguments, &Param::new(ty))?.cells)
    }

    fn load(&mut self, address: Cell, size: u32) -> Outcome<Cell> {
        self.charge(size);
        self.session.cpu.ram.load(address.bits as u32, size).map(Cell::known)
    }

    fn store(&mut self, address: Cell, size: u32, value: Cell) -> Outcome<()> {
        self.session.cpu.ram.store(address.bits as u32, size, value.bits)
    }

    fn copy(&mut self, destination: Cell, source: Cell, size: u32) -> Outcome<()> {
        self.charge(size / 4);
        self.session.cpu.ram.copy(destination.bits as u32, source.bits as u32, size)
    }

    fn fill(&mut self, address: Cell, byte: Cell, size: u32) -> Outcome<()> {
        self.charge(size / 4);
        self.session.cpu.ram.bytes_mut(address.bits as u32, size).map(|bytes| bytes.fill(byte.bits as u8))
    }

    fn allocate(&mut self, size: u32) -> Outcome<Cell> {
        let heap = &mut self.session.heap;
        let address =
            heap.free.get_mut(&size).and_then(Vec::pop).unwrap_or_else(|| heap.next.next_multiple_of(HEAP_ALIGN));
        let end = address
            .checked_add(size)
            .filter(|&end| end < DATA.end)
            .ok_or_else(|| Reason::OutOfMemory.because("the emulator's heap is full"))?;
        heap.next = heap.next.max(end + 1);
        heap.sizes.insert(address, size);
        self.session.cpu.ram.fill_with_junk(address..end)?;
        Ok(Cell::known(address.into()))
    }

    fn allocated_size(&mut self, address: Cell) -> Outcome<u32> {
        let size = self.session.heap.sizes.get(&(address.bits as u32)).copied();
        size.ok_or_else(|| Reason::UndefinedBehaviour.because("freeing what is not allocated"))
    }

    fn release(&mut self, address: Cell) -> Outcome<()> {
        let (size, address) = (self.allocated_size(address)?, address.bits as u32);
        self.session.heap.sizes.remove(&address);
        self.session.heap.free.entry(size).or_default().push(address);
        Ok(())
    }

    fn print(&mut self, text: &[u8]) -> Outcome<()> {
        self.charge(text.len() as u32);
        self.session.output.extend_from_slice(text);
        Ok(())
    }

    fn save_context(&mut self) -> u32 {
        self.session.contexts.push(Context { resume: self.resume, callee_saved: self.session.cpu.callee_saved() });
        self.session.contexts.len() as u32 - 1
    }

    fn restore_context(&mut self, index: u32) -> Outcome<()> {
        let context = self.session.contexts.get(index as usize);
        let context = context
            .ok_or_else(|| Reason::UndefinedBehaviour.because("longjmp through a buffer that setjmp has not filled"))?;
        self.session.cpu.set_callee_saved(&context.callee_saved);
        self.resume = context.resume;
        Ok(())
    }
}
