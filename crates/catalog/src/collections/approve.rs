//! An approver lets a held server in, leaves it held, or takes a server out.

use mcpdex_holds::{Clearance, Rejection, Trigger};
use mcpdex_model::{
    Digest, ServerName, Slug, Version,
    audit::{Caller, Reason},
    collection::CollectionSpec,
    request::Verdict,
    text::one_line,
};

use super::{
    act::{Act, Decided, DecisionKind, Ruling, digest_is_needed, facts_have_moved},
    decisions::Decider,
    facts::FactsLoader,
    members::Candidate,
};
use crate::{Catalog, CatalogError, Result, tx::Tx};

/// The digest of the facts that an approver was shown.
#[derive(Debug, Clone, PartialEq)]
pub enum ExpectedDigest {
    /// None was given, so the facts are approved as they are now.
    Any,
    Exactly(Digest),
    /// What was given is not a digest, so no facts have it.
    Malformed,
}

impl ExpectedDigest {
    pub fn from_typed(typed: Option<&str>) -> Self {
        match typed {
            None => Self::Any,
            Some(text) => text.parse().map_or(Self::Malformed, Self::Exactly),
        }
    }

    pub(super) fn accepts(&self, digest: &Digest) -> bool {
        match self {
            Self::Any => true,
            Self::Exactly(expected) => expected == digest,
            Self::Malformed => false,
        }
    }
}

/// The version that was decided on, and the digest of its facts.
#[derive(Debug, Clone)]
pub struct Approved {
    pub version: Version,
    pub digest: Digest,
}

impl From<Candidate> for Approved {
    fn from(candidate: Candidate) -> Self {
        Self {
            version: candidate.version.version,
            digest: candidate.digest,
        }
    }
}

impl Catalog {
    /// Approves or rejects a held version. Of two decisions on one review, the second is a conflict.
    pub async fn decide_hold(
        &self,
        slug: &Slug,
        name: &ServerName,
        ruling: &Ruling<'_>,
    ) -> Result<Approved> {
        match (ruling.verdict, &ruling.digest) {
            (Verdict::Approve, ExpectedDigest::Any) => Err(digest_is_needed()),
            (Verdict::Approve, digest) => self.approve(slug, name, digest, ruling.act()).await,
            (Verdict::Reject, _) => self.reject(slug, name, ruling).await,
        }
    }

    /// Approves the pinned or latest version as it is now. Only an administrator may give no digest.
    pub async fn approve(
        &self,
        slug: &Slug,
        name: &ServerName,
        expected: &ExpectedDigest,
        act: Act<'_>,
    ) -> Result<Approved> {
        let mut tx = self.begin().await?;
        let spec = tx.collection_to_decide_in(slug, act.caller).await?.spec;
        if *expected == ExpectedDigest::Any && !act.caller.is_admin() {
            return Err(digest_is_needed());
        }

        let candidate = tx.candidate(&spec, name).await?;
        // Administrators' scripts, which give no reason, have always been able to repeat themselves.
        let may_repeat = act.caller.is_admin() && act.reason.is_none();
        if !may_repeat {
            check_is_held(&candidate)?;
        }
        check_digest(&candidate, expected, Verdict::Approve)?;

        let mut decider = Decider::new(&mut tx, Some(act));
        decider.decide(&spec, name, Trigger::Approval).await?;
        decider.finish().await?;
        tx.commit().await?;
        Ok(candidate.into())
    }

    /// The version stays held, and is out of the queue until its facts move.
    async fn reject(
        &self,
        slug: &Slug,
        name: &ServerName,
        ruling: &Ruling<'_>,
    ) -> Result<Approved> {
        let mut tx = self.begin().await?;
        let spec = tx.collection_to_decide_in(slug, ruling.caller).await?.spec;
        let candidate = tx.candidate(&spec, name).await?;

        check_is_held(&candidate)?;
        if let Some(rejection) = candidate.rejection() {
            return Err(already_rejected(name, rejection));
        }
        check_digest(&candidate, &ruling.digest, Verdict::Reject)?;

        tx.store_rejection(slug, &candidate, ruling).await?;
        let decided = Decided {
            version: Some(&candidate.version.version),
            digest: Some(&candidate.digest),
            ..Decided::new(&spec, name)
        };
        let request = tx
            .reject_open_request(&decided, &ruling.caller.actor, ruling.reason)
            .await?;
        let decided = Decided {
            request: request.as_deref(),
            ..decided
        };
        tx.record_decision(DecisionKind::Rejected, &decided, ruling.act());
        tx.commit().await?;
        Ok(candidate.into())
    }

