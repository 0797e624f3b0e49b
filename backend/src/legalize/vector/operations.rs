//! The operations that work on packed vectors.

use super::registers::{WORDS, full_of};
use super::{Packed, lane_count, register_count};
use crate::ir::BinaryOp::{self, *};
use crate::ir::{CastOp, Flags, Lane, Op, TernaryOp, Type, UnaryOp, Value};
use crate::legalize::draft::{Draft, Words};
use crate::legalize::walk::Walk;

impl Walk<'_> {
    /// Expands an instruction on the packed forms of its operands, if the machine can and they are at hand.
    pub(super) fn operate(&mut self, value: Value) -> Option<()> {
        let (op, ty, args) = (self.input[value].op, self.input[value].ty, self.input.args(value));
        let first = *args.first()?;
        if matches!(op, Op::Store(_)) {
            return self.store_packed(value);
        }
        args.iter().find(|&&arg| self.is_native(arg))?;
        let (lanes, from) = (lane_count(self.input[first].ty), self.input[first].ty);
        let (registers, bits) = match op {
            Op::Reduce(op) => return self.reduce_packed(value, op),
            Op::Cast(op, flags) => (self.cast_packed(op, flags, first, ty)?, self.packed_bits(ty)?),
            Op::Freeze => self.packed.get(&first).map(|packed| (packed.registers.clone(), packed.bits))?,
            Op::ICmp(_) | Op::FCmp(_) if from.scalar() != Type::I1 => {
                let (lane, bits) = (self.packed_lane(from)?, self.packed_bits(from)?);
                let compare = |draft: &mut Draft, operands| match op {
                    Op::ICmp(cond) => draft.compare_lanes(cond, bits, operands),
                    Op::FCmp(cond) => Some(draft.compare_float_lanes(cond, lane, operands)),
                    _ => None,
                };
                (self.each_register(args, lanes, bits, compare)?, bits)
            }
            Op::Binary(op @ (And | Or | Xor), _) if ty.scalar() == Type::I1 => {
                let bits = args.iter().find_map(|arg| self.packed.get(arg))?.bits;
                (self.each_register(args, lanes, bits, |draft, [a, b]| Some(draft.register_logic(op, a, b)))?, bits)
            }
            _ if ty.scalar() == Type::I1 => return None,
            _ => (self.arithmetic_packed(value, self.packed_lane(ty)?)?, self.packed_bits(ty)?),
        };
        self.define_packed(value, registers, bits);
        Some(())
    }

    /// Applies an operation to the first registers of the operands, then to the second, and so on.
    fn each_register<const N: usize>(
        &mut self,
        args: &[Value],
        lanes: u32,
        bits: u32,
        mut operation: impl FnMut(&mut Draft, [Value; N]) -> Option<Value>,
    ) -> Option<Words> {
        let operands: [Words; N] = std::array::from_fn(|index| self.in_registers(args[index], lanes, bits));
        (0..register_count(lanes, bits)).map(|at| operation(self.draft, operands.each_ref().map(|it| it[at]))).collect()
    }

    fn arithmetic_packed(&mut self, value: Value, lane: Lane) -> Option<Words> {
        let (op, args) = (self.input[value].op.with_flags(Flags::NONE), self.input.args(value));
        let (lanes, bits, ty) = (lane_count(self.input[value].ty), Type::from(lane).bits(), full_of(lane));
        match op {
            Op::Select => self.each_register(args, lanes, bits, |draft, [mask, a, b]| Some(draft.blend(mask, a, b))),
            Op::Binary(FAdd | FSub | FMul | FDiv, _) => {
                self.each_register(args, lanes, bits, |draft, [a, b]| Some(draft.on_registers(op, ty, &[a, b])))
            }
            Op::Binary(op @ (Shl | LShr | AShr), _) => self.shift_packed(op, args, lanes, bits),
            Op::Binary(op, _) => {
                self.each_register(args, lanes, bits, |draft, pair| draft.combine_lanes(op, bits, pair))
            }
            Op::PtrAdd => self.each_register(args, lanes, bits, |draft, pair| draft.combine_lanes(Add, bits, pair)),
            Op::Unary(unary, _) => self.each_register(args, lanes, bits, |draft, [a]| {
                let (op, mask) = match unary {
                    UnaryOp::Abs => return draft.magnitude_of_lanes(bits, a),
                    UnaryOp::Sqrt => return Some(draft.on_registers(op, ty, &[a])),
                    UnaryOp::FNeg => (Xor, draft.every_lane(bits, 1 << (bits - 1))),
                    UnaryOp::FAbs => (And, draft.every_lane(bits, (1 << (bits - 1)) - 1)),
                    _ => return None,
                };
                Some(draft.register_logic(op, a, mask))
            }),
            Op::Ternary(TernaryOp::MulAdd) => self.each_register(args, lanes, bits, |draft, [a, b, c]| {
                let product = draft.on_registers(Op::Binary(FMul, Flags::NONE), ty, &[a, b]);
                Some(draft.on_registers(Op::Binary(FAdd, Flags::NONE), ty, &[product, c]))
            }),
            Op::Ternary(op @ (TernaryOp::FunnelLeft | TernaryOp::FunnelRight)) => {
                let by = self.splat_word(args[2]).and_then(|count| self.draft.constant_of(count))? % bits;
                let left = if op == TernaryOp::FunnelLeft { by } else { bits - by };
                self.each_register(args, lanes, bits, |draft, [a, b]| {
                    let (high, low) =
                        (draft.shift_lanes(Shl, bits, a, left), draft.shift_lanes(LShr, bits, b, bits - left));
                    Some(draft.register_logic(Or, high, low))
                })
            }
            _ => None,
        }
    }

    fn shift_packed(&mut self, op: BinaryOp, args: &[Value], lanes: u32, bits: u32) -> Option<Words> {
        let count = self.splat_word(args[1])?;
        if let Some(by) = self.draft.constant_of(count) {
            let by = by & u32::MAX >> 32u32.saturating_sub(bits);
            return self.each_register(args, lanes, bits, |draft, [a]| Some(draft.shift_lanes(op, bits, a, by)));
        }
        let lifted = (bits == 32).then(|| self.draft.lift(count))?;
        let counts = self.draft.pick_words([lifted; 2], [0; 4]);
        let shift =
            |draft: &mut Draft, [a]: [Value; 1]| draft.on_registers(Op::Binary(op, Flags::NONE), WORDS, &[a, counts]);
        self.each_register(args, lanes, bits, |draft, operand| Some(shift(draft, operand)))
    }

    fn cast_packed(&mut self, op: CastOp, flags: Flags, operand: Value, ty: Type) -> Option<Words> {
        use CastOp::*;
        let (packed, from) = (self.packed.get(&operand)?.clone(), self.input[operand].ty.scalar());
        let (lanes, bits, lane) = (lane_count(ty), self.packed_bits(ty)?, self.packed_lane(ty)?);
        let (width, word) = (from.bits(), Lane::Int(32));
        Some(match op {
            _ if ty.scalar() == Type::I1 => return None,
            SExt => self.resized(packed, lanes, bits, true),
            ZExt if from == Type::I1 => {
                let (masks, one) = (self.resized(packed, lanes, bits, true), self.draft.every_lane(bits, 1));
                masks.into_iter().map(|mask| self.draft.register_logic(And, mask, one)).collect()
            }
            _ if from == Type::I1 => return None,
            Bitcast => packed.registers,
            ZExt | Trunc | PtrToInt | IntToPtr => self.resized(packed, lanes, bits, false),
            SiToFp | UiToFp if width < 32 || width == 32 && (op == SiToFp || flags.contains(Flags::NON_NEGATIVE)) => {
                let words = self.resized(packed, lanes, 32, op == SiToFp);
                self.converted(SiToFp, [word, lane], &words, lanes)
            }
            FpToSi | FpToUi if bits < 32 || bits == 32 && op == FpToSi => {
                let registers = self.converted(FpToSi, [from.as_lane()?, word], &packed.registers, lanes);
                self.resized(Packed { registers, bits: 32, ..packed }, lanes, bits, false)
            }
            FpExt | FpTrunc => self.converted(op, [from.as_lane()?, lane], &packed.registers, lanes),
            _ => return None,
        })
    }

    fn converted(&mut self, op: CastOp, [from, to]: [Lane; 2], registers: &[Value], lanes: u32) -> Words {
        let convert = |at: usize| match (from, to) {
            (_, Lane::F64) => self.draft.convert_to_doubles(op, from, registers[at / 2], at as u32 % 2),
            (Lane::F64, _) => self.draft.convert_doubles(
                op,
                to,
                [registers[2 * at], registers[(2 * at + 1).min(registers.len() - 1)]],
            ),
            _ => self.draft.convert_lanes(op, [from, to], registers[at]),
        };
        (0..register_count(lanes, Type::from(to).bits())).map(convert).collect()
    }

    /// Combines the registers, and then the upper half of what is left with the lower, until one lane is.
    fn reduce_packed(&mut self, value: Value, op: BinaryOp) -> Option<()> {
        let (ty, &[vector]) = (self.input[value].ty, self.input.args(value)) else { return None };
        let (Packed { registers, bits, .. }, whole) = (self.packed.get(&vector)?.clone(), self.input[vector].ty.bits());
        if ty == Type::I1 || !whole.is_power_of_two() {
            return None;
        }
        let draft = &mut *self.draft;
        let mut total = registers[1..].iter().try_fold(registers[0], |a, &b| draft.combine_lanes(op, bits, [a, b]))?;
        for half in [64, 32, 16, 8].into_iter().filter(|half| (bits..whole).contains(half)) {
            let upper = match half {
                64 | 32 => draft.pick_words([total; 2], [half / 32, 3, 2, 3]),
                _ => draft.shift_lanes(LShr, 32, total, half),
            };
            total = draft.combine_lanes(op, bits, [total, upper])?;
        }
        let mut parts = Words::new();
        self.unpack_lane(ty, total, 0, &mut parts);
        self.define(value, &parts);
        Some(())
    }
}
