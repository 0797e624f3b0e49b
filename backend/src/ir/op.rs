//! Operations. Each comment lists the operands in order.
//!
//! Arithmetic, comparisons, casts and selects work lane by lane on vectors. The operations under "legal forms" come
//! from legalisation and have no LLVM spelling of their own: the printer writes each as a short sequence.

use super::{Align, Extension, Extent, Label, SignatureId, Span, Symbol, TableId};

/// What a value is, or what an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    // Values that stand in no block.
    /// The bits of a scalar of at most 64 bits, zero-extended.
    Const(u64),
    /// The bits of a wider scalar, in [`Function::words`](super::Function::words), least significant word first.
    /// A `ppc_fp128` has its major double in the low 64 bits.
    WideConst(Span),
    /// A vector or aggregate with every member zero.
    Zero,
    /// `(member...)`: a vector or aggregate whose members are all constants.
    ConstList,
    /// `undef`.
    Undef,
    /// `poison`.
    Poison,
    /// A symbol's address plus an offset, as `ptr` or `i32`.
    Address(Symbol, i32),
    /// The address of one of this function's [labels](super::Function::labels).
    LabelAddress(Label),
    /// The address of a support routine, by its index in [`Function::routines`](super::Function::routines).
    Routine(u32),
    /// The function's parameter of that index.
    Param(u32),

    // Arithmetic.
    /// `(a, b)`
    Binary(BinaryOp, Flags),
    /// `(a)`
    Unary(UnaryOp, Flags),
    /// `(a, b, c)`
    Ternary(TernaryOp),
    /// `(a, b)`: `{ wrapped result, i1 overflowed }`.
    Overflow(OverflowOp),
    /// `(a, b)`, integers or pointers.
    ICmp(IntCond),
    /// `(a, b)`
    FCmp(FloatCond),
    /// `(a)`, to the instruction's type.
    Cast(CastOp, Flags),
    /// `(condition, if true, if false)`
    Select,
    /// `(a)`
    Freeze,
    /// `(pointer, i32 bytes)`
    PtrAdd,
    /// `(pointer, i32 mask)`
    PtrMask,
    /// `(value...)`, one for each distinct predecessor, which [`Function::incoming`](super::Function::incoming) names.
    Phi(Span),

    // Vectors and aggregates.
    /// `(vector, index)`
    ExtractLane,
    /// `(vector, lane, index)`
    InsertLane,
    /// `(a, b, constant mask)`
    Shuffle,
    /// `(vector)`, or `(start, vector)` for `FAdd` and `FMul`: folds the lanes from first to last.
    Reduce(BinaryOp),
    /// `(aggregate)`: its member of that index.
    ExtractField(u32),
    /// `(aggregate, member)`
    InsertField(u32),

    // Memory.
    /// `()` in the entry block: stack memory for the whole call.
    Alloca(Extent),
    /// `(i32 bytes)`: stack memory until the function returns or restores the stack.
    DynamicAlloca(Align),
    /// `(address)`
    Load(Access),
    /// `(value, address)`
    Store(Access),
    /// `(destination, source, i32 bytes)`; the ranges are the same or disjoint.
    MemCopy(Transfer),
    /// `(destination, source, i32 bytes)`
    MemMove(Transfer),
    /// `(destination, i8 value, i32 bytes)`
    MemSet(Transfer),
    /// `(address, value)`: the value that the memory held before.
    AtomicRmw(RmwOp, Access),
    /// `(address, expected, new)`: `{ value before, i1 exchanged }`.
    CmpXchg(Access),
    /// `()`
    Fence(Ordering),

    // Calls.
    /// `(callee, argument...)`
    Call(SignatureId, CallFlags),
    /// An operation on the machine's own state.
    Intrinsic(Intrinsic),

    // Legal forms.
    /// `(part...)`: a value from its [parts](super::Function::for_each_part). Bits beyond an integer's width are
    /// ignored.
    Join,
    /// `(value)`: its part of that index. The extension says what stands above the top of an integer.
    Part(u32, Extension),
    /// `(address)`: loads 8 or 16 bits and extends them to `i32`, with zeros or the sign.
    LoadNarrow(Access, Narrow, Extension),
    /// `(i32 value, address)`: stores the low 8 or 16 bits.
    StoreNarrow(Access, Narrow),
    /// `(i32 a)`: its low 8 or 16 bits, sign-extended.
    SignExtend(Narrow),
    /// `(i32 a, i32 b)`: the `i64` product of both, extended with zeros or the sign.
    MulWide(Extension),
    /// `(address, expected, new)`: a `CmpXchg` that gives only the value before.
    CompareSwap(Access),

    // Terminators; their targets are the block's successors.
    /// `()`, to the only successor.
    Jump,
    /// `(i1 condition)`, to the first successor if true, else the second.
    Branch,
    /// `(value, constant...)`, to the successor after the first that stands with the equal constant, else the first.
    Switch,
    /// `(i32 index)`, to the successor that the [table](super::Function::tables) holds at that index. A legal form.
    JumpTable(TableId),
    /// `(address of a label)`, to the successor with that label.
    IndirectJump,
    /// `()` or `(value)`
    Return,
    /// `()`
    Unreachable,
}

