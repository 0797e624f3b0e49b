//! Variables, stack memory, addresses and accesses. Every access is in bounds and reads initialised bytes.
//!
//! Each pointer in the pool points at [`POINTEE`]: that is what lets pointers pass through phis, selects and calls.

use affirm_backend::ir::{
    Access, AddressWord, Align, BinaryOp, Block, CastOp, Definition, Extent, Initializer, Intrinsic, Linkage, Op,
    Place, Symbol, Transfer, Type, Value, Variable,
};

use super::Program;
use super::body::{Body, is_numeric};
use super::kernels::REGISTER_BYTES;
use super::profile::Profile;
use crate::dice::{Dice, ones};

/// The writable bytes that a pointer in the pool points at, at the least.
pub(super) const POINTEE: Extent = Extent { size: 64, align: Align::of(8) };

/// What a region holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    /// Known bytes, which may be read as any type. A NaN's bits are unknown, so none is stored here.
    Bytes,
    /// Known bytes that nothing may write.
    Constant,
    /// Floats of one type, NaNs among them.
    Floats(Type),
}

/// Initialised memory.
#[derive(Clone, Copy)]
pub(super) struct Region<Base> {
    pub base: Base,
    pub extent: Extent,
    pub content: Content,
}

/// Whether every bit of the type's bytes belongs to its value, and any bits are a value.
fn is_storable(ty: Type) -> bool {
    is_numeric(ty) && ty.scalar().bits().is_multiple_of(8) && !is_long_double(ty)
}

fn is_long_double(ty: Type) -> bool {
    matches!(ty, Type::F80 | Type::DoubleDouble)
}

impl Program {
    pub fn add_variable(&mut self, name: String, linkage: Linkage, align: Align, variable: Variable) -> Symbol {
        let symbol = self.add_symbol(name, linkage, Definition::Variable(variable));
        self.module.symbols[symbol].align = align;
        symbol
    }

    /// A constant array of addresses.
    pub fn add_table(&mut self, targets: impl IntoIterator<Item = (Place, u32)>) -> Symbol {
        let word =
            |((target, addend), index)| AddressWord { offset: 4 * index, target, base: None, addend: addend as i32 };
        let addresses: Vec<_> = targets.into_iter().zip(0u32..).map(word).collect();
        let size = 4 * addresses.len() as u32;
        let initializer = Some(Initializer { runs: Vec::new(), addresses });
        let variable = Variable { size, constant: true, thread_local: false, initializer };
        self.add_variable(format!("table{}", self.module.symbols.len()), Linkage::Private, Align::WORD, variable)
    }

    /// Adds the variables that functions read and write. The first is fit for the pool's pointers.
    pub fn add_variables(&mut self, dice: &mut Dice) {
        for index in 0..dice.within(1..=4) {
            let ty = dice.pick(&self.recipe.types).scalar();
            let ty = if is_long_double(ty) { Type::F64 } else { ty };
            let content = match dice.below(3) {
                _ if index == 0 => Content::Bytes,
                _ if ty.is_float() => Content::Floats(ty),
                0 => Content::Constant,
                _ => Content::Bytes,
            };
            let size = if index > 0 && dice.one_in(48) { dice.pick(&[4200, 33_000, 66_000]) } else { 128 };
            let align = Align::of(if index == 0 || ty.is_float() { 8 } else { dice.pick(&[4, 8, 16, 2, 1]) });
            let align = if self.recipe.profile == Profile::Kernels { Align::of(REGISTER_BYTES) } else { align };
            let initializer =
                if index > 0 && dice.one_in(4) { Initializer::default() } else { self.initializer(dice, ty) };
            let constant = content == Content::Constant;
            let variable = Variable { size, constant, thread_local: false, initializer: Some(initializer) };
            let linkage = if index > 0 && dice.one_in(3) { Linkage::Internal } else { Linkage::External };
            let base = self.add_variable(format!("g{index}"), linkage, align, variable);
            self.variables.push(Region { base, extent: Extent { size, align }, content });
        }
    }

    fn initializer(&self, dice: &mut Dice, ty: Type) -> Initializer {
        let element = if ty.is_float() { ty } else { Type::I64 };
        let size = element.bits() as usize / 8;
        let mut bytes = Vec::with_capacity(128);
        while bytes.len() < 128 {
            let start = bytes.len();
            bytes.extend(&dice.scalar(element).to_le_bytes()[..size]);
            if self.module.arch.is_big_endian() {
                bytes[start..].reverse();
            }
        }
        Initializer { runs: vec![(0, bytes)], addresses: Vec::new() }
    }
}

