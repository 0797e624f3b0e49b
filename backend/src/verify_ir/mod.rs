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

use crate::Error;
use crate::analysis::{Flow, Scope, refill};
use crate::ir::{Block, Function, Inst, Module, Op, Position, SymbolData, Type, Value};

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
    /// For each value that the walk has met, the blocks that may use it.
    scopes: Vec<Scope>,
    /// The blocks that have phis, with how many.
    merges: Vec<(Block, u32)>,
    /// For each block, how many distinct blocks lead to it, reached or not.
    predecessor_counts: Vec<u32>,
    /// For each block, the terminator or phi that last listed it.
    listed_by: Vec<u32>,
    /// For each block, the block of which it was last found to be a predecessor.
    leads_to: Vec<u32>,
    cases: Vec<u64>,
}

const NONE: u32 = u32::MAX;
const DANGLING: &str = "the value refers to something that does not exist";
const IN_A_BLOCK: &str = "a constant or parameter stands in a block";
const ONE_TERMINATOR: &str = "a block must have one terminator, at its end";

/// The flaw is boxed so that success fits in a register.
type Check<T = ()> = Result<T, Box<Flaw>>;

#[cold]
#[inline(never)]
fn flaw(rule: &'static str, value: impl Into<Option<Value>>, detail: impl Into<String>) -> Box<Flaw> {
    Box::new(Flaw { rule, value: value.into(), detail: detail.into() })
}

#[cold]
fn missing(value: Value) -> Box<Flaw> {
    flaw("ir/reference", None, format!("a block holds {value}, which does not exist"))
}

#[inline]
fn require(holds: bool, rule: &'static str, value: Value, detail: &'static str) -> Check {
    if holds { Ok(()) } else { Err(flaw(rule, value, detail)) }
}

impl Verifier {
    /// Checks a function of `module`. A declaration always passes.
    pub fn run(&mut self, function: &Function, module: &Module) -> Result<(), Flaw> {
        if function.is_defined() { self.check(function, module).map_err(|flaw| *flaw) } else { Ok(()) }
    }

