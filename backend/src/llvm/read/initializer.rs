//! Initialisers. They become bytes as they are read, so a large one costs no more than the bytes that are not zero.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cursor::Local;
use super::types::{Members, MemoryType};
use super::{MAX_NESTING, Parse, Parser, fail};
use crate::ir::{AddressWord, BinaryOp, CastOp, Definition, Initializer, Label, Op, Place, Symbol, Type, Value};

/// Zeros between two runs of bytes are stored, up to this many.
const SHORT_GAP: usize = 32;

/// The blocks whose addresses stand in initialisers. They become the first labels of their functions.
#[derive(Default)]
pub(super) struct TakenLabels<'t> {
    by_function: FxHashMap<Symbol, Vec<(Local<'t>, usize)>>,
    numbers: FxHashMap<(Symbol, Local<'t>), Label>,
    /// What the labels of the scratch function stand for.
    places: Vec<Place>,
}

impl<'t> TakenLabels<'t> {
    /// Notes a `blockaddress`, and returns the scratch function's label for it.
    pub(super) fn take(&mut self, function: Symbol, block: Local<'t>, offset: usize) -> Label {
        let label = *self.numbers.entry((function, block)).or_insert_with(|| {
            let blocks = self.by_function.entry(function).or_default();
            blocks.push((block, offset));
            Label::new(blocks.len() - 1)
        });
        self.places.push(Place::Label(function, label));
        Label::new(self.places.len() - 1)
    }

    pub(super) fn of(&self, function: Symbol) -> &[(Local<'t>, usize)] {
        self.by_function.get(&function).map_or(&[], Vec::as_slice)
    }

    pub(super) fn check_owners(&self, has_body: impl Fn(Symbol) -> bool) -> Parse<()> {
        let strays = self.by_function.iter().filter(|(function, _)| !has_body(**function));
        let first = strays.map(|(_, blocks)| blocks[0].1).min();
        first.map_or(Ok(()), |offset| fail(offset, "a `blockaddress` needs a function that has a body"))
    }
}

/// `target - base + addend`, modulo 2^32.
#[derive(Clone, Copy, Default)]
struct Sum {
    target: Option<Place>,
    base: Option<Place>,
    addend: i32,
}

impl Sum {
    fn plus(self, other: Sum) -> Option<Sum> {
        let either = |a: Option<Place>, b: Option<Place>| (a.is_none() || b.is_none()).then_some(a.or(b));
        let (target, base) = (either(self.target, other.target)?, either(self.base, other.base)?);
        let addend = self.addend.wrapping_add(other.addend);
        Some(if target == base { Sum { addend, ..Sum::default() } } else { Sum { target, base, addend } })
    }

    fn negated(self) -> Sum {
        Sum { target: self.base, base: self.target, addend: self.addend.wrapping_neg() }
    }
}

struct Content {
    variable: Symbol,
    initializer: Initializer,
}

impl Content {
    fn put(&mut self, offset: u32, bytes: &[u8]) {
        if bytes.iter().all(|&byte| byte == 0) {
            return;
        }
        match self.initializer.runs.last_mut() {
            Some((start, run)) if (offset - *start) as usize <= run.len() + SHORT_GAP => {
                run.resize((offset - *start) as usize, 0);
                run.extend_from_slice(bytes);
            }
            _ => self.initializer.runs.push((offset, bytes.to_vec())),
        }
    }
}

impl Parser<'_, '_> {
    pub(super) fn initializer(&mut self, ty: MemoryType, variable: Symbol) -> Parse<Initializer> {
        let mut content = Content { variable, initializer: Initializer::default() };
        self.initialize(ty, 0, &mut content)?;
        Ok(content.initializer)
    }

    pub(super) fn aliasee(&mut self) -> Parse<Definition> {
        let offset = self.input.offset;
        // The type may be left out before a constant expression that is at most `depth` deep.
        if !matches!(self.input.peek_word(), b"bitcast" | b"getelementptr" | b"inttoptr") {
            self.value_type()?;
        }
        let value = self.value(Type::Ptr)?;
        match self.op(value) {
            Op::Address(target, offset) => Ok(Definition::Alias(target, offset)),
            _ => fail(offset, "an alias must be a symbol plus a constant"),
        }
    }

    fn initialize(&mut self, ty: MemoryType, at: u32, content: &mut Content) -> Parse<()> {
        let offset = self.input.offset;
        if self.input.eat_word(b"zeroinitializer") || self.input.eat_word(b"undef") || self.input.eat_word(b"poison") {
            return Ok(());
        }
        match ty {
            MemoryType::Composite(id) => self.nested(|parser| parser.initialize_members(id, at, content)),
            MemoryType::Simple(ty) => {
                self.clear_values();
                let value = self.value(ty)?;
                self.write(value, at, content)
                    .map_or_else(|| fail(offset, "the linker cannot compute this constant"), Ok)
            }
            MemoryType::Unsized => fail(offset, "this type has no size"),
        }
    }

    fn initialize_members(&mut self, id: u32, at: u32, content: &mut Content) -> Parse<()> {
        let offset = self.input.offset;
        let (brackets, count): (&[u8], _) = match self.members(id) {
            Members::Array { element: MemoryType::Simple(Type::I8), count } if self.input.peek() == b'c' => {
                content.put(at, &self.byte_string(count as usize)?);
                return Ok(());
            }
            Members::Array { count, .. } => (b"[]", count),
            Members::Struct { fields, packed } => (if packed { b"<{}>" } else { b"{}" }, fields.len),
        };
        self.constant_members(brackets, count as usize, offset, |parser, index| {
            let (start, mark) = (parser.input.offset, parser.types.mark());
            let written = parser.memory_type()?;
            let member = parser.member(id, index as u64).filter(|member| parser.same_type(member.0, written));
            let Some((ty, within)) = member else { return fail(start, "this is not the member's type") };
            parser.types.cut(mark);
            parser.initialize(ty, at + within, content)
        })
    }

    /// Writes a scalar or a vector; none if no relocation can express it.
    fn write(&self, value: Value, at: u32, content: &mut Content) -> Option<()> {
        let (function, ty) = (&self.function, self.function[value].ty);
        let mut bytes: SmallVec<[u8; 16]> = match function[value].op {
            Op::Zero | Op::Undef | Op::Poison => return Some(()),
            Op::Const(bits) => bits.to_le_bytes()[..].into(),
            Op::WideConst(words) => function.words[words.range()].iter().flat_map(|word| word.to_le_bytes()).collect(),
            Op::ConstList if ty.scalar().bits().is_multiple_of(8) => {
                let mut lanes = function.args(value).iter().zip(0..);
                return lanes
                    .try_for_each(|(&lane, index)| self.write(lane, at + index * ty.scalar().bits() / 8, content));
            }
            Op::ConstList => self.packed_lanes(value)?,
            _ => match self.evaluate(value, MAX_NESTING).filter(|_| ty.bits() == 32)? {
                Sum { target: None, base: None, addend } => addend.to_le_bytes()[..].into(),
                Sum { target, base, addend } => {
                    let is_expressible = match (target?, base) {
                        (Place::Label(function, _), Some(Place::Label(other, _))) => function == other,
                        _ => base.is_none_or(|base| base == Place::Symbol(content.variable)),
                    };
                    content.initializer.addresses.push(AddressWord { offset: at, target: target?, base, addend });
                    return is_expressible.then_some(());
                }
            },
        };
        bytes.truncate(ty.bits().div_ceil(8) as usize);
        if self.context.layout.arch.is_big_endian() {
            let unit = if ty == Type::DoubleDouble { 8 } else { bytes.len() };
            bytes.chunks_mut(unit).for_each(<[u8]>::reverse);
        }
        content.put(at, &bytes);
        Some(())
    }

    /// A vector whose lanes are not whole bytes is stored as one integer; these are its little-endian bytes.
    fn packed_lanes(&self, vector: Value) -> Option<SmallVec<[u8; 16]>> {
        let (ty, lanes) = (self.function[vector].ty, self.function.args(vector));
        let (width, mut bytes) = (ty.scalar().bits() as usize, SmallVec::from_elem(0, ty.bits().div_ceil(8) as usize));
        for (index, &lane) in lanes.iter().enumerate() {
            let bits = match self.function[lane].op {
                Op::Const(bits) => bits,
                Op::Undef | Op::Poison => continue,
                _ => return None,
            };
            let index = if self.context.layout.arch.is_big_endian() { lanes.len() - 1 - index } else { index };
            for bit in (0..width).filter(|bit| bits >> bit & 1 == 1).map(|bit| index * width + bit) {
                bytes[bit / 8] |= 1 << (bit % 8);
            }
        }
        Some(bytes)
    }

    /// The low 32 bits of a constant expression.
    fn evaluate(&self, value: Value, depth: u32) -> Option<Sum> {
        let operand = |index: usize| self.evaluate(*self.function.args(value).get(index)?, depth.checked_sub(1)?);
        if !matches!(self.function[value].ty, Type::Ptr | Type::Int(32..)) {
            return None;
        }
        match self.function[value].op {
            Op::Const(bits) => Some(Sum { addend: bits as i32, ..Sum::default() }),
            Op::Address(symbol, addend) => Some(Sum { target: Some(Place::Symbol(symbol)), base: None, addend }),
            Op::LabelAddress(label) => Some(Sum { target: Some(self.labels.places[label.index()]), ..Sum::default() }),
            Op::Binary(BinaryOp::Add, _) | Op::PtrAdd => operand(0)?.plus(operand(1)?),
            Op::Binary(BinaryOp::Sub, _) => operand(0)?.plus(operand(1)?.negated()),
            Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr | CastOp::Trunc | CastOp::ZExt | CastOp::SExt, _) => {
                operand(0)
            }
            _ => None,
        }
    }
}
