//! What the allow-lists leave out, and why.
//!
//! This is a list of its own, because a client may refuse a file with a member that it does not know.

use mcpdex_model::{
    Server,
    server::{Package, Transport},
    string_enum,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{AllowedServer, KiroEntry};
use crate::plan::label;

const NOT_WATCHED: &str =
    "It is not observed, so the collection's rules and holds cannot check it.";
const NOTHING_TO_ALLOW: &str = "The entry names no endpoint and no package.";

/// What a collection serves, but its allow-lists do not allow.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LeftOutList {
    /// Those of `managed-settings.json`, then those of `kiro.json`, each by name.
    pub left_out: Vec<LeftOut>,
}

/// A remote or a package that one file leaves out.
#[derive(Debug, Serialize, ToSchema)]
pub struct LeftOut {
    pub file: AllowListFile,
    /// The server's full name.
    pub name: String,
    /// The server's version.
    pub version: String,
    /// The URL or the package's identifier, with its type in brackets. Absent if the entry has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub label: Option<String>,
    /// Why it is left out.
    pub reason: String,
}

string_enum! {
    /// One of a collection's allow-lists.
    AllowListFile {
        ManagedSettings = "managed-settings.json",
        Kiro = "kiro.json",
    }
}

/// Why a file cannot have one remote or package.
pub(super) struct Refusal {
    label: String,
    reason: String,
}

impl Refusal {
    pub(super) fn of_remote(remote: &Transport, reason: impl Into<String>) -> Self {
        Self {
            label: label(&remote.url, &remote.kind),
            reason: reason.into(),
        }
    }

    pub(super) fn of_package(package: &Package, reason: impl Into<String>) -> Self {
        Self {
            label: label(&package.identifier, &package.registry_type),
            reason: reason.into(),
        }
    }
}

impl AllowListFile {
    /// What this file leaves out of `declared`. `watched` is the part that the collection allows.
    ///
    /// Kiro takes one remote or package of a server, so only a server with none is reported.
    pub fn left_out(self, declared: &Server, watched: &Server) -> Vec<LeftOut> {
        let item = |label, reason| LeftOut {
            file: self,
            name: declared.name.clone(),
            version: declared.version.clone(),
            label,
            reason,
        };
        if declared.remotes.is_empty() && declared.packages.is_empty() {
            return vec![item(None, NOTHING_TO_ALLOW.to_owned())];
        }

        let refusals = match self {
            Self::ManagedSettings => AllowedServer::refusals(watched),
            Self::Kiro => match KiroEntry::choose(watched) {
                Ok(_) => return Vec::new(),
                Err(refusals) => refusals,
            },
        };
        refusals
            .into_iter()
            .chain(unwatched(declared, watched))
            .map(|refusal| item(Some(refusal.label), refusal.reason))
            .collect()
    }
}

/// `watched` keeps the order of `declared`, so one pass over both finds what is missing.
fn unwatched(declared: &Server, watched: &Server) -> Vec<Refusal> {
    let mut refusals = Vec::new();

    let mut remotes = watched.remotes.iter().peekable();
    for remote in &declared.remotes {
        if remotes.next_if(|kept| kept.url == remote.url).is_none() {
            refusals.push(Refusal::of_remote(remote, NOT_WATCHED));
        }
    }

    let mut packages = watched.packages.iter().peekable();
    for package in &declared.packages {
        let kept = packages.next_if(|kept| kept.reference() == package.reference());
        if kept.is_none() {
            refusals.push(Refusal::of_package(package, NOT_WATCHED));
        }
    }

    refusals
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{package, remote, server};

    #[test]
    fn both_files_say_why_a_package_is_left_out() {
        let folder = json!({"type": "positional", "valueHint": "folder", "isRequired": true});
        let http = json!({"type": "streamable-http", "url": "http://localhost:80/mcp"});

        for (package, reason) in [
            (
                package("npm", json!({"packageArguments": [folder]})),
                "<FOLDER>",
            ),
            (package("npm", json!({"transport": http})), "serves HTTP"),
            (
                package("npm", json!({"identifier": "-x"})),
                "not a plain one",
            ),
        ] {
            let server = server(json!({"packages": [package]}));

            for file in AllowListFile::ALL {
                let left_out = file.left_out(&server, &server);
                assert_eq!(left_out.len(), 1, "{file}: {reason}");
                assert!(left_out[0].reason.contains(reason), "{left_out:?}");
            }
        }
    }

    #[test]
    fn an_unwatched_remote_is_reported_unless_kiro_has_another() {
        let other = remote(json!({"url": "https://other.example/mcp"}));
        let declared = server(json!({"remotes": [remote(json!({})), other]}));
        let watched = server(json!({"remotes": [remote(json!({}))]}));

        let expected = json!([{
            "file": "managed-settings.json",
            "name": "com.example/weather",
            "version": "7",
            "label": "https://other.example/mcp (streamable-http)",
            "reason": NOT_WATCHED,
        }]);
        let left_out = AllowListFile::ManagedSettings.left_out(&declared, &watched);
        assert_eq!(json!(left_out), expected);
        assert!(AllowListFile::Kiro.left_out(&declared, &watched).is_empty());
    }

    #[test]
    fn an_entry_with_nothing_to_run_is_reported() {
        let empty = server(json!({}));

        let left_out = AllowListFile::Kiro.left_out(&empty, &empty);

        assert_eq!(left_out[0].reason, NOTHING_TO_ALLOW);
    }
}
