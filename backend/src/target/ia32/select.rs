//! Selection rules: the dispatch, and integer arithmetic.

use super::address::{self, Source, immediate, immediate_or_register, is_in_memory, loaded_bits, place, source};
use super::insts::*;
use super::regs::{EAX, EBP, ECX, EDX, ESP, WORD};
use super::{atomic, choose, compare, float, store, x87};
use crate::Error;
use crate::ir::{
    BinaryOp, Extension, Flags, Intrinsic, Narrow, Op, Ordering, TableId, TernaryOp, Type, UnaryOp, Value,
};
use crate::machine::{Constant, Opcode, Operand, Slot, VReg};
use crate::select::{Base, Selection};

pub fn select(cx: &mut Selection<'_>, value: Value) -> Result<(), Error> {
    match cx.op(value) {
        Op::Load(_) | Op::LoadNarrow(..) => load(cx, value),
        Op::Store(_) => store::store(cx, value, None),
        Op::StoreNarrow(_, narrow) => store::store(cx, value, Some(narrow)),
        _ if x87::is_operation(cx, value) => x87::operation(cx, value),
        Op::Binary(op, _) if op.is_float() => float::binary(cx, value, op),
        Op::Binary(op, _) if cx.ty(value) == Type::I64 => pair(cx, value, op),
        Op::Binary(op, _) => binary(cx, value, op),
        Op::Unary(op, _) if op.is_float() => float::unary(cx, value, op),
        Op::Unary(op, flags) => unary(cx, value, op, flags),
        Op::Ternary(op) => funnel_shift(cx, value, op),
        Op::Cast(op, _) => float::cast(cx, value, op),
        Op::ICmp(_) | Op::FCmp(_) => compare::materialize(cx, value),
        Op::Select => choose::select(cx, value),
        Op::MulWide(extension) => multiply_wide(cx, value, extension),
        Op::SignExtend(narrow) => {
            let ([operand], def) = (cx.args(value), cx.def(value));
            address::narrow_place(cx, operand, narrow).emit(cx, extending(narrow, Extension::Sign), &[def], &[]);
        }
        Op::JumpTable(table) => jump_through(cx, table, cx.ir.args(value)[0]),
        Op::IndirectJump => _ = place(cx, cx.ir.args(value)[0]).emit(cx, JMP_VIA, &[], &[]),
        Op::AtomicRmw(op, _) => atomic::update(cx, value, op),
        Op::CompareSwap(_) => atomic::compare_swap(cx, value),
        Op::Fence(Ordering::SeqCst) => _ = cx.emit(MFENCE, &[]),
        // The machine lets only a load pass an earlier store, which every weaker ordering allows.
        Op::Fence(_) => _ = cx.emit(Opcode::BARRIER, &[]),
        Op::DynamicAlloca(_) => {
            let (size, def) = (immediate_or_register(cx, cx.ir.args(value)[0]), cx.def(value));
            cx.emit(GROW_STACK, &[Operand::def_reg(ESP), Operand::read_reg(ESP), size]);
            cx.emit(Opcode::OFFSET, &[def, Operand::read_reg(ESP), Operand::Frame(Slot::DYNAMIC, 0)]);
        }
        Op::Intrinsic(op) => return intrinsic(cx, value, op),
        op => unreachable!("{op:?} is not legal"),
    }
    Ok(())
}

fn jump_through(cx: &mut Selection<'_>, table: TableId, index: Value) {
    let table = Base::Referent(cx.jump_table(table));
    if !cx.is_position_independent() {
        address::entry(cx, table, index).emit(cx, JMP_VIA_LOAD, &[], &[]);
        return;
    }
    let (start, target) = (cx.base_reg(table), cx.temporary(WORD));
    address::entry(cx, Base::Reg(start), index).emit(
        cx,
        ADD_LOAD,
        &[Operand::tied(target, 1), Operand::read(start)],
        &[],
    );
    cx.emit(JMP_VIA, &[Operand::read(target)]);
}

fn intrinsic(cx: &mut Selection<'_>, value: Value, op: Intrinsic) -> Result<(), Error> {
    match op {
        Intrinsic::VaStart => {
            let first = cx.constant(WORD, Constant::Frame(Slot::INCOMING, cx.own_assignment().stack_size as i32));
            let list = address::of(cx, cx.ir.args(value)[0]);
            store::store_whole(cx, first, &list);
        }
        Intrinsic::StackSave | Intrinsic::FrameAddress => {
            let (def, base) = (cx.def(value), if op == Intrinsic::StackSave { ESP } else { EBP });
            cx.emit(Opcode::OFFSET, &[def, Operand::read_reg(base), Operand::Imm(0)]);
        }
        Intrinsic::StackRestore => {
            let saved = cx.read(cx.ir.args(value)[0]);
            cx.emit(SET_STACK, &[Operand::def_reg(ESP), saved]);
        }
        Intrinsic::ReturnAddress => {
            let def = cx.def(value);
            address::at(cx, Base::Slot(Slot::INCOMING), -4).emit(cx, MOV_LOAD, &[def], &[]);
        }
        Intrinsic::Trap => _ = cx.emit(UD2, &[]),
        _ => unreachable!("{op:?} does not reach a target"),
    }
    Ok(())
}

