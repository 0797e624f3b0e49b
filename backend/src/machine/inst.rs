//! Instructions and their operands.

use super::Opcode;
use crate::ir::{Align, Block, Position, Span, entity};
use crate::regs::{Class, Reg};

entity!(
    /// An instruction. It keeps its number through every stage.
    InstId,
    "i"
);
entity!(
    /// A value of machine SSA.
    VReg,
    "v"
);
entity!(
    /// A piece of the stack frame.
    Slot,
    "slot"
);
entity!(
    /// Something that the linker places, in [`Function::referents`](super::Function::referents).
    ReferentId,
    "referent"
);
entity!(
    /// A set of units that a call destroys, in [`Function::clobbers`](super::Function::clobbers).
    ClobberId,
    "clobbers"
);

impl VReg {
    /// Stands in an operand that names a register outside allocation, such as the stack pointer.
    pub const NONE: VReg = VReg(u32::MAX);
}

impl Slot {
    /// The arguments of calls, at the stack pointer.
    pub const OUTGOING: Slot = Slot(0);
    /// The first aligned byte above [`Slot::OUTGOING`], wherever the stack pointer is: a fresh variable-size `alloca`.
    pub const DYNAMIC: Slot = Slot(1);
    /// The caller's [`Slot::OUTGOING`]. Negative offsets reach [`Frame::argument_prefix`](super::Frame).
    pub const INCOMING: Slot = Slot(2);
}

/// One instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    /// Its row in the target's table.
    pub opcode: Opcode,
    /// A field of the encoding that the row leaves open, such as a condition code; for `COPY` and `SWAP`, the class.
    pub variant: u8,
    /// How it is emitted.
    pub form: Form,
    /// Its length in bytes, from branch relaxation on; zero before. Encoding checks it.
    pub size: u8,
    /// What is known of the memory that it accesses.
    pub memory: Memory,
    /// Its operands, in [`Function::operands`](super::Function::operands).
    pub operands: Span,
    /// Where the IR that it comes from was read.
    pub position: Position,
}

/// How an instruction is emitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// As its row says.
    #[default]
    Plain,
    /// As a branch's long sequence, since its target is beyond the row's reach.
    Long,
    /// In the delay slot of the instruction after it. The block lists the two in the order of their effects.
    Delayed,
    /// In the delay slot of the branch or jump after it, brought forward from a successor: it takes effect once the
    /// branch has read its operands, on both paths.
    Advanced,
}

impl Form {
    /// Whether the instruction is emitted after the one that it is listed before.
    #[inline]
    pub fn is_in_slot(self) -> bool {
        matches!(self, Form::Delayed | Form::Advanced)
    }
}

/// What is known of a memory access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    /// The address's alignment.
    pub align: Align,
    /// What the access must stay ordered with.
    pub alias: Alias,
}

/// What a memory access must stay ordered with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Alias {
    /// Any write; if it writes, any access.
    #[default]
    Any,
    /// Every access: it is volatile or atomic.
    Ordered,
    /// Nothing: it reads memory that never changes.
    Invariant,
    /// Others of its kind: it is a spill, reload, save or restore, and no pointer of the program reaches that memory.
    Spill,
}

/// One operand. A target decides which operands a row takes, and in what order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A register that is read or written.
    Reg(RegOperand),
    /// A number.
    Imm(i32),
    /// A branch target.
    Block(Block),
    /// An address plus an addend, and the target's own code for which piece of it is meant; 0 is all of it.
    Address(ReferentId, i32, u8),
    /// An offset into a slot, as a displacement from the base register in the operand before it. Frame layout
    /// chooses that register and turns this into an `Imm`.
    Frame(Slot, i32),
    /// A spilled value, where a register stood or in a `COPY`. Frame layout turns it into `OnStack`.
    InSlot(Slot),
    /// A spilled value at an offset from a base register.
    OnStack(Reg, i32),
    /// A constant value, as the source of a `COPY`.
    Constant(VReg),
    /// The registers that a call destroys.
    Clobbers(ClobberId),
    /// An optional operand that is left out.
    Absent,
}

/// A register operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegOperand {
    /// The value, or [`VReg::NONE`].
    pub vreg: VReg,
    /// The register, once there is one.
    pub reg: Reg,
    /// Whether and when it is read or written.
    pub role: Role,
    /// Which registers will do.
    pub constraint: Constraint,
}

