//! The operations that touch no memory, on values of any shape: vectors, aggregates, wide integers and their parts.

use affirm_backend::ir::{BinaryOp, CastOp, Extension, Flags, Function, Op, OverflowOp, Type};
use smallvec::{SmallVec, smallvec};

use super::address;
use super::memory::Memory;
use super::program::is_lanewise;
use crate::value::arithmetic;
use crate::value::bytes::{Bytes, stored_size};
use crate::value::cell::{
    Cell, Cells, cell_count, cell_widths, lane_cells, lane_count, low_bits, poison_cells, scalar_types, scalars,
};
use crate::value::integer::sign_extended;
use crate::verdict::{Outcome, Reason};

/// A value with its type.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub ty: Type,
    pub cells: &'a [Cell],
}

impl<'a> Operand<'a> {
    /// The cells of one lane. A scalar stands for the same value in every lane.
    fn lane(self, index: usize) -> &'a [Cell] {
        let size = lane_cells(self.ty);
        if matches!(self.ty, Type::Vector(..)) { &self.cells[index * size..][..size] } else { self.cells }
    }

    /// The lane that this value names, if it is sure to be one of `count`.
    fn as_index(self, count: usize) -> Option<usize> {
        let is_small = self.cells[1..].iter().all(|&cell| cell == Cell::ZERO) && self.cells[0].bits < count as u64;
        (is_small && self.cells[0].unknown == 0).then_some(self.cells[0].bits as usize)
    }
}

/// What the operations need to know besides their operands.
pub struct Context<'a> {
    pub function: &'a Function,
    pub memory: &'a Memory,
    pub big_endian: bool,
}

impl Context<'_> {
    /// Computes `op`, whose result has type `ty`.
    pub fn evaluate(&self, op: Op, ty: Type, operands: &[Operand]) -> Outcome<Cells> {
        Ok(match (op, operands) {
            _ if is_lanewise(op) => self.lanewise(op, ty, operands)?,
            (Op::Join, parts) => self.join(ty, parts),
            (Op::Part(index, extension), &[value]) => smallvec![self.part(value, index, extension)],
            (Op::Cast(CastOp::Bitcast, _), &[value]) => self.bitcast(ty, value)?,
            (Op::Overflow(op), &[a, _]) => {
                let mut cells = self.lanewise(Op::Binary(wrapping(op), Flags::NONE), a.ty, operands)?;
                let flags = Type::Vector(affirm_backend::ir::Lane::Int(1), lane_count(a.ty) as u16);
                cells.extend(self.lanewise(Op::Overflow(op), flags, operands)?);
                cells
            }
            (Op::Select, &[condition, a, b]) => {
                let lane = a.cells.len() / condition.cells.len();
                (0..a.cells.len()).map(|at| select(condition.cells[at / lane], a.cells[at], b.cells[at])).collect()
            }
            (Op::Freeze, &[value]) => {
                let widths = scalar_types(self.function, ty).flat_map(cell_widths);
                widths
                    .zip(value.cells)
                    .map(|(width, &cell)| if cell.is_poison() { Cell::unknown(width) } else { cell })
                    .collect()
            }
            (Op::ExtractLane, &[vector, index]) => index
                .as_index(lane_count(vector.ty))
                .map_or_else(|| poison_cells(ty), |index| vector.lane(index).into()),
            (Op::InsertLane, &[vector, lane, index]) => match index.as_index(lane_count(ty)) {
                Some(index) => replaced(vector, index * lane.cells.len(), lane),
                None => smallvec![Cell::POISON; vector.cells.len()],
            },
            (Op::Shuffle, &[a, b, mask]) => shuffle(a, b, mask),
            (Op::Reduce(op), &[.., vector]) => {
                let mut lanes =
                    operands.iter().flat_map(|&operand| (0..lane_count(operand.ty)).map(move |at| operand.lane(at)));
                let first = lanes.next().unwrap_or(vector.cells).into();
                lanes.try_fold(first, |sum: Cells, lane| {
                    arithmetic::evaluate(Op::Binary(op, Flags::NONE), ty, ty, &[&sum, lane])
                })?
            }
            (Op::ExtractField(index), &[aggregate]) => {
                aggregate.cells[self.field_start(aggregate.ty, index)..][..cell_count(self.function, ty)].into()
            }
            (Op::InsertField(index), &[aggregate, member]) => replaced(aggregate, self.field_start(ty, index), member),
            _ => return Err(Reason::Unsupported.because(format!("{op:?} with {} operands", operands.len()))),
        })
    }

    fn lanewise(&self, op: Op, ty: Type, operands: &[Operand]) -> Outcome<Cells> {
        let (lane, from) = (ty.scalar(), operands[0].ty.scalar());
        let mut cells = Cells::new();
        for index in 0..lane_count(ty) {
            let lanes: SmallVec<[_; 3]> = operands.iter().map(|operand| operand.lane(index)).collect();
            if lane.bits().max(from.bits()) <= 64 {
                cells.push(address::evaluate(self.memory, op, lane, from, arithmetic::first_cells(&lanes))?);
            } else {
                cells.extend(arithmetic::evaluate(op, lane, from, &lanes)?);
            }
        }
        Ok(cells)
    }

    /// A bit cast is a store followed by a load.
    fn bitcast(&self, ty: Type, value: Operand) -> Outcome<Cells> {
        let is_scalar = |ty| !matches!(ty, Type::Vector(..) | Type::DoubleDouble);
        if is_scalar(ty) && is_scalar(value.ty) {
            return Ok(value.cells.into());
        }
        let mut bytes = Bytes::new(self.big_endian);
        bytes.reset(stored_size(ty) as usize, 0);
        bytes.write_value(0, value.ty, value.cells)?;
        bytes.read_value(0, ty)
    }

    fn field_start(&self, ty: Type, index: u32) -> usize {
        let Type::Aggregate(id) = ty else { return 0 };
        self.function.aggregates[id].fields[..index as usize]
            .iter()
            .map(|field| cell_count(self.function, field.ty))
            .sum()
    }

    fn join(&self, ty: Type, parts: &[Operand]) -> Cells {
        let mut parts = parts.iter().map(|part| part.cells[0]);
        let mut next = || parts.next().unwrap_or(Cell::POISON);
        let mut cells = Cells::new();
        for scalar in scalar_types(self.function, ty) {
            let start = cells.len();
            cells.extend(cell_widths(scalar).map(|width| match next() {
                low if is_words(scalar) && width > 32 => Cell::pair(low, next()).truncated(width),
                whole => whole.truncated(width),
            }));
            if cells[start..].iter().any(|cell| cell.is_poison()) {
                cells[start..].fill(Cell::POISON);
            }
        }
        cells
    }

    fn part(&self, value: Operand, index: u32, extension: Extension) -> Cell {
        let mut index = index as usize;
        for (ty, cells) in scalars(self.function, value.ty, value.cells) {
            let count = if is_words(ty) { ty.bits().div_ceil(32) as usize } else { cells.len() };
            match index.checked_sub(count) {
                Some(rest) => index = rest,
                None if is_words(ty) => {
                    return extended(cells[index / 2].word(index % 2), ty.bits() - 32 * index as u32, extension);
                }
                None => return cells[index],
            }
        }
        Cell::POISON
    }
}

