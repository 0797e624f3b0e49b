//! Value types.

use super::entity;

entity!(
    /// A struct or array type, in [`Function::aggregates`](super::Function::aggregates).
    AggregateId,
    "aggregate"
);

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Type {
    /// The result of an instruction that gives no value.
    Void,
    /// An integer of that many bits.
    Int(u16),
    /// A 32-bit address.
    Ptr,
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
    /// `x86_fp80`.
    F80,
    /// `ppc_fp128`: the sum of two doubles.
    DoubleDouble,
    /// That many lanes.
    Vector(Lane, u16),
    /// A struct or array held as one value.
    Aggregate(AggregateId),
}

/// The type of a vector's lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// An integer of that many bits.
    Int(u16),
    /// A 32-bit address.
    Ptr,
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
}

impl Type {
    /// The width of the widest integer.
    pub const MAX_INTEGER_BITS: u16 = 8192;
    /// The most lanes of a vector.
    pub const MAX_LANES: u16 = 4096;

    /// The result of a comparison.
    pub const I1: Type = Type::Int(1);
    /// A byte.
    pub const I8: Type = Type::Int(8);
    /// A halfword.
    pub const I16: Type = Type::Int(16);
    /// A machine word.
    pub const I32: Type = Type::Int(32);
    /// A pair of words.
    pub const I64: Type = Type::Int(64);

    /// Whether this is a scalar floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64 | Type::F80 | Type::DoubleDouble)
    }

    /// A vector's lane type; any other type itself.
    pub fn scalar(self) -> Type {
        match self {
            Type::Vector(lane, _) => lane.into(),
            other => other,
        }
    }

    /// The width of a scalar or vector; zero for `void` and aggregates.
    pub fn bits(self) -> u32 {
        match self {
            Type::Void | Type::Aggregate(_) => 0,
            Type::Int(bits) => bits.into(),
            Type::Ptr | Type::F32 => 32,
            Type::F64 => 64,
            Type::F80 => 80,
            Type::DoubleDouble => 128,
            Type::Vector(lane, count) => Type::from(lane).bits() * u32::from(count),
        }
    }

    /// A vector's number of lanes.
    pub fn lanes(self) -> Option<u16> {
        if let Type::Vector(_, count) = self { Some(count) } else { None }
    }

    /// The type of the same shape with another scalar: a vector for a vector, else the scalar itself.
    pub fn with_lane(self, lane: Lane) -> Type {
        self.lanes().map_or(lane.into(), |count| Type::Vector(lane, count))
    }

    /// This type as a lane, if vectors can hold it.
    pub fn as_lane(self) -> Option<Lane> {
        match self {
            Type::Int(bits) => Some(Lane::Int(bits)),
            Type::Ptr => Some(Lane::Ptr),
            Type::F32 => Some(Lane::F32),
            Type::F64 => Some(Lane::F64),
            _ => None,
        }
    }
}

impl From<Lane> for Type {
    fn from(lane: Lane) -> Type {
        match lane {
            Lane::Int(bits) => Type::Int(bits),
            Lane::Ptr => Type::Ptr,
            Lane::F32 => Type::F32,
            Lane::F64 => Type::F64,
        }
    }
}

/// A struct or array type with its layout. A function holds each distinct aggregate once, so ids compare as types.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    /// How the type is written.
    pub kind: AggregateKind,
    /// The members in order; an array lists each element. A member that is an aggregate has a lower id.
    pub fields: Vec<Field>,
    /// Bytes, with tail padding.
    pub size: u32,
    /// ABI alignment in bytes.
    pub align: u32,
}

/// The three spellings of an aggregate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AggregateKind {
    /// `{ ... }`
    Struct,
    /// `<{ ... }>`
    Packed,
    /// `[N x element]`
    Array(Type),
}

/// A member of an aggregate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// Its type.
    pub ty: Type,
    /// Bytes from the start of the aggregate.
    pub offset: u32,
}

/// A power-of-two alignment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align(u8);

impl Align {
    /// No alignment.
    pub const BYTE: Align = Align(0);
    /// Four bytes.
    pub const WORD: Align = Align(2);

    /// The greatest alignment that divides `bytes`, which is not zero.
    pub const fn of(bytes: u32) -> Align {
        Align(bytes.trailing_zeros() as u8)
    }

    /// The alignment in bytes.
    pub const fn bytes(self) -> u32 {
        1 << self.0
    }

    /// What is known of an address `offset` bytes past one with this alignment.
    pub fn at_offset(self, offset: u32) -> Align {
        Align::of(self.bytes() | offset)
    }
}
