//! The instruction table, with the latencies of a Cortex-A9.
//!
//! A format lists the fields of an instruction in the order of its assembly, and each field takes the next operands.
//! Any further operands only say what else is read or written: the arguments of a call, the members of a register
//! list, or the flags and the old result of an instruction that has been given a condition.

#![expect(missing_docs, reason = "most rows are named as in the architecture manual")]

use object::elf::{R_ARM_CALL, R_ARM_JUMP24, R_ARM_MOVT_ABS, R_ARM_MOVW_ABS_NC};

use self::Field::*;
use super::operands::is_immediate;
use super::regs::{APSR, FPSCR};
use crate::machine::{Constant, Effects, Info, Offsets, Opcode, instructions};

/// A part of an instruction's assembly and encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// A core register, at that bit.
    Core(u8),
    /// An even core register and the one after it, at that bit.
    CorePair(u8),
    /// A base with no offset.
    Base,
    /// A branch's distance in bytes from its own start.
    Distance,
    /// A single.
    Single(Place),
    /// A double.
    Double(Place),
    /// A quad register.
    Quad(Place),
    /// The two doubles of a quad register, as a list.
    QuadList,
    /// A double and the index of one of its words, which goes at that bit.
    Lane(Place, u8),
    /// The count of a shift left of lanes of that many bits.
    LeftBy(u8),
    /// The count of a shift right of such lanes.
    RightBy(u8),
    /// A use of the register that the operand of that index defines. It is neither printed nor encoded.
    Tied(u8),
    /// A rotated byte; or a register, a [modifier](super::modifier) that shifts it if any, and the amount's register.
    Flexible,
    /// A base, a number or index register, a modifier if any, and the base's definition if it is written back.
    Address(Addressing),
    /// A halfword, or the half of an address that this relocation takes.
    Half(u32),
    /// The lowest bit and the width of a field that is extracted.
    Extracted,
    /// The lowest bit and the width of a field that is replaced.
    Inserted,
    /// The byte that stands for a float.
    FloatByte,
    /// A block.
    Target,
    /// A function, with the relocation of an unconditional branch to it.
    Symbol(u32),
    /// A mask of core registers.
    List,
    /// A mask of core registers that go to or from the stack, with the encoding that moves only one.
    Stacked(u32),
    /// A mask of consecutive doubles.
    DoubleList,
    /// Text that stands for fixed bits.
    Text(&'static str),
    /// An address, of which a sequence of instructions makes that value in the register before it.
    Sequence(Linked),
}

/// A value that the linker decides and no single instruction holds. Its number is the piece of a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Linked {
    /// An address, by its distance from the code.
    Distance,
    /// A variable's distance from the thread pointer.
    InThread,
    /// That distance, from the global offset table.
    ThreadEntry,
    /// The address of the entry by which the dynamic linker finds a thread-local variable.
    ResolverArgument,
    /// An address, from the global offset table.
    Entry = Constant::IN_TABLE,
}

/// Where a float register's number goes: the bit of its four-bit field, and its fifth bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place(pub u8, pub u8);

/// The families of address modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// Words and unsigned bytes: twelve bits of offset, or a shifted index.
    Word,
    /// Halfwords, signed bytes and pairs: eight bits of offset, or a plain index.
    Half,
    /// Floats: eight bits that count words.
    Float,
}

impl Addressing {
    /// The offsets that it holds.
    pub const fn offsets(self) -> Offsets {
        match self {
            Addressing::Word => Offsets::new(-4095, 4095, 1),
            Addressing::Half => Offsets::new(-255, 255, 1),
            Addressing::Float => Offsets::new(-1020, 1020, 4),
        }
    }

    /// The address modes of a load or store of one value.
    #[inline]
    pub(super) fn of(format: Format) -> Option<Addressing> {
        if let [Core(_) | Single(_) | Double(_), Address(addressing)] = format { Some(*addressing) } else { None }
    }
}

/// An instruction's fields.
pub type Format = &'static [Field];

/// The relocation of `movw`.
pub(super) const LOWER_16: u32 = R_ARM_MOVW_ABS_NC.0;
/// The relocation of `b`, and of any branch with a condition.
pub(super) const JUMP_24: u32 = R_ARM_JUMP24.0;

const VD: Place = Place(12, 22);
const VN: Place = Place(16, 7);
const VM: Place = Place(0, 5);

