//! What the command lines of `affirmc` and `affirm` share: `--config`, `--completions`, and how they complain.

mod config;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::builder::Styles;
use clap::{Arg, ArgMatches, Command, ValueHint, value_parser};
use clap_complete::Shell;

pub use crate::error::nearest;

/// Adds `--config` to a command that takes compile options, and to each such subcommand.
pub fn with_config(command: Command) -> Command {
    let command = command.mut_subcommands(with_config);
    if !command.get_arguments().any(|option| option.get_id() == "verify") {
        return command;
    }
    let config = Arg::new("config").long("config").value_name("FILE").value_parser(value_parser!(PathBuf));
    let help = "Read options from this TOML file, whose keys are the flags' names; flags win";
    command.arg(config.value_hint(ValueHint::FilePath).help(help).help_heading(None))
}

/// Parses a command line together with its configuration file. It ends the process after an error, and after
/// `--help`, `--version` and `--completions`.
pub fn parse(command: Command, mut words: Vec<OsString>) -> ArgMatches {
    let mut command = with_config(command);
    if !command.is_no_binary_name_set() {
        let completions = Arg::new("completions").long("completions").value_name("SHELL").ignore_case(true);
        let help = "Print the script that completes this command in a shell";
        command = command.arg(completions.value_parser(value_parser!(Shell)).help(help).help_heading(None));
    }
    // These two are looked for before the rest is required to be complete.
    let is_early =
        |word: &OsString| ["--config", "--completions"].iter().any(|it| word.to_string_lossy().starts_with(it));
    if words.iter().any(is_early)
        && let Ok(given) = command.clone().ignore_errors(true).try_get_matches_from(&words)
    {
        if let Ok(Some(&shell)) = given.try_get_one::<Shell>("completions") {
            print_completions(command, shell);
        }
        let place = usize::from(!command.is_no_binary_name_set()) + usize::from(given.subcommand().is_some());
        let configured = config::words(command.clone(), &given).unwrap_or_else(|message| {
            complain(message);
            std::process::exit(2)
        });
        words.splice(place..place, configured.into_iter().map(OsString::from));
    }
    command.get_matches_from(words)
}

fn print_completions(mut command: Command, shell: Shell) -> ! {
    let (name, mut script) = (command.get_name().to_owned(), Vec::new());
    clap_complete::generate(shell, &mut command, name, &mut script);
    match io::stdout().write_all(&script) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            complain(format_args!("error: cannot write the completions: {error}"));
            std::process::exit(2)
        }
        _ => std::process::exit(0),
    }
}

/// Prints a message to standard error, unless its reader has gone. On a terminal, a leading `error:` or `warning:`
/// has colour.
pub fn complain(message: impl Display) {
    let (message, styles) = (message.to_string(), Styles::styled());
    let (style, label) = match message.split_once(' ') {
        Some((label @ "error:", _)) => (*styles.get_error(), label),
        Some((label @ "warning:", _)) => (styles.get_invalid().bold(), label),
        _ => Default::default(),
    };
    let line = format!("{style}{label}{style:#}{}\n", message[label.len()..].trim_end());
    _ = anstream::stderr().write_all(line.as_bytes());
}
