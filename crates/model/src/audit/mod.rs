//! Who did what, and why.

mod csv;

pub use csv::CSV_HEADER;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Digest, Slug, Timestamp,
    collection::CollectionSpec,
    grant::{Grant, LoginMethod},
    string_enum,
    text_type::text_type,
};

/// The most characters in a reason.
pub const MAX_REASON_CHARS: usize = 1000;

/// Why somebody asked or decided, in their own words.
#[derive(Clone, PartialEq, Eq, ToSchema)]
pub struct Reason(String);

text_type!(Reason);

impl Reason {
    fn check(text: &str) -> Result<(), String> {
        if text.trim().is_empty() {
            return Err("the reason is empty; say why in a few words".into());
        }
        if text.chars().count() > MAX_REASON_CHARS {
            return Err(format!(
                "the reason is longer than {MAX_REASON_CHARS} characters; shorten it"
            ));
        }
        Ok(())
    }
}

/// Whoever did something.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Actor {
    /// It stays the same when the name changes: `method:subject`, `github:` and an account's number,
    /// or `cli:user` for a command.
    pub id: String,
    /// A person's name, or a token's label.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl Actor {
    /// The name, or the id if there is none.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.id)
    }
}

/// An actor, with what they may do.
#[derive(Debug, Clone)]
pub struct Caller {
    pub actor: Actor,
    /// `None` for whoever runs a command. They hold the database, and so may do everything.
    grant: Option<Grant>,
}

impl Caller {
    pub fn of(grant: &Grant) -> Self {
        let actor = Actor {
            id: grant.lasting_id(),
            name: grant.name.clone().filter(|name| !name.is_empty()),
        };
        Self {
            actor,
            grant: Some(grant.clone()),
        }
    }

    pub fn operator(actor: Actor) -> Self {
        Self { actor, grant: None }
    }

    /// The `actor` of their changes in the log.
    pub fn logged_as(&self) -> String {
        match &self.grant {
            Some(grant) => grant.actor(),
            None => self.actor.id.clone(),
        }
    }

    pub fn is_known_to_operator(&self) -> bool {
        self.grant.as_ref().is_none_or(Grant::is_known_to_operator)
    }

    pub fn registrable_domain(&self) -> Option<&str> {
        self.grant.as_ref()?.registrable_domain()
    }

    pub fn is_admin(&self) -> bool {
        self.grant.as_ref().is_none_or(|grant| grant.admin)
    }

    pub fn may_decide(&self, spec: &CollectionSpec) -> bool {
        self.grant
            .as_ref()
            .is_none_or(|grant| spec.may_decide(grant))
    }

    /// Adds why the caller may be in no group, if that is known.
    pub fn refusal(&self, message: &str) -> String {
        let grant = self.grant.as_ref();
        match grant.and_then(|grant| grant.groups_note.as_ref()) {
            Some(note) => format!("{message}. {note}"),
            None => message.to_owned(),
        }
    }

    /// All anonymous logins have one identity, so they would see one another's reasons.
    pub fn may_ask(&self) -> bool {
        self.grant
            .as_ref()
            .is_none_or(|grant| grant.method != LoginMethod::Anonymous)
    }
}

string_enum! {
    /// What was done. Somebody `asked` for a server; it was `approved`, `rejected` or `removed`; a
    /// collection's file was `applied`, or the collection `deleted`; or an administrator `moderated`.
    AuditAction {
        Asked = "asked",
        Approved = "approved",
        Rejected = "rejected",
        Removed = "removed",
        Applied = "applied",
        Deleted = "deleted",
        Moderated = "moderated",
    }
}

/// One act. Unlike the text of a change, it is never pruned.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct AuditRecord {
    pub at: Timestamp,
    pub action: AuditAction,
    pub actor: Actor,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub collection: Option<Slug>,
    /// The server's name. For moderation it is the target, which can be a namespace or a pattern.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The URL or package of a server that no registry lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What the registry adds, such as the kind of moderation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The id of the request that it concerns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// The digest of what was decided on.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub digest: Option<Digest>,
}

impl AuditRecord {
    pub fn new(at: Timestamp, action: AuditAction, actor: &Actor) -> Self {
        Self {
            at,
            action,
            actor: actor.clone(),
            collection: None,
            name: None,
            version: None,
            subject: None,
            reason: None,
            note: None,
            request: None,
            digest: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_says_something_and_has_a_limit() {
        let longest = "é".repeat(MAX_REASON_CHARS);
        assert!(longest.parse::<Reason>().is_ok());

        for bad in ["", " \n", &format!("{longest}é")] {
            assert!(bad.parse::<Reason>().is_err(), "{bad}");
        }
    }
}
