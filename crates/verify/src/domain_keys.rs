//! Reads the public keys that a domain publishes, in DNS or in a well-known file.

use mcpdex_model::{
    grant::LoginMethod,
    proof::{PublicKey, WELL_KNOWN_PATH},
    text::one_line,
};
use mcpdex_net::{NetError, Reach, StatusCode};
use url::Url;

use crate::Verifier;

const MAX_FILE_BYTES: usize = 4096;

/// The result of looking for a domain's keys.
pub struct Findings {
    pub method: LoginMethod,
    pub domain: String,
    /// Where we looked, such as "the TXT records of example.com".
    pub place: String,
    pub keys: Vec<PublicKey>,
    /// Why the place could not be read, or what is wrong with the record that is there.
    pub problem: Option<String>,
    /// The look-up itself failed, on our side or on the domain's, so a key may well be there.
    pub is_outage: bool,
    /// How the look-up failed, if no answer came.
    pub(crate) net_error: Option<NetError>,
}

impl Findings {
    fn unreadable(method: LoginMethod, domain: &str, place: String, error: ReadError) -> Self {
        let problem = format!("could not read {place}: {error}");
        let is_outage = error.is_outage();
        let net_error = match error {
            ReadError::Lookup(cause) | ReadError::Request(cause) => Some(cause),
            ReadError::BadUrl(_) | ReadError::Status(_) => None,
        };

        Self {
            method,
            domain: domain.to_owned(),
            place,
            keys: Vec::new(),
            problem: Some(problem),
            is_outage,
            net_error,
        }
    }
}

/// Why the TXT records or the well-known file could not be read.
#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error("{0}; try again shortly")]
    Lookup(NetError),
    #[error("{0}")]
    BadUrl(url::ParseError),
    #[error("{}", explain_request_error(.0))]
    Request(NetError),
    #[error("{}", explain_status(*.0))]
    Status(StatusCode),
}

impl ReadError {
    /// Whether the failure may pass. If not, the keys are certainly absent.
    fn is_outage(&self) -> bool {
        match self {
            Self::Request(NetError::TooLarge(_) | NetError::NoSuchHost(_)) => false,
            Self::Request(_) | Self::Lookup(_) => true,
            Self::BadUrl(_) => false,
            Self::Status(status) => {
                status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS
            }
        }
    }
}

fn explain_request_error(error: &NetError) -> String {
    match error {
        NetError::TooLarge(_) => format!("{error}; the file must hold only the records"),
        _ => error.to_string(),
    }
}

fn explain_status(status: StatusCode) -> String {
    if status.is_redirection() {
        format!("it answered {status}, and redirects are not followed; serve the file there")
    } else {
        format!("it answered {status}; serve the file there, to anyone")
    }
}

impl Verifier {
    /// Looks for the keys of a domain that has passed [`mcpdex_model::domain::parse`].
    pub async fn domain_keys(&self, method: LoginMethod, domain: &str) -> Findings {
        let place = match method {
            LoginMethod::Dns => format!("the TXT records of {domain}"),
            _ => well_known_url(domain),
        };
        let texts = match self.read_texts(method, domain).await {
            Ok(texts) => texts,
            Err(error) => return Findings::unreadable(method, domain, place, error),
        };

        let records: Vec<Result<PublicKey, String>> = texts
            .iter()
            .flat_map(|text| PublicKey::find_all(text))
            .collect();
        let keys: Vec<PublicKey> = records.iter().flatten().cloned().collect();

        let problem = if !keys.is_empty() {
            None
        } else if let Some(Err(why)) = records.first() {
            let why = one_line(why, 200);
            Some(format!("the record in {place} is unusable: {why}"))
        } else if texts
            .iter()
            .any(|text| text.to_ascii_lowercase().contains("mcpv1"))
        {
            Some(format!(
                "found no MCP public key in {place}; a record is there, \
                 but it must read exactly \"v=MCPv1; k=<algorithm>; p=<key>\""
            ))
        } else {
            None
        };
        Findings {
            method,
            domain: domain.to_owned(),
            place,
            keys,
            problem,
            is_outage: false,
            net_error: None,
        }
    }

    async fn read_texts(
        &self,
        method: LoginMethod,
        domain: &str,
    ) -> Result<Vec<String>, ReadError> {
        match method {
            LoginMethod::Dns => self.net.txt(domain).await.map_err(ReadError::Lookup),
            _ => Ok(vec![self.well_known_file(domain).await?]),
        }
    }

    async fn well_known_file(&self, domain: &str) -> Result<String, ReadError> {
        let url = Url::parse(&well_known_url(domain)).map_err(ReadError::BadUrl)?;
        let request = self
            .net
            .get(url, &Reach::stranger())
            .header("accept", "text/plain")
            .redirects(0)
            .timeout(self.logins.provider_timeout);

        let response = request.send().await.map_err(ReadError::Request)?;
        if response.status() != StatusCode::OK {
            return Err(ReadError::Status(response.status()));
        }

        let body = response.bytes(MAX_FILE_BYTES).await;
        Ok(String::from_utf8_lossy(&body.map_err(ReadError::Request)?).into_owned())
    }
}

fn well_known_url(domain: &str) -> String {
    format!("https://{domain}{WELL_KNOWN_PATH}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_definite_answer_shows_that_the_keys_are_gone() {
        let host = || "example.com".to_owned();
        for (error, is_outage) in [
            (ReadError::Lookup(NetError::Dns(host())), true),
            (ReadError::Request(NetError::Timeout), true),
            (ReadError::Request(NetError::NoSuchHost(host())), false),
            (ReadError::Request(NetError::TooLarge(4096)), false),
            (ReadError::Status(StatusCode::BAD_GATEWAY), true),
            (ReadError::Status(StatusCode::TOO_MANY_REQUESTS), true),
            (ReadError::Status(StatusCode::NOT_FOUND), false),
            (ReadError::Status(StatusCode::FOUND), false),
        ] {
            assert_eq!(error.is_outage(), is_outage, "{error:?}");
        }
    }
}
