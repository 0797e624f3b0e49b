//! Where everything lies in the frame.
//!
//! ```text
//! stack arguments                  Slot::INCOMING, offset 0
//! return address, if pushed
//! argument prefix
//! saved registers                  the frame pointer points in here where they are pushed
//! locals, spills, emergency slot   the emergency slot next to the base register, then the spills, then by size
//! variable-size allocas            the frame pointer points above these where registers are stored
//! outgoing arguments               the stack pointer
//! ```

use crate::ir::{Align, Block, Extent};
use crate::machine::{FrameRegion, Function, Isa, ReturnAddress, Save, Saving, Slot, SlotKind};
use crate::regs::{Class, Reg, Units};

/// The layout of one frame. Offsets are from [`Slot::INCOMING`].
#[derive(Debug, Default)]
pub struct Layout {
    /// The saved registers, highest first.
    pub saves: Vec<Save>,
    /// Whether a [`ReturnAddress::Special`] is saved.
    pub saves_link: bool,
    /// Where the stack pointer is at entry, and where the saved registers start and end.
    pub entry: i32,
    pub saves_top: i32,
    pub saves_bottom: i32,
    /// Where the frame pointer points, if there is one.
    pub frame_pointer: Option<i32>,
    /// The blocks that run with the frame set up.
    pub region: FrameRegion,
    order: Vec<Slot>,
}

impl Layout {
    /// Finds the registers to save, given the units that the function writes, and places them.
    pub fn choose_saves(&mut self, isa: &Isa, function: &mut Function, mut written: Units) {
        let rules = &isa.frame;
        let is_pushed = rules.saving == Saving::Push;
        let mut link = None;
        self.saves_link = false;
        match rules.return_address {
            ReturnAddress::Pushed => {}
            ReturnAddress::Register(reg) => link = Some((reg, isa.classes.word)),
            ReturnAddress::Special { reg, .. } => self.saves_link = written.overlaps(isa.bank.units(reg)),
        }
        if function.frame.has_frame_pointer {
            // The two together make the record that a chain of frames is walked by.
            written |= isa.bank.units(rules.frame_pointer) | link.map_or(Units::EMPTY, |link| isa.bank.units(link.0));
        }
        self.entry = if rules.return_address == ReturnAddress::Pushed { -4 } else { 0 };
        self.saves_top = self.entry - function.frame.argument_prefix as i32;
        self.saves_bottom = self.saves_top;
        self.saves.clear();
        let is_written = |saved: &(Reg, Class)| written.overlaps(isa.bank.units(saved.0));
        for group in std::iter::once(link.as_slice()).chain(rules.callee_saved.chunk_by(|a, b| a.1 == b.1)) {
            let (Some(first), Some(last)) = (group.iter().position(is_written), group.iter().rposition(is_written))
            else {
                continue;
            };
            for &(reg, class) in
                group[first..=last].iter().filter(|it| is_written(it) || is_pushed && it.1 != isa.classes.word)
            {
                let data = isa.bank.class(class);
                let align = if is_pushed { Align::WORD } else { data.spill_align };
                self.saves_bottom = (self.saves_bottom - data.spill_size as i32) & -(align.bytes() as i32);
                self.saves.push(Save { reg, class, offset: self.saves_bottom });
            }
        }
        if let (true, ReturnAddress::Special { reg, offset, .. }) = (self.saves_link, rules.return_address) {
            function.saves.push(Save { reg, class: isa.classes.word, offset });
        }
        function.saves.extend(&self.saves);
        if !self.saves.is_empty() {
            let extent = Extent { size: (self.saves_top - self.saves_bottom) as u32, align: Align::WORD };
            let slot = function.add_slot(SlotKind::Saves, extent);
            function.slots[slot].offset = self.saves_bottom;
        }
    }

    /// Gives every other slot its offset, and the frame its size.
    pub fn place(&mut self, isa: &Isa, function: &mut Function) {
        let (rules, frame) = (&isa.frame, function.frame);
        let rank = |slot: &Slot| match function.slots[*slot] {
            data if data.kind == SlotKind::Emergency => Some((0, 0)),
            data if data.kind == SlotKind::Spill => Some((1, !data.extent.size)),
            data => (data.kind == SlotKind::Local).then_some((2, data.extent.size)),
        };
        self.order.clear();
        self.order.extend(function.slots.keys().filter(|slot| rank(slot).is_some()));
        self.order.sort_by_key(rank);
        let hangs_from_top = frame.has_frame_pointer && rules.saving == Saving::Push;
        if !hangs_from_top {
            self.order.reverse();
        }
        if let Some(canary) = frame.canary {
            // An overrun of an array meets the canary before any saved register, and no smaller local on its way.
            let is_local = |slot: &Slot| function.slots[*slot].kind == SlotKind::Local;
            let first = self.order.iter().position(is_local).unwrap_or(0);
            let count = self.order.iter().filter(|slot| is_local(slot)).count();
            self.order[first..][..count].sort_by_key(|&slot| (slot != canary, !function.slots[slot].extent.size));
        }
        let mut depth = self.saves_bottom.unsigned_abs();
        for &slot in &self.order {
            let data = &mut function.slots[slot];
            depth = (depth + data.extent.size).next_multiple_of(data.extent.align.bytes());
            data.offset = -(depth as i32);
        }
        let is_empty = depth == self.entry.unsigned_abs() && !frame.has_calls && !frame.is_dynamic && !self.saves_link;
        let is_loose = rules.saving == Saving::Push && !frame.has_calls && !frame.is_dynamic;
        let align = if is_loose { 4 } else { rules.stack_align.bytes() };
        let mut outgoing = function.slots[Slot::OUTGOING].extent.size.max(rules.linkage_size);
        if frame.is_dynamic {
            outgoing = outgoing.next_multiple_of(align);
        }
        let size = if is_empty { depth } else { (depth + outgoing).next_multiple_of(align) };
        function.frame.size = size;
        function.slots[Slot::OUTGOING].offset = -(size as i32);
        function.slots[Slot::DYNAMIC].offset = outgoing as i32 - size as i32;
        self.frame_pointer =
            frame.has_frame_pointer.then(|| match self.saves.iter().find(|save| save.reg == rules.frame_pointer) {
                Some(save) if hangs_from_top => save.offset,
                _ if rules.spill_offsets[0].contains(2 * outgoing as i32) => -(size as i32),
                _ => -(depth.next_multiple_of(align) as i32),
            });
    }

    /// The base register and displacement by which a block reaches an offset into a slot.
    #[inline]
    pub fn address(&self, isa: &Isa, function: &Function, block: Block, slot: Slot, offset: i32) -> (Reg, i32) {
        let (data, stack) = (
            function.slots[slot],
            if self.region.contains(block) { -(function.frame.size as i32) } else { self.entry },
        );
        let (base, at) = match self.frame_pointer {
            Some(at) if data.kind != SlotKind::Outgoing => (isa.frame.frame_pointer, at),
            _ => (isa.frame.stack_pointer, stack),
        };
        (base, (data.offset - at).wrapping_add(offset))
    }
}
