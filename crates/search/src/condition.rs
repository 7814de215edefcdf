//! What a hit says about whether its server can be used.

use mcpdex_catalog::StoredVersion;
use mcpdex_model::{
    Outcome, Server, Source, Status,
    advisory::AdvisoryCounts,
    observation::{AuthKind, Observed},
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Condition {
    /// Whether the server answered when it was last observed. Absent if that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answers: Option<bool>,
    /// Absent if the server was never observed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// How it signs in. Absent if that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<AuthKind>,
    pub deprecated: bool,
    /// Whether the entry has a remote or a package that install steps can be given for.
    pub installable: bool,
    /// How many advisories of each severity apply to its packages. Absent if none is known.
    #[serde(default, skip_serializing_if = "AdvisoryCounts::is_empty")]
    pub advisories: AdvisoryCounts,
}

impl Condition {
    /// `server` is the version's entry.
    pub fn of(version: &StoredVersion, server: &Server) -> Self {
        let observed = version.observed();
        Self {
            answers: observed.as_ref().and_then(Self::answers),
            outcome: observed.as_ref().map(|observed| observed.outcome),
            auth: observed.and_then(|observed| observed.auth),
            deprecated: version.official.status == Status::Deprecated,
            installable: !version.advisories.has_malware()
                && mcpdex_install::is_installable(server),
            advisories: version.advisories.clone(),
        }
    }

    /// Whether the server answers. Some outcomes do not tell, and neither do imported tools.
    pub fn answers(observed: &Observed) -> Option<bool> {
        let outcome = observed.outcome;
        let tells = outcome.is_alive() || outcome.is_down();
        (tells && observed.source != Source::Import).then_some(outcome.is_alive())
    }
}
