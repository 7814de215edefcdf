//! What an audit can find.

use mcpdex_model::string_enum;
use serde::Serialize;

use crate::document::Position;

string_enum! {
    Severity {
        Note = "note",
        Warning = "warning",
        Error = "error",
    }
}

string_enum! {
    /// The gravest first.
    Rule {
        Malware = "malware",
        Advisory = "advisory",
        SecretInFile = "secret-in-file",
        ToolsChanged = "tools-changed",
        NotLocked = "not-locked",
        NotAllowed = "not-allowed",
        Held = "held",
        TakenDown = "taken-down",
        Unpinned = "unpinned",
        Deprecated = "deprecated",
        SafetyWarning = "safety-warning",
        LookAlike = "look-alike",
        Unreachable = "unreachable",
        NotListed = "not-listed",
        ToolsUnknown = "tools-unknown",
        AdvisoriesUnknown = "advisories-unknown",
    }
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub id: Rule,
    pub severity: Severity,
    pub message: String,
    /// What to do.
    pub help: String,
    /// Further lines, such as each difference in the tools.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    /// The advisory's id, and then its aliases.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub advisory: Vec<String>,
    /// The reason of the waiver that covers it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<String>,
    /// Where it is, unless that is the server's key.
    #[serde(skip)]
    pub position: Option<Position>,
}

impl Rule {
    pub fn severity(self) -> Severity {
        match self {
            Self::Malware
            | Self::Advisory
            | Self::SecretInFile
            | Self::ToolsChanged
            | Self::NotLocked
            | Self::NotAllowed
            | Self::Held
            | Self::TakenDown => Severity::Error,
            Self::Unpinned
            | Self::Deprecated
            | Self::SafetyWarning
            | Self::LookAlike
            | Self::Unreachable => Severity::Warning,
            Self::NotListed | Self::ToolsUnknown | Self::AdvisoriesUnknown => Severity::Note,
        }
    }

    pub fn summary(self) -> &'static str {
        match self {
            Self::Malware => "The package is reported as malware",
            Self::Advisory => "The package has a security advisory",
            Self::SecretInFile => "A secret is written in the file",
            Self::ToolsChanged => "The server's tools differ from those in the lock",
            Self::NotLocked => "The server is not in the lock",
            Self::NotAllowed => "The collection does not serve the server",
            Self::Held => "The server has changed, and waits for approval",
            Self::TakenDown => "The registry has taken the server down",
            Self::Unpinned => "The package has no exact version",
            Self::Deprecated => "The server is deprecated",
            Self::SafetyWarning => "The registry has a finding about the server's safety",
            Self::LookAlike => "The package's name is close to that of another",
            Self::Unreachable => "The server does not answer",
            Self::NotListed => "The registry does not list the server",
            Self::ToolsUnknown => "The server's tools are not known",
            Self::AdvisoriesUnknown => "The package's advisories are not known",
        }
    }

    pub fn help(self) -> &'static str {
        match self {
            Self::Malware => "Remove the server, and replace every secret that it could read.",
            Self::Advisory => "Move to a version that has the fix, or waive it in mcpdex.toml.",
            Self::SecretInFile => {
                "Refer to an environment variable instead. If the file was shared, replace the secret."
            }
            Self::ToolsChanged => "Read the changes. To accept them, run `mcpdex-client lock`.",
            Self::NotLocked => "If this is intended, run `mcpdex-client lock`.",
            Self::NotAllowed => "Ask for it on the collection's page, or remove it.",
            Self::Held => "Do not use it until an approver has reviewed the change.",
            Self::TakenDown => "Remove the server, unless you know that the reason does not apply.",
            Self::Unpinned => "Write an exact version, or run `mcpdex-client lock --pin`.",
            Self::Deprecated => "Look for a replacement with `mcpdex-client search`.",
            Self::SafetyWarning => "Read the findings on the server's page in the registry.",
            Self::LookAlike => "Check that this is the package that you meant.",
            Self::Unreachable => "Check the URL, or remove the server.",
            Self::NotListed => "This is ordinary: many servers are in no registry.",
            Self::ToolsUnknown => "For a remote, `--probe` asks the server itself.",
            Self::AdvisoriesUnknown => {
                "Check it with another tool, or ask the registry's operator to load advisories."
            }
        }
    }

    pub fn finding(self, message: impl Into<String>) -> Finding {
        Finding {
            id: self,
            severity: self.severity(),
            message: message.into(),
            help: self.help().to_owned(),
            details: Vec::new(),
            advisory: Vec::new(),
            waiver: None,
            position: None,
        }
    }
}

impl Finding {
    pub fn with_help(self, help: impl Into<String>) -> Self {
        let help = help.into();
        Self { help, ..self }
    }
}
