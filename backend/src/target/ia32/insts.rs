//! The instruction table, with the latencies of Intel's Skylake.

use super::format::Field::{
    Block, Count, Immediate, Implied, Memory, Place, Register, Rest, Selector, Source, Tied, Twice,
};
use super::format::Width::{Byte, Half, High, Variable, Word, Xmm};
use super::format::{Family, Field, Format, Variant};
use super::regs::{EAX, EDX, EFLAGS, ST0};
use crate::machine::{Effects, Info, Offsets, Opcode, instructions};
use crate::regs::Class;

/// The condition codes. Each differs from its opposite in the lowest bit.
pub mod code {
    pub const BELOW: u8 = 2;
    pub const ABOVE_OR_EQUAL: u8 = 3;
    pub const EQUAL: u8 = 4;
    pub const NOT_EQUAL: u8 = 5;
    pub const BELOW_OR_EQUAL: u8 = 6;
    pub const ABOVE: u8 = 7;
    pub const SIGN: u8 = 8;
    pub const NO_SIGN: u8 = 9;
    pub const PARITY: u8 = 10;
    pub const NO_PARITY: u8 = 11;
    pub const LESS: u8 = 12;
    pub const GREATER_OR_EQUAL: u8 = 13;
    pub const LESS_OR_EQUAL: u8 = 14;
    pub const GREATER: u8 = 15;

    /// How each ends a mnemonic.
    pub const NAMES: [&str; 16] =
        ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"];
}

/// The row that loads a value of a class.
pub fn load_of(class: Class) -> Opcode {
    [MOV_LOAD, MOVSS_LOAD, MOVSD_LOAD, MOVUPS_LOAD][class.index()]
}

/// The row that stores a value of a class.
pub fn store_of(class: Class) -> Opcode {
    [STORE, MOVSS_STORE, MOVSD_STORE, MOVUPS_STORE][class.index()]
}

const fn format(family: Family, fields: &'static [Field]) -> Format {
    Format { family, variant: Variant::None, fields }
}

const fn sized(family: Family, fields: &'static [Field]) -> Format {
    Format { family, variant: Variant::Width, fields }
}

const fn conditional(family: Family, fields: &'static [Field]) -> Format {
    Format { family, variant: Variant::Condition, fields }
}

const fn register_first(fields: &'static [Field]) -> Format {
    format(Family::RegisterFirst, fields)
}

const fn place_first(fields: &'static [Field]) -> Format {
    format(Family::PlaceFirst, fields)
}

const NO_OPERANDS: Format = format(Family::Bare, &[]);
const ARITHMETIC: Format = format(Family::Arithmetic, &[Place(Word), Tied, Source(Word)]);
const ARITHMETIC_LOAD: Format = format(Family::Arithmetic, &[Register(Word), Tied, Memory]);
const ARITHMETIC_TO: Format = sized(Family::Arithmetic, &[Memory, Source(Variable)]);
const SHIFT: Format = format(Family::Shift, &[Place(Word), Tied, Count]);
const SHIFT_AT: Format = sized(Family::Shift, &[Memory, Count]);
const DOUBLE_SHIFT: Format = format(Family::DoubleShift, &[Place(Word), Tied, Register(Word), Count]);
const WIDE: Format = place_first(&[Implied(EAX), Implied(EAX), Place(Word), Implied(EDX)]);
const WIDE_LOAD: Format = place_first(&[Implied(EAX), Implied(EAX), Memory, Implied(EDX)]);
const QUOTIENT: Format = place_first(&[Implied(EAX), Implied(EAX), Place(Word), Implied(EDX), Implied(EDX)]);
const WORD_FROM_WORD: Format = register_first(&[Register(Word), Place(Word)]);
const WORD_FROM_XMM: Format = register_first(&[Register(Word), Place(Xmm)]);
const WORD_LOAD: Format = register_first(&[Register(Word), Memory]);
const XMM_FROM_WORD: Format = register_first(&[Register(Xmm), Place(Word)]);
const XMM_FROM_XMM: Format = register_first(&[Register(Xmm), Place(Xmm)]);
const XMM_LOAD: Format = register_first(&[Register(Xmm), Memory]);
const XMM_STORE: Format = place_first(&[Memory, Register(Xmm)]);
const FLOAT: Format = register_first(&[Register(Xmm), Tied, Place(Xmm)]);
const FLOAT_LOAD: Format = register_first(&[Register(Xmm), Tied, Memory]);
const MASK: Format = register_first(&[Register(Xmm), Tied, Place(Xmm), Count]);
const MASK_LOAD: Format = register_first(&[Register(Xmm), Tied, Memory, Count]);
const PACKED: Format = register_first(&[Register(Xmm), Tied, Register(Xmm)]);
const LOCKED: Format = sized(Family::Locked, &[Memory, Register(Variable), Rest]);
const TRADING: Format = sized(Family::Locked, &[Field::Overwritten, Memory, Register(Variable)]);
const LANE_SHIFT: Format = place_first(&[Register(Xmm), Tied, Selector]);
const X87: Format = place_first(&[Memory]);
const PSEUDO: Format = format(Family::Pseudo, &[]);

