//! Turns a TOML file into the flags that it stands for. The command's own declaration says which keys there are.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::nearest;
use crate::Error;
use crate::ir::Position;

/// The version of the format, which a file may state.
const VERSION: &str = "1";
const MAX_BYTES: u64 = 1 << 20;

type Value<'t> = Spanned<DeValue<'t>>;

/// The flags of the file that the command line names, without those that the flags `given` overrule.
pub(super) fn words(mut command: Command, given: &ArgMatches) -> Result<Vec<String>, String> {
    command.build();
    let subcommand = given.subcommand().and_then(|(name, given)| Some((command.find_subcommand(name)?, given)));
    let (command, given) = subcommand.unwrap_or((&command, given));
    let Ok(Some(path)) = given.try_get_one::<PathBuf>("config") else { return Ok(Vec::new()) };
    let text =
        read(path).map_err(|error| format!("error: cannot read the configuration {}: {error}", path.display()))?;
    Config { command, given }.words(&text).map_err(|error| error.render(&path.to_string_lossy(), &text))
}

fn read(path: &Path) -> io::Result<String> {
    let text = io::read_to_string(std::fs::File::open(path)?.take(MAX_BYTES + 1))?;
    if text.len() as u64 > MAX_BYTES { Err(io::Error::other("it is past the limit of 1 MiB")) } else { Ok(text) }
}

fn refuse<T, U>(at: &Spanned<T>, message: String) -> Result<U, Error> {
    Err(Error::input(Position::at(at.span().start), message))
}

fn long(option: &Arg) -> &str {
    option.get_long().unwrap_or_default()
}

struct Config<'c> {
    command: &'c Command,
    given: &'c ArgMatches,
}

impl Config<'_> {
    fn words(&self, text: &str) -> Result<Vec<String>, Error> {
        let table = DeTable::parse(text).map_err(|error| {
            Error::input(error.span().map_or(Position::NONE, |span| Position::at(span.start)), error.message())
        })?;
        let mut entries: Vec<_> = table.get_ref().iter().collect();
        // A later version has keys that this one lacks, so the version is looked at first.
        entries.sort_by_key(|(key, _)| (!key.get_ref().eq_ignore_ascii_case("version"), key.span().start));
        let (mut words, mut seen) = (Vec::new(), Vec::new());
        for (key, value) in entries {
            let name = key.get_ref().to_ascii_lowercase().replace('_', "-");
            if seen.contains(&name) {
                return refuse(key, format!("`{name}` is set twice"));
            }
            if name == "version" {
                let version = scalar(value)?;
                if version != VERSION {
                    return refuse(value, format!("this file is in version {version}, but only {VERSION} is known"));
                }
            } else if value.get_ref().is_table() {
                return refuse(key, format!("`{name}` is a table, but options stand at the top of the file"));
            } else {
                let option = self.option(&name).map_or_else(|| refuse(key, self.unknown(&name)), Ok)?;
                let flags = self.flags(option, value)?;
                words.extend(flags.into_iter().filter(|_| !self.is_overruled(option)));
            }
            seen.push(name);
        }
        Ok(words)
    }

    fn options(&self) -> impl Iterator<Item = &Arg> {
        self.command.get_arguments().filter(|it| !["", "help", "version", "config", "completions"].contains(&long(it)))
    }

    fn option(&self, name: &str) -> Option<&Arg> {
        self.options().find(|option| long(option) == name)
    }

    fn unknown(&self, name: &str) -> String {
        let names = || self.options().map(long);
        let hint = match nearest(name, names()) {
            Some(known) => format!("did you mean `{known}`?"),
            None => format!("the keys are {}", names().collect::<Vec<_>>().join(", ")),
        };
        format!("unknown key `{name}`; {hint}")
    }

    /// Whether the command line has the option, or one that rules it out.
    fn is_overruled(&self, option: &Arg) -> bool {
        let excludes = |a: &Arg, b: &Arg| self.command.get_arg_conflicts_with(a).contains(&b);
        let is_given = |it: &&Arg| self.given.value_source(it.get_id().as_str()) == Some(ValueSource::CommandLine);
        self.options().filter(is_given).any(|it| it == option || excludes(it, option) || excludes(option, it))
    }

    fn flags(&self, option: &Arg, value: &Value<'_>) -> Result<Vec<String>, Error> {
        let name = long(option);
        if !option.get_action().takes_values() {
            let opposite = self.option(&format!("no-{name}"));
            return match scalar(value)?.to_ascii_lowercase().as_str() {
                "true" => Ok(vec![format!("--{name}")]),
                "false" => Ok(opposite.iter().map(|opposite| format!("--{}", long(opposite))).collect()),
                _ => refuse(value, format!("`{name}` is true or false")),
            };
        }
        let items = match value.get_ref() {
            DeValue::Array(items) if matches!(option.get_action(), ArgAction::Append) => items,
            DeValue::Array(_) => return refuse(value, format!("`{name}` takes one value, not a list")),
            _ => std::slice::from_ref(value),
        };
        let mut flags = Vec::new();
        for item in items {
            let text = scalar(item)?;
            let parts = text.split(|letter| Some(letter) == option.get_value_delimiter()).map(str::trim);
            for part in parts.filter(|part| !part.is_empty() || option.get_value_delimiter().is_none()) {
                check(option, part).or_else(|message| refuse(item, message))?;
                flags.push(format!("--{name}={part}"));
            }
        }
        Ok(flags)
    }
}

/// A value as a flag would spell it.
fn scalar(value: &Value<'_>) -> Result<String, Error> {
    match value.get_ref() {
        DeValue::String(text) => Ok(text.trim().into()),
        DeValue::Boolean(truth) => Ok(truth.to_string()),
        DeValue::Float(number) => Ok(number.as_str().into()),
        DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
            .map_or_else(|_| refuse(value, "this number is too large".into()), |number| Ok(number.to_string())),
        other => refuse(value, format!("expected a string, a number, true or false, not this {}", other.type_str())),
    }
}

/// Parses one value by itself, so that what is wrong with it can be shown in the file.
fn check(option: &Arg, value: &str) -> Result<(), String> {
    let alone = Arg::new("value").long("value").ignore_case(option.is_ignore_case_set());
    let command = Command::new("config").no_binary_name(true).disable_help_flag(true);
    let outcome = command
        .arg(alone.value_parser(option.get_value_parser().clone()))
        .try_get_matches_from([format!("--value={value}")]);
    outcome.map(drop).map_err(|error| {
        let message = error.to_string().replacen("error: ", "", 1).replacen("value <value>", long(option), 1);
        message.split_whitespace().collect::<Vec<_>>().join(" ")
    })
}
