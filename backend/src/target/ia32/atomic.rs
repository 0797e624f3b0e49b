//! Selection rules for atomic updates.

use super::address::{self, width_variant};
use super::insts::*;
use super::regs::{BYTE, EAX, EBX, ECX, EDX, ESI};
use crate::ir::{Narrow, RmwOp, Type, Value};
use crate::machine::Operand;
use crate::select::{Selection, by_update};

/// The variant for an operation's width, and what keeps a register operand to those that have a part of that width.
fn width(cx: &Selection<'_>, value: Value) -> (u8, fn(Operand) -> Operand) {
    match cx.ty(value) {
        Type::I8 => (width_variant(Some(Narrow::Byte)), |operand| operand.within(BYTE)),
        ty => (width_variant((ty == Type::I16).then_some(Narrow::Half)), |operand| operand),
    }
}

pub fn update(cx: &mut Selection<'_>, value: Value, op: RmwOp) {
    let ([pointer, operand], (variant, fit), result) = (cx.args(value), width(cx, value), cx.result(value));
    let (address, operand) = (address::of(cx, pointer), fit(cx.read(cx.unjoined(operand))));
    let add = if cx.is_needed(result) { LOCK_XADD } else { LOCK_ADD };
    let opcode = by_update(op, [LOCK_XCHG, add, LOCK_AND, LOCK_OR, LOCK_XOR]);
    let def = [fit(Operand::tied(result, 1 + address.operands().len() as u8))];
    let defs = if matches!(opcode, LOCK_XCHG | LOCK_XADD) { &def[..] } else { &[] };
    address.emit(cx, opcode, defs, &[operand]).variant = variant;
}

pub fn compare_swap(cx: &mut Selection<'_>, value: Value) {
    let [pointer, expected, new] = cx.args(value);
    if cx.ty(value) == Type::I64 {
        // The instruction takes four registers, which may be all that are allocated.
        let ([low, high], base) = (cx.result_pair(value), cx.read(pointer).fixed(ESI));
        let mut pair = |pair, [low, high]: [_; 2]| {
            let words = cx.args::<2>(pair).map(|word| cx.read(word));
            [words[0].fixed(low), words[1].fixed(high)]
        };
        let (expected, new) = (pair(expected, [EAX, EDX]), pair(new, [EBX, ECX]));
        let results = [Operand::def(low).fixed(EAX), Operand::def(high).fixed(EDX)];
        cx.emit(LOCK_CMPXCHG8B, &address::join([&[base, Operand::Imm(0)], &expected, &new, &results]));
        return;
    }
    let ((variant, fit), address) = (width(cx, value), address::of(cx, pointer));
    let [expected, new] = [expected, new].map(|operand| cx.read(cx.unjoined(operand)));
    let operands = [fit(new), expected.fixed(EAX), cx.def(value).fixed(EAX)];
    address.emit(cx, LOCK_CMPXCHG, &[], &operands).variant = variant;
}
