//! The processes that users' commands name: started without a shell, and never left running.

use std::io;
use std::process::{self, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::Error;

/// Splits the value of an option into words, as a shell would.
pub fn split(option: &str, line: &str) -> Result<Vec<String>, Error> {
    let words =
        shlex::split(line).ok_or_else(|| Error::Usage(format!("{option}: a quote is not closed in `{line}`")))?;
    if words.is_empty() { Err(Error::Usage(format!("{option}: the command is empty"))) } else { Ok(words) }
}

/// The start of what a process has written, quoted for a message.
pub fn excerpt(text: &str) -> String {
    format!("{:?}", text.trim().chars().take(120).collect::<String>())
}

/// A running process, which is killed when this is dropped.
#[derive(Debug)]
pub struct Child(pub process::Child);

impl Child {
    pub fn start(words: &[String], input: Stdio, output: Stdio) -> io::Result<Child> {
        process::Command::new(&words[0]).args(&words[1..]).stdin(input).stdout(output).spawn().map(Child)
    }

    /// How it has ended, if it does within that time.
    pub fn wait(&mut self, time: Duration) -> io::Result<Option<ExitStatus>> {
        let started = Instant::now();
        loop {
            let status = self.0.try_wait()?;
            if status.is_some() || started.elapsed() >= time {
                return Ok(status);
            }
            std::thread::sleep((started.elapsed() / 8).clamp(Duration::from_micros(200), Duration::from_millis(20)));
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
