//! The instruction table. Latencies are those of the PowerPC 750.
#![expect(missing_docs, reason = "a row is named after its mnemonic")]

use super::format::Field::{self, *};
use super::format::{File, Format, Variant};
use super::regs::{CA, CR0, CTR, LR};
use crate::machine::{Effects, Info, Offsets, Opcode, instructions};

const RT: Field = Register(File::General, 1 << 21);
const RA: Field = Register(File::General, 1 << 16);
const RB: Field = Register(File::General, 1 << 11);
const FT: Field = Register(File::Float, 1 << 21);
const FA: Field = Register(File::Float, 1 << 16);
const FB: Field = Register(File::Float, 1 << 11);
const FC: Field = Register(File::Float, 1 << 6);
const BF: Field = Register(File::Condition, 1 << 23);
/// The source of `mr`, which is both operands of an `or`.
const MOVED: Field = Register(File::General, 1 << 21 | 1 << 11);

const fn plain(fields: &'static [Field]) -> Format {
    Format { fields, variant: Variant::None }
}

const fn recording(fields: &'static [Field]) -> Format {
    Format { fields, variant: Variant::Record }
}

const fn guarded(fields: &'static [Field]) -> Format {
    Format { fields, variant: Variant::Guard }
}

const fn conditional(fields: &'static [Field]) -> Format {
    Format { fields, variant: Variant::Branch }
}

const BARE: Format = plain(&[]);
const ARITHMETIC: Format = recording(&[RT, RA, RB]);
const ARITHMETIC_1: Format = recording(&[RT, RA]);
const ARITHMETIC_IMMEDIATE: Format = plain(&[RT, RA, Signed]);
const LOGIC: Format = recording(&[RA, RT, RB]);
const LOGIC_1: Format = recording(&[RA, RT]);
const LOGIC_IMMEDIATE: Format = plain(&[RA, RT, Unsigned]);
const BIT_LOGIC: Format =
    plain(&[Register(File::Bit, 1 << 21), Register(File::Bit, 1 << 16), Register(File::Bit, 1 << 11)]);
const BIT_CONSTANT: Format = plain(&[Register(File::Bit, 1 << 21 | 1 << 16 | 1 << 11)]);
const FLOAT_1: Format = plain(&[FT, FB]);
const FLOAT_2: Format = plain(&[FT, FA, FB]);
const FLOAT_3: Format = plain(&[FT, FA, FC, FB]);
const WORD_AT: Format = plain(&[RT, Base, Displacement]);
const WORD_AT_UPDATE: Format = plain(&[RT, Base, Displacement, Same(1)]);
const WORD_INDEXED: Format = plain(&[RT, BaseOrZero, RB]);
const WORD_INDEXED_UPDATE: Format = plain(&[RT, Base, RB, Same(1)]);
const FLOAT_AT: Format = plain(&[FT, Base, Displacement]);
const FLOAT_AT_UPDATE: Format = plain(&[FT, Base, Displacement, Same(1)]);
const FLOAT_INDEXED: Format = plain(&[FT, BaseOrZero, RB]);
const FLOAT_INDEXED_UPDATE: Format = plain(&[FT, Base, RB, Same(1)]);

const fn primary(opcode: u32) -> u32 {
    opcode << 26
}

const fn extended(opcode: u32, extension: u32) -> u32 {
    primary(opcode) | extension << 1
}

const fn integer(extension: u32) -> u32 {
    extended(31, extension)
}

const fn single(extension: u32) -> u32 {
    extended(59, extension)
}

const fn double(extension: u32) -> u32 {
    extended(63, extension)
}

/// The `BO` field of a branch that is always taken.
const ALWAYS: u32 = 20 << 21;

const PLAIN: Info = Info::PLAIN;
const CARRY_OUT: Info = PLAIN.writes(&[CA]);
const CARRY_THROUGH: Info = CARRY_OUT.reads(&[CA]);
const FLOAT: Info = PLAIN.latency(3);
const GUARDED: Info = PLAIN.reads(&[CR0]).size(8).latency(2);
const LOAD: Info = PLAIN.with(Effects::LOAD).latency(2).offsets(Offsets::SIGNED_16);
const STORE: Info = PLAIN.with(Effects::STORE).offsets(Offsets::SIGNED_16);
const SIDE: Info = PLAIN.with(Effects::SIDE);
const CALL: Info = PLAIN.with(Effects::CALL).writes(&[LR]);
const RETURN: Info = PLAIN.with(Effects::RETURN);
const BRANCH: Info = PLAIN.with(Effects::BRANCH).reads(&[CR0]);