fn extending(narrow: Narrow, extension: Extension) -> Opcode {
    match (narrow, extension) {
        (Narrow::Byte, Extension::Sign) => MOVSB,
        (Narrow::Half, Extension::Sign) => MOVSW,
        (Narrow::Byte, _) => MOVZB,
        (Narrow::Half, _) => MOVZW,
    }
}

fn load(cx: &mut Selection<'_>, value: Value) {
    let (def, from) = (cx.def(value), address::accessed(cx, value));
    match cx.op(value) {
        Op::LoadNarrow(_, narrow, extension) => {
            Source::Memory(from).emit(cx, extending(narrow, extension), &[def], &[])
        }
        _ => from.emit(cx, load_of(cx.isa.classes.of(cx.ty(value))), &[def], &[]),
    };
}

/// The operands of a commutative operation, with one that lies in memory on the right.
pub fn memory_last(cx: &Selection<'_>, [a, b]: [Value; 2]) -> [Value; 2] {
    if is_in_memory(cx, a) && !is_in_memory(cx, b) && !cx.op(b).is_constant() { [b, a] } else { [a, b] }
}

/// Emits `result = a op b` in the register of `a`.
pub fn two_address(cx: &mut Selection<'_>, opcode: Opcode, result: VReg, [a, b]: [Value; 2]) {
    let a = cx.read(a);
    source(cx, b).emit(cx, opcode, &[Operand::tied(result, 1), a], &[]);
}

/// Emits an instruction that changes `operand` in place, with further operands.
fn in_place(cx: &mut Selection<'_>, opcode: Opcode, result: VReg, operand: Value, rest: &[Operand]) {
    let operand = cx.read(operand);
    cx.emit(opcode, &address::join([&[Operand::tied(result, 1), operand], rest]));
}

fn binary(cx: &mut Selection<'_>, value: Value, op: BinaryOp) {
    let (result, [a, b]) = (cx.result(value), cx.args(value));
    match (op, cx.int(b)) {
        _ if cx.binary(value, BinaryOp::Add).is_some() => add(cx, value, result),
        (BinaryOp::Sub, _) if compare::add_truth(cx, result, a, b, -1) => {}
        (BinaryOp::Sub, _) if cx.int(a) == Some(0) => in_place(cx, NEG, result, b, &[]),
        (BinaryOp::Sub, _) if let Some(word) = magnitude_of(cx, a, b) => {
            let negated = cx.temporary(WORD);
            in_place(cx, NEG, negated, word, &[]);
            let operands = [Operand::hinted(result, 1), Operand::read(negated), cx.read(word).or_slot()];
            cx.emit(SELECT, &operands).variant = code::SIGN;
        }
        (BinaryOp::Sub, _) => two_address(cx, SUB, result, [a, b]),
        (BinaryOp::And, Some(0xff)) => mask(cx, result, a, Narrow::Byte),
        (BinaryOp::And, Some(0xffff)) => mask(cx, result, a, Narrow::Half),
        (BinaryOp::And, _) => two_address(cx, AND, result, memory_last(cx, [a, b])),
        (BinaryOp::Or, _) => two_address(cx, OR, result, memory_last(cx, [a, b])),
        (BinaryOp::Xor, Some(-1)) => in_place(cx, NOT, result, a, &[]),
        (BinaryOp::Xor, Some(31))
            if let Op::Unary(UnaryOp::Ctlz, flags) = cx.op(a)
                && cx.can_fold(a) =>
        {
            scan(cx, BSR, result, cx.ir.args(a)[0], flags);
        }
        (BinaryOp::Xor, _) => two_address(cx, XOR, result, memory_last(cx, [a, b])),
        (BinaryOp::Mul, _) => multiply(cx, value, result),
        (BinaryOp::Shl, Some(count @ 1..=3)) => {
            match cx.fold(a, BinaryOp::Add).and_then(|[_, offset]| cx.int(offset)) {
                Some(_) if let Some(address) = address::computing(cx, value) => {
                    address.emit(cx, LEA, &[Operand::def(result)], &[]);
                }
                _ => {
                    let a = cx.read(a);
                    cx.emit(SHIFTED, &[Operand::hinted(result, 1), a, Operand::Imm(count)]);
                }
            }
        }
        (BinaryOp::LShr, Some(24)) => extract(cx, result, (a, 24), Narrow::Byte),
        (BinaryOp::LShr, Some(8)) if matches!(cx.op(a), Op::LoadNarrow(_, Narrow::Half, Extension::Zero)) => {
            extract(cx, result, (a, 8), Narrow::Byte);
        }
        (BinaryOp::LShr, Some(16)) if is_in_memory(cx, a) => extract(cx, result, (a, 16), Narrow::Half),
        (BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr, _) => {
            let count = count(cx, b);
            let opcode = if op == BinaryOp::Shl {
                SHL
            } else if op == BinaryOp::LShr {
                SHR
            } else {
                SAR
            };
            in_place(cx, opcode, result, a, &[count]);
        }
        (BinaryOp::UDiv | BinaryOp::SDiv | BinaryOp::URem | BinaryOp::SRem, _) => divide(cx, value, op),
        _ => unreachable!("{op:?} is not legal"),
    }
}

