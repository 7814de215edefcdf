//! Login with the operator's own OpenID Connect issuer, whose claims map to names.

use mcpdex_model::{
    grant::{Grant, LoginMethod},
    json::Lenient,
    name::parse_pattern,
    server::template_variables,
};
use serde_json::Value;

use crate::{LoginError, Verifier, issuer::Issuer, jwt::audiences, settings::Pair};

/// The most patterns that one template may yield.
const MAX_PATTERNS: usize = 1000;

impl Verifier {
    pub(crate) async fn check_oidc_token(&self, token: &str) -> Result<Grant, LoginError> {
        let settings = &self.logins;
        let (Some(name), Some(client_id)) = (&settings.oidc_issuer, &settings.oidc_client_id)
        else {
            return Err(LoginError::refused("no OIDC issuer is configured"));
        };
        let issuer = Issuer {
            name,
            keys_url: None,
            only_rs256: false,
        };

        let claims = self.verify_jwt(token, &issuer).await?;
        check_claims(&claims, client_id, &settings.oidc_require).map_err(LoginError::Refused)?;

        let mut grant = Grant::new(LoginMethod::Oidc, claims.text("sub"));
        grant.publish = expand_all(&settings.oidc_publish, &claims);
        grant.edit = expand_all(&settings.oidc_edit, &claims);
        if grant.publish.is_empty() && grant.edit.is_empty() {
            return Err(LoginError::Refused(format!(
                "the token's claims map to no names under the patterns {:?}; ask the operator",
                settings.oidc_publish
            )));
        }
        Ok(grant)
    }
}

/// Checks that the token is meant for this registry and has every claim that the operator requires.
fn check_claims(claims: &Value, client_id: &str, required: &[Pair]) -> Result<(), String> {
    let is_for_us = audiences(claims).iter().any(|name| name == client_id);
    if !is_for_us {
        return Err(format!(
            "the token's audience is {}, and this registry expects {client_id}",
            claims["aud"]
        ));
    }

    for Pair { key, value } in required {
        let claim = &claims[key];
        if !claim_values(claim).contains(value) {
            return Err(format!(
                "the token's claim {key} is {claim}, and this registry requires {value}"
            ));
        }
    }
    Ok(())
}

/// A claim is one value or a list of them. Numbers and booleans count as their text.
fn claim_values(claim: &Value) -> Vec<String> {
    match claim {
        Value::Array(items) => items.iter().flat_map(claim_values).collect(),
        Value::String(text) => vec![text.clone()],
        Value::Number(_) | Value::Bool(_) => vec![claim.to_string()],
        Value::Null | Value::Object(_) => Vec::new(),
    }
}

fn expand_all(templates: &[String], claims: &Value) -> Vec<String> {
    templates
        .iter()
        .flat_map(|template| expand(template, claims))
        .collect()
}

/// Fills a template such as `com.corp.{groups}/*` with each value of each claim that it names.
fn expand(template: &str, claims: &Value) -> Vec<String> {
    let mut patterns = vec![template.to_owned()];
    for claim in template_variables(template) {
        let values = claim_values(&claims[&claim]);
        let labels: Vec<String> = values.iter().filter_map(|value| to_labels(value)).collect();
        patterns = fill(&patterns, &format!("{{{claim}}}"), &labels);
    }

    patterns
        .iter()
        .filter_map(|pattern| parse_pattern(pattern).ok())
        .collect()
}

/// Every pattern with every value in place of `placeholder`, up to the limit.
fn fill(patterns: &[String], placeholder: &str, values: &[String]) -> Vec<String> {
    let mut filled = Vec::new();
    for pattern in patterns {
        for value in values {
            if filled.len() == MAX_PATTERNS {
                return filled;
            }
            filled.push(pattern.replace(placeholder, value));
        }
    }
    filled
}

/// Turns a claim's value into part of a name: the path `acme/platform` becomes `acme.platform`.
/// A value that holds a dot or a star could pass for somebody else's, so it gives `None`.
fn to_labels(value: &str) -> Option<String> {
    let path = value.trim_matches('/');
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '/');
    if path.is_empty() || !path.chars().all(is_allowed) {
        return None;
    }
    Some(path.replace('/', "."))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_claim_grants_only_its_own_names() {
        for (groups, expected) in [
            (json!("web"), vec!["com.corp.web/*"]),
            (json!(["a", 7]), vec!["com.corp.a/*", "com.corp.7/*"]),
            (json!("/data/ml/"), vec!["com.corp.data.ml/*"]),
            (json!(["data.ml", "*", "", "/", "{groups}"]), vec![]),
            (json!({"name": "web"}), vec![]),
            (json!(null), vec![]),
        ] {
            let patterns = expand("com.corp.{groups}/*", &json!({"groups": groups}));
            assert_eq!(patterns, expected, "{groups}");
        }
    }

    #[test]
    fn two_long_claims_yield_no_more_than_the_limit() {
        let values: Vec<u32> = (0..100).collect();
        let patterns = expand("com.{a}.{b}/*", &json!({"a": values, "b": values}));
        assert_eq!(patterns.len(), MAX_PATTERNS);
    }

    #[test]
    fn the_audience_and_the_required_claims_must_match() {
        let required = [Pair {
            key: "verified".into(),
            value: "true".into(),
        }];
        for (claims, accepted) in [
            (json!({"aud": "app", "verified": true}), true),
            (json!({"aud": ["x", "app"], "verified": ["true"]}), true),
            (json!({"aud": "other", "verified": true}), false),
            (json!({"aud": "app", "verified": false}), false),
            (json!({"aud": "app"}), false),
            (json!({"verified": true}), false),
        ] {
            let result = check_claims(&claims, "app", &required);
            assert_eq!(result.is_ok(), accepted, "{claims}");
        }
    }
}
