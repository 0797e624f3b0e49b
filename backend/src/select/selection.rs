//! What a selection rule works with: the IR to look at, values to ask for, and a place for instructions.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::{Assignment, Base, Bases, Rules};
use crate::emit::Referent;
use crate::ir::{self, Access, Align, Block, CastOp, Extent, Module, Op, Position, TableId, Type, Value};
use crate::machine::{
    Alias, Constant, Function, Inst, InstId, Isa, Memory, Opcode, Operand, Origin, ReferentId, Slot, SlotKind, VReg,
    VRegData,
};
use crate::regs::{Class, Reg};

/// What the driver knows of an IR value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Facts {
    /// Its register, or the first of its parts' consecutive ones, once something has asked for it.
    pub vreg: VReg,
    /// The block of an instruction; the entry for anything else.
    pub block: Block,
    /// Its place in that block.
    pub index: u32,
    /// How many instructions with an effect come before it in the function.
    pub epoch: u32,
    /// How many operands name it.
    pub uses: u32,
    /// Whether one of those is a phi's.
    pub feeds_phi: bool,
    /// The last of its entries in [`Tables::rebased`].
    pub rebased: Option<u32>,
    /// Whether one of those is neither an address nor the base of a constant offset.
    pub escapes: bool,
}

/// The buffers of selection, kept from one function to the next.
#[derive(Debug, Default)]
pub(super) struct Tables {
    pub facts: Vec<Facts>,
    /// For each machine value, whether an instruction reads it.
    pub needed: Vec<bool>,
    /// Values that turned out to be others.
    pub aliases: Vec<(VReg, VReg)>,
    pub constants: FxHashMap<(Class, Constant), VReg>,
    pub referents: FxHashMap<Referent, ReferentId>,
    /// Sums of a value and an offset that follow its definition, each with the value's entry before it.
    pub rebased: Vec<(i32, VReg, Option<u32>)>,
    /// The operands of `ENTRY`.
    pub entry: Vec<Operand>,
    /// The current block's instructions: the sequences in reverse, and the one at hand forwards.
    pub emitted: Vec<InstId>,
    /// Where the function's own arguments and result are.
    pub own: Assignment,
    /// For each parameter and the end, how many parts come before it.
    pub first_parts: Vec<usize>,
    /// For each part of its arguments, whether a `musttail` call overwrites its place; empty if none does.
    pub replaced: Vec<bool>,
    pub call: Assignment,
    pub transfer_slot: Option<Slot>,
    /// The slots of values that no register holds; under `None`, one that all may pass through.
    pub homes: FxHashMap<Option<Value>, Slot>,
    pub bases: Bases,
    /// The blocks that have asked for a base.
    pub base_users: Vec<Block>,
}

/// The selection of one function.
pub struct Selection<'a> {
    /// The module.
    pub module: &'a Module,
    /// The function's legal IR.
    pub ir: &'a ir::Function,
    /// The machine code so far.
    pub function: &'a mut Function,
    /// The target's data.
    pub isa: &'a Isa,
    pub(super) rules: &'a dyn Rules,
    pub(super) tables: &'a mut Tables,
    pub(super) block: Block,
    /// The instruction being selected.
    pub(super) current: Value,
    pub(super) position: Position,
}

impl<'a> Selection<'a> {
    /// What a value is.
    #[inline]
    pub fn op(&self, value: Value) -> Op {
        self.ir[value].op
    }

