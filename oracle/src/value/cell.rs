//! Values as the interpreter holds them.
//!
//! A scalar is one [`Cell`] for each 64 bits, the least significant first. A vector or aggregate is the cells of its
//! scalars in order.

use affirm_backend::ir::{Function, Type};
use smallvec::SmallVec;

use crate::invocation::Argument;
use crate::verdict::{Outcome, Reason};

/// What a 32-bit word stands for, beyond its bits: a constant below, the number of the object whose address it
/// holds, or minus that number for the address negated.
pub type Origin = i32;

/// A word that is nothing but its bits.
pub const PLAIN: Origin = 0;
/// A word of a poison value.
pub const POISON: Origin = 1;
/// A word of a NaN whose sign and payload the machine chooses.
pub const NAN: Origin = 2;
/// The least origin that names an object.
pub const FIRST_OBJECT: Origin = 3;

/// Up to 64 bits of a value. Bits beyond the value's width are zero and known, except in poison.
///
/// `bits` and `unknown` are true on their own, so forgetting an origin other than poison is always safe. An address
/// that only the compiler chooses has its offset in `bits`, and is unknown above its object's alignment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cell {
    pub bits: u64,
    /// The bits in which a right compilation may differ.
    pub unknown: u64,
    /// The origins of the low and the high word.
    pub origins: [Origin; 2],
}

/// The cells of one value.
pub type Cells = SmallVec<[Cell; 2]>;

