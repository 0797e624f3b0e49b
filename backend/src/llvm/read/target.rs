//! Triples, data layouts and target features: which machine the text is for, and how it lays out scalars.

use super::cursor::excerpt;
use super::outline::Outline;
use super::{Parse, fail};
use crate::ir::{Arch, Features, Type};

const SUPPORTED: &str = "compile with `clang --target=` one of i686-linux-gnu, arm-linux-gnueabihf, \
                         powerpc-linux-gnu, mips-linux-gnu or mipsel-linux-gnu";

/// The machine of a triple, or why it has none.
pub(super) fn arch_of_triple(triple: &str) -> Result<Arch, &'static str> {
    let triple = triple.to_ascii_lowercase();
    let (cpu, system) = triple.split_once('-').unwrap_or((&triple, ""));
    let arm_version = cpu.strip_prefix("arm").or(cpu.strip_prefix("thumb"));
    let arch = match (cpu, arm_version) {
        _ if cpu.contains("64") || cpu == "s390x" => return Err("is 64-bit"),
        ("i386" | "i486" | "i586" | "i686", _) => Arch::Ia32,
        ("powerpc" | "ppc" | "ppc32", _) => Arch::Ppc32,
        ("mips", _) => Arch::Mips,
        ("mipsel", _) => Arch::Mipsel,
        (_, Some(version)) if version.contains("eb") => return Err("is big-endian ARM"),
        (_, Some(version)) if version.contains('m') => return Err("is M-profile ARM"),
        (_, Some(_)) if !system.ends_with("hf") => return Err("is soft-float"),
        (_, Some(_)) => Arch::Arm,
        _ => return Err("names another machine"),
    };
    let other_systems = ["apple", "darwin", "macos", "win", "mingw", "uefi", "aix", "iamcu"];
    match system {
        _ if system.ends_with("sf") || system.ends_with("spe") => Err("is soft-float"),
        _ if other_systems.iter().any(|other| system.contains(other)) => Err("is not a System V ELF system"),
        _ => Ok(arch),
    }
}

/// Reads a `"target-features"` list.
pub(super) fn features(list: &[u8], arch: Arch, offset: usize) -> Parse<Features> {
    let mut features = Features::default();
    for feature in list.split(|&byte| byte == b',') {
        let is_present = feature.starts_with(b"+");
        let (cause, remedy) = match (arch, feature) {
            (Arch::Arm, b"+d32" | b"-d32") => {
                features.d32 = is_present;
                continue;
            }
            (Arch::Arm, b"+neon" | b"-neon") => {
                features.neon = is_present;
                continue;
            }
            (Arch::Arm, b"+hwdiv-arm" | b"-hwdiv-arm") => {
                features.hardware_divide = is_present;
                continue;
            }
            (_, b"+soft-float" | b"+soft-float-abi" | b"-hard-float") => ("is soft-float", "-mhard-float"),
            (Arch::Ia32, b"-sse" | b"-sse2") => ("rules out SSE2", "-msse2"),
            (Arch::Ia32, b"-x87") => ("rules out the x87", "-m80387"),
            (Arch::Ia32, b"+retpoline-indirect-calls") => ("asks for thunks", "-mno-retpoline"),
            (Arch::Arm, b"+reserve-r9") => ("reserves a register", "--reg-exclude r9` in place of `-ffixed-r9"),
            (Arch::Arm, b"+mclass") => ("is M-profile", "-march=armv7-a"),
            (Arch::Arm, b"-fp64" | b"-fpregs" | b"-vfp2") => ("rules out VFP doubles", "-mfpu=vfpv3-d16"),
            (Arch::Ppc32, b"+spe") => ("rules out the FPU", "-mno-spe"),
            (Arch::Mips | Arch::Mipsel, b"+single-float") => ("rules out doubles", "-mdouble-float"),
            (Arch::Mips | Arch::Mipsel, b"+mips32r6") => ("is another instruction set", "-march=mips32r2"),
            (Arch::Mips | Arch::Mipsel, b"+nan2008") => ("is another ABI", "-mnan=legacy"),
            _ => continue,
        };
        let feature = excerpt(feature);
        return fail(
            offset,
            format!("the feature `{feature}` {cause}, which is not supported; compile with `{remedy}`"),
        );
    }
    Ok(features)
}

/// The sizes and alignments of a machine's scalars and vectors.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) arch: Arch,
    /// The alignment of integers wider than 64 bits, which LLVM 18 changed on ia32.
    wide_align: u32,
}

impl Layout {
    pub(super) fn new(outline: &Outline, requested: Option<Arch>) -> Parse<Layout> {
        let arch = match (outline.triple.as_ref().filter(|(triple, _)| !triple.is_empty()), requested) {
            (None, Some(arch)) => arch,
            (None, None) => {
                return fail(outline.start.offset, "the module has no `target triple`; name a machine with `--target`");
            }
            (Some((triple, offset)), _) => {
                let shown = excerpt(triple.as_bytes());
                match (arch_of_triple(triple), requested) {
                    (Ok(arch), Some(other)) if arch != other => {
                        return fail(*offset, format!("the triple `{shown}` is for {arch}, but the target is {other}"));
                    }
                    (Ok(arch), _) => arch,
                    (Err(cause), _) => {
                        return fail(
                            *offset,
                            format!("the triple `{shown}` {cause}, which is not supported; {SUPPORTED}"),
                        );
                    }
                }
            }
        };
        let mut layout = Layout { arch, wide_align: arch.wide_align() };
        if let Some((text, offset)) = outline.data_layout.as_ref().filter(|(text, _)| !text.is_empty()) {
            let number = |prefix| text.split('-').find_map(|spec| spec.strip_prefix(prefix)?.split(':').next());
            let doubleword = (arch.doubleword_align() * 8).to_string();
            let agrees = text.split('-').any(|spec| spec == "E") == arch.is_big_endian()
                && number("p:") == Some("32")
                && number("i64:").unwrap_or("32") == doubleword
                && number("f64:").unwrap_or("64") == doubleword;
            if !agrees {
                return fail(*offset, format!("this data layout is not that of {arch}; {SUPPORTED}"));
            }
            layout.wide_align = if number("i128:") == Some("128") { 16 } else { arch.doubleword_align() };
        }
        Ok(layout)
    }

    /// The size with padding, and the ABI alignment, of a scalar or vector.
    #[inline]
    pub(super) fn measure(self, ty: Type) -> (u32, u32) {
        self.arch.measure(ty, self.wide_align)
    }
}
