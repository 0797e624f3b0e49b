//! The allocator that `--regalloc-command` names: one process for all functions, asked one thing at a time.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::Colour;
use super::protocol::{Answer, Request};
use crate::Error;
use crate::regalloc::child::{self, Child};

/// How long one answer may take, unless the options say otherwise.
const TIME_LIMIT: Duration = Duration::from_secs(20);
/// How long a process gets to end by itself, once a pipe to it is closed.
const GRACE: Duration = Duration::from_secs(1);
/// The most bytes of an answer.
const MAX_ANSWER: u64 = 64 << 20;

pub struct Process {
    program: String,
    time_limit: Duration,
    /// After a failure, what it was.
    link: Mutex<Result<Link, String>>,
}

/// A thread does the writing and reading, since either may block for ever.
struct Link {
    requests: Sender<Vec<u8>>,
    answers: Receiver<Vec<u8>>,
    child: Child,
}

impl Process {
    pub fn start(line: &str, time_limit: Option<Duration>) -> Result<Process, Error> {
        let words = child::split("--regalloc-command", line)?;
        let explain = |error| Error::Usage(format!("--regalloc-command: cannot start `{}`: {error}", words[0]));
        let link = Mutex::new(Ok(Link::open(&words).map_err(explain)?));
        Ok(Process { program: words[0].clone(), time_limit: time_limit.unwrap_or(TIME_LIMIT), link })
    }
}

impl Link {
    fn open(words: &[String]) -> io::Result<Link> {
        let mut child = Child::start(words, Stdio::piped(), Stdio::piped())?;
        let (mut input, output) = child.0.stdin.take().zip(child.0.stdout.take()).expect("both are piped");
        let ((requests, to_write), (have_read, answers)) = (mpsc::channel::<Vec<u8>>(), mpsc::channel());
        std::thread::Builder::new().spawn(move || {
            let mut output = BufReader::new(output);
            for request in to_write {
                // A process that has stopped reading may still have said why.
                _ = input.write_all(&request);
                let (mut line, mut output) = (Vec::new(), (&mut output).take(MAX_ANSWER));
                while line.trim_ascii().is_empty() && output.read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
                }
                if line.is_empty() || have_read.send(line).is_err() {
                    break;
                }
            }
        })?;
        Ok(Link { requests, answers, child })
    }

    fn ask(&mut self, request: Vec<u8>, time_limit: Duration) -> Result<Answer, String> {
        _ = self.requests.send(request);
        match self.answers.recv_timeout(time_limit) {
            Ok(line) => Answer::read(&String::from_utf8_lossy(&line)),
            Err(RecvTimeoutError::Timeout) => Err(format!(
                "gave no answer in {time_limit:?}; it must flush each line, or needs --regalloc-time-limit"
            )),
            Err(RecvTimeoutError::Disconnected) => Err(match self.child.wait(GRACE) {
                Ok(Some(status)) => format!("ended with {status} and gave no answer"),
                _ => "closed its output and gave no answer".into(),
            }),
        }
    }
}

impl Colour for Process {
    fn name(&self) -> &str {
        &self.program
    }

    fn answer(&self, request: &Request<'_>) -> Result<Answer, String> {
        let mut line = serde_json::to_vec(request).expect("a request has no map that could fail");
        line.push(b'\n');
        let mut link = self.link.lock().unwrap_or_else(PoisonError::into_inner);
        let answer = link.as_mut().map_err(|failure| failure.clone())?.ask(line, self.time_limit);
        answer.inspect_err(|failure| {
            *link = Err(format!("was stopped in function `{}`, where it {failure}", request.function))
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let link = self.link.get_mut().unwrap_or_else(PoisonError::into_inner);
        if let Ok(Link { requests, mut child, .. }) = std::mem::replace(link, Err(String::new())) {
            drop(requests);
            _ = child.wait(GRACE);
        }
    }
}