impl Body<'_, '_> {
    /// A constant that is fit for the pool.
    pub fn pointer_to_variable(&mut self) -> Value {
        let offset = 8 * self.dice.below(8);
        self.address_of(self.program.variables[0].base, offset)
    }

    /// Memory whose content `fits`, as plain bytes always must, with room for `size` bytes, at most a pointee's.
    pub fn region(&mut self, size: u32, fits: impl Fn(Content) -> bool) -> Region<Value> {
        let local = self.dice.pick_where(&self.regions, |region| region.extent.size >= size && fits(region.content));
        if let Some(&region) = local.filter(|_| !self.dice.one_in(3)) {
            return region;
        }
        if let Some(base) = self.existing(|ty| ty == Type::Ptr).filter(|_| !self.dice.one_in(4)) {
            return Region { base, extent: POINTEE, content: Content::Bytes };
        }
        let variables = &self.program.variables;
        let &Region { base, extent, content } =
            self.dice.pick_where(variables, |region| fits(region.content)).unwrap_or(&variables[0]);
        Region { base: self.variable_address(base), extent, content }
    }

    pub fn offset(&mut self, base: Value, bytes: u32) -> Value {
        match self.function[base].op {
            _ if bytes == 0 => base,
            Op::Address(symbol, 0) if !self.dice.one_in(4) => self.address_of(symbol, bytes),
            _ => {
                let bytes = self.word(bytes);
                self.emit(Op::PtrAdd, Type::Ptr, &[base, bytes])
            }
        }
    }

    /// An `i32` below `2^bits`.
    pub fn index(&mut self, bits: u32) -> Value {
        let word = self.value(Type::I32);
        if bits > 0 && self.dice.one_in(4) {
            self.immediate(BinaryOp::LShr, word, 32 - bits)
        } else {
            self.immediate(BinaryOp::And, word, ones(bits))
        }
    }

    /// `base + index * scale`, where a scale may be negative.
    pub fn indexed(&mut self, base: Value, index: Value, scale: i32) -> Value {
        let scaled = match scale {
            1 => index,
            2.. if scale.count_ones() == 1 => self.immediate(BinaryOp::Shl, index, scale.ilog2()),
            _ => self.immediate(BinaryOp::Mul, index, scale as u32),
        };
        self.emit(Op::PtrAdd, Type::Ptr, &[base, scaled])
    }

    /// The address of `size` bytes of a region, at a multiple of `step`, and its alignment.
    pub fn address_in(&mut self, region: Region<Value>, size: u32, step: u32) -> (Value, Align) {
        let (mut base, mut align) = (region.base, region.extent.align);
        let mut room = region.extent.size - size;
        let mut offset = 0;
        let scale = step * self.dice.pick(&[1, 1, 1, 2, 4, 3]);
        match self.dice.below(6) {
            3 | 4 if room >= scale => {
                let bits = (room / scale + 1).ilog2().min(self.dice.within(1..=8));
                let (index, reach) = (self.index(bits), ones(bits) as u32 * scale);
                let descends = self.dice.one_in(5);
                base = self.indexed(base, index, if descends { -(scale as i32) } else { scale as i32 });
                (offset, room, align) = (if descends { reach } else { 0 }, room - reach, align.at_offset(scale));
            }
            5 if room >= step => {
                // A base far outside the region brings any displacement within reach of a small one.
                let displacement = self.dice.field_edge(step);
                let biases = [0, step].map(|extra| self.word(extra.wrapping_sub(displacement as u32)));
                let condition = self.value(Type::I1);
                let bias = self.select(condition, biases[0], biases[1]);
                let far = self.emit(Op::PtrAdd, Type::Ptr, &[base, bias]);
                return (self.offset(far, displacement as u32), align.at_offset(step));
            }
            _ => {}
        }
        offset += match self.dice.below(4) {
            0 => 0,
            1 => self.dice.field_edge(step).unsigned_abs().min(room / step * step),
            _ => step * self.dice.within(0..=room / step),
        };
        (self.offset(base, offset), align.at_offset(offset))
    }

    /// Somewhere to load a value of that type from, or to store one.
    fn location(&mut self, ty: Type, writes: bool) -> (Value, Access, Content) {
        let size = ty.bits() / 8;
        let region = self.region(size, |content| match content {
            Content::Bytes => true,
            Content::Constant => !writes,
            Content::Floats(element) => element == ty.scalar(),
        });
        let natural = Align::of(ty.scalar().bits() / 8).min(POINTEE.align).bytes();
        let misaligns = !matches!(region.content, Content::Floats(_)) && self.dice.one_in(5);
        let step = if misaligns { self.dice.pick(&[1, 1, 2, 4]) } else { natural };
        let (address, known) = self.address_in(region, size, step);
        let align = if self.dice.one_in(12) { Align::BYTE } else { known };
        (address, Access { align, volatile: self.dice.one_in(16), ordering: None }, region.content)
    }

