//! `.ARM.exidx` and `.ARM.extab`, as the Exception Handling ABI for the Arm Architecture lays them out.
//!
//! Each section of code has an index with two words for each function: its address, and up to three bytes of
//! instructions or else where more of them are. Entries name their personality routine by number, and every unwinder
//! has these built in. The ABI also suggests a relocation that only makes the linker fetch the routine; it is left out,
//! so that a program that never unwinds needs no unwinder.

use object::elf;

use super::{Anchor, Table, TableWord};
use crate::emit::layout::{Body, Content, Layout};
use crate::ir::Align;

/// The first byte of an entry for each of the two compact models.
const SHORT: u8 = 0x80;
const LONG: u8 = 0x81;
/// The instruction that ends the others, and pads them.
const FINISH: u8 = 0xb0;

pub fn add(layout: &mut Layout<'_>, bodies: &[Body<'_>]) {
    for code in 0..layout.sections.len() {
        let (mut index, mut overflow) = (Table::default(), Table::default());
        for piece in &layout.sections[code].pieces {
            let Content::Function(position) = piece.content else { continue };
            let Some(instructions) = &bodies[position].data.annotations.compact else { continue };
            index.refer(Anchor::Function(position), 0);
            if instructions.len() <= 3 {
                index.pack(&[SHORT], instructions);
            } else {
                index.refer(Anchor::Section(layout.sections.len()), overflow.bytes.len());
                overflow.pack(&[LONG, (instructions.len() - 2).div_ceil(4) as u8], instructions);
                // No handler follows.
                overflow.bytes.extend([0; 4]);
            }
        }
        for (prefix, table, link) in [(".ARM.extab", overflow, None), (".ARM.exidx", index, Some(code))] {
            if table.bytes.is_empty() {
                continue;
            }
            let (name, group) = (&layout.sections[code].name, layout.sections[code].group);
            let name = format!("{prefix}{}", if name == ".text" { "" } else { name });
            let section = layout.add_table(name.into(), table, Align::WORD);
            (section.flags, section.group, section.link) = (elf::SHF_ALLOC, group, link);
            if link.is_some() {
                (section.kind, section.flags) = (elf::SHT_ARM_EXIDX, elf::SHF_ALLOC | elf::SHF_LINK_ORDER);
            }
        }
    }
}

impl Table {
    fn refer(&mut self, anchor: Anchor, addend: usize) {
        let offset = self.bytes.len() as u32;
        self.words.push(TableWord { offset, kind: elf::R_ARM_PREL31.0, anchor, addend: addend as i32 });
        self.bytes.extend([0; 4]);
    }

    /// Appends little-endian words that are read from their most significant byte down.
    fn pack(&mut self, head: &[u8], instructions: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend(head.iter().chain(instructions));
        self.bytes.resize(self.bytes.len().next_multiple_of(4), FINISH);
        self.bytes[start..].chunks_mut(4).for_each(<[u8]>::reverse);
    }
}
