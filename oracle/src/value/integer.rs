//! Integer operations at any width, on values of which some bits may be unknown.
//!
//! Written once over a [`Container`]: `u64` for the common widths and [`Wide`] for the rest. A result of `None` is
//! poison, or may be.

use affirm_backend::ir::{BinaryOp, CastOp, Extension, Flags, IntCond, Op, OverflowOp, TernaryOp, UnaryOp};
use num_traits::{PrimInt, WrappingAdd, WrappingMul, WrappingSub};

use super::cell::{Cell, Cells};
use crate::verdict::{Outcome, Reason};

/// Holds the widest integers that the interpreter computes with.
pub type Wide = bnum::BUint<16>;

/// An unsigned type at least as wide as the integer that it holds.
pub trait Container: PrimInt + WrappingAdd + WrappingSub + WrappingMul {
    const BITS: u32;
    fn of(value: u32) -> Self;
    /// The value, which is small.
    fn amount(self) -> usize;
}

impl Container for u64 {
    const BITS: u32 = 64;

    #[inline(always)]
    fn of(value: u32) -> u64 {
        value.into()
    }

    #[inline(always)]
    fn amount(self) -> usize {
        self as usize
    }
}

impl Container for Wide {
    const BITS: u32 = Wide::BITS;

    fn of(value: u32) -> Wide {
        value.into()
    }

    fn amount(self) -> usize {
        self.digits()[0] as usize
    }
}

/// An integer with its unknown bits.
#[derive(Clone, Copy)]
pub struct Int<T> {
    pub bits: T,
    pub unknown: T,
}

impl<T: Container> Int<T> {
    #[inline(always)]
    pub fn known(bits: T) -> Int<T> {
        Int { bits, unknown: T::zero() }
    }

    fn anything(width: u32) -> Int<T> {
        Int { bits: T::zero(), unknown: ones(width) }
    }

    #[inline(always)]
    fn truth(holds: Option<bool>) -> Int<T> {
        holds.map_or(Int { bits: T::zero(), unknown: T::one() }, |holds| Int::known(T::of(holds.into())))
    }

    #[inline(always)]
    fn is_known(self) -> bool {
        self.unknown.is_zero()
    }

    #[inline(always)]
    fn least(self) -> T {
        self.bits & !self.unknown
    }

    #[inline(always)]
    fn greatest(self) -> T {
        self.bits | self.unknown
    }

    /// Applies an operation that only moves, copies or drops bits.
    #[inline(always)]
    pub fn moved(self, operation: impl Fn(T) -> T) -> Int<T> {
        Int { bits: operation(self.bits), unknown: operation(self.unknown) }
    }
}

impl Int<Wide> {
    pub fn from_cells(cells: &[Cell]) -> Int<Wide> {
        let gather =
            |limb: fn(&Cell) -> u64| Wide::from_digits(std::array::from_fn(|at| cells.get(at).map_or(0, limb)));
        Int { bits: gather(|cell| cell.bits), unknown: gather(|cell| cell.unknown) }
    }

    /// The low `width` bits.
    pub fn to_cells(self, width: u32) -> Cells {
        let Int { bits, unknown } = self.moved(|bits| bits & ones::<Wide>(width));
        (0..width.div_ceil(64) as usize).map(|at| Cell::partial(bits.digits()[at], unknown.digits()[at])).collect()
    }
}

#[inline(always)]
fn ones<T: Container>(width: u32) -> T {
    T::max_value() >> (T::BITS - width) as usize
}

#[inline(always)]
fn sign_bit<T: Container>(width: u32) -> T {
    T::one() << (width - 1) as usize
}

#[inline(always)]
fn is_negative<T: Container>(width: u32, value: T) -> bool {
    value >= sign_bit(width)
}

#[inline(always)]
fn negated_if<T: Container>(negate: bool, width: u32, value: T) -> T {
    if negate { T::zero().wrapping_sub(&value) & ones(width) } else { value }
}

#[inline(always)]
fn magnitude<T: Container>(width: u32, value: T) -> T {
    negated_if(is_negative(width, value), width, value)
}

#[inline(always)]
pub fn sign_extended<T: Container>(from: u32, to: u32, value: T) -> T {
    ((value & ones(from)) ^ sign_bit(from)).wrapping_sub(&sign_bit(from)) & ones(to)
}

#[inline(always)]
fn shifted<T: Container>(op: BinaryOp, width: u32, value: T, amount: usize) -> T {
    match op {
        BinaryOp::Shl => value << amount & ones(width),
        BinaryOp::LShr => value >> amount,
        _ => sign_extended(width - amount as u32, width, value >> amount),
    }
}