    pub fn load_statement(&mut self) {
        let ty =
            if self.dice.one_in(4) { self.dice.pick(&[Type::I8, Type::I16]) } else { self.type_where(is_storable) };
        let (address, access, _) = self.location(ty, false);
        let loaded = self.emit(Op::Load(access), ty, &[address]);
        if self.dice.one_in(6) {
            // A selector that folds the load into its user must not move it past this.
            if self.dice.one_in(3) { self.call_statement() } else { self.store_statement() }
        }
        let value = match self.dice.below(6) {
            1 | 2 => self.combine(loaded),
            3 if matches!(ty, Type::Int(..32)) => self.convert(loaded, Type::I32),
            4 => {
                let other = self.operand(ty);
                self.any_compare(loaded, other)
            }
            _ => loaded,
        };
        self.offer(value);
    }

    fn store(&mut self, mut value: Value, (address, access, content): (Value, Access, Content)) {
        if content == Content::Bytes {
            value = self.without_nan(value);
        }
        self.emit(Op::Store(access), Type::Void, &[value, address]);
    }

    pub fn store_statement(&mut self) {
        let ty = self.type_where(is_storable);
        let mut value = self.operand(ty);
        if matches!(ty, Type::Int(_)) && self.dice.one_in(4) {
            let narrow = self.dice.pick(&[Type::I8, Type::I16]);
            value = self.convert(value, narrow);
        }
        let location = self.location(self.ty(value), true);
        self.store(value, location);
    }

    /// Reads, modifies and writes one location.
    pub fn update(&mut self) {
        let ty = self.type_where(is_storable);
        let location = self.location(ty, true);
        let old = self.emit(Op::Load(location.1), ty, &[location.0]);
        if self.dice.one_in(6) {
            self.store_statement();
        }
        let new = self.combine(old);
        self.inner(new);
        self.store(new, location);
    }

    /// `memcpy`, `memmove` or `memset`, of a constant or variable length.
    pub fn transfer(&mut self) {
        let size = self.dice.pick(&[4, 8, 16, 1, 2, 3, 7, 12, 15, 24, 31, 33, 48, 64, 0]);
        let length = if size > 0 && self.dice.one_in(4) { self.index(u32::ilog2(size)) } else { self.word(size) };
        let step = self.dice.pick(&[4, 8, 1, 2]);
        let target = self.region(size, |content| content == Content::Bytes);
        let (to, destination) = self.address_in(target, size, step);
        let transfer = Transfer { destination, source: Align::BYTE, volatile: false };
        if self.dice.one_in(3) {
            let byte = self.operand(Type::I8);
            self.emit(Op::MemSet(transfer), Type::Void, &[to, byte, length]);
            return;
        }
        let elsewhere = self.region(size, |content| matches!(content, Content::Bytes | Content::Constant));
        // Only ranges that overlap tell a move from a copy.
        let origin = self.dice.pick(&[elsewhere, target]);
        let (from, source) = self.address_in(origin, size, step);
        let op = if origin.content == Content::Constant { Op::MemCopy } else { Op::MemMove };
        self.emit(op(Transfer { source, ..transfer }), Type::Void, &[to, from, length]);
    }

    pub fn alloca(&mut self, extent: Extent) -> Value {
        self.has_locals = true;
        let alloca = self.make(Op::Alloca(extent), Type::Ptr, &[]);
        self.function[Block::ENTRY].insts.insert(0, alloca);
        alloca
    }

    /// Initialises new memory and puts it in scope.
    fn open_region(&mut self, base: Value, extent: Extent) {
        let transfer = Transfer { destination: extent.align, source: POINTEE.align, volatile: false };
        let (source, length) = (self.pointer_to_variable(), self.word(extent.size));
        self.emit(Op::MemCopy(transfer), Type::Void, &[base, source, length]);
        self.regions.push(Region { base, extent, content: Content::Bytes });
    }

    /// Checks that the low bits of an address are as clear as its alignment says.
    fn observe_alignment(&mut self, address: Value, align: Align) {
        let bits = self.cast(CastOp::PtrToInt, address, Type::I32);
        let low = self.immediate(BinaryOp::And, bits, align.bytes() - 1);
        self.observe(low);
    }

