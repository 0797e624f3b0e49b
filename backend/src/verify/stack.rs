//! The map of the frame: checks where the slots lie, and says what is at an offset.

use cranelift_entity::EntityRef;

use super::fault::{Check, ensure, fail};
use super::snapshot::Snapshot;
use super::walk::Stage;
use crate::machine::{Function, Isa, ReturnAddress, Slot, SlotData, SlotKind};

/// Memory that an inserted instruction may name.
#[derive(Clone, Copy, Debug)]
pub(super) enum Memory {
    /// Spilled words, from this one on.
    Spill(usize),
    /// The incoming argument at this offset.
    Argument(i32),
    /// The place at this offset for a register of the caller's.
    Save(i32),
}

/// Slots of one kind that touch or overlap.
#[derive(Clone, Copy, Debug)]
struct Area {
    start: i64,
    end: i64,
    kind: SlotKind,
    /// The number of its first word, if it holds spilled values.
    first_word: usize,
}

#[derive(Debug, Default)]
pub(super) struct StackMap {
    /// Ascending and disjoint.
    areas: Vec<Area>,
    /// The number of each slot's first word, if it holds spilled values.
    first_words: Vec<usize>,
    /// The slots that take room, by offset.
    sorted: Vec<(i32, Slot)>,
    /// The offsets between which the frame's own slots lie.
    floor: i64,
    ceiling: i64,
    /// Where the caller's frame has room for the return address.
    link: Option<i32>,
    /// How many words hold spilled values.
    pub word_count: usize,
}

/// The offset of the stack pointer when the function is entered or left.
pub(super) fn entry_offset(isa: &Isa) -> i32 {
    if isa.frame.return_address == ReturnAddress::Pushed { -4 } else { 0 }
}

fn holds_spills(kind: SlotKind) -> bool {
    matches!(kind, SlotKind::Spill | SlotKind::Emergency)
}

impl StackMap {
    pub fn build(&mut self, stage: Stage, isa: &Isa, snapshot: &Snapshot, function: &Function) -> Check {
        let is_kept = |(old, new): (&SlotData, &SlotData)| {
            let stays = old.kind != SlotKind::Incoming || old.offset == new.offset;
            stays && old.kind == new.kind && old.extent.size <= new.extent.size && old.extent.align <= new.extent.align
        };
        let slots = &function.slots;
        let has_slots = slots.len() >= snapshot.slots.len().max(Slot::INCOMING.index() + 1);
        ensure!(has_slots && snapshot.slots.iter().zip(slots.values()).all(is_kept), CHANGED, "a slot has changed");
        self.areas.clear();
        self.sorted.clear();
        self.first_words.clear();
        self.word_count = 0;
        for (slot, data) in slots.iter() {
            self.first_words.push(self.word_count);
            let size = data.extent.size;
            ensure!(!holds_spills(data.kind) || size <= u8::MAX.into(), MALFORMED, "{slot} is too large for a spill");
            if stage == Stage::Allocated && holds_spills(data.kind) {
                self.word_count += size.div_ceil(4) as usize;
            } else if size > 0 && !matches!(data.kind, SlotKind::Incoming | SlotKind::Outgoing) {
                self.sorted.push((data.offset, slot));
            }
        }
        if stage == Stage::Allocated {
            return Ok(());
        }
        self.find_bounds(isa, function)?;
        self.sorted.sort_unstable();
        if let Some(canary) = function.frame.canary {
            let highest = self.sorted.iter().rfind(|(_, slot)| slots[*slot].kind == SlotKind::Local);
            ensure!(highest.is_some_and(|it| it.1 == canary), CANARY, "the canary, {canary}, is not the highest local");
        }
        (0..self.sorted.len()).try_for_each(|index| self.add(isa, self.sorted[index].1, &slots[self.sorted[index].1]))
    }

