//! LLVM IR text, the IR's only written form.

mod print;
mod read;
mod spelling;

pub(crate) use print::list;
pub use print::{print, print_without_target};
pub use read::{Text, declared_arch, decode, read};
