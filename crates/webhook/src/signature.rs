//! Signatures, as Standard Webhooks specifies them.

use anyhow::anyhow;
use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const SECRET_PREFIX: &str = "whsec_";
const SECRET_BYTES: usize = 32;

pub fn new_secret() -> anyhow::Result<String> {
    let mut key = [0; SECRET_BYTES];
    getrandom::fill(&mut key)
        .map_err(|error| anyhow!("the system gave no random bytes: {error}"))?;

    Ok(format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(key)))
}

/// The value of `webhook-signature`, or `None` if the secret is malformed.
pub(crate) fn sign(
    secret: &str,
    message_id: &str,
    unix_seconds: i64,
    body: &str,
) -> Option<String> {
    let encoded_key = secret.strip_prefix(SECRET_PREFIX)?;
    let key = BASE64_STANDARD.decode(encoded_key).ok()?;

    let mut mac = Hmac::<Sha256>::new_from_slice(&key).ok()?;
    mac.update(format!("{message_id}.{unix_seconds}.{body}").as_bytes());

    let signature = BASE64_STANDARD.encode(mac.finalize().into_bytes());
    Some(format!("v1,{signature}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_the_standards_test_vector() {
        let signature = sign(
            "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
            "msg_p5jXN8AQM9LWM0D4loKWxJek",
            1614265330,
            r#"{"test": 2432232314}"#,
        );

        assert_eq!(
            signature.unwrap(),
            "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
        );
    }

    #[test]
    fn only_a_well_formed_secret_signs() {
        assert!(sign(&new_secret().unwrap(), "id", 0, "").is_some());

        for secret in ["MfKQ9r8G", "whsec_not base64"] {
            assert_eq!(sign(secret, "id", 0, ""), None, "{secret}");
        }
    }
}
