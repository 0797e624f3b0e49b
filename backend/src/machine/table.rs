//! Instruction tables: what the scheduler, the verifiers, the encoder and the printer know of each instruction.

use crate::regs::Reg;

/// A row of a target's table. The first rows are the same for all targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Opcode(pub u16);

impl Opcode {
    /// `(def...)`, first in the entry block: the values that arrive in fixed registers.
    pub const ENTRY: Opcode = Opcode(0);
    /// `(def...)`, first in a block with several predecessors: its phis. Allocation leaves it without operands.
    pub const PHIS: Opcode = Opcode(1);
    /// `(block, use...)`: jumps, with an argument for each phi there. Allocation leaves only the block.
    pub const JUMP: Opcode = Opcode(2);
    /// `()`: control never gets here.
    pub const UNREACHABLE: Opcode = Opcode(3);
    /// `(to, from)`, after allocation: a move, spill, reload or rematerialisation of a value of the class in
    /// [`Inst::variant`](super::Inst). One side is a register, unless the target stores that constant directly. A
    /// third operand is a temporary, for a constant that needs one. The two registers differ in class only where
    /// [`FrameRules`](super::FrameRules) asks for it.
    pub const COPY: Opcode = Opcode(4);
    /// `(def a, def b, use a, use b)`, after allocation: exchanges two registers.
    pub const SWAP: Opcode = Opcode(5);
    /// `(def, base, displacement)`: adds any 32-bit number to the stack or frame pointer. Only when `def` is the stack
    /// pointer may it touch state; it may then use [`FrameRules::scratch`](super::FrameRules) too.
    pub const OFFSET: Opcode = Opcode(6);
    /// `(use...)`: pushes registers of one class; the first ends up at the highest address.
    pub const PUSH: Opcode = Opcode(7);
    /// `(def...)`: undoes a `PUSH` of the same list.
    pub const POP: Opcode = Opcode(8);
    /// `()`: emits nothing, but no memory access moves across it.
    pub const BARRIER: Opcode = Opcode(9);

    /// The rows that all targets share.
    pub(super) const SHARED: [(&str, Info); 10] = [
        ("ENTRY", Info::PSEUDO.with(Effects::SIDE)),
        ("PHIS", Info::PSEUDO),
        ("JUMP", Info::PSEUDO.with(Effects::JUMP)),
        ("UNREACHABLE", Info::PSEUDO.with(Effects::JUMP)),
        ("COPY", Info::PSEUDO),
        ("SWAP", Info::PSEUDO),
        ("OFFSET", Info::PSEUDO.with(Effects::SIDE)),
        ("PUSH", Info::PSEUDO.with(Effects::SIDE)),
        ("POP", Info::PSEUDO.with(Effects::SIDE)),
        ("BARRIER", Info::PSEUDO.with(Effects::SIDE)),
    ];

    /// The opcode of a target's first own row.
    pub const FIRST_OWN: u16 = Opcode::SHARED.len() as u16;
}

/// What an instruction does besides defining its operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects(u16);

impl Effects {
    /// Nothing.
    pub const NONE: Effects = Effects(0);
    /// It reads memory.
    pub const LOAD: Effects = Effects(1);
    /// It writes memory.
    pub const STORE: Effects = Effects(1 << 1);
    /// It keeps its order with every memory access and every other instruction so marked.
    pub const SIDE: Effects = Effects(1 << 2);
    /// It calls a function that returns here.
    pub const CALL: Effects = Effects(1 << 3);
    /// It may go to the block that is its last operand, or on to the next instruction.
    pub const BRANCH: Effects = Effects(1 << 4);
    /// It never goes on. It leads to the blocks among its operands, or else to any of its block's successors.
    pub const JUMP: Effects = Effects(1 << 5);
    /// It leaves the function, by a return or a tail call. The epilogue comes before it.
    pub const RETURN: Effects = Effects(1 << 6);
    /// Operands 1 and 2 are uses that may trade values, each place keeping its constraint.
    pub const COMMUTES: Effects = Effects(1 << 7);
    /// It has no encoding, and [`Target::lower`](super::Target::lower) replaces it.
    pub const PSEUDO: Effects = Effects(1 << 8);
    /// The instruction after it in memory runs before it takes effect.
    pub const DELAY_SLOT: Effects = Effects(1 << 9);
    /// It sets the stack pointer to a value that is only known at run time.
    pub const MOVES_STACK: Effects = Effects(1 << 10);
    /// Other instructions count from its address, so it is never copied.
    pub const ANCHOR: Effects = Effects(1 << 15);
    /// It is a pseudo-instruction that is lowered last of all, so that nothing comes between its parts.
    pub const SEALED: Effects = Effects(1 << 14);

    /// Any way of ending a block. Only the first of a block's terminators may have register operands.
    pub const TERMINATOR: Effects = Effects::BRANCH.or(Effects::JUMP).or(Effects::RETURN);

    /// The effects of both.
    pub const fn or(self, other: Effects) -> Effects {
        Effects(self.0 | other.0)
    }

    /// Whether any effect of `other` is among these.
    #[inline]
    pub const fn any(self, other: Effects) -> bool {
        self.0 & other.0 != 0
    }
}

/// The byte offsets that an encoding holds: the multiples of `step` from `min` to `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offsets {
    /// The least.
    pub min: i32,
    /// The greatest.
    pub max: i32,
    /// A power of two.
    pub step: i32,
}

