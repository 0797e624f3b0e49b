//! Accesses that a back end rewrites together: arrays indexed by a loop's counter, and words moved byte by byte.

use affirm_backend::ir::{Access, Align, BinaryOp, CastOp, IntCond, Op, Type, Value};

use super::body::Body;
use super::memory::{Content, POINTEE};

impl Body<'_, '_> {
    /// A short loop whose accesses go to `base + (counter * factor + shift) * size + offset`, spelled in several ways.
    pub fn sweep(&mut self) {
        let (trips, first, step) = (self.dice.within(1..=3), self.dice.below(2), self.dice.pick(&[1, 1, 1, u32::MAX]));
        let (start, end) = if step == 1 { (first, first + trips) } else { (trips, 0) };
        let [start, end] = [start, end].map(|bound| self.disguised(bound));
        let (shift, factor) = (self.index(1), self.index(1));
        let factor = self.immediate(BinaryOp::Add, factor, 1u32);
        let regions = [(); 2].map(|()| self.region(POINTEE.size, |content| content == Content::Bytes));
        let is_exposed = self.dice.one_in(3);
        self.repeat(start, trips, |body, counter| {
            let early = body.dice.one_in(4).then(|| body.immediate(BinaryOp::Add, counter, step));
            for _ in 0..body.dice.within(1..=3) {
                let (region, ty) =
                    (body.dice.pick(&regions), body.dice.pick(&[Type::I8, Type::I16, Type::I32, Type::F32]));
                let (size, mut index) = (ty.bits() / 8, early.filter(|_| body.dice.one_in(3)).unwrap_or(counter));
                index = match body.dice.below(6) {
                    0 => body.binary(BinaryOp::Mul, index, factor),
                    1 => body.immediate(BinaryOp::Mul, index, 3u32),
                    2 => body.immediate(BinaryOp::Xor, index, 1u32),
                    _ => index,
                };
                index = if body.dice.one_in(2) { body.binary(BinaryOp::Add, index, shift) } else { index };
                let (address, offset) = (body.indexed(region.base, index, size as i32), size * body.dice.below(3));
                let address = body.offset(address, offset);
                body.load_or_store(ty, address, Access::plain(region.extent.align.min(Align::of(size))));
            }
            let next = early.unwrap_or_else(|| body.immediate(BinaryOp::Add, counter, step));
            if is_exposed {
                body.share(counter);
            }
            (next, body.compare(Op::ICmp(IntCond::Ne), next, end))
        });
    }

    /// A number, now and then computed so that no compiler knows it.
    pub fn disguised(&mut self, number: u32) -> Value {
        let (plain, junk) = (self.word(number), self.value(Type::I32));
        if self.dice.one_in(2) {
            return plain;
        }
        let hidden = self.binary(BinaryOp::Xor, junk, plain);
        self.binary(BinaryOp::Xor, hidden, junk)
    }

    /// Loads a value for later statements, or stores one.
    pub fn load_or_store(&mut self, ty: Type, address: Value, access: Access) {
        if self.dice.one_in(3) {
            let value = self.value(ty);
            let value = self.without_nan(value);
            self.emit(Op::Store(access), Type::Void, &[value, address]);
        } else {
            let loaded = self.emit(Op::Load(access), ty, &[address]);
            let extends = ty.bits() < 32 && !self.dice.one_in(3);
            let value = if extends { self.convert(loaded, Type::I32) } else { loaded };
            self.offer(value);
        }
    }

    /// Loads or stores a few neighbouring words, which start or end at a pointer or next to it.
    pub fn neighbours(&mut self) {
        let region = self.region(POINTEE.size, |content| content == Content::Bytes);
        let ([low, high], condition) = ([24, 32].map(|bytes| self.offset(region.base, bytes)), self.value(Type::I1));
        let (base, count) = (self.select(condition, low, high), self.dice.within(2..=4));
        let first = self.dice.pick(&[0, 1, count.wrapping_neg(), 1u32.wrapping_sub(count)]);
        let (access, stores) = (Access::plain(region.extent.align.min(Align::WORD)), self.dice.one_in(2));
        let stored: Vec<_> = (0..if stores { count } else { 0 }).map(|_| self.held_value(Type::I32)).collect();
        for index in 0..count {
            let address = self.offset(base, first.wrapping_add(index).wrapping_mul(4));
            if let Some(&value) = stored.get(index as usize) {
                self.emit(Op::Store(access), Type::Void, &[value, address]);
            } else {
                let loaded = self.emit(Op::Load(access), Type::I32, &[address]);
                self.offer(loaded);
            }
        }
    }

    /// Reads or writes an integer in pieces, in either byte order. Now and then one piece is out of place, or something
    /// else touches memory in between.
    pub fn piecewise(&mut self) {
        let (piece, whole) = self.dice.pick(&[
            (Type::I8, Type::I32),
            (Type::I8, Type::I32),
            (Type::I16, Type::I32),
            (Type::I8, Type::I64),
        ]);
        let (size, count) = (piece.bits() / 8, (whole.bits() / piece.bits()).min(self.dice.pick(&[2, 3, 8, 8])));
        let region = self.region(POINTEE.size, |content| content == Content::Bytes);
        let (index, start) = (self.index(2), self.dice.below(8));
        let base = if self.dice.one_in(2) { self.indexed(region.base, index, 4) } else { region.base };
        let (descends, stores, constants) = (self.dice.one_in(2), self.dice.one_in(2), self.dice.one_in(3));
        let mut order: Vec<u32> = (0..count).collect();
        if self.dice.one_in(3) {
            self.dice.shuffle(&mut order);
        }
        let (stored, mut loaded) = (self.value(whole), None);
        for place in order {
            let offset = start + size * (place + u32::from(self.dice.one_in(24)));
            let address = self.offset(base, offset);
            let access = Access {
                volatile: self.dice.one_in(24),
                ..Access::plain(region.extent.align.min(Align::WORD).at_offset(offset))
            };
            let shift = piece.bits() * if descends { count - 1 - place } else { place };
            if stores {
                let shifted = self.immediate(BinaryOp::LShr, stored, shift);
                let value = if constants { self.any_constant(piece) } else { self.cast(CastOp::Trunc, shifted, piece) };
                self.emit(Op::Store(access), Type::Void, &[value, address]);
            } else {
                let value = self.emit(Op::Load(access), piece, &[address]);
                let value = self.cast(CastOp::ZExt, value, whole);
                let value = self.immediate(BinaryOp::Shl, value, shift);
                loaded = Some(loaded.map_or(value, |rest| self.binary(BinaryOp::Or, rest, value)));
            }
            if self.dice.one_in(16) {
                let near = self.offset(base, start);
                self.load_or_store(Type::I8, near, Access::plain(Align::BYTE));
            }
        }
        loaded.into_iter().for_each(|value| self.offer(value));
    }
}
