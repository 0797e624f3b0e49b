//! The stack protector: a canary that is set at the entry, and checked before each return and tail call.

use super::walk::Walk;
use crate::ir::{Access, Align, Block, Extension, Extent, IntCond, Intrinsic, Op, Tail, Type, Value};

impl Walk<'_> {
    /// Sets the canary and gives its address, if the function has one.
    pub fn set_canary(&mut self) -> Option<Value> {
        self.input.attributes.stack_protector.then(|| {
            let canary = self.draft.allocate(Extent { size: 4, align: Align::WORD });
            let guard = self.draft.emit(Op::Intrinsic(Intrinsic::StackGuard), Type::I32, &[]);
            self.draft.emit(Op::Intrinsic(Intrinsic::StackProtector), Type::Void, &[guard, canary]);
            canary
        })
    }

    /// The instruction by which a block leaves the function. A `tail` call touches none of its caller's locals, so it
    /// may follow the check even if it does not become a jump.
    pub fn exit_of(&self, block: Block) -> Option<Value> {
        let (&last, rest) = self.input[block].insts.split_last()?;
        let is_tail = |&call: &Value| matches!(self.input[call].op, Op::Call(_, flags) if flags.tail != Tail::No);
        let leaves = self.input[last].op == Op::Return || self.result_of_tail_call(block).is_some();
        leaves.then(|| rest.last().copied().filter(is_tail).unwrap_or(last))
    }

    /// Goes on only if the canary is intact. The guard is read again, since a copy of it could be spilled.
    pub fn check_canary(&mut self, canary: Value) {
        let draft = &mut *self.draft;
        let access = Access { align: Align::WORD, volatile: true, ordering: None };
        let found = draft.load_word(canary, access, 4, Extension::Any);
        let guard = draft.emit(Op::Intrinsic(Intrinsic::StackGuard), Type::I32, &[]);
        let is_intact = draft.compare(IntCond::Eq, found, guard);
        let (smashed, intact) = (draft.side_block(), draft.main_block());
        let [yes, no] = [intact, smashed].map(|block| draft.target(block, &[]));
        draft.branch(is_intact, yes, no, 1.0 - 1e-6);
        draft.current = smashed;
        draft.call_routine("__stack_chk_fail", &[], Type::Void);
        draft.terminate(Op::Unreachable, &[], &[]);
        draft.current = intact;
    }
}
