//! Requests to the registry.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use anyhow::{Context as _, bail, ensure};
use mcpdex_cli::Refusal;
use mcpdex_model::{
    Observation, Server,
    lookup::{
        ListingServer, LookupResult, LookupResults, LookupSubject, MAX_SUBJECTS, PackageIdentity,
    },
    name::url_segment,
    time::parse_retry_after,
};
use mcpdex_net::{Method, Net, Reach, Request};
use serde_json::{Value, json};
use url::Url;

pub const OWN_PATH: &str = "/v0.1/x/dev.mcpdex";
pub const MAX_RESPONSE_BYTES: usize = 64 << 20;

/// A request that meets the registry's rate limit is repeated this often.
const MAX_RETRIES: usize = 3;
const MAX_WAIT: Duration = Duration::from_secs(10);

/// What the registry said of each subject.
pub type Answers = HashMap<LookupSubject, LookupResult>;

pub struct Registry {
    pub net: Net,
    /// Without a final slash. A collection's URL can hold a secret key, so it is never printed.
    base: String,
    /// The registry itself, where `base` is one of its collections.
    root: String,
    /// The part of the URL that may be printed.
    origin: String,
    token: Option<String>,
    timeout: Duration,
}

impl Registry {
    pub fn new(net: Net, url: &Url, token: &str, timeout: Duration) -> Self {
        let base = url.as_str().trim_end_matches('/');
        let in_collection = base.rsplit_once("/c/");
        let root = in_collection.filter(|(root, key)| !root.ends_with('/') && !key.contains('/'));

        Self {
            net,
            base: base.to_owned(),
            root: root.map_or(base, |(root, _)| root).to_owned(),
            origin: url.origin().ascii_serialization(),
            token: (!token.is_empty()).then(|| token.to_owned()),
            timeout,
        }
    }

    pub fn is_collection(&self) -> bool {
        self.base != self.root
    }

    /// Asks about each subject once, in as few requests as the registry allows.
    pub async fn look_up(&self, mut subjects: Vec<LookupSubject>) -> anyhow::Result<Answers> {
        let mut seen = HashSet::new();
        subjects.retain(|subject| seen.insert(subject.clone()));

        let url = format!("{}{OWN_PATH}/lookup", self.base);
        let mut answers = Answers::new();
        for batch in subjects.chunks(MAX_SUBJECTS) {
            let answer = self.send(&url, Some(&json!({"subjects": batch}))).await;
            let answer =
                answer.with_context(|| format!("the look-up at {} failed", self.origin))?;
            let answer: LookupResults = serde_json::from_value(answer)
                .context("the answer to a look-up cannot be read; check --registry")?;

            ensure!(
                answer.results.len() == batch.len(),
                "the registry did not answer for every server"
            );
            answers.extend(batch.iter().cloned().zip(answer.results));
        }
        Ok(answers)
    }

    /// The whole observation that `server.observed` sums up.
    pub async fn observation(&self, server: &ListingServer) -> anyhow::Result<Observation> {
        let path = format!(
            "{OWN_PATH}/servers/{}/observations?version={}",
            url_segment(&server.name),
            url_segment(&server.version)
        );
        let mut answer = match self.get(&path).await {
            // A collection does not show a member that it holds.
            Err(error) if self.is_collection() && Refusal::status_of(&error) == Some(404) => {
                self.get_outside_collection(&path).await?
            }
            other => other?,
        };

        let observations: Vec<Observation> = serde_json::from_value(answer["observations"].take())?;
        let is_summed_up = |observation: &Observation| {
            server.observed.as_ref().is_some_and(|observed| {
                observed.source == observation.source
                    && observed.subject == observation.subject_label()
            })
        };
        let found = observations.into_iter().find(is_summed_up);
        found.context("the registry no longer has that observation; try again")
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<Value> {
        self.send(&format!("{}{path}", self.base), None).await
    }

    pub async fn get_outside_collection(&self, path: &str) -> anyhow::Result<Value> {
        self.send(&format!("{}{path}", self.root), None).await
    }

    /// A request to a URL that the user named, which may be private. It has no token.
    pub fn request(&self, method: Method, url: &str) -> anyhow::Result<Request> {
        let url = Url::parse(url)?;
        let reach = Reach::operator(&url);
        Ok(self.net.request(method, url, &reach).timeout(self.timeout))
    }

    async fn send(&self, url: &str, body: Option<&Value>) -> anyhow::Result<Value> {
        let mut retries = 0;
        let response = loop {
            let request = match body {
                Some(body) => self.request(Method::POST, url)?.json(body),
                None => self.request(Method::GET, url)?,
            };
            let request = request.bearer(self.token.as_deref()).redirects(0);
            let response = request.send().await.context(
                "the registry could not be reached (--registry or MCPDEX_REGISTRY names it)",
            )?;

            if response.status().as_u16() != 429 || retries == MAX_RETRIES {
                break response;
            }
            let wait = response.header("retry-after").and_then(parse_retry_after);
            tokio::time::sleep(wait.unwrap_or_default().min(MAX_WAIT)).await;
            retries += 1;
        };

        let status = response.status().as_u16();
        let body = response.json(MAX_RESPONSE_BYTES).await?;
        match status {
            200 if body.is_object() => Ok(body),
            300..=399 => bail!("the registry redirects elsewhere; give its own URL"),
            401 => bail!("the registry wants a valid token in MCPDEX_TOKEN"),
            _ => bail!(Refusal {
                status,
                problem: body,
            }),
        }
    }
}

pub fn entry_path(name: &str, version: &str) -> String {
    let name = url_segment(name);
    let version = url_segment(version);
    format!("/v0.1/servers/{name}/versions/{version}")
}

/// The packages of an entry, as the registry answers with it.
pub fn packages_of(entry: &Value) -> Vec<PackageIdentity> {
    let server = Server::read(&entry["server"]);
    let packages = server.packages.iter();
    packages
        .map(|package| PackageIdentity::from(&package.reference()))
        .collect()
}

/// A list that every registry's answer has. Without it, an empty result would be a false one.
pub fn required_list<'a>(answer: &'a Value, member: &str) -> anyhow::Result<&'a [Value]> {
    let list = answer[member].as_array().map(Vec::as_slice);
    list.context("that is not how a registry answers; check --registry")
}
