//! Calls, returns and the function's entry: moves values to and from the places that the convention assigns.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::{Assignment, Base, CallSite, Callee, Home, Placement, Selection};
use crate::Error;
use crate::emit::Referent;
use crate::ir::{Align, Extent, Op, Passing, Signature, Tail, Type, Value};
use crate::machine::{Constant, Opcode, Operand, Origin, Slot, SlotKind, VReg};
use crate::regs::Class;

/// The most bytes of a `byval` argument that are copied by loads and stores. It is at least what a call to `memcpy`
/// may overwrite of the argument area.
const INLINE_COPY: u32 = 64;

/// The most bytes of arguments that one call passes on the stack.
const MAX_STACK_ARGUMENTS: u32 = 1 << 28;

pub(super) type Operands = SmallVec<[Operand; 12]>;

impl Selection<'_> {
    fn assign(&mut self, signature: &Signature, out: &mut Assignment) -> Result<(), Error> {
        out.clear();
        self.rules.assign(self.ir, signature, out).map_err(|message| Error::input(self.position, message))?;
        self.function.frame.passes_vectors |= out.has_vectors;
        if out.stack_size > MAX_STACK_ARGUMENTS {
            return Err(Error::input(self.position, "arguments of more than 256 MiB are not supported"));
        }
        Ok(())
    }

    pub(super) fn assign_own(&mut self) -> Result<(), Error> {
        let mut own = std::mem::take(&mut self.tables.own);
        self.position = self.ir.position(self.ir[self.block].insts[0]);
        let ir = self.ir;
        self.assign(&ir.signature, &mut own)?;
        let mut next = 0;
        self.tables.first_parts.clear();
        self.tables.first_parts.push(next);
        for param in &ir.signature.params {
            ir.for_each_part(param.ty, &mut |_| next += 1);
            self.tables.first_parts.push(next);
        }
        self.tables.own = own;
        Ok(())
    }

    fn class(&self, vreg: VReg) -> Class {
        self.function.vregs[vreg].class
    }

    fn frame_address(&mut self, slot: Slot, offset: i32) -> VReg {
        self.constant(self.isa.classes.word, Constant::Frame(slot, offset))
    }

    /// Asks for the parts of an argument or returned value.
    pub(super) fn parts(&mut self, value: Value, parts: &mut SmallVec<[VReg; 12]>) {
        let ir = self.ir;
        match self.op(value) {
            Op::Join => parts.extend(ir.args(value).iter().map(|&part| self.reg(part))),
            _ => parts.push(self.reg(value)),
        }
    }

    /// Puts a part in its place: stores it from `memory` on, or adds a fixed use.
    pub(super) fn place(&mut self, part: VReg, placement: Placement, memory: Base, uses: &mut Operands) {
        let rules = self.rules;
        match placement {
            Placement::Whole(Home::Reg(reg)) => uses.push(Operand::read(part).fixed(reg)),
            Placement::Whole(Home::Stack(offset)) => rules.store(self, part, memory, offset as i32),
            Placement::Words(low, high) => {
                let homes = || std::iter::once(low).chain(high);
                let words: SmallVec<[VReg; 2]> = if let Some(Constant::Bits(bits)) = self.function.constant(part) {
                    homes().zip([bits, bits >> 32]).map(|(_, word)| self.word(word as i32)).collect()
                } else {
                    let words: SmallVec<_> = homes().map(|_| self.temporary(self.isa.classes.word)).collect();
                    rules.float_to_words(self, &words, part);
                    words
                };
                homes().zip(words).for_each(|(home, word)| self.place(word, Placement::Whole(home), memory, uses));
            }
            Placement::Raised { home, padding, shifts: [up, _] } => {
                let word = self.temporary(self.isa.classes.word);
                self.emit(up, &[Operand::def(word), Operand::read(part), Operand::Imm(padding.into())]);
                self.place(word, Placement::Whole(home), memory, uses);
            }
            Placement::Lane(lane) => self.place_lane(part, lane, memory, uses),
            Placement::Bytes { .. } | Placement::Reference(_) | Placement::Special => {}
        }
    }

    /// Defines a part from its place. `arrived` gives the value that is in a register or at an offset.
    pub(super) fn collect(
        &mut self,
        part: VReg,
        placement: Placement,
        arrived: &mut impl FnMut(&mut Self, Home, VReg),
    ) {
        match placement {
            Placement::Whole(home) | Placement::Reference(home) => arrived(self, home, part),
            Placement::Words(low, high) => {
                let mut words = SmallVec::<[VReg; 2]>::new();
                for home in std::iter::once(low).chain(high) {
                    words.push(self.temporary(self.isa.classes.word));
                    arrived(self, home, words[words.len() - 1]);
                }
                let rules = self.rules;
                rules.words_to_float(self, part, &words);
            }
            Placement::Raised { home, padding, shifts: [_, down] } => {
                let word = self.temporary(self.isa.classes.word);
                arrived(self, home, word);
                self.emit(down, &[Operand::def(part), Operand::read(word), Operand::Imm(padding.into())]);
            }
            Placement::Lane(lane) => self.collect_lane(part, lane, arrived),
            Placement::Bytes { .. } | Placement::Special => {}
        }
    }

    /// Moves the instruction emitted last to before those from `start` on, which need its definitions.
    fn hoist_last(&mut self, start: usize) {
        self.tables.emitted[start..].rotate_right(1);
    }

    /// Says that `part` is what the function finds at a place on entry.
    pub(super) fn receive(&mut self, home: Home, part: VReg) {
        let class = self.class(part);
        match home {
            Home::Reg(reg) => {
                let incoming = self.incoming(reg, class);
                self.alias(part, incoming);
            }
            Home::Stack(offset) => {
                let size = self.isa.bank.class(class).spill_size;
                let slot = self.function.add_slot(SlotKind::Incoming, Extent { size, align: Align::WORD });
                self.function.slots[slot].offset = offset as i32;
                self.function.vregs[part].origin = Origin::Slot(slot);
            }
        }
    }

    pub(super) fn select_entry(&mut self) -> Result<(), Error> {
        let (ir, rules, start) = (self.ir, self.rules, self.tables.emitted.len());
        for index in 0..ir.signature.params.len() {
            let (vreg, [first, next]) =
                (self.facts(ir.param(index)).vreg, [index, index + 1].map(|index| self.tables.first_parts[index]));
            for part in (first..next).filter(|_| vreg != VReg::NONE) {
                let is_replaced = self.tables.replaced.get(part) == Some(&true);
                let (placement, part) = (self.tables.own.arguments[part], VReg::new(vreg.index() + part - first));
                if let (Placement::Bytes { regs, .. }, Some(Constant::Frame(slot, offset))) =
                    (placement, self.function.constant(part))
                {
                    for (offset, &reg) in (offset..).step_by(4).zip(regs) {
                        let word = self.incoming(reg, self.isa.classes.word);
                        rules.store(self, word, Base::Slot(slot), offset);
                    }
                } else if self.is_needed(part) || self.tables.own.has_vectors {
                    let mut receive = if is_replaced { Selection::receive_at_once } else { Selection::receive };
                    self.collect(part, placement, &mut receive);
                }
            }
        }
        rules.enter(self);
        let defs = std::mem::take(&mut self.tables.entry);
        self.emit(Opcode::ENTRY, &defs);
        self.hoist_last(start);
        self.tables.entry = defs;
        Ok(())
    }

    /// Gives a `byval` parameter its place in the frame, unless it is passed by address.
    pub(super) fn byval_home(&mut self, index: u32) -> Option<Constant> {
        let Passing::Copy(extent) = self.ir.signature.params[index as usize].passing else { return None };
        let first = self.tables.first_parts[index as usize];
        let Placement::Bytes { regs, offset } = self.tables.own.arguments[first] else { return None };
        let head = 4 * regs.len() as u32;
        Some(if head != 0 && extent.size <= head {
            let align = extent.align.clamp(Align::WORD, self.isa.frame.stack_align);
            Constant::Frame(self.function.add_slot(SlotKind::Local, Extent { size: head, align }), 0)
        } else {
            self.reserve_argument_prefix(head.saturating_sub(offset));
            Constant::Frame(Slot::INCOMING, offset as i32 - head as i32)
        })
    }

    /// Makes sure that the function owns that many bytes directly below its stack arguments.
    pub fn reserve_argument_prefix(&mut self, bytes: u32) {
        let prefix = &mut self.function.frame.argument_prefix;
        *prefix = bytes.next_multiple_of(self.isa.frame.stack_align.bytes()).max(*prefix);
    }

    /// The address of the memory for the function's result, if it has such memory.
    fn own_result_address(&mut self) -> Option<VReg> {
        if let Some(home) = self.tables.own.result_address {
            let address = self.temporary(self.isa.classes.word);
            self.receive(home, address);
            return Some(address);
        }
        self.tables.own.returned_address?;
        let index = self.ir.signature.params.iter().position(|param| matches!(param.passing, Passing::Result(_)))?;
        Some(self.reg(self.ir.param(index)))
    }

    pub(super) fn select_return(&mut self, value: Value) {
        let (mut parts, mut uses, mut special) = (SmallVec::new(), Operands::new(), SmallVec::<[_; 3]>::new());
        if let &[result] = self.ir.args(value) {
            self.parts(result, &mut parts);
        }
        let address = self.own_result_address();
        for (index, part) in parts.into_iter().enumerate() {
            let placement = self.tables.own.results[index];
            special.extend((placement == Placement::Special).then_some(part));
            self.place(part, placement, Base::Reg(address.unwrap_or(VReg::NONE)), &mut uses);
        }
        uses.extend(
            address.zip(self.tables.own.returned_address).map(|(address, reg)| Operand::read(address).fixed(reg)),
        );
        let rules = self.rules;
        rules.ret(self, &uses, &special);
    }

    /// If a block's `body` ends in a call that can replace the return after it: that call, and what comes before.
    pub(super) fn tail_call<'b>(&mut self, body: &'b [Value]) -> Result<Option<(Value, &'b [Value])>, Error> {
        let ir = self.ir;
        let Some((&last, rest)) = body.split_last().filter(|(last, _)| ir[**last].op == Op::Return) else {
            return Ok(None);
        };
        let Some(at) = rest.iter().rposition(|&value| !matches!(ir[value].op, Op::Part(..) | Op::Join)) else {
            return Ok(None);
        };
        let call = rest[at];
        let Op::Call(signature, flags) = ir[call].op else { return Ok(None) };
        let (signature, own) = (&ir.signatures[signature], &ir.signature);
        let is_part = |(index, &part): (usize, &Value)| {
            matches!(ir[part].op, Op::Part(n, _) if n as usize == index) && ir.args(part) == [call]
        };
        let returns_it = ir.args(last).first().is_none_or(|&result| {
            (signature.result == own.result || flags.tail == Tail::Must)
                && (result == call || ir[result].op == Op::Join && ir.args(result).iter().enumerate().all(is_part))
        });
        if flags.tail == Tail::No || flags.returns_twice || !returns_it {
            return Ok(None);
        }
        let mut callee = std::mem::take(&mut self.tables.call);
        self.position = ir.position(call);
        self.assign(signature, &mut callee)?;
        let callee_address = self.constant_address(ir.args(call)[0]);
        let is_direct = matches!(callee_address, Some(Constant::Address(to, 0, _)) if !self.cannot_jump_to(to));
        let caller = &self.tables.own;
        let can_jump = !callee.leaves_no_tail_register || is_direct;
        let fits = callee.stack_size <= callee.reserved_size
            && signature.params.iter().all(|param| !matches!(param.passing, Passing::Copy(_)))
            && (callee.results == caller.results
                || own.result.ty == Type::Void && !callee.results.contains(&Placement::Special))
            && [&callee, caller]
                .iter()
                .all(|it| it.result_address.is_none() && it.returned_address.is_none() && it.callee_pops == 0);
        self.tables.call = callee;
        let fits = fits || flags.tail == Tail::Must && self.is_own_signature(signature);
        Ok((can_jump && fits).then_some((call, &rest[..at])))
    }

    pub(super) fn select_call(&mut self, value: Value, is_tail: bool) -> Result<(), Error> {
        let ir = self.ir;
        let Op::Call(signature, flags) = ir[value].op else { unreachable!("only calls are selected as calls") };
        if flags.tail == Tail::Must && !is_tail {
            return Err(Error::input(
                self.position,
                "a `musttail` call needs its caller's signature, a return of its result, and a register for its target",
            ));
        }
        self.function.frame.returns_twice |= flags.returns_twice;
        let (callee, args) = ir.args(value).split_first().expect("a call has a callee");
        let callee = match self.constant_address(*callee) {
            Some(Constant::Address(referent, 0, _)) if !(is_tail && self.cannot_jump_to(referent)) => {
                Callee::Direct(referent)
            }
            _ => Callee::Indirect(self.reg(*callee)),
        };
        let mut parts = SmallVec::new();
        args.iter().for_each(|&arg| self.parts(arg, &mut parts));
        if flags.tail == Tail::Must && self.is_own_signature(&ir.signatures[signature]) {
            return self.hand_over(callee, &ir.signatures[signature], &parts);
        }
        let result = (ir[value].ty != Type::Void).then(|| self.result(value));
        self.emit_call(callee, &ir.signatures[signature], &parts, result, is_tail)
    }

    /// Emits a call with these parts of its arguments. The parts of the result are the values from `result` on.
    pub fn emit_call(
        &mut self,
        callee: Callee,
        signature: &Signature,
        parts: &[VReg],
        result: Option<VReg>,
        is_tail: bool,
    ) -> Result<(), Error> {
        let mut assignment = std::mem::take(&mut self.tables.call);
        self.assign(signature, &mut assignment)?;
        let mut operands = Operands::new();
        self.pass_copies(signature, &assignment, parts, &mut operands)?;
        let mut arguments = parts.iter().zip(&assignment.arguments);
        while let Some((&part, &placement)) =
            if assignment.stores_downwards { arguments.next_back() } else { arguments.next() }
        {
            self.place(part, placement, Base::Slot(Slot::OUTGOING), &mut operands);
        }
        let result_memory = assignment.result_address.map(|home| {
            let extent = Extent { size: self.result_memory_size(&assignment), align: self.isa.frame.stack_align };
            let slot = self.function.add_slot(SlotKind::Local, extent);
            let address = self.frame_address(slot, 0);
            self.place(address, Placement::Whole(home), Base::Slot(Slot::OUTGOING), &mut operands);
            Base::Slot(slot)
        });

        // What reads the results is emitted first, to learn which registers they are, and then moved after the call.
        let (rules, start, mut special) = (self.rules, self.tables.emitted.len(), SmallVec::new());
        for (index, &placement) in assignment.results.iter().enumerate().filter(|_| !is_tail) {
            let Some(part) = result.map(|first| VReg::new(first.index() + index)) else { break };
            special.extend((placement == Placement::Special).then_some(part));
            self.collect(part, placement, &mut |cx, home, part| match (home, result_memory) {
                (Home::Reg(reg), _) => operands.push(Operand::def(part).fixed(reg)),
                (Home::Stack(offset), memory) => {
                    rules.load(cx, part, memory.expect("a result in memory has an address"), offset as i32)
                }
            });
        }
        let readers = self.tables.emitted.len() - start;
        if !is_tail {
            operands.push(self.clobbers_of_call());
            let outgoing = &mut self.function.slots[Slot::OUTGOING].extent.size;
            *outgoing = assignment.stack_size.max(*outgoing);
        }
        rules.call(self, &CallSite { callee, signature, assignment: &assignment, operands, special, is_tail });
        self.tables.emitted[start..].rotate_left(readers);
        self.tables.call = assignment;
        Ok(())
    }

    /// The operand that says what a call destroys. Asking for it prepares the frame for a call.
    pub fn clobbers_of_call(&mut self) -> Operand {
        self.function.frame.has_calls = true;
        let (clobbers, all) = (&mut self.function.clobbers, self.isa.caller_saved);
        let known = clobbers.iter().find(|known| *known.1 == all).map(|known| known.0);
        Operand::Clobbers(known.unwrap_or_else(|| clobbers.push(all)))
    }

    /// Room for a result in memory: no part is larger than eight bytes.
    fn result_memory_size(&self, assignment: &Assignment) -> u32 {
        let end = |placement: &Placement| match placement {
            Placement::Whole(Home::Stack(offset)) | Placement::Lane(super::Lane { home: Home::Stack(offset), .. }) => {
                offset + 8
            }
            _ => 0,
        };
        assignment.results.iter().map(end).max().unwrap_or(0)
    }

    /// Copies the `byval` arguments. Every call to `memcpy` comes first, since it uses the argument area itself.
    fn pass_copies(
        &mut self,
        signature: &Signature,
        assignment: &Assignment,
        parts: &[VReg],
        uses: &mut Operands,
    ) -> Result<(), Error> {
        let (ir, mut next, mut pending) = (self.ir, 0, SmallVec::<[_; 2]>::new());
        for param in &signature.params {
            if let Passing::Copy(extent) = param.passing {
                let placement = assignment.arguments[next];
                let mut source = Base::Reg(parts[next]);
                if extent.align < Align::WORD || extent.size % 4 != 0 || matches!(placement, Placement::Reference(_)) {
                    source = Base::Slot(self.local_copy(source, extent)?);
                }
                let mut head = extent.size.next_multiple_of(4);
                if let Placement::Bytes { regs, offset } = placement {
                    let inline = head.min(4 * regs.len() as u32 + INLINE_COPY);
                    let rest = Extent { size: head - inline, align: Align::WORD };
                    self.copy_memory((Base::Slot(Slot::OUTGOING), offset + INLINE_COPY), (source, inline), rest)?;
                    head = inline;
                }
                pending.push((source, placement, head));
            }
            ir.for_each_part(param.ty, &mut |_| next += 1);
        }
        for (source, placement, head) in pending {
            match placement {
                Placement::Bytes { regs, offset } => {
                    for index in 0..head / 4 {
                        let stack = || Home::Stack(offset + 4 * (index - regs.len() as u32));
                        let home = regs.get(index as usize).map_or_else(stack, |&reg| Home::Reg(reg));
                        let word = self.load_word(source, 4 * index);
                        self.place(word, Placement::Whole(home), Base::Slot(Slot::OUTGOING), uses);
                    }
                }
                Placement::Reference(home) => {
                    let address = self.base_reg(source);
                    self.place(address, Placement::Whole(home), Base::Slot(Slot::OUTGOING), uses);
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn load_word(&mut self, base: Base, offset: u32) -> VReg {
        let (rules, word) = (self.rules, self.temporary(self.isa.classes.word));
        rules.load(self, word, base, offset as i32);
        word
    }

    /// Copies memory into a new slot of whole words.
    pub(super) fn local_copy(&mut self, source: Base, extent: Extent) -> Result<Slot, Error> {
        let align = extent.align.clamp(Align::WORD, self.isa.frame.stack_align);
        let slot = self.function.add_slot(SlotKind::Local, Extent { size: extent.size.next_multiple_of(4), align });
        self.copy_memory((Base::Slot(slot), 0), (source, 0), extent).map(|()| slot)
    }

    pub(super) fn copy_memory(&mut self, to: (Base, u32), from: (Base, u32), extent: Extent) -> Result<(), Error> {
        let rules = self.rules;
        if extent.align >= Align::WORD && extent.size.is_multiple_of(4) && extent.size <= INLINE_COPY {
            for offset in (0..extent.size).step_by(4) {
                let word = self.load_word(from.0, from.1 + offset);
                rules.store(self, word, to.0, (to.1 + offset) as i32);
            }
            return Ok(());
        }
        let [to, from] = [to, from].map(|place| match place {
            (Base::Slot(slot), offset) => self.frame_address(slot, offset as i32),
            (base, 0) => self.base_reg(base),
            (base, offset) => {
                let (base, sum) = (self.base_reg(base), self.temporary(self.isa.classes.word));
                rules.add_offset(self, sum, base, offset as i32);
                sum
            }
        });
        let parts = [to, from, self.word(extent.size as i32)];
        let memcpy = Callee::Direct(self.referent(Referent::Routine("memcpy")));
        self.emit_call(memcpy, &Signature::new([Type::I32; 3], Type::Void), &parts, None, false)
    }
}
