//! One invocation on the emulator: calls the function as a C caller would, and holds it to the ABI.

use std::ops::{ControlFlow, Range};

use affirm_backend::ir::{Arch, Extent, Function, Module, Param, Passing, Symbol, Type};
use cranelift_entity::EntityRef;
use unicorn_engine::{RegisterPPC, uc_error};

use super::Stop;
use super::abi::{Cursor, Home};
use super::cpu::{Cpu, Halt};
use super::load::{EXIT, Image};
use super::ram::{ARENA, STACK};
use super::registers::MIPS_T9;
use super::serve::{Context, Heap};
use crate::interpret::{entries, resolve_alias};
use crate::invocation::{Argument, Invocation, arena_content};
use crate::observation::{Ending, Observation, ROW, RecordedCall, Region, Scalar};
use crate::scatter::mix;
use crate::value::cell::{Cell, Cells, argument_values, cell_count, lane_cells};
use crate::verdict::{FailureKind, Outcome, Reason};

/// The least part of the caller's frame, above the arguments, that is watched for changes.
const GUARD_SIZE: u32 = 256;
/// Bit 6 of PowerPC's condition register, within CR1: a variadic call has floats in registers.
pub const PPC_FLOATS_IN_REGISTERS: u64 = 2;

pub struct Session<'a> {
    pub cpu: &'a mut Cpu,
    pub module: &'a Module,
    pub image: &'a Image<'a>,
    /// The interpreter's recorded calls, which supply signatures and answers.
    pub expected: &'a [RecordedCall],
    pub calls: Vec<RecordedCall>,
    pub output: Vec<u8>,
    pub heap: Heap,
    pub contexts: Vec<Context>,
    /// The entries of the PLT that calls no longer pass, since their functions are bound.
    pub bound: Vec<u32>,
    /// The source of junk. It depends only on the invocation, so a failure replays.
    pub seed: u64,
}

/// What a function is entered with, and must leave.
struct Entry {
    arguments: Cursor,
    stack_pointer: u32,
    callee_saved: Vec<u64>,
    /// The parts of the caller's frame that hold junk and must keep it.
    guards: [Range<u32>; 2],
    result_address: Option<u32>,
}

/// The bytes of stack that a function's arguments take at most.
fn argument_bound(function: &Function) -> u32 {
    let size = |param: &Param| match param.passing {
        Passing::Copy(extent) => extent.size + 2 * extent.align.bytes() + 8,
        _ => 16 * cell_count(function, param.ty) as u32,
    };
    16 + function.signature.params.iter().map(size).sum::<u32>()
}

/// The bytes of arguments that a callee pops.
pub fn popped_bytes(arch: Arch, result_address: Option<u32>) -> u32 {
    if arch == Arch::Ia32 && result_address.is_some() { 4 } else { 0 }
}

/// Whether a callee returns its `sret` argument as if it were the result.
pub fn returns_result_address(arch: Arch) -> bool {
    matches!(arch, Arch::Ia32 | Arch::Mips | Arch::Mipsel)
}

