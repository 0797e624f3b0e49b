//! Holds an object's unwind tables against the running code.
//!
//! At each function's entry it notes the stack pointer, the return address and the callee-saved registers. Before
//! every instruction DWARF's tables must lead back to just those, reading nothing below the stack pointer, where a
//! signal handler may write. ARM's exception index must do so at every call.

use std::collections::BTreeMap;
use std::ops::Range;

use affirm_backend::ir::Arch;
use gimli::{BaseAddresses, CfaRule, CieOrFde, RegisterRule, RunTimeEndian, UnwindContext, UnwindSection};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};
use unicorn_engine::{RegisterARM, RegisterMIPS, RegisterPPC, RegisterX86, Unicorn};

/// Registers by DWARF's numbers.
struct Numbers {
    stack_pointer: u16,
    return_address: u16,
    preserved: Vec<u16>,
}

impl Numbers {
    fn of(arch: Arch) -> Numbers {
        let (stack_pointer, return_address, preserved) = match arch {
            Arch::Ia32 => (4, 8, vec![3, 5, 6, 7]),
            Arch::Arm => (13, 14, (4..12).chain(264..272).collect()),
            Arch::Ppc32 => (1, 65, (14..32).chain(46..64).collect()),
            Arch::Mips | Arch::Mipsel => (29, 31, (16..24).chain([30]).chain(52..64).collect()),
        };
        Numbers { stack_pointer, return_address, preserved }
    }

    fn recovered(&self) -> impl Iterator<Item = u16> {
        [self.return_address].into_iter().chain(self.preserved.iter().copied())
    }
}

/// Unicorn's number for a register, and its size.
fn register(arch: Arch, number: u16) -> (i32, usize) {
    use RegisterX86::*;
    let number = i32::from(number);
    match (arch, number) {
        (Arch::Ia32, _) => ([EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI, EIP][number.min(8) as usize].into(), 4),
        (Arch::Arm, 13) => (RegisterARM::SP.into(), 4),
        (Arch::Arm, 14) => (RegisterARM::LR.into(), 4),
        (Arch::Arm, 256..) => (RegisterARM::D0 as i32 + number - 256, 8),
        (Arch::Arm, _) => (RegisterARM::R0 as i32 + number, 4),
        (Arch::Ppc32, 65) => (RegisterPPC::LR.into(), 4),
        (Arch::Ppc32, 32..) => (RegisterPPC::FPR0 as i32 + number - 32, 8),
        (Arch::Ppc32, _) => (RegisterPPC::R0 as i32 + number, 4),
        (_, 32..) => (RegisterMIPS::F0 as i32 + number - 32, 4),
        _ => (RegisterMIPS::R0 as i32 + number, 4),
    }
}

/// How to find the caller: its stack pointer as a register and an offset, and the saved registers' offsets from that.
#[derive(Clone, Default)]
struct Rule {
    base: u16,
    offset: i64,
    saved: Vec<(u16, i64)>,
}

#[derive(Default)]
struct Entry {
    /// By the offset from which each holds.
    rows: BTreeMap<u32, Rule>,
    at_calls: Option<Rule>,
}

/// A call in progress.
struct Frame {
    function: u32,
    caller_stack: u64,
    /// In the order of [`Numbers::recovered`].
    values: Vec<u64>,
}

pub struct Unwinder {
    arch: Arch,
    numbers: Numbers,
    /// By the function's address.
    entries: BTreeMap<u32, Entry>,
    /// The object's sections, as against the code that a linker supplies.
    own: Vec<Range<u32>>,
    frames: Vec<Frame>,
    /// The first address at which the tables are wrong, and how.
    pub fault: Option<(u32, String)>,
    /// How often a table has been held against the machine.
    pub checks: u64,
}

impl Unwinder {
    pub fn new(arch: Arch) -> Unwinder {
        let (entries, own, frames) = Default::default();
        Unwinder { arch, numbers: Numbers::of(arch), entries, own, frames, fault: None, checks: 0 }
    }

