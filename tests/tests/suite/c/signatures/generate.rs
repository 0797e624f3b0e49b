//! Writes C functions with random signatures, and their callers. Both check every scalar that they receive.

use affirm_backend::ir::Arch;
use affirm_oracle::scatter::permute;

const INTEGERS: [(&str, usize); 7] = [
    ("signed char", 8),
    ("unsigned char", 8),
    ("short", 16),
    ("unsigned short", 16),
    ("int", 32),
    ("unsigned", 32),
    ("long long", 64),
];
const FLOATS: [&str; 5] = ["float", "float", "double", "double", "long double"];
/// The types that a variadic call widens.
const PROMOTED: [&str; 7] = ["_Bool", "char", "signed char", "unsigned char", "short", "unsigned short", "float"];

/// A type, and one value of it.
struct Sample {
    name: String,
    /// The path from the object to each scalar that is set, and its value. A union sets one member.
    leaves: Vec<(String, String)>,
}

impl Sample {
    fn scalar(name: &str, value: String) -> Sample {
        Sample { name: name.into(), leaves: vec![(String::new(), format!("({name})({value})"))] }
    }

    fn is_aggregate(&self) -> bool {
        self.name.starts_with("struct") || self.name.starts_with("union")
    }

    fn initializer(&self) -> String {
        if !self.is_aggregate() {
            return self.leaves[0].1.clone();
        }
        format!("{{{}}}", self.leaves.iter().map(|(path, value)| format!("{path} = {value}, ")).collect::<String>())
    }

    fn checks(&self, object: &str) -> String {
        self.leaves.iter().map(|(path, value)| format!("    EXPECT({object}{path}, {value});\n")).collect()
    }
}

/// What a signature or a struct mostly holds. Runs of one kind use up its registers.
#[derive(Clone, Copy, PartialEq)]
enum Taste {
    Anything,
    Integers,
    Floats,
    /// Only this type, as in a homogeneous aggregate.
    Only(&'static str),
}

struct Generator {
    state: u64,
    text: String,
    types: usize,
    arch: Arch,
}

impl Generator {
    fn word(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        permute(self.state)
    }

