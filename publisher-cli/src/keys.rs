//! The files that hold the keys of domains.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, anyhow, bail};
use mcpdex_model::{domain, name::reverse_labels, proof::PrivateKey};

use crate::files::config_folder;

const KEY_SUFFIX: &str = ".key";

/// Where `keygen` puts a domain's key, and where `login` looks for it.
pub fn default_key_file(domain: &str) -> anyhow::Result<PathBuf> {
    Ok(key_folder()?.join(format!("{domain}{KEY_SUFFIX}")))
}

/// Warns before the user makes a key for a namespace that was typed in place of its domain.
pub fn warn_of_namespace(typed: &str) {
    if domain::looks_like_namespace(typed) {
        let meant = reverse_labels(typed);
        eprintln!("Note: {typed} looks like a namespace. If it is one, use --domain {meant}.");
    }
}

/// The domains that have a key in the default place.
pub fn domains_with_keys() -> anyhow::Result<Vec<String>> {
    let Ok(files) = fs::read_dir(key_folder()?) else {
        return Ok(Vec::new());
    };

    let mut domains = Vec::new();
    for file in files.flatten() {
        if let Some(name) = file.file_name().to_str()
            && let Some(domain) = name.strip_suffix(KEY_SUFFIX)
        {
            domains.push(domain.to_owned());
        }
    }
    Ok(domains)
}

pub fn read_key(path: &Path) -> anyhow::Result<PrivateKey> {
    let name = path.display();
    let bytes = fs::read(path).with_context(|| format!("the key {name} cannot be read"))?;

    let text = match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => text,
        _ => bail!("{name} is not UTF-8 text; save the key as hex or PEM, not as DER or UTF-16"),
    };
    PrivateKey::parse(&text).map_err(|reason| anyhow!("{name}: {reason}"))
}

fn key_folder() -> anyhow::Result<PathBuf> {
    Ok(config_folder()?.join("keys"))
}
