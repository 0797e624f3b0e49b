//! Address modes, and operands that may be a number, a register or memory.

use smallvec::SmallVec;

use super::format::{Piece, Width};
use super::insts::{LEA, twin};
use super::regs::{BYTE, WORD};
use crate::ir::{Align, BinaryOp, Narrow, Op, Type, Value};
use crate::machine::{Alias, Constant, Inst, Memory, Opcode, Operand, ReferentId, VReg};
use crate::select::{Base, Selection};

/// How many levels of additions one address takes apart.
const MAX_DEPTH: u32 = 3;

/// The operands of an address, and what is known of the memory there.
#[derive(Clone, Debug)]
pub struct Address {
    operands: [Operand; 4],
    pub memory: Memory,
}

/// What an instruction reads.
#[derive(Clone, Debug)]
pub enum Source {
    Operand(Operand),
    Memory(Address),
}

impl Address {
    fn new([base, displacement]: [Operand; 2]) -> Address {
        Address { operands: [base, displacement, Operand::Absent, Operand::Absent], memory: Memory::default() }
    }

    pub fn operands(&self) -> &[Operand] {
        &self.operands[..if self.operands[2] == Operand::Absent { 2 } else { 4 }]
    }

    /// Emits an instruction that has the address between two lists of operands.
    pub fn emit<'c>(
        &self,
        cx: &'c mut Selection<'_>,
        opcode: Opcode,
        before: &[Operand],
        after: &[Operand],
    ) -> &'c mut Inst {
        let inst = cx.emit(opcode, &join([before, self.operands(), after]));
        inst.memory = self.memory;
        inst
    }

    /// The address that many bytes further on.
    pub fn plus(mut self, bytes: i32) -> Address {
        if let Operand::Imm(offset) | Operand::Address(_, offset, _) | Operand::Frame(_, offset) = &mut self.operands[1]
        {
            *offset = offset.wrapping_add(bytes);
        }
        self.memory.align = self.memory.align.at_offset(bytes as u32);
        self
    }
}

impl Source {
    /// Emits a row, or its twin for memory, with the source between two lists of operands.
    pub fn emit<'c>(
        &self,
        cx: &'c mut Selection<'_>,
        opcode: Opcode,
        before: &[Operand],
        after: &[Operand],
    ) -> &'c mut Inst {
        match self {
            Source::Operand(operand) => cx.emit(opcode, &join([before, &[*operand], after])),
            Source::Memory(address) => address.emit(cx, twin(opcode).expect("the row has a twin"), before, after),
        }
    }
}

pub type Operands = SmallVec<[Operand; 12]>;

/// Lists of operands as one.
pub fn join<const N: usize>(lists: [&[Operand]; N]) -> Operands {
    let mut operands = SmallVec::new();
    lists.into_iter().for_each(|list| operands.extend_from_slice(list));
    operands
}

/// Why a sum is taken apart.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Access,
    /// To compute this value by `lea`.
    Compute(Value),
}

/// `base + (index << shift) + referent + offset`, of values that are not asked for yet.
#[derive(Clone, Copy, Default)]
struct Sum {
    base: Option<Base>,
    index: Option<(Value, u32)>,
    referent: Option<ReferentId>,
    offset: i32,
}

impl Sum {
    fn of(cx: &mut Selection<'_>, value: Value, purpose: Purpose) -> Sum {
        Sum::default().plus(cx, value, purpose, 0).expect("an empty sum has room for one term")
    }

