//! Debug information and unwind tables, as gdb, glibc and LLVM's checker read them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use affirm_backend::ir::{Arch, Definition, Module, SourceFile, SourceLocation};
use affirm_backend::{Compiler, Options, llvm};
use affirm_tests::toolchain::{Toolchain, output};
use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection};

/// The calls of `frames.c` that are in progress in `leaf`, from the innermost.
const CHAIN: [&str; 10] =
    ["leaf", "report", "compare", "large", "variadic", "floats", "dynamic", "inlined", "wrapped", "main"];

fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("debugging")
}

/// Where a function of the chain makes its call, as `file:line`.
fn place_of(function: &str) -> Result<String> {
    let file = if function == "inlined" { "inlined.h" } else { "frames.c" };
    let text = fs::read_to_string(sources().join(file))?;
    let line = text.lines().position(|line| line.ends_with(&format!("/* in {function} */"))).context("no such line")?;
    Ok(format!("{file}:{}", line + 1))
}

fn read_frames(arch: Arch, flags: &[&str]) -> Result<Module> {
    let mut clang = Toolchain::of(arch).clang();
    clang.current_dir(sources()).args(["-O2", "-fno-vectorize", "-fomit-frame-pointer"]).args(flags);
    Ok(llvm::read(&output(clang.args(["frames.c", "-o", "-"]))?, None)?)
}

/// Makes an object, directly or through GNU as, and links it.
fn build(module: &Module, options: &Options, through_assembly: bool, work: &Path) -> Result<[PathBuf; 2]> {
    let (compiler, tools) = (Compiler::new(module.arch, options)?, Toolchain::of(module.arch));
    let [assembly, object, executable] = ["frames.s", "frames.o", "frames"].map(|name| work.join(name));
    if through_assembly {
        fs::write(&assembly, compiler.assembly(module)?.bytes)?;
        tools.assemble(&assembly)?;
    } else {
        fs::write(&object, compiler.object(module)?.bytes)?;
    }
    tools.link(std::slice::from_ref(&object), &executable)?;
    Ok([object, executable])
}

/// Runs gdb's commands on the program under qemu-user. They meet at a socket beside it, since qemu would open a port
/// to the whole network.
fn debug(arch: Arch, executable: &Path, commands: &[&str]) -> Result<String> {
    let (socket, mut qemu) = (executable.with_extension("socket"), Toolchain::of(arch).emulator());
    let mut qemu = qemu.arg("-g").arg(&socket).arg(executable).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    while !socket.exists() && qemu.try_wait()?.is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let (mut gdb, connect) = (Command::new("gdb-multiarch"), format!("target remote {}", socket.display()));
    gdb.args(["-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", &connect]);
    let printed = output(gdb.args(commands.iter().flat_map(|command| ["-ex", command])).arg(executable));
    qemu.kill()?;
    qemu.wait()?;
    printed
}

/// The frames of a backtrace as `function file:line`, without those in the C library.
fn own_frames(printed: &str) -> Vec<String> {
    let frame = |line: &str| {
        let (call, place) = line.strip_prefix('#')?.split_once(" () at ")?;
        Some(format!("{} {}", call.rsplit(' ').next()?, place.rsplit('/').next()?))
    };
    printed.lines().filter_map(frame).collect()
}

/// gdb's commands that print whether `floats` has set up its frame pointer as the platform's stack walkers expect.
fn frame_pointer_commands(arch: Arch) -> [&'static str; 4] {
    let (remember, compare) = match arch {
        Arch::Ia32 => ("set $saved = (int *) $ebp", "print $saved[0] == (int) $ebp && $saved[1] == (int) $pc"),
        Arch::Arm => ("set $saved = (int *) $r11", "print $saved[0] == (int) $r11 && $saved[1] == (int) $pc"),
        Arch::Ppc32 => ("set $saved = (int *) $r31", "print $saved[0] == (int) $r1"),
        Arch::Mips | Arch::Mipsel => ("set $is_set = (int) $s8 == (int) $sp", "print $is_set"),
    };
    ["frame function floats", remember, "up", compare]
}

