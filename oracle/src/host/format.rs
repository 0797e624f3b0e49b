//! The formats of `printf`.

use affirm_backend::ir::Type;

use super::Guest;
use crate::value::cell::low_bits;
use crate::value::float;
use crate::verdict::{Outcome, Reason};

/// The greatest width or precision that is served.
const LONGEST: usize = 1 << 15;

/// One conversion, from its `%` to its letter.
struct Conversion<'a> {
    flags: &'a [u8],
    /// Negative to pad on the right.
    width: i32,
    precision: Option<usize>,
    length: &'a [u8],
    letter: u8,
}

/// Reads a format and what it asks for from the guest's arguments, and returns the text.
pub fn format(guest: &mut dyn Guest) -> Outcome<Vec<u8>> {
    let address = guest.cell(Type::Ptr)?;
    let format = guest.string(address, u32::MAX)?;
    let (mut rest, mut text) = (&format[..], Vec::new());
    loop {
        text.extend_from_slice(take_while(&mut rest, |byte| byte != b'%'));
        if rest.split_off_first().is_none() {
            return Ok(text);
        }
        Conversion::parse(&mut rest, guest)?.write(guest, &mut text)?;
    }
}

fn take_while<'a>(rest: &mut &'a [u8], wanted: impl Fn(u8) -> bool) -> &'a [u8] {
    let (taken, after) = rest.split_at(rest.iter().take_while(|&&byte| wanted(byte)).count());
    *rest = after;
    taken
}

fn skip(rest: &mut &[u8], byte: u8) -> bool {
    rest.first() == Some(&byte) && rest.split_off_first().is_some()
}

fn count(rest: &mut &[u8], guest: &mut dyn Guest) -> Outcome<i32> {
    let append = |number: i32, digit: &u8| number.saturating_mul(10).saturating_add((digit - b'0').into());
    let count = if skip(rest, b'*') {
        guest.word()? as i32
    } else {
        take_while(rest, |byte| byte.is_ascii_digit()).iter().fold(0, append)
    };
    if count.unsigned_abs() as usize <= LONGEST {
        Ok(count)
    } else {
        Err(Reason::Unsupported.because("so wide a printf field"))
    }
}

impl<'a> Conversion<'a> {
    fn parse(rest: &mut &'a [u8], guest: &mut dyn Guest) -> Outcome<Conversion<'a>> {
        let flags = take_while(rest, |byte| b"-+ #0".contains(&byte));
        let width = count(rest, guest)?;
        let width = if flags.contains(&b'-') { -width.abs() } else { width };
        let precision = if skip(rest, b'.') { count(rest, guest)?.try_into().ok() } else { None };
        let length = take_while(rest, |byte| b"hljzt".contains(&byte));
        Ok(Conversion { flags, width, precision, length, letter: rest.split_off_first().copied().unwrap_or(b'?') })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn write(&self, guest: &mut dyn Guest, text: &mut Vec<u8>) -> Outcome<()> {
        let (prefix, mut body, may_pad_with_zeros) = match self.letter {
            b'%' => ("", vec![b'%'], false),
            b'c' => ("", vec![guest.word()? as u8], false),
            b's' => {
                let address = guest.cell(Type::Ptr)?;
                ("", guest.string(address, self.precision.map_or(u32::MAX, |limit| limit as u32))?, false)
            }
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' | b'p' => {
                let (prefix, digits) = self.integer(guest)?;
                (prefix, digits.into_bytes(), self.precision.is_none())
            }
            b'f' | b'F' | b'e' | b'E' | b'g' | b'G' => {
                let cell = guest.cell(Type::F64)?;
                let value = float::decode(Type::F64, cell).ok_or_else(|| cell.unusable("a printed number"))?;
                (
                    self.sign(value.is_sign_negative() && !value.is_nan()),
                    self.float(value.abs()).into_bytes(),
                    value.is_finite(),
                )
            }
            letter => {
                return Err(Reason::Unsupported.because(format!("the printf conversion %{}", letter.escape_ascii())));
            }
        };
        if self.letter.is_ascii_uppercase() {
            body.make_ascii_uppercase();
        }
        let padding = (self.width.unsigned_abs() as usize).saturating_sub(prefix.len() + body.len());
        let (prefix, spaces) = (prefix.as_bytes(), vec![b' '; padding]);
        text.extend(match self.width {
            ..0 => [prefix, &body, &spaces].concat(),
            _ if may_pad_with_zeros && self.has(b'0') => [prefix, &vec![b'0'; padding], &body].concat(),
            _ => [&spaces, prefix, &body].concat(),
        });
        Ok(())
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        [(is_negative, "-"), (self.has(b'+'), "+"), (self.has(b' '), " ")]
            .iter()
            .find(|sign| sign.0)
            .map_or("", |sign| sign.1)
    }

    /// The prefix and the digits of the next argument.
    fn integer(&self, guest: &mut dyn Guest) -> Outcome<(&'static str, String)> {
        let (ty, width) = match self.length {
            b"ll" | b"j" => (Type::I64, 64),
            b"h" => (Type::I32, 16),
            b"hh" => (Type::I32, 8),
            _ => (Type::I32, 32),
        };
        let bits = guest.cell(ty)?.require("a printed number")? & low_bits(width);
        let signed = (bits << (64 - width)) as i64 >> (64 - width);
        let marked = |prefix| if self.has(b'#') && bits != 0 { prefix } else { "" };
        let (prefix, digits) = match self.letter {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'u' => ("", bits.to_string()),
            b'o' => ("", format!("{}{bits:o}", marked("0"))),
            b'x' => (marked("0x"), format!("{bits:x}")),
            b'X' => (marked("0X"), format!("{bits:x}")),
            _ => ("0x", format!("{bits:x}")),
        };
        Ok((prefix, format!("{:0>1$}", if bits == 0 { "" } else { &digits }, self.precision.unwrap_or(1))))
    }

    /// The digits of a number that is not negative.
    fn float(&self, value: f64) -> String {
        if !value.is_finite() {
            return if value.is_nan() { "nan" } else { "inf" }.into();
        }
        let scientific = |precision: usize| {
            let text = format!("{value:.precision$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
            (digits.to_owned(), exponent.parse::<i32>().unwrap_or(0))
        };
        let trimmed = |digits: String| match digits.contains('.') && !self.has(b'#') {
            true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => digits,
        };
        let precision = self.precision.unwrap_or(6);
        match (self.letter.to_ascii_lowercase(), scientific(precision), scientific(precision.max(1) - 1)) {
            (b'f', ..) => format!("{value:.precision$}"),
            (b'e', (digits, exponent), _) => format!("{digits}e{exponent:+03}"),
            (_, _, (_, exponent)) if (-4..precision.max(1) as i32).contains(&exponent) => {
                trimmed(format!("{value:.0$}", (precision.max(1) as i32 - 1 - exponent) as usize))
            }
            (_, _, (digits, exponent)) => format!("{}e{exponent:+03}", trimmed(digits)),
        }
    }
}
