//! What is known of one version now: all that a collection's decision can depend on.

use std::collections::BTreeSet;

use mcpdex_model::{
    Digest, Observation, Outcome, Source, Subject, Timestamp,
    findings::{Finding, Rule},
    json,
    observation::{self, Auth, AuthKind, ListKind, PackageRef},
    time::WEEK,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Facts {
    /// The `packages` of the entry, as it declares them.
    pub packages: Value,
    /// The `remotes` of the entry, as it declares them.
    pub remotes: Value,
    /// Every key and account that has proved the namespace, sorted.
    pub owners: Vec<String>,
    pub is_proof_lapsed: bool,
    /// The remotes and packages that can be observed, whether or not they have been.
    pub subjects: Vec<OfferSubject>,
    /// How many more the entry lists. They are past the registry's limit, so nobody observes them.
    pub subjects_past_limit: usize,
    /// In the entry's order, and for each subject the more trusted source first.
    pub offers: Vec<Offer>,
}

/// What one source says that one subject offers: an observation without its bulk.
#[derive(Debug, Clone, PartialEq)]
pub struct Offer {
    pub subject: OfferSubject,
    /// The subject as the observation itself names it.
    pub label: Option<String>,
    pub source: Source,
    pub tools: ListState,
    pub prompts: ListState,
    /// Only its issuer and its scopes are filled in.
    pub sign_in: Option<Auth>,
    /// Only a crawl learns it.
    pub route: Option<Route>,
    /// When the lists will count as hidden, unless a crawl lists them again.
    pub stale_at: Option<Timestamp>,
    /// The settled outcome, which one failure does not move.
    pub outcome: Outcome,
    pub auth_kind: Option<AuthKind>,
    pub safety_findings: Vec<Finding>,
}

/// What an offer is about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OfferSubject {
    Url(String),
    Package(PackageRef),
    /// The server as a whole, for a report that names no remote or package.
    Server,
}

/// The two lists that are approved. A server's instructions count as part of its tools.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    Tools,
    Prompts,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ListState {
    Unknown,
    Known(ListRef),
    /// There is a list, but a change to it would go unnoticed.
    Hidden(HiddenBecause),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HiddenBecause {
    OptedOut,
    CutShort,
    NotListedForAWeek,
    /// The server lists its tools, but fails when it is asked for its prompts.
    PromptsFail,
}

/// Stands for a list of tools or prompts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListRef {
    pub kind: ItemKind,
    /// Finds its text in the database.
    pub stored_as: Digest,
    /// The public fingerprint, from which the digest of a review is made.
    pub fingerprint: Digest,
    /// Equal for two lists exactly when a comparison would find no difference.
    pub comparison_digest: Digest,
    pub length: usize,
}

/// Where the requests to an endpoint end up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// At the origin of the declared URL, perhaps on another path.
    Direct,
    RedirectedTo(String),
}

/// What an [`Offer`] is made from.
pub struct OfferInput<'a> {
    pub subject: OfferSubject,
    /// Its lists are not read: `tools` and `prompts` stand for them.
    pub observation: &'a Observation,
    pub tools: Option<ListRef>,
    pub prompts: Option<ListRef>,
    pub settled_outcome: Outcome,
    /// The entry or its host asks not to be crawled.
    pub is_opted_out: bool,
}

impl Facts {
    /// Some tools are known, so a change to them would be noticed.
    pub fn is_watched(&self) -> bool {
        self.offers
            .iter()
            .any(|offer| offer.tools.known().is_some())
    }

    /// When the facts will change by the passing of time alone.
    pub fn stale_at(&self) -> Option<Timestamp> {
        self.offers.iter().filter_map(|offer| offer.stale_at).min()
    }

    pub(crate) fn offers_of(&self, subject: &OfferSubject) -> impl Iterator<Item = &Offer> {
        self.offers
            .iter()
            .filter(move |offer| offer.subject == *subject)
    }

    pub(crate) fn knows(&self, subject: &OfferSubject, kind: ItemKind) -> bool {
        self.offers_of(subject)
            .any(|offer| offer.list(kind).known().is_some())
    }
}

