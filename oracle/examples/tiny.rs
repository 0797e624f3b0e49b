//! A tiny language, compiled for every target and checked by the oracle: `cargo run --example tiny`.
//!
//! ```text
//! program    = { "fn" name "(" [ name { "," name } ] ")" block }
//! block      = "{" { name "=" expression ";" | "return" expression ";" | ("if" | "while") expression block } "}"
//! expression = operand { ("<" | "==" | "+" | "-" | "*" | "/" | "%") operand }, with the usual precedence
//! operand    = number | name | name "(" [ expression { "," expression } ] ")" | "(" expression ")"
//! ```
//!
//! Every value is a 64-bit integer, and a function is defined before it is called.

use std::collections::HashMap;
use std::error::Error;
use std::iter::Peekable;

use affirm_backend::build::{FunctionBuilder, ModuleBuilder, Variable};
use affirm_backend::ir::{
    Arch, BinaryOp, CastOp, IntCond, Linkage, Module, Signature, SourceFile, Symbol, Type, Value,
};
use affirm_backend::{Compiler, Options};
use affirm_oracle::{Argument, Invocation, Limits, Oracle, Verdict, interpret};

const PROGRAM: &str = "
fn next(n) {
    if n % 2 == 0 { return n / 2; }
    return 3 * n + 1;
}

fn collatz(n) {
    while 1 < n {
        n = next(n);
        steps = steps + 1;
    }
    return steps;
}";

/// The operators, from the loosest to the tightest.
const LEVELS: [&[&str]; 3] = [&["<", "=="], &["+", "-"], &["*", "/", "%"]];

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// The words and signs of a text, each with its line and column.
struct Tokens<'t>(Peekable<std::vec::IntoIter<(&'t str, u32, u32)>>);

impl<'t> Tokens<'t> {
    fn new(text: &'t str) -> Tokens<'t> {
        let mut tokens = Vec::new();
        for (number, line) in (1..).zip(text.lines()) {
            let mut rest = line.trim_start();
            while let Some(first) = rest.chars().next() {
                let word = rest.find(|letter: char| !letter.is_alphanumeric()).unwrap_or(rest.len());
                let (token, after) = rest.split_at(if rest.starts_with("==") { 2 } else { word.max(first.len_utf8()) });
                tokens.push((token, number, (line.len() - rest.len()) as u32 + 1));
                rest = after.trim_start();
            }
        }
        Tokens(tokens.into_iter().peekable())
    }

    fn next(&mut self) -> Outcome<&'t str> {
        Ok(self.0.next().ok_or("the program ends too early")?.0)
    }

    fn take(&mut self, choices: &[&str]) -> Option<&'t str> {
        self.0.next_if(|token| choices.contains(&token.0)).map(|token| token.0)
    }

    fn expect(&mut self, wanted: &str) -> Outcome {
        let found = self.next()?;
        if found == wanted { Ok(()) } else { Err(format!("expected `{wanted}`, not `{found}`").into()) }
    }

    /// Whether a list in parentheses has another item.
    fn has_item(&mut self) -> bool {
        self.take(&[","]);
        self.take(&[")"]).is_none()
    }
}

/// Translates one function as it reads it.
struct Body<'a, 't> {
    tokens: &'a mut Tokens<'t>,
    functions: &'a HashMap<&'t str, Symbol>,
    variables: HashMap<&'t str, Variable>,
    file: SourceFile,
    f: FunctionBuilder<'a>,
}

