//! Values of which some bits may be unknown, and LLVM's operations on them.

pub mod arithmetic;
pub mod bytes;
pub mod cell;
pub mod extended;
pub mod float;
pub mod integer;
