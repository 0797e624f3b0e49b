//! Right machine code, and the means to corrupt it on its way through the compiler.

use std::fmt::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use affirm_backend::ir::{Arch, Block, Module, Position};
use affirm_backend::machine::{Effects, Function, InstId, Isa, Opcode, Operand, RegOperand, Slot, SlotKind};
use affirm_backend::regs::{Reg, Units};
use affirm_backend::{Compiler, Error, Observer, Options, Output, Verify, llvm, target};

/// More values than any target has registers.
const LIVE_VALUES: usize = 40;

/// A function with a local, a loop, a select, a double, neighbouring stores and a call that many values live across.
pub fn program(arch: Arch) -> Module {
    let (mut loads, mut sums) = (String::new(), String::new());
    for (index, next) in (0..LIVE_VALUES).zip(1..) {
        let _ = writeln!(loads, "%at{index} = getelementptr i32, ptr %p, i32 {index}");
        let _ = writeln!(loads, "%value{index} = load volatile i32, ptr %at{index}");
        let _ = writeln!(sums, "%mixed{index} = mul i32 %sum{index}, %value{index}");
        let _ = writeln!(sums, "%sum{next} = sub i32 %mixed{index}, %i");
    }
    let text = format!(
        "declare i32 @other(ptr, i32)
        define i32 @f(ptr %p, i32 %n, i32 %a, double %x) {{
        entry:
          %local = alloca i32
          {loads}
          store i32 %n, ptr %local
          store i32 %a, ptr %p
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %total = phi i32 [ %a, %entry ], [ %sum{LIVE_VALUES}, %loop ]
          %result = call i32 @other(ptr %local, i32 %i)
          %less = icmp slt i32 %result, %total
          %sum0 = select i1 %less, i32 %n, i32 %result
          {sums}
          %next = add i32 %i, 1
          %again = icmp ult i32 %next, %n
          br i1 %again, label %loop, label %exit
        exit:
          %square = fmul double %x, %x
          store double %square, ptr %p
          ret i32 %sum{LIVE_VALUES}
        }}"
    );
    llvm::read(&text, Some(arch)).expect("the program is valid")
}

/// Changes code, unless the target's code has no place for such a change.
pub type Corruption = fn(&mut Code<'_>) -> Option<()>;

struct Saboteur {
    stage: &'static str,
    corruption: Corruption,
    has_struck: AtomicBool,
}

impl Observer for Saboteur {
    fn observe(&self, stage: &'static str, _: &str, isa: &Isa, function: &mut Function) {
        if stage == self.stage {
            self.has_struck.store((self.corruption)(&mut Code { isa, function }).is_some(), Ordering::Relaxed);
        }
    }
}

/// Compiles with a corruption after a stage; none if it found no place. The frame pointer's register is excluded.
pub fn compile(
    module: &Module,
    verify: Verify,
    stage: &'static str,
    corruption: Corruption,
) -> Option<Result<Output, Error>> {
    let isa = target::for_arch(module.arch).isa();
    let options =
        Options { verify, reg_exclude: vec![isa.bank.name(isa.frame.frame_pointer).into()], ..Options::default() };
    let saboteur = Saboteur { stage, corruption, has_struck: AtomicBool::new(false) };
    let compiler = Compiler::new(module.arch, &options).expect("one register can be spared");
    let outcome = compiler.with_observer(&saboteur).object(module);
    if !saboteur.has_struck.into_inner() {
        outcome.expect("code that is left alone passes");
        return None;
    }
    Some(outcome)
}

/// An instruction in its place.
#[derive(Clone, Copy)]
pub struct Site {
    pub block: Block,
    pub index: usize,
    pub inst: InstId,
}

pub struct Code<'a> {
    pub isa: &'a Isa,
    pub function: &'a mut Function,
}

