//! Signatures, calls and returns. A function calls those made before it, and a few times in a run itself.

use affirm_backend::ir::{
    Access, Align, Arch, BinaryOp, CallFlags, CastOp, Convention, Definition, Extension, Extent, Function, Initializer,
    IntCond, Intrinsic, Linkage, Op, Param, Passing, Place, Signature, Symbol, Tail, Type, Value, Variable,
};

use super::Program;
use super::body::{Body, Scope};
use super::memory::{Content, Region};
use super::profile::Profile;
use crate::dice::Dice;

/// The most instructions that one call statement may execute, over all rounds of the loops around it.
const CALL_COST_LIMIT: u32 = 1500;

/// A function that may be called.
#[derive(Clone, Copy)]
pub(super) struct Callee {
    pub symbol: Symbol,
    /// At most how many instructions a call executes.
    pub cost: u32,
}

/// Whether the C ABI says how to pass the type.
fn is_c_type(ty: Type) -> bool {
    matches!(ty, Type::Int(1 | 8 | 16 | 32 | 64) | Type::Ptr) || ty.is_float()
}

/// The memory of a `byval` or `sret` argument. C compilers align none below a word, and no ABI says what that would mean.
fn extent(dice: &mut Dice) -> Extent {
    let (size, align) = (dice.pick(&[8u32, 4, 12, 16, 20, 1, 3, 6, 13, 32, 40, 64]), dice.pick(&[4, 4, 8]));
    Extent { size: if align == 8 { size.next_multiple_of(8) } else { size }, align: Align::of(align) }
}

impl Program {
    fn param(&self, dice: &mut Dice, linkage: Linkage) -> Param {
        let ty = dice.pick_where(&self.recipe.types, |&ty| linkage.is_local() || is_c_type(ty));
        let mut param = Param::new(ty.copied().unwrap_or(Type::I32));
        if matches!(param.ty, Type::Int(1 | 8 | 16)) {
            param.extension = dice.pick(&[Extension::Zero, Extension::Sign, Extension::Any]);
        }
        param
    }

    /// Only a local function has types or a convention for which no ABI speaks.
    pub fn signature(&self, dice: &mut Dice, linkage: Linkage) -> Signature {
        // Equal signatures make room for indirect calls to several functions, and for tail calls.
        let earlier = dice.pick_where(&self.callees, |callee| self.module.symbols[callee.symbol].linkage == linkage);
        let earlier = earlier.map(|callee| self.signature_of(callee.symbol));
        if let Some(earlier) = earlier.filter(|earlier| earlier.fixed_params.is_none() && dice.one_in(4)) {
            return earlier.clone();
        }
        let mut signature = Signature::new([], Type::Void);
        let has_memory = self.recipe.types.contains(&Type::Ptr);
        for _ in 0..dice.within(self.recipe.params.clone()) {
            let is_copy =
                if self.recipe.profile == Profile::Thunks { dice.one_in(4) } else { has_memory && dice.one_in(12) };
            signature.params.push(if is_copy {
                Param { passing: Passing::Copy(extent(dice)), ..Param::new(Type::Ptr) }
            } else {
                let param = self.param(dice, linkage);
                // On MIPS, clang marks the last bytes of a struct so.
                let may_be_tail =
                    matches!((self.module.arch, param.ty), (Arch::Mips | Arch::Mipsel, Type::Int(8 | 16)));
                Param { in_register: may_be_tail && dice.one_in(2), ..param }
            });
        }
        match (dice.below(10), earlier) {
            (9, _) if has_memory => {
                signature.params.insert(0, Param { passing: Passing::Result(extent(dice)), ..Param::new(Type::Ptr) });
            }
            (8, _) => {}
            (5..=7, Some(earlier)) => signature.result = earlier.result,
            _ => signature.result = self.param(dice, linkage),
        }
        // On MIPS the C convention packs vectors into words, which clang does itself and the back end refuses.
        let refuses_vectors = matches!(self.module.arch, Arch::Mips | Arch::Mipsel);
        if linkage.is_local() && (dice.one_in(2) || refuses_vectors && signature.vector().is_some()) {
            signature.convention = Convention::Fast;
        }
        signature
    }

    /// Cuts a signature short with `...`, and gives the types of the arguments that are to follow.
    pub fn make_variadic(&self, dice: &mut Dice, signature: &mut Signature) -> Vec<Type> {
        signature.params.truncate(dice.within(1..=5) as usize);
        signature.params.retain(|param| is_c_type(param.ty));
        if !is_c_type(signature.result.ty) {
            signature.result = Param::new(Type::Void);
        }
        (signature.fixed_params, signature.convention) = (Some(signature.params.len() as u32), Convention::C);
        let count = dice.within(self.recipe.params.clone());
        (0..count).map(|_| dice.pick(&[Type::I32, Type::F64, Type::I64])).collect()
    }

