//! Makes the addresses in innermost loops cheap (strength reduction), and counts loops down to zero.
//!
//! Requires and ensures: legal IR.
//!
//! An address is taken apart into a [`Sum`] of terms that the loop does not change and one that it does. The unchanging
//! terms move before the loop. Where the changing one is an induction variable that no address mode scales, the whole
//! address becomes a pointer that steps along. A variable that then only counts the trips counts down.

mod sum;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::tidy::Graph;
use super::{Native, Stepping};
use crate::analysis::{Lists, Loop, refill};
use crate::ir::{BinaryOp, Block, Function, Narrow, Op, Type, Value};
use sum::{Inserter, Sum, Term};

/// The most instructions of a loop that is worked on, and the most new values that it keeps in registers.
const MAX_LENGTH: usize = 400;
const MAX_BASES: usize = 8;

/// The buffers of the pass.
#[derive(Default)]
pub struct Induction {
    bodies: Lists<Loop, Block>,
    /// For each value, the innermost loop that defines it, if that loop is worked on.
    inside: Vec<Option<Loop>>,
    variables: Vec<Variable>,
    uses: Vec<u32>,
    dead: Vec<Value>,
}

/// A loop with one way in and one way round.
#[derive(Clone, Copy)]
struct Shape {
    id: Loop,
    preheader: Block,
    header: Block,
    latch: Block,
    /// The last block before the latch, if that only jumps back; else the latch.
    bottom: Block,
}

/// A phi that each trip adds a constant to.
#[derive(Clone, Copy)]
struct Variable {
    shape: Shape,
    phi: Value,
    start: Value,
    next: Value,
    step: i32,
}

/// Accesses whose addresses differ only by constants.
struct Group {
    fixed: SmallVec<[Term; 4]>,
    moving: Term,
    accesses: SmallVec<[(Block, Value, i32); 4]>,
}

impl Induction {
    /// Works on the legal form of a draft whose graph is `graph`.
    pub fn run(&mut self, function: &mut Function, frequencies: &[f32], graph: &Graph, native: &Native) {
        let count = graph.loops.all().len();
        if count == 0 {
            return;
        }
        let blocks = graph.cfg.order().iter().zip((0..).map(Block::new));
        self.bodies.group(count, blocks.filter_map(|(&drafted, block)| Some((graph.loops.innermost(drafted)?, block))));
        refill(&mut self.inside, function.values.len(), None);
        self.variables.clear();
        let mut is_changed = false;
        for id in graph.loops.all() {
            let Some(shape) = self.shape(function, frequencies, graph, id) else { continue };
            self.inside.resize(function.values.len(), None);
            self.bodies[id]
                .iter()
                .flat_map(|&block| &function[block].insts)
                .for_each(|value| self.inside[value.index()] = Some(id));
            self.hoist(function, frequencies, shape);
            let known = self.variables.len();
            self.variables.extend(function.phis(shape.header).iter().filter_map(|&phi| variable(function, shape, phi)));
            for group in self.groups(function, id).iter().take(MAX_BASES) {
                let variable = self.variables[known..].iter().find(|variable| variable.phi == group.moving.value);
                is_changed |= rewrite(function, frequencies, native, shape, group, variable);
            }
        }
        if is_changed || self.variables.iter().any(|variable| self.exit_test(function, variable).is_some()) {
            self.simplify_counters(function);
        }
    }

