//! What GitHub says about a server's repository.

use mcpdex_model::{Server, facts::RepositoryFacts, json::Lenient};
use mcpdex_net::{Response, StatusCode};
use serde_json::Value;
use url::Url;

use super::clean_readme;
use crate::Worker;

const MAX_ANSWER_BYTES: usize = 2 << 20;
/// Asks for a file's own text.
const RAW_MEDIA_TYPE: &str = "application/vnd.github.raw+json";

/// A repository on GitHub.
struct Repository {
    owner: String,
    name: String,
}

impl Repository {
    /// `None` unless the URL names a repository on the host of `github_url`.
    fn parse(url: &str, github_url: &Url) -> Option<Self> {
        let url = Url::parse(url).ok()?;
        let host = url.host_str().map(|host| host.trim_start_matches("www."));
        if host != github_url.host_str() {
            return None;
        }

        let mut segments = url.path_segments()?;
        Some(Self {
            owner: segments.next()?.to_owned(),
            name: segments.next()?.trim_end_matches(".git").to_owned(),
        })
    }

    fn api_path(&self) -> Vec<&str> {
        vec!["repos", &self.owner, &self.name]
    }

    /// The subfolder is a stranger's text, so it must not lead to another route of the API.
    fn readme_path<'a>(&'a self, subfolder: &'a str) -> Vec<&'a str> {
        let folders = subfolder
            .split('/')
            .filter(|folder| !matches!(*folder, "" | "." | ".."));

        let mut path = self.api_path();
        path.push("readme");
        path.extend(folders);
        path
    }
}

/// GitHub's answer to a conditional request for a repository.
enum Lookup {
    Changed {
        about: Value,
        etag: Option<String>,
    },
    Unchanged,
    /// It does not exist, or it is private.
    NotPublic,
}

impl Worker {
    /// `None` if the server names no public repository on GitHub.
    pub(super) async fn refresh_repository(
        &self,
        server: &Server,
        known: Option<RepositoryFacts>,
    ) -> Option<RepositoryFacts> {
        let url = server.repository_url.as_deref()?;
        let repository = Repository::parse(url, &self.verifier.logins.github_url)?;
        let known = known.filter(|known| known.url == url);

        let known_etag = known.as_ref().and_then(|known| known.etag.as_deref());
        let Some(lookup) = self.look_up_repository(&repository, known_etag).await else {
            return known;
        };

        let mut facts = known.unwrap_or_default();
        match lookup {
            Lookup::Changed { about, etag } => {
                facts.url = url.to_owned();
                facts.etag = etag;
                read_repository(&about, &mut facts);
            }
            Lookup::Unchanged => {}
            Lookup::NotPublic => return None,
        }

        let subfolder = server.repository_subfolder.as_deref().unwrap_or_default();
        let readme_path = repository.readme_path(subfolder);
        self.refresh_readme(&readme_path, &mut facts).await;
        Some(facts)
    }

    /// `None` if GitHub gave no usable answer.
    async fn look_up_repository(
        &self,
        repository: &Repository,
        known_etag: Option<&str>,
    ) -> Option<Lookup> {
        let path = repository.api_path();
        let response = self.ask_github(&path, known_etag, None).await?;
        let status = response.status();
        if status == StatusCode::NOT_MODIFIED {
            return Some(Lookup::Unchanged);
        }

        let etag = response.header("etag").map(str::to_owned);
        let about = response.json(MAX_ANSWER_BYTES).await.ok()?;

        // The operator's token may see repositories that our readers must not.
        if status != StatusCode::OK || about.flag("private") {
            return Some(Lookup::NotPublic);
        }
        Some(Lookup::Changed { about, etag })
    }

    async fn refresh_readme(&self, path: &[&str], facts: &mut RepositoryFacts) {
        let known_etag = facts.readme_etag.as_deref();
        let response = self.ask_github(path, known_etag, Some(RAW_MEDIA_TYPE));
        let Some(response) = response.await else {
            return;
        };

        match response.status() {
            StatusCode::NOT_MODIFIED => {}
            StatusCode::OK => {
                facts.readme_etag = response.header("etag").map(str::to_owned);
                facts.readme = match response.bytes(MAX_ANSWER_BYTES).await {
                    Ok(bytes) => clean_readme(&String::from_utf8_lossy(&bytes)),
                    Err(_) => None,
                };
            }
            _ => {
                facts.readme_etag = None;
                facts.readme = None;
            }
        }
    }

    /// `None` if GitHub may not be asked now, or its answer says nothing about the repository.
    async fn ask_github(
        &self,
        path: &[&str],
        etag: Option<&str>,
        accept: Option<&str>,
    ) -> Option<Response> {
        if self.github_rate_limit.remaining_pause().is_some() {
            return None;
        }

        let request = self
            .verifier
            .github(path, None, self.settings.github_token.as_deref())
            .optional_header("if-none-match", etag)
            .optional_header("accept", accept);
        let response = request.send().await.ok()?;
        self.github_rate_limit.update(&response);

        match response.status() {
            StatusCode::OK
            | StatusCode::NOT_MODIFIED
            | StatusCode::NOT_FOUND
            | StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS => Some(response),
            StatusCode::FORBIDDEN => {
                let body = response.json(MAX_ANSWER_BYTES).await.ok()?;
                self.github_rate_limit.update_from_refusal(&body);
                None
            }
            _ => None,
        }
    }
}

fn read_repository(about: &Value, facts: &mut RepositoryFacts) {
    facts.stars = about["stargazers_count"].as_u64().unwrap_or(0);
    facts.pushed_at = about.text("pushed_at").parse().ok();
    facts.archived = about.flag("archived");
    facts.owner = about["owner"].text("login").to_owned();
    facts.homepage = about.some_text("homepage");

    // `NOASSERTION` is GitHub's word for a licence that it does not recognise.
    let license = about["license"].some_text("spdx_id");
    facts.license = license.filter(|id| id != "NOASSERTION");
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Option<Repository> {
        Repository::parse(url, &"https://github.example".parse().unwrap())
    }

    #[test]
    fn only_a_url_on_github_names_a_repository() {
        let cases = [
            ("https://github.example/alice/app", Some("repos/alice/app")),
            (
                "https://www.github.example/alice/app.git",
                Some("repos/alice/app"),
            ),
            (
                "https://github.example/alice/app/tree/main",
                Some("repos/alice/app"),
            ),
            ("https://github.example/alice", None),
            ("https://other.example/alice/app", None),
            ("alice/app", None),
        ];

        for (url, expected) in cases {
            let path = parse(url).map(|repository| repository.api_path().join("/"));
            assert_eq!(path.as_deref(), expected, "{url}");
        }
    }

    #[test]
    fn a_subfolder_cannot_leave_the_readme_route() {
        let repository = parse("https://github.example/alice/app").unwrap();
        let cases = [
            ("", "repos/alice/app/readme"),
            ("./servers/one/", "repos/alice/app/readme/servers/one"),
            ("../../../user", "repos/alice/app/readme/user"),
        ];

        for (subfolder, expected) in cases {
            assert_eq!(repository.readme_path(subfolder).join("/"), expected);
        }
    }
}
