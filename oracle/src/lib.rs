//! The oracle: a reference interpreter, a program generator, and a comparison with compiled code.

pub mod campaign;
pub mod case;
pub mod compare;
pub mod emulate;
pub mod fuzz_targets;
pub mod generate;
pub mod interpret;
pub mod invocation;
pub mod judge;
pub mod observation;
pub mod reach;
pub mod reduce;
pub mod worker;

mod blame;
mod external;
mod host;
mod pages;
