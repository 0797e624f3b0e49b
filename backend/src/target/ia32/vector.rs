//! Selection rules for vectors, in SSE2.

use super::address::{self, Source, is_in_memory, place, pooled};
use super::choose::predicate;
use super::insts::*;
use super::regs::VECTOR;
use crate::ir::BinaryOp::{self, *};
use crate::ir::{Align, CastOp, IntCond, Op, Type, Value};
use crate::machine::{Constant, Opcode, Operand, VReg};
use crate::select::{Selection, Shuffle};

/// The rows of an operation for bytes, halfwords, words and doublewords.
fn rows(op: Op) -> [Option<Opcode>; 4] {
    let narrow = |byte, half| [Some(byte), Some(half), None, None];
    match op {
        Op::Binary(Add, _) => [PADDB, PADDW, PADDD, PADDQ].map(Some),
        Op::Binary(Sub, _) => [PSUBB, PSUBW, PSUBD, PSUBQ].map(Some),
        Op::Binary(Mul, _) => [None, Some(PMULLW), Some(PMULUDQ), None],
        Op::Binary(And, _) => [Some(PAND); 4],
        Op::Binary(Or, _) => [Some(POR); 4],
        Op::Binary(Xor, _) => [Some(PXOR); 4],
        Op::Binary(Shl, _) => [None, Some(PSLLW), Some(PSLLD), Some(PSLLQ)],
        Op::Binary(LShr, _) => [None, Some(PSRLW), Some(PSRLD), Some(PSRLQ)],
        Op::Binary(AShr, _) => [None, Some(PSRAW), Some(PSRAD), None],
        Op::Binary(UMin, _) => [Some(PMINUB), None, None, None],
        Op::Binary(UMax, _) => [Some(PMAXUB), None, None, None],
        Op::Binary(SMin, _) => [None, Some(PMINSW), None, None],
        Op::Binary(SMax, _) => [None, Some(PMAXSW), None, None],
        Op::Binary(UAddSat, _) => narrow(PADDUSB, PADDUSW),
        Op::Binary(SAddSat, _) => narrow(PADDSB, PADDSW),
        Op::Binary(USubSat, _) => narrow(PSUBUSB, PSUBUSW),
        Op::Binary(SSubSat, _) => narrow(PSUBSB, PSUBSW),
        Op::ICmp(IntCond::Eq) => [Some(PCMPEQB), Some(PCMPEQW), Some(PCMPEQD), None],
        Op::ICmp(IntCond::Sgt) => [Some(PCMPGTB), Some(PCMPGTW), Some(PCMPGTD), None],
        _ => [None; 4],
    }
}

/// Whether there are rules for an operation on integer lanes of that many bits.
pub fn has(op: Op, bits: u32) -> bool {
    rows(op)[bits.ilog2() as usize - 3].is_some()
}

fn row_of(cx: &Selection<'_>, operation: Value, operand: Value) -> Opcode {
    let by_precision = |rows: [Opcode; 2]| rows[cx.lane_size(operand) - 2];
    match cx.op(operation) {
        Op::Binary(FAdd, _) => by_precision([ADDPS, ADDPD]),
        Op::Binary(FSub, _) => by_precision([SUBPS, SUBPD]),
        Op::Binary(FMul, _) => by_precision([MULPS, MULPD]),
        Op::Binary(FDiv, _) => by_precision([DIVPS, DIVPD]),
        Op::Unary(..) => by_precision([SQRTPS, SQRTPD]),
        Op::FCmp(_) => by_precision([CMPPS, CMPPD]),
        Op::Cast(CastOp::FpToSi, _) => by_precision([CVTTPS2DQ, CVTTPD2DQ]),
        Op::Cast(CastOp::SiToFp, _) => [CVTDQ2PS, CVTDQ2PD][cx.lane_size(operation) - 2],
        Op::Cast(..) => by_precision([CVTPS2PD, CVTPD2PS]),
        op => rows(op)[cx.lane_size(operand)].expect("the operation is legal"),
    }
}

/// The register that a value is a view of, if nothing else uses that view.
fn unviewed(cx: &Selection<'_>, value: Value) -> Value {
    cx.viewed(value).filter(|_| cx.has_one_use(value)).map_or(value, |inner| unviewed(cx, inner))
}

