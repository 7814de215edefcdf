//! Login with the operator's own OpenID Connect issuer, whose claims map to names.

use mcpdex_model::{
    grant::{Grant, LoginMethod},
    json::Lenient,
    name::parse_pattern,
    server::template_variables,
};
use serde_json::Value;

use crate::{
    LoginError, Provider, Verifier, identity, issuer::Issuer, jwt::audiences, settings::Pair,
};

/// The most patterns that one template may yield.
const MAX_PATTERNS: usize = 1000;

/// This registry, as the operator's issuer knows it.
pub struct OidcClient<'a> {
    pub issuer: Issuer<'a>,
    pub id: &'a str,
}

impl Verifier {
    pub(crate) fn oidc_client(&self) -> Result<OidcClient<'_>, LoginError> {
        let settings = &self.logins;
        let (Some(name), Some(id)) = (&settings.oidc_issuer, &settings.oidc_client_id) else {
            return Err(LoginError::refused("no OIDC issuer is configured"));
        };
        let issuer = Issuer {
            name,
            keys_url: None,
            only_rs256: false,
        };
        Ok(OidcClient { issuer, id })
    }

    pub(crate) async fn check_oidc_token(&self, token: &str) -> Result<Grant, LoginError> {
        let settings = &self.logins;
        let claims = self.verify_id_token(token, &self.oidc_client()?).await?;
        let grant = self.oidc_grant(&claims)?;

        // Where people sign in to the website, they also log in to read, request and decide.
        let is_for_publishers_only = !Provider::Oidc.is_set_up(settings);
        if is_for_publishers_only && grant.publish.is_empty() && grant.edit.is_empty() {
            let variables = settings.oidc_publish.iter();
            let mut variables = variables.flat_map(|template| template_variables(template));
            let cause = variables.find_map(|claim| identity::why_missing(&claims, &claim));
            return Err(LoginError::Refused(format!(
                "the token's claims map to no names under the patterns {:?}; {}",
                settings.oidc_publish,
                cause.as_deref().unwrap_or("ask the operator")
            )));
        }
        Ok(grant)
    }

    /// The claims of an ID token that the issuer made for this registry.
    pub(crate) async fn verify_id_token(
        &self,
        token: &str,
        client: &OidcClient<'_>,
    ) -> Result<Value, LoginError> {
        let claims = self.verify_jwt(token, &client.issuer).await?;
        check_audience(&claims, client.id).map_err(LoginError::Refused)?;
        Ok(claims)
    }

    pub(crate) fn oidc_grant(&self, claims: &Value) -> Result<Grant, LoginError> {
        let settings = &self.logins;
        check_required(claims, &settings.oidc_require).map_err(LoginError::Refused)?;

        Ok(Grant {
            name: identity::name(claims),
            groups: claim_values(&claims[&settings.oidc_groups_claim]),
            groups_note: identity::why_missing(claims, &settings.oidc_groups_claim),
            publish: expand_all(&settings.oidc_publish, claims),
            edit: expand_all(&settings.oidc_edit, claims),
            ..Grant::new(LoginMethod::Oidc, claims.text("sub"))
        })
    }

    /// Whether a claim that the settings use is missing, and the issuer may have it elsewhere.
    pub(crate) fn lacks_wanted_claims(&self, claims: &Value) -> bool {
        let settings = &self.logins;
        let templates = settings.oidc_publish.iter().chain(&settings.oidc_edit);

        let mut wanted = vec![settings.oidc_groups_claim.clone()];
        wanted.extend(settings.oidc_require.iter().map(|pair| pair.key.clone()));
        wanted.extend(templates.flat_map(|template| template_variables(template)));

        let is_missing =
            |claim: &String| claims[claim].is_null() && !identity::has_overflowed(claims, claim);
        identity::name(claims).is_none() || wanted.iter().any(is_missing)
    }
}

fn check_audience(claims: &Value, client_id: &str) -> Result<(), String> {
    let is_for_us = audiences(claims).iter().any(|name| name == client_id);
    if !is_for_us {
        return Err(format!(
            "the token's audience is {}, and this registry expects {client_id}",
            claims["aud"]
        ));
    }
    Ok(())
}

fn check_required(claims: &Value, required: &[Pair]) -> Result<(), String> {
    for Pair { key, value } in required {
        if let Some(why) = identity::why_missing(claims, key) {
            return Err(format!("this registry requires {key}={value}, but {why}"));
        }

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
            let result = check_audience(&claims, "app").and(check_required(&claims, &required));
            assert_eq!(result.is_ok(), accepted, "{claims}");
        }
    }
}
