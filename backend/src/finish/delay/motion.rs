//! Which instructions can move into a delay slot.

use smallvec::SmallVec;

use crate::ir::Block;
use crate::machine::{Alias, Bytes, Effects, Form, Function, InstId, Isa, Operand, Role, Target, UnitLiveness};
use crate::regs::{Allowed, Reg, Units};

/// How many instructions a search for one to move passes over.
pub const WINDOW: usize = 12;
/// How many instructions a result that gets another register may live across.
const RENAMING_WINDOW: usize = 24;
/// The greatest latency of an instruction that may run in vain.
const CHEAP: u8 = 4;

/// The machine, and the registers that the function may use.
#[derive(Clone, Copy)]
pub struct Machine<'a> {
    pub target: &'a dyn Target,
    pub isa: &'a Isa,
    pub allowed: &'a Allowed,
}

/// What an instruction reads and writes.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    reads: Units,
    pub writes: Units,
    loads: bool,
    stores: bool,
    /// Whether it keeps its order with every access, whatever the addresses.
    is_ordered: bool,
}

/// The instructions that a candidate has to move past.
struct Obstacles {
    all: Footprint,
    /// The loads and stores among them, each with whether it stores.
    accesses: SmallVec<[(InstId, bool); WINDOW]>,
}

impl Obstacles {
    #[inline]
    fn add(&mut self, inst: InstId, footprint: &Footprint) {
        self.all.reads |= footprint.reads;
        self.all.writes |= footprint.writes;
        self.all.is_ordered |= footprint.is_ordered;
        if footprint.loads || footprint.stores {
            self.accesses.push((inst, footprint.stores));
        }
    }
}

