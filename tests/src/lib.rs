//! Code shared by the integration tests and the benchmarks.

pub mod contract;
pub mod corpus;
pub mod counter;
pub mod image;
pub mod toolchain;
