//! Compile options as the words of a command line, which is how cases record them and the reducer shrinks them.

use std::cell::RefCell;
use std::fmt;

use affirm_backend::Options;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};
use serde::{Deserialize, Serialize};

/// Compile options, each `--name` or `--name=value`. A list has one entry for each of its items.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flags(pub Vec<String>);

thread_local! {
    /// Building the parser takes several times as long as using it.
    static PARSER: RefCell<Command> = RefCell::new(Options::augment_args(Command::new("options").no_binary_name(true)));
}

fn parse<'w>(words: impl IntoIterator<Item = &'w str>) -> Result<ArgMatches, String> {
    let matches = PARSER.with_borrow_mut(|parser| parser.try_get_matches_from_mut(words));
    matches.map_err(|error| error.to_string().lines().next().unwrap_or_default().replacen("error: ", "", 1))
}

fn name(flag: &str) -> &str {
    &flag[..flag.bytes().position(|byte| byte == b'=').unwrap_or(flag.len())]
}

impl Flags {
    /// The compile options that stand on a command line.
    pub fn given(matches: &ArgMatches) -> Flags {
        let mut flags = Vec::new();
        PARSER.with_borrow(|parser| {
            for argument in parser.get_arguments() {
                let (id, Some(long)) = (argument.get_id().as_str(), argument.get_long()) else { continue };
                if !matches.ids().any(|known| known == id) || matches.value_source(id) != Some(ValueSource::CommandLine)
                {
                    continue;
                }
                if argument.get_action().takes_values() {
                    let values = matches.get_raw(id).into_iter().flatten();
                    flags.extend(values.map(|value| format!("--{long}={}", value.to_string_lossy().trim())));
                } else {
                    flags.push(format!("--{long}"));
                }
            }
        });
        Flags(flags)
    }

    /// Reads options that are separated by white space. A file may come from anyone, so it may name no command.
    pub fn read(text: &str) -> Result<Flags, String> {
        let mut flags = Flags::given(&parse(text.split_whitespace())?);
        match flags.take_commands().0.first() {
            Some(flag) => Err(format!("`{}` runs a program, so it is only taken from the command line", name(flag))),
            None => Ok(flags),
        }
    }

    /// Removes and gives the options that name a program to run.
    pub fn take_commands(&mut self) -> Flags {
        let runs = |flag: &mut String| matches!(name(flag), "--regalloc-command" | "--ilp-solver");
        Flags(self.0.extract_if(.., runs).collect())
    }

    /// The options that they stand for.
    pub fn options(&self) -> Result<Options, String> {
        Options::from_arg_matches(&parse(self.joined().iter().map(String::as_str))?).map_err(|error| error.to_string())
    }

    /// Whether an option of that name, such as `--sched`, is among them.
    pub fn has(&self, option: &str) -> bool {
        self.0.iter().any(|flag| name(flag) == option)
    }

    /// Adds `others`, in place of any options of the same names.
    pub fn overrule(&mut self, others: &Flags) {
        self.0.retain(|flag| !others.has(name(flag)));
        self.0.extend_from_slice(&others.0);
    }

    /// The words, with the items of each list in one.
    pub fn joined(&self) -> Vec<String> {
        let list = |items: &[String]| {
            let values = items[1..].iter().filter_map(|item| item.get(name(item).len() + 1..));
            values.fold(items[0].clone(), |list, value| list + "," + value)
        };
        self.0.chunk_by(|a, b| name(a) == name(b)).map(list).collect()
    }
}

impl fmt::Display for Flags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.joined().join(" "))
    }
}
