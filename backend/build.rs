//! Links `affirmc` at a fixed address, as compilers commonly are. Relocating it costs a sixth of a small file's time.

use std::env;

fn main() {
    let is = |setting: &str, value: &str| env::var(setting).is_ok_and(|found| found == value);
    let is_static = env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") && !is_static {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
