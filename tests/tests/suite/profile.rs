//! Profiles: their counts, their file, and what the compiler makes of them.
//!
//! `AFFIRM_PROFILE_CASES` sets how many generated programs each target gets.

use std::fs;

use affirm_backend::ir::{Arch, Block, Definition, Initializer, Linkage, Module, Op, Type};
use affirm_backend::profile::{self, Profile, Unprofiled};
use affirm_backend::{Compiler, Options, llvm};
use affirm_oracle::compare::Oracle;
use affirm_oracle::generate::{self, Mix};
use affirm_oracle::interpret::{Interpreter, interpret};
use affirm_oracle::invocation::{Invocation, Limits};
use affirm_oracle::scatter::seeded_bytes;
use affirm_oracle::verdict::Verdict;
use affirm_tests::toolchain::{Toolchain, output};
use anyhow::Result;

const SAMPLE: &str = include_str!("../../profiles/sample.ll");
const STORED: &[u8] = include_bytes!("../../profiles/sample-1.profile");
const COUNTS: &str = "__affirm_profile_counts";
const RECORD: &str = "__affirm_profile_record";

fn sample(arch: Arch) -> Module {
    llvm::read(SAMPLE, Some(arch)).unwrap()
}

fn counts(profile: &Profile, module: &Module, name: &str) -> Vec<u64> {
    profile.block_counts(module, module.find(name).unwrap()).unwrap().to_vec()
}

/// The instrumented module, with its counters and its writer in the oracle's sight.
fn exposed(module: &Module) -> Module {
    let mut module = module.clone();
    profile::instrument(&mut module).unwrap();
    for name in [COUNTS, RECORD, profile::WRITER] {
        let symbol = module.find(name).unwrap();
        module.symbols[symbol].linkage = Linkage::External;
    }
    module
}

/// The profile that the module's writer makes of these counters. It finds no file to open.
fn written(mut module: Module, counters: &[u8]) -> Profile {
    for data in module.symbols.values_mut() {
        match (&*data.name, &mut data.definition) {
            (COUNTS, Definition::Variable(variable)) => {
                variable.initializer = Some(Initializer { runs: vec![(0, counters.into())], addresses: Vec::new() })
            }
            ("getenv" | "fopen" | "perror", Definition::Function(function)) => {
                let (entry, has_result) = (function.add_block(), function.signature.result.ty == Type::Ptr);
                let null = has_result.then(|| function.constant(Type::Ptr, 0));
                function.terminate(entry, Op::Return, null.as_slice(), &[]);
            }
            _ => {}
        }
    }
    module.constructors.clear();
    let invocation = Invocation { function: module.find(profile::WRITER).unwrap(), arguments: Vec::new() };
    Profile::read(interpret(&module, &invocation, Limits::default()).unwrap().variable(RECORD).unwrap()).unwrap()
}

/// The compiled counters end up as the interpreted ones do, and those hold what the interpreter counts by itself.
#[test]
fn counts_equal_the_interpreters_on_generated_programs() {
    let count = std::env::var("AFFIRM_PROFILE_CASES").map_or(60, |count| count.parse().unwrap());
    let (mut oracle, mut programs, mut blocks, mut entered) = (Oracle::default(), 0, 0, 0);
    for (arch, seed) in Arch::ALL.into_iter().flat_map(|arch| (0..count).map(move |seed| (arch, seed))) {
        let case = generate::case(&seeded_bytes(5 * seed + arch as u64), arch, &Mix::default());
        let (module, invocation, counted) = (&case.module, &case.runs[0].invocation, exposed(&case.module));
        let mut interpreter = Interpreter::new(module, Limits::default());
        interpreter.count_blocks();
        let (Ok(_), Ok(run)) = (interpreter.run(invocation), interpret(&counted, invocation, Limits::default())) else {
            continue;
        };
        let object = Compiler::new(arch, &case.flags.options().unwrap()).unwrap().object(&counted).unwrap().bytes;
        let verdict = oracle.check(&counted, &object, std::slice::from_ref(invocation));
        assert_eq!(verdict, Verdict::Agreed, "{arch}, seed {seed}");
        let profile = written(counted, run.variable(COUNTS).unwrap());
        for (symbol, _) in module.defined_functions() {
            let expected = interpreter.block_counts(symbol).unwrap();
            assert_eq!(profile.block_counts(module, symbol), Some(&expected[..]), "{arch}, seed {seed}, {symbol}");
            (blocks, entered) = (blocks + expected.len(), entered + expected.iter().sum::<u64>());
        }
        let mut weighed = module.clone();
        assert_eq!(profile.apply(&mut weighed), []);
        let object = Compiler::new(arch, &Options::default()).unwrap().object(&weighed).unwrap().bytes;
        assert_eq!(oracle.check(module, &object, &case.invocations()), Verdict::Agreed, "{arch}, seed {seed}");
        programs += 1;
    }
    println!("{programs} programs, {blocks} blocks, entered {entered} times");
    assert!(programs >= 4 * count && entered > programs, "only {programs} programs are conclusive");
}

