//! llvm-stress writes IR that no front end would: any operation on any vector. It has no defined result to compare.

use std::process::Command;

use affirm_tests::toolchain::output;
use anyhow::Result;

use super::{Verdict, by_affirm, campaign, number};

const SIZES: [&str; 4] = ["-size=30", "-size=100", "-size=100", "-size=300"];

#[test]
#[ignore = "needs llvm-stress"]
fn programs_compile_and_satisfy_the_verifiers() -> Result<()> {
    campaign(number("AFFIRM_STRESS", 20)?, |seed, arch, work| {
        let ir = work.join("program.ll");
        if !ir.exists() {
            let mut stress = Command::new("llvm-stress-19");
            output(stress.args([&format!("-seed={seed}"), SIZES[seed % SIZES.len()], "-o"]).arg(&ir))?;
        }
        by_affirm(&ir, arch, work).map(|_| Verdict::Passed)
    })
}