    /// Takes every version of a server out, whether the file selects it or a request brought it.
    pub async fn remove_member(
        &self,
        slug: &Slug,
        name: &ServerName,
        caller: &Caller,
        reason: &Reason,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        let mut collection = tx.collection_to_decide_in(slug, caller).await?;
        if collection.amendments.has_removed(name) {
            return Err(CatalogError::Conflict(format!(
                "{name} has been removed from {slug} already"
            )));
        }

        // Like any exclusion, it ignores case.
        let spellings = tx.names_matching(&name.clone().into()).await?;
        if collection.spec.selector_for(name).is_none() || !spellings.contains(name) {
            return Err(CatalogError::no_such_member(slug, name));
        }

        let act = Act {
            caller,
            reason: Some(reason),
        };
        let decided = Decided::new(&collection.spec, name);
        let request = tx
            .reject_open_request(&decided, &caller.actor, reason)
            .await?;
        let decided = Decided {
            request: request.as_deref(),
            ..decided
        };
        tx.record_decision(DecisionKind::Removed, &decided, act);

        collection.amendments.remove(name);
        let spec = tx.store_amendments(&collection).await?;
        let mut decider = Decider::new(&mut tx, Some(act));
        for name in &spellings {
            decider.decide(&spec, name, Trigger::Change).await?;
        }
        decider.finish().await?;
        tx.commit().await
    }
}

impl Tx {
    /// Rejects the hold of a version whose request is rejected, if it is held. An earlier rejection
    /// is replaced, so that no review from before can overrule this one.
    pub(super) async fn reject_hold_of(
        &mut self,
        spec: &CollectionSpec,
        name: &ServerName,
        version: &Version,
        ruling: &Ruling<'_>,
    ) -> Result<()> {
        let mut facts = FactsLoader::new(self.now);
        let candidate = Candidate::load(spec, name, &mut facts, self.into()).await?;
        match candidate.filter(|candidate| candidate.version.version == *version) {
            Some(candidate) => self.store_rejection(&spec.slug, &candidate, ruling).await,
            None => Ok(()),
        }
    }

    /// It does nothing to a version that is not held.
    async fn store_rejection(
        &mut self,
        slug: &Slug,
        candidate: &Candidate,
        ruling: &Ruling<'_>,
    ) -> Result<()> {
        let mut stored = candidate.stored.clone();
        let Clearance::Held { hold, .. } = &mut stored.member.clearance else {
            return Ok(());
        };
        hold.rejection = Some(Rejection {
            at: self.now,
            by: ruling.caller.actor.clone(),
            reason: ruling.reason.clone(),
            digest: candidate.review.digest.clone(),
        });
        self.put_members(slug, &candidate.version.name, &[&stored])
            .await
    }

    async fn candidate(&mut self, spec: &CollectionSpec, name: &ServerName) -> Result<Candidate> {
        if !spec.hold_on_change {
            return Err(nothing_to_approve(&spec.slug));
        }
        let mut facts = FactsLoader::new(self.now);
        let candidate = Candidate::load(spec, name, &mut facts, self.into()).await?;
        candidate.ok_or_else(|| CatalogError::no_such_member(&spec.slug, name))
    }
}

fn check_is_held(candidate: &Candidate) -> Result<()> {
    if candidate.stored.member.clearance.hold().is_some() {
        return Ok(());
    }
    Err(CatalogError::Conflict(format!(
        "{} is approved already, so there is nothing to decide",
        candidate.version.name
    )))
}

fn check_digest(candidate: &Candidate, expected: &ExpectedDigest, verdict: Verdict) -> Result<()> {
    if expected.accepts(&candidate.digest) {
        return Ok(());
    }

    // The two digests differ after a rejection, and for facts that are unchanged since format 1.
    let name = &candidate.version.name;
    if !expected.accepts(&candidate.review.digest) {
        return Err(facts_have_moved(name, verdict));
    }
    match candidate.rejection() {
        Some(rejection) => Err(already_rejected(name, rejection)),
        None => Ok(()),
    }
}

fn already_rejected(name: &ServerName, rejection: &Rejection) -> CatalogError {
    CatalogError::Conflict(format!(
        "{} has rejected {name} as it is now; to approve it all the same, review it again",
        one_line(rejection.by.label(), 100)
    ))
}

pub(super) fn nothing_to_approve(slug: &Slug) -> CatalogError {
    CatalogError::Rejected(format!(
        "{slug} does not set hold_on_change, so nothing in it needs approval"
    ))
}
