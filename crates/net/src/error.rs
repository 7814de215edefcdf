use std::error::Error;

/// Each message completes a sentence such as "The request failed: …".
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum NetError {
    #[error("{0}")]
    Refused(String),
    #[error("{0} has no address in DNS")]
    NoSuchHost(String),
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
    #[error("{0}")]
    Redirect(String),
    /// A fault in our own settings.
    #[error("{0}")]
    Setup(String),
}

impl From<reqwest::Error> for NetError {
    fn from(error: reqwest::Error) -> Self {
        let causes = || {
            std::iter::successors(Some(&error as &(dyn Error + 'static)), |cause| {
                (*cause).source()
            })
        };
        if let Some(ours) = causes().find_map(|cause| cause.downcast_ref::<Self>()) {
            return ours.clone();
        }
        let root = causes().last().map(ToString::to_string).unwrap_or_default();
        // rustls reports through an I/O error of this kind, sometimes inside another.
        let is_tls = causes()
            .filter_map(|cause| cause.downcast_ref::<std::io::Error>())
            .any(|io| {
                let inner = io
                    .get_ref()
                    .and_then(|inner| inner.downcast_ref::<std::io::Error>());
                inner.unwrap_or(io).kind() == std::io::ErrorKind::InvalidData
            });
        match (error.is_connect(), error.is_timeout()) {
            (true, true) => Self::Connect("timed out".into()),
            (true, false) if is_tls => Self::Tls(root),
            (true, false) => Self::Connect(root),
            (false, true) => Self::Timeout,
            (false, false) if error.is_builder() => {
                Self::Setup(format!("the request could not be made ({root})"))
            }
            (false, false) => Self::Broken(root),
        }
    }
}
