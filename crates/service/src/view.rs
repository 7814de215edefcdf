//! A server with all that is known of it, as pages and the MCP endpoint show it.

use mcpdex_catalog::{Preview, Previews, StoredVersion};
use mcpdex_model::{
    Observation, Server, ServerName, VersionSelector,
    advisory::PackageAdvisories,
    observation::{Auth, AuthKind, Observed},
    trust::Trust,
};
use mcpdex_search::Hit;

use crate::{Answer, Problem, Registry};

/// Further remotes of an entry get no install steps.
const REMOTES_WITH_STEPS: usize = 16;

/// The usual names of a header that carries a key, in lower case and without separators.
const KEY_HEADERS: &[&str] = &[
    "authorization",
    "apikey",
    "xapikey",
    "apitoken",
    "xapitoken",
];

pub struct ServerView {
    pub version: StoredVersion,
    pub server: Server,
    pub trust: Trust,
    pub previews: Previews,
    pub advisories: Vec<PackageAdvisories>,
}

/// A hit of the index, with the server as it is now.
pub struct SearchResult {
    pub hit: Hit,
    pub server: Server,
    pub version: StoredVersion,
    pub observed: Option<Observed>,
    pub is_verified: bool,
}

impl ServerView {
    /// The observation that stands for the server: the first with tools, or else the first.
    pub fn main(&self) -> Option<&Preview> {
        let mut all = self.previews.all.iter();
        let with_tools = all.find(|stored| stored.observation.tools.is_some());
        with_tools.or(self.previews.all.first())
    }

    pub fn observations(&self) -> Vec<&Observation> {
        let all = self.previews.all.iter();
        all.map(|stored| &stored.observation).collect()
    }

    /// The entry as it has to be installed. See [`require_keys`], [`mark_down`] and
    /// [`attach_advisories`].
    pub fn installable(&self) -> Server {
        let mut server = self.server.clone();
        attach_advisories(&mut server, &self.advisories);
        let summaries = self.previews.all.iter().map(|stored| &stored.summary);
        mark_down(&mut server, summaries);
        for observation in self.observations() {
            require_keys(&mut server, observation);
        }
        server
    }
}

/// Gives each package its advisories, which the install steps then warn of.
pub fn attach_advisories(server: &mut Server, all: &[PackageAdvisories]) {
    for found in all.iter().filter(|found| !found.advisories.is_empty()) {
        for package in &mut server.packages {
            if package.reference() == found.package {
                package.advisories.clone_from(&found.advisories);
            }
        }
    }
}

/// Marks the remotes that are down. Of an endpoint's summaries, the most trusted must come first.
pub fn mark_down<'a>(server: &mut Server, summaries: impl Iterator<Item = &'a Observed> + Clone) {
    for remote in server.remotes.iter_mut().take(REMOTES_WITH_STEPS) {
        let endpoint = Some(remote.endpoint());
        let summary = summaries
            .clone()
            .find(|summary| summary.subject == endpoint);
        remote.observed.is_down = summary.is_some_and(|summary| summary.outcome.is_down());
    }
}

/// If an endpoint was observed to need an API key, its secret headers are required, whatever the
/// entry says.
pub fn require_keys(server: &mut Server, observation: &Observation) {
    let needs_key = |auth: &Auth| auth.required && auth.kind == AuthKind::ApiKey;
    if !observation.auth.as_ref().is_some_and(needs_key) {
        return;
    }

    for remote in server.remotes.iter_mut().take(REMOTES_WITH_STEPS) {
        if observation.url == Some(remote.endpoint()) {
            remote.observed.needs_key = true;
            for header in &mut remote.headers {
                // Some publishers forget to call the header of their key a secret.
                let name = header.name.to_ascii_lowercase().replace(['-', '_'], "");
                header.is_secret |=
                    header.default.is_none() && KEY_HEADERS.contains(&name.as_str());
                header.is_required |= header.is_secret;
            }
        }
    }
}

impl Registry {
    /// A version as a reader asks for it. A deleted one is not found.
    pub async fn find_listed(
        &self,
        name: &ServerName,
        version: &VersionSelector,
    ) -> Answer<StoredVersion> {
        match self.catalog.find(name, version).await? {
            Some(found) if !found.is_deleted() => Ok(found),
            _ => Err(Problem::server_not_found()),
        }
    }

    /// As much of what is known of the version as its page shows.
    pub async fn view(&self, version: StoredVersion) -> Answer<ServerView> {
        let previews = self.catalog.previews(&version).await?;
        let server = version.server();

        Ok(ServerView {
            advisories: self.catalog.advisories_of(&version, &server).await?,
            server,
            trust: version.trust()?,
            previews,
            version,
        })
    }

    /// Drops the hits that were deleted since the index saw them.
    pub async fn search_results(&self, hits: Vec<Hit>) -> Answer<Vec<SearchResult>> {
        let names: Vec<_> = hits.iter().map(|hit| hit.name.clone()).collect();
        // They come in the order of the names.
        let mut versions = self.catalog.latest_of(&names).await?.into_iter().peekable();

        let mut results = Vec::new();
        for hit in hits {
            if let Some(version) = versions.next_if(|version| version.name == hit.name) {
                results.push(SearchResult {
                    hit,
                    server: version.server(),
                    observed: version.observed(),
                    is_verified: version.trust().is_ok_and(|trust| trust.is_verified()),
                    version,
                });
            }
        }
        Ok(results)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const URL: &str = "https://a.example/mcp";

    #[test]
    fn a_secret_header_is_required_only_where_a_key_was_needed() {
        let headers =
            json!([{"name": "Key", "isSecret": true}, {"name": "Region"}, {"name": "X-API-Key"}]);
        let document = json!({"remotes": [{"type": "sse", "url": URL, "headers": headers}]});

        for (url, kind, required, expected) in [
            (URL, "api_key", true, true),
            (URL, "api_key", false, false),
            (URL, "oauth", true, false),
            ("https://b.example/mcp", "api_key", true, false),
        ] {
            let auth = json!({"kind": kind, "required": required});
            let observation = json!({"outcome": "auth_required", "url": url, "auth": auth});

            let mut server = Server::read(&document);
            require_keys(&mut server, &serde_json::from_value(observation).unwrap());

            let headers = &server.remotes[0].headers;
            assert_eq!(headers[0].is_required, expected, "{url} {auth}");
            assert!(!headers[1].is_required);
            assert_eq!(headers[2].is_required, expected);
            assert_eq!(server.remotes[0].observed.needs_key, expected);
        }
    }
}
