//! What the writers need to know of a target.

use gimli::Register;
use gimli::write::CallFrameInstruction;

use crate::ir::Align;

/// A target's flavour of ELF and of GNU assembly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Format {
    /// The ELF header's machine.
    pub e_machine: u16,
    /// The ELF header's flags.
    pub e_flags: u32,
    /// Whether the most significant byte comes first.
    pub big_endian: bool,
    /// Whether relocations carry their addends (RELA) or the relocated fields do (REL).
    pub explicit_addends: bool,
    /// The `r_type` of a word that holds an address.
    pub absolute_word: u32,
    /// The `r_type` of a word that holds an address minus its own.
    pub relative_word: u32,
    /// The `r_type`s `(high, low)` where the linker completes a high's addend from the low that follows it.
    pub paired_relocations: &'static [(u32, u32)],
    /// Whether the code may be loaded anywhere. A jump table then holds distances from its own start.
    pub position_independent: bool,
    /// The least alignment of a function.
    pub code_align: Align,
    /// The byte between functions, which never runs. Not `0x90`, which an x86 assembler replaces with longer no-ops.
    pub code_padding: u8,
    /// Sections that describe the object. In assembly the preamble has the assembler make them.
    pub extra_sections: Vec<ExtraSection>,
    /// The local symbol that marks where instructions start, such as `$a`. `$d` then marks each literal.
    pub mapping_symbol: Option<&'static str>,
    /// The lines that assembly starts with.
    pub preamble: String,
    /// The lines before each function's label; `{name}` stands for its name.
    pub function_prefix: &'static str,
    /// The lines after each function's last instruction; `{name}` stands for its name.
    pub function_suffix: &'static str,
    /// What precedes the types of sections and symbols: `@`, or `%` where `@` starts a comment.
    pub type_sigil: char,
    /// Its call frame information.
    pub frames: FrameFormat,
}

/// What DWARF's call frame information says of all functions, in the words of the target's GNU as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameFormat {
    /// The register, or the made-up one, that holds the return address.
    pub return_address: Register,
    /// What offsets into code are divided by.
    pub code_factor: u8,
    /// Whether `.eh_frame` holds absolute addresses, which the linker makes relative where it must.
    pub is_absolute: bool,
    /// How to find the caller from a function's first instruction.
    pub at_entry: &'static [CallFrameInstruction],
}

impl Format {
    /// A little-endian REL format with word-aligned code and nothing else, as a base for struct update syntax.
    pub fn new(e_machine: u16, absolute_word: u32, relative_word: u32) -> Format {
        Format {
            e_machine,
            e_flags: 0,
            big_endian: false,
            explicit_addends: false,
            absolute_word,
            relative_word,
            paired_relocations: &[],
            position_independent: false,
            code_align: Align::WORD,
            code_padding: 0,
            extra_sections: Vec::new(),
            mapping_symbol: None,
            preamble: String::new(),
            function_prefix: "",
            function_suffix: "",
            type_sigil: '@',
            frames: FrameFormat { return_address: Register(0), code_factor: 1, is_absolute: false, at_entry: &[] },
        }
    }
}

/// A section with fixed content, such as `.ARM.attributes`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExtraSection {
    /// Its name.
    pub name: &'static str,
    /// Its `sh_type`.
    pub kind: u32,
    /// Its `sh_flags`.
    pub flags: u32,
    /// Its alignment.
    pub align: Align,
    /// Its `sh_entsize`.
    pub entry_size: u32,
    /// Its content.
    pub bytes: Vec<u8>,
}
