//! The files that an audit reads, each with the lock and the waivers of its project.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::waivers::{self, Waivers};
use crate::{
    config::{self, ConfigFile, places},
    document::{Unreadable, shown_path},
    exit::Failure,
    lock::file::{self as lock, LockFile, name_in_lock},
};

#[derive(Default)]
pub struct Project {
    /// `None` for files that belong to no project.
    folder: Option<PathBuf>,
    lock: Option<LockFile>,
    pub files: Vec<ConfigFile>,
    pub waivers: Waivers,
}

/// The project of each changed file. A file of no project counts only if its name speaks of MCP,
/// since many programs have a `settings.json`.
pub fn affected_by(changed: &[PathBuf]) -> Vec<PathBuf> {
    let affected = changed.iter().filter_map(|path| {
        let path = std::path::absolute(path).ok()?;
        let name = path.file_name()?.to_str()?;
        if [lock::FILE_NAME, waivers::FILE_NAME].contains(&name) {
            return path.parent().map(Path::to_owned);
        }
        let own = name.contains("mcp").then_some(path.as_path());
        places::project_of(&path).or(own).map(Path::to_owned)
    });
    affected.collect()
}

/// A file that cannot be read is added to `unreadable`, and the others are still read.
pub fn read_all(
    paths: &[PathBuf],
    with_user_files: bool,
    unreadable: &mut Vec<Unreadable>,
) -> Result<Vec<Project>, Failure> {
    let mut by_folder: BTreeMap<Option<PathBuf>, Vec<PathBuf>> = BTreeMap::new();

    for path in paths {
        if !path.exists() {
            return Err(Failure::misuse(format!(
                "{} does not exist",
                shown_path(path)
            )));
        }
        let path = std::path::absolute(path).map_err(anyhow::Error::from)?;
        let (folder, files) = if path.is_dir() {
            (Some(path.clone()), places::project_files(&path))
        } else {
            (
                places::project_of(&path).map(Path::to_owned),
                vec![path.clone()],
            )
        };
        by_folder.entry(folder).or_default().extend(files);
    }
    if with_user_files {
        by_folder
            .entry(None)
            .or_default()
            .extend(places::user_files());
    }

    let projects = by_folder.into_iter();
    Ok(projects
        .map(|(folder, files)| Project::read(folder, files, unreadable))
        .collect())
}

impl Project {
    fn read(
        folder: Option<PathBuf>,
        mut paths: Vec<PathBuf>,
        unreadable: &mut Vec<Unreadable>,
    ) -> Self {
        let mut project = Self::default();

        paths.sort();
        paths.dedup();
        for file in config::read_all(&paths) {
            match file {
                Ok(file) => project.files.push(file),
                Err(fault) => unreadable.push(fault),
            }
        }

        if let Some(folder) = &folder {
            match LockFile::read(folder) {
                Ok(lock) => project.lock = lock,
                Err(fault) => unreadable.push(fault),
            }
            match Waivers::read(folder) {
                Ok(waivers) => project.waivers = waivers,
                Err(fault) => unreadable.push(fault),
            }
        }
        Self { folder, ..project }
    }

    /// The file's path within the project.
    pub fn name_of(&self, file: &ConfigFile) -> String {
        name_in_lock(self.folder.as_deref().unwrap_or(Path::new("")), &file.path)
    }

    /// The lock that covers the file, and the file's name in it.
    pub fn lock_for(&self, file: &ConfigFile) -> Option<(&LockFile, String)> {
        let name = self.name_of(file);
        let lock = self
            .lock
            .as_ref()
            .filter(|_| name != places::MACHINE_FILE)?;
        Some((lock, name))
    }
}
