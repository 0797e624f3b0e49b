//! The machines.

pub mod arm;
pub mod ia32;
pub mod mips;
pub mod ppc32;

use crate::Error;
use crate::ir::Arch;
use crate::select::Rules;

/// The back end for a machine.
pub fn for_arch(arch: Arch) -> Result<&'static dyn Rules, Error> {
    match arch {
        Arch::Arm => Ok(&arm::Arm),
        Arch::Ia32 => Ok(&ia32::Ia32),
        Arch::Mips => Ok(&mips::Mips { big_endian: true }),
        Arch::Mipsel => Ok(&mips::Mips { big_endian: false }),
        Arch::Ppc32 => Ok(&ppc32::Ppc32),
    }
}