/// Computes `op`, whose result has `width` bits and whose first operand has `from`. Of an `Overflow`, it computes
/// the flag.
#[inline(always)]
pub fn evaluate<T: Container>(op: Op, width: u32, from: u32, [a, b, c]: [Int<T>; 3]) -> Outcome<Option<Int<T>>> {
    Ok(match op {
        Op::Binary(op, flags) => {
            check_division(op, width, a, b)?;
            binary(op, flags, width, a, b)
        }
        Op::PtrAdd => binary(BinaryOp::Add, Flags::NONE, 32, a, b),
        Op::PtrMask => binary(BinaryOp::And, Flags::NONE, 32, a, b),
        Op::ICmp(condition) => Some(Int::truth(compare(condition, from, a, b))),
        Op::Cast(op, flags) => cast(op, flags, width, from, a),
        Op::Unary(op, flags) => unary(op, flags, width, a),
        Op::Ternary(op) => Some(funnel_shift(op, width, a, b, c)),
        Op::Overflow(op) => {
            Some(Int::truth((a.is_known() && b.is_known()).then(|| overflows(op, from, a.bits, b.bits))))
        }
        Op::SignExtend(narrow) => Some(a.moved(|bits| sign_extended(narrow as u32, 32, bits))),
        Op::MulWide(extension) => {
            let widen = |bits| if extension == Extension::Sign { sign_extended(32, 64, bits) } else { bits };
            binary(BinaryOp::Mul, Flags::NONE, 64, a.moved(widen), b.moved(widen))
        }
        _ => return Err(Reason::Unsupported.because(format!("{op:?} of integers"))),
    })
}

/// Stops the run if `op` is a division that may trap.
#[inline(always)]
pub fn check_division<T: Container>(op: BinaryOp, width: u32, a: Int<T>, b: Int<T>) -> Outcome<()> {
    let is_signed = match op {
        BinaryOp::UDiv | BinaryOp::URem => false,
        BinaryOp::SDiv | BinaryOp::SRem => true,
        _ => return Ok(()),
    };
    let may_be = |value: Int<T>, bits: T| ((value.bits ^ bits) & !value.unknown).is_zero();
    let (is_certain, what) = if may_be(b, T::zero()) {
        (b.is_known(), "division by zero")
    } else if is_signed && may_be(b, ones(width)) && may_be(a, sign_bit(width)) {
        (a.is_known() && b.is_known(), "division of the least integer by -1")
    } else {
        return Ok(());
    };
    Err(if is_certain {
        Reason::UndefinedBehaviour.because(what)
    } else {
        Reason::Indeterminate.because(format!("possible {what}"))
    })
}

#[inline(always)]
fn overflows<T: Container>(op: OverflowOp, width: u32, a: T, b: T) -> bool {
    let (sum, difference) = (a.wrapping_add(&b) & ones(width), a.wrapping_sub(&b) & ones(width));
    let exceeds = |a: T, b: T, limit: T| a.checked_mul(&b).is_none_or(|product| product > limit);
    match op {
        OverflowOp::UAdd => sum < a,
        OverflowOp::USub => a < b,
        OverflowOp::SAdd => is_negative(width, (a ^ sum) & (b ^ sum)),
        OverflowOp::SSub => is_negative(width, (a ^ b) & (a ^ difference)),
        OverflowOp::UMul => exceeds(a, b, ones(width)),
        OverflowOp::SMul => {
            let limit = sign_bit::<T>(width) - T::of((!is_negative(width, a ^ b)).into());
            exceeds(magnitude(width, a), magnitude(width, b), limit)
        }
    }
}

#[inline(always)]
fn binary<T: Container>(op: BinaryOp, flags: Flags, width: u32, a: Int<T>, b: Int<T>) -> Option<Int<T>> {
    if (a.unknown | b.unknown).is_zero() {
        known_binary(op, flags, width, a.bits, b.bits).map(Int::known)
    } else {
        partial_binary(op, flags, width, a, b)
    }
}