    fn check(&mut self, function: &Function, module: &Module) -> Check {
        if let Some((label, _)) = function.labels.iter().find(|(_, block)| !function.blocks.is_valid(**block)) {
            return Err(flaw("ir/reference", None, format!("{label} names no block")));
        }
        refill(&mut self.scopes, function.values.len(), Scope::NOWHERE);
        refill(&mut self.predecessor_counts, function.blocks.len(), 0);
        refill(&mut self.listed_by, function.blocks.len(), NONE);
        refill(&mut self.leads_to, function.blocks.len(), NONE);
        function.blocks.keys().try_for_each(|block| self.check_edges(function, block))?;
        self.flow.compute_ir(function);
        self.merges.clear();
        let (Flow { cfg, dominators }, merges) = (&self.flow, &mut self.merges);
        let mut walk = Walk { function, module, scopes: &mut self.scopes, cases: &mut self.cases };
        let mut check = |walk: &mut Walk<'_>, block| {
            walk.block(block, dominators.scope(block)).map(|phis| merges.extend((phis > 0).then_some((block, phis))))
        };
        // In reverse postorder every definition comes before the uses that it dominates, other than those by phis.
        cfg.order().iter().try_for_each(|&block| check(&mut walk, block))?;
        if cfg.order().len() < function.blocks.len() {
            let unreached = || function.blocks.keys().filter(|&block| !cfg.is_reached(block));
            let mut values = unreached().flat_map(|block| &function[block].insts);
            values.try_for_each(|&value| walk.place(value, Scope::UNREACHED))?;
            unreached().try_for_each(|block| check(&mut walk, block))?;
        }
        (0..self.merges.len()).try_for_each(|index| self.check_phis(function, module, self.merges[index]))
    }

    /// The control flow of the last function that has passed.
    pub fn flow(&self) -> &Flow {
        &self.flow
    }

    fn check_edges(&mut self, function: &Function, block: Block) -> Check {
        let Some(&terminator) = function[block].insts.last() else {
            return Err(flaw("ir/terminator", None, format!("{block} is empty")));
        };
        let &Inst { op, args, .. } = function.values.get(terminator).ok_or_else(|| missing(terminator))?;
        require(op.is_instruction(), "ir/placement", terminator, IN_A_BLOCK)?;
        require(op.is_terminator(), "ir/terminator", terminator, ONE_TERMINATOR)?;
        let (successors, weights) = (&function[block].successors[..], &function[block].weights);
        for &successor in successors {
            require(function.blocks.is_valid(successor), "ir/reference", terminator, "a successor does not exist")?;
            require(successor != Block::ENTRY, "ir/edges", terminator, "an edge leads to the entry block")?;
            if std::mem::replace(&mut self.listed_by[successor.index()], terminator.as_u32()) != terminator.as_u32() {
                self.predecessor_counts[successor.index()] += 1;
            }
        }
        let count = successors.len();
        let fits = match op {
            Op::Jump => count == 1,
            Op::Branch => count == 2,
            Op::Switch => count == args.len as usize,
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

    /// Checks the edges and arguments of a block's phis, whose types are checked last.
    fn check_phis(&mut self, function: &Function, module: &Module, (block, phis): (Block, u32)) -> Check {
        let Flow { cfg, dominators } = &self.flow;
        let mut walk = Walk { function, module, scopes: &mut self.scopes, cases: &mut self.cases };
        cfg.predecessors(block).iter().for_each(|from| self.leads_to[from.index()] = block.as_u32());
        for &phi in &function[block].insts[..phis as usize] {
            for (from, arg) in function.incoming(phi) {
                require(
                    function.blocks.is_valid(from),
                    "ir/reference",
                    phi,
                    "a phi names a block that does not exist",
                )?;
                let is_predecessor = self.leads_to[from.index()] == block.as_u32()
                    || !cfg.is_reached(from) && cfg.successors(from).contains(&block);
                require(is_predecessor, "ir/phi", phi, "a phi names a block that is no predecessor")?;
                self.leads_to[from.index()] = block.as_u32();
                let is_new = std::mem::replace(&mut self.listed_by[from.index()], phi.as_u32()) != phi.as_u32();
                require(is_new, "ir/phi", phi, "a phi names a predecessor twice")?;
                walk.operand(arg, phi, dominators.scope(from))?;
            }
            let is_complete = function[phi].args.len == self.predecessor_counts[block.index()];
            require(is_complete, "ir/phi", phi, "a phi lacks an entry for a predecessor")?;
            typing::check_list(function, phi)?;
        }
        Ok(())
    }
}

/// The walk over the instructions.
struct Walk<'a> {
    function: &'a Function,
    module: &'a Module,
    scopes: &'a mut [Scope],
    cases: &'a mut Vec<u64>,
}

impl<'a> Walk<'a> {
    /// Checks a block but for its phis' operands, and counts the phis. One that is not reached is placed already.
    fn block(&mut self, block: Block, scope: Scope) -> Check<u32> {
        let (function, mut phis) = (self.function, 0);
        let insts = &function[block].insts[..];
        for (index, &value) in insts.iter().enumerate() {
            let inst = function.values.get(value).ok_or_else(|| missing(value))?;
            let args = self.args(value, inst)?;
            if let Op::Phi(blocks) = inst.op {
                let is_whole = blocks.range().end <= function.phi_blocks.len() && blocks.len == inst.args.len;
                require(is_whole, "ir/reference", value, DANGLING)?;
                require(phis as usize == index, "ir/phi", value, "a phi stands after another kind of instruction")?;
                phis += 1;
            } else {
                args.iter().try_for_each(|&arg| self.operand(arg, value, scope))?;
                require(inst.op.is_instruction(), "ir/placement", value, IN_A_BLOCK)?;
                require(!inst.op.is_terminator() | (index + 1 == insts.len()), "ir/terminator", value, ONE_TERMINATOR)?;
                typing::check(function, value, inst, args)?;
                if matches!(inst.op, Op::Alloca(_) | Op::Switch) {
                    self.rare(block, value)?;
                }
            }
            if scope != Scope::UNREACHED {
                self.place(value, scope)?;
            }
        }
        Ok(phis)
    }

