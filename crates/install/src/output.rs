//! The install steps as the API answers them. The doc comments appear in the OpenAPI document.

use mcpdex_model::string_enum;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

/// The ways to install one version of a server.
#[derive(Debug, Serialize, ToSchema)]
pub struct Install {
    /// The server's full name, such as `com.example/weather`.
    pub name: String,
    /// The version that the steps install.
    pub version: String,
    /// One for each of the first 16 remotes, then one for each of the first 16 packages. Remotes
    /// that are down come after the other remotes.
    pub options: Vec<InstallOption>,
}

/// One remote or one package of the server, with the steps for each client.
#[derive(Debug, Serialize, ToSchema)]
pub struct InstallOption {
    pub kind: OptionKind,
    /// The URL or the package's identifier, with its type in brackets.
    pub label: String,
    /// Exactly what runs on the user's machine, quoted for the shell of `os`. Only a package has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub command: Option<String>,
    /// The user runs `command`, and the client only connects.
    #[serde(skip)]
    pub is_started_by_user: bool,
    /// The URL of an `.mcpb` bundle to download.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub download: Option<String>,
    /// What the user can or must set.
    pub settings: Vec<Setting>,
    /// Advice and warnings that hold for every client.
    pub notes: Vec<String>,
    /// The steps for each client that was asked for.
    pub clients: Vec<Steps>,
}

string_enum! {
    /// Whether the client connects to a hosted server, or the user runs a package.
    OptionKind {
        Remote = "remote",
        Package = "package",
    }
}

/// Something that the user can or must set.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Setting {
    /// Its name. A required setting is named as its placeholder is: `KEY` for `<KEY>`.
    pub name: String,
    /// The header, argument or variable in the entry, if `name` is one that this registry made up.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub declared_name: Option<String>,
    pub place: SettingPlace,
    /// The publisher's description.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub description: Option<String>,
    /// The publisher's default. A secret's default is never given.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub default: Option<String>,
    /// The values that the publisher allows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
    /// A setting that is not required is left out of the steps.
    pub required: bool,
    /// Whether the value is a secret, such as an API key.
    pub secret: bool,
}

string_enum! {
    /// Where a setting's value goes.
    SettingPlace {
        Argument = "argument",
        EnvironmentVariable = "environment variable",
        Header = "header",
        UrlVariable = "URL variable",
    }
}

/// How to add the server to one client. The command, the file and the link are alternatives.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Steps {
    /// The client's id, such as `claude-code`.
    pub client: &'static str,
    /// The client's name as people know it, such as `Claude Code`.
    pub title: &'static str,
    /// Why this client cannot use the option. With it, there are no steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub unsupported: Option<String>,
    /// A command that adds the server to the client, quoted for the shell of `os`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub config: Option<Config>,
    /// Another file that the client reads, to use in place of `config`.
    #[serde(rename = "alternativeConfig", skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub alternative_config: Option<Config>,
    /// A link that installs the server with one click.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub link: Option<String>,
    /// What else the user must do or know for this client.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl Steps {
    pub(crate) fn unsupported(reason: impl Into<String>) -> Self {
        Self {
            unsupported: Some(reason.into()),
            ..Self::default()
        }
    }
}

/// Text to add to a client's settings file.
#[derive(Debug, Serialize, ToSchema)]
pub struct Config {
    /// The file that the text goes in, such as `~/.cursor/mcp.json`.
    pub path: &'static str,
    pub format: Format,
    /// The text to add.
    pub text: String,
}

impl Config {
    pub(crate) fn json(path: &'static str, content: &Value) -> Self {
        Self {
            path,
            format: Format::Json,
            text: format!("{content:#}"),
        }
    }

    pub(crate) fn toml(path: &'static str, content: &Value) -> Option<Self> {
        Some(Self {
            path,
            format: Format::Toml,
            text: toml::to_string(content).ok()?,
        })
    }

    pub(crate) fn yaml(path: &'static str, content: &Value) -> Option<Self> {
        Some(Self {
            path,
            format: Format::Yaml,
            text: serde_norway::to_string(content).ok()?,
        })
    }
}

string_enum! {
    /// The syntax of a settings file.
    Format {
        Json = "json",
        Toml = "toml",
        Yaml = "yaml",
    }
}
