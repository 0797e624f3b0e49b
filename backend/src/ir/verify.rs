//! The IR verifier. It accepts initial and legal IR alike, so an `i32` may stand wherever an address does.
//!
//! | Rule | Holds when |
//! |---|---|
//! | `ir/reference` | every index names something that exists |
//! | `ir/placement` | blocks hold only instructions, each once, and only the entry holds an `Alloca` |
//! | `ir/terminator` | each block has one terminator, at its end |
//! | `ir/edges` | a terminator has the successors that it needs, and none is the entry |
//! | `ir/phi` | phis come first and have one entry for each distinct predecessor |
//! | `ir/dominance` | in reached blocks, each definition dominates its uses |
//! | `ir/types` | each operation has the number and types of operands that it takes |
//! | `ir/cases` | a switch's cases are distinct constants |

#[cfg(test)]
mod tests;
mod typing;

use cranelift_entity::EntityRef;

use super::{Block, Function, Module, Op, Position, SymbolData, Type, Value};
use crate::Error;
use crate::analysis::{Flow, refill};

/// A broken rule of the IR.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("rule `{rule}` is broken: {detail}")]
pub struct Flaw {
    /// The rule's name, such as `ir/dominance`.
    pub rule: &'static str,
    /// The value at fault; none if the fault is an empty block or a label.
    pub value: Option<Value>,
    /// What was found.
    pub detail: String,
}

impl Flaw {
    /// The error for an input with this flaw in the function that `symbol` defines.
    pub(crate) fn refusal(&self, function: &Function, symbol: &SymbolData) -> Error {
        let position = self.value.and_then(|value| function.positions.get(value.index())).copied();
        let message = format!("ill-formed IR in `{}`: {} (rule `{}`)", symbol.name, self.detail, self.rule);
        Error::input(position.filter(|&it| it != Position::NONE).unwrap_or(symbol.position), message)
    }
}

/// Checks a function once. A [`Verifier`] checks many without allocating.
pub fn verify(function: &Function, module: &Module) -> Result<(), Flaw> {
    Verifier::default().run(function, module)
}

/// The verifier, with its buffers.
#[derive(Debug, Default)]
pub struct Verifier {
    flow: Flow,
    homes: Vec<Home>,
    /// For each block, how many distinct blocks lead to it, reached or not.
    predecessor_counts: Vec<u32>,
    /// For each block, the terminator or phi that last listed it.
    listed_by: Vec<u32>,
    /// For each block, the block of which it was last found to be a predecessor.
    leads_to: Vec<u32>,
    cases: Vec<u64>,
}

/// Where a value is defined: a block's number and an index in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Home {
    block: u32,
    index: u32,
}

const NONE: u32 = u32::MAX;
const NOWHERE: Home = Home { block: NONE, index: 0 };
/// The home of constants and parameters.
const EVERYWHERE: Home = Home { block: NONE - 1, index: 0 };

#[cold]
fn flaw(rule: &'static str, value: impl Into<Option<Value>>, detail: impl Into<String>) -> Flaw {
    Flaw { rule, value: value.into(), detail: detail.into() }
}

#[inline]
fn require(holds: bool, rule: &'static str, value: Value, detail: &'static str) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(flaw(rule, value, detail)) }
}

impl Verifier {
    /// Checks a function of `module`. A declaration always passes.
    pub fn run(&mut self, function: &Function, module: &Module) -> Result<(), Flaw> {
        if !function.is_defined() {
            return Ok(());
        }
        if let Some((label, _)) = function.labels.iter().find(|(_, block)| !function.blocks.is_valid(**block)) {
            return Err(flaw("ir/reference", None, format!("{label} names no block")));
        }
        refill(&mut self.homes, function.values.len(), NOWHERE);
        refill(&mut self.predecessor_counts, function.blocks.len(), 0);
        refill(&mut self.listed_by, function.blocks.len(), NONE);
        refill(&mut self.leads_to, function.blocks.len(), NONE);
        for block in function.blocks.keys() {
            let terminator = self.place(function, block)?;
            self.check_edges(function, block, terminator)?;
        }
        self.flow.compute_ir(function);
        function.blocks.keys().try_for_each(|block| self.check_block(function, module, block))
    }

