//! The world outside a module, the same for the interpreter and the emulator.
//!
//! Compilers add and remove calls of support routines and of the C library, so those are served here and only their
//! effects count. A call of anything else is recorded, and answered with a value derived from its arguments.

mod atomic;
mod format;
mod libc;
mod support;

use affirm_backend::ir::{Arch, Type};
use smallvec::SmallVec;

use self::atomic::Atomic;
use self::libc::Libc;
use self::support::Support;
pub use self::support::{long_double, widen};
use crate::observation::{Ending, Scalar};
use crate::scatter::mix;
use crate::value::cell::{Cell, Cells, cell_widths, known_cells, low_bits};
use crate::value::float;
use crate::verdict::Outcome;

/// The alignment of what `malloc` returns.
pub const HEAP_ALIGN: u32 = 16;

/// A program that is calling the host. A fault in an access is undefined behaviour.
pub trait Guest {
    /// The next argument, a scalar of that type.
    fn argument(&mut self, ty: Type) -> Outcome<Cells>;
    /// Loads up to eight bytes.
    fn load(&mut self, address: Cell, size: u32) -> Outcome<Cell>;
    /// Stores up to eight bytes.
    fn store(&mut self, address: Cell, size: u32, value: Cell) -> Outcome<()>;
    /// Copies as `memmove` does.
    fn copy(&mut self, destination: Cell, source: Cell, size: u32) -> Outcome<()>;
    fn fill(&mut self, address: Cell, byte: Cell, size: u32) -> Outcome<()>;
    fn allocate(&mut self, size: u32) -> Outcome<Cell>;
    fn allocated_size(&mut self, address: Cell) -> Outcome<u32>;
    fn release(&mut self, address: Cell) -> Outcome<()>;
    fn print(&mut self, text: &[u8]) -> Outcome<()>;
    /// Remembers where this call returns to, under the number that it returns.
    fn save_context(&mut self) -> u32;
    /// Makes this call return where a saved one did.
    fn restore_context(&mut self, index: u32) -> Outcome<()>;

    /// The next argument, which fits in a cell.
    fn cell(&mut self, ty: Type) -> Outcome<Cell> {
        Ok(self.argument(ty)?[0])
    }

    /// The next argument, an `int` or `size_t` that must be known.
    fn word(&mut self) -> Outcome<u32> {
        Ok(self.cell(Type::I32)?.require("a library function's argument")? as u32)
    }

    /// A byte that must be known.
    fn byte(&mut self, address: Cell) -> Outcome<u8> {
        Ok(self.load(address, 1)?.require("a byte that a library function reads")? as u8)
    }

    /// The bytes of a string before its NUL, or its first `limit`.
    fn string(&mut self, address: Cell, limit: u32) -> Outcome<Vec<u8>> {
        (0..limit).map(|at| self.byte(address.offset(at))).take_while(|byte| !matches!(byte, Ok(0))).collect()
    }
}

/// The scalars that a call returns.
pub type Values = SmallVec<[(Type, Cells); 2]>;

/// How a served call ends.
pub enum Reply {
    Values(Values),
    End(Ending),
}

impl Reply {
    fn nothing() -> Reply {
        Reply::Values(Values::new())
    }

    fn value(ty: Type, cells: &[Cell]) -> Reply {
        Reply::Values(smallvec::smallvec![(ty, cells.into())])
    }

    fn int(value: i32) -> Reply {
        Reply::value(Type::I32, &[Cell::known((value as u32).into())])
    }

    fn pointer(address: Cell) -> Reply {
        Reply::value(Type::Ptr, &[address])
    }
}

/// A function that the host serves.
#[derive(Clone, Copy, Debug)]
pub struct Routine {
    action: Action,
    /// Whether it takes and returns floats in integer registers, as the ARM run-time ABI's helpers do.
    pub soft_float: bool,
}

#[derive(Clone, Copy, Debug)]
enum Action {
    Support(Support),
    Libc(Libc),
    Atomic(Atomic),
}

impl Routine {
    /// The routine of that name in the machine's libraries.
    pub fn named(name: &str, arch: Arch) -> Option<Routine> {
        let helper = name.strip_prefix("__aeabi_").filter(|_| arch == Arch::Arm);
        let action = match helper {
            Some(helper) => {
                Support::arm_helper(helper).map(Action::Support).or_else(|| Libc::arm_helper(helper).map(Action::Libc))
            }
            None if let Some(routine) = Atomic::named(name) => Some(Action::Atomic(routine)),
            None => Libc::named(name).map(Action::Libc).or_else(|| Support::named(name, arch).map(Action::Support)),
        };
        Some(Routine { action: action?, soft_float: helper.is_some() })
    }

    pub fn is_variadic(self) -> bool {
        matches!(self.action, Action::Libc(function) if function.is_variadic())
    }

    pub fn serve(self, guest: &mut dyn Guest) -> Outcome<Reply> {
        match self.action {
            Action::Support(routine) => routine.serve(guest),
            Action::Libc(function) => function.serve(guest),
            Action::Atomic(routine) => routine.serve(guest),
        }
    }
}

/// What a recorded call's answer is derived from: the callee, and those arguments that are the same in every run.
pub fn digest(callee: &str, arguments: &[Scalar]) -> u64 {
    let numbers = arguments.iter().filter(|value| value.ty != Type::Ptr && value.is_known() && !value.is_nan());
    // A suffix such as `.3` only keeps the programs of a batch apart.
    let name = callee.bytes().take_while(|&letter| letter != b'.');
    name.map(u64::from).chain(numbers.flat_map(|value| &value.cells).map(|cell| cell.bits)).fold(0, mix)
}

/// A recorded call's answer: any integers, floats that are small multiples of 1/16, and null pointers.
pub fn answer(seed: u64, types: impl Iterator<Item = Type>) -> impl Iterator<Item = (Type, Cells)> {
    types.zip(0..).map(move |(ty, index)| {
        let bits = mix(seed, index);
        let number = f64::from(bits as i16) / 16.0;
        let cells = match ty {
            Type::Ptr => known_cells(ty, 0),
            Type::F32 | Type::F64 => smallvec::smallvec![float::encode(ty, number)],
            Type::F80 | Type::DoubleDouble => widen(ty, number),
            _ => cell_widths(ty).zip(0..).map(|(width, at)| Cell::known(mix(bits, at) & low_bits(width))).collect(),
        };
        (ty, cells)
    })
}

/// Fills the memory that a recorded call's `sret` argument points at.
pub fn answer_in_memory(guest: &mut dyn Guest, seed: u64, address: Cell, size: u32) -> Outcome<()> {
    (0..size).try_for_each(|at| guest.store(address.offset(at), 1, Cell::known(mix(seed, at.into()) & 0xff)))
}

/// The content of a `byval` argument, as words.
pub fn content(guest: &mut dyn Guest, address: Cell, size: u32) -> Outcome<Vec<Scalar>> {
    let word = |at: u32| {
        let bytes = (size - at).min(4);
        Ok(Scalar::new(Type::Int(8 * bytes as u16), &[guest.load(address.offset(at), bytes)?]))
    };
    (0..size).step_by(4).map(word).collect()
}
