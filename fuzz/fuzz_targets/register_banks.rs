//! Random register banks with overlaps, tuples and small classes, against a brute-force model.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    affirm_oracle::fuzz_targets::register_banks(bytes);
});
