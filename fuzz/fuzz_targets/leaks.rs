//! Turns off the leak check for the targets that run an emulator.

/// The emulators live as long as the process, which would make libFuzzer scan for leaks after every case.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const std::ffi::c_char {
    c"detect_leaks=0".as_ptr()
}
