//! Random IR with random register restrictions: compiled, verified, executed and compared.

#![no_main]

mod leaks;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    affirm_oracle::fuzz_targets::ra_roundtrip(bytes);
});