/// The low `width` bits, for a width from 1 to 64.
#[inline(always)]
pub const fn low_bits(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

impl Cell {
    pub const ZERO: Cell = Cell::known(0);
    pub const POISON: Cell = Cell { bits: 0, unknown: u64::MAX, origins: [POISON; 2] };

    #[inline(always)]
    pub const fn known(bits: u64) -> Cell {
        Cell::partial(bits, 0)
    }

    #[inline(always)]
    pub const fn partial(bits: u64, unknown: u64) -> Cell {
        Cell { bits, unknown, origins: [PLAIN; 2] }
    }

    pub const fn unknown(width: u32) -> Cell {
        Cell::partial(0, low_bits(width))
    }

    #[inline(always)]
    pub fn is_poison(self) -> bool {
        self.origins[0] == POISON
    }

    /// Whether neither word has an origin.
    #[inline(always)]
    pub fn is_plain(self) -> bool {
        self.origins[0] | self.origins[1] == PLAIN
    }

    /// Whether the low word is an address or its negation.
    #[inline(always)]
    pub fn is_address(self) -> bool {
        self.origins[0].abs() >= FIRST_OBJECT
    }

    /// The bits, which the run cannot go on without. `role` says what they are for.
    #[inline(always)]
    pub fn require(self, role: &str) -> Outcome<u64> {
        if self.unknown == 0 { Ok(self.bits) } else { Err(self.unusable(role)) }
    }

    #[cold]
    pub fn unusable(self, role: &str) -> Box<crate::verdict::Inconclusive> {
        if self.is_poison() {
            Reason::UndefinedBehaviour.because(format!("{role} is poison"))
        } else {
            Reason::Indeterminate.because(format!("{role} depends on bits that cannot be known"))
        }
    }

    /// The address `bytes` further on.
    #[inline(always)]
    pub fn offset(self, bytes: u32) -> Cell {
        Cell { bits: (self.bits as u32).wrapping_add(bytes).into(), ..self }
    }

    /// The low or the high word.
    pub fn word(self, index: usize) -> Cell {
        if self.is_poison() {
            return self;
        }
        let half = |bits: u64| bits >> (32 * index) & low_bits(32);
        Cell { bits: half(self.bits), unknown: half(self.unknown), origins: [self.origins[index], PLAIN] }
    }

    /// Two words side by side.
    pub fn pair(low: Cell, high: Cell) -> Cell {
        if low.is_poison() || high.is_poison() {
            return Cell::POISON;
        }
        let origins = [low.origins[0], high.origins[0]];
        Cell { bits: low.bits | high.bits << 32, unknown: low.unknown | high.unknown << 32, origins }
    }

    /// The low `width` bits.
    #[inline]
    pub fn truncated(self, width: u32) -> Cell {
        if self.is_poison() {
            return self;
        }
        let kept = |index: usize| if width >= 32 << index { self.origins[index] } else { PLAIN };
        Cell { bits: self.bits & low_bits(width), unknown: self.unknown & low_bits(width), origins: [kept(0), kept(1)] }
    }

    /// What is known of a value that may be either.
    pub fn either(self, other: Cell) -> Cell {
        match (self, other) {
            _ if self == other => self,
            _ if self.is_poison() || other.is_poison() => Cell::POISON,
            _ => Cell::partial(self.bits, self.unknown | other.unknown | (self.bits ^ other.bits)),
        }
    }
}

/// The widths of the cells of a scalar.
pub fn cell_widths(ty: Type) -> impl Iterator<Item = u32> {
    (0..ty.bits()).step_by(64).map(move |start| (ty.bits() - start).min(64))
}

/// A scalar that fits in a cell.
#[inline]
pub fn one_cell(cell: Cell) -> Cells {
    Cells::from_buf_and_len([cell; 2], 1)
}

/// A scalar made of the low bits of `bits`.
pub fn known_cells(ty: Type, bits: u128) -> Cells {
    if ty.bits() <= 64 {
        return one_cell(Cell::known(bits as u64 & low_bits(ty.bits())));
    }
    let limbs = [bits as u64, (bits >> 64) as u64].into_iter().chain(std::iter::repeat(0));
    cell_widths(ty).zip(limbs).map(|(width, limb)| Cell::known(limb & low_bits(width))).collect()
}

/// A scalar of which nothing is known.
pub fn unknown_cells(ty: Type) -> Cells {
    cell_widths(ty).map(Cell::unknown).collect()
}

/// A scalar that is poison.
pub fn poison_cells(ty: Type) -> Cells {
    cell_widths(ty).map(|_| Cell::POISON).collect()
}

/// The low 128 bits of a scalar.
pub fn wide_bits(cells: &[Cell]) -> u128 {
    u128::from(cells[0].bits) | u128::from(cells.get(1).map_or(0, |cell| cell.bits)) << 64
}

/// How many lanes a vector has; one for a scalar.
pub fn lane_count(ty: Type) -> usize {
    if let Type::Vector(_, count) = ty { count.into() } else { 1 }
}

/// How many cells a scalar, or one lane of a vector, takes.
pub fn lane_cells(ty: Type) -> usize {
    ty.scalar().bits().div_ceil(64) as usize
}

/// How many cells a value takes.
#[inline]
pub fn cell_count(function: &Function, ty: Type) -> usize {
    match ty {
        Type::Aggregate(id) => function.aggregates[id].fields.iter().map(|field| cell_count(function, field.ty)).sum(),
        _ => lane_count(ty) * lane_cells(ty),
    }
}

/// The scalars and vectors in a value, with their offsets in memory.
#[inline]
pub fn members(function: &Function, ty: Type) -> SmallVec<[(Type, u32); 4]> {
    match ty {
        Type::Void | Type::Aggregate(_) => aggregate_members(function, ty),
        _ => SmallVec::from_buf_and_len([(ty, 0); 4], 1),
    }
}

fn aggregate_members(function: &Function, ty: Type) -> SmallVec<[(Type, u32); 4]> {
    let mut members = SmallVec::new();
    let mut pending: SmallVec<[_; 4]> = smallvec::smallvec![(ty, 0)];
    while let Some((ty, offset)) = pending.pop() {
        match ty {
            Type::Void => {}
            Type::Aggregate(id) => pending
                .extend(function.aggregates[id].fields.iter().rev().map(|field| (field.ty, offset + field.offset))),
            _ => members.push((ty, offset)),
        }
    }
    members
}

/// The types of the scalars in a value.
pub fn scalar_types(function: &Function, ty: Type) -> impl Iterator<Item = Type> + use<> {
    members(function, ty).into_iter().flat_map(|(ty, _)| std::iter::repeat_n(ty.scalar(), lane_count(ty)))
}

/// The scalars in a value, each with its cells.
pub fn scalars<'a>(
    function: &Function,
    ty: Type,
    mut cells: &'a [Cell],
) -> impl Iterator<Item = (Type, &'a [Cell])> + use<'a> {
    scalar_types(function, ty).map_while(move |ty| Some((ty, cells.split_off(..lane_cells(ty))?)))
}

/// The values of a function's parameters in an invocation, given the arena's address.
pub fn argument_values(function: &Function, arguments: &[Argument], arena: Cell) -> Outcome<Vec<Cells>> {
    let mismatch = || Reason::Unsupported.because("the arguments do not match the function's parameters");
    if arguments.len() != function.signature.params.len() {
        return Err(mismatch());
    }
    let value = |ty: Type, argument: &Argument| {
        let (mut types, mut cells) = (scalar_types(function, ty), Cells::new());
        let mut pending: SmallVec<[_; 4]> = smallvec::smallvec![argument];
        while let Some(argument) = pending.pop() {
            match *argument {
                Argument::Members(ref members) => pending.extend(members.iter().rev()),
                Argument::Bits(bits) => cells.extend(known_cells(types.next()?, bits)),
                Argument::Arena(offset) => {
                    cells.push(types.next().filter(|ty| ty.bits() == 32).map(|_| arena.offset(offset))?)
                }
            }
        }
        types.next().is_none().then_some(cells)
    };
    let pairs = function.signature.params.iter().zip(arguments);
    pairs.map(|(param, argument)| value(param.ty, argument).ok_or_else(mismatch)).collect()
}