    fn find_bounds(&mut self, isa: &Isa, function: &Function) -> Check {
        let (frame, outgoing) = (function.frame, function.slots[Slot::OUTGOING]);
        let bottom = -i64::from(frame.size);
        self.ceiling = i64::from(entry_offset(isa)) - i64::from(frame.argument_prefix);
        self.floor = bottom + i64::from(outgoing.extent.size.max(isa.frame.linkage_size));
        self.link =
            if let ReturnAddress::Special { offset, .. } = isa.frame.return_address { Some(offset) } else { None };
        if frame.has_calls {
            let fits = i64::from(outgoing.offset) == bottom && self.floor <= self.ceiling;
            ensure!(fits, SLOT_OVERLAP, "the outgoing arguments are not the bottom of the frame");
        }
        if frame.is_dynamic {
            let offset = function.slots[Slot::DYNAMIC].offset;
            ensure!(i64::from(offset) >= self.floor, SLOT_OVERLAP, "variable-size memory overlaps the outgoing area");
            let is_aligned = offset.unsigned_abs().is_multiple_of(isa.frame.stack_align.bytes());
            ensure!(is_aligned, SLOT_ALIGNMENT, "variable-size memory starts at {offset}");
            self.floor = offset.into();
        }
        Ok(())
    }

    /// Adds a slot that starts no lower than any before it.
    fn add(&mut self, isa: &Isa, slot: Slot, data: &SlotData) -> Check {
        let SlotData { kind, extent, offset } = *data;
        let (start, end) = (i64::from(offset), i64::from(offset) + i64::from(extent.size));
        let align = extent.align.bytes().max(if holds_spills(kind) { 4 } else { 1 });
        let is_aligned = extent.align <= isa.frame.stack_align && offset.unsigned_abs().is_multiple_of(align);
        ensure!(is_aligned, SLOT_ALIGNMENT, "{slot} at {offset} is not aligned to {align} bytes");
        let is_inside =
            self.floor <= start && end <= self.ceiling || kind == SlotKind::Saves && self.link == Some(offset);
        ensure!(is_inside, SLOT_OVERLAP, "{slot} at {start}..{end} is not within {}..{}", self.floor, self.ceiling);
        let area = match self.areas.last_mut() {
            Some(last) if start <= last.end && last.kind == kind && holds_spills(kind) => last,
            Some(last) if start < last.end => fail!(SLOT_OVERLAP, "{slot} at {start} overlaps a {:?} slot", last.kind),
            _ => self.areas.push_mut(Area { start, end, kind, first_word: self.word_count }),
        };
        area.end = area.end.max(end);
        if holds_spills(kind) {
            self.first_words[slot.index()] = area.first_word + (start - area.start) as usize / 4;
            self.word_count = area.first_word + ((area.end - area.start) as usize).div_ceil(4);
        }
        Ok(())
    }

    /// The first `size` bytes of a slot.
    #[inline]
    pub fn slot(&self, function: &Function, slot: Slot, size: u8) -> Check<Memory> {
        let Some(data) = function.slots.get(slot) else { fail!(MALFORMED, "there is no {slot}") };
        ensure!(u32::from(size) <= data.extent.size, SPILL_PLACE, "{slot} has no room for {size} bytes");
        match data.kind {
            kind if holds_spills(kind) => Ok(Memory::Spill(self.first_words[slot.index()])),
            SlotKind::Incoming => Ok(Memory::Argument(data.offset)),
            kind => fail!(SPILL_PLACE, "{slot} is a {kind:?} slot"),
        }
    }

    /// The `size` bytes at an offset from the incoming arguments.
    #[inline]
    pub fn at(&self, offset: i32, size: u8) -> Check<Memory> {
        let (start, end) = (i64::from(offset), i64::from(offset) + i64::from(size));
        ensure!(offset % 4 == 0, SLOT_ALIGNMENT, "offset {offset} is not that of a word");
        if offset >= 0 {
            return Ok(if self.link == Some(offset) { Memory::Save(offset) } else { Memory::Argument(offset) });
        }
        let area = self.areas[..self.areas.partition_point(|area| area.start <= start)].last();
        match area.filter(|area| end <= area.end) {
            Some(area) if holds_spills(area.kind) => {
                Ok(Memory::Spill(area.first_word + (start - area.start) as usize / 4))
            }
            Some(area) if area.kind == SlotKind::Saves => Ok(Memory::Save(offset)),
            _ => fail!(SPILL_PLACE, "{start}..{end} is not within a slot for spills or saved registers"),
        }
    }
}
