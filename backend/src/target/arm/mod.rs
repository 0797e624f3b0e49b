//! ARMv7-A in ARM state with VFPv3, under AAPCS-VFP.

mod abi;
mod atomic;
mod encode;
pub mod insts;
mod linking;
mod lower;
mod operands;
mod polish;
mod print;
pub mod regs;
mod select;
mod unwind;
mod vector;

use std::sync::LazyLock;

use object::elf;
pub use operands::modifier;
use smallvec::SmallVec;

use self::insts::Addressing;
use self::operands::Cond;
use self::regs::{DPR, FP, GPR, LR, PC, QPR, SP, SPR, d, r};
use crate::emit::{Code, ExtraSection, Format, Names};
use crate::ir::{Align, Features};
use crate::machine::{
    Constant, ConstantCost, Description, FrameRules, Function, InstId, Isa, ReturnAddress, Rewriter, Saving, Site, Sum,
    Target, Unencodable, ValueClasses,
};
use crate::regs::{Class, Reg};

/// The back end for ARM.
#[derive(Clone, Copy, Debug)]
pub struct Arm;

#[rustfmt::skip]
static CALLEE_SAVED: [(Reg, Class); 16] = [
    (r(11), GPR), (r(10), GPR), (r(9), GPR), (r(8), GPR), (r(7), GPR), (r(6), GPR), (r(5), GPR), (r(4), GPR),
    (d(15), DPR), (d(14), DPR), (d(13), DPR), (d(12), DPR), (d(11), DPR), (d(10), DPR), (d(9), DPR), (d(8), DPR),
];

static ISA: LazyLock<Isa> = LazyLock::new(|| {
    let frame = FrameRules {
        stack_pointer: SP,
        frame_pointer: FP,
        stack_align: Align::of(8),
        callee_saved: &CALLEE_SAVED,
        return_address: ReturnAddress::Register(LR),
        saving: Saving::Push,
        linkage_size: 0,
        // `ip` holds the callee of an indirect tail call, and four immediates reach any offset without it.
        scratch: None,
        spill_offsets: [Addressing::Word, Addressing::Float, Addressing::Float].map(Addressing::offsets),
        refuge: Some(SPR),
        base_class: GPR,
    };
    let description = Description {
        bank: regs::bank(),
        classes: ValueClasses { word: GPR, single: SPR, double: DPR, vector: Some(QPR) },
        // `umlal` and `vmla` are the hungriest.
        minimum: &[(GPR, 4), (SPR, 3), (DPR, 3)],
        reserved: &[SP, PC],
        swap_class: None,
        frame,
        jump: insts::B,
        nop: None,
        format: format(),
    };
    Isa::new(description, insts::TABLE)
});

/// The build attributes as `(tag, value)`. They state the baseline and the ABI; a function's features add to it.
const ATTRIBUTES: [(u8, u8); 11] = [
    (6, 10),   // The architecture is v7,
    (7, b'A'), // in its application profile,
    (8, 1),    // which has ARM state,
    (9, 2),    // Thumb-2
    (10, 4),   // and VFPv3 with 16 doubles,
    (12, 0),   // but no NEON.
    (24, 1),   // Data may need eight-byte alignment,
    (25, 1),   // and the stack has it at calls.
    (28, 1),   // Floats are passed in VFP registers.
    (34, 1),   // Accesses may be unaligned.
    (44, 0),   // Division is as the architecture has it.
];

fn format() -> Format {
    let sized = |head: &[u8], body: &[u8], counted: usize| {
        [head, &((counted + 4 + body.len()) as u32).to_le_bytes(), body].concat()
    };
    let values = ATTRIBUTES.iter().filter(|attribute| attribute.1 != 0).flat_map(|&(tag, value)| [tag, value]);
    let tags: Vec<u8> = b"\x057-A\0".iter().copied().chain(values).collect();
    let bytes = sized(b"A", &[b"aeabi\0", &sized(&[1], &tags, 1)[..]].concat(), 0);
    let attributes = ExtraSection {
        name: ".ARM.attributes",
        kind: elf::SHT_ARM_ATTRIBUTES.0,
        flags: 0,
        align: Align::BYTE,
        entry_size: 0,
        bytes,
    };
    let mut preamble = "\t.syntax unified\n\t.arch armv7-a\n\t.arch_extension idiv\n\t.fpu neon\n\t.arm\n".to_owned();
    preamble.extend(ATTRIBUTES.map(|(tag, value)| format!("\t.eabi_attribute {tag}, {value}\n")));
    Format {
        e_flags: elf::EF_ARM_EABI_VER5.0,
        extra_sections: vec![attributes],
        mapping_symbol: Some("$a"),
        preamble,
        type_sigil: '%',
        frames: unwind::FRAMES,
        ..Format::new(elf::EM_ARM.0, elf::R_ARM_ABS32.0, elf::R_ARM_REL32.0)
    }
}

impl Target for Arm {
    fn isa(&self) -> &Isa {
        &ISA
    }

    fn register_order(&self, features: Features) -> usize {
        match features {
            Features { d32: false, .. } => regs::WITHOUT_D32,
            Features { neon: true, .. } => regs::WITH_VECTORS,
            _ => 0,
        }
    }

    fn constant_cost(&self, class: Class, constant: Constant) -> ConstantCost {
        let needs_temporary = match class {
            GPR => false,
            QPR => !matches!(constant.bits(), 0 | u64::MAX),
            _ => lower::float_immediate(class == DPR, constant).is_none(),
        };
        ConstantCost { needs_temporary, stores_directly: false }
    }

    fn lower(&self, inst: InstId, out: &mut Rewriter<'_>) {
        lower::lower(inst, out);
    }

    fn invert_branch(&self, function: &mut Function, branch: InstId) {
        function[branch].variant = Cond(function[branch].variant).inverse().0;
    }

    fn polish(&self, function: &mut Function, buffer: &mut Vec<InstId>) {
        polish::polish(function, buffer);
    }

    fn sum(&self, function: &Function, inst: InstId) -> Option<Sum> {
        unwind::sum(function, inst)
    }

    fn dwarf_numbers(&self, reg: Reg) -> SmallVec<[u16; 2]> {
        unwind::dwarf_numbers(reg)
    }

    fn compact_unwinding(&self, function: &Function) -> Option<SmallVec<[u8; 16]>> {
        Some(unwind::compact(function))
    }

    fn encode(&self, site: Site<'_>, code: &mut Code) -> Result<(), Unencodable> {
        encode::encode(site, code)
    }

    fn print(&self, site: Site<'_>, names: &Names<'_>, text: &mut String) -> std::fmt::Result {
        print::print(site, names, text)
    }
}
