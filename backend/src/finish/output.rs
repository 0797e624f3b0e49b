//! A finished function as bytes or as text.

use std::fmt::Write;

use crate::emit::{Code, Names};
use crate::machine::{Function, InstId, Site, Target};

/// Encodes a function whose blocks start at `block_offsets`, or gives the instruction that has no encoding of
/// its stated size. `ends` gets the offset after each instruction.
pub fn encode(
    target: &dyn Target,
    function: &Function,
    block_offsets: &[u32],
    ends: &mut Vec<u32>,
) -> Result<Code, InstId> {
    ends.resize(function.insts.len(), 0);
    let mut code = Code::default();
    code.bytes.reserve(block_offsets.iter().max().map_or(0, |&last| last as usize) + 128);
    for &block in &function.layout {
        for inst in function.emitted(block) {
            let (site, start) = (Site::new(function, inst, block_offsets), code.offset());
            target.encode(site, &mut code).map_err(|_| inst)?;
            if site.inst.size != 0 && code.offset() - start != u32::from(site.inst.size) {
                return Err(inst);
            }
            ends[inst.as_u32() as usize] = code.offset();
        }
    }
    Ok(code)
}

/// Prints a function that [`encode`] accepts.
pub fn print(
    target: &dyn Target,
    function: &Function,
    block_offsets: &[u32],
    ends: &[u32],
    names: &Names<'_>,
) -> Result<String, InstId> {
    let mut is_named = vec![false; block_offsets.len()];
    let branches =
        function.layout.iter().flat_map(|&block| &function.code[block]).flat_map(|&inst| function.operands(inst));
    let taken = function.data.tables.iter().flatten().chain(&function.data.labels).copied();
    branches
        .filter_map(|operand| operand.block())
        .chain(taken)
        .for_each(|block| is_named[block.as_u32() as usize] = true);
    let (mut text, mut directives, mut offset) = (String::new(), function.data.annotations.directives(), 0);
    for &block in &function.layout {
        if is_named[block.as_u32() as usize] {
            writeln!(text, "{}:", names.block(block)).expect("a string takes any text");
        }
        for inst in function.emitted(block) {
            directives.print_up_to(offset, &mut text).map_err(|_| inst)?;
            offset = ends[inst.as_u32() as usize];
            target.print(Site::new(function, inst, block_offsets), names, &mut text).map_err(|_| inst)?;
        }
    }
    Ok(text)
}
