//! Rewrites a function into the types and operations that its target has.

mod native;

pub use native::Native;
