//! Finds the server that a path names.

use mcpdex_catalog::StoredVersion;
use mcpdex_model::{ServerName, VersionSelector};
use mcpdex_service::{Answer, Problem, Registry, parse_or_not_found};
use serde::Deserialize;

/// The variables of `/servers/{namespace}/{short}`.
#[derive(Deserialize)]
pub struct ServerPath {
    namespace: String,
    short: String,
}

impl ServerPath {
    pub fn name(&self) -> Answer<ServerName> {
        parse_or_not_found(&format!("{}/{}", self.namespace, self.short))
    }

    /// A deleted server is not found. Unlike `Registry::view`, this loads no observations.
    pub async fn latest_version(&self, registry: &Registry) -> Answer<StoredVersion> {
        let name = self.name()?;
        match registry
            .catalog
            .find(&name, &VersionSelector::Latest)
            .await?
        {
            Some(version) if !version.is_deleted() => Ok(version),
            _ => Err(Problem::server_not_found()),
        }
    }
}