    #[inline]
    fn place(&mut self, value: Value, scope: Scope) -> Check {
        let before = std::mem::replace(self.scopes.get_mut(value.index()).ok_or_else(|| missing(value))?, scope);
        require(before == Scope::NOWHERE, "ir/placement", value, "the instruction stands in two places")
    }

    /// A value's operands, if they and its type exist.
    #[inline]
    fn args(&self, value: Value, inst: &Inst) -> Check<&'a [Value]> {
        let has_type = !matches!(inst.ty, Type::Aggregate(id) if !self.function.aggregates.is_valid(id));
        let args = self.function.operands.get(inst.args.range());
        args.filter(|_| has_type).ok_or_else(|| flaw("ir/reference", value, DANGLING))
    }

    /// Checks a use in a block of that scope.
    #[inline]
    fn operand(&mut self, arg: Value, user: Value, scope: Scope) -> Check {
        match self.scopes.get(arg.index()) {
            Some(known) if known.covers(scope) => Ok(()),
            _ => self.first_use(arg, user, scope),
        }
    }

    /// Checks a constant or a parameter, or a use that nothing reaches. Members nest no deeper than their types do.
    #[inline(never)]
    fn first_use(&mut self, arg: Value, user: Value, scope: Scope) -> Check {
        let function = self.function;
        let inst = function.values.get(arg).ok_or_else(|| flaw("ir/reference", user, DANGLING))?;
        let exists = match inst.op {
            Op::Const(_) | Op::Zero | Op::ConstList | Op::Undef | Op::Poison => true,
            Op::WideConst(words) => words.range().end <= function.words.len(),
            Op::Address(symbol, _) => self.module.symbols.is_valid(symbol),
            Op::LabelAddress(label) => function.labels.is_valid(label),
            Op::Routine(index) => (index as usize) < function.routines.len(),
            Op::Param(index) => (index as usize) < function.signature.params.len(),
            _ if scope == Scope::UNREACHED && self.scopes[arg.index()] != Scope::NOWHERE => return Ok(()),
            _ => return Err(flaw("ir/dominance", user, "an operand's definition does not dominate this use")),
        };
        let members = self.args(arg, inst)?;
        require(exists && members.iter().all(|&it| function.values.is_valid(it)), "ir/reference", arg, DANGLING)?;
        typing::check_constant(function, arg, inst).map_err(|flaw| Box::new(Flaw { value: Some(user), ..*flaw }))?;
        self.scopes[arg.index()] = Scope::EVERYWHERE;
        members.iter().try_for_each(|&member| self.operand(member, user, scope))
    }

    /// Checks the rules that are only for an `Alloca` or a `Switch`.
    #[inline(never)]
    fn rare(&mut self, block: Block, value: Value) -> Check {
        let function = self.function;
        let [_, cases @ ..] = function.args(value) else {
            return require(block == Block::ENTRY, "ir/placement", value, "a fixed alloca is outside the entry block");
        };
        self.cases.clear();
        let mut wide_cases = Vec::new();
        for &case in cases {
            match function[case].op {
                Op::Const(bits) => self.cases.push(bits),
                Op::WideConst(words) => wide_cases.push(&function.words[words.range()]),
                _ => return Err(flaw("ir/cases", value, "a case is not an integer constant")),
            }
        }
        let are_distinct = !has_repeat(self.cases) && !has_repeat(&mut wide_cases);
        require(are_distinct, "ir/cases", value, "two cases have the same value")
    }
}

fn has_repeat<T: Ord>(items: &mut [T]) -> bool {
    items.sort_unstable();
    items.windows(2).any(|pair| pair[0] == pair[1])
}
