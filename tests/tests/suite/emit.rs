//! The object and assembly writers against GNU as, ld and readelf, with no instruction selector involved.
//!
//! Each function here is two blocks that both return the address of a referent.

use std::fs;
use std::path::Path;

use affirm_backend::Error;
use affirm_backend::emit::{self, Code, EncodedFunction, Format, FunctionData, Names, PoolEntry};
use affirm_backend::emit::{ExtraSection, PrintedFunction, Referent};
use affirm_backend::ir::{AddressWord, Align, Arch, Block, BlockData, Definition, Function, Initializer, Label};
use affirm_backend::ir::{Linkage, Module, Place, RelocationModel, Signature, Symbol, SymbolData, TableId};
use affirm_backend::ir::{Type, Variable, Visibility};
use affirm_tests::image::ensure_same_image;
use affirm_tests::toolchain::{Toolchain, output};
use anyhow::Result;
use object::{Object, ObjectSection, ObjectSymbol};

fn format(arch: Arch) -> Format {
    let format = match arch {
        Arch::Ia32 => Format { code_align: Align::of(16), code_padding: 0xcc, ..Format::new(3, 1, 2) },
        Arch::Arm => Format {
            e_flags: 0x0500_0000,
            // Tag_CPU_arch is v7. Without the section, ld would order its veneers differently.
            extra_sections: vec![ExtraSection {
                name: ".ARM.attributes",
                kind: 0x7000_0003,
                flags: 0,
                align: Align::BYTE,
                entry_size: 0,
                bytes: b"A\x11\0\0\0aeabi\0\x01\x07\0\0\0\x06\x0a".to_vec(),
            }],
            mapping_symbol: Some("$a"),
            preamble: ".arch armv7-a".into(),
            type_sigil: '%',
            ..Format::new(40, 2, 3)
        },
        Arch::Ppc32 => Format { explicit_addends: true, ..Format::new(20, 1, 26) },
        Arch::Mips | Arch::Mipsel => Format {
            e_flags: 0x7000_1005,
            paired_relocations: &[(5, 6)],
            preamble: ".abicalls\n.option pic0\n.set noreorder".into(),
            ..Format::new(8, 2, 248)
        },
    };
    Format { big_endian: arch.is_big_endian(), ..format }
}

/// Appends instructions that return an address, and gives their text.
fn return_address(arch: Arch, code: &mut Code, referent: Referent, addend: u16, name: &str) -> String {
    let (start, field) = (code.offset(), u32::from(addend));
    let (words, relocations, text): (&[u32], &[(u32, u32)], _) = match arch {
        Arch::Ia32 => {
            code.u8(0xb8);
            (&[field], &[(1, 1)], format!("movl ${name}, %eax\nret\n"))
        }
        Arch::Arm => (
            &[0xe300_0000 | field, 0xe340_0000 | field, 0xe12f_ff1e],
            &[(0, 43), (4, 44)],
            format!("movw r0, #:lower16:{name}\nmovt r0, #:upper16:{name}\nbx lr\n"),
        ),
        Arch::Ppc32 => (
            &[0x3c60_0000, 0x3863_0000, 0x4e80_0020],
            &[(2, 6), (6, 4)],
            format!("lis 3, {name}@ha\naddi 3, 3, {name}@l\nblr\n"),
        ),
        // The low half is listed first, so that the writer has to pair them.
        Arch::Mips | Arch::Mipsel => (
            &[0x3c02_0000, 0x03e0_0008, 0x2442_0000 | field],
            &[(8, 6), (0, 5)],
            format!("lui $2, %hi({name})\njr $31\naddiu $2, $2, %lo({name})\n"),
        ),
    };
    words.iter().for_each(|&word| if arch.is_big_endian() { code.u32_be(word) } else { code.u32_le(word) });
    relocations.iter().for_each(|&(offset, kind)| code.relocate_at(start + offset, kind, referent, addend.into()));
    if arch == Arch::Ia32 {
        code.u8(0xc3);
    }
    text
}

struct Unit {
    module: Module,
    functions: Vec<(Symbol, Referent, u16)>,
}

impl Unit {
    fn new(arch: Arch) -> Unit {
        Unit { module: Module { source_name: "a \"unit\"\n.c".into(), ..Module::new(arch) }, functions: Vec::new() }
    }

    fn add(&mut self, name: &str, definition: Definition, change: impl FnOnce(&mut SymbolData)) -> Symbol {
        let mut data = SymbolData { align: Align::WORD, ..SymbolData::new(name, definition) };
        change(&mut data);
        self.module.symbols.push(data)
    }

    fn function(&mut self, name: &str, returns: (Referent, u16), change: impl FnOnce(&mut SymbolData)) -> Symbol {
        let mut function = Function::new(Signature::new([], Type::Ptr));
        function.blocks.push(BlockData::default());
        let symbol = self.add(name, Definition::Function(function.into()), change);
        self.functions.push((symbol, returns.0, returns.1));
        symbol
    }

