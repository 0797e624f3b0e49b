//! The symbolic walk over allocated code: on every path, each use finds the value that it named before allocation.
//!
//! Each register and spilled word holds a [token](Token). An original instruction must find its uses' tokens, and
//! writes those of its definitions; an inserted one moves tokens about. A block starts with nothing but the
//! allocator's claims for it, and every edge must deliver those: a phi's argument where the phi is claimed, and any
//! other value as itself. By induction over a path the claims are true, so each block is walked once. A block
//! whose only predecessor has just been walked needs no claims, and goes on with what that one left. Nor
//! does a *passage*, which one edge leads to and which only jumps on: its own edge is checked along with that one.
//!
//! A copy from an earlier trip round a loop cannot pass for the current value. It would have to be claimed at the start
//! of the block that defines the value, and the first path to arrive there has no such copy to deliver.
//!
//! The stack pointer, the frame pointer and the caller's registers have no claims. They [flow](Flow) along the edges
//! and meet at joins. Only if a back edge delivers less than its target was walked with is the walk repeated.

use cranelift_entity::EntityRef;

use super::fault::{Check, Locate, decode, ensure, fail, name};
use super::places::{Address, Content, Registers, Token, Words};
use super::snapshot::Snapshot;
use super::stack::{Memory, StackMap, entry_offset};
use crate::ir::Block;
use crate::machine::{
    Constant, Effects, Function, InstId, Isa, Location, Opcode, Operand, Origin, Slot, SlotKind, VReg, VRegData,
};
use crate::regs::{Allowed, Class, Reg, Units};

/// How far the code has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// Values have registers and slots, but the slots have no places.
    Allocated,
    /// The frame is laid out, set up and taken down.
    Framed,
}

/// What is known of the frame at the start of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Flow {
    stack_offset: i32,
    /// Whether the stack pointer may have moved by an amount that is only known at run time.
    has_moved: bool,
    frame_pointer: Option<i32>,
    pristine: Units,
    saved: Units,
}

/// The one place where a function saves a register of its caller's.
#[derive(Clone, Copy, Debug)]
pub(super) struct Save {
    pub reg: Reg,
    pub offset: i32,
    pub size: u8,
}

#[derive(Debug, Default)]
pub(super) struct Tables {
    pub registers: Registers,
    pub words: Words,
    pub map: StackMap,
    pub saves: Vec<Save>,
    flows: Vec<Option<Flow>>,
    /// How many edges lead to each block.
    entrances: Vec<u32>,
    /// The value that an edge must deliver for each claimed one: a phi's argument while its edge is checked.
    delivered: Vec<VReg>,
}

pub(super) struct Walk<'a> {
    pub stage: Stage,
    pub isa: &'a Isa,
    pub allowed: &'a Allowed,
    pub snapshot: &'a Snapshot,
    pub function: &'a Function,
    pub tables: &'a mut Tables,
    /// The units that allocation must not use.
    pub excluded: Units,
    /// The excluded units that inserted instructions have written since the last original one.
    pub strays: Units,
    pub last_original: Option<InstId>,
    /// The state that an inserted instruction has destroyed.
    pub lost_state: Units,
    pub stack_pointer: Address,
    /// The registers whose entry values are in their [`Save`]s.
    pub saved: Units,
    anchors: u32,
    /// Whether the next block goes on with what the last one left.
    goes_on: bool,
    must_repeat: bool,
}

impl Tables {
    pub fn check(&mut self, stage: Stage, isa: &Isa, allowed: &Allowed, old: &Snapshot, function: &Function) -> Check {
        old.check_outline(function)?;
        ensure!(function.claims.key_count() == function.blocks().len(), MALFORMED, "a block has no list of claims");
        ensure!(function.claims[Block::ENTRY].is_empty(), CLAIM, "something is claimed before the function's entry");
        self.map.build(stage, isa, old, function)?;
        self.registers.reset();
        self.words.reset(self.map.word_count);
        self.saves.clear();
        self.delivered.clear();
        self.delivered.extend((0..old.vregs.len()).map(VReg::new));
        self.entrances.clear();
        self.entrances.resize(function.blocks().len(), 0);
        for next in function.blocks().flat_map(|block| &old.successors[block]) {
            self.entrances[next.index()] += 1;
        }
        self.flows.clear();
        self.flows.resize(function.blocks().len(), None);
        let (stack_offset, pristine) = (entry_offset(isa), isa.preserved);
        self.flows[0] =
            Some(Flow { stack_offset, has_moved: false, frame_pointer: None, pristine, saved: Units::EMPTY });
        let mut excluded = !(allowed.all_units() | isa.reserved_units | isa.state);
        if function.frame.has_frame_pointer {
            excluded -= isa.bank.units(isa.frame.frame_pointer);
        }
        let mut walk = Walk {
            stage,
            isa,
            allowed,
            snapshot: old,
            function,
            tables: self,
            excluded,
            strays: Units::EMPTY,
            last_original: None,
            lost_state: Units::EMPTY,
            stack_pointer: Address::fixed(stack_offset),
            saved: Units::EMPTY,
            anchors: Address::FIXED,
            goes_on: false,
            must_repeat: true,
        };
        while std::mem::take(&mut walk.must_repeat) {
            function.blocks().try_for_each(|block| walk.block(block).in_block(block))?;
        }
        Ok(())
    }
}

