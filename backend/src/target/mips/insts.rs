//! The instruction table, with the latencies of a 24Kf.
//!
//! A format lists the fields of an instruction in the order of its assembly, and each field takes the next operands.
//! Any further operands of a call or return are its arguments, results and clobbers.

#![expect(missing_docs, reason = "most rows are named as in the architecture manual")]

use object::elf;

use self::Field::*;
use super::regs::{DOUBLE, FCC, GPR, HI, LO, RA, SINGLE};
use crate::machine::{Effects, Info, Offsets, Opcode, instructions};
use crate::regs::Class;

/// A part of an instruction's assembly and encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// A register of that class, at that bit.
    Register(Class, u8),
    /// A general register that stands in both `rd` and `rt`.
    Twice,
    /// A use of the register that the first operand defines. It is neither printed nor encoded.
    Tied,
    /// A signed halfword, or a piece of an address that is one.
    Signed,
    /// An unsigned halfword.
    Unsigned,
    /// An unsigned halfword, or the upper half of an address.
    Upper,
    /// The amount of a shift.
    Amount,
    /// A base register, and a displacement as for `Signed`.
    Address,
    /// The lowest bit and the width of a field that is extracted.
    Extracted,
    /// The lowest bit and the width of a field that is replaced.
    Inserted,
    /// A block.
    Target,
    /// A branch's distance in bytes from its own start.
    Distance,
    /// A function.
    Symbol,
    /// `$ra`. Its operand is `Absent`, since a first operand would count as read before the delay slot.
    Link,
    /// The instruction's variant, an index into [`PREDICATES`]. It takes no operand and ends up in the mnemonic.
    Predicate,
    /// Text that stands for fixed bits.
    Text(&'static str),
}

/// An instruction's fields.
pub type Format = &'static [Field];

/// The piece of an address that `%hi` stands for: its upper half, plus the carry from the signed lower half.
pub const HIGH: u8 = 1;
/// The piece of an address that `%lo` stands for.
pub const LOW: u8 = 2;
/// `%got`: the offset from the global pointer of the entry that holds it, or for a local symbol its [`HIGH`] piece.
pub const ENTRY: u8 = 3;
/// `%call16`: the offset of an entry that serves only calls, and so may be bound lazily.
pub const CALL_ENTRY: u8 = 4;
/// `%tprel_hi`: the upper half of its distance from the thread pointer.
pub const THREAD_HIGH: u8 = 5;
/// `%tprel_lo`: the lower half.
pub const THREAD_LOW: u8 = 6;
/// `%gottprel`: the offset of the entry that holds that distance.
pub const THREAD_ENTRY: u8 = 7;
/// `%tlsgd`: the offset of the entry by which the dynamic linker finds it.
pub const RESOLVER_ARGUMENT: u8 = 8;

/// The operator in assembly and the relocation of a piece.
pub(super) fn spelling(piece: u8) -> Option<(&'static str, elf::RelocationType)> {
    Some(match piece {
        HIGH => ("hi", elf::R_MIPS_HI16),
        LOW => ("lo", elf::R_MIPS_LO16),
        ENTRY => ("got", elf::R_MIPS_GOT16),
        CALL_ENTRY => ("call16", elf::R_MIPS_CALL16),
        THREAD_HIGH => ("tprel_hi", elf::R_MIPS_TLS_TPREL_HI16),
        THREAD_LOW => ("tprel_lo", elf::R_MIPS_TLS_TPREL_LO16),
        THREAD_ENTRY => ("gottprel", elf::R_MIPS_TLS_GOTTPREL),
        RESOLVER_ARGUMENT => ("tlsgd", elf::R_MIPS_TLS_GD),
        _ => return None,
    })
}

/// The symbol whose `%hi` and `%lo` are the distance to the global pointer from the `lui` that takes the first.
pub(super) const GP_DISP: &str = "_gp_disp";

/// The float comparisons. An index is the set of outcomes that make it true: 1 unordered, 2 equal, 4 less.
pub const PREDICATES: [&str; 8] = ["f", "un", "eq", "ueq", "olt", "ult", "ole", "ule"];

