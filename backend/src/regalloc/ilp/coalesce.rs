//! Optimal coalescing: a register for each node of the [`Graph`], such that the wishes that are not met weigh least.
//!
//! Requires: the heuristic's plan.
//! Ensures: a plan whose unmet wishes weigh no more. It splits a value only where the heuristic does, and takes no
//! callee-saved register that the heuristic leaves alone, so no cost outside the objective rises.
//!
//! Nodes that wishes connect form a chunk. A chunk that can have one register whatever its neighbours get is set
//! aside. What remains falls into independent parts, and each part with an unmet wish is one model.

use std::collections::VecDeque;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::model::Model;
use super::{Bit, Ending, Outcome, Solver};
use crate::regalloc::graph::{Graph, Partner, Wish};
use crate::regalloc::intervals::IntervalSets;
use crate::regalloc::palette::Kind;
use crate::regalloc::prefer::{Plan, points};
use crate::regalloc::ranges::{RangeId, Ranges};
use crate::regalloc::residence::Subject;
use crate::regs::{Bank, Reg, Units};

/// How often all chunks are looked at, since setting one aside may free its neighbours.
const SWEEPS: usize = 6;
/// The most interferences of a function that is looked at.
const MAX_INTERFERENCES: usize = 2_000_000;

/// Replaces the plan by the solver's, if that costs less.
pub fn improve(solver: &Solver, subject: Subject<'_>, plan: &mut Plan, ranges: &mut Ranges) -> Result<Outcome, String> {
    let (started, bank) = (Instant::now(), &subject.isa.bank);
    let mut blank = blank_plan(subject, ranges);
    let (graph, mut registers) = graph(subject, plan, &blank, ranges);
    let heuristic_cost = cost(&graph.wishes, &registers);
    let ending = match Problem::new(bank, &graph) {
        Some(problem) => problem.solve(solver, started, &mut registers)?,
        None => Ending::TooLarge,
    };
    let cost = cost(&graph.wishes, &registers);
    if cost < heuristic_cost {
        graph.plan(subject, &registers, &mut blank, ranges);
        *plan = blank;
    }
    Ok(Outcome { ending, heuristic_cost, cost })
}

fn blank_plan(subject: Subject<'_>, ranges: &mut Ranges) -> Plan {
    let mut blank = Plan::default();
    blank.clear(ranges);
    blank.spare_frameless_blocks(subject.isa, subject.function, ranges);
    blank
}

/// The graph of what the heuristic has planned, and its register for each node.
fn graph(subject: Subject<'_>, plan: &Plan, blank: &Plan, ranges: &Ranges) -> (Graph, Vec<Reg>) {
    let bank = &subject.isa.bank;
    let length = |id: RangeId| match ranges[id].planned {
        Reg::UNASSIGNED => 0,
        _ => points(&ranges[id]).take_while(|&point| plan.holds(id, point as u32)).count(),
    };
    let is_whole = |id: RangeId| ranges[id].planned != Reg::UNASSIGNED && plan.holds(id, ranges[id].last);
    let joins = |a: RangeId, b: RangeId| ranges[a].planned == ranges[b].planned && is_whole(a) && is_whole(b);
    let mut graph = Graph::new(subject, ranges, blank, length, joins);
    let registers: Vec<Reg> = graph.nodes.iter().map(|node| ranges[node.range].planned).collect();
    let unsaved = subject.isa.preserved - bank.units_of(&registers);
    for (node, &planned) in graph.nodes.iter_mut().zip(&registers) {
        node.allowed.retain(|&reg| !bank.units(reg).overlaps(unsaved));
        // With a narrow class full, the heuristic plans a register outside it, and colouring repairs the use.
        node.allowed.extend((!node.allowed.contains(&planned)).then_some(planned));
    }
    (graph, registers)
}

fn is_met(wish: &Wish, registers: &[Reg]) -> bool {
    registers[wish.node]
        == match wish.partner {
            Partner::Node(other) => registers[other],
            Partner::Reg(reg) => reg,
        }
}

/// The objective.
fn cost(wishes: &[Wish], registers: &[Reg]) -> i64 {
    wishes.iter().filter(|wish| !is_met(wish, registers)).map(|wish| wish.weight).sum()
}

/// Numbers the sets into which pairs join `count` nodes, and gives each node's set and each set's nodes.
fn partition(count: usize, pairs: impl Iterator<Item = [usize; 2]>) -> (Vec<usize>, Vec<Vec<usize>>) {
    let (mut sets, mut members) = (IntervalSets::default(), vec![Vec::new(); count]);
    sets.reset(count);
    pairs.for_each(|[a, b]| sets.unite_empty(a, b));
    let set_of: Vec<usize> = (0..count).map(|node| sets.find(node)).collect();
    set_of.iter().enumerate().for_each(|(node, &set)| members[set].push(node));
    (set_of, members)
}

fn pair(wish: &Wish) -> Option<[usize; 2]> {
    if let Partner::Node(other) = wish.partner { Some([wish.node, other]) } else { None }
}

