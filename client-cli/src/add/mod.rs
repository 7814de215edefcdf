//! `add`: writes the registry's install steps into a client's file.

mod insert;
mod merge;

use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use mcpdex_cli::{Refusal, print_line};
use mcpdex_model::{
    ServerName,
    json::Lenient,
    name::url_segment,
    text::{one_line, reveal},
};
pub use merge::{Addition, Merged};
use serde_json::Value;

use crate::{
    config::{ConfigFile, places::CLIENTS},
    document::{Document, Splice, Syntax, shown_path, write_text},
    exit::{Exit, Failure},
    lock,
    registry::{OWN_PATH, Registry},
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
    #[arg(long)]
    key: Option<String>,

    /// Show the change, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Add {
    pub async fn run(self, registry: &Registry) -> Result<Exit, Failure> {
        let path = self.path()?;
        let file = read_or_start(&path)?;

        let install = self.fetch_steps(registry).await?;
        let option = self.choose_option(&install)?;
        let steps = &option["clients"][0];
        if self.user && self.client == "claude-code" {
            return Err(Failure::refused(format!(
                "Claude Code rewrites its own file while it runs, so let it add the server. \
                 Run this with `--scope user` after `add`:\n  {}",
                one_line(steps.text("command"), MAX_LINE_CHARS)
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
            Merged::AlreadyThere { key } => {
                say(&format!("{shown} already has {} as `{key}`.", self.name));
                return Ok(Exit::Success);
            }
        };

        if self.dry_run {
            print_line(&diff(&file, &splices));
        } else {
            write_text(&path, &file.document.spliced(&splices))?;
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
        registry
            .get(&path)
            .await
            .map_err(|error| match Refusal::status_of(&error) {
                Some(404) if registry.is_collection() => Failure::refused(format!(
                    "the collection does not serve {wanted}; ask for it on the collection's page"
                )),
                Some(404) => Failure::refused(format!(
                    "the registry does not list {wanted}; `mcpdex-client search` finds names"
                )),
                _ => error.into(),
            })
    }

    /// The registry gives no steps for malware, and says why.
    fn choose_option<'a>(&self, install: &'a Value) -> Result<&'a Value, Failure> {
        let is_wanted = |option: &&Value| {
            self.kind
                .as_ref()
                .is_none_or(|kind| option.text("kind") == kind)
        };

        let mut reasons = Vec::new();
        for option in install.list("options").iter().filter(is_wanted) {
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
        notes.extend(option["clients"][0].texts("notes"));
        // These are about a file that was not written.
        notes.retain(|note| !note.starts_with("With .mcp.json"));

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

fn say(line: &str) {
    print_line(&one_line(line, MAX_LINE_CHARS));
}
