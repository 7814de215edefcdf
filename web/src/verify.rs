//! `/verify`: tells a domain's owner what to put where, and checks it as a login would.

use std::collections::BTreeSet;

use actix_web::{HttpRequest, web::Data};
use askama::Template;
use mcpdex_model::{
    ServerName, VersionSelector, domain,
    grant::LoginMethod,
    name,
    proof::{Algorithm, PublicKey},
    trust::{host_of, is_within_domain},
};
use mcpdex_service::{Answer, Form, FromQuery, Params, Query, Registry};

use crate::page::{Layout, html};

const MAX_HOSTS: usize = 4;
/// A private key in hexadecimal has at least this many digits.
const PRIVATE_KEY_DIGITS: usize = 64;

#[derive(Template)]
#[template(path = "verify.html")]
struct VerifyPage {
    layout: Layout,
    typed: String,
    /// What is wrong with the form's fields.
    problem: Option<String>,
    guide: Option<Guide>,
    checks: Vec<Check>,
}

/// The steps for one domain.
struct Guide {
    domain: String,
    /// The name that was typed, or else an example.
    server: String,
    key: Option<PublicKey>,
    /// The hosts of the server's endpoints that lie outside the domain.
    other_hosts: Vec<String>,
}

struct Check {
    title: String,
    passed: bool,
    /// What was found.
    text: String,
}

pub struct VerifyParams {
    /// A domain, a URL or a server's name, as the user typed it.
    typed: String,
    key: Option<String>,
    wants_check: bool,
}

impl FromQuery for VerifyParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let typed = params.text("domain").or(params.text("name"));
        Ok(Self {
            typed: typed.unwrap_or_default().trim().to_owned(),
            key: params.text("key"),
            wants_check: params.text("check").is_some(),
        })
    }
}

pub async fn show(
    registry: Data<Registry>,
    request: HttpRequest,
    layout: Layout,
    Query(params): Query<VerifyParams>,
) -> Answer {
    let mut page = VerifyPage::new(&registry, layout, &params).await?;
    if params.wants_check
        && let Some(guide) = &page.guide
    {
        // A check makes the registry contact the domain, so it is limited like a POST.
        registry.count_as_write(&request)?;
        page.checks = guide.run_checks(&registry).await;
    }
    html(&page)
}

pub async fn submit(
    registry: Data<Registry>,
    layout: Layout,
    Form(form): Form<VerifyParams>,
) -> Answer {
    let mut page = VerifyPage::new(&registry, layout, &form).await?;
    if form.wants_check
        && let Some(guide) = &page.guide
    {
        page.checks = guide.run_checks(&registry).await;
    }
    html(&page)
}

impl VerifyPage {
    /// The page before any check has run.
    async fn new(registry: &Registry, layout: Layout, params: &VerifyParams) -> Answer<Self> {
        let mut page = Self {
            layout: layout.titled("Verify a domain"),
            typed: params.typed.clone(),
            problem: None,
            guide: None,
            checks: Vec::new(),
        };
        if params.typed.is_empty() {
            return Ok(page);
        }

        let mut guide = match Target::parse(&params.typed) {
            Ok(target) => Guide::new(registry, target).await?,
            Err(problem) => {
                page.problem = Some(problem);
                return Ok(page);
            }
        };
        if let Some(text) = &params.key {
            match parse_public_key(text.trim()) {
                Ok(key) => guide.key = Some(key),
                Err(problem) => page.problem = Some(problem),
            }
        }
        page.guide = Some(guide);
        Ok(page)
    }

    /// The record of the key that was typed.
    fn record(&self) -> Option<String> {
        let key = self.guide.as_ref()?.key.as_ref()?;
        Some(key.to_string())
    }
}

/// What the user wants to prove.
struct Target {
    domain: String,
    /// Set if a server's name was typed.
    server: Option<ServerName>,
}

impl Target {
    fn parse(typed: &str) -> Result<Self, String> {
        let server = typed.parse::<ServerName>().ok();
        let host = match &server {
            Some(server) => name::reverse_labels(name::namespace(server)),
            None => host_of(typed).unwrap_or_else(|| typed.trim_end_matches(['/', '.']).into()),
        };
        let domain = domain::parse(&host)?;
        Ok(Self { domain, server })
    }
}

/// Takes a whole record, or only the base64 of its key.
fn parse_public_key(text: &str) -> Result<PublicKey, String> {
    if looks_like_private_key(text) {
        let problem = "That looks like a private key, which should never leave your machine. \
            Make a new one, and paste the record that keygen prints.";
        return Err(problem.into());
    }
    if let Some(record) = PublicKey::find_all(text).pop() {
        return record;
    }
    for &algorithm in Algorithm::ALL {
        if let Ok(key) = PublicKey::from_base64(algorithm, text) {
            return Ok(key);
        }
    }

    let problem = "That is not a public key. \
        Paste the record that keygen prints, or the base64 after its p=.";
    Err(problem.into())
}

