//! Every target's encoder against GNU as: our bytes and relocations are those that it makes of our text.
//!
//! A target's test adds each row of its table to a [`Listing`], with operands at the edges of their ranges, and then
//! checks the listing.

mod arm;
mod ia32;
mod linking;
mod mips;
mod ppc32;

use std::fmt::Write;
use std::fs;

use affirm_backend::emit::{self, Code, EncodedFunction, Names, PrintedFunction, Referent};
use affirm_backend::ir::{self, Arch, Block, Definition, Module, Op, Position, Signature, Symbol, SymbolData, Type};
use affirm_backend::machine::{
    Effects, Function, Inst, InstId, Isa, Opcode, Operand, ReferentId, RowInfo, Site, Unencodable,
};
use affirm_backend::regs::Reg;
use affirm_backend::select::Rules;
use affirm_backend::target;
use affirm_tests::toolchain::Toolchain;
use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget};

/// One function's worth of allocated instructions, which need not make sense together.
pub struct Listing {
    target: &'static dyn Rules,
    module: Module,
    function: Function,
    items: Vec<Item>,
    blocks: u32,
}

#[derive(Clone, Copy)]
enum Item {
    Accepted(InstId),
    Refused(InstId),
    Label(Block),
    Gap(u32),
}

impl Listing {
    /// An empty listing for a machine.
    pub fn new(arch: Arch) -> Listing {
        let mut body = ir::Function::new(Signature::new([], Type::Void));
        let entry = body.add_block();
        body.terminate(entry, Op::Unreachable, &[], &[]);
        let mut module = Module::new(arch);
        module.symbols.push(SymbolData::new("listing", Definition::Function(Box::new(body))));
        let target = target::for_arch(arch);
        Listing { target, module, function: Function::default(), items: Vec::new(), blocks: 0 }
    }

    /// An empty listing of position-independent code. It need not hold every row.
    pub fn position_independent(arch: Arch) -> Listing {
        let mut listing = Listing::new(arch);
        listing.function.relocation = ir::RelocationModel::Pic;
        listing
    }

