//! Prints a module as LLVM IR text that llc accepts.
//!
//! Values are numbered afresh in block order and initialisers are cut by their content alone, so reading initial IR
//! back and printing it again gives the same text.

mod body;
mod constant;
mod legal;

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::EntityRef;

use super::spelling::{LINKAGES, data_layout, triple};
use crate::ir::{
    Align, Arch, Attributes, Block, Convention, Definition, Extension, Features, Function, Linkage, Module, Param,
    Passing, RelocationModel, Symbol, SymbolData, ThreadModel, Type, Variable, Visibility,
};

/// The text of a module, with the triple and features that make another compiler build for the same machine.
pub fn print(module: &Module) -> String {
    Printer::new(module, Some(module.arch)).finish()
}

/// The text of a module with no triple, data layout or features. Sizes, offsets and initialisers stay those of
/// the module's machine.
pub fn print_without_target(module: &Module) -> String {
    Printer::new(module, None).finish()
}

/// The first line of a function and the text of each instruction, by value, for a dump. Values keep their numbers,
/// and each legal form is one made-up instruction.
pub(crate) fn list(module: &Module, data: &SymbolData, function: &Function) -> (String, Vec<String>) {
    let mut printer =
        Printer { listed: Some(vec![String::new(); function.values.len()]), ..Printer::new(module, None) };
    printer.function(data, function);
    (printer.out.lines().next().unwrap_or_default().trim_end_matches(" {").into(), printer.listed.unwrap_or_default())
}

struct Printer<'m> {
    module: &'m Module,
    target: Option<Arch>,
    out: String,
    /// The intrinsics and support routines that the text uses, by name.
    declarations: BTreeMap<String, String>,
    attribute_groups: Vec<String>,
    /// Where [`list`] wants the instructions.
    listed: Option<Vec<String>>,
}

impl<'m> Printer<'m> {
    fn new(module: &'m Module, target: Option<Arch>) -> Self {
        Printer {
            module,
            target,
            out: String::new(),
            declarations: BTreeMap::new(),
            attribute_groups: Vec::new(),
            listed: None,
        }
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.out.push_str(line.as_ref());
        self.out.push('\n');
    }

    /// Leaves one blank line.
    fn paragraph(&mut self) {
        if !self.out.is_empty() && !self.out.ends_with("\n\n") {
            self.out.push('\n');
        }
    }

    fn finish(mut self) -> String {
        self.header();
        for data in self.module.symbols.values() {
            match &data.definition {
                Definition::Function(function) => self.function(data, function),
                Definition::Variable(variable) => self.variable(data, variable),
                &Definition::Alias(target, offset) => {
                    let is_code = self.module.symbols[target].function().is_some();
                    let ty = if is_code { "void ()" } else { "i8" };
                    let head = format!("@{} = {}{}", name(&data.name), linkage(data, true), unnamed_addr(data));
                    self.line(format!("{head}alias {ty}, ptr {}", constant::address(self.module, target, offset)));
                }
            }
        }
        self.footer();
        self.out.truncate(self.out.trim_end().len() + 1);
        self.out
    }

    fn header(&mut self) {
        if !self.module.source_name.is_empty() {
            self.line(format!("source_filename = {}", quoted(self.module.source_name.as_bytes())));
        }
        if let Some(arch) = self.target {
            self.line(format!("target datalayout = \"{}\"\ntarget triple = \"{}\"", data_layout(arch), triple(arch)));
        }
        self.paragraph();
        let groups: BTreeSet<_> = self.module.symbols.values().filter_map(|data| data.comdat.as_deref()).collect();
        groups.into_iter().for_each(|group| self.line(format!("${} = comdat any", name(group))));
        self.paragraph();
    }

