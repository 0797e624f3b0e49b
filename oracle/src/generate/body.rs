//! A function under construction: the values in scope, and how each comes to be observed.
//!
//! Every value in the pool dominates the current block and has no poison or unknown bit, though a float may be a NaN.
//! A value that nothing has used when its scope closes is written to the `results` variable.

use affirm_backend::ir::{
    Access, Align, BinaryOp, Block, CastOp, Flags, Function, Op, Position, Span, Symbol, Type, UnaryOp, Value,
};
use smallvec::SmallVec;

use super::Program;
use super::control::Join;
use super::memory::Region;
use super::profile::Statement;
use crate::dice::{Dice, float_bits, ones};

/// The deepest nesting of statements.
const DEPTH_LIMIT: u32 = 4;

/// A value in scope.
#[derive(Clone, Copy)]
struct Entry {
    value: Value,
    ty: Type,
    used: bool,
}

/// The start of a scope.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    pool: usize,
    regions: usize,
}

pub(super) struct Body<'p, 'd> {
    pub dice: &'p mut Dice<'d>,
    pub program: &'p mut Program,
    pub symbol: Symbol,
    pub function: Function,
    /// Where the next instruction goes.
    pub block: Block,
    pool: Vec<Entry>,
    /// The memory in scope, other than variables and what the pool's pointers point at.
    pub regions: Vec<Region<Value>>,
    /// The joins that enclosing statements end in.
    pub exits: Vec<Join>,
    /// How many more instructions to aim for.
    pub budget: u32,
    /// At most how often the current block runs in one call.
    pub repeats: u32,
    /// At most how many instructions one call executes.
    pub cost: u32,
    /// Whether a pointer may point into this function's frame.
    pub has_locals: bool,
    depth: u32,
}

/// `ty` with its lanes, or itself if it has none, replaced by `scalar`.
pub(super) fn with_scalar(ty: Type, scalar: Type) -> Type {
    match (ty, scalar.as_lane()) {
        (Type::Vector(_, count), Some(lane)) => Type::Vector(lane, count),
        _ => scalar,
    }
}

/// Whether arithmetic works on the type.
pub(super) fn is_numeric(ty: Type) -> bool {
    !matches!(ty, Type::Ptr | Type::Aggregate(_))
}

impl<'p, 'd> Body<'p, 'd> {
    pub fn new(
        dice: &'p mut Dice<'d>,
        program: &'p mut Program,
        symbol: Symbol,
        mut function: Function,
        budget: u32,
    ) -> Self {
        let block = function.add_block();
        let (pool, regions, exits) = (Vec::with_capacity(64), Vec::new(), Vec::new());
        Body {
            dice,
            program,
            symbol,
            function,
            block,
            pool,
            regions,
            exits,
            budget,
            repeats: 1,
            cost: 0,
            has_locals: false,
            depth: 0,
        }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.budget = self.budget.saturating_sub(1);
        self.cost += self.repeats;
        self.function.append(self.block, op, ty, args)
    }

    pub fn make(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.function.make(op, ty, args, Position::NONE)
    }

    pub fn address_of(&mut self, symbol: Symbol, offset: u32) -> Value {
        self.make(Op::Address(symbol, offset as i32), Type::Ptr, &[])
    }

    /// A constant with the low bits of `bits`, in every lane if it has lanes.
    pub fn constant(&mut self, ty: Type, bits: u128) -> Value {
        if let Type::Vector(lane, count) = ty {
            let lane = self.constant(lane.into(), bits);
            self.make(Op::ConstList, ty, &vec![lane; count.into()])
        } else if ty.bits() <= 64 {
            self.function.constant(ty, bits as u64)
        } else {
            let words = (0..ty.bits().div_ceil(32)).map(|word| ((bits & ones(ty.bits())) >> (32 * word)) as u32);
            let words = Span::push(&mut self.function.words, words);
            self.make(Op::WideConst(words), ty, &[])
        }
    }

