//! Selection rules for the x87 stack, which holds results on their way out of a function and the operands of one
//! `x86_fp80` operation. Values reach it through memory; a result that another operation reads keeps a slot.

use smallvec::SmallVec;

use super::address::{self, Address};
use super::insts::*;
use super::regs::{SINGLE, WORD};
use super::store::store_whole;
use crate::ir::{Align, BinaryOp, Extent, Narrow, Op, Type, Value};
use crate::machine::{Constant, Operand, VReg};
use crate::select::{Base, Selection};

const EXTENT: Extent = Extent { size: 12, align: Align::WORD };

/// Whether an instruction computes with `x86_fp80`, other than by comparing.
pub fn is_operation(cx: &Selection<'_>, value: Value) -> bool {
    cx.ty(value) == Type::F80 || matches!(cx.op(value), Op::Cast(..)) && cx.ty(cx.ir.args(value)[0]) == Type::F80
}

pub fn operation(cx: &mut Selection<'_>, value: Value) {
    cx.ir.args(value).iter().rev().for_each(|&operand| push_value(cx, operand));
    match cx.op(value) {
        Op::Binary(op, _) => _ = cx.emit([FADDP, FSUBP, FMULP, FDIVP][op as usize - BinaryOp::FAdd as usize], &[]),
        Op::Unary(..) => _ = cx.emit(FSQRT, &[]),
        _ => {}
    }
    let count = if cx.ty(value) == Type::F80 { 3 } else { 1 };
    let parts: SmallVec<[VReg; 3]> = (0..count).map(|index| cx.result_part(value, index)).collect();
    pop(cx, &parts, Some(value).filter(|&value| cx.has_home(value)));
}

/// Sets the flags as `ucomisd` of two doubles in that order does.
pub fn compare(cx: &mut Selection<'_>, a: Value, b: Value) {
    push_value(cx, b);
    push_value(cx, a);
    cx.emit(FUCOMIP, &[]);
    cx.emit(FPOP, &[]);
}

fn push_value(cx: &mut Selection<'_>, value: Value) {
    let from = match cx.op(value) {
        _ if cx.ty(value) != Type::F80 => {
            let float = cx.reg(value);
            return push(cx, &[float]);
        }
        Op::Join if is_loaded(cx, cx.args(value)) => address::accessed(cx, cx.ir.args(value)[0]),
        Op::Join => {
            let words = cx.args::<3>(value).map(|word| cx.reg(word));
            return push(cx, &words);
        }
        _ => {
            // Naming the result is what gets its operation selected.
            cx.result(value);
            let slot = cx.home(Some(value), EXTENT);
            address::at(cx, Base::Slot(slot), 0)
        }
    };
    from.emit(cx, FLDT, &[], &[]);
}

/// Whether three words are loads of ten consecutive bytes, and can all be folded.
fn is_loaded(cx: &mut Selection<'_>, words: [Value; 3]) -> bool {
    words.map(|word| address::loaded_bits(cx, word)) == [32, 32, Narrow::Half as u32] && {
        let [(base, start), second, third] = words.map(|word| cx.address(cx.ir.args(word)[0], |_| true));
        [second, third] == [4, 8].map(|offset| (base, start.wrapping_add(offset)))
    }
}

/// The index of a float, or of the words of an `x86_fp80`, in a list of rows by size.
fn size_index(cx: &Selection<'_>, parts: &[VReg]) -> usize {
    if let &[float] = parts { usize::from(cx.function.vregs[float].class != SINGLE) } else { 2 }
}

/// The memory through which a value passes to or from the stack.
fn memory(cx: &mut Selection<'_>, parts: &[VReg], owner: Option<Value>) -> Address {
    let slot = if parts.len() == 1 { cx.transfer_slot() } else { cx.home(owner, EXTENT) };
    address::at(cx, Base::Slot(slot), 0)
}

/// Pushes a float, or the `x86_fp80` of three words.
pub fn push(cx: &mut Selection<'_>, parts: &[VReg]) {
    let size = size_index(cx, parts);
    let constant = parts.iter().rev().try_fold(0, |high: u128, &part| match cx.function.constant(part)? {
        Constant::Bits(bits) => Some(high << 32 | u128::from(bits)),
        _ => None,
    });
    let from = match constant {
        Some(bits) => address::pooled(cx, &bits.to_le_bytes()[..4 << size]),
        None => {
            let memory = memory(cx, parts, None);
            (0..).step_by(4).zip(parts).for_each(|(at, &part)| store_whole(cx, part, &memory.clone().plus(at)));
            memory
        }
    };
    from.emit(cx, [FLDS, FLDL, FLDT][size], &[], &[]);
}

/// Pops a value into those of its parts that are needed, by way of the slot of `owner` if there is one.
pub fn pop(cx: &mut Selection<'_>, parts: &[VReg], owner: Option<Value>) {
    if owner.is_none() && !parts.iter().any(|&part| cx.is_needed(part)) {
        cx.emit(FPOP, &[]);
        return;
    }
    let memory = memory(cx, parts, owner);
    memory.emit(cx, [FSTPS, FSTPL, FSTPT][size_index(cx, parts)], &[], &[]);
    for (offset, &part) in (0..).step_by(4).zip(parts) {
        if cx.is_needed(part) {
            // A load of more than was stored waits for the store to reach the cache.
            let opcode = if offset == 8 { MOVZW_LOAD } else { load_of(cx.function.vregs[part].class) };
            memory.clone().plus(offset).emit(cx, opcode, &[Operand::def(part)], &[]);
        }
    }
}

/// The values of a result, from the top of the stack: each is a float, or the three words of an `x86_fp80`.
pub fn values<'p>(cx: &Selection<'_>, mut parts: &'p [VReg]) -> SmallVec<[&'p [VReg]; 2]> {
    let count = |first: &VReg| if cx.function.vregs[*first].class == WORD { 3 } else { 1 };
    std::iter::from_fn(|| parts.split_off(..count(parts.first()?))).collect()
}
