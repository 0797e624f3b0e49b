//! A dump as one self-contained page. All that comes from the user reaches it as JSON, which its script shows as text.

use serde::Serialize;

use super::listing::{Kind, Line};
use super::{Dump, Links, Listing, STAGES};
use crate::ir::Arch;

#[derive(Serialize)]
struct Data<'a> {
    name: &'a str,
    target: Arch,
    remarks: &'a [String],
    stages: &'a [(&'a str, &'a str)],
    listings: Vec<&'a Listing>,
    links: &'a Links,
}

impl Dump {
    /// The page of HTML that shows every listing. `text` is what the module was read from; for a module that was
    /// built, pass an empty one.
    pub fn page(&self, text: &str) -> String {
        let input = self.input(text);
        let data = Data {
            name: &self.name,
            target: self.arch,
            remarks: &self.remarks,
            stages: &[&[("input", "The function as its file has it")], &STAGES[..]].concat(),
            listings: input.iter().chain(&self.listings).collect(),
            links: &self.links,
        };
        let json = serde_json::to_string(&data).expect("the data are strings, numbers and lists");
        format!(
            include_str!("page/page.html"),
            style = include_str!("page/page.css"),
            script = include_str!("page/page.js"),
            data = json.replace('<', "\\u003c"),
        )
    }

    /// The function's lines of the text, up to the last that holds an instruction.
    fn input(&self, text: &str) -> Option<Listing> {
        let offsets: Vec<_> = self.positions.iter().map_while(|position| position.offset()).collect();
        let mut start = text.get(..self.start.offset()?)?.rfind('\n').map_or(0, |index| index + 1);
        let (last, mut lines) = (*offsets.last()?, Vec::new());
        for line in text[start..].split_inclusive('\n') {
            let (range, is_label) = (start..start + line.len(), !line.starts_with(char::is_whitespace));
            start = range.end;
            let first = offsets.partition_point(|&offset| offset < range.start);
            let origin = offsets.get(first).filter(|offset| range.contains(offset)).map(|_| first);
            let origin = origin.filter(|_| !(lines.is_empty() && line.trim_end().ends_with('{')));
            let kind =
                (is_label && origin.is_none()).then_some(if lines.is_empty() { Kind::Heading } else { Kind::Label });
            let text = line.split_whitespace().collect::<Vec<_>>().join(" ");
            lines.extend((!text.is_empty()).then(|| Line { text, kind, origin, ..Line::default() }));
            if start > last {
                break;
            }
        }
        Some(Listing { stage: "input", lines, ..Listing::default() })
    }
}