/// Whether and when an operand is read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Read before any `Def` is written.
    Use,
    /// Written after every `Use` is read.
    Def,
    /// Written while uses are still to be read, so it shares a register with none of them.
    EarlyDef,
    /// Written to the register of the use at that index, and it is this operand's constraint that counts for both.
    TiedDef(u8),
    /// A `Def` that is cheaper in the register of the use at that index.
    HintedDef(u8),
}

/// Which registers an operand accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constraint {
    /// Any of its value's class.
    Any,
    /// Any of this part of its value's class.
    Class(Class),
    /// This one, even if it is excluded from allocation.
    Fixed(Reg),
    /// Any of its value's class, or the value's spill slot. At most one use of an instruction has it.
    OrSlot,
}

impl RegOperand {
    /// Whether the register is written.
    #[inline]
    pub fn is_def(self) -> bool {
        self.role != Role::Use
    }
}

impl Operand {
    #[inline]
    fn of(vreg: VReg, reg: Reg, role: Role) -> Operand {
        Operand::Reg(RegOperand { vreg, reg, role, constraint: Constraint::Any })
    }

    /// Reads a value.
    #[inline]
    pub fn read(vreg: VReg) -> Operand {
        Operand::of(vreg, Reg::UNASSIGNED, Role::Use)
    }

    /// Defines a value.
    #[inline]
    pub fn def(vreg: VReg) -> Operand {
        Operand::of(vreg, Reg::UNASSIGNED, Role::Def)
    }

    /// Defines a value before the uses are read.
    pub fn early(vreg: VReg) -> Operand {
        Operand::of(vreg, Reg::UNASSIGNED, Role::EarlyDef)
    }

    /// Defines a value in the register of the use at `index`.
    pub fn tied(vreg: VReg, index: u8) -> Operand {
        Operand::of(vreg, Reg::UNASSIGNED, Role::TiedDef(index))
    }

    /// Defines a value, if possible in the register of the use at `index`.
    pub fn hinted(vreg: VReg, index: u8) -> Operand {
        Operand::of(vreg, Reg::UNASSIGNED, Role::HintedDef(index))
    }

    /// Reads a register outside allocation: a reserved one, or any once allocation is over.
    #[inline]
    pub fn read_reg(reg: Reg) -> Operand {
        Operand::of(VReg::NONE, reg, Role::Use)
    }

    /// Writes a register outside allocation.
    #[inline]
    pub fn def_reg(reg: Reg) -> Operand {
        Operand::of(VReg::NONE, reg, Role::Def)
    }

    /// A use of the register that an allocated operand names.
    pub fn reread(self) -> Operand {
        self.reg().map_or(self, Operand::read_reg)
    }

    #[inline]
    fn constrained(mut self, constraint: Constraint) -> Operand {
        if let Operand::Reg(operand) = &mut self {
            operand.constraint = constraint;
        }
        self
    }

    /// The same register operand, in `reg`.
    pub fn fixed(self, reg: Reg) -> Operand {
        self.constrained(Constraint::Fixed(reg))
    }

    /// The same register operand, in a member of `class`.
    pub fn within(self, class: Class) -> Operand {
        self.constrained(Constraint::Class(class))
    }

    /// The same use, which may also be read from its spill slot.
    pub fn or_slot(self) -> Operand {
        self.constrained(Constraint::OrSlot)
    }

    /// The register operand, if it is one that takes part in allocation.
    #[inline]
    pub fn value(&self) -> Option<&RegOperand> {
        match self {
            Operand::Reg(operand) if operand.vreg != VReg::NONE => Some(operand),
            _ => None,
        }
    }

    /// The register, if this is a register operand.
    #[inline]
    pub fn reg(self) -> Option<Reg> {
        if let Operand::Reg(operand) = self { Some(operand.reg) } else { None }
    }

    /// The number, if this is one.
    #[inline]
    pub fn imm(self) -> Option<i32> {
        if let Operand::Imm(value) = self { Some(value) } else { None }
    }

    /// The block, if this is one.
    #[inline]
    pub fn block(self) -> Option<Block> {
        if let Operand::Block(block) = self { Some(block) } else { None }
    }
}

impl Reg {
    /// Stands in an operand until allocation.
    pub const UNASSIGNED: Reg = Reg(u8::MAX);
}
