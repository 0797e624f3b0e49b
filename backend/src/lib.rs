//! A compiler back end for ia32, ARMv7, PowerPC32 and MIPS32 that checks its own work.

#![forbid(unsafe_code)]

pub mod analysis;
#[doc(hidden)]
pub mod command;
pub mod dump;
pub mod emit;
pub mod ir;
pub mod legalize;
pub mod llvm;
pub mod machine;
pub mod profile;
pub mod regs;
pub mod schedule;
pub mod select;
pub mod target;
pub mod verify;

pub mod finish;
pub mod frame;
pub mod regalloc;

mod compiler;
mod debug;
mod error;
mod options;
mod pipeline;
mod render;
mod statistics;
mod timing;

pub use compiler::{Compiler, FunctionReport, Observer, Output};
pub use error::{Error, Violation};
pub use options::{Coalesce, Options, Regalloc, Selector, Spill, Verify};
pub use statistics::Statistics;
pub use timing::Times;