    fn footer(&mut self) {
        self.structors("ctors", &self.module.constructors);
        self.structors("dtors", &self.module.destructors);
        self.paragraph();
        std::mem::take(&mut self.declarations).into_values().for_each(|declaration| self.line(declaration));
        self.paragraph();
        for (number, group) in std::mem::take(&mut self.attribute_groups).iter().enumerate() {
            self.line(format!("attributes #{number} = {{ {group} }}"));
        }
        self.paragraph();
        let pic = "!0 = !{i32 8, !\"PIC Level\", i32 2}";
        match self.module.relocation {
            RelocationModel::Static => {}
            RelocationModel::Pic => self.line(format!("!llvm.module.flags = !{{!0}}\n{pic}")),
            RelocationModel::Pie => {
                self.line(format!("!llvm.module.flags = !{{!0, !1}}\n{pic}\n!1 = !{{i32 7, !\"PIE Level\", i32 2}}"))
            }
        }
    }

    fn structors(&mut self, kind: &str, list: &[(u32, Symbol)]) {
        const ENTRY: &str = "{ i32, ptr, ptr }";
        if !list.is_empty() {
            let entries = commas(list.iter().map(|&(priority, function)| {
                format!("{ENTRY} {{ i32 {priority}, ptr {}, ptr null }}", constant::address(self.module, function, 0))
            }));
            self.line(format!("@llvm.global_{kind} = appending global [{} x {ENTRY}] [{entries}]", list.len()));
        }
    }

    fn variable(&mut self, data: &SymbolData, variable: &Variable) {
        let content = match &variable.initializer {
            Some(initializer) => constant::initializer(self.module, initializer, variable.size),
            None => format!("[{} x i8]", variable.size),
        };
        let is_import = variable.initializer.is_none() && data.linkage == Linkage::External;
        self.line(format!(
            "@{} = {}{}{}{}{} {content}{}, align {}",
            name(&data.name),
            when(is_import, "external "),
            linkage(data, variable.initializer.is_some()),
            when(
                variable.thread_local,
                match data.thread_model {
                    ThreadModel::GeneralDynamic => "thread_local ",
                    ThreadModel::InitialExec => "thread_local(initialexec) ",
                    ThreadModel::LocalExec => "thread_local(localexec) ",
                }
            ),
            unnamed_addr(data),
            if variable.constant { "constant" } else { "global" },
            placement(data, ", "),
            data.align.bytes(),
        ));
    }

    fn function(&mut self, data: &SymbolData, function: &'m Function) {
        let (signature, is_defined) = (&function.signature, function.is_defined());
        let params = signature.params.iter().enumerate().map(|(index, param)| match is_defined {
            true if param.ty != passed_type(param) => format!("{} %v{index}.address", parameter(function, param)),
            true => format!("{} %v{index}", parameter(function, param)),
            false => parameter(function, param),
        });
        let head = format!(
            "{}{}{}{} @{}({}){}{}{}{}",
            linkage(data, is_defined),
            convention(signature.convention),
            value_attributes(&signature.result),
            function.type_name(signature.result.ty),
            name(&data.name),
            commas(params.chain(signature.fixed_params.map(|_| "...".to_string()))),
            when(data.mergeable, " unnamed_addr"),
            self.attribute_group(function),
            placement(data, " "),
            when(data.align > Align::BYTE, &format!(" align {}", data.align.bytes())),
        );
        if is_defined {
            self.paragraph();
            self.line(format!("define {head} {{"));
            body::print(self, data, function);
            self.line("}\n");
        } else {
            self.line(format!("declare {head}"));
        }
    }

    fn attribute_group(&mut self, function: &Function) -> String {
        let Attributes { features, frame_pointer, no_return, cold, returns_twice, stack_protector } =
            function.attributes;
        let machine = self.target.filter(|_| function.is_defined()).map(|arch| machine_attributes(arch, features));
        let group = format!(
            "{}{}{}{}",
            behaviour(no_return, cold, returns_twice),
            when(stack_protector && function.is_defined(), " sspreq"),
            when(frame_pointer && function.is_defined(), " \"frame-pointer\"=\"all\""),
            machine.unwrap_or_default(),
        );
        let Some(group) = group.strip_prefix(' ') else { return String::new() };
        let number = self.attribute_groups.iter().position(|known| known == group).unwrap_or_else(|| {
            self.attribute_groups.push(group.to_string());
            self.attribute_groups.len() - 1
        });
        format!(" #{number}")
    }
}

