//! The code after one stage, as lines, and its two plain forms: text and Graphviz.

use std::fmt::{self, Display, Formatter, Write};

use serde::Serialize;

use super::chart::Chart;
use crate::ir::Block;

/// One function's code after one stage. It displays as text.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Listing {
    pub(super) stage: &'static str,
    #[serde(skip)]
    pub(super) function: String,
    pub(super) lines: Vec<Line>,
    #[serde(skip)]
    pub(super) edges: Vec<(Block, Block)>,
    pub(super) chart: Option<Chart>,
    /// A verifier's complaint, and the index of the line that it is about.
    pub(super) complaint: Option<(usize, String)>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Line {
    pub text: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub note: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    /// The same for all lines that come from one instruction of the input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<usize>,
}

/// What sets a line apart from a plain instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    /// It starts a block.
    Label,
    /// It stands in no block, and says something of the whole function.
    Heading,
    Spill,
    Reload,
    Remat,
    Copy,
}

impl Line {
    pub fn new(kind: Kind, text: impl Display, note: impl Into<String>) -> Line {
        Line { text: text.to_string(), note: note.into(), kind: Some(kind), origin: None }
    }

    fn is_instruction(&self) -> bool {
        !matches!(self.kind, Some(Kind::Label | Kind::Heading))
    }
}

impl Display for Line {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_instruction() { "    " } else { "" }, self.text)?;
        if self.note.is_empty() { Ok(()) } else { write!(f, "  ; {}", self.note) }
    }
}

impl Display for Listing {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "; {}", self.title())?;
        (0..self.lines.len()).try_for_each(|index| self.write_line(index, f))
    }
}

impl Listing {
    /// The stage's name.
    pub fn stage(&self) -> &'static str {
        self.stage
    }

    fn title(&self) -> String {
        format!("{}, {}", self.function.escape_debug(), self.stage)
    }

    fn write_line(&self, index: usize, out: &mut impl Write) -> fmt::Result {
        writeln!(out, "{}", self.lines[index])?;
        match &self.complaint {
            Some((line, complaint)) if *line == index => writeln!(out, "    ^^^ {complaint}"),
            _ => Ok(()),
        }
    }

    /// The control-flow graph with the code in its nodes, in Graphviz's language.
    pub fn dot(&self) -> String {
        fmt::from_fn(|f| self.write_graph(f)).to_string()
    }

    fn write_graph(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "digraph {{\n  label={}\n  labelloc=t\n  node [shape=box fontname=monospace]",
            quoted(&self.title())
        )?;
        let mut start = 0;
        let is_one_node = |a: &Line, b: &Line| b.is_instruction() || [a.kind, b.kind] == [Some(Kind::Heading); 2];
        for lines in self.lines.chunk_by(is_one_node) {
            let (indices, mut text) = (start..start + lines.len(), String::new());
            indices.clone().try_for_each(|index| self.write_line(index, &mut text))?;
            match lines[0].kind {
                Some(Kind::Label) => write!(f, "  {} [", lines[0].text.trim_end_matches(':'))?,
                _ => write!(f, "  heading{start} [shape=plain ")?,
            }
            let is_faulty = self.complaint.as_ref().is_some_and(|complaint| indices.contains(&complaint.0));
            writeln!(f, "{}label={}]", if is_faulty { "color=red penwidth=3 " } else { "" }, quoted(&text))?;
            start = indices.end;
        }
        self.edges.iter().try_for_each(|(from, to)| writeln!(f, "  {from} -> {to}"))?;
        writeln!(f, "}}")
    }
}

/// A string that Graphviz shows as it is, with its lines set to the left.
fn quoted(text: &str) -> String {
    // Graphviz reads no more than 16 KiB between two quotes, but joins pieces.
    const PIECE: usize = 2000;
    let letters: Vec<char> = text.chars().collect();
    let pieces = letters.chunks(PIECE).map(|piece| {
        let piece = String::from_iter(piece).replace('\\', "\\\\").replace('"', "\\\"");
        format!("\"{}\"", piece.replace('&', "&amp;").replace('\n', "\\l"))
    });
    pieces.collect::<Vec<_>>().join(" + ")
}
