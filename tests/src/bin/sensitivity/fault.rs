//! The faults that a scheduler, an allocator or a frame builder could make, planted through the observer hook.

use std::sync::Mutex;

use affirm_backend::Observer;
use affirm_backend::ir::Block;
use affirm_backend::machine::{Effects, Function, InstId, Isa, Opcode, Operand, SlotKind, VReg};
use affirm_backend::regs::{Reg, Units};

use crate::Dice;

/// What is done to an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    SwapDependent,
    SwapAccesses,
    WrongRegister,
    WrongSlot,
    WrongImmediate,
    DropSpill,
    DropReload,
    DropCopy,
    DropSave,
    DropStackMove,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::SwapDependent => "dependent instructions swapped",
            Kind::SwapAccesses => "memory accesses swapped",
            Kind::WrongRegister => "wrong register",
            Kind::WrongSlot => "wrong slot",
            Kind::WrongImmediate => "wrong immediate",
            Kind::DropSpill => "spill dropped",
            Kind::DropReload => "reload dropped",
            Kind::DropCopy => "copy or swap dropped",
            Kind::DropSave => "save or restore dropped",
            Kind::DropStackMove => "stack adjustment dropped",
        }
    }
}

/// Each kind of fault, with the stage that it is planted after.
pub const FAULTS: [(&str, Kind); 16] = {
    use Kind::*;
    [
        ("sched", SwapDependent),
        ("sched", SwapAccesses),
        ("regalloc", SwapDependent),
        ("regalloc", WrongRegister),
        ("regalloc", WrongSlot),
        ("regalloc", WrongImmediate),
        ("regalloc", DropSpill),
        ("regalloc", DropReload),
        ("regalloc", DropCopy),
        ("frame", SwapDependent),
        ("frame", WrongRegister),
        ("frame", WrongSlot),
        ("frame", WrongImmediate),
        ("frame", DropSpill),
        ("frame", DropSave),
        ("frame", DropStackMove),
    ]
};

/// An operand of an instruction in its place.
#[derive(Clone, Copy)]
struct Site {
    block: Block,
    index: usize,
    inst: InstId,
    operand: usize,
}

/// Where a fault strikes.
#[derive(Clone, Copy)]
pub enum Aim<'a> {
    /// At one site of this function, chosen at random.
    Once(&'a str),
    /// As a bug in the compiler would: at every site with this opcode and operand.
    Always(Opcode, usize),
}

/// What a fault did at its first site.
#[derive(Clone)]
pub struct Strike {
    pub opcode: Opcode,
    pub operand: usize,
    pub description: String,
}

/// Plants a fault.
pub struct Saboteur<'a> {
    pub stage: &'static str,
    pub kind: Kind,
    pub aim: Aim<'a>,
    pub seed: u64,
    pub strike: Mutex<Option<Strike>>,
}

impl Observer for Saboteur<'_> {
    fn observe(&self, stage: &'static str, name: &str, isa: &Isa, function: &mut Function) {
        if stage != self.stage {
            return;
        }
        let mut code = Code { isa, function, is_allocated: stage != "sched" };
        let mut sites = code.sites(self.kind);
        match self.aim {
            Aim::Once(victim) => {
                sites = Dice(!self.seed).pick(&sites).filter(|_| name == victim).into_iter().copied().collect()
            }
            Aim::Always(opcode, operand) => {
                sites.retain(|site| (code.function[site.inst].opcode, site.operand) == (opcode, operand));
            }
        }
        // Backwards, so that each change leaves the places of the others as they are.
        for &site in sites.iter().rev() {
            let (opcode, before) = (code.function[site.inst].opcode, code.show(site.inst));
            if code.corrupt(self.kind, site, &mut Dice(self.seed)).is_some() {
                let description = format!("in @{name}, `{before}` (then `{}`)", code.show(site.inst));
                *self.strike.lock().expect("no one panics with it") =
                    Some(Strike { opcode, operand: site.operand, description });
            }
        }
    }
}

struct Code<'a> {
    isa: &'a Isa,
    function: &'a mut Function,
    is_allocated: bool,
}

fn is_in_memory(operand: &Operand) -> bool {
    matches!(operand, Operand::InSlot(_) | Operand::OnStack(..))
}

