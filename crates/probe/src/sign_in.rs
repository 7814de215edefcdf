//! Finds out how to sign in, from the challenge and the OAuth metadata, by GET requests alone.

use mcpdex_model::{
    Observation,
    findings::{Finding, Rule},
    json::Lenient,
    observation::{Auth, AuthKind},
    text::one_line,
};
use serde_json::Value;
use url::Url;

use crate::{
    Target,
    challenge::Challenge,
    http::{Fetched, Http},
};

const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
const SERVER_METADATA: &str = "/.well-known/oauth-authorization-server";
const OPENID_METADATA: &str = "/.well-known/openid-configuration";
/// Of metadata pointers, and of issuers.
const MAX_CANDIDATES: usize = 3;

pub async fn discover(
    http: &Http<'_>,
    target: &Target,
    challenge: Option<Challenge>,
    seen: &mut Observation,
) {
    let required = challenge.is_some();
    let challenge = challenge.unwrap_or_default();
    if challenge.renamed {
        let message = "The challenge comes as x-amzn-remapped-www-authenticate, which most clients do not read.";
        seen.findings
            .push(Rule::ChallengeHeaderRenamed.finding(message));
    }
    let earlier = target
        .earlier
        .as_ref()
        .and_then(|earlier| Some((earlier.auth.as_ref()?, &earlier.findings)));
    let earlier = earlier
        .filter(|(auth, _)| auth.required == required && auth.challenge_scopes == challenge.scopes);

    let mut auth = Auth::new(
        if required {
            AuthKind::ApiKey
        } else {
            AuthKind::None
        },
        required,
    );
    auth.challenge_scopes.clone_from(&challenge.scopes);
    let mut search = Search {
        http,
        auth,
        findings: Vec::new(),
        is_complete: false,
    };
    if !target.routine || earlier.is_none() {
        search.is_complete = true;
        let final_url = seen.final_url.as_ref().and_then(|url| url.parse().ok());
        search
            .run(
                &challenge,
                &final_url.unwrap_or_else(|| http.endpoint.clone()),
            )
            .await;
    }
    // Metadata that did not load this time has not changed.
    if let Some((auth, findings)) = earlier.filter(|_| !search.is_complete) {
        search.auth = auth.clone();
        search.findings = findings
            .iter()
            .filter(|finding| finding.rule().is_some_and(Rule::is_sign_in))
            .cloned()
            .collect();
    }
    if required {
        let how = if search.auth.kind == AuthKind::OAuth {
            "OAuth sign-in"
        } else {
            "a key or another credential (it has no OAuth metadata)"
        };
        seen.detail = Some(format!(
            "The server wants {how} before it lists its tools; its owner can report them with mcpdex-publisher probe --send."
        ));
    }
    seen.auth = Some(search.auth);
    seen.findings.extend(search.findings);
}

struct Search<'a> {
    http: &'a Http<'a>,
    auth: Auth,
    findings: Vec<Finding>,
    /// No document was missed because of a passing failure.
    is_complete: bool,
}

