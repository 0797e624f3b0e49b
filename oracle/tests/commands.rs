//! The `affirm` command, run as a user runs it. Cargo builds a binary only for the tests of its own package.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

const ADD: &str = "define i32 @add(i32 %a, i32 %b) {\n  %r = add i32 %a, %b\n  ret i32 %r\n}\n";

/// llc, given programs in which each `xor` has become an `or`.
const BROKEN_LLC: &str = "sed 's/= xor /= or /' {in} | llc-19 -filetype=obj -o {out}";

/// A directory to run commands in.
struct Desk(TempDir);

impl Desk {
    fn with(text: &str) -> Desk {
        let desk = Desk(TempDir::new().unwrap());
        std::fs::write(desk.0.path().join("a.ll"), text).unwrap();
        desk
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_affirm"));
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path());
        command
    }

    /// Requires the exit status, and gives all that was printed.
    fn run(&self, line: &str, status: i32) -> String {
        let output = self.command(line).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{line}\n{text}");
        text
    }

    fn says(&self, line: &str, status: i32, words: &str) {
        let text = self.run(line, status);
        assert!(text.contains(words), "{line}\n{text}");
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn fuzz(&self, options: &str, status: i32) -> Value {
        self.run(&format!("fuzz --seed 5 --json report.json {options}"), status);
        serde_json::from_str(&self.read("report.json")).unwrap()
    }
}

#[test]
fn check_runs_a_file_without_a_triple_on_every_target() {
    Desk::with(ADD).says("check a.ll", 0, "5 agreed, 0 inconclusive, 0 failed");
}

#[test]
fn check_fails_on_a_wrong_stated_result_however_it_is_spaced() {
    let text = format!(";RUN :  add( 2 ,-3 )==0X7\n\n{ADD}").replace('\n', "\r\n");
    Desk::with(&text).says("check a.ll --target ARM", 1, "states add(2, -3) == 7, but the interpreter returns -1");
}

#[test]
fn check_compares_nothing_of_undefined_behaviour() {
    let text = format!("; run: add(1, 0)\n{}", ADD.replace("= add", "= udiv"));
    Desk::with(&text).says("check a.ll", 3, "0 agreed, 5 inconclusive");
}

#[test]
fn bad_input_and_usage_are_explained() {
    Desk::with("define i32 @f(").says("check a.ll", 2, "a.ll:1");
    Desk::with(&format!("; affirm: 2\n{ADD}")).says("check a.ll", 2, "format `2`");
    Desk::with(&format!("\n; run: add(1)\n{ADD}")).says("check a.ll", 2, "a.ll:2");
    let desk = Desk::with(ADD);
    desk.says("check missing.ll", 2, "cannot read missing.ll");
    desk.says("run a.ll 1 0x100000000", 2, "an integer of 32 bits");
    desk.says("reduce a.ll", 2, "does not fail");
    desk.says("fuzz --target arm --reg-use r0", 2, "too few registers");
    desk.says("fuzz --compiler llc", 2, "{in} and {out}");
    desk.says("fuzz --compiler './missing {in} {out}'", 2, "cannot run");
    desk.says("fuzz --shard 3/2", 2, "I is at most N");
}

#[test]
fn run_gives_the_same_interpreted_and_compiled() {
    let desk = Desk::with(ADD);
    desk.says("run a.ll -44 2", 0, "i32 -42");
    desk.says("run a.ll --function add --target ppc32 -44 2", 0, "i32 -42");
}

#[test]
fn a_generated_case_passes_check() {
    let text = Desk::with("").run("gen --seed 3 --target mips", 0);
    Desk::with(&text).says("check a.ll", 0, "0 inconclusive, 0 failed");
}

#[test]
fn workers_and_shards_do_not_change_the_cases() {
    let desk = Desk::with("");
    let size = |options: &str| desk.fuzz(&format!("--cases 150 {options}"), 0)["ir_instructions"].as_u64().unwrap();
    let whole = size("-j1");
    assert_eq!(size("-j3"), whole);
    assert_eq!(size("--shard 1/2") + size("--shard 2/2"), whole);
}

#[test]
fn a_failure_that_repeats_is_reported_once() {
    let report = Desk::with("").fuzz("--cases 4 --compiler 'echo broken >&2; false {in} {out}'", 1);
    assert_eq!((&report["failed"], &report["findings"][0]["cases"]), (&4.into(), &4.into()));
    assert_eq!((&report["findings"][0]["title"], &report["findings"][1]), (&"broken".into(), &Value::Null));
}

#[test]
fn a_hang_is_a_finding_and_the_other_cases_go_on() {
    let report = Desk::with("").fuzz("--cases 2 -j1 --timeout 1 --compiler 'sleep 600 # {in} {out}'", 1);
    assert_eq!((&report["failed"], &report["findings"][0]["kind"]), (&2.into(), &"timeout".into()));
}

