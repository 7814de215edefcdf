//! Reading the user's files, and writing our own.

use std::{
    fs::{DirBuilder, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context as _, bail};
use mcpdex_model::json::without_bom;
use tempfile::NamedTempFile;

const MAX_TEXT_BYTES: u64 = 1024 * 1024;

/// The folder for logins and keys.
pub fn config_folder() -> anyhow::Result<PathBuf> {
    let base = match std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from) {
        Some(path) if path.is_absolute() => path,
        _ => std::env::home_dir()
            .context("there is no home folder for logins and keys; set HOME or XDG_CONFIG_HOME")?
            .join(".config"),
    };

    Ok(base.join("mcpdex-publisher"))
}

/// Reads a UTF-8 file. The text has no byte-order mark, and each line ends in `\n`.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let name = path.display();

    let file = File::open(path)
        .with_context(|| format!("{name} cannot be read; `mcpdex-publisher init` writes one"))?;
    let mut bytes = Vec::new();
    file.take(MAX_TEXT_BYTES)
        .read_to_end(&mut bytes)
        .with_context(|| format!("{name} cannot be read"))?;

    if bytes.len() as u64 == MAX_TEXT_BYTES {
        bail!("{name} must be smaller than 1 MiB");
    }
    // JSON never holds a NUL, but in UTF-16 every second byte of ASCII text is one.
    if bytes.contains(&0) {
        bail!("{name} seems to be UTF-16 (\"Unicode\" on Windows); save it as UTF-8");
    }

    let text = str::from_utf8(without_bom(&bytes))
        .with_context(|| format!("{name} is not UTF-8; save it as UTF-8"))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Replaces the file in one step, with one that only its owner can read.
pub fn write_private(path: &Path, text: &str) -> anyhow::Result<()> {
    replace_file(path, text).with_context(|| format!("{} cannot be written", path.display()))
}

fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let folder = match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    };
    create_private_folder(folder)?;

    // A temporary file is private from the start.
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?.sync_all()
}

fn create_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}
