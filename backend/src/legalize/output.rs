//! Writes a placed draft out as a function, with blocks in reverse postorder and values in the order of their code.

use cranelift_entity::{EntityRef, packed_option::PackedOption};
use smallvec::SmallVec;

use super::boundary::legal_signature;
use super::draft::{Draft, Node, Role};
use super::place::Placement;
use super::tidy::Graph;
use crate::analysis::refill;
use crate::ir::{Attributes, Block, BlockData, Function, Inst, Op, Position, Signature, Span, Type, Value};

pub struct Output {
    pub function: Function,
    pub frequencies: Vec<f32>,
    /// For each node, its value in the function.
    values: Vec<PackedOption<Value>>,
    /// For each repeated address, its latest copy.
    copies: Vec<PackedOption<Value>>,
    /// The first value made for the block being written.
    block_start: Value,
    /// Empty lists of instructions, kept for their memory.
    spare: Vec<Vec<Value>>,
}

impl Default for Output {
    fn default() -> Output {
        let function = Function::new(Signature::new([], Type::Void));
        let (frequencies, values, copies, spare) = Default::default();
        Output { function, frequencies, values, copies, block_start: Value::new(0), spare }
    }
}

impl Output {
    pub fn write(&mut self, input: &Function, draft: &mut Draft, graph: &Graph, placement: &Placement) {
        self.start(input, draft);
        let order = graph.cfg.order();
        let number = |block: Block| Block::from_u32(graph.cfg.rank(block));
        for &block in order {
            let insts = self.write_block(draft, placement, block);
            let successors = match *draft.successors(block) {
                [only] => SmallVec::from_slice(&[number(only)]),
                [yes, no] => SmallVec::from_slice(&[number(yes), number(no)]),
                ref others => others.iter().copied().map(number).collect(),
            };
            self.function.blocks.push(BlockData { insts, successors, weights: SmallVec::new() });
        }
        for &block in order.iter().filter(|&&block| draft.blocks[block].phis.len > 0) {
            let predecessors = graph.cfg.predecessors(block);
            for phi in placement.phis(draft, block) {
                let start = self.function.operands.len() as u32;
                for &from in predecessors {
                    let argument = self.value(draft, draft.argument(draft.blocks[from].edges.start as usize, phi));
                    self.function.operands.push(argument);
                }
                let blocks = Span::push(&mut self.function.phi_blocks, predecessors.iter().map(|&from| number(from)));
                let inst = &mut self.function.values[self.values[phi.index()].unwrap()];
                (inst.op, inst.args) = (Op::Phi(blocks), Span { start, len: blocks.len });
            }
        }
        // No jump leads to a label whose block is gone, so any address will do for it.
        for &block in draft.labels.values() {
            self.function.labels.push(number(graph.owner(block).unwrap_or(order[order.len() - 1])));
        }
        self.frequencies.clear();
        self.frequencies.extend(order.iter().map(|&block| graph.frequencies.of(block)));
    }

    /// The value that a node has become, if it is still there.
    pub fn written(&self, node: Value) -> Option<Value> {
        self.values[node.index()].expand().or(self.copies[node.index()].expand())
    }

    /// A sum that goes to a phi waits for its first use or the block's end, by when its operand may be dead.
    fn write_block(&mut self, draft: &Draft, placement: &Placement, block: Block) -> Vec<Value> {
        let mut insts = self.spare.pop().unwrap_or_default();
        self.block_start = self.function.values.next_key();
        let mut waiting: SmallVec<[Value; 8]> = SmallVec::new();
        for phi in placement.phis(draft, block) {
            self.require(draft, placement, phi, &mut insts);
        }
        for node in placement.body(block) {
            if draft.carried_sum(node).is_some_and(|sum| draft[sum.0].role == Role::Plain) {
                waiting.push(node);
            } else {
                self.values[node.index()] = self.copy(draft, placement, node, &mut insts).into();
            }
        }
        for &node in &waiting {
            self.require(draft, placement, node, &mut insts);
        }
        self.copy(draft, placement, draft.blocks[block].terminator.unwrap(), &mut insts);
        insts
    }

