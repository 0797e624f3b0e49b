//! The encoder. Where an instruction has several encodings, it takes the one that GNU as takes.

use cranelift_entity::EntityRef;
use object::elf;

use super::format::Argument::{self, Block, Immediate, Memory, Register};
use super::format::{Family, Location, Number, Piece, THREAD_RESOLVER, Variant, Width};
use super::insts::TABLE;
use super::regs::{EBP, ESP};
use crate::emit::{Code, Referent};
use crate::machine::{Form, Function, InstId, Opcode, Site, Unencodable};
use crate::select::OFFSET_TABLE;

/// The length of the `movaps` that a `Guarded` row jumps over.
pub const GUARDED_SIZE: u8 = 3;

/// Where an encoding goes.
trait Sink {
    fn byte(&mut self, byte: u8);

    /// Says that the next word takes an address.
    fn relocate(&mut self, kind: elf::RelocationType, referent: Referent, addend: i32);

    /// The distance to a block from `length` bytes ahead.
    fn distance(&self, block: crate::ir::Block, length: u32) -> Option<i32>;
}

struct Counter(u32);

impl Sink for Counter {
    fn byte(&mut self, _: u8) {
        self.0 += 1;
    }

    fn relocate(&mut self, _: elf::RelocationType, _: Referent, _: i32) {}

    fn distance(&self, _: crate::ir::Block, _: u32) -> Option<i32> {
        Some(0)
    }
}

struct Writer<'a>(Site<'a>, &'a mut Code);

impl Sink for Writer<'_> {
    fn byte(&mut self, byte: u8) {
        self.1.u8(byte);
    }

    fn relocate(&mut self, kind: elf::RelocationType, referent: Referent, addend: i32) {
        self.1.relocate(kind.0, referent, addend);
    }

    fn distance(&self, block: crate::ir::Block, length: u32) -> Option<i32> {
        Some(self.0.block_offsets.get(block.index())?.wrapping_sub(self.1.offset() + length) as i32)
    }
}

pub fn encode(site: Site<'_>, code: &mut Code) -> Result<(), Unencodable> {
    Encoder { function: site.function, sink: Writer(site, code), width: Width::Word }
        .instruction(site)
        .ok_or(Unencodable)
}

/// The length of an instruction. That of an unencodable one does not matter, since encoding it fails.
pub fn size(function: &Function, inst: InstId) -> u32 {
    let mut encoder = Encoder { function, sink: Counter(0), width: Width::Word };
    encoder.instruction(Site::new(function, inst, &[])).map_or(0, |()| encoder.sink.0)
}

struct Encoder<'a, S> {
    function: &'a Function,
    sink: S,
    width: Width,
}

