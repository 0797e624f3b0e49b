//! A compiler back end for ia32, ARMv7, PowerPC32 and MIPS32 that checks its own work.
//!
//! A [`Module`](ir::Module) is [read](llvm::read) from LLVM IR text or [built](build) in Rust, and a [`Compiler`] turns
//! it into an ELF object or GNU assembly. Every failure is an [`Error`].
//!
//! ```
//! use affirm_backend::ir::Arch;
//! use affirm_backend::{Compiler, Options, llvm};
//!
//! let text = "define i32 @next(i32 %a) {\n  %b = add i32 %a, 1\n  ret i32 %b\n}";
//! let compiler = Compiler::new(Arch::Ppc32, &Options::default())?;
//! let assembly = compiler.assembly(&llvm::read(text, Some(Arch::Ppc32))?)?;
//! assert!(String::from_utf8_lossy(&assembly.bytes).contains("addi"));
//!
//! let wrong = text.replace("add", "plus");
//! let error = llvm::read(&wrong, Some(Arch::Ppc32)).unwrap_err();
//! assert!(error.render("next.ll", &wrong).contains("next.ll:2:8"));
//! # Ok::<(), affirm_backend::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Write a front end | [`build`], [`ir`], [`llvm`] |
//! | See what the compiler does | [`dump`], [`Statistics`], [`Times`], [`Observer`] |
//! | Plug in a scheduler or an allocator | [`schedule`], [`regalloc`], which work on [`machine`] code and [`regs`] |

#![forbid(unsafe_code)]

pub mod build;
pub mod dump;
pub mod ir;
pub mod llvm;
pub mod machine;
pub mod profile;
pub mod regalloc;
pub mod regs;
pub mod schedule;
pub mod verify_ir;

// Only the commands, the oracle and the tests use these. They may change in any version.
#[doc(hidden)]
pub mod analysis;
#[doc(hidden)]
pub mod command;
#[doc(hidden)]
pub mod emit;
#[doc(hidden)]
pub mod legalize;
#[doc(hidden)]
pub mod select;
#[doc(hidden)]
pub mod target;
#[doc(hidden)]
pub mod verify;

mod compiler;
mod debug;
mod error;
mod finish;
mod frame;
mod options;
mod pipeline;
mod render;
mod share;
mod statistics;
mod timing;

pub use compiler::{Compiler, FunctionReport, Observer, Output};
pub use error::{Error, Violation};
pub use options::{Coalesce, Options, Regalloc, Selector, Spill, Verify};
pub use statistics::Statistics;
pub use timing::Times;
