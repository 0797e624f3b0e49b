//! The integration tests, as one binary.

mod allocators;
mod barriers;
mod builder;
mod c;
mod cases;
mod corpus;
mod debugger;
mod emit;
mod encoding;
mod faults;
mod generated;
mod hazards;
mod ia32_calls;
mod interop;
mod interpreter;
mod legalize;
mod linking;
mod llvm_bugs;
mod manual;
mod other_compilers;
mod profile;
mod reach;
mod schedule;
mod snapshots;
mod unwind;
mod verifiers;