    /// Adds a value, taken apart as far as that pays and there is room.
    fn plus(self, cx: &mut Selection<'_>, value: Value, purpose: Purpose, depth: u32) -> Option<Sum> {
        if let Some(offset) = cx.int(value) {
            return Some(self.moved(offset));
        }
        let opened = match cx.address(value, |_| false) {
            (Base::Referent(referent), offset) if cx.is_position_independent() => {
                Sum { referent: Some(referent), ..self.moved(offset) }.with_base(Base::Reg(cx.table_base()))
            }
            // The displacement of a slot is known too late to add a symbol to.
            (Base::Referent(referent), offset) if self.referent.is_none() && !self.is_in_slot() => {
                Some(Sum { referent: Some(referent), ..self.moved(offset) })
            }
            (base @ (Base::Slot(_) | Base::Reg(_)), offset) if self.referent.is_none() => {
                self.moved(offset).with_base(base)
            }
            (Base::Value(_), _) if depth < MAX_DEPTH => self.plus_parts(cx, value, purpose, depth + 1),
            _ => None,
        };
        opened.or_else(|| self.with_register(value))
    }

    fn plus_parts(self, cx: &mut Selection<'_>, value: Value, purpose: Purpose, depth: u32) -> Option<Sum> {
        let Op::Binary(op, _) = cx.op(value) else { return None };
        let [a, b] = cx.args(value);
        let is_spent = purpose == Purpose::Compute(value) || cx.can_fold(value);
        match (op, cx.int(b)) {
            _ if cx.feeds_phi(value) && purpose != Purpose::Compute(value) => None,
            (BinaryOp::Shl, Some(shift @ 1..=3)) if self.index.is_none() => {
                let (index, offset) = cx.with_constant(a, BinaryOp::Add).filter(|_| cx.can_fold(a)).unwrap_or((a, 0));
                Some(Sum { index: Some((index, shift as u32)), ..self.moved(offset << shift) })
            }
            (BinaryOp::Mul, Some(factor @ (3 | 5 | 9))) if is_spent && self.base.is_none() && self.index.is_none() => {
                Some(Sum { base: Some(Base::Value(a)), index: Some((a, factor.ilog2())), ..self })
            }
            _ => {
                cx.binary(value, BinaryOp::Add)?;
                let is_constant = |term| cx.op(term).is_constant() || matches!(cx.op(term), Op::Alloca(_));
                // With a constant term, no more registers are live than with the sum in one.
                let is_free = || is_constant(a) || is_constant(b) || cx.is_only_address(value) && cx.is_near(value);
                if !(is_spent || purpose == Purpose::Access && is_free()) {
                    return None;
                }
                let mut both = |[a, b]: [Value; 2]| self.plus(cx, a, purpose, depth)?.plus(cx, b, purpose, depth);
                both([b, a]).or_else(|| both([a, b])).or_else(|| self.with_register(a)?.with_register(b))
            }
        }
    }

    fn is_in_slot(self) -> bool {
        matches!(self.base, Some(Base::Slot(_)))
    }

    fn moved(self, offset: i32) -> Sum {
        Sum { offset: self.offset.wrapping_add(offset), ..self }
    }

    /// Adds a term that can only be the base.
    fn with_base(self, base: Base) -> Option<Sum> {
        let sum = Sum { base: Some(base), ..self };
        match self.base {
            None => Some(sum),
            Some(Base::Value(other)) => sum.with_register(other),
            Some(_) => None,
        }
    }

    fn with_register(self, value: Value) -> Option<Sum> {
        match (self.base, self.index) {
            (None, _) => Some(Sum { base: Some(Base::Value(value)), ..self }),
            (_, None) => Some(Sum { index: Some((value, 0)), ..self }),
            _ => None,
        }
    }

    /// Asks for its registers.
    fn address(mut self, cx: &mut Selection<'_>) -> Address {
        // An index with no base takes a displacement of four bytes.
        if let (None, Some((index, 1))) = (self.base, self.index) {
            (self.base, self.index) = (Some(Base::Value(index)), Some((index, 0)));
        }
        let piece = if cx.is_position_independent() { Piece::FromTable } else { Piece::Whole };
        let displacement = self.referent.map_or(Operand::Imm(self.offset), |it| piece.of(it, self.offset));
        let mut address = Address::new(match self.base {
            Some(Base::Slot(slot)) => cx.frame_operands(slot, self.offset),
            Some(base) => [Operand::read(cx.base_reg(base)), displacement],
            None => [Operand::Absent, displacement],
        });
        if let Some((index, shift)) = self.index {
            (address.operands[2], address.operands[3]) = (cx.read(index), Operand::Imm(1 << shift));
        }
        address
    }
}

