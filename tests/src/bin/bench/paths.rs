//! Times the other ways in which users call Affirm.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use affirm_backend::ir::Arch;
use affirm_backend::{Compiler, Options, llvm};
use affirm_tests::corpus::{Program, stem_of};
use affirm_tests::toolchain::output;
use anyhow::{Context, Result, ensure};

use crate::measure::Cost;

/// Each is timed on SQLite, against the defaults.
const VARIANTS: [&str; 6] = ["-S", "--pic", "--sched=heur", "--sched=regpress", "--mris", "--stats=json"];
/// How many compilations the library's time is the median of.
const LIBRARY_RUNS: usize = 2001;
const CAMPAIGN_CASES: u32 = 20_000;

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
        let sources = Program::named("sqlite")?.ir(arch)?;
        let source = sources.iter().find(|source| stem_of(source) != "driver").context("SQLite has no source")?;
        let compile = |options: &[&str], name: &str| {
            let mut command = Command::new(affirmc);
            command
                .arg(source)
                .args(options)
                .arg("-o")
                .arg(work.join(name))
                .stderr(fs::File::create(work.join("log"))?);
            Cost::least(runs, &mut command)
        };
        let (one, two) = (compile(&["-j1"], "one.o")?, compile(&["-j2"], "two.o")?);
        ensure!(fs::read(work.join("one.o"))? == fs::read(work.join("two.o"))?, "-j2 writes other bytes on {arch}");
        let share = 100.0 * (1.0 - compile(&["-j1", "--verify=off"], "out")?.seconds / one.seconds);
        let (gain, latency) = (one.wall_seconds / two.wall_seconds, library_microseconds(arch)?);
        println!(
            "{:16} verifiers {share:.1}%  -j2 {gain:.2}x as fast  library {latency:.1} us",
            format!("{arch}/paths")
        );
        let slowdown =
            |option| Ok(format!("  {option} {:.2}", compile(&["-j1", option], "out")?.seconds / one.seconds));
        println!(
            "{:16} times the default's time:{}",
            "",
            VARIANTS.map(slowdown).into_iter().collect::<Result<String>>()?
        );
    }
    let mut campaign = Command::new(affirmc.with_file_name("affirm"));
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
