//! Checks the spiller's table of ranges: it covers every operand that needs a register, and at no point asks for more
//! registers than there are beside the fixed and destroyed ones.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::fault::{Check, Decoded, Locate, block_count, decode, ensure, fail};
use crate::analysis::refill;
use crate::machine::{Constraint, Function, Isa, Opcode, Operand, RegOperand, Role};
use crate::regalloc::{Ranges, Start};
use crate::regs::{Allowed, Units};

/// Numbers of words, singles, doubles and vectors.
type Counts = [i32; 4];

#[derive(Debug, Default)]
pub(super) struct Tables {
    /// For each point, how many values are in registers.
    live: Vec<Counts>,
}

impl Tables {
    pub fn check(&mut self, isa: &Isa, allowed: &Allowed, function: &Function, ranges: &Ranges) -> Check {
        let numbers = block_count(function)? + function.blocks().map(|block| function.code[block].len()).sum::<usize>();
        self.count(isa, function, ranges, 2 * numbers)?;
        let room = [isa.classes.word, isa.classes.single, isa.classes.double].map(|it| allowed.order(it).len() as i32);
        let floats = room[2].min(room[1] / 3);
        let (mut live, mut spare) = ([0; 4], [0; 4]);
        for counts in &mut self.live {
            live = std::array::from_fn(|kind| live[kind] + counts[kind]);
            spare = std::array::from_fn(|kind| spare[kind] | ([room[0], floats, floats, 0][kind] - live[kind]));
            *counts = live;
        }
        let is_tight = spare.iter().any(|&spare| spare < 0);
        let mut walk = Walk { isa, allowed, function, ranges, live: &self.live, room, is_tight, read: 0 };
        for block in function.blocks() {
            // A block's first number belongs to no instruction; its entries start at that number's second point.
            walk.point(walk.read + 1, Units::EMPTY).in_block(block)?;
            for &id in &function.code[block] {
                walk.read += 2;
                decode(isa, function, id).and_then(|it| walk.instruction(it)).at(id).in_block(block)?;
            }
            walk.read += 2;
        }
        Ok(())
    }

    /// Notes for each point how many more values are in registers than at the one before.
    fn count(&mut self, isa: &Isa, function: &Function, ranges: &Ranges, points: usize) -> Check {
        refill(&mut self.live, points + 1, [0; 4]);
        let (changes, vregs, classes) = (&mut self.live[..=points], function.vregs.as_values_slice(), isa.classes);
        for (id, range) in ranges.all.as_values_slice().iter().enumerate().filter(|(_, range)| range.is_needed) {
            let is_within = range.first <= range.last && (range.last as usize) < points;
            let Some(data) = vregs.get(range.vreg.index()).filter(|_| is_within) else {
                fail!(MALFORMED, "range{id} lies outside the function")
            };
            let kind = [classes.word, classes.single, classes.double].iter().position(|&class| class == data.class);
            // A fixed definition's own register is counted among the blocked ones.
            changes[range.first as usize + usize::from(range.start == Start::FixedDef)][kind.unwrap_or(3)] += 1;
            changes[range.last as usize + 1][kind.unwrap_or(3)] -= 1;
        }
        Ok(())
    }
}

/// Whether so many values fit in so many word, single and double registers, however those overlap.
#[inline]
fn surely_fit([words, singles, doubles, vectors]: Counts, room: [i32; 3]) -> bool {
    words <= room[0] && singles + 2 * doubles <= room[1] && doubles <= room[2] && vectors == 0
}

struct Walk<'a> {
    isa: &'a Isa,
    allowed: &'a Allowed,
    function: &'a Function,
    ranges: &'a Ranges,
    live: &'a [Counts],
    /// The allowed registers for words, singles and doubles, and whether they may be too few where none is blocked.
    room: [i32; 3],
    is_tight: bool,
    /// The point at which the instruction at hand reads.
    read: u32,
}

impl Walk<'_> {
    #[inline]
    fn instruction(&self, it: Decoded<'_>) -> Check {
        let operands = match it.inst.opcode {
            // The edge's copies come before a jump with arguments, so what is in registers there is the next block's.
            Opcode::JUMP if it.operands.len() > 1 => return Ok(()),
            // Phis may all be in memory.
            Opcode::PHIS => &[],
            _ => it.operands,
        };
        let (mut at_read, mut at_write) = (Units::EMPTY, it.row.writes);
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
        if self.is_tight || (at_read | at_write).overlaps(self.allowed.all_units()) {
            self.point(self.read, at_read)?;
            self.point(self.read + 1, at_write)?;
        }
        Ok(())
    }

    /// Checks that an operand of the instruction that reads at this point has a register, or needs none of its own.
    #[inline]
    fn covered(&self, it: Decoded<'_>, index: usize, operand: &RegOperand) -> Check {
        let (read, vreg, is_fixed) = (self.read, operand.vreg, matches!(operand.constraint, Constraint::Fixed(_)));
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

    /// Checks the values at a point at which the `blocked` units hold none.
    #[inline(always)]
    fn point(&self, point: u32, blocked: Units) -> Check {
        let live = self.live[point as usize];
        if surely_fit(live, self.room) && !blocked.overlaps(self.allowed.all_units()) {
            Ok(())
        } else {
            self.place(live, blocked)
        }
    }

    /// Looks for registers for the live values.
    #[inline(never)]
    fn place(&self, live: Counts, mut blocked: Units) -> Check {
        let (isa, [words, singles, doubles, vectors]) = (self.isa, live.map(|count| count as usize));
        // The callee-saved registers come last, and at a call they are the ones that are free.
        let free = |class, taken: Units| {
            self.allowed.order(class).iter().rev().map(|&reg| isa.bank.units(reg)).filter(move |it| !it.overlaps(taken))
        };
        let found = free(isa.classes.word, blocked).take(words).count();
        ensure!(found == words, EXCESS, "{words} words are in registers, but there is room for {found}");
        if singles + doubles + vectors == 0 {
            return Ok(());
        }
        let held: SmallVec<[Units; 8]> =
            isa.classes.vector.iter().flat_map(|&it| free(it, blocked)).take(vectors).collect();
        ensure!(
            held.len() == vectors,
            EXCESS,
            "{vectors} vectors are in registers, but there is room for {}",
            held.len()
        );
        blocked |= held.into_iter().collect();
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
