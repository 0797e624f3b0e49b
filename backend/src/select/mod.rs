//! Instruction selection: the driver, and what it shares among the targets' rules.
//!
//! Requires: legal IR.
//! Ensures: machine SSA in the same blocks, with arguments and results where the ABI has them.
//!
//! Blocks and instructions are visited last to first, so every use is seen before its definition. A rule matches as
//! much of its operands' definitions as one instruction can do, and asks for a register only for the rest. An
//! instruction for which nobody has asked, and that has no effect, is never selected: that is all that folding takes.
//! Constants have no defining instruction at all; the allocator makes them where they are cheapest.

mod abi;
mod atomic;
mod boundary;
mod derive;
mod driver;
mod fields;
mod handover;
mod lanes;
mod linking;
mod patterns;
mod selection;
mod vectors;

pub use abi::*;
pub use atomic::by_update;
pub use driver::Selector;
pub use fields::{BitField, bit_field};
pub use lanes::Lane;
pub use linking::{Bases, Linking, OFFSET_TABLE, Reach, THREAD_RESOLVER};
pub use patterns::{Base, Condition};
pub use selection::Selection;
pub use vectors::Shuffle;

use crate::Error;
use crate::ir::{self, Block, Features, Signature, Value};
use crate::legalize::Native;
use crate::machine::{Operand, Target, VReg};
use crate::regs::{Class, Reg};

/// A target's selection rules and calling convention.
pub trait Rules: Target + Linking {
    /// What legalisation leaves for these rules, in a function with these features.
    fn native(&self, features: Features) -> Native;

    /// Says where a signature's arguments and result go, or names what the ABI cannot pass. `out` starts empty.
    /// `function` holds the signature's aggregates.
    fn assign(&self, function: &ir::Function, signature: &Signature, out: &mut Assignment) -> Result<(), String>;

    /// Selects an instruction. The driver itself handles phis, `Alloca`, `Join`, `Part`, `ZExt`, calls, the intrinsics
    /// for barriers, thread-local variables and the stack protector, and every terminator but `JumpTable` and
    /// `IndirectJump`.
    fn select(&self, cx: &mut Selection<'_>, value: Value) -> Result<(), Error>;

    /// Selects an instruction on vector registers, other than one that only gives a register another type.
    fn select_vector(&self, _cx: &mut Selection<'_>, _value: Value) {
        unreachable!("vector registers are legal only where `Native::vectors` says so")
    }

    /// Emits a test and the conditional branches that go to `target` exactly when `condition` holds.
    fn branch(&self, cx: &mut Selection<'_>, condition: Condition, target: Block);

    /// Emits a call or a tail call.
    fn call(&self, cx: &mut Selection<'_>, call: &CallSite<'_>);

    /// Emits a return with these fixed uses. `special` is the parts of the result whose place is [`Placement::Special`].
    fn ret(&self, cx: &mut Selection<'_>, uses: &[Operand], special: &[VReg]);

    /// Emits what must follow the entry, such as the stores of a variadic function's register arguments. It is called
    /// after the rest of the function is selected.
    fn enter(&self, _cx: &mut Selection<'_>) {}

    /// The registers in which a variadic function with this assignment may find further arguments.
    fn unnamed_registers(&self, _own: &Assignment) -> Vec<(Reg, Class)> {
        Vec::new()
    }

    /// Emits an aligned load of a value of any class from any offset.
    fn load(&self, cx: &mut Selection<'_>, to: VReg, base: Base, offset: i32);

    /// Emits an aligned store of a value of any class to any offset.
    fn store(&self, cx: &mut Selection<'_>, from: VReg, base: Base, offset: i32);

    /// Emits the sum of a word and any constant.
    fn add_offset(&self, cx: &mut Selection<'_>, sum: VReg, base: VReg, offset: i32);

    /// Defines one word as the bits of a single, or two, the low one first, as those of a double.
    fn float_to_words(&self, cx: &mut Selection<'_>, words: &[VReg], float: VReg) {
        cx.float_to_words_through_memory(words, float);
    }

    /// The inverse of [`Rules::float_to_words`].
    fn words_to_float(&self, cx: &mut Selection<'_>, float: VReg, words: &[VReg]) {
        cx.words_to_float_through_memory(float, words);
    }
}
