//! A small C library: memory, strings, allocation, printing, non-local jumps and exit.
//!
//! Every stream is the one output, and there is no input.

use std::cmp::Ordering;

use affirm_backend::ir::Type;

use super::format::format;
use super::{Guest, Reply};
use crate::observation::Ending;
use crate::value::cell::Cell;
use crate::verdict::Outcome;

/// A function of the C library.
#[derive(Clone, Copy, Debug)]
pub struct Libc {
    body: fn(&mut dyn Guest) -> Outcome<Reply>,
    is_variadic: bool,
}

impl Libc {
    pub fn named(name: &str) -> Option<Libc> {
        let body = memory_function(name).or_else(|| string_function(name)).or_else(|| output_function(name));
        Some(Libc { body: body.or_else(|| control_function(name))?, is_variadic: name.ends_with("printf") })
    }

    /// A memory helper of the ARM run-time ABI, by its name after `__aeabi_`. None of them returns a value.
    pub fn arm_helper(name: &str) -> Option<Libc> {
        let body: Body = match name.strip_suffix(['4', '8']).unwrap_or(name) {
            "memcpy" | "memmove" => |guest| copy(guest).map(|_| Reply::nothing()),
            "memset" => |guest| {
                let (address, size, byte) = (guest.cell(Type::Ptr)?, guest.word()?, guest.cell(Type::I32)?);
                guest.fill(address, byte, size).map(|()| Reply::nothing())
            },
            "memclr" => clear,
            _ => return None,
        };
        Some(Libc { body, is_variadic: false })
    }

    pub fn is_variadic(self) -> bool {
        self.is_variadic
    }

    pub fn serve(self, guest: &mut dyn Guest) -> Outcome<Reply> {
        (self.body)(guest)
    }
}

type Body = fn(&mut dyn Guest) -> Outcome<Reply>;

const NO_LIMIT: u32 = u32::MAX;

fn memory_function(name: &str) -> Option<Body> {
    Some(match name {
        "memcpy" | "memmove" => copy,
        "memset" => |guest| {
            let (address, byte, size) = (guest.cell(Type::Ptr)?, guest.cell(Type::I32)?, guest.word()?);
            guest.fill(address, byte, size).map(|()| Reply::pointer(address))
        },
        "bzero" => clear,
        "memcmp" | "bcmp" => |guest| {
            let (a, b, size) = (guest.cell(Type::Ptr)?, guest.cell(Type::Ptr)?, guest.word()?);
            compare(guest, a, b, size, |_| false)
        },
        "memchr" => |guest| {
            let (address, wanted, size) = (guest.cell(Type::Ptr)?, guest.word()? as u8, guest.word()?);
            for at in 0..size {
                if guest.byte(address.offset(at))? == wanted {
                    return Ok(Reply::pointer(address.offset(at)));
                }
            }
            Ok(Reply::pointer(Cell::ZERO))
        },
        "malloc" => |guest| guest.word().and_then(|size| guest.allocate(size)).map(Reply::pointer),
        "calloc" => |guest| {
            let size = guest.word()?.saturating_mul(guest.word()?);
            let address = guest.allocate(size)?;
            guest.fill(address, Cell::ZERO, size).map(|()| Reply::pointer(address))
        },
        "realloc" => reallocate,
        "free" => |guest| match guest.cell(Type::Ptr)? {
            Cell::ZERO => Ok(Reply::nothing()),
            address => guest.release(address).map(|()| Reply::nothing()),
        },
        _ => return None,
    })
}

fn string_function(name: &str) -> Option<Body> {
    Some(match name {
        "strlen" => |guest| Ok(Reply::int(string_argument(guest)?.1.len() as i32)),
        "strcmp" | "strcoll" => |guest| {
            let (a, b) = (guest.cell(Type::Ptr)?, guest.cell(Type::Ptr)?);
            compare(guest, a, b, NO_LIMIT, |byte| byte == 0)
        },
        "strncmp" => |guest| {
            let (a, b, size) = (guest.cell(Type::Ptr)?, guest.cell(Type::Ptr)?, guest.word()?);
            compare(guest, a, b, size, |byte| byte == 0)
        },
        "strcpy" => |guest| {
            let (destination, (source, text)) = (guest.cell(Type::Ptr)?, string_argument(guest)?);
            guest.copy(destination, source, text.len() as u32 + 1).map(|()| Reply::pointer(destination))
        },
        "strcat" => |guest| {
            let ((destination, start), (source, text)) = (string_argument(guest)?, string_argument(guest)?);
            guest.copy(destination.offset(start.len() as u32), source, text.len() as u32 + 1)?;
            Ok(Reply::pointer(destination))
        },
        "strchr" => |guest| {
            let ((address, text), wanted) = (string_argument(guest)?, guest.word()? as u8);
            Ok(found(address, text.iter().chain(&[0]).position(|&byte| byte == wanted)))
        },
        "strrchr" => |guest| {
            let ((address, text), wanted) = (string_argument(guest)?, guest.word()? as u8);
            Ok(found(address, [&text[..], &[0]].concat().iter().rposition(|&byte| byte == wanted)))
        },
        "strstr" => |guest| {
            let ((address, text), (_, wanted)) = (string_argument(guest)?, string_argument(guest)?);
            Ok(found(address, (0..=text.len()).find(|&at| text[at..].starts_with(&wanted))))
        },
        "strpbrk" => |guest| {
            let ((address, text), (_, set)) = (string_argument(guest)?, string_argument(guest)?);
            Ok(found(address, text.iter().position(|byte| set.contains(byte))))
        },
        "strspn" => |guest| {
            let ((_, text), (_, set)) = (string_argument(guest)?, string_argument(guest)?);
            Ok(Reply::int(text.iter().take_while(|byte| set.contains(byte)).count() as i32))
        },
        _ => return None,
    })
}

