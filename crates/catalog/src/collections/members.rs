//! A collection as its curator sees it: what is served, what is held, and why.

use mcpdex_holds::{Caveat, Departure, Facts, Rejection, Review, last_approval, objection};
use mcpdex_model::{
    Digest, ServerName, Slug, Timestamp, Version, advisory::PackageAdvisories,
    collection::CollectionSpec, diff::Difference, findings::Finding, string_enum,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    facts::FactsLoader,
    member_rows::{self, StoredMember, members_of},
};
use crate::{Catalog, CatalogError, ExcerptBudget, Result, StoredVersion, sql::On, versions};

/// A member is read in several queries, and is read again if a write comes between them.
const READ_ATTEMPTS: usize = 3;

string_enum!(
    /// `excluded` is by one of the collection's rules.
    MemberState {
        Served = "served",
        Held = "held",
        Excluded = "excluded",
    }
);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MemberFilter {
    All,
    /// Those that are held, or excluded by a rule.
    Withheld,
}

/// The pinned or latest version of a name that a collection selects.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    #[schema(value_type = String)]
    pub name: ServerName,
    #[schema(value_type = String)]
    pub version: Version,
    pub state: MemberState,
    /// The highest version that is served, which may be an earlier one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub served_version: Option<Version>,
    /// Its tools are known, so a change to them would be noticed.
    pub watched: bool,
    /// Packages whose content can change under the same reference.
    pub mutable_packages: Vec<String>,
    /// The safety findings in what it offers now.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// Those of its packages that have advisories.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub advisories: Vec<PackageAdvisories>,
    /// What an approver should know that no difference shows, such as tools that are not known yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    /// The hold as it was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<HoldSummary>,
    /// How the facts differ from the last approval now: what approving would accept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<HoldSummary>,
    /// An approver has rejected it as it is now. It stays held, and is not in the queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejection: Option<Rejection>,
    /// The rule that it breaks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objection: Option<String>,
    /// Give it with an approval, which is then refused if the facts have moved.
    #[schema(value_type = String)]
    pub digest: Digest,
}

/// Why a server is out of a collection until it is approved again.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[schema(as = Hold)]
pub struct HoldSummary {
    pub at: Timestamp,
    pub causes: Vec<String>,
    /// The gravest first.
    pub differences: Vec<Difference>,
    /// How many more differences there are. The member's review has all that are pending.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<usize>,
}

/// A name's candidate, with all that is known of it.
pub(super) struct Candidate {
    pub stored: StoredMember,
    served_version: Option<Version>,
    pub version: StoredVersion,
    pub facts: Facts,
    pub review: Review,
    /// The digest that is shown, and that approves.
    pub digest: Digest,
}

/// Each as `name@version`.
pub(super) async fn held_labels(spec: &CollectionSpec, on: On<'_>) -> Result<Vec<String>> {
    if !spec.hold_on_change {
        return Ok(Vec::new());
    }
    let query = sql!(
        "SELECT name || '@' || version FROM members
         WHERE slug = ? AND is_candidate AND hold IS NOT NULL ORDER BY name",
        &spec.slug,
    );
    query.column(on).await
}

pub(super) fn facts_keep_moving(name: &ServerName) -> CatalogError {
    CatalogError::Conflict(format!(
        "the facts of {name} moved while they were read; try again"
    ))
}

impl Catalog {
    /// Each as `name@version`.
    pub async fn held(&self, spec: &CollectionSpec) -> Result<Vec<String>> {
        held_labels(spec, self.into()).await
    }

    pub async fn served_names(&self, slug: &Slug) -> Result<Vec<ServerName>> {
        let query = sql!(
            "SELECT name FROM members WHERE slug = ? AND served AND is_latest ORDER BY name",
            slug
        );
        query.parsed_column(self).await
    }

