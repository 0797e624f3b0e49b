//! What to run: a function, its arguments, and how much it may consume.

use std::sync::LazyLock;

use affirm_backend::ir::{Arch, Function, Symbol, Type};

use crate::scatter::mix;

/// The size and alignment of the arena, the memory that pointer arguments point into.
pub const ARENA_SIZE: u32 = 4096;

/// Where the arena is, whenever its address is known.
pub(crate) const ARENA_START: u32 = 0x0800_0000;

/// From this offset on the arena looks like linked structures, which real functions need in order to get anywhere.
pub(crate) const ARENA_LINKED: u32 = ARENA_SIZE / 2;

/// What the arena holds when an invocation starts: random bytes, and then words that point among themselves or are
/// small numbers.
pub(crate) fn arena_content(arch: Arch) -> &'static [u8] {
    static CONTENTS: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
        let random = (0..u64::from(ARENA_LINKED) / 8).flat_map(|index| mix(0xa7e4a, index).to_le_bytes());
        let word = |index| match mix(0x11c4ed, index) as u32 {
            bits if bits >> 29 < 2 => bits % 8 * (bits >> 29),
            bits => ARENA_START + ARENA_LINKED + bits % 64 * 16,
        };
        let words = (0..u64::from(ARENA_SIZE - ARENA_LINKED) / 4).map(word);
        [u32::to_le_bytes, u32::to_be_bytes].map(|bytes| random.clone().chain(words.clone().flat_map(bytes)).collect())
    });
    &CONTENTS[usize::from(arch.is_big_endian())]
}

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
    /// IR instructions. One on a large value or a block of memory counts as several.
    pub fuel: u64,
    /// Bytes of stack and heap.
    pub memory: u32,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { fuel: 1_000_000, memory: 64 << 20 }
    }
}

/// The types of a vector's lanes or an aggregate's members; none for a scalar.
pub(crate) fn member_types(function: &Function, ty: Type) -> Option<Vec<Type>> {
    match ty {
        Type::Vector(lane, count) => Some(vec![lane.into(); count.into()]),
        Type::Aggregate(id) => Some(function.aggregates[id].fields.iter().map(|field| field.ty).collect()),
        _ => None,
    }
}
