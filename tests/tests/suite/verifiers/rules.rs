//! For each rule, a corruption of right code that breaks it.

use affirm_backend::ir::{Arch, Block, Span};
use affirm_backend::machine::{
    Constraint, Effects, Form, Inst, Location, Opcode, Operand, RegOperand, Role, SlotData, SlotKind, VReg,
};
use affirm_backend::regs::Units;
use affirm_backend::verify::RULES;
use affirm_backend::{Error, Verify};

use super::code::{Code, Corruption, Site, compile, program};

/// Checks that on every machine whose code has a place for the corruption, that stage is blamed under that rule.
fn breaks(rule: &str, stage: &'static str, corruption: Corruption) {
    let outcomes: Vec<_> = Arch::ALL
        .into_iter()
        .map(|arch| Some((arch, compile(&program(arch), Verify::Assert, stage, corruption)?)))
        .collect();
    assert!(outcomes.iter().any(Option::is_some), "no machine's code has a place for the corruption");
    for (arch, outcome) in outcomes.into_iter().flatten() {
        let Err(Error::Violation(violation)) = outcome else { panic!("on {arch} no verifier objects") };
        assert_eq!((violation.rule, violation.stage, &*violation.function), (rule, stage, "f"), "{arch}: {violation}");
    }
}

macro_rules! cases {
    ($($name:ident: $rule:literal after $stage:literal, $corruption:expr;)*) => {
        const TESTED: &[&str] = &[$($rule),*];
        $(
            #[test]
            fn $name() {
                breaks($rule, $stage, $corruption);
            }
        )*
    };
}

#[test]
fn every_rule_is_tested_and_documented() {
    let manual = include_str!("../../../../docs/verifiers.md");
    for rule in RULES {
        assert!(TESTED.contains(rule), "no test breaks `{rule}`");
        assert!(manual.contains(&format!("`{rule}`")), "the manual does not describe `{rule}`");
    }
}

fn use_before_definition(code: &mut Code<'_>) -> Option<()> {
    code.swap_with_next(
        code.pair(|first, second| !code.has(first, Effects::PSEUDO.or(Effects::CALL)) && code.feeds(first, second))?,
    )
}

fn is_plain(operand: &RegOperand, role: Role) -> bool {
    operand.role == role && operand.constraint == Constraint::Any
}

/// Overwrites a callee-saved register after the epilogue has restored it.
pub fn spoil_callee_saved(code: &mut Code<'_>) -> Option<()> {
    let rules = &code.isa.frame;
    let is_word = |saved: &&(_, _)| saved.1 == code.isa.classes.word && saved.0 != rules.frame_pointer;
    let operands = [
        Operand::def_reg(rules.callee_saved.iter().find(is_word)?.0),
        Operand::read_reg(rules.stack_pointer),
        Operand::Imm(0),
    ];
    code.insert(code.with_effect(Effects::RETURN)?, Opcode::OFFSET, &operands)
}

/// Drops a reload that the next instruction reads.
fn drop_reload(code: &mut Code<'_>) -> Option<()> {
    let site = code.pair(|first, second| {
        let is_reload = matches!(code.function.operands(first), [Operand::Reg(_), Operand::InSlot(_)]);
        code.function[first].opcode == Opcode::COPY
            && is_reload
            && !code.has(second, Effects::PSEUDO)
            && code.feeds(first, second)
    })?;
    code.remove(site)
}

fn slot_of_branch(code: &Code<'_>) -> Option<Site> {
    code.pair(|slot, branch| code.function[slot].form.is_in_slot() && code.has(branch, Effects::BRANCH))
}

