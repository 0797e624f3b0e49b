//! The oracle: a reference interpreter, a program generator, and a comparison with compiled code.
//!
//! [`interpret()`] says what a module does, and an [`Oracle`] says whether an object file does the same:
//!
//! ```
//! use affirm_backend::ir::Arch;
//! use affirm_backend::{Compiler, Options, llvm};
//! use affirm_oracle::{Argument, Invocation, Limits, Oracle, Verdict, interpret};
//!
//! let text = "define i32 @square(i32 %a) {\n  %b = mul i32 %a, %a\n  ret i32 %b\n}";
//! let module = llvm::read(text, Some(Arch::Mips))?;
//! let calls = [Invocation { function: module.find("square").unwrap(), arguments: vec![Argument::Bits(12)] }];
//! assert_eq!(interpret(&module, &calls[0], Limits::default())?.result(), Some(144));
//!
//! let (compiler, mut oracle) = (Compiler::new(Arch::Mips, &Options::default())?, Oracle::default());
//! assert_eq!(oracle.check(&module, &compiler.object(&module)?.bytes, &calls), Verdict::Agreed);
//!
//! let wrong = compiler.object(&llvm::read(&text.replace("mul", "add"), Some(Arch::Mips))?)?;
//! assert!(matches!(oracle.check(&module, &wrong.bytes, &calls), Verdict::Failed(_)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[doc(hidden)]
pub mod campaign;
pub mod case;
pub mod compare;
#[doc(hidden)]
pub mod emulate;
#[doc(hidden)]
pub mod fault;
#[doc(hidden)]
pub mod fuzz_targets;
pub mod generate;
pub mod interpret;
pub mod invocation;
#[doc(hidden)]
pub mod judge;
pub mod observation;
#[doc(hidden)]
pub mod reach;
#[doc(hidden)]
pub mod reduce;
#[doc(hidden)]
pub mod save;
pub mod scatter;
pub mod verdict;
#[doc(hidden)]
pub mod worker;

mod blame;
mod dice;
mod external;
mod host;
mod inputs;
mod mentions;
mod pages;
mod value;

pub use compare::Oracle;
pub use interpret::interpret;
pub use invocation::{Argument, Invocation, Limits};
pub use verdict::Verdict;
