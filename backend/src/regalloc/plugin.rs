//! The trait for allocators from outside, and the rewriting of a function by their answer.
//!
//! Requires: nothing of the answer. What makes no code is refused here, and the rest is left to the verifier.
//! Ensures: the code that the answer describes, with its claims inferred.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::Palette;
use crate::analysis::Lists;
use crate::ir::Extent;
use crate::machine::{Function, InstId, Opcode, Operand, Origin, RegOperand, Rewriter, Slot, SlotKind, Target, VReg};
use crate::regs::{Class, Reg};
use crate::statistics::Statistics;

/// A register allocator, for [`Compiler::with_allocator`](crate::Compiler::with_allocator).
pub trait Allocate: Send + Sync {
    /// Allocates one function, or says why it cannot. Functions come from several threads at once.
    fn allocate(&self, task: Task<'_>) -> Result<Allocation, String>;
}

/// A function to allocate.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Task<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its scheduled machine SSA: blocks in reverse postorder, and no critical edge.
    pub function: &'a Function,
    /// The machine.
    pub target: &'a dyn Target,
    /// The registers at hand, which [`Palette::allowed`] lists by class.
    pub palette: &'a Palette,
}

/// Where an operand is, or what a move reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A register.
    Reg(Reg),
    /// A spill slot, numbered as the allocator likes. It is as large as the largest value that is moved into it.
    Slot(u32),
    /// A constant, or an argument where it lies on the stack. It can only be read.
    Origin(VReg),
}

/// An instruction that an allocator inserts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// A copy, spill, reload or rematerialisation. One side is a register, unless the target stores that constant
    /// directly.
    Copy {
        /// The class of the value. Where singles and doubles have the same registers, the doubles' will do for a
        /// move between registers and slots.
        class: Class,
        /// What is written.
        to: Place,
        /// What is read.
        from: Place,
        /// A word register to destroy, for a constant of which [`Target::constant_cost`] says that it needs one.
        temporary: Option<Reg>,
    },
    /// An exchange of two registers of the target's `swap_class`.
    Swap(Reg, Reg),
}

/// An allocator's answer.
#[derive(Clone, Debug, Default)]
pub struct Allocation {
    /// For each entry of [`Function::operands`] that is a value, its place. Those of `PHIS` and `JUMP` need none: a
    /// phi is wherever the moves before the jumps leave its arguments. A place holds one value at a time.
    pub operands: Vec<Option<Place>>,
    /// Each move with the instruction that it comes before. Those before one instruction run in this order.
    pub moves: Vec<(InstId, Move)>,
}

impl Allocation {
    /// Writes the places into the code, and inserts the moves.
    pub(crate) fn apply(
        &self,
        target: &dyn Target,
        function: &mut Function,
        statistics: &mut Statistics,
    ) -> Result<(), String> {
        let (isa, count) = (target.isa(), function.insts.len());
        if let Some((inst, _)) = self.moves.iter().find(|it| it.0.index() >= count) {
            return Err(format!("a move stands before {inst}, which does not exist"));
        }
        let mut moves = Lists::<InstId, Move>::default();
        moves.group(count, self.moves.iter().copied());
        let (mut slots, mut in_slots, mut buffer) = Default::default();
        for block in function.blocks() {
            let out = Rewriter::new(function, block, &mut buffer);
            let mut writer = Writer { target, out, slots: &mut slots, in_slots: &mut in_slots, statistics };
            while let Some(inst) = writer.out.take() {
                let outcome = writer.instruction(inst, &moves[inst], &self.operands);
                outcome.map_err(|flaw| format!("{flaw}\n  at {}", writer.out.function.display_inst(isa, inst)))?;
            }
            writer.out.finish();
        }
        super::infer::infer_claims(function, &in_slots);
        for block in function.blocks() {
            if let Some((phis, jump)) = function.phi_edge(block) {
                (function[phis].operands.len, function[jump].operands.len) = (0, 1);
            }
        }
        Ok(())
    }
}

struct Writer<'a, 'b> {
    target: &'a dyn Target,
    out: Rewriter<'b>,
    slots: &'a mut FxHashMap<u32, Slot>,
    /// The values of the operands that have become slots, by their places in [`Function::operands`].
    in_slots: &'a mut FxHashMap<usize, VReg>,
    statistics: &'a mut Statistics,
}

