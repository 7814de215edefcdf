//! Signs with a domain's key, or has another program sign.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use mcpdex_model::{
    domain,
    proof::{Algorithm, PrivateKey, wire_signature},
};
use serde::{Deserialize, Serialize};

use crate::keys::{default_key_file, domains_with_keys, read_key, warn_of_namespace};

// This is also stored in logins.json, to renew a login. So the key itself is `serde(skip)`.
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

    /// The folder of the first login. The command runs there when the login is renewed too.
    #[arg(skip)]
    folder: PathBuf,

    /// ed25519 or ecdsap384 [default: the key's own]
    #[arg(long)]
    algorithm: Option<Algorithm>,

    /// Sign the time alone, as the official CLI does; such a proof can be replayed at another
    /// registry
    #[arg(long)]
    pub legacy_proof: bool,

    /// The official CLI's words for a cloud signer, which are taken only to explain what replaces
    /// them.
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = false, num_args = 0..)]
    #[serde(skip)]
    cloud_signer: Vec<String>,
}

pub struct Signature {
    pub bytes: Vec<u8>,
    /// The record that the domain must publish for this key. Unknown if another program signed.
    pub key_record: Option<String>,
}

impl Signer {
    /// Fills in the domain and makes paths absolute, so that a renewal works from any folder.
    pub fn resolve_defaults(&mut self) -> anyhow::Result<()> {
        ensure!(
            self.cloud_signer.is_empty(),
            "no signer is built in; give --sign-command with your KMS's own tool, \
             which signs its standard input"
        );

        if self.domain.is_none() {
            let mut domains = domains_with_keys()?;
            ensure!(domains.len() == 1, "name the domain with --domain");
            self.domain = domains.pop();
        }

        self.folder = std::env::current_dir()?;
        if let Some(path) = &self.private_key_file {
            self.private_key_file = Some(std::path::absolute(path)?);
        }
        Ok(())
    }

    pub fn sign(&self, domain: &str, message: &str) -> anyhow::Result<Signature> {
        if let Some(command) = &self.sign_command {
            let output = run_sign_command(command, &self.folder, message)?;
            return Ok(Signature {
                bytes: wire_signature(decode_signature(output)),
                key_record: None,
            });
        }

        let key = self.find_key(domain)?;
        let algorithm = key.algorithm();
        if let Some(wanted) = self.algorithm
            && wanted != algorithm
        {
            bail!("--algorithm is {wanted}, but the key is {algorithm}");
        }

        Ok(Signature {
            bytes: key.sign(message.as_bytes()),
            key_record: Some(key.public().to_string()),
        })
    }

    /// The key of a flag, of `MCP_PRIVATE_KEY`, or that `keygen` wrote, in that order.
    fn find_key(&self, domain: &str) -> anyhow::Result<PrivateKey> {
        if let Some(path) = &self.private_key_file {
            return read_key(path);
        }

        let variable = std::env::var("MCP_PRIVATE_KEY").ok();
        let variable = variable.filter(|text| !text.is_empty());
        if let Some(text) = self.private_key.as_ref().or(variable.as_ref()) {
            return PrivateKey::parse(text).map_err(anyhow::Error::msg);
        }

        let path = default_key_file(domain)?;
        if !path.exists() {
            warn_of_namespace(domain);
            bail!(
                "there is no key for {domain}; run `mcpdex-publisher keygen --domain {domain}`, \
                 or give --private-key-file or MCP_PRIVATE_KEY"
            );
        }
        read_key(&path)
    }
}

/// Gives `message` to the command, and returns what the command writes.
fn run_sign_command(command: &str, folder: &Path, message: &str) -> anyhow::Result<Vec<u8>> {
    let mut child = in_shell(command)
        .current_dir(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;

    if let Some(mut stdin) = child.stdin.take() {
        // If the command has stopped reading, its exit status says more than this error would.
        let _ = stdin.write_all(message.as_bytes());
    }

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
    Ok(output.stdout)
}

fn in_shell(line: &str) -> Command {
    let mut shell = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
    shell.arg(if cfg!(windows) { "/C" } else { "-c" }).arg(line);
    shell
}

/// Reads the output as hex, or else as base64, or else as the signature's own bytes.
fn decode_signature(output: Vec<u8>) -> Vec<u8> {
    let mut text = output.clone();
    text.retain(|byte| !byte.is_ascii_whitespace());

    if let Ok(bytes) = hex::decode(&text) {
        return bytes;
    }
    BASE64_STANDARD.decode(&text).unwrap_or(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_may_be_hex_base64_or_raw() {
        let signature = [0xfb, b' ', 0xff];

        for output in [b"FB20ff\n".as_slice(), b"+y\r\nD/\n", &signature] {
            assert_eq!(decode_signature(output.to_vec()), signature);
        }
    }
}