/// The word whose absolute value `a - b` is, as `(word ^ sign) - sign`.
fn magnitude_of(cx: &Selection<'_>, a: Value, b: Value) -> Option<Value> {
    let ((word, 31), terms) = (cx.with_constant(b, BinaryOp::AShr)?, cx.fold(a, BinaryOp::Xor)?) else { return None };
    (terms == [word, b] || terms == [b, word]).then_some(word)
}

fn add(cx: &mut Selection<'_>, value: Value, result: VReg) {
    let [a, b] = memory_last(cx, cx.args(value));
    if compare::add_truth(cx, result, a, b, 1) || compare::add_truth(cx, result, b, a, 1) {
        return;
    }
    if let Some(address) = address::computing(cx, value).or_else(|| address::computing_product(cx, [a, b])) {
        address.emit(cx, LEA, &[Operand::def(result)], &[]);
    } else if is_in_memory(cx, b) {
        two_address(cx, ADD, result, [a, b]);
    } else {
        let [a, b] = if cx.op(a).is_constant() { [b, a] } else { [a, b] };
        let operands =
            [Operand::hinted(result, 1), cx.read(a), immediate(cx, b).unwrap_or_else(|| cx.read(b).or_slot())];
        cx.emit(SUM, &operands);
    }
}

/// Defines the low bits of `word`, zero-extended, looking through a shift by whole bytes.
fn mask(cx: &mut Selection<'_>, result: VReg, word: Value, narrow: Narrow) {
    let reaches = |inner, shift| narrow == Narrow::Byte || loaded_bits(cx, inner) >= shift as u32 + narrow as u32;
    let shifted = [BinaryOp::LShr, BinaryOp::AShr].into_iter().find_map(|op| cx.with_constant(word, op));
    let shifted = shifted.filter(|&(inner, shift)| shift % 8 == 0 && cx.can_fold(word) && reaches(inner, shift));
    extract(cx, result, shifted.unwrap_or((word, 0)), narrow);
}

/// Defines the bits of `word` from `shift` on, zero-extended. Only from memory does a halfword have a shift.
fn extract(cx: &mut Selection<'_>, result: VReg, (word, shift): (Value, i32), narrow: Narrow) {
    let (def, opcode) = (Operand::def(result), extending(narrow, Extension::Zero));
    if loaded_bits(cx, word) >= shift as u32 + narrow as u32 {
        Source::Memory(address::accessed(cx, word).plus(shift / 8)).emit(cx, opcode, &[def], &[]);
    } else if narrow == Narrow::Byte {
        let word = cx.read(word).or_slot();
        cx.emit(EXTRACT, &[Operand::hinted(result, 1), word]).variant = shift as u8 / 8;
    } else {
        let word = cx.read(word).or_slot();
        cx.emit(opcode, &[def, word]);
    }
}

/// A count without the masks that keep its low five bits, which are all that the machine reads.
pub fn unmasked(cx: &Selection<'_>, count: Value) -> Value {
    cx.with_constant(count, BinaryOp::And)
        .filter(|&(_, mask)| mask & 31 == 31 && cx.is_near(count))
        .map_or(count, |it| it.0)
}

/// The count of a shift.
pub fn count(cx: &mut Selection<'_>, count: Value) -> Operand {
    cx.int(count).map_or_else(|| cx.read(unmasked(cx, count)).fixed(ECX), |count| Operand::Imm(count & 31))
}

