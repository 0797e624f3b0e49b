//! One function under construction: its blocks, variables and source locations, and what has gone wrong.

use super::variables::{Variable, Variables};
use super::{refusal, require_plain};
use crate::Error;
use crate::ir::{Block, Definition, Function, Module, Op, Position, SourceFile, SourceLocation, Symbol};
use crate::ir::{Type, Value};
use crate::verify_ir;

/// Adds instructions to the end of one block at a time, starting with the entry.
///
/// No method but [`finish`](FunctionBuilder::finish) fails: that one reports the first mistake.
///
/// ```
/// # use affirm_backend::build::ModuleBuilder;
/// # use affirm_backend::ir::{Arch, Linkage, Signature, Type};
/// let mut module = ModuleBuilder::new(Arch::Arm);
/// let (half, file) = (Signature::new([], Type::I32), module.source_file("half.toy"));
/// let half = module.function("half", half, Linkage::External)?;
/// let mut f = module.define(half)?;
/// f.locate(file, 3, 9);
/// let value = f.f64(0.5);
/// f.ret(Some(value));
/// assert!(f.finish().unwrap_err().to_string().starts_with("half.toy:3:9: in function `half`"));
/// # Ok::<(), affirm_backend::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "the function stays a declaration until `finish` is called"]
pub struct FunctionBuilder<'m> {
    pub(super) module: &'m mut Module,
    symbol: Symbol,
    pub(super) function: Function,
    pub(super) block: Block,
    position: Position,
    variables: Variables,
    /// The fixed stack memory, which goes to the top of the entry block.
    pub(super) locals: Vec<Value>,
    mistake: Option<(Position, String)>,
}

impl<'m> FunctionBuilder<'m> {
    pub(super) fn new(mut function: Function, module: &'m mut Module, symbol: Symbol) -> FunctionBuilder<'m> {
        let (block, variables) = (function.add_block(), Variables::default());
        let (position, locals, mistake) = (Position::NONE, Vec::new(), None);
        FunctionBuilder { module, symbol, function, block, position, variables, locals, mistake }
    }

    /// Adds a block. Each must get one terminator, such as [`jump`](FunctionBuilder::jump), as its last instruction.
    pub fn block(&mut self) -> Block {
        self.function.add_block()
    }

    /// Adds the instructions that follow to the end of this block.
    pub fn switch_to(&mut self, block: Block) {
        if self.function.blocks.is_valid(block) {
            self.block = block;
        } else {
            self.mistake(format!("{block} is not of this function"));
        }
    }

    /// Whether the current block has its terminator.
    pub fn is_terminated(&self) -> bool {
        self.function[self.block].insts.last().is_some_and(|&last| self.function[last].op.is_terminator())
    }

    /// Gives the instructions that follow this place in the source, for debuggers and for errors. Lines and columns
    /// count from 1. The first place is also that of the function.
    pub fn locate(&mut self, file: SourceFile, line: u32, column: u32) {
        if !self.module.sources.files.is_valid(file) {
            self.mistake(format!("{file} is not of this module"));
            return;
        }
        let source = match &mut self.function.source {
            Some(source) => source,
            None => self.function.describe(self.module.symbols[self.symbol].name.as_str(), file, line),
        };
        self.position = source.position(SourceLocation::new(file, line, column));
    }

    /// The parameter of that index.
    pub fn param(&mut self, index: usize) -> Value {
        if index < self.function.signature.params.len() {
            return self.function.param(index);
        }
        self.mistake(format!("there is no parameter {index}"))
    }

    /// A value's type; `Void` for an instruction without a result.
    pub fn type_of(&self, value: Value) -> Type {
        self.function.values.get(value).map_or(Type::Void, |inst| inst.ty)
    }

    /// Adds a variable, which holds zero until it is set. It has no address, and costs no more than its values do.
    pub fn variable(&mut self, ty: Type) -> Variable {
        let zero = self.zero(ty);
        self.variables.add(zero)
    }

    /// Assigns to a variable.
    pub fn set(&mut self, variable: Variable, value: Value) {
        match (self.variables.type_of(&self.function, variable), self.type_of(value)) {
            (None, _) => _ = self.mistake(format!("{variable} is not of this function")),
            (Some(wanted), found) if wanted != found => {
                let [wanted, found] = [wanted, found].map(|ty| self.function.type_name(ty));
                self.mistake(format!("{variable} holds {wanted}, but is set to {found}"));
            }
            _ => self.variables.set(variable, self.block, value),
        }
    }

    /// What a variable holds at this point.
    pub fn get(&mut self, variable: Variable) -> Value {
        match self.variables.type_of(&self.function, variable) {
            Some(_) => self.variables.get(&mut self.function, variable, self.block, self.position),
            None => self.mistake(format!("{variable} is not of this function")),
        }
    }

    /// Adds any operation that has no method of its own. [`Op`] lists the operands of each.
    pub fn instruction(&mut self, op: Op, result: Type, operands: &[Value]) -> Value {
        if op.is_terminator() || matches!(op, Op::Phi(_) | Op::Param(_) | Op::Alloca(_)) {
            return self.mistake(format!("{op:?} has methods of its own"));
        } else if result != Type::Void
            && let Err(cause) = require_plain(result)
        {
            return self.mistake(cause);
        }
        self.add(op, result, operands)
    }

    /// Makes a value that stands in no block.
    pub(super) fn make(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        if let Some(stranger) = operands.iter().find(|&&operand| !self.function.values.is_valid(operand)) {
            return self.mistake(format!("{stranger} is not of this function"));
        }
        self.function.make(op, ty, operands, self.position)
    }

    /// Makes a constant, or adds an instruction to the current block.
    pub(super) fn add(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        if op.is_instruction() && self.is_terminated() {
            return self.mistake(format!("an instruction follows the terminator of {}", self.block));
        }
        let value = self.make(op, ty, operands);
        self.function[self.block].insts.extend(op.is_instruction().then_some(value));
        value
    }

    /// Remembers the first mistake, and gives a value to go on with.
    pub(super) fn mistake(&mut self, message: String) -> Value {
        self.mistake.get_or_insert((self.position, message));
        self.function.make(Op::Poison, Type::I32, &[], Position::NONE)
    }

    /// Places the phis, verifies the function and gives it to the module. After an error it stays a declaration.
    pub fn finish(mut self) -> Result<(), Error> {
        match self.mistake.take().map_or_else(|| self.complete(), Err) {
            Ok(()) => self.module.symbols[self.symbol].definition = Definition::Function(Box::new(self.function)),
            Err((position, message)) => {
                let location = self.function.source.and_then(|source| source.location(position));
                let place =
                    location.map(|at| format!("{}:{}:{}: ", self.module.sources.files[at.file], at.line, at.column));
                let (place, name) = (place.unwrap_or_default(), &self.module.symbols[self.symbol].name);
                return Err(refusal(format!("{place}in function `{name}`, {message}")));
            }
        }
        Ok(())
    }

    fn complete(&mut self) -> Result<(), (Position, String)> {
        self.function[Block::ENTRY].insts.splice(0..0, self.locals.drain(..));
        for block in self.function.blocks.keys() {
            self.block = block;
            if !self.is_terminated() {
                let last = self.function[block].insts.last().map(|&last| self.function.position(last));
                return Err((last.unwrap_or(Position::NONE), format!("{block} has no terminator")));
            }
        }
        std::mem::take(&mut self.variables).place_phis(&mut self.function);
        verify_ir::verify(&self.function, self.module).map_err(|flaw| {
            (flaw.value.map_or(Position::NONE, |value| self.function.position(value)), flaw.to_string())
        })
    }
}
