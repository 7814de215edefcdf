//! Requests to the chosen registry.

use std::fmt;

use anyhow::Context as _;
use mcpdex_model::{json::Lenient, name::url_segment, text::one_line};
use mcpdex_net::{Method, Reach, Request};
use serde_json::Value;
use url::Url;

use crate::{Context, logins::Logins};

const DEFAULT_REGISTRY: &str = "http://127.0.0.1:8080";
const MAX_ANSWER_BYTES: usize = 64 << 20;
pub const X: &str = "/v0.1/x/dev.mcpdex";

pub fn parse_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && url.query().is_none());
    let mut url = url
        .filter(|url| url.username().is_empty())
        .ok_or("expected a URL such as https://registry.example, with no credentials in it")?;
    let base = url
        .path()
        .trim_end_matches('/')
        .trim_end_matches("/v0.1")
        .trim_end_matches("/v0")
        .to_owned();
    url.set_path(&base);
    Ok(url)
}

pub fn server_path(name: &str) -> String {
    format!("/servers/{}", url_segment(name))
}

pub fn version_path(name: &str, version: &str) -> String {
    format!("/v0{}/versions/{}", server_path(name), url_segment(version))
}

/// An answer other than success.
#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    pub problem: Value,
}

impl Refusal {
    pub fn of(error: &anyhow::Error) -> Option<&Self> {
        error.downcast_ref()
    }

    pub fn says(&self, words: &str) -> bool {
        self.problem
            .list("errors")
            .iter()
            .any(|cause| cause.text("message").contains(words))
    }
}

impl std::error::Error for Refusal {}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let detail = self
            .problem
            .some_text("detail")
            .unwrap_or_else(|| "that is not how a registry answers; check --registry".into());
        write!(
            f,
            "the registry answered {}: {}",
            self.status,
            one_line(&detail, 2000)
        )?;
        self.problem.list("errors").iter().try_for_each(|cause| {
            let place = cause
                .some_text("location")
                .map(|place| format!("{}: ", one_line(place.trim_start_matches("body."), 200)));
            write!(
                f,
                "\n  {}{}",
                place.unwrap_or_default(),
                one_line(cause.text("message"), 2000)
            )
        })
    }
}

pub struct Registry<'a> {
    pub context: &'a Context,
    /// Without a final slash.
    pub url: String,
}

impl Context {
    /// Says which registry it chose.
    pub fn registry(&self) -> anyhow::Result<Registry<'_>> {
        let (url, why) = match (&self.chosen_registry, Logins::read()?.last) {
            (Some(url), _) => (url.to_string(), ""),
            (None, Some(last)) => (last, " (the last login)"),
            (None, None) => (
                DEFAULT_REGISTRY.to_owned(),
                " (the default; choose another with --registry)",
            ),
        };
        let url = url.trim_end_matches('/').to_owned();
        eprintln!("Registry: {url}{why}");
        Ok(Registry { context: self, url })
    }

    /// A request to a URL that the user, or a party that the user chose, has named.
    pub fn request(&self, method: Method, url: &str) -> anyhow::Result<Request> {
        let url =
            Url::parse(url).with_context(|| format!("{} is not a URL", one_line(url, 200)))?;
        let reach = Reach::operator(&url);
        Ok(self
            .net
            .request(method, url, &reach)
            .header("accept", "application/json")
            .timeout(self.timeout))
    }
}

/// The status and the JSON of an answer.
pub async fn exchange(request: Request) -> anyhow::Result<(u16, Value)> {
    let response = request.send().await?;
    Ok((
        response.status().as_u16(),
        response.json(MAX_ANSWER_BYTES).await?,
    ))
}

impl Registry<'_> {
    pub fn origin(&self) -> String {
        Url::parse(&self.url)
            .map(|url| url.origin().ascii_serialization())
            .unwrap_or_default()
    }

    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        token: Option<&str>,
    ) -> anyhow::Result<Value> {
        // A login's proof is in its body, which a redirect would carry elsewhere.
        let request = self
            .context
            .request(method, &format!("{}{path}", self.url))?
            .bearer(token)
            .redirects(0);
        let request = body.into_iter().fold(request, Request::json);
        let (status, answer) = exchange(request)
            .await
            .with_context(|| format!("{} could not be reached", self.url))?;
        match status {
            200 | 201 if answer.is_object() => Ok(answer),
            300..400 => anyhow::bail!(
                "{} redirects elsewhere; give the registry's own URL, with https if it has that",
                self.url
            ),
            _ => Err(Refusal {
                status,
                problem: answer,
            }
            .into()),
        }
    }

    /// With this registry's own token, which is renewed if it has expired and can be.
    pub async fn send_logged_in(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> anyhow::Result<Value> {
        let login = Logins::read()?.registries.remove(&self.url);
        let login = login.with_context(|| {
            format!(
                "not logged in to {}; run `mcpdex-publisher login` first",
                self.url
            )
        })?;
        match self
            .send(method.clone(), path, body, Some(&login.token))
            .await
        {
            Err(error) if Refusal::of(&error).is_some_and(|refusal| refusal.status == 401) => {
                let Some(how) = login.renewal else {
                    return Err(error.context("the login has expired; log in again"));
                };
                eprintln!("The login has expired; renewing it.");
                let token = how
                    .log_in(self)
                    .await
                    .context("the login has expired, and could not be renewed; log in again")?;
                self.send(method, path, body, Some(token.text("registry_token")))
                    .await
            }
            other => other,
        }
    }
}