    fn emit(&self) -> (Result<Vec<u8>, Error>, Result<String, Error>) {
        let (module, blocks) = (&self.module, [0, 1].map(Block::from_u32));
        let pool = vec![PoolEntry::new(b"x"), PoolEntry::new(b"pooled")];
        let data = FunctionData {
            pool,
            tables: vec![vec![blocks[1], blocks[0]]],
            labels: blocks.to_vec(),
            ..FunctionData::default()
        };
        let (encoded, printed) = (self.functions.iter())
            .map(|&(symbol, referent, addend)| {
                let (names, mut code, mut text) = (Names::new(module, symbol), Code::default(), String::new());
                let name = names.address(referent, addend.into()).to_string();
                let block_offsets = Vec::from(blocks.map(|block| {
                    let offset = code.offset();
                    let instructions = return_address(module.arch, &mut code, referent, addend, &name);
                    text += &format!("{}:\n{instructions}", names.block(block));
                    offset
                }));
                let encoded = EncodedFunction { symbol, code, block_offsets, data: data.clone() };
                (encoded, PrintedFunction { symbol, text, symbols: Vec::new(), data: data.clone() })
            })
            .unzip();
        let format =
            Format { position_independent: module.relocation != RelocationModel::Static, ..format(module.arch) };
        (emit::object(module, &format, encoded), emit::assembly(module, &format, printed))
    }

    /// Links the object and the assembly, each `copies` times over, with a C program; both must run alike.
    fn run(&self, driver: &str, copies: usize) -> Result<String> {
        let (tools, work) = (Toolchain::of(self.module.arch), tempfile::tempdir()?);
        let path = |name| work.path().join(name);
        let (object, assembly) = self.emit();
        fs::write(path("ours.o"), object?)?;
        fs::write(path("theirs.s"), assembly?)?;
        fs::write(path("driver.c"), driver)?;
        output(tools.tool("gcc").args(["-c", "-fno-pic", "-w", "driver.c"]).current_dir(&work))?;
        let theirs = tools.assemble(&path("theirs.s"))?;
        assert_eq!(exported_symbols(&path("ours.o"))?, exported_symbols(&theirs)?, "{}", self.module.arch);
        let readelf = tools.tool("readelf").arg("--all").arg(path("ours.o")).output()?;
        assert_eq!(String::from_utf8_lossy(&readelf.stderr), "");
        for (object, executable) in [(path("ours.o"), "ours"), (theirs, "theirs")] {
            tools.link(&[vec![path("driver.o")], vec![object; copies]].concat(), &path(executable))?;
        }
        ensure_same_image(&path("ours"), &path("theirs"))?;
        tools.run(&path("ours"))
    }
}

fn exported_symbols(path: &Path) -> Result<Vec<String>> {
    let bytes = fs::read(path)?;
    let file = object::File::parse(&*bytes)?;
    let describe = |symbol: object::Symbol| {
        let section = symbol.section_index().map(|index| file.section_by_index(index).unwrap());
        let section = section.map(|section| (section.name().unwrap().to_owned(), section.flags(), section.align()));
        format!("{:?}", (symbol.name(), symbol.address(), symbol.size(), symbol.flags(), section))
    };
    let mut symbols: Vec<String> = file.symbols().filter(ObjectSymbol::is_global).map(describe).collect();
    symbols.sort();
    Ok(symbols)
}

fn variable(size: u32, bytes: &[u8], addresses: &[AddressWord]) -> Variable {
    let initializer = Initializer { runs: vec![(0, bytes.to_vec())], addresses: addresses.to_vec() };
    Variable { size, initializer: Some(initializer), ..Variable::default() }
}

fn text(content: &str) -> Definition {
    Definition::Variable(variable(content.len() as u32 + 1, content.as_bytes(), &[]))
}

fn zeros(size: u32) -> Definition {
    Definition::Variable(variable(size, &[], &[]))
}

fn word(offset: u32, target: Place, base: Option<Place>, addend: i32) -> AddressWord {
    AddressWord { offset, target, base, addend }
}

