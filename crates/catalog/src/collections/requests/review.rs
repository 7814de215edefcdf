//! All that approving a request would let in.

use mcpdex_holds::{Caveat, Facts, Offer, RequestedEntry, Review, objection};
use mcpdex_model::{
    Digest, Outcome, ServerName, Source, Timestamp, Version,
    advisory::PackageAdvisories,
    audit::{AuditRecord, Caller},
    change::{Change, ChangeKind},
    collection::CollectionSpec,
    diff::Difference,
    findings::Finding,
    observation::AuthKind,
    request::Request,
    trust::Trust,
};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::{MAX_ASKS, RequestRow};
use crate::{
    Background, Catalog, Collection, Result, ReviewRange, StoredVersion,
    collections::{
        facts::FactsLoader,
        member_rows,
        members::facts_keep_moving,
        review::{DifferencePage, pages_have_moved},
    },
    recent_comparisons::Compared,
    sql::On,
    versions,
};

/// How many of the server's newest changes are searched for those since the request.
const RECENT_CHANGES: usize = 20;

/// The kinds of change that can move a request's digest.
const MOVING_KINDS: &[ChangeKind] = &[
    ChangeKind::Published,
    ChangeKind::Imported,
    ChangeKind::Mirrored,
    ChangeKind::Edited,
    ChangeKind::Status,
    ChangeKind::Observed,
    ChangeKind::Changed,
    ChangeKind::AdvisoryAppeared,
    ChangeKind::AdvisoryCleared,
    ChangeKind::NamespaceNewKey,
    ChangeKind::NamespaceLapsed,
    ChangeKind::NamespaceTransferred,
];

#[derive(Debug)]
pub struct RequestReview {
    /// With all its asks, and the digest of this review.
    pub request: Request,
    /// `None` once the request is decided, or if the server has no version left.
    pub server: Option<RequestedServer>,
    /// It is there with `server`, and has parts of it in the form that a hold's review has.
    pub background: Option<Background>,
    /// Every tool, prompt and skill, and the instructions, as added. Each is whole.
    pub differences: Vec<Difference>,
    /// On all pages together.
    pub total: usize,
    /// Where the next page starts, unless this is the last.
    pub next_offset: Option<usize>,
}

/// What is known of the version that an approval would let in, apart from its tools.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequestedServer {
    /// Its server.json, with the remotes and packages.
    #[schema(value_type = std::collections::HashMap<String, Value>)]
    pub document: Value,
    pub trust: Trust,
    /// Every key and account that has proved its namespace.
    pub owners: Vec<String>,
    /// What each source has seen of each remote and package.
    pub offers: Vec<OfferSummary>,
    /// Those about safety first.
    pub findings: Vec<Finding>,
    /// One for each of its packages.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub advisories: Vec<PackageAdvisories>,
    /// What an approver should know that nothing else shows, such as tools that are not known.
    pub caveats: Vec<String>,
    /// Packages whose content can change under the same reference.
    pub mutable_packages: Vec<String>,
    /// The rule of the collection that would keep it out, even if it is approved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objection: Option<String>,
    /// Why it cannot be approved now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
    /// What was last decided on this name in the collection.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub last_decision: Option<AuditRecord>,
    /// Its last changes since it was asked for, the newest first. They show why a digest has moved.
    pub recent_changes: Vec<Change>,
}

/// What one source has seen of one remote or package.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct OfferSummary {
    /// A URL, a package, or `the server`.
    pub subject: String,
    pub source: Source,
    pub outcome: Outcome,
    /// How users sign in. Absent if that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<AuthKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    /// Those of its metadata and of its challenge.
    pub scopes: Vec<String>,
    /// Absent if the tools are not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_count: Option<usize>,
}

impl From<&Offer> for OfferSummary {
    fn from(offer: &Offer) -> Self {
        let sign_in = offer.sign_in.as_ref();
        let mut scopes = sign_in
            .map(|auth| [&auth.scopes[..], &auth.challenge_scopes[..]].concat())
            .unwrap_or_default();
        scopes.sort();
        scopes.dedup();

        Self {
            subject: offer.subject.to_string(),
            source: offer.source,
            outcome: offer.outcome,
            auth: offer.auth_kind,
            issuer: sign_in.and_then(|auth| auth.issuer.clone()),
            scopes,
            tool_count: offer.tools.last_seen().map(|tools| tools.length),
        }
    }
}

/// The version that an open request is for, as it is now.
pub(super) struct Proposal {
    entry: StoredVersion,
    facts: Facts,
    review: Review,
}

impl Proposal {
    /// `None` if the request is decided, or the server has no version left.
    pub async fn of_open(
        collection: &Collection,
        row: &RequestRow,
        facts: &mut FactsLoader,
        mut on: On<'_>,
    ) -> Result<Option<Self>> {
        if !row.is_open() {
            return Ok(None);
        }
        let spec = collection.without_pin_of_request(&row.name);
        let Some(entry) = requested_version(&spec, &row.name, on.again()).await? else {
            return Ok(None);
        };

        let facts = facts.load(&entry, on).await?;
        let shown = RequestedEntry {
            name: &entry.name,
            version: &entry.version,
            document: &entry.document,
        };
        let review = Review::of_request(shown, &facts, &spec);
        Ok(Some(Self {
            entry,
            facts,
            review,
        }))
    }

