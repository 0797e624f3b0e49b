//! `--dump`, and the page in a browser.

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::process::Command;
use std::sync::Mutex;

use affirm_backend::dump::{Dump, STAGES};
use affirm_backend::ir::Arch;
use affirm_backend::machine::{Function, Isa, Opcode};
use affirm_backend::{Compiler, Observer, Options, llvm};

use crate::{Desk, crowded, two_functions};

/// A name that is markup, a path and Graphviz syntax at once, as IR spells it.
const HOSTILE: &str = r#""</script><script>alert(1)</script><!--/../\22\5Cl&lt;""#;

fn files(desk: &Desk, directory: &str) -> BTreeSet<String> {
    let entries = std::fs::read_dir(desk.0.path().join(directory)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn titles(dump: &str) -> Vec<&str> {
    dump.lines().filter_map(|line| line.strip_prefix("; ")).collect()
}

#[test]
fn every_stage_is_dumped_in_order_and_the_code_stays_the_same() {
    let desk = Desk::with(&two_functions());
    let expected = ["words", "doubles"].map(|name| STAGES.map(|stage| format!("{name}, {}", stage.0))).concat();
    for arch in Arch::ALL {
        let [code, dump] = desk.run(&format!("a.ll --target {arch} -S -o - --dump all"), 0);
        assert_eq!(titles(&dump), expected);
        assert_eq!(code, desk.output(&format!("a.ll --target {arch} -S -o -")));
    }
}

#[test]
fn stages_and_functions_are_chosen() {
    let desk = Desk::with(&two_functions());
    let [_, dump] = desk.run("a.ll --target arm --dump FINAL,abi --dump-function @doubles,wrods", 0);
    assert_eq!(titles(&dump), ["doubles, abi", "doubles, final"]);
    assert!(dump.contains("no function `wrods` to dump; did you mean `words`?") && dump.contains("vldr"), "{dump}");
    desk.run("a.ll --target arm --dump legal --dump-dir x/y", 0);
    assert_eq!(files(&desk, "x/y"), ["a.doubles.legal.txt", "a.words.legal.txt"].map(String::from).into());
    assert!(desk.run("a.ll --target arm --dump-dir a.ll/x", 2)[1].contains("cannot make the directory a.ll/x"));
}

#[test]
fn the_marked_spills_are_those_that_are_counted() {
    let desk = Desk::with(&two_functions());
    let [statistics, dump] = desk.run("a.ll --target ia32 --dump regalloc --stats json", 0);
    let statistics: serde_json::Value = serde_json::from_str(&statistics).unwrap();
    for (count, note) in [("spills", "; spill"), ("reloads", "; reload")] {
        let marked = dump.lines().filter(|line| line.ends_with(note)).count();
        assert!(marked > 0 && statistics["total"]["statistics"][count] == marked, "{dump}");
    }
}

#[test]
fn any_name_makes_a_file_of_its_own_within_the_directory() {
    let names = [HOSTILE, "\"a/b\"", "a_b", "\"..\"", &"x".repeat(300)];
    let desk = Desk::with(&format!("@cell = global i64 0\n{}", names.map(|name| crowded(name, "i32", 1)).concat()));
    desk.run("a.ll --target mips --dump-format html", 0);
    assert_eq!(files(&desk, "affirm-dumps").len(), names.len());
    assert_eq!(files(&desk, "."), ["a.ll", "a.o", "affirm-dumps"].map(String::from).into());
}

#[test]
#[ignore = "needs Graphviz"]
fn graphviz_draws_the_blocks_and_edges() {
    let desk = Desk::with(&format!("@cell = global i64 0\n{}", crowded(HOSTILE, "i32", 400)));
    desk.run("a.ll --target arm --dump-format dot --dump-dir .", 0);
    let graphs: Vec<_> = files(&desk, ".").into_iter().filter(|name| name.ends_with(".dot")).collect();
    assert_eq!(graphs.len(), STAGES.len());
    for graph in graphs {
        let output = Command::new("dot").arg("-Tsvg").arg(desk.0.path().join(&graph)).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{graph}: {output:?}");
        let picture = String::from_utf8(output.stdout).unwrap();
        assert!(picture.contains("&lt;script&gt;alert(1)") && picture.contains("&amp;lt;"), "{graph}");
        assert!(!graph.contains("initial") || picture.matches("class=\"edge\"").count() == 3, "{graph}");
    }
}

/// Does something to the code after allocation.
struct Saboteur(fn(&mut Function));

impl Observer for Saboteur {
    fn observe(&self, stage: &'static str, _: &str, _: &Isa, function: &mut Function) {
        if stage == "regalloc" {
            self.0(function);
        }
    }
}

const DROP_LAST_COPY: Saboteur = Saboteur(|function| {
    let is_copy = |inst: &_| function[*inst].opcode == Opcode::COPY;
    let block = function.blocks().rfind(|&block| function.code[block].iter().any(is_copy)).unwrap();
    let mut code = function.code[block].to_vec();
    code.remove(code.iter().rposition(is_copy).unwrap());
    function.code.set(block, code);
});

/// The dump and the text of a function that spills on ia32.
fn sabotaged(saboteur: &Saboteur, name: &str, values: usize) -> (Dump, String) {
    let text = format!("@cell = global i64 0\n{}", crowded(name, "i32", values));
    let (module, dumps) = (llvm::read(&text, Some(Arch::Ia32)).unwrap(), Mutex::new(Vec::new()));
    let keep = |dump| dumps.lock().unwrap().push(dump);
    let compiler = Compiler::new(Arch::Ia32, &Options::default()).unwrap().with_observer(saboteur).with_dumper(&keep);
    _ = panic::catch_unwind(AssertUnwindSafe(|| compiler.object(&module)));
    (dumps.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner()).remove(0), text)
}

#[test]
fn a_complaint_stands_under_its_instruction() {
    let (dump, _) = sabotaged(&DROP_LAST_COPY, "f", 10);
    let listing = dump.listings().last().unwrap();
    let text = listing.to_string();
    let (before, after) = text.split_once("\n    ^^^ rule `allocation/wrong-value`").unwrap();
    assert!(dump.is_faulty() && listing.stage() == "regalloc" && listing.dot().contains("color=red"));
    let value = after.lines().next().unwrap().rsplit(' ').next().unwrap();
    assert!(before.lines().last().unwrap().contains(&format!("{value}%")), "{text}");
}

#[test]
fn a_panic_leaves_the_stages_before_it() {
    let (dump, text) = sabotaged(&Saboteur(|_| panic!("on purpose")), "f", 10);
    assert_eq!(dump.listings().last().unwrap().stage(), "spill");
    assert!(dump.page(&text).contains("panicked in the stage after `spill`"));
}

/// Runs a scenario of `page.js` on a page in Chromium.
fn browse(scenario: &str, (dump, text): (Dump, String)) {
    let (desk, script) = (Desk::with(""), include_str!("page.js"));
    desk.write("a.html", &format!("{}<script type=\"module\">{script}</script>", dump.page(&text)));
    let directory = desk.0.path().display();
    let output = Command::new("chromium")
        .args(["--headless", "--no-sandbox", "--disable-background-networking", "--window-size=1600,900", "--dump-dom"])
        .args([format!("--user-data-dir={directory}/profile"), format!("file://{directory}/a.html#{scenario}")])
        .output()
        .expect("chromium runs");
    let page = String::from_utf8_lossy(&output.stdout);
    let verdict = page.split_once("<body data-verdict=\"").and_then(|(_, rest)| rest.split('"').next());
    assert_eq!(verdict.unwrap_or(&String::from_utf8_lossy(&output.stderr)), "passed");
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_follows_a_value_and_shows_a_name_as_text() {
    browse("follow", sabotaged(&Saboteur(|_| {}), HOSTILE, 10));
}

#[test]
#[ignore = "needs Chromium"]
fn a_long_page_opens_at_its_complaint_and_builds_little_else() {
    browse("complaint", sabotaged(&DROP_LAST_COPY, "f", 1000));
}
