//! The rules of OAuth metadata: where it is published, and what clients accept in it.

use mcpdex_model::{json::Lenient, trust::host_of};
use serde_json::Value;
use url::Url;

const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
const SERVER_METADATA: &str = "/.well-known/oauth-authorization-server";
const OPENID_METADATA: &str = "/.well-known/openid-configuration";
/// How many of a challenge's metadata URLs we try, and how many of a resource's issuers.
pub const MAX_CANDIDATES: usize = 3;

/// How well an identifier in the metadata matches the one that a client expects.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Match {
    Exact,
    /// Lenient clients accept it.
    Loose,
    Different,
}

impl Match {
    /// The clients that refuse such metadata, in words for a finding.
    pub fn refused_by(self) -> Option<&'static str> {
        match self {
            Self::Exact => None,
            Self::Loose => Some("strict clients"),
            Self::Different => Some("all clients"),
        }
    }
}

/// A place where protected resource metadata may be.
pub struct MetadataPlace {
    pub url: String,
    /// What the `resource` member of the metadata there must be.
    pub expected_resource: String,
}

impl MetadataPlace {
    /// `endpoint` is the server's URL as it was given, and `final_url` is where its redirects led.
    pub fn match_resource(&self, resource: &str, endpoint: &Url, final_url: &Url) -> Match {
        let Ok(resource) = Url::parse(resource) else {
            return Match::Different;
        };

        let is_expected = Url::parse(&self.expected_resource).is_ok_and(|url| url == resource);
        if is_expected || resource == *endpoint {
            Match::Exact
        } else if is_at_or_below(final_url, &resource) {
            Match::Loose
        } else {
            Match::Different
        }
    }
}

fn is_at_or_below(url: &Url, parent: &Url) -> bool {
    let as_folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    url.origin() == parent.origin() && as_folder(url).starts_with(&as_folder(parent))
}

/// In the order in which clients try them: the URLs that the challenge names, the well-known place
/// for the endpoint's path, and the well-known place for its whole origin.
pub fn resource_metadata_places(from_challenge: &[String], endpoint: &Url) -> Vec<MetadataPlace> {
    let origin = endpoint.origin().ascii_serialization();
    let for_endpoint = |url: String| MetadataPlace {
        url,
        expected_resource: endpoint.to_string(),
    };

    let named = from_challenge.iter().take(MAX_CANDIDATES).cloned();
    let mut places: Vec<MetadataPlace> = named.map(for_endpoint).collect();
    if endpoint.path() != "/" {
        let path = endpoint.path().trim_end_matches('/');
        places.push(for_endpoint(format!("{origin}{RESOURCE_METADATA}{path}")));
    }
    places.push(MetadataPlace {
        url: format!("{origin}{RESOURCE_METADATA}"),
        expected_resource: origin,
    });

    places.dedup_by(|next, previous| next.url == previous.url);
    places
}

/// Where the metadata is if the endpoint's origin is its own authorization server.
pub fn origin_metadata_url(endpoint: &Url) -> String {
    let origin = endpoint.origin().ascii_serialization();
    format!("{origin}{SERVER_METADATA}")
}

/// RFC 8414 puts the issuer's path after the well-known part; OpenID Connect may put it before.
pub fn issuer_metadata_urls(issuer: &str) -> Vec<String> {
    let Ok(issuer) = Url::parse(issuer) else {
        return Vec::new();
    };
    let origin = issuer.origin().ascii_serialization();
    let path = issuer.path().trim_end_matches('/');

    let mut urls = vec![
        format!("{origin}{SERVER_METADATA}{path}"),
        format!("{origin}{OPENID_METADATA}{path}"),
        format!("{origin}{path}{OPENID_METADATA}"),
    ];
    urls.dedup();
    urls
}

pub fn match_issuer(claimed: &str, expected: &str) -> Match {
    if claimed == expected {
        Match::Exact
    } else if claimed.trim_end_matches('/') == expected.trim_end_matches('/') {
        Match::Loose
    } else {
        Match::Different
    }
}

