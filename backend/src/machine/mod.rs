//! Machine IR: one representation for all targets, from selection to emission, and the questions that a target
//! answers about it.
//!
//! An instruction is a row of the target's table plus operands that carry their own constraints. Until allocation
//! the code is in SSA form over [`VReg`]s; allocation writes a register into each operand and leaves the value's name
//! beside it. The condition flags and like *state* are not allocated: a row names the state that it reads and writes,
//! a reader stands in the same block as its writer, and nothing that later stages insert between them touches state.

pub(crate) mod pressure;

mod display;
mod function;
mod inst;
mod isa;
mod liveness;
mod region;
mod rewriter;
mod table;
mod target;

pub use function::*;
pub use inst::*;
pub use isa::*;
pub use liveness::UnitLiveness;
pub use region::FrameRegion;
pub use rewriter::Rewriter;
pub(crate) use table::instructions;
pub use table::{Effects, Info, Offsets, Opcode, Row};
pub use target::*;