impl Code<'_> {
    pub fn sites(&self) -> std::vec::IntoIter<Site> {
        let in_block =
            |block| self.function.code[block].iter().enumerate().map(move |(index, &inst)| Site { block, index, inst });
        self.function.layout.iter().copied().flat_map(in_block).collect::<Vec<_>>().into_iter()
    }

    pub fn has(&self, inst: InstId, effects: Effects) -> bool {
        self.isa.row(self.function[inst].opcode).info.effects.any(effects)
    }

    pub fn with_effect(&self, effects: Effects) -> Option<Site> {
        self.sites().find(|site| self.has(site.inst, effects))
    }

    /// The first instruction that is `wanted` together with the one after it.
    pub fn pair(&self, wanted: impl Fn(InstId, InstId) -> bool) -> Option<Site> {
        self.sites().find(|site| {
            self.function.code[site.block].get(site.index + 1).is_some_and(|&next| wanted(site.inst, next))
        })
    }

    /// The operands of the first instruction that is `wanted`.
    pub fn operands(&mut self, wanted: impl Fn(Opcode, &[Operand]) -> bool) -> Option<&mut [Operand]> {
        let site =
            self.sites().find(|site| wanted(self.function[site.inst].opcode, self.function.operands(site.inst)))?;
        Some(self.function.operands_mut(site.inst))
    }

    /// The first operand that is `wanted`, among the target's own instructions.
    pub fn operand(&mut self, wanted: impl Fn(&Operand) -> bool) -> Option<&mut Operand> {
        let operands =
            self.operands(|opcode, operands| opcode.0 >= Opcode::FIRST_OWN && operands.iter().any(&wanted))?;
        operands.iter_mut().find(|operand| wanted(operand))
    }

    /// The same for an operand that takes part in allocation.
    pub fn value(&mut self, wanted: impl Fn(&RegOperand) -> bool) -> Option<&mut RegOperand> {
        let Operand::Reg(operand) = self.operand(|operand| operand.value().is_some_and(&wanted))? else { return None };
        Some(operand)
    }

    pub fn values(&self, inst: InstId) -> impl Iterator<Item = &RegOperand> {
        self.function.operands(inst).iter().filter_map(Operand::value)
    }

    /// Whether `second` reads a value that `first` defines.
    pub fn feeds(&self, first: InstId, second: InstId) -> bool {
        self.values(first).any(|def| def.is_def() && self.values(second).any(|used| used.vreg == def.vreg))
    }

    /// The flags and the like that an instruction reads, and those that it writes.
    pub fn state(&self, inst: InstId) -> (Units, Units) {
        let ((reads, writes), state) = (self.function.units(self.isa, inst), self.isa.state - self.isa.preserved);
        (reads & state, writes & state)
    }

    /// A comparison that directly precedes its reader.
    pub fn comparison(&self) -> Option<Site> {
        self.pair(|first, second| {
            self.state(first).1.overlaps(self.state(second).0) && !self.values(first).any(|it| it.is_def())
        })
    }

    /// The jump that closes the loop.
    pub fn back_edge(&self) -> Option<Site> {
        self.sites().rfind(|site| self.function.successors[site.block].iter().any(|&to| to <= site.block))
    }

    pub fn slot(&self, kind: SlotKind) -> Option<Slot> {
        self.function.slots.iter().find(|(_, data)| data.kind == kind).map(|(slot, _)| slot)
    }

    /// A word register that is neither reserved nor excluded, nor any of `others`.
    pub fn word_register(&self, others: &[Reg]) -> Option<Reg> {
        self.isa.bank.class(self.isa.classes.word).members.iter().copied().find(|reg| !others.contains(reg))
    }

    pub fn edit(&mut self, block: Block, change: impl FnOnce(&mut Vec<InstId>)) -> Option<()> {
        let mut code = self.function.code[block].to_vec();
        change(&mut code);
        self.function.code.set(block, code);
        Some(())
    }

    pub fn remove(&mut self, site: Site) -> Option<()> {
        self.edit(site.block, |code| _ = code.remove(site.index))
    }

    pub fn swap_with_next(&mut self, site: Site) -> Option<()> {
        self.edit(site.block, |code| code.swap(site.index, site.index + 1))
    }

    /// Inserts an instruction before a site. If it is a copy, it copies a word.
    pub fn insert(&mut self, before: Site, opcode: Opcode, operands: &[Operand]) -> Option<()> {
        let inst = self.function.make(opcode, operands, Position::NONE);
        self.function[inst].variant = self.isa.classes.word.0;
        self.edit(before.block, |code| code.insert(before.index, inst))
    }

    pub fn move_stack(&mut self, before: Site, bytes: i32) -> Option<()> {
        let stack = self.isa.frame.stack_pointer;
        self.insert(before, Opcode::OFFSET, &[Operand::def_reg(stack), Operand::read_reg(stack), Operand::Imm(bytes)])
    }

    /// The place that the first spill writes.
    pub fn spill(&mut self) -> Option<&mut Operand> {
        let is_spill = |opcode, operands: &[Operand]| {
            opcode == Opcode::COPY && operands[0].reg().is_none() && operands[1].value().is_some()
        };
        self.operands(is_spill)?.first_mut()
    }
}
