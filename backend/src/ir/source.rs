//! Where code stands in the user's source files, for debuggers.
//!
//! Passes carry only a [`Position`] with each instruction. A function's [`Source`] says what each stands for, so that
//! debug information can neither slow a pass down nor change what it does.

use cranelift_entity::PrimaryMap;

use super::{Function, Module, Position, entity};

entity!(
    /// A source file of a module.
    SourceFile,
    "file"
);
entity!(
    /// One inlined call within a function.
    InlineId,
    "inline"
);

/// A place in a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceLocation {
    /// The file.
    pub file: SourceFile,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1; 0 if unknown.
    pub column: u32,
    /// The inlined call whose callee holds the place; none for the function's own code.
    pub inline: Option<InlineId>,
}

impl SourceLocation {
    /// A place in a function's own code.
    pub fn new(file: SourceFile, line: u32, column: u32) -> SourceLocation {
        SourceLocation { file, line, column, inline: None }
    }
}

/// A function as its source has it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subprogram {
    /// The name that a debugger shows.
    pub name: String,
    /// The file that defines it.
    pub file: SourceFile,
    /// The line where its definition starts.
    pub line: u32,
}

/// A call that the front end has replaced with its callee's code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inline {
    /// The function that was called.
    pub callee: Subprogram,
    /// Where the call stands. If that is inlined too, its [`InlineId`] is a lower one.
    pub call: SourceLocation,
}

/// What a debugger is told of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The function itself.
    pub subprogram: Subprogram,
    /// The calls that are inlined in it.
    pub inlines: PrimaryMap<InlineId, Inline>,
    /// What positions stand for, ascending.
    pub locations: Vec<(Position, SourceLocation)>,
}

impl Source {
    /// A function none of whose instructions has a location yet.
    pub fn new(subprogram: Subprogram) -> Source {
        Source { subprogram, inlines: PrimaryMap::new(), locations: Vec::new() }
    }

    /// A position that stands for `location`, to [make](Function::make) instructions with.
    pub fn position(&mut self, location: SourceLocation) -> Position {
        let position = Position::built(self.locations.len());
        self.locations.push((position, location));
        position
    }

    /// Whether every file that it names exists, and every inlined call is one that comes before.
    pub(crate) fn is_consistent(&self, sources: &Sources) -> bool {
        let has_file = |file| sources.files.is_valid(file);
        let fits = |at: SourceLocation, end: InlineId| has_file(at.file) && at.inline.is_none_or(|inline| inline < end);
        has_file(self.subprogram.file)
            && self.inlines.iter().all(|(id, inline)| has_file(inline.callee.file) && fits(inline.call, id))
            && self.locations.iter().all(|&(_, location)| fits(location, self.inlines.next_key()))
    }

    /// What a position stands for.
    pub fn location(&self, position: Position) -> Option<SourceLocation> {
        let index = self.locations.binary_search_by_key(&position, |entry| entry.0).ok()?;
        Some(self.locations[index].1)
    }
}

/// The source files of a module.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sources {
    /// The directory that relative paths start from; may be empty.
    pub directory: String,
    /// The language, as a `DW_LANG` code of DWARF; a debugger assumes C if it is 0.
    pub language: u16,
    /// The path of each file.
    pub files: PrimaryMap<SourceFile, String>,
}

impl Module {
    /// The source file of that path, which is added if it is new.
    pub fn source_file(&mut self, path: &str) -> SourceFile {
        let known = self.sources.files.iter().find_map(|(file, known)| (known == path).then_some(file));
        known.unwrap_or_else(|| self.sources.files.push(path.into()))
    }
}

impl Function {
    /// Gives the function an entry in the debug information, and gives what holds its instructions' locations.
    pub fn describe(&mut self, name: impl Into<String>, file: SourceFile, line: u32) -> &mut Source {
        self.source.insert(Box::new(Source::new(Subprogram { name: name.into(), file, line })))
    }
}
