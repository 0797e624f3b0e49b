//! The machines that a module can be laid out for, and their optional features.

use std::fmt;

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
