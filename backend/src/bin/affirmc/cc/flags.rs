//! Which tool each flag of a C compiler's command line is for.

/// Who gets a flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipient {
    Clang,
    Assembler,
    Linker,
    ClangAndAssembler,
    ClangAndLinker,
    Nobody,
}

/// A final `*` stands for any text. The first match counts, and clang gets the rest.
const RECIPIENTS: [(Recipient, &str); 6] = [
    (Recipient::Clang, "-undef --include* --config* --std* --param* --analyze* --serialize-* --embed-*"),
    (Recipient::Nobody, "-flto -flto=* -fno-lto -ffat-lto-objects -fno-fat-lto-objects -fuse-linker-plugin -pipe"),
    (Recipient::Assembler, "-Wa,* -Xassembler"),
    (
        Recipient::Linker,
        "-l* -L* -Wl,* -Xlinker -T* -u* -z* -e -s -r -shared* -static* -pie -no-pie -rdynamic -symbolic -nostdlib \
         -nostartfiles -nodefaultlibs -nolibc -fuse-ld=* -specs* --specs* --shared --static --entry*",
    ),
    (Recipient::ClangAndAssembler, "-I* -march=* -mcpu=* -mfpu=*"),
    (Recipient::ClangAndLinker, "-pthread -B* -fopenmp -fsanitize=* -m32 -v --*"),
];

/// Flags that change the ABI in LLVM's own code generator, and leave no mark in the IR.
pub const REFUSED: &str = "-fropi -frwpi -femulated-tls";

/// Hardening that LLVM's code generator would add and Affirm does not. Distributions pass these to every build.
pub const UNHEEDED: &str = "-fstack-clash-protection -fcf-protection -fcf-protection=full -fcf-protection=branch \
                            -fcf-protection=return -fzero-call-used-regs=used* -fzero-call-used-regs=all*";

/// The flags whose value is the next word.
const SEPARATE: &str = "-o -x -target -D -U -I -A -B -L -l -T -u -z -e -MF -MT -MQ -MJ -include -include-pch -imacros \
                        -isystem -isystem-after -iquote -idirafter -iprefix -iwithprefix -iwithprefixbefore -isysroot \
                        -ivfsoverlay -Xclang -Xpreprocessor -Xassembler -Xlinker -mllvm -specs -resource-dir --sysroot \
                        --param --include --std --entry --serialize-diagnostics";

/// Whether the flag is one of the space-separated patterns.
pub fn is_among(flag: &str, patterns: &str) -> bool {
    let fits = |pattern: &str| pattern.strip_suffix('*').map_or(flag == pattern, |prefix| flag.starts_with(prefix));
    patterns.split_whitespace().any(fits)
}

pub fn recipient(flag: &str) -> Recipient {
    RECIPIENTS.iter().find(|(_, patterns)| is_among(flag, patterns)).map_or(Recipient::Clang, |row| row.0)
}

pub fn takes_next_word(flag: &str) -> bool {
    is_among(flag, SEPARATE)
}