impl<S: Sink> Encoder<'_, S> {
    fn instruction(&mut self, site: Site<'_>) -> Option<()> {
        let row = TABLE.get(usize::from(site.inst.opcode.0.checked_sub(Opcode::FIRST_OWN)?))?;
        let (format, variant) = (&row.format, site.inst.variant);
        let [first, second, third] = format.arguments(variant, site.operands).ok()?;
        let condition = if format.variant == Variant::Condition { u32::from(variant) } else { 0 };
        let (opcode, digit) = (row.bits & 0xff_ffff, row.bits as u8);
        self.width = format.width(variant);
        if self.width == Width::Half {
            self.sink.byte(0x66);
        }
        match (format.family, first, second) {
            (Family::RegisterFirst, Register(reg, _), _) => self.with_byte(opcode + condition, reg, second, third),
            (Family::PlaceFirst, _, Register(reg, _)) => self.modrm(opcode, reg, first),
            (Family::PlaceFirst, ..) => self.with_byte(opcode + condition, (row.bits >> 24) as u8, first, second),
            (Family::Locked, _, Register(reg, _)) => {
                self.sink.byte(0xf0);
                self.modrm(opcode + self.sized(0), reg, first)
            }
            (Family::Bare, Register(reg, _), _) => self.opcode(opcode + u32::from(reg)),
            (Family::Bare, ..) => self.opcode(opcode),
            (Family::Arithmetic, ..) => self.arithmetic(digit, first, second),
            (Family::Step, Register(reg, _), _) => self.opcode((0x40 + 8 * digit + reg).into()),
            (Family::Step, ..) => self.modrm(self.sized(0xfe), digit, first),
            (Family::Shift, _, Register(..)) => self.modrm(self.sized(0xd2), digit, first),
            (Family::Shift, _, Immediate(Number { value: 1, .. })) => self.modrm(self.sized(0xd0), digit, first),
            (Family::Shift, ..) => self.with_byte(self.sized(0xc0), digit, first, second),
            (Family::DoubleShift, _, Register(reg, _)) => match third {
                Register(..) => self.modrm(opcode + 1, reg, first),
                _ => self.with_byte(opcode, reg, first, third),
            },
            (Family::Move, ..) => self.mov(first, second),
            (Family::Test, ..) => self.test(first, second),
            (Family::Scale, Register(reg, _), _) => self.with_shortest([0x6b, 0x69], reg, second, third),
            (Family::Exchange, Register(0, _), Register(reg, _))
            | (Family::Exchange, Register(reg, _), Register(0, _)) => self.opcode((0x90 + reg).into()),
            (Family::Exchange, _, Register(reg, _)) => self.modrm(0x87, reg, first),
            (Family::Push, ..) => self.push(first),
            (Family::Return, Immediate(Number { value, referent: None }), _) => {
                self.opcode(opcode)?;
                self.bytes(u16::try_from(value).ok()?.to_le_bytes())
            }
            (
                Family::Relative,
                Immediate(Number { value, referent: Some((referent, piece @ (Piece::Whole | Piece::Stub))) }),
                _,
            ) => {
                self.opcode(opcode)?;
                let kind = if piece == Piece::Stub { piece.relocation() } else { elf::R_386_PC32 };
                self.relocated(kind, *self.function.referents.get(referent)?, value.wrapping_sub(4))
            }
            (Family::CallNext, ..) => self.bytes([0xe8, 0, 0, 0, 0]),
            (Family::AddTable, Register(reg, _), _) => self.add_table(reg),
            (Family::Thread, _, Immediate(displacement)) => {
                self.sink.byte(0x65);
                self.mov(first, Memory(Location { base: None, index: None, displacement }))
            }
            (Family::Resolve, Immediate(Number { value: 0, referent: Some((variable, Piece::Whole)) }), _) => {
                self.bytes([0x8d, 0x04, 0x1d])?;
                self.relocated(elf::R_386_TLS_GD, *self.function.referents.get(variable)?, 0)?;
                self.opcode(0xe8)?;
                self.relocated(elf::R_386_PLT32, Referent::Routine(THREAD_RESOLVER), -4)
            }
            (Family::Jump, Block(block), _) if site.inst.form == Form::Long => {
                self.opcode((opcode >> 8) + condition)?;
                self.bytes(self.sink.distance(block, 4)?.to_le_bytes())
            }
            (Family::Jump, Block(block), _) => {
                self.opcode((opcode & 0xff) + condition)?;
                self.bytes(i8::try_from(self.sink.distance(block, 1)?).ok()?.to_le_bytes())
            }
            (Family::Guarded, Register(reg, _), _) => {
                self.bytes([0x70 + (variant ^ 1), GUARDED_SIZE])?;
                self.modrm(opcode, reg, second)
            }
            _ => None,
        }
    }

    /// The addend is the distance from the `pop` to the addition's immediate.
    fn add_table(&mut self, reg: u8) -> Option<()> {
        if reg == 0 { self.bytes([0x05]) } else { self.bytes([0x81, 0xc0 + reg]) }?;
        self.relocated(elf::R_386_GOTPC, Referent::Routine(OFFSET_TABLE), if reg == 0 { 2 } else { 3 })
    }

    fn arithmetic(&mut self, digit: u8, first: Argument, second: Argument) -> Option<()> {
        let is_byte = self.width == Width::Byte;
        match (first, second) {
            (Register(0, _), Immediate(number)) if is_byte || number.short().is_none() => {
                self.opcode(self.sized(8 * digit + 4))?;
                self.immediate(number)
            }
            (_, Immediate(_)) if is_byte => self.with_byte(0x80, digit, first, second),
            (_, Immediate(_)) => self.with_shortest([0x83, 0x81], digit, first, second),
            _ => self.either_way(8 * digit, first, second),
        }
    }

    fn mov(&mut self, first: Argument, second: Argument) -> Option<()> {
        match (first, second) {
            (Register(reg, _), Immediate(number)) => {
                self.opcode((0xb8 + reg).into())?;
                self.immediate(number)
            }
            (_, Immediate(number)) => {
                self.modrm(self.sized(0xc6), 0, first)?;
                self.immediate(number)
            }
            (Register(0, _), Memory(Location { base: None, index: None, displacement }))
            | (Memory(Location { base: None, index: None, displacement }), Register(0, _)) => {
                self.opcode(self.sized(if let Register(..) = first { 0xa0 } else { 0xa2 }))?;
                self.word(displacement)
            }
            _ => self.either_way(0x88, first, second),
        }
    }

    fn test(&mut self, first: Argument, second: Argument) -> Option<()> {
        match (first, second) {
            (Register(0, _), Immediate(number)) => {
                self.opcode(self.sized(0xa8))?;
                self.immediate(number)
            }
            (_, Immediate(number)) => {
                self.modrm(self.sized(0xf6), 0, first)?;
                self.immediate(number)
            }
            (place, Register(reg, _)) | (Register(reg, _), place) => self.modrm(self.sized(0x84), reg, place),
            _ => None,
        }
    }

    fn push(&mut self, source: Argument) -> Option<()> {
        match source {
            Register(reg, _) => self.opcode((0x50 + reg).into()),
            Immediate(number) => match number.short() {
                Some(byte) => self.bytes([0x6a, byte]),
                None => self.opcode(0x68).and_then(|()| self.word(number)),
            },
            _ => self.modrm(0xff, 6, source),
        }
    }

    /// An instruction whose opcode is two more if it is the source that lies in memory.
    fn either_way(&mut self, opcode: u8, first: Argument, second: Argument) -> Option<()> {
        match (first, second) {
            (_, Register(reg, _)) => self.modrm(self.sized(opcode), reg, first),
            (Register(reg, _), _) => self.modrm(self.sized(opcode + 2), reg, second),
            _ => None,
        }
    }

    /// An instruction that ends in a byte, if `last` is an argument.
    fn with_byte(&mut self, opcode: u32, reg: u8, place: Argument, last: Argument) -> Option<()> {
        self.modrm(opcode, reg, place)?;
        if let Immediate(number) = last { self.bytes([number.short()?]) } else { Some(()) }
    }

    /// An instruction with one opcode for a sign-extended byte and one for a whole immediate.
    fn with_shortest(&mut self, [short, long]: [u32; 2], reg: u8, place: Argument, last: Argument) -> Option<()> {
        let Immediate(number) = last else { return None };
        if number.short().is_some() {
            return self.with_byte(short, reg, place, last);
        }
        self.modrm(long, reg, place)?;
        self.immediate(number)
    }

    /// The opcode for the instruction's width, from the one for bytes.
    fn sized(&self, opcode: u8) -> u32 {
        u32::from(opcode) + u32::from(self.width != Width::Byte)
    }

    fn modrm(&mut self, opcode: u32, reg: u8, place: Argument) -> Option<()> {
        self.opcode(opcode)?;
        let Location { base, index, displacement } = match place {
            Register(number, _) => return self.bytes([0xc0 | reg << 3 | number]),
            Memory(location) => location,
            _ => return None,
        };
        // In mode 0 the number of `ebp` stands for no base; that of `esp` announces an index byte, or no index in it.
        let mode = match (base, displacement.short()) {
            (None, _) => 0,
            (Some(base), Some(0)) if base != EBP.0 => 0,
            (_, Some(_)) => 1,
            (_, None) => 2,
        };
        let (head, number) = (mode << 6 | reg << 3, base.unwrap_or(EBP.0));
        match index.or((number == ESP.0).then_some((ESP.0, 0))) {
            Some((index, shift)) => self.bytes([head | ESP.0, shift << 6 | index << 3 | number])?,
            None => self.bytes([head | number])?,
        }
        match mode {
            0 if base.is_some() => Some(()),
            1 => self.bytes([displacement.value as u8]),
            // The linker may rewrite `mov`, `test`, arithmetic, `call` and `jmp` so that they do not read the table.
            _ if let Some((referent, Piece::Entry)) = displacement.referent
                && (matches!((opcode, reg), (0x8b | 0x85, _) | (0xff, 2 | 4)) || opcode | 0x38 == 0x3b) =>
            {
                self.relocated(elf::R_386_GOT32X, *self.function.referents.get(referent)?, displacement.value)
            }
            _ => self.word(displacement),
        }
    }

    /// A signed number of the instruction's width.
    fn immediate(&mut self, number: Number) -> Option<()> {
        match self.width {
            Width::Byte => self.bytes([number.short()?]),
            Width::Half if number.referent.is_some() => None,
            Width::Half => self.bytes(i16::try_from(number.value).ok()?.to_le_bytes()),
            _ => self.word(number),
        }
    }

    fn word(&mut self, number: Number) -> Option<()> {
        match number.referent {
            None => self.bytes(number.value.to_le_bytes()),
            Some((_, Piece::Stub)) => None,
            Some((_, Piece::Whole | Piece::AbsoluteThreadEntry)) if self.function.is_position_independent() => None,
            Some((referent, piece)) => {
                self.relocated(piece.relocation(), *self.function.referents.get(referent)?, number.value)
            }
        }
    }

    fn relocated(&mut self, kind: elf::RelocationType, referent: Referent, addend: i32) -> Option<()> {
        self.sink.relocate(kind, referent, addend);
        self.bytes(addend.to_le_bytes())
    }

    /// One to three bytes, the most significant first.
    fn opcode(&mut self, opcode: u32) -> Option<()> {
        for shift in [16, 8] {
            if opcode >> shift != 0 {
                self.sink.byte((opcode >> shift) as u8);
            }
        }
        self.bytes([opcode as u8])
    }

    fn bytes<const N: usize>(&mut self, bytes: [u8; N]) -> Option<()> {
        bytes.into_iter().for_each(|byte| self.sink.byte(byte));
        Some(())
    }
}
