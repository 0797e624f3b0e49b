//! How code reaches what the linker places: decided here, and spelled by each target.

use super::{Base, Callee, Selection};
use crate::Error;
use crate::emit::{Format, Referent};
use crate::ir::{Linkage, Op, RelocationModel, Signature, Symbol, ThreadModel, Type, Value, Visibility};
use crate::machine::{Constant, ReferentId, VReg};
use crate::regs::Class;

/// The symbol that the linker defines in the global offset table.
pub const OFFSET_TABLE: &str = "_GLOBAL_OFFSET_TABLE_";
/// The dynamic linker's function that finds a thread-local variable.
pub const THREAD_RESOLVER: &str = "__tls_get_addr";

/// How code finds an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The linker knows it.
    Absolute,
    /// The linker knows its distance from the code, and from the global offset table.
    Relative,
    /// It is loaded from the global offset table. The entry holds no addend.
    Table,
}

/// The values from which position-independent code computes addresses, if the function has asked for them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bases {
    /// See [`Selection::table_base`].
    pub table: Option<VReg>,
    /// See [`Selection::code_base`].
    pub code: Option<VReg>,
}

/// A target's sequences for position-independent code, thread-local storage and the stack protector.
pub trait Linking {
    /// Changes the format of static code into that of position-independent code.
    fn mark_position_independent(&self, _format: &mut Format) {}

    /// Whether [`Reach::Relative`] is only for symbols that no other object can name.
    fn is_relative_only_to_locals(&self) -> bool {
        false
    }

    /// Whether a call through the PLT needs a callee-saved register, which rules it out as a tail call.
    fn stubs_need_saved_register(&self) -> bool {
        false
    }

    /// Whether position-independent code needs a base for a constant, so that no `COPY` can make it.
    fn needs_base(&self, _class: Class, _constant: Constant) -> bool {
        false
    }

