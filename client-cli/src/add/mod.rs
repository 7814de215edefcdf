//! `add`: writes the registry's install steps into a client's file.

mod insert;
mod merge;

use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use mcpdex_cli::{Refusal, print_line};
use mcpdex_model::{
    ServerName,
    json::Lenient,
    lookup::LookupSubject,
    name::url_segment,
    text::{one_line, reveal},
};
pub use merge::{Addition, Merged};
use serde_json::Value;

use crate::{
    config::{ConfigFile, places::CLIENTS},
    document::{Document, Owner, Splice, Syntax, shown_path, write_text},
    exit::{Exit, Failure},
    lock,
    output::say,
    registry::{OWN_PATH, Registry, entry_path, packages_of, required_list},
};

const MAX_LINE_CHARS: usize = 1000;

#[derive(clap::Args)]
pub struct Add {
    /// The server's name in the registry, such as com.example/weather
    name: ServerName,

    /// The client whose file gets the server
    #[arg(long, value_name = "ID")]
    #[arg(value_parser = PossibleValuesParser::new(CLIENTS.iter().map(|client| client.id)))]
    client: String,

    /// Write to your own file, and not to the project's
    #[arg(long)]
    user: bool,

    /// The entry's version
    #[arg(long, default_value = "latest")]
    version: String,

    /// Which to take if the server has both [default: the first that the client can use]
    #[arg(long, value_parser = ["remote", "package"])]
    kind: Option<String>,

    /// What the file calls the server [default: as in the install steps]
    #[arg(long, value_parser = parse_key)]
    key: Option<String>,

    /// Show the change, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Add {
    pub async fn run(self, registry: &Registry) -> Result<Exit, Failure> {
        let path = self.path()?;
        let owner = if self.user {
            Owner::User
        } else {
            Owner::Project(Path::new("."))
        };
        owner.may_write(&path).map_err(|why| {
            Failure::refused(format!(
                "nothing was added: {why}; for your own file, use --user"
            ))
        })?;
        let file = read_or_start(&path)?;

        let install = self.fetch_steps(registry).await?;
        let option = self.choose_option(&install)?;
        let steps = &option["clients"][0];
        if self.user && self.client == "claude-code" {
            let command = steps
                .text("command")
                .replacen("mcp add ", "mcp add --scope user ", 1);
            return Err(Failure::refused(format!(
                "Claude Code rewrites its own file while it runs, so let it add the server. \
                 Run:\n  {}",
                one_line(&command, MAX_LINE_CHARS)
            )));
        }

        let addition = Addition::parse(steps["config"].text("text"), &path, self.key.as_deref());
        let addition =
            addition.ok_or_else(|| Failure::unchecked("the registry's steps cannot be read"))?;
        let shown = shown_path(&path);
        let merged = addition.merge_into(&file);

        let splices = match merged
            .map_err(|why| Failure::refused(format!("{shown} was not changed: {why}")))?
        {
            Merged::Changed(splices) => splices,
            Merged::AlreadyThere { key }
                if !file.enabled_servers().any(|server| server.key == key) =>
            {
                return Err(Failure::refused(format!(
                    "{shown} has {} as `{key}`, but it is disabled; enable it there",
                    self.name
                )));
            }
            Merged::AlreadyThere { key } => {
                say(&format!("{shown} already has {} as `{key}`.", self.name));
                return Ok(Exit::Success);
            }
        };

        if self.dry_run {
            print_line(&diff(&file, &splices));
        } else {
            write_text(&path, &file.document.spliced(&splices), owner)?;
            let version = install.text("version");
            say(&format!(
                "Added {} {version} to {shown} as `{}`.",
                self.name, addition.key
            ));
        }
        self.print_notes(option, &addition);
        Ok(Exit::Success)
    }

    fn path(&self) -> Result<PathBuf, Failure> {
        let client = CLIENTS.iter().find(|client| client.id == self.client);
        let path = client.and_then(|client| client.file_to_edit(self.user));

        path.ok_or_else(|| {
            Failure::misuse(if self.user {
                "there is no home folder; set HOME".to_owned()
            } else {
                format!("{} has no file in a project; add --user", self.client)
            })
        })
    }

    async fn fetch_steps(&self, registry: &Registry) -> Result<Value, Failure> {
        let Self { name, client, .. } = self;
        let os = if cfg!(windows) { "windows" } else { "posix" };
        let path = format!(
            "{OWN_PATH}/servers/{}/install?client={client}&os={os}&version={}",
            url_segment(name),
            url_segment(&self.version),
        );

        let wanted = match self.version.as_str() {
            "latest" => name.to_string(),
            version => format!("{name} {version}"),
        };
        match registry.get(&path).await {
            Ok(install) => Ok(install),
            Err(error) if Refusal::status_of(&error) != Some(404) => Err(error.into()),
            Err(_) => Err(self.why_not_found(registry, &wanted).await?),
        }
    }

