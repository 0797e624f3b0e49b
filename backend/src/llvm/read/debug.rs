//! Debug metadata: files, functions, and the locations of instructions. Types and variables are skipped.
//!
//! It never bears on what a program does, so a node that is not what it should be only leaves something without a
//! location, as in LLVM.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, unescape};
use super::outline::Outline;
use crate::ir::{Inline, InlineId, Position, Source, SourceFile, SourceLocation, Sources, Subprogram};

/// The longest chain of scopes or of inlined calls that is followed, which also ends a cycle.
const MAX_DEPTH: usize = 500;

/// The number of the node that is referred to here.
pub(super) fn reference(input: &Cursor) -> Option<u32> {
    input.digits(1).filter(|_| input.peek() == b'!').and_then(|(number, _)| number.try_into().ok())
}

/// A node's kind, such as `DIFile`, and a cursor on its opening parenthesis.
pub(super) fn kind_of(mut node: Cursor<'_>) -> Option<(&[u8], Cursor<'_>)> {
    node.eat_word(b"distinct");
    node.eat(b'!').then(|| (node.word(), node))
}

/// The fields that matter here, of a node of any kind.
#[derive(Clone, Copy, Default)]
struct Node<'t> {
    kind: &'t [u8],
    name: &'t [u8],
    directory: &'t [u8],
    language: &'t [u8],
    is_silent: bool,
    line: u32,
    column: u32,
    file: Option<u32>,
    scope: Option<u32>,
    inlined_at: Option<u32>,
}

impl<'t> Node<'t> {
    fn read(outline: &Outline<'t>, number: u32) -> Option<Node<'t>> {
        let (kind, mut input) = kind_of(outline.start.at(*outline.metadata.get(&number)? as usize))?;
        let mut node = Node { kind, ..Node::default() };
        while input.eat(b'(') || input.eat(b',') {
            let key = input.word();
            input.expect(b':').ok()?;
            match key {
                b"name" | b"filename" => node.name = input.raw_string().ok()?,
                b"directory" => node.directory = input.raw_string().ok()?,
                b"language" => node.language = input.word(),
                b"emissionKind" => node.is_silent = input.word() == b"NoDebug",
                b"line" => node.line = input.number().ok()?,
                b"column" => node.column = input.number().ok()?,
                b"file" => node.file = reference(&input),
                b"scope" => node.scope = reference(&input),
                b"inlinedAt" => node.inlined_at = reference(&input),
                _ => {}
            }
            while !matches!(input.peek(), b',' | b')') {
                (input.eat(b'|') || input.skip_token().is_ok()).then_some(())?;
            }
        }
        Some(node)
    }
}

fn text(raw: &[u8]) -> String {
    String::from_utf8_lossy(&unescape(raw)).replace('\0', "")
}

/// The module's source files, and which of them each `DIFile` is. Nothing if no unit asks for debug information.
pub(super) fn read_sources(outline: &Outline<'_>) -> (Sources, FxHashMap<u32, SourceFile>) {
    let (mut sources, mut files) = (Sources::default(), FxHashMap::default());
    let mut units = outline.compile_units.iter().filter_map(|&number| Node::read(outline, number));
    let Some(unit) = units.find(|unit| !unit.is_silent) else { return (sources, files) };
    let is_language = |&code: &u16| gimli::DwLang(code).static_string().map(str::as_bytes) == Some(unit.language);
    sources.language = (1..=u8::MAX.into()).find(is_language).unwrap_or(0);
    sources.directory = text(unit.file.and_then(|file| Node::read(outline, file)).unwrap_or_default().directory);
    let mut by_path = FxHashMap::default();
    for &number in &outline.source_files {
        let Some(file) = Node::read(outline, number) else { continue };
        let (name, directory) = (text(file.name), text(file.directory));
        if !name.is_empty() {
            let is_near = directory == sources.directory;
            let path = if is_near { name } else { Path::new(&directory).join(name).display().to_string() };
            files.insert(number, *by_path.entry(path).or_insert_with_key(|path| sources.files.push(path.clone())));
        }
    }
    (sources, files)
}

/// Resolves the `!dbg` attachments of one function.
pub(super) struct SourceReader<'c, 't> {
    outline: &'c Outline<'t>,
    files: &'c FxHashMap<u32, SourceFile>,
    scope_files: FxHashMap<u32, Option<SourceFile>>,
    /// By the location of the call.
    inlines: FxHashMap<u32, InlineId>,
}

impl<'c, 't> SourceReader<'c, 't> {
    pub(super) fn new(outline: &'c Outline<'t>, files: &'c FxHashMap<u32, SourceFile>) -> Self {
        SourceReader { outline, files, scope_files: FxHashMap::default(), inlines: FxHashMap::default() }
    }

    /// The source of a function whose own attachment is `subprogram`, given those of its instructions.
    pub(super) fn read(mut self, subprogram: u32, attachments: &[(Position, u32)]) -> Option<Box<Source>> {
        let mut source = Box::new(Source::new(self.subprogram(subprogram)?));
        for &(position, number) in attachments {
            let location = self.node(number).and_then(|node| self.location(node, &mut source));
            source.locations.extend(location.map(|location| (position, location)));
        }
        Some(source)
    }

    fn node(&self, number: u32) -> Option<Node<'t>> {
        Node::read(self.outline, number)
    }

    /// The function that a scope is or lies in.
    fn subprogram(&self, scope: u32) -> Option<Subprogram> {
        let scopes = std::iter::successors(self.node(scope), |node| self.node(node.scope?));
        let node = scopes.take(MAX_DEPTH).find(|node| node.kind == b"DISubprogram")?;
        Some(Subprogram { name: text(node.name), file: *self.files.get(&node.file?)?, line: node.line })
    }

    /// A `DILocation`, whose inlined calls are added to `source` from the outermost in.
    fn location(&mut self, mut node: Node<'t>, source: &mut Source) -> Option<SourceLocation> {
        let mut inner = Vec::new();
        while let Some(call) = node.inlined_at.filter(|call| !self.inlines.contains_key(call)) {
            inner.push(node);
            node = self.node(call).filter(|_| inner.len() < MAX_DEPTH)?;
        }
        while let Some(callee) = inner.pop() {
            let inline = Inline { callee: self.subprogram(callee.scope?)?, call: self.known_location(node)? };
            self.inlines.insert(callee.inlined_at?, source.inlines.push(inline));
            node = callee;
        }
        self.known_location(node)
    }

    /// A `DILocation` whose inlined call, if it has one, has been added.
    fn known_location(&mut self, node: Node<'t>) -> Option<SourceLocation> {
        let (scope, outline, files) = (node.scope.filter(|_| node.kind == b"DILocation")?, self.outline, self.files);
        let file =
            *self.scope_files.entry(scope).or_insert_with(|| files.get(&Node::read(outline, scope)?.file?).copied());
        let inline = node.inlined_at.and_then(|call| self.inlines.get(&call).copied());
        Some(SourceLocation { file: file?, line: node.line, column: node.column, inline })
    }
}