impl Search<'_> {
    async fn run(&mut self, challenge: &Challenge, endpoint: &Url) {
        let origin = endpoint.origin().ascii_serialization();
        // Each place where the metadata may be, with the identifier that its `resource` has to equal.
        let pointers = challenge
            .metadata_urls
            .iter()
            .take(MAX_CANDIDATES)
            .map(|pointer| (pointer.clone(), endpoint.to_string()));
        let mut places: Vec<_> = pointers.collect();
        if endpoint.path() != "/" {
            places.push((
                format!(
                    "{origin}{RESOURCE_METADATA}{}",
                    endpoint.path().trim_end_matches('/')
                ),
                endpoint.to_string(),
            ));
        }
        places.push((format!("{origin}{RESOURCE_METADATA}"), origin.clone()));
        places.dedup_by(|a, b| a.0 == b.0);
        for (url, identifier) in places {
            if let Some(document) = self.first_with("resource", &[&url]).await {
                return self
                    .read_resource(url, &document, &identifier, endpoint)
                    .await;
            }
        }
        // Before there was resource metadata, the endpoint's origin was its own authorization server.
        if self.auth.required
            && let Some(document) = self
                .first_with("issuer", &[&format!("{origin}{SERVER_METADATA}")])
                .await
        {
            self.auth.kind = AuthKind::OAuth;
            self.auth.issuer = document.some_text("issuer");
            self.note(
                Rule::OauthMetadataMissing,
                "There is no protected resource metadata (RFC 9728), which current clients need."
                    .into(),
            );
            self.read_server(&document);
        } else if !challenge.metadata_urls.is_empty() {
            self.auth.kind = AuthKind::OAuth;
            self.note(
                Rule::OauthMetadataMissing,
                "The challenge points to resource metadata that cannot be read.".into(),
            );
        }
    }

    async fn first_with(&mut self, member: &str, urls: &[&str]) -> Option<Value> {
        let mut failed = false;
        for url in urls
            .iter()
            .filter_map(|url| self.http.endpoint.join(url).ok())
        {
            match self.http.fetch(&url, "application/json", None).await {
                Fetched::Json { body, .. } if body[member].is_string() => {
                    self.is_complete = true;
                    return Some(body);
                }
                fetched => failed |= matches!(fetched, Fetched::Failed),
            }
        }
        self.is_complete &= !failed;
        None
    }

    fn note(&mut self, rule: Rule, message: String) {
        self.findings.push(rule.finding(message));
    }

    async fn read_resource(
        &mut self,
        url: String,
        document: &Value,
        identifier: &str,
        endpoint: &Url,
    ) {
        let resource = document.text("resource");
        let parsed = Url::parse(resource).ok();
        let is_exact = parsed.is_some()
            && (parsed == identifier.parse().ok() || parsed.as_ref() == Some(&self.http.endpoint));
        let is_loose = parsed.is_some_and(|resource| {
            let as_folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
            resource.origin() == endpoint.origin()
                && as_folder(endpoint).starts_with(&as_folder(&resource))
        });
        if !is_exact && !is_loose && !self.auth.required {
            // Another server on the same origin is the protected one.
            return;
        }
        (
            self.auth.kind,
            self.auth.resource_metadata_url,
            self.auth.resource,
        ) = (AuthKind::OAuth, Some(url), Some(resource.to_owned()));
        if !is_exact {
            let clients = if is_loose {
                "strict clients"
            } else {
                "all clients"
            };
            let message = format!(
                "The metadata's resource is {}, not {identifier}, so {clients} refuse it.",
                one_line(resource, 200)
            );
            self.note(Rule::OauthResourceMismatch, message);
            if !is_loose {
                return;
            }
        }
        self.auth.scopes = document.texts("scopes_supported");
        let issuers = document.texts("authorization_servers");
        self.auth.issuer = issuers.first().cloned();
        for issuer in issuers.iter().take(MAX_CANDIDATES) {
            let urls = server_metadata_urls(issuer);
            if let Some(document) = self
                .first_with(
                    "issuer",
                    &urls.iter().map(String::as_str).collect::<Vec<_>>(),
                )
                .await
            {
                self.auth.issuer = Some(issuer.clone());
                return self.check_issuer(issuer, &document);
            }
        }
        self.note(
            Rule::OauthMetadataMissing,
            "No authorization server with readable metadata is named, so clients cannot sign in."
                .into(),
        );
    }

    fn check_issuer(&mut self, issuer: &str, document: &Value) {
        let claimed = document.text("issuer");
        let is_near = claimed.trim_end_matches('/') == issuer.trim_end_matches('/');
        if claimed != issuer {
            let clients = if is_near {
                "strict clients"
            } else {
                "all clients"
            };
            let (claimed, issuer) = (one_line(claimed, 200), one_line(issuer, 200));
            self.note(
                Rule::OauthIssuerMismatch,
                format!("The authorization server calls itself {claimed}, not {issuer}, so {clients} refuse it."),
            );
        }
        if is_near {
            self.read_server(document);
        }
    }

    fn read_server(&mut self, document: &Value) {
        let offers = [
            (
                "cimd",
                document.flag("client_id_metadata_document_supported"),
            ),
            ("dcr", !document.text("registration_endpoint").is_empty()),
        ];
        self.auth.registration = offers
            .into_iter()
            .filter(|(_, offered)| *offered)
            .map(|(way, _)| way.to_owned())
            .collect();
        self.auth.pkce_methods = document.texts("code_challenge_methods_supported");
        self.auth.grant_types = document.texts("grant_types_supported");
        if !self.auth.pkce_methods.iter().any(|method| method == "S256") {
            self.note(Rule::OauthNoPkce, "The authorization server does not list S256 in code_challenge_methods_supported, so clients must refuse it.".into());
        }
        let members = [
            "authorization_endpoint",
            "token_endpoint",
            "registration_endpoint",
        ];
        // A server under development may have everything on its own plain-http host.
        let is_plain = |url: &str| {
            url.starts_with("http:")
                && (self.http.endpoint.scheme() == "https"
                    || mcpdex_model::trust::host_of(url).as_deref()
                        != self.http.endpoint.host_str())
        };
        if let Some(member) = members
            .iter()
            .find(|member| is_plain(document.text(member)))
        {
            self.note(
                Rule::OauthInsecureEndpoint,
                format!("The authorization server's {member} is not https."),
            );
        }
    }
}

/// RFC 8414 puts the issuer's path after the well-known part; OpenID Connect may put it before.
fn server_metadata_urls(issuer: &str) -> Vec<String> {
    let Ok(issuer) = Url::parse(issuer) else {
        return Vec::new();
    };
    let (origin, path) = (
        issuer.origin().ascii_serialization(),
        issuer.path().trim_end_matches('/'),
    );
    let mut urls = vec![
        format!("{origin}{SERVER_METADATA}{path}"),
        format!("{origin}{OPENID_METADATA}{path}"),
        format!("{origin}{path}{OPENID_METADATA}"),
    ];
    urls.dedup();
    urls
}
