//! Scans bytes in place. There are no tokens: the cursor always rests on the first byte of the next one.

use std::borrow::Cow;

use memchr::{memchr, memchr2, memchr3, memrchr3};

use super::{Parse, fail};
use crate::llvm::spelling::Spellings;

const IS_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_');
        byte += 1;
    }
    table
};

/// Whether a byte can start a token: it is no blank, and starts no comment.
const STARTS_TOKEN: [bool; 256] = {
    let mut table = [true; 256];
    table.split_at_mut(b' ' as usize + 1).0.copy_from_slice(&[false; 33]);
    table[b';' as usize] = false;
    table
};

#[inline(always)]
fn starts_token(byte: u8) -> bool {
    STARTS_TOKEN[usize::from(byte)]
}

/// The name of a local value or block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Local<'t> {
    Number(u32),
    Name(&'t [u8]),
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'t> {
    text: &'t [u8],
    pub(super) offset: usize,
}

/// Text from the input as a message may quote it: short, and without control characters.
pub(super) fn excerpt(bytes: &[u8]) -> String {
    const LONGEST: usize = 80;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST)]).replace(char::is_control, "?");
    if bytes.len() > LONGEST { text + "..." } else { text }
}

/// Replaces `\\` and `\XX` by the bytes that they stand for.
pub(super) fn unescape(mut raw: &[u8]) -> Cow<'_, [u8]> {
    if !raw.contains(&b'\\') {
        return raw.into();
    }
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    let mut bytes = Vec::with_capacity(raw.len());
    while let Some(&first) = raw.first() {
        let (byte, length) = match *raw {
            [b'\\', b'\\', ..] => (first, 2),
            [b'\\', high, low, ..] => digit(high).zip(digit(low)).map_or((first, 1), |(h, l)| (h << 4 | l, 3)),
            _ => (first, 1),
        };
        bytes.push(byte);
        raw = &raw[length..];
    }
    bytes.into()
}

/// A name or string that must be text.
pub(super) fn utf8(bytes: &[u8], offset: usize) -> Parse<String> {
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Ok(text.into()),
        _ => fail(offset, "a name must be UTF-8 without a zero byte"),
    }
}

