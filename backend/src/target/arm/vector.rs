//! Vectors in NEON's quad registers: their selection rules, and the lowering of what needs a register's halves.
//!
//! Only integer lanes are packed. NEON has no doubles, and flushes denormal singles to zero.

use super::insts::*;
use super::lower;
use super::regs::{GPR, Numbered, QPR, d};
use crate::ir::BinaryOp::*;
use crate::ir::{CastOp, IntCond, Op, UnaryOp, Value};
use crate::machine::Operand::{Imm, OnStack};
use crate::machine::{Constant, Opcode, Operand, Rewriter, VReg};
use crate::regs::Reg;
use crate::select::{Selection, Shuffle};

/// The row of an operation on bytes, and how many rows from there on are for each wider lane in turn.
fn rows(op: Op) -> Option<(Opcode, usize)> {
    Some(match op {
        Op::Binary(Add, _) => (VADD_8, 4),
        Op::Binary(Sub, _) => (VSUB_8, 4),
        Op::Binary(Mul, _) => (VMUL_8, 3),
        Op::Binary(Shl, _) => (VSHL_8, 4),
        Op::Binary(LShr, _) => (VSHR_U8, 4),
        Op::Binary(AShr, _) => (VSHR_S8, 4),
        Op::Binary(SMin, _) => (VMIN_S8, 3),
        Op::Binary(UMin, _) => (VMIN_U8, 3),
        Op::Binary(SMax, _) => (VMAX_S8, 3),
        Op::Binary(UMax, _) => (VMAX_U8, 3),
        Op::Binary(SAddSat, _) => (VQADD_S8, 3),
        Op::Binary(UAddSat, _) => (VQADD_U8, 3),
        Op::Binary(SSubSat, _) => (VQSUB_S8, 3),
        Op::Binary(USubSat, _) => (VQSUB_U8, 3),
        Op::Unary(UnaryOp::Abs, _) => (VABS_8, 3),
        Op::ICmp(IntCond::Eq) => (VCEQ_8, 3),
        Op::ICmp(IntCond::Sgt) => (VCGT_S8, 3),
        Op::ICmp(IntCond::Ugt) => (VCGT_U8, 3),
        _ => return None,
    })
}

/// Whether there is a row for an operation on lanes of that many bits.
pub(super) fn has(op: Op, bits: u32) -> bool {
    rows(op).is_some_and(|(_, sizes)| (bits.ilog2() as usize) < 3 + sizes)
}

fn of_size(bytes: Opcode, size: usize) -> Opcode {
    Opcode(bytes.0 + size as u16)
}

fn row_of(op: Op, size: usize) -> Opcode {
    match op {
        Op::Binary(And, _) => VAND,
        Op::Binary(Or, _) => VORR,
        Op::Binary(Xor, _) => VEOR,
        _ => of_size(rows(op).expect("the operation is legal").0, size),
    }
}

/// Emits a row that reads these values and then has these numbers.
fn emit(cx: &mut Selection<'_>, opcode: Opcode, def: Operand, values: &[Value], numbers: &[i32]) {
    let mut operands = lower::Operands::from_slice(&[def]);
    operands.extend(values.iter().map(|&value| cx.read(value)));
    operands.extend(numbers.iter().map(|&number| Imm(number)));
    cx.emit(opcode, &operands);
}