/// The address that a load or store accesses.
pub fn accessed(cx: &mut Selection<'_>, access: Value) -> Address {
    let (Op::Load(how) | Op::LoadNarrow(how, ..) | Op::Store(how) | Op::StoreNarrow(how, _)) = cx.op(access) else {
        unreachable!("only loads and stores access an address")
    };
    let pointer = *cx.ir.args(access).last().expect("an access has an address");
    Address { memory: how.into(), ..of(cx, pointer) }
}

/// The address that a value holds.
pub fn of(cx: &mut Selection<'_>, pointer: Value) -> Address {
    Sum::of(cx, pointer, Purpose::Access).address(cx)
}

/// The address at an offset from a base.
pub fn at(cx: &mut Selection<'_>, base: Base, offset: i32) -> Address {
    Sum { base: Some(base), offset, ..Sum::default() }.address(cx)
}

/// The address of an entry of a table of words.
pub fn entry(cx: &mut Selection<'_>, table: Base, index: Value) -> Address {
    let (base, referent) = if let Base::Referent(table) = table { (None, Some(table)) } else { (Some(table), None) };
    let sum = Sum { base, referent, index: Some((index, 2)), offset: 0 };
    Address { memory: Memory { align: Align::WORD, alias: Alias::Invariant }, ..sum.address(cx) }
}

/// The address of constant bytes.
pub fn pooled(cx: &mut Selection<'_>, bytes: &[u8]) -> Address {
    let memory = Memory { align: Align::of(bytes.len() as u32), alias: Alias::Invariant };
    let base = cx.is_position_independent().then(|| Base::Reg(cx.table_base()));
    Address { memory, ..Sum { base, referent: Some(cx.function.pool(bytes)), ..Sum::default() }.address(cx) }
}

/// An address that computes a value, if it does more than one `add` can.
pub fn computing(cx: &mut Selection<'_>, value: Value) -> Option<Address> {
    let sum = Sum::of(cx, value, Purpose::Compute(value));
    let (_, shift) = sum.index?;
    (shift > 0 || sum.offset != 0 || sum.referent.is_some() || sum.is_in_slot()).then(|| sum.address(cx))
}

/// An address that computes a sum, one of whose terms has a factor that a first `lea` and a scale make up. That takes
/// as many instructions as `imul` and `add`, and half the time.
pub fn computing_product(cx: &mut Selection<'_>, [a, b]: [Value; 2]) -> Option<Address> {
    let factors = |product| {
        let (word, factor) = cx.with_constant(product, BinaryOp::Mul).filter(|_| cx.can_fold(product))?;
        let shift = Some(factor.trailing_zeros()).filter(|shift| (1..=3).contains(shift))?;
        (matches!(factor >> shift, 3 | 5 | 9) && !is_in_memory(cx, word)).then_some((word, factor >> shift, shift))
    };
    let ((word, odd, shift), base) = factors(a).map(|it| (it, b)).or_else(|| factors(b).map(|it| (it, a)))?;
    if is_in_memory(cx, base) {
        return None;
    }
    let (word, multiple) = (cx.read(word), cx.temporary(WORD));
    cx.emit(LEA, &[Operand::def(multiple), word, Operand::Imm(0), word, Operand::Imm(odd - 1)]);
    let mut address = Sum::default().plus(cx, base, Purpose::Access, MAX_DEPTH)?.address(cx);
    address.operands[2..].copy_from_slice(&[Operand::read(multiple), Operand::Imm(1 << shift)]);
    Some(address)
}

/// A machine value as an immediate, if it is a constant that can be one.
pub fn immediate_of(cx: &Selection<'_>, vreg: VReg) -> Option<Operand> {
    match cx.function.constant(vreg)? {
        Constant::Address(..) if cx.is_position_independent() => None,
        constant => constant_operand(constant),
    }
}

