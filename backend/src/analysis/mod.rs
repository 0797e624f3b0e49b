//! Analyses of control flow, for IR and machine code alike.

mod cfg;
mod dominators;
mod lists;
mod loops;

pub use cfg::Cfg;
pub use dominators::Dominators;
pub use lists::Lists;
pub use loops::{Loop, Loops};
