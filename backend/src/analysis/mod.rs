//! Analyses of control flow, for IR and machine code alike.

mod cfg;
mod dominators;
mod flow;
mod frequency;
mod lists;
mod loops;

pub use cfg::Cfg;
pub use dominators::{Dominators, Scope};
pub use flow::Flow;
pub(crate) use frequency::refill;
pub use frequency::{Frequencies, Odds};
pub use lists::Lists;
pub use loops::{Loop, Loops};