impl Op {
    /// Whether this is a constant or an address known at link time.
    pub fn is_constant(self) -> bool {
        use Op::*;
        matches!(
            self,
            Const(_) | WideConst(_) | Zero | ConstList | Undef | Poison | Address(..) | LabelAddress(_) | Routine(_)
        )
    }

    /// Whether the value stands in a block, unlike constants and parameters.
    pub fn is_instruction(self) -> bool {
        !self.is_constant() && !matches!(self, Op::Param(_))
    }

    /// The same operation with these flags, if it has any.
    pub fn with_flags(self, flags: Flags) -> Op {
        match self {
            Op::Binary(op, _) => Op::Binary(op, flags),
            Op::Unary(op, _) => Op::Unary(op, flags),
            Op::Cast(op, _) => Op::Cast(op, flags),
            other => other,
        }
    }

    /// Whether this ends a block.
    pub fn is_terminator(self) -> bool {
        use Op::*;
        matches!(self, Jump | Branch | Switch | JumpTable(_) | IndirectJump | Return | Unreachable)
    }

    /// Whether the instruction must run even if nothing uses its result.
    pub fn has_effect(self) -> bool {
        use Op::*;
        match self {
            Load(access) | LoadNarrow(access, ..) => !access.is_plain(),
            Store(_) | StoreNarrow(..) | MemCopy(_) | MemMove(_) | MemSet(_) | AtomicRmw(..) | CmpXchg(_) => true,
            CompareSwap(_) | Fence(_) | Call(..) | Intrinsic(_) | DynamicAlloca(_) => true,
            other => other.is_terminator(),
        }
    }
}

/// An operation on two values of the result's type, named as LLVM's instruction or intrinsic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are LLVM's")]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    UMin,
    UMax,
    SMin,
    SMax,
    UAddSat,
    SAddSat,
    USubSat,
    SSubSat,
    UShlSat,
    SShlSat,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
    CopySign,
    MinNum,
    MaxNum,
    Minimum,
    Maximum,
}

impl BinaryOp {
    /// Whether it works on floats, not integers.
    pub fn is_float(self) -> bool {
        self as u8 >= BinaryOp::FAdd as u8
    }
}

/// An operation on one value of the result's type, named as LLVM's instruction or intrinsic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are LLVM's")]
pub enum UnaryOp {
    Abs,
    Ctlz,
    Cttz,
    Ctpop,
    ByteSwap,
    BitReverse,
    FNeg,
    FAbs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    Round,
    RoundEven,
    Rint,
    NearbyInt,
}

impl UnaryOp {
    /// Whether it works on floats, not integers.
    pub fn is_float(self) -> bool {
        self as u8 >= UnaryOp::FNeg as u8
    }
}

/// An operation on three values of the result's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TernaryOp {
    /// `llvm.fshl`; a rotation when the first two operands are the same.
    FunnelLeft,
    /// `llvm.fshr`; a rotation when the first two operands are the same.
    FunnelRight,
    /// `llvm.fma`: rounds once.
    Fma,
    /// `llvm.fmuladd`: rounds once or twice.
    MulAdd,
}

/// The `llvm.*.with.overflow` family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are LLVM's")]
pub enum OverflowOp {
    UAdd,
    SAdd,
    USub,
    SSub,
    UMul,
    SMul,
}

/// A conversion, named as LLVM's instruction or intrinsic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are LLVM's")]
pub enum CastOp {
    Trunc,
    ZExt,
    SExt,
    FpTrunc,
    FpExt,
    FpToUi,
    FpToSi,
    FpToUiSat,
    FpToSiSat,
    UiToFp,
    SiToFp,
    PtrToInt,
    IntToPtr,
    Bitcast,
}

/// The operation of an `atomicrmw`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RmwOp {
    /// Stores the operand.
    Exchange,
    /// Stores the complement of `and`.
    Nand,
    /// Stores the old value combined with the operand.
    Binary(BinaryOp),
}

/// Promises whose breach makes a result poison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u8);

impl Flags {
    /// No promise.
    pub const NONE: Flags = Flags(0);
    /// `nuw`
    pub const NO_UNSIGNED_WRAP: Flags = Flags(1);
    /// `nsw`
    pub const NO_SIGNED_WRAP: Flags = Flags(2);
    /// `exact`
    pub const EXACT: Flags = Flags(4);
    /// `disjoint`
    pub const DISJOINT: Flags = Flags(8);
    /// `nneg`
    pub const NON_NEGATIVE: Flags = Flags(16);
    /// The operand of `ctlz` or `cttz` is not zero; that of `abs` is not the least integer.
    pub const NO_EDGE_CASE: Flags = Flags(32);

    /// Whether every promise of `other` is made.
    pub fn contains(self, other: Flags) -> bool {
        self.0 & other.0 == other.0
    }
}

