//! regalloc2 as an allocator for PowerPC, the target whose registers it can express: none overlaps another.
//!
//! regalloc2 does not rematerialise. So each block makes the constants and loads the stack arguments that it uses, in
//! an instruction of their own before the first use and again after each call.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use affirm_backend::ir::Block;
use affirm_backend::machine::{Constraint, Effects, InstId, Isa, Opcode, Operand, Origin, RegOperand, Role, VReg};
use affirm_backend::regalloc::{Allocate, Allocation, Move, Place, Task};
use affirm_backend::regs::{Class, Reg, Units};
use regalloc2 as ra;
use regalloc2::{OperandConstraint, OperandKind, OperandPos, PReg, PRegSet, RegClass};

/// The registers that can be a base are numbered below this, which lets regalloc2 ask for one.
const BASES: usize = 32;

/// regalloc2's backtracking allocator.
#[derive(Clone, Default)]
pub struct Regalloc2 {
    /// The time within regalloc2 itself, without the translation.
    pub nanoseconds: Arc<AtomicU64>,
}

thread_local! {
    static CONTEXT: std::cell::RefCell<ra::Ctx> = Default::default();
}

impl Allocate for Regalloc2 {
    fn allocate(&self, task: Task<'_>) -> Result<Allocation, String> {
        let program = Program::new(task)?;
        let environment = program.environment();
        CONTEXT.with_borrow_mut(|context| {
            let started = Instant::now();
            let output = ra::run_with_ctx(&program, &environment, &ra::RegallocOptions::default(), context);
            self.nanoseconds.fetch_add(started.elapsed().as_nanos() as u64, Ordering::Relaxed);
            Ok(program.translate(output.map_err(|error| format!("regalloc2 fails with {error}"))?))
        })
    }
}

/// An instruction as regalloc2 sees it. A block's terminators are one.
struct Step {
    inst: InstId,
    /// If set, it stands before `inst` and fetches this value.
    fetches: Option<VReg>,
    operands: Vec<ra::Operand>,
    /// The places of its operands in `Function::operands`.
    places: Vec<usize>,
    clobbers: PRegSet,
    is_last: bool,
    is_return: bool,
}

#[derive(Clone, Default)]
struct Node {
    steps: std::ops::Range<usize>,
    successors: Vec<ra::Block>,
    predecessors: Vec<ra::Block>,
    parameters: Vec<ra::VReg>,
    arguments: Vec<ra::VReg>,
}

struct Program<'a> {
    task: Task<'a>,
    isa: &'a Isa,
    registers: Vec<(Reg, PReg)>,
    steps: Vec<Step>,
    blocks: Vec<Node>,
    values: usize,
    /// What stands for each value that has been fetched since the last call or start of a block.
    fetched: HashMap<VReg, ra::VReg>,
}