    /// A value's type.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.ir[value].ty
    }

    /// A value's first `N` operands.
    #[inline]
    pub fn args<const N: usize>(&self, value: Value) -> [Value; N] {
        let args = self.ir.args(value);
        std::array::from_fn(|index| args[index])
    }

    /// The block being selected.
    pub fn block(&self) -> Block {
        self.block
    }

    /// Where the function's own arguments and result are.
    pub fn own_assignment(&self) -> &Assignment {
        &self.tables.own
    }

    #[inline]
    pub(super) fn facts(&self, value: Value) -> &Facts {
        &self.tables.facts[value.index()]
    }

    /// Makes a value for a rule to define.
    #[inline]
    pub fn temporary(&mut self, class: Class) -> VReg {
        self.add_vreg(class, Origin::Defined)
    }

    #[inline]
    fn add_vreg(&mut self, class: Class, origin: Origin) -> VReg {
        self.tables.needed.push(false);
        self.function.vregs.push(VRegData { class, origin })
    }

    /// The one value of the function that is this constant.
    pub fn constant(&mut self, class: Class, constant: Constant) -> VReg {
        let next = self.function.vregs.next_key();
        let vreg = *self.tables.constants.entry((class, constant)).or_insert(next);
        if vreg == next { self.add_vreg(class, Origin::Constant(constant)) } else { vreg }
    }

    /// The one value of the function that is this word.
    pub fn word(&mut self, value: i32) -> VReg {
        self.constant(self.isa.classes.word, Constant::Bits((value as u32).into()))
    }

    /// The one number that the function has for something that the linker places.
    pub fn referent(&mut self, referent: Referent) -> ReferentId {
        *self.tables.referents.entry(referent).or_insert_with(|| self.function.referents.push(referent))
    }

    /// The referent of an IR jump table, whose entries are the addresses of blocks.
    pub fn jump_table(&mut self, table: TableId) -> ReferentId {
        let successors = &self.ir[self.block].successors;
        let id = TableId::new(self.function.data.tables.len());
        self.function.data.tables.push(self.ir.tables[table].iter().map(|&index| successors[index as usize]).collect());
        self.function.referents.push(Referent::Table(id))
    }

    /// Asks for a value of a legal type in a register, so that its definition is selected too.
    #[inline]
    pub fn reg(&mut self, value: Value) -> VReg {
        let vreg = self.result(value);
        self.tables.needed[vreg.index()] = true;
        vreg
    }

    /// [`Selection::reg`] as an operand.
    #[inline]
    pub fn read(&mut self, value: Value) -> Operand {
        Operand::read(self.reg(value))
    }

    /// The machine value that stands for a value of a legal type, for the rule that defines it.
    #[inline]
    pub fn result(&mut self, value: Value) -> VReg {
        match self.facts(value).vreg {
            VReg::NONE => self.name(value),
            vreg => vreg,
        }
    }

    /// [`Selection::result`] as an operand.
    #[inline]
    pub fn def(&mut self, value: Value) -> Operand {
        Operand::def(self.result(value))
    }

    /// The low and the high word of a pair operation, for the rule that defines them.
    pub fn result_pair(&mut self, value: Value) -> [VReg; 2] {
        [0, 1].map(|index| self.result_part(value, index))
    }

    /// One of the parts of an operation, for the rule that defines them.
    pub fn result_part(&mut self, value: Value, index: usize) -> VReg {
        VReg::new(self.result(value).index() + index)
    }

    /// Whether anything reads a result, so that a rule can leave out half of a pair.
    #[inline]
    pub fn is_needed(&self, result: VReg) -> bool {
        self.tables.needed[result.index()]
    }

    /// Says that `result` needs no instruction, being the same as `value`.
    pub fn alias(&mut self, result: VReg, value: VReg) {
        self.tables.aliases.push((result, value));
    }

    /// Gives a value its first machine value, and one more for each further part.
    fn name(&mut self, value: Value) -> VReg {
        let ir::Inst { op, ty, .. } = self.ir[value];
        let classes = self.isa.classes;
        let vreg = match op {
            Op::Const(bits) => self.constant(classes.of(ty), Constant::Bits(bits)),
            Op::Undef | Op::Poison => self.constant(classes.of(ty), Constant::Undefined),
            Op::Cast(CastOp::ZExt, _) => self.result(self.ir.args(value)[0]),
            Op::Part(index, _) => match self.ir.args(value)[0] {
                whole if self.op(whole) == Op::Join => self.result(self.ir.args(whole)[index as usize]),
                whole => self.result_part(whole, index as usize),
            },
            Op::Alloca(extent) => {
                let slot = self.function.add_slot(SlotKind::Local, extent);
                self.constant(classes.word, Constant::Frame(slot, 0))
            }
            Op::Param(index) if let Some(home) = self.byval_home(index) => self.constant(classes.word, home),
            Op::Load(_) | Op::LoadNarrow(..) | Op::Phi(_) | Op::Call(..) if ty == Type::I32 => {
                self.temporary(classes.word)
            }
            _ if matches!(ty, Type::Vector(..)) && !matches!(op, Op::Param(_) | Op::Call(..)) => {
                self.temporary(classes.of(ty))
            }
            _ => match (!matches!(op, Op::Param(_))).then(|| self.constant_address(value)).flatten() {
                Some(address) => self.constant(classes.word, address),
                None => {
                    let (ir, first) = (self.ir, self.function.vregs.next_key());
                    ir.for_each_part(ty, &mut |part| _ = self.temporary(classes.of(part)));
                    first
                }
            },
        };
        self.tables.facts[value.index()].vreg = vreg;
        vreg
    }

    /// The value that a register holds when the function is entered.
    pub fn incoming(&mut self, reg: Reg, class: Class) -> VReg {
        let known = self
            .tables
            .entry
            .iter()
            .find_map(|def| Some(def.value()?.vreg).filter(|&vreg| *def == Operand::def(vreg).fixed(reg)));
        known.unwrap_or_else(|| {
            let vreg = self.temporary(class);
            self.tables.entry.push(Operand::def(vreg).fixed(reg));
            vreg
        })
    }

    /// Eight aligned bytes through which any sequence may pass a value from one class of register to another.
    pub fn transfer_slot(&mut self) -> Slot {
        let extent = Extent { size: 8, align: Align::of(8) };
        *self.tables.transfer_slot.get_or_insert_with(|| self.function.add_slot(SlotKind::Local, extent))
    }

    /// The slot of a value that no register holds. Under `None`, one that any sequence may pass such a value through.
    pub fn home(&mut self, value: Option<Value>, extent: Extent) -> Slot {
        *self.tables.homes.entry(value).or_insert_with(|| self.function.add_slot(SlotKind::Local, extent))
    }

    /// Whether a rule has asked for a value in its [home](Selection::home).
    pub fn has_home(&self, value: Value) -> bool {
        self.tables.homes.contains_key(&Some(value))
    }

    /// The two operands of an address in a slot: a base, which frame layout chooses, and a displacement.
    pub fn frame_operands(&self, slot: Slot, offset: i32) -> [Operand; 2] {
        [Operand::read_reg(self.isa.frame.stack_pointer), Operand::Frame(slot, offset)]
    }

    /// Adds an instruction after those that the rule has emitted so far.
    #[inline(always)]
    pub fn emit(&mut self, opcode: Opcode, operands: &[Operand]) -> &mut Inst {
        let inst = self.function.make(opcode, operands, self.position);
        self.tables.emitted.push(inst);
        &mut self.function[inst]
    }

    /// Where the byte-order puts word `index` of `count`, counted from the least significant.
    fn word_offset(&self, index: usize, count: usize) -> i32 {
        4 * (if self.module.arch.is_big_endian() { count - 1 - index } else { index }) as i32
    }

    /// [`Rules::float_to_words`] for a machine with no move between the two classes.
    pub fn float_to_words_through_memory(&mut self, words: &[VReg], float: VReg) {
        let (rules, slot) = (self.rules, Base::Slot(self.transfer_slot()));
        rules.store(self, float, slot, 0);
        for (index, &word) in words.iter().enumerate() {
            rules.load(self, word, slot, self.word_offset(index, words.len()));
        }
    }

    /// [`Rules::words_to_float`] for a machine with no move between the two classes.
    pub fn words_to_float_through_memory(&mut self, float: VReg, words: &[VReg]) {
        let (rules, slot) = (self.rules, Base::Slot(self.transfer_slot()));
        for (index, &word) in words.iter().enumerate() {
            rules.store(self, word, slot, self.word_offset(index, words.len()));
        }
        rules.load(self, float, slot, 0);
    }
}

impl From<Access> for Memory {
    fn from(access: Access) -> Memory {
        Memory { align: access.align, alias: if access.is_plain() { Alias::Any } else { Alias::Ordered } }
    }
}
