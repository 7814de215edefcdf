//! Making the key that proves a domain, and signing with it.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context as _, anyhow, bail, ensure};
use mcpdex_model::{
    domain,
    proof::{Algorithm, PrivateKey, WELL_KNOWN_PATH, wire_signature},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Report,
    logins::{config_folder, write_private},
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

fn default_key_file(domain: &str) -> anyhow::Result<PathBuf> {
    Ok(config_folder()?.join("keys").join(format!("{domain}.key")))
}

fn read_key(path: &Path) -> anyhow::Result<PrivateKey> {
    let bytes = std::fs::read(path)
        .with_context(|| format!("the key {} cannot be read", path.display()))?;
    let text = String::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'));
    let text = text.with_context(|| {
        format!(
            "{} is not UTF-8 text; save the key as hex or PEM, not as DER or UTF-16",
            path.display()
        )
    })?;
    PrivateKey::parse(&text).map_err(|why| anyhow!("{}: {why}", path.display()))
}

impl Keygen {
    pub fn run(self) -> anyhow::Result<Report> {
        let domain = &self.domain;
        let path = self
            .out
            .clone()
            .map_or_else(|| default_key_file(domain), Ok)?;
        let is_new = self.force || !path.exists();
        let algorithm = self.algorithm.unwrap_or(Algorithm::Ed25519);
        let key = if is_new {
            PrivateKey::generate(algorithm).map_err(anyhow::Error::msg)?
        } else {
            read_key(&path)?
        };
        ensure!(
            self.algorithm
                .is_none_or(|wanted| wanted == key.algorithm()),
            "{} holds an {} key; --force replaces it, and --out names another file",
            path.display(),
            key.algorithm()
        );
        if is_new {
            write_private(&path, &format!("{}\n", key.to_hex()))?;
        }
        let (record, shown) = (key.public().to_string(), path.display().to_string());
        let file_flag = self
            .out
            .and(shlex::try_quote(&shown).ok())
            .map(|path| format!(" --private-key-file {path}"))
            .unwrap_or_default();
        let lead = if is_new {
            "Wrote the private key to"
        } else {
            "Kept the key that is there (--force replaces it):"
        };
        let text = format!(
            "{lead} {shown}\n\nEither add this DNS record, which covers the subdomains too:\n\n  {domain}. IN TXT \"{record}\"\n\n  \
             mcpdex-publisher login dns --domain {domain}{file_flag}\n\nor serve this line at https://{domain}{WELL_KNOWN_PATH}:\n\n  {record}\n\n  \
             mcpdex-publisher login http --domain {domain}{file_flag}"
        );
        let url = format!("https://{domain}{WELL_KNOWN_PATH}");
        Ok(Report::new(
            text,
            json!({"domain": domain, "keyFile": shown, "created": is_new, "record": record, "wellKnownUrl": url}),
        ))
    }
}

#[derive(Clone, clap::Args, Serialize, Deserialize)]
pub struct Signer {
    /// The domain to prove [default: the only one that `keygen` has a key for]
    #[arg(long, env = "MCPDEX_DOMAIN", value_parser = domain::parse)]
    pub domain: Option<String>,
    /// The key, in hex or PEM; MCP_PRIVATE_KEY keeps it out of the process list
    #[arg(long, value_name = "KEY", allow_hyphen_values = true, group = "key")]
    #[serde(skip)]
    pub private_key: Option<String>,
    /// A file that holds the key [default: the one that `keygen` wrote]
    #[arg(long, value_name = "FILE", group = "key")]
    private_key_file: Option<PathBuf>,
    /// A command that reads the message and writes its signature: raw, DER, hex or base64
    #[arg(long, value_name = "COMMAND", group = "key")]
    sign_command: Option<String>,
    /// Where the command runs, when a login is renewed too.
    #[arg(skip)]
    folder: PathBuf,
    /// ed25519 or ecdsap384 [default: the key's own]
    #[arg(long)]
    algorithm: Option<Algorithm>,
    /// Sign the time alone, as the official CLI does; such a proof can be replayed at another registry
    #[arg(long)]
    pub legacy_proof: bool,
    /// The official CLI's words for a cloud signer, which are taken only to explain what replaces them.
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = false, num_args = 0..)]
    #[serde(skip)]
    cloud_signer: Vec<String>,
}

impl Signer {
    /// Fills in the domain, and makes the key's path independent of the current folder.
    pub fn settled(mut self) -> anyhow::Result<Self> {
        ensure!(
            self.cloud_signer.is_empty(),
            "no signer is built in; give --sign-command with your KMS's own tool, which signs its standard input"
        );
        if self.domain.is_none() {
            let files = std::fs::read_dir(config_folder()?.join("keys"))
                .into_iter()
                .flatten()
                .flatten();
            let mut domains: Vec<_> = files
                .filter_map(|file| {
                    Some(file.file_name().to_str()?.strip_suffix(".key")?.to_owned())
                })
                .collect();
            ensure!(domains.len() == 1, "name the domain with --domain");
            self.domain = domains.pop();
        }
        self.folder = std::env::current_dir()?;
        self.private_key_file = self.private_key_file.map(std::path::absolute).transpose()?;
        Ok(self)
    }

    /// The signature in hex, and the record that it needs if the key is known here.
    pub fn sign(&self, domain: &str, message: &str) -> anyhow::Result<(String, Option<String>)> {
        let in_environment = std::env::var("MCP_PRIVATE_KEY")
            .ok()
            .filter(|key| !key.is_empty());
        let key = match (
            &self.sign_command,
            &self.private_key_file,
            self.private_key.clone().or(in_environment),
        ) {
            (Some(command), ..) => {
                return Ok((
                    hex::encode(sign_elsewhere(command, &self.folder, message)?),
                    None,
                ));
            }
            (_, Some(path), _) => read_key(path)?,
            (.., Some(text)) => PrivateKey::parse(&text).map_err(anyhow::Error::msg)?,
            _ if default_key_file(domain)?.exists() => read_key(&default_key_file(domain)?)?,
            _ => bail!(
                "there is no key for {domain}; run `mcpdex-publisher keygen --domain {domain}`, or give --private-key-file or MCP_PRIVATE_KEY"
            ),
        };
        if let Some(wanted) = self.algorithm.filter(|wanted| *wanted != key.algorithm()) {
            bail!(
                "--algorithm is {wanted}, but the key is {}",
                key.algorithm()
            );
        }
        Ok((
            hex::encode(key.sign(message.as_bytes())),
            Some(key.public().to_string()),
        ))
    }
}

fn sign_elsewhere(command: &str, folder: &Path, message: &str) -> anyhow::Result<Vec<u8>> {
    use base64::Engine;
    let (shell, flag) = if cfg!(windows) {
        ("cmd", "/C")
    } else {
        ("sh", "-c")
    };
    let mut child = Command::new(shell)
        .args([flag, command])
        .current_dir(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    // A program that stops reading will say why in its exit status.
    let _ = child
        .stdin
        .take()
        .map(|mut stdin| stdin.write_all(message.as_bytes()));
    let output = child.wait_with_output()?;
    ensure!(
        output.status.success(),
        "--sign-command failed ({})",
        output.status
    );
    ensure!(
        !output.stdout.is_empty(),
        "--sign-command wrote no signature to its standard output"
    );
    let text: Vec<u8> = output
        .stdout
        .iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace())
        .collect();
    let decoded = hex::decode(&text)
        .ok()
        .or_else(|| base64::prelude::BASE64_STANDARD.decode(&text).ok());
    Ok(wire_signature(decoded.unwrap_or(output.stdout)))
}
