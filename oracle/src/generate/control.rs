//! Control flow. Every cycle counts something down, so every function terminates.

use affirm_backend::ir::{Access, Align, BinaryOp, Block, IntCond, Intrinsic, Op, Span, Type, Value};
use smallvec::SmallVec;

use super::body::{Body, Scope};
use super::memory::{Content, POINTEE};
use crate::dice::ones;

/// A block with phis, to which edges are still being added.
pub(super) struct Join {
    pub block: Block,
    pub phis: SmallVec<[Value; 8]>,
    /// How many of the first phis steer a loop, and take only the values that are given for them.
    steering: usize,
    predecessors: SmallVec<[Block; 4]>,
    /// For each predecessor in turn, a value for each phi.
    arguments: Vec<Value>,
}

impl Body<'_, '_> {
    /// A new block with phis of the `steering` types, and some more.
    pub fn join(&mut self, steering: &[Type]) -> Join {
        let carried = self.dice.within(self.program.recipe.carried.clone());
        let types: SmallVec<[Type; 8]> =
            steering.iter().copied().chain((0..carried).map(|_| self.any_type())).collect();
        self.join_of(&types, steering.len())
    }

    pub fn join_of(&mut self, types: &[Type], steering: usize) -> Join {
        let block = self.function.add_block();
        let phis = types.iter().map(|&ty| self.function.append(block, Op::Phi(Span::default()), ty, &[])).collect();
        Join { block, phis, steering, predecessors: SmallVec::new(), arguments: Vec::new() }
    }

    /// Chooses what the current block brings to a join.
    pub fn edge(&mut self, join: &mut Join, steering: &[Value]) -> Block {
        if !join.predecessors.contains(&self.block) {
            join.predecessors.push(self.block);
            join.arguments.extend(steering);
            for &phi in &join.phis[join.steering..] {
                let ty = self.ty(phi);
                let argument = if self.dice.one_in(6) { self.any_constant(ty) } else { self.value(ty) };
                join.arguments.push(argument);
            }
        }
        join.block
    }

    /// Goes on in a join's block, with its phis in scope.
    pub fn enter(&mut self, join: &Join) {
        self.block = join.block;
        join.phis[join.steering..].iter().for_each(|&phi| self.offer(phi));
    }

    /// Completes the phis of a join that gets no more edges.
    pub fn seal(&mut self, join: &Join) {
        for (index, &phi) in join.phis.iter().enumerate() {
            let arguments = join.arguments[index..].iter().step_by(join.phis.len());
            let incoming: SmallVec<[_; 4]> = join.predecessors.iter().copied().zip(arguments.copied()).collect();
            self.function.set_incoming(phi, &incoming);
        }
    }

    pub fn terminate(&mut self, op: Op, args: &[Value], successors: &[Block]) {
        self.emit(op, Type::Void, args);
        self.function[self.block].successors = successors.into();
        if op == Op::Branch && self.dice.one_in(8) {
            self.function[self.block].weights = self.dice.pick(&[[2000, 1], [1, 2000], [3, 5]]).into_iter().collect();
        }
    }

    /// Chooses what the current block brings to the enclosing exit of that index.
    pub fn exit_edge(&mut self, index: usize) -> Block {
        let mut exit = self.exits.remove(index);
        let block = self.edge(&mut exit, &[]);
        self.exits.insert(index, exit);
        block
    }

    /// Starts a statement whose paths meet again, and gives the index of its exit.
    pub fn open(&mut self) -> usize {
        let exit = self.join(&[]);
        self.exits.push(exit);
        self.exits.len() - 1
    }

    /// Goes on where the paths of the innermost statement meet.
    pub fn close(&mut self, scope: Scope) {
        let exit = self.exits.pop().expect("a statement is open");
        self.forget(scope);
        self.seal(&exit);
        self.enter(&exit);
    }

    /// Fills `block` with statements that end at an exit.
    fn arm(&mut self, block: Block, exit: usize) {
        let scope = self.scope();
        self.block = block;
        self.nested();
        let target = self.exit_edge(exit);
        self.settle(scope);
        self.terminate(Op::Jump, &[], &[target]);
        self.forget(scope);
    }

    /// `if`, with an `else` or without.
    pub fn diamond(&mut self) {
        let (condition, exit) = (self.condition(), self.open());
        let direct =
            self.dice.pick(&[[false, false], [false, true], [true, false], [false, false], [false, true], [true; 2]]);
        let targets = direct.map(|direct| if direct { self.exit_edge(exit) } else { self.function.add_block() });
        let scope = self.scope();
        self.terminate(Op::Branch, &[condition], &targets);
        targets.into_iter().zip(direct).filter(|arm| !arm.1).for_each(|arm| self.arm(arm.0, exit));
        if self.dice.one_in(12) {
            let unreachable = self.function.add_block();
            self.arm(unreachable, exit);
        }
        self.close(scope);
    }

