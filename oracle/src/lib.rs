//! The oracle: a reference interpreter, a program generator, and a comparison with compiled code.

pub mod compare;
pub mod emulate;
pub mod generate;
pub mod interpret;
pub mod invocation;
pub mod observation;

mod host;
