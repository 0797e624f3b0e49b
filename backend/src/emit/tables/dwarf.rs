//! DWARF 4: a module's line table, and an entry for each function and each call that is inlined in one.

use cranelift_entity::{EntityRef, SecondaryMap};
use gimli::write::{
    Address, AttributeValue as Value, DwarfUnit, FileId, LineProgram, LineString, Range, RangeList, Result, Sections,
    UnitEntryId, Writer,
};
use gimli::{DwAt, DwTag, Encoding, LineEncoding, SectionId};
use rustc_hash::FxHashMap;

use super::Recorder;
use crate::emit::Annotations;
use crate::emit::layout::Body;
use crate::emit::names::link_name;
use crate::ir::{InlineId, Module, Source, Subprogram, SymbolData};

const ENCODING: Encoding = Encoding { format: gimli::Format::Dwarf32, version: 4, address_size: 4 };
const PRODUCER: &str = concat!("Affirm ", env!("CARGO_PKG_VERSION"));

/// The sections, if any function has debug information.
pub fn write(module: &Module, bodies: &[Body<'_>], empty: &Recorder) -> Result<Vec<(SectionId, Recorder)>> {
    let mut written = Vec::new();
    if bodies.iter().all(|body| body.data.annotations.lines.is_empty()) {
        return Ok(written);
    }
    let (mut unit, mut ranges) = (Unit::new(module), Vec::new());
    for (position, body) in bodies.iter().enumerate() {
        let (data, annotations) = (&module.symbols[body.symbol], &body.data.annotations);
        if let Some(source) = annotations.source.as_deref() {
            unit.add_lines(position, annotations);
            let entry = unit.add_function(position, data, source, annotations);
            unit.add_inlines(position, entry, source, annotations);
            ranges.extend((annotations.size > 0).then(|| range(position, 0..annotations.size)));
        }
    }
    let root = unit.dwarf.unit.root();
    unit.set(root, gimli::DW_AT_low_pc, Value::Address(Address::Constant(0)));
    unit.set_ranges(root, ranges);

    let mut sections = Sections::new(empty.clone());
    unit.dwarf.write(&mut sections)?;
    sections.for_each_mut(|id, section| {
        written.extend((section.len() > 0).then(|| (id, std::mem::replace(section, empty.clone()))));
        Result::Ok(())
    })?;
    Ok(written)
}

fn address(position: usize, offset: u32) -> Address {
    Address::Symbol { symbol: position, addend: offset.into() }
}

fn range(position: usize, offsets: std::ops::Range<u32>) -> Range {
    Range::StartEnd { begin: address(position, offsets.start), end: address(position, offsets.end) }
}

/// DWARF's strings end at a zero byte.
fn text(text: &str) -> Vec<u8> {
    text.bytes().filter(|&byte| byte != 0).collect()
}

/// A path as the line table has it, where an empty one would end the list.
pub fn path(path: &str) -> Vec<u8> {
    Some(text(path)).filter(|path| !path.is_empty()).unwrap_or_else(|| b"<unnamed>".into())
}

struct Unit<'a> {
    dwarf: DwarfUnit,
    files: Vec<FileId>,
    /// The entries that inlined calls name as their callees.
    callees: FxHashMap<&'a Subprogram, UnitEntryId>,
}

