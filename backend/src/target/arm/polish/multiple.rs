//! Merges neighbouring loads or stores of aligned words into `ldm`, `stm`, `ldrd` and `strd`.

use smallvec::SmallVec;

use crate::ir::{Align, Block};
use crate::machine::{Alias, Function, InstId, Opcode, Operand, Rewriter};
use crate::regs::Reg;
use crate::target::arm::insts::*;
use crate::target::arm::lower::{Operands, mask_of};
use crate::target::arm::regs::{IP, SP};

/// A load or store that may change places with its like.
#[derive(Clone, Copy)]
struct Word {
    inst: InstId,
    opcode: Opcode,
    value: Reg,
    base: Reg,
    offset: i32,
}

impl Word {
    #[inline]
    fn of(function: &Function, inst: InstId) -> Option<Word> {
        let (opcode, memory) = (function[inst].opcode, function[inst].memory);
        if !matches!(opcode, LDR | STR) || memory.align < Align::WORD || memory.alias == Alias::Ordered {
            return None;
        }
        let &[Operand::Reg(value), Operand::Reg(base), Operand::Imm(offset)] = function.operands(inst) else {
            return None;
        };
        (value.reg != SP).then_some(Word { inst, opcode, value: value.reg, base: base.reg, offset })
    }

    /// Whether `later` is of the same kind, and the two may run in any order as long as the base is loaded last.
    fn goes_with(self, later: Word) -> bool {
        (self.opcode, self.base) == (later.opcode, later.base)
            && match self.opcode {
                LDR => self.value != later.value && self.value != self.base,
                _ => self.offset != later.offset,
            }
    }
}

pub(super) fn merge(function: &mut Function, block: Block, buffer: &mut Vec<InstId>) {
    let is_candidate = |pair: &[InstId]| {
        Word::of(function, pair[0]).is_some_and(|a| Word::of(function, pair[1]).is_some_and(|b| a.goes_with(b)))
    };
    if !function.code[block].windows(2).any(is_candidate) {
        return;
    }
    let (mut out, mut group) = (Rewriter::new(function, block, buffer), SmallVec::<[Word; 16]>::new());
    while let Some(inst) = out.take() {
        let word = Word::of(out.function, inst);
        if word.is_none_or(|word| group.len() == group.inline_size() || !group.iter().all(|it| it.goes_with(word))) {
            emit_group(&mut out, &mut group);
            group.clear();
        }
        match word {
            Some(word) => group.push(word),
            None => out.keep(inst),
        }
    }
    emit_group(&mut out, &mut group);
    out.finish();
}

fn emit_group(out: &mut Rewriter<'_>, group: &mut [Word]) {
    group.sort_unstable_by_key(|word| word.offset);
    let (mut rest, mut last) = (&*group, None);
    while !rest.is_empty() {
        let follows = |pair: &&[Word]| pair[1].offset == pair[0].offset + 4 && pair[1].value > pair[0].value;
        let run = &rest[..1 + rest.windows(2).take_while(follows).count()];
        let (opcode, taken) = choose(run);
        let words = &run[..taken];
        if words.iter().any(|word| word.opcode == LDR && word.value == word.base) {
            last = Some((opcode, words));
        } else {
            emit(out, opcode, words);
        }
        rest = &rest[taken..];
    }
    if let Some((opcode, words)) = last {
        emit(out, opcode, words);
    }
}

/// The row for the start of a run of ascending registers at ascending addresses, and how much of the run it takes.
fn choose(run: &[Word]) -> (Opcode, usize) {
    let first = run[0];
    let of_kind = |load, store| if first.opcode == LDR { load } else { store };
    let is_pair = run.len() >= 2
        && first.value.0.is_multiple_of(2)
        && first.value != IP
        && run[1].value.0 == first.value.0 + 1
        && Addressing::Half.offsets().contains(first.offset);
    match (first.offset, run[run.len() - 1].offset) {
        _ if run.len() == 1 => (first.opcode, 1),
        _ if run.len() == 2 && is_pair => (of_kind(LDRD, STRD), 2),
        (0, _) => (of_kind(LDM, STM), run.len()),
        (4, _) => (of_kind(LDMIB, STMIB), run.len()),
        (_, 0) => (of_kind(LDMDA, STMDA), run.len()),
        (_, -4) => (of_kind(LDMDB, STMDB), run.len()),
        _ if is_pair => (of_kind(LDRD, STRD), 2),
        _ => (first.opcode, 1),
    }
}

fn emit(out: &mut Rewriter<'_>, opcode: Opcode, words: &[Word]) {
    let first = words[0];
    if opcode != first.opcode {
        let mut operands: Operands = words.iter().map(|word| out.function.operands(word.inst)[0]).collect();
        let base = Operand::read_reg(first.base);
        if matches!(opcode, LDRD | STRD) {
            operands.extend([base, Operand::Imm(first.offset)]);
        } else {
            operands.insert_from_slice(0, &[base, Operand::Imm(mask_of(&operands))]);
        }
        out.function[first.inst].opcode = opcode;
        out.function.set_operands(first.inst, &operands);
    }
    out.keep(first.inst);
}