impl<'t> Cursor<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        let mut cursor = Cursor { text: text.as_bytes(), offset: 0 };
        cursor.advance(text.len() - text.trim_start_matches('\u{feff}').len());
        cursor
    }

    /// A cursor on the token at `offset`.
    pub(super) fn at(self, offset: usize) -> Self {
        Cursor { offset, ..self }
    }

    #[inline]
    pub(super) fn rest(&self) -> &'t [u8] {
        &self.text[self.offset..]
    }

    /// The byte that far ahead; zero past the end.
    #[inline]
    pub(super) fn ahead(&self, distance: usize) -> u8 {
        self.text.get(self.offset + distance).copied().unwrap_or(0)
    }

    #[inline]
    pub(super) fn peek(&self) -> u8 {
        self.ahead(0)
    }

    /// The `N` bytes from that far ahead, if the text has them.
    #[inline(always)]
    pub(super) fn chunk<const N: usize>(&self, distance: usize) -> Option<&'t [u8; N]> {
        // An offset has 31 bits, and saying so spares a check for overflow.
        let start = self.offset as u32 as usize + distance;
        self.text.get(start..start + N)?.first_chunk()
    }

    /// Moves past `length` bytes and the blanks and comments after them.
    #[inline(always)]
    pub(super) fn advance(&mut self, length: usize) {
        self.offset += length;
        match self.chunk(0) {
            Some(&[next, _, _, _]) if starts_token(next) => {}
            Some(&[b' ', next, _, _]) if starts_token(next) => self.offset += 1,
            Some(&[b'\n', b' ', b' ', next]) if starts_token(next) => self.offset += 3,
            _ => self.skip_blanks(),
        }
    }

    /// Moves past `text` and one space, if exactly those stand before the next token. Tools write most tokens so.
    #[inline(always)]
    fn eat_spaced<const N: usize>(&mut self, text: &[u8; N]) -> bool {
        let is_spaced = |bytes: &[u8]| bytes[..N] == *text && bytes[N] == b' ' && starts_token(bytes[N + 1]);
        let start = self.offset as u32 as usize;
        let is_next = self.text.get(start..start + N + 2).is_some_and(is_spaced);
        if is_next {
            self.offset += N + 1;
        }
        is_next
    }

    #[inline(never)]
    fn skip_blanks(&mut self) {
        let mut rest = self.rest();
        loop {
            rest = match rest {
                [b' ', ..] if let Some(&chunk) = rest.first_chunk() => {
                    let others = u128::from_le_bytes(chunk) ^ u128::from_le_bytes([b' '; 16]);
                    &rest[others.trailing_zeros() as usize / 8..]
                }
                [b' ' | b'\t'..=b'\r', rest @ ..] => rest,
                [b';', comment @ ..] => &comment[memchr2(b'\n', b'\r', comment).unwrap_or(comment.len())..],
                _ => break,
            };
        }
        self.offset = self.text.len() - rest.len();
    }

    #[inline(always)]
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == byte;
        if is_next {
            self.advance(1);
        }
        is_next
    }

    #[inline(always)]
    pub(super) fn expect(&mut self, byte: u8) -> Parse<()> {
        if matches!(byte, b',' | b'=' | b'[') && self.eat_spaced(&[byte]) {
            return Ok(());
        }
        if self.eat(byte) { Ok(()) } else { self.expected_text(&[byte]) }
    }

    #[cold]
    fn expected_text(&self, text: &[u8]) -> Parse<()> {
        self.expected(&format!("`{}`", excerpt(text)))
    }

    #[cold]
    pub(super) fn expected<T>(&self, what: &str) -> Parse<T> {
        let Some(first) = self.rest().utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) else {
            return fail(self.offset, format!("expected {what}, but the text ends here"));
        };
        let length = first.len_utf8() + self.at(self.offset + first.len_utf8()).peek_word().len();
        fail(self.offset, format!("expected {what}, found `{}`", excerpt(&self.rest()[..length])))
    }

    /// Refuses the word at the cursor.
    #[cold]
    pub(super) fn unsupported<T>(&self, kind: &str) -> Parse<T> {
        fail(self.offset, format!("the {kind} `{}` is not supported", excerpt(self.peek_word())))
    }

    /// The keyword, number or bare name here; empty at anything else.
    #[inline]
    pub(super) fn peek_word(&self) -> &'t [u8] {
        let rest = self.rest();
        &rest[..rest.iter().position(|&byte| !IS_WORD[usize::from(byte)]).unwrap_or(rest.len())]
    }

    #[inline]
    pub(super) fn word(&mut self) -> &'t [u8] {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    #[inline]
    pub(super) fn is_at<const N: usize>(&self, word: &[u8; N]) -> bool {
        self.chunk(0) == Some(word) && !IS_WORD[usize::from(self.ahead(N))]
    }

    #[inline(always)]
    pub(super) fn eat_word<const N: usize>(&mut self, word: &[u8; N]) -> bool {
        self.chunk(0) == Some(word) && (self.eat_spaced(word) || self.end_word(N))
    }

    /// Moves past `length` bytes, if a word ends there.
    #[inline(never)]
    fn end_word(&mut self, length: usize) -> bool {
        let ends = !IS_WORD[usize::from(self.ahead(length))];
        if ends {
            self.advance(length);
        }
        ends
    }

    #[inline(always)]
    pub(super) fn expect_word<const N: usize>(&mut self, word: &[u8; N]) -> Parse<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected_text(word) }
    }

    /// Consumes the next word if the table has it.
    #[inline]
    pub(super) fn eat_any<T: Copy + PartialEq>(&mut self, table: &Spellings<T>) -> Option<T> {
        let word = self.peek_word();
        table.meaning(word).inspect(|_| self.advance(word.len()))
    }

    pub(super) fn expect_any<T: Copy + PartialEq>(&mut self, table: &Spellings<T>, what: &str) -> Parse<T> {
        self.eat_any(table).map_or_else(|| self.expected(what), Ok)
    }

    /// The value and length of the word that starts `skip` bytes ahead, if it is 1 to 19 digits.
    #[inline(always)]
    pub(super) fn digits(&self, skip: usize) -> Option<(u64, usize)> {
        // Up to seven digits are converted at once, since a loop would end at a point that is hard to predict.
        let Some(chunk) = self.chunk::<8>(skip) else {
            return self.long_digits(skip);
        };
        let bytes = u64::from_le_bytes(*chunk) ^ 0x3030_3030_3030_3030;
        let non_digits = (bytes | bytes.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080;
        let length = non_digits.trailing_zeros() as usize / 8;
        let Some(&next) = chunk.get(length) else { return self.long_digits(skip) };
        if length == 0 || IS_WORD[usize::from(next)] {
            return None;
        }
        let pairs = (bytes << (64 - 8 * length)).wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
        let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
        Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32, length))
    }

    #[cold]
    fn long_digits(&self, skip: usize) -> Option<(u64, usize)> {
        let (mut value, mut length) = (0u64, 0);
        loop {
            let byte = self.ahead(skip + length);
            if !byte.is_ascii_digit() {
                return ((1..20).contains(&length) && !IS_WORD[usize::from(byte)]).then_some((value, length));
            }
            value = value.wrapping_mul(10).wrapping_add(u64::from(byte - b'0'));
            length += 1;
        }
    }

    #[inline]
    pub(super) fn number(&mut self) -> Parse<u32> {
        if let Some(&[digit @ b'0'..=b'9', b',']) = self.chunk(0) {
            self.offset += 1;
            return Ok((digit - b'0').into());
        }
        match self.digits(0) {
            Some((value @ ..=0xffff_ffff, length)) => {
                self.advance(length);
                Ok(value as u32)
            }
            _ => self.expected("a number from 0 to 4294967295"),
        }
    }

    /// What stands between a pair of quotes, escapes and all.
    pub(super) fn raw_string(&mut self) -> Parse<&'t [u8]> {
        let [b'"', rest @ ..] = self.rest() else { return self.expected("a string") };
        let Some(length) = memchr(b'"', rest) else { return fail(self.offset, "this string never ends") };
        self.advance(length + 2);
        Ok(&rest[..length])
    }

    pub(super) fn string(&mut self) -> Parse<String> {
        let offset = self.offset;
        utf8(&unescape(self.raw_string()?), offset)
    }

    /// A name after `sigil`, bare or quoted.
    #[inline]
    pub(super) fn name(&mut self, sigil: u8) -> Parse<Cow<'t, [u8]>> {
        if self.peek() != sigil || !(self.ahead(1) == b'"' || IS_WORD[usize::from(self.ahead(1))]) {
            return self.expected(&format!("a name that starts with `{}`", char::from(sigil)));
        }
        self.offset += 1;
        if self.peek() == b'"' { self.raw_string().map(unescape) } else { Ok(self.word().into()) }
    }

    /// `%name` or `%7`.
    #[inline(always)]
    pub(super) fn local(&mut self) -> Parse<Local<'t>> {
        if self.peek() != b'%' {
            return self.expected("a name that starts with `%`");
        }
        self.offset += 1;
        self.bare_local()
    }

    /// A local name without its `%`.
    #[inline(always)]
    pub(super) fn bare_local(&mut self) -> Parse<Local<'t>> {
        match self.digits(0) {
            Some((number @ ..0xffff_ffff, length)) => {
                self.advance(length);
                Ok(Local::Number(number as u32))
            }
            _ => self.spelled_name().map(Local::Name),
        }
    }

    fn spelled_name(&mut self) -> Parse<&'t [u8]> {
        match self.peek() {
            b'"' => self.raw_string(),
            first if IS_WORD[usize::from(first)] => Ok(self.word()),
            _ => self.expected("a name"),
        }
    }

    /// Consumes a comma that leads to another operand, not to a metadata attachment.
    #[inline(always)]
    pub(super) fn eat_operand_comma(&mut self) -> bool {
        let start = self.offset;
        let is_next = self.eat_comma() && self.peek() != b'!';
        if !is_next {
            self.offset = start;
        }
        is_next
    }

    #[inline(always)]
    pub(super) fn eat_comma(&mut self) -> bool {
        self.peek() == b',' && (self.eat_spaced(b",") || self.eat(b','))
    }

    /// Skips from an opening bracket past its partner, looking only at brackets of that kind and at quotes.
    pub(super) fn skip_group(&mut self) -> Parse<()> {
        let (start, open) = (self.offset, self.peek());
        let close = match open {
            b'(' => b')',
            b'[' => b']',
            b'{' => b'}',
            b'<' => b'>',
            _ => return self.expected("an opening bracket"),
        };
        let mut depth = 0usize;
        while let Some(distance) = memchr3(open, close, b'"', self.rest()) {
            let passed = &self.rest()[..distance];
            self.offset += distance;
            if memrchr3(b';', b'\n', b'\r', passed).is_some_and(|last| passed[last] == b';') {
                self.offset += memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len());
            } else if self.peek() == b'"' {
                self.raw_string()?;
            } else {
                depth = if self.peek() == open { depth + 1 } else { depth - 1 };
                self.advance(1);
                if depth == 0 {
                    return Ok(());
                }
            }
        }
        fail(start, format!("this `{}` is never closed; is the file cut short?", char::from(open)))
    }

    /// Skips the parenthesised arguments of an attribute, if there are any.
    #[inline]
    pub(super) fn skip_arguments(&mut self) -> Parse<()> {
        if self.peek() == b'(' { self.skip_group() } else { Ok(()) }
    }

    /// Skips one token, or a whole group in brackets.
    pub(super) fn skip_token(&mut self) -> Parse<()> {
        match self.peek() {
            b'(' | b'[' | b'{' | b'<' => return self.skip_group(),
            b'"' => return self.raw_string().map(drop),
            b'@' | b'%' | b'$' | b'!' | b'#' | b'^' => {
                self.offset += 1;
                if matches!(self.peek(), b'"' | b'{') {
                    return self.skip_token();
                }
                self.word();
            }
            b',' | b'=' | b'*' | b'+' | b':' => self.advance(1),
            _ if self.word().is_empty() => return self.expected("LLVM IR"),
            _ => {}
        }
        Ok(())
    }
}
