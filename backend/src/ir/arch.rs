//! The machines that a module can be laid out for, and their optional features.

use std::fmt;

use super::{Align, Extent, Type};

/// A machine and its ABI.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Arch {
    /// i686 with SSE2, System V i386.
    Ia32,
    /// ARMv7-A in ARM state with VFPv3, AAPCS-VFP.
    Arm,
    /// 32-bit big-endian PowerPC with FPU, System V.
    Ppc32,
    /// Big-endian MIPS32r2, o32 with FPXX.
    Mips,
    /// Little-endian MIPS32r2, o32 with FPXX.
    Mipsel,
}

impl Arch {
    /// Every machine.
    pub const ALL: [Arch; 5] = [Arch::Ia32, Arch::Arm, Arch::Ppc32, Arch::Mips, Arch::Mipsel];

    /// The name that `--target` takes.
    pub fn name(self) -> &'static str {
        match self {
            Arch::Ia32 => "ia32",
            Arch::Arm => "arm",
            Arch::Ppc32 => "ppc32",
            Arch::Mips => "mips",
            Arch::Mipsel => "mipsel",
        }
    }

    /// Whether the most significant byte comes first in memory.
    pub fn is_big_endian(self) -> bool {
        matches!(self, Arch::Ppc32 | Arch::Mips)
    }

    /// The ABI alignment of `i64` and `double`, in bytes.
    pub fn doubleword_align(self) -> u32 {
        if self == Arch::Ia32 { 4 } else { 8 }
    }

    /// The size with padding and the ABI alignment of a scalar or vector; none for any other type.
    ///
    /// ```
    /// # use affirm_backend::ir::{Arch, Type};
    /// let alignment = |arch: Arch| arch.extent(Type::F64).unwrap().align.bytes();
    /// assert_eq!([alignment(Arch::Ia32), alignment(Arch::Arm)], [4, 8]);
    /// ```
    pub fn extent(self, ty: Type) -> Option<Extent> {
        let (size, align) = (1..1 << 31).contains(&ty.bits()).then(|| self.measure(ty, self.wide_align()))?;
        Some(Extent { size, align: Align::of(align) })
    }

    /// The alignment of integers of more than 64 bits, unless a data layout says otherwise.
    pub(crate) fn wide_align(self) -> u32 {
        if self == Arch::Ia32 { 16 } else { 8 }
    }

    /// The size with padding, and the ABI alignment, of a scalar or vector.
    #[inline]
    pub(crate) fn measure(self, ty: Type, wide_align: u32) -> (u32, u32) {
        let bytes = ty.bits().div_ceil(8);
        let align = match ty {
            Type::Vector(..) if self == Arch::Arm && ty.bits() == 128 => 8,
            Type::Vector(..) | Type::DoubleDouble => bytes.next_power_of_two(),
            Type::F80 => 4,
            _ if bytes > 8 => wide_align,
            _ => bytes.next_power_of_two().min(self.doubleword_align()),
        };
        ((bytes + align - 1) & !(align - 1), align)
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What a function may use beyond its machine's baseline. A machine ignores the features that it never has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features {
    /// ARM: `sdiv` and `udiv` in ARM state.
    pub hardware_divide: bool,
    /// ARM: registers D16 to D31.
    pub d32: bool,
    /// ARM: Advanced SIMD.
    pub neon: bool,
}