const BINARY: Format = &[Core(12), Core(16), Flexible];
const MOVE: Format = &[Core(12), Flexible];
const COMPARE: Format = &[Core(16), Flexible];
const UNARY: Format = &[Core(12), Core(0)];
const EXTEND_ADD: Format = &[Core(12), Core(16), Core(0)];
const MULTIPLY: Format = &[Core(16), Core(0), Core(8)];
const ACCUMULATE: Format = &[Core(16), Core(0), Core(8), Core(12)];
const LONG: Format = &[Core(12), Core(16), Core(0), Core(8)];
const LONG_ACCUMULATE: Format = &[Core(12), Core(16), Core(0), Core(8), Tied(0), Tied(1)];
const EXTRACT: Format = &[Core(12), Core(0), Extracted];
const WORD: Format = &[Core(12), Address(Addressing::Word)];
const HALF: Format = &[Core(12), Address(Addressing::Half)];
const PAIR: Format = &[CorePair(12), Address(Addressing::Half)];
const MULTIPLE: Format = &[Core(16), List];
const POPPED: Format = &[Stacked(0x049d_0004)];
const SINGLE_2: Format = &[Single(VD), Single(VM)];
const DOUBLE_2: Format = &[Double(VD), Double(VM)];
const SINGLE_3: Format = &[Single(VD), Single(VN), Single(VM)];
const DOUBLE_3: Format = &[Double(VD), Double(VN), Double(VM)];
const SINGLE_ACCUMULATE: Format = &[Single(VD), Tied(0), Single(VN), Single(VM)];
const DOUBLE_ACCUMULATE: Format = &[Double(VD), Tied(0), Double(VN), Double(VM)];
const NARROWING: Format = &[Single(VD), Double(VM)];
const WIDENING: Format = &[Double(VD), Single(VM)];
const QUAD_2: Format = &[Quad(VD), Quad(VM)];
const QUAD_3: Format = &[Quad(VD), Quad(VN), Quad(VM)];
const QUAD_BY: Format = &[Quad(VD), Quad(VM), Quad(VN)];
const LENGTHENING: Format = &[Quad(VD), Double(VM)];

const PLAIN: Info = Info::PLAIN;
const SETS: Info = PLAIN.writes(&[APSR]);
const READS: Info = PLAIN.reads(&[APSR]);
const UPDATES: Info = SETS.reads(&[APSR]);
const SIDE: Info = PLAIN.with(Effects::SIDE);
const LOADS: Info = PLAIN.with(Effects::LOAD).latency(3);
const STORES: Info = PLAIN.with(Effects::STORE);
const JUMPS: Info = PLAIN.with(Effects::JUMP);
const RETURNS: Info = PLAIN.with(Effects::RETURN);
const MAY_RETURN: Info = SIDE.reads(&[APSR]);
const FLOAT_COMPARE: Info = PLAIN.writes(&[FPSCR]);
const REACH: Offsets = Offsets::new(8 - (1 << 25), 4 + (1 << 25), 4);

const fn takes(cycles: u8) -> Info {
    PLAIN.latency(cycles)
}

const fn load(addressing: Addressing) -> Info {
    LOADS.offsets(addressing.offsets())
}

const fn store(addressing: Addressing) -> Info {
    STORES.offsets(addressing.offsets())
}