impl<'t> Body<'_, 't> {
    fn variable(&mut self, name: &'t str) -> Variable {
        *self.variables.entry(name).or_insert_with(|| self.f.variable(Type::I64))
    }

    fn block(&mut self) -> Outcome {
        self.tokens.expect("{")?;
        while self.tokens.take(&["}"]).is_none() {
            let (first, line, column) = self.tokens.0.next().ok_or("a block is not closed")?;
            self.f.locate(self.file, line, column);
            self.statement(first)?;
        }
        Ok(())
    }

    fn statement(&mut self, first: &'t str) -> Outcome {
        match first {
            "if" | "while" => {
                let [test, body, after] = [self.f.block(), self.f.block(), self.f.block()];
                self.f.jump(test);
                self.f.switch_to(test);
                let (value, zero) = (self.expression(0)?, self.f.zero(Type::I64));
                let holds = self.f.compare(IntCond::Ne, value, zero);
                self.f.branch(holds, body, after);
                self.f.switch_to(body);
                self.block()?;
                self.f.jump(if first == "while" { test } else { after });
                self.f.switch_to(after);
                return Ok(());
            }
            "return" => {
                let (value, unreached) = (self.expression(0)?, self.f.block());
                self.f.ret(Some(value));
                self.f.switch_to(unreached);
            }
            name => {
                self.tokens.expect("=")?;
                let (variable, value) = (self.variable(name), self.expression(0)?);
                self.f.set(variable, value);
            }
        }
        self.tokens.expect(";")
    }

    fn expression(&mut self, level: usize) -> Outcome<Value> {
        let Some(operators) = LEVELS.get(level) else { return self.operand() };
        let mut left = self.expression(level + 1)?;
        while let Some(operator) = self.tokens.take(operators) {
            let right = self.expression(level + 1)?;
            left = match operator {
                "+" => self.f.binary(BinaryOp::Add, left, right),
                "-" => self.f.binary(BinaryOp::Sub, left, right),
                "*" => self.f.binary(BinaryOp::Mul, left, right),
                "/" => self.f.binary(BinaryOp::SDiv, left, right),
                "%" => self.f.binary(BinaryOp::SRem, left, right),
                _ => {
                    let truth = self.f.compare(if operator == "<" { IntCond::Slt } else { IntCond::Eq }, left, right);
                    self.f.cast(CastOp::ZExt, truth, Type::I64)
                }
            };
        }
        Ok(left)
    }

    fn operand(&mut self) -> Outcome<Value> {
        let token = self.tokens.next()?;
        if let Ok(number) = token.parse() {
            Ok(self.f.int(Type::I64, number))
        } else if token == "(" {
            let value = self.expression(0)?;
            self.tokens.expect(")").map(|()| value)
        } else if self.tokens.take(&["("]).is_some() {
            let mut arguments = Vec::new();
            while self.tokens.has_item() {
                arguments.push(self.expression(0)?);
            }
            let callee = self.functions.get(token).ok_or_else(|| format!("there is no function `{token}`"))?;
            Ok(self.f.call(*callee, &arguments))
        } else {
            let variable = self.variable(token);
            Ok(self.f.get(variable))
        }
    }
}

fn translate(text: &str, arch: Arch) -> Outcome<Module> {
    let (mut module, mut tokens, mut functions) = (ModuleBuilder::new(arch), Tokens::new(text), HashMap::new());
    let file = module.source_file("collatz.tiny");
    while let Some(&(_, line, column)) = tokens.0.peek() {
        tokens.expect("fn")?;
        let (name, mut params) = (tokens.next()?, Vec::new());
        tokens.expect("(")?;
        while tokens.has_item() {
            params.push(tokens.next()?);
        }
        let signature = Signature::new(vec![Type::I64; params.len()], Type::I64);
        functions.insert(name, module.function(name, signature, Linkage::External)?);

        let f = module.define(functions[name])?;
        let mut body = Body { tokens: &mut tokens, functions: &functions, variables: HashMap::new(), file, f };
        body.f.locate(file, line, column);
        for (index, param) in params.into_iter().enumerate() {
            let (variable, value) = (body.variable(param), body.f.param(index));
            body.f.set(variable, value);
        }
        body.block()?;
        let zero = body.f.zero(Type::I64);
        body.f.ret(Some(zero));
        body.f.finish()?;
    }
    Ok(module.finish()?)
}

fn main() -> Outcome {
    let mut oracle = Oracle::default();
    for arch in Arch::ALL {
        let module = translate(PROGRAM, arch)?;
        let object = Compiler::new(arch, &Options::default())?.object(&module)?.bytes;

        // The interpreter tests the front end, and the oracle tests that the object does the same.
        let function = module.find("collatz").ok_or("there is no `collatz`")?;
        let calls = [27, 1, 670_617_279].map(|n| Invocation { function, arguments: vec![Argument::Bits(n)] });
        assert_eq!(interpret(&module, &calls[0], Limits::default())?.result(), Some(111));
        assert_eq!(oracle.check(&module, &object, &calls), Verdict::Agreed);
        println!("{arch}: an object of {} bytes agrees with the interpreter", object.len());
    }
    Ok(())
}

#[test]
fn the_program_is_right_on_every_target() -> Outcome {
    main()
}
