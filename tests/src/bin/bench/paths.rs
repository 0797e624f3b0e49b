//! Times the other ways in which users call Affirm.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use affirm_backend::ir::Arch;
use affirm_backend::{Compiler, Options, llvm};
use affirm_tests::corpus::{Program, stem_of};
use affirm_tests::toolchain::{Toolchain, llc, output};
use anyhow::{Context, Result, ensure};

use crate::measure::{Build, Cost};

/// Each is timed on SQLite, against the defaults.
const VARIANTS: [&str; 9] = [
    "-S",
    "--pic",
    "--sched=regpress",
    "--sched=muchnik",
    "--sched=heur",
    "--sched=hmuchnik",
    "--mris",
    "--stats=json",
    "--dump=spill",
];
/// How many compilations the library's time is the median of.
const LIBRARY_RUNS: usize = 2001;
const CAMPAIGN_CASES: u32 = 20_000;
/// How many cases are drawn, of which those that fail are reduced.
const REDUCED_SEEDS: u32 = 16;

/// Twenty instructions, with a loop, memory and a call.
const SMALL_FUNCTION: &str = "
declare i32 @finish(i32, i32)
define i32 @hash(ptr %data, i32 %length, i32 %seed) {
entry:
  %empty = icmp eq i32 %length, 0
  br i1 %empty, label %exit, label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  %state = phi i32 [ %seed, %entry ], [ %mixed, %loop ]
  %place = getelementptr i8, ptr %data, i32 %index
  %byte = load i8, ptr %place
  %word = zext i8 %byte to i32
  %sum = xor i32 %state, %word
  %product = mul i32 %sum, 16777619
  %high = lshr i32 %product, 15
  %mixed = xor i32 %product, %high
  %low = trunc i32 %mixed to i8
  store i8 %low, ptr %place
  %next = add i32 %index, 1
  %more = icmp ult i32 %next, %length
  br i1 %more, label %loop, label %exit
exit:
  %last = phi i32 [ %seed, %entry ], [ %mixed, %loop ]
  %result = call i32 @finish(i32 %last, i32 %length)
  %odd = or i32 %result, 1
  ret i32 %odd
}";

pub fn measure(affirmc: &Path, targets: &[Arch], runs: u32, work: &Path) -> Result<()> {
    for &arch in targets {
        options(affirmc, arch, runs, work)?;
        other_input(affirmc, arch, runs, work)?;
        oracle(&affirmc.with_file_name("affirm"), arch, work)?;
        reduction(affirmc, arch, work)?;
    }
    campaign(&affirmc.with_file_name("affirm"), work)
}

fn options(affirmc: &Path, arch: Arch, runs: u32, work: &Path) -> Result<()> {
    let sources = Program::named("sqlite")?.ir(arch)?;
    let source = sources.iter().find(|source| stem_of(source) != "driver").context("SQLite has no source")?;
    let compile = |options: &[&str], name: &str| {
        let log = fs::File::create(work.join("log"))?;
        Cost::of_compiling(Command::new(affirmc).args(options).stderr(log), source, &work.join(name), runs)
    };
    let (one, two) = (compile(&["-j1"], "one.o")?, compile(&["-j2"], "two.o")?);
    ensure!(fs::read(work.join("one.o"))? == fs::read(work.join("two.o"))?, "-j2 writes other bytes on {arch}");
    let share = 100.0 * (1.0 - compile(&["-j1", "--verify=off"], "out")?.seconds / one.seconds);
    let (gain, latency) = (one.wall_seconds / two.wall_seconds, library_microseconds(arch)?);
    let name = format!("{arch}/paths");
    println!("{name:16} verifiers {share:.1}%  -j2 {gain:.2}x as fast  library {latency:.1} us");
    let slowdown = |option| Ok(format!("  {option} {:.2}", compile(&["-j1", option], "out")?.seconds / one.seconds));
    println!("{:16} times the default's time:{}", "", VARIANTS.map(slowdown).into_iter().collect::<Result<String>>()?);
    Ok(())
}

