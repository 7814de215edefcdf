//! A server with all that is known of it, as pages and the MCP endpoint show it.

use mcpdex_catalog::{Collection, Sighting, Version};
use mcpdex_model::{Observation, Server, observation::Observed, trust::Trust};
use mcpdex_search::Hit;

use crate::{Answer, Call, Problem, Registry};

pub struct ServerView {
    pub version: Version,
    pub server: Server,
    pub trust: Trust,
    pub sightings: Vec<Sighting>,
}

/// A search result, with its state now.
pub struct Listed {
    pub hit: Hit,
    pub server: Server,
    pub version: Version,
    pub observed: Option<Observed>,
    pub is_verified: bool,
}

impl ServerView {
    /// The sighting that stands for the server: the first with tools, or else the first.
    pub fn main(&self) -> Option<&Sighting> {
        self.sightings
            .iter()
            .find(|seen| seen.observation.tools.is_some())
            .or(self.sightings.first())
    }

    /// The entry as it has to be installed: where an endpoint was seen to want a key, its secret headers are not optional.
    pub fn installable(&self) -> Server {
        let mut server = self.server.clone();
        for remote in server.remotes.iter_mut().take(16) {
            let url = Some(remote.endpoint());
            let mut auths = self
                .sightings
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
        self.sightings
            .iter()
            .map(|seen| &seen.observation)
            .collect()
    }
}

impl Registry {
    /// `version` may be `latest`. A deleted version is not found.
    pub async fn view(&self, name: &str, version: &str) -> Answer<ServerView> {
        let version = self
            .catalog
            .find(name, version)
            .await?
            .filter(|found| !found.is_deleted());
        let version = version.ok_or_else(Problem::server_not_found)?;
        let sightings = self.catalog.sightings(&version).await?;
        Ok(ServerView {
            server: version.server(),
            trust: version.trust()?,
            sightings,
            version,
        })
    }

    /// Drops the hits that were deleted since the index saw them.
    pub async fn listed(&self, hits: Vec<Hit>) -> Answer<Vec<Listed>> {
        let names: Vec<_> = hits.iter().map(|hit| hit.name.clone()).collect();
        let mut versions = self.catalog.latest_of(&names).await?.into_iter().peekable();
        let with_version = |hit: Hit| {
            let version = versions.next_if(|version| version.name == hit.name)?;
            let is_verified = version.trust().is_ok_and(|trust| trust.is_verified());
            Some(Listed {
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

impl Call {
    /// The collection of a path under `/c/{slug}`. To a visitor, one that is closed looks like one that does not exist.
    pub async fn collection(&self) -> Answer<Collection> {
        let key = self.segment("slug");
        let slug = key.split('~').next().unwrap_or_default();
        match self.registry.catalog.collection(slug).await? {
            Some(collection) if collection.opens_to(&key) || (self.is_reader() && key == slug) => {
                Ok(collection)
            }
            _ if self.is_reader() => Err(Problem::new(404, "Collection not found")),
            _ => Err(Problem::new(
                401,
                "This registry is private; send a token, or ask its operator for the collection's URL",
            )),
        }
    }
}
