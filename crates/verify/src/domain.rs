//! Proof of a domain: a signature by a key that the domain publishes.

use std::time::Duration;

use mcpdex_model::{
    Timestamp, domain,
    grant::{Grant, LoginMethod, NamespaceProof},
    name::reverse_labels,
    proof::{PublicKey, bound_message},
    text::one_line,
};
use mcpdex_net::NetError;

use crate::{Findings, LoginError, Verifier};

const CLOCK_TOLERANCE: Duration = Duration::from_secs(15);

pub struct DomainLogin<'a> {
    /// `Dns` or `Http`: where the domain publishes its key.
    pub method: LoginMethod,
    pub domain: &'a str,
    pub timestamp: &'a str,
    /// In hex.
    pub signature: &'a str,
    /// The registry that the proof is bound to, if it is bound to one.
    pub audience: Option<&'a str>,
}

impl Verifier {
    pub(crate) async fn check_domain_proof(
        &self,
        login: &DomainLogin<'_>,
    ) -> Result<Grant, LoginError> {
        let domain = domain::parse(login.domain).map_err(LoginError::Refused)?;
        check_clock(login.timestamp, Timestamp::now()).map_err(LoginError::Refused)?;
        let message = self.signed_message(login).map_err(LoginError::Refused)?;
        let signature = hex::decode(login.signature)
            .map_err(|_| LoginError::refused("signed_timestamp must be the signature in hex"))?;

        let found = self.domain_keys(login.method, &domain).await;
        let is_signer = |key: &PublicKey| key.verifies(message.as_bytes(), &signature);
        match found.keys.iter().find(|key| is_signer(key)) {
            Some(key) => Ok(domain_grant(login.method, domain, key)),
            None => Err(self.missing_key_error(&found, is_signer).await),
        }
    }

    /// The text that the signature must cover.
    fn signed_message(&self, login: &DomainLogin<'_>) -> Result<String, String> {
        let Some(audience) = login.audience else {
            if self.logins.require_bound_proof {
                let message = "this registry takes only proofs that name it as their audience; \
                    log in with mcpdex-publisher";
                return Err(message.into());
            }
            return Ok(login.timestamp.to_owned());
        };

        if !self.is_our_audience(audience) {
            return Err(format!(
                "the proof is addressed to {}, but this registry is {}; \
                 log in at that URL, or have the operator correct --public-url",
                one_line(audience, 200),
                self.audience,
            ));
        }
        Ok(bound_message(login.timestamp, audience, login.domain))
    }

    async fn missing_key_error(
        &self,
        found: &Findings,
        is_signer: impl Fn(&PublicKey) -> bool,
    ) -> LoginError {
        if let Some(error) = &found.net_error
            && let Some(failure) = self.own_failure(error).await
        {
            return LoginError::outage(format!(
                "could not read {}: {failure}; try again shortly",
                found.place
            ));
        }

        let mismatch = self.explain_missing_key(found, is_signer).await;
        if found.keys.is_empty() {
            LoginError::Refused(mismatch)
        } else {
            LoginError::Refused(format!("signature verification failed: {mismatch}"))
        }
    }

    /// Names the service of ours that caused `error`, if one did. Otherwise the domain's own name
    /// servers or web server failed, and only the publisher can mend that.
    async fn own_failure(&self, error: &NetError) -> Option<String> {
        if let NetError::Setup(why) = error {
            return Some(format!("this registry's network settings failed: {why}"));
        }

        let may_be_resolver = matches!(error, NetError::Dns(_) | NetError::Timeout);
        if may_be_resolver && !self.net.resolver_works().await {
            return Some("this registry's DNS resolver is not working".into());
        }

        let may_be_proxy = matches!(
            error,
            NetError::Connect(_) | NetError::Timeout | NetError::Broken(_)
        );
        if may_be_proxy && !self.net.proxy_works().await {
            return Some("this registry's proxy takes no connections".into());
        }
        None
    }
}

fn domain_grant(method: LoginMethod, domain: String, key: &PublicKey) -> Grant {
    let with_subdomains = method == LoginMethod::Dns;
    let publish = domain::patterns(&domain, with_subdomains);
    let proof = NamespaceProof {
        namespace: reverse_labels(&domain),
        owner_id: None,
        key: Some(key.to_string()),
    };

    Grant {
        publish,
        proofs: vec![proof],
        ..Grant::new(method, domain)
    }
}

/// A proof is good only for a short time, which limits how long it can be replayed.
fn check_clock(timestamp: &str, now: Timestamp) -> Result<(), String> {
    let signed = timestamp
        .parse::<Timestamp>()
        .map_err(|why| format!("invalid timestamp: {}", one_line(&why, 200)))?;

    let gap = now.max(signed).since(now.min(signed));
    if gap <= CLOCK_TOLERANCE {
        return Ok(());
    }

    let direction = if signed < now { "behind" } else { "ahead of" };
    Err(format!(
        "the timestamp {signed} is {} s {direction} the registry's clock ({}), \
         and must be within {} s; set your clock and sign again",
        gap.as_secs(),
        now.whole_seconds(),
        CLOCK_TOLERANCE.as_secs(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timestamp_must_be_within_15_seconds_either_way() {
        let now = "2026-01-01T12:00:30Z".parse().unwrap();
        for accepted in [
            "2026-01-01T12:00:15Z",
            "2026-01-01T12:00:45Z",
            "2026-01-01T13:00:30+01:00",
        ] {
            assert_eq!(check_clock(accepted, now), Ok(()));
        }
        for (refused, why) in [
            ("2026-01-01T12:00:14Z", "16 s behind"),
            ("2026-01-01T12:00:46Z", "16 s ahead of"),
            ("noon", "invalid timestamp"),
        ] {
            let message = check_clock(refused, now).unwrap_err();
            assert!(message.contains(why), "{message}");
        }
    }
}