/// Compares with llc on zlib as clang writes it under other flags, and on one small function.
fn other_input(affirmc: &Path, arch: Arch, runs: u32, work: &Path) -> Result<()> {
    let zlib_with = |flags: &[&str]| {
        Program::named("zlib")?.ir_by(arch, |_| {
            let mut clang = Toolchain::of(arch).clang();
            clang.args(flags);
            clang
        })
    };
    let small = work.join("small.ll");
    fs::write(&small, llvm::print(&llvm::read(SMALL_FUNCTION, Some(arch))?))?;
    let inputs = [("-O2 -g", zlib_with(&["-O2", "-g"])?), ("-O0", zlib_with(&["-O0"])?), ("start-up", vec![small])];
    let gain = |(name, sources): (&str, Vec<PathBuf>)| {
        let serial = || {
            let mut command = Command::new(affirmc);
            command.arg("-j1");
            command
        };
        let (ours, peer) =
            (Build::new(serial, &sources, work, runs)?, Build::new(|| llc("-O2"), &sources, work, runs)?);
        Ok(format!("  {name} {:.1}", peer.cost.seconds / ours.cost.seconds))
    };
    println!("{:16} times as fast as llc -O2:{}", "", inputs.map(gain).into_iter().collect::<Result<String>>()?);
    Ok(())
}

/// Times the oracle's commands on the whole of lz4 with its driver.
fn oracle(affirm: &Path, arch: Arch, work: &Path) -> Result<()> {
    let (module, target) = (work.join("whole.ll"), format!("--target={arch}"));
    Program::named("lz4")?.join(arch, &module)?;
    let time = |words: &[&str]| Cost::of(Command::new(affirm).args(words).arg(&module)).map(|cost| cost.wall_seconds);
    let (interpreted, emulated, checked) = (time(&["run"])?, time(&["run", &target])?, time(&["check"])?);
    println!("{:16} seconds for lz4:  run {interpreted:.2}  run --target {emulated:.2}  check {checked:.2}", "");
    Ok(())
}

/// Times the reduction of generated cases for a compiler that takes `xor` for `or`, which starts once for each attempt.
fn reduction(affirmc: &Path, arch: Arch, work: &Path) -> Result<()> {
    let (affirm, case) = (affirmc.with_file_name("affirm"), work.join("case.ll"));
    let compiler = r#"--compiler=sed -i 's/= xor /= or /' {in} && "$AFFIRMC" -j1 {in} -o {out}"#;
    let command = |verb: &str| {
        let mut command = Command::new(&affirm);
        command.env("AFFIRMC", affirmc).args([verb, compiler]).arg(&case).stderr(Stdio::null());
        command
    };
    let mut seconds = Vec::new();
    for seed in 0..REDUCED_SEEDS {
        let words = ["gen".into(), format!("--seed={seed}"), format!("--target={arch}")];
        fs::write(&case, output(Command::new(&affirm).args(words))?)?;
        if command("check").output()?.status.code() == Some(1) {
            seconds.push(Cost::of(command("reduce").arg("-o").arg(work.join("reduced.ll")))?.wall_seconds);
        }
    }
    seconds.sort_by(f64::total_cmp);
    let median = seconds.get(seconds.len() / 2).context("no case has failed")?;
    println!("{:16} seconds to reduce a case:  {median:.2}, the median of {}", "", seconds.len());
    Ok(())
}

fn campaign(affirm: &Path, work: &Path) -> Result<()> {
    let mut campaign = Command::new(affirm);
    campaign.args(["fuzz", "--seed=1", &format!("--cases={CAMPAIGN_CASES}"), "--json=report.json"]);
    output(campaign.current_dir(work))?;
    let report: serde_json::Value = serde_json::from_slice(&fs::read(work.join("report.json"))?)?;
    let seconds = report["cpu_seconds"].as_f64().context("the report has no CPU time")?;
    println!("{:16} {:.0} cases per CPU second", "campaign", f64::from(CAMPAIGN_CASES) / seconds);
    Ok(())
}

/// The time from a module in memory to its object, with the check of the input and every verifier.
fn library_microseconds(arch: Arch) -> Result<f64> {
    let (module, compiler) = (llvm::read(SMALL_FUNCTION, Some(arch))?, Compiler::new(arch, &Options::default())?);
    let time = |_| {
        let start = Instant::now();
        compiler.object(&module).map(|_| start.elapsed())
    };
    let mut times = (0..LIBRARY_RUNS).map(time).collect::<Result<Vec<_>, _>>()?;
    Ok(times.select_nth_unstable(LIBRARY_RUNS / 2).1.as_secs_f64() * 1e6)
}