    /// The control flow of the last function that has passed.
    pub fn flow(&self) -> &Flow {
        &self.flow
    }

    /// Records the homes of a block's instructions and returns its terminator.
    fn place(&mut self, function: &Function, block: Block) -> Result<Value, Flaw> {
        let insts = &function[block].insts;
        let Some(&last) = insts.last() else { return Err(flaw("ir/terminator", None, format!("{block} is empty"))) };
        for (index, &value) in (0..).zip(insts) {
            let Some(home) = self.homes.get_mut(value.index()) else {
                return Err(flaw("ir/reference", None, format!("{block} holds {value}, which does not exist")));
            };
            require(*home == NOWHERE, "ir/placement", value, "the instruction stands in two places")?;
            *home = Home { block: block.as_u32(), index };
            let op = function[value].op;
            require(op.is_instruction(), "ir/placement", value, "a constant or parameter stands in a block")?;
            let is_placed_well = op.is_terminator() == (value == last);
            require(is_placed_well, "ir/terminator", value, "a block must have one terminator, at its end")?;
        }
        Ok(last)
    }

    fn check_edges(&mut self, function: &Function, block: Block, terminator: Value) -> Result<(), Flaw> {
        let (successors, weights) = (&function[block].successors[..], &function[block].weights);
        for &successor in successors {
            require(function.blocks.is_valid(successor), "ir/reference", terminator, "a successor does not exist")?;
            require(successor != Block::ENTRY, "ir/edges", terminator, "an edge leads to the entry block")?;
            if std::mem::replace(&mut self.listed_by[successor.index()], terminator.as_u32()) != terminator.as_u32() {
                self.predecessor_counts[successor.index()] += 1;
            }
        }
        let count = successors.len();
        let fits = match function[terminator].op {
            Op::Jump => count == 1,
            Op::Branch => count == 2,
            Op::Switch => count == function[terminator].args.len as usize,
            Op::JumpTable(table) => {
                function.tables.get(table).is_some_and(|table| table.iter().all(|&entry| (entry as usize) < count))
            }
            Op::IndirectJump => true,
            _ => count == 0,
        };
        require(fits, "ir/edges", terminator, "the successors do not match the terminator")?;
        let weights_fit = weights.is_empty() || weights.len() == count;
        require(weights_fit, "ir/edges", terminator, "the weights do not match the successors")
    }

