//! libatomic. With one thread, each routine is a load and a store.

use affirm_backend::ir::{BinaryOp, Flags, Op, Type};

use super::{Guest, Reply};
use crate::value::arithmetic;
use crate::value::cell::{Cell, low_bits};
use crate::verdict::Outcome;

/// A routine, and the type of the values that it takes. With none it takes a size, and values in memory.
#[derive(Clone, Copy, Debug)]
pub struct Atomic(Operation, Option<Type>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operation {
    Load,
    Store,
    Exchange,
    CompareExchange,
    Fetch(BinaryOp),
    FetchNand,
}

impl Atomic {
    pub fn named(name: &str) -> Option<Atomic> {
        let name = name.strip_prefix("__atomic_")?;
        let sizes = [("_1", Type::I8), ("_2", Type::I16), ("_4", Type::I32), ("_8", Type::I64)];
        let sized = sizes.into_iter().find_map(|(suffix, ty)| Some((name.strip_suffix(suffix)?, Some(ty))));
        let (name, ty) = sized.unwrap_or((name, None));
        let operation = match name {
            "load" => Operation::Load,
            "store" => Operation::Store,
            "exchange" => Operation::Exchange,
            "compare_exchange" => Operation::CompareExchange,
            _ if ty.is_none() => return None,
            "fetch_add" => Operation::Fetch(BinaryOp::Add),
            "fetch_sub" => Operation::Fetch(BinaryOp::Sub),
            "fetch_and" => Operation::Fetch(BinaryOp::And),
            "fetch_or" => Operation::Fetch(BinaryOp::Or),
            "fetch_xor" => Operation::Fetch(BinaryOp::Xor),
            "fetch_nand" => Operation::FetchNand,
            _ => return None,
        };
        Some(Atomic(operation, ty))
    }

    pub fn serve(self, guest: &mut dyn Guest) -> Outcome<Reply> {
        let Atomic(operation, ty) = self;
        let size = ty.map_or_else(|| guest.word(), |ty| Ok(ty.bits() / 8))?;
        let address = guest.cell(Type::Ptr)?;
        match ty {
            _ if operation == Operation::CompareExchange => compare_exchange(guest, address, size, ty),
            Some(ty) => by_value(guest, operation, address, ty),
            None => {
                let buffer = guest.cell(Type::Ptr)?;
                if operation != Operation::Store {
                    let result = if operation == Operation::Load { buffer } else { guest.cell(Type::Ptr)? };
                    guest.copy(result, address, size)?;
                }
                if operation != Operation::Load {
                    guest.copy(address, buffer, size)?;
                }
                Ok(Reply::nothing())
            }
        }
    }
}

fn by_value(guest: &mut dyn Guest, operation: Operation, address: Cell, ty: Type) -> Outcome<Reply> {
    let (size, old) = (ty.bits() / 8, guest.load(address, ty.bits() / 8)?);
    if operation != Operation::Load {
        let combine = |op, a, b| arithmetic::narrow(Op::Binary(op, Flags::NONE), ty, ty, [a, b, Cell::ZERO]);
        let new = match (operation, guest.cell(ty)?) {
            (Operation::Fetch(op), operand) => combine(op, old, operand)?,
            (Operation::FetchNand, operand) => {
                combine(BinaryOp::Xor, combine(BinaryOp::And, old, operand)?, Cell::known(low_bits(ty.bits())))?
            }
            (_, operand) => operand,
        };
        guest.store(address, size, new)?;
    }
    Ok(if operation == Operation::Store { Reply::nothing() } else { Reply::value(ty, &[old]) })
}

fn compare_exchange(guest: &mut dyn Guest, address: Cell, size: u32, ty: Option<Type>) -> Outcome<Reply> {
    let (expected, new, mut is_equal) = (guest.cell(Type::Ptr)?, guest.cell(ty.unwrap_or(Type::Ptr))?, true);
    for at in 0..size {
        is_equal &= guest.byte(address.offset(at))? == guest.byte(expected.offset(at))?;
    }
    match ty {
        _ if !is_equal => guest.copy(expected, address, size)?,
        Some(_) => guest.store(address, size, new)?,
        None => guest.copy(address, new, size)?,
    }
    Ok(Reply::value(Type::I1, &[Cell::known(is_equal.into())]))
}
