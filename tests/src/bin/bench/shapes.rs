//! Input of the shapes that break compilers, each at two sizes.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::Command;

use affirm_backend::ir::Arch;
use anyhow::Result;

use crate::measure::Cost;

/// Writes a module of some size. It goes straight to a file, since this process's memory is the floor of any child's.
type Shape = fn(&mut dyn Write, u32) -> io::Result<()>;

const SHAPES: [(&str, u32, Shape); 9] = [
    ("instructions in one block", 1_000_000, long_block),
    ("blocks", 100_000, |out, size| live_across(out, 2, size)),
    ("nested loops", 1_000, nested_loops),
    ("values live at once", 10_000, |out, size| live_across(out, size, 0)),
    ("cases of a switch", 50_000, switch),
    ("parameters", 30_000, parameters),
    ("tiny functions", 100_000, tiny_functions),
    ("bytes of an initialiser", 100_000_000, initialiser),
    ("values across as many blocks", 10_000, |out, size| live_across(out, size, size)),
];

pub fn measure(compiler: impl Fn() -> Command, targets: &[Arch], runs: u32, work: &Path) -> Result<()> {
    let [small, large, object] = ["small.ll", "large.ll", "shape.o"].map(|name| work.join(name));
    for (name, size, shape) in SHAPES {
        for (path, size) in [(&small, size / 10), (&large, size)] {
            let mut file = BufWriter::new(File::create(path)?);
            shape(&mut file, size).and_then(|()| file.flush())?;
        }
        println!("{size} {name}");
        for arch in targets {
            let cost = |path| Cost::of_compiling(compiler().arg(format!("--target={arch}")), path, &object, runs);
            let (tenth, Cost { seconds, mib, .. }) = (cost(&small)?, cost(&large)?);
            let (time, memory) = (seconds / tenth.seconds, mib / tenth.mib);
            println!(
                "  {:14} {seconds:6.3} s {mib:6.0} MiB | of a tenth's: time {time:5.1}  memory {memory:5.1}",
                arch.to_string()
            );
        }
    }
    Ok(())
}

fn long_block(out: &mut dyn Write, size: u32) -> io::Result<()> {
    writeln!(out, "define i32 @f(ptr %p, i32 %v0, i32 %v1) {{")?;
    for next in 2..size + 2 {
        let (last, earlier) = (next - 1, next.saturating_sub(2 + next % 11));
        match next % 8 {
            0 => writeln!(out, "%v{next} = load volatile i32, ptr %p")?,
            step => writeln!(out, "%v{next} = {} i32 %v{last}, %v{earlier}", ["add", "xor", "mul"][step as usize % 3])?,
        }
    }
    writeln!(out, "ret i32 %v{}\n}}", size + 1)
}

/// Loads some values, passes some blocks, half of them conditional, and adds the values up.
fn live_across(out: &mut dyn Write, values: u32, blocks: u32) -> io::Result<()> {
    writeln!(out, "define i32 @f(ptr %p, i32 %s0) {{")?;
    (0..values).try_for_each(|value| writeln!(out, "%v{value} = load volatile i32, ptr %p"))?;
    writeln!(out, "br label %b0")?;
    for (test, next) in (0..blocks / 2).zip(1..) {
        writeln!(out, "b{test}:\n%x{test} = load volatile i32, ptr %p\n%c{test} = icmp eq i32 %x{test}, {test}")?;
        writeln!(out, "br i1 %c{test}, label %t{test}, label %b{next}")?;
        writeln!(out, "t{test}:\nstore volatile i32 {test}, ptr %p\nbr label %b{next}")?;
    }
    writeln!(out, "b{}:", blocks / 2)?;
    (0..values).try_for_each(|value| writeln!(out, "%s{} = xor i32 %s{value}, %v{value}", value + 1))?;
    writeln!(out, "ret i32 %s{values}\n}}")
}

fn nested_loops(out: &mut dyn Write, size: u32) -> io::Result<()> {
    writeln!(out, "define void @f(ptr %p) {{\nh0:\nbr label %h1")?;
    for depth in 1..=size {
        writeln!(out, "h{depth}:\nstore volatile i32 {depth}, ptr %p\nbr label %h{}", depth + 1)?;
    }
    writeln!(out, "h{}:\nbr label %e{size}", size + 1)?;
    for depth in (1..=size).rev() {
        writeln!(out, "e{depth}:\n%x{depth} = load volatile i32, ptr %p\n%c{depth} = icmp ne i32 %x{depth}, 0")?;
        writeln!(out, "br i1 %c{depth}, label %h{depth}, label %e{}", depth - 1)?;
    }
    writeln!(out, "e0:\nret void\n}}")
}

/// Runs of cases that suit a table, with gaps between them that do not.
fn switch(out: &mut dyn Write, size: u32) -> io::Result<()> {
    writeln!(out, "define i32 @f(i32 %x, i32 %y) {{\nentry:\nswitch i32 %x, label %exit [")?;
    (0..size).try_for_each(|case| writeln!(out, "i32 {}, label %c{case}", case + case / 100 * 10_000))?;
    writeln!(out, "]")?;
    (0..size).try_for_each(|case| writeln!(out, "c{case}:\n%v{case} = add i32 %y, {case}\nbr label %exit"))?;
    write!(out, "exit:\n%r = phi i32 [ 0, %entry ]")?;
    (0..size).try_for_each(|case| write!(out, ", [ %v{case}, %c{case} ]"))?;
    writeln!(out, "\nret i32 %r\n}}")
}

fn parameters(out: &mut dyn Write, size: u32) -> io::Result<()> {
    let list =
        |numbers: &mut dyn Iterator<Item = u32>| numbers.map(|it| format!("i32 %p{it}")).collect::<Vec<_>>().join(", ");
    writeln!(out, "define i32 @f({}) {{\n%r = call i32 @f({})", list(&mut (0..size)), list(&mut (0..size).rev()))?;
    writeln!(out, "%s = add i32 %r, %p0\nret i32 %s\n}}")
}

fn tiny_functions(out: &mut dyn Write, size: u32) -> io::Result<()> {
    (0..size).try_for_each(|it| writeln!(out, "define i32 @f{it}(i32 %x) {{\n%y = add i32 %x, {it}\nret i32 %y\n}}"))
}

fn initialiser(out: &mut dyn Write, size: u32) -> io::Result<()> {
    write!(out, "@data = constant [{size} x i8] c\"")?;
    (0..size / 10).try_for_each(|it| write!(out, "{it:09}\\0A"))?;
    writeln!(out, "\"")
}
