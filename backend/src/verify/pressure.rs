//! Checks the spiller's table of ranges: it covers every operand that needs a register, and at no point asks for more
//! registers than there are beside the fixed and destroyed ones.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::fault::{Check, Decoded, Locate, block_count, decode, ensure, fail};
use crate::machine::{Constraint, Function, Isa, Opcode, Operand, RegOperand, Role};
use crate::regalloc::{Ranges, Start};
use crate::regs::{Allowed, Units};

/// Numbers of words, singles, doubles and vectors.
type Counts = [i32; 4];

#[derive(Debug, Default)]
pub(super) struct Tables {
    /// For each point, how many more values are in registers than at the one before.
    changes: Vec<Counts>,
}

impl Tables {
    pub fn check(&mut self, isa: &Isa, allowed: &Allowed, function: &Function, ranges: &Ranges) -> Check {
        let numbers = block_count(function)? + function.blocks().map(|block| function.code[block].len()).sum::<usize>();
        self.count(isa, function, ranges, 2 * numbers)?;
        let classes = [isa.classes.word, isa.classes.single, isa.classes.double];
        let room = classes.map(|class| allowed.order(class).len() as i32);
        let mut walk = Walk { isa, allowed, function, ranges, changes: &self.changes, room, live: [0; 4], point: 0 };
        for block in function.blocks() {
            // A block's first number belongs to no instruction; its entries start at that number's second point.
            walk.advance();
            walk.step(Units::EMPTY).in_block(block)?;
            for &id in &function.code[block] {
                decode(isa, function, id).and_then(|it| walk.instruction(it)).at(id).in_block(block)?;
            }
        }
        Ok(())
    }

    fn count(&mut self, isa: &Isa, function: &Function, ranges: &Ranges, points: usize) -> Check {
        self.changes.clear();
        self.changes.resize(points + 1, [0; 4]);
        for (id, range) in ranges.all.iter().filter(|(_, range)| range.is_needed) {
            let is_within = range.first <= range.last && (range.last as usize) < points;
            let Some(data) = function.vregs.get(range.vreg).filter(|_| is_within) else {
                fail!(MALFORMED, "{id} lies outside the function")
            };
            let scalars = [isa.classes.word, isa.classes.single, isa.classes.double];
            let kind = scalars.iter().position(|&class| class == data.class).unwrap_or(scalars.len());
            // A fixed definition's own register is counted among the blocked ones.
            self.changes[range.first as usize + usize::from(range.start == Start::FixedDef)][kind] += 1;
            self.changes[range.last as usize + 1][kind] -= 1;
        }
        Ok(())
    }
}

struct Walk<'a> {
    isa: &'a Isa,
    allowed: &'a Allowed,
    function: &'a Function,
    ranges: &'a Ranges,
    changes: &'a [Counts],
    /// The allowed registers for words, singles and doubles.
    room: [i32; 3],
    /// The values in registers before `point`.
    live: Counts,
    point: u32,
}

