//! Draws from unstructured bytes. No draw fails: once the bytes run out, each gives its first and simplest answer.

use std::ops::RangeInclusive;

use arbitrary::Unstructured;

use affirm_backend::ir::Type;

use crate::host::widen;
use crate::value::cell::wide_bits;

/// The widths of the immediate and offset fields of every target.
const FIELD_BITS: [u32; 12] = [3, 5, 7, 8, 8, 10, 12, 12, 15, 15, 16, 16];

/// Floats at which conversions round, saturate or change method.
pub const FLOAT_EDGES: [f64; 14] = [
    0.5,
    1.5,
    2.5,
    0.499_999_999_999_999_94,
    255.0,
    32_768.0,
    16_777_217.0,
    2_147_483_647.0,
    2_147_483_648.0,
    4_294_967_295.0,
    4_294_967_296.0,
    4_503_599_627_370_497.0,
    9_223_372_036_854_775_808.0,
    18_446_742_974_197_923_840.0,
];

/// The source of every choice.
pub(crate) struct Dice<'a>(Unstructured<'a>);

impl Dice<'_> {
    pub fn new(bytes: &[u8]) -> Dice<'_> {
        Dice(Unstructured::new(bytes))
    }

    pub fn is_spent(&self) -> bool {
        self.0.is_empty()
    }

    pub fn within(&mut self, range: RangeInclusive<u32>) -> u32 {
        let least = *range.start();
        self.0.int_in_range(range).unwrap_or(least)
    }

    pub fn below(&mut self, count: u32) -> u32 {
        self.within(0..=count - 1)
    }

    pub fn index(&mut self, count: usize) -> usize {
        self.below(count as u32) as usize
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == count - 1
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.index(items.len())]
    }

    /// One of the items that `fits`, if there is any.
    pub fn pick_where<'t, T>(&mut self, items: &'t [T], fits: impl Fn(&T) -> bool) -> Option<&'t T> {
        let count = items.iter().filter(|item| fits(item)).count();
        let chosen = (count > 0).then(|| self.index(count))?;
        items.iter().filter(|item| fits(item)).nth(chosen)
    }

    /// An item, with a chance in proportion to its weight.
    pub fn weighted<'t, T>(&mut self, items: &'t [T], weight: impl Fn(&T) -> u32) -> &'t T {
        // Two bytes keep the bias of the remainder small.
        let mut rest = self.below(1 << 16) % items.iter().map(&weight).sum::<u32>();
        let chosen = items.iter().find(|item| rest.checked_sub(weight(item)).map(|less| rest = less).is_none());
        chosen.expect("the draw is below the sum of the weights")
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in 1..items.len() {
            items.swap(last, last - self.index(last + 1));
        }
    }

    fn uniform(&mut self, bits: u32) -> u128 {
        (0..bits.div_ceil(32)).fold(0, |sum, _| sum << 32 | u128::from(self.within(0..=u32::MAX)))
    }

    /// A signed multiple of `step` just inside or outside the range of some instruction's field.
    pub fn field_edge(&mut self, step: u32) -> i32 {
        let edge = (1 << self.pick(&FIELD_BITS)) / step as i32 + self.pick(&[-1, 0, 1, -2]);
        edge * step as i32 * self.pick(&[1, -1, 1])
    }

    /// An integer of that width, often one at which carries, signs or encodings change.
    pub fn integer(&mut self, bits: u32) -> u128 {
        let value = match self.below(12) {
            0 => self.pick(&[0, 1, u128::MAX, 2]),
            1 | 2 => (i128::from(self.below(48)) - 12) as u128,
            3 => (1u128 << (bits - 1)).wrapping_sub(self.pick(&[0, 1, u128::MAX])),
            4 => (1u128 << self.below(bits)).wrapping_sub(self.pick(&[0, 1, u128::MAX])),
            5 => self.field_edge(1) as u128,
            6 => (ones(self.within(1..=bits)) << self.below(bits)) ^ self.pick(&[0, u128::MAX]),
            7 => u128::from(self.below(256).rotate_right(self.below(32)) ^ self.pick(&[0, u32::MAX])),
            8 => (0..bits.div_ceil(16)).fold(0, |sum, _| sum << 16 | self.pick(&[0, 0xffff, 0x8000, 0x7fff, 1, 0x80])),
            9 => self.uniform(bits) >> self.below(bits),
            // Half way between two floats or just above, where rounding twice goes wrong.
            10 if bits > 54 && self.one_in(2) => {
                let top = self.within(54..=bits - 1);
                1 << top | 1 << (top - self.pick(&[24, 24, 53])) | self.pick(&[1, 0])
            }
            _ => self.uniform(bits),
        };
        value & ones(bits)
    }

    /// A shift count below `bits`, often next to a word's boundary.
    pub fn shift_count(&mut self, bits: u32) -> u32 {
        if self.one_in(2) {
            self.below(bits)
        } else {
            self.pick(&[1, 0, 2, 8, 16, 24, 31, 32, 33, 63, bits - 1]) % bits
        }
    }

    /// The bits of a float. Most are moderate, since a NaN or an infinity hides what is computed from it.
    pub fn float(&mut self, ty: Type) -> u128 {
        let magnitude = match self.below(16) {
            0..=4 => f64::from(self.below(33)),
            5..=7 => f64::from(self.below(256)) / 16.0,
            8..=10 => f64::from(self.within(0..=u32::MAX)) / 7e6,
            11 | 12 => self.pick(&FLOAT_EDGES),
            13 => self.pick(&[0.0, f64::INFINITY, f64::NAN]),
            14 if ty == Type::F32 => self.pick(&[f32::MAX, f32::MIN_POSITIVE, f32::from_bits(1), f32::EPSILON]).into(),
            14 => self.pick(&[f64::MAX, f64::MIN_POSITIVE, f64::from_bits(1), f32::MAX.into(), 1e-45]),
            _ => self.integer(64) as f64,
        };
        float_bits(ty, if self.one_in(3) { -magnitude } else { magnitude })
    }

    /// The bits of an integer or float.
    pub fn scalar(&mut self, ty: Type) -> u128 {
        if ty.is_float() { self.float(ty) } else { self.integer(ty.bits()) }
    }
}

/// A mask of the low `count` bits.
pub fn ones(count: u32) -> u128 {
    u128::MAX.checked_shr(128 - count).unwrap_or(0)
}

/// The bits of the float nearest to `value`.
pub fn float_bits(ty: Type, value: f64) -> u128 {
    match ty {
        Type::F32 => (value as f32).to_bits().into(),
        Type::F80 => wide_bits(&widen(ty, value)),
        _ => value.to_bits().into(),
    }
}