fn output_function(name: &str) -> Option<Body> {
    Some(match name {
        "printf" => |guest| format(guest).and_then(|text| print(guest, &text)),
        "fprintf" => |guest| guest.cell(Type::Ptr).and_then(|_| format(guest)).and_then(|text| print(guest, &text)),
        "sprintf" => |guest| guest.cell(Type::Ptr).and_then(|buffer| format_into(guest, buffer, NO_LIMIT)),
        "snprintf" => |guest| {
            let (buffer, size) = (guest.cell(Type::Ptr)?, guest.word()?);
            format_into(guest, buffer, size)
        },
        "puts" => |guest| string_argument(guest).and_then(|(_, text)| print(guest, &[&text[..], b"\n"].concat())),
        "fputs" => |guest| string_argument(guest).and_then(|(_, text)| print(guest, &text)),
        "putchar" | "putc" | "fputc" => |guest| {
            let byte = guest.word()? as u8;
            guest.print(&[byte]).map(|()| Reply::int(byte.into()))
        },
        "fwrite" => |guest| {
            let (address, size, count) = (guest.cell(Type::Ptr)?, guest.word()?, guest.word()?);
            let text = (0..size.saturating_mul(count))
                .map(|at| guest.byte(address.offset(at)))
                .collect::<Outcome<Vec<_>>>()?;
            guest.print(&text).map(|()| Reply::int(count as i32))
        },
        "fflush" => |_| Ok(Reply::int(0)),
        _ => return None,
    })
}

fn control_function(name: &str) -> Option<Body> {
    Some(match name {
        "exit" | "_exit" | "_Exit" => |guest| Ok(Reply::End(Ending::Exited(guest.word()? as i32))),
        "abort" | "__assert_fail" | "__stack_chk_fail" => |_| Ok(Reply::End(Ending::Aborted)),
        "setjmp" | "_setjmp" | "__sigsetjmp" => |guest| {
            let (buffer, index) = (guest.cell(Type::Ptr)?, guest.save_context());
            guest.store(buffer, 4, Cell::known(index.into())).map(|()| Reply::int(0))
        },
        "longjmp" | "_longjmp" | "siglongjmp" => |guest| {
            let (buffer, value) = (guest.cell(Type::Ptr)?, guest.word()?);
            let index = guest.load(buffer, 4)?.require("a jump buffer")?;
            guest.restore_context(index as u32).map(|()| Reply::int(value.max(1) as i32))
        },
        _ => return None,
    })
}

/// The next argument, with the string that it points at.
fn string_argument(guest: &mut dyn Guest) -> Outcome<(Cell, Vec<u8>)> {
    let address = guest.cell(Type::Ptr)?;
    Ok((address, guest.string(address, NO_LIMIT)?))
}

fn found(start: Cell, position: Option<usize>) -> Reply {
    Reply::pointer(position.map_or(Cell::ZERO, |at| start.offset(at as u32)))
}

fn copy(guest: &mut dyn Guest) -> Outcome<Reply> {
    let (destination, source, size) = (guest.cell(Type::Ptr)?, guest.cell(Type::Ptr)?, guest.word()?);
    guest.copy(destination, source, size).map(|()| Reply::pointer(destination))
}

fn clear(guest: &mut dyn Guest) -> Outcome<Reply> {
    let (address, size) = (guest.cell(Type::Ptr)?, guest.word()?);
    guest.fill(address, Cell::ZERO, size).map(|()| Reply::nothing())
}

fn compare(guest: &mut dyn Guest, a: Cell, b: Cell, size: u32, is_last: fn(u8) -> bool) -> Outcome<Reply> {
    for at in 0..size {
        let byte = guest.byte(a.offset(at))?;
        match byte.cmp(&guest.byte(b.offset(at))?) {
            Ordering::Equal if is_last(byte) => break,
            Ordering::Equal => {}
            order => return Ok(Reply::int(order as i32)),
        }
    }
    Ok(Reply::int(0))
}

fn reallocate(guest: &mut dyn Guest) -> Outcome<Reply> {
    let (old, size) = (guest.cell(Type::Ptr)?, guest.word()?);
    let new = guest.allocate(size)?;
    if old != Cell::ZERO {
        let kept = guest.allocated_size(old)?.min(size);
        guest.copy(new, old, kept)?;
        guest.release(old)?;
    }
    Ok(Reply::pointer(new))
}

fn print(guest: &mut dyn Guest, text: &[u8]) -> Outcome<Reply> {
    guest.print(text).map(|()| Reply::int(text.len() as i32))
}

fn format_into(guest: &mut dyn Guest, buffer: Cell, size: u32) -> Outcome<Reply> {
    let text = format(guest)?;
    if let Some(room) = size.checked_sub(1) {
        for (&byte, at) in text.iter().take(room as usize).chain(&[0]).zip(0..) {
            guest.store(buffer.offset(at), 1, Cell::known(byte.into()))?;
        }
    }
    Ok(Reply::int(text.len() as i32))
}
