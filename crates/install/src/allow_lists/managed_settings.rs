//! `managed-settings.json`, which allows servers by their URL or their command line.

use std::sync::LazyLock;

use mcpdex_model::{Server, server::Package, text::regex};
use regex::Regex;
use serde::Serialize;
use utoipa::ToSchema;

use super::{fixed_launch, left_out::Refusal};
use crate::{plan::MAX_OPTIONS, text::Text};

const NOT_PLAIN: &str = "Its URL is not a plain http or https one.";

/// An empty query and a fragment are matched but not captured. A client sends neither.
static PLAIN_URL: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^(?<origin>https?://[^/?#\\\s]+)(?<path>/[^?#\\\s]*)?(?:(?<query>\?[^#]+)|\?)?(?:#.*)?$",
    )
});
/// A URL parser removes `/.` and `/..`, which can leave no path.
static DOT_SEGMENT: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)/(\.|%2e){1,2}(/|$)"));

/// An allow-list in the form of `managed-settings.json`.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManagedSettings {
    /// Each allowed URL and command line, once.
    pub allowed_mcp_servers: Vec<AllowedServer>,
    /// Always true. Without it, Claude Code adds the lists in a user's own settings to this one.
    pub allow_managed_mcp_servers_only: bool,
}

/// One URL or one command line that a managed client may use.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, ToSchema)]
pub enum AllowedServer {
    /// The URL of a remote.
    #[serde(rename = "serverUrl")]
    Url(String),
    /// The program and the arguments that start a package.
    #[serde(rename = "serverCommand")]
    Command(Vec<String>),
}

impl AllowedServer {
    /// The server's URLs, then its command lines. One with a variable or a `*` in it is left out,
    /// because it would allow more than the entry describes.
    pub fn all_of(server: &Server) -> Vec<Self> {
        Self::each_of(server).filter_map(Result::ok).collect()
    }

    /// What [`Self::all_of`] leaves out.
    pub(super) fn refusals(server: &Server) -> Vec<Refusal> {
        Self::each_of(server).filter_map(Result::err).collect()
    }

    fn each_of(server: &Server) -> impl Iterator<Item = Result<Self, Refusal>> {
        let urls = server.remotes.iter().map(|remote| {
            let url = exact_url(&remote.url).map_err(|why| Refusal::of_remote(remote, why))?;
            Ok(Self::Url(url))
        });
        let commands = server.packages.iter().enumerate().map(|(index, package)| {
            if index >= MAX_OPTIONS {
                let why = format!("Only an entry's first {MAX_OPTIONS} packages are listed.");
                return Err(Refusal::of_package(package, why));
            }
            let words = exact_command(package, &server.name);
            words
                .map(Self::Command)
                .map_err(|why| Refusal::of_package(package, why))
        });

        urls.chain(commands)
    }
}

/// The URL as a pattern that matches nothing else. A pattern with no path matches every path of its
/// host, so the path `/` is written out.
fn exact_url(url: &str) -> Result<String, &'static str> {
    if url.contains(['$', '{', '*']) {
        return Err("Its URL has a variable or a *, which would allow other servers too.");
    }
    let Some(parts) = PLAIN_URL.captures(url) else {
        return Err(NOT_PLAIN);
    };

    let part = |name| parts.name(name).map(|found| found.as_str());
    let path = part("path").unwrap_or("/");
    if DOT_SEGMENT.is_match(path) || !Text::new(url).is_printable() {
        return Err(NOT_PLAIN);
    }

    let query = part("query").unwrap_or_default();
    Ok(format!("{}{path}{query}", &parts["origin"]))
}

fn exact_command(package: &Package, server_name: &str) -> Result<Vec<String>, String> {
    let words = fixed_launch(package, server_name)?.words();

    if words.iter().any(|word| word.contains(['*', '{'])) {
        return Err(
            "Its command line has a * or a {, which a client may read as a pattern.".into(),
        );
    }
    Ok(words)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{package, positionals, remote, server};

    #[test]
    fn urls_come_before_command_lines() {
        let server = server(json!({
            "remotes": [remote(json!({}))],
            "packages": [package("npm", json!({"version": "1.0.0"}))],
        }));

        let expected = json!([
            {"serverUrl": "https://w.example/mcp"},
            {"serverCommand": ["npx", "-y", "pkg@1.0.0"]},
        ]);
        assert_eq!(json!(AllowedServer::all_of(&server)), expected);
    }

    #[test]
    fn a_url_always_has_a_path() {
        for (url, expected) in [
            ("https://w.example", "https://w.example/"),
            (
                "https://w.example:8443?a=/b",
                "https://w.example:8443/?a=/b",
            ),
            ("https://w.example#/mcp", "https://w.example/"),
            ("https://w.example/?", "https://w.example/"),
            ("https://w.example/.well/mcp", "https://w.example/.well/mcp"),
        ] {
            assert_eq!(exact_url(url).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn a_url_that_could_match_other_servers_is_left_out() {
        for url in [
            "https://*.example/mcp",
            "https://{tenant}.example/mcp",
            "https://$HOST/mcp",
            "https://w.example/\u{200B}",
            "file:///mcp",
            "https://w.example/mcp/..",
            "https://w.example/%2E",
            "https://w.example\\",
        ] {
            let server = server(json!({"remotes": [remote(json!({"url": url}))]}));

            assert_eq!(AllowedServer::all_of(&server), [], "{url}");
        }
    }

    #[test]
    fn a_command_that_could_match_other_commands_is_left_out() {
        for word in ["*", "${HOME}"] {
            let package = package("npm", json!({"packageArguments": positionals(word)}));
            let server = server(json!({"packages": [package]}));

            assert_eq!(AllowedServer::all_of(&server), [], "{word}");
        }
    }
}
