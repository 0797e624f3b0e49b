//! Why a command ends badly.

use std::fmt::Display;

use affirm_backend::Error;
use affirm_backend::command::complain;

/// A message for standard error, and the status to exit with.
pub struct Failure {
    /// Empty when the cause has been printed already.
    message: String,
    status: u8,
}

impl Failure {
    /// Bad usage or input.
    pub fn usage(message: impl Display) -> Failure {
        Failure { message: format!("error: {message}"), status: 2 }
    }

    /// A failure whose cause is on standard error already.
    pub fn reported(status: u8) -> Failure {
        Failure { message: String::new(), status }
    }

    /// An error in compiling `text`, which came from the file `name`.
    pub fn in_text(error: &Error, name: &str, text: &str) -> Failure {
        let mut message = error.render(name, text);
        if let Error::Violation(violation) = error {
            let function = shlex::try_quote(&violation.function).unwrap_or_default();
            message += &format!("\nnote: `--dump-format html --dump-function {function}` shows this in place");
        }
        Failure { message, status: error.exit_status() }
    }

    /// Prints the message and gives the status.
    pub fn report(self) -> u8 {
        if !self.message.is_empty() {
            complain(self.message);
        }
        self.status
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::in_text(&error, "", "")
    }
}
