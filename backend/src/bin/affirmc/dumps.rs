//! `--dump` and its companions.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use affirm_backend::command::{complain, nearest};
use affirm_backend::dump::{Dump, Dumper, Listing, STAGES};
use affirm_backend::ir::{Module, Symbol};
use clap::builder::{PossibleValue, PossibleValuesParser};

use crate::failure::Failure;
use crate::files;

const ALL: &str = "all";
const DEFAULT_DIRECTORY: &str = "affirm-dumps";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// A listing of each stage
    Text,
    /// A Graphviz graph of each stage
    Dot,
    /// One page for each function, with a column for each stage
    Html,
}

#[derive(clap::Args)]
pub struct Dumps {
    /// Show the code after these stages [default with another --dump option: all]
    #[arg(long, value_name = "STAGES", value_delimiter = ',', ignore_case = true, value_parser = stages())]
    #[arg(help_heading = "Looking inside")]
    dump: Vec<String>,

    /// Dump only these functions [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Looking inside")]
    dump_function: Vec<String>,

    /// The form of the dumps [default: text]
    #[arg(long, value_name = "FORMAT", ignore_case = true, help_heading = "Looking inside")]
    dump_format: Option<Format>,

    /// Where to write the dumps [default: standard error for text, else affirm-dumps]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath, help_heading = "Looking inside")]
    dump_dir: Option<PathBuf>,
}

fn stages() -> PossibleValuesParser {
    let stages = STAGES.into_iter().chain([(ALL, "Every stage")]);
    PossibleValuesParser::new(stages.map(|(name, about)| PossibleValue::new(name).help(about)))
}

/// Writes the dumps of one module.
pub struct Writer<'a> {
    options: &'a Dumps,
    /// What the names of the files start with.
    stem: String,
    text: &'a str,
    /// For each function, the text for standard error.
    outcomes: Mutex<BTreeMap<Symbol, Result<String, Failure>>>,
}

impl Dumps {
    /// The writer for a module that was read from `text` in the file `input`, if any dump is asked for.
    pub fn writer<'a>(&'a self, input: &Path, text: &'a str, module: &Module) -> Option<Writer<'a>> {
        let Dumps { dump, dump_function, dump_format, dump_dir } = self;
        if dump.is_empty() && dump_function.is_empty() && dump_format.is_none() && dump_dir.is_none() {
            return None;
        }
        let names: BTreeSet<_> = module.defined_functions().map(|it| module.symbols[it.0].name.as_str()).collect();
        for name in self.functions().filter(|name| !names.contains(name)) {
            let hint = nearest(name, names.iter().copied()).map(|known| format!("; did you mean `{known}`?"));
            let (file, hint) = (files::name(input), hint.unwrap_or_default());
            complain(format_args!("warning: {file} defines no function `{name}` to dump{hint}"));
        }
        let stem =
            input.file_stem().filter(|_| input != files::STANDARD).map_or("stdin".into(), |it| it.to_string_lossy());
        Some(Writer { options: self, stem: stem.into(), text, outcomes: Mutex::default() })
    }

    fn functions(&self) -> impl Iterator<Item = &str> {
        self.dump_function.iter().map(|name| name.trim().trim_start_matches('@'))
    }

    fn directory(&self) -> Option<&Path> {
        let needs_files = self.dump_format.is_some_and(|format| format != Format::Text);
        self.dump_dir.as_deref().or(needs_files.then_some(Path::new(DEFAULT_DIRECTORY)))
    }
}

impl Writer<'_> {
    /// Prints what goes to standard error, in the order of the module.
    pub fn finish(&self) -> Result<(), Failure> {
        let outcomes = std::mem::take(&mut *self.outcomes.lock().unwrap_or_else(PoisonError::into_inner));
        let count = outcomes.len();
        for text in outcomes.into_values() {
            _ = io::stderr().write_all(text?.as_bytes());
        }
        if self.options.dump_dir.is_none() && self.options.directory().is_some() && count > 0 {
            complain(format_args!("note: the dumps are in {DEFAULT_DIRECTORY}/"));
        }
        Ok(())
    }

    fn write(&self, dump: &Dump) -> Result<String, Failure> {
        let Some(directory) = self.options.directory() else {
            return Ok(dump.listings().iter().map(|listing| format!("{listing}\n")).collect());
        };
        std::fs::create_dir_all(directory)
            .map_err(|error| Failure::usage(format!("cannot make the directory {}: {error}", directory.display())))?;
        let save = |ending: &str, text: String| {
            files::write(&directory.join(format!("{}.{}.{ending}", self.stem, dump.file_stem())), text.as_bytes())
        };
        let each = |extension: &str, render: fn(&Listing) -> String| {
            dump.listings().iter().try_for_each(|it| save(&format!("{}.{extension}", it.stage()), render(it)))
        };
        match self.options.dump_format {
            Some(Format::Html) => save("html", dump.page(self.text)),
            Some(Format::Dot) => each("dot", Listing::dot),
            Some(Format::Text) | None => each("txt", Listing::to_string),
        }?;
        Ok(String::new())
    }
}

impl Drop for Writer<'_> {
    /// After a panic, the stages before it are still worth seeing.
    fn drop(&mut self) {
        _ = self.finish();
    }
}

impl Dumper for Writer<'_> {
    fn wants(&self, function: &str, stage: &str) -> bool {
        let Dumps { dump, dump_function, .. } = self.options;
        let names_stage = |word: &String| word.eq_ignore_ascii_case(stage) || word.eq_ignore_ascii_case(ALL);
        (dump.is_empty() || dump.iter().any(names_stage))
            && (dump_function.is_empty() || self.options.functions().any(|name| name == function))
    }

    fn receive(&self, dump: Dump) {
        let outcome = self.write(&dump);
        self.outcomes.lock().unwrap_or_else(PoisonError::into_inner).insert(dump.symbol(), outcome);
    }
}
