//! The oracle accepts right machine code and catches each kind of fault, on every machine.
//!
//! The code is spelled out here, so that these tests owe nothing to a compiler.

use affirm_backend::ir::{Arch, Module};
use affirm_oracle::compare::Oracle;
use affirm_oracle::invocation::{Argument, Invocation, Limits};
use affirm_oracle::verdict::{Failure, FailureKind, Reason, Verdict};
use object::write::{Object, Relocation, StandardSection, Symbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, RelocationFlags, SymbolFlags, SymbolKind, SymbolScope, elf};

const SOURCE: &str = "
declare void @sink(i32)
define i32 @f(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  call void @sink(i32 %sum)
  ret i32 %sum
}";

/// Machine code in hexadecimal: bytes on ia32, words elsewhere. The pieces from `enter` to `leave` make up `@f`.
#[derive(Clone, Copy)]
struct Listing {
    relocation: elf::RelocationType,
    enter: &'static str,
    add: &'static str,
    pass: &'static str,
    call: &'static str,
    result: &'static str,
    restore: &'static str,
    leave: &'static str,
    subtract: &'static str,
    /// Misaligns the stack, and undoes that.
    lower: &'static str,
    raise: &'static str,
    /// Stores to the nearest word that belongs to the caller.
    overwrite: &'static str,
    spin: &'static str,
    fault: &'static str,
    /// Returns with the wrong stack pointer.
    leave_lower: &'static str,
}

const IA32: Listing = Listing {
    relocation: elf::R_386_PC32,
    enter: "5383ec088b5c2410", // push ebx; sub esp, 8; mov ebx, [esp+16]
    add: "035c2414",           // add ebx, [esp+20]
    pass: "891c24",            // mov [esp], ebx
    call: "e8fcffffff",
    result: "89d8",              // mov eax, ebx
    restore: "8b5c2408",         // mov ebx, [esp+8]
    leave: "83c40cc3",           // add esp, 12; ret
    subtract: "2b5c2414",        // sub ebx, [esp+20]
    lower: "ff3424",             // push dword ptr [esp]
    raise: "59",                 // pop ecx
    overwrite: "895c2418",       // mov [esp+24], ebx
    spin: "ebfe",                // 1: jmp 1b
    fault: "a100000000",         // mov eax, [0]
    leave_lower: "83c40cc20400", // add esp, 12; ret 4
};

const ARM: Listing = Listing {
    relocation: elf::R_ARM_CALL,
    enter: "e92d4010", // push {r4, lr}
    add: "e0804001",   // add r4, r0, r1
    pass: "e1a00004",  // mov r0, r4
    call: "ebfffffe",
    result: "e1a00004",                  // mov r0, r4
    restore: "e59d4000",                 // ldr r4, [sp]
    leave: "e59de004 e28dd008 e12fff1e", // ldr lr, [sp, #4]; add sp, sp, #8; bx lr
    subtract: "e0404001",                // sub r4, r0, r1
    lower: "e24dd004",                   // sub sp, sp, #4
    raise: "e28dd004",                   // add sp, sp, #4
    overwrite: "e58d4008",               // str r4, [sp, #8]
    spin: "eafffffe",                    // 1: b 1b
    fault: "e3a01000 e5911000",          // mov r1, #0; ldr r1, [r1]
    leave_lower: "e59de004 e12fff1e",    // ldr lr, [sp, #4]; bx lr
};

const PPC32: Listing = Listing {
    relocation: elf::R_PPC_REL24,
    enter: "7c0802a6 90010004 9421fff0 93e1000c", // mflr 0; stw 0, 4(1); stwu 1, -16(1); stw 31, 12(1)
    add: "7fe32214",                              // add 31, 3, 4
    pass: "7fe3fb78",                             // mr 3, 31
    call: "48000001",
    result: "7fe3fb78",                           // mr 3, 31
    restore: "83e1000c",                          // lwz 31, 12(1)
    leave: "80010014 7c0803a6 38210010 4e800020", // lwz 0, 20(1); mtlr 0; addi 1, 1, 16; blr
    subtract: "7fe41850",                         // sub 31, 3, 4
    lower: "3821fff8",                            // addi 1, 1, -8
    raise: "38210008",                            // addi 1, 1, 8
    overwrite: "93e10010",                        // stw 31, 16(1)
    spin: "48000000",                             // 1: b 1b
    fault: "80800000",                            // lwz 4, 0(0)
    leave_lower: "80010014 7c0803a6 4e800020",    // lwz 0, 20(1); mtlr 0; blr
};

