//! Infers the claims of code whose allocator states none.
//!
//! A use *demands* its value in its place. Demands flow backwards to a fixpoint: a move hands one from its destination
//! to its source, an edge from a phi to its argument, and any other write ends it. Those that reach the start of a
//! block are its claims. Nothing here is trusted: the symbolic walk checks them like any others, and if a write ends
//! a demand for another value, it finds that value missing.

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::analysis::Cfg;
use crate::ir::Block;
use crate::machine::{Constant, Function, InstId, Location, Opcode, Operand, Origin, SlotKind, VReg};

/// The value that each place must hold. Where two are demanded, one is enough to show the fault.
type Demands = FxHashMap<Location, VReg>;

/// Sets the claims, and gives each move the name and class of the value that it carries.
/// Phis and jumps still have their operands, and
/// `in_slots` has the values of the operands that are read from slots, by their places in [`Function::operands`].
pub fn infer_claims(function: &mut Function, in_slots: &FxHashMap<usize, VReg>) {
    let mut cfg = Cfg::default();
    cfg.compute(function.blocks().len(), |block| &function.successors[block]);
    let mut at_entry = vec![Demands::default(); function.blocks().len()];
    let mut stale: BTreeSet<Block> = function.blocks().collect();
    while let Some(block) = stale.pop_last() {
        let mut demands = at_exit(function, block, &at_entry);
        for index in (0..function.code[block].len()).rev() {
            step_back(function, function.code[block][index], in_slots, &mut demands);
        }
        // A place keeps the first value that is demanded of it, so the sets only grow.
        let known = &mut at_entry[block.index()];
        let before = known.len();
        demands.into_iter().for_each(|(location, vreg)| _ = known.entry(location).or_insert(vreg));
        if known.len() > before {
            stale.extend(cfg.predecessors(block));
        }
    }
    for block in function.blocks().skip(1) {
        function.claims.set(block, at_entry[block.index()].iter().map(|(&location, &vreg)| (location, vreg)));
    }
}

fn at_exit(function: &Function, block: Block, at_entry: &[Demands]) -> Demands {
    let (arguments, mut demands) = (function.phi_arguments(block).collect::<FxHashMap<_, _>>(), Demands::default());
    for (&location, vreg) in function.successors[block].iter().flat_map(|next| &at_entry[next.index()]) {
        demand(function, &mut demands, location, *arguments.get(vreg).unwrap_or(vreg));
    }
    demands
}

/// Anything will do for an undefined value, and an argument's own slot always holds it.
fn demand(function: &Function, demands: &mut Demands, location: Location, vreg: VReg) {
    let is_incoming = matches!(location, Location::Slot(slot) if function.slots[slot].kind == SlotKind::Incoming);
    if !is_incoming && function.vregs[vreg].origin != Origin::Constant(Constant::Undefined) {
        demands.insert(location, vreg);
    }
}

fn location(operand: Operand) -> Option<Location> {
    match operand {
        Operand::Reg(operand) => Some(Location::Reg(operand.reg)),
        Operand::InSlot(slot) => Some(Location::Slot(slot)),
        _ => None,
    }
}

fn step_back(function: &mut Function, inst: InstId, in_slots: &FxHashMap<usize, VReg>, demands: &mut Demands) {
    let mut end = |operand: Operand| location(operand).and_then(|location| demands.remove(&location));
    match (function[inst].opcode, function.operands(inst)) {
        (Opcode::PHIS | Opcode::JUMP, _) => {}
        (Opcode::SWAP, &[a, b, ..]) => {
            for (from, vreg) in [(b, end(a)), (a, end(b))] {
                demands.extend(location(from).zip(vreg));
            }
        }
        (Opcode::COPY, &[to, from, ..]) => {
            let Some(vreg) = end(to) else { return };
            location(from).into_iter().for_each(|from| demand(function, demands, from, vreg));
            if location(from).is_some() {
                function[inst].variant = function.vregs[vreg].class.0;
            }
            for operand in &mut function.operands_mut(inst)[..2] {
                if let Operand::Reg(operand) = operand {
                    operand.vreg = vreg;
                }
            }
        }
        (_, operands) => {
            operands.iter().filter(|it| it.value().is_some_and(|it| it.is_def())).for_each(|&def| _ = end(def));
            for (at, &operand) in function[inst].operands.range().zip(operands) {
                let used = operand.value().filter(|it| !it.is_def()).map(|it| it.vreg).or(in_slots.get(&at).copied());
                if let Some((location, vreg)) = location(operand).zip(used) {
                    demand(function, demands, location, vreg);
                }
            }
        }
    }
}
