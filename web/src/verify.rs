//! `/verify`: what to put where, and a live check with the diagnosis that a login gives.

use askama::Template;
use mcpdex_model::{
    ServerName, VersionSelector, domain,
    grant::LoginMethod,
    name,
    proof::{Algorithm, PublicKey},
    trust::host_of,
};
use mcpdex_service::{Answer, Call, Params};

use crate::page::{Layout, html};

const MAX_HOSTS: usize = 4;

#[derive(Template)]
#[template(path = "verify.html")]
struct Verify {
    layout: Layout,
    typed: String,
    problem: Option<String>,
    guide: Option<Guide>,
}

struct Guide {
    domain: String,
    server: String,
    record: Option<String>,
    /// The endpoints' hosts that lie outside the domain.
    hosts: Vec<String>,
    /// What was checked, whether it passed, and what was found.
    checks: Vec<(String, bool, String)>,
}

pub async fn show(mut call: Call) -> Answer {
    let is_post = !call.request.method().is_safe();
    let params = if is_post {
        Params::new(&call.bytes().await?, 0)
    } else {
        call.params()
    };
    let typed = params
        .text("domain")
        .or(params.text("name"))
        .unwrap_or_default()
        .trim()
        .to_owned();
    let (mut problem, mut guide) = (None, None);
    match read(&typed) {
        _ if typed.is_empty() => {}
        Err(why) => problem = Some(why),
        Ok((domain, server)) => {
            let key = params
                .text("key")
                .map(|text| public_key(text.trim()))
                .transpose()
                .unwrap_or_else(|why| {
                    problem = Some(why);
                    None
                });
            let hosts = hosts_outside(&call, server.as_ref(), &domain).await?;
            let server = match server {
                Some(name) => name.into(),
                None => format!("{}/my-server", name::reverse_labels(&domain)),
            };
            let mut steps = Guide {
                record: key.as_ref().map(PublicKey::to_string),
                domain,
                server,
                hosts,
                checks: Vec::new(),
            };
            if params.text("check").is_some() {
                if !is_post {
                    call.count_as_write()?;
                }
                steps.check(&call, key.as_ref()).await;
            }
            guide = Some(steps);
        }
    }
    let mut response = html(&Verify {
        layout: Layout::new(&call, "Verify a domain"),
        typed,
        problem,
        guide,
    })?;
    response.headers_mut().insert(
        actix_web::http::header::CACHE_CONTROL,
        actix_web::http::header::HeaderValue::from_static("no-store"),
    );
    Ok(response)
}

/// The domain, and the server's name if that is what was typed.
fn read(typed: &str) -> Result<(String, Option<ServerName>), String> {
    match typed.parse::<ServerName>() {
        Ok(server) => Ok((
            domain::parse(&name::reverse_labels(name::namespace(&server)))?,
            Some(server),
        )),
        Err(_) => Ok((
            domain::parse(
                host_of(typed)
                    .as_deref()
                    .unwrap_or(typed.trim_end_matches(['/', '.'])),
            )?,
            None,
        )),
    }
}

fn public_key(text: &str) -> Result<PublicKey, String> {
    if text.contains("PRIVATE KEY")
        || (text.len() >= 64 && text.bytes().all(|b| b.is_ascii_hexdigit()))
    {
        return Err("That looks like a private key, which should never leave your machine. Make a new one, and paste the record that keygen prints.".into());
    }
    let bare = || {
        Algorithm::ALL
            .iter()
            .find_map(|algorithm| PublicKey::from_base64(*algorithm, text).ok())
    };
    let found = PublicKey::find_all(text).pop().or_else(|| bare().map(Ok));
    found.unwrap_or_else(|| {
        Err("That is not a public key. Paste the record that keygen prints, or the base64 after its p=.".into())
    })
}

async fn hosts_outside(
    call: &Call,
    server: Option<&ServerName>,
    domain: &str,
) -> Answer<Vec<String>> {
    let Some(server) = server else {
        return Ok(Vec::new());
    };
    let listed = call
        .registry
        .catalog
        .find(server, &VersionSelector::Latest)
        .await?
        .filter(|version| !version.is_deleted());
    let hosts = listed
        .iter()
        .flat_map(|version| version.server().remotes)
        .filter_map(|remote| domain::parse(&host_of(&remote.endpoint())?).ok());
    let outside: std::collections::BTreeSet<_> = hosts
        .filter(|host| !mcpdex_model::trust::is_within_domain(host, domain))
        .collect();
    Ok(outside.into_iter().take(MAX_HOSTS).collect())
}

impl Guide {
    async fn check(&mut self, call: &Call, key: Option<&PublicKey>) {
        let verifier = &call.registry.verifier;
        for (method, title) in [
            (LoginMethod::Dns, "DNS"),
            (LoginMethod::Http, "Well-known file"),
        ] {
            let found = verifier.domain_keys(method, &self.domain).await;
            let matching = found
                .keys
                .iter()
                .find(|there| key.is_none_or(|key| key == *there));
            let text = matching.map_or_else(
                || found.mismatch(),
                |key| {
                    format!(
                        "found \"{key}\" in {}; `login {method}` will work with that key",
                        found.place
                    )
                },
            );
            self.checks.push((title.into(), matching.is_some(), text));
        }
        for host in &self.hosts {
            let (passed, text) = match verifier.host_records(host).await {
                Ok(records) if records.vouches_for(&self.server) => (
                    true,
                    "the record names this server; it counts from the next crawl".into(),
                ),
                Ok(_) => (
                    false,
                    format!("no TXT record there reads name={}", self.server),
                ),
                Err(error) => (false, error.to_string()),
            };
            self.checks.push((format!("_mcpdex.{host}"), passed, text));
        }
    }
}
