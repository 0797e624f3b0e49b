//! 32-bit big-endian PowerPC with an FPU, under the System V ABI.

mod abi;
mod atomic;
mod encode;
pub mod format;
pub mod insts;
mod lower;
mod polish;
mod print;
pub mod regs;
mod select;
mod unwind;

use std::sync::LazyLock;

use object::elf;
use smallvec::{SmallVec, smallvec};

use self::format::Cond;
use self::regs::{BASE, DOUBLE, FP, GPR, LR, R0, SCRATCH, SINGLE, SP, cr, f, r};
use crate::emit::{Code, Format, Names};
use crate::ir::Align;
use crate::machine::{
    Constant, ConstantCost, Description, FrameRules, Function, InstId, Isa, Offsets, ReturnAddress, Rewriter, Saving,
    Site, Sum, Target, Unencodable, ValueClasses,
};
use crate::regs::{Class, Reg};

/// The back end for PowerPC.
#[derive(Clone, Copy, Debug)]
pub struct Ppc32;

const STACK_ALIGN: Align = Align::of(16);

/// `f31` down to `f14`, and below them `r31` down to `r14`.
static CALLEE_SAVED: LazyLock<Vec<(Reg, Class)>> = LazyLock::new(|| {
    let numbers = || (14..32).rev();
    numbers().map(|number| (f(number), DOUBLE)).chain(numbers().map(|number| (r(number), GPR))).collect()
});

/// The stack pointer, the thread pointer, the small-data pointer, and the callee-saved condition fields.
static RESERVED: [Reg; 6] = [SP, regs::THREAD_POINTER, r(13), cr(2), cr(3), cr(4)];

static ISA: LazyLock<Isa> = LazyLock::new(|| {
    let frame = FrameRules {
        stack_pointer: SP,
        frame_pointer: FP,
        stack_align: STACK_ALIGN,
        callee_saved: &CALLEE_SAVED,
        return_address: ReturnAddress::Special { reg: LR, via: R0, offset: abi::LINK_OFFSET },
        saving: Saving::Store,
        linkage_size: abi::LINKAGE_SIZE,
        scratch: Some(SCRATCH),
        base_class: BASE,
        spill_offsets: [Offsets::SIGNED_16; 3],
        refuge: None,
    };
    let format = Format {
        big_endian: true,
        explicit_addends: true,
        frames: unwind::FRAMES,
        ..Format::new(elf::EM_PPC.0, elf::R_PPC_ADDR32.0, elf::R_PPC_REL32.0)
    };
    let description = Description {
        bank: regs::bank(),
        classes: ValueClasses { word: GPR, single: SINGLE, double: DOUBLE, vector: None },
        // `stwx` and `fmadd` are the hungriest. A far store needs a base beside its value, wherever that is.
        minimum: &[(GPR, 3), (BASE, 2), (SINGLE, 3), (DOUBLE, 3)],
        reserved: &RESERVED,
        swap_class: None,
        frame,
        jump: insts::B,
        nop: None,
        format,
    };
    Isa::new(description, insts::TABLE)
});

impl Target for Ppc32 {
    fn isa(&self) -> &Isa {
        &ISA
    }

    fn constant_cost(&self, class: Class, _constant: Constant) -> ConstantCost {
        ConstantCost { needs_temporary: class == SINGLE || class == DOUBLE, stores_directly: false }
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
        smallvec![if reg == LR { unwind::FRAMES.return_address.0 } else { reg.0.into() }]
    }

    fn encode(&self, site: Site<'_>, code: &mut Code) -> Result<(), Unencodable> {
        encode::encode(site, code)
    }

    fn print(&self, site: Site<'_>, names: &Names<'_>, text: &mut String) -> std::fmt::Result {
        print::print(site, names, text)
    }
}
