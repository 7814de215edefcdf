//! `lock`: records each server's identity and tools.

pub mod file;
mod index;
mod pin;

use std::path::PathBuf;

use anyhow::Context as _;
use futures_util::{StreamExt, TryStreamExt, stream};
use mcpdex_model::text::count;

use self::{
    file::{FILE_NAME, LockFile, LockedServer, name_in_lock},
    index::Indexes,
};
use crate::{
    config::{self, ConfigFile, Server, confirm_indexes, places},
    document::{Owner, Unreadable, shown_path, write_text},
    exit::{Exit, Failure},
    launch::Identity,
    offer::{AT_ONCE, Observer, Offer, ProbeFlags, Tools, probe_failure},
    output::say,
    registry::{Answers, Registry},
};

#[derive(clap::Args)]
pub struct Lock {
    /// The project's folder
    #[arg(default_value = ".")]
    path: PathBuf,

    /// First write an exact version into the configuration for each package that has none
    #[arg(long)]
    pin: bool,

    #[command(flatten)]
    indexes: Indexes,

    #[command(flatten)]
    probe: ProbeFlags,
}

impl Lock {
    pub async fn run(self, registry: &Registry) -> Result<Exit, Failure> {
        let folder = &self.path;
        if !folder.is_dir() {
            return Err(Failure::misuse(format!(
                "{} is not a folder",
                folder.display()
            )));
        }

        let earlier = LockFile::read(folder).map_err(not_locked)?;
        let mut files = self.read_files()?;
        if files.is_empty() && earlier.is_none() {
            return Err(Failure::misuse(format!(
                "{} has no client's configuration file, so there is nothing to lock",
                folder.display()
            )));
        }
        confirm_indexes(files.iter_mut(), registry).await?;
        if self.pin {
            pin::pin_all(folder, &files, registry, &self.indexes).await?;
            files = self.read_files()?;
            confirm_indexes(files.iter_mut(), registry).await?;
        }

        let subjects = files.iter().flat_map(ConfigFile::subjects).collect();
        let locker = Locker {
            answers: registry.look_up(subjects).await?,
            observer: Observer::new(registry, &self.probe),
            earlier,
        };
        let mut entries = Vec::new();
        for file in &files {
            let name = name_in_lock(folder, &file.path);
            entries.extend(
                file.enabled_servers()
                    .map(|server| locker.lock(name.clone(), server)),
            );
        }
        let lock = LockFile::new(
            stream::iter(entries)
                .buffered(AT_ONCE)
                .try_collect()
                .await?,
        );

        self.write(&lock, locker.earlier.as_ref())?;
        Ok(Exit::Success)
    }

    fn read_files(&self) -> Result<Vec<ConfigFile>, Failure> {
        let mut paths = places::project_files(&self.path);
        paths.retain(|path| !path.ends_with(places::MACHINE_FILE));
        let files = config::read_all(&paths).into_iter();
        files.map(|file| file.map_err(not_locked)).collect()
    }

    fn write(&self, lock: &LockFile, earlier: Option<&LockFile>) -> anyhow::Result<()> {
        let path = self.path.join(FILE_NAME);
        let text = lock.to_text();
        let is_unchanged = earlier.is_some_and(|earlier| earlier.to_text() == text);
        if !is_unchanged {
            write_text(&path, &text, Owner::Project(&self.path))?;
        }

        let with_tools = lock.servers.iter().filter(|server| server.offer.is_some());
        say(&format!(
            "{} {}: {}, {} with tools.",
            shown_path(&path),
            if is_unchanged {
                "is up to date"
            } else {
                "is written"
            },
            count(lock.servers.len(), "server"),
            with_tools.count(),
        ));
        Ok(())
    }
}

fn not_locked(fault: Unreadable) -> Failure {
    Failure::unchecked(format!("nothing was locked: {fault}"))
}

struct Locker<'a> {
    answers: Answers,
    observer: Observer<'a>,
    earlier: Option<LockFile>,
}

impl Locker<'_> {
    async fn lock(&self, file: String, server: &Server) -> anyhow::Result<LockedServer> {
        let Server { key, launch, .. } = server;
        let identity = Identity::of(launch);

        let earlier = self
            .earlier
            .as_ref()
            .and_then(|lock| lock.find(&file, server));
        let earlier = earlier.filter(|earlier| earlier.identity.has_same_server(&identity));
        let earlier = earlier.and_then(|earlier| earlier.offer.as_ref());

        let answer = launch
            .target
            .subject()
            .and_then(|subject| self.answers.get(&subject));
        let current = self.observer.current(&launch.target, answer, earlier).await;
        let current = current.with_context(|| {
            format!("nothing was locked: the tools of {key} could not be fetched")
        })?;

        if let Some(outcome) = current.failed_probe
            && !matches!(current.tools, Tools::Unknown)
        {
            let why = probe_failure(outcome);
            say(&format!(
                "{file}: {key}: its tools are the registry's copy, because {why}"
            ));
        }

        let offer = match current.tools {
            Tools::Seen(now) => match earlier {
                // Some servers shuffle their schemas at each start, which must not touch the lock.
                Some(earlier) if earlier.differences(&now).is_empty() => Some(earlier.clone()),
                _ => Some(Offer::of(&now)),
            },
            Tools::AsLocked => earlier.cloned(),
            Tools::Unknown => {
                let why = match current.failed_probe {
                    Some(outcome) => probe_failure(outcome),
                    None if launch.target.subject().is_none() => {
                        format!("it is {}", launch.target.label())
                    }
                    None => "the registry does not know them".into(),
                };
                let result = if earlier.is_some() {
                    "its tools stay as they were"
                } else {
                    "no tools are locked"
                };
                say(&format!("{file}: {key}: {result}, because {why}"));
                earlier.cloned()
            }
        };

        Ok(LockedServer {
            file,
            key: key.clone(),
            identity,
            offer,
        })
    }
}