    /// `break`, an early `return`, a trap, or a path that is never taken.
    pub fn leave(&mut self) {
        let mut condition = self.condition();
        let (next, mut arm) = (self.function.add_block(), None);
        let is_impossible = self.dice.one_in(6);
        let target = if self.exits.is_empty() || is_impossible || self.dice.one_in(4) {
            // A function that returns early computes little, so this is the rarer way.
            let index = self.index(3);
            let rare = self.compare_with(IntCond::Eq, index, if is_impossible { 8 } else { 5 });
            condition = self.binary(BinaryOp::And, condition, rare);
            *arm.insert(self.function.add_block())
        } else {
            let exit = self.dice.index(self.exits.len());
            self.exit_edge(exit)
        };
        self.terminate(Op::Branch, &[condition], &[target, next]);
        if let Some(arm) = arm {
            let scope = self.scope();
            self.block = arm;
            if is_impossible {
                self.terminate(Op::Unreachable, &[], &[])
            } else if self.dice.one_in(6) {
                self.emit(Op::Intrinsic(Intrinsic::Trap), Type::Void, &[]);
                self.terminate(Op::Unreachable, &[], &[])
            } else {
                self.finish(scope, false)
            }
            self.forget(scope);
        }
        self.block = next;
    }

    /// A value to switch on and distinct cases that it often equals: dense, sparse, or in two clusters.
    fn switch_cases(&mut self) -> (Value, Vec<u128>) {
        let ty = self.type_where(|ty| matches!(ty, Type::Int(8..)));
        let (bits, mut value) = (self.dice.within(2..=5), self.value(ty));
        let density = self.dice.pick(&[2, 8, 8, 256]);
        let mut cases: Vec<u128> = (0..1 << bits).filter(|_| !self.dice.one_in(density)).collect();
        if self.dice.one_in(5) {
            cases.iter_mut().step_by(2).for_each(|case| *case = self.dice.integer(ty.bits()));
        } else {
            let mask = ones(bits + u32::from(self.dice.one_in(3)));
            value = self.immediate(BinaryOp::And, value, mask);
        }
        let (op, amount) = match self.dice.below(5) {
            0 | 1 => (BinaryOp::Add, self.dice.integer(ty.bits())),
            2 => (BinaryOp::Mul, self.dice.integer(ty.bits()) | 1),
            3 => (BinaryOp::Xor, self.dice.integer(ty.bits())),
            _ => (BinaryOp::Add, 0),
        };
        for case in &mut cases {
            *case = ones(ty.bits())
                & match op {
                    BinaryOp::Add => case.wrapping_add(amount),
                    BinaryOp::Mul => case.wrapping_mul(amount),
                    _ => *case ^ amount,
                };
        }
        cases.sort_unstable();
        cases.dedup();
        (if amount == 0 { value } else { self.immediate(op, value, amount) }, cases)
    }

    /// Ends the block with a switch whose default is the first of `targets`, each of which is a successor.
    pub fn switch_among(&mut self, targets: &[Block]) {
        let (value, mut cases) = self.switch_cases();
        let mut spare = (0..).filter(|case| !cases.contains(case)).take(targets.len()).collect::<Vec<_>>();
        spare.truncate(targets.len().saturating_sub(cases.len()));
        cases.extend(spare);
        let ty = self.ty(value);
        let args: Vec<_> = [value].into_iter().chain(cases.iter().map(|&case| self.constant(ty, case))).collect();
        let mut successors = targets.to_vec();
        successors.resize_with(args.len(), || self.dice.pick(targets));
        self.terminate(Op::Switch, &args, &successors);
    }

    pub fn switch(&mut self) {
        let exit = self.open();
        let arms: Vec<_> = (0..self.dice.pick(&[1, 2, 3, 4, 6])).map(|_| self.function.add_block()).collect();
        let mut targets = arms.clone();
        if self.dice.one_in(2) {
            targets.insert(self.dice.index(arms.len()), self.exit_edge(exit));
        }
        if self.dice.one_in(6) {
            self.exhaustive_switch(&targets);
        } else {
            self.switch_among(&targets);
        }
        let scope = self.scope();
        arms.into_iter().for_each(|arm| self.arm(arm, exit));
        self.close(scope);
    }

    /// Ends the block with a switch to up to eight targets, whose default is unreachable.
    fn exhaustive_switch(&mut self, targets: &[Block]) {
        let default = self.function.add_block();
        self.function.terminate(default, Op::Unreachable, &[], &[]);
        let args: Vec<_> = [self.index(3)].into_iter().chain((0..8).map(|case| self.word(case))).collect();
        let successors: Vec<_> = [default].into_iter().chain(targets.iter().copied().cycle().take(8)).collect();
        self.terminate(Op::Switch, &args, &successors);
    }