fn check_gdb(arch: Arch) -> Result<()> {
    let expected = CHAIN.iter().map(|name| Ok(format!("{name} {}", place_of(name)?))).collect::<Result<Vec<_>>>()?;
    let (plain, kept) = (read_frames(arch, &["-g"])?, read_frames(arch, &["-g", "-fno-omit-frame-pointer"])?);
    ensure!(kept.defined_functions().all(|(_, function)| function.attributes.frame_pointer));
    let variants = [
        ("plain", &plain, Options::default(), false),
        ("through assembly", &plain, Options::default(), true),
        ("--frame-pointer", &plain, Options { frame_pointer: true, ..Options::default() }, false),
        ("the attribute", &kept, Options::default(), true),
        ("--no-unwind-tables", &plain, Options { no_unwind_tables: true, ..Options::default() }, false),
    ];
    for (name, module, options, through_assembly) in variants {
        let work = tempfile::tempdir()?;
        let [object, executable] = build(module, &options, through_assembly, work.path())?;
        for file in [&object, &executable] {
            let report = output(Command::new("llvm-dwarfdump-19").arg("--verify").arg(file)).context(name)?;
            ensure!(report.contains("No errors.") && !report.contains("warning"), "{name}: {report}");
        }
        let stop = format!("break {}", place_of("leaf")?);
        // The last command must not fail, as it may without a frame pointer.
        let commands = [&[&stop, "continue", "backtrace", "echo ---"][..], &frame_pointer_commands(arch), &["echo"]];
        let printed = debug(arch, &executable, &commands.concat())?;
        let (printed, rest) = printed.split_once("---").context(name)?;
        let has_frame_pointer = options.frame_pointer || std::ptr::eq(module, &kept);
        ensure!(rest.contains("$1 = 1") == has_frame_pointer, "{name}: {rest}");
        ensure!(own_frames(printed) == expected, "{name}: {printed}");
    }
    Ok(())
}

/// Without debug information, which glibc does not read.
fn check_backtrace(arch: Arch) -> Result<()> {
    let (module, tools) = (read_frames(arch, &[])?, Toolchain::of(arch));
    for (frame_pointer, through_assembly) in [(false, false), (false, true), (true, false)] {
        let (work, options) = (tempfile::tempdir()?, Options { frame_pointer, ..Options::default() });
        let [_, executable] = build(&module, &options, through_assembly, work.path())?;
        let addresses = tools.run(&executable)?;
        let names = output(tools.tool("addr2line").arg("-fe").arg(&executable).args(addresses.lines()))?;
        let found = names.lines().filter(|name| CHAIN.contains(name));
        ensure!(found.eq(CHAIN.into_iter().filter(|name| !["leaf", "inlined"].contains(name))), "{options:?}: {names}");
    }
    Ok(())
}

fn check_same_code(arch: Arch) -> Result<()> {
    let loaded = |flags| -> Result<Vec<Vec<u8>>> {
        let bytes = Compiler::new(arch, &Options::default())?.object(&read_frames(arch, flags)?)?.bytes;
        let file = object::File::parse(&*bytes)?;
        let is_loaded = |name: &str| !name.contains("debug") && !name.starts_with(".rel") && !name.ends_with("tab");
        file.sections().filter(|it| it.name().is_ok_and(is_loaded)).map(|it| Ok(it.data()?.to_vec())).collect()
    };
    ensure!(loaded(&["-g"])? == loaded(&[])?, "-g changes the code");
    Ok(())
}

fn on_every_target(check: fn(Arch) -> Result<()>) -> Result<()> {
    Arch::ALL.into_iter().try_for_each(|arch| check(arch).context(arch))
}

#[test]
#[ignore = "needs clang, llvm-dwarfdump, the cross gccs, qemu-user and gdb-multiarch"]
fn gdb_stops_at_a_line_and_prints_the_backtrace() -> Result<()> {
    on_every_target(check_gdb)
}

