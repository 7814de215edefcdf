//! Who verified what, in sentences.

use mcpdex_model::{
    Timestamp,
    grant::LoginMethod,
    text::clip,
    trust::{
        EndpointOwnership, EndpointTrust, NamespaceStatus, NamespaceTrust, Origin, PackageLevel,
        PackageTrust, Publisher, Trust, host_of,
    },
};

use crate::chips::Tone;

const MAX_URL_CHARS: usize = 80;
const MAX_PACKAGE_CHARS: usize = 120;

pub struct Statement {
    pub tone: Tone,
    pub text: String,
}

fn say(tone: Tone, text: String) -> Statement {
    Statement { tone, text }
}

pub fn statements(trust: &Trust, published_at: Timestamp) -> Vec<Statement> {
    let published_on = published_at.date();

    let mut statements = vec![about_origin(trust, &published_on)];
    statements.extend(trust.publisher.as_ref().and_then(about_new_key));
    statements.extend(trust.namespace.as_ref().map(about_namespace));
    statements.extend(trust.endpoints.iter().map(about_endpoint));
    for package in &trust.packages {
        statements.push(about_package(package, &published_on));
    }
    statements
}

fn about_origin(trust: &Trust, published_on: &str) -> Statement {
    if let Some(publisher) = &trust.publisher {
        let tone = if trust.is_verified() {
            Tone::Good
        } else {
            Tone::Plain
        };
        let who = describe_publisher(publisher);
        return say(tone, format!("Published on {published_on} by {who}."));
    }

    let text = if trust.origin == Origin::Mirror {
        let source = trust.source.as_deref().unwrap_or_default();
        format!("Mirrored from {source}. Its publisher was verified there, not by us.")
    } else if trust.origin == Origin::Operator {
        "Added to this collection by its operator. Nobody published it, so no owner is verified."
            .into()
    } else {
        "Imported by this registry's operator. We have not verified its publisher.".into()
    };
    say(Tone::Plain, text)
}

fn describe_publisher(publisher: &Publisher) -> String {
    let who = &publisher.subject;
    match publisher.method {
        LoginMethod::Dns => format!("the holder of a key in the DNS of {who}"),
        LoginMethod::Http => format!("the holder of a key on the website {who}"),
        LoginMethod::GithubToken => format!("the GitHub user {who}"),
        LoginMethod::GithubOidc => format!("the GitHub Actions workflow {who}"),
        LoginMethod::Oidc => format!("{who}, signed in with this registry's identity provider"),
        LoginMethod::Anonymous => "an anonymous user".into(),
        LoginMethod::Token => "the holder of a token from this registry's operator".into(),
    }
}

fn about_new_key(publisher: &Publisher) -> Option<Statement> {
    let date = publisher.new_key_since?.date();
    let text =
        format!("That key is not the one that first proved the namespace; it appeared on {date}.");
    Some(say(Tone::Warn, text))
}

fn about_namespace(proof: &NamespaceTrust) -> Statement {
    let name = &proof.name;
    let date = proof.since.date();
    match proof.status {
        NamespaceStatus::Verified => say(
            Tone::Good,
            format!("The namespace {name} has been proved since {date}."),
        ),
        NamespaceStatus::Lapsed => say(
            Tone::Bad,
            format!("The proof of {name} lapsed on {date}, so the domain may have changed hands."),
        ),
    }
}

fn about_endpoint(endpoint: &EndpointTrust) -> Statement {
    let host = host_of(&endpoint.url).unwrap_or_else(|| clip(&endpoint.url, MAX_URL_CHARS).into());
    match endpoint.ownership {
        EndpointOwnership::Domain => say(
            Tone::Good,
            format!("The endpoint's host, {host}, is in the proved domain."),
        ),
        EndpointOwnership::Record => say(
            Tone::Good,
            format!("A DNS record of {host} names this server."),
        ),
        EndpointOwnership::Unproved => say(
            Tone::Warn,
            format!("Nothing shows that {host} is the publisher's."),
        ),
    }
}

fn about_package(checked: &PackageTrust, published_on: &str) -> Statement {
    let package = clip(&checked.package.identifier, MAX_PACKAGE_CHARS);
    let host = checked.host.as_deref().unwrap_or_default();
    let reason = checked.reason.as_deref().unwrap_or_default();
    match checked.ownership {
        PackageLevel::Verified => say(
            Tone::Good,
            format!("The package {package} was checked to be this server's on {published_on}."),
        ),
        PackageLevel::SelfAttested => say(
            Tone::Warn,
            format!("{package} is self-attested, at {host}: {reason}."),
        ),
        PackageLevel::Unchecked => say(Tone::Plain, format!("{package} is unchecked: {reason}.")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn sentences(trust: Value) -> Vec<String> {
        statements(&serde_json::from_value(trust).unwrap(), Timestamp(0))
            .iter()
            .map(|statement| format!("{}: {}", statement.tone, statement.text))
            .collect()
    }

    #[test]
    fn what_another_registry_verified_is_not_claimed_as_ours() {
        assert_eq!(
            sentences(json!({"origin": "mirror", "source": "up.example"})),
            ["plain: Mirrored from up.example. Its publisher was verified there, not by us."]
        );
    }

    #[test]
    fn a_lapsed_proof_takes_the_tick_from_the_publisher() {
        let trust = json!({
            "origin": "published",
            "publisher": {"method": "dns", "subject": "example.com"},
            "namespace": {"name": "com.example", "status": "lapsed", "since": "2026-01-02T00:00:00Z"},
            "endpoints": [{"url": "https://other.example/mcp", "ownership": "unproved"}],
        });
        assert_eq!(
            sentences(trust),
            [
                "plain: Published on 1970-01-01 by the holder of a key in the DNS of example.com.",
                "bad: The proof of com.example lapsed on 2026-01-02, \
                 so the domain may have changed hands.",
                "warn: Nothing shows that other.example is the publisher's.",
            ]
        );
    }
}
