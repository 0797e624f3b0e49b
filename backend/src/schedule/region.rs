//! The dependence graph of one region, and the state of its schedule.

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::machine::{Alias, Effects, Function, InstId, Isa, Operand, Origin, RegOperand, VReg};
use crate::regs::Class;

/// The most bundles that are scheduled together.
pub(super) const REGION_SIZE: usize = u64::BITS as usize;

/// A set of a region's nodes, which are numbered in source order.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Nodes(u64);

impl Nodes {
    fn insert(&mut self, node: usize) {
        self.0 |= 1 << node;
    }

    fn remove(&mut self, node: usize) {
        self.0 &= !(1 << node);
    }

    pub fn without(mut self, node: usize) -> Nodes {
        self.remove(node);
        self
    }

    pub fn contains(self, node: usize) -> bool {
        self.0 >> node & 1 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// Its members, in source order.
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let first = (self.0 != 0).then_some(self.0.trailing_zeros() as usize)?;
            self.remove(first);
            Some(first)
        })
    }
}

impl std::ops::BitAnd for Nodes {
    type Output = Nodes;

    fn bitand(self, other: Nodes) -> Nodes {
        Nodes(self.0 & other.0)
    }
}

impl FromIterator<usize> for Nodes {
    fn from_iter<I: IntoIterator<Item = usize>>(nodes: I) -> Nodes {
        Nodes(nodes.into_iter().fold(0, |set, node| set | 1 << node))
    }
}

/// One bundle.
#[derive(Clone, Debug, Default)]
pub(super) struct Node {
    /// Those that must come first and are not placed yet.
    awaited: Nodes,
    /// Those that must come first, directly or through others.
    ancestors: Nodes,
    /// Those that must come later.
    successors: Nodes,
    /// Those that read its results.
    pub users: Nodes,
    /// The cycles that it takes to issue, and until its results can be used.
    length: u32,
    latency: u32,
    /// The longest path of latencies from its start to the end of the region.
    pub delay: u32,
    /// The first cycle at which the operands from placed nodes are there.
    pub earliest: u32,
    /// The registers that it defines, less those that it would be the last to read.
    pub growth: i32,
    /// The class of its last result.
    pub class: Option<Class>,
    /// The values that it reads, in [`Region::operands`].
    operands: Range<usize>,
}

/// What a region does with a value.
#[derive(Clone, Copy, Debug, Default)]
struct Value {
    /// The number of the region that the rest is about.
    region: u32,
    definition: Option<u8>,
    /// The nodes that read it and are not placed yet.
    readers: Nodes,
    /// How many operands read it outside the region.
    other_uses: u32,
}

#[derive(Debug, Default)]
pub(super) struct Region {
    pub nodes: Vec<Node>,
    pub ready: Nodes,
    pub unplaced: Nodes,
    /// The cycle at which the next node would start.
    pub cycle: u32,
    /// How many more values are live than at the start of the region.
    pub pressure: i32,
    values: Vec<Value>,
    operands: Vec<VReg>,
    number: u32,
}

impl Region {
    pub fn start_function(&mut self, function: &Function) {
        self.values.clear();
        self.values.resize(function.vregs.len(), Value::default());
        self.number = 0;
    }