fn funnel_shift(cx: &mut Selection<'_>, value: Value, op: TernaryOp) {
    let (result, [high, low, amount]) = (cx.result(value), cx.args(value));
    let (count, is_left) = (count(cx, amount), op == TernaryOp::FunnelLeft);
    if high == low {
        return in_place(cx, if is_left { ROL } else { ROR }, result, high, &[count]);
    }
    let (opcode, shifted, filler) = if is_left { (SHLD, high, low) } else { (SHRD, low, high) };
    let filler = cx.read(filler);
    in_place(cx, opcode, result, shifted, &[filler, count]);
}

fn multiply(cx: &mut Selection<'_>, value: Value, result: VReg) {
    let ([a, b], def) = (memory_last(cx, cx.args(value)), Operand::def(result));
    if let Some(address) = address::computing(cx, value) {
        address.emit(cx, LEA, &[def], &[]);
    } else if let Some(factor) = immediate(cx, b) {
        place(cx, a).emit(cx, SCALE, &[def], &[factor]);
    } else {
        two_address(cx, IMUL, result, [a, b]);
    }
}

fn multiply_wide(cx: &mut Selection<'_>, value: Value, extension: Extension) {
    let ([low, high], [a, b]) = (cx.result_pair(value), memory_last(cx, cx.args(value)));
    // `eax` is overwritten, so a constant loses nothing there.
    let [a, b] = if cx.op(b).is_constant() { [b, a] } else { [a, b] };
    let before = [Operand::def(low).fixed(EAX), cx.read(a).fixed(EAX)];
    let opcode = if extension == Extension::Sign { IMUL_WIDE } else { MUL_WIDE };
    place(cx, b).emit(cx, opcode, &before, &[Operand::def(high).fixed(EDX)]);
}

fn divide(cx: &mut Selection<'_>, value: Value, op: BinaryOp) {
    let other = match cx.division_partner(value) {
        Some(earlier) if cx.precedes(earlier, value) => {
            cx.reg(earlier);
            return;
        }
        Some(later) => cx.result(later),
        None => cx.temporary(WORD),
    };
    let ([a, b], mut results) = (cx.args(value), [cx.result(value), other]);
    if matches!(op, BinaryOp::URem | BinaryOp::SRem) {
        results.reverse();
    }
    let [quotient, remainder] = [Operand::def(results[0]).fixed(EAX), Operand::early(results[1]).fixed(EDX)];
    let operands = [quotient, cx.read(a).fixed(EAX), cx.read(b).or_slot(), remainder];
    cx.emit(DIVIDE, &operands).variant = matches!(op, BinaryOp::SDiv | BinaryOp::SRem).into();
}

fn pair(cx: &mut Selection<'_>, value: Value, op: BinaryOp) {
    let ([low, high], [a, b]) = (cx.result_pair(value), cx.args(value).map(|pair| cx.args::<2>(pair)));
    let (mut lows, mut highs, mut opcodes) = ([a[0], b[0]], [a[1], b[1]], [SUB, SBB]);
    if op == BinaryOp::Add {
        let ordered = |[a, b]: [Value; 2]| if cx.op(a).is_constant() { [b, a] } else { memory_last(cx, [a, b]) };
        (lows, highs, opcodes) = (ordered(lows), ordered(highs), [ADD, ADC]);
    }
    two_address(cx, opcodes[0], low, lows);
    if cx.is_needed(high) {
        two_address(cx, opcodes[1], high, highs);
    }
}

fn unary(cx: &mut Selection<'_>, value: Value, op: UnaryOp, flags: Flags) {
    let (result, [operand]) = (cx.result(value), cx.args(value));
    match op {
        UnaryOp::ByteSwap => in_place(cx, BSWAP, result, operand, &[]),
        UnaryOp::Cttz => scan(cx, BSF, result, operand, flags),
        UnaryOp::Ctlz => {
            let position = cx.temporary(WORD);
            scan(cx, BSR, position, operand, flags);
            cx.emit(XOR, &[Operand::tied(result, 1), Operand::read(position), Operand::Imm(31)]);
        }
        _ => unreachable!("{op:?} is not legal"),
    }
}

/// Finds the lowest or highest bit that is set. For zero, it gives what makes the count of zeros 32.
fn scan(cx: &mut Selection<'_>, opcode: Opcode, result: VReg, operand: Value, flags: Flags) {
    let found = if flags.contains(Flags::NO_EDGE_CASE) { result } else { cx.temporary(WORD) };
    place(cx, operand).emit(cx, opcode, &[Operand::def(found)], &[]);
    if found != result {
        let fallback = Operand::read(cx.word(if opcode == BSF { 32 } else { 32 ^ 31 }));
        cx.emit(SELECT, &[Operand::hinted(result, 1), Operand::read(found), fallback]).variant = code::EQUAL;
    }
}