    fn below(&mut self, count: usize) -> usize {
        self.word() as usize % count
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// A constant that is exact in the type, and needs more bits than the next narrower one has.
    fn real(&mut self, name: &str) -> String {
        let (sign, whole) = (self.pick(&["", "-"]), self.below(200));
        match name {
            "float" => format!("{sign}{whole}.{}f", self.pick(&[125, 375, 625, 875])),
            "double" => format!("({sign}{whole}.25 + 0x{:x}p-44)", self.word() >> 24),
            _ => format!("({sign}{whole}.25L + 0x1p-55L)"),
        }
    }

    fn float(&mut self, name: &str) -> Sample {
        let real = self.real(name);
        if self.below(5) > 0 {
            return Sample::scalar(name, real);
        }
        Sample::scalar(&format!("_Complex {name}"), format!("__builtin_complex({real}, {})", self.real(name)))
    }

    fn scalar(&mut self, taste: Taste) -> Sample {
        match (taste, self.below(12)) {
            (Taste::Only(name), _) => self.float(name),
            (Taste::Floats, 2..) | (Taste::Anything, 8..) => {
                let name = self.pick(&FLOATS);
                self.float(name)
            }
            (_, 0) => Sample::scalar(self.pick(&["_Bool", "char", "void *"]), self.pick(&["0", "0xfedcba98"]).into()),
            (_, 1) => Sample::scalar("unsigned long long", format!("{:#x}ull", self.word())),
            _ => Sample::scalar(self.pick(&INTEGERS).0, format!("{:#x}ull", self.word())),
        }
    }

    /// A member's declaration and leaves.
    fn member(&mut self, index: usize, taste: Taste, depth: u32) -> (String, Vec<(String, String)>) {
        let field = format!("m{index}");
        let choice = self.below(12);
        if choice < 2 && !matches!(taste, Taste::Only(_)) {
            let (name, most) = self.pick(&INTEGERS);
            let width = 1 + self.below(most);
            let bits = self.word() << (64 - width);
            let value = if name.starts_with("unsigned") {
                (bits >> (64 - width)) as i64
            } else {
                (bits | 1) as i64 >> (64 - width)
            };
            let gap = self.pick(&["", "", "", "", " int : 0;", " char : 3;"]);
            return (
                format!("{name} {field} : {width};{gap}"),
                vec![(format!(".{field}"), format!("({name}){value}ll"))],
            );
        }
        let sample = if choice % 6 == 2 && depth < 2 { self.aggregate(taste, depth + 1) } else { self.scalar(taste) };
        let length = if choice > 9 { self.pick(&[1, 2, 2, 3, 3, 4, 5, 7, 19]) } else { 0 };
        let (suffix, places) = match length {
            0 => (String::new(), vec![String::new()]),
            _ => (
                format!("[{length}]"),
                (0..length).filter(|n| n % 3 == 0 || n + 1 == length).map(|n| format!("[{n}]")).collect(),
            ),
        };
        let within =
            |place| sample.leaves.iter().map(move |(path, value)| (format!(".m{index}{place}{path}"), value.clone()));
        (format!("{} {field}{suffix};", sample.name), places.iter().flat_map(within).collect())
    }

    fn aggregate(&mut self, taste: Taste, depth: u32) -> Sample {
        let taste = match taste {
            Taste::Floats if self.below(4) > 0 => Taste::Only(self.pick(&FLOATS)),
            Taste::Anything if self.below(5) == 0 => Taste::Only(self.pick(&FLOATS)),
            _ => taste,
        };
        let count = if self.below(40) == 0 { 0 } else { self.pick(&[1, 1, 2, 2, 2, 3, 3, 4, 5]) };
        let members: Vec<_> = (0..count).map(|index| self.member(index, taste, depth)).collect();
        let active = (count > 0 && self.below(6) == 0).then(|| self.below(count));
        let attribute = match self.below(24) {
            0 | 1 => " __attribute__((packed))",
            2 => " __attribute__((aligned(8)))",
            3 => " __attribute__((aligned(16)))",
            _ => "",
        };
        self.types += 1;
        let name = format!("{} t{}", if active.is_some() { "union" } else { "struct" }, self.types);
        let body: Vec<&str> = members.iter().map(|member| member.0.as_str()).collect();
        self.text += &format!("{name} {{ {} }}{attribute};\n", body.join(" "));
        let set = members.into_iter().enumerate().filter(|(index, _)| active.is_none_or(|active| active == *index));
        Sample { name, leaves: set.flat_map(|(_, member)| member.1).collect() }
    }

    fn sample(&mut self, taste: Taste) -> Sample {
        if self.below(3) == 0 { self.aggregate(taste, 0) } else { self.scalar(taste) }
    }

    /// Defines an object that holds the sample, whose value the optimiser may or may not know.
    fn object(&mut self, sample: &Sample, name: String) -> String {
        let storage = self.pick(&["", "", "static "]);
        self.text += &format!("{storage}{} SELF({name}) = {};\n", sample.name, sample.initializer());
        format!("SELF({name})")
    }

    /// The statements with which a callee receives its arguments, of which the first `named` have parameters.
    fn receive(&mut self, arguments: &[Sample], named: usize) -> String {
        let mut body = String::new();
        for (index, argument) in arguments.iter().enumerate() {
            let name = argument.name.as_str();
            if index == named {
                body += &format!("    va_list rest;\n    va_start(rest, p{});\n", named - 1);
            }
            if index >= named {
                let passed = if name == "float" {
                    "double"
                } else if PROMOTED.contains(&name) {
                    "int"
                } else {
                    name
                };
                body += &format!("    {name} p{index} = va_arg(rest, {passed});\n");
            }
            body += &argument.checks(&format!("p{index}"));
            if index + 1 != named && self.below(6) == 0 {
                body += &format!("    scribble(&p{index}, sizeof p{index});\n");
            }
        }
        body + if named < arguments.len() { "    va_end(rest);\n" } else { "" }
    }

    fn signature(&mut self, n: usize) {
        let taste = self.pick(&[Taste::Anything, Taste::Anything, Taste::Integers, Taste::Floats]);
        let count = self.pick(&[0, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 9, 12, 18]);
        let mut arguments: Vec<Sample> = (0..count).map(|_| self.sample(taste)).collect();
        let named = if count > 1 && self.below(4) == 0 { 1 + self.below(count - 1) } else { count };
        while named < count && PROMOTED.contains(&arguments[named - 1].name.as_str()) {
            arguments[named - 1] = self.sample(taste);
        }
        // clang crashes on a `va_arg` of a complex type for PowerPC.
        for argument in &mut arguments[named..] {
            while self.arch == Arch::Ppc32 && argument.name.starts_with("_Complex") {
                *argument = self.sample(taste);
            }
        }
        let result = match self.below(8) {
            0 => None,
            1..4 => Some(self.aggregate(taste, 0)),
            _ => Some(self.scalar(taste)),
        };

        let mut parameters: Vec<String> =
            (0..named).map(|index| format!("{} p{index}", arguments[index].name)).collect();
        parameters.extend((named < count).then(|| "...".into()));
        let parameters = if count == 0 { "void".into() } else { parameters.join(", ") };
        let passed: Vec<String> =
            (0..count).map(|index| self.object(&arguments[index], format!("v{n}_{index}"))).collect();
        let call = format!("OTHER(callee{n})({});\n", passed.join(", "));
        let (name, returned, call) = match &result {
            Some(result) => {
                let call = format!("{} result = {call}{}", result.name, result.checks("result"));
                (result.name.as_str(), self.object(result, format!("r{n}")), call)
            }
            None => ("void", String::new(), call),
        };
        let body = self.receive(&arguments, named);
        self.text += &format!(
            "{name} OTHER(callee{n})({parameters});\n{name} SELF(callee{n})({parameters}) {{\n{body}    return {returned};\n}}\n\
             void OTHER(caller{n})(void);\nvoid SELF(caller{n})(void) {{\n    {call}}}\n\n"
        );
    }
}

/// A C file of `count` signatures.
pub fn file(seed: u64, count: usize, arch: Arch) -> String {
    let mut generator = Generator { state: permute(seed), text: include_str!("prelude.c").into(), types: 0, arch };
    (0..count).for_each(|n| generator.signature(n));
    let tests: String = (0..count).map(|n| format!("TEST({n}) ")).collect();
    generator.text + &format!("#ifdef MAIN\nvoid (*const tests[][2])(void) = {{{tests}{{0}}}};\n#endif\n")
}
