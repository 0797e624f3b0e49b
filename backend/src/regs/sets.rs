//! Registers, classes and units as numbers, and sets of them as masks.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not, Sub, SubAssign};

macro_rules! number {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u8);

        impl $name {
            /// Its place in a table.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

number!(
    /// A physical register, numbered in order of declaration.
    Reg
);
number!(
    /// A register class, numbered in order of declaration.
    Class
);
number!(
    /// A piece of register storage that is only ever written whole.
    Unit
);

/// A set of units. As two aligned words it fits one vector register of the host.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(align(16))]
pub struct Units(pub(crate) [u64; 2]);

impl Units {
    /// No unit.
    pub const EMPTY: Units = Units([0; 2]);
    /// How many units a bank may have.
    pub const CAPACITY: usize = u128::BITS as usize;

    /// That unit alone.
    #[inline]
    pub const fn of(unit: Unit) -> Units {
        let bits = 1u128 << unit.0;
        Units([bits as u64, (bits >> 64) as u64])
    }

    /// Whether it has no unit.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0[0] | self.0[1] == 0
    }

    /// Whether the two share a unit.
    #[inline]
    pub fn overlaps(self, other: Units) -> bool {
        !(self & other).is_empty()
    }

    /// Whether it has every unit of `other`.
    #[inline]
    pub fn contains(self, other: Units) -> bool {
        (other - self).is_empty()
    }

    /// How many units it has.
    #[inline]
    pub const fn count(self) -> u32 {
        self.0[0].count_ones() + self.0[1].count_ones()
    }

    /// Its units, ascending.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Unit> + Clone {
        let mut rest = u128::from(self.0[1]) << 64 | u128::from(self.0[0]);
        std::iter::from_fn(move || {
            (rest != 0).then(|| {
                let lowest = Unit(rest.trailing_zeros() as u8);
                rest &= rest - 1;
                lowest
            })
        })
    }
}

macro_rules! operator {
    ($trait:ident::$method:ident, $assign_trait:ident::$assign:ident, |$a:ident, $b:ident| $bits:expr) => {
        impl $trait for Units {
            type Output = Units;

            #[inline]
            fn $method(self, other: Units) -> Units {
                let half = |$a: u64, $b: u64| $bits;
                Units([half(self.0[0], other.0[0]), half(self.0[1], other.0[1])])
            }
        }

        impl $assign_trait for Units {
            #[inline]
            fn $assign(&mut self, other: Units) {
                *self = self.$method(other);
            }
        }
    };
}

operator!(BitOr::bitor, BitOrAssign::bitor_assign, |a, b| a | b);
operator!(BitAnd::bitand, BitAndAssign::bitand_assign, |a, b| a & b);
operator!(Sub::sub, SubAssign::sub_assign, |a, b| a & !b);

impl Not for Units {
    type Output = Units;

    #[inline]
    fn not(self) -> Units {
        Units([!self.0[0], !self.0[1]])
    }
}

impl FromIterator<Units> for Units {
    /// The union.
    #[inline]
    fn from_iter<I: IntoIterator<Item = Units>>(sets: I) -> Units {
        sets.into_iter().fold(Units::EMPTY, Units::bitor)
    }
}

impl fmt::Debug for Units {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter().map(Unit::index)).finish()
    }
}

/// A set of registers by identity, which says nothing of overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet([u64; 4]);

impl RegSet {
    /// Whether it has that very register.
    #[inline]
    pub fn contains(&self, reg: Reg) -> bool {
        self.0[reg.index() / 64] >> (reg.0 % 64) & 1 != 0
    }

    /// Adds a register, and tells whether it is new.
    #[inline]
    pub fn insert(&mut self, reg: Reg) -> bool {
        let is_new = !self.contains(reg);
        self.0[reg.index() / 64] |= 1 << (reg.0 % 64);
        is_new
    }

    /// Whether `other` has all of its registers.
    #[inline]
    pub fn is_subset(&self, other: &RegSet) -> bool {
        self.0.iter().zip(other.0).all(|(ours, theirs)| ours & !theirs == 0)
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(regs: I) -> RegSet {
        let mut set = RegSet::default();
        for reg in regs {
            set.insert(reg);
        }
        set
    }
}
