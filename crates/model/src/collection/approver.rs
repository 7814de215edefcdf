//! Who may decide what a collection serves.

use crate::{
    grant::{Grant, LoginMethod},
    text_type::text_type,
};

/// One item of a collection's `approvers`: `group:NAME`, `user:ID` or `token:LABEL`.
#[derive(Clone, PartialEq, Eq)]
pub struct Approver(String);

text_type!(Approver);

impl Approver {
    pub fn matches(&self, grant: &Grant) -> bool {
        match self.0.split_once(':') {
            Some(("group", name)) => grant.groups.iter().any(|group| group == name),
            Some(("user", id)) => grant.user_id().is_some_and(|user| user == id),
            // People choose their own names, so only an operator's token has a label.
            Some(("token", label)) => {
                grant.method == LoginMethod::Token && grant.name.as_deref() == Some(label)
            }
            _ => false,
        }
    }

    fn check(text: &str) -> Result<(), String> {
        match text.split_once(':') {
            Some(("group" | "user" | "token", value)) if !value.trim().is_empty() => Ok(()),
            _ => Err(format!(
                "{text:?} is not an approver; write group:NAME, user:ID or token:LABEL"
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(method: LoginMethod, name: &str) -> Grant {
        Grant {
            name: Some(name.to_owned()),
            ..Grant::new(method, "1234")
        }
    }

    #[test]
    fn an_approver_matches_only_its_own_kind_of_identity() {
        let token = named(LoginMethod::Token, "platform");
        let person = named(LoginMethod::Oidc, "platform");
        let member = Grant {
            groups: vec!["platform".into()],
            ..Grant::new(LoginMethod::Oidc, "5678")
        };
        let by_id = format!("user:{}", person.user_id().unwrap());

        for (approver, expected) in [
            ("token:platform", [true, false, false]),
            ("group:platform", [false, false, true]),
            ("group:Platform", [false, false, false]),
            ("user:platform", [false, false, false]),
            (&by_id, [false, true, false]),
        ] {
            let approver: Approver = approver.parse().unwrap();
            let matched = [&token, &person, &member].map(|grant| approver.matches(grant));
            assert_eq!(matched, expected, "{approver}");
        }
    }

    #[test]
    fn an_approver_needs_a_kind_and_a_value() {
        for bad in ["", "platform", "token:", "group: ", "team:platform"] {
            assert!(bad.parse::<Approver>().is_err(), "{bad}");
        }
    }
}
