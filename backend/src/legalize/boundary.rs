//! Parameters, calls and returns. Values cross these with their own types, since the ABI depends on them.

use cranelift_entity::EntityRef;
use smallvec::{SmallVec, smallvec};

use super::draft::{Draft, Words};
use super::integer::top_bits;
use super::known::Known;
use super::survey::Handover;
use super::walk::Walk;
use crate::ir::{Block, CallFlags, Convention, Extension, Op, Param, Signature, SignatureId, Tail, Type, Value};

/// The type that stands for `ty` in legal IR.
pub fn without_pointer(ty: Type) -> Type {
    if ty == Type::Ptr { Type::I32 } else { ty }
}

pub fn legal_signature(signature: &Signature) -> Signature {
    let legal = |param: &Param| Param { ty: without_pointer(param.ty), ..*param };
    Signature { params: signature.params.iter().map(legal).collect(), result: legal(&signature.result), ..*signature }
}

fn is_one_register(ty: Type) -> bool {
    matches!(ty, Type::I32 | Type::Ptr | Type::F32 | Type::F64)
}

impl Draft {
    pub fn join(&mut self, ty: Type, parts: &[Value]) -> Value {
        if is_one_register(ty) { parts[0] } else { self.emit(Op::Join, ty, parts) }
    }

    /// Calls a support routine whose result is a scalar, and returns its parts.
    pub fn call_routine(&mut self, name: &'static str, arguments: &[(Type, &[Value])], result: Type) -> Words {
        let index = self.routines.iter().position(|routine| routine.0 == name).unwrap_or_else(|| {
            let convention = if name.starts_with("__aeabi_") { Convention::SoftFloat } else { Convention::C };
            let signature = Signature { convention, ..Signature::new(arguments.iter().map(|pair| pair.0), result) };
            self.routines.push((name, self.signatures.push(signature)));
            self.routines.len() - 1
        });
        let mut operands: Words = smallvec![self.pure(Op::Routine(index as u32), Type::I32, &[], Known::NOTHING)];
        operands.extend(arguments.iter().map(|&(ty, parts)| self.join(ty, parts)));
        let call = self.emit(Op::Call(self.routines[index].1, CallFlags::default()), result, &operands);
        let (count, part_type) = match result {
            Type::I64 => (2, Type::I32),
            Type::F80 => (3, Type::I32),
            Type::DoubleDouble => (2, Type::F64),
            _ => return smallvec![call],
        };
        (0..count).map(|index| self.emit(Op::Part(index, Extension::Any), part_type, &[call])).collect()
    }
}

impl Walk<'_> {
    /// Defines the parameters, which keep their numbers, and copies the signatures of calls.
    pub fn receive_parameters(&mut self) {
        let params = &self.input.signature.params;
        for (index, param) in params.iter().enumerate() {
            self.draft.emit(Op::Param(index as u32), without_pointer(param.ty), &[]);
        }
        for (index, param) in params.iter().enumerate() {
            self.receive(Value::new(index), Value::new(index), param.extension);
            self.pack_lanes(Value::new(index));
        }
        for signature in self.input.signatures.values() {
            self.draft.signatures.push(legal_signature(signature));
        }
    }

    /// Defines an input value as the parts of `whole`, which has the extension if it is an integer.
    fn receive(&mut self, value: Value, whole: Value, extension: Extension) {
        let ty = self.input[value].ty;
        if is_one_register(ty) {
            return self.define(value, &[whole]);
        }
        let types = self.part_types(ty);
        let mut parts = Words::new();
        for (index, &part_type) in types.iter().enumerate() {
            let is_top = matches!(ty, Type::Int(bits) if bits % 32 != 0) && index + 1 == types.len();
            let extension = if is_top { extension } else { Extension::Any };
            let register = if part_type == Type::I1 { Type::I32 } else { part_type };
            let part = self.draft.emit(Op::Part(index as u32, extension), register, &[whole]);
            if is_top {
                self.draft[part].known = Known::extended(top_bits(ty.bits()), extension);
            }
            parts.push(part);
        }
        for (part, _) in parts.iter_mut().zip(types).filter(|part| part.1 == Type::I1) {
            *part = self.draft.test(*part, 1);
        }
        self.define(value, &parts);
    }

    /// An input value as an argument or a result.
    fn pass(&mut self, value: Value, extension: Extension) -> Value {
        let ty = self.input[value].ty;
        let parts = match ty {
            _ if is_one_register(ty) => return self.single(value),
            Type::Int(_) => {
                let scalar = self.lane(value, 0);
                self.draft.extended(&scalar, extension)
            }
            _ => self.registers(value),
        };
        self.draft.join(ty, &parts)
    }

    pub fn return_with(&mut self, result: Option<Value>) {
        let result = result.map(|value| match self.input[value].op {
            // The callee answers for the extension, since nothing may follow the call.
            op @ Op::Call(_, CallFlags { tail: Tail::Must, .. }) if self.draft[self.draft.last_call].op == op => {
                self.draft.last_call
            }
            _ => self.pass(value, self.input.signature.result.extension),
        });
        self.draft.terminate(Op::Return, result.as_slice(), &[]);
    }

    /// What the function returns, if a block ends with a `tail` call and a jump to a block that only returns the call's
    /// result or nothing. With a return of its own, the call can become a jump.
    pub fn result_of_tail_call(&self, block: Block) -> Option<Option<Value>> {
        let input = self.input;
        let (&[.., call, _], &[next]) = (&input[block].insts[..], &input[block].successors[..]) else { return None };
        let (&([last] | [_, last]), Op::Call(_, flags)) = (&input[next].insts[..], input[call].op) else { return None };
        let first = input[next].insts[0];
        // An earlier walk that came to this answer has removed the edge, and its handover with it.
        let is_pruned = self.survey.cfg.successors(block).is_empty();
        let is_call = |handover: &Handover| handover.phi == first && handover.value == call;
        match input.args(last) {
            _ if flags.tail == Tail::No || input[last].op != Op::Return => None,
            [] if first == last => Some(None),
            &[result] if result == first && (is_pruned || self.survey.handovers[block].iter().any(is_call)) => {
                Some(Some(call))
            }
            _ => None,
        }
    }

    pub fn call(&mut self, value: Value, signature: SignatureId, flags: CallFlags) {
        let (args, params) = (self.input.args(value), &self.input.signatures[signature].params);
        let mut operands: SmallVec<[Value; 8]> = smallvec![self.single(args[0])];
        operands.extend(args[1..].iter().zip(params).map(|(&arg, param)| self.pass(arg, param.extension)));
        let call = self.draft.emit(Op::Call(signature, flags), without_pointer(self.input[value].ty), &operands);
        self.draft.blocks[self.draft.current].cold |= flags.cold || flags.no_return;
        // Not every ABI's callees extend their results, whatever the attribute says.
        self.receive(value, call, Extension::Any);
    }
}
