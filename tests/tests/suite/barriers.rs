//! The barriers around atomic operations, which no run on one thread or under qemu can miss.

use affirm_backend::ir::Arch;
use affirm_backend::{Compiler, Options, llvm};

/// Instructions, and what they become on ia32, ARM, PowerPC and MIPS apart from moves, arithmetic and branches.
#[rustfmt::skip]
const SEQUENCES: &[(&str, [&str; 4])] = &[
    ("load atomic i32, ptr %p monotonic, align 4", ["", "ldr", "lwz", "lw"]),
    ("load atomic i32, ptr %p acquire, align 4", ["", "ldr dmb", "lwz lwsync", "lw sync"]),
    ("load atomic i32, ptr %p seq_cst, align 4", ["", "ldr dmb", "sync lwz lwsync", "lw sync"]),
    ("store atomic i32 %a, ptr %p release, align 4", ["", "dmb str", "lwsync stw", "sync sw"]),
    ("store atomic i32 %a, ptr %p seq_cst, align 4", ["lock", "dmb str dmb", "sync stw", "sync sw sync"]),
    ("atomicrmw add ptr %p, i32 %a monotonic", ["lock", "ldrex strex", "lwarx stwcx.", "ll sc"]),
    ("atomicrmw or ptr %p, i32 %a acquire", ["lock", "ldrex strex dmb", "lwarx stwcx. lwsync", "ll sc sync"]),
    ("atomicrmw xchg ptr %p, i32 %a release", ["lock", "dmb ldrex strex", "lwsync lwarx stwcx.", "sync ll sc"]),
    ("atomicrmw sub ptr %p, i32 %a acq_rel",
        ["lock", "dmb ldrex strex dmb", "lwsync lwarx stwcx. lwsync", "sync ll sc sync"]),
    ("cmpxchg ptr %p, i32 %a, i32 1 seq_cst seq_cst",
        ["lock", "dmb ldrex strex dmb", "sync lwarx stwcx. lwsync", "sync ll sc sync"]),
    ("cmpxchg ptr %p, i32 %a, i32 1 monotonic acquire",
        ["lock", "ldrex strex dmb", "lwarx stwcx. lwsync", "ll sc sync"]),
    ("fence acq_rel", ["", "dmb", "lwsync", "sync"]),
    ("fence seq_cst", ["mfence", "dmb", "sync", "sync"]),
    ("fence syncscope(\"singlethread\") seq_cst", ["", "", "", ""]),
];

#[test]
fn each_ordering_gets_the_barriers_of_its_machine() -> anyhow::Result<()> {
    let watched: Vec<&str> = SEQUENCES.iter().flat_map(|row| row.1).flat_map(str::split_whitespace).collect();
    for (column, arch) in [Arch::Ia32, Arch::Arm, Arch::Ppc32, Arch::Mips].into_iter().enumerate() {
        let compiler = Compiler::new(arch, &Options::default())?;
        for (line, expected) in SEQUENCES {
            let module = llvm::read(&format!("define void @f(ptr %p, i32 %a) {{\n{line}\nret void\n}}"), Some(arch))?;
            let assembly = String::from_utf8(compiler.assembly(&module)?.bytes)?;
            let mnemonics = assembly.lines().filter_map(|line| line.split_whitespace().next());
            let found: Vec<&str> = mnemonics.filter(|mnemonic| watched.contains(mnemonic)).collect();
            assert_eq!(found.join(" "), expected[column], "`{line}` on {arch}");
        }
    }
    Ok(())
}