    /// Defines a constant that [needs a base](Linking::needs_base), leaving state alone.
    fn derive(&self, _cx: &mut Selection<'_>, _result: VReg, _constant: Constant) {}

    /// Defines the bases, at the start of a block that dominates their uses.
    fn define_bases(&self, _cx: &mut Selection<'_>, _bases: Bases) {}

    /// Defines the address that a thread-local variable has in the running thread.
    fn thread_local(
        &self,
        cx: &mut Selection<'_>,
        result: VReg,
        variable: ReferentId,
        model: ThreadModel,
    ) -> Result<(), Error>;

    /// Defines the word that glibc has chosen for canaries.
    fn stack_guard(&self, cx: &mut Selection<'_>, result: VReg) {
        let (rules, guard) = (cx.rules, cx.referent(Referent::Routine("__stack_chk_guard")));
        let base = cx.referent_base(guard);
        rules.load(cx, result, base, 0);
    }
}

impl Selection<'_> {
    /// Whether the code may be loaded anywhere.
    #[inline]
    pub fn is_position_independent(&self) -> bool {
        self.function.is_position_independent()
    }

    /// Whether a symbol's definition is sure to be in the same executable or library as this code.
    ///
    /// `dso_local` adds nothing: a linker accepts a direct reference from a library only to what its linkage or
    /// visibility keeps from being replaced, and one from a position-independent executable only to what that defines.
    fn is_own(&self, symbol: Symbol) -> bool {
        let data = &self.module.symbols[symbol];
        if !data.is_defined() {
            return data.visibility != Visibility::Default && data.linkage != Linkage::Weak;
        }
        let is_in_executable = self.function.relocation != RelocationModel::Pic && data.linkage != Linkage::Common;
        is_in_executable || data.linkage.is_local() || data.visibility != Visibility::Default
    }

    /// Whether a call goes through the PLT, in a way that the caller must provide for.
    #[inline]
    pub fn needs_stub(&self, callee: ReferentId) -> bool {
        self.is_position_independent()
            && match self.function.referents[callee] {
                Referent::Symbol(symbol) => !self.is_own(symbol),
                referent => matches!(referent, Referent::Routine(_)),
            }
    }

    /// How the code finds an address.
    #[inline]
    pub fn reach(&self, referent: ReferentId) -> Reach {
        if !self.is_position_independent() {
            return Reach::Absolute;
        }
        let is_relative = match self.function.referents[referent] {
            Referent::Symbol(symbol) => {
                let data = &self.module.symbols[symbol];
                // An executable may have copied a protected variable, or given a protected function an address.
                let may_move =
                    data.visibility == Visibility::Protected && self.function.relocation == RelocationModel::Pic;
                self.is_own(symbol)
                    && (data.linkage.is_local() || !may_move && !self.rules.is_relative_only_to_locals())
            }
            referent => !matches!(referent, Referent::Routine(_)),
        };
        if is_relative { Reach::Relative } else { Reach::Table }
    }

    /// A referent as the base of an access. An address mode can hold it unless it must be loaded first.
    #[inline]
    pub(super) fn referent_base(&mut self, referent: ReferentId) -> Base {
        match self.reach(referent) {
            Reach::Table => Base::Reg(self.base_reg(Base::Referent(referent))),
            _ => Base::Referent(referent),
        }
    }

    /// Whether a tail call to a referent must go through its address.
    pub(super) fn cannot_jump_to(&self, callee: ReferentId) -> bool {
        self.needs_stub(callee) && self.rules.stubs_need_saved_register()
    }

    /// Asks for the address from which the target counts offsets into the global offset table.
    pub fn table_base(&mut self) -> VReg {
        let base = self.tables.bases.table.unwrap_or_else(|| self.temporary(self.isa.classes.word));
        self.tables.base_users.push(self.block);
        *self.tables.bases.table.insert(base)
    }

    /// Asks for an address in the function's own code, which the target chooses.
    pub fn code_base(&mut self) -> VReg {
        let base = self.tables.bases.code.unwrap_or_else(|| self.temporary(self.isa.classes.word));
        self.tables.base_users.push(self.block);
        *self.tables.bases.code.insert(base)
    }

    /// Defines the address of a thread-local variable by an ordinary call, given that of its entry in the table.
    pub fn call_thread_resolver(&mut self, result: VReg, entry: VReg) -> Result<(), Error> {
        let resolver = Callee::Direct(self.referent(Referent::Routine(THREAD_RESOLVER)));
        self.emit_call(resolver, &Signature::new([Type::I32], Type::I32), &[entry], Some(result), false)
    }

    /// Selects `ThreadLocalAddress`, by the cheapest model that the symbol allows or asks for.
    pub(super) fn select_thread_local(&mut self, value: Value) -> Result<(), Error> {
        let (symbol, addend) = match self.op(self.ir.args(value)[0]) {
            Op::Address(symbol, addend) if self.module.is_thread_local(symbol) => (symbol, addend),
            _ => return Err(Error::input(self.position, "`llvm.threadlocal.address` takes a thread-local variable")),
        };
        let allowed = match self.function.relocation {
            RelocationModel::Pic => ThreadModel::GeneralDynamic,
            _ if self.is_own(symbol) => ThreadModel::LocalExec,
            _ => ThreadModel::InitialExec,
        };
        let (rules, result, variable) = (self.rules, self.result(value), self.referent(Referent::Symbol(symbol)));
        if !self.is_needed(result) {
            return Ok(());
        }
        let start = if addend == 0 { result } else { self.temporary(self.isa.classes.word) };
        rules.thread_local(self, start, variable, allowed.max(self.module.symbols[symbol].thread_model))?;
        if addend != 0 {
            rules.add_offset(self, result, start, addend);
        }
        Ok(())
    }

    /// Selects `StackProtector`, and tells frame layout which slot is the canary.
    pub(super) fn select_canary(&mut self, value: Value) {
        let (rules, [guard, address]) = (self.rules, self.args(value));
        let (guard, (base, offset)) = (self.reg(guard), self.address(address, |_| false));
        if let Base::Slot(slot) = base {
            self.function.frame.canary = Some(slot);
        }
        rules.store(self, guard, base, offset);
    }
}