    /// The target's data.
    pub fn isa(&self) -> &'static Isa {
        self.target.isa()
    }

    /// The register of that name.
    pub fn reg(&self, name: &str) -> Reg {
        self.isa().bank.find(name).unwrap_or_else(|| panic!("no register is named `{name}`"))
    }

    /// An undefined symbol.
    pub fn external(&mut self) -> ReferentId {
        self.function.referents.push(Referent::Routine("external"))
    }

    /// An undefined symbol for the relocations of thread-local variables.
    pub fn thread_local(&mut self) -> ReferentId {
        self.function.referents.push(Referent::Routine("in_thread"))
    }

    /// The row of that name.
    pub fn opcode(&self, name: &str) -> Opcode {
        let mut own = self.isa().opcodes().skip(Opcode::FIRST_OWN.into());
        own.find(|&opcode| self.isa().row(opcode).name == name).unwrap_or_else(|| panic!("no row is named {name}"))
    }

    /// A block that is to be [placed](Listing::place).
    pub fn block(&mut self) -> Block {
        self.blocks += 1;
        Block::from_u32(self.blocks - 1)
    }

    /// Starts a block here.
    pub fn place(&mut self, block: Block) {
        self.items.push(Item::Label(block));
    }

    /// Leaves that many zero bytes, to put a branch at the edge of its reach.
    pub fn gap(&mut self, bytes: u32) {
        self.items.push(Item::Gap(bytes));
    }

    /// Ends at a multiple of that many bytes, for an assembler that pads its sections.
    pub fn pad_to(&mut self, bytes: u32) {
        let end = self.block();
        self.place(end);
        let length = self.block_offsets()[end.as_u32() as usize];
        // GNU as warns of an empty gap.
        self.gap(bytes - length % bytes);
    }

    /// Adds an instruction. The result takes its variant and form.
    pub fn add(&mut self, opcode: Opcode, operands: &[Operand]) -> &mut Inst {
        self.push(Item::Accepted, opcode, operands)
    }

    /// Adds an instruction that the encoder must refuse here. It takes no room.
    pub fn refuse(&mut self, opcode: Opcode, operands: &[Operand]) -> &mut Inst {
        self.push(Item::Refused, opcode, operands)
    }

    fn push(&mut self, item: fn(InstId) -> Item, opcode: Opcode, operands: &[Operand]) -> &mut Inst {
        let inst = self.function.make(opcode, operands, Position::NONE);
        self.items.push(item(inst));
        &mut self.function[inst]
    }

    /// Panics unless every real row is listed, every instruction has its stated size, what must be refused is, and
    /// GNU as agrees on the rest.
    pub fn check(&self) {
        let (symbol, format, data) = (Symbol::from_u32(0), &mut self.isa().format.clone(), &self.function.data);
        if self.function.is_position_independent() {
            self.target.mark_position_independent(format);
        } else {
            self.check_coverage();
        }
        let block_offsets = self.block_offsets();
        let (code, lines) = self.encode_and_print(Names::new(&self.module, symbol), &block_offsets);

        let text = lines.iter().map(|(_, line)| line.as_str()).collect();
        let assembly = emit::assembly(
            &self.module,
            format,
            vec![PrintedFunction { symbol, text, symbols: self.module.symbols.keys().collect(), data: data.clone() }],
        );
        let directory = tempfile::tempdir().unwrap();
        let source = directory.path().join("listing.s");
        fs::write(&source, assembly.unwrap()).unwrap();
        let theirs = fs::read(Toolchain::of(self.module.arch).assemble(&source).unwrap()).unwrap();

        let encoded = EncodedFunction { symbol, code, block_offsets, data: data.clone() };
        let ours = emit::object(&self.module, format, vec![encoded]).unwrap();
        Text::of(&ours).assert_same(&Text::of(&theirs), &lines);
    }

    fn check_coverage(&self) {
        let isa = self.isa();
        let mut listed = vec![false; isa.opcodes().len()];
        for item in &self.items {
            if let Item::Accepted(inst) = *item {
                listed[usize::from(self.function[inst].opcode.0)] = true;
            }
        }
        let rows = isa.opcodes().filter(|opcode| !listed[usize::from(opcode.0)]).map(|opcode| isa.row(opcode));
        let is_due =
            |row: &&RowInfo| !row.info.effects.any(Effects::PSEUDO) && !linking::lists(self.module.arch, row.name);
        let missed: Vec<_> = rows.filter(is_due).map(|row| row.name).collect();
        assert!(missed.is_empty(), "the listing misses the rows {missed:?}");
    }

    fn block_offsets(&self) -> Vec<u32> {
        let (mut offsets, mut offset) = (vec![0; self.blocks as usize], 0);
        for item in &self.items {
            match *item {
                Item::Accepted(inst) => offset += self.target.size(&self.function, inst),
                Item::Refused(_) => {}
                Item::Label(block) => offsets[block.as_u32() as usize] = offset,
                Item::Gap(bytes) => offset += bytes,
            }
        }
        offsets
    }

    /// The bytes, and each item's offset and text.
    fn encode_and_print(&self, names: Names<'_>, block_offsets: &[u32]) -> (Code, Vec<(usize, String)>) {
        let (mut code, mut lines) = (Code::default(), Vec::new());
        for item in &self.items {
            let (start, relocations, mut line) = (code.bytes.len(), code.relocations.len(), String::new());
            match *item {
                Item::Accepted(inst) => {
                    let site = Site::new(&self.function, inst, block_offsets);
                    assert_eq!(self.target.encode(site, &mut code), Ok(()), "{}", self.describe(inst));
                    self.target.print(site, &names, &mut line).unwrap();
                    let size = self.target.size(&self.function, inst) as usize;
                    assert_eq!(code.bytes.len() - start, size, "the size of {line}");
                }
                Item::Refused(inst) => {
                    let outcome = self.target.encode(Site::new(&self.function, inst, block_offsets), &mut code);
                    assert_eq!(outcome, Err(Unencodable), "{}", self.describe(inst));
                    code.bytes.truncate(start);
                    code.relocations.truncate(relocations);
                }
                Item::Label(block) => writeln!(line, "{}:", names.block(block)).unwrap(),
                Item::Gap(bytes) => {
                    code.bytes.resize(start + bytes as usize, 0);
                    writeln!(line, "\t.skip {bytes}, 0").unwrap();
                }
            }
            lines.push((start, line));
        }
        (code, lines)
    }

    fn describe(&self, inst: InstId) -> String {
        let Inst { opcode, variant, form, .. } = self.function[inst];
        format!("{} variant {variant} {form:?} {:?}", self.isa().row(opcode).name, self.function.operands(inst))
    }
}

/// What an object holds of the listing.
struct Text {
    bytes: Vec<u8>,
    /// The offset, type, undefined symbol and explicit addend of each relocation.
    relocations: Vec<(u64, RelocationFlags, String, i64)>,
}

impl Text {
    fn of(object: &[u8]) -> Text {
        let file = object::File::parse(object).unwrap();
        let section = file.section_by_name(".text").unwrap();
        let undefined = |target| {
            let RelocationTarget::Symbol(index) = target else { return String::new() };
            let symbol = file.symbol_by_index(index).unwrap();
            if symbol.is_undefined() { symbol.name().unwrap().to_owned() } else { String::new() }
        };
        let relocations = section.relocations().map(|(at, it)| (at, it.flags(), undefined(it.target()), it.addend()));
        let mut relocations: Vec<_> = relocations.collect();
        relocations.sort_by_key(|relocation| relocation.0);
        Text { bytes: section.data().unwrap().to_vec(), relocations }
    }

    fn assert_same(&self, theirs: &Text, lines: &[(usize, String)]) {
        let ends = lines.iter().skip(1).map(|line| line.0).chain([self.bytes.len()]);
        for (&(start, ref line), end) in lines.iter().zip(ends) {
            let [ours, theirs] = [self, theirs].map(|text| &text.bytes[start..end.min(text.bytes.len()).max(start)]);
            assert!(ours == theirs, "at {start:#x} we make {ours:02x?} and GNU as {theirs:02x?} of\n{line}");
        }
        assert_eq!(self.bytes.len(), theirs.bytes.len(), "the length of the code");
        for (ours, theirs) in self.relocations.iter().zip(&theirs.relocations) {
            let line = &lines[lines.partition_point(|line| line.0 as u64 <= ours.0.min(theirs.0)) - 1].1;
            assert_eq!(ours, theirs, "our relocation and that of GNU as for\n{line}");
        }
        assert_eq!(self.relocations.len(), theirs.relocations.len(), "the number of relocations");
    }
}
