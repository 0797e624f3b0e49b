//! Definitions of variadic functions, which read their unnamed arguments as clang's `va_arg` does.

use affirm_backend::ir::{Access, Align, Arch, BinaryOp, CastOp, Extent, IntCond, Intrinsic, Op, Type, Value};

use super::body::Body;

/// Room for any machine's `va_list`.
const LIST: Extent = Extent { size: 12, align: Align::WORD };
const WORD: Access = Access { align: Align::WORD, volatile: false, ordering: None };
/// PowerPC: how many registers of each kind carry arguments, and where the list has its two addresses.
const REGISTERS: u32 = 8;
const OVERFLOW_AREA: u32 = 4;
const SAVE_AREA: u32 = 8;

impl Body<'_, '_> {
    /// Puts unnamed arguments of these types in scope.
    pub fn receive_unnamed(&mut self, types: &[Type]) {
        let mut list = self.alloca(LIST);
        self.emit(Op::Intrinsic(Intrinsic::VaStart), Type::Void, &[list]);
        for &ty in types {
            if self.dice.one_in(8) {
                let original = std::mem::replace(&mut list, self.alloca(LIST));
                self.emit(Op::Intrinsic(Intrinsic::VaCopy), Type::Void, &[list, original]);
            }
            let address = match self.program.module.arch {
                Arch::Ppc32 => self.next_saved_or_stacked(list, ty),
                _ => self.next_stacked(list, ty),
            };
            let value = self.emit(Op::Load(WORD), ty, &[address]);
            self.offer(value);
        }
    }

    /// The address of the next argument on the stack. It steps the pointer at `cursor`.
    fn next_stacked(&mut self, cursor: Value, ty: Type) -> Value {
        let (size, mut address) = (ty.bits() / 8, self.emit(Op::Load(WORD), Type::Ptr, &[cursor]));
        if size.min(self.program.module.arch.doubleword_align()) == 8 {
            let (raised, mask) = (self.offset(address, 7), self.word(!7));
            address = self.emit(Op::PtrMask, Type::Ptr, &[raised, mask]);
        }
        let next = self.offset(address, size);
        self.emit(Op::Store(WORD), Type::Void, &[next, cursor]);
        address
    }

    fn next_saved_or_stacked(&mut self, list: Value, ty: Type) -> Value {
        let (counter, byte) = (self.offset(list, ty.is_float().into()), Access::plain(Align::BYTE));
        let (mut taken, needed) = (self.emit(Op::Load(byte), Type::I8, &[counter]), 1 + u32::from(ty == Type::I64));
        if ty == Type::I64 {
            let raised = self.immediate(BinaryOp::Add, taken, 1u32);
            taken = self.immediate(BinaryOp::And, raised, 0xfeu32);
        }
        let is_saved = self.compare_with(IntCond::Ult, taken, REGISTERS.into());
        let more = self.immediate(BinaryOp::Add, taken, needed);
        let more = self.immediate(BinaryOp::UMin, more, REGISTERS);
        self.emit(Op::Store(byte), Type::Void, &[more, counter]);

        let [cursor, area] = [OVERFLOW_AREA, SAVE_AREA].map(|field| self.offset(list, field));
        let [before, area] = [cursor, area].map(|field| self.emit(Op::Load(WORD), Type::Ptr, &[field]));
        let (index, (start, scale)) =
            (self.cast(CastOp::ZExt, taken, Type::I32), if ty.is_float() { (4 * REGISTERS, 8) } else { (0, 4) });
        let first = self.offset(area, start);
        let (saved, stacked) = (self.indexed(first, index, scale), self.next_stacked(cursor, ty));
        let after = self.emit(Op::Load(WORD), Type::Ptr, &[cursor]);
        let next = self.select(is_saved, before, after);
        self.emit(Op::Store(WORD), Type::Void, &[next, cursor]);
        self.select(is_saved, saved, stacked)
    }
}