impl std::ops::BitOr for Flags {
    type Output = Flags;

    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

/// An integer comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are LLVM's")]
pub enum IntCond {
    Eq,
    Ne,
    Ult,
    Uge,
    Ugt,
    Ule,
    Slt,
    Sge,
    Sgt,
    Sle,
}

impl IntCond {
    /// Every comparison, each beside its inverse.
    pub const ALL: [IntCond; 10] = {
        use IntCond::*;
        [Eq, Ne, Ult, Uge, Ugt, Ule, Slt, Sge, Sgt, Sle]
    };

    /// The comparison that holds when this one does not.
    pub fn inverse(self) -> IntCond {
        Self::ALL[self as usize ^ 1]
    }

    /// The same comparison with its operands exchanged.
    pub fn swapped(self) -> IntCond {
        use IntCond::*;
        [Eq, Ne, Ugt, Ule, Ult, Uge, Sgt, Sle, Slt, Sge][self as usize]
    }

    /// Whether the operands are read as signed.
    pub fn is_signed(self) -> bool {
        self as u8 >= IntCond::Slt as u8
    }

    /// Whether this is `Eq` or `Ne`.
    pub fn is_equality(self) -> bool {
        matches!(self, IntCond::Eq | IntCond::Ne)
    }
}

/// A float comparison. Its number is the set of outcomes that make it true: 1 equal, 2 greater, 4 less, 8 unordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are LLVM's")]
pub enum FloatCond {
    False,
    Oeq,
    Ogt,
    Oge,
    Olt,
    Ole,
    One,
    Ord,
    Uno,
    Ueq,
    Ugt,
    Uge,
    Ult,
    Ule,
    Une,
    True,
}

impl FloatCond {
    /// Every comparison, by number.
    pub const ALL: [FloatCond; 16] = {
        use FloatCond::*;
        [False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Uno, Ueq, Ugt, Uge, Ult, Ule, Une, True]
    };

    /// The comparison that holds when this one does not.
    pub fn inverse(self) -> FloatCond {
        Self::ALL[self as usize ^ 15]
    }

    /// The same comparison with its operands exchanged.
    pub fn swapped(self) -> FloatCond {
        let outcomes = self as usize;
        Self::ALL[outcomes & 9 | (outcomes & 2) << 1 | (outcomes & 4) >> 1]
    }
}

/// A width below a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Narrow {
    /// 8 bits.
    Byte = 8,
    /// 16 bits.
    Half = 16,
}

/// How memory is read or written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// What is known of the address.
    pub align: Align,
    /// `volatile`
    pub volatile: bool,
    /// Set for atomic accesses.
    pub ordering: Option<Ordering>,
}

impl Access {
    /// An access that is neither volatile nor atomic.
    pub fn plain(align: Align) -> Access {
        Access { align, volatile: false, ordering: None }
    }

    /// Whether the access may be dropped, merged or moved past other loads.
    pub fn is_plain(self) -> bool {
        !self.volatile && self.ordering.is_none()
    }
}

/// A memory ordering; `unordered` counts as `Relaxed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are C's")]
pub enum Ordering {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

impl Ordering {
    /// What is left of it for an update that fails, and so only reads.
    pub fn on_failure(self) -> Ordering {
        match self {
            Ordering::Release => Ordering::Relaxed,
            Ordering::AcqRel => Ordering::Acquire,
            other => other,
        }
    }
}

/// How a block of memory is copied or filled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Transfer {
    /// What is known of the destination.
    pub destination: Align,
    /// What is known of the source, if there is one.
    pub source: Align,
    /// `volatile`
    pub volatile: bool,
}

/// What is known of a call, from its own attributes and its callee's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallFlags {
    /// Whether it may reuse the caller's frame.
    pub tail: Tail,
    /// `noreturn`
    pub no_return: bool,
    /// `cold`
    pub cold: bool,
    /// `returns_twice`
    pub returns_twice: bool,
}

/// A call's tail marker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Tail {
    /// The callee may use the caller's stack.
    #[default]
    No,
    /// `tail`: it does not.
    May,
    /// `musttail`: the call must become a jump. If it is variadic, it passes on its caller's unnamed arguments.
    Must,
}

/// Operations that only the target can spell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    /// `(address of a va_list)`
    VaStart,
    /// `(destination, source)`
    VaCopy,
    /// `()`: the stack pointer.
    StackSave,
    /// `(saved stack pointer)`
    StackRestore,
    /// `()`: this function's frame address.
    FrameAddress,
    /// `()`: this function's return address.
    ReturnAddress,
    /// `(address of a thread-local symbol)`: its address in this thread.
    ThreadLocalAddress,
    /// `()`: the word that a canary holds.
    StackGuard,
    /// `(guard, address of a local)`: stores the guard, and makes that local the canary.
    StackProtector,
    /// `()`
    Trap,
    /// `()` or `(value)`, which it returns: empty inline assembly, across which no memory access moves.
    Barrier,
}