/// Whether [`source`] finds a register in memory, which must be aligned.
fn is_folded(cx: &Selection<'_>, value: Value) -> bool {
    let inner = unviewed(cx, value);
    matches!(cx.op(inner), Op::Load(access) if access.align >= Align::of(16) && cx.can_fold_load(inner))
        || cx.vector_bits(value).is_some_and(|bits| bits != 0 && bits != u128::MAX)
}

fn source(cx: &mut Selection<'_>, value: Value) -> Source {
    match cx.vector_bits(value) {
        _ if !is_folded(cx, value) => Source::Operand(cx.read(value).or_slot()),
        Some(bits) => Source::Memory(pooled(cx, &bits.to_le_bytes())),
        None => Source::Memory(address::accessed(cx, unviewed(cx, value))),
    }
}

fn two_address(cx: &mut Selection<'_>, opcode: Opcode, result: VReg, [a, b]: [Value; 2], after: &[Operand]) {
    let commutes = row(opcode).info.effects.any(crate::machine::Effects::COMMUTES);
    let [a, b] = if commutes && is_folded(cx, a) && !is_folded(cx, b) { [b, a] } else { [a, b] };
    let before = [Operand::tied(result, 1), cx.read(a)];
    let source = if a == b { Source::Operand(before[1]) } else { source(cx, b) };
    source.emit(cx, opcode, &before, after);
}

/// Emits an instruction on registers whose result is a new one.
fn step(cx: &mut Selection<'_>, opcode: Opcode, operands: &[Operand]) -> Operand {
    let result = cx.temporary(VECTOR);
    let def = if opcode == PSHUFD { Operand::def(result) } else { Operand::tied(result, 1) };
    cx.emit(opcode, &address::join([&[def], operands]));
    Operand::read(result)
}

/// The byte that names four words.
fn selector(words: [u8; 4]) -> Operand {
    Operand::Imm(words.into_iter().rev().fold(0, |byte, word| byte << 2 | i32::from(word)))
}

pub fn select(cx: &mut Selection<'_>, value: Value) {
    let args = cx.ir.args(value);
    if let Op::Store(_) = cx.op(value) {
        let stored = cx.read(args[0]);
        address::accessed(cx, value).emit(cx, MOVUPS_STORE, &[], &[stored]);
        return;
    }
    let (result, def) = (cx.result(value), cx.def(value));
    match (cx.op(value), cx.vector_bits(value)) {
        (_, Some(bits @ (0 | u128::MAX))) => {
            let constant = cx.constant(VECTOR, Constant::Bits(bits as u64));
            cx.alias(result, constant);
        }
        (_, Some(bits)) => _ = pooled(cx, &bits.to_le_bytes()).emit(cx, MOVUPS_LOAD, &[def], &[]),
        (Op::Load(_), _) => _ = address::accessed(cx, value).emit(cx, MOVUPS_LOAD, &[def], &[]),
        (Op::InsertLane, _) => lift(cx, result, args[1]),
        (Op::ExtractLane, _) => extract(cx, value),
        (Op::Shuffle, _) => shuffle(cx, value, [args[0], args[1]]),
        (Op::Cast(CastOp::SExt, _), _) => {
            let ([a, b], opcode) = (cx.args(args[0]), row_of(cx, args[0], value));
            let Op::FCmp(cond) = cx.op(args[0]) else { return two_address(cx, opcode, result, [a, b], &[]) };
            let (number, a, b) = predicate(cond, a, b).expect("the comparison is legal");
            two_address(cx, opcode, result, [a, b], &[Operand::Imm(number)]);
        }
        (Op::Binary(op, _), _) => binary(cx, value, op),
        _ => {
            let opcode = row_of(cx, value, args[0]);
            source(cx, args[0]).emit(cx, opcode, &[def], &[]);
        }
    }
}

