//! Position-independent code and thread-local storage.
//!
//! The base is the global pointer, which a function computes from its own address in `$t9`; so every call goes through
//! that register. A local address is a page from the global offset table plus `%lo`. Any other has an entry of its own.

use object::elf;

use super::Operation;
use crate::Error;
use crate::emit::{Format, Referent};
use crate::ir::{Align, ThreadModel};
use crate::machine::Operand::Address;
use crate::machine::{Alias, Constant, Memory, Operand, ReferentId, VReg};
use crate::regs::Class;
use crate::select::{Bases, Linking, Rules, Selection};
use crate::target::mips::insts::*;
use crate::target::mips::regs::{DOUBLE, GP, GPR, T9, r};
use crate::target::mips::{FIXED_ADDRESS, Mips};

const INVARIANT: Memory = Memory { align: Align::WORD, alias: Alias::Invariant };

impl Linking for Mips {
    fn mark_position_independent(&self, format: &mut Format) {
        format.e_flags |= elf::EF_MIPS_PIC.0;
        format.preamble = format.preamble.replace(FIXED_ADDRESS, "");
        // `GP_DISTANCE` counts from this label.
        format.function_prefix = "1:";
    }

    fn is_relative_only_to_locals(&self) -> bool {
        true
    }

    fn needs_base(&self, class: Class, constant: Constant) -> bool {
        matches!(constant, Constant::Address(..)) || class == DOUBLE && constant.bits() as u32 != 0
    }

    fn derive(&self, cx: &mut Selection<'_>, result: VReg, constant: Constant) {
        match constant {
            Constant::Address(referent, addend, HIGH) | Constant::Address(referent, addend @ 0, Constant::IN_TABLE) => {
                load_entry(cx, result, Address(referent, addend, ENTRY))
            }
            Constant::Address(referent, addend, Constant::IN_TABLE) => {
                let start = entry(cx, Address(referent, 0, ENTRY));
                self.add_offset(cx, result, start, addend);
            }
            Constant::Address(referent, addend, _) => {
                let page = Operand::read(entry(cx, Address(referent, addend, ENTRY)));
                Operation::new(ADDIU, &[page, Address(referent, addend, LOW)]).define(cx, result);
            }
            _ => {
                let bits = constant.bits();
                let pooled = cx.function.pool(&if self.big_endian { bits.to_be_bytes() } else { bits.to_le_bytes() });
                let page = Operand::read(entry(cx, Address(pooled, 0, ENTRY)));
                cx.emit(LDC1, &[Operand::def(result), page, Address(pooled, 0, LOW)]).memory = INVARIANT;
            }
        }
    }

    fn define_bases(&self, cx: &mut Selection<'_>, bases: Bases) {
        let Some(pointer) = bases.table else { return };
        if cx.is_position_independent() {
            let (start, distance) =
                (Operand::read(cx.incoming(T9, GPR)), Operation::new(GP_DISTANCE, &[]).temporary(cx));
            Operation::new(ADDU, &[distance, start]).define(cx, pointer);
        } else {
            let symbol = cx.referent(Referent::Routine("__gnu_local_gp"));
            let high = Operation::new(LUI, &[Address(symbol, 0, HIGH)]).temporary(cx);
            Operation::new(ADDIU, &[high, Address(symbol, 0, LOW)]).define(cx, pointer);
        }
    }

    fn thread_local(
        &self,
        cx: &mut Selection<'_>,
        result: VReg,
        variable: ReferentId,
        model: ThreadModel,
    ) -> Result<(), Error> {
        let its = |piece| Address(variable, 0, piece);
        let distance = match model {
            ThreadModel::GeneralDynamic => {
                let (table, argument) = (Operand::read(cx.table_base()), cx.temporary(GPR));
                Operation::new(ADDIU, &[table, its(RESOLVER_ARGUMENT)]).define(cx, argument);
                return cx.call_thread_resolver(result, argument);
            }
            ThreadModel::InitialExec => Operand::read(entry(cx, its(THREAD_ENTRY))),
            ThreadModel::LocalExec => {
                let high = Operation::new(LUI, &[its(THREAD_HIGH)]).temporary(cx);
                Operation::new(ADDIU, &[high, its(THREAD_LOW)]).temporary(cx)
            }
        };
        // Where the processor lacks the register, the kernel has a fast path for `$v1` alone.
        let thread = cx.temporary(GPR);
        cx.emit(READ_THREAD, &[Operand::def(thread).fixed(r(3))]);
        Operation::new(ADDU, &[Operand::read(thread), distance]).define(cx, result);
        Ok(())
    }
}

fn load_entry(cx: &mut Selection<'_>, result: VReg, offset: Operand) {
    let table = Operand::read(cx.table_base());
    cx.emit(LW, &[Operand::def(result), table, offset]).memory = INVARIANT;
}

fn entry(cx: &mut Selection<'_>, offset: Operand) -> VReg {
    let result = cx.temporary(GPR);
    load_entry(cx, result, offset);
    result
}

/// The address by which position-independent code calls a function. If that may be the stub that binds the function at
/// its first call, also the use of the global pointer that the stub makes.
pub(super) fn callee(cx: &mut Selection<'_>, function: ReferentId) -> (VReg, Option<Operand>) {
    if cx.needs_stub(function) {
        (entry(cx, Address(function, 0, CALL_ENTRY)), Some(Operand::read(cx.table_base()).fixed(GP)))
    } else {
        (cx.constant(GPR, Constant::Address(function, 0, 0)), None)
    }
}
