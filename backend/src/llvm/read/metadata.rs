//! Metadata. Branch weights, module flags and [debug locations](super::debug) are read, and the rest is skipped.

use smallvec::SmallVec;

use super::cursor::Cursor;
use super::{Parse, Parser, debug, fail};
use crate::ir::{Position, RelocationModel};

/// Skips `!7`, `!"text"`, `!{...}` or `!DIThing(...)`.
#[inline]
pub(super) fn skip_node(input: &mut Cursor) -> Parse<()> {
    if let (b'!', Some((_, length))) = (input.peek(), input.digits(1)) {
        input.advance(1 + length);
        return Ok(());
    }
    input.eat_word(b"distinct");
    input.expect(b'!')?;
    input.skip_token()?;
    input.skip_arguments()
}

/// Skips `!kind !node`.
pub(super) fn skip_attachment(input: &mut Cursor) -> Parse<()> {
    input.name(b'!')?;
    skip_node(input)
}

fn typed_number(input: &mut Cursor) -> Option<u32> {
    input.eat_word(b"i32").then_some(())?;
    let is_negative = input.eat(b'-');
    input.number().ok().map(|number| if is_negative { number.wrapping_neg() } else { number })
}

pub(super) fn text<'t>(input: &mut Cursor<'t>) -> Option<&'t [u8]> {
    input.eat(b'!').then(|| input.raw_string().ok())?
}

impl<'t> Parser<'_, 't> {
    /// A cursor on the first member of the tuple that is written or referred to at `node`.
    fn tuple(&self, mut node: Cursor<'t>) -> Option<Cursor<'t>> {
        if let Some((number, _)) = node.digits(1) {
            node = node.at(*self.context.outline.metadata.get(&u32::try_from(number).ok()?)? as usize);
        }
        node.eat_word(b"distinct");
        (node.eat(b'!') && node.eat(b'{')).then_some(node)
    }

    /// Reads the attachments that end an instruction.
    #[inline]
    pub(super) fn attachments(&mut self) -> Parse<()> {
        while self.input.eat_comma() {
            self.input.expect(b'!')?;
            match if self.input.eat_word(b"tbaa") { b"" } else { self.input.word() } {
                b"prof" if !self.body.successors.is_empty() => {
                    self.body.weights = self.branch_weights().unwrap_or_default()
                }
                b"dbg" if let Some(node) = debug::reference(&self.input) => {
                    self.body.locations.push((Position::at(self.body.offset), node));
                }
                _ => {}
            }
            self.input.offset = self.after_node(self.input)?.offset;
        }
        Ok(())
    }

    #[inline(always)]
    fn after_node(&self, mut node: Cursor<'t>) -> Parse<Cursor<'t>> {
        match node.digits(1) {
            Some((number, _)) if number >= self.context.outline.metadata_end => {
                self.context.outline.dangling(node.offset)?
            }
            Some((_, length)) if node.peek() == b'!' => {
                node.advance(1 + length);
                return Ok(node);
            }
            _ => {}
        }
        skip_node(&mut node).map(|()| node)
    }

    fn branch_weights(&self) -> Option<SmallVec<[u32; 4]>> {
        let mut node = self.tuple(self.input)?;
        text(&mut node).filter(|kind| kind == b"branch_weights")?;
        let mut weights = SmallVec::new();
        while node.eat(b',') && weights.len() <= self.body.successors.len() {
            if text(&mut node).is_none() {
                weights.push(typed_number(&mut node)?);
            }
        }
        (weights.len() == self.body.successors.len()).then_some(weights)
    }

    /// The name and value of a module flag. A value that is no number counts as 0.
    fn flag(&self, node: Cursor<'t>) -> Option<(&'t [u8], u32)> {
        let mut node = self.tuple(node)?;
        typed_number(&mut node)?;
        let name = node.eat(b',').then(|| text(&mut node))??;
        Some((name, node.eat(b',').then(|| typed_number(&mut node))?.unwrap_or(0)))
    }

    /// Checks the module flags and returns the relocation model that they ask for.
    pub(super) fn module_flags(&self) -> Parse<RelocationModel> {
        let mut model = RelocationModel::Static;
        let flags = self.context.outline.module_flags.and_then(|offset| self.tuple(self.input.at(offset)));
        let Some(mut flags) = flags else { return Ok(model) };
        while flags.peek() == b'!' {
            match self.flag(flags) {
                Some((b"PIE Level", 1..)) => model = RelocationModel::Pie,
                Some((b"PIC Level", 1..)) if model == RelocationModel::Static => model = RelocationModel::Pic,
                Some((b"NumRegisterParameters", 1..)) => {
                    return fail(flags.offset, "`-mregparm` is not supported; compile without it");
                }
                Some((name, _)) if name.starts_with(b"stack-protector-guard") => {
                    return fail(flags.offset, "`-mstack-protector-guard` is not supported; compile without it");
                }
                _ => {}
            }
            flags = self.after_node(flags)?;
            flags.eat(b',');
        }
        Ok(model)
    }
}
