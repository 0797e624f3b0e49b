//! MIPS32 release 2 in either byte order, under o32 with FPXX.
//!
//! Code at a fixed address follows the calling rules of position-independent code (`cpic`), so that it links
//! with a C library that has none.

mod abi;
mod atomic;
mod encode;
mod far;
pub mod insts;
mod lower;
mod polish;
mod print;
pub mod regs;
mod select;
mod unwind;

use std::sync::LazyLock;

use object::elf;
use smallvec::SmallVec;

use self::regs::{AT, DOUBLE, FP, GPR, RA, SINGLE, SP, ZERO, d, r};
use crate::emit::{Code, ExtraSection, Format, Names};
use crate::ir::Align;
use crate::machine::{
    Bytes, Constant, ConstantCost, Description, Form, FrameRules, Function, InstId, Isa, Offsets, ReturnAddress,
    Rewriter, Saving, Site, Sum, Target, Unencodable, ValueClasses,
};
use crate::regs::{Class, Reg, Units};

/// The back end for MIPS.
#[derive(Clone, Copy, Debug)]
pub struct Mips {
    /// Whether the most significant byte comes first.
    pub big_endian: bool,
}

#[rustfmt::skip]
static CALLEE_SAVED: [(Reg, Class); 15] = [
    (FP, GPR), (r(23), GPR), (r(22), GPR), (r(21), GPR), (r(20), GPR), (r(19), GPR), (r(18), GPR), (r(17), GPR),
    (r(16), GPR), (d(30), DOUBLE), (d(28), DOUBLE), (d(26), DOUBLE), (d(24), DOUBLE), (d(22), DOUBLE), (d(20), DOUBLE),
];

static LITTLE_ENDIAN: LazyLock<Isa> = LazyLock::new(|| isa(false));
static BIG_ENDIAN: LazyLock<Isa> = LazyLock::new(|| isa(true));

fn isa(big_endian: bool) -> Isa {
    let frame = FrameRules {
        stack_pointer: SP,
        frame_pointer: FP,
        stack_align: Align::of(8),
        callee_saved: &CALLEE_SAVED,
        return_address: ReturnAddress::Register(RA),
        saving: Saving::Store,
        linkage_size: 0,
        scratch: Some(AT),
        base_class: GPR,
        spill_offsets: [Offsets::SIGNED_16; 3],
        refuge: None,
    };
    let description = Description {
        bank: regs::bank(),
        classes: ValueClasses { word: GPR, single: SINGLE, double: DOUBLE, vector: None },
        // `movn` and `madd.d` are the hungriest.
        minimum: &[(GPR, 3), (SINGLE, 3), (DOUBLE, 3)],
        reserved: const { &[ZERO, SP, r(26), r(27)] },
        swap_class: None,
        frame,
        jump: insts::B,
        nop: Some(insts::NOP),
        format: format(big_endian),
    };
    Isa::new(description, insts::TABLE)
}

/// The line of the preamble that position-independent code lacks.
const FIXED_ADDRESS: &str = "\t.option pic0\n";
const PREAMBLE: &str = "\t.module arch=mips32r2\n\t.module fp=xx\n\t.module nooddspreg\n\t.nan legacy\n\t.abicalls\n\
                        \t.option pic0\n\t.set noreorder\n\t.set nomacro\n\t.set noat\n";

fn format(big_endian: bool) -> Format {
    const FPXX: u8 = 5;
    // Version 0, MIPS32, release 2, 32-bit general and float registers, no second coprocessor, and no extensions.
    let mut bytes = vec![0, 0, 32, 2, 1, 1, 0, FPXX];
    bytes.resize(24, 0);
    let abi_flags = ExtraSection {
        name: ".MIPS.abiflags",
        kind: 0x7000_002a,
        flags: elf::SHF_ALLOC.0 as u32,
        align: Align::of(8),
        entry_size: 24,
        bytes,
    };
    // The linker warns unless the GNU attribute `Tag_GNU_MIPS_ABI_FP` says the same.
    let length = |length: u32| if big_endian { length.to_be_bytes() } else { length.to_le_bytes() };
    let attributes = ExtraSection {
        name: ".gnu.attributes",
        kind: elf::SHT_GNU_ATTRIBUTES.0,
        flags: 0,
        align: Align::BYTE,
        entry_size: 0,
        bytes: [&b"A"[..], &length(15), b"gnu\0\x01", &length(7), &[4, FPXX]].concat(),
    };
    Format {
        e_flags: elf::EF_MIPS_ARCH_32R2.0 | elf::EF_MIPS_ABI_O32.0 | elf::EF_MIPS_CPIC.0 | elf::EF_MIPS_NOREORDER.0,
        big_endian,
        paired_relocations: &[(elf::R_MIPS_HI16.0, elf::R_MIPS_LO16.0), (elf::R_MIPS_GOT16.0, elf::R_MIPS_LO16.0)],
        extra_sections: vec![abi_flags, attributes],
        preamble: PREAMBLE.into(),
        frames: unwind::FRAMES,
        ..Format::new(elf::EM_MIPS.0, elf::R_MIPS_32.0, R_MIPS_PC32)
    }
}

/// A GNU extension.
const R_MIPS_PC32: u32 = 248;

impl Target for Mips {
    fn isa(&self) -> &Isa {
        if self.big_endian { &BIG_ENDIAN } else { &LITTLE_ENDIAN }
    }

    fn constant_cost(&self, class: Class, constant: Constant) -> ConstantCost {
        lower::constant_cost(class, constant)
    }

    fn lower(&self, inst: InstId, out: &mut Rewriter<'_>) {
        lower::lower(inst, self.big_endian, out);
    }

    fn invert_branch(&self, function: &mut Function, branch: InstId) {
        function[branch].opcode = insts::inverse(function[branch].opcode);
    }

    fn polish(&self, function: &mut Function, _buffer: &mut Vec<InstId>) {
        polish::polish(self.isa(), function);
    }

    fn bytes(&self, function: &Function, inst: InstId) -> Option<Bytes> {
        polish::bytes(function, inst)
    }

    fn long_form_clobbers(&self, function: &Function) -> Units {
        self.isa().bank.units_of(if function.is_position_independent() { &[regs::HI, regs::LO] } else { &[] })
    }

    fn size(&self, function: &Function, inst: InstId) -> u32 {
        let info = &self.isa().row(function[inst].opcode).info;
        match function[inst].form {
            Form::Long if function.is_position_independent() => far::SIZE,
            Form::Long => info.long_size.into(),
            _ => info.size.into(),
        }
    }

    fn sum(&self, function: &Function, inst: InstId) -> Option<Sum> {
        unwind::sum(function, inst)
    }

    fn dwarf_numbers(&self, reg: Reg) -> SmallVec<[u16; 2]> {
        unwind::dwarf_numbers(reg, self.big_endian)
    }

    fn encode(&self, site: Site<'_>, code: &mut Code) -> Result<(), Unencodable> {
        encode::encode(site, self.big_endian, code)
    }

    fn print(&self, site: Site<'_>, names: &Names<'_>, text: &mut String) -> std::fmt::Result {
        print::print(site, names, text)
    }
}