impl Writer<'_, '_> {
    fn instruction(&mut self, inst: InstId, moves: &[Move], places: &[Option<Place>]) -> Result<(), String> {
        let (opcode, span) = (self.out.function[inst].opcode, self.out.function[inst].operands.range());
        if matches!(opcode, Opcode::ENTRY | Opcode::PHIS) && !moves.is_empty() {
            return Err("a move stands before the start of a block".into());
        }
        moves.iter().try_for_each(|&it| self.insert(it))?;
        for at in span.filter(|_| !matches!(opcode, Opcode::PHIS | Opcode::JUMP)) {
            let Some(&operand) = self.out.function.operands[at].value() else { continue };
            let (vreg, class) = (operand.vreg, self.out.function.vregs[operand.vreg].class);
            let place = places.get(at).copied().flatten().ok_or_else(|| format!("{vreg} is given no place"))?;
            let placed = self.operand(place, class, |reg| Operand::Reg(RegOperand { reg, ..operand }));
            let placed = placed.map_err(|flaw| format!("for {vreg}, {flaw}"))?;
            match placed {
                Operand::Constant(_) => return Err(format!("the constant {vreg} is not brought into a register")),
                Operand::InSlot(_) => _ = self.in_slots.insert(at, vreg),
                _ => {}
            }
            self.out.function.operands[at] = placed;
        }
        self.out.keep(inst);
        Ok(())
    }

    fn member(&self, class: Class, reg: Reg) -> Result<Reg, String> {
        let bank = &self.target.isa().bank;
        match bank.regs().len() {
            count if reg.index() >= count => Err(format!("register number {} does not exist", reg.0)),
            _ if bank.contains(class, reg) => Ok(reg),
            _ => Err(format!("{} is not in class `{}`", bank.name(reg), bank.class(class).name)),
        }
    }

    fn operand(&mut self, place: Place, class: Class, in_reg: impl Fn(Reg) -> Operand) -> Result<Operand, String> {
        match place {
            Place::Reg(reg) => self.member(class, reg).map(in_reg),
            Place::Slot(number) => {
                let (data, function) = (self.target.isa().bank.class(class), &mut *self.out.function);
                let extent = Extent { size: data.spill_size, align: data.spill_align };
                let slot = *self.slots.entry(number).or_insert_with(|| function.add_slot(SlotKind::Spill, extent));
                if function.slots[slot].extent.size < extent.size {
                    function.slots[slot].extent = extent;
                }
                Ok(Operand::InSlot(slot))
            }
            Place::Origin(vreg) => match self.out.function.vregs.get(vreg).map(|data| data.origin) {
                Some(Origin::Constant(_)) => Ok(Operand::Constant(vreg)),
                Some(Origin::Slot(slot)) => Ok(Operand::InSlot(slot)),
                _ => Err(format!("{vreg} is neither a constant nor an argument on the stack")),
            },
        }
    }

    fn insert(&mut self, it: Move) -> Result<(), String> {
        let outcome = match it {
            Move::Copy { class, to, from, temporary } => self.copy(class, to, from, temporary),
            Move::Swap(a, b) => self.swap(a, b),
        };
        outcome.map_err(|flaw| format!("in the move {it:?}, {flaw}"))
    }

    fn swap(&mut self, a: Reg, b: Reg) -> Result<(), String> {
        let class = self.target.isa().swap_class.ok_or("the target exchanges no registers")?;
        let (a, b) = (self.member(class, a)?, self.member(class, b)?);
        let operands = [Operand::def_reg(a), Operand::def_reg(b), Operand::read_reg(a), Operand::read_reg(b)];
        self.out.emit(Opcode::SWAP, &operands).variant = class.0;
        self.statistics.swaps += 1;
        Ok(())
    }

    fn copy(&mut self, class: Class, to: Place, from: Place, temporary: Option<Reg>) -> Result<(), String> {
        let classes = self.target.isa().classes;
        if ![classes.word, classes.single, classes.double].contains(&class) && Some(class) != classes.vector
            || matches!(to, Place::Origin(_))
        {
            return Err("the class is not one of values, or the destination can only be read".into());
        }
        let (to, from) = (self.operand(to, class, Operand::def_reg)?, self.operand(from, class, Operand::read_reg)?);
        let constant = if let Operand::Constant(vreg) = from { self.out.function.constant(vreg) } else { None };
        let cost = constant.map(|constant| self.target.constant_cost(class, constant));
        let count = match (to, from) {
            (Operand::Reg(_), Operand::Reg(_)) => &mut self.statistics.copies,
            (Operand::Reg(_), Operand::InSlot(_)) => &mut self.statistics.reloads,
            (_, Operand::Reg(_)) => &mut self.statistics.spills,
            _ if to.reg().is_some() || cost.is_some_and(|it| it.stores_directly) => {
                &mut self.statistics.rematerialisations
            }
            _ => return Err("neither side is a register".into()),
        };
        *count += 1;
        if to.reg().is_some() && cost.is_some_and(|cost| cost.needs_temporary) {
            let temporary = self.member(classes.word, temporary.ok_or("the constant needs a temporary")?)?;
            self.out.emit(Opcode::COPY, &[to, from, Operand::def_reg(temporary)]).variant = class.0;
        } else {
            self.out.copy(class, to, from);
        }
        Ok(())
    }
}