impl Walk<'_> {
    #[inline]
    fn instruction(&mut self, it: Decoded<'_>) -> Check {
        // The edge's copies come before a jump with arguments, so what is in registers there is the next block's.
        if it.inst.opcode == Opcode::JUMP && it.operands.len() > 1 {
            self.advance();
            self.advance();
            return Ok(());
        }
        let (mut at_read, mut at_write) = (Units::EMPTY, it.row.writes);
        // Phis may all be in memory.
        let operands = if it.inst.opcode == Opcode::PHIS { &[] } else { it.operands };
        for (index, operand) in operands.iter().enumerate() {
            if let Operand::Clobbers(id) = *operand {
                at_write |= self.function.clobbers.get(id).copied().unwrap_or_default();
            }
            let Some(operand) = operand.value() else { continue };
            if let Constraint::Fixed(reg) = operand.constraint {
                let units = self.isa.bank.units(reg);
                at_read |= if matches!(operand.role, Role::Def | Role::HintedDef(_)) { Units::EMPTY } else { units };
                at_write |= if operand.is_def() { units } else { Units::EMPTY };
            }
            self.covered(it, index, operand)?;
        }
        self.step(at_read)?;
        self.step(at_write)
    }

    /// Checks that an operand of the instruction that reads at this point has a register, or needs none of its own.
    #[inline]
    fn covered(&self, it: Decoded<'_>, index: usize, operand: &RegOperand) -> Check {
        let (read, vreg, is_fixed) = (self.point, operand.vreg, matches!(operand.constraint, Constraint::Fixed(_)));
        let id = self.ranges.of_operand.get(it.inst.operands.start as usize + index).copied().flatten();
        let range = id.and_then(|id| self.ranges.all.get(id)).filter(|range| range.is_needed && range.vreg == vreg);
        let covers = |first, last| range.is_some_and(|range| range.first <= first && last <= range.last);
        if operand.is_def() {
            let is_early = matches!(operand.role, Role::EarlyDef | Role::TiedDef(_)) && !is_fixed;
            let is_counted = is_fixed || range.is_some_and(|range| range.start != Start::FixedDef);
            let is_held = is_counted && covers(read + u32::from(!is_early), read + 1);
            ensure!(is_held, UNCOVERED, "{vreg} has no register to be defined in");
        } else if !covers(read, read) {
            let is_tie = |other: &RegOperand| matches!(other.role, Role::TiedDef(to) if index == usize::from(to));
            let is_copied = is_fixed || it.operands.iter().filter_map(Operand::value).any(is_tie);
            let has_slot = self.ranges.slots.get(vreg.index()).is_some_and(Option::is_some);
            let is_constant = self.function.vregs.is_valid(vreg) && self.function.constant(vreg).is_some();
            let is_served = match id {
                Some(_) => is_copied && covers(read - 1, read - 1),
                None => is_copied && (has_slot || is_constant) || operand.constraint == Constraint::OrSlot && has_slot,
            };
            ensure!(is_served, UNCOVERED, "{vreg} is not in a register, nor anywhere else that will do");
        }
        Ok(())
    }

    #[inline]
    fn advance(&mut self) {
        let change = self.changes[self.point as usize];
        self.live = std::array::from_fn(|kind| self.live[kind] + change[kind]);
        self.point += 1;
    }

    /// Checks the values at a point at which the `blocked` units hold none, and moves on.
    #[inline(always)]
    fn step(&mut self, blocked: Units) -> Check {
        self.advance();
        let [words, singles, doubles, vectors] = self.live;
        let surely_fits = words <= self.room[0] && singles + 2 * doubles <= self.room[1] && doubles <= self.room[2];
        if surely_fits && vectors == 0 && !blocked.overlaps(self.allowed.all_units()) {
            Ok(())
        } else {
            self.place(blocked)
        }
    }

    /// Looks for registers for the live values.
    #[inline(never)]
    fn place(&self, mut blocked: Units) -> Check {
        let (isa, [words, singles, doubles, vectors]) = (self.isa, self.live.map(|count| count as usize));
        // The callee-saved registers come last, and at a call they are the ones that are free.
        let free = |class, taken: Units| {
            self.allowed.order(class).iter().rev().map(|&reg| isa.bank.units(reg)).filter(move |it| !it.overlaps(taken))
        };
        let found = free(isa.classes.word, blocked).take(words).count();
        ensure!(found == words, EXCESS, "{words} words are in registers, but there is room for {found}");
        let held: SmallVec<[Units; 8]> =
            isa.classes.vector.iter().flat_map(|&it| free(it, blocked)).take(vectors).collect();
        ensure!(
            held.len() == vectors,
            EXCESS,
            "{vectors} vectors are in registers, but there is room for {}",
            held.len()
        );
        blocked |= held.into_iter().collect();
        if singles + doubles == 0 {
            return Ok(());
        }
        let mut candidates: SmallVec<[Units; 32]> = free(isa.classes.double, blocked).collect();
        let found = candidates.len();
        ensure!(found >= doubles, EXCESS, "{doubles} doubles are in registers, but there is room for {found}");
        if singles > 0 {
            let of_singles: Units = free(isa.classes.single, blocked).collect();
            candidates.sort_unstable_by_key(|&units| (units & of_singles).count());
            let taken = blocked | candidates[..doubles].iter().copied().collect();
            let found = free(isa.classes.single, taken).take(singles).count();
            ensure!(found == singles, EXCESS, "{singles} singles are in registers, but there is room for {found}");
        }
        Ok(())
    }
}
