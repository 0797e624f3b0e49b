//! Legal IR: what instruction selection may rely on, and what a target says to shape it.
//!
//! **Types.** Values are `i1`, `i32`, `f32`, `f64` or [`Vectors`]; pointers have become `i32`, in signatures too. An `i1` lives in
//! an integer register as 0 or 1. Any other type stands only on a `Param`, a `Call`, a `Join` or a pair operation,
//! and such a value is used only by a `Part`, a `Call`, a `Return` or a pair operation. The operands of those last
//! three are `Join`s whenever their type is not `i32`, `f32` or `f64`, so an `i1` or `i8` argument is a `Join` of one
//! word, already extended as its attribute asks. A `Part` has an extension only where the ABI promises it. The
//! result of a `musttail` call is returned as it is.
//!
//! **Pair operations** are `MulWide`, and as [`Native`] allows `Add`, `Sub` and the ordering `ICmp`s of `i64`. On the
//! machine that has `x86_fp80`, so are its `FAdd`, `FSub`, `FMul`, `FDiv`, `Sqrt`, `FCmp`, `FpExt` and `FpTrunc`, whose
//! operands may also be each other's results.
//!
//! **Operations.** Every target selects:
//! - the constants `Const`, `Address`, `LabelAddress`, `Routine` and `Undef`;
//! - `Add`, `Sub`, `Mul`, `And`, `Or`, `Xor`, `Shl`, `LShr`, `AShr`, `SignExtend`, `Ctlz` and `ICmp` of `i32`, and
//!   the funnel shifts whose first two operands are the same value;
//! - `And`, `Or` and `Xor` of `i1`, `ZExt` from `i1`, and `Select` and `Phi` of all four types;
//! - `FAdd`, `FSub`, `FMul`, `FDiv`, `FNeg`, `FAbs`, `FCmp` other than `False` and `True`, `FpExt`, `FpTrunc`,
//!   `FpToSi` to `i32`, and as [`Native`] allows `SiToFp` from `i32` and the casts between a float and its bits;
//! - `Load` and `Store` of `i32`, `f32` and `f64`, `LoadNarrow` and `StoreNarrow`, aligned as [`Native`] asks;
//! - `Alloca` aligned to at most [`Native::stack_align`], `DynamicAlloca` of a multiple of that, `Call`, `Fence` and
//!   the `Intrinsic`s other than `VaCopy`;
//! - the `AtomicRmw`, `CompareSwap` and atomic accesses that [`Atomics`] lists. They are relaxed, aligned, and pair
//!   operations unless they are of `i32`. A narrow `CompareSwap` has zeros above its expected value and its result;
//! - `Jump`, `Branch`, `JumpTable`, `IndirectJump`, `Return` and `Unreachable`.
//!
//! **Canonical form.** Nothing is dead, and no operation has only `Const` operands. A constant operand of a
//! commutative operation or a comparison stands on the right; `x - c` is `x + -c`; a product with a power of two is a
//! shift; an `Or` known to be `DISJOINT` says so. A shift by a constant is by 1 to 31. In an address, a constant
//! offset is outermost: `(base + index) + c`.
//!
//! **Control flow.** Every block is reachable, and blocks are numbered in reverse postorder. A `Branch` has two
//! different successors, and a `JumpTable` or `IndirectJump` lists each successor once. A block with several
//! predecessors has only predecessors that end in `Jump`, and only such a block has phis.

use crate::ir::{Align, Op};