// A row whose bits hold a condition of their own takes none.
instructions! { Format;
    AND = "and", BINARY, 0x0000_0000, PLAIN;
    EOR = "eor", BINARY, 0x0020_0000, PLAIN;
    SUB = "sub", BINARY, 0x0040_0000, PLAIN;
    RSB = "rsb", BINARY, 0x0060_0000, PLAIN;
    ADD = "add", BINARY, 0x0080_0000, PLAIN;
    ORR = "orr", BINARY, 0x0180_0000, PLAIN;
    BIC = "bic", BINARY, 0x01c0_0000, PLAIN;
    MOV = "mov", MOVE, 0x01a0_0000, PLAIN;
    MVN = "mvn", MOVE, 0x01e0_0000, PLAIN;
    // The same nine in the same order, setting the flags.
    ANDS = "ands", BINARY, 0x0010_0000, SETS;
    EORS = "eors", BINARY, 0x0030_0000, SETS;
    SUBS = "subs", BINARY, 0x0050_0000, SETS;
    RSBS = "rsbs", BINARY, 0x0070_0000, SETS;
    ADDS = "adds", BINARY, 0x0090_0000, SETS;
    ORRS = "orrs", BINARY, 0x0190_0000, SETS;
    BICS = "bics", BINARY, 0x01d0_0000, SETS;
    MOVS = "movs", MOVE, 0x01b0_0000, SETS;
    MVNS = "mvns", MOVE, 0x01f0_0000, SETS;
    ADC = "adc", BINARY, 0x00a0_0000, READS;
    SBC = "sbc", BINARY, 0x00c0_0000, READS;
    RSC = "rsc", BINARY, 0x00e0_0000, READS;
    SBCS = "sbcs", BINARY, 0x00d0_0000, UPDATES;
    RSCS = "rscs", BINARY, 0x00f0_0000, UPDATES;
    TST = "tst", COMPARE, 0x0110_0000, SETS;
    TEQ = "teq", COMPARE, 0x0130_0000, SETS;
    CMP = "cmp", COMPARE, 0x0150_0000, SETS;
    CMN = "cmn", COMPARE, 0x0170_0000, SETS;
    TST_IF = "tst", COMPARE, 0x0110_0000, UPDATES;
    CMP_IF = "cmp", COMPARE, 0x0150_0000, UPDATES;
    MOVW = "movw", &[Core(12), Half(LOWER_16)], 0x0300_0000, PLAIN;
    MOVT = "movt", &[Core(12), Tied(0), Half(R_ARM_MOVT_ABS.0)], 0x0340_0000, PLAIN;
    // These four are in the order of `Linked`.
    ADDRESS = "", &[Core(12), Sequence(Linked::Distance)], 0xe000_0000, takes(3).size(12);
    IN_THREAD = "", &[Core(12), Sequence(Linked::InThread)], 0xe000_0000, takes(3).size(12);
    THREAD_ENTRY = "", &[Core(12), Sequence(Linked::ThreadEntry)], 0xe000_0000, takes(6).size(16);
    RESOLVER_ARGUMENT = "", &[Core(12), Sequence(Linked::ResolverArgument)], 0xe000_0000, takes(4).size(16);
    TABLE_ENTRY = "", &[Core(12), Sequence(Linked::Entry)], 0xe000_0000, takes(6).size(16);
    READ_THREAD = "mrc", &[Text("p15, 0"), Core(12), Text("c13, c0, 3")], 0x0e1d_0f70, takes(3);

    MUL = "mul", MULTIPLY, 0x0000_0090, takes(4);
    SMMUL = "smmul", MULTIPLY, 0x0750_f010, takes(4);
    SDIV = "sdiv", MULTIPLY, 0x0710_f010, takes(12);
    UDIV = "udiv", MULTIPLY, 0x0730_f010, takes(12);
    MLA = "mla", ACCUMULATE, 0x0020_0090, takes(4);
    MLS = "mls", ACCUMULATE, 0x0060_0090, takes(4);
    UMULL = "umull", LONG, 0x0080_0090, takes(5);
    SMULL = "smull", LONG, 0x00c0_0090, takes(5);
    UMLAL = "umlal", LONG_ACCUMULATE, 0x00a0_0090, takes(5);
    SMLAL = "smlal", LONG_ACCUMULATE, 0x00e0_0090, takes(5);

    CLZ = "clz", UNARY, 0x016f_0f10, PLAIN;
    RBIT = "rbit", UNARY, 0x06ff_0f30, PLAIN;
    REV = "rev", UNARY, 0x06bf_0f30, PLAIN;
    SXTB = "sxtb", UNARY, 0x06af_0070, PLAIN;
    SXTH = "sxth", UNARY, 0x06bf_0070, PLAIN;
    UXTH = "uxth", UNARY, 0x06ff_0070, PLAIN;
    SXTAB = "sxtab", EXTEND_ADD, 0x06a0_0070, takes(2);
    SXTAH = "sxtah", EXTEND_ADD, 0x06b0_0070, takes(2);
    UXTAB = "uxtab", EXTEND_ADD, 0x06e0_0070, takes(2);
    UXTAH = "uxtah", EXTEND_ADD, 0x06f0_0070, takes(2);
    SBFX = "sbfx", EXTRACT, 0x07a0_0050, PLAIN;
    UBFX = "ubfx", EXTRACT, 0x07e0_0050, PLAIN;
    BFI = "bfi", &[Core(12), Tied(0), Core(0), Inserted], 0x07c0_0010, takes(2);
    BFC = "bfc", &[Core(12), Tied(0), Inserted], 0x07c0_001f, PLAIN;

    LDR = "ldr", WORD, 0x0410_0000, load(Addressing::Word);
    LDRB = "ldrb", WORD, 0x0450_0000, load(Addressing::Word);
    LDRH = "ldrh", HALF, 0x0010_00b0, load(Addressing::Half);
    LDRSB = "ldrsb", HALF, 0x0010_00d0, load(Addressing::Half);
    LDRSH = "ldrsh", HALF, 0x0010_00f0, load(Addressing::Half);
    LDRD = "ldrd", PAIR, 0x0000_00d0, load(Addressing::Half);
    STR = "str", WORD, 0x0400_0000, store(Addressing::Word);
    STRB = "strb", WORD, 0x0440_0000, store(Addressing::Word);
    STRH = "strh", HALF, 0x0000_00b0, store(Addressing::Half);
    STRD = "strd", PAIR, 0x0000_00f0, store(Addressing::Half);
    LDM = "ldm", MULTIPLE, 0x0890_0000, LOADS;
    LDMIB = "ldmib", MULTIPLE, 0x0990_0000, LOADS;
    LDMDA = "ldmda", MULTIPLE, 0x0810_0000, LOADS;
    LDMDB = "ldmdb", MULTIPLE, 0x0910_0000, LOADS;
    STM = "stm", MULTIPLE, 0x0880_0000, STORES;
    STMIB = "stmib", MULTIPLE, 0x0980_0000, STORES;
    STMDA = "stmda", MULTIPLE, 0x0800_0000, STORES;
    STMDB = "stmdb", MULTIPLE, 0x0900_0000, STORES;
    PUSH = "push", &[Stacked(0x052d_0004)], 0x092d_0000, SIDE;
    POP = "pop", POPPED, 0x08bd_0000, SIDE;
    VPUSH = "vpush", &[DoubleList], 0x0d2d_0b00, SIDE;
    VPOP = "vpop", &[DoubleList], 0x0cbd_0b00, SIDE;
    READ_SP = "mov", MOVE, 0x01a0_0000, SIDE;
    WRITE_SP = "mov", MOVE, 0x01a0_0000, SIDE.with(Effects::MOVES_STACK);
    LOWER_SP = "sub", BINARY, 0x0040_0000, SIDE.with(Effects::MOVES_STACK);
    // Each four are for 1, 2, 4 and 8 bytes.
    LDREXB = "ldrexb", &[Core(12), Base], 0x01d0_0f9f, SIDE;
    LDREXH = "ldrexh", &[Core(12), Base], 0x01f0_0f9f, SIDE;
    LDREX = "ldrex", &[Core(12), Base], 0x0190_0f9f, SIDE;
    LDREXD = "ldrexd", &[CorePair(12), Base], 0x01b0_0f9f, SIDE;
    STREXB = "strexb", &[Core(12), Core(0), Base], 0x01c0_0f90, SIDE;
    STREXH = "strexh", &[Core(12), Core(0), Base], 0x01e0_0f90, SIDE;
    STREX = "strex", &[Core(12), Core(0), Base], 0x0180_0f90, SIDE;
    STREXD = "strexd", &[Core(12), CorePair(0), Base], 0x01a0_0f90, SIDE;
    /// A branch within what one sealed instruction becomes.
    B_BY = "b", &[Distance], 0x0a00_0000, SIDE.reads(&[APSR]);
    DMB = "dmb", &[Text("ish")], 0xf57f_f05b, SIDE;
    UDF = "udf", &[Text("#0")], 0xe7f0_00f0, SIDE;

    B = "b", &[Target], 0x0a00_0000, JUMPS.offsets(REACH);
    B_IF = "b", &[Target], 0x0a00_0000, READS.with(Effects::BRANCH).offsets(REACH);
    BX = "bx", &[Core(0)], 0x012f_ff10, JUMPS;
    LDR_PC = "ldr", &[Text("pc"), Address(Addressing::Word)], 0x0410_f000, JUMPS;
    ADD_PC = "add", &[Text("pc"), Core(16), Core(0)], 0x0080_f000, JUMPS;
    BL = "bl", &[Symbol(R_ARM_CALL.0)], 0x0b00_0000, PLAIN.with(Effects::CALL);
    BLX = "blx", &[Core(0)], 0x012f_ff30, PLAIN.with(Effects::CALL);
    RETURN = "bx", &[Text("lr")], 0x012f_ff1e, RETURNS;
    POP_RETURN = "pop", POPPED, 0x08bd_0000, RETURNS;
    TAIL_B = "b", &[Symbol(JUMP_24)], 0x0a00_0000, RETURNS;
    TAIL_BX = "bx", &[Core(0)], 0x012f_ff10, RETURNS;
    // The same four in the same order, with a condition. They list no definition, since they make none if they go on.
    RETURN_IF = "bx", &[Text("lr")], 0x012f_ff1e, MAY_RETURN;
    POP_RETURN_IF = "pop", POPPED, 0x08bd_0000, MAY_RETURN;
    TAIL_B_IF = "b", &[Symbol(JUMP_24)], 0x0a00_0000, MAY_RETURN;
    TAIL_BX_IF = "bx", &[Core(0)], 0x012f_ff10, MAY_RETURN;

    // Each row for singles is followed by the one for doubles.
    VLDR_S = "vldr", &[Single(VD), Address(Addressing::Float)], 0x0c10_0a00, load(Addressing::Float);
    VLDR_D = "vldr", &[Double(VD), Address(Addressing::Float)], 0x0c10_0b00, load(Addressing::Float);
    VSTR_S = "vstr", &[Single(VD), Address(Addressing::Float)], 0x0c00_0a00, store(Addressing::Float);
    VSTR_D = "vstr", &[Double(VD), Address(Addressing::Float)], 0x0c00_0b00, store(Addressing::Float);
    VMOV_S = "vmov.f32", SINGLE_2, 0x0eb0_0a40, PLAIN;
    VMOV_D = "vmov.f64", DOUBLE_2, 0x0eb0_0b40, PLAIN;
    VMOV_BYTE_S = "vmov.f32", &[Single(VD), FloatByte], 0x0eb0_0a00, PLAIN;
    VMOV_BYTE_D = "vmov.f64", &[Double(VD), FloatByte], 0x0eb0_0b00, PLAIN;
    VMOV_TO_S = "vmov", &[Single(VN), Core(12)], 0x0e00_0a10, takes(2);
    VMOV_TO_D = "vmov", &[Double(VM), Core(12), Core(16)], 0x0c40_0b10, takes(2);
    VMOV_FROM_S = "vmov", &[Core(12), Single(VN)], 0x0e10_0a10, takes(2);
    VMOV_FROM_D = "vmov", &[Core(12), Core(16), Double(VM)], 0x0c50_0b10, takes(2);
    VADD_S = "vadd.f32", SINGLE_3, 0x0e30_0a00, takes(4);
    VADD_D = "vadd.f64", DOUBLE_3, 0x0e30_0b00, takes(4);
    VSUB_S = "vsub.f32", SINGLE_3, 0x0e30_0a40, takes(4);
    VSUB_D = "vsub.f64", DOUBLE_3, 0x0e30_0b40, takes(4);
    VMUL_S = "vmul.f32", SINGLE_3, 0x0e20_0a00, takes(5);
    VMUL_D = "vmul.f64", DOUBLE_3, 0x0e20_0b00, takes(6);
    VNMUL_S = "vnmul.f32", SINGLE_3, 0x0e20_0a40, takes(5);
    VNMUL_D = "vnmul.f64", DOUBLE_3, 0x0e20_0b40, takes(6);
    VDIV_S = "vdiv.f32", SINGLE_3, 0x0e80_0a00, takes(15);
    VDIV_D = "vdiv.f64", DOUBLE_3, 0x0e80_0b00, takes(25);
    VMLA_S = "vmla.f32", SINGLE_ACCUMULATE, 0x0e00_0a00, takes(8);
    VMLA_D = "vmla.f64", DOUBLE_ACCUMULATE, 0x0e00_0b00, takes(9);
    VMLS_S = "vmls.f32", SINGLE_ACCUMULATE, 0x0e00_0a40, takes(8);
    VMLS_D = "vmls.f64", DOUBLE_ACCUMULATE, 0x0e00_0b40, takes(9);
    VNMLS_S = "vnmls.f32", SINGLE_ACCUMULATE, 0x0e10_0a00, takes(8);
    VNMLS_D = "vnmls.f64", DOUBLE_ACCUMULATE, 0x0e10_0b00, takes(9);
    VABS_S = "vabs.f32", SINGLE_2, 0x0eb0_0ac0, PLAIN;
    VABS_D = "vabs.f64", DOUBLE_2, 0x0eb0_0bc0, PLAIN;
    VNEG_S = "vneg.f32", SINGLE_2, 0x0eb1_0a40, PLAIN;
    VNEG_D = "vneg.f64", DOUBLE_2, 0x0eb1_0b40, PLAIN;
    VSQRT_S = "vsqrt.f32", SINGLE_2, 0x0eb1_0ac0, takes(17);
    VSQRT_D = "vsqrt.f64", DOUBLE_2, 0x0eb1_0bc0, takes(32);
    VCMP_S = "vcmp.f32", SINGLE_2, 0x0eb4_0a40, FLOAT_COMPARE;
    VCMP_D = "vcmp.f64", DOUBLE_2, 0x0eb4_0b40, FLOAT_COMPARE;
    VCMP_ZERO_S = "vcmp.f32", &[Single(VD), Text("#0")], 0x0eb5_0a40, FLOAT_COMPARE;
    VCMP_ZERO_D = "vcmp.f64", &[Double(VD), Text("#0")], 0x0eb5_0b40, FLOAT_COMPARE;
    VCVT_TO_S = "vcvt.f32.f64", NARROWING, 0x0eb7_0bc0, takes(4);
    VCVT_TO_D = "vcvt.f64.f32", WIDENING, 0x0eb7_0ac0, takes(4);
    VCVT_SIGNED_TO_S = "vcvt.f32.s32", SINGLE_2, 0x0eb8_0ac0, takes(4);
    VCVT_SIGNED_TO_D = "vcvt.f64.s32", WIDENING, 0x0eb8_0bc0, takes(4);
    VCVT_UNSIGNED_TO_S = "vcvt.f32.u32", SINGLE_2, 0x0eb8_0a40, takes(4);
    VCVT_UNSIGNED_TO_D = "vcvt.f64.u32", WIDENING, 0x0eb8_0b40, takes(4);
    VCVT_SIGNED_FROM_S = "vcvt.s32.f32", SINGLE_2, 0x0ebd_0ac0, takes(4);
    VCVT_SIGNED_FROM_D = "vcvt.s32.f64", NARROWING, 0x0ebd_0bc0, takes(4);
    VCVT_UNSIGNED_FROM_S = "vcvt.u32.f32", SINGLE_2, 0x0ebc_0ac0, takes(4);
    VCVT_UNSIGNED_FROM_D = "vcvt.u32.f64", NARROWING, 0x0ebc_0bc0, takes(4);
    VMRS = "vmrs", &[Text("APSR_nzcv, fpscr")], 0x0ef1_fa10, SETS.reads(&[FPSCR]);

    // NEON. Each row for bytes is followed by those for wider lanes.
    VLD1 = "vld1.8", &[QuadList, Base], 0xf420_0a0f, LOADS;
    VST1 = "vst1.8", &[QuadList, Base], 0xf400_0a0f, STORES;
    VMOV_ZEROS = "vmov.i8", &[Quad(VD), Text("#0")], 0xf280_0e50, PLAIN;
    VMOV_ONES = "vmov.i8", &[Quad(VD), Text("#255")], 0xf387_0e5f, PLAIN;
    VMOV_FROM_LANE = "vmov.32", &[Core(12), Lane(VN, 21)], 0x0e10_0b10, takes(4);
    VDUP_WORD = "vdup.32", &[Quad(VN), Core(12)], 0x0ea0_0b10, takes(2);
    VDUP_LANE = "vdup.32", &[Double(VD), Lane(VM, 19)], 0xf3b4_0c00, takes(2);
    VEXT = "vext.8", &[Double(VD), Double(VN), Double(VM), Text("#4")], 0xf2b0_0400, takes(2);
    VAND = "vand", QUAD_3, 0xf200_0150, takes(3);
    VORR = "vorr", QUAD_3, 0xf220_0150, takes(3);
    VEOR = "veor", QUAD_3, 0xf300_0150, takes(3);
    VADD_8 = "vadd.i8", QUAD_3, 0xf200_0840, takes(3);
    VADD_16 = "vadd.i16", QUAD_3, 0xf210_0840, takes(3);
    VADD_32 = "vadd.i32", QUAD_3, 0xf220_0840, takes(3);
    VADD_64 = "vadd.i64", QUAD_3, 0xf230_0840, takes(3);
    VSUB_8 = "vsub.i8", QUAD_3, 0xf300_0840, takes(3);
    VSUB_16 = "vsub.i16", QUAD_3, 0xf310_0840, takes(3);
    VSUB_32 = "vsub.i32", QUAD_3, 0xf320_0840, takes(3);
    VSUB_64 = "vsub.i64", QUAD_3, 0xf330_0840, takes(3);
    VMUL_8 = "vmul.i8", QUAD_3, 0xf200_0950, takes(7);
    VMUL_16 = "vmul.i16", QUAD_3, 0xf210_0950, takes(7);
    VMUL_32 = "vmul.i32", QUAD_3, 0xf220_0950, takes(7);
    VMIN_S8 = "vmin.s8", QUAD_3, 0xf200_0650, takes(4);
    VMIN_S16 = "vmin.s16", QUAD_3, 0xf210_0650, takes(4);
    VMIN_S32 = "vmin.s32", QUAD_3, 0xf220_0650, takes(4);
    VMIN_U8 = "vmin.u8", QUAD_3, 0xf300_0650, takes(4);
    VMIN_U16 = "vmin.u16", QUAD_3, 0xf310_0650, takes(4);
    VMIN_U32 = "vmin.u32", QUAD_3, 0xf320_0650, takes(4);
    VMAX_S8 = "vmax.s8", QUAD_3, 0xf200_0640, takes(4);
    VMAX_S16 = "vmax.s16", QUAD_3, 0xf210_0640, takes(4);
    VMAX_S32 = "vmax.s32", QUAD_3, 0xf220_0640, takes(4);
    VMAX_U8 = "vmax.u8", QUAD_3, 0xf300_0640, takes(4);
    VMAX_U16 = "vmax.u16", QUAD_3, 0xf310_0640, takes(4);
    VMAX_U32 = "vmax.u32", QUAD_3, 0xf320_0640, takes(4);
    VQADD_S8 = "vqadd.s8", QUAD_3, 0xf200_0050, takes(4);
    VQADD_S16 = "vqadd.s16", QUAD_3, 0xf210_0050, takes(4);
    VQADD_S32 = "vqadd.s32", QUAD_3, 0xf220_0050, takes(4);
    VQADD_U8 = "vqadd.u8", QUAD_3, 0xf300_0050, takes(4);
    VQADD_U16 = "vqadd.u16", QUAD_3, 0xf310_0050, takes(4);
    VQADD_U32 = "vqadd.u32", QUAD_3, 0xf320_0050, takes(4);
    VQSUB_S8 = "vqsub.s8", QUAD_3, 0xf200_0250, takes(4);
    VQSUB_S16 = "vqsub.s16", QUAD_3, 0xf210_0250, takes(4);
    VQSUB_S32 = "vqsub.s32", QUAD_3, 0xf220_0250, takes(4);
    VQSUB_U8 = "vqsub.u8", QUAD_3, 0xf300_0250, takes(4);
    VQSUB_U16 = "vqsub.u16", QUAD_3, 0xf310_0250, takes(4);
    VQSUB_U32 = "vqsub.u32", QUAD_3, 0xf320_0250, takes(4);
    VCGT_S8 = "vcgt.s8", QUAD_3, 0xf200_0340, takes(4);
    VCGT_S16 = "vcgt.s16", QUAD_3, 0xf210_0340, takes(4);
    VCGT_S32 = "vcgt.s32", QUAD_3, 0xf220_0340, takes(4);
    VCGT_U8 = "vcgt.u8", QUAD_3, 0xf300_0340, takes(4);
    VCGT_U16 = "vcgt.u16", QUAD_3, 0xf310_0340, takes(4);
    VCGT_U32 = "vcgt.u32", QUAD_3, 0xf320_0340, takes(4);
    VCEQ_8 = "vceq.i8", QUAD_3, 0xf300_0850, takes(4);
    VCEQ_16 = "vceq.i16", QUAD_3, 0xf310_0850, takes(4);
    VCEQ_32 = "vceq.i32", QUAD_3, 0xf320_0850, takes(4);
    VABS_8 = "vabs.s8", QUAD_2, 0xf3b1_0340, takes(4);
    VABS_16 = "vabs.s16", QUAD_2, 0xf3b5_0340, takes(4);
    VABS_32 = "vabs.s32", QUAD_2, 0xf3b9_0340, takes(4);
    VSHL_8 = "vshl.i8", &[Quad(VD), Quad(VM), LeftBy(8)], 0xf280_0550, takes(3);
    VSHL_16 = "vshl.i16", &[Quad(VD), Quad(VM), LeftBy(16)], 0xf280_0550, takes(3);
    VSHL_32 = "vshl.i32", &[Quad(VD), Quad(VM), LeftBy(32)], 0xf280_0550, takes(3);
    VSHL_64 = "vshl.i64", &[Quad(VD), Quad(VM), LeftBy(64)], 0xf280_0550, takes(3);
    VSHR_S8 = "vshr.s8", &[Quad(VD), Quad(VM), RightBy(8)], 0xf280_0050, takes(3);
    VSHR_S16 = "vshr.s16", &[Quad(VD), Quad(VM), RightBy(16)], 0xf280_0050, takes(3);
    VSHR_S32 = "vshr.s32", &[Quad(VD), Quad(VM), RightBy(32)], 0xf280_0050, takes(3);
    VSHR_S64 = "vshr.s64", &[Quad(VD), Quad(VM), RightBy(64)], 0xf280_0050, takes(3);
    VSHR_U8 = "vshr.u8", &[Quad(VD), Quad(VM), RightBy(8)], 0xf380_0050, takes(3);
    VSHR_U16 = "vshr.u16", &[Quad(VD), Quad(VM), RightBy(16)], 0xf380_0050, takes(3);
    VSHR_U32 = "vshr.u32", &[Quad(VD), Quad(VM), RightBy(32)], 0xf380_0050, takes(3);
    VSHR_U64 = "vshr.u64", &[Quad(VD), Quad(VM), RightBy(64)], 0xf380_0050, takes(3);
    VSHL_BY_S32 = "vshl.s32", QUAD_BY, 0xf220_0440, takes(4);
    VSHL_BY_U32 = "vshl.u32", QUAD_BY, 0xf320_0440, takes(4);
    VNEG_32 = "vneg.s32", QUAD_2, 0xf3b9_03c0, takes(3);
    VMOVL_S8 = "vmovl.s8", LENGTHENING, 0xf288_0a10, takes(3);
    VMOVL_S16 = "vmovl.s16", LENGTHENING, 0xf290_0a10, takes(3);
    VMOVL_U8 = "vmovl.u8", LENGTHENING, 0xf388_0a10, takes(3);
    VMOVL_U16 = "vmovl.u16", LENGTHENING, 0xf390_0a10, takes(3);
    VMOVL_U32 = "vmovl.u32", LENGTHENING, 0xf3a0_0a10, takes(3);
    VMOVN_16 = "vmovn.i16", &[Double(VD), Quad(VM)], 0xf3b2_0200, takes(3);
    VMOVN_32 = "vmovn.i32", &[Double(VD), Quad(VM)], 0xf3b6_0200, takes(3);
    VZIP_8 = "vzip.8", DOUBLE_2, 0xf3b2_0180, takes(3);
    VZIP_16 = "vzip.16", DOUBLE_2, 0xf3b6_0180, takes(3);

    /// `(def, quad, index)`: one of its words.
    WORD_OF = "", &[], 0, Info::PSEUDO.latency(4);
    /// `(def, quad, row, half)`: that `vmovl` of its low or high half.
    WIDEN = "", &[], 0, Info::PSEUDO.latency(3);
    /// `(early def, a, b, row)`: that `vmovn` of each.
    NARROW = "", &[], 0, Info::PSEUDO.latency(4);
    /// `(early def, a, b, row, half)`: that `vzip` of their low or high halves.
    ZIP = "", &[], 0, Info::PSEUDO.latency(5);
    /// `(early def, a, b, index...)`: four of their eight words.
    PERMUTE = "", &[], 0, Info::PSEUDO.latency(4);
    /// `(def, otherwise, opcode, source...)`: the result of that row for those sources if the condition holds, else
    /// `otherwise`, which is a register or a number that one instruction makes.
    PREDICATED = "", &[], 0, Info::PSEUDO.reads(&[APSR]);
    /// `(address, operand, def old, def new, def status, size, row that combines)`
    UPDATE = "", &[], 0, Info::RESERVING.writes(&[APSR]);
    /// `(address, expected..., new..., def old..., def status, size)`
    COMPARE_SWAP = "", &[], 0, Info::RESERVING.writes(&[APSR]);
    /// `(address, def low, def high)`
    LOAD_PAIR = "", &[], 0, Info::RESERVING;
}

