//! Phis and terminators: what edges carry, branches on compound conditions, and indirect jumps.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::draft::{Draft, Role, Target, Words};
use super::integer::top_bits;
use super::known::Known;
use super::switch::Switch;
use super::walk::Walk;
use crate::analysis::refill;
use crate::ir::{BinaryOp, Block, Extension, FloatCond, IntCond, Label, Op, Span, Type, Value};

/// The most branches that one condition is split into.
const MOST_BRANCHES: usize = 16;

/// What the walk keeps of edges.
#[derive(Default)]
pub struct Control {
    /// For each input block, the last block to list it as a successor, and the values that its phis get from there.
    offers: Vec<(Option<Block>, Span)>,
    /// The block with the function's one `IndirectJump`, and its targets.
    dispatch: Option<(Block, Vec<Block>)>,
    pub switch: Switch,
}

impl Control {
    pub fn reset(&mut self, blocks: usize) {
        refill(&mut self.offers, blocks, (None, Span::default()));
        self.dispatch = None;
    }
}

impl Walk<'_> {
    /// Starts an input block and defines its phis, unless it is known that nothing reaches it.
    pub fn enter(&mut self, block: Block, phis: &[Value]) -> bool {
        let cfg = &self.survey.cfg;
        let later = || cfg.predecessors(block).iter().rev().take_while(|&&from| cfg.rank(from) >= cfg.rank(block));
        if let (None, Some(dominator)) = (self.draft.incoming(block).next(), self.draft.dominators.immediate(block)) {
            // A side entrance of an irreducible loop may yet be reached from a block that comes later.
            let is_side_entrance = later().any(|&from| !self.draft.dominators.dominates(block, from));
            if !is_side_entrance || self.draft.blocks[dominator].terminator.is_none() {
                return false;
            }
        }
        self.draft.current = block;
        if let Some(&first) = phis.first() {
            self.draft.position = self.input.position(first);
            self.define_phis(phis, later().next().is_none());
        }
        true
    }

    /// `is_complete` tells whether every edge to the block has been made.
    fn define_phis(&mut self, phis: &[Value], is_complete: bool) {
        let mut types: SmallVec<[Type; 16]> = SmallVec::new();
        for &phi in phis {
            self.visit_part_types(self.input[phi].ty, &mut |ty| types.push(ty));
            types.extend(self.phi_registers(phi));
        }
        let mut made = self.draft.add_phis(&types);
        for &phi in phis {
            let ty = self.input[phi].ty;
            let mut parts: Words = made.by_ref().take(self.part_types(ty).len()).collect();
            if let Some(extension) = self.phi_extension(phi) {
                self.draft[parts[parts.len() - 1]].known = Known::extended(top_bits(ty.bits()), extension);
            }
            if is_complete {
                parts.iter_mut().for_each(|part| *part = self.draft.merge(*part));
            }
            self.define(phi, &parts);
            if let count @ 1.. = self.phi_registers(phi).len() {
                self.define_phi_registers(phi, made.by_ref().take(count).collect());
            }
        }
    }

    /// The extension that every argument of a narrow phi is given, so that its uses need none.
    fn phi_extension(&self, phi: Value) -> Option<Extension> {
        Some(self.survey.usage(phi).extension()).filter(|&extension| extension != Extension::Any)
    }

    /// Computes what the phis of each of a block's successors get from it.
    fn make_offers(&mut self, block: Block) {
        for &next in self.survey.cfg.successors(block) {
            self.control.offers[next.index()] = (Some(block), Span::default());
        }
        for handovers in self.survey.handovers[block].chunk_by(|a, b| a.to == b.to) {
            let mut arguments: SmallVec<[Value; 16]> = SmallVec::new();
            for handover in handovers {
                let (ty, start) = (self.input[handover.phi].ty, arguments.len());
                arguments.extend_from_slice(self.parts(handover.value));
                if let (Some(extension), Some(top)) = (self.phi_extension(handover.phi), arguments.last_mut()) {
                    *top = self.draft.extend(*top, top_bits(ty.bits()), extension);
                } else if matches!(self.input[handover.value].op, Op::Undef | Op::Poison) && ty.scalar() != Type::I1 {
                    arguments[start..].iter_mut().for_each(|part| *part = self.draft.undefined(self.draft[*part].ty));
                }
                if let Type::Vector(..) = ty {
                    arguments.extend(self.phi_argument_registers(handover.value));
                }
            }
            self.control.offers[handovers[0].to.index()].1 = self.draft.target(handovers[0].to, &arguments).arguments;
        }
    }

    /// The edge from the current input block to another, unless it is known never to be taken.
    pub fn edge_to(&self, block: Block) -> Option<Target> {
        let (from, arguments) = self.control.offers[block.index()];
        (from == Some(self.draft.blocks[self.draft.current].source)).then_some(Target { block, arguments })
    }

    /// Ends an input block.
    pub fn leave(&mut self, block: Block, terminator: Value) {
        if let Some(result) = self.result_of_tail_call(block) {
            return self.return_with(result);
        }
        self.make_offers(block);
        let (op, args) = (self.input[terminator].op, self.input.args(terminator));
        let target = |index: usize| self.edge_to(self.survey.cfg.successors(block)[index]).expect("it has an offer");
        match (op, self.survey.cfg.successors(block).len()) {
            (Op::Return, _) => self.return_with(args.first().copied()),
            (_, 0) => self.draft.terminate(Op::Unreachable, &[], &[]),
            (_, 1) => self.draft.jump(target(0)),
            (Op::Branch, _) => {
                let data = &self.input[block];
                let [yes, no] = [0, 1].map(|index| self.edge_to(data.successors[index]).expect("both are possible"));
                let probability = match data.weights[..] {
                    [yes, no] if yes > 0 || no > 0 => Some(yes as f32 / (yes as f32 + no as f32)),
                    _ => None,
                };
                let limit = if self.survey.usage(args[0]).count == 1 { MOST_BRANCHES } else { 1 };
                let condition = self.single(args[0]);
                self.draft.split_branch(Test { condition, yes, no, probability }, limit);
            }
            (Op::Switch, _) => self.switch(block, args),
            _ => {
                let address = self.single(args[0]);
                self.indirect_jump(block, address);
            }
        }
    }

    /// A label leads to one block, so only one jump can reach it over an edge of its own. Jumps with the same targets
    /// share that one; otherwise each compares the address with its labels.
    fn indirect_jump(&mut self, block: Block, address: Value) {
        if self.survey.compares_labels() {
            return self.compare_labels(address, self.survey.cfg.successors(block)[0]);
        }
        let successors = match &self.control.dispatch {
            Some((_, successors)) if self.survey.shares_dispatch => successors,
            _ => self.survey.cfg.successors(block),
        };
        let mut targets: Vec<Target> = successors.iter().filter_map(|&next| self.edge_to(next)).collect();
        let existing = self.control.dispatch.as_ref().map(|dispatch| dispatch.0);
        if self.survey.shares_dispatch {
            let carried = targets.iter().flat_map(|target| &self.draft.operands[target.arguments.range()]);
            let arguments: Vec<Value> = carried.copied().chain([address]).collect();
            let dispatch = existing.unwrap_or_else(|| self.draft.side_block());
            let edge = self.draft.target(dispatch, &arguments);
            self.draft.jump(edge);
            if existing.is_none() {
                self.draft.current = dispatch;
                let types: Vec<Type> = arguments.iter().map(|&argument| self.draft[argument].ty).collect();
                let mut phis = self.draft.add_phis(&types);
                for target in &mut targets {
                    let own: Words = phis.by_ref().take(target.arguments.len as usize).collect();
                    *target = self.draft.target(target.block, &own);
                }
                self.dispatch(block, phis.next().expect("the address comes last"), &targets);
            }
        } else {
            self.dispatch(block, address, &targets);
        }
    }

    /// Emits the `IndirectJump`, and moves each label to a block of its own on the way to its target.
    fn dispatch(&mut self, from: Block, address: Value, targets: &[Target]) {
        let blocks: Vec<Block> = targets.iter().map(|target| target.block).collect();
        let data = &self.input[from];
        let mut weights: Vec<(Block, u32)> =
            data.successors.iter().copied().zip(data.weights.iter().copied()).collect();
        weights.sort_unstable();
        let weight = |to| weights.binary_search_by_key(to, |edge| edge.0).map_or(1.0, |index| weights[index].1 as f32);
        let landings: Vec<(Target, f32)> =
            blocks.iter().map(|to| (self.draft.side_block().into(), weight(to))).collect();
        self.draft.blocks[self.draft.current].measured = !weights.is_empty();
        self.draft.terminate(Op::IndirectJump, &[address], &landings);
        let mut moved: Vec<(Block, Block)> =
            blocks.iter().zip(&landings).map(|(&to, edge)| (to, edge.0.block)).collect();
        moved.sort_unstable();
        for block in self.draft.labels.values_mut() {
            if let Ok(index) = moved.binary_search_by_key(block, |pair| pair.0) {
                *block = moved[index].1;
            }
        }
        self.control.dispatch = Some((self.draft.current, blocks));
        for (&target, (landing, _)) in targets.iter().zip(landings) {
            self.draft.current = landing.block;
            self.draft.jump(target);
        }
    }

    /// Blocks may vanish or be merged, and so get one address. The labels move to the entry, where each has its own.
    fn compare_labels(&mut self, address: Value, last: Block) {
        self.draft.labels.values_mut().for_each(|block| *block = Block::ENTRY);
        let edges = self.input.labels.iter().filter_map(|(label, &block)| Some((label, self.edge_to(block)?)));
        let edges: Vec<(Label, Target)> = edges.filter(|edge| edge.1.block != last).collect();
        for (index, &(label, target)) in edges.iter().enumerate() {
            let (constant, next) =
                (self.draft.pure(Op::LabelAddress(label), Type::I32, &[], Known::NOTHING), self.draft.side_block());
            let is_match = self.draft.compare(IntCond::Eq, address, constant);
            self.draft.branch(is_match, target, next.into(), 1.0 / (edges.len() - index + 1) as f32);
            self.draft.current = next;
        }
        self.draft.jump(self.edge_to(last).expect("it has an offer"));
    }
}

