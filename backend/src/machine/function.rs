//! A function of machine code.

use std::ops::{Index, IndexMut};

use cranelift_entity::{EntityRef, PrimaryMap};

use super::{ClobberId, Form, Inst, InstId, Memory, Opcode, Operand, ReferentId, Slot, VReg};
use crate::analysis::Lists;
use crate::emit::{FunctionData, Referent};
use crate::ir::{Align, Block, Extent, Features, Position, RelocationModel, Span};
use crate::regs::{Class, Reg, Units};

/// A function of machine code. Its buffers are reused from one function to the next.
///
/// Until the `finish` stage its blocks and edges are those of the legal IR: numbered in reverse postorder, with no
/// critical edge. Each block ends in any number of conditional branches and then one instruction that never goes on.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Every instruction, whether or not a block still holds it.
    pub insts: PrimaryMap<InstId, Inst>,
    /// The pool of operands.
    pub operands: Vec<Operand>,
    /// Each block's instructions.
    pub code: Lists<Block, InstId>,
    /// Each block's distinct successors.
    pub successors: Lists<Block, Block>,
    /// How often each block runs in one call.
    pub frequencies: Vec<f32>,
    /// The blocks that are emitted, in order. After `finish`, a block that does not end in a jump runs into the next.
    pub layout: Vec<Block>,
    /// The values.
    pub vregs: PrimaryMap<VReg, VRegData>,
    /// The pieces of the frame; the first three are those that [`Slot`] names.
    pub slots: PrimaryMap<Slot, SlotData>,
    /// What the frame as a whole needs.
    pub frame: Frame,
    /// After frame layout, the registers that the prologue saves, highest first.
    pub saves: Vec<Save>,
    /// What its operands refer to.
    pub referents: PrimaryMap<ReferentId, Referent>,
    /// What its calls destroy.
    pub clobbers: PrimaryMap<ClobberId, Units>,
    /// Its constant pool, jump tables and labels.
    pub data: FunctionData,
    /// After allocation, where each block expects which value. The verifier checks these claims and trusts none.
    pub claims: Lists<Block, (Location, VReg)>,
    /// The instructions and registers that it may use.
    pub features: Features,
    /// Where it may be loaded.
    pub relocation: RelocationModel,
}

/// What is known of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VRegData {
    /// The registers that can hold it.
    pub class: Class,
    /// Where it comes from.
    pub origin: Origin,
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// From the one instruction that defines it.
    Defined,
    /// From nowhere: allocation makes it wherever it is needed, and keeps it in a register while there is room.
    Constant(Constant),
    /// From a slot that holds it throughout, as a stack argument does.
    Slot(Slot),
}

/// A value that can be made anywhere without reading an allocated register or touching state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// The bits of an integer or float.
    Bits(u64),
    /// An address plus an addend, and the target's own code for which piece of it is meant; 0 is all of it.
    Address(ReferentId, i32, u8),
    /// An address in a slot. Frame layout turns a `COPY` of it into an `OFFSET`.
    Frame(Slot, i32),
    /// Anything. In a register it is made as zero.
    Undefined,
}

impl Constant {
    /// The bits of a number. Anything else counts as zero.
    pub fn bits(self) -> u64 {
        if let Constant::Bits(bits) = self { bits } else { 0 }
    }

    /// The piece that stands for all of an address which is loaded from the global offset table.
    pub const IN_TABLE: u8 = u8::MAX;
}

/// Where a value can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// In a register.
    Reg(Reg),
    /// In a slot.
    Slot(Slot),
}

/// A piece of the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotData {
    /// What it is for.
    pub kind: SlotKind,
    /// Its size and alignment.
    pub extent: Extent,
    /// Its offset from [`Slot::INCOMING`]; known from frame layout on, and from the start for an argument.
    pub offset: i32,
}

/// What a slot is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotKind {
    /// [`Slot::OUTGOING`] and [`Slot::DYNAMIC`], which move with the stack pointer.
    Outgoing,
    /// [`Slot::INCOMING`] or one argument within it.
    Incoming,
    /// Memory that the program or a target's own sequence addresses.
    Local,
    /// Spilled values, or a temporary of a parallel copy.
    Spill,
    /// The scavenger's survivor.
    Emergency,
    /// The saved registers.
    Saves,
}

/// What the frame as a whole needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// Whether the frame pointer is set up, and so not allocated.
    pub has_frame_pointer: bool,
    /// Whether the stack pointer moves by amounts that are only known at run time.
    pub is_dynamic: bool,
    /// Whether the function makes a call that returns to it.
    pub has_calls: bool,
    /// Whether it or a callee takes or returns a vector that is packed into registers.
    pub passes_vectors: bool,
    /// Whether a call may return twice, so that no slot may be shared.
    pub returns_twice: bool,
    /// Bytes that the prologue first adds below the incoming stack arguments, for register arguments that must lie
    /// next to them. A multiple of the stack's alignment.
    pub argument_prefix: u32,
    /// The local that holds the stack protector's canary, and so lies above all others.
    pub canary: Option<Slot>,
    /// After frame layout: bytes from the stack pointer, once the prologue has run, to [`Slot::INCOMING`].
    pub size: u32,
}

/// A register that the prologue saves.
#[derive(Clone, Copy, Debug)]
pub struct Save {
    /// The register.
    pub reg: Reg,
    /// The class that it is saved as.
    pub class: Class,
    /// Its place, from [`Slot::INCOMING`].
    pub offset: i32,
}

