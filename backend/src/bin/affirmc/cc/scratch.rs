//! A directory for the objects on their way to the linker, which an interrupt does not leave behind.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::failure::Failure;

pub struct Scratch {
    directory: tempfile::TempDir,
    /// The signal that has arrived, or zero.
    signal: Arc<AtomicUsize>,
}

impl Scratch {
    /// From here on, SIGINT and SIGTERM take effect in [`Scratch::obey_signal`].
    pub fn new() -> Result<Scratch, Failure> {
        let signal = Arc::<AtomicUsize>::default();
        let defer = |number| signal_hook::flag::register_usize(number, signal.clone(), number as usize).map(drop);
        let directory = [SIGINT, SIGTERM].into_iter().try_for_each(defer).and_then(|()| tempfile::tempdir());
        let explain = |error| Failure::usage(format!("cannot make a temporary directory: {error}"));
        Ok(Scratch { directory: directory.map_err(explain)?, signal })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// If a signal has arrived, removes the directory and dies of it.
    pub fn obey_signal(&self) {
        let signal = self.signal.load(Ordering::SeqCst);
        if signal != 0 {
            _ = std::fs::remove_dir_all(self.path());
            _ = signal_hook::low_level::emulate_default_handler(signal as i32);
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.obey_signal();
    }
}
