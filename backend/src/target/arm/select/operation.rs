//! An instruction that has no result register yet, and the flexible second operand of data processing.

use smallvec::SmallVec;

use crate::ir::{BinaryOp, Op, TernaryOp, Value};
use crate::machine::{Opcode, Operand, VReg};
use crate::select::Selection;
use crate::target::arm::insts::*;
use crate::target::arm::operands::modifier::{ASR, BY_REGISTER, LSL, LSR, ROR, shift};
use crate::target::arm::operands::{Cond, chunks};
use crate::target::arm::regs::GPR;

/// The frequency above which a block is taken to be in a loop, out of which constants are hoisted.
const IN_LOOP: f32 = 1.5;

/// The last instruction of a computation, all before it being emitted. A select can give it a condition.
pub(super) struct Operation {
    pub opcode: Opcode,
    pub cond: Cond,
    pub sources: SmallVec<[Operand; 6]>,
}

/// A value that the barrel shifter makes of another.
#[derive(Clone, Copy)]
pub(super) enum Shifted {
    /// The value, with a modifier.
    ByConstant(Value, i32),
    /// The value, the kind of shift and the amount.
    ByRegister(Value, i32, Value),
    /// The value times an odd factor that takes one instruction, with a modifier.
    Product(Value, i32, i32),
}

impl Shifted {
    /// What a value is, if the shifter can make it.
    pub fn of(cx: &Selection<'_>, value: Value) -> Option<Shifted> {
        let (kind, source, amount) = match (cx.op(value), cx.ir.args(value)) {
            (Op::Binary(BinaryOp::Shl, _), &[a, b]) => (LSL, a, b),
            (Op::Binary(BinaryOp::LShr, _), &[a, b]) => (LSR, a, b),
            (Op::Binary(BinaryOp::AShr, _), &[a, b]) => (ASR, a, b),
            (Op::Ternary(TernaryOp::FunnelRight), &[a, _, b]) => (ROR, a, b),
            (Op::Ternary(TernaryOp::FunnelLeft), &[a, _, b]) => {
                return Some(Shifted::by_constant(a, ROR, cx.int(b)?.wrapping_neg()));
            }
            (Op::Binary(BinaryOp::Mul, _), &[a, b]) => {
                let factor = cx.int(b).filter(|&factor| factor != 0 && factor % 2 == 0)?;
                let (odd, zeros) = (factor >> factor.trailing_zeros(), factor.trailing_zeros());
                return quick_product(odd).map(|_| Shifted::Product(a, odd, shift(LSL, zeros)));
            }
            _ => return None,
        };
        Some(
            cx.int(amount)
                .map_or(Shifted::ByRegister(source, kind, amount), |by| Shifted::by_constant(source, kind, by)),
        )
    }

    fn by_constant(value: Value, kind: i32, amount: i32) -> Shifted {
        Shifted::ByConstant(value, if amount % 32 == 0 { LSL } else { shift(kind, amount as u32 % 32) })
    }

    /// The same, if the instruction at hand had better do the shift itself. Several may repeat a shift by a constant,
    /// unless its result is known to be needed in any case.
    pub fn folded(cx: &Selection<'_>, value: Value) -> Option<Shifted> {
        Shifted::of(cx, value).filter(|shifted| match shifted {
            Shifted::ByConstant(..) => cx.is_near(value) && !cx.is_asked_for(value),
            _ => cx.can_fold(value),
        })
    }

    /// Asks for what it is made of, and appends its operands.
    pub fn append(self, cx: &mut Selection<'_>, operands: &mut SmallVec<[Operand; 6]>) {
        match self {
            Shifted::ByConstant(value, modifier) => operands.extend([cx.read(value), Operand::Imm(modifier)]),
            Shifted::ByRegister(value, kind, amount) => {
                operands.extend([cx.read(value), Operand::Imm(kind | BY_REGISTER), cx.read(amount)])
            }
            Shifted::Product(value, odd, modifier) => {
                let value = cx.read(value);
                let product = Operation::quick_product(value, odd).expect("the factor is matched").temporary(cx);
                operands.extend([product, Operand::Imm(modifier)]);
            }
        }
    }
}

/// The row and the shift that multiply by `2^n + 1`, `2^n - 1` or `1 - 2^n`.
pub(super) fn quick_product(factor: i32) -> Option<(Opcode, u32)> {
    let powers = [(ADD, factor.wrapping_sub(1)), (RSB, factor.wrapping_add(1)), (SUB, 1i32.wrapping_sub(factor))];
    powers.into_iter().find(|power| power.1.count_ones() == 1).map(|(opcode, power)| (opcode, power.trailing_zeros()))
}

impl Operation {
    #[inline]
    pub fn new(opcode: Opcode, sources: &[Operand]) -> Operation {
        Operation { opcode, cond: Cond::ALWAYS, sources: SmallVec::from_slice(sources) }
    }

    /// A row whose sources are all registers.
    #[inline]
    pub fn of(cx: &mut Selection<'_>, opcode: Opcode, values: &[Value]) -> Operation {
        Operation { opcode, cond: Cond::ALWAYS, sources: values.iter().map(|&value| cx.read(value)).collect() }
    }

