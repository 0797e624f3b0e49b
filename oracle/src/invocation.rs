//! What to run: a function, its arguments, and how much it may consume.

use std::sync::LazyLock;

use affirm_backend::ir::Symbol;

use crate::host::mix;

/// The size and alignment of the arena, the memory that pointer arguments point into.
pub const ARENA_SIZE: u32 = 4096;

/// What the arena holds when an invocation starts.
pub(crate) static ARENA_CONTENT: LazyLock<Vec<u8>> =
    LazyLock::new(|| (0..u64::from(ARENA_SIZE) / 8).flat_map(|index| mix(0xa7e4a, index).to_le_bytes()).collect());

/// The value of one parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// An integer, which is cut to the parameter's width, the bits of a float, or a raw address.
    Bits(u128),
    /// A pointer to that offset of the arena.
    Arena(u32),
    /// The lanes of a vector or the members of an aggregate.
    Members(Vec<Argument>),
}

/// One call of a function, from the module's initial state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation {
    /// The function.
    pub function: Symbol,
    /// One value for each parameter.
    pub arguments: Vec<Argument>,
}

/// What one invocation may consume before it counts as inconclusive.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// IR instructions.
    pub fuel: u64,
    /// Bytes of stack and heap.
    pub memory: u32,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { fuel: 1_000_000, memory: 64 << 20 }
    }
}
