//! The registers that one function may be coloured with, and how many values they hold.

use std::ops::{Index, IndexMut};

use crate::machine::{Isa, ValueClasses};
use crate::regs::{Allowed, Class, Reg, Units};

/// The three classes of values. Words overlap nothing else; singles and doubles may overlap each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Double,
    Single,
    Word,
}

impl Kind {
    /// The widest first.
    pub const ALL: [Kind; 3] = [Kind::Double, Kind::Single, Kind::Word];
}

/// A number of values of each kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts([u32; 3]);

impl Counts {
    /// Combines two counts kind by kind.
    #[inline]
    pub fn zip(self, other: Counts, combine: impl Fn(u32, u32) -> u32) -> Counts {
        Counts(std::array::from_fn(|kind| combine(self.0[kind], other.0[kind])))
    }

    /// The same with one more value.
    #[inline]
    pub fn and_one(mut self, kind: Kind) -> Counts {
        self[kind] += 1;
        self
    }

    fn has_floats(self) -> bool {
        self[Kind::Single] + self[Kind::Double] > 0
    }
}

impl std::ops::Add for Counts {
    type Output = Counts;

    #[inline]
    fn add(self, other: Counts) -> Counts {
        self.zip(other, |a, b| a + b)
    }
}

impl Index<Kind> for Counts {
    type Output = u32;

    #[inline]
    fn index(&self, kind: Kind) -> &u32 {
        &self.0[kind as usize]
    }
}

impl IndexMut<Kind> for Counts {
    #[inline]
    fn index_mut(&mut self, kind: Kind) -> &mut u32 {
        &mut self.0[kind as usize]
    }
}

/// How many values some registers hold.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capacity {
    /// How many of each kind, if there are no others.
    pub registers: Counts,
    /// How many of the doubles cover no single, and how many just one. The rest cover two.
    covering: [u32; 2],
}

impl Capacity {
    /// The kinds among which a value must go before `counts` fit; none if they do.
    #[inline]
    pub fn excess(&self, counts: Counts) -> &'static [Kind] {
        if counts[Kind::Word] > self.registers[Kind::Word] {
            &[Kind::Word]
        } else if counts.has_floats() {
            self.float_excess(counts)
        } else {
            &[]
        }
    }

    /// Doubles first take the registers that cost the fewest singles.
    fn float_excess(&self, counts: Counts) -> &'static [Kind] {
        let costly = counts[Kind::Double].saturating_sub(self.covering[0]);
        let covered = costly + costly.saturating_sub(self.covering[1]);
        if counts[Kind::Double] > self.registers[Kind::Double] {
            &[Kind::Double]
        } else if counts[Kind::Single] > self.registers[Kind::Single] {
            &[Kind::Single]
        } else if counts[Kind::Single] + covered > self.registers[Kind::Single] {
            &[Kind::Single, Kind::Double]
        } else {
            &[]
        }
    }

    /// Whether there is room for one more value of a kind, however many there are of kinds that it does not overlap.
    pub fn has_room(&self, counts: Counts, kind: Kind) -> bool {
        match kind {
            Kind::Word => counts[kind] < self.registers[kind],
            _ => self.float_excess(counts.and_one(kind)).is_empty(),
        }
    }
}

/// A register with its units.
pub type Colour = (Reg, Units);

/// The registers that one function may be coloured with.
#[derive(Clone, Debug)]
pub struct Palette {
    allowed: Allowed,
    classes: ValueClasses,
    colours: [Vec<Colour>; 3],
    /// What all of them hold.
    pub(super) full: Capacity,
    /// What the callee-saved ones hold.
    pub(super) across_calls: Capacity,
    caller_saved: Units,
}

impl Palette {
    /// The palette of these registers.
    pub fn new(isa: &Isa, allowed: Allowed) -> Palette {
        let classes = isa.classes;
        let colours = [classes.double, classes.single, classes.word]
            .map(|class| allowed.order(class).iter().map(|&reg| (reg, isa.bank.units(reg))).collect());
        let (full, across_calls, caller_saved) = (Capacity::default(), Capacity::default(), isa.caller_saved);
        let mut palette = Palette { allowed, classes, colours, full, across_calls, caller_saved };
        palette.full = palette.count(Units::EMPTY, true);
        palette.across_calls = palette.count(caller_saved, true);
        palette
    }

    /// The registers that it is made of.
    pub fn allowed(&self) -> &Allowed {
        &self.allowed
    }

    /// The kind of a value's class.
    #[inline]
    pub(super) fn kind(&self, class: Class) -> Kind {
        match class {
            _ if class == self.classes.word => Kind::Word,
            _ if class == self.classes.double => Kind::Double,
            _ => Kind::Single,
        }
    }

    /// Whether a class has only a few of the word registers.
    #[inline]
    pub(super) fn is_scarce(&self, class: Class) -> bool {
        let (narrow, all) = (self.allowed.order(class).len(), self.colours(Kind::Word).len());
        narrow + 1 < all && self.allowed.units(self.classes.word).contains(self.allowed.units(class))
    }

    /// The registers of a kind, in allocation order.
    #[inline]
    pub(super) fn colours(&self, kind: Kind) -> &[Colour] {
        &self.colours[kind as usize]
    }

    /// The kinds among which a value must go before `counts` fit beside the `blocked` units.
    #[inline]
    pub(super) fn excess(&self, counts: Counts, blocked: Units) -> &'static [Kind] {
        match blocked {
            Units::EMPTY => self.full.excess(counts),
            _ if blocked == self.caller_saved => self.across_calls.excess(counts),
            _ => self.count(blocked, counts.has_floats()).excess(counts),
        }
    }

    /// What fits beside the `blocked` units, as linear rows: the share that a value of each kind takes, and the room.
    pub(super) fn limits(&self, blocked: Units) -> [(Counts, u32); 5] {
        let capacity = if blocked.is_empty() { self.full } else { self.count(blocked, true) };
        let (Counts([doubles, singles, words]), [free, cheap]) = (capacity.registers, capacity.covering);
        [
            (Counts([0, 0, 1]), words),
            (Counts([0, 1, 0]), singles),
            (Counts([1, 0, 0]), doubles),
            (Counts([1, 1, 0]), singles + free),
            (Counts([2, 1, 0]), singles + 2 * free + cheap),
        ]
    }

    fn count(&self, blocked: Units, with_floats: bool) -> Capacity {
        let free =
            |kind| self.colours(kind).iter().map(|colour| colour.1).filter(move |units| !units.overlaps(blocked));
        let mut capacity = Capacity::default();
        capacity.registers[Kind::Word] = free(Kind::Word).count() as u32;
        if with_floats {
            capacity.registers[Kind::Single] = free(Kind::Single).count() as u32;
            let singles = free(Kind::Single).fold(Units::EMPTY, |all, units| all | units);
            let width = free(Kind::Single).next().map_or(1, Units::count);
            for double in free(Kind::Double) {
                capacity.registers[Kind::Double] += 1;
                if let Some(count) = capacity.covering.get_mut((double & singles).count().div_ceil(width) as usize) {
                    *count += 1;
                }
            }
        }
        capacity
    }
}