/// A branch yet to be made, with its probability if that was measured.
#[derive(Clone, Copy)]
struct Test {
    condition: Value,
    yes: Target,
    no: Target,
    probability: Option<f32>,
}

impl Draft {
    /// Notes that a value is an argument of a phi.
    pub fn carry_to_phi(&mut self, value: Value) {
        let varies = |&from: &Value| matches!(self[from].op, Op::Phi(_)) || self[from].role == Role::Step;
        self[value].role = if self.args(value).first().is_some_and(varies) { Role::Step } else { Role::Carried };
    }

    /// Tests `x == c` as `x + k == c + k` if the branch hands that sum to a phi, so that `x` may die before it.
    fn after_step(&mut self, Test { condition, yes, no, .. }: Test) -> Option<Value> {
        let (Op::ICmp(cond @ (IntCond::Eq | IntCond::Ne)), &[old, limit]) = (self[condition].op, self.args(condition))
        else {
            return None;
        };
        let limit = self.constant_of(limit).filter(|_| matches!(self[old].op, Op::Phi(_)))?;
        let mut handed = [yes, no].into_iter().flat_map(|target| &self.operands[target.arguments.range()]);
        let (new, (_, step)) =
            handed.find_map(|&new| Some((new, self.carried_sum(new).filter(|sum| sum.0 == old)?)))?;
        Some(self.compare_with(cond, new, limit.wrapping_add(step)))
    }