    /// The shape of a short loop that holds no other, calls nothing often, and is entered only at its header.
    fn shape(&self, function: &Function, frequencies: &[f32], graph: &Graph, id: Loop) -> Option<Shape> {
        let (body, number) = (&self.bodies[id], |block| Block::from_u32(graph.cfg.rank(block)));
        let predecessors = |block: Block| graph.cfg.predecessors(graph.cfg.order()[block.index()]);
        let &[preheader, latch] = predecessors(body[0]) else { return None };
        let (header, bottom) = match predecessors(number(latch)) {
            &[before] if function[number(latch)].insts.len() == 1 => (body[0], number(before)),
            _ => (body[0], number(latch)),
        };
        let is_closed = body[1..]
            .iter()
            .flat_map(|&block| predecessors(block))
            .all(|&from| graph.loops.innermost(from) == Some(id));
        let calls = |&block: &Block| {
            frequencies[block.index()] > 0.3 * frequencies[header.index()]
                && function[block].insts.iter().any(|&inst| matches!(function[inst].op, Op::Call(..)))
        };
        let is_fit = is_closed
            && graph.loops.innermost(latch) == Some(id)
            && number(preheader) < header
            && frequencies[header.index()] > 3.0 * frequencies[number(preheader).index()]
            && body.iter().map(|&block| function[block].insts.len()).sum::<usize>() <= MAX_LENGTH
            && !body.iter().any(calls);
        is_fit.then_some(Shape { id, preheader: number(preheader), header, latch: number(latch), bottom })
    }

    fn is_inside(&self, id: Loop, value: Value) -> bool {
        self.inside.get(value.index()) == Some(&Some(id))
    }

    /// Moves before the loop the arithmetic that it does not change, which lowering an address or a pair exposes. A sum
    /// with a constant stays, since an access may fold it.
    fn hoist(&mut self, function: &mut Function, frequencies: &[f32], shape: Shape) {
        use BinaryOp::*;
        let (mut hoisted, least) = (SmallVec::<[Value; MAX_BASES]>::new(), 2.0 * frequencies[shape.preheader.index()]);
        for &block in self.bodies[shape.id].iter().filter(|block| frequencies[block.index()] > least) {
            let mut insts = std::mem::take(&mut function[block].insts);
            insts.retain(|&inst| {
                let is_fit = match function[inst].op {
                    Op::Binary(Add | Or, _) if function[function.args(inst)[1]].op.is_constant() => false,
                    op => matches!(
                        op,
                        Op::Binary(Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr, _) | Op::SignExtend(_)
                    ),
                };
                let is_fixed = |arg: &Value| self.inside[arg.index()] != Some(shape.id);
                let moves = is_fit
                    && function[inst].ty == Type::I32
                    && hoisted.len() < MAX_BASES
                    && function.args(inst).iter().all(is_fixed);
                if moves {
                    self.inside[inst.index()] = None;
                    hoisted.push(inst);
                }
                !moves
            });
            function[block].insts = insts;
        }
        let insts = &mut function[shape.preheader].insts;
        insts.splice(insts.len() - 1..insts.len() - 1, hoisted);
    }

    /// The loop's accesses whose addresses have just one term that changes.
    fn groups(&self, function: &Function, id: Loop) -> Vec<Group> {
        let mut groups = Vec::<Group>::new();
        for (block, access) in
            self.bodies[id].iter().flat_map(|&block| function[block].insts.iter().map(move |&inst| (block, inst)))
        {
            let (Op::Load(_) | Op::LoadNarrow(..) | Op::Store(_) | Op::StoreNarrow(..), [.., address]) =
                (function[access].op, function.args(access))
            else {
                continue;
            };
            let Sum { terms, constant } = Sum::of(function, *address, &|value| self.is_inside(id, value));
            let (moving, fixed): (SmallVec<[Term; 4]>, _) =
                terms.into_iter().partition(|term| self.is_inside(id, term.value));
            let [moving] = moving[..] else { continue };
            match groups.iter_mut().find(|group| group.moving == moving && group.fixed == fixed) {
                Some(group) => group.accesses.push((block, access, constant)),
                None => groups.push(Group { fixed, moving, accesses: smallvec::smallvec![(block, access, constant)] }),
            }
        }
        groups
    }

