//! The registers that one function may be coloured with, and how many values they hold.

use std::borrow::Cow;
use std::ops::{Index, IndexMut};

use crate::machine::{Isa, ValueClasses};
use crate::regs::{Allowed, Class, Reg, Units};

/// The classes of values. Singles and doubles may overlap each other; words and vectors overlap nothing else. Where
/// vectors have the very registers of singles, they count as those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Double,
    Single,
    Word,
    Vector,
}

impl Kind {
    /// The wider first, of those that overlap.
    pub const ALL: [Kind; 4] = [Kind::Double, Kind::Single, Kind::Word, Kind::Vector];
}

/// A number of values of each kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts([u32; 4]);

impl Counts {
    /// Combines two counts kind by kind.
    #[inline]
    pub fn zip(self, other: Counts, combine: impl Fn(u32, u32) -> u32) -> Counts {
        Counts(std::array::from_fn(|kind| combine(self.0[kind], other.0[kind])))
    }

    /// The same with one more value.
    #[inline]
    pub fn and_one(self, kind: Kind) -> Counts {
        self + Counts(std::array::from_fn(|index| u32::from(index == kind as usize)))
    }

    fn has_others_than_words(self) -> bool {
        self[Kind::Single] + self[Kind::Double] + self[Kind::Vector] > 0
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
        } else if counts[Kind::Vector] > self.registers[Kind::Vector] {
            &[Kind::Vector]
        } else if counts.has_others_than_words() {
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
            Kind::Word | Kind::Vector => counts[kind] < self.registers[kind],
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
    colours: [Vec<Colour>; 4],
    /// What all of them hold.
    pub(super) full: Capacity,
    /// What the callee-saved ones hold.
    pub(super) across_calls: Capacity,
    caller_saved: Units,
    /// For each unit of a word register, that register's place in the order.
    word_numbers: [u8; Units::CAPACITY],
}

impl Palette {
    /// The palette of these registers.
    pub fn new(isa: &Isa, allowed: Allowed) -> Palette {
        let classes = isa.classes;
        let vectors = classes.vector.filter(|&vector| allowed.order(vector) != allowed.order(classes.single));
        let colour = |&reg| (reg, isa.bank.units(reg));
        let colours: [Vec<Colour>; 4] = [Some(classes.double), Some(classes.single), Some(classes.word), vectors]
            .map(|class| class.iter().flat_map(|&class| allowed.order(class)).map(colour).collect());
        let (full, across_calls, caller_saved) = (Capacity::default(), Capacity::default(), isa.caller_saved);
        let mut word_numbers = [0; Units::CAPACITY];
        for (number, (_, units)) in (0..).zip(&colours[Kind::Word as usize]) {
            units.iter().for_each(|unit| word_numbers[unit.index()] = number);
        }
        let mut palette = Palette { allowed, classes, colours, full, across_calls, caller_saved, word_numbers };
        palette.full = palette.count(Units::EMPTY, true);
        palette.across_calls = palette.count(caller_saved, true);
        palette
    }

    /// The registers that it is made of.
    pub fn allowed(&self) -> &Allowed {
        &self.allowed
    }

    /// Whether it has the registers that any operation on vectors can be allocated in.
    pub fn holds_vectors(&self) -> bool {
        let Some(vectors) = self.classes.vector else { return false };
        let floats = self.allowed.units(self.classes.single) | self.allowed.units(self.classes.double);
        self.allowed.order(vectors) == self.allowed.order(self.classes.single)
            || self.colours(Kind::Vector).len() >= 3 && !self.allowed.units(vectors).overlaps(floats)
    }

    /// The kind of a value's class.
    #[inline]
    pub(super) fn kind(&self, class: Class) -> Kind {
        match class {
            _ if class == self.classes.word => Kind::Word,
            _ if class == self.classes.double => Kind::Double,
            _ if class == self.classes.single || self.colours(Kind::Vector).is_empty() => Kind::Single,
            _ => Kind::Vector,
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

    /// What fits beside the `blocked` units, as far as that matters to `counts`.
    #[inline(always)]
    pub(super) fn beside(&self, blocked: Units, counts: Counts) -> Cow<'_, Capacity> {
        match () {
            _ if blocked.is_empty() => Cow::Borrowed(&self.full),
            _ if blocked == self.caller_saved => Cow::Borrowed(&self.across_calls),
            _ => Cow::Owned(self.count(blocked, counts.has_others_than_words())),
        }
    }

    /// What fits beside the `blocked` units, as linear rows: the share that a value of each kind takes, and the room.
    pub(super) fn limits(&self, blocked: Units) -> [(Counts, u32); 6] {
        let capacity = if blocked.is_empty() { self.full } else { self.count(blocked, true) };
        let (Counts([doubles, singles, words, vectors]), [free, cheap]) = (capacity.registers, capacity.covering);
        [
            (Counts([0, 0, 1, 0]), words),
            (Counts([0, 0, 0, 1]), vectors),
            (Counts([0, 1, 0, 0]), singles),
            (Counts([1, 0, 0, 0]), doubles),
            (Counts([1, 1, 0, 0]), singles + free),
            (Counts([2, 1, 0, 0]), singles + 2 * free + cheap),
        ]
    }

    /// How many word registers have one of these units.
    fn words_within(&self, units: Units) -> u32 {
        let numbers =
            (units & self.allowed.units(self.classes.word)).iter().map(|unit| self.word_numbers[unit.index()]);
        numbers.fold(0u64, |all, number| all | 1 << number).count_ones()
    }

    fn count(&self, blocked: Units, beyond_words: bool) -> Capacity {
        let free =
            |kind| self.colours(kind).iter().map(|colour| colour.1).filter(move |units| !units.overlaps(blocked));
        let mut capacity = Capacity::default();
        capacity.registers[Kind::Word] = self.colours(Kind::Word).len() as u32 - self.words_within(blocked);
        if beyond_words {
            capacity.registers[Kind::Vector] = free(Kind::Vector).count() as u32;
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

#[cfg(test)]
mod tests;
