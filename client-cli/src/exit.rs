//! How a command ends.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    Success = 0,
    /// There are findings, or `add` refused.
    Failed = 1,
    Misuse = 2,
    /// Something could not be checked, and nothing else failed.
    Unchecked = 3,
}

/// Why a command stopped.
pub struct Failure {
    pub exit: Exit,
    pub message: String,
}

impl Failure {
    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(Exit::Failed, message)
    }

    pub fn misuse(message: impl Into<String>) -> Self {
        Self::new(Exit::Misuse, message)
    }

    pub fn unchecked(message: impl Into<String>) -> Self {
        Self::new(Exit::Unchecked, message)
    }

    fn new(exit: Exit, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { exit, message }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::unchecked(format!("{error:#}"))
    }
}