const MIPS: Listing = Listing {
    relocation: elf::R_MIPS_26,
    enter: "27bdffe8 afbf0014 afb00010", // addiu $sp, -24; sw $ra, 20($sp); sw $16, 16($sp)
    add: "00858021",                     // addu $16, $4, $5
    pass: "02002025",                    // move $4, $16
    call: "0c000000 00000000",
    result: "02001025",                        // move $2, $16
    restore: "8fb00010",                       // lw $16, 16($sp)
    leave: "8fbf0014 03e00008 27bd0018",       // lw $ra, 20($sp); jr $ra; addiu $sp, 24
    subtract: "00858023",                      // subu $16, $4, $5
    lower: "27bdfffc",                         // addiu $sp, -4
    raise: "27bd0004",                         // addiu $sp, 4
    overwrite: "afb00028",                     // sw $16, 40($sp)
    spin: "1000ffff 00000000",                 // 1: b 1b; nop
    fault: "8c030000",                         // lw $3, 0($0)
    leave_lower: "8fbf0014 03e00008 00000000", // lw $ra, 20($sp); jr $ra; nop
};

fn listing(arch: Arch) -> Listing {
    match arch {
        Arch::Ia32 => IA32,
        Arch::Arm => ARM,
        Arch::Ppc32 => PPC32,
        Arch::Mips | Arch::Mipsel => MIPS,
    }
}

fn bytes(arch: Arch, text: &str) -> Vec<u8> {
    let piece = |digits: &str| {
        let mut bytes: Vec<_> =
            (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect();
        if matches!(arch, Arch::Arm | Arch::Mipsel) {
            bytes.reverse();
        }
        bytes
    };
    text.split_whitespace().flat_map(piece).collect()
}

/// An object that defines `f` as these pieces, in which each call goes to `callee`.
fn object(arch: Arch, pieces: &[&str], callee: &str) -> Vec<u8> {
    let architecture =
        [Architecture::I386, Architecture::Arm, Architecture::PowerPc, Architecture::Mips, Architecture::Mips];
    let order = if arch.is_big_endian() { Endianness::Big } else { Endianness::Little };
    let mut object = Object::new(BinaryFormat::Elf, architecture[arch as usize], order);
    let text = object.section_id(StandardSection::Text);
    object.append_section_data(text, &bytes(arch, &pieces.join(" ")), 4);
    let mut symbol = |name: &str, section| {
        let (kind, scope, flags) = (SymbolKind::Text, SymbolScope::Dynamic, SymbolFlags::None);
        object.add_symbol(Symbol { name: name.into(), value: 0, size: 0, kind, scope, weak: false, section, flags })
    };
    symbol("f", SymbolSection::Section(text));
    let symbol = symbol(callee, SymbolSection::Undefined);
    for index in (0..pieces.len()).filter(|&index| pieces[index] == listing(arch).call) {
        let offset = bytes(arch, &pieces[..index].join(" ")).len() as u64 + u64::from(arch == Arch::Ia32);
        let flags = RelocationFlags::Elf { r_type: listing(arch).relocation };
        object.add_relocation(text, Relocation { offset, symbol, addend: 0, flags }).unwrap();
    }
    object.write().unwrap()
}

fn module(arch: Arch, source: &str) -> (Module, Invocation) {
    let module = affirm_backend::llvm::read(source, Some(arch)).unwrap();
    let function = module.find("f").unwrap();
    (module, Invocation { function, arguments: vec![Argument::Bits(40), Argument::Bits(2)] })
}

fn verdict(arch: Arch, source: &str, pieces: &[&str], callee: &str) -> Verdict {
    let (module, invocation) = module(arch, source);
    Oracle::default().check(&module, &object(arch, pieces, callee), &[invocation])
}

fn failure(verdict: Verdict) -> Failure {
    if let Verdict::Failed(failure) = verdict { failure } else { panic!("no failure: {verdict}") }
}

fn right(code: Listing) -> Vec<&'static str> {
    vec![code.enter, code.add, code.pass, code.call, code.result, code.restore, code.leave]
}

/// Requires that kind of failure of the code on every machine, and returns the last report.
fn caught(kind: FailureKind, source: &str, callee: &str, pieces: fn(Listing) -> Vec<&'static str>) -> String {
    let [.., report] = Arch::ALL.map(|arch| {
        let failure = failure(verdict(arch, source, &pieces(listing(arch)), callee));
        assert_eq!(failure.kind, kind, "{arch}: {}", failure.report);
        failure.report
    });
    report
}

fn fault_is_caught(kind: FailureKind, pieces: fn(Listing) -> Vec<&'static str>) -> String {
    caught(kind, SOURCE, "sink", pieces)
}

