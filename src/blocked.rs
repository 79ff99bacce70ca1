//! The errors that are not our own fault: those that the user must act on, and those that may pass.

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

/// A failure that may pass if the work is tried again unchanged, such as a killed compiler.
#[derive(Debug, Clone)]
pub struct Transient(pub String);

pub fn transient(cause: impl Into<String>) -> anyhow::Error {
    Transient(cause.into()).into()
}

impl fmt::Display for Transient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Transient {}
