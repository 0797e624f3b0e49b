//! `.eh_frame` and `.debug_frame`.

use gimli::write::{Address, CommonInformationEntry, DebugFrame, EhFrame, FrameDescriptionEntry, FrameTable, Result};
use gimli::{Encoding, SectionId};

use super::Recorder;
use crate::emit::FrameFormat;
use crate::emit::layout::Body;

const ENCODING: Encoding = Encoding { format: gimli::Format::Dwarf32, version: 1, address_size: 4 };
/// Saved registers lie at multiples of this.
const DATA_FACTOR: i8 = -4;

pub fn write(format: &FrameFormat, bodies: &[Body<'_>], empty: &Recorder) -> Result<Option<(SectionId, Recorder)>> {
    let Some(section) = bodies.iter().find_map(|body| Some(body.data.annotations.frames.as_ref()?.section)) else {
        return Ok(None);
    };
    let mut common = CommonInformationEntry::new(ENCODING, format.code_factor, DATA_FACTOR, format.return_address);
    format.at_entry.iter().for_each(|step| common.add_instruction(step.clone()));
    if section == SectionId::EhFrame {
        let base = if format.is_absolute { gimli::DW_EH_PE_absptr } else { gimli::DW_EH_PE_pcrel };
        common.fde_address_encoding = base | gimli::DW_EH_PE_sdata4;
    }
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for (symbol, annotations) in bodies.iter().map(|body| &body.data.annotations).enumerate() {
        let Some(frames) = &annotations.frames else { continue };
        let mut entry = FrameDescriptionEntry::new(Address::Symbol { symbol, addend: 0 }, annotations.size);
        frames.steps.iter().for_each(|(offset, step)| entry.add_instruction(*offset, step.clone()));
        table.add_fde(common, entry);
    }
    let (mut loaded, mut unloaded) = (EhFrame(empty.clone()), DebugFrame(empty.clone()));
    let written = match section {
        SectionId::EhFrame => table.write_eh_frame(&mut loaded).map(|()| loaded.0),
        _ => table.write_debug_frame(&mut unloaded).map(|()| unloaded.0),
    };
    Ok(Some((section, written?)))
}