struct Problem<'a> {
    bank: &'a Bank,
    graph: &'a Graph,
    /// For each node, ascending.
    neighbours: Vec<Vec<usize>>,
    /// The wishes that could each be met.
    wishes: Vec<Wish>,
}

/// Nodes whose registers depend on each other's and on no others.
#[derive(Clone, Default)]
struct Part {
    nodes: Vec<usize>,
    wishes: Vec<Wish>,
    cliques: Vec<Vec<usize>>,
}

impl<'a> Problem<'a> {
    fn new(bank: &'a Bank, graph: &'a Graph) -> Option<Problem<'a>> {
        let mut neighbours = vec![Vec::new(); graph.nodes.len()];
        for [a, b] in graph.interferences(MAX_INTERFERENCES)? {
            neighbours[a].push(b);
            neighbours[b].push(a);
        }
        let mut problem = Problem { bank, graph, neighbours, wishes: Vec::new() };
        let is_possible = |wish: &&Wish| match wish.partner {
            Partner::Node(other) => !problem.conflict(wish.node, other),
            Partner::Reg(reg) => graph.nodes[wish.node].allowed.contains(&reg),
        };
        problem.wishes = graph.wishes.iter().filter(is_possible).copied().collect();
        Some(problem)
    }

    /// Whether two nodes can never have the same register.
    fn conflict(&self, a: usize, b: usize) -> bool {
        self.neighbours[a].binary_search(&b).is_ok() || self.common(&[a, b]).next().is_none()
    }

    /// The registers that all of the nodes allow.
    fn common(&self, nodes: &[usize]) -> impl Iterator<Item = Reg> {
        let allowed = |node: usize| &self.graph.nodes[node].allowed;
        allowed(nodes[0]).iter().copied().filter(move |reg| nodes[1..].iter().all(|&node| allowed(node).contains(reg)))
    }

    fn solve(&self, solver: &Solver, started: Instant, registers: &mut [Reg]) -> Result<Ending, String> {
        let mut ending = Ending::Optimal;
        if cost(&self.wishes, registers) == 0 {
            return Ok(ending);
        }
        let mut remains = vec![true; registers.len()];
        let aside = self.simplify(&mut remains);
        for part in self.parts(&remains) {
            let before = cost(&part.wishes, registers);
            if before == 0 {
                continue;
            }
            let Some(formulation) = Formulation::new(self, &part, registers, solver.max_size()) else {
                ending = Ending::TooLarge;
                continue;
            };
            let answer = solver.solve(&formulation.model, Some(&formulation.hint), started)?;
            ending = ending.max(answer.ending);
            formulation.read(answer.values.as_ref().unwrap_or(&formulation.hint), registers);
            if cost(&part.wishes, registers) >= before {
                formulation.read(&formulation.hint, registers);
            }
        }
        for chunk in aside.iter().rev() {
            let coloured = chunk.iter().flat_map(|&node| &self.neighbours[node]).filter(|&&other| remains[other]);
            let taken: Units = coloured.map(|&other| self.bank.units(registers[other])).collect();
            let free = self.common(chunk).filter(|&reg| !self.bank.units(reg).overlaps(taken));
            let reg = free.min_by_key(|&reg| reg != registers[chunk[0]]).expect("its neighbours leave it a register");
            chunk.iter().for_each(|&node| (registers[node], remains[node]) = (reg, true));
        }
        Ok(ending)
    }

    /// Sets aside the chunks whose remaining neighbours cannot take all of their registers, and lists them in order.
    fn simplify(&self, remains: &mut [bool]) -> Vec<Vec<usize>> {
        let (chunk_of, mut chunks) = partition(remains.len(), self.wishes.iter().filter_map(pair));
        self.wishes.iter().filter(|wish| pair(wish).is_none()).for_each(|wish| chunks[chunk_of[wish.node]].clear());
        let mut aside = Vec::new();
        for _ in 0..SWEEPS {
            chunks.retain(|chunk| !chunk.is_empty());
            chunks.reverse();
            for chunk in &mut chunks {
                let mut others: Vec<_> = chunk.iter().flat_map(|&node| &self.neighbours[node]).copied().collect();
                others.retain(|&other| remains[other]);
                others.sort_unstable();
                others.dedup();
                let kind = |node: usize| self.graph.nodes[node].kind;
                // A double covers at most two singles.
                let width =
                    |&other: &usize| 1 + usize::from((kind(chunk[0]), kind(other)) == (Kind::Single, Kind::Double));
                let is_apart = others.iter().all(|&other| chunk_of[other] != chunk_of[chunk[0]]);
                if is_apart && others.iter().map(width).sum::<usize>() < self.common(chunk).count() {
                    chunk.iter().for_each(|&node| remains[node] = false);
                    aside.push(std::mem::take(chunk));
                }
            }
        }
        aside
    }

    /// The smallest first, so that one hard part does not use up the time of the others.
    fn parts(&self, remains: &[bool]) -> Vec<Part> {
        let cliques = self.graph.cliques(remains);
        let wishes = self.wishes.iter().filter(|wish| remains[wish.node]);
        let within_cliques = cliques.iter().flat_map(|clique| clique.iter().map(|&node| [clique[0], node]));
        let (part_of, members) = partition(remains.len(), wishes.clone().filter_map(pair).chain(within_cliques));
        let mut parts: Vec<_> = members.into_iter().map(|nodes| Part { nodes, ..Part::default() }).collect();
        wishes.for_each(|&wish| parts[part_of[wish.node]].wishes.push(wish));
        cliques.into_iter().for_each(|clique| parts[part_of[clique[0]]].cliques.push(clique));
        parts.sort_by_key(|part| part.nodes.len());
        parts
    }
}

