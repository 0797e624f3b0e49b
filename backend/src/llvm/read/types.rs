//! Types as the text spells them. Most structs and arrays only lay out memory, and never become IR types.

use super::cursor::excerpt;
use super::outline::Names;
use super::{MAX_NESTING, Parse, Parser, fail, too_deep};
use crate::ir::{Aggregate, AggregateKind, Align, Arch, Extent, Field, Span, Type};

const MAX_INTEGER_BITS: u64 = Type::MAX_INTEGER_BITS as u64;
const MAX_LANES: u32 = Type::MAX_LANES as u32;
/// The most members, at all levels, of a struct or array that is held as a value.
const MAX_MEMBERS: u32 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MemoryType {
    /// `void`, a scalar or a vector.
    Simple(Type),
    /// A struct or array, by its number in the type tables.
    Composite(u32),
    /// An opaque struct, or something that holds one.
    Unsized,
}

#[derive(Clone, Copy)]
pub(super) enum Members {
    Struct { fields: Span, packed: bool },
    Array { element: MemoryType, count: u32 },
}

/// What is worked out once for each type.
#[derive(Clone, Copy, Default)]
pub(super) struct Measure {
    pub(super) size: u32,
    pub(super) align: u32,
    depth: u32,
    /// Members at all levels, saturating.
    members: u32,
    pub(super) has_array: bool,
    /// The length of the longest array of bytes within.
    pub(super) longest_buffer: u32,
}

impl Measure {
    pub(super) fn extent(self) -> Extent {
        Extent { size: self.size, align: Align::of(self.align) }
    }
}

#[derive(Default)]
pub(super) struct TypeTable<'t> {
    composites: Vec<(Members, Measure)>,
    /// Each field's type and offset.
    fields: Vec<(MemoryType, u32)>,
    named: Names<'t, MemoryType>,
}

impl TypeTable<'_> {
    /// A mark to which the table can be cut back.
    pub(super) fn mark(&self) -> (usize, usize) {
        (self.composites.len(), self.fields.len())
    }

    pub(super) fn cut(&mut self, (composites, fields): (usize, usize)) {
        self.composites.truncate(composites);
        self.fields.truncate(fields);
    }
}

fn within_address_space(size: u64, offset: usize) -> Parse<u32> {
    u32::try_from(size).or_else(|_| fail(offset, "this type does not fit in the 4 GiB address space"))
}

