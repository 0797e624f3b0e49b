//! The intermediate representation: typed SSA in dense arrays, with LLVM's semantics.
//!
//! Memory layout is resolved before the IR is built, so a module belongs to one [`Arch`]: address arithmetic is in
//! bytes and initialisers are bytes. Each [`Function`] owns its types and signatures and refers to its module only
//! through [`Symbol`]s, so functions are read and compiled independently.

mod arch;
mod function;
mod module;
mod op;
mod signature;
mod source;
mod types;

pub use arch::*;
pub use function::*;
pub use module::*;
pub use op::*;
pub use signature::*;
pub use source::*;
pub use types::*;

/// Declares a `u32` index type with the prefix that dumps print before its number.
macro_rules! entity {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, $prefix);
    };
}
pub(crate) use entity;
