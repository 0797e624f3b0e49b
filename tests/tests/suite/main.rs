//! The integration tests, as one binary.

mod corpus;
mod emit;
mod faults;
mod interpreter;
mod other_compilers;