/// `nounwind` keeps llc from referring to ARM's unwinding routines.
fn machine_attributes(arch: Arch, features: Features) -> String {
    let sign = |present| if present { '+' } else { '-' };
    let (d32, neon, divide) = (sign(features.d32), sign(features.neon), sign(features.hardware_divide));
    let (cpu, features) = match arch {
        Arch::Ia32 => ("pentium4", "+cmov,+sse2".to_string()),
        Arch::Arm => ("generic", format!("+armv7-a,+vfp3d16,-thumb-mode,{d32}d32,{neon}neon,{divide}hwdiv-arm")),
        Arch::Ppc32 => ("ppc", "-altivec".to_string()),
        Arch::Mips | Arch::Mipsel => ("mips32r2", "+fpxx,+mips32r2,+nooddspreg".to_string()),
    };
    format!(" nounwind \"target-cpu\"=\"{cpu}\" \"target-features\"=\"{features}\"")
}

fn when(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}

fn commas(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => text.push_str(&format!("\\{byte:02X}")),
        }
    }
    text + "\""
}

/// A name, in quotes if it needs them.
fn name(name: &str) -> String {
    let is_bare = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-$._".contains(&byte))
        && name.bytes().next().is_some_and(|first| !first.is_ascii_digit() && first != b'-');
    if is_bare { name.to_string() } else { quoted(name.as_bytes()) }
}

fn block_name(block: Block) -> String {
    format!("b{}", block.index())
}

fn linkage(data: &SymbolData, has_body: bool) -> String {
    let linkage = match data.linkage {
        Linkage::External => "",
        Linkage::Weak if !has_body => "extern_weak",
        other => LINKAGES.word(other).unwrap_or_default(),
    };
    let visibility = match data.visibility {
        Visibility::Hidden if !data.linkage.is_local() => "hidden ",
        Visibility::Protected if !data.linkage.is_local() => "protected ",
        _ => when(data.dso_local && !data.linkage.is_local(), "dso_local "),
    };
    format!("{linkage}{}{visibility}", when(!linkage.is_empty(), " "))
}

fn unnamed_addr(data: &SymbolData) -> &'static str {
    when(data.mergeable, "unnamed_addr ")
}

fn placement(data: &SymbolData, separator: &str) -> String {
    let section = data.section.iter().map(|section| format!("{separator}section {}", quoted(section.as_bytes())));
    section.chain(data.comdat.iter().map(|group| format!("{separator}comdat(${})", name(group)))).collect()
}

fn behaviour(no_return: bool, cold: bool, returns_twice: bool) -> String {
    [when(cold, " cold"), when(no_return, " noreturn"), when(returns_twice, " returns_twice")].concat()
}

fn convention(convention: Convention) -> &'static str {
    match convention {
        Convention::C => "",
        Convention::Fast => "fastcc ",
        Convention::SoftFloat => "arm_aapcscc ",
    }
}

/// LLVM wants a pointer under `byval` and `sret`, where legal IR has an `i32`.
fn passed_type(param: &Param) -> Type {
    if param.passing == Passing::Value { param.ty } else { Type::Ptr }
}

/// The attributes of an argument or result, each followed by a space.
fn value_attributes(param: &Param) -> String {
    let extension = match param.extension {
        Extension::Any => "",
        Extension::Zero => "zeroext ",
        Extension::Sign => "signext ",
    };
    let passing = match param.passing {
        Passing::Value => String::new(),
        Passing::Copy(extent) => format!("byval([{} x i8]) align {} ", extent.size, extent.align.bytes()),
        Passing::Result(extent) => format!("sret([{} x i8]) align {} ", extent.size, extent.align.bytes()),
    };
    [when(param.in_register, "inreg "), extension, &passing].concat()
}

fn parameter(function: &Function, param: &Param) -> String {
    format!("{} {}", function.type_name(passed_type(param)), value_attributes(param)).trim_end().to_string()
}