const RS: Field = Register(GPR, 21);
const RT: Field = Register(GPR, 16);
const RD: Field = Register(GPR, 11);
const SR: Field = Register(SINGLE, 21);
const ST: Field = Register(SINGLE, 16);
const SS: Field = Register(SINGLE, 11);
const SD: Field = Register(SINGLE, 6);
const DR: Field = Register(DOUBLE, 21);
const DT: Field = Register(DOUBLE, 16);
const DS: Field = Register(DOUBLE, 11);
const DD: Field = Register(DOUBLE, 6);
const FCC0: Field = Text("$fcc0");

const ALU: Info = Info::PLAIN;
const SIDE: Info = ALU.with(Effects::SIDE);
const LOAD: Info = ALU.with(Effects::LOAD).offsets(Offsets::SIGNED_16).latency(2);
const STORE: Info = ALU.with(Effects::STORE).offsets(Offsets::SIGNED_16);
const PRODUCT: Info = ALU.writes(&[HI, LO]).latency(5);
const QUOTIENT: Info = PRODUCT.latency(35);
const FLOAT: Info = ALU.latency(4);
const TRANSFER: Info = ALU.latency(2);
const DELAYS: Info = ALU.with(Effects::DELAY_SLOT);
/// A branch counts its 16 bits of words from its delay slot.
const NEAR: Info = DELAYS.offsets(Offsets::new(4 - 0x2_0000, 0x2_0000, 4));
const BRANCH: Info = NEAR.with(Effects::BRANCH).long(12);
const CALL: Info = DELAYS.with(Effects::CALL).writes(&[RA]);
const LEAVES: Info = DELAYS.with(Effects::RETURN);

