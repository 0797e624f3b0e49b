//! How LLVM spells operations, attributes and machines: one table each for the reader and the printer.

use crate::ir::{
    Arch, BinaryOp, CastOp, Flags, FloatCond, IntCond, Intrinsic, Linkage, Op, Ordering, OverflowOp, RmwOp, TernaryOp,
    UnaryOp,
};

/// Words with their meanings. Where several words mean the same, the printer writes the first.
pub(super) struct Spellings<T: 'static>(pub(super) &'static [(&'static str, T)]);

impl<T: Copy + PartialEq> Spellings<T> {
    #[inline]
    pub(super) fn meaning(&self, word: &[u8]) -> Option<T> {
        // The words are short, so comparing them in line beats a call of `memcmp`.
        let is_spelled = |known: &str| known.len() == word.len() && known.bytes().zip(word).all(|(a, &b)| a == b);
        self.0.iter().find(|entry| is_spelled(entry.0)).map(|entry| entry.1)
    }

    pub(super) fn word(&self, meaning: T) -> Option<&'static str> {
        self.0.iter().find(|entry| entry.1 == meaning).map(|entry| entry.0)
    }
}

const fn binary(op: BinaryOp) -> Op {
    Op::Binary(op, Flags::NONE)
}

const fn unary(op: UnaryOp) -> Op {
    Op::Unary(op, Flags::NONE)
}

const fn cast(op: CastOp) -> Op {
    Op::Cast(op, Flags::NONE)
}

/// The instructions that are an opcode, flags and operands.
#[rustfmt::skip]
pub(super) const OPCODES: Spellings<Op> = {
    use {BinaryOp::*, CastOp::*};
    Spellings(&[
        ("add", binary(Add)), ("and", binary(And)), ("zext", cast(ZExt)), ("sub", binary(Sub)), ("or", binary(Or)),
        ("select", Op::Select), ("trunc", cast(Trunc)), ("shl", binary(Shl)), ("lshr", binary(LShr)),
        ("bitcast", cast(Bitcast)), ("ptrtoint", cast(PtrToInt)), ("sext", cast(SExt)), ("mul", binary(Mul)),
        ("xor", binary(Xor)), ("ashr", binary(AShr)), ("udiv", binary(UDiv)), ("sdiv", binary(SDiv)),
        ("urem", binary(URem)), ("srem", binary(SRem)), ("fadd", binary(FAdd)), ("fsub", binary(FSub)),
        ("fmul", binary(FMul)), ("fdiv", binary(FDiv)), ("frem", binary(FRem)), ("fneg", unary(UnaryOp::FNeg)),
        ("fptrunc", cast(FpTrunc)), ("fpext", cast(FpExt)), ("fptoui", cast(FpToUi)), ("fptosi", cast(FpToSi)),
        ("uitofp", cast(UiToFp)), ("sitofp", cast(SiToFp)), ("inttoptr", cast(IntToPtr)),
        ("ptrtoaddr", cast(PtrToInt)), ("freeze", Op::Freeze), ("extractelement", Op::ExtractLane),
        ("insertelement", Op::InsertLane), ("shufflevector", Op::Shuffle),
    ])
};

/// The intrinsics that are one operation, without `llvm.` and the type suffixes.
#[rustfmt::skip]
pub(super) const INTRINSICS: Spellings<Op> = {
    use {BinaryOp::*, Intrinsic::*, OverflowOp::*, UnaryOp::*};
    Spellings(&[
        ("umin", binary(UMin)), ("umax", binary(UMax)), ("smin", binary(SMin)), ("smax", binary(SMax)),
        ("uadd.sat", binary(UAddSat)), ("sadd.sat", binary(SAddSat)), ("usub.sat", binary(USubSat)),
        ("ssub.sat", binary(SSubSat)), ("ushl.sat", binary(UShlSat)), ("sshl.sat", binary(SShlSat)),
        ("copysign", binary(CopySign)), ("minnum", binary(MinNum)), ("maxnum", binary(MaxNum)),
        ("minimum", binary(Minimum)), ("maximum", binary(Maximum)),
        ("abs", unary(Abs)), ("ctlz", unary(Ctlz)), ("cttz", unary(Cttz)), ("ctpop", unary(Ctpop)),
        ("bswap", unary(ByteSwap)), ("bitreverse", unary(BitReverse)), ("fabs", unary(FAbs)), ("sqrt", unary(Sqrt)),
        ("floor", unary(Floor)), ("ceil", unary(Ceil)), ("trunc", unary(Trunc)), ("round", unary(Round)),
        ("roundeven", unary(RoundEven)), ("rint", unary(Rint)), ("nearbyint", unary(NearbyInt)),
        ("fshl", Op::Ternary(TernaryOp::FunnelLeft)), ("fshr", Op::Ternary(TernaryOp::FunnelRight)),
        ("fma", Op::Ternary(TernaryOp::Fma)), ("fmuladd", Op::Ternary(TernaryOp::MulAdd)),
        ("uadd.with.overflow", Op::Overflow(UAdd)), ("sadd.with.overflow", Op::Overflow(SAdd)),
        ("usub.with.overflow", Op::Overflow(USub)), ("ssub.with.overflow", Op::Overflow(SSub)),
        ("umul.with.overflow", Op::Overflow(UMul)), ("smul.with.overflow", Op::Overflow(SMul)),
        ("fptoui.sat", cast(CastOp::FpToUiSat)), ("fptosi.sat", cast(CastOp::FpToSiSat)), ("ptrmask", Op::PtrMask),
        ("vector.reduce.add", Op::Reduce(Add)), ("vector.reduce.mul", Op::Reduce(Mul)),
        ("vector.reduce.and", Op::Reduce(And)), ("vector.reduce.or", Op::Reduce(Or)),
        ("vector.reduce.xor", Op::Reduce(Xor)), ("vector.reduce.umin", Op::Reduce(UMin)),
        ("vector.reduce.umax", Op::Reduce(UMax)), ("vector.reduce.smin", Op::Reduce(SMin)),
        ("vector.reduce.smax", Op::Reduce(SMax)), ("vector.reduce.fadd", Op::Reduce(FAdd)),
        ("vector.reduce.fmul", Op::Reduce(FMul)), ("vector.reduce.fmin", Op::Reduce(MinNum)),
        ("vector.reduce.fmax", Op::Reduce(MaxNum)), ("vector.reduce.fminimum", Op::Reduce(Minimum)),
        ("vector.reduce.fmaximum", Op::Reduce(Maximum)),
        ("va_start", Op::Intrinsic(VaStart)), ("va_copy", Op::Intrinsic(VaCopy)),
        ("stacksave", Op::Intrinsic(StackSave)), ("stackrestore", Op::Intrinsic(StackRestore)),
        ("frameaddress", Op::Intrinsic(FrameAddress)), ("returnaddress", Op::Intrinsic(ReturnAddress)),
        ("threadlocal.address", Op::Intrinsic(ThreadLocalAddress)), ("trap", Op::Intrinsic(Trap)),
        ("stackguard", Op::Intrinsic(StackGuard)), ("stackprotector", Op::Intrinsic(StackProtector)),
    ])
};

#[rustfmt::skip]
pub(super) const FLAGS: Spellings<Flags> = Spellings(&[
    ("nuw", Flags::NO_UNSIGNED_WRAP), ("nsw", Flags::NO_SIGNED_WRAP), ("exact", Flags::EXACT),
    ("disjoint", Flags::DISJOINT), ("nneg", Flags::NON_NEGATIVE),
]);

#[rustfmt::skip]
pub(super) const INT_CONDITIONS: Spellings<IntCond> = {
    use IntCond::*;
    Spellings(&[
        ("eq", Eq), ("ne", Ne), ("slt", Slt), ("sgt", Sgt), ("ult", Ult), ("ugt", Ugt), ("uge", Uge), ("ule", Ule),
        ("sge", Sge), ("sle", Sle),
    ])
};

#[rustfmt::skip]
pub(super) const FLOAT_CONDITIONS: Spellings<FloatCond> = {
    use FloatCond::*;
    Spellings(&[
        ("false", False), ("oeq", Oeq), ("ogt", Ogt), ("oge", Oge), ("olt", Olt), ("ole", Ole), ("one", One),
        ("ord", Ord), ("uno", Uno), ("ueq", Ueq), ("ugt", Ugt), ("uge", Uge), ("ult", Ult), ("ule", Ule),
        ("une", Une), ("true", True),
    ])
};

#[rustfmt::skip]
pub(super) const ORDERINGS: Spellings<Ordering> = {
    use Ordering::*;
    Spellings(&[
        ("monotonic", Relaxed), ("unordered", Relaxed), ("acquire", Acquire), ("release", Release),
        ("acq_rel", AcqRel), ("seq_cst", SeqCst),
    ])
};

#[rustfmt::skip]
pub(super) const RMW_OPS: Spellings<RmwOp> = {
    use {BinaryOp::*, RmwOp::*};
    Spellings(&[
        ("xchg", Exchange), ("nand", Nand), ("add", Binary(Add)), ("sub", Binary(Sub)), ("and", Binary(And)),
        ("or", Binary(Or)), ("xor", Binary(Xor)), ("max", Binary(SMax)), ("min", Binary(SMin)),
        ("umax", Binary(UMax)), ("umin", Binary(UMin)), ("fadd", Binary(FAdd)), ("fsub", Binary(FSub)),
        ("fmax", Binary(MaxNum)), ("fmin", Binary(MinNum)), ("fmaximum", Binary(Maximum)),
        ("fminimum", Binary(Minimum)), ("usub_sat", Binary(USubSat)),
    ])
};

#[rustfmt::skip]
pub(super) const LINKAGES: Spellings<Linkage> = {
    use Linkage::*;
    Spellings(&[
        ("internal", Internal), ("private", Private), ("external", External), ("weak", Weak), ("weak_odr", Weak),
        ("linkonce", Weak), ("linkonce_odr", Weak), ("extern_weak", Weak), ("common", Common),
        ("available_externally", AvailableExternally), ("appending", External),
    ])
};

/// The triple that clang writes for a machine.
pub(super) fn triple(arch: Arch) -> &'static str {
    match arch {
        Arch::Ia32 => "i686-unknown-linux-gnu",
        Arch::Arm => "armv7-unknown-linux-gnueabihf",
        Arch::Ppc32 => "powerpc-unknown-linux-gnu",
        Arch::Mips => "mips-unknown-linux-gnu",
        Arch::Mipsel => "mipsel-unknown-linux-gnu",
    }
}

/// The data layout that clang writes for a machine.
pub(super) fn data_layout(arch: Arch) -> &'static str {
    match arch {
        Arch::Ia32 => "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i128:128-f64:32:64-f80:32-n8:16:32-S128",
        Arch::Arm => "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64",
        Arch::Ppc32 => "E-m:e-p:32:32-Fn32-i64:64-n32",
        Arch::Mips => "E-m:m-p:32:32-i8:8:32-i16:16:32-i64:64-n32-S64",
        Arch::Mipsel => "e-m:m-p:32:32-i8:8:32-i16:16:32-i64:64-n32-S64",
    }
}