#[test]
fn a_worker_that_dies_is_a_finding_and_the_other_cases_go_on() {
    let report = Desk::with("").fuzz("--cases 3 -j1 --target arm --compiler 'kill -ABRT $PPID # {in} {out}'", 1);
    assert_eq!(
        (&report["failed"], &report["findings"][0]["title"]),
        (&3.into(), &"the process died of SIGABRT".into())
    );
}

#[test]
fn an_interrupted_campaign_keeps_its_findings() {
    let desk = Desk::with("");
    let mut command = desk.command("fuzz --seconds 600 -j1 --json report.json --compiler 'false {in} {out}'");
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("replay:")));
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    assert!(lines.last().unwrap().unwrap().ends_with("interrupted"));
    assert_eq!(child.wait().unwrap().code(), Some(1));
    let report: Value = serde_json::from_str(&desk.read("report.json")).unwrap();
    assert!(desk.read(report["findings"][0]["file"].as_str().unwrap()).contains("; run: "));
}

#[test]
#[ignore = "needs llc-19"]
fn wrong_code_is_found_reduced_and_replayed() {
    let desk = Desk::with("");
    let options = format!("--target arm --profile words -j1 --max-failures 1 --compiler \"{BROKEN_LLC}\"");
    let finding = &desk.fuzz(&options, 1)["findings"][0];
    let file = finding["file"].as_str().unwrap();
    assert!(finding["ir_instructions"].as_u64().unwrap() <= 4 && desk.read(file).contains("= xor "), "{finding}");
    let (_, replay) = finding["replay"].as_str().unwrap().split_once(" check ").unwrap();
    desk.says(&format!("check {replay}"), 1, "+++ emulated");
    desk.run(&format!("check {file}"), 0);
    desk.says(&format!("reduce {file} -o less.ll --compiler \"{BROKEN_LLC}\""), 0, "replay: ");
}

#[test]
#[ignore = "needs llc-19"]
fn llc_raises_no_false_alarm() {
    // llc-19 has faults in `musttail`, and on the other targets more that a few hundred cases find.
    let options = "--cases 100 --target ia32 --compiler 'sed s/musttail/tail/ {in} | llc-19 -filetype=obj -o {out}'";
    assert!(Desk::with("").fuzz(options, 0)["agreed"].as_u64() >= Some(97));
}

#[test]
fn a_configuration_file_stands_for_flags_and_flags_win() {
    let desk = Desk::with(ADD);
    let config = "target = ['arm', 'mips']\nseconds = 600\nframe-pointer = true";
    std::fs::write(desk.0.path().join("a.toml"), config).unwrap();
    let report = desk.fuzz("--config a.toml --cases 4", 0);
    assert_eq!([&report["targets"]["arm"]["cases"], &report["targets"]["mips"]["cases"]], [2, 2]);
    desk.says("check a.ll --config a.toml", 2, "a.toml:2:1");
    std::fs::write(desk.0.path().join("a.toml"), "reg-exclude = 'r4, r5'").unwrap();
    desk.says("gen --seed 1 --config a.toml", 0, "--reg-exclude=r4,r5");
    desk.says("--completions bash", 0, "--max-failures");
}

#[test]
fn check_reports_each_function_and_follows_pointers_in_the_arena() {
    let text = "define i32 @second(ptr %list) {
          %next = load ptr, ptr %list
          %value = load i32, ptr %next
          ret i32 %value
        }
        define i32 @never() {
          %value = load i32, ptr null
          ret i32 %value
        }";
    let report = Desk::with(text).run("check a.ll --target ia32,mips", 0);
    assert_eq!(report.matches("second: agreed on").count(), 2, "{report}");
    assert_eq!(report.matches("never: inconclusive: undefined behaviour").count(), 2, "{report}");
}

#[test]
fn reach_counts_only_the_rows_that_run() {
    let reach = &Desk::with("").fuzz("--cases 40 --target mips --profile words", 0)["reach"]["mips"];
    assert_eq!((&reach["rows"]["RETURN"], &reach["rows"]["ADD_D"]), (&40.into(), &0.into()));
    assert!(reach["events"]["spills"].as_u64() > Some(0) && reach["events"]["long branches"] == 0, "{reach}");
}

#[test]
fn merged_shards_equal_the_whole_campaign() {
    let desk = Desk::with("");
    let whole = desk.fuzz("--cases 60", 0);
    (1..=3)
        .for_each(|shard| _ = desk.run(&format!("fuzz --seed 5 --cases 60 --shard {shard}/3 --json {shard}.json"), 0));
    desk.run("report 1.json 2.json 3.json --json all.json", 0);
    let merged: Value = serde_json::from_str(&desk.read("all.json")).unwrap();
    assert!(["cases", "ir_instructions", "targets", "reach"].iter().all(|key| merged[key] == whole[key]), "{merged}");
    desk.says("report 1.json 3.json", 0, "only 2 of the 3 shards");
    desk.says("report all.json 2.json", 2, "shard 2/3 of seed 5 is in an earlier report");
    desk.says("report a.ll", 2, "not a campaign's report");
    Desk::with("{\"version\": 2}").says("report a.ll", 2, "format 2");
}

