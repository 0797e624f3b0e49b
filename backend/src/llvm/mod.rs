//! LLVM IR text, the IR's only written form.

mod print;
mod spelling;

pub use print::{print, print_without_target};