fn binary(cx: &mut Selection<'_>, value: Value, op: BinaryOp) {
    let (result, [a, b], opcode) = (cx.result(value), cx.args(value), row_of(cx, value, value));
    match (op, cx.lane_shift(b)) {
        (Shl | LShr | AShr, Some(count)) => {
            let operands = [Operand::tied(result, 1), cx.read(a), Operand::Imm(count)];
            cx.emit(opcode, &operands);
        }
        (Shl | LShr | AShr, None) => {
            // The count is the whole low doubleword, which `movd` fills with zeros above the word.
            let (count, [_, word]) = (cx.temporary(VECTOR), cx.args(cx.ir.args(b)[0]));
            let word = cx.read(word);
            cx.emit(MOVD_IN, &[Operand::def(count), word]);
            let opcode = [PSLLD_BY, PSRLD_BY, PSRAD_BY][op as usize - Shl as usize];
            let operands = [Operand::tied(result, 1), cx.read(a), Operand::read(count)];
            cx.emit(opcode, &operands);
        }
        _ if opcode == PMULUDQ => {
            // The machine multiplies the even words, to doublewords.
            let factors = [cx.read(a), cx.read(b)];
            let odd_factors = factors.map(|factor| step(cx, PSHUFD, &[factor, selector([1, 1, 3, 3])]));
            let [even, odd] = [factors, odd_factors].map(|factors| step(cx, PMULUDQ, &factors));
            let products = step(cx, SHUFPS, &[even, odd, selector([0, 2, 0, 2])]);
            cx.emit(PSHUFD, &[Operand::def(result), products, selector([0, 2, 1, 3])]);
        }
        _ => two_address(cx, opcode, result, [a, b], &[]),
    }
}

fn lift(cx: &mut Selection<'_>, result: VReg, scalar: Value) {
    let class = cx.isa.classes.of(cx.ty(scalar));
    if cx.ty(scalar).is_float() && !is_in_memory(cx, scalar) {
        let operands = [Operand::hinted(result, 1), cx.read(scalar)];
        cx.emit(RETYPE, &operands);
        return;
    }
    match place(cx, scalar) {
        Source::Memory(from) if cx.ty(scalar).is_float() => from.emit(cx, load_of(class), &[Operand::def(result)], &[]),
        word => word.emit(cx, MOVD_IN, &[Operand::def(result)], &[]),
    };
}

fn extract(cx: &mut Selection<'_>, value: Value) {
    let (result, [register, lane]) = (cx.result(value), cx.args(value));
    let first = (cx.int(lane).expect("a legal lane is a number") as u32 * cx.ty(value).bits() / 32) as u8;
    let (register, words) = (cx.read(register), selector([first, 3, 2, 3]));
    match (cx.ty(value), first) {
        (Type::I32, 0) => cx.emit(MOVD_OUT, &[Operand::def(result), register]),
        (Type::I32, _) => {
            let lowered = step(cx, PSHUFD, &[register, words]);
            cx.emit(MOVD_OUT, &[Operand::def(result), lowered])
        }
        (_, 0) => cx.emit(RETYPE, &[Operand::hinted(result, 1), register]),
        _ => cx.emit(PSHUFD, &[Operand::def(result), register, words]),
    };
}

/// The register whose first lane a stored value is, with the row that stores that lane.
pub fn stored_lane(cx: &Selection<'_>, value: Value) -> Option<(Opcode, Value)> {
    let (Op::ExtractLane, &[register, lane]) = (cx.op(value), cx.ir.args(value)) else { return None };
    let opcode = if cx.ty(value).is_float() { store_of(cx.isa.classes.of(cx.ty(value))) } else { MOVD_STORE };
    (cx.int(lane) == Some(0) && cx.can_fold(value)).then_some((opcode, register))
}

fn shuffle(cx: &mut Selection<'_>, value: Value, [a, b]: [Value; 2]) {
    let (result, size) = (cx.result(value), cx.lane_size(value));
    match cx.shuffle(value) {
        Shuffle::Words(words) if a == b => {
            _ = source(cx, a).emit(cx, PSHUFD, &[Operand::def(result)], &[selector(words)])
        }
        Shuffle::Words(words) => two_address(cx, SHUFPS, result, [a, b], &[selector(words)]),
        Shuffle::Zip(half) => {
            let rows = [[PUNPCKLBW, PUNPCKLWD, PUNPCKLDQ], [PUNPCKHBW, PUNPCKHWD, PUNPCKHDQ]];
            two_address(cx, rows[usize::from(half)][size], result, [a, b], &[]);
        }
        Shuffle::Even => {
            // Packing saturates, so each lane is first brought into the range that it keeps.
            let [up, down, pack] = if size == 0 { [PSLLW, PSRLW, PACKUSWB] } else { [PSLLD, PSRAD, PACKSSDW] };
            let mut in_range = |register| {
                let (register, by) = (cx.read(register), Operand::Imm(8 << size));
                let raised = step(cx, up, &[register, by]);
                step(cx, down, &[raised, by])
            };
            let low = in_range(a);
            let high = if a == b { low } else { in_range(b) };
            cx.emit(pack, &[Operand::tied(result, 1), low, high]);
        }
    }
}
