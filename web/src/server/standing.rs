//! Who verified what, in sentences.

use mcpdex_model::{
    grant::LoginMethod,
    text::clip,
    trust::{EndpointOwnership, NamespaceStatus, Origin, PackageLevel, host_of},
};
use mcpdex_service::ServerView;

pub struct Statement {
    pub tone: &'static str,
    pub text: String,
}

pub fn statements(ServerView { trust, version, .. }: &ServerView) -> Vec<Statement> {
    let mut statements = Vec::new();
    let mut say = |tone, text: String| statements.push(Statement { tone, text });
    let published = version.official.published_at.date();
    match (&trust.publisher, trust.origin) {
        (Some(publisher), _) => {
            let who = &publisher.subject;
            let how = match publisher.method {
                LoginMethod::Dns => format!("the holder of a key in the DNS of {who}"),
                LoginMethod::Http => format!("the holder of a key on the website {who}"),
                LoginMethod::GithubToken => format!("the GitHub user {who}"),
                LoginMethod::GithubOidc => format!("the GitHub Actions workflow {who}"),
                LoginMethod::Oidc => {
                    format!("{who}, signed in with this registry's identity provider")
                }
                LoginMethod::Anonymous => "an anonymous user".to_owned(),
                LoginMethod::Token => {
                    "the holder of a token from this registry's operator".to_owned()
                }
            };
            say(
                if trust.is_verified() { "good" } else { "plain" },
                format!("Published on {published} by {how}."),
            );
            if let Some(since) = publisher.new_key_since {
                say(
                    "warn",
                    format!(
                        "That key is not the one that first proved the namespace; it appeared on {}.",
                        since.date()
                    ),
                );
            }
        }
        (None, Origin::Mirror) => {
            say(
                "plain",
                format!(
                    "Mirrored from {}. Its publisher was verified there, not by us.",
                    trust.source.as_deref().unwrap_or_default()
                ),
            );
        }
        (None, _) => say(
            "plain",
            "Imported by this registry's operator. We have not verified its publisher.".into(),
        ),
    }
    match &trust.namespace {
        Some(proof) if proof.status == NamespaceStatus::Lapsed => {
            say(
                "bad",
                format!(
                    "The proof of {} lapsed on {}, so the domain may have changed hands.",
                    proof.name,
                    proof.since.date()
                ),
            );
        }
        Some(proof) => say(
            "good",
            format!(
                "The namespace {} has been proved since {}.",
                proof.name,
                proof.since.date()
            ),
        ),
        None => {}
    }
    for endpoint in &trust.endpoints {
        let host = host_of(&endpoint.url).unwrap_or_else(|| clip(&endpoint.url, 80).into());
        match endpoint.ownership {
            EndpointOwnership::Domain => say(
                "good",
                format!("The endpoint's host, {host}, is in the proved domain."),
            ),
            EndpointOwnership::Record => {
                say("good", format!("A DNS record of {host} names this server."))
            }
            EndpointOwnership::Unproved => say(
                "warn",
                format!("Nothing shows that {host} is the publisher's."),
            ),
        }
    }
    for checked in &trust.packages {
        let (package, reason) = (
            clip(&checked.package.identifier, 120),
            checked.reason.as_deref().unwrap_or_default(),
        );
        match checked.ownership {
            PackageLevel::Verified => say(
                "good",
                format!("The package {package} was checked to be this server's on {published}."),
            ),
            PackageLevel::SelfAttested => say(
                "warn",
                format!(
                    "{package} is self-attested, at {}: {reason}.",
                    checked.host.as_deref().unwrap_or_default()
                ),
            ),
            PackageLevel::Unchecked => say("plain", format!("{package} is unchecked: {reason}.")),
        }
    }
    statements
}