    /// Reads the tables of an object whose sections are loaded at `addresses`.
    pub fn load(&mut self, object: &[u8], addresses: &[Option<u32>]) -> Result<(), Box<dyn std::error::Error>> {
        let file = object::File::parse(object)?;
        let endian = if self.arch.is_big_endian() { RunTimeEndian::Big } else { RunTimeEndian::Little };
        (self.entries, self.own, self.frames) = Default::default();
        for section in file.sections() {
            let (name, data) = (section.name()?, section.data()?);
            self.own.extend(addresses[section.index().0].map(|start| start..start + section.size() as u32));
            if !matches!(name, ".eh_frame" | ".debug_frame") && !name.starts_with(".ARM.exidx") {
                continue;
            }
            // Where each relocated word points: a section, and an offset into it.
            let mut targets = BTreeMap::new();
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
                let (symbol, word) = (file.symbol_by_index(symbol)?, self.number(&data[offset as usize..][..4]));
                let place = (symbol.address() + word).wrapping_add_signed(relocation.addend()) as u32;
                targets.extend(symbol.section_index().map(|index| (offset as usize, (index, place))));
            }
            let start = |field: usize| targets.get(&field).and_then(|&(index, at)| Some(addresses[index.0]? + at));
            match name {
                ".eh_frame" => {
                    self.read_frames(with(gimli::EhFrame::new(data, endian), |it| it.set_address_size(4)), start)?
                }
                ".debug_frame" => {
                    self.read_frames(with(gimli::DebugFrame::new(data, endian), |it| it.set_address_size(4)), start)?
                }
                _ => {
                    for field in (0..data.len()).step_by(8) {
                        let words = match targets.get(&(field + 4)) {
                            Some(&(index, at)) => &file.section_by_index(index)?.data()?[at as usize..],
                            None => &data[field + 4..],
                        };
                        let entry = self.entries.entry(start(field).ok_or("an index entry has no function")?);
                        entry.or_default().at_calls = Some(read_compact(words).ok_or("unknown index entry")?);
                    }
                }
            }
        }
        Ok(())
    }

    fn read_frames<R: gimli::Reader<Offset = usize>, S: UnwindSection<R>>(
        &mut self,
        section: S,
        start: impl Fn(usize) -> Option<u32>,
    ) -> gimli::Result<()> {
        let (bases, mut context) = (BaseAddresses::default().set_eh_frame(0), UnwindContext::new());
        let mut entries = section.entries(&bases);
        while let Some(entry) = entries.next()? {
            let CieOrFde::Fde(partial) = entry else { continue };
            let description = partial.parse(S::cie_from_offset)?;
            let Some(start) = start(description.offset() + 8) else { continue };
            let mut table = description.rows(&section, &bases, &mut context)?;
            while let Some(row) = table.next_row()? {
                let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { continue };
                let saved = row.registers().filter_map(|(register, rule)| match rule {
                    RegisterRule::Offset(offset) => Some((register.0, *offset)),
                    _ => None,
                });
                let (from, rule) = (row.start_address(), Rule { base: register.0, offset, saved: saved.collect() });
                self.entries.entry(start).or_default().rows.insert((from - description.initial_address()) as u32, rule);
            }
        }
        Ok(())
    }

    fn number(&self, bytes: &[u8]) -> u64 {
        let join = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        if self.arch.is_big_endian() { bytes.iter().fold(0, join) } else { bytes.iter().rev().fold(0, join) }
    }

    fn get<D>(&self, engine: &Unicorn<'_, D>, number: u16) -> u64 {
        let (id, size) = register(self.arch, number);
        engine.reg_read(id).unwrap_or(0) & u64::MAX >> (64 - 8 * size)
    }

    /// The caller's stack pointer and registers by a rule.
    fn unwind<D>(&self, engine: &Unicorn<'_, D>, rule: &Rule) -> (u64, Vec<Option<u64>>) {
        let stack = self.get(engine, self.numbers.stack_pointer);
        let caller_stack = self.get(engine, rule.base).wrapping_add_signed(rule.offset);
        let value = |number| match rule.saved.iter().find(|saved| saved.0 == number) {
            Some(saved) => {
                let (address, mut bytes) = (caller_stack.wrapping_add_signed(saved.1), [0; 8]);
                let bytes = &mut bytes[..register(self.arch, number).1];
                (address >= stack && engine.mem_read(address, bytes).is_ok()).then(|| self.number(bytes))
            }
            None => Some(self.get(engine, number)),
        };
        (caller_stack, self.numbers.recovered().map(value).collect())
    }

    /// Looks at the machine before the instruction at `address` runs.
    pub fn step<D>(&mut self, engine: &Unicorn<'_, D>, address: u32) {
        if !self.own.iter().any(|section| section.contains(&address)) {
            return;
        }
        let Some((&function, entry)) = self.entries.range(..=address).next_back() else {
            self.fault.get_or_insert((address, "there is no unwind table".into()));
            return;
        };
        let stack = self.get(engine, self.numbers.stack_pointer);
        if address == function {
            let mut rule = Rule { base: self.numbers.stack_pointer, ..Rule::default() };
            if self.arch == Arch::Ia32 {
                (rule.offset, rule.saved) = (4, vec![(self.numbers.return_address, -4)]);
            }
            let (caller_stack, values) = self.unwind(engine, &rule);
            self.frames.push(Frame { function, caller_stack, values: values.into_iter().flatten().collect() });
        }
        let is_over = |frame: &mut Frame| {
            let has_returned = stack == frame.caller_stack && frame.values[0] == u64::from(address);
            frame.function != function || stack > frame.caller_stack || has_returned
        };
        while self.frames.pop_if(is_over).is_some() {}
        let Some(frame) = self.frames.last() else { return };
        let is_call = |word: u64| word >> 24 == 0xeb || word & !0xf == 0xe12f_ff30;
        let at_call = |_: &&Rule| engine.mem_read_as_vec(address.into(), 4).is_ok_and(|it| is_call(self.number(&it)));
        let row = entry.rows.range(..=address - function).next_back().map(|row| row.1);
        for rule in row.into_iter().chain(entry.at_calls.as_ref().filter(at_call)) {
            let (caller_stack, values) = self.unwind(engine, rule);
            let wrong = self.numbers.recovered().zip(values).zip(&frame.values).find(|((_, a), b)| *a != Some(**b));
            let what = match wrong {
                _ if caller_stack != frame.caller_stack => Some("the caller's stack pointer".into()),
                wrong => wrong.map(|((number, _), _)| format!("the caller's register {number} of DWARF")),
            };
            self.fault = self.fault.take().or(what.map(|what| (address, format!("the unwind table loses {what}"))));
            self.checks += 1;
        }
    }
}