#[test]
fn right_code_agrees_before_and_after_each_fault_on_one_emulator() {
    let mut oracle = Oracle::default();
    for arch in Arch::ALL {
        let (code, (module, invocation)) = (listing(arch), module(arch, SOURCE));
        let mut check =
            |pieces: &[&str]| oracle.check(&module, &object(arch, pieces, "sink"), std::slice::from_ref(&invocation));
        for fault in [code.spin, code.fault, code.overwrite] {
            assert_eq!(check(&right(code)), Verdict::Agreed, "{arch}");
            failure(check(&[&[code.enter, fault], &right(code)[1..]].concat()));
        }
        assert_eq!(check(&right(code)), Verdict::Agreed, "{arch}");
    }
}

#[test]
fn thousands_of_instructions_without_a_branch_agree() {
    for arch in Arch::ALL {
        let code = listing(arch);
        let pieces = [&[code.enter, code.add], &[code.pass; 3000][..], &right(code)[3..]].concat();
        assert_eq!(verdict(arch, SOURCE, &pieces, "sink"), Verdict::Agreed, "{arch}");
    }
}

#[test]
fn a_wrong_opcode_is_caught_and_shown_as_a_diff() {
    let report = fault_is_caught(FailureKind::Calls, |c| right(Listing { add: c.subtract, ..c }));
    let expected = "--- interpreted\n+++ emulated\n@@ -1,2 +1,2 @@\n\
        -calls @sink(i32 42 (0x0000002a))\n-returns i32 42 (0x0000002a)\n\
        +calls @sink(i32 38 (0x00000026))\n+returns i32 38 (0x00000026)\n";
    assert_eq!(report, expected);
}

#[test]
fn a_value_left_in_a_caller_saved_register_is_caught() {
    fault_is_caught(FailureKind::Result, |c| vec![c.enter, c.add, c.pass, c.result, c.call, c.restore, c.leave]);
}

#[test]
fn a_dropped_call_is_caught() {
    fault_is_caught(FailureKind::Calls, |c| right(Listing { call: "", ..c }));
}

#[test]
fn a_dropped_store_is_caught() {
    let source = SOURCE.replace("  ret", "  %p = inttoptr i32 %a to ptr\n  store i8 0, ptr %p\n  ret");
    for arch in Arch::ALL {
        let (module, mut invocation) = module(arch, &source);
        invocation.arguments[0] = Argument::Arena(16);
        let failure =
            failure(Oracle::default().check(&module, &object(arch, &right(listing(arch)), "sink"), &[invocation]));
        assert_eq!(failure.kind, FailureKind::Memory, "{arch}");
        assert!(failure.report.contains("-arena+0x0010: 00 "), "{}", failure.report);
    }
}

#[test]
fn wrong_output_is_caught() {
    let report = caught(FailureKind::Output, &SOURCE.replace("sink", "putchar"), "putchar", |c| {
        right(Listing { add: c.subtract, ..c })
    });
    assert!(report.contains("-prints \"*\"") && report.contains("+prints \"&\""), "{report}");
}

#[test]
fn an_argument_that_is_not_extended_is_caught() {
    let source = |extension: &str| {
        format!(
            "declare void @sink(i4 {extension})
            define i32 @f(i32 %a, i32 %b) {{
              %sum = add i32 %a, %b
              %low = trunc i32 %sum to i4
              call void @sink(i4 {extension} %low)
              ret i32 %sum
            }}"
        )
    };
    caught(FailureKind::Extension, &source("zeroext"), "sink", right);
    caught(FailureKind::Extension, &source("signext"), "sink", right);
    for arch in Arch::ALL {
        assert_eq!(verdict(arch, &source(""), &right(listing(arch)), "sink"), Verdict::Agreed, "{arch}");
    }
}

#[test]
fn reliance_on_an_extension_that_is_not_promised_is_caught() {
    let source = |extension: &str| {
        SOURCE.replace("i32 %b) {", &format!("i8 {extension} %narrow) {{\n  %b = zext i8 %narrow to i32"))
    };
    caught(FailureKind::Calls, &source(""), "sink", right);
    for arch in Arch::ALL {
        assert_eq!(verdict(arch, &source("zeroext"), &right(listing(arch)), "sink"), Verdict::Agreed, "{arch}");
    }
}

#[test]
fn an_unrestored_callee_saved_register_is_caught() {
    let report = fault_is_caught(FailureKind::CalleeSaved, |c| right(Listing { restore: "", ..c }));
    assert!(report.starts_with("$16 is not preserved"), "{report}");
}

#[test]
fn a_wrong_stack_pointer_is_caught() {
    fault_is_caught(FailureKind::StackPointer, |c| right(Listing { leave: c.leave_lower, ..c }));
}

