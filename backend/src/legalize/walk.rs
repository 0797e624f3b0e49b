//! The walk over the input: keeps the legal parts of each input value, and sends each instruction to its expansion.
//!
//! A value's parts are those of [`Function::for_each_part`], except that an `i1` is a truth value and not a word.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::control::Control;
use super::draft::{Draft, Words};
use super::integer::{Scalar, word_count};
use super::known::Known;
use super::survey::Survey;
use super::vector::Packed;
use crate::analysis::refill;
use crate::ir::BinaryOp::*;
use crate::ir::{Access, Align, CastOp, Extension, Flags, Function, Intrinsic, Module, Op, Span};
use crate::ir::{Inst, Transfer, Type, Value};

/// An offset beyond this is too far for some machine's loads, so it is not worth moving into a loop.
const NEAR: u32 = 4095;

/// Where the parts of an input value are.
#[derive(Clone, Copy, Default)]
enum Parts {
    #[default]
    Unmade,
    /// The part, and the extension that it has unless the value is poison.
    One(Value, Extension),
    Many(Span),
}

/// The walk's reused buffers.
#[derive(Default)]
pub struct Tables {
    parts: Vec<Parts>,
    pool: Vec<Value>,
    control: Control,
    packed: FxHashMap<Value, Packed>,
}

impl Tables {
    /// The nodes that the last walk has made of an input value.
    pub fn parts(&self, value: Value) -> &[Value] {
        match &self.parts[value.index()] {
            Parts::Unmade => &[],
            Parts::One(part, _) => std::slice::from_ref(part),
            Parts::Many(span) => &self.pool[span.range()],
        }
    }
}

pub struct Walk<'a> {
    module: &'a Module,
    pub input: &'a Function,
    pub survey: &'a Survey,
    pub draft: &'a mut Draft,
    pub control: &'a mut Control,
    /// The vectors that are in vector registers too.
    pub packed: &'a mut FxHashMap<Value, Packed>,
    parts: &'a mut [Parts],
    pool: &'a mut Vec<Value>,
}

fn is_word(ty: Type) -> bool {
    matches!(ty, Type::I32 | Type::Ptr)
}