    /// Builds the graph of some bundles. `uses` counts each value's uses in the function.
    pub fn build<'a>(
        &mut self,
        isa: &Isa,
        function: &Function,
        uses: &[u32],
        bundles: impl Iterator<Item = &'a [InstId]>,
    ) {
        self.nodes.clear();
        self.operands.clear();
        (self.ready, self.cycle, self.pressure) = (Nodes::default(), 0, 0);
        self.number += 1;
        // A write follows the last write and the reads since; those stand for all the accesses before them.
        let (mut last_write, mut reads_since) = (Nodes::default(), Nodes::default());
        for (index, bundle) in bundles.enumerate() {
            let first = self.operands.len();
            let mut node = Node { length: bundle.len() as u32, ..Node::default() };
            let (mut reads, mut writes) = (false, false);
            for (issue, &inst) in (0..).zip(bundle) {
                let (info, alias) = (&isa.row(function[inst].opcode).info, function[inst].memory.alias);
                let loads = info.effects.any(Effects::LOAD) && alias != Alias::Invariant;
                reads |= loads;
                writes |= info.effects.any(Effects::STORE) || loads && alias == Alias::Ordered;
                node.latency = node.latency.max(issue + u32::from(info.latency));
                for operand in function.operands(inst).iter().filter_map(Operand::value) {
                    let data = function.vregs[operand.vreg];
                    if data.origin == Origin::Defined {
                        node.class = if operand.is_def() { Some(data.class) } else { node.class };
                        self.add_operand(&mut node, operand, uses[operand.vreg.index()]);
                    }
                }
            }
            if writes {
                node.awaited.0 |= last_write.0 | reads_since.0;
                (last_write, reads_since) = (Nodes(1 << index), Nodes::default());
            } else if reads {
                node.awaited.0 |= last_write.0;
                reads_since.insert(index);
            }
            node.awaited.iter().for_each(|earlier| self.nodes[earlier].successors.insert(index));
            node.ancestors = self.with_ancestors(node.awaited);
            node.operands = first..self.operands.len();
            self.nodes.push(node);
        }
        self.unplaced = (0..self.nodes.len()).collect();
        self.measure();
    }

    /// Some nodes, and all that must come before them.
    pub fn with_ancestors(&self, nodes: Nodes) -> Nodes {
        Nodes(nodes.iter().fold(nodes.0, |all, node| all | self.nodes[node].ancestors.0))
    }

    /// Whether one node must come before another.
    pub fn precedes(&self, earlier: usize, later: usize) -> bool {
        self.nodes[later].ancestors.contains(earlier)
    }

    /// Adds an edge, which must not close a cycle.
    pub fn order(&mut self, earlier: usize, later: usize) {
        let before = self.nodes[earlier].ancestors.0 | 1 << earlier;
        for (index, node) in self.nodes.iter_mut().enumerate() {
            if index == later || node.ancestors.contains(later) {
                node.ancestors.0 |= before;
            }
        }
        self.nodes[earlier].successors.insert(later);
        self.nodes[later].awaited.insert(earlier);
        self.ready.remove(later);
    }

    /// For each value that a node reads and that dies in the region, the readers that are not placed yet.
    pub fn shortenable(&self, node: usize) -> impl Iterator<Item = Nodes> {
        let values = self.operands[self.nodes[node].operands.clone()].iter().map(|vreg| &self.values[vreg.index()]);
        values.filter(|value| value.other_uses == 0).map(|value| value.readers)
    }

    /// Adds an operand to the node that comes next.
    fn add_operand(&mut self, node: &mut Node, operand: &RegOperand, uses: u32) {
        let (index, value) = (self.nodes.len(), &mut self.values[operand.vreg.index()]);
        if value.region != self.number {
            *value = Value { region: self.number, other_uses: uses, ..Value::default() };
        }
        if operand.is_def() {
            value.definition = Some(index as u8);
            node.growth += i32::from(uses > 0);
            return;
        }
        value.other_uses -= 1;
        if value.readers.0 >> index == 0 {
            value.readers.insert(index);
            self.operands.push(operand.vreg);
        }
        if let Some(definition) = value.definition.map(usize::from).filter(|&definition| definition != index) {
            node.awaited.insert(definition);
            self.nodes[definition].users.insert(index);
        }
    }

    fn measure(&mut self) {
        for index in (0..self.nodes.len()).rev() {
            let Node { successors, users, length, latency, awaited, .. } = self.nodes[index];
            let longest = |nodes: Nodes| nodes.iter().map(|later| self.nodes[later].delay).max().unwrap_or(0);
            self.nodes[index].delay = (latency + longest(users)).max(length + longest(successors));
            if awaited.is_empty() {
                self.ready.insert(index);
            }
        }
        (0..self.operands.len()).for_each(|index| self.credit_last_reader(self.operands[index]));
    }

    /// If one node is all that still reads a value, notes that it frees a register.
    fn credit_last_reader(&mut self, vreg: VReg) {
        let value = &self.values[vreg.index()];
        if value.other_uses == 0 && value.readers.count() == 1 {
            self.nodes[value.readers.0.trailing_zeros() as usize].growth -= 1;
        }
    }

    /// Places a ready node next.
    pub fn place(&mut self, index: usize) {
        let node = self.nodes[index].clone();
        let start = self.cycle.max(node.earliest);
        self.ready.remove(index);
        self.unplaced.remove(index);
        self.cycle = start + node.length;
        self.pressure += node.growth;
        for user in node.users.iter() {
            self.nodes[user].earliest = self.nodes[user].earliest.max(start + node.latency);
        }
        for later in node.successors.iter() {
            self.nodes[later].awaited.remove(index);
            if self.nodes[later].awaited.is_empty() {
                self.ready.insert(later);
            }
        }
        for operand in node.operands {
            let vreg = self.operands[operand];
            self.values[vreg.index()].readers.remove(index);
            self.credit_last_reader(vreg);
        }
    }
}
