//! Sorts a C compiler's command line into inputs, Affirm's own options, and the flags of each tool.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::flags::{self, Recipient, is_among};
use crate::failure::Failure;
use crate::files;

/// How deep response files may name each other.
const MAX_RESPONSE_DEPTH: u32 = 32;

/// Where the work stops. Of several, the earliest wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    /// No machine code is wanted, so clang does it all.
    FrontEnd,
    Assembly,
    Object,
    #[default]
    Linked,
}

/// What an input holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Anything that clang turns into IR.
    Source,
    Header,
    Ir,
    Assembly,
    AssemblyWithMacros,
    /// An object, a library or a linker script.
    Linkable,
}

pub struct Input {
    pub path: PathBuf,
    /// The `-x` in force.
    pub language: Option<OsString>,
    /// Its place among the linker's words.
    pub place: usize,
}

impl Input {
    pub fn kind(&self) -> Kind {
        let extension = self.path.extension().and_then(OsStr::to_str).unwrap_or_default();
        match (self.language.as_ref().map(|language| language.to_str().unwrap_or_default()), extension) {
            (Some("assembler"), _) | (None, "s") => Kind::Assembly,
            (Some("assembler-with-cpp"), _) | (None, "S" | "sx") => Kind::AssemblyWithMacros,
            (Some("c-header" | "c++-header"), _) | (None, "h") => Kind::Header,
            (Some("ir"), extension) if extension != "bc" => Kind::Ir,
            (None, "ll") => Kind::Ir,
            (Some(_), _) | (None, "c" | "i" | "bc" | "cc" | "cpp" | "cxx" | "C" | "ii") => Kind::Source,
            (None, _) => Kind::Linkable,
        }
    }
}

#[derive(Default)]
pub struct Request {
    pub goal: Goal,
    pub output: Option<PathBuf>,
    pub inputs: Vec<Input>,
    /// Affirm's own options.
    pub own: Vec<OsString>,
    pub clang: Vec<OsString>,
    pub assembler: Vec<OsString>,
    /// The linker's flags and all inputs, in their order.
    pub linker: Vec<OsString>,
    /// Every flag but Affirm's own, without separate values.
    flags: Vec<String>,
}

impl Request {
    /// `own` declares Affirm's options.
    pub fn parse(words: Vec<OsString>, own: &clap::Command) -> Result<Request, Failure> {
        let mut request = Request::default();
        let mut language = None;
        let mut words = expand(words, 0)?.into_iter();
        while let Some(word) = words.next() {
            let flag = word.to_string_lossy().into_owned();
            if flag == files::STANDARD || !flag.starts_with('-') {
                request.inputs.push(Input {
                    path: (&word).into(),
                    language: language.clone(),
                    place: request.linker.len(),
                });
                request.linker.push(word);
                continue;
            }
            let option = own_option(own, &flag);
            let takes_value = match option {
                Some(option) => option.get_action().takes_values() && (flag == "-j" || flag[2..] == *long(option)),
                None => flags::takes_next_word(&flag),
            };
            let missing = || Failure::usage(format!("`{flag}` needs a value after it"));
            let value = takes_value.then(|| words.next().ok_or_else(missing)).transpose()?;
            match flag.get(..2) {
                _ if option.is_some() => request.own.extend([word].into_iter().chain(value)),
                _ if flag == "-target" => request.own.extend(["--target".into()].into_iter().chain(value)),
                Some("-o") => request.output = Some(value_of(&word, value)?.into()),
                Some("-x") => language = Some(value_of(&word, value)?).filter(|language| language != "none"),
                _ => request.add_flag(flag, [word].into_iter().chain(value).collect()),
            }
        }
        Ok(request)
    }

    fn add_flag(&mut self, flag: String, words: Vec<OsString>) {
        let goal = match flag.as_str() {
            "-E" | "-M" | "-MM" | "-fsyntax-only" | "-emit-llvm" | "--analyze" | "-###" => Goal::FrontEnd,
            "-S" => Goal::Assembly,
            "-c" => Goal::Object,
            _ => Goal::Linked,
        };
        self.goal = self.goal.min(goal);
        let lists = match flags::recipient(&flag) {
            _ if is_among(&flag, "-c -S -save-temps* --save-temps*") => vec![],
            Recipient::Clang => vec![&mut self.clang],
            Recipient::Assembler => vec![&mut self.assembler],
            Recipient::Linker => vec![&mut self.linker],
            Recipient::ClangAndAssembler => vec![&mut self.clang, &mut self.assembler],
            Recipient::ClangAndLinker => vec![&mut self.clang, &mut self.linker],
            Recipient::Nobody => vec![],
        };
        lists.into_iter().for_each(|list| list.extend_from_slice(&words));
        self.flags.push(flag);
    }

    /// The first flag that is one of the space-separated patterns.
    pub fn find(&self, patterns: &str) -> Option<&str> {
        self.flags.iter().map(String::as_str).find(|flag| is_among(flag, patterns))
    }

    pub fn find_last(&self, patterns: &str) -> Option<&str> {
        self.flags.iter().map(String::as_str).rfind(|flag| is_among(flag, patterns))
    }

    pub fn has(&self, patterns: &str) -> bool {
        self.find(patterns).is_some()
    }
}

fn long(option: &clap::Arg) -> &str {
    option.get_long().unwrap_or_default()
}

/// Affirm's long options and `-j` are its own.
fn own_option<'a>(own: &'a clap::Command, flag: &str) -> Option<&'a clap::Arg> {
    own.get_arguments().find(|option| match flag.strip_prefix("--") {
        Some(rest) => option.get_long() == rest.split('=').next(),
        None => flag.starts_with("-j") && option.get_short() == Some('j'),
    })
}

/// The value of a one-letter flag, joined to it or not.
fn value_of(word: &OsStr, separate: Option<OsString>) -> Result<OsString, Failure> {
    let joined = || word.to_str().map(|word| word[2..].into());
    separate
        .or_else(joined)
        .ok_or_else(|| Failure::usage(format!("{word:?} is not UTF-8; put a space before its value")))
}

/// Replaces each `@FILE` by the words in the file.
fn expand(words: Vec<OsString>, depth: u32) -> Result<Vec<OsString>, Failure> {
    let mut expanded = Vec::new();
    for word in words {
        let Some(file) = word.to_str().and_then(|word| word.strip_prefix('@')) else {
            expanded.push(word);
            continue;
        };
        let refuse = |cause| Failure::usage(format!("the response file {file} {cause}"));
        if depth == MAX_RESPONSE_DEPTH {
            return Err(refuse("includes itself, or is nested too deep"));
        }
        let text = String::from_utf8(files::read(Path::new(file))?).map_err(|_| refuse("is not UTF-8 text"))?;
        let inner = shlex::split(&text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"));
        let inner = inner.ok_or_else(|| refuse("ends inside a quotation"))?;
        expanded.extend(expand(inner.into_iter().map(OsString::from).collect(), depth + 1)?);
    }
    Ok(expanded)
}
