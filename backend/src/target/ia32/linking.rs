//! Position-independent code, thread-local storage and the stack protector.
//!
//! The base is the address of the global offset table. Own addresses are distances from it, and the PLT expects it in
//! `ebx`. The segment `gs` starts at the thread control block.

use super::Ia32;
use super::address::{self, join};
use super::format::Piece;
use super::insts::*;
use super::regs::{DOUBLE, EAX, EBX, SINGLE, WORD};
use crate::Error;
use crate::ir::{Align, ThreadModel};
use crate::machine::Operand::{Absent, Address, Imm};
use crate::machine::{Alias, Constant, Memory, Operand, ReferentId, VReg};
use crate::regs::Class;
use crate::select::{Bases, Linking, Selection};

/// Where the thread control block holds its own address, and where glibc keeps the stack guard in it.
const SELF_OFFSET: i32 = 0;
const GUARD_OFFSET: i32 = 20;

const ENTRY: Memory = Memory { align: Align::WORD, alias: Alias::Invariant };

impl Linking for Ia32 {
    fn stubs_need_saved_register(&self) -> bool {
        true
    }

    fn needs_base(&self, class: Class, constant: Constant) -> bool {
        matches!(constant, Constant::Address(..)) || matches!(class, SINGLE | DOUBLE) && constant.bits() != 0
    }

    fn derive(&self, cx: &mut Selection<'_>, result: VReg, constant: Constant) {
        let (class, base) = (cx.function.vregs[result].class, Operand::read(cx.table_base()));
        match constant {
            Constant::Address(referent, addend, Constant::IN_TABLE) => {
                let start = if addend == 0 { result } else { cx.temporary(WORD) };
                cx.emit(MOV_LOAD, &[Operand::def(start), base, Piece::Entry.of(referent, 0)]).memory = ENTRY;
                if addend != 0 {
                    cx.emit(LEA, &[Operand::def(result), Operand::read(start), Imm(addend)]);
                }
            }
            Constant::Address(referent, addend, _) => {
                cx.emit(LEA, &[Operand::def(result), base, Piece::FromTable.of(referent, addend)]);
            }
            _ => {
                let bytes = &constant.bits().to_le_bytes()[..if class == SINGLE { 4 } else { 8 }];
                address::pooled(cx, bytes).emit(cx, load_of(class), &[Operand::def(result)], &[]);
            }
        }
    }

    fn define_bases(&self, cx: &mut Selection<'_>, bases: Bases) {
        bases.table.inspect(|&table| _ = cx.emit(FIND_TABLE, &[Operand::def(table)]));
    }

    fn thread_local(
        &self,
        cx: &mut Selection<'_>,
        result: VReg,
        variable: ReferentId,
        model: ThreadModel,
    ) -> Result<(), Error> {
        if model == ThreadModel::GeneralDynamic {
            let (def, table) = (Operand::def(result).fixed(EAX), Operand::read(cx.table_base()).fixed(EBX));
            let operands = [Address(variable, 0, 0), def, table, cx.clobbers_of_call()];
            cx.emit(RESOLVE_THREAD, &operands);
            return Ok(());
        }
        let thread = cx.temporary(WORD);
        cx.emit(LOAD_THREAD, &[Operand::def(thread), Imm(SELF_OFFSET)]).memory = ENTRY;
        let entry = match model {
            ThreadModel::LocalExec => {
                cx.emit(LEA, &[Operand::def(result), Operand::read(thread), Piece::InThread.of(variable, 0)]);
                return Ok(());
            }
            _ if cx.is_position_independent() => [Operand::read(cx.table_base()), Piece::ThreadEntry.of(variable, 0)],
            _ => [Absent, Piece::AbsoluteThreadEntry.of(variable, 0)],
        };
        cx.emit(ADD_LOAD, &join([&[Operand::tied(result, 1), Operand::read(thread)], &entry])).memory = ENTRY;
        Ok(())
    }

    fn stack_guard(&self, cx: &mut Selection<'_>, result: VReg) {
        cx.emit(LOAD_THREAD, &[Operand::def(result), Imm(GUARD_OFFSET)]).memory.alias = Alias::Ordered;
    }
}
