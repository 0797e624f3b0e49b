//! `setjmp` and `longjmp`. The second return follows no edge of the graph, so values that look dead between the two
//! are not, and their slots must not be shared.

use affirm_backend::ir::{CallFlags, Definition, Extent, Function, IntCond, Op, Signature, SymbolData, Type, Value};

use super::body::Body;
use super::memory::POINTEE;

/// As large as glibc's `jmp_buf` on any of the machines, so that a case can be linked and run for real.
const BUFFER: Extent = Extent { size: 592, ..POINTEE };

impl Body<'_, '_> {
    pub fn set_jump(&mut self) {
        let buffer = self.alloca(BUFFER);
        let twice = CallFlags { returns_twice: true, ..CallFlags::default() };
        let result = self.call_library("_setjmp", twice, Type::I32, &[buffer]);
        let is_first = self.compare_with(IntCond::Eq, result, 0);
        let (first, second) = (self.function.add_block(), self.function.add_block());
        self.terminate(Op::Branch, &[is_first], &[first, second]);

        let scope = self.scope();
        self.block = first;
        self.pressure();
        let code = self.operand(Type::I32);
        self.settle(scope);
        self.call_library(
            "longjmp",
            CallFlags { no_return: true, ..CallFlags::default() },
            Type::Void,
            &[buffer, code],
        );
        self.terminate(Op::Unreachable, &[], &[]);
        self.forget(scope);

        self.block = second;
        self.offer(result);
    }

    fn call_library(&mut self, name: &str, flags: CallFlags, result: Type, arguments: &[Value]) -> Value {
        let signature = Signature::new(arguments.iter().map(|&argument| self.ty(argument)), result);
        let module = &mut self.program.module;
        let symbol = module.find(name).unwrap_or_else(|| {
            let mut function = Function::new(signature.clone());
            (function.attributes.returns_twice, function.attributes.no_return) = (flags.returns_twice, flags.no_return);
            let definition = Definition::Function(Box::new(function));
            module.symbols.push(SymbolData::new(name, definition))
        });
        let operands = [&[self.address_of(symbol, 0)], arguments].concat();
        let id = self.function.signatures.push(signature);
        self.emit(Op::Call(id, flags), result, &operands)
    }
}