    /// The comparison by which the loop ends when a variable's next value equals something that does not change.
    fn exit_test(&self, function: &Function, variable: &Variable) -> Option<(Value, Value)> {
        let branch = *function[variable.shape.bottom].insts.last().filter(|&&last| function[last].op == Op::Branch)?;
        let test = function.args(branch)[0];
        let (Op::ICmp(cond), &[a, b]) = (function[test].op, function.args(test)) else { return None };
        let limit = if a == variable.next { b } else { Some(a).filter(|_| b == variable.next)? };
        (cond.is_equality() && !self.is_inside(variable.shape.id, limit) && function[limit].op != Op::Const(0))
            .then_some((test, limit))
    }

    /// Drops what has become dead, and turns round the variables that only count.
    fn simplify_counters(&mut self, function: &mut Function) {
        refill(&mut self.uses, function.values.len(), 0);
        let insts = || function.blocks.values().flat_map(|block| &block.insts);
        insts().flat_map(|&inst| function.args(inst)).for_each(|arg| self.uses[arg.index()] += 1);
        self.dead.extend(insts().filter(|inst| self.uses[inst.index()] == 0 && !function[**inst].op.has_effect()));
        self.remove_dead(function);
        let mut counters = SmallVec::<[_; 4]>::new();
        for index in 0..self.variables.len() {
            let variable = self.variables[index];
            match (
                self.uses[variable.phi.index()],
                self.uses[variable.next.index()],
                self.exit_test(function, &variable),
            ) {
                (1, 1, _) => {
                    self.uses[variable.phi.index()] = 0;
                    self.dead.push(variable.phi);
                    self.remove_dead(function);
                }
                (1, 2, Some(test)) => counters.push((variable, test)),
                _ => {}
            }
        }
        let values = &function.values;
        function
            .blocks
            .values_mut()
            .for_each(|block| block.insts.retain(|&inst| self.uses[inst.index()] > 0 || values[inst].op.has_effect()));
        counters.into_iter().for_each(|(variable, (test, limit))| count_down(function, &variable, test, limit));
    }

    fn remove_dead(&mut self, function: &Function) {
        while let Some(value) = self.dead.pop() {
            for &arg in function.args(value) {
                let uses = &mut self.uses[arg.index()];
                if *uses == 1 && function[arg].op.is_instruction() && !function[arg].op.has_effect() {
                    self.dead.push(arg);
                }
                *uses = uses.saturating_sub(1);
            }
        }
    }
}

fn variable(function: &Function, shape: Shape, phi: Value) -> Option<Variable> {
    let &[start, next] = function.args(phi) else { return None };
    let (Op::Binary(BinaryOp::Add, _), &[stepped, step]) = (function[next].op, function.args(next)) else {
        return None;
    };
    let Op::Const(step) = function[step].op else { return None };
    (stepped == phi).then_some(Variable { shape, phi, start, next, step: step as i32 })
}

/// Whether the machine adds the scaled term to a base within an access.
fn is_indexed(function: &Function, native: &Native, access: Value, term: Term) -> bool {
    let shifts = match (function[access].op, function.args(access)) {
        (Op::LoadNarrow(_, Narrow::Half, _) | Op::StoreNarrow(_, Narrow::Half), _) => native.indexing.half_shifts,
        (Op::Store(_), &[value, _]) if function[value].ty != Type::I32 => native.indexing.float_shifts,
        (Op::Load(_), _) if function[access].ty != Type::I32 => native.indexing.float_shifts,
        _ => native.indexing.word_shifts,
    };
    term.factor.is_none() && term.scale > 0 && term.scale.count_ones() == 1 && shifts & term.scale as u32 != 0
}

