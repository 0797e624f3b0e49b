//! Finds the live operations of a draft and the block where each belongs.
//!
//! An operation that is used in one block only sinks there if that block runs less often. An operand that selection
//! can fold into its user is repeated directly before it: the comparison of a branch or select, the constant offset of
//! an address from another block, and every `Join`.

use cranelift_entity::{EntityRef, packed_option::PackedOption};

use super::draft::{Draft, Role};
use super::tidy::Graph;
use crate::analysis::refill;
use crate::ir::{BinaryOp, Block, Extension, Op, Span, Type, Value};

/// How many single-predecessor blocks a load, or an operation on two registers, may sink through.
const NEARBY: usize = 4;
/// Code on an edge costs a jump, so it sinks there only if the edge is taken less often than this.
const RARE_EDGE: f32 = 0.3;

/// Where the uses of a value are.
#[derive(Clone, Copy, PartialEq)]
enum Uses {
    None,
    In(Block),
    Scattered,
}

/// The operands of which an operation has its own copies.
#[derive(Clone, Copy)]
pub enum Repeats {
    None,
    Operand(u8),
    Joins,
}

impl Repeats {
    #[inline]
    pub fn includes(self, draft: &Draft, index: usize, operand: Value) -> bool {
        match self {
            Repeats::None => false,
            Repeats::Operand(repeated) => usize::from(repeated) == index,
            Repeats::Joins => matches!(draft[operand].op, Op::Join),
        }
    }
}

#[derive(Clone, Copy)]
struct Entry {
    uses: Uses,
    /// Known only from the first phi on.
    is_live: bool,
    repeats: Repeats,
    next: PackedOption<Value>,
}

#[derive(Default)]
pub struct Placement {
    entries: Vec<Entry>,
    /// For each block, the first of its operations, other than phis and the terminator.
    firsts: Vec<PackedOption<Value>>,
    /// For each block, whether an operation placed so far may write memory.
    writes: Vec<bool>,
    work: Vec<Value>,
}

impl Placement {
    pub fn compute(&mut self, draft: &mut Draft, graph: &Graph) {
        let entry = Entry { uses: Uses::None, is_live: false, repeats: Repeats::None, next: None.into() };
        refill(&mut self.entries, draft.nodes.len(), entry);
        refill(&mut self.firsts, draft.blocks.len(), None.into());
        refill(&mut self.writes, draft.blocks.len(), false);
        self.mark(draft, graph);
        for &block in graph.cfg.order() {
            self.use_at_end(draft, graph, block);
        }
        // Backwards, so that all uses of an operation are placed before it is.
        for value in draft.nodes.keys().rev() {
            let (op, uses) = (&draft[value].op, self.entries[value.index()].uses);
            let has_effect = op.has_effect() & !op.is_terminator();
            if !has_effect & (matches!(uses, Uses::None) | !op.is_instruction() | matches!(op, Op::Phi(_))) {
                continue;
            }
            let Some(mut block) = graph.owner(draft[value].home) else { continue };
            self.take_from_pair(draft, value);
            if has_effect {
                self.writes[block.index()] = true;
            } else if let Uses::In(user) = uses
                && user != block
                && self.should_sink(draft, graph, value, block, user)
            {
                block = user;
            }
            self.entries[value.index()].next = std::mem::replace(&mut self.firsts[block.index()], value.into());
            self.use_operands(draft, graph, value, block);
        }
    }

    /// The live phis of a block.
    pub fn phis(&self, draft: &Draft, block: Block) -> impl Iterator<Item = Value> {
        draft.blocks[block].phis.range().filter(|&index| self.entries[index].is_live).map(Value::new)
    }

    /// The operations between a block's phis and its terminator.
    pub fn body(&self, block: Block) -> impl Iterator<Item = Value> {
        std::iter::successors(self.firsts[block.index()].expand(), |value| self.entries[value.index()].next.expand())
    }

    #[inline]
    pub fn repeats(&self, user: Value) -> Repeats {
        self.entries[user.index()].repeats
    }

    /// Marks the live phis, which only a search from the effects can tell from a cycle that nothing needs. A sweep
    /// backwards meets most operands in time; the others wait in a list.
    fn mark(&mut self, draft: &Draft, graph: &Graph) {
        let Some(first_phi) =
            draft.blocks.values().filter(|block| block.phis.len > 0).map(|block| block.phis.start).min()
        else {
            return;
        };
        for swept in (first_phi..draft.nodes.len() as u32).rev().map(Value::from_u32) {
            let node = &draft[swept];
            let is_live =
                self.entries[swept.index()].is_live || node.op.has_effect() && graph.owner(node.home).is_some();
            let mut next = is_live.then_some(swept);
            while let Some(value) = next {
                let mut reach = |operand: Value| {
                    if !std::mem::replace(&mut self.entries[operand.index()].is_live, true) && operand > swept {
                        self.work.push(operand);
                    }
                };
                match draft[value].op {
                    Op::Phi(_) => draft.arguments(value).for_each(reach),
                    _ => draft.args(value).iter().for_each(|&operand| reach(operand)),
                }
                next = self.work.pop();
            }
        }
    }