impl Walk<'_> {
    fn block(&mut self, block: Block) -> Check {
        let (isa, function, snapshot) = (self.isa, self.function, self.snapshot);
        let goes_on = std::mem::take(&mut self.goes_on);
        let is_passed = !goes_on && self.beyond(block).is_some();
        if !goes_on && !is_passed {
            self.enter(block)?;
        }
        let (mut originals, mut is_ending) = (snapshot.code[block].iter(), false);
        for &id in &function.code[block] {
            let mut step = || {
                let it = decode(isa, function, id)?;
                if id.index() >= snapshot.insts.len() {
                    ensure!(!is_ending, INSERTED, "it stands after a terminator");
                    return self.inserted(it);
                }
                ensure!(originals.next() == Some(&id), CHANGED, "it is not the next instruction of the selected code");
                is_ending = it.row.info.effects.any(Effects::TERMINATOR);
                self.original(id, it)
            };
            step().at(id)?;
        }
        if let Some(missing) = originals.next() {
            fail!(CHANGED, "{missing} is missing");
        }
        if is_passed { Ok(()) } else { self.leave(block) }
    }

    /// The block that a passage leads to. That it has the jump that it had is checked in its turn.
    #[inline]
    fn beyond(&self, block: Block) -> Option<Block> {
        let ([only], &[to]) = (&self.function.code[block], &self.snapshot.successors[block]) else { return None };
        let is_jump = self.snapshot.insts.get(only.index()).is_some_and(|inst| inst.opcode == Opcode::JUMP);
        (is_jump && self.tables.entrances[block.index()] == 1 && self.tables.entrances[to.index()] > 1).then_some(to)
    }

    fn leave(&mut self, block: Block) -> Check {
        self.tables.registers.forget(self.excluded);
        self.last_original = None;
        for &next in &self.snapshot.successors[block] {
            let is_sequel = next.index() == block.index() + 1 && self.tables.entrances[next.index()] == 1;
            if is_sequel && self.snapshot.phis(next).is_empty() {
                self.goes_on = true;
            } else if let Some(to) = self.beyond(next) {
                self.edge(next, to, self.flow()).in_block(next)?;
            } else {
                self.edge(block, next, self.flow())?;
            }
        }
        Ok(())
    }

    fn enter(&mut self, block: Block) -> Check {
        let Some(flow) = self.tables.flows[block.index()] else {
            fail!(MALFORMED, "the blocks are not numbered in reverse postorder")
        };
        self.lost_state = Units::EMPTY;
        (self.stack_pointer, self.saved) = (Address::fixed(flow.stack_offset), flow.saved);
        if flow.has_moved {
            self.new_anchor();
        }
        self.tables.words.forget_all();
        self.tables.registers.forget(!Units::EMPTY);
        self.tables.registers.pristine = flow.pristine;
        if let Some(offset) = flow.frame_pointer {
            self.assume(self.isa.frame.frame_pointer, Content::address(Address::fixed(offset)));
        }
        // An earlier edge has delivered these claims, so their values and places exist.
        for &(location, vreg) in &self.function.claims[block] {
            let content = self.content_of(vreg);
            match location {
                Location::Reg(reg) => self.assume(reg, content),
                Location::Slot(slot) => {
                    if let Memory::Spill(first) = self.tables.map.slot(self.function, slot, content.size)? {
                        self.tables.words.store(first, content.size, content);
                    }
                }
            }
        }
        Ok(())
    }

    /// What holds at the end of the block. A saved register is not relied on to be untouched as well, so that a loop
    /// that writes it delivers what the loop was entered with.
    fn flow(&self) -> Flow {
        let frame_pointer = match self.content(self.isa.frame.frame_pointer).token {
            Token::Address(Address { anchor: Address::FIXED, offset }) => Some(offset),
            _ => None,
        };
        let has_frame = self.stack_pointer != Address::fixed(entry_offset(self.isa));
        let saved = if has_frame { self.saved } else { Units::EMPTY };
        Flow {
            stack_offset: self.stack_pointer.offset,
            has_moved: self.stack_pointer.anchor != Address::FIXED,
            frame_pointer: frame_pointer.filter(|_| self.function.frame.has_frame_pointer),
            pristine: if self.stage == Stage::Framed { self.tables.registers.pristine - saved } else { Units::EMPTY },
            saved,
        }
    }

    fn edge(&mut self, from: Block, to: Block, flow: Flow) -> Check {
        let known = self.tables.flows[to.index()].get_or_insert(flow);
        let (ours, theirs) = (flow.stack_offset, known.stack_offset);
        ensure!(ours == theirs, STACK_BALANCE, "{to} is entered with the stack pointer at {ours} and at {theirs}");
        if *known != flow {
            let met = Flow {
                stack_offset: ours,
                has_moved: known.has_moved || flow.has_moved,
                frame_pointer: known.frame_pointer.filter(|_| known.frame_pointer == flow.frame_pointer),
                pristine: known.pristine & flow.pristine,
                saved: known.saved & flow.saved,
            };
            self.must_repeat |= to <= from && met != *known;
            *known = met;
        }

        let snapshot = self.snapshot;
        let last = snapshot.code[from][snapshot.code[from].len() - 1];
        let phis = snapshot.phis(to).iter().filter_map(Operand::value).map(|phi| phi.vreg);
        for (phi, argument) in phis.clone().zip(snapshot.operands(last).iter().filter_map(Operand::value)) {
            self.tables.delivered[phi.index()] = argument.vreg;
        }
        self.function.claims[to].iter().try_for_each(|&(location, vreg)| self.deliver(to, location, vreg))?;
        phis.for_each(|phi| self.tables.delivered[phi.index()] = phi);
        Ok(())
    }

    /// Checks one claim of the block `to`.
    #[inline]
    fn deliver(&self, to: Block, location: Location, claimed: VReg) -> Check {
        let Some(&vreg) = self.tables.delivered.get(claimed.index()) else {
            fail!(MALFORMED, "{to} claims {claimed}, which does not exist")
        };
        let class = self.snapshot.vregs[vreg.index()].class;
        match location {
            Location::Reg(reg) => {
                let name = || name(self.isa, reg);
                ensure!(self.allowed.contains(class, reg), EXCLUDED, "{to} may not expect {claimed} in {}", name());
                let holds = self.register_holds(reg, vreg);
                ensure!(holds, CLAIM, "{to} expects {vreg} in {}, which holds {}", name(), self.content(reg));
            }
            Location::Slot(slot) => {
                let size = self.size(class);
                let found = self.load(self.tables.map.slot(self.function, slot, size)?, size);
                ensure!(self.is(found, vreg), CLAIM, "{to} expects {vreg} in {slot}, which holds {found}");
            }
        }
        Ok(())
    }

    /// Says that the stack pointer is at an aligned place that nothing else is known of.
    pub fn new_anchor(&mut self) {
        self.anchors += 1;
        self.stack_pointer.anchor = self.anchors;
    }

    #[inline]
    pub fn size(&self, class: Class) -> u8 {
        self.isa.bank.class(class).spill_size as u8
    }

    /// What a place holds when it holds a value of the snapshot.
    #[inline(always)]
    pub fn content_of(&self, vreg: VReg) -> Content {
        let VRegData { class, origin } = self.snapshot.vregs[vreg.index()];
        let token = match origin {
            Origin::Slot(slot) => Token::Argument(self.function.slots[slot].offset),
            Origin::Constant(Constant::Frame(slot, offset)) if self.stage == Stage::Framed => {
                Token::Address(self.address_of(slot).plus(offset))
            }
            _ => Token::Value(vreg),
        };
        Content::of(token, self.size(class))
    }

    /// Where a slot of the snapshot is at this point.
    #[inline]
    pub fn address_of(&self, slot: Slot) -> Address {
        let data = &self.function.slots[slot];
        let anchor = if data.kind == SlotKind::Outgoing { self.stack_pointer.anchor } else { Address::FIXED };
        Address { anchor, offset: data.offset }
    }

    /// Whether `found` will do for a value.
    #[inline]
    pub fn is(&self, found: Content, vreg: VReg) -> bool {
        found.token == Token::Value(vreg) || self.is_equivalent(found, vreg)
    }

    fn is_equivalent(&self, found: Content, vreg: VReg) -> bool {
        let wanted = self.content_of(vreg);
        (found.token, found.size) == (wanted.token, wanted.size)
            || self.snapshot.vregs[vreg.index()].origin == Origin::Constant(Constant::Undefined)
    }

    #[inline]
    pub fn register_holds(&self, reg: Reg, vreg: VReg) -> bool {
        self.tables.registers.holds_value(reg, self.isa.bank.units(reg), vreg)
            || self.is_equivalent(self.content(reg), vreg)
    }

    #[inline]
    pub fn content(&self, reg: Reg) -> Content {
        self.tables.registers.get(reg, self.isa.bank.units(reg))
    }

    #[inline]
    pub fn assume(&mut self, reg: Reg, content: Content) {
        self.tables.registers.assume(reg, self.isa.bank.units(reg), content);
    }

    #[inline]
    pub fn load(&self, memory: Memory, size: u8) -> Content {
        match memory {
            Memory::Spill(first) => self.tables.words.load(first, size),
            Memory::Argument(offset) => Content::of(Token::Argument(offset), size),
            Memory::Save(offset) => {
                let is_there = |save: &&Save| {
                    (save.offset, save.size) == (offset, size) && self.saved.overlaps(self.isa.bank.units(save.reg))
                };
                let entry_of = self.tables.saves.iter().find(is_there).map(|save| save.reg);
                Content { token: Token::Nothing, size, entry_of }
            }
        }
    }
}
