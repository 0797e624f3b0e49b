//! Finds a temporary for each frame offset that its instruction cannot reach.
//!
//! A register is free if nothing that overlaps it is live; one that the function must preserve and does not save is
//! live throughout. With none free, the *survivor* is borrowed: the register that the next instructions leave alone
//! longest. It waits in a free register of the target's refuge class or in the emergency slot, serves every far offset
//! until something needs it back, and is restored at the latest before a call or the block's terminator.

use super::Reference;
use super::layout::Layout;
use crate::machine::{Effects, Function, InstId, Isa, Location, Opcode, Operand, Rewriter, Role, Slot, UnitLiveness};
use crate::regs::{Allowed, Reg, Units};
use crate::statistics::Statistics;

/// How many instructions ahead the choice of a survivor looks.
const LOOKAHEAD: usize = 25;

/// What the scavenger reads.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub isa: &'a Isa,
    pub allowed: &'a Allowed,
    pub layout: &'a Layout,
    pub emergency: Slot,
}

/// The buffers of the scavenger.
#[derive(Debug, Default)]
pub struct Scavenger {
    liveness: UnitLiveness,
    /// The units that are live before each instruction of the block at hand, the last instruction's first.
    live_before: Vec<Units>,
}

/// A borrowed register, and the register that holds its value unless the emergency slot does.
#[derive(Clone, Copy)]
struct Survivor {
    reg: Reg,
    refuge: Option<Reg>,
}

impl Scavenger {
    /// Resolves `far`, which is in the order of the code.
    pub fn run(
        &mut self,
        cx: Context<'_>,
        function: &mut Function,
        far: &[Reference],
        buffer: &mut Vec<InstId>,
        statistics: &mut Statistics,
    ) {
        self.liveness.compute(cx.isa, function);
        for references in far.chunk_by(|a, b| a.block == b.block) {
            let block = references[0].block;
            // A successor may claim a register that nothing goes on to read, and the verifier holds each edge to that.
            let claims = function.successors[block].iter().flat_map(|&next| &function.claims[next]);
            let mut live = claims.fold(self.liveness.live_out(function, block), |live, claim| match claim.0 {
                Location::Reg(reg) => live | cx.isa.bank.units(reg),
                Location::Slot(_) => live,
            });
            self.live_before.clear();
            self.live_before.extend(function.code[block].iter().rev().map(|&inst| {
                let (reads, writes) = UnitLiveness::effect(cx.isa, function, inst);
                live = (live - writes) | reads;
                live
            }));
            let mut walk = Walk { cx, out: Rewriter::new(function, block, buffer), statistics, survivor: None };
            let mut references = references.iter().peekable();
            while let Some((inst, live)) = walk.out.take().zip(self.live_before.pop()) {
                walk.restore_if_needed(inst);
                if let Some(&reference) = references.next_if(|reference| reference.inst == inst) {
                    walk.reach(reference, live);
                }
                walk.out.keep(inst);
            }
            walk.out.finish();
        }
    }
}

struct Walk<'a, 'b> {
    cx: Context<'a>,
    out: Rewriter<'b>,
    statistics: &'a mut Statistics,
    survivor: Option<Survivor>,
}

impl Walk<'_, '_> {
    fn touched(&self, inst: InstId) -> Units {
        let (reads, writes) = self.out.function.units(self.cx.isa, inst);
        reads | writes
    }

    fn emergency_slot(&self) -> Operand {
        let (base, displacement) =
            self.cx.layout.address(self.cx.isa, self.out.function, self.out.block(), self.cx.emergency, 0);
        Operand::OnStack(base, displacement)
    }

    /// Gives the survivor back if `inst` touches it or its refuge, moves the base of the emergency slot, or ends the block.
    /// So too before a call, which may return a second time when the slot holds something else.
    fn restore_if_needed(&mut self, inst: InstId) {
        let (Some(Survivor { reg, refuge }), isa) = (self.survivor, self.cx.isa) else { return };
        let held = isa.bank.units(reg) | refuge.map_or(Units::EMPTY, |refuge| isa.bank.units(refuge));
        let moves_frame = self
            .out
            .function
            .units(isa, inst)
            .1
            .overlaps(isa.bank.units_of(&[isa.frame.stack_pointer, isa.frame.frame_pointer]));
        if self.touched(inst).overlaps(held)
            || moves_frame
            || isa.row(self.out.function[inst].opcode).info.effects.any(Effects::TERMINATOR.or(Effects::CALL))
        {
            let from = refuge.map_or_else(|| self.emergency_slot(), Operand::read_reg);
            self.out.copy(isa.classes.word, Operand::def_reg(reg), from);
            self.survivor = None;
        }
    }

    /// Points a temporary near a far operand, and addresses the operand from it.
    fn reach(&mut self, reference: Reference, live: Units) {
        let Context { isa, allowed, layout, .. } = self.cx;
        let early =
            self.out.function.operands(reference.inst).iter().fold(Units::EMPTY, |early, operand| match operand {
                Operand::Reg(operand) if operand.role == Role::EarlyDef => early | isa.bank.units(operand.reg),
                _ => early,
            });
        let free = allowed
            .order(isa.frame.base_class)
            .iter()
            .copied()
            .find(|&reg| !isa.bank.units(reg).overlaps(live | early));
        let temporary =
            free.or(self.survivor.map(|survivor| survivor.reg)).unwrap_or_else(|| self.borrow(reference.inst, live));
        let (base, displacement) =
            layout.address(isa, self.out.function, reference.block, reference.slot, reference.offset);
        let (round, rest) = reference.reach.split(displacement);
        self.out.emit(Opcode::OFFSET, &[Operand::def_reg(temporary), Operand::read_reg(base), Operand::Imm(round)]);
        reference.resolve(self.out.function, temporary, rest);
        self.statistics.scavenges += 1;
    }

    fn borrow(&mut self, inst: InstId, live: Units) -> Reg {
        let Context { isa, allowed, .. } = self.cx;
        let first_outside = |class, units: Units| {
            allowed.order(class).iter().copied().find(|&reg| !isa.bank.units(reg).overlaps(units))
        };
        let own = self.touched(inst);
        let touched = self.out.rest().iter().take(LOOKAHEAD).scan(own, |touched, &next| {
            *touched |= self.touched(next);
            Some(*touched)
        });
        let survivors =
            std::iter::once(own).chain(touched).map_while(|touched| first_outside(isa.frame.base_class, touched));
        let reg = survivors.last().expect("a target's minimum leaves a base beside an instruction's operands");
        let refuge = isa.frame.refuge.and_then(|class| first_outside(class, live | own | isa.preserved));
        let to = refuge.map_or_else(|| self.emergency_slot(), Operand::def_reg);
        self.out.copy(isa.classes.word, to, Operand::read_reg(reg));
        self.survivor = Some(Survivor { reg, refuge });
        self.statistics.survivors += 1;
        self.statistics.emergency_spills += u64::from(refuge.is_none());
        reg
    }
}
