//! Proof of a domain, by a key in DNS or in a well-known file.

use std::time::Duration;

use mcpdex_model::{
    Timestamp, domain,
    grant::{Grant, LoginMethod, NamespaceProof},
    name::reverse_labels,
    proof::{PublicKey, WELL_KNOWN_PATH, bound_message},
    text::{count, one_line},
};
use mcpdex_net::{NetError, Reach};
use url::Url;

use crate::Verifier;

const CLOCK_TOLERANCE: Duration = Duration::from_secs(15);
const MAX_FILE_BYTES: usize = 4096;
/// Where people put the record by mistake.
const WRONG_LABELS: [&str; 4] = ["_mcp-registry", "_mcp-auth", "_mcpdex", "_mcp"];

pub struct DomainLogin<'a> {
    pub method: LoginMethod,
    pub domain: &'a str,
    pub timestamp: &'a str,
    /// In hex.
    pub signature: &'a str,
    /// Present in a bound proof.
    pub audience: Option<&'a str>,
}

/// What a domain offers as proof.
pub struct Findings {
    /// Such as "the TXT records of example.com".
    pub place: String,
    pub keys: Vec<PublicKey>,
    /// Why there is no key, and what to change.
    pub problem: Option<String>,
    /// The look-up itself failed, so a key may well be there.
    pub is_outage: bool,
}

impl Findings {
    /// Why none of the keys is the one that was expected.
    pub fn mismatch(&self) -> String {
        self.problem.clone().unwrap_or_else(|| {
            let records: Vec<_> = self.keys.iter().take(5).map(|key| format!("\"{key}\"")).collect();
            format!(
                "found {} in {} ({}), but not yours; if that is an old key, add the record of the new one, and allow for caching",
                count(self.keys.len(), "key"), self.place, records.join(", "),
            )
        })
    }
}

impl Verifier {
    pub async fn domain_login(&self, login: DomainLogin<'_>) -> Result<Grant, String> {
        let domain = domain::parse(login.domain)?;
        check_clock(login.timestamp)?;
        let message = match login.audience {
            Some(audience) if self.is_our_audience(audience) => {
                bound_message(login.timestamp, audience, login.domain)
            }
            Some(audience) => {
                return Err(format!(
                    "the proof is addressed to {}, but this registry is {}; log in at that URL, or have the operator correct --public-url",
                    one_line(audience, 200),
                    self.audience,
                ));
            }
            None if self.logins.require_bound_proof => {
                return Err(
                    "this registry takes only proofs that name it as their audience; log in with mcpdex-publisher"
                        .into(),
                );
            }
            None => login.timestamp.to_owned(),
        };
        let signature = hex::decode(login.signature)
            .map_err(|_| "signed_timestamp must be the signature in hex")?;
        let found = self.domain_keys(login.method, &domain).await;
        let Some(key) = found
            .keys
            .iter()
            .find(|key| key.verifies(message.as_bytes(), &signature))
        else {
            let lead = if found.keys.is_empty() {
                ""
            } else {
                "signature verification failed: "
            };
            return Err(format!("{lead}{}", found.mismatch()));
        };
        Ok(Grant {
            publish: domain::patterns(&domain, login.method == LoginMethod::Dns),
            proofs: vec![NamespaceProof {
                namespace: reverse_labels(&domain),
                owner_id: None,
                key: Some(key.to_string()),
            }],
            ..Grant::new(login.method, domain)
        })
    }

