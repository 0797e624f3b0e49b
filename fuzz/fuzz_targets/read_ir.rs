//! Any bytes as LLVM IR text: accepted or refused, never a panic.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    affirm_oracle::fuzz_targets::read_ir(bytes);
});
