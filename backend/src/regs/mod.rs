//! A target's registers, how they overlap, and which of them allocation may use.
//!
//! Two registers overlap exactly when they share a [`Unit`]. Passes ask the [`Bank`] for units and work on masks, so
//! none of them knows that `d0` is `s0` and `s1`.

mod allowed;
mod bank;
mod builder;
mod lists;
mod sets;
#[cfg(test)]
mod tests;

pub use allowed::Allowed;
pub use bank::{Bank, ClassData};
pub use builder::{BankBuilder, BankError};
pub use sets::{Class, Reg, RegSet, Unit, Units};