impl Machine<'_> {
    #[inline]
    pub fn effects(self, function: &Function, inst: InstId) -> Effects {
        self.isa.row(function[inst].opcode).info.effects
    }

    #[inline]
    pub fn footprint(self, function: &Function, inst: InstId) -> Footprint {
        let ((reads, writes), effects) = (function.units(self.isa, inst), self.effects(function, inst));
        // Moving the stack pointer makes memory come or go.
        let is_ordered = effects.any(Effects::SIDE.or(Effects::CALL))
            || function[inst].memory.alias == Alias::Ordered
            || writes.overlaps(self.isa.reserved_units);
        Footprint { reads, writes, loads: effects.any(Effects::LOAD), stores: effects.any(Effects::STORE), is_ordered }
    }

    /// What a branch or call does before its slot runs. Arguments and results are passed after it.
    pub fn before_slot(self, function: &Function, inst: InstId) -> Footprint {
        let row = self.isa.row(function[inst].opcode);
        if !row.info.effects.any(Effects::CALL.or(Effects::RETURN)) {
            return self.footprint(function, inst);
        }
        let callee = function.operands(inst).first().and_then(|operand| operand.reg());
        let reads = row.reads | callee.map_or(Units::EMPTY, |reg| self.isa.bank.units(reg));
        Footprint { reads, writes: row.writes, ..Footprint::default() }
    }

    /// Whether two accesses, between which no base changes, touch different bytes.
    fn are_apart(self, function: &Function, a: InstId, b: InstId) -> bool {
        let is_spill = |inst: InstId| function[inst].memory.alias == Alias::Spill;
        let apart = |(a, b): (Bytes, Bytes)| a.base == b.base && (a.end <= b.start || b.end <= a.start);
        is_spill(a) != is_spill(b)
            || self.target.bytes(function, a).zip(self.target.bytes(function, b)).is_some_and(apart)
    }

    #[inline]
    fn can_pass(self, function: &Function, inst: InstId, own: &Footprint, obstacles: &Obstacles) -> bool {
        let Obstacles { all, accesses } = obstacles;
        let is_independent = |&(other, stores): &(InstId, bool)| {
            !own.is_ordered && (!(stores || own.stores) || self.are_apart(function, inst, other))
        };
        !own.writes.overlaps(all.reads | all.writes)
            && !own.reads.overlaps(all.writes)
            && (!(own.loads || own.stores || own.is_ordered) || !all.is_ordered && accesses.iter().all(is_independent))
    }

    /// The place among `insts` of the first that `suits`, and that can move past those before it and what `start` does.
    /// `suits` may narrow the footprint that has to pass.
    #[inline]
    pub fn find_movable<'a>(
        self,
        function: &Function,
        insts: impl Iterator<Item = &'a InstId>,
        start: Footprint,
        mut suits: impl FnMut(usize, &mut Footprint) -> bool,
    ) -> Option<usize> {
        let mut obstacles = Obstacles { all: start, accesses: SmallVec::new() };
        for (index, &inst) in insts.take(WINDOW).enumerate() {
            let effects = self.effects(function, inst);
            if function[inst].form != Form::Plain || effects.any(Effects::DELAY_SLOT.or(Effects::PSEUDO)) {
                break;
            }
            let footprint = self.footprint(function, inst);
            let mut moving = footprint;
            if !effects.any(Effects::SIDE)
                && suits(index, &mut moving)
                && self.can_pass(function, inst, &moving, &obstacles)
            {
                return Some(index);
            }
            obstacles.add(inst, &footprint);
        }
        None
    }

    /// Whether an instruction may run on a path that has no use for it, and on which `live` is live.
    pub fn is_harmless(self, function: &Function, inst: InstId, footprint: &Footprint, live: Units) -> bool {
        let is_safe_load = || function[inst].memory.alias == Alias::Spill && footprint.reads == self.stack_pointer();
        !footprint.stores
            && !footprint.is_ordered
            && !footprint.writes.overlaps(live)
            && self.isa.row(function[inst].opcode).info.latency <= CHEAP
            && (!footprint.loads || is_safe_load())
    }

    fn stack_pointer(self) -> Units {
        self.isa.bank.units(self.isa.frame.stack_pointer)
    }

    /// Finds an instruction near the start of a block that could run in vain before it if only it had another result
    /// register, and gives it one that is not `live` there. Returns its place.
    pub fn rename_one(self, function: &mut Function, block: Block, live: Units, live_out: Units) -> Option<usize> {
        let (code, mut renaming) = (&function.code[block], None);
        let index = self.find_movable(function, code.iter(), Footprint::default(), |index, footprint| {
            footprint.writes = Units::EMPTY;
            renaming = self
                .is_harmless(function, code[index], footprint, live)
                .then(|| self.renaming(function, code, index, live, live_out))
                .flatten();
            renaming.is_some()
        })?;
        let (old, new, last) = renaming?;
        for place in index..=last {
            for operand in function.operands_mut(function.code[block][place]) {
                if let Operand::Reg(operand) = operand
                    && operand.reg == old
                    && operand.is_def() == (place == index)
                {
                    operand.reg = new;
                }
            }
        }
        Some(index)
    }

    /// The word register that `code[index]` defines, one that is free from the start of `code` until that value dies,
    /// and the place at which it does.
    fn renaming(
        self,
        function: &Function,
        code: &[InstId],
        index: usize,
        live: Units,
        live_out: Units,
    ) -> Option<(Reg, Reg, usize)> {
        let (isa, class) = (self.isa, self.isa.classes.word);
        let &Operand::Reg(result) = function.operands(code[index]).first()? else { return None };
        let (old, mut taken) = (isa.bank.units(result.reg), live | isa.preserved);
        if result.role != Role::Def
            || !isa.bank.contains(class, result.reg)
            || function.units(isa, code[index]).1 != old
        {
            return None;
        }
        let is_tied = |operand: &Operand| matches!(operand, Operand::Reg(it) if matches!(it.role, Role::TiedDef(_)));
        for (place, &inst) in code.iter().enumerate().take(index + RENAMING_WINDOW) {
            let (reads, writes) = UnitLiveness::effect(isa, function, inst);
            if place > index {
                let passes = self.effects(function, inst).any(Effects::CALL.or(Effects::RETURN));
                let is_fixed = passes || writes.overlaps(old) && function.operands(inst).iter().any(is_tied);
                if function[inst].form == Form::Advanced || reads.overlaps(old) && is_fixed {
                    return None;
                }
                let is_last = place + 1 == code.len() && !live_out.overlaps(old);
                if writes.overlaps(old) || is_last {
                    let is_free = |reg: &&Reg| !isa.bank.units(**reg).overlaps(taken);
                    return Some((result.reg, *self.allowed.order(class).iter().find(is_free)?, place));
                }
            }
            taken |= writes;
        }
        None
    }
}
