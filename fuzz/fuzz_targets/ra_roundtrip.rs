//! Random IR with random register restrictions: compiled, verified, executed and compared.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    affirm_oracle::fuzz_targets::ra_roundtrip(bytes);
});

/// The emulators live as long as the process, which would make libFuzzer scan for leaks after every case.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const std::ffi::c_char {
    c"detect_leaks=0".as_ptr()
}