    pub fn word(&mut self, bits: u32) -> Value {
        self.constant(Type::I32, bits.into())
    }

    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.constant(ty, float_bits(ty.scalar(), value))
    }

    pub fn any_constant(&mut self, ty: Type) -> Value {
        match ty {
            Type::Ptr => self.pointer_to_variable(),
            Type::Vector(..) | Type::Aggregate(_) if self.dice.one_in(6) => self.make(Op::Zero, ty, &[]),
            Type::Vector(..) | Type::Aggregate(_) => {
                let members: Vec<_> = self.member_types(ty).into_iter().map(|ty| self.any_constant(ty)).collect();
                self.make(Op::ConstList, ty, &members)
            }
            _ => {
                let bits = self.dice.scalar(ty);
                self.constant(ty, bits)
            }
        }
    }

    pub fn flagged(&mut self, op: BinaryOp, flags: Flags, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op, flags), self.ty(a), &[a, b])
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.flagged(op, Flags::NONE, a, b)
    }

    /// `a` combined with a constant.
    pub fn immediate(&mut self, op: BinaryOp, a: Value, bits: impl Into<u128>) -> Value {
        let b = self.constant(self.ty(a), bits.into());
        self.binary(op, a, b)
    }

    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        self.emit(Op::Unary(op, Flags::NONE), self.ty(a), &[a])
    }

    pub fn cast(&mut self, op: CastOp, a: Value, to: Type) -> Value {
        self.emit(Op::Cast(op, Flags::NONE), to, &[a])
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.emit(Op::Select, self.ty(a), &[condition, a, b])
    }

    /// One of the recipe's types.
    pub fn any_type(&mut self) -> Type {
        self.dice.pick(&self.program.recipe.types)
    }

    /// One of the recipe's types that `fits`, or else `i32`.
    pub fn type_where(&mut self, fits: impl Fn(Type) -> bool) -> Type {
        self.dice.pick_where(&self.program.recipe.types, |&ty| fits(ty)).copied().unwrap_or(Type::I32)
    }

    /// Puts a value in scope; it is observed unless something uses it.
    pub fn offer(&mut self, value: Value) {
        self.pool.push(Entry { value, ty: self.ty(value), used: false });
    }

    /// Puts a value in scope that has a use already.
    pub fn share(&mut self, value: Value) {
        self.pool.push(Entry { value, ty: self.ty(value), used: true });
    }

    /// A value in scope whose type `fits`: more often than not the latest unused one, so that computations chain.
    pub fn existing(&mut self, fits: impl Fn(Type) -> bool) -> Option<Value> {
        let unused = self.pool.iter().rfind(|entry| !entry.used && fits(entry.ty)).filter(|_| !self.dice.one_in(3));
        let value = unused.or_else(|| self.dice.pick_where(&self.pool, |entry| fits(entry.ty)))?.value;
        self.pool.iter_mut().filter(|entry| entry.value == value).for_each(|entry| entry.used = true);
        Some(value)
    }

    /// A value of that type which depends on the inputs where possible.
    pub fn value(&mut self, ty: Type) -> Value {
        self.existing(|other| other == ty).unwrap_or_else(|| {
            let value = self.fresh(ty);
            self.share(value);
            value
        })
    }

    /// A value or, one time in three, a constant.
    pub fn operand(&mut self, ty: Type) -> Value {
        if self.dice.one_in(3) { self.any_constant(ty) } else { self.value(ty) }
    }

    /// A new value of a type of which none is in scope.
    fn fresh(&mut self, ty: Type) -> Value {
        match ty {
            Type::Ptr => self.pointer_to_variable(),
            Type::Vector(..) | Type::Aggregate(_) => self.assemble(ty),
            _ => match self.existing(|other| matches!(other, Type::Int(8..) | Type::F32 | Type::F64)) {
                Some(other) => self.convert(other, ty),
                None => {
                    let address = self.pointer_to_variable();
                    let word = self.emit(Op::Load(Access::plain(Align::WORD)), Type::I32, &[address]);
                    self.convert(word, ty)
                }
            },
        }
    }

    pub fn scope(&self) -> Scope {
        Scope { pool: self.pool.len(), regions: self.regions.len() }
    }

    /// Observes the values since `scope` that nothing has used.
    pub fn settle(&mut self, scope: Scope) {
        let unused = self.pool[scope.pool..].iter_mut().filter_map(|entry| {
            let was_used = std::mem::replace(&mut entry.used, true);
            (!was_used).then_some(entry.value)
        });
        let unused: SmallVec<[Value; 16]> = unused.collect();
        self.observe_all(&unused);
    }

    /// Takes the values since `scope` out of scope.
    pub fn forget(&mut self, scope: Scope) {
        self.pool.truncate(scope.pool);
        self.regions.truncate(scope.regions);
    }

    /// Observes integers of one type through one digest, and other values each on its own.
    fn observe_all(&mut self, values: &[Value]) {
        let mut digests = SmallVec::<[Value; 4]>::new();
        for &value in values {
            let ty = self.ty(value);
            match digests.iter().position(|&digest| self.ty(digest) == ty) {
                Some(index) => {
                    let op = self.dice.pick(&[BinaryOp::Sub, BinaryOp::Xor, BinaryOp::Add]);
                    digests[index] = self.binary(op, digests[index], value);
                }
                None if matches!(ty, Type::Int(8..)) => digests.push(value),
                None => self.observe(value),
            }
        }
        digests.into_iter().for_each(|digest| self.observe(digest));
    }

    /// Writes a value, whose bits may be unknown, to a place of its own in the `results` variable.
    pub fn observe(&mut self, value: Value) {
        let ty = self.ty(value);
        let mut value = match ty {
            Type::Aggregate(_) => return self.observe_fields(value),
            Type::Ptr => self.emit(Op::Load(Access::plain(Align::WORD)), Type::I32, &[value]),
            _ if !ty.scalar().bits().is_multiple_of(8) => {
                let whole = Type::Int(ty.scalar().bits().next_power_of_two().max(self.dice.pick(&[32, 8])) as u16);
                self.convert(value, with_scalar(ty, whole))
            }
            _ => value,
        };
        let ty = self.ty(value);
        let size = ty.bits() / 8;
        let align = size.next_power_of_two().min(8);
        let offset = self.program.results_size.next_multiple_of(align);
        self.program.results_size = offset + size;
        let address = self.address_of(self.program.results, offset);
        let access = Access::plain(Align::of(align));
        if self.repeats > 1 && matches!(ty, Type::Int(_)) {
            let earlier = self.emit(Op::Load(access), ty, &[address]);
            value = self.binary(BinaryOp::Add, earlier, value);
        }
        self.emit(Op::Store(access), Type::Void, &[value, address]);
    }

    /// Adds statements until about `size` instructions are spent.
    pub fn statements(&mut self, size: u32) {
        let until = self.budget.saturating_sub(size);
        self.depth += 1;
        while self.budget > until && !self.dice.is_spent() {
            self.statement();
        }
        self.depth -= 1;
    }

    /// The inside of a compound statement, which may be empty.
    pub fn nested(&mut self) {
        let size = self.dice.pick(&[0, 1, 1, 2, 4, 6, 10, 16, 30]);
        self.statements(size);
        if self.program.filler > 0 && self.dice.one_in(2) {
            self.filler();
        }
    }

    fn statement(&mut self) {
        let may_nest = self.depth < DEPTH_LIMIT;
        let may_repeat = may_nest && self.repeats <= 12;
        match self.dice.weighted(&self.program.recipe.statements, |entry| entry.1).0 {
            Statement::Idiom => self.idiom(),
            Statement::Conversion => self.conversion(),
            Statement::Select => self.selection(),
            Statement::Load => self.load_statement(),
            Statement::Store => self.store_statement(),
            Statement::Update => self.update(),
            Statement::Transfer => self.transfer(),
            Statement::Local => self.local(),
            Statement::Call => self.call_statement(),
            Statement::Leave => self.leave(),
            Statement::Atomic => self.atomic(),
            Statement::Kernel => self.kernel(),
            Statement::HandOver => self.hand_over(),
            Statement::Members => self.members(),
            Statement::Diamond if may_nest => self.diamond(),
            Statement::Switch if may_nest => self.switch(),
            Statement::Pressure if may_nest => self.pressure(),
            Statement::DynamicLocal if may_nest => self.dynamic_local(),
            Statement::SetJump if may_nest => self.set_jump(),
            Statement::Loop if may_repeat => self.counted_loop(),
            Statement::Walk if may_repeat && self.dice.one_in(2) => self.sweep(),
            Statement::Walk if may_repeat => {
                let ty = self.type_where(|ty| matches!(ty, Type::Int(8 | 16 | 32 | 64) | Type::F32 | Type::F64));
                self.walk(ty);
            }
            Statement::Tangle if may_repeat => self.tangle(),
            Statement::TwinGotos => self.twin_gotos(),
            _ => self.arithmetic(),
        }
    }

    /// Keeps many values alive across some statements.
    pub fn pressure(&mut self) {
        let most = self.dice.pick(&[8, 16, 16, 40]);
        let mut held: Vec<Value> = (0..self.dice.within(most / 2..=most))
            .map(|_| {
                let ty = self.type_where(is_numeric);
                self.held_value(ty)
            })
            .collect();
        self.budget += most / 2;
        self.nested();
        self.dice.shuffle(&mut held);
        self.observe_all(&held);
    }

    /// A new value that no later pass can make again in place of keeping it.
    pub fn held_value(&mut self, ty: Type) -> Value {
        let (a, b) = (self.value(ty), self.any_constant(ty));
        let value = self.binary(if ty.scalar().is_float() { BinaryOp::FAdd } else { BinaryOp::Add }, a, b);
        self.share(value);
        value
    }

    /// A run of instructions longer than a conditional branch reaches.
    fn filler(&mut self) {
        let (budget, mut digest) = (self.budget, self.value(Type::I32));
        let mut bits = self.dice.within(0..=u32::MAX);
        for _ in 0..std::mem::take(&mut self.program.filler) / 2 {
            // A constant with both halves set costs two or three instructions more than a register would.
            bits = bits.wrapping_mul(0x9e37_79b1).wrapping_add(1) | 0x0100_0001;
            digest = self.immediate(BinaryOp::Xor, digest, bits);
            digest = self.immediate(BinaryOp::Add, digest, bits.rotate_left(8));
        }
        self.budget = budget;
        self.offer(digest);
    }
}