const EVERYTHING: &str = r#"
extern char *message(void), *pooled(void), **table(void), *label(void), *routine(void), *later(void);
extern char tail[], common[100], zeros[1 << 20], __start_mine[], __stop_mine[];
extern struct { char *message; int relative, distance; char *label, *absent; } words;
extern struct __attribute__((packed)) { char first; char *message; } packed;
extern __thread char thread_text[], thread_zeros[8];
char replaced[] = "strong";
void first(void) { printf("first "); }
void second(void) { printf("second "); }
void last(void) { printf(" last"); }
int main(void) {
    printf("%s %s %s %s %s %s ", message(), later(), pooled(), tail, words.message, (char *)&words + words.relative);
    printf("%s %s %s %s ", packed.message, thread_text, replaced, __start_mine);
    char *base = RELATIVE ? (char *)table() : NULL;
    printf("%d%d%d", base + (size_t)table()[1] == (char *)table, table()[0] - table()[1] == words.distance, label() == words.label);
    printf("%d%d%d", routine() == (char *)memmove, !words.absent, !(common[99] | zeros[99999] | thread_zeros[7]));
    printf("%d", (unsigned)zeros % 4096 == 0);
}
"#;

fn everything(arch: Arch) -> Unit {
    let mut unit = Unit::new(arch);
    let declared = || Definition::Variable(Variable::default());
    let thread = |variable| Definition::Variable(Variable { thread_local: true, ..variable });
    let hello = unit.add(".str\n%eax", text("he\"l\\lo"), |data| data.linkage = Linkage::Private);
    unit.function("message", (Referent::Symbol(hello), 0), |data| data.visibility = Visibility::Hidden);
    unit.function("\x01later", (Referent::Symbol(hello), 5), |data| data.align = Align::of(64));
    unit.function("pooled", (Referent::Pool(1), 0), |data| data.section = Some("my \"code\"".into()));
    let table = unit.function("table", (Referent::Table(TableId::from_u32(0)), 0), |_| {});
    let label = unit.function("label", (Referent::Label(Label::from_u32(1)), 0), |_| {});
    unit.function("routine", (Referent::Routine("memmove"), 0), |data| data.visibility = Visibility::Protected);
    let alias = unit.add("middle", Definition::Alias(hello, 1), |data| data.linkage = Linkage::Weak);
    unit.add("tail", Definition::Alias(alias, 2), |_| {});
    unit.add("common", zeros(100), |data| data.linkage = Linkage::Common);
    unit.add("zeros", zeros(1 << 20), |data| data.align = Align::of(4096));
    unit.add("replaced", text("weak"), |data| data.linkage = Linkage::Weak);
    unit.add("in_mine", text("mine"), |data| data.section = Some("mine".into()));
    unit.add("thread_text", thread(variable(7, b"thread", &[])), |_| {});
    unit.add("thread_zeros", thread(variable(8, &[0; 8], &[])), |_| {});
    unit.add("unused", declared(), |data| data.visibility = Visibility::Hidden);
    let absent = unit.add("absent", declared(), |data| data.linkage = Linkage::Weak);
    let (hello, itself) = (Place::Symbol(hello), Place::Symbol(unit.module.symbols.next_key()));
    let at = |function, label| Place::Label(function, Label::from_u32(label));
    let words = [
        word(0, hello, None, 1),
        word(4, hello, Some(itself), 6),
        word(8, at(table, 1), Some(at(table, 0)), 0),
        word(12, at(label, 1), None, 0),
        word(16, Place::Symbol(absent), None, 0),
    ];
    unit.add("words", Definition::Variable(Variable { constant: true, ..variable(20, &[], &words) }), |_| {});
    unit.add("packed", Definition::Variable(variable(6, b"a\0\0\0\0b", &[word(1, hello, None, 5)])), |_| {});
    let [first, second, last] = ["first", "second", "last"].map(|name| unit.add(name, declared(), |_| {}));
    unit.module.constructors = vec![(65535, second), (101, first)];
    unit.module.destructors = vec![(65535, last)];
    unit
}

