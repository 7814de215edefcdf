//! What a hit says about whether its server can be used.

use mcpdex_catalog::StoredVersion;
use mcpdex_model::{Outcome, Server, Status, observation::AuthKind};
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
}

impl Condition {
    /// `server` is the version's entry.
    pub fn of(version: &StoredVersion, server: &Server) -> Self {
        let observed = version.observed();
        let outcome = observed.as_ref().map(|observed| observed.outcome);
        Self {
            answers: outcome.and_then(Self::answers_with),
            outcome,
            auth: observed.and_then(|observed| observed.auth),
            deprecated: version.official.status == Status::Deprecated,
            installable: mcpdex_install::is_installable(server),
        }
    }

    /// Whether a server with this outcome answers. Some outcomes do not tell.
    pub fn answers_with(outcome: Outcome) -> Option<bool> {
        (outcome.is_alive() || outcome.is_down()).then_some(outcome.is_alive())
    }
}
