//! Real programs, compiled by Affirm, linked by gcc and run under qemu-user.

use std::fs;

use affirm_backend::ir::Arch;
use affirm_tests::image::ensure_same_image;
use affirm_tests::toolchain::Toolchain;
use anyhow::Result;

#[test]
#[ignore = "needs the cross toolchains"]
fn the_comparison_of_images_sees_one_changed_instruction_or_datum() -> Result<()> {
    for arch in Arch::ALL {
        let work = tempfile::tempdir()?;
        let link = |name: &str, datum: u32, result: &str| {
            let (source, executable) = (work.path().join("main.c"), work.path().join(name));
            fs::write(&source, format!("int datum = {datum}; int main(void) {{ return {result}; }}"))?;
            Toolchain::of(arch).link(&[source], &executable).map(|()| executable)
        };
        let original = link("original", 1, "1")?;
        ensure_same_image(&original, &link("same", 1, "1")?)?;
        for (datum, result, report) in [(1, "2", "in `main`"), (2, "1", "in `datum`"), (1, "datum", "`main` takes")] {
            let difference = ensure_same_image(&original, &link("changed", datum, result)?).unwrap_err().to_string();
            assert!(difference.contains(report), "{arch}: {difference}");
        }
    }
    Ok(())
}
