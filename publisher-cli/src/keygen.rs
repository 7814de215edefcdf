//! `keygen`: makes a key for a domain, and prints the record that proves it.

use std::path::{Path, PathBuf};

use anyhow::bail;
use mcpdex_model::{
    domain,
    proof::{Algorithm, PrivateKey, WELL_KNOWN_PATH},
};
use serde_json::json;

use crate::{
    files::write_private,
    keys::{default_key_file, read_key, warn_of_namespace},
    report::Report,
};

#[derive(clap::Args)]
pub struct Keygen {
    #[arg(long, value_parser = domain::parse)]
    domain: String,

    /// ed25519 or ecdsap384 [default: ed25519]
    #[arg(long)]
    algorithm: Option<Algorithm>,

    /// Where the key goes [default: in your configuration folder, where `login` finds it]
    #[arg(long, short, alias = "output", value_name = "FILE")]
    out: Option<PathBuf>,

    /// Replace a key that is there
    #[arg(long)]
    force: bool,
}

impl Keygen {
    pub fn run(self) -> anyhow::Result<Report> {
        warn_of_namespace(&self.domain);

        let path = match &self.out {
            Some(path) => path.clone(),
            None => default_key_file(&self.domain)?,
        };

        let is_new = self.force || !path.exists();
        let key = if is_new {
            self.create_key(&path)?
        } else {
            self.existing_key(&path)?
        };

        let file = path.display().to_string();
        let record = key.public().to_string();
        let headline = if is_new {
            format!("Wrote the private key to {file}")
        } else {
            format!("Kept the key that is there (--force replaces it): {file}")
        };

        let text = format!("{headline}\n\n{}", self.instructions(&record));
        let json = json!({
            "domain": self.domain,
            "keyFile": file,
            "created": is_new,
            "record": record,
            "wellKnownUrl": self.well_known_url(),
        });
        Ok(Report::success(text, json))
    }

    fn create_key(&self, path: &Path) -> anyhow::Result<PrivateKey> {
        let algorithm = self.algorithm.unwrap_or(Algorithm::Ed25519);
        let key = PrivateKey::generate(algorithm).map_err(anyhow::Error::msg)?;

        write_private(path, &format!("{}\n", key.to_hex()))?;
        Ok(key)
    }

    fn existing_key(&self, path: &Path) -> anyhow::Result<PrivateKey> {
        let key = read_key(path)?;

        let algorithm = key.algorithm();
        if self.algorithm.is_some_and(|wanted| wanted != algorithm) {
            bail!(
                "{} holds an {algorithm} key; --force replaces it, and --out names another file",
                path.display()
            );
        }
        Ok(key)
    }

    fn instructions(&self, record: &str) -> String {
        let domain = &self.domain;
        let url = self.well_known_url();
        let flags = self.login_flags();

        format!(
            "\
Either add this DNS record, which covers the subdomains too:

  {domain}. IN TXT \"{record}\"

  mcpdex-publisher login dns {flags}

or serve this line at {url}:

  {record}

  mcpdex-publisher login http {flags}"
        )
    }

    fn login_flags(&self) -> String {
        let mut flags = format!("--domain {}", self.domain);

        if let Some(path) = &self.out
            && let Ok(quoted) = shlex::try_quote(&path.to_string_lossy())
        {
            flags += &format!(" --private-key-file {quoted}");
        }
        flags
    }

    fn well_known_url(&self) -> String {
        format!("https://{}{WELL_KNOWN_PATH}", self.domain)
    }
}
