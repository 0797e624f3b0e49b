//! Finds registers for the values around one instruction.
//!
//! A value needs its register when the instruction reads, when it writes, or at both. Values first get what the plan
//! has for them or what they are in. If that leaves one without a register, all start again, the hardest to place
//! first; that succeeds whenever the spiller's count has said that they fit.

use super::palette::{Colour, Kind, Palette};
use super::prefer::Plan;
use super::ranges::RangeId;
use crate::regs::{Bank, Class, Reg, Units};

/// How many points ahead a value without a plan looks for a register that nothing is planned for.
const LOOKAHEAD: u32 = 64;

/// When a value needs its register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Both,
    Read,
    Write,
}

/// The units that are taken at an instruction's two points.
#[derive(Clone, Copy, Debug, Default)]
pub struct Taken {
    pub read: Units,
    pub write: Units,
}

impl Taken {
    #[inline]
    fn during(self, phase: Phase) -> Units {
        match phase {
            Phase::Both => self.read | self.write,
            Phase::Read => self.read,
            Phase::Write => self.write,
        }
    }

    #[inline]
    fn take(&mut self, phase: Phase, units: Units) {
        self.read |= if phase == Phase::Write { Units::EMPTY } else { units };
        self.write |= if phase == Phase::Read { Units::EMPTY } else { units };
    }
}

/// A value to place.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub range: RangeId,
    pub phase: Phase,
    pub kind: Kind,
    /// The class that its register must be in here, and whether that is narrower than the value's.
    pub class: Class,
    pub is_narrow: bool,
    /// Its planned register if the plan holds here, the one that it is in if any, and the answer.
    pub planned: Reg,
    pub current: Reg,
    pub chosen: Reg,
    /// How many more points it lives for.
    pub length: u32,
}

/// The placing of values at one point.
#[derive(Clone, Copy)]
pub struct Placer<'a> {
    pub bank: &'a Bank,
    pub palette: &'a Palette,
    pub plan: &'a Plan,
    pub point: u32,
}

impl Placer<'_> {
    #[inline]
    fn try_take(&self, item: &mut Item, reg: Reg, taken: &mut Taken) -> bool {
        let units = self.bank.units(reg);
        let fits = reg != Reg::UNASSIGNED
            && !units.overlaps(taken.during(item.phase))
            && self.palette.allowed().contains(item.class, reg);
        if fits {
            item.chosen = reg;
            taken.take(item.phase, units);
        }
        fits
    }

    /// Gives each item its planned register, if all are free.
    #[inline]
    pub fn follow_plan(&self, items: &mut [Item], mut taken: Taken) -> bool {
        items.iter_mut().all(|item| self.try_take(item, item.planned, &mut taken))
    }

    /// Gives each item a register beside the `blocked` ones.
    pub fn place(&self, items: &mut [Item], blocked: Taken) {
        items.sort_by_key(|item| (!item.is_narrow, item.kind, item.phase));
        let placed = self.place_gently(items, blocked)
            || self.place_in_order(items, blocked, false)
            || self.place_in_order(items, blocked, true);
        assert!(placed, "the spiller leaves room for every value");
    }

    fn free<'b>(&'b self, item: &'b Item, taken: Taken) -> impl DoubleEndedIterator<Item = &'b Colour> {
        let is_free = move |colour: &&Colour| !colour.1.overlaps(taken.during(item.phase));
        self.palette
            .colours(item.kind)
            .iter()
            .filter(is_free)
            .filter(|colour| self.palette.allowed().contains(item.class, colour.0))
    }

    fn place_gently(&self, items: &mut [Item], mut taken: Taken) -> bool {
        items.iter_mut().for_each(|item| item.chosen = Reg::UNASSIGNED);
        // A value stays where it is unless its place is another's: the edge puts it right, often for free.
        let stays = |item: &Item| {
            if item.current == Reg::UNASSIGNED || item.current == item.planned { item.planned } else { Reg::UNASSIGNED }
        };
        for wish in [stays, |item: &Item| item.current, |item: &Item| item.planned] {
            for item in items.iter_mut().filter(|item| item.chosen == Reg::UNASSIGNED) {
                self.try_take(item, wish(item), &mut taken);
            }
        }
        items.iter_mut().filter(|item| item.chosen == Reg::UNASSIGNED).all(|item| {
            let first = self.point + u32::from(item.phase == Phase::Write);
            let lasts = |colour: &&Colour| self.plan.occupancy.free_for(colour.1, first, item.length.min(LOOKAHEAD));
            let best = self.free(item, taken).rev().max_by_key(lasts).copied();
            best.is_some_and(|colour| self.try_take(item, colour.0, &mut taken))
        })
    }

    /// Places the items in their order. With `pack`, each takes what is of least use to those after it; without, it
    /// tries its own register first and keeps off those of the others.
    fn place_in_order(&self, items: &mut [Item], mut taken: Taken, pack: bool) -> bool {
        let held = items.iter().fold(Units::EMPTY, |held, item| held | self.bank.units(item.current));
        let singles = self.palette.colours(Kind::Single).iter().fold(Units::EMPTY, |all, colour| all | colour.1);
        items.iter_mut().all(|item| {
            let spoils = |units: Units| {
                let fresh = units - taken.during(Phase::Both);
                (if item.kind == Kind::Double { (fresh & singles).count() } else { 0 }, !fresh.is_empty())
            };
            let cost = |&&(reg, units): &&Colour| {
                let disturbs = (reg != item.current, units.overlaps(held), reg != item.planned);
                (pack.then(|| spoils(units)), disturbs)
            };
            let best = self.free(item, taken).min_by_key(cost).copied();
            best.is_some_and(|colour| self.try_take(item, colour.0, &mut taken))
        })
    }
}
