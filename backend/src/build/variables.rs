//! Turns variables into SSA.
//!
//! A read in a block that has not set the variable gives a phi without arguments. Once all edges are known, each such
//! phi asks its predecessors, which may make further phis. Those that merge only one value then give way to it, as in
//! Braun et al., "Simple and Efficient Construction of Static Single Assignment Form" (2013), but without recursion.

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;

use crate::analysis::Cfg;
use crate::ir::{Block, Function, Op, Position, Span, Type, Value, entity};

entity!(
    /// A local variable of a function under construction.
    Variable,
    "variable"
);

#[derive(Clone, Copy, Debug)]
struct Phi {
    value: Value,
    variable: Variable,
    block: Block,
}

#[derive(Debug, Default)]
pub(super) struct Variables {
    /// What each holds before it is set.
    zeros: PrimaryMap<Variable, Value>,
    /// What a variable holds at the end of what there is of a block.
    latest: FxHashMap<(Variable, Block), Value>,
    phis: Vec<Phi>,
}

impl Variables {
    pub fn add(&mut self, zero: Value) -> Variable {
        self.zeros.push(zero)
    }

    pub fn type_of(&self, function: &Function, variable: Variable) -> Option<Type> {
        self.zeros.get(variable).map(|&zero| function[zero].ty)
    }

    pub fn set(&mut self, variable: Variable, block: Block, value: Value) {
        self.latest.insert((variable, block), value);
    }

    pub fn get(&mut self, function: &mut Function, variable: Variable, block: Block, position: Position) -> Value {
        *self.latest.entry((variable, block)).or_insert_with(|| {
            let value = function.make(Op::Phi(Span::default()), function[self.zeros[variable]].ty, &[], position);
            self.phis.push(Phi { value, variable, block });
            value
        })
    }

    /// Completes a function whose blocks all have their terminators.
    pub fn place_phis(mut self, function: &mut Function) {
        let mut cfg = Cfg::default();
        cfg.compute_ir(function);
        self.find_arguments(function, &cfg);
        self.phis.sort_by_key(|phi| (cfg.rank(phi.block), phi.block));
        let mut replacements = Replacements(function.values.keys().collect());
        while self.drop_needless(function, &cfg, &mut replacements) {}
        function.operands.iter_mut().for_each(|operand| *operand = replacements.of(*operand));
        for phis in self.phis.chunk_by(|a, b| a.block == b.block) {
            function[phis[0].block].insts.splice(0..0, phis.iter().map(|phi| phi.value));
        }
    }

    fn find_arguments(&mut self, function: &mut Function, cfg: &Cfg) {
        // A phi lists every predecessor, even one that is never reached.
        let mut predecessors = vec![Vec::new(); function.blocks.len()];
        for (block, data) in function.blocks.iter() {
            for next in &data.successors {
                let list = &mut predecessors[next.index()];
                list.extend((list.last() != Some(&block)).then_some(block));
            }
        }
        let mut next = 0;
        while let Some(&phi) = self.phis.get(next) {
            let argument = |&from: &Block| match cfg.is_reached(from) {
                true => (from, self.at_end(function, cfg, phi, from)),
                false => (from, phi.value),
            };
            let incoming: Vec<_> = predecessors[phi.block.index()].iter().map(argument).collect();
            function.set_incoming(phi.value, &incoming);
            next += 1;
        }
    }

    /// What a phi's variable holds at the end of a reached block. Only a block with several predecessors needs a phi.
    fn at_end(&mut self, function: &mut Function, cfg: &Cfg, phi: Phi, mut block: Block) -> Value {
        let mut passed = Vec::new();
        while let (&[from], false) = (cfg.predecessors(block), self.latest.contains_key(&(phi.variable, block))) {
            passed.push(std::mem::replace(&mut block, from));
        }
        let value = self.get(function, phi.variable, block, function.position(phi.value));
        passed.into_iter().for_each(|block| self.set(phi.variable, block, value));
        value
    }

    /// Drops each phi that merges only one value, and says whether there was any. In reverse postorder, each sweep
    /// settles one level of loops.
    fn drop_needless(&mut self, function: &Function, cfg: &Cfg, replacements: &mut Replacements) -> bool {
        let before = self.phis.len();
        self.phis.retain(|phi| {
            let arguments = function.args(phi.value).iter().filter(|_| cfg.is_reached(phi.block));
            let mut others = arguments.map(|&value| replacements.of(value)).filter(|&value| value != phi.value);
            let only = others.next().unwrap_or(self.zeros[phi.variable]);
            let is_needed = others.any(|value| value != only);
            if !is_needed {
                replacements.0[phi.value.index()] = only;
            }
            is_needed
        });
        self.phis.len() < before
    }
}

/// For each value, one that stands for it, or itself.
struct Replacements(Vec<Value>);

impl Replacements {
    /// The end of a value's chain, which it halves on the way.
    fn of(&mut self, mut value: Value) -> Value {
        while self.0[value.index()] != value {
            self.0[value.index()] = self.0[self.0[value.index()].index()];
            value = self.0[value.index()];
        }
        value
    }
}
