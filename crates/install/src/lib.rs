//! An entry in, each client's install steps out.

mod allow_lists;
mod clients;
mod launch;
mod package;
mod text;

pub use allow_lists::{allowed_mcp_servers, kiro_server};
pub use clients::{CLIENTS, Client, scope_pins};
pub use launch::Setting;
use launch::{Launch, Plan};
use mcpdex_model::{Server, name, string_enum};
pub use package::check_reference;
use serde::Serialize;
use utoipa::ToSchema;

/// Of remotes, and of packages.
const MAX_OPTIONS: usize = 16;

string_enum!(OptionKind { Remote = "remote", Package = "package" });
string_enum!(Format { Json = "json", Toml = "toml", Yaml = "yaml" });

#[derive(Debug, Serialize, ToSchema)]
pub struct Install {
    pub name: String,
    pub version: String,
    /// One for each remote and package.
    pub options: Vec<InstallOption>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct InstallOption {
    pub kind: OptionKind,
    pub label: String,
    /// Exactly what runs on the user's machine, for a POSIX shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// A bundle to download.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub download: Option<String>,
    pub settings: Vec<Setting>,
    pub notes: Vec<String>,
    pub clients: Vec<Steps>,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Steps {
    pub client: &'static str,
    pub title: &'static str,
    /// Why this client cannot run the option.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsupported: Option<String>,
    /// For a POSIX shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<Config>,
    /// Installs with one click.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Config {
    /// Where it goes.
    pub path: &'static str,
    pub format: Format,
    pub text: String,
}

/// The steps for these clients.
pub fn steps(server: &Server, clients: &[Client]) -> Install {
    // Many remotes are different services, which a user adds side by side. Two are mostly one, over two transports.
    let key = |at: usize| match config_key(&server.name) {
        key if server.remotes.len() > 2
            && (1..server.remotes.len().min(MAX_OPTIONS)).contains(&at) =>
        {
            format!("{key}-{}", at + 1)
        }
        key => key,
    };
    let option = |(at, plan): (usize, Plan)| InstallOption {
        clients: clients
            .iter()
            .map(|client| client.steps(server, key(at), &plan))
            .collect(),
        kind: plan.kind,
        label: plan.label,
        command: plan.command,
        download: plan.download,
        settings: plan.settings,
        notes: plan.notes,
    };
    Install {
        name: server.name.clone(),
        version: server.version.clone(),
        options: plans(server).enumerate().map(option).collect(),
    }
}

/// The arguments that a package's own program takes and its environment, with `fill` giving what the user would.
pub fn invocation(
    package: &mcpdex_model::server::Package,
    fill: &str,
) -> (Vec<String>, Vec<(String, String)>) {
    let mut reader = launch::Reader::default();
    let filled = |text: &text::Text| text.render(&|_| Some(fill.to_owned()));
    let arguments = reader
        .arguments(&package.package_arguments)
        .iter()
        .map(filled)
        .collect();
    let environment = reader.pairs(&package.environment_variables, "environment variable");
    (
        arguments,
        environment
            .iter()
            .map(|(name, value)| (name.clone(), filled(value)))
            .collect(),
    )
}

fn plans(server: &Server) -> impl Iterator<Item = Plan> {
    let packages = server
        .packages
        .iter()
        .take(MAX_OPTIONS)
        .map(|package| package::plan(package, &server.name));
    server
        .remotes
        .iter()
        .take(MAX_OPTIONS)
        .map(|remote| Plan::remote(remote, &server.name))
        .chain(packages)
}

/// What the server is called in a client's settings.
fn config_key(server_name: &str) -> String {
    let (namespace, short) = (name::namespace(server_name), name::short(server_name));
    let says_nothing = matches!(
        short.to_ascii_lowercase().as_str(),
        "mcp" | "server" | "mcp-server" | "api" | "remote"
    );
    let key = if says_nothing {
        format!(
            "{}-{short}",
            namespace
                .rsplit('.')
                .find(|label| *label != "mcp")
                .unwrap_or_default()
        )
    } else {
        short.to_owned()
    };
    let key = key.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    Some(key.trim_matches('-'))
        .filter(|key| !key.is_empty())
        .unwrap_or("server")
        .to_owned()
}

/// Words for a POSIX shell. Control characters have been refused by then.
pub fn shell<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let words: Vec<_> = words
        .into_iter()
        .map(|word| word.as_ref().replace('\0', ""))
        .collect();
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

impl Launch {
    fn is_sse(&self) -> bool {
        matches!(self, Self::Remote { is_sse: true, .. })
    }
}
