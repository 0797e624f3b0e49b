//! The machines.

use crate::Error;
use crate::ir::Arch;
use crate::select::Rules;

/// The back end for a machine.
pub fn for_arch(arch: Arch) -> Result<&'static dyn Rules, Error> {
    Err(Error::Usage(format!("there is no back end for `{arch}`")))
}