#[test]
fn a_failure_in_several_shards_is_reported_once() {
    let desk = Desk::with("");
    for shard in 1..=2 {
        desk.run(
            &format!("fuzz --seed 5 --cases 4 --shard {shard}/2 --json {shard}.json --compiler 'false {{in}} {{out}}'"),
            1,
        );
    }
    let summary = desk.run("report 1.json 2.json", 1);
    assert!(summary.contains("failed: 4 x") && summary.matches("replay:").count() == 1, "{summary}");
}

#[test]
fn run_gives_symbols_addresses() {
    let text = "@g = global i8 0\ndefine i32 @f() {\n  %a = ptrtoint ptr @g to i32\n  %low = and i32 %a, 3\n  \
                %aligned = icmp eq i32 %low, 0\n  br i1 %aligned, label %x, label %y\nx:\n  ret i32 7\ny:\n  ret i32 7\n}\n";
    Desk::with(text).says("run a.ll", 0, "returns i32 7");
}

#[test]
fn what_is_avoided_is_not_generated() {
    let desk = Desk::with("");
    let loads = |seed, avoid| desk.run(&format!("gen --seed {seed} --target arm {avoid}"), 0).contains("= load i32");
    assert!((1..=6).any(|seed| loads(seed, "")));
    assert!(!(1..=6).any(|seed| loads(seed, "--avoid nothing --avoid '= load i(8|32)'")));
    desk.says("gen --seed 1 --avoid '('", 2, "unclosed group");
    assert_eq!(desk.fuzz("--cases 2 --avoid define", 3)["agreed"], 0);
}

#[test]
fn the_start_of_the_sweep_agrees() {
    Desk::with("").says("fuzz --sweep --cases 3900 --shard 1/13", 0, "all            300       300");
}

#[test]
#[ignore = "needs llc-19"]
fn the_sweep_finds_a_fault_at_one_boundary() {
    let compiler = "sed 's/add i32 \\(%.*\\), 4096$/add i32 \\1, 4097/' {in} | llc-19 -filetype=obj -o {out}";
    let options = format!("fuzz --sweep --cases 6 --target arm -j1 --compiler {}", shlex::try_quote(compiler).unwrap());
    Desk::with("").says(&options, 1, "failed: 1 x wrong value");
}

#[test]
#[ignore = "needs llc-19"]
fn another_compiler_runs_once_for_a_batch_and_a_crash_is_laid_to_its_own_case() {
    let desk = Desk::with("");
    let options = "--cases 12 -j1 --target arm --profile words --reduce-seconds 0 --compiler";
    assert_eq!(
        desk.fuzz(&format!("{options} 'echo >> runs; llc-19 -filetype=obj {{in}} -o {{out}}'"), 0)["agreed"],
        12
    );
    // Each relocation model takes a module of its own.
    assert!((1..=3).contains(&desk.read("runs").len()));
    let picky = format!("{options} '! grep -q llvm.bswap {{in}} && llc-19 -filetype=obj {{in}} -o {{out}}'");
    let (together, alone) = (desk.fuzz(&picky, 1), desk.fuzz(&format!("{picky} --batch 1"), 1));
    assert!(together["agreed"].as_u64() > Some(0) && together["targets"] == alone["targets"], "{together}");
}

#[test]
fn a_saved_failure_comes_with_its_page() {
    let huge = "declare void @use(ptr)\ndefine void @huge() {\n  %p = alloca [2000000000 x i8]\n  \
        call void @use(ptr %p)\n  ret void\n}";
    let desk = Desk::with(huge);
    desk.says("reduce a.ll --target arm -o small.ll", 0, "page:   small.html");
    let page = desk.read("small.html");
    assert!(page.contains(r#""stage":"legal""#) && page.contains("larger than the limit"), "{page}");
}

#[test]
#[ignore = "needs llc-19"]
fn the_sign_of_a_long_doubles_zero_half_is_no_false_alarm() {
    let text = "; run: f() == -14.0
        define ppc_fp128 @f() {
          %r = fsub ppc_fp128 0xM00000000000000000000000000000000, 0xM402C0000000000000000000000000000
          ret ppc_fp128 %r
        }";
    Desk::with(text).says("check a.ll --target ppc32 --compiler 'llc-19 -filetype=obj {in} -o {out}'", 0, "1 agreed");
}

#[test]
fn compare_prints_a_row_for_each_set_of_options() {
    let desk = Desk::with(include_str!("../../examples/gcd.ll"));
    let table = desk.run("compare a.ll --target mips --set '' --set '--coalesce none'", 0);
    let rows: Vec<Vec<&str>> =
        table.lines().map(|line| line.rsplit(' ').filter(|it| !it.is_empty()).collect()).collect();
    let [_, usual, uncoalesced] = &rows[..] else { panic!("{table}") };
    let copies = |row: &[&str]| row[4].parse::<u32>().unwrap();
    assert!(copies(usual) < copies(uncoalesced), "{table}");
    assert_eq!(desk.run("compare a.ll", 0).lines().count(), 11);
    desk.says("compare a.ll --set '--sched best'", 2, "best");
}
