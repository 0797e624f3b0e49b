//! The oracle: a reference interpreter, a program generator, and a comparison with compiled code.

pub mod generate;