    /// Those that are not served first, then by name.
    pub async fn members(
        &self,
        spec: &CollectionSpec,
        filter: MemberFilter,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<Member>> {
        self.members_within(spec, filter, offset, limit, ExcerptBudget::WHOLE)
            .await
    }

    /// Like [`Catalog::members`], with only so much of their differences.
    pub async fn members_within(
        &self,
        spec: &CollectionSpec,
        filter: MemberFilter,
        offset: usize,
        limit: usize,
        mut budget: ExcerptBudget,
    ) -> Result<Vec<Member>> {
        let names = sql!(
            "SELECT name FROM members WHERE slug = ? AND is_candidate AND NOT (served AND ?)
             ORDER BY served, name LIMIT ? OFFSET ?",
            &spec.slug,
            filter == MemberFilter::Withheld,
            limit,
            offset,
        );

        let mut facts = FactsLoader::new(Timestamp::now());
        let mut members = Vec::new();
        for name in names.parsed_column(self).await? {
            members.extend(self.member(spec, &name, &mut facts, &mut budget).await?);
        }
        Ok(members)
    }

    async fn member(
        &self,
        spec: &CollectionSpec,
        name: &ServerName,
        facts: &mut FactsLoader,
        budget: &mut ExcerptBudget,
    ) -> Result<Option<Member>> {
        for _ in 0..READ_ATTEMPTS {
            let Some(candidate) = Candidate::load(spec, name, facts, self.into()).await? else {
                return Ok(None);
            };
            if let Some(member) = self.describe(spec, &candidate, budget).await? {
                return Ok(Some(member));
            }
            *facts = FactsLoader::new(Timestamp::now());
        }
        Err(facts_keep_moving(name))
    }

    /// `None` if a comparison that it refers to is no longer stored.
    pub(super) async fn describe(
        &self,
        spec: &CollectionSpec,
        candidate: &Candidate,
        budget: &mut ExcerptBudget,
    ) -> Result<Option<Member>> {
        let mut member = candidate.without_differences(spec);
        let version = &candidate.version;
        if !version.advisories.is_empty() {
            member.advisories = self.advisories_of(version, &version.server()).await?;
            member
                .advisories
                .retain(|package| !package.advisories.is_empty());
        }

        let hold = candidate.stored.member.clearance.hold();
        let hold = hold.filter(|_| member.state == MemberState::Held);
        if let Some(hold) = hold {
            member.hold = self.summarise(&hold.departure, hold.at, budget).await?;
            if member.hold.is_none() {
                return Ok(None);
            }
        }
        if let Some(departure) = &candidate.review.departure {
            let at = Timestamp::now();
            // As a rule, nothing has changed since the hold.
            member.pending = if hold.is_some_and(|hold| hold.departure == *departure) {
                member.hold.clone().map(|same| HoldSummary { at, ..same })
            } else {
                self.summarise(departure, at, budget).await?
            };
            if member.pending.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(member))
    }

    async fn summarise(
        &self,
        departure: &Departure,
        at: Timestamp,
        budget: &mut ExcerptBudget,
    ) -> Result<Option<HoldSummary>> {
        let excerpt = self.excerpt(departure, budget).await?;
        Ok(excerpt.map(|excerpt| HoldSummary {
            at,
            causes: departure.causes_in_words(),
            differences: excerpt.differences,
            omitted: (excerpt.omitted > 0).then_some(excerpt.omitted),
        }))
    }
}

impl Candidate {
    /// `None` if the collection selects no such server.
    pub async fn load(
        spec: &CollectionSpec,
        name: &ServerName,
        facts: &mut FactsLoader,
        mut on: On<'_>,
    ) -> Result<Option<Self>> {
        let rows = member_rows::fetch(&spec.slug, name, on.again()).await?;
        let Some(stored) = rows.iter().find(|stored| stored.is_candidate) else {
            return Ok(None);
        };
        let Some(version) = versions::fetch_one(name, &stored.member.version, on.again()).await?
        else {
            return Ok(None);
        };

        let facts = facts.load(&version, on).await?;
        let review = Review::new(&facts, last_approval(&members_of(&rows), &version.version));
        let is_as_at_upgrade = stored.digest_at_upgrade.as_ref() == Some(&review.digest);
        let digest = if let Some(rejection) = stored.rejection_of(&review) {
            rejection.digest_to_overrule()
        } else if is_as_at_upgrade || !spec.hold_on_change {
            review.base_digest.clone()
        } else {
            review.digest.clone()
        };

        let latest = rows.iter().find(|stored| stored.is_latest);
        Ok(Some(Self {
            stored: stored.clone(),
            served_version: latest.map(|latest| latest.member.version.clone()),
            version,
            facts,
            review,
            digest,
        }))
    }

    pub fn rejection(&self) -> Option<&Rejection> {
        self.stored.rejection_of(&self.review)
    }

    fn without_differences(&self, spec: &CollectionSpec) -> Member {
        let state = self.state(spec);
        let packages = self.version.server().packages.into_iter();
        let mutable = packages.filter(|package| package.is_mutable());
        let caveats = self.review.caveats.iter().filter(|caveat| match caveat {
            Caveat::PastLimit { .. } => spec.hold_on_change,
            _ => state == MemberState::Held,
        });

        Member {
            name: self.version.name.clone(),
            version: self.version.version.clone(),
            state,
            served_version: self.served_version.clone(),
            watched: self.facts.is_watched(),
            mutable_packages: mutable.map(|package| package.identifier).collect(),
            findings: self.review.safety_findings.clone(),
            advisories: Vec::new(),
            caveats: caveats.map(Caveat::to_string).collect(),
            hold: None,
            pending: None,
            rejection: self.rejection().cloned(),
            objection: objection(&spec.rules, &self.facts).map(|objection| objection.to_string()),
            digest: self.digest.clone(),
        }
    }

    /// A hold is kept, but has no effect, while the collection does not hold on change.
    fn state(&self, spec: &CollectionSpec) -> MemberState {
        if spec.hold_on_change && self.stored.member.clearance.hold().is_some() {
            MemberState::Held
        } else if self.stored.is_served() {
            MemberState::Served
        } else {
            MemberState::Excluded
        }
    }
}
