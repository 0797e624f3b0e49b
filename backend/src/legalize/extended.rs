//! `x86_fp80`: three words, which an operation joins and whose result it takes apart again.

use rustc_apfloat::ieee::{Double, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};
use smallvec::smallvec;

use super::draft::{Draft, Words};
use super::known::Known;
use crate::ir::{BinaryOp, CastOp, Extension, Flags, Op, Type, Value};

/// The exponent of 1.
pub const BIAS: u32 = 16383;
/// The sign, in the last word. The exponent stands below it, and junk above.
pub const SIGN: u32 = 0x8000;

impl Draft {
    /// The value with these words: the operation that they come from, if there is one, so that they need not be made.
    fn join_extended(&mut self, words: &[Value]) -> Value {
        let source = |index: usize| {
            (self[words[index]].op == Op::Part(index as u32, Extension::Any)).then(|| self.args(words[index])[0])
        };
        let is_computed = |&whole: &Value| {
            self[whole].ty == Type::F80 && matches!(self[whole].op, Op::Binary(..) | Op::Unary(..) | Op::Cast(..))
        };
        let common = source(0).filter(|&whole| source(1) == Some(whole) && source(2) == Some(whole));
        common.filter(is_computed).unwrap_or_else(|| self.emit(Op::Join, Type::F80, words))
    }

    /// The parts of an operation whose operands or result are `x86_fp80`.
    pub fn extended_operation(&mut self, op: Op, ty: Type, operands: &[&[Value]]) -> Words {
        let whole = |parts: &&[Value]| if let [only] = **parts { only } else { self.join_extended(parts) };
        let operands: Words = operands.iter().map(whole).collect();
        let result = self.pure(op, ty, &operands, Known::NOTHING);
        if ty == Type::F80 { (0..3).map(|index| self.part(result, index)).collect() } else { smallvec![result] }
    }

    /// An `f32` or `f64` as an `x86_fp80`.
    pub fn extend_float(&mut self, a: Value) -> Words {
        let Some(number) = self.float_of(a) else {
            return self.extended_operation(Op::Cast(CastOp::FpExt, Flags::NONE), Type::F80, &[&[a]]);
        };
        let exact: X87DoubleExtended = Double::from_bits(number.to_bits().into()).convert(&mut false).value;
        self.words(exact.to_bits(), 3)
    }

    /// The power of two with that sign and exponent.
    pub fn extended_power(&mut self, top: Value) -> Words {
        smallvec![self.word(0), self.word(1 << 31), top]
    }

    /// The same number with its last word combined with a mask.
    pub fn with_sign_changed(&mut self, a: &[Value], op: BinaryOp, mask: u32) -> Words {
        smallvec![a[0], a[1], self.immediate(op, a[2], mask)]
    }
}