impl Function {
    /// Starts a function of these blocks, keeping the buffers.
    pub fn reset(&mut self, frequencies: &[f32]) {
        self.insts.clear();
        self.operands.clear();
        self.code.reset(frequencies.len());
        self.successors.reset(frequencies.len());
        self.claims.reset(frequencies.len());
        self.frequencies.clear();
        self.frequencies.extend_from_slice(frequencies);
        self.layout.clear();
        self.layout.extend(self.blocks());
        self.vregs.clear();
        self.slots.clear();
        for kind in [SlotKind::Outgoing, SlotKind::Outgoing, SlotKind::Incoming] {
            self.add_slot(kind, Extent { size: 0, align: Align::WORD });
        }
        self.frame = Frame::default();
        self.saves.clear();
        self.referents.clear();
        self.clobbers.clear();
        self.data = FunctionData::default();
    }

    /// Every block, by number.
    #[inline]
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + Clone + use<> {
        (0..self.frequencies.len()).map(Block::new)
    }

    /// Adds an empty block outside the layout. Its number says nothing of its place in any order.
    pub fn add_block(&mut self, frequency: f32) -> Block {
        self.frequencies.push(frequency);
        self.successors.add_key();
        self.claims.add_key();
        self.code.add_key()
    }

    /// Whether it may be loaded anywhere.
    #[inline]
    pub fn is_position_independent(&self) -> bool {
        self.relocation != RelocationModel::Static
    }

    /// How often a block runs in one call.
    #[inline]
    pub fn frequency(&self, block: Block) -> f32 {
        self.frequencies[block.index()]
    }

    /// An instruction's operands.
    #[inline]
    pub fn operands(&self, inst: InstId) -> &[Operand] {
        &self.operands[self.insts[inst].operands.range()]
    }

    /// An instruction's operands, to change them.
    #[inline]
    pub fn operands_mut(&mut self, inst: InstId) -> &mut [Operand] {
        &mut self.operands[self.insts[inst].operands.range()]
    }

    /// Makes an instruction that stands in no block yet.
    #[inline]
    pub fn make(&mut self, opcode: Opcode, operands: &[Operand], position: Position) -> InstId {
        let span = Span { start: self.operands.len() as u32, len: operands.len() as u32 };
        self.operands.extend_from_slice(operands);
        self.insts.push(Inst {
            opcode,
            variant: 0,
            form: Form::Plain,
            size: 0,
            memory: Memory::default(),
            operands: span,
            position,
        })
    }

    /// Makes a copy of an instruction, with operands of its own.
    pub fn duplicate(&mut self, inst: InstId) -> InstId {
        let (original, start) = (self.insts[inst], self.operands.len() as u32);
        self.operands.extend_from_within(original.operands.range());
        self.insts.push(Inst { operands: Span { start, ..original.operands }, ..original })
    }

    /// A finished block's instructions in the order of their bytes, without those that have none.
    pub fn emitted(&self, block: Block) -> impl Iterator<Item = InstId> {
        let (mut rest, mut delayed) = (&self.code[block], None);
        std::iter::from_fn(move || {
            while delayed.is_none() {
                let &inst = rest.split_off_first()?;
                if self[inst].form.is_in_slot() && !rest.is_empty() {
                    delayed = Some(inst);
                    return rest.split_off_first().copied();
                } else if self[inst].opcode.0 >= Opcode::FIRST_OWN {
                    return Some(inst);
                }
            }
            delayed.take()
        })
    }

    /// Gives an instruction other operands.
    pub fn set_operands(&mut self, inst: InstId, operands: &[Operand]) {
        self.insts[inst].operands = Span::push(&mut self.operands, operands.iter().copied());
    }

    /// Adds a slot, to be placed by frame layout.
    pub fn add_slot(&mut self, kind: SlotKind, extent: Extent) -> Slot {
        self.slots.push(SlotData { kind, extent, offset: 0 })
    }

    /// The constant that a value is, if it is one.
    #[inline]
    pub fn constant(&self, vreg: VReg) -> Option<Constant> {
        if let Origin::Constant(constant) = self.vregs[vreg].origin { Some(constant) } else { None }
    }

    /// If a block jumps to one with phis: that block's `PHIS`, and the `JUMP`.
    #[inline]
    pub fn phi_edge(&self, from: Block) -> Option<(InstId, InstId)> {
        let &[to] = &self.successors[from] else { return None };
        Some((self.phis(to)?, *self.code[from].last()?))
    }

    /// The phis that a block jumps to, each with its argument.
    #[inline]
    pub fn phi_arguments(&self, from: Block) -> impl Iterator<Item = (VReg, VReg)> {
        let (phis, arguments) = self
            .phi_edge(from)
            .map_or((&[][..], &[][..]), |(phis, jump)| (self.operands(phis), &self.operands(jump)[1..]));
        phis.iter().zip(arguments).filter_map(|(phi, argument)| Some((phi.value()?.vreg, argument.value()?.vreg)))
    }

    /// A block's `PHIS`, if it has one.
    #[inline]
    pub fn phis(&self, block: Block) -> Option<InstId> {
        self.code[block].first().copied().filter(|&inst| self.insts[inst].opcode == Opcode::PHIS)
    }
}

impl Index<InstId> for Function {
    type Output = Inst;

    #[inline]
    fn index(&self, inst: InstId) -> &Inst {
        &self.insts[inst]
    }
}

impl IndexMut<InstId> for Function {
    #[inline]
    fn index_mut(&mut self, inst: InstId) -> &mut Inst {
        &mut self.insts[inst]
    }
}