/// How a client can register itself: by a client id metadata document (`cimd`), or by dynamic
/// client registration (`dcr`).
pub fn registration_methods(metadata: &Value) -> Vec<String> {
    let mut methods = Vec::new();
    if metadata.flag("client_id_metadata_document_supported") {
        methods.push("cimd".to_owned());
    }
    if !metadata.text("registration_endpoint").is_empty() {
        methods.push("dcr".to_owned());
    }
    methods
}

/// The first member of an authorization server's metadata that should be https and is not.
pub fn insecure_endpoint(metadata: &Value, mcp_endpoint: &Url) -> Option<&'static str> {
    // A server under development may have everything on its own plain-http host.
    let is_on_development_host = |url: &str| {
        mcp_endpoint.scheme() != "https" && host_of(url).as_deref() == mcp_endpoint.host_str()
    };
    let is_insecure = |url: &str| url.starts_with("http:") && !is_on_development_host(url);

    [
        "authorization_endpoint",
        "token_endpoint",
        "registration_endpoint",
    ]
    .into_iter()
    .find(|member| is_insecure(metadata.text(member)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn resource_metadata_is_sought_from_the_most_specific_place() {
        let root = format!("https://a.example{RESOURCE_METADATA}");
        let for_path = format!("{root}/mcp");
        let named = "https://b.example/metadata".to_owned();
        for (endpoint, from_challenge, expected) in [
            ("https://a.example", None, vec![&root]),
            ("https://a.example/mcp/", None, vec![&for_path, &root]),
            (
                "https://a.example/mcp",
                Some(&for_path),
                vec![&for_path, &root],
            ),
            ("https://a.example", Some(&named), vec![&named, &root]),
        ] {
            let places =
                resource_metadata_places(from_challenge.cloned().as_slice(), &url(endpoint));
            let urls: Vec<_> = places.iter().map(|place| &place.url).collect();
            assert_eq!(urls, expected, "{endpoint}");
        }
    }

    #[test]
    fn a_resource_above_the_endpoint_is_a_loose_match() {
        let endpoint = url("https://old.example/mcp");
        let final_url = url("https://a.example/api/mcp");
        let place = &resource_metadata_places(&[], &final_url)[0];
        for (resource, expected) in [
            ("https://A.example/api/mcp", Match::Exact),
            ("https://old.example/mcp", Match::Exact),
            ("https://a.example/api/mcp/", Match::Loose),
            ("https://a.example", Match::Loose),
            ("https://a.example/ap", Match::Different),
            ("https://b.example/api/mcp", Match::Different),
            ("mcp", Match::Different),
        ] {
            let matched = place.match_resource(resource, &endpoint, &final_url);
            assert_eq!(matched, expected, "{resource}");
        }
    }

    #[test]
    fn a_final_slash_makes_an_issuer_a_loose_match() {
        for (claimed, expected) in [
            ("https://id.example", Match::Exact),
            ("https://id.example/", Match::Loose),
            ("https://id.example/tenant", Match::Different),
        ] {
            assert_eq!(match_issuer(claimed, "https://id.example"), expected);
        }
    }

    #[test]
    fn an_issuer_with_a_path_has_three_places_for_its_metadata() {
        assert_eq!(
            issuer_metadata_urls("https://id.example/t/"),
            [
                "https://id.example/.well-known/oauth-authorization-server/t",
                "https://id.example/.well-known/openid-configuration/t",
                "https://id.example/t/.well-known/openid-configuration",
            ]
        );
        assert_eq!(issuer_metadata_urls("https://id.example").len(), 2);
        assert!(issuer_metadata_urls("id").is_empty());
    }

    #[test]
    fn plain_http_passes_only_on_the_host_of_a_plain_http_server() {
        for (server, token_endpoint, is_insecure) in [
            ("https://a.example", "https://b.example/token", false),
            ("https://a.example", "http://a.example/token", true),
            ("http://a.example", "http://a.example:81/token", false),
            ("http://a.example", "http://b.example/token", true),
        ] {
            let metadata = json!({"token_endpoint": token_endpoint});
            let found = insecure_endpoint(&metadata, &url(server));
            assert_eq!(found.is_some(), is_insecure, "{server} {token_endpoint}");
        }
    }
}
