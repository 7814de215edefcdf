//! The ways in which a request or a look-up can fail.

use std::{error::Error, io, iter};

/// Each message completes a sentence such as "The request failed: …".
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum NetError {
    /// Our own guard does not allow the request.
    #[error("{0}")]
    Refused(String),
    /// DNS says for certain that the host has no address.
    #[error("{0} has no address in DNS")]
    NoSuchHost(String),
    /// Our resolver or the domain's name servers failed.
    #[error("the DNS look-up of {0} got no usable answer")]
    Dns(String),
    #[error("no connection could be made ({0})")]
    Connect(String),
    #[error("the TLS handshake failed ({0})")]
    Tls(String),
    #[error("no answer came in time")]
    Timeout,
    #[error("the connection broke ({0})")]
    Broken(String),
    #[error("the answer is larger than {0} bytes")]
    TooLarge(usize),
    /// There were too many redirects, or one was malformed.
    #[error("{0}")]
    Redirect(String),
    /// A fault in our own settings.
    #[error("{0}")]
    Setup(String),
}

impl From<reqwest::Error> for NetError {
    fn from(error: reqwest::Error) -> Self {
        // An error from our own resolver comes back wrapped in the client's.
        if let Some(ours) = causes(&error).find_map(|cause| cause.downcast_ref::<Self>()) {
            return ours.clone();
        }

        let root_cause = causes(&error).last().unwrap_or(&error).to_string();
        if error.is_connect() {
            if error.is_timeout() {
                Self::Connect("timed out".into())
            } else if causes(&error).any(is_tls_failure) {
                Self::Tls(root_cause)
            } else {
                Self::Connect(root_cause)
            }
        } else if error.is_timeout() {
            Self::Timeout
        } else if error.is_builder() {
            Self::Setup(format!("the request could not be made ({root_cause})"))
        } else {
            Self::Broken(root_cause)
        }
    }
}

/// The error itself, then its source, and so on.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&cause| cause.source())
}

/// rustls reports a failure as an I/O error of the kind `InvalidData`, sometimes inside another.
fn is_tls_failure(cause: &(dyn Error + 'static)) -> bool {
    let Some(outer) = cause.downcast_ref::<io::Error>() else {
        return false;
    };
    let inner = outer
        .get_ref()
        .and_then(|inner| inner.downcast_ref::<io::Error>());
    inner.unwrap_or(outer).kind() == io::ErrorKind::InvalidData
}
