use super::*;
use crate::ir::{Arch, BinaryOp, Flags, Signature};

const ADD: Op = Op::Binary(BinaryOp::Add, Flags::NONE);

/// A switch around one addition, joined by a phi.
struct Sample {
    function: Function,
    blocks: [Block; 3],
    switch: Value,
    sum: Value,
    phi: Value,
    exit: Value,
}

/// The rule that fires once `corrupt` has changed right IR.
fn broken_rule(corrupt: impl FnOnce(&mut Sample)) -> &'static str {
    let mut function = Function::new(Signature::new([Type::I32], Type::I32));
    let blocks @ [entry, side, join] = [(); 3].map(|()| function.add_block());
    let (x, one, two) = (function.param(0), function.constant(Type::I32, 1), function.constant(Type::I32, 2));
    let switch = function.terminate(entry, Op::Switch, &[x, one, two], &[side, join, join]);
    let sum = function.append(side, ADD, Type::I32, &[x, one]);
    function.terminate(side, Op::Jump, &[], &[join]);
    let phi = function.append(join, Op::Undef, Type::I32, &[]);
    function.set_incoming(phi, &[(entry, x), (side, sum)]);
    let exit = function.terminate(join, Op::Return, &[phi], &[]);
    let (module, mut verifier) = (Module::new(Arch::Arm), Verifier::default());
    assert_eq!(verifier.run(&function, &module), Ok(()));
    let mut sample = Sample { function, blocks, switch, sum, phi, exit };
    corrupt(&mut sample);
    verifier.run(&sample.function, &module).unwrap_err().rule
}

#[test]
fn references_must_exist() {
    assert_eq!(broken_rule(|s| s.function.args_mut(s.sum)[0] = Value::new(99)), "ir/reference");
    assert_eq!(broken_rule(|s| s.function[s.blocks[1]].successors[0] = Block::new(9)), "ir/reference");
    assert_eq!(broken_rule(|s| s.function[Value::new(1)].op = Op::Routine(0)), "ir/reference");
}

#[test]
fn only_instructions_stand_in_blocks_and_only_once() {
    assert_eq!(broken_rule(|s| s.function[s.blocks[0]].insts.insert(0, s.sum)), "ir/placement");
    assert_eq!(broken_rule(|s| s.function[s.blocks[0]].insts.insert(0, Value::new(1))), "ir/placement");
}

#[test]
fn a_block_ends_in_its_only_terminator() {
    assert_eq!(broken_rule(|s| s.function[s.blocks[1]].insts.reverse()), "ir/terminator");
    assert_eq!(broken_rule(|s| s.function[s.blocks[1]].insts.truncate(1)), "ir/terminator");
    assert_eq!(broken_rule(|s| s.function[s.blocks[1]].insts.clear()), "ir/terminator");
}

#[test]
fn edges_match_their_terminator_and_avoid_the_entry() {
    assert_eq!(broken_rule(|s| s.function[s.blocks[1]].successors.push(s.blocks[2])), "ir/edges");
    assert_eq!(broken_rule(|s| s.function[s.blocks[1]].successors[0] = Block::ENTRY), "ir/edges");
    assert_eq!(broken_rule(|s| s.function[s.blocks[0]].weights.push(1)), "ir/edges");
}

#[test]
fn a_phi_lists_each_predecessor_once() {
    for blocks in [&[0][..], &[0, 0], &[0, 2]] {
        let incoming: Vec<_> = blocks.iter().map(|&block| (Block::new(block), Value::new(0))).collect();
        assert_eq!(broken_rule(|s| s.function.set_incoming(s.phi, &incoming)), "ir/phi");
    }
}

#[test]
fn definitions_dominate_their_uses() {
    assert_eq!(broken_rule(|s| s.function.args_mut(s.exit)[0] = s.sum), "ir/dominance");
    assert_eq!(broken_rule(|s| s.function.args_mut(s.sum)[0] = s.sum), "ir/dominance");
    assert_eq!(broken_rule(|s| s.function.args_mut(s.phi)[0] = s.sum), "ir/dominance");
    assert_eq!(broken_rule(|s| s.function[s.blocks[1]].insts.retain(|&inst| inst != s.sum)), "ir/dominance");
}

#[test]
fn operands_have_the_types_that_the_operation_takes() {
    assert_eq!(broken_rule(|s| s.function[s.sum].op = Op::Binary(BinaryOp::FAdd, Flags::NONE)), "ir/types");
    assert_eq!(broken_rule(|s| s.function[s.sum].op = Op::Join), "ir/types");
    assert_eq!(broken_rule(|s| s.function.signature.result.ty = Type::I8), "ir/types");
    assert_eq!(broken_rule(|s| s.function[Value::new(1)].op = Op::Const(1 << 32)), "ir/types");
}

#[test]
fn cases_are_distinct_constants() {
    assert_eq!(broken_rule(|s| s.function.args_mut(s.switch)[2] = Value::new(1)), "ir/cases");
    assert_eq!(broken_rule(|s| s.function.args_mut(s.switch)[2] = Value::new(0)), "ir/cases");
}
