//! Peepholes on real code: comparisons that an earlier instruction makes or can make, additions that a load or store
//! can do, and conditional returns.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::ISA;
use super::format::{Cond, RECORD, Variant, piece};
use super::insts::*;
use super::regs::{CA, CR0, FP, R0, SP};
use crate::ir::Block;
use crate::machine::Operand::{Address, Imm};
use crate::machine::{Effects, Function, InstId, Opcode, Operand, Rewriter};
use crate::regs::{Reg, Units};

/// How many instructions a rule looks back.
const WINDOW: usize = 16;

/// What is known of a block.
#[derive(Clone, Copy, Default)]
struct Entrance {
    /// How many edges and labels lead to it.
    count: u32,
    /// What a predecessor leaves in `cr0`.
    comparison: Option<Comparison>,
    /// Whether that predecessor only leads here if it finds the two sides equal.
    is_equal: bool,
}

/// A comparison into `cr0`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Comparison {
    opcode: Opcode,
    left: Reg,
    right: Side,
}

/// What a register is compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Reg(Reg),
    Number(i32),
}

impl Comparison {
    fn of(function: &Function, inst: InstId) -> Option<Comparison> {
        let opcode = function[inst].opcode;
        let (CMPW | CMPLW | CMPWI | CMPLWI | FCMPU, &[field, left, right]) = (opcode, function.operands(inst)) else {
            return None;
        };
        let right = right.imm().map(Side::Number).or(right.reg().map(Side::Reg))?;
        (field.reg() == Some(CR0)).then_some(Comparison { opcode, left: left.reg()?, right })
    }

    /// The units that must stay as they are for it to hold.
    fn units(self) -> Units {
        ISA.bank.units_of(&[CR0, self.left, if let Side::Reg(right) = self.right { right } else { CR0 }])
    }
}

pub(super) fn polish(function: &mut Function, buffer: &mut Vec<InstId>) {
    let mut entrances = SmallVec::<[Entrance; 32]>::from_elem(Entrance::default(), function.blocks().len());
    let edges = function.layout.iter().flat_map(|&block| &function.successors[block]);
    for block in edges.chain(&function.data.labels).chain(&[Block::ENTRY]) {
        entrances[block.index()].count += 1;
    }
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        let Entrance { count, comparison, is_equal } = entrances[block.index()];
        let code = Rewriter::new(function, block, buffer);
        let comparison = Polisher { code, comparison: comparison.filter(|_| count == 1), is_equal }.run();
        let branch = conditional_branch(function, block);
        for &next in &function.successors[block] {
            let is_equal =
                branch.is_some_and(|(it, taken)| Cond(function[it].variant).is(next == taken) == Cond::EQUAL);
            entrances[next.index()] = Entrance { comparison, is_equal, ..entrances[next.index()] };
        }
        return_early(function, index, &mut entrances);
    }
    function.layout.retain(|block| entrances[block.index()].count > 0);
}

/// A block's conditional branch, and its target.
fn conditional_branch(function: &Function, block: Block) -> Option<(InstId, Block)> {
    let &branch = function.code[block].iter().rev().take(2).find(|&&inst| function[inst].opcode == BC)?;
    Some((branch, function.operands(branch)[0].block()?))
}

/// Turns a conditional branch to a bare return, or over one, into a conditional return.
fn return_early(function: &mut Function, index: usize, entrances: &mut [Entrance]) {
    let block = function.layout[index];
    let Some((branch, taken)) = conditional_branch(function, block) else { return };
    let bare_return = |block: Block| match function.code[block] {
        [only] if function[only].opcode == BLR => Some((block, only)),
        _ => None,
    };
    let skipped = match function.layout[index + 1..] {
        [next, after, ..] if after == taken && entrances[next.index()].count == 1 => bare_return(next),
        _ => None,
    };
    let skipped = skipped.filter(|_| function.code[block].last() == Some(&branch));
    let Some((exit, ret)) = skipped.or(bare_return(taken)) else { return };
    let &[first, second] = &function.successors[block] else { return };
    function.successors.set(block, [if first == exit { second } else { first }]);
    entrances[exit.index()].count -= 1;
    function[branch].variant = Cond(function[branch].variant).is(skipped.is_none()).0;
    (function[branch].opcode, function[branch].operands) = (BCLR, function[ret].operands);
}

