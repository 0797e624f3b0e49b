//! Where arguments and results go: the answer of a calling convention.

use smallvec::SmallVec;

use crate::ir::Signature;
use crate::machine::{Opcode, Operand, ReferentId, VReg};
use crate::regs::Reg;

/// A register, or an offset from the caller's stack pointer at the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// A register.
    Reg(Reg),
    /// An offset into the argument area; for a result in memory, into that memory.
    Stack(u32),
}

/// Where one [part](crate::ir::Function::for_each_part) of an argument or result goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// In one place; a register is of the part's class.
    Whole(Home),
    /// A float as words: its low word, and a double's high word.
    Words(Home, Option<Home>),
    /// A narrow integer at the top of a word.
    Raised {
        /// Where the word goes.
        home: Home,
        /// The bits below the integer.
        padding: u8,
        /// The target's shifts up and down, whose operands are a result, a word and the amount.
        shifts: [Opcode; 2],
    },
    /// A part of a vector, packed with others into a double.
    Lane(super::Lane),
    /// The memory that a `byval` pointer names: its first words in `regs`, and the rest at `offset`. The callee
    /// stores the registers directly below any rest, whose offset is then 0.
    Bytes {
        /// The registers, one for each word.
        regs: &'static [Reg],
        /// Where the rest goes.
        offset: u32,
    },
    /// For a `byval` pointer: the address of a copy that the caller makes in its own frame.
    Reference(Home),
    /// A result that the target's own call and return sequences move, such as one on the x87 stack.
    Special,
}

/// Where a signature's arguments and result go.
#[derive(Clone, Debug, Default)]
pub struct Assignment {
    /// One for each part of each argument, in order.
    pub arguments: Vec<Placement>,
    /// One for each part of the result.
    pub results: Vec<Placement>,
    /// For a result that registers cannot hold: where the address of the memory for it is passed.
    pub result_address: Option<Home>,
    /// The register in which the callee returns that address or its `sret` argument, if the ABI asks for it.
    pub returned_address: Option<Reg>,
    /// The size of the argument area, from the stack pointer, with whatever the ABI reserves in it.
    pub stack_size: u32,
    /// How much of that area every call has, so that a tail call can count on it.
    pub reserved_size: u32,
    /// Bytes of it that the callee pops.
    pub callee_pops: u32,
    /// Whether the arguments are best stored last to first, as pushes would.
    pub stores_downwards: bool,
    /// Whether the arguments take every register that could hold the target of an indirect tail call.
    pub leaves_no_tail_register: bool,
    /// Whether a vector is packed into registers, whose lanes are then all received, needed or not.
    pub has_vectors: bool,
    /// How many integer and float argument registers are taken, in the target's own counting.
    pub registers_taken: [u32; 2],
}

impl Assignment {
    /// Empties it, keeping the buffers.
    pub fn clear(&mut self) {
        self.arguments.clear();
        self.results.clear();
        let (arguments, results) = (std::mem::take(&mut self.arguments), std::mem::take(&mut self.results));
        *self = Assignment { arguments, results, ..Assignment::default() };
    }

    /// Takes `size` bytes of the argument area at the next multiple of `align`.
    pub fn take_stack(&mut self, size: u32, align: u32) -> u32 {
        let offset = self.stack_size.checked_next_multiple_of(align).unwrap_or(u32::MAX);
        self.stack_size = offset.saturating_add(size);
        offset
    }
}

/// What a call goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// A symbol or support routine.
    Direct(ReferentId),
    /// An address in a register. For a tail call the target fixes it in one that no epilogue or argument uses.
    Indirect(VReg),
}

/// A call whose stack arguments are already stored.
#[derive(Clone, Debug)]
pub struct CallSite<'a> {
    /// What it goes to.
    pub callee: Callee,
    /// Its signature.
    pub signature: &'a Signature,
    /// Where its arguments go.
    pub assignment: &'a Assignment,
    /// What the call instruction lists after its own operands: fixed results and arguments, and the clobbers.
    pub operands: SmallVec<[Operand; 12]>,
    /// The parts of the result whose place is [`Placement::Special`], for the target to define.
    pub special: SmallVec<[VReg; 3]>,
    /// Whether it replaces the return, as a row with the `RETURN` effect.
    pub is_tail: bool,
}
