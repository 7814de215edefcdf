//! Finds out how to sign in to a server, from its challenge and its OAuth metadata.
//!
//! This module fetches the documents, with GET requests alone. `oauth` has the rules about them.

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
    oauth::{self, MAX_CANDIDATES, Match, MetadataPlace},
};

const CHALLENGE_RENAMED: &str =
    "The challenge comes as x-amzn-remapped-www-authenticate, which most clients do not read.";
const NO_RESOURCE_METADATA: &str =
    "There is no protected resource metadata (RFC 9728), which current clients need.";
const UNREADABLE_RESOURCE_METADATA: &str =
    "The challenge points to resource metadata that cannot be read.";
const NO_AUTHORIZATION_SERVER: &str =
    "No authorization server with readable metadata is named, so clients cannot sign in.";
const NO_PKCE: &str = "The authorization server does not list S256 in \
    code_challenge_methods_supported, so clients must refuse it.";

/// Fills in `observation.auth`. There is a `challenge` if the server demanded sign-in.
pub async fn discover(
    http: &Http<'_>,
    target: &Target,
    challenge: Option<Challenge>,
    observation: &mut Observation,
) {
    let auth = auth_without_metadata(challenge.as_ref());
    let challenge = challenge.unwrap_or_default();
    if challenge.is_renamed {
        let finding = Rule::ChallengeHeaderRenamed.finding(CHALLENGE_RENAMED);
        observation.findings.push(finding);
    }

    let sign_in = match earlier_sign_in(target, &auth) {
        Some(earlier) if target.routine => earlier,
        earlier => {
            let mut search = Search::new(http, http.final_url(observation), auth);
            search.run(&challenge.metadata_urls).await;
            search.finish(earlier)
        }
    };

    if sign_in.auth.required {
        observation.detail = Some(sign_in_detail(sign_in.auth.kind));
    }
    observation.auth = Some(sign_in.auth);
    observation.findings.extend(sign_in.findings);
}

/// How to sign in, and what is wrong with the metadata that says so.
struct SignIn {
    auth: Auth,
    findings: Vec<Finding>,
}

/// Until OAuth metadata is found, a server that demands sign-in is taken to want a key.
fn auth_without_metadata(challenge: Option<&Challenge>) -> Auth {
    let required = challenge.is_some();
    let mut auth = Auth::new(AuthKind::None, required);
    if let Some(challenge) = challenge {
        auth.kind = AuthKind::ApiKey;
        auth.challenge_scopes.clone_from(&challenge.scopes);
    }
    auth
}

/// What the last probe found, if the server still makes the same demand.
fn earlier_sign_in(target: &Target, current: &Auth) -> Option<SignIn> {
    let earlier = target.earlier.as_ref()?;
    let auth = earlier.auth.as_ref()?;
    if auth.required != current.required || auth.challenge_scopes != current.challenge_scopes {
        return None;
    }

    let is_sign_in = |finding: &&Finding| finding.rule().is_some_and(Rule::is_sign_in);
    Some(SignIn {
        auth: auth.clone(),
        findings: earlier
            .findings
            .iter()
            .filter(is_sign_in)
            .cloned()
            .collect(),
    })
}

fn sign_in_detail(kind: AuthKind) -> String {
    let wanted = match kind {
        AuthKind::OAuth => "OAuth sign-in",
        _ => "a key or another credential (it has no OAuth metadata)",
    };
    format!(
        "The server wants {wanted} before it lists its tools; \
         its owner can report them with mcpdex-publisher probe --send."
    )
}

/// Follows the metadata from the protected resource to its authorization server.
struct Search<'a> {
    http: &'a Http<'a>,
    final_url: Url,
    auth: Auth,
    findings: Vec<Finding>,
    /// A request has failed since the last document was found, so one may have been missed.
    may_have_missed: bool,
}

impl<'a> Search<'a> {
    fn new(http: &'a Http<'a>, final_url: Url, auth: Auth) -> Self {
        Self {
            http,
            final_url,
            auth,
            findings: Vec::new(),
            may_have_missed: false,
        }
    }

    /// Metadata that did not load this time is taken to be as it was earlier.
    fn finish(self, earlier: Option<SignIn>) -> SignIn {
        match earlier {
            Some(earlier) if self.may_have_missed => earlier,
            _ => SignIn {
                auth: self.auth,
                findings: self.findings,
            },
        }
    }

