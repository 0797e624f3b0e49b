//! Position-independent code with the secure PLT, thread-local storage and the stack protector.
//!
//! Own addresses are distances from the *anchor*, an address in the function that `bcl` yields. The other base is the
//! address of the global offset table, which the PLT expects in `r30`.

use super::super::Ppc32;
use super::super::format::piece;
use super::super::insts::*;
use super::super::lower::pooled;
use super::super::regs::{BASE, GPR, TABLE_POINTER, THREAD_POINTER, r};
use super::{compute, define, integer};
use crate::Error;
use crate::emit::Referent;
use crate::ir::{Align, ThreadModel};
use crate::machine::Operand::{Address, Imm};
use crate::machine::{Alias, Constant, Memory, Operand, ReferentId, VReg};
use crate::regs::Class;
use crate::select::{Bases, Linking, OFFSET_TABLE, Selection};

/// Where glibc keeps the stack guard, from the thread pointer.
const GUARD_OFFSET: i32 = -0x7008;

const ENTRY: Memory = Memory { align: Align::WORD, alias: Alias::Invariant };

impl Linking for Ppc32 {
    fn stubs_need_saved_register(&self) -> bool {
        true
    }

    fn needs_base(&self, class: Class, constant: Constant) -> bool {
        class != GPR || matches!(constant, Constant::Address(..))
    }

    fn derive(&self, cx: &mut Selection<'_>, result: VReg, constant: Constant) {
        match constant {
            Constant::Address(referent, addend, Constant::IN_TABLE) => {
                let (table, start) = (table(cx), if addend == 0 { result } else { cx.temporary(GPR) });
                define(cx, start, LWZ, &[table, Address(referent, 0, piece::ENTRY)]).memory = ENTRY;
                if addend != 0 {
                    integer::add_number(cx, result, Operand::read(start), addend);
                }
            }
            Constant::Address(referent, addend, piece::ADJUSTED) => {
                let anchor = Operand::read(cx.code_base()).within(BASE);
                define(cx, result, ADDIS, &[anchor, Address(referent, addend, piece::DISTANCE_ADJUSTED)]);
            }
            Constant::Address(referent, addend, _) => {
                let anchor = cx.code_base();
                let operands = near(cx, anchor, referent, addend);
                define(cx, result, ADDI, &operands);
            }
            _ => {
                let class = cx.function.vregs[result].class;
                let ((load, entry), anchor) = (pooled(cx.function, class, constant.bits()), cx.code_base());
                let operands = near(cx, anchor, entry, 0);
                define(cx, result, load, &operands).memory = ENTRY;
            }
        }
    }

    fn define_bases(&self, cx: &mut Selection<'_>, bases: Bases) {
        let anchor = bases.code.unwrap_or_else(|| cx.temporary(GPR));
        define(cx, anchor, FIND_ANCHOR, &[]);
        if let Some(table) = bases.table {
            let symbol = cx.referent(Referent::Routine(OFFSET_TABLE));
            let operands = near(cx, anchor, symbol, 0);
            define(cx, table, ADDI, &operands);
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
        match model {
            ThreadModel::LocalExec => {
                let near = compute(cx, ADDIS, &[Operand::read_reg(THREAD_POINTER), its(piece::THREAD_ADJUSTED)]);
                define(cx, result, ADDI_THREAD, &[near.within(BASE), its(piece::THREAD_LOW)]);
            }
            ThreadModel::InitialExec => {
                let (table, distance) = (table(cx), cx.temporary(GPR));
                define(cx, distance, LWZ, &[table, its(piece::THREAD_ENTRY)]).memory = ENTRY;
                define(cx, result, ADD_THREAD, &[Operand::read(distance).within(BASE), its(piece::THREAD_MARK)]);
            }
            ThreadModel::GeneralDynamic => {
                let (table, argument) = (table(cx), cx.temporary(GPR));
                cx.emit(ADDI_THREAD, &[Operand::def(argument).fixed(r(3)), table, its(piece::RESOLVER_ARGUMENT)]);
                let [def, argument] = [Operand::def(result), Operand::read(argument)].map(|it| it.fixed(r(3)));
                let operands = [its(piece::RESOLVER), def, argument, table.fixed(TABLE_POINTER), cx.clobbers_of_call()];
                cx.emit(BL, &operands);
            }
        }
        Ok(())
    }

    fn stack_guard(&self, cx: &mut Selection<'_>, result: VReg) {
        define(cx, result, LWZ, &[Operand::read_reg(THREAD_POINTER), Imm(GUARD_OFFSET)]).memory.alias = Alias::Ordered;
    }
}

fn table(cx: &mut Selection<'_>) -> Operand {
    Operand::read(cx.table_base()).within(BASE)
}

/// A base and a displacement whose sum is an own address.
fn near(cx: &mut Selection<'_>, anchor: VReg, referent: ReferentId, addend: i32) -> [Operand; 2] {
    let [high, low] = [piece::DISTANCE_ADJUSTED, piece::DISTANCE_LOW].map(|piece| Address(referent, addend, piece));
    [compute(cx, ADDIS, &[Operand::read(anchor).within(BASE), high]).within(BASE), low]
}
