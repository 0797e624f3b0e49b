//! i686 with SSE2, under the System V i386 ABI.

mod abi;
mod address;
mod atomic;
mod choose;
mod compare;
mod encode;
mod float;
mod format;
mod halves;
mod insts;
mod linking;
mod lower;
mod polish;
mod print;
mod regs;
mod select;
mod store;
mod unwind;
mod vector;
mod x87;

use std::fmt;
use std::sync::LazyLock;

use object::elf;

pub use self::format::Piece;
use self::regs::{BYTE, DOUBLE, EBP, EBX, EDI, ESI, ESP, SINGLE, VECTOR, WORD};
use crate::Error;
use crate::emit::{Code, Format, Names};
use crate::ir::{self, Align, Block, Features, Signature, Value};
use crate::legalize::{Atomics, Indexing, Native, Vectors};
use crate::machine::{
    Constant, ConstantCost, Description, FrameRules, Function, InstId, Isa, Offsets, Operand, ReturnAddress, Rewriter,
    Saving, Site, Sum, Target, Unencodable, VReg, ValueClasses,
};
use crate::regs::Class;
use crate::select::{Assignment, Base, CallSite, Condition, Rules, Selection};

const STACK_ALIGN: Align = Align::of(16);

static ISA: LazyLock<Isa> = LazyLock::new(|| {
    let description = Description {
        bank: regs::bank(),
        classes: ValueClasses { word: WORD, single: SINGLE, double: DOUBLE, vector: Some(VECTOR) },
        // An indirect call with three arguments in registers needs the most words.
        minimum: &[(WORD, 4), (BYTE, 2), (SINGLE, 2), (DOUBLE, 2)],
        reserved: &[ESP],
        swap_class: Some(WORD),
        frame: FrameRules {
            stack_pointer: ESP,
            frame_pointer: EBP,
            stack_align: STACK_ALIGN,
            callee_saved: &[(EBP, WORD), (EBX, WORD), (EDI, WORD), (ESI, WORD)],
            return_address: ReturnAddress::Pushed,
            saving: Saving::Push,
            linkage_size: 0,
            scratch: None,
            spill_offsets: [Offsets::ANY; 3],
            refuge: None,
            base_class: WORD,
        },
        jump: insts::JMP,
        nop: None,
        format: Format {
            code_align: Align::of(16),
            code_padding: 0xcc,
            frames: unwind::FRAMES,
            ..Format::new(elf::EM_386.0, elf::R_386_32.0, elf::R_386_PC32.0)
        },
    };
    Isa::new(description, insts::TABLE)
});

/// The back end for ia32.
#[derive(Debug)]
pub struct Ia32;

impl Target for Ia32 {
    fn isa(&self) -> &Isa {
        &ISA
    }

    fn constant_cost(&self, class: Class, constant: Constant) -> ConstantCost {
        // A double that is stored in halves stalls the load that reads it back.
        ConstantCost {
            needs_temporary: false,
            stores_directly: matches!(class, WORD | SINGLE) && !matches!(constant, Constant::Frame(..)),
        }
    }

    fn lower(&self, inst: InstId, out: &mut Rewriter<'_>) {
        lower::lower(inst, out);
    }

    fn invert_branch(&self, function: &mut Function, branch: InstId) {
        function[branch].variant ^= 1;
    }

    fn polish(&self, function: &mut Function, buffer: &mut Vec<InstId>) {
        if function.frame.passes_vectors {
            halves::join_halves(function, buffer);
        }
        polish::polish(function, buffer);
    }

    fn size(&self, function: &Function, inst: InstId) -> u32 {
        encode::size(function, inst)
    }

    fn has_variable_sizes(&self) -> bool {
        true
    }

    fn sum(&self, function: &Function, inst: InstId) -> Option<Sum> {
        unwind::sum(function, inst)
    }

    fn encode(&self, site: Site<'_>, code: &mut Code) -> Result<(), Unencodable> {
        encode::encode(site, code)
    }

    fn print(&self, site: Site<'_>, names: &Names<'_>, text: &mut String) -> fmt::Result {
        print::print(site, names, text)
    }
}

impl Rules for Ia32 {
    fn native(&self, _: Features) -> Native {
        Native {
            indexing: Indexing {
                word_shifts: 0b1111,
                half_shifts: 0b1111,
                float_shifts: 0b1111,
                with_offset: true,
                ..Indexing::default()
            },
            stack_align: STACK_ALIGN,
            va_list_size: 4,
            divide: true,
            remainder: true,
            pair_add: true,
            pair_compare: true,
            funnel_shift: true,
            count_trailing_zeros: true,
            byte_swap: true,
            square_root: true,
            int_to_float: true,
            float_bits: true,
            unaligned_word: true,
            unaligned_half: true,
            f32_align: Align::BYTE,
            f64_align: Align::BYTE,
            copy_through_f64: true,
            atomics: Atomics::Locking,
            vectors: Some(Vectors { has: vector::has, has_floats: true }),
            ..Native::default()
        }
    }

    fn assign(&self, function: &ir::Function, signature: &Signature, out: &mut Assignment) -> Result<(), String> {
        abi::assign(function, signature, out)
    }

    fn select(&self, cx: &mut Selection<'_>, value: Value) -> Result<(), Error> {
        select::select(cx, value)
    }

    fn select_vector(&self, cx: &mut Selection<'_>, value: Value) {
        vector::select(cx, value);
    }

    fn branch(&self, cx: &mut Selection<'_>, condition: Condition, target: Block) {
        compare::branch(cx, condition, target);
    }

    fn call(&self, cx: &mut Selection<'_>, call: &CallSite<'_>) {
        abi::call(cx, call);
    }

    fn ret(&self, cx: &mut Selection<'_>, uses: &[Operand], special: &[VReg]) {
        abi::ret(cx, uses, special);
    }

    fn load(&self, cx: &mut Selection<'_>, to: VReg, base: Base, offset: i32) {
        let (opcode, from) = (insts::load_of(cx.function.vregs[to].class), address::at(cx, base, offset));
        from.emit(cx, opcode, &[Operand::def(to)], &[]);
    }

    fn store(&self, cx: &mut Selection<'_>, from: VReg, base: Base, offset: i32) {
        let to = address::at(cx, base, offset);
        store::store_whole(cx, from, &to);
    }

    fn add_offset(&self, cx: &mut Selection<'_>, sum: VReg, base: VReg, offset: i32) {
        cx.emit(insts::SUM, &[Operand::hinted(sum, 1), Operand::read(base), Operand::Imm(offset)]);
    }
}