    fn signature_of(&self, symbol: Symbol) -> &Signature {
        &self.module.symbols[symbol].function().expect("a callee is a function").signature
    }

    /// Declares a function that the oracle records calls of.
    fn declare(&mut self, dice: &mut Dice) -> Callee {
        let mut signature = self.signature(dice, Linkage::External);
        if signature.result.ty == Type::Ptr {
            // The pointer that it would return is null.
            signature.result = Param::new(Type::I32);
        }
        if !signature.params.is_empty() && dice.one_in(3) {
            signature.params.truncate(dice.within(1..=4) as usize);
            signature.fixed_params = Some(signature.params.len() as u32);
        }
        let definition = Definition::Function(Box::new(Function::new(signature)));
        let symbol = self.add_symbol(format!("ext{}", self.callees.len()), Linkage::External, definition);
        self.callees.push(Callee { symbol, cost: 1 });
        Callee { symbol, cost: 1 }
    }
}

impl Body<'_, '_> {
    /// Puts the parameters in scope.
    pub fn receive(&mut self) {
        for index in 0..self.function.signature.params.len() {
            let base = self.function.param(index);
            match self.function.signature.params[index].passing {
                Passing::Value => self.offer(base),
                Passing::Copy(extent) | Passing::Result(extent) => {
                    self.regions.push(Region { base, extent, content: Content::Bytes });
                }
            }
        }
    }

    /// A function that is cheap enough to call from here and whose signature `fits`.
    fn callee(&mut self, fits: impl Fn(&Signature) -> bool) -> Option<Callee> {
        let (program, limit) = (&*self.program, CALL_COST_LIMIT / self.repeats);
        let suits = |callee: &Callee| callee.cost <= limit && fits(program.signature_of(callee.symbol));
        self.dice.pick_where(&program.callees, suits).copied()
    }

    /// Calls the function itself, unless this call has been made twice in the run.
    fn recurse(&mut self) {
        let variable = Variable { size: 4, initializer: Some(Initializer::default()), ..Variable::default() };
        let name = format!("depth{}", self.program.module.symbols.len());
        let counter = self.program.add_variable(name, Linkage::Internal, Align::WORD, variable);
        let (counter, access) = (self.address_of(counter, 0), Access::plain(Align::WORD));
        let count = self.emit(Op::Load(access), Type::I32, &[counter]);
        let (more, descends) = (self.immediate(BinaryOp::Add, count, 1u32), self.compare_with(IntCond::Ult, count, 2));
        let (deeper, after, scope) = (self.function.add_block(), self.function.add_block(), self.scope());
        self.terminate(Op::Branch, &[descends], &[deeper, after]);
        self.block = deeper;
        self.emit(Op::Store(access), Type::Void, &[more, counter]);
        self.call_and_offer(Callee { symbol: self.symbol, cost: 0 });
        self.settle(scope);
        self.forget(scope);
        self.terminate(Op::Jump, &[], &[after]);
        self.block = after;
    }

    pub fn call_statement(&mut self) {
        if self.dice.one_in(16) {
            return self.recurse();
        }
        let known = self.callee(|_| true).filter(|_| !self.dice.one_in(4));
        let callee = known.unwrap_or_else(|| self.program.declare(self.dice));
        self.call_and_offer(callee);
    }

    pub fn call_and_offer(&mut self, callee: Callee) {
        let result = self.call(callee, Tail::No);
        if self.ty(result) != Type::Void && !self.dice.one_in(10) {
            self.offer(result);
        }
    }

    fn call(&mut self, callee: Callee, tail: Tail) -> Value {
        let mut signature = self.program.signature_of(callee.symbol).clone();
        let mut args = vec![self.call_target(callee.symbol, &signature)];
        if let Some((_, types)) = self.program.unnamed.iter().find(|unnamed| unnamed.0 == callee.symbol) {
            signature.params.extend(types.iter().copied().map(Param::new));
        } else if signature.fixed_params.is_some() {
            for _ in 0..self.dice.within(self.program.recipe.params.clone()) {
                let promoted = self.type_where(|ty| is_c_type(ty) && ty.bits() >= 32 && ty != Type::F32);
                signature.params.push(Param::new(promoted));
            }
        }
        args.extend(signature.params.iter().enumerate().map(|(index, param)| match param.passing {
            Passing::Result(_) if tail == Tail::Must => self.function.param(index),
            _ if tail == Tail::Must && self.dice.one_in(3) => self.function.param(index),
            Passing::Value if self.dice.one_in(5) => self.any_constant(param.ty),
            Passing::Value | Passing::Copy(_) | Passing::Result(_) => self.value(param.ty),
        }));
        self.emit_call(callee, signature, tail, &args)
    }

