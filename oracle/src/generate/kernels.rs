//! Single operations between memory operands, each as likely as any other.
//!
//! A machine has a row for each operation at each lane width, and perhaps a second that reads memory. Ordinary
//! arithmetic meets the rarest of them once in a million programs.

use affirm_backend::ir::{Access, Align, BinaryOp, CastOp, IntCond, Lane, Op, Type, UnaryOp, Value};

use super::arithmetic::{PLAIN_FLOAT, SHIFTS};
use super::body::{Body, with_scalar};
use super::memory::Content;

/// The size of a vector register, and the alignment at which an instruction may read one from memory.
pub(super) const REGISTER_BYTES: u32 = 16;

/// The scalars that machines compute in, and the vectors of them that fill a register.
pub(super) fn types() -> Vec<Type> {
    let lanes = [Lane::Int(8), Lane::Int(16), Lane::Int(32), Lane::Int(64), Lane::F32, Lane::F64];
    let vector = |lane| Type::Vector(lane, (8 * REGISTER_BYTES / Type::from(lane).bits()) as u16);
    lanes.into_iter().flat_map(|lane| [lane.into(), lane.into(), vector(lane), vector(lane), vector(lane)]).collect()
}

impl Body<'_, '_> {
    pub fn kernel(&mut self) {
        let ty = self.any_type();
        let value = match (ty, self.dice.below(8)) {
            (Type::Vector(_, count), 0) => {
                let (operands, count) = ([(); 2].map(|()| self.kernel_operand(ty)), u32::from(count));
                let half = count / 2 * self.dice.below(2);
                let zip = (0..count).map(|lane| half + lane / 2 + lane % 2 * count).collect();
                let picks = if self.dice.one_in(2) { zip } else { self.picks(count, count) };
                self.shuffle(operands, &picks)
            }
            (_, 1) => {
                let [a, b] = [(); 2].map(|()| self.kernel_operand(ty));
                let is_equality = !ty.scalar().is_float() && self.dice.one_in(3);
                let mask = if is_equality { self.compare(Op::ICmp(IntCond::Eq), a, b) } else { self.any_compare(a, b) };
                self.cast(CastOp::SExt, mask, with_scalar(ty, Type::Int(ty.scalar().bits() as u16)))
            }
            (_, 0 | 5) if ty.lanes().is_none() => return self.walk(ty),
            (_, 2) => self.kernel_conversion(ty),
            (_, 3 | 4) if ty.scalar().is_float() => self.kernel_conversion(ty),
            _ if ty.scalar().is_float() => self.float_kernel(ty),
            (Type::Int(_), 3) => return self.in_place(ty),
            (Type::I32, 4 | 6) => {
                let extension = self.dice.pick(&[CastOp::SExt, CastOp::ZExt]);
                let [a, b] = [(); 2].map(|()| self.kernel_operand(ty));
                let [a, b] = [a, b].map(|factor| self.cast(extension, factor, Type::I64));
                self.binary(BinaryOp::Mul, a, b)
            }
            _ => self.integer_kernel(ty),
        };
        // A store would take a narrow result as it is, or even do some of the operation.
        let widens = matches!(self.ty(value), Type::Int(..32)) && self.dice.one_in(2);
        let value = if widens { self.convert(value, Type::I32) } else { value };
        self.observe(value);
    }

    /// A naturally aligned place for a value.
    fn aligned_place(&mut self, ty: Type, fits: impl Fn(Content) -> bool) -> (Value, Access) {
        let size = ty.bits() / 8;
        let region = self.region(size, fits);
        let (address, align) = self.address_in(region, size, size);
        (address, Access::plain(align.min(Align::of(size))))
    }

    /// A value that is loaded for one use.
    fn fetched(&mut self, ty: Type) -> Value {
        let (address, access) = self.aligned_place(ty, |content| !matches!(content, Content::Floats(_)));
        self.emit(Op::Load(access), ty, &[address])
    }

    /// `value`, which is no NaN, as it is loaded after it has been stored.
    fn refetched(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let (address, access) = self.aligned_place(ty, |content| content == Content::Bytes);
        self.emit(Op::Store(Access { volatile: true, ..access }), Type::Void, &[value, address]);
        self.emit(Op::Load(access), ty, &[address])
    }