#[inline(always)]
fn known_binary<T: Container>(op: BinaryOp, flags: Flags, width: u32, a: T, b: T) -> Option<T> {
    use BinaryOp::*;
    let (mask, sign) = (ones::<T>(width), sign_bit::<T>(width));
    let unless_wrapped = |result: T, unsigned, signed| {
        let wraps = flags.contains(Flags::NO_UNSIGNED_WRAP) && overflows(unsigned, width, a, b)
            || flags.contains(Flags::NO_SIGNED_WRAP) && overflows(signed, width, a, b);
        (!wraps).then_some(result & mask)
    };
    let quotient = |a: T, b: T| (!flags.contains(Flags::EXACT) || (a % b).is_zero()).then(|| a / b);
    match op {
        Add => unless_wrapped(a.wrapping_add(&b), OverflowOp::UAdd, OverflowOp::SAdd),
        Sub => unless_wrapped(a.wrapping_sub(&b), OverflowOp::USub, OverflowOp::SSub),
        Mul => unless_wrapped(a.wrapping_mul(&b), OverflowOp::UMul, OverflowOp::SMul),
        UDiv => quotient(a, b),
        SDiv => Some(negated_if(is_negative(width, a ^ b), width, quotient(magnitude(width, a), magnitude(width, b))?)),
        URem => Some(a % b),
        SRem => Some(negated_if(is_negative(width, a), width, magnitude(width, a) % magnitude(width, b))),
        And => Some(a & b),
        Or => (!flags.contains(Flags::DISJOINT) || (a & b).is_zero()).then_some(a | b),
        Xor => Some(a ^ b),
        Shl | LShr | AShr => known_shift(op, flags, width, a, b),
        UMin => Some(a.min(b)),
        UMax => Some(a.max(b)),
        SMin => Some((a ^ sign).min(b ^ sign) ^ sign),
        SMax => Some((a ^ sign).max(b ^ sign) ^ sign),
        _ => saturating(op, width, a, b),
    }
}

#[inline(always)]
fn known_shift<T: Container>(op: BinaryOp, flags: Flags, width: u32, a: T, b: T) -> Option<T> {
    let amount = (b < T::of(width)).then(|| b.amount())?;
    let result = shifted(op, width, a, amount);
    let loses = |promise, back| flags.contains(promise) && shifted(back, width, result, amount) != a;
    let is_poison = loses(Flags::NO_UNSIGNED_WRAP, BinaryOp::LShr)
        || loses(Flags::NO_SIGNED_WRAP, BinaryOp::AShr)
        || loses(Flags::EXACT, BinaryOp::Shl);
    (!is_poison).then_some(result)
}

#[inline(never)]
fn saturating<T: Container>(op: BinaryOp, width: u32, a: T, b: T) -> Option<T> {
    use BinaryOp::*;
    let signed_limit = sign_bit::<T>(width) - T::of((!is_negative(width, a)).into());
    let (plain, promise, limit) = match op {
        UAddSat => (Add, Flags::NO_UNSIGNED_WRAP, ones(width)),
        USubSat => (Sub, Flags::NO_UNSIGNED_WRAP, T::zero()),
        SAddSat => (Add, Flags::NO_SIGNED_WRAP, signed_limit),
        SSubSat => (Sub, Flags::NO_SIGNED_WRAP, signed_limit),
        UShlSat if b < T::of(width) => (Shl, Flags::NO_UNSIGNED_WRAP, ones(width)),
        SShlSat if b < T::of(width) => (Shl, Flags::NO_SIGNED_WRAP, signed_limit),
        _ => return None,
    };
    Some(known_binary(plain, promise, width, a, b).unwrap_or(limit))
}

#[inline(never)]
fn partial_binary<T: Container>(op: BinaryOp, flags: Flags, width: u32, a: Int<T>, b: Int<T>) -> Option<Int<T>> {
    use BinaryOp::*;
    let (mask, unknown) = (ones::<T>(width), a.unknown | b.unknown);
    // A carry is known wherever it is the same for the least and the greatest result.
    let carried = |least: T, greatest: T| Int { bits: least & mask, unknown: (least ^ greatest | unknown) & mask };
    let bitwise = |least: T, greatest: T| Int { bits: least, unknown: least ^ greatest };
    Some(match op {
        And => bitwise(a.least() & b.least(), a.greatest() & b.greatest()),
        Or => {
            known_binary(Or, flags, width, a.greatest(), b.greatest())?;
            bitwise(a.least() | b.least(), a.greatest() | b.greatest())
        }
        Xor => Int { bits: a.bits ^ b.bits, unknown },
        Shl | LShr | AShr if b.is_known() => {
            // A promise holds for every value if it holds with none, all, and all but the sign of the unknown bits set.
            for extreme in [a.least(), a.greatest(), a.least() | a.unknown & mask >> 1] {
                known_shift(op, flags, width, extreme, b.bits)?;
            }
            a.moved(|bits| shifted(op, width, bits, b.bits.amount()))
        }
        _ if flags != Flags::NONE => return None,
        Shl | LShr | AShr | UShlSat | SShlSat if b.greatest() >= T::of(width) => return None,
        Add => carried(a.least().wrapping_add(&b.least()), a.greatest().wrapping_add(&b.greatest())),
        Sub => carried(a.least().wrapping_sub(&b.greatest()), a.greatest().wrapping_sub(&b.least())),
        Mul => {
            Int { bits: a.bits.wrapping_mul(&b.bits) & mask, unknown: mask << unknown.trailing_zeros() as usize & mask }
        }
        _ => Int::anything(width),
    })
}