    /// The value of a node, which is written now if it has been waiting.
    #[inline(never)]
    fn require(&mut self, draft: &Draft, placement: &Placement, node: Value, insts: &mut Vec<Value>) -> Value {
        match self.values[node.index()].expand() {
            Some(value) => value,
            None if draft[node].op.is_instruction() => {
                let value = self.copy(draft, placement, node, insts);
                self.values[node.index()] = value.into();
                value
            }
            None => self.value(draft, node),
        }
    }

    /// Empties the function, and gives it its side tables and parameters.
    fn start(&mut self, input: &Function, draft: &mut Draft) {
        let function = &mut self.function;
        self.spare.extend(function.blocks.values_mut().map(|block| {
            block.insts.clear();
            std::mem::take(&mut block.insts)
        }));
        function.blocks.clear();
        function.values.clear();
        function.positions.clear();
        function.operands.clear();
        function.phi_blocks.clear();
        function.labels.clear();
        function.signature = legal_signature(&input.signature);
        function.attributes = Attributes { stack_protector: false, ..input.attributes };
        function.aggregates.clone_from(&input.aggregates);
        std::mem::swap(&mut function.signatures, &mut draft.signatures);
        std::mem::swap(&mut function.tables, &mut draft.tables);
        function.routines.clear();
        function.routines.extend(draft.routines.iter().map(|routine| routine.0));
        refill(&mut self.values, draft.nodes.len(), None.into());
        refill(&mut self.copies, draft.nodes.len(), None.into());
        for param in (0..input.signature.params.len()).map(Value::new) {
            self.value(draft, param);
        }
    }

    /// The value of a node that has been written, or that stands in no block.
    #[inline]
    fn value(&mut self, draft: &Draft, node: Value) -> Value {
        self.values[node.index()].expand().unwrap_or_else(|| {
            let value = self.function.make(draft[node].op, draft[node].ty, &[], Position::NONE);
            if draft[node].args.len > 0 {
                self.write_members(draft, node, value);
            }
            self.values[node.index()] = value.into();
            value
        })
    }

    /// Gives a constant list its members.
    #[cold]
    fn write_members(&mut self, draft: &Draft, node: Value, list: Value) {
        let members: Vec<Value> = draft.args(node).iter().map(|&member| self.value(draft, member)).collect();
        self.function[list].args = Span::push(&mut self.function.operands, members);
    }

    /// Appends an operation to a block's instructions, after the operands that it repeats.
    #[inline(always)]
    fn copy(&mut self, draft: &Draft, placement: &Placement, node: Value, insts: &mut Vec<Value>) -> Value {
        let (repeats, Node { op, ty, position, .. }) = (placement.repeats(node), &draft[node]);
        let start = self.function.operands.len();
        let args = Span::push(&mut self.function.operands, draft.args(node).iter().copied());
        for (index, &operand) in draft.args(node).iter().enumerate() {
            self.function.operands[start + index] = match self.values[operand.index()].expand() {
                _ if repeats.includes(draft, index, operand) => self.repeat(draft, placement, operand, insts),
                Some(value) => value,
                None => self.require(draft, placement, operand, insts),
            };
        }
        self.function.positions.push(*position);
        *insts.push_mut(self.function.values.push(Inst { op: *op, ty: *ty, args }))
    }

    /// A copy of an operand for one user. The accesses of one block share an address.
    #[inline(never)]
    fn repeat(&mut self, draft: &Draft, placement: &Placement, operand: Value, insts: &mut Vec<Value>) -> Value {
        let is_address = draft[operand].ty == Type::I32;
        let shared = self.copies[operand.index()].expand().filter(|&copy| is_address && copy >= self.block_start);
        let copy = shared.unwrap_or_else(|| self.copy(draft, placement, operand, insts));
        self.copies[operand.index()] = copy.into();
        copy
    }
}