    fn undefined(&mut self, ty: Type) -> Value {
        self.pure(Op::Undef, ty, &[], Known::NOTHING)
    }

    /// The one value of a phi whose arguments are all there; else the phi, knowing what holds of them all.
    fn merge(&mut self, phi: Value) -> Value {
        let first = self.arguments(phi).next().expect("a block that is entered has an edge");
        if self.arguments(phi).all(|argument| argument == first) {
            self[phi].op = Op::Poison;
            return if self[first].op == Op::Undef { self.constant(self[phi].ty, 0) } else { first };
        }
        self[phi].known = self.arguments(phi).fold(self.known(first), |known, value| known.either(self.known(value)));
        phi
    }

    /// Branches on each of the conditions that the current block combines, in at most `limit` branches.
    fn split_branch(&mut self, test: Test, mut limit: usize) {
        let start = self.current;
        let mut pending: SmallVec<[(Block, Test); 4]> = SmallVec::from_slice(&[(start, test)]);
        while let Some((block, test)) = pending.pop() {
            self.current = block;
            let Test { condition, yes, no, probability } = test;
            let splits = limit > 2 && self[condition].home == start;
            let reversed = |condition| Test { condition, yes: no, no: yes, probability: probability.map(|p| 1.0 - p) };
            match (self[condition].op, self.args(condition)) {
                _ if let Some(inner) = self.negated(condition) => pending.push((block, reversed(inner))),
                (Op::Binary(op @ (BinaryOp::And | BinaryOp::Or), _), &[a, b]) if splits => {
                    // Each half takes an equal share of the probability of deciding early.
                    let next = self.side_block();
                    let (first, probabilities) = match op {
                        BinaryOp::Or => {
                            (Test { no: next.into(), ..test }, probability.map(|p| (p / 2.0, p / (2.0 - p))))
                        }
                        _ => (
                            Test { yes: next.into(), ..test },
                            probability.map(|p| ((1.0 + p) / 2.0, 2.0 * p / (1.0 + p))),
                        ),
                    };
                    pending.push((next, Test { condition: b, probability: probabilities.map(|p| p.1), ..test }));
                    pending.push((block, Test { condition: a, probability: probabilities.map(|p| p.0), ..first }));
                    limit -= 1;
                }
                (Op::Select, &[chooser, a, b]) if splits => {
                    let arms = [a, b].map(|condition| (self.side_block(), Test { condition, ..test }));
                    pending.extend(arms);
                    let (yes, no) = (arms[0].0.into(), arms[1].0.into());
                    pending.push((block, Test { condition: chooser, yes, no, probability: Some(0.5) }));
                    limit -= 2;
                }
                _ => {
                    self.blocks[block].measured = probability.is_some();
                    let probability = probability.unwrap_or_else(|| self.guess(condition));
                    let condition = self.after_step(test).unwrap_or(condition);
                    self.branch(condition, yes, no, probability);
                }
            }
        }
    }

