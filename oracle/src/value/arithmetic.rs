//! Arithmetic, comparisons and conversions of scalars: spreads poison, and picks the code for the operands' type.

use affirm_backend::ir::{Op, Type};

use super::cell::{Cell, Cells, low_bits, one_cell, poison_cells};
use super::integer::{self, Int, Wide};
use super::{extended, float};
use crate::verdict::{Outcome, Reason};

/// Computes an integer operation of at most 64 bits whose operands are not poison.
#[inline(always)]
pub fn narrow_integer(op: Op, width: u32, from: u32, [a, b, c]: [Cell; 3]) -> Outcome<Cell> {
    let int = |cell: Cell| Int { bits: cell.bits, unknown: cell.unknown };
    let result = integer::evaluate(op, width, from, [int(a), int(b), int(c)])?;
    Ok(match result {
        Some(result) => Cell::partial(result.bits, result.unknown),
        None => Cell::POISON,
    })
}

/// Computes an operation whose result, of type `ty`, and first operand, of type `from`, fit in a cell each.
pub fn narrow(op: Op, ty: Type, from: Type, operands: [Cell; 3]) -> Outcome<Cell> {
    let [a, b, c] = operands;
    if a.is_poison() || b.is_poison() || c.is_poison() {
        if let Op::Binary(op, _) = op {
            let int = |cell: Cell| Int { bits: cell.bits, unknown: cell.unknown & low_bits(ty.bits()) };
            integer::check_division(op, ty.bits(), int(a), int(b))?;
        }
        Ok(Cell::POISON)
    } else if ty.is_float() || from.is_float() {
        Ok(float::evaluate(op, ty, from, operands))
    } else {
        narrow_integer(op, ty.bits(), from.bits(), operands)
    }
}

/// The first cell of each operand, and zero for those that are missing.
pub fn first_cells(operands: &[&[Cell]]) -> [Cell; 3] {
    std::array::from_fn(|index| operands.get(index).map_or(Cell::ZERO, |cells| cells[0]))
}

/// Computes an operation on scalars of any type.
pub fn evaluate(op: Op, ty: Type, from: Type, operands: &[&[Cell]]) -> Outcome<Cells> {
    let widest = ty.bits().max(from.bits());
    if widest <= 64 {
        return Ok(one_cell(narrow(op, ty, from, first_cells(operands))?));
    }
    check_width(widest)?;
    let ints: [_; 3] = std::array::from_fn(|index| Int::from_cells(operands.get(index).copied().unwrap_or(&[])));
    if operands.iter().any(|cells| cells[0].is_poison()) {
        if let Op::Binary(op, _) = op {
            integer::check_division(op, widest, ints[0], ints[1])?;
        }
        Ok(poison_cells(ty))
    } else if ty.is_float() || from.is_float() {
        extended::evaluate(op, ty, from, operands)
    } else {
        let result = integer::evaluate(op, ty.bits(), from.bits(), ints)?;
        Ok(result.map_or_else(|| poison_cells(ty), |result| result.to_cells(ty.bits())))
    }
}

/// Stops the run at an integer too wide to compute with.
pub fn check_width(width: u32) -> Outcome<()> {
    if width <= Wide::BITS { Ok(()) } else { Err(Reason::Unsupported.because(format!("arithmetic on i{width}"))) }
}
