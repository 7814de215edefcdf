//! Requests to the chosen registry.

use anyhow::{Context as _, bail};
use mcpdex_cli::{DEFAULT_REGISTRY, Refusal};
use mcpdex_model::{ServerName, Version, name::url_segment};
use mcpdex_net::Method;
use serde_json::Value;
use url::Url;

use crate::{
    context::{Context, JsonResponse, fetch_json},
    logins::Logins,
};

/// The prefix of the routes that the official registry lacks.
pub const OWN_PATH: &str = "/v0.1/x/dev.mcpdex";

/// Makes every check of a publish, and stores nothing. The official registry lacks this route.
pub const PUBLISH_CHECK_PATH: &str = "/v0.1/x/dev.mcpdex/publish-check";

pub fn server_path(name: &str) -> String {
    format!("/v0/servers/{}", url_segment(name))
}

pub fn version_path(name: &str, version: &str) -> String {
    format!("{}/versions/{}", server_path(name), url_segment(version))
}

pub fn deprecation_path(name: &str) -> String {
    format!("/v0.1/x/dev.mcpdex/servers/{}/deprecate", url_segment(name))
}

pub fn observations_path(name: &ServerName, version: &Version) -> String {
    let name = url_segment(name);
    let version = url_segment(version);
    format!("/v0.1/x/dev.mcpdex/servers/{name}/observations?version={version}")
}

pub struct Registry<'a> {
    pub context: &'a Context,
    /// Without a final slash.
    pub url: String,
}

impl<'a> Registry<'a> {
    /// The registry of `--registry`, of the last login, or the default. It tells the user which.
    pub fn choose(context: &'a Context) -> anyhow::Result<Self> {
        let last_login = Logins::read()?.last;

        let registry = if let Some(url) = &context.chosen_registry {
            Self::announce(context, url.as_str(), "")
        } else if let Some(url) = last_login {
            Self::announce(context, &url, " (the last login)")
        } else {
            let remark = " (the default; choose another with --registry)";
            Self::announce(context, DEFAULT_REGISTRY, remark)
        };
        Ok(registry)
    }

    fn announce(context: &'a Context, url: &str, remark: &str) -> Self {
        let url = url.trim_end_matches('/').to_owned();
        eprintln!("Registry: {url}{remark}");
        Self { context, url }
    }

    /// The scheme, host and port. A login's proof names them as its audience.
    pub fn origin(&self) -> String {
        match Url::parse(&self.url) {
            Ok(url) => url.origin().ascii_serialization(),
            Err(_) => String::new(),
        }
    }

    /// Returns the answer's JSON object. Any other answer is an error, usually a [`Refusal`].
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        token: Option<&str>,
    ) -> anyhow::Result<Value> {
        let base = &self.url;

        // A login's proof is in its body, which a redirect would carry elsewhere.
        let mut request = self
            .context
            .request(method, &format!("{base}{path}"))?
            .bearer(token)
            .redirects(0);
        if let Some(body) = body {
            request = request.json(body);
        }

        let JsonResponse { status, body } = fetch_json(request)
            .await
            .with_context(|| format!("{base} could not be reached"))?;
        match status {
            200 | 201 if body.is_object() => Ok(body),
            300..400 => bail!(
                "{base} redirects elsewhere; give the registry's own URL, with https if it has that"
            ),
            _ => bail!(Refusal {
                status,
                problem: body,
            }),
        }
    }

    /// Sends with the token that is stored for this registry. If it has expired and can be renewed,
    /// this logs in again and repeats the request.
    pub async fn send_logged_in(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> anyhow::Result<Value> {
        let base = &self.url;
        let Some(login) = Logins::read()?.registries.remove(base) else {
            bail!("not logged in to {base}; run `mcpdex-publisher login` first");
        };

        let first_try = self.send(method.clone(), path, body, Some(&login.token));
        let error = match first_try.await {
            Err(error) if Refusal::status_of(&error) == Some(401) => error,
            other => return other,
        };

        let Some(renewal) = login.renewal else {
            return Err(error.context("the login has expired; log in again"));
        };
        eprintln!("The login has expired; renewing it.");
        let renewed = renewal
            .log_in(self)
            .await
            .context("the login has expired, and could not be renewed; log in again")?;

        self.send(method, path, body, Some(&renewed.token)).await
    }
}
