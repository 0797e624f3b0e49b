//! Atomic accesses, updates and fences, at every width and alignment.

use affirm_backend::ir::{Access, Align, BinaryOp, CastOp, Op, Ordering, RmwOp, Type, Value};

use super::body::Body;
use super::memory::{Content, POINTEE, Region};

const ORDERINGS: [Ordering; 5] = {
    use Ordering::*;
    [Relaxed, Acquire, Release, AcqRel, SeqCst]
};

impl Body<'_, '_> {
    pub fn atomic(&mut self) {
        let ty = self.dice.pick(&[Type::I32, Type::I8, Type::I16, Type::I64, Type::I32, Type::F32, Type::F64]);
        let (address, access) = self.atomic_location(ty.bits() / 8);
        let with = |ordering| Access { ordering: Some(ordering), ..access };
        let ordering = self.dice.pick(&ORDERINGS);
        // A float is set first, so that no update computes a NaN, whose bits would be unknown.
        if ty.is_float() || self.dice.one_in(6) {
            let value = self.atomic_operand(ty);
            let ordering = self.dice.pick(&[Ordering::SeqCst, Ordering::Release, Ordering::Relaxed]);
            self.emit(Op::Store(with(ordering)), Type::Void, &[value, address]);
        }
        let old = match self.dice.below(8) {
            0 => self.emit(Op::Load(with(ordering.on_failure())), ty, &[address]),
            1 | 2 if !ty.is_float() => self.compare_exchange(address, with(ordering), ty),
            _ => {
                let (op, operand) = (self.update_operation(ty), self.atomic_operand(ty));
                self.emit(Op::AtomicRmw(op, with(ordering)), ty, &[address, operand])
            }
        };
        if !self.dice.one_in(4) {
            self.offer(old);
        }
        if ordering != Ordering::Relaxed && self.dice.one_in(6) {
            self.emit(Op::Fence(ordering), Type::Void, &[]);
        }
    }

    /// Memory that is made of whole words, since a narrow update may rewrite the word around it.
    fn atomic_location(&mut self, size: u32) -> (Value, Access) {
        let mut region = self.region(size, |content| content == Content::Bytes);
        if region.extent.align < Align::WORD || !region.extent.size.is_multiple_of(4) {
            region = Region { base: self.pointer_to_variable(), extent: POINTEE, ..region };
        }
        let step = if self.dice.one_in(8) { 1 } else { size };
        let (address, align) = self.address_in(region, size, step);
        (address, Access { align, volatile: self.dice.one_in(8), ordering: None })
    }

    fn atomic_operand(&mut self, ty: Type) -> Value {
        if !ty.is_float() {
            return self.operand(ty);
        }
        let integer = self.operand(Type::I16);
        self.cast(CastOp::SiToFp, integer, ty)
    }

    fn update_operation(&mut self, ty: Type) -> RmwOp {
        use BinaryOp::*;
        match self.dice.below(8) {
            0 => RmwOp::Exchange,
            _ if ty.is_float() => RmwOp::Binary(self.dice.pick(&[FAdd, FSub, MinNum, MaxNum])),
            1 => RmwOp::Nand,
            2 => RmwOp::Binary(self.dice.pick(&[SMax, SMin, UMax, UMin])),
            _ => RmwOp::Binary(self.dice.pick(&[Add, Sub, And, Or, Xor])),
        }
    }

    /// Expects what the memory holds, or that with one bit changed.
    fn compare_exchange(&mut self, address: Value, access: Access, ty: Type) -> Value {
        let held = self.emit(Op::Load(Access::plain(access.align)), ty, &[address]);
        let (noise, bit) = (self.value(ty), self.dice.below(ty.bits()));
        let change = self.immediate(BinaryOp::And, noise, 1u64 << bit);
        let (expected, new) = (self.binary(BinaryOp::Xor, held, change), self.operand(ty));
        let pair_type = self.program.structure(&mut self.function, &[ty, Type::I1]);
        let pair = self.emit(Op::CmpXchg(access), pair_type, &[address, expected, new]);
        let is_exchanged = self.emit(Op::ExtractField(1), Type::I1, &[pair]);
        self.offer(is_exchanged);
        self.emit(Op::ExtractField(0), ty, &[pair])
    }
}