instructions! { Format;
    ADD = "add", ARITHMETIC, integer(266), PLAIN;
    ADDC = "addc", ARITHMETIC, integer(10), CARRY_OUT;
    ADDE = "adde", ARITHMETIC, integer(138), CARRY_THROUGH;
    ADDME = "addme", ARITHMETIC_1, integer(234), CARRY_THROUGH;
    ADDZE = "addze", ARITHMETIC_1, integer(202), CARRY_THROUGH;
    SUBF = "subf", ARITHMETIC, integer(40), PLAIN;
    SUBFC = "subfc", ARITHMETIC, integer(8), CARRY_OUT;
    SUBFE = "subfe", ARITHMETIC, integer(136), CARRY_THROUGH;
    SUBFZE = "subfze", ARITHMETIC_1, integer(200), CARRY_THROUGH;
    NEG = "neg", ARITHMETIC_1, integer(104), PLAIN;
    MULLW = "mullw", ARITHMETIC, integer(235), PLAIN.latency(4);
    MULHW = "mulhw", ARITHMETIC, integer(75), PLAIN.latency(5);
    MULHWU = "mulhwu", ARITHMETIC, integer(11), PLAIN.latency(6);
    DIVW = "divw", ARITHMETIC, integer(491), PLAIN.latency(19);
    DIVWU = "divwu", ARITHMETIC, integer(459), PLAIN.latency(19);
    LI = "li", plain(&[RT, Signed]), primary(14), PLAIN;
    LIS = "lis", plain(&[RT, Signed]), primary(15), PLAIN;
    ADDI = "addi", plain(&[RT, Base, Signed]), primary(14), PLAIN;
    ADDIS = "addis", plain(&[RT, Base, Signed]), primary(15), PLAIN;
    ADDIC = "addic", ARITHMETIC_IMMEDIATE, primary(12), CARRY_OUT;
    ADDIC_RECORD = "addic.", ARITHMETIC_IMMEDIATE, primary(13), PLAIN.writes(&[CA, CR0]);
    SUBFIC = "subfic", ARITHMETIC_IMMEDIATE, primary(8), CARRY_OUT;
    MULLI = "mulli", ARITHMETIC_IMMEDIATE, primary(7), PLAIN.latency(3);

    MR = "mr", recording(&[RA, MOVED]), integer(444), PLAIN;
    AND = "and", LOGIC, integer(28), PLAIN;
    ANDC = "andc", LOGIC, integer(60), PLAIN;
    NAND = "nand", LOGIC, integer(476), PLAIN;
    OR = "or", LOGIC, integer(444), PLAIN;
    ORC = "orc", LOGIC, integer(412), PLAIN;
    NOR = "nor", LOGIC, integer(124), PLAIN;
    XOR = "xor", LOGIC, integer(316), PLAIN;
    EQV = "eqv", LOGIC, integer(284), PLAIN;
    ANDI = "andi.", LOGIC_IMMEDIATE, primary(28), PLAIN.writes(&[CR0]);
    ANDIS = "andis.", LOGIC_IMMEDIATE, primary(29), PLAIN.writes(&[CR0]);
    ORI = "ori", LOGIC_IMMEDIATE, primary(24), PLAIN;
    ORIS = "oris", LOGIC_IMMEDIATE, primary(25), PLAIN;
    XORI = "xori", LOGIC_IMMEDIATE, primary(26), PLAIN;
    XORIS = "xoris", LOGIC_IMMEDIATE, primary(27), PLAIN;
    EXTSB = "extsb", LOGIC_1, integer(954), PLAIN;
    EXTSH = "extsh", LOGIC_1, integer(922), PLAIN;
    CNTLZW = "cntlzw", LOGIC_1, integer(26), PLAIN;
    SLW = "slw", LOGIC, integer(24), PLAIN;
    SRW = "srw", LOGIC, integer(536), PLAIN;
    SRAW = "sraw", LOGIC, integer(792), CARRY_OUT;
    SRAWI = "srawi", recording(&[RA, RT, Five(11)]), integer(824), CARRY_OUT;
    ROTLW = "rotlw", LOGIC, extended(23, 31), PLAIN;
    RLWINM = "rlwinm", recording(&[RA, RT, Five(11), Five(6), Five(1)]), primary(21), PLAIN;
    RLWIMI = "rlwimi", recording(&[RA, RT, Five(11), Five(6), Five(1), Same(0)]), primary(20), PLAIN;

    CMPW = "cmpw", plain(&[BF, RA, RB]), integer(0), PLAIN;
    CMPLW = "cmplw", plain(&[BF, RA, RB]), integer(32), PLAIN;
    CMPWI = "cmpwi", plain(&[BF, RA, Signed]), primary(11), PLAIN;
    CMPLWI = "cmplwi", plain(&[BF, RA, Unsigned]), primary(10), PLAIN;
    CRAND = "crand", BIT_LOGIC, extended(19, 257), PLAIN;
    CRANDC = "crandc", BIT_LOGIC, extended(19, 129), PLAIN;
    CROR = "cror", BIT_LOGIC, extended(19, 449), PLAIN;
    CRSET = "crset", BIT_CONSTANT, extended(19, 289), PLAIN;
    CRCLR = "crclr", BIT_CONSTANT, extended(19, 193), PLAIN;
    /// Only the bits of `cr0` are taken from its result.
    MFCR = "mfcr", plain(&[RT]), integer(19), PLAIN.reads(&[CR0]);
    MFLR = "mflr", plain(&[RT]), integer(339) | 8 << 16, PLAIN.reads(&[LR]);
    MTLR = "mtlr", plain(&[RT]), integer(467) | 8 << 16, PLAIN.writes(&[LR]).latency(2);
    /// Follows a `bcl` to itself, and so gives its own address.
    FIND_ANCHOR = "mflr", plain(&[RT]), integer(339) | 8 << 16, PLAIN.with(Effects::ANCHOR).writes(&[LR]).size(8);
    // The linker rewrites these two, so no peephole may.
    ADDI_THREAD = "addi", plain(&[RT, Base, Signed]), primary(14), PLAIN;
    ADD_THREAD = "add", plain(&[RT, Base, Thread]), integer(266) | 2 << 11, PLAIN;
    MTCTR = "mtctr", plain(&[RT]), integer(467) | 9 << 16, PLAIN.writes(&[CTR]).latency(2);

    MR_IF = "mr", guarded(&[RA, MOVED, Same(0)]), integer(444), GUARDED;
    LI_IF = "li", guarded(&[RT, Signed, Same(0)]), primary(14), GUARDED;
    FMR_IF = "fmr", guarded(&[FT, FB, Same(0)]), double(72), GUARDED;
    CMPLW_IF = "cmplw", guarded(&[BF, RA, RB]), integer(32), GUARDED;
    /// `(def, if true, if false)` under the condition in its variant; a source is a register or a signed halfword.
    SELECT = "", BARE, 0, Info::PSEUDO.reads(&[CR0]).latency(2);

    // Each access has its three other forms after it: see `Addressing`.
    LBZ = "lbz", WORD_AT, primary(34), LOAD;
    LBZU = "lbzu", WORD_AT_UPDATE, primary(35), LOAD;
    LBZX = "lbzx", WORD_INDEXED, integer(87), LOAD;
    LBZUX = "lbzux", WORD_INDEXED_UPDATE, integer(119), LOAD;
    LHZ = "lhz", WORD_AT, primary(40), LOAD;
    LHZU = "lhzu", WORD_AT_UPDATE, primary(41), LOAD;
    LHZX = "lhzx", WORD_INDEXED, integer(279), LOAD;
    LHZUX = "lhzux", WORD_INDEXED_UPDATE, integer(311), LOAD;
    LHA = "lha", WORD_AT, primary(42), LOAD;
    LHAU = "lhau", WORD_AT_UPDATE, primary(43), LOAD;
    LHAX = "lhax", WORD_INDEXED, integer(343), LOAD;
    LHAUX = "lhaux", WORD_INDEXED_UPDATE, integer(375), LOAD;
    LWZ = "lwz", WORD_AT, primary(32), LOAD;
    LWZU = "lwzu", WORD_AT_UPDATE, primary(33), LOAD;
    LWZX = "lwzx", WORD_INDEXED, integer(23), LOAD;
    LWZUX = "lwzux", WORD_INDEXED_UPDATE, integer(55), LOAD;
    LFS = "lfs", FLOAT_AT, primary(48), LOAD;
    LFSU = "lfsu", FLOAT_AT_UPDATE, primary(49), LOAD;
    LFSX = "lfsx", FLOAT_INDEXED, integer(535), LOAD;
    LFSUX = "lfsux", FLOAT_INDEXED_UPDATE, integer(567), LOAD;
    LFD = "lfd", FLOAT_AT, primary(50), LOAD;
    LFDU = "lfdu", FLOAT_AT_UPDATE, primary(51), LOAD;
    LFDX = "lfdx", FLOAT_INDEXED, integer(599), LOAD;
    LFDUX = "lfdux", FLOAT_INDEXED_UPDATE, integer(631), LOAD;
    STB = "stb", WORD_AT, primary(38), STORE;
    STBU = "stbu", WORD_AT_UPDATE, primary(39), STORE;
    STBX = "stbx", WORD_INDEXED, integer(215), STORE;
    STBUX = "stbux", WORD_INDEXED_UPDATE, integer(247), STORE;
    STH = "sth", WORD_AT, primary(44), STORE;
    STHU = "sthu", WORD_AT_UPDATE, primary(45), STORE;
    STHX = "sthx", WORD_INDEXED, integer(407), STORE;
    STHUX = "sthux", WORD_INDEXED_UPDATE, integer(439), STORE;
    STW = "stw", WORD_AT, primary(36), STORE;
    STWU = "stwu", WORD_AT_UPDATE, primary(37), STORE;
    STWX = "stwx", WORD_INDEXED, integer(151), STORE;
    STWUX = "stwux", WORD_INDEXED_UPDATE, integer(183), STORE;
    STFS = "stfs", FLOAT_AT, primary(52), STORE;
    STFSU = "stfsu", FLOAT_AT_UPDATE, primary(53), STORE;
    STFSX = "stfsx", FLOAT_INDEXED, integer(663), STORE;
    STFSUX = "stfsux", FLOAT_INDEXED_UPDATE, integer(695), STORE;
    STFD = "stfd", FLOAT_AT, primary(54), STORE;
    STFDU = "stfdu", FLOAT_AT_UPDATE, primary(55), STORE;
    STFDX = "stfdx", FLOAT_INDEXED, integer(727), STORE;
    STFDUX = "stfdux", FLOAT_INDEXED_UPDATE, integer(759), STORE;
    LHBRX = "lhbrx", WORD_INDEXED, integer(790), LOAD;
    LWBRX = "lwbrx", WORD_INDEXED, integer(534), LOAD;
    STHBRX = "sthbrx", WORD_INDEXED, integer(918), STORE;
    STWBRX = "stwbrx", WORD_INDEXED, integer(662), STORE;

    FMR = "fmr", FLOAT_1, double(72), FLOAT;
    FNEG = "fneg", FLOAT_1, double(40), FLOAT;
    FABS = "fabs", FLOAT_1, double(264), FLOAT;
    FRSP = "frsp", FLOAT_1, double(12), FLOAT;
    FCTIWZ = "fctiwz", FLOAT_1, double(15), FLOAT;
    FCMPU = "fcmpu", plain(&[BF, FA, FB]), double(0), FLOAT;
    FADD = "fadd", FLOAT_2, double(21), FLOAT;
    FADDS = "fadds", FLOAT_2, single(21), FLOAT;
    FSUB = "fsub", FLOAT_2, double(20), FLOAT;
    FSUBS = "fsubs", FLOAT_2, single(20), FLOAT;
    FMUL = "fmul", plain(&[FT, FA, FC]), double(25), FLOAT.latency(4);
    FMULS = "fmuls", plain(&[FT, FA, FC]), single(25), FLOAT;
    FDIV = "fdiv", FLOAT_2, double(18), FLOAT.latency(31);
    FDIVS = "fdivs", FLOAT_2, single(18), FLOAT.latency(17);
    FMADD = "fmadd", FLOAT_3, double(29), FLOAT.latency(4);
    FMADDS = "fmadds", FLOAT_3, single(29), FLOAT;
    FMSUB = "fmsub", FLOAT_3, double(28), FLOAT.latency(4);
    FMSUBS = "fmsubs", FLOAT_3, single(28), FLOAT;
    /// `(def double, single)`: a register holds a single as the equal double, so this is at most a move.
    WIDEN = "", BARE, 0, Info::PSEUDO;

    B = "b", plain(&[Target]), primary(18), PLAIN.with(Effects::JUMP).offsets(Offsets::new(-1 << 25, (1 << 25) - 4, 4));
    BC = "", conditional(&[Target]), primary(16), BRANCH.offsets(Offsets::new(-0x8000, 0x7ffc, 4)).long(8);
    BCTR = "bctr", BARE, extended(19, 528) | ALWAYS, PLAIN.with(Effects::JUMP).reads(&[CTR]);
    BL = "bl", plain(&[Callee]), primary(18) | 1, CALL;
    BCTRL = "bctrl", BARE, extended(19, 528) | ALWAYS | 1, CALL.reads(&[CTR]);
    BLR = "blr", BARE, extended(19, 16) | ALWAYS, RETURN;
    BCLR = "lr", conditional(&[]), extended(19, 16), BRANCH.with(Effects::RETURN);
    TAIL_B = "b", plain(&[Callee]), primary(18), RETURN;
    TAIL_BCTR = "bctr", BARE, extended(19, 528) | ALWAYS, RETURN.reads(&[CTR]);
    /// `(callee, row that sets or clears bit 6 or Absent, use...)`. It stays whole since no state survives an epilogue.
    TAIL_CALL = "", BARE, 0, Info::PSEUDO.with(Effects::RETURN);

    READ_SP = "mr", plain(&[RA, MOVED]), integer(444), SIDE;
    WRITE_SP = "mr", plain(&[RA, MOVED]), integer(444), SIDE.with(Effects::MOVES_STACK);
    LOWER_SP = "stwux", WORD_INDEXED_UPDATE, integer(183), SIDE.with(Effects::MOVES_STACK);
    /// Loads the return address from the caller's frame. It claims to write `lr`, so that the prologue puts it there.
    LOAD_LINK = "lwz", WORD_AT, primary(32), LOAD.writes(&[LR]);
    LWARX = "lwarx", WORD_INDEXED, integer(20), SIDE;
    STWCX = "stwcx.", WORD_INDEXED, integer(150) | 1, SIDE.writes(&[CR0]);
    /// A branch within what one sealed instruction becomes.
    BC_BY = "", conditional(&[Distance]), primary(16), SIDE.reads(&[CR0]).offsets(Offsets::new(-0x8000, 0x7ffc, 4));
    /// `(address, operand, def old, def new, row that combines)`
    UPDATE = "", BARE, 0, Info::RESERVING.writes(&[CR0]);
    /// `(address, expected, new, def old)`
    COMPARE_SWAP = "", BARE, 0, Info::RESERVING.writes(&[CR0]);
    /// Orders all but a store before a load. A processor that lacks it takes it for `sync`.
    LWSYNC = "lwsync", BARE, integer(598) | 1 << 21, SIDE;
    SYNC = "sync", BARE, integer(598), SIDE;
    TRAP = "trap", BARE, integer(4) | 31 << 21, SIDE;
}

/// The forms of a load or store, in the order of their rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Addressing {
    Displaced,
    DisplacedUpdate,
    Indexed,
    IndexedUpdate,
}

impl Addressing {
    /// This form of the access whose displaced form is `opcode`.
    pub fn form(self, opcode: Opcode) -> Opcode {
        Opcode(opcode.0 + self as u16)
    }

    /// Whether `opcode` is this form of a load or store.
    pub fn is_form_of(self, opcode: Opcode) -> bool {
        (LBZ.0..=STFDUX.0).contains(&opcode.0) && (opcode.0 - LBZ.0) % 4 == self as u16
    }
}