/// Gives a group cheaper addresses, if there are any.
fn rewrite(
    function: &mut Function,
    frequencies: &[f32],
    native: &Native,
    shape: Shape,
    group: &Group,
    variable: Option<&Variable>,
) -> bool {
    let (moving, (_, _, last_offset)) = (group.moving, group.accesses[group.accesses.len() - 1]);
    let has_one_offset = group.accesses.iter().all(|access| access.2 == last_offset);
    let is_indexed = (has_one_offset || native.indexing.with_offset)
        && group.accesses.iter().all(|access| is_indexed(function, native, access.1, moving));
    let share = group.accesses.iter().map(|access| frequencies[access.0.index()]).fold(0.0, f32::max)
        / frequencies[shape.header.index()];
    let folds_offset = is_indexed && !native.indexing.with_offset && last_offset != 0;
    let has_fixed_work =
        group.fixed.len() + usize::from(folds_offset) > 1 || group.fixed.iter().any(|term| !term.is_plain());
    match variable {
        Some(variable) if !is_indexed && share > 0.6 && !moving.is_plain() => {
            step_pointer(function, native, group, variable)
        }
        _ if has_fixed_work && share > 0.3 && moving.factor.is_none() => {
            let bias = if folds_offset { last_offset } else { 0 };
            let base = Inserter::at_end(function, shape.preheader).sum(&group.fixed, bias);
            let mut shared = None;
            for &(block, access, offset) in &group.accesses {
                let mut inserter = Inserter::before(function, block, access);
                let sum = shared
                    .filter(|&(at, _)| at == block)
                    .map_or_else(|| inserter.sum(&[Term::plain(base), moving], 0), |(_, sum)| sum);
                inserter.set_address(access, sum, offset.wrapping_sub(bias));
                shared = Some((block, sum));
            }
        }
        _ => return false,
    }
    true
}

/// Addresses a group from a new phi, which is placed so that the last access can do the stepping.
fn step_pointer(function: &mut Function, native: &Native, group: &Group, variable: &Variable) {
    let (Shape { preheader, header, latch, bottom, .. }, moving) = (variable.shape, group.moving);
    let (last_block, last, last_offset) = group.accesses[group.accesses.len() - 1];
    let stride = moving.scale.wrapping_mul(variable.step);
    let bias = last_offset.wrapping_sub(if native.indexing.stepping == Stepping::Before && moving.factor.is_none() {
        stride
    } else {
        0
    });
    let mut terms = group.fixed.clone();
    terms.push(Term { value: variable.start, ..moving });
    let mut inserter = Inserter::at_end(function, preheader);
    let start = inserter.sum(&terms, bias);
    let step = moving.factor.map_or((SmallVec::<[Term; 1]>::new(), stride), |factor| {
        (smallvec::smallvec![Term { scale: stride, ..Term::plain(factor) }], 0)
    });
    let step = inserter.sum(&step.0, step.1);
    let pointer = function.make(Op::Undef, Type::I32, &[], function.position(last));
    function[header].insts.insert(0, pointer);
    for &(block, access, offset) in &group.accesses {
        Inserter::before(function, block, access).set_address(access, pointer, offset.wrapping_sub(bias));
    }
    let is_last = native.indexing.stepping != Stepping::Never && (last_block == bottom || last_block == header);
    let mut inserter =
        if is_last { Inserter::after(function, last_block, last) } else { Inserter::before_test(function, bottom) };
    let next = inserter.add(pointer, step);
    function.set_incoming(pointer, &[(preheader, start), (latch, next)]);
}

/// Makes a variable hold its distance from the limit, so that the step sets what the exit tests.
fn count_down(function: &mut Function, variable: &Variable, test: Value, limit: Value) {
    let terms = [Term::plain(limit), Term { scale: -1, ..Term::plain(variable.start) }];
    let distance = Inserter::at_end(function, variable.shape.preheader).sum(&terms, 0);
    let (step, zero) =
        (function.constant(Type::I32, variable.step.wrapping_neg() as u64), function.constant(Type::I32, 0));
    function.args_mut(variable.phi)[0] = distance;
    function.args_mut(variable.next)[1] = step;
    function.args_mut(test).copy_from_slice(&[variable.next, zero]);
    let insts = &mut function[variable.shape.bottom].insts;
    if let (Some(from), Some(to)) =
        (insts.iter().position(|&inst| inst == variable.next), insts.iter().position(|&inst| inst == test))
    {
        insts[from..to].rotate_left(1);
    }
}
