//! What an issuer's claims say of a person: their name and their groups.

use mcpdex_model::{json::Lenient, text::one_line};
use serde_json::Value;

pub const MAX_NAME_CHARS: usize = 100;
/// In order of preference.
const NAME_CLAIMS: [&str; 3] = ["name", "preferred_username", "email"];

pub fn name(claims: &Value) -> Option<String> {
    let mut names = NAME_CLAIMS.iter().map(|claim| claims.text(claim).trim());
    let name = names.find(|name| !name.is_empty())?;
    Some(one_line(name, MAX_NAME_CHARS))
}

/// Whether the issuer left the claim out because it has too many values, as Entra ID does.
pub fn has_overflowed(claims: &Value, claim: &str) -> bool {
    let is_elsewhere = !claims["_claim_names"][claim].is_null();
    let is_hinted = claim == "groups" && !claims["hasgroups"].is_null();
    is_elsewhere || is_hinted
}

/// Why the claim is not there, and what to do about it. `None` if it is there.
pub fn why_missing(claims: &Value, claim: &str) -> Option<String> {
    if !claims[claim].is_null() {
        return None;
    }

    Some(if has_overflowed(claims, claim) {
        format!(
            "the identity provider left out the {claim} claim because you are in too many groups; \
             the operator can have it send only the groups that are assigned to this application, \
             or use app roles with --oidc-groups-claim roles"
        )
    } else {
        format!(
            "the identity provider sent no {claim} claim; if you should have one, \
             the operator has to add it to the ID token, or its scope to --oidc-scopes"
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_missing_claim_is_told_from_one_that_overflowed() {
        let why = |claims: Value| why_missing(&claims, "groups");

        assert_eq!(why(json!({"groups": []})), None);
        assert!(why(json!({})).unwrap().contains("no groups claim"));
        for claims in [
            json!({"_claim_names": {"groups": "src1"}}),
            json!({"hasgroups": true}),
        ] {
            assert!(why(claims).unwrap().contains("too many groups"));
        }
    }

    #[test]
    fn the_best_name_is_taken() {
        for (claims, expected) in [
            (json!({"name": "One", "email": "a@b.example"}), Some("One")),
            (json!({"name": " ", "preferred_username": "a"}), Some("a")),
            (json!({"name": 7}), None),
        ] {
            assert_eq!(name(&claims).as_deref(), expected);
        }
    }
}