pub(super) fn select(cx: &mut Selection<'_>, value: Value) {
    let (op, args) = (cx.op(value), cx.ir.args(value));
    if let Op::Store(access) = op {
        let operands = [cx.read(args[0]), cx.read(args[1])];
        cx.emit(VST1, &operands).memory = access.into();
        return;
    }
    let (result, def) = (cx.result(value), cx.def(value));
    match op {
        _ if let Some(bits) = cx.vector_bits(value) => constant(cx, result, bits),
        Op::Load(access) => {
            let address = cx.read(args[0]);
            cx.emit(VLD1, &[def, address]).memory = access.into();
        }
        Op::InsertLane => emit(cx, VDUP_WORD, def, &args[1..2], &[]),
        Op::ExtractLane => emit(cx, WORD_OF, def, &args[..1], cx.int(args[1]).as_slice()),
        Op::Shuffle => shuffle(cx, value, [args[0], args[1]]),
        Op::Cast(CastOp::SExt, _) => {
            emit(cx, row_of(cx.op(args[0]), cx.lane_size(value)), def, cx.ir.args(args[0]), &[])
        }
        Op::Binary(AShr, _) if let Some((narrow, numbers)) = sign_extended(cx, value) => {
            emit(cx, WIDEN, def, &[narrow], &numbers)
        }
        Op::Binary(shift @ (Shl | LShr | AShr), _) => match cx.lane_shift(args[1]) {
            Some(count) => emit(cx, row_of(op, cx.lane_size(value)), def, &args[..1], &[count]),
            None if shift == Shl => emit(cx, VSHL_BY_U32, def, args, &[]),
            None => {
                let leftward = cx.temporary(QPR);
                emit(cx, VNEG_32, Operand::def(leftward), &args[1..], &[]);
                let operands = [def, cx.read(args[0]), Operand::read(leftward)];
                cx.emit(if shift == LShr { VSHL_BY_U32 } else { VSHL_BY_S32 }, &operands);
            }
        },
        _ => emit(cx, row_of(op, cx.lane_size(value)), def, args, &[]),
    }
}

/// A constant with one word all over is made wherever the allocator likes. Any other is loaded.
fn constant(cx: &mut Selection<'_>, result: VReg, bits: u128) {
    if bits == bits.rotate_left(32) {
        let splat = cx.constant(QPR, Constant::Bits(bits as u64));
        return cx.alias(result, splat);
    }
    let entry = cx.function.pool(&bits.to_le_bytes());
    let address = Operand::read(cx.constant(GPR, Constant::Address(entry, 0, 0)));
    cx.emit(VLD1, &[Operand::def(result), address]).memory.alias = crate::machine::Alias::Invariant;
}

/// The register and the numbers of a `WIDEN`, if a shift right only extends the sign of lanes zipped with themselves.
fn sign_extended(cx: &Selection<'_>, shift: Value) -> Option<(Value, [i32; 2])> {
    let ([wide, count], size) = (cx.args(shift), cx.lane_size(shift).checked_sub(1)?);
    let zip = cx.viewed(wide).filter(|&zip| cx.op(zip) == Op::Shuffle && cx.lane_size(zip) == size)?;
    let (Shuffle::Zip(half), [a, b]) = (cx.shuffle(zip), cx.args(zip)) else { return None };
    (a == b && cx.lane_shift(count) == Some(8 << size)).then(|| (a, [of_size(VMOVL_S8, size).0.into(), half.into()]))
}

fn shuffle(cx: &mut Selection<'_>, value: Value, [a, b]: [Value; 2]) {
    let (result, size) = (cx.result(value), cx.lane_size(value));
    let early = Operand::early(result);
    match cx.shuffle(value) {
        // The first lane is set by filling them all.
        Shuffle::Words([0, 0, 0, 0]) if a == b && cx.op(a) == Op::InsertLane => {
            let splat = cx.reg(a);
            cx.alias(result, splat);
        }
        Shuffle::Words(words) => {
            emit(cx, PERMUTE, early, &[a, b], &[0, 1, 2, 3].map(|at| i32::from(words[at]) + at as i32 / 2 * 4))
        }
        Shuffle::Zip(half) if cx.vector_bits(b) == Some(0) => {
            emit(cx, WIDEN, Operand::def(result), &[a], &[of_size(VMOVL_U8, size).0.into(), half.into()])
        }
        Shuffle::Zip(half) if size == 2 => {
            emit(cx, PERMUTE, early, &[a, b], &[0, 4, 1, 5].map(|at| at + 2 * i32::from(half)))
        }
        Shuffle::Zip(half) => emit(cx, ZIP, early, &[a, b], &[of_size(VZIP_8, size).0.into(), half.into()]),
        Shuffle::Even => emit(cx, NARROW, early, &[a, b], &[of_size(VMOVN_16, size).0.into()]),
    }
}

/// The low (0) or high (1) half of a quad register.
fn half_of(quad: Operand, half: i32) -> Reg {
    match quad.reg().map(Numbered::of) {
        Some(Numbered::Quad(number)) => d(2 * number as u8 + half as u8),
        _ => Reg::UNASSIGNED,
    }
}

