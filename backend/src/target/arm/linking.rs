//! Position-independent code and thread-local storage.
//!
//! Every address is counted from the program counter, so there is no base and an address stays a constant. `movw` and
//! `movt` hold the distance to an own symbol. The other relocations exist only for a whole word, which lies behind the
//! load that reads it, so that no function needs a pool within reach:
//!
//! ```text
//! movw r0, #:lower16:own-(.+16)       ldr r0, [pc, #4]
//! movt r0, #:upper16:own-(.+12)       ldr r0, [pc, r0]
//! add  r0, pc, r0                     b   .+8
//!                                     .word other(GOT_PREL)
//! ```

use std::fmt::{self, Display, Write};

use object::elf;

use super::Arm;
use super::insts::{ADD, Linked, READ_THREAD};
use super::regs::GPR;
use crate::Error;
use crate::emit::{Code, Referent};
use crate::ir::ThreadModel;
use crate::machine::{Constant, Operand, ReferentId, VReg};
use crate::select::{Linking, Selection};

/// `ldr r0, [pc, #0]`, `ldr r0, [pc, r0]`, `add r0, pc, r0` and `b .+8`.
const LOAD_LITERAL: u32 = 0xe59f_0000;
const LOAD_FROM_PC: u32 = 0xe79f_0000;
const ADD_TO_PC: u32 = 0xe08f_0000;
const SKIP_WORD: u32 = 0xea00_0000;
/// `movw` and `movt` of a distance, each with how far ahead of it the addition reads the program counter.
const HALVES: [(u32, elf::RelocationType, i32); 2] =
    [(0xe300_0000, elf::R_ARM_MOVW_PREL_NC, 16), (0xe340_0000, elf::R_ARM_MOVT_PREL, 12)];

impl Linking for Arm {
    fn thread_local(
        &self,
        cx: &mut Selection<'_>,
        result: VReg,
        variable: ReferentId,
        model: ThreadModel,
    ) -> Result<(), Error> {
        let linked = match model {
            ThreadModel::GeneralDynamic => Linked::ResolverArgument,
            ThreadModel::InitialExec => Linked::ThreadEntry,
            ThreadModel::LocalExec => Linked::InThread,
        };
        let word = cx.constant(GPR, Constant::Address(variable, 0, linked as u8));
        if model == ThreadModel::GeneralDynamic {
            return cx.call_thread_resolver(result, word);
        }
        let thread = cx.temporary(GPR);
        cx.emit(READ_THREAD, &[Operand::def(thread)]);
        cx.emit(ADD, &[Operand::def(result), Operand::read(thread), Operand::read(word)]);
        Ok(())
    }
}

impl Linked {
    /// The relocation of its literal, how assembly spells that, and the instruction that adds the program counter.
    fn literal(self) -> Option<(elf::RelocationType, &'static str, Option<u32>)> {
        match self {
            Linked::Distance => None,
            Linked::Entry => Some((elf::R_ARM_GOT_PREL, "GOT_PREL", Some(LOAD_FROM_PC))),
            Linked::InThread => Some((elf::R_ARM_TLS_LE32, "tpoff", None)),
            Linked::ThreadEntry => Some((elf::R_ARM_TLS_IE32, "gottpoff", Some(LOAD_FROM_PC))),
            Linked::ResolverArgument => Some((elf::R_ARM_TLS_GD32, "tlsgd", Some(ADD_TO_PC))),
        }
    }

    /// Appends the sequence that defines the register of that number, if it can hold the addend.
    pub(super) fn encode(self, number: u32, referent: Referent, addend: i32, code: &mut Code) -> Option<()> {
        let Some((kind, _, step)) = self.literal() else {
            for (bits, kind, ahead) in HALVES {
                let half = u32::from(i16::try_from(addend.checked_sub(ahead)?).ok()? as u16);
                code.relocate(kind.0, referent, addend - ahead);
                code.u32_le(bits | (half >> 12) << 16 | number << 12 | half & 0xfff);
            }
            code.u32_le(ADD_TO_PC | number << 12 | number);
            return Some(());
        };
        code.u32_le(LOAD_LITERAL | number << 12 | if step.is_some() { 4 } else { 0 });
        step.inspect(|step| code.u32_le(step | number << 12 | number));
        code.u32_le(SKIP_WORD);
        code.literals.push(code.offset());
        code.relocate(kind.0, referent, 0);
        code.u32_le(0);
        (addend == 0).then_some(())
    }

    pub(super) fn print(self, reg: &str, address: impl Display, text: &mut String) -> fmt::Result {
        let add = format_args!("\tadd\t{reg}, pc, {reg}");
        let Some((_, suffix, step)) = self.literal() else {
            writeln!(text, "\tmovw\t{reg}, #:lower16:({address}-(.+{}))", HALVES[0].2)?;
            return writeln!(text, "\tmovt\t{reg}, #:upper16:({address}-(.+{}))\n{add}", HALVES[1].2);
        };
        match step {
            None => writeln!(text, "\tldr\t{reg}, [pc]"),
            Some(ADD_TO_PC) => writeln!(text, "\tldr\t{reg}, [pc, #4]\n{add}"),
            Some(_) => writeln!(text, "\tldr\t{reg}, [pc, #4]\n\tldr\t{reg}, [pc, {reg}]"),
        }?;
        writeln!(text, "\tb\t.+8\n\t.word\t{address}({suffix})")
    }
}