    /// A loop of at most `trips` rounds, steered by one phi that starts as `first`. `step` gives its next value and
    /// whether to go round again; it runs before the statements or after them.
    pub fn repeat(&mut self, first: Value, trips: u32, step: impl Fn(&mut Self, Value) -> (Value, Value)) {
        let mut header = self.join(&[self.ty(first)]);
        let target = self.edge(&mut header, &[first]);
        self.terminate(Op::Jump, &[], &[target]);
        self.enter(&header);
        self.repeats *= trips;
        let exit = self.dice.one_in(2).then(|| self.open());
        let early_step = self.dice.one_in(2).then(|| step(self, header.phis[0]));
        let scope = self.scope();
        if let (Some(exit), Some((_, again))) = (exit, early_step) {
            let targets = [self.function.add_block(), self.exit_edge(exit)];
            self.terminate(Op::Branch, &[again], &targets);
            self.block = targets[0];
        }
        self.nested();
        let (next, again) = early_step.unwrap_or_else(|| step(self, header.phis[0]));
        self.back_edge(&mut header, next);
        let after = match exit {
            Some(_) if early_step.is_some() => None,
            Some(exit) => Some(self.exit_edge(exit)),
            None => Some(self.function.add_block()),
        };
        if exit.is_some() {
            self.settle(scope);
        }
        match after {
            Some(after) => self.terminate(Op::Branch, &[again], &[header.block, after]),
            None => self.terminate(Op::Jump, &[], &[header.block]),
        }
        self.seal(&header);
        self.repeats /= trips;
        // With one way out, all that the last round computed stays in scope.
        match (exit, after) {
            (None, Some(after)) => self.block = after,
            _ => self.close(scope),
        }
    }

    /// The edge that closes a loop. Now and then it permutes the loop's own phis, which makes cycles of copies.
    fn back_edge(&mut self, header: &mut Join, next: Value) {
        self.edge(header, &[next]);
        if self.dice.one_in(2) {
            let start = header.arguments.len() - header.phis.len();
            for index in 1..header.phis.len() {
                let ty = self.ty(header.phis[index]);
                let mut others = header.phis[index + 1..].iter().chain(&header.phis[1..index]);
                if let Some(&other) = others.find(|&&phi| self.ty(phi) == ty).filter(|_| !self.dice.one_in(4)) {
                    header.arguments[start + index] = other;
                }
            }
        }
    }

    pub fn counted_loop(&mut self) {
        let ty = self.type_where(|ty| matches!(ty, Type::Int(8..)));
        let (trips, count) = if self.dice.one_in(2) {
            let trips = self.dice.within(1..=5);
            (trips, self.constant(ty, trips.into()))
        } else {
            let value = self.value(ty);
            let less = self.immediate(BinaryOp::And, value, 3u32);
            (4, self.immediate(BinaryOp::Add, less, 1u32))
        };
        let zero = self.constant(ty, 0);
        let (first, stride, last, conditions) = if self.dice.one_in(2) {
            (count, u128::MAX, zero, [IntCond::Ne, IntCond::Sgt, IntCond::Ugt])
        } else {
            (zero, 1, count, [IntCond::Ne, IntCond::Slt, IntCond::Ult])
        };
        let condition = self.dice.pick(&conditions);
        self.repeat(first, trips, |body, counter| {
            let next = body.immediate(BinaryOp::Add, counter, stride);
            [counter, next].into_iter().for_each(|value| body.share(value));
            (next, body.compare(Op::ICmp(condition), next, last))
        });
    }

    /// A loop that steps a pointer through memory, with an access before or after each step.
    pub fn walk(&mut self, ty: Type) {
        let size = ty.bits() / 8;
        let (trips, stride) = (self.dice.within(1..=3), size * self.dice.pick(&[1, 1, 2]));
        let region = self.region(POINTEE.size, |content| content == Content::Bytes);
        let access = Access::plain(region.extent.align.min(Align::of(size)));
        let far_end = self.offset(region.base, trips * stride);
        let (first, stride, last, order) = self.dice.pick(&[
            (region.base, stride, far_end, IntCond::Ult),
            (region.base, stride, far_end, IntCond::Ne),
            (far_end, stride.wrapping_neg(), region.base, IntCond::Ugt),
        ]);
        let stride = self.disguised(stride);
        self.repeat(first, trips, |body, pointer| {
            let step = |body: &mut Self| body.emit(Op::PtrAdd, Type::Ptr, &[pointer, stride]);
            let early = (!body.dice.one_in(3)).then(|| step(body));
            let address = early.filter(|_| !body.dice.one_in(3)).unwrap_or(pointer);
            body.load_or_store(ty, address, access);
            let next = early.unwrap_or_else(|| step(body));
            (next, body.compare(Op::ICmp(order), next, last))
        });
    }
}
