//! Finds where in the source each stretch of finished code comes from.

use cranelift_entity::EntityRef;

use super::Placed;
use crate::emit::LineRow;
use crate::ir::{Source, SourceLocation};
use crate::machine::{Form, Opcode};

/// The function starts at its own line, and its prologue ends at the first instruction that has one.
///
/// An instruction with no location, such as a reload, goes with the one before it. At the start of a block it goes
/// with the next instead, since the code before may be from anywhere. A delay slot's row comes before that of its
/// branch, at the branch's address: nothing stops in between, and a return address must lie on the line of its call.
pub fn rows(code: Placed<'_>, source: &Source) -> Vec<LineRow> {
    let (function, own) = (code.function, &source.subprogram);
    let location = SourceLocation::new(own.file, own.line, 0);
    let mut rows = vec![LineRow { offset: 0, location, is_statement: true, ends_prologue: false }];
    for &block in &function.layout {
        let mut start = code.block_offsets[block.index()];
        let (mut unclaimed, mut reached) = ((rows.len() > 1).then_some(start), start);
        for &inst in function.code[block].iter().filter(|&&inst| function[inst].opcode.0 >= Opcode::FIRST_OWN) {
            let (form, end) = (function[inst].form, code.ends[inst.index()]);
            let location = source.location(function[inst].position);
            if let Some(location) = location.filter(|location| location.line > 0 && form != Form::Advanced) {
                let (offset, ends_prologue) = (unclaimed.take().unwrap_or(start), rows.len() == 1);
                let last = rows[rows.len() - 1].location;
                if ends_prologue || location != last {
                    // A debugger stops at statements, so a line is one only where it is entered.
                    let is_statement = ends_prologue || SourceLocation { column: last.column, ..location } != last;
                    rows.push(LineRow { offset, location, is_statement, ends_prologue });
                }
            }
            reached = reached.max(end);
            start = if form.is_in_slot() { start } else { reached };
        }
    }
    rows
}