    pub fn version(&self) -> &Version {
        &self.entry.version
    }

    pub fn digest(&self) -> &Digest {
        &self.review.digest
    }
}

/// The version that the collection pins, or else the latest. `None` if that is deleted.
pub(super) async fn requested_version(
    spec: &CollectionSpec,
    name: &ServerName,
    on: On<'_>,
) -> Result<Option<StoredVersion>> {
    let query = versions::select().bind(" WHERE status <> 'deleted' AND name = ", name);
    let pin = spec
        .exact_selector(name)
        .and_then(|selector| selector.version.as_ref());
    let query = match pin {
        Some(pin) => query.bind(" AND version = ", pin),
        None => query.push(" AND is_latest"),
    };
    versions::fetch_first(query, on).await
}

impl Catalog {
    /// Only for an approver. [`Catalog::request`] has what a requester may see.
    pub async fn review_request(
        &self,
        collection: &Collection,
        id: &str,
        caller: &Caller,
        range: &ReviewRange,
    ) -> Result<RequestReview> {
        collection.check_approver(caller)?;
        let row = self.visible_row(collection, id, caller).await?;

        let mut facts = FactsLoader::new(Timestamp::now());
        let proposal = Proposal::of_open(collection, &row, &mut facts, self.into()).await?;
        let request = self
            .with_asks(collection, caller, row, proposal.as_ref(), MAX_ASKS)
            .await?;

        let mut server = None;
        let mut background = None;
        let mut all = Vec::new();
        if let Some(proposal) = &proposal {
            if !range.digest.accepts(proposal.digest()) {
                return Err(pages_have_moved(&request.name));
            }
            all = self.everything_offered(proposal, &mut facts).await?;
            let described = self.describe_proposal(collection, &request, proposal, &facts);
            server = Some(described.await?);
            background = Some(
                self.background(&proposal.entry, &proposal.facts, &facts)
                    .await?,
            );
        }

        let page = DifferencePage::cut(&all, range);
        Ok(RequestReview {
            request,
            server,
            background,
            differences: page.differences,
            total: page.total,
            next_offset: page.next_offset,
        })
    }

    async fn everything_offered(
        &self,
        proposal: &Proposal,
        facts: &mut FactsLoader,
    ) -> Result<Vec<Compared>> {
        let moved = || facts_keep_moving(&proposal.entry.name);

        // No collection refers to the server yet, so only its tools have a row of their own.
        let mut stored = Vec::new();
        let mut all: Vec<Compared> = Vec::new();
        for change in &proposal.review.new_lists {
            let list = &change.after;
            match facts.take_unstored(&list.stored_as, self.into()).await? {
                Some(text) if text.is_referred_to_by(list) => {
                    all.push(text.into_additions().into())
                }
                Some(_) => return Err(moved()),
                None => stored.push(change.clone()),
            }
        }

        all.extend(self.all_differences(stored).await?.ok_or_else(moved)?);
        Ok(all)
    }

    async fn describe_proposal(
        &self,
        collection: &Collection,
        request: &Request,
        proposal: &Proposal,
        loaded: &FactsLoader,
    ) -> Result<RequestedServer> {
        let Proposal {
            entry,
            facts,
            review,
        } = proposal;
        let spec = &collection.spec;
        let members = member_rows::fetch(&spec.slug, &entry.name, self.into()).await?;

        // Approving ends these holds, even if the name has been removed since.
        let holds = members
            .iter()
            .filter_map(|stored| Some((&stored.member.version, stored.member.clearance.hold()?)));
        let of_holds = holds.map(|(version, hold)| {
            let causes = hold.departure.causes_in_words().join("; ");
            format!("This collection has held version {version}: {causes}.")
        });
        let pin = collection.pin_of_request(&entry.name);
        let of_pin = pin
            .filter(|pin| *pin != entry.version.as_str())
            .map(|pin| format!("This version would take the place of version {pin}."));
        let of_listings = self.caveats_about_listings(&spec.slug, &entry.name).await?;
        let caveats = of_holds
            .chain(of_listings)
            .chain(of_pin)
            .chain(review.caveats.iter().map(Caveat::to_string));

        let mut findings = review.safety_findings.clone();
        let others = loaded.findings().into_iter();
        findings.extend(others.filter(|finding| !review.safety_findings.contains(finding)));

        let packages = entry.server().packages.into_iter();
        let mutable = packages.filter(|package| package.is_mutable());

        let mut recent_changes = self.recent_history(&entry.name, RECENT_CHANGES).await?;
        recent_changes.retain(|change| {
            change.at > request.requested_at && MOVING_KINDS.contains(&change.kind)
        });

        let obstacle = collection.obstacle(&entry.name, self.into()).await?;
        let last_decision = self.last_decision(&spec.slug, &entry.name).await?;
        Ok(RequestedServer {
            document: entry.document_value(),
            trust: entry.trust()?,
            owners: facts.owners.clone(),
            offers: facts.offers.iter().map(OfferSummary::from).collect(),
            findings,
            advisories: self.advisories_of(entry, &entry.server()).await?,
            caveats: caveats.collect(),
            mutable_packages: mutable.map(|package| package.identifier).collect(),
            objection: objection(&spec.rules, facts).map(|objection| objection.to_string()),
            obstacle: obstacle.map(str::to_owned),
            last_decision,
            recent_changes,
        })
    }
}
