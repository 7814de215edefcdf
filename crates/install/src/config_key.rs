//! The short name that a server has in a client's settings.

use mcpdex_model::{Server, name};

/// Many servers have one of these short names, so it cannot tell them apart.
const GENERIC_NAMES: &[&str] = &["mcp", "server", "mcp-server", "api", "remote"];

/// `weather` for `com.example/weather`, and `example-mcp` for `com.example/mcp`.
pub fn config_key(server_name: &str) -> String {
    let short = name::short(server_name);
    let is_generic = GENERIC_NAMES
        .iter()
        .any(|generic| short.eq_ignore_ascii_case(generic));
    let key = if is_generic {
        format!("{}-{short}", owner_label(server_name))
    } else {
        short.to_owned()
    };

    let key = key.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    match key.trim_matches('-') {
        "" => "server".to_owned(),
        trimmed => trimmed.to_owned(),
    }
}

/// The key for the remote at `index`.
///
/// Two remotes are usually one service over two transports, so they share a key. Three or more are
/// usually different services, which a user adds side by side, so they are numbered.
pub fn for_remote(server: &Server, index: usize) -> String {
    let key = config_key(&server.name);

    if server.remotes.len() > 2 && index > 0 {
        format!("{key}-{}", index + 1)
    } else {
        key
    }
}

/// The last label of the namespace that is not `mcp`.
fn owner_label(server_name: &str) -> &str {
    name::namespace(server_name)
        .rsplit('.')
        .find(|label| *label != "mcp")
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{remote, server};

    #[test]
    fn a_key_is_the_short_name_made_plain_and_distinct() {
        for (name, expected) in [
            ("com.example/weather", "weather"),
            ("com.example/my_app.v2", "my_app-v2"),
            ("com.example/-weather.", "weather"),
            ("com.example/mcp", "example-mcp"),
            ("com.example.mcp/API", "example-API"),
            ("com.example/...", "server"),
        ] {
            assert_eq!(config_key(name), expected, "{name}");
        }
    }

    #[test]
    fn three_remotes_are_numbered_and_two_are_not() {
        let keys = |count: usize| -> Vec<String> {
            let server = server(json!({"remotes": vec![remote(json!({})); count]}));
            (0..count).map(|index| for_remote(&server, index)).collect()
        };

        assert_eq!(keys(2), ["weather", "weather"]);
        assert_eq!(keys(3), ["weather", "weather-2", "weather-3"]);
    }
}
