//! Shows an error with the line of the input that it points at.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::Error;

/// How many bytes of a long line are shown on each side of the position.
const REACH: usize = 60;

impl Error {
    /// The error as a command prints it: `error:` and the message, then for an error in `text` its file, line,
    /// column and source line. There is no final line break.
    pub fn render(&self, file_name: &str, text: &str) -> String {
        let Error::Input { message, position } = self else { return format!("error: {self}") };
        let report = Group::with_title(Level::ERROR.primary_title(message));
        let Some(offset) = position.offset().filter(|&offset| offset <= text.len()) else {
            return Renderer::plain().render(&[report.element(Origin::path(file_name))]);
        };
        let (earlier, later) = text.split_at(text.floor_char_boundary(offset));
        let before = earlier.rsplit('\n').next().unwrap_or_default();
        let after = later.lines().next().unwrap_or_default();
        let line = 1 + memchr::memchr_iter(b'\n', earlier.as_bytes()).count();

        let left = &before[before.ceil_char_boundary(before.len().saturating_sub(REACH))..];
        let right = &after[..after.floor_char_boundary(REACH)];
        let ellipsis = |shown: &str, whole: &str| if shown.len() < whole.len() { "..." } else { "" };
        let left = [ellipsis(left, before), left].concat();
        let token = right.find([' ', '\t', ',', '(', ')']).unwrap_or(right.len());
        let snippet = Snippet::source([&left, right, ellipsis(right, after)].concat())
            .path(file_name)
            .line_start(line)
            .fold(false)
            .annotation(AnnotationKind::Primary.span(left.len()..left.len() + token));
        // The snippet counts columns in the trimmed line.
        let [trimmed, whole] = [&left, before].map(|prefix| format!(":{line}:{}\n", 1 + prefix.chars().count()));
        Renderer::plain().render(&[report.element(snippet)]).replacen(&trimmed, &whole, 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Position;

    fn rendered(text: &str, offset: usize) -> String {
        Error::input(Position::at(offset), "wrong").render("a.ll", text)
    }

    #[test]
    fn shows_the_file_line_column_and_source() {
        let expected = "error: wrong\n --> a.ll:2:7\n  |\n2 |   ret half 0\n  |       ^^^^";
        assert_eq!(rendered("entry:\r\n  ret half 0\r\n}", 14), expected);
    }

    #[test]
    fn trims_a_huge_line_but_counts_its_columns() {
        let text = rendered(&"é ".repeat(100_000), 150_000);
        assert!(text.contains("a.ll:1:100001") && text.len() < 400, "{text}");
    }

    #[test]
    fn points_at_the_end_of_the_text_or_only_at_the_file() {
        assert!(rendered("define\n", 7).contains("a.ll:2:1"));
        assert!(rendered("", 0).contains("a.ll:1:1"));
        assert_eq!(Error::input(Position::NONE, "wrong").render("a.ll", ""), "error: wrong\n--> a.ll");
    }
}