    fn emit_call(&mut self, callee: Callee, signature: Signature, tail: Tail, args: &[Value]) -> Value {
        self.program.uncalled.retain(|other| other.symbol != callee.symbol);
        self.cost += self.repeats * callee.cost;
        let (result, signatures) = (signature.result.ty, &mut self.function.signatures);
        let id =
            signatures.keys().find(|&id| signatures[id] == signature).unwrap_or_else(|| signatures.push(signature));
        self.emit(Op::Call(id, CallFlags { tail, ..CallFlags::default() }), result, args)
    }

    /// The address of `symbol`, or one chosen at run time from it and a function like it.
    fn call_target(&mut self, symbol: Symbol, signature: &Signature) -> Value {
        let direct = self.address_of(symbol, 0);
        if !self.dice.one_in(4) {
            return direct;
        }
        let other = self
            .callee(|other| other == signature && other.fixed_params.is_none())
            .map_or(symbol, |other| other.symbol);
        if other == symbol || self.dice.one_in(2) {
            return self.table_lookup(&[symbol, other].map(|symbol| (Place::Symbol(symbol), 0)));
        }
        let (condition, other) = (self.condition(), self.address_of(other, 0));
        self.select(condition, direct, other)
    }

    /// Reads the return address. Its value is not compared, but what it takes to read it must spoil nothing.
    pub fn return_address(&mut self) {
        let address = self.emit(Op::Intrinsic(Intrinsic::ReturnAddress), Type::Ptr, &[]);
        let bits = self.cast(CastOp::PtrToInt, address, Type::I32);
        self.observe(bits);
    }

    /// Leaves at once if a comparison holds, if possible by passing its parameters on to a function that it has chosen
    /// beforehand.
    pub fn hand_over(&mut self) {
        let own = self.function.signature.clone();
        let heir = self.callee(|other| *other == own && own.fixed_params.is_none()).filter(|_| !self.has_locals);
        let heir = heir.map(|heir| (heir, self.call_target(heir.symbol, &own)));
        let (b, a) = (self.operand(Type::I32), self.exchanged().unwrap_or_else(|| self.value(Type::I32)));
        let (condition, scope) = (self.any_compare(a, b), self.scope());
        let (arm, next) = (self.function.add_block(), self.function.add_block());
        self.terminate(Op::Branch, &[condition], &[arm, next]);
        self.block = arm;
        if let Some((heir, target)) = heir {
            let params = (0..own.params.len()).map(|index| self.function.param(index));
            let (args, result): (Vec<_>, _) = (std::iter::once(target).chain(params).collect(), own.result.ty);
            let value = self.emit_call(heir, own, Tail::May, &args);
            self.emit(Op::Return, Type::Void, &[value][..usize::from(result != Type::Void)]);
        } else {
            self.finish(scope, false);
        }
        self.forget(scope);
        self.block = next;
    }

    /// The old value of a word of a `byval` parameter that is overwritten. Before the prologue, the place is one that
    /// afterwards belongs to the arguments of calls.
    fn exchanged(&mut self) -> Option<Value> {
        let region = *self.dice.pick_where(&self.regions, |region| region.extent.size >= 4)?;
        let (new, offset) = (self.operand(Type::I32), 4 * self.dice.below((region.extent.size / 4).min(2)));
        let (address, access) = (self.offset(region.base, offset), Access::plain(region.extent.align.min(Align::WORD)));
        let old = self.emit(Op::Load(access), Type::I32, &[address]);
        self.emit(Op::Store(access), Type::Void, &[new, address]);
        Some(old)
    }

    /// Observes what is left of `scope` and returns, perhaps by a tail call.
    pub fn finish(&mut self, scope: Scope, is_last: bool) {
        let result = self.function.signature.result;
        // Inside a loop, stack memory that is not made yet may reach this point in a later round.
        let may_hand_over = !self.has_locals && (is_last || self.repeats == 1);
        let heir = self.callee(|signature| signature.result == result).filter(|_| may_hand_over && self.dice.one_in(2));
        // With `fastcc`, ia32 may have no register left for the target.
        let own = Some(self.function.signature.clone()).filter(|own| may_hand_over && own.convention == Convention::C);
        let twin = own.and_then(|own| self.callee(|signature| *signature == own && own.fixed_params.is_none()));
        let value = if let Some(twin) = twin.filter(|_| !self.dice.one_in(4)) {
            self.settle(scope);
            self.call(twin, Tail::Must)
        } else if let Some(heir) = heir {
            self.settle(scope);
            self.call(heir, Tail::May)
        } else {
            let value = match result.ty {
                Type::Void => self.word(0),
                Type::Ptr if !may_hand_over => self.pointer_to_variable(),
                ty => self.value(ty),
            };
            self.settle(scope);
            value
        };
        self.emit(Op::Return, Type::Void, &[value][..usize::from(result.ty != Type::Void)]);
    }
}
