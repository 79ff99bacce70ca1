//! The error that the user must act on. Every other error is our own fault.

use std::fmt;

/// Ends a command as BLOCKED, with the cause and the next step.
#[derive(Debug, Clone)]
pub struct Blocked {
    pub cause: String,
    pub next_step: String,
}

/// Builds a [`Blocked`] error that is ready for `?` or `return Err(..)`.
pub fn blocked(cause: impl Into<String>, next_step: impl Into<String>) -> anyhow::Error {
    Blocked { cause: cause.into(), next_step: next_step.into() }.into()
}

impl fmt::Display for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\nNext: {}", self.cause.trim_end(), self.next_step)
    }
}

impl std::error::Error for Blocked {}