struct Polisher<'a> {
    code: Rewriter<'a>,
    /// What `cr0` holds, of registers that have not changed since.
    comparison: Option<Comparison>,
    /// Whether its two sides are known to be equal.
    is_equal: bool,
}

impl Polisher<'_> {
    /// Improves the block, and tells what it leaves in `cr0`.
    fn run(mut self) -> Option<Comparison> {
        while let Some(inst) = self.code.take() {
            let is_absorbed = match Comparison::of(self.code.function, inst) {
                Some(comparison) if self.comparison == Some(comparison) => true,
                Some(comparison) => {
                    (self.comparison, self.is_equal) = (Some(comparison), false);
                    self.record(comparison)
                }
                None if self.is_known_number(inst) => true,
                None => {
                    let is_absorbed = self.update(inst);
                    self.comparison = self.comparison.filter(|it| !self.units(inst).1.overlaps(it.units()));
                    is_absorbed
                }
            };
            if !is_absorbed {
                self.code.keep(inst);
            }
        }
        self.code.finish();
        self.comparison
    }

    /// Whether an instruction gives a register the number that it was just found to hold.
    fn is_known_number(&self, inst: InstId) -> bool {
        let function = &*self.code.function;
        let (LI, &[def, Imm(number)]) = (function[inst].opcode, function.operands(inst)) else { return false };
        self.is_equal
            && self.comparison.is_some_and(|it| def.reg() == Some(it.left) && it.right == Side::Number(number))
    }

    fn units(&self, inst: InstId) -> (Units, Units) {
        self.code.function.units(&ISA, inst)
    }

    /// The place in the new list of the last instruction that writes any of `written` or reads any of `read`.
    fn last_touching(&self, written: Units, read: Units) -> Option<usize> {
        let out = &self.code.out;
        (0..out.len()).rev().take(WINDOW).find(|&index| {
            let (reads, writes) = self.units(out[index]);
            writes.overlaps(written) || reads.overlaps(read)
        })
    }

    fn add_operand(&mut self, inst: InstId, operand: Operand) {
        let mut operands = SmallVec::<[Operand; 8]>::from_slice(self.code.function.operands(inst));
        operands.push(operand);
        self.code.function.set_operands(inst, &operands);
    }

    /// Has the instruction that computes a register compare it with zero too.
    fn record(&mut self, comparison: Comparison) -> bool {
        let Comparison { opcode: CMPWI, left, right: Side::Number(0) } = comparison else { return false };
        let Some(index) = self.last_touching(comparison.units(), ISA.bank.units(CR0)) else { return false };
        let (inst, function) = (self.code.out[index], &*self.code.function);
        let defines = matches!(function.operands(inst), [Operand::Reg(it), ..] if it.is_def() && it.reg == left);
        match function[inst].opcode {
            opcode if !defines || opcode.0 < Opcode::FIRST_OWN => return false,
            ANDI | ANDIS => {}
            ADDIC => self.code.function[inst].opcode = ADDIC_RECORD,
            ADDI if self.is_carry_dead_after(index) => self.code.function[inst].opcode = ADDIC_RECORD,
            opcode if row(opcode).format.variant == Variant::Record => {
                self.code.function[inst].variant = RECORD;
                self.add_operand(inst, Operand::def_reg(CR0));
            }
            _ => return false,
        }
        true
    }

    fn is_carry_dead_after(&self, index: usize) -> bool {
        let carry = ISA.bank.units(CA);
        self.last_touching(Units::EMPTY, carry).is_none_or(|reader| reader < index) && self.code.is_state_dead(&ISA, CA)
    }

    /// The register that an instruction steps, and by what.
    fn step(&self, inst: InstId) -> Option<(Reg, Operand)> {
        let function = &*self.code.function;
        let (ADDI | ADD, &[sum, a, b]) = (function[inst].opcode, function.operands(inst)) else { return None };
        let reg =
            sum.reg().filter(|&reg| reg != R0 && reg != SP && (reg != FP || !function.frame.has_frame_pointer))?;
        [(a, b), (b, a)].into_iter().find(|(a, b)| a.reg() == Some(reg) && b.reg() != Some(reg)).map(|it| (reg, it.1))
    }

    /// The base and the displacement or index of a load or store that could update its base.
    fn access(&self, inst: InstId) -> Option<(Reg, Operand)> {
        let function = &*self.code.function;
        let (opcode, &[value, base, offset]) = (function[inst].opcode, function.operands(inst)) else { return None };
        let can_update = Addressing::Displaced.is_form_of(opcode) || Addressing::Indexed.is_form_of(opcode);
        (can_update && value.reg() != base.reg()).then_some((base.reg()?, offset))
    }

    /// Joins a step of a register and an access to where it then points, in either order. Tells whether `inst` is the
    /// step, and gone.
    fn update(&mut self, inst: InstId) -> bool {
        let opcode = self.code.function[inst].opcode;
        if matches!(opcode, ADDI | ADD) {
            return self.join_earlier_access(inst).is_some();
        }
        if ISA.row(opcode).info.effects.any(Effects::LOAD.or(Effects::STORE)) {
            self.join_earlier_step(inst).or_else(|| self.split_address(inst));
        }
        false
    }

    /// The last instruction to touch `reg`, unless `by` is a register that has changed since.
    fn neighbour(&self, reg: Reg, by: Option<Reg>) -> Option<usize> {
        let units = ISA.bank.units(reg);
        let index = self.last_touching(units, units)?;
        let changed = by.and_then(|by| self.last_touching(ISA.bank.units(by), Units::EMPTY));
        changed.is_none_or(|changed| changed < index).then_some(index)
    }

    fn join_earlier_access(&mut self, step: InstId) -> Option<()> {
        let (reg, by) = self.step(step)?;
        let access = self.code.out[self.neighbour(reg, by.reg())?];
        let is_same = |offset: Operand| offset == by || by.reg().is_some() && offset.reg() == by.reg();
        self.access(access).filter(|&(base, offset)| base == reg && is_same(offset))?;
        self.write_back(access, Addressing::DisplacedUpdate, reg);
        Some(())
    }

    fn join_earlier_step(&mut self, access: InstId) -> Option<()> {
        let (reg, Imm(0)) = self.access(access).filter(|it| it.0 != SP)? else { return None };
        let index = self.neighbour(reg, None)?;
        let (_, by) = self.step(self.code.out[index]).filter(|step| step.0 == reg)?;
        if by.reg().is_some() {
            self.neighbour(reg, by.reg())?;
        }
        self.code.out.remove(index);
        self.code.function.operands_mut(access)[2] = by;
        let form = if by.reg().is_some() { Addressing::IndexedUpdate } else { Addressing::DisplacedUpdate };
        self.write_back(access, form, reg);
        Some(())
    }

    /// Adds a load's index to the high piece of an address that is made for it alone, and leaves it the low piece.
    fn split_address(&mut self, load: InstId) -> Option<()> {
        let function = &*self.code.function;
        let (opcode, &[def, base, index]) = (function[load].opcode, function.operands(load)) else { return None };
        let reg = base.reg().filter(|&reg| matches!(def, Operand::Reg(it) if it.is_def() && it.reg == reg))?;
        let is_fit = Addressing::Indexed.is_form_of(opcode) && index.reg().is_some_and(|it| it != R0 && it != reg);
        let at = self.neighbour(reg, None).filter(|_| is_fit)?.checked_sub(1)?;
        let [high, low] = [self.code.out[at], self.code.out[at + 1]];
        let (LIS, ORI, &[Operand::Reg(made), Address(referent, addend, piece::HIGH)]) =
            (function[high].opcode, function[low].opcode, function.operands(high))
        else {
            return None;
        };
        if made.reg != reg {
            return None;
        }
        self.code.out.drain(at..at + 2);
        self.code.emit(ADDIS, &[def, index, Address(referent, addend, piece::ADJUSTED)]);
        self.code.function[load].opcode = Opcode(opcode.0 - Addressing::Indexed as u16);
        self.code.function.operands_mut(load)[2] = Address(referent, addend, piece::LOW);
        Some(())
    }

    /// An indexed access is as far from its update form as a displaced one is.
    fn write_back(&mut self, access: InstId, form: Addressing, base: Reg) {
        self.code.function[access].opcode = form.form(self.code.function[access].opcode);
        self.add_operand(access, Operand::def_reg(base));
    }
}
