//! A server.json that was sent to us, and the checks that publishing and editing share.

use mcpdex_catalog::CatalogError;
use mcpdex_model::{
    ServerJson,
    grant::Grant,
    trust::PackageTrust,
    validate::{self, Issue, Severity},
};
use mcpdex_service::{Answer, Body, Problem, Registry};
use serde_json::Value;

/// A document that has the form of a server.json. It may still break rules.
pub struct Submission {
    pub document: ServerJson,
    pub issues: Vec<Issue>,
}

impl Body for Submission {
    fn from_json(json: Value, registry: &Registry) -> Answer<Self> {
        let read = validate::Submission::read(&json, registry.policy)
            .map_err(|errors| Problem::invalid(&errors))?;
        Ok(Self {
            document: read.document,
            issues: read.issues,
        })
    }
}

/// What a document was sent for. The words of a refusal depend on it.
#[derive(Clone, Copy)]
pub enum Purpose {
    Publish,
    Edit,
}

impl Purpose {
    fn failure(self) -> &'static str {
        match self {
            Self::Publish => "Failed to publish server",
            Self::Edit => "Failed to edit server",
        }
    }

    pub fn refusal(self, why: impl Into<String>) -> Problem {
        Problem::new(400, self.failure()).because(why)
    }

    pub fn explain(self, error: CatalogError) -> Problem {
        match error {
            CatalogError::DuplicateVersion | CatalogError::Rejected(_) => {
                self.refusal(error.to_string())
            }
            other => other.into(),
        }
    }
}

impl Submission {
    pub fn errors(&self) -> impl Iterator<Item = &Issue> {
        self.issues
            .iter()
            .filter(|issue| issue.severity == Severity::Error)
    }

    pub fn check_rules(&self, purpose: Purpose) -> Answer<()> {
        let mut problem = Problem::invalid(self.errors());
        if problem.errors.is_empty() {
            return Ok(());
        }

        problem.detail = format!(
            "{}, invalid schema: see errors, or call /validate for the same as issues",
            purpose.failure()
        );
        Err(problem)
    }

    /// Asks the package registries whether the packages belong to this server.
    pub async fn check_packages(
        &self,
        registry: &Registry,
        grant: &Grant,
        purpose: Purpose,
    ) -> Answer<Vec<PackageTrust>> {
        let server = self.document.server();
        let checked = registry.verifier.check_packages(server, grant).await;
        checked.map_err(|why| purpose.refusal(why))
    }
}