cases! {
    a_value_that_does_not_exist_is_caught: "code/malformed" after "prepared", |code| {
        code.value(|it| !it.is_def()).map(|it| it.vreg = VReg::from_u32(1 << 20))
    };
    an_opcode_that_does_not_exist_is_caught: "code/malformed" after "frame", |code| {
        code.with_effect(Effects::CALL).map(|site| code.function[site.inst].opcode = Opcode(u16::MAX))
    };
    a_block_without_terminator_is_caught: "ssa/block-shape" after "prepared", |code| {
        code.remove(code.with_effect(Effects::RETURN)?)
    };
    a_successor_that_no_branch_leads_to_is_caught: "ssa/successors" after "prepared", |code| {
        code.remove(code.with_effect(Effects::BRANCH)?)
    };
    a_second_definition_is_caught: "ssa/one-definition" after "prepared", |code| {
        let site = code.with_effect(Effects::LOAD)?;
        code.edit(site.block, |insts| insts.insert(site.index, site.inst))
    };
    a_use_before_its_definition_is_caught: "ssa/dominance" after "prepared", use_before_definition;
    a_missing_phi_argument_is_caught: "ssa/phi-arguments" after "prepared", |code| {
        code.with_effect(Effects::JUMP).map(|site| code.function[site.inst].operands.len -= 1)
    };
    a_constraint_of_another_class_is_caught: "ssa/constraint" after "prepared", |code| {
        let double = code.isa.classes.double;
        code.value(|it| it.is_def()).map(|it| it.constraint = Constraint::Class(double))
    };
    a_definition_tied_to_no_use_is_caught: "ssa/tie" after "prepared", |code| {
        code.value(|it| it.is_def()).map(|it| it.role = Role::TiedDef(99))
    };
    a_missing_comparison_is_caught: "ssa/state" after "prepared", |code| code.remove(code.comparison()?);
    an_allocatable_register_in_selected_code_is_caught: "ssa/named-register" after "prepared", |code| {
        let reg = code.word_register(&[])?;
        code.value(|it| !it.is_def()).map(|it| (it.vreg, it.reg) = (VReg::NONE, reg))
    };

    an_instruction_scheduled_in_place_of_another_is_caught: "schedule/permutation" after "sched", |code| {
        let site = code.with_effect(Effects::STORE)?;
        code.edit(site.block, |insts| insts[site.index] = insts[site.index - 1])
    };
    an_instruction_scheduled_before_the_entry_is_caught: "schedule/boundary" after "sched", |code| {
        code.swap_with_next(code.sites().next()?)
    };
    a_use_scheduled_before_its_definition_is_caught: "schedule/data-order" after "sched", use_before_definition;
    exchanged_stores_are_caught: "schedule/memory-order" after "sched", |code| {
        code.swap_with_next(code.pair(|first, second| code.has(first, Effects::STORE) && code.has(second, Effects::STORE))?)
    };
    exchanged_volatile_loads_are_caught: "schedule/memory-order" after "sched", |code| {
        code.swap_with_next(code.pair(|first, second| code.has(first, Effects::LOAD) && code.has(second, Effects::LOAD))?)
    };
    a_reader_scheduled_before_its_comparison_is_caught: "schedule/state-order" after "sched", |code| {
        let site = code.comparison().filter(|site| !code.has(code.function.code[site.block][site.index + 1], Effects::TERMINATOR))?;
        code.swap_with_next(site)
    };

    a_use_outside_every_range_is_caught: "pressure/uncovered-operand" after "spill", |code| {
        let result = code.values(code.with_effect(Effects::CALL)?.inst).find(|it| it.is_def())?.vreg;
        code.value(|it| is_plain(it, Role::Use)).map(|it| it.vreg = result)
    };
    values_in_registers_that_a_call_destroys_are_caught: "pressure/excess" after "spill", |code| {
        code.function.clobbers.values_mut().next().map(|units| *units = !Units::EMPTY)
    };

    a_changed_immediate_is_caught: "allocation/changed-code" after "regalloc", |code| {
        code.operand(|it| it.imm().is_some()).map(|it| *it = Operand::Imm(12345))
    };
    a_dropped_store_is_caught: "allocation/changed-code" after "regalloc", |code| {
        code.remove(code.with_effect(Effects::STORE)?)
    };
    an_inserted_instruction_that_is_no_copy_is_caught: "allocation/inserted-code" after "regalloc", |code| {
        code.insert(code.with_effect(Effects::CALL)?, Opcode::BARRIER, &[])
    };
    a_dropped_reload_is_caught: "allocation/wrong-value" after "regalloc", drop_reload;
    a_false_claim_is_caught: "allocation/claim" after "regalloc", |code| {
        let is_word = |vreg| code.function.vregs[vreg].class == code.isa.classes.word;
        let words: Vec<_> = code.function.claims[Block::from_u32(1)].iter().map(|it| is_word(it.1)).collect();
        let claims = code.function.claims[Block::from_u32(1)].iter_mut().zip(words);
        let mut claims = claims.filter(|(it, is_word)| *is_word && matches!(it.0, Location::Slot(_))).map(|it| it.0);
        claims.next().zip(claims.next()).map(|(first, second)| std::mem::swap(&mut first.1, &mut second.1))
    };
    a_register_overwritten_on_a_back_edge_is_caught: "allocation/claim" after "regalloc", |code| {
        let (header, jump) = (Block::from_u32(1), code.back_edge()?);
        let in_register = |claim: &(Location, VReg)| if let Location::Reg(reg) = claim.0 { Some(reg) } else { None };
        let phi = code.function.claims[header].iter().find_map(in_register)?;
        code.insert(jump, Opcode::COPY, &[Operand::def_reg(phi), Operand::read_reg(code.word_register(&[phi])?)])
    };
    a_fixed_operand_in_another_register_is_caught: "allocation/constraint" after "regalloc", |code| {
        let is_fixed = |it: &RegOperand| matches!(it.constraint, Constraint::Fixed(_));
        let fixed = code.value(is_fixed)?.reg;
        let other = code.word_register(&[fixed])?;
        code.value(is_fixed).map(|it| it.reg = other)
    };
    a_temporary_that_is_the_destination_is_caught: "allocation/overlap" after "regalloc", |code| {
        let constant = code.function.vregs.keys().find(|&vreg| code.function.constant(vreg).is_some())?;
        let reg = Operand::def_reg(code.word_register(&[])?);
        code.insert(code.with_effect(Effects::CALL)?, Opcode::COPY, &[reg, Operand::Constant(constant), reg])
    };
    a_definition_in_an_excluded_register_is_caught: "allocation/excluded-register" after "regalloc", |code| {
        let excluded = code.isa.frame.frame_pointer;
        code.value(|it| is_plain(it, Role::Def)).map(|it| it.reg = excluded)
    };
    a_copy_into_an_excluded_register_is_caught: "allocation/excluded-register" after "regalloc", |code| {
        let operands = [Operand::def_reg(code.isa.frame.frame_pointer), Operand::read_reg(code.word_register(&[])?)];
        code.insert(code.with_effect(Effects::STORE)?, Opcode::COPY, &operands)
    };
    a_word_copied_as_a_double_is_caught: "allocation/copy-class" after "regalloc", |code| {
        let is_word_copy = |inst| (code.function[inst].opcode, code.function[inst].variant) == (Opcode::COPY, code.isa.classes.word.0);
        let site = code.sites().find(|site| is_word_copy(site.inst) && code.function.operands(site.inst)[1].reg().is_some())?;
        code.function[site.inst].variant = code.isa.classes.double.0;
        Some(())
    };
    a_spill_into_a_local_is_caught: "allocation/spill-place" after "regalloc", |code| {
        let local = code.slot(SlotKind::Local)?;
        code.spill().map(|place| *place = Operand::InSlot(local))
    };
    a_spill_into_the_incoming_arguments_is_caught: "allocation/spill-place" after "frame", |code| {
        let beyond = Operand::OnStack(code.isa.frame.stack_pointer, code.function.frame.size as i32 + 8);
        code.spill().map(|place| *place = beyond)
    };

    a_local_on_top_of_a_spill_slot_is_caught: "frame/slot-overlap" after "frame", |code| {
        let (local, spill) = (code.slot(SlotKind::Local)?, code.slot(SlotKind::Spill)?);
        code.function.slots[local].offset = code.function.slots[spill].offset;
        Some(())
    };
    a_canary_below_a_local_is_caught: "frame/canary" after "frame", |code| {
        let local = code.function.slots[code.slot(SlotKind::Local)?];
        let canary = code.function.slots.push(SlotData { offset: local.offset - 4, ..local });
        code.function.frame.canary = Some(canary);
        Some(())
    };
    a_misaligned_slot_is_caught: "frame/slot-alignment" after "frame", |code| {
        code.slot(SlotKind::Local).map(|local| code.function.slots[local].offset += 1)
    };
    a_wrong_displacement_is_caught: "frame/address" after "frame", |code| {
        let stack = Operand::read_reg(code.isa.frame.stack_pointer);
        let operands = code.operands(|opcode, operands| opcode.0 >= Opcode::FIRST_OWN && operands.contains(&stack))?;
        let at = operands.iter().position(|&it| it == stack)? + 1;
        operands[at].imm().map(|displacement| operands[at] = Operand::Imm(displacement + 4))
    };
    a_displacement_beyond_the_encoding_is_caught: "frame/offset-range" after "frame", |code| {
        let far = Operand::OnStack(code.isa.frame.stack_pointer, code.isa.frame.spill_offsets[0].max.checked_add(1)?);
        code.spill().map(|place| *place = far)
    };
    a_spill_below_the_stack_pointer_is_caught: "frame/below-stack" after "frame", |code| {
        let below = Operand::OnStack(code.isa.frame.stack_pointer, -4);
        code.spill().map(|place| *place = below)
    };
    a_return_with_a_lowered_stack_is_caught: "frame/stack-balance" after "frame", |code| {
        code.move_stack(code.with_effect(Effects::RETURN)?, -16)
    };
    a_loop_that_lowers_the_stack_is_caught: "frame/stack-balance" after "frame", |code| {
        code.move_stack(code.back_edge()?, -16)
    };
    a_call_on_a_misaligned_stack_is_caught: "frame/stack-at-call" after "frame", |code| {
        code.move_stack(code.with_effect(Effects::CALL)?, -4)
    };
    an_unrestored_callee_saved_register_is_caught: "frame/preserved-register" after "frame", spoil_callee_saved;
    a_stack_adjustment_after_a_comparison_is_caught: "frame/live-state" after "frame", |code| {
        let reader = code.sites().find(|site| !code.state(site.inst).0.is_empty() && code.has(site.inst, Effects::BRANCH))?;
        code.move_stack(reader, 0)
    };

    a_pseudo_instruction_in_final_code_is_caught: "final/pseudo" after "final", |code| {
        code.insert(code.sites().nth(1)?, Opcode::PHIS, &[])
    };
    a_target_that_is_not_laid_out_is_caught: "final/layout" after "final", |code| code.function.layout.pop().map(drop);
    a_branch_to_the_wrong_block_is_caught: "final/control-flow" after "final", |code| {
        code.operand(|it| it.block().is_some()).map(|it| *it = Operand::Block(Block::ENTRY))
    };
    a_far_branch_in_its_short_form_is_caught: "final/branch-reach" after "final", |code| {
        let site = code.sites().find(|site| code.function[site.inst].form == Form::Long)?;
        code.function[site.inst].form = Form::Plain;
        Some(())
    };
    a_delayed_instruction_without_a_branch_is_caught: "final/delay-slot" after "final", |code| {
        code.with_effect(Effects::LOAD).map(|site| code.function[site.inst].form = Form::Delayed)
    };
    an_empty_delay_slot_is_caught: "final/delay-slot" after "final", |code| {
        let site = code.sites().find(|site| code.function[site.inst].form == Form::Delayed)?;
        code.function[site.inst].form = Form::Plain;
        Some(())
    };
    a_delay_slot_that_feeds_its_branch_is_caught: "final/delay-slot" after "final", |code| {
        let site = slot_of_branch(code)?;
        let tested = code.function.operands(code.function.code[site.block][site.index + 1])[0].reg()?;
        code.function.set_operands(site.inst, &[Operand::def_reg(tested)]);
        code.function[site.inst].form = Form::Delayed;
        Some(())
    };
    a_store_brought_forward_across_a_branch_is_caught: "final/delay-slot" after "final", |code| {
        let (site, store) = (slot_of_branch(code)?, code.with_effect(Effects::STORE)?.inst);
        code.function[site.inst] = Inst { form: Form::Advanced, operands: Span::default(), ..code.function[store] };
        Some(())
    };
    a_read_of_a_register_that_a_call_destroyed_is_caught: "final/undefined-read" after "final", |code| {
        let call = code.with_effect(Effects::CALL)?.inst;
        let result = code.function.operands_mut(call).iter_mut().find(|it| it.value().is_some_and(|it| it.is_def()))?;
        *result = Operand::Absent;
        Some(())
    };
}
