//! Who changes a collection and why, and the two records that are made of it.

use mcpdex_model::{
    Digest, ServerName, Slug, Version,
    audit::{Actor, AuditAction, AuditRecord, Caller, Reason},
    change::{ChangeKind, Detail},
    collection::CollectionSpec,
    request::Verdict,
};

use super::{Collection, ExpectedDigest};
use crate::{
    CatalogError, Result,
    tx::{NewChange, Tx},
};

/// Who does something, and why if they say.
#[derive(Debug, Clone, Copy)]
pub struct Act<'a> {
    pub caller: &'a Caller,
    pub reason: Option<&'a Reason>,
}

/// An approver's answer to a request or to a hold.
#[derive(Debug, Clone)]
pub struct Ruling<'a> {
    pub verdict: Verdict,
    /// That of the review. Only a rejection can do without.
    pub digest: ExpectedDigest,
    pub caller: &'a Caller,
    pub reason: &'a Reason,
}

/// What a decision is about.
pub(super) struct Decided<'a> {
    pub spec: &'a CollectionSpec,
    pub name: &'a ServerName,
    pub version: Option<&'a Version>,
    pub digest: Option<&'a Digest>,
    pub request: Option<&'a str>,
    /// The URL or package of a server that no registry lists.
    pub subject: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub(super) enum DecisionKind {
    Approved,
    Rejected,
    Removed,
}

impl<'a> Act<'a> {
    pub(super) fn actor(&self) -> &'a Actor {
        &self.caller.actor
    }

    pub(super) fn detail(&self, slug: &Slug) -> Detail {
        Detail {
            collection: Some(slug.clone()),
            actor_name: self.actor().name.clone(),
            reason: self.reason.map(Reason::to_string),
            ..Detail::by(self.caller.logged_as())
        }
    }

    pub(super) fn record(&self, tx: &Tx, action: AuditAction, slug: &Slug) -> AuditRecord {
        AuditRecord {
            collection: Some(slug.clone()),
            reason: self.reason.map(Reason::to_string),
            ..AuditRecord::new(tx.now, action, self.actor())
        }
    }
}

impl<'a> Ruling<'a> {
    pub(super) fn act(&self) -> Act<'a> {
        Act {
            caller: self.caller,
            reason: Some(self.reason),
        }
    }
}

impl<'a> Decided<'a> {
    pub fn new(spec: &'a CollectionSpec, name: &'a ServerName) -> Self {
        Self {
            spec,
            name,
            version: None,
            digest: None,
            request: None,
            subject: spec.subject_of(name),
        }
    }
}

impl From<Verdict> for DecisionKind {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Approve => Self::Approved,
            Verdict::Reject => Self::Rejected,
        }
    }
}

impl Collection {
    pub fn check_approver(&self, caller: &Caller) -> Result<()> {
        if caller.may_decide(&self.spec) {
            return Ok(());
        }
        Err(CatalogError::Forbidden(caller.refusal(&format!(
            "This needs an administrator, or one of the `approvers` in the file of {}",
            self.spec.slug
        ))))
    }
}

pub(super) fn digest_is_needed() -> CatalogError {
    CatalogError::Rejected(
        "an approval needs the digest of the review that you read; give it as `digest`".into(),
    )
}

pub(super) fn facts_have_moved(name: &ServerName, verdict: Verdict) -> CatalogError {
    let done = match verdict {
        Verdict::Approve => "approved",
        Verdict::Reject => "rejected",
    };
    CatalogError::Conflict(format!(
        "the facts of {name} have moved since that digest was shown, so nothing was \
         {done}; review them again"
    ))
}

impl Tx {
    /// It is read under the lock, so that an approver who was just taken off the list is refused.
    pub(super) async fn collection_to_decide_in(
        &mut self,
        slug: &Slug,
        caller: &Caller,
    ) -> Result<Collection> {
        let collection = self.existing_collection(slug).await?;
        collection.check_approver(caller)?;
        Ok(collection)
    }

    pub(super) async fn existing_collection(&mut self, slug: &Slug) -> Result<Collection> {
        let collection = super::fetch_one(slug, self.into()).await?;
        collection.ok_or_else(|| CatalogError::no_such_collection(slug))
    }

    /// Adds it to the change log and to the audit records.
    pub(super) fn record_decision(&mut self, kind: DecisionKind, decided: &Decided, act: Act) {
        let (change_kind, action) = match kind {
            DecisionKind::Approved => (ChangeKind::Approved, AuditAction::Approved),
            DecisionKind::Rejected => (ChangeKind::Rejected, AuditAction::Rejected),
            DecisionKind::Removed => (ChangeKind::Removed, AuditAction::Removed),
        };
        let slug = &decided.spec.slug;
        let version = decided.version.map(Version::as_str);

        let detail = Detail {
            digest: decided.digest.cloned(),
            request: decided.request.map(str::to_owned),
            ..act.detail(slug)
        };
        let change = NewChange::new(change_kind, decided.name, version);
        self.log(change, Some(&detail));

        self.audit(AuditRecord {
            name: Some(decided.name.to_string()),
            version: version.map(str::to_owned),
            subject: decided.subject.map(str::to_owned),
            request: detail.request,
            digest: detail.digest,
            ..act.record(self, action, slug)
        });
    }
}