#[test]
fn a_profile_of_version_1_is_still_read() {
    let (profile, mut module) = (Profile::read(STORED).unwrap(), sample(Arch::Arm));
    assert_eq!(counts(&profile, &module, "main"), [2, 0, 200, 2]);
    assert_eq!(counts(&profile, &module, "step"), [200, 26, 200]);
    assert_eq!(profile.apply(&mut module), []);
    let weights = |name, block| {
        module.symbols[module.find(name).unwrap()].function().unwrap()[Block::from_u32(block)].weights.to_vec()
    };
    assert_eq!(
        [weights("step", 0), weights("main", 0), weights("main", 2)],
        [&[122, 26, 26, 26][..], &[2, 0], &[198, 2]]
    );
}

#[test]
fn files_merge_by_joining() {
    let profile = Profile::read(&[STORED, STORED].concat()).unwrap();
    assert_eq!(counts(&profile, &sample(Arch::Ia32), "main"), [4, 0, 400, 4]);
}

#[test]
fn any_damage_to_a_file_is_an_error() {
    let one = &STORED[..STORED.len() / 2];
    for index in 0..one.len() {
        let mut flipped = one.to_vec();
        flipped[index] ^= 0x40;
        assert!(Profile::read(&flipped).is_err(), "byte {index} is changed");
        assert!(Profile::read(&one[..index]).is_err(), "it ends at byte {index}");
    }
}

#[test]
fn errors_name_the_file_and_the_cause() {
    let (directory, mut newer) = (tempfile::tempdir().unwrap(), STORED.to_vec());
    newer[8] = 2;
    let cases: [(&[u8], _); 4] =
        [(&newer, "format version 2"), (b"", "empty"), (b"text", "another kind"), (&STORED[..50], "cut short")];
    for (bytes, cause) in cases {
        let path = directory.path().join("run.profile");
        fs::write(&path, bytes).unwrap();
        let error = Compiler::new(Arch::Ia32, &Options { profile_use: Some(path), ..Options::default() }).err();
        let message = error.unwrap().to_string();
        assert!(message.contains("run.profile") && message.contains(cause), "{message}");
    }
}

#[test]
fn a_changed_function_gets_a_warning_and_the_estimate() {
    let profile = Profile::read(STORED).unwrap();
    let text = SAMPLE.replace("label %loop, label %never", "label %never, label %loop");
    let mut module = llvm::read(&text, Some(Arch::Mips)).unwrap();
    assert_eq!(profile.apply(&mut module), [Unprofiled::Stale("main".into())]);
    let main = module.symbols[module.find("main").unwrap()].function().unwrap();
    assert!(main.blocks.values().all(|block| block.weights.is_empty()));
    let mut other = llvm::read("define void @other() {\nret void\n}", Some(Arch::Mips)).unwrap();
    assert_eq!(profile.apply(&mut other), [Unprofiled::Module]);
}

#[test]
fn a_block_that_never_ran_goes_last() {
    for arch in Arch::ALL {
        let is_last = |module: &Module| {
            let text = Compiler::new(arch, &Options::default()).unwrap().assembly(module).unwrap().bytes;
            let text = String::from_utf8(text).unwrap();
            text.rfind("99") > text.rfind("step")
        };
        let mut module = sample(arch);
        Profile::read(STORED).unwrap().apply(&mut module);
        assert!(is_last(&module), "{arch}");
    }
}

/// The second file has a local function with the name of one of the first's, and another with one of the C library's.
#[test]
#[ignore = "needs the cross gccs and qemu-user"]
fn programs_of_several_files_add_up_their_runs() -> Result<()> {
    const SECOND: &str = r#"source_filename = "lib/second.c"
        @llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 101, ptr @step, ptr null }]
        define internal void @step() {
          call void @fopen()
          ret void
        }
        define internal void @fopen() noinline {
          ret void
        }"#;
    for arch in Arch::ALL {
        let (work, tools) = (tempfile::tempdir()?, Toolchain::of(arch));
        let [first, second, executable] = ["first.o", "second.s", "program"].map(|name| work.path().join(name));
        let compiler = Compiler::new(arch, &Options { profile_generate: true, ..Options::default() })?;
        let modules = [sample(arch), llvm::read(SECOND, Some(arch))?];
        fs::write(&first, compiler.object(&modules[0])?.bytes)?;
        fs::write(&second, compiler.assembly(&modules[1])?.bytes)?;
        tools.link(&[first, second], &executable)?;
        output(tools.emulator().current_dir(work.path()).arg(&executable))?;
        output(tools.emulator().env("AFFIRM_PROFILE", work.path().join("affirm.profile")).arg(&executable))?;
        output(tools.emulator().env("AFFIRM_PROFILE", work.path().join("missing/profile")).arg(&executable))?;
        let (profile, stored) = (Profile::load(&work.path().join("affirm.profile"))?, Profile::read(STORED)?);
        for name in ["main", "step"] {
            assert_eq!(counts(&profile, &modules[0], name), counts(&stored, &modules[0], name), "{arch}");
        }
        assert_eq!(["step", "fopen"].map(|name| counts(&profile, &modules[1], name)), [[2], [2]], "{arch}");
    }
    Ok(())
}
