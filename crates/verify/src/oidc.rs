//! Login with the operator's own OpenID Connect issuer, whose claims map to names.

use mcpdex_model::{
    grant::{Grant, LoginMethod},
    json::Lenient,
    name::parse_pattern,
    server::template_variables,
};
use serde_json::Value;

use crate::{
    Verifier,
    jwt::{Issuer, audiences},
};

const MAX_PATTERNS: usize = 1000;

impl Verifier {
    pub async fn oidc_login(&self, token: &str) -> Result<Grant, String> {
        let settings = &self.logins;
        let (name, client_id) = settings
            .oidc_issuer
            .as_ref()
            .zip(settings.oidc_client_id.as_ref())
            .ok_or("no OIDC issuer is configured")?;
        let claims = self
            .verify_jwt(
                token,
                &Issuer {
                    name,
                    keys_url: None,
                    only_rs256: false,
                },
            )
            .await?;
        if !audiences(&claims).contains(client_id) {
            return Err(format!(
                "the token's audience is {}, and this registry expects {client_id}",
                claims["aud"]
            ));
        }
        if let Some((claim, value)) = settings
            .oidc_require
            .iter()
            .find(|(claim, value)| !values(&claims[claim]).contains(value))
        {
            return Err(format!(
                "the token's claim {claim} is {}, and this registry requires {value}",
                claims[claim]
            ));
        }
        let expand_all = |templates: &[String]| {
            templates
                .iter()
                .flat_map(|template| expand(template, &claims))
                .collect::<Vec<_>>()
        };
        let (publish, edit) = (
            expand_all(&settings.oidc_publish),
            expand_all(&settings.oidc_edit),
        );
        if publish.is_empty() && edit.is_empty() {
            return Err(format!(
                "the token's claims map to no names under the patterns {:?}; ask the operator",
                settings.oidc_publish
            ));
        }
        Ok(Grant {
            publish,
            edit,
            ..Grant::new(LoginMethod::Oidc, claims.text("sub"))
        })
    }
}

fn values(claim: &Value) -> Vec<String> {
    match claim {
        Value::Array(items) => items.iter().flat_map(values).collect(),
        Value::String(text) => vec![text.clone()],
        Value::Null | Value::Object(_) => Vec::new(),
        other => vec![other.to_string()],
    }
}

/// A path such as `acme/platform` becomes `acme.platform`. A value that holds a dot or a star could
/// pass for another's, and is skipped.
fn expand(template: &str, claims: &Value) -> Vec<String> {
    let mut patterns = vec![template.to_owned()];
    for claim in template_variables(template) {
        let mut words: Vec<_> = values(&claims[&claim])
            .iter()
            .map(|value| value.trim_matches('/').to_owned())
            .collect();
        words.retain(|word| {
            !word.is_empty()
                && word
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || b"-_/".contains(&b))
        });
        let filled = |pattern: &String| {
            words
                .iter()
                .map(|word| pattern.replace(&format!("{{{claim}}}"), &word.replace('/', ".")))
                .collect::<Vec<_>>()
        };
        patterns = patterns
            .iter()
            .flat_map(filled)
            .take(MAX_PATTERNS)
            .collect();
    }
    patterns
        .iter()
        .filter_map(|pattern| parse_pattern(pattern).ok())
        .collect()
}
