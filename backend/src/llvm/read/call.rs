//! Calls, and inline assembly with an empty template.

use cranelift_entity::EntityRef;

use super::attributes::{Annotated, FunctionAttributes};
use super::cursor::Cursor;
use super::intrinsic::Builtin;
use super::metadata::{skip_node, text};
use super::outline::Global;
use super::{Parse, Parser, fail};
use crate::ir::{
    Access, Align, Attributes, CallFlags, CastOp, FloatCond, Intrinsic, Op, Signature, SignatureId, Tail, Type, Value,
};
use crate::llvm::spelling::FLOAT_CONDITIONS;

/// A new signature is compared with this many earlier ones of the function before it is added.
const SHARED_SIGNATURES: usize = 8;

/// The arguments of the call that is being read.
#[derive(Default)]
pub(super) struct Arguments {
    pub(super) values: Vec<Value>,
    pub(super) params: Vec<Annotated>,
    /// The comparison that a metadata argument names.
    pub(super) condition: Option<FloatCond>,
}

enum Callee<'t> {
    Address(Value),
    Intrinsic(Builtin, Cursor<'t>),
    /// Inline assembly, with its constraints.
    Barrier(&'t [u8]),
}

impl<'t> Parser<'_, 't> {
    pub(super) fn call(&mut self, tail: Tail) -> Parse<Option<Value>> {
        self.flags();
        let (convention, result) = (self.convention(), self.result()?);
        let fixed_params = self.fixed_params()?;
        let callee = self.callee()?;
        let mut arguments = std::mem::take(&mut self.body.arguments);
        self.arguments(&callee, tail == Tail::Must && fixed_params.is_some(), &mut arguments)?;
        let mut attributes = FunctionAttributes::default();
        self.function_attributes(&mut attributes)?;
        if self.input.peek() == b'[' {
            if !matches!(callee, Callee::Intrinsic(Builtin::Dropped, _)) {
                return fail(self.input.offset, "operand bundles are not supported");
            }
            self.input.skip_group()?;
        }
        let value = match callee {
            Callee::Intrinsic(builtin, name) => self.intrinsic(builtin, name, result.ty, &mut arguments)?,
            Callee::Barrier(constraints) => self.barrier(constraints, result.ty, &arguments.values)?,
            Callee::Address(address) => {
                let params = arguments.params.iter().map(|annotated| annotated.param).collect();
                let (own, known) = (attributes.attributes, self.attributes_of(address));
                let flags = CallFlags {
                    tail,
                    no_return: own.no_return || known.no_return,
                    cold: own.cold || known.cold,
                    returns_twice: own.returns_twice || known.returns_twice,
                };
                arguments.values.insert(0, address);
                Some(self.emit_call(Signature { params, result, fixed_params, convention }, flags, &arguments.values))
            }
        };
        self.body.arguments = arguments;
        Ok(value)
    }

    /// `callbr`, which is `asm goto`. An empty template falls through, but the phis of its labels need their edges.
    pub(super) fn call_and_branch(&mut self) -> Parse<Option<Value>> {
        let result = self.call(Tail::No)?;
        self.input.expect_word(b"to")?;
        self.successor()?;
        self.input.expect(b'[')?;
        self.list(b']', Self::successor)?;
        let numbers = 0..self.body.successors.len() as u64;
        let cases: Vec<_> = numbers.map(|number| self.scalar(Type::I32, number)).collect();
        self.emit(Op::Switch, Type::Void, &cases);
        Ok(result)
    }

    fn attributes_of(&self, callee: Value) -> Attributes {
        let Op::Address(symbol, 0) = self.op(callee) else { return Default::default() };
        self.context.module.symbols[symbol].function().map(|function| function.attributes).unwrap_or_default()
    }

    pub(super) fn emit_call(&mut self, signature: Signature, flags: CallFlags, args: &[Value]) -> Value {
        let (signatures, ty) = (&mut self.function.signatures, signature.result.ty);
        let mut recent = (0..signatures.len()).rev().take(SHARED_SIGNATURES).map(SignatureId::new);
        let id = recent.find(|&id| signatures[id] == signature).unwrap_or_else(|| signatures.push(signature));
        self.emit(Op::Call(id, flags), ty, args)
    }

    /// Reads the parameters of the callee's type, if they are written, and counts those before a `...`.
    fn fixed_params(&mut self) -> Parse<Option<u32>> {
        let (mut count, mut fixed) = (0, None);
        if self.input.eat(b'(') {
            self.list(b')', |parser| {
                if parser.input.eat_word(b"...") {
                    fixed = Some(count);
                } else if !parser.input.eat_word(b"metadata") {
                    parser.memory_type()?;
                    count += 1;
                }
                Ok(())
            })?;
        }
        Ok(fixed)
    }

    fn callee(&mut self) -> Parse<Callee<'t>> {
        let start = self.input;
        if start.rest().starts_with(b"@llvm.") || start.rest().starts_with(b"@\"llvm.") {
            let name = self.input.name(b'@')?;
            return Ok(match self.context.outline.globals.get(&*name) {
                Some(&Global::Intrinsic(builtin)) => Callee::Intrinsic(builtin, start),
                _ => Callee::Intrinsic(Builtin::named(&name), start),
            });
        }
        if !self.input.eat_word(b"asm") {
            return self.value(Type::Ptr).map(Callee::Address);
        }
        while matches!(self.input.peek_word(), b"sideeffect" | b"alignstack" | b"inteldialect" | b"unwind") {
            self.input.word();
        }
        if !self.input.string()?.trim().is_empty() {
            return fail(start.offset, "inline assembly is not supported, unless its template is empty");
        }
        self.input.expect(b',')?;
        self.input.raw_string().map(Callee::Barrier)
    }

    /// A variadic `musttail` call `forwards` its caller's unnamed arguments, and says so by ending its own in `...`.
    fn arguments(&mut self, callee: &Callee, forwards: bool, arguments: &mut Arguments) -> Parse<()> {
        arguments.values.clear();
        arguments.params.clear();
        arguments.condition = None;
        if matches!(callee, Callee::Intrinsic(Builtin::Dropped, _)) && self.input.peek() == b'(' {
            return self.input.skip_group();
        }
        const THREAD_LOCAL: Op = Op::Intrinsic(Intrinsic::ThreadLocalAddress);
        self.body.wants_thread_local_symbol = matches!(callee, Callee::Intrinsic(Builtin::Op(THREAD_LOCAL), _));
        self.input.expect(b'(')?;
        let result = self.list(b')', |parser| {
            if forwards && parser.input.eat_word(b"...") {
                return Ok(());
            }
            if parser.input.is_at(b"...") {
                return fail(parser.input.offset, "only a variadic `musttail` call can forward `...`");
            }
            if matches!(callee, Callee::Intrinsic(..)) && parser.input.eat_word(b"metadata") {
                let named = text(&mut { parser.input }).and_then(|word| FLOAT_CONDITIONS.meaning(word));
                arguments.condition = arguments.condition.or(named);
                return skip_node(&mut parser.input);
            }
            let annotated = parser.parameter()?;
            arguments.params.push(annotated);
            parser.value(annotated.param.ty).map(|value| arguments.values.push(value))
        });
        self.body.wants_thread_local_symbol = false;
        result
    }

    /// With no instruction in between, each output is the input that is tied to it, or else any value.
    fn barrier(&mut self, constraints: &[u8], ty: Type, args: &[Value]) -> Parse<Option<Value>> {
        const BARRIER: Op = Op::Intrinsic(Intrinsic::Barrier);
        let mismatch = |offset| fail(offset, "the constraints do not match the operands of this inline assembly");
        // For each output, the address through which it is written if it is not returned, and its value.
        let mut outputs: Vec<(Option<Value>, Option<Value>)> = Vec::new();
        let mut args = args.iter().copied();
        for constraint in constraints.split(|&byte| byte == b',').filter(|text| !matches!(text, [] | [b'~' | b'!', ..]))
        {
            if constraint[0] == b'=' && !constraint.contains(&b'*') {
                outputs.push((None, None));
                continue;
            }
            let Some(arg) = args.next() else { return mismatch(self.body.offset) };
            let tie = str::from_utf8(constraint).ok().and_then(|text| text.split('|').next()?.parse::<usize>().ok());
            if constraint[0] == b'=' {
                outputs.push((Some(arg), None));
            } else if let Some(tie) = tie {
                let Some(output) = outputs.get_mut(tie) else { return mismatch(self.body.offset) };
                output.1 = Some(self.emit(BARRIER, self.type_of(arg), &[arg]));
            }
        }
        if outputs.iter().all(|output| output.1.is_none()) {
            self.emit(BARRIER, Type::Void, &[]);
        }
        for (address, value) in outputs.iter().filter_map(|&(address, value)| address.zip(value)) {
            self.emit(Op::Store(Access::plain(Align::BYTE)), Type::Void, &[value, address]);
        }
        outputs.retain(|output| output.0.is_none());
        let types = match ty {
            Type::Void => Vec::new(),
            Type::Aggregate(id) if outputs.len() > 1 => {
                self.function.aggregates[id].fields.iter().map(|f| f.ty).collect()
            }
            _ => vec![ty],
        };
        if types.len() != outputs.len() || args.next().is_some() {
            return mismatch(self.body.offset);
        }
        let results = types.into_iter().zip(outputs).map(|(ty, (_, value))| match value {
            Some(value) => self.resized(value, ty, CastOp::ZExt),
            None => self.zero(ty),
        });
        let results: Vec<_> = results.collect();
        Ok(if results.len() > 1 { Some(self.assemble(ty, &results)) } else { results.first().copied() })
    }
}