/// What a machine does in one instruction or a short sequence of its own. Legalisation expands the rest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Native {
    /// Whether the most significant byte comes first in memory.
    pub big_endian: bool,
    /// The alignment of the stack pointer at calls.
    pub stack_align: Align,
    /// The size of a `va_list`.
    pub va_list_size: u32,
    /// Its address modes.
    pub indexing: Indexing,
    /// `SDiv` and `UDiv` of `i32`.
    pub divide: bool,
    /// `SRem` and `URem` of `i32`.
    pub remainder: bool,
    /// `Add` and `Sub` of `i64`, through a carry.
    pub pair_add: bool,
    /// `ICmp` of `i64`, other than `Eq` and `Ne`.
    pub pair_compare: bool,
    /// Funnel shifts of two different words.
    pub funnel_shift: bool,
    /// `Cttz` of `i32`.
    pub count_trailing_zeros: bool,
    /// `ByteSwap` of `i32`.
    pub byte_swap: bool,
    /// `BitReverse` of `i32`.
    pub bit_reverse: bool,
    /// `Sqrt` of `f32` and `f64`.
    pub square_root: bool,
    /// `MulAdd` of `f32` and `f64`.
    pub multiply_add: bool,
    /// `SiToFp` from `i32`.
    pub int_to_float: bool,
    /// `UiToFp` from `i32`, and `FpToUi` to it.
    pub unsigned_float: bool,
    /// `Bitcast` between `i32` and `f32`, from a `Join` of two words to `f64`, and from `f64` to an `i64` that is a
    /// pair operation. Without it they go through memory.
    pub float_bits: bool,
    /// `Load` and `Store` of an `i32` at any address.
    pub unaligned_word: bool,
    /// `LoadNarrow` and `StoreNarrow` of a halfword at any address.
    pub unaligned_half: bool,
    /// The least alignment at which an `f32` is loaded or stored.
    pub f32_align: Align,
    /// The least alignment at which an `f64` is loaded or stored.
    pub f64_align: Align,
    /// Whether a copy or fill of memory is best made of `f64` loads and stores, which keep every bit.
    pub copy_through_f64: bool,
    /// Whether support routines go by the names of the ARM run-time ABI (`__aeabi_*`) and take floats by
    /// [`Convention::SoftFloat`](crate::ir::Convention::SoftFloat).
    pub aeabi_routines: bool,
    /// How memory is updated atomically.
    pub atomics: Atomics,
    /// Whether the ABI has a full fence before a sequentially consistent load, and not after such a store.
    pub fences_lead: bool,
    /// Its registers of 128 bits, if it has any.
    pub vectors: Option<Vectors>,
}

/// How a machine updates memory atomically. Each kind has the `Exchange`, `Add`, `And`, `Or` and `Xor` of `i32`, and its
/// `CompareSwap`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Atomics {
    /// By a load that reserves a word and a store that may fail.
    #[default]
    ReservingWords,
    /// The same, also for `i8` and `i16`; and it has the `CompareSwap` and `Load` of `i64`.
    Reserving,
    /// By locked instructions, for `i8` and `i16` too, whose `And`, `Or` and `Xor` give no result. It has the
    /// `CompareSwap` of `i64`, and accesses an `f64` at once. Only a load passes an earlier store, and nothing passes a
    /// locked instruction.
    Locking,
}

/// What a little-endian machine does with vector registers.
///
/// A value of 128 bits of integer lanes is then legal too, with these operations:
/// - `Load` and `Store` at any address, `Phi`, and `Bitcast` from another such type or from a `ConstList` of two `i64`;
/// - `InsertLane` of a word at lane 0 of `Undef`, and `ExtractLane` of a word at a constant lane;
/// - the shuffles of [`Shuffle`](crate::select::Shuffle), and `And`, `Or`, `Xor`, `Add` and `Sub`;
/// - `Shl` and `LShr` of lanes wider than a byte and `AShr` of halfwords and words, by one constant, or for words by a
///   `Shuffle` that repeats the word of an `InsertLane`;
/// - `SExt` of an `ICmp` to the width of its operands: `Eq` and `Sgt` for lanes of up to a word.
#[derive(Clone, Copy, Debug)]
pub struct Vectors {
    /// Whether it has a shift, comparison or other operation, without flags, for integer lanes of that many bits.
    pub has: fn(Op, u32) -> bool,
    /// Whether lanes may be floats as well. That adds `InsertLane` and `ExtractLane` of them, `FAdd`, `FSub`, `FMul`,
    /// `FDiv`, `Sqrt`, `SExt` of any `FCmp` but `One` and `Ueq`, and `SiToFp`, `FpToSi`, `FpExt` and `FpTrunc`. Two
    /// doubles convert from and to two lanes, which come from or go to a `Shuffle`.
    pub has_floats: bool,
}

/// What a machine's accesses add to a base register. In each mask, bit `n` stands for an index shifted left by `n`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Indexing {
    /// For words and bytes.
    pub word_shifts: u32,
    /// For halfwords.
    pub half_shifts: u32,
    /// For floats and vectors.
    pub float_shifts: u32,
    /// Whether an access with an index takes a constant offset too.
    pub with_offset: bool,
    /// Whether an access can step its base.
    pub stepping: Stepping,
}

/// Whether an access can add a constant to its base register, and when.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stepping {
    /// It cannot.
    #[default]
    Never,
    /// Before it uses the base.
    Before,
    /// After it has used the base.
    After,
}
