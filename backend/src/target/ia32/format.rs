//! How a row's operands map to the arguments of an x86 instruction, for the encoder and the printer alike.

use object::elf;

use super::regs::{ECX, ESP, XMM, has_bytes};
use crate::ir::Block;
use crate::machine::{Operand, ReferentId, Unencodable};
use crate::regs::Reg;

/// The operands of a row, destination first, and how they are encoded.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub family: Family,
    pub variant: Variant,
    pub fields: &'static [Field],
}

/// Instructions that choose among their opcodes in the same way. `n` is the row's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// The opcode bytes `n`, a ModRM byte with the first argument in its register field, and a byte if there is one.
    RegisterFirst,
    /// The same with the second argument in the register field. Without one, the field holds the top byte of `n`.
    PlaceFirst,
    /// `PlaceFirst` of two arguments after a `lock` prefix. The opcode `n` is the one for bytes.
    Locked,
    /// The opcode bytes `n` plus the number of the register, if there is one.
    Bare,
    /// The `n`th of `add`, `or`, `adc`, `sbb`, `and`, `sub`, `xor` and `cmp`.
    Arithmetic,
    /// `inc` for 0 and `dec` for 1.
    Step,
    /// The `n`th of the shifts and rotations.
    Shift,
    /// `shld` and `shrd`.
    DoubleShift,
    Move,
    Test,
    /// `imul` of three arguments.
    Scale,
    Exchange,
    Push,
    Return,
    /// The opcode `n` and the distance to a symbol.
    Relative,
    /// A jump to a block: the low byte of `n` is its short opcode, and the rest its long one.
    Jump,
    /// A short jump on the opposite condition over a `RegisterFirst` instruction.
    Guarded,
    /// A call of the next instruction.
    CallNext,
    /// The addition that finds the global offset table.
    AddTable,
    /// A load from an offset in `gs`.
    Thread,
    /// The sequence that asks the dynamic linker for a thread-local variable.
    Resolve,
    /// No encoding.
    Pseudo,
}

/// What [`Inst::variant`](crate::machine::Inst) holds. It ends the mnemonic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    None,
    /// A [`Width`] up to `Byte`.
    Width,
    /// A condition code, which is added to the opcode.
    Condition,
}

/// Which part of a register is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Word,
    Half,
    Byte,
    /// The second byte.
    High,
    Xmm,
    /// The one in the instruction's variant.
    Variable,
}

/// One or more operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Register(Width),
    /// A register that is only written, and stands for both arguments.
    Twice(Width),
    /// A register or an `OnStack`.
    Place(Width),
    /// A `Place`, a number or an `Address`.
    Source(Width),
    /// An `OnStack`; or a base or `Absent` and a displacement, and then perhaps an index and its scale.
    Memory,
    /// A number or an `Address`.
    Immediate,
    /// A number below 32, or `ecx`.
    Count,
    /// A number below 256.
    Selector,
    /// The first operand again, as a use. It is not an argument.
    Tied,
    /// The last operand's register, as a definition. It is not an argument.
    Overwritten,
    /// This register. It is not an argument.
    Implied(Reg),
    Block,
    /// Any registers and clobbers that are left. They are not arguments.
    Rest,
}

/// The function that the general-dynamic model calls, with its argument in `eax`.
pub const THREAD_RESOLVER: &str = "___tls_get_addr";

/// What the linker makes of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece {
    /// The address itself.
    Whole,
    /// Its distance from the global offset table.
    FromTable,
    /// The distance of its entry in that table.
    Entry,
    /// Its stub in the PLT.
    Stub,
    /// Its distance from the thread pointer.
    InThread,
    /// The distance from the table of the entry that holds `InThread`.
    ThreadEntry,
    /// The address of that entry.
    AbsoluteThreadEntry,
}

impl Piece {
    /// Each piece in order, with its suffix in assembly and its relocation.
    const ALL: [(Piece, &str, elf::RelocationType); 7] = [
        (Piece::Whole, "", elf::R_386_32),
        (Piece::FromTable, "@GOTOFF", elf::R_386_GOTOFF),
        (Piece::Entry, "@GOT", elf::R_386_GOT32),
        (Piece::Stub, "@PLT", elf::R_386_PLT32),
        (Piece::InThread, "@ntpoff", elf::R_386_TLS_LE),
        (Piece::ThreadEntry, "@gotntpoff", elf::R_386_TLS_GOTIE),
        (Piece::AbsoluteThreadEntry, "@indntpoff", elf::R_386_TLS_IE),
    ];

    /// This piece of an address, as an operand.
    pub fn of(self, referent: ReferentId, addend: i32) -> Operand {
        Operand::Address(referent, addend, self as u8)
    }

    pub(super) fn suffix(self) -> &'static str {
        Piece::ALL[self as usize].1
    }

    pub(super) fn relocation(self) -> elf::RelocationType {
        Piece::ALL[self as usize].2
    }
}

/// A number, plus a piece of an address if there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    pub value: i32,
    pub referent: Option<(ReferentId, Piece)>,
}

/// An address, with registers by their numbers and the scale as a shift.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub base: Option<u8>,
    pub index: Option<(u8, u8)>,
    pub displacement: Number,
}

/// An argument as assembly spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    Register(u8, Width),
    Memory(Location),
    Immediate(Number),
    Block(Block),
    None,
}

