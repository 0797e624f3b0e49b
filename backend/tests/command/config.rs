//! `--config`, and the manners of the command line.

use std::process::Stdio;

use crate::{Desk, two_functions};

/// The assembly with a configuration and further flags.
fn configured(config: &str, flags: &str) -> String {
    let desk = Desk::with(&two_functions());
    desk.write("a.toml", config);
    desk.output(&format!("a.ll -S -o - --config a.toml {flags}"))
}

#[test]
fn a_file_does_what_the_flags_do() {
    let expected = configured("", "--target arm --frame-pointer --reg-exclude r4,r5 -j2");
    assert_ne!(expected, configured("", "--target arm"));
    for config in [
        "version = 1\ntarget = \"arm\"\nframe-pointer = true\nreg-exclude = [\"r4\", \"r5\"]\njobs = 2\n",
        "\u{feff}# mine\r\n\r\nTarget='ARM'\r\n  frame_pointer\t= \"True\"\r\nreg-exclude = ' r4, R5,'\r\nreg-use = []",
    ] {
        assert_eq!(configured(config, ""), expected, "{config}");
    }
}

#[test]
fn flags_win_and_replace_whole_lists() {
    let config = "target = 'mips'\nreg-exclude = ['r4', 'r5']\nframe-pointer = false";
    let flags = "--target arm --reg-exclude r6 --frame-pointer";
    assert_eq!(configured(config, flags), configured("", flags));
}

#[test]
fn what_is_wrong_with_a_file_is_named_with_its_place() {
    let desk = Desk::with(&two_functions());
    for (config, words, place) in [
        ("\nshed = 'heur'", "unknown key `shed`; did you mean `sched`?", "2:1"),
        ("qqq = 1", "the keys are ", "1:1"),
        ("verify = 'asert'", "invalid value 'asert' for '--verify' [possible values: off, warn, assert]", "1:10"),
        ("verify = ['off']", "takes one value", "1:10"),
        ("frame-pointer = 'yes'", "true or false", "1:17"),
        ("jobs = 0", "not in 1..=1024", "1:8"),
        ("sched = heur", "quoted", "1:9"),
        ("[options]\nsched = 'heur'", "`options` is a table", "1:2"),
        ("reg-use = 'r0'\nreg_use = 'r1'", "`reg-use` is set twice", "2:1"),
        ("future = 1\nversion = 2", "version 2", "2:11"),
    ] {
        desk.write("a.toml", config);
        let [_, error] = desk.run("a.ll --target arm --config a.toml", 2);
        assert!(error.contains(words) && error.contains(&format!("a.toml:{place}")), "{config}\n{error}");
    }
    assert!(desk.run("a.ll --config none.toml", 2)[1].contains("cannot read the configuration none.toml"));
    assert!(desk.run("a.ll --config /dev/zero", 2)[1].contains("1 MiB"));
}

#[test]
fn cc_takes_its_target_from_a_file() {
    let desk = Desk::with("");
    desk.write("a.toml", "target = 'mipsel'");
    assert_eq!(desk.output("cc --config a.toml -dumpmachine"), "mipsel-linux-gnu\n");
}

#[test]
fn it_describes_itself() {
    let desk = Desk::with("");
    assert_eq!(desk.output("--version"), format!("affirmc {}\n", env!("CARGO_PKG_VERSION")));
    assert!(desk.output("--help").contains("Examples:"));
    for shell in ["bash", "zsh", "fish"] {
        let script = desk.output(&format!("--completions {shell}"));
        assert!(script.contains("reg-exclude") && script.contains("mipsel"), "{script}");
    }
}

#[test]
fn colour_stays_out_of_pipes_unless_it_is_forced() {
    let desk = Desk::with("nonsense");
    let stderr = |force: &str| {
        let mut command = desk.command("a.ll --target arm");
        command.env_clear().envs([("CLICOLOR_FORCE", force)]).output().unwrap().stderr
    };
    assert!(stderr("").starts_with(b"error: ") && stderr("1").starts_with(b"\x1b["));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let desk = Desk::with(&two_functions());
    for line in ["a.ll --target arm -S -o -", "a.ll --target arm --stats text", "--help", "--completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = desk.command(line).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
    }
}
