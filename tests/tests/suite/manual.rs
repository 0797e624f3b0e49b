//! Runs the commands that the manual shows in `sh` blocks, as a user would who has both binaries on the `PATH`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The fenced blocks of a page that are in a language.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(in_repository(page)).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    let found: Vec<_> =
        fenced.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.into())).collect();
    assert!(!found.is_empty(), "{page} has no `{language}` block");
    found
}

/// Runs a page's commands in a directory that holds only the examples, and gives what they print.
fn run(page: &str) -> String {
    let executable = std::env::current_exe().unwrap();
    let binaries = executable.ancestors().nth(2).unwrap();
    let is_built = ["affirm", "affirmc"].iter().all(|name| binaries.join(name).exists());
    assert!(is_built, "the commands are not built; run `cargo test --workspace`");
    let directory = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(in_repository("examples"), directory.path().join("examples")).unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    let output = shell.args(["-exc", &blocks(page, "sh").concat()]).env("PATH", path).current_dir(&directory).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{page}:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

#[test]
fn the_commands_of_the_readme_work() {
    assert!(run("README.md").contains("returns i32 21"));
}

#[test]
fn the_commands_for_reports_and_dumps_work() {
    assert!(run("docs/affirmc.md").contains("instructions_final"));
    assert!(run("docs/dumps.md").contains("gcd.gcd.html"));
}

#[test]
#[ignore = "needs clang, the cross compilers and qemu-user"]
fn getting_started_runs_its_program_on_two_targets() {
    assert_eq!(run("docs/getting-started.md").matches("168 primes below 1000, the last is 997").count(), 2);
}

#[test]
fn the_line_that_getting_started_breaks_is_there() {
    let patch = &blocks("docs/getting-started.md", "diff")[0];
    let line = |prefix| patch.lines().find_map(|line| line.strip_prefix(prefix)).unwrap();
    assert!(fs::read_to_string(in_repository(line("--- "))).unwrap().contains(line("-  ").trim()));
}