/// Whether a scalar's parts are 32-bit words, rather than floats.
fn is_words(ty: Type) -> bool {
    !matches!(ty, Type::F32 | Type::F64 | Type::DoubleDouble)
}

/// Fills a word above its low `width` bits.
pub fn extended(word: Cell, width: u32, extension: Extension) -> Cell {
    match extension {
        _ if width >= 32 || word.is_poison() => word,
        Extension::Zero => word,
        Extension::Sign => Cell::partial(sign_extended(width, 32, word.bits), sign_extended(width, 32, word.unknown)),
        Extension::Any => Cell::partial(word.bits, word.unknown | low_bits(32) & !low_bits(width)),
    }
}

#[inline(always)]
pub fn select(condition: Cell, a: Cell, b: Cell) -> Cell {
    match condition {
        Cell { unknown: 0, bits: 0, .. } => b,
        Cell { unknown: 0, .. } => a,
        _ if condition.is_poison() => Cell::POISON,
        _ => a.either(b),
    }
}

fn wrapping(op: OverflowOp) -> BinaryOp {
    match op {
        OverflowOp::UAdd | OverflowOp::SAdd => BinaryOp::Add,
        OverflowOp::USub | OverflowOp::SSub => BinaryOp::Sub,
        OverflowOp::UMul | OverflowOp::SMul => BinaryOp::Mul,
    }
}

fn replaced(whole: Operand, start: usize, member: Operand) -> Cells {
    let mut cells = Cells::from(whole.cells);
    cells[start..][..member.cells.len()].copy_from_slice(member.cells);
    cells
}

fn shuffle(a: Operand, b: Operand, mask: Operand) -> Cells {
    let count = lane_count(a.ty);
    let chosen = |at| match (Operand { ty: Type::I32, cells: mask.lane(at) }).as_index(2 * count) {
        Some(index) => if index < count { a.lane(index) } else { b.lane(index - count) }.into(),
        None => poison_cells(a.ty.scalar()),
    };
    (0..lane_count(mask.ty)).flat_map(chosen).collect()
}