instructions! { Format;
    NOP = "nop", &[], 0, ALU;
    MOVE = "move", &[RD, RS], 0x25, ALU;
    ADDU = "addu", &[RD, RS, RT], 0x21, ALU;
    SUBU = "subu", &[RD, RS, RT], 0x23, ALU;
    AND = "and", &[RD, RS, RT], 0x24, ALU;
    OR = "or", &[RD, RS, RT], 0x25, ALU;
    XOR = "xor", &[RD, RS, RT], 0x26, ALU;
    NOR = "nor", &[RD, RS, RT], 0x27, ALU;
    SLT = "slt", &[RD, RS, RT], 0x2a, ALU;
    SLTU = "sltu", &[RD, RS, RT], 0x2b, ALU;
    ADDIU = "addiu", &[RT, RS, Signed], 0x2400_0000, ALU;
    SLTI = "slti", &[RT, RS, Signed], 0x2800_0000, ALU;
    SLTIU = "sltiu", &[RT, RS, Signed], 0x2c00_0000, ALU;
    ANDI = "andi", &[RT, RS, Unsigned], 0x3000_0000, ALU;
    ORI = "ori", &[RT, RS, Unsigned], 0x3400_0000, ALU;
    XORI = "xori", &[RT, RS, Unsigned], 0x3800_0000, ALU;
    LUI = "lui", &[RT, Upper], 0x3c00_0000, ALU;

    SLL = "sll", &[RD, RT, Amount], 0x00, ALU;
    SRL = "srl", &[RD, RT, Amount], 0x02, ALU;
    SRA = "sra", &[RD, RT, Amount], 0x03, ALU;
    ROTR = "rotr", &[RD, RT, Amount], 0x20_0002, ALU;
    SLLV = "sllv", &[RD, RT, RS], 0x04, ALU;
    SRLV = "srlv", &[RD, RT, RS], 0x06, ALU;
    SRAV = "srav", &[RD, RT, RS], 0x07, ALU;
    ROTRV = "rotrv", &[RD, RT, RS], 0x46, ALU;
    CLZ = "clz", &[Twice, RS], 0x7000_0020, ALU;
    SEB = "seb", &[RD, RT], 0x7c00_0420, ALU;
    SEH = "seh", &[RD, RT], 0x7c00_0620, ALU;
    WSBH = "wsbh", &[RD, RT], 0x7c00_00a0, ALU;
    EXT = "ext", &[RT, RS, Extracted], 0x7c00_0000, ALU;
    INS = "ins", &[RT, RS, Inserted, Tied], 0x7c00_0004, ALU;

    MUL = "mul", &[RD, RS, RT], 0x7000_0002, PRODUCT;
    MULT = "mult", &[RS, RT], 0x18, PRODUCT;
    MULTU = "multu", &[RS, RT], 0x19, PRODUCT;
    MADD = "madd", &[RS, RT], 0x7000_0000, PRODUCT.reads(&[HI, LO]);
    MADDU = "maddu", &[RS, RT], 0x7000_0001, PRODUCT.reads(&[HI, LO]);
    MSUB = "msub", &[RS, RT], 0x7000_0004, PRODUCT.reads(&[HI, LO]);
    MSUBU = "msubu", &[RS, RT], 0x7000_0005, PRODUCT.reads(&[HI, LO]);
    DIV = "div", &[Text("$zero"), RS, RT], 0x1a, QUOTIENT;
    DIVU = "divu", &[Text("$zero"), RS, RT], 0x1b, QUOTIENT;
    MFHI = "mfhi", &[RD], 0x10, TRANSFER.reads(&[HI]);
    MFLO = "mflo", &[RD], 0x12, TRANSFER.reads(&[LO]);
    MTHI = "mthi", &[RS], 0x11, ALU.writes(&[HI]);
    MTLO = "mtlo", &[RS], 0x13, ALU.writes(&[LO]);

    // Where a row exists for several classes, that for words comes first, then that for singles, then that for doubles.
    LW = "lw", &[RT, Address], 0x8c00_0000, LOAD;
    LWC1 = "lwc1", &[ST, Address], 0xc400_0000, LOAD;
    LDC1 = "ldc1", &[DT, Address], 0xd400_0000, LOAD;
    SW = "sw", &[RT, Address], 0xac00_0000, STORE;
    SWC1 = "swc1", &[ST, Address], 0xe400_0000, STORE;
    SDC1 = "sdc1", &[DT, Address], 0xf400_0000, STORE;
    LB = "lb", &[RT, Address], 0x8000_0000, LOAD;
    LBU = "lbu", &[RT, Address], 0x9000_0000, LOAD;
    LH = "lh", &[RT, Address], 0x8400_0000, LOAD;
    LHU = "lhu", &[RT, Address], 0x9400_0000, LOAD;
    SB = "sb", &[RT, Address], 0xa000_0000, STORE;
    SH = "sh", &[RT, Address], 0xa400_0000, STORE;
    /// The first of a pair: the bytes that it leaves in its register do not matter.
    LWL = "lwl", &[RT, Address], 0x8800_0000, LOAD.latency(1);
    LWR = "lwr", &[RT, Address, Tied], 0x9800_0000, LOAD;
    SWL = "swl", &[RT, Address], 0xa800_0000, STORE;
    SWR = "swr", &[RT, Address], 0xb800_0000, STORE;

    MOVN = "movn", &[RD, RS, RT, Tied], 0x0b, ALU;
    MOVN_S = "movn.s", &[SD, SS, RT, Tied], 0x4600_0013, FLOAT;
    MOVN_D = "movn.d", &[DD, DS, RT, Tied], 0x4620_0013, FLOAT;
    MOVZ = "movz", &[RD, RS, RT, Tied], 0x0a, ALU;
    MOVZ_S = "movz.s", &[SD, SS, RT, Tied], 0x4600_0012, FLOAT;
    MOVZ_D = "movz.d", &[DD, DS, RT, Tied], 0x4620_0012, FLOAT;
    MOVT = "movt", &[RD, RS, FCC0, Tied], 0x1_0001, ALU.reads(&[FCC]);
    MOVT_S = "movt.s", &[SD, SS, FCC0, Tied], 0x4601_0011, FLOAT.reads(&[FCC]);
    MOVT_D = "movt.d", &[DD, DS, FCC0, Tied], 0x4621_0011, FLOAT.reads(&[FCC]);
    MOVF = "movf", &[RD, RS, FCC0, Tied], 0x01, ALU.reads(&[FCC]);
    MOVF_S = "movf.s", &[SD, SS, FCC0, Tied], 0x4600_0011, FLOAT.reads(&[FCC]);
    MOVF_D = "movf.d", &[DD, DS, FCC0, Tied], 0x4620_0011, FLOAT.reads(&[FCC]);

    MOV_S = "mov.s", &[SD, SS], 0x4600_0006, FLOAT;
    MOV_D = "mov.d", &[DD, DS], 0x4620_0006, FLOAT;
    ADD_S = "add.s", &[SD, SS, ST], 0x4600_0000, FLOAT;
    ADD_D = "add.d", &[DD, DS, DT], 0x4620_0000, FLOAT;
    SUB_S = "sub.s", &[SD, SS, ST], 0x4600_0001, FLOAT;
    SUB_D = "sub.d", &[DD, DS, DT], 0x4620_0001, FLOAT;
    MUL_S = "mul.s", &[SD, SS, ST], 0x4600_0002, FLOAT;
    MUL_D = "mul.d", &[DD, DS, DT], 0x4620_0002, FLOAT.latency(5);
    DIV_S = "div.s", &[SD, SS, ST], 0x4600_0003, FLOAT.latency(17);
    DIV_D = "div.d", &[DD, DS, DT], 0x4620_0003, FLOAT.latency(32);
    SQRT_S = "sqrt.s", &[SD, SS], 0x4600_0004, FLOAT.latency(17);
    SQRT_D = "sqrt.d", &[DD, DS], 0x4620_0004, FLOAT.latency(32);
    NEG_S = "neg.s", &[SD, SS], 0x4600_0007, FLOAT;
    NEG_D = "neg.d", &[DD, DS], 0x4620_0007, FLOAT;
    MADD_S = "madd.s", &[SD, SR, SS, ST], 0x4c00_0020, FLOAT;
    MADD_D = "madd.d", &[DD, DR, DS, DT], 0x4c00_0021, FLOAT.latency(5);
    MSUB_S = "msub.s", &[SD, SR, SS, ST], 0x4c00_0028, FLOAT;
    MSUB_D = "msub.d", &[DD, DR, DS, DT], 0x4c00_0029, FLOAT.latency(5);
    C_S = "c.s", &[SS, ST, Predicate], 0x4600_0030, TRANSFER.writes(&[FCC]);
    C_D = "c.d", &[DS, DT, Predicate], 0x4620_0030, TRANSFER.writes(&[FCC]);
    CVT_S_W = "cvt.s.w", &[SD, SS], 0x4680_0020, FLOAT;
    CVT_D_W = "cvt.d.w", &[DD, SS], 0x4680_0021, FLOAT;
    TRUNC_W_S = "trunc.w.s", &[SD, SS], 0x4600_000d, FLOAT;
    TRUNC_W_D = "trunc.w.d", &[SD, DS], 0x4620_000d, FLOAT;
    CVT_S_D = "cvt.s.d", &[SD, DS], 0x4620_0020, FLOAT;
    CVT_D_S = "cvt.d.s", &[DD, SS], 0x4600_0021, FLOAT;
    MFC1_S = "mfc1", &[RT, SS], 0x4400_0000, TRANSFER;
    MFC1_D = "mfc1", &[RT, DS], 0x4400_0000, TRANSFER;
    MTC1_S = "mtc1", &[SS, RT], 0x4480_0000, TRANSFER;
    /// Sets the low word of a double, and leaves junk in the high one.
    MTC1_D = "mtc1", &[DS, RT], 0x4480_0000, TRANSFER;
    MFHC1 = "mfhc1", &[RT, DS], 0x4460_0000, TRANSFER;
    MTHC1 = "mthc1", &[DS, RT, Tied], 0x44e0_0000, TRANSFER;

    // Each conditional branch stands beside its inverse.
    BEQ = "beq", &[RS, RT, Target], 0x1000_0000, BRANCH;
    BNE = "bne", &[RS, RT, Target], 0x1400_0000, BRANCH;
    BLEZ = "blez", &[RS, Target], 0x1800_0000, BRANCH;
    BGTZ = "bgtz", &[RS, Target], 0x1c00_0000, BRANCH;
    BLTZ = "bltz", &[RS, Target], 0x0400_0000, BRANCH;
    BGEZ = "bgez", &[RS, Target], 0x0401_0000, BRANCH;
    BC1F = "bc1f", &[Target], 0x4500_0000, BRANCH.reads(&[FCC]);
    BC1T = "bc1t", &[Target], 0x4501_0000, BRANCH.reads(&[FCC]);
    B = "b", &[Target], 0x1000_0000, NEAR.with(Effects::JUMP).long(4);
    JR = "jr", &[RS], 0x08, DELAYS.with(Effects::JUMP);
    JAL = "jal", &[Symbol], 0x0c00_0000, CALL;
    JALR = "jalr", &[RS], 0xf809, CALL;
    TAIL_J = "j", &[Symbol], 0x0800_0000, LEAVES;
    TAIL_JR = "jr", &[RS], 0x08, LEAVES;
    RETURN = "jr", &[Link], 0x03e0_0008, LEAVES.reads(&[RA]);

    /// Copies the stack or frame pointer.
    READ_SP = "move", &[RD, RS], 0x25, SIDE;
    WRITE_SP = "move", &[RD, RS], 0x25, SIDE.with(Effects::MOVES_STACK);
    LOWER_SP = "subu", &[RD, RS, RT], 0x23, SIDE.with(Effects::MOVES_STACK);
    /// A `lui` and an `addiu` of the global pointer's distance from the function's start.
    GP_DISTANCE = "lui", &[RT], 0x3c00_0000, SIDE.size(8);
    READ_THREAD = "rdhwr", &[RT, Text("$29")], 0x7c00_e83b, SIDE;
    LL = "ll", &[RT, Address], 0xc000_0000, SIDE;
    /// Replaces the word that it stores with whether it has stored it.
    SC = "sc", &[RT, Address, Tied], 0xe000_0000, SIDE;
    // Branches within what one sealed instruction becomes. The instruction that is listed next is in the delay slot.
    BEQ_BY = "beq", &[RS, RT, Distance], 0x1000_0000, SIDE;
    BNE_BY = "bne", &[RS, RT, Distance], 0x1400_0000, SIDE;
    /// `(address, operand, def old, def temporary, row that combines)`
    UPDATE = "", &[], 0, Info::RESERVING;
    /// `(address, expected, new, def old, def temporary)`
    COMPARE_SWAP = "", &[], 0, Info::RESERVING;
    SYNC = "sync", &[], 0x0f, SIDE;
    BREAK = "break", &[], 0x0d, SIDE;
}

/// The row for `class`, among those that start with the one for words.
#[inline]
pub(super) fn for_class(word: Opcode, class: Class) -> Opcode {
    Opcode(word.0 + u16::from(class.0))
}

/// The row for a class of floats, given the one for singles.
#[inline]
pub(super) fn for_float(single: Opcode, class: Class) -> Opcode {
    Opcode(single.0 + u16::from(class == DOUBLE))
}

/// The conditional branch that takes the opposite decision.
#[inline]
pub(super) fn inverse(branch: Opcode) -> Opcode {
    Opcode(BEQ.0 + ((branch.0 - BEQ.0) ^ 1))
}

/// Splits a number into a multiple of 65,536 and a signed halfword.
#[inline]
pub(super) fn split(value: i32) -> (i32, i32) {
    let low = i32::from(value as i16);
    (value.wrapping_sub(low), low)
}

/// Whether a number is a signed halfword.
#[inline]
pub(super) fn is_signed_half(value: i32) -> bool {
    i16::try_from(value).is_ok()
}
