//! Turns a module and its finished functions into an ELF object or GNU assembly.
//!
//! Requires: every function that the module defines, encoded or printed.
//! Ensures: both writers follow one layout, so GNU as makes the same sections from the assembly as the object has.

mod annotations;
mod assembly;
mod code;
mod format;
mod layout;
mod names;
mod object;
mod symbols;
mod tables;

pub use self::object::object;
pub use annotations::{Annotations, CallFrames, Directives, LineRow};
pub use assembly::assembly;
pub use code::{Code, EncodedFunction, FunctionData, PoolEntry, PrintedFunction, Referent, Relocation};
pub use format::{ExtraSection, Format, FrameFormat};
pub use names::Names;