    /// `metadata_urls` are those that the challenge names.
    async fn run(&mut self, metadata_urls: &[String]) {
        for place in oauth::resource_metadata_places(metadata_urls, &self.final_url) {
            if let Some(document) = self.fetch(&place.url, "resource").await {
                return self.read_resource(place, &document).await;
            }
        }

        // Before there was resource metadata, an endpoint's origin was its authorization server.
        let url = oauth::origin_metadata_url(&self.final_url);
        if self.auth.required
            && let Some(document) = self.fetch(&url, "issuer").await
        {
            self.auth.kind = AuthKind::OAuth;
            self.auth.issuer = document.some_text("issuer");
            self.add_finding(Rule::OauthMetadataMissing, NO_RESOURCE_METADATA);
            self.read_authorization_server(&document);
        } else if !metadata_urls.is_empty() {
            self.auth.kind = AuthKind::OAuth;
            self.add_finding(Rule::OauthMetadataMissing, UNREADABLE_RESOURCE_METADATA);
        }
    }

    /// The document at `url`, if it has a string called `required_member`.
    async fn fetch(&mut self, url: &str, required_member: &str) -> Option<Value> {
        let url = self.http.endpoint.join(url).ok()?;
        match self.http.fetch(&url, "application/json", None).await {
            Fetched::Json { body, .. } if body[required_member].is_string() => {
                self.may_have_missed = false;
                Some(body)
            }
            Fetched::Failed => {
                self.may_have_missed = true;
                None
            }
            _ => None,
        }
    }

    /// Reads protected resource metadata (RFC 9728).
    async fn read_resource(&mut self, place: MetadataPlace, document: &Value) {
        let resource = document.text("resource");
        let matched = place.match_resource(resource, &self.http.endpoint, &self.final_url);
        if matched == Match::Different && !self.auth.required {
            // The metadata is that of another server on the same origin.
            return;
        }

        self.auth.kind = AuthKind::OAuth;
        self.auth.resource_metadata_url = Some(place.url);
        self.auth.resource = Some(resource.to_owned());
        if let Some(clients) = matched.refused_by() {
            let message = format!(
                "The metadata's resource is {}, not {}, so {clients} refuse it.",
                one_line(resource, 200),
                place.expected_resource
            );
            self.add_finding(Rule::OauthResourceMismatch, message);
        }

        if matched != Match::Different {
            self.auth.scopes = document.texts("scopes_supported");
            self.find_issuer(&document.texts("authorization_servers"))
                .await;
        }
    }

    /// Takes the first issuer whose metadata can be read.
    async fn find_issuer(&mut self, issuers: &[String]) {
        for issuer in issuers.iter().take(MAX_CANDIDATES) {
            for url in oauth::issuer_metadata_urls(issuer) {
                if let Some(document) = self.fetch(&url, "issuer").await {
                    return self.read_issuer(issuer, &document);
                }
            }
        }

        self.auth.issuer = issuers.first().cloned();
        self.add_finding(Rule::OauthMetadataMissing, NO_AUTHORIZATION_SERVER);
    }

    fn read_issuer(&mut self, issuer: &str, document: &Value) {
        self.auth.issuer = Some(issuer.to_owned());

        let claimed = document.text("issuer");
        let matched = oauth::match_issuer(claimed, issuer);
        if let Some(clients) = matched.refused_by() {
            let message = format!(
                "The authorization server calls itself {}, not {}, so {clients} refuse it.",
                one_line(claimed, 200),
                one_line(issuer, 200)
            );
            self.add_finding(Rule::OauthIssuerMismatch, message);
        }

        if matched != Match::Different {
            self.read_authorization_server(document);
        }
    }

    /// Reads authorization server metadata (RFC 8414).
    fn read_authorization_server(&mut self, document: &Value) {
        self.auth.registration = oauth::registration_methods(document);
        self.auth.pkce_methods = document.texts("code_challenge_methods_supported");
        self.auth.grant_types = document.texts("grant_types_supported");

        if !self.auth.pkce_methods.iter().any(|method| method == "S256") {
            self.add_finding(Rule::OauthNoPkce, NO_PKCE);
        }
        if let Some(member) = oauth::insecure_endpoint(document, &self.http.endpoint) {
            let message = format!("The authorization server's {member} is not https.");
            self.add_finding(Rule::OauthInsecureEndpoint, message);
        }
    }

    fn add_finding(&mut self, rule: Rule, message: impl Into<String>) {
        self.findings.push(rule.finding(message));
    }
}
