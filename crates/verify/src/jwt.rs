//! Checks the signature and the lifetime of an OIDC token.

use jsonwebtoken::{
    Algorithm, Validation,
    errors::{Error, ErrorKind},
};
use mcpdex_model::json::Lenient;
use serde_json::Value;

use crate::{LoginError, Verifier, issuer::Issuer};

impl Verifier {
    /// Returns the token's claims, if the issuer signed them and they have not expired.
    /// The caller must check the audience.
    pub(crate) async fn verify_jwt(
        &self,
        token: &str,
        issuer: &Issuer<'_>,
    ) -> Result<Value, LoginError> {
        let token = token.trim();
        let header = jsonwebtoken::decode_header(token).map_err(|_| {
            LoginError::refused("the token is not a signed JWT; send the ID token as it was issued")
        })?;
        if !accepts_algorithm(issuer, header.alg) {
            return Err(LoginError::Refused(format!(
                "the token is signed with {:?}, which is not accepted from {}",
                header.alg, issuer.name
            )));
        }

        let key = self.signing_key(issuer, header.kid.as_deref()).await?;
        match jsonwebtoken::decode::<Value>(token, &key, &validation(issuer, header.alg)) {
            Ok(decoded) => Ok(decoded.claims),
            Err(error) => Err(LoginError::Refused(explain(&error, issuer.name))),
        }
    }
}

/// The `aud` claim, which is one string or a list.
pub fn audiences(claims: &Value) -> Vec<String> {
    match claims.some_text("aud") {
        Some(audience) => vec![audience],
        None => claims.texts("aud"),
    }
}

fn accepts_algorithm(issuer: &Issuer<'_>, algorithm: Algorithm) -> bool {
    match algorithm {
        Algorithm::RS256 => true,
        // With a symmetric algorithm, anyone who can read the published key could sign.
        Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512 => false,
        _ => !issuer.only_rs256,
    }
}

fn validation(issuer: &Issuer<'_>, algorithm: Algorithm) -> Validation {
    let mut validation = Validation::new(algorithm);
    validation.set_issuer(&[issuer.name]);
    validation.set_required_spec_claims(&["exp", "iss"]);
    validation.validate_aud = false;
    validation.validate_nbf = true;
    validation
}

fn explain(error: &Error, issuer: &str) -> String {
    match error.kind() {
        ErrorKind::ExpiredSignature => "the token has expired; get a new one".to_owned(),
        ErrorKind::ImmatureSignature => "the token is not valid yet; check the clocks".to_owned(),
        ErrorKind::InvalidIssuer => format!("the token's issuer is not {issuer}"),
        ErrorKind::InvalidSignature => format!("the token's signature is not that of {issuer}"),
        _ => format!("the token is invalid: {error}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symmetric_algorithms_are_never_accepted() {
        for (algorithm, only_rs256, expected) in [
            (Algorithm::RS256, true, true),
            (Algorithm::ES256, true, false),
            (Algorithm::ES256, false, true),
            (Algorithm::HS256, false, false),
            (Algorithm::HS384, false, false),
            (Algorithm::HS512, false, false),
        ] {
            let issuer = Issuer {
                name: "https://id.example",
                keys_url: None,
                only_rs256,
            };
            let accepted = accepts_algorithm(&issuer, algorithm);
            assert_eq!(accepted, expected, "{algorithm:?}");
        }
    }
}