    /// How likely a condition is, by its form: things are seldom equal, negative or NaN.
    fn guess(&self, condition: Value) -> f32 {
        const SELDOM: f32 = 0.375;
        const HARDLY: f32 = 0.001;
        let is_flag = |word| self.known(word).max().is_power_of_two();
        match (self[condition].op, self.args(condition)) {
            (Op::ICmp(cond), &[a, b]) => match (cond, self.constant_of(b).map(u32::cast_signed)) {
                (_, Some(0)) if is_flag(a) => 0.5,
                (IntCond::Eq, _) | (IntCond::Slt, Some(0 | 1)) | (IntCond::Sle, Some(-1 | 0)) => SELDOM,
                (IntCond::Ne, _) | (IntCond::Sge, Some(0 | 1)) | (IntCond::Sgt, Some(-1 | 0)) => 1.0 - SELDOM,
                _ => 0.5,
            },
            (Op::FCmp(FloatCond::Oeq | FloatCond::Ueq), _) => SELDOM,
            (Op::FCmp(FloatCond::One | FloatCond::Une), _) => 1.0 - SELDOM,
            (Op::FCmp(FloatCond::Uno), _) => HARDLY,
            (Op::FCmp(FloatCond::Ord), _) => 1.0 - HARDLY,
            _ => 0.5,
        }
    }
}