impl Offsets {
    /// Every 32-bit number.
    pub const ANY: Offsets = Offsets::new(i32::MIN, i32::MAX, 1);
    /// A signed halfword.
    pub const SIGNED_16: Offsets = Offsets::new(-0x8000, 0x7fff, 1);

    /// The multiples of `step` from `min` to `max`.
    pub const fn new(min: i32, max: i32, step: i32) -> Offsets {
        Offsets { min, max, step }
    }

    /// Whether the encoding holds `offset`.
    #[inline]
    pub fn contains(self, offset: i32) -> bool {
        (self.min..=self.max).contains(&offset) && offset & (self.step - 1) == 0
    }

    /// Splits `offset` into a round part and a remainder that the encoding holds.
    pub fn split(self, offset: i32) -> (i32, i32) {
        let window = 1 << (self.max as u32 + self.step as u32).ilog2();
        let low = (offset as u32 & (window - 1)) as i32 & -self.step;
        (offset.wrapping_sub(low), low)
    }
}

/// What shared passes know of a row.
#[derive(Clone, Copy, Debug)]
pub struct Info {
    /// What it does besides defining its operands.
    pub effects: Effects,
    /// Cycles until its results can be used.
    pub latency: u8,
    /// Registers that it reads without naming them, such as the flags.
    pub reads: &'static [Reg],
    /// Registers that it writes without naming them. No value lives through it in one of them.
    pub writes: &'static [Reg],
    /// For a memory access, the displacements that it takes; for a branch, how far from its own start it reaches.
    pub offsets: Offsets,
    /// Its length in bytes, unless [`Target::size`](super::Target::size) says otherwise.
    pub size: u8,
    /// The length of a branch in [`Form::Long`](super::Form::Long); zero if it has no such form.
    pub long_size: u8,
}

impl Info {
    /// A one-word, one-cycle instruction that only defines its operands.
    pub const PLAIN: Info = Info {
        effects: Effects::NONE,
        latency: 1,
        reads: &[],
        writes: &[],
        offsets: Offsets::ANY,
        size: 4,
        long_size: 0,
    };
    /// A pseudo-instruction.
    pub const PSEUDO: Info = Info::PLAIN.with(Effects::PSEUDO).size(0);

    /// A loop around a reserving load and a conditional store, which any other access in between could make endless.
    pub const RESERVING: Info =
        Info::PSEUDO.with(Effects::SEALED.or(Effects::SIDE).or(Effects::LOAD).or(Effects::STORE)).latency(8);

    /// Adds effects.
    pub const fn with(self, effects: Effects) -> Info {
        Info { effects: self.effects.or(effects), ..self }
    }

    /// Sets the latency.
    pub const fn latency(self, latency: u8) -> Info {
        Info { latency, ..self }
    }

    /// Sets the registers that are read implicitly.
    pub const fn reads(self, reads: &'static [Reg]) -> Info {
        Info { reads, ..self }
    }

    /// Sets the registers that are written implicitly.
    pub const fn writes(self, writes: &'static [Reg]) -> Info {
        Info { writes, ..self }
    }

    /// Sets the displacements or the reach.
    pub const fn offsets(self, offsets: Offsets) -> Info {
        Info { offsets, ..self }
    }

    /// Sets the length.
    pub const fn size(self, size: u8) -> Info {
        Info { size, ..self }
    }

    /// Gives a branch a long form.
    pub const fn long(self, long_size: u8) -> Info {
        Info { long_size, ..self }
    }
}

/// A row of a target's table, whose formats are `F`.
#[derive(Clone, Copy, Debug)]
pub struct Row<F> {
    /// The opcode's name in dumps.
    pub name: &'static str,
    /// Its name in assembly.
    pub mnemonic: &'static str,
    /// Which operands it takes, and where they go in the encoding.
    pub format: F,
    /// The fixed bits of its encoding.
    pub bits: u32,
    /// What shared passes know of it.
    pub info: Info,
}

/// Declares a target's table: an [`Opcode`] constant for each row, `TABLE`, and `row`, which looks one up.
///
/// ```text
/// instructions! { Format;
///     ADD = "add", Format::Three, 0x21, Info::PLAIN;
/// }
/// ```
macro_rules! instructions {
    ($format:ty; $($(#[$doc:meta])* $name:ident = $mnemonic:literal, $shape:expr, $bits:expr, $info:expr;)*) => {
        #[expect(non_camel_case_types, clippy::upper_case_acronyms, reason = "it only numbers the constants")]
        enum Number { $($name),* }
        $(
            $(#[$doc])*
            pub const $name: $crate::machine::Opcode =
                $crate::machine::Opcode($crate::machine::Opcode::FIRST_OWN + Number::$name as u16);
        )*
        /// The target's own rows, in the order of their opcodes.
        pub static TABLE: &[$crate::machine::Row<$format>] = &[$($crate::machine::Row {
            name: stringify!($name), mnemonic: $mnemonic, format: $shape, bits: $bits, info: $info,
        }),*];
        /// The row of one of the target's own opcodes.
        #[inline]
        pub fn row(opcode: $crate::machine::Opcode) -> &'static $crate::machine::Row<$format> {
            &TABLE[usize::from(opcode.0 - $crate::machine::Opcode::FIRST_OWN)]
        }
    };
}
pub(crate) use instructions;