/// The model of one part.
#[derive(Default)]
struct Formulation {
    model: Model,
    /// The heuristic's answer.
    hint: Vec<bool>,
    /// Whether a node has a register.
    choices: FxHashMap<(usize, Reg), Bit>,
    /// For each node, the others that it is joined to by a wish, with the variables of which one is set if it is unmet.
    links: FxHashMap<usize, Vec<(usize, Vec<Bit>)>>,
}

impl Formulation {
    fn new(problem: &Problem<'_>, part: &Part, registers: &[Reg], max_size: usize) -> Option<Formulation> {
        let (mut this, allowed) = (Formulation::default(), |node: usize| &problem.graph.nodes[node].allowed);
        let fits = |this: &Formulation| (this.model.size <= max_size).then_some(());
        for &node in &part.nodes {
            let bits: Vec<_> = allowed(node).iter().map(|&reg| this.bit(registers[node] == reg)).collect();
            this.choices.extend(allowed(node).iter().zip(&bits).map(|(&reg, &bit)| ((node, reg), bit)));
            this.model.one(bits);
            fits(&this)?;
        }
        for clique in &part.cliques {
            let choices = || clique.iter().flat_map(|&node| allowed(node).iter().map(move |&reg| (node, reg)));
            for unit in choices().map(|choice| problem.bank.units(choice.1)).collect::<Units>().iter() {
                let sharing = choices().filter(|choice| problem.bank.units(choice.1).overlaps(Units::of(unit)));
                this.model.at_most(sharing.map(|choice| (this.choices[&choice], 1)), 1);
            }
            fits(&this)?;
        }
        for wish in &part.wishes {
            match wish.partner {
                Partner::Reg(reg) => this.model.pay(this.choices[&(wish.node, reg)], -wish.weight),
                Partner::Node(other) => this.link(wish, other, allowed(wish.node), registers),
            }
            fits(&this)?;
        }
        for &node in &part.nodes {
            this.cut_paths(problem, node);
            fits(&this)?;
        }
        debug_assert_eq!(this.model.broken_row(&this.hint), None, "the heuristic's plan is a valid colouring");
        Some(this)
    }

    fn bit(&mut self, hint: bool) -> Bit {
        self.hint.push(hint);
        self.model.bit()
    }

    /// Pays for each register that a wish's node has and the other has not.
    fn link(&mut self, wish: &Wish, other: usize, allowed: &[Reg], registers: &[Reg]) {
        let mut unmet = Vec::new();
        for &reg in allowed {
            let mut is_alone = self.choices[&(wish.node, reg)];
            if let Some(&shares) = self.choices.get(&(other, reg)) {
                let has =
                    std::mem::replace(&mut is_alone, self.bit(registers[wish.node] == reg && registers[other] != reg));
                self.model.at_most([(has, 1), (shares, -1), (is_alone, -1)], 0);
            }
            self.model.pay(is_alone, wish.weight);
            unmet.push(is_alone);
        }
        self.links.entry(wish.node).or_default().push((other, unmet.clone()));
        self.links.entry(other).or_default().push((wish.node, unmet));
    }

    /// On a path of wishes between two nodes that conflict, one is unmet (Grund and Hack, 2007). That follows from the
    /// other rows, but not for their relaxation, which would spread each node over all registers and meet every wish.
    fn cut_paths(&mut self, problem: &Problem<'_>, start: usize) {
        let mut came_from: FxHashMap<usize, (usize, &[Bit])> = FxHashMap::default();
        let mut queue = VecDeque::from([start]);
        while let Some(node) = queue.pop_front() {
            for (next, unmet) in self.links.get(&node).into_iter().flatten() {
                if *next == start || came_from.contains_key(next) {
                    continue;
                }
                came_from.insert(*next, (node, unmet));
                if problem.conflict(start, *next) {
                    let path = std::iter::successors(came_from.get(next), |step| came_from.get(&step.0));
                    self.model.any(path.flat_map(|step| step.1).copied());
                } else {
                    queue.push_back(*next);
                }
            }
        }
    }

    fn read(&self, values: &[bool], registers: &mut [Reg]) {
        self.choices.iter().filter(|it| it.1.is_set(values)).for_each(|(&(node, reg), _)| registers[node] = reg);
    }
}

#[cfg(test)]
mod tests;
