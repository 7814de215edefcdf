//! Settings that make a client ask for certain OAuth scopes and no others.

use serde_json::{Value, json};

use crate::{Config, config_key::config_key, text::Text};

/// The settings that pin the scopes in one client.
#[derive(Debug)]
pub struct ScopePin {
    pub client_title: &'static str,
    pub config: Config,
}

impl ScopePin {
    /// One for each client that has such a setting. There are none if the URL or a scope holds text
    /// that a client would expand, or that the user cannot see.
    pub fn for_clients(server_name: &str, url: &str, scopes: &[String]) -> Vec<Self> {
        let is_safe = is_plain(url) && scopes.iter().all(|scope| is_plain(scope));
        if scopes.is_empty() || !is_safe {
            return Vec::new();
        }

        let with_string = settings(server_name, url, json!(scopes.join(" ")));
        let with_list = settings(server_name, url, json!(scopes));
        vec![
            Self {
                client_title: "Claude Code",
                config: Config::json(".mcp.json", &with_string),
            },
            Self {
                client_title: "Gemini CLI",
                config: Config::json("~/.gemini/settings.json", &with_list),
            },
        ]
    }
}

fn settings(server_name: &str, url: &str, scopes: Value) -> Value {
    let server = json!({"type": "http", "url": url, "oauth": {"scopes": scopes}});
    json!({"mcpServers": {config_key(server_name): server}})
}

fn is_plain(source: &str) -> bool {
    let text = Text::new(source);
    !text.has_placeholders() && text.is_printable()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{SERVER_NAME, URL, parsed};

    fn pins(url: &str, scopes: &[&str]) -> Vec<ScopePin> {
        let scopes: Vec<String> = scopes.iter().map(|scope| scope.to_string()).collect();
        ScopePin::for_clients(SERVER_NAME, url, &scopes)
    }

    #[test]
    fn claude_code_takes_a_string_and_gemini_a_list() {
        let pins = pins(URL, &["read", "write"]);

        let scopes =
            |pin: &ScopePin| parsed(&pin.config)["mcpServers"]["weather"]["oauth"]["scopes"].take();
        assert_eq!(pins[0].client_title, "Claude Code");
        assert_eq!(scopes(&pins[0]), "read write");
        assert_eq!(pins[1].client_title, "Gemini CLI");
        assert_eq!(scopes(&pins[1]), json!(["read", "write"]));
    }

    #[test]
    fn nothing_is_offered_without_plain_scopes_and_a_plain_url() {
        assert!(pins(URL, &[]).is_empty());
        assert!(pins(URL, &["read", "${HOME}"]).is_empty());
        assert!(pins(URL, &["read\u{200B}"]).is_empty());
        assert!(pins("https://w.example/$HOME", &["read"]).is_empty());
    }
}