/// The outcome of a comparison, if the known bits decide it.
#[inline(always)]
pub fn compare<T: Container>(condition: IntCond, width: u32, a: Int<T>, b: Int<T>) -> Option<bool> {
    use IntCond::*;
    let bias = if matches!(condition, Slt | Sge | Sgt | Sle) { sign_bit(width) } else { T::zero() };
    let (a, b) = (Int { bits: a.bits ^ bias, ..a }, Int { bits: b.bits ^ bias, ..b });
    let decided = |surely: bool, possibly: bool| (surely == possibly).then_some(surely);
    let less = |a: Int<T>, b: Int<T>| decided(a.greatest() < b.least(), a.least() < b.greatest());
    let (unknown, difference) = (a.unknown | b.unknown, a.bits ^ b.bits);
    let differ = || decided(!(difference & !unknown).is_zero(), !(difference | unknown).is_zero());
    Some(match condition {
        Eq => !differ()?,
        Ne => differ()?,
        Ult | Slt => less(a, b)?,
        Uge | Sge => !less(a, b)?,
        Ugt | Sgt => less(b, a)?,
        Ule | Sle => !less(b, a)?,
    })
}

#[inline(always)]
fn cast<T: Container>(op: CastOp, flags: Flags, width: u32, from: u32, a: Int<T>) -> Option<Int<T>> {
    if op == CastOp::SExt {
        return Some(a.moved(|bits| sign_extended(from, width, bits)));
    }
    let may_change_sign = || sign_extended(width, from, a.bits) != a.bits || a.unknown >= sign_bit(width);
    let is_poison = flags.contains(Flags::NON_NEGATIVE) && is_negative(from, a.greatest())
        || flags.contains(Flags::NO_UNSIGNED_WRAP) && a.greatest() > ones(width)
        || flags.contains(Flags::NO_SIGNED_WRAP) && may_change_sign();
    (!is_poison).then(|| a.moved(|bits| bits & ones(width)))
}

#[inline(never)]
fn unary<T: Container>(op: UnaryOp, flags: Flags, width: u32, a: Int<T>) -> Option<Int<T>> {
    let spare = T::BITS - width;
    let edge_case = if op == UnaryOp::Abs { sign_bit(width) } else { T::zero() };
    if flags.contains(Flags::NO_EDGE_CASE) && compare(IntCond::Eq, width, a, Int::known(edge_case)) != Some(false) {
        return None;
    }
    // Each count changes in one direction as bits are set, so the two extremes decide it.
    let counted = |count: &dyn Fn(T) -> u32| match (count(a.least()), count(a.greatest())) {
        (one, other) if one == other => Int::known(T::of(one)),
        _ => Int::anything(width),
    };
    Some(match op {
        UnaryOp::ByteSwap => a.moved(|bits| bits.swap_bytes() >> spare as usize),
        UnaryOp::BitReverse => a.moved(|bits| bits.reverse_bits() >> spare as usize),
        UnaryOp::Ctlz => counted(&|bits| bits.leading_zeros() - spare),
        UnaryOp::Cttz => counted(&|bits| bits.trailing_zeros().min(width)),
        UnaryOp::Ctpop => counted(&T::count_ones),
        UnaryOp::Abs if a.is_known() => Int::known(magnitude(width, a.bits)),
        _ => Int::anything(width),
    })
}

#[inline(never)]
fn funnel_shift<T: Container>(op: TernaryOp, width: u32, high: Int<T>, low: Int<T>, amount: Int<T>) -> Int<T> {
    let relevant = if width.is_power_of_two() { T::of(width - 1) } else { T::max_value() };
    if !(amount.unknown & relevant).is_zero() {
        return Int::anything(width);
    }
    let left = match (op, (amount.bits % T::of(width)).amount()) {
        (TernaryOp::FunnelLeft, 0) => return high,
        (TernaryOp::FunnelLeft, amount) => amount,
        (_, 0) => return low,
        (_, amount) => width as usize - amount,
    };
    let funnel = |high: T, low: T| (high << left | low >> (width as usize - left)) & ones(width);
    Int { bits: funnel(high.bits, low.bits), unknown: funnel(high.unknown, low.unknown) }
}
