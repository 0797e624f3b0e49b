//! The masked loads and stores of vectors, a lane at a time. A lane that is off goes to scratch memory, so that no
//! branch is needed.

use super::Parser;
use crate::ir::{Access, Align, CastOp, Op, Type, Value};

/// Where the lanes of a masked access lie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spread {
    /// One after another, or each at its own lane of a vector of pointers.
    Every,
    /// One after another, with no room for those that are off.
    Packed,
}

/// The alignment is an operand before LLVM 22 and an attribute since, and is not worth finding in both.
const ACCESS: Access = Access { align: Align::BYTE, volatile: false, ordering: None };

impl Parser<'_, '_> {
    pub(super) fn masked_load(&mut self, spread: Spread, ty: Type, args: &[Value]) -> Option<Value> {
        let (&[base, mask, otherwise] | &[base, _, mask, otherwise]) = args else { return None };
        let addresses = self.lane_addresses(spread, ty, base, mask)?;
        let lanes: Vec<_> = addresses.iter().map(|&at| self.emit(Op::Load(ACCESS), ty.scalar(), &[at])).collect();
        let loaded = self.assemble(ty, &lanes);
        Some(self.emit(Op::Select, ty, &[mask, loaded, otherwise]))
    }

    pub(super) fn masked_store(&mut self, spread: Spread, args: &[Value]) -> Option<Value> {
        let (&[vector, base, mask] | &[vector, base, _, mask]) = args else { return None };
        let addresses = self.lane_addresses(spread, self.type_of(vector), base, mask)?;
        let stores = (0..).zip(addresses).map(|(index, address)| {
            let lane = self.lane(vector, index);
            self.emit(Op::Store(ACCESS), Type::Void, &[lane, address])
        });
        stores.last()
    }

    fn lane_addresses(&mut self, spread: Spread, ty: Type, mut base: Value, mask: Value) -> Option<Vec<Value>> {
        let (count, bits) = (ty.lanes()?, ty.scalar().bits());
        if !bits.is_multiple_of(8) || self.type_of(mask).lanes() != Some(count) {
            return None;
        }
        let (scratch, _) = self.scratch(ty.scalar());
        let addresses = (0..count).map(|index| {
            let (is_on, address) = (self.lane(mask, index), self.lane(base, index));
            if self.type_of(base) == Type::Ptr {
                let step = if spread == Spread::Packed {
                    let taken = self.resized(is_on, Type::I32, CastOp::ZExt);
                    self.scaled(taken, bits / 8)
                } else {
                    self.scalar(Type::I32, (bits / 8).into())
                };
                base = self.emit(Op::PtrAdd, Type::Ptr, &[base, step]);
            }
            self.emit(Op::Select, Type::Ptr, &[is_on, address, scratch])
        });
        Some(addresses.collect())
    }
}
