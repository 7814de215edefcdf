//! What is known of one version now: all that a collection's decision can depend on.

use std::collections::BTreeSet;

use mcpdex_model::{
    Observation, Outcome, Source, Subject, Timestamp,
    advisory::AdvisoryCounts,
    findings::{Finding, Rule},
    observation::{Auth, AuthKind, ListKind, PackageRef},
    time::WEEK,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{HiddenBecause, ItemKind, ListRef, ListState};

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
    /// The remotes that are not crawled, because the entry or their host asks not to be.
    pub opted_out: Vec<OfferSubject>,
    /// In the entry's order, and for each subject the more trusted source first.
    pub offers: Vec<Offer>,
    /// They can exclude a version, but they never hold it.
    pub advisories: AdvisoryCounts,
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
    pub instructions: ListState,
    pub skills: ListState,
    /// Only its issuer and its scopes are filled in.
    pub sign_in: Option<Auth>,
    /// Only a crawl learns it, and only while an MCP server answers.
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
    /// Its lists and instructions are not read: the next four members stand for them.
    pub observation: &'a Observation,
    pub tools: Option<ListRef>,
    pub prompts: Option<ListRef>,
    pub instructions: Option<ListRef>,
    pub skills: Option<ListRef>,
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

    /// Whether some source has all of the subject's tools, and would show a change to them.
    pub(crate) fn knows_tools_of(&self, subject: &OfferSubject) -> bool {
        self.offers
            .iter()
            .any(|offer| offer.subject == *subject && offer.tools.known().is_some())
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
            instructions: input
                .instructions
                .map_or(ListState::Unknown, ListState::Known),
            skills: conditions.state_of(ListKind::Skills, input.skills),
            sign_in: observation.auth.as_ref().map(issuer_and_scopes),
            route: Route::of(observation, input.settled_outcome),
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
            ItemKind::Instructions => &self.instructions,
            ItemKind::Skills => &self.skills,
        }
    }

    /// What has to be compared and shown. Instructions that came with tools are part of those.
    pub fn lists_to_compare(&self) -> Vec<&ListRef> {
        let tools_or_instructions = self.tools.last_seen().or(self.instructions.last_seen());
        tools_or_instructions
            .into_iter()
            .chain(self.prompts.last_seen())
            .chain(self.skills.last_seen())
            .collect()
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
        if list.is_none() && !is_cut_short {
            return ListState::Unknown;
        }

        // A list that was cut before its first item shows nothing.
        let list = list.map(|list| ListRef {
            is_cut_short,
            ..list
        });
        let list = list.filter(|list| !is_cut_short || list.length > 0);
        match self.hidden_because(kind) {
            Some(reason) => ListState::Hidden {
                reason,
                last_seen: list,
            },
            None => list.map_or(ListState::Unknown, ListState::Known),
        }
    }

    fn hidden_because(&self, kind: ListKind) -> Option<HiddenBecause> {
        if self.is_opted_out {
            Some(HiddenBecause::OptedOut)
        } else if self.observation.truncated.contains(&kind) {
            Some(HiddenBecause::CutShort)
        } else if self.is_stale {
            Some(HiddenBecause::NotListedForAWeek)
        } else if !self.observation.failed_lists.contains(&kind) {
            None
        } else if kind == ListKind::Skills {
            Some(HiddenBecause::SkillsFail)
        } else {
            Some(HiddenBecause::PromptsFail)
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

impl Route {
    /// A server that is down may redirect to a status page, which is an outage like any other.
    fn of(observation: &Observation, outcome: Outcome) -> Option<Self> {
        let has_answered = observation.final_url.is_some() && outcome.is_alive();
        if observation.source != Source::Crawl || !has_answered {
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