    async fn why_not_found(&self, registry: &Registry, wanted: &str) -> anyhow::Result<Failure> {
        match registry.get("/v0.1/servers?limit=1").await {
            Err(error) if Refusal::status_of(&error) == Some(404) => {
                return Ok(Failure::unchecked(
                    "there is no registry or collection at that URL, or your token may not read it; \
                     check --registry",
                ));
            }
            other => other?,
        };
        if !registry.is_collection() {
            return Ok(Failure::refused(format!(
                "the registry does not list {wanted}; `mcpdex-client search` finds names"
            )));
        }

        let way_out = match self.malware(registry).await {
            Some(id) => format!("it is reported as malware ({id})"),
            None => "ask for it on the collection's page".into(),
        };
        Ok(Failure::refused(format!(
            "the collection does not serve {wanted}; {way_out}"
        )))
    }

    /// The id of a report of malware. A collection's reader may not be shown the entry at all.
    async fn malware(&self, registry: &Registry) -> Option<String> {
        let path = entry_path(&self.name, &self.version);
        let entry = registry.get_outside_collection(&path).await.ok()?;
        let subjects = packages_of(&entry)
            .into_iter()
            .map(|package| LookupSubject {
                registry_type: Some(package.key.registry_type().to_owned()),
                identifier: Some(package.key.identifier().to_owned()),
                version: package.version,
                ..LookupSubject::default()
            });

        let answers = registry.look_up(subjects.collect()).await.ok()?;
        let advisories = answers.into_values().flat_map(|answer| answer.advisories);
        advisories
            .filter(|advisory| advisory.is_malware())
            .map(|advisory| advisory.id)
            .min()
    }

    /// The registry gives no steps for malware, and says why.
    fn choose_option<'a>(&self, install: &'a Value) -> Result<&'a Value, Failure> {
        let is_wanted = |option: &&Value| {
            self.kind
                .as_ref()
                .is_none_or(|kind| option.text("kind") == kind)
        };

        let mut reasons = Vec::new();
        for option in required_list(install, "options")?.iter().filter(is_wanted) {
            let steps = &option["clients"][0];
            if steps["config"].is_object() {
                return Ok(option);
            }
            reasons.extend(steps.some_text("unsupported"));
            reasons.extend(steps.texts("notes"));
        }

        reasons.dedup();
        if reasons.is_empty() {
            let kind = self.kind.as_deref().unwrap_or("remote or package");
            reasons.push(format!("It has no {kind}."));
        }
        let reasons = one_line(&reasons.join(" "), MAX_LINE_CHARS);
        Err(Failure::refused(format!(
            "{} cannot be added to a file of {}. {reasons}",
            self.name, self.client
        )))
    }

    fn print_notes(&self, option: &Value, addition: &Addition) {
        let mut notes = option.texts("notes");
        let steps = &option["clients"][0];
        notes.extend(steps.texts("notes"));
        // The steps may offer a second file, which was not written.
        if let Some(other_file) = steps["alternativeConfig"].some_text("path") {
            notes.retain(|note| !note.contains(&other_file));
        }

        if let Some(command) = option.some_text("command") {
            notes.insert(0, format!("It runs as: {command}"));
        }
        for package in addition
            .launch
            .packages()
            .filter(|package| package.exact_version().is_none())
        {
            notes.push(format!(
                "The entry does not pin {package}, so its content can change."
            ));
        }
        if !self.user && Path::new(lock::file::FILE_NAME).exists() {
            notes.push("Run `mcpdex-client lock` to add it to the lock.".into());
        }

        for note in notes {
            say(&format!("note: {note}"));
        }
    }
}

fn parse_key(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() || text.contains(char::is_control) {
        return Err("expected a name such as weather");
    }
    Ok(text.to_owned())
}

fn read_or_start(path: &Path) -> Result<ConfigFile, Failure> {
    let file = if path.exists() {
        ConfigFile::read(path)
    } else {
        let empty = Document::parse("", Syntax::of(path));
        let file = empty.and_then(|document| ConfigFile::new(path, document));
        file.map_err(|fault| fault.at(path))
    };
    file.map_err(|fault| Failure::refused(format!("nothing was added: {fault}")))
}

/// Only the new lines are shown, because their neighbours may hold secrets.
fn diff(file: &ConfigFile, splices: &[Splice]) -> String {
    let path = shown_path(&file.path);
    let mut lines = vec![format!("--- {path}"), format!("+++ {path}")];

    for splice in splices.iter().filter(|splice| splice.text.contains('\n')) {
        let line = file.document.position(splice.range.start).line;
        lines.push(format!("@@ line {line} @@"));
        let added = splice.text.lines().filter(|line| !line.trim().is_empty());
        lines.extend(added.map(|line| format!("+{}", reveal(line))));
    }
    lines.join("\n")
}