fn looks_like_private_key(text: &str) -> bool {
    let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
    text.contains("PRIVATE KEY") || (is_hex && text.len() >= PRIVATE_KEY_DIGITS)
}

impl Guide {
    async fn new(registry: &Registry, target: Target) -> Answer<Self> {
        let Target { domain, server } = target;
        let other_hosts = match &server {
            Some(server) => hosts_outside(registry, server, &domain).await?,
            None => Vec::new(),
        };
        let server = match server {
            Some(server) => server.into(),
            None => format!("{}/my-server", name::reverse_labels(&domain)),
        };
        Ok(Self {
            domain,
            server,
            key: None,
            other_hosts,
        })
    }

    async fn run_checks(&self, registry: &Registry) -> Vec<Check> {
        let mut checks = vec![
            self.check_key(registry, LoginMethod::Dns, "DNS").await,
            self.check_key(registry, LoginMethod::Http, "Well-known file")
                .await,
        ];
        for host in &self.other_hosts {
            checks.push(self.check_host(registry, host).await);
        }
        checks
    }

    /// Looks for the key that was typed, or for any key if none was.
    async fn check_key(&self, registry: &Registry, method: LoginMethod, title: &str) -> Check {
        let found = registry.verifier.domain_keys(method, &self.domain).await;
        let matching = match &self.key {
            Some(wanted) => found.keys.iter().find(|key| *key == wanted),
            None => found.keys.first(),
        };

        let place = &found.place;
        let text = match matching {
            Some(key) => {
                format!("found \"{key}\" in {place}; `login {method}` will work with that key")
            }
            None => found.mismatch(),
        };
        Check {
            title: title.into(),
            passed: matching.is_some(),
            text,
        }
    }

    /// Looks for the record with which an endpoint's host vouches for the server.
    async fn check_host(&self, registry: &Registry, host: &str) -> Check {
        let records = registry.verifier.host_records(host).await;
        let passed = records
            .as_ref()
            .is_ok_and(|records| records.vouches_for(&self.server));

        let text = match records {
            Ok(_) if passed => "the record names this server; it counts from the next crawl".into(),
            Ok(_) => format!("no TXT record there reads name={}", self.server),
            Err(error) => error.to_string(),
        };
        Check {
            title: format!("_mcpdex.{host}"),
            passed,
            text,
        }
    }
}

async fn hosts_outside(
    registry: &Registry,
    server: &ServerName,
    own_domain: &str,
) -> Answer<Vec<String>> {
    let latest = registry.catalog.find(server, &VersionSelector::Latest);
    let remotes = match latest.await? {
        Some(version) if !version.is_deleted() => version.server().remotes,
        _ => Vec::new(),
    };

    let hosts: BTreeSet<String> = remotes
        .iter()
        .filter_map(|remote| host_of(&remote.endpoint()))
        .filter_map(|host| domain::parse(&host).ok())
        .filter(|host| !is_within_domain(host, own_domain))
        .collect();
    Ok(hosts.into_iter().take(MAX_HOSTS).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "iojj3XQJ8ZX9UtstPLpdcspnCb8dlBIb83SIAbQPb1w=";

    #[test]
    fn a_domain_can_be_typed_in_several_ways() {
        for (typed, expected_server) in [
            ("example.com", None),
            ("Example.com./", None),
            ("https://example.com/mcp", None),
            ("com.example/notes", Some("com.example/notes")),
        ] {
            let target = Target::parse(typed).unwrap();
            assert_eq!(target.domain, "example.com", "{typed}");
            assert_eq!(target.server.as_deref(), expected_server, "{typed}");
        }
        assert!(Target::parse("not a domain").is_err());
    }

    #[test]
    fn a_key_is_read_with_or_without_its_record() {
        let record = format!("v=MCPv1; k=ed25519; p={KEY}");
        for text in [record.as_str(), KEY] {
            assert_eq!(parse_public_key(text).unwrap().to_string(), record);
        }
    }

    #[test]
    fn a_private_key_is_recognised_and_refused() {
        for (text, expected) in [
            ("ab".repeat(32), "private key"),
            ("-----BEGIN PRIVATE KEY-----".into(), "private key"),
            ("abab".into(), "not a public key"),
        ] {
            let problem = parse_public_key(&text).unwrap_err();
            assert!(problem.contains(expected), "{text}: {problem}");
        }
    }
}
