//! Lists machine code as each stage leaves it.

use cranelift_entity::EntityRef;

use super::chart::Chart;
use super::listing::{Kind, Line, Listing};
use crate::emit::{self, Names};
use crate::ir::{Block, Position};
use crate::machine::pressure::{self, LiveRange};
use crate::machine::{Constraint, Effects, Function, InstId, Isa, Opcode, Operand, Origin, RegOperand, Role};
use crate::machine::{Site, Slot, SlotKind, Target, VReg};
use crate::regalloc::{Ranges, Start};
use crate::regs::Allowed;
use crate::verify::Fault;

/// A function of machine code, with what the stages so far know of it.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub target: &'a dyn Target,
    pub allowed: &'a Allowed,
    pub function: &'a Function,
    pub names: Names<'a>,
    /// The spiller's table, from stage `spill` on; none with an outside allocator.
    pub ranges: Option<&'a Ranges>,
    /// Where the blocks start, in stage `final`.
    pub block_offsets: &'a [u32],
}

/// Makes listings of the code.
pub(super) struct Lister<'a> {
    pub code: Code<'a>,
    pub positions: &'a [Position],
    pub fault: Option<&'a Fault>,
}

fn words(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn add_note(line: &mut Line, note: &str) {
    line.note = if line.note.is_empty() { note.into() } else { format!("{}; {note}", line.note) };
}

impl Lister<'_> {
    /// The listing of a stage, and the line of the fault.
    pub fn list(&self, stage: &str) -> (Listing, usize) {
        let (isa, Code { function, allowed, .. }) = (self.isa(), self.code);
        let in_order = |block| function.code[block].to_vec();
        let (mut listing, faulty_line) = match stage {
            "abi" => self.blocks(in_order, |inst| Some(Line { note: self.abi_role(inst)?.into(), ..self.line(inst) })),
            "constraints" => self.blocks(in_order, |inst| Some(Line { note: self.demands(inst)?, ..self.line(inst) })),
            "final" => {
                let mut bytes = emit::Code::default();
                self.blocks(|block| function.emitted(block).collect(), |inst| Some(self.assembly(inst, &mut bytes)))
            }
            _ => self.blocks(in_order, |inst| Some(self.line(inst))),
        };
        listing.chart = match stage {
            "sched" => Some(Chart::of_ranges(isa, allowed, function, pressure::live_ranges(function))),
            "spill" => Some(Chart::of_ranges(isa, allowed, function, self.note_ranges(&mut listing.lines))),
            "regalloc" | "frame" => Some(Chart::of_registers(isa, function)),
            _ => None,
        };
        if stage != "final" {
            listing.lines.extend(self.slots(stage).into_iter().chain(self.clobbers()));
        }
        (listing, faulty_line)
    }

    fn isa(&self) -> &Isa {
        self.code.target.isa()
    }

    /// The lines that `line` makes of each block's instructions. A block that it shows nothing of is left out.
    fn blocks(
        &self,
        insts: impl Fn(Block) -> Vec<InstId>,
        mut line: impl FnMut(InstId) -> Option<Line>,
    ) -> (Listing, usize) {
        let (function, mut listing, mut faulty_line) = (self.code.function, Listing::default(), 0);
        for &block in &function.layout {
            let (label, insts) = (listing.lines.len(), insts(block));
            listing.lines.push(Line::new(Kind::Label, format_args!("{block}:"), frequency(function.frequency(block))));
            listing.edges.extend(function.successors[block].iter().map(|&next| (block, next)));
            if self.fault.is_some_and(|fault| fault.block == Some(block)) {
                faulty_line = label;
            }
            for &inst in &insts {
                listing.lines.extend(line(inst));
                if self.fault.is_some_and(|fault| fault.inst == Some(inst) && fault.block.is_none_or(|it| it == block))
                {
                    faulty_line = listing.lines.len() - 1;
                }
            }
            if listing.lines.len() == label + 1 && !insts.is_empty() {
                listing.lines.pop();
            }
        }
        (listing, faulty_line)
    }

    fn line(&self, inst: InstId) -> Line {
        let function = self.code.function;
        let is_memory = |operand: &Operand| matches!(operand, Operand::InSlot(_) | Operand::OnStack(..));
        let (kind, note) = match (function[inst].opcode, function.operands(inst)) {
            (Opcode::COPY, [_, Operand::Constant(_), ..]) => (Some(Kind::Remat), "rematerialisation"),
            (Opcode::COPY, [to, ..]) if is_memory(to) => (Some(Kind::Spill), "spill"),
            (Opcode::COPY, [_, from, ..]) if is_memory(from) => (Some(Kind::Reload), "reload"),
            (Opcode::COPY | Opcode::SWAP, _) => (Some(Kind::Copy), "copy"),
            (_, operands) if operands.iter().any(is_memory) => (Some(Kind::Reload), "reload in place"),
            _ => (None, ""),
        };
        let is_inserted = matches!(function[inst].opcode, Opcode::COPY | Opcode::SWAP | Opcode::ENTRY | Opcode::PHIS);
        Line {
            text: function.display_named(self.isa(), Some(self.code.names), inst).to_string(),
            note: note.into(),
            kind,
            origin: self.positions.binary_search(&function[inst].position).ok().filter(|_| !is_inserted),
        }
    }

    /// An emitted instruction as the assembler would read it, with the values in its registers beside it.
    fn assembly(&self, inst: InstId, bytes: &mut emit::Code) -> Line {
        let Code { target, function, names, block_offsets, .. } = self.code;
        let (site, mut text) = (Site::new(function, inst, block_offsets), String::new());
        // Only what has passed the verifier and has an encoding is fit for a target's printer.
        if self.fault.is_some() {
            return self.line(inst);
        } else if target.encode(site, bytes).is_err() || target.print(site, &names, &mut text).is_err() {
            return Line { note: "has no encoding".into(), ..self.line(inst) };
        }
        let entry = names.block(Block::ENTRY).to_string();
        let text =
            words(text.lines().map(str::trim), "; ").replace('\t', " ").replace(entry.trim_end_matches('0'), "b");
        let values = self.values(inst).map(|it| format!("{}%{}", it.vreg, self.isa().bank.name(it.reg)));
        Line { text: format!("{inst}: {text}"), note: words(values, " "), ..self.line(inst) }
    }

    fn values(&self, inst: InstId) -> impl Iterator<Item = &RegOperand> {
        self.code.function.operands(inst).iter().filter_map(Operand::value)
    }

    /// What an instruction does for the calling convention, if anything.
    fn abi_role(&self, inst: InstId) -> Option<&'static str> {
        let function = self.code.function;
        let effects = self.isa().row(function[inst].opcode).info.effects;
        let is_at = |slot, operand: &Operand| matches!(*operand, Operand::Frame(at, _) if at == slot);
        let is_argument =
            |it: &RegOperand| function.vregs.get(it.vreg).is_some_and(|it| matches!(it.origin, Origin::Slot(_)));
        Some(match function.operands(inst) {
            _ if function[inst].opcode == Opcode::ENTRY => "arguments arrive in registers",
            _ if effects.any(Effects::RETURN) => "leaves the function",
            _ if effects.any(Effects::CALL) => "call",
            operands if operands.iter().any(|it| is_at(Slot::OUTGOING, it)) => "stack argument of a call",
            operands if operands.iter().any(|it| is_at(Slot::INCOMING, it)) => "the caller's argument area",
            _ if self.values(inst).any(is_argument) => "reads a stack argument",
            _ => return None,
        })
    }

    /// What an instruction asks of allocation beyond any register of each value's class, if anything.
    fn demands(&self, inst: InstId) -> Option<String> {
        let (bank, operands, mut demands) = (&self.isa().bank, self.code.function.operands(inst), Vec::new());
        for &RegOperand { vreg, role, constraint, .. } in self.values(inst) {
            match constraint {
                Constraint::Fixed(reg) => demands.push(format!("{vreg} in %{}", bank.name(reg))),
                Constraint::Class(class) => demands.push(format!("{vreg} in class {}", bank.class(class).name)),
                Constraint::Any | Constraint::OrSlot => {}
            }
            match role {
                Role::TiedDef(index) => {
                    let other = operands.get(usize::from(index)).and_then(Operand::value);
                    demands.extend(other.map(|other| format!("{vreg} overwrites {}", other.vreg)));
                }
                Role::EarlyDef => demands.push(format!("{vreg} apart from every use")),
                Role::Use | Role::Def | Role::HintedDef(_) => {}
            }
        }
        let destroys = operands.iter().any(|operand| matches!(operand, Operand::Clobbers(_)));
        demands.extend(destroys.then(|| "destroys registers".into()));
        (!demands.is_empty()).then(|| demands.join(", "))
    }

    /// Notes where the spiller's ranges load and store their values, and gives those that take a register.
    fn note_ranges(&self, lines: &mut [Line]) -> Vec<LiveRange> {
        let Code { function, ranges: Some(ranges), .. } = self.code else { return Vec::new() };
        let needed = || ranges.all.values().filter(|range| range.is_needed);
        for range in ranges.all.values() {
            let (Some(line), vreg) = (lines.get_mut(range.first as usize / 2), range.vreg) else { continue };
            let mut note = |kind, verb| {
                add_note(line, &format!("{verb} {vreg}"));
                line.kind = line.kind.filter(|&known| known != Kind::Remat).or(Some(kind));
            };
            match range.start {
                Start::Reload if !range.is_needed => {}
                Start::Reload if function.constant(vreg).is_some() => note(Kind::Remat, "make"),
                Start::Reload => note(Kind::Reload, "reload"),
                _ => {}
            }
            if range.stores {
                note(Kind::Spill, "spill");
            }
        }
        needed().map(|range| LiveRange { vreg: range.vreg, first: range.first, last: range.last }).collect()
    }

    /// A line for each slot, with the values that it holds.
    fn slots(&self, stage: &str) -> Vec<Line> {
        let function = self.code.function;
        let mut tenants = vec![Vec::new(); function.slots.len()];
        for (vreg, slot) in self.code.homes(matches!(stage, "spill" | "regalloc" | "frame")) {
            tenants.get_mut(slot.index()).into_iter().for_each(|tenants| tenants.push(vreg));
        }
        let slots = function.slots.iter().filter(|(_, data)| data.extent.size > 0).map(|(slot, data)| {
            let mut text = format!("{slot}: {:?}, {} bytes", data.kind, data.extent.size).to_lowercase();
            if stage == "frame" || data.kind == SlotKind::Incoming {
                text += &format!(" at {:+}", data.offset);
            }
            Line::new(Kind::Heading, text, words(&tenants[slot.index()], " "))
        });
        slots.collect()
    }

    /// A line for each set of clobbers, with the registers in it that allocation could have used.
    fn clobbers(&self) -> impl Iterator<Item = Line> {
        let (isa, allowed) = (self.isa(), self.code.allowed);
        self.code.function.clobbers.iter().map(move |(id, &units)| {
            let regs = [isa.classes.word, isa.classes.double].into_iter().flat_map(|class| allowed.order(class));
            let names = regs.filter(|&&reg| isa.bank.units(reg).overlaps(units)).map(|&reg| isa.bank.name(reg));
            Line::new(Kind::Heading, format_args!("{id}: %{}", words(names, " %")), "")
        })
    }
}

impl Code<'_> {
    /// The slot of each value that arrives in one, or once the spiller has run, that is spilled to one.
    pub(super) fn homes(&self, is_spilled: bool) -> impl Iterator<Item = (VReg, Slot)> {
        self.function.vregs.iter().filter_map(move |(vreg, data)| match data.origin {
            Origin::Slot(slot) => Some((vreg, slot)),
            _ => Some((vreg, self.ranges?.slots.get(vreg.index()).copied().flatten().filter(|_| is_spilled)?)),
        })
    }
}

/// The note on a block that runs so often in one call.
pub(super) fn frequency(runs: f32) -> String {
    format!("frequency {runs:.3}")
}
