//! Random IR in a random legal order: compiled, verified, executed and compared.

#![no_main]

mod leaks;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    affirm_oracle::fuzz_targets::schedule(bytes);
});
