//! Checks that selected code is machine SSA whose constraints can be met.
//!
//! Blocks are numbered in reverse postorder, so one walk sees every definition before the uses that it dominates.

use cranelift_entity::EntityRef;

use super::fault::{Check, Decoded, Locate, block_count, decode, ensure, fail, name, name_within};
use crate::analysis::{Flow, Scope, refill};
use crate::ir::Block;
use crate::machine::{
    Constant, Constraint, Effects, Function, InstId, Isa, Opcode, Operand, Origin, RegOperand, Role, VReg,
};
use crate::regs::{Class, Units};

const NONE: u32 = u32::MAX;

#[derive(Debug, Default)]
pub(super) struct Tables {
    /// For each value, the blocks that may use it as far as the walk knows, and the instruction that defines it.
    definitions: Vec<(Scope, u32)>,
    /// For each block, the block whose terminators have yet to name it.
    awaited_by: Vec<u32>,
}

impl Tables {
    pub fn check(&mut self, isa: &Isa, function: &Function, known: &Flow) -> Check {
        let (count, mut own) = (check_edges(function)?, Flow::default());
        let Flow { cfg, dominators } = if known.cfg.has_edges(&function.successors) {
            known
        } else {
            own.compute(count, |block| &function.successors[block]);
            &own
        };
        ensure!(cfg.order().len() == count, SUCCESSORS, "the entry does not reach every block");
        refill(&mut self.awaited_by, count, NONE);
        self.check_values(isa, function)?;
        let has_frame_pointer = function.frame.has_frame_pointer;
        let frame_pointer = if has_frame_pointer { isa.bank.units(isa.frame.frame_pointer) } else { Units::EMPTY };
        let nameable = isa.reserved_units | isa.state | frame_pointer;
        let mut walk = Walk {
            isa,
            function,
            definitions: &mut self.definitions,
            awaited_by: &mut self.awaited_by,
            nameable,
            block: Block::ENTRY,
            scope: Scope::EVERYWHERE,
            unwritten: Units::EMPTY,
        };
        function.blocks().try_for_each(|block| walk.block(block, dominators.scope(block)).in_block(block))
    }

    fn check_values(&mut self, isa: &Isa, function: &Function) -> Check {
        self.definitions.clear();
        for (vreg, data) in function.vregs.iter() {
            let has_origin = match data.origin {
                Origin::Constant(Constant::Address(id, ..)) => function.referents.is_valid(id),
                Origin::Constant(Constant::Frame(slot, _)) | Origin::Slot(slot) => function.slots.is_valid(slot),
                _ => true,
            };
            let has_class = data.class.index() < isa.bank.classes().len();
            ensure!(has_origin && has_class, MALFORMED, "{vreg} has an impossible class or origin");
            self.definitions
                .push((if matches!(data.origin, Origin::Defined) { Scope::NOWHERE } else { Scope::EVERYWHERE }, NONE));
        }
        Ok(())
    }
}

/// Gives the number of blocks.
fn check_edges(function: &Function) -> Check<usize> {
    let count = block_count(function)?;
    for block in function.blocks() {
        let is_target = |next: &Block| (1..count).contains(&next.index());
        ensure!(function.successors[block].iter().all(is_target), SUCCESSORS, "{block} has an impossible successor");
    }
    Ok(count)
}

struct Walk<'a> {
    isa: &'a Isa,
    function: &'a Function,
    definitions: &'a mut [(Scope, u32)],
    awaited_by: &'a mut [u32],
    /// The units that an operand may name outside allocation.
    nameable: Units,
    block: Block,
    scope: Scope,
    /// The state that holds nothing at this point.
    unwritten: Units,
}