impl<'a> Program<'a> {
    fn new(task: Task<'a>) -> Result<Program<'a>, String> {
        let (function, isa) = (task.function, task.target.isa());
        let members = |class| &isa.bank.class(class).members;
        if members(isa.classes.single) != members(isa.classes.double) || isa.swap_class.is_some() {
            return Err("regalloc2 is only set up for ppc32".into());
        }
        let word = |&reg: &Reg| {
            let number = reg.index() + if isa.bank.contains(isa.frame.base_class, reg) { 0 } else { BASES };
            (reg, PReg::new(number, RegClass::Int))
        };
        let float = |&reg: &Reg| (reg, PReg::new(reg.index() % 32, RegClass::Float));
        let registers = members(isa.classes.word).iter().map(word).chain(members(isa.classes.double).iter().map(float));
        let (registers, blocks) = (registers.collect(), vec![Node::default(); function.blocks().len()]);
        let (steps, values, fetched) = (Vec::new(), function.vregs.len(), HashMap::new());
        let mut program = Program { task, isa, registers, steps, blocks, values, fetched };
        function.blocks().for_each(|block| program.block(block));
        Ok(program)
    }

    fn within(&self, units: Units) -> impl Iterator<Item = PReg> {
        self.registers.iter().filter(move |it| self.isa.bank.units(it.0).overlaps(units)).map(|it| it.1)
    }

    fn environment(&self) -> ra::MachineEnv {
        let allowed = self.task.palette.allowed().all_units();
        let by_class = |units| {
            [RegClass::Int, RegClass::Float, RegClass::Vector]
                .map(|class| self.within(units).filter(|it| it.class() == class).collect())
        };
        ra::MachineEnv {
            preferred_regs_by_class: by_class(allowed - self.isa.preserved),
            non_preferred_regs_by_class: by_class(allowed & self.isa.preserved),
            scratch_by_class: [None; 3],
            fixed_stack_slots: Vec::new(),
        }
    }

    fn class(&self, class: Class) -> RegClass {
        if class == self.isa.classes.word { RegClass::Int } else { RegClass::Float }
    }

    fn fresh(&mut self, class: Class) -> ra::VReg {
        self.values += 1;
        ra::VReg::new(self.values - 1, self.class(class))
    }

    fn push(&mut self, inst: InstId, operands: Vec<ra::Operand>) -> &mut Step {
        let (places, clobbers) = (Vec::new(), PRegSet::empty());
        self.steps.push_mut(Step { inst, fetches: None, operands, places, clobbers, is_last: false, is_return: false })
    }

    /// What stands for a value at an instruction.
    fn value(&mut self, vreg: VReg, inst: InstId) -> ra::VReg {
        let data = self.task.function.vregs[vreg];
        if data.origin == Origin::Defined {
            return ra::VReg::new(vreg.as_u32() as usize, self.class(data.class));
        }
        if !self.fetched.contains_key(&vreg) {
            let fresh = self.fresh(data.class);
            let cost = self.task.function.constant(vreg).map(|it| self.task.target.constant_cost(data.class, it));
            let temporary = cost.filter(|cost| cost.needs_temporary).map(|_| self.fresh(self.isa.classes.word));
            let temporary = temporary
                .map(|it| ra::Operand::new(it, OperandConstraint::Limit(BASES), OperandKind::Def, OperandPos::Late));
            self.push(inst, [ra::Operand::reg_def(fresh)].into_iter().chain(temporary).collect()).fetches = Some(vreg);
            self.fetched.insert(vreg, fresh);
        }
        self.fetched[&vreg]
    }

    fn values(&mut self, inst: InstId) -> Vec<ra::VReg> {
        let operands = self.task.function.operands(inst).iter().filter_map(Operand::value);
        operands.map(|operand| self.value(operand.vreg, inst)).collect()
    }

    fn block(&mut self, block: Block) {
        let (function, first, index) = (self.task.function, self.steps.len(), block.as_u32() as usize);
        self.fetched.clear();
        for &inst in &function.code[block] {
            match function[inst].opcode {
                Opcode::PHIS => self.blocks[index].parameters = self.values(inst),
                Opcode::JUMP => {
                    self.blocks[index].arguments = self.values(inst);
                    self.push(inst, Vec::new());
                }
                _ => self.instruction(inst),
            }
            if self.isa.row(function[inst].opcode).info.effects.any(Effects::TERMINATOR) {
                break;
            }
        }
        let last = self.steps.last_mut().expect("a block has a terminator");
        (last.is_last, last.is_return) = (true, function.successors[block].is_empty());
        self.blocks[index].steps = first..self.steps.len();
        for next in function.successors[block].iter().map(|next| next.as_u32() as usize) {
            self.blocks[index].successors.push(ra::Block::new(next));
            self.blocks[next].predecessors.push(ra::Block::new(index));
        }
    }

    fn instruction(&mut self, inst: InstId) {
        let (function, values) = (self.task.function, self.values(inst));
        let span = function[inst].operands.range();
        let places: Vec<usize> = span.clone().filter(|&at| function.operands[at].value().is_some()).collect();
        let mut destroyed = self.isa.row(function[inst].opcode).writes;
        for operand in function.operands(inst) {
            if let Operand::Clobbers(id) = *operand {
                destroyed |= function.clobbers[id];
                self.fetched.clear();
            }
        }
        let mut operands = Vec::new();
        for (&RegOperand { role, constraint, .. }, value) in
            function.operands(inst).iter().filter_map(Operand::value).zip(values)
        {
            let constraint = match (role, constraint) {
                (Role::TiedDef(to), _) => {
                    OperandConstraint::Reuse(places.partition_point(|&at| at < span.start + usize::from(to)))
                }
                (_, Constraint::Fixed(reg)) => {
                    let units = self.isa.bank.units(reg);
                    destroyed -= if role == Role::Use { Units::EMPTY } else { units };
                    OperandConstraint::FixedReg(self.within(units).next().expect("it is in its value's class"))
                }
                (_, Constraint::Class(_)) => OperandConstraint::Limit(BASES),
                _ => OperandConstraint::Reg,
            };
            let kind = if role == Role::Use { OperandKind::Use } else { OperandKind::Def };
            let position =
                if matches!(role, Role::Use | Role::EarlyDef) { OperandPos::Early } else { OperandPos::Late };
            operands.push(ra::Operand::new(value, constraint, kind, position));
        }
        let clobbers = self.within(destroyed).collect();
        let step = self.push(inst, operands);
        (step.places, step.clobbers) = (places, clobbers);
    }

    fn reg(&self, allocation: ra::Allocation) -> Option<Reg> {
        let wanted = allocation.as_reg()?;
        self.registers.iter().find(|it| it.1 == wanted).map(|it| it.0)
    }

    fn place(&self, allocation: ra::Allocation) -> Place {
        self.reg(allocation).map_or(Place::Slot(allocation.index() as u32), Place::Reg)
    }

    fn translate(&self, output: &ra::Output) -> Allocation {
        let (function, classes) = (self.task.function, self.isa.classes);
        let mut answer = Allocation { operands: vec![None; function.operands.len()], moves: Vec::new() };
        let mut edits = output.edits.iter().peekable();
        for (index, step) in self.steps.iter().enumerate() {
            let inst = ra::Inst::new(index);
            while let Some(&(_, ra::Edit::Move { from, to })) = edits.next_if(|it| it.0 <= ra::ProgPoint::before(inst))
            {
                let is_word = from.as_reg().or(to.as_reg()).is_some_and(|it| it.class() == RegClass::Int);
                let (class, to, from) =
                    (if is_word { classes.word } else { classes.double }, self.place(to), self.place(from));
                answer.moves.push((step.inst, Move::Copy { class, to, from, temporary: None }));
            }
            let allocations = output.inst_allocs(inst);
            if let Some(vreg) = step.fetches {
                let (class, to) = (function.vregs[vreg].class, self.place(allocations[0]));
                let temporary = allocations.get(1).and_then(|&it| self.reg(it));
                answer.moves.push((step.inst, Move::Copy { class, to, from: Place::Origin(vreg), temporary }));
            }
            step.places.iter().zip(allocations).for_each(|(&at, &it)| answer.operands[at] = Some(self.place(it)));
        }
        answer
    }
}

impl ra::Function for Program<'_> {
    fn num_insts(&self) -> usize {
        self.steps.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn num_vregs(&self) -> usize {
        self.values
    }

    fn entry_block(&self) -> ra::Block {
        ra::Block::new(0)
    }

    fn block_insns(&self, block: ra::Block) -> ra::InstRange {
        let steps = &self.blocks[block.index()].steps;
        ra::InstRange::new(ra::Inst::new(steps.start), ra::Inst::new(steps.end))
    }

    fn block_succs(&self, block: ra::Block) -> &[ra::Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: ra::Block) -> &[ra::Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: ra::Block) -> &[ra::VReg] {
        &self.blocks[block.index()].parameters
    }

    fn branch_blockparams(&self, block: ra::Block, _: ra::Inst, _: usize) -> &[ra::VReg] {
        &self.blocks[block.index()].arguments
    }

    fn is_block_cold(&self, block: ra::Block) -> bool {
        self.task.function.frequencies[block.index()] < 0.01
    }

    fn is_ret(&self, inst: ra::Inst) -> bool {
        self.steps[inst.index()].is_return
    }

    fn is_branch(&self, inst: ra::Inst) -> bool {
        self.steps[inst.index()].is_last && !self.is_ret(inst)
    }

    fn inst_operands(&self, inst: ra::Inst) -> &[ra::Operand] {
        &self.steps[inst.index()].operands
    }

    fn inst_clobbers(&self, inst: ra::Inst) -> PRegSet {
        self.steps[inst.index()].clobbers
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}
