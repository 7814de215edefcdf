//! A server with all that is known of it, as pages and the MCP endpoint show it.

use mcpdex_catalog::{StoredObservation, StoredVersion};
use mcpdex_model::{
    Observation, Server, ServerName, VersionSelector, observation::Observed, trust::Trust,
};
use mcpdex_search::Hit;

use crate::{Answer, Problem, Registry};

pub struct ServerView {
    pub version: StoredVersion,
    pub server: Server,
    pub trust: Trust,
    pub stored_observations: Vec<StoredObservation>,
}

/// A search result, with its state now.
pub struct SearchResult {
    pub hit: Hit,
    pub server: Server,
    pub version: StoredVersion,
    pub observed: Option<Observed>,
    pub is_verified: bool,
}

impl ServerView {
    /// The observation that stands for the server: the first with tools, or else the first.
    pub fn main(&self) -> Option<&StoredObservation> {
        self.stored_observations
            .iter()
            .find(|seen| seen.observation.tools.is_some())
            .or(self.stored_observations.first())
    }

    /// The entry as it has to be installed: where an endpoint was seen to want a key, its secret headers are not optional.
    pub fn installable(&self) -> Server {
        let mut server = self.server.clone();
        for remote in server.remotes.iter_mut().take(16) {
            let url = Some(remote.endpoint());
            let mut auths = self
                .stored_observations
                .iter()
                .filter(|seen| seen.observation.url == url)
                .filter_map(|seen| seen.observation.auth.as_ref());
            if auths.any(|auth| {
                auth.required && auth.kind == mcpdex_model::observation::AuthKind::ApiKey
            }) {
                remote
                    .headers
                    .iter_mut()
                    .for_each(|header| header.is_required |= header.is_secret);
            }
        }
        server
    }

    pub fn observations(&self) -> Vec<&Observation> {
        self.stored_observations
            .iter()
            .map(|seen| &seen.observation)
            .collect()
    }
}

impl Registry {
    /// A deleted version is not found.
    pub async fn view(&self, name: &ServerName, version: &VersionSelector) -> Answer<ServerView> {
        let version = self
            .catalog
            .find(name, version)
            .await?
            .filter(|found| !found.is_deleted());
        let version = version.ok_or_else(Problem::server_not_found)?;
        let stored_observations = self.catalog.stored_observations(&version).await?;
        Ok(ServerView {
            server: version.server(),
            trust: version.trust()?,
            stored_observations,
            version,
        })
    }

    /// Drops the hits that were deleted since the index saw them.
    pub async fn search_results(&self, hits: Vec<Hit>) -> Answer<Vec<SearchResult>> {
        let names: Vec<_> = hits.iter().map(|hit| hit.name.clone()).collect();
        let mut versions = self.catalog.latest_of(&names).await?.into_iter().peekable();
        let with_version = |hit: Hit| {
            let version = versions.next_if(|version| version.name == hit.name)?;
            let is_verified = version.trust().is_ok_and(|trust| trust.is_verified());
            Some(SearchResult {
                hit,
                server: version.server(),
                observed: version.observed(),
                is_verified,
                version,
            })
        };
        Ok(hits.into_iter().filter_map(with_version).collect())
    }
}
