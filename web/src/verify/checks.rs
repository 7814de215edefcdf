//! Looks for a domain's records, as a login and a crawl would.

use mcpdex_model::{grant::LoginMethod, proof::PublicKey};
use mcpdex_service::Registry;

use super::Guide;

const DNS_TITLE: &str = "DNS";
const FILE_TITLE: &str = "Well-known file";

pub struct Check {
    pub title: String,
    /// `good`, `warn` or `bad`: the class of its line.
    pub tone: &'static str,
    /// What was found.
    pub text: String,
}

/// A key that a login would accept.
struct Proof {
    method: LoginMethod,
    domain: String,
    key: PublicKey,
}

/// Runs the checks, and makes the guide's steps use the proof that they find.
pub async fn run(registry: &Registry, guide: &mut Guide) -> Vec<Check> {
    let mut checks = Vec::new();
    match find_proof(registry, guide).await {
        Ok(proof) => {
            checks.push(proof.to_check());
            if guide.key.is_none() && proof.method == LoginMethod::Dns {
                checks.extend(check_for_stray_key(registry, &proof.domain).await);
            }
            guide.method = Some(proof.method);
            guide.domain = proof.domain;
            guide.has_key = true;
        }
        Err(failures) => checks.extend(failures),
    }

    for host in &guide.other_hosts {
        checks.push(check_host(registry, host, &guide.server).await);
    }
    checks
}

/// Looks for the key that was typed, or for any key if none was. One place is enough, so the
/// failures count only if every place fails.
async fn find_proof(registry: &Registry, guide: &Guide) -> Result<Proof, Vec<Check>> {
    let is_wanted = |key: &PublicKey| guide.key.as_ref().is_none_or(|typed| typed == key);
    let mut failures = Vec::new();

    for method in [LoginMethod::Dns, LoginMethod::Http] {
        if !registry.offers(method) {
            continue;
        }

        let found = registry.verifier.domain_keys(method, &guide.asked).await;
        if let Some(key) = found.keys.iter().find(|key| is_wanted(key)) {
            return Ok(Proof {
                method,
                domain: guide.asked.clone(),
                key: key.clone(),
            });
        }
        if method == LoginMethod::Dns
            && let Some(proof) = find_proof_above(registry, &guide.asked, is_wanted).await
        {
            return Ok(proof);
        }

        // Advice for a subdomain would lead to a second key, so it is given for the proved domain.
        let found = match method {
            LoginMethod::Dns if guide.is_covered_from_above() => {
                registry.verifier.domain_keys(method, &guide.domain).await
            }
            LoginMethod::Http if !guide.can_use_file() => continue,
            _ => found,
        };
        failures.push(Check {
            title: title(method).into(),
            tone: "bad",
            text: registry
                .verifier
                .explain_missing_key(&found, is_wanted)
                .await,
        });
    }
    Err(failures)
}

async fn find_proof_above(
    registry: &Registry,
    domain: &str,
    is_wanted: impl Fn(&PublicKey) -> bool,
) -> Option<Proof> {
    let records = registry.verifier.covering_records(domain).await;
    records.into_iter().find_map(|record| {
        Some(Proof {
            method: LoginMethod::Dns,
            domain: record.name,
            key: record.key.filter(&is_wanted)?,
        })
    })
}

impl Proof {
    fn to_check(&self) -> Check {
        let Self {
            method,
            domain,
            key,
        } = self;
        Check {
            title: title(*method).into(),
            tone: "good",
            text: format!("found \"{key}\" at {domain}; `login {method}` will work with that key"),
        }
    }
}

fn title(method: LoginMethod) -> &'static str {
    match method {
        LoginMethod::Dns => DNS_TITLE,
        _ => FILE_TITLE,
    }
}

/// An old key at the domain must not hide that a new one was put in the wrong place.
async fn check_for_stray_key(registry: &Registry, domain: &str) -> Option<Check> {
    let verifier = &registry.verifier;
    let in_place = verifier.domain_keys(LoginMethod::Dns, domain).await.keys;
    let misplaced = verifier.misplaced_records(domain).await;

    let is_stray = |key: &PublicKey| !in_place.contains(key);
    let stray = misplaced
        .iter()
        .find(|record| record.key.as_ref().is_some_and(is_stray))?;
    Some(Check {
        title: DNS_TITLE.into(),
        tone: "warn",
        text: format!(
            "another key is {} if it is your new one",
            stray.advice(domain)
        ),
    })
}

/// Looks for the record with which an endpoint's host vouches for the server.
async fn check_host(registry: &Registry, host: &str, server: &str) -> Check {
    let records = registry.verifier.host_records(host).await;
    let passed = records
        .as_ref()
        .is_ok_and(|records| records.vouches_for(server));

    let text = match records {
        Ok(_) if passed => "the record names this server; it counts from the next crawl".into(),
        Ok(_) => format!("no TXT record there reads name={server}"),
        Err(error) => error.to_string(),
    };
    Check {
        title: format!("_mcpdex.{host}"),
        tone: if passed { "good" } else { "bad" },
        text,
    }
}
