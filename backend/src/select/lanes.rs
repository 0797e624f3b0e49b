//! Vectors that an ABI passes packed into doubles. Their lanes meet in memory, which is little-endian and takes a word
//! at any address: a narrow lane is stored as a word, whose rest the next lane overwrites.

use super::boundary::Operands;
use super::{Base, Home, Placement, Selection};
use crate::ir::{Align, Extent, Function, Type};
use crate::machine::VReg;

/// Room for a double and for what the store of its last byte adds.
const SCRATCH: Extent = Extent { size: 12, align: Align::WORD };

/// A part of a vector within a double.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane {
    /// Where the double goes, or its low word if the next field says where its high word goes.
    pub home: Home,
    high: Option<Home>,
    /// Bytes from the start of the double.
    offset: u8,
    is_last: bool,
}

impl Lane {
    fn double(self) -> Placement {
        if self.high.is_some() { Placement::Words(self.home, self.high) } else { Placement::Whole(self.home) }
    }

    /// Whether a type is a vector that fills registers of 128 bits, or a part of one; or else names what cannot be
    /// passed. Any other vector goes lane by lane.
    pub fn is_packed(function: &Function, ty: Type) -> Result<bool, String> {
        let Some(count) = ty.lanes() else { return Ok(false) };
        if !matches!(ty.scalar().bits(), 8 | 16 | 32 | 64) {
            return Err(format!("passing `{}` in vector registers is not supported", function.type_name(ty)));
        }
        Ok(count > 1 && (ty.bits() <= 128 || count.is_power_of_two()))
    }

    /// Places the parts of a vector whose lanes lie `stride` bytes apart in these doubles.
    pub fn place_all(ty: Type, stride: u32, doubles: &[Placement], out: &mut Vec<Placement>) {
        let count = u32::from(ty.lanes().unwrap_or(1));
        if ty.scalar() == Type::F64 {
            return out.extend(&doubles[..count as usize]);
        }
        let (step, end) = (stride.min(4), count * stride);
        out.extend((0..end).step_by(step as usize).map(|byte| {
            let (home, high) = match doubles[byte as usize / 8] {
                Placement::Whole(home) => (home, None),
                Placement::Words(low, high) => (low, high),
                other => unreachable!("{other:?} does not hold a double"),
            };
            let is_last = byte + step == end || (byte + step).is_multiple_of(8);
            Placement::Lane(Lane { home, high, offset: (byte % 8) as u8, is_last })
        }));
    }
}

impl Selection<'_> {
    /// Says of the access just emitted what is known of its address.
    fn mark_alignment(&mut self, offset: u8) {
        let inst = self.tables.emitted[self.tables.emitted.len() - 1];
        self.function[inst].memory.align = SCRATCH.align.at_offset(offset.into());
    }

    /// Puts a lane in its place. The lanes of a double come in order.
    pub(super) fn place_lane(&mut self, part: VReg, lane: Lane, memory: Base, uses: &mut Operands) {
        let (rules, scratch) = (self.rules, Base::Slot(self.home(None, SCRATCH)));
        rules.store(self, part, scratch, lane.offset.into());
        self.mark_alignment(lane.offset);
        if lane.is_last {
            let double = self.temporary(self.isa.classes.double);
            rules.load(self, double, scratch, 0);
            self.place(double, lane.double(), memory, uses);
        }
    }

    /// Defines a lane from its place. The lanes of a double come in order.
    pub(super) fn collect_lane(&mut self, part: VReg, lane: Lane, arrived: &mut impl FnMut(&mut Self, Home, VReg)) {
        let (rules, scratch) = (self.rules, Base::Slot(self.home(None, SCRATCH)));
        if lane.offset == 0 {
            let double = self.temporary(self.isa.classes.double);
            self.collect(double, lane.double(), arrived);
            rules.store(self, double, scratch, 0);
        }
        if self.is_needed(part) {
            rules.load(self, part, scratch, lane.offset.into());
            self.mark_alignment(lane.offset);
        }
    }
}
