//! A first server.json. What cannot be found out is left empty, which `publish` refuses.

use std::{path::Path, process::Command};

use anyhow::{Context as _, ensure};
use mcpdex_model::{
    Outcome, domain,
    json::{self, DEFAULT_MAX_DEPTH, Lenient},
    name::reverse_labels,
    observation::AuthKind,
    server::SCHEMA_URL,
    text::{clip, one_line},
    validate::{Policy, SERVER, check_shape},
};
use mcpdex_probe::ProbeSettings;
use serde_json::{Value, json};
use url::Url;

use crate::{
    Context, Report,
    document::{Document, read_text},
    probe::probe_url,
};

const FILE: &str = "server.json";

#[derive(clap::Args)]
pub struct Init {
    /// Describe the live server at this URL, in place of this project
    #[arg(long, value_name = "URL")]
    from: Option<Url>,
    /// The server's name, such as com.example/weather
    #[arg(long)]
    name: Option<mcpdex_model::ServerName>,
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
            Some(url) => from_server(context, &self.limits, url).await?,
            None => from_project()?,
        };
        draft["$schema"] = SCHEMA_URL.into();
        draft["name"] = self.name.as_deref().unwrap_or(draft.text("name")).into();
        draft["version"] = draft.text("version").into();
        draft["description"] = clip(
            &draft
                .text("description")
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" "),
            100,
        )
        .into();
        let draft = check_shape(&draft, &SERVER).document;
        std::fs::write(FILE, format!("{draft:#}\n"))
            .with_context(|| format!("{FILE} cannot be written"))?;

        let written = Document::read(
            Path::new(FILE),
            Policy {
                allow_local_remotes: true,
            },
        )?;
        let next = if written.is_valid() {
            "Read it over, then log in and publish."
        } else {
            "Fill in what is marked above, then run `validate`."
        };
        let marker = match draft["packages"][0].text("registryType") {
            "" => String::new(),
            kind => {
                let name = draft
                    .some_text("name")
                    .unwrap_or_else(|| "<the server's name>".into());
                let line = match kind {
                    "npm" => format!("\"mcpName\": \"{name}\" in package.json"),
                    "oci" => format!(
                        "LABEL io.modelcontextprotocol.server.name=\"{name}\" in the Dockerfile"
                    ),
                    _ => format!("the line `mcp-name: {name}` in the README"),
                };
                format!("\nThe released package proves that it is yours with {line}.")
            }
        };
        let text = format!("{}Wrote {FILE}. {next}{marker}", written.diagnostics());
        Ok(Report::new(
            text,
            json!({"file": FILE, "valid": written.is_valid(), "server": draft}),
        ))
    }
}

/// Only the characters of a name's second half.
fn short_name(text: &str) -> String {
    let last = text.rsplit('/').next().unwrap_or_default();
    last.replace(
        |c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c),
        "-",
    )
    .trim_matches(['-', '.', '_'])
    .to_owned()
}

fn first_text<const N: usize>(candidates: [&Value; N]) -> Value {
    candidates
        .into_iter()
        .find(|value| value.as_str().is_some_and(|text| !text.is_empty()))
        .cloned()
        .unwrap_or_default()
}

fn https_only(url: Value) -> Value {
    if url.as_str().is_some_and(|url| url.starts_with("https://")) {
        url
    } else {
        Value::Null
    }
}

async fn from_server(
    context: &Context,
    limits: &ProbeSettings,
    url: &Url,
) -> anyhow::Result<Value> {
    let seen = probe_url(context, limits, url.as_str(), &[]).await;
    ensure!(
        matches!(seen.outcome, Outcome::Ok | Outcome::AuthRequired),
        "{url} is {}: {}",
        seen.outcome,
        seen.detail.unwrap_or_default()
    );
    let (card, info) = (
        seen.card.map(|card| card.document).unwrap_or_default(),
        seen.server_info.unwrap_or_default(),
    );
    let member = |key: &str| first_text([&card[key], &info[key]]);
    let host = url.domain().and_then(|host| domain::parse(host).ok());
    let own_name = host.zip(info.some_text("name")).map(|(host, name)| {
        format!(
            "{}/{}",
            reverse_labels(domain::registrable(&host)),
            short_name(&name)
        )
    });
    let mut remote =
        json!({"type": seen.transport.map_or("streamable-http", |kind| kind.as_str()), "url": url});
    if let Some(declared) = card
        .list("remotes")
        .iter()
        .find(|declared| declared.text("url") == url.as_str())
    {
        remote["headers"] = declared["headers"].clone();
    }
    if remote["headers"].is_null() && seen.auth.is_some_and(|auth| auth.kind == AuthKind::ApiKey) {
        eprintln!("The server wants a key; name its header under remotes[0].headers.");
    }
    // A card of the old shape has no name, and its version is its format's.
    let is_current = card.text("name").contains('/');
    Ok(json!({
        "name": if is_current { card["name"].clone() } else { json!(own_name) },
        "version": if is_current { member("version") } else { info["version"].clone() },
        "title": member("title").as_str().map(|title| one_line(title, 100)),
        "description": member("description"),
        "websiteUrl": https_only(member("websiteUrl")),
        "remotes": [remote],
    }))
}