impl<'a> Walk<'a> {
    pub fn new(
        module: &'a Module,
        input: &'a Function,
        survey: &'a Survey,
        Tables { parts, pool, control, packed }: &'a mut Tables,
        draft: &'a mut Draft,
    ) -> Walk<'a> {
        refill(parts, input.values.len(), Parts::Unmade);
        pool.clear();
        packed.clear();
        control.reset(input.blocks.len());
        Walk { module, input, survey, draft, control, packed, parts, pool }
    }

    pub fn run(mut self) {
        self.receive_parameters();
        let canary = self.set_canary();
        for &block in self.survey.cfg.order() {
            let phis = self.input.phis(block);
            if !self.enter(block, phis) {
                continue;
            }
            let exit = canary.and_then(|canary| Some((self.exit_of(block)?, canary)));
            for &value in &self.input[block].insts[phis.len()..] {
                self.draft.position = self.input.position(value);
                if let Some((_, canary)) = exit.filter(|exit| exit.0 == value) {
                    self.check_canary(canary);
                }
                if self.input[value].op.is_terminator() {
                    self.leave(block, value);
                } else if let Some(result) = self.on_words(value) {
                    if self.survey.usage(value).feeds_phi {
                        self.draft.carry_to_phi(result);
                    }
                    self.parts[value.index()] = Parts::One(result, Extension::Any);
                } else if self.may_pack(value) {
                    self.expand_packed(value);
                } else {
                    self.expand(value);
                }
            }
        }
    }

    pub fn define(&mut self, value: Value, parts: &[Value]) {
        self.define_promised(value, parts, Extension::Any);
    }

    pub fn define_promised(&mut self, value: Value, parts: &[Value], promised: Extension) {
        self.parts[value.index()] = match *parts {
            [part] => Parts::One(part, promised),
            _ => Parts::Many(Span::push(self.pool, parts.iter().copied())),
        };
    }

    /// Defines `value` as `whole` with some parts replaced: in place if nothing else needs `whole`, so that a chain of
    /// insertions takes linear time.
    pub fn define_updated(&mut self, value: Value, whole: Value, start: usize, member: Value) {
        let new = &Words::from(self.parts(member))[..];
        match self.parts[whole.index()] {
            Parts::Many(span) if self.survey.usage(whole).count == 1 => {
                self.pool[span.range()][start..][..new.len()].copy_from_slice(new);
                self.parts[value.index()] = Parts::Many(span);
            }
            _ => {
                let mut parts = Words::from_slice(self.parts(whole));
                parts[start..][..new.len()].copy_from_slice(new);
                self.define(value, &parts);
            }
        }
    }

    /// The parts of an input value.
    #[inline]
    pub fn parts(&mut self, value: Value) -> &[Value] {
        if matches!(self.parts[value.index()], Parts::Unmade) {
            self.make_constant(value);
        }
        match &self.parts[value.index()] {
            Parts::One(part, _) => std::slice::from_ref(part),
            Parts::Many(span) => &self.pool[span.range()],
            Parts::Unmade => unreachable!("the constant has just been made"),
        }
    }

    /// The part of an input value that has one.
    #[inline]
    pub fn single(&mut self, value: Value) -> Value {
        match (self.parts[value.index()], &self.input[value]) {
            (Parts::One(part, _), _) => part,
            (_, &Inst { op: Op::Const(bits), ty: Type::I32 | Type::Ptr, .. }) => self.draft.word(bits as u32),
            _ => self.parts(value)[0],
        }
    }

    /// The parts of an input value, with truth values as words.
    pub fn registers(&mut self, value: Value) -> Words {
        let parts = Words::from_slice(self.parts(value));
        parts.into_iter().map(|part| self.register(part)).collect()
    }

    pub fn register(&mut self, part: Value) -> Value {
        if self.draft[part].ty == Type::I1 { self.draft.widen(part) } else { part }
    }

    /// One lane of a vector; a scalar stands in every lane.
    pub fn lane(&mut self, value: Value, lane: usize) -> Scalar {
        let ty = self.input[value].ty;
        let parts = self.parts(value);
        let len = if let Type::Vector(_, lanes) = ty { parts.len() / usize::from(lanes) } else { parts.len() };
        let mut words = Words::from_slice(if len == parts.len() { parts } else { &parts[lane * len..][..len] });
        words[0] = self.register(words[0]);
        let promised = if let Parts::One(_, promised) = self.parts[value.index()] { promised } else { Extension::Any };
        Scalar { words, bits: ty.scalar().bits(), promised }
    }

    pub fn part_types(&self, ty: Type) -> SmallVec<[Type; 4]> {
        let mut types = SmallVec::new();
        self.visit_part_types(ty, &mut |part| types.push(part));
        types
    }

    pub fn visit_part_types(&self, ty: Type, visit: &mut impl FnMut(Type)) {
        match ty {
            Type::I1 | Type::I32 => visit(ty),
            Type::Ptr => visit(Type::I32),
            Type::Vector(lane, count) => (0..count).for_each(|_| self.visit_part_types(lane.into(), visit)),
            Type::Aggregate(id) => {
                self.input.aggregates[id].fields.iter().for_each(|field| self.visit_part_types(field.ty, visit));
            }
            _ => self.input.for_each_part(ty, visit),
        }
    }

    fn make_constant(&mut self, value: Value) {
        let (op, ty) = (self.input[value].op, self.input[value].ty);
        let part = match op {
            Op::Const(bits) if matches!(ty, Type::I1 | Type::F32 | Type::F64) => self.draft.constant(ty, bits),
            Op::Const(bits) if ty.bits() <= 32 => self.draft.word(bits as u32),
            Op::Address(symbol, offset) => {
                // A function's address may carry its instruction set in its low bit.
                let data = &self.module.symbols[symbol];
                let align = data.variable().map_or(Align::BYTE, |_| data.align.at_offset(offset as u32));
                self.draft.pure(op, Type::I32, &[], Known::aligned(align.bytes()))
            }
            Op::LabelAddress(_) => self.draft.pure(op, Type::I32, &[], Known::NOTHING),
            _ => {
                let parts = self.constant_parts(value);
                return self.define(value, &parts);
            }
        };
        self.parts[value.index()] = Parts::One(part, Extension::Any);
    }

    /// The parts of a compound constant. What is undefined is zero, so that all its uses agree.
    fn constant_parts(&mut self, value: Value) -> Words {
        let (input, ty) = (self.input, self.input[value].ty);
        match input[value].op {
            Op::Const(bits) => self.draft.words(bits.into(), word_count(ty.bits())),
            Op::WideConst(span) if ty == Type::DoubleDouble => {
                let double = |pair: &[u32]| u64::from(pair[1]) << 32 | u64::from(pair[0]);
                input.words[span.range()].chunks(2).map(|pair| self.draft.constant(Type::F64, double(pair))).collect()
            }
            Op::WideConst(span) => input.words[span.range()].iter().map(|&word| self.draft.word(word)).collect(),
            Op::ConstList => input.args(value).iter().flat_map(|&member| Words::from(self.parts(member))).collect(),
            _ => self.part_types(ty).into_iter().map(|ty| self.draft.constant(ty, 0)).collect(),
        }
    }

    /// The result of one of the common instructions whose operands and result are one part each.
    #[inline]
    fn on_words(&mut self, value: Value) -> Option<Value> {
        let (input, ty) = (self.input, self.input[value].ty);
        let args = input.args(value);
        Some(match input[value].op {
            Op::PtrAdd if ty == Type::Ptr => self.offset_address(args[0], args[1]),
            Op::Load(access) if is_word(ty) && access.ordering.is_none() => {
                let (address, access) = self.place(args[0], access);
                self.draft.load_word(address, access, 4, Extension::Any)
            }
            Op::ICmp(cond) if is_word(input[args[0]].ty) => {
                let (a, b) = (self.single(args[0]), self.single(args[1]));
                self.draft.compare(cond, a, b)
            }
            Op::Binary(op @ (Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr), flags) if ty == Type::I32 => {
                let (a, b) = (self.single(args[0]), self.single(args[1]));
                // A sum can join other offsets.
                let is_sum = flags.contains(Flags::DISJOINT)
                    && self.draft.constant_of(b).is_some_and(|bits| bits & self.draft.known(a).max() != 0);
                self.draft.binary(if is_sum { Add } else { op }, a, b)
            }
            Op::Binary(op @ (And | Or | Xor), _) if ty == Type::I1 => {
                let (a, b) = (self.single(args[0]), self.single(args[1]));
                self.draft.logic(op, a, b)
            }
            Op::Select if is_word(ty) || ty == Type::I1 => {
                let [condition, yes, no] = [0, 1, 2].map(|index| self.single(args[index]));
                self.draft.select(condition, yes, no)
            }
            Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr, _) if is_word(ty) && is_word(input[args[0]].ty) => {
                self.single(args[0])
            }
            Op::Alloca(extent) => self.draft.allocate(extent),
            _ => return None,
        })
    }

    /// `base + offset`, with the constants of both gathered outermost, where an access can absorb them.
    fn offset_address(&mut self, base: Value, offset: Value) -> Value {
        let base = self.single(base);
        if let Op::Const(bytes) = self.input[offset].op {
            return self.draft.immediate(Add, base, bytes as u32);
        }
        let (index, second) = self.split_offset(offset);
        let is_near = |bytes: u32| (bytes as i32).unsigned_abs() <= NEAR || self.draft[base].home == self.draft.current;
        let (base, first) = self.draft.with_constant(base, Add).filter(|sum| is_near(sum.1)).unwrap_or((base, 0));
        let sum = self.draft.binary(Add, base, index);
        self.draft.immediate(Add, sum, first.wrapping_add(second))
    }

    /// An offset `(i + c) * scale` as `i * scale` and `c * scale`, if that leaves `i + c` unused.
    fn split_offset(&mut self, offset: Value) -> (Value, u32) {
        let input = self.input;
        let with_constant = |value: Value| match (input[value].op, input.args(value)) {
            (Op::Binary(op, flags), &[left, right]) if self.survey.usage(value).count == 1 => {
                let Op::Const(bits) = input[right].op else { return None };
                Some((if flags.contains(Flags::DISJOINT) { Add } else { op }, left, bits as u32))
            }
            _ => None,
        };
        let (index, scale) = match with_constant(offset) {
            Some((Mul, index, factor)) => (index, factor),
            Some((Shl, index, by)) => (index, 1u32.wrapping_shl(by)),
            _ => (offset, 1),
        };
        let Some((Add, variable, constant)) = with_constant(index) else { return (self.single(offset), 0) };
        let variable = self.single(variable);
        (self.draft.immediate(Mul, variable, scale), constant.wrapping_mul(scale))
    }

    /// An address, and its access with the best alignment known.
    pub fn place(&mut self, address: Value, access: Access) -> (Value, Access) {
        let address = self.single(address);
        (address, Access { align: self.draft.alignment(address, access.align), ..access })
    }

    pub fn expand(&mut self, value: Value) {
        let (op, ty, args) = (self.input[value].op, self.input[value].ty, self.input.args(value));
        match op {
            Op::Load(access) | Op::Store(access) if access.ordering.is_some() => self.atomic(value, access),
            Op::AtomicRmw(_, access) | Op::CmpXchg(access) => self.atomic(value, access),
            Op::Store(access) if is_word(self.input[args[0]].ty) => {
                let (word, (address, access)) = (self.single(args[0]), self.place(args[1], access));
                self.draft.store_word(address, access, 4, word);
            }
            Op::Store(access) => {
                let (address, access) = self.place(args[1], access);
                let parts = self.registers(args[0]);
                self.store(address, access, self.input[args[0]].ty, &mut &parts[..]);
            }
            Op::Load(access) => {
                let (address, access) = self.place(args[0], access);
                let mut parts = Words::new();
                self.load(address, access, ty, self.survey.usage(value).extension(), &mut parts);
                self.define(value, &parts);
            }
            Op::Call(signature, flags) => self.call(value, signature, flags),
            Op::MemCopy(transfer) | Op::MemMove(transfer) | Op::MemSet(transfer) => {
                let operands = [0, 1, 2].map(|index| self.single(args[index]));
                match op {
                    Op::MemSet(_) => self.draft.fill(transfer, operands),
                    _ => self.draft.copy(transfer, matches!(op, Op::MemMove(_)), operands),
                }
            }
            Op::DynamicAlloca(align) => {
                let size = self.single(args[0]);
                let memory = self.draft.allocate_dynamic(size, align);
                self.define(value, &[memory]);
            }
            Op::Fence(_) => _ = self.draft.emit(op, ty, &[]),
            Op::Intrinsic(intrinsic) => self.intrinsic(value, intrinsic),
            _ => self.compute(value),
        }
    }

    fn intrinsic(&mut self, value: Value, intrinsic: Intrinsic) {
        let (op, ty, args) = (self.input[value].op, self.input[value].ty, self.input.args(value));
        let operands: Words = args.iter().flat_map(|&arg| Words::from(self.parts(arg))).collect();
        match intrinsic {
            Intrinsic::VaCopy => {
                let size = self.draft.word(self.draft.native.va_list_size);
                let transfer = Transfer { destination: Align::WORD, source: Align::WORD, volatile: false };
                self.draft.copy(transfer, false, [operands[0], operands[1], size]);
            }
            Intrinsic::Barrier if !is_word(ty) => {
                self.draft.emit(op, Type::Void, &[]);
                self.define(value, &operands);
            }
            _ => {
                let result = self.draft.emit(op, super::boundary::without_pointer(ty), &operands);
                self.define(value, &[result]);
            }
        }
    }
}