const PLAIN: Info = Info::PLAIN;
const FLAGS: Info = PLAIN.writes(&[EFLAGS]);
const CARRYING: Info = FLAGS.reads(&[EFLAGS]);
const TESTING: Info = PLAIN.reads(&[EFLAGS]);
const STORING: Info = PLAIN.with(Effects::STORE);
const UPDATING: Info = load(FLAGS).with(Effects::STORE);
const ORDERED: Info = PLAIN.with(Effects::SIDE);
const LOCKING: Info = UPDATING.with(Effects::SIDE).latency(18);
const X87_PUSH: Info = ORDERED.writes(&[ST0]);
const X87_POP: Info = ORDERED.reads(&[ST0]);
const X87_UPDATE: Info = X87_POP.writes(&[ST0]);
const CALLING: Info = PLAIN.with(Effects::CALL).writes(&[ST0]);
const RETURNING: Info = PLAIN.with(Effects::RETURN);
const JUMPING: Info = PLAIN.with(Effects::JUMP);
const SHORT: Info = PLAIN.size(2).offsets(Offsets::new(-126, 129, 1));

/// What a row costs when its source comes from memory.
const fn load(info: Info) -> Info {
    info.with(Effects::LOAD).latency(info.latency + 4)
}

/// Declares the table. A row that reads a register or spill slot may name, after `=>`, a twin that reads an address
/// instead. The twin is a load, and lacks the effect that the row may state last.
macro_rules! rows {
    ($($(#[$doc:meta])* $name:ident = $mnemonic:tt, $format:expr, $bits:expr, $info:expr $(, $effect:ident)?
        $(=> $twin:ident: $twin_format:expr)?;)*) => {
        instructions! { Format; $(
            $(#[$doc])* $name = $mnemonic, $format, $bits, $info $(.with(Effects::$effect))?;
            $($twin = $mnemonic, $twin_format, $bits, load($info);)?
        )* }

        /// The twin of a row that reads an address, if it has one.
        pub fn twin(opcode: Opcode) -> Option<Opcode> {
            match opcode {
                $($($name => Some($twin),)?)*
                _ => None,
            }
        }
    };
}

rows! {
    MOV = "movl", format(Family::Move, &[Place(Word), Source(Word)]), 0, PLAIN
        => MOV_LOAD: format(Family::Move, &[Register(Word), Memory]);
    STORE = "mov", sized(Family::Move, &[Memory, Source(Variable)]), 0, STORING;
    STORE_HIGH = "movb", place_first(&[Memory, Register(High)]), 0x88, STORING;
    MOVZB = "movzbl", register_first(&[Register(Word), Place(Byte)]), 0x0fb6, PLAIN => MOVZB_LOAD: WORD_LOAD;
    MOVZB_HIGH = "movzbl", register_first(&[Register(Word), Register(High)]), 0x0fb6, PLAIN.latency(2);
    MOVZW = "movzwl", register_first(&[Register(Word), Place(Half)]), 0x0fb7, PLAIN => MOVZW_LOAD: WORD_LOAD;
    MOVSB = "movsbl", register_first(&[Register(Word), Place(Byte)]), 0x0fbe, PLAIN => MOVSB_LOAD: WORD_LOAD;
    MOVSW = "movswl", register_first(&[Register(Word), Place(Half)]), 0x0fbf, PLAIN => MOVSW_LOAD: WORD_LOAD;
    LEA = "leal", WORD_LOAD, 0x8d, PLAIN;
    XCHG = "xchgl", format(Family::Exchange, &[Register(Word), Register(Word), Rest]), 0, PLAIN.latency(2);
    ZERO = "xorl", format(Family::Arithmetic, &[Twice(Word)]), 6, FLAGS;
    /// All ones if the carry is set, else zero.
    BORROW = "sbbl", format(Family::Arithmetic, &[Twice(Word)]), 3, CARRYING;

    ADD = "addl", ARITHMETIC, 0, FLAGS, COMMUTES => ADD_LOAD: ARITHMETIC_LOAD;
    OR = "orl", ARITHMETIC, 1, FLAGS, COMMUTES => OR_LOAD: ARITHMETIC_LOAD;
    ADC = "adcl", ARITHMETIC, 2, CARRYING, COMMUTES => ADC_LOAD: ARITHMETIC_LOAD;
    SBB = "sbbl", ARITHMETIC, 3, CARRYING => SBB_LOAD: ARITHMETIC_LOAD;
    AND = "andl", ARITHMETIC, 4, FLAGS, COMMUTES => AND_LOAD: ARITHMETIC_LOAD;
    SUB = "subl", ARITHMETIC, 5, FLAGS => SUB_LOAD: ARITHMETIC_LOAD;
    XOR = "xorl", ARITHMETIC, 6, FLAGS, COMMUTES => XOR_LOAD: ARITHMETIC_LOAD;
    INC = "incl", format(Family::Step, &[Place(Word), Tied]), 0, FLAGS;
    DEC = "decl", format(Family::Step, &[Place(Word), Tied]), 1, FLAGS;
    NOT = "notl", place_first(&[Place(Word), Tied]), 0x0200_00f7, PLAIN;
    NEG = "negl", place_first(&[Place(Word), Tied]), 0x0300_00f7, FLAGS;
    ROL = "roll", SHIFT, 0, FLAGS;
    ROR = "rorl", SHIFT, 1, FLAGS;
    SHL = "shll", SHIFT, 4, FLAGS;
    SHR = "shrl", SHIFT, 5, FLAGS;
    SAR = "sarl", SHIFT, 7, FLAGS;
    SHLD = "shldl", DOUBLE_SHIFT, 0x0fa4, FLAGS.latency(3);
    SHRD = "shrdl", DOUBLE_SHIFT, 0x0fac, FLAGS.latency(3);
    BSF = "bsfl", WORD_FROM_WORD, 0x0fbc, FLAGS.latency(3) => BSF_LOAD: WORD_LOAD;
    BSR = "bsrl", WORD_FROM_WORD, 0x0fbd, FLAGS.latency(3) => BSR_LOAD: WORD_LOAD;
    BSWAP = "bswapl", format(Family::Bare, &[Register(Word), Tied]), 0x0fc8, PLAIN;

    ADD_TO = "add", ARITHMETIC_TO, 0, UPDATING;
    OR_TO = "or", ARITHMETIC_TO, 1, UPDATING;
    AND_TO = "and", ARITHMETIC_TO, 4, UPDATING;
    SUB_TO = "sub", ARITHMETIC_TO, 5, UPDATING;
    XOR_TO = "xor", ARITHMETIC_TO, 6, UPDATING;
    INC_AT = "inc", sized(Family::Step, &[Memory]), 0, UPDATING;
    DEC_AT = "dec", sized(Family::Step, &[Memory]), 1, UPDATING;
    SHL_AT = "shl", SHIFT_AT, 4, UPDATING;
    SHR_AT = "shr", SHIFT_AT, 5, UPDATING;
    SAR_AT = "sar", SHIFT_AT, 7, UPDATING;

    IMUL = "imull", register_first(&[Register(Word), Tied, Place(Word)]), 0x0faf, FLAGS.latency(3), COMMUTES
        => IMUL_LOAD: register_first(&[Register(Word), Tied, Memory]);
    SCALE = "imull", format(Family::Scale, &[Register(Word), Place(Word), Immediate]), 0, FLAGS.latency(3)
        => SCALE_LOAD: format(Family::Scale, &[Register(Word), Memory, Immediate]);
    MUL_WIDE = "mull", WIDE, 0x0400_00f7, FLAGS.latency(4), COMMUTES => MUL_WIDE_LOAD: WIDE_LOAD;
    IMUL_WIDE = "imull", WIDE, 0x0500_00f7, FLAGS.latency(4), COMMUTES => IMUL_WIDE_LOAD: WIDE_LOAD;
    DIV = "divl", QUOTIENT, 0x0600_00f7, FLAGS.latency(26);
    IDIV = "idivl", QUOTIENT, 0x0700_00f7, FLAGS.latency(26);
    CLTD = "cltd", format(Family::Bare, &[Implied(EDX), Implied(EAX)]), 0x99, PLAIN;

    CMP = "cmp", sized(Family::Arithmetic, &[Place(Variable), Source(Variable)]), 7, FLAGS => CMP_LOAD: ARITHMETIC_TO;
    TEST = "test", sized(Family::Test, &[Place(Variable), Source(Variable)]), 0, FLAGS
        => TEST_LOAD: sized(Family::Test, &[Memory, Source(Variable)]);
    TEST_HIGH = "testb", place_first(&[Register(High), Immediate]), 0xf6, FLAGS;
    BT = "btl", place_first(&[Register(Word), Register(Word)]), 0x0fa3, FLAGS;
    /// Leaves junk above the low byte.
    SET = "set", conditional(Family::PlaceFirst, &[Register(Byte)]), 0x0f90, TESTING;
    SET_AT = "set", conditional(Family::PlaceFirst, &[Memory]), 0x0f90, TESTING.with(Effects::STORE);
    CMOV = "cmov", conditional(Family::RegisterFirst, &[Register(Word), Tied, Place(Word)]), 0x0f40, TESTING
        => CMOV_LOAD: conditional(Family::RegisterFirst, &[Register(Word), Tied, Memory]);

    JCC = "j", conditional(Family::Jump, &[Block]), 0x0f_8070, SHORT.long(6).with(Effects::BRANCH).reads(&[EFLAGS]);
    JMP = "jmp", format(Family::Jump, &[Block]), 0xe9eb, SHORT.long(5).with(Effects::JUMP);
    JMP_VIA = "jmp", place_first(&[Place(Word)]), 0x0400_00ff, JUMPING => JMP_VIA_LOAD: place_first(&[Memory]);
    CALL = "call", format(Family::Relative, &[Immediate, Rest]), 0xe8, CALLING;
    CALL_VIA = "call", place_first(&[Place(Word), Rest]), 0x0200_00ff, CALLING
        => CALL_VIA_LOAD: place_first(&[Memory, Rest]);
    TAIL = "jmp", format(Family::Relative, &[Immediate, Rest]), 0xe9, RETURNING;
    TAIL_VIA = "jmp", place_first(&[Register(Word), Rest]), 0x0400_00ff, RETURNING;
    /// `(def)`: `CALL_NEXT`, a `POP` of that address, and `ADD_TABLE`.
    FIND_TABLE = "", PSEUDO, 0, FLAGS.latency(4).with(Effects::PSEUDO);
    /// Pushes the address of the next instruction.
    CALL_NEXT = "call .+5", format(Family::CallNext, &[]), 0, ORDERED;
    /// Adds the table's distance from the one-byte instruction before it.
    ADD_TABLE = "addl", format(Family::AddTable, &[Register(Word), Tied]), 0, FLAGS.with(Effects::SIDE);
    /// A word of the thread control block.
    LOAD_THREAD = "movl", format(Family::Thread, &[Register(Word), Immediate]), 0, load(PLAIN);
    /// The `lea` and the call of the general-dynamic model, which the linker rewrites as one.
    RESOLVE_THREAD = "call", format(Family::Resolve, &[Immediate, Rest]), 0, CALLING;
    RET = "ret", format(Family::Bare, &[Rest]), 0xc3, RETURNING;
    RET_POPPING = "ret", format(Family::Return, &[Immediate, Rest]), 0xc2, RETURNING;
    PUSH = "pushl", format(Family::Push, &[Source(Word)]), 0, ORDERED
        => PUSH_LOAD: format(Family::Push, &[Memory]);
    POP = "popl", format(Family::Bare, &[Register(Word)]), 0x58, ORDERED;
    GROW_STACK = "subl", ARITHMETIC, 5, FLAGS.with(Effects::SIDE).with(Effects::MOVES_STACK);
    SET_STACK = "movl", format(Family::Move, &[Place(Word), Source(Word)]), 0, ORDERED.with(Effects::MOVES_STACK);
    LOCK_ADD = "lock add", LOCKED, 0x00, LOCKING;
    LOCK_OR = "lock or", LOCKED, 0x08, LOCKING;
    LOCK_AND = "lock and", LOCKED, 0x20, LOCKING;
    LOCK_XOR = "lock xor", LOCKED, 0x30, LOCKING;
    LOCK_XCHG = "lock xchg", TRADING, 0x86, LOCKING;
    LOCK_XADD = "lock xadd", TRADING, 0x0fc0, LOCKING;
    LOCK_CMPXCHG = "lock cmpxchg", LOCKED, 0x0fb0, LOCKING;
    LOCK_CMPXCHG8B = "lock cmpxchg8b", place_first(&[Memory, Rest]), 0x01f0_0fc7, LOCKING;
    MFENCE = "mfence", NO_OPERANDS, 0x0f_aef0, ORDERED.latency(33);
    UD2 = "ud2", NO_OPERANDS, 0x0f0b, ORDERED;

    MOVAPS = "movaps", register_first(&[Register(Xmm), Register(Xmm)]), 0x0f28, PLAIN;
    MOVAPS_IF = "movaps", conditional(Family::Guarded, PACKED.fields), 0x0f28, TESTING;
    MOVSS_LOAD = "movss", XMM_LOAD, 0xf3_0f10, load(PLAIN);
    MOVSD_LOAD = "movsd", XMM_LOAD, 0xf2_0f10, load(PLAIN);
    MOVSS_STORE = "movss", XMM_STORE, 0xf3_0f11, STORING;
    MOVSD_STORE = "movsd", XMM_STORE, 0xf2_0f11, STORING;
    MOVD_IN = "movd", XMM_FROM_WORD, 0x66_0f6e, PLAIN.latency(2) => MOVD_IN_LOAD: XMM_LOAD;
    MOVD_OUT = "movd", place_first(&[Register(Word), Register(Xmm)]), 0x66_0f7e, PLAIN.latency(2);
    MOVD_STORE = "movd", XMM_STORE, 0x66_0f7e, STORING;
    PUNPCKLQDQ = "punpcklqdq", PACKED, 0x66_0f6c, PLAIN;
    ZERO_XMM = "xorps", register_first(&[Twice(Xmm)]), 0x0f57, PLAIN;
    ANDPS = "andps", PACKED, 0x0f54, PLAIN, COMMUTES;
    XORPS = "xorps", PACKED, 0x0f57, PLAIN, COMMUTES;
    ANDNPS = "andnps", PACKED, 0x0f55, PLAIN;
    ORPS = "orps", PACKED, 0x0f56, PLAIN, COMMUTES;
    /// The packed operations read sixteen aligned bytes.
    ANDPS_LOAD = "andps", FLOAT_LOAD, 0x0f54, load(PLAIN);
    XORPS_LOAD = "xorps", FLOAT_LOAD, 0x0f57, load(PLAIN);

    ADDSS = "addss", FLOAT, 0xf3_0f58, PLAIN.latency(4), COMMUTES => ADDSS_LOAD: FLOAT_LOAD;
    ADDSD = "addsd", FLOAT, 0xf2_0f58, PLAIN.latency(4), COMMUTES => ADDSD_LOAD: FLOAT_LOAD;
    MULSS = "mulss", FLOAT, 0xf3_0f59, PLAIN.latency(4), COMMUTES => MULSS_LOAD: FLOAT_LOAD;
    MULSD = "mulsd", FLOAT, 0xf2_0f59, PLAIN.latency(4), COMMUTES => MULSD_LOAD: FLOAT_LOAD;
    SUBSS = "subss", FLOAT, 0xf3_0f5c, PLAIN.latency(4) => SUBSS_LOAD: FLOAT_LOAD;
    SUBSD = "subsd", FLOAT, 0xf2_0f5c, PLAIN.latency(4) => SUBSD_LOAD: FLOAT_LOAD;
    DIVSS = "divss", FLOAT, 0xf3_0f5e, PLAIN.latency(11) => DIVSS_LOAD: FLOAT_LOAD;
    DIVSD = "divsd", FLOAT, 0xf2_0f5e, PLAIN.latency(14) => DIVSD_LOAD: FLOAT_LOAD;
    MINSS = "minss", FLOAT, 0xf3_0f5d, PLAIN.latency(4) => MINSS_LOAD: FLOAT_LOAD;
    MINSD = "minsd", FLOAT, 0xf2_0f5d, PLAIN.latency(4) => MINSD_LOAD: FLOAT_LOAD;
    MAXSS = "maxss", FLOAT, 0xf3_0f5f, PLAIN.latency(4) => MAXSS_LOAD: FLOAT_LOAD;
    MAXSD = "maxsd", FLOAT, 0xf2_0f5f, PLAIN.latency(4) => MAXSD_LOAD: FLOAT_LOAD;
    CMPSS = "cmpss", MASK, 0xf3_0fc2, PLAIN.latency(4) => CMPSS_LOAD: MASK_LOAD;
    CMPSD = "cmpsd", MASK, 0xf2_0fc2, PLAIN.latency(4) => CMPSD_LOAD: MASK_LOAD;
    SQRTSS = "sqrtss", XMM_FROM_XMM, 0xf3_0f51, PLAIN.latency(12) => SQRTSS_LOAD: XMM_LOAD;
    SQRTSD = "sqrtsd", XMM_FROM_XMM, 0xf2_0f51, PLAIN.latency(18) => SQRTSD_LOAD: XMM_LOAD;
    UCOMISS = "ucomiss", XMM_FROM_XMM, 0x0f2e, FLAGS.latency(3) => UCOMISS_LOAD: XMM_LOAD;
    UCOMISD = "ucomisd", XMM_FROM_XMM, 0x66_0f2e, FLAGS.latency(3) => UCOMISD_LOAD: XMM_LOAD;
    CVTSS2SD = "cvtss2sd", XMM_FROM_XMM, 0xf3_0f5a, PLAIN.latency(5) => CVTSS2SD_LOAD: XMM_LOAD;
    CVTSD2SS = "cvtsd2ss", XMM_FROM_XMM, 0xf2_0f5a, PLAIN.latency(5) => CVTSD2SS_LOAD: XMM_LOAD;
    CVTSI2SS = "cvtsi2ssl", XMM_FROM_WORD, 0xf3_0f2a, PLAIN.latency(5) => CVTSI2SS_LOAD: XMM_LOAD;
    CVTSI2SD = "cvtsi2sdl", XMM_FROM_WORD, 0xf2_0f2a, PLAIN.latency(5) => CVTSI2SD_LOAD: XMM_LOAD;
    CVTTSS2SI = "cvttss2si", WORD_FROM_XMM, 0xf3_0f2c, PLAIN.latency(6) => CVTTSS2SI_LOAD: WORD_LOAD;
    CVTTSD2SI = "cvttsd2si", WORD_FROM_XMM, 0xf2_0f2c, PLAIN.latency(6) => CVTTSD2SI_LOAD: WORD_LOAD;

    // Vectors. Only `movups` and the rows that convert two lanes take an address that is not aligned.
    MOVUPS_LOAD = "movups", XMM_LOAD, 0x0f10, load(PLAIN);
    MOVUPS_STORE = "movups", XMM_STORE, 0x0f11, STORING;
    ONES_XMM = "pcmpeqd", register_first(&[Twice(Xmm)]), 0x66_0f76, PLAIN;
    PSHUFD = "pshufd", register_first(&[Register(Xmm), Place(Xmm), Selector]), 0x66_0f70, PLAIN
        => PSHUFD_LOAD: register_first(&[Register(Xmm), Memory, Selector]);
    SHUFPS = "shufps", register_first(&[Register(Xmm), Tied, Place(Xmm), Selector]), 0x0fc6, PLAIN
        => SHUFPS_LOAD: register_first(&[Register(Xmm), Tied, Memory, Selector]);
    PUNPCKLBW = "punpcklbw", FLOAT, 0x66_0f60, PLAIN => PUNPCKLBW_LOAD: FLOAT_LOAD;
    PUNPCKLWD = "punpcklwd", FLOAT, 0x66_0f61, PLAIN => PUNPCKLWD_LOAD: FLOAT_LOAD;
    PUNPCKLDQ = "punpckldq", FLOAT, 0x66_0f62, PLAIN => PUNPCKLDQ_LOAD: FLOAT_LOAD;
    PUNPCKHBW = "punpckhbw", FLOAT, 0x66_0f68, PLAIN => PUNPCKHBW_LOAD: FLOAT_LOAD;
    PUNPCKHWD = "punpckhwd", FLOAT, 0x66_0f69, PLAIN => PUNPCKHWD_LOAD: FLOAT_LOAD;
    PUNPCKHDQ = "punpckhdq", FLOAT, 0x66_0f6a, PLAIN => PUNPCKHDQ_LOAD: FLOAT_LOAD;
    PACKUSWB = "packuswb", PACKED, 0x66_0f67, PLAIN;
    PACKSSDW = "packssdw", PACKED, 0x66_0f6b, PLAIN;
    PAND = "pand", FLOAT, 0x66_0fdb, PLAIN, COMMUTES => PAND_LOAD: FLOAT_LOAD;
    POR = "por", FLOAT, 0x66_0feb, PLAIN, COMMUTES => POR_LOAD: FLOAT_LOAD;
    PXOR = "pxor", FLOAT, 0x66_0fef, PLAIN, COMMUTES => PXOR_LOAD: FLOAT_LOAD;
    PADDB = "paddb", FLOAT, 0x66_0ffc, PLAIN, COMMUTES => PADDB_LOAD: FLOAT_LOAD;
    PADDW = "paddw", FLOAT, 0x66_0ffd, PLAIN, COMMUTES => PADDW_LOAD: FLOAT_LOAD;
    PADDD = "paddd", FLOAT, 0x66_0ffe, PLAIN, COMMUTES => PADDD_LOAD: FLOAT_LOAD;
    PADDQ = "paddq", FLOAT, 0x66_0fd4, PLAIN, COMMUTES => PADDQ_LOAD: FLOAT_LOAD;
    PSUBB = "psubb", FLOAT, 0x66_0ff8, PLAIN => PSUBB_LOAD: FLOAT_LOAD;
    PSUBW = "psubw", FLOAT, 0x66_0ff9, PLAIN => PSUBW_LOAD: FLOAT_LOAD;
    PSUBD = "psubd", FLOAT, 0x66_0ffa, PLAIN => PSUBD_LOAD: FLOAT_LOAD;
    PSUBQ = "psubq", FLOAT, 0x66_0ffb, PLAIN => PSUBQ_LOAD: FLOAT_LOAD;
    PADDUSB = "paddusb", FLOAT, 0x66_0fdc, PLAIN, COMMUTES => PADDUSB_LOAD: FLOAT_LOAD;
    PADDUSW = "paddusw", FLOAT, 0x66_0fdd, PLAIN, COMMUTES => PADDUSW_LOAD: FLOAT_LOAD;
    PADDSB = "paddsb", FLOAT, 0x66_0fec, PLAIN, COMMUTES => PADDSB_LOAD: FLOAT_LOAD;
    PADDSW = "paddsw", FLOAT, 0x66_0fed, PLAIN, COMMUTES => PADDSW_LOAD: FLOAT_LOAD;
    PSUBUSB = "psubusb", FLOAT, 0x66_0fd8, PLAIN => PSUBUSB_LOAD: FLOAT_LOAD;
    PSUBUSW = "psubusw", FLOAT, 0x66_0fd9, PLAIN => PSUBUSW_LOAD: FLOAT_LOAD;
    PSUBSB = "psubsb", FLOAT, 0x66_0fe8, PLAIN => PSUBSB_LOAD: FLOAT_LOAD;
    PSUBSW = "psubsw", FLOAT, 0x66_0fe9, PLAIN => PSUBSW_LOAD: FLOAT_LOAD;
    PMINUB = "pminub", FLOAT, 0x66_0fda, PLAIN, COMMUTES => PMINUB_LOAD: FLOAT_LOAD;
    PMAXUB = "pmaxub", FLOAT, 0x66_0fde, PLAIN, COMMUTES => PMAXUB_LOAD: FLOAT_LOAD;
    PMINSW = "pminsw", FLOAT, 0x66_0fea, PLAIN, COMMUTES => PMINSW_LOAD: FLOAT_LOAD;
    PMAXSW = "pmaxsw", FLOAT, 0x66_0fee, PLAIN, COMMUTES => PMAXSW_LOAD: FLOAT_LOAD;
    PCMPEQB = "pcmpeqb", FLOAT, 0x66_0f74, PLAIN, COMMUTES => PCMPEQB_LOAD: FLOAT_LOAD;
    PCMPEQW = "pcmpeqw", FLOAT, 0x66_0f75, PLAIN, COMMUTES => PCMPEQW_LOAD: FLOAT_LOAD;
    PCMPEQD = "pcmpeqd", FLOAT, 0x66_0f76, PLAIN, COMMUTES => PCMPEQD_LOAD: FLOAT_LOAD;
    PCMPGTB = "pcmpgtb", FLOAT, 0x66_0f64, PLAIN => PCMPGTB_LOAD: FLOAT_LOAD;
    PCMPGTW = "pcmpgtw", FLOAT, 0x66_0f65, PLAIN => PCMPGTW_LOAD: FLOAT_LOAD;
    PCMPGTD = "pcmpgtd", FLOAT, 0x66_0f66, PLAIN => PCMPGTD_LOAD: FLOAT_LOAD;
    PMULLW = "pmullw", FLOAT, 0x66_0fd5, PLAIN.latency(5), COMMUTES => PMULLW_LOAD: FLOAT_LOAD;
    PMULUDQ = "pmuludq", PACKED, 0x66_0ff4, PLAIN.latency(5), COMMUTES;
    PSLLW = "psllw", LANE_SHIFT, 0x0666_0f71, PLAIN;
    PSLLD = "pslld", LANE_SHIFT, 0x0666_0f72, PLAIN;
    PSLLQ = "psllq", LANE_SHIFT, 0x0666_0f73, PLAIN;
    PSRLW = "psrlw", LANE_SHIFT, 0x0266_0f71, PLAIN;
    PSRLD = "psrld", LANE_SHIFT, 0x0266_0f72, PLAIN;
    PSRLQ = "psrlq", LANE_SHIFT, 0x0266_0f73, PLAIN;
    PSRAW = "psraw", LANE_SHIFT, 0x0466_0f71, PLAIN;
    PSRAD = "psrad", LANE_SHIFT, 0x0466_0f72, PLAIN;
    PSLLD_BY = "pslld", PACKED, 0x66_0ff2, PLAIN.latency(2);
    PSRLD_BY = "psrld", PACKED, 0x66_0fd2, PLAIN.latency(2);
    PSRAD_BY = "psrad", PACKED, 0x66_0fe2, PLAIN.latency(2);
    ADDPS = "addps", FLOAT, 0x0f58, PLAIN.latency(4), COMMUTES => ADDPS_LOAD: FLOAT_LOAD;
    ADDPD = "addpd", FLOAT, 0x66_0f58, PLAIN.latency(4), COMMUTES => ADDPD_LOAD: FLOAT_LOAD;
    MULPS = "mulps", FLOAT, 0x0f59, PLAIN.latency(4), COMMUTES => MULPS_LOAD: FLOAT_LOAD;
    MULPD = "mulpd", FLOAT, 0x66_0f59, PLAIN.latency(4), COMMUTES => MULPD_LOAD: FLOAT_LOAD;
    SUBPS = "subps", FLOAT, 0x0f5c, PLAIN.latency(4) => SUBPS_LOAD: FLOAT_LOAD;
    SUBPD = "subpd", FLOAT, 0x66_0f5c, PLAIN.latency(4) => SUBPD_LOAD: FLOAT_LOAD;
    DIVPS = "divps", FLOAT, 0x0f5e, PLAIN.latency(11) => DIVPS_LOAD: FLOAT_LOAD;
    DIVPD = "divpd", FLOAT, 0x66_0f5e, PLAIN.latency(14) => DIVPD_LOAD: FLOAT_LOAD;
    CMPPS = "cmpps", MASK, 0x0fc2, PLAIN.latency(4) => CMPPS_LOAD: MASK_LOAD;
    CMPPD = "cmppd", MASK, 0x66_0fc2, PLAIN.latency(4) => CMPPD_LOAD: MASK_LOAD;
    SQRTPS = "sqrtps", XMM_FROM_XMM, 0x0f51, PLAIN.latency(12) => SQRTPS_LOAD: XMM_LOAD;
    SQRTPD = "sqrtpd", XMM_FROM_XMM, 0x66_0f51, PLAIN.latency(18) => SQRTPD_LOAD: XMM_LOAD;
    CVTDQ2PS = "cvtdq2ps", XMM_FROM_XMM, 0x0f5b, PLAIN.latency(4) => CVTDQ2PS_LOAD: XMM_LOAD;
    CVTDQ2PD = "cvtdq2pd", XMM_FROM_XMM, 0xf3_0fe6, PLAIN.latency(5) => CVTDQ2PD_LOAD: XMM_LOAD;
    CVTTPS2DQ = "cvttps2dq", XMM_FROM_XMM, 0xf3_0f5b, PLAIN.latency(4) => CVTTPS2DQ_LOAD: XMM_LOAD;
    CVTTPD2DQ = "cvttpd2dq", XMM_FROM_XMM, 0x66_0fe6, PLAIN.latency(5) => CVTTPD2DQ_LOAD: XMM_LOAD;
    CVTPS2PD = "cvtps2pd", XMM_FROM_XMM, 0x0f5a, PLAIN.latency(5) => CVTPS2PD_LOAD: XMM_LOAD;
    CVTPD2PS = "cvtpd2ps", XMM_FROM_XMM, 0x66_0f5a, PLAIN.latency(5) => CVTPD2PS_LOAD: XMM_LOAD;

    FLDS = "flds", X87, 0xd9, load(X87_PUSH);
    FLDL = "fldl", X87, 0xdd, load(X87_PUSH);
    FLDT = "fldt", X87, 0x0500_00db, load(X87_PUSH);
    FSTPS = "fstps", X87, 0x0300_00d9, X87_POP.with(Effects::STORE);
    FSTPL = "fstpl", X87, 0x0300_00dd, X87_POP.with(Effects::STORE);
    FSTPT = "fstpt", X87, 0x0700_00db, X87_POP.with(Effects::STORE);
    FPOP = "fstp %st(0)", NO_OPERANDS, 0xddd8, X87_POP;
    /// These four replace the top of the stack and the value below it with the first combined with the second.
    FADDP = "faddp %st, %st(1)", NO_OPERANDS, 0xdec1, X87_UPDATE.latency(3);
    FSUBP = "fsubp %st, %st(1)", NO_OPERANDS, 0xdee1, X87_UPDATE.latency(3);
    FMULP = "fmulp %st, %st(1)", NO_OPERANDS, 0xdec9, X87_UPDATE.latency(5);
    FDIVP = "fdivp %st, %st(1)", NO_OPERANDS, 0xdef1, X87_UPDATE.latency(15);
    FSQRT = "fsqrt", NO_OPERANDS, 0xd9fa, X87_UPDATE.latency(18);
    FUCOMIP = "fucomip %st(1), %st", NO_OPERANDS, 0xdfe9, X87_POP.writes(&[ST0, EFLAGS]).latency(3);

    /// `(def, a, source)`: an addition to any register.
    SUM = "", PSEUDO, 0, FLAGS.with(Effects::PSEUDO), COMMUTES;
    /// `(def, a, count)`: a shift left by 1 to 3 to any register.
    SHIFTED = "", PSEUDO, 0, FLAGS.with(Effects::PSEUDO);
    /// `(def, place)`: the byte that the variant numbers, from any register.
    EXTRACT = "", PSEUDO, 0, FLAGS.with(Effects::PSEUDO);
    /// `(place, mask)`: the shortest `test` that sets the zero flag right.
    TEST_BITS = "", PSEUDO, 0, FLAGS.with(Effects::PSEUDO);
    /// `(def, if false, if true)`, of any class and to any register, on the condition in the variant.
    SELECT = "", PSEUDO, 0, TESTING.with(Effects::PSEUDO);
    /// `(def, from)`: the content of an XMM register, as a value of another class.
    RETYPE = "", PSEUDO, 0, PLAIN.with(Effects::PSEUDO);
    /// `(def quotient, dividend, place, early remainder)`, signed if the variant is 1.
    DIVIDE = "", PSEUDO, 0, FLAGS.latency(27).with(Effects::PSEUDO);
    /// A `CALL` or `CALL_VIA` that puts back the word which its callee pops.
    CALL_POPPING = "", PSEUDO, 0, CALLING.with(Effects::PSEUDO);
}
