//! Variadic arguments, laid out so that the `va_arg` code that a C compiler writes for each ABI finds them.
//!
//! They all lie in one block, as on the stack. On PowerPC the `va_list` says that the registers are used up.

use affirm_backend::ir::{Align, Arch, Param, Passing, Type, Value};

use super::composite::extended;
use super::execute::Run;
use crate::value::bytes::stored_size;
use crate::value::cell::{Cell, Cells, scalars};
use crate::verdict::Outcome;

/// The fields of PowerPC's `va_list`: two counts of used registers, then two addresses.
const PPC_REGISTERS: u64 = 8;
const PPC_OVERFLOW_AREA: u32 = 4;
const PPC_LIST_SIZE: u32 = 12;

enum Content {
    Scalar(Type, Cells),
    Memory(Cell),
}

impl Run<'_> {
    /// Copies the running function's variadic arguments to a new block, and returns its address.
    pub fn lay_out_variadic(&mut self, params: &[Param], arguments: &[Value]) -> Outcome<Cell> {
        let arch = self.program.module.arch;
        let (mut items, mut end) = (Vec::new(), 0u32);
        let mut place = |content, size: u32, align: u32| {
            let offset = end.next_multiple_of(align.clamp(4, arch.doubleword_align()));
            end = offset + size.next_multiple_of(4);
            items.push((content, offset, size));
        };
        for (param, &argument) in params.iter().zip(arguments) {
            let cells = Cells::from(self.operand(argument).cells);
            match param.passing {
                Passing::Copy(extent) if arch == Arch::Ppc32 => {
                    let copy = self.push_stack_object(extent.size, extent.align, extent.align)?;
                    self.copy(copy, cells[0], extent.size)?;
                    place(Content::Scalar(Type::Ptr, [copy][..].into()), 4, 4);
                }
                Passing::Copy(extent) => place(Content::Memory(cells[0]), extent.size, extent.align.bytes()),
                _ => scalars(self.body().function, param.ty, &cells).for_each(|(ty, cells)| {
                    let word = [extended(cells[0], ty.bits(), param.extension)];
                    let (ty, cells) = if ty.bits() < 32 { (Type::I32, &word[..]) } else { (ty, cells) };
                    place(Content::Scalar(ty, cells.into()), stored_size(ty), stored_size(ty).next_power_of_two());
                }),
            }
        }
        let align = Align::of(arch.doubleword_align());
        let block = self.push_stack_object(end, align, align)?;
        for (content, offset, size) in items {
            match content {
                Content::Scalar(ty, cells) => {
                    self.memory.content_mut(block).write_value(offset as usize, ty, &cells)?
                }
                Content::Memory(source) => self.copy(block.offset(offset), source, size)?,
            }
        }
        Ok(block)
    }

    pub fn va_start(&mut self, list: Cell) -> Outcome<()> {
        let arguments = self.frames[self.frames.len() - 1].variadic_arguments;
        if self.program.module.arch != Arch::Ppc32 {
            return self.memory.store(list, 4, Align::BYTE, arguments);
        }
        self.memory.fill(list, Align::BYTE, Cell::unknown(8), PPC_LIST_SIZE)?;
        self.memory.fill(list, Align::BYTE, Cell::known(PPC_REGISTERS), 2)?;
        self.memory.store(list.offset(PPC_OVERFLOW_AREA), 4, Align::BYTE, arguments)
    }

    pub fn va_copy(&mut self, destination: Cell, source: Cell) -> Outcome<()> {
        self.copy(destination, source, if self.program.module.arch == Arch::Ppc32 { PPC_LIST_SIZE } else { 4 })
    }
}