    /// A value that is loaded for one use, or one that stays in a register.
    fn kernel_operand(&mut self, ty: Type) -> Value {
        let value = self.fetched(ty);
        self.now_and_then_observed(value)
    }

    fn now_and_then_observed(&mut self, value: Value) -> Value {
        if self.dice.below(5) < 2 {
            self.observe(value);
        }
        value
    }

    fn integer_kernel(&mut self, ty: Type) -> Value {
        use {BinaryOp::*, UnaryOp::*};
        let a = self.kernel_operand(ty);
        match self.dice.below(8) {
            0 | 2 if matches!(ty, Type::Int(_)) => {
                let op = self.dice.pick(&[Abs, Ctlz, Cttz, ByteSwap]);
                self.unary(if op == ByteSwap && ty == Type::I8 { Abs } else { op }, a)
            }
            0 => self.unary(Abs, a),
            1 | 2 => {
                let (op, count) = (self.dice.pick(&SHIFTS), self.fetched(ty.scalar()));
                let count = self.immediate(And, count, ty.scalar().bits() - 1);
                let count = if self.dice.one_in(3) { self.shift_count(ty.scalar()) } else { count };
                let count = if let Type::Vector(_, lanes) = ty { self.splat(count, lanes) } else { count };
                self.binary(op, a, count)
            }
            _ => {
                let b = self.kernel_operand(ty);
                let op = self.dice.pick(&[Add, Sub, Mul, UMin, UMax, SMin, SMax, UAddSat, SAddSat, USubSat, SSubSat]);
                self.binary(op, a, b)
            }
        }
    }

    fn float_kernel(&mut self, ty: Type) -> Value {
        let a = self.kernel_operand(ty);
        if self.dice.one_in(3) {
            return self.unary(UnaryOp::Sqrt, a);
        }
        let (op, mut b) = (self.dice.pick(&PLAIN_FLOAT), self.kernel_operand(ty));
        if ty.is_float() && self.dice.one_in(2) {
            let factor = self.fetched(ty);
            b = self.binary(BinaryOp::FMul, b, factor);
        }
        let (a, b) = self.dice.pick(&[(a, b), (b, a)]);
        self.binary(op, a, b)
    }

    /// Converts a scalar or a whole register, or the half of one that fills a register afterwards.
    fn kernel_conversion(&mut self, ty: Type) -> Value {
        let wider = Type::Int(2 * ty.scalar().bits().min(32) as u16);
        let to = match ty.scalar() {
            Type::F32 => self.dice.pick(&[Type::I32, Type::F64]),
            Type::F64 => self.dice.pick(&[Type::I32, Type::F32]),
            Type::I32 => self.dice.pick(&[Type::F32, Type::F64, wider]),
            Type::I64 => Type::I32,
            _ => wider,
        };
        let mut source = self.kernel_operand(ty);
        if ty.scalar().is_float() && !to.is_float() {
            let fitting = self.fitting_float(source, to, true);
            let fitting = self.refetched(fitting);
            let fitting = self.now_and_then_observed(fitting);
            return self.cast(CastOp::FpToSi, fitting, with_scalar(ty, to));
        }
        if let Type::Vector(_, count) = ty
            && to.bits() > ty.scalar().bits()
        {
            let (nothing, half) = (self.make(Op::Poison, ty, &[]), u32::from(count / 2));
            let first = half * u32::from(self.dice.one_in(4));
            source = self.shuffle([source, nothing], &Vec::from_iter(first..first + half));
        }
        self.convert(source, with_scalar(self.ty(source), to))
    }

    /// Shifts an integer where it lies.
    fn in_place(&mut self, ty: Type) {
        let (op, count) = (self.dice.pick(&SHIFTS), self.shift_count(ty));
        let (address, access) = self.aligned_place(ty, |content| content == Content::Bytes);
        let old = self.emit(Op::Load(access), ty, &[address]);
        let new = self.binary(op, old, count);
        self.emit(Op::Store(access), Type::Void, &[new, address]);
    }
}
