//! The library's builder.

use affirm_backend::build::{Data, FunctionBuilder, ModuleBuilder};
use affirm_backend::ir::{Align, Arch, BinaryOp, Block, CastOp, Extent, IntCond, Linkage, Module, Op, OverflowOp};
use affirm_backend::ir::{Signature, Symbol, Type, Value};
use affirm_backend::{Compiler, Error, Options, llvm};
use affirm_oracle::{Argument, Invocation, Limits, Oracle, Verdict, interpret};
use quickcheck::{Gen, QuickCheck};

/// A module whose first symbol is `i32 f(i32)`.
fn module_of(arch: Arch, body: impl FnOnce(&mut FunctionBuilder<'_>)) -> Result<Module, Error> {
    let mut module = ModuleBuilder::new(arch);
    let symbol = module.function("f", Signature::new([Type::I32], Type::I32), Linkage::External)?;
    let mut f = module.define(symbol)?;
    body(&mut f);
    f.finish()?;
    module.finish()
}

fn call(argument: u32) -> Invocation {
    Invocation { function: Symbol::from_u32(0), arguments: vec![Argument::Bits(argument.into())] }
}

fn result(module: &Module, argument: u32) -> Option<u128> {
    interpret(module, &call(argument), Limits::default()).unwrap().result()
}

fn require_agreement(oracle: &mut Oracle, module: &Module, argument: u32) {
    let object = Compiler::new(module.arch, &Options::default()).unwrap().object(module).unwrap().bytes;
    assert_eq!(oracle.check(module, &object, &[call(argument)]), Verdict::Agreed, "{}", llvm::print(module));
}

/// Blocks that each do `x = 3 * y + z + 1` on four variables, and go to one of two others by a bit of the result.
type Tangle = Vec<([u8; 3], [u8; 2])>;

const STEPS: u32 = 40;

fn build_tangle(f: &mut FunctionBuilder<'_>, tangle: &Tangle) {
    let [variables @ .., steps] = [(); 5].map(|()| f.variable(Type::I32));
    let (blocks, exit): (Vec<_>, _) = (tangle.iter().map(|_| f.block()).collect(), f.block());
    let [argument, one, three, limit] =
        [f.param(0), f.int(Type::I32, 1), f.int(Type::I32, 3), f.int(Type::I32, STEPS.into())];
    f.set(variables[0], argument);
    f.jump(blocks.first().copied().unwrap_or(exit));
    for (&block, (names, targets)) in blocks.iter().zip(tangle).rev() {
        f.switch_to(block);
        let [x, y, z] = names.map(|name| variables[usize::from(name % 4)]);
        let (y, z, count) = (f.get(y), f.get(z), f.get(steps));
        let tripled = f.binary(BinaryOp::Mul, y, three);
        let sum = [z, one].into_iter().fold(tripled, |sum, term| f.binary(BinaryOp::Add, sum, term));
        let (count, onward) = (f.binary(BinaryOp::Add, count, one), f.block());
        f.set(x, sum);
        f.set(steps, count);
        let is_over = f.compare(IntCond::Eq, count, limit);
        f.branch(is_over, exit, onward);
        f.switch_to(onward);
        let (sum, [odd, even]) = (f.get(x), targets.map(|target| blocks[usize::from(target) % blocks.len()]));
        let is_odd = f.cast(CastOp::Trunc, sum, Type::I1);
        f.branch(is_odd, odd, even);
    }
    f.switch_to(exit);
    let values = variables.map(|variable| f.get(variable));
    let all = values.into_iter().reduce(|a, b| f.binary(BinaryOp::Xor, a, b));
    f.ret(all);
}

fn run_tangle(tangle: &Tangle, argument: u32) -> u32 {
    let (mut variables, mut at) = ([argument, 0, 0, 0], 0);
    for _ in (0..STEPS).filter(|_| !tangle.is_empty()) {
        let [x, y, z] = tangle[at].0.map(|name| usize::from(name % 4));
        variables[x] = variables[y].wrapping_mul(3).wrapping_add(variables[z]).wrapping_add(1);
        at = usize::from(tangle[at].1[usize::from(variables[x] % 2 == 0)]) % tangle.len();
    }
    variables.into_iter().fold(0, |a, b| a ^ b)
}

#[test]
fn variables_keep_their_values_in_any_graph() {
    fn holds(tangle: Tangle, argument: u32) -> bool {
        let module = module_of(Arch::Arm, |f| build_tangle(f, &tangle)).unwrap();
        Compiler::new(Arch::Arm, &Options::default()).unwrap().object(&module).unwrap();
        result(&module, argument) == Some(run_tangle(&tangle, argument).into())
    }
    QuickCheck::new().rng(Gen::from_size_and_seed(12, 1)).tests(300).quickcheck(holds as fn(Tangle, u32) -> bool);
}

#[test]
fn only_what_a_loop_changes_gets_a_phi() {
    let module = module_of(Arch::Arm, |f| build_tangle(f, &vec![([1, 1, 0], [1, 1]), ([1, 0, 1], [0, 0])])).unwrap();
    let function = module.defined_functions().next().unwrap().1;
    // The count and the one variable that is set, at the loop's header; the latter at the exit too.
    assert_eq!(function.blocks.keys().map(|block| function.phis(block).len()).sum::<usize>(), 3);
}

#[test]
fn a_very_long_function_needs_no_deep_stack() {
    let module = module_of(Arch::Mips, |f| {
        let (variable, argument) = (f.variable(Type::I32), f.param(0));
        f.set(variable, argument);
        let condition = f.cast(CastOp::Trunc, argument, Type::I1);
        for _ in 0..20_000 {
            let [side, join] = [f.block(), f.block()];
            f.branch(condition, side, join);
            f.switch_to(side);
            f.jump(join);
            f.switch_to(join);
        }
        let value = f.get(variable);
        f.ret(Some(value));
    });
    assert_eq!(result(&module.unwrap(), 7), Some(7));
}

/// `f(x)` adds a word that a table points at, `x` through stack memory, the top of a wide -1 and an overflow flag.
fn with_data(arch: Arch) -> Result<Module, Error> {
    let mut module = ModuleBuilder::new(arch);
    let symbol = module.function("f", Signature::new([Type::I32], Type::I32), Linkage::External)?;
    let (words, table) = (module.global("words", Linkage::Internal)?, module.global("table", Linkage::External)?);
    let bytes = [5u32, 7000].map(|word| if arch.is_big_endian() { word.to_be_bytes() } else { word.to_le_bytes() });
    module.initialize(words, Data::bytes(bytes.concat(), Align::WORD).constant())?;
    module.initialize(table, Data::zeros(arch.extent(Type::Ptr).unwrap()).with_address(0, words, 4))?;

    let mut f = module.define(symbol)?;
    let (x, table, cell) = (f.param(0), f.address(table), f.local(Extent { size: 4, align: Align::WORD }));
    f.store(x, cell);
    let (pointer, [negative, shift]) = (f.load(Type::Ptr, table), [-1, 95].map(|value| f.int(Type::Int(100), value)));
    let (top, (_, overflowed)) = (f.binary(BinaryOp::LShr, negative, shift), f.overflowing(OverflowOp::UMul, x, x));
    let terms = [
        f.load(Type::I32, pointer),
        f.load(Type::I32, cell),
        f.cast(CastOp::Trunc, top, Type::I32),
        f.cast(CastOp::ZExt, overflowed, Type::I32),
    ];
    let (sum, [done, never]) = (terms.into_iter().reduce(|a, b| f.binary(BinaryOp::Add, a, b)), [f.block(), f.block()]);
    f.switch(x, &[(-1, never), (3, never)], done);
    f.switch_to(never);
    f.unreachable();
    f.switch_to(done);
    f.ret(sum);
    f.finish()?;
    module.finish()
}

#[test]
fn data_memory_and_wide_constants_work_on_every_target() {
    let mut oracle = Oracle::default();
    for arch in Arch::ALL {
        let module = with_data(arch).unwrap();
        assert_eq!(result(&module, 100_000), Some(7000 + 100_000 + 31 + 1), "{arch}");
        require_agreement(&mut oracle, &module, 100_000);
    }
}

#[test]
fn mistakes_in_a_function_are_errors() {
    type Mistake = fn(&mut FunctionBuilder<'_>, Value);
    let mistakes: [(Mistake, &str); 11] = [
        (|f, _| _ = f.block(), "b1 has no terminator"),
        (|f, x| f.ret(Some(x)), "follows the terminator"),
        (|f, _| _ = f.param(1), "no parameter 1"),
        (|f, _| _ = f.int(Type::Int(0), 1), "within the limits"),
        (|f, _| _ = f.int(Type::F32, 1), "float is not an integer"),
        (|f, _| _ = f.variable(Type::Void), "within the limits"),
        (|f, x| _ = f.binary(BinaryOp::FAdd, x, x), "ir/types"),
        (|f, x| _ = f.binary(BinaryOp::Add, x, Value::from_u32(99)), "v99 is not of this function"),
        (|f, _| f.jump(Block::ENTRY), "b0 is the entry"),
        (|f, _| _ = f.call(Symbol::from_u32(0), &[]), "ir/types"),
        (|f, x| _ = f.instruction(Op::Return, Type::Void, &[x]), "methods of its own"),
    ];
    for (mistake, words) in mistakes {
        let outcome = module_of(Arch::Ia32, |f| {
            let argument = f.param(0);
            mistake(f, argument);
            f.ret(Some(argument));
        });
        let message = outcome.unwrap_err().to_string();
        assert!(message.starts_with("in function `f`") && message.contains(words), "{message}");
    }
}

#[test]
fn mistakes_in_a_module_are_errors() {
    let mut module = ModuleBuilder::new(Arch::Ppc32);
    let (global, word) = (module.global("g", Linkage::Internal).unwrap(), Data::bytes([0; 6], Align::WORD));
    let messages = [
        module.global("g", Linkage::External).unwrap_err(),
        module.global("a\0", Linkage::External).unwrap_err(),
        module.define(global).map(drop).unwrap_err(),
        module.initialize(global, word.clone().with_address(3, global, 0)).unwrap_err(),
        module.initialize(global, word.with_address(0, Symbol::from_u32(5), 0)).unwrap_err(),
        module.finish().unwrap_err(),
    ];
    let expected = ["declared twice", "cannot be the name", "not a function", "offset 3", "symbol5", "not defined"];
    messages.iter().zip(expected).for_each(|(error, words)| assert!(error.to_string().contains(words), "{error}"));
}