#[test]
#[ignore = "needs the cross toolchains and qemu-user"]
fn every_kind_of_symbol_links_and_runs_alike_from_object_and_assembly() -> Result<()> {
    for arch in Arch::ALL {
        for relocation in [RelocationModel::Static, RelocationModel::Pic] {
            let mut unit = everything(arch);
            unit.module.relocation = relocation;
            let relative = u8::from(relocation != RelocationModel::Static);
            let printed = unit.run(&format!("#include <string.h>\n#define RELATIVE {relative}\n{EVERYTHING}"), 1)?;
            let expected = r#"first second he"l\lo lo pooled l\lo e"l\lo o lo thread strong mine 1111111 last"#;
            assert_eq!(printed, expected, "{arch}");
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs the cross toolchains and qemu-user"]
fn the_linker_keeps_one_copy_of_a_comdat_group() -> Result<()> {
    for arch in Arch::ALL {
        let mut unit = Unit::new(arch);
        let shared = unit.add("shared", text("once"), |data| data.comdat = Some("no symbol".into()));
        unit.function("get", (Referent::Symbol(shared), 0), |data| data.comdat = Some("get".into()));
        assert_eq!(unit.run("char *get(void); int main(void) { printf(get()); }", 2)?, "once", "{arch}");
    }
    Ok(())
}

#[test]
#[ignore = "needs the cross toolchains and qemu-user"]
fn every_name_stays_a_name_in_assembly_or_is_refused() -> Result<()> {
    let odd = (1..=127u8).map(char::from).flat_map(|c| [format!("{c}a"), format!("a{c}"), format!("a {c}{c} b")]);
    let special = ["r0", "eax", "%eax", "$2", "lt", "cr0", "sp", ".", ".text", ".L1_0", "0", "é", "a/*b", "a@plt"];
    let names: std::collections::BTreeSet<String> = odd.chain(special.map(String::from)).collect();
    for arch in Arch::ALL {
        let mut unit = Unit::new(arch);
        for (number, name) in names.iter().filter(|name| !name.starts_with('\x01')).enumerate() {
            let mut alone = Unit::new(arch);
            alone.add(name, zeros(1), |_| {});
            let linkage = if alone.emit().1.is_ok() { Linkage::External } else { Linkage::Internal };
            let target = unit.function(name, (Referent::Pool(0), 0), |data| data.linkage = linkage);
            unit.function(&format!("get{number}"), (Referent::Symbol(target), 4), |_| {});
            let pointer = variable(4, &[], &[word(0, Place::Symbol(target), None, 0)]);
            unit.add(&format!("pointer{number}"), Definition::Variable(pointer), |_| {});
        }
        assert_eq!(unit.run("int main(void) { printf(\"linked\"); }", 1)?, "linked");
    }
    Ok(())
}

#[test]
fn what_an_object_cannot_hold_is_refused_by_name() {
    let refusal = |definition, change: fn(&mut SymbolData)| {
        let mut unit = Unit::new(Arch::Arm);
        unit.add("first", zeros(3 << 30), |_| {});
        unit.add("v", definition, change);
        let (object, assembly) = unit.emit();
        let message = assembly.unwrap_err().to_string();
        assert!(object.err().is_none_or(|error| error.to_string() == message));
        message
    };
    let [first, itself] = [0, 1].map(Symbol::from_u32);
    let difference = variable(4, &[], &[word(0, Place::Symbol(itself), Some(Place::Symbol(first)), 0)]);
    let thread = Variable { thread_local: true, ..variable(1, &[], &[]) };
    for (message, part) in [
        (refusal(Definition::Variable(variable(1 << 31, &[1], &[])), |_| {}), "`v` takes the object past its limit"),
        (refusal(zeros(1 << 30), |_| {}), "`v` takes section `.bss` past its limit of 4 GiB"),
        (refusal(Definition::Variable(difference), |_| {}), "`v` holds a difference of addresses"),
        (refusal(Definition::Alias(itself, 0), |_| {}), "`v` is an alias of something"),
        (refusal(text("a"), |data| data.section = Some(".bss.v".into())), "which holds only zeros"),
        (refusal(text("a"), |data| data.section = Some(".symtab".into())), "whose name is reserved"),
        (refusal(Definition::Variable(thread), |data| data.section = Some(".data".into())), "would mix thread-local"),
        (refusal(text("a"), |data| data.section = Some("v".into())), "`v` is also the name of a section"),
        (refusal(text("a"), |data| data.name = "a\n\"b".into()), r#"`a\n\"b` cannot be spelled"#),
    ] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn a_huge_zero_variable_takes_no_space_in_either_output() {
    let mut unit = Unit::new(Arch::Ia32);
    unit.add("huge", zeros(3 << 30), |_| {});
    let (object, assembly) = unit.emit();
    assert!(object.unwrap().len() < 1000 && assembly.unwrap().len() < 1000);
}

#[test]
fn a_routine_that_the_module_defines_is_that_symbol() -> Result<()> {
    let mut unit = Unit::new(Arch::Ia32);
    unit.function("memcpy", (Referent::Routine("memcpy"), 0), |data| data.linkage = Linkage::Internal);
    let bytes = unit.emit().0?;
    let file = object::File::parse(&*bytes)?;
    assert!(file.symbol_by_name("memcpy").is_some_and(|symbol| symbol.is_definition()));
    assert!(file.symbols().all(|symbol| !symbol.is_global()));
    Ok(())
}

#[test]
fn symbols_find_their_sections_past_the_range_of_short_indices() -> Result<()> {
    let mut unit = Unit::new(Arch::Ppc32);
    for number in 0..33_000 {
        unit.add(&format!("v{number}"), text("a"), |data| data.comdat = Some(data.name.clone()));
    }
    let bytes = unit.emit().0?;
    let file = object::File::parse(&*bytes)?;
    let index = file.symbol_by_name("v32999").and_then(|symbol| symbol.section_index()).unwrap();
    assert_eq!(file.section_by_index(index)?.name()?, ".data.v32999");
    Ok(())
}