    #[inline]
    fn add_use(&mut self, value: Value, block: Block) {
        let uses = &mut self.entries[value.index()].uses;
        *uses = match *uses {
            Uses::In(other) if other != block => Uses::Scattered,
            Uses::Scattered => Uses::Scattered,
            _ => Uses::In(block),
        };
    }

    /// Notes the uses by a block's terminator and by the phis that it jumps to.
    fn use_at_end(&mut self, draft: &Draft, graph: &Graph, block: Block) {
        self.use_operands(draft, graph, draft.blocks[block].terminator.unwrap(), block);
        let &[next] = draft.successors(block) else { return };
        if draft.blocks[next].phis.len == 0 {
            return;
        }
        let is_common = |from: Block| graph.frequencies.of(block) > RARE_EDGE * graph.frequencies.of(from);
        let user = match graph.cfg.predecessors(block) {
            &[from] if graph.is_edge(block) && is_common(from) => from,
            _ => block,
        };
        for phi in draft.blocks[next].phis.range().map(Value::new) {
            if self.entries[phi.index()].is_live {
                self.add_use(draft.argument(draft.blocks[block].edges.start as usize, phi), user);
            }
        }
    }

    #[inline(always)]
    fn use_operands(&mut self, draft: &Draft, graph: &Graph, user: Value, block: Block) {
        let node = &draft[user];
        let repeats = match (&node.op, node.ty) {
            (Op::Branch | Op::Select | Op::Load(_) | Op::LoadNarrow(..), _) => repeat(draft, graph, user, 0, block),
            (Op::Store(_) | Op::StoreNarrow(..), _) => repeat(draft, graph, user, 1, block),
            (Op::AtomicRmw(..) | Op::CompareSwap(_), _) => Repeats::Joins,
            (Op::Call(..) | Op::Return | Op::ICmp(_) | Op::FCmp(_) | Op::Cast(..), _) | (_, Type::I64 | Type::F80) => {
                Repeats::Joins
            }
            _ => Repeats::None,
        };
        self.entries[user.index()].repeats = repeats;
        for (index, &operand) in draft.args(user).iter().enumerate() {
            if repeats.includes(draft, index, operand) {
                self.use_through(draft, graph, operand, block);
            } else {
                self.add_use(operand, block);
            }
        }
    }

    /// Notes the uses by the copy of an operand that is repeated in a block.
    #[inline(never)]
    fn use_through(&mut self, draft: &Draft, graph: &Graph, operand: Value, block: Block) {
        self.use_operands(draft, graph, operand, block);
    }

    /// Makes a low word a `Part` of its pair operation, if that is computed anyway.
    fn take_from_pair(&self, draft: &mut Draft, value: Value) {
        if let Some(pair) = draft[value].pair.expand().filter(|pair| self.entries[pair.index()].uses != Uses::None) {
            draft[value].op = Op::Part(0, Extension::Any);
            draft[value].args = Span::push(&mut draft.operands, [pair]);
        }
    }

    fn should_sink(&self, draft: &Draft, graph: &Graph, value: Value, home: Block, user: Block) -> bool {
        let loops = &graph.loops;
        let is_colder = graph.frequencies.of(user) < 0.99 * graph.frequencies.of(home)
            && (loops.innermost(user) == loops.innermost(home) || loops.depth(user) < loops.depth(home));
        let only_predecessor =
            |block: &Block| if let &[from] = graph.cfg.predecessors(*block) { Some(from) } else { None };
        let above = || std::iter::successors(only_predecessor(&user), only_predecessor).take(NEARBY);
        let registers = || draft.args(value).iter().filter(|&&operand| !draft[operand].op.is_constant()).count();
        is_colder
            && match draft[value].op {
                Op::Alloca(_) | Op::Part(..) => false,
                Op::Load(_) | Op::LoadNarrow(..) => {
                    above().take_while(|block| !self.writes[block.index()]).any(|block| block == home)
                }
                _ => registers() <= 1 || above().any(|block| block == home),
            }
    }
}

/// Repeats a condition or an address, if that is worthwhile.
#[inline]
fn repeat(draft: &Draft, graph: &Graph, user: Value, index: u8, block: Block) -> Repeats {
    let operand = draft.args(user)[usize::from(index)];
    let home = graph.owner(draft[operand].home).unwrap_or(block);
    let is_worthwhile = match draft[operand].op {
        // In a hotter block, one truth value is cheaper to keep and to test than two operands.
        Op::ICmp(_) | Op::FCmp(_) => {
            let right = &draft[draft.args(operand)[1]];
            right.ty == Type::I32 && right.op.is_constant()
                || graph.frequencies.of(block) <= 1.01 * graph.frequencies.of(home)
        }
        _ => {
            let is_near = |(_, offset): (Value, u32)| i16::try_from(offset as i32).is_ok();
            (home != block || draft[operand].role == Role::Carried)
                && draft[operand].pair.is_none()
                && draft.with_constant(operand, BinaryOp::Add).is_some_and(is_near)
        }
    };
    if is_worthwhile { Repeats::Operand(index) } else { Repeats::None }
}