impl<'t> Parser<'_, 't> {
    /// Lays out every named type, in the order of the text.
    pub(super) fn named_types(mut self) -> Parse<TypeTable<'t>> {
        let mut names: Vec<_> = self.context.outline.types.values().map(|&(_, name)| name).collect();
        names.sort_unstable();
        for name in names {
            self.input.offset = name;
            self.named_type()?;
        }
        Ok(self.types)
    }

    #[inline]
    pub(super) fn memory_type(&mut self) -> Parse<MemoryType> {
        match self.common_type() {
            Some(ty) => Ok(MemoryType::Simple(ty)),
            None => self.any_type(),
        }
    }

    /// The type of a value, or `void`.
    #[inline(always)]
    pub(super) fn result_type(&mut self) -> Parse<Type> {
        if let Some(ty) = self.common_type() {
            return Ok(ty);
        }
        let offset = self.input.offset;
        let ty = self.any_type()?;
        self.as_value_type(ty, offset)
    }

    #[inline(always)]
    pub(super) fn value_type(&mut self) -> Parse<Type> {
        let offset = self.input.offset;
        match self.result_type()? {
            Type::Void => fail(offset, "a value cannot be `void`"),
            ty => Ok(ty),
        }
    }

    /// Reads one of the few types that make up most text, unless more of the type may follow.
    #[inline(always)]
    fn common_type(&mut self) -> Option<Type> {
        let (ty, length, after) = match *self.input.chunk(0)? {
            [b'p', b't', b'r', a, b] => (Type::Ptr, 3, [a, b]),
            [b'i', b'3', b'2', a, b] => (Type::I32, 3, [a, b]),
            [b'i', b'6', b'4', a, b] => (Type::I64, 3, [a, b]),
            [b'i', b'8', a, b, _] => (Type::I8, 2, [a, b]),
            [b'i', b'1', a, b, _] => (Type::I1, 2, [a, b]),
            _ => return None,
        };
        self.input.offset += match after {
            [b',', _] => length,
            [b' ', b'%' | b'-' | b'0'..=b'9' | b'@' | b'[' | b'b'..=b'z'] => length + 1,
            _ => return None,
        };
        Some(ty)
    }

    /// Reads a type, but leaves the parameters of a function type that nothing points to.
    fn any_type(&mut self) -> Parse<MemoryType> {
        let mut ty = match self.input.peek() {
            b'%' => self.named_type()?,
            b'[' | b'{' | b'<' => self.nested(Self::bracketed_type)?,
            _ => MemoryType::Simple(self.keyword_type()?),
        };
        loop {
            let mut after = self.input;
            after.skip_arguments()?;
            if after.is_at(b"addrspace") {
                return fail(after.offset, "address spaces are not supported");
            }
            if !after.eat(b'*') {
                return Ok(ty);
            }
            (self.input, ty, self.body.has_typed_pointers) = (after, MemoryType::Simple(Type::Ptr), true);
        }
    }

    fn keyword_type(&mut self) -> Parse<Type> {
        let (start, arch) = (self.input, self.context.layout.arch);
        Ok(match (self.input.word(), start.digits(1)) {
            ([b'i', ..], Some((bits @ 1..=MAX_INTEGER_BITS, _))) => Type::Int(bits as u16),
            ([b'i', ..], Some(_)) => {
                return fail(start.offset, format!("an integer type has 1 to {MAX_INTEGER_BITS} bits"));
            }
            (b"ptr", _) => Type::Ptr,
            (b"void", _) => Type::Void,
            (b"float", _) => Type::F32,
            (b"double", _) => Type::F64,
            (b"x86_fp80", _) if arch == Arch::Ia32 => Type::F80,
            (b"ppc_fp128", _) if arch == Arch::Ppc32 => Type::DoubleDouble,
            (word @ (b"x86_fp80" | b"ppc_fp128"), _) => {
                return fail(start.offset, format!("the type `{}` is not supported on {arch}", excerpt(word)));
            }
            (b"half" | b"bfloat" | b"fp128" | b"x86_mmx" | b"x86_amx" | b"token" | b"target", _) => {
                return start.unsupported("type");
            }
            (word, _) if word.ends_with(b"cc") => return start.unsupported("calling convention"),
            _ => return start.expected("a type"),
        })
    }

    fn named_type(&mut self) -> Parse<MemoryType> {
        let offset = self.input.offset;
        let name = self.input.name(b'%')?;
        if let Some(&ty) = self.context.types.named.get(&*name).or_else(|| self.types.named.get(&*name)) {
            return Ok(ty);
        }
        let Some(&(definition, _)) = self.context.outline.types.get(&*name) else {
            return fail(offset, format!("the type `%{}` is not defined", excerpt(&name)));
        };
        // A typed pointer needs no layout of its target, which may be the type that is being laid out.
        if matches!(self.input.peek(), b'*' | b'(') {
            return Ok(MemoryType::Unsized);
        }
        self.types.named.insert(name.clone(), MemoryType::Unsized);
        let resume = std::mem::replace(&mut self.input.offset, definition);
        let ty = match self.input.peek() {
            b'o' if self.input.eat_word(b"opaque") => MemoryType::Unsized,
            b'%' => self.nested(Self::any_type)?,
            _ => self.any_type()?,
        };
        self.input.offset = resume;
        self.types.named.insert(name, ty);
        Ok(ty)
    }

    fn bracketed_type(&mut self) -> Parse<MemoryType> {
        let (offset, open) = (self.input.offset, self.input.peek());
        self.input.advance(1);
        if open == b'{' {
            return self.struct_type(false, offset);
        }
        if open == b'<' && self.input.eat(b'{') {
            let ty = self.struct_type(true, offset)?;
            return self.input.expect(b'>').map(|()| ty);
        }
        if self.input.is_at(b"vscale") {
            return fail(offset, "scalable vectors are not supported");
        }
        let count = self.input.number()?;
        self.input.expect_word(b"x")?;
        let element = self.memory_type()?;
        self.input.expect(if open == b'[' { b']' } else { b'>' })?;
        if open == b'[' {
            return self.array_type(element, count, offset);
        }
        match (if let MemoryType::Simple(ty) = element { ty.as_lane() } else { None }, count) {
            (Some(lane), 1..=MAX_LANES) => Ok(MemoryType::Simple(Type::Vector(lane, count as u16))),
            (Some(_), _) => fail(offset, format!("a vector has 1 to {MAX_LANES} lanes")),
            (None, _) => fail(offset, "only vectors of integers, pointers, `float` and `double` are supported"),
        }
    }

    fn array_type(&mut self, element: MemoryType, count: u32, offset: usize) -> Parse<MemoryType> {
        let Some(inner) = self.try_measure(element) else { return Ok(MemoryType::Unsized) };
        let measure = Measure {
            size: within_address_space(u64::from(inner.size) * u64::from(count), offset)?,
            members: inner.members.saturating_add(1).saturating_mul(count.max(1)),
            has_array: true,
            longest_buffer: if element == MemoryType::Simple(Type::I8) { count } else { inner.longest_buffer },
            ..inner
        };
        self.add_composite(Members::Array { element, count }, measure, offset)
    }

    fn struct_type(&mut self, packed: bool, offset: usize) -> Parse<MemoryType> {
        let mut types = Vec::new();
        self.list(b'}', |parser| parser.memory_type().map(|ty| types.push(ty)))?;
        let (mut measure, mut end) = (Measure { align: 1, ..Measure::default() }, 0u64);
        let fields = Span { start: self.types.fields.len() as u32, len: types.len() as u32 };
        for ty in types {
            let Some(field) = self.try_measure(ty) else { return Ok(MemoryType::Unsized) };
            let align = if packed { 1 } else { field.align };
            end = end.next_multiple_of(align.into());
            self.types.fields.push((ty, end as u32));
            end += u64::from(field.size);
            measure.align = measure.align.max(align);
            measure.depth = measure.depth.max(field.depth);
            measure.members = measure.members.saturating_add(field.members).saturating_add(1);
            measure.has_array |= field.has_array;
            measure.longest_buffer = measure.longest_buffer.max(field.longest_buffer);
        }
        measure.size = within_address_space(end.next_multiple_of(measure.align.into()), offset)?;
        self.add_composite(Members::Struct { fields, packed }, measure, offset)
    }

    fn add_composite(&mut self, members: Members, measure: Measure, offset: usize) -> Parse<MemoryType> {
        if measure.depth == MAX_NESTING {
            return too_deep(offset);
        }
        self.types.composites.push((members, Measure { depth: measure.depth + 1, ..measure }));
        Ok(MemoryType::Composite((self.context.types.composites.len() + self.types.composites.len() - 1) as u32))
    }

    #[inline]
    fn composite(&self, id: u32) -> (&TypeTable<'t>, &(Members, Measure)) {
        let shared = &self.context.types;
        match (id as usize).checked_sub(shared.composites.len()) {
            Some(own) => (&self.types, &self.types.composites[own]),
            None => (shared, &shared.composites[id as usize]),
        }
    }

    #[inline]
    pub(super) fn members(&self, id: u32) -> Members {
        self.composite(id).1.0
    }

    /// The type and offset of a struct's field or an array's element.
    #[inline]
    pub(super) fn member(&self, id: u32, index: u64) -> Option<(MemoryType, u32)> {
        match self.composite(id) {
            (table, (Members::Struct { fields, .. }, _)) => {
                table.fields[fields.range()].get(usize::try_from(index).ok()?).copied()
            }
            (_, &(Members::Array { element, count }, measure)) => {
                (index < count.into()).then(|| (element, measure.size / count * index as u32))
            }
        }
    }

    #[inline]
    pub(super) fn try_measure(&self, ty: MemoryType) -> Option<Measure> {
        match ty {
            MemoryType::Unsized | MemoryType::Simple(Type::Void) => None,
            MemoryType::Composite(id) => Some(self.composite(id).1.1),
            MemoryType::Simple(ty) => {
                let (size, align) = self.context.layout.measure(ty);
                Some(Measure { size, align, members: ty.lanes().map_or(0, u32::from), ..Measure::default() })
            }
        }
    }

    #[inline]
    pub(super) fn measure(&self, ty: MemoryType, offset: usize) -> Parse<Measure> {
        self.try_measure(ty).map_or_else(|| fail(offset, "this type has no size: it is void, opaque or recursive"), Ok)
    }

    pub(super) fn natural_align(&self, ty: Type) -> Align {
        Align::of(if let Type::Aggregate(id) = ty {
            self.function.aggregates[id].align
        } else {
            self.context.layout.measure(ty).1
        })
    }

    /// Whether two types have the same structure. Named types are told apart only by size, to stay linear.
    pub(super) fn same_type(&self, a: MemoryType, b: MemoryType) -> bool {
        let (MemoryType::Composite(x), MemoryType::Composite(y)) = (a, b) else { return a == b };
        let ((table_x, (members_x, measure_x)), (table_y, (members_y, measure_y))) =
            (self.composite(x), self.composite(y));
        if measure_x.size != measure_y.size || (x.max(y) as usize) < self.context.types.composites.len() {
            return measure_x.size == measure_y.size;
        }
        match (*members_x, *members_y) {
            (Members::Array { element: a, count: m }, Members::Array { element: b, count: n }) => {
                m == n && self.same_type(a, b)
            }
            (Members::Struct { fields: a, .. }, Members::Struct { fields: b, .. }) => {
                let mut pairs = table_x.fields[a.range()].iter().zip(&table_y.fields[b.range()]);
                a.len == b.len && pairs.all(|(a, b)| a.1 == b.1 && self.same_type(a.0, b.0))
            }
            _ => false,
        }
    }

    fn as_value_type(&mut self, ty: MemoryType, offset: usize) -> Parse<Type> {
        let id = match ty {
            MemoryType::Simple(ty) => return Ok(ty),
            MemoryType::Composite(id) => id,
            MemoryType::Unsized => return fail(offset, "a value cannot have a type with no size"),
        };
        let (members, Measure { size, align, members: count, .. }) = *self.composite(id).1;
        if count > MAX_MEMBERS {
            return fail(offset, format!("a struct or array value is past the limit of {MAX_MEMBERS} members"));
        }
        let kind = match members {
            Members::Struct { packed: true, .. } => AggregateKind::Packed,
            Members::Struct { .. } => AggregateKind::Struct,
            Members::Array { element, .. } => AggregateKind::Array(self.as_value_type(element, offset)?),
        };
        let mut fields = Vec::new();
        while let Some((member, at)) = self.member(id, fields.len() as u64) {
            let ty = if let AggregateKind::Array(ty) = kind { ty } else { self.as_value_type(member, offset)? };
            fields.push(Field { ty, offset: at });
        }
        Ok(self.intern(Aggregate { kind, fields, size, align }))
    }

    /// `{ ty, i1 }`
    pub(super) fn flagged_type(&mut self, ty: Type) -> Type {
        let (size, align) = self.context.layout.measure(ty);
        let fields = vec![Field { ty, offset: 0 }, Field { ty: Type::I1, offset: size }];
        self.intern(Aggregate { kind: AggregateKind::Struct, fields, size: size + align, align })
    }

    fn intern(&mut self, aggregate: Aggregate) -> Type {
        let entry = self.body.aggregates.entry(aggregate);
        Type::Aggregate(*entry.or_insert_with_key(|aggregate| self.function.aggregates.push(aggregate.clone())))
    }
}
