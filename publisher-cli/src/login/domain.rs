//! Logs in with the key of a domain, by signing the current time.

use anyhow::anyhow;
use mcpdex_cli::Refusal;
use mcpdex_model::{Timestamp, proof::bound_message};
use serde_json::json;

use super::{IssuedToken, exchange_proof, signer::Signer};
use crate::registry::Registry;

/// It refuses any member that it does not know, so its proof cannot have an `audience`.
const OFFICIAL_REGISTRY: &str = "https://registry.modelcontextprotocol.io";

/// `route` says where the registry looks for the public key: `dns` or `http`.
pub async fn log_in(
    registry: &Registry<'_>,
    route: &str,
    signer: &Signer,
) -> anyhow::Result<IssuedToken> {
    let domain = signer.domain.as_deref().unwrap_or_default();
    let timestamp = Timestamp::now().whole_seconds().to_string();
    let audience = registry.origin();

    // A proof that is bound to one registry cannot be replayed at another.
    let is_bound = !signer.legacy_proof && audience != OFFICIAL_REGISTRY;
    let signature = if is_bound {
        signer.sign(domain, &bound_message(&timestamp, &audience, domain))?
    } else {
        signer.sign(domain, &timestamp)?
    };

    let mut proof = json!({
        "domain": domain,
        "timestamp": timestamp,
        "signed_timestamp": hex::encode(signature.bytes),
    });
    if is_bound {
        proof["audience"] = json!(audience);
    }

    exchange_proof(registry, route, Some(&proof))
        .await
        .map_err(|error| with_advice(error, signature.key_record))
}

fn with_advice(error: anyhow::Error, key_record: Option<String>) -> anyhow::Error {
    let status = Refusal::status_of(&error);

    if status == Some(422) {
        anyhow!("{error}\nIf this registry knows only the official proof, add --legacy-proof")
    } else if status == Some(401)
        && let Some(record) = key_record
    {
        anyhow!("{error}\nThe record of your key is: {record}")
    } else {
        error
    }
}
