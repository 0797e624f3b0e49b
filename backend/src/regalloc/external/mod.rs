//! Allocation by a graph colourer from outside, as an implementation of [`Allocate`].
//!
//! Each round builds the ranges in which the spilled values live in memory and all others in registers, and asks for a
//! colouring of their graph. The answer is more values to spill, or an assignment. That is checked against the graph
//! and becomes the plan, so that the shared colouring pass makes the moves.

mod process;
mod protocol;
mod random;

use cranelift_entity::EntityRef;

use super::graph::{Graph, Partner};
use super::plugin::{Allocate, Allocation, Move, Place, Task};
use super::prefer::points;
use super::residence::Residence;
use super::{Allocator, colour};
use crate::machine::{Function, InstId, Opcode, Operand, Origin, SlotKind, VReg};
use crate::regs::{Bank, Class, Reg};
use crate::statistics::Statistics;
pub use process::Process;
use protocol::{Affinity, Answer, Register, Request, VERSION, Value};
pub use random::Random;

/// The most answers for one function.
const MAX_ROUNDS: usize = 100;
/// The most interferences of one request.
const MAX_INTERFERENCES: usize = 10_000_000;

/// What colours graphs.
pub trait Colour: Send + Sync {
    /// What messages call it.
    fn name(&self) -> &str;

    /// A failure is a predicate, of which it is the subject.
    fn answer(&self, request: &Request<'_>) -> Result<Answer, String>;
}

/// The allocator that a colourer makes.
pub struct ByGraph<C>(pub C);

impl<C: Colour> Allocate for ByGraph<C> {
    fn allocate(&self, task: Task<'_>) -> Result<Allocation, String> {
        let (isa, mut passes, mut function) = (task.target.isa(), Allocator::default(), task.function.clone());
        passes.analyse(isa, task.palette, &function, &Default::default());
        self.plan(task, &mut passes).map_err(|failure| format!("the allocator `{}` {failure}", self.0.name()))?;
        let Allocator { cfg, next_uses, ranges, slots, plan, colourer, .. } = &mut passes;
        slots.run(isa, &mut function, next_uses, ranges);
        let context = colour::Context { target: task.target, palette: task.palette, cfg, next_uses, plan };
        colourer.run(context, &mut function, ranges, &mut Statistics::default());
        Ok(read_off(task.function, &function))
    }
}

impl<C: Colour> ByGraph<C> {
    /// Leaves ranges and a plan in `passes`.
    fn plan(&self, task: Task<'_>, passes: &mut Allocator) -> Result<(), String> {
        let (function, bank) = (task.function, &task.target.isa().bank);
        let (subject, ranges, stores, plan) = passes.parts(task.target.isa(), task.palette, function);
        let mut is_spilled: Vec<bool> = function.vregs.values().map(|data| data.origin != Origin::Defined).collect();
        let costs = spill_costs(function);
        for round in 0..MAX_ROUNDS {
            Residence::everywhere(subject, &is_spilled).fill(subject, &[], ranges);
            stores.prune(function, subject.cfg, ranges);
            plan.clear(ranges);
            let graph = Graph::new(subject, ranges, plan, |id| points(&ranges[id]).len(), |_, _| true);
            let spill_cost = |vreg: VReg| (!is_spilled[vreg.index()]).then(|| costs[vreg.index()]);
            let request = request(task, round, &graph, spill_cost)?;
            match self.0.answer(&request)? {
                Answer::Spill(values) => {
                    check_spills(&request, &values)?;
                    values.iter().for_each(|&value| is_spilled[graph.nodes[value].vreg.index()] = true);
                }
                Answer::Assign(assignment) => {
                    graph.plan(subject, &check_assignment(bank, &request, &assignment)?, plan, ranges);
                    return Ok(());
                }
                Answer::Error(message) => return Err(format!("gave up: {message}")),
            }
        }
        Err(format!("gave no assignment in {MAX_ROUNDS} rounds"))
    }
}

/// How often each value is defined and used in one call.
fn spill_costs(function: &Function) -> Vec<f64> {
    let mut costs = vec![0.0; function.vregs.len()];
    for block in function.blocks() {
        let operands = function.code[block].iter().flat_map(|&inst| function.operands(inst));
        operands
            .filter_map(Operand::value)
            .for_each(|it| costs[it.vreg.index()] += f64::from(function.frequency(block)));
    }
    costs
}

fn request<'a>(
    task: Task<'a>,
    round: usize,
    graph: &Graph,
    spill_cost: impl Fn(VReg) -> Option<f64>,
) -> Result<Request<'a>, String> {
    let bank = &task.target.isa().bank;
    let register = |reg| Register { name: bank.name(reg), units: bank.units(reg).iter().map(|unit| unit.0).collect() };
    let values = graph.nodes.iter().map(|node| Value {
        name: node.vreg.to_string(),
        allowed: node.allowed.iter().map(|reg| reg.0).collect(),
        spill_cost: spill_cost(node.vreg),
    });
    let affinities = graph.wishes.iter().map(|wish| {
        let (other, register) = match wish.partner {
            Partner::Node(other) => (Some(other), None),
            Partner::Reg(reg) => (None, Some(reg.0)),
        };
        Affinity { value: wish.node, other, register, weight: wish.weight as f64 / 1000.0 }
    });
    let too_many = || format!("cannot be asked: there are more than {MAX_INTERFERENCES} interferences");
    Ok(Request {
        version: VERSION,
        function: task.name,
        round,
        registers: bank.regs().map(register).collect(),
        values: values.collect(),
        interferences: graph.interferences(MAX_INTERFERENCES).ok_or_else(too_many)?,
        affinities: affinities.collect(),
    })
}