/// The row for doubles of a row for singles, if `is_double`.
#[inline]
pub(super) fn sized(single: Opcode, is_double: bool) -> Opcode {
    Opcode(single.0 + u16::from(is_double))
}

/// The row that does the same and sets the sign and zero flags by its result.
pub(super) fn flag_setting(opcode: Opcode) -> Option<Opcode> {
    (AND.0..=MVNS.0).contains(&opcode.0).then(|| Opcode(ANDS.0 + (opcode.0 - AND.0) % (ANDS.0 - AND.0)))
}

/// The row that leaves the function in the same way under a condition.
pub(super) fn conditional_exit(opcode: Opcode) -> Option<Opcode> {
    (RETURN.0..=TAIL_BX.0).contains(&opcode.0).then(|| Opcode(opcode.0 + (RETURN_IF.0 - RETURN.0)))
}

/// A data-processing row and immediate with the effect that `opcode` would have with `value`, flags included.
#[inline]
pub(super) fn with_immediate(opcode: Opcode, value: i32) -> Option<(Opcode, i32)> {
    if is_immediate(value) {
        return Some((opcode, value));
    }
    let (opposite, operand) = match opcode {
        ADD => (SUB, value.wrapping_neg()),
        ADDS => (SUBS, value.wrapping_neg()),
        SUBS => (ADDS, value.wrapping_neg()),
        CMP => (CMN, value.wrapping_neg()),
        ADC => (SBC, !value),
        SBC => (ADC, !value),
        AND => (BIC, !value),
        MOV if value as u32 <= 0xffff => return Some((MOVW, value)),
        MOV => (MVN, !value),
        _ => return None,
    };
    is_immediate(operand).then_some((opposite, operand))
}