fn manifest(file: &str) -> anyhow::Result<Value> {
    if !Path::new(file).exists() {
        return Ok(Value::Null);
    }
    let text = read_text(Path::new(file))?;
    let parsed = match file.ends_with(".json") {
        true => json::parse(text.as_bytes(), DEFAULT_MAX_DEPTH).map_err(anyhow::Error::from),
        false => toml::from_str(&text).map_err(anyhow::Error::from),
    };
    parsed.with_context(|| format!("{file} cannot be read; correct it first"))
}

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git")
        .args(arguments)
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(
        String::from_utf8(output.stdout)
            .ok()?
            .trim()
            .trim_end_matches('/')
            .to_owned(),
    )
    .filter(|text| !text.is_empty())
}

/// The host and path of a remote in any of git's spellings, without its credentials.
fn web_address(remote: &str) -> Option<(String, String)> {
    let remote = remote
        .trim_start_matches("git+")
        .replace("github:", "github.com:");
    // npm takes `owner/repository` for GitHub's.
    let remote = if remote.contains(':') {
        remote
    } else {
        format!("github.com:{remote}")
    };
    let url = if remote.contains("://") {
        Url::parse(&remote)
    } else {
        Url::parse(&format!("ssh://{}", remote.replacen(':', "/", 1)))
    }
    .ok()?;
    Some((
        url.host_str()
            .filter(|host| host.contains('.'))?
            .to_lowercase(),
        url.path()
            .trim_matches('/')
            .trim_end_matches(".git")
            .to_owned(),
    ))
}

fn from_project() -> anyhow::Result<Value> {
    let (npm, python, rust) = (
        manifest("package.json")?,
        manifest("pyproject.toml")?,
        manifest("Cargo.toml")?,
    );
    let projects = [
        ("npm", &npm),
        ("pypi", &python["project"]),
        ("pypi", &python["tool"]["poetry"]),
        ("cargo", &rust["package"]),
    ];
    let found = projects
        .into_iter()
        .filter(|(_, project)| project["name"].is_string())
        .min_by_key(|(_, project)| project.flag("private"));
    let (kind, project) = found.unwrap_or(("", &Value::Null));
    let member = |key: &str| first_text([&project[key], &rust["workspace"]["package"][key]]);
    let mut draft = json!({"name": project["mcpName"], "version": member("version"), "description": member("description")});
    draft["websiteUrl"] = https_only(first_text([
        &member("homepage"),
        &project["urls"]["Homepage"],
    ]));
    if !kind.is_empty() {
        let version = draft["version"].as_str().unwrap_or_default();
        draft["packages"] = json!([{"registryType": kind, "identifier": project["name"], "version": version, "transport": {"type": "stdio"}}]);
    } else if Path::new("Dockerfile").exists() {
        draft["packages"] =
            json!([{"registryType": "oci", "identifier": "", "transport": {"type": "stdio"}}]);
    }

    let declared = first_text([
        &member("repository"),
        &project["repository"]["url"],
        &project["urls"]["Repository"],
    ]);
    let declared = first_text([&declared, &project["urls"]["repository"]]);
    let remote = git(&["remote", "get-url", "origin"])
        .filter(|remote| remote.contains(':'))
        .or(declared.as_str().map(str::to_owned));
    if let Some((host, path)) = remote.as_deref().and_then(web_address) {
        let subfolder = git(&["rev-parse", "--show-prefix"]);
        let source = domain::registrable(&host)
            .split('.')
            .next()
            .unwrap_or_default();
        if let Some((owner, repository)) = path
            .split_once('/')
            .filter(|_| host == "github.com" && draft["name"].is_null())
        {
            draft["name"] = format!(
                "io.github.{owner}/{}",
                short_name(subfolder.as_deref().unwrap_or(repository))
            )
            .into();
        }
        draft["repository"] = json!({"url": format!("https://{host}/{path}"), "source": source, "subfolder": subfolder});
    }
    Ok(draft)
}