#[test]
fn a_misaligned_call_is_caught() {
    fault_is_caught(FailureKind::StackAlignment, |c| {
        vec![c.enter, c.add, c.pass, c.lower, c.call, c.raise, c.result, c.restore, c.leave]
    });
}

#[test]
fn a_store_into_the_callers_frame_is_caught() {
    fault_is_caught(FailureKind::CallerFrame, |c| {
        vec![c.enter, c.add, c.pass, c.call, c.overwrite, c.result, c.restore, c.leave]
    });
}

#[test]
fn an_endless_loop_is_caught() {
    fault_is_caught(FailureKind::Hang, |c| vec![c.enter, c.spin]);
    fault_is_caught(FailureKind::Hang, |c| vec![c.enter, c.add, c.pass, c.call, c.spin]);
}

#[test]
fn a_wild_load_is_caught_and_placed() {
    let report = fault_is_caught(FailureKind::Crash, |c| right(Listing { pass: c.fault, ..c }));
    assert!(report.contains("at f+0x0"), "{report}");
}

#[test]
fn a_value_left_on_the_x87_stack_is_caught_at_a_call_and_on_return() {
    const LOAD_ONE: &str = "d9e8";
    for position in [1, 4] {
        let mut pieces = right(IA32);
        pieces.insert(position, LOAD_ONE);
        assert_eq!(failure(verdict(Arch::Ia32, SOURCE, &pieces, "sink")).kind, FailureKind::X87Stack);
    }
}

#[test]
fn a_float_result_that_is_not_popped_is_caught() {
    let source = SOURCE.replace("void", "double");
    assert_eq!(failure(verdict(Arch::Ia32, &source, &right(IA32), "sink")).kind, FailureKind::X87Stack);
}

#[test]
fn an_object_that_is_truncated_foreign_or_incomplete_is_a_failure() {
    let (arm, invocation) = module(Arch::Arm, SOURCE);
    let (larger, _) = module(Arch::Arm, &format!("{SOURCE}\n@g = global i32 0"));
    let (whole, foreign) = (object(Arch::Arm, &right(ARM), "sink"), object(Arch::Ia32, &right(IA32), "sink"));
    for (module, object) in [(&arm, &whole[..whole.len() / 2]), (&arm, &[]), (&arm, &foreign), (&larger, &whole)] {
        let verdict = Oracle::default().check(module, object, std::slice::from_ref(&invocation));
        assert_eq!(failure(verdict).kind, FailureKind::BadObject);
    }
}

#[test]
fn an_object_with_any_one_byte_changed_gets_a_verdict() {
    let mut oracle = Oracle::default();
    // Unicorn itself crashes on some ill-formed MIPS code.
    for arch in [Arch::Ia32, Arch::Arm, Arch::Ppc32] {
        let ((module, invocation), whole) = (module(arch, SOURCE), object(arch, &right(listing(arch)), "sink"));
        let fails = |&at: &usize| {
            let mut object = whole.clone();
            object[at] ^= 0x81;
            matches!(oracle.check(&module, &object, std::slice::from_ref(&invocation)), Verdict::Failed(_))
        };
        assert!((0..whole.len()).filter(fails).count() > 50, "{arch}");
    }
}

#[test]
fn undefined_behaviour_and_unknown_routines_are_inconclusive_not_agreed() {
    let reason = |verdict| if let Verdict::Inconclusive(why) = verdict { why.reason } else { panic!("{verdict}") };
    let divides_by_zero = SOURCE.replace("add i32 %a, %b", "udiv i32 %a, 0");
    assert_eq!(reason(verdict(Arch::Arm, &divides_by_zero, &right(ARM), "sink")), Reason::UndefinedBehaviour);
    assert_eq!(reason(verdict(Arch::Arm, SOURCE, &right(ARM), "__unheard_of")), Reason::Unsupported);
}

#[test]
fn poison_is_not_compared() {
    let source = SOURCE.replace("add i32 %a, %b", "shl i32 %b, %a");
    assert_eq!(verdict(Arch::Ppc32, &source, &right(PPC32), "sink"), Verdict::Agreed);
}

#[test]
fn an_object_runs_without_the_interpreter_to_the_same_observation() {
    for arch in Arch::ALL {
        let ((module, invocation), object) = (module(arch, SOURCE), object(arch, &right(listing(arch)), "sink"));
        let observation =
            Oracle::default().emulator(arch).run(&module, &object, &invocation, Limits::default()).unwrap();
        assert_eq!(
            observation.to_string(),
            "calls @sink(i32 42 (0x0000002a))\nreturns i32 42 (0x0000002a)\n",
            "{arch}"
        );
    }
}