impl<'a> Unit<'a> {
    fn new(module: &Module) -> Unit<'a> {
        let (sources, string) = (&module.sources, |name: &str| LineString::String(path(name)));
        let first_file = sources.files.values().next().filter(|_| module.source_name.is_empty());
        let (name, directory) = (first_file.unwrap_or(&module.source_name), string(&sources.directory));
        let mut lines = LineProgram::new(ENCODING, LineEncoding::default(), directory, None, string(name), None);
        let files = sources.files.values().map(|path| lines.add_file(string(path), lines.default_directory(), None));
        let mut unit = Unit { dwarf: DwarfUnit::new(ENCODING), files: files.collect(), callees: FxHashMap::default() };
        unit.dwarf.unit.line_program = lines;
        let root = unit.dwarf.unit.root();
        let language = if sources.language == 0 { gimli::DW_LANG_C99 } else { gimli::DwLang(sources.language) };
        unit.set_text(root, gimli::DW_AT_producer, PRODUCER);
        unit.set(root, gimli::DW_AT_language, Value::Language(language));
        unit.set_text(root, gimli::DW_AT_name, name);
        if !sources.directory.is_empty() {
            unit.set_text(root, gimli::DW_AT_comp_dir, &sources.directory);
        }
        unit
    }

    fn set(&mut self, entry: UnitEntryId, name: DwAt, value: Value) {
        self.dwarf.unit.get_mut(entry).set(name, value);
    }

    fn set_text(&mut self, entry: UnitEntryId, name: DwAt, value: &str) {
        self.set(entry, name, Value::String(text(value)));
    }

    fn set_ranges(&mut self, entry: UnitEntryId, ranges: Vec<Range>) {
        let list = self.dwarf.unit.ranges.add(RangeList(ranges));
        self.set(entry, gimli::DW_AT_ranges, Value::RangeListRef(list));
    }

    fn add_lines(&mut self, position: usize, annotations: &Annotations) {
        let program = &mut self.dwarf.unit.line_program;
        program.begin_sequence(Some(address(position, 0)));
        for line in &annotations.lines {
            let (row, location) = (program.row(), line.location);
            (row.address_offset, row.file) = (line.offset.into(), self.files[location.file.index()]);
            (row.line, row.column) = (location.line.into(), location.column.into());
            (row.is_statement, row.prologue_end) = (line.is_statement, line.ends_prologue);
            program.generate_row();
        }
        program.end_sequence(annotations.size.into());
    }

    fn add_subprogram(&mut self, subprogram: &Subprogram) -> UnitEntryId {
        let entry = self.add(self.dwarf.unit.root(), gimli::DW_TAG_subprogram);
        self.set_text(entry, gimli::DW_AT_name, &subprogram.name);
        self.set(entry, gimli::DW_AT_decl_file, Value::FileIndex(Some(self.files[subprogram.file.index()])));
        self.set(entry, gimli::DW_AT_decl_line, Value::Udata(subprogram.line.into()));
        entry
    }

    fn add(&mut self, parent: UnitEntryId, tag: DwTag) -> UnitEntryId {
        self.dwarf.unit.add(parent, tag)
    }

    fn add_function(&mut self, position: usize, data: &SymbolData, source: &Source, code: &Annotations) -> UnitEntryId {
        let entry = self.add_subprogram(&source.subprogram);
        if link_name(data) != source.subprogram.name {
            self.set_text(entry, gimli::DW_AT_linkage_name, link_name(data));
        }
        if !data.linkage.is_local() {
            self.set(entry, gimli::DW_AT_external, Value::FlagPresent);
        }
        self.set(entry, gimli::DW_AT_low_pc, Value::Address(address(position, 0)));
        self.set(entry, gimli::DW_AT_high_pc, Value::Udata(code.size.into()));
        entry
    }

    /// Adds the inlined calls that have any code left, each within its caller.
    fn add_inlines(&mut self, position: usize, function: UnitEntryId, source: &'a Source, code: &Annotations) {
        let mut covered: SecondaryMap<InlineId, Vec<std::ops::Range<u32>>> = SecondaryMap::new();
        let ends = code.lines.iter().skip(1).map(|row| row.offset).chain([code.size]);
        for (row, end) in code.lines.iter().zip(ends).filter(|(row, end)| row.offset < *end) {
            for inline in std::iter::successors(row.location.inline, |&inner| source.inlines[inner].call.inline) {
                let start = covered[inline].pop_if(|last| last.end == row.offset).map_or(row.offset, |last| last.start);
                covered[inline].push(start..end);
            }
        }
        let mut entries = SecondaryMap::with_default(function);
        for (id, inline) in source.inlines.iter().filter(|&(id, _)| !covered[id].is_empty()) {
            let (callee, call) = (self.callee(&inline.callee), inline.call);
            let caller = call.inline.map_or(function, |outer| entries[outer]);
            let entry = self.add(caller, gimli::DW_TAG_inlined_subroutine);
            self.set(entry, gimli::DW_AT_abstract_origin, Value::UnitRef(callee));
            self.set_ranges(entry, covered[id].iter().map(|offsets| range(position, offsets.clone())).collect());
            self.set(entry, gimli::DW_AT_call_file, Value::FileIndex(Some(self.files[call.file.index()])));
            self.set(entry, gimli::DW_AT_call_line, Value::Udata(call.line.into()));
            self.set(entry, gimli::DW_AT_call_column, Value::Udata(call.column.into()));
            entries[id] = entry;
        }
    }

    fn callee(&mut self, subprogram: &'a Subprogram) -> UnitEntryId {
        self.callees.get(subprogram).copied().unwrap_or_else(|| {
            let entry = self.add_subprogram(subprogram);
            self.set(entry, gimli::DW_AT_inline, Value::Inline(gimli::DW_INL_inlined));
            self.callees.insert(subprogram, entry);
            entry
        })
    }
}