fn read(quad: Operand, half: i32) -> Operand {
    Operand::read_reg(half_of(quad, half))
}

fn def(quad: Operand, half: i32) -> Operand {
    Operand::def_reg(half_of(quad, half))
}

/// Lowers a `COPY` of a vector, or one of the pseudo-instructions for vectors. Says whether it was well formed.
pub(super) fn lower(opcode: Opcode, operands: &[Operand], out: &mut Rewriter<'_>) -> bool {
    match (opcode, operands) {
        (Opcode::COPY, &[to, OnStack(base, offset), ..]) => [0, 1]
            .into_iter()
            .for_each(|half| lower::access(out, [LDR, VLDR_S], def(to, half), base, offset + 8 * half)),
        (Opcode::COPY, &[OnStack(base, offset), from, ..]) => [0, 1]
            .into_iter()
            .for_each(|half| lower::access(out, [STR, VSTR_S], read(from, half), base, offset + 8 * half)),
        (Opcode::COPY, &[to, Operand::Constant(value), ref temporary @ ..]) => {
            let word = out.function.constant(value).map_or(0, Constant::bits) as i32;
            match temporary.first().and_then(|it| it.reg()) {
                Some(temporary) => {
                    lower::number(out, temporary, word);
                    out.emit(VDUP_WORD, &[to, Operand::read_reg(temporary)])
                }
                None => out.emit(if word == 0 { VMOV_ZEROS } else { VMOV_ONES }, &[to]),
            };
        }
        (Opcode::COPY, &[to, from, ..]) => _ = out.emit(VORR, &[to, from, from]),
        (WORD_OF, &[to, from, Imm(word)]) => _ = out.emit(VMOV_FROM_LANE, &[to, read(from, word / 2), Imm(word % 2)]),
        (WIDEN, &[to, from, Imm(row), Imm(half)]) => _ = out.emit(Opcode(row as u16), &[to, read(from, half)]),
        (NARROW, &[to, a, b, Imm(row)]) => {
            out.emit(Opcode(row as u16), &[def(to, 0), a]);
            out.emit(Opcode(row as u16), &[def(to, 1), b]);
        }
        (ZIP, &[to, a, b, Imm(row), Imm(half)]) => {
            out.emit(VMOV_D, &[def(to, 0), read(a, half)]);
            out.emit(VMOV_D, &[def(to, 1), read(b, half)]);
            out.emit(Opcode(row as u16), &[def(to, 0), def(to, 1), read(to, 0), read(to, 1)]);
        }
        (PERMUTE, &[to, a, b, Imm(i), Imm(j), Imm(k), Imm(l)]) => {
            let word = |pick: i32| (half_of(if pick < 4 { a } else { b }, pick / 2 % 2), pick % 2);
            join_words(out, half_of(to, 0), word(i), word(j));
            join_words(out, half_of(to, 1), word(k), word(l));
        }
        _ => return false,
    }
    true
}

/// Sets a double to two words of others.
fn join_words(out: &mut Rewriter<'_>, to: Reg, (a, i): (Reg, i32), (b, j): (Reg, i32)) {
    let (def, [own, first, second]) = (Operand::def_reg(to), [to, a, b].map(Operand::read_reg));
    // `vext` takes the high word of one and then the low word of another.
    let steps: &[(Opcode, &[Operand])] = match (i, j) {
        _ if (a, i) == (b, j) => &[(VDUP_LANE, &[def, first, Imm(i)])],
        (0, 1) if a == b => &[(VMOV_D, &[def, first])],
        (1, 0) => &[(VEXT, &[def, first, second])],
        (0, 0) => &[(VDUP_LANE, &[def, first, Imm(0)]), (VEXT, &[def, own, second])],
        (1, _) => &[(VDUP_LANE, &[def, second, Imm(1)]), (VEXT, &[def, first, own])],
        _ => &[(VEXT, &[def, second, first]), (VEXT, &[def, own, own])],
    };
    steps.iter().for_each(|&(opcode, operands)| _ = out.emit(opcode, operands));
}
