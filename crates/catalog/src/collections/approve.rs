//! An approver lets a server in.

use mcpdex_holds::Trigger;
use mcpdex_model::{Digest, ServerName, Slug, Version};

use super::{decisions::Decider, facts::FactsLoader, members::Candidate};
use crate::{Catalog, CatalogError, Result};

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

/// The version that was approved, and the digest of its facts.
#[derive(Debug, Clone)]
pub struct Approved {
    pub version: Version,
    pub digest: Digest,
}

impl Catalog {
    /// Approves the pinned or latest version as it is now.
    pub async fn approve(
        &self,
        slug: &Slug,
        name: &ServerName,
        expected: &ExpectedDigest,
        actor: &str,
    ) -> Result<Approved> {
        let mut tx = self.begin().await?;
        let collection = super::fetch_one(slug, (&mut tx).into()).await?;
        let spec = collection
            .ok_or_else(|| CatalogError::no_such_collection(slug))?
            .spec;
        if !spec.hold_on_change {
            return Err(nothing_to_approve(slug));
        }

        let mut facts = FactsLoader::new(tx.now);
        let candidate = Candidate::load(&spec, name, &mut facts, (&mut tx).into()).await?;
        let candidate = candidate.ok_or_else(|| CatalogError::no_such_member(slug, name))?;
        // The two differ only for facts that have not changed since the upgrade from format 1.
        if !expected.accepts(&candidate.digest) && !expected.accepts(&candidate.review.digest) {
            return Err(CatalogError::Conflict(format!(
                "the facts of {name} have moved since that digest was shown, so nothing was \
                 approved; review them again"
            )));
        }

        let mut decider = Decider::new(&mut tx, Some(actor));
        decider.decide(&spec, name, Trigger::Approval).await?;
        decider.finish().await?;
        tx.commit().await?;
        Ok(Approved {
            version: candidate.version.version,
            digest: candidate.digest,
        })
    }
}

pub(super) fn nothing_to_approve(slug: &Slug) -> CatalogError {
    CatalogError::Rejected(format!(
        "{slug} does not set hold_on_change, so nothing in it needs approval"
    ))
}