#[test]
#[ignore = "needs clang, the cross gccs and qemu-user"]
fn glibc_walks_the_stack() -> Result<()> {
    on_every_target(check_backtrace)
}

#[test]
#[ignore = "needs clang"]
fn debug_information_does_not_change_the_code() -> Result<()> {
    on_every_target(check_same_code)
}

/// A module whose one function has its instructions on lines 11, 12 and so on of a file with an awkward name.
fn with_locations(arch: Arch, file: Option<SourceFile>) -> Module {
    let text = "define i32 @main(i32 %x) {\n%a = mul i32 %x, %x\n%b = xor i32 %a, 1\nret i32 %b\n}";
    let mut module = llvm::read(text, Some(arch)).unwrap();
    let file = file.unwrap_or(module.source_file("a \"b\"\\é.toy"));
    for data in module.symbols.values_mut() {
        let Definition::Function(function) = &mut data.definition else { continue };
        let source = function.describe("start", file, 10);
        let positions = [11, 12, 13].map(|line| source.position(SourceLocation::new(file, line, 1)));
        for (inst, position) in function.blocks.values().flat_map(|block| &block.insts).zip(positions) {
            function.positions[inst.as_u32() as usize] = position;
        }
    }
    module
}

#[test]
#[ignore = "needs llvm-dwarfdump and the cross gccs"]
fn locations_from_the_library_reach_the_line_table() -> Result<()> {
    on_every_target(|arch| {
        for through_assembly in [false, true] {
            let work = tempfile::tempdir()?;
            let [object, _] = build(&with_locations(arch, None), &Options::default(), through_assembly, work.path())?;
            let table = output(Command::new("llvm-dwarfdump-19").arg("--debug-line").arg(&object))?;
            let rows = table.lines().filter(|line| line.starts_with("0x"));
            let mut lines: Vec<&str> = rows.filter_map(|row| row.split_whitespace().nth(1)).collect();
            lines.sort_unstable();
            lines.dedup();
            ensure!(lines == ["10", "11", "12", "13"] && table.contains(r#"a \"b\"\\\303\251.toy"#), "{table}");
        }
        Ok(())
    })
}

#[test]
fn a_location_in_a_file_that_does_not_exist_is_an_error() {
    let module = with_locations(Arch::Ia32, Some(SourceFile::from_u32(7)));
    let error = Compiler::new(Arch::Ia32, &Options::default()).unwrap().object(&module).unwrap_err();
    assert!(error.to_string().contains("the source of `main` names a file"), "{error}");
}

#[test]
fn metadata_that_is_cyclic_or_of_the_wrong_kind_only_loses_locations() {
    let text = r#"
        define i32 @f(i32 %x) !dbg !3 {
          %a = mul i32 %x, %x, !dbg !4
          %b = xor i32 %a, 1, !dbg !5
          %c = add i32 %b, 2, !dbg !6
          %d = sub i32 %c, %x, !dbg !1
          ret i32 %d, !dbg !99
        }
        !1 = !DIFile(filename: "f.c", directory: "/src")
        !2 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
        !3 = distinct !DISubprogram(name: "f", file: !1, line: 1, flags: DIFlagA | DIFlagB, retainedNodes: !{})
        !4 = !DILocation(line: 2, column: 3, scope: !3)
        !5 = !DILocation(line: 3, scope: !3, inlinedAt: !5)
        !6 = !DILocation(line: 4, scope: !7, inlinedAt: !4)
        !7 = !DILexicalBlock(scope: !7, file: !1)"#;
    let module = llvm::read(text, Some(Arch::Ppc32)).unwrap();
    let source = module.defined_functions().next().unwrap().1.source.as_ref().unwrap();
    assert_eq!(source.locations.iter().map(|(_, at)| (at.line, at.column)).collect::<Vec<_>>(), [(2, 3)]);
    let assembly = Compiler::new(Arch::Ppc32, &Options::default()).unwrap().assembly(&module).unwrap().bytes;
    assert!(String::from_utf8(assembly).unwrap().contains("\t.loc 1 2 3 prologue_end"));
}