impl Code<'_> {
    fn show(&self, inst: InstId) -> String {
        self.function.display_inst(self.isa, inst).to_string()
    }

    fn has(&self, inst: InstId, effects: Effects) -> bool {
        self.isa.row(self.function[inst].opcode).info.effects.any(effects)
    }

    fn sites(&self, kind: Kind) -> Vec<Site> {
        let mut sites = Vec::new();
        for &block in &self.function.layout {
            for (index, &inst) in self.function.code[block].iter().enumerate() {
                let operands = self.function.operands(inst).iter().enumerate();
                let suits = |(_, operand): &(usize, &Operand)| match kind {
                    Kind::WrongRegister => operand.reg().is_some(),
                    Kind::WrongSlot => is_in_memory(operand) || matches!(operand, Operand::Frame(..)),
                    Kind::WrongImmediate => operand.imm().is_some(),
                    _ => false,
                };
                sites.extend(operands.filter(suits).map(|(operand, _)| Site { block, index, inst, operand }));
                let next = self.function.code[block].get(index + 1).copied();
                sites.extend(self.suits_whole(kind, inst, next).then_some(Site { block, index, inst, operand: 0 }));
            }
        }
        sites
    }

    fn suits_whole(&self, kind: Kind, inst: InstId, next: Option<InstId>) -> bool {
        let (opcode, operands) = (self.function[inst].opcode, self.function.operands(inst));
        let is_copy = opcode == Opcode::COPY;
        // What a prologue saves is no value of the function's own.
        let is_save = || operands.iter().any(|it| matches!(it, Operand::Reg(it) if it.vreg == VReg::NONE));
        let accesses = Effects::LOAD.or(Effects::STORE).or(Effects::CALL);
        let next = next
            .filter(|&next| !matches!(opcode, Opcode::ENTRY | Opcode::PHIS) && !self.has(next, Effects::TERMINATOR));
        match kind {
            Kind::SwapDependent => next.is_some_and(|next| self.depends(inst, next)),
            Kind::SwapAccesses => next.is_some_and(|next| self.has(inst, accesses) && self.has(next, accesses)),
            Kind::DropSpill => is_copy && is_in_memory(&operands[0]) && !is_save(),
            Kind::DropReload => is_copy && is_in_memory(&operands[1]),
            Kind::DropCopy => opcode == Opcode::SWAP || is_copy && !operands.iter().any(is_in_memory),
            Kind::DropSave => matches!(opcode, Opcode::PUSH | Opcode::POP) || is_copy && is_save(),
            Kind::DropStackMove => opcode == Opcode::OFFSET && operands[0].reg() == Some(self.isa.frame.stack_pointer),
            Kind::WrongRegister | Kind::WrongSlot | Kind::WrongImmediate => false,
        }
    }

    /// Whether one of two instructions writes a value, a register or state that the other reads or writes.
    fn depends(&self, first: InstId, second: InstId) -> bool {
        let units = |inst: InstId| -> (Units, Units) {
            let row = self.isa.row(self.function[inst].opcode);
            if self.is_allocated { self.function.units(self.isa, inst) } else { (row.reads, row.writes) }
        };
        let ((reads, writes), (later_reads, later_writes)) = (units(first), units(second));
        let values = |inst| self.function.operands(inst).iter().filter_map(Operand::value);
        writes.overlaps(later_reads | later_writes)
            || reads.overlaps(later_writes)
            || values(first).any(|def| def.is_def() && values(second).any(|used| used.vreg == def.vreg))
    }

    /// Another register that fits wherever this one does, as far as its width goes.
    fn other_register(&self, reg: Reg, dice: &mut Dice) -> Option<Reg> {
        let (bank, classes) = (&self.isa.bank, self.isa.classes);
        let class = [classes.single, classes.double].into_iter().find(|&it| bank.class(it).members.contains(&reg));
        let mut others = bank.class(class.unwrap_or(classes.word)).members.clone();
        others.retain(|&other| other != reg);
        dice.pick(&others).copied().filter(|_| !bank.units(reg).overlaps(self.isa.state))
    }

    fn other_operand(&self, mut operand: Operand, dice: &mut Dice) -> Option<Operand> {
        match &mut operand {
            Operand::Reg(operand) => operand.reg = self.other_register(operand.reg, dice)?,
            Operand::Imm(number) => *number ^= dice.pick(&[1, 2, 4, 8, 16])?,
            Operand::OnStack(_, offset) => *offset += dice.pick(&[4, -4, 8, -8, 16])?,
            Operand::InSlot(slot) | Operand::Frame(slot, _) => {
                let slots = self.function.slots.iter().filter(|(_, data)| data.kind != SlotKind::Outgoing);
                *slot = *dice.pick(&slots.map(|other| other.0).filter(|other| other != slot).collect::<Vec<_>>())?;
            }
            _ => return None,
        }
        Some(operand)
    }

    fn corrupt(&mut self, kind: Kind, site: Site, dice: &mut Dice) -> Option<()> {
        let mut code = self.function.code[site.block].to_vec();
        match kind {
            Kind::WrongRegister | Kind::WrongSlot | Kind::WrongImmediate => {
                let other = self.other_operand(self.function.operands(site.inst)[site.operand], dice)?;
                self.function.operands_mut(site.inst)[site.operand] = other;
            }
            Kind::SwapDependent | Kind::SwapAccesses => code.swap(site.index, site.index + 1),
            _ => _ = code.remove(site.index),
        }
        self.function.code.replace(site.block, &code);
        Some(())
    }
}