impl Number {
    fn of(operand: Operand) -> Option<Number> {
        match operand {
            Operand::Imm(value) => Some(Number { value, referent: None }),
            Operand::Address(referent, value, piece) => {
                Some(Number { value, referent: Some((referent, Piece::ALL.get(usize::from(piece))?.0)) })
            }
            _ => None,
        }
    }

    /// The number as a byte that is sign-extended, if it is one.
    pub fn short(self) -> Option<u8> {
        i8::try_from(self.value).ok().filter(|_| self.referent.is_none()).map(i8::cast_unsigned)
    }
}

impl Format {
    /// The width of an instruction's data, where the format has a choice.
    pub fn width(&self, variant: u8) -> Width {
        match (self.variant, variant) {
            (Variant::Width, 1) => Width::Half,
            (Variant::Width, 2) => Width::Byte,
            _ => Width::Word,
        }
    }

    /// The arguments of an instruction, destination first.
    #[inline]
    pub fn arguments(&self, variant: u8, operands: &[Operand]) -> Result<[Argument; 3], Unencodable> {
        let variants = match self.variant {
            Variant::None => 1,
            Variant::Width => 3,
            Variant::Condition => 16,
        };
        let mut reader = Reader { operands, rest: operands, width: self.width(variant) };
        let (mut arguments, mut count) = ([Argument::None; 3], 0);
        for &field in self.fields {
            let argument = reader.read(field).ok_or(Unencodable)?;
            if !matches!(argument, Argument::None) {
                arguments[count] = argument;
                count += 1;
            }
            if let Field::Twice(_) = field {
                arguments[count] = argument;
            }
        }
        if variant < variants && reader.rest.is_empty() { Ok(arguments) } else { Err(Unencodable) }
    }
}

struct Reader<'a> {
    operands: &'a [Operand],
    rest: &'a [Operand],
    width: Width,
}

impl Reader<'_> {
    #[inline]
    fn read(&mut self, field: Field) -> Option<Argument> {
        if field == Field::Rest {
            let is_extra = |operand: &Operand| matches!(operand, Operand::Reg(_) | Operand::Clobbers(_));
            return std::mem::take(&mut self.rest).iter().all(is_extra).then_some(Argument::None);
        }
        let operand = *self.rest.split_off_first()?;
        match (field, operand) {
            (
                Field::Register(width) | Field::Twice(width) | Field::Place(width) | Field::Source(width),
                Operand::Reg(it),
            ) => {
                let width = if width == Width::Variable { self.width } else { width };
                Some(Argument::Register(number(it.reg, width)?, width))
            }
            (Field::Place(_) | Field::Source(_) | Field::Memory, Operand::OnStack(base, value)) => {
                let (base, displacement) = (number(base, Width::Word)?, Number { value, referent: None });
                Some(Argument::Memory(Location { base: Some(base), index: None, displacement }))
            }
            (Field::Memory, Operand::Reg(base)) => self.address(Some(number(base.reg, Width::Word)?)),
            (Field::Memory, Operand::Absent) => self.address(None),
            (Field::Source(_) | Field::Immediate, _) => Number::of(operand).map(Argument::Immediate),
            (Field::Count, Operand::Imm(0..32)) => Number::of(operand).map(Argument::Immediate),
            (Field::Selector, Operand::Imm(byte @ 0..256)) => {
                Number::of(Operand::Imm((byte as i8).into())).map(Argument::Immediate)
            }
            (Field::Count, Operand::Reg(count)) if count.reg == ECX => Some(Argument::Register(ECX.0, Width::Byte)),
            (Field::Tied, _) => is_same_place(self.operands[0], operand).then_some(Argument::None),
            (Field::Overwritten, _) => is_same_place(*self.operands.last()?, operand).then_some(Argument::None),
            (Field::Implied(reg), Operand::Reg(found)) if found.reg == reg => Some(Argument::None),
            (Field::Block, Operand::Block(block)) => Some(Argument::Block(block)),
            _ => None,
        }
    }

    fn address(&mut self, base: Option<u8>) -> Option<Argument> {
        let (displacement, mut index) = (Number::of(*self.rest.split_off_first()?)?, None);
        if let [Operand::Reg(register), Operand::Imm(scale), rest @ ..] = self.rest {
            if register.reg == ESP || !matches!(scale, 1 | 2 | 4 | 8) {
                return None;
            }
            (index, self.rest) = (Some((number(register.reg, Width::Word)?, scale.trailing_zeros() as u8)), rest);
        }
        Some(Argument::Memory(Location { base, index, displacement }))
    }
}

/// Whether two allocated operands are the same register, or otherwise equal.
pub fn is_same_place(a: Operand, b: Operand) -> bool {
    if let (Operand::Reg(a), Operand::Reg(b)) = (a, b) { a.reg == b.reg } else { a == b }
}

/// The number in an encoding of a part of a register, if it has that part.
fn number(reg: Reg, width: Width) -> Option<u8> {
    match width {
        Width::Byte => has_bytes(reg).then_some(reg.0),
        Width::High => has_bytes(reg).then(|| reg.0 + 4),
        Width::Xmm => reg.0.checked_sub(XMM[0].0).filter(|&number| number < 8),
        _ => (reg.0 < 8).then_some(reg.0),
    }
}