fn with<T>(mut value: T, change: impl FnOnce(&mut T)) -> T {
    change(&mut value);
    value
}

/// Runs the instructions of an entry of ARM's compact model, given the bytes from its first word on.
fn read_compact(words: &[u8]) -> Option<Rule> {
    let mut bytes = words.chunks(4).flat_map(|word| word.iter().rev().copied());
    let length = match bytes.next()? {
        0x80 => 3,
        0x81 => 2 + 4 * usize::from(bytes.next()?),
        _ => return None,
    };
    let (mut bytes, mut rule) = (bytes.take(length), Rule { base: 13, ..Rule::default() });
    while let Some(byte) = bytes.next() {
        let (low, mut popped) = (u16::from(byte), Vec::new());
        match byte {
            0x00..=0x3f => rule.offset += 4 * i64::from(low) + 4,
            0x40..=0x7f => rule.offset -= 4 * i64::from(low & 0x3f) + 4,
            0x80..=0x8f => {
                let mask = low << 8 | u16::from(bytes.next()?);
                popped.extend((4..16).filter(|number| mask >> (number - 4) & 1 == 1));
            }
            0x90..=0x9f => (rule.base, rule.offset) = (low & 15, 0),
            0xa0..=0xaf => popped.extend((4..=4 + (low & 7)).chain((low & 8 != 0).then_some(14))),
            0xb0 => break,
            0xb2 => {
                rule.offset += 0x204;
                for (shift, part) in (2..32).step_by(7).zip(bytes.by_ref()) {
                    rule.offset += i64::from(part & 0x7f) << shift;
                    if part < 0x80 {
                        break;
                    }
                }
            }
            0xc9 => popped.extend(bytes.next().map(u16::from).map(|it| 256 + it / 16..=256 + it / 16 + it % 16)?),
            0xd0..=0xd7 => popped.extend(264..=264 + (low & 7)),
            _ => return None,
        }
        for number in popped {
            rule.saved.push((number, rule.offset));
            rule.offset += register(Arch::Arm, number).1 as i64;
        }
    }
    rule.saved.iter_mut().for_each(|saved| saved.1 -= rule.offset);
    Some(rule)
}