    /// `domain` has been through [`domain::parse`].
    pub async fn domain_keys(&self, method: LoginMethod, domain: &str) -> Findings {
        let (place, texts) = match method {
            LoginMethod::Dns => {
                let outage = |error| (true, format!("{error}; try again shortly"));
                (
                    format!("the TXT records of {domain}"),
                    self.net.txt(domain).await.map_err(outage),
                )
            }
            _ => {
                let url = format!("https://{domain}{WELL_KNOWN_PATH}");
                let file = self.well_known_file(&url).await;
                (url, file.map(|text| vec![text]))
            }
        };
        let texts = match texts {
            Ok(texts) => texts,
            Err((is_outage, why)) => {
                return Findings {
                    problem: Some(format!("could not read {place}: {why}")),
                    place,
                    keys: Vec::new(),
                    is_outage,
                };
            }
        };
        let records: Vec<_> = texts
            .iter()
            .flat_map(|text| PublicKey::find_all(text))
            .collect();
        let keys: Vec<_> = records.iter().flatten().cloned().collect();
        let problem = match records.first() {
            _ if !keys.is_empty() => None,
            Some(Err(why)) => Some(format!(
                "the record in {place} is unusable: {}",
                one_line(why, 200)
            )),
            _ => Some(format!(
                "found no MCP public key in {place}; {}",
                self.advice(method, domain, &texts).await
            )),
        };
        Findings {
            place,
            keys,
            problem,
            is_outage: false,
        }
    }

    async fn advice(&self, method: LoginMethod, domain: &str, texts: &[String]) -> String {
        if texts
            .iter()
            .any(|text| text.to_ascii_lowercase().contains("mcpv1"))
        {
            return "a record is there, but it must read exactly \"v=MCPv1; k=<algorithm>; p=<key>\"".into();
        }
        if method == LoginMethod::Dns {
            // A DNS panel that appends the zone turns example.com into example.com.example.com.
            let names: Vec<_> = WRONG_LABELS
                .iter()
                .chain([&domain])
                .map(|label| format!("{label}.{domain}"))
                .collect();
            let answers =
                futures_util::future::join_all(names.iter().map(|name| self.net.txt(name))).await;
            let has_record = |answer: &Result<Vec<String>, _>| {
                answer.iter().flatten().any(|text| text.contains("v=MCPv1"))
            };
            if let Some((name, _)) = names
                .iter()
                .zip(&answers)
                .find(|(_, answer)| has_record(answer))
            {
                return format!("there is one at {name}, so move it to {domain} itself");
            }
        }
        format!("put the record that `mcpdex-publisher keygen --domain {domain}` prints there")
    }

    /// The error tells whether the failure is an outage, as opposed to a definite absence.
    async fn well_known_file(&self, url: &str) -> Result<String, (bool, String)> {
        let failed = |error: NetError| match error {
            NetError::TooLarge(_) => (
                false,
                format!("{error}; the file must hold only the records"),
            ),
            _ => (!matches!(error, NetError::NoSuchHost(_)), error.to_string()),
        };
        let url = Url::parse(url).map_err(|error| (false, error.to_string()))?;
        let request = self
            .net
            .get(url, &Reach::stranger())
            .header("accept", "text/plain");
        let response = request
            .redirects(0)
            .timeout(self.logins.provider_timeout)
            .send()
            .await
            .map_err(failed)?;
        match response.status() {
            status if status == 200 => Ok(String::from_utf8_lossy(
                &response.bytes(MAX_FILE_BYTES).await.map_err(failed)?,
            )
            .into_owned()),
            status if status.is_redirection() => Err((
                false,
                format!(
                    "it answered {status}, and redirects are not followed; serve the file there"
                ),
            )),
            status => Err((
                status.is_server_error() || status == 429,
                format!("it answered {status}; serve the file there, to anyone"),
            )),
        }
    }
}

fn check_clock(timestamp: &str) -> Result<(), String> {
    let (signed, now) = (
        timestamp
            .parse::<Timestamp>()
            .map_err(|problem| format!("invalid timestamp: {}", one_line(&problem, 200)))?,
        Timestamp::now(),
    );
    let (gap, direction) = if signed < now {
        (now.since(signed), "behind")
    } else {
        (signed.since(now), "ahead of")
    };
    if gap <= CLOCK_TOLERANCE {
        return Ok(());
    }
    Err(format!(
        "the timestamp {signed} is {} s {direction} the registry's clock ({}), and must be within {} s; set your clock and sign again",
        gap.as_secs(),
        now.whole_seconds(),
        CLOCK_TOLERANCE.as_secs(),
    ))
}