    /// A product with a factor that takes one addition or subtraction.
    pub fn quick_product(value: Operand, factor: i32) -> Option<Operation> {
        let (opcode, amount) = quick_product(factor)?;
        Some(Operation::new(opcode, &[value, value, Operand::Imm(shift(LSL, amount))]))
    }

    /// Adds a flexible operand that is no immediate.
    #[inline]
    pub fn and_flexible(mut self, cx: &mut Selection<'_>, value: Value) -> Operation {
        match Shifted::folded(cx, value) {
            Some(shifted) => shifted.append(cx, &mut self.sources),
            None => self.sources.push(cx.read(value)),
        }
        self
    }

    /// A data-processing row with any value as its flexible operand.
    #[inline]
    pub fn binary(cx: &mut Selection<'_>, opcode: Opcode, first: Operand, second: Value) -> Operation {
        match cx.int(second) {
            Some(number) => Operation::with_number(cx, opcode, first, number),
            None => Operation::new(opcode, &[first]).and_flexible(cx, second),
        }
    }

    /// `opcode` of `a` and `b`, or `reversed` of `b` and `a` if only `a` makes use of the flexible operand.
    pub fn either_way(cx: &mut Selection<'_>, [opcode, reversed]: [Opcode; 2], a: Value, b: Value) -> Operation {
        let (opcode, a, b) = if prefers_reversed(cx, a, b) { (reversed, b, a) } else { (opcode, a, b) };
        let first = cx.read(a);
        Operation::binary(cx, opcode, first, b)
    }

    /// A data-processing row with any number as its flexible operand.
    pub fn with_number(cx: &mut Selection<'_>, opcode: Opcode, first: Operand, number: i32) -> Operation {
        if let Some((opcode, number)) = with_immediate(opcode, number) {
            return Operation::new(opcode, &[first, Operand::Imm(number)]);
        }
        let in_two_steps: &[_] = match opcode {
            ADD => &[(ADD, number), (SUB, number.wrapping_neg())],
            ORR | EOR => &[(opcode, number)],
            AND => &[(BIC, !number)],
            _ => &[],
        };
        let is_hoisted = number as u32 <= 0xffff && cx.function.frequency(cx.block()) > IN_LOOP;
        for &(opcode, number) in in_two_steps.iter().filter(|_| !is_hoisted) {
            let mut chunks = chunks(number);
            if let (Some(low), Some(high), None) = (chunks.next(), chunks.next(), chunks.next()) {
                let half = Operation::new(opcode, &[first, Operand::Imm(low)]).temporary(cx);
                return Operation::new(opcode, &[half, Operand::Imm(high)]);
            }
        }
        let (opcode, number) = match opcode {
            ADD if (-0xffff..0).contains(&number) => (SUB, -number),
            _ => (opcode, number),
        };
        Operation::new(opcode, &[first, Operand::read(cx.word(number))])
    }

    /// Whether its result takes the register of its first source.
    fn is_tied(&self) -> bool {
        matches!(row(self.opcode).format, [_, Field::Tied(0), ..])
    }

    /// Whether [`Operation::only_if`] can take it.
    pub fn takes_condition(&self) -> bool {
        self.cond == Cond::ALWAYS && !self.is_tied() && self.sources.iter().filter_map(Operand::value).count() <= 2
    }

    /// Its result if `cond` holds, and else `otherwise`.
    pub fn only_if(mut self, cond: Cond, otherwise: Operand) -> Operation {
        self.sources.insert_from_slice(0, &[otherwise, Operand::Imm(self.opcode.0.into())]);
        Operation { opcode: PREDICATED, cond, sources: self.sources }
    }

    /// Emits it with these definitions.
    #[inline]
    pub fn emit(mut self, cx: &mut Selection<'_>, defs: &[Operand]) {
        self.sources.insert_from_slice(0, defs);
        cx.emit(self.opcode, &self.sources).variant = self.cond.0;
    }

    /// Emits it as the definition of `result`.
    #[inline]
    pub fn define(self, cx: &mut Selection<'_>, result: VReg) {
        let def = match self.opcode {
            PREDICATED => match self.sources.iter().position(|source| source.value().is_some()) {
                Some(index) => Operand::hinted(result, index as u8 + 1),
                None => Operand::def(result),
            },
            _ if self.is_tied() => Operand::tied(result, 1),
            _ => Operand::def(result),
        };
        self.emit(cx, &[def]);
    }

    /// Emits it as the definition of a new word, and reads that.
    pub fn temporary(self, cx: &mut Selection<'_>) -> Operand {
        let result = cx.temporary(GPR);
        self.define(cx, result);
        Operand::read(result)
    }
}

/// Whether `a` makes better use of a flexible operand than `b` does.
pub(super) fn prefers_reversed(cx: &Selection<'_>, a: Value, b: Value) -> bool {
    let gain = |value| match cx.int(value) {
        Some(number) => 1 + 2 * u8::from(with_immediate(ADD, number).is_some()),
        None if Shifted::folded(cx, value).is_some() => 2 + 2 * u8::from(cx.has_one_use(value) && cx.int(b).is_none()),
        None => 0,
    };
    gain(a) > gain(b)
}