/// The immediate that holds the low word of a constant, if there is one.
pub fn constant_operand(constant: Constant) -> Option<Operand> {
    match constant {
        Constant::Bits(bits) => Some(Operand::Imm(bits as i32)),
        Constant::Address(referent, addend, piece) => Some(Operand::Address(referent, addend, piece)),
        Constant::Undefined => Some(Operand::Imm(0)),
        Constant::Frame(..) => None,
    }
}

/// A word as an immediate, if it is a constant.
pub fn immediate(cx: &mut Selection<'_>, value: Value) -> Option<Operand> {
    match cx.op(value) {
        Op::Const(bits) => Some(Operand::Imm(bits as i32)),
        op if op.is_constant() => {
            let vreg = cx.result(value);
            immediate_of(cx, vreg)
        }
        _ => None,
    }
}

/// A word as an immediate or in a register.
pub fn immediate_or_register(cx: &mut Selection<'_>, value: Value) -> Operand {
    immediate(cx, value).unwrap_or_else(|| cx.read(value))
}

/// Whether [`place`] finds a value in memory.
pub fn is_in_memory(cx: &Selection<'_>, value: Value) -> bool {
    match cx.op(value) {
        Op::Load(_) => cx.can_fold_load(value),
        Op::Const(_) => cx.ty(value).is_float(),
        _ => false,
    }
}

/// A value in memory, in its spill slot or in a register.
pub fn place(cx: &mut Selection<'_>, value: Value) -> Source {
    match cx.op(value) {
        _ if !is_in_memory(cx, value) => Source::Operand(cx.read(value).or_slot()),
        Op::Const(bits) => {
            let size = if cx.ty(value) == Type::F32 { 4 } else { 8 };
            Source::Memory(pooled(cx, &bits.to_le_bytes()[..size]))
        }
        _ => Source::Memory(accessed(cx, value)),
    }
}

/// A word as an immediate or a [`place`].
pub fn source(cx: &mut Selection<'_>, value: Value) -> Source {
    immediate(cx, value).map_or_else(|| place(cx, value), Source::Operand)
}

/// How many bits of `value` come straight from memory, if it is a load that can be folded.
pub fn loaded_bits(cx: &Selection<'_>, value: Value) -> u32 {
    match cx.op(value) {
        Op::Load(_) if cx.can_fold_load(value) => 32,
        Op::LoadNarrow(_, narrow, _) if cx.can_fold_load(value) => narrow as u32,
        _ => 0,
    }
}

/// The low bits of a word, in memory or in a register.
pub fn narrow_place(cx: &mut Selection<'_>, value: Value, narrow: Narrow) -> Source {
    match narrow {
        _ if loaded_bits(cx, value) >= narrow as u32 => Source::Memory(accessed(cx, value)),
        Narrow::Byte => Source::Operand(cx.read(value).within(BYTE)),
        Narrow::Half => Source::Operand(cx.read(value).or_slot()),
    }
}

/// The low bits of a word, as an immediate or in a register.
pub fn narrow_operand(cx: &mut Selection<'_>, value: Value, narrow: Narrow) -> Operand {
    match (cx.int(value), narrow) {
        (Some(number), _) => Operand::Imm(truncate(number, narrow)),
        (None, Narrow::Byte) => cx.read(value).within(BYTE),
        (None, Narrow::Half) => cx.read(value),
    }
}

/// The low bits of a number, sign-extended.
pub fn truncate(number: i32, narrow: Narrow) -> i32 {
    number << (32 - narrow as u32) >> (32 - narrow as u32)
}

/// The variant of a row that works on that many bits.
pub fn width_variant(narrow: Option<Narrow>) -> u8 {
    (match narrow {
        None => Width::Word,
        Some(Narrow::Half) => Width::Half,
        Some(Narrow::Byte) => Width::Byte,
    }) as u8
}
