//! The walk over a function, and the instructions that are the same on every target.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::derive::Deriver;
use super::selection::{Facts, Tables};
use super::{Bases, Rules, Selection};
use crate::Error;
use crate::ir::{self, BinaryOp, Block, CastOp, Intrinsic, Module, Op, Position, Type, Value};
use crate::machine::{Function, Opcode, Operand, Origin, Slot, VReg};

/// Selects functions, one after another.
#[derive(Debug, Default)]
pub struct Selector {
    tables: Tables,
    renamed: Vec<VReg>,
    deriver: Deriver,
}

impl Selector {
    /// Fills `function`, which is freshly reset, with machine SSA for legal IR.
    pub fn run(
        &mut self,
        rules: &dyn Rules,
        module: &Module,
        ir: &ir::Function,
        function: &mut Function,
    ) -> Result<(), Error> {
        self.tables.start(ir);
        ir.blocks.iter().for_each(|(block, data)| function.successors.set(block, data.successors.iter().copied()));
        function.data.labels.extend(ir.labels.values());
        let (isa, tables) = (rules.isa(), &mut self.tables);
        let (block, current, position) = (Block::ENTRY, Value::new(0), Position::NONE);
        let mut cx = Selection { module, ir, function, isa, rules, tables, block, current, position };
        cx.assign_own()?;
        for block in ir.blocks.keys().rev() {
            cx.select_block(block)?;
        }
        cx.resolve_aliases(&mut self.renamed);
        self.deriver.run(&mut cx);

        // The emergency slot lies just above the outgoing arguments, and must be within reach of some register.
        let reach = isa.frame.spill_offsets[0].max as u32 / 2;
        function.frame.has_frame_pointer |=
            function.frame.is_dynamic || function.slots[Slot::OUTGOING].extent.size > reach;
        Ok(())
    }

    /// The machine values that hold a value of the last function's IR, for dumps.
    pub(crate) fn parts(&self, ir: &ir::Function, value: Value) -> impl Iterator<Item = VReg> {
        let (first, mut count) = (self.tables.facts[value.index()].vreg, 0);
        ir.for_each_part(ir[value].ty, &mut |_| count += usize::from(first != VReg::NONE));
        let renamed = if self.tables.aliases.is_empty() { &[][..] } else { &self.renamed };
        (0..count).map(move |part| first.index() + part).map(|at| renamed.get(at).copied().unwrap_or(VReg::new(at)))
    }
}

impl Tables {
    fn start(&mut self, ir: &ir::Function) {
        self.needed.clear();
        self.aliases.clear();
        self.constants.clear();
        self.referents.clear();
        self.entry.clear();
        self.rebased.clear();
        self.transfer_slot = None;
        self.homes.clear();
        self.replaced.clear();
        self.bases = Bases::default();
        self.base_users.clear();
        self.facts.clear();
        self.facts.resize(
            ir.values.len(),
            Facts {
                vreg: VReg::NONE,
                block: Block::ENTRY,
                index: 0,
                epoch: 0,
                uses: 0,
                feeds_phi: false,
                rebased: None,
                escapes: false,
            },
        );
        let (facts, mut epoch) = (&mut self.facts[..], 0);
        for (block, data) in ir.blocks.iter() {
            for (index, &value) in data.insts.iter().enumerate() {
                let (op, mut args, own) = (&ir[value].op, ir.args(value), &mut facts[value.index()]);
                (own.block, own.index, own.epoch) = (block, index as u32, epoch);
                epoch += u32::from(op.has_effect());
                let address = match (op, args) {
                    (Op::Load(_) | Op::LoadNarrow(..), _) => 0,
                    (Op::Store(_) | Op::StoreNarrow(..), _) => 1,
                    (Op::Binary(BinaryOp::Add, _), &[_, offset]) if ir[offset].op.is_constant() => 0,
                    (Op::Phi(_), _) => {
                        args.iter().for_each(|arg| facts[arg.index()].feeds_phi = true);
                        usize::MAX
                    }
                    // A shuffle of one register names it twice, and reads it once.
                    (Op::Shuffle, [a, b, _]) if a == b => {
                        args = &args[1..];
                        usize::MAX
                    }
                    _ => usize::MAX,
                };
                for (index, arg) in args.iter().enumerate() {
                    let facts = &mut facts[arg.index()];
                    facts.escapes |= index != address;
                    facts.uses += 1;
                }
            }
        }
    }
}

