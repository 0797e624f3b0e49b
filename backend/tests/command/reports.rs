//! `--time` and `--stats`.

use serde_json::Value;

use crate::{Desk, two_functions};

fn report(desk: &Desk, options: &str) -> Value {
    serde_json::from_str(&desk.output(&format!("a.ll --stats json {options}"))).unwrap()
}

#[test]
fn statistics_are_those_of_the_code() {
    let desk = Desk::with(&two_functions());
    let report = report(&desk, "--target ia32");
    let [words, doubles] = [0, 1].map(|index| &report["functions"][index]["statistics"]);
    assert_eq!((&report["version"], &report["functions"][1]["name"]), (&1.into(), &"doubles".into()));
    assert_eq!([&words["instructions_initial"], &words["peak_words"], &words["peak_doubles"]], [25, 10, 0]);
    assert_eq!([&doubles["peak_doubles"], &doubles["spills"], &doubles["slots"]], [3, 0, 0]);
    assert!(words["slots"].as_u64() >= Some(3) && words["slots"] == words["spills"], "{words}");
    for (name, total) in report["total"]["statistics"].as_object().unwrap() {
        let [a, b] = [words, doubles].map(|function| function[name].as_u64().unwrap());
        assert_eq!(*total, if name.starts_with("peak") { a.max(b) } else { a + b }, "{name}");
    }
}

#[test]
fn the_final_counts_are_those_of_the_assembly() {
    let desk = Desk::with(&two_functions());
    let total = &report(&desk, "--target mips -S")["total"]["statistics"];
    let assembly = String::from_utf8(desk.read("a.s")).unwrap();
    let instructions = assembly.lines().filter(|line| line.starts_with('\t') && !line.starts_with("\t.")).count();
    assert_eq!([&total["instructions_final"], &total["code_bytes"]], [instructions, 4 * instructions]);
}

#[test]
fn the_phases_of_functions_are_all_in_the_total() {
    let report = report(&Desk::with(&two_functions()), "--target arm --time");
    let seconds = |entry: &Value, phase: &str| entry["seconds"][phase].as_f64().unwrap();
    for phase in ["legal", "spill/belady", "regalloc/colour", "verify/frame", "emit/functions"] {
        let sum = seconds(&report["functions"][0], phase) + seconds(&report["functions"][1], phase);
        assert!((sum - seconds(&report["total"], phase)).abs() < 1e-9, "{phase}");
    }
    assert!(["read", "emit/file", "write"].iter().all(|phase| report["total"]["seconds"][phase].is_f64()));
}

#[test]
fn reports_change_no_byte_and_stay_out_of_the_code() {
    let desk = Desk::with(&two_functions());
    let [code, reports] = desk.run("a.ll --target ppc32 -S -o - --time --stats TEXT", 0);
    assert_eq!(desk.run("a.ll --target ppc32 -S -o -", 0), [code, String::new()]);
    for part in ["doubles: instructions_initial=11 ", " peak_doubles=3 ", "100.0%  total", "    verify/final"] {
        assert!(reports.contains(part), "{part}\n{reports}");
    }
}
