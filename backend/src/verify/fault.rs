//! The rules, their violations, and access to code that may be corrupt.

use std::fmt;

use crate::ir::Block;
use crate::machine::{Constant, Constraint, Function, Inst, InstId, Isa, Operand, Origin, RowInfo, VReg};
use crate::regs::{Reg, Units};

macro_rules! rules {
    ($($constant:ident = $name:literal,)*) => {
        pub(super) mod rule {
            $(pub const $constant: &str = $name;)*
        }
        /// The name of every rule.
        pub const RULES: &[&str] = &[$($name),*];
    };
}

rules! {
    MALFORMED = "code/malformed",
    BLOCK_SHAPE = "ssa/block-shape",
    SUCCESSORS = "ssa/successors",
    ONE_DEFINITION = "ssa/one-definition",
    DOMINANCE = "ssa/dominance",
    PHI_ARGUMENTS = "ssa/phi-arguments",
    UNSATISFIABLE = "ssa/constraint",
    TIE = "ssa/tie",
    STATE = "ssa/state",
    NAMED_REGISTER = "ssa/named-register",
    PERMUTATION = "schedule/permutation",
    BOUNDARY = "schedule/boundary",
    DATA_ORDER = "schedule/data-order",
    MEMORY_ORDER = "schedule/memory-order",
    STATE_ORDER = "schedule/state-order",
    UNCOVERED = "pressure/uncovered-operand",
    EXCESS = "pressure/excess",
    CHANGED = "allocation/changed-code",
    INSERTED = "allocation/inserted-code",
    WRONG_VALUE = "allocation/wrong-value",
    CLAIM = "allocation/claim",
    CONSTRAINT = "allocation/constraint",
    OVERLAP = "allocation/overlap",
    EXCLUDED = "allocation/excluded-register",
    COPY_CLASS = "allocation/copy-class",
    SPILL_PLACE = "allocation/spill-place",
    SLOT_OVERLAP = "frame/slot-overlap",
    SLOT_ALIGNMENT = "frame/slot-alignment",
    CANARY = "frame/canary",
    ADDRESS = "frame/address",
    OFFSET_RANGE = "frame/offset-range",
    BELOW_STACK = "frame/below-stack",
    STACK_BALANCE = "frame/stack-balance",
    STACK_AT_CALL = "frame/stack-at-call",
    PRESERVED = "frame/preserved-register",
    LIVE_STATE = "frame/live-state",
    PSEUDO = "final/pseudo",
    LAYOUT = "final/layout",
    CONTROL_FLOW = "final/control-flow",
    REACH = "final/branch-reach",
    DELAY_SLOT = "final/delay-slot",
    UNDEFINED = "final/undefined-read",
}

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// One of [`RULES`].
    pub rule: &'static str,
    /// The block, if the fault lies in one.
    pub block: Option<Block>,
    /// The instruction, if the fault lies in one that is whole enough to be displayed.
    pub inst: Option<InstId>,
    /// What was found and what was expected.
    pub detail: String,
}

/// The outcome of a check. The fault is boxed so that success fits in a register.
pub(super) type Check<T = ()> = Result<T, Box<Fault>>;

/// Returns a fault of the rule with that constant.
macro_rules! fail {
    ($rule:ident, $($detail:tt)+) => {
        return Err($crate::verify::Fault::new($crate::verify::fault::rule::$rule, format_args!($($detail)+)))
    };
}

/// Returns a fault unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($fault:tt)+) => {
        if !$condition {
            $crate::verify::fault::fail!($($fault)+);
        }
    };
}
pub(super) use {ensure, fail};

impl Fault {
    #[cold]
    #[inline(never)]
    pub(super) fn new(rule: &'static str, detail: fmt::Arguments<'_>) -> Box<Fault> {
        Box::new(Fault { rule, block: None, inst: None, detail: detail.to_string() })
    }

