//! The machines.

pub mod arm;
pub mod ia32;
pub mod mips;
pub mod ppc32;

use crate::ir::Arch;
use crate::select::Rules;

/// The back end for a machine.
pub fn for_arch(arch: Arch) -> &'static dyn Rules {
    match arch {
        Arch::Arm => &arm::Arm,
        Arch::Ia32 => &ia32::Ia32,
        Arch::Mips => &mips::Mips { big_endian: true },
        Arch::Mipsel => &mips::Mips { big_endian: false },
        Arch::Ppc32 => &ppc32::Ppc32,
    }
}