fn describe(request: &Request<'_>, value: usize) -> String {
    format!("value {value} ({})", request.values[value].name)
}

fn check_spills(request: &Request<'_>, values: &[usize]) -> Result<(), String> {
    let check = |&value: &usize| match request.values.get(value) {
        None => Err(format!("spilled value {value}, but there are only {}", request.values.len())),
        Some(Value { spill_cost: None, .. }) => {
            Err(format!("spilled {}, which is unspillable", describe(request, value)))
        }
        Some(_) => Ok(()),
    };
    if values.is_empty() {
        Err("asked for spills, but named no value".into())
    } else {
        values.iter().try_for_each(check)
    }
}

fn check_assignment(bank: &Bank, request: &Request<'_>, assignment: &[usize]) -> Result<Vec<Reg>, String> {
    if assignment.len() != request.values.len() {
        return Err(format!("assigned {} registers to {} values", assignment.len(), request.values.len()));
    }
    let check = |(value, &number): (usize, &usize)| {
        let (allowed, value) = (&request.values[value].allowed, || describe(request, value));
        match bank.regs().nth(number) {
            None => Err(format!("put {} in register {number}, but there are only {}", value(), bank.regs().len())),
            Some(reg) if allowed.contains(&reg.0) => Ok(reg),
            Some(reg) => {
                let names: Vec<_> = allowed.iter().map(|&reg| bank.name(Reg(reg))).collect();
                Err(format!("put {} in {}, but it is only allowed in [{}]", value(), bank.name(reg), names.join(", ")))
            }
        }
    };
    let registers: Vec<Reg> = assignment.iter().enumerate().map(check).collect::<Result<_, _>>()?;
    let Some(&clash) = request.interferences.iter().find(|&&[a, b]| bank.overlap(registers[a], registers[b])) else {
        return Ok(registers);
    };
    let [a, b] = clash.map(|value| format!("{} in {}", describe(request, value), bank.name(registers[value])));
    Err(format!("put {a} and {b}, but they interfere"))
}

/// The answer that turns the `selected` code into the `allocated`.
fn read_off(selected: &Function, allocated: &Function) -> Allocation {
    let mut arguments = vec![None; allocated.slots.len()];
    for (vreg, data) in allocated.vregs.iter() {
        if let Origin::Slot(slot) = data.origin {
            arguments[slot.index()] = Some(Place::Origin(vreg));
        }
    }
    let place = |operand: &Operand| match *operand {
        Operand::Reg(operand) => Some(Place::Reg(operand.reg)),
        Operand::InSlot(slot) if allocated.slots[slot].kind == SlotKind::Spill => Some(Place::Slot(slot.as_u32())),
        Operand::InSlot(slot) => arguments[slot.index()],
        Operand::Constant(vreg) => Some(Place::Origin(vreg)),
        _ => None,
    };
    let as_move = |inst: InstId| match (allocated[inst].opcode, allocated.operands(inst)) {
        (Opcode::SWAP, [a, b, ..]) => Some(Move::Swap(a.reg()?, b.reg()?)),
        (_, [to, from, rest @ ..]) => {
            let (class, temporary) = (Class(allocated[inst].variant), rest.first().and_then(|it| it.reg()));
            Some(Move::Copy { class, to: place(to)?, from: place(from)?, temporary })
        }
        _ => None,
    };
    let mut moves = Vec::new();
    for block in allocated.blocks() {
        for run in allocated.code[block].split_inclusive(|&inst| selected.insts.is_valid(inst)) {
            let (&before, inserted) = run.split_last().expect("a run is not empty");
            moves.extend(inserted.iter().filter_map(|&inst| Some((before, as_move(inst)?))));
        }
    }
    Allocation { operands: allocated.operands[..selected.operands.len()].iter().map(place).collect(), moves }
}
