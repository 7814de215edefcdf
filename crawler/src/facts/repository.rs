//! A server's repository on GitHub.

use std::{
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::Duration,
};

use mcpdex_model::{
    Server, Timestamp,
    facts::RepositoryFacts,
    json::Lenient,
    time::{DAY, MINUTE},
};
use mcpdex_net::Response;
use url::Url;

use crate::Worker;

const MAX_ANSWER_BYTES: usize = 2 << 20;

/// Until when GitHub's rate limit keeps us away.
#[derive(Default)]
pub struct Pause(AtomicI64);

impl Pause {
    pub fn remaining(&self) -> Option<Duration> {
        Some(Timestamp(self.0.load(Relaxed)).since(Timestamp::now())).filter(|left| !left.is_zero())
    }

    fn note(&self, response: &Response) {
        let (now, number) = (Timestamp::now(), |name| {
            response.header(name)?.parse::<u32>().ok()
        });
        let until = match (
            number("retry-after"),
            number("x-ratelimit-remaining"),
            number("x-ratelimit-reset"),
        ) {
            (Some(seconds), ..) => now + Duration::from_secs(seconds.into()),
            (_, Some(0), Some(reset)) => Timestamp(i64::from(reset) * 1_000_000),
            _ if response.status() == 429 => now + MINUTE,
            _ => return,
        };
        self.0.fetch_max(until.min(now + DAY).0, Relaxed);
    }
}

impl Worker {
    /// `None` if GitHub could not be asked.
    async fn ask_github(
        &self,
        path: &[&str],
        etag: Option<&str>,
        accept: Option<&str>,
    ) -> Option<Response> {
        if self.github_pause.remaining().is_some() {
            return None;
        }
        let request = self
            .verifier
            .github(path, None, self.settings.github_token.as_deref());
        let response = request
            .optional_header("if-none-match", etag)
            .optional_header("accept", accept)
            .send()
            .await
            .ok()?;
        self.github_pause.note(&response);
        matches!(response.status().as_u16(), 200 | 304 | 404 | 451).then_some(response)
    }

    /// The outer `None` means that nothing was learnt; the inner, that there is no such public repository.
    pub(super) async fn repository_facts(
        &self,
        server: &Server,
        known: Option<&RepositoryFacts>,
    ) -> Option<Option<RepositoryFacts>> {
        let Some(url) = server
            .repository_url
            .as_deref()
            .and_then(|url| Url::parse(url).ok())
        else {
            return Some(None);
        };
        let is_github = url.host_str().map(|host| host.trim_start_matches("www."))
            == self.verifier.logins.github_url.host_str();
        let segments: Vec<_> = url.path_segments().into_iter().flatten().collect();
        let (true, [owner, repository, ..]) = (is_github, &segments[..]) else {
            return Some(None);
        };
        let path = ["repos", owner, repository.trim_end_matches(".git")];

        let response = self
            .ask_github(&path, known.and_then(|known| known.etag.as_deref()), None)
            .await?;
        let mut facts = known.cloned().unwrap_or_default();
        if response.status() != 304 {
            let (is_found, etag) = (
                response.status() == 200,
                response.header("etag").map(str::to_owned),
            );
            let about = response.json(MAX_ANSWER_BYTES).await.ok()?;
            // The operator's token may see more than the readers of this registry should.
            if !is_found || about.flag("private") {
                return Some(None);
            }
            facts = RepositoryFacts {
                url: server.repository_url.clone().unwrap_or_default(),
                stars: about["stargazers_count"].as_u64().unwrap_or(0),
                license: about["license"]
                    .some_text("spdx_id")
                    .filter(|id| id != "NOASSERTION"),
                pushed_at: about.text("pushed_at").parse().ok(),
                archived: about.flag("archived"),
                owner: about["owner"].text("login").to_owned(),
                homepage: about.some_text("homepage"),
                etag,
                ..facts
            };
        }
        let folder = server
            .repository_subfolder
            .iter()
            .flat_map(|folder| folder.split('/'))
            .filter(|part| !matches!(*part, "" | "." | ".."));
        let readme_path: Vec<_> = path.into_iter().chain(["readme"]).chain(folder).collect();
        let response = self
            .ask_github(
                &readme_path,
                facts.readme_etag.as_deref(),
                Some("application/vnd.github.raw+json"),
            )
            .await;
        if let Some(response) = response.filter(|response| response.status() != 304) {
            let is_found = response.status() == 200;
            facts.readme_etag = response
                .header("etag")
                .filter(|_| is_found)
                .map(str::to_owned);
            let text = response
                .bytes(MAX_ANSWER_BYTES)
                .await
                .ok()
                .filter(|_| is_found);
            facts.readme = text.and_then(|text| super::readme(&String::from_utf8_lossy(&text)));
        }
        Some(Some(facts))
    }
}