impl Offer {
    pub fn new(input: OfferInput<'_>, now: Timestamp) -> Self {
        let observation = input.observation;
        let is_crawled = observation.source == Source::Crawl;

        // Only crawls are repeated, so only their lists can go stale or be stopped by an opt-out.
        let listed_at = observation.tools_checked_at.filter(|_| is_crawled);
        let stale_at = listed_at.map(|at| at + WEEK);
        let conditions = ListConditions {
            observation,
            is_opted_out: is_crawled && input.is_opted_out,
            is_stale: stale_at.is_some_and(|at| at <= now),
        };
        let tools = conditions.state_of(ListKind::Tools, input.tools);
        let prompts = conditions.state_of(ListKind::Prompts, input.prompts);
        let can_go_stale = tools.known().is_some() || prompts.known().is_some();

        Self {
            subject: input.subject,
            label: observation.subject_label(),
            source: observation.source,
            tools,
            prompts,
            sign_in: observation.auth.as_ref().map(issuer_and_scopes),
            route: Route::of(observation),
            stale_at: stale_at.filter(|_| can_go_stale),
            outcome: input.settled_outcome,
            auth_kind: observation.auth.as_ref().map(|auth| auth.kind),
            safety_findings: safety_findings(observation),
        }
    }

    pub fn list(&self, kind: ItemKind) -> &ListState {
        match kind {
            ItemKind::Tools => &self.tools,
            ItemKind::Prompts => &self.prompts,
        }
    }
}

/// What can hide the lists of one observation.
struct ListConditions<'a> {
    observation: &'a Observation,
    is_opted_out: bool,
    is_stale: bool,
}

impl ListConditions<'_> {
    fn state_of(&self, kind: ListKind, list: Option<ListRef>) -> ListState {
        let is_cut_short = self.observation.truncated.contains(&kind);
        let has_failed = self.observation.failed_lists.contains(&kind);

        if list.is_none() && !is_cut_short {
            ListState::Unknown
        } else if self.is_opted_out {
            ListState::Hidden(HiddenBecause::OptedOut)
        } else if is_cut_short {
            ListState::Hidden(HiddenBecause::CutShort)
        } else if self.is_stale {
            ListState::Hidden(HiddenBecause::NotListedForAWeek)
        } else if has_failed {
            ListState::Hidden(HiddenBecause::PromptsFail)
        } else {
            list.map_or(ListState::Unknown, ListState::Known)
        }
    }
}

fn issuer_and_scopes(auth: &Auth) -> Auth {
    Auth {
        issuer: auth.issuer.clone(),
        scopes: sorted_set(&auth.scopes),
        challenge_scopes: sorted_set(&auth.challenge_scopes),
        ..Auth::new(AuthKind::None, false)
    }
}

fn sorted_set(texts: &[String]) -> Vec<String> {
    let set: BTreeSet<&String> = texts.iter().collect();
    set.into_iter().cloned().collect()
}

fn safety_findings(observation: &Observation) -> Vec<Finding> {
    let is_about_safety = |finding: &&Finding| finding.rule().is_some_and(Rule::is_safety);
    let findings = observation.findings.iter().filter(is_about_safety);
    findings.cloned().collect()
}

impl ItemKind {
    pub const BOTH: [Self; 2] = [Self::Tools, Self::Prompts];
}

impl ListState {
    pub fn known(&self) -> Option<&ListRef> {
        match self {
            Self::Known(list) => Some(list),
            Self::Unknown | Self::Hidden(_) => None,
        }
    }

    pub fn hidden_because(&self) -> Option<HiddenBecause> {
        match self {
            Self::Hidden(reason) => Some(*reason),
            Self::Unknown | Self::Known(_) => None,
        }
    }
}

impl ListRef {
    /// The prompts are stored apart from the instructions, which only the fingerprint covers.
    pub fn of_prompts(instructions: Option<&str>, prompts: &[Value]) -> Self {
        let comparison_digest = observation::fingerprint(None, prompts);
        let key = json::to_string(&("prompts", &comparison_digest));
        Self {
            kind: ItemKind::Prompts,
            stored_as: Digest::of(key.as_bytes()),
            fingerprint: observation::fingerprint(instructions, prompts),
            comparison_digest,
            length: prompts.len(),
        }
    }

    pub fn says_the_same_as(&self, other: &Self) -> bool {
        self.comparison_digest == other.comparison_digest
    }
}

impl Route {
    fn of(observation: &Observation) -> Option<Self> {
        if observation.source != Source::Crawl || observation.final_url.is_none() {
            return None;
        }
        let origin = observation.redirect_origin();
        Some(origin.map_or(Self::Direct, Self::RedirectedTo))
    }

    /// The other origin, or null.
    pub(crate) fn to_json(&self) -> Value {
        match self {
            Self::Direct => Value::Null,
            Self::RedirectedTo(origin) => origin.as_str().into(),
        }
    }
}

impl From<Subject> for OfferSubject {
    fn from(subject: Subject) -> Self {
        match subject {
            Subject::Url(url) => Self::Url(url),
            Subject::Package(package) => Self::Package(package),
            Subject::Entry(_) => Self::Server,
        }
    }
}

impl std::fmt::Display for OfferSubject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Url(url) => f.write_str(url),
            Self::Package(package) => package.fmt(f),
            Self::Server => f.write_str("the server"),
        }
    }
}
