//! `managed-settings.json`, which allows servers by their URL or their command line.

use mcpdex_model::Server;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{launch::Launch, plan, text::Text};

/// An allow-list in the form of `managed-settings.json`.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManagedSettings {
    /// Each allowed URL and command line, once.
    pub allowed_mcp_servers: Vec<AllowedServer>,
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
        let mut allowed = Vec::new();

        for remote in &server.remotes {
            if is_exact_url(&remote.url) {
                allowed.push(Self::Url(remote.url.clone()));
            }
        }

        for plan in plan::for_packages(server) {
            if let Ok(Launch::Local(local)) = plan.launch
                && local.args.iter().all(is_exact_argument)
            {
                allowed.push(Self::Command(local.words()));
            }
        }

        allowed
    }
}

fn is_exact_url(url: &str) -> bool {
    url.starts_with("http") && !url.contains(['$', '{', '*']) && Text::new(url).is_printable()
}

fn is_exact_argument(argument: &Text) -> bool {
    !argument.has_placeholders() && !argument.to_string().contains(['*', '{'])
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
    fn a_url_that_could_match_other_servers_is_left_out() {
        for url in [
            "https://*.example/mcp",
            "https://{tenant}.example/mcp",
            "https://$HOST/mcp",
            "https://w.example/\u{200B}",
            "file:///mcp",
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
