//! What the stages after selection ask of a target.

use smallvec::SmallVec;

use super::{Constant, Form, Function, Inst, InstId, Isa, Operand, Rewriter};
use crate::emit::{Code, Names};
use crate::ir::Features;
use crate::regs::{Class, Reg, Units};

/// A machine, as the stages after selection see it.
pub trait Target: Sync {
    /// Its registers, table and frame rules.
    fn isa(&self) -> &Isa;

    /// Which alternative order of its classes a function with these features allocates from; 0 is every member.
    fn register_order(&self, _features: Features) -> usize {
        0
    }

    /// What it takes to make a constant of a class.
    fn constant_cost(&self, class: Class, constant: Constant) -> ConstantCost;

    /// Emits the real instructions for a `COPY`, `SWAP`, `OFFSET`, `PUSH` or `POP`, or for a pseudo-instruction of
    /// the target's own. `inst` has been taken from `out`. Live state must survive.
    fn lower(&self, inst: InstId, out: &mut Rewriter<'_>);

    /// Makes a conditional branch take the opposite decision.
    fn invert_branch(&self, function: &mut Function, branch: InstId);

    /// Improves real code in its final order, before delay slots are filled and branches are relaxed. It keeps
    /// [`Function::layout`] and [`Function::successors`] true.
    fn polish(&self, _function: &mut Function, _buffer: &mut Vec<InstId>) {}

    /// The bytes that a real load or store may touch, if they are known. It helps to fill delay slots.
    fn bytes(&self, _function: &Function, _inst: InstId) -> Option<Bytes> {
        None
    }

    /// The state that the long form of a branch destroys on its way to the target.
    fn long_form_clobbers(&self, _function: &Function) -> Units {
        Units::EMPTY
    }

    /// The length in bytes of a real instruction. It does not depend on where the instruction stands.
    fn size(&self, function: &Function, inst: InstId) -> u32 {
        let info = &self.isa().row(function[inst].opcode).info;
        u32::from(if function[inst].form == Form::Long { info.long_size } else { info.size })
    }

    /// Whether [`Target::size`] depends on more than the row of an instruction that is not long.
    fn has_variable_sizes(&self) -> bool {
        false
    }

    /// Appends a real instruction's bytes and relocations. `code` starts at the function's first byte.
    fn encode(&self, site: Site<'_>, code: &mut Code) -> Result<(), Unencodable>;

    /// Appends the lines, each with a tab before and a newline after it, that GNU as turns into the same bytes.
    fn print(&self, site: Site<'_>, names: &Names<'_>, text: &mut String) -> std::fmt::Result;

    /// The sum that a real instruction computes. It must be known for all that lead to a value of the stack or frame
    /// pointer, unless they are marked [`MOVES_STACK`](super::Effects::MOVES_STACK). For others it may be wrong.
    fn sum(&self, function: &Function, inst: InstId) -> Option<Sum>;

    /// DWARF's number for a register that is saved or points at the stack; or one for each of its words in memory.
    fn dwarf_numbers(&self, reg: Reg) -> SmallVec<[u16; 2]> {
        smallvec::smallvec![reg.0.into()]
    }

    /// The function's entry in the exception index, on a platform that unwinds by one and not by `.eh_frame`.
    fn compact_unwinding(&self, _function: &Function) -> Option<SmallVec<[u8; 16]>> {
        None
    }
}

/// An instruction's effect on one register, which becomes the sum of some registers and a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sum {
    /// The register that is written.
    pub to: Reg,
    /// The registers that are added.
    pub terms: [Option<Reg>; 2],
    /// The number that is added.
    pub number: i32,
}

impl Sum {
    /// `to = from + number`
    #[inline]
    pub fn of(to: Reg, from: Reg, number: i32) -> Sum {
        Sum { to, terms: [Some(from), None], number }
    }
}

/// A range of offsets from a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes {
    /// The register.
    pub base: Reg,
    /// The first offset.
    pub start: i32,
    /// The offset after the last.
    pub end: i32,
}

/// What it takes to make a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConstantCost {
    /// Whether its `COPY` into a register needs a word register as a temporary. That of a word never does.
    pub needs_temporary: bool,
    /// Whether a `COPY` can store it into a slot with no register.
    pub stores_directly: bool,
}

/// A real instruction in its place.
#[derive(Clone, Copy, Debug)]
pub struct Site<'a> {
    /// The function that holds it.
    pub function: &'a Function,
    /// The instruction.
    pub inst: &'a Inst,
    /// Its operands.
    pub operands: &'a [Operand],
    /// Where each block starts, in bytes from the start of the function.
    pub block_offsets: &'a [u32],
}

impl<'a> Site<'a> {
    /// An instruction of a function whose blocks start at `block_offsets`.
    #[inline]
    pub fn new(function: &'a Function, inst: InstId, block_offsets: &'a [u32]) -> Site<'a> {
        Site { function, inst: &function[inst], operands: function.operands(inst), block_offsets }
    }
}

/// An operand is of the wrong kind or class for its row, or out of its range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unencodable;