impl Session<'_> {
    /// Runs the constructors and then the invocation, allowing `budget` bytes of code and `stack_bound` of stack.
    pub fn run(mut self, invocation: &Invocation, budget: i64, stack_bound: u32) -> Result<Observation, Stop> {
        let ram = &mut self.cpu.ram;
        ram.bytes_mut(Image::DATA_START, self.image.data.len() as u32)?.copy_from_slice(&self.image.data);
        ram.bytes_mut(ARENA.start, ARENA.len() as u32)?.copy_from_slice(arena_content(self.module.arch));
        *self.cpu.budget() = budget;
        let mut ending = Ending::Aborted;
        for (function, arguments) in entries(self.module, invocation) {
            ending = self.call(function, arguments, stack_bound)?;
            if !matches!(ending, Ending::Returned(_)) {
                break;
            }
        }
        let (steps, memory) = ((budget - *self.cpu.budget()) as u64, self.regions()?);
        Ok(Observation { ending, calls: self.calls, output: self.output, steps, memory, stack_bound })
    }

    pub fn junk(&mut self) -> u64 {
        self.seed = mix(self.seed, 1);
        self.seed
    }

    fn call(&mut self, symbol: Symbol, arguments: &[Argument], stack_bound: u32) -> Result<Ending, Stop> {
        let function = self.module.symbols[resolve_alias(self.module, symbol).0]
            .function()
            .filter(|function| function.is_defined());
        let missing = || {
            Reason::Unsupported
                .because(format!("@{} is not a function of the object", self.module.symbols[symbol].name))
        };
        let (function, mut next) = function.zip(self.image.placement.symbols[symbol.index()]).ok_or_else(missing)?;
        let values = argument_values(function, arguments, Cell::known(ARENA.start.into()))?;
        self.seed = values.iter().flatten().map(|cell| cell.bits).fold(0, mix);
        let entry = self.enter(function, next, &values, stack_bound)?;
        loop {
            match self.cpu.run(next) {
                Halt::Stub(EXIT) => return self.leave(function, &entry),
                Halt::Stub(stub) => match self.serve(stub)? {
                    ControlFlow::Continue(address) => next = address,
                    ControlFlow::Break(ending) => return Ok(ending),
                },
                Halt::OutOfBudget => return Err(self.fault(FailureKind::Hang, "the code does not end")),
                Halt::Fault(uc_error::INSN_INVALID | uc_error::EXCEPTION) if self.is_at_trap() => {
                    return Ok(Ending::Aborted);
                }
                Halt::Fault(error) => return Err(self.fault(FailureKind::Crash, &error.to_string())),
            }
        }
    }

    /// A failure, with the place where it shows.
    pub fn fault(&self, kind: FailureKind, what: &str) -> Stop {
        Stop::Fault(kind, format!("{what}, in the block at {}", self.image.describe(self.cpu.last_block().start)))
    }

    /// Whether the block that has faulted holds an instruction that compilers use for `llvm.trap`.
    fn is_at_trap(&self) -> bool {
        let Range { start, end } = self.cpu.last_block();
        let word_is = |is_trap: fn(u64) -> bool| {
            (start..end).step_by(4).any(|address| self.cpu.ram.load(address, 4).is_ok_and(is_trap))
        };
        match self.cpu.arch {
            Arch::Ia32 => self
                .cpu
                .ram
                .bytes(self.cpu.get(self.cpu.registers.program_counter) as u32, 2)
                .is_ok_and(|bytes| bytes == [0x0f, 0x0b]),
            Arch::Arm => word_is(|word| word & 0xfff0_00f0 == 0xe7f0_00f0),
            // `tw` and `twi`.
            Arch::Ppc32 => word_is(|word| word & 0xfc00_07fe == 0x7c00_0008 || word >> 26 == 3),
            // `break` and the conditional traps, except with code 7, which reports a division by zero.
            Arch::Mips | Arch::Mipsel => word_is(|word| {
                matches!(word & 0xfc00_003f, 0x0d | 0x30..=0x36) && word >> 6 & 0x3ff != 7
                    || word >> 16 & 0xfc18 == 0x0408
            }),
        }
    }

    fn enter(&mut self, function: &Function, address: u32, values: &[Cells], stack_bound: u32) -> Result<Entry, Stop> {
        let (arch, bound, align) = (self.cpu.arch, argument_bound(function), self.cpu.registers.stack_align);
        // The stack pointer has no more alignment than the ABI promises, by and large.
        let base = (STACK.end - 2 * bound - GUARD_SIZE - self.junk() as u32 % 128) / align * align;
        self.cpu.ram.refresh_stack(stack_bound.saturating_add(STACK.end - base))?;
        self.cpu.reset();
        let seed = self.junk();
        let junk = self
            .cpu
            .registers
            .callee_saved
            .iter()
            .map(|register| register.fixed | register.junk & mix(seed, register.id as u64));
        let callee_saved: Vec<_> = junk.collect();
        self.cpu.set_callee_saved(&callee_saved);
        self.cpu.scramble(!seed);

        let mut arguments = Cursor::for_signature(arch, base, &function.signature)?;
        let (mut copies, mut result_address) = (STACK.end, None);
        for (param, cells) in function.signature.params.iter().zip(values) {
            match param.passing {
                Passing::Copy(extent) => {
                    self.pass_content(&mut arguments, extent, cells[0].bits as u32, &mut copies)?
                }
                _ => self.put_value(&mut arguments, function, param, cells)?,
            }
            result_address =
                result_address.or(matches!(param.passing, Passing::Result(_)).then(|| cells[0].bits as u32));
        }
        self.cpu.set_stack_pointer(base);
        match self.cpu.registers.link {
            Some(link) => self.cpu.set(link, EXIT.into()),
            None => {
                self.cpu.ram.store(base - 4, 4, EXIT.into())?;
                self.cpu.set_stack_pointer(base - 4);
            }
        }
        match arch {
            Arch::Mips | Arch::Mipsel => self.cpu.set(MIPS_T9, address.into()),
            Arch::Ppc32 if function.signature.fixed_params.is_some() => {
                self.cpu.set(RegisterPPC::CR1, if arguments.float_count() == 0 { 0 } else { PPC_FLOATS_IN_REGISTERS })
            }
            _ => {}
        }
        let guards = [base..arguments.callee_area().start, arguments.callee_area().end..copies];
        Ok(Entry {
            arguments,
            stack_pointer: base + popped_bytes(arch, result_address),
            callee_saved,
            guards,
            result_address,
        })
    }

    /// Puts the scalars of one argument or result in their homes.
    pub fn put_value(
        &mut self,
        cursor: &mut Cursor,
        function: &Function,
        param: &Param,
        mut cells: &[Cell],
    ) -> Outcome<()> {
        for ty in cursor.begin(function, param)? {
            let ((own, rest), junk) = (cells.split_at(lane_cells(ty)), self.junk());
            self.cpu.put(cursor, &Param { ty, ..*param }, own, junk)?;
            cells = rest;
        }
        Ok(())
    }

    /// Takes the scalars of one argument or result from their homes, and adds them to `out`.
    pub fn take_value(
        &self,
        cursor: &mut Cursor,
        function: &Function,
        param: &Param,
        out: &mut Vec<Scalar>,
    ) -> Outcome<()> {
        for ty in cursor.begin(function, param)? {
            out.push(self.cpu.take(cursor, &Param { ty, ..*param })?);
        }
        Ok(())
    }

    /// Passes a `byval` argument. A copy in the caller's frame goes below `copies`.
    fn pass_content(&mut self, cursor: &mut Cursor, extent: Extent, source: u32, copies: &mut u32) -> Outcome<()> {
        if let Some(Home::Words(registers, stack)) = cursor.content(extent) {
            let content = self.cpu.ram.bytes(source, extent.size)?.to_vec();
            return self.cpu.put_content(registers, stack, &content);
        }
        *copies = (*copies - extent.size) & extent.align.bytes().wrapping_neg();
        self.cpu.ram.copy(*copies, source, extent.size)?;
        self.cpu.put(cursor, &Param::new(Type::Ptr), &[Cell::known((*copies).into())], 0)
    }

    fn leave(&mut self, function: &Function, entry: &Entry) -> Result<Ending, Stop> {
        let shift = self.cpu.stack_pointer().wrapping_sub(entry.stack_pointer) as i32;
        if shift != 0 {
            return Err(
                self.fault(FailureKind::StackPointer, &format!("the stack pointer is off by {shift} on return"))
            );
        }
        for (register, before) in self.cpu.registers.callee_saved.iter().zip(&entry.callee_saved) {
            let (before, after) = (before & register.preserved, self.cpu.get(register.id) & register.preserved);
            if before != after {
                let what =
                    format!("{} is not preserved: it was {before:#x} and is {after:#x} on return", register.name);
                return Err(self.fault(FailureKind::CalleeSaved, &what));
            }
        }
        if let Some(address) = entry.guards.iter().find_map(|guard| self.cpu.ram.first_change(guard.clone())) {
            let what = format!(
                "the caller's frame is overwritten {} bytes above its stack pointer",
                address - entry.guards[0].start
            );
            return Err(self.fault(FailureKind::CallerFrame, &what));
        }
        let (mut results, mut values) = (entry.arguments.results(), Vec::new());
        self.take_value(&mut results, function, &function.signature.result, &mut values)?;
        self.check_x87(results.float_count(), "on return")?;
        if let Some(address) = entry.result_address.filter(|_| returns_result_address(self.cpu.arch))
            && self.cpu.take(&mut results, &Param::new(Type::Ptr))?.bits() != Some(address.into())
        {
            return Err(self.fault(FailureKind::Result, "the `sret` address is not returned"));
        }
        Ok(Ending::Returned(values))
    }

    pub fn check_x87(&self, expected: u32, when: &str) -> Result<(), Stop> {
        match (self.cpu.arch == Arch::Ia32).then(|| self.cpu.x87_depth()) {
            Some(depth) if depth != expected => Err(self
                .fault(FailureKind::X87Stack, &format!("the x87 stack holds {depth} values {when}, not {expected}"))),
            _ => Ok(()),
        }
    }

    fn regions(&self) -> Outcome<Vec<Region>> {
        let variables = self.module.symbols.iter().filter_map(|(symbol, data)| {
            Some((Region::name_of(data)?, self.image.placement.symbols[symbol.index()]?, data.variable()?.size))
        });
        let region = |(name, address, size): (String, u32, u32)| {
            let data = self.cpu.ram.bytes(address, size)?.to_vec();
            let initial = match address.checked_sub(Image::DATA_START) {
                Some(offset) => {
                    self.image.data.get(offset as usize..).and_then(|rest| rest.get(..data.len())).unwrap_or(&data)
                }
                None if address == ARENA.start => arena_content(self.module.arch),
                None => &data,
            };
            Ok(Region { changed: changed_rows(initial, &data), name, data, unknown: Vec::new() })
        };
        variables.chain([(Region::ARENA.into(), ARENA.start, ARENA.len() as u32)]).map(region).collect()
    }
}

fn changed_rows(before: &[u8], after: &[u8]) -> Range<usize> {
    if before == after {
        return 0..0;
    }
    let ((before, old_rest), (after, new_rest)) = (before.as_chunks::<ROW>(), after.as_chunks::<ROW>());
    let rows = || before.iter().zip(after);
    let rest = (old_rest != new_rest).then_some(before.len());
    let (first, last) = (rows().position(|(a, b)| a != b).or(rest), rest.or_else(|| rows().rposition(|(a, b)| a != b)));
    first.zip(last).map_or(0..0, |(first, last)| ROW * first..ROW * last + 1)
}