impl Walk<'_> {
    fn block(&mut self, block: Block, scope: Scope) -> Check {
        let (isa, function) = (self.isa, self.function);
        (self.block, self.scope, self.unwritten) = (block, scope, isa.state - isa.preserved);
        let successors = &function.successors[block];
        successors.iter().for_each(|next| self.awaited_by[next.index()] = block.as_u32());
        let (mut before, mut named) = (None, 0);
        for &id in &function.code[block] {
            let it = decode(isa, function, id).at(id)?;
            self.position(it, before).at(id)?;
            self.operands(id, it).at(id)?;
            if it.row.info.effects.any(Effects::TERMINATOR) {
                named += self.terminator(it).at(id)?;
            }
            before = Some(it.row.info.effects);
        }
        let is_closed = before.is_some_and(|last| last.any(Effects::JUMP.or(Effects::RETURN)));
        ensure!(is_closed, BLOCK_SHAPE, "control runs off the end of the block");
        ensure!(named == successors.len(), SUCCESSORS, "the terminators do not lead to each of {successors:?} once");
        Ok(())
    }

    /// Checks that an instruction may follow one with the effects `before`.
    #[inline]
    fn position(&self, it: Decoded<'_>, before: Option<Effects>) -> Check {
        let opcode = it.inst.opcode;
        let is_late = matches!(opcode, Opcode::COPY | Opcode::SWAP | Opcode::PUSH | Opcode::POP);
        ensure!(!is_late, BLOCK_SHAPE, "only later stages make this instruction");
        let Some(before) = before else {
            let is_entry = self.block == Block::ENTRY;
            ensure!((opcode == Opcode::ENTRY) == is_entry, BLOCK_SHAPE, "`ENTRY` opens the entry block and no other");
            return Ok(());
        };
        ensure!(opcode != Opcode::ENTRY && opcode != Opcode::PHIS, BLOCK_SHAPE, "it is not first in its block");
        if before.any(Effects::TERMINATOR) {
            let may_follow = before.any(Effects::BRANCH) && it.row.info.effects.any(Effects::TERMINATOR);
            ensure!(may_follow, BLOCK_SHAPE, "it stands after a terminator");
            let has_values = it.operands.iter().any(|operand| operand.value().is_some());
            ensure!(!has_values, BLOCK_SHAPE, "only a block's first terminator may have values as operands");
        }
        Ok(())
    }

    /// Checks a terminator's edges, and returns how many successors it is the first to lead to.
    fn terminator(&mut self, it: Decoded<'_>) -> Check<usize> {
        let (effects, successors) = (it.row.info.effects, &self.function.successors[self.block]);
        if effects.any(Effects::RETURN) || it.inst.opcode == Opcode::UNREACHABLE {
            return Ok(0);
        }
        if it.inst.opcode == Opcode::JUMP {
            let [Operand::Block(target), ref arguments @ ..] = *it.operands else {
                fail!(MALFORMED, "a jump's first operand is its block")
            };
            return self.edge(target, arguments);
        }
        let mut targets = it.operands.iter().filter_map(|operand| operand.block()).peekable();
        if targets.peek().is_some() {
            return targets.map(|target| self.edge(target, &[])).sum();
        }
        ensure!(effects.any(Effects::JUMP), MALFORMED, "a branch's last operand is its block");
        successors.iter().map(|&target| self.edge(target, &[])).sum()
    }

    fn edge(&mut self, target: Block, arguments: &[Operand]) -> Check<usize> {
        let (function, block) = (self.function, self.block);
        let awaited = self.awaited_by.get_mut(target.index()).filter(|by| **by == block.as_u32());
        let is_new = awaited.map(|by| *by = NONE).is_some();
        ensure!(is_new || function.successors[block].contains(&target), SUCCESSORS, "{target} is not a successor");
        let first = function.code[target].first().map(|&first| decode(self.isa, function, first)).transpose()?;
        let phis = first.filter(|it| it.inst.opcode == Opcode::PHIS).map_or(&[][..], |it| it.operands);
        let (wanted, given) = (phis.len(), arguments.len());
        ensure!(wanted == given, PHI_ARGUMENTS, "{target} has {wanted} phis and is given {given} arguments");
        let class = |operand: &Operand, role| {
            let value = operand.value().filter(|it| it.role == role && it.constraint == Constraint::Any)?;
            Some(function.vregs.get(value.vreg)?.class)
        };
        for (index, (phi, argument)) in phis.iter().zip(arguments).enumerate() {
            let agree = class(phi, Role::Def).is_some_and(|own| class(argument, Role::Use) == Some(own));
            ensure!(agree, PHI_ARGUMENTS, "phi {index} of {target} and its argument are not plain values of one class");
        }
        Ok(usize::from(is_new))
    }

    #[inline]
    fn operands(&mut self, id: InstId, it: Decoded<'_>) -> Check {
        let (isa, function) = (self.isa, self.function);
        let (mut reads, mut writes, mut clobbers) = (it.row.reads, it.row.writes, Units::EMPTY);
        let mut is_constrained = it.row.info.effects.any(Effects::COMMUTES);
        for (index, operand) in it.operands.iter().enumerate() {
            match *operand {
                Operand::Reg(RegOperand { vreg: VReg::NONE, reg, role, .. }) => {
                    let units = isa.bank.units(reg);
                    let may_name = !units.is_empty() && self.nameable.contains(units);
                    ensure!(may_name, NAMED_REGISTER, "{} is for the allocator to hand out", name(isa, reg));
                    if role == Role::Use { reads |= units } else { writes |= units }
                }
                Operand::Reg(RegOperand { vreg, role, constraint, .. }) => {
                    let Some((scope, by)) = self.definitions.get_mut(vreg.index()) else {
                        fail!(MALFORMED, "there is no value {vreg}")
                    };
                    if role == Role::Use {
                        let dominates = scope.covers(self.scope) & (*by != id.as_u32());
                        ensure!(dominates, DOMINANCE, "{vreg} is not defined on every path to this use");
                    } else {
                        ensure!(
                            *scope == Scope::NOWHERE,
                            ONE_DEFINITION,
                            "{vreg} already has a definition or an origin"
                        );
                        (*scope, *by) = (self.scope, id.as_u32());
                    }
                    is_constrained |= (constraint != Constraint::Any) | !matches!(role, Role::Use | Role::Def);
                }
                Operand::Imm(_) | Operand::Absent | Operand::Block(_) => {}
                Operand::Address(id, ..) if function.referents.is_valid(id) => {}
                Operand::Frame(slot, _) if function.slots.is_valid(slot) && has_base(it.operands, index) => {}
                Operand::Clobbers(id) if function.clobbers.is_valid(id) => clobbers |= function.clobbers[id],
                _ => fail!(MALFORMED, "operand {index} is impossible in selected code"),
            }
        }
        let stale = reads & self.unwritten;
        ensure!(stale.is_empty(), STATE, "{} is read but not written in this block", name_within(isa, stale));
        self.unwritten = (self.unwritten | (clobbers & (isa.state - isa.preserved))) - writes;
        if is_constrained { self.constraints(it) } else { Ok(()) }
    }

    fn constraints(&self, it: Decoded<'_>) -> Check {
        let bank = &self.isa.bank;
        let (mut fixed_uses, mut fixed_defs, mut has_slot_use) = (Units::EMPTY, Units::EMPTY, false);
        for (index, operand) in it.operands.iter().enumerate() {
            let Some(&RegOperand { vreg, role, constraint, .. }) = operand.value() else { continue };
            let (class, earlier) = (self.function.vregs[vreg].class, &it.operands[..index]);
            let fits = match constraint {
                Constraint::Any => true,
                Constraint::Class(part) => part.index() < bank.classes().len() && bank.is_subclass(part, class),
                Constraint::OrSlot => role == Role::Use && !std::mem::replace(&mut has_slot_use, true),
                Constraint::Fixed(reg) => {
                    let taken = if role == Role::Use { &mut fixed_uses } else { &mut fixed_defs };
                    let is_free = !taken.overlaps(bank.units(reg)) || role == Role::Use && earlier.contains(operand);
                    *taken |= bank.units(reg);
                    is_free && bank.contains(class, reg)
                }
            };
            ensure!(fits, UNSATISFIABLE, "no allocation of {vreg} can meet the constraint of operand {index}");
            if let Role::TiedDef(to) | Role::HintedDef(to) = role {
                let is_shared = earlier.iter().filter_map(Operand::value).any(|other| other.role == Role::TiedDef(to));
                let partner = self.class_of_use(it, to);
                let is_sound = if role == Role::TiedDef(to) { partner == Some(class) && !is_shared } else { true };
                let names_use = matches!(it.operands.get(usize::from(to)), Some(Operand::Reg(it)) if !it.is_def());
                ensure!(is_sound && names_use, TIE, "operand {to} is not a use that {vreg} can share a register with");
            }
        }
        if it.row.info.effects.any(Effects::COMMUTES) {
            let classes = self.class_of_use(it, 1).zip(self.class_of_use(it, 2));
            ensure!(classes.is_none_or(|(a, b)| a == b), UNSATISFIABLE, "the operands that commute differ in class");
        }
        Ok(())
    }

    fn class_of_use(&self, it: Decoded<'_>, index: u8) -> Option<Class> {
        let operand = it.operands.get(usize::from(index))?.value().filter(|operand| !operand.is_def())?;
        Some(self.function.vregs[operand.vreg].class)
    }
}

/// Whether the operand before `index` is a base that frame layout may replace.
fn has_base(operands: &[Operand], index: usize) -> bool {
    matches!(operands[..index].last(), Some(Operand::Reg(RegOperand { vreg: VReg::NONE, role: Role::Use, .. })))
}
