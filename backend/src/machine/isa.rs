//! The part of a target that is plain data.

use super::{Info, Offsets, Opcode, Row};
use crate::emit::Format;
use crate::ir::{Align, Type};
use crate::regs::{Bank, Class, Reg, Units};

/// What a target declares about itself.
#[derive(Debug)]
pub struct Description {
    /// Its registers. A class lists the caller-saved ones first, and no class that holds values has a reserved one.
    pub bank: Bank,
    /// The classes of values.
    pub classes: ValueClasses,
    /// The fewest registers of each class with which every instruction and copy can be allocated.
    pub minimum: &'static [(Class, usize)],
    /// Registers that always hold something, such as the stack pointer or a constant zero.
    pub reserved: &'static [Reg],
    /// The class whose registers one instruction exchanges, if there is one: it gets `SWAP`s.
    pub swap_class: Option<Class>,
    /// Its stack frames.
    pub frame: FrameRules,
    /// The row that `JUMP` becomes; its only operand is the block.
    pub jump: Opcode,
    /// The row that fills a delay slot when nothing else can; none on a machine without delay slots.
    pub nop: Option<Opcode>,
    /// Its object files and assembly.
    pub format: Format,
}

/// The class that holds each legal type. Narrower classes appear only as operand constraints.
#[derive(Clone, Copy, Debug)]
pub struct ValueClasses {
    /// `i1` and `i32`.
    pub word: Class,
    /// `f32`.
    pub single: Class,
    /// `f64`.
    pub double: Class,
    /// Vectors of 128 bits. In each order its registers are those of `single`, or apart from all others.
    pub vector: Option<Class>,
}

impl ValueClasses {
    /// The class of a legal type.
    #[inline]
    pub fn of(self, ty: Type) -> Class {
        match ty {
            Type::F32 => self.single,
            Type::F64 => self.double,
            Type::Vector(..) if let Some(vector) = self.vector => vector,
            _ => self.word,
        }
    }
}

/// How a target's frames are built.
#[derive(Clone, Debug)]
pub struct FrameRules {
    /// The stack pointer.
    pub stack_pointer: Reg,
    /// The register that a function with a frame pointer uses for it; it is callee-saved.
    pub frame_pointer: Reg,
    /// The stack pointer's alignment before a call.
    pub stack_align: Align,
    /// The callee-saved registers with the class to save each as, in the order of their places, highest first.
    pub callee_saved: &'static [(Reg, Class)],
    /// Where a function finds its return address.
    pub return_address: ReturnAddress,
    /// How registers are saved.
    pub saving: Saving,
    /// Bytes at the bottom of every frame that belong to the ABI, even in a function that calls nothing.
    pub linkage_size: u32,
    /// A caller-saved word register that holds nothing at entry, at a return or at a tail call, and can be a base. A
    /// prologue or epilogue uses it for what is out of an instruction's reach. Everywhere else it is allocated.
    pub scratch: Option<Reg>,
    /// The word registers that can be the base of an address.
    pub base_class: Class,
    /// The displacements of a spill or reload, for the word, single and double classes.
    pub spill_offsets: [Offsets; 3],
    /// A class whose registers a `COPY` can move a word to and from, so that the scavenger need not use memory.
    pub refuge: Option<Class>,
}

/// Where a function finds its return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReturnAddress {
    /// The call has pushed it.
    Pushed,
    /// In a word register, which is saved above the callee-saved ones if anything overwrites it.
    Register(Reg),
    /// In a special register, which is saved through `via` in the caller's frame.
    Special {
        /// The register.
        reg: Reg,
        /// A word register that holds nothing at entry or exit, and is not the scratch register.
        via: Reg,
        /// Where it is saved, from the stack pointer at entry.
        offset: i32,
    },
}

/// How a prologue saves registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Saving {
    /// By a `PUSH` for each class, before the stack pointer moves further. The frame pointer points at its own saved
    /// value. Of a class other than words, a run of `callee_saved` with no gaps is saved.
    Push,
    /// By a store for each, after the stack pointer has moved once.
    Store,
}

/// A row of the table as the shared passes see it.
#[derive(Clone, Copy, Debug)]
pub struct RowInfo {
    /// The opcode's name in dumps.
    pub name: &'static str,
    /// What the table says.
    pub info: Info,
    /// The units of [`Info::reads`].
    pub reads: Units,
    /// The units of [`Info::writes`].
    pub writes: Units,
}

/// A target's description, and what follows from it.
#[derive(Debug)]
pub struct Isa {
    description: Description,
    rows: Vec<RowInfo>,
    /// What a call destroys, state and the return address register included.
    pub caller_saved: Units,
    /// What a function leaves as it found it: the callee-saved registers and the return address register.
    pub preserved: Units,
    /// The units of [`Description::reserved`].
    pub reserved_units: Units,
    /// The units that no value class has and that are not reserved: flags and the like.
    pub state: Units,
}

impl Isa {
    /// Joins a description with the target's own rows.
    pub fn new<F>(description: Description, table: &[Row<F>]) -> Isa {
        let Description { bank, classes, frame, .. } = &description;
        let rows = Opcode::SHARED.into_iter().chain(table.iter().map(|row| (row.name, row.info)));
        let rows = rows
            .map(|(name, info)| RowInfo {
                name,
                info,
                reads: bank.units_of(info.reads),
                writes: bank.units_of(info.writes),
            })
            .collect();
        let all = bank.regs().fold(Units::EMPTY, |all, reg| all | bank.units(reg));
        let callee_saved = bank.covered(&frame.callee_saved.iter().map(|saved| saved.0).collect::<Vec<_>>());
        let reserved_units = bank.units_of(description.reserved);
        let link = match frame.return_address {
            ReturnAddress::Pushed => Units::EMPTY,
            ReturnAddress::Register(reg) | ReturnAddress::Special { reg, .. } => bank.units(reg),
        };
        let values = [classes.word, classes.single, classes.double]
            .into_iter()
            .fold(Units::EMPTY, |units, class| units | bank.units_of(&bank.class(class).members));
        Isa {
            rows,
            caller_saved: all - callee_saved - reserved_units,
            preserved: callee_saved | link,
            reserved_units,
            state: all - values - reserved_units,
            description,
        }
    }

    /// What is known of an opcode.
    #[inline]
    pub fn row(&self, opcode: Opcode) -> &RowInfo {
        &self.rows[usize::from(opcode.0)]
    }

    /// Every opcode.
    pub fn opcodes(&self) -> impl ExactSizeIterator<Item = Opcode> + use<> {
        (0..self.rows.len() as u16).map(Opcode)
    }

    /// The displacements at which a value of a class is spilled and reloaded.
    pub fn spill_offsets(&self, class: Class) -> Offsets {
        let [word, single, double] = self.frame.spill_offsets;
        match class {
            _ if class == self.classes.word => word,
            _ if class == self.classes.double => double,
            // A vector may move as two doubles.
            _ if Some(class) == self.classes.vector => Offsets { max: double.max - 8, ..double },
            _ => single,
        }
    }
}

impl std::ops::Deref for Isa {
    type Target = Description;

    #[inline]
    fn deref(&self) -> &Description {
        &self.description
    }
}