    fn check_block(&mut self, function: &Function, module: &Module, block: Block) -> Result<(), Flaw> {
        let mut phis = 0;
        for (index, &value) in (0..).zip(&function[block].insts) {
            let inst = &function[value];
            let args = checked_args(function, module, value)?;
            let is_phi = matches!(inst.op, Op::Phi(_));
            for &arg in args {
                let home = self.home(function, module, arg, value)?;
                let is_available = is_phi || self.reaches(home, block, index);
                require(is_available, "ir/dominance", value, "an operand's definition does not dominate this use")?;
            }
            typing::check(function, value, args)?;
            match inst.op {
                Op::Phi(_) => {
                    require(phis == index, "ir/phi", value, "a phi stands after another kind of instruction")?;
                    self.check_phi(function, block, value)?;
                    phis += 1;
                }
                Op::Alloca(_) => {
                    require(block == Block::ENTRY, "ir/placement", value, "a fixed alloca is outside the entry block")?
                }
                Op::Switch => self.check_cases(function, value, &args[1..])?,
                _ => {}
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn home(&mut self, function: &Function, module: &Module, arg: Value, user: Value) -> Result<Home, Flaw> {
        if self.homes[arg.index()] == NOWHERE {
            self.check_constant(function, module, arg, user)?;
        }
        Ok(self.homes[arg.index()])
    }

    /// Checks an operand that stands in no block, on its first use. Members nest no deeper than their types do.
    fn check_constant(&mut self, function: &Function, module: &Module, arg: Value, user: Value) -> Result<(), Flaw> {
        require(!function[arg].op.is_instruction(), "ir/dominance", user, "an operand stands in no block")?;
        let members = checked_args(function, module, arg)?;
        typing::check(function, arg, members).map_err(|flaw| Flaw { value: Some(user), ..flaw })?;
        self.homes[arg.index()] = EVERYWHERE;
        members.iter().try_for_each(|&member| self.home(function, module, member, user).map(drop))
    }

    /// Whether a definition comes before the instruction `index` of `block` on every path.
    #[inline]
    fn reaches(&self, home: Home, block: Block, index: u32) -> bool {
        if home == EVERYWHERE
            || (home.block == block.as_u32() && home.index < index)
            || !self.flow.cfg.is_reached(block)
        {
            return true;
        }
        let source = Block::from_u32(home.block);
        source != block && self.flow.cfg.is_reached(source) && self.flow.dominators.dominates(source, block)
    }

    fn check_phi(&mut self, function: &Function, block: Block, phi: Value) -> Result<(), Flaw> {
        if function[block].insts[0] == phi {
            self.flow.cfg.predecessors(block).iter().for_each(|from| self.leads_to[from.index()] = block.as_u32());
        }
        for (from, arg) in function.incoming(phi) {
            require(function.blocks.is_valid(from), "ir/reference", phi, "a phi names a block that does not exist")?;
            if !self.flow.cfg.is_reached(from) && self.flow.cfg.successors(from).contains(&block) {
                self.leads_to[from.index()] = block.as_u32();
            }
            let is_predecessor = self.leads_to[from.index()] == block.as_u32();
            require(is_predecessor, "ir/phi", phi, "a phi names a block that is no predecessor")?;
            let is_new = std::mem::replace(&mut self.listed_by[from.index()], phi.as_u32()) != phi.as_u32();
            require(is_new, "ir/phi", phi, "a phi names a predecessor twice")?;
            let is_available = self.reaches(self.homes[arg.index()], from, NONE);
            require(is_available, "ir/dominance", phi, "an incoming value's definition does not dominate its edge")?;
        }
        let is_complete = function[phi].args.len == self.predecessor_counts[block.index()];
        require(is_complete, "ir/phi", phi, "a phi lacks an entry for a predecessor")
    }

    fn check_cases(&mut self, function: &Function, switch: Value, cases: &[Value]) -> Result<(), Flaw> {
        self.cases.clear();
        let mut wide_cases = Vec::new();
        for &case in cases {
            match function[case].op {
                Op::Const(bits) => self.cases.push(bits),
                Op::WideConst(words) => wide_cases.push(&function.words[words.range()]),
                _ => return Err(flaw("ir/cases", switch, "a case is not an integer constant")),
            }
        }
        let are_distinct = !has_repeat(&mut self.cases) && !has_repeat(&mut wide_cases);
        require(are_distinct, "ir/cases", switch, "two cases have the same value")
    }
}

fn has_repeat<T: Ord>(items: &mut [T]) -> bool {
    items.sort_unstable();
    items.windows(2).any(|pair| pair[0] == pair[1])
}

/// A value's operands, once all that it refers to is known to exist.
#[inline(always)]
fn checked_args<'f>(function: &'f Function, module: &Module, value: Value) -> Result<&'f [Value], Flaw> {
    let inst = &function[value];
    let op_is_valid = match inst.op {
        Op::WideConst(words) => words.range().end <= function.words.len(),
        Op::Address(symbol, _) => module.symbols.is_valid(symbol),
        Op::LabelAddress(label) => function.labels.is_valid(label),
        Op::Routine(index) => (index as usize) < function.routines.len(),
        Op::Param(index) => (index as usize) < function.signature.params.len(),
        Op::Phi(blocks) => blocks.range().end <= function.phi_blocks.len() && blocks.len == inst.args.len,
        Op::Call(signature, _) => function.signatures.is_valid(signature),
        _ => true,
    };
    let type_is_valid = !matches!(inst.ty, Type::Aggregate(id) if !function.aggregates.is_valid(id));
    let args = function.operands.get(inst.args.range());
    args.filter(|args| op_is_valid && type_is_valid && args.iter().all(|&arg| function.values.is_valid(arg)))
        .ok_or_else(|| flaw("ir/reference", value, "the value refers to something that does not exist"))
}