impl Selection<'_> {
    fn resolve_aliases(&mut self, renamed: &mut Vec<VReg>) {
        if self.tables.aliases.is_empty() {
            return;
        }
        renamed.clear();
        renamed.extend(self.function.vregs.keys());
        // Definitions are selected after their uses, so a chain of aliases resolves from its last link.
        for &(result, value) in self.tables.aliases.iter().rev() {
            renamed[result.index()] = renamed[value.index()];
        }
        for operand in &mut self.function.operands {
            if let Operand::Reg(operand) = operand
                && operand.vreg != VReg::NONE
            {
                operand.vreg = renamed[operand.vreg.index()];
            }
        }
    }

    fn select_block(&mut self, block: Block) -> Result<(), Error> {
        let ir = self.ir;
        self.block = block;
        self.tables.emitted.clear();
        let phis = ir.phis(block);
        let mut body = &ir[block].insts[phis.len()..];
        if let Some((call, before)) = self.tail_call(body)? {
            self.sequence(call, |cx| cx.select_call(call, true))?;
            body = before;
        }
        for &value in body.iter().rev() {
            if self.facts(value).rebased.is_some() {
                self.define_rebased(value);
            }
            if self.is_wanted(value) {
                self.sequence(value, |cx| cx.select(value))?;
            }
        }
        phis.iter().for_each(|&phi| self.define_rebased(phi));
        if block == Block::ENTRY {
            (0..ir.signature.params.len()).for_each(|index| self.define_rebased(ir.param(index)));
            self.sequence(ir[block].insts[0], Selection::select_entry)?;
        } else if !phis.is_empty() {
            let defs: SmallVec<[Operand; 16]> = phis.iter().map(|&phi| self.def(phi)).collect();
            self.emit(Opcode::PHIS, &defs);
        }
        self.function.code.set(block, self.tables.emitted.iter().rev().copied());
        Ok(())
    }

    /// Runs a rule, and puts what it emits before all that is emitted so far.
    #[inline]
    fn sequence(&mut self, value: Value, rule: impl FnOnce(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        (self.current, self.position) = (value, self.ir.position(value));
        let start = self.tables.emitted.len();
        rule(self)?;
        match &mut self.tables.emitted[start..] {
            [] | [_] => {}
            [first, second] => std::mem::swap(first, second),
            several => several.reverse(),
        }
        Ok(())
    }

    /// Emits the sums that [`Selection::rebased`] has promised of a value.
    fn define_rebased(&mut self, value: Value) {
        let mut next = self.facts(value).rebased;
        while let Some(index) = next {
            let (offset, sum, before) = self.tables.rebased[index as usize];
            let (rules, base, start) = (self.rules, self.reg(value), self.tables.emitted.len());
            rules.add_offset(self, sum, base, offset);
            self.tables.emitted[start..].reverse();
            next = before;
        }
    }

    /// Whether an instruction has an effect, or a result that is asked for and is not a mere name for something else.
    #[inline]
    fn is_wanted(&self, value: Value) -> bool {
        let (ir::Inst { op, ty, .. }, vreg) = (&self.ir[value], self.facts(value).vreg);
        match op {
            _ if op.has_effect() => true,
            Op::Part(..) | Op::Join | Op::Cast(CastOp::ZExt, _) => false,
            _ if self.function.vregs.get(vreg).is_none_or(|data| matches!(data.origin, Origin::Constant(_))) => false,
            _ => self.is_needed(vreg) || matches!(*ty, Type::I64 | Type::F80),
        }
    }

    fn select(&mut self, value: Value) -> Result<(), Error> {
        let (rules, successors) = (self.rules, &self.ir[self.block].successors);
        match self.op(value) {
            Op::Call(..) => self.select_call(value, false)?,
            Op::Return => self.select_return(value),
            Op::Unreachable => _ = self.emit(Opcode::UNREACHABLE, &[]),
            Op::Jump => self.select_jump(successors[0]),
            Op::Branch => {
                let condition = self.condition(self.ir.args(value)[0]);
                rules.branch(self, condition, successors[0]);
                self.emit(Opcode::JUMP, &[Operand::Block(successors[1])]);
            }
            Op::Intrinsic(Intrinsic::ThreadLocalAddress) => self.select_thread_local(value)?,
            Op::Intrinsic(Intrinsic::StackGuard) => {
                let result = self.result(value);
                rules.stack_guard(self, result);
            }
            Op::Intrinsic(Intrinsic::StackProtector) => self.select_canary(value),
            Op::Intrinsic(Intrinsic::Barrier) => {
                self.emit(Opcode::BARRIER, &[]);
                if let &[operand] = self.ir.args(value)
                    && self.ty(value) != Type::Void
                {
                    let (result, operand) = (self.result(value), self.reg(operand));
                    self.alias(result, operand);
                }
            }
            _ if self.is_on_vectors(value) => match self.viewed(value) {
                Some(register) => {
                    let (result, register) = (self.result(value), self.reg(register));
                    self.alias(result, register);
                }
                None => rules.select_vector(self, value),
            },
            op => {
                self.function.frame.is_dynamic |=
                    matches!(op, Op::DynamicAlloca(_) | Op::Intrinsic(Intrinsic::StackRestore));
                self.function.frame.has_frame_pointer |= matches!(op, Op::Intrinsic(Intrinsic::FrameAddress));
                rules.select(self, value)?;
            }
        }
        Ok(())
    }

    fn select_jump(&mut self, target: Block) {
        let ir = self.ir;
        let phis = ir.phis(target);
        if phis.is_empty() {
            self.emit(Opcode::JUMP, &[Operand::Block(target)]);
            return;
        }
        let mut operands: SmallVec<[Operand; 16]> = SmallVec::from_slice(&[Operand::Block(target)]);
        // The phis of a block nearly always list their predecessors in one order, which is mostly ascending.
        let mut index = 0;
        for &phi in phis {
            let Op::Phi(span) = ir[phi].op else { continue };
            let blocks = &ir.phi_blocks[span.range()];
            if blocks[index] != self.block {
                let search =
                    || blocks.iter().position(|&block| block == self.block).expect("a phi lists every predecessor");
                index = blocks.binary_search(&self.block).unwrap_or_else(|_| search());
            }
            operands.push(self.read(ir.args(phi)[index]));
        }
        self.emit(Opcode::JUMP, &operands);
    }
}