    fn local_align(&mut self) -> Align {
        let over_aligns = self.program.recipe.profile == Profile::DynamicStack && self.dice.one_in(2);
        Align::of(if over_aligns { self.dice.pick(&[16, 32, 64, 256, 4096]) } else { self.dice.pick(&[8, 4, 8, 1, 2]) })
    }

    /// Stack memory, or a new pointer.
    pub fn local(&mut self) {
        match self.dice.below(6) {
            4 => return self.through_memory(),
            5 => return self.derived_pointer(),
            _ => {}
        }
        let extent = Extent { size: self.dice.pick(&[64, 16, 8, 32, 13, 64]), align: self.local_align() };
        // Only the two ends of a large object are used, since to fill it would take the interpreter long.
        let gap = match self.program.recipe.profile {
            Profile::Frames if self.dice.one_in(200) => self.dice.pick(&[1 << 20, 3 << 19]),
            Profile::Frames => self.dice.pick(&[256, 1000, 1024, 4000, 4096, 4200, 32_600, 32_768, 66_000]),
            _ => 0,
        };
        let base = self.alloca(Extent { size: extent.size + gap, ..extent });
        self.open_region(base, extent);
        if gap > 0 {
            let far_end = self.offset(base, gap);
            self.open_region(far_end, Extent { align: extent.align.at_offset(gap), ..extent });
        }
        if extent.align > POINTEE.align {
            self.observe_alignment(base, extent.align);
        }
        if extent.size >= POINTEE.size && extent.align >= POINTEE.align {
            self.share(base);
        }
    }

    /// Stores a value of any type in a slot of its own, and loads it again.
    fn through_memory(&mut self) {
        let ty = self.any_type();
        let size = if let Type::Aggregate(id) = ty { self.function.aggregates[id].size } else { ty.bits().div_ceil(8) };
        let extent = Extent { size, align: self.local_align() };
        let (slot, value) = (self.alloca(extent), self.operand(ty));
        let access = Access { align: extent.align, volatile: self.dice.one_in(2), ordering: None };
        self.emit(Op::Store(access), Type::Void, &[value, slot]);
        let loaded = self.emit(Op::Load(access), ty, &[slot]);
        self.offer(loaded);
    }

    /// One of the addresses, whose count is a power of two, loaded from a table.
    pub fn table_lookup(&mut self, targets: &[(Place, u32)]) -> Value {
        let table = self.program.add_table(targets.iter().copied());
        let (table, index) = (self.address_of(table, 0), self.index(targets.len().ilog2()));
        let entry = self.indexed(table, index, 4);
        // A volatile load stays where it is, as would a pointer that has other uses.
        let access = Access { volatile: self.dice.one_in(2), ..Access::plain(Align::WORD) };
        self.emit(Op::Load(access), Type::Ptr, &[entry])
    }

    /// A pointer from a table, or by way of an integer.
    fn derived_pointer(&mut self) {
        let pointer = if self.dice.one_in(2) {
            let variable = Place::Symbol(self.program.variables[0].base);
            let targets = [(); 2].map(|()| (variable, 8 * self.dice.below(8)));
            self.table_lookup(&targets)
        } else {
            let pointer = self.value(Type::Ptr);
            let bits = self.cast(CastOp::PtrToInt, pointer, Type::I32);
            self.cast(CastOp::IntToPtr, bits, Type::Ptr)
        };
        self.offer(pointer);
    }

    /// Stack memory of a variable size, around some statements that may free it again.
    pub fn dynamic_local(&mut self) {
        self.has_locals = true;
        let scope = self.scope();
        let saved = self.dice.one_in(2).then(|| self.emit(Op::Intrinsic(Intrinsic::StackSave), Type::Ptr, &[]));
        let extent = Extent { size: self.dice.pick(&[16, 8, 40]), align: self.local_align() };
        let bits = self.dice.within(1..=9);
        let extra = self.index(bits);
        let size = self.immediate(BinaryOp::Add, extra, 2 * extent.size);
        let base = self.emit(Op::DynamicAlloca(extent.align), Type::Ptr, &[size]);
        self.observe_alignment(base, extent.align);
        self.open_region(base, extent);
        let far_end = self.emit(Op::PtrAdd, Type::Ptr, &[base, extra]);
        let far_end = self.offset(far_end, extent.size);
        self.open_region(far_end, Extent { align: Align::BYTE, ..extent });
        self.nested();
        self.load_statement();
        if let Some(saved) = saved {
            self.settle(scope);
            self.forget(scope);
            self.emit(Op::Intrinsic(Intrinsic::StackRestore), Type::Void, &[saved]);
        }
    }
}
