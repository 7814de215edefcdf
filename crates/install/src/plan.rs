//! What is known about one remote or package before any client is chosen.

use mcpdex_model::{Server, server::Transport, text::clip};

use crate::{OptionKind, Setting, advisories, inputs::InputReader, launch::Launch, package};

/// This many remotes get steps, and as many packages.
pub const MAX_OPTIONS: usize = 16;

const DOWN_NOTE: &str = "This endpoint was down when it was last checked, so these steps may fail.";
const KEY_NOTE: &str = "This endpoint asked for a key when it was last checked.";
const UNDECLARED_KEY_NOTE: &str = "This endpoint asked for an API key when it was last checked, but \
    the entry does not say how to send one. These steps lack it: see the publisher's instructions.";

/// An [`InstallOption`](crate::InstallOption), with a launch in place of the clients' steps.
pub struct Plan {
    pub kind: OptionKind,
    pub label: String,
    /// The launch, or why no client can be set up.
    pub launch: Result<Launch, String>,
    pub command: Option<String>,
    pub is_started_by_user: bool,
    pub download: Option<String>,
    pub settings: Vec<Setting>,
    pub notes: Vec<String>,
}

/// The indexes of the remotes that get steps. Those that are down come last.
pub fn remote_order(server: &Server) -> Vec<usize> {
    let mut indexes: Vec<usize> = (0..server.remotes.len()).take(MAX_OPTIONS).collect();
    indexes.sort_by_key(|index| server.remotes[*index].observed.is_down);
    indexes
}

/// The plans of the remotes, in the order of [`remote_order`].
pub fn for_remotes(server: &Server) -> impl Iterator<Item = Plan> {
    let indexes = remote_order(server).into_iter();
    indexes
        .map(|index| for_remote(&server.remotes[index], &server.name))
        .map(|plan| advisories::withhold_if_malware(plan, server))
}

pub fn for_packages(server: &Server) -> impl Iterator<Item = Plan> {
    let packages = server.packages.iter().take(MAX_OPTIONS);
    packages.map(|package| {
        let mut plan = package::plan(package, &server.name);
        plan.notes
            .splice(..0, advisories::notes(&package.advisories));
        advisories::withhold_if_malware(plan, server)
    })
}

/// An option's label, such as `@example/weather (npm)`.
pub fn label(target: &str, kind: &str) -> String {
    format!("{} ({})", clip(target, 200), clip(kind, 40))
}

fn for_remote(remote: &Transport, server_name: &str) -> Plan {
    let mut reader = InputReader::default();
    reader.send_secrets_to(server_name);
    let launch = reader.remote(remote, &remote.variables);

    if remote.observed.is_down {
        reader.notes.insert(0, DOWN_NOTE.to_owned());
    }
    if remote.observed.needs_key {
        let asks_for_key = reader.settings.iter().any(|setting| setting.required);
        let note = if asks_for_key {
            KEY_NOTE
        } else {
            UNDECLARED_KEY_NOTE
        };
        reader.notes.push(note.to_owned());
    }

    Plan {
        kind: OptionKind::Remote,
        label: label(&remote.url, &remote.kind),
        launch: launch.map(Launch::Remote),
        command: None,
        is_started_by_user: false,
        download: None,
        settings: reader.settings,
        notes: reader.notes,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{remote, server};

    #[test]
    fn a_remote_that_is_unsafe_or_unknown_gets_no_launch() {
        let long_header = json!({"name": "X", "value": "a".repeat(40_000)});

        for (members, reason) in [
            (json!({"type": "websocket"}), "not one that clients know"),
            (json!({"url": "file:///etc/passwd"}), "not http or https"),
            (json!({"url": "--flag"}), "not http or https"),
            (json!({"url": "https://w.example/\u{202E}"}), "invisible"),
            (json!({"headers": [long_header]}), "too long"),
        ] {
            let server = server(json!({"remotes": [remote(members)]}));
            let plan = for_remotes(&server).next().unwrap();

            let refusal = plan.launch.err().unwrap();
            assert!(refusal.contains(reason), "{refusal}");
        }
    }
}
