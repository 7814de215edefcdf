//! `/verify`: tells a domain's owner what to put where, and checks it as a login would.

mod checks;

use std::collections::BTreeSet;

use actix_web::{HttpRequest, HttpResponse, http::header, web::Data};
use askama::Template;
use mcpdex_model::{
    ServerName, VersionSelector, domain,
    grant::LoginMethod,
    name::{self, url_segment},
    proof::{Algorithm, PublicKey},
    trust::{host_of, is_within_domain},
};
use mcpdex_service::{Answer, Form, FromQuery, Params, Query, Registry};

use self::checks::Check;
use crate::page::{Layout, html};

const MAX_HOSTS: usize = 4;
/// A private key in hexadecimal has at least this many digits.
const PRIVATE_KEY_DIGITS: usize = 64;

#[derive(Template)]
#[template(path = "verify.html")]
struct VerifyPage {
    layout: Layout,
    typed: String,
    /// What the key's field shows. It is never a private key.
    typed_key: String,
    /// What is wrong with the form's fields.
    problem: Option<String>,
    /// What was typed is a GitHub account's name, which no domain proves.
    is_github_name: bool,
    guide: Option<Guide>,
    checks: Vec<Check>,
}

/// The steps for one domain.
struct Guide {
    /// The domain that was asked about.
    asked: String,
    /// The domain to log in with: `asked`, or one above it whose key covers it.
    domain: String,
    /// The way to log in that the steps show. `None` if this registry takes no domain's proof.
    method: Option<LoginMethod>,
    offers_dns: bool,
    offers_http: bool,
    /// Whether a key has proved `domain` here, or a check has just found one.
    has_key: bool,
    /// Whether what was typed could be a domain, but was read as a namespace.
    is_from_namespace: bool,
    /// The name that was typed, or else an example.
    server: String,
    key: Option<PublicKey>,
    /// The hosts of the server's endpoints that lie outside the domain.
    other_hosts: Vec<String>,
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
    // Without the key that the user meant, a check would pass on any other.
    if params.wants_check
        && page.problem.is_none()
        && let Some(guide) = &mut page.guide
    {
        // A check makes the registry contact the domain, so it is limited like a POST.
        registry.count_as_write(&request)?;
        page.checks = checks::run(&registry, guide).await;
    }
    html(&page)
}

/// The form is posted, so that a private key that is pasted by mistake never gets into a URL.
/// Good fields lead to a `GET`, which a browser can reload and go back to.
pub async fn submit(
    registry: Data<Registry>,
    layout: Layout,
    Form(form): Form<VerifyParams>,
) -> Answer {
    let page = VerifyPage::new(&registry, layout, &form).await?;
    if page.problem.is_some() {
        return html(&page);
    }

    let mut location = format!(
        "{}/verify?domain={}",
        page.layout.root,
        url_segment(&page.typed)
    );
    if let Some(record) = page.record() {
        location.push_str(&format!("&key={}", url_segment(&record)));
    }
    if form.wants_check {
        location.push_str("&check=1");
    }
    Ok(HttpResponse::SeeOther()
        .insert_header((header::LOCATION, location))
        .finish())
}

impl VerifyPage {
    /// The page before any check has run.
    async fn new(registry: &Registry, layout: Layout, params: &VerifyParams) -> Answer<Self> {
        let key_text = params.key.as_deref().unwrap_or_default().trim();
        let typed_key = if looks_like_private_key(key_text) {
            ""
        } else {
            key_text
        };
        let mut page = Self {
            layout: layout.titled("Verify a domain"),
            typed: params.typed.clone(),
            typed_key: typed_key.to_owned(),
            problem: None,
            is_github_name: params.typed.to_ascii_lowercase().starts_with("io.github."),
            guide: None,
            checks: Vec::new(),
        };
        if params.typed.is_empty() || page.is_github_name {
            return Ok(page);
        }

        let mut guide = match Target::parse(&params.typed) {
            Ok(target) => Guide::new(registry, target).await?,
            Err(problem) => {
                page.problem = Some(problem);
                return Ok(page);
            }
        };
        if !key_text.is_empty() {
            match parse_public_key(key_text) {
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
    is_from_namespace: bool,
}

impl Target {
    fn parse(typed: &str) -> Result<Self, String> {
        if let Some(host) = host_of(typed) {
            return Self::of_domain(&host);
        }

        let before_slash = typed.split('/').next().unwrap_or_default();
        let dotted = before_slash
            .trim_end_matches(['*', '.'])
            .to_ascii_lowercase();
        let reversed = name::reverse_labels(&dotted);

        // `example.com/mcp` has the form of a server's name too.
        let is_host_and_path =
            !domain::starts_with_top_level(&dotted) && domain::starts_with_top_level(&reversed);
        if !is_host_and_path && let Ok(server) = typed.parse::<ServerName>() {
            return Ok(Self {
                server: Some(server),
                ..Self::of_domain(&reversed)?
            });
        }
        if domain::looks_like_namespace(&dotted) {
            return Ok(Self {
                is_from_namespace: true,
                ..Self::of_domain(&reversed)?
            });
        }
        Self::of_domain(&dotted)
    }

    fn of_domain(host: &str) -> Result<Self, String> {
        Ok(Self {
            domain: domain::parse(host)?,
            server: None,
            is_from_namespace: false,
        })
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
        return record.map_err(|why| format!("That record cannot be used: {why}. Copy it again."));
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
        let asked = target.domain;
        let proved = proved_domain(registry, &asked).await?;
        let has_key = proved.is_some();
        let domain = proved.unwrap_or_else(|| asked.clone());

        let other_hosts = match &target.server {
            Some(server) => hosts_outside(registry, server, &domain).await?,
            None => Vec::new(),
        };
        let server = match target.server {
            Some(server) => server.into(),
            None => format!("{}/my-server", name::reverse_labels(&asked)),
        };

        let methods = [LoginMethod::Dns, LoginMethod::Http];
        Ok(Self {
            asked,
            domain,
            method: methods.into_iter().find(|&method| registry.offers(method)),
            offers_dns: registry.offers(LoginMethod::Dns),
            offers_http: registry.offers(LoginMethod::Http),
            has_key,
            is_from_namespace: target.is_from_namespace,
            server,
            key: None,
            other_hosts,
        })
    }

    fn is_covered_from_above(&self) -> bool {
        self.domain != self.asked
    }

    /// A website's address is often typed where its domain is meant.
    fn domain_without_www(&self) -> Option<&str> {
        self.domain.strip_prefix("www.")
    }

    /// A file proves only its own domain, so that of a domain above is of no use.
    fn can_use_file(&self) -> bool {
        self.offers_http && !self.is_covered_from_above()
    }
}

/// The nearest domain whose key has proved `asked` in a login here.
async fn proved_domain(registry: &Registry, asked: &str) -> Answer<Option<String>> {
    let mut candidates = vec![asked];
    if registry.offers(LoginMethod::Dns) {
        candidates.extend(domain::parents(asked));
    }

    for candidate in candidates {
        let Ok(namespace) = name::reverse_labels(candidate).parse() else {
            continue;
        };
        let proofs = registry.catalog.domain_proofs(&namespace).await?;
        let covers = |method| candidate == asked || method == LoginMethod::Dns;
        if proofs.iter().any(|proof| covers(proof.method)) {
            return Ok(Some(candidate.to_owned()));
        }
    }
    Ok(None)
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
            ("example.com/mcp", None),
            ("com.example", None),
            ("com.example/*", None),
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
