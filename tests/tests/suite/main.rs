//! The integration tests, as one binary.

mod cases;
mod corpus;
mod emit;
mod faults;
mod generated;
mod interpreter;
mod other_compilers;
