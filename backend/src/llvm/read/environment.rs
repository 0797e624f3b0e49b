//! Code that changes the rounding mode or tests the exception flags.

use super::Parser;
use crate::ir::{Access, Arch, BinaryOp, Op, Type, Value};

impl Parser<'_, '_> {
    /// Passes a value through volatile memory. An operation between two of these is neither folded, shared nor
    /// dropped, and stays between the calls around it.
    pub(super) fn pinned(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        if matches!(ty, Type::Void | Type::Aggregate(_)) {
            return value;
        }
        let (scratch, align) = self.scratch(ty);
        let access = Access { volatile: true, ..Access::plain(align) };
        self.emit(Op::Store(access), Type::Void, &[value, scratch]);
        self.emit(Op::Load(access), ty, &[scratch])
    }

    /// Turns what `fegetround` returns, which is the machine's own field, into the value of `FLT_ROUNDS`.
    pub(super) fn portable_rounding(&mut self, mode: Value) -> Value {
        let (to_zero, nearest, up, down) = (0, 1, 2, 3);
        let (position, meanings) = match self.context.layout.arch {
            Arch::Ia32 => (10, [nearest, down, up, to_zero]),
            Arch::Arm => (22, [nearest, up, down, to_zero]),
            Arch::Ppc32 | Arch::Mips | Arch::Mipsel => (0, [nearest, to_zero, up, down]),
        };
        let table = self.scalar(Type::I32, meanings.iter().rev().fold(0, |table, meaning| table << 2 | meaning));
        let field = self.binary_with(BinaryOp::LShr, mode, position);
        let shift = self.binary_with(BinaryOp::Shl, field, 1);
        let entry = self.binary(BinaryOp::LShr, table, shift);
        self.binary_with(BinaryOp::And, entry, 3)
    }
}
