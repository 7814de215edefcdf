//! Reading and replacing the user's files.

use std::{
    fmt, fs,
    io::{self, Read, Write},
    path::{Component, Path, PathBuf},
};

use anyhow::Context as _;
use serde::Serialize;

use super::Fault;

/// Claude Code's own file also holds its history.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, Serialize)]
pub struct Unreadable {
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    pub message: String,
}

impl Fault {
    pub fn of_file(message: impl Into<String>) -> Self {
        Self {
            line: None,
            message: message.into(),
        }
    }

    pub fn at(self, path: &Path) -> Unreadable {
        Unreadable {
            file: shown_path(path),
            line: self.line,
            message: self.message,
        }
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

/// Relative to the current folder if it is inside that, and with `/` on every system.
pub fn shown_path(path: &Path) -> String {
    let current = std::env::current_dir().unwrap_or_default();
    let parts = path.strip_prefix(current).unwrap_or(path).components();
    let path: PathBuf = parts.filter(|part| *part != Component::CurDir).collect();
    path.to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

pub fn read_text(path: &Path) -> Result<String, Fault> {
    let bytes =
        read_bytes(path).map_err(|error| Fault::of_file(format!("it cannot be read: {error}")))?;

    // In UTF-16, every second byte of ASCII text is a NUL.
    if bytes.contains(&0) {
        return Err(Fault::of_file(
            "it seems to be UTF-16 (\"Unicode\" on Windows); save it as UTF-8",
        ));
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        Fault {
            line: Some(valid.split(|byte| *byte == b'\n').count()),
            message: "it is not UTF-8; save it as UTF-8".into(),
        }
    })
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    // A link in a repository can lead to a pipe, which would never end.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }

    let mut bytes = Vec::new();
    fs::File::open(path)?
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than 64 MiB"));
    }
    Ok(bytes)
}

/// Whose file is written.
#[derive(Clone, Copy)]
pub enum Owner<'a> {
    /// With the project's folder.
    Project(&'a Path),
    User,
}

impl Owner<'_> {
    /// A repository can hold a link to any file of the user's.
    pub fn may_write(self, path: &Path) -> Result<(), String> {
        let Self::Project(folder) = self else {
            return Ok(());
        };
        let absolute = std::path::absolute(path).unwrap_or_default();
        let real = absolute
            .ancestors()
            .find_map(|path| path.canonicalize().ok());

        match (real, folder.canonicalize()) {
            (Some(real), Ok(folder)) if real.starts_with(&folder) => Ok(()),
            _ => Err(format!(
                "a link leads {} out of the project",
                shown_path(path)
            )),
        }
    }
}

/// Replaces the file in one step. A link to it stays a link, and its permissions stay.
pub fn write_text(path: &Path, text: &str, owner: Owner<'_>) -> anyhow::Result<()> {
    owner.may_write(path).map_err(anyhow::Error::msg)?;
    replace(path, text, owner).with_context(|| format!("{} cannot be written", shown_path(path)))
}

/// Secrets get pasted into a user's own files, so nobody else may read those.
fn create(path: &Path, owner: Owner<'_>) -> io::Result<fs::File> {
    let mut options = fs::OpenOptions::new();
    if matches!(owner, Owner::User) {
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    options.write(true).create_new(true).open(path)
}

fn replace(path: &Path, text: &str, owner: Owner<'_>) -> io::Result<()> {
    if !path.exists() {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        return create(path, owner)?.write_all(text.as_bytes());
    }

    let path = fs::canonicalize(path)?;
    let permissions = fs::metadata(&path)?.permissions();
    if permissions.readonly() {
        return Err(io::Error::other("it is read-only"));
    }

    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