    /// Moves the instruction's number into the detail if displaying it would follow a bad index.
    #[cold]
    pub(super) fn printable(mut self, isa: &Isa, function: &Function) -> Fault {
        let is_whole = |&mut inst: &mut InstId| {
            decode(isa, function, inst).is_ok_and(|it| it.operands.iter().all(|&it| can_display(isa, function, it)))
        };
        if let Some(inst) = self.inst.take_if(|inst| !is_whole(inst)) {
            self.detail += &format!(" (in {inst})");
        }
        self
    }
}

fn can_display(isa: &Isa, function: &Function, operand: Operand) -> bool {
    let is_reg = |reg: Reg| reg.index() < isa.bank.regs().len();
    let is_value = |vreg: VReg| match function.vregs.get(vreg).map(|data| data.origin) {
        Some(Origin::Constant(Constant::Address(id, ..))) => function.referents.is_valid(id),
        _ => true,
    };
    match operand {
        Operand::Reg(operand) if operand.reg != Reg::UNASSIGNED => is_reg(operand.reg) && is_value(operand.vreg),
        Operand::Reg(operand) => match operand.constraint {
            Constraint::Class(class) => class.index() < isa.bank.classes().len() && is_value(operand.vreg),
            Constraint::Fixed(reg) => is_reg(reg) && is_value(operand.vreg),
            Constraint::Any | Constraint::OrSlot => is_value(operand.vreg),
        },
        Operand::Address(id, ..) => function.referents.is_valid(id),
        Operand::OnStack(base, _) => is_reg(base),
        Operand::Constant(vreg) => is_value(vreg),
        _ => true,
    }
}

/// Says where a failed check was made, unless it knows already.
pub(super) trait Locate: Sized {
    fn in_block(self, block: Block) -> Self;
    fn at(self, inst: InstId) -> Self;
}

impl<T> Locate for Check<T> {
    #[inline]
    fn in_block(mut self, block: Block) -> Self {
        if let Err(fault) = &mut self {
            fault.block.get_or_insert(block);
        }
        self
    }

    #[inline]
    fn at(mut self, inst: InstId) -> Self {
        if let Err(fault) = &mut self {
            fault.inst.get_or_insert(inst);
        }
        self
    }
}

/// An instruction with its row and operands.
#[derive(Clone, Copy)]
pub(super) struct Decoded<'a> {
    pub inst: &'a Inst,
    pub row: &'a RowInfo,
    pub operands: &'a [Operand],
}

/// Looks up an instruction whose number, opcode and span may be anything.
#[inline]
pub(super) fn decode<'a>(isa: &'a Isa, function: &'a Function, id: InstId) -> Check<Decoded<'a>> {
    let Some(inst) = function.insts.get(id) else { fail!(MALFORMED, "there is no such instruction") };
    ensure!(usize::from(inst.opcode.0) < isa.opcodes().len(), MALFORMED, "there is no opcode {}", inst.opcode.0);
    let Some(operands) = function.operands.get(inst.operands.range()) else {
        fail!(MALFORMED, "the operands lie outside the pool")
    };
    Ok(Decoded { inst, row: isa.row(inst.opcode), operands })
}

/// The number of blocks, once every table has a list for each.
pub(super) fn block_count(function: &Function) -> Check<usize> {
    let count = function.blocks().len();
    let is_listed = function.code.key_count() == count && function.successors.key_count() == count;
    ensure!(count > 0 && is_listed, MALFORMED, "the tables do not agree on {count} blocks");
    Ok(count)
}

/// The name of a register that may not exist.
pub(super) fn name(isa: &Isa, reg: Reg) -> &str {
    if reg.index() < isa.bank.regs().len() { isa.bank.name(reg) } else { "no register" }
}

/// The name of the widest register that lies within `units`, or else of any that overlaps them.
pub(super) fn name_within(isa: &Isa, units: Units) -> &str {
    let overlapping = isa.bank.regs().filter(|&reg| isa.bank.units(reg).overlaps(units));
    let best = overlapping.min_by_key(|&reg| {
        let own = isa.bank.units(reg);
        ((own - units).count(), (units - own).count())
    });
    name(isa, best.unwrap_or(Reg::UNASSIGNED))
}
