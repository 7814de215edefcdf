//! `init`: writes a first server.json.
//!
//! What cannot be found out is left empty, so that `publish` refuses the file until it is filled in.

mod live_server;
mod project;
mod repository;

use std::path::Path;

use anyhow::{Context as _, ensure};
use mcpdex_model::{
    ServerName,
    json::Lenient,
    name,
    server::SCHEMA_URL,
    text::clip,
    validate::{SERVER, check_shape},
};
use mcpdex_probe::ProbeSettings;
use serde_json::{Value, json};
use url::Url;

use crate::{
    context::Context,
    document::{ALLOW_LOCAL_REMOTES, Document, is_placeholder},
    logins::Logins,
    report::Report,
};

const FILE: &str = "server.json";

/// The schema's limit for a title and for a description.
const MAX_TEXT_LENGTH: usize = 100;

#[derive(clap::Args)]
pub struct Init {
    /// Describe the live server at this URL, in place of this project
    #[arg(long, value_name = "URL")]
    from: Option<Url>,

    /// The server's name, such as com.example/weather
    #[arg(long)]
    name: Option<ServerName>,

    #[command(flatten)]
    limits: ProbeSettings,
}

impl Init {
    pub async fn run(self, context: &Context) -> anyhow::Result<Report> {
        ensure!(
            !Path::new(FILE).exists(),
            "{FILE} already exists; edit it, or move it away first"
        );

        let mut draft = match &self.from {
            Some(url) => live_server::draft(context, &self.limits, url).await?,
            None => project::draft()?,
        };
        if let Some(name) = self.name {
            draft.name = Some(name.into());
        }
        if draft.name.is_none() {
            draft.name = draft.name_for_login(&login_patterns(context));
        }

        let server = draft.into_json();
        std::fs::write(FILE, format!("{server:#}\n"))
            .with_context(|| format!("{FILE} cannot be written"))?;
        report(server)
    }
}

/// What could be found out about the server. It is not checked: the user will correct it.
#[derive(Default)]
struct Draft {
    /// The name that the user or the server gives.
    name: Option<String>,
    /// The name that the repository or the host suggests.
    guessed_name: Option<String>,
    /// What the package or the server calls itself.
    own_name: Option<String>,
    version: Option<String>,
    title: Option<String>,
    description: Option<String>,
    website_url: Option<String>,
    repository: Option<Value>,
    packages: Vec<Value>,
    remotes: Vec<Value>,
}

impl Draft {
    /// The guessed name, unless the login may not publish it and has a namespace of its own.
    fn name_for_login(&self, patterns: &[String]) -> Option<String> {
        let guess = self.guessed_name.as_deref();
        let is_allowed = |guess: &str| {
            let guess = guess.to_lowercase();
            patterns
                .iter()
                .any(|pattern| name::matches(&pattern.to_lowercase(), &guess))
        };
        let namespace = patterns
            .iter()
            .find_map(|pattern| pattern.strip_suffix("/*"));

        match namespace {
            Some(namespace) if !guess.is_some_and(is_allowed) => {
                let short = short_name(guess.or(self.own_name.as_deref())?);
                Some(format!("{namespace}/{short}"))
            }
            _ => self.guessed_name.clone(),
        }
    }

    fn into_json(self) -> Value {
        let description = self.description.filter(|text| !is_placeholder(text));
        let description = description.unwrap_or_default();
        let words: Vec<&str> = description.split_whitespace().collect();
        let website_url = self.website_url.filter(|url| url.starts_with("https://"));

        let document = json!({
            "$schema": SCHEMA_URL,
            "name": self.name.unwrap_or_default(),
            "version": self.version.unwrap_or_default(),
            "title": self.title,
            "description": clip(&words.join(" "), MAX_TEXT_LENGTH),
            "websiteUrl": website_url,
            "repository": self.repository,
            "packages": self.packages,
            "remotes": self.remotes,
        });

        // This puts the members in their usual order, and drops the optional ones that are empty.
        check_shape(&document, &SERVER).document
    }
}

/// What the current login may publish. `init` needs no login, so unreadable ones count as none.
fn login_patterns(context: &Context) -> Vec<String> {
    let logins = Logins::read().unwrap_or_default();
    match logins.current(context.chosen_registry.as_ref()) {
        Some(login) => login.namespaces.clone(),
        None => Vec::new(),
    }
}

/// Checks the file that was written, and tells the user what to do next.
fn report(server: Value) -> anyhow::Result<Report> {
    let written = Document::read(Path::new(FILE), ALLOW_LOCAL_REMOTES)?;
    let next_step = if written.is_valid() {
        "Read it over, then log in and publish."
    } else {
        "Fill in what is marked above, then run `validate`."
    };

    let text = format!("{}Wrote {FILE}. {next_step}", written.diagnostics());
    let json = json!({
        "file": FILE,
        "valid": written.is_valid(),
        "issues": written.issues(),
        "server": server,
    });
    let mut report = Report::success(text, json);

    if let Some(marker) = ownership_marker(&server) {
        report.add_line(&format!(
            "The released package proves that it is yours with {marker}."
        ));
    }
    Ok(report)
}

/// What a registry looks for in the package, to see that it belongs to this server.
fn ownership_marker(server: &Value) -> Option<String> {
    let registry_type = server["packages"][0].some_text("registryType")?;
    let name = match server.text("name") {
        "" => "<the server's name>",
        name => name,
    };

    let marker = match registry_type.as_str() {
        "npm" => format!("\"mcpName\": \"{name}\" in package.json"),
        "oci" => format!("LABEL io.modelcontextprotocol.server.name=\"{name}\" in the Dockerfile"),
        _ => format!("the line `mcp-name: {name}` in the README"),
    };
    Some(marker)
}

/// Makes the part of a server's name after the slash, from the last part of a path or a name.
fn short_name(text: &str) -> String {
    const PUNCTUATION: [char; 3] = ['-', '.', '_'];

    let last_part = text.rsplit('/').next().unwrap_or_default();
    let is_forbidden = |c: char| !c.is_ascii_alphanumeric() && !PUNCTUATION.contains(&c);
    last_part
        .replace(is_forbidden, "-")
        .trim_matches(PUNCTUATION)
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_has_only_what_a_name_allows() {
        for (text, expected) in [
            ("@scope/my_tool.js", "my_tool.js"),
            ("servers/weather", "weather"),
            ("My Server (beta)", "My-Server--beta"),
        ] {
            assert_eq!(short_name(text), expected);
        }
    }
}
